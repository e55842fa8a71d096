//! Works out, as each instruction is kept, which bits of its result are zero and which copy its sign.
//!
//! No flag is trusted, so the facts hold even for a value that LLVM calls poison.

use tdl_runtime::{Extension, Operation, ValueType};

use super::{Item, Legalizer, Step};
use crate::ir::{InstructionId, Known, Value};

/// The lowest `count` bits.
fn low_bits(count: u32) -> u64 {
    u64::MAX.unbounded_shr(64u32.saturating_sub(count))
}

/// Whether facts are kept about a type.
pub fn is_tracked(ty: ValueType) -> bool {
    ty.is_integer() && !ty.is_vector() && ty.bits() <= 64
}

fn meet(first: Known, second: Known) -> Known {
    Known { zeros: first.zeros & second.zeros, sign_copies: first.sign_copies.min(second.sign_copies) }
}

impl Legalizer<'_, '_> {
    /// The bits of a value that may be one.
    #[inline]
    pub(super) fn possible_ones(&self, value: Value) -> u64 {
        !self[value].known.zeros & low_bits(self[value].ty.bits())
    }

    /// How many bits the value needs as an unsigned number.
    pub(super) fn unsigned_width(&self, value: Value) -> u32 {
        let width = self[value].ty.bits();
        if width > 64 { width } else { 64 - self.possible_ones(value).leading_zeros() }
    }

    /// How many bits the value needs as a signed number.
    pub(super) fn signed_width(&self, value: Value) -> u32 {
        self[value].ty.bits() - self[value].known.sign_copies
    }

    /// Replaces a phi whose inputs are all one value; otherwise notes what they agree on.
    pub(super) fn phi(&mut self, id: InstructionId) -> Step {
        let result = self.result(id);
        let mut others = self.input_values(id).filter(|&input| input != result);
        let Some(first) = others.next() else { return Step::Keep };
        if others.all(|input| input == first) {
            return Step::Replace(first);
        }
        drop(others);
        self[result].known = self.input_values(id).map(|input| self[input].known).reduce(meet).unwrap_or_default();
        Step::Keep
    }

    #[inline]
    pub(super) fn learn(&mut self, item: &Item) {
        if !is_tracked(item.ty) {
            return;
        }
        let width = item.ty.bits();
        let (ones, signed_width) = self.bounds(item, width);
        let ones = ones & low_bits(width);
        let signed_width = signed_width.min(65 - ones.leading_zeros()).clamp(1, width);
        let result = self.result(item.id);
        self[result].known = Known { zeros: !ones & low_bits(width), sign_copies: width - signed_width };
    }

    /// The bits of the result that may be one, and how many bits it needs as a signed number.
    fn bounds(&self, item: &Item, width: u32) -> (u64, u32) {
        let ones = |position: usize| {
            if self[item.inputs[position]].ty.bits() > 64 {
                u64::MAX
            } else {
                self.possible_ones(item.inputs[position])
            }
        };
        let (unsigned, signed) = (
            |position: usize| self.unsigned_width(item.inputs[position]),
            |position: usize| self.signed_width(item.inputs[position]),
        );
        let count =
            || self.integer(item.inputs[1]).and_then(|count| u32::try_from(count).ok()).filter(|&count| count < width);
        let spread = |value: u64, bits: u32| {
            if value >> (bits - 1) & 1 != 0 { value | !low_bits(bits) } else { value & low_bits(bits) }
        };
        match item.operation {
            Operation::AND => (ones(0) & ones(1), signed(0).max(signed(1))),
            Operation::OR | Operation::XOR | Operation::SMIN | Operation::SMAX | Operation::UMAX => {
                (ones(0) | ones(1), signed(0).max(signed(1)))
            }
            Operation::UMIN => ((ones(0) | ones(1)) & low_bits(unsigned(0).min(unsigned(1))), signed(0).max(signed(1))),
            Operation::SELECT => (ones(1) | ones(2), signed(1).max(signed(2))),
            Operation::ADD => {
                let most = ones(0).checked_add(ones(1)).map_or(u64::MAX, |sum| low_bits(64 - sum.leading_zeros()));
                (most & !low_bits((ones(0) | ones(1)).trailing_zeros()), signed(0).max(signed(1)) + 1)
            }
            Operation::SUB => (!low_bits((ones(0) | ones(1)).trailing_zeros()), signed(0).max(signed(1)) + 1),
            Operation::MUL => {
                let most =
                    ones(0).checked_mul(ones(1)).map_or(u64::MAX, |product| low_bits(64 - product.leading_zeros()));
                (most & !low_bits(ones(0).trailing_zeros() + ones(1).trailing_zeros()), signed(0) + signed(1))
            }
            Operation::MULHU => (low_bits((unsigned(0) + unsigned(1)).saturating_sub(width)), width),
            Operation::UDIV => (low_bits(unsigned(0)), width),
            Operation::UREM => (low_bits(unsigned(0).min(unsigned(1))), width),
            Operation::SHL => count()
                .map_or((!low_bits(ones(0).trailing_zeros()), width), |count| (ones(0) << count, signed(0) + count)),
            Operation::SRL => (count().map_or(low_bits(unsigned(0)), |count| ones(0) >> count), width),
            Operation::SRA => match count() {
                Some(count) => ((spread(ones(0), width) as i64 >> count) as u64, signed(0).saturating_sub(count)),
                None => (low_bits(unsigned(0)), signed(0)),
            },
            Operation::CTPOP | Operation::CTLZ | Operation::CTTZ => (low_bits(width.ilog2() + 1), width),
            Operation::ZEXT => (ones(0), width),
            Operation::SEXT => (spread(ones(0), self[item.inputs[0]].ty.bits()), signed(0)),
            Operation::ANYEXT => (ones(0) | !low_bits(self[item.inputs[0]].ty.bits()), width),
            Operation::TRUNC => (ones(0), signed(0)),
            Operation::SEXT_INREG => {
                let bits = self.shape(item).detail;
                (spread(ones(0), bits), signed(0).min(bits))
            }
            Operation::BUILD_PAIR => (ones(0) | ones(1) << (width / 2), width / 2 + signed(1)),
            Operation::LOAD | Operation::ATOMIC_LOAD => {
                match self.access(item.id).map(|access| (access.extension, access.memory_type.bits())) {
                    Some((Extension::Zero, bits)) => (low_bits(bits), width),
                    Some((Extension::Sign, bits)) => (u64::MAX, bits),
                    _ => (u64::MAX, width),
                }
            }
            operation if operation.generic_name().is_none() => {
                (low_bits(self.abilities.machine.result_width(operation).unwrap_or(64)), width)
            }
            _ => (u64::MAX, width),
        }
    }
}
