//! Takes the wave along its route: keeps the mask of each block at which lanes wait, sets EXEC, and skips blocks that no lane runs.
//!
//! A block's mask is valid wherever the route lists the block as waited at. An edge that comes from elsewhere clears it first.

use std::cell::OnceCell;

use smallvec::SmallVec;
use tdl_defs::amdgpu::{TARGET, opcodes};
use tdl_runtime::{Label, Opcode, Operand, Properties};

use super::{Argument, Placer, read, write};
use crate::allocation::{Action, Bank, Slice};
use crate::amdgpu::shapes::Unit;
use crate::divergence::{Exit, Route, find_joined_branches};
use crate::error::Result;
use crate::ir::{Function, InstructionId, Kind, Value};

/// A block of at most this many harmless instructions runs even if no lane needs it.
const SHORT_BLOCK: usize = 10;
/// The most masks that a function may clear: so many, and so many more for each block.
/// An edge clears every mask that its target adds, so a function could need the square of its size.
const MAX_CLEARED_MASKS: usize = 1 << 16;
const MAX_CLEARED_MASKS_PER_BLOCK: usize = 8;

#[derive(Clone, Default)]
struct BlockFlow {
    /// The lanes that wait at it.
    mask: Option<Slice>,
    /// Whether the wave can come with lanes running that are bound elsewhere. Then those bound here go to the mask too.
    replaces_exec: bool,
    may_be_empty: bool,
    /// Each phi of a successor, with the value that it takes from here.
    outgoing: Vec<(Value, Value)>,
}

pub(super) struct Flow {
    exits: Vec<Exit>,
    blocks: Vec<BlockFlow>,
    /// The result of [`find_joined_branches`], once a divergent branch has needed it.
    joined_branches: OnceCell<Vec<bool>>,
    /// The variable through which each phi gets its value.
    carriers: rustc_hash::FxHashMap<Value, Slice>,
    /// From a block of the program to a label: the wave's edges, and a lane's.
    edges: [Vec<(u32, Label)>; 2],
    /// The first labels are the blocks' positions.
    label_count: u32,
    cleared_mask_count: usize,
}

impl Flow {
    pub fn new(function: &Function) -> (Self, Route) {
        let mut positions = vec![0; function.block_count()];
        function.order.iter().enumerate().for_each(|(position, block)| positions[block.0 as usize] = position);
        let target = |id: InstructionId| match function.inputs(id).last() {
            Some(Operand::Label(label)) => positions[label.0 as usize],
            _ => 0,
        };
        let exit = |&block| match function[block][function.terminator_position(&TARGET, block)..] {
            [branch, jump] if function[branch].kind == opcodes::BRANCH_DIVERGENT.into() => {
                Exit::Divergent([target(branch), target(jump)])
            }
            [branch, jump] => Exit::Uniform([target(branch), target(jump)]),
            [jump] if function[jump].kind != Kind::Return => Exit::Jump(target(jump)),
            _ => Exit::Return,
        };
        let exits: Vec<_> = function.order.iter().map(exit).collect();
        let mut route = Route::new(&exits);
        route.settle(|_, position| (exits[position], false));
        let mut blocks = vec![BlockFlow::default(); exits.len()];
        for (position, exit) in exits.iter().enumerate() {
            blocks[position].may_be_empty |= route.is_awaited(position);
            for (targets, next) in exit.ways().filter_map(|targets| Some((targets, route.next(position, targets)?))) {
                blocks[next].replaces_exec |= !targets.contains(&next);
                blocks[next].may_be_empty |= targets.len() > 1 && next > position;
            }
            for &phi in function.phis(function.order[position]) {
                let entries = function.phi_entries(phi);
                entries.for_each(|(value, from)| {
                    blocks[positions[from.0 as usize]].outgoing.push((function.result(phi), value))
                });
            }
        }
        let label_count = exits.len() as u32;
        (
            Self {
                exits,
                blocks,
                joined_branches: OnceCell::new(),
                carriers: Default::default(),
                edges: Default::default(),
                label_count,
                cleared_mask_count: 0,
            },
            route,
        )
    }
}

