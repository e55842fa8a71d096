//! Errors and warnings as values, and their rendering with source snippets.

use std::fmt;
use std::ops::{Deref, DerefMut, Range};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::source::{File, Sources, Span};

/// How serious a diagnostic is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// The description is refused.
    Error,
    /// The description is accepted, but probably does not say what its author meant.
    Warning,
    /// Information, such as the output of `dump`.
    Note,
}

/// One message about a description. It is a pointer to its [`Details`], so a `Result` that holds one stays small.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic(Box<Details>);

/// The parts of a [`Diagnostic`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Details {
    /// How serious it is.
    pub severity: Severity,
    /// The headline.
    pub message: String,
    /// The place that it is about.
    pub span: Option<Span>,
    /// The name of the lint that raised it.
    pub code: Option<&'static str>,
    /// Further places, each with its text.
    pub labels: Vec<(Span, String)>,
    /// Facts that explain it.
    pub notes: Vec<String>,
    /// Suggestions for a cure.
    pub helps: Vec<String>,
}

impl Deref for Diagnostic {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl Diagnostic {
    /// A diagnostic of any severity, with or without a place.
    pub fn new(severity: Severity, span: Option<Span>, message: impl Into<String>) -> Diagnostic {
        let message = message.into();
        Diagnostic(Box::new(Details {
            severity,
            message,
            span,
            code: None,
            labels: vec![],
            notes: vec![],
            helps: vec![],
        }))
    }

    /// An error at `span`.
    pub fn error(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Error, Some(span), message)
    }

    /// A warning at `span`.
    pub fn warning(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Warning, Some(span), message)
    }

    /// An error that belongs to no place in the description.
    pub fn unlocated(message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Error, None, message)
    }

    /// Points at a further place. A label at the diagnostic's own span becomes the text under it.
    pub fn label(mut self, span: Span, text: impl Into<String>) -> Diagnostic {
        self.labels.push((span, text.into()));
        self
    }

    /// Adds a fact.
    pub fn note(mut self, text: impl Into<String>) -> Diagnostic {
        self.notes.push(text.into());
        self
    }

    /// Adds a suggestion.
    pub fn help(mut self, text: impl Into<String>) -> Diagnostic {
        self.helps.push(text.into());
        self
    }

    /// Suggests the candidate that is closest to a misspelt `name`, if one is close.
    pub fn suggest<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Diagnostic {
        match did_you_mean(name, candidates) {
            Some(candidate) => self.help(format!("did you mean `{candidate}`?")),
            None => self,
        }
    }

    /// Names the lint that raised it.
    pub fn code(mut self, code: &'static str) -> Diagnostic {
        self.0.code = Some(code);
        self
    }

    /// Whether it refuses the description.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The text to show a person: each place as `file:line:column` with a snippet. It has no final newline.
    pub fn render(&self, sources: &Sources, colour: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let mut title = level.primary_title(&self.message);
        if let Some(code) = self.0.code {
            title = title.id(code);
        }
        let (own, others): (Vec<_>, Vec<_>) = self.labels.iter().partition(|(span, _)| Some(*span) == self.span);
        let own_text = own.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join("; ");
        let place = self.span.and_then(|span| snippet(sources, span, AnnotationKind::Primary, &own_text));
        let mut groups = vec![
            Group::with_title(title)
                .elements(place)
                .elements(self.notes.iter().map(|text| Level::NOTE.message(text)))
                .elements(self.helps.iter().map(|text| Level::HELP.message(text))),
        ];
        for (span, text) in others {
            let place = snippet(sources, *span, AnnotationKind::Context, "");
            groups.push(Group::with_title(Level::NOTE.secondary_title(text)).elements(place));
        }
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&groups)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}

type Excerpt<'a> = Snippet<'a, annotate_snippets::Annotation<'a>>;

/// Shows only the lines of `span`, so that the cost does not depend on the size of the file.
fn snippet<'a>(sources: &'a Sources, span: Span, kind: AnnotationKind, label: &'a str) -> Option<Excerpt<'a>> {
    let (file, range) = sources.range(span)?;
    let (line, lines) = shown_lines(file, &range);
    let marked = range.start - lines.start..range.end.min(lines.end).max(range.start) - lines.start;
    let annotation = kind.span(marked).label(Some(label).filter(|text| !text.is_empty()));
    Some(
        Snippet::source(&file.text()[lines])
            .path(file.path().to_string_lossy())
            .line_start(line + 1)
            .annotation(annotation),
    )
}

/// The number of the first line of `range`, and the bytes of its first few lines.
fn shown_lines(file: &File, range: &Range<usize>) -> (usize, Range<usize>) {
    const MOST_LINES: usize = 6;
    let (line, start) = file.line_at(range.start);
    let spanned = (file.line_at(range.end).0 - line + 1).min(MOST_LINES);
    let length: usize = file.text()[start..].split_inclusive('\n').take(spanned).map(str::len).sum();
    let text = file.text()[start..start + length].trim_end_matches(['\r', '\n']);
    (line, start..(start + text.len()).max(range.start))
}

/// The candidate that `name` is most likely a misspelling of. Among equals it is the first in the alphabet.
#[doc(hidden)]
pub fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST: usize = 100;
    if name.len() > LONGEST {
        return None;
    }
    let allowed = (name.len() / 3).min(3);
    candidates
        .into_iter()
        .filter(|candidate| *candidate != name && candidate.len().abs_diff(name.len()) <= allowed)
        .filter_map(|candidate| Some((edit_distance(name.as_bytes(), candidate.as_bytes(), allowed)?, candidate)))
        .min()
        .map(|(_, candidate)| candidate)
}

/// The insertions, deletions, replacements and swaps that turn `a` into `b`, ignoring case, if at most `allowed`.
fn edit_distance(a: &[u8], b: &[u8], allowed: usize) -> Option<usize> {
    let shared = a.iter().zip(b).take_while(|(x, y)| x.eq_ignore_ascii_case(y)).count();
    let (a, b) = (&a[shared..], &b[shared..]);
    if a.is_empty() || b.is_empty() {
        return Some(a.len() + b.len()).filter(|&distance| distance <= allowed);
    }
    let left = allowed.checked_sub(1)?;
    let swapped = a.len() > 1 && b.len() > 1 && a[..2].eq_ignore_ascii_case(&[b[1], b[0]]);
    let skips = [(1, 1), (1, 0), (0, 1)].into_iter().chain(swapped.then_some((2, 2)));
    skips.filter_map(|(i, j)| edit_distance(&a[i..], &b[j..], left)).min().map(|distance| distance + 1)
}

#[cfg(test)]
mod tests {
    use super::did_you_mean;

    #[test]
    fn suggests_only_close_names() {
        let names = ["Instruction", "Pattern", "Size", "x"];
        assert_eq!(did_you_mean("Instrcution", names), Some("Instruction"));
        assert_eq!(did_you_mean("size", names), Some("Size"));
        assert_eq!(did_you_mean("Patern", names), Some("Pattern"));
        assert_eq!(did_you_mean("y", names), None);
        assert_eq!(did_you_mean("Register", names), None);
    }
}
