//! The interpreter of the selection table: follows the switches, then tries the candidates best first.

use alloc::vec::Vec;

use smallvec::SmallVec;

use super::questions::{answer, constant, holds, is_same, natural_value};
use super::rows::{
    Action, ActionRow, BranchRow, CandidateRow, ComputationRow, HookRow, ModeTestRow, Place, RangeRow, SelectionRoot,
    Source, SourceRow, StateRow, SwitchRow, TreeRow, from_word,
};
use super::{Graph, Hook, HookCall, HookDispatch, Rule, Value, query};
use crate::table::{List, Ref, Row, Rows, Table};
use crate::{Operand, Operation, Register, Subtarget, expression};

/// The memory that a search works in. After a match it holds the covered nodes, root first, and the values.
pub(super) struct Buffers<N> {
    slots: Vec<N>,
    /// What is left of each list of candidates that the switches led to.
    pending: Vec<List<CandidateRow>>,
    pub covered: Vec<N>,
    pub values: Vec<Value<N>>,
    /// The operand cases that the match used.
    pub cases: Vec<Rule>,
    /// The answers to `Action::Selectable`, for a uniform and a divergent root.
    selectable: Vec<[Option<bool>; 2]>,
}

impl<N> Buffers<N> {
    pub fn new() -> Self {
        let (slots, covered, values) = (Vec::new(), Vec::new(), Vec::new());
        Self { slots, pending: Vec::new(), covered, values, cases: Vec::new(), selectable: Vec::new() }
    }
}

/// Where a rule's own nodes and values start: an operand's cases are matched in the midst of another rule.
#[derive(Clone, Copy)]
pub(super) struct Frame<N> {
    node: N,
    covered: usize,
    values: usize,
    cases: usize,
}

pub(super) struct Search<'a, G: Graph, H> {
    pub table: Table<'a>,
    header: &'a SelectionRoot,
    pub subtarget: &'a Subtarget,
    buffers: &'a mut Buffers<G::Node>,
    pub graph: &'a G,
    hooks: &'a mut H,
    root: G::Node,
}

impl<'a, G: Graph, H: HookDispatch<G>> Search<'a, G, H> {
    #[inline]
    pub fn new(
        table: Table<'a>,
        header: &'a SelectionRoot,
        subtarget: &'a Subtarget,
        buffers: &'a mut Buffers<G::Node>,
        graph: &'a G,
        hooks: &'a mut H,
        root: G::Node,
    ) -> Self {
        if buffers.slots.is_empty() {
            buffers.slots.resize(header.slots as usize + 1, root);
        }
        buffers.slots[0] = root;
        buffers.pending.clear();
        buffers.values.clear();
        buffers.cases.clear();
        buffers.covered.clear();
        buffers.covered.push(root);
        Self { table, header, subtarget, buffers, graph, hooks, root }
    }

    /// The best candidate that matches the root, or the missing hook on which that depends.
    #[inline]
    pub fn run(mut self, tree: TreeRow) -> Result<Option<CandidateRow>, Hook> {
        let Some(state) = self.entry(tree, self.root) else { return Ok(None) };
        Ok(self.best(state, self.frame(self.root))?.map(|candidate| self.table.get(candidate)))
    }

    fn best(&mut self, state: StateRow, frame: Frame<G::Node>) -> Result<Option<Ref<CandidateRow>>, Hook> {
        let first = self.buffers.pending.len();
        self.buffers.slots[0] = frame.node;
        self.explore(state);
        while let Some(reference) = self.next_candidate(first) {
            let candidate = self.table.get(reference);
            if self.subtarget.satisfies_all(self.table.list(candidate.predicates)) {
                if self.failing_action(&candidate, frame)?.is_none() {
                    self.buffers.pending.truncate(first);
                    return Ok(Some(reference));
                }
                self.unwind(frame);
            }
        }
        Ok(None)
    }

    #[inline(always)]
    pub fn frame(&self, node: G::Node) -> Frame<G::Node> {
        let Buffers { covered, values, cases, .. } = &*self.buffers;
        Frame { node, covered: covered.len(), values: values.len(), cases: cases.len() }
    }

    #[inline(always)]
    pub fn unwind(&mut self, frame: Frame<G::Node>) {
        self.buffers.covered.truncate(frame.covered);
        self.buffers.values.truncate(frame.values);
        self.buffers.cases.truncate(frame.cases);
    }

    /// The state in which matching `node` starts.
    #[inline(always)]
    pub fn entry(&self, tree: TreeRow, node: G::Node) -> Option<StateRow> {
        let by_operation = |operation: Operation| self.table.list(tree.by_operation).get(operation.0 as usize)?;
        Some(self.table.get(self.graph.operation(node).and_then(by_operation).or(tree.otherwise)?))
    }

