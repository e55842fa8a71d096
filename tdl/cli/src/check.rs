//! `tdl check`: evaluates a description and runs every lint.

use clap::Args;
use tdl::diagnostic::Diagnostic;
use tdl::records::Records;
use tdl::{Description, Parts};

use crate::messages::Outcome;
use crate::source::Source;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
}

pub fn run(Arguments { source }: &Arguments) -> Outcome {
    let evaluation = source.evaluate()?;
    source
        .checked(evaluation, |report| std::mem::forget(Description::build(&evaluation.records, Parts::ALL, report)))?;
    source.print(Vec::from_iter(unchecked(&evaluation.records)), &evaluation.sources)?;
    // There is nothing to say, so `-o` makes an empty file, which a build system can take as a stamp.
    source.write(|_| Ok(()))
}

/// Silence must not pass for approval where a `Target` was forgotten.
fn unchecked(records: &Records) -> Option<Diagnostic> {
    let is_machine = records.class("Target")?.defs().len() > 0;
    let instruction = records.derived_from("Instruction").find(|record| !record.is_a("StandardPseudoInstruction"));
    let warning = Diagnostic::warning(
        instruction.filter(|_| !is_machine)?.span(),
        "there are instructions but no `Target`, so no lint has run",
    );
    Some(warning.help("define one, as in `def Mine : Target;`"))
}
