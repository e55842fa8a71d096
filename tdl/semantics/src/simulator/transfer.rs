//! The deeds that send lanes elsewhere: branches, calls, returns, barriers and the end of a thread.

use std::ops::Range;

use super::code::Deed;
use super::control::{Call, Frame, Group};
use super::execute::Executor;
use super::memory::MAX_PRIVATE_BYTES;
use super::wave::Wave;
use super::{Outcome, fault, lanes_of};

/// How deep calls may nest.
const MAX_CALLS: usize = 1024;
/// The most cells of all of a wave's frames together.
const MAX_CELLS: u32 = 1 << 20;
/// A frame starts at a multiple of this.
const FRAME_ALIGNMENT: u32 = 64;

impl Executor<'_> {
    /// Sends these lanes elsewhere. In lockstep, `first` is the lane whose target counts for all.
    pub fn transfer(&mut self, wave: &mut Wave, deed: &Deed, mut lanes: u64, first: usize) -> Outcome {
        if let Deed::NamedBarrier(arrival) = deed {
            return self.arrive_at_barrier(wave, arrival, lanes, first);
        }
        while lanes != 0 {
            let (address, together) = match *deed {
                Deed::Branch(target) | Deed::Invoke { callee: target, .. } => {
                    let row = &self.rows.0[target.row];
                    let address = row[if self.is_lockstep { first } else { lanes.trailing_zeros() as usize }];
                    let others = lanes_of(lanes)
                        .take_while(|_| target.is_per_lane && !self.is_lockstep)
                        .filter(|&lane| row[lane] != address);
                    (address, others.fold(lanes, |together, lane| together & !(1 << lane)))
                }
                _ => (0, lanes),
            };
            lanes &= !together;
            let mut group = wave.control.part(together);
            match deed {
                Deed::Branch(_) => group.statement = self.statement_at(address)?,
                Deed::Invoke { results, arguments, .. } => {
                    let call = Call { statement: group.statement, caller: group.frame, results: results.clone() };
                    self.enter(wave, &mut group, address, call, arguments)?;
                }
                Deed::Barrier => (group.is_waiting, group.statement) = (true, self.successor(group.statement)?),
                _ => match group.calls.pop().filter(|_| matches!(deed, Deed::Leave)) {
                    Some(call) => self.leave(&mut group, &call)?,
                    None => continue,
                },
            }
            wave.control.groups.push(group);
        }
        Ok(())
    }

    fn statement_at(&self, address: u64) -> Outcome<usize> {
        self.program.statement_at(address).ok_or_else(|| fault(format!("there is no instruction at {address:#x}")))
    }

    fn enter(
        &mut self,
        wave: &mut Wave,
        group: &mut Group,
        address: u64,
        call: Call,
        arguments: &[Range<u32>],
    ) -> Outcome {
        let (statement, caller) = (self.statement_at(address)?, call.caller);
        let function = self.program.statements[statement].function;
        let Some(callee) = self.program.functions.get(function).filter(|callee| callee.entry == address) else {
            return Err(fault(format!("no function starts at {address:#x}")));
        };
        if (callee.parameters.len(), callee.results.len()) != (arguments.len(), call.results.len()) {
            return Err(fault(format!(
                "the callee has {} parameters and {} results",
                callee.parameters.len(),
                callee.results.len()
            )));
        }
        let private_base = (caller.private_base + self.program.functions[caller.function].frame_bytes)
            .next_multiple_of(FRAME_ALIGNMENT);
        let frame = Frame {
            function,
            first_cell: caller.first_cell + self.storage.virtual_count(caller.function),
            private_base,
        };
        let (end, cell_count) = (private_base.saturating_add(callee.frame_bytes), self.storage.virtual_count(function));
        if group.calls.len() >= MAX_CALLS || end > MAX_PRIVATE_BYTES || frame.first_cell + cell_count > MAX_CELLS {
            return Err(fault(format!("the stack has overflowed, {} calls deep", group.calls.len())));
        }
        let first_cell = self.storage.first_virtual + frame.first_cell;
        self.scramble(wave, first_cell..first_cell + cell_count, group.lanes);
        self.memory.limit_private(end);
        self.copy(group.lanes, (caller, arguments), (frame, &callee.parameters));
        group.calls.push(call);
        (group.statement, group.frame) = (statement, frame);
        Ok(())
    }

    fn leave(&mut self, group: &mut Group, call: &Call) -> Outcome {
        self.copy(
            group.lanes,
            (group.frame, &self.program.functions[group.frame.function].results),
            (call.caller, &call.results),
        );
        (group.statement, group.frame) = (self.successor(call.statement)?, call.caller);
        Ok(())
    }

    /// Copies variables from one frame to those of another, as far as both reach.
    fn copy(&mut self, lanes: u64, from: (Frame, &[Range<u32>]), to: (Frame, &[Range<u32>])) {
        let offsets = from.1.iter().zip(to.1).flat_map(|(source, destination)| source.clone().zip(destination.clone()));
        for (source, destination) in offsets {
            for lane in lanes_of(lanes) {
                let byte = *self.memory.private_byte(lane as u32, (from.0.private_base + source).into());
                *self.memory.private_byte(lane as u32, (to.0.private_base + destination).into()) = byte;
            }
        }
    }
}
