//! Views of one def, one class and one field.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::PoisonError;

use super::{Bits, Dag, List, Records, Type, Value};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::store::{ClassId, Def, FieldInfo, Symbol, Val};

/// The number of a def. Numbers are dense and follow the order of definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordId(pub(super) u32);

impl RecordId {
    /// Its place in a table of [`Records::len`] entries.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A field's name, looked up once by [`Records::key`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(Symbol);

/// Keys from here on count the names that the description never mentions, so they match no field.
const FIRST_UNKNOWN: u32 = 1 << 31;

impl Key {
    pub(super) fn known(name: Symbol) -> Key {
        Key(name)
    }

    pub(super) fn unknown(index: usize) -> Key {
        Key(Symbol(FIRST_UNKNOWN + index as u32))
    }

    pub(super) fn symbol(self) -> Symbol {
        self.0
    }
}

/// A way to name a field: its text, or a [`Key`].
pub trait FieldName: Copy {
    /// The key, unless no field can have this name.
    fn key(self, records: &Records) -> Option<Key>;
    /// The name, for a message.
    fn text(self, records: &Records) -> String;
}

impl<T: AsRef<str> + ?Sized> FieldName for &T {
    #[inline]
    fn key(self, records: &Records) -> Option<Key> {
        records.store.strings.find(self.as_ref()).map(Key)
    }

    fn text(self, _: &Records) -> String {
        self.as_ref().to_owned()
    }
}

impl FieldName for Key {
    #[inline]
    fn key(self, _: &Records) -> Option<Key> {
        Some(self)
    }

    fn text(self, records: &Records) -> String {
        match self.0.0.checked_sub(FIRST_UNKNOWN) {
            Some(index) => records.unknown_keys.lock().unwrap_or_else(PoisonError::into_inner)[index as usize].clone(),
            None => records.store.strings.text(self.0).to_owned(),
        }
    }
}

/// A way to name a class: its text, a [`Class`], or the result of [`Records::class`].
pub trait ClassName<'r>: Copy {
    /// The class, if there is one.
    fn class(self, records: &'r Records) -> Option<Class<'r>>;
}

impl<'r, T: AsRef<str> + ?Sized> ClassName<'r> for &T {
    fn class(self, records: &'r Records) -> Option<Class<'r>> {
        records.class(self.as_ref())
    }
}

impl<'r> ClassName<'r> for Class<'r> {
    fn class(self, _: &'r Records) -> Option<Class<'r>> {
        Some(self)
    }
}

impl<'r> ClassName<'r> for Option<Class<'r>> {
    fn class(self, _: &'r Records) -> Option<Class<'r>> {
        self
    }
}

/// A class.
#[derive(Clone, Copy)]
pub struct Class<'r> {
    pub(super) records: &'r Records,
    pub(super) id: ClassId,
}

impl<'r> Class<'r> {
    /// Its name.
    pub fn name(self) -> &'r str {
        self.records.store.class_name(self.id)
    }

    /// Its name in the `class` statement.
    pub fn span(self) -> Span {
        let store = &self.records.store;
        store.statement(store.class(self.id).statement).span
    }

    /// The whole `class` statement.
    pub fn extent(self) -> Span {
        let store = &self.records.store;
        store.statement(store.class(self.id).statement).extent
    }

    /// Its `///` comment.
    pub fn doc(self) -> Option<String> {
        let store = &self.records.store;
        store.doc(store.statement(store.class(self.id).statement).extent.start)
    }

