//! Names: what an identifier stands for at the point where it is compiled.

use rustc_hash::FxHashMap;

use super::Evaluator;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::store::{Depends, Op, Role, Strings, Symbol, Tag, Ty, Val};
use crate::syntax::Node;

/// The first symbols: the reserved words, then two that the evaluator needs.
const KNOWN_WORDS: &str = "true false bit bits int string code dag list assert class def defm defset deftype defvar \
                           dump else field foreach if in let multiclass then NAME (lost)";

pub(super) const TRUE: Symbol = Symbol(0);
pub(super) const FALSE: Symbol = Symbol(1);
pub(super) const NAME: Symbol = Symbol(25);
/// A field that marks a record as lacking others, because part of its definition was refused.
pub(super) const LOST: Symbol = Symbol(26);

pub(super) fn intern_known_words(strings: &mut Strings) {
    for word in KNOWN_WORDS.split(' ') {
        strings.intern(word);
    }
}

struct Declared {
    name: Symbol,
    value: Val,
    span: Span,
    /// What [`Scope::latest`] held for this name before.
    shadowed: u32,
    used: bool,
    is_loop_variable: bool,
}

/// The variables in sight.
#[derive(Default)]
pub(super) struct Scope {
    declared: Vec<Declared>,
    /// For each symbol, one more than its last place in `declared`, or 0.
    latest: Vec<u32>,
    /// For each open block, where its names start and where its text ends.
    blocks: Vec<(usize, u32)>,
    /// The names from here on hide the fields of the record under way; those before are hidden by them.
    pub body_start: usize,
    /// How many `!foreach`, `!filter` and `!foldl` are open.
    pub operators: usize,
    loop_depth: usize,
    globals: FxHashMap<Symbol, (Val, Span)>,
}

impl Scope {
    pub fn open(&mut self, extent: Span) {
        self.blocks.push((self.declared.len(), extent.end));
    }

    fn block_start(&self) -> usize {
        self.blocks.last().map_or(0, |block| block.0)
    }

    /// Where the text of the innermost block ends.
    pub fn block_end(&self) -> Option<u32> {
        self.blocks.last().map(|block| block.1)
    }

    pub fn close(&mut self) {
        for gone in self.declared.drain(self.blocks.pop().map_or(0, |block| block.0)..).rev() {
            self.latest[gone.name.index()] = gone.shadowed;
            self.loop_depth -= usize::from(gone.is_loop_variable);
        }
    }

    /// Opens the block of a record's body.
    pub fn open_body(&mut self, extent: Span) {
        self.open(extent);
        self.body_start = self.declared.len();
    }

    pub fn declare(&mut self, name: Symbol, value: Val, span: Span) {
        if self.latest.len() <= name.index() {
            self.latest.resize(name.index() + 1024, 0);
        }
        self.declared.push(Declared {
            name,
            value,
            span,
            shadowed: self.latest[name.index()],
            used: false,
            is_loop_variable: false,
        });
        self.latest[name.index()] = self.declared.len() as u32;
    }

    /// Declares the variable of a `foreach`, which unlike other names is not hidden by a field.
    pub fn declare_loop_variable(&mut self, name: Symbol, value: Val, span: Span) {
        self.declare(name, value, span);
        self.declared.last_mut().into_iter().for_each(|declared| declared.is_loop_variable = true);
        self.loop_depth += 1;
    }

    /// Whether a `foreach` encloses the statement that is being compiled.
    pub fn has_loop_variable(&self) -> bool {
        self.loop_depth > 0
    }

    #[inline]
    fn place(&self, name: Symbol) -> Option<usize> {
        (*self.latest.get(name.index())? as usize).checked_sub(1)
    }

    /// The value of a local name.
    pub fn local(&self, name: Symbol) -> Option<Val> {
        Some(self.declared[self.place(name)?].value)
    }

    /// Where the innermost block declares `name`.
    pub fn in_block(&self, name: Symbol) -> Option<Span> {
        self.place(name).filter(|&place| place >= self.block_start()).map(|place| self.declared[place].span)
    }

    /// The names of the innermost block that nothing has used.
    pub fn unused(&self) -> impl Iterator<Item = (Symbol, Span, Val)> {
        let block = &self.declared[self.block_start()..];
        block.iter().filter(|declared| !declared.used).map(|declared| (declared.name, declared.span, declared.value))
    }
}

