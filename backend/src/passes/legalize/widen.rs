//! Carries out an operation on narrow or odd integers at a greater width.

use tdl_runtime::{Condition, Operation, ValueType};

use super::{Item, Legalizer, Shape, is_pair, wider};
use crate::ir::{InstructionId, Value, Values};

/// How an operation's integer inputs are extended, so that the low bits of its result are right or can be put right.
fn extension(operation: Operation) -> Operation {
    match operation {
        Operation::SRA
        | Operation::SDIV
        | Operation::SREM
        | Operation::SMIN
        | Operation::SMAX
        | Operation::ABS
        | Operation::MULHS => Operation::SEXT,
        Operation::SRL | Operation::UDIV | Operation::UREM | Operation::UMIN | Operation::UMAX | Operation::MULHU => {
            Operation::ZEXT
        }
        Operation::CTPOP | Operation::CTLZ | Operation::USUBSAT => Operation::ZEXT,
        _ => Operation::ANYEXT,
    }
}

impl Legalizer<'_, '_> {
    /// Turns a choice between the two sides of a comparison into a minimum or maximum, where the integers will be widened.
    /// The folds for this come too late there, since the comparison no longer has the choice's operands.
    pub(super) fn find_narrow_extremes(&mut self) {
        let is_narrow_choice = |&id: &InstructionId| {
            self[id].kind == Operation::SELECT.into() && {
                let ty = self[self.result(id)].ty;
                ty.is_integer() && (2..32).contains(&ty.element_bits())
            }
        };
        for id in self.instructions().filter(is_narrow_choice).collect::<Vec<_>>() {
            let Some(comparison) = self.produced_by(self.input(id, 0), Operation::SETCC) else { continue };
            let (sides, arms) =
                ([0, 1].map(|side| self.input(comparison, side)), [1, 2].map(|arm| self.input(id, arm)));
            let condition = self.condition(comparison);
            let operation = match if sides == arms { condition } else { condition.swapped() } {
                _ if sides != arms && sides != [arms[1], arms[0]] => continue,
                Condition::Lt | Condition::Le => Operation::SMIN,
                Condition::Gt | Condition::Ge => Operation::SMAX,
                Condition::Ult | Condition::Ule => Operation::UMIN,
                Condition::Ugt | Condition::Uge => Operation::UMAX,
                _ => continue,
            };
            let operands = [self.result(id), arms[0], arms[1]].map(Into::into);
            self[id].kind = operation.into();
            self.set_operands(id, &operands);
        }
    }

    pub(super) fn widen(&mut self, item: &Item) -> Option<Value> {
        let (narrow, shape) = (self.type_of(item.inputs[0]), self.shape(item));
        match item.operation {
            Operation::ADDRESS_SPACE_CAST => return None,
            Operation::ROTL | Operation::ROTR | Operation::FSHL | Operation::FSHR => {
                return Some(self.funnel_by_shifts(item));
            }
            Operation::BUILD_PAIR => {
                let (low, high) = (
                    self.resize(Operation::ZEXT, item.inputs[0], item.ty),
                    self.resize(Operation::ANYEXT, item.inputs[1], item.ty),
                );
                let high = self.with_constant(Operation::SHL, high, narrow.bits().into());
                return Some(self.binary(Operation::OR, low, high));
            }
            Operation::SEXT_INREG => {
                let unused = (narrow.bits() - shape.detail).into();
                let top = self.with_constant(Operation::SHL, item.inputs[0], unused);
                return Some(self.with_constant(Operation::SRA, top, unused));
            }
            _ if narrow == ValueType::I32 || is_pair(narrow) => return None,
            _ => {}
        }
        let at = |wide| {
            if item.operation == Operation::SETCC {
                Shape { operands: [wide, wide, ValueType::VOID], ..shape }
            } else {
                shape.retyped(narrow, wide)
            }
        };
        let wide = wider(narrow, |wide| {
            // A shift's count takes whichever type the wider shift needs.
            self.abilities.can_select(&at(wide)) || self.abilities.has(item.operation, wide, &[wide, wide])
        });
        self.widen_to(item, wide)
    }

