//! Gives variables and stack slots their addresses, and casts between address spaces.
//!
//! A kernel without calls lays out only the LDS variables that it names. Any other function takes all of the module's,
//! in the module's order, so that callers and callees agree. Variables that LLVM has already laid out keep their addresses.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use tdl_defs::amdgpu::{features, opcodes, operations, registers};
use tdl_runtime::{Condition, MemoryAccess, Opcode, Operand, Operation, Ordering, Symbol, ValueType};

use super::attributes::{get_integer, get_integers};
use super::chip::Chip;
use super::code_object::{
    CodeObjectVersion, HIDDEN_PRIVATE_BASE, HIDDEN_SHARED_BASE, QUEUE_PRIVATE_BASE, QUEUE_SHARED_BASE,
};
use super::inputs::Input;
use super::notes::Note;
use super::output::is_local;
use super::role::Role;
use super::{Site, abi, intrinsics, space, words};
use crate::error::{Error, Result};
use crate::ir::{
    Builder, Definition, Function, Global, InstructionId, Kind, Metadata, Module, Outcome, Value, Values, Visibility,
};

/// What the start of every frame is a multiple of, in bytes for each lane.
pub(super) const FRAME_ALIGNMENT: u64 = 16;
/// A buffer instruction holds an offset below this.
pub(super) const OFFSET_RANGE: u64 = 4096;
/// The addresses of fewer stack slots than this fit in registers.
const MANY_SLOTS: usize = 32;

/// The leaves of one kind that have not been replaced, each with its operand.
fn leaves(function: &Function, operation: Operation) -> Vec<(Value, Operand)> {
    let ids =
        (0..function.instruction_count() as u32).map(InstructionId).filter(|&id| function[id].kind == operation.into());
    ids.map(|id| (function.result(id), function.inputs(id)[0]))
        .filter(|leaf| function.resolve(leaf.0) == leaf.0)
        .collect()
}

/// A lane's address for the place in the wave's private memory that an input names.
pub(super) fn private_address(chip: &Chip, builder: &mut Builder<'_>, input: Input) -> Value {
    let offset = input.read(builder, ValueType::pointer(space::PRIVATE, 32));
    builder.with_constant(Operation::SRL, offset, chip.lanes.ilog2().into())
}

/// The offset of each stack slot in the frame, and where the last ends. A callable function's slot that needs more than the
/// frame's alignment has room to move up.
pub(super) fn slot_offsets(site: Site<'_>, function: &Function) -> (Vec<u64>, u64) {
    let (role, signature) = (site.declaration.role, site.declaration.signature);
    let mut end = if role == Role::Callable {
        site.placements(signature, role, |_| false).map_or(0, |it| it.stack_size)
    } else {
        0
    };
    let offsets = function.slots.iter().map(|slot| {
        let alignment = u64::from(slot.alignment).min(if role == Role::Callable { FRAME_ALIGNMENT } else { u64::MAX });
        let start = end.next_multiple_of(alignment.max(4));
        end = start + slot.size.min(1 << 32) + (u64::from(slot.alignment) - alignment);
        start
    });
    (offsets.collect(), end.next_multiple_of(4))
}

/// Replaces the address of each stack slot. The builder must stand in the entry block.
pub(super) fn place_slots(site: Site<'_>, builder: &mut Builder<'_>) {
    let leaves = leaves(builder, Operation::FRAME_INDEX);
    if leaves.is_empty() {
        return;
    }
    let offsets = slot_offsets(site, builder).0;
    let frame = (site.declaration.role == Role::Callable).then(|| private_address(site.chip, builder, Input::Frame));
    for (leaf, slot) in leaves {
        let slot = slot.immediate().unwrap_or_default() as usize;
        let alignment = u64::from(builder.slots[slot].alignment);
        let address = match frame {
            Some(frame) if alignment > FRAME_ALIGNMENT => {
                let highest = builder.offset(frame, offsets[slot] + alignment - FRAME_ALIGNMENT);
                builder.with_constant(Operation::AND, highest, !u128::from(alignment - 1))
            }
            Some(frame) => builder.offset(frame, offsets[slot]),
            None => builder.constant(ValueType::I32, offsets[slot].into()),
        };
        builder.replace(leaf, address);
    }
}

