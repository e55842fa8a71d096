//! Floating-point constants in the formats that the IR has: `half`, `bfloat`, `float` and `double`.

use tdl_runtime::{TypeKind, ValueType};

const DOUBLE_FRACTION: u32 = 52;

/// How many bits of a number's significand are stored.
pub fn fraction_bits(ty: ValueType) -> u32 {
    match (ty.kind(), ty.element_bits()) {
        (TypeKind::BrainFloat, _) => 7,
        (_, 16) => 10,
        (_, 32) => 23,
        _ => DOUBLE_FRACTION,
    }
}

/// The greatest exponent of a finite number, which is also the bias.
pub fn max_exponent(ty: ValueType) -> i32 {
    (1 << (ty.element_bits() - fraction_bits(ty) - 2)) - 1
}

/// The bits of positive infinity.
pub fn infinity(ty: ValueType) -> u128 {
    sign_bit(ty) - (1 << fraction_bits(ty))
}

/// The highest bit of a scalar, or of a lane.
pub fn sign_bit(ty: ValueType) -> u128 {
    1 << (ty.element_bits() - 1)
}

/// The bits of the number of this type that is nearest to `number`, ties to even. A NaN keeps the top of its payload.
pub fn nearest(number: f64, ty: ValueType) -> u128 {
    let sign = if number.is_sign_negative() { sign_bit(ty) } else { 0 };
    let (magnitude, dropped) = (u128::from(number.abs().to_bits()), DOUBLE_FRACTION - fraction_bits(ty));
    if dropped == 0 || magnitude == 0 {
        return sign | magnitude;
    }
    let fraction = magnitude & ((1 << DOUBLE_FRACTION) - 1);
    if number.is_nan() {
        return sign | infinity(ty) | (fraction >> dropped).max(1);
    }
    // A denormal `double` is far below the range of the narrower types, so its significand does not matter.
    let exponent = (magnitude >> DOUBLE_FRACTION) as i64 - 1023 - i64::from(DOUBLE_FRACTION);
    sign | round_scaled(fraction | 1 << DOUBLE_FRACTION, exponent, ty)
}

/// The bits of the number of type `ty` that is nearest to `significand * 2^exponent`, ties to even.
/// `significand` is below 2^72.
pub fn round_scaled(significand: u128, exponent: i64, ty: ValueType) -> u128 {
    let Some(highest_bit) = significand.checked_ilog2() else { return 0 };
    let biased = (exponent + i64::from(highest_bit) + i64::from(max_exponent(ty))).min(1 << 16);
    let normalized = significand << (72 - highest_bit);
    let shift = (i64::from(72 - fraction_bits(ty)) + (1 - biased).max(0)).min(80);
    let rounded = (normalized + (1 << (shift - 1)) - 1 + (normalized >> shift & 1)) >> shift;
    (rounded + (((biased - 1).max(0) as u128) << fraction_bits(ty))).min(infinity(ty))
}

/// The number that these bits of this type stand for.
pub fn to_double(bits: u128, ty: ValueType) -> f64 {
    let (width, magnitude) = (fraction_bits(ty), bits & (sign_bit(ty) - 1));
    let (exponent, fraction) = ((magnitude >> width) as i32, magnitude as u64 & ((1 << width) - 1));
    let size = match exponent {
        _ if width == DOUBLE_FRACTION => f64::from_bits(magnitude as u64),
        _ if magnitude >= infinity(ty) => {
            f64::from_bits(f64::INFINITY.to_bits() | fraction << (DOUBLE_FRACTION - width))
        }
        0 => fraction as f64 * power_of_two(1 - max_exponent(ty) - width as i32),
        _ => (fraction | 1 << width) as f64 * power_of_two(exponent - max_exponent(ty) - width as i32),
    };
    if bits & sign_bit(ty) != 0 { -size } else { size }
}

/// Two to a power that a normal `double` can hold.
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << DOUBLE_FRACTION)
}

/// The bits of `number` in this type, if that holds it exactly.
pub fn exact(number: f64, ty: ValueType) -> Option<u128> {
    Some(nearest(number, ty)).filter(|&bits| to_double(bits, ty).to_bits() == number.to_bits())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_and_bfloat_survives_a_double() {
        for (ty, bits) in
            [ValueType::F16, ValueType::BF16].into_iter().flat_map(|ty| (0..1 << 16).map(move |bits| (ty, bits)))
        {
            assert_eq!(exact(to_double(bits, ty), ty), Some(bits), "{ty} {bits:#x}");
        }
    }

    #[test]
    fn rounding_to_float_agrees_with_rust() {
        let mut state = 1u64;
        for _ in 0..100_000 {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let exponent = 850 + (state >> 52) % 330;
            let number = f64::from_bits(exponent << 52 | (state & ((1 << 52) - 1)) >> (state >> 59) << (state >> 59));
            assert_eq!(nearest(number, ValueType::F32), (number as f32).to_bits().into(), "{number:e}");
        }
    }
}
