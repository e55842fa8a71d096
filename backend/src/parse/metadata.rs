//! Checks the name of every attachment, named node and module flag, and reads the nodes of those that are honoured.

use std::sync::{Arc, PoisonError};

use tdl_runtime::{ValueType, integer};

use super::cursor::Name;
use super::{Input, Parser};
use crate::error::{Error, Location, Result};
use crate::ir::{
    Attachment, Attribute, Definition, Metadata, MetadataMap, MetadataNode, ModuleFlag, PropertyKind, Type,
};

/// How many levels of tuples are read. The limit also ends cycles.
const NODE_DEPTH: u32 = 3;
/// How many of a loop's hints are read.
const MAX_LOOP_HINTS: usize = 32;

impl<'s> Input<'s> {
    /// Reads the named metadata. Each entry of `definitions` has a name, its location, and that of its tuple.
    pub(super) fn read_named_metadata(&mut self, definitions: &[(&'s str, Location, Location)]) -> Result<()> {
        // Several definitions of one name add up.
        let mut merged = std::collections::BTreeMap::<&str, MetadataNode>::new();
        for &(name, location, start) in definitions {
            let mut cursor = super::Cursor::new(self.text, start);
            let is_empty = cursor.eat(b'!') && cursor.eat(b'{') && cursor.eat(b'}');
            if is_empty || !self.check_property(PropertyKind::NamedMetadata, name, "", location)? {
                continue;
            }
            let node = self.read_node(start, NODE_DEPTH)?.ok_or_else(|| Error::at(start, "expected a tuple"))?;
            let operands = &mut merged.entry(name).or_insert(MetadataNode { location, operands: Vec::new() }).operands;
            operands.extend_from_slice(&node.operands);
        }
        for (name, node) in merged {
            let mut seen = rustc_hash::FxHashSet::default();
            let mut tuples =
                node.operands.iter().filter_map(Metadata::as_node).filter(|tuple| seen.insert(tuple.location.0));
            match name {
                "llvm.module.flags" => tuples.try_for_each(|flag| self.add_module_flag(flag))?,
                "nvvm.annotations" => tuples.try_for_each(|annotation| self.add_annotation(annotation))?,
                _ => self.module.named_metadata.insert(name.into(), Arc::new(node)),
            }
        }
        Ok(())
    }

    fn add_module_flag(&mut self, flag: &MetadataNode) -> Result<()> {
        let location = flag.location;
        let [Metadata::Integer(_), Metadata::String(name), value] = &flag.operands[..] else {
            return Err(Error::at(location, "expected a module flag: a merge behaviour, a name and a value"));
        };
        let text =
            value.as_integer().map_or_else(|| value.as_str().unwrap_or_default().into(), |value| value.to_string());
        if self.check_property(PropertyKind::ModuleFlag, name, &text, location)? {
            self.module.flags.push(ModuleFlag { name: name.clone(), value: value.clone(), location });
        }
        Ok(())
    }

    /// Turns an entry of `!nvvm.annotations` into attributes of its global.
    fn add_annotation(&mut self, annotation: &MetadataNode) -> Result<()> {
        // The first operand is `null` if the optimiser has deleted the global.
        let [Metadata::Global(symbol), pairs @ ..] = &annotation.operands[..] else { return Ok(()) };
        let (location, mut group) = (annotation.location, Vec::new());
        let malformed =
            || Error::at(location, "expected an NVVM annotation: a global, then pairs of a name and integers");
        for pair in pairs.chunks(2) {
            let [Metadata::String(name), value] = pair else { return Err(malformed()) };
            if self.check_property(PropertyKind::NvvmAnnotation, name, "", location)? {
                for element in value.as_node().map_or(std::slice::from_ref(value), |list| &list.operands) {
                    let value = element.as_integer().ok_or_else(malformed)?.to_string();
                    group.push(Attribute { name: name.clone(), value, location });
                }
            }
        }
        let global = &mut self.module.globals[symbol.0 as usize];
        if let Definition::Function(prototype) = &mut global.definition {
            prototype.is_kernel |= group.iter().any(|entry| entry.name == "kernel" && entry.value != "0");
            for entry in group.iter().filter(|entry| entry.name == "grid_constant") {
                let index = entry.value.parse::<usize>().unwrap_or(0).wrapping_sub(1);
                let parameter = prototype.signature.parameters.get_mut(index);
                let out_of_range =
                    || Error::at(location, format!("`grid_constant` index {} is out of range", entry.value));
                parameter.ok_or_else(out_of_range)?.is_grid_constant = true;
            }
        }
        global.attributes.add(group.into());
        Ok(())
    }

    /// Reads the attachments of a global, given the name and the start of each.
    pub(super) fn read_global_attachments(&self, attachments: &[(&str, Location)]) -> Result<MetadataMap> {
        let mut metadata = MetadataMap::default();
        for &(name, start) in attachments {
            metadata.insert(name.into(), self.read_attached_node(start, NODE_DEPTH)?);
        }
        Ok(metadata)
    }

    fn read_attached_node(&self, start: Location, depth: u32) -> Result<Arc<MetadataNode>> {
        match Parser::new(self, start).metadata_operand(depth)? {
            Metadata::Node(node) => Ok(node),
            _ => Err(Error::at(start, "expected a metadata tuple")),
        }
    }

    /// Reads the tuple at `start`, and the tuples in it down to `depth` levels in all. Any other node gives `None`.
    fn read_node(&self, start: Location, depth: u32) -> Result<Option<Arc<MetadataNode>>> {
        let lock_cache = || self.node_cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(node) = lock_cache().get(&(start.0, depth)) {
            return Ok(Some(node.clone()));
        }
        let (mut parser, mut operands) = (Parser::new(self, start), Vec::new());
        parser.block = parser.function.new_block();
        parser.eat_word("distinct");
        if depth == 0 || !(parser.eat(b'!') && parser.eat(b'{')) {
            return Ok(None);
        }
        parser.list(b'}', |parser| parser.metadata_operand(depth - 1).map(|operand| operands.push(operand)))?;
        let node = Arc::new(MetadataNode { location: start, operands });
        lock_cache().insert((start.0, depth), node.clone());
        Ok(Some(node))
    }
}

/// Whether a loop's node asks that it is not unrolled.
fn forbids_unrolling(node: &MetadataNode) -> bool {
    // The first operand is the node itself.
    let mut hints = node.operands.iter().skip(1).take(MAX_LOOP_HINTS).filter_map(Metadata::as_node);
    hints.any(|hint| match &hint.operands[..] {
        [Metadata::String(name)] => name == "llvm.loop.unroll.disable",
        [Metadata::String(name), Metadata::Integer(1)] => name == "llvm.loop.unroll.count",
        _ => false,
    })
}

impl<'s> Parser<'s, '_> {
    /// Reads an operand of a tuple. If it is a tuple itself, `depth` levels of it are read.
    fn metadata_operand(&mut self, depth: u32) -> Result<Metadata> {
        let start = self.here();
        let node = match [self.peek(), self.peek_at(1)] {
            [b'!', b'"'] => {
                self.advance(1);
                return Ok(Metadata::String(String::from_utf8_lossy(&self.bytes()?).into()));
            }
            [b'!', b'0'..=b'9'] => {
                let name = self.name()?;
                let node = if let Name::Number(number) = name { self.input.nodes.get(&number) } else { None };
                *node.ok_or_else(|| Error::at(start, format!("there is no node `!{name}`")))?
            }
            [b'!', _] => self.skip_metadata().map(|()| start)?,
            _ if self.eat_word("null") => return Ok(Metadata::Other),
            _ => return self.metadata_constant(),
        };
        Ok(self.input.read_node(node, depth)?.map_or(Metadata::Other, Metadata::Node))
    }

    fn metadata_constant(&mut self) -> Result<Metadata> {
        let ty = self.first_class_type()?;
        if self.eat_word("undef") || self.eat_word("poison") {
            return Ok(Metadata::Undefined(ty));
        }
        let leaves = self.leaves(&ty)?;
        Ok(match (leaves.first().and_then(|&leaf| self.evaluate(leaf)), ty) {
            (Some((Some(symbol), _)), _) => Metadata::Global(symbol),
            (Some((None, bits)), Type::Value(ValueType::I1)) => Metadata::Integer(bits as i64),
            (Some((None, bits)), Type::Value(ty)) if ty.is_integer() => {
                Metadata::Integer(integer::signed(bits, ty.bits()) as i64)
            }
            _ => Metadata::Other,
        })
    }

    /// Moves past `!0`, `!"text"`, `!{...}` or `!DILocation(...)`.
    pub(super) fn skip_metadata(&mut self) -> Result<()> {
        self.eat_word("distinct");
        self.expect(b'!')?;
        let is_specialized = self.peek().is_ascii_alphabetic();
        self.skip()?;
        if is_specialized && self.peek() == b'(' { self.skip() } else { Ok(()) }
    }

    /// Reads `!name`.
    fn attachment_name(&mut self) -> Result<&'s str> {
        self.expect(b'!')?;
        Some(self.word()).filter(|name| !name.is_empty()).ok_or_else(|| self.expected("a name"))
    }

