//! Reads features, processors and predicates, and answers whether predicates can hold together.

mod satisfiability;
mod set;

use std::ops::Range;

use rustc_hash::FxHashMap;
use tdl_runtime::{Feature, Predicate};

use self::set::FeatureSet;
use super::{defs_in, is_imported};
use crate::diagnostic::Diagnostic;
use crate::lint::{Lint, Report};
use crate::records::{Record, RecordId, Records, Value};

/// The most terms in one predicate's condition, counting those of the predicates that it names.
const MAX_TERMS: u32 = 500;
/// The most ranges of features that are read to close all features and processors under implication.
const MAX_CLOSURE_RANGES: usize = 1 << 22;
/// The most processors times predicates. The lints evaluate each predicate for each processor.
const MAX_PROCESSOR_PREDICATES: usize = 1 << 24;

/// A `SubtargetFeature`.
pub struct FeatureModel<'r> {
    /// Its record.
    pub record: Record<'r>,
    /// The name that switches it.
    pub name: &'r str,
    /// The features that it implies directly. All are earlier ones.
    pub implies: Vec<Feature>,
    /// Itself and every feature that it implies, directly or not.
    pub closure: FeatureSet,
}

/// A `Processor`.
pub struct Processor<'r> {
    /// Its record.
    pub record: Record<'r>,
    /// The name that `--cpu` takes.
    pub name: &'r str,
    /// The features that it lists, in rising order.
    pub features: Vec<Feature>,
    /// Those, and all that they imply.
    pub closure: FeatureSet,
}

/// A `Predicate`.
pub struct PredicateModel<'r> {
    /// Its record.
    pub record: Record<'r>,
    /// What the features must satisfy; always true if only code decides.
    pub formula: Formula,
    /// The code that decides it during selection, in place of the formula: Rust, or LLVM's C++.
    pub hook: Option<&'r str>,
}

/// A condition on features.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    /// The feature is on.
    Feature(Feature),
    /// The opposite.
    Not(Box<Formula>),
    /// All of these hold; true if there are none.
    All(Vec<Formula>),
    /// At least one of these holds.
    Any(Vec<Formula>),
}

impl Formula {
    /// The truth value under what is known of the features, or a feature that has yet to be decided.
    pub fn decide(&self, known: &impl Fn(Feature) -> Option<bool>) -> Result<bool, Feature> {
        let (parts, decisive) = match self {
            Self::Feature(feature) => return known(*feature).ok_or(*feature),
            Self::Not(inner) => return inner.decide(known).map(|holds| !holds),
            Self::All(parts) => (parts, false),
            Self::Any(parts) => (parts, true),
        };
        let mut answer = Ok(!decisive);
        for part in parts {
            match part.decide(known) {
                Ok(holds) if holds == decisive => return Ok(decisive),
                Ok(_) => {}
                open => answer = answer.and(open),
            }
        }
        answer
    }
}

/// The features of a description.
#[derive(Default)]
pub struct Features<'r> {
    /// By the number in [`Feature`].
    pub all: Vec<FeatureModel<'r>>,
    /// In definition order.
    pub processors: Vec<Processor<'r>>,
    /// By the number in [`Predicate`].
    pub predicates: Vec<PredicateModel<'r>>,
    /// The members of each `ExclusiveFeatures`.
    pub exclusive_groups: Vec<Vec<Feature>>,
    /// Each member of those groups with the group's index, sorted.
    memberships: Vec<(Feature, usize)>,
    /// What counts against [`MAX_CLOSURE_RANGES`].
    range_count: usize,
    feature_of: FxHashMap<RecordId, Feature>,
    predicate_of: FxHashMap<RecordId, Predicate>,
}

