//! Reads an operand record into its shape: its leaves, its fields, and the forms that relate them to text and bits.

use std::rc::Rc;

use tdl_runtime::machine_code::rows::{Number, StyleRow, kind, sign};
use tdl_runtime::{Operand, RegisterClass};

use super::Compiler;
use super::form::{Form, Piece};
use super::hooks::HookKind;
use super::operand::has_open_comma;
use super::routine::Mode;
use super::scope::Part;
use crate::diagnostic::Diagnostic;
use crate::model::{defs_in, get_sub_operands};
use crate::records::{Record, Value};

/// How deep operands may nest through their forms.
const MAX_DEPTH: usize = 32;
/// The most forms of nested operands that one use of an operand may try. Nested alternatives multiply.
const MAX_NESTED_FORMS: usize = 1 << 18;
/// The most fields of one operand, those of its leaves included.
const MAX_FIELDS: usize = 128;

/// What an operand is for a tool that none of its forms is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Plain {
    Register(RegisterClass),
    /// A number, or a value of any of these [`kind`]s.
    Value(Number, u8),
    /// Its leaves.
    Group,
}

pub(super) struct Shape<'r> {
    pub record: Record<'r>,
    pub plain: Plain,
    /// How its numbers are written, whatever else it takes.
    pub number: Number,
    pub children: Vec<(&'r str, Rc<Shape<'r>>)>,
    /// The names of its own fields. Those of its children follow them.
    pub fields: Vec<&'r str>,
    pub leaf_count: usize,
    pub field_count: usize,
    pub forms: Vec<Form<'r>>,
    pub is_modifier: bool,
    /// Whether some form, at any depth, has a trailing field.
    pub has_trailing: bool,
    /// The most forms that a tool tries for one use of it, those of nested operands included.
    pub expanded_form_count: usize,
    /// Whether some text, at any depth, has a comma outside its brackets.
    pub has_open_comma: bool,
    /// The values of its leaves where it is left out.
    pub default: Option<Vec<Operand>>,
    /// The methods that stand in for its forms.
    pub encoder: Option<String>,
    pub decoder: Option<String>,
    pub printer: Option<&'r str>,
}

impl<'r> Shape<'r> {
    /// A shape with one leaf and no forms.
    pub fn plain(record: Record<'r>, plain: Plain, number: Number) -> Self {
        let (children, forms, default, encoder, decoder, printer) = Default::default();
        let (fields, is_modifier, has_trailing) = (vec!["bits"], false, false);
        let (leaf_count, field_count) = (1, 1);
        Self {
            record,
            plain,
            number,
            children,
            fields,
            leaf_count,
            field_count,
            forms,
            is_modifier,
            has_trailing,
            expanded_form_count: 0,
            has_open_comma: false,
            default,
            encoder,
            decoder,
            printer,
        }
    }

    pub fn forms_for(&self, mode: Mode) -> impl Iterator<Item = &Form<'r>> + Clone {
        self.forms.iter().filter(move |form| form.is_for(mode))
    }

    pub fn has_forms(&self, mode: Mode) -> bool {
        self.forms_for(mode).next().is_some()
    }

    pub fn hook(&self, mode: Mode) -> Option<(HookKind, &str)> {
        match mode {
            Mode::Encode => Some((HookKind::Encode, self.encoder.as_deref()?)),
            Mode::Decode => Some((HookKind::Decode, self.decoder.as_deref()?)),
            Mode::Print => Some((HookKind::Print, self.printer?)),
            Mode::Parse => None,
        }
    }

    /// What it is for a tool that needs neither a form nor a hook.
    pub fn plain_for(&self, mode: Mode) -> Option<Plain> {
        let mut forms = self.forms_for(mode);
        match (self.hook(mode), forms.next(), forms.next()) {
            (None, None, _) => Some(self.plain),
            (None, Some(only), None) if self.field_count == 1 => only.as_plain(mode),
            _ => None,
        }
    }

    /// Whether a comma may belong to its text, and so does not end it.
    pub fn takes_commas(&self) -> bool {
        self.has_open_comma || self.is_modifier || self.plain_for(Mode::Parse) == Some(Plain::Group)
    }

    /// The most forms of the operands inside it that a tool tries. The parser tries every text of every form.
    fn count_nested_forms(&self) -> usize {
        let count_in_form = |form: &Form<'r>| {
            let get_count = |part: &Part<'r>| part.shape.expanded_form_count;
            let written = form
                .texts
                .iter()
                .flatten()
                .map(|piece| if let Piece::Operand(part, _) = piece { get_count(part) } else { 0 });
            written
                .fold(0, usize::saturating_add)
                .max(form.scope.parts.iter().map(|(_, part)| get_count(part)).fold(0, usize::saturating_add))
        };
        let in_children = self.children.iter().map(|(_, child)| child.expanded_form_count).sum();
        self.forms.iter().map(count_in_form).fold(0, usize::saturating_add).max(in_children)
    }

    /// Whether a number in it is a distance from its instruction.
    pub fn is_pc_relative(&self) -> bool {
        self.forms.iter().any(|form| form.symbolic.as_ref().is_some_and(|symbolic| symbolic.is_relative))
    }
}

