//! Turns `--cpu` and `--features` into a subtarget. A refusal says what there is to choose from.

use tdl_runtime::{Subtarget, SubtargetError, Target};

use crate::inspect::names::unknown;
use crate::messages::{Failure, Outcome};

/// The most names that a refusal lists.
const MOST_CHOICES: usize = 60;

pub fn subtarget(target: &Target<'_>, cpu: &str, features: &str) -> Outcome<Subtarget> {
    target.subtarget(cpu, features).map_err(|error| {
        let (flag, name, known): (_, _, Vec<_>) = match &error {
            SubtargetError::UnknownProcessor(name) => ("--cpu", name, target.processors().collect()),
            SubtargetError::UnknownFeature(name) => {
                ("--features", name, target.features().map(|(_, name)| name).collect())
            }
        };
        match known.len() {
            0 => Failure::Message(format!("{error}; the description has none, so leave `{flag}` out")),
            1..=MOST_CHOICES => Failure::Message(format!("{error}; `{flag}` takes one of {}", known.join(", "))),
            _ => unknown(error.to_string(), name, known),
        }
    })
}
