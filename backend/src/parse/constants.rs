//! Reads operands: names, literals, aggregate constants and constant expressions.

use tdl_runtime::{Operation, Symbol, ValueType};

use super::Parser;
use crate::error::{Error, Location, Result};
use crate::ir::{Flags, Members, Type, Value, Values};

#[cold]
pub fn mismatch(location: Location, wanted: &Type, found: &Type) -> Error {
    Error::at(location, format!("expected a value of type `{wanted}`, found one of type `{found}`"))
}

impl Parser<'_, '_> {
    /// Reads a scalar or vector type and an operand of it.
    #[inline]
    pub(super) fn typed_operand(&mut self) -> Result<(ValueType, Value)> {
        let ty = self.value_type()?;
        Ok((ty, self.operand(ty)?))
    }

    /// Reads a type, which must be `wanted`.
    pub(super) fn expect_type(&mut self, wanted: &Type) -> Result<()> {
        let start = self.here();
        let found = self.ty()?;
        if found == *wanted { Ok(()) } else { Err(mismatch(start, wanted, &found)) }
    }

    /// Reads an operand of a scalar or vector type.
    #[inline]
    pub(super) fn operand(&mut self, ty: ValueType) -> Result<Value> {
        match self.peek() {
            b'%' => self.local_value(ty),
            b'0'..=b'9' if ty.is_integer() && !ty.is_vector() => {
                let bits = self.small_number().map_or_else(|| self.literal(ty), |number| Ok(number.into()))?;
                Ok(self.function.constant(ty, bits))
            }
            b'0'..=b'9' | b'-' | b'+' if !ty.is_vector() => {
                let bits = self.literal(ty)?;
                Ok(self.function.constant(ty, bits))
            }
            _ => self.constant(|parser| parser.uncommon_operand(ty)),
        }
    }

    /// Reads an operand of any type that a value can have.
    #[inline]
    pub(super) fn leaves(&mut self, ty: &Type) -> Result<Values> {
        match ty {
            Type::Value(value) if *value != ValueType::VOID => Ok(Values::from([self.operand(*value)?])),
            Type::Aggregate(_) if self.peek() == b'%' => self.local_leaves(ty),
            Type::Aggregate(_) => self.constant(|parser| parser.aggregate_constant(ty)),
            _ => Err(self.error(format!("no value has type `{ty}`"))),
        }
    }

