//! Reads and changes the phis of a function.

use tdl_runtime::{Operand, Operands};

use super::{Block, Function, InstructionId, Kind, Value};

impl Function {
    /// The phis that a block starts with.
    pub fn phis(&self, block: Block) -> &[InstructionId] {
        let all = &self[block];
        &all[..all.iter().take_while(|&&id| self[id].kind == Kind::PHI).count()]
    }

    /// The phis of every block, in order.
    pub fn all_phis(&self) -> impl Iterator<Item = InstructionId> + '_ {
        self.order.iter().flat_map(|&block| self.phis(block).iter().copied())
    }

    /// A phi's values, each with the block that it comes from. A `switch` has its inputs in such pairs too.
    pub fn phi_entries(&self, phi: InstructionId) -> impl Iterator<Item = (Value, Block)> + '_ {
        self.inputs(phi).as_chunks::<2>().0.iter().filter_map(|entry| match *entry {
            [Operand::Register(value), Operand::Label(block)] if value.is_virtual() => Some((value, block)),
            _ => None,
        })
    }

    /// Lets each value of a phi come from the blocks that `sources` gives for its predecessor: none, one or several.
    pub fn redirect_phi<I>(&mut self, phi: InstructionId, mut sources: impl FnMut(Block) -> I)
    where
        I: IntoIterator<Item = Block>,
    {
        let mut operands = Operands::from(&self.operands(phi)[..1]);
        for (value, predecessor) in self.phi_entries(phi) {
            sources(predecessor)
                .into_iter()
                .for_each(|from| operands.extend_from_slice_copy(&[value.into(), from.into()]));
        }
        self.set_operands(phi, &operands);
    }

    /// The same for every phi of a block.
    pub fn redirect_phis<I>(&mut self, block: Block, sources: impl Fn(Block) -> I)
    where
        I: IntoIterator<Item = Block>,
    {
        for position in 0..self.phis(block).len() {
            self.redirect_phi(self[block][position], &sources);
        }
    }

    /// Carries out the replacements in every phi.
    pub fn resolve_phis(&mut self) {
        for index in 0..self.order.len() {
            let block = self.order[index];
            for position in 0..self.phis(block).len() {
                self.resolve_inputs(self[block][position]);
            }
        }
    }
}
