//! Reads the instructions that address memory. An aggregate is loaded and stored leaf by leaf.

use smallvec::SmallVec;
use tdl_runtime::{Condition, MemoryAccess, Operand, Operation, Ordering, ValueType, integer};

use super::instructions::Typed;
use super::{ORDERINGS, Parser};
use crate::error::{Error, Result};
use crate::ir::{Flags, Kind, Members, StackSlot, Type, Value, part_of};

const UPDATES: &[(&str, Operation)] = &[
    ("xchg", Operation::ATOMIC_SWAP),
    ("add", Operation::ATOMIC_ADD),
    ("sub", Operation::ATOMIC_SUB),
    ("and", Operation::ATOMIC_AND),
    ("or", Operation::ATOMIC_OR),
    ("xor", Operation::ATOMIC_XOR),
    ("nand", Operation::ATOMIC_NAND),
    ("min", Operation::ATOMIC_MIN),
    ("max", Operation::ATOMIC_MAX),
    ("umin", Operation::ATOMIC_UMIN),
    ("umax", Operation::ATOMIC_UMAX),
    ("uinc_wrap", Operation::ATOMIC_INCREMENT),
    ("udec_wrap", Operation::ATOMIC_DECREMENT),
    ("fadd", Operation::ATOMIC_FADD),
    ("fsub", Operation::ATOMIC_FSUB),
    ("fmin", Operation::ATOMIC_FMIN),
    ("fmax", Operation::ATOMIC_FMAX),
    ("fminimum", Operation::ATOMIC_FMINIMUM),
    ("fmaximum", Operation::ATOMIC_FMAXIMUM),
    ("fminimumnum", Operation::ATOMIC_FMINIMUMNUM),
    ("fmaximumnum", Operation::ATOMIC_FMAXIMUMNUM),
    ("usub_cond", Operation::ATOMIC_USUB_COND),
    ("usub_sat", Operation::ATOMIC_USUB_SAT),
];

/// The largest stack slot, in bytes.
const MAX_SLOT: u64 = 1 << 32;

impl Parser<'_, '_> {
    pub(super) fn element_pointer(&mut self) -> Result<Typed> {
        self.flags = Flags::NONE;
        let mut ty = self.ty()?;
        self.check_memory_type(&ty, self.location)?;
        let (mut pointer_type, mut pointer) = self.next_operand()?;
        self.require(pointer_type.is_pointer(), "`getelementptr` takes a pointer")?;
        let (layout, mut constant, mut is_first) = (&self.input.module.layout, 0u128, true);
        while self.eat_operand_comma() {
            self.eat_word("inrange");
            let (index_type, index) = self.typed_operand()?;
            let has_shape =
                !index_type.is_vector() || !pointer_type.is_vector() || index_type.lanes() == pointer_type.lanes();
            self.require(index_type.is_integer() && has_shape, "an index is an integer, or one for each pointer")?;
            self.require(ty.is_sized(), "`getelementptr` steps over a type with a size")?;
            if index_type.is_vector() && !pointer_type.is_vector() {
                pointer_type = index_type.with_element(pointer_type);
                pointer = self.builder().splat(pointer_type, pointer);
            }
            let known = self.function.splat_bits(index).map(|bits| integer::signed(bits, index_type.element_bits()));
            // The lanes of a vector have no padding between them.
            let lane_bits = ty.value().filter(|ty| ty.is_vector() && !is_first).map(ValueType::element_bits);
            self.require(
                lane_bits.is_none_or(|bits| bits.is_multiple_of(8)),
                "a lane that is not whole bytes has no address",
            )?;
            if !std::mem::take(&mut is_first) {
                let (offset, member) = self.step_into(&ty, known)?;
                ty = member;
                if let Some(offset) = offset {
                    constant = constant.wrapping_add(offset.into());
                    continue;
                }
            }
            let size = lane_bits.map_or_else(|| layout.size(&ty).into(), |bits| u128::from(bits / 8));
            match known {
                Some(index) => constant = constant.wrapping_add((index as u128).wrapping_mul(size)),
                None => pointer = self.add_scaled(pointer_type, pointer, index, size),
            }
        }
        if constant != 0 {
            let mut builder = self.builder();
            let constant = builder.splat_constant(pointer_type, constant);
            pointer = builder.operation(Operation::ADD, pointer_type, &[pointer, constant]);
        }
        Ok(Typed::Single(pointer_type, pointer))
    }

