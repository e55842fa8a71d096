//! The decoder: a decision tree over fixed bits leads to a few encodings, whose routines are tried in turn.

use super::DecodeError;
use super::encode::Trailing;
use super::machine::{Call, Machine, Outcome, Tool};
use super::rows::{EncodingRow, MAX_SIZE, Step, code};
use crate::table::{List, Ref, Rows};
use crate::{Operand, Subtarget};

pub(super) struct Decoder<'d> {
    subtarget: Option<&'d Subtarget>,
    bytes: &'d [u8],
    /// The bytes of `Inst`, from the first up; zeros past the end of the input.
    words: [u64; MAX_SIZE / 8],
    size: usize,
    trailing: &'d mut Trailing,
    is_truncated: bool,
}

/// Up to eight bytes as a word, the first lowest.
#[inline(always)]
fn word_at(bytes: &[u8]) -> u64 {
    match (bytes.first_chunk(), bytes.try_into()) {
        (Some(word), _) => u64::from_le_bytes(*word),
        (None, Ok(half)) => u32::from_le_bytes(half).into(),
        _ => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

impl<'d> Decoder<'d> {
    #[inline]
    pub fn new(subtarget: Option<&'d Subtarget>, bytes: &'d [u8], trailing: &'d mut Trailing) -> Self {
        Self { subtarget, bytes, words: [word_at(bytes), 0, 0, 0], size: 0, trailing, is_truncated: false }
    }

    /// The bytes of the instruction that was decoded last.
    #[inline]
    pub fn length(&self) -> usize {
        self.size + self.trailing.size()
    }

    /// Decodes into the frame. If `names_only`, it takes on trust what only a hook could tell.
    #[inline]
    pub fn decode(&mut self, machine: &mut Machine<'_>, names_only: bool) -> Result<EncodingRow, DecodeError<'static>> {
        let root = machine.root.tree.ok_or(DecodeError::Invalid)? as usize;
        let mut node = root;
        let mut header = machine.word(node);
        while header & 0xff00 != 0 {
            let index = self.words[0] >> (header & 63) & ((1 << (header >> 8 & 31)) - 1);
            node = machine.word(node + 1 + index as usize) as usize;
            header = machine.word(node);
        }
        machine.missing_hook = None;
        for position in node + 1..=node + (header >> 16) as usize {
            let row: EncodingRow = machine.table.get(Ref::new(machine.word(position)));
            if !self.has_fixed_bits(machine, &row) {
                continue;
            }
            if (names_only && machine.root.is_imported)
                || self.operands(machine, &row)
                || machine.missing_hook.is_some()
            {
                return Ok(row);
            }
        }
        Err(if self.is_truncated || self.could_go_on(machine, root) {
            DecodeError::Truncated
        } else {
            DecodeError::Invalid
        })
    }

    #[inline(always)]
    pub fn has_fixed_bits(&mut self, machine: &Machine<'_>, row: &EncodingRow) -> bool {
        (self.words[0] ^ row.pattern) & row.mask == 0
            && row.size as usize <= self.bytes.len()
            && machine.satisfies(self.subtarget, row.predicates)
            && (row.more.length == 0 || self.has_further_bits(machine.table.list(row.more)))
    }

    #[cold]
    fn has_further_bits(&mut self, more: Rows<'_, u64>) -> bool {
        (1..=more.len() / 2).all(|index| {
            self.words[index] = word_at(&self.bytes[8 * index..]);
            (self.words[index] ^ more.at(2 * index - 1)) & more.at(2 * index - 2) == 0
        })
    }

    #[inline(always)]
    pub fn operands(&mut self, machine: &mut Machine<'_>, row: &EncodingRow) -> bool {
        self.size = row.size as usize;
        self.trailing.count = 0;
        machine.run(self, row.decode, 0)
    }

    /// Whether the input is the start of some longer encoding under this node.
    #[cold]
    fn could_go_on(&self, machine: &Machine<'_>, node: usize) -> bool {
        if self.bytes.len() >= MAX_SIZE {
            return false;
        }
        let known = !u64::MAX.unbounded_shl(8 * self.bytes.len() as u32);
        let header = machine.word(node);
        if header & 0xff00 == 0 {
            return machine.table.list::<Ref<EncodingRow>>(List::new(node as u32 + 1, header >> 16)).any(|row| {
                let row = machine.table.get(row);
                row.size as usize > self.bytes.len()
                    && (self.words[0] ^ row.pattern) & row.mask & known == 0
                    && machine.satisfies(self.subtarget, row.predicates)
            });
        }
        let (shift, count) = (header & 63, 1u64 << (header >> 8 & 31));
        let mut possible =
            (0..count).filter(|index| (index ^ self.words[0] >> shift) & known >> shift & (count - 1) == 0);
        possible.any(|index| self.could_go_on(machine, machine.word(node + 1 + index as usize) as usize))
    }

    fn take(&mut self, step: Step, is_big_endian: bool) -> Option<i64> {
        if let Some((_, field)) = self.trailing.find(step.low()) {
            return Some(field.bits as i64);
        }
        let Some(bytes) = self.bytes.get(self.length()..self.length() + usize::from(step.d)) else {
            self.is_truncated = true;
            return None;
        };
        let bits = if is_big_endian { word_at(bytes).swap_bytes() >> (64 - 8 * bytes.len()) } else { word_at(bytes) };
        self.trailing.push(step, bits, Operand::Absent).then_some(bits as i64)
    }
}

impl Tool for Decoder<'_> {
    #[inline(always)]
    fn position(&self) -> usize {
        self.trailing.count
    }

    #[inline(always)]
    fn rewind(&mut self, position: usize) {
        self.trailing.count = position;
    }

    #[inline(always)]
    fn subtarget(&self) -> Option<&Subtarget> {
        self.subtarget
    }

    #[inline(always)]
    fn step(&mut self, machine: &mut Machine<'_>, step: Step, call: &mut Call) -> Outcome {
        let rotated = || self.words[usize::from(step.b & 3)].rotate_right(step.c.into());
        match step.code {
            code::EXTRACT => machine.put(call, step, Some((rotated() & step.wide) as i64)),
            code::EXTRACT_MORE => {
                let before = machine.frame[call.at(step.d)].immediate();
                machine.put(call, step, before.map(|before| before | (rotated() & step.wide) as i64))
            }
            code::EXTRACT_REGISTER => {
                machine.put(call, step, machine.register_at(step, rotated() & ((1 << (step.d & 63)) - 1)))
            }
            code::TAKE => machine.put(call, step, self.take(step, machine.root.syntax.is_big_endian)),
            _ => Outcome::Fail,
        }
    }
}
