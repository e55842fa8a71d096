//! Disassembles bytes that are written in hexadecimal.
//!
//! Bytes in square brackets stand alone. Others run on from line to line.

use std::sync::Arc;

use tdl_runtime::machine_code::{Coder, DecodeError};
use tdl_runtime::{Subtarget, Target};

use super::chunks::{Output, Worker};
use super::{Complaint, EncodingComment};

/// The value of each hexadecimal digit, and `NOT_A_DIGIT` for other bytes.
const DIGITS: [u8; 256] = {
    let (mut digits, mut byte) = ([NOT_A_DIGIT; 256], 0);
    while byte < 256 {
        if let Some(digit) = (byte as u8 as char).to_digit(16) {
            digits[byte] = digit as u8;
        }
        byte += 1;
    }
    digits
};
const NOT_A_DIGIT: u8 = 16;

pub(super) struct Disassembler<'a> {
    pub coder: Coder<'a>,
    target: Target<'a>,
    subtarget: &'a Subtarget,
    comment: Option<EncodingComment>,
    names_only: bool,
    /// The bytes that have been read and not yet decoded.
    bytes: Vec<u8>,
}

/// What is wrong, and at which byte of the text.
type Fault = (usize, String);

impl<'a> Disassembler<'a> {
    pub fn new(target: &Target<'a>, subtarget: &'a Subtarget, shows_encoding: bool, names_only: bool) -> Self {
        let comment = shows_encoding.then(|| EncodingComment::new(target));
        Self { coder: Coder::new(target), target: *target, subtarget, comment, names_only, bytes: Vec::new() }
    }

    /// Writes the line for the instruction that `bytes` start with, and gives its length.
    #[inline]
    pub fn instruction(&mut self, bytes: &[u8], out: &mut Vec<u8>) -> Result<usize, DecodeError<'a>> {
        if self.names_only {
            let (opcode, length) = self.coder.identify(self.subtarget, bytes)?;
            out.extend(self.target.info(opcode).name().bytes().chain(*b"\n"));
            return Ok(length);
        }
        out.push(b'\t');
        let length = self.coder.disassemble(self.subtarget, bytes, out).inspect_err(|_| out.truncate(out.len() - 1))?;
        if let Some(comment) = &self.comment {
            comment.write(&bytes[..length], &[], out);
        }
        out.push(b'\n');
        Ok(length)
    }

    /// Decodes the bytes that have been read. If more may follow, it keeps those of an instruction that is cut short.
    #[inline]
    fn flush(&mut self, may_go_on: bool, at: usize, out: &mut Vec<u8>) -> Result<(), Fault> {
        let mut bytes = std::mem::take(&mut self.bytes);
        let (mut done, mut outcome) = (0, Ok(()));
        while done < bytes.len() {
            done += match self.instruction(&bytes[done..], out) {
                Ok(length) if !self.names_only => length,
                Ok(_) => bytes.len(),
                Err(_) if self.names_only => {
                    out.extend_from_slice(b"?\n");
                    bytes.len()
                }
                Err(DecodeError::Truncated) if may_go_on => break,
                Err(error) => {
                    outcome = outcome.and(Err((at, format!("{error}, from byte {done} on"))));
                    if may_go_on { self.target.assembly_syntax().smallest_size() } else { bytes.len() }
                }
            };
        }
        if done < bytes.len() {
            bytes.drain(..done);
        } else {
            bytes.clear();
        }
        self.bytes = bytes;
        outcome
    }

    /// Reads and decodes one line. `at` ends up at its line break, or at the fault.
    #[inline]
    fn line(&mut self, text: &[u8], at: &mut usize, out: &mut Vec<u8>) -> Result<(), Fault> {
        let (start, mut bracket) = (*at, None);
        loop {
            *at += match text[*at..] {
                [b'0', b'x', high, low, next @ (b',' | b']' | b' '), ..]
                    if DIGITS[usize::from(high)] | DIGITS[usize::from(low)] < NOT_A_DIGIT =>
                {
                    self.bytes.push(DIGITS[usize::from(high)] << 4 | DIGITS[usize::from(low)]);
                    4 + usize::from(next != b']')
                }
                [b'[', ..] if bracket.is_none() => {
                    if !self.bytes.is_empty() {
                        self.flush(false, *at, out)?;
                    }
                    bracket = Some(*at);
                    1
                }
                [b']', ..] if bracket.is_some() => {
                    self.flush(false, bracket.take().unwrap_or(start), out)?;
                    1
                }
                [] | [b'\n' | b'#' | b';', ..] | [b'/', b'/', ..] => break,
                [b' ' | b'\t' | b'\r' | b',', ..] => 1,
                _ => self
                    .word(&text[*at..])
                    .ok_or_else(|| (*at, "expected a byte, such as `0x1f` or `1f`".to_owned()))?,
            };
        }
        match bracket {
            Some(open) => Err((open, "this bracket is not closed on its line".into())),
            None if self.bytes.is_empty() => Ok(()),
            None => self.flush(!self.names_only, start, out),
        }
    }

    /// Reads `0x1f`, `0xf` or pairs of digits, and gives the length of that.
    fn word(&mut self, text: &[u8]) -> Option<usize> {
        let word = text.split(|byte| !byte.is_ascii_alphanumeric()).next()?;
        let digits = word.strip_prefix(b"0x").or_else(|| word.strip_prefix(b"0X"));
        let is_whole = digits.map_or(word.len() % 2 == 0, |digits| digits.len() <= 2);
        let digits = digits.unwrap_or(word);
        if !is_whole || digits.is_empty() || !digits.iter().all(u8::is_ascii_hexdigit) {
            return None;
        }
        self.bytes.extend(
            digits.chunks(2).map(|pair| pair.iter().fold(0, |byte, &digit| byte << 4 | DIGITS[usize::from(digit)])),
        );
        Some(word.len())
    }
}

impl Worker for Disassembler<'_> {
    /// The bytes of an instruction that is cut short.
    type State = Vec<u8>;

    fn work(&mut self, text: &[u8], state: &mut Arc<Vec<u8>>, output: &mut Output) {
        self.bytes.clone_from(state);
        let mut at = 0;
        while at < text.len() {
            output.lines += 1;
            if let Err((fault, message)) = self.line(text, &mut at, &mut output.text) {
                self.bytes.clear();
                output.text.extend_from_slice(if self.names_only { b"?\n" } else { b"" });
                output.complaints.push(Complaint::new(text, output.lines, fault..fault + 1, message));
            }
            at += 1 + text[at..].iter().take_while(|&&byte| byte != b'\n').count();
        }
        if self.bytes != **state {
            *state = Arc::new(self.bytes.clone());
        }
    }

    fn unfinished(state: &Vec<u8>) -> Option<&'static str> {
        (!state.is_empty()).then_some("the bytes end inside an instruction")
    }
}
