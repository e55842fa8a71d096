//! The view that the matcher takes of a compiler's IR.

use crate::{Condition, MemoryAccess, Operation, ValueType, row};

/// A compiler's IR, as a graph of operations. Only the first five methods must be written; the
/// answers of the others default to the safe side.
///
/// A condition code or a type that a pattern writes among the operands, as in
/// `(setcc $a, $b, SETLT)` and `(sext_inreg $x, i8)`, is never asked for as an operand.
pub trait Graph {
    /// A value, or an operation that gives none.
    type Node: Copy + Eq;

    /// The operation whose first result this is. `None` hides it, so that the node can only be
    /// an input: the answer for an argument, a phi, or an operation that must not be moved.
    fn operation(&self, node: Self::Node) -> Option<Operation>;

    /// The type of the value; [`ValueType::VOID`] if there is none. A pointer matches as the integer of its width.
    fn value_type(&self, node: Self::Node) -> ValueType;

    /// How many operands the operation has.
    fn operand_count(&self, node: Self::Node) -> usize;

    /// One operand, in the order in which patterns write them.
    fn operand(&self, node: Self::Node, index: usize) -> Self::Node;

    /// An integer constant's value, or a floating-point constant's bits. Bits above the type's width
    /// are ignored. Hide a constant that 64 bits cannot hold.
    fn constant(&self, node: Self::Node) -> i64;

    /// The condition code of a comparison.
    fn condition(&self, _node: Self::Node) -> Option<Condition> {
        None
    }

    /// The type that an operation such as `sext_inreg` names.
    fn named_type(&self, _node: Self::Node) -> Option<ValueType> {
        None
    }

    /// The access of a memory operation. The default is a plain one, of the whole value, to address space 0.
    fn memory(&self, node: Self::Node) -> MemoryAccess {
        let is_store = matches!(self.operation(node), Some(Operation::STORE | Operation::ATOMIC_STORE));
        let memory_type = self.value_type(if is_store { self.operand(node, 0) } else { node });
        MemoryAccess { memory_type, alignment: 1, ..MemoryAccess::default() }
    }

    /// Whether `node`, which touches memory or has another effect, may be carried out as part of `root`:
    /// nothing else uses it, and nothing between the two interferes.
    fn may_fold(&self, _node: Self::Node, _root: Self::Node) -> bool {
        false
    }

    /// How many times the value is used. Only 0, 1 and "more" are told apart.
    fn use_count(&self, _node: Self::Node) -> usize {
        usize::MAX
    }

    /// The type of a later result of an operation that has several; `index` is at least 1.
    fn result_type(&self, _node: Self::Node, _index: usize) -> ValueType {
        ValueType::VOID
    }

    /// What the IR promises about the operation.
    fn flags(&self, _node: Self::Node) -> Flags {
        Flags::NONE
    }

    /// Whether the lanes of a wave may disagree about the value.
    fn is_divergent(&self, _node: Self::Node) -> bool {
        true
    }

    /// The bits that are known to be zero in a value of up to 64 bits.
    fn known_zeros(&self, _node: Self::Node) -> u64 {
        0
    }

    /// How many of the highest bits are known to be equal.
    fn sign_bits(&self, _node: Self::Node) -> u32 {
        1
    }

    /// The bank that the value has been assigned to. One without a bank suits every class.
    fn bank(&self, _node: Self::Node) -> Option<RegisterBank> {
        None
    }

    /// The type that `iPTR` stands for in LLVM's descriptions.
    fn pointer_type(&self) -> ValueType {
        ValueType::I64
    }
}

/// No IR, for hooks that have nothing to do with selection.
impl Graph for () {
    type Node = ();

    fn operation(&self, (): ()) -> Option<Operation> {
        None
    }

    fn value_type(&self, (): ()) -> ValueType {
        ValueType::VOID
    }

    fn operand_count(&self, (): ()) -> usize {
        0
    }

    fn operand(&self, (): (), _index: usize) {}

    fn constant(&self, (): ()) -> i64 {
        0
    }
}

row! {
    /// One of a description's `RegisterBank`s; see [`Target::register_bank`](crate::Target::register_bank).
    #[derive(Debug)]
    pub struct RegisterBank(pub u32);
}

row! {
    /// Promises about an operation, as a set. They are those of LLVM IR.
    #[derive(Debug)]
    pub struct Flags(pub u32);
}

macro_rules! flags {
    ($($bit:literal $constant:ident $record:literal $doc:literal)*) => {
        impl Flags {
            $(#[doc = $doc] pub const $constant: Self = Self(1 << $bit);)*

            /// Each flag, with the name of its `NodeFlag` record.
            pub const RECORDS: &[(Self, &str)] = &[$((Self::$constant, $record),)*];
        }
    };
}

flags! {
    0 NO_UNSIGNED_WRAP "NoUnsignedWrap" "`nuw`: the unsigned result fits."
    1 NO_SIGNED_WRAP "NoSignedWrap" "`nsw`: the signed result fits."
    2 EXACT "Exact" "`exact`: a division or shift drops only zeros."
    3 DISJOINT "Disjoint" "`disjoint`: the operands of an `or` share no one bit."
    4 NON_NEGATIVE "NonNegative" "`nneg`: the operand is not negative."
    5 NO_NANS "NoNaNs" "`nnan`: no operand or result is a NaN."
    6 NO_INFINITIES "NoInfinities" "`ninf`: no operand or result is infinite."
    7 NO_SIGNED_ZEROS "NoSignedZeros" "`nsz`: the sign of a zero does not matter."
    8 ALLOW_RECIPROCAL "AllowReciprocal" "`arcp`: a division may multiply by the reciprocal."
    9 ALLOW_CONTRACT "AllowContract" "`contract`: it may be fused with another operation."
    10 APPROXIMATE "Approximate" "`afn`: an approximation will do."
    11 REASSOCIATE "Reassociate" "`reassoc`: operands may be regrouped."
}

impl Flags {
    /// No promise.
    pub const NONE: Self = Self(0);

    /// Whether all of `flags` are set.
    #[inline]
    pub const fn contains(self, flags: Self) -> bool {
        self.0 & flags.0 == flags.0
    }
}

impl core::ops::BitOr for Flags {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
