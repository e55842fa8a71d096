//! Type inference: narrows a set of types for each node until the constraints of a rule agree.
//!
//! Solving keeps no history. When it fails, constraints are taken away until only a clash is left,
//! and those are what the error shows.

use super::tree::NodeId;
use super::types::{Allowed, Relation, TypeSet, Universe};
use crate::records::Record;

/// Something that the type of a node must, or should, satisfy.
#[derive(Clone, Copy)]
pub struct Constraint<'r> {
    pub node: NodeId,
    pub demand: Demand,
    /// The type, class, operation or instruction that asks for it.
    pub origin: Record<'r>,
}

#[derive(Clone, Copy)]
pub enum Demand {
    In(Allowed),
    Same(NodeId),
    Related(Relation, NodeId),
    /// Applies only to a type that is still open.
    PreferablyIn(Allowed),
    PreferablySame(NodeId),
}

/// The constraints cannot all hold.
pub struct Clash;

/// The types that are still possible. It is kept from rule to rule for its buffers.
#[derive(Default)]
pub struct Solver {
    /// Nodes that must have one type form a tree, whose root has the set.
    leaders: Vec<u32>,
    sets: Vec<TypeSet>,
    is_pointer: Vec<bool>,
    relations: Vec<(Relation, usize, usize)>,
}

impl Solver {
    /// Applies the constraints that must hold.
    pub fn start<'a, 'r: 'a>(
        &mut self,
        universe: &Universe<'_, '_>,
        mode: usize,
        node_count: usize,
        constraints: impl Iterator<Item = &'a Constraint<'r>> + Clone,
    ) -> Result<(), Clash> {
        self.leaders.clear();
        self.leaders.extend(0..node_count as u32);
        self.sets.clear();
        self.sets.resize(node_count, universe.set(Allowed::ANY, 0) | universe.set(Allowed::VOID, 0));
        self.is_pointer.clear();
        self.is_pointer.resize(node_count, false);
        self.relations.clear();
        for constraint in constraints.clone() {
            if let Demand::Same(other) = constraint.demand {
                let (first, second) = (self.leader(constraint.node), self.leader(other));
                self.leaders[first.max(second)] = first.min(second) as u32;
            }
        }
        // A leader has a lower number than its followers, so one pass makes every path direct.
        for node in 0..node_count {
            self.leaders[node] = self.leaders[self.leaders[node] as usize];
        }
        for constraint in constraints {
            let leader = self.leader(constraint.node);
            match constraint.demand {
                Demand::In(allowed) => {
                    self.is_pointer[leader] |= matches!(allowed, Allowed::POINTER | Allowed::ADDRESS);
                    self.narrow(leader, universe.set(allowed, mode))?;
                }
                Demand::Related(relation, other) => self.relations.push((relation, leader, self.leader(other))),
                _ => {}
            }
        }
        self.propagate(universe)
    }

    pub fn set(&self, node: NodeId) -> TypeSet {
        self.sets[self.leader(node)]
    }

    pub fn is_open(&self, node: NodeId) -> bool {
        self.set(node).only().is_none()
    }

    pub fn is_pointer(&self, node: NodeId) -> bool {
        self.is_pointer[self.leader(node)]
    }

    /// Narrows an open type to `wanted`, if it can be one of those. Says whether it did.
    pub fn prefer(&mut self, universe: &Universe<'_, '_>, node: NodeId, wanted: TypeSet) -> Result<bool, Clash> {
        let applies = self.is_open(node) && !(self.set(node) & wanted).is_empty();
        if applies && self.narrow(self.leader(node), wanted)? {
            self.propagate(universe)?;
        }
        Ok(applies)
    }

    fn leader(&self, node: NodeId) -> usize {
        let mut node = node.index();
        while self.leaders[node] as usize != node {
            node = self.leaders[node] as usize;
        }
        node
    }

    /// Says whether the set shrank.
    fn narrow(&mut self, leader: usize, allowed: TypeSet) -> Result<bool, Clash> {
        let (old, new) = (self.sets[leader], self.sets[leader] & allowed);
        self.sets[leader] = new;
        if new.is_empty() { Err(Clash) } else { Ok(!old.is_within(new)) }
    }

    fn propagate(&mut self, universe: &Universe<'_, '_>) -> Result<(), Clash> {
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for index in 0..self.relations.len() {
                let (relation, left, right) = self.relations[index];
                has_changed |= self.narrow(left, universe.partners(relation, self.sets[right], true))?;
                has_changed |= self.narrow(right, universe.partners(relation, self.sets[left], false))?;
            }
        }
        Ok(())
    }

    /// Constraints that clash, and no longer do without any one of them. Empty if all of them can hold.
    pub fn smallest_clash<'r>(
        &mut self,
        universe: &Universe<'_, '_>,
        mode: usize,
        node_count: usize,
        constraints: &[Constraint<'r>],
    ) -> Vec<Constraint<'r>> {
        if self.start(universe, mode, node_count, constraints.iter()).is_ok() {
            return Vec::new();
        }
        let mut needed = constraints.to_vec();
        for index in (0..needed.len()).rev() {
            let others = needed[..index].iter().chain(&needed[index + 1..]);
            if self.start(universe, mode, node_count, others).is_err() {
                needed.remove(index);
            }
        }
        needed
    }
}
