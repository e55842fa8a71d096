//! Views of a description that the inspecting commands and the language server share: plain values, ready to print or serialise.

pub mod facts;
pub mod layout;
pub mod listings;
pub mod names;
pub mod style;

use std::fmt;
use std::io::{self, Write};

use serde::Serialize;
use tdl::records::{Record, Records, Value};
use tdl::source::{Sources, Span};

/// A place in a source file.
#[derive(Clone, Serialize)]
pub struct Place {
    pub file: String,
    pub line: usize,
    pub column: usize,
}

impl Place {
    pub fn of(span: Span, sources: &Sources) -> Self {
        let location = sources.locate(span);
        Self { file: location.path.display().to_string(), line: location.line, column: location.column }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// Writes a value as indented JSON.
pub fn write_json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

/// The classes whose defs are the rows of the description's own enums and tables.
pub fn table_classes(records: &Records) -> impl Iterator<Item = &str> {
    let tables = ["GenericEnum", "GenericTable"].into_iter().flat_map(|class| records.derived_from(class));
    tables.filter_map(|table| table.get_string("FilterClass"))
}

/// The entries of a list field; none if the field is missing or unset.
pub fn entries<'r>(record: Record<'r>, field: &str) -> impl Iterator<Item = Value<'r>> + use<'r> {
    record.get_list(field).into_iter().flat_map(|list| list.iter())
}

/// A record's name. An anonymous condition goes by what it tests, and any other by its class and its text.
pub fn record_name(record: Record<'_>) -> String {
    if !record.is_anonymous() {
        return record.name().to_owned();
    }
    let condition = record.get_string("CondString").filter(|code| !code.is_empty()).map(str::to_owned);
    let features = || record.get("AssemblerCondDag").filter(|dag| !dag.is_unset()).map(plain_text);
    let class = || {
        let text = record.get_string("AsmString").map(|text| format!("{text:?}, ")).unwrap_or_default();
        record.parents().next().map_or_else(|| "anonymous".to_owned(), |class| format!("{}<{text}…>", class.name()))
    };
    condition.or_else(features).unwrap_or_else(class)
}

/// A value as it would be written.
pub fn plain_text(value: Value<'_>) -> String {
    value_text(value, &mut record_name)
}

/// A value as it would be written, with each record spelt by `name`.
pub fn value_text<'r>(value: Value<'r>, name: &mut impl FnMut(Record<'r>) -> String) -> String {
    match value {
        Value::Def(record) => name(record),
        Value::List(list) => {
            format!("[{}]", list.iter().map(|entry| value_text(entry, name)).collect::<Vec<_>>().join(", "))
        }
        Value::Dag(dag) => {
            let mut text = format!("({}", value_text(dag.operator(), name));
            for (index, (argument, label)) in dag.arguments().enumerate() {
                text += if index == 0 { " " } else { ", " };
                text += &match label {
                    Some(label) if argument.is_unset() => format!("${label}"),
                    Some(label) => format!("{}:${label}", value_text(argument, name)),
                    None => value_text(argument, name),
                };
            }
            text + ")"
        }
        _ => value.to_string(),
    }
}
