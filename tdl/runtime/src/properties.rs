//! What a description says of each instruction: its operands, flags and implicit registers.
//!
//! On top of that stands the one visitor that tells a register allocator how an instruction uses its registers.

use crate::table::{List, Rows, Table, Text, word_enum};
use crate::{Opcode, Operand, Predicate, Register, RegisterClass, Target, ValueType, row};

row! {
    /// An instruction's flags, as a set.
    #[derive(Debug)]
    pub struct Properties(pub u32);
}

macro_rules! properties {
    ($($bit:literal $constant:ident $field:literal $doc:literal)*) => {
        impl Properties {
            $(#[doc = $doc] pub const $constant: Self = Self(1 << $bit);)*

            /// Each flag, with the `Instruction` field that sets it.
            pub const FIELDS: &[(Self, &str)] = &[$((Self::$constant, $field),)*];
        }
    };
}

properties! {
    0 RETURN "isReturn" "Leaves the function."
    1 BRANCH "isBranch" "May jump within the function."
    2 INDIRECT_BRANCH "isIndirectBranch" "Jumps to a computed address."
    3 CALL "isCall" "Calls a function."
    4 TERMINATOR "isTerminator" "Belongs to the end of a block."
    5 BARRIER "isBarrier" "Control never reaches the next instruction."
    6 MAY_LOAD "mayLoad" "May read memory."
    7 MAY_STORE "mayStore" "May write memory."
    8 SIDE_EFFECTS "hasSideEffects" "Has an effect that no other flag or operand shows."
    9 CONVERGENT "isConvergent" "Depends on which other lanes run it."
    10 COMMUTABLE "isCommutable" "Its first two inputs may be exchanged."
    11 COMPARE "isCompare" "Compares its inputs."
    12 MOVE_IMMEDIATE "isMoveImm" "Puts a constant in a register."
    13 MOVE_REGISTER "isMoveReg" "Copies a register."
    14 REMATERIALIZABLE "isReMaterializable" "May be repeated instead of spilled."
    15 DELAY_SLOT "hasDelaySlot" "The next instruction runs before the jump."
    16 PSEUDO "isPseudo" "Stands for other instructions and has no encoding."
    17 CODE_GEN_ONLY "isCodeGenOnly" "Is neither parsed nor decoded."
    18 PARSER_ONLY "isAsmParserOnly" "Is parsed but never decoded."
}

impl Properties {
    /// Whether any of `flags` is set.
    #[inline]
    pub const fn intersects(self, flags: Self) -> bool {
        self.0 & flags.0 != 0
    }
}

impl core::ops::BitOr for Properties {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

word_enum! {
    /// The values that an operand takes.
    OperandKind {
        /// Anything, or nothing.
        Any,
        /// A register.
        Register,
        /// A number; or a label or symbol that will become one.
        Immediate,
        /// A place in code or data: a label, a symbol or a number.
        Address,
        /// A register, or whatever an immediate takes.
        RegisterOrImmediate,
    }
}

row! {
    pub struct OperandRow {
        pub name: Text,
        pub kind: OperandKind,
        pub class: Option<RegisterClass>,
        pub value_type: Option<ValueType>,
        pub is_output: bool,
        pub is_early_clobber: bool,
        pub tied: Option<u32>,
    }
}

row! {
    pub struct InstructionRow {
        pub name: Text,
        pub properties: Properties,
        pub size: u32,
        pub is_variadic: bool,
        pub operands: List<OperandRow>,
        pub uses: List<Register>,
        pub defs: List<Register>,
        pub predicates: List<Predicate>,
    }
}

/// What a description says of one operand, or of one leaf of a structured operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperandInfo<'a> {
    /// The name without `$`; for a leaf, `operand.leaf`.
    pub name: &'a str,
    /// The values that it takes.
    pub kind: OperandKind,
    /// The class of the registers that it takes.
    pub class: Option<RegisterClass>,
    /// An immediate's type.
    pub value_type: Option<ValueType>,
    /// Whether the instruction writes it.
    pub is_output: bool,
    /// Whether it is written before every input has been read.
    pub is_early_clobber: bool,
    /// The position of the operand that must be the same register.
    pub tied: Option<usize>,
}

/// What a description says of an instruction.
#[derive(Clone, Copy)]
pub struct InstructionInfo<'a> {
    table: Table<'a>,
    row: InstructionRow,
}

