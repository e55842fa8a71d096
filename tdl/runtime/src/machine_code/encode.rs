//! The encoder: takes the first encoding that an instruction's operands fit, or else its shortest replacement.

use alloc::vec::Vec;

use super::machine::{Call, Machine, Outcome, Tool};
use super::number::append;
use super::rows::{
    CodeRow, DeferRow, EncodingRow, FRAME, MAX_SIZE, MAX_TRAILING, RelocationRow, ReplacementRow, Step, code,
};
use crate::table::{List, Ref};
use crate::{Opcode, Operand, Subtarget};

/// The most instructions that are tried in the search for one instruction's replacement.
const MAX_TRIES: u32 = 10_000;

#[derive(Clone, Copy, Default)]
pub(super) struct TrailingField {
    id: u32,
    size: u8,
    pub bits: u64,
    /// The label or symbol that a linker will put here.
    awaits: Operand,
}

/// The trailing fields of the instruction at hand.
#[derive(Default)]
pub(super) struct Trailing {
    fields: [TrailingField; MAX_TRAILING],
    pub count: usize,
}

impl Trailing {
    #[inline]
    fn all(&self) -> impl Iterator<Item = &TrailingField> {
        self.fields.iter().take(self.count)
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.all().map(|field| usize::from(field.size)).sum()
    }

    /// A field, and how many bytes of others precede it.
    pub fn find(&self, id: u32) -> Option<(usize, &TrailingField)> {
        let offset = self.all().take_while(|field| field.id != id).map(|field| usize::from(field.size)).sum();
        Some((offset, self.all().find(|field| field.id == id)?))
    }

    pub fn push(&mut self, step: Step, bits: u64, awaits: Operand) -> bool {
        let Some(field) = self.fields.get_mut(self.count) else { return false };
        *field = TrailingField { id: step.low(), size: step.d, bits, awaits };
        self.count += 1;
        true
    }
}

/// What the encoder does with labels and symbols.
#[derive(Clone, Copy)]
pub(super) enum Places<'p> {
    /// It refuses them.
    Refused,
    /// It leaves their bits clear, or sets them all.
    Open { ones: bool },
    /// It asks for their addresses, telling whether only a distance is wanted, and leaves the others to a linker.
    Known(&'p dyn Fn(Operand, bool) -> Option<i64>),
}

/// A label or symbol whose bits are not known.
#[derive(Clone, Copy)]
pub(super) struct Fixup {
    pub operand: Operand,
    /// The address of its instruction.
    pub instruction: i64,
    /// Where its relocations count from, within the instruction.
    pub offset: usize,
    trailing: Option<u32>,
    pub relocations: List<RelocationRow>,
}

#[derive(Clone, Copy)]
struct Item {
    opcode: Opcode,
    operands: u32,
    bytes: u32,
}

/// The instructions that a statement stands for, with their bytes.
#[derive(Default)]
pub struct Assembled {
    items: Vec<Item>,
    operands: Vec<Operand>,
    pub(super) bytes: Vec<u8>,
    pub(super) fixups: Vec<Fixup>,
}

/// The lengths of the lists of an [`Assembled`].
#[derive(Clone, Copy, Default)]
struct Lengths([usize; 4]);

impl Assembled {
    /// Each instruction's opcode, operands and bytes. One without an encoding has no bytes.
    #[inline]
    pub fn instructions(&self) -> impl Iterator<Item = (Opcode, &[Operand], &[u8])> {
        let (mut operands, mut bytes) = (&self.operands[..], &self.bytes[..]);
        self.items.iter().map(move |item| {
            let (own_operands, own_bytes);
            (own_operands, operands) = operands.split_at(item.operands as usize);
            (own_bytes, bytes) = bytes.split_at(item.bytes as usize);
            (item.opcode, own_operands, own_bytes)
        })
    }

    /// The bytes of all the instructions. Those that depend on a label or symbol are zero.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether some bits depend on a label or symbol.
    #[inline]
    pub fn has_open_bits(&self) -> bool {
        !self.fixups.is_empty()
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.truncate(Lengths::default());
    }

    /// Adds an instruction whose bytes are the last `bytes` so far.
    #[inline]
    pub(super) fn push(&mut self, opcode: Opcode, operands: &[Operand], bytes: usize) {
        self.items.push(Item { opcode, operands: operands.len() as u32, bytes: bytes as u32 });
        self.operands.extend(operands.iter().copied());
    }

    #[inline]
    fn lengths(&self) -> Lengths {
        Lengths([self.items.len(), self.operands.len(), self.bytes.len(), self.fixups.len()])
    }

    #[inline]
    fn truncate(&mut self, Lengths([items, operands, bytes, fixups]): Lengths) {
        self.items.truncate(items);
        self.operands.truncate(operands);
        self.bytes.truncate(bytes);
        self.fixups.truncate(fixups);
    }

