//! Leaves SSA form: each phi becomes copies in its block's predecessors.

use tdl_runtime::Target;

use crate::ir::{Builder, Function, InstructionId, Kind, Value};

/// Replaces every phi by `COPY`s. No edge is split. Each block must stand after its dominators.
pub fn eliminate(function: &mut Function, target: &Target<'_>) {
    let mut uses = vec![0u32; function.value_count()];
    function.instructions().flat_map(|id| function.input_values(id)).for_each(|value| uses[value.index()] += 1);
    let (mut copies, mut is_behind) = (Vec::new(), vec![false; function.block_count()]);
    for index in 0..function.order.len() {
        let block = function.order[index];
        let count = function.phis(block).len();
        // At the end of a block that this one dominates, a phi's old value may still be needed.
        let is_header =
            count > 0 && function.phi_entries(function[block][0]).any(|entry| !is_behind[entry.1.0 as usize]);
        for position in 0..count {
            let (phi, result) = (function[block][position], function.result(function[block][position]));
            let carrier = if is_header { function.new_value_like(result) } else { result };
            copies.extend(function.phi_entries(phi).map(|(value, predecessor)| (predecessor, carrier, value)));
            if is_header {
                function[phi].kind = Kind::COPY;
                function.set_operands(phi, &[result.into(), carrier.into()]);
            }
        }
        if !is_header {
            function[block].drain(..count);
        }
        is_behind[block.0 as usize] = true;
    }
    copies.sort_by_key(|copy| copy.0);
    for group in copies.chunk_by(|first, second| first.0 == second.0) {
        function.before_terminators(target, group[0].0, |builder| {
            for &(_, carrier, value) in group {
                if uses[value.index()] > 1 || !redirect(builder, value, carrier) {
                    builder.instruction(Kind::COPY, 1, &[carrier.into(), value.into()]);
                }
            }
        });
    }
}

/// Lets the instruction that makes `value` write `carrier` instead, if it stands in the builder's block.
fn redirect(builder: &mut Builder<'_>, value: Value, carrier: Value) -> bool {
    // What was a phi may have become copies in other blocks, or the copy that reads this very carrier.
    let is_own = |&id: &InstructionId| {
        builder[id].block == Some(builder.block)
            && builder[id].result_count == 1
            && !matches!(builder[id].kind, Kind::PHI | Kind::COPY)
    };
    let definition =
        builder[value].definition.filter(is_own).filter(|_| builder[value].class == builder[carrier].class);
    definition.inspect(|&id| builder.operands_mut(id)[0] = carrier.into()).is_some()
}
