//! Features, processors, and the predicates that they decide.
//!
//! A [`Subtarget`] works out every predicate once, so that testing one later costs a bit look-up.

use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;
use core::fmt;

use crate::table::{List, Ref, Text};
use crate::{Target, row};

row! {
    /// A `SubtargetFeature` of a description.
    #[derive(Debug)]
    pub struct Feature(pub u32);
}

row! {
    /// A condition on features that instructions and patterns list under `Predicates`.
    #[derive(Debug)]
    pub struct Predicate(pub u32);
}

row! {
    pub struct FeatureRow {
        pub name: Text,
        /// The features that this one implies directly. All are earlier ones.
        pub implies: List<Feature>,
        /// The members of each `ExclusiveFeatures` that it belongs to.
        pub exclusive_groups: List<List<Feature>>,
    }
}

row! {
    pub struct ProcessorRow {
        pub name: Text,
        pub features: List<Feature>,
    }
}

row! {
    pub struct PredicateRow {
        pub name: Text,
        pub formula: Ref<FormulaRow>,
    }
}

row! {
    /// Holds, unless negated, if its feature is on and all of its parts hold.
    pub struct FormulaRow {
        pub is_negated: bool,
        pub feature: Option<Feature>,
        pub parts: List<FormulaRow>,
    }
}

/// A processor with its features settled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subtarget {
    features: Vec<bool>,
    predicates: Vec<bool>,
}

impl Subtarget {
    /// Whether a feature is on.
    #[inline]
    pub fn has(&self, feature: Feature) -> bool {
        self.features.get(feature.0 as usize) == Some(&true)
    }

    /// Whether the features satisfy a predicate. One that only a hook decides counts as satisfied.
    #[inline]
    pub fn satisfies(&self, predicate: Predicate) -> bool {
        self.predicates.get(predicate.0 as usize) == Some(&true)
    }

    /// Whether the features satisfy all of `predicates`.
    #[inline]
    pub fn satisfies_all(&self, predicates: impl IntoIterator<Item = Predicate>) -> bool {
        predicates.into_iter().all(|predicate| self.satisfies(predicate))
    }
}

/// A processor or feature that the description does not have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SubtargetError {
    /// No processor has this name.
    UnknownProcessor(String),
    /// No feature has this name.
    UnknownFeature(String),
}

impl fmt::Display for SubtargetError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownProcessor(name) => write!(formatter, "there is no processor `{name}`"),
            Self::UnknownFeature(name) => write!(formatter, "there is no feature `{name}`"),
        }
    }
}

impl core::error::Error for SubtargetError {}

impl<'a> Target<'a> {
    /// The names of the processors.
    pub fn processors(&self) -> impl ExactSizeIterator<Item = &'a str> + use<'a> {
        let table = self.core;
        table.list(self.root().processors).map(move |processor| table.text(processor.name))
    }

    /// Every feature, with the name that switches it.
    pub fn features(&self) -> impl ExactSizeIterator<Item = (Feature, &'a str)> + use<'a> {
        let table = self.core;
        let rows = table.list(self.root().features).enumerate();
        rows.map(move |(index, row)| (Feature(index as u32), table.text(row.name)))
    }

    /// The record name of a predicate.
    pub fn predicate_name(&self, predicate: Predicate) -> &'a str {
        self.core.text(self.core.list(self.root().predicates).at(predicate.0 as usize).name)
    }

    /// The features of `processor` (none if the name is empty), changed by a list such as `+a,-b`.
    /// Switching a feature on brings those that it implies and drops those that it excludes;
    /// switching it off drops those that imply it.
    pub fn subtarget(&self, processor: &str, changes: &str) -> Result<Subtarget, SubtargetError> {
        let mut features = vec![false; self.features().len()];
        if !processor.is_empty() {
            let row = self.core.list(self.root().processors).find(|row| self.core.text(row.name) == processor);
            let row = row.ok_or_else(|| SubtargetError::UnknownProcessor(processor.into()))?;
            self.enable_features(&mut features, self.core.list(row.features));
        }
        for change in changes.split(',').map(str::trim).filter(|change| !change.is_empty()) {
            let name = change.strip_prefix(['+', '-']).unwrap_or(change);
            let found = self.features().find(|feature| feature.1.eq_ignore_ascii_case(name));
            let (feature, _) = found.ok_or_else(|| SubtargetError::UnknownFeature(name.into()))?;
            if change.starts_with('-') {
                self.disable_feature(&mut features, feature)
            } else {
                self.enable_features(&mut features, [feature])
            }
        }
        Ok(self.settle(features))
    }

    /// A subtarget that no processor is: it satisfies every predicate, so that a tool can see every rule.
    pub fn unrestricted_subtarget(&self) -> Subtarget {
        let mut subtarget = self.subtarget_with([]);
        subtarget.predicates.fill(true);
        subtarget
    }

    /// A subtarget with these features and those that they imply.
    pub fn subtarget_with(&self, wanted: impl IntoIterator<Item = Feature>) -> Subtarget {
        let mut features = vec![false; self.features().len()];
        self.enable_features(&mut features, wanted);
        self.settle(features)
    }

    /// Switches on each of `requested` in turn, after the features that it implies.
    fn enable_features(&self, features: &mut [bool], requested: impl IntoIterator<Item = Feature>) {
        let (rows, mut added) = (self.core.list(self.root().features), Vec::new());
        let mut is_added = vec![false; features.len()];
        for root in requested {
            // What a feature that is already on implies is on too, so the search stops there.
            added.push(root);
            let mut visited_count = 0;
            while let Some(&feature) = added.get(visited_count) {
                visited_count += 1;
                let implied = self.core.list(rows.at(feature.0 as usize).implies);
                added.extend(
                    implied.filter(|it| {
                        !features[it.0 as usize] && !core::mem::replace(&mut is_added[it.0 as usize], true)
                    }),
                );
            }
            added.sort_unstable();
            for feature in added.drain(..) {
                let groups = self.core.list(rows.at(feature.0 as usize).exclusive_groups);
                for excluded in groups.flat_map(|group| self.core.list(group)).filter(|&other| other != feature) {
                    self.disable_feature(features, excluded);
                }
                (features[feature.0 as usize], is_added[feature.0 as usize]) = (true, false);
            }
        }
    }

    /// Switches off `feature`, and each later one that implies it.
    fn disable_feature(&self, features: &mut [bool], feature: Feature) {
        if core::mem::take(&mut features[feature.0 as usize]) {
            for (index, row) in self.core.list(self.root().features).enumerate().skip(feature.0 as usize) {
                features[index] =
                    features[index] && self.core.list(row.implies).all(|implied| features[implied.0 as usize]);
            }
        }
    }

    fn settle(&self, features: Vec<bool>) -> Subtarget {
        let rows = self.core.list(self.root().predicates);
        let predicates = rows.map(|row| self.formula_holds(self.core.get(row.formula), &features)).collect();
        Subtarget { features, predicates }
    }

    fn formula_holds(&self, formula: FormulaRow, features: &[bool]) -> bool {
        let all = formula.feature.is_none_or(|feature| features[feature.0 as usize])
            && self.core.list(formula.parts).all(|part| self.formula_holds(part, features));
        all != formula.is_negated
    }
}
