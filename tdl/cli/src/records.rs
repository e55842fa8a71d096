//! `tdl records`: prints the defs of a description, in the formats of llvm-tblgen.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;

use crate::messages::Outcome;
use crate::source::Source;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Print JSON, as llvm-tblgen --dump-json does
    #[arg(long, alias = "dump-json")]
    json: bool,
    /// Evaluate everything, but print only the totals
    #[arg(long, conflicts_with = "json")]
    count: bool,
    /// Write a Make rule that says which files the output depends on
    #[arg(short = 'd', value_name = "FILE", requires = "output")]
    dependencies: Option<PathBuf>,
}

pub fn run(Arguments { source, json, count, dependencies }: &Arguments) -> Outcome {
    let evaluation = source.evaluate()?;
    // The rule comes first: if it cannot be written, Make must not find a new output.
    if let (Some(file), Some(output)) = (dependencies, &source.output) {
        tdl_io::protect(evaluation.sources.paths().chain([&**output]), Some(file))?;
        tdl_io::write(Some(file), |out| write_rule(out, output, evaluation.sources.paths()))?;
    }
    let records = &evaluation.records;
    source.write(|out| match (json, count) {
        (true, _) => records.write_json(out),
        (_, true) => writeln!(out, "{} classes, {} defs", records.classes().len(), records.len()),
        _ => records.write_listing(out),
    })
}

fn write_rule<'p>(out: &mut dyn Write, output: &Path, inputs: impl Iterator<Item = &'p Path>) -> io::Result<()> {
    let escaped = |path: &Path| path.to_string_lossy().replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$");
    write!(out, "{}:", escaped(output))?;
    inputs.filter(|path| *path != Path::new("-")).try_for_each(|input| write!(out, " {}", escaped(input)))?;
    writeln!(out)
}
