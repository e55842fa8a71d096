//! Lowers a rule to what all its forms share: the actions that finish a match, and the steps that make its result.

mod instructions;

use rustc_hash::FxHashMap;
use tdl_runtime::selection::rows::{
    Action, ComputationRow, HookRow, ModeTestRow, RangeRow, ResultTypeRow, Source, SourceRow, StepRow, TreeRow,
};
use tdl_runtime::table::{List, Ref};
use tdl_runtime::{Operation, Predicate, RegisterClass, expression};

use super::conditions::Conditions;
use super::hooks::{HookKind, Hooks};
use super::shape::Slots;
use super::tree::{Kind, NodeId, Question, Role, Rule, Test, Usage};
use crate::diagnostic::Diagnostic;
use crate::model::Model;
use crate::records::Record;
use crate::table::TableBuilder;

/// An action whose place depends on the form.
#[derive(Clone, Copy)]
pub struct Planned {
    pub action: Action,
    pub node: NodeId,
    /// For `Same` and `SameDetail`, the number of the other node.
    pub argument: u32,
}

/// What the rules of one table share.
pub struct Shared<'a, 'r> {
    pub model: &'a Model<'r>,
    pub conditions: &'a Conditions<'r>,
    pub table: TableBuilder,
    pub slots: Slots,
    pub hooks: Hooks<'r>,
    /// The tree of each operand pattern that has been written, and how many levels of operand patterns it has.
    pub cases: FxHashMap<Record<'r>, (Ref<TreeRow>, u32)>,
    pub stored_expressions: FxHashMap<usize, expression::Expression>,
    pub selectable_count: u32,
}

pub struct Plan {
    /// Those that features decide.
    pub predicates: List<Predicate>,
    pub actions: Vec<Planned>,
    pub steps: List<StepRow>,
    /// The most levels of any operand pattern that it uses.
    pub nesting: u32,
}

impl<'r> Shared<'_, 'r> {
    pub fn plan(&mut self, rule: &Rule<'r>) -> Result<Plan, Diagnostic> {
        let sources = vec![None; rule.node_count()];
        let mut planner = Planner {
            shared: self,
            rule,
            actions: Vec::new(),
            sources,
            taken: Vec::new(),
            values: 0,
            steps: Vec::new(),
            temporaries: 0,
            nesting: 0,
        };
        let predicates = planner.conditions()?;
        planner.results();
        let Planner { actions, steps, nesting, .. } = planner;
        let steps: Vec<StepRow> = steps.into_iter().map(|step| step.0).collect();
        Ok(Plan { predicates: self.table.list(&predicates), actions, steps: self.table.list(&steps), nesting })
    }

    fn expression(&mut self, index: usize) -> expression::Expression {
        *self
            .stored_expressions
            .entry(index)
            .or_insert_with(|| self.conditions.expressions[index].write(&mut self.table))
    }
}

struct Planner<'p, 'a, 'r> {
    shared: &'p mut Shared<'a, 'r>,
    rule: &'p Rule<'r>,
    actions: Vec<Planned>,
    /// Where each node that has been lowered is found.
    sources: Vec<Option<SourceRow>>,
    /// The values that have been taken from nodes of the source.
    taken: Vec<((Action, NodeId, u32), SourceRow)>,
    values: i64,
    /// Each step, with its first result if an equal step may use that instead.
    steps: Vec<(StepRow, Option<SourceRow>)>,
    temporaries: i64,
    nesting: u32,
}

fn source(source: Source, number: i64) -> SourceRow {
    SourceRow { source, context: 0, number }
}

impl<'r> Planner<'_, '_, 'r> {
    fn act(&mut self, action: Action, node: NodeId, argument: u32) {
        self.actions.push(Planned { action, node, argument });
    }

