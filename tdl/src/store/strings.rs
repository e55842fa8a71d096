//! Interned text: names, strings and code.

use core::fmt::NumBuffer;
use std::collections::TryReserveError;
use std::hash::Hasher;

use rustc_hash::FxHasher;

use super::get_growth;
use super::index::Index;

/// One interned text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Symbol(pub u32);

impl Symbol {
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// All texts, end to end in one buffer.
pub(crate) struct Strings {
    buffer: String,
    bounds: Vec<u32>,
    index: Index,
    /// The hashes and symbols last seen. Unlike the index, this stays in the processor's cache.
    recent: Vec<(u32, Symbol)>,
    /// The symbol of `anonymous_N` at index N. These are often half of all texts, so they stay out of `index`.
    anonymous_names: Vec<Symbol>,
    /// Whether `index` has a text of that form, interned before its number was reached.
    has_early_anonymous_name: bool,
}

const ANONYMOUS_PREFIX: &str = "anonymous_";

const RECENT: usize = 1 << 12;

impl Default for Strings {
    fn default() -> Strings {
        Strings {
            buffer: String::new(),
            bounds: vec![0],
            index: Index::default(),
            recent: vec![(0, Symbol(u32::MAX)); RECENT],
            anonymous_names: Vec::new(),
            has_early_anonymous_name: false,
        }
    }
}

impl Strings {
    #[inline(always)]
    pub fn text(&self, symbol: Symbol) -> &str {
        &self.buffer[self.bounds[symbol.index()] as usize..self.bounds[symbol.index() + 1] as usize]
    }

    pub fn find(&self, text: &str) -> Option<Symbol> {
        let anonymous = parse_anonymous_number(text).and_then(|number| self.anonymous_names.get(number));
        anonymous.copied().or_else(|| self.index.find(hash(text), |id| self.holds(id, text)).ok().map(Symbol))
    }

    pub fn intern(&mut self, text: &str) -> Symbol {
        let hash = hash(text);
        let (recent_hash, recent) = self.recent[hash as usize % RECENT];
        if recent_hash == hash && recent.0 != u32::MAX && self.holds(recent.0, text) {
            return recent;
        }
        if let Some(number) = parse_anonymous_number(text) {
            if let Some(&symbol) = self.anonymous_names.get(number) {
                return symbol;
            }
            self.has_early_anonymous_name = true;
        }
        let symbol = match self.index.find(hash, |id| self.holds(id, text)) {
            Ok(id) => Symbol(id),
            Err(place) => {
                let symbol = self.push_text([text]);
                self.index.insert(place, hash, symbol.0);
                symbol
            }
        };
        self.recent[hash as usize % RECENT] = (hash, symbol);
        symbol
    }

    /// Interns `anonymous_0`, `anonymous_1` and so on, one for each call.
    pub fn intern_next_anonymous_name(&mut self) -> Symbol {
        let mut digits = NumBuffer::new();
        let parts = [ANONYMOUS_PREFIX, self.anonymous_names.len().format_into(&mut digits)];
        let early = if self.has_early_anonymous_name { self.find(&parts.concat()) } else { None };
        let symbol = early.unwrap_or_else(|| self.push_text(parts));
        self.anonymous_names.push(symbol);
        symbol
    }

    #[inline(always)]
    fn push_text<const N: usize>(&mut self, parts: [&str; N]) -> Symbol {
        self.buffer.extend(parts);
        self.bounds.push(self.buffer.len() as u32);
        Symbol(self.bounds.len() as u32 - 2)
    }

    #[inline(always)]
    fn holds(&self, id: u32, text: &str) -> bool {
        let id = id as usize;
        &self.buffer.as_bytes()[self.bounds[id] as usize..self.bounds[id + 1] as usize] == text.as_bytes()
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.buffer.reserve(bytes);
        self.bounds.reserve(bytes / 16);
    }

    pub fn reserve_headroom(&mut self) -> Result<(), TryReserveError> {
        self.buffer.try_reserve_exact(get_growth(self.buffer.len(), self.buffer.capacity(), 1))
    }

    /// Roughly the memory in use.
    pub fn bytes(&self) -> usize {
        self.buffer.len() + self.bounds.len() * 40
    }
}

/// The N of `anonymous_N`, if it is written as [`Strings::intern_next_anonymous_name`] writes it.
#[inline]
fn parse_anonymous_number(text: &str) -> Option<usize> {
    let digits = text.strip_prefix(ANONYMOUS_PREFIX)?;
    digits.parse().ok().filter(|_| digits == "0" || !digits.starts_with(['0', '+']))
}

/// Names come in runs that differ only in their last byte. Those hash close together, to spare the index a trip to memory.
#[inline]
fn hash(text: &str) -> u32 {
    let (&last, start) = text.as_bytes().split_last().unwrap_or((&0, &[]));
    let mut hasher = FxHasher::default();
    hasher.write(start);
    (hasher.finish() as u32).wrapping_add(3 * u32::from(last))
}
