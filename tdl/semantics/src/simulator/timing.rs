//! Checks that a wave waits for what it starts, and keeps the wait states between its instructions.
//!
//! Values are always ready at once. What is checked is whether the description's counters and
//! hazards would guarantee that on hardware.

use std::ops::Range;

use smallvec::SmallVec;
use tdl_runtime::meaning::{Counter, HazardInfo, InstructionKind, Queue, Units};
use tdl_runtime::{Access, Inst, Target};

use super::memory::Unsettled;
use super::{Fault, Outcome, fault};
use crate::specialise::Setting;

/// What one instruction has to do with counters and hazards.
#[derive(Default)]
pub(super) struct Facts {
    reads: Units,
    writes: Units,
    /// What it reads only to keep some bits of a register that it writes.
    merged: Units,
    entries: Vec<Entry>,
    /// Hazards by their position, each with the units at stake.
    starts: Vec<(usize, Units)>,
    suffers: Vec<(usize, Units)>,
    clears: Vec<usize>,
}

/// An instruction's place in a queue.
#[derive(Clone)]
struct Entry {
    queue: Queue,
    counter: Counter,
    maximum: u32,
    is_in_order: bool,
    results: Units,
    held: Units,
}

struct Pending {
    entry: Entry,
    statement: usize,
    /// How many later instructions have entered its queue.
    later: u32,
    shared_stores: Vec<Range<u64>>,
}

/// A hazard that has started and not passed.
struct Danger {
    hazard: usize,
    units: Units,
    statement: usize,
    states_left: u32,
}

#[derive(Default)]
pub(super) struct Timing {
    pending: Vec<Pending>,
    dangers: Vec<Danger>,
}

impl Facts {
    /// `reads` and `writes` are the units that the instruction's meaning touches.
    pub fn new(setting: Setting<'_>, hazards: &[HazardInfo<'_>], inst: &Inst, reads: Units, writes: Units) -> Self {
        let (target, Inst { opcode, operands }) = (setting.target, inst);
        let mut merged: Units = reads.iter().copied().filter(|unit| writes.contains(unit)).collect();
        target.visit_registers(*opcode, &mut operands.clone(), |register, usage| {
            if usage.access == Access::Use && usage.tied.is_none() {
                merged
                    .retain(|unit| target.register(*register).is_none_or(|info| info.units().all(|own| own != *unit)));
            }
        });
        let entry = |queue| {
            let info = target.queue(queue);
            let maximum =
                target.counters().find(|(counter, _)| *counter == info.counter()).map_or(0, |(_, info)| info.maximum);
            let (results, held) = (info.results(*opcode, operands), info.held(*opcode, operands));
            Entry { queue, counter: info.counter(), maximum, is_in_order: info.is_in_order(), results, held }
        };
        let kinds: SmallVec<InstructionKind, 4> = target.possible_kinds(*opcode).collect();
        let at_stake = |side: usize, units: &dyn Fn(&HazardInfo<'_>) -> Units| {
            let possible = hazards.iter().enumerate().filter(|(_, hazard)| kinds.contains(&hazard.kinds()[side]));
            possible.map(|(index, hazard)| (index, units(hazard))).filter(|(_, units)| !units.is_empty()).collect()
        };
        Self {
            entries: target.queues_of(setting.subtarget, *opcode).map(entry).collect(),
            starts: at_stake(0, &|hazard| hazard.first_units(*opcode, operands)),
            suffers: at_stake(1, &|hazard| hazard.second_units(*opcode, operands)),
            clears: (0..hazards.len()).filter(|&index| hazards[index].is_cleared_by(*opcode, operands)).collect(),
            reads,
            writes,
            merged,
        }
    }
}

fn common(left: &[u32], right: &[u32]) -> Option<u32> {
    left.iter().copied().find(|unit| right.contains(unit))
}

/// The name of the smallest register that has a unit.
pub(super) fn unit_name(target: Target<'_>, unit: u32) -> &str {
    let holders = target
        .registers()
        .filter_map(|register| target.register(register))
        .filter(|info| info.units().any(|own| own == unit));
    holders.min_by_key(|info| info.units().len()).map_or("a register", |info| info.assembly_name())
}

