//! A program as the simulator takes it: instructions at addresses, and what their names stand for.

use std::ops::Range;

use tdl_runtime::{Inst, Register, RegisterClass};

/// Instructions, with the functions and names that they use.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// In order of rising address.
    pub statements: Vec<Statement>,
    /// The kernels, and the functions that `invoke` calls. Code that only branches needs no more than its kernel.
    pub functions: Vec<Function>,
    /// What each `Label` and `Symbol` operand stands for, by its number.
    pub symbols: Vec<Definition>,
}

/// One instruction of a program.
#[derive(Clone, Debug, Default)]
pub struct Statement {
    /// Its opcode and operands.
    pub inst: Inst,
    /// Where it is. Code is apart from memory, and cannot be loaded or stored.
    pub address: u64,
    /// The distance to the address of the next instruction.
    pub size: u32,
    /// The position of the function whose virtual registers it names.
    pub function: usize,
    /// It runs only in lanes where this register has this truth value.
    pub guard: Option<(Register, bool)>,
}

/// A kernel, or a function with registers and private memory of its own.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// The address of its first instruction.
    pub entry: u64,
    /// The class of each of its virtual registers, by number. Each has a value in every lane.
    pub registers: Vec<RegisterClass>,
    /// The size of its frame in private memory.
    pub frame_bytes: u32,
    /// Where in the frame a call puts each argument.
    pub parameters: Vec<Range<u32>>,
    /// Where in the frame a return finds each result.
    pub results: Vec<Range<u32>>,
}

/// What a name stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Definition {
    /// An address in code, or in whichever space the name belongs to.
    Address(u64),
    /// These bytes of the running function's frame.
    Local(Range<u32>),
    /// Nothing. An instruction that uses it stops the run with this name.
    Undefined(String),
}

impl Program {
    pub(super) fn statement_at(&self, address: u64) -> Option<usize> {
        self.statements.binary_search_by_key(&address, |statement| statement.address).ok()
    }
}
