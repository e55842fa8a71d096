//! Where words, comments and strings end.

use super::preprocess::Fault;

/// The bytes of identifiers, keywords and numbers.
pub(super) static WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

#[inline(always)]
pub(super) fn word_end(bytes: &[u8], mut at: usize) -> usize {
    while at < bytes.len() && WORD[bytes[at] as usize] {
        at += 1;
    }
    at
}

#[inline(always)]
pub(super) fn blank_end(bytes: &[u8], mut at: usize) -> usize {
    while at < bytes.len() && (bytes[at] == b' ' || bytes[at] == b'\t') {
        at += 1;
    }
    at
}

#[inline]
pub(super) fn line_end(bytes: &[u8], at: usize) -> usize {
    memchr::memchr2(b'\n', b'\r', &bytes[at..]).map_or(bytes.len(), |length| at + length)
}

/// The end of the string whose contents start at `at`, or of its line if it is not closed.
#[inline]
pub(super) fn string_end(bytes: &[u8], mut at: usize) -> usize {
    while at < bytes.len() {
        match bytes[at] {
            b'"' => return at + 1,
            b'\n' | b'\r' => break,
            b'\\' if matches!(bytes.get(at + 1), Some(b'"' | b'\\')) => at += 2,
            _ => at += 1,
        }
    }
    at
}

/// The end of the comment that starts at `start`. Block comments nest.
pub(super) fn comment_end(text: &str, start: usize) -> Result<usize, Fault> {
    let bytes = text.as_bytes();
    if bytes[start + 1] == b'/' {
        return Ok(line_end(bytes, start));
    }
    let (mut at, mut depth) = (start + 2, 1);
    while depth > 0 {
        match bytes.get(at..at + 2) {
            Some(b"/*") => (at, depth) = (at + 2, depth + 1),
            Some(b"*/") => (at, depth) = (at + 2, depth - 1),
            Some(_) => at += 1,
            None => return Err((start, "this comment has no `*/`".to_owned())),
        }
    }
    Ok(at)
}

/// Skips blanks and comments, and also line ends if `across_lines` is set.
pub(super) fn trivia_end(text: &str, mut at: usize, across_lines: bool) -> Result<usize, Fault> {
    loop {
        match text.as_bytes()[at..] {
            [b' ' | b'\t', ..] => at += 1,
            [b'\n' | b'\r', ..] if across_lines => at += 1,
            [b'/', b'/' | b'*', ..] => at = comment_end(text, at)?,
            _ => return Ok(at),
        }
    }
}

/// The file name after the `include` that spans `keyword..after`, and the end of that name.
pub(super) fn included_name(text: &str, keyword: usize, after: usize) -> Result<(&str, usize), Fault> {
    let start = trivia_end(text, after, true)?;
    let missing = || (keyword, "expected a file name in quotes after `include`".to_owned());
    let rest = text[start..].strip_prefix('"').ok_or_else(missing)?;
    let length = string_end(rest.as_bytes(), 0);
    Ok((rest[..length].strip_suffix('"').ok_or_else(missing)?, start + 1 + length))
}

pub(super) fn is_macro_name(name: &str) -> bool {
    !name.is_empty() && !name.as_bytes()[0].is_ascii_digit() && word_end(name.as_bytes(), 0) == name.len()
}

pub(super) fn starts_statement(word: &[u8]) -> bool {
    let defines = matches!(word, b"def" | b"defm" | b"defvar" | b"defset" | b"deftype" | b"class" | b"multiclass");
    defines || matches!(word, b"let" | b"foreach" | b"if" | b"assert" | b"dump")
}
