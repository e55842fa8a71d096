//! Builds the decoder's decision tree over the fixed bits of the first eight bytes.
//!
//! An encoding that leaves a tested bit open goes under every child that it may match. So two encodings
//! that have a word in common always share a leaf, which the lints rely on.

use rustc_hash::FxHashMap;

use super::encoding::Encoding;
use super::term::low_bits;
use crate::table::TableBuilder;

/// The most bits that one node tests.
const MAX_WIDTH: u32 = 10;
/// So few encodings are tried in turn, unless bits that all of them fix tell them apart.
const FEW: usize = 4;
/// How often, on one path, encodings may go under both children of a node.
const MAX_FORKS: u32 = 12;

pub(super) struct Tree<'t, 'r> {
    table: &'t mut TableBuilder,
    encodings: &'t [&'t Encoding<'r>],
    /// Where each encoding's row is.
    rows: Vec<u32>,
    nodes: FxHashMap<Vec<u32>, u32>,
    /// The encodings in each leaf.
    leaves: Vec<Vec<u32>>,
}

impl<'t, 'r> Tree<'t, 'r> {
    /// Gives the root's position and the leaves. In a leaf, encodings keep their order.
    pub fn build(table: &'t mut TableBuilder, encodings: &'t [&'t Encoding<'r>]) -> (u32, Vec<Vec<u32>>) {
        let rows = encodings.iter().map(|encoding| table.row(encoding.row).start).collect();
        let mut tree = Self { table, encodings, rows, nodes: FxHashMap::default(), leaves: Vec::new() };
        (tree.node((0..encodings.len() as u32).collect(), 0), tree.leaves)
    }

    fn node(&mut self, members: Vec<u32>, forks: u32) -> u32 {
        if let Some(&known) = self.nodes.get(&members) {
            return known;
        }
        let words = match self.choose_bits(&members, forks) {
            Some((shift, width)) => self.branch(&members, shift, width, forks),
            None => {
                self.leaves.push(members.clone());
                let header = (members.len().min(u16::MAX.into()) as u32) << 16;
                [header].into_iter().chain(members.iter().map(|&member| self.rows[member as usize])).collect()
            }
        };
        let start = self.table.list(&words).start;
        self.nodes.insert(members, start);
        start
    }

    fn branch(&mut self, members: &[u32], shift: u32, width: u32, forks: u32) -> Vec<u32> {
        let (mut children, bits) = (vec![Vec::new(); 1 << width], low_bits(width as u8));
        for &member in members {
            let row = &self.encodings[member as usize].row;
            if row.mask >> shift & bits == bits {
                children[(row.pattern >> shift & bits) as usize].push(member);
            } else {
                children.iter_mut().for_each(|child| child.push(member));
            }
        }
        let forks = forks + u32::from(children.iter().map(Vec::len).sum::<usize>() > members.len());
        [shift | width << 8].into_iter().chain(children.into_iter().map(|child| self.node(child, forks))).collect()
    }

    /// The first bit to test and their number; `None` for a leaf.
    fn choose_bits(&self, members: &[u32], forks: u32) -> Option<(u32, u32)> {
        let rows = || members.iter().map(|&member| &self.encodings[member as usize].row);
        let common = rows().fold(u64::MAX, |common, row| common & row.mask);
        let (ones, zeros) =
            rows().fold((0, 0), |(ones, zeros), row| (ones | row.mask & row.pattern, zeros | row.mask & !row.pattern));
        let telling = ones & zeros;
        if telling & common != 0 {
            let most = (members.len().ilog2() + 3).min(MAX_WIDTH);
            let window = |shift: u32| {
                let bits = telling >> shift & low_bits((common >> shift).trailing_ones().min(most) as u8);
                (bits.count_ones(), shift, 64 - bits.leading_zeros())
            };
            let (_, shift, width) = (0..64).filter(|shift| (telling & common) >> shift & 1 != 0).map(window).max()?;
            return Some((shift, width));
        }
        let fixers = |shift: &u32| rows().filter(|row| row.mask >> shift & 1 != 0).count();
        let best = (0..64)
            .filter(|shift| telling >> shift & 1 != 0 && members.len() > FEW && forks < MAX_FORKS)
            .max_by_key(fixers);
        best.map(|shift| (shift, 1))
    }
}
