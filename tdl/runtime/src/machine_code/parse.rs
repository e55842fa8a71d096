//! The assembly parser: tries the spellings of a statement's mnemonic until one matches and can be encoded.
//!
//! A statement that fails is parsed a second time, ignoring case and noting what was expected where.

use alloc::vec::Vec;

use super::encode::{Assembled, Encoder, Places, Trailing};
use super::error::{Explanation, Token};
use super::machine::{Call, Machine, Outcome, Tool, kind_of};
use super::rows::{CodeRow, NameRow, Number, SpellingRow, Step, byte_set, code, extend_key, gap, kind};
use super::scanner::{NAME, SPACE, Scanner, WORD, is};
use crate::table::List;
use crate::{Opcode, Operand, Register, RegisterClass, Subtarget, Symbol};

/// Knows the names in a statement that the description does not. `()` knows none.
///
/// The parser may ask about a name that it then reads in another way.
pub trait Scope {
    /// The virtual register with this name, and its class.
    fn register(&mut self, name: &str) -> Option<(Register, RegisterClass)> {
        let _ = name;
        None
    }

    /// The label or symbol with this name.
    fn symbol(&mut self, name: &str) -> Option<Operand> {
        let _ = name;
        None
    }

    /// The symbol that is written `"name"suffix`. `name` keeps its backslash escapes.
    fn quoted_symbol(&mut self, name: &str, suffix: &str) -> Option<Operand> {
        let _ = (name, suffix);
        None
    }

    /// A symbol that stands for `end - start`. See [`CodeBuffer::define_distance`](super::CodeBuffer::define_distance).
    fn distance(&mut self, end: Symbol, start: Symbol) -> Option<Symbol> {
        let _ = (end, start);
        None
    }

    /// The number with this name.
    fn constant(&mut self, name: &str) -> Option<i64> {
        let _ = name;
        None
    }
}

impl Scope for () {}

/// What a parser works in, kept from one statement to the next.
#[derive(Default)]
pub(super) struct Scratch {
    pub trailing: Trailing,
    /// The operands after the declared ones.
    pub rest: Vec<Operand>,
}

pub(super) struct Parser<'p> {
    subtarget: &'p Subtarget,
    pub scanner: Scanner<'p>,
    pub scope: &'p mut dyn Scope,
    scratch: &'p mut Scratch,
    pub any_case: bool,
    /// How many more brackets, signs and names may be looked at. It keeps the time linear in the text.
    pub fuel: usize,
    /// Where the last register's name started, the registers that have it, and where it ended.
    pub last_register: (usize, List<Register>, usize),
    pub explanation: Option<&'p mut Explanation>,
}

impl<'p> Parser<'p> {
    #[inline]
    pub fn new(subtarget: &'p Subtarget, text: &'p [u8], scope: &'p mut dyn Scope, scratch: &'p mut Scratch) -> Self {
        let (scanner, last_register) = (Scanner { text, at: 0 }, (usize::MAX, List::default(), 0));
        let fuel = 100_000 + 100 * text.len();
        Self { subtarget, scanner, scope, scratch, any_case: false, fuel, last_register, explanation: None }
    }

    /// Parses the statement into the frame, and encodes it into `out`.
    #[inline]
    pub fn statement(&mut self, machine: &mut Machine<'_>, out: &mut Assembled) -> Option<Opcode> {
        machine.missing_hook = None;
        let start = self.scanner.end_of(0, SPACE);
        let (end, key) = self.scanner.keyed(start, WORD, 0);
        let word = &self.scanner.text[start..end];
        let spellings = self.look_up(machine, machine.root.mnemonics, word, Some(key));
        self.spellings(machine, spellings, end, out).or_else(|| {
            let mut lengths = machine.root.stem_lengths & u64::MAX >> 63usize.saturating_sub(word.len());
            while let Some(length) = lengths.checked_ilog2() {
                lengths ^= 1 << length;
                let spellings = self.look_up(machine, machine.root.stems, &word[..length as usize], None);
                if spellings.length != 0
                    && let Some(opcode) = self.spellings(machine, spellings, start + length as usize, out)
                {
                    return Some(opcode);
                }
            }
            None
        })
    }

    #[inline(always)]
    fn look_up(&self, machine: &Machine<'_>, table: List<NameRow>, name: &[u8], key: Option<u64>) -> List<SpellingRow> {
        match self.any_case {
            false => machine.look_up(table, key.unwrap_or_else(|| name.iter().copied().fold(0, extend_key)), name),
            true => machine.look_up_name(table, name, true),
        }
    }

