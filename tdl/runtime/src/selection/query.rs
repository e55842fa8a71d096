//! Asks what a subtarget can select, without an IR: the question is itself a graph of one operation.

use smallvec::SmallVec;

use super::rows::{SelectionRoot, Source, StepRow, from_word};
use super::search::{Buffers, Search};
use super::{Flags, Graph, NoHooks};
use crate::table::{List, Table};
use crate::{Condition, MemoryAccess, Operation, Subtarget, ValueType};

/// An operation at given types, for [`Matcher::can_select`](super::Matcher::can_select).
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    /// What it does.
    pub operation: Operation,
    /// The type of its result; [`ValueType::VOID`] if it has none.
    pub value_type: ValueType,
    /// The types of any further results.
    pub later_results: &'a [ValueType],
    /// Its operands.
    pub operands: &'a [QueryOperand],
    /// The value, if the operation is a constant.
    pub constant: i64,
    /// A comparison's condition code.
    pub condition: Option<Condition>,
    /// The type that an operation such as `sext_inreg` names.
    pub named_type: Option<ValueType>,
    /// A memory operation's access.
    pub memory: MemoryAccess,
    /// What is promised about it.
    pub flags: Flags,
    /// Whether it, and its operands in registers, may differ between lanes.
    pub is_divergent: bool,
}

/// An operand in a [`Query`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum QueryOperand {
    /// A value about which only the type is known.
    Value(ValueType),
    /// An integer, or the bits of a number.
    Constant(ValueType, i64),
    /// A basic block.
    Block,
}

impl<'a> Query<'a> {
    /// A divergent operation without flags. Set the other fields as it needs them.
    pub fn new(operation: Operation, value_type: ValueType, operands: &'a [QueryOperand]) -> Self {
        Self {
            operation,
            value_type,
            later_results: &[],
            operands,
            constant: 0,
            condition: None,
            named_type: None,
            memory: MemoryAccess { memory_type: value_type, ..MemoryAccess::default() },
            flags: Flags::NONE,
            is_divergent: true,
        }
    }

    pub(super) fn is_selectable(
        &self,
        table: Table<'_>,
        header: &SelectionRoot,
        subtarget: &Subtarget,
        buffers: &mut Buffers<usize>,
    ) -> bool {
        let found = Search::new(table, header, subtarget, buffers, self, &mut NoHooks, 0).run(header.patterns);
        matches!(found, Ok(Some(_)))
    }

    fn operand_at(&self, node: usize) -> Option<QueryOperand> {
        self.operands.get(node.checked_sub(1)?).copied()
    }
}

/// Node 0 is the operation, and its operands follow.
impl Graph for Query<'_> {
    type Node = usize;

    fn operation(&self, node: usize) -> Option<Operation> {
        match self.operand_at(node) {
            None => (node == 0).then_some(self.operation),
            Some(QueryOperand::Value(_)) => None,
            Some(QueryOperand::Constant(value_type, _)) if value_type.is_float() => Some(Operation::FLOAT_CONSTANT),
            Some(QueryOperand::Constant(..)) => Some(Operation::CONSTANT),
            Some(QueryOperand::Block) => Some(Operation::BLOCK),
        }
    }

    fn value_type(&self, node: usize) -> ValueType {
        match self.operand_at(node) {
            None if node == 0 => self.value_type,
            Some(QueryOperand::Value(value_type) | QueryOperand::Constant(value_type, _)) => value_type,
            _ => ValueType::VOID,
        }
    }

    fn operand_count(&self, node: usize) -> usize {
        if node == 0 { self.operands.len() } else { 0 }
    }

    fn operand(&self, _node: usize, index: usize) -> usize {
        index + 1
    }

    fn constant(&self, node: usize) -> i64 {
        if let Some(QueryOperand::Constant(_, value)) = self.operand_at(node) { value } else { self.constant }
    }

    fn condition(&self, _node: usize) -> Option<Condition> {
        self.condition
    }

    fn named_type(&self, _node: usize) -> Option<ValueType> {
        self.named_type
    }

    fn memory(&self, _node: usize) -> MemoryAccess {
        self.memory
    }

    fn result_type(&self, _node: usize, index: usize) -> ValueType {
        self.later_results.get(index - 1).copied().unwrap_or_default()
    }

    fn flags(&self, node: usize) -> Flags {
        if node == 0 { self.flags } else { Flags::NONE }
    }

    fn is_divergent(&self, node: usize) -> bool {
        self.is_divergent && !matches!(self.operand_at(node), Some(QueryOperand::Constant(..)))
    }
}

/// Whether patterns select each operation that the steps of a rewrite rule make.
pub(super) fn are_selectable(
    table: Table<'_>,
    header: &SelectionRoot,
    subtarget: &Subtarget,
    steps: List<StepRow>,
    is_divergent: bool,
) -> bool {
    let mut buffers = Buffers::new();
    table.list(steps).rev().skip(1).all(|step| {
        let mut query =
            Query { flags: step.flags, is_divergent, ..Query::new(Operation(step.code), step.value_type, &[]) };
        let mut operands = SmallVec::<QueryOperand, 4>::new();
        for row in table.list(step.operands) {
            match row.source {
                Source::Condition => query.condition = Condition::ALL.get(row.number as usize).copied(),
                Source::NamedType => query.named_type = Some(from_word(row.number as u32)),
                Source::Immediate => operands.push(QueryOperand::Constant(from_word(row.context), row.number)),
                _ => operands.push(QueryOperand::Value(from_word(row.context))),
            }
        }
        Query { operands: &operands, ..query }.is_selectable(table, header, subtarget, &mut buffers)
    })
}
