//! The lints that compare rules: one that can never fire, and two that tie on some input.

mod dead;
mod ties;

use rustc_hash::{FxHashMap, FxHashSet};
use tdl_runtime::{Predicate, Subtarget, Target};

use super::Selection;
use super::conditions::Conditions;
use super::set::{Candidate, Set};
use super::shape::{Shape, Slots};
use super::text::Printer;
use super::tree::{Role, Rule};
use crate::diagnostic::Diagnostic;
use crate::lint::Report;
use crate::model::Model;
use crate::records::Record;

/// How many rules of like shape each is compared with, which keeps the cost linear.
const MAX_RIVALS: usize = 256;

struct Checker<'a, 'r> {
    model: &'a Model<'r>,
    selection: &'a Selection<'r>,
    conditions: &'a Conditions<'r>,
    target: Target<'a>,
    slots: Slots,
    /// Each processor's name and features; filled in when first needed.
    processors: Vec<(&'r str, Subtarget)>,
    /// Whether the first list of predicates implies the second, or, without a second, cannot hold.
    implications: FxHashMap<(&'a [Predicate], Option<&'a [Predicate]>), bool>,
    reported: FxHashSet<Record<'r>>,
}

pub fn run<'r>(
    model: &Model<'r>,
    selection: &Selection<'r>,
    conditions: &Conditions<'r>,
    sets: &[Set<'r>],
    slots: Slots,
    report: &mut Report,
) {
    let target = selection.target(model);
    let (processors, implications, reported) = Default::default();
    let mut checker = Checker { model, selection, conditions, target, slots, processors, implications, reported };
    for set in sets {
        checker.find_dead_rules(set, report);
        if !matches!(set.role, Role::Case(_)) {
            checker.find_ties(set, report);
        }
    }
}

impl<'a, 'r> Checker<'a, 'r> {
    fn rule(&self, candidate: &Candidate) -> &'a Rule<'r> {
        &self.selection.rules[candidate.rule()]
    }

    /// The slot of each node of a candidate's rule.
    fn slots_of(&mut self, set: &Set<'r>, candidate: &Candidate) -> Vec<u32> {
        let mut shape = Shape::default();
        shape.of(self.rule(candidate), set.pools.form(candidate), &mut self.slots);
        shape.slots
    }

    fn printer(&self, rule: &'a Rule<'r>) -> Printer<'a, 'r> {
        Printer { model: self.model, expressions: &self.conditions.expressions, rule }
    }

    /// Points a diagnostic about one rule at another, and quotes both.
    fn with_rival(&self, error: Diagnostic, rule: &'a Rule<'r>, rival: &'a Rule<'r>, label: &str) -> Diagnostic {
        let quote = |rule| format!("{} -> {}", self.printer(rule).source(), self.printer(rule).results());
        error
            .label(rival.span(), label)
            .note(format!("this one is {}", quote(rule)))
            .note(format!("the other is {}", quote(rival)))
    }
}

fn noun(rule: &Rule<'_>) -> &'static str {
    match rule.role {
        Role::Pattern | Role::Instruction(_) => "pattern",
        Role::Case(_) => "case",
        Role::Rewrite(_) => "rule",
    }
}
