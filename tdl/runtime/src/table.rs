//! The storage that every generated table uses: one pool of 32-bit words and one of text.
//!
//! rustc compiles a byte string a hundred times sooner than the same data as struct literals, so
//! rows are laid out flat and read on demand. [`row!`](crate::row) states a layout once, for reader
//! and writer alike. Rows point at each other through [`List`], [`Ref`] and [`Text`], and the last
//! row of a table is its root.

use alloc::vec::Vec;
use core::fmt;
use core::marker::PhantomData;

/// One little-endian word of a table.
pub type Word = [u8; 4];

/// A value with a fixed layout in words.
pub trait Row: Copy {
    /// How many words the value takes.
    const WORDS: usize;
    /// Reads the value from the start of `words`.
    fn read(words: &[Word]) -> Self;
    /// Appends the value to `words`.
    fn write(&self, words: &mut Vec<Word>);
}

/// Declares a struct that is stored field by field, or a one-field newtype, as a [`Row`].
#[doc(hidden)]
#[macro_export]
macro_rules! row {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident($inner_visibility:vis $inner:ty);) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name($inner_visibility $inner);

        impl $crate::table::Row for $name {
            const WORDS: usize = <$inner as $crate::table::Row>::WORDS;
            #[inline(always)]
            fn read(words: &[$crate::table::Word]) -> Self {
                Self(<$inner as $crate::table::Row>::read(words))
            }
            fn write(&self, words: &mut $crate::table::Words) {
                $crate::table::Row::write(&self.0, words);
            }
        }
    };
    ($(#[$meta:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $type:ty,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        $visibility struct $name { $($(#[$field_meta])* $field_visibility $field: $type,)* }

        impl $crate::table::Row for $name {
            const WORDS: usize = 0 $(+ <$type as $crate::table::Row>::WORDS)*;
            #[inline(always)]
            fn read(words: &[$crate::table::Word]) -> Self {
                let mut rest = &words[..Self::WORDS];
                Self { $($field: $crate::table::take(&mut rest),)* }
            }
            fn write(&self, words: &mut $crate::table::Words) {
                $($crate::table::Row::write(&self.$field, words);)*
            }
        }
    };
}

