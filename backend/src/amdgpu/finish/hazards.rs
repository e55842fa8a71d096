//! Puts wait states, or an instruction that clears the hazard, between instructions that the description says must not meet.
//!
//! Where accesses may be replayed, it also ends a run of memory instructions before one of them overwrites what another reads.
//! On GFX10.1 it waits for stores where only a branch lies between an access to LDS and one to other memory.

use smallvec::SmallVec;
use tdl_defs::amdgpu::{TARGET, opcodes, registers};
use tdl_runtime::meaning::HazardInfo;
use tdl_runtime::{Opcode, Operand, Properties};

use super::Listing;
use crate::allocation::Bank;
use crate::amdgpu::listing::Line;
use crate::amdgpu::registers::{slice, units_of};
use crate::amdgpu::shapes::Unit;

/// No number of wait states ends a hazard that has this many.
const ENDLESS: u32 = u32::MAX;
/// The most wait states of one `s_nop` on every processor.
const LONGEST_NOP: u32 = 8;
/// The operands of `s_waitcnt_depctr` that wait until memory instructions have read their registers, and until scalar results are written.
const AWAIT_SOURCES: i64 = 0xffe3;
const AWAIT_SCALARS: i64 = 0xfffe;

/// A hazard that an earlier instruction has started through one register unit.
#[derive(Clone, Copy)]
struct Threat {
    hazard: usize,
    unit: u32,
    /// The wait states that have yet to pass.
    remaining: u32,
}

#[derive(Clone, Default)]
pub(super) struct Threats {
    open: Vec<Threat>,
    /// The units that the latest run of memory instructions names: of which kind it is, and whether each is written.
    clause: Vec<(Unit, u32, bool)>,
    /// The [`access_bit`] of each access that may be the latest: with no branch since, and with one.
    accesses: u8,
    accesses_before_branch: u8,
}

impl Threats {
    /// Adds what holds on another path, and says whether that was news.
    pub fn include(&mut self, other: &Self) -> bool {
        let mut is_news =
            other.accesses & !self.accesses != 0 || other.accesses_before_branch & !self.accesses_before_branch != 0;
        self.accesses |= other.accesses;
        self.accesses_before_branch |= other.accesses_before_branch;
        other.open.iter().for_each(|&threat| is_news |= self.add(threat));
        is_news | self.extend_clause(other.clause.iter().copied())
    }

    /// Says whether an entry was new.
    fn extend_clause(&mut self, entries: impl Iterator<Item = (Unit, u32, bool)>) -> bool {
        let length = self.clause.len();
        for entry in entries {
            if !self.clause.contains(&entry) {
                self.clause.push(entry);
            }
        }
        self.clause.len() > length
    }

    fn add(&mut self, new: Threat) -> bool {
        match self.open.iter_mut().find(|old| (old.hazard, old.unit) == (new.hazard, new.unit)) {
            Some(old) if old.remaining >= new.remaining => return false,
            Some(old) => old.remaining = new.remaining,
            None => self.open.push(new),
        }
        true
    }
}

pub(super) struct Hazards {
    all: Vec<HazardInfo<'static>>,
    /// A bit for each that some instruction of the function, or of its callers and callees, can suffer.
    relevant: u64,
}

fn leaves_function(opcode: Opcode) -> bool {
    matches!(opcode, opcodes::S_SWAPPC_B64 | opcodes::S_SETPC_B64)
}

/// A bit for each hazard that a line can suffer. Inline assembly is taken for a vector instruction that writes all its operands.
#[inline]
fn suffered(listing: &Listing<'_>, line: Line) -> u64 {
    let model = if line.opcode == opcodes::INLINE_ASSEMBLY { opcodes::V_MOV_B32_E32 } else { line.opcode };
    listing.machine.shape(model).suffered_hazards
}

