//! The code that uses a frame: it enters and leaves a function, and moves registers to and from their slots.

use tdl_defs::amdgpu::{opcodes, registers as named};
use tdl_runtime::Operand;

use super::Listing;
use super::frame::{FAR_OFFSET, Frame, KEPT_SCC};
use super::waits::{ALL_COUNTERS, STORE_COUNTER};
use crate::allocation::Bank;
use crate::amdgpu::addresses::OFFSET_RANGE;
use crate::amdgpu::constants::{hardware_field, mover};
use crate::amdgpu::inputs::{FRAME_POINTER, Input, STACK_POINTER};
use crate::amdgpu::masks::Masks;
use crate::amdgpu::registers;
use crate::amdgpu::role::Role;
use crate::amdgpu::shapes::operands_by_name;

/// The numbers of GFX10's hardware registers FLAT_SCR_LO and FLAT_SCR_HI.
const FLAT_SCRATCH_HALVES: [i64; 2] = [20, 21];

fn scalar(number: u32) -> Operand {
    registers::single(Bank::Scalar, number).into()
}

impl Frame {
    /// Moves a register to a slot.
    pub fn save(&self, listing: &mut Listing<'_>, bank: Bank, register: u32, slot: u32) {
        self.transfer(listing, bank, register, slot, true, self.has_calls);
    }

    /// Moves a slot to a register.
    pub fn restore(&self, listing: &mut Listing<'_>, bank: Bank, register: u32, slot: u32) {
        self.transfer(listing, bank, register, slot, false, self.has_calls);
    }

    /// `is_raised` tells whether the stack pointer has moved to the end of the frame.
    fn transfer(
        &self,
        listing: &mut Listing<'_>,
        bank: Bank,
        register: u32,
        slot: u32,
        is_saving: bool,
        is_raised: bool,
    ) {
        let (lanes, register) = (listing.site.chip.lanes, Operand::from(registers::single(bank, register)));
        listing.origin = None;
        if bank == Bank::Scalar {
            let (holder, lane) = (
                registers::single(Bank::Vector, self.holders[(slot / lanes) as usize]).into(),
                i64::from(slot % lanes).into(),
            );
            return if is_saving {
                listing.push(opcodes::V_WRITELANE_B32, &[holder, register, lane, holder])
            } else {
                listing.push(opcodes::V_READLANE_B32, &[register, holder, lane])
            };
        }
        let offset = self.spill_start + 4 * u64::from(slot);
        let mut base = if self.role == Role::Callable {
            scalar(if is_raised { FRAME_POINTER } else { STACK_POINTER })
        } else {
            0.into()
        };
        if offset >= OFFSET_RANGE {
            let far = ((offset - offset % OFFSET_RANGE) as i64 * i64::from(lanes)).into();
            if self.role == Role::Callable {
                listing.push(opcodes::S_CSELECT_B32, &[scalar(KEPT_SCC), 1.into(), 0.into()]);
                listing.push(opcodes::S_ADD_U32, &[scalar(FAR_OFFSET), base, far]);
                listing.push(opcodes::S_CMP_LG_U32, &[scalar(KEPT_SCC), 0.into()]);
            } else {
                listing.push(opcodes::S_MOV_B32, &[scalar(FAR_OFFSET), far]);
            }
            base = scalar(FAR_OFFSET);
        }
        let (opcode, resource) = (
            if is_saving { opcodes::BUFFER_STORE_DWORD } else { opcodes::BUFFER_LOAD_DWORD },
            registers::tuple(Bank::Scalar, 0, 4),
        );
        let given = [
            ("vdata", register),
            ("srsrc", resource.map_or(Operand::Absent, Operand::from)),
            ("soffset", base),
            ("offset", ((offset % OFFSET_RANGE) as i64).into()),
        ];
        listing.push(opcode, &operands_by_name(opcode, &given));
    }

