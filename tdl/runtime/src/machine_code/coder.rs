//! The four tools behind one value, which keeps their working memory from call to call.

use alloc::string::String;
use alloc::vec::Vec;

use super::decode::Decoder;
use super::encode::{Assembled, Encoder, Places};
use super::error::Explanation;
use super::machine::Machine;
use super::parse::{Parser, Scratch};
use super::print::Printer;
use super::rows::{CodeRow, EncodingRow, Number, kind};
use super::{CodeError, CodeHooks, CodeProblem, DecodeError, Names, ParseError, Scope};
use crate::{Inst, Opcode, Operand, Subtarget, Target};

/// Encodes, decodes, prints and parses a target's instructions. Once its buffers have grown, it allocates only for errors.
pub struct Coder<'a> {
    pub(super) machine: Machine<'a>,
    scratch: Scratch,
    pub(super) assembled: Assembled,
    text: Vec<u8>,
}

/// An instruction that a [`Coder`] has just decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoded<'c> {
    /// Which instruction it is.
    pub opcode: Opcode,
    /// Its operands.
    pub operands: &'c [Operand],
    /// How many bytes it takes.
    pub length: usize,
}

impl<'a> Coder<'a> {
    /// A coder without hooks.
    pub fn new(target: &Target<'a>) -> Self {
        Self {
            machine: Machine::new(*target),
            scratch: Scratch::default(),
            assembled: Assembled::default(),
            text: Vec::new(),
        }
    }

    /// The same, with the hooks that the description names.
    #[must_use]
    pub fn with_hooks(mut self, hooks: &'a dyn CodeHooks) -> Self {
        self.machine.hooks = Some(hooks);
        self
    }

