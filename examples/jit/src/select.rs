//! Selects RISC-V instructions for a program. Node n's value is in virtual register n.

use tdl_defs::riscv::TARGET;
use tdl_runtime::selection::{Emitter, Graph, Matcher, SelectError};
use tdl_runtime::{Condition, Inst, Opcode, Operand, Operation, Register, RegisterClass, Subtarget, ValueType};

use crate::language::{Node, NodeId, Program};

/// Instructions over virtual registers.
pub struct Selected {
    pub instructions: Vec<Inst>,
    pub registers: usize,
}

/// Works from the result back, so that a node which every user has folded in gets no code.
pub fn select(program: &Program, subtarget: &Subtarget) -> Result<Selected, SelectError<'static>> {
    let mut matcher = Matcher::new(&TARGET, subtarget);
    let mut selected = Selected { instructions: Vec::new(), registers: program.nodes.len() };
    let mut is_needed = vec![false; program.nodes.len()];
    is_needed[program.result] = true;
    for node in (1..program.nodes.len()).rev() {
        if is_needed[node] {
            let (found, start) = (matcher.select(program, node)?, selected.instructions.len());
            found.inputs().for_each(|input| is_needed[input] = true);
            found.emit(&mut selected);
            selected.instructions[start..].reverse();
        }
    }
    selected.instructions.reverse();
    Ok(selected)
}

impl Program {
    fn operands(&self, node: NodeId) -> &[NodeId] {
        match &self.nodes[node] {
            Node::Apply(_, operands) => operands,
            Node::Compare(_, operands) => operands,
            Node::Argument | Node::Constant(_) => &[],
        }
    }
}

impl Graph for Program {
    type Node = NodeId;

    fn operation(&self, node: NodeId) -> Option<Operation> {
        match self.nodes[node] {
            Node::Argument => None,
            Node::Constant(_) => Some(Operation::CONSTANT),
            Node::Apply(operation, _) => Some(operation),
            Node::Compare(..) => Some(Operation::SETCC),
        }
    }

    fn value_type(&self, node: NodeId) -> ValueType {
        if self.condition(node).is_some() { ValueType::I1 } else { ValueType::I64 }
    }

    fn operand_count(&self, node: NodeId) -> usize {
        self.operands(node).len()
    }

    fn operand(&self, node: NodeId, index: usize) -> NodeId {
        self.operands(node)[index]
    }

    fn constant(&self, node: NodeId) -> i64 {
        if let Node::Constant(value) = self.nodes[node] { value } else { 0 }
    }

    fn condition(&self, node: NodeId) -> Option<Condition> {
        if let Node::Compare(condition, _) = self.nodes[node] { Some(condition) } else { None }
    }
}

impl Emitter<NodeId> for Selected {
    fn input(&mut self, value: NodeId, _: Option<RegisterClass>) -> Register {
        Register::new_virtual(value as u32)
    }

    fn result(&mut self, root: NodeId, _: usize, _: Option<RegisterClass>) -> Register {
        Register::new_virtual(root as u32)
    }

    fn temporary(&mut self, _: ValueType, _: Option<RegisterClass>) -> Register {
        self.registers += 1;
        Register::new_virtual(self.registers as u32 - 1)
    }

    fn symbol(&mut self, _: NodeId) -> Operand {
        unreachable!("the language has no symbols")
    }

    fn instruction(&mut self, opcode: Opcode, operands: &[Operand]) {
        self.instructions.push(Inst::new(opcode, operands));
    }
}
