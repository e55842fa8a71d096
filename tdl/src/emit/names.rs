//! Chooses the Rust name of each record and operand, and reports two that would be the same.

use std::sync::Arc;

use heck::{ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};
use proc_macro2::{Ident, Span};
use rustc_hash::FxHashMap;
use tdl_runtime::OperandKind;

use crate::lint::{Lint, Report};
use crate::model::{Instruction, Model};
use crate::records::Record;

/// The most instructions for which there is an enum; rustc's cost for one grows faster than its size.
pub(super) const MAX_VARIANTS: usize = 1000;
/// The most intrinsics that get constants. LLVM's prelude declares those of all its targets.
const MAX_INTRINSICS: usize = 2000;

/// A style of Rust name.
#[derive(Clone, Copy)]
pub(crate) enum Case {
    /// `ADD_RI`
    Constant,
    /// `AddRi`
    Type,
    /// `add_ri`
    Field,
}

impl Case {
    /// `name` in this style: ASCII, and never empty or led by a digit.
    pub fn apply(self, name: &str) -> String {
        let words = words(name);
        let name = match self {
            Self::Constant => words.to_shouty_snake_case(),
            Self::Type => words.to_upper_camel_case(),
            Self::Field => words.to_snake_case(),
        };
        match name.as_str() {
            "" => self.apply("unnamed"),
            "self" | "Self" | "super" | "crate" => name + "_",
            _ if name.starts_with(|first: char| first.is_ascii_digit()) => format!("_{name}"),
            _ => name,
        }
    }
}

/// Keeps `ADDri` one word, which heck alone would read as `AD` and `Dri`, and drops what Rust does not allow.
fn words(name: &str) -> String {
    let (mut words, mut capitals, mut is_shouting) = (String::with_capacity(name.len()), 0, false);
    for character in name.chars() {
        if character.is_ascii_lowercase() {
            is_shouting |= capitals > 1;
            capitals = 0;
        } else if character.is_ascii_uppercase() {
            if std::mem::take(&mut is_shouting) {
                words.push('_');
            }
            capitals += 1;
        } else if !character.is_ascii_digit() {
            (capitals, is_shouting) = (0, false);
            words.push('_');
            continue;
        }
        words.push(if is_shouting { character.to_ascii_uppercase() } else { character });
    }
    words
}

/// Every keyword of any edition that a name in [`Case::Field`] can be.
const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum extern false final fn \
    for gen if impl in let loop macro match mod move mut override priv pub ref return static struct trait true try type \
    typeof unsafe unsized use virtual where while yield";

/// The token for a name that [`Case::apply`] gave.
pub(crate) fn identifier(name: &str) -> Ident {
    let is_keyword = name.starts_with(char::is_lowercase) && KEYWORDS.split(' ').any(|keyword| keyword == name);
    if is_keyword { Ident::new_raw(name, Span::call_site()) } else { Ident::new(name, Span::call_site()) }
}

/// The names given out in one Rust scope.
pub(crate) struct Scope<'a, 'r> {
    case: Case,
    taken: FxHashMap<String, (&'a str, Record<'r>, u32)>,
}

impl<'a, 'r> Scope<'a, 'r> {
    pub fn new(case: Case) -> Self {
        Self { case, taken: FxHashMap::default() }
    }

    /// The Rust name for `name`, which `record` declares. After a clash that is no error, a number sets it apart.
    pub fn claim(&mut self, name: &'a str, record: Record<'r>, report: &mut Report) -> String {
        let wanted = self.case.apply(name);
        let Some(&(first_name, first, _)) = self.taken.get(&wanted) else {
            self.taken.insert(wanted.clone(), (name, record, 1));
            return wanted;
        };
        let unique = self.number(&wanted, name, record);
        let error = record.error(format!("`{first_name}` and `{name}` both have the Rust name `{wanted}`"));
        let error = if first == record { error } else { error.label(first.span(), format!("`{first_name}` is here")) };
        let help = format!("rename one; where this lint is not an error, `{name}` becomes `{unique}`");
        report.lint(Lint::RUST_NAME_CLASH, record, error.help(help));
        unique
    }

