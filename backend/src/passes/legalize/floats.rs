//! Legalizes floating-point operations and conversions through other formats and widths, never rounding twice
//! where that could change the result.

use tdl_runtime::{Condition, Operation, TypeKind, ValueType};

use super::{Item, Legalizer, is_pair, wider};
use crate::ir::{Value, Values};
use crate::{compound, float};

impl Legalizer<'_, '_> {
    pub(super) fn legalize_float(&mut self, item: &Item) -> Option<Value> {
        let (source, to) = (item.inputs[0], item.ty);
        let from = self.type_of(source);
        match item.operation {
            Operation::SINT_TO_FP | Operation::UINT_TO_FP => self.integer_to_float(item),
            Operation::FP_TO_SINT | Operation::FP_TO_UINT if from.bits() > 16 => self.float_to_integer(item),
            Operation::FP_TO_SINT_SAT | Operation::FP_TO_UINT_SAT if from.bits() > 16 => Some(self.saturate(item)),
            Operation::FP_EXTEND | Operation::FP_ROUND if from == ValueType::F32 || to == ValueType::F32 => None,
            Operation::FP_ROUND => {
                let (near, bits) = (self.operation(Operation::FP_ROUND, ValueType::F32, &[source]), ValueType::I32);
                let back = self.operation(Operation::FP_EXTEND, from, &[near]);
                let error = self.binary(Operation::FSUB, source, back);
                let odd = self.round_to_odd(near, error, bits);
                Some(self.operation(Operation::FP_ROUND, to, &[odd]))
            }
            Operation::FMA if to.bits() == 16 => Some(self.fuse_in_double(item)),
            Operation::FLDEXP if to.bits() > 16 => Some(self.scale(item)),
            _ => self.promote_float(item),
        }
    }

    /// An operation on 16-bit numbers, in `float`. That has more than twice their precision, so one result is rounded right.
    pub(super) fn promote_float(&mut self, item: &Item) -> Option<Value> {
        let narrow = Some(self.type_of(item.inputs[0])).filter(|ty| ty.bits() == 16)?;
        let widen = |&input: &Value| {
            if self[input].ty == narrow {
                self.operation(Operation::FP_EXTEND, ValueType::F32, &[input])
            } else {
                input
            }
        };
        let inputs: Values = item.inputs.iter().map(widen).collect();
        if item.ty != narrow {
            return Some(self.rebuild(item, item.ty, &inputs));
        }
        let result = self.rebuild(item, ValueType::F32, &inputs);
        Some(self.operation(Operation::FP_ROUND, narrow, &[result]))
    }

    /// Of the two numbers around `near + error`, the one whose last bit is set; `near` itself if that is exact or
    /// not finite. Rounding this to a format with two bits fewer gives what rounding the exact sum would.
    fn round_to_odd(&mut self, near: Value, error: Value, integer: ValueType) -> Value {
        let (bits, error_integer) = (self.bitcast(near, integer), ValueType::integer(self[error].ty.bits()));
        let error_bits = self.bitcast(error, error_integer);
        let signs = [bits, error_bits].map(|bits| self.compare_constant(Condition::Lt, bits, 0));
        let is_too_far = self.binary(Operation::XOR, signs[0], signs[1]);
        let step = self.resize(Operation::ZEXT, is_too_far, integer);
        let toward_zero = self.binary(Operation::SUB, bits, step);
        let (odd, is_inexact) =
            (self.with_constant(Operation::OR, toward_zero, 1), self.compare_constant(Condition::One, error, 0));
        let (chosen, ty) = (self.select(is_inexact, odd, bits), self[near].ty);
        self.bitcast(chosen, ty)
    }

