//! Lowers the intrinsics that the ABI answers or that take values of any type. The description's rules select the others.

use tdl_defs::amdgpu::{TARGET, opcodes};
use tdl_runtime::{Condition, Operand, Operation, ValueType};

use super::chip::System;
use super::inputs::{GROUP_IDS, ITEM_IDS, Input};
use super::kernel_arguments::KernelArguments;
use super::role::Role;
use super::words::{self, Packing};
use super::{Site, abi, addresses, buffers, images, space};
use crate::error::Result;
use crate::ir::{Builder, InstructionId, Outcome, Value, Values};

pub(super) fn lower(
    site: Site<'_>,
    builder: &mut Builder<'_>,
    id: InstructionId,
    operation: Operation,
) -> Result<Outcome> {
    let Some(name) = TARGET.operation_name(operation).strip_prefix("llvm.amdgcn.") else { return Ok(Outcome::Keep) };
    if let Some(name) = name.strip_prefix("image.") {
        return images::lower(site, builder, id, name);
    }
    if name.starts_with("raw.") || name.starts_with("struct.") || matches!(name, "s.buffer.load" | "make.buffer.rsrc") {
        return buffers::lower(site, builder, id, name);
    }
    let &[result] = &builder.results(id).collect::<Values>()[..] else { return Ok(Outcome::Keep) };
    let (ty, arguments) = (builder[result].ty, builder.input_values(id).collect::<Values>());
    let value = match name {
        "readfirstlane" | "readlane" => read_lane(builder, &arguments),
        "ballot" => Some(ballot(builder, arguments[0], ty)),
        "icmp" | "fcmp" => comparison(builder, &arguments).map(|holds| ballot(builder, holds, ty)),
        "wavefrontsize" => Some(builder.constant(ty, site.chip.lanes.into())),
        // `addresses::place_variables` has replaced the result.
        "groupstaticsize" if site.declaration.role != Role::Callable && ty == ValueType::I32 => {
            return Ok(Outcome::Remove);
        }
        "is.shared" | "is.private" if builder[arguments[0]].ty.bits() == 64 => {
            let segment = if name == "is.shared" { space::SHARED } else { space::PRIVATE };
            Some(addresses::build_segment_test(site, builder, arguments[0], segment)?)
        }
        "dispatch.ptr" | "queue.ptr" | "dispatch.id"
            if site.declaration.role == Role::Kernel && site.chip.system != System::Hsa =>
        {
            return Err(builder
                .unsupported(format_args!("`llvm.amdgcn.{name}` in a kernel without the operating system `amdhsa`")));
        }
        _ if arguments.is_empty() => match dispatch_value(site, builder, name) {
            None => return Ok(Outcome::Keep),
            value => value.filter(|_| !matches!(site.declaration.role, Role::Shader(_))),
        },
        _ => return Ok(Outcome::Keep),
    };
    let value = value.filter(|&value| builder[value].ty.without_pointers() == ty.without_pointers());
    let value = value.ok_or_else(|| {
        builder.unsupported(format_args!("`llvm.amdgcn.{name}`, with these types or in this kind of function,"))
    })?;
    builder.replace(result, value);
    Ok(Outcome::Remove)
}

fn dispatch_value(site: Site<'_>, builder: &mut Builder<'_>, name: &str) -> Option<Value> {
    let (pointer, dimension) =
        (site.module.layout.pointer(space::CONSTANT), name.bytes().last()?.wrapping_sub(b'x').into());
    Some(match name {
        "workitem.id.x" | "workitem.id.y" | "workitem.id.z" => item_id(site, builder, dimension),
        "workgroup.id.x" | "workgroup.id.y" | "workgroup.id.z" => GROUP_IDS[dimension].read(builder, ValueType::I32),
        "dispatch.ptr" => Input::Dispatch.read(builder, pointer),
        "queue.ptr" => Input::Queue.read(builder, pointer),
        "dispatch.id" => Input::DispatchId.read(builder, ValueType::I64),
        "implicitarg.ptr" => hidden_arguments(site, builder),
        "kernarg.segment.ptr" if site.declaration.role == Role::Kernel => Input::KernelArguments.read(builder, pointer),
        "kernarg.segment.ptr" => builder.constant(pointer, 0),
        _ => return None,
    })
}

/// The work-item's number in its group, in one dimension.
pub(super) fn item_id(site: Site<'_>, builder: &mut Builder<'_>, dimension: usize) -> Value {
    if site.declaration.role == Role::Callable {
        let packed = Input::PackedItems.read(builder, ValueType::I32);
        let shifted = builder.with_constant(Operation::SRL, packed, 10 * dimension as u128);
        return builder.with_constant(Operation::AND, shifted, 1023);
    }
    let id = ITEM_IDS[dimension].read(builder, ValueType::I32);
    let known = &mut builder[id].known;
    (known.zeros, known.sign_copies) =
        (u64::from(site.declaration.group_size().next_power_of_two().wrapping_neg()), 21);
    id
}

/// The address of the arguments that the runtime adds to a kernel's own.
pub(super) fn hidden_arguments(site: Site<'_>, builder: &mut Builder<'_>) -> Value {
    let base = Input::HiddenArguments.read(builder, site.module.layout.pointer(space::CONSTANT));
    if site.declaration.role != Role::Kernel {
        return base;
    }
    let arguments = KernelArguments::new(&site.module.layout, site.declaration.signature);
    let offset =
        if site.chip.system == System::Hsa { arguments.hidden_offset() } else { arguments.size.next_multiple_of(4) };
    builder.offset(base, abi::kernel_argument_start(site.chip) + offset)
}

fn read_lane(builder: &mut Builder<'_>, arguments: &[Value]) -> Option<Value> {
    let (&value, lane) = arguments.split_first()?;
    let opcode = if lane.is_empty() { opcodes::V_READFIRSTLANE_B32 } else { opcodes::V_READLANE_B32 };
    let (ty, mut words) = (builder[value].ty, words::split(builder, value, Packing::Dense, Operation::ANYEXT));
    for word in &mut words {
        let inputs: Vec<_> = [*word].iter().chain(lane).map(|&input| Operand::from(input)).collect();
        *word = builder.value(opcode, ValueType::I32, &inputs);
    }
    Some(words::join(builder, &words, ty, Packing::Dense))
}

fn ballot(builder: &mut Builder<'_>, condition: Value, ty: ValueType) -> Value {
    let bits = builder.value(opcodes::MASK_BITS, ValueType::I64, &[condition.into()]);
    builder.resize(Operation::ZEXT, bits, ValueType::integer(ty.bits()))
}

/// Compares two values by the number that LLVM gives a predicate.
fn comparison(builder: &mut Builder<'_>, arguments: &[Value]) -> Option<Value> {
    use Condition::*;
    let (ty, predicate) = (builder[arguments[0]].ty, usize::try_from(builder.integer(arguments[2])?).ok()?);
    let conditions = if ty.is_float() { &Condition::ALL[..16] } else { &[Eq, Ne, Ugt, Uge, Ult, Ule, Gt, Ge, Lt, Le] };
    let condition = conditions.get(predicate.checked_sub(if ty.is_float() { 0 } else { 32 })?)?;
    (ty == builder[arguments[1]].ty && !ty.is_vector()).then(|| builder.compare(*condition, arguments[0], arguments[1]))
}
