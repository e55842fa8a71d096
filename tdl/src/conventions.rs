//! Reads calling conventions and sets of callee-saved registers into their table.

use rustc_hash::FxHashMap;
use tdl_runtime::Register;
use tdl_runtime::convention::{ActionKind, ActionRow, Attributes, ConventionRoot, SavedRow};

use crate::diagnostic::Diagnostic;
use crate::lint::Report;
use crate::model::{Model, defs_in};
use crate::records::{Record, RecordId};
use crate::table::{OwnedTable, TableBuilder};

/// How deep actions may nest, delegation included.
const MAX_DEPTH: u32 = 200;
/// The most actions in a convention, counting one each time that it is reached.
const MAX_ACTIONS: usize = 1 << 16;
/// The most bytes in the size or alignment of a stack slot.
const MAX_BYTES: i64 = 1 << 20;

/// The classes of action. A class stands before those that it derives from, in either prelude.
const KINDS: &[(&str, ActionKind, Attributes)] = &[
    ("CallingConv", ActionKind::Sequence, Attributes::NONE),
    ("CCIfType", ActionKind::IfType, Attributes::NONE),
    ("CCIfPredicate", ActionKind::IfPredicate, Attributes::NONE),
    ("CCIfPtr", ActionKind::IfAny, Attributes::POINTER),
    ("CCIfInReg", ActionKind::IfAny, Attributes::IN_REGISTER),
    ("CCIfNotInReg", ActionKind::IfNone, Attributes::IN_REGISTER),
    ("CCIfByVal", ActionKind::IfAny, Attributes::BY_VALUE),
    ("CCIfSRet", ActionKind::IfAny, Attributes::STRUCT_RETURN),
    ("CCIfNest", ActionKind::IfAny, Attributes::NEST),
    ("CCIfSplit", ActionKind::IfAny, Attributes::SPLIT),
    ("CCIfExtend", ActionKind::IfAny, Attributes(Attributes::SIGN_EXTEND.0 | Attributes::ZERO_EXTEND.0)),
    ("CCIfVarArg", ActionKind::IfAny, Attributes::VARIADIC),
    ("CCIfNotVarArg", ActionKind::IfNone, Attributes::VARIADIC),
    ("CCIf", ActionKind::IfCode, Attributes::NONE),
    ("CCAssignToReg", ActionKind::Register, Attributes::NONE),
    ("CCAssignToRegWithShadow", ActionKind::Register, Attributes::NONE),
    ("CCAssignToRegTuple", ActionKind::Register, Attributes::NONE),
    ("CCPassByVal", ActionKind::Copy, Attributes::NONE),
    ("CCAssignToStack", ActionKind::Stack, Attributes::NONE),
    ("CCAssignToStackWithShadow", ActionKind::Stack, Attributes::NONE),
    ("CCPromoteToType", ActionKind::Promote, Attributes::NONE),
    ("CCPromoteToUpperBitsInType", ActionKind::PromoteToUpperBits, Attributes::NONE),
    ("CCBitConvertToType", ActionKind::Bitcast, Attributes::NONE),
    ("CCTruncToType", ActionKind::Truncate, Attributes::NONE),
    ("CCPassIndirect", ActionKind::Indirect, Attributes::NONE),
];

/// The table, with conventions and sets each in definition order.
pub(crate) fn build(model: &Model<'_>, report: &mut Report) -> OwnedTable {
    let mut writer =
        Writer { model, table: TableBuilder::default(), known: FxHashMap::default(), extents: FxHashMap::default() };
    let conventions = model.records.derived_from("CallingConv").map(|record| report.accept(writer.action(record, 0)));
    let conventions: Vec<ActionRow> = conventions.map(Option::unwrap_or_default).collect();
    let mut table = writer.table;
    let saved = table.list_of(model.records.derived_from("CalleeSavedRegs"), |table, record| {
        let [saved, preserved] = ["SaveList", "OtherPreserved"].map(|field| {
            let written = record.get(field).filter(|set| !set.is_unset());
            let registers = written.and_then(|set| report.accept(model.registers.set(set, record.field_span(field))));
            table.list(&registers.unwrap_or_default())
        });
        SavedRow { saved, preserved }
    });
    let conventions = table.list(&conventions);
    table.finish(ConventionRoot { conventions, saved })
}

struct Writer<'a, 'r> {
    model: &'a Model<'r>,
    table: TableBuilder,
    known: FxHashMap<RecordId, ActionRow>,
    /// For each known action, how many levels lie below it, and how many actions it expands to.
    extents: FxHashMap<RecordId, (u32, usize)>,
}