    /// The type that an index leads to; for a structure's field, its offset too.
    fn step_into(&self, ty: &Type, index: Option<i128>) -> Result<(Option<u64>, Type)> {
        let step = match ty {
            Type::Value(vector) if vector.is_vector() => Some((None, Type::Value(vector.element()))),
            Type::Aggregate(aggregate) => match &aggregate.members {
                Members::Array(_, element) => Some((None, element.clone())),
                Members::Structure(fields) => {
                    let field = index.and_then(|index| fields.get(usize::try_from(index).ok()?));
                    field.map(|(offset, field)| (Some(*offset), field.clone()))
                }
            },
            _ => None,
        };
        step.ok_or_else(|| self.invalid(format!("an index names no member of `{ty}`")))
    }

    fn add_scaled(&mut self, ty: ValueType, pointer: Value, index: Value, size: u128) -> Value {
        let (mut builder, offset_type) = (self.builder(), ty.without_pointers());
        let index = if builder[index].ty.is_vector() {
            index
        } else {
            builder.splat(ty.with_element(builder[index].ty), index)
        };
        let index = builder.resize(Operation::SEXT, index, offset_type);
        let offset = if size.is_power_of_two() && !ty.is_vector() {
            let count = builder.constant(ValueType::I32, size.ilog2().into());
            if size == 1 { index } else { builder.binary(Operation::SHL, index, count) }
        } else {
            builder.with_constant(Operation::MUL, index, size)
        };
        builder.operation(Operation::ADD, ty, &[pointer, offset])
    }

    pub(super) fn alloca(&mut self) -> Result<Typed> {
        let (ty, layout) = (self.sized_type()?, &self.input.module.layout);
        let (mut alignment, mut space, mut count) =
            (layout.preferred_alignment(&ty), 0, self.function.constant(ValueType::I32, 1));
        while self.eat_operand_comma() {
            if self.eat_word("align") {
                alignment = self.alignment()?;
            } else if let Some(given) = self.address_space()? {
                space = given;
            } else {
                let (count_type, value) = self.typed_operand()?;
                self.require(count_type.is_integer() && !count_type.is_vector(), "`alloca` takes an integer count")?;
                count = value;
            }
        }
        let (size, stack_pointer) = (u128::from(layout.size(&ty)), layout.pointer(layout.stack_space));
        let mut builder = self.builder();
        let address = match builder.constant_bits(count).filter(|_| builder.block == builder.order[0]) {
            Some(count) if count.saturating_mul(size) > MAX_SLOT.into() => {
                return Err(builder.unsupported("a stack slot of over 4 GiB"));
            }
            Some(count) => {
                builder.slots.push(StackSlot { size: (count * size) as u64, alignment });
                let slot = builder.slots.len() - 1;
                builder.slot_address(stack_pointer, slot)
            }
            None => {
                let count = builder.resize(Operation::ZEXT, count, stack_pointer.without_pointers());
                let size = builder.with_constant(Operation::MUL, count, size);
                builder.value(Kind::DynamicAlloca, stack_pointer, &[size.into(), Operand::Immediate(alignment.into())])
            }
        };
        Ok(Typed::Single(
            layout.pointer(space),
            builder.cast_address(address, layout.stack_space, layout.pointer(space)),
        ))
    }

    /// Reads a pointer, and notes its space in `access`.
    fn address(&mut self, access: &mut MemoryAccess) -> Result<Value> {
        let (ty, pointer) = self.typed_operand()?;
        let space = ty.address_space().filter(|_| !ty.is_vector());
        access.address_space = space.ok_or_else(|| self.invalid("memory is accessed through a pointer"))?;
        Ok(pointer)
    }

