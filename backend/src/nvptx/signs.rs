//! Keeps the payload of a NaN through `fneg` and `llvm.fabs`.
//!
//! LLVM defines both on bits, whereas PTX's `neg` and `abs` give an unspecified NaN. ptxas folds these into the arithmetic that uses
//! them, so they stay where only arithmetic sees the result, and become integer operations elsewhere.

use tdl_defs::nvptx::TARGET;
use tdl_runtime::{Operation, ValueType};

use super::denormals::is_arithmetic;
use crate::error::Result;
use crate::float;
use crate::ir::{Flags, Function, InstructionId, Kind, Outcome};
use crate::passes::dead;

/// Rewrites each sign operation of a legalized function whose result bits are observable.
pub(super) fn preserve_nan_payloads(function: &mut Function) -> Result<()> {
    if !function.instructions().any(|id| may_change_nan(function, id)) {
        return Ok(());
    }
    dead::remove(function, &TARGET);
    let mut is_observed = vec![false; function.value_count()];
    for id in function.instructions().filter(|&id| !ignores_nan_payload(function, id)) {
        function.input_values(id).for_each(|input| is_observed[function.resolve(input).index()] = true);
    }
    function.rewrite(|builder, id| {
        if !may_change_nan(builder, id) || !is_observed[builder.result(id).index()] {
            return Ok(Outcome::Keep);
        }
        let (result, input) = (builder.result(id), builder.input(id, 0));
        let (ty, element_sign) = (builder[result].ty, float::sign_bit(builder[result].ty.element()));
        let signs = if ty.is_vector() { element_sign << ty.element_bits() | element_sign } else { element_sign };
        let (operation, source, mask) = match builder.produced_by(input, Operation::FABS) {
            _ if builder[id].kind == Operation::FABS.into() => (Operation::AND, input, !signs),
            Some(magnitude) => (Operation::OR, builder.input(magnitude, 0), signs),
            None => (Operation::XOR, input, signs),
        };
        let bits = builder.bitcast(source, ValueType::integer(ty.bits()));
        let changed = builder.with_constant(operation, bits, mask);
        let replacement = builder.bitcast(changed, ty);
        builder.replace(result, replacement);
        Ok(Outcome::Remove)
    })
}

fn may_change_nan(function: &Function, id: InstructionId) -> bool {
    matches!(function[id].kind, Kind::Generic(Operation::FNEG | Operation::FABS))
        && !function[id].flags.contains(Flags::NO_NANS)
}

/// Whether the instruction treats all NaN inputs alike. `fneg` does: if its result is observed, it bypasses an `fabs`.
fn ignores_nan_payload(function: &Function, id: InstructionId) -> bool {
    let Kind::Generic(operation) = function[id].kind else { return false };
    if operation.generic_name().is_some() {
        return operation == Operation::FNEG || is_arithmetic(operation);
    }
    let is_pure = TARGET.operation(operation).is_some_and(|info| !info.has_side_effects());
    is_pure && function.results(id).any(|result| function[result].ty.is_float())
}
