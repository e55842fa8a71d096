//! From a placed function to its code: allocation, the frame, the memory model, branches, waits and wait states.

mod branches;
mod dependencies;
mod encode;
mod frame;
mod frame_code;
mod hazards;
mod ordering;
mod waits;

use tdl_defs::amdgpu::{opcodes, registers as named};
use tdl_runtime::{Opcode, Operand, Register, Symbol};

use self::frame::Frame;
use super::constants::is_small;
use super::listing::{Line, Pool, distance_to};
use super::notes::Note;
use super::output::{Code, Resources};
use super::place::Placed;
use super::traps::TRAP_ID;
use super::{Amdgpu, Site, registers};
use crate::allocation::{Action, Bank, Home, Program, Reference, Slice};
use crate::error::{Error, Result};
use crate::ir::{Function, InstructionId};

/// A function's instructions, with physical registers.
struct Listing<'a> {
    machine: &'a Amdgpu,
    site: Site<'a>,
    function: &'a Function,
    lines: Vec<Line>,
    pool: Pool,
    /// The origin of the lines that are being added.
    origin: Option<InstructionId>,
    label_count: usize,
}

pub(super) fn finish(machine: &Amdgpu, site: Site<'_>, function: &Function, mut placed: Placed) -> Result<Code> {
    let frame = Frame::allocate(machine, site, function, &mut placed)?;
    let (lines, pool) = (Vec::with_capacity(placed.program.steps.len()), std::mem::take(&mut placed.pool));
    let mut listing = Listing { machine, site, function, lines, pool, origin: None, label_count: placed.labels.len() };
    frame.prologue(&mut listing);
    for (block, &label) in placed.program.blocks.iter().zip(&placed.labels) {
        listing.origin = None;
        listing.push(opcodes::LABEL, &[label.into()]);
        for step in &placed.program.steps[block.steps.clone()] {
            match (step.action, placed.program.references(step)) {
                (Action::Instruction(number) | Action::Call(number), references) => {
                    listing.instruction(&placed.program, &frame, placed.lines[number as usize], references)?;
                }
                (_, references) => listing.copy(&placed.program, &frame, references[0].slice, references[1].slice),
            }
        }
    }
    branches::tidy(&mut listing);
    dependencies::resolve(&mut listing);
    let uses_vcc = listing
        .lines
        .iter()
        .flat_map(|&line| listing.pool.operands(line))
        .any(|&it| it == named::VCC.into() || it == named::VCC_LO.into());
    let (body, fixups) = encode::encode(&mut listing)?;
    placed.callees.sort_unstable();
    placed.callees.dedup();
    let resources = Resources {
        inputs: placed.inputs,
        uses_vcc,
        shared_size: placed.notes.get(Note::SharedSize),
        pixel_inputs: placed.notes.get(Note::PixelInputs) as u32,
        callees: placed.callees,
        ..frame.resources
    };
    Ok(Code { body, fixups, resources })
}

