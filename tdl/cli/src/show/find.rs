//! Finds what a name on the command line stands for. It reads records alone, so it needs no tables and no `Target`.

use rustc_hash::FxHashSet;
use tdl::records::{Class, Record, Records};
use wildmatch::WildMatch;

use crate::inspect::facts::{aliases, mnemonic};
use crate::inspect::names::unknown;
use crate::messages::Outcome;

pub enum Found<'r> {
    Instructions(Vec<Record<'r>>),
    Others(Vec<Record<'r>>),
    Class(Class<'r>),
}

/// A mnemonic such as `add` may also name a record of another kind; the instructions are then what was meant.
pub fn find<'r>(records: &'r Records, name: &str) -> Outcome<Found<'r>> {
    let (exact, glob) = (records.def(name), WildMatch::new_case_insensitive(name));
    let named = || records.defs().filter(|record| !record.is_anonymous());
    let some = |found: Vec<Record<'r>>| Some(found).filter(|found| !found.is_empty());
    let is_other = |record: &Record<'_>| {
        glob.matches(record.name()) || record.get_string("AsmName").is_some_and(|text| glob.matches(text))
    };
    let known = || named().map(Record::name).chain(records.classes().map(Class::name));
    let instructions = exact
        .filter(|record| record.is_a("Instruction"))
        .map_or_else(|| instructions(records, &glob), |exact| vec![exact]);
    some(instructions)
        .map(Found::Instructions)
        .or_else(|| exact.map(|record| Found::Others(vec![record])))
        .or_else(|| records.class(name).map(Found::Class))
        .or_else(|| some(aliased(records, &glob)).map(Found::Instructions))
        .or_else(|| some(named().filter(is_other).collect()).map(Found::Others))
        .ok_or_else(|| unknown(format!("no mnemonic, def or class matches `{name}`"), name, known()))
}

/// The description's own instructions whose name or mnemonic matches.
fn instructions<'r>(records: &'r Records, glob: &WildMatch) -> Vec<Record<'r>> {
    let matches = |record: &Record<'_>| {
        // A name may go on with that of its encoding.
        let stem = record.name().rsplit_once("_e").map(|(stem, _)| stem);
        [record.name()].into_iter().chain(stem).any(|name| glob.matches(name))
            || has_mnemonic(record.get_string("AsmString").unwrap_or_default(), glob)
    };
    records
        .derived_from("Instruction")
        .filter(|record| !record.is_a("StandardPseudoInstruction"))
        .filter(matches)
        .collect()
}

/// The instructions that have an alias whose mnemonic matches.
fn aliased<'r>(records: &'r Records, glob: &WildMatch) -> Vec<Record<'r>> {
    let mut seen = FxHashSet::default();
    let matching = aliases(records).filter(|(instruction, text)| has_mnemonic(text, glob) && seen.insert(*instruction));
    matching.map(|(instruction, _)| instruction).collect()
}

fn has_mnemonic(syntax: &str, glob: &WildMatch) -> bool {
    let alternatives = syntax.split_whitespace().next().unwrap_or_default().split('|').count();
    (0..alternatives).map(|alternative| mnemonic(syntax, alternative)).any(|mnemonic| {
        // A mnemonic may go on with modifiers that are operands.
        glob.matches(&mnemonic)
            || mnemonic.split_once('$').is_some_and(|(stem, _)| glob.matches(stem.trim_end_matches('.')))
    })
}
