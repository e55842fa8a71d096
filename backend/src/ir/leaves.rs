//! Constants, `undef`, and the addresses of globals and stack slots.
//!
//! Each of these *leaves* exists once in a function and is in no block. Selection puts one in a register where an
//! instruction needs that.

use tdl_runtime::{Operand, Operation, Symbol, ValueType, integer};

use super::{Function, Known, Value};
use crate::error::Location;

impl Function {
    /// The scalar integer, pointer or floating-point number with these bits.
    #[inline]
    pub fn constant(&mut self, ty: ValueType, bits: u128) -> Value {
        let (ty, bits) = (ty.without_pointers(), integer::truncate(bits, ty.element_bits()));
        let operation = if ty.is_float() { Operation::FLOAT_CONSTANT } else { Operation::CONSTANT };
        self.leaves.get(&(operation, ty, bits)).copied().unwrap_or_else(|| self.new_constant(operation, ty, bits))
    }

    fn new_constant(&mut self, operation: Operation, ty: ValueType, bits: u128) -> Value {
        let extended = if ty.is_float() { bits } else { integer::signed(bits, ty.bits().min(128)) as u128 };
        let halves = [extended as i64, (extended >> 64) as i64];
        let value = self.leaf(operation, ty, bits, &halves.map(Operand::Immediate));
        if let Some(unused) = 64u32.checked_sub(ty.bits()).filter(|_| !ty.is_float()) {
            let sign_copies = (halves[0] ^ halves[1]).leading_zeros() - unused - 1;
            self[value].known = Known { zeros: !(bits as u64) << unused >> unused, sign_copies };
        }
        value
    }

    /// A value of which nothing is known.
    pub fn undefined(&mut self, ty: ValueType) -> Value {
        self.leaf(Operation::UNDEF, ty, 0, &[])
    }

    /// A symbol's address plus an offset.
    pub fn symbol_address(&mut self, ty: ValueType, symbol: Symbol, offset: i64) -> Value {
        let key = u128::from(symbol.0) << 64 | u128::from(offset as u64);
        self.leaf(Operation::GLOBAL_ADDRESS, ty, key, &[Operand::Symbol(symbol, offset)])
    }

    /// The address of the stack slot at this position.
    pub fn slot_address(&mut self, ty: ValueType, slot: usize) -> Value {
        self.leaf(Operation::FRAME_INDEX, ty, slot as u128, &[Operand::Immediate(slot as i64)])
    }

    fn leaf(&mut self, operation: Operation, ty: ValueType, key: u128, inputs: &[Operand]) -> Value {
        if let Some(&value) = self.leaves.get(&(operation, ty, key)) {
            return value;
        }
        let value = self.new_value(ty);
        let mut operands = [Operand::Register(value); 3];
        operands[1..=inputs.len()].copy_from_slice(inputs);
        self.create(operation.into(), 1, &operands[..=inputs.len()], Location::default());
        self.leaves.insert((operation, ty, key), value);
        value
    }

    /// Whether a value is a constant, `undef`, or the address of a global or a slot.
    #[inline]
    pub fn is_leaf(&self, value: Value) -> bool {
        self.producer(value).is_some_and(|producer| producer.0 <= Operation::FRAME_INDEX)
    }

    /// Whether a value is `undef` or `poison`.
    #[inline]
    pub fn is_undefined(&self, value: Value) -> bool {
        self.produced_by(value, Operation::UNDEF).is_some()
    }

    /// The bits of a scalar constant, integer or floating-point, zero-extended.
    #[inline]
    pub fn constant_bits(&self, value: Value) -> Option<u128> {
        let (Operation::CONSTANT | Operation::FLOAT_CONSTANT, id) = self.producer(value)? else { return None };
        let &[Operand::Immediate(low), Operand::Immediate(high)] = self.inputs(id) else { return None };
        Some(integer::truncate(u128::from(low as u64) | (high as u128) << 64, self[value].ty.bits()))
    }

    /// The bits of a scalar constant, or of a vector whose lanes are all one constant.
    #[inline]
    pub fn splat_bits(&self, value: Value) -> Option<u128> {
        let Some(id) = self.produced_by(value, Operation::BUILD_VECTOR) else { return self.constant_bits(value) };
        let first = self.input(id, 0);
        self.constant_bits(first).filter(|_| self.input_values(id).all(|lane| lane == first))
    }

    /// An integer constant of up to 64 bits, sign-extended.
    #[inline]
    pub fn integer(&self, value: Value) -> Option<i64> {
        let id = self.produced_by(value, Operation::CONSTANT)?;
        self.inputs(id)[0].immediate().filter(|_| self[value].ty.bits() <= 64)
    }
}
