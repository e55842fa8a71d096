//! Shortens the branches that placement has spelled out in full, and drops the labels and code that nothing reaches.

use tdl_defs::amdgpu::opcodes::*;
use tdl_runtime::{Label, Opcode, Operand, Properties};

use super::Listing;
use crate::amdgpu::listing::Line;

impl Listing<'_> {
    /// The label of a `LABEL`, or the one that a branch leads to.
    pub(super) fn label(&self, line: Line) -> Option<usize> {
        if let [Operand::Label(label)] = self.pool.operands(line) { Some(label.0 as usize) } else { None }
    }
}

fn opposite(opcode: Opcode) -> Option<Opcode> {
    let pairs = [[S_CBRANCH_SCC0, S_CBRANCH_SCC1], [S_CBRANCH_EXECZ, S_CBRANCH_EXECNZ]];
    pairs.iter().find_map(|pair| pair.iter().position(|&it| it == opcode).map(|side| pair[1 - side]))
}

pub(super) fn tidy(listing: &mut Listing<'_>) {
    if listing.label_count > 1 {
        pass_through(listing);
    }
    // Each round can leave labels unused, and so bring more branches next to their targets.
    for _ in 0..3 {
        let count = listing.lines.len();
        shorten(listing);
        if listing.lines.len() == count || listing.label_count == 1 {
            break;
        }
    }
}

/// Leads each branch past the blocks that only jump forwards.
fn pass_through(listing: &mut Listing<'_>) {
    let (mut destinations, mut onward) = (vec![None; listing.label_count], None);
    for &line in listing.lines.iter().rev() {
        match (line.opcode, listing.label(line)) {
            (LABEL, Some(label)) => destinations[label] = onward.or(Some(label)),
            (S_BRANCH, Some(label)) => onward = destinations[label].or(Some(label)),
            _ => onward = None,
        }
    }
    for index in 0..listing.lines.len() {
        let line = listing.lines[index];
        if let Some(destination) =
            listing.label(line).filter(|_| line.opcode != LABEL).and_then(|label| destinations[label])
        {
            listing.pool.operands_mut(line)[0] = Label(destination as u32).into();
        }
    }
}

fn shorten(listing: &mut Listing<'_>) {
    let old = std::mem::take(&mut listing.lines);
    let mut is_used = vec![false; listing.label_count];
    old.iter()
        .filter(|line| line.opcode != LABEL)
        .filter_map(|&line| listing.label(line))
        .for_each(|label| is_used[label] = true);
    let (mut new, mut is_reached) = (Vec::<Line>::with_capacity(old.len()), true);
    for line in old {
        let Some(label) = listing.label(line).filter(|_| line.opcode == LABEL) else {
            new.extend(is_reached.then_some(line));
            is_reached &= !listing.machine.shape(line.opcode).is(Properties::BARRIER);
            continue;
        };
        if !is_used[label] {
            continue;
        }
        let mut end = new.len() - new.iter().rev().take_while(|line| line.opcode == LABEL).count();
        loop {
            let leads_here = |line: Line| line.opcode != LABEL && listing.label(line) == Some(label);
            match new[..end] {
                [.., last] if leads_here(last) => drop(new.remove(end - 1)),
                [.., branch, jump] if jump.opcode == S_BRANCH && leads_here(branch) => {
                    new[end - 1].opcode = opposite(branch.opcode).unwrap_or(branch.opcode);
                    new.remove(end - 2);
                }
                _ => break,
            }
            end -= 1;
        }
        new.push(line);
        is_reached = true;
    }
    listing.lines = new;
}
