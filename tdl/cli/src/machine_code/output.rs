//! What both commands write beside instructions: complaints about the input, and the comments that show bytes.

use std::ops::Range;

use tdl_runtime::Target;
use tdl_runtime::machine_code::ParseError;

/// A place in the input: a line's number, and the bytes of a statement.
pub(super) type Place = (usize, Range<usize>);

/// What is wrong with a line of the input.
pub(super) struct Complaint {
    pub line: usize,
    pub column: usize,
    pub message: String,
    /// The line, and marks under the bytes at fault.
    pub snippet: String,
}

impl Complaint {
    /// How many characters of a line are shown before the fault, and from there on.
    const CONTEXT: usize = 120;

    /// Adds a complaint about a statement, unless its line has one: each takes as long as that line.
    #[cold]
    pub fn add(complaints: &mut Vec<Self>, text: &[u8], (line, statement): Place, error: ParseError) {
        if complaints.last().is_none_or(|last| last.line != line) {
            let span = statement.start + error.span.start..statement.start + error.span.end;
            complaints.push(Self::new(text, line, span, error.message));
        }
    }

    /// The same, where all of the statement is at fault.
    pub fn add_whole(complaints: &mut Vec<Self>, text: &[u8], place: &Place, message: String) {
        Self::add(complaints, text, place.clone(), ParseError { span: 0..place.1.len(), message });
    }

    /// A complaint about these bytes of `text`, which are on the line with this number.
    #[cold]
    pub fn new(text: &[u8], line: usize, span: Range<usize>, message: impl Into<String>) -> Self {
        let (before, rest) = text.split_at(span.start.min(text.len()));
        let before = String::from_utf8_lossy(before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default());
        let rest = rest.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_end();
        let marked =
            String::from_utf8_lossy(&rest[..span.len().min(rest.len())]).chars().count().clamp(1, Self::CONTEXT);
        let column = before.chars().count();
        let shown = before
            .chars()
            .skip(column.saturating_sub(Self::CONTEXT))
            .chain(String::from_utf8_lossy(rest).chars().take(Self::CONTEXT).collect::<Vec<_>>());
        let shown: String = shown.map(|character| if character.is_control() { ' ' } else { character }).collect();
        let snippet = format!("{shown}\n{}{}", " ".repeat(column.min(Self::CONTEXT)), "^".repeat(marked));
        Self { line, column: column + 1, message: message.into(), snippet }
    }
}

/// Writes the comment that shows an instruction's bytes.
pub(super) struct EncodingComment {
    /// Its start, filled up to whole blocks, which are quicker to copy.
    start: Vec<u8>,
    length: usize,
}

impl EncodingComment {
    /// `0x00,` and its like, by the byte.
    const HEXADECIMAL: [[u8; 5]; 256] = {
        let (digits, mut table, mut byte) = (b"0123456789abcdef", [[0; 5]; 256], 0);
        while byte < 256 {
            table[byte] = [b'0', b'x', digits[byte >> 4], digits[byte & 15], b','];
            byte += 1;
        }
        table
    };

    pub fn new(target: &Target<'_>) -> Self {
        let sign = target.assembly_syntax().comment_signs().next().unwrap_or("//");
        let mut start = format!(" {sign} encoding: [").into_bytes();
        let length = start.len();
        start.resize(length.next_multiple_of(16), 0);
        Self { start, length }
    }

    /// `open` has the bits that wait for a label or a symbol, if there are any. They are shown as `A`.
    #[inline]
    pub fn write(&self, bytes: &[u8], open: &[u8], out: &mut Vec<u8>) {
        let end = out.len() + self.length;
        self.start.as_chunks::<16>().0.iter().for_each(|block| out.extend_from_slice(block));
        out.truncate(end);
        if open.is_empty() {
            let (words, rest) = bytes.as_chunks::<4>();
            let text = |byte: u8| Self::HEXADECIMAL[usize::from(byte)];
            words.iter().for_each(|word| out.extend_from_slice(word.map(text).as_flattened()));
            rest.iter().for_each(|&byte| out.extend_from_slice(&text(byte)));
        }
        for (&byte, &open) in bytes.iter().zip(open) {
            let bit = |index: u8| if open >> index & 1 != 0 { b'A' } else { b'0' + (byte >> index & 1) };
            match open {
                0 => out.extend_from_slice(&Self::HEXADECIMAL[usize::from(byte)]),
                u8::MAX => out.extend_from_slice(b"A,"),
                _ => out.extend(b"0b".iter().copied().chain((0..8).rev().map(bit)).chain(*b",")),
            }
        }
        out.pop();
        out.push(b']');
    }
}
