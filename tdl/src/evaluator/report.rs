//! Errors with the chain of instantiations that led to them, and the limits on work and memory.

use rustc_hash::FxHashSet;

use super::Evaluator;
use super::fold::Unfolded;
use super::scope::LOST;
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::source::Span;
use crate::store::{ClassId, ExpansionId, LayoutId, Op, StatementId, Step, Symbol, Tag, Val};

#[derive(Default)]
pub(super) struct Report {
    pub diagnostics: Vec<Diagnostic>,
    pub errors: usize,
    /// Set once a limit is passed. From then on everything returns at once.
    pub halted: bool,
    /// A mistake in a class is reported once, not for each of its defs.
    seen: FxHashSet<(Option<Span>, String)>,
    /// Names that a refused statement may have meant to define. Their uses are not reported.
    pub lost_names: FxHashSet<Symbol>,
    /// The same for the beginnings of the names that a refused `defm` or loop would have made.
    pub lost_prefixes: Vec<String>,
    /// The place to blame when the failing expression has none.
    pub place: Span,
    /// The parent whose arguments are being filled in.
    pub inheriting: Option<(ClassId, Span)>,
    /// The multiclass that is running.
    pub expansion: Option<ExpansionId>,
    pub depth: u32,
    pub steps: u64,
    /// The step at which the limits are next checked.
    pub next_check: u64,
}

/// How many of the defs under way an error names; the rest of a deep recursion is counted.
const SHOWN_CALLS: usize = 3;
const SHOWN_LABELS: usize = 16;

