//! Runs a wave's instructions: computes the steps of each, and then does its deeds.

use std::ops::Range;

use smallvec::SmallVec;
use tdl_runtime::integer::truncate;

use super::barriers::PendingArrival;
use super::code::{Code, Deed, Guarded, Slot, Step, Update};
use super::compile::{Binding, Compiler};
use super::control::{Control, Frame, Group, Status};
use super::memory::{BlockMemory, Request};
use super::rows::Rows;
use super::storage::Storage;
use super::wave::{RegisterRequirement, Wave, WaveState};
use super::{Host, Launch, Machine, Outcome, Program, Statistics, Stop, fault, lanes_of, make_lane_fault};
use crate::concrete::{self, mix};
use crate::effects::space;
use crate::graph::{Input, Op};

pub(super) struct Executor<'a> {
    machine: Machine<'a>,
    pub program: &'a Program,
    launch: &'a Launch,
    pub storage: &'a Storage<'a>,
    pub memory: BlockMemory<'a>,
    pub statistics: Statistics,
    pub rows: Rows,
    /// The registers of waves that have ended, for those of the next block.
    pub spare_cells: Vec<Vec<u64>>,
    /// The arrivals at the block's named barriers, oldest first.
    pub pending_arrivals: Vec<PendingArrival>,
    /// Whether a wave has one program counter, and a register says which lanes run.
    pub is_lockstep: bool,
}

/// The lanes of one instruction.
#[derive(Clone, Copy)]
struct Lanes {
    /// Those that are on.
    active: u64,
    /// Those that reach memory: the first alone, for a scalar instruction.
    acting: u64,
    all: u64,
}

/// Whose registers an instruction's code works on.
#[derive(Clone, Copy)]
struct Context<'a> {
    frame: Frame,
    binding: &'a Binding,
}

impl<'a> Executor<'a> {
    pub fn new(
        machine: Machine<'a>,
        program: &'a Program,
        launch: &'a Launch,
        storage: &'a Storage<'a>,
        memory: BlockMemory<'a>,
    ) -> Self {
        Self {
            machine,
            program,
            launch,
            storage,
            memory,
            statistics: Statistics::default(),
            rows: Rows::default(),
            spare_cells: Vec::new(),
            pending_arrivals: Vec::new(),
            is_lockstep: storage.active_lanes.is_some(),
        }
    }

    pub fn start_wave(&mut self, block: [u32; 3], index: u32, threads: u32, host: &mut dyn Host) -> Wave {
        let size = self.machine.wave_size();
        let lanes = u64::MAX >> (64 - size.min(threads - index * size));
        let frame = Frame { function: self.launch.kernel, first_cell: 0, private_base: self.launch.private_bytes };
        let statement = self.program.statement_at(self.program.functions[frame.function].entry).unwrap_or_default();
        let control = Control::new(Group { lanes, statement, frame, ..Group::default() });
        let (cells, (private, private_keys, trap_inputs, timing)) =
            (self.spare_cells.pop().unwrap_or_default(), Default::default());
        let mut wave = Wave {
            block,
            index,
            lanes,
            size: size as usize,
            cells,
            private,
            private_keys,
            trap_inputs,
            control,
            timing,
        };
        let storage = self.storage;
        self.scramble(
            &mut wave,
            0..storage.first_virtual + storage.virtual_count(frame.function),
            u64::MAX >> (64 - size),
        );
        storage.modes.iter().for_each(|(parts, initial)| wave.write(&parts.cells, 0, (*initial).into()));
        storage.active_lanes.iter().for_each(|parts| wave.write(&parts.cells, 0, lanes.into()));
        host.start(&mut self.view(&mut wave, frame));
        wave
    }

    /// Makes these cells exist, and hold nothing of use in these lanes.
    pub fn scramble(&mut self, wave: &mut Wave, cells: Range<u32>, lanes: u64) {
        let length = cells.end as usize * wave.size;
        if wave.cells.is_empty() {
            // Fresh zeros cost nothing until they are touched, and withheld registers never are.
            wave.cells = vec![0; length];
        }
        wave.cells.resize(wave.cells.len().max(length), 0);
        for cell in cells {
            let (row, noise) = (wave.row_mut(cell), self.memory.noise() | 1);
            let value = |lane: usize| noise.wrapping_mul(2 * lane as u64 + 1).rotate_left(17);
            match lanes.count_ones() as usize == row.len() {
                _ if self.storage.is_withheld(cell) => {}
                true => row.iter_mut().enumerate().for_each(|(lane, held)| *held = value(lane)),
                false => lanes_of(lanes).for_each(|lane| row[lane] = value(lane)),
            }
        }
    }

