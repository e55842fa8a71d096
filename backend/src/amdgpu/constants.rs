//! Which constants an operand holds for nothing, and the shortest way to put any other in a register.

use tdl_defs::amdgpu::opcodes;
use tdl_runtime::Opcode;

use super::chip::Chip;
use crate::allocation::Bank;

/// How an operand reads an inline constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Integer,
    Half,
    Single,
    Double,
}

/// Whether an integer is an inline constant in every format.
pub(super) fn is_small(value: i64) -> bool {
    (-16..=64).contains(&value)
}

/// The operand by which `s_setreg` names so many bits of a hardware register.
pub(super) fn hardware_field(register: i64, low: i64, width: i64) -> i64 {
    (width - 1) << 11 | low << 6 | register
}

/// Whether a source operand can name this sign-extended constant by itself.
pub(super) fn is_inline(chip: &Chip, format: Format, value: i64) -> bool {
    // The bits of 0.5, the step to the next power of two, the width, and 1/2π.
    let (half, step, width, inverse_tau): (i64, i64, u32, i64) = match format {
        _ if is_small(value) => return true,
        Format::Integer => return false,
        Format::Half => (0x3800, 0x400, 16, 0x3118),
        Format::Single => (0x3f00_0000, 0x80_0000, 32, 0x3e22_f983),
        Format::Double => (0x3fe0 << 48, 1 << 52, 64, 0x3fc4_5f30_6dc9_c882),
    };
    let magnitude = value & i64::MAX >> (64 - width);
    (0..4).any(|power| magnitude == half + power * step) || (value == inverse_tau && chip.generation >= 8)
}

/// An instruction, and its one source, that gives a word.
pub(super) fn mover(chip: &Chip, bank: Bank, word: i32) -> (Opcode, i64) {
    let (opcode, source) = match bank {
        Bank::Scalar if is_inline(chip, Format::Single, word.into()) => (opcodes::S_MOV_B32, word),
        Bank::Scalar if i16::try_from(word).is_ok() => (opcodes::S_MOVK_I32, word),
        Bank::Scalar if is_small(word.reverse_bits().into()) => (opcodes::S_BREV_B32, word.reverse_bits()),
        Bank::Scalar => (opcodes::S_MOV_B32, word),
        Bank::Vector if is_inline(chip, Format::Single, word.into()) => (opcodes::V_MOV_B32_E32, word),
        Bank::Vector if is_small(word.reverse_bits().into()) => (opcodes::V_BFREV_B32_E32, word.reverse_bits()),
        Bank::Vector if is_small((!word).into()) => (opcodes::V_NOT_B32_E32, !word),
        Bank::Vector => (opcodes::V_MOV_B32_E32, word),
    };
    (opcode, source.into())
}
