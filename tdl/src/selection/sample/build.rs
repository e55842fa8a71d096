//! Builds an input that has the shapes of some rules at once, and otherwise as little as possible.

use tdl_runtime::{Condition, Operation, ValueType};

use super::{Sample, SampleNode};
use crate::diagnostic::Diagnostic;
use crate::model::Model;
use crate::model::expression::{self, Expression};
use crate::records::Record;
use crate::selection::conditions::Conditions;
use crate::selection::read::Reader;
use crate::selection::shape::Slots;
use crate::selection::tree::{Kind, NodeId, Rule, Test, held};

/// The constants that are tried beside those near the numbers in a rule's expressions.
const USUAL_CONSTANTS: [i64; 12] = [1, 0, -1, 2, 3, 4, 8, 16, 255, 256, 0xffff, 0x1_2345];

/// A rule, and its edges in one of its forms.
pub type Arranged<'a, 'r> = (&'a Rule<'r>, &'a [NodeId]);

impl Sample {
    /// The plainest input that the `PatternToMatch` of `record` matches. Its conditions become facts of the input:
    /// `(one_use (mul …))` has one use, and any other node has several.
    pub fn read<'r>(model: &Model<'r>, record: Record<'r>) -> Result<Self, Diagnostic> {
        let mut reader = Reader::new(model)?;
        let rule = reader.read_input(record)?;
        let sample = Self::matching(&reader.vocabulary.conditions, &Slots::new(model), &[(&rule, &rule.edges)], 0);
        sample.ok_or_else(|| {
            record.error("no usual constant satisfies the conditions of this input").help("write a number")
        })
    }

    /// Each `trial` makes other choices where there are several. Gives `None` if no constant suits all the rules.
    pub(in crate::selection) fn matching<'r>(
        conditions: &Conditions<'r>,
        slots: &Slots,
        rules: &[Arranged<'_, 'r>],
        trial: usize,
    ) -> Option<Self> {
        let mut sample = Self { nodes: vec![SampleNode::default()] };
        let (mut tests, mut literals, mut pool) = (Vec::new(), Vec::new(), USUAL_CONSTANTS.to_vec());
        for &(rule, form) in rules {
            let mut places = vec![0; rule.node_count()];
            sample.lay(slots, (rule, form), rule.source, &mut places);
            tests.extend(rule.tests.iter().map(|(node, test)| (places[node.index()], test)));
            let is_literal = |node: &NodeId| matches!(rule.kind(*node), Kind::Constant(_));
            literals.extend(rule.subtree(rule.source).filter(is_literal).map(|node| places[node.index()]));
            rule.expressions().for_each(|index| numbers_near(&conditions.expressions[index], &mut pool));
        }
        let tests_of = |node| tests.iter().filter(move |(tested, _)| *tested == node).map(|&(_, test)| test);
        for &(node, test) in &tests {
            sample.satisfy(node, &common_part(test, tests_of(node)), trial);
        }
        for (node, entry) in sample.nodes.iter_mut().enumerate() {
            if entry.operation == Some(Operation::SETCC) && entry.condition.is_none() {
                entry.condition = Some([Condition::Eq, Condition::Ult, Condition::Lt, Condition::Oeq][trial % 4]);
            }
            if matches!(entry.operation, Some(Operation::CONSTANT | Operation::FLOAT_CONSTANT))
                && !literals.contains(&node)
            {
                let width = entry.value_type.bits().clamp(1, 64);
                let passes = |&value: &i64| {
                    tests_of(node)
                        .all(|test| !matches!(test, Test::Immediate(index) if !conditions.holds(*index, value, width)))
                };
                let values: Vec<i64> = pool.iter().map(|&value| held(value, entry.value_type)).filter(passes).collect();
                // Neighbouring constants step at different rates, so that trials also differ in how they combine.
                let stride = values.len().div_ceil(USUAL_CONSTANTS.len()) + node % 2 * 4;
                entry.constant = values[(trial * stride).checked_rem(values.len())?];
            }
        }
        Some(sample)
    }

    /// Gives the node at the place of `node` the operation and type of that, and goes on with its operands.
    fn lay(&mut self, slots: &Slots, (rule, form): Arranged<'_, '_>, node: NodeId, places: &mut [usize]) {
        let (place, value_type) = (places[node.index()], rule.value_type(node));
        let entry = &mut self.nodes[place];
        match rule.kind(node) {
            Kind::Condition(condition) => return entry.condition = entry.condition.or(condition),
            Kind::NamedType(named) => return entry.named_type = entry.named_type.or(named),
            Kind::Operation(operation, _) => entry.operation = Some(operation),
            Kind::Constant(value) => {
                entry.operation =
                    Some(if value_type.is_float() { Operation::FLOAT_CONSTANT } else { Operation::CONSTANT });
                entry.constant = value;
            }
            _ => {}
        }
        entry.value_type = if slots.is_pointer(value_type) { ValueType::I64 } else { value_type };
        if node == rule.source {
            entry.later_types = rule.later_results.iter().map(|&result| rule.value_type(result)).collect();
        }
        let operands = form[rule.edge_range(node)].iter().filter(|_| matches!(rule.kind(node), Kind::Operation(..)));
        for (index, &operand) in operands.enumerate() {
            places[operand.index()] = match rule.kind(operand) {
                Kind::Condition(_) | Kind::NamedType(_) => place,
                _ => {
                    let twin = twin_of(rule, operand).filter(|_| rule.operands(operand).is_empty());
                    self.operand_or_new(place, index, twin.map(|twin| places[twin.index()]))
                }
            };
            self.lay(slots, (rule, form), operand, places);
        }
    }

    /// An operand of `node`: the one that it has, unless that is a mere input and `twin` is a leaf to share.
    fn operand_or_new(&mut self, node: usize, index: usize, twin: Option<usize>) -> usize {
        let twin = twin.filter(|&twin| twin != 0 && twin != node && self.nodes[twin].operands.is_empty());
        let known = self.nodes[node].operands.get(index).copied();
        let known = known.filter(|&known| twin.is_none() || self.nodes[known].operation.is_some());
        let operand = known.or(twin).unwrap_or_else(|| self.add(SampleNode::default()));
        let operands = &mut self.nodes[node].operands;
        operands.resize(operands.len().max(index + 1), operand);
        operands[index] = operand;
        operand
    }
}