    /// The product is exact in `double`, and Knuth's two-sum gives the error of the addition.
    fn fuse_in_double(&mut self, item: &Item) -> Value {
        let [left, right, addend] =
            [0, 1, 2].map(|position| self.operation(Operation::FP_EXTEND, ValueType::F64, &[item.inputs[position]]));
        let product = self.binary(Operation::FMUL, left, right);
        let mut sum = self.binary(Operation::FADD, product, addend);
        if item.ty.kind() == TypeKind::BrainFloat {
            let added = self.binary(Operation::FSUB, sum, product);
            let kept = self.binary(Operation::FSUB, sum, added);
            let errors = [self.binary(Operation::FSUB, product, kept), self.binary(Operation::FSUB, addend, added)];
            let error = self.binary(Operation::FADD, errors[0], errors[1]);
            sum = self.round_to_odd(sum, error, ValueType::I64);
        }
        self.operation(Operation::FP_ROUND, item.ty, &[sum])
    }

    /// `ldexp`, as three products with powers of two. Going down, the first ones stop short of the subnormal numbers
    /// unless the result is zero anyway, so only the last one rounds.
    fn scale(&mut self, item: &Item) -> Value {
        let (ty, [mut number, mut exponent]) = (item.ty, [item.inputs[0], item.inputs[1]]);
        let (most, fraction) = (i128::from(float::max_exponent(ty)), float::fraction_bits(ty));
        for is_last in [false, false, true] {
            let step = if is_last {
                let clamped = self.with_constant(Operation::SMIN, exponent, most as u128);
                self.with_constant(Operation::SMAX, clamped, (1 - most) as u128)
            } else {
                let [up, down, none] =
                    [most, 2 - most + i128::from(fraction), 0].map(|step| self.constant(ValueType::I32, step as u128));
                let (is_high, is_low) = (
                    self.compare(Condition::Gt, exponent, up),
                    self.compare_constant(Condition::Lt, exponent, (1 - most) as u128),
                );
                let lower = self.select(is_low, down, none);
                self.select(is_high, up, lower)
            };
            let power = self.power_of_two(step, ty);
            (number, exponent) =
                (self.binary(Operation::FMUL, number, power), self.binary(Operation::SUB, exponent, step));
        }
        number
    }

    /// Two to a power that a normal number of this type can hold.
    fn power_of_two(&mut self, exponent: Value, ty: ValueType) -> Value {
        let exponent = self.resize(Operation::SEXT, exponent, ValueType::I32);
        let biased = self.with_constant(Operation::ADD, exponent, float::max_exponent(ty) as u128);
        let field = self.resize(Operation::ZEXT, biased, ValueType::integer(ty.bits()));
        let bits = self.with_constant(Operation::SHL, field, float::fraction_bits(ty).into());
        self.bitcast(bits, ty)
    }

    fn number(&mut self, ty: ValueType, value: f64) -> Value {
        self.constant(ty, float::nearest(value, ty))
    }

    fn integer_to_float(&mut self, item: &Item) -> Option<Value> {
        let (source, to, is_signed) = (item.inputs[0], item.ty, item.operation == Operation::SINT_TO_FP);
        let from = self.type_of(source);
        let width = from.bits();
        if width != 32 && !is_pair(from) {
            let wide = wider(from, |wide| self.abilities.has(item.operation, to, &[wide]));
            let extended = self.resize(if is_signed { Operation::SEXT } else { Operation::ZEXT }, source, wide);
            return Some(self.rebuild(item, to, &[extended]));
        }
        // An integer that `float` cannot hold is infinite as a `half`, and `double` holds every `i32`.
        if to == ValueType::F16 || (to == ValueType::BF16 && width == 32) {
            let middle = if to == ValueType::F16 { ValueType::F32 } else { ValueType::F64 };
            let number = self.rebuild(item, middle, &[source]);
            return Some(self.operation(Operation::FP_ROUND, to, &[number]));
        }
        if width == 32 {
            return None;
        }
        if to == ValueType::F64 && width == 64 {
            let top = self.with_constant(Operation::SRL, source, 32);
            let [low, high] = [source, top].map(|half| self.resize(Operation::ZEXT, half, ValueType::I32));
            let (low, high, weight) = (
                self.operation(Operation::UINT_TO_FP, to, &[low]),
                self.rebuild(item, to, &[high]),
                self.number(to, float::power_of_two(32)),
            );
            let high = self.binary(Operation::FMUL, high, weight);
            return Some(self.binary(Operation::FADD, high, low));
        }
        let magnitude = if is_signed { self.unary(Operation::ABS, source) } else { source };
        let number = self.wide_to_float(magnitude, to);
        if !is_signed {
            return Some(number);
        }
        let (is_negative, negated) =
            (self.compare_constant(Condition::Lt, source, 0), self.unary(Operation::FNEG, number));
        Some(self.select(is_negative, negated, number))
    }

