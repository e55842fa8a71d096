//! Writes the flat tables that [`tdl_runtime::table`] reads.
//!
//! Equal strings and equal lists are stored once, which is what keeps a table of 40,000 similar
//! instructions small.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use tdl_runtime::table::{List, Ref, Row, Table, Text, Words};

/// A table that is being written.
#[derive(Default)]
pub(crate) struct TableBuilder {
    table: OwnedTable,
    /// Where some content with each hash starts. A collision only costs a second copy.
    known_words: FxHashMap<u64, u32>,
    known_text: FxHashMap<u64, u32>,
}

impl TableBuilder {
    /// Stores a string.
    pub fn text(&mut self, text: &str) -> Text {
        let pool = &mut self.table.text;
        let start = self.known_text.entry(FxBuildHasher.hash_one(text)).or_insert(position(pool.len()));
        if !pool[*start as usize..].starts_with(text) {
            *start = position(pool.len());
            pool.push_str(text);
        }
        Text { start: *start, length: position(text.len()) }
    }

    /// Stores consecutive rows.
    pub fn list<T: Row>(&mut self, rows: &[T]) -> List<T> {
        if rows.is_empty() {
            return List::default();
        }
        let words = &mut self.table.words;
        let end = words.len();
        rows.iter().for_each(|row| row.write(words));
        let (old, new) = words.split_at(end);
        let start = self.known_words.entry(FxBuildHasher.hash_one(new.as_flattened())).or_insert(position(end));
        if old[*start as usize..].starts_with(new) {
            words.truncate(end);
        } else {
            *start = position(end);
        }
        List::new(*start, position(rows.len()))
    }

    /// Stores rows that are unlikely to equal any others, without looking for those.
    pub fn unshared_list<T: Row>(&mut self, rows: &[T]) -> List<T> {
        let start = if rows.is_empty() { 0 } else { position(self.table.words.len()) };
        rows.iter().for_each(|row| row.write(&mut self.table.words));
        List::new(start, position(rows.len()))
    }

    /// Stores a row for each of `items`. `row` may store what the row points at.
    pub fn list_of<I, T: Row>(
        &mut self,
        items: impl IntoIterator<Item = I>,
        mut row: impl FnMut(&mut Self, I) -> T,
    ) -> List<T> {
        let rows: Vec<T> = items.into_iter().map(|item| row(self, item)).collect();
        self.list(&rows)
    }

    /// Stores one row.
    pub fn row<T: Row>(&mut self, row: T) -> Ref<T> {
        Ref::new(self.list(&[row]).start)
    }

    /// What has been stored so far, for reading.
    pub fn as_table(&self) -> Table<'_> {
        self.table.as_table()
    }

    /// Ends the table with the row from which readers start.
    pub fn finish(mut self, root: impl Row) -> OwnedTable {
        root.write(&mut self.table.words);
        self.table
    }
}

fn position(length: usize) -> u32 {
    u32::try_from(length).expect("the limits on a description keep its tables below 4 GB")
}

/// A finished table. The default is the empty one.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct OwnedTable {
    words: Words,
    text: String,
}

impl OwnedTable {
    /// The table as the runtime reads it.
    pub fn as_table(&self) -> Table<'_> {
        Table::new(self.words.as_flattened(), &self.text)
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.words.as_flattened().len() + self.text.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_content_is_stored_once() {
        let mut builder = TableBuilder::default();
        let (first, other, again) = (builder.list(&[1u32, 2]), builder.list(&[2u32, 1]), builder.list(&[1u32, 2]));
        let (empty, text, same_text) = (builder.text(""), builder.text("né"), builder.text("né"));
        assert_eq!((first, text), (again, same_text));
        let owned = builder.finish(other);
        let table = owned.as_table();
        assert_eq!(table.list(table.root::<List<u32>>()).collect::<Vec<_>>(), [2, 1]);
        assert_eq!((table.text(empty), table.text(text)), ("", "né"));
    }
}
