//! Decides whether some choice of features satisfies a formula, by backtracking over the features that it mentions.

use tdl_runtime::Feature;

use super::{Features, Formula};

/// How many assignments the search for a satisfying one tries before it assumes that there is one.
const MAX_TRIALS: u32 = 10_000;

struct Search<'s, 'r> {
    features: &'s Features<'r>,
    formula: &'s Formula,
    /// The features in `formula`, in rising order.
    variables: Vec<Feature>,
    /// The state that the choices so far force on each of `variables`.
    states: Vec<Option<bool>>,
    /// The indices of the `states` that are set, in the order in which they were set.
    trail: Vec<usize>,
    trial_count: u32,
}

impl Features<'_> {
    /// Whether some choice of features, true to their implications and exclusions, satisfies `formula`.
    pub fn satisfiable(&self, formula: &Formula) -> bool {
        let mut variables = Vec::new();
        collect_variables(formula, &mut variables);
        variables.sort_unstable();
        variables.dedup();
        let states = vec![None; variables.len()];
        Search { features: self, formula, variables, states, trail: Vec::new(), trial_count: 0 }.find_assignment()
    }
}

fn collect_variables(formula: &Formula, variables: &mut Vec<Feature>) {
    match formula {
        Formula::Feature(feature) => variables.push(*feature),
        Formula::Not(inner) => collect_variables(inner, variables),
        Formula::All(parts) | Formula::Any(parts) => parts.iter().for_each(|part| collect_variables(part, variables)),
    }
}

impl Search<'_, '_> {
    fn find_assignment(&mut self) -> bool {
        self.trial_count += 1;
        let get_state = |feature| self.states[self.variables.binary_search(&feature).ok()?];
        let undecided = match self.formula.decide(&get_state) {
            Ok(holds) => return holds,
            Err(_) if self.trial_count > MAX_TRIALS => return true,
            Err(feature) => feature,
        };
        [true, false].into_iter().any(|is_on| {
            let trail_length = self.trail.len();
            self.assign_feature(undecided, is_on);
            let is_found = self.find_assignment();
            self.trail.drain(trail_length..).for_each(|index| self.states[index] = None);
            is_found
        })
    }

    /// Sets the state of `chosen`, and of each undecided variable that this forces.
    fn assign_feature(&mut self, chosen: Feature, is_on: bool) {
        let features = self.features;
        let get_closure = |feature: Feature| &features.all[feature.0 as usize].closure;
        for (index, (&feature, state)) in self.variables.iter().zip(&mut self.states).enumerate() {
            if state.is_some() {
                continue;
            }
            *state = match is_on {
                true if get_closure(chosen).contains(feature) => Some(true),
                true => features.find_conflict(get_closure(chosen), get_closure(feature)).map(|_| false),
                false => get_closure(feature).contains(chosen).then_some(false),
            };
            self.trail.extend(state.map(|_| index));
        }
    }
}
