//! Facts about a whole function, which lowering leaves in it for the steps after selection.

use tdl_defs::amdgpu::opcodes;
use tdl_runtime::Operand;

use crate::ir::{Builder, Function};

#[derive(Clone, Copy, Debug)]
pub(super) enum Note {
    /// The bytes of LDS that its variables take.
    SharedSize,
    /// A bit for each input of a pixel shader that it is given.
    PixelInputs,
    /// It samples with derivatives, for which whole quads must run.
    NeedsQuads,
    /// It makes a flat address of a private one.
    FlatScratch,
    /// The most bytes that a call passes on the stack.
    OutgoingSize,
    /// The vector registers that the hardware must find beyond the highest that is used.
    SpareVectors,
}

const KINDS: usize = Note::SpareVectors as usize + 1;

impl Note {
    pub fn leave(self, builder: &mut Builder<'_>, value: u64) {
        builder.instruction(opcodes::NOTE, 0, &[(self as i64).into(), (value as i64).into()]);
    }
}

/// The greatest value of each kind of note; zero if there is none.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Notes([u64; KINDS]);

impl Notes {
    pub fn of(function: &Function) -> Self {
        let mut notes = Self::default();
        for id in function.instructions().filter(|&id| function[id].kind == opcodes::NOTE.into()) {
            if let &[Operand::Immediate(note), Operand::Immediate(value)] = function.inputs(id) {
                notes.0[note as usize] = notes.0[note as usize].max(value as u64);
            }
        }
        notes
    }

    pub fn get(self, note: Note) -> u64 {
        self.0[note as usize]
    }
}
