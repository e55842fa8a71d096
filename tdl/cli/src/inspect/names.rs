//! Names and pieces of source in words, for `why`, `refs` and the language server.

use serde::Serialize;
use tdl::diagnostic::did_you_mean;
use tdl::records::{Name, NameKind, Record, Records};
use tdl::source::{Sources, Span};

use super::Place;
use crate::messages::Failure;

/// A piece of source and where it stands.
#[derive(Serialize)]
pub struct Quote {
    #[serde(flatten)]
    pub place: Place,
    pub text: String,
}

impl Quote {
    /// The text of `span`, on one line.
    pub fn of(span: Span, sources: &Sources) -> Self {
        Self { place: Place::of(span, sources), text: one_line(sources.text(span)) }
    }

    /// The line in which `span` starts.
    pub fn line(span: Span, sources: &Sources) -> Self {
        let line = sources.range(span).map(|(file, range)| file.text()[file.line_at(range.start).1..].lines().next());
        Self { place: Place::of(span, sources), text: one_line(line.flatten().unwrap_or_default()) }
    }
}

/// Text without its line breaks and indentation, cut short if it is long.
pub fn one_line(text: &str) -> String {
    const LONGEST: usize = 200;
    let mut letters = text.lines().flat_map(|line| " ".chars().chain(line.trim().chars())).skip(1);
    let line: String = letters.by_ref().take(LONGEST).collect();
    if letters.next().is_some() { line + "…" } else { line }
}

pub fn kind_text(kind: NameKind) -> &'static str {
    match kind {
        NameKind::Class => "class",
        NameKind::Multiclass => "multiclass",
        NameKind::Def => "def",
        NameKind::Defm => "defm",
        NameKind::Field => "field",
        NameKind::TemplateArgument => "template argument",
        NameKind::OwnName => "name of the record",
        NameKind::Variable => "variable",
        NameKind::Type => "type",
    }
}

/// The defs that a `defm` or a multiclass makes.
pub fn made_by<'r>(name: Name<'r>, records: &'r Records) -> Vec<Record<'r>> {
    let makes = |record: &Record| match name.kind() {
        NameKind::Defm => record.instantiations().any(|step| step.name_span == name.span()),
        NameKind::Multiclass => record.instantiations().any(|step| step.multiclass == name.text()),
        _ => false,
    };
    records.defs().filter(makes).collect()
}

/// The refusal of a name that is not among `known`.
pub fn unknown<'a>(message: String, name: &str, known: impl IntoIterator<Item = &'a str>) -> Failure {
    let hint = did_you_mean(name, known).map(|other| format!("; did you mean `{other}`?"));
    Failure::Message(message + &hint.unwrap_or_default())
}
