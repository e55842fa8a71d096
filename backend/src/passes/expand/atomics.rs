//! Builds the atomic operations that a target lacks from those that it has, at worst from compare-and-swap on a word.

use tdl_runtime::{Condition, MemoryAccess, Operation, Ordering, ValueType};

use super::{repeat, replace};
use crate::compound;
use crate::error::Result;
use crate::ir::{Builder, InstructionId, Kind, Module, Outcome, Value, Values};
use crate::passes::abilities::{Abilities, Shape};
use crate::passes::select::refusal;

/// [`Machine::flush_atomic_operand`](crate::machine::Machine::flush_atomic_operand) for the module.
type OperandFlush<'a> = &'a dyn Fn(&mut Builder<'_>, Value) -> Value;

pub fn expand(
    abilities: &mut Abilities<'_>,
    module: &Module,
    builder: &mut Builder<'_>,
    id: InstructionId,
    operation: Operation,
) -> Result<Outcome> {
    let shape = Shape::of(builder, id, operation);
    let (access, inputs) = (shape.access.unwrap_or_default(), builder.input_values(id).collect::<Values>());
    // No other thread sees the stack.
    let is_private = access.address_space == module.layout.stack_space;
    let plain = MemoryAccess { ordering: Ordering::NotAtomic, ..access };
    if matches!(operation, Operation::ATOMIC_LOAD | Operation::ATOMIC_STORE) {
        if is_private {
            builder[id].kind =
                if operation == Operation::ATOMIC_LOAD { Operation::LOAD } else { Operation::STORE }.into();
            builder.set_access(id, plain);
        }
        return Ok(Outcome::Keep);
    }
    let machine = abilities.machine;
    let flush: OperandFlush<'_> = &|builder, operand| machine.flush_atomic_operand(module, builder, operand);
    if is_private {
        let old = update_in_place(builder, flush, operation, shape.ty, &inputs, plain);
        return Ok(replace(builder, id, Some(old)));
    }
    let Some(is_on_stack) = abilities.machine.build_stack_address_test(module, builder, id)? else {
        let replacement = expand_shared(abilities, module, builder, flush, id, shape)?;
        return Ok(replace(builder, id, replacement));
    };
    let [stack_block, shared_block, join_block] = [(); 3].map(|()| builder.new_block());
    builder.branch(is_on_stack, stack_block, shared_block);
    builder.start_block(stack_block);
    let (stack_space, mut stack_inputs) = (module.layout.stack_space, inputs.clone());
    stack_inputs[0] = builder.cast_address(inputs[0], access.address_space, module.layout.pointer(stack_space));
    let stack_access = MemoryAccess { address_space: stack_space, ..plain };
    let stack_old = update_in_place(builder, flush, operation, shape.ty, &stack_inputs, stack_access);
    builder.jump(join_block);
    builder.start_block(shared_block);
    let shared_old = expand_shared(abilities, module, builder, flush, id, shape)?;
    let shared_old = shared_old.unwrap_or_else(|| builder.atomic(operation, &inputs, access));
    let shared_end = builder.block;
    builder.jump(join_block);
    builder.start_block(join_block);
    let old = builder.value(
        Kind::PHI,
        shape.ty,
        &[stack_old.into(), stack_block.into(), shared_old.into(), shared_end.into()],
    );
    Ok(replace(builder, id, Some(old)))
}

/// Applies an atomic operation with a plain load and store, and returns the old value.
fn update_in_place(
    builder: &mut Builder<'_>,
    flush: OperandFlush<'_>,
    operation: Operation,
    ty: ValueType,
    inputs: &[Value],
    access: MemoryAccess,
) -> Value {
    let old = builder.load(ty, inputs[0], access);
    let new = update(builder, flush, operation, old, &inputs[1..]);
    builder.store(new, inputs[0], access);
    old
}

/// Expands an atomic operation on memory that other threads see, and returns the old value; `None` if it needs no expansion.
fn expand_shared(
    abilities: &mut Abilities<'_>,
    module: &Module,
    builder: &mut Builder<'_>,
    flush: OperandFlush<'_>,
    id: InstructionId,
    shape: Shape,
) -> Result<Option<Value>> {
    if let Some(old) = abilities.machine.build_target_atomic(module, builder, id) {
        return Ok(Some(old));
    }
    let (access, inputs) = (shape.access.unwrap_or_default(), builder.input_values(id).collect::<Values>());
    let (operation, ty, address) = (shape.operation, shape.ty, inputs[0]);
    let integer = ValueType::integer(ty.bits());
    let as_integer = MemoryAccess { memory_type: integer, ..access };
    let allows_native =
        operation == Operation::ATOMIC_CMP_SWAP || abilities.machine.allows_native_atomic(module, builder, id);
    let old = if allows_native && abilities.can_select(&shape) {
        return Ok(None);
    } else if allows_native
        && operation == Operation::ATOMIC_SUB
        && abilities.can_select(&Shape { operation: Operation::ATOMIC_ADD, ..shape })
    {
        let zero = builder.constant(ty, 0);
        let negated = builder.binary(Operation::SUB, zero, inputs[1]);
        builder.atomic(Operation::ATOMIC_ADD, &[address, negated], access)
    } else if allows_native
        && operation == Operation::ATOMIC_SWAP
        && abilities.can_select(&Shape { access: Some(as_integer), ..shape.retyped(ty, integer) })
    {
        let bits = builder.bitcast(inputs[1], integer);
        let old = builder.atomic(operation, &[address, bits], as_integer);
        builder.bitcast(old, ty)
    } else {
        let words = [integer, ValueType::I32].into_iter().filter(|word| word.bits() >= ty.bits());
        let mut accesses = words.map(|word| MemoryAccess {
            memory_type: word,
            alignment: access.alignment.max(word.bits() / 8),
            ..access
        });
        let swap = |word: MemoryAccess| {
            Shape::memory(
                Operation::ATOMIC_CMP_SWAP,
                word.memory_type,
                &[shape.operands[0], word.memory_type, word.memory_type],
                word,
            )
        };
        let word = accesses
            .find(|&word| abilities.can_select(&swap(word)))
            .ok_or_else(|| refusal(builder, abilities.target, id, operation))?;
        swap_loop(builder, flush, operation, &inputs, access, word)
    };
    Ok(Some(old))
}

/// Retries until the word that holds the value has not changed between reading and swapping it.
fn swap_loop(
    builder: &mut Builder<'_>,
    flush: OperandFlush<'_>,
    operation: Operation,
    inputs: &[Value],
    access: MemoryAccess,
    word: MemoryAccess,
) -> Value {
    let (ty, word_type, mut address) = (access.memory_type, word.memory_type, inputs[0]);
    let (integer, mut shift) = (ValueType::integer(ty.bits()), builder.constant(word_type, 0));
    if access.alignment < word.alignment {
        let low = builder.resize(Operation::ZEXT, address, word_type);
        let byte = builder.with_constant(Operation::AND, low, (word.alignment - 1).into());
        shift = builder.with_constant(Operation::SHL, byte, 3);
        address = builder.with_constant(Operation::AND, address, !u128::from(word.alignment - 1));
    }
    let field = |builder: &mut Builder<'_>, word| {
        let low = builder.binary(Operation::SRL, word, shift);
        builder.resize(Operation::ZEXT, low, integer)
    };
    let first = builder.load(word_type, address, MemoryAccess { ordering: Ordering::NotAtomic, ..word });
    let [last] = repeat(builder, [first], |builder, [expected]| {
        let old_bits = field(builder, expected);
        let old = builder.bitcast(old_bits, ty);
        let new = update(builder, flush, operation, old, &inputs[1..]);
        let mut new = builder.bitcast(new, integer);
        if integer != word_type {
            let change = builder.binary(Operation::XOR, old_bits, new);
            let change = builder.resize(Operation::ZEXT, change, word_type);
            let change = builder.binary(Operation::SHL, change, shift);
            new = builder.binary(Operation::XOR, expected, change);
        }
        let found = builder.atomic(Operation::ATOMIC_CMP_SWAP, &[address, expected, new], word);
        ([found], builder.compare(Condition::Ne, found, expected))
    });
    let old = field(builder, last);
    builder.bitcast(old, ty)
}