    fn view<'b>(&'b self, wave: &'b mut Wave, frame: Frame) -> WaveState<'b> {
        WaveState { wave, storage: self.storage, launch: self.launch, frame }
    }

    /// Runs up to `count` instructions of a wave.
    pub fn take_turn(
        &mut self,
        wave: &mut Wave,
        compiler: &mut Compiler<'a>,
        count: u32,
        host: &mut dyn Host,
    ) -> Result<(), Stop> {
        (self.memory.wave, self.memory.private) = (wave.index, std::mem::take(&mut wave.private));
        for _ in 0..count {
            let Group { lanes, statement, frame, .. } = wave.control.groups[0];
            let all = u64::MAX >> (64 - wave.size);
            let active =
                self.storage.active_lanes.as_ref().map_or(lanes, |parts| wave.read(&parts.cells, 0) as u64 & all);
            if let Err(fault) = self.step(wave, compiler, Lanes { active, acting: active, all }, host) {
                let lane = fault.lane.unwrap_or(active.trailing_zeros() % 64);
                return Err(Stop {
                    message: fault.message,
                    statement: Some(statement),
                    cause: fault.cause,
                    block: wave.block,
                    wave: wave.index,
                    lane,
                });
            }
            match wave.control.status() {
                Status::Running => continue,
                Status::AtBarrier => self.memory.arriving.extend(wave.timing.unsettled(wave.index)),
                Status::Ended => host.finish(&self.view(wave, frame)),
            }
            break;
        }
        wave.private = std::mem::take(&mut self.memory.private);
        Ok(())
    }

    #[inline]
    fn step(&mut self, wave: &mut Wave, compiler: &mut Compiler<'a>, mut lanes: Lanes, host: &mut dyn Host) -> Outcome {
        let Group { statement, frame, .. } = wave.control.groups[0];
        if self.statistics.steps >= self.launch.step_limit {
            return Err(fault(format!("the kernel has not ended after {} instructions", self.launch.step_limit)));
        }
        if self.program.statements[statement].function != frame.function && !self.is_lockstep {
            return Err(fault("control has left its function without a return".into()));
        }
        let version = compiler.prepare(statement, wave)?;
        let (compiled, compiler) = (compiler.version(statement, version), &*compiler);
        let (code, context) = (&*compiled.code, Context { frame, binding: &compiled.binding });
        if code.crosses_lanes && wave.control.end_relief() {
            return Ok(());
        }
        self.statistics.steps += 1;
        self.statistics.lane_steps += u64::from(lanes.active.count_ones());
        lanes.acting = if self.is_lockstep && compiled.is_scalar { 1 } else { lanes.active };
        wave.timing.check(self.machine.target, &compiler.hazards, &compiled.facts)?;
        self.memory.limit_private(frame.private_base + self.program.functions[frame.function].frame_bytes);
        self.memory.shared_stores.clear();
        self.compute(wave, code, lanes, context)?;
        let mut wait_states = 1;
        for guarded in &code.deeds {
            wait_states = self.perform(wave, guarded, lanes, context)?.unwrap_or(wait_states);
        }
        self.check_private_keys(wave)?;
        wave.timing.issue(&compiler.hazards, &compiled.facts, statement, wait_states, &self.memory.shared_stores);
        if wave.control.groups[0].lanes != 0 {
            wave.control.groups[0].statement = self.successor(statement)?;
        }
        wave.control.choose();
        host.step(&self.view(wave, frame), statement, lanes.active, &compiled.written);
        Ok(())
    }

    #[inline]
    pub fn successor(&self, statement: usize) -> Outcome<usize> {
        match &self.program.statements[statement..] {
            [this, next, ..] if next.address == this.address + u64::from(this.size) => Ok(statement + 1),
            _ => Err(fault("no instruction follows this one".into())),
        }
    }

