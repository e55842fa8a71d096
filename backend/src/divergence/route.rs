//! Where lanes may be waiting while the wave runs each block. Blocks are named by their position in the arranged order.

use super::position_set::{PositionSet, PositionSets};

/// How a block ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Return,
    Jump(usize),
    /// All lanes go to the first block, or all to the second.
    Uniform([usize; 2]),
    /// Each lane goes to the first block or to the second.
    Divergent([usize; 2]),
}

impl Exit {
    /// The blocks that a lane may go to.
    pub fn targets(&self) -> &[usize] {
        match self {
            Self::Return => &[],
            Self::Jump(target) => std::slice::from_ref(target),
            Self::Uniform(targets) | Self::Divergent(targets) => targets,
        }
    }

    /// For each way in which the wave can leave, the blocks that its lanes are then bound for.
    pub fn ways(&self) -> impl Iterator<Item = &[usize]> {
        self.targets().chunks(if matches!(self, Self::Divergent(_)) { 2 } else { 1 })
    }
}

/// For each block, whether it ends in a divergent branch whose lanes all reach the second target before any block beyond that.
pub(crate) fn find_joined_branches(exits: &[Exit]) -> Vec<bool> {
    // The blocks from the current one on that have a lower, and a higher, target than all before them; the earliest on top.
    let (mut minima, mut maxima) = (Vec::<(usize, usize)>::new(), Vec::<(usize, usize)>::new());
    let mut is_joined = vec![false; exits.len()];
    for (position, exit) in exits.iter().enumerate().rev() {
        for &target in exit.targets() {
            while minima.pop_if(|later| later.1 > target).is_some() {}
            while maxima.pop_if(|later| later.1 < target).is_some() {}
            minima.push((position, target));
            maxima.push((position, target));
        }
        if let Exit::Divergent([_, join]) = *exit {
            // Of the entries before `join`, the deepest has the extreme target.
            let get_extreme = |stack: &[(usize, usize)]| {
                stack.get(stack.partition_point(|entry| entry.0 >= join)).map(|entry| entry.1)
            };
            is_joined[position] = get_extreme(&minima).is_none_or(|lowest| lowest > position)
                && get_extreme(&maxima).is_none_or(|highest| highest <= join);
        }
    }
    is_joined
}

/// A run of blocks whose last jumps back to its first.
#[derive(Clone, Copy, Debug)]
struct Loop {
    first: usize,
    last: usize,
    outer: Option<usize>,
    /// The loop around it that no other contains; itself if there is none.
    outermost: usize,
    /// How many loops it is in, itself included.
    depth: usize,
    /// Whether lanes may leave it in different rounds.
    is_divergent: bool,
    /// A loop around it such that all those between are divergent.
    shortcut: Option<usize>,
}

/// The wave's possible paths through a function.
pub(crate) struct Route {
    /// For each block, the later ones at which lanes may be waiting.
    waiting: Vec<PositionSet>,
    sets: PositionSets,
    is_awaited: Vec<bool>,
    loops: Vec<Loop>,
    innermost: Vec<Option<usize>>,
    /// A segment tree over the positions, of the lowest last block of a divergent loop. Empty while there is none.
    divergent_ends: Vec<usize>,
}

impl Route {
    /// Finds the loops. No lane waits anywhere until [`settle`](Self::settle) has run.
    pub fn new(exits: &[Exit]) -> Self {
        let (mut loops, mut innermost) = (Vec::<Loop>::new(), vec![None; exits.len()]);
        let mut current = None;
        for (position, exit) in exits.iter().enumerate().rev() {
            if let Some(&first) = exit.targets().iter().find(|&&target| target <= position) {
                let outer = current.map(|index: usize| loops[index]);
                let (outermost, depth) = outer.map_or((loops.len(), 1), |outer| (outer.outermost, outer.depth + 1));
                loops.push(Loop {
                    first,
                    last: position,
                    outer: current,
                    outermost,
                    depth,
                    is_divergent: false,
                    shortcut: current,
                });
                current = Some(loops.len() - 1);
            }
            innermost[position] = current;
            if let Some(finished) = current.map(|index| loops[index]).filter(|it| it.first == position) {
                current = finished.outer;
            }
        }
        let (waiting, sets) = (vec![PositionSet::EMPTY; exits.len()], PositionSets::new(exits.len()));
        Self { waiting, sets, is_awaited: vec![false; exits.len()], loops, innermost, divergent_ends: Vec::new() }
    }

