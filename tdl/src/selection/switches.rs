//! Merges the facts of a set's candidates into a tree of switches, in which they share their common beginnings.

use tdl_runtime::selection::rows::{BranchRow, CandidateRow, Place, StateRow, SwitchRow, TreeRow};
use tdl_runtime::table::Ref;

use super::set::Set;
use super::shape::{ROOT_OPERATION, Slots};
use super::tree::{Question, Role};
use crate::table::TableBuilder;

/// Writes the tree. A candidate that does not ask for the root's operation is listed under every operation that another asks for.
pub fn write(set: &Set<'_>, slots: &Slots, table: &mut TableBuilder) -> TreeRow {
    let (mut by_operation, mut any) = (Vec::new(), Vec::new());
    for (rank, candidate) in (0..).zip(&set.candidates) {
        match set.pools.facts(candidate).next().filter(|fact| fact.subject() == ROOT_OPERATION) {
            Some(fact) => by_operation.extend(fact.answers.as_slice().iter().map(|&number| (number as u32, rank))),
            None => any.push(Member { rank, asked: 0 }),
        }
    }
    by_operation.sort_unstable();
    let (waiting, finished, branches, switches) = Default::default();
    let mut writer = Writer { set, slots, table, waiting, finished, branches, switches };
    let mut states = vec![None; by_operation.last().map_or(0, |last| last.0 as usize + 1)];
    for group in by_operation.chunk_by(|left, right| left.0 == right.0) {
        let own = group.iter().map(|&(_, rank)| Member { rank, asked: 1 });
        let mut members: Vec<_> = own.chain(any.iter().copied()).collect();
        members.sort_unstable();
        states[group[0].0 as usize] = Some(writer.entry(&members));
    }
    let otherwise = (!any.is_empty()).then(|| writer.entry(&any));
    TreeRow { by_operation: table.list(&states), otherwise }
}

/// A candidate on its way down the tree, and how many of its facts have been asked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    rank: u32,
    asked: u32,
}

/// A member, with the question and the answer that lead it on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Waiting {
    subject: (u32, Question),
    answer: u64,
    member: Member,
}

struct Writer<'a, 'r> {
    set: &'a Set<'r>,
    slots: &'a Slots,
    table: &'a mut TableBuilder,
    // Stacks, of which each state under way has a part.
    waiting: Vec<Waiting>,
    finished: Vec<CandidateRow>,
    branches: Vec<BranchRow>,
    switches: Vec<SwitchRow>,
}

impl Writer<'_, '_> {
    /// The state in which `members`, best first, start.
    fn entry(&mut self, members: &[Member]) -> Ref<StateRow> {
        let (first, table) = (&self.set.candidates[members[0].rank as usize], self.table.as_table());
        let is_decided = matches!(self.set.role, Role::Case(_))
            && self.set.pools.facts(first).len() == members[0].asked as usize
            && first.row.predicates.length + first.row.steps.length == 0
            && table.list(first.row.actions).all(|row| row.action.only_collects() && row.place == Place::at(0));
        members[..if is_decided { 1 } else { members.len() }].iter().for_each(|&member| self.admit(member));
        let state = StateRow { is_decided, ..self.state(0, 0) };
        self.table.row(state)
    }

    /// Lets a member into the next state, where it either ends or waits for the answer to its next question.
    fn admit(&mut self, Member { rank, asked }: Member) {
        let candidate = &self.set.candidates[rank as usize];
        let Some(fact) = self.set.pools.switched_fact(candidate, asked) else {
            return self.finished.push(candidate.row);
        };
        let (subject, member) = (fact.subject(), Member { rank, asked: asked + 1 });
        self.waiting.extend(fact.answers.as_slice().iter().map(|&answer| Waiting { subject, answer, member }));
    }

    /// The state of the members that have been admitted since the stacks had these heights.
    fn state(&mut self, first_waiting: usize, first_finished: usize) -> StateRow {
        self.waiting[first_waiting..].sort_unstable();
        let (mut next, first_switch) = (first_waiting, self.switches.len());
        while let Some(&Waiting { subject: subject @ (slot, question), .. }) = self.waiting.get(next) {
            let first_branch = self.branches.len();
            while self.waiting.get(next).is_some_and(|waiting| waiting.subject == subject) {
                next += self.branch(next);
            }
            let branches = self.table.unshared_list(&self.branches[first_branch..]);
            self.branches.truncate(first_branch);
            self.switches.push(SwitchRow { question, place: self.slots.places[slot as usize], slot, branches });
        }
        let candidates = self.table.unshared_list(&self.finished[first_finished..]);
        let switches = self.table.unshared_list(&self.switches[first_switch..]);
        self.waiting.truncate(first_waiting);
        self.finished.truncate(first_finished);
        self.switches.truncate(first_switch);
        StateRow { candidates, switches, is_decided: false }
    }

    /// Adds the branch of the members from `first` on that wait for one answer, and says how many they are.
    fn branch(&mut self, first: usize) -> usize {
        let Waiting { subject, answer, .. } = self.waiting[first];
        let count = self.waiting[first..].iter().take_while(|it| (it.subject, it.answer) == (subject, answer)).count();
        let (first_waiting, first_finished) = (self.waiting.len(), self.finished.len());
        (first..first + count).for_each(|index| self.admit(self.waiting[index].member));
        let state = self.state(first_waiting, first_finished);
        self.branches.push(BranchRow { answer, state: Ref::new(self.table.unshared_list(&[state]).start) });
        count
    }
}
