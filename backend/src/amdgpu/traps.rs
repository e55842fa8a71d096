//! `llvm.trap`, `llvm.ubsantrap` and `llvm.debugtrap`: "Trap Handler ABI" in LLVM's AMDGPU usage guide.

use tdl_defs::amdgpu::{features, opcodes, operations};
use tdl_runtime::{Operation, ValueType};

use super::chip::System;
use super::code_object::{CodeObjectVersion, HIDDEN_QUEUE_POINTER};
use super::inputs::Input;
use super::role::Role;
use super::{Site, abi, intrinsics};
use crate::error::Result;
use crate::ir::{Builder, Outcome};

/// The operand of `s_trap` by which HSA's handler knows `llvm.trap`.
pub(super) const TRAP_ID: i64 = 2;

pub(super) fn lower(site: Site<'_>, builder: &mut Builder<'_>, operation: Operation) -> Result<Outcome> {
    let has_handler = site.chip.system == System::Hsa
        && site.declaration.get_feature("trap-handler").or(site.chip.trap_handler) != Some(false);
    match operation {
        operations::INT_DEBUGTRAP => return Ok(if has_handler { Outcome::Keep } else { Outcome::Remove }),
        _ if !has_handler => builder.instruction(opcodes::END_WAVE, 0, &[]),
        _ if site.chip.subtarget.has(features::HAS_DOORBELL_ID) => builder.instruction(Operation::TRAP, 0, &[]),
        _ if matches!(site.declaration.role, Role::Shader(_)) => {
            return Err(
                builder.unsupported("a trap in a shader before GFX9, which lacks the queue that the handler needs,")
            );
        }
        _ => {
            let queue = if site.get_code_object_version() == CodeObjectVersion::V4 {
                Input::Queue.read(builder, ValueType::I64)
            } else {
                let hidden_arguments = intrinsics::hidden_arguments(site, builder);
                abi::load_constant(builder, hidden_arguments, HIDDEN_QUEUE_POINTER, ValueType::I64)
            };
            builder.instruction(opcodes::TRAP_WITH_QUEUE, 0, &[queue.into()])
        }
    };
    Ok(Outcome::Remove)
}
