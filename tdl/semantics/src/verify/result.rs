//! Turns the result of a rule into a graph over the variables of its source.

use tdl::selection::{Kind, NodeId, Output, Role, Rule, Test, Usage};
use tdl_runtime::selection::Flags;
use tdl_runtime::{Opcode, Operation, Register, ValueType};

use super::builder::{Builder, Built, Frame, unknown};
use super::claim::{Side, Sides};
use crate::effects::Effect;
use crate::graph::Id;
use crate::specialise::State;
use crate::value::Value;

/// What a node of a result is to the instruction that takes it.
#[derive(Clone, Debug)]
pub(super) enum Item {
    /// A value that has yet to be put into a register.
    Value(Value),
    /// The bits that an instruction left in a register, and what its operand reads them as, if that differs.
    Bits(Value, Option<Value>),
    Immediate(Id),
    Address(Id),
    Register(Register),
    /// The bits that a sub-register index names.
    Part(u32, u32),
    /// The width of a class.
    Class(u32),
    Absent,
}

impl<'a, 'r> Builder<'a, 'r> {
    /// The values and effects of a rule's source and of its result.
    pub fn both_sides(&mut self, rule: &'a Rule<'r>) -> Built<Sides> {
        let mut frame = Frame::new(rule);
        let (whole, mut low) = (self.source(&mut frame, rule.source)?, 0);
        self.assume_when(&mut frame)?;
        let types = [rule.source]
            .into_iter()
            .chain(rule.later_results.iter().copied())
            .map(|node| rule.value_type(node).without_pointers());
        let is_unused =
            rule.later_results.is_empty() && rule.tests_of(rule.source).any(|test| matches!(test, Test::Uses(0)));
        let types: Vec<ValueType> = types.filter(|value_type| value_type.bits() > 0 && !is_unused).collect();
        let mut values = Vec::new();
        for &value_type in &types {
            values.push(self.graph.extract(&whole, low, value_type));
            low += value_type.bits();
        }
        let source = Side { values, effects: self.take_effects() };
        let outputs = rule
            .results
            .iter()
            .map(|&node| self.items(&mut frame, node))
            .collect::<Built<Vec<_>>>()?
            .pop()
            .unwrap_or_default();
        let mut values = Vec::new();
        for (index, &value_type) in types.iter().enumerate() {
            let item = match rule.outputs.get(index).filter(|_| !matches!(rule.role, Role::Rewrite(_))) {
                Some(&Output::Register(register)) => Some(Item::Register(register)),
                Some(&Output::Slot(slot)) => outputs.get(slot).cloned(),
                None => outputs.get(index).cloned(),
            };
            values.push(self.value_of(&item.unwrap_or(Item::Absent), value_type)?);
        }
        let ignores_zero_sign = frame.flags(rule.source).contains(Flags::NO_SIGNED_ZEROS);
        Ok(Sides { source, result: Side { values, effects: self.take_effects() }, ignores_zero_sign })
    }

    fn take_effects(&mut self) -> Vec<Effect> {
        self.done.drain(..).chain(self.effects.take()).collect()
    }

    /// An item as a value of a type, or of its own if that is void. What it lacks of the width is arbitrary.
    pub fn value_of(&mut self, item: &Item, value_type: ValueType) -> Built<Value> {
        let value = match item {
            Item::Value(value) | Item::Bits(_, Some(value)) | Item::Bits(value, None) => value.clone(),
            &(Item::Immediate(id) | Item::Address(id)) => {
                self.graph.sign_extended(id, if value_type.bits() == 0 { ValueType::I64 } else { value_type })
            }
            &Item::Register(register) => self.registers.read(&mut self.graph, register)?,
            _ => return unknown("an operand that has no value stands for one"),
        };
        Ok(if value_type.bits() == 0 {
            value
        } else {
            self.registers.padded(&mut self.graph, &value, value_type.without_pointers())
        })
    }

    pub fn item(&mut self, frame: &mut Frame<'a, 'r>, node: NodeId) -> Built<Item> {
        Ok(self.items(frame, node)?.into_iter().next().unwrap_or(Item::Absent))
    }

    /// What a node gives: for an instruction, an item for each output.
    fn items(&mut self, frame: &mut Frame<'a, 'r>, node: NodeId) -> Built<Vec<Item>> {
        if let Some(known) = frame.items.get(&node) {
            return Ok(known.clone());
        }
        let (rule, value_type) = (frame.rule, frame.rule.value_type(node).without_pointers());
        let items = match rule.kind(node) {
            Kind::Instruction(opcode) => {
                let operands =
                    rule.operands(node).iter().map(|&operand| self.item(frame, operand)).collect::<Built<Vec<_>>>()?;
                match opcode.index() < Opcode::STANDARD_NAMES.len() {
                    true => vec![self.standard(opcode, &operands, value_type)?],
                    false => self.instruction(opcode, &operands, value_type)?,
                }
            }
            _ => vec![self.single_item(frame, node, value_type)?],
        };
        frame.items.insert(node, items.clone());
        Ok(items)
    }

