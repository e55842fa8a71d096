//! Applies LLVM's rules for the variables in `Inst` that do more than carry the operand of their name:
//! padding, positional operands, and operand bits that are constant.

use std::rc::Rc;

use tdl_runtime::Register;

use super::Compiler;
use super::encoding::Binding;
use super::layout::{Field, FieldSource};
use super::scope::{Part, Variable};
use super::shape::{Plain, Shape};
use crate::model::{Instruction, Model, NamedOperand, Signature};
use crate::records::{Bit, Record, Records};

/// How a description treats a variable in `Inst` that is not named after an operand.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PositionalOperands {
    /// It is an error, as from LLVM 17.
    Forbidden,
    /// It takes the next operand.
    All,
    /// It takes the next operand after which no variable is named.
    Unnamed,
}

impl PositionalOperands {
    pub fn read(target: Record<'_>) -> Self {
        let get_setting = |field| target.get_def("InstructionSet")?.get_bit(field);
        match (
            get_setting("useDeprecatedPositionallyEncodedOperands"),
            get_setting("noNamedPositionallyEncodedOperands"),
        ) {
            (Some(false), _) | (_, None) => Self::Forbidden,
            (_, Some(false)) => Self::All,
            (_, Some(true)) => Self::Unnamed,
        }
    }
}

impl<'r> Compiler<'_, 'r> {
    /// Adjusts the `fields` of the `Inst` in `encoding`, which belongs to `instruction`.
    pub(super) fn resolve_llvm_fields(
        &self,
        instruction: &Instruction<'r>,
        encoding: Record<'r>,
        fields: &mut Vec<Field<'r>>,
    ) {
        let signature = &*instruction.signature;
        let is_unmatched = |field: &Field<'r>| signature.find(field.name).is_none();
        if fields.iter().any(is_unmatched) {
            // The encoder leaves padding zero, and the decoder ignores it.
            let is_padding = |field: &Field<'r>| encoding.field(field.name).is_some_and(|it| it.has_field_keyword());
            fields.retain(|field| !(is_unmatched(field) && is_padding(field)));
            if self.positional_operands != PositionalOperands::Forbidden {
                self.assign_positions(instruction, encoding, fields);
            }
        }
        let operands = signature.operands.iter().flat_map(|operand| [operand].into_iter().chain(&operand.parts));
        operands.for_each(|operand| add_constant_bits(operand, encoding, fields));
    }

    /// Gives the variables that match no operand the slots in order, as they are declared.
    fn assign_positions(&self, instruction: &Instruction<'r>, encoding: Record<'r>, fields: &mut [Field<'r>]) {
        let signature = &*instruction.signature;
        let disabled = instruction.record.get_string("DisableEncoding").unwrap_or_default().split([' ', ',', '\t']);
        let disabled: Vec<_> = disabled.filter_map(|name| signature.find(name.strip_prefix('$')?)).collect();
        let is_skipped = |slot: usize| {
            let has_variable = || encoding.get(get_owner(signature, slot).name).is_some();
            disabled.iter().any(|operand| {
                operand.slots.contains(&slot) && (slot == operand.slots.start || operand.parts.is_empty())
            }) || (self.positional_operands == PositionalOperands::Unnamed && has_variable())
        };
        let mut slots = (0..signature.slots.len()).filter(|&slot| !is_skipped(slot));
        for variable in encoding.fields().filter(|variable| signature.find(variable.name()).is_none()) {
            let Some(index) = fields.iter().position(|field| field.name == variable.name()) else { continue };
            let Some(slot) = slots.next() else { return };
            // An operand that is encoded by name too means a misspelled variable, which stays a lint.
            let owner = get_owner(signature, slot);
            if slot != owner.slots.start || fields.iter().all(|field| field.name != owner.name) {
                fields[index].source = FieldSource::Slot(slot);
            }
        }
    }
}

