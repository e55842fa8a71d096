//! Goes through the variants of a rule: the processors that differ for it, and every choice within it.

use tdl::Description;
use tdl::model::{Formula, Model};
use tdl::selection::{Kind, Rule, Selection};
use tdl_runtime::{Feature, Operation, Predicate, Subtarget, Target};

use super::Verdict;
use super::builder::{Builder, Skip};
use super::claim::Claim;
use crate::graph::{Input, Op};
use crate::refusal::Refusal;
use crate::specialise::Setting;

/// The most variants of one rule on one processor.
const MAX_VARIANTS: usize = 5000;

/// The description whose rules are checked.
pub(super) struct Subject<'a, 'r> {
    pub model: &'a Model<'r>,
    pub selection: &'a Selection<'r>,
    pub target: Target<'a>,
    processors: Vec<(&'r str, Subtarget)>,
}

/// Counts through every way to answer a series of questions, whose number and size may depend on the answers.
#[derive(Default)]
pub(super) struct Choices {
    /// Each answer, and how many there are to choose from.
    answers: Vec<(usize, usize)>,
    asked: usize,
}

impl Choices {
    /// One of `options`; `None` if there are none.
    pub fn among<'o, T>(&mut self, options: &'o [T]) -> Option<&'o T> {
        if self.asked == self.answers.len() {
            self.answers.push((0, options.len()));
        }
        self.asked += 1;
        options.get(self.answers[self.asked - 1].0)
    }

    /// Starts the next series; false after the last.
    fn advance(&mut self) -> bool {
        self.answers.truncate(std::mem::take(&mut self.asked));
        while self.answers.pop_if(|(answer, count)| *answer + 1 >= *count).is_some() {}
        self.answers.last_mut().map(|(answer, _)| *answer += 1).is_some()
    }
}

/// The features that a formula would like to be on.
fn wanted(formula: &Formula, features: &mut Vec<Feature>) {
    match formula {
        Formula::Feature(feature) => features.push(*feature),
        Formula::All(parts) => parts.iter().for_each(|part| wanted(part, features)),
        Formula::Any(parts) => parts.iter().take(1).for_each(|part| wanted(part, features)),
        Formula::Not(_) => {}
    }
}

impl<'a, 'r> Subject<'a, 'r> {
    pub fn new(description: &'a Description<'r>) -> Option<Self> {
        let (model, target) = (&description.model, description.target());
        let processors = model
            .features
            .processors
            .iter()
            .map(|processor| (processor.name, target.subtarget_with(processor.features.iter().copied())));
        Some(Self { model, selection: description.selection.as_ref()?, target, processors: processors.collect() })
    }

    pub fn is_chosen(&self, rule: &Rule<'r>, only: Option<&str>) -> bool {
        let place = || self.model.records.sources().locate(rule.record.span()).to_string();
        only.is_none_or(|text| rule.record.name().contains(text) || place().contains(text))
    }

    pub fn has_effects(&self, rule: &Rule<'r>) -> bool {
        rule.subtree(rule.source).any(|node| match rule.kind(node) {
            Kind::Operation(operation, _) => match self.target.operation(operation) {
                Some(info) => {
                    info.may_load() || info.may_store() || info.has_side_effects() || info.results().is_empty()
                }
                None => (Operation::LOAD..=Operation::TRAP).contains(&operation),
            },
            _ => false,
        })
    }

    /// The processors that satisfy the predicates; failing that, those that do once features are switched.
    pub fn processors(&self, predicates: &[Predicate]) -> Vec<(&'r str, Subtarget)> {
        let satisfies = |(_, subtarget): &(&str, Subtarget)| subtarget.satisfies_all(predicates.iter().copied());
        let as_they_are: Vec<_> = self.processors.iter().filter(|processor| satisfies(processor)).cloned().collect();
        if !as_they_are.is_empty() {
            return as_they_are;
        }
        let (features, mut added) = (&self.model.features, Vec::new());
        wanted(&features.conjunction(predicates.iter().copied()), &mut added);
        let is_excluded = |feature: &Feature| added.iter().any(|&other| features.are_exclusive(other, *feature));
        let bases = features
            .processors
            .iter()
            .map(|processor| (processor.name, processor.closure.iter().collect()))
            .chain([("", Vec::new())]);
        let switched = bases.map(|(name, own)| {
            (name, self.target.subtarget_with(own.iter().filter(|own| !is_excluded(own)).chain(&added).copied()))
        });
        let mut switched: Vec<_> = switched.filter(satisfies).collect();
        switched.truncate(switched.len().saturating_sub(1).max(1));
        switched
    }

    pub fn setting<'s>(&'s self, subtarget: &'s Subtarget) -> Setting<'s> {
        Setting {
            target: self.target,
            subtarget,
            wave_size: self.target.wave_size(subtarget),
            pointer_bits: 64,
            is_exact: false,
        }
    }

    /// Gives `check` each claim of a rule, or the verdict in its place, for as long as it returns true.
    pub fn each_claim(&self, rule: &Rule<'r>, mut check: impl FnMut(Result<Claim, Verdict>) -> bool) {
        let processors = self.processors(&rule.predicates);
        if processors.is_empty() {
            check(Err(Verdict::Unchecked("no processor satisfies its predicates".into())));
        }
        // The processors so far, each with the predicates that its claims depended on, and whether on its wave size too.
        let mut done: Vec<(&Subtarget, Vec<Predicate>, bool)> = Vec::new();
        for (name, subtarget) in &processors {
            let is_alike = |(other, consulted, has_lanes): &(&Subtarget, Vec<Predicate>, bool)| {
                consulted.iter().all(|&predicate| other.satisfies(predicate) == subtarget.satisfies(predicate))
                    && (!has_lanes || self.target.wave_size(other) == self.target.wave_size(subtarget))
            };
            if done.iter().any(is_alike) {
                continue;
            }
            let (mut choices, mut consulted, mut has_lanes) = (Choices::default(), Vec::new(), false);
            for variant in 0.. {
                let mut builder = Builder::new(self, self.setting(subtarget), &mut choices);
                let built = builder.both_sides(rule);
                consulted.append(&mut builder.effects.consulted);
                consulted.sort_unstable();
                consulted.dedup();
                has_lanes |= builder.effects.has_asked_wave_size
                    || builder.graph.ids().any(|id| builder.graph[id].op == Op::Input(Input::LaneId));
                let claim = match built.and_then(|sides| Ok(builder.claim(sides, name)?)) {
                    _ if variant == MAX_VARIANTS => {
                        Some(Err(Verdict::Tested(format!("it has more than {MAX_VARIANTS} variants"))))
                    }
                    Ok(claim) => Some(Ok(claim)),
                    Err(Skip::Impossible) => None,
                    Err(Skip::Refused(Refusal::Invalid(mistake))) => {
                        Some(Err(Verdict::Wrong(format!("a meaning that it uses is faulty: {mistake}"))))
                    }
                    Err(Skip::Refused(refusal)) => Some(Err(Verdict::Unchecked(refusal.to_string()))),
                };
                if claim.is_some_and(|claim| !check(claim)) {
                    return;
                }
                if variant == MAX_VARIANTS || !choices.advance() {
                    break;
                }
            }
            done.push((subtarget, consulted, has_lanes));
        }
    }
}
