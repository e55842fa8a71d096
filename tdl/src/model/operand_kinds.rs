//! Works out from an operand's forms which kinds of value it takes.

use rustc_hash::FxHashMap;
use tdl_runtime::machine_code::rows::kind::{ABSENT, NUMBER, REGISTER};

use super::defs_in;
use super::registers::Registers;
use crate::records::{Record, RecordId, Value};

/// Operands that nest deeper are rejected with the machine code, at a lower limit.
const MAX_DEPTH: usize = 256;

/// What is known of the operands that have been looked at. A label or a symbol counts as a number.
#[derive(Default)]
pub(super) struct Kinds<'r> {
    kinds: FxHashMap<RecordId, u8>,
    depth: usize,
    absent_leaves: FxHashMap<(RecordId, &'r str), bool>,
}

impl<'r> Kinds<'r> {
    /// Whether some form of a structured operand leaves this leaf out.
    pub fn may_be_absent(&mut self, operand: Record<'_>, leaf: &'r str) -> bool {
        *self
            .absent_leaves
            .entry((operand.id(), leaf))
            .or_insert_with(|| forms(operand).any(|form| !mentions(form, leaf)))
    }

    /// The set of kinds that a one-leaf operand's forms take; empty if it has no forms.
    pub fn of(&mut self, operand: Record<'_>, registers: &Registers<'_>) -> u8 {
        if let Some(&known) = self.kinds.get(&operand.id()) {
            return known;
        }
        if self.depth == MAX_DEPTH {
            return 0;
        }
        // An operand that contains itself is refused with the machine code.
        self.kinds.insert(operand.id(), 0);
        self.depth += 1;
        let kinds = forms(operand).fold(0, |kinds, form| kinds | self.of_form(operand, form, registers));
        self.depth -= 1;
        self.kinds.insert(operand.id(), kinds);
        kinds
    }

    fn of_form(&mut self, operand: Record<'_>, form: Record<'_>, registers: &Registers<'_>) -> u8 {
        let plain = |operand| if registers.class(operand).is_some() { REGISTER } else { NUMBER };
        let mut parts = form.get_dag("Parts").into_iter().flat_map(|parts| parts.arguments());
        if let Some(inner) = parts.find(|(_, name)| *name == Some("value")).and_then(|(inner, _)| inner.as_def()) {
            return Some(self.of(inner, registers)).filter(|&kinds| kinds != 0).unwrap_or(plain(inner));
        }
        let computes = |operands: &[(Value<'_>, Option<&str>)]| {
            let is_register =
                |(value, _): &(Value<'_>, _)| value.as_def().is_some_and(|it| registers.register(it).is_some());
            operands.iter().any(|(_, name)| *name == Some("value"))
                && operands.len() > 1
                && !operands.iter().any(is_register)
        };
        match form.get("Rules") {
            _ if form.is_a("Symbolic") => NUMBER,
            Some(rules) if any_dag(rules, &computes) => NUMBER,
            _ if mentions(form, "value") => plain(operand),
            _ => ABSENT,
        }
    }
}

/// The forms that give values.
fn forms(operand: Record<'_>) -> impl Iterator<Item = Record<'_>> {
    defs_in(operand, "Forms").filter(|form| form.get_def("Use").is_some_and(|uses| uses.name() != "PrintOnly"))
}

fn mentions(form: Record<'_>, name: &str) -> bool {
    let is_it = |path: &str| {
        path.strip_prefix(name).is_some_and(|rest| !rest.starts_with(|next: char| next.is_ascii_alphanumeric()))
    };
    let has_it = |operands: &[(Value<'_>, Option<&str>)]| operands.iter().any(|(_, name)| name.is_some_and(is_it));
    form.get_string("AsmString")
        .is_some_and(|text| text.split('$').skip(1).any(|path| is_it(path.trim_start_matches('{'))))
        || ["Rules", "Parts"].into_iter().filter_map(|field| form.get(field)).any(|value| any_dag(value, &has_it))
}

/// Whether `test` holds for the arguments of some DAG in a value.
fn any_dag<'r>(value: Value<'r>, test: &impl Fn(&[(Value<'r>, Option<&'r str>)]) -> bool) -> bool {
    match value {
        Value::List(list) => list.iter().any(|item| any_dag(item, test)),
        Value::Dag(dag) => {
            test(&dag.arguments().collect::<Vec<_>>()) || dag.arguments().any(|(inner, _)| any_dag(inner, test))
        }
        _ => false,
    }
}
