//! Selection: a description's patterns and rewrite rules, as typed trees and as the matcher's table.
//!
//! Records are read into [`Rule`]s, whose types are inferred on the way. Each rule is then lowered, in each of
//! its commuted forms, into the table that [`tdl_runtime::selection`] walks, and the table is checked for
//! rules that can never fire or that tie.

mod check;
mod conditions;
mod explain;
mod hooks;
mod infer;
mod listing;
mod plan;
mod profile;
mod read;
mod sample;
mod set;
mod shape;
mod switches;
mod table;
mod text;
mod tree;
mod types;
mod variants;
mod vocabulary;

use std::ops::Range;

pub use explain::{Contender, Verdict};
pub use hooks::{Hook, HookKind};
pub use listing::TableLine;
use rustc_hash::{FxHashMap, FxHashSet};
pub use sample::{Sample, SampleNode};
use tdl_runtime::selection::rows::TreeRow;
pub use tree::{Kind, NodeId, Output, Question, Role, Rule, Test, Usage};

use self::read::Reader;
use crate::diagnostic::Diagnostic;
use crate::lint::{Lint, Report};
use crate::model::expression::Expression;
use crate::model::{Model, defs_in};
use crate::records::Record;
use crate::table::OwnedTable;

/// The rules of a description.
#[derive(Default)]
pub struct Selection<'r> {
    /// By the number in [`tdl_runtime::selection::Rule`].
    pub rules: Vec<Rule<'r>>,
    /// The expressions that rules refer to.
    pub expressions: Vec<Expression>,
    /// How many records are patterns: each `Pattern`, and each instruction that has one.
    pub pattern_count: usize,
    /// Those of them that are not in the table, though their author meant them to be.
    pub skipped: Vec<Skipped<'r>>,
    /// By the number in [`tdl_runtime::selection::Hook`].
    pub hooks: Vec<Hook<'r>>,
    /// The matcher's table.
    pub table: OwnedTable,
    cases: FxHashMap<Record<'r>, Range<usize>>,
    trees: Vec<(Role<'r>, TreeRow)>,
}

/// A pattern that is left out.
pub struct Skipped<'r> {
    /// Its record.
    pub record: Record<'r>,
    /// Why.
    pub reason: String,
}

impl<'r> Selection<'r> {
    /// The cases of an `OperandPattern`, in the order in which they are tried; none for a `ComplexPattern` with code.
    pub fn cases(&self, operand: Record<'r>) -> &[Rule<'r>] {
        self.cases.get(&operand).map_or(&[], |range| &self.rules[range.clone()])
    }

    /// A rule as `source -> result`, with its inferred types and its conditions.
    pub fn text(&self, model: &Model<'r>, rule: &Rule<'r>) -> String {
        let printer = text::Printer { model, expressions: &self.expressions, rule };
        format!("{} -> {}", printer.source(), printer.results())
    }

    /// Refuses Rust that does not parse. It must run on the thread that emits.
    pub(crate) fn check_rust(&self, model: &Model<'r>, report: &mut Report) {
        self.hooks
            .iter()
            .filter_map(|hook| hook.rust(model.is_imported())?.err())
            .for_each(|error| report.error(error));
    }

    /// Adds the rules of one record. `reported` holds the errors so far.
    fn add(
        &mut self,
        reader: &mut Reader<'_, 'r>,
        (record, role): Member<'r>,
        reported: &mut FxHashSet<Diagnostic>,
        report: &mut Report,
    ) {
        let before = self.rules.len();
        self.pattern_count += usize::from(matches!(role, Role::Pattern | Role::Instruction(_)));
        match reader.read(record, role, &mut self.rules) {
            // A mistake in a fragment or an operand is reported once, not for each rule that uses it.
            Err(error) if reported.insert(error.clone()) => self.refuse(reader.vocabulary.model, record, error, report),
            Err(error) => self.skipped.push(Skipped { record, reason: error.message.clone() }),
            Ok(()) => {
                let reason = reader.findings.first().filter(|_| self.rules.len() == before);
                self.skipped.extend(reason.map(|(_, finding)| Skipped { record, reason: finding.message.clone() }));
                reader.findings.drain(..).for_each(|(lint, finding)| report.lint(lint, record, finding));
            }
        }
    }

