//! Runs the instructions of a result on symbolic registers.
//!
//! A value enters a register as its operand `Writes` it, or else in the low bits with arbitrary bits
//! above. It leaves as its operand `Reads` it.

use rustc_hash::{FxHashMap, FxHashSet};
use tdl::diagnostic::Diagnostic;
use tdl::model::{Instruction, Slot};
use tdl_runtime::{Opcode, OperandKind, Operation, Register, ValueType};

use super::builder::{Builder, Built, Skip, unknown};
use super::result::Item;
use super::variants::{Choices, Subject};
use crate::effects::{Action, Effect};
use crate::graph::{Graph, Id, Input};
use crate::refusal::{Refusal, Result};
use crate::registers::{Cell, cells, class_type, physical_type, register_row};
use crate::specialise::{Leaf, Setting, Specialiser, State};
use crate::value::Value;

/// What the registers hold, between the instructions of a result.
pub(super) struct Registers<'a> {
    setting: Setting<'a>,
    virtuals: Vec<Value>,
    /// The physical cells that have been written.
    written: FxHashMap<u32, Id>,
    /// The bits above each narrow value.
    paddings: FxHashMap<(Vec<Id>, u32), Value>,
}

impl<'a> Registers<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self { setting, virtuals: Vec::new(), written: FxHashMap::default(), paddings: FxHashMap::default() }
    }

    fn new_virtual(&mut self, value: Value) -> Leaf {
        self.virtuals.push(value);
        Leaf::Register(Register::new_virtual(self.virtuals.len() as u32 - 1))
    }

    /// A value as a type of another width. Above it are arbitrary bits, the same ones each time.
    pub fn padded(&mut self, graph: &mut Graph, value: &Value, value_type: ValueType) -> Value {
        let missing = value_type.bits().saturating_sub(value.width());
        let padding = self
            .paddings
            .entry((value.pieces.to_vec(), missing))
            .or_insert_with(|| graph.arbitrary_value(ValueType::integer(missing)));
        let pieces = value.pieces.iter().chain(&padding.pieces).copied().collect();
        graph.extract(&Value { pieces, ..value.clone() }, 0, value_type)
    }

    fn cells(&self, register: Register) -> Vec<Cell> {
        cells(self.setting.target, register, physical_type(self.setting.target, register).bits())
    }

    /// Replaces a register's low bits where `guard` holds.
    pub fn write(&mut self, graph: &mut Graph, register: Register, value: &Value, guard: Id) -> Result<()> {
        let old = self.read(graph, register)?;
        let rest = graph.extract(&old, value.width(), ValueType::integer(old.width().saturating_sub(value.width())));
        let mut new = graph.joined(value.pieces.iter().chain(&rest.pieces).copied())?;
        if graph.as_constant(guard).is_none() {
            new = graph.zip(&old, &new, |graph, old, new| graph.select(guard, new, old));
        }
        if register.is_virtual() {
            self.virtuals[register.index()] = graph.extract(&new, 0, old.value_type);
            return Ok(());
        }
        let mut low = 0;
        for cell in self.cells(register) {
            self.written.insert(cell.index, graph.bits(&new, low, cell.width));
            low += cell.width;
        }
        Ok(())
    }

    /// What a cell holds at first: a mode's initial value, and this lane's bit among the running ones.
    fn initial(&self, graph: &mut Graph, cell: Cell) -> Id {
        let (target, input) = (
            self.setting.target,
            graph.input(Input::Cell { index: cell.index, is_per_lane: cell.is_per_lane }, cell.width),
        );
        let low_in = |register| {
            Some(
                self.cells(register)
                    .split(|own| own.index == cell.index)
                    .next()?
                    .iter()
                    .map(|own| own.width)
                    .sum::<u32>(),
            )
        };
        let has_cell = |register: &Register| self.cells(*register).contains(&cell);
        let modes =
            target.meaning.list(target.meaning_root().registers).filter(|row| row.is_mode).map(|row| row.register);
        if let Some(mode) = modes.into_iter().find(has_cell) {
            return graph.constant(
                cell.width,
                u128::from(register_row(target, mode).initial) >> low_in(mode).unwrap_or(0).min(64),
            );
        }
        let Some(low) = target.active_lanes().filter(has_cell).and_then(low_in) else { return input };
        let (one, lane) = (graph.constant(128, 1), graph.lane_id(self.setting.wave_size, 128));
        let own = graph.binary(Operation::SHL, one, lane);
        let own = graph.bits(&graph.integer(own), low, cell.width);
        graph.or(input, own)
    }
}