impl<'r> Features<'r> {
    pub(super) fn read(records: &'r Records, report: &mut Report) -> Self {
        let mut features = Self::default();
        for record in records.derived_from("SubtargetFeature") {
            let name = report.accept(record.string("Name")).unwrap_or_default();
            let (feature, implies) = (Feature(features.all.len() as u32), features.get_listed(record, &["Implies"]));
            let closure = features.compute_closure(record, Some(feature), &implies, report);
            features.feature_of.insert(record.id(), feature);
            features.all.push(FeatureModel { record, name, implies, closure });
        }
        for (index, record) in records.derived_from("ExclusiveFeatures").enumerate() {
            let group = features.get_listed(record, &["Features"]);
            features.memberships.extend(group.iter().map(|&feature| (feature, index)));
            features.exclusive_groups.push(group);
        }
        features.memberships.sort_unstable();
        if !is_imported(records) {
            features.check_names(report);
        }
        let mut by_name = FxHashMap::default();
        let predicate_count = records.derived_from("Predicate").count().max(features.all.len());
        for (index, record) in records.derived_from("Processor").enumerate() {
            if (index + 1) * predicate_count > MAX_PROCESSOR_PREDICATES {
                let product = format!("{} processors times {predicate_count} predicates", index + 1);
                report.error(record.error(format!("{product} exceed the limit of {MAX_PROCESSOR_PREDICATES}")));
                break;
            }
            let Some(name) = report.accept(record.string("Name")) else { continue };
            match *by_name.entry(name).or_insert(record) {
                first if first == record => features.add_processor(record, name, report),
                first => {
                    let error = record.error(format!("there are two processors named `{name}`"));
                    report.error(error.label(first.span(), "the first"));
                }
            }
        }
        for record in records.derived_from("Predicate") {
            let formula = features.formula(Value::Def(record), record, &mut 0);
            let formula = report.accept(formula).unwrap_or(Formula::All(Vec::new()));
            let hook = record.get_string("CondString").filter(|code| !matches!(code.trim(), "" | "true"));
            features.predicate_of.insert(record.id(), Predicate(features.predicates.len() as u32));
            features.predicates.push(PredicateModel { record, formula, hook });
        }
        features
    }

    /// The feature that a record declares.
    pub fn feature(&self, record: Record<'_>) -> Option<Feature> {
        self.feature_of.get(&record.id()).copied()
    }

    /// The predicate that a record declares.
    pub fn predicate(&self, record: Record<'_>) -> Option<Predicate> {
        self.predicate_of.get(&record.id()).copied()
    }

    /// The predicates in a record's `Predicates` field, each once, in rising order.
    pub fn predicates_of(&self, record: Record<'_>) -> Vec<Predicate> {
        sorted(defs_in(record, "Predicates").filter_map(|predicate| self.predicate(predicate)).collect())
    }

    /// The formula that holds where the features satisfy all of `predicates`.
    pub fn conjunction(&self, predicates: impl IntoIterator<Item = Predicate>) -> Formula {
        Formula::All(
            predicates.into_iter().map(|predicate| self.predicates[predicate.0 as usize].formula.clone()).collect(),
        )
    }

    /// The indices in [`exclusive_groups`](Self::exclusive_groups) of the groups that `feature` belongs to.
    pub fn get_exclusive_groups(&self, feature: Feature) -> impl Iterator<Item = usize> {
        self.get_memberships(feature.0..feature.0 + 1).iter().map(|&(_, group)| group)
    }

    /// Whether no processor has both features.
    pub fn are_exclusive(&self, first: Feature, second: Feature) -> bool {
        first != second
            && self.get_exclusive_groups(first).any(|group| self.exclusive_groups[group].binary_search(&second).is_ok())
    }

    fn get_memberships(&self, range: Range<u32>) -> &[(Feature, usize)] {
        let [start, end] =
            [range.start, range.end].map(|bound| self.memberships.partition_point(|entry| entry.0.0 < bound));
        &self.memberships[start..end]
    }

    /// A member of `first` and a member of `second` that exclude each other.
    fn find_conflict(&self, first: &FeatureSet, second: &FeatureSet) -> Option<[Feature; 2]> {
        if self.memberships.is_empty() {
            return None;
        }
        let mut memberships = first.get_ranges().iter().flat_map(|range| self.get_memberships(range.clone()));
        memberships.find_map(|&(feature, group)| {
            let members = &self.exclusive_groups[group];
            let mut common = second.get_ranges().iter().flat_map(|range| {
                members[members.partition_point(|member| member.0 < range.start)..]
                    .iter()
                    .take_while(|member| member.0 < range.end)
            });
            common.find(|&&other| other != feature).map(|&other| [feature, other])
        })
    }

    /// The features in these list fields, each once, in rising order. A feature can name only earlier ones.
    fn get_listed(&self, record: Record<'_>, fields: &[&str]) -> Vec<Feature> {
        sorted(
            fields
                .iter()
                .flat_map(|&field| defs_in(record, field))
                .filter_map(|feature| self.feature(feature))
                .collect(),
        )
    }

