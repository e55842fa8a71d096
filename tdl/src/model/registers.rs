//! Reads registers, tuples, classes and sub-register indices.
//!
//! Declared registers are numbered in definition order and tuples after them. Each register ends
//! with its units: the pieces of storage by which overlap is decided.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use tdl_runtime::{Register, RegisterClass, SubRegisterIndex, ValueType};

use super::modes::{select_object, select_object_or_first};
use super::sets::{Members, SetReader};
use super::{Types, defs_in};
use crate::diagnostic::Diagnostic;
use crate::lint::Report;
use crate::records::{Bit, Record, RecordId, Records, Value};
use crate::source::Span;

/// How deep registers may nest in registers, and sets in sets.
const MAX_DEPTH: u32 = 64;

/// The most members of sets, units of registers and bytes in the names of tuples, in all. Chains of sets make each quadratic, or worse.
const MAX_TOTAL_SIZE: usize = 1 << 23;

/// A physical register.
pub struct RegisterModel<'r> {
    /// Its `Register` record, or the `RegisterTuples` that made it.
    pub record: Record<'r>,
    /// Whether a `RegisterTuples` made it.
    pub is_tuple: bool,
    /// The record's name; for a tuple, its parts' names joined by `_`.
    pub name: Cow<'r, str>,
    /// Its name in assembly; empty for a tuple that was given none.
    pub assembly_name: &'r str,
    /// Other names that the assembler accepts.
    pub other_names: Vec<&'r str>,
    /// Its `HWEncoding`.
    pub encoding: u32,
    /// Its immediate parts.
    pub parts: Vec<(SubRegisterIndex, Register)>,
    /// The pieces of storage that it covers, in rising order.
    pub units: Vec<u32>,
}

/// A register class.
pub struct ClassModel<'r> {
    /// Its record.
    pub record: Record<'r>,
    /// Whether it is a `RegClassByHwMode`. Its members are then those of all the classes that it selects from.
    pub is_selector: bool,
    /// The types that it holds, in the default hardware mode.
    pub types: Vec<ValueType>,
    /// The size of a register in bits, likewise.
    pub bits: u32,
    /// Its registers, in allocation order.
    pub members: Vec<Register>,
    /// Its `AltOrders`.
    pub alternative_orders: Vec<Vec<Register>>,
}

/// A sub-register index.
pub struct IndexModel<'r> {
    /// Its record.
    pub record: Record<'r>,
    /// The part's first bit; negative if unknown.
    pub offset: i32,
    /// The part's size in bits; negative if unknown.
    pub size: i32,
}

/// The registers of a description.
pub struct Registers<'r> {
    /// By [`Register::index`].
    pub all: Vec<RegisterModel<'r>>,
    /// By the number in [`RegisterClass`].
    pub classes: Vec<ClassModel<'r>>,
    /// By the number in [`SubRegisterIndex`].
    pub indices: Vec<IndexModel<'r>>,
    /// How many units there are.
    pub unit_count: u32,
    /// What counts against [`MAX_TOTAL_SIZE`].
    total_size: usize,
    records: &'r Records,
    entities: FxHashMap<RecordId, Entity>,
    /// The members of each class and tuple record that has been expanded.
    sets: FxHashMap<RecordId, Vec<Register>>,
    tuples: FxHashMap<Vec<(SubRegisterIndex, Register)>, Register>,
}

#[derive(Clone, Copy)]
enum Entity {
    Register(Register),
    Class(RegisterClass),
    Index(SubRegisterIndex),
}

impl<'r> Registers<'r> {
    pub(super) fn read(records: &'r Records, types: &Types<'r>, report: &mut Report) -> Self {
        let (all, classes, indices) = Default::default();
        let (entities, sets, tuples) = Default::default();
        let mut registers =
            Self { all, classes, indices, unit_count: 0, total_size: 0, records, entities, sets, tuples };
        records.derived_from("SubRegIndex").for_each(|record| registers.add_index(record));
        for (index, record) in records.derived_from("Register").enumerate() {
            registers.entities.insert(record.id(), Entity::Register(Register::physical(index as u32)));
        }
        records.derived_from("Register").for_each(|record| registers.add_register(record, report));
        // Past the size limit every set fails, and only the first is reported.
        for record in records.derived_from("RegisterTuples") {
            if registers.total_size <= MAX_TOTAL_SIZE {
                report.accept(registers.expand(record, 0));
            }
        }
        for record in records.derived_from("RegisterClass") {
            let is_within_limit = registers.total_size <= MAX_TOTAL_SIZE;
            let result = registers.add_class(record, types);
            is_within_limit.then(|| report.accept(result));
        }
        for record in records.derived_from("RegClassByHwMode") {
            report.accept(registers.add_class_selector(record));
        }
        if registers.total_size <= MAX_TOTAL_SIZE {
            report.accept(registers.assign_units());
        }
        registers
    }