/// Works out the address of a far stack slot again for each user. No instruction can add so much by itself, and
/// the addresses of all slots would otherwise stay in registers from the entry on.
pub(super) fn repeat_far_addresses(function: &mut Function) -> Result<()> {
    let far_address = |function: &Function, value: Value| {
        let sum = function.produced_by(value, Operation::ADD)?;
        let (frame, offset) = (function.input(sum, 0), function.integer(function.input(sum, 1))?);
        let input = function[function.input(function.produced_by(frame, Operation::SRL)?, 0)].definition?;
        let is_frame =
            function[input].kind == opcodes::INPUT.into() && function.inputs(input)[0] == Input::Frame.code().into();
        (is_frame && offset >= OFFSET_RANGE as i64).then_some((frame, offset as u64))
    };
    if function.slots.len() < MANY_SLOTS {
        return Ok(());
    }
    function.rewrite(|builder, id| {
        for position in usize::from(builder[id].result_count)..builder.operands(id).len() {
            let value =
                builder.operands(id)[position].register().filter(|it| it.is_virtual() && builder[id].kind != Kind::PHI);
            if let Some((frame, offset)) = value.and_then(|value| far_address(builder, value)) {
                builder.operands_mut(id)[position] = builder.offset(frame, offset).into();
            }
        }
        Ok(Outcome::Keep)
    })
}

/// The address that `!absolute_symbol` gives an LDS variable.
pub(super) fn get_absolute_address(global: &Global) -> Result<Option<u64>> {
    let Some(range) = global.metadata.get("absolute_symbol") else { return Ok(None) };
    match range.operands[..] {
        [Metadata::Integer(start @ 0..=0xffff_ffff), Metadata::Integer(end)]
            if end == start + 1 && global.address_space == space::SHARED =>
        {
            Ok(Some(start as u64))
        }
        _ => Err(Error::unsupported(range.location, "`!absolute_symbol`, other than one address for an LDS variable,")),
    }
}

/// Where some LDS variables lie.
#[derive(Clone)]
pub(super) struct SharedLayout {
    addresses: FxHashMap<Symbol, u64>,
    /// The end of those of a known size.
    end: u64,
    /// Whether any lacks an absolute address.
    has_relative_variables: bool,
}

/// Places the variables without an absolute address after those with one, and after the first `reserved_size` bytes.
fn place_shared_variables(
    module: &Module,
    symbols: impl IntoIterator<Item = Symbol>,
    reserved_size: u64,
) -> Result<SharedLayout> {
    let (mut variables, mut addresses, mut absolute_end) = (Vec::new(), FxHashMap::default(), 0);
    for symbol in symbols {
        let global = &module.globals[symbol.0 as usize];
        let Definition::Variable(variable) = &global.definition else {
            return Err(Error::unsupported(global.location, "an alias in LDS"));
        };
        let size = module.layout.size(&variable.ty).min(1 << 32);
        if let Some(address) = get_absolute_address(global)? {
            addresses.insert(symbol, address);
            absolute_end = absolute_end.max(address + size);
            continue;
        }
        // The runtime puts the memory whose size it chooses after all the rest.
        variables.push((
            size == 0 && variable.initializer.is_none(),
            std::cmp::Reverse(global.alignment),
            symbol,
            size,
        ));
    }
    variables.sort_unstable();
    variables.dedup();
    let (has_relative_variables, mut end) = (!variables.is_empty(), absolute_end);
    if has_relative_variables {
        end = end.max(reserved_size);
    }
    for (_, alignment, symbol, size) in variables {
        end = end.next_multiple_of(alignment.0.into());
        addresses.insert(symbol, end);
        end += size;
    }
    Ok(SharedLayout { addresses, end, has_relative_variables })
}

