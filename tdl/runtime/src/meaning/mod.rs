//! What instructions do, and when they may do it.
//!
//! The meanings are stored as [`rows`] for `tdl-semantics` to run and to prove. Counters, queues and
//! hazards have a typed interface, which serves the simulator and a compiler alike.

#[doc(hidden)]
pub mod rows;
mod timing;

pub use timing::{Counter, CounterInfo, HazardInfo, InstructionKind, Queue, QueueInfo, Units};

use crate::{Opcode, Register, Subtarget, Target};

impl Target<'_> {
    #[doc(hidden)]
    #[inline]
    pub fn meaning_root(&self) -> rows::Root {
        self.meaning.root()
    }

    #[doc(hidden)]
    #[inline]
    pub fn meaning_row(&self, opcode: Opcode) -> rows::InstructionRow {
        let row = self.meaning.list(self.meaning_root().instructions).get(opcode.index());
        row.map(|row| self.meaning.get(row)).unwrap_or_default()
    }

    /// Whether the description says what an instruction does.
    pub fn has_meaning(&self, opcode: Opcode) -> bool {
        self.meaning_row(opcode).body.length > 0
    }

    /// The number of lanes in a processor's waves: a power of two up to 64.
    pub fn wave_size(&self, subtarget: &Subtarget) -> u32 {
        let mut rows = self.meaning.list(self.meaning_root().wave_sizes);
        rows.find(|row| subtarget.satisfies_all(self.meaning.list(row.predicates))).map_or(1, |row| row.lanes)
    }

    /// The register with a bit for each running lane, if the target has one.
    pub fn active_lanes(&self) -> Option<Register> {
        self.meaning_root().active_lanes
    }

    /// Whether a physical register has a value in each lane.
    pub fn is_per_lane(&self, register: Register) -> bool {
        let units = self.meaning.list(self.meaning_root().per_lane_units);
        let first = self.register(register).and_then(|info| info.units().next());
        first.is_some_and(|unit| units.search(unit, |unit| unit).is_some())
    }
}
