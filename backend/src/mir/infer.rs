//! Decides whether each of LLVM's `sN` values is an integer or a number, and casts it where it is used as the other.

use tdl_runtime::{Extension, MemoryAccess, Operand, Operation, Target, ValueType};

use super::instructions::COMPARES_NUMBERS;
use crate::error::Result;
use crate::ir::{Builder, Function, InstructionId, Kind, Outcome, Value, virtual_register};

/// What an instruction needs of one of its operands.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Integer,
    Number,
    /// Whatever its result is.
    Alike,
    Nothing,
}

/// What an instruction needs of the operand at a position, results included.
fn need(function: &Function, target: &Target<'_>, id: InstructionId, position: usize) -> Need {
    use Operation as O;
    let Kind::Generic(operation) = function[id].kind else {
        return if function[id].kind == Kind::PHI { Need::Alike } else { Need::Nothing };
    };
    let number_if = |is_number| if is_number { Need::Number } else { Need::Integer };
    if let Some(info) = target.operation(operation) {
        return info
            .results()
            .chain(info.parameters())
            .nth(position)
            .flatten()
            .map_or(Need::Nothing, |ty| number_if(ty.is_float()));
    }
    match (operation, position) {
        (O::FLDEXP, 2) | (O::SELECT, 1) | (O::EXTRACT_ELEMENT, 2) | (O::INSERT_ELEMENT, 3) | (O::SETCC, 0) => {
            Need::Integer
        }
        (O::SELECT | O::FREEZE | O::BUILD_VECTOR | O::EXTRACT_ELEMENT | O::INSERT_ELEMENT, _) => Need::Alike,
        (O::BITCAST | O::LOAD | O::ATOMIC_LOAD | O::STORE | O::ATOMIC_STORE, _) => Need::Nothing,
        (O::SETCC, _) => number_if(function[id].flags.contains(COMPARES_NUMBERS)),
        (O::SINT_TO_FP | O::UINT_TO_FP, _) => number_if(position == 0),
        (O::FP_TO_SINT | O::FP_TO_UINT | O::FP_TO_SINT_SAT | O::FP_TO_UINT_SAT, _) => number_if(position == 1),
        (O::ATOMIC_SWAP, 0 | 2) => Need::Alike,
        _ if (O::ATOMIC_FADD..=O::ATOMIC_FMAXIMUMNUM).contains(&operation) => number_if(position != 1),
        _ => number_if(
            (O::FADD..=O::FLOG2).contains(&operation) || operation == O::FP_EXTEND || operation == O::FP_ROUND,
        ),
    }
}

/// The type of the same shape that is a number, or an integer.
fn recast(ty: ValueType, is_number: bool) -> ValueType {
    match ty.element_bits() {
        bits @ (16 | 32 | 64) if is_number && ty.is_integer() => ty.with_element(ValueType::float(bits)),
        bits if !is_number && ty.is_float() => ty.with_element(ValueType::integer(bits)),
        _ => ty,
    }
}

/// Gives the `untyped` values their types, and completes the memory accesses from them.
pub fn complete(function: &mut Function, target: &Target<'_>, untyped: &[Value]) -> Result<()> {
    let mut is_open = vec![false; function.value_count()];
    untyped.iter().for_each(|value| is_open[value.index()] = true);
    // Going backwards, a value's uses are seen before its definition, which has the last word.
    for id in function.instructions().rev().collect::<Vec<_>>() {
        for position in 0..function.operands(id).len() {
            let value = virtual_register(function.operands(id)[position]);
            let Some(value) = value.filter(|value| is_open[value.index()]) else { continue };
            if let Some(is_number) = wants_number(function, target, id, position)
                .filter(|&is_number| is_number || position < function[id].result_count.into())
            {
                function[value].ty = recast(function[value].ty, is_number);
            }
        }
    }
    let mut phis = Vec::new();
    function.rewrite(|builder, id| {
        if builder[id].kind == Kind::PHI {
            phis.push(id)
        } else {
            (builder[id].result_count.into()..builder.operands(id).len())
                .for_each(|position| cast(builder, target, id, position))
        }
        builder[id].flags.0 &= !COMPARES_NUMBERS.0;
        complete_access(builder, id);
        Ok(Outcome::Keep)
    })?;
    for phi in phis {
        for (entry, (_, predecessor)) in function.phi_entries(phi).collect::<Vec<_>>().into_iter().enumerate() {
            function.before_terminators(target, predecessor, |builder| cast(builder, target, phi, 1 + 2 * entry));
        }
    }
    Ok(())
}

fn wants_number(function: &Function, target: &Target<'_>, id: InstructionId, position: usize) -> Option<bool> {
    match need(function, target, id, position) {
        Need::Alike if position > 0 => function.results(id).next().map(|result| function[result].ty.is_float()),
        Need::Alike | Need::Nothing => None,
        need => Some(need == Need::Number),
    }
}

fn cast(builder: &mut Builder<'_>, target: &Target<'_>, id: InstructionId, position: usize) {
    let Some(value) = builder.operands(id).get(position).copied().and_then(virtual_register) else {
        return;
    };
    let ty = builder[value].ty;
    let Some(wanted) = wants_number(builder, target, id, position)
        .map(|is_number| recast(ty, is_number))
        .filter(|&wanted| wanted != ty)
    else {
        return;
    };
    builder.location = builder[id].location;
    let cast = match builder.constant_bits(value) {
        Some(bits) => builder.constant(wanted, bits),
        None => builder.bitcast(value, wanted),
    };
    builder[cast].is_divergent |= builder[value].is_divergent;
    builder.operands_mut(id)[position] = cast.into();
}

/// An access of its value's whole size has that value's type, and its pointer's address space.
fn complete_access(function: &mut Function, id: InstructionId) {
    let (Kind::Generic(operation), Some(&access)) = (function[id].kind, function.access(id)) else {
        return;
    };
    let &[Operand::Register(value), Operand::Register(pointer), ..] = function.operands(id) else { return };
    if operation < Operation::FENCE && value.is_virtual() && pointer.is_virtual() {
        let (ty, address_space) = (
            function[value].ty.without_pointers(),
            function[pointer].ty.address_space().unwrap_or(access.address_space),
        );
        let is_whole = ty.bits().div_ceil(8) <= access.memory_type.bits().div_ceil(8);
        let is_any = !is_whole
            && access.extension == Extension::None
            && matches!(operation, Operation::LOAD | Operation::ATOMIC_LOAD);
        let (memory_type, extension) =
            (if is_whole { ty } else { access.memory_type }, if is_any { Extension::Any } else { access.extension });
        function.set_access(id, MemoryAccess { memory_type, address_space, extension, ..access });
    }
}
