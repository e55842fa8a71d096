//! The machine IR: one form of a program, from the parser to the printer.
//!
//! A [`Module`] holds what is global and is shared by all threads. A [`Function`] holds one body in
//! SSA form. Its instructions start generic and are rewritten, pass by pass, into the target's.
//! Structures and arrays exist only in a module's [`Type`]s: a body sees their leaves.

mod alignments;
mod attributes;
mod builder;
mod cfg;
mod dominators;
mod function;
mod instruction;
mod leaves;
mod metadata;
mod module;
mod phis;
mod properties;
mod types;
mod users;

pub use alignments::{Alignment, Alignments};
pub use attributes::{Attribute, Attributes, DenormalKind, DenormalMode, DenormalModes};
pub use builder::{Builder, Outcome, alignment_at, part_of};
pub use cfg::Cfg;
pub use dominators::Dominators;
pub use function::{Block, Function, Known, StackSlot, Value, Values, virtual_register};
pub use instruction::{FAST_MATH, FLAG_NAMES, IGNORED_FLAGS, InlineAssembly, Instruction, InstructionId, Kind};
pub use metadata::{Attachment, Metadata, MetadataMap, MetadataNode, ModuleFlag};
pub use module::{
    Definition, Global, Initializer, Linkage, Module, Parameter, Prototype, Relocation, Signature, Variable, Visibility,
};
pub use properties::{PropertyIndex, PropertyKind, PropertyRow, PropertyTable, Support};
pub use tdl_runtime::selection::Flags;
pub use types::{Aggregate, Layout, Members, Type};
pub use users::{Use, Users};
