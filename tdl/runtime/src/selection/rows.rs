//! The layout of the selection table, shared with the code that writes it.
//!
//! Matching has two stages. A tree of switches, in which rules share their common prefixes, finds
//! the candidates that have the node's shape. Then, best first, each candidate's actions test the
//! remaining conditions and collect the values from which its steps make the result.
#![allow(missing_docs)]

use super::{Flags, Hook, Rule};
use crate::expression::Expression;
use crate::table::{List, Ref, Row, Text, word_enum};
use crate::{Feature, Predicate, ValueType, row};

row! {
    pub struct SelectionRoot {
        pub patterns: TreeRow,
        pub rule_sets: List<RuleSetRow>,
        pub rules: List<RuleRow>,
        pub hooks: List<Text>,
        pub banks: List<Text>,
        /// The hardware modes after the default, in the order in which they are tried.
        pub modes: List<ModeRow>,
        /// How many places the switches tell apart.
        pub slots: u32,
    }
}

row! {
    pub struct ModeRow {
        pub on: List<Feature>,
        pub off: List<Feature>,
        pub predicates: List<Predicate>,
        /// The predicates that only code decides.
        pub hooks: List<HookRow>,
    }
}

row! {
    /// Two sets of hardware modes, with bit 0 for the default.
    pub struct ModeTestRow {
        /// The modes to test for. If none of them applies, the default does.
        pub relevant: u32,
        pub accepted: u32,
    }
}

row! {
    pub struct RuleSetRow {
        pub name: Text,
        pub tree: TreeRow,
    }
}

row! {
    pub struct RuleRow {
        pub name: Text,
        pub file: Text,
        pub line: u32,
    }
}

row! {
    pub struct TreeRow {
        pub by_operation: List<Option<Ref<StateRow>>>,
        /// For any other operation, and for an input.
        pub otherwise: Option<Ref<StateRow>>,
    }
}

row! {
    /// Every switch of a state is followed, since a node may have the shape of several rules.
    pub struct StateRow {
        /// Best first.
        pub candidates: List<CandidateRow>,
        pub switches: List<SwitchRow>,
        /// Whether this is where the cases of an operand start, and the first candidate is sure to win:
        /// its actions only collect, only from the root, and in the order of its values.
        pub is_decided: bool,
    }
}

row! {
    pub struct SwitchRow {
        pub question: Question,
        /// The node asked about, relative to a slot.
        pub place: Place,
        /// Where to keep that node, for the switches on its operands. A path from the root always has the same slot.
        pub slot: u32,
        /// Sorted by answer.
        pub branches: List<BranchRow>,
    }
}

row! {
    pub struct BranchRow {
        pub answer: u64,
        pub state: Ref<StateRow>,
    }
}

row! {
    pub struct CandidateRow {
        /// Lower is better.
        pub rank: u32,
        pub rule: Rule,
        pub predicates: List<Predicate>,
        pub actions: List<ActionRow>,
        pub steps: List<StepRow>,
    }
}

row! {
    /// A node that has been reached, or one of its operands.
    #[derive(Debug)]
    pub struct Place(u32);
}

impl Place {
    /// One more than the highest index of an operand.
    pub const MAX_OPERANDS: usize = (1 << 12) - 1;

    pub const fn at(node: usize) -> Self {
        Self((node as u32) << 12)
    }

    pub const fn operand_of(node: usize, index: usize) -> Self {
        Self(Self::at(node).0 + index as u32 + 1)
    }

    pub const fn to_word(self) -> u32 {
        self.0
    }

    #[inline(always)]
    pub const fn node(self) -> usize {
        (self.0 >> 12) as usize
    }

    #[inline(always)]
    pub const fn operand(self) -> Option<usize> {
        (self.0 as usize & Self::MAX_OPERANDS).checked_sub(1)
    }
}

word_enum! {
    /// Something about a node that has one answer, a number.
    Question {
        Operation,
        Type,
        IsPointerType,
        OperandCount,
        Constant,
        Condition,
        NamedType,
        IsDivergent,
        /// One more than the address space of a pointer.
        PointerSpace,
        MemoryExtension,
        MemoryType,
        MemoryElementType,
        MemorySize,
        MemorySpace,
        MemoryOrdering,
        MemoryScope,
        MemoryVolatile,
        MemoryInvariant,
        MemoryAlignment,
        IsTruncatingStore,
    }
}

