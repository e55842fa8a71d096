//! Finds rules of equal rank that match one input, which no better rule takes.
//!
//! For two candidates whose facts agree, an input is built that has the shape of both. The matcher itself then
//! judges it, so every tie that is reported is real.

use tdl_runtime::selection::{Hook, Matcher};
use tdl_runtime::{Feature, Operation, Subtarget};

use super::{Checker, MAX_RIVALS, noun};
use crate::diagnostic::Diagnostic;
use crate::lint::{Level, Lint, Report};
use crate::model::Formula;
use crate::selection::hooks::{Assumed, hooks_of};
use crate::selection::set::{Candidate, Set};
use crate::selection::shape::Fact;
use crate::selection::tree::Role;
use crate::selection::{HookKind, Sample};

/// How many inputs, and how many processors, are tried for one pair.
const INPUTS: usize = 12;
const PROCESSORS: usize = 8;

/// A candidate, after the key by which it is being told from the others of its rank.
type Peer<'c> = (u64, &'c Candidate);

impl<'a, 'r> Checker<'a, 'r> {
    pub(super) fn find_ties(&mut self, set: &Set<'r>, report: &mut Report) {
        for peers in set.candidates.chunk_by(|left, right| left.rank == right.rank) {
            let mut peers: Vec<Peer<'_>> = peers.iter().map(|candidate| (candidate.swaps, candidate)).collect();
            self.split_by_key(set, &mut peers, 0, report);
        }
    }

