//! The arena of values that do not fit in a handle: wide integers, bits, lists, DAGs and expressions.
//!
//! An entry is its length, its type, its extent and its items. A DAG's items are the operator, then each argument, each followed
//! by its name. An open entry has a header in front: operator and dependencies, span, and its last result.

use std::collections::TryReserveError;

use super::index::{Index, mix};
use super::{Op, Tag, Ty, Val};
use crate::source::Span;

/// What an open value waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Depends(pub u32);

impl Depends {
    pub const NOTHING: Depends = Depends(0);
    /// A template argument, a loop variable or `NAME`.
    pub const VARIABLE: Depends = Depends(1);
    /// A field of the record that is being built.
    pub const FIELD: Depends = Depends(2);
    /// A record that may yet be defined, or work that was put off until an arm is chosen.
    pub const LATER: Depends = Depends(4);
    /// Any variable of `!foreach`, `!filter` or `!foldl`.
    pub const LOCALS: Depends = Depends(0xff_fff8);

    /// The variables of the operator that stands inside `depth` others. The deepest share one flag.
    pub fn local(depth: usize) -> Depends {
        Depends(8 << depth.min(20))
    }

    /// What remains outside the operator that binds `local`.
    pub fn outside(self, local: Depends) -> Depends {
        if local == Depends::local(usize::MAX) { self } else { Depends(self.0 & !local.0) }
    }

    #[inline(always)]
    pub fn on(self, other: Depends) -> bool {
        self.0 & other.0 != 0
    }

    #[inline(always)]
    pub const fn and(self, other: Depends) -> Depends {
        Depends(self.0 | other.0)
    }
}

/// Where the items start within an entry.
const ITEMS: usize = 3;
/// An extent holds the number of parts above a depth of this many bits. Both saturate.
const DEPTH_BITS: u32 = 10;

/// A wide integer is three small ones of this many bits, the lowest first.
const PART_BITS: u32 = 24;

// The places of the header's words, counted back from the entry.
const KIND: usize = 1;
const STAMP: usize = 2;
const RESULT: usize = 3;
const START: usize = 4;
const END: usize = 5;

/// Hash-consed entries: equal ones are stored once.
#[derive(Default)]
pub(crate) struct Heap {
    words: Vec<Val>,
    concrete: Index,
    open: Index,
}

impl Heap {
    pub fn reserve(&mut self, words: usize) {
        self.words.reserve(words);
    }

    pub fn reserve_headroom(&mut self) -> Result<(), TryReserveError> {
        super::reserve_headroom(&mut self.words)
    }

    /// Roughly the memory in use.
    pub fn bytes(&self) -> usize {
        self.words.len() * 8
    }

    #[inline(always)]
    pub fn len(&self, value: Val) -> usize {
        self.words[value.payload() as usize].0 as usize
    }

    #[inline(always)]
    pub fn ty(&self, value: Val) -> Ty {
        Ty(self.words[value.payload() as usize + 1].0)
    }

    #[inline(always)]
    pub fn item(&self, value: Val, index: usize) -> Val {
        self.words[value.payload() as usize + ITEMS + index]
    }

    #[inline(always)]
    pub fn items(&self, value: Val) -> &[Val] {
        let start = value.payload() as usize + ITEMS;
        &self.words[start..start + self.len(value)]
    }

    /// How many parts an entry has when it is written out, and how deep they nest.
    #[inline(always)]
    pub fn extent(&self, value: Val) -> (usize, usize) {
        let extent = self.words[value.payload() as usize + 2].0;
        ((extent >> DEPTH_BITS) as usize, (extent & ((1 << DEPTH_BITS) - 1)) as usize)
    }

    /// The operator of an open value.
    #[inline(always)]
    pub fn op(&self, value: Val) -> Op {
        Op::ALL[(self.words[value.payload() as usize - KIND].0 & 0xff) as usize]
    }

    #[inline(always)]
    pub fn is_op(&self, value: Val, op: Op) -> bool {
        value.is(Tag::Operation) && self.words[value.payload() as usize - KIND].0 & 0xff == op as u32
    }

    #[inline(always)]
    pub fn depends(&self, value: Val) -> Depends {
        if value.is_open() { Depends(self.words[value.payload() as usize - KIND].0 >> 8) } else { Depends::NOTHING }
    }

    /// Where an open value was written, if it can fail.
    #[inline]
    pub fn span(&self, value: Val) -> Span {
        let at = value.payload() as usize;
        Span { start: self.words[at - START].0, end: self.words[at - END].0 }
    }

    /// What an open value last evaluated to, if that was under `stamp`.
    #[inline(always)]
    pub fn recall(&self, value: Val, stamp: u32) -> Option<Val> {
        let at = value.payload() as usize;
        if self.words[at - STAMP].0 == stamp { Some(self.words[at - RESULT]) } else { None }
    }

    #[inline(always)]
    pub fn remember(&mut self, value: Val, stamp: u32, result: Val) {
        let at = value.payload() as usize;
        self.words[at - STAMP] = Val(stamp);
        self.words[at - RESULT] = result;
    }