    /// The register that a record declares.
    pub fn register(&self, record: Record<'_>) -> Option<Register> {
        if let Entity::Register(register) = self.entities.get(&record.id())? { Some(*register) } else { None }
    }

    /// The sub-register index that a record declares.
    pub fn index(&self, record: Record<'_>) -> Option<SubRegisterIndex> {
        if let Entity::Index(index) = self.entities.get(&record.id())? { Some(*index) } else { None }
    }

    /// The class that a record declares, or wraps in its `RegClass` field.
    pub fn class(&self, record: Record<'_>) -> Option<RegisterClass> {
        let direct = |record: Record<'_>| match self.entities.get(&record.id())? {
            Entity::Class(class) => Some(*class),
            _ => None,
        };
        direct(record).or_else(|| direct(record.get_def("RegClass")?))
    }

    /// The class that a `RegClassByHwMode` selects in a hardware mode, if any. Every other class selects itself.
    pub fn select_class(&self, class: RegisterClass, mode: Option<Record<'r>>) -> Option<RegisterClass> {
        let ClassModel { record, is_selector, .. } = self.classes[class.0 as usize];
        if is_selector { self.class(select_object(record, mode)?) } else { Some(class) }
    }

    /// The registers of a set expression, such as `(add R0, Saved)`. Errors point at `span`.
    pub fn set(&self, value: Value<'r>, span: Span) -> Result<Vec<Register>, Diagnostic> {
        self.nested_set(value, span, &mut FxHashMap::default(), 0)
    }

    /// `saved` holds each `CalleeSavedRegs` that has been expanded.
    fn nested_set(
        &self,
        value: Value<'r>,
        span: Span,
        saved: &mut FxHashMap<RecordId, Vec<Register>>,
        depth: u32,
    ) -> Result<Vec<Register>, Diagnostic> {
        let members = &mut |record: Record<'r>| {
            let Some(list) = record.get("SaveList") else { return Ok(self.known_members(record)) };
            if depth > MAX_DEPTH {
                return Err(too_deep(record));
            }
            if !saved.contains_key(&record.id()) {
                let members = self.nested_set(list, span, saved, depth + 1)?;
                saved.insert(record.id(), members);
            }
            Ok(saved.get(&record.id()).map(|members| members[..].into()))
        };
        SetReader { records: self.records, span, members }.set(value)
    }

    /// The registers in a list field such as `Uses`.
    pub fn listed(&self, record: Record<'r>, field: &str) -> Vec<Register> {
        defs_in(record, field).filter_map(|register| self.register(register)).collect()
    }

    fn known_members(&self, record: Record<'r>) -> Members {
        self.register(record)
            .map(|register| [register][..].into())
            .or_else(|| Some(self.sets.get(&record.id())?[..].into()))
    }

    fn add_index(&mut self, record: Record<'r>) {
        let (offset, size) = read_index_range(record, None);
        self.entities.insert(record.id(), Entity::Index(SubRegisterIndex(self.indices.len() as u32)));
        self.indices.push(IndexModel { record, offset, size });
    }

    fn add_register(&mut self, record: Record<'r>, report: &mut Report) {
        let parts = self.listed(record, "SubRegs");
        let indices = report.accept(self.part_indices(record, parts.len())).unwrap_or_default();
        self.all.push(RegisterModel {
            record,
            is_tuple: false,
            name: record.name().into(),
            assembly_name: report.accept(record.string("AsmName")).unwrap_or_default(),
            other_names: record.get_strings("AltNames").unwrap_or_default(),
            encoding: encoding(record),
            parts: indices.into_iter().zip(parts).collect(),
            units: Vec::new(),
        });
    }

    fn part_indices(&self, record: Record<'r>, parts: usize) -> Result<Vec<SubRegisterIndex>, Diagnostic> {
        let indices: Vec<_> = defs_in(record, "SubRegIndices").filter_map(|index| self.index(index)).collect();
        if indices.len() != parts {
            let (name, indices) = (record.name(), indices.len());
            return Err(record.error(format!("`{name}` has {parts} `SubRegs` but {indices} `SubRegIndices`")));
        }
        Ok(indices)
    }

    /// The members of a register, a class or a `RegisterTuples`, which may make new tuples.
    fn expand(&mut self, record: Record<'r>, depth: u32) -> Result<Members, Diagnostic> {
        self.add_size(record, self.sets.get(&record.id()).map_or(1, Vec::len))?;
        if let Some(members) = self.known_members(record) {
            return Ok(Some(members));
        }
        let members = if depth > MAX_DEPTH {
            Err(too_deep(record))
        } else if record.is_a("RegisterTuples") {
            self.make_tuples(record, depth)
        } else if record.is_a("RegisterClass") {
            self.expand_set(Value::Dag(record.dag("MemberList")?), record.field_span("MemberList"), depth)
        } else {
            return Ok(None);
        };
        // A set that failed counts as empty from here on, so that its error is given once.
        self.sets.insert(record.id(), members.as_ref().cloned().unwrap_or_default());
        members.map(|members| Some(members.into()))
    }

    fn add_size(&mut self, record: Record<'r>, size: usize) -> Result<(), Diagnostic> {
        self.total_size = self.total_size.saturating_add(size);
        if self.total_size > MAX_TOTAL_SIZE {
            let message = format!(
                "with `{record}`, the register sets, units and tuple names exceed the limit of {MAX_TOTAL_SIZE} in total size"
            );
            return Err(record.error(message));
        }
        Ok(())
    }

    fn expand_set(&mut self, value: Value<'r>, span: Span, depth: u32) -> Result<Vec<Register>, Diagnostic> {
        SetReader { records: self.records, span, members: &mut |record| self.expand(record, depth + 1) }.set(value)
    }

    fn make_tuples(&mut self, record: Record<'r>, depth: u32) -> Result<Vec<Register>, Diagnostic> {
        let sets = record.list("SubRegs")?.iter().map(|set| self.expand_set(set, record.span(), depth));
        let sets = sets.collect::<Result<Vec<_>, _>>()?;
        let indices = self.part_indices(record, sets.len())?;
        let names = record.get_strings("RegAsmNames").unwrap_or_default();
        let count = sets.iter().map(Vec::len).min().unwrap_or(0);
        if (1..count).contains(&names.len()) {
            return Err(record.error(format!("`{}` makes {count} tuples but names {}", record.name(), names.len())));
        }
        self.add_size(
            record,
            sets.iter().flat_map(|set| &set[..count]).map(|part| self.all[part.index()].name.len() + 1).sum(),
        )?;
        let tuple = |position: usize| {
            let parts = indices.iter().zip(&sets).map(|(&index, set)| (index, set[position])).collect();
            self.tuple(record, parts, names.get(position).copied().unwrap_or_default())
        };
        Ok((0..count).map(tuple).collect())
    }

    fn tuple(&mut self, record: Record<'r>, parts: Vec<(SubRegisterIndex, Register)>, text: &'r str) -> Register {
        *self.tuples.entry(parts).or_insert_with_key(|parts| {
            let names: Vec<&str> = parts.iter().map(|(_, part)| &*self.all[part.index()].name).collect();
            let (name, encoding) = (names.join("_").into(), self.all[parts[0].1.index()].encoding);
            let (parts, other_names, units) = (parts.clone(), Vec::new(), Vec::new());
            let assembly_name = text;
            self.all.push(RegisterModel {
                record,
                is_tuple: true,
                name,
                assembly_name,
                other_names,
                encoding,
                parts,
                units,
            });
            Register::physical(self.all.len() as u32 - 1)
        })
    }

    fn add_class(&mut self, record: Record<'r>, types: &Types<'r>) -> Result<(), Diagnostic> {
        let (bits, _) = read_class_size(record, None);
        let types = defs_in(record, "RegTypes").filter_map(|value_type| types.get(value_type)).collect();
        // The class is known even if its members are faulty, so that its users give no further errors.
        let index = self.classes.len();
        self.entities.insert(record.id(), Entity::Class(RegisterClass(index as u32)));
        let (members, alternative_orders) = Default::default();
        self.classes.push(ClassModel { record, is_selector: false, types, bits, members, alternative_orders });
        self.classes[index].members = self.expand(record, 0)?.unwrap_or_default().into_vec();
        for order in record.get_list("AltOrders").into_iter().flat_map(|orders| orders.iter()) {
            let order = self.expand_set(order, record.field_span("AltOrders"), 0)?;
            self.classes[index].alternative_orders.push(order);
        }
        Ok(())
    }

    fn add_class_selector(&mut self, record: Record<'r>) -> Result<(), Diagnostic> {
        let default = select_object_or_first(record, None).and_then(|class| self.class(class));
        let default = default.ok_or_else(|| record.error(format!("`{record}` selects no register class")))?;
        let members = self.set(Value::List(record.list("Objects")?), record.field_span("Objects"))?;
        let ClassModel { ref types, bits, .. } = self.classes[default.0 as usize];
        let (types, alternative_orders) = (types.clone(), Vec::new());
        self.entities.insert(record.id(), Entity::Class(RegisterClass(self.classes.len() as u32)));
        self.classes.push(ClassModel { record, is_selector: true, types, bits, members, alternative_orders });
        Ok(())
    }

    /// Gives a unit to each register without parts and to each pair of aliases, then hands units up to the wholes.
    fn assign_units(&mut self) -> Result<(), Diagnostic> {
        for index in 0..self.all.len() {
            let RegisterModel { record, is_tuple, ref parts, .. } = self.all[index];
            let own = parts.is_empty().then_some(Register::physical(index as u32));
            let aliases = if is_tuple { Vec::new() } else { self.listed(record, "Aliases") };
            for sharer in own.into_iter().chain(aliases) {
                self.all[index].units.push(self.unit_count);
                self.all[sharer.index()].units.push(self.unit_count);
                self.unit_count += 1;
            }
        }
        let mut heights = vec![None; self.all.len()];
        (0..self.all.len()).try_for_each(|index| self.gather_units(index, &mut heights, 0).map(drop))
    }

    /// Adds its parts' units to a register, and gives the number of levels below it.
    fn gather_units(&mut self, index: usize, heights: &mut [Option<u32>], depth: u32) -> Result<u32, Diagnostic> {
        if depth + heights[index].unwrap_or(0) > MAX_DEPTH {
            return Err(too_deep(self.all[index].record));
        }
        if let Some(height) = heights[index] {
            return Ok(height);
        }
        let (mut units, mut height) = (std::mem::take(&mut self.all[index].units), 0);
        for position in 0..self.all[index].parts.len() {
            let (_, part) = self.all[index].parts[position];
            height = height.max(1 + self.gather_units(part.index(), heights, depth + 1)?);
            self.add_size(self.all[index].record, self.all[part.index()].units.len())?;
            units.extend(&self.all[part.index()].units);
        }
        units.sort_unstable();
        units.dedup();
        self.all[index].units = units;
        heights[index] = Some(height);
        Ok(height)
    }
}

