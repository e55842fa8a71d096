//! The operands that each generic instruction takes and gives.

use tdl_runtime::{Condition, Operand, Operation, ValueType};

use crate::ir::{Function, InstructionId, Kind, Value};

/// Whether a `switch` or a memory intrinsic has the operands that [`Kind`] lists.
pub fn is_well_formed(function: &Function, id: InstructionId) -> bool {
    let is_scalar =
        |value: Value| function[value].ty.without_pointers().is_integer() && !function[value].ty.is_vector();
    let (count, scalars) =
        (function.inputs(id).len(), function.input_values(id).filter(|&value| is_scalar(value)).count());
    match function[id].kind {
        Kind::Switch => {
            let are_constants = function.input_values(id).skip(1).all(|case| function.constant_bits(case).is_some());
            are_constants && count > 0 && [scalars, function.phi_entries(id).count()].map(|half| 2 * half) == [count; 2]
        }
        Kind::CopyMemory | Kind::MoveMemory | Kind::SetMemory => {
            count == 3 && scalars == 3 && function.access(id).is_some()
        }
        _ => true,
    }
}

/// Whether an operation has the values, the immediates and the memory access that it needs.
pub fn is_well_typed(function: &Function, id: InstructionId, operation: Operation) -> bool {
    let type_of = |value: Value| function[value].ty.without_pointers();
    let results: Vec<_> = function.results(id).map(type_of).collect();
    let inputs: Vec<_> = function.input_values(id).map(type_of).collect();
    let is_memory = (Operation::LOAD..=Operation::FENCE).contains(&operation);
    takes_extras(operation, &inputs, &function.inputs(id)[inputs.len()..])
        && results.len() == usize::from(function[id].result_count)
        && (!is_memory || function.access(id).is_some())
        && takes_values(operation, &results, &inputs)
}

/// Whether these immediates and labels may follow an operation's values.
fn takes_extras(operation: Operation, inputs: &[ValueType], extras: &[Operand]) -> bool {
    use Operation as O;
    let is_space = |space: i64| (0..=ValueType::MAX_ADDRESS_SPACE.into()).contains(&space);
    match (operation, extras) {
        (O::BR | O::BRCOND, [Operand::Label(_)]) => true,
        (O::SETCC, [Operand::Immediate(condition)]) => (0..Condition::ALL.len() as i64).contains(condition),
        (O::SEXT_INREG, [Operand::Immediate(bits)]) => {
            inputs.first().is_some_and(|ty| (1..ty.element_bits().into()).contains(bits))
        }
        (O::ADDRESS_SPACE_CAST, &[Operand::Immediate(from), Operand::Immediate(to)]) => is_space(from) && is_space(to),
        (O::SETCC | O::BR | O::BRCOND | O::SEXT_INREG | O::ADDRESS_SPACE_CAST, _) => false,
        _ => extras.is_empty(),
    }
}

fn takes_values(operation: Operation, results: &[ValueType], inputs: &[ValueType]) -> bool {
    use Operation as O;
    let is_scalar = |ty: ValueType| ty.is_integer() && !ty.is_vector();
    let is_in = |first, last| (first..=last).contains(&operation);
    let alike = |ty: ValueType, count: usize| inputs.len() == count && inputs.iter().all(|&input| input == ty);
    let converts = |to: ValueType, from: ValueType| from.with_element(to) == to;
    match (operation, results, inputs) {
        _ if operation.generic_name().is_none() => true,
        (O::BR | O::TRAP | O::FENCE, [], []) | (O::BRCOND, [], [ValueType::I1]) => true,
        (O::STORE | O::ATOMIC_STORE, [], &[_, address]) | (O::LOAD | O::ATOMIC_LOAD, [_], &[address]) => {
            is_scalar(address)
        }
        (O::ATOMIC_CMP_SWAP, &[ty], &[address, old, new]) => is_scalar(address) && [old, new] == [ty, ty],
        (_, &[ty], &[address, value]) if is_in(O::ATOMIC_SWAP, O::ATOMIC_DECREMENT) => {
            is_scalar(address) && value == ty
        }
        (O::SHL | O::SRL | O::SRA | O::ROTL | O::ROTR, &[ty], &[value, count]) => {
            ty.is_integer() && value == ty && count.is_integer() && converts(ty, count)
        }
        (O::FSHL | O::FSHR, &[ty], &[high, low, count]) => {
            ty.is_integer() && [high, low] == [ty, ty] && count.is_integer() && converts(ty, count)
        }
        (_, &[ty], _) if operation == O::ABS || operation == O::SEXT_INREG || is_in(O::BITREVERSE, O::CTPOP) => {
            ty.is_integer() && alike(ty, 1)
        }
        (_, &[ty], _) if is_in(O::ADD, O::XOR) => ty.is_integer() && alike(ty, 2),
        (O::FLDEXP, &[ty], &[value, exponent]) => {
            ty.is_float() && value == ty && exponent.is_integer() && converts(ty, exponent)
        }
        (O::FMA, &[ty], _) => ty.is_float() && alike(ty, 3),
        (_, &[ty], _) if is_in(O::FADD, O::FREM) || operation == O::FCOPYSIGN || is_in(O::FMINNUM, O::FMAXIMUM) => {
            ty.is_float() && alike(ty, 2)
        }
        (_, &[ty], _) if is_in(O::FNEG, O::FLOG2) => operation != O::FLDEXP && ty.is_float() && alike(ty, 1),
        (O::BITCAST, [to], [from]) => to.bits() == from.bits(),
        (O::FREEZE, &[ty], _) => alike(ty, 1),
        (_, &[to], &[from]) if is_in(O::SEXT, O::FP_TO_UINT_SAT) => {
            converts(to, from) && is_conversion(operation, from, to)
        }
        (O::SETCC, &[ty], &[left, right]) => left == right && ty == left.with_element(ValueType::I1),
        (O::SELECT, &[ty], &[condition, left, right]) => {
            [left, right] == [ty, ty] && [ValueType::I1, ty.with_element(ValueType::I1)].contains(&condition)
        }
        (O::BUILD_PAIR, &[ty], &[low, high]) => {
            is_scalar(ty) && is_scalar(low) && low == high && ty.bits() == 2 * low.bits()
        }
        (O::BUILD_VECTOR, &[ty], _) => ty.is_vector() && alike(ty.element(), ty.lanes() as usize),
        (O::EXTRACT_ELEMENT, &[ty], &[vector, index]) => {
            vector.is_vector() && vector.element() == ty && is_scalar(index)
        }
        (O::INSERT_ELEMENT, &[ty], &[vector, lane, index]) => {
            vector.is_vector() && vector == ty && lane == ty.element() && is_scalar(index)
        }
        _ => false,
    }
}

fn is_conversion(operation: Operation, from: ValueType, to: ValueType) -> bool {
    let (floats, growth) = ([from.is_float(), to.is_float()], to.element_bits().cmp(&from.element_bits()));
    match operation {
        Operation::SEXT | Operation::ZEXT | Operation::ANYEXT => floats == [false, false] && growth.is_gt(),
        Operation::TRUNC => floats == [false, false] && growth.is_lt(),
        Operation::ADDRESS_SPACE_CAST => {
            [from, to].iter().all(|ty| ty.is_integer() && ty.element_bits().is_multiple_of(8))
        }
        Operation::FP_EXTEND => floats == [true, true] && growth.is_gt(),
        Operation::FP_ROUND => floats == [true, true] && growth.is_lt(),
        Operation::SINT_TO_FP | Operation::UINT_TO_FP => floats == [false, true],
        _ => floats == [true, false],
    }
}
