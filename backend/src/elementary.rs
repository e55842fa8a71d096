//! The functions of `<math.h>` that no GPU has an instruction for, built from those that it has.

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};

use tdl_runtime::{Condition, Operation, ValueType};

use crate::float;
use crate::ir::{Builder, Flags, Value};

fn number(builder: &mut Builder<'_>, ty: ValueType, value: f64) -> Value {
    builder.splat_constant(ty, float::nearest(value, ty))
}

fn is_infinite(builder: &mut Builder<'_>, value: Value) -> Value {
    let (size, infinity) = (builder.unary(Operation::FABS, value), float::infinity(builder[value].ty));
    builder.compare_constant(Condition::Oeq, size, infinity)
}

/// `frexp`: a fraction from a half to one, and its power of two. Zero, an infinity and a NaN stay, with exponent zero.
pub fn fraction_and_exponent(builder: &mut Builder<'_>, value: Value, exponent_type: ValueType) -> [Value; 2] {
    let ty = builder[value].ty;
    let (sign, width, half) = (float::sign_bit(ty), float::fraction_bits(ty), float::max_exponent(ty) as u128 - 1);
    let bits = builder.bitcast(value, ty.with_element(ValueType::integer(ty.element_bits())));
    let magnitude = builder.with_constant(Operation::AND, bits, sign - 1);
    // A subnormal number is shifted until its leading one stands where the hidden bit does.
    let zeros = builder.unary(Operation::CTLZ, magnitude);
    let shift = builder.with_constant(Operation::USUBSAT, zeros, (ty.element_bits() - 1 - width).into());
    let normal = builder.binary(Operation::SHL, magnitude, shift);
    let field = builder.with_constant(Operation::SRL, normal, width.into());
    let biased = builder.binary(Operation::SUB, field, shift);
    let exponent = builder.with_constant(Operation::SUB, biased, half);
    let exponent = builder.resize(Operation::SEXT, exponent, exponent_type);
    let digits = builder.with_constant(Operation::AND, normal, (1 << width) - 1);
    let signed = builder.with_constant(Operation::AND, bits, sign);
    let signed = builder.binary(Operation::OR, signed, digits);
    let fraction = builder.with_constant(Operation::OR, signed, half << width);
    let (fraction, zero) = (builder.bitcast(fraction, ty), builder.splat_constant(exponent_type, 0));
    let below = builder.with_constant(Operation::SUB, magnitude, 1);
    let is_ordinary = builder.compare_constant(Condition::Ult, below, float::infinity(ty) - 1);
    [builder.select(is_ordinary, fraction, value), builder.select(is_ordinary, exponent, zero)]
}

/// `modf`: the part after the point and the part before it, both with the number's sign.
pub fn fraction_and_whole(builder: &mut Builder<'_>, value: Value) -> [Value; 2] {
    let whole = builder.unary(Operation::FTRUNC, value);
    let (rest, zero) = (builder.binary(Operation::FSUB, value, whole), number(builder, builder[value].ty, 0.0));
    let is_infinite = is_infinite(builder, value);
    let rest = builder.select(is_infinite, zero, rest);
    [builder.binary(Operation::FCOPYSIGN, rest, value), whole]
}

/// `powi`, by squaring: for each bit that the exponent has or may have, a square and a product.
pub fn integer_power(builder: &mut Builder<'_>, base: Value, exponent: Value) -> Value {
    let (one, known) = (number(builder, builder[base].ty, 1.0), builder.integer(exponent));
    let (mut product, mut square) = (None, base);
    let magnitude = builder.unary(Operation::ABS, exponent);
    let bits = known.map_or(builder[exponent].ty.bits(), |known| u64::BITS - known.unsigned_abs().leading_zeros());
    for bit in 0..bits {
        if known.is_none_or(|known| known.unsigned_abs() >> bit & 1 != 0) {
            let mut next = product.map_or(square, |product| builder.binary(Operation::FMUL, product, square));
            if known.is_none() {
                let masked = builder.with_constant(Operation::AND, magnitude, 1 << bit);
                let is_set = builder.compare_constant(Condition::Ne, masked, 0);
                next = builder.select(is_set, next, product.unwrap_or(one));
            }
            product = Some(next);
        }
        square = builder.binary(Operation::FMUL, square, square);
    }
    let product = product.unwrap_or(one);
    if known.is_some_and(|known| known >= 0) {
        return product;
    }
    let inverse = builder.binary(Operation::FDIV, one, product);
    if known.is_some() {
        return inverse;
    }
    let is_negative = builder.compare_constant(Condition::Lt, exponent, 0);
    builder.select(is_negative, inverse, product)
}

