//! Cuts values of any type into 32-bit words and puts them together again, in generic operations that the legalizer tidies.

use tdl_defs::amdgpu::sub_registers::*;
use tdl_runtime::{Opcode, Operand, Operands, Operation, SubRegisterIndex, ValueType};

use crate::ir::{Builder, Value, Values};

const PARTS: [SubRegisterIndex; 16] =
    [SUB0, SUB1, SUB2, SUB3, SUB4, SUB5, SUB6, SUB7, SUB8, SUB9, SUB10, SUB11, SUB12, SUB13, SUB14, SUB15];

/// The most words in a tuple.
pub(super) const WIDEST_TUPLE: usize = PARTS.len();

/// The type of a tuple of so many words.
pub(super) fn tuple_type(count: usize) -> ValueType {
    if count == 1 { ValueType::I32 } else { ValueType::I32.vector(count as u32) }
}

/// The operand that names the part of a tuple that starts at a word.
pub(super) fn part(word: usize) -> Operand {
    i64::from(PARTS[word].0).into()
}

/// Values of one or two words, side by side. Only the target's instructions may read the result.
pub(super) fn tuple(builder: &mut Builder<'_>, values: &[Value]) -> Value {
    let (mut inputs, mut count) = (Operands::new(), 0);
    for &value in values {
        inputs.extend([value.into(), part(count)]);
        count += builder[value].ty.bits().div_ceil(32) as usize;
    }
    builder.value(Opcode::REG_SEQUENCE, tuple_type(count), &inputs)
}

/// The words of a tuple that one of the target's instructions gives.
pub(super) fn of_tuple(builder: &mut Builder<'_>, tuple: Value) -> Values {
    let count = builder[tuple].ty.bits() as usize / 32;
    (0..count).map(|word| builder.value(Opcode::EXTRACT_SUBREG, ValueType::I32, &[tuple.into(), part(word)])).collect()
}

/// How the elements of a vector lie in words.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Packing {
    /// As in memory.
    Dense,
    /// Each starts a word.
    Spread,
}

/// How many words a value takes.
pub(super) fn count(ty: ValueType, packing: Packing) -> usize {
    (if packing == Packing::Dense { ty.bits().div_ceil(32) } else { ty.element_bits().div_ceil(32) * ty.lanes() })
        as usize
}

/// The same kind of value, filled up to whole words: a longer vector if it has short elements, else an integer.
fn padded(ty: ValueType) -> ValueType {
    let bits = ty.bits().next_multiple_of(32);
    if ty.is_vector() && matches!(ty.element_bits(), 8 | 16) {
        ty.element().vector(bits / ty.element_bits())
    } else {
        ValueType::integer(bits)
    }
}

/// A value's words, lowest first. `extension` fills the last one of a scalar.
pub(super) fn split(builder: &mut Builder<'_>, value: Value, packing: Packing, extension: Operation) -> Values {
    let ty = builder[value].ty.without_pointers();
    if ty.is_vector() && packing == Packing::Spread {
        return builder.lanes(value).into_iter().flat_map(|lane| split(builder, lane, packing, extension)).collect();
    }
    let whole = match padded(ty) {
        wide if wide.bits() == ty.bits() => value,
        wide if wide.is_vector() => {
            let (mut lanes, undefined) = (builder.lanes(value), builder.undefined(ty.element()));
            lanes.resize(wide.lanes() as usize, undefined);
            builder.gather(wide, &lanes)
        }
        wide => {
            let bits = builder.bitcast(value, ValueType::integer(ty.bits()));
            builder.resize(extension, bits, wide)
        }
    };
    let words = builder.bitcast(whole, tuple_type(count(ty, Packing::Dense)));
    builder.lanes(words)
}

/// The value of a type that has these words.
pub(super) fn join(builder: &mut Builder<'_>, words: &[Value], ty: ValueType, packing: Packing) -> Value {
    if ty.is_vector() && packing == Packing::Spread {
        let lanes: Values =
            words.chunks(count(ty.element(), packing)).map(|lane| join(builder, lane, ty.element(), packing)).collect();
        return builder.gather(ty, &lanes);
    }
    let whole = builder.gather(tuple_type(words.len()), words);
    match padded(ty) {
        wide if wide.bits() == ty.bits() => builder.bitcast(whole, ty),
        wide if wide.is_vector() => {
            let whole = builder.bitcast(whole, wide);
            let lanes = builder.lanes(whole);
            builder.gather(ty, &lanes[..ty.lanes() as usize])
        }
        wide => {
            let whole = builder.bitcast(whole, wide);
            let bits = builder.resize(Operation::ANYEXT, whole, ValueType::integer(ty.bits()));
            builder.bitcast(bits, ty)
        }
    }
}
