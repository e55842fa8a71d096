//! What the table asks about a single node, put to the user's graph.

use super::rows::{Action, ActionRow, AnswersRow, Question, ResultTypeRow};
use super::{Flags, Graph, Value};
use crate::table::{Ref, Table};
use crate::{Operation, ValueType, expression};

/// The answer that a switch compares with those of its branches.
#[inline(always)]
pub fn answer<G: Graph>(graph: &G, question: Question, node: G::Node) -> u64 {
    match question {
        Question::Operation => graph.operation(node).map_or(u64::MAX, |operation| operation.0.into()),
        Question::Type => type_answer(graph.value_type(node)),
        Question::Constant => constant(graph, node) as u64,
        _ => rare_answer(graph, question, node),
    }
}

#[inline(always)]
fn type_answer(value_type: ValueType) -> u64 {
    value_type.without_pointers().to_word().into()
}

fn rare_answer<G: Graph>(graph: &G, question: Question, node: G::Node) -> u64 {
    let memory = || graph.memory(node);
    match question {
        Question::Operation | Question::Type | Question::Constant => u64::MAX,
        Question::IsPointerType => (type_answer(graph.value_type(node)) == type_answer(graph.pointer_type())).into(),
        Question::OperandCount => graph.operand_count(node) as u64,
        Question::Condition => graph.condition(node).map_or(u64::MAX, |condition| condition as u64),
        Question::NamedType => graph.named_type(node).map_or(u64::MAX, type_answer),
        Question::IsDivergent => graph.is_divergent(node).into(),
        Question::PointerSpace => graph.value_type(node).address_space().map_or(0, |space| u64::from(space) + 1),
        Question::MemoryExtension => memory().extension as u64,
        Question::MemoryType => type_answer(memory().memory_type),
        Question::MemoryElementType => type_answer(memory().memory_type.element()),
        Question::MemorySize => memory().memory_type.bits().into(),
        Question::MemorySpace => memory().address_space.into(),
        Question::MemoryOrdering => memory().ordering as u64,
        Question::MemoryScope => memory().scope as u64,
        Question::MemoryVolatile => memory().is_volatile.into(),
        Question::MemoryInvariant => memory().is_invariant.into(),
        Question::MemoryAlignment => memory().alignment.into(),
        Question::IsTruncatingStore => {
            (memory().memory_type.bits() < graph.value_type(graph.operand(node, 0)).bits()).into()
        }
    }
}

/// A constant as tables hold it: an integer sign-extended, the bits of a number zero-extended.
#[inline(always)]
pub fn constant<G: Graph>(graph: &G, node: G::Node) -> i64 {
    let (value, value_type) = (graph.constant(node), graph.value_type(node));
    let unused = 64u32.saturating_sub(value_type.bits()) & 63;
    if value_type.is_float() { ((value as u64) << unused >> unused) as i64 } else { value << unused >> unused }
}

fn is_constant<G: Graph>(graph: &G, node: G::Node) -> bool {
    matches!(graph.operation(node), Some(Operation::CONSTANT | Operation::FLOAT_CONSTANT))
}

/// Equal constants are one value, whether or not the IR shares them.
pub fn is_same<G: Graph>(graph: &G, first: G::Node, second: G::Node) -> bool {
    let value = |node| is_constant(graph, node).then(|| (type_answer(graph.value_type(node)), constant(graph, node)));
    first == second || value(first).is_some_and(|first| value(second) == Some(first))
}

pub fn natural_value<G: Graph>(graph: &G, node: G::Node) -> Value<G::Node> {
    match graph.operation(node) {
        Some(Operation::CONSTANT | Operation::FLOAT_CONSTANT) => Value::Operand(constant(graph, node).into()),
        Some(Operation::BLOCK | Operation::GLOBAL_ADDRESS | Operation::FRAME_INDEX) => Value::Symbol(node),
        _ => Value::Node(node),
    }
}

/// Whether the condition of an action that only tests a node holds.
pub fn holds<G: Graph>(graph: &G, table: &Table<'_>, row: ActionRow, node: G::Node) -> bool {
    let argument = row.argument;
    let width = || graph.value_type(node).bits();
    let leading_zeros =
        || if (1..=64).contains(&width()) { (graph.known_zeros(node) << (64 - width())).leading_ones() } else { 0 };
    match row.action {
        Action::OneOf => {
            let AnswersRow { question, answers } = table.get(Ref::new(argument));
            table.list(answers).any(|wanted| wanted == answer(graph, question, node))
        }
        Action::Satisfies => expression::holds(table, Ref::new(argument), &[constant(graph, node), width().into()]),
        Action::ConditionIn => graph.condition(node).is_some_and(|condition| argument >> condition as u32 & 1 != 0),
        Action::Flags => graph.flags(node).contains(Flags(argument)),
        Action::UnsignedBits => width() - leading_zeros() <= argument,
        Action::SignedBits => (width() + 1).saturating_sub(graph.sign_bits(node).max(leading_zeros())) <= argument,
        Action::LeadingZeros => leading_zeros() >= argument,
        Action::TrailingZeros => graph.known_zeros(node).trailing_ones() >= argument,
        Action::Alignment => graph.memory(node).alignment >= argument,
        Action::Bank => graph.bank(node).is_none_or(|bank| argument.unbounded_shr(bank.0) & 1 != 0),
        Action::ResultType => {
            let wanted: ResultTypeRow = table.get(Ref::new(argument));
            graph.result_type(node, wanted.index as usize).without_pointers() == wanted.value_type
        }
        Action::Splat => is_splat(graph, node, -i64::from(argument)),
        _ => false,
    }
}

/// Whether `node` is a vector, perhaps cast from another, all of whose lanes are `bits`: 0 or -1.
fn is_splat<G: Graph>(graph: &G, mut node: G::Node, bits: i64) -> bool {
    while graph.operation(node) == Some(Operation::BITCAST) {
        node = graph.operand(node, 0);
    }
    let unused = 64u32.saturating_sub(graph.value_type(node).element_bits()) & 63;
    let is_filled = |lane| is_constant(graph, lane) && graph.constant(lane) << unused == bits << unused;
    matches!(graph.operation(node), Some(Operation::BUILD_VECTOR | Operation::SPLAT_VECTOR))
        && (0..graph.operand_count(node)).all(|index| is_filled(graph.operand(node, index)))
}
