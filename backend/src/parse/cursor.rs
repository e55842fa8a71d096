//! Reads tokens straight from the text. The cursor always stands on a token: it skips blanks after each.

use std::borrow::Cow;

use crate::error::{Error, Location, Result};

/// A position in the input.
#[derive(Clone, Copy)]
pub struct Cursor<'s> {
    text: &'s str,
    position: usize,
}

/// What follows `%` or `@`, or precedes a label's colon.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name<'s> {
    Number(u32),
    /// Without quotes, but still escaped.
    Text(&'s str),
}

impl<'s> Name<'s> {
    /// The name without quotes and, if it is text then, without escapes.
    pub fn text(self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => String::from_utf8(unescape(text)).unwrap_or_else(|_| text.into()),
        }
    }
}

impl std::fmt::Display for Name<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Text(text) => text.escape_debug().fmt(formatter),
        }
    }
}

const IS_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-');
        byte += 1;
    }
    table
};

impl<'s> Cursor<'s> {
    /// A cursor on the first token at or after `start`.
    pub fn new(text: &'s str, start: Location) -> Self {
        let mut cursor = Self { text, position: start.0 as usize };
        cursor.advance(0);
        cursor
    }

    #[inline]
    pub fn here(&self) -> Location {
        Location(self.position as u32)
    }

