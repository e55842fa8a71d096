//! What can be typed at the cursor. The statement there is mostly broken, so the text before it decides.

use std::collections::HashSet;

use serde_json::{Value, json};
use tdl::records::{Name, NameKind, operator_names};

use super::navigation::best_matches;
use super::protocol;
use super::workspace::{Cursor, word_start};
use crate::inspect::names::kind_text;

const KEYWORDS: &str = "assert bit bits class code dag def defm defset deftype defvar dump else false field foreach if in include \
                        int let list multiclass string then true";
const KEYWORD_KIND: u8 = 14;
const OPERATOR_KIND: u8 = 24;

pub fn complete(cursor: Cursor) -> Value {
    let (records, text) = (&cursor.analysis.evaluation.records, &cursor.file.text()[..cursor.offset]);
    let (before, typed) = text.split_at(word_start(text));
    if before.ends_with('!') {
        return operator_names().map(|name| json!({ "label": name, "kind": OPERATOR_KIND })).collect();
    }
    let locals = cursor.span().map_or_else(Vec::new, |place| records.locals_at(place));
    let globals = records.names().filter(|name| !name.is_local() && name.kind() != NameKind::Defm);
    let is_field = |name: &Name| name.kind() == NameKind::Field;
    let mut keywords = Vec::new();
    let candidates: Vec<Name> = if let Some(path) = before.strip_suffix('.') {
        value_before(path, &locals.into_iter().chain(globals).collect::<Vec<_>>()).map_or_else(Vec::new, Name::members)
    } else if before.trim_end()[word_start(before.trim_end())..] == *"let" {
        let own: Vec<_> = locals.into_iter().filter(is_field).collect();
        if own.is_empty() { records.names().filter(is_field).collect() } else { own }
    } else {
        keywords.extend(KEYWORDS.split_whitespace().filter(|word| word.starts_with(typed)));
        locals.into_iter().chain(globals).collect()
    };
    let mut seen = HashSet::new();
    let (names, is_all) =
        best_matches(candidates.into_iter().filter(|name| seen.insert((name.text(), name.kind()))), typed);
    let items = names.into_iter().enumerate().map(|(rank, name)| {
        json!({
            "label": name.text(),
            "kind": protocol::kinds(name.kind()).1,
            "detail": name.type_text().filter(|_| name.is_local()).unwrap_or_else(|| kind_text(name.kind()).to_owned()),
            "documentation": name.doc().unwrap_or_default(),
            "sortText": format!("{rank:03}"),
        })
    });
    let items: Vec<_> =
        items.chain(keywords.into_iter().map(|word| json!({ "label": word, "kind": KEYWORD_KIND }))).collect();
    json!({ "isIncomplete": !is_all, "items": items })
}

/// What `a`, `a.b.c`, `Class<…>` or `!cast<Class>(…)` at the end of `text` stands for.
fn value_before<'r>(mut text: &str, visible: &[Name<'r>]) -> Option<Name<'r>> {
    let mut fields = Vec::new();
    while let Some(outer) = text[..word_start(text)].strip_suffix('.') {
        fields.push(&text[outer.len() + 1..]);
        text = outer;
    }
    let (head, is_class) = match text.as_bytes().last()? {
        b')' => (before_brackets(text, b'(', b')')?.strip_suffix('>')?, true),
        b'>' => (before_brackets(text, b'<', b'>')?, true),
        _ => (text, false),
    };
    let word = &head[word_start(head)..];
    let first = *visible.iter().find(|name| name.text() == word && (name.kind() == NameKind::Class) == is_class)?;
    fields
        .into_iter()
        .rev()
        .try_fold(first, |owner, field| owner.members().into_iter().find(|member| member.text() == field))
}

/// The text before the brackets that end it.
fn before_brackets(text: &str, open: u8, close: u8) -> Option<&str> {
    let mut depth = 0;
    let start = text.bytes().rposition(|byte| {
        depth += i32::from(byte == close) - i32::from(byte == open);
        depth == 0
    })?;
    Some(&text[..start])
}
