//! Where a def and its values come from.
//!
//! Nothing is stored per field. Each statement keeps the list of things that it does, and a question about one field
//! walks those lists from the last word to the first.

use std::ops::ControlFlow;

use super::{Class, Field, FieldName, Record};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::store::{ClassId, StatementId, Step, Symbol};

/// One `defm`, or one parent of a multiclass, on the way to a def.
#[derive(Clone, Copy, Debug)]
pub struct Instantiation<'r> {
    /// The multiclass that it runs.
    pub multiclass: &'r str,
    /// The name in the statement.
    pub name_span: Span,
    /// The reference to the multiclass, with its arguments.
    pub span: Span,
}

/// How an [`Assignment`] sets its field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AssignmentKind {
    /// `Type name = value;`
    Declaration,
    /// `let name = value`
    Let,
    /// `let name{bits} = value`, which leaves the other bits alone.
    LetBits,
    /// `let append name = value` or `let prepend name = value`, which extends the previous value.
    LetConcat,
}

/// One place that gives a field a value.
#[derive(Clone, Debug)]
pub struct Assignment<'r> {
    /// How it does so.
    pub kind: AssignmentKind,
    /// The whole declaration or `let`.
    pub span: Span,
    /// The parents through which it reaches the def, from the def upwards, each with the reference that names it.
    pub through: Vec<(Class<'r>, Span)>,
}

impl<'r> Record<'r> {
    /// Its `///` comment, or else that of the nearest `defm` that made it.
    pub fn doc(self) -> Option<String> {
        let (store, def) = (&self.records.store, self.data());
        let mut statements =
            std::iter::once(def.statement).chain(store.chain(def.expansion).map(|link| link.statement));
        statements.find_map(|statement| store.doc(store.statement(statement).extent.start))
    }

    /// The `defm` statements that made it, from the inside out.
    pub fn instantiations(self) -> impl Iterator<Item = Instantiation<'r>> {
        let store = &self.records.store;
        store.chain(self.data().expansion).map(|link| Instantiation {
            multiclass: store.strings.text(link.multiclass),
            name_span: store.statement(link.statement).span,
            span: link.span,
        })
    }

    /// An error at this def, with the chain of `defm` statements that made it.
    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        self.trace(Diagnostic::error(self.span(), message))
    }

    /// Adds the chain of `defm` statements that made this def to a diagnostic.
    pub fn trace(self, diagnostic: Diagnostic) -> Diagnostic {
        self.records.store.trace(diagnostic, self.data().expansion)
    }

    /// Where a field was last set. Without such a field it is the def's own span.
    pub fn field_span(self, name: impl FieldName) -> Span {
        let last =
            name.key(self.records).and_then(|key| self.walk(key.symbol(), &mut |_, span, _| ControlFlow::Break(span)));
        last.unwrap_or(self.span())
    }

    /// Visits the assignments to a field, the last one first, until `visit` has an answer.
    fn walk<T>(self, name: Symbol, visit: &mut Visitor<'_, T>) -> Option<T> {
        let (store, def) = (&self.records.store, self.data());
        let mut statements = vec![def.statement];
        statements.extend(store.chain(def.expansion).map(|link| link.statement));
        let mut walk = Walk { record: self, name, through: Vec::new(), seen: Vec::new(), visit };
        statements.into_iter().rev().try_for_each(|statement| walk.statement(statement)).break_value()
    }
}

type Visitor<'v, T> = dyn FnMut(AssignmentKind, Span, &[(ClassId, Span)]) -> ControlFlow<T> + 'v;

struct Walk<'r, 'w, 'v, T> {
    record: Record<'r>,
    name: Symbol,
    through: Vec<(ClassId, Span)>,
    seen: Vec<ClassId>,
    visit: &'w mut Visitor<'v, T>,
}

impl<T> Walk<'_, '_, '_, T> {
    fn statement(&mut self, statement: StatementId) -> ControlFlow<T> {
        let store = &self.record.records.store;
        for &step in store.steps(statement).iter().rev() {
            let (kind, name, span) = match step {
                Step::Declare(name, span) => (AssignmentKind::Declaration, name, span),
                Step::Let(name, span) => (AssignmentKind::Let, name, span),
                Step::LetBits(name, span) => (AssignmentKind::LetBits, name, span),
                Step::LetConcat(name, span) => (AssignmentKind::LetConcat, name, span),
                Step::Inherit(id, span) => {
                    let class = store.class(id);
                    if store.layout(class.layout).slot(self.name).is_some() && !self.seen.contains(&id) {
                        self.seen.push(id);
                        self.through.push((id, span));
                        self.statement(class.statement)?;
                        self.through.pop();
                    }
                    continue;
                }
            };
            if name == self.name {
                (self.visit)(kind, span, &self.through)?;
            }
        }
        ControlFlow::Continue(())
    }
}

impl<'r> Field<'r> {
    /// Where it was last set.
    pub fn span(self) -> Span {
        self.record.field_span(self.key())
    }

    /// The `///` comment of its declaration.
    pub fn doc(self) -> Option<String> {
        let store = &self.record.records.store;
        self.record.walk(self.info.name, &mut |kind, span, _| match store.doc(span.start) {
            Some(doc) if kind == AssignmentKind::Declaration => ControlFlow::Break(doc),
            _ => ControlFlow::Continue(()),
        })
    }

    /// Every place that gives it a value: first the one that has the last word, then those that it overrides.
    pub fn history(self) -> Vec<Assignment<'r>> {
        let (records, mut history) = (self.record.records, Vec::new());
        self.record.walk::<()>(self.info.name, &mut |kind, span, through| {
            let through = through.iter().map(|&(id, span)| (Class { records, id }, span)).collect();
            history.push(Assignment { kind, span, through });
            ControlFlow::Continue(())
        });
        history
    }
}