    /// A name like `name` for something that has none of its own.
    pub fn invent(&mut self, name: &str, record: Record<'r>) -> String {
        let wanted = self.case.apply(name);
        if self.taken.contains_key(&wanted) {
            return self.number(&wanted, "", record);
        }
        self.taken.insert(wanted.clone(), ("", record, 1));
        wanted
    }

    fn number(&mut self, wanted: &str, name: &'a str, record: Record<'r>) -> String {
        loop {
            let (_, _, count) = self.taken.get_mut(wanted).expect("only a taken name is numbered");
            *count += 1;
            let numbered = format!("{wanted}_{count}");
            if !self.taken.contains_key(&numbered) {
                self.taken.insert(numbered.clone(), (name, record, 1));
                return numbered;
            }
        }
    }
}

/// An operand list that several instructions may share, as a Rust struct.
pub(super) struct Shape {
    pub name: String,
    pub fields: Vec<(String, OperandKind)>,
    /// The name of the field for further operands, if there may be any.
    pub rest: Option<String>,
}

/// The Rust names of a model, each list in the model's order. `None` is a record that gets no item.
pub(crate) struct Names {
    pub(super) opcodes: Vec<Option<String>>,
    /// Empty if there is no enum.
    pub(super) variants: Vec<Option<String>>,
    pub(super) registers: Vec<Option<String>>,
    pub(super) classes: Vec<Option<String>>,
    pub(super) sub_registers: Vec<Option<String>>,
    pub(super) features: Vec<Option<String>>,
    pub(super) predicates: Vec<Option<String>>,
    pub(super) operations: Vec<Option<String>>,
    pub(super) conventions: Vec<Option<String>>,
    pub(super) saved_registers: Vec<Option<String>>,
    pub(super) shapes: Vec<Shape>,
    /// Each instruction's position in `shapes`; the standard ones have none.
    pub(super) shape_of: Vec<Option<usize>>,
}

impl Names {
    pub fn choose(model: &Model<'_>, report: &mut Report) -> Self {
        let Model { registers, features, instructions, operations, .. } = model;
        let has_few_intrinsics =
            operations.custom.iter().filter(|operation| operation.is_intrinsic).count() <= MAX_INTRINSICS;
        let custom =
            operations.custom.iter().map(|it| named(it.record).filter(|_| has_few_intrinsics || !it.is_intrinsic));
        // Features have constants of their own, and the predicates of hardware modes have none.
        let is_declared = |record| features.feature(record).is_none() && features.predicate(record).is_some();
        let predicates = features.predicates.iter().map(|it| named(it.record).filter(|_| is_declared(it.record)));
        let opcodes = constants(instructions.all.iter().map(|it| Some((it.record.name(), it.record))), report);
        let (shapes, shape_of) = shapes(&instructions.all, report);
        let conventions =
            model.records.derived_from("CallingConv").chain(model.records.derived_from("CalleeSavedRegs"));
        let mut conventions = constants(conventions.map(named), report);
        Self {
            saved_registers: conventions.split_off(model.records.derived_from("CallingConv").count()),
            conventions,
            variants: variants(model, &opcodes),
            opcodes,
            registers: constants(registers.all.iter().map(|it| Some((&*it.name, it.record))), report),
            classes: constants(registers.classes.iter().map(|it| named(it.record)), report),
            sub_registers: constants(registers.indices.iter().map(|it| named(it.record)), report),
            features: constants(features.all.iter().map(|it| named(it.record)), report),
            predicates: constants(predicates, report),
            operations: constants(custom, report),
            shapes,
            shape_of,
        }
    }
}

