//! Says which rule an input selects, and why each of the others does not.
//!
//! No hook runs here. A rule that needs one, or a feature where no processor is given, wins only *if* that holds,
//! and the rules after it are still in the running.

use tdl_runtime::selection::{Attempt, Matcher, RuleSet};
use tdl_runtime::{Subtarget, Target};

use super::hooks::Assumed;
use super::set::Rank;
use super::tree::{Kind, Rule, Test};
use super::{Sample, Selection};
use crate::model::Model;

/// A rule that has the operation of an input.
pub struct Contender<'a, 'r> {
    /// The rule.
    pub rule: &'a Rule<'r>,
    /// What became of it.
    pub verdict: Verdict,
}

/// What became of a rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is chosen, if these predicates and hooks hold and no earlier rule is chosen.
    Wins(Vec<String>),
    /// It matches, but a better rule is sure to. The text says what makes that one better.
    Outranked(String),
    /// The input has its operations and types, but fails this condition.
    Fails(String),
    /// The input has other operations or types, as the text says.
    Differs(String),
}

impl<'r> Selection<'r> {
    /// Every pattern, or every rule of a set, that has the operation of `input`, best first.
    /// Without a subtarget, each predicate is a condition on winning.
    pub fn explain(
        &self,
        model: &Model<'r>,
        rules: Option<RuleSet>,
        subtarget: Option<&Subtarget>,
        input: &Sample,
    ) -> Vec<Contender<'_, 'r>> {
        let target = self.target(model);
        let mut matcher = Matcher::new(&target, &subtarget.cloned().unwrap_or_else(|| target.unrestricted_subtarget()));
        let attempts = matcher.trace(rules, input, &mut Assumed { hooks: &self.hooks, only: None }, 0);
        let mut winner = None;
        let judge = |Attempt { rule, failure }: Attempt<usize>| {
            let rule = &self.rules[rule.0 as usize];
            let verdict = match (failure, winner) {
                (Some(failure), _) => {
                    let subject =
                        if failure.node == 0 { "it".into() } else { format!("`{}`", input.text(model, failure.node)) };
                    let reason = format!("{subject} {}", failure.describe(&target));
                    if failure.has_shape() { Verdict::Fails(reason) } else { Verdict::Differs(reason) }
                }
                (None, Some(winner)) => Verdict::Outranked(why_outranked(model, rule, winner)),
                (None, None) => {
                    let conditions = open_conditions(model, rule, subtarget.is_some());
                    winner = conditions.is_empty().then_some(rule);
                    Verdict::Wins(conditions)
                }
            };
            Contender { rule, verdict }
        };
        attempts.into_iter().map(judge).collect()
    }

    /// A runtime target with the core table and the matcher's.
    pub(super) fn target<'a>(&'a self, model: &'a Model<'r>) -> Target<'a> {
        Target { selection: self.table.as_table(), ..model.core() }
    }
}

fn why_outranked<'r>(model: &Model<'r>, rule: &Rule<'r>, winner: &Rule<'r>) -> String {
    if rule.complexity != winner.complexity {
        format!("its complexity is {}, and the winner's {}", rule.complexity, winner.complexity)
    } else if Rank::of(model, rule) != Rank::of(model, winner) {
        "it has the winner's complexity, but a costlier result".into()
    } else {
        "it has the winner's rank, but is commuted further or defined later".into()
    }
}

/// The names of what was taken on trust.
fn open_conditions<'r>(model: &Model<'r>, rule: &Rule<'r>, knows_features: bool) -> Vec<String> {
    let predicates = rule.predicates.iter().map(|predicate| &model.features.predicates[predicate.0 as usize]);
    let predicates =
        predicates.filter(|predicate| predicate.hook.is_some() || !knows_features).map(|predicate| predicate.record);
    let tests = rule.tests.iter().filter_map(|(_, test)| match test {
        Test::ImmediateHook(record) | Test::NodeHook(record, _) => Some(*record),
        _ => None,
    });
    let complexes = rule.subtree(rule.source).filter_map(|node| match rule.kind(node) {
        Kind::Complex(record) if record.get("Cases").is_none() => Some(record),
        _ => None,
    });
    let mut names: Vec<String> = Vec::new();
    for record in predicates.chain(tests).chain(complexes) {
        let name = match record.get_string("CondString") {
            Some(code) if record.is_anonymous() && !code.is_empty() => format!("`{}`", code.trim()),
            _ => record.name().into(),
        };
        names.extend((!names.contains(&name)).then_some(name));
    }
    names
}
