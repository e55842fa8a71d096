//! Reads the instructions of a result: fills each slot of a signature, and finds where the root's results are left.

use rustc_hash::FxHashMap;
use tdl_runtime::{Opcode, OperandKind, Register, RegisterClass, SubRegisterIndex, ValueType};

use super::{Read, Reader, Scope, Stop, counted};
use crate::lint::Lint;
use crate::model::{NamedOperand, Registers, Signature, Slot};
use crate::records::{Dag, Record, Value};
use crate::selection::infer::Demand;
use crate::selection::tree::{Kind, NodeId, Output, Test, Usage};
use crate::selection::types::Allowed;
use crate::selection::vocabulary::Word;

/// Whether any register of a class has a part, for each pair that has been asked about.
pub type SubRegisterFacts = FxHashMap<(RegisterClass, SubRegisterIndex), bool>;

/// Whether a register, or a part of it at any depth, has a part under `index`.
fn declares(registers: &Registers<'_>, register: Register, index: SubRegisterIndex) -> bool {
    registers.all[register.index()].parts.iter().any(|&(own, part)| own == index || declares(registers, part, index))
}

impl<'m, 'r> Reader<'m, 'r> {
    pub(super) fn pattern_results(&mut self, record: Record<'r>) -> Read<()> {
        for tree in record.list("ResultInstrs")?.iter() {
            let node = self.result((tree, None), None)?;
            self.rule.results.push(node);
        }
        let Some((&last, earlier)) = self.rule.results.split_last() else { return Err(Stop::Disabled) };
        if earlier.iter().any(|&node| !matches!(self.rule.kind(node), Kind::Instruction(_))) {
            return self.error("each result but the last must be an instruction");
        }
        let Kind::Instruction(opcode) = self.rule.kind(last) else { return self.copied_result(last) };
        let instruction = &self.model.instructions.all[opcode.index()];
        let slots = instruction.signature.slots.iter().take_while(|slot| slot.is_output).enumerate();
        let places =
            slots.map(|(index, _)| Output::Slot(index)).chain(instruction.defs.iter().copied().map(Output::Register));
        let fixed = self.rule.fixed_outputs.iter().find(|fixed| fixed.0 == last).map(|fixed| Output::Register(fixed.1));
        let places = places.map(|place| fixed.filter(|_| place == Output::Slot(0)).unwrap_or(place));
        self.rule.outputs = places.take(self.root_results().len()).collect();
        self.connect_outputs(last, opcode)
    }

    /// A result that is no instruction is copied. It may then be of another type, as after a `bitconvert`.
    fn copied_result(&mut self, value: NodeId) -> Read<()> {
        let mut values = Vec::new();
        self.spread(value, &mut values);
        let value = values.first().copied().unwrap_or(value);
        self.decide_usage(value, OperandKind::Register)?;
        let is_register = matches!(
            self.rule.kind(value),
            Kind::Bound(_, Usage::Register | Usage::Any) | Kind::Register(_) | Kind::OutputOf(_)
        );
        if !self.is_imported() && (!is_register || self.root_results().len() != 1) {
            return self.error("a pattern's result is an instruction, or a register to copy");
        }
        let has_own_type =
            |node| self.constraints.iter().any(|found| found.node == node && matches!(found.demand, Demand::In(_)));
        if has_own_type(value) {
            self.constraints.retain(|found| found.node != value || !matches!(found.demand, Demand::Same(_)));
            let demand = if self.is_imported() { Demand::Same } else { Demand::PreferablySame };
            self.demand(self.rule.source, demand(value), self.rule.record);
        } else {
            self.demand(self.rule.source, Demand::PreferablySame(value), self.rule.record);
        }
        self.rule.outputs.extend(self.root_results().first().map(|_| Output::Slot(0)));
        self.rule.results.pop();
        self.rule.results.push(value);
        Ok(())
    }

