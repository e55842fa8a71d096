//! Specialises a meaning on a statement's pattern, and lays its graph and effects out as code.
//!
//! Mode registers count as constants, and so does any register of the wave that a meaning needs a constant from, such as an index.

use std::ops::Range;

use tdl_runtime::{Condition, Operand, Operation, Register, ValueType};

use super::code::{Code, Deed, Guarded, Layout};
use super::compile::Pattern;
use super::storage::{Parts, Storage};
use super::wave::Wave;
use super::{Definition, Program, Statement};
use crate::effects::{Action, Arrival, Effect, Effects};
use crate::graph::{Graph, Id, Input, Op};
use crate::refusal::{Refusal, Result, refuse};
use crate::registers::Cell;
use crate::specialise::{Leaf, Setting, Specialiser, State};
use crate::value::Value;

/// The registers and names that one statement sees.
pub(super) struct Translator<'a> {
    pub setting: Setting<'a>,
    pub program: &'a Program,
    pub storage: &'a Storage<'a>,
    pub statement: &'a Statement,
    pub pattern: &'a Pattern,
    pub wave: &'a Wave,
    /// The cells to take as constants.
    pub constant_cells: Vec<u32>,
    pub layout: Layout,
}

impl State for Translator<'_> {
    fn register_type(&self, register: Register) -> Result<ValueType> {
        Ok(self.any_parts(register).value_type)
    }

    fn read(&mut self, graph: &mut Graph, register: Register) -> Result<Value> {
        let Parts { value_type, cells } = self.parts(register)?;
        let pieces = cells.iter().map(|&cell| self.read_cell(graph, cell)).collect();
        Ok(Value { value_type, pieces, ..Value::default() })
    }

    fn pc(&mut self, graph: &mut Graph, of_next: bool) -> Id {
        self.layout.code.has_address = true;
        graph.constant(64, u128::from(self.statement.address) + if of_next { self.statement.size.into() } else { 0 })
    }
}

