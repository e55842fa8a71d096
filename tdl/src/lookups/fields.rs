//! Collects the fields that a description adds to its instructions, such as a cycle count, and `TSFlags`.

use rustc_hash::FxHashMap;

use super::column::{CellType, Column, write_sheet};
use crate::diagnostic::Diagnostic;
use crate::emit::names::{Case, Scope};
use crate::lint::{Lint, Report};
use crate::model::{Instruction, Model};
use crate::records::{Field, Key, Record, Value};
use crate::table::OwnedTable;

/// The fields, as a sheet with a row for each opcode.
pub(super) struct Fields<'r> {
    /// Each column's Rust name, its type, and the field of the first instruction that sets it.
    pub columns: Vec<(String, CellType, Field<'r>)>,
    pub sheet: OwnedTable,
}

/// A field that is being gathered. Its type is `None` once two instructions disagree about it.
#[derive(Default)]
struct Gathered<'r> {
    first: Option<(Record<'r>, Field<'r>)>,
    last: Option<(Value<'r>, Option<u32>)>,
    cell_type: Option<CellType>,
    column: Column<'r>,
}

pub(super) fn read<'r>(model: &Model<'r>, report: &mut Report) -> Fields<'r> {
    let (mut names, mut columns, mut cells) = (Scope::new(Case::Field), Vec::new(), Vec::new());
    for Gathered { first, cell_type, column, .. } in gather(model) {
        if let (Some((record, field)), Some(cell_type)) = (first, cell_type) {
            if !model.is_imported() {
                check_spelling(model, record, field, report);
            }
            let name = if field.name() == "TSFlags" { "TS_Flags" } else { field.name() };
            // LLVM's descriptions have fields that differ only in case, and their authors cannot be asked to rename them.
            let name = if model.is_imported() { names.invent(name, record) } else { names.claim(name, record, report) };
            columns.push((name, cell_type, field));
            cells.push(column);
        }
    }
    Fields { columns, sheet: write_sheet(model.instructions.all.len(), &cells, []) }
}

/// Finds a declaration such as `bit isbranch = true;`, which leaves `isBranch` as it was.
fn check_spelling(model: &Model<'_>, instruction: Record<'_>, field: Field<'_>, report: &mut Report) {
    let mut prelude = model.records.class("Instruction").into_iter().flat_map(|class| class.fields());
    let own = field.name();
    if let Some((name, _)) =
        prelude.find(|(name, ty)| *name != own && name.eq_ignore_ascii_case(own) && *ty == field.ty())
    {
        let warning = Diagnostic::warning(field.span(), format!("`{own}` is a new field, and does not set `{name}`"));
        report.lint(Lint::MISSPELT_FIELD, instruction, warning.help(format!("to set that, write `let {name} = …;`")));
    }
}

fn gather<'r>(model: &Model<'r>) -> Vec<Gathered<'r>> {
    let prelude = model.records.class("Instruction").into_iter().flat_map(|class| class.fields()).map(|(name, _)| name);
    let skipped = prelude.filter(|name| *name != "TSFlags").chain(["Inst", "SoftFail"]);
    let mut positions: FxHashMap<Key, Option<usize>> = skipped.map(|name| (model.records.key(name), None)).collect();
    let mut gathered: Vec<Gathered<'r>> = Vec::new();
    for instruction in model.instructions.own() {
        for field in instruction.record.fields() {
            let position = positions.entry(field.key()).or_insert_with(|| {
                gathered.push(Gathered::default());
                Some(gathered.len() - 1)
            });
            if let Some(position) = *position {
                gathered[position].add(instruction, field, model);
            }
        }
    }
    gathered
}

impl<'r> Gathered<'r> {
    fn add(&mut self, instruction: &Instruction<'r>, field: Field<'r>, model: &Model<'r>) {
        let value = field.value();
        // Neighbouring instructions agree on nearly every field.
        let position = match self.last {
            Some((last, position)) if last == value => position,
            _ => self.intern(instruction.record, field, model),
        };
        self.last = Some((value, position));
        position.into_iter().for_each(|position| self.column.set(instruction.opcode.index(), position));
    }

    /// `None` for a value that no accessor can give, such as a list or an operand's unset bits.
    fn intern(&mut self, record: Record<'r>, field: Field<'r>, model: &Model<'r>) -> Option<u32> {
        let value = Some(field.value()).filter(|value| !value.as_def().is_some_and(Record::is_anonymous))?;
        let cell_type = CellType::of(field.ty(), value, Some(model))?;
        let cell = cell_type.cell(value, Some(model))?;
        self.cell_type =
            if self.first.is_none() { Some(cell_type) } else { self.cell_type.and_then(|known| known.join(cell_type)) };
        self.first.get_or_insert((record, field));
        Some(self.column.intern(cell))
    }
}
