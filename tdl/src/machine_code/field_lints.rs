//! The lints on one encoding: operands without bits, fields without operands, and values that do not fit their field.

use rustc_hash::FxHashMap;
use tdl_runtime::machine_code::rows::sign;
use tdl_runtime::{Register, RegisterClass};

use super::Compiler;
use super::encoding::Binding;
use super::form::Form;
use super::layout::{Field, show};
use super::routine::Mode;
use super::scope::{Part, Variable};
use super::shape::{Plain, Shape};
use super::template::{Token, tokens};
use crate::diagnostic::Diagnostic;
use crate::lint::Lint;

/// How the encodings of a class fare in some bits.
#[derive(Clone, Copy)]
pub(super) struct ClassFit {
    /// Whether some member has other bits too.
    pub drops_bits: bool,
    /// Two members that only those tell apart.
    pub collision: Option<(Register, Register)>,
}

impl<'r> Binding<'_, 'r> {
    /// An error at the instruction, which also points at its `Inst`.
    fn error(&self, message: String) -> Diagnostic {
        self.instruction.record.error(message).label(self.record.field_span("Inst"), "`Inst` is set here")
    }

    fn example(&self, field: Option<(&Field<'r>, u64)>) -> String {
        let mut fixed = self.layout.fixed.union(&self.fixed);
        field.into_iter().for_each(|(field, value)| fixed.set(field, value));
        show(&fixed.bytes(self.layout.size))
    }

    fn is_kept(&self, field: Variable) -> bool {
        self.field_of(field).is_some() || self.is_in_rules[field]
    }

    /// Whether a rule or a tie gives a slot its value. Of two tied slots, the first answers for both.
    fn is_decided(&self, slot: Variable) -> bool {
        let has_bits = |part: &Part<'r>| {
            part.shape.has_trailing
                || part.shape.default.is_some()
                || part.leaves().chain(part.fields()).any(|variable| self.is_kept(variable))
        };
        let is_encoded = |other| self.scope.parts.iter().any(|(_, it)| it.leaves().contains(&other) && has_bits(it));
        self.is_in_rules[slot]
            || self.instruction.signature.slots[slot].tied.is_some_and(|other| other < slot || is_encoded(other))
    }

    /// The path to a field of a part that neither `Inst` nor a rule has.
    fn lost_field(&self, part: &Part<'r>, path: &str) -> Option<String> {
        let shape = &part.shape;
        let is_kept = |field| self.is_kept(field);
        let has_forms = shape.has_forms(Mode::Encode);
        let has_one_value = has_forms
            && shape
                .forms_for(Mode::Encode)
                .all(|form| form.constant().is_some_and(|it| Some(it) == shape.forms[0].constant()));
        if part.leaves().all(|leaf| self.is_decided(leaf))
            || has_one_value
            || (shape.default.is_some() && matches!(shape.plain, Plain::Register(_)))
        {
            return None;
        }
        if shape.plain == Plain::Group && !has_forms && part.field("bits").is_some_and(is_kept) {
            return None;
        }
        let own = shape.fields.iter().zip(part.fields()).filter(|_| has_forms || shape.plain != Plain::Group);
        let mut lost = own
            .filter(|&(_, field)| !is_kept(field))
            .map(|(name, _)| if *name == "bits" { path.into() } else { format!("{path}_{name}") });
        lost.next().or_else(|| {
            // A leaf that the forms' rules mention is their concern.
            let is_consumed = |child: &Part<'r>| {
                shape.forms_for(Mode::Encode).any(|form| {
                    let inner =
                        form.scope.parts.iter().find(|(_, it)| it.first_leaf == child.first_leaf - part.first_leaf);
                    inner.is_some_and(|(_, inner)| {
                        inner.leaves().chain(inner.fields()).any(|variable| form.mentions(variable))
                    })
                })
            };
            let mut children = part.children().filter(|(_, child)| !is_consumed(child));
            children.find_map(|(name, child)| self.lost_field(&child, &format!("{path}_{name}")))
        })
    }
}

