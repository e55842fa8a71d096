//! Immutable sets of block positions that share their structure.
//!
//! Neighbouring blocks have nearly equal sets of waiting lanes, and a set is as large as branches are deeply nested. A set is
//! therefore a binary trie whose equal nodes are stored once, so an operation costs only as much as its operands differ.

use rustc_hash::FxHashMap;

/// A handle into a [`PositionSets`]. Equal sets have equal handles.
///
/// At height 0 it is a bitmap of 64 positions, and above that the index of a pair of halves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct PositionSet(u64);

impl PositionSet {
    pub const EMPTY: Self = Self(0);
}

/// The nodes of all sets. Up to 64 positions need none.
pub(super) struct PositionSets {
    height: u32,
    /// The lower and upper half of the node with each index from 1.
    nodes: Vec<[PositionSet; 2]>,
    indices: FxHashMap<[PositionSet; 2], PositionSet>,
}

/// How many positions a node at `height` covers.
fn count_positions(height: u32) -> usize {
    64 << height
}

impl PositionSets {
    /// For sets of positions below `position_count`.
    pub fn new(position_count: usize) -> Self {
        let height = position_count.div_ceil(64).next_power_of_two().ilog2();
        Self { height, nodes: Vec::new(), indices: FxHashMap::default() }
    }

    fn get_halves(&self, set: PositionSet) -> [PositionSet; 2] {
        set.0.checked_sub(1).map_or([PositionSet::EMPTY; 2], |index| self.nodes[index as usize])
    }

    fn intern_node(&mut self, halves: [PositionSet; 2]) -> PositionSet {
        if halves == [PositionSet::EMPTY; 2] {
            return PositionSet::EMPTY;
        }
        *self.indices.entry(halves).or_insert_with(|| {
            self.nodes.push(halves);
            PositionSet(self.nodes.len() as u64)
        })
    }

    pub fn contains(&self, set: PositionSet, position: usize) -> bool {
        let select_half = |set, height| self.get_halves(set)[position / count_positions(height) % 2];
        (0..self.height).rev().fold(set, select_half).0 >> (position % 64) & 1 != 0
    }

    pub fn get_minimum(&self, mut set: PositionSet) -> Option<usize> {
        if set == PositionSet::EMPTY {
            return None;
        }
        let mut start = 0;
        for height in (0..self.height).rev() {
            let halves = self.get_halves(set);
            let side = usize::from(halves[0] == PositionSet::EMPTY);
            (set, start) = (halves[side], start + side * count_positions(height));
        }
        Some(start + set.0.trailing_zeros() as usize)
    }

    /// `set` with `position`, or without it.
    pub fn set_membership(&mut self, set: PositionSet, position: usize, is_member: bool) -> PositionSet {
        if self.contains(set, position) == is_member { set } else { self.toggle_position(set, position, self.height) }
    }

    fn toggle_position(&mut self, set: PositionSet, position: usize, height: u32) -> PositionSet {
        let Some(lower_height) = height.checked_sub(1) else { return PositionSet(set.0 ^ 1 << (position % 64)) };
        let (mut halves, side) = (self.get_halves(set), position / count_positions(lower_height) % 2);
        halves[side] = self.toggle_position(halves[side], position, lower_height);
        self.intern_node(halves)
    }

    pub fn compute_union(&mut self, first: PositionSet, second: PositionSet) -> PositionSet {
        self.merge_nodes(first, second, self.height)
    }

    fn merge_nodes(&mut self, first: PositionSet, second: PositionSet, height: u32) -> PositionSet {
        if height == 0 || first == second || first == PositionSet::EMPTY || second == PositionSet::EMPTY {
            return PositionSet(first.0 | second.0);
        }
        let (first, second) = (self.get_halves(first), self.get_halves(second));
        let halves = [0, 1].map(|side| self.merge_nodes(first[side], second[side], height - 1));
        self.intern_node(halves)
    }

    /// Calls `visit` with each member of `set` that is not in `excluded`, in rising order.
    pub fn visit_difference(&self, set: PositionSet, excluded: PositionSet, visit: &mut impl FnMut(usize)) {
        self.visit_nodes([set, excluded], self.height, 0, visit);
    }

    fn visit_nodes(&self, [set, excluded]: [PositionSet; 2], height: u32, start: usize, visit: &mut impl FnMut(usize)) {
        if height == 0 {
            let mut bits = set.0 & !excluded.0;
            while bits != 0 {
                visit(start + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
        } else if set != excluded && set != PositionSet::EMPTY {
            for side in 0..2 {
                let halves = [set, excluded].map(|node| self.get_halves(node)[side]);
                self.visit_nodes(halves, height - 1, start + side * count_positions(height - 1), visit);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn operations_agree_with_ordered_sets() {
        let mut random = fastrand::Rng::with_seed(1);
        for position_count in [1, 64, 65, 1000] {
            let (mut sets, mut pairs) =
                (PositionSets::new(position_count), vec![(PositionSet::EMPTY, BTreeSet::new())]);
            for _ in 0..500 {
                let [(first, first_model), (second, second_model)] =
                    [(); 2].map(|()| pairs[random.usize(..pairs.len())].clone());
                let mut difference = Vec::new();
                sets.visit_difference(first, second, &mut |position| difference.push(position));
                assert!(difference.iter().eq(first_model.difference(&second_model)));
                assert_eq!(first == second, first_model == second_model);

                let (union, mut model) = (sets.compute_union(first, second), &first_model | &second_model);
                assert_eq!(sets.get_minimum(union), model.first().copied());
                let (position, is_member) = (random.usize(..position_count), random.bool());
                assert_eq!(sets.contains(union, position), model.remove(&position));
                model.extend(is_member.then_some(position));
                pairs.push((sets.set_membership(union, position, is_member), model));
            }
        }
    }

    #[test]
    fn an_insertion_adds_only_one_path_of_nodes() {
        let (position_count, mut set) = (1 << 14, PositionSet::EMPTY);
        let mut sets = PositionSets::new(position_count);
        (0..position_count).for_each(|position| set = sets.set_membership(set, position, true));
        assert!(sets.nodes.len() <= position_count * sets.height as usize);
    }
}