    /// The classes that it derives from, each after its own ancestors.
    pub fn classes(self) -> impl ExactSizeIterator<Item = Class<'r>> + DoubleEndedIterator {
        let store = &self.records.store;
        store.lineage(store.class(self.id).lineage).ancestors.iter().map(move |&id| Class { id, ..self })
    }

    /// The names and types of its fields, inherited ones included.
    pub fn fields(self) -> impl ExactSizeIterator<Item = (&'r str, Type<'r>)> {
        let store = &self.records.store;
        let fields = store.layout(store.class(self.id).layout).fields.iter();
        fields.map(move |field| (store.strings.text(field.name), Type::new(self.records, field.ty)))
    }

    /// Whether it declares or inherits a field.
    pub fn has_field(self, name: impl FieldName) -> bool {
        let store = &self.records.store;
        name.key(self.records).is_some_and(|key| store.layout(store.class(self.id).layout).slot(key.0).is_some())
    }

    /// Its defs, in the order of definition.
    pub fn defs(self) -> impl ExactSizeIterator<Item = Record<'r>> + DoubleEndedIterator + Clone {
        self.records.members(self.id).iter().map(move |&id| self.records.record(id))
    }
}

/// A def.
#[derive(Clone, Copy)]
pub struct Record<'r> {
    pub(super) records: &'r Records,
    pub(super) id: RecordId,
}

/// Compares, hashes and prints a view by its identity.
macro_rules! by_identity {
    ($($view:ident),*) => {$(
        impl PartialEq for $view<'_> {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                self.id == other.id
            }
        }

        impl Eq for $view<'_> {}

        impl PartialOrd for $view<'_> {
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                Some(self.cmp(other))
            }
        }

        impl Ord for $view<'_> {
            fn cmp(&self, other: &Self) -> std::cmp::Ordering {
                self.id.cmp(&other.id)
            }
        }

        impl Hash for $view<'_> {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.id.hash(state);
            }
        }

        impl fmt::Display for $view<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl fmt::Debug for $view<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    )*};
}

by_identity!(Record, Class);

/// Declares two getters for each type: one for a field that must be there, and one for a field that may be.
macro_rules! getters {
    ($($required:ident, $optional:ident: $type:ty = $read:expr, $wanted:literal, $holds:literal;)*) => {$(
        #[doc = concat!("A field that must hold ", $holds, ".")]
        pub fn $required(self, name: impl FieldName) -> Result<$type, Diagnostic> {
            self.$optional(name).ok_or_else(|| self.mismatch(&name.text(self.records), $wanted))
        }

        #[doc = concat!("A field, if the record has it and it holds ", $holds, ".")]
        #[inline]
        pub fn $optional(self, name: impl FieldName) -> Option<$type> {
            self.get(name).and_then($read)
        }
    )*};
}

/// Reads a list, each of whose elements `read` must accept.
fn elements<'r, T>(read: fn(Value<'r>) -> Option<T>) -> impl Fn(Value<'r>) -> Option<Vec<T>> {
    move |value| value.as_list()?.iter().map(read).collect()
}

