//! Instructions in a flat list, as they are from operand placement to the end.

use tdl_runtime::{Opcode, Operand, Symbol};

use crate::ir::InstructionId;

/// One instruction. Its operands are in a [`Pool`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Line {
    pub opcode: Opcode,
    /// The selected instruction that it stands for, which has its place in the input and its memory access.
    pub origin: Option<InstructionId>,
    start: u32,
    length: u32,
}

impl Line {
    /// The same line with no more than so many operands.
    pub fn first(self, count: usize) -> Self {
        Self { length: self.length.min(count as u32), ..self }
    }
}

/// The operands of a function's lines.
#[derive(Default)]
pub(super) struct Pool(Vec<Operand>);

impl Pool {
    #[inline]
    pub fn line(
        &mut self,
        opcode: Opcode,
        operands: impl IntoIterator<Item = Operand>,
        origin: Option<InstructionId>,
    ) -> Line {
        let start = self.0.len() as u32;
        self.0.extend(operands);
        Line { opcode, origin, start, length: self.0.len() as u32 - start }
    }

    #[inline]
    pub fn operands(&self, line: Line) -> &[Operand] {
        &self.0[line.start as usize..][..line.length as usize]
    }

    #[inline]
    pub fn operands_mut(&mut self, line: Line) -> &mut [Operand] {
        &mut self.0[line.start as usize..][..line.length as usize]
    }
}

/// The ways in which a literal can refer to a global: its suffix in assembly, and its ELF relocation type.
const REFERENCES: [(&str, u32); 4] =
    [("@rel32@lo", 10), ("@rel32@hi", 11), ("@gotpcrel32@lo", 8), ("@gotpcrel32@hi", 9)];

/// A symbol for one half of the distance to a global, or to its entry in the global offset table.
pub(super) fn distance_to(global: Symbol, is_indirect: bool, is_high: bool) -> Symbol {
    Symbol(global.0 * 4 + 2 * u32::from(is_indirect) + u32::from(is_high))
}

/// The global, suffix and relocation type of such a symbol.
pub(super) fn referent(symbol: Symbol) -> (Symbol, &'static str, u32) {
    let (suffix, relocation) = REFERENCES[symbol.0 as usize % 4];
    (Symbol(symbol.0 / 4), suffix, relocation)
}