    /// One of the rule's hardware modes. Its classes are the same in all of them.
    fn get_mode(&self) -> Option<Record<'r>> {
        self.shared.model.modes.get_record(self.rule.modes?.trailing_zeros() as usize)
    }

    fn select_class(&self, class: RegisterClass) -> RegisterClass {
        self.shared.model.registers.select_class(class, self.get_mode()).unwrap_or(class)
    }

    /// An action that adds one value.
    fn produce(&mut self, action: Action, node: NodeId, argument: u32) -> SourceRow {
        if let Some(&(_, known)) = self.taken.iter().find(|(taken, _)| *taken == (action, node, argument)) {
            return known;
        }
        self.act(action, node, argument);
        self.taken.push(((action, node, argument), source(Source::Value, self.values)));
        self.values += 1;
        source(Source::Value, self.values - 1)
    }

    /// Plans every condition, with hooks after those that the table decides. Gives the predicates that features decide.
    fn conditions(&mut self) -> Result<Vec<Predicate>, Diagnostic> {
        let (rule, model) = (self.rule, self.shared.model);
        self.plain_tests();
        if let Some(accepted) = rule.modes {
            let test = self.shared.table.row(ModeTestRow { relevant: rule.relevant_modes, accepted });
            self.act(Action::Mode, rule.source, test.start);
        }
        let mut predicates = Vec::new();
        for &predicate in &rule.predicates {
            let known = &model.features.predicates[predicate.0 as usize];
            match known.hook {
                Some(_) => self.hook(HookKind::Predicate, known.record, rule.source, &[], 0),
                None => predicates.push(predicate),
            }
        }
        for (node, test) in &rule.tests {
            match test {
                Test::ImmediateHook(fragment) => {
                    let value = self.produce(Action::Answer, *node, Question::Constant as u32);
                    self.hook(HookKind::Immediate, *fragment, *node, &[value], 0);
                }
                Test::NodeHook(fragment, operands) => {
                    let operands: Vec<_> =
                        operands.iter().map(|&operand| self.produce(Action::Input, operand, 0)).collect();
                    self.hook(HookKind::Node, *fragment, *node, &operands, 0);
                }
                _ => {}
            }
        }
        for node in rule.subtree(rule.source) {
            match rule.kind(node) {
                Kind::Complex(record) => self.complex(node, record)?,
                Kind::Splat(ones) => self.act(Action::Splat, node, ones.into()),
                _ => {}
            }
        }
        for &condition in &rule.when {
            let computation = self.computation(condition, 64);
            self.act(Action::When, rule.source, computation);
        }
        Ok(predicates)
    }

    fn plain_tests(&mut self) {
        let rule = self.rule;
        let mut ranges: Vec<(NodeId, RangeRow)> = Vec::new();
        for &(node, ref test) in &rule.tests {
            let (action, argument) = match *test {
                Test::Immediate(index) => match self.shared.conditions.intervals[index] {
                    Some((low, high)) => {
                        match ranges.iter_mut().find(|(ranged, _)| *ranged == node) {
                            Some((_, range)) => {
                                *range = RangeRow { low: low.max(range.low), high: high.min(range.high) }
                            }
                            None => ranges.push((node, RangeRow { low, high })),
                        }
                        continue;
                    }
                    None => (Action::Satisfies, self.shared.expression(index).start),
                },
                Test::SameAs(other) if rule.kind(node).is_detail() => (Action::SameDetail, other.0),
                Test::SameAs(other) => (Action::Same, other.0),
                Test::ConditionIn(codes) => (Action::ConditionIn, codes),
                Test::Flags(flags) => (Action::Flags, flags.0),
                Test::UnsignedBits(bits) => (Action::UnsignedBits, bits),
                Test::SignedBits(bits) => (Action::SignedBits, bits),
                Test::LeadingZeros(bits) => (Action::LeadingZeros, bits),
                Test::TrailingZeros(bits) => (Action::TrailingZeros, bits),
                Test::Uses(uses) => (Action::Uses, uses),
                Test::Alignment(bytes) => (Action::Alignment, bytes),
                Test::Bank(banks) => (Action::Bank, banks),
                Test::OneOf(..) | Test::ImmediateHook(_) | Test::NodeHook(..) => continue,
            };
            self.act(action, node, argument);
        }
        for (node, range) in ranges {
            let range = self.shared.table.row(range);
            self.act(Action::InRange, node, range.start);
        }
        for (index, value_type) in (1..).zip(rule.later_results.iter().map(|&result| rule.value_type(result))) {
            if !self.shared.slots.is_pointer(value_type) {
                let wanted = self.shared.table.row(ResultTypeRow { index, value_type });
                self.act(Action::ResultType, rule.source, wanted.start);
            }
        }
    }

    fn hook(&mut self, kind: HookKind, record: Record<'r>, node: NodeId, arguments: &[SourceRow], results: usize) {
        let (hook, arguments) = (self.shared.hooks.number(kind, record), self.shared.table.list(arguments));
        let row = self.shared.table.row(HookRow { hook, arguments, results: results as u32 });
        self.act(Action::Hook, node, row.start);
        self.values += results as i64;
    }

    fn complex(&mut self, node: NodeId, record: Record<'r>) -> Result<(), Diagnostic> {
        let yielded = self.rule.operands(node);
        for (number, value) in (self.values..).zip(yielded) {
            self.sources[value.index()] = Some(source(Source::Value, number));
        }
        if record.get("Cases").is_none() {
            self.hook(HookKind::Complex, record, node, &[], yielded.len());
            return Ok(());
        }
        let tree = self.shared.cases.get(&record).copied();
        let (tree, nesting) =
            tree.ok_or_else(|| self.rule.record.error(format!("`{record}` is used within its own cases")))?;
        self.nesting = self.nesting.max(nesting);
        self.act(Action::Cases, node, tree.start);
        self.values += yielded.len() as i64;
        Ok(())
    }

    fn computation(&mut self, node: NodeId, width: u32) -> u32 {
        let Kind::Computed(index) = self.rule.kind(node) else {
            unreachable!("only a computed node has an expression")
        };
        let parameters: Vec<SourceRow> = self.rule.operands(node).iter().map(|&operand| self.value(operand)).collect();
        let (expression, parameters) = (self.shared.expression(index), self.shared.table.list(&parameters));
        self.shared.table.row(ComputationRow { expression, parameters, unused_bits: 64 - width }).start
    }

    /// Where a node of the result is found, once whatever makes it has been planned.
    fn value(&mut self, node: NodeId) -> SourceRow {
        self.value_for(node, None)
    }

    /// `class` is the one that the node's user wants, for an instruction that takes any.
    fn value_for(&mut self, node: NodeId, class: Option<RegisterClass>) -> SourceRow {
        if let Some(known) = self.sources[node.index()] {
            return known;
        }
        let rule = self.rule;
        let row = match rule.kind(node) {
            Kind::Bound(bound, usage) => self.bound(bound, usage),
            Kind::Memory(access, question) => self.produce(Action::Answer, access, question as u32),
            Kind::Constant(value) => source(Source::Immediate, value),
            Kind::SubRegister(index) => source(Source::Immediate, index.0.into()),
            Kind::Class(class) => source(Source::Immediate, self.select_class(class).0.into()),
            Kind::Register(register) => source(Source::Register, register.index() as i64),
            Kind::Condition(Some(condition)) => source(Source::Condition, condition as i64),
            Kind::NamedType(Some(named)) => source(Source::NamedType, named.to_word().into()),
            Kind::Computed(_) => {
                let value_type = rule.value_type(node);
                let is_typed = matches!(rule.role, Role::Rewrite(_)) && value_type.is_integer();
                let computation = self.computation(node, if is_typed { value_type.bits().min(64) } else { 64 });
                self.produce(Action::Compute, rule.source, computation)
            }
            Kind::Transform(transform) => {
                let operand = rule.operands(node)[0];
                let subject = match rule.kind(operand) {
                    Kind::Bound(bound, _) if rule.kind(bound) != Kind::Yielded => bound,
                    _ => rule.source,
                };
                let argument = self.value(operand);
                self.hook(HookKind::Transform, transform, subject, &[argument], 1);
                source(Source::Value, self.values - 1)
            }
            Kind::Instruction(opcode) => self.instruction(node, opcode, class, None),
            Kind::OutputOf(index) => {
                source(Source::Temporary, self.value(rule.operands(node)[0]).number + index as i64)
            }
            Kind::Operation(operation, _) => self.operation(node, operation),
            _ => source(Source::Absent, 0),
        };
        *self.sources[node.index()].insert(row)
    }

    fn bound(&mut self, bound: NodeId, usage: Usage) -> SourceRow {
        match (self.rule.kind(bound), usage) {
            (Kind::Yielded, _) => self.sources[bound.index()].unwrap_or(source(Source::Absent, 0)),
            (Kind::Condition(_), _) => self.produce(Action::Answer, bound, Question::Condition as u32),
            (Kind::NamedType(_), _) => self.produce(Action::Answer, bound, Question::NamedType as u32),
            (_, Usage::Immediate) => self.produce(Action::Answer, bound, Question::Constant as u32),
            (_, Usage::Register) => self.produce(Action::Input, bound, 0),
            (_, Usage::Symbol) => self.produce(Action::Symbol, bound, 0),
            (_, Usage::Any) => self.produce(Action::Operand, bound, 0),
        }
    }

    fn results(&mut self) {
        let rule = self.rule;
        match rule.role {
            Role::Case(_) => self.case_values(),
            Role::Rewrite(_) => {
                let result = self.typed_value(rule.results[0]);
                self.push_step(0, &[result]);
                if rule.waits_for_patterns() {
                    self.act(Action::Selectable, rule.source, self.shared.selectable_count);
                    self.shared.selectable_count += 1;
                }
            }
            Role::Pattern | Role::Instruction(_) => self.instructions(),
        }
    }

    /// A case needs a step only if its actions do not leave exactly its values, in order.
    fn case_values(&mut self) {
        let mut values = Vec::new();
        for &node in &self.rule.results {
            let mut value = self.value(node);
            if value.number + 1 != self.values || value.source != Source::Value || values.contains(&value) {
                let literal = self.shared.table.row(value);
                self.act(Action::Literal, self.rule.source, literal.start);
                (value, self.values) = (source(Source::Value, self.values), self.values + 1);
            }
            values.push(value);
        }
        if self.values != values.len() as i64 {
            self.push_step(0, &values);
        }
    }

    fn push_step(&mut self, code: u32, operands: &[SourceRow]) {
        let step = StepRow { code, operands: self.shared.table.list(operands), ..StepRow::default() };
        self.steps.push((step, None));
    }

    /// The result of an earlier step that equals this one and may be shared.
    fn shared_result(&self, step: StepRow) -> Option<SourceRow> {
        self.steps.iter().find_map(|&(earlier, result)| result.filter(|_| earlier == step))
    }

    fn typed_value(&mut self, node: NodeId) -> SourceRow {
        let row = self.value(node);
        match self.rule.kind(node) {
            Kind::Bound(bound, _) if matches!(self.rule.kind(bound), Kind::Condition(_)) => {
                SourceRow { source: Source::BoundCondition, ..row }
            }
            _ => SourceRow { context: self.rule.value_type(node).to_word(), ..row },
        }
    }

    fn operation(&mut self, node: NodeId, operation: Operation) -> SourceRow {
        let rule = self.rule;
        let mut operands: Vec<SourceRow> =
            rule.operands(node).iter().map(|&operand| self.typed_value(operand)).collect();
        if let Some(code) =
            operands.get_mut(2).filter(|code| operation == Operation::SETCC && code.source == Source::Value)
        {
            code.source = Source::BoundCondition;
        }
        let flags = if let Kind::Operation(_, flags) = rule.kind(node) { flags } else { Default::default() };
        let step = StepRow {
            code: operation.0,
            operands: self.shared.table.list(&operands),
            value_type: rule.value_type(node),
            flags,
        };
        self.shared_result(step).unwrap_or_else(|| {
            let result = source(Source::Temporary, self.steps.len() as i64);
            self.steps.push((step, (!rule.traits(node).has_effects).then_some(result)));
            result
        })
    }
}
