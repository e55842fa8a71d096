//! A code buffer: instructions and data in order, with labels, relaxation and relocations.
//!
//! What needs no address is encoded at once. The rest is kept as pieces, which [`layout`](super::layout) finishes.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::fmt;

use super::encode::Places;
use super::layout::{Content, Layout, Marks, Piece};
use super::{CodeError, Coder};
use crate::{Label, Opcode, Operand, Subtarget, Symbol, Target};

/// Collects code. See [`finish`](Self::finish).
pub struct CodeBuffer<'a> {
    layout: Layout<'a>,
    next_label: u32,
    /// How many instructions have been pushed.
    count: usize,
}

/// What a [`CodeBuffer`] has collected, without its coder. That takes several kilobytes, so sections share one.
#[doc(hidden)]
#[derive(Default)]
pub struct BufferContents {
    fixed: Vec<u8>,
    pieces: Vec<Piece>,
    operands: Vec<Operand>,
    marks: Marks,
    next_label: u32,
    count: usize,
}

/// Finished code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code<'a> {
    /// Its bytes.
    pub bytes: Vec<u8>,
    /// What a linker has to fill in.
    pub relocations: Vec<Relocation<'a>>,
    /// The offset of each label that was bound.
    pub labels: BTreeMap<Label, u64>,
    /// The offset of each symbol that was defined.
    pub symbols: BTreeMap<Symbol, u64>,
}

/// A place in the code that a linker has to fill in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation<'a> {
    /// Where, in bytes from the start.
    pub offset: u64,
    /// The ELF relocation type.
    pub kind: u32,
    /// A label, or a symbol with an addend.
    pub target: Operand,
    /// It applies only if the symbol's name ends like this, as in `table@rel32@lo`.
    pub suffix: &'a str,
    /// The offset of its instruction.
    pub instruction: u64,
    /// How many instructions were pushed before that one.
    pub number: usize,
    /// Whether it refers to that instruction, and not to `target`.
    pub refers_to_instruction: bool,
}

/// Why a buffer cannot be finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferError<'a> {
    /// An instruction cannot be encoded. The number counts the instructions that were pushed before it.
    Instruction(usize, CodeError<'a>),
    /// The instruction with this number uses a label that was never bound.
    UnboundLabel(usize, Label),
}

impl fmt::Display for BufferError<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instruction(_, error) => error.fmt(formatter),
            Self::UnboundLabel(_, label) => write!(formatter, "label {} is used but never bound", label.0),
        }
    }
}

impl core::error::Error for BufferError<'_> {}

impl<'a> CodeBuffer<'a> {
    /// An empty buffer for code whose address is not known.
    pub fn new(target: &Target<'a>, subtarget: &Subtarget) -> Self {
        Self::with_coder(Coder::new(target), subtarget)
    }

    /// The same, with a coder that may have hooks.
    pub fn with_coder(coder: Coder<'a>, subtarget: &Subtarget) -> Self {
        let ((fixed, pieces, operands), marks) = (Default::default(), Marks::default());
        let layout = Layout { coder, subtarget: subtarget.clone(), fixed, pieces, operands, marks };
        Self { layout, next_label: 0, count: 0 }
    }

    /// Exchanges what this buffer has collected with `other`.
    #[doc(hidden)]
    pub fn swap_contents(&mut self, other: &mut BufferContents) {
        core::mem::swap(&mut self.layout.fixed, &mut other.fixed);
        core::mem::swap(&mut self.layout.pieces, &mut other.pieces);
        core::mem::swap(&mut self.layout.operands, &mut other.operands);
        core::mem::swap(&mut self.layout.marks, &mut other.marks);
        core::mem::swap(&mut self.next_label, &mut other.next_label);
        core::mem::swap(&mut self.count, &mut other.count);
    }

    /// Says at which address the code starts, so that absolute references to its labels need no linker.
    pub fn set_origin(&mut self, address: u64) {
        self.layout.marks.origin = Some(address);
    }

    /// A label above all that this buffer has made or bound. A caller may also number its labels itself.
    pub fn new_label(&mut self) -> Label {
        self.next_label += 1;
        Label(self.next_label - 1)
    }

    /// Puts a label here. Returns false, and changes nothing, if it has a place already.
    pub fn bind(&mut self, label: Label) -> bool {
        self.next_label = self.next_label.max(label.0.saturating_add(1));
        let piece = self.add_piece(0, Content::Mark);
        *self.layout.marks.labels.entry(label).or_insert(piece) == piece
    }

    /// Puts a symbol here. Returns false, and changes nothing, if it has a place already.
    pub fn define(&mut self, symbol: Symbol) -> bool {
        let piece = self.add_piece(0, Content::Mark);
        *self.layout.marks.symbols.entry(symbol).or_insert(piece) == piece
    }

    /// Says that a linker may prefer another definition of a symbol, so references to it become relocations.
    pub fn make_weak(&mut self, symbol: Symbol) {
        self.layout.marks.weak.insert(symbol);
    }

    /// Makes `symbol` stand for `end - start`, which are both defined in this buffer.
    pub fn define_distance(&mut self, symbol: Symbol, end: Symbol, start: Symbol) {
        self.layout.marks.distances.insert(symbol, [end, start]);
    }

    /// Adds an instruction. One with a label or a symbol is checked in full only by [`finish`](Self::finish).
    pub fn push(&mut self, opcode: Opcode, operands: &[Operand]) -> Result<(), CodeError<'a>> {
        let Layout { coder, subtarget, fixed, operands: kept, .. } = &mut self.layout;
        coder.encode_at(Some(subtarget), (opcode, operands), Places::Open { ones: false }, 0, 0)?;
        if coder.assembled.has_open_bits() {
            let (size, range) = (coder.assembled.bytes().len(), kept.len()..kept.len() + operands.len());
            kept.extend_from_slice(operands);
            self.add_piece(size, Content::Instruction { opcode, operands: range, number: self.count });
        } else {
            fixed.extend_from_slice(coder.assembled.bytes());
        }
        self.count += 1;
        Ok(())
    }

    /// Adds data.
    pub fn data(&mut self, bytes: &[u8]) {
        self.layout.fixed.extend_from_slice(bytes);
    }

    /// Fills up to the next multiple of `alignment` bytes: in code with the target's padding, else with zeros.
    pub fn align(&mut self, alignment: u64, is_code: bool) {
        self.add_piece(0, Content::Padding { alignment: alignment.max(1), is_code });
    }

    /// Gives the piece's position.
    fn add_piece(&mut self, size: usize, content: Content) -> usize {
        self.layout.pieces.push(Piece { fixed: self.layout.fixed.len(), size, content });
        self.layout.pieces.len() - 1
    }

    /// Gives each instruction the first encoding, or else the shortest replacement, that reaches its labels.
    pub fn finish(self) -> Result<Code<'a>, BufferError<'a>> {
        self.layout.finish()
    }
}
