//! The sizes past which a description is refused. `docs/language.md` states them.
//!
//! Each lies far above what LLVM's largest targets need. Together they keep a runaway description from exhausting the
//! stack, the memory or its author's patience.
#![allow(unexpected_cfgs, reason = "cargo-fuzz sets `fuzzing`")]

/// The fuzzer should find the next runaway description, not wait for this one to end.
const FUZZING_DIVISOR: u64 = if cfg!(fuzzing) { 300 } else { 1 };

/// Brackets and statements inside each other, and lists or DAGs inside each other.
pub const NESTING: usize = 1_000;
/// Includes inside each other.
pub const INCLUDE_DEPTH: usize = 200;
/// `include` statements that are carried out.
pub const INCLUDES: usize = 100_000;
/// Bytes of source, counting a file each time that it is included.
pub const SOURCE_BYTES: usize = 128 << 20;
/// Bytes in one top-level statement, without its comments.
pub const STATEMENT_BYTES: usize = 8 << 20;
/// Operators, class calls and multiclasses that are under way at once.
pub const RECURSION: u32 = 20_000;
/// Elements of a list or a range, and arguments of a DAG.
pub const LIST_LENGTH: usize = 1 << 20;
/// Parts of one value, counting those of the values inside it.
pub const VALUE_SIZE: usize = 4_000_000;
/// Bytes in a string.
pub const STRING_BYTES: usize = 16 << 20;
/// Bits in a `bits` value.
pub const BITS_WIDTH: usize = 1 << 16;
/// Classes above one record, counting a class each time that it is reached.
pub const ANCESTORS: usize = 1_000;
/// Defs, anonymous ones included.
pub const RECORDS: usize = 4_000_000;
/// Steps of evaluation: roughly, operators applied and elements touched.
pub const STEPS: u64 = 300_000_000 / FUZZING_DIVISOR;
/// Bytes of records and values.
pub const MEMORY: usize = 1 << 30;
/// Errors that are reported before evaluation stops.
pub const ERRORS: usize = 100;

// Stacks are reserved, not used, but they count against an address-space limit. Each size is about twice what the
// deepest input takes in an unoptimised build.

/// The stack of a thread that evaluates or builds tables, for [`RECURSION`] and for the nesting of pattern fragments.
pub const STACK_BYTES: usize = 128 << 20;
/// The stack of a thread that only parses, for [`NESTING`].
pub const PARSER_STACK_BYTES: usize = 16 << 20;