/// The address of each LDS variable, and the bytes that those of a known size take.
fn shared_layout<'a>(site: Site<'a>, function: &Function) -> Result<(Cow<'a, SharedLayout>, u64)> {
    let (module, mut ids) = (site.module, (0..function.instruction_count() as u32).map(InstructionId));
    let is_shared = |symbol: &Symbol| module.globals[symbol.0 as usize].address_space == space::SHARED;
    let named = ids
        .clone()
        .filter(|&id| function[id].kind == Operation::GLOBAL_ADDRESS.into())
        .map(|id| function.inputs(id)[0]);
    let symbols: Vec<_> = named
        .filter_map(|leaf| if let Operand::Symbol(symbol, _) = leaf { Some(symbol) } else { None })
        .filter(is_shared)
        .collect();
    let uses_module_layout = ids.any(|id| function[id].kind == Kind::Call)
        || (site.declaration.role == Role::Callable && !symbols.is_empty());
    // The least and the greatest size. The least covers the variables with an absolute address that the function can reach.
    let stated_sizes = get_integers(site.declaration.global, "amdgpu-lds-size");
    let least_size = stated_sizes.first().map(|&size| u64::from(size));
    let layout = if uses_module_layout {
        let place_all = || {
            let reserved_sizes = module.globals.iter().filter_map(|global| get_integer(global, "amdgpu-lds-size"));
            let symbols = (0..module.globals.len() as u32).map(Symbol).filter(is_shared);
            place_shared_variables(module, symbols, reserved_sizes.max().unwrap_or(0).into())
        };
        Cow::Borrowed(site.module_shared_layout.get_or_init(place_all).as_ref().map_err(Error::clone)?)
    } else {
        Cow::Owned(place_shared_variables(module, symbols, least_size.unwrap_or(0))?)
    };
    let end = least_size.filter(|_| !layout.has_relative_variables).unwrap_or(layout.end);
    let (global, limit) = (site.declaration.global, site.chip.shared_limit());
    if let Some(&most) = stated_sizes.get(1).filter(|&&most| end > most.into()) {
        let message =
            format!("`{}` needs {end} bytes of LDS, and its `\"amdgpu-lds-size\"` allows {most}", global.name);
        return Err(Error::at(global.location, message));
    }
    if end > limit {
        return Err(Error::at(
            global.location,
            format!("`{}` needs {end} bytes of LDS, and a work-group may have {limit}", global.name),
        ));
    }
    Ok((layout, end))
}

/// Replaces the addresses of stack slots and of LDS variables, and `llvm.amdgcn.groupstaticsize`.
/// The builder must stand in the entry block.
pub(super) fn place_variables(site: Site<'_>, builder: &mut Builder<'_>) -> Result<()> {
    place_slots(site, builder);
    let (layout, size) = shared_layout(site, builder)?;
    for (leaf, operand) in leaves(builder, Operation::GLOBAL_ADDRESS) {
        let Operand::Symbol(symbol, offset) = operand else { continue };
        if let Some(address) = layout.addresses.get(&symbol) {
            let address = builder.constant(ValueType::I32, address.wrapping_add_signed(offset).into());
            builder.replace(leaf, address);
        }
    }
    let is_size_query = |&id: &InstructionId| builder[id].kind == operations::INT_AMDGCN_GROUPSTATICSIZE.into();
    let size_queries = (0..builder.instruction_count() as u32).map(InstructionId).filter(is_size_query);
    let results =
        size_queries.flat_map(|id| builder.results(id)).filter(|&result| builder[result].ty == ValueType::I32);
    for result in results.collect::<Values>() {
        let size = builder.constant(ValueType::I32, size.into());
        builder.replace(result, size);
    }
    Note::SharedSize.leave(builder, size);
    Ok(())
}

