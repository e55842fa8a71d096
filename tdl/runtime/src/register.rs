//! Registers, virtual and physical, with their classes, parts and overlaps.

use core::fmt;

use crate::table::{List, Rows, Table, Text};
use crate::{Predicate, Subtarget, Target, ValueType, row};

row! {
    /// One of a target's registers, or a virtual one that an allocator has yet to place.
    pub struct Register(u32);
}

impl Register {
    const VIRTUAL: u32 = 1 << 31;

    /// The target's register at this position in its description.
    #[inline]
    pub const fn physical(index: u32) -> Self {
        assert!(index < Self::VIRTUAL);
        Self(index)
    }

    /// The virtual register with this number, which is below 2³¹.
    #[inline]
    pub const fn new_virtual(number: u32) -> Self {
        assert!(number < Self::VIRTUAL);
        Self(number | Self::VIRTUAL)
    }

    /// Whether an allocator has yet to place this register.
    #[inline]
    pub const fn is_virtual(self) -> bool {
        self.0 & Self::VIRTUAL != 0
    }

    /// A virtual register's number, or a physical one's position.
    #[inline]
    pub const fn index(self) -> usize {
        (self.0 & !Self::VIRTUAL) as usize
    }
}

impl fmt::Debug for Register {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", if self.is_virtual() { '%' } else { '$' }, self.index())
    }
}

row! {
    /// A set of registers that an operand accepts.
    #[derive(Debug)]
    pub struct RegisterClass(pub u32);
}

row! {
    /// The name of a part of a register.
    #[derive(Debug)]
    pub struct SubRegisterIndex(pub u32);
}

row! {
    pub struct RegisterRow {
        pub name: Text,
        pub assembly_name: Text,
        pub encoding: u32,
        pub parts: List<SubRegisterRow>,
        /// The registers whose first part this is.
        pub leads: List<Register>,
        pub units: List<u32>,
    }
}

row! {
    pub struct SubRegisterRow {
        pub index: SubRegisterIndex,
        pub register: Register,
    }
}

row! {
    pub struct SubRegisterIndexRow {
        pub name: Text,
        /// In bits; negative if the description does not say.
        pub offset: i32,
        pub size: i32,
        /// The ranges in other hardware modes than the default.
        pub variants: List<SubRegisterRangeRow>,
    }
}

row! {
    pub struct SubRegisterRangeRow {
        /// The first variant applies whose predicate holds, or that has none.
        pub predicate: Option<Predicate>,
        pub offset: i32,
        pub size: i32,
    }
}

row! {
    pub struct RegisterClassRow {
        pub name: Text,
        pub types: List<ValueType>,
        pub bits: u32,
        pub alignment: u32,
        pub is_allocatable: bool,
        pub members: List<Register>,
        pub alternative_orders: List<List<Register>>,
        /// A bit per register, for those from `32 * first_word` up.
        pub membership: List<u32>,
        pub first_word: u32,
        /// What it is in each hardware mode; empty if the mode does not matter.
        pub variants: List<ClassVariantRow>,
    }
}

row! {
    pub struct ClassVariantRow {
        /// The first variant applies whose predicate holds, or that has none.
        pub predicate: Option<Predicate>,
        pub class: Option<RegisterClass>,
        pub types: List<ValueType>,
        pub bits: u32,
        pub alignment: u32,
    }
}

/// What a description says of a physical register.
#[derive(Clone, Copy)]
pub struct RegisterInfo<'a> {
    table: Table<'a>,
    row: RegisterRow,
}

impl<'a> RegisterInfo<'a> {
    /// The record's name; for a tuple, its parts' names joined by `_`.
    #[inline]
    pub fn name(&self) -> &'a str {
        self.table.text(self.row.name)
    }

    /// The name in assembly.
    #[inline]
    pub fn assembly_name(&self) -> &'a str {
        self.table.text(self.row.assembly_name)
    }

    /// The `HWEncoding`.
    #[inline]
    pub fn encoding(&self) -> u32 {
        self.row.encoding
    }

    /// The register's immediate parts.
    pub fn parts(&self) -> impl ExactSizeIterator<Item = (SubRegisterIndex, Register)> + Clone + use<'a> {
        self.table.list(self.row.parts).map(|part| (part.index, part.register))
    }

    /// The indivisible pieces of storage that the register covers, in rising order.
    /// Two registers overlap exactly if they share one.
    #[inline]
    pub fn units(&self) -> Rows<'a, u32> {
        self.table.list(self.row.units)
    }
}

