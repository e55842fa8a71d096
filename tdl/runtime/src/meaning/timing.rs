//! The counters that instructions must wait on, and the wait states that must lie between them.

use smallvec::SmallVec;

use super::rows::{HazardRow, KindRow, QueueRow};
use crate::table::{List, Text};
use crate::{Opcode, Operand, Register, Subtarget, Target, expression, row};

row! {
    /// A count of the instructions that have issued and not completed.
    #[derive(Debug)]
    pub struct Counter(pub u32);
}

row! {
    /// Instructions that count on one counter, and complete in one way.
    #[derive(Debug)]
    pub struct Queue(pub u32);
}

row! {
    /// A group of instructions that hazards speak of.
    #[derive(Debug)]
    pub struct InstructionKind(pub u32);
}

/// Pieces of register storage, as in [`RegisterInfo::units`](crate::RegisterInfo::units).
pub type Units = SmallVec<u32, 8>;

/// What a description says of a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CounterInfo<'a> {
    /// The record's name.
    pub name: &'a str,
    /// The highest count. An instruction does not issue while it would raise the count above this.
    pub maximum: u32,
}

/// What a description says of a queue.
#[derive(Clone, Copy)]
pub struct QueueInfo<'a> {
    target: Target<'a>,
    row: QueueRow,
}

impl<'a> QueueInfo<'a> {
    /// The record's name.
    pub fn name(&self) -> &'a str {
        self.target.meaning.text(self.row.name)
    }

    /// The counter that its members count on.
    pub fn counter(&self) -> Counter {
        self.row.counter
    }

    /// Whether a member with n later ones has completed once the counter is at most n. If not, it must be zero.
    pub fn is_in_order(&self) -> bool {
        self.row.is_in_order
    }

    /// What nothing may read or write until this member completes. A later member of an ordered queue may write it.
    pub fn results(&self, opcode: Opcode, operands: &[Operand]) -> Units {
        self.target.named_units(opcode, operands, self.row.holds_results.then_some("outs"))
    }

    /// What nothing may write until this member completes.
    pub fn held(&self, opcode: Opcode, operands: &[Operand]) -> Units {
        self.target.named_units(opcode, operands, self.target.texts(self.row.held_operands))
    }
}

/// What a description says of a hazard.
#[derive(Clone, Copy)]
pub struct HazardInfo<'a> {
    target: Target<'a>,
    row: HazardRow,
}

impl<'a> HazardInfo<'a> {
    /// The unit that both instructions are said to have if the hazard arises whatever their registers.
    pub const ALWAYS: u32 = u32::MAX;

    /// The record's name.
    pub fn name(&self) -> &'a str {
        self.target.meaning.text(self.row.name)
    }

    /// How many wait states must lie between the two instructions; `u32::MAX` if no number is enough.
    pub fn wait_states(&self) -> u32 {
        self.row.wait_states
    }

    /// The kind of instruction that starts it, and the kind that suffers it.
    pub fn kinds(&self) -> [InstructionKind; 2] {
        [self.row.first, self.row.second]
    }

    /// The units through which this instruction starts the hazard; none if it does not.
    /// The hazard arises if a later instruction has one of them among its [`second_units`](Self::second_units).
    pub fn first_units(&self, opcode: Opcode, operands: &[Operand]) -> Units {
        self.units(self.row.first, self.row.first_operands, opcode, operands)
    }

    /// The units through which this instruction suffers the hazard; none if it does not.
    pub fn second_units(&self, opcode: Opcode, operands: &[Operand]) -> Units {
        self.units(self.row.second, self.row.second_operands, opcode, operands)
    }

    /// Whether this instruction ends the hazard at once.
    pub fn is_cleared_by(&self, opcode: Opcode, operands: &[Operand]) -> bool {
        self.target.meaning.list(self.row.cleared_by).any(|kind| self.target.is_of_kind(opcode, operands, kind))
    }

    fn units(&self, kind: InstructionKind, names: List<Text>, opcode: Opcode, operands: &[Operand]) -> Units {
        let through = self.target.meaning.list(self.row.through_units);
        if !self.target.is_of_kind(opcode, operands, kind) {
            return Units::new();
        }
        if names.length == 0 {
            return if through.is_empty() { Units::from(&[Self::ALWAYS]) } else { through.collect() };
        }
        let mut units = self.target.named_units(opcode, operands, self.target.texts(names));
        units.retain(|unit| through.is_empty() || through.search(*unit, |unit| unit).is_some());
        units
    }
}

