//! Tries a claim on edge values and seeded random ones.
//!
//! Most trials change one input of the last that met the rule's conditions, so that narrow conditions
//! are met again and again once they have been met at all.

use tdl_runtime::integer::truncate;

use super::claim::{Claim, Counterexample};
use crate::concrete::{evaluate, mix};
use crate::float::{Format, Rounding};
use crate::graph::{Id, Op};

/// How many trials may miss the conditions for each that is asked for.
const MISSES: u32 = 8;

struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(1);
        mix(self.0)
    }

    fn below(&mut self, count: usize) -> usize {
        (self.next() % count as u64) as usize
    }

    fn bits(&mut self) -> u128 {
        u128::from(self.next()) << 64 | u128::from(self.next())
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> Option<T> {
        options.get(self.below(options.len().max(1))).copied()
    }

    fn integer(&mut self, width: u32) -> u128 {
        let (power, other_power) = (1u128 << self.below(width as usize), 1u128 << self.below(width as usize));
        let magnitude = match self.below(10) {
            0 => self.below(3) as u128,
            1 => self.below(70) as u128,
            2 => self.pick(&[8, 16, 24, 31, 32, 33, 63, 64]).unwrap_or(0),
            3 => power,
            4 => power - 1,
            5 => (power - 1).wrapping_mul(other_power),
            6 => (1u128 << (width - 1)).wrapping_add(self.below(3) as u128).wrapping_sub(1),
            7 => self.bits() & (power - 1),
            8 => self.bits() & !(power - 1),
            _ => self.bits(),
        };
        if self.below(4) == 0 { magnitude.wrapping_neg() } else { magnitude }
    }

    fn number(&mut self, format: Format) -> u128 {
        let (infinity, normal) = (format.infinity(), format.smallest_normal());
        let magnitude = match self.below(8) {
            0 => 0,
            1 => self.pick(&[infinity, format.nan(), infinity + 1, infinity - 1, normal, normal - 1, 1]).unwrap_or(0),
            2 => format.encode(self.below(9) as f64 / 2.0, Rounding::default()),
            3 => format.encode(2f64.powi(self.below(66) as i32), Rounding::default()) + self.below(3) as u128 - 1,
            4 | 5 => {
                format.encode(2f64.powi(self.below(8) as i32 - 4), Rounding::default()) | self.bits() & (normal - 1)
            }
            6 => self.bits() & infinity | self.integer(format.fraction_bits()) & (normal - 1),
            _ => self.bits(),
        };
        magnitude ^ if self.below(2) == 0 { format.sign_bit() } else { 0 }
    }
}

/// Tries until `count` trials have met the claim's conditions. Gives how many have, or a counterexample.
pub(super) fn try_values(claim: &Claim, count: u32, seed: u64) -> Result<u32, Counterexample> {
    let (graph, mut random) = (&claim.graph, Random(mix(seed)));
    let inputs: Vec<Id> = claim.order.iter().copied().filter(|&id| matches!(graph[id].op, Op::Input(_))).collect();
    let constants: Vec<u128> = claim.order.iter().filter_map(|&id| graph.as_constant(id)).collect();
    let (conditions, mut values) = (graph.reachable([claim.applies]), vec![0; graph.len()]);
    let (mut met, mut last_met) = (0, Vec::new());
    for _ in 0..if inputs.is_empty() { 4 } else { count * MISSES } {
        let only = random.pick(&inputs).filter(|_| met > 0 && random.below(3) > 0);
        inputs.iter().zip(&last_met).for_each(|(input, &value)| values[input.index()] = value);
        for &input in inputs.iter().filter(|&&input| only.is_none_or(|only| only == input)) {
            let (width, format) =
                (graph.width(input), claim.formats.iter().find(|(id, _)| *id == input).map(|(_, format)| *format));
            let other = random.pick(&inputs).map_or(0, |other| values[other.index()]);
            let value = match (random.below(12), format) {
                (0, _) => other,
                (1, Some(format)) => other ^ format.sign_bit(),
                (1, None) => random
                    .pick(&[other.wrapping_add(1), other.wrapping_neg(), !other, 32u128.wrapping_sub(other)])
                    .unwrap_or(0),
                (2, _) => random.pick(&constants).unwrap_or(0).wrapping_add(random.below(3) as u128).wrapping_sub(1),
                (_, Some(format)) => random.number(format),
                _ => random.integer(width),
            };
            values[input.index()] = truncate(value, width);
        }
        let noise = random.next();
        evaluate(graph, &conditions, &mut values, noise);
        if values[claim.applies.index()] == 0 {
            continue;
        }
        evaluate(graph, &claim.order, &mut values, noise);
        if values[claim.fails.index()] != 0 {
            return Err(values);
        }
        (met, last_met) = (met + 1, inputs.iter().map(|input| values[input.index()]).collect());
        if met == count {
            break;
        }
    }
    Ok(met)
}
