//! Where `atom` differs from `atomicrmw`: `atom.add` has a fixed denormal mode, and no `atom` reaches local memory.

use tdl_defs::nvptx::operations;
use tdl_runtime::{MemoryAccess, Operation, Ordering, Scope, ValueType};

use super::denormals::{flush_denormal, get_modes, uses_ftz};
use super::{GENERIC, GLOBAL, LOCAL};
use crate::error::Result;
use crate::ir::{Builder, Function, InstructionId, Module, Value};

/// The scope of an intrinsic that LLVM upgrades to `atomicrmw fadd`; `None` for any other operation.
pub(super) fn get_float_addition_scope(operation: Operation) -> Option<Scope> {
    match operation {
        operations::INT_NVVM_ATOMIC_ADD_GEN_F_CTA => Some(Scope::Block),
        operations::INT_NVVM_ATOMIC_LOAD_ADD => Some(Scope::Device),
        operations::INT_NVVM_ATOMIC_ADD_GEN_F_SYS => Some(Scope::System),
        _ => None,
    }
}

/// Turns a call to one of those intrinsics into a relaxed atomic addition.
pub(super) fn upgrade_float_addition(builder: &mut Builder<'_>, id: InstructionId, scope: Scope) -> Result<()> {
    let memory_type = builder[builder.input(id, 1)].ty;
    let is_valid = matches!(memory_type, ValueType::F16 | ValueType::BF16 | ValueType::F32 | ValueType::F64)
        && builder.results(id).map(|result| builder[result].ty).eq([memory_type]);
    let Some(&access) = builder.access(id).filter(|_| is_valid && builder[builder.input(id, 0)].ty.is_pointer()) else {
        return Err(builder.unsupported("an atomic addition intrinsic with these types"));
    };
    let alignment = memory_type.bits() / 8;
    builder.set_access(id, MemoryAccess { memory_type, alignment, ordering: Ordering::Monotonic, scope, ..access });
    builder[id].kind = Operation::ATOMIC_FADD.into();
    Ok(())
}

/// Whether an `atom` that preserves denormals may implement the `atomicrmw`.
pub(super) fn allows_native(module: &Module, function: &Function, id: InstructionId) -> bool {
    function[id].kind != Operation::ATOMIC_FADD.into()
        || !get_modes(module, function).get(function[function.result(id)].ty).input.is_flushing()
}

/// Builds `atom.global.add.f32`, which flushes denormals, if it implements the `atomicrmw`.
pub(super) fn build_flushing_addition(module: &Module, builder: &mut Builder<'_>, id: InstructionId) -> Option<Value> {
    let access = *builder.access(id)?;
    let is_match = builder[id].kind == Operation::ATOMIC_FADD.into()
        && (access.address_space, access.memory_type) == (GLOBAL, ValueType::F32)
        && uses_ftz(get_modes(module, builder), ValueType::F32);
    let inputs = [builder.input(id, 0), builder.input(id, 1)];
    is_match.then(|| builder.atomic(operations::ATOMIC_FADD_FLUSHING, &inputs, access))
}

/// Applies the input denormal mode to an operand of the arithmetic in an expanded `atomicrmw`.
pub(super) fn flush_operand(module: &Module, builder: &mut Builder<'_>, operand: Value) -> Value {
    let (modes, ty) = (get_modes(module, builder), builder[operand].ty);
    if uses_ftz(modes, ty) { operand } else { flush_denormal(builder, operand, modes.get(ty).input) }
}

/// Builds the test whether a generic address is local, unless `!noalias.addrspace` says that it is not.
pub(super) fn build_local_address_test(builder: &mut Builder<'_>, id: InstructionId) -> Option<Value> {
    let may_be_local = builder.access(id)?.address_space == GENERIC && !builder.excludes_address_space(id, LOCAL);
    let address = builder.input(id, 0);
    may_be_local.then(|| builder.operation(operations::INT_NVVM_ISSPACEP_LOCAL, ValueType::I1, &[address]))
}
