//! Finds rules that can never fire: their conditions contradict each other, or a better rule matches all that they do.

use tdl_runtime::Predicate;
use tdl_runtime::selection::rows::StateRow;
use tdl_runtime::table::Ref;

use super::{Checker, MAX_RIVALS, noun};
use crate::diagnostic::Diagnostic;
use crate::lint::{Level, Lint, Report};
use crate::model::Formula;
use crate::records::Record;
use crate::selection::set::{Candidate, Rank, Set};
use crate::selection::shape::{Fact, ROOT_OPERATION};
use crate::selection::tree::{Kind, NodeId, Question, Role, Rule, Test};

enum Death<'a> {
    Predicates,
    Contradiction,
    Shadowed(&'a Candidate),
}

impl<'a, 'r> Checker<'a, 'r> {
    /// A record is reported only if every rule that it gives is dead.
    pub(super) fn find_dead_rules(&mut self, set: &Set<'r>, report: &mut Report) {
        let mut written: Vec<&Candidate> = set.candidates.iter().filter(|candidate| candidate.swaps == 0).collect();
        written.sort_by_key(|candidate| candidate.rule());
        let rules = &self.selection.rules;
        for group in written.chunk_by(|left, right| rules[left.rule()].record == rules[right.rule()].record) {
            let rule = self.rule(group[0]);
            let Some(death) = self.death(set, group[0]) else { continue };
            if group[1..].iter().all(|candidate| self.death(set, candidate).is_some()) {
                self.reported.insert(rule.record);
                // A description replaces a rule of the prelude by outranking it.
                let is_shipped = |rule: &Rule<'_>| self.model.records.sources().is_embedded(rule.span());
                let is_replaced = is_shipped(rule)
                    && matches!(death, Death::Shadowed(rival) if !is_shipped(self.rule(rival)) && rival.rank < group[0].rank);
                if !is_replaced && report.level(Lint::DEAD_PATTERN, rule.record) != Level::Allow {
                    report.lint(Lint::DEAD_PATTERN, rule.record, self.obituary(rule, death));
                }
            }
        }
    }

    fn obituary(&self, rule: &'a Rule<'r>, death: Death<'_>) -> Diagnostic {
        let error = |reason| rule.record.error(format!("this {} can never fire: {reason}", noun(rule)));
        let rival = match death {
            Death::Predicates => return error("no choice of features satisfies its predicates"),
            Death::Contradiction => {
                return error("its conditions contradict each other")
                    .note(format!("it is {}", self.printer(rule).source()));
            }
            Death::Shadowed(rival) => self.rule(rival),
        };
        let error =
            self.with_rival(error("another matches all that it does, and comes first"), rule, rival, "the other");
        match rule.role {
            Role::Case(_) => error.help("cases are tried in order"),
            _ if Rank::of(self.model, rule) == Rank::of(self.model, rival) => {
                error.help("they have equal rank; remove one, or give this one `AddedComplexity`")
            }
            _ if rule.complexity == rival.complexity => error.note("the other has the cheaper result"),
            _ => error.note(format!("the other has complexity {}, and this one {}", rival.complexity, rule.complexity)),
        }
    }

    fn death<'s>(&mut self, set: &'s Set<'r>, candidate: &Candidate) -> Option<Death<'s>> {
        let rule = self.rule(candidate);
        let is_empty =
            |&(node, _): &(NodeId, _)| self.conditions.bounds(rule, node).is_some_and(|(low, high)| low > high);
        if set.pools.facts(candidate).any(|fact| fact.answers.as_slice().is_empty()) || rule.tests.iter().any(is_empty)
        {
            return Some(Death::Contradiction);
        }
        if self.implies(&rule.predicates, None) {
            return Some(Death::Predicates);
        }
        let mut rivals = Vec::new();
        let operation = first_answer(set, candidate, ROOT_OPERATION);
        let entry = operation
            .and_then(|operation| self.target.selection.list(set.tree.by_operation).get(operation as usize)?);
        if let Some(state) = entry.or(set.tree.otherwise) {
            self.collect_rivals(set, state, candidate, &mut rivals);
        }
        rivals.sort_unstable();
        rivals
            .into_iter()
            .map(|rank| &set.candidates[rank as usize])
            .find(|rival| self.covers(set, rival, candidate))
            .map(Death::Shadowed)
    }

    /// The ranks of the better candidates that ask nothing which the facts of `candidate` do not answer.
    fn collect_rivals(&self, set: &Set<'r>, state: Ref<StateRow>, candidate: &Candidate, rivals: &mut Vec<u32>) {
        let table = self.target.selection;
        let StateRow { candidates, switches, .. } = table.get(state);
        rivals.extend(
            table.list(candidates).map(|row| row.rank).take_while(|&rank| rank < candidate.row.rank).take(MAX_RIVALS),
        );
        for switch in table.list(switches) {
            let answer = first_answer(set, candidate, (switch.slot, switch.question));
            if let Some(branch) =
                answer.and_then(|answer| table.list(switch.branches).search(answer, |branch| branch.answer))
            {
                self.collect_rivals(set, branch.state, candidate, rivals);
            }
        }
    }

