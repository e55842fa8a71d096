//! Reads MIR's operands, types and memory accesses.

use tdl_runtime::{Condition, MemoryAccess, Operand, Operation, ValueType};

use super::instructions::Reader;
use super::predicate_name;
use crate::error::{Error, Result};
use crate::ir::{Block, Value};
use crate::parse::{Cursor, MAX_ELEMENTS, Name, ORDERINGS};

const FLOAT_TYPES: &[(&str, ValueType)] =
    &[("half", ValueType::F16), ("bfloat", ValueType::BF16), ("float", ValueType::F32), ("double", ValueType::F64)];

impl Cursor<'_> {
    /// Moves past `killed`, `implicit` and the like, and says whether the register is implicit.
    pub(super) fn skip_register_flags(&mut self) -> bool {
        let flags = [
            ("implicit", true),
            ("implicit-def", true),
            ("killed", false),
            ("dead", false),
            ("undef", false),
            ("renamable", false),
            ("early-clobber", false),
        ];
        std::iter::from_fn(|| self.choose(&flags)).fold(false, |any, is_implicit| any | is_implicit)
    }

    /// Reads `intpred(eq)` or `floatpred(olt)`.
    pub(super) fn predicate(&mut self) -> Result<Condition> {
        self.word();
        self.expect(b'(')?;
        let condition = Condition::ALL.iter().copied().find(|&condition| predicate_name(condition) == self.peek_word());
        let condition = condition.ok_or_else(|| self.expected("a predicate"))?;
        self.word();
        self.expect(b')').map(|()| condition)
    }
}

