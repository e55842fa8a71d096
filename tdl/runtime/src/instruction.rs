//! An instruction as a value: an opcode and a flat list of operands.
//!
//! A structured operand takes one place in the list for each of its leaves. The encoder, printer
//! and visitor take an opcode and a slice, so a compiler may store its instructions as it likes.

use smallvec::SmallVec;

use crate::{Register, row};

row! {
    /// One of a target's instructions.
    #[derive(Debug)]
    pub struct Opcode(pub u32);
}

impl Opcode {
    /// Chooses among values by the block that control came from.
    pub const PHI: Self = Self(0);
    /// Copies a register.
    pub const COPY: Self = Self(1);
    /// Defines a register with no particular value.
    pub const IMPLICIT_DEF: Self = Self(2);
    /// Builds a register from pairs of a value and a sub-register index.
    pub const REG_SEQUENCE: Self = Self(3);
    /// Reads a sub-register.
    pub const EXTRACT_SUBREG: Self = Self(4);
    /// Copies a register with one sub-register replaced.
    pub const INSERT_SUBREG: Self = Self(5);
    /// Widens a register whose other bits are known already.
    pub const SUBREG_TO_REG: Self = Self(6);
    /// Copies a register into a given class.
    pub const COPY_TO_REGCLASS: Self = Self(7);

    /// The record names of the opcodes above, which every target has under the same numbers.
    pub const STANDARD_NAMES: [&str; 8] = [
        "PHI",
        "COPY",
        "IMPLICIT_DEF",
        "REG_SEQUENCE",
        "EXTRACT_SUBREG",
        "INSERT_SUBREG",
        "SUBREG_TO_REG",
        "COPY_TO_REGCLASS",
    ];

    /// The position in the target's tables.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A place in the code, such as a basic block. Its number is the user's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label(pub u32);

/// A name that the user or a linker resolves. Its number is the user's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(pub u32);

/// The value of one operand, or of one leaf of a structured operand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Operand {
    /// A leaf that the operand's chosen form does not have.
    #[default]
    Absent,
    /// A virtual or physical register.
    Register(Register),
    /// An integer, or the bits of a floating-point number.
    Immediate(i64),
    /// A place in the code.
    Label(Label),
    /// A symbol's address plus an offset.
    Symbol(Symbol, i64),
}

impl Operand {
    /// The register, if this is one.
    #[inline]
    pub const fn register(self) -> Option<Register> {
        if let Self::Register(register) = self { Some(register) } else { None }
    }

    /// The immediate, if this is one.
    #[inline]
    pub const fn immediate(self) -> Option<i64> {
        if let Self::Immediate(value) = self { Some(value) } else { None }
    }
}

macro_rules! operands_from {
    ($($type:ty => $convert:expr;)*) => {$(
        impl From<$type> for Operand {
            #[inline]
            fn from(value: $type) -> Self {
                $convert(value)
            }
        }
    )*};
}

operands_from! {
    Register => Self::Register;
    i64 => Self::Immediate;
    Label => Self::Label;
    Symbol => |symbol| Self::Symbol(symbol, 0);
}

/// An instruction's operands, outputs first. Up to eight need no allocation.
pub type Operands = SmallVec<Operand, 8>;

/// One instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Inst {
    /// Which instruction it is.
    pub opcode: Opcode,
    /// Its operands, outputs first.
    pub operands: Operands,
}

impl Inst {
    /// An instruction, unchecked. [`Target::instruction`](crate::Target::instruction) checks.
    #[inline]
    pub fn new(opcode: Opcode, operands: &[Operand]) -> Self {
        Self { opcode, operands: Operands::from(operands) }
    }

    /// The operands, if this is an instruction with that opcode.
    #[inline]
    pub fn operands_of(&self, opcode: Opcode) -> Option<&[Operand]> {
        (self.opcode == opcode).then_some(&self.operands)
    }
}
