//! Cuts assembly into statements, without their comments, and tells labels and directives from instructions.

use std::ops::Range;

use tdl_runtime::Target;
use tdl_runtime::machine_code::rows::is_word;

/// What ends a statement in a target's assembly.
pub(super) struct Splitter<'a> {
    comment_signs: Vec<&'a str>,
    /// Whether a byte may start a comment or a string, or end a statement.
    is_special: [bool; 256],
    splits_at_semicolons: bool,
}

/// Where a [`Splitter`] is in a text.
#[derive(Default)]
pub(super) struct Cursor {
    pub at: usize,
    /// How many line breaks are behind it.
    pub lines: usize,
    pub is_in_comment: bool,
}

/// A statement, without white space around it.
pub(super) enum Statement<'t> {
    Label(&'t str),
    /// `name = value`, `.set name, value` or `.equ name, value`.
    Assignment(&'t str, &'t str),
    /// The name with its dot, and the arguments.
    Directive(&'t str, &'t str),
    Instruction(&'t [u8]),
    NotText,
}

impl<'a> Splitter<'a> {
    pub fn new(target: &Target<'a>) -> Self {
        let syntax = target.assembly_syntax();
        let (comment_signs, mut is_special) = (syntax.comment_signs().collect::<Vec<_>>(), [false; 256]);
        let firsts = comment_signs.iter().filter_map(|sign| sign.bytes().next());
        firsts.chain(*b"\n\"/;").for_each(|byte| is_special[usize::from(byte)] = true);
        Self { comment_signs, is_special, splits_at_semicolons: !syntax.has_semicolons() }
    }

    /// The next statement, with its bytes and the number of its line.
    #[inline]
    pub fn next<'t>(&self, text: &'t [u8], cursor: &mut Cursor) -> Option<(Statement<'t>, Range<usize>, usize)> {
        let start = self.skip_blanks(text, cursor)?;
        let word = start + text[start..].iter().take_while(|&&byte| is_word(byte)).count();
        let is_label = word > start
            && text.get(word) == Some(&b':')
            && !(text.get(word + 1) == Some(&b':')
                || text[start..word].starts_with(b"@")
                || text.get(word + 1) == Some(&b'='));
        let end = if is_label { word } else { self.end(text, start) };
        cursor.at = end + usize::from(is_label);
        let bytes = text[start..end].trim_ascii_end();
        let is_assignment = || text[word..end.max(word)].trim_ascii_start().starts_with(b"=");
        let statement = match is_label || text[start] == b'.' || is_assignment() {
            true => std::str::from_utf8(bytes).map_or(Statement::NotText, |it| classify(it, word - start, is_label)),
            false => Statement::Instruction(bytes),
        };
        Some((statement, start..start + bytes.len(), cursor.lines + 1))
    }

    /// Moves to the start of a statement, if there is another.
    #[inline]
    fn skip_blanks(&self, text: &[u8], cursor: &mut Cursor) -> Option<usize> {
        loop {
            let rest = &text[cursor.at..];
            let &byte = rest.first()?;
            cursor.lines += usize::from(byte == b'\n');
            cursor.at += if cursor.is_in_comment {
                cursor.is_in_comment = !rest.starts_with(b"*/");
                2 - usize::from(cursor.is_in_comment)
            } else if byte.is_ascii_whitespace() {
                1
            } else if !self.is_special[usize::from(byte)] {
                return Some(cursor.at);
            } else if rest.starts_with(b"/*") {
                cursor.is_in_comment = true;
                2
            } else if self.is_comment(rest) {
                rest.iter().take_while(|&&byte| byte != b'\n').count()
            } else if byte == b';' {
                1
            } else {
                return Some(cursor.at);
            };
        }
    }

    fn is_comment(&self, rest: &[u8]) -> bool {
        self.comment_signs.iter().any(|sign| rest.starts_with(sign.as_bytes()))
    }

    /// Where the statement that starts here ends.
    #[inline]
    fn end(&self, text: &[u8], mut at: usize) -> usize {
        loop {
            at += text[at..].iter().take_while(|&&byte| !self.is_special[usize::from(byte)]).count();
            match &text[at..] {
                [] | [b'\n', ..] | [b'/', b'*', ..] => return at,
                rest if self.is_comment(rest) => return at,
                [b';', ..] => return at + usize::from(!self.splits_at_semicolons),
                [b'"', string @ ..] => at += 1 + string_length(string),
                _ => at += 1,
            }
        }
    }
}

/// The length of a string after its opening quote, with the closing one if the line has that.
fn string_length(string: &[u8]) -> usize {
    let mut is_escaped = false;
    let is_end = |&byte: &u8| {
        byte == b'\n'
            || (!std::mem::replace(&mut is_escaped, false) && {
                is_escaped = byte == b'\\';
                byte == b'"'
            })
    };
    string.iter().position(is_end).map_or(string.len(), |end| end + usize::from(string[end] == b'"'))
}

/// `word` is the length of the statement's first word.
fn classify(statement: &str, word: usize, is_label: bool) -> Statement<'_> {
    let (name, rest) = statement.split_at_checked(word).unwrap_or(("", statement));
    match (name.as_bytes(), rest.trim_ascii_start()) {
        _ if is_label => Statement::Label(statement),
        ([_, ..], rest) if rest.starts_with('=') => Statement::Assignment(name, rest[1..].trim_ascii_start()),
        (b".set" | b".equ", rest) => {
            let (name, value) = rest.split_once(',').unwrap_or((rest, ""));
            Statement::Assignment(name.trim_ascii_end(), value.trim_ascii_start())
        }
        ([b'.', ..], rest) => Statement::Directive(name, rest),
        _ => Statement::Instruction(statement.as_bytes()),
    }
}