    fn explore(&mut self, mut state: StateRow) {
        let table = self.table;
        loop {
            if state.candidates.length != 0 {
                self.buffers.pending.push(state.candidates);
            }
            let mut next = None;
            for switch in table.list(state.switches) {
                let (_, answer) = self.ask(&switch);
                if let Some(earlier) = branch(table.list(switch.branches), answer).and_then(|state| next.replace(state))
                {
                    self.explore(table.get(earlier));
                }
            }
            let Some(next) = next else { return };
            state = table.get(next);
        }
    }

    #[inline(always)]
    pub fn ask(&mut self, switch: &SwitchRow) -> (G::Node, u64) {
        let mut node = self.buffers.slots[switch.place.node()];
        if let Some(index) = switch.place.operand() {
            node = self.graph.operand(node, index);
            self.buffers.slots[switch.slot as usize] = node;
        }
        (node, answer(self.graph, switch.question, node))
    }

    /// Takes the best candidate from the pending lists from `first` on.
    #[inline(always)]
    fn next_candidate(&mut self, first: usize) -> Option<Ref<CandidateRow>> {
        let (table, pending) = (self.table, &mut self.buffers.pending);
        let best = match pending.len() - first {
            0 => return None,
            1 => first,
            _ => (first..pending.len()).min_by_key(|&index| table.get::<u32>(Ref::new(pending[index].start)))?,
        };
        let list = pending[best];
        if list.length == 1 {
            pending.swap_remove(best);
        } else {
            pending[best] = List::new(list.start + CandidateRow::WORDS as u32, list.length - 1);
        }
        Some(Ref::new(list.start))
    }

