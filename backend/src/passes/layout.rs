//! Lets control fall into the next block instead of jumping there.

use tdl_runtime::{Operand, Operation, Properties, Target};

use super::abilities::{Abilities, Shape};
use crate::ir::{Function, Kind};

/// Inverts each comparison that serves only to branch to the next block, so that the other edge becomes the branch.
/// A loop's exit test stays as the input has it, as in llc: ptxas decides by that shape whether to unroll.
pub fn invert_branches(abilities: &mut Abilities<'_>, function: &mut Function, uses: &[u32]) {
    let mut is_behind = vec![false; function.block_count()];
    for index in 1..function.order.len() {
        let (block, next) = (function.order[index - 1], function.order[index]);
        is_behind[block.0 as usize] = true;
        let [.., branch, jump] = function[block][..] else { continue };
        let kinds = [function[branch].kind, function[jump].kind];
        if kinds != [Operation::BRCOND.into(), Operation::BR.into()] || function.inputs(branch)[1] != next.into() {
            continue;
        }
        if matches!(function.inputs(jump)[0], Operand::Label(other) if is_behind[other.0 as usize]) {
            continue;
        }
        let condition = function.input(branch, 0);
        let Some(comparison) =
            function.produced_by(condition, Operation::SETCC).filter(|_| uses[condition.index()] == 1)
        else {
            continue;
        };
        let shape = Shape::of(function, comparison, Operation::SETCC);
        let inverse = function.condition(comparison).inverted(shape.operands[0]);
        if abilities.can_select(&Shape { detail: inverse as u32, ..shape }) {
            function.operands_mut(comparison)[3] = Operand::Immediate(inverse as i64);
            function.operands_mut(branch)[1] = std::mem::replace(&mut function.operands_mut(jump)[0], next.into());
        }
    }
}

/// Removes each selected unconditional jump to the next block.
pub fn remove_jumps_to_next(function: &mut Function, target: &Target<'_>) {
    for index in 1..function.order.len() {
        let (block, next) = (function.order[index - 1], function.order[index]);
        let Some(&last) = function[block].last() else { continue };
        let Kind::Target(opcode) = function[last].kind else { continue };
        let info = target.info(opcode);
        if info.is(Properties::BRANCH) && info.is(Properties::BARRIER) && function.inputs(last).contains(&next.into()) {
            function[block].pop();
        }
    }
}
