//! Computes a node for a whole wave.
//!
//! The commonest operations have loops of their own, which the compiler vectorises. Every other goes
//! through [`concrete::apply`], lane by lane.

use tdl_runtime::{Condition, Operation};

use super::code::{Slot, Step};
use super::lanes_of;
use crate::concrete;
use crate::float::{FloatOperation, Format, Rounding};
use crate::graph::Op;

/// A value for each lane. One that is the same in all lanes is stored in the first, and in the others if its step is spread.
pub(super) type Row = [u64; 64];

#[derive(Default)]
pub(super) struct Rows(pub Vec<Row>);

impl Rows {
    #[inline]
    pub fn get(&self, slot: Slot, lane: usize) -> u128 {
        let high = if slot.is_wide { self.0[slot.row + 1][lane] } else { 0 };
        u128::from(high) << 64 | u128::from(self.0[slot.row][lane])
    }

    #[inline]
    pub fn set(&mut self, slot: Slot, lane: usize, value: u128) {
        self.0[slot.row][lane] = value as u64;
        if slot.is_wide {
            self.0[slot.row + 1][lane] = (value >> 64) as u64;
        }
    }

    #[inline]
    pub fn fill(&mut self, slot: Slot, size: usize, value: u128) {
        self.0[slot.row][..size].fill(value as u64);
        if slot.is_wide {
            self.0[slot.row + 1][..size].fill((value >> 64) as u64);
        }
    }

    /// Gives a step a value that all lanes share.
    #[inline]
    pub fn share(&mut self, step: &Step, size: usize, value: u128) {
        if step.is_spread { self.fill(step.result, size, value) } else { self.set(step.result, 0, value) }
    }

    /// A bit for each lane in which a truth value holds.
    #[inline]
    pub fn mask(&self, slot: Slot, size: usize) -> u64 {
        match slot.is_per_lane {
            true => {
                self.0[slot.row][..size].iter().enumerate().fold(0, |mask, (lane, truth)| mask | (truth & 1) << lane)
            }
            false => (self.0[slot.row][0] & 1).wrapping_neg(),
        }
    }

    /// Computes a step whose arguments decide it. Lanes outside `needed` may get any value of its width.
    #[inline]
    pub fn compute(&mut self, step: &Step, size: usize, needed: u64, seed: u64) {
        let value = |rows: &Self, lane| {
            let arguments = concrete::gather(&step.arguments, |&slot| rows.get(slot, lane));
            concrete::apply_or_invent(&step.node, &arguments[..step.arguments.len()], seed)
        };
        if !step.result.is_per_lane {
            self.share(step, size, value(self, 0));
        } else if self.compute_quickly(step, size).is_none() {
            self.fill(step.result, size, 0);
            lanes_of(needed).for_each(|lane| self.set(step.result, lane, value(self, lane)));
        }
    }

