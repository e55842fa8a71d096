//! A target: the tables made from one description. Each module adds the methods that walk its table.

use crate::rows::{
    FeatureRow, InstructionRow, OperationRow, PredicateRow, ProcessorRow, RegisterClassRow, RegisterRow,
    SubRegisterIndexRow,
};
use crate::table::{List, Table, Text};
use crate::{Opcode, Operation, row};

/// The tables of one description. Generated code has a `static TARGET` of this type.
///
/// Each table stands alone, so a tool may leave empty those that it does not need.
#[derive(Clone, Copy, Default)]
pub struct Target<'a> {
    /// Registers, instructions, features and operations.
    #[doc(hidden)]
    pub core: Table<'a>,
    /// Encoder, decoder, printer and assembly parser.
    #[doc(hidden)]
    pub machine_code: Table<'a>,
    /// The matcher.
    #[doc(hidden)]
    pub selection: Table<'a>,
    /// What the instructions do.
    #[doc(hidden)]
    pub meaning: Table<'a>,
    /// Calling conventions.
    #[doc(hidden)]
    pub conventions: Table<'a>,
}

row! {
    pub struct CoreRoot {
        pub name: Text,
        pub registers: List<RegisterRow>,
        pub register_units: u32,
        pub register_classes: List<RegisterClassRow>,
        pub sub_register_indices: List<SubRegisterIndexRow>,
        pub instructions: List<InstructionRow>,
        pub instructions_by_name: List<Opcode>,
        pub features: List<FeatureRow>,
        pub processors: List<ProcessorRow>,
        pub predicates: List<PredicateRow>,
        pub operations: List<OperationRow>,
        pub operations_by_name: List<Operation>,
    }
}

impl<'a> Target<'a> {
    /// The name of the description's `Target` record.
    pub fn name(&self) -> &'a str {
        self.core.text(self.root().name)
    }

    #[inline(always)]
    pub(crate) fn root(&self) -> CoreRoot {
        self.core.root()
    }
}