    pub(super) fn widen_to(&mut self, item: &Item, wide: ValueType) -> Option<Value> {
        let (operation, width) = (item.operation, self.type_of(item.inputs[0]).bits());
        if operation == Operation::SETCC {
            let condition = self.condition(item.id);
            let is_signed = condition.is_signed() && condition.swapped() != condition;
            let inputs = [0, 1].map(|position| {
                self.resize(if is_signed { Operation::SEXT } else { Operation::ZEXT }, item.inputs[position], wide)
            });
            return Some(self.compare(condition, inputs[0], inputs[1]));
        }
        let (mut inputs, extra): (Values, _) = (item.inputs.clone(), u128::from(wide.bits() - width));
        let count =
            if matches!(operation, Operation::SHL | Operation::SRL | Operation::SRA) { 1 } else { inputs.len() };
        inputs[..count].iter_mut().for_each(|input| *input = self.resize(extension(operation), *input, wide));
        // Before and after the wide operation: an operation with a constant, on some inputs and on the result.
        let (before, after) = match operation {
            Operation::MULHS | Operation::MULHU => (Some((1, Operation::SHL, extra)), None),
            Operation::CTLZ => (None, Some((Operation::SUB, extra))),
            Operation::CTLZ_ZERO_UNDEF => (Some((1, Operation::SHL, extra)), None),
            Operation::CTTZ => (Some((1, Operation::OR, 1 << width)), None),
            Operation::BITREVERSE | Operation::BSWAP => (None, Some((Operation::SRL, extra))),
            Operation::UADDSAT => (Some((2, Operation::SHL, extra)), Some((Operation::SRL, extra))),
            Operation::SADDSAT | Operation::SSUBSAT => {
                (Some((2, Operation::SHL, extra)), Some((Operation::SRA, extra)))
            }
            _ => (None, None),
        };
        if let Some((count, operation, constant)) = before {
            inputs[..count].iter_mut().for_each(|input| *input = self.with_constant(operation, *input, constant));
        }
        let result = self.operation(operation, wide, &inputs);
        let result = after.map_or(result, |(operation, constant)| self.with_constant(operation, result, constant));
        Some(self.operation(Operation::TRUNC, item.ty, &[result]))
    }

    /// A rotation or funnel shift at any width. Each shift's count stays below the width.
    fn funnel_by_shifts(&mut self, item: &Item) -> Value {
        let (high, low, count) =
            (item.inputs[0], item.inputs[item.inputs.len() - 2], item.inputs[item.inputs.len() - 1]);
        let (width, is_left) =
            (u128::from(item.ty.bits()), matches!(item.operation, Operation::ROTL | Operation::FSHL));
        if width == 1 {
            return if is_left { high } else { low };
        }
        let count =
            if self[count].ty.bits() < 32 { self.resize(Operation::ZEXT, count, ValueType::I32) } else { count };
        let count = self.reduce_count(count, width);
        let last = self.constant(ValueType::I32, width - 1);
        let rest = self.binary(Operation::SUB, last, count);
        let ((toward, main), (away, other)) = if is_left {
            ((Operation::SHL, high), (Operation::SRL, low))
        } else {
            ((Operation::SRL, low), (Operation::SHL, high))
        };
        let (main, other) = (self.binary(toward, main, count), self.with_constant(away, other, 1));
        let other = self.binary(away, other, rest);
        self.binary(Operation::OR, main, other)
    }

    /// A count modulo a width, as an `i32`.
    fn reduce_count(&mut self, mut count: Value, width: u128) -> Value {
        if self[count].ty.bits() > 64 {
            let top = self.with_constant(Operation::SRL, count, 64);
            let [low, high] = [count, top].map(|half| {
                let half = self.resize(Operation::ZEXT, half, ValueType::I64);
                self.with_constant(Operation::UREM, half, width)
            });
            let high = self.with_constant(Operation::MUL, high, (1 << 64) % width);
            count = self.binary(Operation::ADD, low, high);
        }
        let count = self.with_constant(Operation::UREM, count, width);
        self.resize(Operation::ZEXT, count, ValueType::I32)
    }

    /// A comparison under the opposite condition, or with its operands exchanged, if the target has that.
    pub(super) fn turn_comparison(&mut self, item: &Item) -> Option<Value> {
        let (shape, condition, [left, right]) =
            (self.shape(item), self.condition(item.id), [item.inputs[0], item.inputs[1]]);
        let inverse = condition.inverted(shape.operands[0]);
        let forms =
            [(condition.swapped(), right, left, 0), (inverse, left, right, 1), (inverse.swapped(), right, left, 1)];
        let (condition, left, right, flip) =
            forms.into_iter().find(|form| self.abilities.can_select(&Shape { detail: form.0 as u32, ..shape }))?;
        let result = self.compare(condition, left, right);
        Some(if flip == 0 { result } else { self.with_constant(Operation::XOR, result, flip) })
    }
}
