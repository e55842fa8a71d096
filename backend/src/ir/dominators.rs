//! The dominator tree, by the method of Lengauer and Tarjan, which takes O(m log n) steps on any graph.

use super::{Block, Cfg};

const NONE: u32 = u32::MAX;

/// Which blocks lie on every path from the entry to which others.
pub struct Dominators {
    parents: Vec<Option<Block>>,
    /// Each block's range in a preorder walk of the tree; empty if the entry does not reach it.
    ranges: Vec<(u32, u32)>,
}

impl Dominators {
    /// Computes the tree of the blocks that `entry` reaches.
    pub fn new(cfg: &Cfg, entry: Block) -> Self {
        let mut search = Search::number_blocks(cfg, entry);
        search.find_dominators(cfg);
        let mut vertices = search.vertices;
        for index in (1..vertices.len()).rev() {
            let Vertex { dominator, subtree_size, .. } = vertices[index];
            vertices[dominator as usize].subtree_size += subtree_size;
        }
        let mut tree = Self { parents: vec![None; cfg.get_block_count()], ranges: vec![(0, 0); cfg.get_block_count()] };
        let mut next_starts = vec![0; vertices.len()];
        for (index, &Vertex { block, dominator, subtree_size, .. }) in vertices.iter().enumerate() {
            let start = next_starts[dominator as usize];
            next_starts[dominator as usize] += subtree_size;
            next_starts[index] = start + 1;
            tree.ranges[block.0 as usize] = (start, start + subtree_size);
            tree.parents[block.0 as usize] = (index > 0).then(|| vertices[dominator as usize].block);
        }
        tree
    }

    /// The nearest other block that dominates this one.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.parents[block.0 as usize]
    }

    /// Whether every path to `block` goes through `dominator`; false if there is no path.
    #[inline]
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let (outer, inner) = (self.ranges[dominator.0 as usize], self.ranges[block.0 as usize]);
        outer.0 <= inner.0 && inner.1 <= outer.1 && inner.0 < inner.1
    }
}

/// A reachable block. Vertices refer to each other by their index in depth-first preorder.
#[derive(Clone, Copy)]
struct Vertex {
    block: Block,
    /// Its parent in the depth-first tree at first, and a higher ancestor once its path is compressed.
    ancestor: u32,
    semidominator: u32,
    /// The vertex with the lowest semidominator on the path from here to just below `ancestor`.
    label: u32,
    dominator: u32,
    /// The first of the vertices whose semidominator this is, and the next with the same semidominator as this.
    bucket_head: u32,
    bucket_next: u32,
    subtree_size: u32,
}

struct Search {
    vertices: Vec<Vertex>,
    /// The index of each block's vertex.
    indices: Vec<u32>,
    /// Scratch space of `evaluate_path`.
    path: Vec<u32>,
}

impl Search {
    fn number_blocks(cfg: &Cfg, entry: Block) -> Self {
        let (mut vertices, mut indices) =
            (Vec::with_capacity(cfg.get_block_count()), vec![NONE; cfg.get_block_count()]);
        let mut pending = vec![(entry, 0)];
        while let Some((block, ancestor)) = pending.pop() {
            if indices[block.0 as usize] == NONE {
                let index = vertices.len() as u32;
                indices[block.0 as usize] = index;
                let (bucket_head, bucket_next) = (NONE, NONE);
                vertices.push(Vertex {
                    block,
                    ancestor,
                    semidominator: index,
                    label: index,
                    dominator: 0,
                    bucket_head,
                    bucket_next,
                    subtree_size: 1,
                });
                pending.extend(cfg.successors(block).iter().map(|&successor| (successor, index)));
            }
        }
        Self { vertices, indices, path: Vec::new() }
    }

    fn get_vertex(&mut self, index: u32) -> &mut Vertex {
        &mut self.vertices[index as usize]
    }

    fn find_dominators(&mut self, cfg: &Cfg) {
        for index in (1..self.vertices.len() as u32).rev() {
            let Vertex { block, ancestor: parent, .. } = *self.get_vertex(index);
            let mut semidominator = parent;
            for predecessor in cfg.predecessors(block) {
                let source = self.indices[predecessor.0 as usize];
                if source != NONE {
                    let lowest = self.evaluate_path(source, index + 1);
                    semidominator = semidominator.min(self.get_vertex(lowest).semidominator);
                }
            }
            self.get_vertex(index).semidominator = semidominator;
            self.get_vertex(index).bucket_next =
                std::mem::replace(&mut self.get_vertex(semidominator).bucket_head, index);
            let mut member = std::mem::replace(&mut self.get_vertex(parent).bucket_head, NONE);
            while member != NONE {
                let lowest = self.evaluate_path(member, index);
                let is_lower = self.get_vertex(lowest).semidominator < parent;
                self.get_vertex(member).dominator = if is_lower { lowest } else { parent };
                member = self.get_vertex(member).bucket_next;
            }
        }
        for index in 1..self.vertices.len() as u32 {
            let Vertex { dominator, semidominator, .. } = *self.get_vertex(index);
            if dominator != semidominator {
                self.get_vertex(index).dominator = self.get_vertex(dominator).dominator;
            }
        }
    }

    /// The vertex with the lowest semidominator among `start` and those of its ancestors from `first_linked` on.
    fn evaluate_path(&mut self, start: u32, first_linked: u32) -> u32 {
        let mut top = start;
        while self.get_vertex(top).ancestor >= first_linked {
            self.path.push(top);
            top = self.get_vertex(top).ancestor;
        }
        while let Some(lower) = self.path.pop() {
            let (Vertex { ancestor, label, .. }, own_label) = (*self.get_vertex(top), self.get_vertex(lower).label);
            if self.get_vertex(label).semidominator < self.get_vertex(own_label).semidominator {
                self.get_vertex(lower).label = label;
            }
            self.get_vertex(lower).ancestor = ancestor;
            top = lower;
        }
        self.get_vertex(start).label
    }
}

#[cfg(test)]
mod tests {
    use tdl_runtime::Label;

    use super::*;

    /// A block dominates exactly those that the entry no longer reaches without it.
    #[test]
    fn dominators_agree_with_their_definition() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let block_count = random.u32(1..24);
            let edges: Vec<_> = (0..2 * block_count)
                .map(|index| {
                    [index / 2, random.u32((index / 2).saturating_sub(5)..block_count.min(index / 2 + 5))].map(Label)
                })
                .collect();
            let find_reached = |removed| {
                Cfg::from_edges(block_count, edges.iter().filter(|edge| Some(edge[0]) != removed))
                    .reverse_post_order(Label(0))
            };
            let (tree, reachable) =
                (Dominators::new(&Cfg::from_edges(block_count, edges.iter()), Label(0)), find_reached(None));
            for dominator in (0..block_count).map(Label) {
                let reached = find_reached(Some(dominator));
                for block in (0..block_count).map(Label) {
                    let expected = reachable.contains(&block) && (block == dominator || !reached.contains(&block));
                    assert_eq!(tree.dominates(dominator, block), expected, "{edges:?}");
                }
            }
        }
    }
}
