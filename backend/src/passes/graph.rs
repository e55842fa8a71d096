//! The machine IR as the generated matcher sees it.

use tdl_runtime::selection::{self, Flags};
use tdl_runtime::{Condition, MemoryAccess, Operand, Operation, Target, ValueType};

use crate::ir::{Block, Function, InstructionId, Kind, Value};

/// What a pattern's node can match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    /// A value, with the operation that gives it.
    Value(Value),
    /// The input of an `addrspacecast`, whose own type may not tell its address space.
    Pointer(Value, u16),
    /// An operation without a result.
    Effect(InstructionId),
    /// A branch's target.
    Block(Block),
}

impl Node {
    /// The node of a generic instruction.
    #[inline]
    pub fn of(function: &Function, id: InstructionId) -> Self {
        if function[id].result_count == 0 { Self::Effect(id) } else { Self::Value(function.result(id)) }
    }

    /// The value, if the node is one.
    #[inline]
    pub fn value(self) -> Option<Value> {
        if let Self::Value(value) | Self::Pointer(value, _) = self { Some(value) } else { None }
    }
}

/// A function, seen from the instruction that is being matched.
pub struct Graph<'a> {
    /// The function.
    pub function: &'a Function,
    /// The description.
    pub target: &'a Target<'a>,
    /// How often each value is used; values beyond the end count as used once.
    pub uses: &'a [u32],
    /// The instruction that is being matched.
    pub root: InstructionId,
    /// Whether to take the root for divergent, whatever its value says.
    pub is_root_divergent: bool,
}

impl Graph<'_> {
    #[inline(always)]
    fn instruction(&self, node: Node) -> InstructionId {
        match node {
            Node::Value(value) | Node::Pointer(value, _) => self.function[value].definition.unwrap_or(self.root),
            Node::Effect(id) => id,
            Node::Block(_) => self.root,
        }
    }

    /// Hides a constant that 64 bits cannot hold, an intrinsic's later results, and one that must stay where it is.
    #[inline(never)]
    fn is_visible(&self, node: Node, id: InstructionId, operation: Operation) -> bool {
        if let (Operation::CONSTANT, [Operand::Immediate(low), Operand::Immediate(high)]) =
            (operation, self.function.inputs(id))
        {
            return low >> 63 == *high;
        }
        let is_convergent = || self.target.operation(operation).is_some_and(|info| info.is_convergent());
        node.value().is_none_or(|value| value == self.function.result(id)) && (id == self.root || !is_convergent())
    }
}

impl selection::Graph for Graph<'_> {
    type Node = Node;

    #[inline(always)]
    fn operation(&self, node: Node) -> Option<Operation> {
        let (id, is_wide) = match node {
            Node::Value(value) | Node::Pointer(value, _) => {
                (self.function[value].definition?, self.function[value].ty.element_bits() > 64)
            }
            Node::Effect(id) => (id, false),
            Node::Block(_) => return Some(Operation::BLOCK),
        };
        let Kind::Generic(operation) = self.function[id].kind else { return None };
        let is_plain = !is_wide && operation.0 < Operation::FIRST_CUSTOM;
        (is_plain || self.is_visible(node, id, operation)).then_some(operation)
    }

    #[inline(always)]
    fn value_type(&self, node: Node) -> ValueType {
        match node {
            Node::Value(value) => self.function[value].ty,
            Node::Pointer(value, space) => {
                let ty = self.function[value].ty;
                ty.with_element(ValueType::pointer(space.into(), ty.element_bits()))
            }
            _ => ValueType::VOID,
        }
    }

    #[inline]
    fn operand_count(&self, node: Node) -> usize {
        let inputs = self.function.inputs(self.instruction(node));
        inputs.iter().take_while(|input| matches!(input, Operand::Register(_) | Operand::Label(_))).count()
    }

    #[inline(always)]
    fn operand(&self, node: Node, index: usize) -> Node {
        let id = self.instruction(node);
        let inputs = self.function.inputs(id);
        match inputs[index] {
            Operand::Register(value) if self.function[id].kind != Operation::ADDRESS_SPACE_CAST.into() => {
                Node::Value(value)
            }
            Operand::Register(pointer) => Node::Pointer(pointer, inputs[1].immediate().unwrap_or_default() as u16),
            Operand::Label(block) => Node::Block(block),
            _ => unreachable!("patterns ask only for values and blocks"),
        }
    }

    #[inline]
    fn constant(&self, node: Node) -> i64 {
        self.function.inputs(self.instruction(node)).first().and_then(|input| input.immediate()).unwrap_or_default()
    }

    #[inline]
    fn condition(&self, node: Node) -> Option<Condition> {
        Condition::ALL.get(self.function.inputs(self.instruction(node)).get(2)?.immediate()? as usize).copied()
    }

    fn named_type(&self, node: Node) -> Option<ValueType> {
        let bits = self.function.inputs(self.instruction(node)).get(1)?.immediate()?;
        Some(self.value_type(node).with_element(ValueType::integer(bits as u32)))
    }

    #[inline]
    fn memory(&self, node: Node) -> MemoryAccess {
        self.function.access(self.instruction(node)).copied().unwrap_or_default()
    }

    /// A value from another block counts as shared, so that no pattern moves its computation into a loop.
    #[inline]
    fn use_count(&self, node: Node) -> usize {
        let block = self.function[self.instruction(node)].block;
        let count = node.value().map_or(0, |value| self.uses.get(value.index()).map_or(1, |&count| count as usize));
        if block.is_some() && block != self.function[self.root].block { count.max(2) } else { count }
    }

    fn result_type(&self, node: Node, index: usize) -> ValueType {
        self.function
            .results(self.instruction(node))
            .nth(index)
            .map_or(ValueType::VOID, |result| self.function[result].ty)
    }

    #[inline]
    fn flags(&self, node: Node) -> Flags {
        self.function[self.instruction(node)].flags
    }

    /// An operation without a result is divergent if any of its inputs is.
    #[inline]
    fn is_divergent(&self, node: Node) -> bool {
        let is_divergent = |value: Value| self.function[value].is_divergent;
        let own = node
            .value()
            .map_or_else(|| self.function.input_values(self.instruction(node)).any(is_divergent), is_divergent);
        own || (self.is_root_divergent && self.instruction(node) == self.root)
    }

    fn known_zeros(&self, node: Node) -> u64 {
        node.value().map_or(0, |value| self.function[value].known.zeros)
    }

    fn sign_bits(&self, node: Node) -> u32 {
        node.value().map_or(0, |value| self.function[value].known.sign_copies) + 1
    }
}
