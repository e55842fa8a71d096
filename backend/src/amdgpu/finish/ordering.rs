//! The cache flags, waits and invalidations that give atomic and volatile accesses their order: "Memory Model" in LLVM's AMDGPU
//! usage guide. On GFX10 the waves of a work-group may sit on two compute units, each with its own first cache.

use tdl_defs::amdgpu::{TARGET, opcodes};
use tdl_runtime::{MemoryAccess, Ordering, Properties, Scope};

use super::Listing;
use super::waits::{ALL_COUNTERS, LOAD_COUNTER, SHARED_COUNTER, STORE_COUNTER};
use crate::amdgpu::chip::System;
use crate::amdgpu::listing::Line;
use crate::amdgpu::shapes::Unit;
use crate::amdgpu::space;

/// Appends a line with whatever must surround it.
#[inline]
pub(super) fn push_ordered(listing: &mut Listing<'_>, line: Line) {
    let shape = listing.machine.shape(line.opcode);
    let is_access = line.opcode == opcodes::FENCE || matches!(shape.unit, Unit::VectorMemory | Unit::DataShare);
    match line.origin.filter(|_| is_access).and_then(|id| listing.function.access(id)) {
        Some(access) if access.ordering > Ordering::Unordered || access.is_volatile => surround(listing, line, access),
        _ if line.opcode == opcodes::S_BARRIER => {
            listing.push(opcodes::FENCE, &[ALL_COUNTERS.into()]);
            listing.lines.push(line);
        }
        _ => listing.lines.push(line),
    }
}

fn surround(listing: &mut Listing<'_>, line: Line, access: &MemoryAccess) {
    let (chip, shape) = (listing.site.chip, listing.machine.shape(line.opcode));
    let (is_fence, is_load) =
        (line.opcode == opcodes::FENCE, shape.is(Properties::MAY_LOAD) && !shape.is(Properties::MAY_STORE));
    let is_atomic = access.ordering > Ordering::Unordered;
    // LDS is seen only by its work-group, so no wider scope means more.
    let scope =
        if !is_fence && access.address_space == space::SHARED { access.scope.min(Scope::Block) } else { access.scope };
    let (is_wide, is_shared) = (is_atomic && scope > Scope::Block, is_atomic && scope >= Scope::Block);
    let crosses_caches = is_wide || (is_shared && chip.generation >= 10);
    let counters = if crosses_caches { LOAD_COUNTER | STORE_COUNTER | SHARED_COUNTER } else { SHARED_COUNTER };
    let acquires =
        matches!(access.ordering, Ordering::Acquire | Ordering::AcquireRelease | Ordering::SequentiallyConsistent);
    if is_shared && (access.ordering >= Ordering::Release || (is_fence && acquires)) {
        listing.push(opcodes::FENCE, &[counters.into()]);
    }
    if is_load && shape.unit == Unit::VectorMemory {
        let is_volatile = access.is_volatile && !is_atomic;
        for (flag, is_set) in
            [("glc", crosses_caches || is_volatile), ("dlc", chip.generation >= 10 && (is_wide || is_volatile))]
        {
            if let Some(position) = TARGET.info(line.opcode).operand_named(flag).filter(|_| is_set) {
                listing.pool.operands_mut(line)[position] = 1.into();
            }
        }
    }
    if !is_fence {
        listing.lines.push(line);
    }
    if !is_atomic && matches!(access.address_space, space::FLAT | space::GLOBAL | space::CONSTANT) {
        listing.push(opcodes::FENCE, &[(LOAD_COUNTER | STORE_COUNTER).into()]);
    }
    if is_shared && acquires && (is_fence || shape.is(Properties::MAY_LOAD)) {
        listing.push(opcodes::FENCE, &[counters.into()]);
        match chip.generation {
            10 => [opcodes::BUFFER_GL1_INV, opcodes::BUFFER_GL0_INV][usize::from(!is_wide)..]
                .iter()
                .for_each(|&it| listing.push(it, &[])),
            _ if !is_wide => {}
            7.. if chip.system != System::Mesa => listing.push(opcodes::BUFFER_WBINVL1_VOL, &[]),
            _ => listing.push(opcodes::BUFFER_WBINVL1, &[]),
        }
    }
}
