//! How registers are laid out in storage: in cells, the parts that have no parts of their own.

use tdl_runtime::meaning::rows::RegisterRow;
use tdl_runtime::{Register, RegisterClass, Target, ValueType};

/// The width of a register of which the description says nothing.
const DEFAULT_BITS: u32 = 32;

/// A piece of register storage. Those of physical registers are numbered as their units are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cell {
    pub index: u32,
    pub width: u32,
    pub is_per_lane: bool,
}

/// What the meaning table says of a register.
pub(crate) fn register_row(target: Target<'_>, register: Register) -> RegisterRow {
    target.meaning.list(target.meaning_root().registers).search(register, |row| row.register).unwrap_or_default()
}

/// The type of a class's registers: its first, if that is a scalar that fills them.
pub(crate) fn class_type(target: Target<'_>, class: RegisterClass) -> ValueType {
    let info = target.register_class(class);
    let first =
        info.types().next().filter(|first| !first.is_vector() && first.bits() == info.bits() && info.bits() > 0);
    first.map_or(ValueType::integer(info.bits().clamp(1, ValueType::MAX_BITS)), ValueType::without_pointers)
}

/// The type of a physical register: that of the widest class that has it, or else as wide as its parts.
pub(crate) fn physical_type(target: Target<'_>, register: Register) -> ValueType {
    let classes = target.register_classes().filter(|&class| target.register_class(class).contains(register));
    let widest = classes.map(|class| class_type(target, class)).max_by_key(|found| (found.bits(), found.is_integer()));
    let parts = target.register(register).into_iter().flat_map(|info| info.parts());
    let end = parts.filter_map(|(index, _)| target.sub_register_bits(index)).map(|bits| bits.end).max();
    match (widest, end) {
        (Some(widest), end) if end.is_none_or(|end| end <= widest.bits()) => widest,
        _ => ValueType::integer(end.unwrap_or(DEFAULT_BITS).min(ValueType::MAX_BITS)),
    }
}

/// The cells of a physical register of `width` bits, lowest first. One whose parts leave gaps is a cell itself.
pub(crate) fn cells(target: Target<'_>, register: Register, width: u32) -> Vec<Cell> {
    let Some(info) = target.register(register) else { return Vec::new() };
    let mut parts: Vec<_> =
        info.parts().filter_map(|(index, part)| Some((target.sub_register_bits(index)?, part))).collect();
    parts.sort_by_key(|(bits, _)| bits.start);
    let end = parts.iter().try_fold(0, |end, (bits, _)| (bits.start == end).then_some(bits.end));
    if end == Some(width) {
        return parts.into_iter().flat_map(|(bits, part)| cells(target, part, bits.end - bits.start)).collect();
    }
    vec![Cell { index: info.units().next().unwrap_or(0), width, is_per_lane: target.is_per_lane(register) }]
}
