//! Gives each group the lowest registers that are free throughout its range, and evicts where none are.

use smallvec::SmallVec;

use super::coalesce::{Group, Groups};
use super::liveness::Segment;
use super::{Action, Bank, Exhausted, Program, RegisterSet, Registers};

pub(super) struct Assignment {
    /// The first register of each group.
    pub starts: Vec<u32>,
    /// The groups that must go to slots.
    pub spilled: Vec<usize>,
}

/// Positions at which a group has a register.
#[derive(Clone, Copy)]
struct Stay {
    start: u32,
    end: u32,
    group: u32,
}

struct Assigner<'a> {
    program: &'a Program,
    registers: &'a Registers,
    groups: &'a [Group],
    /// For each register, its stays in order.
    stays: Vec<Vec<Stay>>,
    /// The positions at which calls read.
    calls: Vec<u32>,
    /// One more than the highest available register.
    limit: u32,
    /// The [weight](Self::compute_weight) of each group. Empty until one finds no free registers.
    weights: Vec<f32>,
    assignment: Assignment,
}

/// Places the groups that wish for a register, widest first, and then the others in the order in which they start.
pub(super) fn assign(
    program: &Program,
    bank: Bank,
    registers: &Registers,
    groups: &Groups,
) -> Result<Assignment, Exhausted> {
    let calls = program.steps.iter().enumerate().filter(|(_, step)| matches!(step.action, Action::Call(_)));
    let mut assigner = Assigner {
        program,
        registers,
        groups: &groups.all,
        stays: vec![Vec::new(); RegisterSet::CAPACITY as usize],
        calls: calls.map(|(position, _)| 2 * position as u32).collect(),
        limit: registers.available.end(),
        weights: Vec::new(),
        assignment: Assignment { starts: vec![0; groups.all.len()], spilled: Vec::new() },
    };
    assigner.occupy(bank as usize, 0);
    let live = groups.all.iter().enumerate().filter(|(id, _)| program.variables[*id].awaits(bank));
    let starts =
        live.filter_map(|(id, group)| Some((group.range.segments.iter().map(|it| it.start).min()?, id as u32)));
    let mut waiting: Vec<_> = starts.collect();
    waiting.sort_unstable();
    let mut wishing: Vec<_> =
        waiting.iter().map(|entry| entry.1 as usize).filter(|&id| groups.all[id].wish.is_some()).collect();
    wishing.sort_by_key(|&id| std::cmp::Reverse(groups.all[id].size));
    wishing.retain(|&id| assigner.grant_wish(id));
    wishing.sort_unstable();
    waiting.retain(|entry| wishing.binary_search(&(entry.1 as usize)).is_err());
    for (_, id) in waiting {
        assigner.place(id as usize).ok_or(Exhausted)?;
    }
    Ok(assigner.assignment)
}

