//! Remembers what the generated printer makes of an instruction, with gaps for its virtual registers.
//!
//! PTX has no register allocation, so most of a module is a few hundred such texts with different names in them.

use std::fmt;

use rustc_hash::FxHashMap;
use tdl_runtime::machine_code::{Coder, Names};
use tdl_runtime::{Opcode, Operand, Register, RegisterClass, Subtarget};

/// The most operands of an instruction that is remembered. A gap is a byte below this: the operand's position.
const MAX_OPERANDS: usize = 8;
/// The most texts that are remembered.
const MAX_TEMPLATES: usize = 1 << 14;

/// An opcode, which of its operands are virtual registers, and the values of the others.
type Key = (Opcode, u32, [i64; MAX_OPERANDS]);

/// One thread's texts.
#[derive(Default)]
pub(super) struct Templates(FxHashMap<Key, Box<[u8]>>);

struct Gaps;

impl Names for Gaps {
    fn register(&self, register: Register, _class: Option<RegisterClass>, out: &mut dyn fmt::Write) -> fmt::Result {
        out.write_char(char::from(register.index() as u8))
    }
}

impl Templates {
    /// The text of an instruction whose operands are all virtual registers and numbers, if it has one.
    #[inline]
    pub(super) fn get(
        &mut self,
        coder: &mut Coder<'_>,
        subtarget: &Subtarget,
        opcode: Opcode,
        operands: &[Operand],
    ) -> Option<&[u8]> {
        let mut key = (opcode, 1u32.checked_shl(operands.len() as u32)?, [0; MAX_OPERANDS]);
        for (position, (operand, number)) in operands.iter().zip(key.2.get_mut(..operands.len())?).enumerate() {
            match *operand {
                Operand::Register(register) if register.is_virtual() => key.1 |= 1 << position,
                Operand::Immediate(value) => *number = value,
                _ => return None,
            }
        }
        if self.0.len() == MAX_TEMPLATES {
            self.0.clear();
        }
        let template = self.0.entry(key).or_insert_with(|| {
            let numbered = |(position, operand): (u32, &Operand)| {
                operand.register().map_or(*operand, |_| Register::new_virtual(position).into())
            };
            let (operands, mut text): (Vec<_>, _) =
                ((0..).zip(operands).map(numbered).collect(), Vec::with_capacity(64));
            coder
                .print_bytes(subtarget, opcode, &operands, &Gaps, &mut text)
                .map_or_else(|_| Box::default(), |()| text.into())
        });
        Some(&template[..]).filter(|template| !template.is_empty())
    }
}

/// Appends a template, with what `register` writes for the operand at each gap's position.
#[inline]
pub(super) fn fill(template: &[u8], text: &mut Vec<u8>, register: impl Fn(usize, &mut Vec<u8>)) {
    for &byte in template {
        if usize::from(byte) < MAX_OPERANDS { register(byte.into(), text) } else { text.push(byte) }
    }
}
