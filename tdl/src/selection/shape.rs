//! What the switches must find out about a node for one form of a rule to be a candidate.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tdl_runtime::selection::rows::Place;
use tdl_runtime::{Operation, ValueType};

use super::tree::{Kind, NodeId, Question, Rule, Test};
use super::variants::Form;
use crate::model::Model;

/// A question about the node in a slot, and the answers that suit a rule.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Fact {
    pub slot: u32,
    pub question: Question,
    pub answers: Answers,
}

/// What the tree asks first.
pub const ROOT_OPERATION: (u32, Question) = (0, Question::Operation);

impl Fact {
    /// What is asked, and of which slot.
    pub fn subject(&self) -> (u32, Question) {
        (self.slot, self.question)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Answers {
    One(u64),
    Several(Arc<[u64]>),
}

impl Answers {
    /// In rising order.
    pub fn as_slice(&self) -> &[u64] {
        match self {
            Self::One(answer) => std::slice::from_ref(answer),
            Self::Several(answers) => answers,
        }
    }
}

/// A slot for each path from the root that any rule looks at. The root has slot 0.
pub struct Slots {
    pub places: Vec<Place>,
    known: FxHashMap<Place, u32>,
    /// LLVM's `iPTR`, and the type of what is not a value.
    pointer: Option<ValueType>,
    other: Option<ValueType>,
}

impl Slots {
    pub fn new(model: &Model<'_>) -> Self {
        let [pointer, other] = ["iPTR", "OtherVT"].map(|name| model.types.get(model.records.def(name)?));
        Self { places: vec![Place::at(0)], known: FxHashMap::default(), pointer, other }
    }

    pub fn is_pointer(&self, value_type: ValueType) -> bool {
        Some(value_type) == self.pointer
    }

    fn operand_of(&mut self, slot: u32, index: usize) -> u32 {
        *self.known.entry(Place::operand_of(slot as usize, index)).or_insert_with_key(|&place| {
            self.places.push(place);
            self.places.len() as u32 - 1
        })
    }
}

/// One form of a rule's source.
#[derive(Default)]
pub struct Shape {
    /// In the order in which to ask them: a node's operation comes before anything about its operands.
    pub facts: Vec<Fact>,
    /// By node of the rule, its slot and its place for actions. A condition code has those of its operation.
    pub slots: Vec<u32>,
    pub places: Vec<Place>,
    /// The nodes below the root that a match covers, in the order in which the places number them.
    pub covered: Vec<NodeId>,
}

impl Shape {
    pub fn of(&mut self, rule: &Rule<'_>, form: &Form, slots: &mut Slots) {
        self.facts.clear();
        self.covered.clear();
        self.slots.clear();
        self.slots.resize(rule.node_count(), 0);
        self.places.clear();
        self.places.resize(rule.node_count(), Place::at(0));
        self.visit(rule, form, rule.source, !rule.traits(rule.source).has_implied_type, slots);
        let first_test = self.facts.len();
        for (node, test) in &rule.tests {
            let Test::OneOf(question, answers) = test else { continue };
            let (slot, question) = (self.slots[node.index()], *question);
            match self.facts[first_test..].iter_mut().find(|fact| fact.subject() == (slot, question)) {
                Some(fact) => {
                    let common = answers.iter().copied().filter(|answer| fact.answers.as_slice().contains(answer));
                    fact.answers = Answers::Several(common.collect());
                }
                None => self.facts.push(Fact { slot, question, answers: Answers::Several(answers.clone()) }),
            }
        }
        self.facts[first_test..].sort_by_key(Fact::subject);
        if let Some(position) = self.facts.iter().position(|fact| fact.subject() == ROOT_OPERATION) {
            self.facts[..=position].rotate_right(1);
        }
    }

    fn visit(&mut self, rule: &Rule<'_>, form: &Form, node: NodeId, asks_type: bool, slots: &mut Slots) {
        let (slot, kind, value_type) = (self.slots[node.index()], rule.kind(node), rule.value_type(node));
        let mut ask = |question, answer| self.facts.push(Fact { slot, question, answers: Answers::One(answer) });
        match kind {
            Kind::Condition(condition) => {
                return condition.into_iter().for_each(|code| ask(Question::Condition, code as u64));
            }
            Kind::NamedType(named) => {
                return named.into_iter().for_each(|named| ask(Question::NamedType, named.to_word().into()));
            }
            Kind::Operation(operation, _) => ask(Question::Operation, operation.0.into()),
            Kind::Constant(_) if value_type.is_float() => ask(Question::Operation, Operation::FLOAT_CONSTANT.0.into()),
            Kind::Constant(_) => ask(Question::Operation, Operation::CONSTANT.0.into()),
            _ => {}
        }
        if slots.is_pointer(value_type) && asks_type {
            ask(Question::IsPointerType, 1);
        } else if asks_type && value_type != ValueType::VOID && Some(value_type) != slots.other {
            ask(Question::Type, value_type.to_word().into());
        }
        let operands = &form[rule.edge_range(node)];
        let is_detail = |operand: NodeId| rule.kind(operand).is_detail();
        match kind {
            Kind::Constant(value) => ask(Question::Constant, value as u64),
            Kind::Operation(..) if rule.traits(node).counts_operands => {
                ask(Question::OperandCount, operands.iter().filter(|&&operand| !is_detail(operand)).count() as u64);
            }
            Kind::Operation(..) | Kind::Splat(_) => {}
            _ => return,
        }
        if node != rule.source {
            self.covered.push(node);
        }
        let number = self.covered.len();
        let written = rule.operands(node);
        for (index, &operand) in operands.iter().enumerate() {
            (self.slots[operand.index()], self.places[operand.index()]) = match is_detail(operand) {
                true => (slot, Place::at(number)),
                false => (slots.operand_of(slot, index), Place::operand_of(number, index)),
            };
            // Only operands of one type change places, so what is implied goes by position.
            self.visit(rule, form, operand, !rule.traits(written[index]).has_implied_type, slots);
        }
    }
}
