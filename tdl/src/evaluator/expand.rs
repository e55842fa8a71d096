//! Runs loops, conditions and multiclasses.
//!
//! A `defm` at the top level first decides all its conditions and loops, and only then defines its records, so
//! `!exists` in a condition does not see the defs of the same `defm`. In between, its work waits on an agenda.

use std::rc::Rc;

use super::Evaluator;
use super::define::Header;
use super::draft::{Check, Let, Parent, Prototype};
use super::resolve::Mode;
use super::templates::Template;
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::source::Span;
use crate::store::{Expansion, ExpansionId, StatementId, Symbol, Val};

/// A compiled statement that makes records.
#[derive(Clone)]
pub(super) enum Entry {
    Def(Rc<(Header, Prototype)>),
    Defm(Rc<Defm>),
    Loop { variable: Val, list: Val, span: Span, body: Rc<[Entry]> },
    If { condition: Val, span: Span, then: Rc<[Entry]>, otherwise: Rc<[Entry]> },
    Check(Check),
}

pub(super) struct Multiclass {
    pub name: Symbol,
    pub span: Span,
    pub template: Rc<Template>,
    pub entries: Vec<Entry>,
}

/// A reference to a multiclass.
pub(super) struct Instance {
    pub multiclass: Rc<Multiclass>,
    pub arguments: Vec<Val>,
    pub span: Span,
}

/// A `defm`, or the parents of a multiclass.
pub(super) struct Defm {
    pub statement: StatementId,
    pub name: Val,
    pub instances: Vec<Instance>,
    /// The classes that each of its defs also derives from.
    pub parents: Vec<Parent>,
    /// The `let`s around it.
    pub lets: Vec<Let>,
}

/// What the running `defm`s add to each def, from the innermost outwards.
pub(super) struct Additions {
    parents: Vec<Parent>,
    lets: Vec<Let>,
    /// The variable of an enclosing loop, if it has the name of a field.
    loop_variable: Option<Val>,
    outer: Option<Rc<Additions>>,
}

impl Additions {
    fn iterate_outwards(&self) -> impl Iterator<Item = &Additions> {
        std::iter::successors(Some(self), |additions| additions.outer.as_deref())
    }
}

pub(super) enum Action {
    Bind(usize, Val),
    Define(Rc<(Header, Prototype)>, Option<ExpansionId>, Option<Rc<Additions>>),
    Check(Check, Option<ExpansionId>),
}

