//! What both sides of a rule are built in: the graph, the effects and the assumptions of one variant.

use rustc_hash::FxHashMap;
use tdl::selection::{Kind, NodeId, Question, Rule, Test};
use tdl_runtime::selection::Flags;
use tdl_runtime::{Operation, ValueType};

use super::instructions::Registers;
use super::result::Item;
use super::variants::{Choices, Subject};
use crate::effects::{Access, Action, Effect, Effects, is_atomic_update, space};
use crate::float::Rounding;
use crate::graph::{Graph, Id, Input, MAX_WIDTH};
use crate::refusal::Refusal;
use crate::specialise::{Setting, Specialiser};
use crate::value::Value;

/// Why a variant of a rule gives no claim.
pub(super) enum Skip {
    /// Nothing matches it.
    Impossible,
    Refused(Refusal),
}

impl From<Refusal> for Skip {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

pub(super) type Built<T> = Result<T, Skip>;

pub(super) fn unknown<T>(reason: impl Into<String>) -> Built<T> {
    Err(Skip::Refused(Refusal::Unknown(reason.into())))
}

/// A rule, or a case within one, and what its nodes have become.
pub(super) struct Frame<'a, 'r> {
    pub rule: &'a Rule<'r>,
    pub values: FxHashMap<NodeId, Value>,
    pub items: FxHashMap<NodeId, Vec<Item>>,
    /// The answers that this variant takes to questions about memory accesses.
    pub answers: FxHashMap<(NodeId, u32), Id>,
    /// The access that a rewrite's result inherits: its space, and how it differs from a plain one.
    pub access: (u32, Access),
    /// Whether all lanes agree on every value in it.
    pub is_uniform: bool,
    /// What its names are within.
    pub prefix: String,
}

impl<'a, 'r> Frame<'a, 'r> {
    pub fn new(rule: &'a Rule<'r>) -> Self {
        let (values, items, answers, access, is_uniform, prefix) = Default::default();
        Self { rule, values, items, answers, access, is_uniform, prefix }
    }

    /// The answers that the rule allows to a question about a node.
    pub fn allowed(&self, node: NodeId, question: Question) -> Option<Vec<u64>> {
        let lists = self.rule.tests_of(node).filter_map(|test| match test {
            Test::OneOf(asked, answers) if *asked == question => Some(answers.to_vec()),
            _ => None,
        });
        lists.reduce(|all, list| all.into_iter().filter(|answer| list.contains(answer)).collect())
    }

    pub fn flags(&self, node: NodeId) -> Flags {
        let tested =
            self.rule.tests_of(node).filter_map(|test| if let Test::Flags(flags) = test { Some(*flags) } else { None });
        tested.fold(Flags::NONE, |all, flags| Flags(all.0 | flags.0))
    }
}

/// One variant of a rule, as far as it has become a graph.
pub(super) struct Builder<'a, 'r> {
    pub subject: &'a Subject<'a, 'r>,
    pub setting: Setting<'a>,
    pub choices: &'a mut Choices,
    pub graph: Graph,
    pub effects: Effects,
    /// The effects of the result's instructions so far, but for their writes.
    pub done: Vec<Effect>,
    pub registers: Registers<'a>,
    pub assumptions: Vec<Id>,
    /// The inputs that are the same in every lane.
    pub uniform: Vec<Id>,
    /// What a counterexample shows.
    pub shown: Vec<(String, Value)>,
    /// Why a counterexample may not be one.
    pub doubt: Option<String>,
    /// Why the two sides need only be close.
    pub approximation: Option<&'static str>,
    /// The width of the source's addresses.
    pub address_bits: u32,
    variable_count: u32,
}

impl<'a, 'r> Builder<'a, 'r> {
    pub fn new(subject: &'a Subject<'a, 'r>, setting: Setting<'a>, choices: &'a mut Choices) -> Self {
        Self {
            subject,
            setting,
            choices,
            graph: Graph::default(),
            effects: Effects::default(),
            done: Vec::new(),
            registers: Registers::new(setting),
            assumptions: Vec::new(),
            uniform: Vec::new(),
            shown: Vec::new(),
            doubt: None,
            approximation: None,
            address_bits: 64,
            variable_count: 0,
        }
    }

    pub fn variable(&mut self, value_type: ValueType, is_uniform: bool) -> Value {
        let step = value_type.element_bits().clamp(1, MAX_WIDTH);
        let value = self.graph.in_pieces(value_type, step, |graph, _, width| {
            self.variable_count += 1;
            graph.input(Input::Variable(self.variable_count), width)
        });
        self.uniform.extend(value.pieces.iter().filter(|_| is_uniform));
        value
    }

    pub fn choose<T: Copy>(&mut self, options: &[T]) -> Built<T> {
        self.choices.among(options).copied().ok_or(Skip::Impossible)
    }

    /// The value of a literal, a condition code or a type. A literal of a vector type is in each element.
    pub fn fixed(&mut self, kind: Kind<'r>, value_type: ValueType) -> Option<Value> {
        let (number, value_type) = match kind {
            Kind::Constant(number) => (number, if value_type.bits() == 0 { ValueType::I64 } else { value_type }),
            Kind::Condition(condition) => (condition? as i64, ValueType::I32),
            Kind::NamedType(named) => (named?.element_bits().into(), ValueType::I32),
            _ => return None,
        };
        let element = self.graph.constant_value(number, value_type.element());
        Some(Value { value_type, pieces: element.pieces.repeat(value_type.lanes() as usize).into(), ..element })
    }

    /// Any operation, on either side of a rule.
    pub fn operation(
        &mut self,
        operation: Operation,
        value_type: ValueType,
        operands: &[Value],
        (space, access): (u32, Access),
    ) -> Built<Value> {
        use Operation as O;
        let (graph, effects) = (&mut self.graph, &mut self.effects);
        effects.space = space;
        let value = match (operation, operands) {
            _ if operation.generic_name().is_none() => {
                Specialiser::new(self.setting, graph, effects, &mut self.registers)
                    .custom_operation(operation, operands, value_type)?
            }
            (O::LOAD | O::ATOMIC_LOAD, [address]) => effects.load(graph, address, value_type, access)?,
            (O::STORE | O::ATOMIC_STORE, [value, address]) => {
                effects.store(graph, value, address, access).map(|()| Value::default())?
            }
            (_, [address, operands @ ..]) if is_atomic_update(operation) && !operands.is_empty() => {
                let old = effects.update(graph, operation, address, operands, access)?;
                graph.apply(O::ANYEXT, value_type, &[old], Rounding::default())?
            }
            (O::BR | O::BRCOND | O::TRAP, _) => {
                let action =
                    operands.last().map_or(Ok(Action::Trap), |target| graph.whole(target).map(Action::Branch))?;
                let condition = if operation == O::BRCOND { graph.condition(&operands[0])? } else { graph.truth(true) };
                effects.push_guard(graph, condition);
                effects.add(graph, action);
                effects.pop_guard();
                Value::default()
            }
            (O::FENCE, _) => return unknown("the ordering of memory is not modelled"),
            _ => graph.apply(operation, value_type, operands, Rounding::default())?,
        };
        self.effects.space = space::FLAT;
        Ok(value)
    }
}

impl Graph {
    pub(super) fn constant_value(&mut self, number: i64, value_type: ValueType) -> Value {
        let id = self.constant(64, number as u128);
        self.sign_extended(id, value_type)
    }
}