    #[inline(always)]
    fn spellings(
        &mut self,
        machine: &mut Machine<'_>,
        list: List<SpellingRow>,
        at: usize,
        out: &mut Assembled,
    ) -> Option<Opcode> {
        for spelling in machine.table.list(list) {
            let is_available = machine.satisfies(Some(self.subtarget), spelling.predicates);
            if !is_available && self.explanation.is_none() {
                continue;
            }
            self.scanner.at = at;
            self.scratch.rest.clear();
            if !machine.run(self, spelling.routine, 0) {
                continue;
            }
            if is_available && self.encode(machine, spelling.opcode, out) {
                return Some(spelling.opcode);
            } else if let Some(explanation) = self.explanation.as_mut().filter(|_| !is_available) {
                explanation.unavailable(spelling.predicates);
            }
        }
        None
    }

    #[inline(always)]
    fn encode(&mut self, machine: &mut Machine<'_>, opcode: Opcode, out: &mut Assembled) -> bool {
        let row: CodeRow = machine.instructions.at(opcode.index());
        if row.encodings.length != 0 || row.replacements.length != 0 {
            let mut encoder =
                Encoder::new(Some(self.subtarget), Places::Open { ones: false }, out, &mut self.scratch.trailing);
            if encoder.encode(machine, opcode, &row, 0, 0) {
                return true;
            }
            let is_available = encoder.is_available;
            if !self.awaits_registers(machine, opcode, &row, out) {
                if let Some(explanation) = &mut self.explanation {
                    explanation.unencodable(machine, &row, is_available);
                }
                return false;
            }
        }
        out.clear();
        self.scratch.rest.splice(..0, machine.frame[..row.slots as usize].iter().copied());
        out.push(opcode, &self.scratch.rest, 0);
        self.scratch.rest.drain(..row.slots as usize);
        true
    }

    /// Whether an instruction that cannot be encoded has virtual registers, and no number that is at fault.
    #[inline(never)]
    fn awaits_registers(
        &mut self,
        machine: &mut Machine<'_>,
        opcode: Opcode,
        row: &CodeRow,
        out: &mut Assembled,
    ) -> bool {
        let slots = row.slots as usize;
        if !machine.frame[..slots].iter().any(|operand| operand.register().is_some_and(Register::is_virtual)) {
            return false;
        }
        // Without a processor, the encoder takes some member of its class for each virtual register.
        let mut encoder = Encoder::new(None, Places::Open { ones: false }, out, &mut self.scratch.trailing);
        row.replacements.length != 0
            || encoder.encode(machine, opcode, row, 0, 0)
            || machine.frame[..slots]
                .get(usize::from(machine.failed_step().slot))
                .and_then(|it| it.immediate())
                .is_none()
    }

    #[inline(always)]
    fn text(&mut self, step: Step) -> bool {
        let (wanted, rest) = (step.wide.to_le_bytes(), self.scanner.rest());
        let length = usize::from(step.c & 15);
        let is_there = match rest.first_chunk() {
            Some(found) => (u64::from_le_bytes(*found) ^ step.wide) << ((64 - 8 * length) & 63) == 0,
            None => {
                rest.len() >= length && rest.iter().zip(wanted).take(length).all(|(found, wanted)| *found == wanted)
            }
        };
        let is_alike = || rest.get(..length).zip(wanted.get(..length)).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b));
        let matches = is_there || (self.any_case && is_alike());
        self.scanner.at += if matches { length } else { 0 };
        matches
    }

    #[inline(always)]
    fn value(&mut self, machine: &Machine<'_>, number: Number, kinds: u8) -> Option<Operand> {
        if kinds & kind::REGISTER != 0
            && let Some(register) = self.register(machine, None)
        {
            return Some(register.into());
        }
        match self.number(machine, number, kinds).filter(|value| kind_of(value) & kinds != 0)? {
            Operand::Immediate(value) => number.fit(value).map(Operand::Immediate),
            other => Some(other),
        }
    }

    #[cold]
    fn rest(&mut self, machine: &Machine<'_>) {
        let anything = kind::REGISTER | kind::NUMBER | kind::SYMBOL;
        loop {
            let before = self.scanner.at;
            let is_next = self.scratch.rest.is_empty() || self.scanner.eat(b',');
            self.scanner.next_token();
            match self.value(machine, Number { width: 64, ..Number::default() }, anything).filter(|_| is_next) {
                Some(operand) => self.scratch.rest.push(operand),
                None => return self.scanner.at = before,
            }
        }
    }

    /// Runs a step that reads a token, and explains its failure.
    #[inline(always)]
    fn token(&mut self, step: Step, read: impl FnOnce(&mut Self) -> bool) -> Outcome {
        let has_gap = self.scanner.gap(step.d);
        let start = self.scanner.at;
        let is_read = has_gap && read(self);
        if let Some(explanation) = &mut self.explanation {
            explanation.token(Token::of(step), has_gap, start..self.scanner.at, is_read);
        }
        is_read.into()
    }

    /// Keeps a form's leaves if it is the longest so far, and ends the search if none can be longer.
    #[inline(always)]
    fn offer(&mut self, machine: &mut Machine<'_>, step: Step, call: &mut Call) -> Outcome {
        if self.scanner.at >= call.best {
            if self.scanner.is_at_end() || (step.d != 0 && self.scanner.peek() == b',') {
                return Outcome::Return;
            }
            call.best = self.scanner.at + 1;
            (0..step.c)
                .for_each(|leaf| machine.frame[call.at(step.a.wrapping_add(leaf))] = machine.frame[call.at(leaf)]);
        }
        self.scanner.at = call.start;
        Outcome::Next
    }
}

