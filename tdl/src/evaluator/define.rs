//! Makes a def from a prototype, for a `def` statement or for a class that is called as a value.

use super::Evaluator;
use super::draft::{Check, Prototype};
use super::fold::{Folded, Unfolded};
use super::resolve::{Frame, Mode, Progress};
use crate::diagnostic::{Diagnostic, Severity};
use crate::limits;
use crate::source::Span;
use crate::store::{ClassId, Def, Depends, NameKind, Op, StatementId, Symbol, Tag, Ty, Val};

/// A def whose fields are being evaluated.
pub(super) struct Building {
    pub def: u32,
    pub called: Option<ClassId>,
    pub field: Option<Symbol>,
}

/// What a def is apart from its fields.
#[derive(Clone, Copy)]
pub(super) struct Header {
    /// Its name, or `None` for an anonymous def.
    pub name: Option<Val>,
    pub statement: StatementId,
    pub span: Span,
}

impl Evaluator<'_> {
    /// Carries out a `def` statement under the current bindings, and returns the index of the def.
    pub(super) fn define(&mut self, header: Header, prototype: &Prototype) -> Option<u32> {
        let mut name = match header.name {
            Some(name) => self.record_name(name)?,
            None => self.anonymous_name().symbol()?,
        };
        if let Some(earlier) = self.store.def_named(name) {
            let earlier = self.store.defs[earlier as usize];
            let error = Diagnostic::error(header.span, format!("`{}` is already defined", self.text_of(name)));
            let place = self.store.chain(earlier.expansion).last().map_or(earlier.span, |outermost| outermost.span);
            if earlier.statement != header.statement || !self.text_of(name).contains("anonymous_") {
                return self.refuse(error.label(place, "the first definition comes from here"));
            }
            let error =
                Diagnostic::error(header.span, "an anonymous `defm` gives this def the same name more than once")
                    .note("llvm-tblgen would keep only the first of these defs");
            self.report_mismatch(error.help("give the `defm` a name that differs in each iteration"));
            let prefix = self.anonymous_name();
            name = self.paste(prefix, Val::string(name), header.span).symbol()?;
        }
        let def = self.build(name, header, prototype, None)?;
        self.forget();
        self.add_to_sets(Val::new(Tag::Def, def), header.span);
        Some(def)
    }

    fn record_name(&mut self, name: Val) -> Option<Symbol> {
        match self.resolve_in(Mode::FINAL, name) {
            Val::POISON => None,
            name if name.is_open() => {
                let error = self.unresolved(name, "the name of this def cannot be evaluated".to_owned());
                self.refuse(error)
            }
            name => name.symbol().or_else(|| self.mismatch(Span::default(), "the name of a def", Ty::STRING, name)),
        }
    }

    /// The def that a class makes of its arguments, which stand on the stack after the class's number.
    pub(super) fn call(&mut self, span: Span, base: usize) -> Folded {
        if let Some(&known) = self.calls.get(&self.stack[base..]) {
            return Ok(known);
        }
        let waits_for = if self.mode.is_final { Depends(!Depends::LATER.0) } else { Depends(!0) };
        if self.stack[base..].iter().any(|&item| item == Val::POISON || self.store.heap.depends(item).on(waits_for)) {
            return Err(Unfolded::Stuck);
        }
        if self.mode.speculating && self.mode.defers_calls {
            return Err(Unfolded::Later);
        }
        let (class, top) = (ClassId(self.stack[base].payload()), self.stack.len());
        self.publish_if_open(class);
        let (template, prototype) = (self.class(class).template.clone(), self.class(class).prototype.clone());
        if template.parameters.len() != top - base - 1 {
            // The call was compiled when the class had only been declared, without parameters.
            return super::fold::failed(format!(
                "`{}` is called before its parameters are declared",
                self.store.class_name(class)
            ));
        }
        let name = self.anonymous_name();
        // As in llvm-tblgen, `NAME` stays unbound.
        self.stack.push(Val::ABSENT);
        self.stack.extend_from_within(base + 1..top);
        self.bind(&template, top);
        let header = Header { name: None, statement: self.store.class(class).statement, span };
        let def = name.symbol().and_then(|name| self.build(name, header, &prototype, Some(class)));
        self.unbind(&template, top);
        let def = def.map_or(Val::POISON, |def| Val::new(Tag::Def, def));
        self.calls.insert(self.stack[base..].into(), def);
        Ok(def)
    }

    fn build(&mut self, name: Symbol, header: Header, prototype: &Prototype, called: Option<ClassId>) -> Option<u32> {
        if self.store.defs.len() == limits::RECORDS {
            self.exceed(header.span, "the number of defs", limits::RECORDS);
        }
        if self.report.depth >= limits::RECURSION {
            self.exceed(header.span, "the depth of recursion", limits::RECURSION);
        }
        let lineage = match called {
            Some(class) => self.descendant(Prototype::EMPTY.lineage, class, prototype.lineage, header.span)?,
            None => prototype.lineage,
        };
        if !self.spend(16 + prototype.values.len() / 4) {
            return None;
        }
        let (def, row, layout) = (self.store.defs.len() as u32, self.store.rows.len(), prototype.layout);
        let (expansion, anonymous) = (self.report.expansion.filter(|_| called.is_none()), header.name.is_none());
        let Header { statement, span, .. } = header;
        let ty = self.store.lineage(lineage).ty;
        self.store.defs.push(Def { name, lineage, ty, layout, row: row as u32, statement, expansion, span, anonymous });
        self.store.name_def(name, def);
        self.store.rows.extend_from_slice(&prototype.values);
        if !anonymous {
            self.note_definition(
                NameKind::Def,
                name,
                span,
                self.store.statement(statement).extent,
                Val::new(Tag::Def, def),
            );
        }

        let frame = Frame { def, layout, row, progress: self.progress.len() };
        self.progress.resize(frame.progress + prototype.values.len(), Progress::Waiting);
        self.building.push(Building { def, called, field: None });
        self.report.depth += 1;
        let outer = self.enter(Mode { frame: Some(frame), ..Mode::FINAL });
        for (slot, value) in prototype.values.iter().enumerate() {
            if value.is_open() {
                let is_waiting = self.progress[frame.progress + slot] == Progress::Waiting;
                let value = if is_waiting { self.settle(frame, slot) } else { self.store.rows[row + slot] };
                if value.is_open() {
                    self.store.rows[row + slot] = self.check_open_field(frame, slot, value, called.is_some());
                }
            }
        }
        for check in &prototype.checks {
            self.check(check);
        }
        self.observe(def);
        self.mode = outer;
        self.report.depth -= 1;
        self.building.pop();
        self.progress.truncate(frame.progress);
        Some(def)
    }

    /// Refuses a value that stayed open, unless it consists of references to operand bits or is allowed to.
    fn check_open_field(&mut self, frame: Frame, slot: usize, value: Val, is_call: bool) -> Val {
        let (field, heap) = (self.store.layout(frame.layout).fields[slot], &self.store.heap);
        let is_reference =
            |bit: Val| heap.is_op(if heap.is_op(bit, Op::Bit) { heap.item(bit, 0) } else { bit }, Op::Field);
        if field.may_stay_open
            || is_call
            || (value.is_bits() && heap.items(value).iter().all(|&bit| !bit.is_open() || is_reference(bit)))
        {
            return self.within_extent(value);
        }
        let error = self.unresolved(value, format!("field `{}` cannot be evaluated", self.text_of(field.name)));
        self.emit(error);
        Val::POISON
    }

    /// Carries out an `assert` or a `dump` in the current mode.
    pub(super) fn check(&mut self, check: &Check) {
        let Some(condition) = check.condition else {
            if let Some(text) = self.message(check) {
                self.emit(Diagnostic::new(Severity::Note, Some(check.span), text));
            }
            return;
        };
        let condition = self.resolve(condition);
        if self.truth(condition, check.span, "this assertion") == Some(false)
            && let Some(text) = self.message(check)
        {
            self.emit(Diagnostic::error(check.span, format!("assertion failed: {text}")));
        }
    }

    /// Whether the resolved condition of `what` holds.
    pub(super) fn truth(&mut self, condition: Val, span: Span, what: &str) -> Option<bool> {
        match self.store.heap.as_int(condition) {
            Some(number) => Some(number != 0),
            None if condition == Val::POISON => None,
            None if condition.is_open() => {
                let mut error = self.unresolved(condition, format!("the condition of {what} cannot be evaluated"));
                error.span = error.span.filter(|&at| at != Span::default()).or(Some(span));
                self.refuse(error)
            }
            None => {
                let found = self.describe(condition);
                self.fail(span, format!("the condition of {what} must be a number, but is {found}"))
            }
        }
    }

    fn message(&mut self, check: &Check) -> Option<String> {
        let message = self.resolve(check.message);
        match message.symbol() {
            Some(text) => Some(self.text_of(text).to_owned()),
            None if message == Val::POISON => None,
            None if check.condition.is_some() => Some(self.store.value_text(message)),
            None => self.mismatch(check.span, "the message of `dump`", Ty::STRING, message),
        }
    }
}
