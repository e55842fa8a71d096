//! Says what became of every rule that has a node's operation, for people who wonder why theirs lost.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::rows::{ActionRow, CandidateRow, Question, StateRow, TreeRow};
use super::search::Search;
use super::{Graph, Hook, HookDispatch, Matcher, Rule, RuleSet};
use crate::{Predicate, Target};

/// What became of one rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt<N> {
    /// The rule.
    pub rule: Rule,
    /// Why it does not match; `None` if it does. Of its commuted forms, this is about the one that came furthest.
    pub failure: Option<Failure<N>>,
}

/// Why a rule does not match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure<N> {
    /// The node that is not as the rule wants it.
    pub node: N,
    reason: Reason,
    /// How many questions it had passed.
    progress: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reason {
    Answer { question: Question, wanted: u64, found: u64 },
    Predicate(Predicate),
    Action(ActionRow),
    MissingHook(Hook),
}

impl<N> Failure<N> {
    /// Whether the node has the rule's operations and types, so that only a further condition failed.
    pub fn has_shape(&self) -> bool {
        !matches!(
            self.reason,
            Reason::Answer { question: Question::Operation | Question::Type | Question::OperandCount, .. }
        )
    }

    /// What the rule wants of [`node`](Self::node), such as "must be i32, but is i64".
    pub fn describe(&self, target: &Target<'_>) -> String {
        match self.reason {
            Reason::Answer { question, wanted, found } => {
                format!("must be {}, but is {}", question.describe(wanted, target), question.describe(found, target))
            }
            Reason::Predicate(predicate) => format!("needs a processor with {}", target.predicate_name(predicate)),
            Reason::Action(row) => row.describe(target),
            Reason::MissingHook(hook) => {
                format!("needs the hook `{}`, which is not implemented", target.hook_name(hook))
            }
        }
    }
}

impl<N: Copy + Eq> Matcher<'_, N> {
    /// Tries every pattern, or every rule of a set, that has the operation of `root`. They come best first,
    /// so the first without a failure is the one that would be chosen.
    pub fn trace<G: Graph<Node = N>>(
        &mut self,
        rules: Option<RuleSet>,
        graph: &G,
        hooks: &mut impl HookDispatch<G>,
        root: N,
    ) -> Vec<Attempt<N>> {
        self.attempts(rules, graph, hooks, root, true)
    }

    /// Every pattern, or every rule of a set, that matches `root`, best first.
    pub fn all_matches<G: Graph<Node = N>>(
        &mut self,
        rules: Option<RuleSet>,
        graph: &G,
        hooks: &mut impl HookDispatch<G>,
        root: N,
    ) -> Vec<Rule> {
        let attempts = self.attempts(rules, graph, hooks, root, false).into_iter();
        attempts.filter(|attempt| attempt.failure.is_none()).map(|attempt| attempt.rule).collect()
    }

    fn attempts<G: Graph<Node = N>>(
        &mut self,
        rules: Option<RuleSet>,
        graph: &G,
        hooks: &mut impl HookDispatch<G>,
        root: N,
        keeps_misfits: bool,
    ) -> Vec<Attempt<N>> {
        let tree = rules.map_or(self.root.patterns, |rules| rules.0);
        let search = Search::new(self.table, &self.root, &self.subtarget, &mut self.buffers, graph, hooks, root);
        let mut forms = Tracer { search, root, keeps_misfits, reached: Vec::new() }.run(tree);
        let progress =
            |failure: Option<Failure<N>>| core::cmp::Reverse(failure.map_or(usize::MAX, |failure| failure.progress));
        forms.sort_by_key(|&(candidate, failure)| (candidate.rule, progress(failure), candidate.rank));
        forms.dedup_by_key(|(candidate, _)| candidate.rule);
        forms.sort_by_key(|(candidate, _)| candidate.rank);
        forms.into_iter().map(|(candidate, failure)| Attempt { rule: candidate.rule, failure }).collect()
    }
}

type Reached<N> = Vec<(CandidateRow, Option<Failure<N>>)>;

struct Tracer<'a, G: Graph, H> {
    search: Search<'a, G, H>,
    root: G::Node,
    /// Whether to follow the branches that the node does not take.
    keeps_misfits: bool,
    reached: Reached<G::Node>,
}

impl<G: Graph, H: HookDispatch<G>> Tracer<'_, G, H> {
    fn run(mut self, tree: TreeRow) -> Reached<G::Node> {
        if let Some(state) = self.search.entry(tree, self.root) {
            self.explore(state, 0, None);
        }
        let mut reached = core::mem::take(&mut self.reached);
        for (candidate, failure) in &mut reached {
            *failure = failure.or_else(|| self.finish(candidate));
        }
        reached
    }

    fn explore(&mut self, state: StateRow, progress: usize, failure: Option<Failure<G::Node>>) {
        let table = self.search.table;
        let StateRow { candidates, switches, .. } = state;
        self.reached.extend(table.list(candidates).map(|candidate| (candidate, failure)));
        for switch in table.list(switches) {
            let asked = failure.is_none().then(|| self.search.ask(&switch));
            for branch in table.list(switch.branches) {
                let misfit = asked.filter(|&(_, found)| found != branch.answer).map(|(node, found)| Failure {
                    node,
                    reason: Reason::Answer { question: switch.question, wanted: branch.answer, found },
                    progress,
                });
                if misfit.is_none() || self.keeps_misfits {
                    self.explore(table.get(branch.state), progress + 1, failure.or(misfit));
                }
            }
        }
    }

    fn finish(&mut self, candidate: &CandidateRow) -> Option<Failure<G::Node>> {
        let (search, root) = (&mut self.search, self.root);
        let failure = |node, reason| Failure { node, reason, progress: usize::MAX - 1 };
        if let Some(unmet) =
            search.table.list(candidate.predicates).find(|&predicate| !search.subtarget.satisfies(predicate))
        {
            return Some(failure(root, Reason::Predicate(unmet)));
        }
        let frame = search.frame(root);
        let outcome = match search.failing_action(candidate, frame) {
            Ok(failed) => failed.map(|row| failure(search.node_at(row.place, frame), Reason::Action(row))),
            Err(hook) => Some(failure(root, Reason::MissingHook(hook))),
        };
        search.unwind(frame);
        outcome
    }
}
