//! A TableGen for Rust: turns the description of an instruction set into tables.
//!
//! ```text
//! .tdl → records → model → machine code, selection, meaning → Rust, or a runtime `Target` at once
//! ```
//!
//! Most users come through the `tdl_macros::target!` macro, or through [`Build`] in a build script.
//! To write a generator of your own, start at [`records::evaluate`]. To walk the tables without
//! running rustc, build a [`Description`].
//!
//! Apart from [`Build`], the library prints nothing and reads files only through a [`source::Loader`].
//! What this documentation leaves out serves TDL's own tools, and may change in any release.

mod build_script;
mod conventions;
mod description;
pub mod diagnostic;
#[doc(hidden)]
pub mod emit;
mod evaluator;
mod limits;
pub mod lint;
mod lookups;
#[doc(hidden)]
pub mod machine_code;
#[doc(hidden)]
pub mod meaning;
#[doc(hidden)]
pub mod model;
mod prelude;
pub mod records;
#[doc(hidden)]
pub mod selection;
pub mod source;
mod store;
mod syntax;
mod table;

pub use build_script::{Build, BuildError};
pub use description::{Description, Parts};
