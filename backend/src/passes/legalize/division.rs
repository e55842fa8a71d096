//! Divides by a constant through shifts, or through the high half of a product with its reciprocal.
//!
//! The method is Granlund and Montgomery's, "Division by invariant integers using multiplication".

use tdl_runtime::{Condition, Operation, integer};

use super::{Item, Legalizer};
use crate::ir::{Flags, Value};

/// The least shift, with its multiplier, for which `x * multiplier >> (width + shift)` is `x / divisor` for every
/// `x` of `bits` bits. The multiplier may need one bit more than `width`. The divisor has fewer bits than `width`.
fn reciprocal(divisor: u128, width: u32, bits: u32) -> (u128, u32) {
    let candidates = (0..width).map(|shift| ((1u128 << (width + shift)).div_ceil(divisor), shift));
    let mut exact = candidates
        .filter(|&(multiplier, shift)| multiplier * divisor - (1 << (width + shift)) <= 1 << (width + shift - bits));
    exact.next().expect("a shift of the divisor's width is enough")
}

impl Legalizer<'_, '_> {
    pub(super) fn divide_by_constant(&mut self, item: &Item) -> Option<Value> {
        let (dividend, width) = (item.inputs[0], item.ty.bits());
        let divisor = self.constant_bits(item.inputs[1]).filter(|&divisor| divisor != 0)?;
        let is_signed = matches!(item.operation, Operation::SDIV | Operation::SREM);
        let signed = integer::signed(divisor, width);
        let magnitude = if is_signed { signed.unsigned_abs() } else { divisor };
        if !magnitude.is_power_of_two() && width != 32 && width != 64 {
            // Other widths come back once they have been widened; one below 32 always is.
            return (width < 32).then(|| self.widen_to(item, tdl_runtime::ValueType::I32)).flatten();
        }
        let mut quotient = match is_signed && self.unsigned_width(dividend) == width {
            _ if item.operation == Operation::UREM && divisor.is_power_of_two() => {
                return Some(self.with_constant(Operation::AND, dividend, divisor - 1));
            }
            true => self.signed_quotient(dividend, magnitude, self[item.id].flags.contains(Flags::EXACT)),
            false => self.unsigned_quotient(dividend, magnitude),
        };
        if matches!(item.operation, Operation::UREM | Operation::SREM) {
            let product = self.with_constant(Operation::MUL, quotient, magnitude);
            return Some(self.binary(Operation::SUB, dividend, product));
        }
        if is_signed && signed < 0 {
            let zero = self.constant(item.ty, 0);
            quotient = self.binary(Operation::SUB, zero, quotient);
        }
        Some(quotient)
    }

    fn unsigned_quotient(&mut self, mut dividend: Value, mut divisor: u128) -> Value {
        let (ty, mut bits) = (self.type_of(dividend), self.unsigned_width(dividend));
        let width = ty.bits();
        if divisor.is_power_of_two() {
            return self.with_constant(Operation::SRL, dividend, divisor.ilog2().into());
        }
        if divisor.ilog2() + 1 >= bits {
            let fits = self.compare_constant(Condition::Uge, dividend, divisor);
            return self.resize(Operation::ZEXT, fits, ty);
        }
        if reciprocal(divisor, width, bits).0 >> width != 0 {
            let twos = divisor.trailing_zeros();
            (dividend, divisor, bits) =
                (self.with_constant(Operation::SRL, dividend, twos.into()), divisor >> twos, bits - twos);
        }
        let (multiplier, shift) = reciprocal(divisor, width, bits);
        let high = self.with_constant(Operation::MULHU, dividend, multiplier);
        if multiplier >> width == 0 {
            return self.with_constant(Operation::SRL, high, shift.into());
        }
        // The multiplier's top bit adds the dividend once more; halving first keeps the sum within the width.
        let difference = self.binary(Operation::SUB, dividend, high);
        let half = self.with_constant(Operation::SRL, difference, 1);
        let sum = self.binary(Operation::ADD, half, high);
        self.with_constant(Operation::SRL, sum, (shift - 1).into())
    }

    fn signed_quotient(&mut self, dividend: Value, divisor: u128, is_exact: bool) -> Value {
        let width = self[dividend].ty.bits();
        if divisor.is_power_of_two() {
            let (shift, mut biased) = (divisor.ilog2(), dividend);
            if !is_exact && shift > 0 {
                let fill = self.sign_fill(dividend);
                let bias = self.with_constant(Operation::SRL, fill, (width - shift).into());
                biased = self.binary(Operation::ADD, dividend, bias);
            }
            return self.with_constant(Operation::SRA, biased, shift.into());
        }
        let (multiplier, shift) = reciprocal(divisor, width, width - 1);
        let mut high = self.with_constant(Operation::MULHS, dividend, multiplier);
        if multiplier >> (width - 1) != 0 {
            high = self.binary(Operation::ADD, high, dividend);
        }
        let floor = self.with_constant(Operation::SRA, high, shift.into());
        let is_negative = self.with_constant(Operation::SRL, floor, (width - 1).into());
        self.binary(Operation::ADD, floor, is_negative)
    }
}
