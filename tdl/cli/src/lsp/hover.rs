//! What a name stands for: its declaration, its documentation, its evaluated value, and an instruction's bits.

use serde_json::{Value, json};
use tdl::records::{Field, Name, NameKind, Record, Records};

use super::workspace::Cursor;
use crate::inspect::layout::layouts;
use crate::inspect::names::{made_by, one_line};
use crate::inspect::plain_text;

/// The most lines of one list.
const MOST_LINES: usize = 24;

pub fn hover(cursor: Cursor) -> Option<Value> {
    let (records, mentions) = (&cursor.analysis.evaluation.records, cursor.mentions());
    let first = mentions.first()?;
    let defs: Vec<_> = mentions.iter().filter_map(|mention| mention.name.record()).collect();
    let name = first.name;
    let mut parts = match (name.kind(), &defs[..]) {
        (_, [record]) => describe(*record),
        (_, [_, _, ..]) => vec![list(defs.into_iter().map(heading))],
        (NameKind::Multiclass | NameKind::Defm, _) => {
            let named = made_by(name, records).into_iter().filter(|record| !record.is_anonymous());
            vec![code(&declaration(name, records)), list(named.map(heading))]
        }
        (NameKind::Field, _) => {
            // Inside a def, a field has that def's value.
            let around = records.names().filter(|def| def.extent().contains(first.span)).filter_map(Name::record);
            let is_own = !cursor.file.text()[..records.sources().range(first.span)?.1.start].ends_with('.');
            let values = around
                .filter(|_| is_own)
                .filter_map(|record| Some(format!("{record}.{}", assignment(record.field(name.text())?))));
            vec![code(&declaration(name, records)), list(values)]
        }
        _ => {
            let value = name.value().map(|value| one_line(&plain_text(value)));
            let typed = name.type_text().map(|kind| {
                format!("{kind} {}{}", name.text(), value.map_or(String::new(), |value| format!(" = {value}")))
            });
            let is_declared_in_full = name.kind() == NameKind::TemplateArgument;
            vec![code(&typed.filter(|_| !is_declared_in_full).unwrap_or_else(|| declaration(name, records)))]
        }
    };
    if let Some(doc) = name.doc().filter(|_| mentions.len() == 1) {
        parts.insert(1, doc);
    }
    parts.retain(|part| !part.is_empty());
    let range = cursor.analysis.location(first.span)?["range"].take();
    Some(json!({ "contents": { "kind": "markdown", "value": parts.join("\n\n") }, "range": range }))
}

/// A definition as it is written, up to its body.
fn declaration(name: Name, records: &Records) -> String {
    let text = records.sources().text(name.extent());
    let mut depth = 0;
    let is_body = |letter| {
        depth += i32::from(letter == '<') - i32::from(letter == '>');
        letter == '{' && depth == 0 && matches!(name.kind(), NameKind::Class | NameKind::Multiclass)
    };
    text[..text.find(is_body).unwrap_or(text.len())].trim_end().lines().take(MOST_LINES).collect::<Vec<_>>().join("\n")
}

fn heading(record: Record) -> String {
    let parents: Vec<_> = record.parents().map(|class| class.name()).collect();
    if parents.is_empty() { format!("def {record}") } else { format!("def {record} : {}", parents.join(", ")) }
}

fn assignment(field: Field) -> String {
    let value = match (field.value().as_bits(), field.value().as_int()) {
        (Some(_), Some(number)) => format!("{number:#x}"),
        _ => one_line(&plain_text(field.value())),
    };
    format!("{} = {value}", field.name())
}

/// A def's classes, the drawing of each of its encodings, and the fields that hold more than nothing.
fn describe(record: Record) -> Vec<String> {
    let drawings = layouts(record).into_iter().map(|layout| {
        let when = Some(layout.when.join(", ")).filter(|when| !when.is_empty());
        fenced("text", &when.into_iter().chain(layout.draw(None)).collect::<Vec<_>>().join("\n"))
    });
    let is_set = |field: &Field| {
        let value = field.value();
        let is_empty = value.as_str() == Some("") || value.as_list().is_some_and(|list| list.is_empty());
        !(value.is_unset()
            || is_empty
            || value.as_bit() == Some(false)
            || value.as_bits().is_some() && value.as_int().is_none())
    };
    [code(&heading(record))]
        .into_iter()
        .chain(drawings)
        .chain([list(record.fields().filter(is_set).map(assignment))])
        .collect()
}

fn list(mut lines: impl Iterator<Item = String>) -> String {
    let mut shown: Vec<_> = lines.by_ref().take(MOST_LINES).collect();
    shown.extend(Some(lines.count()).filter(|&more| more > 0).map(|more| format!("// and {more} more")));
    if shown.is_empty() { String::new() } else { code(&shown.join("\n")) }
}

fn code(text: &str) -> String {
    fenced("tablegen", text)
}

/// A block of code, whose fence is longer than any run of backticks in it.
fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}