    fn compute_quickly(&mut self, step: &Step, size: usize) -> Option<()> {
        use {FloatOperation as F, Operation as O};
        if step.result.is_wide || step.arguments.iter().any(|argument| argument.is_wide) {
            return None;
        }
        let (earlier, later) = self.0.split_at_mut(step.result.row);
        let argument = |index: usize| &earlier[step.arguments[index.min(step.arguments.len() - 1)].row][..size];
        let (first, second, third, results) = (argument(0), argument(1), argument(2), &mut later[0][..size]);
        let (width, source_width) = (step.node.width, step.node.source_width);
        let (mask, unused) = (u64::MAX >> (64 - width), 64 - source_width);
        let signed = |value: u64| (value << unused) as i64 >> unused;
        let single = |bits: u64| f32::from_bits(bits as u32);
        let bits = |value: f32| if value.is_nan() { Format::Single.nan() as u64 } else { value.to_bits().into() };
        let (double, long_bits) =
            (f64::from_bits, |value: f64| if value.is_nan() { Format::Double.nan() as u64 } else { value.to_bits() });
        let are_counts_defined = || second.iter().fold(0, |most, &count| most | count) < width.into();
        macro_rules! each {
            (|$a:pat_param, $b:pat_param, $c:pat_param| $value:expr) => {
                for (((result, &$a), &$b), &$c) in results.iter_mut().zip(first).zip(second).zip(third) {
                    *result = mask & ($value);
                }
            };
        }
        match step.node.op {
            Op::Integer(O::ADD) => each!(|a, b, _| a.wrapping_add(b)),
            Op::Integer(O::SUB) => each!(|a, b, _| a.wrapping_sub(b)),
            Op::Integer(O::MUL) => each!(|a, b, _| a.wrapping_mul(b)),
            Op::Integer(O::AND) => each!(|a, b, _| a & b),
            Op::Integer(O::OR) => each!(|a, b, _| a | b),
            Op::Integer(O::XOR) => each!(|a, b, _| a ^ b),
            Op::Integer(O::SHL) if are_counts_defined() => each!(|a, b, _| a << b),
            Op::Integer(O::SRL) if are_counts_defined() => each!(|a, b, _| a >> b),
            Op::Integer(O::SRA) if are_counts_defined() => each!(|a, b, _| (signed(a) >> b) as u64),
            Op::Integer(O::UMIN) => each!(|a, b, _| a.min(b)),
            Op::Integer(O::UMAX) => each!(|a, b, _| a.max(b)),
            Op::Integer(O::SMIN) => each!(|a, b, _| signed(a).min(signed(b)) as u64),
            Op::Integer(O::SMAX) => each!(|a, b, _| signed(a).max(signed(b)) as u64),
            Op::Integer(O::MULHU) if width <= 32 => each!(|a, b, _| (a * b) >> width),
            Op::Integer(O::FSHL) if width == 32 => each!(|high, low, count| (high << 32 | low) << (count % 32) >> 32),
            Op::Integer(O::FSHR) if width == 32 => each!(|high, low, count| (high << 32 | low) >> (count % 32)),
            Op::UndefinedIf if first.iter().all(|&is_undefined| is_undefined == 0) => each!(|_, value, _| value),
            Op::Compare(Condition::Eq) => each!(|a, b, _| u64::from(a == b)),
            Op::Compare(condition) if condition.is_signed() => {
                each!(|a, b, _| u64::from(condition.holds(Some(signed(a).cmp(&signed(b))))))
            }
            Op::Compare(condition) => each!(|a, b, _| u64::from(condition.holds(Some(a.cmp(&b))))),
            Op::Select => each!(|test, chosen, other| if test != 0 { chosen } else { other }),
            Op::Slice(low) => each!(|a, _, _| a >> low),
            Op::Concat => each!(|low, high, _| low | high << source_width),
            Op::SignExtend => each!(|a, _, _| signed(a) as u64),
            Op::Float(operation, Format::Single, Rounding::NearestEven) => match operation {
                F::Add => each!(|a, b, _| bits(single(a) + single(b))),
                F::Multiply => each!(|a, b, _| bits(single(a) * single(b))),
                F::FromInteger { is_signed: true } => each!(|a, _, _| bits(signed(a) as f32)),
                F::FromInteger { is_signed: false } => each!(|a, _, _| bits(a as f32)),
                F::MultiplyAdd => each!(|a, b, c| bits(single(a).mul_add(single(b), single(c)))),
                F::Compare(condition) => each!(|a, b, _| u64::from(condition.holds(single(a).partial_cmp(&single(b))))),
                _ => return None,
            },
            Op::Float(operation, Format::Double, Rounding::NearestEven) => match operation {
                F::Add => each!(|a, b, _| long_bits(double(a) + double(b))),
                F::Multiply => each!(|a, b, _| long_bits(double(a) * double(b))),
                F::MultiplyAdd => each!(|a, b, c| long_bits(double(a).mul_add(double(b), double(c)))),
                F::Compare(condition) => each!(|a, b, _| u64::from(condition.holds(double(a).partial_cmp(&double(b))))),
                _ => return None,
            },
            _ => return None,
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use smallvec::SmallVec;

    use super::*;
    use crate::concrete::mix;
    use crate::graph::Node;

    #[test]
    fn the_quick_loops_agree_with_the_evaluator() {
        let (mut quick_count, slot) = (0, |row| Slot { row, is_wide: false, is_per_lane: true });
        for ((op, widths), seed) in
            crate::tests::nodes().into_iter().flat_map(|node| (0..4).map(move |seed| (node.clone(), seed)))
        {
            let value = |row: usize, lane: usize| {
                crate::tests::edge_value(mix((seed << 16 | row << 8 | lane) as u64), widths[row + 1]) as u64
            };
            // Half the time the second argument is a count that is in range.
            let count = |row, lane| {
                if row == 1 && seed % 2 == 0 { value(row, lane) % u64::from(widths[1]) } else { value(row, lane) }
            };
            let mut rows = Rows(
                (0..widths.len() - 1)
                    .map(|row| std::array::from_fn(|lane| count(row, lane)))
                    .chain([[0; 64]])
                    .collect(),
            );
            let node = Node { op, width: widths[0], source_width: widths[1], arguments: SmallVec::new() };
            let step = Step {
                node,
                result: slot(widths.len() - 1),
                arguments: (0..widths.len() - 1).map(slot).collect(),
                update: None,
                is_spread: true,
            };
            if rows.compute_quickly(&step, 64).is_some() {
                quick_count += 1;
                for lane in 0..64 {
                    let arguments: Vec<u128> = step.arguments.iter().map(|&slot| rows.get(slot, lane)).collect();
                    assert_eq!(
                        Some(rows.get(step.result, lane)),
                        concrete::apply(&step.node, &arguments),
                        "{op:?} {arguments:x?}"
                    );
                }
            }
        }
        assert!(quick_count > 100);
    }
}
