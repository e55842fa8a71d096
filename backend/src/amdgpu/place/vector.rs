//! Places the sources of vector ALU instructions, and chooses their encoding.
//!
//! The 32-bit encoding has no modifiers, its masks are VCC, and only its first source may be anything but a vector register.
//! The 64-bit one has no literal before GFX10. Both read scalar registers and literals over a narrow constant bus.

use smallvec::SmallVec;
use tdl_defs::amdgpu::opcodes;
use tdl_runtime::{Opcode, Operand, Operands, ValueType};

use super::words::{Word, Words};
use super::{Argument, Arguments, Placer, read, write};
use crate::allocation::Bank;
use crate::amdgpu::constants::{Format, hardware_field, is_inline};
use crate::amdgpu::shapes::{Shape, Slot};
use crate::ir::{DenormalKind, InstructionId};

/// The number of the hardware register MODE, and the offsets of its two bits for the denormals of `f32` and of the other widths.
const MODE: i64 = 1;
const DENORMAL_OFFSETS: [i64; 2] = [4, 6];
/// The value of such a field that keeps the denormals of operands and of results.
const KEEPS_DENORMALS: i64 = 3;

/// What an instruction reads over the constant bus.
type Bus = SmallVec<Words, 2>;

/// Where a source is before its instruction is placed.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Vector,
    Inline(i64),
    /// A constant that fits a literal.
    Literal(i64),
    Scalar,
}

struct Source {
    standing: Standing,
    words: Words,
}

