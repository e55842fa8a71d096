//! Expands the operations that need branches or loops, so that the legalizer never has to make a block.

mod atomics;
mod division;
mod switch;
mod transfers;

use tdl_runtime::{Operand, Operation};

use super::abilities::Abilities;
use crate::error::Result;
use crate::ir::{Block, Builder, Function, InstructionId, Kind, Module, Outcome, Value};

pub fn run(abilities: &mut Abilities<'_>, module: &Module, function: &mut Function) -> Result<()> {
    switch::lower_all(function);
    if !function.instructions().any(|id| may_need_loop(function, id)) {
        return Ok(());
    }
    function.rewrite(|builder, id| {
        let replacement = match builder[id].kind {
            _ if !may_need_loop(builder, id) => None,
            Kind::Generic(operation) if operation >= Operation::ATOMIC_LOAD => {
                return atomics::expand(abilities, module, builder, id, operation);
            }
            Kind::Generic(operation) => division::expand(abilities, builder, id, operation),
            _ => return Ok(transfers::expand(&module.layout, builder, id)),
        };
        Ok(replace(builder, id, replacement))
    })
}

fn may_need_loop(function: &Function, id: InstructionId) -> bool {
    match function[id].kind {
        Kind::Generic(Operation::SDIV | Operation::UDIV | Operation::SREM | Operation::UREM) => {
            function[function.result(id)].ty.element_bits() > 64
        }
        Kind::Generic(operation) => {
            operation == Operation::FREM || (Operation::ATOMIC_LOAD..Operation::FENCE).contains(&operation)
        }
        kind => matches!(kind, Kind::CopyMemory | Kind::MoveMemory | Kind::SetMemory),
    }
}

fn replace(builder: &mut Builder<'_>, id: InstructionId, replacement: Option<Value>) -> Outcome {
    let Some(new) = replacement else { return Outcome::Keep };
    let old = builder.result(id);
    builder.replace(old, new);
    Outcome::Remove
}

/// Builds a loop that runs at least once. `body` takes the carried values, and gives the next ones and whether to go
/// round again. The builder ends up after the loop, with the last values that `body` gave.
fn repeat<const N: usize>(
    builder: &mut Builder<'_>,
    start: [Value; N],
    body: impl FnOnce(&mut Builder<'_>, [Value; N]) -> ([Value; N], Value),
) -> [Value; N] {
    let (before, header, after) = (builder.block, builder.new_block(), builder.new_block());
    builder.jump(header);
    builder.start_block(header);
    let carried = start.map(|first| builder.value(Kind::PHI, builder[first].ty, &[]));
    let (next, goes_on) = body(builder, carried);
    for index in 0..N {
        let (phi, latch) = (builder[header][index], builder.block);
        builder.set_operands(
            phi,
            &[carried[index].into(), start[index].into(), before.into(), next[index].into(), latch.into()],
        );
    }
    builder.branch(goes_on, header, after);
    builder.start_block(after);
    next
}

/// Builds what runs only if `condition` holds, and gives the blocks that lead to where the builder ends up:
/// the one that skips, and the last one of `body`.
fn when(builder: &mut Builder<'_>, condition: Value, body: impl FnOnce(&mut Builder<'_>)) -> [Operand; 2] {
    let (before, inside, after): (Block, _, _) = (builder.block, builder.new_block(), builder.new_block());
    builder.branch(condition, inside, after);
    builder.start_block(inside);
    body(builder);
    let last = builder.block;
    builder.jump(after);
    builder.start_block(after);
    [before.into(), last.into()]
}
