//! The data that the evaluator builds and [`crate::records`] reads.
//!
//! Every value is a 32-bit [`Val`]. Equal values have equal handles, so comparing or hashing one is an integer
//! operation, and a record is a row of handles whose names and types stand once in a shared [`Layout`].

mod classes;
mod heap;
mod index;
mod listing;
mod names;
mod operator;
mod strings;
mod text;
mod types;
mod val;

pub(crate) use classes::{ClassId, FieldInfo, Layout, LayoutId, Lineage, LineageId};
pub(crate) use heap::{Depends, Heap};
pub(crate) use names::{MentionInfo, NameId, NameIndex, NameInfo};
pub use names::{NameKind, Role};
pub(crate) use operator::Op;
pub(crate) use strings::{Strings, Symbol};
pub(crate) use text::Bounded;
pub(crate) use types::{Ty, TyKind, Types};
pub(crate) use val::{Tag, Val};

use std::collections::TryReserveError;

use rustc_hash::FxHashMap;

use crate::diagnostic::Diagnostic;
use crate::source::Span;

/// A def.
#[derive(Clone, Copy)]
pub(crate) struct Def {
    pub name: Symbol,
    pub lineage: LineageId,
    /// The type that its lineage gives it.
    pub ty: Ty,
    pub layout: LayoutId,
    /// Where its values start in [`Store::rows`].
    pub row: u32,
    /// Its `def` statement, or the class that was called to make it.
    pub statement: StatementId,
    /// The innermost `defm` that made it.
    pub expansion: Option<ExpansionId>,
    pub span: Span,
    pub anonymous: bool,
}

/// A class.
pub(crate) struct ClassInfo {
    pub name: Symbol,
    pub lineage: LineageId,
    pub layout: LayoutId,
    pub statement: StatementId,
    /// The type of the records that derive from it.
    pub ty: Ty,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct StatementId(pub u32);

/// What a `class`, `def` or `defm` statement does to its records. A field's origin is read off these on demand.
pub(crate) struct Statement {
    /// Its name, or its keyword if it has none.
    pub span: Span,
    /// All of it. Its documentation is attached to the start.
    pub extent: Span,
    /// Its part of [`Store::steps`].
    pub steps: std::ops::Range<u32>,
}

/// One thing that a statement does, in the order in which later ones override earlier ones.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    Inherit(ClassId, Span),
    Declare(Symbol, Span),
    Let(Symbol, Span),
    LetBits(Symbol, Span),
    /// `let append` or `let prepend`.
    LetConcat(Symbol, Span),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ExpansionId(pub u32);

/// One run of a multiclass.
#[derive(Clone, Copy)]
pub(crate) struct Expansion {
    /// The `defm`, or the multiclass that has this one as a parent.
    pub statement: StatementId,
    pub multiclass: Symbol,
    /// The reference to the multiclass, with its arguments.
    pub span: Span,
    pub outer: Option<ExpansionId>,
}

/// Everything that an evaluation produces.
#[derive(Default)]
pub(crate) struct Store {
    pub strings: Strings,
    pub heap: Heap,
    pub types: Types,
    pub layouts: Vec<Layout>,
    pub lineages: Vec<Lineage>,
    pub classes: Vec<ClassInfo>,
    pub class_names: FxHashMap<Symbol, ClassId>,
    pub defs: Vec<Def>,
    /// For each symbol, one more than the index of the def of that name, or 0.
    def_names: Vec<u32>,
    pub rows: Vec<Val>,
    pub statements: Vec<Statement>,
    pub steps: Vec<Step>,
    pub expansions: Vec<Expansion>,
    /// Each `///` comment with the position of the token that follows it, in order.
    pub docs: Vec<(u32, String)>,
    pub index: NameIndex,
}

impl Store {
    /// Makes room for what a program of this length usually yields. Unused room is never touched, and so costs nothing,
    /// whereas growing copies.
    pub fn reserve(&mut self, program_bytes: usize) {
        let bytes = program_bytes.min(8 << 20);
        self.strings.reserve(bytes * 4);
        self.heap.reserve(bytes * 2);
        self.rows.reserve(bytes * 4);
        self.defs.reserve(bytes / 16);
        self.steps.reserve(bytes / 16);
        self.expansions.reserve(bytes / 32);
    }

