//! Reads each `InstrMapping` into a sheet: a key instruction in the first column, and its siblings beside it.

use rustc_hash::FxHashMap;
use tdl_runtime::sheet::Cell;

use super::ModuleNames;
use super::column::{Column, write_sheet};
use super::enums::filtered_defs;
use crate::diagnostic::Diagnostic;
use crate::emit::names::{Case, Scope};
use crate::lint::Report;
use crate::model::{Instruction, Model};
use crate::records::{Record, Value};
use crate::table::OwnedTable;

pub(super) struct Mapping<'r> {
    pub record: Record<'r>,
    pub function: String,
    /// If there are several `ValueCols`: the name of an enum to choose one, and its variants.
    pub choice: Option<(String, Vec<String>)>,
    pub sheet: OwnedTable,
}

pub(super) fn read<'r>(model: &Model<'r>, names: &mut ModuleNames<'r>, report: &mut Report) -> Vec<Mapping<'r>> {
    let read_one = |record: Record<'r>| {
        let value_columns = report.accept(value_columns(record))?;
        let sheet = report.accept(sheet(model, record, &value_columns))?;
        let mut variants = Scope::new(Case::Type);
        let choice = (value_columns.len() > 1).then(|| {
            let name = names.types.invent(&format!("{}_column", record.name()), record);
            (name, value_columns.iter().map(|values| variants.invent(&values.join("_"), record)).collect())
        });
        Some(Mapping { record, function: names.functions.claim(record.name(), record, report), choice, sheet })
    };
    model.records.derived_from("InstrMapping").filter_map(read_one).collect()
}

fn value_columns(record: Record<'_>) -> Result<Vec<Vec<String>>, Diagnostic> {
    let columns: Vec<Vec<String>> = record.list("ValueCols")?.iter().map(texts).collect();
    let width = record.list("ColFields")?.len();
    if columns.is_empty() || record.list("KeyCol")?.len() != width || columns.iter().any(|values| values.len() != width)
    {
        return Err(record.error("`KeyCol` and each of the `ValueCols` need one value for each of the `ColFields`"));
    }
    Ok(columns)
}

fn texts(list: Value<'_>) -> Vec<String> {
    list.as_list().into_iter().flat_map(|list| list.iter()).map(text).collect()
}

/// A value as a mapping spells it.
fn text(value: Value<'_>) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn sheet<'r>(model: &Model<'r>, mapping: Record<'r>, value_columns: &[Vec<String>]) -> Result<OwnedTable, Diagnostic> {
    let (row_fields, column_fields) = (mapping.strings("RowFields")?, mapping.strings("ColFields")?);
    let key_column = texts(Value::List(mapping.list("KeyCol")?));
    let mut siblings: FxHashMap<(Vec<Value<'r>>, Vec<String>), Vec<&Instruction<'r>>> = FxHashMap::default();
    let mut keys = Vec::new();
    for instruction in filtered_defs(mapping)?.into_iter().filter_map(|record| model.instructions.get(record)) {
        let row = values(instruction.record, &row_fields, mapping)?;
        let column: Vec<String> = values(instruction.record, &column_fields, mapping)?.into_iter().map(text).collect();
        if column == key_column {
            keys.push((instruction, row.clone()));
        }
        siblings.entry((row, column)).or_default().push(instruction);
    }
    let cell = |instruction: &Instruction<'r>| Some(Cell::number(instruction.opcode.0.into()));
    let mut columns: Vec<Column<'r>> = vec![keys.iter().map(|(instruction, _)| cell(instruction)).collect()];
    for values in value_columns {
        let sibling =
            |(_, row): &(_, Vec<Value<'r>>)| match siblings.get(&(row.clone(), values.clone())).map(Vec::as_slice) {
                Some([first, second, ..]) => {
                    let names = [first.record.name(), second.record.name(), mapping.name()];
                    let error = second
                        .record
                        .error(format!("`{}` and `{}` have the same place in `{}`", names[0], names[1], names[2]));
                    Err(error.label(first.record.span(), "the other"))
                }
                found => Ok(found.and_then(|found| cell(found[0]))),
            };
        columns.push(keys.iter().map(sibling).collect::<Result<_, _>>()?);
    }
    Ok(write_sheet(keys.len(), &columns, [&[0][..]]))
}

fn values<'r>(instruction: Record<'r>, fields: &[&str], mapping: Record<'r>) -> Result<Vec<Value<'r>>, Diagnostic> {
    let missing = |field: &str| {
        let error = instruction.error(format!("`{}` has no field `{field}`", instruction.name()));
        error.label(mapping.span(), "this mapping asks for it")
    };
    fields.iter().map(|field| instruction.get(*field).ok_or_else(|| missing(field))).collect()
}
