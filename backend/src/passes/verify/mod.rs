//! Checks the machine IR by plain methods: SSA form always after parsing, and everything between passes on request.

mod types;

use tdl_runtime::{Operand, Target};

use self::types::{is_well_formed, is_well_typed};
use crate::error::{Error, Result};
use crate::ir::{Block, Cfg, Dominators, Function, InstructionId, Kind, Value};

/// Checks that each phi has an entry for each predecessor, and that every definition dominates its uses.
pub fn ssa(function: &Function, cfg: &Cfg) -> Result<()> {
    let dominators = Dominators::new(cfg, function.order[0]);
    // Each block stands after its dominators, so a definition is met before its uses, but for those in phis.
    let mut homes = vec![None; function.value_count()];
    let reaches = |homes: &[Option<Block>], value: Value, block| match homes[value.index()] {
        Some(home) => home == block || dominators.dominates(home, block),
        None => function.is_leaf(value),
    };
    let fault = |id: InstructionId, message| Err(Error::at(function[id].location, message));
    let undefined = "this instruction uses a value that is not defined on every path to it";
    for &block in &function.order {
        for &id in &function[block] {
            if function[id].kind != Kind::PHI && !function.input_values(id).all(|value| reaches(&homes, value, block)) {
                return fault(id, undefined);
            }
            if function.results(id).any(|result| homes[result.index()].replace(block).is_some()) {
                return fault(id, "this instruction defines a value a second time");
            }
        }
    }
    let mut leads_to = vec![None; function.block_count()];
    for &block in &function.order {
        cfg.predecessors(block).iter().for_each(|predecessor| leads_to[predecessor.0 as usize] = Some(block));
        for &phi in function.phis(block) {
            let is_complete = function.inputs(phi).len() == 2 * cfg.predecessors(block).len();
            if !is_complete || !function.phi_entries(phi).all(|entry| leads_to[entry.1.0 as usize] == Some(block)) {
                return fault(phi, "a phi needs one entry for each predecessor of its block");
            }
            if !function.phi_entries(phi).all(|(value, predecessor)| reaches(&homes, value, predecessor)) {
                return fault(phi, undefined);
            }
        }
    }
    Ok(())
}

/// Checks a function in SSA form: its blocks, its generic instructions' types and its target instructions' operands.
pub fn function(function: &Function, target: &Target<'_>) -> Result<()> {
    instructions(function, target)?;
    ssa(function, &Cfg::new(function, target))
}

/// Checks each instruction by itself.
pub fn instructions(function: &Function, target: &Target<'_>) -> Result<()> {
    let mut is_placed = vec![false; function.block_count()];
    function.order.iter().for_each(|block| is_placed[block.0 as usize] = true);
    for &block in &function.order {
        for (position, &id) in function[block].iter().enumerate() {
            let fault = |message: String| Err(Error::at(function[id].location, message));
            let is_stray = |operand: &Operand| matches!(operand, Operand::Label(label) if is_placed.get(label.0 as usize) != Some(&true));
            if function.inputs(id).iter().any(is_stray) {
                return fault("this instruction names a block that the function does not have".into());
            }
            match function[id].kind {
                Kind::PHI if position > 0 && function[function[block][position - 1]].kind != Kind::PHI => {
                    return fault("a phi stands at the start of its block".into());
                }
                Kind::PHI if function[id].result_count != 1 || function.results(id).count() != 1 => {
                    return fault("a phi has one result".into());
                }
                Kind::PHI if 2 * function.phi_entries(id).count() != function.inputs(id).len() => {
                    return fault("a phi takes pairs of a value and a block".into());
                }
                Kind::PHI => {}
                Kind::Target(opcode) => {
                    target.check_operands(opcode, function.operands(id)).or_else(|error| fault(error.to_string()))?
                }
                Kind::Generic(operation) if !is_well_typed(function, id, operation) => {
                    return fault(format!(
                        "`{}` does not take or give these operands",
                        target.operation_name(operation)
                    ));
                }
                _ if !is_well_formed(function, id) => {
                    return fault("this instruction does not take these operands".into());
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// The parser accepts any type where an intrinsic is overloaded. If a target has rewritten one into the instructions
/// from `first_new` on, those show whether its types made sense.
pub fn lowered_intrinsic(function: &Function, target: &Target<'_>, id: InstructionId, first_new: usize) -> Result<()> {
    let Kind::Generic(intrinsic) = function[id].kind else { return Ok(()) };
    let is_sound = |new: InstructionId| match function[new].kind {
        Kind::Generic(operation) if function[new].block.is_some() && operation.generic_name().is_some() => {
            is_well_typed(function, new, operation)
        }
        _ => true,
    };
    let keeps_type = |result: Value| {
        function[result].ty.without_pointers() == function[function.resolve(result)].ty.without_pointers()
    };
    let mut built = (first_new..function.instruction_count()).map(|index| InstructionId(index as u32));
    if intrinsic.generic_name().is_some() || (built.all(is_sound) && function.results(id).all(keeps_type)) {
        return Ok(());
    }
    Err(Error::at(
        function[id].location,
        format!("`{}` does not take or give these types", target.operation_name(intrinsic)),
    ))
}
