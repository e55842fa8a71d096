//! Tracks the memory instructions that have not completed, and waits on their counters before their registers are touched.
//!
//! The description says which queues an instruction enters, which registers each queue holds, and whether it keeps its order.

use tdl_defs::amdgpu::{TARGET, opcodes, registers};
use tdl_runtime::Operand;
use tdl_runtime::meaning::Queue;

use super::Listing;
use crate::amdgpu::listing::Line;
use crate::amdgpu::registers::units_of;
use crate::amdgpu::role::Role;
use crate::amdgpu::space;

/// The counters, as bits of the operand of `FENCE`.
pub(super) const LOAD_COUNTER: i64 = 1;
pub(super) const STORE_COUNTER: i64 = 2;
pub(super) const SHARED_COUNTER: i64 = 4;
pub(super) const ALL_COUNTERS: i64 = 15;
/// Their names, in the same order.
const NAMES: [&str; 4] = ["VmCnt", "VsCnt", "LgkmCnt", "ExpCnt"];
const NO_WAIT: u8 = u8::MAX;

/// A register unit that an outstanding instruction has yet to write or to read.
#[derive(Clone, Copy)]
struct Held {
    unit: u32,
    queue: Queue,
    counter: u8,
    is_result: bool,
    is_in_order: bool,
    /// How many later members of its queue there are, at least.
    later: u8,
}

#[derive(Clone, Default)]
pub(super) struct Outstanding {
    held: Vec<Held>,
    /// The counters that may not be zero.
    counters: i64,
}

/// The highest number that each counter's field holds.
fn limits(generation: u32) -> [u8; 4] {
    [if generation >= 9 { 63 } else { 15 }, 63, if generation >= 10 { 63 } else { 15 }, 7]
}

impl Outstanding {
    pub fn at_entry(listing: &Listing<'_>) -> Self {
        Self {
            held: Vec::new(),
            counters: if listing.site.declaration.role == Role::Callable { ALL_COUNTERS } else { 0 },
        }
    }

    /// Adds what holds on another path, and says whether that was news.
    pub fn include(&mut self, other: &Self) -> bool {
        let mut is_news = other.counters & !self.counters != 0;
        self.counters |= other.counters;
        for new in &other.held {
            let key = |held: &Held| (held.unit, held.queue, held.is_result, held.is_in_order);
            match self.held.iter_mut().find(|old| key(old) == key(new)) {
                Some(old) if old.later <= new.later => continue,
                Some(old) => old.later = new.later,
                None => self.held.push(*new),
            }
            is_news = true;
        }
        is_news
    }

    /// Appends the waits that a line needs.
    #[inline]
    pub fn wait_for(&mut self, listing: &mut Listing<'_>, line: Line) {
        let mut counts = [NO_WAIT; 4];
        if let (opcodes::FENCE, &[Operand::Immediate(counters)]) = (line.opcode, listing.pool.operands(line)) {
            (0..4)
                .filter(|counter| (counters & self.counters) >> counter & 1 != 0)
                .for_each(|counter| counts[counter] = 0);
        } else if !self.held.is_empty() {
            counts = self.counts_for(listing, line);
        }
        if counts != [NO_WAIT; 4] {
            self.wait(listing, counts);
        }
    }

    /// What each counter must have fallen to before a line touches its registers.
    fn counts_for(&self, listing: &Listing<'_>, line: Line) -> [u8; 4] {
        let (shape, is_in_order, mut counts) =
            (listing.machine.shape(line.opcode), !is_anywhere(listing, line), [NO_WAIT; 4]);
        for (position, &operand) in listing.pool.operands(line).iter().enumerate() {
            let is_written = position < shape.results || line.opcode == opcodes::INLINE_ASSEMBLY;
            // A later member of an ordered queue writes later too.
            let follows = |held: &Held| held.is_in_order && is_in_order && shape.queues.contains(&held.queue);
            let must_wait = |held: &Held| if held.is_result { !(is_written && follows(held)) } else { is_written };
            for unit in units_of(operand) {
                for held in self.held.iter().filter(|held| held.unit == unit && must_wait(held)) {
                    let count = &mut counts[usize::from(held.counter)];
                    *count = if held.is_in_order { held.later.min(*count) } else { 0 };
                }
            }
        }
        counts
    }

