//! Values as lists of words, and the copies that bring words side by side in one bank.

use smallvec::SmallVec;
use tdl_defs::amdgpu::{TARGET, opcodes};
use tdl_runtime::{Opcode, Operand, Register, SubRegisterIndex, ValueType, integer};

use super::{Argument, Placer, read, write};
use crate::allocation::{Action, Bank, Slice};
use crate::amdgpu::constants::{Format, is_inline, mover};
use crate::ir::Value;

/// Where 32 bits of a value are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Word {
    Undefined,
    Constant(i32),
    /// A word of a variable.
    Variable(u32, u16),
    /// Some of a named register such as VCC, which is only ever used as a whole.
    Named(Register),
}

pub(super) type Words = SmallVec<Word, 4>;

/// A variable that words have been copied to.
pub(super) struct Copy {
    slice: Slice,
    /// The block of the program that made it.
    block: usize,
    /// The position of that block in the function, if it is in no loop.
    position: Option<usize>,
    latest_use: usize,
}

/// A copy that has gone unused for more steps than this is made again, rather than kept in its register.
const COPY_LIFETIME: usize = 120;

pub(super) fn of_slice(slice: Slice) -> Words {
    slice.words().map(|word| Word::Variable(slice.variable, word as u16)).collect()
}

/// The slice that the leading words form, as far as they follow each other.
fn run_at(words: &[Word]) -> Option<Slice> {
    let &Word::Variable(variable, offset) = words.first()? else { return None };
    let size =
        words.iter().zip(offset..).take_while(|&(&word, offset)| word == Word::Variable(variable, offset)).count();
    Some(Slice { variable, offset, size: size as u16 })
}

/// The number that one or two words make. An undefined word is taken for whatever keeps it small.
fn number(words: &[Word]) -> Option<i64> {
    match *words {
        [Word::Undefined] | [Word::Undefined, Word::Undefined] => Some(0),
        [Word::Constant(low)] | [Word::Constant(low), Word::Undefined] => Some(low.into()),
        [Word::Constant(low), Word::Constant(high)] => Some(i64::from(high) << 32 | i64::from(low as u32)),
        _ => None,
    }
}

fn first_word(index: Operand) -> usize {
    let index = SubRegisterIndex(index.immediate().unwrap_or_default() as u32);
    TARGET.sub_register_bits(index).map_or(0, |bits| bits.start as usize / 32)
}

