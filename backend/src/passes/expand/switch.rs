//! Turns each `switch` into a balanced tree of comparisons.

use rustc_hash::FxHashMap;
use tdl_runtime::{Condition, Operand, Operation, integer};

use crate::ir::{Block, Builder, Function, InstructionId, Kind, Value};

/// The most ranges that are tested one after another.
const MAX_CHAIN: usize = 3;

/// The values from `first` to `last`, as signed numbers, that lead to one block.
struct Range {
    first: i128,
    last: i128,
    target: Block,
}

/// For the edge from a switch's block to one of its targets, the blocks that now branch there.
type Sources = FxHashMap<(Block, Block), Vec<Block>>;

pub fn lower_all(function: &mut Function) {
    let (blocks, mut sources) = (std::mem::take(&mut function.order), Sources::default());
    for &block in &blocks {
        function.order.push(block);
        if let Some(&switch) = function[block].last().filter(|&&last| function[last].kind == Kind::Switch) {
            function[block].pop();
            lower(function, block, switch, &mut sources);
        }
    }
    if !sources.is_empty() {
        for &target in &blocks {
            function.redirect_phis(target, |from| {
                let branches = sources.get(&(from, target));
                branches.into_iter().flatten().copied().chain(branches.is_none().then_some(from))
            });
        }
    }
}

fn lower(function: &mut Function, block: Block, switch: InstructionId, sources: &mut Sources) {
    let &[Operand::Register(value), Operand::Label(default), ..] = function.inputs(switch) else { return };
    let width = function[value].ty.bits();
    let cases = function.phi_entries(switch).skip(1).filter(|case| case.1 != default);
    let mut cases: Vec<_> = cases
        .map(|(case, target)| (integer::signed(function.constant_bits(case).unwrap_or_default(), width), target))
        .collect();
    cases.sort_unstable();
    let mut ranges = Vec::<Range>::new();
    for (case, target) in cases {
        match ranges.last_mut().filter(|range| range.target == target && range.last + 1 == case) {
            Some(range) => range.last = case,
            None => ranges.push(Range { first: case, last: case, target }),
        }
    }
    let mut builder = Builder::new(function, block);
    builder.location = builder[switch].location;
    Tree { builder, root: block, value, default, sources }.search(&ranges);
}

struct Tree<'f> {
    builder: Builder<'f>,
    /// The block that the switch ended.
    root: Block,
    value: Value,
    default: Block,
    sources: &'f mut Sources,
}

impl Tree<'_> {
    fn search(&mut self, ranges: &[Range]) {
        if ranges.len() <= MAX_CHAIN {
            return self.chain(ranges);
        }
        let (lower, upper) = ranges.split_at(ranges.len() / 2);
        let blocks = [self.builder.new_block(), self.builder.new_block()];
        let is_lower = self.builder.compare_constant(Condition::Lt, self.value, upper[0].first as u128);
        self.builder.branch(is_lower, blocks[0], blocks[1]);
        for (block, half) in blocks.into_iter().zip([lower, upper]) {
            self.builder.start_block(block);
            self.search(half);
        }
    }

    fn chain(&mut self, ranges: &[Range]) {
        let builder = &mut self.builder;
        for (index, &Range { first, last, target }) in ranges.iter().enumerate() {
            let is_inside = if first == last {
                builder.compare_constant(Condition::Eq, self.value, first as u128)
            } else {
                let distance = builder.with_constant(Operation::SUB, self.value, first as u128);
                builder.compare_constant(Condition::Ule, distance, last.wrapping_sub(first) as u128)
            };
            self.sources.entry((self.root, target)).or_default().push(builder.block);
            let next = if index + 1 < ranges.len() { builder.new_block() } else { self.default };
            builder.branch(is_inside, target, next);
            if next != self.default {
                builder.start_block(next);
            }
        }
        if ranges.is_empty() {
            builder.jump(self.default);
        }
        self.sources.entry((self.root, self.default)).or_default().push(builder.block);
    }
}
