//! `tdl diff`: the instructions, encodings, patterns and other definitions that differ between two descriptions.
//!
//! Only what reaches the tables is compared, after evaluation, so classes, multiclasses,
//! helper fields, comments and the order of definitions may all change without showing.

mod snapshot;

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use tdl::Parts;

use self::snapshot::{Digests, Lines, Snapshot, Speller};
use crate::inspect::style::Paint;
use crate::inspect::write_json;
use crate::messages::{Failure, Outcome};
use crate::source::Source;

#[derive(Args)]
#[command(mut_arg("file", |file| file.index(1).value_name("OLD").help("The description before the change")))]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// The description after it
    #[arg(index = 2)]
    new: PathBuf,
    /// Exit with 1 if they differ
    #[arg(long)]
    exit_code: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Change {
    section: &'static str,
    name: String,
    change: &'static str,
    removed: Vec<String>,
    added: Vec<String>,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let (source, new_source) = (&arguments.source, &Source { file: arguments.new.clone(), ..arguments.source.clone() });
    let (old, new) = (source.evaluate()?, new_source.evaluate()?);
    let snapshot = |source: &Source, evaluation| {
        source.inspect(evaluation, Parts { rules: true, ..Parts::default() }).map(Snapshot::of)
    };
    let (old, new) = tdl_threads::run_both(|| snapshot(source, old), || snapshot(new_source, new));
    let changes = compare(Box::leak(Box::new(old?)), Box::leak(Box::new(new?)));
    source.write(|out| {
        if arguments.json { write_json(out, &changes) } else { write_changes(out, &changes, Paint::of(source)) }
    })?;
    if arguments.exit_code && !changes.is_empty() { Err(Failure::Reported) } else { Ok(()) }
}

fn compare(old: &mut Snapshot, new: &mut Snapshot) -> Vec<Change> {
    let mut spellers = [&mut old.speller, &mut new.speller];
    [
        compare_records("definition", &old.definitions, &new.definitions, &mut spellers),
        compare_lines("encoding", &old.encodings, &new.encodings),
        compare_records("instruction", &old.instructions, &new.instructions, &mut spellers),
        compare_lines("pattern", &old.patterns, &new.patterns),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn compare_records(
    section: &'static str,
    old: &Digests,
    new: &Digests,
    spellers: &mut [&mut Speller; 2],
) -> Vec<Change> {
    compare_section(section, old, new, |&(before, old_digest), &(after, new_digest)| {
        (old_digest != new_digest)
            .then(|| [spellers[0].fields(before, Some(after)), spellers[1].fields(after, Some(before))])
    })
}

fn compare_lines(section: &'static str, old: &Lines, new: &Lines) -> Vec<Change> {
    compare_section(section, old, new, |before, after| (before != after).then(|| [before.clone(), after.clone()]))
}

/// The changes in one section, by name. `spell` gives the lines of two things of one name, unless they are plainly equal.
fn compare_section<T>(
    section: &'static str,
    old: &FxHashMap<String, T>,
    new: &FxHashMap<String, T>,
    mut spell: impl FnMut(&T, &T) -> Option<[Vec<String>; 2]>,
) -> Vec<Change> {
    let change = |name: &String, change, [removed, added]: [Vec<String>; 2]| Change {
        section,
        name: name.clone(),
        change,
        removed,
        added,
    };
    let only_in = |lines: &[String], others: &[String]| {
        let others: FxHashSet<_> = others.iter().collect();
        lines.iter().filter(|line| !others.contains(line)).cloned().collect::<Vec<_>>()
    };
    let added =
        new.keys().filter(|name| !old.contains_key(*name)).map(|name| change(name, "added", Default::default()));
    let others = old.iter().filter_map(|(name, before)| {
        let Some(after) = new.get(name) else { return Some(change(name, "removed", Default::default())) };
        let [before, after] = spell(before, after)?;
        let lines = [only_in(&before, &after), only_in(&after, &before)];
        lines.iter().any(|lines| !lines.is_empty()).then(|| change(name, "changed", lines))
    });
    let mut changes: Vec<_> = added.chain(others).collect();
    changes.sort_unstable_by(|first, second| first.name.cmp(&second.name));
    changes
}

fn write_changes(out: &mut dyn Write, changes: &[Change], paint: Paint) -> io::Result<()> {
    for Change { section, name, change, removed, added } in changes {
        writeln!(out, "{} {name}", paint.heading(&format!("{change} {section}")))?;
        removed.iter().try_for_each(|line| writeln!(out, "{}", paint.removed(&format!("  - {line}"))))?;
        added.iter().try_for_each(|line| writeln!(out, "{}", paint.added(&format!("  + {line}"))))?;
    }
    if changes.is_empty() { writeln!(out, "no differences") } else { Ok(()) }
}
