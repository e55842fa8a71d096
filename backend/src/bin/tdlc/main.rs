//! The `tdlc` command: llc's flags on top of the library.

mod flags;
mod run;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use tdl_backend::Options;

use self::flags::Request;

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    let outcome = match words.split_first() {
        Some((first, rest)) if first == "run" => run::serve(rest),
        _ => serve(&words),
    };
    let Err(Refusal(text)) = outcome else { return ExitCode::SUCCESS };
    report(&text);
    ExitCode::FAILURE
}

fn serve(words: &[OsString]) -> Result<(), Refusal> {
    match Request::parse(words, |_| Ok(false))? {
        Request::Help => show(flags::HELP),
        Request::Version => show_version(),
        Request::Compile { input, output, options } => {
            tdl_io::protect(input.as_deref(), output.as_deref())?;
            let code = Source::read(input.as_deref())?.compile(&options)?;
            Ok(tdl_io::write(output.as_deref(), |out| out.write_all(&code))?)
        }
    }
}

fn show(text: &str) -> Result<(), Refusal> {
    Ok(tdl_io::write(None, |out| out.write_all(text.as_bytes()))?)
}

fn show_version() -> Result<(), Refusal> {
    show(concat!("tdlc ", env!("CARGO_PKG_VERSION"), "\n"))
}

/// Writes to standard error. Unlike `eprint!`, it does not panic if nobody reads that.
fn report(text: &str) {
    io::stderr().write_all(text.as_bytes()).ok();
}

/// The whole text that a failing command prints.
struct Refusal(String);

impl Refusal {
    fn new(message: impl std::fmt::Display) -> Self {
        Self(format!("error: {message}\n"))
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::new(error)
    }
}

/// An input, with its name in messages.
struct Source {
    name: String,
    bytes: Vec<u8>,
}

impl Source {
    fn read(path: Option<&Path>) -> Result<Self, Refusal> {
        Ok(Self { name: tdl_io::input_name(path), bytes: tdl_io::read(path)? })
    }

    /// Hands the text to the library, and shows a fault at its place.
    fn with_text<T>(&self, work: impl FnOnce(&str) -> Result<T, tdl_backend::Error>) -> Result<T, Refusal> {
        tdl_backend::text(&self.bytes).and_then(work).map_err(|error| Refusal(error.render(&self.name, &self.bytes)))
    }

    fn compile(&self, options: &Options) -> Result<Vec<u8>, Refusal> {
        self.with_text(|text| tdl_backend::compile(text, options))
    }
}
