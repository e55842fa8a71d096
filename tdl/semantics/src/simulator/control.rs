//! Where the lanes of a wave are.
//!
//! Lanes at one place form a group. The group that is furthest behind runs, so that lanes which part
//! at a branch meet again where their paths join. A machine with `ActiveLanes` has only one group.

use std::ops::Range;

use smallvec::SmallVec;

use super::storage::Storage;

/// After so many steps in which some lanes have not run, they get a few: they may hold a lock that the others want.
const PATIENCE: u32 = 1 << 14;
const RELIEF: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    Running,
    AtBarrier,
    Ended,
}

/// Where a running function keeps its things.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Frame {
    pub function: usize,
    /// What is added to the cells of its virtual registers.
    pub first_cell: u32,
    pub private_base: u32,
}

impl Frame {
    /// The row of the wave's storage for a cell of its function.
    #[inline]
    pub fn place(self, storage: &Storage<'_>, cell: u32) -> u32 {
        if cell < storage.first_virtual { cell } else { cell + self.first_cell }
    }
}

/// A call that has not returned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Call {
    pub statement: usize,
    pub caller: Frame,
    /// Where in its frame the caller wants the results.
    pub results: SmallVec<Range<u32>, 1>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Group {
    pub lanes: u64,
    pub statement: usize,
    pub frame: Frame,
    pub calls: Vec<Call>,
    pub is_waiting: bool,
    /// The named barrier that it waits at; `None` at the barrier of the whole block.
    pub barrier_number: Option<u8>,
    /// The result of the barrier that its instruction has just passed.
    pub barrier_votes: Option<u32>,
}

impl Group {
    /// Lanes within a call are behind those that have returned from it.
    fn position(&self) -> impl Iterator<Item = usize> {
        self.calls.iter().map(|call| call.statement).chain([self.statement])
    }
}

pub(super) struct Control {
    /// The first is the one that runs.
    pub groups: Vec<Group>,
    steps_apart: u32,
    /// The lanes that are given their few steps, and how many are left.
    relieved: (u64, u32),
    relief_count: usize,
}

impl Control {
    pub fn new(group: Group) -> Self {
        Self { groups: vec![group], steps_apart: 0, relieved: (0, 0), relief_count: 0 }
    }

    #[inline]
    pub fn status(&self) -> Status {
        match self.groups.first() {
            None => Status::Ended,
            Some(group) if group.is_waiting => Status::AtBarrier,
            Some(_) => Status::Running,
        }
    }

    /// Releases the groups that wait at the barrier `number`, and returns whether there were any.
    pub fn pass_barrier(&mut self, number: Option<u8>, votes: u32) -> bool {
        let mut has_released = false;
        for group in self.groups.iter_mut().filter(|group| group.is_waiting && group.barrier_number == number) {
            (group.is_waiting, group.barrier_number, has_released) = (false, None, true);
            group.barrier_votes = group.barrier_votes.and(Some(votes));
        }
        self.choose();
        has_released
    }

    /// Takes `lanes` out of the running group, and gives them as a group of their own.
    pub fn part(&mut self, lanes: u64) -> Group {
        self.groups[0].lanes &= !lanes;
        Group { lanes, ..self.groups[0].clone() }
    }

    /// Stops favouring the relieved lanes, so that they wait for the others. Tells whether any were favoured.
    pub fn end_relief(&mut self) -> bool {
        let was_relieved = std::mem::take(&mut self.relieved).1 > 0;
        if was_relieved {
            self.choose();
        }
        was_relieved
    }

    /// Joins the groups that have met, and puts the one to run first.
    #[inline]
    pub fn choose(&mut self) {
        if !matches!(&self.groups[..], [only] if only.lanes != 0) {
            self.choose_among_several();
        }
    }

    fn choose_among_several(&mut self) {
        self.groups.retain(|group| group.lanes != 0);
        self.groups.sort_by(|left, right| {
            left.is_waiting.cmp(&right.is_waiting).then_with(|| left.position().cmp(right.position()))
        });
        self.groups.dedup_by(|later, earlier| {
            let have_met = (later.statement, later.frame, later.is_waiting, &later.calls)
                == (earlier.statement, earlier.frame, earlier.is_waiting, &earlier.calls)
                && (later.barrier_number, later.barrier_votes) == (earlier.barrier_number, earlier.barrier_votes);
            earlier.lanes |= if have_met { later.lanes } else { 0 };
            have_met
        });
        let runnable = self.groups.iter().take_while(|group| !group.is_waiting).count();
        self.steps_apart = if runnable > 1 { self.steps_apart + 1 } else { 0 };
        if self.steps_apart > PATIENCE {
            self.relief_count += 1;
            (self.steps_apart, self.relieved) =
                (0, (self.groups[1 + self.relief_count % (runnable - 1)].lanes, RELIEF));
        }
        let (lanes, left) = self.relieved;
        match self.groups[..runnable].iter().position(|group| left > 1 && group.lanes & lanes != 0) {
            Some(index) => {
                self.groups.swap(0, index);
                self.relieved.1 -= 1;
            }
            None => self.relieved = (0, 0),
        }
    }
}