/// Declares a plain enum that is stored as one word. Its first variant is the default.
macro_rules! word_enum {
    ($(#[$meta:meta])* $name:ident { $(#[$first_meta:meta])* $first:ident, $($(#[$variant_meta:meta])* $variant:ident,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { #[default] $(#[$first_meta])* $first, $($(#[$variant_meta])* $variant,)* }

        impl $crate::table::Row for $name {
            const WORDS: usize = 1;
            #[inline(always)]
            fn read(words: &[$crate::table::Word]) -> Self {
                match <u32 as $crate::table::Row>::read(words) {
                    $(word if word == Self::$variant as u32 => Self::$variant,)*
                    _ => Self::$first,
                }
            }
            fn write(&self, words: &mut $crate::table::Words) {
                $crate::table::Row::write(&(*self as u32), words);
            }
        }
    };
}
pub(crate) use word_enum;

/// The word pool of a table that is being written.
pub type Words = Vec<Word>;

/// Reads a row from the front of `words` and steps past it.
#[inline(always)]
pub fn take<T: Row>(words: &mut &[Word]) -> T {
    let (front, rest) = words.split_at(T::WORDS);
    *words = rest;
    T::read(front)
}

macro_rules! word_rows {
    ($($type:ty: $convert:expr;)*) => {$(
        impl Row for $type {
            const WORDS: usize = 1;
            #[inline(always)]
            fn read(words: &[Word]) -> Self {
                $convert(u32::from_le_bytes(words[0]))
            }
            fn write(&self, words: &mut Vec<Word>) {
                words.push((*self as u32).to_le_bytes());
            }
        }
    )*};
}

word_rows! {
    u32: |word| word;
    i32: |word| word as i32;
    bool: |word| word != 0;
}

impl Row for u64 {
    const WORDS: usize = 2;
    #[inline(always)]
    fn read(words: &[Word]) -> Self {
        u64::from(u32::read(words)) | u64::from(u32::read(&words[1..])) << 32
    }
    fn write(&self, words: &mut Vec<Word>) {
        (*self as u32).write(words);
        ((*self >> 32) as u32).write(words);
    }
}

impl Row for i64 {
    const WORDS: usize = 2;
    #[inline(always)]
    fn read(words: &[Word]) -> Self {
        u64::read(words) as i64
    }
    fn write(&self, words: &mut Vec<Word>) {
        (*self as u64).write(words);
    }
}

/// An optional one-word row. Its word is stored plus one, so `u32::MAX` cannot be `Some`.
impl<T: Row> Row for Option<T> {
    const WORDS: usize = {
        assert!(T::WORDS == 1);
        1
    };
    #[inline(always)]
    fn read(words: &[Word]) -> Self {
        u32::read(words).checked_sub(1).map(|word| T::read(&[word.to_le_bytes()]))
    }
    fn write(&self, words: &mut Vec<Word>) {
        let Some(value) = self else { return 0u32.write(words) };
        value.write(words);
        let last = words.len() - 1;
        words[last] = (u32::from_le_bytes(words[last]) + 1).to_le_bytes();
    }
}

row! {
    /// A string in a table's text pool.
    pub struct Text {
        pub start: u32,
        pub length: u32,
    }
}

/// Declares a typed pointer into the word pool. Derives would demand the same traits of `T`.
macro_rules! pointer {
    ($(#[$meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident,)* }) => {
        $(#[$meta])*
        pub struct $name<T> { $($(#[$field_meta])* pub $field: u32,)* row: PhantomData<T> }

        impl<T> $name<T> {
            /// Points into a table's words.
            #[inline(always)]
            pub const fn new($($field: u32),*) -> Self {
                Self { $($field,)* row: PhantomData }
            }
        }
        impl<T> Row for $name<T> {
            const WORDS: usize = [$(stringify!($field)),*].len();
            #[inline(always)]
            fn read(mut words: &[Word]) -> Self {
                Self { $($field: take(&mut words),)* row: PhantomData }
            }
            fn write(&self, words: &mut Vec<Word>) {
                $(self.$field.write(words);)*
            }
        }
        impl<T> Copy for $name<T> {}
        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }
        impl<T> Default for $name<T> {
            fn default() -> Self {
                Self { $($field: 0,)* row: PhantomData }
            }
        }
        impl<T> Eq for $name<T> {}
        impl<T> PartialEq for $name<T> {
            fn eq(&self, other: &Self) -> bool {
                [$(self.$field),*] == [$(other.$field),*]
            }
        }
        impl<T> core::hash::Hash for $name<T> {
            fn hash<H: core::hash::Hasher>(&self, state: &mut H) {
                $(state.write_u32(self.$field);)*
            }
        }
        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.debug_tuple(stringify!($name))$(.field(&self.$field))*.finish()
            }
        }
    };
}

pointer! {
    /// Consecutive rows in a table.
    List {
        /// The first row's position, in words.
        start,
        /// The number of rows.
        length,
    }
}

pointer! {
    /// One row in a table.
    Ref {
        /// The row's position, in words.
        start,
    }
}

/// A generated table. The default is the empty table, whose root has only empty lists.
#[derive(Clone, Copy, Default)]
pub struct Table<'a> {
    words: &'a [Word],
    text: &'a str,
}

impl<'a> Table<'a> {
    /// Wraps the two pools, as TDL wrote them. Reading other data may panic.
    pub const fn new(bytes: &'a [u8], text: &'a str) -> Self {
        Self { words: bytes.as_chunks().0, text }
    }

    /// The row from which everything else in the table is reached.
    #[inline(always)]
    pub fn root<T: Row + Default>(&self) -> T {
        self.words.len().checked_sub(T::WORDS).map_or_else(T::default, |start| T::read(&self.words[start..]))
    }

    /// The rows of a list.
    #[inline(always)]
    pub fn list<T: Row>(&self, list: List<T>) -> Rows<'a, T> {
        let start = list.start as usize;
        Rows { words: &self.words[start..start + list.length as usize * T::WORDS], row: PhantomData }
    }

    /// The row that `reference` points at.
    #[inline(always)]
    pub fn get<T: Row>(&self, reference: Ref<T>) -> T {
        T::read(&self.words[reference.start as usize..])
    }

    /// A string of the text pool.
    #[inline(always)]
    pub fn text(&self, text: Text) -> &'a str {
        &self.text[text.start as usize..][..text.length as usize]
    }

    /// The word pool and the text pool.
    #[inline(always)]
    pub fn pools(&self) -> (&'a [Word], &'a str) {
        (self.words, self.text)
    }
}

/// The rows of a [`List`]: an iterator that can also be indexed.
#[derive(Clone)]
pub struct Rows<'a, T> {
    words: &'a [Word],
    row: PhantomData<T>,
}

impl<T: Row> Rows<'_, T> {
    /// The row at `index`, if there is one.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<T> {
        let start = index.checked_mul(T::WORDS)?;
        self.words.get(start..start.checked_add(T::WORDS)?).map(T::read)
    }

    /// The row at `index`. Panics if there is none.
    #[inline(always)]
    pub fn at(&self, index: usize) -> T {
        T::read(&self.words[index * T::WORDS..])
    }

    /// Whether no rows are left.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// In sorted rows, the position of the first one for which `is_before` is false.
    #[inline]
    pub fn partition_point(&self, mut is_before: impl FnMut(T) -> bool) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low + (high - low) / 2;
            if is_before(self.at(middle)) { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// In rows sorted by `key`, the first one whose key is `wanted`.
    #[inline]
    pub fn search<K: Ord>(&self, wanted: K, key: impl Fn(T) -> K) -> Option<T> {
        self.get(self.partition_point(|row| key(row) < wanted)).filter(|&row| key(row) == wanted)
    }
}

impl<T: Row> Iterator for Rows<'_, T> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        (self.words.len() >= T::WORDS).then(|| take(&mut self.words))
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        let length = self.words.len() / T::WORDS;
        (length, Some(length))
    }
}

impl<T: Row> DoubleEndedIterator for Rows<'_, T> {
    #[inline]
    fn next_back(&mut self) -> Option<T> {
        let (front, last) = self.words.split_at(self.words.len().checked_sub(T::WORDS)?);
        self.words = front;
        Some(T::read(last))
    }
}

impl<T: Row> ExactSizeIterator for Rows<'_, T> {}
