//! Compiles a small expression for the CPU in `toy.tdl`: selects, allocates, prints and encodes.

use std::collections::HashMap;
use std::error::Error;

use isa::TARGET;
use tdl_runtime::selection::{Emitter, Graph, Matcher};
use tdl_runtime::{Inst, Opcode, Operand, Operation, Register, RegisterClass, Subtarget, ValueType};

mod isa {
    tdl_macros::target!("toy.tdl");
}

/// The compiler's own IR.
#[derive(PartialEq, Eq, Hash)]
enum Expression {
    Argument(Register),
    Constant(i16),
    Apply(Operation, Vec<Expression>),
}

/// Shows an expression to the matcher.
impl Graph for &Expression {
    type Node = Self;

    fn operation(&self, node: Self::Node) -> Option<Operation> {
        match node {
            Expression::Argument(_) => None,
            Expression::Constant(_) => Some(Operation::CONSTANT),
            Expression::Apply(operation, _) => Some(*operation),
        }
    }

    fn value_type(&self, node: Self::Node) -> ValueType {
        if self.operation(node) == Some(Operation::STORE) { ValueType::VOID } else { ValueType::I16 }
    }

    fn operand_count(&self, node: Self::Node) -> usize {
        node.operands().len()
    }

    fn operand(&self, node: Self::Node, index: usize) -> Self::Node {
        &node.operands()[index]
    }

    fn constant(&self, node: Self::Node) -> i64 {
        if let Expression::Constant(value) = node { (*value).into() } else { 0 }
    }
}

impl Expression {
    fn operands(&self) -> &[Self] {
        if let Self::Apply(_, operands) = self { operands } else { &[] }
    }
}

/// Collects the selected instructions, with a virtual register for each value.
#[derive(Default)]
struct Code<'e> {
    instructions: Vec<Inst>,
    homes: HashMap<&'e Expression, Register>,
    registers_used: u32,
}

impl<'e> Emitter<&'e Expression> for Code<'e> {
    fn input(&mut self, value: &'e Expression, _: Option<RegisterClass>) -> Register {
        if let Expression::Argument(register) = value { *register } else { self.homes[value] }
    }

    fn result(&mut self, root: &'e Expression, _: usize, class: Option<RegisterClass>) -> Register {
        let register = self.temporary(ValueType::I16, class);
        self.homes.insert(root, register);
        register
    }

    fn temporary(&mut self, _: ValueType, _: Option<RegisterClass>) -> Register {
        self.registers_used += 1;
        Register::new_virtual(self.registers_used - 1)
    }

    fn symbol(&mut self, _: &'e Expression) -> Operand {
        unreachable!("expressions have no symbols")
    }

    fn instruction(&mut self, opcode: Opcode, operands: &[Operand]) {
        self.instructions.push(Inst::new(opcode, operands));
    }
}

/// Selects instructions for the inputs of the best pattern, and then for the pattern itself.
fn select<'e>(
    matcher: &mut Matcher<'static, &'e Expression>,
    node: &'e Expression,
    code: &mut Code<'e>,
) -> Result<(), Box<dyn Error>> {
    if !matches!(node, Expression::Argument(_)) {
        for input in matcher.select(&node, node)?.inputs().collect::<Vec<_>>() {
            select(matcher, input, code)?;
        }
        matcher.select(&node, node)?.emit(code);
    }
    Ok(())
}

/// Compiles an expression whose arguments are in r0 and r1. Each value gets one of the other registers to itself.
fn compile(expression: &Expression, subtarget: &Subtarget) -> Result<Vec<Inst>, Box<dyn Error>> {
    let mut code = Code::default();
    select(&mut Matcher::new(&TARGET, subtarget), expression, &mut code)?;
    let free: Vec<Register> = TARGET.register_class(isa::classes::GPR).members().skip(2).collect();
    if code.registers_used as usize > free.len() {
        return Err("the expression needs too many registers".into());
    }
    for Inst { opcode, operands } in &mut code.instructions {
        TARGET.visit_registers(*opcode, operands, |register, _| {
            if register.is_virtual() {
                *register = free[register.index()];
            }
        });
    }
    Ok(code.instructions)
}

/// An instruction's text and bytes.
fn assemble(inst: &Inst, subtarget: &Subtarget) -> Result<(String, Vec<u8>), Box<dyn Error>> {
    let (mut text, mut bytes) = (String::new(), Vec::new());
    TARGET.print(subtarget, inst.opcode, &inst.operands, &(), &mut text)?;
    TARGET.encode(subtarget, inst.opcode, &inst.operands, &mut bytes)?;
    Ok((text, bytes))
}

/// `*r1 = *(r0 + 4) * 2 + 0x1234`
fn example() -> Expression {
    use Expression::{Apply, Argument, Constant};
    let loaded = Apply(Operation::LOAD, vec![Apply(Operation::ADD, vec![Argument(isa::registers::R0), Constant(4)])]);
    let sum = Apply(Operation::ADD, vec![Apply(Operation::MUL, vec![loaded, Constant(2)]), Constant(0x1234)]);
    Apply(Operation::STORE, vec![sum, Argument(isa::registers::R1)])
}

fn main() -> Result<(), Box<dyn Error>> {
    let subtarget = TARGET.subtarget("small", "")?;
    for inst in compile(&example(), &subtarget)? {
        let ((text, bytes), cycles) = (assemble(&inst, &subtarget)?, isa::fields::cycles(inst.opcode));
        println!("{text:<18} # {bytes:02x?}, cycles: {}", cycles.unwrap_or_default());
    }
    Ok(())
}

#[cfg(test)]
mod tests;