impl<'r> Compiler<'_, 'r> {
    pub(super) fn class_fit(&mut self, class: RegisterClass, bits: u64) -> ClassFit {
        *self.class_fits.entry((class, bits)).or_insert_with(|| {
            let registers = &self.model.registers;
            let encoding = |member: Register| u64::from(registers.all[member.index()].encoding);
            let (members, mut owners) = (&registers.classes[class.0 as usize].members, FxHashMap::default());
            let mut pairs =
                members.iter().map(|&member| (*owners.entry(encoding(member) & bits).or_insert(member), member));
            let collision = pairs.find(|&(first, second)| encoding(first) != encoding(second));
            ClassFit { drops_bits: members.iter().any(|&member| encoding(member) & !bits != 0), collision }
        })
    }

    pub(super) fn report_stray_field(&mut self, binding: &Binding<'_, 'r>, field: &Field<'r>) {
        let (record, name) = (binding.instruction.record, field.name);
        let error = binding.error(format!("field `{name}` of `{record}` matches no operand"));
        let error = error.label(binding.record.field_span(name), "the field is declared here");
        let has_field = |name: &&str| binding.layout.fields.iter().any(|field| field.name.starts_with(name));
        let is_decided = |part: &Part<'r>| part.leaves().all(|leaf| binding.is_decided(leaf));
        let spare = binding.scope.parts.iter().filter(|(name, part)| !has_field(name) && !is_decided(part));
        let spare: Vec<_> = spare.map(|(name, _)| format!("`${name}`")).collect();
        let error = if spare.is_empty() {
            error
        } else {
            error.help(format!("fields go by name; did you mean {}?", spare.join(" or ")))
        };
        let note = format!("nothing would set its bits, as in {}", binding.example(None));
        self.report.lint(Lint::FIELD_WITHOUT_OPERAND, record, error.note(note));
    }

    pub(super) fn check_binding(&mut self, binding: &Binding<'_, 'r>) {
        let record = binding.instruction.record;
        let text = record.get_string("AsmString").unwrap_or_default();
        let is_printed = |name| tokens(text).any(|token| matches!(token, Token::Operand(other, _) if other == name));
        let has_hook = ["DecoderMethod", "PostEncoderMethod"]
            .iter()
            .any(|field| record.get_string(*field).is_some_and(|name| !name.is_empty()));
        for (name, part) in &binding.scope.parts {
            if let Some(path) =
                binding.lost_field(part, name).filter(|_| !has_hook && (!self.is_imported || is_printed(*name)))
            {
                let is_output = binding.instruction.signature.slots[part.first_leaf].is_output;
                let list = if is_output { "OutOperandList" } else { "InOperandList" };
                let error = binding
                    .error(format!("operand `${name}` of `{record}` has no bits in `Inst`"))
                    .label(record.field_span(list), "the operand is listed here")
                    .note(format!("whatever its value, it would be encoded as {}", binding.example(None)))
                    .help(format!("declare a field `{path}` without a value, and place it in `Inst`"));
                self.report.lint(Lint::OPERAND_NOT_ENCODED, record, error);
            }
            self.check_fit(binding, name, part);
        }
    }

    /// Checks each leaf that goes straight into a field.
    fn check_fit(&mut self, binding: &Binding<'_, 'r>, name: &str, part: &Part<'r>) {
        let shape = &part.shape;
        if !shape.has_forms(Mode::Encode) {
            part.children().for_each(|(_, child)| self.check_fit(binding, name, &child));
        }
        let bits = part.field("bits").filter(|&bits| !binding.is_in_rules[bits]);
        let Some(field) = bits.and_then(|bits| binding.field_of(bits)) else { return };
        let is_bare = |form: &Form<'r>| {
            form.rules.is_empty() && form.scope.parts.iter().all(|(_, it)| it.shape.record == shape.record)
        };
        if let Some(Plain::Register(class)) = shape.plain_for(Mode::Encode) {
            self.check_class(binding, name, class, field);
        } else if shape.number.sign == sign::SIGNED
            && shape.encoder.is_none()
            && shape.forms_for(Mode::Encode).all(is_bare)
        {
            self.check_sign(binding, name, shape, field);
        }
    }

    fn check_sign(&mut self, binding: &Binding<'_, 'r>, name: &str, shape: &Shape<'r>, field: &Field<'r>) {
        let (width, room) = (u32::from(shape.number.width - shape.number.scale), 64 - field.placed.leading_zeros());
        let record = binding.instruction.record;
        // A layout that instructions share may have bits to spare.
        if width > room || (width < room && binding.record == record) {
            let error = binding
                .error(format!("`${name}` of `{record}` has {width} signed bits, but its field has {room}"))
                .label(shape.record.span(), "the operand")
                .note(format!("its sign would be bit {} of the field, and not bit {}", width - 1, room - 1));
            self.report.lint(Lint::MISPLACED_SIGN, record, error);
        }
    }

    fn check_class(&mut self, binding: &Binding<'_, 'r>, name: &str, class: RegisterClass, field: &Field<'r>) {
        let Some((first, second)) = self.class_fit(class, field.placed).collision else { return };
        let (record, registers) = (binding.instruction.record, &self.model.registers);
        let (class, first, second) =
            (registers.classes[class.0 as usize].record, &registers.all[first.index()], &registers.all[second.index()]);
        let width = field.placed.count_ones();
        let error =
            binding.error(format!("class `{class}` does not fit the {width} bits that `${name}` of `{record}` has"));
        let example = binding.example(Some((field, first.encoding.into())));
        let note = format!("with `{}` and with `{}` it would be encoded as {example}", first.name, second.name);
        self.report.lint(Lint::REGISTER_CLASS_TOO_LARGE, record, error.label(class.span(), "the class").note(note));
    }
}
