//! `tdl stats`: counts, table sizes, the time that each phase takes, and what a description leaves unused.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use serde::Serialize;
use tdl::records::{Class, Record, Records};
use tdl::selection::{Kind, Role};
use tdl::{Description, Parts};
use tdl_runtime::Operation;

use crate::inspect::facts::{Inspector, PatternFacts};
use crate::inspect::style::Paint;
use crate::inspect::{Place, table_classes, write_json};
use crate::messages::{Failure, Outcome};
use crate::source::Source;

/// The classes whose defs a generator asks for. On LLVM's prelude it reads no others but those that they refer to.
const READ_CLASSES: &str = "Target ValueType Register RegisterClass RegisterTuples SubRegIndex RegisterBank DAGOperand \
    SubtargetFeature Predicate Processor HwMode HwModeSelect RegInfo SubRegRange Instruction InstructionEncoding InstAlias \
    MnemonicAlias SDPatternOperator SDTypeProfile SDTypeConstraint SDNodeProperty SDNodeXForm ComplexPattern CondCode Pattern \
    IntrinsicProperty LLVMType CallingConv CCAction CalleeSavedRegs GenericEnum GenericTable SearchIndex SearchableTable InstrMapping";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// List the rules that never fired in the runs that wrote these files with `tdlc -filetype=rule-counts -o FILE`
    #[arg(long, value_name = "FILE")]
    counts: Vec<PathBuf>,
    /// Print JSON, which also lists each hook and each skipped pattern
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Statistics<'a> {
    #[serde(flatten)]
    counts: BTreeMap<&'static str, usize>,
    table_bytes: BTreeMap<&'static str, usize>,
    /// The parts after the model run side by side, and without their lints.
    milliseconds: BTreeMap<&'static str, f64>,
    hook_names: Vec<&'a str>,
    skipped: Vec<Skipped<'a>>,
    uncovered_operations: Vec<&'static str>,
    /// The number of defs, by the class at the root of each kind that no generator reads.
    unread_records: BTreeMap<&'a str, usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    never_fired: Option<Vec<PatternFacts>>,
}

#[derive(Serialize)]
struct Skipped<'a> {
    record: &'a str,
    location: Place,
    reason: &'a str,
}

pub fn run(Arguments { source, counts, json }: &Arguments) -> Outcome {
    tdl_io::protect(counts.iter().map(PathBuf::as_path), source.output.as_deref())?;
    let start = Instant::now();
    let evaluation = source.evaluate()?;
    let evaluated = start.elapsed();
    let description = source.inspect(evaluation, Parts::ALL)?;
    let inspector = Inspector::new(description);
    let (selection, machine_code) = (description.selection.iter(), description.machine_code.iter());
    let hooks = selection.clone().flat_map(|part| &part.hooks).map(|hook| &*hook.name);
    let hook_names: Vec<_> = hooks.chain(machine_code.flat_map(|part| &part.hooks).map(|hook| &*hook.name)).collect();
    let skipped = selection.flat_map(|part| &part.skipped).map(|skipped| Skipped {
        record: skipped.record.name(),
        location: Place::of(skipped.record.span(), &evaluation.sources),
        reason: &skipped.reason,
    });
    let phases = [("records", evaluated)].into_iter().chain(description.timings.iter().copied());
    let statistics = Statistics {
        counts: totals(description, hook_names.len()),
        table_bytes: table_bytes(description),
        milliseconds: phases.map(|(name, time)| (name, time.as_micros() as f64 / 1000.0)).collect(),
        hook_names,
        skipped: skipped.collect(),
        uncovered_operations: uncovered_operations(&inspector),
        unread_records: unread_records(&evaluation.records, &inspector),
        never_fired: (!counts.is_empty()).then(|| never_fired(&inspector, counts)).transpose()?,
    };
    source
        .write(|out| if *json { write_json(out, &statistics) } else { write_text(out, &statistics, Paint::of(source)) })
}