    /// The set of `own`, `listed`, and all that `listed` imply. Past the limit it is incomplete, and `report` has an error.
    fn compute_closure(
        &mut self,
        record: Record<'r>,
        own: Option<Feature>,
        listed: &[Feature],
        report: &mut Report,
    ) -> FeatureSet {
        let mut ranges = Vec::from_iter(own.map(|feature| feature.0..feature.0 + 1));
        for feature in listed {
            if self.range_count > MAX_CLOSURE_RANGES {
                break;
            }
            let implied = self.all[feature.0 as usize].closure.get_ranges();
            ranges.extend_from_slice(implied);
            self.range_count += implied.len();
            if self.range_count > MAX_CLOSURE_RANGES {
                let message =
                    format!("with `{record}`, the implied features exceed the limit of {MAX_CLOSURE_RANGES} ranges");
                report.error(record.error(message).help(
                    "a range is a run of consecutive definitions: define a feature next to those that it implies",
                ));
            }
        }
        FeatureSet::from_ranges(ranges)
    }

    /// Finds the features that a list such as `+a,-b` cannot reach. One without a name is meant to be such.
    fn check_names(&self, report: &mut Report) {
        let mut by_name = FxHashMap::default();
        for &FeatureModel { record, name, .. } in self.all.iter().filter(|feature| !feature.name.is_empty()) {
            let first = *by_name.entry(name.to_ascii_lowercase()).or_insert(record);
            let error = |reason| record.error(format!("the name `{name}` cannot switch `{record}`: {reason}"));
            let error = if first != record {
                error("another feature has it").label(first.span(), "the other")
            } else if name.starts_with(['+', '-']) || name.contains(',') || name.trim() != name {
                error("signs, commas and spaces belong to the list of changes")
            } else {
                continue;
            };
            report.lint(Lint::UNREACHABLE_FEATURE, record, error);
        }
    }

    fn add_processor(&mut self, record: Record<'r>, name: &'r str, report: &mut Report) {
        let features = self.get_listed(record, &["Features", "TuneFeatures"]);
        let closure = self.compute_closure(record, None, &features, report);
        if let Some(pair) = self.find_conflict(&closure, &closure) {
            let [first, second] = pair.map(|feature| self.all[feature.0 as usize].record.name());
            let message = format!("processor `{name}` has both `{first}` and `{second}`, which exclude each other");
            report.lint(Lint::EXCLUSIVE_FEATURES, record, record.error(message));
        }
        self.processors.push(Processor { record, name, features, closure });
    }

    fn formula(&self, value: Value<'r>, owner: Record<'r>, terms: &mut u32) -> Result<Formula, Diagnostic> {
        *terms += 1;
        if *terms > MAX_TERMS {
            return Err(owner.error(format!("the condition of `{}` has more than {MAX_TERMS} terms", owner.name())));
        }
        let refusal = || {
            let error = owner.error(format!("`{value}` is not a condition on features"));
            error.help("a condition combines features and predicates with `all_of`, `any_of` and `not`")
        };
        match value {
            Value::Def(record) => match (self.feature(record), record.get_dag("AssemblerCondDag")) {
                (Some(feature), _) => Ok(Formula::Feature(feature)),
                // Code cannot be part of a formula, and leaving it out would drop a condition.
                _ if record != owner && record.get_string("CondString").is_some_and(|code| !code.is_empty()) => {
                    Err(refusal())
                }
                (_, Some(dag)) if record.get_bit("AssemblerMatcherPredicate").unwrap_or(true) => {
                    self.formula(Value::Dag(dag), owner, terms)
                }
                _ if record == owner => Ok(Formula::All(Vec::new())),
                _ => Err(refusal()),
            },
            Value::Dag(dag) => {
                let parts = dag.arguments().map(|(part, _)| self.formula(part, owner, terms));
                let mut parts = parts.collect::<Result<Vec<_>, _>>()?;
                match dag.operator().as_def().map(|operator| operator.name()) {
                    Some("all_of") => Ok(Formula::All(parts)),
                    Some("any_of") => Ok(Formula::Any(parts)),
                    Some("not") if parts.len() == 1 => Ok(Formula::Not(Box::new(parts.remove(0)))),
                    _ => Err(refusal()),
                }
            }
            _ => Err(refusal()),
        }
    }
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items.dedup();
    items
}