/// The offset and the size of a `SubRegIndex` in a hardware mode; negative if unknown.
pub(super) fn read_index_range<'r>(index: Record<'r>, mode: Option<Record<'r>>) -> (i32, i32) {
    let range = index.get_def("SubRegRanges").and_then(|ranges| select_object(ranges, mode)).unwrap_or(index);
    let read_number = |field| range.get_int(field).and_then(|number| i32::try_from(number).ok()).unwrap_or(-1);
    (read_number("Offset"), read_number("Size"))
}

/// The size and the spill alignment of the registers of a `RegisterClass` in a hardware mode, in bits.
pub(super) fn read_class_size<'r>(class: Record<'r>, mode: Option<Record<'r>>) -> (u32, u32) {
    let read_bits = |record: Record<'r>, field| record.get_int(field).filter(|&bits| bits > 0);
    let info = class.get_def("RegInfos").and_then(|infos| select_object(infos, mode));
    let read_type_size = || {
        let first_type = defs_in(class, "RegTypes").next()?;
        read_bits(select_object_or_first(first_type, mode).unwrap_or(first_type), "Size")
    };
    let size = info.and_then(|info| read_bits(info, "RegSize")).or_else(|| read_bits(class, "Size"));
    let alignment = info.and_then(|info| read_bits(info, "SpillAlignment")).or_else(|| read_bits(class, "Alignment"));
    (size.or_else(read_type_size).unwrap_or(0) as u32, alignment.unwrap_or(0) as u32)
}

/// The `HWEncoding`, with bits that the description leaves unset read as zero.
fn encoding(record: Record<'_>) -> u32 {
    let Some(bits) = record.get_bits("HWEncoding") else { return 0 };
    bits.iter().take(32).enumerate().map(|(index, bit)| u32::from(bit == Bit::One) << index).sum()
}

fn too_deep(record: Record<'_>) -> Diagnostic {
    record.error(format!("`{}` contains itself, or nests more than {MAX_DEPTH} deep", record.name()))
}
