//! Prints a finished function, or encodes it, through the description's tables.

use std::fmt::{self, Write};
use std::io::Write as _;

use tdl_defs::amdgpu::{TARGET, opcodes};
use tdl_runtime::machine_code::{CodeBuffer, Coder, Names};
use tdl_runtime::{Inst, Label, Operand, Symbol};

use super::Listing;
use crate::FileType;
use crate::amdgpu::assembly::fill_in;
use crate::amdgpu::listing::{Line, referent};
use crate::amdgpu::output::{Fixup, write_name};
use crate::error::Result;

/// A function of more lines than this may be too long for its branches, which reach 2¹⁵ words each way.
const SURELY_NEAR: usize = (1 << 15) / 5;

impl Names for Listing<'_> {
    fn label(&self, label: Label, out: &mut dyn Write) -> fmt::Result {
        write!(out, ".LBB{}_{}", self.function.symbol.0, label.0)
    }

    fn symbol(&self, symbol: Symbol, out: &mut dyn Write) -> fmt::Result {
        let (global, suffix, _) = referent(symbol);
        write_name(out, &self.site.module.globals[global.0 as usize].name)?;
        out.write_str(suffix)
    }
}

pub(super) fn encode(listing: &mut Listing<'_>) -> Result<(Vec<u8>, Vec<Fixup>)> {
    if listing.machine.file_type == FileType::Object {
        if listing.site.chip.generation == 10 && listing.label_count > 1 {
            pad_branches(listing)?;
        }
        return bytes(listing, true);
    }
    let has_assembly = listing.lines.iter().any(|line| line.opcode == opcodes::INLINE_ASSEMBLY);
    if listing.label_count > 1 && (listing.lines.len() > SURELY_NEAR || has_assembly) {
        bytes(listing, false)?;
    }
    let (mut coder, mut text) = (Coder::new(&TARGET), Vec::with_capacity(listing.lines.len() * 32));
    for &line in &listing.lines {
        // Writing to a vector cannot fail.
        match (line.opcode, listing.label(line)) {
            (opcodes::LABEL, Some(label)) => drop(write!(text, ".LBB{}_{label}:", listing.function.symbol.0)),
            (opcodes::INLINE_ASSEMBLY, _) => drop(write!(text, "\t{}", assembly_text(listing, line)?)),
            (opcode, _) => {
                text.push(b'\t');
                let printed = coder.print_bytes(
                    &listing.site.chip.subtarget,
                    opcode,
                    listing.pool.operands(line),
                    listing,
                    &mut text,
                );
                printed.map_err(|error| listing.error(line.origin, error.to_string()))?;
            }
        }
        text.push(b'\n');
    }
    Ok((text, Vec::new()))
}

fn assembly_text(listing: &Listing<'_>, line: Line) -> Result<String> {
    let unique = |id: crate::ir::InstructionId| u64::from(listing.function.symbol.0) << 32 | u64::from(id.0);
    let text = line
        .origin
        .and_then(|id| fill_in(&listing.function.inline_assembly(id).text, listing.pool.operands(line), unique(id)));
    text.ok_or_else(|| {
        listing.error(
            line.origin,
            "this inline assembly refers to an operand that it lacks, or in a way that is not supported".into(),
        )
    })
}

