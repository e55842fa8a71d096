//! What both loaders do with the text of a file: comments, strings, numbers, and errors at a place in it.

use tdl_runtime::machine_code::ParseError;

use crate::error::{Error, Location};

pub(super) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(super) fn error_at(offset: usize, message: impl Into<String>) -> Error {
    Error::at(Location(offset as u32), message)
}

pub(super) fn parse_error(statement: usize, error: ParseError) -> Error {
    error_at(statement + error.span.start, error.message)
}

/// An integer as C writes it.
pub(super) fn integer(word: &str) -> Option<u64> {
    let (digits, radix) = match word.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (digits, 16),
        Some(("0b" | "0B", digits)) => (digits, 2),
        _ => (word, if word.starts_with('0') { 8 } else { 10 }),
    };
    u64::from_str_radix(digits, radix).ok()
}

/// The text with a space for each byte of its comments and of a byte-order mark. Line ends and offsets stay.
pub(super) fn without_comments(text: &str, line_signs: &[&str]) -> String {
    let (mut plain, mut rest) = (String::with_capacity(text.len()), text);
    let may_start =
        |byte: u8| matches!(byte, b'"' | b'/') || line_signs.iter().any(|sign| sign.as_bytes().first() == Some(&byte));
    while let Some(first) = rest.chars().next() {
        let (length, is_kept) = match first {
            '\u{feff}' if plain.is_empty() => (first.len_utf8(), false),
            '"' => (string_length(rest), true),
            _ if rest.starts_with("/*") => (rest[2..].find("*/").map_or(rest.len(), |end| end + 4), false),
            _ if line_signs.iter().any(|sign| rest.starts_with(sign)) => (rest.find('\n').unwrap_or(rest.len()), false),
            _ => (rest.bytes().skip(1).position(may_start).map_or(rest.len(), |length| length + 1), true),
        };
        let (piece, after) = rest.split_at(length);
        if is_kept {
            plain.push_str(piece)
        } else {
            plain.extend(piece.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }))
        }
        rest = after;
    }
    plain
}

/// The length of the quoted string that `text` starts with; it ends with its line at the latest.
pub(super) fn string_length(text: &str) -> usize {
    let mut is_escaped = false;
    let end = text.char_indices().skip(1).find(|&(_, letter)| {
        let ends = letter == '\n' || (letter == '"' && !is_escaped);
        is_escaped = letter == '\\' && !is_escaped;
        ends
    });
    end.map_or(text.len(), |(index, letter)| index + usize::from(letter == '"'))
}
