//! Interned types.

use rustc_hash::FxHashMap;

use super::ClassId;

/// One interned type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ty(pub u32);

impl Ty {
    pub const BIT: Ty = Ty(0);
    pub const INT: Ty = Ty(1);
    pub const STRING: Ty = Ty(2);
    pub const DAG: Ty = Ty(3);
    /// The type of `?`, which fits everywhere.
    pub const ANY: Ty = Ty(4);
    /// A record of any class.
    pub const RECORD: Ty = Ty(5);
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TyKind {
    Bit,
    Int,
    String,
    Dag,
    Any,
    /// A record that derives from all of these classes, which are sorted by name.
    Record(Box<[ClassId]>),
    Bits(u32),
    List(Ty),
}

pub(crate) struct Types {
    kinds: Vec<TyKind>,
    ids: FxHashMap<TyKind, Ty>,
}

impl Default for Types {
    fn default() -> Types {
        let mut types = Types { kinds: Vec::new(), ids: FxHashMap::default() };
        for kind in [TyKind::Bit, TyKind::Int, TyKind::String, TyKind::Dag, TyKind::Any, TyKind::Record(Box::new([]))] {
            types.intern(kind);
        }
        for width in 0..=COMMON_WIDTH {
            types.intern(TyKind::Bits(width));
        }
        types
    }
}

/// The `bits` types up to this width have fixed numbers.
const COMMON_WIDTH: u32 = 128;

impl Types {
    #[inline(always)]
    pub fn kind(&self, ty: Ty) -> &TyKind {
        &self.kinds[ty.0 as usize]
    }

    pub fn intern(&mut self, kind: TyKind) -> Ty {
        *self.ids.entry(kind).or_insert_with_key(|kind| {
            self.kinds.push(kind.clone());
            Ty(self.kinds.len() as u32 - 1)
        })
    }

    #[inline]
    pub fn bits(&mut self, width: usize) -> Ty {
        let width = width as u32;
        if width <= COMMON_WIDTH { Ty(Ty::RECORD.0 + 1 + width) } else { self.intern(TyKind::Bits(width)) }
    }

    pub fn list(&mut self, element: Ty) -> Ty {
        self.intern(TyKind::List(element))
    }

    /// The width of a `bits` type.
    #[inline]
    pub fn width(&self, ty: Ty) -> Option<usize> {
        if let TyKind::Bits(width) = self.kind(ty) { Some(*width as usize) } else { None }
    }

    /// The element type of a list type.
    #[inline]
    pub fn element(&self, ty: Ty) -> Option<Ty> {
        if let TyKind::List(element) = self.kind(ty) { Some(*element) } else { None }
    }

    /// The classes of a record type.
    #[inline]
    pub fn classes(&self, ty: Ty) -> Option<&[ClassId]> {
        if let TyKind::Record(classes) = self.kind(ty) { Some(classes) } else { None }
    }
}