/// GFX10.1 mistakes a branch over exactly 63 words, so an `s_nop` follows each of those. llvm-mc does the same to text.
fn pad_branches(listing: &mut Listing<'_>) -> Result<()> {
    let (mut sizes, mut scratch) = (Vec::with_capacity(listing.lines.len()), Vec::new());
    for &line in &listing.lines {
        let operands = listing.pool.operands(line);
        sizes.push(match (line.opcode, listing.label(line)) {
            (opcodes::LABEL, _) => 0,
            (_, Some(_)) => 4,
            _ if operands.iter().any(|operand| matches!(operand, Operand::Symbol(..))) => 8,
            (opcodes::INLINE_ASSEMBLY, _) => {
                let mut buffer = CodeBuffer::new(&TARGET, &listing.site.chip.subtarget);
                push_assembly(listing, line, &mut buffer, true)?;
                buffer.finish().map_or(0, |code| code.bytes.len())
            }
            (opcode, _) => TARGET.encode(&listing.site.chip.subtarget, opcode, operands, &mut scratch).unwrap_or(0),
        });
    }
    let (mut places, mut is_settled) = (vec![0; listing.label_count], false);
    while !std::mem::replace(&mut is_settled, true) {
        let mut ends = sizes.clone();
        (1..ends.len()).for_each(|index| ends[index] += ends[index - 1]);
        let labelled = || {
            listing
                .lines
                .iter()
                .enumerate()
                .filter_map(|(index, &line)| Some((index, line.opcode == opcodes::LABEL, listing.label(line)?)))
        };
        labelled().filter(|it| it.1).for_each(|(index, _, label)| places[label] = ends[index]);
        for (index, ..) in
            labelled().filter(|&(index, is_label, label)| !is_label && places[label] == ends[index] + 63 * 4)
        {
            is_settled &= std::mem::replace(&mut sizes[index], 8) == 8;
        }
    }
    for (line, size) in std::mem::take(&mut listing.lines).into_iter().zip(sizes) {
        listing.lines.push(line);
        if size == 8 && listing.label(line).is_some() {
            listing.push(opcodes::S_NOP, &[0.into()]);
        }
    }
    Ok(())
}

/// Encodes inline assembly. Unless `is_wanted`, a statement that cannot be read only takes up room.
fn push_assembly(listing: &Listing<'_>, line: Line, buffer: &mut CodeBuffer<'_>, is_wanted: bool) -> Result<()> {
    let (text, mut parsed) = (assembly_text(listing, line)?, Inst::default());
    for statement in text.lines().filter_map(|line| line.split(';').next()).map(str::trim).filter(|it| !it.is_empty()) {
        let read = TARGET
            .parse(&listing.site.chip.subtarget, statement, &mut (), &mut parsed)
            .map_err(|error| error.to_string());
        match read.and_then(|()| buffer.push(parsed.opcode, &parsed.operands).map_err(|error| error.to_string())) {
            Err(error) if is_wanted => {
                return Err(listing.error(line.origin, format!("in `{}`: {error}", statement.escape_debug())));
            }
            Err(_) => buffer.data(&[0; 8]),
            Ok(()) => {}
        }
    }
    Ok(())
}

/// Encodes the function. Unless `is_wanted`, that only shows whether its branches reach.
fn bytes(listing: &Listing<'_>, is_wanted: bool) -> Result<(Vec<u8>, Vec<Fixup>)> {
    let mut buffer = CodeBuffer::new(&TARGET, &listing.site.chip.subtarget);
    for &line in &listing.lines {
        match (line.opcode, listing.label(line)) {
            (opcodes::LABEL, Some(label)) => drop(buffer.bind(Label(label as u32))),
            (opcodes::INLINE_ASSEMBLY, _) => push_assembly(listing, line, &mut buffer, is_wanted)?,
            (opcode, _) => buffer
                .push(opcode, listing.pool.operands(line))
                .map_err(|error| listing.error(line.origin, error.to_string()))?,
        }
    }
    let code = buffer
        .finish()
        .map_err(|_| listing.site.declaration.unsupported("a function with a branch over more than 128 KiB of code"))?;
    // A literal lists every relocation that it can take, and the symbol says which.
    let fixups = code.relocations.iter().filter_map(|relocation| {
        let Operand::Symbol(symbol, addend) = relocation.target else { return None };
        let (symbol, _, kind) = referent(symbol);
        (kind == relocation.kind).then_some(Fixup { offset: relocation.offset, kind, symbol, addend })
    });
    Ok((code.bytes, fixups.collect()))
}
