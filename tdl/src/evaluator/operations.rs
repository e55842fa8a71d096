//! Compiles the bang operators: checks their operands and finds the type of their result.

use super::expressions::sound;
use super::{Evaluator, LlvmRelease};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::store::{NameKind, Op, Ty, Val};
use crate::syntax::{Node, Rule};

/// What an operand may be.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Number,
    Text,
    Dag,
    List,
    Record,
    /// A number or a string.
    Key,
    /// A number, a string or a record.
    Comparable,
    /// A string, a list or a DAG.
    Sized,
    TextOrUnset,
    ListOrUnset,
    ListOrDag,
    ListOrNumber,
    /// Anything but `?`.
    Typed,
    Anything,
}

/// One use of an operator.
struct Use<'t> {
    op: Op,
    span: Span,
    operands: Vec<Node<'t>>,
    /// The type in `!cast<T>` and its kin.
    stated: Option<Ty>,
    expected: Option<Ty>,
}

const MANY: usize = usize::MAX;

/// The least and the most operands of an operator.
fn arity(op: Op) -> (usize, usize) {
    use Op::*;
    match op {
        Add | And | Or | Xor | Mul | Con | StrConcat | ListConcat => (2, MANY),
        Cond => (2, MANY),
        Switch => (4, MANY),
        Instances => (0, 1),
        Range => (1, 3),
        Substr | Find => (2, 3),
        MakeDag | Filter | Foreach | If | SetDagArg | SetDagName | Sort | Subst => (3, 3),
        Foldl => (5, 5),
        Cast | Empty | Exists | GetDagOperator | GetDagOpName | Head | Initialized | IsA | ListFlatten | LogTwo
        | Not | Repr | Size | Tail | ToLower | ToUpper => (1, 1),
        _ => (2, 2),
    }
}

/// The operands of an operator, the last of which repeats, and its type if that is always the same.
fn signature(op: Op) -> (&'static [Kind], Ty) {
    use Kind::*;
    match op {
        Op::Eq | Op::Ne => (&[Comparable], Ty::BIT),
        Op::Lt | Op::Le | Op::Gt | Op::Ge => (&[Key], Ty::BIT),
        Op::Match => (&[Text], Ty::BIT),
        Op::Not => (&[Anything], Ty::INT),
        Op::Size | Op::Empty => (&[Sized], Ty::INT),
        Op::Initialized | Op::IsA | Op::Cast => (&[Anything], Ty::INT),
        Op::Exists | Op::Instances => (&[Text], Ty::INT),
        Op::Find => (&[Text, Text, Number], Ty::INT),
        Op::StrConcat | Op::ToLower | Op::ToUpper => (&[Text], Ty::STRING),
        Op::Substr => (&[Text, Number], Ty::STRING),
        Op::Interleave => (&[List, Text], Ty::STRING),
        Op::Repr => (&[Anything], Ty::STRING),
        Op::Subst => (&[Anything, Anything, Typed], Ty::ANY),
        Op::Head | Op::Tail | Op::ListFlatten => (&[List], Ty::ANY),
        Op::ListSplat => (&[Typed, Number], Ty::ANY),
        Op::Range => (&[ListOrNumber, Number], Ty::ANY),
        Op::Con => (&[Dag], Ty::DAG),
        Op::MakeDag => (&[Anything, ListOrUnset], Ty::DAG),
        Op::GetDagOperator => (&[Dag], Ty::RECORD),
        Op::GetDagOpName | Op::GetDagName => (&[Dag, Number], Ty::STRING),
        Op::GetDagArg => (&[Dag, Key], Ty::ANY),
        Op::SetDagOperator => (&[Dag, Record], Ty::DAG),
        Op::SetDagOpName => (&[Dag, Text], Ty::DAG),
        Op::SetDagArg => (&[Dag, Key, Anything], Ty::DAG),
        Op::SetDagName => (&[Dag, Key, TextOrUnset], Ty::DAG),
        _ => (&[Number], Ty::INT),
    }
}