    /// The text from `start` up to the cursor.
    pub fn text_since(&self, start: Location) -> &'s str {
        &self.text[start.0 as usize..self.position]
    }

    pub fn is_at_end(&self) -> bool {
        self.position >= self.text.len()
    }

    /// The first byte of the token; zero at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline]
    pub fn peek_at(&self, distance: usize) -> u8 {
        self.text.as_bytes().get(self.position + distance).copied().unwrap_or(0)
    }

    #[inline]
    fn rest(&self) -> &'s [u8] {
        self.text.as_bytes().get(self.position..).unwrap_or_default()
    }

    /// Moves past `length` bytes and the blanks and comments after them.
    #[inline(always)]
    pub fn advance(&mut self, length: usize) {
        let (bytes, mut position) = (self.text.as_bytes(), self.position + length);
        while let Some(b' ' | b'\n' | b'\t' | b'\r') = bytes.get(position) {
            position += 1;
        }
        self.position = position;
        if let Some(b';' | b'/') = bytes.get(position) {
            self.skip_comments();
        }
    }

    #[inline(never)]
    fn skip_comments(&mut self) {
        while self.skip_comment() {
            self.position += self.rest().iter().take_while(|byte| b" \n\t\r".contains(byte)).count();
        }
    }

    fn skip_comment(&mut self) -> bool {
        let rest = self.rest();
        let length = match rest {
            [b';', ..] => Some(memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())),
            [b'/', b'*', inside @ ..] => Some(memchr::memmem::find(inside, b"*/").map_or(rest.len(), |end| end + 4)),
            _ => None,
        };
        self.position += length.unwrap_or(0);
        length.is_some()
    }

    /// An error at the token.
    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::at(self.here(), message)
    }

    /// An error that says what should stand here, and what does.
    #[cold]
    pub fn expected(&self, what: impl std::fmt::Display) -> Error {
        let rest = self.text.get(self.position..).unwrap_or_default();
        let token = rest.chars().take(40).enumerate().take_while(|&(index, letter)| index == 0 || is_word(letter));
        let token: String = token.flat_map(|(_, letter)| letter.escape_debug()).collect();
        let found = if token.is_empty() { "the end of the input".into() } else { format!("`{token}`") };
        self.error(format!("expected {what}, found {found}"))
    }

    #[inline(always)]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        let is_there = self.peek() == punctuation;
        if is_there {
            self.advance(1);
        }
        is_there
    }

    #[inline(always)]
    pub fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.missing(punctuation)) }
    }

    #[cold]
    fn missing(&self, punctuation: u8) -> Error {
        self.expected(format_args!("`{}`", punctuation as char))
    }

    /// The keyword, number or bare name that stands here; empty if none does.
    #[inline]
    pub fn peek_word(&self) -> &'s str {
        let rest = self.rest();
        let length = rest.iter().position(|&byte| !IS_WORD[byte as usize]).unwrap_or(rest.len());
        self.text.get(self.position..self.position + length).unwrap_or_default()
    }

    #[inline]
    pub fn word(&mut self) -> &'s str {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let is_there = self.rest().starts_with(word.as_bytes()) && !IS_WORD[self.peek_at(word.len()) as usize];
        if is_there {
            self.advance(word.len());
        }
        is_there
    }

    #[inline]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(format_args!("`{word}`"))) }
    }

    /// The meaning of the word that stands here, if `choices` has it.
    pub fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        let (word, first) = (self.peek_word(), self.peek());
        let choice = choices
            .iter()
            .find(|choice| choice.0.len() == word.len() && choice.0.as_bytes()[0] == first && choice.0 == word)?;
        self.advance(word.len());
        Some(choice.1)
    }

    /// A decimal number that fits `T`.
    #[inline]
    pub fn number<T: std::str::FromStr>(&mut self) -> Result<T> {
        let word = self.peek_word();
        let number = word.parse().map_err(|_| self.expected("a number in range"))?;
        self.advance(word.len());
        Ok(number)
    }

    /// The text that may be a floating-point literal: a word that may have plus signs and a payload in parentheses.
    pub fn peek_float_token(&self) -> &'s str {
        let rest = self.text.get(self.position..).unwrap_or_default();
        let find_end = |start: usize| {
            start + rest.as_bytes()[start..].iter().take_while(|&&byte| IS_WORD[byte as usize] || byte == b'+').count()
        };
        let end = find_end(0);
        if !rest[..end].ends_with("nan") || !rest[end..].starts_with('(') {
            return &rest[..end];
        }
        let end = find_end(end + 1);
        &rest[..end + usize::from(rest[end..].starts_with(')'))]
    }

    /// The text between quotes, still escaped.
    pub fn quoted(&mut self) -> Result<&'s str> {
        let [b'"', inside @ ..] = self.rest() else { return Err(self.expected("a string")) };
        let length = memchr::memchr(b'"', inside).ok_or_else(|| self.error("this string has no end"))?;
        let text = &self.text[self.position + 1..][..length];
        self.advance(length + 2);
        Ok(text)
    }

    /// A string's bytes, with `\\` and `\XX` replaced.
    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        self.quoted().map(unescape)
    }

    /// A string that must be text.
    pub fn string(&mut self) -> Result<Cow<'s, str>> {
        let start = self.here();
        let text = self.quoted()?;
        if !text.contains('\\') {
            return Ok(text.into());
        }
        String::from_utf8(unescape(text)).map(Cow::from).map_err(|_| Error::at(start, "this string is not UTF-8"))
    }

    /// The name after the sigil that stands here.
    #[inline(always)]
    pub fn name(&mut self) -> Result<Name<'s>> {
        self.position += 1;
        self.bare_name()
    }

    #[inline(always)]
    pub fn bare_name(&mut self) -> Result<Name<'s>> {
        match self.small_number() {
            Some(number) => Ok(Name::Number(number)),
            None => self.textual_name().map(Name::Text),
        }
    }

    /// Reads a word of up to nine digits, if one stands here.
    #[inline(always)]
    pub fn small_number(&mut self) -> Option<u32> {
        let (rest, mut number, mut length) = (self.rest(), 0u32, 0);
        while let Some(digit @ b'0'..=b'9') = rest.get(length) {
            (number, length) = (number.wrapping_mul(10).wrapping_add(u32::from(digit - b'0')), length + 1);
        }
        let is_whole = (1..10).contains(&length) && !rest.get(length).is_some_and(|&byte| IS_WORD[byte as usize]);
        is_whole.then(|| self.advance(length)).map(|()| number)
    }

    /// Reads the number in a word such as `i32` or `%7`. If there is none, the cursor is left within the word.
    #[inline(always)]
    pub fn prefixed_number(&mut self) -> Option<u32> {
        self.position += 1;
        self.small_number()
    }

    fn textual_name(&mut self) -> Result<&'s str> {
        if self.peek() == b'"' {
            return self.quoted();
        }
        Some(self.word()).filter(|word| !word.is_empty()).ok_or_else(|| self.expected("a name"))
    }

    /// Whether a name and a colon stand here.
    #[inline]
    pub fn is_at_label(&self) -> bool {
        if self.peek() == b'"' {
            let mut ahead = *self;
            return ahead.quoted().is_ok() && ahead.peek() == b':';
        }
        self.peek_at(self.peek_word().len()) == b':'
    }

    /// Moves past one token, or past a whole group if a bracket opens here.
    pub fn skip(&mut self) -> Result<()> {
        match self.peek() {
            b'(' => self.skip_group(b'(', b')'),
            b'[' => self.skip_group(b'[', b']'),
            b'{' => self.skip_group(b'{', b'}'),
            b'"' => self.quoted().map(drop),
            0x80.. | 0 => Err(self.expected("a token")),
            _ => {
                self.advance(self.peek_word().len().max(1));
                Ok(())
            }
        }
    }

    fn skip_group(&mut self, open: u8, close: u8) -> Result<()> {
        let (start, mut depth) = (self.here(), 0usize);
        // Where the next bracket or quote stands. It is looked for only once, however many comments come before it.
        let mut mark = self.position;
        loop {
            if mark < self.position {
                let unclosed = || Error::at(start, format!("this `{}` is never closed", open as char));
                mark = self.position + memchr::memchr3(open, close, b'"', self.rest()).ok_or_else(unclosed)?;
            }
            let plain = &self.rest()[..mark - self.position];
            let plain = &plain[..memchr::memchr(b'/', plain).unwrap_or(plain.len())];
            // Line comments matter only if one holds what has been found.
            let comment = memchr::memrchr3(b'\n', b'\r', b';', plain).filter(|&at| plain[at] == b';');
            self.position += comment.unwrap_or(plain.len());
            match self.peek() {
                b'"' => drop(self.quoted()?),
                b';' | b'/' if self.skip_comment() => {}
                byte => {
                    depth = depth + usize::from(byte == open) - usize::from(byte == close);
                    self.advance(1);
                    if depth == 0 {
                        return Ok(());
                    }
                }
            }
        }
    }
}

/// Whether a list of words with spaces between them has this one.
pub fn is_among(word: &str, list: &str) -> bool {
    list.as_bytes().split(|&byte| byte == b' ').any(|other| other == word.as_bytes())
}

fn is_word(letter: char) -> bool {
    letter.is_ascii() && IS_WORD[letter as usize]
}

fn unescape(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text.as_bytes());
    let digit = |byte: u8| (byte as char).to_digit(16).unwrap_or_default() as u8;
    loop {
        let (byte, length) = match *rest {
            [] => return bytes,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (digit(high) << 4 | digit(low), 3)
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
