//! Reads the small values that LLVM IR and MIR spell alike: numbers, alignments and scopes.

use tdl_runtime::{Ordering, Scope, ValueType, integer};

use super::Cursor;
use crate::error::{Error, Result};
use crate::ir::Type;

/// The atomic orderings, weakest first.
pub const ORDERINGS: &[(&str, Ordering)] = &[
    ("unordered", Ordering::Unordered),
    ("monotonic", Ordering::Monotonic),
    ("acquire", Ordering::Acquire),
    ("release", Ordering::Release),
    ("acq_rel", Ordering::AcquireRelease),
    ("seq_cst", Ordering::SequentiallyConsistent),
];

/// The names of the scopes. Where a scope has several, the first is printed. The widest has none.
pub const SCOPES: &[(&str, Scope)] = &[
    ("singlethread", Scope::Thread),
    ("wavefront", Scope::Wave),
    ("workgroup", Scope::Block),
    ("block", Scope::Block),
    ("cluster", Scope::Cluster),
    ("agent", Scope::Device),
    ("device", Scope::Device),
];

impl Cursor<'_> {
    /// Reads a number of a scalar type, and gives its bits.
    #[inline]
    pub fn literal(&mut self, ty: ValueType) -> Result<u128> {
        if ty.is_float() {
            return self.float_literal(ty);
        }
        let word = self.peek_word();
        let bits = match word.parse::<i64>() {
            Ok(small) => Some(small as u128),
            Err(_) => match word.split_at_checked(3) {
                Some(("u0x", digits)) => u128::from_str_radix(digits, 16).ok(),
                Some(("s0x", digits)) => u128::from_str_radix(digits, 16)
                    .ok()
                    .map(|bits| integer::signed(bits, (128 - bits.leading_zeros()).max(1)) as u128),
                _ => word.parse::<u128>().ok().or_else(|| word.parse::<i128>().ok().map(|number| number as u128)),
            },
        };
        let bits = bits.filter(|_| ty.is_integer());
        let bits = bits.ok_or_else(|| self.expected(format_args!("a value of type `{}`", Type::Value(ty))))?;
        self.advance(word.len());
        Ok(integer::truncate(bits, ty.bits()))
    }

    /// Reads an alignment in bytes, with or without parentheses.
    pub fn alignment(&mut self) -> Result<u32> {
        let (start, is_enclosed) = (self.here(), self.eat(b'('));
        let bytes: u64 = self.number()?;
        if is_enclosed {
            self.expect(b')')?;
        }
        if !bytes.is_power_of_two() || bytes > 1 << 32 {
            return Err(Error::at(start, "an alignment is a power of two, at most 2^32"));
        }
        Ok(bytes.min(1 << 31) as u32)
    }

    /// Reads `syncscope("name")`, if it stands here.
    pub fn scope(&mut self) -> Result<Option<Scope>> {
        let start = self.here();
        if !self.eat_word("syncscope") {
            return Ok(None);
        }
        self.expect(b'(')?;
        let name = self.quoted()?;
        self.expect(b')')?;
        match name.trim_end_matches("one-as").trim_end_matches('-') {
            "" => Ok(Some(Scope::System)),
            stem => match SCOPES.iter().find(|row| row.0 == stem) {
                Some(&(_, scope)) => Ok(Some(scope)),
                None => Err(Error::unsupported(start, format_args!("scope `{}`", name.escape_debug()))),
            },
        }
    }
}
