//! Moves groups to slots. Each step that uses one gets a temporary, loaded before the step or stored after it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::coalesce::Groups;
use super::program::Step;
use super::{Access, Action, Bank, Home, Program, Reference, Slice};

/// Spills these groups to the slots from `slots` on, and returns how many slots are then in use.
pub(super) fn spill(
    program: &mut Program,
    bank: Bank,
    groups: &Groups,
    mut spilled: Vec<usize>,
    mut slots: u32,
) -> u32 {
    let segments = |group: usize| groups.all[group].range.segments.iter();
    let start = |group| segments(group).map(|segment| segment.start).min();
    spilled.sort_by_cached_key(|&group| start(group));
    // For each size, the slots that have been handed out, by when they fall free.
    let mut taken = FxHashMap::<u32, BinaryHeap<_>>::default();
    let mut homes = FxHashMap::default();
    for group in spilled {
        let size = groups.all[group].size;
        let taken = taken.entry(size).or_default();
        let has_free = taken.peek().is_some_and(|&(Reverse(end), _)| end <= start(group));
        let reused = if has_free { taken.pop() } else { None };
        let slot = reused.map_or(slots, |(_, slot)| slot);
        slots = slots.max(slot + size);
        taken.push((Reverse(segments(group).map(|segment| segment.end).max()), slot));
        homes.insert(group, slot);
    }
    for (id, variable) in program.variables.iter_mut().enumerate().filter(|(_, variable)| variable.awaits(bank)) {
        let (group, offset) = groups.find(id);
        variable.home = homes.get(&group).map_or(Home::Undecided, |slot| Home::Slot(slot + offset));
    }
    let old = std::mem::take(&mut program.steps);
    for block in 0..program.blocks.len() {
        let start = program.steps.len();
        old[program.blocks[block].steps.clone()].iter().for_each(|step| rewrite(program, step));
        program.blocks[block].steps = start..program.steps.len();
    }
    slots
}

fn rewrite(program: &mut Program, step: &Step) {
    let is_spilled = |program: &Program, slice| matches!(program.home(slice), Home::Slot(_));
    let is_sound = match program.copied(step) {
        Some((to, from)) => {
            !is_spilled(program, to) || !is_spilled(program, from) || program.home(to) == program.home(from)
        }
        None => !program.references(step).iter().any(|reference| is_spilled(program, reference.slice)),
    };
    if is_sound {
        return program.steps.push(step.clone());
    }
    if let Some((to, from)) = program.copied(step) {
        let temporary = temporary(program, from);
        program.push_copy(Action::Transfer, temporary, from);
        return program.push_copy(step.action, to, temporary);
    }
    let original: SmallVec<Reference, 8> = program.references(step).into();
    let mut references = original.clone();
    for (position, &Reference { slice, access }) in original.iter().enumerate() {
        if !is_spilled(program, slice) {
            continue;
        }
        let mut alike = (0..position).filter(|&earlier| original[earlier].slice == slice);
        references[position].slice =
            alike.clone().next().map_or_else(|| temporary(program, slice), |at| references[at].slice);
        if access == Access::Read && alike.all(|earlier| original[earlier].access != Access::Read) {
            program.push_copy(Action::Transfer, references[position].slice, slice);
        }
    }
    program.push(step.action, &references);
    for (old, new) in original.iter().zip(&references) {
        if old.access != Access::Read && old.slice != new.slice {
            program.push_copy(Action::Transfer, old.slice, new.slice);
        }
    }
}

fn temporary(program: &mut Program, like: Slice) -> Slice {
    let slice = program.variable(program.bank(like), like.size.into(), false);
    program.variables[slice.variable as usize].is_temporary = true;
    slice
}
