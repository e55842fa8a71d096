//! Control flow on machines where all lanes of a wave share one program counter.
//!
//! The blocks are put in an order in which only a loop's latch jumps back. The wave always runs the earliest
//! block at which any lane stands; lanes bound for a later block wait in that block's mask. No block is copied
//! and any graph will do, irreducible ones too. A branch on which all lanes agree stays a branch. The method
//! is that of Moll and Hack, "Partial Control-Flow Linearization".

mod arrange;
mod position_set;
mod route;
mod uniformity;

pub(crate) use arrange::arrange;
pub(crate) use route::{Exit, Route, find_joined_branches};
pub(crate) use uniformity::{Behaviour, Spread, analyse};
