//! Reads a variable's first contents into bytes and relocations.

use tdl_runtime::{Operand, Operation, Symbol, ValueType, integer};

use super::Parser;
use crate::error::{Error, Result};
use crate::ir::{Initializer, Relocation, Type, Value};

/// How far into a variable its last byte other than zero may lie.
const MAX_INITIALIZED: u64 = 1 << 26;

impl Parser<'_, '_> {
    pub(super) fn initializer(&mut self, ty: &Type) -> Result<Initializer> {
        self.block = self.function.new_block();
        let mut initializer =
            Initializer { is_undefined: matches!(self.peek_word(), "undef" | "poison"), ..Default::default() };
        self.fill(&mut initializer, ty, 0)?;
        let length = initializer.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        initializer.bytes.truncate(length);
        Ok(initializer)
    }

    /// Reads what an alias stands for.
    pub(super) fn aliasee(&mut self) -> Result<(Symbol, i64)> {
        self.block = self.function.new_block();
        let is_bare_expression = matches!(self.peek_word(), "bitcast" | "getelementptr" | "addrspacecast");
        let value = if is_bare_expression { self.expression()?.1[0] } else { self.typed_operand()?.1 };
        match self.evaluate(value) {
            Some((Some(symbol), offset)) => Ok((symbol, offset as i64)),
            _ => Err(self.invalid("an alias stands for a global's address")),
        }
    }

    fn fill(&mut self, initializer: &mut Initializer, ty: &Type, offset: u64) -> Result<()> {
        self.location = self.here();
        if ["zeroinitializer", "undef", "poison"].iter().any(|word| self.cursor.eat_word(word)) {
            return Ok(());
        }
        if let Some(bytes) = self.character_array(ty)? {
            return self.write(initializer, offset, &bytes);
        }
        let Some(ty) = ty.value() else {
            return self.members(ty, |parser, member, start| parser.fill(initializer, member, offset + start));
        };
        if !ty.is_vector() && matches!(self.peek(), b'0'..=b'9' | b'-') {
            let bits = self.literal(ty)?;
            return self.write_bits(initializer, offset * 8, ty.bits(), bits);
        }
        let mut value = self.operand(ty)?;
        // A `bitcast` leaves the bytes as they are.
        while let Some(cast) = self.function.produced_by(value, Operation::BITCAST) {
            value = self.function.input(cast, 0);
        }
        let ty = self.function[value].ty;
        let lanes = match self.function.produced_by(value, Operation::BUILD_VECTOR) {
            Some(vector) => self.function.input_values(vector).collect(),
            None => vec![value],
        };
        let starts = (0..).map(|index| offset * 8 + index * u64::from(ty.element_bits()));
        lanes
            .into_iter()
            .zip(starts)
            .try_for_each(|(lane, start)| self.write_lane(initializer, start, ty.element(), lane))
    }

    fn write_lane(&self, initializer: &mut Initializer, start: u64, ty: ValueType, lane: Value) -> Result<()> {
        match self.evaluate(lane) {
            Some((None, bits)) => self.write_bits(initializer, start, ty.bits(), bits),
            Some((Some(symbol), addend)) if start.is_multiple_of(8) && ty.bits().is_multiple_of(8) => {
                self.write(initializer, start / 8, &[])?;
                let address_space = self.space_of(lane).unwrap_or_default();
                let addend = integer::signed(addend, ty.bits()) as i64;
                initializer.relocations.push(Relocation {
                    offset: start / 8,
                    size: ty.bits() / 8,
                    symbol,
                    addend,
                    address_space,
                });
                Ok(())
            }
            _ => Err(Error::unsupported(self.location, "this constant expression in an initialiser")),
        }
    }

    /// The address space of an address that [`Self::evaluate`] accepts.
    fn space_of(&self, value: Value) -> Option<u32> {
        let mut inputs = self.function.input_values(self.function[value].definition?);
        self.function[value].ty.address_space().or_else(|| inputs.find_map(|input| self.space_of(input)))
    }

    fn write_bits(&self, initializer: &mut Initializer, start: u64, width: u32, bits: u128) -> Result<()> {
        if start.is_multiple_of(8) {
            return self.write(initializer, start / 8, &bits.to_le_bytes()[..width.div_ceil(8) as usize]);
        }
        let ones = (0..width).filter(|bit| bits >> bit & 1 != 0).map(|bit| start + u64::from(bit));
        ones.into_iter().try_for_each(|bit| self.write(initializer, bit / 8, &[1 << (bit % 8)]))
    }

    fn write(&self, initializer: &mut Initializer, offset: u64, bytes: &[u8]) -> Result<()> {
        let end = offset + bytes.len() as u64;
        if end > MAX_INITIALIZED {
            return Err(Error::unsupported(
                self.location,
                format_args!("an initialiser of over {MAX_INITIALIZED} bytes"),
            ));
        }
        initializer.bytes.resize(initializer.bytes.len().max(end as usize), 0);
        initializer.bytes[offset as usize..].iter_mut().zip(bytes).for_each(|(old, new)| *old |= new);
        Ok(())
    }

    /// A constant expression's value: bits, added to a symbol's address if there is one.
    pub(super) fn evaluate(&self, value: Value) -> Option<(Option<Symbol>, u128)> {
        self.evaluate_within(value, 2 * super::MAX_DEPTH)
    }

    fn evaluate_within(&self, value: Value, depth: u32) -> Option<(Option<Symbol>, u128)> {
        let function = &self.function;
        let (operation, id) = function.producer(value)?;
        let input = |position| self.evaluate_within(function.input(id, position), depth.checked_sub(1)?);
        let width = function[value].ty.bits();
        if function[value].ty.is_vector() {
            return None;
        }
        let (symbol, bits) = match (operation, function.inputs(id)) {
            (Operation::CONSTANT | Operation::FLOAT_CONSTANT, _) => (None, function.constant_bits(value)?),
            (Operation::UNDEF, _) => (None, 0),
            (Operation::GLOBAL_ADDRESS, &[Operand::Symbol(symbol, offset)]) => (Some(symbol), offset as u128),
            (Operation::BITCAST, _) => input(0)?,
            (Operation::ADDRESS_SPACE_CAST, _) => input(0).filter(|address| address.0.is_some())?,
            // A relocation may be narrower than its address; the target decides whether it can write that.
            (Operation::TRUNC, _) => input(0)?,
            (Operation::ZEXT, _) => input(0).filter(|number| number.0.is_none())?,
            (Operation::SEXT, _) => {
                let (None, bits) = input(0)? else { return None };
                (None, integer::signed(bits, function[function.input(id, 0)].ty.bits()) as u128)
            }
            (_, [_, _]) => match (input(0)?, input(1)?) {
                ((symbol, left), (None, right))
                    if symbol.is_none() || matches!(operation, Operation::ADD | Operation::SUB) =>
                {
                    (symbol, integer::apply(operation, width, &[left, right])?)
                }
                _ => return None,
            },
            _ => return None,
        };
        Some((symbol, integer::truncate(bits, width)))
    }
}
