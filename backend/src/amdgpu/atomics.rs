//! Decides where an atomic instruction would lose its update: "LLVM IR Metadata" in LLVM's AMDGPU usage guide.

use tdl_runtime::{Operation, ValueType};

use super::chip::System;
use super::role::Role;
use super::{Site, addresses, space};
use crate::error::Result;
use crate::ir::{Builder, Function, InstructionId, Kind, Value};

/// Whether the `atomicrmw` `id` works as one instruction wherever its address may lead. Fine-grained host memory is reached
/// over PCI Express at every scope, and that has only add, swap and compare-and-swap.
pub(super) fn allows_native_instruction(function: &Function, id: InstructionId) -> bool {
    let has_attachment = |name| function.get_attachment(id, name).is_some();
    matches!(function[id].kind, Kind::Generic(Operation::ATOMIC_ADD | Operation::ATOMIC_SWAP))
        || function.access(id).is_some_and(|access| access.address_space == space::SHARED)
        || has_attachment("amdgpu.no.remote.memory")
        || has_attachment("amdgpu.no.fine.grained.memory")
}

/// An `or`, `xor` or `sub` of zero, which LLVM makes of any update that changes nothing, becomes an `add` and needs no loop.
pub(super) fn rewrite_identity_update(function: &mut Function, id: InstructionId) {
    if function.constant_bits(function.input(id, 1)) == Some(0) && !allows_native_instruction(function, id) {
        function[id].kind = Operation::ATOMIC_ADD.into();
    }
}

/// The hardware discards a 64-bit flat atomic operation on private memory. If `id` may be one, builds the test for that.
pub(super) fn build_private_test(
    site: Site<'_>,
    builder: &mut Builder<'_>,
    id: InstructionId,
) -> Result<Option<Value>> {
    let has_private_memory = match site.declaration.role {
        Role::Callable => true,
        Role::Kernel => site.chip.system == System::Hsa && !builder.slots.is_empty(),
        Role::Shader(_) => false,
    };
    let is_wide_and_flat = builder.access(id).is_some_and(|access| {
        access.address_space == space::FLAT && access.memory_type.bits() == ValueType::I64.bits()
    });
    if !has_private_memory || !is_wide_and_flat || builder.excludes_address_space(id, space::PRIVATE) {
        return Ok(None);
    }
    let address = builder.input(id, 0);
    addresses::build_segment_test(site, builder, address, space::PRIVATE).map(Some)
}