fn named(record: Record<'_>) -> Option<(&str, Record<'_>)> {
    (!record.is_anonymous()).then(|| (record.name(), record))
}

fn constants<'a, 'r>(
    items: impl Iterator<Item = Option<(&'a str, Record<'r>)>>,
    report: &mut Report,
) -> Vec<Option<String>> {
    let mut scope = Scope::new(Case::Constant);
    scope.taken.reserve(items.size_hint().0);
    items.map(|item| item.map(|(name, record)| scope.claim(name, record, report))).collect()
}

/// Variants follow the constants. Where only a `_` told two apart (`A_1`, `A1`), the second keeps its constant's name.
fn variants(model: &Model<'_>, opcodes: &[Option<String>]) -> Vec<Option<String>> {
    if model.instructions.own().count() > MAX_VARIANTS {
        return Vec::new();
    }
    let mut scope = Scope::new(Case::Type);
    let variant = |(instruction, constant): (&Instruction<'_>, &Option<String>)| {
        let constant = constant.as_ref().filter(|_| !instruction.is_standard)?;
        let wanted = Case::Type.apply(constant);
        let is_free = |name: &String| !scope.taken.contains_key(name);
        let name = [wanted, constant.clone()].into_iter().find(is_free).unwrap_or_else(|| format!("{constant}_"));
        scope.taken.insert(name.clone(), ("", model.target, 1));
        Some(name)
    };
    model.instructions.all.iter().zip(opcodes).map(variant).collect()
}

fn shapes(instructions: &[Instruction<'_>], report: &mut Report) -> (Vec<Shape>, Vec<Option<usize>>) {
    let (mut shapes, mut type_names) = (Vec::new(), Scope::new(Case::Type));
    let (mut by_signature, mut by_fields) = (FxHashMap::default(), FxHashMap::default());
    let mut shape_of = Vec::new();
    for Instruction { record, signature, is_standard, .. } in instructions {
        let new_shape = || {
            let mut scope = Scope::new(Case::Field);
            let fields =
                signature.slots.iter().map(|slot| (scope.claim(&slot.name, *record, report), typed_kind(slot.kind)));
            let fields: Vec<_> = fields.collect();
            let rest = signature.is_variadic.then(|| scope.invent("rest", *record));
            let words: Vec<&str> = fields.iter().map(|(name, _)| name).chain(&rest).map(String::as_str).collect();
            let name = if words.is_empty() { "empty".to_owned() } else { words.join("_") };
            let name = type_names.invent(&name, *record);
            shapes.push(Shape { name, fields, rest });
            shapes.len() - 1
        };
        let known_fields = || {
            let fields: Vec<_> =
                signature.slots.iter().map(|slot| (slot.name.as_str(), typed_kind(slot.kind))).collect();
            *by_fields.entry((fields, signature.is_variadic)).or_insert_with(new_shape)
        };
        shape_of.push((!is_standard).then(|| *by_signature.entry(Arc::as_ptr(signature)).or_insert_with(known_fields)));
    }
    (shapes, shape_of)
}

/// Registers and immediates have Rust types of their own; every other kind is an `Operand`.
fn typed_kind(kind: OperandKind) -> OperandKind {
    if matches!(kind, OperandKind::Register | OperandKind::Immediate) { kind } else { OperandKind::Any }
}

#[cfg(test)]
mod tests {
    use super::Case;

    #[test]
    fn names_follow_their_words() {
        let names =
            ["ADDri", "SELP_b32rr", "HasSMemTime", "Int32Regs", "3d.é+", "+"].map(|name| Case::Constant.apply(name));
        assert_eq!(names, ["ADDRI", "SELP_B32RR", "HAS_SMEM_TIME", "INT32_REGS", "_3D", "UNNAMED"]);
        assert_eq!([Case::Type.apply("SELF"), Case::Field.apply("address.base")], ["Self_", "address_base"]);
    }
}