    /// Runs `read` one level deeper, out of the reach of the instruction's flags.
    fn constant<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let flags = std::mem::replace(&mut self.flags, Flags::NONE);
        let constant = self.nested(read);
        self.flags = flags;
        constant
    }

    fn uncommon_operand(&mut self, ty: ValueType) -> Result<Value> {
        let start = self.here();
        if self.peek() == b'@' {
            let symbol = self.symbol()?;
            return self.address_of(symbol, ty, start);
        }
        if ty.is_vector() && self.eat(b'<') {
            let mut lanes = Values::new();
            self.list(b'>', |parser| parser.lane(ty).map(|lane| lanes.push(lane)))?;
            if lanes.len() != ty.lanes() as usize {
                return Err(Error::at(start, format!("expected {} lanes, found {}", ty.lanes(), lanes.len())));
            }
            return Ok(self.builder().operation(Operation::BUILD_VECTOR, ty, &lanes));
        }
        let before = self.cursor;
        Ok(match self.word() {
            "undef" | "poison" => self.function.undefined(ty),
            "zeroinitializer" => self.builder().splat_constant(ty, 0),
            "null" if ty.is_pointer() && !ty.is_vector() => self.function.constant(ty, 0),
            word @ ("true" | "false") if ty == ValueType::I1 => self.function.constant(ty, (word == "true").into()),
            "splat" if ty.is_vector() => {
                let lane = self.parenthesized(|parser| parser.lane(ty))?;
                self.builder().splat(ty, lane)
            }
            word @ ("blockaddress" | "dso_local_equivalent" | "no_cfi" | "ptrauth") => {
                return Err(Error::unsupported(start, format_args!("`{word}`")));
            }
            word if !ty.is_vector() && matches!(word.get(..3), Some("u0x" | "s0x" | "f0x")) => {
                self.cursor = before;
                let bits = self.literal(ty)?;
                self.function.constant(ty, bits)
            }
            _ => {
                self.cursor = before;
                let wanted = Type::Value(ty);
                if !super::instructions::is_constant_operator(self.peek_word()) {
                    return Err(self.expected(format_args!("a value of type `{wanted}`")));
                }
                let (found, leaves) = self.expression()?;
                if found != wanted {
                    return Err(mismatch(start, &wanted, &found));
                }
                leaves[0]
            }
        })
    }

    fn lane(&mut self, vector: ValueType) -> Result<Value> {
        self.expect_type(&Type::Value(vector.element()))?;
        self.operand(vector.element())
    }

    /// Reads `@name`.
    pub(super) fn symbol(&mut self) -> Result<Symbol> {
        let start = self.here();
        let name = self.name()?;
        self.input.symbols.get(&name).copied().ok_or_else(|| Error::at(start, format!("there is no global `@{name}`")))
    }

    fn address_of(&mut self, symbol: Symbol, ty: ValueType, start: Location) -> Result<Value> {
        let (module, index) = (&self.input.module, symbol.0 as usize);
        let declared = module.layout.pointer(self.input.declared_spaces[index]);
        if declared != ty {
            return Err(mismatch(start, &Type::Value(ty), &Type::Value(declared)));
        }
        let space = module.globals[index].address_space;
        let address = self.function.symbol_address(module.layout.pointer(space), symbol, 0);
        Ok(self.builder().cast_address(address, space, ty))
    }

    fn aggregate_constant(&mut self, ty: &Type) -> Result<Values> {
        let start = self.here();
        if let Some(bytes) = self.character_array(ty)? {
            return Ok(bytes.into_iter().map(|byte| self.function.constant(ValueType::I8, byte.into())).collect());
        }
        if let Some(is_zero) = self.choose(&[("zeroinitializer", true), ("undef", false), ("poison", false)]) {
            let (types, mut builder) = (self.input.module.layout.leaves(ty), self.builder());
            let leaf = |(_, ty)| if is_zero { builder.splat_constant(ty, 0) } else { builder.undefined(ty) };
            return Ok(types.into_iter().map(leaf).collect());
        }
        if super::instructions::is_constant_operator(self.peek_word()) {
            let (found, leaves) = self.expression()?;
            return if found == *ty { Ok(leaves) } else { Err(mismatch(start, ty, &found)) };
        }
        let mut leaves = Values::new();
        self.members(ty, |parser, member, _| parser.leaves(member).map(|more| leaves.extend(more)))?;
        Ok(leaves)
    }

    /// Reads `c"..."`, if it stands here.
    pub(super) fn character_array(&mut self, ty: &Type) -> Result<Option<Vec<u8>>> {
        let start = self.here();
        if [self.peek(), self.peek_at(1)] != *b"c\"" {
            return Ok(None);
        }
        self.advance(1);
        let bytes = self.bytes()?;
        match ty {
            Type::Aggregate(array)
                if array.members == Members::Array(bytes.len() as u64, Type::Value(ValueType::I8)) =>
            {
                Ok(Some(bytes))
            }
            _ => Err(Error::at(
                start,
                format!("expected a value of type `{ty}`, found a string of {} bytes", bytes.len()),
            )),
        }
    }

    /// Reads the brackets of an aggregate constant; `read` gets each member's type and offset, and reads its value.
    pub(super) fn members(
        &mut self,
        ty: &Type,
        mut read: impl FnMut(&mut Self, &Type, u64) -> Result<()>,
    ) -> Result<()> {
        let Type::Aggregate(aggregate) = ty else { return Err(self.expected("a value")) };
        let (start, is_packed) = (self.here(), self.eat(b'<'));
        let (open, close, count) = match &aggregate.members {
            Members::Array(count, _) => (b'[', b']', *count),
            Members::Structure(fields) => (b'{', b'}', fields.len() as u64),
        };
        let wrong_count = || Error::at(start, format!("a value of type `{ty}` has {count} members"));
        let mut index = 0;
        self.expect(open)?;
        self.list(close, |parser| {
            let (offset, member) = parser.input.module.layout.member(aggregate, index).ok_or_else(wrong_count)?;
            index += 1;
            parser.expect_type(member)?;
            read(parser, member, offset)
        })?;
        if is_packed {
            self.expect(b'>')?;
        }
        if index == count { Ok(()) } else { Err(wrong_count()) }
    }
}