    /// The nodes that stand for the results of the source's root.
    pub(super) fn root_results(&self) -> Vec<NodeId> {
        let root = self.rule.source;
        let is_void = self
            .constraints
            .iter()
            .any(|found| found.node == root && matches!(found.demand, Demand::In(Allowed::VOID)));
        (!is_void).then_some(root).into_iter().chain(self.rule.later_results.iter().copied()).collect()
    }

    /// Gives the results of the source's root the types of the places in which `node` leaves them.
    fn connect_outputs(&mut self, node: NodeId, opcode: Opcode) -> Read<()> {
        let (results, record) = (self.root_results(), self.model.instructions.all[opcode.index()].record);
        let is_unused = self.rule.tests_of(self.rule.source).any(|test| *test == Test::Uses(0));
        if self.rule.outputs.len() < results.len() && !is_unused && !self.is_imported() {
            let (has, needs) = (self.rule.outputs.len(), counted(results.len(), "result"));
            return self.error(format!("the source has {needs}, but `{record}` gives {has} here"));
        }
        for (result, output) in results.into_iter().zip(self.rule.outputs.clone()) {
            let index = match output {
                Output::Slot(index) => index,
                Output::Register(register) => {
                    if let Word::Register(_, allowed) =
                        self.vocabulary.word(self.model.registers.all[register.index()].record)?
                    {
                        self.demand(result, Demand::PreferablyIn(allowed), record);
                    }
                    continue;
                }
            };
            let slot = &self.signature(opcode).slots[index];
            let demand =
                if index == 0 { Demand::Same(node) } else { Demand::In(self.vocabulary.slot_types(slot.record)) };
            self.demand(result, demand, record);
            let banks =
                slot.class.filter(|_| result == self.rule.source).and_then(|class| self.vocabulary.banks_of(class));
            self.rule.tests.extend(banks.map(|banks| (result, Test::Bank(banks))));
        }
        Ok(())
    }

    /// Reads an instruction's `Pattern`, whose result is the instruction with the operands of the same names.
    pub(super) fn own_pattern(&mut self, opcode: Opcode) -> Read<()> {
        let signature = self.signature(opcode);
        let statements = self.rule.record.list("Pattern")?;
        let Some(Value::Dag(statement)) = statements.get(0) else { return self.error("a `Pattern` is a list of DAGs") };
        if statements.len() > 1 && !self.is_imported() {
            let error = self.rule.record.error("a `Pattern` has one statement");
            return Err(error.help("say the rest in `Meaning`, or write `(set $a, $b, (operation …))`").into());
        }
        self.own_operands = Some(signature);
        match statement.operator().as_def().map(Record::name) {
            Some("set") if statement.len() >= 2 => self.assignment(statement, signature)?,
            Some("implicit") => return Err(Stop::Disabled),
            _ => self.read_source((Value::Dag(statement), None))?,
        }
        let node = self.instruction_node(opcode);
        let mut operands = Vec::new();
        for operand in signature.inputs() {
            self.own_operand(operand, &mut operands)?;
        }
        self.fill(node, opcode, &operands)?;
        self.rule.results.push(node);
        self.connect_outputs(node, opcode)
    }

    /// Reads `(set destination…, source)`.
    fn assignment(&mut self, statement: Dag<'r>, signature: &Signature<'r>) -> Read<()> {
        self.read_source(statement.argument(statement.len() - 1))?;
        let results = self.root_results();
        if results.len() < statement.len() - 1 && !self.is_imported() {
            return self.error(format!("`set` has more destinations than the {}", counted(results.len(), "result")));
        }
        for (result, (mut written, mut name)) in
            results.into_iter().zip(statement.arguments().take(statement.len() - 1))
        {
            while let Some(cast) = written.as_dag().filter(|cast| cast.len() == 1) {
                self.qualify_destination(result, cast.operator())?;
                (written, name) = (cast.argument(0).0, cast.argument(0).1.or(name));
            }
            self.qualify_destination(result, written)?;
            let register = written.as_def().and_then(|record| self.model.registers.register(record));
            let slot = name.and_then(|name| signature.find(name)).filter(|operand| operand.is_output);
            self.rule.outputs.push(match (slot, register) {
                (Some(operand), _) => Output::Slot(operand.slots.start),
                (None, Some(register)) => Output::Register(register),
                (None, None) => {
                    let name = name.unwrap_or_default();
                    let error = self.rule.record.error(format!("`{}` has no output `${name}`", self.rule.record));
                    return Err(error.suggest(name, signature.outputs().iter().map(|operand| operand.name)).into());
                }
            });
        }
        Ok(())
    }