impl Assigner<'_> {
    fn grant_wish(&mut self, id: usize) -> bool {
        let group = &self.groups[id];
        let Some(wish) = group.wish.filter(|wish| wish % group.alignment == group.remainder) else { return false };
        let is_granted = self.is_allowed(group, wish, &self.surviving_words(group)) && self.is_free(group, wish);
        if is_granted {
            self.occupy(id, wish);
        }
        is_granted
    }

    fn place(&mut self, id: usize) -> Option<()> {
        let group = &self.groups[id];
        let surviving = self.surviving_words(group);
        let starts = (group.remainder..(self.limit + 1).saturating_sub(group.size)).step_by(group.alignment as usize);
        if let Some(start) =
            starts.clone().find(|&at| self.is_free(group, at) && self.is_allowed(group, at, &surviving))
        {
            self.occupy(id, start);
            return Some(());
        }
        if self.weights.is_empty() {
            self.weights = (0..self.groups.len()).map(|id| self.compute_weight(id)).collect();
        }
        let (mut lowest_cost, mut best) = (self.weights[id], None);
        for start in starts.filter(|&start| self.is_allowed(group, start, &surviving)) {
            let Some(occupants) = self.find_occupants(group, start, lowest_cost) else { continue };
            let cost = occupants.iter().map(|&occupant| self.weights[occupant]).sum::<f32>();
            if cost < lowest_cost {
                (lowest_cost, best) = (cost, Some((start, occupants)));
            }
        }
        match best {
            Some((start, occupants)) => {
                occupants.into_iter().for_each(|occupant| self.evict(occupant));
                self.occupy(id, start);
            }
            None if self.weights[id].is_finite() => self.assignment.spilled.push(id),
            None => return None,
        }
        Some(())
    }

    /// What it costs to spill a group, for each position that this frees.
    fn compute_weight(&self, id: usize) -> f32 {
        let variable = &self.program.variables[id];
        if variable.is_temporary || !variable.awaits(variable.bank) {
            return f32::INFINITY;
        }
        let range = &self.groups[id].range;
        range.frequency / range.segments.iter().map(|segment| (segment.end - segment.start) as f32).sum::<f32>()
    }

    /// The words that are live across a call.
    fn surviving_words(&self, group: &Group) -> SmallVec<u32, 4> {
        let survives = |segment: &&Segment| {
            let next = self.calls.get(self.calls.partition_point(|&call| call < segment.start));
            next.is_some_and(|call| call + 1 < segment.end)
        };
        group.range.segments.iter().filter(survives).map(|segment| segment.word).collect()
    }

    fn is_allowed(&self, group: &Group, start: u32, surviving: &[u32]) -> bool {
        (start..start + group.size).all(|register| self.registers.available.contains(register))
            && surviving.iter().all(|word| self.registers.preserved.contains(start + word))
    }

    /// The stays of a register from the first that ends after a segment starts.
    #[inline]
    fn stays_from(&self, segment: &Segment, start: u32) -> &[Stay] {
        let stays = &self.stays[(start + segment.word) as usize][..];
        match stays {
            [.., last] if last.end <= segment.start => &[],
            [.., last] if last.start <= segment.start => &stays[stays.len() - 1..],
            _ => &stays[stays.partition_point(|stay| stay.end <= segment.start)..],
        }
    }

    #[inline]
    fn is_free(&self, group: &Group, start: u32) -> bool {
        let mut segments = group.range.segments.iter();
        segments.all(|segment| self.stays_from(segment, start).first().is_none_or(|stay| stay.start >= segment.end))
    }

    /// The groups that are in the way; `None` as soon as one of them weighs `weight_limit` or more.
    fn find_occupants(&self, group: &Group, start: u32, weight_limit: f32) -> Option<SmallVec<usize, 8>> {
        let mut occupants = SmallVec::new();
        for segment in &group.range.segments {
            for stay in self.stays_from(segment, start).iter().take_while(|stay| stay.start < segment.end) {
                let occupant = stay.group as usize;
                if self.weights[occupant] >= weight_limit {
                    return None;
                }
                if occupants.last() != Some(&occupant) {
                    occupants.push(occupant);
                }
            }
        }
        occupants.sort_unstable();
        occupants.dedup();
        Some(occupants)
    }

    fn occupy(&mut self, id: usize, start: u32) {
        self.assignment.starts[id] = start;
        for segment in &self.groups[id].range.segments {
            let register = (start + segment.word) as usize;
            let position = self.stays[register].len() - self.stays_from(segment, start).len();
            self.stays[register].insert(position, Stay { start: segment.start, end: segment.end, group: id as u32 });
        }
    }

    fn evict(&mut self, id: usize) {
        let start = self.assignment.starts[id];
        for segment in &self.groups[id].range.segments {
            let register = (start + segment.word) as usize;
            let position = self.stays[register].len() - self.stays_from(segment, start).len();
            self.stays[register].remove(position);
        }
        self.assignment.spilled.push(id);
    }
}
