//! What the allocator sees of a function.

use std::ops::Range;

use smallvec::SmallVec;

use super::RegisterSet;

/// The kinds of register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Bank {
    /// One value for the wave.
    Scalar,
    /// One value for each lane.
    Vector,
}

/// A position in [`Program::variables`].
pub(crate) type VariableId = u32;

/// Where a variable's first word is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Home {
    Undecided,
    Register(u32),
    /// A word of the bank's spill area.
    Slot(u32),
}

impl Home {
    /// The place so many words further on.
    pub fn plus(self, words: u32) -> Self {
        match self {
            Self::Undecided => self,
            Self::Register(first) => Self::Register(first + words),
            Self::Slot(first) => Self::Slot(first + words),
        }
    }
}

/// Words that stay side by side.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Variable {
    pub bank: Bank,
    pub size: u32,
    /// Whether one step writes each word, and precedes its readers on every path.
    pub is_written_once: bool,
    /// Whether it carries a spilled value to or from one step.
    pub is_temporary: bool,
    pub home: Home,
}

impl Variable {
    /// Whether it belongs to this bank and has yet to be placed.
    pub(super) fn awaits(&self, bank: Bank) -> bool {
        self.bank == bank && self.home == Home::Undecided
    }
}

/// Some words of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slice {
    pub variable: VariableId,
    pub offset: u16,
    pub size: u16,
}

impl Slice {
    /// Particular registers. Those that no step has written hold the function's inputs.
    pub fn fixed(bank: Bank, first: u32, size: u32) -> Self {
        Self { variable: bank as u32, offset: first as u16, size: size as u16 }
    }

    pub fn is_fixed(self) -> bool {
        self.variable <= Bank::Vector as u32
    }

    /// A slice of this slice.
    pub fn part(self, offset: u32, size: u32) -> Self {
        Self { offset: self.offset + offset as u16, size: size as u16, ..self }
    }

    /// The positions of its words in the variable.
    pub fn words(self) -> Range<u32> {
        self.offset.into()..u32::from(self.offset + self.size)
    }
}

/// What a step does with a slice. Equal slices in one step get the same registers, which ties a result to an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// Written before every input has been read.
    EarlyWrite,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reference {
    pub slice: Slice,
    pub access: Access,
}

/// What a step is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// Writes its first slice from its second, in the same bank.
    Copy,
    /// A copy that the allocator has added.
    Transfer,
    /// The caller's instruction with this number.
    Instruction(u32),
    /// An instruction after which only preserved registers, and those that it writes, hold anything.
    Call(u32),
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub action: Action,
    references: Range<u32>,
}

/// A run of steps.
#[derive(Clone, Debug, Default)]
pub(crate) struct BlockSteps {
    pub steps: Range<usize>,
    /// For each bank, the positions of the blocks that its values come from.
    pub predecessors: [SmallVec<u32, 2>; 2],
    /// How many loops it is in.
    pub depth: u32,
}

/// A function. Its steps are in the order of its blocks, the entry first.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    /// The first two stand for the banks themselves; see [`Slice::fixed`].
    pub variables: Vec<Variable>,
    pub blocks: Vec<BlockSteps>,
    pub steps: Vec<Step>,
    references: Vec<Reference>,
}

impl Program {
    /// An empty program with room for about so many steps.
    pub fn new(size: usize) -> Self {
        let mut program = Self {
            variables: Vec::with_capacity(size),
            blocks: Vec::new(),
            steps: Vec::with_capacity(size),
            references: Vec::with_capacity(size * 3),
        };
        for bank in [Bank::Scalar, Bank::Vector] {
            program.variable(bank, RegisterSet::CAPACITY, false);
            program.variables[bank as usize].home = Home::Register(0);
        }
        program
    }

    /// The whole of a new variable.
    pub fn variable(&mut self, bank: Bank, size: u32, is_written_once: bool) -> Slice {
        self.variables.push(Variable { bank, size, is_written_once, is_temporary: false, home: Home::Undecided });
        Slice { variable: self.variables.len() as u32 - 1, offset: 0, size: size as u16 }
    }

    /// Adds a step at the end.
    pub fn push(&mut self, action: Action, references: &[Reference]) {
        let start = self.references.len() as u32;
        self.references.extend_from_slice(references);
        self.steps.push(Step { action, references: start..self.references.len() as u32 });
    }

    /// Adds a step that writes one slice from another.
    pub fn push_copy(&mut self, action: Action, to: Slice, from: Slice) {
        let references = [(to, Access::Write), (from, Access::Read)];
        self.push(action, &references.map(|(slice, access)| Reference { slice, access }));
    }

    pub fn references(&self, step: &Step) -> &[Reference] {
        &self.references[step.references.start as usize..step.references.end as usize]
    }

    /// The destination and source of a step that copies.
    pub fn copied(&self, step: &Step) -> Option<(Slice, Slice)> {
        match (step.action, self.references(step)) {
            (Action::Copy | Action::Transfer, [to, from]) => Some((to.slice, from.slice)),
            _ => None,
        }
    }

    pub fn bank(&self, slice: Slice) -> Bank {
        self.variables[slice.variable as usize].bank
    }

    /// Where a slice's first word is.
    pub fn home(&self, slice: Slice) -> Home {
        self.variables[slice.variable as usize].home.plus(slice.offset.into())
    }
}
