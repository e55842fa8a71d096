//! Operations that LLVM has as intrinsics and the machine IR builds from simpler ones.
//!
//! They have several results, any number of operands, or a shape that depends on a constant, so no rule can state them.

use tdl_runtime::{Condition, Operation, ValueType};

use crate::float;
use crate::ir::{Builder, Flags, Value, Values};

/// Combines the lanes of all `operands`: in order, or pairwise where the order does not matter.
pub fn reduce(builder: &mut Builder<'_>, operation: Operation, operands: &[Value]) -> Value {
    let mut lanes: Values = operands.iter().flat_map(|&operand| builder.lanes(operand)).collect();
    let is_ordered =
        matches!(operation, Operation::FADD | Operation::FMUL) && !builder.flags.contains(Flags::REASSOCIATE);
    while !is_ordered && lanes.len() > 2 {
        let combine =
            |pair: &[Value]| if let [left, right] = *pair { builder.binary(operation, left, right) } else { pair[0] };
        lanes = lanes.chunks(2).map(combine).collect();
    }
    lanes[1..].iter().fold(lanes[0], |total, &lane| builder.binary(operation, total, lane))
}

/// The index of a vector's first lane that is not zero, or else the number of its lanes.
pub fn first_set_lane(builder: &mut Builder<'_>, vector: Value, ty: ValueType) -> Value {
    let lanes = builder.lanes(vector);
    let none = builder.constant(ty, lanes.len() as u128);
    lanes.iter().enumerate().rfold(none, |later, (index, &lane)| {
        let (is_set, index) = (builder.compare_constant(Condition::Ne, lane, 0), builder.constant(ty, index as u128));
        builder.select(is_set, index, later)
    })
}

/// A wrapping sum, difference or product, and whether it wrapped.
pub fn with_overflow(
    builder: &mut Builder<'_>,
    operation: Operation,
    is_signed: bool,
    left: Value,
    right: Value,
) -> [Value; 2] {
    // `left` may be a pointer that `ptrtoint` has passed on. A sum of that type would count as an address in its space.
    let ty = builder[left].ty.without_pointers();
    let result = builder.operation(operation, ty, &[left, right]);
    let overflows = match (operation, is_signed) {
        (Operation::ADD, false) => builder.compare(Condition::Ult, result, left),
        (Operation::SUB, false) => builder.compare(Condition::Ult, left, right),
        (Operation::MUL, false) => {
            let high = builder.binary(Operation::MULHU, left, right);
            builder.compare_constant(Condition::Ne, high, 0)
        }
        (Operation::MUL, true) => {
            let (high, sign) = (builder.binary(Operation::MULHS, left, right), builder.sign_fill(result));
            builder.compare(Condition::Ne, high, sign)
        }
        _ => {
            let should_fall = builder.compare_constant(
                if operation == Operation::ADD { Condition::Lt } else { Condition::Gt },
                right,
                0,
            );
            let fell = builder.compare(Condition::Lt, result, left);
            builder.binary(Operation::XOR, should_fall, fell)
        }
    };
    [result, overflows]
}

/// A left shift that gives the extreme value where bits would be lost.
pub fn saturating_shift(builder: &mut Builder<'_>, is_signed: bool, value: Value, count: Value) -> Value {
    let (ty, shifted) = (builder[value].ty, builder.binary(Operation::SHL, value, count));
    let back = builder.binary(if is_signed { Operation::SRA } else { Operation::SRL }, shifted, count);
    let limit = if is_signed {
        let sign = builder.sign_fill(value);
        builder.with_constant(Operation::XOR, sign, float::sign_bit(ty) - 1)
    } else {
        builder.splat_constant(ty, u128::MAX)
    };
    let fits = builder.compare(Condition::Eq, back, value);
    builder.select(fits, shifted, limit)
}

/// `ldexp`, with its exponent clamped to an `i32`.
pub fn scale(builder: &mut Builder<'_>, number: Value, mut exponent: Value) -> Value {
    let ty = builder[exponent].ty;
    if ty.element_bits() > 32 {
        exponent = builder.with_constant(Operation::SMIN, exponent, i32::MAX as u128);
        exponent = builder.with_constant(Operation::SMAX, exponent, i32::MIN as u128);
    }
    let exponent = builder.resize(Operation::SEXT, exponent, ty.with_element(ValueType::I32));
    builder.binary(Operation::FLDEXP, number, exponent)
}

/// Whether a number is in one of the classes of `llvm.is.fpclass`. Each class is a range of bit patterns.
pub fn is_in_class(builder: &mut Builder<'_>, number: Value, mask: u32) -> Value {
    let ty = builder[number].ty;
    let (sign, infinity, normal) = (float::sign_bit(ty), float::infinity(ty), 1 << float::fraction_bits(ty));
    // By rising magnitude: zero, subnormal, normal, infinite, signalling NaN, quiet NaN.
    let starts = [0, 1, normal, infinity, infinity + 1, infinity + normal / 2, sign];
    let wanted = |bits: [u32; 6]| bits.map(|bit| mask >> bit & 1 != 0);
    let (positive, negative) = (wanted([6, 7, 8, 9, 0, 1]), wanted([5, 4, 3, 2, 0, 1]));
    let mut bits = builder.bitcast(number, ty.with_element(ValueType::integer(ty.element_bits())));
    let mut halves = vec![(0, positive), (sign, negative)];
    if positive == negative {
        bits = builder.with_constant(Operation::AND, bits, sign - 1);
        halves.pop();
    }
    let mut result = builder.splat_constant(ty.with_element(ValueType::I1), 0);
    for (base, classes) in halves {
        for first in (0..6).filter(|&class| classes[class] && (class == 0 || !classes[class - 1])) {
            let end = first + classes[first..].iter().take_while(|&&is_wanted| is_wanted).count();
            let distance = builder.with_constant(Operation::SUB, bits, base + starts[first]);
            let is_inside = builder.compare_constant(Condition::Ult, distance, starts[end] - starts[first]);
            result = builder.binary(Operation::OR, result, is_inside);
        }
    }
    result
}

/// `value`, negated if the integer `signs` is negative.
pub fn negate_if_negative(builder: &mut Builder<'_>, value: Value, signs: Value) -> Value {
    let fill = builder.sign_fill(signs);
    let fill = builder.resize(Operation::SEXT, fill, builder[value].ty);
    let flipped = builder.binary(Operation::XOR, value, fill);
    builder.binary(Operation::SUB, flipped, fill)
}

/// IEEE 754's `minimumNumber` if `is_minimum`, else `maximumNumber`. The result is a NaN only if both operands are.
pub fn select_extreme_number(builder: &mut Builder<'_>, is_minimum: bool, left: Value, right: Value) -> Value {
    let [left, right] = [(left, right), (right, left)].map(|(own, other)| {
        let is_nan = builder.compare(Condition::Unordered, own, own);
        builder.select(is_nan, other, own)
    });
    builder.binary(if is_minimum { Operation::FMINIMUM } else { Operation::FMAXIMUM }, left, right)
}