    /// Runs a candidate's actions, up to the first that fails.
    #[inline(always)]
    pub fn failing_action(
        &mut self,
        candidate: &CandidateRow,
        frame: Frame<G::Node>,
    ) -> Result<Option<ActionRow>, Hook> {
        for row in self.table.list(candidate.actions) {
            let node = self.node_at(row.place, frame);
            let succeeds = match row.action {
                _ if self.collect(row, node, frame) => true,
                Action::Cases => self.cases(self.table.get(Ref::new(row.argument)), node)?,
                Action::InRange => {
                    let RangeRow { low, high } = self.table.get(Ref::new(row.argument));
                    (low..=high).contains(&constant(self.graph, node))
                }
                Action::Uses => self.graph.use_count(node) == row.argument as usize,
                _ => self.act(row, node, candidate, frame)?,
            };
            if !succeeds {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    /// Carries out an action that [only collects](Action::only_collects), and says whether it was one.
    #[inline(always)]
    fn collect(&mut self, row: ActionRow, node: G::Node, frame: Frame<G::Node>) -> bool {
        let value = match row.action {
            Action::Cover => {
                self.buffers.covered.push(node);
                return true;
            }
            Action::Input => Value::Node(node),
            Action::Answer => Value::from(answer(self.graph, from_word(row.argument), node) as i64),
            Action::Symbol => Value::Symbol(node),
            Action::Literal => self.value(self.table.get(Ref::new(row.argument)), frame),
            _ => return false,
        };
        self.buffers.values.push(value);
        true
    }

    #[inline(always)]
    pub fn node_at(&self, place: Place, frame: Frame<G::Node>) -> G::Node {
        let node = place.node().checked_sub(1).map_or(frame.node, |index| self.buffers.covered[frame.covered + index]);
        place.operand().map_or(node, |index| self.graph.operand(node, index))
    }

    /// Carries out one of the rarer actions, and says whether it succeeded.
    #[inline(never)]
    fn act(
        &mut self,
        row: ActionRow,
        node: G::Node,
        candidate: &CandidateRow,
        frame: Frame<G::Node>,
    ) -> Result<bool, Hook> {
        let (graph, argument) = (self.graph, row.argument);
        match row.action {
            Action::CoverEffect if !graph.may_fold(node, self.root) => return Ok(false),
            Action::CoverEffect => self.buffers.covered.push(node),
            Action::Operand => self.buffers.values.push(natural_value(graph, node)),
            Action::Rest => {
                let rest = (argument as usize..graph.operand_count(node)).map(|index| graph.operand(node, index));
                self.buffers.values.extend(rest.map(|operand| natural_value(graph, operand)));
            }
            Action::Same => return Ok(is_same(graph, node, self.node_at(from_word(argument), frame))),
            Action::SameDetail => {
                let detail = |node| (graph.condition(node), graph.named_type(node));
                return Ok(detail(node) == detail(self.node_at(from_word(argument), frame)));
            }
            Action::Mode => {
                let ModeTestRow { relevant, accepted } = self.table.get(Ref::new(argument));
                return Ok(accepted >> self.find_mode(relevant, node, frame)? & 1 != 0);
            }
            Action::When => return Ok(self.compute(argument, frame).is_some_and(|value| value != 0)),
            Action::Compute => {
                return Ok(self.compute(argument, frame).map(|value| self.buffers.values.push(value.into())).is_some());
            }
            Action::Hook => return self.hook(self.table.get(Ref::new(argument)), node, frame),
            Action::Selectable => return Ok(self.is_selectable(candidate, argument as usize)),
            _ => return Ok(holds(graph, &self.table, row, node)),
        }
        Ok(true)
    }

    /// The number of the first of the `relevant` hardware modes that applies, or 0 for the default.
    fn find_mode(&mut self, relevant: u32, node: G::Node, frame: Frame<G::Node>) -> Result<u32, Hook> {
        let (table, subtarget) = (self.table, self.subtarget);
        'modes: for (mode, number) in table.list(self.header.modes).zip(1..) {
            let has_features = relevant >> number & 1 != 0
                && table.list(mode.on).all(|feature| subtarget.has(feature))
                && !table.list(mode.off).any(|feature| subtarget.has(feature))
                && subtarget.satisfies_all(table.list(mode.predicates));
            if has_features {
                for hook in table.list(mode.hooks) {
                    if !self.hook(hook, node, frame)? {
                        continue 'modes;
                    }
                }
                return Ok(number);
            }
        }
        Ok(0)
    }

    /// Adds the values of the first case that fits.
    #[inline(always)]
    fn cases(&mut self, tree: TreeRow, node: G::Node) -> Result<bool, Hook> {
        let Some(state) = self.entry(tree, node) else { return Ok(false) };
        if !state.is_decided {
            return self.search_cases(state, node);
        }
        // Most operands are a register or a constant, which their operation alone tells.
        let (case, frame) = (self.table.get::<CandidateRow>(Ref::new(state.candidates.start)), self.frame(node));
        for row in self.table.list(case.actions) {
            self.collect(row, node, frame);
        }
        self.buffers.cases.push(case.rule);
        Ok(true)
    }

    fn search_cases(&mut self, state: StateRow, node: G::Node) -> Result<bool, Hook> {
        let frame = self.frame(node);
        let Some(case) = self.best(state, frame)?.map(|case| self.table.get(case)) else { return Ok(false) };
        if let Some(order) = self.table.list(case.steps).next() {
            let own = self.buffers.values.len();
            for source in self.table.list(order.operands) {
                let value = self.value(source, frame);
                self.buffers.values.push(value);
            }
            self.buffers.values.drain(frame.values..own);
        }
        self.buffers.cases.push(case.rule);
        Ok(true)
    }

    #[inline(always)]
    fn value(&self, row: SourceRow, frame: Frame<G::Node>) -> Value<G::Node> {
        Value::Operand(match row.source {
            Source::Value => return self.buffers.values[frame.values + row.number as usize],
            Source::Immediate => Operand::Immediate(row.number),
            Source::Register => Operand::Register(Register::physical(row.number as u32)),
            _ => Operand::Absent,
        })
    }

    fn compute(&self, reference: u32, frame: Frame<G::Node>) -> Option<i64> {
        let row: ComputationRow = self.table.get(Ref::new(reference));
        let mut parameters = SmallVec::<i64, 8>::new();
        for source in self.table.list(row.parameters) {
            parameters.push(self.value(source, frame).immediate()?);
        }
        let value = expression::evaluate(&self.table, row.expression, &parameters)?;
        Some(value << row.unused_bits >> row.unused_bits)
    }

    /// A hook that gives another number of values than the description says is taken for missing.
    #[cold]
    fn hook(&mut self, row: HookRow, node: G::Node, frame: Frame<G::Node>) -> Result<bool, Hook> {
        let arguments: SmallVec<_, 4> =
            self.table.list(row.arguments).map(|source| self.value(source, frame)).collect();
        let expected = self.buffers.values.len() + row.results as usize;
        let call = HookCall { graph: self.graph, node, arguments: &arguments, results: &mut self.buffers.values };
        let answer = self.hooks.call(row.hook, call);
        answer.ok().filter(|&accepts| !accepts || self.buffers.values.len() == expected).ok_or(row.hook)
    }

    fn is_selectable(&mut self, candidate: &CandidateRow, number: usize) -> bool {
        let is_divergent = self.graph.is_divergent(self.root);
        let known = &mut self.buffers.selectable;
        known.resize(known.len().max(number + 1), [None; 2]);
        *known[number][usize::from(is_divergent)].get_or_insert_with(|| {
            query::are_selectable(self.table, self.header, self.subtarget, candidate.steps, is_divergent)
        })
    }
}

/// Where an answer leads. Most switches have a few branches, which a scan finds soonest.
#[inline(always)]
fn branch(mut branches: Rows<'_, BranchRow>, answer: u64) -> Option<Ref<StateRow>> {
    let found = if branches.len() <= 8 {
        branches.find(|branch| branch.answer == answer)
    } else {
        branches.search(answer, |branch| branch.answer)
    };
    found.map(|branch| branch.state)
}
