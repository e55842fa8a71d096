//! The arguments that every subcommand takes, and the steps from them to records, tables and output.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use tdl::diagnostic::Diagnostic;
use tdl::lint::{Report, abridge};
use tdl::records::{self, Evaluation};
use tdl::source::{FileSystem, Loader, Options, Sources};
use tdl::{Description, Parts};
use tdl_io::Progress;

use crate::messages::{self, Failure, Format, Outcome};

/// A description, how to read it, and where the answer goes.
#[derive(Args, Clone)]
pub struct Source {
    /// The description, or - for standard input
    pub file: PathBuf,
    /// Look for included files in this folder too
    #[arg(short = 'I', value_name = "DIR")]
    pub include: Vec<PathBuf>,
    /// Define a name for #ifdef
    #[arg(short = 'D', value_name = "NAME")]
    pub define: Vec<String>,
    /// Write to this file instead of standard output
    #[arg(short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Leave the output file alone if it would not change
    #[arg(long)]
    pub write_if_changed: bool,
    /// Make lints warn instead of fail, as for a description imported from LLVM
    #[arg(long)]
    pub warn_only: bool,
    /// Show every warning, not only the first of each lint
    #[arg(long)]
    pub all_warnings: bool,
    /// How to print errors and warnings
    #[arg(long, value_enum, default_value_t, value_name = "FORMAT")]
    pub message_format: Format,
}

/// The file system, and standard input under the name `-`.
pub struct Input;

impl Loader for Input {
    fn load(&self, path: &Path) -> io::Result<Vec<u8>> {
        if path == Path::new("-") { tdl_io::read(None) } else { FileSystem.load(path) }
    }
}

impl Source {
    pub fn options(&self) -> Options {
        Options { include_dirs: self.include.clone(), defines: self.define.clone() }
    }

    /// Evaluates the description. The records last as long as the process, which saves freeing them.
    pub fn evaluate(&self) -> Outcome<&'static Evaluation> {
        self.evaluate_with(&Input)
    }

    /// The same, with files from `loader`.
    pub fn evaluate_with(&self, loader: &dyn Loader) -> Outcome<&'static Evaluation> {
        self.keep(|| records::evaluate(&self.file, &self.options(), loader))
    }

    /// The same, with every name's mentions, and the values of the variables behind the def called `watched`.
    pub fn evaluate_indexed(&self, watched: Option<&str>) -> Outcome<&'static Evaluation> {
        self.keep(|| records::evaluate_indexed(&self.file, &self.options(), &Input, watched))
    }

    fn keep(&self, evaluate: impl FnOnce() -> Evaluation + Send) -> Outcome<&'static Evaluation> {
        let evaluation = Box::leak(Box::new(Progress::during("Evaluating", evaluate)));
        if self.warn_only {
            evaluation.demote_mismatch_errors();
        }
        self.print(std::mem::take(&mut evaluation.diagnostics), &evaluation.sources)?;
        tdl_io::protect(evaluation.sources.paths(), self.output.as_deref())?;
        Ok(evaluation)
    }

    /// Runs a step that reports, prints what it found, and fails if that holds an error.
    pub fn checked<T>(&self, evaluation: &Evaluation, step: impl FnOnce(&mut Report) -> T) -> Outcome<T> {
        let mut report = Report::new(self.warn_only);
        let value = Progress::during("Building the tables", || step(&mut report));
        self.print(report.into_diagnostics(), &evaluation.sources).map(|()| value)
    }

    /// Builds these parts of the evaluated description, which must have a `Target`.
    pub fn describe(&self, evaluation: &'static Evaluation, parts: Parts) -> Outcome<&'static Description<'static>> {
        let description = self.checked(evaluation, |report| Description::build(&evaluation.records, parts, report))?;
        self.with_target(description)
    }

    /// The same for a command that only looks: lints, which it may be asked to explain, neither show nor stop it.
    pub fn inspect(&self, evaluation: &'static Evaluation, parts: Parts) -> Outcome<&'static Description<'static>> {
        let mut report = Report::without_lints();
        let description =
            Progress::during("Building the tables", || Description::build(&evaluation.records, parts, &mut report));
        self.print(report.into_diagnostics().into_iter().filter(Diagnostic::is_error).collect(), &evaluation.sources)?;
        self.with_target(description)
    }

    fn with_target(&self, description: Option<Description<'static>>) -> Outcome<&'static Description<'static>> {
        let file = tdl_io::input_name(Some(&self.file));
        let missing = || Failure::Message(format!("`{file}` defines no `Target`, such as `def Mine : Target;`"));
        Ok(Box::leak(Box::new(description.ok_or_else(missing)?)))
    }

    /// Prints diagnostics, and fails if one is an error.
    pub fn print(&self, diagnostics: Vec<Diagnostic>, sources: &Sources) -> Outcome {
        let shows_all = self.all_warnings || self.message_format == Format::Json;
        messages::print(&if shows_all { diagnostics } else { abridge(diagnostics) }, sources, self.message_format)
    }

    /// Writes the answer.
    pub fn write(&self, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Outcome {
        let output = self.output.as_deref();
        Ok(if self.write_if_changed {
            tdl_io::write_if_changed(output, produce)
        } else {
            tdl_io::write(output, produce)
        }?)
    }
}
