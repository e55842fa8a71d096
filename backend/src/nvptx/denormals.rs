//! Implements a function's denormal modes.
//!
//! PTX has no mode register: each instruction states `.ftz`, which flushes `f32` inputs and results to a zero of their sign. Where
//! that is the function's mode, the printer adds `.ftz` to the code of each IR instruction on `f32`. Any other flushing input mode
//! is implemented with integer operations. Flushing a result is optional, and `dynamic` means IEEE, the only mode that a thread has.

use tdl_defs::nvptx::{features, opcodes, operations};
use tdl_runtime::{Condition, Opcode, Operand, Operation, Subtarget, ValueType};

use super::atomics::get_float_addition_scope;
use crate::error::Result;
use crate::float;
use crate::ir::{
    Builder, DenormalKind, DenormalMode, DenormalModes, Function, InstructionId, Kind, Module, Outcome, Value,
};

const FTZ_MODE: DenormalMode = DenormalMode { output: DenormalKind::PreserveSign, input: DenormalKind::PreserveSign };

/// The function's modes. `"nvptx-f32ftz"` is the spelling of LLVM 10 and earlier.
pub(super) fn get_modes(module: &Module, function: &Function) -> DenormalModes {
    let global = &module.globals[function.symbol.0 as usize];
    match global.attributes.get("nvptx-f32ftz") {
        Some("true") => DenormalModes { float: FTZ_MODE, ..global.denormal_modes },
        _ => global.denormal_modes,
    }
}

/// Whether `.ftz` implements `modes` for values of type `ty`.
pub(super) fn uses_ftz(modes: DenormalModes, ty: ValueType) -> bool {
    ty.element() == ValueType::F32 && modes.float == FTZ_MODE
}

/// Whether a selected instruction of a function that [uses `.ftz`](uses_ftz) gets that modifier, if its opcode has it.
pub(super) fn needs_ftz(function: &Function, id: InstructionId, opcode: Opcode) -> bool {
    let has_register = |element: ValueType| {
        function.results(id).chain(function.input_values(id)).any(|value| function[value].ty.element() == element)
    };
    // An instruction on `f32` may have only immediates of that type. Operations on the sign are bitwise in every mode.
    (has_register(ValueType::F32) || !has_register(ValueType::F16))
        && !matches!(opcode, opcodes::ABS_F32 | opcodes::NEG_F32)
        && function.unflushed_locations.binary_search(&function[id].location).is_err()
}

/// Whether a generic operation interprets its floating-point inputs as numbers, rather than moving their bits.
pub(super) fn is_arithmetic(operation: Operation) -> bool {
    use Operation as O;
    match operation {
        O::FNEG | O::FABS | O::FCOPYSIGN => false,
        _ => {
            (O::FADD..=O::FLOG2).contains(&operation)
                || (O::FP_EXTEND..=O::FP_TO_UINT_SAT).contains(&operation)
                || (O::ATOMIC_ADD..O::FENCE).contains(&operation)
                || operation == O::SETCC
        }
    }
}

/// Flushes the inputs that `.ftz` does not, and lists the instructions that must not get `.ftz` in `unflushed_locations`.
pub(super) fn apply_modes(subtarget: &Subtarget, module: &Module, function: &mut Function) -> Result<()> {
    let modes = get_modes(module, function);
    if modes == DenormalModes::default() {
        return Ok(());
    }
    let has_ftz = uses_ftz(modes, ValueType::F32);
    // The parser may expand one IR instruction into operations on several types. The first one has the type of the input.
    let mut source = None;
    function.rewrite(|builder, id| {
        let (Kind::Generic(operation), location) = (builder[id].kind, builder[id].location) else {
            return Ok(Outcome::Keep);
        };
        let follows_mode = is_arithmetic(operation)
            || matches!(operation, operations::INT_TANH | operations::INT_NVVM_SQRT_F)
            || get_float_addition_scope(operation).is_some();
        if !follows_mode {
            if operation.generic_name().is_none() {
                builder.unflushed_locations.push(location);
            }
            return Ok(Outcome::Keep);
        }
        let mut input_types = builder.input_values(id).map(|input| builder[input].ty.element());
        let Some(input_type) = input_types.find(|ty| ty.is_float()) else { return Ok(Outcome::Keep) };
        drop(input_types);
        let result_type = builder[builder.result(id)].ty.element();
        if source.is_none_or(|(known, _)| known != location) {
            source = Some((location, input_type));
            if input_type != ValueType::F32 && (operation, result_type) != (Operation::FP_ROUND, ValueType::F32) {
                builder.unflushed_locations.push(location);
            }
        }
        if source == Some((location, input_type)) && builder.access(id).is_none() {
            let has_bfloat = [input_type, result_type].contains(&ValueType::BF16);
            // These may become integer operations, or an instruction without `.ftz`.
            let lacks_ftz = has_bfloat
                || operation == Operation::FREM
                || (matches!(operation, Operation::FMINIMUM | Operation::FMAXIMUM) && !subtarget.has(features::SM80));
            let mode = modes.get(input_type);
            let is_canonicalize = operation == Operation::FCANONICALIZE;
            let kind = if is_canonicalize && !mode.input.is_flushing() { mode.output } else { mode.input };
            replace_float_inputs(builder, id, |builder, input| match uses_ftz(modes, input_type) {
                true if lacks_ftz => builder.unary(Operation::FCANONICALIZE, input),
                true => input,
                // `bfloat` arithmetic may be done in `f32`, and must not share an instruction with `f32` arithmetic that flushes.
                false if has_ftz && has_bfloat && operation != Operation::FP_EXTEND => {
                    let flushed = flush_denormal(builder, input, kind);
                    builder.unary(Operation::FREEZE, flushed)
                }
                false => flush_denormal(builder, input, kind),
            });
        }
        Ok(Outcome::Keep)
    })?;
    function.unflushed_locations.sort_unstable();
    Ok(())
}

fn replace_float_inputs(
    builder: &mut Builder<'_>,
    id: InstructionId,
    mut replace: impl FnMut(&mut Builder<'_>, Value) -> Value,
) {
    for index in usize::from(builder[id].result_count)..builder.operands(id).len() {
        if let Operand::Register(input) = builder.operands(id)[index]
            && builder[input].ty.is_float()
        {
            builder.operands_mut(id)[index] = replace(builder, input).into();
        }
    }
}

/// `value`, with each denormal element flushed as `kind` says.
pub(super) fn flush_denormal(builder: &mut Builder<'_>, value: Value, kind: DenormalKind) -> Value {
    if !kind.is_flushing() {
        return value;
    }
    let (ty, element) = (builder[value].ty, builder[value].ty.element());
    let bits = builder.bitcast(value, ty.with_element(ValueType::integer(element.bits())));
    let magnitude = builder.with_constant(Operation::AND, bits, float::sign_bit(element) - 1);
    // The subtraction wraps a zero out of the range, so that it keeps its sign in every mode.
    let predecessor = builder.with_constant(Operation::SUB, magnitude, 1);
    let is_denormal = builder.compare_constant(Condition::Ult, predecessor, (1 << float::fraction_bits(element)) - 1);
    let sign_mask = if kind == DenormalKind::PreserveSign { float::sign_bit(element) } else { 0 };
    let zero = builder.with_constant(Operation::AND, bits, sign_mask);
    let flushed = builder.select(is_denormal, zero, bits);
    builder.bitcast(flushed, ty)
}