/// What an atomic operation leaves in memory that held `old`.
fn update(
    builder: &mut Builder<'_>,
    flush: OperandFlush<'_>,
    operation: Operation,
    old: Value,
    operands: &[Value],
) -> Value {
    let is_float_arithmetic = operation != Operation::ATOMIC_SWAP && builder[old].ty.is_float();
    let [old, operand] =
        [old, operands[0]].map(|input| if is_float_arithmetic { flush(builder, input) } else { input });
    let arithmetic = match operation {
        Operation::ATOMIC_SWAP => return operand,
        Operation::ATOMIC_CMP_SWAP => {
            let is_expected = builder.compare(Condition::Eq, old, operand);
            return builder.select(is_expected, operands[1], old);
        }
        Operation::ATOMIC_NAND => {
            let both = builder.binary(Operation::AND, old, operand);
            return builder.with_constant(Operation::XOR, both, u128::MAX);
        }
        Operation::ATOMIC_INCREMENT => {
            let (wraps, zero) =
                (builder.compare(Condition::Uge, old, operand), builder.splat_constant(builder[old].ty, 0));
            let next = builder.with_constant(Operation::ADD, old, 1);
            return builder.select(wraps, zero, next);
        }
        Operation::ATOMIC_DECREMENT => {
            let previous = builder.with_constant(Operation::SUB, old, 1);
            return builder.binary(Operation::UMIN, previous, operand);
        }
        Operation::ATOMIC_USUB_COND => {
            // A difference that wraps is greater than the minuend.
            let difference = builder.binary(Operation::SUB, old, operand);
            return builder.binary(Operation::UMIN, difference, old);
        }
        Operation::ATOMIC_FMINIMUMNUM | Operation::ATOMIC_FMAXIMUMNUM => {
            return compound::select_extreme_number(builder, operation == Operation::ATOMIC_FMINIMUMNUM, old, operand);
        }
        Operation::ATOMIC_USUB_SAT => Operation::USUBSAT,
        Operation::ATOMIC_FMINIMUM => Operation::FMINIMUM,
        Operation::ATOMIC_FMAXIMUM => Operation::FMAXIMUM,
        Operation::ATOMIC_ADD => Operation::ADD,
        Operation::ATOMIC_SUB => Operation::SUB,
        Operation::ATOMIC_AND => Operation::AND,
        Operation::ATOMIC_OR => Operation::OR,
        Operation::ATOMIC_XOR => Operation::XOR,
        Operation::ATOMIC_MIN => Operation::SMIN,
        Operation::ATOMIC_MAX => Operation::SMAX,
        Operation::ATOMIC_UMIN => Operation::UMIN,
        Operation::ATOMIC_UMAX => Operation::UMAX,
        Operation::ATOMIC_FADD => Operation::FADD,
        Operation::ATOMIC_FSUB => Operation::FSUB,
        Operation::ATOMIC_FMIN => Operation::FMINNUM,
        _ => Operation::FMAXNUM,
    };
    builder.binary(arithmetic, old, operand)
}
