//! The operations that patterns, predicates and meanings are written in.
//!
//! The generic ones have the same number in every target. A description's own nodes and
//! intrinsics are numbered from [`Operation::FIRST_CUSTOM`] and named in its core table.

use core::fmt;

use crate::generic_operations::NAMES;
use crate::table::{List, Rows, Table, Text};
use crate::{Target, ValueType, row};

row! {
    /// A generic operation, or one that a description adds.
    pub struct Operation(pub u32);
}

impl Operation {
    /// The number of a description's first operation.
    pub const FIRST_CUSTOM: u32 = 256;

    /// Every generic operation.
    pub fn generic() -> impl ExactSizeIterator<Item = Self> {
        (0..NAMES.len() as u32).map(Self)
    }

    /// A generic operation's name in the prelude.
    pub fn generic_name(self) -> Option<&'static str> {
        NAMES.get(self.0 as usize).map(|names| names.0)
    }

    /// The generic operation that an `SDNode` with this `Opcode`, such as `ISD::ADD`, stands for.
    pub fn from_opcode(opcode: &str) -> Option<Self> {
        let opcode = opcode.strip_prefix("ISD::")?;
        Self::generic().find(|operation| NAMES[operation.0 as usize].1 == opcode)
    }
}

impl fmt::Debug for Operation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.generic_name() {
            Some(name) => formatter.write_str(name),
            None => write!(formatter, "operation{}", self.0),
        }
    }
}

row! {
    pub struct OperationRow {
        pub name: Text,
        pub results: List<Option<ValueType>>,
        pub parameters: List<Option<ValueType>>,
        pub may_load: bool,
        pub may_store: bool,
        pub has_side_effects: bool,
        pub is_convergent: bool,
    }
}

/// What a description says of an operation that it adds.
#[derive(Clone, Copy)]
pub struct OperationInfo<'a> {
    table: Table<'a>,
    row: OperationRow,
}

impl<'a> OperationInfo<'a> {
    /// An intrinsic's name in LLVM IR, or a node's `Opcode`.
    pub fn name(&self) -> &'a str {
        self.table.text(self.row.name)
    }

    /// The types of the results; `None` where the operation takes several.
    pub fn results(&self) -> Rows<'a, Option<ValueType>> {
        self.table.list(self.row.results)
    }

    /// The types of the operands; `None` where the operation takes several.
    pub fn parameters(&self) -> Rows<'a, Option<ValueType>> {
        self.table.list(self.row.parameters)
    }

    /// Whether it may read memory.
    pub fn may_load(&self) -> bool {
        self.row.may_load
    }

    /// Whether it may write memory.
    pub fn may_store(&self) -> bool {
        self.row.may_store
    }

    /// Whether it must run even if its result is unused, for a reason other than a store.
    pub fn has_side_effects(&self) -> bool {
        self.row.has_side_effects
    }

    /// Whether its result depends on which other lanes run it, so that it must stay in its block.
    pub fn is_convergent(&self) -> bool {
        self.row.is_convergent
    }
}

impl<'a> Target<'a> {
    /// The description of an operation that this target adds; `None` for a generic one.
    pub fn operation(&self, operation: Operation) -> Option<OperationInfo<'a>> {
        let index = operation.0.checked_sub(Operation::FIRST_CUSTOM)?;
        let row = self.core.list(self.root().operations).get(index as usize)?;
        Some(OperationInfo { table: self.core, row })
    }

    /// The name of any operation, generic or added.
    pub fn operation_name(&self, operation: Operation) -> &'a str {
        operation.generic_name().or_else(|| Some(self.operation(operation)?.name())).unwrap_or("?")
    }

    /// The added operation with exactly this name, such as `llvm.nvvm.barrier0`.
    pub fn operation_named(&self, name: &str) -> Option<Operation> {
        self.core.list(self.root().operations_by_name).search(name, |operation| self.operation_name(operation))
    }
}

macro_rules! conditions {
    ($($variant:ident $name:literal $doc:literal)*) => {
        /// The relation that a comparison tests. The numbers are bit sets: equal (1), greater (2),
        /// less (4), unordered or unsigned (8), and signed or indifferent to NaN (16).
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Condition { #[default] $(#[doc = $doc] $variant,)* }

        impl Condition {
            /// Every condition, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name of the condition's `CondCode` record.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

conditions! {
    False "SETFALSE" "Never, for numbers."
    Oeq "SETOEQ" "Ordered and equal."
    Ogt "SETOGT" "Ordered and greater."
    Oge "SETOGE" "Ordered and greater or equal."
    Olt "SETOLT" "Ordered and less."
    Ole "SETOLE" "Ordered and less or equal."
    One "SETONE" "Ordered and unequal."
    Ordered "SETO" "Neither is a NaN."
    Unordered "SETUO" "Either is a NaN."
    Ueq "SETUEQ" "Unordered or equal."
    Ugt "SETUGT" "Unordered or greater; for integers, unsigned greater."
    Uge "SETUGE" "Unordered, greater or equal; for integers, unsigned greater or equal."
    Ult "SETULT" "Unordered or less; for integers, unsigned less."
    Ule "SETULE" "Unordered, less or equal; for integers, unsigned less or equal."
    Une "SETUNE" "Unordered or unequal."
    True "SETTRUE" "Always, for numbers."
    Never "SETFALSE2" "Never, for integers."
    Eq "SETEQ" "Equal integers."
    Gt "SETGT" "Signed greater."
    Ge "SETGE" "Signed greater or equal."
    Lt "SETLT" "Signed less."
    Le "SETLE" "Signed less or equal."
    Ne "SETNE" "Unequal integers."
    Always "SETTRUE2" "Always, for integers."
}

impl Condition {
    /// The condition with this record name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|condition| condition.name() == name)
    }

    /// The condition that gives the same answer with the operands exchanged.
    pub const fn swapped(self) -> Self {
        let number = self as usize;
        Self::ALL[(number & !6) | ((number & 2) << 1) | ((number & 4) >> 1)]
    }

    /// The condition that gives the opposite answer on operands of this type.
    pub const fn inverted(self, operands: ValueType) -> Self {
        let number = self as usize;
        Self::ALL[number ^ if operands.is_float() && number < 16 { 15 } else { 7 }]
    }

    /// Whether integers are compared as signed.
    pub const fn is_signed(self) -> bool {
        self as u8 & 16 != 0
    }

    /// Whether the condition holds for operands in this order; `None` is unordered.
    #[inline]
    pub const fn holds(self, order: Option<core::cmp::Ordering>) -> bool {
        let relation = match order {
            Some(core::cmp::Ordering::Equal) => 1,
            Some(core::cmp::Ordering::Greater) => 2,
            Some(core::cmp::Ordering::Less) => 4,
            None => 8,
        };
        self as u8 & relation != 0
    }
}