impl<'r> Compiler<'_, 'r> {
    pub(super) fn shape(&mut self, record: Record<'r>) -> Result<Rc<Shape<'r>>, Diagnostic> {
        if let Some(known) = self.shapes.get(&record) {
            return known.clone();
        }
        if self.shape_depth > MAX_DEPTH {
            return Err(record.error(format!("`{record}` contains itself, or operands nest over {MAX_DEPTH} deep")));
        }
        self.shape_depth += 1;
        let shape = self.read_shape(record).map(Rc::new);
        self.shape_depth -= 1;
        self.shapes.insert(record, shape.clone());
        shape
    }

    /// The shape of what stands before a `:$name` in `owner`.
    pub(super) fn shape_of(&mut self, value: Value<'r>, owner: Record<'r>) -> Result<Rc<Shape<'r>>, Diagnostic> {
        let record = value.as_dag().map_or(value, |dag| dag.operator()).as_def();
        let record = record.filter(|record| self.model.is_imported() || record.is_a("DAGOperand"));
        self.shape(record.ok_or_else(|| owner.error(format!("`{value}` is neither an operand nor a register class")))?)
    }

    fn read_shape(&mut self, record: Record<'r>) -> Result<Shape<'r>, Diagnostic> {
        let number = self.number(record)?;
        let mut shape = Shape::plain(record, self.plain(record, number), number);
        for (value, name) in get_sub_operands(record).into_iter().flat_map(|leaves| leaves.arguments()) {
            shape.children.push((name.unwrap_or_default(), self.shape_of(value, record)?));
        }
        // LLVM treats an operand with one sub-operand as that sub-operand, apart from its own hooks.
        let has_only_child = self.is_imported && matches!(&shape.children[..], [(_, child)] if child.leaf_count == 1);
        let only_child = shape.children.pop_if(|_| has_only_child);
        if let Some((_, child)) = &only_child {
            shape.plain = child.plain;
        } else if !shape.children.is_empty() {
            (shape.plain, shape.leaf_count) =
                (Plain::Group, shape.children.iter().map(|(_, child)| child.leaf_count).sum());
        }
        self.read_hooks(&mut shape);
        if let Some((_, child)) = only_child {
            shape.encoder = shape.encoder.or_else(|| child.encoder.clone());
            shape.decoder = shape.decoder.or_else(|| child.decoder.clone());
        }
        shape.is_modifier = record.get_bit("IsModifier").unwrap_or(false);
        let declared = record.get_strings("Fields").filter(|_| !self.is_imported).unwrap_or_default();
        for form in defs_in(record, "Forms").filter(|form| form.is_a("Form")) {
            shape.forms.push(self.form(&shape, &declared, form).map_err(|error| in_operand(error, record))?);
        }

        let has_hook = shape.encoder.is_some() || shape.decoder.is_some();
        let is_plain = shape.plain != Plain::Group && !(shape.has_forms(Mode::Encode) && shape.has_forms(Mode::Decode));
        shape.fields.retain(|_| has_hook || is_plain);
        let in_forms = shape.forms_for(Mode::Encode).chain(shape.forms_for(Mode::Decode)).flat_map(|form| &form.fields);
        let names: Vec<_> = in_forms.map(|(name, _)| *name).chain(declared).collect();
        for name in names {
            if !shape.fields.contains(&name) {
                shape.fields.push(name);
            }
        }
        shape.field_count =
            shape.fields.len() + shape.children.iter().map(|(_, child)| child.field_count).sum::<usize>();
        if shape.field_count > MAX_FIELDS {
            return Err(record.error(format!("`{record}` has more than {MAX_FIELDS} fields")));
        }
        let nested = shape.forms.iter().flat_map(|form| &form.scope.parts).map(|(_, part)| &part.shape);
        shape.has_trailing = shape.forms.iter().any(|form| !form.trailing.is_empty())
            || nested.chain(shape.children.iter().map(|(_, child)| child)).any(|inner| inner.has_trailing);
        let nested_form_count = shape.count_nested_forms();
        if nested_form_count > MAX_NESTED_FORMS {
            let message = format!(
                "the operands inside `{record}` expand to {nested_form_count} forms, and the limit is {MAX_NESTED_FORMS}"
            );
            return Err(record
                .error(message)
                .help("each form that contains an operand repeats all the forms of that operand"));
        }
        shape.expanded_form_count = nested_form_count + shape.forms.iter().map(|form| form.texts.len()).sum::<usize>();
        let is_comma_open = shape.forms_for(Mode::Parse).flat_map(|form| &form.texts).any(|text| has_open_comma(text));
        shape.has_open_comma = is_comma_open;
        shape.default = self.default_of(&shape);
        self.check_forms(&shape);
        Ok(shape)
    }

    fn plain(&self, record: Record<'r>, number: Number) -> Plain {
        let anything = Plain::Value(number, kind::REGISTER | kind::NUMBER | kind::SYMBOL);
        let operand_type = record.get_string("OperandType").unwrap_or_default();
        let takes_constants = self.is_imported && (operand_type.contains("IMM") || operand_type.contains("INLINE"));
        match self.model.registers.class(record) {
            Some(_) if takes_constants => anything,
            Some(class) => Plain::Register(class),
            None if self.is_imported || record.get("Type").is_none() => anything,
            None => Plain::Value(number, kind::NUMBER | kind::SYMBOL),
        }
    }

    fn read_hooks(&self, shape: &mut Shape<'r>) {
        let record = shape.record;
        let method = |field| record.get_string(field).filter(|name| !name.is_empty());
        // LLVM's C++ takes a group's bits as a whole, and prints numbers with a point in its own way.
        let implied = |verb| (self.is_imported && shape.plain == Plain::Group).then(|| format!("{verb}{record}"));
        let is_float = record.get_def("Type").and_then(|it| self.model.types.get(it)).is_some_and(|it| it.is_float());
        shape.encoder = method("EncoderMethod").map(String::from).or_else(|| implied("encode"));
        let get_inherited_decoder = || {
            let class = record.get_def("RegClass").filter(|_| self.is_imported)?;
            class.get_string("DecoderMethod").filter(|name| !name.is_empty())
        };
        shape.decoder =
            method("DecoderMethod").or_else(get_inherited_decoder).map(String::from).or_else(|| implied("decode"));
        let is_plain = |name: &&str| self.is_imported && *name == "printOperand" && !is_float && shape.leaf_count == 1;
        shape.printer = method("PrintMethod").filter(|name| !is_plain(name));
    }

    fn default_of(&self, shape: &Shape<'r>) -> Option<Vec<Operand>> {
        let constant = |mut value: Value<'r>| {
            // LLVM gives a default its type: `(i32 0)`.
            value = value.as_dag().and_then(|typed| typed.arguments().next()).map_or(value, |(inner, _)| inner);
            let register = value
                .as_def()
                .map(|record| self.model.registers.register(record).map_or(Operand::Absent, Operand::from));
            register.or(value.as_int().map(Operand::from)).unwrap_or_default()
        };
        let written = shape.record.get_dag("DefaultOps").filter(|defaults| defaults.len() == shape.leaf_count);
        written.map(|defaults| defaults.arguments().map(|(value, _)| constant(value)).collect()).or_else(|| {
            let Plain::Register(class) = shape.plain else { return None };
            let members = &self.model.registers.classes[class.0 as usize].members;
            (members.len() == 1 && shape.forms.is_empty()).then(|| vec![members[0].into()])
        })
    }

    fn number(&mut self, record: Record<'r>) -> Result<Number, Diagnostic> {
        let any = Number { width: 64, sign: sign::LOOSE, ..Number::default() };
        if self.is_imported || !record.is_a("OperandForms") {
            return Ok(any);
        }
        let (width, scale) = (record.int("Width")?, record.int("Scale")?);
        if !(0..=64).contains(&width) || scale < 0 || scale >= if width == 0 { 63 } else { width.min(63) } {
            return Err(record.error(format!("`{record}` needs a `Width` from 0 to 64, and a `Scale` below that")));
        }
        let sign = match record.def("Sign")?.name() {
            _ if width == 0 => sign::LOOSE,
            "Signed" => sign::SIGNED,
            "AnySign" => sign::ANY,
            _ => sign::UNSIGNED,
        };
        let exponent = match record.get_def("FloatType").map(Record::name) {
            None => 0,
            Some("f16") => 5,
            Some("f32") => 8,
            Some("bf16") => 9,
            Some("f64") => 11,
            Some(other) => return Err(record.error(format!("the parser cannot convert numbers to `{other}`"))),
        };
        let width = if width == 0 { any.width } else { width as u8 };
        Ok(Number { width, sign, scale: scale as u8, exponent, style: self.style(record.def("Style")?)? })
    }

    fn style(&mut self, style: Record<'r>) -> Result<u32, Diagnostic> {
        let (radix, digits, prefix) = (style.int("Radix")?, style.int("Digits")?, style.string("Prefix")?);
        if ![2, 8, 10, 16].contains(&radix) || !(1..=64).contains(&digits) {
            return Err(style.error("a number's `Radix` is 2, 8, 10 or 16, and it has 1 to 64 `Digits`"));
        }
        let (is_upper_case, is_exact) = (style.bit("IsUpperCase")?, style.bit("IsExact")?);
        if (radix, digits, prefix, is_exact) == (10, 1, "", false) {
            return Ok(0);
        }
        let row = StyleRow {
            radix: radix as u32,
            digits: digits as u32,
            is_upper_case,
            is_exact,
            prefix: self.table.text(prefix),
        };
        Ok(self.table.row(row).start + 1)
    }
}

/// Says which operand a faulty form belongs to, unless an operand inside it has been named already.
pub(super) fn in_operand(error: Diagnostic, operand: Record<'_>) -> Diagnostic {
    if error.labels.is_empty() { error.label(operand.span(), "in a form of this operand") } else { error }
}
