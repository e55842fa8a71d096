//! Which cells of a wave each register is in.
//!
//! The cells of physical registers come first, numbered as their units are. Those of a function's virtual registers follow.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tdl_runtime::{Register, Target, ValueType};

use super::{Function, Launch, Program};
use crate::registers::{Cell, cells, class_type, physical_type};

/// The widest cell that a wave can hold.
const CELL_BITS: u32 = 64;

/// A register's type, and its cells from the lowest bits up.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Parts {
    pub value_type: ValueType,
    pub cells: SmallVec<Cell, 2>,
}

impl Parts {
    pub fn can_be_held(&self) -> bool {
        !self.cells.is_empty() && self.cells.iter().all(|cell| cell.width <= CELL_BITS)
    }
}

pub(super) struct Storage<'a> {
    pub target: Target<'a>,
    functions: &'a [Function],
    /// The first cell after those of the physical registers.
    pub first_virtual: u32,
    /// For each function, how many cells precede each of its virtual registers, and then how many they have in all.
    offsets: Vec<Vec<u32>>,
    /// Each mode register, with the value that it starts with.
    pub modes: Vec<(Parts, u64)>,
    pub active_lanes: Option<Parts>,
    withheld: Vec<bool>,
    /// The physical registers that have been asked about.
    known: RefCell<FxHashMap<Register, Parts>>,
}

fn physical_parts(target: Target<'_>, register: Register) -> Parts {
    let value_type = physical_type(target, register);
    Parts { value_type, cells: cells(target, register, value_type.bits()).into() }
}

impl<'a> Storage<'a> {
    pub fn new(target: Target<'a>, program: &'a Program, launch: &Launch) -> Self {
        let offsets = |function: &Function| {
            let mut offsets = vec![0];
            for (index, &class) in function.registers.iter().enumerate() {
                offsets.push(offsets[index] + class_type(target, class).bits().div_ceil(CELL_BITS));
            }
            offsets
        };
        let mut withheld = vec![false; target.register_unit_count()];
        for info in launch.withheld.iter().filter_map(|&register| target.register(register)) {
            info.units().for_each(|unit| withheld[unit as usize] = true);
        }
        let modes = target.meaning.list(target.meaning_root().registers).filter(|row| row.is_mode);
        Self {
            target,
            functions: &program.functions,
            first_virtual: target.register_unit_count() as u32,
            offsets: program.functions.iter().map(offsets).collect(),
            modes: modes.map(|row| (physical_parts(target, row.register), row.initial)).collect(),
            active_lanes: target.active_lanes().map(|register| physical_parts(target, register)),
            withheld,
            known: RefCell::default(),
        }
    }

    /// The number of cells of a function's virtual registers.
    pub fn virtual_count(&self, function: usize) -> u32 {
        self.offsets[function].last().copied().unwrap_or_default()
    }

    /// Whether the kernel must not touch a cell.
    pub fn is_withheld(&self, cell: u32) -> bool {
        self.withheld.get(cell as usize) == Some(&true)
    }

    pub fn physical(&self, register: Register) -> Parts {
        self.known.borrow_mut().entry(register).or_insert_with(|| physical_parts(self.target, register)).clone()
    }

    /// The parts of any register; `None` for a virtual one that the function does not declare.
    pub fn parts(&self, function: usize, register: Register) -> Option<Parts> {
        if !register.is_virtual() {
            return Some(self.physical(register));
        }
        let value_type = class_type(self.target, *self.functions[function].registers.get(register.index())?);
        let (first, width) = (self.first_virtual + self.offsets[function][register.index()], value_type.bits());
        let cell =
            |index| Cell { index: first + index, width: CELL_BITS.min(width - index * CELL_BITS), is_per_lane: true };
        Some(Parts { value_type, cells: (0..width.div_ceil(CELL_BITS)).map(cell).collect() })
    }
}
