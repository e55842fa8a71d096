//! The generic integer operations on concrete values of up to 128 bits.
//!
//! Predicates, constant folding and simulation all compute through here. Values are held
//! zero-extended, and `None` stands for a result that is undefined or an operation of another kind.

use crate::{Condition, Operation};

/// The low `width` bits of `value`.
#[inline]
pub const fn truncate(value: u128, width: u32) -> u128 {
    if width >= 128 { value } else { value & ((1 << width) - 1) }
}

/// The low `width` bits of `value`, read as a signed number. The width is from 1 to 128.
#[inline]
pub const fn signed(value: u128, width: u32) -> i128 {
    ((value << (128 - width)) as i128) >> (128 - width)
}

/// Compares two integers of `width` bits.
#[inline]
pub fn compare(condition: Condition, width: u32, left: u128, right: u128) -> bool {
    let order = if condition.is_signed() { signed(left, width).cmp(&signed(right, width)) } else { left.cmp(&right) };
    condition.holds(Some(order))
}

/// Applies an operation whose result has the `width` of its values. A shift count and a
/// `select` condition may have any width, and `sext_inreg` takes the narrow width as its second operand.
#[inline]
pub fn apply(operation: Operation, width: u32, operands: &[u128]) -> Option<u128> {
    let result = match *operands {
        [value] => unary(operation, width, value),
        [left, right] => binary(operation, width, left, right),
        [first, second, third] => ternary(operation, width, first, second, third),
        _ => None,
    };
    result.map(|result| truncate(result, width))
}

#[inline]
fn unary(operation: Operation, width: u32, value: u128) -> Option<u128> {
    Some(match operation {
        Operation::ABS => signed(value, width).unsigned_abs(),
        Operation::BITREVERSE => value.reverse_bits() >> (128 - width),
        Operation::BSWAP if width.is_multiple_of(8) => value.swap_bytes() >> (128 - width),
        Operation::CTLZ_ZERO_UNDEF | Operation::CTTZ_ZERO_UNDEF if value == 0 => return None,
        Operation::CTLZ | Operation::CTLZ_ZERO_UNDEF => (value.leading_zeros() - (128 - width)).into(),
        Operation::CTTZ | Operation::CTTZ_ZERO_UNDEF => value.trailing_zeros().min(width).into(),
        Operation::CTPOP => value.count_ones().into(),
        Operation::FREEZE => value,
        _ => return None,
    })
}

#[inline]
fn binary(operation: Operation, width: u32, left: u128, right: u128) -> Option<u128> {
    let both = || (signed(left, width), signed(right, width));
    let most = (truncate(u128::MAX, width) >> 1) as i128;
    let count = || (right < width.into()).then_some(right as u32);
    let divisible = || Some(both()).filter(|&(left, right)| right != 0 && (left, right) != (-most - 1, -1));
    Some(match operation {
        Operation::ADD => left.wrapping_add(right),
        Operation::SUB => left.wrapping_sub(right),
        Operation::MUL => left.wrapping_mul(right),
        Operation::MULHU => high_product(width, left, right),
        Operation::MULHS => {
            let correction = |sign: i128, other: u128| if sign < 0 { other } else { 0 };
            let unsigned = high_product(width, left, right);
            unsigned.wrapping_sub(correction(both().0, right)).wrapping_sub(correction(both().1, left))
        }
        Operation::SDIV => divisible().map(|(left, right)| left / right)? as u128,
        Operation::SREM => divisible().map(|(left, right)| left % right)? as u128,
        Operation::UDIV => left.checked_div(right)?,
        Operation::UREM => left.checked_rem(right)?,
        Operation::SMIN => both().0.min(both().1) as u128,
        Operation::SMAX => both().0.max(both().1) as u128,
        Operation::UMIN => left.min(right),
        Operation::UMAX => left.max(right),
        Operation::SADDSAT => both().0.saturating_add(both().1).clamp(-most - 1, most) as u128,
        Operation::SSUBSAT => both().0.saturating_sub(both().1).clamp(-most - 1, most) as u128,
        Operation::UADDSAT => left.saturating_add(right).min(truncate(u128::MAX, width)),
        Operation::USUBSAT => left.saturating_sub(right),
        Operation::AND => left & right,
        Operation::OR => left | right,
        Operation::XOR => left ^ right,
        Operation::SHL => left << count()?,
        Operation::SRL => left >> count()?,
        Operation::SRA => (signed(left, width) >> count()?) as u128,
        Operation::ROTL => ternary(Operation::FSHL, width, left, left, right)?,
        Operation::ROTR => ternary(Operation::FSHR, width, left, left, right)?,
        Operation::SEXT_INREG if (1..=width.into()).contains(&right) => signed(left, right as u32) as u128,
        _ => return None,
    })
}

#[inline]
fn ternary(operation: Operation, width: u32, first: u128, second: u128, third: u128) -> Option<u128> {
    let count = || (third % u128::from(width)) as u32;
    Some(match operation {
        Operation::SELECT if first != 0 => second,
        Operation::SELECT => third,
        Operation::FSHL => first << count() | second.unbounded_shr(width - count()),
        Operation::FSHR => first.unbounded_shl(width - count()) | second >> count(),
        _ => return None,
    })
}

/// The unsigned product, shifted right by `width`.
#[inline]
fn high_product(width: u32, left: u128, right: u128) -> u128 {
    if width <= 64 {
        return left.wrapping_mul(right) >> width;
    }
    let halves = |value: u128| (value >> 64, truncate(value, 64));
    let ((left_high, left_low), (right_high, right_low)) = (halves(left), halves(right));
    let (carry, middle) = halves(left_high * right_low + ((left_low * right_low) >> 64));
    let high = left_high * right_high + carry + ((left_low * right_high + middle) >> 64);
    high << (128 - width) | left.wrapping_mul(right).unbounded_shr(width)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_agree_with_rust() {
        for (left, right) in (0..=255u8).flat_map(|left| (0..=255u8).map(move |right| (left, right))) {
            let check = |operation, wanted: Option<u8>| {
                let got = apply(operation, 8, &[left.into(), right.into()]);
                assert_eq!(got, wanted.map(u128::from), "{operation:?} {left} {right}");
            };
            let (signed_left, signed_right) = (left as i8, right as i8);
            check(Operation::SDIV, signed_left.checked_div(signed_right).map(|value| value as u8));
            check(Operation::SREM, signed_left.checked_rem(signed_right).map(|value| value as u8));
            check(Operation::MULHS, Some(((i16::from(signed_left) * i16::from(signed_right)) >> 8) as u8));
            check(Operation::SADDSAT, Some(signed_left.saturating_add(signed_right) as u8));
            check(Operation::SSUBSAT, Some(signed_left.saturating_sub(signed_right) as u8));
            check(Operation::UADDSAT, Some(left.saturating_add(right)));
            check(Operation::SRA, signed_left.checked_shr(right.into()).map(|value| value as u8));
            check(Operation::ROTL, Some(left.rotate_left(right.into())));
            check(Operation::ROTR, Some(left.rotate_right(right.into())));
        }
    }

    #[test]
    fn high_products_of_wide_values() {
        assert_eq!(apply(Operation::MULHU, 128, &[u128::MAX, u128::MAX]), Some(u128::MAX - 1));
        assert_eq!(apply(Operation::MULHS, 128, &[u128::MAX, 5]), Some(u128::MAX));
        assert_eq!(apply(Operation::MULHU, 96, &[1 << 95, 6]), Some(3));
    }
}
