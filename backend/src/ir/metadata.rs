//! The metadata that a target honours. The parser keeps no other.

use std::sync::Arc;

use tdl_runtime::Symbol;

use super::Type;
use crate::error::Location;

/// An operand of a metadata node.
#[derive(Clone, Debug)]
pub enum Metadata {
    /// `!"text"`.
    String(String),
    /// An integer constant, sign-extended; `i1 true` is one.
    Integer(i64),
    /// The address of a global.
    Global(Symbol),
    /// `undef` or `poison`, which `!vec_type_hint` uses to name a type.
    Undefined(Type),
    /// A tuple.
    Node(Arc<MetadataNode>),
    /// `null`, any other constant, a specialised node, or a tuple below the depth that the parser reads.
    Other,
}

impl Metadata {
    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The value, if this is an integer.
    pub fn as_integer(&self) -> Option<i64> {
        if let Self::Integer(value) = *self { Some(value) } else { None }
    }

    /// The node, if this is a tuple.
    pub fn as_node(&self) -> Option<&MetadataNode> {
        if let Self::Node(node) = self { Some(node) } else { None }
    }
}

/// A metadata tuple, `!{...}`.
#[derive(Debug)]
pub struct MetadataNode {
    /// Where the tuple is defined.
    pub location: Location,
    /// Its operands.
    pub operands: Vec<Metadata>,
}

/// Metadata nodes by name: the attachments of a global, or the named metadata of a module.
#[derive(Debug, Default)]
pub struct MetadataMap(Vec<(String, Arc<MetadataNode>)>);

impl MetadataMap {
    /// Adds a node. It hides an earlier one of the same name.
    pub fn insert(&mut self, name: String, node: Arc<MetadataNode>) {
        self.0.push((name, node));
    }

    /// The node called `name`, without `!`.
    pub fn get(&self, name: &str) -> Option<&MetadataNode> {
        self.0.iter().rfind(|entry| entry.0 == name).map(|entry| &*entry.1)
    }
}

/// An entry of `!llvm.module.flags`.
#[derive(Debug)]
pub struct ModuleFlag {
    /// Its key.
    pub name: String,
    /// Its value.
    pub value: Metadata,
    /// Where its tuple is defined.
    pub location: Location,
}

/// A metadata attachment of an instruction.
#[derive(Debug)]
pub struct Attachment {
    /// Where the instruction starts. Whatever a pass builds in its stead has the same location.
    pub instruction: Location,
    /// The name without `!`.
    pub name: String,
    /// The attached node.
    pub node: Arc<MetadataNode>,
}