impl Tool for Parser<'_> {
    #[inline(always)]
    fn position(&self) -> usize {
        self.scanner.at
    }

    #[inline(always)]
    fn rewind(&mut self, position: usize) {
        self.scanner.at = position;
    }

    #[inline(always)]
    fn subtarget(&self) -> Option<&Subtarget> {
        Some(self.subtarget)
    }

    #[inline(always)]
    fn step(&mut self, machine: &mut Machine<'_>, step: Step, call: &mut Call) -> Outcome {
        match step.code {
            code::TEXT => self.token(step, |parser| parser.text(step)),
            code::REGISTER_TEXT => self.token(step, |parser| {
                let register = parser.register(machine, Some(step.class()));
                matches!(machine.put(call, step, register), Outcome::Next)
            }),
            code::NUMBER_TEXT => self.token(step, |parser| {
                let value = parser.value(machine, Number::of(step), step.c);
                matches!(machine.put(call, step, value), Outcome::Next)
            }),
            code::SPACE => self.token(step, |_| true),
            code::END => self.token(step, |parser| {
                if step.c != 0 && parser.scanner.eat(step.c) {
                    parser.scanner.next_token();
                }
                parser.scanner.is_at_end()
            }),
            code::COMMA => {
                let mut ahead = self.scanner;
                self.scanner = if ahead.eat(b',') { ahead } else { self.scanner };
                Outcome::Next
            }
            code::LOOK_UP => {
                let mut ahead = self.scanner;
                let has_gap = ahead.gap(0);
                let (end, key) = ahead.keyed(ahead.at, NAME, 0);
                let values = machine.look_up::<i64>(step.list(), key, ahead.up_to(end));
                let value = machine.table.list(values).next().filter(|_| has_gap);
                machine.put(call, step, value.inspect(|_| self.scanner.at = end))
            }
            code::REST => {
                self.rest(machine);
                Outcome::Next
            }
            code::BOUNDARY => {
                (!is(self.scanner.peek(), NAME) || !is(self.scanner.byte(self.scanner.at.wrapping_sub(1)), NAME)).into()
            }
            code::PEEK => {
                let mut ahead = self.scanner;
                ahead.gap(step.d | gap::OPTIONAL);
                let Some(explanation) = &mut self.explanation else {
                    return (step.wide & byte_set(ahead.peek()) != 0).into();
                };
                explanation.token(Token::of(step), true, ahead.at..ahead.at, true);
                Outcome::Next
            }
            code::MARK => machine.put(call, step, Some(self.scanner.at as i64)),
            code::REWIND => {
                self.scanner.at = machine.frame[call.at(step.b)].immediate().unwrap_or(0) as usize;
                Outcome::Next
            }
            code::OFFER => self.offer(machine, step, call),
            code::CHOOSE if call.best != 0 => {
                self.scanner.at = call.best - 1;
                (0..step.c)
                    .for_each(|leaf| machine.frame[call.at(leaf)] = machine.frame[call.at(step.a.wrapping_add(leaf))]);
                Outcome::Return
            }
            code::APPEND => Outcome::Next,
            _ => Outcome::Fail,
        }
    }
}
