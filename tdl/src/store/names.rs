//! Every name that a description defines, and every place that mentions one. Only inspection tools ask for this.

use rustc_hash::FxHashMap;

use super::{ClassId, LayoutId, LineageId, Store, Symbol, Ty, Val};
use crate::source::Span;

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NameKind {
    /// A class.
    Class,
    /// A multiclass.
    Multiclass,
    /// A def that has a name.
    Def,
    /// A `defm`, which goes by its name as written.
    Defm,
    /// A field, together with the declarations that repeat it in derived records.
    Field,
    /// A template argument.
    TemplateArgument,
    /// The `NAME` of one class or multiclass.
    OwnName,
    /// A `defvar`, a `defset`, or the variable of a loop or an operator.
    Variable,
    /// A `deftype`.
    Type,
}

/// What a mention does with its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// It defines it.
    Definition,
    /// It reads it.
    Use,
    /// It gives a field, or a template argument by name, a value.
    Assignment,
    /// It is the value that a template argument is given.
    Argument,
    /// It is an operator such as `!cast` that finds a def by a computed name.
    Lookup,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NameId(pub u32);

pub(crate) struct NameInfo {
    pub symbol: Symbol,
    pub kind: NameKind,
    pub span: Span,
    /// The whole declaration.
    pub extent: Span,
    /// Where a local name can be used.
    pub scope: Option<Span>,
    pub ty: Ty,
    pub value: Val,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MentionInfo {
    pub span: Span,
    pub role: Role,
    pub name: NameId,
    /// For a lookup, the top-level `def` or `defm` that set it off.
    pub cause: Option<Span>,
}

#[derive(Default)]
pub(crate) struct NameIndex {
    pub names: Vec<NameInfo>,
    /// In the order of the program, once evaluation has ended.
    pub mentions: Vec<MentionInfo>,
    /// Each name by the place of its definition.
    pub places: FxHashMap<(Span, Symbol), NameId>,
    /// Each field by the start of the statement that first declares it.
    pub fields: FxHashMap<(u32, Symbol), NameId>,
    /// Each `class` and `def` statement.
    pub bodies: Vec<(Span, LineageId, LayoutId)>,
    /// The values that variables had while the watched def was made.
    pub observed: FxHashMap<NameId, Val>,
}

impl Store {
    /// The first declaration of a field of the statement that starts at `start` and has this lineage.
    pub fn declaration(&self, start: u32, lineage: LineageId, field: Symbol) -> Option<NameId> {
        let starts = self.lineage(lineage).ancestors.iter().map(|&class| self.class_start(class));
        starts.chain([start]).find_map(|start| self.index.fields.get(&(start, field)).copied())
    }

    fn class_start(&self, class: ClassId) -> u32 {
        self.statement(self.class(class).statement).extent.start
    }

    /// The statements that declare the fields of a value of type `ty`: where each starts, its lineage and its layout.
    pub fn owners(&self, value: Val, ty: Ty) -> impl Iterator<Item = (u32, LineageId, LayoutId)> + Clone {
        let def = value.def().map(|def| &self.defs[def as usize]);
        let classes = self.types.classes(ty).filter(|_| def.is_none()).unwrap_or_default().iter();
        let own = def.map(|def| (self.statement(def.statement).extent.start, def.lineage, def.layout));
        own.into_iter().chain(classes.map(|&id| (self.class_start(id), self.class(id).lineage, self.class(id).layout)))
    }
}
