//! Detects variable capture, where llvm-tblgen's records differ from those of lexical scoping.
//!
//! llvm-tblgen substitutes by name, and fields, loop variables and operator variables share one namespace. A loop
//! variable therefore replaces an inherited reference to a field of the same name, and a binder (an operator or an inner
//! loop) captures a name that reaches its body through a template argument or a `defvar`. The evaluator resolves names
//! lexically, and reports each such case as a [`TBLGEN_MISMATCH`](super::TBLGEN_MISMATCH) error.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Evaluator;
use super::draft::Prototype;
use super::expand::{Entry, Multiclass};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::store::{ClassId, Depends, Op, Symbol, Val};

/// The names that can take part in a capture.
#[derive(Default)]
pub(super) struct Captures {
    /// The declaration of each loop variable.
    pub loop_variables: FxHashMap<Val, Span>,
    /// The fields that some expression reads by their bare name.
    pub referenced_fields: FxHashSet<Symbol>,
    /// The names of all operator variables and loop variables.
    pub binder_names: FxHashSet<Symbol>,
    /// For a template parameter and a name, whether the parameter occurs under a binder of that name.
    results: FxHashMap<(Val, Symbol), bool>,
}

/// The class or multiclass that takes an argument.
#[derive(Clone)]
pub(super) enum Callee {
    Class(ClassId),
    Multiclass(Rc<Multiclass>),
}

