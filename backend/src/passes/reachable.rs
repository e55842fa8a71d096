//! Removes the blocks that the entry does not reach, and puts every block after its dominators.

use tdl_runtime::Target;

use crate::ir::{Block, Cfg, Function};

/// Keeps the input's order where that suits, and gives the graph of what is left.
pub fn order_blocks(function: &mut Function, target: &Target<'_>) -> Cfg {
    let mut cfg = Cfg::new(function, target);
    let mut is_placed = vec![false; function.block_count()];
    let follows_predecessor = |(position, &block): (usize, &Block)| {
        let follows = position == 0 || cfg.predecessors(block).iter().any(|other| is_placed[other.0 as usize]);
        is_placed[block.0 as usize] = true;
        follows
    };
    let mut is_dropped = vec![false; function.block_count()];
    if !function.order.iter().enumerate().all(follows_predecessor) {
        let order = cfg.reverse_post_order(function.order[0]);
        std::mem::replace(&mut function.order, order).iter().for_each(|block| is_dropped[block.0 as usize] = true);
        function.order.iter().for_each(|block| is_dropped[block.0 as usize] = false);
        cfg = Cfg::new(function, target);
    }
    trim_phis(function, &is_dropped);
    cfg
}

/// Drops the entries for blocks that are gone, and the repeats that a `switch` with several edges to one block leaves.
fn trim_phis(function: &mut Function, is_dropped: &[bool]) {
    let mut last_seen_in = vec![None; function.block_count()];
    for phi in function.all_phis().collect::<Vec<_>>() {
        function.redirect_phi(phi, |from| {
            let is_first = last_seen_in[from.0 as usize].replace(phi) != Some(phi);
            (is_first && !is_dropped[from.0 as usize]).then_some(from)
        });
    }
}