/// Works out the address of each remaining global: in each block that uses it, and at the entry for a phi.
pub(super) fn place_globals(site: Site<'_>, function: &mut Function) -> Result<()> {
    let is_global = |function: &Function, value| function.produced_by(value, Operation::GLOBAL_ADDRESS).is_some();
    if leaves(function, Operation::GLOBAL_ADDRESS).is_empty() && leaves(function, Operation::FRAME_INDEX).is_empty() {
        return Ok(());
    }
    let phis = function.order.iter().flat_map(|&block| function.phis(block));
    let mut early = Some(
        phis.flat_map(|&phi| function.input_values(phi))
            .filter(|&value| is_global(function, value))
            .collect::<Values>(),
    );
    let mut known = FxHashMap::default();
    function.rewrite(|builder, id| {
        if let Some(early) = early.take() {
            place_slots(site, builder);
            for leaf in early {
                if builder.resolve(leaf) == leaf {
                    let address = global_address(site.module, builder, leaf)?;
                    builder.replace(leaf, address);
                }
            }
            builder.resolve_inputs(id);
        }
        for position in usize::from(builder[id].result_count)..builder.operands(id).len() {
            let Some(leaf) = builder.operands(id)[position].register().filter(|&value| is_global(builder, value))
            else {
                continue;
            };
            let address = match known.get(&leaf) {
                Some(&(block, address)) if block == builder.block => address,
                _ => global_address(site.module, builder, leaf)?,
            };
            known.insert(leaf, (builder.block, address));
            builder.operands_mut(id)[position] = address.into();
        }
        Ok(Outcome::Keep)
    })
}

/// A global that another shared object could supply is found through the global offset table.
fn global_address(module: &Module, builder: &mut Builder<'_>, leaf: Value) -> Result<Value> {
    let (ty, id) = (builder[leaf].ty, builder[leaf].definition.unwrap_or(InstructionId(0)));
    let Operand::Symbol(symbol, offset) = builder.inputs(id)[0] else { return Ok(leaf) };
    let global: &Global = &module.globals[symbol.0 as usize];
    if !matches!(global.address_space, space::FLAT | space::GLOBAL | space::CONSTANT)
        || ty.bits() != 64
        || global.is_reserved()
    {
        return Err(builder.unsupported(format_args!(
            "the address of `{}`, in address space {},",
            global.name, global.address_space
        )));
    }
    let is_indirect = !is_local(global) && global.visibility == Visibility::Default;
    let near = if is_indirect || i32::try_from(offset).is_err() { 0 } else { offset };
    let mut address =
        builder.value(opcodes::ADDRESS, ty, &[Operand::Symbol(symbol, near), i64::from(is_indirect).into()]);
    if is_indirect {
        address = abi::load_constant(builder, address, 0, ty);
    }
    Ok(builder.offset(address, (offset - near) as u64))
}

/// Widens a 32-bit constant address, and turns an atomic access to a vector into one to an integer.
pub(super) fn lower_access(
    module: &Module,
    builder: &mut Builder<'_>,
    id: InstructionId,
    operation: Operation,
) -> Outcome {
    let Some(&access) = builder.access(id) else { return Outcome::Keep };
    if access.address_space == space::SHORT_CONSTANT && operation == Operation::LOAD {
        let short = builder.input(id, 0);
        builder.operands_mut(id)[1] =
            builder.cast_address(short, space::SHORT_CONSTANT, module.layout.pointer(space::CONSTANT)).into();
        builder.set_access(id, MemoryAccess { address_space: space::CONSTANT, ..access });
    }
    if access.ordering == Ordering::NotAtomic || !access.memory_type.is_vector() {
        return Outcome::Keep;
    }
    let access = MemoryAccess { memory_type: ValueType::integer(access.memory_type.bits()), ..access };
    match (operation, &builder.input_values(id).collect::<Values>()[..]) {
        (Operation::ATOMIC_LOAD, &[address]) => {
            let (result, bits) = (builder.result(id), builder.load(access.memory_type, address, access));
            let ty = builder[result].ty;
            let value = builder.bitcast(bits, ty);
            builder.replace(result, value);
        }
        (Operation::ATOMIC_STORE, &[value, address]) => {
            let bits = builder.bitcast(value, access.memory_type);
            builder.store(bits, address, access);
        }
        _ => return Outcome::Keep,
    }
    Outcome::Remove
}

