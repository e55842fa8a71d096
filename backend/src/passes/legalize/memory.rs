//! Legalizes loads and stores: extends and truncates narrow ones, and splits those that are wide, odd or misaligned.

use tdl_runtime::{Extension, MemoryAccess, Operation, Ordering, ValueType};

use super::{Item, Legalizer, Shape};
use crate::ir::{InstructionId, Kind, Value, Values, part_of};

/// How an access that cannot be made at once is made.
enum Plan {
    /// As one of this type, which has the same size.
    Cast(ValueType),
    /// As one of this integer type, which is the value's rounded up to whole bytes.
    Round(ValueType),
    /// As two, of these types, the second right after the first.
    Split(ValueType, ValueType),
    /// As a sequence of 32-bit words, across which the lanes of a vector are packed. The last may be narrower.
    Words,
    /// As one that extends to, or truncates from, a register's type.
    Resize,
}

const REGISTER_TYPES: [ValueType; 3] = [ValueType::I32, ValueType::I16, ValueType::I64];

/// The first bit and the type of each word of [`Plan::Words`].
fn split_into_words(ty: ValueType) -> impl Iterator<Item = (u32, ValueType)> {
    (0..ty.bits()).step_by(32).map(move |start| (start, ValueType::integer((ty.bits() - start).min(32))))
}

impl Legalizer<'_, '_> {
    /// Lets a load extend its own value, where an extension is its only use.
    pub(super) fn extend_loads(&mut self) {
        let is_extension = |&id: &InstructionId| {
            matches!(self[id].kind, Kind::Generic(Operation::SEXT | Operation::ZEXT))
                && self[self.input(id, 0)].ty.element_bits() < 32
        };
        for id in self.instructions().filter(is_extension).collect::<Vec<_>>() {
            let (narrow, ty) = (self.input(id, 0), self.type_of(self.result(id)));
            let Some(load) =
                self.produced_by(narrow, Operation::LOAD).filter(|_| self.use_count(narrow) == 1 && !ty.is_vector())
            else {
                continue;
            };
            let (shape, extension) = (
                Shape::of(self, load, Operation::LOAD),
                if self[id].kind == Operation::SEXT.into() { Extension::Sign } else { Extension::Zero },
            );
            let Some(access) =
                shape.access.filter(|access| access.extension == Extension::None && access.memory_type.bits() < 32)
            else {
                continue;
            };
            let (access, wide) =
                (MemoryAccess { extension, ..access }, if ty.bits() == 64 { ValueType::I32 } else { ty });
            if access.memory_type.bits().is_multiple_of(8)
                && self.abilities.can_select(&Shape { ty: wide, access: Some(access), ..shape })
            {
                self[narrow].ty = wide;
                self.set_access(load, access);
            }
        }
    }

    fn plan(&mut self, ty: ValueType, access: MemoryAccess) -> Option<Plan> {
        let (bits, lanes, is_atomic) = (ty.bits(), ty.lanes(), access.ordering != Ordering::NotAtomic);
        let is_whole = bits.is_power_of_two() && self.abilities.machine.is_aligned(&access);
        let lower = |count: u32| 1 << (count - 1).ilog2();
        let shaped = |count: u32| if count == 1 { ty.element() } else { ty.vector(count) };
        Some(match ty.element_bits() {
            _ if lanes == 1 && ty.is_vector() => Plan::Cast(ty.element()),
            element if ty.is_vector() && !element.is_multiple_of(8) && bits > 128 => Plan::Words,
            element if ty.is_vector() && (is_atomic || !element.is_multiple_of(8)) => {
                Plan::Cast((bits <= 128).then(|| ValueType::integer(bits))?)
            }
            8 | 16 if ty.is_vector() && is_whole => {
                Plan::Cast(if bits <= 32 { ValueType::integer(bits) } else { ValueType::I32.vector(bits / 32) })
            }
            _ if ty.is_vector() => Plan::Split(shaped(lower(lanes)), shaped(lanes - lower(lanes))),
            _ if ty.is_float() => Plan::Cast(ValueType::integer(bits)),
            _ if !bits.is_multiple_of(8) => Plan::Round(ValueType::integer(bits.next_multiple_of(8))),
            _ if is_whole && bits <= 32 => Plan::Resize,
            _ if is_atomic || bits == 8 => return None,
            _ if is_whole && bits == 128 => Plan::Cast(ValueType::I64.vector(2)),
            _ => Plan::Split(ValueType::integer(lower(bits)), ValueType::integer(bits - lower(bits))),
        })
    }

