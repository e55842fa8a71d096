//! Joins the two variables of a copy into a group, in which each has a fixed offset, if they do not interfere.

use std::cmp::Reverse;

use super::liveness::{LiveRange, Segment};
use super::{Action, Bank, Home, Program, Registers, Slice};

/// A group may grow past its wider member, but only to this many words.
const WIDEST_OVERHANG: u32 = 4;

/// Variables that are placed together. It has the number of one of them.
#[derive(Debug)]
pub(super) struct Group {
    /// The segments of one word do not overlap.
    pub range: LiveRange,
    pub size: u32,
    /// The first register, divided by `alignment`, must leave `remainder`.
    pub alignment: u32,
    pub remainder: u32,
    /// The first register with which a copy to or from a fixed register would vanish.
    pub wish: Option<u32>,
}

pub(super) struct Groups {
    /// One for each variable; empty once that has joined another.
    pub all: Vec<Group>,
    /// The group that each variable has joined, and its offset there. An offset can be negative.
    parents: Vec<(u32, i32)>,
    /// How far each group has grown below the variable whose number it has.
    lead_ins: Vec<u32>,
}

/// Tries every copy, those in the deepest loops first.
pub(super) fn coalesce(program: &Program, bank: Bank, registers: &Registers, ranges: Vec<LiveRange>) -> Groups {
    let all = program.variables.iter().zip(ranges).map(|(variable, range)| Group {
        range,
        size: variable.size,
        alignment: registers.alignment(variable.size),
        remainder: 0,
        wish: None,
    });
    let count = program.variables.len();
    let parents = (0..count as u32).map(|variable| (variable, 0)).collect();
    let mut groups = Groups { all: all.collect(), parents, lead_ins: vec![0; count] };
    let mut copies = Vec::new();
    for block in &program.blocks {
        let steps = program.steps[block.steps.clone()].iter().filter(|step| step.action == Action::Copy);
        let of_bank = steps.filter_map(|step| program.copied(step)).filter(|copy| program.bank(copy.0) == bank);
        copies.extend(of_bank.map(|copy| (block.depth, copy)));
    }
    copies.sort_by_key(|copy| Reverse(copy.0));
    let is_free = |slice: Slice| {
        let variable = &program.variables[slice.variable as usize];
        variable.home == Home::Undecided && !variable.is_temporary
    };
    for &(_, (to, from)) in copies.iter().filter(|(_, (to, from))| is_free(*to) && is_free(*from)) {
        groups.join(to, from);
    }
    for (fixed, free) in copies.iter().flat_map(|&(_, (to, from))| [(to, from), (from, to)]) {
        if fixed.is_fixed() && is_free(free) {
            let (group, offset) = groups.locate(free);
            let wish = &mut groups.all[group].wish;
            *wish = wish.or(u32::from(fixed.offset).checked_sub(offset));
        }
    }
    groups
}

impl Groups {
    /// The group of a variable, and the variable's offset in it.
    pub fn find(&self, mut variable: usize) -> (usize, u32) {
        let mut offset = 0;
        while self.parents[variable].0 as usize != variable {
            offset += self.parents[variable].1;
            variable = self.parents[variable].0 as usize;
        }
        (variable, self.lead_ins[variable].wrapping_add_signed(offset))
    }

    fn locate(&self, slice: Slice) -> (usize, u32) {
        let (group, offset) = self.find(slice.variable as usize);
        (group, offset + u32::from(slice.offset))
    }

    /// Makes two slices coincide, if that can be done. The group with fewer segments joins the other.
    fn join(&mut self, first: Slice, second: Slice) {
        let mut pair = [self.locate(first), self.locate(second)];
        pair.sort_by_key(|(group, _)| self.all[*group].range.segments.len());
        let [(small, small_offset), (large, large_offset)] = pair;
        let Ok([guest, host]) = self.all.get_disjoint_mut([small, large]) else { return };
        let meeting = small_offset.max(large_offset);
        let (guest_shift, host_shift) = (meeting - small_offset, meeting - large_offset);
        let size = (guest.size + guest_shift).max(host.size + host_shift);
        let remainder = |group: &Group, shift: u32| group.remainder.wrapping_sub(shift) % group.alignment;
        let mut demands =
            [(guest.alignment, remainder(guest, guest_shift)), (host.alignment, remainder(host, host_shift))];
        demands.sort_unstable();
        let [loose, strict] = demands;
        let interferes = |segment: &Segment| {
            let Some(word) = (segment.word + guest_shift).checked_sub(host_shift) else { return false };
            let overlapping = overlapping(&host.range.segments, Segment { word, ..*segment });
            host.range.segments[overlapping].iter().any(|other| other.value != segment.value)
        };
        if size > guest.size.max(host.size).max(WIDEST_OVERHANG)
            || strict.1 % loose.0 != loose.1
            || guest.range.segments.iter().any(interferes)
        {
            return;
        }
        (host.size, host.alignment, host.remainder) = (size, strict.0, strict.1);
        host.range.frequency += guest.range.frequency;
        let segments = &mut host.range.segments;
        if host_shift > 0 {
            segments.iter_mut().for_each(|segment| segment.word += host_shift);
        }
        for mut segment in std::mem::take(&mut guest.range.segments) {
            segment.word += guest_shift;
            let replaced = overlapping(segments, segment);
            for other in segments.drain(replaced.clone()) {
                (segment.start, segment.end) = (segment.start.min(other.start), segment.end.max(other.end));
            }
            segments.insert(replaced.start, segment);
        }
        self.lead_ins[large] += host_shift;
        let offset = (self.lead_ins[small] + guest_shift) as i32 - self.lead_ins[large] as i32;
        self.parents[small] = (large as u32, offset);
    }
}

/// The positions in a sorted list of the segments that overlap one; if none does, where it belongs.
fn overlapping(segments: &[Segment], segment: Segment) -> std::ops::Range<usize> {
    let first = segments.partition_point(|other| (other.word, other.end) <= (segment.word, segment.start));
    let count = segments[first..].iter().take_while(|other| other.word == segment.word && other.start < segment.end);
    first..first + count.count()
}
