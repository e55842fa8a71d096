//! Views of values and types.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::{Class, Record, RecordId, Records};
use crate::store::{Op, Symbol, Tag, Ty, TyKind, Val};

/// The value of a field, a list element or a DAG argument. It displays as llvm-tblgen prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value<'r> {
    /// `?`
    Unset,
    /// A `bit`.
    Bit(bool),
    /// An `int`.
    Int(i64),
    /// `"text"`
    String(&'r str),
    /// `[{text}]`
    Code(&'r str),
    /// `{ 1, 0, ? }`
    Bits(Bits<'r>),
    /// `[a, b]`
    List(List<'r>),
    /// `(operator a:$name, b)`
    Dag(Dag<'r>),
    /// A def.
    Def(Record<'r>),
    /// An expression that depends on an unset field.
    Unresolved(Unresolved<'r>),
}

impl<'r> Value<'r> {
    #[inline]
    pub(super) fn new(records: &'r Records, value: Val) -> Value<'r> {
        let store = &records.store;
        match value.tag() {
            Tag::Special if value.is_bit() => Value::Bit(value == Val::TRUE),
            Tag::Special => Value::Unset,
            Tag::SmallInt | Tag::BigInt => Value::Int(store.heap.exact_int(value).unwrap_or(0)),
            Tag::String => Value::String(store.strings.text(Symbol(value.payload()))),
            Tag::Code => Value::Code(store.strings.text(Symbol(value.payload()))),
            Tag::Def => Value::Def(records.record(RecordId(value.payload()))),
            Tag::SmallBits | Tag::Bits | Tag::OpenBits => Value::Bits(Bits { records, value }),
            Tag::List | Tag::OpenList => Value::List(List { records, value }),
            Tag::Dag | Tag::OpenDag => Value::Dag(Dag { records, value }),
            Tag::Operation => Value::Unresolved(Unresolved { records, value }),
        }
    }

    /// Whether it is `?`.
    pub fn is_unset(self) -> bool {
        matches!(self, Value::Unset)
    }

    /// The number in an `int`, a `bit`, or `bits` that are all known and fit.
    #[inline]
    pub fn as_int(self) -> Option<i64> {
        match self {
            Value::Int(number) => Some(number),
            Value::Bit(set) => Some(set.into()),
            Value::Bits(bits) => bits.records.store.heap.as_int(bits.value),
            _ => None,
        }
    }

    /// The truth of anything whose number is 0 or 1.
    #[inline]
    pub fn as_bit(self) -> Option<bool> {
        self.as_int().filter(|number| matches!(number, 0 | 1)).map(|number| number == 1)
    }

    /// The text of a string or of code.
    #[inline]
    pub fn as_str(self) -> Option<&'r str> {
        if let Value::String(text) | Value::Code(text) = self { Some(text) } else { None }
    }

    /// The def, if it is one.
    #[inline]
    pub fn as_def(self) -> Option<Record<'r>> {
        if let Value::Def(record) = self { Some(record) } else { None }
    }

    /// The DAG, if it is one.
    #[inline]
    pub fn as_dag(self) -> Option<Dag<'r>> {
        if let Value::Dag(dag) = self { Some(dag) } else { None }
    }

    /// The list, if it is one.
    #[inline]
    pub fn as_list(self) -> Option<List<'r>> {
        if let Value::List(list) = self { Some(list) } else { None }
    }

    /// The bits, if it is a `bits` value.
    #[inline]
    pub fn as_bits(self) -> Option<Bits<'r>> {
        if let Value::Bits(bits) = self { Some(bits) } else { None }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Unset => f.write_str("?"),
            Value::Bit(set) => u8::from(*set).fmt(f),
            Value::Int(number) => number.fmt(f),
            Value::String(text) => write!(f, "\"{text}\""),
            Value::Code(text) => write!(f, "[{{{text}}}]"),
            Value::Bits(bits) => bits.fmt(f),
            Value::List(list) => list.fmt(f),
            Value::Dag(dag) => dag.fmt(f),
            Value::Def(record) => record.fmt(f),
            Value::Unresolved(expression) => expression.fmt(f),
        }
    }
}

/// Declares a view of one interned value.
macro_rules! views {
    ($($(#[$doc:meta])* $view:ident,)*) => {$(
        $(#[$doc])*
        ///
        /// Equal values are stored once, so comparing and hashing take constant time and make good cache keys.
        #[derive(Clone, Copy)]
        pub struct $view<'r> {
            pub(super) records: &'r Records,
            pub(super) value: Val,
        }

        impl PartialEq for $view<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.value == other.value
            }
        }

        impl Eq for $view<'_> {}

        impl Hash for $view<'_> {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.value.hash(state);
            }
        }

        impl fmt::Display for $view<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.records.store.write_value(f, self.value)
            }
        }

        impl fmt::Debug for $view<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}

views! {
    /// A row of bits, each known, unset, or taken from an unset field.
    Bits,
    /// A list.
    List,
    /// An operator with arguments, each of which may have a name.
    Dag,
    /// An expression that could not be evaluated, because it depends on an unset field.
    Unresolved,
}

/// One bit of a [`Bits`] value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bit<'r> {
    /// 0
    Zero,
    /// 1
    One,
    /// `?`
    Unset,
    /// A bit of an unset field of the same record, as after `let Inst{3} = rd{1}`.
    Field {
        /// The field's name.
        name: &'r str,
        /// Which of its bits; 0 for a field of type `bit`.
        index: u32,
    },
    /// Any other expression.
    Unresolved,
}

impl<'r> Bits<'r> {
    /// The number of bits.
    #[inline]
    pub fn len(self) -> usize {
        self.records.store.heap.width(self.value)
    }

