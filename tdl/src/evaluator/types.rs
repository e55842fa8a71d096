//! How types relate, and how a value is converted from one to another.

use std::cell::Cell;

use super::Evaluator;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::store::{ClassId, Op, Role, Symbol, Tag, Ty, TyKind, Val};
use crate::syntax::{Node, Rule};
use crate::{limits, prelude};

/// A direct-mapped cache of pairs of a type and a supertype. A class only gains ancestors, so a pair stays valid.
pub(super) struct SubtypeCache(Box<[Cell<(Ty, Ty)>; SubtypeCache::LENGTH]>);

impl SubtypeCache {
    const LENGTH: usize = 1024;

    pub fn new() -> Self {
        Self(Box::new([const { Cell::new((Ty::ANY, Ty::ANY)) }; _]))
    }

    #[inline(always)]
    fn get_entry(&self, from: Ty, to: Ty) -> &Cell<(Ty, Ty)> {
        &self.0[(from.0 as usize ^ (to.0 as usize * 37)) % Self::LENGTH]
    }
}

impl Evaluator<'_> {
    /// The type that a `type_name` spells.
    pub(super) fn type_named(&mut self, node: Node) -> Option<Ty> {
        let mut children = node.children();
        let (identifier, parameter) = (children.required(), children.next());
        match (identifier.word(), parameter) {
            ("bit", None) => Some(Ty::BIT),
            ("int", None) => Some(Ty::INT),
            ("string" | "code", None) => Some(Ty::STRING),
            ("dag", None) => Some(Ty::DAG),
            ("bits", Some(width)) if width.rule() == Rule::integer => {
                let value = self.integer(width)?;
                match self.store.heap.as_int(value).map(usize::try_from) {
                    Some(Ok(width)) if width <= limits::BITS_WIDTH => Some(self.store.types.bits(width)),
                    _ => self.fail(
                        width.span(),
                        format!("a width must lie between 0 and the limit of {}", limits::BITS_WIDTH),
                    ),
                }
            }
            ("list", Some(element)) if element.rule() == Rule::type_name => {
                let element = self.type_named(element)?;
                self.list_type(element, node.span())
            }
            ("bits", _) => self.fail(node.span(), "`bits` needs a width, as in `bits<8>`"),
            ("list", _) => self.fail(node.span(), "`list` needs an element type, as in `list<int>`"),
            (name, Some(_)) => self.fail(node.span(), format!("the type `{name}` takes no parameter")),
            (_, None) => {
                let name = self.symbol(identifier);
                match self.type_aliases.get(&name) {
                    Some(&(ty, definition)) => {
                        self.note(name, definition, identifier.span(), Role::Use);
                        Some(ty)
                    }
                    None => self.class_named(name, identifier.span(), "type").map(|class| self.store.class(class).ty),
                }
            }
        }
    }

    pub(super) fn list_type(&mut self, element: Ty, span: Span) -> Option<Ty> {
        if std::iter::successors(Some(element), |&ty| self.store.types.element(ty)).count() > limits::NESTING {
            self.exceed(span, "the nesting of a type", limits::NESTING);
            return None;
        }
        Some(self.store.types.list(element))
    }

    /// The class called `name`, which stands where a `role` is expected.
    pub(super) fn class_named(&mut self, name: Symbol, span: Span, role: &str) -> Option<ClassId> {
        if let Some(&class) = self.store.class_names.get(&name) {
            self.note(name, self.store.statement(self.store.class(class).statement).span, span, Role::Use);
            return Some(class);
        }
        if self.is_lost(name) {
            return None;
        }
        let text = self.text_of(name);
        let error = Diagnostic::error(span, format!("there is no {role} `{text}`"));
        let built_in = ["bit", "int", "string", "dag", "code"].into_iter().filter(|_| role == "type");
        self.refuse(match self.store.def_named(name) {
            _ if self.multiclasses.contains_key(&name) => {
                error.help(format!("`{text}` is a multiclass; instantiate it with `defm`"))
            }
            Some(def) => error.label(self.store.defs[def as usize].span, format!("`{text}` is a def, not a class")),
            None if self.sources.files().len() == 1 && prelude::has_class(text) => {
                error.help("the prelude has it: start with `include \"tdl/target.tdl\"`")
            }
            None => {
                error.suggest(text, self.store.classes.iter().map(|class| self.text_of(class.name)).chain(built_in))
            }
        })
    }

    #[inline]
    pub(super) fn type_of(&mut self, value: Val) -> Ty {
        match value.tag() {
            Tag::Special if value.is_bit() => Ty::BIT,
            Tag::Special => Ty::ANY,
            Tag::SmallInt => Ty::INT,
            Tag::String | Tag::Code => Ty::STRING,
            Tag::Def => self.store.defs[value.payload() as usize].ty,
            Tag::SmallBits => self.store.types.bits(self.store.heap.width(value)),
            _ => self.store.heap.ty(value),
        }
    }

    /// Whether one of `classes` is `wanted` or derives from it.
    #[inline]
    fn derives(&self, classes: &[ClassId], wanted: ClassId) -> bool {
        let above = |class: ClassId| &self.store.lineage(self.store.class(class).lineage).ancestors;
        classes.iter().any(|&class| class == wanted || above(class).contains(&wanted))
    }

    /// Whether every value of `from` is a value of `to` as it stands.
    #[inline]
    pub(super) fn is_subtype(&self, from: Ty, to: Ty) -> bool {
        from == to || self.known_subtypes.get_entry(from, to).get() == (from, to) || self.is_proper_subtype(from, to)
    }

    fn is_proper_subtype(&self, from: Ty, to: Ty) -> bool {
        let is_subtype = match (self.store.types.kind(from), self.store.types.kind(to)) {
            (TyKind::List(from), TyKind::List(to)) => self.is_subtype(*from, *to),
            (TyKind::Record(from), TyKind::Record(to)) => to.iter().all(|&class| self.derives(from, class)),
            _ => false,
        };
        if is_subtype {
            self.known_subtypes.get_entry(from, to).set((from, to));
        }
        is_subtype
    }

    /// Whether some values of `from` can be converted to `to`.
    pub(super) fn is_convertible(&self, from: Ty, to: Ty) -> bool {
        match (self.store.types.kind(from), self.store.types.kind(to)) {
            (TyKind::Bit | TyKind::Bits(_), TyKind::Int) | (TyKind::Int, TyKind::Bit | TyKind::Bits(_)) => true,
            (TyKind::Bit, TyKind::Bits(1)) | (TyKind::Bits(1), TyKind::Bit) => true,
            (TyKind::List(from), TyKind::List(to)) => self.is_convertible(*from, *to),
            _ => self.is_subtype(from, to),
        }
    }

    /// A type that holds the values of both.
    pub(super) fn common_type(&mut self, a: Ty, b: Ty) -> Option<Ty> {
        match (self.store.types.kind(a), self.store.types.kind(b)) {
            _ if a == b || b == Ty::ANY => Some(a),
            (TyKind::Any, _) => Some(b),
            (TyKind::Record(a), TyKind::Record(b)) => {
                let (mut pending, mut seen, mut shared) = (a.to_vec(), Vec::new(), Vec::new());
                while let Some(class) = pending.pop() {
                    if seen.contains(&class) {
                        continue;
                    }
                    seen.push(class);
                    if self.derives(b, class) {
                        shared.push(class);
                    } else {
                        pending.extend(&self.store.lineage(self.store.class(class).lineage).parents);
                    }
                }
                Some(self.record_type(shared))
            }
            _ if self.is_convertible(a, b) => Some(b),
            _ if self.is_convertible(b, a) => Some(a),
            (&TyKind::List(a), &TyKind::List(b)) => {
                self.common_type(a, b).map(|element| self.store.types.list(element))
            }
            _ => None,
        }
    }

    pub(super) fn record_type(&mut self, mut classes: Vec<ClassId>) -> Ty {
        classes.sort_by_key(|&class| self.store.class_name(class));
        self.store.types.intern(TyKind::Record(classes.into()))
    }

    /// The value as one of type `to`, if that can be said now.
    pub(super) fn convert(&mut self, value: Val, to: Ty) -> Option<Val> {
        let from = self.type_of(value);
        if from == to || from == Ty::ANY {
            return Some(value);
        }
        let heap = &mut self.store.heap;
        match *self.store.types.kind(to) {
            TyKind::Int => heap.as_int(value).map(|number| heap.int(number)),
            TyKind::Bit if value.is_bits() => (heap.width(value) == 1).then(|| heap.bit(value, 0)),
            TyKind::Bit => {
                heap.exact_int(value).filter(|number| matches!(number, 0 | 1)).map(|number| Val::bit(number == 1))
            }
            TyKind::Bits(1) if from == Ty::BIT => {
                self.stack.push(value);
                Some(self.bits(self.stack.len() - 1))
            }
            TyKind::Bits(width) => {
                let number = heap.exact_int(value)?;
                let fits = width >= 64 || number >> width == 0 || (width > 0 && number >> (width - 1) == -1);
                fits.then(|| self.bits_of_number(number, width as usize))
            }
            TyKind::List(element) if value.is_list() => {
                let base = self.stack.len();
                for index in 0..heap.len(value) {
                    let Some(item) = self.convert(self.store.heap.item(value, index), element) else {
                        self.stack.truncate(base);
                        return None;
                    };
                    self.stack.push(item);
                }
                Some(self.list(to, base))
            }
            _ => self.is_subtype(from, to).then_some(value),
        }
    }

    /// The value as one of type `to`, or the expression that will convert it; `None` if the types rule that out.
    #[inline]
    pub(super) fn cast(&mut self, value: Val, to: Ty, span: Span) -> Option<Val> {
        let from = self.type_of(value);
        if from == Ty::ANY || self.is_subtype(from, to) {
            return Some(value);
        }
        self.convert(value, to)
            .or_else(|| self.is_convertible(from, to).then(|| self.apply(Op::Cast, to, span, &[value])))
    }

    /// The value as a field of type `to` holds it: a `bits` field always holds its bits one by one.
    #[inline]
    pub(super) fn coerce(&mut self, value: Val, to: Ty, span: Span) -> Option<Val> {
        let value = self.cast(value, to, span)?;
        if !(value.is(Tag::Operation) || value == Val::UNSET) {
            return Some(value);
        }
        let Some(width) = self.store.types.width(to) else { return Some(value) };
        let base = self.stack.len();
        for index in 0..width {
            let bit = self.bit_of(value, index);
            self.stack.push(bit);
        }
        Some(self.bits(base))
    }

    /// Reports that `what` cannot take a value.
    #[cold]
    pub(super) fn mismatch<T>(&mut self, span: Span, what: &str, ty: Ty, value: Val) -> Option<T> {
        let error = self.mismatch_error(span, what, ty, value);
        self.refuse(error)
    }

    pub(super) fn mismatch_error(&mut self, span: Span, what: &str, ty: Ty, value: Val) -> Diagnostic {
        let found = self.describe(value);
        Diagnostic::error(span, format!("{what} has type `{}`, but is given {found}", self.store.type_text(ty)))
    }
}
