//! Turns `memcpy`, `memmove` and `memset` into loads and stores: in a row if they are few, else in loops.

use tdl_runtime::{Condition, MemoryAccess, Operation, ValueType};

use super::{repeat, when};
use crate::ir::{Builder, InstructionId, Kind, Layout, Outcome, Value, part_of};

/// The widest piece that is moved at once, in bytes.
const MAX_PIECE: u64 = 16;
/// The most pieces that are moved without a loop.
const MAX_UNROLLED: u64 = 32;

struct Transfer {
    destination: Value,
    /// An address, or for `memset` the byte.
    source: Value,
    written: MemoryAccess,
    read: Option<MemoryAccess>,
}

pub fn expand(layout: &Layout, builder: &mut Builder<'_>, id: InstructionId) -> Outcome {
    let (kind, [destination, source, size]) = (builder[id].kind, [0, 1, 2].map(|position| builder.input(id, position)));
    let (written, read) = (builder.access(id).copied().unwrap_or_default(), *builder.source_access(id));
    let transfer = Transfer { destination, source, written, read: (kind != Kind::SetMemory).then_some(read) };
    let piece = u64::from(written.alignment.min(read.alignment)).min(MAX_PIECE);
    let known = builder.constant_bits(size).map(|size| size as u64);
    if let Some(size) = known.filter(|size| size / piece <= MAX_UNROLLED) {
        transfer.unrolled(builder, 0, size, piece, kind == Kind::MoveMemory);
        return Outcome::Remove;
    }
    let size = builder.resize(
        Operation::ZEXT,
        size,
        if known.is_some_and(|size| size < 1 << 31) { ValueType::I32 } else { ValueType::I64 },
    );
    let (zero, whole) = (
        builder.splat_constant(builder[size].ty, 0),
        builder.with_constant(Operation::AND, size, !u128::from(piece - 1)),
    );
    let forwards = |builder: &mut Builder<'_>| {
        transfer.looped(builder, zero, whole, piece, false);
        match known {
            Some(size) => transfer.unrolled(builder, size / piece * piece, size, piece, false),
            None if piece > 1 => transfer.looped(builder, whole, size, 1, false),
            None => {}
        }
    };
    if kind != Kind::MoveMemory {
        forwards(builder);
        return Outcome::Remove;
    }
    let common = layout.pointer(if written.address_space == read.address_space {
        read.address_space
    } else {
        layout.generic_space
    });
    let [to, from] = [(destination, written), (source, read)]
        .map(|(pointer, access)| builder.cast_address(pointer, access.address_space, common));
    let (is_below, is_above) = (builder.compare(Condition::Ule, to, from), builder.compare(Condition::Ugt, to, from));
    when(builder, is_below, forwards);
    when(builder, is_above, |builder| {
        if piece > 1 {
            transfer.looped(builder, whole, size, 1, true);
        }
        transfer.looped(builder, zero, whole, piece, true);
    });
    Outcome::Remove
}

fn piece_type(bytes: u64) -> ValueType {
    if bytes <= 4 { ValueType::integer(8 * bytes as u32) } else { ValueType::I32.vector(bytes as u32 / 4) }
}

impl Transfer {
    /// The piece at an offset that is a multiple of its size.
    fn fetch(&self, builder: &mut Builder<'_>, offset: Value, bytes: u64) -> Value {
        let ty = piece_type(bytes);
        let Some(read) = self.read else {
            let byte = builder.resize(Operation::ZEXT, self.source, ty.element());
            let word = builder.with_constant(Operation::MUL, byte, 0x0101_0101);
            return builder.splat(ty, word);
        };
        let address = displace(builder, self.source, offset);
        builder.load(ty, address, part_of(read, bytes, ty))
    }

    fn put(&self, builder: &mut Builder<'_>, offset: Value, bytes: u64, piece: Value) {
        let address = displace(builder, self.destination, offset);
        builder.store(piece, address, part_of(self.written, bytes, piece_type(bytes)));
    }

    fn unrolled(&self, builder: &mut Builder<'_>, mut start: u64, end: u64, widest: u64, reads_first: bool) {
        let mut pending = Vec::new();
        while start < end {
            let (offset, bytes) =
                (builder.constant(ValueType::I64, start.into()), widest.min(1 << (end - start).ilog2()));
            pending.push((offset, bytes, self.fetch(builder, offset, bytes)));
            start += bytes;
            if !reads_first || start == end {
                pending.drain(..).for_each(|(offset, bytes, piece)| self.put(builder, offset, bytes, piece));
            }
        }
    }

    fn looped(&self, builder: &mut Builder<'_>, start: Value, end: Value, bytes: u64, is_backwards: bool) {
        let has_work = builder.compare(Condition::Ne, start, end);
        let (first, last, step) =
            if is_backwards { (end, start, Operation::SUB) } else { (start, end, Operation::ADD) };
        when(builder, has_work, |builder| {
            repeat(builder, [first], |builder, [position]| {
                let next = builder.with_constant(step, position, bytes.into());
                let offset = if is_backwards { next } else { position };
                let piece = self.fetch(builder, offset, bytes);
                self.put(builder, offset, bytes, piece);
                ([next], builder.compare(Condition::Ne, next, last))
            });
        });
    }
}

fn displace(builder: &mut Builder<'_>, pointer: Value, offset: Value) -> Value {
    let offset = builder.resize(Operation::ZEXT, offset, builder[pointer].ty.without_pointers());
    builder.binary(Operation::ADD, pointer, offset)
}
