//! The control-flow graph, worked out from the branches when a pass needs them.

use smallvec::SmallVec;
use tdl_runtime::{Operand, Operation, Properties, Target};

use super::{Block, Function, InstructionId, Kind};

type Blocks = SmallVec<Block, 4>;

/// The edges between the blocks in a function's order, each once.
pub struct Cfg {
    successors: Vec<Blocks>,
    predecessors: Vec<Blocks>,
}

impl Function {
    /// The position in a block of the first of the branches or returns that end it.
    pub fn terminator_position(&self, target: &Target<'_>, block: Block) -> usize {
        let is_terminator = |&&id: &&InstructionId| match self[id].kind {
            Kind::Generic(operation) => operation == Operation::BR || operation == Operation::BRCOND,
            Kind::Target(opcode) => {
                target.info(opcode).is(Properties::TERMINATOR | Properties::BRANCH | Properties::RETURN)
            }
            kind => matches!(kind, Kind::Return | Kind::Switch | Kind::Unreachable),
        };
        self[block].len() - self[block].iter().rev().take_while(is_terminator).count()
    }

    /// Whether control can run off the end of a block, into the next.
    pub fn falls_through(&self, target: &Target<'_>, block: Block) -> bool {
        self[block].last().is_none_or(|&id| match self[id].kind {
            Kind::Generic(operation) => operation != Operation::BR,
            Kind::Target(opcode) => !target.info(opcode).is(Properties::BARRIER | Properties::RETURN),
            kind => !matches!(kind, Kind::Return | Kind::Switch | Kind::Unreachable),
        })
    }
}

impl Cfg {
    /// Reads the labels of each block's terminators.
    pub fn new(function: &Function, target: &Target<'_>) -> Self {
        let empty = vec![Blocks::new(); function.block_count()];
        let mut cfg = Self { successors: empty.clone(), predecessors: empty };
        for (index, &block) in function.order.iter().enumerate() {
            let terminators = &function[block][function.terminator_position(target, block)..];
            let labels = terminators.iter().flat_map(|&id| function.inputs(id)).filter_map(|operand| match operand {
                Operand::Label(label) => Some(label),
                _ => None,
            });
            let next = function.order.get(index + 1).filter(|_| function.falls_through(target, block));
            for &successor in labels.chain(next) {
                if cfg.predecessors[successor.0 as usize].last() != Some(&block) {
                    cfg.predecessors[successor.0 as usize].push(block);
                    cfg.successors[block.0 as usize].push(successor);
                }
            }
        }
        cfg
    }

    #[cfg(test)]
    pub(super) fn from_edges<'e>(block_count: u32, edges: impl Iterator<Item = &'e [Block; 2]>) -> Self {
        let empty = vec![Blocks::new(); block_count as usize];
        let mut cfg = Self { successors: empty.clone(), predecessors: empty };
        for &[from, to] in edges {
            cfg.successors[from.0 as usize].push(to);
            cfg.predecessors[to.0 as usize].push(from);
        }
        cfg
    }

    /// One more than the highest index of a block.
    pub(super) fn get_block_count(&self) -> usize {
        self.successors.len()
    }

    /// Where control can go from a block.
    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        &self.successors[block.0 as usize]
    }

    /// Where control can come from to a block.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block.0 as usize]
    }

    /// The blocks that `entry` reaches, each before its successors but for back edges.
    pub fn reverse_post_order(&self, entry: Block) -> Vec<Block> {
        let mut seen = vec![false; self.successors.len()];
        let (mut order, mut stack) = (Vec::with_capacity(seen.len()), vec![(entry, self.successors(entry))]);
        seen[entry.0 as usize] = true;
        while let Some((block, rest)) = stack.pop() {
            let Some((&next, rest)) = rest.split_last() else {
                order.push(block);
                continue;
            };
            stack.push((block, rest));
            if !std::mem::replace(&mut seen[next.0 as usize], true) {
                stack.push((next, self.successors(next)));
            }
        }
        order.reverse();
        order
    }
}