impl State for Registers<'_> {
    fn register_type(&self, register: Register) -> Result<ValueType> {
        Ok(if register.is_virtual() {
            self.virtuals[register.index()].value_type
        } else {
            physical_type(self.setting.target, register)
        })
    }

    fn read(&mut self, graph: &mut Graph, register: Register) -> Result<Value> {
        if register.is_virtual() {
            return Ok(self.virtuals[register.index()].clone());
        }
        let cells = self.cells(register);
        if cells.iter().any(|cell| cell.width > crate::graph::MAX_WIDTH) {
            return Err(Refusal::Unknown("it names a wide register that has no parts".into()));
        }
        let pieces = cells
            .into_iter()
            .map(|cell| self.written.get(&cell.index).copied().unwrap_or_else(|| self.initial(graph, cell)));
        Ok(Value { pieces: pieces.collect(), value_type: self.register_type(register)?, ..Value::default() })
    }

    fn pc(&mut self, graph: &mut Graph, _: bool) -> Id {
        graph.arbitrary(64)
    }
}

fn has(slot: &Slot<'_>, field: &str) -> bool {
    slot.record.get(field).is_some_and(|value| !value.is_unset())
}

impl<'a, 'r> Builder<'a, 'r> {
    /// The type of the register in a slot, given that of the value. A mask's class says only what one lane holds.
    fn slot_type(&self, slot: &Slot<'_>, value_type: ValueType) -> ValueType {
        match slot.class.map(|class| class_type(self.setting.target, class)) {
            Some(ValueType::I1) if has(slot, "WriteMeaning") => ValueType::integer(self.setting.wave_size),
            Some(class_type) => class_type,
            None => ValueType::integer(if value_type.bits() == 0 { 32 } else { value_type.bits() }),
        }
    }

    /// Runs an instruction on an item for each input slot, and gives one for each output slot.
    pub fn instruction(&mut self, opcode: Opcode, inputs: &[Item], value_type: ValueType) -> Built<Vec<Item>> {
        let Instruction { signature, defs, .. } = &self.subject.model.instructions.all[opcode.index()];
        let output_count = signature.slots.iter().take_while(|slot| slot.is_output).count();
        let mut leaves = vec![Leaf::Absent; output_count];
        for (index, item) in (output_count..).zip(inputs) {
            let Some(slot) = signature.slots.get(index) else { return unknown("it passes on any number of operands") };
            leaves.push(self.input(slot, item)?);
        }
        for (index, slot) in signature.slots[..output_count].iter().enumerate() {
            let fresh = self.graph.arbitrary_value(self.slot_type(slot, value_type));
            leaves[index] = slot
                .tied
                .and_then(|tied| leaves.get(tied).copied())
                .unwrap_or_else(|| self.registers.new_virtual(fresh));
        }
        for (index, item) in (output_count..).zip(inputs) {
            if let (Item::Value(value), true) = (item, has(&signature.slots[index], "WriteMeaning")) {
                self.specialiser().write_operand(opcode, &leaves, index, value.clone())?;
                self.do_writes(&[])?;
            }
        }
        self.specialiser().instruction(opcode, &leaves)?;
        self.do_writes(defs)?;
        let output = |this: &mut Self, index: usize| {
            let Leaf::Register(register) = leaves[index] else { return Ok(Item::Absent) };
            let read = has(&signature.slots[index], "ReadMeaning")
                .then(|| this.specialiser().read_operand(opcode, &leaves, index))
                .transpose()?;
            Ok(Item::Bits(this.registers.read(&mut this.graph, register)?, read))
        };
        (0..output_count).map(|index| output(self, index)).collect()
    }

