//! Reads what a rule matches.

use std::rc::Rc;

use tdl_runtime::Operation;
use tdl_runtime::selection::Flags;

use super::{Argument, Read, Reader, Scope, Stop, counted};
use crate::records::{Dag, Record, Value};
use crate::selection::infer::Demand;
use crate::selection::profile::Profile;
use crate::selection::tree::{Kind, NodeId, Question, Role, Test};
use crate::selection::types::Allowed;
use crate::selection::vocabulary::{Fragment, Word};

impl<'r> Reader<'_, 'r> {
    pub(super) fn read_source(&mut self, source: Argument<'r>) -> Read<()> {
        self.first_result = 0;
        let root = self.source(source, None)?;
        self.rule.source = root;
        match self.rule.kind(root) {
            Kind::Operation(..) | Kind::Constant(_) | Kind::Splat(_) | Kind::Complex(_) => {}
            Kind::Value if matches!(self.rule.role, Role::Case(_)) || self.rule.tests_of(root).next().is_some() => {}
            _ => return self.error("the source of this rule has no operation"),
        }
        self.first_result = self.rule.nodes.len();
        Ok(())
    }

    fn source(&mut self, (value, name): Argument<'r>, scope: Scope) -> Read<NodeId> {
        self.step()?;
        let is_leaf = matches!(value, Value::Unset | Value::Def(_));
        if let Some((index, argument, outer)) = self.parameter(name, scope).filter(|_| is_leaf) {
            let node = self.source(argument, outer)?;
            self.qualify(node, value)?;
            scope.and_then(|scope| self.inlined[scope].arguments.get_mut(index)).map(|slot| slot.get_or_insert(node));
            return Ok(node);
        }
        let declared = self.declared_pattern(value, name)?;
        let node = match declared.map_or(value, Value::Def) {
            Value::Unset if name.is_some() => self.node(Kind::Value),
            Value::Def(record) => self.source_word(record, None, name.is_some(), scope)?,
            Value::Dag(dag) => self.source_dag(dag, scope)?,
            other => match other.as_int() {
                Some(number) => self.literal(number, Allowed::INTEGER, self.rule.record),
                None => return self.error(format!("a pattern cannot match `{other}`")),
            },
        };
        if declared.is_some() {
            self.qualify(node, value)?;
        }
        name.map_or(Ok(node), |name| self.bind(name, node, scope))
    }

    /// In an instruction's own pattern, `$x` and `i32:$x` match what the record of operand `$x` does.
    fn declared_pattern(&mut self, value: Value<'r>, name: Option<&str>) -> Read<Option<Record<'r>>> {
        let operands = self.own_operands.filter(|_| !self.is_imported());
        let Some(operand) = operands.zip(name).and_then(|(operands, name)| operands.find(name)) else {
            return Ok(None);
        };
        let is_plain = match value {
            Value::Def(record) => matches!(self.vocabulary.word(record)?, Word::Type(..) | Word::Anything),
            other => other.is_unset(),
        };
        let is_pattern = match self.vocabulary.word(operand.record)? {
            Word::Complex { .. } | Word::Fragment(_) => true,
            Word::Operand(_) => operand.parts.is_empty(),
            _ => false,
        };
        Ok((is_plain && is_pattern && !operand.is_output).then_some(operand.record))
    }

    /// Applies the type or class that is written on a name which stands for something else.
    fn qualify(&mut self, node: NodeId, written: Value<'r>) -> Read<()> {
        let Value::Def(record) = written else { return Ok(()) };
        match self.vocabulary.word(record)? {
            Word::Type(allowed, _) | Word::Class(allowed, ..) => self.demand(node, Demand::In(allowed), record),
            Word::Anything => {}
            _ => {
                let error = self
                    .rule
                    .record
                    .error(format!("a fragment's operand is written as `{record}`, which is not a type"));
                return Err(error.help("write `node:$name`, and put the condition on the argument").into());
            }
        }
        Ok(())
    }

    /// Names a node. A second node of one name must be the same value as the first.
    /// A name within a fragment is the fragment's own. LLVM lets out all but that of the fragment's outermost node.
    fn bind(&mut self, name: &'r str, node: NodeId, scope: Scope) -> Read<NodeId> {
        let scope = scope.filter(|&scope| !self.is_imported() || self.inlined[scope].first_node == node);
        let names = scope.map_or(&mut self.rule.names, |scope| &mut self.inlined[scope].names);
        match names.iter().find(|(known, _)| *known == name) {
            None => names.push((name, node)),
            Some(&(_, first)) if first == node => {}
            Some(&(_, first)) => {
                self.rule.tests.push((node, Test::SameAs(first)));
                self.demand(node, Demand::Same(first), self.rule.record);
            }
        }
        Ok(node)
    }

    fn source_dag(&mut self, dag: Dag<'r>, scope: Scope) -> Read<NodeId> {
        let node = match dag.operator() {
            Value::Def(operator) => self.source_word(operator, Some(dag), false, scope)?,
            Value::List(types) if dag.len() == 1 => {
                let node = self.source(dag.argument(0), scope)?;
                let results =
                    [node].into_iter().chain(self.rule.later_results.clone().into_iter().filter(|_| node.0 == 0));
                results.zip(types.iter()).try_for_each(|(result, written)| self.qualify(result, written))?;
                node
            }
            other => return self.error(format!("`{other}` is not an operation")),
        };
        dag.name().map_or(Ok(node), |name| self.bind(name, node, scope))
    }

    /// Reads a record that stands alone or, with `call`, heads a DAG.
    fn source_word(&mut self, record: Record<'r>, call: Option<Dag<'r>>, is_named: bool, scope: Scope) -> Read<NodeId> {
        let (kind, allowed) = match (self.vocabulary.word(record)?, call) {
            (Word::Operation(profile), _) => return self.source_operation(record, &profile, call, scope),
            (Word::Fragment(fragment), _) => return self.source_fragment(record, fragment, call, scope),
            (Word::Complex { allowed, count }, _) => return self.complex(record, allowed, count, call, scope),
            (Word::Nothing, _) => return Err(Stop::Disabled),
            (Word::FloatBits, Some(dag)) => return self.float_literal(record, dag),
            (Word::Type(..) | Word::Anything, Some(dag)) => {
                let argument = self.only_argument(record, dag)?;
                let node = self.source(argument, scope)?;
                let is_ignored = self.ignores_type_on(argument, scope);
                return self.qualify(node, if is_ignored { Value::Unset } else { Value::Def(record) }).map(|()| node);
            }
            (Word::Splat(ones), _) => (Kind::Splat(ones), Allowed::ANY),
            (Word::AnyCondition, _) => (Kind::Condition(None), Allowed::ANY),
            (Word::AnyNamedType, _) => (Kind::NamedType(None), Allowed::ANY),
            (Word::Condition(condition), None) => (Kind::Condition(Some(condition)), Allowed::ANY),
            (Word::Type(_, named), None) if !is_named => (Kind::NamedType(Some(named)), Allowed::ANY),
            (Word::Operand(allowed), None) if !self.is_imported() => return self.immediate_operand(record, allowed),
            (Word::Type(allowed, _) | Word::Operand(allowed), None) => (Kind::Value, allowed),
            (Word::Anything, None) => (Kind::Value, Allowed::ANY),
            (Word::Register(register, allowed), None) => (Kind::Register(register), allowed),
            (Word::Class(allowed, class, banks), None) => {
                let node = NodeId(self.rule.nodes.len() as u32);
                self.rule.tests.extend(banks.map(|banks| (node, Test::Bank(banks))));
                self.classes.extend(class.map(|class| (node, class)));
                (Kind::Value, allowed)
            }
            _ => {
                let error = self.rule.record.error(format!("`{record}` cannot stand here in the source of a rule"));
                return Err(error.label(record.span(), "it is defined here").into());
            }
        };
        let node = self.node(kind);
        self.demand(node, Demand::In(allowed), record);
        Ok(node)
    }

    /// An `Operand` matches a constant of its type or, if it has no size, a block.
    fn immediate_operand(&mut self, record: Record<'r>, allowed: Allowed) -> Read<NodeId> {
        let value_type = self.model.types.get(record.def("Type")?).unwrap_or_default();
        if record.get_dag("MIOperandInfo").is_some_and(|parts| !parts.is_empty()) {
            let error =
                self.rule.record.error(format!("`{record}` has several parts, and does not say what they match"));
            return Err(error.help("give it an `OperandPattern` as a second parent").into());
        }
        let (operation, family) = match value_type {
            _ if value_type.is_float() => (Operation::FLOAT_CONSTANT, Allowed::FLOAT),
            _ if value_type.is_integer() => (Operation::CONSTANT, Allowed::INTEGER),
            _ => (Operation::BLOCK, allowed),
        };
        let node = self.node(Kind::Operation(operation, Flags::NONE));
        self.rule.nodes[node.index()].traits.is_symbol = operation == Operation::BLOCK;
        self.demand(node, Demand::In(family), record);
        self.demand(node, Demand::PreferablyIn(allowed), record);
        let range = self.vocabulary.conditions.of_operand(record).filter(|_| operation == Operation::CONSTANT);
        self.rule.tests.extend(range.map(|range| (node, Test::Immediate(range.expression))));
        Ok(node)
    }

    fn source_operation(
        &mut self,
        record: Record<'r>,
        profile: &Profile,
        call: Option<Dag<'r>>,
        scope: Scope,
    ) -> Read<NodeId> {
        let node = self.node(Kind::Operation(profile.operation, Flags::NONE));
        self.rule.nodes[node.index()].traits = profile.traits;
        self.intrinsics += i64::from(profile.is_intrinsic);
        let first = self.pending.len();
        for (index, argument) in call.into_iter().flat_map(Dag::arguments).enumerate() {
            let operand = self.source(argument, scope)?;
            let entry = &mut self.rule.nodes[operand.index()];
            entry.traits.has_implied_type = profile.is_implied(profile.results + index);
            if (profile.operation, index, entry.kind) == (Operation::SETCC, 2, Kind::Value) {
                entry.kind = Kind::Condition(None);
            }
            self.pending.push(operand);
        }
        self.attach(node, first);
        let later = self.apply_profile(node, record, profile)?;
        if profile.has_reversed_operands() {
            let edges = self.rule.edge_range(node);
            self.rule.edges[edges].reverse();
        }
        if node.0 == 0 {
            self.rule.later_results = later;
        }
        Ok(node)
    }

    fn source_fragment(
        &mut self,
        record: Record<'r>,
        fragment: Rc<Fragment<'r>>,
        call: Option<Dag<'r>>,
        scope: Scope,
    ) -> Read<NodeId> {
        let (body, inner) = self.inline(record, fragment.clone(), call, scope)?;
        let node = self.source(body, Some(inner))?;
        self.predicated.extend(fragment.is_predicate.then_some(node));
        self.transforms.extend(fragment.transform.map(|transform| (node, transform)));
        for test in &fragment.tests {
            self.check_test(record, node, test)?;
            let test = match test {
                Test::NodeHook(..) if record.get_bit("PredicateCodeUsesOperands") == Some(true) => {
                    Test::NodeHook(record, self.inlined[inner].arguments.iter().flatten().copied().collect())
                }
                other => other.clone(),
            };
            self.rule.tests.push((node, test));
        }
        Ok(node)
    }

    /// Refuses a condition on a node that cannot have what it asks about.
    fn check_test(&self, fragment: Record<'r>, node: NodeId, test: &Test<'r>) -> Read<()> {
        let kind = self.rule.kind(node);
        let is_code = matches!(kind, Kind::Condition(_));
        let (suits, subject) = match test {
            Test::Immediate(_) | Test::ImmediateHook(_) => (self.rule.is_constant(node), "a constant"),
            Test::ConditionIn(_) => (is_code, "a condition code"),
            Test::NodeHook(..) => return Ok(()),
            Test::Flags(_) => (matches!(kind, Kind::Operation(..) | Kind::Complex(_) | Kind::Value), "an operation"),
            Test::OneOf(Question::IsDivergent | Question::PointerSpace, _) => (!is_code, "a value"),
            Test::OneOf(..) | Test::Alignment(_) => {
                (self.is_imported() || self.rule.traits(node).has_effects, "a memory operation")
            }
            _ => (!is_code, "a value"),
        };
        if suits {
            return Ok(());
        }
        let error = self
            .rule
            .record
            .error(format!("`{fragment}` has a condition on {subject}, but is applied to something else"));
        Err(error.label(fragment.span(), "it is defined here").into())
    }

    fn complex(
        &mut self,
        record: Record<'r>,
        allowed: Allowed,
        count: usize,
        call: Option<Dag<'r>>,
        scope: Scope,
    ) -> Read<NodeId> {
        let node = self.node(Kind::Complex(record));
        // Up to LLVM 13, a complex pattern gives its type only as a leaf. LLVM 15 added `RegisterCategory`.
        let may_ignore_type =
            self.is_lenient && call.is_some() && self.model.records.class("RegisterCategory").is_none();
        self.demand(node, if may_ignore_type { Demand::PreferablyIn(allowed) } else { Demand::In(allowed) }, record);
        let first = self.pending.len();
        let written = call.map_or(0, Dag::len);
        if written > count || (written != 0 && written != count && !self.is_imported()) {
            return self.error(format!("`{record}` yields {}, but {written} are named here", counted(count, "value")));
        }
        for argument in call.into_iter().flat_map(Dag::arguments) {
            let value = self.yielded(record, node, argument, scope)?;
            // In LLVM an operand with parts stands for as many values.
            let parts =
                argument.0.as_def().and_then(|operand| operand.get("MIOperandInfo")?.as_dag()).map_or(0, Dag::len);
            let values: Vec<NodeId> = if parts > 1 && written < count {
                (0..parts).map(|_| self.node(Kind::Yielded)).collect()
            } else {
                vec![value]
            };
            if values.len() > 1 {
                self.attach_all(value, &values);
            }
            self.pending.extend(values);
        }
        while self.pending.len() < first + count {
            let unnamed = self.node(Kind::Yielded);
            self.pending.push(unnamed);
        }
        self.pending.truncate(first + count);
        self.attach(node, first);
        Ok(node)
    }

    /// Reads the name of one value of a complex pattern. LLVM's descriptions decorate these with fragments that it never tests.
    fn yielded(&mut self, record: Record<'r>, complex: NodeId, argument: Argument<'r>, scope: Scope) -> Read<NodeId> {
        let first_test = self.rule.tests.len();
        let own_operands = self.own_operands.take();
        let node = self.source(argument, scope)?;
        self.own_operands = own_operands;
        let mut is_plain =
            self.rule.kind(node) == Kind::Value || (self.rule.is_constant(node) && self.rule.name(node).is_some());
        for (_, test) in self.rule.tests.split_off(first_test) {
            match test {
                Test::SameAs(first) => match self.owner_of(first) {
                    Some(owner) => self.rule.tests.push((complex, Test::SameAs(owner))),
                    None => {
                        return self
                            .error(format!("a value of `{record}` has the name of something else in the source"));
                    }
                },
                Test::Bank(_) => {}
                _ => is_plain = false,
            }
        }
        if !is_plain && (!self.is_imported() || !self.rule.operands(node).is_empty()) {
            let error = self
                .rule
                .record
                .error(format!("the values of `{record}` can be named and typed, but not matched further"));
            return Err(error.help("put the condition in a case, or in the rule's `When`").into());
        }
        let entry = &mut self.rule.nodes[node.index()];
        (entry.kind, entry.edge_count) = (Kind::Yielded, 0);
        Ok(node)
    }

    /// The complex pattern that yields `value`.
    pub(super) fn owner_of(&self, value: NodeId) -> Option<NodeId> {
        let mut complexes = self.rule.node_ids().filter(|&node| matches!(self.rule.kind(node), Kind::Complex(_)));
        complexes.find(|&node| self.rule.operands(node).contains(&value))
    }
}
