//! Long division, as loops: for integers of more than 64 bits, and for the exact floating-point remainder.

use tdl_runtime::{Condition, Operation, ValueType};

use super::repeat;
use crate::float;
use crate::ir::{Builder, Flags, InstructionId, Value, Values};
use crate::passes::abilities::{Abilities, Shape};

pub fn expand(
    abilities: &mut Abilities<'_>,
    builder: &mut Builder<'_>,
    id: InstructionId,
    operation: Operation,
) -> Option<Value> {
    let (shape, [left, right]) =
        (Shape::of(builder, id, operation), [0, 1].map(|position| builder.input(id, position)));
    let is_shift = operation != Operation::FREM
        && builder.splat_bits(right).is_some_and(|bits| bits.is_power_of_two() && bits < float::sign_bit(shape.ty));
    if is_shift || abilities.can_select(&shape) {
        return None;
    }
    if operation == Operation::FREM && shape.flags.contains(Flags::APPROXIMATE) {
        builder.flags = shape.flags;
        let quotient = builder.binary(Operation::FDIV, left, right);
        let whole = builder.unary(Operation::FTRUNC, quotient);
        let negated = builder.unary(Operation::FNEG, whole);
        return Some(builder.operation(Operation::FMA, shape.ty, &[negated, right, left]));
    }
    let pairs = builder.lanes(left).into_iter().zip(builder.lanes(right));
    let divide = |(left, right)| match operation {
        Operation::FREM => remainder(builder, left, right),
        Operation::UDIV | Operation::UREM => unsigned(builder, left, right)[usize::from(operation == Operation::UREM)],
        _ => signed(builder, left, right, operation == Operation::SREM),
    };
    let lanes: Values = pairs.map(divide).collect();
    Some(builder.gather(shape.ty, &lanes))
}

/// The quotient and the remainder, a bit at a time. The dividend's bits leave at the top as the quotient's come in.
fn unsigned(builder: &mut Builder<'_>, dividend: Value, divisor: Value) -> [Value; 2] {
    let ty = builder[dividend].ty;
    let start = [dividend, builder.constant(ty, 0), builder.constant(ValueType::I32, ty.bits().into())];
    let [quotient, remainder, _] = repeat(builder, start, |builder, [bits, remainder, count]| {
        // Fewer bits of the dividend than the width have come in, so this shift loses none.
        let (doubled, top) = (
            builder.with_constant(Operation::SHL, remainder, 1),
            builder.with_constant(Operation::SRL, bits, (ty.bits() - 1).into()),
        );
        let partial = builder.binary(Operation::OR, doubled, top);
        let (fits, reduced) =
            (builder.compare(Condition::Uge, partial, divisor), builder.binary(Operation::SUB, partial, divisor));
        let (shifted, bit) =
            (builder.with_constant(Operation::SHL, bits, 1), builder.resize(Operation::ZEXT, fits, ty));
        let count = builder.with_constant(Operation::SUB, count, 1);
        let next = [builder.binary(Operation::OR, shifted, bit), builder.select(fits, reduced, partial), count];
        (next, builder.compare_constant(Condition::Ne, count, 0))
    });
    [quotient, remainder]
}

fn signed(builder: &mut Builder<'_>, dividend: Value, divisor: Value, wants_remainder: bool) -> Value {
    let [left, right] = [dividend, divisor].map(|value| builder.unary(Operation::ABS, value));
    let magnitude = unsigned(builder, left, right)[usize::from(wants_remainder)];
    let signs = if wants_remainder { dividend } else { builder.binary(Operation::XOR, dividend, divisor) };
    crate::compound::negate_if_negative(builder, magnitude, signs)
}

/// C's `fmod`: divides the significands as integers, bringing down as many bits at a time as a word has room for.
fn remainder(builder: &mut Builder<'_>, dividend: Value, divisor: Value) -> Value {
    let ty = builder[dividend].ty;
    if ty.bits() == 16 {
        let [dividend, divisor] =
            [dividend, divisor].map(|value| builder.operation(Operation::FP_EXTEND, ValueType::F32, &[value]));
        let wide = remainder(builder, dividend, divisor);
        return builder.operation(Operation::FP_ROUND, ty, &[wide]);
    }
    let (integer, fraction, infinity) =
        (ValueType::integer(ty.bits()), u128::from(float::fraction_bits(ty)), float::infinity(ty));
    let [(left, left_exponent, left_significand), (right, right_exponent, right_significand)] = [dividend, divisor]
        .map(|number| {
            let bits = builder.bitcast(number, integer);
            let magnitude = builder.with_constant(Operation::AND, bits, float::sign_bit(ty) - 1);
            let field = builder.with_constant(Operation::SRL, magnitude, fraction);
            let exponent = builder.with_constant(Operation::USUBSAT, field, 1);
            let scale = builder.with_constant(Operation::SHL, exponent, fraction);
            (magnitude, exponent, builder.binary(Operation::SUB, magnitude, scale))
        });
    let modulus = builder.with_constant(Operation::UMAX, right_significand, 1);
    let distance = builder.binary(Operation::USUBSAT, left_exponent, right_exponent);
    let [rest, _] = repeat(builder, [left_significand, distance], |builder, [rest, distance]| {
        let step = builder.with_constant(Operation::UMIN, distance, u128::from(ty.bits()) - fraction - 1);
        let (shifted, distance) =
            (builder.binary(Operation::SHL, rest, step), builder.binary(Operation::SUB, distance, step));
        (
            [builder.binary(Operation::UREM, shifted, modulus), distance],
            builder.compare_constant(Condition::Ne, distance, 0),
        )
    });
    // Shifts the rest up to the hidden bit, as far as the exponent allows, and adds what is left of the exponent.
    let zeros = builder.unary(Operation::CTLZ, rest);
    let room = builder.with_constant(Operation::SUB, zeros, u128::from(ty.bits()) - fraction - 1);
    let shift = builder.binary(Operation::UMIN, room, right_exponent);
    let (significand, exponent) =
        (builder.binary(Operation::SHL, rest, shift), builder.binary(Operation::SUB, right_exponent, shift));
    let scale = builder.with_constant(Operation::SHL, exponent, fraction);
    let (packed, is_zero) =
        (builder.binary(Operation::ADD, scale, significand), builder.compare_constant(Condition::Eq, rest, 0));
    let (packed, is_small) = (builder.select(is_zero, rest, packed), builder.compare(Condition::Ult, left, right));
    let magnitude = builder.select(is_small, left, packed);
    let below = builder.with_constant(Operation::SUB, right, 1);
    let faults = [left, below].map(|bits| builder.compare_constant(Condition::Uge, bits, infinity));
    let (is_invalid, nan) = (
        builder.binary(Operation::OR, faults[0], faults[1]),
        builder.constant(integer, infinity | 1 << (fraction - 1)),
    );
    let bits = builder.select(is_invalid, nan, magnitude);
    let number = builder.bitcast(bits, ty);
    builder.binary(Operation::FCOPYSIGN, number, dividend)
}
