//! Reads `Inst`: which bits are fixed, and where the bits of each field lie.
//!
//! Positions count from the lowest bit of the first byte in memory, so the tables know no byte order.

use std::rc::Rc;

use tdl_runtime::machine_code::rows::MAX_SIZE;

use super::Compiler;
use super::variable_length::VariableLengthInst;
use crate::diagnostic::Diagnostic;
use crate::lint::Lint;
use crate::model::Instruction;
use crate::records::{Bit, Bits, Dag, Record, Value};

/// The bits of an instruction.
pub(super) type Words = [u64; MAX_SIZE / 8];

/// The bits that an encoding fixes for the decoder, and what the encoder starts from.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Fixed {
    pub mask: Words,
    pub pattern: Words,
}

/// Bits of a field that one rotation takes to their places in a word.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Segment {
    pub word: u8,
    pub rotation: u8,
    pub mask: u64,
    /// Whether these bits of the field also lie elsewhere.
    pub is_copy: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Field<'r> {
    pub name: &'r str,
    pub segments: Vec<Segment>,
    /// Which of its bits have a place.
    pub placed: u64,
    /// Which of its other bits are one. Only LLVM's descriptions have any.
    pub constant: u64,
    pub source: FieldSource<'r>,
}

/// Where the value of a field comes from. All but the first are for LLVM's descriptions.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum FieldSource<'r> {
    /// The operand or the variable of its name.
    Name,
    /// This slot of the signature.
    Slot(usize),
    /// The operand of its name, through these hooks in place of the operand's own.
    Hooks { encoder: Option<&'r str>, decoder: Option<&'r str> },
    /// It has no segments, and the decoder takes its constant for the operand of its name.
    Constant,
    /// It is a `bits<0>`: the operand of its name is deliberately not encoded.
    Implicit,
}

pub(super) struct Layout<'r> {
    pub size: usize,
    pub fixed: Fixed,
    /// Equal lists of fields are one allocation.
    pub fields: Rc<[Field<'r>]>,
    /// In a shared layout, the field `op`.
    pub opcode: Option<Field<'r>>,
}

impl Segment {
    /// The bits of the field that it holds.
    pub fn field_bits(self) -> u64 {
        self.mask.rotate_right(self.rotation.into())
    }
}

impl Fixed {
    /// Fixes a field to a value.
    pub fn set(&mut self, field: &Field<'_>, value: u64) {
        for segment in &field.segments {
            self.mask[usize::from(segment.word)] |= segment.mask;
            self.pattern[usize::from(segment.word)] |= value.rotate_left(segment.rotation.into()) & segment.mask;
        }
    }

    pub fn union(mut self, other: &Self) -> Self {
        let both = self.mask.iter_mut().zip(other.mask).chain(self.pattern.iter_mut().zip(other.pattern));
        both.for_each(|(word, other)| *word |= other);
        self
    }

    pub fn count(&self) -> u32 {
        self.mask.iter().map(|word| word.count_ones()).sum()
    }

    /// The first `size` bytes of the pattern.
    pub fn bytes(&self, size: usize) -> Vec<u8> {
        self.pattern.iter().flat_map(|word| word.to_le_bytes()).take(size).collect()
    }
}

impl<'r> Field<'r> {
    pub fn new(name: &'r str) -> Self {
        Self { name, segments: Vec::new(), placed: 0, constant: 0, source: FieldSource::Name }
    }

    fn place(&mut self, index: u32, position: usize) {
        let (word, rotation) = ((position / 64) as u8, (position as u32).wrapping_sub(index) as u8 & 63);
        let (mask, is_copy) = (1 << (position % 64), self.placed >> index & 1 != 0);
        self.placed |= 1 << index;
        match self.segments.iter_mut().find(|it| (it.word, it.rotation, it.is_copy) == (word, rotation, is_copy)) {
            Some(segment) => segment.mask |= mask,
            None => self.segments.push(Segment { word, rotation, mask, is_copy }),
        }
    }
}

