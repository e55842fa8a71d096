//! Translates between the description's registers and the allocator's banks and numbers.

use tdl_defs::amdgpu::{TARGET, classes, registers};
use tdl_runtime::{Operand, Register, RegisterClass};

use crate::allocation::{Bank, Slice};

/// The class of the tuples of so many words, if there is one.
pub(super) fn class(bank: Bank, words: u32) -> Option<RegisterClass> {
    use classes::*;
    Some(match (bank, words) {
        (Bank::Scalar, 1) => SGPR_32,
        (Bank::Scalar, 2) => SGPR_64,
        (Bank::Scalar, 4) => SGPR_128,
        (Bank::Scalar, 8) => SGPR_256,
        (Bank::Scalar, 16) => SGPR_512,
        (Bank::Vector, 1..=12) => [
            VGPR_32, VREG_64, VREG_96, VREG_128, VREG_160, VREG_192, VREG_224, VREG_256, VREG_288, VREG_320, VREG_352,
            VREG_384,
        ][words as usize - 1],
        (Bank::Vector, 16) => VREG_512,
        _ => return None,
    })
}

/// The tuple of so many registers from `first` on, if there is one.
pub(super) fn tuple(bank: Bank, first: u32, words: u32) -> Option<Register> {
    let alignment = if bank == Bank::Scalar { words.min(4) } else { 1 };
    let members = TARGET.register_class(class(bank, words)?).members();
    members.get((first / alignment) as usize).filter(|_| first.is_multiple_of(alignment))
}

/// One numbered register.
pub(super) fn single(bank: Bank, number: u32) -> Register {
    let first = if bank == Bank::Scalar { registers::SGPR0 } else { registers::VGPR0 };
    Register::physical(first.index() as u32 + number)
}

/// The numbered registers that a register is made of; `None` for a named one such as VCC.
pub(super) fn slice(register: Register) -> Option<Slice> {
    let info = TARGET.register(register)?;
    let (first, words) = (info.encoding(), info.units().len() as u32);
    let bank = [Bank::Scalar, Bank::Vector].into_iter().find(|&bank| tuple(bank, first, words) == Some(register))?;
    Some(Slice::fixed(bank, first, words))
}

/// The units of an operand's register, if it has one.
#[inline]
pub(super) fn units_of(operand: Operand) -> impl Iterator<Item = u32> {
    operand.register().and_then(|register| TARGET.register(register)).into_iter().flat_map(|info| info.units())
}
