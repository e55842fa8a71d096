//! A wave's registers, and the view of them that a host gets.

use tdl_runtime::Register;
use tdl_runtime::integer::truncate;

use super::Launch;
use super::control::{Control, Frame};
use super::memory::scratch_address;
use super::storage::Storage;
use super::timing::Timing;
use crate::registers::Cell;

/// A register, its cell, and the value that it must hold.
pub(super) type RegisterRequirement = (Register, Cell, u64);

pub(super) struct Wave {
    pub block: [u32; 3],
    pub index: u32,
    /// The lanes that have a thread.
    pub lanes: u64,
    pub size: usize,
    /// A row of `size` values for each cell. One that is not per lane uses the first.
    pub cells: Vec<u64>,
    pub private: Vec<u8>,
    /// The cells that must hold these values before private memory is reached by a private or flat address.
    pub private_keys: Vec<RegisterRequirement>,
    /// The same for a trap.
    pub trap_inputs: Vec<RegisterRequirement>,
    pub control: Control,
    pub timing: Timing,
}

impl Wave {
    #[inline]
    pub fn row(&self, cell: u32) -> &[u64] {
        &self.cells[cell as usize * self.size..][..self.size]
    }

    #[inline]
    pub fn row_mut(&mut self, cell: u32) -> &mut [u64] {
        &mut self.cells[cell as usize * self.size..][..self.size]
    }

    /// The low 128 bits of what these cells hold in a lane.
    #[inline]
    pub fn read(&self, cells: &[Cell], lane: usize) -> u128 {
        let held =
            |cell: &Cell| truncate(self.row(cell.index)[if cell.is_per_lane { lane } else { 0 }].into(), cell.width);
        cells.iter().rev().fold(0, |value, cell| value.unbounded_shl(cell.width) | held(cell))
    }

    pub fn write(&mut self, cells: &[Cell], lane: usize, mut value: u128) {
        for cell in cells {
            self.row_mut(cell.index)[if cell.is_per_lane { lane } else { 0 }] = truncate(value, cell.width) as u64;
            value = value.unbounded_shr(cell.width);
        }
    }

    pub fn thread_id(&self, launch: &Launch, lane: usize) -> [u32; 3] {
        let (thread, [width, height, _]) = (self.index * self.size as u32 + lane as u32, launch.block);
        [thread % width, thread / width % height, thread / width / height]
    }
}

/// A wave, as a [`Host`](super::Host) sees it.
pub struct WaveState<'a> {
    pub(super) wave: &'a mut Wave,
    pub(super) storage: &'a Storage<'a>,
    pub(super) launch: &'a Launch,
    /// Whose virtual registers can be named.
    pub(super) frame: Frame,
}

impl WaveState<'_> {
    /// The block's position in the grid.
    pub fn block(&self) -> [u32; 3] {
        self.wave.block
    }

    /// The wave's number within its block.
    pub fn index(&self) -> u32 {
        self.wave.index
    }

    /// A bit for each lane that has a thread.
    pub fn lanes(&self) -> u64 {
        self.wave.lanes
    }

    /// The position of a lane's thread within the block.
    pub fn thread_id(&self, lane: u32) -> [u32; 3] {
        self.wave.thread_id(self.launch, lane as usize)
    }

    /// The global address of the private memory of the block's first wave, and the distance from there to this wave's.
    pub fn private_memory(&self) -> (u64, u32) {
        (scratch_address(0), (scratch_address(self.wave.index) - scratch_address(0)) as u32)
    }

    fn cells(&self, register: Register) -> Vec<Cell> {
        let cells = self.storage.parts(self.frame.function, register).into_iter().flat_map(|parts| parts.cells);
        cells.map(|cell| Cell { index: self.frame.place(self.storage, cell.index), ..cell }).collect()
    }

    /// How many values these cells have: one for each lane, or one for the wave.
    fn value_count(&self, cells: &[Cell]) -> usize {
        if cells.iter().any(|cell| cell.is_per_lane) { self.wave.size } else { 1 }
    }

    /// The low 128 bits of a register in each lane, or one value if the wave has only one.
    pub fn get(&self, register: Register) -> Vec<u128> {
        let cells = self.cells(register);
        (0..self.value_count(&cells)).map(|lane| self.wave.read(&cells, lane)).collect()
    }

    /// Gives a register the value that `value` has for each lane; for the first, if the wave has only one.
    pub fn set(&mut self, register: Register, value: impl Fn(u32) -> u128) {
        let cells = self.cells(register);
        (0..self.value_count(&cells)).rev().for_each(|lane| self.wave.write(&cells, lane, value(lane as u32)));
    }

    /// Demands that a register of one cell holds this value whenever a private or flat address reaches private memory.
    pub fn require_for_private(&mut self, register: Register, value: u64) {
        let first = self.cells(register).first().copied();
        self.wave.private_keys.extend(first.map(|cell| (register, cell, value)));
    }

    /// Requires that `register`, of one cell, holds `value` at a trap, as an input of the trap handler.
    pub fn require_for_trap(&mut self, register: Register, value: u64) {
        let first = self.cells(register).first().copied();
        self.wave.trap_inputs.extend(first.map(|cell| (register, cell, value)));
    }
}