/// The high word of the flat addresses that lead to LDS or to private memory.
fn aperture(site: Site<'_>, builder: &mut Builder<'_>, segment: u32) -> Result<Value> {
    let is_shared = segment == space::SHARED;
    if site.chip.subtarget.has(features::HAS_APERTURE_REGISTERS) {
        let source = if is_shared { registers::SRC_SHARED_BASE } else { registers::SRC_PRIVATE_BASE };
        let base = builder.value(opcodes::S_MOV_B64, ValueType::I64, &[source.into()]);
        return Ok(builder.value(Opcode::EXTRACT_SUBREG, ValueType::I32, &[base.into(), words::part(1)]));
    }
    if site.chip.generation == 6 {
        return Err(builder.unsupported("a flat address on GFX6"));
    }
    if matches!(site.declaration.role, Role::Shader(_)) {
        return Err(builder.unsupported("a flat address of LDS or private memory, in a shader before GFX9,"));
    }
    let (base, offset) = if site.get_code_object_version() == CodeObjectVersion::V4 {
        let queue = Input::Queue.read(builder, site.module.layout.pointer(space::CONSTANT));
        (queue, if is_shared { QUEUE_SHARED_BASE } else { QUEUE_PRIVATE_BASE })
    } else {
        (intrinsics::hidden_arguments(site, builder), if is_shared { HIDDEN_SHARED_BASE } else { HIDDEN_PRIVATE_BASE })
    };
    Ok(abi::load_constant(builder, base, offset, ValueType::I32))
}

/// Builds an `i1` that says whether the flat `address` leads to `segment`, which is LDS or private memory.
pub(super) fn build_segment_test(
    site: Site<'_>,
    builder: &mut Builder<'_>,
    address: Value,
    segment: u32,
) -> Result<Value> {
    let aperture = aperture(site, builder, segment)?;
    let high = words::split(builder, address, words::Packing::Dense, Operation::ANYEXT)[1];
    Ok(builder.compare(Condition::Eq, high, aperture))
}

/// `addrspacecast`. Null is zero as a flat address, and all ones in LDS and private memory.
pub(super) fn cast(site: Site<'_>, builder: &mut Builder<'_>, id: InstructionId) -> Result<Outcome> {
    use space::*;
    let (result, pointer) = (builder.result(id), builder.input(id, 0));
    let [from, to] = [1, 2].map(|position| builder.inputs(id)[position].immediate().unwrap_or_default() as u32);
    let value = match (from, to) {
        _ if builder[result].ty.is_vector() => return Ok(Outcome::Keep),
        (FLAT | GLOBAL | CONSTANT, FLAT | GLOBAL | CONSTANT) => pointer,
        (FLAT | GLOBAL | CONSTANT, SHORT_CONSTANT) => builder.resize(Operation::ANYEXT, pointer, ValueType::I32),
        (SHORT_CONSTANT, FLAT | GLOBAL | CONSTANT) => {
            let high = get_integer(site.declaration.global, "amdgpu-32bit-address-high-bits").unwrap_or(0);
            let high = builder.constant(ValueType::I32, high.into());
            builder.operation(Operation::BUILD_PAIR, ValueType::I64, &[pointer, high])
        }
        (FLAT, SHARED | PRIVATE) => {
            let (is_valid, null) =
                (builder.compare_constant(Condition::Ne, pointer, 0), builder.constant(ValueType::I32, u128::MAX));
            let low = builder.resize(Operation::ANYEXT, pointer, ValueType::I32);
            builder.select(is_valid, low, null)
        }
        (SHARED | PRIVATE, FLAT) => {
            if from == PRIVATE {
                Note::FlatScratch.leave(builder, 1);
            }
            let (is_valid, null) =
                (builder.compare_constant(Condition::Ne, pointer, u128::MAX), builder.constant(ValueType::I64, 0));
            let high = aperture(site, builder, from)?;
            let flat = builder.operation(Operation::BUILD_PAIR, ValueType::I64, &[pointer, high]);
            builder.select(is_valid, flat, null)
        }
        _ => return Err(builder.unsupported(format_args!("a cast from address space {from} to {to}"))),
    };
    builder.replace(result, value);
    Ok(Outcome::Remove)
}
