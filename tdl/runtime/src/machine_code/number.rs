//! Numbers as operands hold them: their range, their bits and their digits.

use alloc::vec::Vec;

use super::rows::{Number, StyleRow, sign};
use crate::table::{Ref, Table};

/// The low `width` bits of `value`, sign-extended.
#[inline(always)]
pub(super) fn extend(value: i64, width: u8) -> i64 {
    let unused = 64u32.wrapping_sub(width.into());
    value.wrapping_shl(unused).wrapping_shr(unused)
}

impl Number {
    #[inline(always)]
    fn mask(self) -> i64 {
        u64::MAX.wrapping_shr(64u32.wrapping_sub(self.width.into())) as i64
    }

    /// The value as an operand holds it, if it fits.
    #[inline(always)]
    pub fn fit(self, value: i64) -> Option<i64> {
        let extended = extend(value, self.width);
        let fits = (self.sign != sign::SIGNED && value & self.mask() == value)
            || (self.sign != sign::UNSIGNED && extended == value);
        let is_aligned = value & ((1 << (self.scale & 63)) - 1) == 0;
        (fits && is_aligned).then_some(if self.sign == sign::ANY { extended } else { value })
    }

    /// The bits of a value, if it fits.
    #[inline(always)]
    pub fn bits(self, value: i64) -> Option<i64> {
        self.fit(value).map(|value| ((value & self.mask()) as u64 >> (self.scale & 63)) as i64)
    }

    /// The value that has these bits, if there is one.
    #[inline(always)]
    pub fn value(self, bits: i64) -> Option<i64> {
        let value = bits << (self.scale & 63);
        let is_signed = matches!(self.sign, sign::SIGNED | sign::ANY);
        (value & self.mask() == value).then(|| if is_signed { extend(value, self.width) } else { value })
    }

    /// The least and the greatest value that fit.
    pub fn range(self) -> (i128, i128) {
        let half = 1i128 << (self.width - 1);
        let least = if self.sign == sign::UNSIGNED { 0 } else { -half };
        (least, if self.sign == sign::SIGNED { half } else { 2 * half } - (1 << self.scale))
    }

    /// The bits of `value` in this kind's floating-point format, rounded to nearest even; `None` if it is out of range.
    pub(super) fn float_bits(self, value: f64) -> Option<i64> {
        let (exponent_bits, fraction_bits) = match self.exponent {
            5 => (5, 10),
            8 => (8, 23),
            9 => (8, 7),
            11 => return Some(value.to_bits() as i64),
            _ => return None,
        };
        let sign = i64::from(value.is_sign_negative()) << (exponent_bits + fraction_bits);
        let bits = value.abs().to_bits();
        if bits == 0 {
            return Some(sign);
        }
        let exponent = (bits >> 52) as i64 - 1023 + (1 << (exponent_bits - 1)) - 1;
        let significand = bits & ((1 << 52) - 1) | 1 << 52;
        let dropped = (52 - fraction_bits + (1 - exponent).max(0)).min(63);
        let (kept, rest, half) = (significand >> dropped, significand & ((1 << dropped) - 1), 1 << (dropped - 1));
        let rounded = kept + u64::from(rest > half || (rest == half && kept & 1 == 1));
        let magnitude = ((exponent - 1).max(0) << fraction_bits) + rounded as i64;
        let overflows = magnitude >> fraction_bits >= (1 << exponent_bits) - 1;
        let underflows = magnitude >> fraction_bits == 0 && rest != 0;
        (!overflows && !underflows).then_some(sign | magnitude)
    }

    #[inline]
    pub(super) fn style(self, table: &Table<'_>) -> Option<StyleRow> {
        Some(table.get(Ref::new(self.style.checked_sub(1)?)))
    }

    /// Appends the digits of `value`.
    #[inline]
    pub(super) fn print(self, table: &Table<'_>, value: i64, out: &mut Vec<u8>) {
        let Some(style) = self.style(table) else { return print_decimal(value, out) };
        let magnitude = if value < 0 && (self.sign == sign::SIGNED || style.radix == 10) {
            out.push(b'-');
            value.unsigned_abs()
        } else {
            (value & self.mask()) as u64
        };
        table.text(style.prefix).bytes().for_each(|byte| out.push(byte));
        let digits = if style.is_upper_case { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
        if style.radix == 10 {
            out.extend((magnitude.checked_ilog10().unwrap_or(0) + 1..style.digits).map(|_| b'0'));
            return print_digits(magnitude, out);
        }
        let bits = style.radix.trailing_zeros();
        let count = (64 - magnitude.leading_zeros()).div_ceil(bits).max(style.digits);
        let digit = |position: u32| magnitude.unbounded_shr(position * bits) as usize & (style.radix as usize - 1);
        out.extend((0..count).rev().map(|position| digits[digit(position) & 15]));
    }
}

/// Appends a signed decimal number.
#[inline]
pub(super) fn print_decimal(value: i64, out: &mut Vec<u8>) {
    if value < 0 {
        out.push(b'-');
    }
    print_digits(value.unsigned_abs(), out);
}

/// Gathers up to eight digits in a word, which one store appends.
#[inline]
fn print_digits(mut value: u64, out: &mut Vec<u8>) {
    let mut least = 1;
    if value >= 100_000_000 {
        print_digits(value / 100_000_000, out);
        (value, least) = (value % 100_000_000, 8);
    }
    let (mut word, mut count) = (0u64, 0);
    while value != 0 || count < least {
        word = word << 8 | (u64::from(b'0') + value % 10);
        (value, count) = (value / 10, count + 1);
    }
    append(out, word.to_le_bytes(), count);
}

/// Appends the first `count` bytes of a block. Copying it whole is quicker than copying a slice.
#[inline(always)]
pub(super) fn append<const N: usize>(out: &mut Vec<u8>, block: [u8; N], count: usize) {
    let end = out.len() + count;
    out.extend_from_slice(&block);
    out.truncate(end);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_round_as_rust_does() {
        let single = Number { exponent: 8, ..Number::default() };
        for value in [0.0, -0.0, 1.5, 0.1, -7.251_63, 0.159_154_943_091_895_32, 3.4e38, 1.2e-38, 16_777_217.0] {
            assert_eq!(single.float_bits(value), Some((value as f32).to_bits().into()), "{value}");
        }
        let half = Number { exponent: 5, ..Number::default() };
        let bits = [1.0, -4.0, 65504.0, 65520.0, 1.0 / 16_777_216.0, 1e-9].map(|value| half.float_bits(value));
        assert_eq!(bits, [Some(0x3c00), Some(0xc400), Some(0x7bff), None, Some(1), None]);
    }

    #[test]
    fn decimals_print_as_rust_does() {
        for value in [0, 7, -10, 99_999_999, 100_000_000, 100_000_007, i64::MAX, i64::MIN] {
            let mut out = Vec::new();
            print_decimal(value, &mut out);
            assert_eq!(out, alloc::format!("{value}").as_bytes());
        }
    }
}