/// A node that must be the same value.
fn twin_of(rule: &Rule<'_>, node: NodeId) -> Option<NodeId> {
    rule.tests.iter().find_map(|(tested, test)| match *test {
        Test::SameAs(first) if *tested == node => Some(first),
        Test::SameAs(first) if first == node => Some(*tested),
        _ => None,
    })
}

/// `test`, less the answers that other tests of the same node rule out.
fn common_part<'a, 'r: 'a>(test: &Test<'r>, others: impl Iterator<Item = &'a Test<'r>>) -> Test<'r> {
    others.fold(test.clone(), |test, other| match (&test, other) {
        (Test::OneOf(question, answers), Test::OneOf(asked, allowed)) if question == asked => {
            Test::OneOf(*question, answers.iter().copied().filter(|answer| allowed.contains(answer)).collect())
        }
        (Test::ConditionIn(codes), Test::ConditionIn(allowed)) => Test::ConditionIn(codes & allowed),
        (Test::Bank(banks), Test::Bank(allowed)) if banks & allowed != 0 => Test::Bank(banks & allowed),
        _ => test,
    })
}

fn numbers_near(expression: &Expression, pool: &mut Vec<i64>) {
    if let expression::Kind::Constant(value) = expression.kind {
        for near in [value, value.wrapping_sub(1), value.wrapping_add(1)] {
            pool.extend((!pool.contains(&near)).then_some(near));
        }
    }
    expression.operands().iter().for_each(|operand| numbers_near(operand, pool));
}
