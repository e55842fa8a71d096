//! Reads the hardware modes, by which the `…ByHwMode` records select a type, a class, a size or an encoding.
//!
//! Mode 0 is `DefaultMode`, which applies where no other does. Each other mode adds two predicates to the
//! description's own, one that tests for it and one that tests for its absence.

use tdl_runtime::{Feature, Predicate};

use super::{Features, Formula, PredicateModel, defs_in};
use crate::diagnostic::Diagnostic;
use crate::records::{Record, Records};

/// The most hardware modes, the default included: a set of them is a `u32`.
const MAX_MODES: usize = 32;

/// A `HwMode` other than `DefaultMode`.
pub struct HardwareMode<'r> {
    /// Its record.
    pub record: Record<'r>,
    /// The features that its `Features` string, of LLVM 21 and earlier, requires to be enabled.
    pub enabled_features: Vec<Feature>,
    /// The features that the string requires to be disabled.
    pub disabled_features: Vec<Feature>,
    /// Those of its `Predicates` that features decide.
    pub predicates: Vec<Predicate>,
    /// Those that only code decides.
    pub hook_predicates: Vec<Record<'r>>,
    /// Holds where the features select this mode. As in LLVM's MC layer, it ignores the `hook_predicates`,
    /// and never holds if there is no other condition.
    pub predicate: Predicate,
    negation: Predicate,
}

/// The hardware modes of a description.
#[derive(Default)]
pub struct HardwareModes<'r> {
    /// By mode number less one.
    pub all: Vec<HardwareMode<'r>>,
}

impl<'r> HardwareModes<'r> {
    pub(super) fn read(records: &'r Records, features: &mut Features<'r>) -> Result<Self, Diagnostic> {
        let mut all = Vec::new();
        for record in records.derived_from("HwMode").filter(|record| !is_default_mode(*record)) {
            if all.len() + 1 == MAX_MODES {
                return Err(record.error(format!("there are more than {MAX_MODES} hardware modes")));
            }
            all.push(read_mode(record, features)?);
        }
        Ok(Self { all })
    }

    /// The record of a mode; `None` for the default.
    pub fn get_record(&self, mode: usize) -> Option<Record<'r>> {
        Some(self.all[mode.checked_sub(1)?].record)
    }

    /// The modes other than the default that any of these `…ByHwMode` records lists.
    pub fn filter_listed(&self, selectors: &[Record<'r>]) -> impl Iterator<Item = &HardwareMode<'r>> {
        let is_listed = |mode, selector| defs_in(selector, "Modes").any(|listed| listed == mode);
        self.all.iter().filter(move |mode| selectors.iter().any(|&selector| is_listed(mode.record, selector)))
    }

    /// The modes that these `…ByHwMode` records distinguish, the default (`None`) first, each with the predicates
    /// that hold in it. The features of a subtarget satisfy exactly one of the lists.
    pub fn partition(&self, selectors: &[Record<'r>]) -> Vec<(Option<Record<'r>>, Vec<Predicate>)> {
        let (mut cases, mut negations) = (Vec::new(), Vec::new());
        for mode in self.filter_listed(selectors) {
            cases.push((Some(mode.record), [&[mode.predicate], &negations[..]].concat()));
            negations.push(mode.negation);
        }
        cases.insert(0, (None, negations));
        cases
    }
}

fn read_mode<'r>(record: Record<'r>, features: &mut Features<'r>) -> Result<HardwareMode<'r>, Diagnostic> {
    let (mut enabled_features, mut disabled_features) = (Vec::new(), Vec::new());
    let changes = record.get_string("Features").unwrap_or_default().split(',').map(str::trim);
    for change in changes.filter(|change| !change.is_empty()) {
        let name = change.strip_prefix(['+', '-']).unwrap_or(change);
        let index = features.all.iter().position(|feature| feature.name == name).ok_or_else(|| {
            let error = record.error(format!("the `Features` of `{record}` name `{name}`, which is not a feature"));
            error.suggest(name, features.all.iter().map(|feature| feature.name))
        })?;
        let list = if change.starts_with('-') { &mut disabled_features } else { &mut enabled_features };
        list.push(Feature(index as u32));
    }
    let has_feature_string = !enabled_features.is_empty() || !disabled_features.is_empty();
    let (mut predicates, mut hook_predicates) = (Vec::new(), Vec::new());
    for predicate in features.predicates_of(record) {
        let PredicateModel { record, ref formula, hook } = features.predicates[predicate.0 as usize];
        if hook.is_none() || *formula != Formula::All(Vec::new()) {
            predicates.push(predicate);
        } else if !has_feature_string {
            hook_predicates.push(record);
        }
    }
    let condition = if predicates.is_empty() && !hook_predicates.is_empty() {
        Formula::Any(Vec::new())
    } else {
        let enabled = enabled_features.iter().map(|&feature| Formula::Feature(feature));
        let disabled = disabled_features.iter().map(|&feature| Formula::Not(Box::new(Formula::Feature(feature))));
        Formula::All(enabled.chain(disabled).chain([features.conjunction(predicates.iter().copied())]).collect())
    };
    let mut add_predicate = |record, formula| {
        features.predicates.push(PredicateModel { record, formula, hook: None });
        Predicate(features.predicates.len() as u32 - 1)
    };
    let predicate = add_predicate(record, condition.clone());
    let default_mode = record.records().def("DefaultMode").unwrap_or(record);
    let negation = add_predicate(default_mode, Formula::Not(Box::new(condition)));
    Ok(HardwareMode { record, enabled_features, disabled_features, predicates, hook_predicates, predicate, negation })
}

fn is_default_mode(mode: Record<'_>) -> bool {
    mode.name() == "DefaultMode"
}

/// The object that a `…ByHwMode` record selects in `mode`, else the one for `DefaultMode`.
pub(crate) fn select_object<'r>(selector: Record<'r>, mode: Option<Record<'r>>) -> Option<Record<'r>> {
    let modes = || defs_in(selector, "Modes");
    let index = modes().position(|listed| Some(listed) == mode).or_else(|| modes().position(is_default_mode))?;
    defs_in(selector, "Objects").nth(index)
}

/// The same, or else the first object, for a table that must have a value in every mode.
pub(super) fn select_object_or_first<'r>(selector: Record<'r>, mode: Option<Record<'r>>) -> Option<Record<'r>> {
    select_object(selector, mode).or_else(|| defs_in(selector, "Objects").next())
}
