//! Gives every selected instruction its operands in registers of the classes that it demands.
//!
//! A leaf is selected into a register, and a value of another class is copied, once in each block that needs it.

use rustc_hash::FxHashMap;
use tdl_runtime::{Opcode, Operand, Operation, RegisterClass};

use super::Selector;
use crate::error::{Error, Location, Result};
use crate::ir::{Block, InstructionId, Kind, Type, Value, virtual_register};

impl Selector<'_, '_> {
    pub(super) fn constrain_forwards(&mut self) -> Result<()> {
        let mut phi_inputs = vec![Vec::new(); self.function.block_count()];
        for phi in self.function.all_phis().collect::<Vec<_>>() {
            self.classify(self.function.result(phi), None, phi)?;
            for (entry, (_, predecessor)) in self.function.phi_entries(phi).enumerate() {
                phi_inputs[predecessor.0 as usize].push((phi, 1 + 2 * entry));
            }
        }
        for index in 0..self.function.order.len() {
            let block = self.function.order[index];
            let end = self.function.terminator_position(self.abilities.target, block);
            let mut old = std::mem::take(&mut self.function[block]);
            old[..end].iter().try_for_each(|&id| self.constrain(id, block))?;
            for &(phi, position) in &phi_inputs[block.0 as usize] {
                self.constrain_operand(phi, position, self.function[self.function.result(phi)].class, block)?;
            }
            // What a terminator reads is made before the first of them.
            old[end..].iter().try_for_each(|&id| self.constrain_operands(id, block))?;
            self.output.extend_from_slice(&old[end..]);
            old.clear();
            old.append(&mut self.output);
            self.function[block] = old;
            if !self.registers.is_empty() {
                self.registers = FxHashMap::default();
            }
        }
        Ok(())
    }

    /// Appends an instruction to the output, after what its operands need.
    fn constrain(&mut self, id: InstructionId, block: Block) -> Result<()> {
        if self.function[id].kind != Kind::PHI {
            self.constrain_operands(id, block)?;
        }
        self.output.push(id);
        Ok(())
    }

    fn constrain_operands(&mut self, id: InstructionId, block: Block) -> Result<()> {
        let (kind, result_count) = (self.function[id].kind, usize::from(self.function[id].result_count));
        let info = if let Kind::Target(opcode) = kind { Some(self.abilities.target.info(opcode)) } else { None };
        for position in 0..self.function.operands(id).len() {
            let Some(value) = virtual_register(self.function.operands(id)[position]) else {
                continue;
            };
            let (class, wanted) =
                (self.function[value].class, info.as_ref().and_then(|info| info.operand_class(position)));
            if class.is_some() && (class == wanted || wanted.is_none() || position < result_count) {
                continue;
            }
            if position < result_count {
                self.classify(value, wanted, id)?
            } else {
                self.constrain_operand(id, position, wanted, block)?
            }
        }
        Ok(())
    }

    /// Gives a result that has no class the one that is wanted, or else the target's default.
    fn classify(&mut self, result: Value, wanted: Option<RegisterClass>, id: InstructionId) -> Result<()> {
        let class = self.function[result].class.or(wanted);
        self.function[result].class =
            Some(class.map_or_else(|| self.default_class(result, self.function[id].location), Ok)?);
        Ok(())
    }

    fn default_class(&self, value: Value, location: Location) -> Result<RegisterClass> {
        let (ty, is_divergent) = (self.function[value].ty, self.function[value].is_divergent);
        let class = self.abilities.machine.register_class(ty.without_pointers(), is_divergent);
        class.ok_or_else(|| Error::unsupported(location, format_args!("a register of type `{}`", Type::Value(ty))))
    }

    #[inline]
    fn suits(&mut self, value: Value, wanted: Option<RegisterClass>) -> bool {
        self.function[value]
            .class
            .is_some_and(|class| wanted.is_none_or(|wanted| self.abilities.is_subclass(class, wanted)))
    }

    #[inline]
    fn constrain_operand(
        &mut self,
        user: InstructionId,
        position: usize,
        wanted: Option<RegisterClass>,
        block: Block,
    ) -> Result<()> {
        let Operand::Register(value) = self.function.operands(user)[position] else { return Ok(()) };
        if !self.suits(value, wanted) {
            let register = match self.registers.get(&(value, wanted)) {
                Some(&register) => register,
                None => self.materialize(value, wanted, block, self.function[user].location)?,
            };
            self.registers.insert((value, wanted), register);
            self.function.operands_mut(user)[position] = register.into();
        }
        Ok(())
    }

    /// A new register of the wanted class that holds a value.
    fn materialize(
        &mut self,
        mut value: Value,
        wanted: Option<RegisterClass>,
        block: Block,
        location: Location,
    ) -> Result<Value> {
        if let Some((operation, id)) = self.function.producer(value) {
            let (uniform, register) = (self.default_class(value, location)?, self.function.new_value_like(value));
            self.function[register].is_divergent =
                wanted.is_some_and(|wanted| !self.abilities.is_subclass(uniform, wanted));
            self.function[id].location = location;
            let start = self.output.len();
            if operation == Operation::UNDEF {
                self.push(Opcode::IMPLICIT_DEF, &[register.into()], block, location);
            } else {
                self.select(id, operation, block, Some(register))?;
            }
            self.output.split_off(start).into_iter().try_for_each(|id| self.constrain(id, block))?;
            if self.suits(register, wanted) {
                return Ok(register);
            }
            value = register;
        }
        let copy = self.function.new_value_like(value);
        self.function[copy].class = Some(wanted.map_or_else(|| self.default_class(value, location), Ok)?);
        self.push(Opcode::COPY, &[copy.into(), value.into()], block, location);
        Ok(copy)
    }

    fn push(&mut self, opcode: Opcode, operands: &[Operand], block: Block, location: Location) {
        let id = self.function.create(opcode.into(), 1, operands, location);
        self.function[id].block = Some(block);
        self.output.push(id);
    }
}