    /// Reads an optional scope and an ordering.
    fn ordering(&mut self, access: &mut MemoryAccess) -> Result<()> {
        access.scope = self.scope()?.unwrap_or_default();
        access.ordering = self.choose(ORDERINGS).ok_or_else(|| self.expected("an ordering"))?;
        Ok(())
    }

    /// Reads what follows a memory instruction's operands.
    fn finish_access(&mut self, access: &mut MemoryAccess, ty: &Type, is_atomic: bool) -> Result<()> {
        if is_atomic {
            let has_size = ty.value().is_some_and(|ty| ty.bits() >= 8 && ty.bits().is_power_of_two());
            self.require(has_size, "an atomic value's size is a power of two bytes")?;
            if access.ordering == Ordering::NotAtomic {
                self.ordering(access)?;
            }
        }
        self.check_memory_type(ty, self.location)?;
        access.memory_type = ty.value().unwrap_or_default().without_pointers();
        access.alignment = if self.eat_operand_comma() {
            self.expect_word("align")?;
            self.alignment()?
        } else if is_atomic {
            access.memory_type.bits() / 8
        } else {
            self.input.module.layout.alignment(ty)
        };
        access.is_invariant = self.trailing_attachments()?;
        if is_atomic && access.alignment < access.memory_type.bits() / 8 {
            return Err(Error::unsupported(self.location, "a misaligned atomic access"));
        }
        Ok(())
    }

    fn access(&mut self) -> MemoryAccess {
        MemoryAccess { is_volatile: self.eat_word("volatile"), ..MemoryAccess::default() }
    }

    pub(super) fn load(&mut self) -> Result<Typed> {
        let (is_atomic, mut access, ty) = (self.eat_word("atomic"), self.access(), self.first_class_type()?);
        self.require(ty.is_sized(), "`load` reads a type with a size")?;
        self.expect(b',')?;
        let pointer = self.address(&mut access)?;
        self.finish_access(&mut access, &ty, is_atomic)?;
        self.require(
            !matches!(access.ordering, Ordering::Release | Ordering::AcquireRelease),
            "a load cannot release",
        )?;
        if let Type::Value(ty) = ty {
            return Ok(Typed::Single(ty, self.builder().load(ty, pointer, access)));
        }
        let (leaves, mut builder) = (self.input.module.layout.leaves(&ty), self.builder());
        let load = |(offset, leaf): (u64, ValueType)| {
            let address = builder.offset(pointer, offset);
            builder.load(leaf, address, part_of(access, offset, leaf))
        };
        Ok(Typed::new(ty, leaves.into_iter().map(load).collect()))
    }

    pub(super) fn store(&mut self) -> Result<Typed> {
        let (is_atomic, mut access, (ty, values)) = (self.eat_word("atomic"), self.access(), self.typed_leaves()?);
        self.expect(b',')?;
        let pointer = self.address(&mut access)?;
        self.finish_access(&mut access, &ty, is_atomic)?;
        self.require(
            !matches!(access.ordering, Ordering::Acquire | Ordering::AcquireRelease),
            "a store cannot acquire",
        )?;
        if let Type::Value(_) = ty {
            self.builder().store(values[0], pointer, access);
        } else {
            let (leaves, mut builder) = (self.input.module.layout.leaves(&ty), self.builder());
            for ((offset, leaf), value) in leaves.into_iter().zip(values) {
                let address = builder.offset(pointer, offset);
                builder.store(value, address, part_of(access, offset, leaf));
            }
        }
        Ok(Typed::Nothing)
    }