    /// A faulty rule is an error. In an imported description it is a lint, so that the rest can be used.
    fn refuse(&mut self, model: &Model<'r>, record: Record<'r>, error: Diagnostic, report: &mut Report) {
        if self.skipped.last().is_none_or(|last| last.record != record) {
            self.skipped.push(Skipped { record, reason: error.message.clone() });
        }
        if model.is_imported() { report.lint(Lint::SKIPPED_PATTERN, record, error) } else { report.error(error) }
    }
}

/// Reads the rules of `model` and, `with_matcher`, lowers and checks them.
pub fn build<'r>(model: &Model<'r>, with_matcher: bool, report: &mut Report) -> Selection<'r> {
    let mut selection = Selection::default();
    let Some(mut reader) = report.accept(Reader::new(model)) else { return selection };
    let (sets, mut reported) = (sets(model), FxHashSet::default());
    selection.rules.reserve(sets.iter().map(|(_, members)| members.len()).sum());
    let mut ranges = Vec::new();
    for (role, members) in sets {
        let first = selection.rules.len();
        members.into_iter().for_each(|member| selection.add(&mut reader, member, &mut reported, report));
        if let Role::Case(owner) = role {
            selection.cases.insert(owner, first..selection.rules.len());
        }
        ranges.push((role, first..selection.rules.len()));
    }
    if !with_matcher {
        return Selection { expressions: reader.vocabulary.conditions.expressions, ..selection };
    }
    let (rules, vocabulary) = (std::mem::take(&mut selection.rules), reader.vocabulary);
    let mut writer = table::Writer::new(model, &vocabulary.conditions, &rules);
    for (role, members) in ranges {
        writer.add_set(role, members, |record, error| selection.refuse(model, record, error, report));
    }
    let (table, sets, hooks, slots) = writer.finish();
    let trees = sets.iter().map(|set| (set.role, set.tree)).collect();
    selection = Selection { rules, hooks: hooks.all, table, trees, ..selection };
    if !report.skips_lints() {
        check::run(model, &selection, &vocabulary.conditions, &sets, slots, report);
    }
    Selection { expressions: vocabulary.conditions.expressions, ..selection }
}

/// A record that states rules, and what they are for.
type Member<'r> = (Record<'r>, Role<'r>);

/// The records of each set of rules, in definition order. An operand pattern comes before the rules that use it.
fn sets<'r>(model: &Model<'r>) -> Vec<(Role<'r>, Vec<Member<'r>>)> {
    let records = model.records;
    let key = records.key("Pattern");
    let has_pattern = |record: Record<'r>| record.get_list(key).is_some_and(|list| !list.is_empty());
    let own = model.instructions.all.iter().filter(|instruction| has_pattern(instruction.record));
    let mut patterns: Vec<_> =
        own.map(|instruction| (instruction.record, Role::Instruction(instruction.opcode))).collect();
    patterns.extend(records.derived_from("Pattern").map(|record| (record, Role::Pattern)));
    patterns.sort_by_key(|(record, _)| *record);
    if model.is_imported() {
        return vec![(Role::Pattern, patterns)];
    }
    let set =
        |role, members: &mut dyn Iterator<Item = Record<'r>>| (role, members.map(|record| (record, role)).collect());
    let cases =
        records.derived_from("OperandPattern").map(|owner| set(Role::Case(owner), &mut defs_in(owner, "Cases")));
    let mut by_set: FxHashMap<_, Vec<_>> = FxHashMap::default();
    records.derived_from("Rewrite").for_each(|rule| by_set.entry(rule.get_def("Set")).or_default().push(rule));
    let rewrites = records
        .derived_from("RuleSet")
        .map(|owner| set(Role::Rewrite(owner), &mut by_set.remove(&Some(owner)).into_iter().flatten()));
    cases.chain([(Role::Pattern, patterns)]).chain(rewrites).collect()
}