    /// Whether there are no bits.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Bit `index`, where 0 is the least significant. Past the end it is unset.
    #[inline]
    pub fn bit(self, index: usize) -> Bit<'r> {
        let store = &self.records.store;
        let bit = if index < self.len() { store.heap.bit(self.value, index) } else { Val::UNSET };
        if !bit.is_open() {
            return match store.heap.as_int(bit) {
                Some(0) => Bit::Zero,
                Some(_) => Bit::One,
                None => Bit::Unset,
            };
        }
        let (base, index) = match store.heap.items(bit) {
            &[base, index] if store.heap.is_op(bit, Op::Bit) => (base, index.payload()),
            _ => (bit, 0),
        };
        match (Unresolved { records: self.records, value: base }).as_field() {
            Some(name) => Bit::Field { name, index },
            None => Bit::Unresolved,
        }
    }

    /// Whether bit `index` belongs to an `!if` with `?` as an operand. Such an `!if` stays unresolved where it selects the `?`.
    pub(crate) fn is_conditionally_unset(self, index: usize) -> bool {
        fn has_unset_operand(heap: &crate::store::Heap, value: Val) -> bool {
            heap.is_op(value, Op::If)
                && heap.items(value).iter().any(|&item| item == Val::UNSET || has_unset_operand(heap, item))
        }
        let heap = &self.records.store.heap;
        let bit = heap.bit(self.value, index);
        has_unset_operand(heap, if heap.is_op(bit, Op::Bit) { heap.items(bit)[0] } else { bit })
    }

    /// The bits, the least significant first.
    pub fn iter(self) -> impl ExactSizeIterator<Item = Bit<'r>> + DoubleEndedIterator + Clone {
        (0..self.len()).map(move |index| self.bit(index))
    }
}

impl<'r> List<'r> {
    /// The number of elements.
    #[inline]
    pub fn len(self) -> usize {
        self.records.store.heap.len(self.value)
    }

    /// Whether there are no elements.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// One element.
    #[inline]
    pub fn get(self, index: usize) -> Option<Value<'r>> {
        Some(Value::new(self.records, *self.records.store.heap.items(self.value).get(index)?))
    }

    /// The elements.
    pub fn iter(self) -> impl ExactSizeIterator<Item = Value<'r>> + DoubleEndedIterator + Clone {
        self.records.store.heap.items(self.value).iter().map(move |&item| Value::new(self.records, item))
    }
}

impl<'r> Dag<'r> {
    /// The operator, which is nearly always a def.
    #[inline]
    pub fn operator(self) -> Value<'r> {
        self.pair(0).0
    }

    /// The name after the operator, without its `$`.
    pub fn name(self) -> Option<&'r str> {
        self.pair(0).1
    }

    /// The number of arguments.
    #[inline]
    pub fn len(self) -> usize {
        self.records.store.heap.len(self.value) / 2 - 1
    }

    /// Whether there are no arguments.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// One argument and its name, without the `$`.
    ///
    /// # Panics
    /// If `index` is not below [`Dag::len`].
    #[inline]
    pub fn argument(self, index: usize) -> (Value<'r>, Option<&'r str>) {
        self.pair(index + 1)
    }

    /// The arguments and their names.
    pub fn arguments(
        self,
    ) -> impl ExactSizeIterator<Item = (Value<'r>, Option<&'r str>)> + DoubleEndedIterator + Clone {
        (0..self.len()).map(move |index| self.argument(index))
    }

    #[inline]
    fn pair(self, index: usize) -> (Value<'r>, Option<&'r str>) {
        let store = &self.records.store;
        let items = store.heap.items(self.value);
        (Value::new(self.records, items[2 * index]), items[2 * index + 1].symbol().map(|name| store.strings.text(name)))
    }
}

impl<'r> Unresolved<'r> {
    /// The field's name, if the expression is nothing but a reference to an unset field.
    pub fn as_field(self) -> Option<&'r str> {
        let store = &self.records.store;
        let name = store.heap.is_op(self.value, Op::Field).then(|| store.heap.item(self.value, 0))?;
        Some(store.strings.text(name.symbol()?))
    }
}

/// The declared type of a field. It displays as it is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type<'r> {
    /// `bit`
    Bit,
    /// `bits<width>`
    Bits(usize),
    /// `int`
    Int,
    /// `string` or `code`
    String,
    /// `dag`
    Dag,
    /// `list<element>`
    List(Box<Type<'r>>),
    /// A def of this class.
    Record(Class<'r>),
}

impl<'r> Type<'r> {
    pub(super) fn new(records: &'r Records, ty: Ty) -> Type<'r> {
        match records.store.types.kind(ty) {
            TyKind::Bit => Type::Bit,
            TyKind::Bits(width) => Type::Bits(*width as usize),
            TyKind::String => Type::String,
            TyKind::Dag => Type::Dag,
            TyKind::List(element) => Type::List(Box::new(Type::new(records, *element))),
            TyKind::Record(classes) if !classes.is_empty() => Type::Record(Class { records, id: classes[0] }),
            // A field has neither of the last two types unless its declaration was refused.
            TyKind::Int | TyKind::Any | TyKind::Record(_) => Type::Int,
        }
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Bit => f.write_str("bit"),
            Type::Bits(width) => write!(f, "bits<{width}>"),
            Type::Int => f.write_str("int"),
            Type::String => f.write_str("string"),
            Type::Dag => f.write_str("dag"),
            Type::List(element) => write!(f, "list<{element}>"),
            Type::Record(class) => class.fmt(f),
        }
    }
}