impl<'r> Record<'r> {
    #[inline]
    pub(super) fn data(self) -> &'r Def {
        &self.records.store.defs[self.id.index()]
    }

    /// Its number.
    #[inline]
    pub fn id(self) -> RecordId {
        self.id
    }

    /// The description that it belongs to.
    pub fn records(self) -> &'r Records {
        self.records
    }

    /// Its name. An anonymous def is called `anonymous_` and a number.
    #[inline]
    pub fn name(self) -> &'r str {
        self.records.store.def_name(self.id.0)
    }

    /// Whether it comes from a `def` without a name, or from a class that was called as a value.
    pub fn is_anonymous(self) -> bool {
        self.data().anonymous
    }

    /// Whether it derives from `class`.
    #[inline]
    pub fn is_a(self, class: impl ClassName<'r>) -> bool {
        let ancestors = &self.records.store.lineage(self.data().lineage).ancestors;
        class.class(self.records).is_some_and(|class| ancestors.contains(&class.id))
    }

    /// The classes that it derives from, each after its own ancestors.
    pub fn classes(self) -> impl ExactSizeIterator<Item = Class<'r>> + DoubleEndedIterator {
        let records = self.records;
        records.store.lineage(self.data().lineage).ancestors.iter().map(move |&id| Class { records, id })
    }

    /// The classes that it names as its parents.
    pub fn parents(self) -> impl ExactSizeIterator<Item = Class<'r>> + DoubleEndedIterator {
        let records = self.records;
        records.store.lineage(self.data().lineage).parents.iter().map(move |&id| Class { records, id })
    }

    /// Its name in the `def` statement, or the place where an anonymous one is made.
    pub fn span(self) -> Span {
        self.data().span
    }

    /// Its fields, in the order of declaration.
    pub fn fields(self) -> impl ExactSizeIterator<Item = Field<'r>> + Clone {
        let (store, def) = (&self.records.store, self.data());
        let fields = store.layout(def.layout).fields.iter().zip(&store.rows[def.row as usize..]);
        fields.map(move |(&info, &value)| Field { record: self, info, value })
    }

    /// One field with its type and origin.
    pub fn field(self, name: impl FieldName) -> Option<Field<'r>> {
        let (store, def) = (&self.records.store, self.data());
        let layout = store.layout(def.layout);
        let slot = layout.slot(name.key(self.records)?.0)?;
        Some(Field { record: self, info: layout.fields[slot], value: store.rows[def.row as usize + slot] })
    }

    /// The value of a field, if the record has it.
    #[inline]
    pub fn get(self, name: impl FieldName) -> Option<Value<'r>> {
        Some(Value::new(self.records, self.records.store.field(self.id.0, name.key(self.records)?.0)?))
    }

    getters! {
        bit, get_bit: bool = Value::as_bit, "a bit", "0 or 1";
        int, get_int: i64 = Value::as_int, "an integer", "an `int`, a `bit`, or `bits` that are all known";
        string, get_string: &'r str = Value::as_str, "a string", "a string or code";
        def, get_def: Record<'r> = Value::as_def, "a record", "a def";
        dag, get_dag: Dag<'r> = Value::as_dag, "a dag", "a DAG";
        bits, get_bits: Bits<'r> = Value::as_bits, "bits", "`bits`, known or not";
        list, get_list: List<'r> = Value::as_list, "a list", "a list";
        defs, get_defs: Vec<Record<'r>> = elements(Value::as_def), "a list of records", "a list of defs";
        strings, get_strings: Vec<&'r str> = elements(Value::as_str), "a list of strings", "a list of strings";
        ints, get_ints: Vec<i64> = elements(Value::as_int), "a list of integers", "a list of integers";
    }

    #[cold]
    fn mismatch(self, name: &str, wanted: &str) -> Diagnostic {
        let Some(field) = self.field(name) else {
            return self.error(format!("`{self}` has no field `{name}`")).suggest(name, self.fields().map(Field::name));
        };
        if field.value == Val::UNSET {
            let message = format!("`{self}` does not set `{name}`, which must be {wanted}");
            return self.error(message).label(field.span(), format!("`{name}` is left unset here"));
        }
        let message =
            format!("`{name}` of `{self}` must be {wanted}, but is `{}`", self.records.store.value_text(field.value));
        self.error(message).label(field.span(), format!("`{name}` is set here"))
    }
}

/// One field of a def.
#[derive(Clone, Copy)]
pub struct Field<'r> {
    pub(super) record: Record<'r>,
    pub(super) info: FieldInfo,
    pub(super) value: Val,
}

impl<'r> Field<'r> {
    /// Its name.
    pub fn name(self) -> &'r str {
        self.record.records.store.strings.text(self.info.name)
    }

    /// Its name as a key.
    pub fn key(self) -> Key {
        Key(self.info.name)
    }

    /// Its declared type.
    pub fn ty(self) -> Type<'r> {
        Type::new(self.record.records, self.info.ty)
    }

    /// Whether it is declared with the `field` keyword.
    pub fn has_field_keyword(self) -> bool {
        self.info.may_stay_open
    }

    /// Its value.
    pub fn value(self) -> Value<'r> {
        Value::new(self.record.records, self.value)
    }
}
