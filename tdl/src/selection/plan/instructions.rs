//! Lowers the result of a pattern: its instructions in order, and the copies to and from the registers that they name.

use tdl_runtime::selection::rows::{Action, Source, SourceRow, StepRow};
use tdl_runtime::{Opcode, Properties, RegisterClass, ValueType};

use super::{Planner, source};
use crate::model::Instruction;
use crate::selection::tree::{Kind, NodeId, Output};

impl Planner<'_, '_, '_> {
    pub(super) fn instructions(&mut self) {
        let rule = self.rule;
        let Some((&last, earlier)) = rule.results.split_last() else { return };
        for &tree in earlier {
            self.value(tree);
        }
        match rule.kind(last) {
            Kind::Instruction(opcode) if self.sources[last.index()].is_none() => {
                self.instruction(last, opcode, None, Some(&rule.outputs));
            }
            _ => {
                let value = self.value(last);
                if !rule.outputs.is_empty() {
                    self.push_step(Opcode::COPY.0, &[source(Source::Result, 0), value]);
                }
            }
        }
    }

    /// Plans an instruction, which has `outputs` if it is the last. Gives its first result.
    pub(super) fn instruction(
        &mut self,
        node: NodeId,
        opcode: Opcode,
        class: Option<RegisterClass>,
        outputs: Option<&[Output]>,
    ) -> SourceRow {
        let instruction = &self.shared.model.instructions.all[opcode.index()];
        let slots = &instruction.signature.slots;
        let output_count = slots.partition_point(|slot| slot.is_output);
        let (code, own_class, inputs) = match (opcode, self.rule.operands(node)) {
            (Opcode::REG_SEQUENCE, [class, rest @ ..]) => (opcode, self.class(*class), rest),
            (Opcode::COPY_TO_REGCLASS, [rest @ .., class]) => (Opcode::COPY, self.class(*class), rest),
            (_, all) => (opcode, class, all),
        };
        let fixed = self.rule.fixed_outputs.iter().find(|fixed| fixed.0 == node);
        let fixed = fixed.map(|fixed| source(Source::Register, fixed.1.index() as i64));
        let mut operands = Vec::with_capacity(output_count + inputs.len());
        for (index, slot) in slots[..output_count].iter().enumerate() {
            let result = outputs.and_then(|outputs| outputs.iter().position(|&output| output == Output::Slot(index)));
            let class = slot.class.or(own_class).map(|class| self.select_class(class));
            let row = match (fixed, result) {
                (Some(register), _) => register,
                (None, Some(result)) => source(Source::Result, result as i64),
                (None, None) => {
                    source(Source::Define, self.temporary_type(self.output_node(node, index), class).to_word().into())
                }
            };
            operands.push(in_class(row, class));
        }
        for (index, &input) in inputs.iter().enumerate() {
            let class =
                slots.get(output_count + index).and_then(|slot| slot.class).map(|class| self.select_class(class));
            operands.push(in_class(self.value_for(input, class), class));
        }
        if outputs.is_some() {
            self.fixed_inputs(instruction.signature.is_variadic, &mut operands);
        }
        let step = StepRow { code: code.0, operands: self.shared.table.list(&operands), ..StepRow::default() };
        let is_pure = output_count > 0 && fixed.is_none() && self.is_pure(opcode);
        if let Some(result) = self.shared_result(step).filter(|_| outputs.is_none()) {
            return result;
        }
        let result = fixed.unwrap_or(source(Source::Temporary, self.temporaries));
        self.temporaries += operands.iter().filter(|operand| operand.source == Source::Define).count() as i64;
        self.steps.push((step, is_pure.then_some(result)));
        self.fixed_outputs(node, instruction.defs.first().filter(|_| output_count == 0).copied(), outputs);
        if output_count == 0 && instruction.defs.is_empty() { source(Source::Absent, 0) } else { result }
    }

    /// Whether an instruction gives the same result wherever it stands in the rule, and does nothing else.
    fn is_pure(&self, opcode: Opcode) -> bool {
        let all = &self.shared.model.instructions.all;
        let Instruction { properties, uses, defs, is_standard, .. } = &all[opcode.index()];
        let effects = Properties::MAY_LOAD | Properties::MAY_STORE | Properties::SIDE_EFFECTS;
        let writes_implicitly =
            |node| matches!(self.rule.kind(node), Kind::Instruction(other) if !all[other.index()].defs.is_empty());
        let is_undisturbed = || uses.is_empty() || !self.rule.node_ids().any(writes_implicitly);
        *is_standard || (!properties.intersects(effects) && defs.is_empty() && is_undisturbed())
    }

    /// Copies values into the registers that the source names, and passes on a variadic root's further operands.
    fn fixed_inputs(&mut self, takes_rest: bool, operands: &mut Vec<SourceRow>) {
        let rule = self.rule;
        for node in rule.subtree(rule.source) {
            if let Kind::Register(register) = rule.kind(node) {
                let value = self.produce(Action::Input, node, 0);
                self.push_step(Opcode::COPY.0, &[source(Source::Register, register.index() as i64), value]);
            }
        }
        if takes_rest && rule.traits(rule.source).is_variadic {
            self.act(Action::Rest, rule.source, rule.operands(rule.source).len() as u32);
            operands.push(source(Source::Rest, self.values));
        }
    }

    /// Copies results out of the registers that an instruction writes implicitly.
    fn fixed_outputs(&mut self, node: NodeId, only_result: Option<tdl_runtime::Register>, outputs: Option<&[Output]>) {
        let is_operand = self.rule.edges.contains(&node);
        if let Some(register) = only_result.filter(|_| is_operand) {
            let temporary = source(Source::Define, self.temporary_type(Some(node), None).to_word().into());
            self.push_step(Opcode::COPY.0, &[temporary, source(Source::Register, register.index() as i64)]);
            self.temporaries += 1;
        }
        for (index, output) in outputs.unwrap_or_default().iter().enumerate() {
            if let Output::Register(register) = output {
                self.push_step(
                    Opcode::COPY.0,
                    &[source(Source::Result, index as i64), source(Source::Register, register.index() as i64)],
                );
            }
        }
    }

    /// The node that stands for one output of an instruction, if any does.
    fn output_node(&self, maker: NodeId, index: usize) -> Option<NodeId> {
        let takes =
            |&node: &NodeId| self.rule.kind(node) == Kind::OutputOf(index) && self.rule.operands(node) == [maker];
        if index == 0 { Some(maker) } else { self.rule.node_ids().find(takes) }
    }

    fn class(&self, node: NodeId) -> Option<RegisterClass> {
        if let Kind::Class(class) = self.rule.kind(node) { Some(class) } else { None }
    }

    /// The node's own type or, for an output that no node stands for, the first of its class.
    fn temporary_type(&self, node: Option<NodeId>, class: Option<RegisterClass>) -> ValueType {
        let own = node.map(|node| self.rule.value_type(node)).filter(|&found| !self.shared.slots.is_pointer(found));
        own.or_else(|| self.shared.model.get_first_type(class?, self.get_mode())).unwrap_or_default()
    }
}

fn in_class(row: SourceRow, class: Option<RegisterClass>) -> SourceRow {
    SourceRow { context: class.map_or(0, |class| class.0 + 1), ..row }
}
