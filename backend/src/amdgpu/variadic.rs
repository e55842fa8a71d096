//! Variable arguments. As under llc, the caller lays them out in its frame, each at a multiple of four bytes, and passes
//! their flat address after the fixed ones. A `va_list` is that address.

use tdl_runtime::{MemoryAccess, ValueType};

use super::abi::{self, PRIVATE_POINTER};
use super::role::Role;
use super::words::{self, Packing};
use super::{Site, space};
use crate::error::Result;
use crate::ir::{Builder, InstructionId, Outcome, Parameter, StackSlot, Type, Value, Values, part_of};

/// The alignment of every variable argument.
pub(super) const ALIGNMENT: u32 = 4;
const LIST: ValueType = ValueType::pointer(space::FLAT, 64);

/// The parameter that stands for `...`.
pub(super) fn list() -> Parameter {
    Parameter::new(Type::Value(LIST))
}

/// Stores the variable arguments of a call, whose leaves are `values`, and gives their address.
pub(super) fn pack(
    site: Site<'_>,
    builder: &mut Builder<'_>,
    parameters: &[Parameter],
    values: &mut impl Iterator<Item = Value>,
) -> Result<Value> {
    if parameters.iter().any(|parameter| parameter.by_value.is_some() || parameter.by_reference.is_some()) {
        return Err(builder.unsupported("a variable argument that is `byval` or `byref`"));
    }
    if parameters.is_empty() {
        return Ok(builder.undefined(LIST));
    }
    let (layout, slot) = (&site.module.layout, builder.slots.len());
    builder.slots.push(StackSlot { size: 0, alignment: ALIGNMENT });
    let base = builder.slot_address(PRIVATE_POINTER, slot);
    let whole = MemoryAccess { address_space: space::PRIVATE, alignment: ALIGNMENT, ..MemoryAccess::default() };
    for parameter in parameters {
        let start = builder.slots[slot].size;
        for ((offset, ty), value) in layout.leaves(&parameter.ty).into_iter().zip(&mut *values) {
            let address = builder.offset(base, start + offset);
            builder.store(value, address, part_of(whole, start + offset, ty));
        }
        builder.slots[slot].size += layout.size(&parameter.ty).next_multiple_of(ALIGNMENT.into());
    }
    Ok(builder.cast_address(base, space::PRIVATE, LIST))
}

/// `va_start`.
pub(super) fn start(site: Site<'_>, builder: &mut Builder<'_>, id: InstructionId) -> Result<Outcome> {
    let (signature, pointer) = (site.declaration.signature, builder.input(id, 0));
    let placements = signature.fixed_count.and_then(|_| site.placements(signature, Role::Callable, |_| false));
    let (Some(placements), Some(address_space)) = (placements, builder[pointer].ty.address_space()) else {
        return Err(builder.unsupported("`llvm.va_start` without a pointer or without variable arguments"));
    };
    let places = &placements.locations[placements.locations.len() - words::count(LIST, Packing::Dense)..];
    let halves: Values = places.iter().map(|&place| abi::incoming_word(site, builder, place, false)).collect();
    let list = words::join(builder, &halves, LIST, Packing::Dense);
    let access = MemoryAccess { address_space, alignment: ALIGNMENT, ..MemoryAccess::default() };
    builder.store(list, pointer, part_of(access, 0, LIST));
    Ok(Outcome::Remove)
}