impl<'r> Compiler<'_, 'r> {
    /// The layout that a record's `Inst` gives; `None` if it has none. A shared layout has no `instruction`.
    pub(super) fn layout(
        &mut self,
        record: Record<'r>,
        instruction: Option<&Instruction<'r>>,
    ) -> Result<Option<Layout<'r>>, Diagnostic> {
        let bits = match record.get(self.keys.inst) {
            Some(Value::Bits(bits)) => bits,
            Some(Value::Dag(dag)) if self.is_imported => return self.read_variable_length_layout(record, dag),
            _ => return Ok(None),
        };
        let written = record.get_int(self.keys.size).and_then(|size| usize::try_from(size).ok()).unwrap_or(0);
        if (written == 0 && self.is_imported) || bits.iter().all(|bit| bit == Bit::Unset) {
            return Ok(None);
        }
        let size = if written == 0 { bits.len().div_ceil(8) } else { written };
        let (fixed, mut fields) = self.read_bits(record, size, bits.len(), |index| match bits.bit(index) {
            Bit::Unresolved if self.is_imported && bits.is_conditionally_unset(index) => Bit::Unset,
            bit => bit,
        })?;
        self.check_size(record, bits, size, &fixed);
        if let Some(instruction) = instruction.filter(|_| self.is_imported) {
            self.resolve_llvm_fields(instruction, record, &mut fields);
        }
        let opcode = fields.iter().position(|field| instruction.is_none() && field.name == "op");
        let opcode = opcode.map(|index| fields.remove(index));
        Ok(Some(Layout { size, fixed, fields: self.intern_fields(fields), opcode }))
    }

    fn read_variable_length_layout(
        &mut self,
        record: Record<'r>,
        dag: Dag<'r>,
    ) -> Result<Option<Layout<'r>>, Diagnostic> {
        let VariableLengthInst { bits, sources, .. } = VariableLengthInst::read(record, dag)?;
        let size = bits.len().div_ceil(8);
        let (fixed, mut fields) = self.read_bits(record, size, bits.len(), |index| bits[index])?;
        for field in &mut fields {
            let mut own_sources = sources.iter().filter(|(name, _)| *name == field.name).map(|&(_, source)| source);
            field.source = own_sources.next().unwrap_or(field.source);
            if own_sources.any(|source| source != field.source) {
                return Err(
                    record.error(format!("the segments of `${}` in `{record}` name different hooks", field.name))
                );
            }
        }
        Ok((size > 0).then(|| Layout { size, fixed, fields: self.intern_fields(fields), opcode: None }))
    }

    /// Sorts the `bit_count` bits of an `Inst` of `size` bytes into fixed ones and fields.
    fn read_bits(
        &self,
        record: Record<'r>,
        size: usize,
        bit_count: usize,
        get_bit: impl Fn(usize) -> Bit<'r>,
    ) -> Result<(Fixed, Vec<Field<'r>>), Diagnostic> {
        if size > MAX_SIZE {
            return Err(record.error(format!("`{record}` takes {size} bytes, and `Inst` may have at most {MAX_SIZE}")));
        }
        let ignored = record
            .get(self.keys.soft_fail)
            .and_then(Value::as_bits)
            .filter(|bits| Value::Bits(*bits).as_int() != Some(0));
        let (mut fixed, mut fields) = (Fixed::default(), Vec::<Field<'r>>::new());
        for index in 0..8 * size {
            let position = if self.is_big_endian { 8 * (size - 1 - index / 8) + index % 8 } else { index };
            let index = if self.reverses_bits { bit_count.wrapping_sub(index + 1) } else { index };
            match if index < bit_count { get_bit(index) } else { Bit::Zero } {
                Bit::Unset => {}
                bit @ (Bit::Zero | Bit::One) => {
                    fixed.mask[position / 64] |=
                        u64::from(ignored.is_none_or(|it| it.bit(index) != Bit::One)) << (position % 64);
                    fixed.pattern[position / 64] |= u64::from(bit == Bit::One) << (position % 64);
                }
                Bit::Field { name, index } if index < 64 => {
                    let known = fields.iter().rposition(|field| field.name == name).unwrap_or(fields.len());
                    if known == fields.len() {
                        fields.push(Field::new(name));
                    }
                    fields[known].place(index, position);
                }
                _ => {
                    let error = record.error(format!(
                        "bit {index} of `{record}` is neither a constant nor one of a field's low 64 bits"
                    ));
                    return Err(error
                        .label(record.field_span("Inst"), "`Inst` is set here")
                        .help("compute it in `Rules`"));
                }
            }
        }
        Ok((fixed, fields))
    }

    fn intern_fields(&mut self, fields: Vec<Field<'r>>) -> Rc<[Field<'r>]> {
        self.field_lists.get(&fields[..]).cloned().unwrap_or_else(|| {
            let fields: Rc<[Field<'r>]> = fields.into();
            self.field_lists.insert(fields.clone());
            fields
        })
    }

    fn check_size(&mut self, record: Record<'r>, bits: Bits<'r>, size: usize, fixed: &Fixed) {
        let is_lost = |&index: &usize| !self.reverses_bits && !matches!(bits.bit(index), Bit::Zero | Bit::Unset);
        let (lint, fault) = match (8 * size..bits.len()).find(is_lost) {
            Some(index) => (Lint::BITS_BEYOND_SIZE, format!("uses bit {index} of `Inst`")),
            None if size > bits.len().div_ceil(8) && !self.is_imported => {
                (Lint::SIZE_BEYOND_BITS, format!("has {} bits in `Inst`", bits.len()))
            }
            None => return,
        };
        let error = record
            .error(format!("`{record}` {fault}, but its `Size` is {size} bytes"))
            .label(record.field_span("Inst"), "`Inst` is set here")
            .label(record.field_span("Size"), "`Size` is set here")
            .note(format!("it would be encoded as {}", show(&fixed.bytes(size))));
        self.report.lint(lint, record, error);
    }

    /// Looks, in an instruction that has no layout of its own, for a field that was meant as one.
    pub(super) fn check_missing_inst(&mut self, record: Record<'r>) {
        let is_usable = |name: &str, value: Value<'r>| name == "Inst" && value.as_bits().is_some();
        let mut fields = self.keys.inst_spellings.iter().filter_map(|&key| record.field(key));
        if let Some(field) = fields.find(|field| !self.is_imported && !is_usable(field.name(), field.value())) {
            let error = record
                .error(format!("`{} {}` gives `{record}` no encoding", field.ty(), field.name()))
                .label(field.span(), "the field is set here")
                .help("an encoding is declared as `bits<n> Inst`");
            self.report.lint(Lint::UNUSABLE_INST, record, error);
        }
    }
}

/// Bytes as an assembler's listing has them.
pub(super) fn show(bytes: &[u8]) -> String {
    format!("[{}]", bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(","))
}
