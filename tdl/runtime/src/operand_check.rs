//! Checks that operands suit their instruction, as the generated constructors do.

use core::fmt;

use crate::machine_code::Coder;
use crate::{Inst, Opcode, Operand, OperandInfo, OperandKind, Target};

/// Operands that do not suit their instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperandError<'a> {
    /// The instruction's name.
    pub instruction: &'a str,
    /// The name of the operand at fault; empty if their number is wrong.
    pub operand: &'a str,
    /// What is wrong.
    pub problem: OperandProblem<'a>,
}

/// What is wrong with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OperandProblem<'a> {
    /// The instruction takes this many operands.
    Count(usize),
    /// The operand takes values of this kind.
    Kind(OperandKind),
    /// The register is not in the class with this name.
    Class(&'a str),
    /// The register differs from the one in the operand with this name, to which it is tied.
    Tied(&'a str),
    /// No form of the operand can hold this value.
    Value(i64),
}

impl fmt::Display for OperandError<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { instruction, operand, problem } = self;
        if !operand.is_empty() {
            write!(formatter, "`${operand}` of ")?;
        }
        write!(formatter, "{instruction} ")?;
        match problem {
            OperandProblem::Count(count) => write!(formatter, "takes {count} operands"),
            OperandProblem::Kind(OperandKind::Register) => write!(formatter, "takes a register"),
            OperandProblem::Kind(OperandKind::RegisterOrImmediate) => write!(formatter, "takes a register or a number"),
            OperandProblem::Kind(_) => write!(formatter, "takes a number, a label or a symbol"),
            OperandProblem::Class(class) => write!(formatter, "takes a register of class {class}"),
            OperandProblem::Tied(other) => write!(formatter, "must be the same register as `${other}`"),
            OperandProblem::Value(value) => write!(formatter, "cannot hold {value}"),
        }
    }
}

impl core::error::Error for OperandError<'_> {}

impl<'a> Target<'a> {
    /// An instruction with these operands, if they suit it and its encoding or its text can hold their numbers.
    pub fn instruction(&self, opcode: Opcode, operands: &[Operand]) -> Result<Inst, OperandError<'a>> {
        self.check_operands(opcode, operands)?;
        let has_numbers = operands.iter().any(|operand| operand.immediate().is_some());
        if let Some((index, value)) = has_numbers.then(|| Coder::new(self).unfit_number(opcode, operands)).flatten() {
            let info = self.info(opcode);
            let operand = info.operand(index).map_or("", |operand| operand.name);
            return Err(OperandError { instruction: info.name(), operand, problem: OperandProblem::Value(value) });
        }
        Ok(Inst::new(opcode, operands))
    }

    /// Checks the number and kinds of `operands`, and the classes and ties of physical registers.
    pub fn check_operands(&self, opcode: Opcode, operands: &[Operand]) -> Result<(), OperandError<'a>> {
        let info = self.info(opcode);
        let error = |operand, problem| Err(OperandError { instruction: info.name(), operand, problem });
        let count = info.operands().len();
        if operands.len() < count || (operands.len() > count && !info.is_variadic()) {
            return error("", OperandProblem::Count(count));
        }
        for (wanted, &operand) in info.operands().zip(operands) {
            if let Some(problem) = self.operand_problem(&wanted, operand) {
                return error(wanted.name, problem);
            }
            if let Some(tied) = wanted.tied.filter(|&tied| break_tie(&operand, &operands[tied])) {
                return error(wanted.name, OperandProblem::Tied(info.operand(tied).map_or("", |other| other.name)));
            }
        }
        Ok(())
    }

    fn operand_problem(&self, wanted: &OperandInfo<'a>, operand: Operand) -> Option<OperandProblem<'a>> {
        match (wanted.kind, operand) {
            (
                OperandKind::Any | OperandKind::Register | OperandKind::RegisterOrImmediate,
                Operand::Register(register),
            ) => {
                let class = self.register_class(wanted.class?);
                (!register.is_virtual() && !class.contains(register)).then(|| OperandProblem::Class(class.name()))
            }
            (OperandKind::Any, _) => None,
            (OperandKind::Register, _) | (_, Operand::Register(_) | Operand::Absent) => {
                Some(OperandProblem::Kind(wanted.kind))
            }
            _ => None,
        }
    }
}

/// Whether two tied operands are different physical registers. Virtual ones may differ until they are allocated.
#[inline(always)]
pub(crate) fn break_tie(one: &Operand, other: &Operand) -> bool {
    one.register()
        .zip(other.register())
        .is_some_and(|(one, other)| one != other && !one.is_virtual() && !other.is_virtual())
}
