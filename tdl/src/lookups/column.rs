//! Turns fields into typed cells, and writes columns of them as a sheet.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tdl_runtime::sheet::{Cell, CellRow, ColumnRow, IndexRow, SheetRoot};

use crate::model::Model;
use crate::records::{Bit, Record, Type, Value};
use crate::table::{OwnedTable, TableBuilder};

/// The Rust type of a column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CellType {
    Bool,
    /// Of so many bits, up to 64.
    Unsigned(usize),
    Signed,
    /// A string, or the name of a def that has no number.
    Text,
    Opcode,
    Register,
    Operation,
    /// The `GenericEnum` at this position.
    Enum(usize),
}

impl CellType {
    /// The type for a field; `None` for a list, a DAG or over 64 bits. `value` tells what kind of def it holds.
    pub fn of(field: Type<'_>, value: Value<'_>, model: Option<&Model<'_>>) -> Option<Self> {
        let numbered = |record| {
            [Self::Opcode, Self::Register, Self::Operation].into_iter().find(|it| it.number(record, model).is_some())
        };
        Some(match (field, value) {
            (Type::Bit, _) => Self::Bool,
            (Type::Bits(width @ ..=64), _) => Self::Unsigned(width),
            (Type::Int, _) => Self::Signed,
            (Type::String, _) => Self::Text,
            (_, Value::Def(record)) => numbered(record).unwrap_or(Self::Text),
            _ => return None,
        })
    }

    /// The type that holds the values of both.
    pub fn join(self, other: Self) -> Option<Self> {
        match (self, other) {
            _ if self == other => Some(self),
            (Self::Unsigned(first), Self::Unsigned(second)) => Some(Self::Unsigned(first.max(second))),
            (Self::Bool, wider @ (Self::Unsigned(_) | Self::Signed))
            | (wider @ (Self::Unsigned(_) | Self::Signed), Self::Bool) => Some(wider),
            (Self::Signed, Self::Unsigned(_)) | (Self::Unsigned(_), Self::Signed) => Some(Self::Signed),
            _ => None,
        }
    }

    /// The cell for a value of this type; `None` if it is unset, even in part, or of another type.
    pub fn cell<'r>(self, value: Value<'r>, model: Option<&Model<'r>>) -> Option<Cell<'r>> {
        match (self, value) {
            (Self::Text, Value::Def(record)) => Some(Cell::text(record.name())),
            (Self::Text, _) => value.as_str().map(Cell::text),
            (_, Value::Def(record)) => self.number(record, model).map(|number| Cell::number(number.into())),
            (Self::Unsigned(_), Value::Bits(bits)) if bits.iter().any(|bit| !matches!(bit, Bit::Zero | Bit::One)) => {
                None
            }
            (Self::Bool | Self::Unsigned(_) | Self::Signed, _) => value.as_int().map(Cell::number),
            _ => None,
        }
    }

    fn number(self, record: Record<'_>, model: Option<&Model<'_>>) -> Option<u32> {
        match self {
            Self::Opcode => Some(model?.instructions.get(record)?.opcode.0),
            Self::Register => Some(model?.registers.register(record)?.index() as u32),
            Self::Operation => Some(model?.operations.get(record)?.0),
            _ => None,
        }
    }
}

/// A column that is being filled: its distinct cells, and for each run of equal rows the position of theirs, plus one.
#[derive(Default)]
pub(super) struct Column<'r> {
    cells: Vec<Cell<'r>>,
    /// Empty text is kept out of the keys: comparing its dangling pointer takes a slow path in glibc.
    positions: FxHashMap<(i64, Option<&'r str>), u32>,
    runs: Vec<(Range<usize>, u32)>,
}

impl<'r> Column<'r> {
    /// The number by which rows refer to a cell.
    pub fn intern(&mut self, cell: Cell<'r>) -> u32 {
        *self.positions.entry((cell.number, Some(cell.text).filter(|text| !text.is_empty()))).or_insert_with(|| {
            self.cells.push(cell);
            self.cells.len() as u32
        })
    }

    /// Gives a row an interned cell. Rows come in rising order, and those that are left out are empty.
    pub fn set(&mut self, row: usize, position: u32) {
        match self.runs.last_mut() {
            Some((rows, last)) if rows.end == row && *last == position => rows.end += 1,
            _ => self.runs.push((row..row + 1, position)),
        }
    }

    /// Each row's cell, up to the last that has one.
    fn by_row(&self) -> Vec<Cell<'r>> {
        let mut cells = Vec::new();
        for (rows, position) in &self.runs {
            cells.resize(rows.start, Cell::default());
            cells.resize(rows.end, self.cells[*position as usize - 1]);
        }
        cells
    }

    fn write(&self, table: &mut TableBuilder) -> ColumnRow {
        let width = (self.cells.len().max(1).ilog2() + 1).next_power_of_two();
        let mut packed = vec![0; (self.runs.last().map_or(0, |(rows, _)| rows.end) * width as usize).div_ceil(32)];
        for (rows, position) in &self.runs {
            rows.clone().map(|row| row * width as usize).for_each(|bit| packed[bit / 32] |= position << (bit % 32));
        }
        let values =
            table.list_of(&self.cells, |table, cell| CellRow { number: cell.number, text: table.text(cell.text) });
        ColumnRow { width, packed: table.list(&packed), values }
    }
}

impl<'r> FromIterator<Option<Cell<'r>>> for Column<'r> {
    fn from_iter<I: IntoIterator<Item = Option<Cell<'r>>>>(cells: I) -> Self {
        let mut column = Self::default();
        for (row, cell) in cells.into_iter().enumerate().filter_map(|(row, cell)| Some((row, cell?))) {
            let position = column.intern(cell);
            column.set(row, position);
        }
        column
    }
}

/// The rows in the order of some columns; equal ones keep theirs.
pub(super) fn sorted_rows(rows: usize, columns: &[Column<'_>], key: &[u32]) -> Vec<u32> {
    let key: Vec<_> = key.iter().map(|&column| columns[column as usize].by_row()).collect();
    let mut order: Vec<u32> = (0..rows as u32).collect();
    order.sort_by(|&first, &second| {
        let mut orders = key.iter().map(|cells| cells[first as usize].order(&cells[second as usize]));
        orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
    });
    order
}

/// A sheet of these columns, with an index for each of `keys`, whose columns have no empty cell.
pub(super) fn write_sheet<'k>(
    rows: usize,
    columns: &[Column<'_>],
    keys: impl IntoIterator<Item = &'k [u32]>,
) -> OwnedTable {
    let mut table = TableBuilder::default();
    let indices = table.list_of(keys, |table, key| IndexRow {
        columns: table.list(key),
        order: table.list(&sorted_rows(rows, columns, key)),
    });
    let columns = table.list_of(columns, |table, column| column.write(table));
    table.finish(SheetRoot { rows: rows as u32, columns, indices })
}
