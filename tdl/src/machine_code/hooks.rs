//! The methods that a description names for operands and instructions whose forms cannot say what they do.

use rustc_hash::FxHashMap;

use crate::records::Record;

/// What a hook does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HookKind {
    /// Turns an operand's leaves into its bits: an `EncoderMethod`.
    Encode,
    /// Changes an instruction's finished bits: a `PostEncoderMethod`.
    Finish,
    /// Turns bits into an operand's leaves, or into an instruction's operands: a `DecoderMethod`.
    Decode,
    /// Prints an operand: a `PrintMethod`.
    Print,
}

/// A method that the machine-code tables call.
pub struct Hook<'r> {
    /// What it does.
    pub kind: HookKind,
    /// Its name in the description.
    pub name: String,
    /// What follows the colon in `${operand:modifier}`.
    pub modifier: String,
    /// The first record that needs it.
    pub record: Record<'r>,
}

#[derive(Default)]
pub(super) struct Hooks<'r> {
    pub all: Vec<Hook<'r>>,
    numbers: FxHashMap<(HookKind, String, String), u64>,
}

impl<'r> Hooks<'r> {
    pub fn number(&mut self, kind: HookKind, name: &str, modifier: &str, record: Record<'r>) -> u64 {
        *self.numbers.entry((kind, name.into(), modifier.into())).or_insert_with(|| {
            self.all.push(Hook { kind, name: name.into(), modifier: modifier.into(), record });
            self.all.len() as u64 - 1
        })
    }
}