    /// Whether `rival` is sure to match wherever `candidate` does.
    fn covers(&mut self, set: &Set<'r>, rival: &Candidate, candidate: &Candidate) -> bool {
        let (general, special) = (self.rule(rival), self.rule(candidate));
        let follows = |wanted: &Fact| {
            let mut known = set.pools.facts(candidate).filter(|fact| fact.subject() == wanted.subject());
            known.any(|fact| fact.answers.as_slice().iter().all(|answer| wanted.answers.as_slice().contains(answer)))
        };
        general.record != special.record
            && general.when.is_empty()
            && !general.waits_for_patterns()
            && special.modes.unwrap_or(u32::MAX) & !general.modes.unwrap_or(u32::MAX) == 0
            && self.implies(&special.predicates, Some(&general.predicates))
            && set.pools.facts(rival).all(follows)
            && self.passes_tests_of(set, rival, candidate)
    }

    /// Whether all that `candidate` matches passes the tests of `rival` which are not facts.
    fn passes_tests_of(&mut self, set: &Set<'r>, rival: &Candidate, candidate: &Candidate) -> bool {
        let (general, special) = (self.rule(rival), self.rule(candidate));
        let (general_slots, special_slots) = (self.slots_of(set, rival), self.slots_of(set, candidate));
        let counterparts = |node: NodeId| {
            let slot = general_slots[node.index()];
            let slots = &special_slots;
            special
                .subtree(special.source)
                .filter(move |&other| slots[other.index()] == slot && special.kind(other) != Kind::Yielded)
        };
        let test_follows = |(node, test): &(NodeId, Test<'r>)| match test {
            Test::OneOf(..) => true,
            Test::SameAs(first) => counterparts(*node).any(|own| {
                counterparts(*first).any(|other| {
                    special.tests.contains(&(own, Test::SameAs(other)))
                        || special.tests.contains(&(other, Test::SameAs(own)))
                })
            }),
            Test::NodeHook(_, operands) if !operands.is_empty() => false,
            _ => counterparts(*node).any(|own| self.satisfies(special, own, test)),
        };
        let kind_follows = |node: NodeId| match general.kind(node) {
            Kind::Complex(record) if self.is_total(record) => true,
            kind @ (Kind::Complex(_) | Kind::Splat(_)) => counterparts(node).any(|own| special.kind(own) == kind),
            _ => true,
        };
        let later_types =
            |rule: &Rule<'r>| rule.later_results.iter().map(|&node| rule.value_type(node)).collect::<Vec<_>>();
        general.tests.iter().all(test_follows)
            && general.subtree(general.source).all(kind_follows)
            && later_types(general) == later_types(special)
    }

    /// Whether whatever `node` matches passes `wanted`.
    fn satisfies(&self, rule: &Rule<'r>, node: NodeId, wanted: &Test<'r>) -> bool {
        match (wanted, rule.kind(node)) {
            (&Test::Immediate(index), Kind::Constant(value)) => {
                return self.conditions.holds(index, value, rule.value_type(node).bits());
            }
            (&Test::Immediate(index), _) => {
                if let Some((wanted, known)) = self.conditions.intervals[index].zip(self.conditions.bounds(rule, node))
                {
                    return wanted.0 <= known.0 && known.1 <= wanted.1;
                }
            }
            (Test::ConditionIn(codes), Kind::Condition(Some(code))) => return codes >> code as u32 & 1 != 0,
            _ => {}
        }
        rule.tests_of(node).any(|known| match (known, wanted) {
            (Test::UnsignedBits(known), Test::UnsignedBits(wanted))
            | (Test::SignedBits(known), Test::SignedBits(wanted)) => known <= wanted,
            (Test::LeadingZeros(known), Test::LeadingZeros(wanted))
            | (Test::TrailingZeros(known), Test::TrailingZeros(wanted))
            | (Test::Alignment(known), Test::Alignment(wanted)) => known >= wanted,
            (Test::ConditionIn(known), Test::ConditionIn(wanted)) | (Test::Bank(known), Test::Bank(wanted)) => {
                known & !wanted == 0
            }
            (Test::Flags(known), Test::Flags(wanted)) => known.contains(*wanted),
            _ => known == wanted,
        })
    }

    /// Whether an operand pattern has a case that takes any value.
    fn is_total(&self, operand: Record<'r>) -> bool {
        let is_concrete = operand
            .get_def("Ty")
            .is_some_and(|record| self.model.types.get(record).is_some_and(|found| found.bits() > 0));
        let takes_all = |case: &Rule<'r>| {
            case.kind(case.source) == Kind::Value && case.tests.is_empty() && case.predicates.is_empty()
        };
        is_concrete && self.selection.cases(operand).iter().any(takes_all)
    }

    /// Whether `known` implies `wanted`; without `wanted`, whether `known` cannot hold. A hook implies only itself.
    fn implies(&mut self, known: &'a [Predicate], wanted: Option<&'a [Predicate]>) -> bool {
        let features = &self.model.features;
        let has_hook = |predicate: &Predicate| features.predicates[predicate.0 as usize].hook.is_some();
        let mut missing = wanted.unwrap_or_default().iter().filter(|predicate| !known.contains(predicate));
        if missing.clone().any(has_hook) || (wanted.is_none() && known.iter().all(has_hook)) {
            return false;
        }
        (wanted.is_some() && missing.next().is_none())
            || *self.implications.entry((known, wanted)).or_insert_with(|| {
                let formula = |list: &[Predicate]| {
                    features.conjunction(list.iter().copied().filter(|predicate| !has_hook(predicate)))
                };
                let denial = wanted.map(|wanted| Formula::Not(Box::new(formula(wanted))));
                !features.satisfiable(&Formula::All([formula(known)].into_iter().chain(denial).collect()))
            })
    }
}

fn first_answer(set: &Set<'_>, candidate: &Candidate, subject: (u32, Question)) -> Option<u64> {
    set.pools.answers(candidate, subject)?.first().copied()
}
