//! The handle that stands for a value or an expression.

use super::Symbol;

/// What kind of thing a [`Val`] is. The open kinds still depend on something; all others are concrete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tag {
    /// One of the named constants of [`Val`].
    Special,
    SmallInt,
    BigInt,
    String,
    Code,
    Def,
    /// A few known bits, below a leading 1 that marks their number.
    SmallBits,
    Bits,
    List,
    Dag,
    OpenBits,
    OpenList,
    OpenDag,
    Operation,
}

const TAGS: [Tag; 16] = {
    use Tag::*;
    [
        Special, SmallInt, BigInt, String, Code, Def, SmallBits, Bits, List, Dag, OpenBits, OpenList, OpenDag,
        Operation, Operation, Operation,
    ]
};

/// A tag in the top four bits, and below it the value itself or its place in the [`super::Heap`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Val(pub u32);

const SHIFT: u32 = 28;

impl Val {
    pub const FALSE: Val = Val(0);
    pub const TRUE: Val = Val(1);
    pub const UNSET: Val = Val(2);
    /// The result of something that has been reported. Whatever uses it yields it again, in silence.
    pub const POISON: Val = Val(3);
    /// No value at all: an unbound variable, or an argument that was left out.
    pub const ABSENT: Val = Val(4);
    /// The most bits that [`Tag::SmallBits`] holds.
    pub const SMALL_WIDTH: usize = SHIFT as usize - 1;

    #[inline(always)]
    pub const fn new(tag: Tag, payload: u32) -> Val {
        Val((tag as u32) << SHIFT | payload)
    }

    #[inline(always)]
    pub fn tag(self) -> Tag {
        TAGS[(self.0 >> SHIFT) as usize]
    }

    #[inline(always)]
    pub fn is(self, tag: Tag) -> bool {
        self.0 >> SHIFT == tag as u32
    }

    #[inline(always)]
    pub fn payload(self) -> u32 {
        self.0 & ((1 << SHIFT) - 1)
    }

    #[inline(always)]
    pub fn is_open(self) -> bool {
        self.0 >= (Tag::OpenBits as u32) << SHIFT
    }

    #[inline(always)]
    pub fn is_bit(self) -> bool {
        self.0 < 2
    }

    #[inline(always)]
    pub fn is_bits(self) -> bool {
        self.is(Tag::SmallBits) || self.is(Tag::Bits) || self.is(Tag::OpenBits)
    }

    #[inline(always)]
    pub fn is_list(self) -> bool {
        self.is(Tag::List) || self.is(Tag::OpenList)
    }

    #[inline(always)]
    pub fn is_dag(self) -> bool {
        self.is(Tag::Dag) || self.is(Tag::OpenDag)
    }

    #[inline(always)]
    pub fn bit(set: bool) -> Val {
        Val(set as u32)
    }

    #[inline(always)]
    pub fn small_int(value: i64) -> Option<Val> {
        let fits = value << (64 - SHIFT) >> (64 - SHIFT) == value;
        if fits { Some(Val::new(Tag::SmallInt, value as u32 & ((1 << SHIFT) - 1))) } else { None }
    }

    /// A position or a count, which the limits keep small.
    #[inline(always)]
    pub fn index(index: usize) -> Val {
        Val::new(Tag::SmallInt, index as u32)
    }

    #[inline(always)]
    pub fn string(symbol: Symbol) -> Val {
        Val::new(Tag::String, symbol.0)
    }

    /// The text of a string or of a piece of code.
    #[inline(always)]
    pub fn symbol(self) -> Option<Symbol> {
        if self.is(Tag::String) || self.is(Tag::Code) { Some(Symbol(self.payload())) } else { None }
    }

    #[inline(always)]
    pub fn def(self) -> Option<u32> {
        if self.is(Tag::Def) { Some(self.payload()) } else { None }
    }

    #[inline(always)]
    pub(super) fn small_int_value(self) -> i64 {
        ((self.0 << (32 - SHIFT)) as i32 >> (32 - SHIFT)) as i64
    }

    #[inline(always)]
    pub(super) fn small_width(self) -> usize {
        (31 - self.payload().leading_zeros()) as usize
    }
}