impl Listing<'_> {
    fn push(&mut self, opcode: Opcode, operands: &[Operand]) {
        let line = self.pool.line(opcode, operands.iter().copied(), self.origin);
        self.lines.push(line);
    }

    /// A fault at the place in the input that a line comes from.
    fn error(&self, origin: Option<InstructionId>, message: String) -> Error {
        Error::at(origin.map_or(self.site.declaration.global.location, |id| self.function[id].location), message)
    }

    fn instruction(&mut self, program: &Program, frame: &Frame, line: Line, references: &[Reference]) -> Result<()> {
        self.origin = line.origin;
        if line.opcode == Opcode::IMPLICIT_DEF {
            return Ok(());
        }
        self.name_registers(program, line, references)?;
        let shape = self.machine.shape(line.opcode);
        match (line.opcode, self.pool.operands(line)) {
            (opcodes::RETURN, results) => frame.epilogue(self, !results.is_empty()),
            (opcodes::ADDRESS, &[Operand::Register(pair), Operand::Symbol(global, offset), is_indirect]) => {
                self.address(pair, global, offset, is_indirect == 1.into());
            }
            (opcodes::END_WAVE, _) => self.push(opcodes::S_ENDPGM, &[0.into()]),
            (opcodes::TRAP_WITH_QUEUE, &[queue]) => {
                self.push(
                    opcodes::S_MOV_B64,
                    &[registers::tuple(Bank::Scalar, 0, 2).map_or(Operand::Absent, Operand::from), queue],
                );
                self.push(opcodes::S_TRAP, &[TRAP_ID.into()]);
            }
            (opcodes::INLINE_ASSEMBLY, _) => self.lines.push(line),
            (opcode, &[to, from, Operand::Immediate(number)])
                if to == from && is_short_literal(number) && with_short_constant(opcode).is_some() =>
            {
                self.push(with_short_constant(opcode).unwrap_or(opcode), &[to, number.into(), to]);
            }
            _ => ordering::push_ordered(self, line.first(shape.slots.len())),
        }
        Ok(())
    }

    /// Replaces each of a line's placeholders by the register that its variable was given.
    fn name_registers(&mut self, program: &Program, line: Line, references: &[Reference]) -> Result<()> {
        for position in 0..self.pool.operands(line).len() {
            let Some(placeholder) = self.pool.operands(line)[position].register().filter(|it| it.is_virtual()) else {
                continue;
            };
            let slice = references[placeholder.index()].slice;
            let register = match program.home(slice) {
                Home::Register(first) => registers::tuple(program.bank(slice), first, slice.size.into()),
                _ => None,
            };
            let fault = || self.error(line.origin, format!("no register holds an operand of {} words", slice.size));
            self.pool.operands_mut(line)[position] = register.ok_or_else(fault)?.into();
        }
        Ok(())
    }

    /// Works out the address of a global, or of its entry in the global offset table.
    fn address(&mut self, pair: Register, global: Symbol, offset: i64, is_indirect: bool) {
        let first = registers::slice(pair).map_or(0, |slice| slice.offset.into());
        self.push(opcodes::S_GETPC_B64, &[pair.into()]);
        // Each distance counts from its own literal, which lies 4 or 12 bytes after the address that was read.
        for (half, opcode, lead) in [(0, opcodes::S_ADD_U32, 4), (1, opcodes::S_ADDC_U32, 12)] {
            let register = registers::single(Bank::Scalar, first + half).into();
            let distance = Operand::Symbol(distance_to(global, is_indirect, half == 1), offset + lead);
            self.push(opcode, &[register, register, distance]);
        }
    }

    fn copy(&mut self, program: &Program, frame: &Frame, to: Slice, from: Slice) {
        let (bank, size) = (program.bank(to), u32::from(to.size));
        let register =
            |first: u32, words| Operand::from(registers::tuple(bank, first, words).unwrap_or(Register::physical(0)));
        match (program.home(to), program.home(from)) {
            (Home::Register(to), Home::Register(from)) if to != from => {
                let (opcode, step) = match bank {
                    Bank::Vector => (opcodes::V_MOV_B32_E32, 1),
                    Bank::Scalar if (to | from | size) % 2 == 0 => (opcodes::S_MOV_B64, 2),
                    Bank::Scalar => (opcodes::S_MOV_B32, 1),
                };
                // Where the two overlap, a word must be read before it is overwritten.
                for index in 0..size / step {
                    let word = if to < from { index * step } else { size - (index + 1) * step };
                    self.push(opcode, &[register(to + word, step), register(from + word, step)]);
                }
            }
            (Home::Slot(slot), Home::Register(first)) => {
                (0..size).for_each(|word| frame.save(self, bank, first + word, slot + word))
            }
            (Home::Register(first), Home::Slot(slot)) => {
                (0..size).for_each(|word| frame.restore(self, bank, first + word, slot + word))
            }
            _ => {}
        }
    }
}

/// Whether a constant needs a literal, but fits the 16 bits of the SOPK format.
fn is_short_literal(number: i64) -> bool {
    i16::try_from(number).is_ok() && !is_small(number)
}

fn with_short_constant(opcode: Opcode) -> Option<Opcode> {
    match opcode {
        opcodes::S_ADD_I32 => Some(opcodes::S_ADDK_I32),
        opcodes::S_MUL_I32 => Some(opcodes::S_MULK_I32),
        _ => None,
    }
}
