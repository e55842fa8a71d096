//! Walks the code with what is outstanding at each point, and adds the waits and wait states that each instruction needs.
//!
//! A label starts with the union of the states that lead to it. If a branch back adds to that, the walk is repeated.

use tdl_defs::amdgpu::opcodes;
use tdl_runtime::Properties;

use super::Listing;
use super::hazards::{Hazards, Threats};
use super::waits::Outstanding;

/// After so many walks, each loop starts with the states of all branches back. Otherwise a state could travel
/// backwards through a chain of loops, and take a walk for each.
const MAX_EXACT_WALKS: u32 = 16;

#[derive(Clone, Default)]
struct State {
    outstanding: Outstanding,
    threats: Threats,
}

impl State {
    /// Adds what holds on another path, and says whether that was news.
    fn include(&mut self, other: &Self) -> bool {
        self.outstanding.include(&other.outstanding) | self.threats.include(&other.threats)
    }
}

pub(super) fn resolve(listing: &mut Listing<'_>) {
    let old = std::mem::take(&mut listing.lines);
    let hazards = Hazards::new(listing, &old);
    let mut entries = vec![State::default(); listing.label_count];
    let mut is_settled = false;
    let (mut walk_count, mut back_edge_states, mut loop_headers) = (0, State::default(), Vec::new());
    while !std::mem::replace(&mut is_settled, true) {
        walk_count += 1;
        loop_headers.drain(..).for_each(|label: usize| _ = entries[label].include(&back_edge_states));
        listing.lines.clear();
        let mut is_passed = vec![false; listing.label_count];
        let mut state = State { outstanding: Outstanding::at_entry(listing), threats: Threats::default() };
        for &line in &old {
            let label = listing.label(line);
            if let (opcodes::LABEL, Some(label)) = (line.opcode, label) {
                entries[label].include(&state);
                state.clone_from(&entries[label]);
                is_passed[label] = true;
                listing.lines.push(line);
                continue;
            }
            let start = listing.lines.len();
            listing.origin = line.origin;
            state.outstanding.wait_for(listing, line);
            (start..listing.lines.len())
                .for_each(|wait| hazards.pass(listing, &mut state.threats, listing.lines[wait]));
            if line.opcode == opcodes::FENCE {
                continue;
            }
            hazards.defuse(listing, &mut state.threats, line);
            listing.lines.push(line);
            hazards.pass(listing, &mut state.threats, line);
            state.outstanding.issue(listing, line);
            if let Some(label) = label {
                is_settled &= !(entries[label].include(&state) && is_passed[label]);
                if is_passed[label] && walk_count >= MAX_EXACT_WALKS {
                    back_edge_states.include(&state);
                    loop_headers.push(label);
                }
            }
            if listing.machine.shape(line.opcode).is(Properties::BARRIER) {
                state = State::default();
            }
        }
    }
}
