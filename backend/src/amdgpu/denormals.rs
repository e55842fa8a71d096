//! Flushes denormal operands where the function's mode requires it and the selected instructions would not.

use tdl_runtime::Operation;

use super::Site;
use crate::float;
use crate::ir::{Builder, DenormalKind, InstructionId, Outcome, Value};

/// A product with 1.0 applies whichever mode is in effect.
fn multiply_by_one(builder: &mut Builder<'_>, value: Value) -> Value {
    let one = float::nearest(1.0, builder[value].ty.element());
    builder.with_constant(Operation::FMUL, value, one)
}

/// The rules take the result of arithmetic for canonical. That is false where operands may be flushed while results are not.
fn may_flush_only_operands(site: Site<'_>, builder: &Builder<'_>, id: InstructionId) -> bool {
    let mode = site.declaration.global.denormal_modes.get(builder[builder.result(id)].ty);
    mode.input != DenormalKind::Ieee && mode.output != DenormalKind::PreserveSign
}

/// Before GFX9 a minimum or maximum relies on canonical operands.
pub(super) fn lower_min_max(site: Site<'_>, builder: &mut Builder<'_>, id: InstructionId) -> Outcome {
    if site.chip.generation < 9 && may_flush_only_operands(site, builder, id) {
        flush_operands(site, builder, id)
    } else {
        Outcome::Keep
    }
}

pub(super) fn lower_canonicalize(site: Site<'_>, builder: &mut Builder<'_>, id: InstructionId) -> Outcome {
    if !may_flush_only_operands(site, builder, id) {
        return Outcome::Keep;
    }
    let (result, operand) = (builder.result(id), builder.input(id, 0));
    let product = multiply_by_one(builder, operand);
    builder.replace(result, product);
    Outcome::Remove
}

/// For an operation whose instructions ignore the mode, such as the integer arithmetic of `frem`.
pub(super) fn flush_operands(site: Site<'_>, builder: &mut Builder<'_>, id: InstructionId) -> Outcome {
    if site.declaration.global.denormal_modes.get(builder[builder.result(id)].ty).input != DenormalKind::Ieee {
        for index in 0..builder.inputs(id).len() {
            let operand = builder.input(id, index);
            builder.operands_mut(id)[index + 1] = multiply_by_one(builder, operand).into();
        }
    }
    Outcome::Keep
}
