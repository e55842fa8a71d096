//! Reads each `GenericEnum`: a named number for each def of a class.

use rustc_hash::FxHashMap;

use super::ModuleNames;
use crate::diagnostic::Diagnostic;
use crate::emit::names::{Case, Scope};
use crate::lint::Report;
use crate::records::{Record, RecordId, Records};

pub(super) struct Enum<'r> {
    pub record: Record<'r>,
    pub rust_name: String,
    /// Each constant's Rust name, def and number.
    pub constants: Vec<(String, Record<'r>, i64)>,
    pub numbers: FxHashMap<RecordId, i64>,
}

pub(super) fn read<'r>(records: &'r Records, names: &mut ModuleNames<'r>, report: &mut Report) -> Vec<Enum<'r>> {
    let read_one = |record: Record<'r>| {
        let mut scope = Scope::new(Case::Constant);
        let entries = report.accept(entries(record))?.into_iter();
        let constants: Vec<_> =
            entries.map(|(name, def, number)| (scope.claim(name, def, report), def, number)).collect();
        let numbers = constants.iter().map(|(_, def, number)| (def.id(), *number)).collect();
        Some(Enum { record, rust_name: names.types.claim(record.name(), record, report), constants, numbers })
    };
    records.derived_from("GenericEnum").filter_map(read_one).collect()
}

fn entries(record: Record<'_>) -> Result<Vec<(&str, Record<'_>, i64)>, Diagnostic> {
    let mut entries = Vec::new();
    for def in filtered_defs(record)? {
        let name = record.get_string("NameField").map_or(Ok(def.name()), |field| def.string(field))?;
        entries.push((name, def, record.get_string("ValueField").map_or(Ok(0), |field| def.int(field))?));
    }
    if record.get_string("ValueField").is_none() {
        entries.sort_by_key(|(name, ..)| *name);
        entries.iter_mut().zip(0..).for_each(|(entry, number)| entry.2 = number);
    }
    Ok(entries)
}

/// The defs of a record's `FilterClass`, in definition order.
pub(super) fn filtered_defs(record: Record<'_>) -> Result<Vec<Record<'_>>, Diagnostic> {
    let name = record.string("FilterClass")?;
    let class = record.records().class(name).ok_or_else(|| {
        let error = Diagnostic::error(record.field_span("FilterClass"), format!("there is no class `{name}`"));
        error.suggest(name, record.records().classes().map(|class| class.name()))
    })?;
    Ok(class.defs().collect())
}