    /// Checks an attachment of a global, such as `!dbg !4`. If it is honoured, its node is read once all globals are known.
    pub(super) fn global_attachment(&mut self) -> Result<()> {
        let location = self.here();
        let name = self.attachment_name()?;
        if self.input.check_property(PropertyKind::GlobalMetadata, name, "", location)? {
            self.global_attachments.push((name, self.cursor.here()));
        }
        self.skip_metadata()
    }

    /// Reads the attachments that end an instruction, and says whether `!invariant.load` is one.
    #[inline(always)]
    pub(super) fn trailing_attachments(&mut self) -> Result<bool> {
        if self.peek() == b',' { self.attachments() } else { Ok(false) }
    }

    fn attachments(&mut self) -> Result<bool> {
        let mut is_invariant = false;
        while self.eat(b',') {
            let location = self.here();
            match self.attachment_name()? {
                "dbg" | "tbaa" => {}
                "invariant.load" => is_invariant = true,
                "llvm.loop" => {
                    // It is a hint, so a node that cannot be read counts for nothing.
                    if self.input.read_attached_node(self.here(), 2).is_ok_and(|node| forbids_unrolling(&node)) {
                        self.rolled_latches.push(self.block);
                    }
                }
                name if self.input.check_property(PropertyKind::InstructionMetadata, name, "", location)? => {
                    let node = self.input.read_attached_node(self.here(), NODE_DEPTH)?;
                    self.function.add_attachment(Attachment { instruction: self.location, name: name.into(), node });
                }
                _ => {}
            }
            self.skip_metadata()?;
        }
        Ok(is_invariant)
    }

    /// Moves past a comma, unless an attachment follows it.
    #[inline]
    pub(super) fn eat_operand_comma(&mut self) -> bool {
        let mut ahead = self.cursor;
        let is_there = ahead.eat(b',') && ahead.peek() != b'!';
        if is_there {
            self.cursor = ahead;
        }
        is_there
    }
}
