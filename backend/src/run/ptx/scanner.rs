//! Splits the directives of a PTX file into words and signs.

use crate::error::{Error, Result};
use crate::run::text::{error_at, integer, string_length};

/// A place in text that has no comments.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'s> {
    text: &'s str,
    position: usize,
}

fn is_word_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '$' | '%')
}

impl<'s> Scanner<'s> {
    pub fn new(text: &'s str) -> Self {
        Self { text, position: 0 }
    }

    /// Where the next token starts.
    pub fn offset(&self) -> usize {
        self.text.len() - self.text[self.position..].trim_start().len()
    }

    /// The next directive, name, number, string or sign; empty at the end.
    pub fn peek(&self) -> &'s str {
        let rest = &self.text[self.offset()..];
        let Some(first) = rest.chars().next() else { return "" };
        let continues = |letter: char| is_word_letter(letter) || (letter == '.' && first.is_ascii_digit());
        match first {
            '"' => &rest[..string_length(rest)],
            _ if first == '.' || is_word_letter(first) => {
                &rest[..rest[1..].find(|letter| !continues(letter)).map_or(rest.len(), |end| end + 1)]
            }
            _ => &rest[..first.len_utf8()],
        }
    }

    pub fn next(&mut self) -> &'s str {
        let token = self.peek();
        self.position = self.offset() + token.len();
        token
    }

    pub fn accept(&mut self, token: &str) -> bool {
        self.peek() == token && !self.next().is_empty()
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.accept(token) { Ok(()) } else { Err(self.unexpected(&format!("`{token}`"))) }
    }

    pub fn unexpected(&self, wanted: &str) -> Error {
        match self.peek() {
            "" => error_at(self.offset(), format!("expected {wanted}, found the end of the file")),
            found => error_at(self.offset(), format!("expected {wanted}, found `{found}`")),
        }
    }

    pub fn name(&mut self) -> Result<&'s str> {
        let is_name = self.peek().starts_with(|first: char| is_word_letter(first) && !first.is_ascii_digit());
        if is_name { Ok(self.next()) } else { Err(self.unexpected("a name")) }
    }

    pub fn integer(&mut self) -> Result<u64> {
        let value = integer(self.peek().trim_end_matches('U')).ok_or_else(|| self.unexpected("a number"))?;
        self.next();
        Ok(value)
    }

    /// Steps past `end`, and gives where that is.
    pub fn skip_past(&mut self, end: char) -> Result<usize> {
        match self.text[self.position..].find(end) {
            Some(length) => self.position += length + 1,
            None if end == '\n' => self.position = self.text.len(),
            None => return Err(error_at(self.offset(), format!("no `{end}` follows"))),
        }
        Ok(self.position)
    }
}
