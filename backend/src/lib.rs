//! A GPU compiler from LLVM IR text to PTX and AMDGPU code, driven by TDL descriptions.
//!
//! [`compile`] takes text and [`Options`], and gives the output file or an [`Error`].
//! It keeps no state between calls, so any number of threads may call it at once.
//! [`run`] executes a compiled kernel in the simulator.

mod allocation;
mod amdgpu;
mod compound;
mod divergence;
mod driver;
mod elementary;
mod error;
mod float;
mod ir;
mod machine;
mod mir;
mod nvptx;
mod options;
mod parse;
mod passes;
pub mod run;
mod triple;

pub use driver::compile;
pub use error::{Error, Location, text};
pub use options::{FileType, Options};
