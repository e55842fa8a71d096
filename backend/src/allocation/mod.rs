//! A register allocator for banks of like registers, in which a value may take several in a row.
//!
//! It works on a [`Program`]: steps that read and write slices of variables. Each word of a variable has a
//! live range of its own, so a tuple can be filled piece by piece and its dead parts are free for others.
//! Each bank is allocated by itself and has its own edges between blocks, since vector registers follow
//! the path of one lane and scalar registers that of the wave.
//!
//! A round finds the live ranges, joins the variables of each copy where they do not interfere, and gives each
//! group the lowest registers that fit. Groups that get none move to slots, and the next round places their temporaries.

mod assign;
mod check;
mod coalesce;
mod liveness;
mod program;
mod spill;
#[cfg(test)]
mod tests;

pub(crate) use check::check;
pub(crate) use program::{Access, Action, Bank, BlockSteps, Home, Program, Reference, Slice};

/// A set of the registers of one bank, by number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RegisterSet([u64; 4]);

impl RegisterSet {
    /// How many registers a bank can have.
    pub const CAPACITY: u32 = 256;

    pub fn contains(&self, register: u32) -> bool {
        self.0.get(register as usize / 64).is_some_and(|word| word >> (register % 64) & 1 != 0)
    }

    pub fn insert(&mut self, register: u32) {
        self.0[register as usize / 64] |= 1 << (register % 64);
    }

    pub fn remove(&mut self, register: u32) {
        self.0[register as usize / 64] &= !(1 << (register % 64));
    }

    /// One more than the highest member; zero if there is none.
    pub fn end(&self) -> u32 {
        (0..4).rev().find(|&word| self.0[word] != 0).map_or(0, |word| 64 * word as u32 + self.0[word].ilog2() + 1)
    }

    /// The members, lowest first.
    pub fn iter(self) -> impl Iterator<Item = u32> {
        (0..Self::CAPACITY).filter(move |&register| self.contains(register))
    }
}

impl Extend<u32> for RegisterSet {
    fn extend<I: IntoIterator<Item = u32>>(&mut self, registers: I) {
        registers.into_iter().for_each(|register| self.insert(register));
    }
}

impl FromIterator<u32> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = u32>>(registers: I) -> Self {
        let mut set = Self::default();
        set.extend(registers);
        set
    }
}

/// What the allocator may do with a bank.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Registers {
    /// Those that it may hand out.
    pub available: RegisterSet,
    /// Those that keep their values across a call.
    pub preserved: RegisterSet,
    /// A tuple starts at a multiple of its size rounded up to a power of two, or of this if that is less.
    pub greatest_alignment: u32,
}

impl Registers {
    /// What the first register of a tuple is a multiple of.
    pub fn alignment(&self, size: u32) -> u32 {
        size.next_power_of_two().min(self.greatest_alignment)
    }
}

/// One step needs more registers at once than the bank has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exhausted;

/// Gives every variable of a bank a [`Home`], and returns how many words of slots that takes.
/// Only copies then name slots, and none moves from one slot to another.
pub(crate) fn allocate(program: &mut Program, bank: Bank, registers: &Registers) -> Result<u32, Exhausted> {
    allocate_within(program, bank, registers, liveness::Budget::new(program))
}

fn allocate_within(
    program: &mut Program,
    bank: Bank,
    registers: &Registers,
    mut budget: liveness::Budget,
) -> Result<u32, Exhausted> {
    let mut slots = 0;
    loop {
        let ranges = liveness::analyse(program, bank, &mut budget);
        let groups = coalesce::coalesce(program, bank, registers, ranges);
        let assignment = assign::assign(program, bank, registers, &groups)?;
        if assignment.spilled.is_empty() {
            for (id, variable) in program.variables.iter_mut().enumerate().filter(|(_, it)| it.awaits(bank)) {
                let (group, offset) = groups.find(id);
                variable.home = Home::Register(assignment.starts[group] + offset);
            }
            return Ok(slots);
        }
        slots = spill::spill(program, bank, &groups, assignment.spilled, slots);
    }
}
