//! Finds where each top-level entity starts and ends, skipping whatever stands between brackets.

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Name};
use crate::error::{Error, Location, Result};

/// The top-level entities of a module, sorted by kind.
#[derive(Default)]
pub struct Outline<'s> {
    /// The `target triple`; empty if there is none.
    pub triple: String,
    pub(super) text: &'s str,
    /// The `target datalayout`, which is empty if there is none, and where its text starts.
    pub(super) data_layout: (&'s str, Location),
    pub(super) assembly: Vec<String>,
    pub(super) types: Vec<(Name<'s>, Span)>,
    /// Variables and aliases from their `@` on, and functions from their `define` or `declare` on.
    pub(super) globals: Vec<Span>,
    pub(super) attribute_groups: Vec<Span>,
    /// Where each numbered metadata node starts.
    pub(super) nodes: FxHashMap<u32, Location>,
    /// Each named node: its name, where that stands, and where its tuple starts.
    pub(super) named_metadata: Vec<(&'s str, Location, Location)>,
}

#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: Location,
    pub end: Location,
}

impl Span {
    /// Checks that all of the entity has been read.
    pub fn finish(self, cursor: &Cursor<'_>) -> Result<()> {
        if cursor.here() == self.end { Ok(()) } else { Err(cursor.expected("the end of the declaration")) }
    }
}

impl<'s> Outline<'s> {
    /// Scans the whole text.
    pub fn new(text: &'s str) -> Result<Self> {
        Self::starting_at(text, text.len() - text.trim_start_matches('\u{feff}').len())
    }

    /// Scans the text from an offset on.
    pub fn starting_at(text: &'s str, start: usize) -> Result<Self> {
        let (mut outline, mut cursor) = (Self { text, ..Self::default() }, Cursor::new(text, Location(start as u32)));
        while !cursor.is_at_end() {
            outline.entity(&mut cursor)?;
        }
        Ok(outline)
    }

    fn entity(&mut self, cursor: &mut Cursor<'s>) -> Result<()> {
        if cursor.peek_word() == "---" {
            return Err(cursor.error("this is MIR, which only `-run-pass` reads"));
        }
        if !starts_entity(*cursor) {
            return Err(cursor.expected("a declaration or a definition"));
        }
        let (start, sigil) = (cursor.here(), cursor.peek());
        if !sigil.is_ascii_alphabetic() {
            let name = cursor.name()?;
            cursor.expect(b'=')?;
            let value = skip_rest(cursor.here(), cursor)?;
            match (sigil, name) {
                (b'%', _) => self.types.push((name, value)),
                (b'@', _) => self.globals.push(Span { start, ..value }),
                (b'!', Name::Number(number)) => self.nodes.extend([(number, value.start)]),
                (b'!', Name::Text(name)) => self.named_metadata.push((name, start, value.start)),
                (b'$', _) => check_comdat(Cursor::new(self.text, value.start), value)?,
                // An entry of a ThinLTO summary describes the module to the optimiser.
                _ => {}
            }
            return Ok(());
        }
        match cursor.word() {
            "define" | "declare" => self.globals.push(skip_rest(start, cursor)?),
            "attributes" => self.attribute_groups.push(skip_rest(cursor.here(), cursor)?),
            "module" => {
                cursor.expect_word("asm")?;
                // The processor and the features tell an assembler what to accept. The text is only copied.
                if cursor.eat(b'(') {
                    read_assembly_properties(cursor)?;
                }
                self.assembly.push(cursor.string()?.into());
                while cursor.peek() == b'"' {
                    self.assembly.push(cursor.string()?.into());
                }
            }
            "target" if cursor.eat_word("triple") => {
                cursor.expect(b'=')?;
                self.triple = cursor.string()?.into();
            }
            "target" => {
                cursor.expect_word("datalayout")?;
                cursor.expect(b'=')?;
                let start = Location(cursor.here().0 + 1);
                self.data_layout = (cursor.quoted()?, start);
            }
            "source_filename" => {
                cursor.expect(b'=')?;
                cursor.quoted()?;
            }
            // The order of a use list affects no result.
            _ => drop(skip_rest(start, cursor)?),
        }
        Ok(())
    }
}

/// Reads `target_cpu: "name", target_features: "list")`.
fn read_assembly_properties(cursor: &mut Cursor<'_>) -> Result<()> {
    loop {
        if !cursor.eat_word("target_cpu") && !cursor.eat_word("target_features") {
            return Err(cursor.expected("`target_cpu` or `target_features`"));
        }
        cursor.expect(b':')?;
        cursor.quoted()?;
        if !cursor.eat(b',') {
            return cursor.expect(b')');
        }
    }
}

/// Rejects the selection kinds that a linker could not implement with weak symbols alone.
fn check_comdat(mut cursor: Cursor<'_>, span: Span) -> Result<()> {
    cursor.expect_word("comdat")?;
    match (cursor.here(), cursor.word()) {
        (_, "any" | "nodeduplicate" | "noduplicates") => span.finish(&cursor),
        (location, kind) => Err(Error::unsupported(location, format_args!("comdat selection kind `{kind}`"))),
    }
}

fn skip_rest(start: Location, cursor: &mut Cursor<'_>) -> Result<Span> {
    while !cursor.is_at_end() && !starts_entity(*cursor) {
        if matches!(cursor.peek(), b'@' | b'%' | b'!') && cursor.peek_at(1).is_ascii_alphanumeric() {
            cursor.name()?;
        } else {
            cursor.skip()?;
        }
    }
    Ok(Span { start, end: cursor.here() })
}

fn starts_entity(mut cursor: Cursor<'_>) -> bool {
    match cursor.peek() {
        b'!' if matches!(cursor.peek_at(1), b'{' | b'"') => false,
        b'@' | b'%' | b'!' | b'$' | b'^' => cursor.name().is_ok() && cursor.peek() == b'=',
        _ => match cursor.word() {
            "target" => cursor.peek() != b'(',
            // With a colon it is part of a ThinLTO summary.
            "module" => cursor.peek() != b':',
            word => matches!(
                word,
                "define" | "declare" | "attributes" | "source_filename" | "uselistorder" | "uselistorder_bb"
            ),
        },
    }
}