fn caused(message: String, cause: usize) -> Box<Fault> {
    let mut fault = fault(message);
    fault.cause = Some(cause);
    fault
}

impl Timing {
    /// Stops an instruction that comes too early.
    #[inline]
    pub fn check(&self, target: Target<'_>, hazards: &[HazardInfo<'_>], facts: &Facts) -> Outcome {
        for Pending { entry, statement, .. } in &self.pending {
            let follows_in_order = entry.is_in_order && facts.entries.iter().any(|own| own.queue == entry.queue);
            let read = entry
                .results
                .iter()
                .find(|unit| facts.reads.contains(unit) && !(follows_in_order && facts.merged.contains(unit)));
            let written = common(&entry.results, &facts.writes)
                .filter(|_| !follows_in_order)
                .or(common(&entry.held, &facts.writes));
            if let Some((unit, verb)) = read.map(|&unit| (unit, "read")).or(written.map(|unit| (unit, "written"))) {
                let counter = target.counters().nth(entry.counter.0 as usize).map_or("", |(_, info)| info.name);
                return Err(caused(
                    format!("{} is {verb} before a wait on {counter}", unit_name(target, unit)),
                    *statement,
                ));
            }
        }
        for danger in &self.dangers {
            let mut suffered = facts.suffers.iter().filter(|(hazard, _)| *hazard == danger.hazard);
            if let Some(unit) = suffered.find_map(|(_, units)| common(units, &danger.units)) {
                let (hazard, place) =
                    (hazards[danger.hazard], if unit == HazardInfo::ALWAYS { "" } else { unit_name(target, unit) });
                let (name, needed) = (hazard.name(), hazard.wait_states());
                let place = if place.is_empty() { String::new() } else { format!(" on {place}") };
                let message = match needed {
                    u32::MAX => format!("nothing has ended the hazard {name}{place}"),
                    _ => format!(
                        "the hazard {name}{place} needs {needed} wait states, and has {}",
                        needed - danger.states_left
                    ),
                };
                return Err(caused(message, danger.statement));
            }
        }
        Ok(())
    }

    pub fn wait(&mut self, counter: Counter, most: u32) {
        self.pending.retain(|Pending { entry, later, .. }| {
            entry.counter != counter || !(most == 0 || (entry.is_in_order && *later >= most))
        });
    }

    /// Notes an instruction that has run, and that counts as so many wait states.
    #[inline]
    pub fn issue(
        &mut self,
        hazards: &[HazardInfo<'_>],
        facts: &Facts,
        statement: usize,
        states: u32,
        shared_stores: &[Range<u64>],
    ) {
        self.dangers.retain_mut(|danger| {
            danger.states_left = danger.states_left.saturating_sub(states);
            danger.states_left > 0 && !facts.clears.contains(&danger.hazard)
        });
        for (hazard, units) in facts.starts.iter().filter(|(hazard, _)| hazards[*hazard].wait_states() > 0) {
            self.dangers.retain(|danger| (danger.hazard, danger.statement) != (*hazard, statement));
            self.dangers.push(Danger {
                hazard: *hazard,
                units: units.clone(),
                statement,
                states_left: hazards[*hazard].wait_states(),
            });
        }
        for entry in &facts.entries {
            self.pending
                .iter_mut()
                .filter(|pending| pending.entry.queue == entry.queue)
                .for_each(|pending| pending.later += 1);
            // What completes in any order needs one entry for each instruction, however often that runs.
            self.pending.retain(|pending| {
                entry.is_in_order || (pending.entry.queue, pending.statement) != (entry.queue, statement)
            });
            self.pending.push(Pending {
                entry: entry.clone(),
                statement,
                later: 0,
                shared_stores: shared_stores.to_vec(),
            });
            self.wait(entry.counter, entry.maximum);
        }
    }

    /// The stores to shared memory that may not have happened yet.
    pub fn unsettled(&self, wave: u32) -> impl Iterator<Item = Unsettled> {
        self.pending.iter().flat_map(move |Pending { statement, shared_stores, .. }| {
            shared_stores.iter().map(move |bytes| Unsettled { wave, statement: *statement, bytes: bytes.clone() })
        })
    }
}
