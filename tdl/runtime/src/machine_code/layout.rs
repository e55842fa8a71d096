//! Finishes a code buffer: finds the size of each piece that depends on addresses, and writes the bytes.
//!
//! An instruction that cannot reach its label grows, which may push others out of reach. Sizes only grow, so this ends.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::ops::Range;

use super::encode::Places;
use super::{BufferError, Code, Coder, Relocation};
use crate::{Label, Opcode, Operand, Subtarget, Symbol};

/// What a buffer has collected.
pub(super) struct Layout<'a> {
    pub coder: Coder<'a>,
    pub subtarget: Subtarget,
    /// The bytes that depend on no address, and the pieces between them.
    pub fixed: Vec<u8>,
    pub pieces: Vec<Piece>,
    /// The operands of the pieces that are instructions.
    pub operands: Vec<Operand>,
    pub marks: Marks,
}

pub(super) struct Piece {
    /// How many fixed bytes precede it.
    pub fixed: usize,
    pub size: usize,
    pub content: Content,
}

pub(super) enum Content {
    /// The place of a label or a symbol.
    Mark,
    Padding {
        alignment: u64,
        is_code: bool,
    },
    Instruction {
        opcode: Opcode,
        operands: Range<usize>,
        number: usize,
    },
}

/// What is known of labels and symbols.
#[derive(Default)]
pub(super) struct Marks {
    pub origin: Option<u64>,
    /// The piece at which each stands.
    pub labels: BTreeMap<Label, usize>,
    pub symbols: BTreeMap<Symbol, usize>,
    /// The symbols that stand for the distance to one symbol from another.
    pub distances: BTreeMap<Symbol, [Symbol; 2]>,
    pub weak: BTreeSet<Symbol>,
}

impl Marks {
    /// The value of a label or a symbol, unless only a linker can know it.
    fn address(&self, operand: Operand, is_distance: bool, offsets: &Offsets) -> Option<i64> {
        let (piece, addend) = match operand {
            Operand::Label(label) => (self.labels.get(&label)?, 0),
            Operand::Symbol(symbol, addend) if self.distances.contains_key(&symbol) => {
                let [end, start] = self.distances[&symbol].map(|it| Some(offsets.of(*self.symbols.get(&it)?) as i64));
                return Some((end? - start?).wrapping_add(addend));
            }
            Operand::Symbol(symbol, _) if self.origin.is_none() && self.weak.contains(&symbol) => return None,
            Operand::Symbol(symbol, addend) => (self.symbols.get(&symbol)?, addend),
            _ => return None,
        };
        (is_distance || self.origin.is_some()).then(|| self.absolute(offsets.of(*piece)).wrapping_add(addend))
    }

    fn absolute(&self, offset: u64) -> i64 {
        self.origin.unwrap_or(0).wrapping_add(offset) as i64
    }
}

/// Where each piece starts, while pieces grow.
struct Offsets {
    before_growth: Vec<u64>,
    /// A Fenwick tree of how much each piece has grown. It stays empty until one does.
    growth: Vec<u64>,
}

impl Offsets {
    fn of(&self, piece: usize) -> u64 {
        let (mut offset, mut node) = (self.before_growth[piece], piece.min(self.growth.len()));
        while node != 0 {
            offset += self.growth[node - 1];
            node &= node - 1;
        }
        offset
    }

    fn grow(&mut self, mut piece: usize, bytes: usize) {
        self.growth.resize(self.before_growth.len(), 0);
        while let Some(sum) = self.growth.get_mut(piece) {
            *sum += bytes as u64;
            piece |= piece + 1;
        }
    }
}

impl<'a> Layout<'a> {
    pub fn finish(mut self) -> Result<Code<'a>, BufferError<'a>> {
        self.check_labels()?;
        loop {
            if let Some(result) = self.write() {
                return result;
            }
            // Growth spreads backwards along forward branches, and the other way. A sweep follows it to its end.
            self.relax((0..self.pieces.len()).rev());
            self.relax(0..self.pieces.len());
        }
    }