fn totals(description: &Description<'_>, hooks: usize) -> BTreeMap<&'static str, usize> {
    let (model, selection, machine_code) =
        (&description.model, description.selection.as_ref(), description.machine_code.as_ref());
    BTreeMap::from([
        ("records", model.records.len()),
        ("instructions", model.instructions.all.len()),
        ("instructions_encoded", machine_code.map_or(0, |part| part.encoded)),
        ("instructions_printed", machine_code.map_or(0, |part| part.printed)),
        ("registers", model.registers.all.len()),
        ("register_classes", model.registers.classes.len()),
        ("features", model.features.all.len()),
        ("processors", model.features.processors.len()),
        ("patterns", selection.map_or(0, |part| part.pattern_count)),
        ("patterns_skipped", selection.map_or(0, |part| part.skipped.len())),
        ("rules", selection.map_or(0, |part| part.rules.len())),
        ("hooks", hooks),
    ])
}

fn table_bytes(description: &Description<'_>) -> BTreeMap<&'static str, usize> {
    let tdl_runtime::Target { core, machine_code, selection, meaning, conventions } = description.target();
    let tables = [
        ("core", core),
        ("machine_code", machine_code),
        ("selection", selection),
        ("meaning", meaning),
        ("conventions", conventions),
    ];
    let sizes = tables.map(|(name, table)| (name, table.pools().0.as_flattened().len() + table.pools().1.len()));
    sizes.into_iter().chain([("lookups", description.lookups_size())]).collect()
}

/// The generic operations that stand at the root of no pattern and of no rewrite rule.
fn uncovered_operations(inspector: &Inspector<'_>) -> Vec<&'static str> {
    let rules = inspector.all_rules().iter().filter(|rule| !matches!(rule.role, Role::Case(_)));
    let roots = rules.filter_map(|rule| {
        if let Kind::Operation(operation, _) = rule.kind(rule.source) { Some(operation) } else { None }
    });
    let covered: BTreeSet<Operation> = roots.chain([Operation::BLOCK]).collect();
    Operation::generic().filter(|operation| !covered.contains(operation)).filter_map(Operation::generic_name).collect()
}

fn unread_records<'a>(records: &'a Records, inspector: &Inspector<'_>) -> BTreeMap<&'a str, usize> {
    let read: BTreeSet<&str> = READ_CLASSES.split(' ').chain(table_classes(records)).collect();
    // Every class of our own prelude is read.
    let is_read = |class: Class<'_>| read.contains(class.name()) || inspector.sources.is_embedded(class.span());
    let mut unread = BTreeMap::new();
    // In our own descriptions, an anonymous record of such a kind comes from a class that is used as a function.
    let is_statement = |record: &Record<'_>| !record.is_anonymous() || inspector.description.model.is_imported();
    for record in records.defs().filter(is_statement).filter(|record| !record.classes().any(is_read)) {
        if let Some(root) = record.classes().next() {
            *unread.entry(root.name()).or_default() += 1;
        }
    }
    unread
}

fn never_fired(inspector: &Inspector<'_>, files: &[PathBuf]) -> Outcome<Vec<PatternFacts>> {
    let mut has_fired = vec![false; inspector.all_rules().len()];
    files.iter().try_for_each(|path| read_counts(inspector, path, &mut has_fired))?;
    let is_counted = |number: usize| !matches!(inspector.all_rules()[number].role, Role::Case(_));
    Ok((0..has_fired.len())
        .filter(|&number| is_counted(number) && !has_fired[number])
        .map(|number| inspector.pattern(number))
        .collect())
}

/// Reads lines of a rule's number, its count and its name.
fn read_counts(inspector: &Inspector<'_>, path: &Path, has_fired: &mut [bool]) -> Outcome {
    let target = inspector.description.target();
    let text = String::from_utf8_lossy(&tdl_io::read(Some(path))?).into_owned();
    for (index, line) in text.lines().enumerate() {
        let mut words = line.splitn(3, '\t');
        let mut number = || words.next()?.parse::<usize>().ok();
        let (rule, count) = (number().filter(|&rule| rule < has_fired.len()), number());
        let is_named =
            |rule: &usize| words.next() == Some(target.rule(tdl_runtime::selection::Rule(*rule as u32)).name);
        let foreign = || {
            Failure::Message(format!(
                "{}:{}:1: this is not the count of a rule of this description",
                path.display(),
                index + 1
            ))
        };
        let (rule, count) = rule.filter(is_named).zip(count).ok_or_else(foreign)?;
        has_fired[rule] |= count > 0;
    }
    Ok(())
}

fn write_text(out: &mut dyn Write, statistics: &Statistics<'_>, paint: Paint) -> io::Result<()> {
    fn rows<V: std::fmt::Display>(map: &BTreeMap<&str, V>) -> Vec<String> {
        map.iter().map(|(name, value)| format!("{value:>10}  {name}")).collect()
    }
    let mut reasons = BTreeMap::new();
    statistics.skipped.iter().for_each(|skipped| *reasons.entry(skipped.reason).or_insert(0) += 1);
    let never_fired = statistics
        .never_fired
        .iter()
        .flatten()
        .map(|pattern| format!("{}  {}", pattern.rule, paint.faint(&pattern.location.to_string())));
    let sections = [
        ("Counts", rows(&statistics.counts)),
        ("Table sizes, in bytes", rows(&statistics.table_bytes)),
        ("Time, in milliseconds", rows(&statistics.milliseconds)),
        ("Hooks", statistics.hook_names.chunks(4).map(|names| names.join(" ")).collect()),
        ("Why patterns are left out", rows(&reasons)),
        (
            "Generic operations that no rule covers",
            statistics.uncovered_operations.chunks(8).map(|names| names.join(" ")).collect(),
        ),
        ("Kinds of record that no generator reads", rows(&statistics.unread_records)),
        ("Rules that never fired", never_fired.collect()),
    ];
    for (title, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
        writeln!(out, "{}", paint.heading(title))?;
        lines.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
    }
    Ok(())
}
