//! The description's own data as Rust look-ups: its instructions' own fields, its `GenericEnum`s,
//! `GenericTable`s and `SearchIndex`es, and its `InstrMapping`s.
//!
//! Each is read into plain values and a [sheet](tdl_runtime::sheet), and then emitted. Tables and enums need no target.

mod column;
mod emit;
mod enums;
mod fields;
mod mappings;
mod tables;

use crate::emit::names::{Case, Scope};
use crate::lint::Report;
use crate::model::Model;
use crate::records::Records;

/// The look-ups of a description.
#[derive(Default)]
pub(crate) struct Lookups<'r> {
    fields: Option<fields::Fields<'r>>,
    enums: Vec<enums::Enum<'r>>,
    tables: Vec<tables::Table<'r>>,
    mappings: Vec<mappings::Mapping<'r>>,
}

/// The Rust names that the `tables` module has given out.
struct ModuleNames<'r> {
    types: Scope<'r, 'r>,
    functions: Scope<'r, 'r>,
}

impl<'r> Lookups<'r> {
    pub fn read(records: &'r Records, model: Option<&Model<'r>>, report: &mut Report) -> Self {
        let names = &mut ModuleNames { types: Scope::new(Case::Type), functions: Scope::new(Case::Field) };
        let enums = enums::read(records, names, report);
        let tables = tables::read(records, model, &enums, names, report);
        let mappings = model.map(|model| mappings::read(model, names, report)).unwrap_or_default();
        Self { fields: model.map(|model| fields::read(model, report)), enums, tables, mappings }
    }

    /// The bytes of all their tables.
    pub fn size(&self) -> usize {
        let sheets = self.fields.iter().map(|fields| &fields.sheet).chain(self.tables.iter().map(|table| &table.sheet));
        sheets.chain(self.mappings.iter().map(|mapping| &mapping.sheet)).map(|sheet| sheet.size()).sum()
    }
}