impl Hazards {
    pub fn new(listing: &Listing<'_>, lines: &[Line]) -> Self {
        let all: Vec<_> = TARGET.hazards(&listing.site.chip.subtarget).collect();
        let suffered = |&line: &Line| if leaves_function(line.opcode) { u64::MAX } else { suffered(listing, line) };
        Self { all, relevant: lines.iter().map(suffered).fold(0, |all, own| all | own) }
    }

    /// Appends what must come before a line.
    #[inline]
    pub fn defuse(&self, listing: &mut Listing<'_>, threats: &mut Threats, line: Line) {
        let (mut states, mut endless) =
            (u32::from(must_end_clause(listing, threats, line)), SmallVec::<usize, 2>::new());
        let (suffered, operands) = (suffered(listing, line), listing.pool.operands(line));
        let (mut latest, mut units) = (usize::MAX, SmallVec::new());
        for threat in &threats.open {
            if suffered >> threat.hazard & 1 != 0 && std::mem::replace(&mut latest, threat.hazard) != threat.hazard {
                units = match line.opcode {
                    opcodes::INLINE_ASSEMBLY => operands.iter().flat_map(|&operand| units_of(operand)).collect(),
                    opcode => self.all[threat.hazard].second_units(opcode, operands),
                };
            }
            // The code on the other side starts with no threats. The jump itself is a wait state.
            let is_met = latest == threat.hazard && units.contains(&threat.unit);
            match threat.remaining {
                ENDLESS if is_met || leaves_function(line.opcode) => endless.push(threat.hazard),
                remaining if is_met => states = states.max(remaining),
                remaining if leaves_function(line.opcode) => states = states.max(remaining - 1),
                _ => {}
            }
        }
        let access = access_bit(listing, line);
        if listing.site.chip.generation == 10 && access != 0 && threats.accesses_before_branch & !access != 0 {
            self.insert(listing, threats, opcodes::S_WAITCNT_VSCNT, &[registers::SGPR_NULL.into(), 0.into()]);
        }
        for hazard in endless {
            if threats.open.iter().any(|threat| threat.hazard == hazard) {
                self.clear(listing, threats, hazard);
            }
        }
        while states > 0 {
            self.insert(listing, threats, opcodes::S_NOP, &[i64::from(states.min(LONGEST_NOP) - 1).into()]);
            states = states.saturating_sub(LONGEST_NOP);
        }
    }

    /// Appends the first instruction without another effect that ends a hazard.
    fn clear(&self, listing: &mut Listing<'_>, threats: &mut Threats, hazard: usize) {
        let null = Operand::from(registers::SGPR_NULL);
        let remedies: [(Opcode, &[Operand]); 5] = [
            (opcodes::S_WAITCNT_DEPCTR, &[AWAIT_SOURCES.into()]),
            (opcodes::S_WAITCNT_DEPCTR, &[AWAIT_SCALARS.into()]),
            (opcodes::S_MOV_B32, &[null, 0.into()]),
            (opcodes::S_WAITCNT_VSCNT, &[null, 0.into()]),
            (opcodes::V_MOV_B32_E32, &[registers::VGPR0.into(); 2]),
        ];
        if let Some((opcode, operands)) =
            remedies.into_iter().find(|&(opcode, operands)| self.all[hazard].is_cleared_by(opcode, operands))
        {
            self.insert(listing, threats, opcode, operands);
        }
    }

    fn insert(&self, listing: &mut Listing<'_>, threats: &mut Threats, opcode: Opcode, operands: &[Operand]) {
        listing.push(opcode, operands);
        self.pass(listing, threats, listing.lines[listing.lines.len() - 1]);
    }