    fn qualify_destination(&mut self, result: NodeId, written: Value<'r>) -> Read<()> {
        let body = written.as_def().and_then(|record| record.get("Fragments")?.as_list()?.get(0)?.as_dag());
        if let Value::Def(record) = body.map_or(written, Dag::operator)
            && let Word::Type(allowed, _) | Word::Class(allowed, ..) | Word::Register(_, allowed) =
                self.vocabulary.word(record)?
        {
            self.demand(result, Demand::In(allowed), record);
        }
        Ok(())
    }

    fn own_operand(&mut self, operand: &NamedOperand<'r>, operands: &mut Vec<NodeId>) -> Read<()> {
        let source = self.source_named(operand.name);
        let has_default = self.defaults(operand).is_some();
        if source.is_none() && has_default && !operand.name.starts_with("memory_") {
            return self.default_operands(operand, operands);
        }
        if source.is_none() && !operand.parts.is_empty() {
            return operand.parts.iter().try_for_each(|part| self.own_operand(part, operands));
        }
        let mut node = self.named(operand.name)?;
        if self.is_imported() {
            self.keep_immediate(node)?;
        }
        if let Some(&(_, transform)) =
            self.transforms.iter().rev().find(|(transformed, _)| Some(*transformed) == source)
        {
            node = self.transform(transform, node)?;
        }
        self.spread(node, operands);
        Ok(())
    }