word_enum! {
    /// What an action does with the node at its place. Node 0 is the root, and the others are numbered as they are covered.
    Action {
        /// Adds the node to the values.
        Input,
        /// Covers the node.
        Cover,
        /// Covers a node with effects, if the graph allows.
        CoverEffect,
        /// Adds the answer to the question in the argument to the values.
        Answer,
        /// Adds a block, symbol or stack slot to the values.
        Symbol,
        /// Adds the argument's `SourceRow` to the values.
        Literal,
        /// Adds a constant, a symbol or an input, whichever the node is.
        Operand,
        /// Adds the operands from the argument on to the values.
        Rest,
        /// The node is the one at the place in the argument.
        Same,
        /// The same, for the node's condition code and the type that it names.
        SameDetail,
        /// The question in the argument's `AnswersRow` has one of its answers.
        OneOf,
        /// The argument's `ModeTestRow` accepts the hardware mode.
        Mode,
        /// The constant is in the argument's `RangeRow`.
        InRange,
        /// The expression in the argument holds for the constant and its width.
        Satisfies,
        /// The condition code is in the argument's bit set.
        ConditionIn,
        /// The value has this many uses.
        Uses,
        Flags,
        /// The value is known to fit in this many bits.
        UnsignedBits,
        SignedBits,
        LeadingZeros,
        TrailingZeros,
        Alignment,
        Bank,
        /// The later result in the argument's `ResultTypeRow` has its type.
        ResultType,
        /// A vector whose bits all equal the argument.
        Splat,
        /// The first case in the argument's `TreeRow` that fits adds its values.
        Cases,
        /// The argument's `ComputationRow` holds.
        When,
        /// Adds the result of the argument's `ComputationRow` to the values.
        Compute,
        /// The argument's `HookRow` accepts, and adds its results to the values.
        Hook,
        /// Patterns select every step of this candidate. The argument numbers the candidates that ask.
        Selectable,
    }
}

impl Action {
    /// Whether it is one of the common actions that cannot fail.
    pub const fn only_collects(self) -> bool {
        matches!(self, Self::Input | Self::Cover | Self::Answer | Self::Symbol | Self::Literal)
    }
}

row! {
    pub struct ActionRow {
        pub action: Action,
        pub place: Place,
        pub argument: u32,
    }
}

row! {
    pub struct AnswersRow {
        pub question: Question,
        pub answers: List<u64>,
    }
}

row! {
    pub struct RangeRow {
        pub low: i64,
        pub high: i64,
    }
}

row! {
    pub struct ResultTypeRow {
        pub index: u32,
        pub value_type: ValueType,
    }
}

row! {
    pub struct ComputationRow {
        pub expression: Expression,
        pub parameters: List<SourceRow>,
        /// So many high bits of the result become copies of its sign.
        pub unused_bits: u32,
    }
}

row! {
    pub struct HookRow {
        pub hook: Hook,
        pub arguments: List<SourceRow>,
        pub results: u32,
    }
}

row! {
    /// An instruction of a pattern, an operation of a rewrite rule, or the values of a case if its actions
    /// do not collect them in order.
    pub struct StepRow {
        /// An opcode, or an operation. A rewrite's last step has none, and its operand is the result.
        pub code: u32,
        pub operands: List<SourceRow>,
        pub value_type: ValueType,
        pub flags: Flags,
    }
}

word_enum! {
    /// Where an operand comes from.
    Source {
        /// The value with this number.
        Value,
        /// The values from this number on.
        Rest,
        Immediate,
        Register,
        Absent,
        /// This result of the root.
        Result,
        /// A new temporary, of the type in the number.
        Define,
        /// The temporary, or the result of the rewrite's step, with this number.
        Temporary,
        /// In a rewrite, the value with this number as the step's condition code.
        BoundCondition,
        Condition,
        NamedType,
    }
}

row! {
    pub struct SourceRow {
        pub source: Source,
        /// In a pattern, one more than the register class; in a rewrite, the type.
        pub context: u32,
        pub number: i64,
    }
}

/// Reads an enum or a packed value back from the word that stands for it.
#[inline(always)]
pub fn from_word<T: Row>(word: u32) -> T {
    T::read(&[word.to_le_bytes()])
}
