//! Machine code: the encoder, the decoder, the printer and the assembly parser.
//!
//! [`Target`] has a method for each. A [`Coder`] does the same work sooner when there is much of it, and
//! takes hooks. A [`CodeBuffer`] adds labels and relocations.

mod buffer;
mod coder;
mod constant;
mod decode;
mod encode;
mod error;
mod layout;
mod machine;
mod number;
mod operator;
mod parse;
mod print;
mod register_names;
mod round_trip;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod rows;
mod scanner;

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

pub use buffer::{BufferContents, BufferError, Code, CodeBuffer, Relocation};
pub use coder::{Coder, Decoded};
pub use encode::Assembled;
pub use error::{CodeError, CodeProblem, DecodeError, ParseError};
#[doc(hidden)]
pub use machine::{binary, compare, kind_of, unary};
#[doc(hidden)]
pub use operator::Operator;
pub use parse::Scope;
pub use print::Names;
pub use round_trip::RoundTripError;

use self::rows::{MachineCodeRoot, SyntaxRow};
use crate::selection::{Hooked, NotImplemented};
use crate::table::Table;
use crate::{Inst, Opcode, Operand, Subtarget, Target};

/// The Rust that a description calls, by number. Generated code implements it on top of its `Hooks` trait.
/// Each method gives `None` for a value or for bits that are not valid.
pub trait CodeHooks {
    /// Turns an operand's leaves into its bits.
    fn encode(&self, _hook: u32, _leaves: &[Operand]) -> Hooked<Option<u64>> {
        Err(NotImplemented)
    }

    /// Changes the finished bits of an instruction with these operands.
    fn finish(&self, _hook: u32, _bits: u64, _operands: &[Operand]) -> Hooked<Option<u64>> {
        Err(NotImplemented)
    }

    /// Turns an operand's bits into its leaves, or an instruction's bits into its operands.
    fn decode(&self, _hook: u32, _bits: u64, _leaves: &mut [Operand]) -> Hooked<Option<()>> {
        Err(NotImplemented)
    }

    /// Prints the operand that starts at `index`.
    fn print(
        &self,
        _hook: u32,
        _operands: &[Operand],
        _index: usize,
        _names: &dyn Names,
        _out: &mut dyn fmt::Write,
    ) -> Hooked<Option<()>> {
        Err(NotImplemented)
    }
}

/// What holds for all of a target's assembly and object files.
#[derive(Clone, Copy)]
pub struct AssemblySyntax<'a> {
    table: Table<'a>,
    row: SyntaxRow,
    smallest_size: u32,
}

impl<'a> AssemblySyntax<'a> {
    /// What starts a comment; the first is the usual one.
    pub fn comment_signs(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        let table = self.table;
        table.list(self.row.comment_signs).map(move |sign| table.text(sign))
    }

    /// Whether `;` belongs to the text of instructions.
    pub fn has_semicolons(&self) -> bool {
        self.row.has_semicolons
    }

    /// Whether the most significant byte comes first.
    pub fn is_big_endian(&self) -> bool {
        self.row.is_big_endian
    }

    /// The size of the shortest encoding, in bytes; zero if there is none.
    pub fn smallest_size(&self) -> usize {
        self.smallest_size as usize
    }

    /// The bytes that fill a gap in code. Zeros come first where the gap is not a multiple of the target's padding.
    pub fn padding(&self, count: usize) -> impl Iterator<Item = u8> + use<'a> {
        let padding = self.table.list(self.row.padding).map(|byte| byte as u8);
        core::iter::repeat_n(0, count.checked_rem(padding.len()).unwrap_or(count)).chain(padding.cycle()).take(count)
    }

    /// The ELF relocation type for an address that takes so many bytes of data.
    pub fn data_relocation(&self, bytes: usize) -> Option<u32> {
        let kind = self.table.list(self.row.data_relocations).get(bytes.trailing_zeros() as usize)?;
        (kind != 0 && bytes.is_power_of_two()).then_some(kind)
    }

    /// The `e_machine` of an ELF file.
    pub fn elf_machine(&self) -> u16 {
        self.row.elf_machine as u16
    }

    /// The `e_flags` of an ELF file for this processor.
    pub fn elf_flags(&self, subtarget: &Subtarget) -> u32 {
        let rows = self.table.list(self.row.elf_flags);
        rows.filter(|row| subtarget.satisfies_all(self.table.list(row.predicates))).fold(0, |all, row| all | row.flags)
    }

    /// The `EI_OSABI` of an ELF file.
    pub fn elf_os_abi(&self) -> u8 {
        self.row.elf_os_abi as u8
    }

    /// Whether ELF files are of the 64-bit class.
    pub fn is_elf64(&self) -> bool {
        self.row.is_elf64
    }
}

impl<'a> Target<'a> {
    /// What holds for all of its assembly and object files.
    pub fn assembly_syntax(&self) -> AssemblySyntax<'a> {
        let root: MachineCodeRoot = self.machine_code.root();
        AssemblySyntax { table: self.machine_code, row: root.syntax, smallest_size: root.smallest_size }
    }

    /// Appends an instruction's bytes, and returns how many they are. See [`Coder::encode`].
    pub fn encode(
        &self,
        subtarget: &Subtarget,
        opcode: Opcode,
        operands: &[Operand],
        out: &mut Vec<u8>,
    ) -> Result<usize, CodeError<'a>> {
        Coder::new(self).encode(subtarget, opcode, operands, out)
    }

    /// Decodes the instruction that `bytes` start with into `out`, and returns its length.
    pub fn decode(&self, subtarget: &Subtarget, bytes: &[u8], out: &mut Inst) -> Result<usize, DecodeError<'a>> {
        let mut coder = Coder::new(self);
        let decoded = coder.decode(subtarget, bytes)?;
        out.opcode = decoded.opcode;
        out.operands.clear();
        out.operands.extend_from_slice_copy(decoded.operands);
        Ok(decoded.length)
    }

    /// Appends an instruction's text.
    pub fn print(
        &self,
        subtarget: &Subtarget,
        opcode: Opcode,
        operands: &[Operand],
        names: &dyn Names,
        out: &mut String,
    ) -> Result<(), CodeError<'a>> {
        Coder::new(self).print(subtarget, opcode, operands, names, out)
    }

    /// Parses one statement, without its comment, into `out`.
    pub fn parse(
        &self,
        subtarget: &Subtarget,
        text: &str,
        scope: &mut dyn Scope,
        out: &mut Inst,
    ) -> Result<(), ParseError> {
        Coder::new(self).parse(subtarget, text, scope, out)
    }
}
