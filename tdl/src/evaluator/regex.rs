//! POSIX extended regular expressions over bytes, as llvm-tblgen has them, translated for `regex_lite`.
//!
//! That crate matches characters, so each byte of a pattern or a text becomes the character with the same number.

use std::fmt::Write;

/// A compiled regular expression.
pub(super) struct Regex {
    regex: regex_lite::Regex,
    /// Every matching text starts with this, which is much faster to test.
    pub required_prefix: String,
    /// An upper bound on the steps that matching takes for each byte.
    pub state_count: usize,
    /// The first letter after a backslash. It has its Perl meaning, whereas llvm-tblgen matches the letter.
    pub escaped_letter: Option<char>,
}

impl Regex {
    pub fn compile(source: &str) -> Result<Regex, regex_lite::Error> {
        let (translated, escaped_letter) = translate_pattern(source.as_bytes());
        let regex =
            regex_lite::RegexBuilder::new(&translated).dot_matches_new_line(true).size_limit(1 << 18).build()?;
        // A counted repetition multiplies the states.
        let counts = source.split(['{', ',', '}']).filter_map(|count| count.parse::<usize>().ok());
        let state_count =
            counts.fold(source.len() + 1, |states, count| states.saturating_mul(count.max(1))).min(1 << 14);
        Ok(Regex { regex, required_prefix: find_required_prefix(source).to_owned(), state_count, escaped_letter })
    }

    pub fn is_match(&self, text: &str) -> bool {
        if text.is_ascii() {
            self.regex.is_match(text)
        } else {
            self.regex.is_match(&String::from_iter(text.bytes().map(char::from)))
        }
    }
}

/// The literal characters after a leading `^`, less one that has a quantifier.
fn find_required_prefix(source: &str) -> &str {
    let Some(body) = source.strip_prefix('^').filter(|body| !body.contains('|')) else { return "" };
    let length = body.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
    &body[..length.saturating_sub(usize::from(body[length..].starts_with(['*', '?', '{', '+'])))]
}

/// Returns the pattern in the syntax of `regex_lite`, and the first letter that follows a backslash.
fn translate_pattern(mut rest: &[u8]) -> (String, Option<char>) {
    let (mut out, mut escaped_letter) = (String::new(), None);
    while let [byte, tail @ ..] = rest {
        rest = match (*byte, tail) {
            (b'\\', [next, tail @ ..]) if next.is_ascii_alphanumeric() => {
                escaped_letter = escaped_letter.or(Some(char::from(*next)));
                out.extend(['\\', char::from(*next)]);
                tail
            }
            (b'\\', [next, tail @ ..]) => push_literal(&mut out, *next, tail),
            (b'[', [b'[', b':', side @ (b'<' | b'>'), b':', b']', b']', tail @ ..]) => {
                out.push_str(if *side == b'<' { r"\b{start}" } else { r"\b{end}" });
                tail
            }
            (b'[', _) => translate_bracket(&mut out, tail),
            (b'{', _) if !tail.first().is_some_and(u8::is_ascii_digit) => push_literal(&mut out, b'{', tail),
            _ => {
                out.push(char::from(*byte));
                tail
            }
        };
    }
    (out, escaped_letter)
}

/// Translates the bracket expression whose contents start `rest`, and returns what follows it.
fn translate_bracket<'p>(out: &mut String, mut rest: &'p [u8]) -> &'p [u8] {
    out.push('[');
    if let [b'^', tail @ ..] = rest {
        out.push('^');
        rest = tail;
    }
    let mut is_first = true;
    loop {
        rest = match rest {
            [] => return rest,
            [b']', tail @ ..] if !is_first => {
                out.push(']');
                return tail;
            }
            // `regex_lite` has the same named classes, and rejects equivalence classes and collating symbols.
            [b'[', b':' | b'=' | b'.', ..] => {
                let (class, tail) =
                    rest.split_at(rest.iter().position(|&byte| byte == b']').map_or(rest.len(), |at| at + 1));
                out.extend(class.iter().copied().map(char::from));
                tail
            }
            [first, b'-', last, tail @ ..] if *last != b']' => {
                push_literal(out, *first, tail);
                out.push('-');
                push_literal(out, *last, tail)
            }
            [byte, tail @ ..] => push_literal(out, *byte, tail),
        };
        is_first = false;
    }
}

/// Appends a pattern that matches only `byte`, and returns `rest`.
fn push_literal<'p>(out: &mut String, byte: u8, rest: &'p [u8]) -> &'p [u8] {
    write!(out, r"\x{byte:02x}").ok();
    rest
}
