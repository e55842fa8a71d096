//! Answers `__nvvm_reflect`, through which libdevice asks for the architecture and the compiler's settings.
//!
//! The code that an answer rules out may need a later processor, so it is removed before anything else sees it.

use rustc_hash::FxHashSet;
use tdl_defs::nvptx::{TARGET, operations};
use tdl_runtime::{Operand, Operation, ValueType, integer};

use crate::error::Result;
use crate::ir::{Builder, Definition, Function, InstructionId, Kind, Module, Outcome, Value};
use crate::passes::reachable;

/// Replaces each question by its answer, and each branch that this decides by a jump.
pub(super) fn settle(processor: &str, module: &Module, function: &mut Function) -> Result<()> {
    if !function.instructions().any(|id| question(module, function, id).is_some()) {
        return Ok(());
    }
    let mut dead_edges = FxHashSet::default();
    let mut decided = None;
    function.rewrite(|builder, id| {
        if let Some(text) = question(module, builder, id) {
            let answer = answer(processor, module, builder, text)?;
            return Ok(replace(builder, id, answer));
        }
        let block = builder.block;
        let taken = match builder[id].kind {
            Kind::Generic(Operation::BRCOND) => match builder.constant_bits(builder.input(id, 0)) {
                Some(0) => None,
                Some(_) => Some(builder.inputs(id)[1]),
                None => return Ok(Outcome::Keep),
            },
            Kind::Generic(Operation::BR) if decided == Some(block) => None,
            Kind::Switch => match builder.constant_bits(builder.input(id, 0)) {
                Some(value) => Some(chosen_case(builder, id, value)),
                None => return Ok(Outcome::Keep),
            },
            Kind::Generic(operation) => {
                return Ok(fold(builder, id, operation).map_or(Outcome::Keep, |bits| replace(builder, id, bits)));
            }
            _ => return Ok(Outcome::Keep),
        };
        for &input in builder.inputs(id).iter().filter(|&&input| Some(input) != taken) {
            dead_edges.extend(if let Operand::Label(successor) = input { Some((block, successor)) } else { None });
        }
        if let Some(Operand::Label(successor)) = taken {
            builder.jump(successor);
            decided = Some(block);
        }
        Ok(Outcome::Remove)
    })?;
    for block in function.order.clone() {
        function.redirect_phis(block, |from| (!dead_edges.contains(&(from, block))).then_some(from));
    }
    reachable::order_blocks(function, &TARGET);
    Ok(())
}

/// The address of the text that an instruction asks about, if it is a question.
fn question(module: &Module, function: &Function, id: InstructionId) -> Option<Value> {
    match function[id].kind {
        Kind::Generic(operations::INT_NVVM_REFLECT) => Some(function.input(id, 0)),
        Kind::Call => {
            let &[Operand::Symbol(callee, _), Operand::Register(text)] = function.inputs(id) else { return None };
            let is_reflect = matches!(function.symbol_name(module, callee), "__nvvm_reflect" | "__nvvm_reflect_ocl");
            (is_reflect && function.signature(id).result.ty.value() == Some(ValueType::I32)).then_some(text)
        }
        _ => None,
    }
}

/// What is not set is zero.
fn answer(processor: &str, module: &Module, builder: &Builder<'_>, text: Value) -> Result<u128> {
    let flag = |name: &str| module.get_flag(name).and_then(|flag| flag.value.as_integer()).unwrap_or(0) as u128;
    Ok(match constant_text(module, builder, text) {
        Some(b"__CUDA_ARCH") => {
            processor.trim_matches(|character: char| !character.is_ascii_digit()).parse().unwrap_or(0) * 10
        }
        Some(b"__CUDA_FTZ") => flag("nvvm-reflect-ftz"),
        Some(b"__CUDA_PREC_SQRT") => flag("nvvm-reflect-prec-sqrt"),
        Some(b"__CUDA_PREC_DIV") => flag("nvvm-reflect-prec-div"),
        Some(_) => 0,
        None => return Err(builder.unsupported("`__nvvm_reflect` of anything but a constant string")),
    })
}

fn replace(builder: &mut Builder<'_>, id: InstructionId, bits: u128) -> Outcome {
    let old = builder.result(id);
    let ty = builder[old].ty;
    let new = builder.constant(ty, bits);
    builder.replace(old, new);
    Outcome::Remove
}

/// The value of a comparison, or of a logical operation, on two integer constants.
fn fold(function: &Function, id: InstructionId, operation: Operation) -> Option<u128> {
    if !matches!(operation, Operation::SETCC | Operation::AND | Operation::OR | Operation::XOR) {
        return None;
    }
    let ty = Some(function[function.input(id, 0)].ty).filter(|ty| ty.is_integer())?;
    let (left, right) =
        (function.constant_bits(function.input(id, 0))?, function.constant_bits(function.input(id, 1))?);
    match operation {
        Operation::SETCC => Some(integer::compare(function.condition(id), ty.bits(), left, right).into()),
        _ => integer::apply(operation, ty.bits(), &[left, right]),
    }
}

fn chosen_case(function: &Function, switch: InstructionId, value: u128) -> Operand {
    let inputs = function.inputs(switch);
    let is_equal =
        |case: &&[Operand; 2]| case[0].register().and_then(|constant| function.constant_bits(constant)) == Some(value);
    inputs[2..].as_chunks::<2>().0.iter().find(is_equal).map_or(inputs[1], |case| case[1])
}

fn constant_text<'m>(module: &'m Module, function: &Function, mut pointer: Value) -> Option<&'m [u8]> {
    while let Some(cast) = function.produced_by(pointer, Operation::ADDRESS_SPACE_CAST) {
        pointer = function.resolve(function.input(cast, 0));
    }
    let &[Operand::Symbol(symbol, 0)] = function.inputs(function.produced_by(pointer, Operation::GLOBAL_ADDRESS)?)
    else {
        return None;
    };
    let Definition::Variable(variable) = &module.global(symbol)?.definition else { return None };
    variable.initializer.as_ref()?.bytes.split(|&byte| byte == 0).next()
}