    fn wait(&mut self, listing: &mut Listing<'_>, mut counts: [u8; 4]) {
        let generation = listing.site.chip.generation;
        counts
            .iter_mut()
            .zip(limits(generation))
            .filter(|it| *it.0 != NO_WAIT)
            .for_each(|(count, limit)| *count = (*count).min(limit - 1));
        self.held.retain(|held| counts[usize::from(held.counter)] > if held.is_in_order { held.later } else { 0 });
        (0..4).filter(|&counter| counts[counter] == 0).for_each(|counter| self.counters &= !(1 << counter));
        let [loads, stores, shared, exports] = counts;
        if [loads, shared, exports] != [NO_WAIT; 3] {
            let [loads, _, shared, exports] =
                std::array::from_fn(|counter| i64::from(counts[counter].min(limits(generation)[counter])));
            // GFX9 added two high bits to the count of loads.
            listing.push(opcodes::S_WAITCNT, &[(loads & 15 | exports << 4 | shared << 8 | (loads >> 4) << 14).into()]);
        }
        if stores != NO_WAIT && generation >= 10 {
            listing.push(opcodes::S_WAITCNT_VSCNT, &[registers::SGPR_NULL.into(), i64::from(stores).into()]);
        }
    }

    /// Notes what a line starts.
    #[inline]
    pub fn issue(&mut self, listing: &Listing<'_>, line: Line) {
        match line.opcode {
            // A function waits for everything but stores, when it starts and before it returns.
            opcodes::S_SWAPPC_B64 => *self = Self { held: Vec::new(), counters: STORE_COUNTER },
            opcodes::INLINE_ASSEMBLY => self.counters = ALL_COUNTERS,
            _ => {}
        }
        let (shape, operands) = (listing.machine.shape(line.opcode), listing.pool.operands(line));
        for &queue in &shape.queues {
            let (info, is_anywhere) = (TARGET.queue(queue), is_anywhere(listing, line));
            let name = TARGET.counters().find(|counter| counter.0 == info.counter()).map(|counter| counter.1.name);
            let counter = NAMES.iter().position(|&known| Some(known) == name).unwrap_or_default() as u8;
            let is_in_order = info.is_in_order() && !is_anywhere;
            self.counters |= 1 << counter;
            let limit = limits(listing.site.chip.generation)[usize::from(counter)];
            self.held
                .iter_mut()
                .filter(|held| held.queue == queue && is_in_order)
                .for_each(|held| held.later = (held.later + 1).min(limit));
            let mut results = info.results(line.opcode, operands);
            if is_anywhere && results.is_empty() && shape.results > 0 {
                results.extend(units_of(operands[0]));
            }
            for (unit, is_result) in results
                .into_iter()
                .map(|unit| (unit, true))
                .chain(info.held(line.opcode, operands).into_iter().map(|unit| (unit, false)))
            {
                self.held.retain(|held| (held.unit, held.queue, held.is_result) != (unit, queue, is_result));
                self.held.push(Held { unit, queue, counter, is_result, is_in_order, later: 0 });
            }
        }
    }
}

/// Whether a line is a flat access that may go to LDS. It completes on either of its counters, and in no order with others.
fn is_anywhere(listing: &Listing<'_>, line: Line) -> bool {
    let access = line
        .origin
        .filter(|_| !listing.machine.shape(line.opcode).queues.is_empty())
        .and_then(|id| listing.function.access(id));
    access.is_some_and(|access| access.address_space == space::FLAT)
}