impl<'r> Writer<'_, 'r> {
    fn action(&mut self, record: Record<'r>, depth: u32) -> Result<ActionRow, Diagnostic> {
        if depth + self.extents.get(&record.id()).map_or(0, |extent| extent.0) > MAX_DEPTH {
            return Err(record.error(format!("this action leads back to itself, or nests over {MAX_DEPTH} deep")));
        }
        if let Some(known) = self.known.get(&record.id()) {
            return Ok(*known);
        }
        let is_custom = record.is_a("CCCustom") || record.get_bit("Custom").unwrap_or(false);
        let row = match KINDS.iter().find(|(class, ..)| record.is_a(*class)) {
            _ if record.is_a("CCDelegateTo") => self.action(record.def("CC")?, depth + 1)?,
            _ if is_custom => {
                let code = self.table.text(record.get_string("FuncName").unwrap_or(record.name()));
                ActionRow { kind: ActionKind::Custom, code, ..ActionRow::default() }
            }
            Some(&(_, kind, attributes)) => self.row(record, kind, attributes, depth)?,
            None => return Err(record.error(format!("`{}` is no kind of action that TDL knows", record.name()))),
        };
        let inner = defs_in(record, "Actions").chain(record.get_def("SubAction")).chain(record.get_def("CC"));
        let extents = inner.filter_map(|action| self.extents.get(&action.id()));
        let (height, count) = extents.fold((0, 1), |(height, count), inner| (height.max(inner.0 + 1), count + inner.1));
        if count > MAX_ACTIONS {
            return Err(record.error(format!("with its delegations, this expands to more than {MAX_ACTIONS} actions")));
        }
        self.extents.insert(record.id(), (height, count));
        self.known.insert(record.id(), row);
        Ok(row)
    }

    fn row(
        &mut self,
        record: Record<'r>,
        kind: ActionKind,
        attributes: Attributes,
        depth: u32,
    ) -> Result<ActionRow, Diagnostic> {
        let Model { types, registers, features, .. } = self.model;
        let inner = defs_in(record, "Actions").chain(record.get_def("SubAction"));
        let mut actions = inner.map(|action| self.action(action, depth + 1)).collect::<Result<Vec<_>, _>>()?;
        let type_records = || defs_in(record, "VTs").chain(record.get_def("DestTy"));
        if let Some(selector) = type_records().find(|it| it.is_a("HwModeSelect")) {
            return Err(record
                .error(format!("a calling convention cannot use `{selector}`, which depends on the hardware mode")));
        }
        let types: Vec<_> = type_records().filter_map(|it| types.get(it)).collect();
        let bytes = |field| match record.get_int(field).unwrap_or(0) {
            bytes @ 0..=MAX_BYTES => Ok(bytes as u32),
            _ => Err(record.error(format!("`{field}` must be from 0 to {MAX_BYTES}"))),
        };
        let (size, alignment) = (bytes("Size")?, bytes("Align")?);
        if record.is_a("CCAssignToRegAndStack") {
            actions.push(ActionRow { kind: ActionKind::Stack, number: size, alignment, ..ActionRow::default() });
        }
        let number = match kind {
            ActionKind::IfPredicate => features.predicate(record.def("Required")?).unwrap_or_default().0,
            ActionKind::Stack | ActionKind::Copy => size,
            _ => attributes.0,
        };
        if kind == ActionKind::IfPredicate && features.predicates[number as usize].hook.is_some() {
            return Err(record.error("a calling convention can test features, but not a predicate in Rust"));
        }
        if record.field("DestTy").is_some() {
            record.def("DestTy")?;
        }
        Ok(ActionRow {
            kind,
            actions: self.table.list(&actions),
            types: self.table.list(&types),
            registers: self.table.list(&read_register_list(self.model, record)?),
            shadows: self.table.list(&registers.listed(record, "ShadowRegList")),
            number,
            alignment,
            code: self.table.text(record.get_string("Predicate").unwrap_or_default()),
        })
    }
}

/// An action's `RegList`. That of a `CCAssignToRegTuple` holds names, since a tuple has no record.
fn read_register_list<'r>(model: &Model<'r>, action: Record<'r>) -> Result<Vec<Register>, Diagnostic> {
    if !action.is_a("CCAssignToRegTuple") {
        return Ok(model.registers.listed(action, "RegList"));
    }
    let find_register = |name: &str| {
        let index = model.registers.all.iter().position(|register| register.name == name);
        let index = index.ok_or_else(|| action.error(format!("`RegList` names `{name}`, which is not a register")))?;
        Ok(Register::physical(index as u32))
    };
    action.strings("RegList")?.into_iter().map(find_register).collect()
}
