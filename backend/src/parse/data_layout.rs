//! Reads `target datalayout`, and applies it to the target's layout.
//!
//! Alignments are the module's choice. The width of a pointer is the target's, so where the module assumes another,
//! each construct that depends on the width is rejected. A module that has none compiles for any target.

use rustc_hash::FxHashMap;
use tdl_runtime::ValueType;

use super::Parser;
use crate::error::{Error, Location, Result};
use crate::ir::{Alignment, Alignments, Layout, Type};

/// The most entries in a data layout.
const MAX_ENTRIES: usize = 256;

/// What the parser needs of a data layout beside the [`Layout`].
#[derive(Default)]
pub struct DataLayout<'s> {
    /// The address spaces that `addrspace("name")` may refer to.
    names: FxHashMap<&'s str, u32>,
    /// The width and the alignments of a pointer, by address space. It is empty if the module has no data layout.
    pointers: FxHashMap<u32, (u32, Alignment)>,
}

impl<'s> DataLayout<'s> {
    /// Reads `text`, which starts at `start`, into `layout`. `supports_width` says whether the target can give the pointers
    /// of an address space a width other than its default.
    pub fn new(
        text: &'s str,
        start: Location,
        layout: &mut Layout,
        supports_width: impl Fn(u32, u32) -> bool,
    ) -> Result<Self> {
        let mut data_layout = Self { names: [("A", 0), ("G", 0), ("P", 0)].into_iter().collect(), ..Self::default() };
        if text.is_empty() {
            data_layout.names.insert("A", layout.stack_space);
            return Ok(data_layout);
        }
        // LLVM's defaults.
        layout.alignments = Alignments::new(4);
        layout.alignments.integers.insert(64, Alignment { abi: 4, preferred: 8 });
        data_layout.pointers.insert(0, (64, Alignment::new(8)));
        let mut location = start;
        for (index, entry) in text.split('-').enumerate() {
            if index == MAX_ENTRIES {
                return Err(Error::unsupported(
                    location,
                    format_args!("a data layout of more than {MAX_ENTRIES} entries"),
                ));
            }
            match data_layout.read_entry(entry, &mut layout.alignments) {
                Some(true) => location.0 += entry.len() as u32 + 1,
                Some(false) => return Err(Error::unsupported(location, format_args!("data layout entry `{entry}`"))),
                None => return Err(Error::at(location, format!("expected a data layout entry, found `{entry}`"))),
            }
        }
        // A space that is not listed follows space zero, which matters only if that has an unusual alignment.
        let is_natural =
            data_layout.get_pointer(0).is_some_and(|(bits, alignment)| alignment == Alignment::new(bits / 8));
        let spaces: Vec<_> = if is_natural {
            data_layout.pointers.keys().copied().collect()
        } else {
            (0..=ValueType::MAX_ADDRESS_SPACE).collect()
        };
        for space in spaces.into_iter().filter(|&space| space <= ValueType::MAX_ADDRESS_SPACE) {
            let Some((bits, alignment)) = data_layout.get_pointer(space) else { continue };
            if bits != layout.pointer(space).bits() && supports_width(space, bits) {
                layout.other_pointers.insert(0, (space, bits));
            }
            if bits == layout.pointer(space).bits() && alignment != Alignment::new(bits / 8) {
                layout.alignments.pointers.insert(space, alignment);
            }
        }
        Ok(data_layout)
    }

    /// The address space called `name`.
    pub fn find_address_space(&self, name: &str) -> Option<u32> {
        self.names.get(name).copied()
    }

    /// The width and the alignments that the module assumes for a pointer into `space`.
    fn get_pointer(&self, space: u32) -> Option<(u32, Alignment)> {
        self.pointers.get(&space).or_else(|| self.pointers.get(&0)).copied()
    }