    fn defaults(&self, operand: &NamedOperand<'r>) -> Option<Dag<'r>> {
        operand.record.get(self.keys.default_operands)?.as_dag().filter(|defaults| !defaults.is_empty())
    }

    fn default_operands(&mut self, operand: &NamedOperand<'r>, operands: &mut Vec<NodeId>) -> Read<()> {
        let end = operands.len() + operand.slots.len();
        for argument in self.defaults(operand).into_iter().flat_map(Dag::arguments) {
            let node = self.result((argument.0, None), None)?;
            self.spread(node, operands);
        }
        operands.resize_with(end, || self.node(Kind::Absent));
        Ok(())
    }

    fn instruction_node(&mut self, opcode: Opcode) -> NodeId {
        let instruction = &self.model.instructions.all[opcode.index()];
        let node = self.node(Kind::Instruction(opcode));
        let allowed =
            match (instruction.signature.slots.first().filter(|slot| slot.is_output), instruction.defs.first()) {
                (Some(slot), _) => self.vocabulary.slot_types(slot.record),
                (None, Some(_)) => Allowed::ANY,
                (None, None) => Allowed::VOID,
            };
        self.demand(node, Demand::In(allowed), instruction.record);
        if !self.model.modes.all.is_empty() {
            self.collect_mode_dependent_classes(&instruction.signature);
        }
        if !self.is_imported() {
            self.rule.predicates.extend(&instruction.predicates);
            self.rule.predicates.sort_unstable();
            self.rule.predicates.dedup();
        }
        node
    }

    /// An output after the first may have no node. Its type is then the first of its class, which may vary too.
    fn collect_mode_dependent_classes(&mut self, signature: &Signature<'r>) {
        for (index, slot) in signature.slots.iter().enumerate() {
            let Some(class) = slot.class else { continue };
            let allowed = (slot.is_output && index > 0).then(|| self.vocabulary.slot_types(slot.record));
            if self.model.registers.classes[class.0 as usize].is_selector
                || allowed.is_some_and(|allowed| self.vocabulary.universe.varies(allowed))
            {
                self.mode_dependent_classes.push(class);
            }
        }
    }

    pub(super) fn instruction(&mut self, opcode: Opcode, call: Option<Dag<'r>>, scope: Scope) -> Read<NodeId> {
        let node = self.instruction_node(opcode);
        let mut written = call.map_or(Ok(Vec::new()), |dag| self.arguments(dag, scope))?;
        if opcode.index() < Opcode::STANDARD_NAMES.len() {
            self.standard_instruction(node, opcode, &written)?;
        } else {
            let slots = &self.signature(opcode).slots;
            let has_one_output =
                slots.partition_point(|slot| slot.is_output) == 1 && !self.signature(opcode).is_variadic;
            if let Some(Kind::Register(register)) = written.first().map(|&first| self.rule.kind(first))
                && has_one_output
                && written.len() == slots.len()
            {
                self.rule.fixed_outputs.push((node, register));
                written.remove(0);
            }
            let operands = self.with_defaults(self.signature(opcode), written)?;
            self.fill(node, opcode, &operands)?;
        }
        Ok(node)
    }

    /// Reads `(output_of instruction, number)`.
    pub(super) fn output_of(&mut self, operator: Record<'r>, call: Dag<'r>, scope: Scope) -> Read<NodeId> {
        self.check_count(operator, 2, call.len())?;
        let maker = self.result(call.argument(0), scope)?;
        let (Kind::Instruction(opcode), Some(index)) = (self.rule.kind(maker), call.argument(1).0.as_int()) else {
            return self.error("`output_of` takes an instruction and the number of one of its outputs");
        };
        let instruction = &self.model.instructions.all[opcode.index()];
        let Some(slot) = instruction.signature.slots.get(index as usize).filter(|slot| slot.is_output) else {
            return self.error(format!("`{}` has no output {index}", instruction.record));
        };
        let (node, allowed) = (self.node(Kind::OutputOf(index as usize)), self.vocabulary.slot_types(slot.record));
        self.demand(node, if index == 0 { Demand::Same(maker) } else { Demand::In(allowed) }, instruction.record);
        self.attach_all(node, &[maker]);
        Ok(node)
    }

    /// Puts in the operands that have defaults, unless all are written. Of those at the end, the first few may be.
    fn with_defaults(&mut self, signature: &Signature<'r>, written: Vec<NodeId>) -> Read<Vec<NodeId>> {
        let inputs = signature.inputs();
        if written.len() == inputs.iter().map(|operand| operand.slots.len()).sum::<usize>() {
            return Ok(written);
        }
        let last_required = inputs.iter().rposition(|operand| self.defaults(operand).is_none());
        let (mut operands, mut written) = (Vec::new(), written.into_iter());
        for (index, operand) in inputs.iter().enumerate() {
            if self.defaults(operand).is_some() && (Some(index) < last_required || written.len() == 0) {
                self.default_operands(operand, &mut operands)?;
            } else {
                operands.extend(written.by_ref().take(operand.slots.len()));
            }
        }
        operands.extend(written);
        Ok(operands)
    }

    /// Makes `operands` those of the instruction, one for each input slot.
    fn fill(&mut self, node: NodeId, opcode: Opcode, operands: &[NodeId]) -> Read<()> {
        let (signature, record) = (self.signature(opcode), self.model.instructions.all[opcode.index()].record);
        let first_input = signature.slots.partition_point(|slot| slot.is_output);
        let slots = &signature.slots[first_input..];
        // LLVM passes on every value of a complex pattern, whether or not the instruction has a place for it.
        let takes_more = signature.is_variadic || (self.is_imported() && !self.groups.is_empty());
        if operands.len() < slots.len() || !takes_more {
            self.check_count(record, slots.len(), operands.len())?;
        }
        for (index, &operand) in operands.iter().enumerate() {
            match slots.get(index) {
                Some(slot) => self.place(operand, slot, record)?,
                None => self.decide_usage(operand, OperandKind::Any)?,
            }
        }
        // LLVM gives what a complex pattern matches the type of the operand that takes all its values.
        for operand in
            signature.inputs().iter().filter(|_| self.is_imported() && !self.groups.is_empty()).collect::<Vec<_>>()
        {
            let first = operands[operand.slots.start - first_input];
            if let Some(&(_, group, _)) =
                self.groups.iter().find(|group| group.0 == first && group.2 >= operand.slots.len())
            {
                let allowed = self.vocabulary.slot_types(operand.record);
                self.demand(group, Demand::In(allowed), record);
            }
        }
        self.attach_all(node, operands);
        Ok(())
    }

    fn place(&mut self, operand: NodeId, slot: &Slot<'r>, instruction: Record<'r>) -> Read<()> {
        self.decide_usage(operand, slot.kind)?;
        let allowed = self.vocabulary.slot_types(slot.record);
        let kind = self.rule.kind(operand);
        let is_register = matches!(kind, Kind::Instruction(_) | Kind::OutputOf(_) | Kind::Bound(_, Usage::Register));
        match kind {
            Kind::Register(_) | Kind::Absent | Kind::SubRegister(_) | Kind::Class(_) => {}
            _ if is_register || self.is_imported() => self.demand(operand, Demand::In(allowed), instruction),
            _ => self.demand(operand, Demand::PreferablyIn(allowed), instruction),
        }
        if self.is_imported() {
            return Ok(());
        }
        if is_register && matches!(slot.kind, OperandKind::Immediate | OperandKind::Address) {
            return self
                .error(format!("`${}` of `{instruction}` takes a constant, but is given a register", slot.name));
        }
        let is_number = matches!(kind, Kind::Constant(_) | Kind::Computed(_) | Kind::Transform(_) | Kind::Memory(..));
        if is_number && slot.kind == OperandKind::Register {
            let message = format!("`${}` of `{instruction}` takes a register, but is given a number", slot.name);
            let error = self.rule.record.error(message).help("wrap it in an instruction that loads a constant");
            self.find(Lint::NUMBER_FOR_REGISTER, error);
        }
        let range = self.vocabulary.conditions.of_operand(slot.record).filter(|_| slot.class.is_none());
        self.ranges.extend(range.map(|range| (operand, range, slot.record)));
        Ok(())
    }

    /// The instructions that every target has take registers of any class, and indices and classes as operands.
    fn standard_instruction(&mut self, node: NodeId, opcode: Opcode, operands: &[NodeId]) -> Read<()> {
        let record = self.model.instructions.all[opcode.index()].record;
        let class = |position: usize| match operands.get(position).map(|&operand| self.rule.kind(operand)) {
            Some(Kind::Class(class)) => Some(class),
            _ => None,
        };
        let (count, registers, own_class) = match opcode {
            Opcode::IMPLICIT_DEF => (0, 0..0, None),
            Opcode::COPY | Opcode::EXTRACT_SUBREG => (1 + usize::from(opcode != Opcode::COPY), 0..1, None),
            Opcode::INSERT_SUBREG => (3, 0..2, None),
            Opcode::SUBREG_TO_REG => {
                // LLVM 23 dropped the first of its three operands.
                let count = self.signature(opcode).inputs().len().max(2);
                (count, count - 2..count - 1, None)
            }
            Opcode::COPY_TO_REGCLASS if class(1).is_some() => (2, 0..1, class(1)),
            Opcode::COPY_TO_REGCLASS => return self.error("`COPY_TO_REGCLASS` takes a value and a register class"),
            Opcode::REG_SEQUENCE if class(0).is_some() && operands.len() % 2 == 1 => (operands.len(), 0..0, class(0)),
            Opcode::REG_SEQUENCE => {
                return self.error("`REG_SEQUENCE` takes a register class, and then pairs of a value and an index");
            }
            _ => return self.error(format!("a pattern cannot select `{record}`")),
        };
        self.check_count(record, count, operands.len())?;
        for (position, &operand) in operands.iter().enumerate() {
            let is_register = registers.contains(&position) || (opcode == Opcode::REG_SEQUENCE && position % 2 == 1);
            self.decide_usage(operand, if is_register { OperandKind::Register } else { OperandKind::Immediate })?;
        }
        self.attach_all(node, operands);
        if opcode == Opcode::INSERT_SUBREG {
            self.demand(node, Demand::Same(operands[0]), record);
        }
        if !self.is_imported() {
            self.prefer_standard_types(node, opcode, own_class, record);
        }
        self.check_sub_registers(node, opcode);
        Ok(())
    }

    fn prefer_standard_types(
        &mut self,
        node: NodeId,
        opcode: Opcode,
        class: Option<RegisterClass>,
        record: Record<'r>,
    ) {
        let operands = self.rule.operands(node).to_vec();
        if matches!(opcode, Opcode::COPY | Opcode::COPY_TO_REGCLASS) {
            self.demand(node, Demand::PreferablySame(operands[0]), record);
        }
        if let Some(class) = class {
            let allowed = self.vocabulary.slot_types(self.model.registers.classes[class.0 as usize].record);
            self.demand(node, Demand::PreferablyIn(allowed), record);
        }
        for pair in operands.windows(2) {
            let Kind::SubRegister(index) = self.rule.kind(pair[1]) else { continue };
            let size = self.model.registers.indices[index.0 as usize].size;
            let allowed = self.vocabulary.universe.such_that(|found: ValueType| found.bits() as i32 == size);
            self.demand(
                if opcode == Opcode::EXTRACT_SUBREG { node } else { pair[0] },
                Demand::PreferablyIn(allowed),
                record,
            );
        }
    }

    /// The class that a node of the result is known to have.
    fn class_of(&self, node: NodeId) -> Option<RegisterClass> {
        let operands = self.rule.operands(node);
        match self.rule.kind(node) {
            Kind::Class(class) => Some(class),
            Kind::Bound(source, _) => {
                self.classes.iter().find(|(classed, _)| *classed == source).map(|&(_, class)| class)
            }
            Kind::Instruction(Opcode::REG_SEQUENCE | Opcode::INSERT_SUBREG) => self.class_of(operands[0]),
            Kind::Instruction(Opcode::COPY_TO_REGCLASS) => self.class_of(operands[1]),
            Kind::Instruction(opcode) => self.signature(opcode).slots.first().filter(|slot| slot.is_output)?.class,
            _ => None,
        }
    }

    fn check_sub_registers(&mut self, node: NodeId, opcode: Opcode) {
        let operands = self.rule.operands(node).to_vec();
        let whole = if opcode == Opcode::SUBREG_TO_REG {
            None
        } else {
            operands.first().and_then(|&whole| self.class_of(whole))
        };
        for operand in operands {
            let (Kind::SubRegister(index), Some(class)) = (self.rule.kind(operand), whole) else { continue };
            let (registers, core) = (&self.model.registers, self.model.core());
            let class_model = &registers.classes[class.0 as usize];
            let has_part = || {
                class_model.members.iter().any(|&register| {
                    core.sub_register(register, index).is_some() || declares(registers, register, index)
                })
            };
            if !*self.sub_registers.entry((class, index)).or_insert_with(has_part) {
                let (class, index) = (class_model.record, registers.indices[index.0 as usize].record);
                let error =
                    self.rule.record.error(format!("the registers of class `{class}` have no sub-register `{index}`"));
                self.findings.push((Lint::MISSING_SUB_REGISTER, error.label(class.span(), "the class")));
            }
        }
    }
}