    fn single_item(&mut self, frame: &mut Frame<'a, 'r>, node: NodeId, value_type: ValueType) -> Built<Item> {
        let (rule, target) = (frame.rule, self.setting.target);
        Ok(match rule.kind(node) {
            Kind::Bound(source, usage) => self.bound(frame, source, usage)?,
            Kind::Constant(value) if !value_type.is_vector() => Item::Immediate(self.graph.constant(64, value as u128)),
            Kind::Memory(source, question) => Item::Immediate(self.any_answer(frame, source, question)?),
            Kind::Computed(index) => {
                let mut parameters = Vec::new();
                for &operand in rule.operands(node) {
                    let item = self.item(frame, operand)?;
                    parameters.push(self.immediate(&item)?);
                }
                Item::Immediate(self.expression(&self.subject.selection.expressions[index], &parameters)?)
            }
            Kind::Operation(operation, flags) => {
                let mut operands = Vec::new();
                for &operand in rule.operands(node) {
                    let item = self.item(frame, operand)?;
                    operands.push(self.value_of(&item, rule.value_type(operand))?);
                }
                let value = self.operation(operation, value_type, &operands, frame.access)?;
                Item::Value(self.graph.promised(operation, flags, &operands, value, false)?)
            }
            Kind::OutputOf(slot) => {
                self.items(frame, rule.operands(node)[0])?.get(slot).cloned().unwrap_or(Item::Absent)
            }
            Kind::Register(register) => Item::Register(register),
            Kind::SubRegister(index) => match target.sub_register_bits(index) {
                Some(bits) => Item::Part(bits.start, bits.len() as u32),
                None => return unknown(format!("`{}` does not say which bits it is", target.sub_register_name(index))),
            },
            Kind::Class(class) => Item::Class(target.register_class(class).bits()),
            Kind::Transform(record) => return unknown(format!("`{}` is Rust", record.name())),
            Kind::Condition(Some(condition)) => Item::Immediate(self.graph.constant(64, condition as u128)),
            kind => self.fixed(kind, value_type).map_or(Item::Absent, Item::Value),
        })
    }

    fn immediate(&mut self, item: &Item) -> Built<Id> {
        let value = self.value_of(item, ValueType::VOID)?;
        let whole = self.graph.whole(&value)?;
        Ok(self.graph.resize_signed(whole, 64))
    }

    fn bound(&mut self, frame: &mut Frame<'a, 'r>, source: NodeId, usage: Usage) -> Built<Item> {
        use Operation as O;
        let kind = frame.rule.kind(source);
        if kind == Kind::Yielded {
            return self.item(frame, source);
        }
        let value = self.source(frame, source)?;
        let is_symbol = matches!(kind, Kind::Operation(O::GLOBAL_ADDRESS | O::FRAME_INDEX | O::BLOCK, _));
        let is_constant = matches!(
            kind,
            Kind::Constant(_) | Kind::Condition(_) | Kind::Operation(O::CONSTANT | O::FLOAT_CONSTANT, _)
        );
        Ok(match usage {
            Usage::Symbol | Usage::Any if is_symbol => Item::Address(self.graph.bits(&value, 0, 64)),
            Usage::Immediate | Usage::Any if is_constant && value.width() <= 64 => {
                Item::Immediate(self.immediate(&Item::Value(value))?)
            }
            _ => Item::Value(value),
        })
    }

    /// One of the instructions that every target has.
    fn standard(&mut self, opcode: Opcode, operands: &[Item], value_type: ValueType) -> Built<Item> {
        let (whole, parts) = match (opcode, operands) {
            (Opcode::COPY | Opcode::COPY_TO_REGCLASS, [only, ..]) => return Ok(only.clone()),
            (Opcode::IMPLICIT_DEF, []) => return Ok(Item::Bits(self.graph.arbitrary_value(value_type), None)),
            (Opcode::EXTRACT_SUBREG, [whole, Item::Part(low, width)]) => {
                let whole = self.register_bits(whole, low + width)?;
                return Ok(Item::Bits(self.graph.extract(&whole, *low, ValueType::integer(*width)), None));
            }
            (Opcode::INSERT_SUBREG | Opcode::SUBREG_TO_REG, [whole, parts @ ..]) => {
                (self.register_bits(whole, value_type.bits())?, parts)
            }
            (Opcode::REG_SEQUENCE, [Item::Class(width), parts @ ..]) => {
                (self.graph.arbitrary_value(ValueType::integer(*width)), parts)
            }
            _ => return unknown(format!("{} has no meaning here", Opcode::STANDARD_NAMES[opcode.index()])),
        };
        let inserted = parts.chunks(2).try_fold(whole, |whole, pair| {
            let [part, Item::Part(low, width)] = pair else { return unknown("a sub-register index is missing") };
            let part = self.register_bits(part, *width)?;
            let ranges = [
                (&whole, 0, *low),
                (&part, 0, *width),
                (&whole, low + width, whole.width().saturating_sub(low + width)),
            ];
            let pieces: Vec<Id> = ranges
                .into_iter()
                .flat_map(|(value, low, width)| self.graph.extract(value, low, ValueType::integer(width)).pieces)
                .collect();
            Ok(self.graph.joined(pieces)?)
        });
        Ok(Item::Bits(inserted?, None))
    }

    /// The low bits of the register that holds an item.
    pub fn register_bits(&mut self, item: &Item, width: u32) -> Built<Value> {
        match item {
            Item::Bits(bits, _) => self.value_of(&Item::Value(bits.clone()), ValueType::integer(width)),
            _ => self.value_of(item, ValueType::integer(width)),
        }
    }
}