    fn load_part(&mut self, address: Value, access: MemoryAccess, offset: u32, ty: ValueType) -> Value {
        let address = self.offset(address, offset.into());
        self.load(ty, address, part_of(access, offset.into(), ty))
    }

    fn store_part(&mut self, value: Value, address: Value, access: MemoryAccess, offset: u32) {
        let (address, ty) = (self.offset(address, offset.into()), self.type_of(value));
        self.store(value, address, part_of(access, offset.into(), ty));
    }

    pub(super) fn split_load(&mut self, item: &Item) -> Option<Value> {
        let (shape, address, ty) = (self.shape(item), item.inputs[0], item.ty);
        let access = shape.access.filter(|access| access.extension == Extension::None)?;
        Some(match self.plan(ty, access)? {
            Plan::Cast(other) => {
                let value = self.load_part(address, access, 0, other);
                self.bitcast(value, ty)
            }
            Plan::Round(bytes) => {
                let value = self.load_part(address, access, 0, bytes);
                self.resize(Operation::ANYEXT, value, ty)
            }
            Plan::Split(first, second) => {
                let parts = [
                    self.load_part(address, access, 0, first),
                    self.load_part(address, access, first.bits() / 8, second),
                ];
                if ty.is_vector() {
                    return Some(self.join_pieces(ty, &parts));
                }
                let high = self.resize(Operation::ANYEXT, parts[1], first);
                self.bit_field(&[parts[0], high], 0, ty)
            }
            Plan::Words => {
                let load_word = |(start, word): (u32, ValueType)| {
                    let value = self.load_part(address, access, start / 8, word);
                    self.resize(Operation::ANYEXT, value, ValueType::I32)
                };
                let words: Values = split_into_words(ty).map(load_word).collect();
                let lanes: Values = (0..ty.lanes())
                    .map(|index| self.bit_field(&words, index * ty.element_bits(), ty.element()))
                    .collect();
                self.gather(ty, &lanes)
            }
            Plan::Resize => {
                let extensions = [Extension::Zero, Extension::Any, Extension::Sign];
                let forms = REGISTER_TYPES
                    .into_iter()
                    .flat_map(|wide| extensions.map(|extension| (wide, MemoryAccess { extension, ..access })));
                let mut forms = forms.filter(|form| form.0.bits() > ty.bits());
                let (wide, access) = forms
                    .find(|&(ty, access)| self.abilities.can_select(&Shape { ty, access: Some(access), ..shape }))?;
                let value = self.load(wide, address, access);
                self.resize(Operation::ANYEXT, value, ty)
            }
        })
    }

    pub(super) fn split_store(&mut self, item: &Item) -> Option<()> {
        let (shape, [value, address]) = (self.shape(item), [item.inputs[0], item.inputs[1]]);
        let ty = self.type_of(value);
        let access = shape.access.filter(|access| access.memory_type == ty)?;
        let parts: Values = match self.plan(ty, access)? {
            Plan::Cast(other) => [self.bitcast(value, other)].into_iter().collect(),
            Plan::Round(bytes) => [self.resize(Operation::ZEXT, value, bytes)].into_iter().collect(),
            Plan::Split(first, second) if ty.is_vector() => {
                let lanes = self.lanes(value);
                let (low, high) = lanes.split_at(first.lanes() as usize);
                [self.gather(first, low), self.gather(second, high)].into_iter().collect()
            }
            Plan::Split(first, second) => {
                [self.bit_field(&[value], 0, first), self.bit_field(&[value], first.bits(), second)]
                    .into_iter()
                    .collect()
            }
            Plan::Words => {
                let lanes = self.lanes(value);
                split_into_words(ty).map(|(start, word)| self.bit_field(&lanes, start, word)).collect()
            }
            Plan::Resize => {
                let holder = self.produced_by(value, Operation::TRUNC).map(|id| self.type_of(self.input(id, 0)));
                let mut types = holder.into_iter().chain(REGISTER_TYPES).filter(|wide| wide.bits() > ty.bits());
                let wide = types.find(|&wide| {
                    self.abilities.can_select(&Shape { operands: [wide, shape.operands[1], ValueType::VOID], ..shape })
                })?;
                let value = self.resize(Operation::ANYEXT, value, wide);
                self.store(value, address, access);
                return Some(());
            }
        };
        let mut offset = 0;
        for part in parts {
            self.store_part(part, address, access, offset);
            offset += self[part].ty.bits() / 8;
        }
        Some(())
    }
}
