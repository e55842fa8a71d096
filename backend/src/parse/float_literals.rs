//! Reads floating-point literals in the spellings of LLVM 11 to 23. A literal is rounded once, to its own type.

use std::cmp::Ordering;

use tdl_runtime::{TypeKind, ValueType};

use super::Cursor;
use crate::error::{Error, Result};
use crate::float;
use crate::ir::Type;

/// A literal's bits, or why its type cannot represent it.
type Conversion = std::result::Result<u128, &'static str>;

impl Cursor<'_> {
    /// Reads a literal of the scalar type `ty`, and returns its bits.
    pub(super) fn float_literal(&mut self, ty: ValueType) -> Result<u128> {
        let text = self.peek_float_token();
        let conversion = parse_literal(text, ty).ok_or_else(|| self.expected("a floating-point literal"))?;
        let bits = conversion
            .map_err(|reason| Error::at(self.here(), format!("this literal {reason} `{}`", Type::Value(ty))))?;
        self.advance(text.len());
        Ok(bits)
    }
}

/// `None` if `text` is not a literal.
fn parse_literal(text: &str, ty: ValueType) -> Option<Conversion> {
    if let Some(digits) = text.strip_prefix("f0x") {
        let bits = parse_hexadecimal(digits)?;
        return Some(if digits.len() as u32 * 4 == ty.bits() { Ok(bits) } else { Err("does not have the width of") });
    }
    if let Some(digits) = text.strip_prefix("0x").filter(|digits| !digits.contains('.')) {
        return parse_legacy_bits(digits, ty);
    }
    let magnitude = text.strip_prefix(['+', '-']).unwrap_or(text);
    let conversion = if let Some(digits) = magnitude.strip_prefix("0x") {
        parse_hexadecimal_float(digits, ty)?
    } else if magnitude.starts_with(|first: char| first.is_ascii_digit()) {
        parse_decimal(magnitude, ty)?
    } else {
        parse_special(magnitude, ty).filter(|_| magnitude.len() < text.len())?
    };
    Some(conversion.map(|bits| if text.starts_with('-') { bits | float::sign_bit(ty) } else { bits }))
}

fn parse_hexadecimal(digits: &str) -> Option<u128> {
    u128::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

/// Parses what follows `0x`: the bits of a `double`, or after `H` or `R` those of a `half` or a `bfloat`.
fn parse_legacy_bits(digits: &str, ty: ValueType) -> Option<Conversion> {
    let own_prefix = if ty.kind() == TypeKind::BrainFloat { 'R' } else { 'H' };
    if let Some(digits) = digits.strip_prefix(own_prefix).filter(|_| ty.bits() == 16) {
        return parse_hexadecimal(digits).filter(|&bits| bits <= 0xffff).map(Ok);
    }
    let double = f64::from_bits(parse_hexadecimal(digits)?.try_into().ok()?);
    Some(float::exact(double, ty).ok_or("is not an exact value of"))
}

/// Parses `inf`, `qnan`, `nan(0x1)` or `snan(0x1)`.
fn parse_special(text: &str, ty: ValueType) -> Option<Conversion> {
    let (infinity, quiet_bit) = (float::infinity(ty), 1 << (float::fraction_bits(ty) - 1));
    let (kind, payload) = match text.split_once("(0x") {
        Some((kind, digits)) => (kind, Some(parse_hexadecimal(digits.strip_suffix(')')?)?)),
        None => (text, None),
    };
    Some(match (kind, payload) {
        ("inf", None) => Ok(infinity),
        ("qnan", None) => Ok(infinity | quiet_bit),
        ("nan" | "snan", Some(payload)) if payload >= quiet_bit => Err("has a payload that is too wide for"),
        ("nan", Some(payload)) => Ok(infinity | quiet_bit | payload),
        // Without a payload it would be an infinity, so LLVM sets the highest bit.
        ("snan", Some(payload)) => Ok(infinity | if payload == 0 { quiet_bit >> 1 } else { payload }),
        _ => return None,
    })
}

/// A literal's digits and its exponent.
struct Scientific<'t> {
    whole: &'t str,
    fraction: &'t str,
    exponent: i64,
}

impl<'t> Scientific<'t> {
    /// Splits `whole.fraction`, then an optional exponent after one of `markers`.
    fn new(text: &'t str, radix: u32, markers: [char; 2]) -> Option<Self> {
        let (digits, exponent) = text.split_once(markers).unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.')?;
        let magnitude = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        let are_digits = |digits: &str, radix| digits.chars().all(|digit| digit.is_digit(radix));
        let is_valid = are_digits(whole, radix) && are_digits(fraction, radix) && are_digits(magnitude, 10);
        // The limit is beyond what the digits of any input can make up for.
        let limited = magnitude.parse().unwrap_or(i64::MAX).min(1 << 40);
        let exponent = if exponent.starts_with('-') { -limited } else { limited };
        (is_valid && !whole.is_empty() && !magnitude.is_empty()).then_some(Self { whole, fraction, exponent })
    }

    fn digits(&self) -> impl Iterator<Item = char> {
        self.whole.chars().chain(self.fraction.chars())
    }

    fn is_zero(&self) -> bool {
        self.digits().all(|digit| digit == '0')
    }

    /// A key that orders positive decimal numbers: the power of ten of the first significant digit, and the significant digits.
    fn get_decimal_key(&self) -> (i64, String) {
        let digits: String = self.digits().collect();
        let significant = digits.trim_start_matches('0');
        (
            self.exponent + significant.len() as i64 - self.fraction.len() as i64,
            significant.trim_end_matches('0').into(),
        )
    }

    /// Rejects `bits` if rounding has turned this number into an infinity or into zero.
    fn check_range(&self, bits: u128, ty: ValueType) -> Conversion {
        match bits {
            0 if !self.is_zero() => Err("underflows to zero in"),
            _ if bits == float::infinity(ty) => Err("overflows"),
            _ => Ok(bits),
        }
    }
}

/// Parses what follows `0x` in a literal such as `0x1.8p3`.
fn parse_hexadecimal_float(text: &str, ty: ValueType) -> Option<Conversion> {
    let literal = Scientific::new(text, 16, ['p', 'P']).filter(|_| text.contains(['p', 'P']))?;
    let (mut significand, mut exponent) = (0u128, literal.exponent - 4 * literal.fraction.len() as i64);
    for digit in literal.digits().filter_map(|digit| digit.to_digit(16)) {
        if significand >> 64 == 0 {
            significand = significand << 4 | u128::from(digit);
        } else {
            // A digit this far down only breaks a tie.
            (significand, exponent) = (significand | u128::from(digit != 0), exponent + 4);
        }
    }
    Some(literal.check_range(float::round_scaled(significand, exponent, ty), ty))
}

fn parse_decimal(text: &str, ty: ValueType) -> Option<Conversion> {
    let (literal, mut double) = (Scientific::new(text, 10, ['e', 'E'])?, text.parse::<f64>().ok()?);
    // Rounding to `double` may have moved the number onto a tie of `ty`. One step back toward the literal breaks that tie.
    let may_be_tie =
        double.to_bits().trailing_zeros() >= 28 && double.is_normal() && float::exact(double, ty).is_none();
    if may_be_tie {
        let all_digits = format!("{double:.800e}");
        double = match literal.get_decimal_key().cmp(&Scientific::new(&all_digits, 10, ['e', 'E'])?.get_decimal_key()) {
            Ordering::Less => double.next_down(),
            Ordering::Equal => double,
            Ordering::Greater => double.next_up(),
        };
    }
    Some(literal.check_range(float::nearest(double, ty), ty))
}