    fn check_labels(&self) -> Result<(), BufferError<'a>> {
        for piece in &self.pieces {
            let Content::Instruction { operands, number, .. } = &piece.content else { continue };
            let is_unbound =
                |it: &&Operand| matches!(it, Operand::Label(label) if !self.marks.labels.contains_key(label));
            if let Some(&Operand::Label(label)) = self.operands[operands.clone()].iter().find(is_unbound) {
                return Err(BufferError::UnboundLabel(*number, label));
            }
        }
        Ok(())
    }

    /// The offset of each piece, given the sizes of the instructions. It sets the sizes of the padding.
    fn offsets(&mut self) -> Offsets {
        let mut added = 0;
        let place = |piece: &mut Piece| {
            let offset = (piece.fixed + added) as u64;
            if let Content::Padding { alignment, .. } = piece.content {
                piece.size = ((alignment - self.marks.absolute(offset) as u64 % alignment) % alignment) as usize;
            }
            added += piece.size;
            offset
        };
        Offsets { before_growth: self.pieces.iter_mut().map(place).collect(), growth: Vec::new() }
    }

    /// Encodes a piece at its offset, into the coder, and gives its number; `None` if it is no instruction.
    fn encode(&mut self, index: usize, offsets: &Offsets) -> Option<Result<usize, BufferError<'a>>> {
        let Piece { size, content: Content::Instruction { opcode, operands, number }, .. } = &self.pieces[index] else {
            return None;
        };
        let address = |operand, is_distance| self.marks.address(operand, is_distance, offsets);
        let (instruction, here) = ((*opcode, &self.operands[operands.clone()]), self.marks.absolute(offsets.of(index)));
        let result = self.coder.encode_at(Some(&self.subtarget), instruction, Places::Known(&address), here, *size);
        Some(result.map(|()| *number).map_err(|problem| BufferError::Instruction(*number, problem)))
    }

    /// Grows each of these pieces that has to. What follows it moves at once.
    fn relax(&mut self, order: impl Iterator<Item = usize>) {
        let mut offsets = self.offsets();
        for index in order {
            if let Some(Ok(_)) = self.encode(index, &offsets)
                && let growth @ 1.. = self.coder.assembled.bytes().len() - self.pieces[index].size
            {
                self.pieces[index].size += growth;
                offsets.grow(index, growth);
            }
        }
    }

    /// Writes every piece at its offset. `None` if an instruction has to grow; it then has.
    fn write(&mut self) -> Option<Result<Code<'a>, BufferError<'a>>> {
        let (offsets, mut code, mut copied, mut error) = (self.offsets(), Code::default(), 0, None);
        let syntax = self.coder.machine.target.assembly_syntax();
        for index in 0..self.pieces.len() {
            let Piece { fixed, size, ref content } = self.pieces[index];
            code.bytes.extend_from_slice(&self.fixed[core::mem::replace(&mut copied, fixed)..fixed]);
            if let Content::Padding { is_code, .. } = *content {
                code.bytes.extend(syntax.padding(size).map(|byte| if is_code { byte } else { 0 }));
            }
            match self.encode(index, &offsets) {
                Some(Ok(_)) if self.coder.assembled.bytes().len() != size => {
                    self.pieces[index].size = self.coder.assembled.bytes().len();
                    return None;
                }
                Some(Ok(number)) => self.add_encoded(number, &mut code),
                Some(Err(problem)) => error = error.or(Some(problem)),
                None => {}
            }
        }
        code.bytes.extend_from_slice(&self.fixed[copied..]);
        code.labels = self.marks.labels.iter().map(|(&label, &piece)| (label, offsets.of(piece))).collect();
        code.symbols = self.marks.symbols.iter().map(|(&symbol, &piece)| (symbol, offsets.of(piece))).collect();
        Some(error.map_or(Ok(code), Err))
    }

    /// Adds what the coder encoded last.
    fn add_encoded(&self, number: usize, code: &mut Code<'a>) {
        code.bytes.extend_from_slice(self.coder.assembled.bytes());
        let table = self.coder.machine.table;
        for fixup in &self.coder.assembled.fixups {
            let instruction = (fixup.instruction as u64).wrapping_sub(self.marks.origin.unwrap_or(0));
            code.relocations.extend(table.list(fixup.relocations).map(|row| Relocation {
                offset: instruction + fixup.offset as u64 + u64::from(row.offset),
                kind: row.kind,
                target: fixup.operand,
                suffix: table.text(row.suffix),
                instruction,
                number,
                refers_to_instruction: row.refers_to_instruction,
            }));
        }
    }
}