    /// Saves or restores what the caller expects back. The holders are kept in every lane, since writing a lane ignores EXEC.
    fn keep_saved(&self, listing: &mut Listing<'_>, is_saving: bool) {
        let (masks, [scalar_slots, vector_slots]) = (Masks::new(listing.site.chip.lanes), self.resources.spills);
        let each = |listing: &mut Listing<'_>, bank, registers: &[u32], first: u32| {
            (first..)
                .zip(registers)
                .for_each(|(slot, &register)| self.transfer(listing, bank, register, slot, is_saving, false));
        };
        each(listing, Bank::Vector, &self.saved[1], vector_slots);
        if !is_saving {
            each(listing, Bank::Scalar, &self.saved[0], scalar_slots);
        }
        if !self.holders.is_empty() {
            listing.push(masks.save_or, &[masks.vcc.into(), (-1).into()]);
            each(listing, Bank::Vector, &self.holders, vector_slots + self.saved[1].len() as u32);
            listing.push(masks.copy, &[masks.exec.into(), masks.vcc.into()]);
        }
        if is_saving {
            each(listing, Bank::Scalar, &self.saved[0], scalar_slots);
        }
    }

    pub fn prologue(&self, listing: &mut Listing<'_>) {
        let wave_size = self.size as i64 * i64::from(listing.site.chip.lanes);
        if self.role == Role::Callable {
            listing.push(opcodes::FENCE, &[(ALL_COUNTERS & !STORE_COUNTER).into()]);
            self.keep_saved(listing, true);
            if self.has_calls {
                listing.push(opcodes::S_MOV_B32, &[scalar(FRAME_POINTER), scalar(STACK_POINTER)]);
                listing.push(opcodes::S_ADD_I32, &[scalar(STACK_POINTER), scalar(STACK_POINTER), wave_size.into()]);
            }
        } else if self.has_calls || self.resources.uses_scratch() {
            self.set_up_scratch(listing);
            if self.has_calls {
                let (opcode, source) = mover(listing.site.chip, Bank::Scalar, wave_size as i32);
                listing.push(opcode, &[scalar(STACK_POINTER), source.into()]);
            }
        }
    }

    /// A kernel adds its wave's offset to where the dispatch's private memory starts.
    fn set_up_scratch(&self, listing: &mut Listing<'_>) {
        let (inputs, generation) = (self.resources.inputs, listing.site.chip.generation);
        let offset = scalar(inputs.scalars_before(Input::ItemX));
        let add = |listing: &mut Listing<'_>, to: [Operand; 2], from: [Operand; 2]| {
            listing.push(opcodes::S_ADD_U32, &[to[0], from[0], offset]);
            listing.push(opcodes::S_ADDC_U32, &[to[1], from[1], 0.into()]);
        };
        let (given, flat) = (
            [0, 1].map(|word| scalar(inputs.scalars_before(Input::FlatScratch) + word)),
            [named::FLAT_SCR_LO.into(), named::FLAT_SCR_HI.into()],
        );
        match generation {
            _ if !inputs.contains(Input::FlatScratch) => {}
            7 | 8 => {
                listing.push(opcodes::S_MOV_B32, &[flat[0], given[1]]);
                listing.push(opcodes::S_ADD_I32, &[given[0], given[0], offset]);
                listing.push(opcodes::S_LSHR_B32, &[flat[1], given[0], 8.into()]);
            }
            9 => add(listing, flat, given),
            _ => {
                add(listing, given, given);
                for (register, half) in FLAT_SCRATCH_HALVES.into_iter().zip(given) {
                    listing.push(opcodes::S_SETREG_B32, &[hardware_field(register, 0, 32).into(), half]);
                }
            }
        }
        add(listing, [scalar(0), scalar(1)], [scalar(0), scalar(1)]);
    }

    /// A shader that has results runs on into the code that its driver appends.
    pub fn epilogue(&self, listing: &mut Listing<'_>, has_results: bool) {
        if self.role != Role::Callable && !has_results {
            return listing.push(opcodes::S_ENDPGM, &[0.into()]);
        }
        if self.role == Role::Callable {
            if self.has_calls {
                listing.push(opcodes::S_MOV_B32, &[scalar(STACK_POINTER), scalar(FRAME_POINTER)]);
            }
            self.keep_saved(listing, false);
        }
        listing.push(opcodes::FENCE, &[(ALL_COUNTERS & !STORE_COUNTER).into()]);
        let address = registers::tuple(Bank::Scalar, Input::ReturnAddress.passed_in().offset.into(), 2);
        if let (Role::Callable, Some(address)) = (self.role, address) {
            listing.push(opcodes::S_SETPC_B64, &[address.into()]);
        }
    }
}