/// What a description says of a register class.
#[derive(Clone, Copy)]
pub struct RegisterClassInfo<'a> {
    table: Table<'a>,
    class: RegisterClass,
    row: RegisterClassRow,
}

impl<'a> RegisterClassInfo<'a> {
    /// The class that this describes.
    pub fn class(&self) -> RegisterClass {
        self.class
    }

    /// The record's name.
    pub fn name(&self) -> &'a str {
        self.table.text(self.row.name)
    }

    /// The types that its registers hold.
    pub fn types(&self) -> Rows<'a, ValueType> {
        self.table.list(self.row.types)
    }

    /// The size of each register, in bits.
    pub fn bits(&self) -> u32 {
        self.row.bits
    }

    /// The alignment of a spilled register, in bits.
    pub fn alignment(&self) -> u32 {
        self.row.alignment
    }

    /// Whether an allocator may hand its registers out.
    pub fn is_allocatable(&self) -> bool {
        self.row.is_allocatable
    }

    /// Its registers, in allocation order.
    #[inline]
    pub fn members(&self) -> Rows<'a, Register> {
        self.table.list(self.row.members)
    }

    /// The allocation order at this position in `AltOrders`.
    pub fn alternative_order(&self, index: usize) -> Option<Rows<'a, Register>> {
        Some(self.table.list(self.table.list(self.row.alternative_orders).get(index)?))
    }

    /// Whether this physical register is a member.
    #[inline]
    pub fn contains(&self, register: Register) -> bool {
        let word = (register.0 / 32).wrapping_sub(self.row.first_word) as usize;
        self.table.list(self.row.membership).get(word).is_some_and(|word| word >> (register.0 % 32) & 1 != 0)
    }
}

fn to_bit_range(offset: i32, size: i32) -> Option<core::ops::Range<u32>> {
    let (offset, size) = (u32::try_from(offset).ok()?, u32::try_from(size).ok()?);
    Some(offset..offset + size)
}

impl<'a> Target<'a> {
    /// Every physical register.
    pub fn registers(&self) -> impl ExactSizeIterator<Item = Register> + use<> {
        (0..self.root().registers.length).map(Register)
    }

