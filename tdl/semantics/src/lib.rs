//! Runs the meanings in a TDL description, and proves its rules against them.
//!
//! ```text
//! meaning + operands ─specialise→ graph and effects ─┬─→ simulator: each node over a whole wave
//! rule ──────────────────────────→ graph ────────────┴─→ verify: edge and random values, then an SMT solver
//! ```
//!
//! What each generic operation means is stated once, as a graph, and serves both. The crate knows no
//! particular machine. Only `verify` needs the description language; turn the default feature off
//! to simulate without it.

mod concrete;
mod effects;
mod float;
mod graph;
mod numbers;
mod operations;
mod refusal;
mod registers;
pub mod simulator;
mod specialise;
#[cfg(test)]
mod tests;
mod value;
#[cfg(feature = "verify")]
pub mod verify;