    /// Follows the wave until nothing new is learnt. `visit` gives a block's exit, and says whether it has itself learnt anything.
    pub fn settle(&mut self, mut visit: impl FnMut(&Self, usize) -> (Exit, bool)) {
        let (mut position, mut has_learnt) = (0, false);
        while position < self.waiting.len() {
            let (exit, is_new) = visit(self, position);
            has_learnt |= is_new | self.pass(position, &[]);
            exit.ways().for_each(|targets| has_learnt |= self.pass(position, targets));
            position = match self.outermost(position) {
                Some(around) if around.last > position => position + 1,
                around => match (around, std::mem::take(&mut has_learnt)) {
                    (Some(around), true) => around.first,
                    _ => position + 1,
                },
            };
        }
    }

    /// The block that the wave runs after this one if its lanes are bound for `targets`; with none, if no lane is running.
    pub fn next(&self, position: usize, targets: &[usize]) -> Option<usize> {
        self.sets.get_minimum(self.waiting[position]).into_iter().chain(targets.iter().copied()).min()
    }

    /// Whether lanes may be waiting at the block `target` while the one at `position` runs.
    pub fn is_waiting(&self, position: usize, target: usize) -> bool {
        self.sets.contains(self.waiting[position], target)
    }

    /// Calls `visit`, in order, with each block at which lanes may be waiting while `next` runs but not while `position` does.
    pub fn visit_newly_waiting(&self, position: usize, next: usize, mut visit: impl FnMut(usize)) {
        self.sets.visit_difference(self.waiting[next], self.waiting[position], &mut visit);
    }

    /// Whether lanes may wait at this block, and so come to it from different places or at different times.
    pub fn is_awaited(&self, position: usize) -> bool {
        self.is_awaited[position]
    }

    /// How many loops a block is in.
    pub fn depth(&self, position: usize) -> usize {
        self.innermost[position].map_or(0, |index| self.loops[index].depth)
    }

    /// The last block of the outermost loop around this one.
    pub fn horizon(&self, position: usize) -> Option<usize> {
        self.outermost(position).map(|around| around.last)
    }

    /// The last block that sees this one's results as the wave last made them. Later, each lane may need another round's.
    pub fn last_in_step(&self, position: usize) -> usize {
        if self.divergent_ends.is_empty() {
            return usize::MAX;
        }
        let ancestors =
            std::iter::successors(Some(self.waiting.len() + position), |&node| (node > 1).then_some(node / 2));
        ancestors.map(|node| self.divergent_ends[node]).fold(usize::MAX, usize::min)
    }

    fn outermost(&self, position: usize) -> Option<Loop> {
        self.innermost[position].map(|index| self.loops[self.loops[index].outermost])
    }

    fn mark_divergent(&mut self, index: usize) {
        let (Loop { first, last, .. }, leaf_count) = (self.loops[index], self.waiting.len());
        self.loops[index].is_divergent = true;
        self.divergent_ends.resize(2 * leaf_count, usize::MAX);
        let (mut start, mut end) = (leaf_count + first, leaf_count + last + 1);
        while start < end {
            for node in [(start % 2 == 1).then_some(start), (end % 2 == 1).then_some(end - 1)].into_iter().flatten() {
                self.divergent_ends[node] = self.divergent_ends[node].min(last);
            }
            (start, end) = (start.div_ceil(2), end / 2);
        }
    }

    /// The innermost loop that is not divergent, among `start` and those around it.
    fn find_uniform_loop(&mut self, start: Option<usize>) -> Option<usize> {
        let found = std::iter::successors(start, |&index| self.loops[index].shortcut)
            .find(|&index| !self.loops[index].is_divergent);
        let mut current = start;
        while let Some(index) = current.filter(|_| current != found) {
            current = std::mem::replace(&mut self.loops[index].shortcut, found);
        }
        found
    }

    /// Notes one way out of a block, and says whether that taught anything.
    fn pass(&mut self, position: usize, targets: &[usize]) -> bool {
        let Some(next) = self.next(position, targets) else { return false };
        let mut has_learnt = false;
        for &target in targets.iter().filter(|&&target| target != next) {
            has_learnt |= !std::mem::replace(&mut self.is_awaited[target], true);
            let mut around = self.innermost[position];
            while let Some(left) = self.find_uniform_loop(around).filter(|&index| self.loops[index].last < target) {
                if next <= self.loops[left].last {
                    self.mark_divergent(left);
                    has_learnt = true;
                }
                around = self.loops[left].outer;
            }
        }
        let mut added = self.sets.set_membership(self.waiting[position], next, false);
        for &target in targets.iter().filter(|&&target| target != next) {
            added = self.sets.set_membership(added, target, true);
        }
        let merged = self.sets.compute_union(self.waiting[next], added);
        has_learnt | (std::mem::replace(&mut self.waiting[next], merged) != merged)
    }
}
