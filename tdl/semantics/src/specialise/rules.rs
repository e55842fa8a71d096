//! What the check of a rule asks of meanings, beside the effects of an instruction.

use tdl_runtime::{Opcode, Operation, ValueType};

use super::{Ask, Bound, Leaf, Specialiser};
use crate::refusal::{Result, refuse};
use crate::value::Value;

impl<'b> Specialiser<'_, 'b> {
    /// The value of one of the description's own nodes or intrinsics. Several results are joined, the first lowest.
    pub fn custom_operation(
        mut self,
        operation: Operation,
        operands: &[Value],
        value_type: ValueType,
    ) -> Result<Value> {
        let routine = self.means(operation)?;
        let ask = if value_type.bits() == 0 { Ask::default() } else { Ask::of(value_type) };
        let value = self.call(routine, operands.iter().cloned().map(Bound::Value).collect(), None, ask)?;
        if value.is_void() && value_type.bits() > 0 {
            refuse!("the meaning of `{}` gives no value", self.table.text(routine.name));
        }
        Ok(self.graph.extract(&value, 0, value_type))
    }

    /// Adds the effects of writing a value to the operand in a slot.
    pub fn write_operand(mut self, opcode: Opcode, leaves: &'b [Leaf], slot: usize, value: Value) -> Result<()> {
        self.take_operands(opcode, leaves);
        self.write(self.place_of_slot(slot), value, false)
    }

    /// What the operand in a slot reads as.
    pub fn read_operand(mut self, opcode: Opcode, leaves: &'b [Leaf], slot: usize) -> Result<Value> {
        self.take_operands(opcode, leaves);
        self.read(self.place_of_slot(slot), Ask::default())
    }
}