/// `pow` under `afn`: through `log2` and `exp2` of the magnitude, with the signs and the special cases that C gives it.
pub fn power(builder: &mut Builder<'_>, base: Value, exponent: Value) -> Value {
    // The logarithm of zero is infinite even where the arguments and the result are said to be finite.
    builder.flags = Flags::APPROXIMATE;
    let [zero, half, one, nan] = [0.0, 0.5, 1.0, f64::NAN].map(|value| number(builder, builder[base].ty, value));
    let size = builder.unary(Operation::FABS, base);
    let logarithm = builder.unary(Operation::FLOG2, size);
    let product = builder.binary(Operation::FMUL, logarithm, exponent);
    let power = builder.unary(Operation::FEXP2, product);
    let trivial = [(size, one), (exponent, zero)].map(|(value, to)| builder.compare(Condition::Oeq, value, to));
    let is_one = builder.binary(Operation::OR, trivial[0], trivial[1]);
    let power = builder.select(is_one, one, power);
    let halved = builder.binary(Operation::FMUL, exponent, half);
    let [is_broken, is_odd] = [exponent, halved].map(|value| {
        let whole = builder.unary(Operation::FTRUNC, value);
        builder.compare(Condition::Une, whole, value)
    });
    let signed = builder.binary(Operation::FCOPYSIGN, power, base);
    let whole_power = builder.select(is_odd, signed, power);
    let (is_negative, is_infinite) = (builder.compare(Condition::Olt, base, zero), is_infinite(builder, base));
    let root = builder.select(is_negative, nan, power);
    let root = builder.select(is_infinite, power, root);
    builder.select(is_broken, root, whole_power)
}

/// `exp`, `exp10`, `log` or `log10`, through `exp2` or `log2`. `None` for any other name, and for `double` without `afn`.
pub fn change_of_base(builder: &mut Builder<'_>, name: &str, argument: Value) -> Option<Value> {
    let (is_logarithm, factor) = match name {
        "exp" => (false, LOG2_E),
        "exp10" => (false, LOG2_10),
        "log" => (true, LN_2),
        "log10" => (true, LOG10_2),
        _ => return None,
    };
    let ty = builder[argument].ty;
    if builder.flags.contains(Flags::APPROXIMATE) {
        let inner = if is_logarithm { builder.unary(Operation::FLOG2, argument) } else { argument };
        let scaled = builder.with_constant(Operation::FMUL, inner, float::nearest(factor, ty));
        return Some(if is_logarithm { scaled } else { builder.unary(Operation::FEXP2, scaled) });
    }
    if ty.element_bits() > 32 {
        return None;
    }
    // Fusing or reordering would undo the care that is taken over each rounding.
    builder.flags = Flags::NONE;
    let (single, function) = (ty.with_element(ValueType::F32), if is_logarithm { logarithm } else { exponential });
    if ty == single {
        return Some(function(builder, argument, factor));
    }
    let wide = builder.operation(Operation::FP_EXTEND, single, &[argument]);
    let result = function(builder, wide, factor);
    Some(builder.operation(Operation::FP_ROUND, ty, &[result]))
}

/// The rounded product of a finite `float` and a constant of twice its precision, and what that leaves out.
fn long_product(builder: &mut Builder<'_>, value: Value, factor: f64) -> [Value; 2] {
    let (ty, leading) = (builder[value].ty, f64::from(factor as f32));
    let [leading, trailing] = [leading, factor - leading].map(|part| number(builder, ty, part));
    let product = builder.binary(Operation::FMUL, value, leading);
    let negated = builder.unary(Operation::FNEG, product);
    let error = builder.operation(Operation::FMA, ty, &[value, leading, negated]);
    [product, builder.operation(Operation::FMA, ty, &[value, trailing, error])]
}

fn logarithm(builder: &mut Builder<'_>, argument: Value, factor: f64) -> Value {
    let binary = builder.unary(Operation::FLOG2, argument);
    let [product, error] = long_product(builder, binary, factor);
    let (sum, is_infinite) = (builder.binary(Operation::FADD, product, error), is_infinite(builder, binary));
    builder.select(is_infinite, binary, sum)
}

/// `exp2` sees only what is left of the exponent beside the nearest integer, so a large argument loses no digits.
fn exponential(builder: &mut Builder<'_>, mut argument: Value, factor: f64) -> Value {
    /// Beyond this the result is zero or infinite in either base.
    const LIMIT: f64 = 128.0;
    let ty = builder[argument].ty;
    for (condition, bound) in [(Condition::Ogt, LIMIT), (Condition::Olt, -LIMIT)] {
        let bound = number(builder, ty, bound);
        let is_beyond = builder.compare(condition, argument, bound);
        argument = builder.select(is_beyond, bound, argument);
    }
    let [product, error] = long_product(builder, argument, factor);
    let whole = builder.unary(Operation::FROUNDEVEN, product);
    let rest = builder.binary(Operation::FSUB, product, whole);
    let rest = builder.binary(Operation::FADD, rest, error);
    let power = builder.unary(Operation::FEXP2, rest);
    let exponent = builder.operation(Operation::FP_TO_SINT_SAT, ty.with_element(ValueType::I32), &[whole]);
    builder.binary(Operation::FLDEXP, power, exponent)
}