impl Evaluator<'_> {
    #[inline]
    pub(super) fn symbol(&mut self, identifier: Node) -> Symbol {
        self.store.strings.intern(identifier.word())
    }

    /// The name in an identifier, which must not be a reserved word.
    #[inline]
    pub(super) fn name(&mut self, identifier: Node) -> Option<Symbol> {
        let name = self.symbol(identifier);
        self.unreserved(name, identifier.span())
    }

    #[inline]
    pub(super) fn unreserved(&mut self, name: Symbol, span: Span) -> Option<Symbol> {
        if name.0 < NAME.0 {
            return self
                .fail(span, format!("`{}` is a reserved word and cannot be used as a name", self.text_of(name)));
        }
        Some(name)
    }

    /// A new variable. `depth` is given for that of an operator.
    pub(super) fn new_variable(&mut self, name: Symbol, ty: Ty, depth: Option<usize>) -> Val {
        let items = [Val::string(name), Val::index(self.bindings.len())];
        self.bindings.push(Val::ABSENT);
        let (op, depends) = depth.map_or((Op::Variable, Depends::VARIABLE), |depth| (Op::Local, Depends::local(depth)));
        self.store.heap.open(op, ty, Span::default(), depends, &items)
    }

    /// A local variable, a template argument, or a field of the record under way.
    #[inline]
    pub(super) fn variable(&mut self, name: Symbol, span: Span) -> Option<Val> {
        let place = self.scope.place(name);
        if place.is_none_or(|place| place < self.scope.body_start && !self.scope.declared[place].is_loop_variable)
            && let Some((_, field)) = self.draft.as_ref().and_then(|draft| draft.field(&self.store, name))
        {
            self.note_own_field(name, span, Role::Use);
            self.captures.referenced_fields.insert(name);
            return Some(self.store.heap.open(
                Op::Field,
                field.ty,
                Span::default(),
                Depends::FIELD,
                &[Val::string(name)],
            ));
        }
        let declared = &mut self.scope.declared[place?];
        declared.used = true;
        let (value, definition) = (declared.value, declared.span);
        self.note(name, definition, span, Role::Use);
        Some(value)
    }

    /// A def, or a variable or set declared at the top level.
    #[inline]
    pub(super) fn global(&mut self, name: Symbol, span: Span) -> Option<Val> {
        if let Some(def) = self.store.def_named(name) {
            self.note_def(def, span, Role::Use);
            return Some(Val::new(Tag::Def, def));
        }
        let (value, definition) = *self.scope.globals.get(&name)?;
        self.note(name, definition, span, Role::Use);
        Some(value)
    }

    pub(super) fn declare_global(&mut self, name: Symbol, value: Val, span: Span) {
        let def = self.store.def_named(name).map(|def| self.store.defs[def as usize].span);
        match def.or_else(|| self.scope.globals.get(&name).map(|global| global.1)) {
            Some(earlier) => self.redefined(name, span, earlier),
            None => drop(self.scope.globals.insert(name, (value, span))),
        }
    }

    /// Declares a `defvar`.
    pub(super) fn declare_variable(&mut self, name: Symbol, value: Val, span: Span) {
        if self.scope.blocks.is_empty() {
            self.declare_global(name, value, span);
        } else if let Some(earlier) = self.scope.in_block(name) {
            self.redefined(name, span, earlier);
        } else if self.draft.as_ref().is_some_and(|draft| draft.field(&self.store, name).is_some()) {
            self.emit(Diagnostic::error(span, format!("`{}` is already a field of this record", self.text_of(name))));
        } else {
            self.scope.declare(name, value, span);
        }
    }

    pub(super) fn redefined(&mut self, name: Symbol, span: Span, earlier: Span) {
        let error = Diagnostic::error(span, format!("`{}` is already defined", self.text_of(name)));
        self.emit(error.label(earlier, "the first definition is here"));
    }

    /// Reports an identifier that stands for nothing.
    #[cold]
    pub(super) fn unknown_name<T>(&mut self, name: Symbol, span: Span) -> Option<T> {
        if self.is_lost(name) || self.draft.as_ref().is_some_and(|draft| draft.field(&self.store, LOST).is_some()) {
            return None;
        }
        let text = self.text_of(name);
        let error = Diagnostic::error(span, format!("`{text}` is not defined"));
        let error = if self.store.class_names.contains_key(&name) {
            error.help(format!("`{text}` is a class; write `{text}<>` to make a record of it"))
        } else if name == NAME {
            error.note("`NAME` exists only inside a class or a multiclass")
        } else {
            let fields = self.draft.iter().flat_map(|draft| draft.fields(&self.store)).map(|field| field.name);
            let variables =
                self.scope.declared.iter().map(|declared| declared.name).chain(self.scope.globals.keys().copied());
            let names = fields.chain(variables).chain(self.store.defs.iter().map(|def| def.name));
            error.suggest(text, names.map(|name| self.text_of(name)))
        };
        self.refuse(error)
    }
}