    fn remove(&mut self, Lengths(from): Lengths, Lengths(to): Lengths) {
        self.items.drain(from[0]..to[0]);
        self.operands.drain(from[1]..to[1]);
        self.bytes.drain(from[2]..to[2]);
        self.fixups.drain(from[3]..to[3]);
    }
}

pub(super) struct Encoder<'e> {
    subtarget: Option<&'e Subtarget>,
    places: Places<'e>,
    out: &'e mut Assembled,
    trailing: &'e mut Trailing,
    words: [u64; MAX_SIZE / 8],
    /// The address of the instruction at hand, and its size as far as that is known.
    pub address: i64,
    size: usize,
    /// Whether the bits depend on the size.
    uses_size: bool,
    /// A replacement that reaches this address is no shorter than one that is known.
    limit: i64,
    tries: u32,
    /// Whether the processor has any of the encodings that were looked at.
    pub is_available: bool,
}

impl<'e> Encoder<'e> {
    #[inline]
    pub fn new(
        subtarget: Option<&'e Subtarget>,
        places: Places<'e>,
        out: &'e mut Assembled,
        trailing: &'e mut Trailing,
    ) -> Self {
        out.clear();
        let (words, limit) = ([0; MAX_SIZE / 8], i64::MAX);
        Self {
            subtarget,
            places,
            out,
            trailing,
            words,
            address: 0,
            size: 0,
            uses_size: false,
            limit,
            tries: 0,
            is_available: false,
        }
    }

    /// Encodes the instruction whose operands start at cell `base`, in at least `least` bytes.
    #[inline]
    pub fn encode(&mut self, machine: &mut Machine<'_>, opcode: Opcode, row: &CodeRow, base: u8, least: usize) -> bool {
        for encoding in machine.table.list(row.encodings) {
            if !machine.satisfies(self.subtarget, encoding.predicates) {
                continue;
            }
            self.is_available = true;
            if self.fits(machine, &encoding, base) && self.size >= least {
                self.write(machine, &encoding);
                self.out.push(opcode, &machine.frame[base.into()..][..row.slots as usize], self.size);
                return self.address < self.limit;
            }
            if machine.missing_hook.is_some() {
                return false;
            }
            while self.out.fixups.pop_if(|fixup| fixup.offset == usize::MAX).is_some() {}
        }
        row.replacements.length != 0 && self.replace(machine, row, base, least)
    }

    /// Runs an encoding's routine, and again if it guessed its own size wrongly.
    #[inline(always)]
    fn fits(&mut self, machine: &mut Machine<'_>, encoding: &EncodingRow, base: u8) -> bool {
        self.size = encoding.size as usize;
        let fixups = self.out.fixups.len();
        for _ in 0..=MAX_TRAILING {
            (self.words, self.trailing.count, self.uses_size) = ([encoding.pattern, 0, 0, 0], 0, false);
            if !machine.run(self, encoding.encode, base) {
                return false;
            }
            let guess = core::mem::replace(&mut self.size, encoding.size as usize + self.trailing.size());
            if !self.uses_size || guess == self.size {
                return true;
            }
            self.out.fixups.truncate(fixups);
        }
        false
    }

    #[inline(always)]
    fn write(&mut self, machine: &Machine<'_>, encoding: &EncodingRow) {
        let bytes = &mut self.out.bytes;
        append(bytes, self.words[0].to_le_bytes(), (encoding.size as usize).min(8));
        if encoding.more.length != 0 {
            let patterns = machine.table.list(encoding.more).skip(1).step_by(2);
            let further =
                self.words[1..].iter().zip(patterns).flat_map(|(word, pattern)| (word | pattern).to_le_bytes());
            bytes.extend(further.take(encoding.size as usize - 8));
        }
        for field in self.trailing.all() {
            let reversed = || field.bits.swap_bytes() >> (64 - 8 * field.size);
            let bits = if machine.root.syntax.is_big_endian { reversed() } else { field.bits };
            append(bytes, bits.to_le_bytes(), field.size.into());
        }
        for fixup in self.out.fixups.iter_mut().filter(|fixup| fixup.offset == usize::MAX) {
            let trailing = fixup.trailing.and_then(|id| self.trailing.find(id));
            fixup.offset = trailing.map_or(0, |(offset, _)| encoding.size as usize + offset);
        }
        self.address = self.address.wrapping_add(self.size as i64);
    }

