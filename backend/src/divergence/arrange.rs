//! Orders a function's blocks for a wave.
//!
//! Afterwards there is at most one return, in the last block, and no `Unreachable`. Each loop is a run of blocks.
//! Its first has two predecessors: the block before it, which only jumps, and its last. No other edge goes back.
//! Outside loops, the blocks that one dominates follow it without a gap.

use tdl_runtime::{Operands, Target};

use crate::ir::{Block, Builder, Cfg, Dominators, Function, Kind, Value};

const NONE: usize = usize::MAX;

/// Arranges a function of generic instructions.
pub(crate) fn arrange(function: &mut Function, target: &Target<'_>) {
    let exit = join_exits(function);
    if function.order.len() == 1 && exit.is_some() {
        return;
    }
    let cfg = Cfg::new(function, target);
    let mut order = nest(&cfg, function.order[0], function.block_count());
    if let Some(position) = order.iter().position(|&block| Some(block) == exit) {
        order[position..].rotate_left(1);
    }
    let mut positions = vec![NONE; function.block_count()];
    order.iter().enumerate().for_each(|(position, block)| positions[block.0 as usize] = position);
    if order.len() < function.order.len() {
        let if_reached = |from: Block| (positions[from.0 as usize] != NONE).then_some(from);
        order.iter().for_each(|&block| function.redirect_phis(block, if_reached));
    }
    function.order = frame_loops(function, &cfg, &order, &positions);
}

/// Leads every return and dead end to one block, which is returned.
fn join_exits(function: &mut Function) -> Option<Block> {
    let last = |block: Block| function[block].last().map(|&id| (block, id));
    let ends = function.order.iter().filter_map(|&block| last(block));
    let ends: Vec<_> = ends.filter(|&(_, id)| matches!(function[id].kind, Kind::Return | Kind::Unreachable)).collect();
    let model = ends.iter().find(|end| function[end.1].kind == Kind::Return).or(ends.first())?.1;
    if let [(block, id)] = ends[..] {
        function[id].kind = Kind::Return;
        return Some(block);
    }
    let exit = function.new_block();
    let types: Vec<_> = function.input_values(model).map(|value| function[value].ty).collect();
    let mut builder = Builder::new(function, exit);
    builder.location = builder[model].location;
    builder.start_block(exit);
    let mut results = Operands::new();
    for (position, &ty) in types.iter().enumerate() {
        let undefined = builder.undefined(ty).into();
        let given = |id| builder.inputs(id).get(position).copied().unwrap_or(undefined);
        let inputs: Operands = ends.iter().flat_map(|&(block, id)| [given(id), block.into()]).collect();
        results.push(builder.value(Kind::PHI, ty, &inputs).into());
    }
    builder.instruction(Kind::Return, 0, &results);
    for (block, _) in ends {
        builder[block].pop();
        builder.block = block;
        builder.jump(exit);
    }
    Some(exit)
}

/// A walk of the dominator tree in which each natural loop is finished before anything that it leads to.
fn nest(cfg: &Cfg, entry: Block, count: usize) -> Vec<Block> {
    let (order, dominators) = (cfg.reverse_post_order(entry), Dominators::new(cfg, entry));
    // For each block, the header of a loop around it among those found so far. The links lead to the outermost.
    let (mut links, mut is_header) = (vec![None::<Block>; count], vec![false; count]);
    // For each block, the header of the outermost loop that it leaves to be reached from its dominator, or else that dominator.
    let mut anchors = vec![None::<(Block, bool)>; count];
    let (mut is_member, mut members) = (vec![false; count], Vec::new());
    for &header in order.iter().rev() {
        let is_inside = |block: &Block| dominators.dominates(header, *block);
        let mut pending: Vec<_> = cfg.predecessors(header).iter().copied().filter(is_inside).collect();
        let has_back_edge = !pending.is_empty();
        while let Some(block) = pending.pop().map(|block| find_root(&mut links, block)) {
            if block != header && !std::mem::replace(&mut is_member[block.0 as usize], true) {
                members.push(block);
                pending.extend(cfg.predecessors(block).iter().copied().filter(is_inside));
            }
        }
        for &member in &members {
            let anchor = dominators.parent(member).map(|parent| find_root(&mut links, parent));
            anchors[member.0 as usize] = anchor.map(|anchor| (anchor, is_header[anchor.0 as usize]));
        }
        members.drain(..).for_each(|member| links[member.0 as usize] = Some(header));
        is_header[header.0 as usize] = has_back_edge;
    }
    // Those that follow a block at once, and those that follow the whole loop that it heads.
    let mut children = vec![[Vec::new(), Vec::new()]; count];
    for &block in &order {
        let Some(parent) = dominators.parent(block) else { continue };
        let (anchor, follows_loop) = anchors[block.0 as usize].unwrap_or_else(|| {
            let anchor = find_root(&mut links, parent);
            (anchor, is_header[anchor.0 as usize])
        });
        children[anchor.0 as usize][usize::from(follows_loop)].push(block);
    }
    let (mut nested, mut stack) = (Vec::with_capacity(order.len()), vec![entry]);
    while let Some(block) = stack.pop() {
        nested.push(block);
        stack.extend(children[block.0 as usize].iter().flatten().rev());
    }
    nested
}