impl Evaluator<'_> {
    /// Reports an error, and returns the `None` that tells callers so.
    #[cold]
    pub(super) fn fail<T>(&mut self, span: Span, message: impl Into<String>) -> Option<T> {
        self.emit(Diagnostic::error(span, message));
        None
    }

    #[cold]
    pub(super) fn refuse<T>(&mut self, diagnostic: Diagnostic) -> Option<T> {
        self.emit(diagnostic);
        None
    }

    /// Reports input from which llvm-tblgen makes other records.
    #[cold]
    pub(super) fn report_mismatch(&mut self, error: Diagnostic) {
        self.emit(error.code(super::TBLGEN_MISMATCH));
    }

    #[cold]
    pub(super) fn emit(&mut self, mut diagnostic: Diagnostic) {
        if diagnostic.span.is_none_or(|span| span == Span::default()) {
            let def = self.building.last().map(|building| self.store.defs[building.def as usize].span);
            diagnostic.span = Some(def.unwrap_or(self.report.place));
        }
        let is_error = diagnostic.is_error();
        if self.report.halted || (is_error && !self.report.seen.insert((diagnostic.span, diagnostic.message.clone()))) {
            return;
        }
        self.report.steps += 200 + diagnostic.message.len() as u64;
        let diagnostic = if is_error { self.trace(diagnostic) } else { diagnostic };
        self.report.errors += usize::from(is_error && diagnostic.code != Some(super::TBLGEN_MISMATCH));
        self.report.diagnostics.push(diagnostic);
        if self.report.errors == limits::ERRORS {
            self.report.diagnostics.push(Diagnostic::unlocated(format!("stopped after {} errors", limits::ERRORS)));
            self.halt();
        }
    }

    /// Adds the classes, defs and multiclasses that are under way, from the inside out.
    fn trace(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        let mut inner = diagnostic.span.unwrap_or_default();
        for (count, building) in self.building.iter().rev().enumerate() {
            if count >= SHOWN_CALLS && count + 1 < self.building.len() {
                continue;
            }
            let (store, def) = (&self.store, &self.store.defs[building.def as usize]);
            diagnostic = self.trace_parents(diagnostic, def.statement, inner);
            let field = building.field.map_or(String::new(), |name| format!("field `{}` of ", self.text_of(name)));
            let what = match building.called {
                Some(class) => format!("this call of `{}`", self.store.class_name(class)),
                None if def.anonymous => "this def".to_owned(),
                None => format!("`{}`", self.text_of(def.name)),
            };
            let is_evident = store.statement(def.statement).extent.contains(inner)
                && self.sources.text(def.span) == self.text_of(def.name);
            if Some(def.span) != diagnostic.span && !is_evident {
                diagnostic = diagnostic.label(def.span, format!("while evaluating {field}{what}"));
            }
            inner = def.span;
        }
        if let Some(hidden) = self.building.len().checked_sub(SHOWN_CALLS + 2) {
            diagnostic = diagnostic.note(format!("{} more calls lie between those shown", hidden + 1));
        }
        if let Some((class, span)) = self.report.inheriting {
            diagnostic = self.trace_parents(diagnostic, self.store.class(class).statement, inner);
            diagnostic =
                diagnostic.label(span, format!("in class `{}`, instantiated here", self.store.class_name(class)));
        }
        diagnostic = self.store.trace(diagnostic, self.report.expansion);
        if diagnostic.labels.len() > SHOWN_LABELS {
            let last = diagnostic.labels.len() - 1;
            diagnostic.labels.drain(SHOWN_LABELS - 1..last);
        }
        diagnostic
    }

    /// Adds the parents through which `statement` reaches the class in which `span` is written.
    fn trace_parents(&self, diagnostic: Diagnostic, mut statement: StatementId, span: Span) -> Diagnostic {
        let store = &self.store;
        let holds = |class: &ClassId| store.statement(store.class(*class).statement).extent.contains(span);
        let mut path = Vec::new();
        while path.len() < limits::ANCESTORS && !store.statement(statement).extent.contains(span) {
            let parent = store.steps(statement).iter().rev().find_map(|step| match *step {
                Step::Inherit(class, at) if holds(&class) => Some((class, at)),
                Step::Inherit(class, at) if store.lineage(store.class(class).lineage).ancestors.iter().any(holds) => {
                    Some((class, at))
                }
                _ => None,
            });
            let Some((class, at)) = parent else { break };
            path.push((at, format!("in class `{}`, instantiated here", store.class_name(class))));
            statement = store.class(class).statement;
        }
        path.into_iter().rev().fold(diagnostic, |diagnostic, (at, text)| diagnostic.label(at, text))
    }

    fn halt(&mut self) {
        self.report.halted = true;
        self.report.next_check = 0;
    }

    /// Reports that `what` passes a limit, and ends the evaluation.
    #[cold]
    pub(super) fn exceed(&mut self, span: Span, what: &str, limit: impl std::fmt::Display) -> Val {
        self.emit(Diagnostic::error(span, format!("{what} exceeds the limit of {limit}")));
        self.halt();
        Val::POISON
    }

    /// Counts work, and tells whether the evaluation may go on.
    #[inline(always)]
    pub(super) fn spend(&mut self, steps: usize) -> bool {
        self.report.steps += steps as u64;
        self.report.steps < self.report.next_check || self.check_limits()
    }

    #[cold]
    fn check_limits(&mut self) -> bool {
        let store = &self.store;
        let tables =
            store.rows.len() * 4 + store.defs.len() * 48 + store.expansions.len() * 32 + store.steps.len() * 16;
        let instance_count: usize = self.instances.values().map(|(_, defs)| defs.len()).sum();
        let pending =
            self.agenda.as_ref().map_or(0, Vec::len) * 64 + self.stack.len() * 8 + self.report.diagnostics.len() * 4096;
        let bytes = store.heap.bytes()
            + store.strings.bytes()
            + tables
            + pending
            + self.calls.len() * 96
            + instance_count * 8
            + self.shapes.bytes;
        if self.report.steps > limits::STEPS {
            self.exceed(Span::default(), "the number of evaluation steps", limits::STEPS);
        } else if bytes > limits::MEMORY {
            self.exceed(Span::default(), "the memory for records and values", format_args!("{} bytes", limits::MEMORY));
        } else if self.store.reserve_headroom().is_err() {
            self.exceed(Span::default(), "the memory for records and values", "this process");
        } else if !self.report.halted {
            self.report.next_check = self.report.steps + (1 << 16);
        }
        !self.report.halted
    }

    /// Whether the use of an unknown name follows from an error that has been reported.
    pub(super) fn is_lost(&self, name: Symbol) -> bool {
        let text = self.text_of(name);
        self.report.lost_names.contains(&name)
            || self.report.lost_prefixes.iter().any(|prefix| text.starts_with(prefix))
    }

    /// The error for a field that `layout` lacks, unless that follows from an earlier error.
    pub(super) fn unknown_field(
        &self,
        span: Span,
        owner: &str,
        name: Symbol,
        layouts: &[LayoutId],
    ) -> Option<Diagnostic> {
        if layouts.iter().any(|&layout| self.store.layout(layout).slot(LOST).is_some()) {
            return None;
        }
        let fields = layouts.iter().flat_map(|&layout| &self.store.layout(layout).fields);
        let error = Diagnostic::error(span, format!("{owner} has no field `{}`", self.text_of(name)));
        Some(error.suggest(self.text_of(name), fields.map(|field| self.text_of(field.name))))
    }

    /// A value and its type, for a message.
    pub(super) fn describe(&mut self, value: Val) -> String {
        let ty = self.type_of(value);
        match value {
            Val::UNSET => "`?`".to_owned(),
            _ if value.is_open() && !self.store.heap.is_op(value, Op::Field) => {
                format!("a value of type `{}`", self.store.type_text(ty))
            }
            _ => format!("`{}` of type `{}`", self.store.value_text(value), self.store.type_text(ty)),
        }
    }

    /// Explains why an open value has no result, by pointing at the innermost part that is stuck.
    pub(super) fn unresolved(&mut self, value: Val, message: String) -> Diagnostic {
        let (mut stuck, mut span) = (value, Span::default());
        for _ in 0..limits::RECURSION {
            let heap = &self.store.heap;
            span = Some(heap.span(stuck)).filter(|&span| span != Span::default()).unwrap_or(span);
            let items = heap.items(stuck);
            let read = || self.store.field(items[0].def()?, items[1].symbol()?).filter(|value| value.is_open());
            let is_reference = |item: Val| heap.is_op(item, Op::Bit) && heap.is_op(heap.item(item, 0), Op::Field);
            let open = items.iter().copied().filter(|&item| item.is_open() && !heap.is_op(item, Op::Local));
            match open
                .min_by_key(|&item| is_reference(item))
                .or_else(|| heap.is_op(stuck, Op::Access).then(read).flatten())
            {
                Some(inner) => stuck = inner,
                None => break,
            }
        }
        let (op, base) = (self.store.heap.op(stuck), self.stack.len());
        self.stack.extend_from_slice(self.store.heap.items(stuck));
        let may_be_undefined = matches!(op, Op::Head | Op::Tail | Op::Element | Op::Slice | Op::MakeDag);
        let outcome = may_be_undefined.then(|| self.fold(op, self.store.heap.ty(stuck), span, base));
        self.stack.truncate(base);
        if let Some(Err(Unfolded::Undefined(reason))) = outcome {
            return Diagnostic::error(span, format!("{message}: {reason}"));
        }
        let (text, items) = (self.store.value_text(stuck), self.store.heap.items(stuck));
        let reason = match (op, items) {
            (Op::Field, _) => format!("the field `{text}` is unset, or depends on itself"),
            (Op::Variable, _) => "`NAME` has no value in a class that is called".to_owned(),
            (Op::Cast, &[operand]) => {
                let verb = if operand.is(Tag::SmallInt) || operand.is(Tag::BigInt) {
                    "does not fit in"
                } else {
                    "cannot be converted to"
                };
                let ty = self.store.type_text(self.store.heap.ty(stuck));
                format!("`{}` {verb} `{ty}`", self.store.value_text(operand))
            }
            _ if items.contains(&Val::UNSET) => format!("an operand of `{text}` is unset"),
            _ => format!("`{text}` has no value"),
        };
        Diagnostic::error(span, format!("{message}: {reason}"))
    }
}
