//! The names of a description and the places that mention them, for tools that navigate.
//!
//! All of this is empty unless the records come from [`super::evaluate_indexed`].

use super::{Record, RecordId, Records, Value};
use crate::source::Span;
use crate::store::{LayoutId, LineageId, MentionInfo, NameId, NameInfo, NameKind, Op, Role, Ty, Val};

/// One thing that has a name. Two things of one spelling, such as arguments of different classes, are different.
#[derive(Clone, Copy)]
pub struct Name<'r> {
    records: &'r Records,
    id: NameId,
}

impl PartialEq for Name<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Name<'_> {}

impl std::hash::Hash for Name<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

/// One place that mentions a name.
#[derive(Clone, Copy)]
pub struct Mention<'r> {
    /// The name.
    pub name: Name<'r>,
    /// The place.
    pub span: Span,
    /// What it does with the name.
    pub role: Role,
    /// For a [`Role::Lookup`], the top-level `def` or `defm` that set it off.
    pub cause: Option<Span>,
}

/// The names of the bang operators, without their `!`.
pub fn operator_names() -> impl Iterator<Item = &'static str> {
    Op::ALL.iter().map(|op| op.name()).filter(|name| !name.is_empty())
}

#[doc(hidden)]
impl Records {
    /// Every name, in the order of definition.
    pub fn names(&self) -> impl Iterator<Item = Name<'_>> {
        (0..self.store.index.names.len() as u32).map(|id| Name { records: self, id: NameId(id) })
    }

    /// Every mention, in the order of the program.
    pub fn mentions(&self) -> impl Iterator<Item = Mention<'_>> {
        self.store.index.mentions.iter().map(|mention| self.mention(mention))
    }

    /// The mentions that lie within `span`.
    pub fn mentions_in(&self, span: Span) -> impl Iterator<Item = Mention<'_>> {
        let mentions = &self.store.index.mentions;
        let from_start = mentions[mentions.partition_point(|mention| mention.span.start < span.start)..].iter();
        let starting_inside = from_start.take_while(move |mention| mention.span.start < span.end);
        starting_inside.filter(move |mention| mention.span.end <= span.end).map(|mention| self.mention(mention))
    }

    fn mention(&self, &MentionInfo { span, role, name, cause }: &MentionInfo) -> Mention<'_> {
        Mention { name: Name { records: self, id: name }, span, role, cause }
    }

    /// The fields, then the local variables from the inside out, that can be used at `place`.
    pub fn locals_at(&self, place: Span) -> Vec<Name<'_>> {
        let bodies = self.store.index.bodies.iter().filter(|(extent, ..)| extent.contains(place));
        let mut names = self.field_names(bodies.map(|&(extent, lineage, layout)| (extent.start, lineage, layout)));
        let fields = names.len();
        names.extend(self.names().filter(|name| name.info().scope.is_some_and(|scope| scope.contains(place))));
        names[fields..].reverse();
        names
    }

    fn field_names(&self, owners: impl Iterator<Item = (u32, LineageId, LayoutId)>) -> Vec<Name<'_>> {
        let store = &self.store;
        let declarations = owners.flat_map(|(start, lineage, layout)| {
            store.layout(layout).fields.iter().filter_map(move |field| store.declaration(start, lineage, field.name))
        });
        declarations.map(|id| Name { records: self, id }).collect()
    }
}

impl<'r> Name<'r> {
    fn info(self) -> &'r NameInfo {
        &self.records.store.index.names[self.id.0 as usize]
    }

    /// Its spelling.
    pub fn text(self) -> &'r str {
        self.records.store.strings.text(self.info().symbol)
    }

    /// What it stands for.
    pub fn kind(self) -> NameKind {
        self.info().kind
    }

    /// Whether it can be used only within some block or record.
    pub fn is_local(self) -> bool {
        self.info().scope.is_some() || self.kind() == NameKind::Field
    }

    /// Its name in its definition.
    pub fn span(self) -> Span {
        self.info().span
    }

    /// Its whole definition.
    pub fn extent(self) -> Span {
        self.info().extent
    }

    /// Its `///` comment.
    pub fn doc(self) -> Option<String> {
        match self.record() {
            Some(record) => record.doc(),
            None => self.records.store.doc(self.extent().start),
        }
    }

    /// The type of a field or a variable.
    pub fn type_text(self) -> Option<String> {
        (self.info().ty != Ty::ANY).then(|| self.records.store.type_text(self.info().ty))
    }

    /// What a def's name or a constant stands for, or what a variable held when the watched def was made.
    pub fn value(self) -> Option<Value<'r>> {
        let value = self.records.store.index.observed.get(&self.id).copied().unwrap_or(self.info().value);
        let is_known = value != Val::ABSENT && value != Val::POISON && !value.is_open();
        is_known.then(|| Value::new(self.records, value))
    }

    /// The def, if it names one.
    pub fn record(self) -> Option<Record<'r>> {
        self.info().value.def().filter(|_| self.kind() == NameKind::Def).map(|def| self.records.record(RecordId(def)))
    }

    /// The fields that can follow it after a `.`; for a class, those of its defs.
    pub fn members(self) -> Vec<Name<'r>> {
        let (store, info) = (&self.records.store, self.info());
        let class = store.class_names.get(&info.symbol).filter(|_| info.kind == NameKind::Class);
        self.records.field_names(store.owners(info.value, class.map_or(info.ty, |&class| store.class(class).ty)))
    }
}
