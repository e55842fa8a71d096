//! A statement's meaning as the executor takes it: steps that compute rows of values, and then deeds that use them.

use std::ops::Range;

use smallvec::SmallVec;
use tdl_runtime::Register;
use tdl_runtime::meaning::{Counter, Units};

use crate::effects::{Arrival, space};
use crate::graph::{Graph, Id, Input, MAX_ARGUMENTS, Node, Op};
use crate::refusal::{Refusal, Result};
use crate::registers::Cell;
use crate::value::Value;

/// What all the statements of one [`Pattern`](super::compile::Pattern) do. It names their registers and cells by stand-ins.
#[derive(Default)]
pub(super) struct Code {
    /// The cells that it takes as constants, and their values.
    pub assumed: Vec<(u32, u64)>,
    pub steps: Vec<Step>,
    pub rows: usize,
    pub deeds: Vec<Guarded>,
    /// Whether one lane's result can depend on another lane, or on one that is off.
    pub crosses_lanes: bool,
    /// Whether it knows where its statement is, and so serves no other.
    pub has_address: bool,
    pub read_cells: Units,
    pub written_cells: Units,
    pub written: Vec<Register>,
}

/// Where a node's values are while an instruction runs. One of more than 64 bits takes two rows.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub row: usize,
    pub is_wide: bool,
    pub is_per_lane: bool,
}

pub(super) struct Step {
    pub node: Node,
    pub result: Slot,
    pub arguments: SmallVec<Slot, MAX_ARGUMENTS>,
    pub update: Option<Box<Update>>,
    /// Whether some user looks at other lanes than the first.
    pub is_spread: bool,
}

/// The new value of an atomic operation, as a function of the old one and the operands.
pub(super) struct Update {
    pub graph: Graph,
    pub order: Vec<Id>,
    pub inputs: Vec<Id>,
    pub result: Id,
}

pub(super) enum Deed {
    Write(Cell, Slot),
    Store { space: u32, alignment: u32, size: u32, address: Slot, value: Slot },
    Branch(Slot),
    Invoke { callee: Slot, results: SmallVec<Range<u32>, 1>, arguments: Vec<Range<u32>> },
    Leave,
    End,
    Barrier,
    NamedBarrier(Arrival<Slot>),
    Wait(Counter, u32),
    Idle(u32),
    Trap,
    Stop(String),
}

pub(super) struct Guarded {
    pub guard: Option<Slot>,
    pub in_all_lanes: bool,
    pub deed: Deed,
}

/// The code so far.
#[derive(Default)]
pub(super) struct Layout {
    pub code: Code,
    /// The step that computes each node.
    steps: Vec<Option<usize>>,
}

impl Layout {
    /// Where a node's values will be, in every lane. Adds the steps that compute them.
    pub fn slot(&mut self, graph: &Graph, root: Id) -> Result<Slot> {
        let slot = self.lean_slot(graph, root)?;
        self.step(root).is_spread = true;
        Ok(slot)
    }

    /// The same, but a value that all lanes share may be only in the first.
    pub fn lean_slot(&mut self, graph: &Graph, root: Id) -> Result<Slot> {
        self.steps.resize(graph.len(), None);
        if self.steps[root.index()].is_none() {
            graph.reachable([root]).into_iter().try_for_each(|id| self.add(graph, id))?;
        }
        Ok(self.step(root).result)
    }

    fn step(&mut self, id: Id) -> &mut Step {
        &mut self.code.steps[self.steps[id.index()].expect("a node's arguments are laid out before it")]
    }

    fn add(&mut self, graph: &Graph, id: Id) -> Result<()> {
        if self.steps[id.index()].is_some() {
            return Ok(());
        }
        let node = graph[id].clone();
        let arguments: SmallVec<Slot, MAX_ARGUMENTS> = node.arguments.iter().map(|&id| self.step(id).result).collect();
        let is_per_lane = match node.op {
            Op::Input(Input::Cell { is_per_lane, .. }) => is_per_lane,
            Op::Input(input) => matches!(input, Input::LaneId | Input::ThreadId(_)),
            Op::Ballot => false,
            Op::Load { space, .. } if !space::is_common(space) => true,
            Op::Atomic { .. } => true,
            Op::ReadLane => arguments.iter().all(|argument| argument.is_per_lane),
            _ => arguments.iter().any(|argument| argument.is_per_lane),
        };
        if is_per_lane || matches!(node.op, Op::Load { .. } | Op::ReadLane) {
            node.arguments.iter().for_each(|&id| self.step(id).is_spread = true);
        }
        if let Op::Input(Input::Cell { index, .. }) = node.op {
            self.code.read_cells.push(index);
        }
        self.code.crosses_lanes |= matches!(node.op, Op::Ballot | Op::ReadLane);
        let result = Slot { row: self.code.rows, is_wide: node.width > 64, is_per_lane };
        self.code.rows += 1 + usize::from(result.is_wide);
        self.steps[id.index()] = Some(self.code.steps.len());
        self.code.steps.push(Step { update: update(&node)?, node, result, arguments, is_spread: false });
        Ok(())
    }
}

fn update(node: &Node) -> Result<Option<Box<Update>>> {
    let Op::Atomic { operation, value_type, .. } = node.op else { return Ok(None) };
    if node.width > 64 {
        return Err(Refusal::Unknown("an atomic operation on more than 64 bits is not simulated".into()));
    }
    let mut graph = Graph::default();
    let inputs: Vec<Id> =
        (1..node.arguments.len() as u32).map(|index| graph.input(Input::Variable(index), node.width)).collect();
    let values: Vec<Value> = inputs.iter().map(|&id| Value::new(value_type, id)).collect();
    let result = graph.atomic_update(operation, &values[0], &values[1..])?;
    let result = graph.whole(&result)?;
    Ok(Some(Box::new(Update { order: graph.reachable([result]), graph, inputs, result })))
}
