//! Prints diagnostics, for people or for editors, and turns a command's outcome into an exit code.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::ValueEnum;
use serde_json::{Value, json};
use tdl::diagnostic::{Diagnostic, Severity};
use tdl::source::{Sources, Span};

/// Why a command stopped.
pub enum Failure {
    /// The reason has been printed.
    Reported,
    /// The reason, which has no place in a source file.
    Message(String),
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Message(error.to_string())
    }
}

/// What a command, or a step of one, comes to.
pub type Outcome<T = ()> = Result<T, Failure>;

pub fn exit_code(outcome: Outcome) -> ExitCode {
    if let Err(Failure::Message(message)) = &outcome {
        writeln!(io::stderr(), "error: {message}").ok();
    }
    ExitCode::from(u8::from(outcome.is_err()))
}

/// Whether to colour what goes to `stream`.
pub fn has_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// How diagnostics are printed.
#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// Text with snippets
    #[default]
    Human,
    /// One JSON object per line
    Json,
}

/// Prints `diagnostics` to standard error, and fails if one is an error.
pub fn print(diagnostics: &[Diagnostic], sources: &Sources, format: Format) -> Outcome {
    let (colour, mut stderr) = (has_colour(&io::stderr()), io::BufWriter::new(io::stderr().lock()));
    for diagnostic in diagnostics {
        let written = match format {
            Format::Human => writeln!(stderr, "{}\n", diagnostic.render(sources, colour).trim_end()),
            Format::Json => writeln!(stderr, "{}", to_json(diagnostic, sources)),
        };
        if written.is_err() {
            break;
        }
    }
    if diagnostics.iter().any(Diagnostic::is_error) { Err(Failure::Reported) } else { Ok(()) }
}

fn to_json(diagnostic: &Diagnostic, sources: &Sources) -> Value {
    let severity = match diagnostic.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "note",
    };
    let labels =
        diagnostic.labels.iter().map(|(span, text)| json!({ "location": location(*span, sources), "text": text }));
    json!({
        "severity": severity,
        "message": diagnostic.message,
        "code": diagnostic.code,
        "location": diagnostic.span.map(|span| location(span, sources)),
        "labels": labels.collect::<Vec<_>>(),
        "notes": diagnostic.notes,
        "helps": diagnostic.helps,
        "rendered": diagnostic.render(sources, false),
    })
}

/// A place in a source file, as JSON.
pub fn location(span: Span, sources: &Sources) -> Value {
    let place = sources.locate(span);
    let bytes = sources.range(span).map(|(_, range)| [range.start, range.end]);
    json!({ "file": place.path.to_string_lossy(), "line": place.line, "column": place.column, "bytes": bytes })
}