impl Placer<'_> {
    pub(super) fn vector(&mut self, mut opcode: Opcode, operands: &[Operand]) {
        let (mut shape, mut operands) = (self.shape(opcode), SmallVec::<Operand, 16>::from(operands));
        let source = |&position: &usize| self.source(opcode, &shape.slots[position], operands[position]);
        let mut sources: SmallVec<Source, 3> = shape.sources.iter().map(source).collect();
        let mut arguments: Arguments = operands.iter().map(|&operand| Argument::Plain(operand)).collect();
        let (mut bus, is_plain) = self.place_others(shape, &operands, &mut arguments);
        if matches!(opcode, opcodes::V_DIV_FMAS_F32 | opcodes::V_DIV_FMAS_F64) {
            bus.push(Words::from([Word::Named(self.masks.vcc)]));
        }
        if let ([first, second], Some(exchanged), true) = (&sources[..], shape.exchanged, is_plain)
            && (first.standing.rank() < second.standing.rank())
            && self.shape(exchanged).short.is_some()
        {
            (opcode, shape) = (exchanged, self.shape(exchanged));
            sources.swap(0, 1);
            operands.swap(shape.sources[0], shape.sources[1]);
        }
        // A move and the short encoding take no more room than the long one with a move or a literal.
        let is_short = is_plain
            && shape.short.is_some()
            && (sources.get(1).is_none_or(|it| it.standing == Standing::Vector) || !self.fit(shape, &sources, &bus));
        self.place_sources(shape, &sources, is_short, bus, &mut arguments);
        self.define_results(shape, &operands, &mut arguments);
        self.note_within_exec(opcode, &operands);
        match shape.short.filter(|_| is_short) {
            Some(short) => {
                let mut kept = shape.slots.iter().map(|slot| slot.bank.is_some() || slot.takes_constant);
                arguments.retain(|_| kept.next() == Some(true));
                self.emit(short, &arguments);
            }
            None => self.emit(opcode, &arguments),
        }
    }

    /// Places the inputs that are not sources. Gives the masks among them, and whether the short encoding has room for all:
    /// every mask is VCC, and every modifier zero.
    fn place_others(&mut self, shape: &Shape, operands: &[Operand], arguments: &mut Arguments) -> (Bus, bool) {
        let (mut bus, mut is_plain) = (Bus::new(), true);
        for (position, slot) in shape.slots.iter().enumerate().filter(|(position, _)| !shape.sources.contains(position))
        {
            match (operands[position], position < shape.results) {
                (Operand::Register(result), true) => {
                    is_plain &= !slot.is_mask || (result.is_virtual() && self.is_in_vcc[result.index()])
                }
                (Operand::Register(value), false) if slot.tied.is_none() => {
                    arguments[position] = self.in_bank(value, slot.bank.unwrap_or(Bank::Vector));
                    is_plain &= arguments[position] == self.masks.vcc.into();
                    bus.extend(slot.is_mask.then(|| self.words_of(value)));
                }
                (operand, _) => is_plain &= operand == Operand::Immediate(0),
            }
        }
        (bus, is_plain)
    }

    /// Leaves each source where it stands while the bus and the encoding have room for that, and moves the others.
    fn place_sources(
        &mut self,
        shape: &Shape,
        sources: &[Source],
        is_short: bool,
        mut bus: Bus,
        arguments: &mut Arguments,
    ) {
        let mut literal = None;
        // Wide and scalar sources get the bus first: a vector copy of a constant costs no more than a scalar one.
        let mut order: SmallVec<usize, 3> = (0..sources.len()).collect();
        order.sort_by_key(|&index| (sources[index].words.len() == 1, sources[index].standing != Standing::Scalar));
        for index in order {
            let (Source { standing, words }, position) = (&sources[index], shape.sources[index]);
            let has_room = bus.len() < shape.bus_width || bus.contains(words);
            let must_be_scalar = shape.slots[position].bank == Some(Bank::Scalar);
            let bank = match *standing {
                _ if is_short && index == 1 => Bank::Vector,
                Standing::Inline(number) => {
                    arguments[position] = number.into();
                    continue;
                }
                Standing::Literal(number)
                    if has_room
                        && !must_be_scalar
                        && (is_short || self.chip.generation >= 10)
                        && *literal.get_or_insert(number) == number =>
                {
                    bus.extend((!bus.contains(words)).then(|| words.clone()));
                    arguments[position] = number.into();
                    continue;
                }
                _ if must_be_scalar => Bank::Scalar,
                Standing::Vector => Bank::Vector,
                _ if !has_room || (*standing != Standing::Scalar && self.kept_copy(words, Bank::Vector).is_some()) => {
                    Bank::Vector
                }
                _ => Bank::Scalar,
            };
            bus.extend((bank == Bank::Scalar && !bus.contains(words)).then(|| words.clone()));
            arguments[position] = self.words_in_bank(words, bank);
        }
    }

    fn source(&self, opcode: Opcode, slot: &Slot, operand: Operand) -> Source {
        let (words, constant, bits) = match operand {
            Operand::Register(value) if value.is_virtual() => {
                (self.words_of(value), self.constant_of(value), self.function[value].ty.bits())
            }
            Operand::Register(register) => (Self::words_of_register(register), None, 32),
            // A rule writes a constant that is not inline as a number only for a 32-bit source.
            _ => {
                let number = operand.immediate().unwrap_or_default() as i32;
                (Words::from([Word::Constant(number)]), Some(number.into()), 32)
            }
        };
        let is_number = slot.has_signs && opcode != opcodes::V_CNDMASK_B32_E64;
        let format = match bits {
            16 if is_number => Format::Half,
            16 => Format::Integer,
            64 => Format::Double,
            _ => Format::Single,
        };
        let standing = match constant {
            Some(number) if is_inline(self.chip, format, number) => Standing::Inline(number),
            // A literal is the high word of a 64-bit number, and the low word of a 64-bit integer.
            Some(number) if bits != 64 || (is_number && number as i32 == 0) => Standing::Literal(number),
            Some(number @ 1..=0x7fff_ffff) if !is_number => Standing::Literal(number),
            _ if self.has_vector_word(&words) => Standing::Vector,
            _ => Standing::Scalar,
        };
        Source { standing, words }
    }

    /// Whether the long encoding can read the sources as they stand, without a literal.
    fn fit(&self, shape: &Shape, sources: &[Source], bus: &[Words]) -> bool {
        let scalars = sources.iter().filter(|source| source.standing == Standing::Scalar).count();
        let has_literal = sources.iter().any(|source| matches!(source.standing, Standing::Literal(_)));
        scalars + bus.len() + usize::from(has_literal) <= shape.bus_width
            && (!has_literal || self.chip.generation >= 10)
    }

    /// The last step of a division, which reads its mask from VCC.
    pub(super) fn unscale(&mut self, id: InstructionId, opcode: Opcode) {
        let (operands, vcc) = (self.function.operands(id), self.masks.vcc);
        let mask = self.scalar_source(operands[operands.len() - 1], &mut None);
        if mask != vcc.into() {
            self.emit(self.masks.copy, &[vcc.into(), mask]);
        }
        let operands: Operands = operands[..operands.len() - 1].iter().copied().chain([0.into(), 0.into()]).collect();
        self.vector(
            if opcode == opcodes::UNSCALE_F32 { opcodes::V_DIV_FMAS_F32 } else { opcodes::V_DIV_FMAS_F64 },
            &operands,
        );
        self.restore_denormal_mode();
    }

    /// The steps of a division need denormals. Enables those of `ty`, unless the function is known to keep them.
    pub(super) fn enable_denormals(&mut self, ty: ValueType) {
        let (index, mode) = (usize::from(ty.bits() != 32), self.declaration.global.denormal_modes.get(ty));
        let (field, bits) =
            (hardware_field(MODE, DENORMAL_OFFSETS[index], 2), i64::from(self.declaration.denormal_modes()[index]));
        let is_dynamic = [mode.input, mode.output].contains(&DenormalKind::Dynamic);
        if self.saved_denormal_mode.is_some() || (bits == KEEPS_DENORMALS && !is_dynamic) {
            return;
        }
        let saved = if is_dynamic {
            let variable = self.placed.program.variable(Bank::Scalar, 1, true);
            self.emit(opcodes::S_GETREG_B32, &[write(variable), field.into()]);
            read(variable)
        } else {
            bits.into()
        };
        self.emit(opcodes::S_SETREG_IMM32_B32, &[field.into(), KEEPS_DENORMALS.into()]);
        self.saved_denormal_mode = Some((field, saved));
    }

    fn restore_denormal_mode(&mut self) {
        let Some((field, saved)) = self.saved_denormal_mode.take() else { return };
        let opcode =
            if matches!(saved, Argument::Plain(_)) { opcodes::S_SETREG_IMM32_B32 } else { opcodes::S_SETREG_B32 };
        self.emit(opcode, &[field.into(), saved]);
    }

    pub(super) fn is_within_exec(&self, mask: Operand) -> bool {
        mask.register()
            .is_some_and(|mask| mask.is_virtual() && self.within_exec[mask.index()] == self.position as u32 + 1)
    }

    /// Notes whether an instruction's mask has bits only for lanes that run, as a comparison's has.
    pub(super) fn note_within_exec(&mut self, opcode: Opcode, operands: &[Operand]) {
        let Some(result) = operands.first().and_then(|first| first.register()).filter(|it| it.is_virtual()) else {
            return;
        };
        if self.function[result].ty != ValueType::I1 || self.shape(opcode).results == 0 {
            return;
        }
        let is_within = match operands[1..] {
            [left, right] if opcode == self.masks.and => self.is_within_exec(left) || self.is_within_exec(right),
            [left, right] if opcode == self.masks.or || opcode == self.masks.xor => {
                self.is_within_exec(left) && self.is_within_exec(right)
            }
            [left, _] if opcode == self.masks.and_not => self.is_within_exec(left),
            _ => self.shape(opcode).short.is_some(),
        };
        self.within_exec[result.index()] = if is_within { self.position as u32 + 1 } else { 0 };
    }
}

impl Standing {
    /// How much a source gains from being the first.
    fn rank(self) -> u32 {
        match self {
            Self::Vector => 0,
            Self::Inline(_) | Self::Scalar => 1,
            Self::Literal(_) => 2,
        }
    }
}