impl Translator<'_> {
    /// `graph` is only room to work in.
    pub fn translate(mut self, graph: &mut Graph) -> Result<Code> {
        loop {
            graph.clear();
            let mut effects = Effects::default();
            let (id, refusal) = match self.specialise(graph, &mut effects) {
                Ok(()) => return self.lay_out(graph, effects.take()),
                Err(refusal @ Refusal::NotConstant(id, _)) => (id, refusal),
                Err(refusal) => return Err(refusal),
            };
            let known = self.constant_cells.len();
            self.constant_cells.extend(graph.reachable([id]).into_iter().filter_map(|id| match graph[id].op {
                Op::Input(Input::Cell { index, is_per_lane: false }) if index < self.storage.first_virtual => {
                    Some(index)
                }
                _ => None,
            }));
            if self.constant_cells.len() == known {
                return Err(refusal);
            }
        }
    }

    fn any_parts(&self, register: Register) -> Parts {
        if register.is_virtual() {
            self.pattern.stand_ins[register.index()].clone()
        } else {
            self.storage.physical(register)
        }
    }

    fn parts(&self, register: Register) -> Result<Parts> {
        let parts = self.any_parts(register);
        if !parts.can_be_held() {
            refuse!("a register of more than 64 bits must be made of smaller ones");
        }
        Ok(parts)
    }

    fn read_cell(&mut self, graph: &mut Graph, Cell { index, width, is_per_lane }: Cell) -> Id {
        if !self.constant_cells.contains(&index) {
            return graph.input(Input::Cell { index, is_per_lane }, width);
        }
        let (value, code) = (self.wave.row(index)[0], &mut self.layout.code);
        if !code.assumed.contains(&(index, value)) {
            code.assumed.push((index, value));
            code.read_cells.push(index);
        }
        graph.constant(width, value.into())
    }

    fn definition(&self, operand: Operand) -> Option<(&Definition, i64)> {
        let (number, offset) = match operand {
            Operand::Label(label) => (label.0, 0),
            Operand::Symbol(symbol, offset) => (symbol.0, offset),
            _ => return None,
        };
        self.program.symbols.get(number as usize).map(|definition| (definition, offset))
    }

    fn leaf(&self, graph: &mut Graph, operand: Operand) -> Result<Leaf> {
        Ok(match (operand, self.definition(operand)) {
            (Operand::Absent, _) => Leaf::Absent,
            (Operand::Register(register), _) => Leaf::Register(register),
            (Operand::Immediate(value), _) => Leaf::Immediate(graph.constant(64, value as u128)),
            (_, Some((Definition::Address(address), offset))) => {
                Leaf::Address(graph.constant(64, address.wrapping_add_signed(offset).into()))
            }
            (_, Some((Definition::Local(bytes), offset))) => {
                let base = graph.input(Input::FrameBase, 64);
                Leaf::Address(graph.binary_constant(
                    Operation::ADD,
                    base,
                    u64::from(bytes.start).wrapping_add_signed(offset).into(),
                ))
            }
            (_, Some((Definition::Undefined(name), _))) => refuse!("`{name}` is not defined"),
            (_, None) => refuse!("the program does not define {operand:?}"),
        })
    }

    fn specialise(&mut self, graph: &mut Graph, effects: &mut Effects) -> Result<()> {
        let Pattern { inst, guard, .. } = self.pattern;
        let leaves = inst.operands.iter().map(|&operand| self.leaf(graph, operand)).collect::<Result<Vec<_>>>()?;
        if let Some((register, truth)) = *guard {
            let value = self.read(graph, register)?;
            let value = graph.whole(&value)?;
            let condition = graph.compare_constant(if truth { Condition::Ne } else { Condition::Eq }, value, 0);
            effects.push_guard(graph, condition);
        }
        Specialiser::new(self.setting, graph, effects, self).instruction(inst.opcode, &leaves)
    }

    fn variables(&self, slots: &[usize]) -> Result<Vec<Range<u32>>> {
        let variable = |&slot: &usize| match self.definition(self.pattern.inst.operands[slot]) {
            Some((Definition::Local(bytes), 0)) => Ok(bytes.clone()),
            _ => refuse!("the arguments and results of a call must be variables of the calling function"),
        };
        slots.iter().map(variable).collect()
    }

    /// The cells that a write changes, each with its new value.
    fn cell_writes(&mut self, graph: &mut Graph, register: Register, value: &Value) -> Result<Vec<(Cell, Id)>> {
        let (mut writes, mut low) = (Vec::new(), 0);
        for cell in self.parts(register)?.cells {
            let width = cell.width.min(value.width().saturating_sub(low));
            if width > 0 {
                let mut bits = graph.bits(value, low, width);
                if width < cell.width {
                    let old = self.read_cell(graph, cell);
                    let rest = graph.slice(old, width, cell.width - width);
                    bits = graph.concat(bits, rest);
                }
                writes.push((cell, bits));
            }
            low += cell.width;
        }
        Ok(writes)
    }

    fn lay_out(mut self, graph: &mut Graph, effects: Vec<Effect>) -> Result<Code> {
        for Effect { guard, in_all_lanes, action } in effects {
            let guard = graph.as_constant(guard).is_none().then(|| self.layout.lean_slot(graph, guard)).transpose()?;
            let deeds = match action {
                Action::Write(register, value) => self.writes(graph, register, &value)?,
                Action::Update(id) => self.layout.slot(graph, id).map(|_| Vec::new())?,
                action => vec![self.deed(graph, action)?],
            };
            self.layout.code.crosses_lanes |= in_all_lanes;
            self.layout.code.deeds.extend(deeds.into_iter().map(|deed| Guarded { guard, in_all_lanes, deed }));
        }
        Ok(self.layout.code)
    }

    fn writes(&mut self, graph: &mut Graph, register: Register, value: &Value) -> Result<Vec<Deed>> {
        let (cells, layout) = (self.cell_writes(graph, register, value)?, &mut self.layout);
        layout.code.written.push(register);
        layout.code.written_cells.extend(cells.iter().map(|(cell, _)| cell.index));
        let write = |(cell, id): (Cell, Id)| {
            Ok(Deed::Write(cell, if cell.is_per_lane { layout.slot(graph, id)? } else { layout.lean_slot(graph, id)? }))
        };
        cells.into_iter().map(write).collect()
    }

    fn deed(&mut self, graph: &Graph, action: Action) -> Result<Deed> {
        Ok(match action {
            Action::Store { space, alignment, address, value } => {
                let (size, address, value) =
                    (graph.width(value) / 8, self.layout.slot(graph, address)?, self.layout.slot(graph, value)?);
                Deed::Store { space, alignment, size, address, value }
            }
            Action::Branch(target) => Deed::Branch(self.layout.slot(graph, target)?),
            Action::Invoke { callee, results, arguments } => Deed::Invoke {
                callee: self.layout.slot(graph, callee)?,
                results: self.variables(&results)?.into(),
                arguments: self.variables(&arguments)?,
            },
            Action::Leave => Deed::Leave,
            Action::End => Deed::End,
            Action::Barrier => Deed::Barrier,
            Action::NamedBarrier(Arrival { number, thread_count, waits, vote }) => Deed::NamedBarrier(Arrival {
                number: self.layout.slot(graph, number)?,
                thread_count: self.layout.slot(graph, thread_count)?,
                waits,
                vote: vote.map(|vote| self.layout.slot(graph, vote)).transpose()?,
            }),
            Action::Wait(counter, most) => Deed::Wait(counter, most),
            Action::Idle(states) => Deed::Idle(states),
            Action::Opaque(what) | Action::OpaqueRead(what) => Deed::Stop(format!("{what} is not simulated")),
            Action::Trap | Action::Write(..) | Action::Update(_) => Deed::Trap,
        })
    }
}
