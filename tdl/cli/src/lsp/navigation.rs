//! Definitions, references and symbols.

use std::collections::HashSet;

use serde_json::{Value, json};
use tdl::records::{Name, NameKind, Role};
use tdl::source::Span;

use super::protocol;
use super::workspace::{Analysis, Cursor, Document, Workspace, included_name};
use crate::inspect::names::{kind_text, one_line};

/// Where the name under the cursor is defined. For a pasted name, that is also each `defm` that spells a part of it.
pub fn definition(cursor: Cursor) -> Value {
    let names = cursor.mentions().into_iter().map(|mention| mention.name);
    let places = names.flat_map(|name| {
        let makers = name.record().into_iter().flat_map(|record| record.instantiations());
        [name.span()].into_iter().chain(makers.map(|step| step.name_span))
    });
    included_file(cursor).unwrap_or_else(|| locations(cursor.analysis, places))
}

fn included_file(Cursor { analysis, file, offset }: Cursor) -> Option<Value> {
    let name = included_name(file.text()[file.line_at(offset).1..].lines().next()?)?;
    let beside = file.path().with_file_name(name);
    let candidates = analysis.evaluation.sources.files().iter().filter(|other| other.path().ends_with(name));
    let included = candidates.max_by_key(|other| other.path() == beside)?;
    Some(json!([{ "uri": analysis.uri(included)?, "range": protocol::range(included, 0..0) }]))
}

fn locations(analysis: &Analysis, spans: impl Iterator<Item = Span>) -> Value {
    let mut seen = HashSet::new();
    spans.filter(|&span| seen.insert(span)).filter_map(|span| analysis.location(span)).collect()
}

pub fn references(cursor: Cursor, with_definition: bool) -> Value {
    let names: HashSet<_> = cursor.mentions().into_iter().map(|mention| mention.name).collect();
    let is_wanted = |role| role != Role::Argument && (with_definition || role != Role::Definition);
    let mentions = cursor
        .analysis
        .evaluation
        .records
        .mentions()
        .filter(|mention| is_wanted(mention.role) && names.contains(&mention.name));
    locations(cursor.analysis, mentions.map(|mention| mention.span))
}

fn is_symbol(name: &Name) -> bool {
    !name.is_local() || name.kind() == NameKind::Field
}

/// The outline of a file. A `def` in a multiclass or a loop stands in it once, as it is written.
pub fn document_symbols(Document { analysis, file }: Document) -> Value {
    let (sources, mut seen) = (&analysis.evaluation.sources, HashSet::new());
    let names = analysis.evaluation.records.names().filter(|name| is_symbol(name) && seen.insert(name.span()));
    let mut names: Vec<_> =
        names.filter(|name| sources.range(name.span()).is_some_and(|(own, _)| std::ptr::eq(own, file))).collect();
    names.sort_by_key(|name| name.extent());
    outline(analysis, &mut names.into_iter().peekable(), None)
}

/// The symbols for as many of `names` as lie within `outer`.
fn outline<'r>(
    analysis: &Analysis,
    names: &mut std::iter::Peekable<impl Iterator<Item = Name<'r>>>,
    outer: Option<Span>,
) -> Value {
    let range = |span| analysis.location(span).map(|mut location| location["range"].take());
    let mut symbols = Vec::new();
    while let Some(name) = names.next_if(|name| outer.is_none_or(|outer| outer.contains(name.extent()))) {
        let text = one_line(analysis.evaluation.sources.text(name.span()));
        // An extent that ends in another file has no length here.
        let extent = Some(name.extent()).filter(|&span| !analysis.evaluation.sources.text(span).is_empty());
        symbols.push(json!({
            "name": if text.is_empty() { name.text() } else { &text },
            "detail": kind_text(name.kind()),
            "kind": protocol::kinds(name.kind()).0,
            "range": range(extent.unwrap_or(name.span())),
            "selectionRange": range(name.span()),
            "children": outline(analysis, names, Some(name.extent())),
        }));
    }
    symbols.into()
}

/// The best of the names that hold `query`, ignoring case: those that start with it, then the shortest. Also whether that is all.
pub fn best_matches<'r>(names: impl Iterator<Item = Name<'r>>, query: &str) -> (Vec<Name<'r>>, bool) {
    const MOST: usize = 200;
    let rank = |name: Name<'r>| {
        let text = name.text().as_bytes();
        let at = if query.is_empty() {
            0
        } else {
            text.windows(query.len()).position(|part| part.eq_ignore_ascii_case(query.as_bytes()))?
        };
        Some(((at > 0, !name.is_local(), text.len()), name))
    };
    let mut ranked: Vec<_> = names.filter_map(rank).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    (ranked.iter().take(MOST).map(|(_, name)| *name).collect(), ranked.len() <= MOST)
}

/// The names that hold `query`, pasted ones included.
pub fn workspace_symbols(workspace: &Workspace, query: &str) -> Value {
    let symbols = workspace.analyses().flat_map(|analysis| {
        let (names, _) = best_matches(analysis.evaluation.records.names().filter(is_symbol), query);
        names.into_iter().filter_map(|name| {
            let maker = name.record().and_then(|record| record.instantiations().last());
            let location = analysis.location(maker.map_or(name.span(), |step| step.name_span))?;
            Some(json!({ "name": name.text(), "kind": protocol::kinds(name.kind()).0, "location": location }))
        })
    });
    symbols.collect()
}