    /// Grows each large arena that could fill up before the evaluator next checks its limits.
    ///
    /// Left to itself, an arena would double, which can take twice the memory limit, and abort if that fails.
    pub fn reserve_headroom(&mut self) -> Result<(), TryReserveError> {
        self.strings.reserve_headroom()?;
        self.heap.reserve_headroom()?;
        reserve_headroom(&mut self.rows)?;
        reserve_headroom(&mut self.defs)?;
        reserve_headroom(&mut self.expansions)
    }

    #[inline]
    pub fn def_named(&self, name: Symbol) -> Option<u32> {
        self.def_names.get(name.index())?.checked_sub(1)
    }

    pub fn name_def(&mut self, name: Symbol, def: u32) {
        if self.def_names.len() <= name.index() {
            self.def_names.resize(name.index() + 1024, 0);
        }
        self.def_names[name.index()] = def + 1;
    }

    #[inline]
    pub fn field(&self, def: u32, name: Symbol) -> Option<Val> {
        let def = &self.defs[def as usize];
        Some(self.rows[def.row as usize + self.layout(def.layout).slot(name)?])
    }

    #[inline]
    pub fn layout(&self, id: LayoutId) -> &Layout {
        &self.layouts[id.0 as usize]
    }

    #[inline]
    pub fn lineage(&self, id: LineageId) -> &Lineage {
        &self.lineages[id.0 as usize]
    }

    #[inline]
    pub fn class(&self, id: ClassId) -> &ClassInfo {
        &self.classes[id.0 as usize]
    }

    pub fn class_name(&self, id: ClassId) -> &str {
        self.strings.text(self.class(id).name)
    }

    pub fn def_name(&self, def: u32) -> &str {
        self.strings.text(self.defs[def as usize].name)
    }

    pub fn statement(&self, id: StatementId) -> &Statement {
        &self.statements[id.0 as usize]
    }

    pub fn steps(&self, id: StatementId) -> &[Step] {
        let range = &self.statement(id).steps;
        &self.steps[range.start as usize..range.end as usize]
    }

    /// An expansion and those around it, from the inside out.
    pub fn chain(&self, innermost: Option<ExpansionId>) -> impl Iterator<Item = &Expansion> {
        let find = |id: Option<ExpansionId>| id.map(|id| &self.expansions[id.0 as usize]);
        std::iter::successors(find(innermost), move |expansion| find(expansion.outer))
    }

    /// Adds an expansion and those around it to a diagnostic.
    pub fn trace(&self, diagnostic: Diagnostic, innermost: Option<ExpansionId>) -> Diagnostic {
        self.chain(innermost).fold(diagnostic, |diagnostic, link| {
            let text = format!("in multiclass `{}`, instantiated here", self.strings.text(link.multiclass));
            diagnostic.label(link.span, text)
        })
    }

    /// The `///` comment before the token at `position`.
    pub fn doc(&self, position: u32) -> Option<String> {
        let index = self.docs.binary_search_by_key(&position, |(at, _)| *at).ok()?;
        Some(self.docs[index].1.clone())
    }
}

/// The spare capacity of a large arena. It holds the largest value and all else that is added between two checks.
const HEADROOM_BYTES: usize = 2 * crate::limits::STRING_BYTES;

fn reserve_headroom<T>(arena: &mut Vec<T>) -> Result<(), TryReserveError> {
    arena.try_reserve_exact(get_growth(arena.len(), arena.capacity(), size_of::<T>()))
}

/// How many elements to reserve in an arena: none while it is small or has its headroom, and otherwise an eighth more.
fn get_growth(length: usize, capacity: usize, element_bytes: usize) -> usize {
    let headroom = HEADROOM_BYTES / element_bytes;
    if length < headroom || capacity - length >= headroom { 0 } else { headroom + length / 8 }
}