    #[inline]
    fn check_private_keys(&mut self, wave: &Wave) -> Outcome {
        if !std::mem::take(&mut self.memory.has_used_private) {
            return Ok(());
        }
        match self.find_unmet_requirement(wave, &wave.private_keys) {
            Some(requirement) => Err(fault(format!("private memory is reached while {requirement}"))),
            None => Ok(()),
        }
    }

    /// Describes the first of `requirements` whose register holds another value.
    fn find_unmet_requirement(&self, wave: &Wave, requirements: &[RegisterRequirement]) -> Option<String> {
        let (register, _, value) =
            requirements.iter().find(|(_, cell, value)| wave.read(&[*cell], 0) != (*value).into())?;
        let name = self.machine.target.register(*register).map_or("", |info| info.assembly_name());
        Some(format!("{name} does not hold {value:#x}"))
    }

    /// The row of the wave's storage for a cell that code names.
    #[inline]
    fn placed(&self, cell: u32, context: Context<'_>) -> u32 {
        context.frame.place(self.storage, context.binding.cell(self.storage, cell))
    }

    #[inline]
    fn compute(&mut self, wave: &Wave, code: &Code, lanes: Lanes, context: Context<'_>) -> Outcome {
        if self.rows.0.len() < code.rows {
            self.rows.0.resize(code.rows, [0; 64]);
        }
        let (size, needed) = (wave.size, if code.crosses_lanes { lanes.all } else { lanes.active | 1 });
        for step in &code.steps {
            match step.node.op {
                Op::Constant(value) => self.rows.share(step, size, value),
                Op::Input(input) => self.input(wave, step, input, context),
                Op::Ballot => {
                    self.rows.share(step, size, (self.rows.mask(step.arguments[0], size) & lanes.active).into())
                }
                Op::ReadLane => (0..size).for_each(|lane| {
                    let source = self.rows.get(step.arguments[1], lane) as usize;
                    self.rows.set(step.result, lane, self.rows.get(step.arguments[0], source));
                }),
                Op::Load { space, alignment } => self.load(step, space, alignment, size, lanes.acting)?,
                Op::Atomic { space, .. } => self.load(step, space, step.node.width / 8, size, lanes.acting)?,
                _ => self.rows.compute(step, size, needed, self.launch.seed),
            }
        }
        Ok(())
    }

    #[inline]
    fn input(&mut self, wave: &Wave, step: &Step, input: Input, context: Context<'_>) {
        let (size, width) = (wave.size, step.node.width);
        let value = match input {
            Input::Cell { index, is_per_lane: false } => wave.row(self.placed(index, context))[0],
            Input::Cell { index, .. } => {
                let (held, mask) = (wave.row(self.placed(index, context)), u64::MAX >> (64 - width));
                return self.rows.0[step.result.row]
                    .iter_mut()
                    .zip(held)
                    .for_each(|(value, held)| *value = held & mask);
            }
            Input::LaneId => {
                return self.rows.0[step.result.row].iter_mut().zip(0..).for_each(|(value, lane)| *value = lane);
            }
            Input::ThreadId(axis) => {
                return (0..size).for_each(|lane| {
                    self.rows.set(step.result, lane, wave.thread_id(self.launch, lane)[usize::from(axis)].into())
                });
            }
            Input::BlockId(axis) => wave.block[usize::from(axis)].into(),
            Input::BlockSize(axis) => self.launch.block[usize::from(axis)].into(),
            Input::GridSize(axis) => self.launch.grid[usize::from(axis)].into(),
            Input::BarrierVotes => wave.control.groups[0].barrier_votes.unwrap_or(u32::MAX).into(),
            Input::FrameBase => context.frame.private_base.into(),
            Input::Arbitrary(_) | Input::Variable(_) => mix(self.memory.noise()),
        };
        self.rows.share(step, size, truncate(value.into(), width));
    }