impl<'s> Reader<'_, 's> {
    pub fn named_value(&mut self, name: Name<'s>) -> Value {
        *self.values.entry(name).or_insert_with(|| self.function.new_value(ValueType::VOID))
    }

    /// Reads `bb.N`, which a name may follow.
    pub fn block(&mut self, cursor: &mut Cursor<'s>) -> Result<Block> {
        let number = number_in(cursor)?;
        Ok(*self.blocks.entry(number).or_insert_with(|| self.function.new_block()))
    }

    pub fn operand(&mut self, cursor: &mut Cursor<'s>) -> Result<Operand> {
        let (start, mut ahead) = (*cursor, *cursor);
        let word = if ahead.eat(b'%') { ahead.peek_word() } else { "" };
        if word.starts_with("bb.") {
            *cursor = ahead;
            return self.block(cursor).map(Operand::from);
        }
        if let Some(name) = word.strip_prefix("subreg.") {
            *cursor = ahead;
            cursor.word();
            return self.sub_register(name).ok_or_else(|| start.error(format!("there is no sub-register `{name}`")));
        }
        match cursor.peek() {
            b'%' | b'$' => self.register(cursor),
            sigil @ (b'@' | b'&') => {
                let name = cursor.name()?.text();
                let symbol = match self.symbols.get(&name) {
                    _ if sigil == b'&' => self.function.add_symbol(name),
                    Some(&symbol) => symbol,
                    None => return Err(start.error(format!("there is no global `@{name}`"))),
                };
                Ok(Operand::Symbol(symbol, if cursor.eat(b'+') { cursor.number()? } else { 0 }))
            }
            _ => cursor.number().map(Operand::Immediate),
        }
    }

    fn sub_register(&self, name: &str) -> Option<Operand> {
        let index = self.target.sub_register_indices().find(|&index| self.target.sub_register_name(index) == name)?;
        Some(Operand::Immediate(index.0.into()))
    }

    /// Reads `%0.sub1`, if that stands here.
    pub fn sub_register_use(&mut self, cursor: &mut Cursor<'s>) -> Option<(Value, Operand)> {
        let mut ahead = *cursor;
        let (number, name) = ahead.eat(b'%').then(|| ahead.word())?.split_once('.')?;
        let (number, index) = (number.parse().ok()?, self.sub_register(name)?);
        *cursor = ahead;
        Some((self.named_value(Name::Number(number)), index))
    }

    /// Reads `$name`, or `%name` with its optional class and type.
    pub fn register(&mut self, cursor: &mut Cursor<'s>) -> Result<Operand> {
        let start = *cursor;
        if let Some(name) = cursor.peek_word().strip_prefix('$') {
            cursor.word();
            let is_named = |&register: &_| {
                self.target.register(register).is_some_and(|info| info.name().eq_ignore_ascii_case(name))
            };
            let register = if name == "noreg" {
                Some(Operand::Absent)
            } else {
                self.target.registers().find(is_named).map(Operand::from)
            };
            return register.ok_or_else(|| start.error(format!("there is no register `${name}`")));
        }
        cursor.expect(b'%')?;
        let value = self.named_value(cursor.bare_name()?);
        if cursor.peek() == b':' && cursor.peek_at(1) != b':' {
            cursor.advance(1);
            self.class_or_bank(cursor, value)?;
        }
        if cursor.eat(b'(') {
            let (ty, is_untyped) = self.ty(cursor)?;
            self.untyped.extend(is_untyped.then_some(value));
            self.function[value].ty = ty;
            cursor.expect(b')')?;
        }
        Ok(value.into())
    }

    pub fn class_or_bank(&mut self, cursor: &mut Cursor<'s>, value: Value) -> Result<()> {
        let (start, name) = (*cursor, cursor.word());
        let class = self
            .target
            .register_classes()
            .find(|&class| self.target.register_class(class).name().eq_ignore_ascii_case(name));
        let data = &mut self.function[value];
        match (name, class) {
            ("_" | "sgpr", _) => {}
            ("vgpr" | "vcc" | "agpr", _) => data.is_divergent = true,
            (_, None) => return Err(start.error(format!("there is no register class or bank `{name}`"))),
            (_, Some(class)) => {
                (data.class, data.is_divergent) = (Some(class), name.starts_with('v'));
                data.ty = if data.ty == ValueType::VOID {
                    self.target.register_class(class).types().next().unwrap_or_default()
                } else {
                    data.ty
                };
            }
        }
        Ok(())
    }

    /// Reads a type, and says whether it leaves open if it is an integer or a number.
    fn ty(&self, cursor: &mut Cursor<'s>) -> Result<(ValueType, bool)> {
        let (start, mut lanes) = (*cursor, None);
        if cursor.eat(b'<') {
            lanes = Some(cursor.number::<u32>()?);
            cursor.expect_word("x")?;
        }
        let word = cursor.word();
        let (kind, number) = word.split_at(word.find(|letter: char| letter.is_ascii_digit()).unwrap_or(word.len()));
        let element = match (kind, number.parse().unwrap_or(u32::MAX), lanes) {
            (.., Some(lanes)) if !(1..=MAX_ELEMENTS).contains(&u64::from(lanes)) => {
                return Err(start.expected("a type"));
            }
            ("i" | "s", bits @ 1..=128, _) => ValueType::integer(bits),
            ("i" | "s", bits @ ..=1024, None) if bits > 0 && bits % 32 == 0 => {
                return Ok((ValueType::I32.vector(bits / 32), false));
            }
            ("f", bits @ (16 | 32 | 64), _) => ValueType::float(bits),
            ("bf", 16, _) => ValueType::BF16,
            ("p", space @ ..=ValueType::MAX_ADDRESS_SPACE, _) if self.module.layout.pointer(space).bits() <= 128 => {
                self.module.layout.pointer(space)
            }
            ("void", _, None) => ValueType::VOID,
            _ => return Err(Error::unsupported(start.here(), format_args!("type `{word}`"))),
        };
        let ty = lanes.map_or(Ok(element), |lanes| cursor.expect(b'>').map(|()| element.vector(lanes)))?;
        Ok((ty, kind == "s"))
    }

    /// Reads what follows `G_CONSTANT` and the other leaves.
    pub fn leaf(&mut self, cursor: &mut Cursor<'s>, operation: Operation, result: Value) -> Result<Value> {
        let start = *cursor;
        let ty = Some(result)
            .filter(|result| result.is_virtual())
            .map(|result| self.function[result].ty)
            .filter(|ty| ty.bits() > 0);
        let ty = ty.ok_or_else(|| start.error("this instruction's result needs a type"))?;
        match operation {
            Operation::UNDEF => Ok(self.function.undefined(ty)),
            _ if ty.is_vector() || ty.bits() > 128 => Err(start.error("this instruction gives a scalar")),
            Operation::FRAME_INDEX => {
                cursor.expect(b'%')?;
                let slot = Some(number_in(cursor)? as usize).filter(|&slot| slot < self.function.slots.len());
                Ok(self.function.slot_address(ty, slot.ok_or_else(|| start.error("there is no such stack slot"))?))
            }
            Operation::CONSTANT | Operation::FLOAT_CONSTANT => self.constant(cursor, ty.bits()),
            _ => match self.operand(cursor)? {
                Operand::Symbol(symbol, offset) => Ok(self.function.symbol_address(ty, symbol, offset)),
                _ => Err(start.expected("a symbol")),
            },
        }
    }

    /// Reads a type of so many bits, and a number of that type.
    fn constant(&mut self, cursor: &mut Cursor<'s>, size: u32) -> Result<Value> {
        let start = *cursor;
        let ty = match cursor.choose(FLOAT_TYPES) {
            Some(ty) => ty,
            None => self.ty(cursor)?.0,
        };
        if ty.bits() != size || ty.is_vector() {
            return Err(start.error("this constant does not have its result's size"));
        }
        let bits = cursor.choose(&[("true", 1), ("false", 0)]).map_or_else(|| cursor.literal(ty), Ok)?;
        Ok(self.function.constant(ty, bits))
    }

    /// Reads `(load seq_cst (s32) from %ir.p, align 4, addrspace 3)`, or LLVM 11's form with a size in bytes.
    pub fn access(&mut self, cursor: &mut Cursor<'s>) -> Result<MemoryAccess> {
        let (mut access, mut is_sized) = (MemoryAccess::default(), false);
        cursor.expect(b'(')?;
        while !cursor.eat(b')') {
            if let Some(ordering) = cursor.choose(ORDERINGS) {
                access.ordering = access.ordering.max(ordering);
            } else if let Some(scope) = cursor.scope()? {
                access.scope = scope;
            } else if cursor.eat_word("align") {
                access.alignment = cursor.alignment()?;
            } else if cursor.eat_word("addrspace") {
                access.address_space = cursor.number()?;
            } else if !is_sized && cursor.eat(b'(') {
                (access.memory_type, is_sized) = (self.ty(cursor)?.0.without_pointers(), true);
                cursor.expect(b')')?;
            } else if !is_sized && cursor.peek().is_ascii_digit() {
                (access.memory_type, is_sized) = (ValueType::integer(8 * u32::from(cursor.number::<u8>()?)), true);
            } else {
                access.is_volatile |= cursor.peek_word() == "volatile";
                access.is_invariant |= cursor.peek_word() == "invariant";
                cursor.skip()?;
            }
        }
        if access.alignment == 0 {
            access.alignment = 1 << (access.memory_type.bits() / 8).max(1).trailing_zeros();
        }
        Ok(access)
    }
}

/// Reads a word such as `bb.3.entry` or `stack.0`, and gives its number.
fn number_in(cursor: &mut Cursor<'_>) -> Result<u32> {
    let number = cursor.peek_word().split('.').nth(1).and_then(|number| number.parse().ok());
    let number = number.ok_or_else(|| cursor.expected("a number after the dot"))?;
    cursor.word();
    Ok(number)
}
