//! Allocates both banks, and lays out the frame.
//!
//! A frame holds the arguments that came on the stack, the stack slots, the spilled vector registers and then the saved ones.
//! Scalar registers are spilled and saved in the lanes of vector registers that are set aside for that.

use std::ops::Range;

use tdl_defs::amdgpu::{TARGET, conventions};
use tdl_runtime::Register;

use crate::allocation::{self, Access, Bank, Home, Program, RegisterSet, Registers};
use crate::amdgpu::abi::Placements;
use crate::amdgpu::addresses::{FRAME_ALIGNMENT, OFFSET_RANGE, slot_offsets};
use crate::amdgpu::inputs::{FRAME_POINTER, Input, STACK_POINTER};
use crate::amdgpu::notes::Note;
use crate::amdgpu::output::Resources;
use crate::amdgpu::place::Placed;
use crate::amdgpu::role::Role;
use crate::amdgpu::{Amdgpu, Site, registers};
use crate::error::{Error, Result};
use crate::ir::Function;

/// Two scalar registers are kept for reaching beyond the offset that a buffer instruction holds.
pub(super) const FAR_OFFSET: u32 = 28;
pub(super) const KEPT_SCC: u32 = 29;
/// The scalar registers that describe private memory.
const SCRATCH_RESOURCE: Range<u32> = 0..4;

pub(super) struct Frame {
    /// The registers and the private memory that the function takes.
    pub resources: Resources,
    pub role: Role,
    pub has_calls: bool,
    /// The bytes up to where a callee's frame starts.
    pub size: u64,
    /// The offset of the first spilled vector register.
    pub spill_start: u64,
    /// The vector registers whose lanes hold scalar ones.
    pub holders: Vec<u32>,
    /// The registers of each bank that the function must give back as it got them.
    pub saved: [Vec<u32>; 2],
}

fn numbers(bank: Bank, all: impl Iterator<Item = Register>) -> RegisterSet {
    all.filter_map(registers::slice)
        .filter(|slice| slice.variable == bank as u32)
        .map(|slice| slice.offset.into())
        .collect()
}

/// The registers of a bank that steps name, and those that they write. Variables without a place are left out.
fn named_and_written(program: &Program, bank: Bank) -> [RegisterSet; 2] {
    let [mut named, mut written] = [RegisterSet::default(); 2];
    for reference in
        program.steps.iter().flat_map(|step| program.references(step)).filter(|it| program.bank(it.slice) == bank)
    {
        let Home::Register(first) = program.home(reference.slice) else { continue };
        for register in first..first + u32::from(reference.slice.size) {
            named.insert(register);
            if reference.access != Access::Read {
                written.insert(register);
            }
        }
    }
    [named, written]
}

impl Frame {
    /// Keeps to the registers that the function's attributes request, or to its whole budget if that is impossible.
    pub fn allocate(machine: &Amdgpu, site: Site<'_>, function: &Function, placed: &mut Placed) -> Result<Self> {
        let (requested, budget) =
            (site.declaration.get_requested_registers(site.chip), site.declaration.get_register_budget(site.chip));
        if requested != budget {
            let original = placed.program.clone();
            match Self::allocate_within(machine, site, function, placed, requested) {
                Ok(frame) => return Ok(frame),
                Err(_) => placed.program = original,
            }
        }
        Self::allocate_within(machine, site, function, placed, budget)
    }

    /// `limits` has the number of registers of each bank.
    fn allocate_within(
        machine: &Amdgpu,
        site: Site<'_>,
        function: &Function,
        placed: &mut Placed,
        limits: [u32; 2],
    ) -> Result<Self> {
        let (declaration, has_calls) = (site.declaration, !placed.callees.is_empty());
        let original = machine.verifies.then(|| placed.program.clone());
        let mut frame = Self {
            resources: Resources { inputs: placed.inputs, ..Resources::default() },
            role: declaration.role,
            has_calls,
            size: 0,
            spill_start: slot_offsets(site, function).1,
            holders: Vec::new(),
            saved: Default::default(),
        };
        let (mut counts, mut changes_resource) = ([0; 2], false);
        for bank in [Bank::Scalar, Bank::Vector] {
            let spare = if bank == Bank::Vector { placed.notes.get(Note::SpareVectors) as u32 } else { 0 };
            let limit = limits[bank as usize].saturating_sub(spare);
            let (registers, program) = (frame.reserve(site, placed, bank, limit)?, &mut placed.program);
            let exhausted = |_| {
                declaration
                    .unsupported(format_args!("a function with an instruction that needs more than {limit} registers"))
            };
            frame.resources.spills[bank as usize] =
                allocation::allocate(program, bank, &registers).map_err(exhausted)?;
            if let Some(Err(fault)) =
                original.as_ref().map(|original| allocation::check(original, program, bank, &registers))
            {
                return Err(Error::at(declaration.global.location, format!("after register allocation: {fault}")));
            }
            let [named, mut written] = named_and_written(program, bank);
            changes_resource |= bank == Bank::Scalar && SCRATCH_RESOURCE.into_iter().any(|it| written.contains(it));
            let count = named.end().max(frame.holders.last().map_or(0, |last| last + 1));
            counts[bank as usize] = (count + spare).min(RegisterSet::CAPACITY);
            if frame.role == Role::Callable {
                written.extend((has_calls && bank == Bank::Scalar).then_some(FRAME_POINTER));
                let owed = numbers(bank, TARGET.saved_registers(conventions::SAVED_BY_CALLEE));
                frame.saved[bank as usize] = written.iter().filter(|&register| owed.contains(register)).collect();
            }
        }
        frame.measure(site, placed, counts)?;
        if changes_resource && placed.inputs.contains(Input::ScratchResource) && (has_calls || frame.size > 0) {
            return Err(declaration
                .unsupported("inline assembly that changes s0 to s3, in a function with private memory or calls,"));
        }
        Ok(frame)
    }