    fn split_by_key(&mut self, set: &Set<'r>, peers: &mut [Peer<'_>], depth: usize, report: &mut Report) {
        peers.sort_by_key(|(key, _)| *key);
        for part in peers.chunk_by_mut(|left, right| left.0 == right.0).filter(|part| part.len() > 1) {
            self.split(set, part, depth, report);
        }
    }

    /// Separates `peers` by the first question from `depth` on to which each has one answer, and compares those that stay together.
    fn split(&mut self, set: &Set<'r>, peers: &mut [Peer<'_>], depth: usize, report: &mut Report) {
        for (position, asked) in set.pools.facts(peers[0].1).enumerate().skip(depth) {
            let takes_its_answer = |(key, peer): &mut Peer<'_>| match set.pools.answers(peer, asked.subject()) {
                Some(&[answer]) => {
                    *key = answer;
                    true
                }
                _ => false,
            };
            if peers.iter_mut().all(takes_its_answer) {
                return self.split_by_key(set, peers, position + 1, report);
            }
        }
        for (index, (_, later)) in peers.iter().enumerate() {
            for (_, earlier) in &peers[index.saturating_sub(MAX_RIVALS)..index] {
                self.compare(set, earlier, later, report);
            }
        }
    }

    fn compare(&mut self, set: &Set<'r>, earlier: &Candidate, later: &Candidate, report: &mut Report) {
        let disagree = |left: &Fact, right: &Fact| {
            left.subject() == right.subject()
                && !left.answers.as_slice().iter().any(|answer| right.answers.as_slice().contains(answer))
        };
        let (first, second) = (self.rule(earlier), self.rule(later));
        if first.record == second.record
            || first.modes.unwrap_or(u32::MAX) & second.modes.unwrap_or(u32::MAX) == 0
            || set.pools.facts(earlier).any(|left| set.pools.facts(later).any(|right| disagree(left, right)))
            || [first, second].iter().any(|rule| self.reported.contains(&rule.record))
        {
            return;
        }
        let Some(hooks) = self.common_hooks(earlier, later) else { return };
        if [first, second].iter().any(|rule| report.level(Lint::AMBIGUOUS_PATTERN, rule.record) == Level::Allow) {
            return;
        }
        if let Some(error) = self.tie(set, [earlier, later], hooks) {
            self.reported.insert(second.record);
            report.lint(Lint::AMBIGUOUS_PATTERN, second.record, error);
        }
    }

    /// The hooks of both, if those of one are all among the other's. Different hooks may well exclude each other.
    fn common_hooks(&self, first: &Candidate, second: &Candidate) -> Option<Assumed<'a, 'r>> {
        let [first, second] = [first, second].map(|candidate| hooks_of(self.target.selection, &candidate.row));
        let is_transform = |hook: &Hook| self.selection.hooks[hook.0 as usize].kind == HookKind::Transform;
        let within = |some: &[_], others: &[_]| some.iter().all(|hook| is_transform(hook) || others.contains(hook));
        (within(&first, &second) || within(&second, &first))
            .then(|| Assumed { hooks: &self.selection.hooks, only: Some([first, second].concat()) })
    }

    fn tie(&mut self, set: &Set<'r>, pair: [&Candidate; 2], mut hooks: Assumed<'_, 'r>) -> Option<Diagnostic> {
        let subtargets = self.subtargets_for(pair);
        let rules = pair.map(|candidate| self.rule(candidate));
        let rule_set = if let Role::Rewrite(record) = set.role { self.target.rule_set(record.name()) } else { None };
        let forms = pair.map(|candidate| (self.rule(candidate), set.pools.form(candidate)));
        let mut tried = Vec::new();
        for trial in (0..INPUTS).filter(|_| !subtargets.is_empty()) {
            let witness = Sample::matching(self.conditions, &self.slots, &forms, trial)?;
            let is_constant = |&node: &usize| witness.nodes[node].operation == Some(Operation::CONSTANT);
            // Folding constants is the compiler's own work.
            if tried.contains(&witness) || (rule_set.is_some() && witness.nodes[0].operands.iter().all(is_constant)) {
                continue;
            }
            for (name, subtarget) in &subtargets {
                let found = Matcher::new(&self.target, subtarget).all_matches(rule_set, &witness, &mut hooks, 0);
                let is_best = found.first().is_some_and(|best| self.ranks_as(best.0 as usize, set, pair[0]));
                if is_best && pair.iter().all(|candidate| found.contains(&candidate.row.rule)) {
                    let place = name.map(|name| format!(" on `{name}`")).unwrap_or_default();
                    let message =
                        format!("two {}s of equal rank match `{}`{place}", noun(rules[1]), witness.text(self.model, 0));
                    let error = self.with_rival(rules[1].record.error(message), rules[1], rules[0], "the other");
                    return Some(
                        error.help("give the one that should win `AddedComplexity`, or tell them apart by a condition"),
                    );
                }
            }
            tried.push(witness);
        }
        None
    }

    /// Whether the rule that won is of the rank of `candidate`, and not one of its peers in a form that goes first.
    fn ranks_as(&self, winner: usize, set: &Set<'r>, candidate: &Candidate) -> bool {
        let peers = set.candidates[..=candidate.row.rank as usize].iter().rev().take(MAX_RIVALS);
        peers
            .take_while(|peer| (peer.rank, peer.swaps) == (candidate.rank, candidate.swaps))
            .any(|peer| peer.rule() == winner)
    }

    /// Processors that satisfy the predicates of both. Without processors, the features that those predicates mention.
    fn subtargets_for(&mut self, pair: [&Candidate; 2]) -> Vec<(Option<&'r str>, Subtarget)> {
        let (features, target) = (&self.model.features, self.target);
        if self.processors.is_empty() {
            let settle = |processor: &crate::model::Processor<'r>| {
                (processor.name, target.subtarget_with(processor.features.iter().copied()))
            };
            self.processors = features.processors.iter().map(settle).collect();
        }
        let predicates = || pair.iter().flat_map(|candidate| target.selection.list(candidate.row.predicates));
        let suitable: Vec<_> =
            self.processors.iter().filter(|(_, subtarget)| subtarget.satisfies_all(predicates())).collect();
        let spread = suitable.iter().step_by(suitable.len().div_ceil(PROCESSORS).max(1));
        let mut found: Vec<_> = spread.map(|(name, subtarget)| (Some(*name), subtarget.clone())).collect();
        let formula = features.conjunction(predicates());
        if found.is_empty() && self.processors.is_empty() && features.satisfiable(&formula) {
            let mut mentioned = Vec::new();
            wanted_features(&formula, &mut mentioned);
            found.push((None, target.subtarget_with(mentioned)));
        }
        found
    }
}

fn wanted_features(formula: &Formula, features: &mut Vec<Feature>) {
    match formula {
        Formula::Feature(feature) => features.push(*feature),
        Formula::All(parts) | Formula::Any(parts) => parts.iter().for_each(|part| wanted_features(part, features)),
        Formula::Not(_) => {}
    }
}