impl Placer<'_> {
    pub(super) fn block(&mut self, position: usize) -> Result<()> {
        let (function, block) = (self.function, self.function.order[position]);
        (self.position, self.depth, self.origin) = (position, self.route.depth(position) as u32, None);
        let (body, terminators) = function[block].split_at(function.terminator_position(&TARGET, block));
        self.start_block(Label(position as u32));
        if position == 0 {
            self.receive_inputs()?;
        }
        self.enter(body);
        for &id in body {
            match function[id].kind {
                Kind::PHI => self.receive_phi(function.result(id)),
                _ => self.instruction(id)?,
            }
        }
        self.origin = terminators.first().copied();
        for (phi, value) in std::mem::take(&mut self.flow.blocks[position].outgoing) {
            let (carrier, words) = (self.carrier(phi), self.words_of(value));
            self.fill(carrier, &words);
        }
        let exit = self.flow.exits[position];
        exit.targets().iter().for_each(|&target| self.edge(Bank::Vector, Label(target as u32)));
        match exit {
            Exit::Return => self.leave_function(terminators.first().copied())?,
            Exit::Jump(target) => self.leave_together(target),
            Exit::Uniform(targets) => self.leave_uniformly(terminators[0], targets),
            Exit::Divergent(targets) => self.leave_divergently(function.inputs(terminators[0])[0], targets),
        }
        let mask_limit = MAX_CLEARED_MASKS + MAX_CLEARED_MASKS_PER_BLOCK * function.order.len();
        if self.flow.cleared_mask_count > mask_limit {
            return Err(self.declaration.unsupported(format_args!(
                "a function whose divergent branches must clear more than {mask_limit} lane masks"
            )));
        }
        Ok(())
    }

    fn carrier(&mut self, phi: Value) -> Slice {
        let data = &self.function[phi];
        let (bank, size) = (if data.is_divergent { Bank::Vector } else { Bank::Scalar }, self.chip.words(data.ty));
        *self.flow.carriers.entry(phi).or_insert_with(|| self.placed.program.variable(bank, size, false))
    }

    fn receive_phi(&mut self, phi: Value) {
        let carrier = self.carrier(phi);
        let own = self.define(phi, self.placed.program.bank(carrier), true);
        self.placed.program.push_copy(Action::Copy, own, carrier);
    }

    fn mask(&mut self, position: usize) -> Slice {
        let size = self.chip.mask_words();
        *self.flow.blocks[position].mask.get_or_insert_with(|| self.placed.program.variable(Bank::Scalar, size, false))
    }

    fn edge(&mut self, bank: Bank, to: Label) {
        self.flow.edges[bank as usize].push((self.placed.labels.len() as u32 - 1, to));
    }

    pub(super) fn branch(&mut self, opcode: Opcode, to: Label) {
        self.emit(opcode, &[Argument::Plain(to.into())]);
        self.edge(Bank::Scalar, to);
    }

    fn new_label(&mut self) -> Label {
        self.flow.label_count += 1;
        Label(self.flow.label_count - 1)
    }

    /// Starts a block that the current one runs into.
    pub(super) fn continue_in_new_block(&mut self) -> Label {
        let label = self.new_label();
        [Bank::Scalar, Bank::Vector].into_iter().for_each(|bank| self.edge(bank, label));
        self.start_block(label);
        label
    }

    /// Switches on the lanes that have waited, and goes on to the next such block if there are none at all.
    fn enter(&mut self, body: &[InstructionId]) {
        let (position, exec) = (self.position, self.masks.exec.into());
        if self.route.is_awaited(position) {
            let mask = read(self.mask(position));
            if self.flow.blocks[position].replaces_exec {
                self.emit(self.masks.copy, &[exec, mask]);
            } else {
                self.emit(self.masks.or, &[exec, exec, mask]);
            }
        }
        if let Some(next) = self.route.next(position, &[])
            && self.flow.blocks[position].may_be_empty
            && !self.may_run_empty(body)
        {
            self.clear_masks(next, &[]);
            self.branch(opcodes::S_CBRANCH_EXECZ, Label(next as u32));
            self.continue_in_new_block();
        }
    }

    /// Whether the block is short, does nothing without lanes, and leads only to blocks that check for lanes themselves.
    fn may_run_empty(&self, body: &[InstructionId]) -> bool {
        let is_checked = match self.flow.exits[self.position] {
            Exit::Jump(target) => target > self.position && self.route.is_awaited(target),
            exit => matches!(exit, Exit::Divergent(_)),
        };
        let mut cost = 0;
        is_checked
            && body.iter().all(|&id| {
                let Kind::Target(opcode) = self.function[id].kind else { return false };
                let shape = self.shape(opcode);
                cost += match shape.unit {
                    _ if opcode.index() < Opcode::STANDARD_NAMES.len() => 0,
                    _ if shape.is(Properties::PSEUDO) => 1,
                    Unit::Scalar | Unit::Vector => 1,
                    Unit::VectorMemory | Unit::DataShare => SHORT_BLOCK / 2,
                    _ => return false,
                };
                cost <= SHORT_BLOCK && !shape.is(Properties::SIDE_EFFECTS | Properties::CONVERGENT)
            })
    }

    /// Clears the masks that `next` relies on and that are not valid yet; those of `recorded` have just been made so.
    fn clear_masks(&mut self, next: usize, recorded: &[usize]) {
        let (route, position) = (self.route, self.position);
        let mut clear_mask = |block| {
            if !recorded.contains(&block) {
                self.flow.cleared_mask_count += 1;
                let mask = self.mask(block);
                self.emit(self.masks.copy, &[write(mask), 0.into()]);
            }
        };
        route.visit_newly_waiting(position, next, &mut clear_mask);
        if route.is_awaited(next) && !route.is_waiting(position, next) {
            clear_mask(next);
        }
    }

    fn is_valid(&self, block: usize) -> bool {
        self.route.is_waiting(self.position, block)
    }

    /// Whether lanes bound for `target` must wait in its mask when the wave goes to `next`.
    fn must_record(&self, target: usize, next: usize) -> bool {
        target != next || self.flow.blocks[next].replaces_exec
    }

    /// Adds lanes to a block's mask: those of one operand, or what an instruction makes of two.
    fn record(&mut self, target: usize, opcode: Opcode, sources: &[Argument]) {
        let (mask, is_valid) = (self.mask(target), self.is_valid(target));
        let lanes = match *sources {
            [lanes] if is_valid => lanes,
            [Argument::Variable(lanes, _)] => return self.placed.program.push_copy(Action::Copy, mask, lanes),
            _ => {
                let lanes =
                    if is_valid { self.placed.program.variable(Bank::Scalar, mask.size.into(), true) } else { mask };
                self.emit(opcode, &[write(lanes)].iter().chain(sources).copied().collect::<SmallVec<_, 3>>());
                read(lanes)
            }
        };
        if is_valid {
            self.emit(self.masks.or, &[write(mask), read(mask), lanes]);
        }
    }

    fn go_to(&mut self, next: usize, recorded: &[usize]) {
        self.clear_masks(next, recorded);
        self.branch(opcodes::S_BRANCH, Label(next as u32));
    }

    fn leave_together(&mut self, target: usize) {
        let next = self.route.next(self.position, &[target]).unwrap_or(target);
        let is_recorded = self.must_record(target, next);
        if is_recorded {
            self.record(target, self.masks.copy, &[self.masks.exec.into()]);
        }
        self.go_to(next, &[target][..is_recorded.into()]);
    }

    /// Each way gets a block of its own for its masks, which vanishes if it stays empty.
    fn leave_uniformly(&mut self, branch: InstructionId, [taken, otherwise]: [usize; 2]) {
        if self.function[branch].kind == opcodes::BRANCH_UNIFORM.into() {
            self.test_mask(self.function.inputs(branch)[0]);
        }
        let ways = [(otherwise, self.new_label()), (taken, self.new_label())];
        self.branch(opcodes::S_CBRANCH_SCC1, ways[1].1);
        self.branch(opcodes::S_BRANCH, ways[0].1);
        // The way to the next block comes last, so that it can run into that.
        for index in if otherwise == self.position + 1 { [1, 0] } else { [0, 1] } {
            self.start_block(ways[index].1);
            self.leave_together(ways[index].0);
        }
    }

    fn leave_divergently(&mut self, condition: Operand, targets: [usize; 2]) {
        let (masks, exec, is_within) = (self.masks, Argument::from(self.masks.exec), self.is_within_exec(condition));
        let condition = self.scalar_source(condition, &mut None);
        let next = self.route.next(self.position, &targets).unwrap_or(targets[0]);
        let recorded: SmallVec<usize, 2> =
            targets.into_iter().filter(|&target| self.must_record(target, next)).collect();
        if recorded[..] == targets[1..] && !self.is_valid(targets[1]) && self.is_joined() {
            let mask = self.mask(targets[1]);
            self.emit(masks.save_and, &[write(mask), condition]);
            return self.go_to(next, &recorded);
        }
        for &target in &recorded {
            match (target == targets[0], is_within) {
                (true, true) => self.record(target, masks.copy, &[condition]),
                (true, false) => self.record(target, masks.and, &[exec, condition]),
                (false, _) => self.record(target, masks.and_not, &[exec, condition]),
            }
        }
        if !recorded.contains(&next) {
            self.emit(if next == targets[0] { masks.and } else { masks.and_not }, &[exec, exec, condition]);
        }
        if next > self.position {
            return self.go_to(next, &recorded);
        }
        self.clear_masks(next, &recorded);
        self.branch(opcodes::S_CBRANCH_EXECNZ, Label(next as u32));
        self.continue_in_new_block();
        self.go_to(self.route.next(self.position, &recorded).unwrap_or(next), &recorded);
    }

    /// Whether every lane that leaves the current block reaches its second target, before any block beyond that.
    fn is_joined(&self) -> bool {
        self.flow.joined_branches.get_or_init(|| find_joined_branches(&self.flow.exits))[self.position]
    }

    /// Ends the program's blocks, and gives them their predecessors.
    pub(super) fn join_blocks(&mut self) {
        let program = &mut self.placed.program;
        let mut end = program.steps.len();
        program
            .blocks
            .iter_mut()
            .rev()
            .for_each(|block| block.steps.end = std::mem::replace(&mut end, block.steps.start));
        let mut blocks = vec![0; self.flow.label_count as usize];
        self.placed.labels.iter().enumerate().for_each(|(block, label)| blocks[label.0 as usize] = block);
        for (bank, edges) in self.flow.edges.iter().enumerate() {
            edges.iter().for_each(|&(from, to)| program.blocks[blocks[to.0 as usize]].predecessors[bank].push(from));
        }
    }
}