impl Evaluator<'_> {
    /// Adds a statement to the enclosing block, or runs it if there is none.
    pub(super) fn add(&mut self, entry: Entry) {
        if let Some(block) = self.blocks.last_mut() {
            return block.push(entry);
        }
        self.agenda = matches!(entry, Entry::Defm(_)).then(Vec::new);
        self.expand(&entry, &None);
        let agenda = self.agenda.take().unwrap_or_default();
        agenda.iter().for_each(|action| self.perform(action));
        for action in agenda {
            if let Action::Bind(index, _) = action {
                self.bindings[index] = Val::ABSENT;
            }
        }
        self.report.expansion = None;
    }

    fn schedule(&mut self, action: Action) {
        match &mut self.agenda {
            Some(agenda) => agenda.push(action),
            None => self.perform(&action),
        }
    }

    fn perform(&mut self, action: &Action) {
        match *action {
            Action::Bind(place, value) => self.bindings[place] = value,
            _ if self.report.halted => {}
            Action::Check(check, expansion) => {
                (self.report.expansion, self.report.place) = (expansion, check.span);
                let outer = self.enter(Mode::FINAL);
                self.check(&check);
                self.mode = outer;
            }
            Action::Define(ref definition, expansion, ref additions) => {
                let (header, prototype) = &**definition;
                (self.report.expansion, self.report.place) = (expansion, header.span);
                match additions {
                    Some(additions) => {
                        let prototype = self.with_additions(header, prototype.clone(), additions);
                        let Some(def) = self.define(*header, &prototype) else { return };
                        for variable in additions.iterate_outwards().filter_map(|additions| additions.loop_variable) {
                            self.check_field_capture(def, &prototype, variable);
                        }
                    }
                    None => drop(self.define(*header, prototype)),
                }
            }
        }
    }

    fn with_additions(&mut self, header: &Header, mut prototype: Prototype, innermost: &Additions) -> Prototype {
        for additions in innermost.iterate_outwards() {
            for parent in &additions.parents {
                self.inherit(&mut prototype, parent.class, parent.span, &parent.prototype);
            }
            for assignment in &additions.lets {
                self.assign(&mut prototype, assignment);
                self.note_let(assignment, self.store.statement(header.statement).extent.start, prototype.lineage);
            }
            self.report.steps += 1 + additions.lets.len() as u64;
        }
        prototype
    }

    /// Puts the present binding of a variable on the agenda. Unbinding waits until the agenda is done.
    fn note_binding(&mut self, variable: Val) {
        let place = self.binding(variable);
        if let Some(agenda) = self.agenda.as_mut().filter(|_| self.bindings[place] != Val::ABSENT) {
            agenda.push(Action::Bind(place, self.bindings[place]));
        }
    }

    fn expand_all(&mut self, entries: &[Entry], additions: &Option<Rc<Additions>>) {
        if self.report.depth >= limits::RECURSION {
            self.exceed(Span::default(), "the depth of recursion", limits::RECURSION);
        }
        self.report.depth += 1;
        for entry in entries {
            self.expand(entry, additions);
        }
        self.report.depth -= 1;
    }

    fn expand(&mut self, entry: &Entry, additions: &Option<Rc<Additions>>) {
        if !self.spend(4) {
            return;
        }
        match entry {
            Entry::Def(definition) => {
                self.schedule(Action::Define(definition.clone(), self.report.expansion, additions.clone()))
            }
            Entry::Check(check) => self.schedule(Action::Check(*check, self.report.expansion)),
            Entry::Defm(defm) => self.expand_defm(defm, additions),
            Entry::Loop { variable, list, span, body } => self.expand_loop(*variable, *list, *span, body, additions),
            Entry::If { condition, span, then, otherwise } => {
                self.report.place = *span;
                let Some(holds) = self.evaluate_condition(*condition, *span) else { return };
                self.expand_all(if holds { then } else { otherwise }, additions);
                // llvm-tblgen evaluates the condition again for `else`, when the defs of `then` may exist.
                let can_change = holds && !otherwise.is_empty() && self.agenda.is_none();
                if can_change && self.evaluate_condition(*condition, *span) == Some(false) {
                    let error = Diagnostic::error(*span, "the defs of the `then` branch make this condition false")
                        .note("llvm-tblgen would take the `else` branch as well");
                    self.report_mismatch(error.help("negate the condition and exchange the branches"));
                }
            }
        }
    }

    fn evaluate_condition(&mut self, condition: Val, span: Span) -> Option<bool> {
        let condition = self.resolve_in(Mode::FINAL, condition);
        self.truth(condition, span, "this `if`")
    }

    fn expand_loop(&mut self, variable: Val, list: Val, span: Span, body: &[Entry], additions: &Option<Rc<Additions>>) {
        self.report.place = span;
        let list = Some(self.resolve_in(Mode::EARLY, list))
            .filter(|list| list.is_list())
            .unwrap_or_else(|| self.resolve_in(Mode::FINAL, list));
        if list.is_list() {
            let place = self.binding(variable);
            let outer = self.bindings[place];
            let additions = &match self.captures.referenced_fields.contains(&self.get_variable_name(variable)) {
                true => Some(Rc::new(Additions {
                    parents: Vec::new(),
                    lets: Vec::new(),
                    loop_variable: Some(variable),
                    outer: additions.clone(),
                })),
                false => additions.clone(),
            };
            for index in 0..self.store.heap.len(list) {
                if !self.spend(4) {
                    break;
                }
                self.bindings[place] = self.store.heap.item(list, index);
                self.note_binding(variable);
                self.expand_all(body, additions);
            }
            self.bindings[place] = outer;
            self.note_binding(variable);
        } else if list.is_open() {
            let error = self.unresolved(list, "the list of this `foreach` cannot be evaluated".to_owned());
            self.emit(error);
        } else if list != Val::POISON {
            self.fail::<()>(span, "the list of this `foreach` is unset");
        }
    }

    fn expand_defm(&mut self, defm: &Defm, outer: &Option<Rc<Additions>>) {
        self.report.place = self.store.statement(defm.statement).span;
        let name = self.resolve_in(Mode::EARLY, defm.name);
        let additions = if defm.parents.is_empty() && defm.lets.is_empty() {
            outer.clone()
        } else {
            let (mut parents, mut lets) = (defm.parents.clone(), defm.lets.clone());
            parents.iter_mut().for_each(|parent| self.fill_in(&mut parent.prototype));
            lets.iter_mut().for_each(|assignment| assignment.value = self.resolve_in(Mode::EARLY, assignment.value));
            self.report.steps +=
                parents.iter().map(|parent| parent.prototype.values.len() as u64).sum::<u64>() + lets.len() as u64 * 8;
            Some(Rc::new(Additions { parents, lets, loop_variable: None, outer: outer.clone() }))
        };
        for instance in &defm.instances {
            self.expand_instance(instance, defm.statement, name, &additions);
        }
    }

    fn expand_instance(
        &mut self,
        instance: &Instance,
        statement: StatementId,
        name: Val,
        additions: &Option<Rc<Additions>>,
    ) {
        let (multiclass, base, outer) = (&*instance.multiclass, self.stack.len(), self.report.expansion);
        self.stack.push(name);
        let mode = self.enter(Mode::EARLY);
        for &argument in &instance.arguments {
            let value = self.resolve(argument);
            self.stack.push(value);
        }
        self.mode = mode;
        self.report.expansion = Some(ExpansionId(self.store.expansions.len() as u32));
        self.store.expansions.push(Expansion { statement, multiclass: multiclass.name, span: instance.span, outer });
        self.bind(&multiclass.template, base);
        multiclass.template.variables().for_each(|variable| self.note_binding(variable));
        self.expand_all(&multiclass.entries, additions);
        self.unbind(&multiclass.template, base);
        multiclass.template.variables().for_each(|variable| self.note_binding(variable));
        self.report.expansion = outer;
    }
}
