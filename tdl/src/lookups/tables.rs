//! Reads each `GenericTable` with its `SearchIndex`es, and each class of LLVM's older `SearchableTable`.

use tdl_runtime::sheet::Cell;

use super::ModuleNames;
use super::column::{CellType, Column, sorted_rows, write_sheet};
use super::enums::{Enum, filtered_defs};
use crate::diagnostic::Diagnostic;
use crate::emit::names::{Case, Scope};
use crate::lint::Report;
use crate::model::Model;
use crate::records::{Class, Record, Records};
use crate::table::OwnedTable;

pub(super) struct Table<'r> {
    pub doc: Option<String>,
    pub name: &'r str,
    /// The name of a row's struct.
    pub rust_name: String,
    /// Each column's Rust name and type.
    pub columns: Vec<(String, CellType)>,
    pub searches: Vec<Search>,
    /// Has an index for each search.
    pub sheet: OwnedTable,
}

/// A function that finds rows.
pub(super) struct Search {
    pub name: String,
    pub key: Vec<u32>,
    pub finds_all: bool,
}

/// A table as it is written.
struct Request<'r> {
    /// Where errors point.
    record: Record<'r>,
    name: &'r str,
    rows: Vec<Record<'r>>,
    fields: Vec<&'r str>,
    primary_key: Vec<&'r str>,
    /// Each search's name, key, and whether it finds all rows.
    searches: Vec<(String, Vec<&'r str>, bool)>,
}

pub(super) fn read<'r>(
    records: &'r Records,
    model: Option<&Model<'r>>,
    enums: &[Enum<'r>],
    names: &mut ModuleNames<'r>,
    report: &mut Report,
) -> Vec<Table<'r>> {
    let is_searchable = |class: &Class<'r>| class.classes().map(|parent| parent.name()).eq(["SearchableTable"]);
    let older = records.classes().filter(is_searchable).filter_map(searchable_request);
    let read_one = |request: Result<Request<'r>, Diagnostic>| {
        let table = request.and_then(|request| Reader { request: &request, model, enums }.table(names, report));
        report.accept(table)
    };
    records.derived_from("GenericTable").map(generic_request).chain(older).filter_map(read_one).collect()
}

