//! The expressions of directives, with the functions by which llc adds up a kernel's resources.

use rustc_hash::FxHashMap;
use tdl_runtime::machine_code::Operator;

use crate::run::text::{integer, string_length};

/// How deep parentheses and symbols may nest.
const MAX_DEPTH: u32 = 200;

/// The values of names: addresses, and what `.set` says.
#[derive(Default)]
pub(super) struct Symbols<'s> {
    pub values: FxHashMap<&'s str, i64>,
    /// Those that had no value yet where they stood.
    formulas: FxHashMap<&'s str, &'s str>,
}

fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '.' | '$')
}

/// The name that `text` starts with, and the rest. A quoted name loses its quotes and keeps its escapes.
pub(super) fn split_name(text: &str) -> (&str, &str) {
    if text.starts_with('"')
        && let (quoted, rest) = text.split_at(string_length(text))
        && let Some(name) = quoted[1..].strip_suffix('"')
    {
        return (name, rest);
    }
    text.split_at(text.find(|letter| !is_name_letter(letter)).unwrap_or(text.len()))
}

/// Splits `text` at each comma outside quotes.
pub(super) fn split_operands(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let (text, mut end) = (rest.take()?, 0);
        while let Some(index) = text[end..].find([',', '"']).map(|index| end + index) {
            if text.as_bytes()[index] == b',' {
                rest = Some(&text[index + 1..]);
                return Some(&text[..index]);
            }
            end = index + string_length(&text[index..]);
        }
        Some(text)
    })
}

impl<'s> Symbols<'s> {
    /// Gives a name a new value, which may be worked out from its old one.
    pub fn define(&mut self, name: &'s str, formula: &'s str) {
        match self.evaluate(formula) {
            Some(value) => {
                self.formulas.remove(name);
                self.values.insert(name, value);
            }
            None => {
                self.values.remove(name);
                self.formulas.insert(name, formula);
            }
        }
    }

    /// The value of a name.
    pub fn value(&mut self, name: &str) -> Option<i64> {
        self.value_within(name, 0)
    }

    /// The value of a whole text; `None` if it is malformed or uses a name that has none.
    pub fn evaluate(&mut self, text: &str) -> Option<i64> {
        self.evaluate_within(text, 0)
    }

    /// Whether `name` has a value or a formula.
    pub fn is_defined(&self, name: &str) -> bool {
        self.values.contains_key(name) || self.formulas.contains_key(name)
    }

    fn evaluate_within(&mut self, text: &str, depth: u32) -> Option<i64> {
        let mut rest = text;
        self.binary(&mut rest, 0, depth).filter(|_| rest.trim().is_empty())
    }

    fn binary(&mut self, rest: &mut &str, least: u8, depth: u32) -> Option<i64> {
        let mut left = self.primary(rest, depth + 1)?;
        while let Some(operator) = Operator::at(rest.trim_start().as_bytes()).filter(|it| it.precedence > least) {
            *rest = &rest.trim_start()[operator.spelling.len()..];
            left = operator.apply(left, self.binary(rest, operator.precedence, depth)?)?;
        }
        Some(left)
    }

    fn primary(&mut self, rest: &mut &str, depth: u32) -> Option<i64> {
        if depth > MAX_DEPTH {
            return None;
        }
        let Some(sign) = ['(', '-', '+', '~', '!'].into_iter().find(|&sign| accept(rest, sign)) else {
            return self.word(rest, depth);
        };
        if sign == '(' {
            return self.binary(rest, 0, depth).filter(|_| accept(rest, ')'));
        }
        self.primary(rest, depth + 1).map(|value| match sign {
            '-' => value.wrapping_neg(),
            '~' => !value,
            '!' => (value == 0).into(),
            _ => value,
        })
    }

    fn word(&mut self, rest: &mut &str, depth: u32) -> Option<i64> {
        let word;
        let is_number = rest.trim_start().starts_with(|first: char| first.is_ascii_digit());
        (word, *rest) = split_name(rest.trim_start());
        if is_number {
            return integer(word).map(|value| value as i64);
        }
        if accept(rest, '(') {
            let mut arguments = vec![self.binary(rest, 0, depth)?];
            while accept(rest, ',') {
                arguments.push(self.binary(rest, 0, depth)?);
            }
            return call(word, &arguments).filter(|_| accept(rest, ')'));
        }
        self.value_within(word, depth)
    }

    fn value_within(&mut self, name: &str, depth: u32) -> Option<i64> {
        // A formula is taken out while it is worked out, so one that needs itself has no value.
        if let Some((name, formula)) = self.formulas.remove_entry(name) {
            match self.evaluate_within(formula, depth) {
                Some(value) => drop(self.values.insert(name, value)),
                None => drop(self.formulas.insert(name, formula)),
            }
        }
        self.values.get(name).copied()
    }
}

fn accept(rest: &mut &str, sign: char) -> bool {
    rest.trim_start().strip_prefix(sign).map(|after| *rest = after).is_some()
}

fn call(function: &str, arguments: &[i64]) -> Option<i64> {
    match (function, arguments) {
        ("max" | "totalnumvgprs", _) => arguments.iter().copied().max(),
        ("or", _) => arguments.iter().copied().reduce(|left, right| left | right),
        ("alignto", &[value, alignment]) => {
            (value as u64).checked_next_multiple_of(alignment as u64).map(|value| value as i64)
        }
        // llc adds the special registers to a count and takes them off again, so their number does not matter.
        ("extrasgprs", [_, _, _]) => Some(0),
        _ => None,
    }
}
