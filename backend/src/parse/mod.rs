//! Reads LLVM IR text, versions 11 to 23, straight into the machine IR.
//!
//! An [`Outline`] finds the top-level entities without reading the bodies. [`Input::new`] reads
//! everything else into a [`Module`]. Then [`Input::function`] reads any body, on any thread. What
//! comes out is well typed and in SSA form, and has no unreachable block.

mod attributes;
mod body;
mod calls;
mod constants;
mod cursor;
mod data_layout;
mod denormals;
mod float_literals;
mod globals;
mod initializers;
mod instructions;
mod intrinsics;
mod literals;
mod locals;
mod memory;
mod metadata;
mod outline;
mod properties;
mod types;

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use tdl_runtime::{Label, Symbol, Target};

pub use self::cursor::{Cursor, Name};
pub use self::literals::{ORDERINGS, SCOPES};
pub use self::outline::Outline;

use crate::error::{Error, Location, Result};
use crate::ir::{Block, Builder, Flags, Function, MetadataNode, Module, PropertyIndex, Type};

/// How deep types, constants and aliases may nest.
const MAX_DEPTH: u32 = 128;
/// The most lanes of a vector, and the most scalars in an aggregate that is used as a value.
pub const MAX_ELEMENTS: u64 = 4096;

/// A module whose function bodies are still text.
pub struct Input<'s> {
    /// Everything outside the bodies.
    pub module: Module,
    /// The defined functions, in order.
    pub bodies: Vec<Body<'s>>,
    text: &'s str,
    target: &'static Target<'static>,
    symbols: FxHashMap<Name<'s>, Symbol>,
    /// The space that each global is declared in.
    declared_spaces: Vec<u32>,
    types: FxHashMap<Name<'s>, Type>,
    data_layout: data_layout::DataLayout<'s>,
    /// Whether the module's `target triple` names another architecture than the target.
    is_retargeted: bool,
    properties: PropertyIndex,
    attribute_groups: FxHashMap<u32, attributes::AttributeGroup>,
    /// Where each numbered metadata node starts.
    nodes: FxHashMap<u32, Location>,
    /// The tuples that have been read, by their offset and depth.
    node_cache: Mutex<FxHashMap<(u32, u32), Arc<MetadataNode>>>,
}

/// Where a function's body stands in the text.
pub struct Body<'s> {
    /// The function.
    pub symbol: Symbol,
    start: Location,
    end: Location,
    parameters: Vec<Option<Name<'s>>>,
}

impl Body<'_> {
    /// The length of its text.
    pub fn size(&self) -> usize {
        (self.end.0 - self.start.0) as usize
    }
}

/// Reads one entity. Constant expressions become instructions, so it always has a function to build in.
struct Parser<'s, 'i> {
    cursor: Cursor<'s>,
    input: &'i Input<'s>,
    function: Function,
    block: Block,
    /// Where the instruction that is being read starts, and its flags.
    location: Location,
    flags: Flags,
    locals: locals::Locals<'s>,
    depth: u32,
    /// The named types that have been used by value but are not laid out yet.
    missing_types: Vec<(Name<'s>, Location)>,
    /// The result and the count of fixed parameters of the function type that was read last.
    function_type: (Type, Option<usize>),
    /// What the typed pointer that was read last points at.
    pointee: Option<Type>,
    /// The blocks whose last jump closes a loop that must not be unrolled.
    rolled_latches: Vec<Block>,
    /// The honoured attachments of the global that is being read: each name, and where its node starts.
    global_attachments: Vec<(&'s str, Location)>,
}

impl<'s> Deref for Parser<'s, '_> {
    type Target = Cursor<'s>;

    #[inline]
    fn deref(&self) -> &Cursor<'s> {
        &self.cursor
    }
}

impl DerefMut for Parser<'_, '_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.cursor
    }
}

impl<'s, 'i> Parser<'s, 'i> {
    fn new(input: &'i Input<'s>, start: Location) -> Self {
        Self {
            cursor: Cursor::new(input.text, start),
            input,
            function: Function::new(&input.module, Symbol(0), 0),
            block: Label(0),
            location: start,
            flags: Flags::NONE,
            locals: locals::Locals::default(),
            depth: 0,
            missing_types: Vec::new(),
            function_type: (Type::VOID, None),
            pointee: None,
            rolled_latches: Vec::new(),
            global_attachments: Vec::new(),
        }
    }

    #[inline]
    fn builder(&mut self) -> Builder<'_> {
        let mut builder = Builder::new(&mut self.function, self.block);
        (builder.location, builder.flags) = (self.location, self.flags);
        builder
    }

    /// An error at the start of the instruction.
    #[cold]
    fn invalid(&self, message: impl Into<String>) -> Error {
        Error::at(self.location, message)
    }

    /// Refuses the instruction, saying what it `needs`, unless `holds`.
    #[inline]
    fn require(&self, holds: bool, needs: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.invalid(needs)) }
    }

    /// Runs `read` one level deeper.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_DEPTH {
            return Err(self.error(format!("types and constants may nest at most {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Reads items separated by commas, and the bracket that ends them.
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.eat(b',') {
                return self.expect(close);
            }
        }
    }

    /// Reads something between parentheses.
    fn parenthesized<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(b'(')?;
        let inside = read(self)?;
        self.expect(b')').map(|()| inside)
    }
}
