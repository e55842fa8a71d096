//! Named barriers, which count the waves of a block that arrive at them.

use super::code::Slot;
use super::control::Status;
use super::execute::Executor;
use super::wave::Wave;
use super::{Outcome, Stop, fault};
use crate::effects::Arrival;

const BARRIER_COUNT: usize = 16;

/// The arrivals of one wave at a barrier that has not completed.
pub(super) struct PendingArrival {
    number: u8,
    wave: usize,
    lanes: u64,
    /// How many of these lanes voted true.
    votes: u32,
    thread_count: u64,
}

impl Executor<'_> {
    /// Records that `lanes` of the running group arrive at a barrier. `first_lane` supplies the operands.
    pub fn arrive_at_barrier(
        &mut self,
        wave: &mut Wave,
        arrival: &Arrival<Slot>,
        lanes: u64,
        first_lane: usize,
    ) -> Outcome {
        // An instruction with a result runs a second time to write it.
        if wave.control.groups[0].barrier_votes.take().is_some() {
            return Ok(());
        }
        let [number, thread_count] =
            [arrival.number, arrival.thread_count].map(|slot| self.rows.get(slot, first_lane) as u64);
        if number >= BARRIER_COUNT as u64 || !thread_count.is_multiple_of(wave.size as u64) {
            return Err(fault(format!(
                "a barrier needs a number below {BARRIER_COUNT} and a thread count that is a multiple of {}, not {number} and {thread_count}",
                wave.size
            )));
        }
        let (number, index) = (number as u8, wave.index as usize);
        let votes = arrival.vote.map_or(0, |vote| (self.rows.mask(vote, wave.size) & lanes).count_ones());
        let is_partial =
            |pending: &&mut PendingArrival| (pending.number, pending.wave, pending.lanes & lanes) == (number, index, 0);
        match self.pending_arrivals.iter_mut().find(is_partial) {
            Some(pending) => (pending.lanes, pending.votes) = (pending.lanes | lanes, pending.votes + votes),
            None => self.pending_arrivals.push(PendingArrival { number, wave: index, lanes, votes, thread_count }),
        }
        if arrival.waits {
            let mut group = wave.control.part(lanes);
            (group.is_waiting, group.barrier_number, group.barrier_votes) =
                (true, Some(number), arrival.vote.map(|_| 0));
            if arrival.vote.is_none() {
                group.statement = self.successor(group.statement)?;
            }
            wave.control.groups.push(group);
        }
        Ok(())
    }

    /// Releases the waves of each barrier that is complete. Fails if none can run afterwards.
    pub fn complete_barriers(&mut self, waves: &mut [Wave]) -> Result<(), Stop> {
        for number in 0..BARRIER_COUNT as u8 {
            while self.complete_named_barrier(waves, number) {}
        }
        if waves.iter().any(|wave| wave.control.status() == Status::Running) {
            return Ok(());
        }
        self.memory.pass_barrier();
        let released_count =
            waves.iter_mut().map(|wave| usize::from(wave.control.pass_barrier(None, 0))).sum::<usize>();
        let Some((wave, group)) =
            waves.iter().filter(|_| released_count == 0).find_map(|wave| Some((wave, wave.control.groups.first()?)))
        else {
            return Ok(());
        };
        Err(Stop {
            message: format!("barrier {} never completes: every thread is waiting", group.barrier_number.unwrap_or(0)),
            statement: Some(group.statement - usize::from(group.barrier_votes.is_none())),
            cause: None,
            block: wave.block,
            wave: wave.index,
            lane: group.lanes.trailing_zeros(),
        })
    }

    /// Completes the barrier `number` once, if enough waves have arrived with all their remaining lanes.
    fn complete_named_barrier(&mut self, waves: &mut [Wave], number: u8) -> bool {
        let Some(first) = self.pending_arrivals.iter().find(|pending| pending.number == number) else { return false };
        let is_whole = |pending: &PendingArrival| {
            pending.number == number
                && waves[pending.wave].control.groups.iter().all(|group| group.lanes & !pending.lanes == 0)
        };
        let mut members =
            Vec::from_iter((0..self.pending_arrivals.len()).filter(|&index| is_whole(&self.pending_arrivals[index])));
        let required_count = match first.thread_count {
            0 => waves.iter().filter(|wave| wave.control.status() != Status::Ended).count(),
            thread_count => thread_count as usize / waves[0].size,
        };
        if members.len() < required_count.max(1) {
            return false;
        }
        members.truncate(required_count.max(1));
        let votes = members.iter().map(|&index| self.pending_arrivals[index].votes).sum();
        for &index in members.iter().rev() {
            waves[self.pending_arrivals.remove(index).wave].control.pass_barrier(Some(number), votes);
        }
        true
    }
}