    #[inline]
    fn load(&mut self, opcode: Opcode, operands: &[Operand]) -> Result<CodeRow, CodeError<'a>> {
        self.machine.load(opcode, operands).ok_or_else(|| {
            let info = self.machine.target.info(opcode);
            CodeError { instruction: info.name(), problem: CodeProblem::Count(info.operands().len()) }
        })
    }

    /// Appends an instruction's bytes, or those of its replacement, and returns how many they are.
    /// Labels and symbols need a [`CodeBuffer`](super::CodeBuffer).
    #[inline]
    pub fn encode(
        &mut self,
        subtarget: &Subtarget,
        opcode: Opcode,
        operands: &[Operand],
        out: &mut Vec<u8>,
    ) -> Result<usize, CodeError<'a>> {
        self.encode_at(Some(subtarget), (opcode, operands), Places::Refused, 0, 0)?;
        out.extend_from_slice(self.assembled.bytes());
        Ok(self.assembled.bytes().len())
    }

    /// Encodes into `self.assembled`, at `address` and in at least `least` bytes.
    #[inline]
    pub(super) fn encode_at(
        &mut self,
        subtarget: Option<&Subtarget>,
        (opcode, operands): (Opcode, &[Operand]),
        places: Places<'_>,
        address: i64,
        least: usize,
    ) -> Result<(), CodeError<'a>> {
        let row = self.load(opcode, operands)?;
        let mut encoder = Encoder::new(subtarget, places, &mut self.assembled, &mut self.scratch.trailing);
        encoder.address = address;
        if encoder.encode(&mut self.machine, opcode, &row, 0, least) {
            return Ok(());
        }
        let problem = match (row.encodings.length, row.replacements.length) {
            (0, 0) => Some(CodeProblem::NoEncoding),
            (_, 0) if !encoder.is_available => Some(CodeProblem::Unavailable),
            _ => None,
        };
        Err(self.machine.error(opcode, problem))
    }

    /// The bits of an instruction that depend on its labels and symbols, as a mask over its bytes.
    pub fn open_bits(&mut self, subtarget: &Subtarget, opcode: Opcode, operands: &[Operand]) -> Vec<u8> {
        let mut bytes = |ones| {
            let result = self.encode_at(Some(subtarget), (opcode, operands), Places::Open { ones }, 0, 0);
            result.map(|()| self.assembled.bytes().to_vec()).unwrap_or_default()
        };
        let (clear, set) = (bytes(false), bytes(true));
        let differences = clear.iter().zip(&set).map(|(clear, set)| clear ^ set);
        let is_unknown = set.len() != clear.len() || (set == clear && self.assembled.has_open_bits());
        if is_unknown { alloc::vec![u8::MAX; clear.len()] } else { differences.collect() }
    }

    /// Decodes the instruction that `bytes` start with.
    #[inline]
    pub fn decode(&mut self, subtarget: &Subtarget, bytes: &[u8]) -> Result<Decoded<'_>, DecodeError<'a>> {
        let mut decoder = Decoder::new(Some(subtarget), bytes, &mut self.scratch.trailing);
        let row = decoder.decode(&mut self.machine, false)?;
        if let Some(hook) = self.machine.missing_hook_name() {
            return Err(DecodeError::MissingHook(hook));
        }
        Ok(Decoded {
            opcode: row.opcode,
            operands: &self.machine.frame[..row.slots as usize],
            length: decoder.length(),
        })
    }

    /// The opcode and the length of the instruction that `bytes` start with. It needs no hooks: where a
    /// description has them, it goes by fixed bits and features.
    pub fn identify(&mut self, subtarget: &Subtarget, bytes: &[u8]) -> Result<(Opcode, usize), DecodeError<'a>> {
        let mut decoder = Decoder::new(Some(subtarget), bytes, &mut self.scratch.trailing);
        let row = decoder.decode(&mut self.machine, true)?;
        Ok((row.opcode, decoder.length().max(row.size as usize)))
    }

    /// Whether one encoding takes these bytes, on any processor; `None` if only a hook could tell.
    #[doc(hidden)]
    pub fn accepts(&mut self, subtarget: Option<&Subtarget>, row: &EncodingRow, bytes: &[u8]) -> Option<bool> {
        self.machine.missing_hook = None;
        let mut decoder = Decoder::new(subtarget, bytes, &mut self.scratch.trailing);
        let accepts = decoder.has_fixed_bits(&self.machine, row) && decoder.operands(&mut self.machine, row);
        self.machine.missing_hook.is_none().then_some(accepts)
    }

    /// Appends an instruction's text.
    pub fn print(
        &mut self,
        subtarget: &Subtarget,
        opcode: Opcode,
        operands: &[Operand],
        names: &dyn Names,
        out: &mut String,
    ) -> Result<(), CodeError<'a>> {
        let mut text = core::mem::take(&mut self.text);
        text.clear();
        let result = self.print_bytes(subtarget, opcode, operands, names, &mut text);
        out.push_str(&String::from_utf8_lossy(&text));
        self.text = text;
        result
    }

    /// Appends an instruction's text as UTF-8, which is quicker than [`print`](Self::print).
    #[inline]
    pub fn print_bytes(
        &mut self,
        subtarget: &Subtarget,
        opcode: Opcode,
        operands: &[Operand],
        names: &dyn Names,
        out: &mut Vec<u8>,
    ) -> Result<(), CodeError<'a>> {
        let row = self.load(opcode, operands)?;
        self.print_loaded(Printer::new(Some(subtarget), names, operands, out), opcode, &row)
    }

    #[inline]
    fn print_loaded(&mut self, mut printer: Printer<'_>, opcode: Opcode, row: &CodeRow) -> Result<(), CodeError<'a>> {
        match printer.print(&mut self.machine, row) {
            Some(true) => Ok(()),
            Some(false) => Err(self.machine.error(opcode, None)),
            None if row.spellings.length == 0 => Err(self.machine.error(opcode, Some(CodeProblem::NoText))),
            None => Err(self.machine.error(opcode, Some(CodeProblem::Unavailable))),
        }
    }

    /// Decodes the instruction that `bytes` start with, appends its text as UTF-8, and returns its length.
    /// One that has no text is invalid.
    #[inline]
    pub fn disassemble(
        &mut self,
        subtarget: &Subtarget,
        bytes: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<usize, DecodeError<'a>> {
        let Decoded { opcode, length, .. } = self.decode(subtarget, bytes)?;
        let row = self.machine.instructions.at(opcode.index());
        match self.print_loaded(Printer::new(Some(subtarget), &(), &[], out), opcode, &row) {
            Ok(()) => Ok(length),
            Err(_) => Err(self.machine.missing_hook_name().map_or(DecodeError::Invalid, DecodeError::MissingHook)),
        }
    }

    /// Parses one statement, without its comment, into `out`.
    pub fn parse(
        &mut self,
        subtarget: &Subtarget,
        text: &str,
        scope: &mut dyn Scope,
        out: &mut Inst,
    ) -> Result<(), ParseError> {
        let mut assembled = core::mem::take(&mut self.assembled);
        let result = self.assemble(subtarget, text.as_bytes(), scope, &mut assembled);
        self.assembled = assembled;
        out.opcode = result?;
        out.operands.clear();
        out.operands.extend_from_slice_copy(
            &self.machine.frame[..self.machine.instructions.at(out.opcode.index()).slots as usize],
        );
        out.operands.extend_from_slice_copy(&self.scratch.rest);
        Ok(())
    }

    /// The bytes of the statement that [`parse`](Self::parse) has just taken, unless it has none or they wait for an address.
    #[doc(hidden)]
    pub fn parsed_bytes(&self) -> Option<&[u8]> {
        Some(self.assembled.bytes()).filter(|bytes| !bytes.is_empty() && !self.assembled.has_open_bits())
    }

    /// Parses one statement in UTF-8, and puts into `out` the instruction, or its replacement, with the bytes.
    /// Returns the opcode as written.
    #[inline]
    pub fn assemble(
        &mut self,
        subtarget: &Subtarget,
        text: &[u8],
        scope: &mut dyn Scope,
        out: &mut Assembled,
    ) -> Result<Opcode, ParseError> {
        match Parser::new(subtarget, text, scope, &mut self.scratch).statement(&mut self.machine, out) {
            Some(opcode) if self.machine.missing_hook.is_none() => Ok(opcode),
            _ => self.assemble_again(subtarget, text, scope, out),
        }
    }

    #[cold]
    fn assemble_again(
        &mut self,
        subtarget: &Subtarget,
        text: &[u8],
        scope: &mut dyn Scope,
        out: &mut Assembled,
    ) -> Result<Opcode, ParseError> {
        let mut explanation = Explanation::default();
        let mut parser = Parser::new(subtarget, text, scope, &mut self.scratch);
        (parser.any_case, parser.explanation) = (true, Some(&mut explanation));
        let opcode = parser.statement(&mut self.machine, out).filter(|_| self.machine.missing_hook.is_none());
        opcode.ok_or_else(|| explanation.into_error(&self.machine, subtarget, text))
    }

    /// The value of a text that is one constant expression, or a symbol with an offset.
    pub fn evaluate(&mut self, subtarget: &Subtarget, text: &str, scope: &mut dyn Scope) -> Option<Operand> {
        let mut parser = Parser::new(subtarget, text.as_bytes(), scope, &mut self.scratch);
        let kinds = kind::NUMBER | kind::SYMBOL | kind::ANY_NAME;
        let value = parser.number(&self.machine, Number { width: 64, ..Number::default() }, kinds);
        parser.scanner.next_token();
        value.filter(|_| parser.scanner.is_at_end())
    }

    /// A number among `operands` that the instruction cannot hold on any processor, after its position.
    pub(crate) fn unfit_number(&mut self, opcode: Opcode, operands: &[Operand]) -> Option<(usize, i64)> {
        let row = self.machine.load(opcode, operands)?;
        let fits = match (row.encodings.length, row.replacements.length) {
            (0, 0) => Printer::new(None, &(), operands, &mut self.text).print(&mut self.machine, &row).unwrap_or(true),
            (_, 0) => self.encode_at(None, (opcode, operands), Places::Open { ones: false }, 0, 0).is_ok(),
            _ => true,
        };
        let slot = usize::from(self.machine.failed_step().slot);
        (!fits && self.machine.missing_hook.is_none()).then_some((slot, operands.get(slot)?.immediate()?))
    }
}