    /// A load, or an atomic operation, in each lane whose guard holds.
    fn load(&mut self, step: &Step, space: u32, alignment: u32, size: usize, acting: u64) -> Outcome {
        self.rows.fill(step.result, size, 0);
        // Where all lanes see one memory, neighbours with one address need one load.
        let is_common = step.update.is_none() && space::is_common(space);
        let mut latest = None;
        for lane in lanes_of(self.rows.mask(step.arguments[0], size) & acting) {
            let address = self.rows.0[step.arguments[1].row][lane];
            let request =
                Request { space, address, size: step.node.width / 8, alignment, lane: lane as u32, is_write: false };
            if let Op::Atomic { operation, .. } = step.node.op {
                self.memory.check_atomic(request, operation, self.launch.private_atomic_bytes)?;
            }
            let old = match latest {
                Some((known, old)) if is_common && known == address => old,
                _ => self.memory.access(request, 0)?,
            };
            latest = Some((address, old));
            if let Some(update) = &step.update {
                let new = self.updated(update, old, &step.arguments[2..], lane);
                self.memory.access(Request { is_write: true, ..request }, new)?;
            }
            self.rows.0[step.result.row][lane] = old;
            if !step.result.is_per_lane {
                self.rows.fill(step.result, size, old.into());
                break;
            }
        }
        Ok(())
    }

    fn updated(&self, update: &Update, old: u64, operands: &[Slot], lane: usize) -> u64 {
        let mut values: SmallVec<u128, 32> = std::iter::repeat_n(0, update.graph.len()).collect();
        let given = [old.into()].into_iter().chain(operands.iter().map(|&slot| self.rows.get(slot, lane)));
        update.inputs.iter().zip(given).for_each(|(input, value)| values[input.index()] = value);
        concrete::evaluate(&update.graph, &update.order, &mut values, self.launch.seed);
        values[update.result.index()] as u64
    }

    /// Does one deed. Gives the wait states that the instruction counts as, if the deed says.
    #[inline]
    fn perform(
        &mut self,
        wave: &mut Wave,
        guarded: &Guarded,
        lanes: Lanes,
        context: Context<'_>,
    ) -> Outcome<Option<u32>> {
        let holds = guarded.guard.map_or(u64::MAX, |guard| self.rows.mask(guard, wave.size));
        let each = holds & if guarded.in_all_lanes { lanes.all } else { lanes.acting };
        // What belongs to the whole wave happens even if no lane is on, unless its guard is per lane.
        let is_for_wave = self.is_lockstep && guarded.guard.is_none_or(|guard| !guard.is_per_lane);
        let once = lanes_of(each).next().or((is_for_wave && holds != 0).then_some(0));
        match (&guarded.deed, once) {
            (&Deed::Write(cell, value), _) if cell.is_per_lane => {
                self.write(wave, self.placed(cell.index, context), value, each)
            }
            (&Deed::Store { space, alignment, size, address, value }, _) => {
                for lane in lanes_of(each) {
                    let request = Request {
                        space,
                        address: self.rows.0[address.row][lane],
                        size,
                        alignment,
                        lane: lane as u32,
                        is_write: true,
                    };
                    self.memory.access(request, self.rows.0[value.row][lane])?;
                }
            }
            (_, None) => {}
            (&Deed::Write(cell, value), Some(lane)) => {
                wave.row_mut(self.placed(cell.index, context))[0] =
                    self.rows.0[value.row][if value.is_per_lane { lane } else { 0 }];
            }
            (&Deed::Wait(counter, most), _) => wave.timing.wait(counter, most),
            (&Deed::Idle(states), _) => return Ok(Some(states)),
            (Deed::Stop(message), Some(lane)) => return Err(make_lane_fault(message.clone(), lane as u32)),
            (Deed::Trap, Some(lane)) => {
                let message = match self.find_unmet_requirement(wave, &wave.trap_inputs) {
                    Some(requirement) => format!("the trap handler is entered while {requirement}"),
                    None => "the program trapped".into(),
                };
                return Err(make_lane_fault(message, lane as u32));
            }
            (deed, Some(lane)) => {
                let present = wave.control.groups[0].lanes;
                self.transfer(wave, deed, if self.is_lockstep { present } else { each & present }, lane)?;
            }
        }
        Ok(None)
    }

    #[inline]
    fn write(&self, wave: &mut Wave, cell: u32, value: Slot, lanes: u64) {
        let (row, values) = (wave.row_mut(cell), &self.rows.0[value.row]);
        if lanes.count_ones() as usize == row.len() {
            row.copy_from_slice(&values[..row.len()]);
        } else {
            lanes_of(lanes).for_each(|lane| row[lane] = values[lane]);
        }
    }
}
