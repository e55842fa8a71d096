//! One instruction: what it does, and where its operands are.

use tdl_runtime::selection::Flags;
use tdl_runtime::{Opcode, Operation};

use super::Block;
use crate::error::Location;

/// An instruction of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstructionId(pub u32);

impl InstructionId {
    /// The position in side tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What an instruction does. Its operands are its results and then its inputs; the inputs are listed here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A generic operation or an intrinsic, with the inputs that patterns give it. All are values, except that
    /// `setcc` ends in an immediate condition, `sext_inreg` in an immediate width, `addrspacecast` in its immediate
    /// source and destination spaces, and `br` and `brcond` in a label. A `brcond` is followed by a `br`.
    Generic(Operation),
    /// One of the description's instructions. `PHI` (pairs of a value and a label) and `COPY` occur at every stage.
    Target(Opcode),
    /// First in the entry block; its results are the leaves of all parameters.
    Arguments,
    /// The callee (a symbol or a value), then the leaves of the arguments. See [`super::Function::signature`].
    Call,
    /// The leaves of the returned value.
    Return,
    /// The leaves of the arguments. See [`super::Function::inline_assembly`].
    InlineAssembly,
    /// A size in bytes and an immediate alignment; gives a pointer into the stack's space.
    DynamicAlloca,
    /// A value, the default label, then pairs of a constant value and a label.
    Switch,
    /// `memcpy`: destination, source and size. Its memory access is the store's; the load's follows it.
    CopyMemory,
    /// `memmove`, with the operands of `CopyMemory`.
    MoveMemory,
    /// `memset`: destination, byte and size.
    SetMemory,
    /// Ends a block that control never leaves.
    Unreachable,
}

impl Kind {
    /// Chooses a value by the block that control came from.
    pub const PHI: Self = Self::Target(Opcode::PHI);
    /// Copies a register.
    pub const COPY: Self = Self::Target(Opcode::COPY);
}

impl From<Operation> for Kind {
    #[inline]
    fn from(operation: Operation) -> Self {
        Self::Generic(operation)
    }
}

impl From<Opcode> for Kind {
    #[inline]
    fn from(opcode: Opcode) -> Self {
        Self::Target(opcode)
    }
}

/// An instruction. [`Function::operands`](super::Function::operands) gives its operands.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    /// What it does.
    pub kind: Kind,
    /// What the input promises about it.
    pub flags: Flags,
    /// How many of its operands are results.
    pub result_count: u16,
    /// The place in the input that it comes from.
    pub location: Location,
    /// The block that it was last put in. Constants and other leaves are in none.
    pub block: Option<Block>,
    pub(super) start: u32,
    pub(super) length: u32,
    /// One more than the position of its memory access, signature or assembly text; zero if it has none.
    pub(super) detail: u32,
}

impl Instruction {
    /// Where its inputs are among the function's operands.
    #[inline(always)]
    pub(super) fn input_range(&self) -> std::ops::Range<usize> {
        self.start as usize + usize::from(self.result_count)..self.start as usize + self.length as usize
    }
}

/// The flags, with their keywords in LLVM IR and MIR.
pub const FLAG_NAMES: &[(&str, Flags)] = &[
    ("nuw", Flags::NO_UNSIGNED_WRAP),
    ("nsw", Flags::NO_SIGNED_WRAP),
    ("nneg", Flags::NON_NEGATIVE),
    ("disjoint", Flags::DISJOINT),
    ("exact", Flags::EXACT),
    ("nnan", Flags::NO_NANS),
    ("ninf", Flags::NO_INFINITIES),
    ("nsz", Flags::NO_SIGNED_ZEROS),
    ("arcp", Flags::ALLOW_RECIPROCAL),
    ("contract", Flags::ALLOW_CONTRACT),
    ("afn", Flags::APPROXIMATE),
    ("reassoc", Flags::REASSOCIATE),
];

/// The flags that are read, and that nothing makes use of.
pub const IGNORED_FLAGS: &[(&str, Flags)] =
    &[("inbounds", Flags::NONE), ("nusw", Flags::NONE), ("samesign", Flags::NONE), ("nofpexcept", Flags::NONE)];

/// `fast`: all the floating-point flags.
pub const FAST_MATH: Flags = Flags(2 * Flags::REASSOCIATE.0 - Flags::NO_NANS.0);

/// The text of a call to `asm`.
#[derive(Clone, Debug)]
pub struct InlineAssembly {
    /// The text, unescaped, with `$0` or `${0:x}` for operands and `$$` for a dollar.
    pub text: String,
    /// The constraints as written, such as `=r,r,~{memory}`.
    pub constraints: String,
    /// `sideeffect`.
    pub has_side_effects: bool,
}