impl Evaluator<'_> {
    /// The name of a variable or of a field reference.
    pub(super) fn get_variable_name(&self, variable: Val) -> Symbol {
        Symbol(self.store.heap.item(variable, 0).payload())
    }

    /// The distinct open subexpressions of `roots` that have one of the dependencies `depends`.
    fn collect_subexpressions(&mut self, roots: &[Val], depends: Depends) -> Vec<Val> {
        let (heap, mut visited, mut found) = (&self.store.heap, FxHashSet::default(), Vec::new());
        let mut is_new = |value: &Val| heap.depends(*value).on(depends) && visited.insert(*value);
        found.extend(roots.iter().copied().filter(&mut is_new));
        let mut index = 0;
        while let Some(&value) = found.get(index) {
            found.extend(heap.items(value).iter().copied().filter(&mut is_new));
            self.report.steps += 1 + heap.len(value) as u64 / 4;
            index += 1;
        }
        found
    }

    /// Whether `variable`, a template parameter, `NAME` or a loop variable, occurs in `roots`.
    pub(super) fn contains_variable(&mut self, roots: &[Val], variable: Val) -> bool {
        self.collect_subexpressions(roots, Depends::VARIABLE).contains(&variable)
    }

    /// Reports a loop variable that has the name of a field which `def` reads, and another value than that field.
    pub(super) fn check_field_capture(&mut self, def: u32, prototype: &Prototype, variable: Val) {
        let name = self.get_variable_name(variable);
        let Some(slot) = self.store.layout(prototype.layout).slot(name) else { return };
        let field_value = self.store.rows[self.store.defs[def as usize].row as usize + slot];
        let (loop_value, ty) =
            (self.bindings[self.binding(variable)], self.store.layout(prototype.layout).fields[slot].ty);
        if field_value == Val::POISON || self.convert(loop_value, ty) == Some(field_value) {
            return;
        }
        let references = self.collect_subexpressions(&prototype.values, Depends::FIELD);
        if references
            .iter()
            .any(|&value| self.store.heap.is_op(value, Op::Field) && self.get_variable_name(value) == name)
        {
            let message = format!(
                "loop variable `{}` has the name of a field that the records in this loop read",
                self.text_of(name)
            );
            let error = Diagnostic::error(self.captures.loop_variables[&variable], message)
                .label(self.store.defs[def as usize].span, "this record reads the field")
                .note("llvm-tblgen would read the loop variable instead of the field");
            self.report_mismatch(error.help("rename the loop variable"));
        }
    }

    /// Reports a binder called `name` whose `body` reads an enclosing loop variable of the same name through a `defvar`.
    pub(super) fn check_shadowed_loop_variable(&mut self, name: Symbol, body: &[Val], span: Span) {
        let outer = self.scope.local(name).filter(|outer| self.captures.loop_variables.contains_key(outer));
        if outer.is_some_and(|outer| self.contains_variable(body, outer)) {
            self.report_capture(name, span);
        }
    }

    /// Reports each argument with a loop variable or a field that a binder in `callee` would capture.
    /// `arguments` starts with the value of `NAME`.
    pub(super) fn check_argument_capture(&mut self, callee: &Callee, arguments: &[Val], span: Span) {
        let depends =
            if self.scope.has_loop_variable() { Depends::FIELD.and(Depends::VARIABLE) } else { Depends::FIELD };
        for (index, &argument) in arguments.iter().enumerate() {
            if !self.store.heap.depends(argument).on(depends) {
                continue;
            }
            for value in self.collect_subexpressions(&[argument], depends) {
                if self.store.heap.is_op(value, Op::Field) || self.captures.loop_variables.contains_key(&value) {
                    let name = self.get_variable_name(value);
                    if self.captures.binder_names.contains(&name) && self.is_parameter_captured(callee, index, name) {
                        self.report_capture(name, span);
                    }
                }
            }
        }
    }

    fn report_capture(&mut self, name: Symbol, span: Span) {
        let name = self.text_of(name);
        let error = Diagnostic::error(
            span,
            format!("`{name}` is substituted under an operator or loop whose variable is also `{name}`"),
        )
        .note("llvm-tblgen would read the inner variable instead");
        self.report_mismatch(error.help("rename one of the two"));
    }

    /// Whether the parameter at `index` of `callee`, counting `NAME` first, occurs under a binder called `name`.
    fn is_parameter_captured(&mut self, callee: &Callee, index: usize, name: Symbol) -> bool {
        let template = match callee {
            Callee::Class(class) => &self.class(*class).template,
            Callee::Multiclass(multiclass) => &multiclass.template,
        };
        let Some(parameter) = template.variables().nth(index) else { return false };
        if let Some(&is_captured) = self.captures.results.get(&(parameter, name)) {
            return is_captured;
        }
        let is_captured = match callee {
            Callee::Class(class) => {
                self.is_under_operator(&self.class(*class).prototype.clone().values, parameter, name)
            }
            Callee::Multiclass(multiclass) => self.is_captured_in_multiclass(multiclass, parameter, name),
        };
        self.captures.results.insert((parameter, name), is_captured);
        is_captured
    }

    /// Whether `variable` occurs in the body of an operator in `roots` that binds `name`.
    fn is_under_operator(&mut self, roots: &[Val], variable: Val, name: Symbol) -> bool {
        let mut bodies = self.collect_subexpressions(roots, Depends::VARIABLE);
        let heap = &self.store.heap;
        bodies.retain(|&value| {
            heap.op(value).get_bound_variables().any(|index| self.get_variable_name(heap.item(value, index)) == name)
        });
        bodies.iter_mut().for_each(|value| *value = heap.item(*value, heap.len(*value) - 1));
        self.contains_variable(&bodies, variable)
    }

    /// Follows `parameter` through the nested `defm` statements of `multiclass` with a worklist.
    fn is_captured_in_multiclass(&mut self, multiclass: &Rc<Multiclass>, parameter: Val, name: Symbol) -> bool {
        let (mut worklist, mut visited) = (vec![(multiclass.clone(), parameter)], FxHashSet::from_iter([parameter]));
        while let Some((multiclass, parameter)) = worklist.pop().filter(|_| self.spend(1)) {
            if self.is_under_operator(&Entry::collect_values(&multiclass.entries), parameter, name) {
                return true;
            }
            for entry in Entry::flatten(&multiclass.entries) {
                match entry {
                    // llvm-tblgen unrolls a loop over a constant list before it substitutes any argument.
                    Entry::Loop { variable, list, body, .. }
                        if !list.is_list() && self.get_variable_name(*variable) == name =>
                    {
                        if self.contains_variable(&Entry::collect_values(body), parameter) {
                            return true;
                        }
                    }
                    Entry::Defm(defm) => {
                        for instance in &defm.instances {
                            let arguments = std::iter::once(&defm.name).chain(&instance.arguments);
                            for (&argument, inner) in arguments.zip(instance.multiclass.template.variables()) {
                                if self.contains_variable(&[argument], parameter) && visited.insert(inner) {
                                    worklist.push((instance.multiclass.clone(), inner));
                                }
                            }
                        }
                    }
                    _ => {}
                }
            }
        }
        false
    }
}

impl Entry {
    /// `entries` and those nested in their loops and conditions.
    fn flatten(entries: &[Entry]) -> Vec<&Entry> {
        let (mut all, mut index) = (Vec::from_iter(entries), 0);
        while let Some(&entry) = all.get(index) {
            match entry {
                Entry::Loop { body, .. } => all.extend(body.iter()),
                Entry::If { then, otherwise, .. } => all.extend(then.iter().chain(otherwise.iter())),
                _ => {}
            }
            index += 1;
        }
        all
    }

    /// Every expression in `entries` that affects a record.
    pub(super) fn collect_values(entries: &[Entry]) -> Vec<Val> {
        let mut values = Vec::new();
        for entry in Entry::flatten(entries) {
            match entry {
                Entry::Def(definition) => values.extend(definition.0.name.iter().chain(&definition.1.values)),
                Entry::Defm(defm) => {
                    values.push(defm.name);
                    values.extend(defm.instances.iter().flat_map(|instance| &instance.arguments));
                    values.extend(defm.parents.iter().flat_map(|parent| &parent.prototype.values));
                    values.extend(defm.lets.iter().map(|assignment| assignment.value));
                }
                Entry::Loop { list: value, .. } | Entry::If { condition: value, .. } => values.push(*value),
                Entry::Check(_) => {}
            }
        }
        values
    }
}