    #[inline(always)]
    pub fn int(&mut self, value: i64) -> Val {
        Val::small_int(value).unwrap_or_else(|| self.big_int(value))
    }

    fn big_int(&mut self, value: i64) -> Val {
        let parts = [0, 1, 2].map(|part| Val::index((value >> (part * PART_BITS)) as usize & ((1 << PART_BITS) - 1)));
        self.concrete(Tag::BigInt, Ty::INT, &parts)
    }

    /// The value of an `int`.
    #[inline(always)]
    pub fn exact_int(&self, value: Val) -> Option<i64> {
        if value.is(Tag::SmallInt) {
            Some(value.small_int_value())
        } else if value.is(Tag::BigInt) {
            Some(self.items(value).iter().rfold(0, |number, part| number << PART_BITS | part.payload() as i64))
        } else {
            None
        }
    }

    /// The value of an `int`, a `bit`, or `bits` that are all known and fit.
    #[inline(always)]
    pub fn as_int(&self, value: Val) -> Option<i64> {
        if value.is(Tag::SmallInt) {
            Some(value.small_int_value())
        } else if value.is_bit() {
            Some(value.0.into())
        } else {
            self.rare_int(value)
        }
    }

    fn rare_int(&self, value: Val) -> Option<i64> {
        match value.tag() {
            Tag::SmallBits => Some((value.payload() ^ 1 << value.small_width()) as i64),
            Tag::Bits => {
                let mut number = 0;
                for (index, bit) in self.items(value).iter().enumerate() {
                    match *bit {
                        Val::FALSE => {}
                        Val::TRUE if index < 64 => number |= 1 << index,
                        _ => return None,
                    }
                }
                Some(number)
            }
            _ => self.exact_int(value),
        }
    }

    /// The number of bits in a `bits` value.
    #[inline]
    pub fn width(&self, bits: Val) -> usize {
        if bits.is(Tag::SmallBits) { bits.small_width() } else { self.len(bits) }
    }

    /// One bit of a `bits` value.
    #[inline(always)]
    pub fn bit(&self, bits: Val, index: usize) -> Val {
        if bits.is(Tag::SmallBits) { Val(bits.0 >> index & 1) } else { self.item(bits, index) }
    }

    /// Interns a concrete entry. Its type tells the kinds apart, so the tag need not be stored.
    pub fn concrete(&mut self, tag: Tag, ty: Ty, items: &[Val]) -> Val {
        let hash = hash(ty.0 as u64, items);
        match self.concrete.find(hash, |at| self.holds(Val(at), ty, items)) {
            Ok(at) => Val::new(tag, at),
            Err(place) => {
                let at = self.push(ty, items);
                self.concrete.insert(place, hash, at);
                Val::new(tag, at)
            }
        }
    }

    /// Interns an open entry.
    pub fn open(&mut self, op: Op, ty: Ty, span: Span, depends: Depends, items: &[Val]) -> Val {
        let tag = match op {
            Op::Bits => Tag::OpenBits,
            Op::List => Tag::OpenList,
            Op::Dag => Tag::OpenDag,
            _ => Tag::Operation,
        };
        let kind = Val(depends.0 << 8 | op as u32);
        let hash = hash(mix(ty.0 as u64 | (span.start as u64) << 32, kind.0 as u64), items);
        let same =
            |at| self.words[at as usize - KIND] == kind && self.span(Val(at)) == span && self.holds(Val(at), ty, items);
        match self.open.find(hash, same) {
            Ok(at) => Val::new(tag, at),
            Err(place) => {
                self.words.extend_from_slice(&[Val(span.end), Val(span.start), Val::ABSENT, Val(0), kind]);
                let at = self.push(ty, items);
                self.open.insert(place, hash, at);
                Val::new(tag, at)
            }
        }
    }

    #[inline(always)]
    fn holds(&self, entry: Val, ty: Ty, items: &[Val]) -> bool {
        self.ty(entry) == ty
            && self.len(entry) == items.len()
            && self.items(entry).iter().zip(items).all(|(a, b)| a == b)
    }

    #[inline]
    fn push(&mut self, ty: Ty, items: &[Val]) -> u32 {
        let at = self.words.len() as u32;
        let (mut size, mut depth) = (items.len(), 0);
        for &item in items {
            if item.0 >= Val::new(Tag::Bits, 0).0 {
                let extent = self.extent(item);
                (size, depth) = (size + extent.0, depth.max(extent.1));
            }
        }
        let extent = size.min((1 << (32 - DEPTH_BITS)) - 1) << DEPTH_BITS | (depth + 1).min((1 << DEPTH_BITS) - 1);
        self.words.extend_from_slice(&[Val(items.len() as u32), Val(ty.0), Val(extent as u32)]);
        self.words.extend_from_slice(items);
        at
    }
}

#[inline]
fn hash(seed: u64, items: &[Val]) -> u32 {
    let mut hash = mix(seed, (items.len() as u64 + 1) << 40);
    let mut rest = items;
    while let [first, second, tail @ ..] = rest {
        hash = mix(hash, first.0 as u64 | (second.0 as u64) << 32);
        rest = tail;
    }
    if let [last] = rest {
        hash = mix(hash, last.0 as u64);
    }
    hash as u32
}