    fn input(&mut self, slot: &Slot<'_>, item: &Item) -> Built<Leaf> {
        Ok(match *item {
            Item::Value(ref value) | Item::Bits(ref value, _) => {
                let register_type = self.slot_type(slot, value.value_type);
                let bits = self.register_bits(item, register_type.bits())?;
                self.registers.new_virtual(bits.retyped(register_type))
            }
            Item::Immediate(id) => Leaf::Immediate(id),
            Item::Address(id) => Leaf::Address(id),
            Item::Register(register) => Leaf::Register(register),
            Item::Part(..) | Item::Class(_) | Item::Absent => Leaf::Absent,
        })
    }

    fn specialiser(&mut self) -> Specialiser<'a, '_> {
        Specialiser::new(self.setting, &mut self.graph, &mut self.effects, &mut self.registers)
    }

    /// Does the writes among the effects so far. The `clobbered` registers lose what they held.
    fn do_writes(&mut self, clobbered: &[Register]) -> Built<()> {
        let effects = self.effects.take();
        for &register in clobbered {
            let is_written = |effect: &Effect| matches!(effect.action, Action::Write(written, _) if self.setting.target.overlap(written, register));
            if !effects.iter().any(is_written) {
                let (value, always) =
                    (self.graph.arbitrary_value(self.registers.register_type(register)?), self.graph.truth(true));
                self.registers.write(&mut self.graph, register, &value, always)?;
            }
        }
        for effect in effects {
            match &effect.action {
                Action::Write(register, value) => {
                    self.registers.write(&mut self.graph, *register, value, effect.guard)?
                }
                _ => self.done.push(effect),
            }
        }
        Ok(())
    }
}

/// Works out the types of each meaning, with a register wherever one may stand and zero for each number.
pub(super) fn check_types(subject: &Subject<'_, '_>) -> Vec<Diagnostic> {
    let (mut errors, mut reported) = (Vec::new(), FxHashSet::default());
    for instruction in
        subject.model.instructions.own().filter(|instruction| subject.target.has_meaning(instruction.opcode))
    {
        let (slots, processors) = (&instruction.signature.slots, subject.processors(&instruction.predicates));
        // With no class to go by, nothing says what an operand holds.
        let is_open = |slot: &Slot<'_>| {
            slot.class.is_none() && !matches!(slot.kind, OperandKind::Immediate | OperandKind::Address)
        };
        let Some((_, subtarget)) = processors.last().filter(|_| {
            !slots.iter().any(is_open) && !instruction.properties.intersects(tdl_runtime::Properties::CALL)
        }) else {
            continue;
        };
        let mut choices = Choices::default();
        let mut builder = Builder::new(subject, subject.setting(subtarget), &mut choices);
        let mut inputs = Vec::new();
        for slot in slots.iter().filter(|slot| !slot.is_output) {
            let default =
                slot.record.get_dag("DefaultOps").and_then(|defaults| defaults.arguments().next()?.0.as_int());
            inputs.push(match slot.class {
                Some(_) => Item::Bits(builder.variable(builder.slot_type(slot, ValueType::VOID), false), None),
                None => Item::Immediate(builder.graph.constant(64, default.unwrap_or(0) as u128)),
            });
        }
        if let Err(Skip::Refused(Refusal::Invalid(mistake))) =
            builder.instruction(instruction.opcode, &inputs, ValueType::VOID)
            && reported.insert((instruction.record.field_span("Meaning"), mistake.clone()))
        {
            errors.push(
                instruction.record.error(format!("the meaning of {} is faulty: {mistake}", instruction.record.name())),
            );
        }
    }
    errors
}
