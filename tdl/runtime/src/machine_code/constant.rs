//! Parses numbers and constant expressions, with the operators and precedences of the GNU assembler.
//!
//! An operator that no operand follows is left for the caller, so `|1|` and `vmcnt(0) & expcnt(0)` read as they should.

use super::machine::Machine;
use super::operator::Operator;
use super::parse::Parser;
use super::rows::{Number, StyleRow, kind};
use super::scanner::{NAME, OPERATOR, SPACE, WORD, is};
use crate::table::{List, Text};
use crate::{Operand, Register};

/// How deep brackets and signs may nest.
const MAX_DEPTH: u8 = 64;

fn apply(operator: Operator, left: Operand, right: Operand) -> Option<Operand> {
    let (left, right) = match (left, operator.spelling, right) {
        (Operand::Immediate(left), _, Operand::Immediate(right)) => (left, right),
        (Operand::Symbol(symbol, offset), "+" | "-", Operand::Immediate(_)) => {
            return Some(Operand::Symbol(symbol, apply(operator, offset.into(), right)?.immediate()?));
        }
        (Operand::Immediate(_), "+", Operand::Symbol(..)) => return apply(operator, right, left),
        _ => return None,
    };
    operator.apply(left, right).map(Operand::Immediate)
}

impl Parser<'_> {
    /// A number of this kind or, where `kinds` allow, a label, a symbol or a register.
    #[inline]
    pub(super) fn number(&mut self, machine: &Machine<'_>, number: Number, kinds: u8) -> Option<Operand> {
        if kinds & kind::DISTANCE != 0 {
            return self.distance(machine);
        }
        let start = self.scanner.at;
        let style = number.style(&machine.table).filter(|style| style.is_exact);
        if let Some(style) = style.filter(|_| kinds & kind::NUMBER != 0) {
            if let Some(value) = self.exact(machine, &style) {
                return Some(value.into());
            } else if kinds == kind::NUMBER {
                return None;
            }
        }
        if number.exponent != 0 {
            self.scanner.at = start;
            if let Some(value) = self.float() {
                return number.float_bits(value).map(Operand::Immediate);
            }
        }
        self.scanner.at = start;
        let value = self.expression(machine, kinds, 0, 0)?;
        (style.is_none() || value.immediate().is_none()).then_some(value)
    }

    /// `end - start`
    #[cold]
    fn distance(&mut self, machine: &Machine<'_>) -> Option<Operand> {
        let end = self.primary(machine, kind::SYMBOL, 0).filter(|_| self.scanner.eat(b'-'))?;
        let (Operand::Symbol(end, 0), Operand::Symbol(start, 0)) = (end, self.primary(machine, kind::SYMBOL, 0)?)
        else {
            return None;
        };
        self.scope.distance(end, start).map(Operand::from)
    }

    fn exact(&mut self, machine: &Machine<'_>, style: &StyleRow) -> Option<i64> {
        let prefix = machine.table.text(style.prefix).as_bytes();
        self.scanner.rest().get(..prefix.len()).filter(|start| start.eq_ignore_ascii_case(prefix))?;
        self.scanner.at += prefix.len();
        self.digits(style.radix)
    }

    fn float(&mut self) -> Option<f64> {
        let is_negative = self.scanner.eat(b'-');
        self.scanner.next_token();
        let is_hexadecimal = matches!(self.scanner.rest(), [b'0', b'x' | b'X', ..]);
        let value = if is_hexadecimal { self.hexadecimal_float() } else { self.decimal_float() };
        value.filter(|value| value.is_finite()).map(|value| if is_negative { -value } else { value })
    }

    /// `0x1.8p-3`, if it is exact and a normal `f64`.
    fn hexadecimal_float(&mut self) -> Option<f64> {
        self.scanner.at += 2;
        let (mut significand, mut exponent, mut is_fraction) = (0u64, 0i64, false);
        while self.scanner.peek() | 0x20 != b'p' {
            if self.scanner.peek() == b'.' && !is_fraction {
                is_fraction = true;
            } else {
                let digit = char::from(self.scanner.peek()).to_digit(16)?;
                significand = Some(significand << 4 | u64::from(digit)).filter(|&digits| digits < 1 << 53)?;
                exponent -= 4 * i64::from(is_fraction);
            }
            self.scanner.at += 1;
        }
        let sign = self.scanner.byte(self.scanner.at + 1);
        self.scanner.at += 1 + usize::from(matches!(sign, b'+' | b'-'));
        let written = self.digits(10).filter(|power| (0..10_000).contains(power))?;
        let biased = Some(1023 + exponent + if sign == b'-' { -written } else { written })
            .filter(|it| (1..2047).contains(it))?;
        Some(significand as f64 * f64::from_bits((biased as u64) << 52))
    }

    fn decimal_float(&mut self) -> Option<f64> {
        let digits = |from: usize| (from..).find(|&at| !self.scanner.byte(at).is_ascii_digit()).unwrap_or(from);
        let whole = digits(self.scanner.at);
        let mut end = if self.scanner.byte(whole) == b'.' { digits(whole + 1) } else { whole };
        if self.scanner.byte(end) | 0x20 == b'e' && end > self.scanner.at {
            end = digits(end + 1 + usize::from(matches!(self.scanner.byte(end + 1), b'+' | b'-')));
        }
        if end == whole || is(self.scanner.byte(end), WORD) {
            return None;
        }
        let value = self.scanner.name(end)?.parse().ok()?;
        self.scanner.at = end;
        Some(value)
    }

    /// An expression whose operators bind tighter than `precedence`.
    #[inline]
    pub(super) fn expression(
        &mut self,
        machine: &Machine<'_>,
        kinds: u8,
        precedence: u8,
        depth: u8,
    ) -> Option<Operand> {
        let left = self.primary(machine, kinds, depth)?;
        let next = self.scanner.byte(self.scanner.end_of(self.scanner.at, SPACE));
        Some(if is(next, OPERATOR) { self.operators(machine, left, kinds, precedence, depth) } else { left })
    }

    #[inline(never)]
    fn operators(&mut self, machine: &Machine<'_>, mut left: Operand, kinds: u8, precedence: u8, depth: u8) -> Operand {
        loop {
            let before = self.scanner.at;
            self.scanner.next_token();
            let found = Operator::at(self.scanner.rest()).filter(|operator| operator.precedence > precedence);
            let result = found.and_then(|operator| {
                self.scanner.at += operator.spelling.len();
                apply(operator, left, self.expression(machine, kinds, operator.precedence, depth + 1)?)
            });
            let Some(result) = result else {
                self.scanner.at = before;
                return left;
            };
            left = result;
        }
    }

    fn primary(&mut self, machine: &Machine<'_>, kinds: u8, depth: u8) -> Option<Operand> {
        let first = self.scanner.next_token();
        if first.is_ascii_digit() {
            let start = self.scanner.at;
            if let Some(value) = self.integer(machine) {
                return Some(value.into());
            }
            self.scanner.at = start;
        }
        self.fuel = self.fuel.checked_sub(1).filter(|_| depth <= MAX_DEPTH)?;
        match first {
            b'(' => {
                self.scanner.at += 1;
                self.expression(machine, kinds, 0, depth + 1).filter(|_| self.scanner.eat(b')'))
            }
            b'-' | b'+' | b'~' | b'!' => {
                self.scanner.at += 1;
                let value = self.primary(machine, kind::NUMBER, depth + 1)?.immediate()?;
                Some(Operand::Immediate(match first {
                    b'-' => value.wrapping_neg(),
                    b'~' => !value,
                    b'!' => (value == 0).into(),
                    _ => value,
                }))
            }
            b'\'' if self.scanner.byte(self.scanner.at + 2) == b'\'' => {
                self.scanner.at += 3;
                Some(i64::from(self.scanner.byte(self.scanner.at - 2)).into())
            }
            b'"' if kinds & kind::SYMBOL != 0 => self.quoted_name(),
            _ => self.prefixed(machine).map(Operand::Immediate).or_else(|| self.name(machine, kinds)),
        }
    }

    /// A number that starts with a digit.
    #[inline(always)]
    fn integer(&mut self, machine: &Machine<'_>) -> Option<i64> {
        let value = match (self.scanner.peek(), self.scanner.byte(self.scanner.at + 1)) {
            (b'0', b'0'..=b'9') => self.digits(8),
            (b'0', b'x' | b'X') => {
                self.scanner.at += 2;
                self.digits(16)
            }
            (b'0', b'A'..) => self.prefixed(machine).or_else(|| self.digits(10)),
            _ => self.digits(10),
        }?;
        let next = self.scanner.peek();
        (!is(next, NAME) && next != b'.').then_some(value)
    }

    /// A number after one of the target's prefixes.
    fn prefixed(&mut self, machine: &Machine<'_>) -> Option<i64> {
        let start = self.scanner.at;
        let mut after = |prefixes: List<Text>, radix| {
            machine.table.list(prefixes).find_map(|prefix| {
                let style = StyleRow { radix, prefix, ..StyleRow::default() };
                let value = self.exact(machine, &style).filter(|_| !is(self.scanner.peek(), NAME));
                self.scanner.at = if value.is_some() { self.scanner.at } else { start };
                value
            })
        };
        after(machine.root.syntax.hexadecimal_prefixes, 16).or_else(|| after(machine.root.syntax.binary_prefixes, 2))
    }

    #[inline(always)]
    fn digits(&mut self, radix: u32) -> Option<i64> {
        let (mut value, mut at) = (0u64, self.scanner.at);
        while let Some(digit) = char::from(self.scanner.byte(at)).to_digit(radix) {
            value = value.checked_mul(radix.into())?.checked_add(digit.into())?;
            at += 1;
        }
        (core::mem::replace(&mut self.scanner.at, at) != at).then_some(value as i64)
    }

    /// A symbol whose name stands in quotes. A suffix may follow, as in `"a name"@lo`.
    #[cold]
    fn quoted_name(&mut self) -> Option<Operand> {
        let mut is_escaped = false;
        let length = self.scanner.rest()[1..].iter().position(|&byte| {
            let was_escaped = is_escaped;
            is_escaped = byte == b'\\' && !was_escaped;
            byte == b'"' && !was_escaped
        })?;
        let close = self.scanner.at + 1 + length;
        let end = self.scanner.end_of(close + 1, WORD);
        let (name, suffix) = self.scanner.name(end)?.split_at(length + 2);
        let symbol = self.scope.quoted_symbol(&name[1..=length], suffix)?;
        self.scanner.at = end;
        Some(symbol)
    }

    fn name(&mut self, machine: &Machine<'_>, kinds: u8) -> Option<Operand> {
        let end = self.scanner.end_of(self.scanner.at, WORD);
        // Only the labels `1b` and `1f` start with a digit.
        let is_name = |name: &&str| matches!(name.trim_start_matches(|it: char| it.is_ascii_digit()), rest if rest == *name || rest == "b" || rest == "f");
        let name = self.scanner.name(end).filter(is_name)?;
        let is_register =
            || machine.look_up_name::<Register>(machine.root.register_names, name.as_bytes(), false).length != 0;
        let value = match self.scope.constant(name) {
            Some(value) => value.into(),
            None if kinds & kind::SYMBOL == 0 || (kinds & kind::ANY_NAME == 0 && is_register()) => return None,
            None if self.scope.register(name).is_some() => return None,
            None => self.scope.symbol(name)?,
        };
        self.scanner.at = end;
        Some(value)
    }
}