    /// Converts the leading half of an unsigned integer, with a last bit that stands for all the rest, and scales it.
    fn wide_to_float(&mut self, value: Value, to: ValueType) -> Value {
        let half = ValueType::integer(self[value].ty.bits() / 2);
        let top = self.with_constant(Operation::SRL, value, half.bits().into());
        let top = self.resize(Operation::ZEXT, top, half);
        let zeros = self.unary(Operation::CTLZ, top);
        let normal = self.binary(Operation::SHL, value, zeros);
        let leading = self.with_constant(Operation::SRL, normal, half.bits().into());
        let [leading, rest] = [leading, normal].map(|part| self.resize(Operation::ZEXT, part, half));
        let sticky = self.with_constant(Operation::UMIN, rest, 1);
        let (jammed, width) = (self.binary(Operation::OR, leading, sticky), self.constant(half, half.bits().into()));
        let (number, exponent) =
            (self.operation(Operation::UINT_TO_FP, to, &[jammed]), self.binary(Operation::SUB, width, zeros));
        let power = self.power_of_two(exponent, to);
        self.binary(Operation::FMUL, number, power)
    }

    fn float_to_integer(&mut self, item: &Item) -> Option<Value> {
        let (source, to) = (item.inputs[0], item.ty);
        let from = self.type_of(source);
        if !is_pair(to) {
            let wide =
                (to != ValueType::I32).then(|| wider(to, |wide| self.abilities.has(item.operation, wide, &[from])))?;
            let result = self.rebuild(item, wide, &[source]);
            return Some(self.resize(Operation::ANYEXT, result, to));
        }
        // Both halves of the magnitude are exact: scaling by a power of two is, and so is removing leading bits.
        let (half, size) = (ValueType::integer(to.bits() / 2), self.unary(Operation::FABS, source));
        let [down, up] = [-1, 1].map(|sign| self.number(from, float::power_of_two(sign * half.bits() as i32)));
        let scaled = self.binary(Operation::FMUL, size, down);
        let high = self.unary(Operation::FTRUNC, scaled);
        let taken = self.binary(Operation::FMUL, high, up);
        let low = self.binary(Operation::FSUB, size, taken);
        let halves = [low, high].map(|part| self.operation(Operation::FP_TO_UINT, half, &[part]));
        let magnitude = self.operation(Operation::BUILD_PAIR, to, &halves);
        if item.operation == Operation::FP_TO_UINT {
            return Some(magnitude);
        }
        let bits = self.bitcast(source, ValueType::integer(from.bits()));
        Some(compound::negate_if_negative(self, magnitude, bits))
    }

    /// Converts, then overrides the result beyond either end of the range and for a NaN.
    fn saturate(&mut self, item: &Item) -> Value {
        let (source, to, is_signed) = (item.inputs[0], item.ty, item.operation == Operation::FP_TO_SINT_SAT);
        let (from, limit) = (self.type_of(source), float::power_of_two(to.bits() as i32 - i32::from(is_signed)));
        let (least, floor) = if is_signed { (float::sign_bit(to), -limit) } else { (0, 0.0) };
        let mut result =
            self.operation(if is_signed { Operation::FP_TO_SINT } else { Operation::FP_TO_UINT }, to, &[source]);
        for (condition, bound, bits) in
            [(Condition::Olt, floor, least), (Condition::Oge, limit, !least), (Condition::Unordered, 0.0, 0)]
        {
            let (bound, fixed) = (self.number(from, bound), self.constant(to, bits));
            let is_beyond = self.compare(condition, source, bound);
            result = self.select(is_beyond, fixed, result);
        }
        result
    }
}
