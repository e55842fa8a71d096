//! Prints what is no instruction: a def with its fields, or a class as it is written.

use std::io::{self, Write};

use serde::Serialize;
use tdl::records::{Class, Record};

use crate::inspect::style::Paint;
use crate::inspect::{Place, plain_text, write_json};

/// A def or a class.
#[derive(Serialize)]
pub struct Entry<'r> {
    name: &'r str,
    doc: Option<String>,
    location: Place,
    classes: Vec<&'r str>,
    /// Each with its value for a def, and with its type for a class.
    #[serde(serialize_with = "as_map")]
    fields: Vec<(&'r str, String)>,
    /// A class's statement.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'r str>,
}

fn as_map<S: serde::Serializer>(fields: &[(&str, String)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(fields.iter().map(|(name, text)| (name, text)))
}

impl<'r> Entry<'r> {
    pub fn of_def(record: Record<'r>) -> Self {
        Self {
            name: record.name(),
            doc: record.doc(),
            location: Place::of(record.span(), record.records().sources()),
            classes: record.classes().map(Class::name).collect(),
            fields: record.fields().map(|field| (field.name(), plain_text(field.value()))).collect(),
            text: None,
        }
    }

    /// The class, and then those that it derives from, the nearest first.
    pub fn of_class(class: Class<'r>, sources: &'r tdl::source::Sources) -> Vec<Self> {
        let entry = |class: Class<'r>| Self {
            name: class.name(),
            doc: class.doc(),
            location: Place::of(class.span(), sources),
            classes: class.classes().map(Class::name).collect(),
            fields: class.fields().map(|(name, kind)| (name, kind.to_string())).collect(),
            text: Some(sources.text(class.extent())),
        };
        [class].into_iter().chain(class.classes().rev()).map(entry).collect()
    }
}

pub fn write(out: &mut dyn Write, entries: &[Entry<'_>], json: bool, paint: Paint) -> io::Result<()> {
    if json {
        return write_json(out, &entries);
    }
    for (position, Entry { name, doc, location, classes, fields, text }) in entries.iter().enumerate() {
        let gap = if position == 0 { "" } else { "\n" };
        let classes =
            if classes.is_empty() || text.is_some() { String::new() } else { format!(" : {}", classes.join(", ")) };
        writeln!(out, "{gap}{}{classes}  {}", paint.strong(name), paint.faint(&location.to_string()))?;
        doc.as_deref()
            .into_iter()
            .chain(*text)
            .flat_map(str::lines)
            .try_for_each(|line| writeln!(out, "{}", format!("  {line}").trim_end()))?;
        if text.is_none() {
            fields.iter().try_for_each(|(name, value)| writeln!(out, "  {} = {value}", paint.heading(name)))?;
        }
    }
    Ok(())
}