    /// The description of a register; `None` for a virtual one.
    #[inline]
    pub fn register(&self, register: Register) -> Option<RegisterInfo<'a>> {
        let row = self.core.list(self.root().registers).get(register.0 as usize)?;
        Some(RegisterInfo { table: self.core, row })
    }

    /// Every register class.
    pub fn register_classes(&self) -> impl ExactSizeIterator<Item = RegisterClass> + use<> {
        (0..self.root().register_classes.length).map(RegisterClass)
    }

    /// The description of one of this target's classes, with the types and the size of the default hardware mode.
    /// A `RegClassByHwMode` has the members of all the classes that it selects from.
    #[inline]
    pub fn register_class(&self, class: RegisterClass) -> RegisterClassInfo<'a> {
        let row = self.core.list(self.root().register_classes).at(class.0 as usize);
        RegisterClassInfo { table: self.core, class, row }
    }

    /// The description of a class in the hardware mode of `subtarget`. `None` if a `RegClassByHwMode` selects no
    /// class in that mode, or if the answer depends on a mode that only code decides.
    pub fn register_class_for(&self, subtarget: &Subtarget, class: RegisterClass) -> Option<RegisterClassInfo<'a>> {
        let info = self.register_class(class);
        let mut variants = self.core.list(info.row.variants);
        let Some(variant) = variants.find(|it| subtarget.satisfies_all(it.predicate)) else { return Some(info) };
        let (ClassVariantRow { types, bits, alignment, .. }, info) = (variant, self.register_class(variant.class?));
        Some(RegisterClassInfo { row: RegisterClassRow { types, bits, alignment, ..info.row }, ..info })
    }

    /// The number of register units; see [`RegisterInfo::units`].
    pub fn register_unit_count(&self) -> usize {
        self.root().register_units as usize
    }

    /// Whether writing one register changes the other.
    pub fn overlap(&self, first: Register, second: Register) -> bool {
        match (self.register(first), self.register(second)) {
            (Some(first), Some(second)) => first.units().any(|unit| second.units().any(|other| other == unit)),
            _ => first == second,
        }
    }

    /// Every sub-register index.
    pub fn sub_register_indices(&self) -> impl ExactSizeIterator<Item = SubRegisterIndex> + use<> {
        (0..self.root().sub_register_indices.length).map(SubRegisterIndex)
    }

    /// The record name of a sub-register index.
    pub fn sub_register_name(&self, index: SubRegisterIndex) -> &'a str {
        self.core.text(self.core.list(self.root().sub_register_indices).at(index.0 as usize).name)
    }

    /// The bits of a register that `index` names in the default hardware mode, if the description says.
    pub fn sub_register_bits(&self, index: SubRegisterIndex) -> Option<core::ops::Range<u32>> {
        let row = self.core.list(self.root().sub_register_indices).at(index.0 as usize);
        to_bit_range(row.offset, row.size)
    }

    /// The same in the hardware mode of `subtarget`. `None` also if that depends on a mode that only code decides.
    pub fn sub_register_bits_for(
        &self,
        subtarget: &Subtarget,
        index: SubRegisterIndex,
    ) -> Option<core::ops::Range<u32>> {
        let row = self.core.list(self.root().sub_register_indices).at(index.0 as usize);
        match self.core.list(row.variants).find(|variant| subtarget.satisfies_all(variant.predicate)) {
            Some(variant) => to_bit_range(variant.offset, variant.size),
            None => to_bit_range(row.offset, row.size),
        }
    }

    /// A part of a physical register: one declared under `index` at any depth, else the register
    /// that has exactly the bits which `index` names.
    pub fn sub_register(&self, register: Register, index: SubRegisterIndex) -> Option<Register> {
        self.declared_part(register, index).or_else(|| self.part_at(register, self.sub_register_bits(index)?))
    }

    /// The register that consists of exactly these parts.
    pub fn register_of_parts(&self, parts: &[Register]) -> Option<Register> {
        let has_parts = |info: RegisterInfo<'_>| info.parts().map(|part| part.1).eq(parts.iter().copied());
        let mut candidates = self.core.list(self.register(*parts.first()?)?.row.leads);
        candidates.find(|&candidate| self.register(candidate).is_some_and(has_parts))
    }

    fn declared_part(&self, register: Register, index: SubRegisterIndex) -> Option<Register> {
        let mut parts = self.register(register)?.parts();
        let direct = parts.clone().find(|part| part.0 == index).map(|part| part.1);
        // An index counts its bits from the start of the whole, so only a part that starts there passes its own on.
        let starts_at_zero = |outer| self.sub_register_bits(outer).is_none_or(|bits| bits.start == 0);
        direct.or_else(|| {
            parts.find_map(|(outer, part)| self.declared_part(part, index).filter(|_| starts_at_zero(outer)))
        })
    }

    fn part_at(&self, register: Register, wanted: core::ops::Range<u32>) -> Option<Register> {
        let parts = self.register(register)?.parts();
        let parts = parts.filter_map(|(index, part)| Some((self.sub_register_bits(index)?, part)));
        let touched = parts.filter(|(bits, _)| bits.start < wanted.end && wanted.start < bits.end);
        let ((first_bits, first), (last_bits, _)) = (touched.clone().next()?, touched.clone().last()?);
        if first_bits == wanted {
            return Some(first);
        }
        if first_bits.start <= wanted.start && wanted.end <= first_bits.end {
            return self.part_at(first, wanted.start - first_bits.start..wanted.end - first_bits.start);
        }
        let has_touched_parts = |&candidate: &Register| {
            self.register(candidate)
                .is_some_and(|info| info.parts().map(|part| part.1).eq(touched.clone().map(|part| part.1)))
        };
        let mut candidates = self.core.list(self.register(first)?.row.leads);
        candidates.find(has_touched_parts).filter(|_| (first_bits.start..last_bits.end) == wanted)
    }
}