impl<'a> InstructionInfo<'a> {
    /// The record's name.
    #[inline]
    pub fn name(&self) -> &'a str {
        self.table.text(self.row.name)
    }

    /// Its flags.
    #[inline]
    pub fn properties(&self) -> Properties {
        self.row.properties
    }

    /// Whether it has any of `flags`.
    #[inline]
    pub fn is(&self, flags: Properties) -> bool {
        self.row.properties.intersects(flags)
    }

    /// Its `Size` in bytes; zero if it has none.
    #[inline]
    pub fn size(&self) -> usize {
        self.row.size as usize
    }

    /// Whether more operands may follow the declared ones.
    #[inline]
    pub fn is_variadic(&self) -> bool {
        self.row.is_variadic
    }

    /// Its operands, outputs first.
    #[inline]
    pub fn operands(&self) -> impl ExactSizeIterator<Item = OperandInfo<'a>> + Clone + use<'a> {
        let table = self.table;
        table.list(self.row.operands).map(move |row| operand_info(table, row))
    }

    /// The operand at this position.
    #[inline]
    pub fn operand(&self, index: usize) -> Option<OperandInfo<'a>> {
        Some(operand_info(self.table, self.table.list(self.row.operands).get(index)?))
    }

    /// The class of the registers that the operand at this position takes.
    #[inline]
    pub fn operand_class(&self, index: usize) -> Option<RegisterClass> {
        self.table.list(self.row.operands).get(index)?.class
    }

    /// The position of the operand with this name.
    pub fn operand_named(&self, name: &str) -> Option<usize> {
        self.operands().position(|operand| operand.name == name)
    }

    /// How many operands it writes.
    #[inline]
    pub fn output_count(&self) -> usize {
        self.table.list(self.row.operands).take_while(|operand| operand.is_output).count()
    }

    /// The registers that it reads without naming them.
    #[inline]
    pub fn implicit_uses(&self) -> Rows<'a, Register> {
        self.table.list(self.row.uses)
    }

    /// The registers that it writes without naming them.
    #[inline]
    pub fn implicit_defs(&self) -> Rows<'a, Register> {
        self.table.list(self.row.defs)
    }

    /// What a processor must satisfy to have it.
    #[inline]
    pub fn predicates(&self) -> Rows<'a, Predicate> {
        self.table.list(self.row.predicates)
    }
}

#[inline(always)]
fn operand_info(table: Table<'_>, row: OperandRow) -> OperandInfo<'_> {
    let OperandRow { name, kind, class, value_type, is_output, is_early_clobber, tied } = row;
    let (name, tied) = (table.text(name), tied.map(|index| index as usize));
    OperandInfo { name, kind, class, value_type, is_output, is_early_clobber, tied }
}

/// Whether a register is read or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Read.
    Use,
    /// Written after the inputs have been read.
    Def,
    /// Written before that, so it cannot share a register with an input.
    EarlyClobber,
}

/// How an instruction uses one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterUse {
    /// Whether it is read or written.
    pub access: Access,
    /// The class that it must be in; `None` if any will do, or if it is implicit.
    pub class: Option<RegisterClass>,
    /// Its position among the operands; `None` if it is implicit.
    pub operand: Option<usize>,
    /// The position of the operand that must be the same register.
    pub tied: Option<usize>,
}

impl<'a> Target<'a> {
    /// Every opcode.
    pub fn opcodes(&self) -> impl ExactSizeIterator<Item = Opcode> + use<> {
        (0..self.root().instructions.length).map(Opcode)
    }

    /// The description of one of this target's opcodes.
    #[inline]
    pub fn info(&self, opcode: Opcode) -> InstructionInfo<'a> {
        InstructionInfo { table: self.core, row: self.core.list(self.root().instructions).at(opcode.index()) }
    }

    /// The opcode whose record has this name.
    pub fn opcode_named(&self, name: &str) -> Option<Opcode> {
        self.core.list(self.root().instructions_by_name).search(name, |opcode| self.info(opcode).name())
    }

    /// Calls `visit` for each register that an instruction reads or writes: named ones in operand
    /// order, then implicit uses, then implicit defs. The visitor may replace a named register.
    #[inline]
    pub fn visit_registers(
        &self,
        opcode: Opcode,
        operands: &mut [Operand],
        mut visit: impl FnMut(&mut Register, RegisterUse),
    ) {
        let info = self.info(opcode);
        let rows = self.core.list(info.row.operands);
        for (index, operand) in operands.iter_mut().enumerate() {
            let Operand::Register(register) = operand else { continue };
            let row = rows.get(index).unwrap_or_default();
            let access = match (row.is_output, row.is_early_clobber) {
                (false, _) => Access::Use,
                (true, false) => Access::Def,
                (true, true) => Access::EarlyClobber,
            };
            let tied = row.tied.map(|index| index as usize);
            visit(register, RegisterUse { access, class: row.class, operand: Some(index), tied });
        }
        for (registers, access) in [(info.implicit_uses(), Access::Use), (info.implicit_defs(), Access::Def)] {
            for mut register in registers {
                visit(&mut register, RegisterUse { access, class: None, operand: None, tied: None });
            }
        }
    }
}
