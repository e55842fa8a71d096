//! Notes each definition and use of a name, if the evaluation was asked to. Otherwise each hook costs one test.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Evaluator;
use super::draft::Let;
use crate::source::Span;
use crate::store::{LineageId, MentionInfo, NameId, NameInfo, NameKind, Role, StatementId, Step, Symbol, Ty, Val};

/// What indexing needs beside the index.
#[derive(Default)]
pub(super) struct Indexer {
    /// The def for which the values of all variables are noted.
    pub watched: Option<Symbol>,
    /// `NAME` and the arguments at each reference to a parent class.
    pub arguments: FxHashMap<Span, Vec<Val>>,
    /// The `let`s that have been noted, with the lineage that they met.
    lets: FxHashSet<(Span, LineageId)>,
}

impl Indexer {
    pub fn watching(watched: Option<Symbol>) -> Indexer {
        Indexer { watched, ..Indexer::default() }
    }
}

impl Evaluator<'_> {
    /// Notes a definition. `value` is what the name stands for, if it stands for one.
    #[inline]
    pub(super) fn note_definition(&mut self, kind: NameKind, symbol: Symbol, span: Span, extent: Span, value: Val) {
        if self.indexer.is_some() {
            let is_variable = matches!(kind, NameKind::TemplateArgument | NameKind::OwnName | NameKind::Variable);
            let scope = self.scope.block_end().filter(|_| is_variable).map(|end| Span { start: span.start, end });
            let ty = self.type_of(value);
            self.add_name(NameInfo { symbol, kind, span, extent, scope, ty, value });
        }
    }

    fn add_name(&mut self, name: NameInfo) -> NameId {
        let (id, span) = (NameId(self.store.index.names.len() as u32), name.span);
        self.store.index.places.insert((span, name.symbol), id);
        if name.kind != NameKind::OwnName {
            self.mention(Some(id), span, Role::Definition);
        }
        self.store.index.names.push(name);
        self.shapes.bytes += 128;
        id
    }

    fn mention(&mut self, name: Option<NameId>, span: Span, role: Role) {
        let store = &self.store;
        let defm = || store.chain(self.report.expansion).last().map(|outermost| outermost.span);
        let def = || self.building.first().map(|building| store.defs[building.def as usize].span);
        let cause =
            (role == Role::Lookup).then(|| defm().or_else(def).or(self.report.inheriting.map(|parent| parent.1)));
        self.store.index.mentions.extend(name.map(|name| MentionInfo { span, role, name, cause: cause.flatten() }));
        self.shapes.bytes += 64;
    }

    /// Notes a mention of the name that is defined at `definition`.
    #[inline]
    pub(super) fn note(&mut self, symbol: Symbol, definition: Span, span: Span, role: Role) {
        if self.indexer.is_some() {
            self.mention(self.store.index.places.get(&(definition, symbol)).copied(), span, role);
        }
    }

    #[inline]
    pub(super) fn note_def(&mut self, def: u32, span: Span, role: Role) {
        if self.indexer.is_some() {
            let def = self.store.defs[def as usize];
            self.note(def.name, def.span, span, role);
        }
    }

    fn own_declaration(&self, field: Symbol) -> Option<NameId> {
        let draft = self.draft.as_ref()?;
        self.store.declaration(draft.extent.start, draft.prototype.lineage, field)
    }

    /// Notes a mention of a field of the record that is being compiled.
    #[inline]
    pub(super) fn note_own_field(&mut self, field: Symbol, span: Span, role: Role) {
        if self.indexer.is_some() {
            self.mention(self.own_declaration(field), span, role);
        }
    }

    /// Notes a declaration in the record that is being compiled.
    #[inline]
    pub(super) fn note_declaration(&mut self, symbol: Symbol, ty: Ty, span: Span, extent: Span) {
        let Some(start) = self.indexer.as_ref().and(self.draft.as_ref()).map(|draft| draft.extent.start) else {
            return;
        };
        match self.own_declaration(symbol) {
            None => {
                let id = self.add_name(NameInfo {
                    symbol,
                    kind: NameKind::Field,
                    span,
                    extent,
                    scope: None,
                    ty,
                    value: Val::ABSENT,
                });
                self.store.index.fields.insert((start, symbol), id);
            }
            earlier => self.mention(earlier, span, Role::Assignment),
        }
    }

    /// Notes `record.field`.
    #[inline]
    pub(super) fn note_access(&mut self, record: Val, ty: Ty, field: Symbol, span: Span) {
        if self.indexer.is_some() {
            let store = &self.store;
            let name =
                store.owners(record, ty).find_map(|(start, lineage, _)| store.declaration(start, lineage, field));
            self.mention(name, span, Role::Use);
        }
    }

    /// Notes that an enclosing `let` has reached a record of this lineage, whose statement starts at `start`.
    #[inline]
    pub(super) fn note_let(&mut self, assignment: &Let, start: u32, lineage: LineageId) {
        if self.indexer.as_mut().is_some_and(|indexer| indexer.lets.insert((assignment.name_span, lineage))) {
            self.mention(
                self.store.declaration(start, lineage, assignment.name),
                assignment.name_span,
                Role::Assignment,
            );
        }
    }

    /// If `def` is the watched one, notes the value of each variable on the way to it. Its fields must be in sight.
    #[inline]
    pub(super) fn observe(&mut self, def: u32) {
        let def = &self.store.defs[def as usize];
        if self.indexer.as_ref().is_some_and(|indexer| indexer.watched == Some(def.name)) {
            let mut places = vec![(def.statement, self.store.statement(def.statement).extent)];
            places.extend(self.store.chain(def.expansion).map(|link| (link.statement, link.span)));
            // A variable that the def does not need may fail to evaluate, which is no fault of the description.
            let (reported, errors) = (self.report.diagnostics.len(), self.report.errors);
            places.into_iter().for_each(|(statement, place)| self.observe_statement(statement, place));
            if !self.report.halted {
                self.report.diagnostics.truncate(reported);
                self.report.errors = errors;
            }
        }
    }

    fn observe_statement(&mut self, statement: StatementId, place: Span) {
        for id in 0..self.store.index.names.len() {
            let name = &self.store.index.names[id];
            if name.scope.is_some_and(|scope| scope.start < place.end && place.start < scope.end) {
                let value = self.speculate(name.value);
                self.store.index.observed.insert(NameId(id as u32), value);
            }
        }
        for step in self.store.steps(statement).to_vec() {
            let Step::Inherit(class, span) = step else { continue };
            let (template, base) = (self.class(class).template.clone(), self.stack.len());
            let arguments = self.indexer.as_ref().and_then(|indexer| indexer.arguments.get(&span)).cloned();
            let Some(arguments) = arguments.filter(|given| given.len() == template.parameters.len() + 1) else {
                continue;
            };
            for argument in arguments {
                let value = self.speculate(argument);
                self.stack.push(value);
            }
            self.bind(&template, base);
            self.forget();
            let parent = self.store.class(class).statement;
            if self.spend(self.store.index.names.len() / 8) && parent.0 < statement.0 {
                self.observe_statement(parent, self.store.statement(parent).extent);
            }
            self.unbind(&template, base);
            self.forget();
        }
    }
}
