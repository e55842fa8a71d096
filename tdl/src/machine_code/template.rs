//! Reads the text of an instruction or a form: alternatives in braces, `$operands`, and what stands between them.

use tdl_runtime::machine_code::rows::is_word;

/// The most texts that the alternatives of one may stand for.
const MAX_TEXTS: usize = 256;

/// A piece of a text that has no alternatives left.
pub(super) enum Token<'t> {
    Literal(&'t str),
    /// `$name`, or `${name:modifier}`.
    Operand(&'t str, &'t str),
}

/// Every text that `written` stands for, the printed one first. In them a brace is a brace, except after `$`.
pub(super) fn alternatives(written: &str, first_only: bool) -> Result<Vec<String>, String> {
    let mut texts = vec![String::with_capacity(written.len())];
    let mut rest = written;
    while let Some(start) = rest.bytes().position(|byte| matches!(byte, b'{' | b'}' | b'\\' | b'$')) {
        let (plain, special) = rest.split_at(start);
        if let Some((piece, length)) = single(special)? {
            texts.iter_mut().for_each(|text| text.extend([plain, piece]));
            rest = &special[length..];
            continue;
        }
        let (options, length) = choice(special, first_only)?;
        if texts.len() * options.len() > MAX_TEXTS {
            return Err(format!("its alternatives stand for more than {MAX_TEXTS} texts"));
        }
        texts = texts.iter().flat_map(|text| options.iter().map(|option| [text, plain, option].concat())).collect();
        rest = &special[length..];
    }
    texts.iter_mut().for_each(|text| text.push_str(rest));
    Ok(texts)
}

/// What the special character that `text` starts with stands for, and its length; `None` if it opens a choice.
fn single(text: &str) -> Result<Option<(&str, usize)>, String> {
    Ok(Some(match text.as_bytes() {
        [b'$', b'{', ..] => {
            let length = text.find('}').ok_or("`${` is not closed")? + 1;
            (&text[..length], length)
        }
        [b'$' | b'\\', b'$', ..] => ("$$", 2),
        [b'{', b'{', ..] | [b'}', b'}', ..] | [b'\\', b'{' | b'}' | b'|' | b'\\', ..] => (&text[1..2], 2),
        [b'\\', b'n', ..] => ("\n", 2),
        [b'\\', b't', ..] => ("\t", 2),
        [b'{', ..] => return Ok(None),
        _ => (&text[..1], 1),
    }))
}

/// The options of the `{a|b}` that `text` starts with, and its length.
fn choice(text: &str, first_only: bool) -> Result<(Vec<String>, usize), String> {
    let (mut options, mut start, mut depth, mut previous) = (Vec::new(), 1, 0, 0);
    for (position, byte) in text.bytes().enumerate() {
        match byte {
            _ if previous == b'\\' => {}
            b'{' if depth == 8 => return Err("its braces nest too deep".into()),
            b'{' => depth += 1,
            b'|' | b'}' if depth == 1 => {
                if !first_only || options.is_empty() {
                    options.extend(alternatives(&text[start..position], first_only)?);
                }
                start = position + 1;
                if byte == b'}' {
                    return Ok((options, start));
                }
            }
            b'}' => depth -= 1,
            _ => {}
        }
        previous = byte;
    }
    Err("`{` is not closed; a brace is written `{{`".into())
}

/// The tokens of one of the [`alternatives`].
pub(super) fn tokens(mut text: &str) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        let (token, length) = match text.as_bytes() {
            [] => return None,
            [b'$', b'$', ..] => (Token::Literal("$"), 2),
            [b'$', b'{', ..] => {
                let inner = text[2..].split('}').next().unwrap_or_default();
                let (name, modifier) = inner.split_once(':').unwrap_or((inner, ""));
                (Token::Operand(name, modifier), (inner.len() + 3).min(text.len()))
            }
            [b'$', name @ ..] => {
                let length = 1 + name.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
                (if length == 1 { Token::Literal("$") } else { Token::Operand(&text[1..length], "") }, length)
            }
            _ => {
                let literal = before_operands(text);
                (Token::Literal(literal), literal.len())
            }
        };
        text = &text[length..];
        Some(token)
    })
}

/// What a text has before its first `$`.
pub(super) fn before_operands(text: &str) -> &str {
    text.split('$').next().unwrap_or_default()
}

/// A text's first word, up to any operand in it, and what follows.
pub(super) fn split_mnemonic(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(text.bytes().take_while(|&byte| is_word(byte) && byte != b'$').count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alternatives_multiply_and_escapes_stay_literal() {
        assert_eq!(
            alternatives("a{_x|}{.b|.c} ${d}", false).unwrap(),
            ["a_x.b ${d}", "a_x.c ${d}", "a.b ${d}", "a.c ${d}"]
        );
        assert_eq!(alternatives("{{$a|$$}} \\{ {${b}|c}", true).unwrap(), ["{$a|$$} { ${b}"]);
        assert!(alternatives("{a", false).is_err());
        assert!(alternatives(&"{a|b}".repeat(9), false).is_err());
    }
}