impl Placer<'_> {
    fn size_of(&self, value: Value) -> usize {
        self.chip.words(self.function[value].ty) as usize
    }

    pub(super) fn words_of(&self, value: Value) -> Words {
        if !value.is_virtual() {
            return Self::words_of_register(value);
        }
        let (start, size) = (self.starts[value.index()], self.size_of(value));
        if start != u32::MAX {
            return Words::from(&self.words[start as usize..][..size]);
        }
        match self
            .function
            .constant_bits(value)
            .map(|bits| integer::signed(bits, self.function[value].ty.bits().min(128)))
        {
            Some(bits) => (0..size).map(|word| Word::Constant((bits >> (32 * word).min(127)) as i32)).collect(),
            None => Words::from_iter(std::iter::repeat_n(Word::Undefined, size)),
        }
    }

    /// Says where a value is. Words that are not given are undefined.
    pub(super) fn set_words(&mut self, value: Value, words: impl IntoIterator<Item = Word>) {
        let (start, size) = (self.words.len(), self.size_of(value));
        self.starts[value.index()] = start as u32;
        self.words.extend(words.into_iter().chain(std::iter::repeat(Word::Undefined)).take(size));
    }

    /// A new variable for a value.
    pub(super) fn define(&mut self, value: Value, bank: Bank, is_written_once: bool) -> Slice {
        let slice = self.placed.program.variable(bank, self.size_of(value) as u32, is_written_once);
        self.set_words(value, slice.words().map(|word| Word::Variable(slice.variable, word as u16)));
        slice
    }

    /// A value's bits, sign-extended, if they are known.
    pub(super) fn constant_of(&self, value: Value) -> Option<i64> {
        let (ty, number) = (self.function[value].ty, number(&self.words_of(value))?);
        Some(if ty.bits() == 16 { i64::from(number as i16) } else { number })
    }

    pub(super) fn has_vector_word(&self, words: &[Word]) -> bool {
        let variables = &self.placed.program.variables;
        words.iter().any(
            |word| matches!(*word, Word::Variable(variable, _) if variables[variable as usize].bank == Bank::Vector),
        )
    }

    /// Whether the lanes may hold different values.
    pub(super) fn may_differ(&self, value: Value) -> bool {
        self.function[value].is_divergent && self.has_vector_word(&self.words_of(value))
    }

    pub(super) fn copy(&mut self, to: Value, from: Value) {
        // A copy also stands for `freeze`, whose users must all see the same bits.
        let mut words: Words = self
            .words_of(from)
            .into_iter()
            .map(|word| if word == Word::Undefined { Word::Constant(0) } else { word })
            .collect();
        let (data, has_scalars) =
            (&self.function[to], |word: &Word| matches!(word, Word::Variable(..)) && !self.has_vector_word(&[*word]));
        if data.ty != ValueType::I1
            && (words.iter().any(|word| matches!(word, Word::Named(_)))
                || (data.is_divergent && words.iter().any(has_scalars)))
        {
            // Only a vector register keeps each lane's value when the wave goes on without the lane.
            let slice = self.placed.program.variable(
                if data.is_divergent { Bank::Vector } else { Bank::Scalar },
                words.len() as u32,
                true,
            );
            self.fill(slice, &words);
            words = of_slice(slice);
        }
        self.set_words(to, words);
    }

    /// `REG_SEQUENCE`.
    pub(super) fn gather(&mut self, result: Value, inputs: &[Operand]) {
        let mut words = Words::from_iter(std::iter::repeat_n(Word::Undefined, self.size_of(result)));
        for pair in inputs.as_chunks::<2>().0 {
            let part = match pair[0] {
                Operand::Register(value) => self.words_of(value),
                other => other.immediate().map(|number| Word::Constant(number as i32)).into_iter().collect(),
            };
            words[first_word(pair[1])..].iter_mut().zip(part).for_each(|(word, part)| *word = part);
        }
        self.set_words(result, words);
    }

    /// `EXTRACT_SUBREG`.
    pub(super) fn extract(&mut self, result: Value, whole: Value, index: Operand) {
        self.set_words(result, self.words_of(whole).into_iter().skip(first_word(index)));
    }

    /// The slice that holds these words already, if an instruction could name it.
    pub(super) fn slice_of(&self, words: &[Word], bank: Bank) -> Option<Slice> {
        let slice = run_at(words)
            .filter(|run| usize::from(run.size) == words.len() && self.placed.program.bank(*run) == bank)?;
        (bank == Bank::Vector || slice.offset.is_multiple_of(slice.size.min(4))).then_some(slice)
    }

    /// A copy of these words that can be used here.
    pub(super) fn kept_copy(&mut self, words: &[Word], bank: Bank) -> Option<Slice> {
        let (now, block) = (self.placed.program.steps.len(), self.placed.program.blocks.len());
        let copy = self.copies.get_mut(&(Words::from(words), bank))?;
        let order = &self.function.order;
        let is_above = |position: usize| self.dominators.dominates(order[position], order[self.position]);
        let is_fresh = copy.latest_use + COPY_LIFETIME > now && copy.latest_use >= self.oldest_copy;
        (is_fresh && (copy.block == block || copy.position.is_some_and(is_above))).then_some(())?;
        copy.latest_use = now;
        Some(copy.slice)
    }

    pub(super) fn in_bank(&mut self, value: Value, bank: Bank) -> Argument {
        self.words_in_bank(&self.words_of(value), bank)
    }

    /// An operand that reads these words from one bank.
    pub(super) fn words_in_bank(&mut self, words: &[Word], bank: Bank) -> Argument {
        if let (Word::Named(register), Bank::Scalar) = (words[0], bank) {
            return register.into();
        }
        if let Some(slice) = self.slice_of(words, bank).or_else(|| self.kept_copy(words, bank)) {
            return read(slice);
        }
        let slice = self.placed.program.variable(bank, words.len() as u32, true);
        self.fill(slice, words);
        let (program, position) = (&self.placed.program, (self.depth == 0).then_some(self.position));
        self.copies.insert(
            (words.into(), bank),
            Copy { slice, block: program.blocks.len(), position, latest_use: program.steps.len() },
        );
        read(slice)
    }

    /// Writes words to a slice. A vector word goes to a scalar register from the first lane that runs.
    pub(super) fn fill(&mut self, slice: Slice, words: &[Word]) {
        let (bank, mut done) = (self.placed.program.bank(slice), 0);
        while done < words.len() {
            let (rest, part) = (&words[done..], |size: usize| slice.part(done as u32, size as u32));
            let is_pair = bank == Bank::Scalar
                && rest.len() >= 2
                && part(2).offset.is_multiple_of(2)
                && (slice.is_fixed() || slice.size > 1);
            let small = rest
                .get(..2)
                .and_then(number)
                .filter(|&number| is_pair && is_inline(self.chip, Format::Double, number));
            done += match (rest[0], run_at(rest), small) {
                (Word::Undefined, ..) => {
                    self.emit(Opcode::IMPLICIT_DEF, &[write(part(1))]);
                    1
                }
                (_, _, Some(number)) => self.move_to(part(2), opcodes::S_MOV_B64, number.into()),
                (Word::Constant(word), ..) => {
                    let (opcode, source) = mover(self.chip, bank, word);
                    self.move_to(part(1), opcode, source.into())
                }
                (_, Some(run), _) if self.placed.program.bank(run) == bank => {
                    self.placed.program.push_copy(Action::Copy, part(run.size.into()), run);
                    run.size.into()
                }
                (Word::Named(register), ..) => self.read_named(part(rest.len()), register),
                (Word::Variable(variable, offset), ..) => {
                    let opcode =
                        if bank == Bank::Vector { opcodes::V_MOV_B32_E32 } else { opcodes::V_READFIRSTLANE_B32 };
                    self.move_to(part(1), opcode, read(Slice { variable, offset, size: 1 }))
                }
            };
        }
    }

    /// Writes a slice by an instruction with one source, and returns its words.
    fn move_to(&mut self, slice: Slice, opcode: Opcode, source: Argument) -> usize {
        self.emit(opcode, &[write(slice), source]);
        slice.size.into()
    }

    /// Copies a named register to the start of a slice, and returns its words.
    fn read_named(&mut self, slice: Slice, register: Register) -> usize {
        let parts = TARGET.register(register).into_iter().flat_map(|info| info.parts()).map(|part| part.1);
        let mut parts: SmallVec<Register, 2> = parts.collect();
        if parts.is_empty() {
            parts.push(register);
        }
        parts.truncate(slice.size.into());
        let opcode =
            if self.placed.program.bank(slice) == Bank::Vector { opcodes::V_MOV_B32_E32 } else { opcodes::S_MOV_B32 };
        (0..).zip(&parts).for_each(|(word, &part)| self.emit(opcode, &[write(slice.part(word, 1)), part.into()]));
        parts.len()
    }
}
