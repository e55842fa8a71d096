//! Removes the instructions that nothing with an effect depends on, and counts the uses of each value.

use tdl_runtime::{Operation, Ordering, Properties, Target};

use crate::ir::{Function, InstructionId, Kind};

/// Whether an instruction must run even if nothing uses its results.
#[inline]
pub fn has_effect(function: &Function, target: &Target<'_>, id: InstructionId) -> bool {
    let is_observed =
        || function.access(id).is_some_and(|access| access.is_volatile || access.ordering != Ordering::NotAtomic);
    match function[id].kind {
        Kind::Generic(operation) if operation < Operation::LOAD => false,
        Kind::Generic(Operation::LOAD) => is_observed(),
        Kind::Generic(operation) => {
            let is_pure = target.operation(operation).is_some_and(|info| !info.may_store() && !info.has_side_effects());
            !is_pure || function[id].result_count == 0 || is_observed()
        }
        Kind::PHI => false,
        Kind::InlineAssembly => {
            let assembly = function.inline_assembly(id);
            assembly.has_side_effects
                || function[id].result_count == 0
                || assembly.constraints.contains(['~', '*', '{'])
        }
        Kind::Target(opcode) => {
            let effects = Properties::MAY_STORE | Properties::SIDE_EFFECTS | Properties::CALL | Properties::TERMINATOR;
            let (info, count) = (target.info(opcode), usize::from(function[id].result_count));
            let writes_physical = !info.implicit_defs().is_empty() || function.results(id).count() < count;
            info.is(effects) || count == 0 || writes_physical || is_observed()
        }
        _ => true,
    }
}

/// Removes dead instructions, cycles of phis included. Gives the number of uses of each value.
pub fn remove(function: &mut Function, target: &Target<'_>) -> Vec<u32> {
    // The walk goes backwards. Only a phi can need an instruction that it has already passed over.
    let (mut uses, mut is_passed_over) =
        (vec![0u32; function.value_count()], vec![false; function.instruction_count()]);
    let (mut revived, mut dead_count) = (Vec::new(), 0);
    for &block in function.order.iter().rev() {
        for &id in function[block].iter().rev() {
            if !function.results(id).any(|result| uses[result.index()] != 0) && !has_effect(function, target, id) {
                (is_passed_over[id.index()], dead_count) = (true, dead_count + 1);
            } else if function[id].kind == Kind::PHI {
                revived.push(id);
            } else {
                function.input_values(id).for_each(|value| uses[value.index()] += 1);
            }
            while let Some(id) = revived.pop() {
                for value in function.input_values(id) {
                    uses[value.index()] += 1;
                    let passed =
                        function[value].definition.filter(|other| std::mem::take(&mut is_passed_over[other.index()]));
                    revived.extend(passed.inspect(|_| dead_count -= 1));
                }
            }
        }
    }
    if dead_count > 0 {
        for index in 0..function.order.len() {
            let block = function.order[index];
            function[block].retain(|id| !is_passed_over[id.index()]);
        }
    }
    uses
}