    /// Sets aside the registers of a bank that the frame needs, and gives the allocator the others below `limit`.
    fn reserve(&mut self, site: Site<'_>, placed: &Placed, bank: Bank, limit: u32) -> Result<Registers> {
        let preserved = match self.has_calls {
            true => numbers(bank, TARGET.preserved_registers(conventions::KEPT_ACROSS_CALLS)),
            false => RegisterSet::default(),
        };
        let mut available: RegisterSet = (0..limit).collect();
        if bank == Bank::Vector {
            let count = (self.resources.spills[0] as usize + self.saved[0].len()).div_ceil(site.chip.lanes as usize);
            let [fixed, _] = named_and_written(&placed.program, bank);
            let can_hold =
                |&register: &u32| !fixed.contains(register) && (!self.has_calls || preserved.contains(register));
            self.holders = (0..limit).filter(can_hold).take(count).collect();
            if self.holders.len() < count {
                return Err(site.declaration.unsupported("a function that must spill so many scalar registers"));
            }
            self.holders.iter().for_each(|&holder| available.remove(holder));
        } else if placed.inputs.contains(Input::ScratchResource) {
            let has_stack = self.has_calls || self.role == Role::Callable;
            let pointers = [STACK_POINTER, FRAME_POINTER].into_iter().filter(|_| has_stack);
            SCRATCH_RESOURCE
                .chain([FAR_OFFSET, KEPT_SCC])
                .chain(pointers)
                .for_each(|reserved| available.remove(reserved));
        }
        Ok(Registers { available, preserved, greatest_alignment: if bank == Bank::Scalar { 4 } else { 1 } })
    }

    fn measure(&mut self, site: Site<'_>, placed: &Placed, [scalars, vectors]: [u32; 2]) -> Result<()> {
        let kept = if self.role == Role::Callable { self.saved[1].len() + self.holders.len() } else { 0 };
        let end = self.spill_start + 4 * (u64::from(self.resources.spills[1]) + kept as u64);
        self.size = if self.has_calls { end.next_multiple_of(FRAME_ALIGNMENT) } else { end };
        self.resources.private_size = self.size + placed.notes.get(Note::OutgoingSize);
        if self.resources.private_size > site.chip.private_limit() {
            return Err(site
                .declaration
                .unsupported(format_args!("a frame of more than {} bytes", site.chip.private_limit())));
        }
        if self.resources.spills[1] > 0 && !placed.inputs.contains(Input::ScratchResource) {
            return Err(site
                .declaration
                .unsupported("spilling vector registers, in a shader or without the operating system `amdhsa`,"));
        }
        let least = match self.role {
            _ if self.has_calls || self.role == Role::Callable => FRAME_POINTER + 1,
            _ if end > OFFSET_RANGE && end > self.spill_start => KEPT_SCC + 1,
            Role::Kernel => placed.inputs.scalars_before(Input::ItemX) + u32::from(self.resources.uses_scratch()),
            _ => 0,
        };
        // The hardware writes a shader's arguments whether it reads them or not.
        let is_shader = matches!(self.role, Role::Shader(_));
        let given = is_shader.then(|| site.placements(site.declaration.signature, self.role, |_| false)).flatten();
        let given =
            [Bank::Scalar, Bank::Vector].map(|bank| numbers(bank, given.iter().flat_map(Placements::registers)).end());
        self.resources.scalars = scalars.max(least).max(given[0]);
        self.resources.vectors = vectors.max(placed.inputs.last_item_dimension() + 1).max(given[1]);
        Ok(())
    }
}
