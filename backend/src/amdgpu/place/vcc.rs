//! Chooses the masks that live in VCC, the only register that the 32-bit encodings can name for one.
//!
//! A mask gets it if a vector instruction makes it, only its own block uses it, and no other wants VCC before its last use.

use tdl_defs::amdgpu::opcodes;
use tdl_runtime::ValueType;

use crate::amdgpu::Amdgpu;
use crate::amdgpu::shapes::Unit;
use crate::ir::{Function, Kind};

/// For each value, whether it lives in VCC.
pub(super) fn choose(machine: &Amdgpu, function: &Function) -> Vec<bool> {
    let mut is_chosen = vec![false; function.value_count()];
    // Instructions are numbered backwards from one, so a mask's last use has the lowest number.
    let mut last_uses = vec![0u32; function.value_count()];
    let (mut now, mut next_claim) = (0, 0);
    for &block in function.order.iter().rev() {
        next_claim = next_claim.max(now + 1);
        for &id in function[block].iter().rev() {
            now += 1;
            let shape =
                if let Kind::Target(opcode) = function[id].kind { Some((opcode, machine.shape(opcode))) } else { None };
            let is_unscaling = matches!(shape, Some((opcodes::UNSCALE_F32 | opcodes::UNSCALE_F64, _)));
            if shape.is_none() || is_unscaling {
                // A call or inline assembly may change VCC before it has read its inputs.
                next_claim = now + u32::from(shape.is_none());
            }
            for value in function.input_values(id).filter(|&value| function[value].ty == ValueType::I1) {
                // Other values may come to share the words of one that is copied.
                let is_copied =
                    shape.is_none_or(|(opcode, _)| opcode.index() < tdl_runtime::Opcode::STANDARD_NAMES.len());
                let last_use = &mut last_uses[value.index()];
                *last_use = if is_copied {
                    1
                } else if *last_use == 0 {
                    now + 1
                } else {
                    *last_use
                };
            }
            let Some((_, shape)) = shape.filter(|shape| shape.1.unit == Unit::Vector) else { continue };
            let Some(mask) = function.results(id).find(|&result| function[result].ty == ValueType::I1) else {
                continue;
            };
            let last_use = last_uses[mask.index()];
            if last_use > next_claim || (last_use == 0 && shape.short.is_some()) {
                (is_chosen[mask.index()], next_claim) = (true, now);
            }
        }
    }
    is_chosen
}
