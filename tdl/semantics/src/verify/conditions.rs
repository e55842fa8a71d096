//! Turns the conditions under which a rule matches into assumptions.

use tdl::model::expression::{Expression, Kind as ExpressionKind};
use tdl::selection::Test;
use tdl_runtime::{Condition, ValueType};

use super::builder::{Builder, Built, Frame, unknown};
use crate::float::Rounding;
use crate::graph::{Graph, Id};
use crate::value::Value;

impl<'a, 'r> Builder<'a, 'r> {
    /// Assumes what a rule demands as a whole.
    pub fn assume_when(&mut self, frame: &mut Frame<'a, 'r>) -> Built<()> {
        if let Some(hook) = frame
            .rule
            .predicates
            .iter()
            .map(|predicate| &self.subject.model.features.predicates[predicate.0 as usize])
            .find(|found| found.hook.is_some())
        {
            self.doubt = Some(format!("it relies on `{}`, which is Rust", hook.record.name()));
        }
        for &condition in &frame.rule.when {
            let item = self.item(frame, condition)?;
            let value = self.value_of(&item, ValueType::I64)?;
            self.assumptions.push(self.graph.condition(&value)?);
        }
        Ok(())
    }

    /// Assumes that a value passes a test.
    pub fn assume(&mut self, frame: &mut Frame<'a, 'r>, test: &Test<'r>, value: &Value) -> Built<()> {
        let (width, graph) = (value.width(), &mut self.graph);
        let assumption = match *test {
            Test::UnsignedBits(bits) if bits < width => graph.are_zero(value, bits, width - bits)?,
            Test::LeadingZeros(count @ 1..) => graph.are_zero(value, width.saturating_sub(count), count.min(width))?,
            Test::TrailingZeros(count @ 1..) => graph.are_zero(value, 0, count.min(width))?,
            Test::SignedBits(bits @ 1..) if bits < width => {
                let (whole, low) = (graph.whole(value)?, graph.bits(value, 0, bits));
                let extended = graph.resize_signed(low, width);
                graph.compare(Condition::Eq, whole, extended)
            }
            Test::Immediate(index) => {
                let whole = graph.whole(value)?;
                let parameters = [graph.resize_signed(whole, 64), graph.constant(64, width.into())];
                let result = self.expression(&self.subject.selection.expressions[index], &parameters)?;
                self.graph.compare_constant(Condition::Ne, result, 0)
            }
            Test::SameAs(other) => {
                let other = self.source(frame, other)?;
                let differences =
                    self.graph.zip(value, &other, |graph, left, right| graph.compare(Condition::Eq, left, right));
                self.assumptions.extend(differences.pieces);
                return Ok(());
            }
            Test::ImmediateHook(record) | Test::NodeHook(record, _) => {
                self.doubt = Some(format!("it relies on `{}`, which is Rust", record.name()));
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.assumptions.push(assumption);
        Ok(())
    }

    /// An expression's value. The rule does not match where that is undefined.
    pub fn expression(&mut self, expression: &Expression, parameters: &[Id]) -> Built<Id> {
        let value = self.expression_node(expression, parameters)?;
        let is_undefined = self.graph.poison(&[value]);
        self.assumptions.push(self.graph.not(is_undefined));
        Ok(if expression.width == 1 { self.graph.resize(value, 64) } else { self.graph.resize_signed(value, 64) })
    }

    fn expression_node(&mut self, expression: &Expression, parameters: &[Id]) -> Built<Id> {
        let operands = match &expression.kind {
            ExpressionKind::Constant(value) => return Ok(self.graph.constant(expression.width, *value as u128)),
            ExpressionKind::Parameter(index) => {
                return Ok(self.graph.resize(parameters[*index as usize], expression.width));
            }
            ExpressionKind::Apply(_, operands) => &operands[..],
            ExpressionKind::Compare(_, operands) => &operands[..],
        };
        let operands =
            operands.iter().map(|operand| self.expression_node(operand, parameters)).collect::<Built<Vec<_>>>()?;
        match expression.kind {
            ExpressionKind::Apply(operation, _) => {
                let operands: Vec<Value> = operands.iter().map(|&id| self.graph.integer(id)).collect();
                let value = self.graph.apply(
                    operation,
                    ValueType::integer(expression.width),
                    &operands,
                    Rounding::default(),
                )?;
                Ok(self.graph.whole(&value)?)
            }
            ExpressionKind::Compare(condition, _) => Ok(self.graph.compare(condition, operands[0], operands[1])),
            _ => unknown("an expression is malformed"),
        }
    }
}

impl Graph {
    /// Whether so many bits of a value are all zero.
    pub(super) fn are_zero(&mut self, value: &Value, low: u32, count: u32) -> Built<Id> {
        let bits = self.extract(value, low, ValueType::integer(count));
        Ok(self.condition(&bits).map(|is_set| self.not(is_set))?)
    }
}