    /// Notes that a line has run.
    #[inline]
    pub fn pass(&self, listing: &Listing<'_>, threats: &mut Threats, line: Line) {
        let (shape, operands) = (listing.machine.shape(line.opcode), listing.pool.operands(line));
        let states = match (line.opcode, operands) {
            (opcodes::S_NOP, &[Operand::Immediate(more)]) => more as u32 + 1,
            (opcodes::INLINE_ASSEMBLY, _) => 0,
            _ => 1,
        };
        threats.open.retain_mut(|threat| {
            threat.remaining -= if threat.remaining == ENDLESS { 0 } else { states.min(threat.remaining) };
            threat.remaining > 0 && !self.all[threat.hazard].is_cleared_by(line.opcode, operands)
        });
        let mut started = shape.started_hazards & self.relevant;
        while started != 0 {
            let hazard = started.trailing_zeros() as usize;
            for unit in self.all[hazard].first_units(line.opcode, operands) {
                threats.add(Threat { hazard, unit, remaining: self.all[hazard].wait_states() });
            }
            started &= started - 1;
        }
        if line.opcode == opcodes::INLINE_ASSEMBLY {
            self.start_assembly_hazards(listing, threats, line);
        }
        (threats.accesses, threats.accesses_before_branch) = match access_bit(listing, line) {
            _ if line.opcode == opcodes::S_WAITCNT_VSCNT && operands[1] == 0.into() => (0, 0),
            0 if shape.is(Properties::BRANCH) => (0, threats.accesses | threats.accesses_before_branch),
            0 => (threats.accesses, threats.accesses_before_branch),
            bit => (bit, 0),
        };
        threats.clause.retain(|entry| entry.0 == shape.unit);
        threats.extend_clause(clause_entries(listing, line));
    }

    /// Inline assembly may write each of its scalar outputs from the vector ALU, as `v_readfirstlane_b32` does.
    #[cold]
    fn start_assembly_hazards(&self, listing: &Listing<'_>, threats: &mut Threats, line: Line) {
        let model = opcodes::V_READFIRSTLANE_B32;
        let started = listing.machine.shape(model).started_hazards & self.relevant;
        let output_count = line.origin.map_or(0, |id| listing.function[id].result_count.into());
        let is_scalar = |operand: &&Operand| {
            operand.register().and_then(slice).is_none_or(|slice| slice.variable == Bank::Scalar as u32)
        };
        for &output in listing.pool.operands(line).iter().take(output_count).filter(is_scalar) {
            for (hazard, info) in self.all.iter().enumerate().filter(|(hazard, _)| started >> hazard & 1 != 0) {
                for unit in info.first_units(model, &[output, registers::VGPR0.into()]) {
                    threats.add(Threat { hazard, unit, remaining: info.wait_states() });
                }
            }
        }
    }
}

/// One bit for an access to LDS, and one for an access to other memory.
#[inline]
fn access_bit(listing: &Listing<'_>, line: Line) -> u8 {
    match listing.machine.shape(line.opcode).unit {
        Unit::DataShare => 1,
        Unit::VectorMemory => 2,
        _ => 0,
    }
}

/// What a line adds to a run of memory instructions that may be replayed together.
fn clause_entries<'a>(listing: &'a Listing<'_>, line: Line) -> impl Iterator<Item = (Unit, u32, bool)> + 'a {
    let shape = listing.machine.shape(line.opcode);
    let is_member =
        matches!(shape.unit, Unit::ScalarMemory | Unit::VectorMemory) && listing.site.chip.replays != Some(false);
    let operands = if is_member { listing.pool.operands(line) } else { &[] };
    operands.iter().enumerate().flat_map(move |(position, &operand)| {
        units_of(operand).map(move |unit| (shape.unit, unit, position < shape.results))
    })
}

#[inline]
fn must_end_clause(listing: &Listing<'_>, threats: &Threats, line: Line) -> bool {
    let shape = listing.machine.shape(line.opcode);
    if !threats.clause.iter().any(|entry| entry.0 == shape.unit && entry.2) {
        return false;
    }
    let mut entries: SmallVec<_, 32> = threats.clause.iter().copied().chain(clause_entries(listing, line)).collect();
    entries.sort_unstable_by_key(|entry| (entry.1, entry.2));
    // A replayed run must find its inputs as they were, and must not store twice.
    shape.is(Properties::MAY_STORE) || entries.windows(2).any(|pair| pair[0].1 == pair[1].1 && pair[0].2 != pair[1].2)
}