impl<'r> Binding<'_, 'r> {
    /// The bits of a slot. An `EncoderMethod` gives one value for all the slots of its operand.
    pub fn find_positional_variable(&self, slot: usize) -> Option<Variable> {
        let (_, part) = self.scope.parts.iter().find(|(_, part)| part.leaves().contains(&slot))?;
        let has_encoder = part.shape.record.get_string("EncoderMethod").is_some_and(|method| !method.is_empty());
        let child = part.children().find(|(_, child)| child.first_leaf == slot).filter(|_| !has_encoder);
        child.map_or_else(|| part.field("bits"), |(_, child)| child.field("bits"))
    }

    /// Makes the decoder convert the constant of a field without segments into `part`, if it can.
    pub fn add_constant(&mut self, model: &Model<'r>, part: &Part<'r>, field: &Field<'r>) {
        let has_encoding =
            |register: &Register| u64::from(model.registers.all[register.index()].encoding) == field.constant;
        let is_decodable = match part.shape.plain {
            Plain::Group => part.shape.record.get_string("DecoderMethod").is_some_and(|method| !method.is_empty()),
            _ if part.shape.decoder.is_some() => true,
            _ if field.source == FieldSource::Implicit => false,
            Plain::Register(class) => model.registers.classes[class.0 as usize].members.iter().any(has_encoding),
            Plain::Value(..) => true,
        };
        let is_tied = part.leaves().any(|slot| self.instruction.signature.slots[slot].tied.is_some());
        self.constants
            .extend(part.field("bits").filter(|_| is_decodable && !is_tied).map(|bits| (bits, field.constant)));
        if field.source == FieldSource::Implicit {
            self.is_in_rules[part.leaves()].fill(true);
        }
    }

    /// Adds a part for the leaves of `part` that has these hooks, and gives the variable for its bits.
    pub fn override_hooks(
        &mut self,
        part: &Part<'r>,
        encoder: Option<&str>,
        decoder: Option<&str>,
    ) -> Option<Variable> {
        let original = &part.shape;
        let shape = Shape {
            encoder: encoder.map(String::from).or_else(|| original.encoder.clone()),
            decoder: decoder.map(String::from).or_else(|| original.decoder.clone()),
            children: original.children.clone(),
            leaf_count: original.leaf_count,
            field_count: original.field_count,
            ..Shape::plain(original.record, original.plain, original.number)
        };
        let part = self.scope.new_part(Rc::new(shape), Some(part.first_leaf));
        self.is_in_rules.resize(self.scope.count, false);
        self.is_in_rules[part.leaves()].fill(true);
        self.scope.parts.push(("", part.clone()));
        part.field("bits")
    }
}

fn get_owner<'s, 'r>(signature: &'s Signature<'r>, slot: usize) -> &'s NamedOperand<'r> {
    &signature.operands[signature.operands.partition_point(|operand| operand.slots.end <= slot)]
}

/// Records the bits of an operand's variable that the description sets, which `Inst` then has as fixed bits, or not at all.
fn add_constant_bits<'r>(operand: &NamedOperand<'r>, encoding: Record<'r>, fields: &mut Vec<Field<'r>>) {
    let Some(bits) = encoding.get_bits(operand.name).filter(|bits| bits.len() <= 64) else { return };
    let constant = bits.iter().rev().fold(0, |constant, bit| constant << 1 | u64::from(bit == Bit::One));
    match fields.iter_mut().find(|field| field.name == operand.name) {
        Some(field) => field.constant = constant,
        None if bits.iter().all(|bit| matches!(bit, Bit::Zero | Bit::One)) => {
            let source = if bits.is_empty() { FieldSource::Implicit } else { FieldSource::Constant };
            fields.push(Field { constant, source, ..Field::new(operand.name) });
        }
        None => {}
    }
}

/// The `AdditionalEncoding` records of a description, sorted by the instruction that each decodes as.
pub(super) fn list_additional_encodings(records: &Records) -> Vec<(Record<'_>, Record<'_>)> {
    let encodings = records.derived_from("AdditionalEncoding");
    let mut encodings: Vec<_> =
        encodings.filter_map(|encoding| Some((encoding.get_def("AliasOf")?, encoding))).collect();
    encodings.sort_unstable();
    encodings
}
