//! Rows and columns of numbers and text: a description's own tables, and its instructions' own fields.
//!
//! A column stores its distinct values once, and for each row only as many bits as choose among them.

use core::cmp::Ordering;

use crate::row;
use crate::table::{List, Table, Text};

row! {
    pub struct SheetRoot {
        pub rows: u32,
        pub columns: List<ColumnRow>,
        pub indices: List<IndexRow>,
    }
}

row! {
    pub struct ColumnRow {
        /// Bits per row: a power of two. A row holds the position of its value plus one, or zero for none.
        pub width: u32,
        pub packed: List<u32>,
        pub values: List<CellRow>,
    }
}

row! {
    pub struct CellRow {
        pub number: i64,
        pub text: Text,
    }
}

row! {
    pub struct IndexRow {
        pub columns: List<u32>,
        /// The rows, sorted by those columns.
        pub order: List<u32>,
    }
}

/// A number or a text; the other half is zero or empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cell<'a> {
    /// The number.
    pub number: i64,
    /// The text.
    pub text: &'a str,
}

impl<'a> Cell<'a> {
    /// A number.
    pub const fn number(number: i64) -> Self {
        Self { number, text: "" }
    }

    /// A text.
    pub const fn text(text: &'a str) -> Self {
        Self { number: 0, text }
    }

    /// The order of an index: numbers as unsigned, and text regardless of ASCII case.
    pub fn order(&self, other: &Cell<'_>) -> Ordering {
        let upper = |byte: u8| byte.to_ascii_uppercase();
        let by_text = || self.text.bytes().map(upper).cmp(other.text.bytes().map(upper));
        (self.number as u64).cmp(&(other.number as u64)).then_with(by_text)
    }
}

/// A table of cells.
#[derive(Clone, Copy)]
pub struct Sheet<'a>(pub Table<'a>);

impl<'a> Sheet<'a> {
    /// Every row's position.
    pub fn rows(&self) -> core::ops::Range<usize> {
        0..self.0.root::<SheetRoot>().rows as usize
    }

    /// A cell, unless it is empty or there is no such row.
    pub fn get(&self, row: usize, column: usize) -> Option<Cell<'a>> {
        let column = self.0.list(self.0.root::<SheetRoot>().columns).at(column);
        let bit = row.checked_mul(column.width as usize)?;
        let position = (self.0.list(column.packed).get(bit / 32)? >> (bit % 32)) & (u32::MAX >> (32 - column.width));
        let CellRow { number, text } = self.0.list(column.values).at(position.checked_sub(1)? as usize);
        Some(Cell { number, text: self.0.text(text) })
    }

    /// The rows that have `key` in the columns of an index.
    pub fn find<'k, const N: usize>(
        &self,
        index: usize,
        key: [Cell<'k>; N],
    ) -> impl Iterator<Item = usize> + use<'a, N> {
        let index = self.0.list(self.0.root::<SheetRoot>().indices).at(index);
        let order_of = |row: u32| {
            let cells =
                self.0.list(index.columns).map(|column| self.get(row as usize, column as usize).unwrap_or_default());
            cells
                .zip(&key)
                .map(|(cell, wanted)| cell.order(wanted))
                .find(|order| order.is_ne())
                .unwrap_or(Ordering::Equal)
        };
        let rows = self.0.list(index.order);
        let (start, end) =
            (rows.partition_point(|row| order_of(row).is_lt()), rows.partition_point(|row| order_of(row).is_le()));
        (start..end).map(move |position| rows.at(position) as usize)
    }
}