    /// Keeps the shortest replacement; of equals, the first.
    #[inline(never)]
    fn replace(&mut self, machine: &mut Machine<'_>, row: &CodeRow, base: u8, least: usize) -> bool {
        let (start, address, limit) = (self.out.lengths(), self.address, self.limit);
        let (mut best, mut end) = (None, start);
        for ReplacementRow { routine, cells, least_size } in machine.table.list(row.replacements) {
            if address.saturating_add(least_size.into()) >= self.limit {
                continue;
            }
            self.address = address;
            let is_done = usize::from(base) + (cells as usize) < FRAME && machine.run(self, routine, base);
            if is_done && self.address.wrapping_sub(address) as usize >= least {
                if best.is_some() {
                    self.out.remove(start, end);
                }
                (best, self.limit, end) = (Some(self.address), self.address, self.out.lengths());
            } else if self.out.items.len() != end.0[0] {
                self.out.truncate(end);
            }
        }
        (self.address, self.limit) = (best.unwrap_or(address), limit);
        self.is_available |= best.is_some();
        best.is_some() && self.tries <= MAX_TRIES && machine.missing_hook.is_none()
    }

    #[inline(always)]
    fn emit(&mut self, machine: &mut Machine<'_>, step: Step, base: usize) -> bool {
        let (opcode, limit) = (Opcode(step.low()), self.limit);
        let row = machine.instructions.at(opcode.index());
        (self.tries, self.limit) = (self.tries + 1, limit.saturating_sub(step.high().into()));
        let has_room = self.tries <= MAX_TRIES && base + (row.cells as usize) < FRAME;
        let is_done = has_room && self.encode(machine, opcode, &row, base as u8, 0);
        self.limit = limit;
        is_done
    }

    fn append(&mut self, step: Step, bits: Operand, awaits: Operand) -> bool {
        let fits = |bits: &u64| bits.unbounded_shr(8 * u32::from(step.d)) == 0;
        let Some(bits) = bits.immediate().map(|bits| bits as u64).filter(fits) else { return false };
        match self.trailing.find(step.low()) {
            Some((_, shared)) => (shared.bits, shared.awaits) == (bits, awaits),
            None => self.trailing.push(step, bits, awaits),
        }
    }

    fn resolve(&self, step: Step, operand: Operand) -> Option<i64> {
        if let Places::Known(address) = self.places { address(operand, step.d != 0) } else { None }
    }

    #[cold]
    fn defer(&mut self, machine: &Machine<'_>, step: Step, operand: Operand) -> Option<i64> {
        let DeferRow { relocations, trailing, ones } = machine.table.get(Ref::new(step.low()));
        let stand_in = match self.places {
            Places::Open { ones: true } => ones,
            Places::Open { ones: false } => 0,
            Places::Known(_) if relocations.length != 0 && self.resolve(step, operand).is_none() => 0,
            _ => return None,
        };
        // The offset is filled in once the instruction's trailing fields are known.
        self.out.fixups.push(Fixup { operand, instruction: self.address, offset: usize::MAX, trailing, relocations });
        Some(stand_in)
    }
}

impl Tool for Encoder<'_> {
    #[inline(always)]
    fn position(&self) -> usize {
        self.out.fixups.len() << 8 | self.trailing.count
    }

    #[inline(always)]
    fn rewind(&mut self, position: usize) {
        self.out.fixups.truncate(position >> 8);
        self.trailing.count = position & 0xff;
    }

    #[inline(always)]
    fn subtarget(&self) -> Option<&Subtarget> {
        self.subtarget
    }

    #[inline(always)]
    fn step(&mut self, machine: &mut Machine<'_>, step: Step, call: &mut Call) -> Outcome {
        let source = machine.frame[call.at(step.b)];
        let word = usize::from(step.d & 3);
        match step.code {
            code::PLACE | code::PLACE_ALL => {
                let Operand::Immediate(bits) = source else { return Outcome::Fail };
                let rotated = (bits as u64).rotate_left(step.c.into());
                self.words[word] |= rotated & step.wide;
                (step.code == code::PLACE || rotated & !step.wide == 0).into()
            }
            code::PLACE_REGISTER => {
                let Some(bits) = machine.register_bits(self, step, source) else { return Outcome::Fail };
                self.words[word] |= (bits as u64) << (step.c & 63);
                Outcome::Next
            }
            code::APPEND => self.append(step, source, machine.frame[call.at(step.c)]).into(),
            code::RESOLVE => machine.put(call, step, self.resolve(step, source)),
            code::DEFER => machine.put(call, step, self.defer(machine, step, source)),
            code::ADDRESS => {
                self.uses_size |= step.d != 0;
                machine.put(call, step, Some(self.address.wrapping_add(i64::from(step.d) * self.size as i64)))
            }
            code::EMIT => self.emit(machine, step, usize::from(call.base) + usize::from(step.a)).into(),
            code::FINISH_HOOK => {
                let (bits, operands) = (self.words[0], call.at(0)..call.at(step.c));
                let finished = machine.hook(step, |hooks, frame| hooks.finish(step.low(), bits, &frame[operands]));
                finished.map(|bits| self.words[0] = bits).is_some().into()
            }
            _ => Outcome::Fail,
        }
    }
}