    /// Applies an entry, and says whether it is supported; `None` if it is malformed.
    fn read_entry(&mut self, entry: &'s str, alignments: &mut Alignments) -> Option<bool> {
        let mut fields = entry.split(':');
        let head = fields.next()?;
        let fields: Vec<_> = fields.collect();
        let are_numbers = fields.iter().all(|field| parse_number(field).is_some());
        match (head.split_at_checked(1)?, &fields[..]) {
            (("e", ""), []) => {}
            (("E", ""), []) => return Some(false),
            (("v", "e"), []) => alignments.has_element_aligned_vectors = true,
            (("p", head), [bits, rest @ ..]) => return self.read_pointer_entry(head, parse_number(bits)?, rest),
            (("i", "8"), _) if parse_alignments(&fields)?.abi != 1 => return None,
            ((kind @ ("i" | "f" | "v"), bits), _) => {
                let table = match kind {
                    "i" => &mut alignments.integers,
                    "f" => &mut alignments.floats,
                    _ => &mut alignments.vectors,
                };
                table.insert(parse_number(bits).filter(|&bits| bits > 0)?, parse_alignments(&fields)?);
            }
            (("a", "" | "0"), [abi, preferred @ ..]) => {
                let abi = if *abi == "0" { "8" } else { abi };
                alignments.structure = parse_alignments(&[&[abi], preferred].concat())?;
            }
            ((name @ ("A" | "G" | "P"), space), []) => {
                self.names.insert(name, parse_number(space)?);
                // A function without `addrspace` would be in the program address space.
                return Some(name != "P" || space == "0");
            }
            // The rest inform an optimiser, or say how a CPU's object format spells symbols.
            (("S", bits), []) => drop(parse_number(bits)?),
            (("F", rest), []) => drop(parse_alignment(rest.strip_prefix(['i', 'n'])?)?),
            (("m", ""), ["e" | "l" | "m" | "o" | "x" | "w" | "a"]) => {}
            (("n", "i"), [_, ..]) if are_numbers => {}
            (("n" | "s", bits), _) if are_numbers => drop(parse_number(bits)?),
            _ => return None,
        }
        Some(true)
    }

    /// Applies `p<flags><space>(<name>):<bits>:<abi>:<preferred>:<index>`, given what follows the `p` and what follows `bits`.
    fn read_pointer_entry(&mut self, head: &'s str, bits: u32, fields: &[&str]) -> Option<bool> {
        let (flags, head) = head.split_at(head.len() - head.trim_start_matches(['u', 'e', 'z', 'o']).len());
        let (space, name) = match head.split_once('(') {
            Some((space, name)) => (space, Some(name.strip_suffix(')')?)),
            None => (head, None),
        };
        let space = if space.is_empty() { 0 } else { parse_number(space)? };
        if name.is_some_and(|name| self.names.insert(name, space).is_some_and(|other| other != space)) {
            return None;
        }
        let (alignment, index_bits) = match fields {
            [alignments @ .., index_bits] if fields.len() == 3 => {
                (parse_alignments(alignments)?, parse_number(index_bits)?)
            }
            _ => (parse_alignments(fields)?, bits),
        };
        self.pointers.insert(space, (bits, alignment));
        // Address arithmetic uses every bit of a pointer, and `null` is zero. Wider pointers are descriptors, without arithmetic.
        (1..=bits).contains(&index_bits).then(|| !flags.contains(['e', 'o']) && (index_bits == bits || bits > 64))
    }
}

fn parse_number(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|&number| number < 1 << 24 && !digits.starts_with('+'))
}

/// Parses an alignment in bits, and returns it in bytes.
fn parse_alignment(digits: &str) -> Option<u32> {
    parse_number(digits).filter(|bits| bits.is_power_of_two() && (8..1 << 16).contains(bits)).map(|bits| bits / 8)
}

/// Parses `<abi>` or `<abi>:<preferred>`.
fn parse_alignments(fields: &[&str]) -> Option<Alignment> {
    let (abi, preferred) = match *fields {
        [abi] => (abi, abi),
        [abi, preferred] => (abi, preferred),
        _ => return None,
    };
    Some(Alignment { abi: parse_alignment(abi)?, preferred: parse_alignment(preferred)? })
        .filter(|alignment| alignment.abi <= alignment.preferred)
}

impl Parser<'_, '_> {
    /// Rejects `ty` as a type in memory if it is a pointer whose width in the data layout is not the target's.
    #[inline]
    pub(super) fn check_memory_type(&self, ty: &Type, location: Location) -> Result<()> {
        match *ty {
            Type::Value(pointer) if pointer.is_pointer() => {
                self.check_pointer_width(pointer, location, u32::eq, "in memory")
            }
            _ => Ok(()),
        }
    }

    /// Rejects a conversion between `pointer` and an integer if the data layout assumes fewer bits than an address has.
    pub(super) fn check_pointer_conversion(&self, pointer: ValueType) -> Result<()> {
        self.check_pointer_width(pointer, self.location, u32::ge, "as an integer")
    }

    fn check_pointer_width(
        &self,
        pointer: ValueType,
        location: Location,
        is_compatible: fn(&u32, &u32) -> bool,
        usage: &str,
    ) -> Result<()> {
        let target_bits = pointer.element_bits();
        match pointer.address_space().and_then(|space| self.input.data_layout.get_pointer(space)) {
            Some((bits, _)) if !is_compatible(&bits, &target_bits) => Err(Error::at(
                location,
                format!(
                    "`{}` cannot be used {usage}: it has {bits} bits in the module's `target datalayout`, but {target_bits} on the target",
                    Type::Value(pointer.element())
                ),
            )),
            _ => Ok(()),
        }
    }
}