impl<'a> Target<'a> {
    /// Every counter.
    pub fn counters(&self) -> impl ExactSizeIterator<Item = (Counter, CounterInfo<'a>)> + use<'a> {
        let table = self.meaning;
        let rows = table.list(self.meaning_root().counters).enumerate();
        rows.map(move |(index, row)| {
            (Counter(index as u32), CounterInfo { name: table.text(row.name), maximum: row.maximum })
        })
    }

    /// The description of one of this target's queues.
    pub fn queue(&self, queue: Queue) -> QueueInfo<'a> {
        QueueInfo { target: *self, row: self.meaning.list(self.meaning_root().queues).at(queue.0 as usize) }
    }

    /// The queues that an instruction enters on this processor.
    pub fn queues_of(&self, subtarget: &Subtarget, opcode: Opcode) -> impl Iterator<Item = Queue> {
        let queues = self.meaning.list(self.meaning_row(opcode).queues);
        queues.filter(|&queue| subtarget.satisfies_all(self.meaning.list(self.queue(queue).row.predicates)))
    }

    /// The hazards of this processor.
    pub fn hazards(&self, subtarget: &Subtarget) -> impl Iterator<Item = HazardInfo<'a>> {
        let rows = self.meaning.list(self.meaning_root().hazards);
        let rows = rows.filter(|row| subtarget.satisfies_all(self.meaning.list(row.predicates)));
        rows.map(|row| HazardInfo { target: *self, row })
    }

    /// The kind whose record has this name.
    pub fn kind_named(&self, name: &str) -> Option<InstructionKind> {
        self.meaning.list(self.meaning_root().kinds).find(|row| self.meaning.text(row.name) == name).map(|row| row.kind)
    }

    /// The kinds that an instruction is of with some operands.
    pub fn possible_kinds(&self, opcode: Opcode) -> impl Iterator<Item = InstructionKind> + use<'a> {
        let rows = self.meaning.list(self.meaning_root().kinds);
        self.meaning.list(self.meaning_row(opcode).kinds).map(move |listed| rows.at(listed.0 as usize).kind)
    }

    /// Whether an instruction with these operands is of this kind.
    #[inline]
    pub fn is_of_kind(&self, opcode: Opcode, operands: &[Operand], kind: InstructionKind) -> bool {
        let rows = self.meaning.list(self.meaning_root().kinds);
        let holds = |row: KindRow, condition| {
            let slot = self.info(opcode).operand_named(self.meaning.text(row.operand));
            let value = slot.and_then(|slot| operands.get(slot)?.immediate());
            value.is_some_and(|value| expression::holds(&self.meaning, condition, &[value]))
        };
        let mut listed = self.meaning.list(self.meaning_row(opcode).kinds).map(|listed| rows.at(listed.0 as usize));
        listed.any(|row| row.kind == kind && row.condition.is_none_or(|condition| holds(row, condition)))
    }

    fn texts(&self, texts: List<Text>) -> impl Iterator<Item = &'a str> + use<'a> {
        let table = self.meaning;
        table.list(texts).map(move |text| table.text(text))
    }

    /// The units of the physical registers in the operands with these names; "outs" and "ins" include the implicit ones.
    fn named_units(&self, opcode: Opcode, operands: &[Operand], names: impl IntoIterator<Item = &'a str>) -> Units {
        let (info, mut units) = (self.info(opcode), Units::new());
        let mut add =
            |register: Register| units.extend(self.register(register).into_iter().flat_map(|info| info.units()));
        let (outputs, inputs) = operands.split_at(info.output_count().min(operands.len()));
        let register = |operand: &Operand| operand.register();
        for name in names {
            let is_named = |index| info.operand(index).is_some_and(|slot| slot.name.split('.').next() == Some(name));
            match name {
                "outs" => outputs.iter().filter_map(register).chain(info.implicit_defs()).for_each(&mut add),
                "ins" => inputs.iter().filter_map(register).chain(info.implicit_uses()).for_each(&mut add),
                _ => {
                    let named =
                        operands.iter().enumerate().filter_map(|(index, it)| it.register().filter(|_| is_named(index)));
                    named.for_each(&mut add);
                }
            }
        }
        units
    }
}
