//! Reads what a rule makes: instruction trees, the values of a case, or generic operations.

use std::rc::Rc;

use tdl_runtime::selection::Flags;
use tdl_runtime::{OperandKind, Operation};

use super::{Argument, Read, Reader, Scope, Stop, counted};
use crate::model::expression::Expression;
use crate::records::{Dag, Record, Value};
use crate::selection::conditions::MEMORY_FACTS;
use crate::selection::infer::{Constraint, Demand};
use crate::selection::profile::Profile;
use crate::selection::tree::{Kind, NodeId, Role, Test, Usage};
use crate::selection::types::Allowed;
use crate::selection::vocabulary::{Fragment, Word};

impl<'r> Reader<'_, 'r> {
    pub(super) fn case_values(&mut self, case: Record<'r>, owner: Record<'r>) -> Read<()> {
        let Word::Complex { allowed, count } = self.vocabulary.word(owner)? else { return Err(Stop::Disabled) };
        self.demand(self.rule.source, Demand::In(allowed), owner);
        // The rule that uses the operand pattern has seen to its type.
        self.rule.nodes[self.rule.source.index()].traits.has_implied_type =
            self.vocabulary.universe.set(allowed, 0).only().is_some();
        let values = self.arguments(case.dag("Values")?, None)?;
        if values.len() != count {
            return self
                .error(format!("this case has {}, but `{owner}` yields {count}", counted(values.len(), "value")));
        }
        for &value in &values {
            if matches!(self.rule.kind(value), Kind::Instruction(_) | Kind::OutputOf(_)) {
                return self.error("a case cannot select instructions");
            }
            self.decide_usage(value, OperandKind::Any)?;
        }
        self.rule.results = values;
        Ok(())
    }

    pub(super) fn rewrite_result(&mut self, record: Record<'r>) -> Read<()> {
        if !self.rule.later_results.is_empty() {
            return self.error("an operation with several results cannot be rewritten");
        }
        let result = self.result((Value::Dag(record.dag("Result")?), None), None)?;
        self.decide_usage(result, OperandKind::Any)?;
        self.demand(result, Demand::Same(self.rule.source), record);
        self.rule.results.push(result);
        Ok(())
    }

    fn is_rewrite(&self) -> bool {
        matches!(self.rule.role, Role::Rewrite(_))
    }

    /// Reads the arguments of a DAG. A name for all the values of a complex pattern gives each of them.
    pub(super) fn arguments(&mut self, dag: Dag<'r>, scope: Scope) -> Read<Vec<NodeId>> {
        let mut nodes = Vec::with_capacity(dag.len());
        for argument in dag.arguments() {
            let node = self.result(argument, scope)?;
            self.spread(node, &mut nodes);
        }
        Ok(nodes)
    }

    fn is_group(&self, node: NodeId) -> bool {
        matches!(self.rule.kind(node), Kind::Complex(_) | Kind::Yielded) && !self.rule.operands(node).is_empty()
    }

    pub(super) fn spread(&mut self, node: NodeId, nodes: &mut Vec<NodeId>) {
        match self.rule.kind(node) {
            Kind::Bound(group, _) if self.is_group(group) && !self.is_rewrite() => {
                let first = nodes.len();
                for edge in self.rule.edge_range(group) {
                    nodes.push(self.node(Kind::Bound(self.rule.edges[edge], Usage::Any)));
                }
                self.groups.extend(nodes.get(first).map(|&first| (first, node, self.rule.operands(group).len())));
            }
            _ => nodes.push(node),
        }
    }

    pub(super) fn result(&mut self, (value, name): Argument<'r>, scope: Scope) -> Read<NodeId> {
        self.step()?;
        // `(imm:$x)` is `imm:$x` where a DAG is needed.
        if let Value::Dag(dag) = value
            && dag.is_empty()
            && dag.name().is_some_and(|name| self.source_named(name).is_some())
        {
            return self.result((dag.operator(), dag.name()), scope);
        }
        let is_leaf = matches!(value, Value::Unset | Value::Def(_));
        if let Some((index, argument, outer)) = self.parameter(name, scope).filter(|_| is_leaf) {
            let inlined = scope.unwrap_or_default();
            let known =
                self.inlined[inlined].arguments[index].filter(|&node| !matches!(self.rule.kind(node), Kind::Bound(..)));
            let node = known.map_or_else(|| self.result(argument, outer), Ok)?;
            self.inlined[inlined].arguments[index] = Some(node);
            return self.decorate(node, value);
        }
        match (value, name) {
            (Value::Unset | Value::Def(_), Some(name)) => {
                let node = self.named(name)?;
                self.decorate(node, value)
            }
            (Value::Dag(dag), Some(name)) if self.source_named(name).is_some() => {
                if !self.is_imported() {
                    return self.error(format!("`${name}` already names a part of the source"));
                }
                let node = self.named(name)?;
                self.decorate(node, dag.operator())
            }
            (Value::Dag(dag), _) => {
                let operator = dag.operator().as_def();
                let Some(operator) = operator else {
                    return self.error(format!("`{}` is not an operation", dag.operator()));
                };
                let node = self.result_word(operator, Some(dag), scope)?;
                self.result_names.extend(name.or(dag.name()).map(|name| (name, node)));
                Ok(node)
            }
            (Value::Def(record), None) => self.result_word(record, None, scope),
            (Value::Unset, None) if !self.is_rewrite() => Ok(self.node(Kind::Absent)),
            _ => match value.as_int() {
                Some(number) => Ok(self.literal(
                    number,
                    if self.is_rewrite() { Allowed::INTEGER } else { Allowed::ANY },
                    self.rule.record,
                )),
                None => self.error(format!("a result cannot hold `{value}`")),
            },
        }
    }

    pub(super) fn source_named(&self, name: &str) -> Option<NodeId> {
        self.rule.names.iter().find(|(known, _)| *known == name).map(|&(_, node)| node)
    }

    /// What `$name` stands for in a result.
    pub(super) fn named(&mut self, name: &str) -> Read<NodeId> {
        if let Some(source) = self.source_named(name) {
            let node = self.node(Kind::Bound(source, Usage::Any));
            // In LLVM a symbol or a constant address stays an `iPTR`, whatever operand it goes to.
            let is_address =
                |it: &Constraint<'r>| it.node == source && matches!(it.demand, Demand::In(Allowed::ADDRESS));
            let is_constant_address = || self.rule.is_constant(source) && self.constraints.iter().any(is_address);
            if !(self.is_imported() && (self.rule.traits(source).is_symbol || is_constant_address())) {
                self.demand(node, Demand::Same(source), self.rule.record);
            }
            return Ok(node);
        }
        if let Some(&(_, node)) = self.result_names.iter().rev().find(|(known, _)| *known == name) {
            return Ok(node);
        }
        let Some(&(_, question)) = MEMORY_FACTS.iter().find(|fact| fact.0 == name) else {
            let error = self.rule.record.error(format!("the source of this rule has no `${name}`"));
            return Err(error.suggest(name, self.rule.names.iter().map(|(known, _)| *known)).into());
        };
        let accesses: Vec<_> =
            self.rule.subtree(self.rule.source).filter(|&node| self.rule.traits(node).has_effects).collect();
        match accesses[..] {
            [access] => Ok(self.node(Kind::Memory(access, question))),
            _ => self.error(format!("`${name}` needs a source with exactly one memory operation")),
        }
    }

    /// Applies what is written before a name: a type, a class, `imm`, or a fragment with its transform.
    fn decorate(&mut self, node: NodeId, written: Value<'r>) -> Read<NodeId> {
        let Value::Def(record) = written else { return Ok(node) };
        match self.vocabulary.word(record)? {
            Word::Type(allowed, _) => self.demand(node, Demand::In(allowed), record),
            Word::Class(allowed, ..) => {
                self.demand(node, Demand::In(allowed), record);
                if self.model.records.class("RegisterClass").is_some_and(|class| record.is_a(class)) {
                    self.decide_usage(node, OperandKind::Register)?;
                }
            }
            Word::Operand(allowed) | Word::Complex { allowed, .. } if self.is_imported() => {
                self.demand(node, Demand::In(allowed), record);
            }
            Word::Operation(_) | Word::Operand(_) => self.keep_immediate(node)?,
            Word::Fragment(fragment) => {
                self.keep_immediate(node)?;
                if let Some(transform) = self.transform_of(&fragment)? {
                    return self.transform(transform, node);
                }
            }
            Word::Nothing => return Err(Stop::Disabled),
            _ => {}
        }
        Ok(node)
    }

    /// Keeps a constant or a symbol from being put in a register.
    pub(super) fn keep_immediate(&mut self, node: NodeId) -> Read<()> {
        match self.rule.kind(node) {
            Kind::Bound(source, _) if self.rule.is_constant(source) || self.rule.traits(source).is_symbol => {
                self.decide_usage(node, OperandKind::Immediate)
            }
            _ => Ok(()),
        }
    }

    /// A fragment's transform or, if it has none, that of the fragment which it only renames.
    fn transform_of(&mut self, fragment: &Fragment<'r>) -> Read<Option<Record<'r>>> {
        let mut body = match fragment.bodies[..] {
            [body] if fragment.transform.is_none() => Value::Dag(body),
            _ => return Ok(fragment.transform),
        };
        loop {
            self.step()?;
            let Some(head) = body.as_dag().map_or(body, Dag::operator).as_def() else { return Ok(None) };
            match (self.vocabulary.word(head)?, body.as_dag()) {
                (Word::Fragment(inner), _) => return self.transform_of(&inner),
                (Word::Type(..), Some(cast)) if cast.len() == 1 => body = cast.argument(0).0,
                _ => return Ok(None),
            }
        }
    }

    /// Settles what a bound node gives to a place that takes operands of this kind, unless that is settled.
    pub(super) fn decide_usage(&mut self, node: NodeId, place: OperandKind) -> Read<()> {
        let Kind::Bound(source, Usage::Any) = self.rule.kind(node) else { return Ok(()) };
        let is_root = source == self.rule.source && !matches!(self.rule.role, Role::Case(_));
        let needs_register = place == OperandKind::Register && !is_root;
        let needs_constant = matches!(place, OperandKind::Immediate | OperandKind::Address);
        let name = || self.rule.name(source).unwrap_or_default();
        let usage = match self.rule.kind(source) {
            Kind::Yielded => Usage::Any,
            Kind::Condition(_) | Kind::NamedType(_) => Usage::Immediate,
            _ if self.rule.is_constant(source) && !needs_register => Usage::Immediate,
            Kind::Operation(operation, _) if self.rule.traits(source).is_symbol => {
                if needs_register && operation.generic_name().is_some() { Usage::Register } else { Usage::Symbol }
            }
            _ if self.is_imported() && (needs_constant || is_root) => Usage::Any,
            _ if is_root => return self.error(format!("`${}` is the value that this rule is to compute", name())),
            _ if needs_constant => {
                let error =
                    self.rule.record.error(format!("`${}` is used as a constant, but matches any value", name()));
                return Err(error.help(format!("write `imm:${}` in the source", name())).into());
            }
            _ => Usage::Register,
        };
        self.rule.nodes[node.index()].kind = Kind::Bound(source, usage);
        Ok(())
    }

    fn result_word(&mut self, record: Record<'r>, call: Option<Dag<'r>>, scope: Scope) -> Read<NodeId> {
        let is_rewrite = self.is_rewrite();
        let kind = match (self.vocabulary.word(record)?, call) {
            (Word::Instruction(opcode), _) if !is_rewrite => return self.instruction(opcode, call, scope),
            (Word::Operation(profile), _) if is_rewrite => return self.result_operation(record, &profile, call, scope),
            (Word::Fragment(fragment), _) => return self.result_fragment(record, fragment, call, scope),
            (Word::Nothing, _) => return Err(Stop::Disabled),
            (Word::FloatBits, Some(dag)) => return self.float_literal(record, dag),
            (Word::Computed, Some(dag)) => return self.computed(self.only_argument(record, dag)?, scope),
            (Word::OutputOf, Some(dag)) => return self.output_of(record, dag, scope),
            (Word::Transform, Some(dag)) => {
                let operand = self.result(self.only_argument(record, dag)?, scope)?;
                return self.transform(record, operand);
            }
            (word @ (Word::Type(..) | Word::Anything), Some(dag)) => {
                let argument = self.only_argument(record, dag)?;
                let node = self.result(argument, scope)?;
                if let (Word::Type(allowed, _), false) = (word, self.ignores_type_on(argument, scope)) {
                    self.demand(node, Demand::In(allowed), record);
                }
                return Ok(node);
            }
            (Word::Condition(condition), None) if is_rewrite => Kind::Condition(Some(condition)),
            (Word::Condition(condition), None) => Kind::Constant(condition as i64),
            (Word::Type(_, named), None) if is_rewrite => Kind::NamedType(Some(named)),
            (Word::Register(register, _), None) if !is_rewrite => Kind::Register(register),
            (Word::Index(index), None) if !is_rewrite => Kind::SubRegister(index),
            (Word::Class(_, Some(class), _), None) if !is_rewrite => {
                self.mode_dependent_classes
                    .extend(self.model.registers.classes[class.0 as usize].is_selector.then_some(class));
                Kind::Class(class)
            }
            (Word::NoRegister, None) => Kind::Absent,
            (word, _) => {
                let error = self.rule.record.error(format!("`{record}` cannot stand here in the result of this rule"));
                return Err(match word {
                    Word::Operation(_) => {
                        error.help("a pattern makes instructions; for a constant, write `(computed (…))`")
                    }
                    Word::Instruction(_) => {
                        error.help("a rewrite rule makes generic operations; a `Pat` makes instructions")
                    }
                    _ => error.label(record.span(), "it is defined here"),
                }
                .into());
            }
        };
        Ok(self.node(kind))
    }

    fn result_fragment(
        &mut self,
        record: Record<'r>,
        fragment: Rc<Fragment<'r>>,
        call: Option<Dag<'r>>,
        scope: Scope,
    ) -> Read<NodeId> {
        if fragment.bodies.len() > 1 {
            return self.error(format!("`{record}` has alternatives, so it cannot stand in a result"));
        }
        let (body, inner) = self.inline(record, fragment.clone(), call, scope)?;
        let node = self.result(body, Some(inner))?;
        for test in &fragment.tests {
            match (test, &mut self.rule.nodes[node.index()].kind) {
                (Test::Flags(more), Kind::Operation(_, flags)) => *flags = *flags | *more,
                _ if self.vocabulary.is_imported => {}
                _ => return self.error(format!("`{record}` has a condition, so it cannot stand in a result")),
            }
        }
        Ok(node)
    }

    fn result_operation(
        &mut self,
        record: Record<'r>,
        profile: &Profile,
        call: Option<Dag<'r>>,
        scope: Scope,
    ) -> Read<NodeId> {
        let is_leaf =
            profile.traits.is_symbol || matches!(profile.operation, Operation::CONSTANT | Operation::FLOAT_CONSTANT);
        if is_leaf || profile.results > 1 {
            return self.error(format!("a rewrite rule cannot make `{record}`"));
        }
        let is_access = profile.traits.has_effects && profile.operation.generic_name().is_some();
        if is_access && !self.rule.traits(self.rule.source).has_effects {
            return self.error(format!("`{record}` has effects, and the source has none for it to inherit"));
        }
        let node = self.node(Kind::Operation(profile.operation, Flags::NONE));
        self.rule.nodes[node.index()].traits = profile.traits;
        let operands = call.map_or(Ok(Vec::new()), |dag| self.arguments(dag, scope))?;
        operands.iter().try_for_each(|&operand| self.decide_usage(operand, OperandKind::Any))?;
        self.attach_all(node, &operands);
        self.apply_profile(node, record, profile).map(|_| node)
    }

    pub(super) fn attach_all(&mut self, node: NodeId, operands: &[NodeId]) {
        let first = self.pending.len();
        self.pending.extend(operands);
        self.attach(node, first);
    }

    pub(super) fn transform(&mut self, transform: Record<'r>, operand: NodeId) -> Read<NodeId> {
        let mut operands = Vec::new();
        self.spread(operand, &mut operands);
        let Some(&operand) = operands.first() else {
            return self.error(format!("`{transform}` has no value to work on"));
        };
        let node = match self.vocabulary.conditions.of_transform(self.model, transform)? {
            Some(expression) => {
                self.check_parameter(operand)?;
                let (node, width) = (self.node(Kind::Computed(expression)), self.node(Kind::Constant(64)));
                self.widths.push((width, operand));
                self.attach_all(node, &[operand, width]);
                node
            }
            None => {
                if matches!(self.rule.kind(operand), Kind::Instruction(_) | Kind::OutputOf(_) | Kind::Operation(..)) {
                    return self.error(format!(
                        "`{transform}` is applied to something that does not exist until the rule has matched"
                    ));
                }
                self.decide_usage(operand, OperandKind::Immediate)?;
                let node = self.node(Kind::Transform(transform));
                self.attach_all(node, &[operand]);
                node
            }
        };
        if self.is_rewrite() {
            self.demand(node, Demand::PreferablySame(operand), transform);
        }
        Ok(node)
    }

    /// An expression of named constants.
    pub(super) fn computed(&mut self, argument: Argument<'r>, scope: Scope) -> Read<NodeId> {
        let mut names = Vec::new();
        self.collect_names(argument, &mut names)?;
        let mut operands = Vec::new();
        for &name in &names {
            let operand = self.result((Value::Unset, Some(name)), scope)?;
            self.spread(operand, &mut operands);
        }
        if operands.len() != names.len() {
            return self.error("an expression names a group of values");
        }
        operands.iter().try_for_each(|&operand| self.check_parameter(operand))?;
        let record = self.rule.record;
        let expression = Expression::read_argument(self.model, argument, &names, record.span())
            .map_err(|error| record.trace(error))?;
        let node = Kind::Computed(self.vocabulary.conditions.intern(expression));
        let node = self.node(node);
        self.attach_all(node, &operands);
        Ok(node)
    }

    fn collect_names(&mut self, argument: Argument<'r>, names: &mut Vec<&'r str>) -> Read<()> {
        self.step()?;
        match argument {
            (Value::Dag(dag), _) => dag.arguments().try_for_each(|inner| self.collect_names(inner, names))?,
            (_, Some(name)) if !names.contains(&name) => names.push(name),
            _ => {}
        }
        Ok(())
    }

    fn check_parameter(&mut self, operand: NodeId) -> Read<()> {
        self.decide_usage(operand, OperandKind::Immediate)?;
        match self.rule.kind(operand) {
            Kind::Bound(_, Usage::Immediate | Usage::Any) => Ok(()),
            Kind::Constant(_) | Kind::Computed(_) | Kind::Transform(_) | Kind::Memory(..) => Ok(()),
            _ => self.error("an expression or a transform is applied to something that is not a constant"),
        }
    }
}