    /// On a GPU, a `va_list` is the address of a buffer that holds the arguments in order, each aligned.
    pub(super) fn variable_argument(&mut self) -> Result<Typed> {
        let (layout, mut access) = (&self.input.module.layout, MemoryAccess::default());
        let list = self.address(&mut access)?;
        self.expect(b',')?;
        let ty = self.first_class_type()?;
        let Some(value) = ty.value() else { return Err(self.invalid("`va_arg` reads a scalar or a vector")) };
        let (pointer, alignment) =
            (layout.pointer(layout.generic_space), layout.variadic_alignment.unwrap_or_else(|| layout.alignment(&ty)));
        let cursor = MemoryAccess { memory_type: pointer.without_pointers(), alignment: pointer.bits() / 8, ..access };
        let mut builder = self.builder();
        let next = builder.load(pointer, list, cursor);
        let beyond = builder.offset(next, (alignment - 1).into());
        let place = builder.with_constant(Operation::AND, beyond, !u128::from(alignment - 1));
        let end = builder.offset(place, layout.size(&ty));
        builder.store(end, list, cursor);
        let access = MemoryAccess {
            memory_type: value.without_pointers(),
            alignment,
            address_space: layout.generic_space,
            ..access
        };
        Ok(Typed::Single(value, builder.load(value, place, access)))
    }

    pub(super) fn fence(&mut self) -> Result<Typed> {
        let mut access = MemoryAccess::default();
        self.ordering(&mut access)?;
        self.require(access.ordering > Ordering::Monotonic, "a fence acquires, releases, or does both")?;
        self.builder().memory(Operation::FENCE, ValueType::VOID, &[], access);
        Ok(Typed::Nothing)
    }

    pub(super) fn compare_exchange(&mut self) -> Result<Typed> {
        self.eat_word("weak");
        let mut access = self.access();
        let (pointer, (ty, expected), (new_type, new)) =
            (self.address(&mut access)?, self.next_operand()?, self.next_operand()?);
        self.require(
            ty == new_type && !ty.is_float() && !ty.is_vector(),
            "`cmpxchg` takes two like integers or pointers",
        )?;
        self.ordering(&mut access)?;
        access.ordering = match (access.ordering, self.choose(ORDERINGS).ok_or_else(|| self.expected("an ordering"))?) {
            (Ordering::Release, Ordering::Acquire) => Ordering::AcquireRelease,
            (success, failure) => success.max(failure),
        };
        self.finish_access(&mut access, &Type::Value(ty), true)?;
        let mut builder = self.builder();
        let old = builder.atomic(Operation::ATOMIC_CMP_SWAP, &[pointer, expected, new], access);
        let leaves = SmallVec::from([old, builder.compare(Condition::Eq, old, expected)]);
        Ok(Typed::new(self.structure(self.location, vec![Type::Value(ty), Type::Value(ValueType::I1)], false)?, leaves))
    }

    pub(super) fn read_modify_write(&mut self) -> Result<Typed> {
        let mut access = self.access();
        let is_elementwise = self.eat_word("elementwise");
        let word = self.peek_word();
        let operation = self
            .choose(UPDATES)
            .ok_or_else(|| Error::unsupported(self.location, format_args!("`atomicrmw {word}`")))?;
        let (pointer, (ty, value)) = (self.address(&mut access)?, self.next_operand()?);
        let atomic_type = if is_elementwise { ty.element() } else { ty };
        let suits = if word.starts_with('f') {
            ty.is_float()
        } else {
            !atomic_type.is_vector() && (word == "xchg" || ty.is_integer())
        };
        self.require(suits && (ty.is_vector() || !is_elementwise), "this atomic operation does not take this type")?;
        self.finish_access(&mut access, &Type::Value(atomic_type), true)?;
        let mut builder = self.builder();
        if !is_elementwise {
            return Ok(Typed::Single(ty, builder.atomic(operation, &[pointer, value], access)));
        }
        let mut lanes = builder.lanes(value);
        for (lane, offset) in lanes.iter_mut().zip((0..).step_by(atomic_type.bits() as usize / 8)) {
            let address = builder.offset(pointer, offset);
            *lane = builder.atomic(operation, &[address, *lane], part_of(access, offset, atomic_type));
        }
        Ok(Typed::Single(ty, builder.gather(ty, &lanes)))
    }
}
