//! A cursor over one statement of assembly, and the words and names that it reads.

use super::machine::Machine;
use super::rows::{NameRow, extend_key, gap, is_word, key_position};
use crate::table::List;

pub(super) const SPACE: u8 = 1;
/// Letters, digits, `_`, and whatever is not ASCII.
pub(super) const NAME: u8 = 2;
/// Those, and `.`, `%`, `$` and `@`.
pub(super) const WORD: u8 = 4;
/// What a binary operator starts with.
pub(super) const OPERATOR: u8 = 8;

/// What the name of a virtual register, or a list of registers, may start with.
pub(super) const INITIAL: u8 = 16;

/// The classes of each byte.
pub(super) const CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b' ' | b'\t' | b'\r' | b'\n' => SPACE,
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | 128.. => NAME | WORD | INITIAL,
            b'0'..=b'9' => NAME | WORD,
            b'.' | b'$' | b'@' => WORD | INITIAL,
            b'%' => WORD | OPERATOR | INITIAL,
            b'[' => INITIAL,
            b'+' | b'-' | b'*' | b'/' | b'<' | b'>' | b'&' | b'|' | b'^' | b'=' | b'!' => OPERATOR,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

#[inline(always)]
pub(super) fn is(byte: u8, class: u8) -> bool {
    CLASSES[usize::from(byte)] & class != 0
}

#[derive(Clone, Copy)]
pub(super) struct Scanner<'t> {
    pub text: &'t [u8],
    pub at: usize,
}

impl<'t> Scanner<'t> {
    /// The byte at a position; zero past the end.
    #[inline(always)]
    pub fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    #[inline(always)]
    pub fn rest(&self) -> &'t [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    #[inline(always)]
    pub fn is_at_end(&self) -> bool {
        self.at >= self.text.len()
    }

    /// The first position from `at` whose byte is not of this class.
    #[inline(always)]
    pub fn end_of(&self, mut at: usize, class: u8) -> usize {
        while is(self.byte(at), class) {
            at += 1;
        }
        at
    }

    /// The same, with the key of the bytes passed, continued from `key`.
    #[inline(always)]
    pub fn keyed(&self, mut at: usize, class: u8, mut key: u64) -> (usize, u64) {
        while is(self.byte(at), class) {
            key = extend_key(key, self.byte(at));
            at += 1;
        }
        (at, key)
    }

    /// Skips white space, and gives the byte after it.
    #[inline(always)]
    pub fn next_token(&mut self) -> u8 {
        self.at = self.end_of(self.at, SPACE);
        self.peek()
    }

    /// Steps over this punctuation, if it comes next.
    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.next_token() == byte;
        self.at += usize::from(is_next);
        is_next
    }

    /// Steps over what the [`gap`] flags allow before a token.
    #[inline(always)]
    pub fn gap(&mut self, flags: u8) -> bool {
        let start = self.at;
        if flags & gap::COMMA != 0 {
            if self.eat(b',') {
                self.next_token();
                return true;
            } else if flags & gap::OPTIONAL == 0 {
                return false;
            }
        }
        let next = self.next_token();
        (self.at != start) == (flags & gap::SPACED != 0) || !is_word(next) || !is_word(self.byte(start.wrapping_sub(1)))
    }

    /// The bytes from the cursor to `end`.
    #[inline(always)]
    pub fn up_to(&self, end: usize) -> &'t [u8] {
        self.text.get(self.at..end).unwrap_or_default()
    }

    /// The same as text, unless it is empty or not UTF-8.
    pub fn name(&self, end: usize) -> Option<&'t str> {
        core::str::from_utf8(self.up_to(end)).ok().filter(|name| !name.is_empty())
    }
}

impl Machine<'_> {
    /// The values that a hash table has for a name with this key; none if it lacks the name.
    #[inline(always)]
    pub(super) fn look_up<T>(&self, table: List<NameRow>, key: u64, name: &[u8]) -> List<T> {
        let rows = self.table.list(table);
        let mut position = key_position(key);
        while let Some(row) = rows.get(position & (table.length as usize).wrapping_sub(1)).filter(|row| row.count != 0)
        {
            let is_alike = row.key == key && row.name.length as usize == name.len();
            if is_alike && (name.len() <= 8 || self.table.text(row.name).as_bytes() == name) {
                return List::new(row.start, row.count);
            }
            position += 1;
        }
        List::default()
    }

    /// Looks a name up as it is and, if `any_case`, in lower and in upper case.
    #[inline(never)]
    pub(super) fn look_up_name<T>(&self, table: List<NameRow>, name: &[u8], any_case: bool) -> List<T> {
        let look_up = |name: &[u8]| self.look_up(table, name.iter().copied().fold(0, extend_key), name);
        let mut found = look_up(name);
        if let Some(copy) = [0; 64].get_mut(..name.len()).filter(|_| any_case) {
            copy.copy_from_slice(name);
            for change in [<[u8]>::make_ascii_lowercase, <[u8]>::make_ascii_uppercase] {
                change(copy);
                found = if found.length == 0 { look_up(copy) } else { found };
            }
        }
        found
    }
}