/// Follows `links` from `block` to their end, and shortens the path.
fn find_root(links: &mut [Option<Block>], mut block: Block) -> Block {
    while let Some(outer) = links[block.0 as usize] {
        let next = links[outer.0 as usize].unwrap_or(outer);
        links[block.0 as usize] = Some(next);
        block = next;
    }
    block
}

/// Gives each loop its own way in and its one way round, and returns the order with the new blocks.
fn frame_loops(function: &mut Function, cfg: &Cfg, order: &[Block], positions: &[usize]) -> Vec<Block> {
    let (mut before, mut after) = (vec![None; order.len()], vec![Vec::new(); order.len()]);
    // The first and last position of the loops that no loop found so far contains, the earliest on top.
    let mut outermost: Vec<(usize, usize)> = Vec::new();
    for (position, &header) in order.iter().enumerate().rev() {
        let reached = cfg.predecessors(header).iter().filter(|from| positions[from.0 as usize] != NONE);
        let (back, forward): (Vec<Block>, Vec<Block>) =
            reached.partition(|from| positions[from.0 as usize] >= position);
        let Some(mut end) = back.iter().map(|from| positions[from.0 as usize]).max() else { continue };
        let mut has_latch = back.len() == 1;
        while let Some((_, inner_end)) = outermost.pop_if(|inner| inner.0 <= end) {
            has_latch &= inner_end < end;
            end = end.max(inner_end);
        }
        outermost.push((position, end));
        if !has_latch {
            after[end].push(funnel(function, &back, header));
        }
        let is_previous = |from: Block| positions[from.0 as usize] + 1 == position;
        if !matches!(forward[..], [from] if is_previous(from) && cfg.successors(from).len() == 1) {
            before[position] = Some(funnel(function, &forward, header));
        }
    }
    let framed = order.iter().zip(before).zip(after);
    framed.flat_map(|((&block, before), after)| before.into_iter().chain([block]).chain(after)).collect()
}

/// A new block through which `sources` reach `target`.
fn funnel(function: &mut Function, sources: &[Block], target: Block) -> Block {
    let block = function.new_block();
    let mut sorted = sources.to_vec();
    sorted.sort_unstable();
    let is_source = |from: Block| sorted.binary_search(&from).is_ok();
    let mut builder = Builder::new(function, block);
    for phi in builder.phis(target).to_vec() {
        let (taken, mut kept): (Vec<_>, Vec<_>) = builder.phi_entries(phi).partition(|entry| is_source(entry.1));
        let (result, first) = (builder.result(phi), taken[0].0);
        builder.location = builder[phi].location;
        let is_one_value = taken.iter().all(|entry| entry.0 == first);
        let value = if is_one_value { first } else { builder.value(Kind::PHI, builder[result].ty, &pairs(&taken)) };
        kept.push((value, block));
        builder.set_operands(phi, &[&[result.into()], &pairs(&kept)[..]].concat());
    }
    builder.jump(target);
    for &source in sources {
        for position in function[source].len().saturating_sub(2)..function[source].len() {
            let id = function[source][position];
            if function[id].kind != Kind::PHI {
                function
                    .operands_mut(id)
                    .iter_mut()
                    .filter(|it| **it == target.into())
                    .for_each(|it| *it = block.into());
            }
        }
    }
    block
}

/// A phi's entries as its inputs.
fn pairs(entries: &[(Value, Block)]) -> Operands {
    entries.iter().flat_map(|&(value, from)| [value.into(), from.into()]).collect()
}