fn generic_request(record: Record<'_>) -> Result<Request<'_>, Diagnostic> {
    let mut rows = filtered_defs(record)?;
    if let Some(field) = record.get_string("FilterClassField") {
        let is_kept = rows.iter().map(|row| row.bit(field)).collect::<Result<Vec<_>, _>>()?;
        rows = rows.into_iter().zip(is_kept).filter_map(|(row, is_kept)| is_kept.then_some(row)).collect();
    }
    let primary_key = record.get_strings("PrimaryKey").unwrap_or_default();
    let mut searches = Vec::new();
    if let (Some(name), false) = (record.get_string("PrimaryKeyName"), primary_key.is_empty()) {
        searches.push((name.to_owned(), primary_key.clone(), record.get_bit("PrimaryKeyReturnRange").unwrap_or(false)));
    }
    for index in record
        .records()
        .derived_from("SearchIndex")
        .filter(|index| index.get_def("Table").is_some_and(|it| it == record))
    {
        searches.push((index.name().to_owned(), index.strings("Key")?, index.get_bit("ReturnRange").unwrap_or(false)));
    }
    Ok(Request { record, name: record.name(), rows, fields: record.strings("Fields")?, primary_key, searches })
}

fn searchable_request(class: Class<'_>) -> Option<Result<Request<'_>, Diagnostic>> {
    let record = class.defs().next()?;
    let settings = ["SearchableFields", "EnumNameField", "EnumValueField"];
    let is_column = |name: &&str| {
        !settings.contains(name)
            && record.field(*name).is_some_and(|it| CellType::of(it.ty(), it.value(), None).is_some())
    };
    let fields = class.fields().map(|(name, _)| name).filter(is_column).collect();
    Some(record.strings("SearchableFields").map(|keys| {
        let searches =
            keys.into_iter().map(|key| (format!("lookup_{}_by_{key}", class.name()), vec![key], false)).collect();
        Request { record, name: class.name(), rows: class.defs().collect(), fields, primary_key: Vec::new(), searches }
    }))
}

struct Reader<'a, 'r> {
    request: &'a Request<'r>,
    model: Option<&'a Model<'r>>,
    enums: &'a [Enum<'r>],
}

impl<'r> Reader<'_, 'r> {
    fn table(&self, names: &mut ModuleNames<'r>, report: &mut Report) -> Result<Table<'r>, Diagnostic> {
        let &Request { record, name, ref rows, ref fields, .. } = self.request;
        let types = fields.iter().map(|field| self.column_type(field)).collect::<Result<Vec<_>, _>>()?;
        let order = sorted_rows(rows.len(), &self.columns(rows, &types)?, &self.key(&self.request.primary_key)?);
        let columns = self.columns(&order.iter().map(|&row| rows[row as usize]).collect::<Vec<_>>(), &types)?;
        let mut searches = Vec::new();
        for (name, key, finds_all) in &self.request.searches {
            searches.push(Search {
                name: names.functions.invent(name, record),
                key: self.key(key)?,
                finds_all: *finds_all,
            });
        }
        let mut scope = Scope::new(Case::Field);
        Ok(Table {
            doc: record.doc().filter(|_| record.name() == name),
            name,
            rust_name: names.types.claim(name, record, report),
            columns: fields.iter().map(|field| scope.claim(field, record, report)).zip(types).collect(),
            sheet: write_sheet(rows.len(), &columns, searches.iter().map(|search| &search.key[..])),
            searches,
        })
    }

    fn key(&self, names: &[&str]) -> Result<Vec<u32>, Diagnostic> {
        let Request { record, name: table, fields, .. } = self.request;
        let position = |name: &&str| {
            let missing = || record.error(format!("the key `{name}` is not among the `Fields` of `{table}`"));
            let position = fields.iter().position(|field| field == name);
            position.map(|position| position as u32).ok_or_else(|| missing().suggest(name, fields.iter().copied()))
        };
        names.iter().map(position).collect()
    }

    fn column_type(&self, field: &str) -> Result<CellType, Diagnostic> {
        let Request { record, name: table, rows, .. } = self.request;
        if let Some(name) = record.get_string(&format!("TypeOf_{field}")).filter(|name| *name != "code") {
            let position = self.enums.iter().position(|it| it.record.name() == name);
            return position
                .map(CellType::Enum)
                .ok_or_else(|| record.error(format!("`{name}` is not a `GenericEnum`")));
        }
        let mut joined: Option<CellType> = None;
        for row in rows {
            let own = row.field(field).and_then(|it| CellType::of(it.ty(), it.value(), self.model));
            joined = own.and_then(|own| joined.map_or(Some(own), |joined| joined.join(own)));
            if joined.is_none() {
                let error = row.error(format!("`{}` has no field `{field}` that suits its column", row.name()));
                return Err(error.label(record.span(), format!("`{table}` lists it")));
            }
        }
        Ok(joined.unwrap_or(CellType::Signed))
    }

    fn columns(&self, rows: &[Record<'r>], types: &[CellType]) -> Result<Vec<Column<'r>>, Diagnostic> {
        let column = |(field, cell_type): (&&str, &CellType)| {
            let key = self.request.record.records().key(field);
            let cell = |row: &Record<'r>| match (*cell_type, row.get(key)?) {
                (CellType::Enum(position), value) => {
                    self.enums[position].numbers.get(&value.as_def()?.id()).map(|&it| Cell::number(it))
                }
                (cell_type, value) => cell_type.cell(value, self.model),
            };
            let unset = |row: &Record<'r>| {
                let error = row.error(format!("`{}` has no value for `{field}` that its column can hold", row.name()));
                error.label(self.request.record.span(), format!("`{}` lists it", self.request.name))
            };
            rows.iter().map(|row| cell(row).map(Some).ok_or_else(|| unset(row))).collect()
        };
        self.request.fields.iter().zip(types).map(column).collect()
    }
}