impl Evaluator<'_> {
    pub(super) fn operation(&mut self, node: Node, expected: Option<Ty>) -> Option<Val> {
        let call = self.read_use(node, expected)?;
        match call.op {
            Op::If | Op::Cond | Op::Switch => self.choice(&call),
            Op::Foreach | Op::Filter | Op::Sort => self.mapping(&call),
            Op::Foldl => self.foldl(&call),
            Op::ListConcat | Op::ListRemove => self.list_operation(&call),
            _ => self.plain_operation(&call),
        }
    }

    fn read_use<'t>(&mut self, node: Node<'t>, expected: Option<Ty>) -> Option<Use<'t>> {
        let (mut children, span) = (node.children(), node.span());
        let identifier = children.required();
        let name = identifier.word();
        let op = match name {
            "getop" if self.find_llvm_release() == Some(LlvmRelease::Before23) => Some(Op::GetDagOperator),
            "setop" if self.find_llvm_release() == Some(LlvmRelease::Before23) => Some(Op::SetDagOperator),
            _ => Op::named(name),
        };
        let Some(op) = op else {
            let error = Diagnostic::error(identifier.span(), format!("there is no operator `!{name}`"));
            return self.refuse(error.suggest(name, crate::records::operator_names()));
        };
        let needs_type = matches!(op, Op::Cast | Op::IsA | Op::Exists | Op::Instances | Op::GetDagArg);
        let stated = match children.optional(Rule::type_name) {
            Some(node) if node.word() == "code" => {
                return self.fail(node.span(), "write `string` here; `code` is only for declarations");
            }
            Some(node) if needs_type || op == Op::GetDagOperator => Some(self.type_named(node)?),
            Some(node) => return self.fail(node.span(), format!("`!{name}` takes no type")),
            None if needs_type => return self.fail(span, format!("`!{name}` needs a type, as in `!{name}<T>(…)`")),
            None => None,
        };
        let mut operands = Vec::with_capacity(4);
        while let Some(operand) = children.next() {
            operands.push(operand);
            let outcome = children.optional(Rule::outcome);
            // The key and the default of a `!switch` are the only operands without a `:`.
            let is_key_or_default = operands.len() == 1 || children.is_done();
            match (outcome, op) {
                (_, Op::Switch) if outcome.is_some() == is_key_or_default => {
                    return self.fail(operand.span(), "expected the form `!switch(key, case : value, …, default)`");
                }
                (Some(outcome), Op::Cond | Op::Switch) => operands.push(outcome.first()),
                (Some(outcome), _) => {
                    return self.fail(outcome.span(), "only the cases of `!cond` and `!switch` have a `:`");
                }
                (None, Op::Cond) => {
                    return self.fail(operand.span(), "a case of `!cond` has the form `condition : value`");
                }
                (None, _) => {}
            }
        }
        let wanted = match arity(op) {
            (least, most) if (least..=most).contains(&operands.len()) => {
                return Some(Use { op, span, operands, stated, expected });
            }
            (1, 1) => "1 operand".to_owned(),
            (least, MANY) => format!("at least {least} operands"),
            (least, most) if least == most => format!("{least} operands"),
            (least, most) => format!("{least} to {most} operands"),
        };
        self.fail(span, format!("`!{name}` takes {wanted}, but is given {}", operands.len()))
    }

    /// Compiles one operand and checks its kind.
    fn operand(&mut self, call: &Use, index: usize, kind: Kind, expected: Option<Ty>) -> Option<Val> {
        let value = self.value(call.operands[index], expected)?;
        let ty = self.type_of(value);
        let types = &self.store.types;
        let (number, text, list) = (self.is_convertible(ty, Ty::INT), ty == Ty::STRING, types.element(ty).is_some());
        let (fits, wanted) = match kind {
            Kind::Number => (number, "a number"),
            Kind::Text => (text, "a string"),
            Kind::Dag => (ty == Ty::DAG, "a DAG"),
            Kind::List => (list, "a list"),
            Kind::Record => (types.classes(ty).is_some(), "a record"),
            Kind::Key => (number || text, "a number or a string"),
            Kind::Comparable => (number || text || types.classes(ty).is_some(), "a number, a string or a record"),
            Kind::Sized => (text || list || ty == Ty::DAG, "a string, a list or a DAG"),
            Kind::TextOrUnset => (text || ty == Ty::ANY, "a string or `?`"),
            Kind::ListOrUnset => (list || ty == Ty::ANY, "a list or `?`"),
            Kind::ListOrDag => (list || ty == Ty::DAG, "a list or a DAG"),
            Kind::ListOrNumber => (list || number, "a list or a number"),
            Kind::Typed => (ty != Ty::ANY, "a value"),
            Kind::Anything => (true, ""),
        };
        if fits { Some(value) } else { self.wrong_operand(call, index, wanted, value) }
    }

    fn wrong_operand<T>(&mut self, call: &Use, index: usize, wanted: &str, value: Val) -> Option<T> {
        let found = self.describe(value);
        self.fail(
            call.operands[index].span(),
            format!("`!{}` needs {wanted} here, but is given {found}", call.op.name()),
        )
    }

    fn plain_operation(&mut self, call: &Use) -> Option<Val> {
        let (base, (kinds, ty)) = (self.stack.len(), signature(call.op));
        let element = call.expected.and_then(|ty| self.store.types.element(ty)).filter(|_| call.op == Op::ListSplat);
        for index in 0..call.operands.len() {
            let value = self.operand(call, index, kinds[index.min(kinds.len() - 1)], element);
            self.stack.push(value.unwrap_or(Val::POISON));
        }
        if self.stack[base..].contains(&Val::POISON) {
            return None;
        }
        self.complete_operands(call, base)?;
        let ty = self.result_type(call, base, ty)?;
        if arity(call.op).1 == MANY {
            return Some(self.chain(call.op, ty, call.span, base));
        }
        let is_flat = call.op == Op::ListFlatten && ty == self.type_of(self.stack[base]);
        Some(if is_flat { self.stack[base] } else { self.finish(call.op, ty, call.span, base) })
    }

    /// Adds the operands that were left out, and the type that a test is for.
    fn complete_operands(&mut self, call: &Use, base: usize) -> Option<()> {
        match (call.op, call.operands.len()) {
            (Op::Substr, 2) => self.stack.push(self.store.heap.int(i64::MAX)),
            (Op::Find, 2) => self.stack.push(Val::index(0)),
            (Op::Instances, 0) => self.stack.push(Val::string(self.store.strings.intern(".*"))),
            (Op::Range, count) => {
                let first = self.stack[base];
                let ty = self.type_of(first);
                match (count, self.store.types.element(ty)) {
                    (1, element) => {
                        let end =
                            if element.is_some() { self.apply(Op::Size, Ty::INT, call.span, &[first]) } else { first };
                        self.stack.splice(base.., [Val::index(0), end, Val::index(1)]);
                    }
                    (_, Some(_)) => return self.wrong_operand(call, 0, "a number", first),
                    (2, None) => self.stack.push(Val::index(1)),
                    _ => {}
                }
            }
            _ => {}
        }
        if let (Op::IsA | Op::Exists | Op::Instances, Some(ty)) = (call.op, call.stated) {
            self.stack.push(Val::index(ty.0 as usize));
        }
        Some(())
    }

    /// Checks what the operands must have in common, and returns the result's type, which is mostly `fixed`.
    fn result_type(&mut self, call: &Use, base: usize, fixed: Ty) -> Option<Ty> {
        let (first, last) = (self.stack[base], *self.stack.last()?);
        let (ty, last_type) = (self.type_of(first), self.type_of(last));
        let element = self.store.types.element(ty);
        match call.op {
            Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge if self.common_type(ty, last_type).is_none() => {
                self.wrong_operand(call, 1, &format!("something to compare with `{}`", self.store.type_text(ty)), last)
            }
            Op::Interleave if element.is_some_and(|ty| ty != Ty::STRING && !self.is_convertible(ty, Ty::INT)) => {
                self.wrong_operand(call, 0, "a list of strings or numbers", first)
            }
            Op::MakeDag if last == Val::UNSET && self.stack[base + 1] == Val::UNSET => {
                self.wrong_operand(call, 2, "a list of names", last)
            }
            Op::MakeDag if self.store.types.element(last_type).is_some_and(|ty| ty != Ty::STRING) => {
                self.wrong_operand(call, 2, "a list of strings", last)
            }
            Op::GetDagOperator | Op::Instances | Op::Exists
                if call.stated.is_some_and(|ty| self.store.types.classes(ty).is_none()) =>
            {
                self.fail(call.span, format!("the type of `!{}` must be a class", call.op.name()))
            }
            Op::Cast | Op::GetDagArg | Op::GetDagOperator => call.stated.or(Some(fixed)),
            Op::Instances => self.list_type(call.stated?, call.span),
            Op::Head => element,
            Op::Tail => Some(ty),
            Op::ListFlatten => Some(element.filter(|&inner| self.store.types.element(inner).is_some()).unwrap_or(ty)),
            Op::ListSplat => self.list_type(ty, call.span),
            Op::Range => self.list_type(Ty::INT, call.span),
            Op::Subst => Some(last_type),
            _ => Some(fixed),
        }
    }

    /// The type that holds both `ty` and operand `index`.
    fn widen(&mut self, call: &Use, index: usize, ty: Ty, value: Val) -> Option<Ty> {
        let found = self.type_of(value);
        self.common_type(ty, found)
            .or_else(|| self.wrong_operand(call, index, &format!("a `{}`", self.store.type_text(ty)), value))
    }

    fn list_operation(&mut self, call: &Use) -> Option<Val> {
        let (base, mut ty) = (self.stack.len(), call.expected.filter(|&ty| self.store.types.element(ty).is_some()));
        for index in 0..call.operands.len() {
            let value = self.operand(call, index, Kind::List, ty)?;
            ty = Some(self.widen(call, index, ty.unwrap_or(Ty::ANY), value)?);
            self.stack.push(value);
        }
        Some(self.chain(call.op, ty?, call.span, base))
    }

    /// `!if`, `!cond` and `!switch`. An operator that fails in an arm is an error only if that arm is chosen.
    ///
    /// A `!switch` is lowered to a `!cond` whose conditions compare the key with each case.
    fn choice(&mut self, call: &Use) -> Option<Val> {
        let key = if call.op == Op::Switch { Some(self.operand(call, 0, Kind::Comparable, None)?) } else { None };
        let (base, outer) = (self.stack.len(), self.mode.speculating);
        // Whether all conditions so far are known to be false, and the last one if it is known.
        let (mut ty, mut reached, mut truth) = (Some(Ty::ANY), true, None);
        let first_index = usize::from(key.is_some());
        for index in first_index..call.operands.len() {
            let is_default = call.op != Op::Cond && index + 1 == call.operands.len();
            let is_condition = (index - first_index) % 2 == 0 && !is_default;
            let is_certain = reached && (is_condition || is_default || truth == Some(true));
            self.mode.speculating = outer || !is_certain;
            let value = match key {
                Some(key) if is_condition => self.compare_case(call, index, key),
                _ => self.value(call.operands[index], call.expected.filter(|_| !is_condition)),
            };
            if is_default && key.is_some() {
                self.stack.push(Val::index(1));
            }
            self.mode.speculating = outer;
            if is_condition {
                truth = value.and_then(|value| self.store.heap.as_int(value)).map(|number| number != 0);
            } else {
                reached &= truth == Some(false);
                ty = ty.zip(value).and_then(|(ty, value)| self.widen(call, index, ty, value));
            }
            self.stack.push(value.unwrap_or(Val::POISON));
        }
        match ty? {
            Ty::ANY => self.fail(
                call.span,
                format!("the type of this `!{}` is unknown, because every outcome is `?`", call.op.name()),
            ),
            ty => Some(self.finish(if key.is_some() { Op::Cond } else { call.op }, ty, call.span, base)),
        }
    }

    /// The condition that the `key` of a `!switch` equals the case at operand `index`.
    fn compare_case(&mut self, call: &Use, index: usize, key: Val) -> Option<Val> {
        let (case, key_type) = (self.value(call.operands[index], None)?, self.type_of(key));
        self.widen(call, index, key_type, case)?;
        Some(self.apply(Op::Eq, Ty::BIT, call.operands[index].span(), &[key, case]))
    }

    /// Compiles the last operand with the variables that the operands at these indices name, of these types.
    fn with_variables<const N: usize>(
        &mut self,
        call: &Use,
        names: [(usize, Ty); N],
        expected: Option<Ty>,
    ) -> Option<([Val; N], Val)> {
        self.scope.open(call.span);
        let variables =
            names.map(|(index, ty)| self.iteration_variable(call.operands[index], ty).unwrap_or(Val::POISON));
        self.scope.operators += 1;
        let body = (!variables.contains(&Val::POISON))
            .then(|| self.operand(call, call.operands.len() - 1, Kind::Typed, expected));
        self.scope.operators -= 1;
        self.scope.close();
        let body = body??;
        for variable in variables {
            let name = self.get_variable_name(variable);
            self.captures.binder_names.insert(name);
            self.check_shadowed_loop_variable(name, &[body], call.span);
        }
        Some((variables, body))
    }

    fn iteration_variable(&mut self, node: Node, ty: Ty) -> Option<Val> {
        if node.first().rule() != Rule::identifier || node.children().count() > 1 {
            return self.fail(node.span(), "expected the name of a variable");
        }
        let name = self.name(node.first())?;
        let is_field = self.draft.as_ref().is_some_and(|draft| draft.field(&self.store, name).is_some());
        if is_field || self.scope.local(name).is_some_and(|outer| self.store.heap.is_op(outer, Op::Local)) {
            return self.fail(
                node.span(),
                format!("`{}` is already a field, or the variable of an enclosing operator", node.word()),
            );
        }
        let variable = self.new_variable(name, ty, Some(self.scope.operators));
        self.scope.declare(name, variable, node.span());
        self.note_definition(NameKind::Variable, name, node.span(), node.span(), variable);
        Some(variable)
    }

    /// `!foreach`, `!filter` and `!sort`.
    fn mapping(&mut self, call: &Use) -> Option<Val> {
        let is_map = call.op == Op::Foreach;
        let source = self.operand(call, 1, if is_map { Kind::ListOrDag } else { Kind::List }, None)?;
        let source_type = self.type_of(source);
        let element = self.store.types.element(source_type);
        let expected = call.expected.and_then(|ty| self.store.types.element(ty)).filter(|_| is_map);
        let ([variable], body) = self.with_variables(call, [(0, element.unwrap_or(Ty::DAG))], expected)?;
        let body_type = self.type_of(body);
        if !is_map && !self.is_convertible(body_type, Ty::INT) && (call.op, body_type) != (Op::Sort, Ty::STRING) {
            let expected = if call.op == Op::Sort { "a number or a string" } else { "a condition" };
            return self.wrong_operand(call, 2, expected, body);
        }
        let ty = if is_map && element.is_some() { self.list_type(body_type, call.span)? } else { source_type };
        sound(self.apply(call.op, ty, call.span, &[variable, source, body]))
    }

    fn foldl(&mut self, call: &Use) -> Option<Val> {
        let (start, list) =
            (self.operand(call, 0, Kind::Typed, call.expected), self.operand(call, 1, Kind::List, None)?);
        let (ty, list_type) = (self.type_of(start?), self.type_of(list));
        let names = [(2, ty), (3, self.store.types.element(list_type)?)];
        let ([total, element], body) = self.with_variables(call, names, None)?;
        let body_type = self.type_of(body);
        if !self.is_convertible(body_type, ty) && !self.is_convertible(ty, body_type) {
            return self.wrong_operand(call, 4, &format!("a `{}`, like its start", self.store.type_text(ty)), body);
        }
        sound(self.apply(Op::Foldl, ty, call.span, &[start?, list, total, element, body]))
    }
}
