//! `tdl verify`: checks each rule against the meanings of its two sides.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use tdl::Description;
use tdl::source::Sources;
use tdl_io::Progress;
use tdl_semantics::verify::{Findings, Options, PARTS, Verdict, verify};

use crate::messages::{Failure, Outcome};
use crate::source::Source;

/// How many reasons the summary gives.
const REASONS: usize = 12;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// The z3 program; by default the one on the path, if there is one
    #[arg(long, value_name = "PROGRAM", conflicts_with = "no_solver")]
    solver: Option<PathBuf>,
    /// Only test the rules
    #[arg(long)]
    no_solver: bool,
    /// How much work the solver may spend on each claim, in thousands of its steps
    #[arg(long, value_name = "N", default_value_t = Options::default().effort, value_parser = clap::value_parser!(u32).range(1..))]
    effort: u32,
    /// The longest wait for one reply of the solver
    #[arg(long, value_name = "SECONDS", default_value_t = Options::default().solver_timeout.as_secs())]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    solver_timeout: u64,
    /// Decides the random values
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Check only the rules whose record's name or file has this in it
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// List each rule that is not proved, and why
    #[arg(long)]
    list: bool,
    /// Fail unless this share of the rules without effects is proved
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(0..=100))]
    require: Option<u8>,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let (source, mut options) = (&arguments.source, Options::default());
    options.solver = arguments.solver.clone().or(options.solver).filter(|_| !arguments.no_solver);
    (options.effort, options.seed, options.only) = (arguments.effort, arguments.seed, arguments.only.clone());
    options.solver_timeout = Duration::from_secs(arguments.solver_timeout);
    let evaluation = source.evaluate()?;
    let description = source.describe(evaluation, PARTS)?;
    if description.model.is_imported() {
        return Err(Failure::Message("the instructions of a description on LLVM's prelude have no meanings".into()));
    }
    let findings = with_progress(description, &options);
    if let Some((solver, failure)) =
        arguments.solver.as_ref().zip(findings.solver_failure.as_ref()).filter(|_| !findings.had_solver)
    {
        return Err(Failure::Message(format!("`{}` cannot be run as a solver: {failure}", solver.display())));
    }
    if let Some(text) = arguments.only.as_ref().filter(|_| findings.rules.is_empty()) {
        return Err(Failure::Message(format!("no rule has `{text}` in its name or file")));
    }
    let errors = source.print(findings.errors.clone(), &evaluation.sources);
    source.write(|out| {
        if arguments.list { list(out, description, &evaluation.sources, &findings) } else { reasons(out, &findings) }?;
        summary(out, &findings, arguments.no_solver)
    })?;
    let counts = findings.counts(false);
    match arguments.require.filter(|&percent| counts.proved * 100 < counts.total() * usize::from(percent)) {
        Some(percent) => {
            errors.and(Err(Failure::Message(format!("fewer than {percent}% of the rules without effects are proved"))))
        }
        None => errors,
    }
}

fn with_progress(description: &Description<'_>, options: &Options) -> Findings {
    let progress = Progress::start("Proving", description.selection.as_ref().map(|selection| selection.rules.len()));
    verify(description, options, &|| progress.advance())
}

/// The verdict on each rule in a few words, by its number; none for an imported description.
pub fn statuses(description: &Description<'_>) -> Vec<Option<String>> {
    let mut statuses = vec![None; description.selection.as_ref().map_or(0, |selection| selection.rules.len())];
    let findings = (!description.model.is_imported()).then(|| with_progress(description, &Options::default()));
    for finding in findings.into_iter().flat_map(|findings| findings.rules) {
        statuses[finding.rule] = match finding.verdict {
            Verdict::Definition => Some("definition".into()),
            Verdict::Proved => Some("proved".into()),
            Verdict::Wrong(_) => Some("wrong".into()),
            verdict => shortfall(&verdict),
        };
    }
    statuses
}

fn shortfall(verdict: &Verdict) -> Option<String> {
    match verdict {
        Verdict::Tested(reason) => Some(format!("tested only: {reason}")),
        Verdict::Unchecked(reason) => Some(format!("not checkable: {reason}")),
        _ => None,
    }
}

fn list(out: &mut dyn Write, description: &Description<'_>, sources: &Sources, findings: &Findings) -> io::Result<()> {
    let Some(selection) = &description.selection else { return Ok(()) };
    for finding in &findings.rules {
        let (Some(shortfall), rule) = (shortfall(&finding.verdict), &selection.rules[finding.rule]) else { continue };
        let (place, effects) =
            (sources.locate(rule.record.span()), if finding.has_effects { " (with effects)" } else { "" });
        writeln!(out, "{place}: {shortfall}{effects}\n    {}", selection.text(&description.model, rule))?;
    }
    Ok(())
}

/// The commonest reasons why rules are not proved.
fn reasons(out: &mut dyn Write, findings: &Findings) -> io::Result<()> {
    let mut counts = BTreeMap::new();
    findings
        .rules
        .iter()
        .filter_map(|finding| shortfall(&finding.verdict))
        .for_each(|reason| *counts.entry(reason).or_insert(0) += 1);
    let mut counts: Vec<(String, usize)> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts.iter().take(REASONS).try_for_each(|(reason, count)| writeln!(out, "{count:6} {reason}"))?;
    match counts.iter().skip(REASONS).map(|(_, count)| count).sum() {
        0 => Ok(()),
        rest => writeln!(out, "{rest:6} for other reasons, which `--list` gives"),
    }
}

fn summary(out: &mut dyn Write, findings: &Findings, wants_no_solver: bool) -> io::Result<()> {
    for (with_effects, kind) in [(false, "without"), (true, "with")] {
        let counts = findings.counts(with_effects);
        writeln!(out, "{} rules {kind} effects: {counts}", counts.total())?;
    }
    let definitions = findings.rules.iter().filter(|finding| finding.verdict == Verdict::Definition).count();
    writeln!(out, "{definitions} rules are definitions, and are not counted")?;
    if findings.had_solver || wants_no_solver {
        Ok(())
    } else {
        writeln!(out, "To prove the rules that were only tested, put z3 on the path.")
    }
}
