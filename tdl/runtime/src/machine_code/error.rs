//! What can go wrong, and the wording of the parser's messages.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::ops::Range;

use super::machine::Machine;
use super::rows::{CodeRow, NONE, Number, Step, code, gap, kind};
use super::scanner::{SPACE, Scanner, WORD};
use crate::operand_check::break_tie;
use crate::table::List;
use crate::{Opcode, Operand, Predicate, Subtarget};

const OF_CLASS: &str = "a register of class";

/// Why an instruction cannot be encoded or printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodeError<'a> {
    /// The instruction's name.
    pub instruction: &'a str,
    /// What is wrong.
    pub problem: CodeProblem<'a>,
}

/// What is wrong with an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CodeProblem<'a> {
    /// It takes this many operands.
    Count(usize),
    /// The description gives it no encoding.
    NoEncoding,
    /// The description gives it no text.
    NoText,
    /// The processor does not have it.
    Unavailable,
    /// The operand with this name cannot hold this value.
    Operand(&'a str, Operand),
    /// The tied operands with these names hold different registers.
    Tie(&'a str, &'a str),
    /// The operands break one of its rules.
    Rules,
    /// The hook with this name is needed, and was not given.
    MissingHook(&'a str),
}

impl fmt::Display for CodeError<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let instruction = self.instruction;
        match self.problem {
            CodeProblem::Count(count) => write!(formatter, "{instruction} takes {count} operands"),
            CodeProblem::NoEncoding => write!(formatter, "{instruction} has no encoding"),
            CodeProblem::NoText => write!(formatter, "{instruction} has no text"),
            CodeProblem::Unavailable => write!(formatter, "this processor does not have {instruction}"),
            CodeProblem::Operand(name, value) => {
                write!(formatter, "`${name}` of {instruction} cannot ")?;
                match value {
                    Operand::Absent => write!(formatter, "be absent"),
                    Operand::Register(register) => write!(formatter, "hold register {register:?}"),
                    Operand::Immediate(value) => write!(formatter, "hold {value}"),
                    Operand::Label(label) => write!(formatter, "reach label {}", label.0),
                    Operand::Symbol(symbol, _) => write!(formatter, "reach symbol {}", symbol.0),
                }
            }
            CodeProblem::Tie(one, other) => {
                write!(formatter, "`${one}` and `${other}` of {instruction} must be the same register")
            }
            CodeProblem::Rules => write!(formatter, "the operands of {instruction} do not go together"),
            CodeProblem::MissingHook(hook) => write!(formatter, "{instruction} needs the hook `{hook}`"),
        }
    }
}

impl core::error::Error for CodeError<'_> {}

/// Why bytes cannot be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeError<'a> {
    /// They end inside an instruction.
    Truncated,
    /// No instruction of the processor starts like them.
    Invalid,
    /// The hook with this name is needed, and was not given.
    MissingHook(&'a str),
}

impl fmt::Display for DecodeError<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Truncated => write!(formatter, "the bytes end inside an instruction"),
            Self::Invalid => write!(formatter, "no instruction has these bytes"),
            Self::MissingHook(hook) => write!(formatter, "decoding needs the hook `{hook}`"),
        }
    }
}

impl core::error::Error for DecodeError<'_> {}

/// Why a statement cannot be parsed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// The bytes of the statement that are at fault.
    pub span: Range<usize>,
    /// What is wrong there, and what would fit.
    pub message: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl core::error::Error for ParseError {}

impl<'a> Machine<'a> {
    pub(super) fn missing_hook_name(&self) -> Option<&'a str> {
        Some(self.table.text(self.table.list(self.root.hooks).get(self.missing_hook? as usize)?))
    }

    /// An error for an instruction. Without a `problem`, it blames what the failed step was about.
    #[cold]
    pub(super) fn error(&self, opcode: Opcode, problem: Option<CodeProblem<'a>>) -> CodeError<'a> {
        let info = self.target.info(opcode);
        let slot = usize::from(self.failed_step().slot);
        let blamed = info.operand(slot).map(|operand| CodeProblem::Operand(operand.name, self.frame[slot]));
        let tie = || {
            info.operands().zip(&self.frame).find_map(|(operand, value)| {
                let other = operand.tied.filter(|&other| break_tie(value, &self.frame[other]))?;
                Some(CodeProblem::Tie(operand.name, info.operand(other)?.name))
            })
        };
        let problem = self.missing_hook_name().map(CodeProblem::MissingHook).or(problem).or_else(tie).or(blamed);
        CodeError { instruction: info.name(), problem: problem.unwrap_or(CodeProblem::Rules) }
    }

    /// What a step that failed would have taken, in words.
    fn expectation(&self, step: Step) -> Option<String> {
        Some(match step.code {
            code::TEXT => format!("`{}`", String::from_utf8_lossy(&step.wide.to_le_bytes()[..step.c.into()])),
            code::REGISTER_TEXT | code::REGISTER_BITS | code::PLACE_REGISTER => {
                match self.table.get(step.class().row).class {
                    Some(class) => format!("{OF_CLASS} {}", self.target.register_class(class).name()),
                    None => "a register".into(),
                }
            }
            code::NUMBER_TEXT if step.c & kind::DISTANCE != 0 => "the difference of two labels".into(),
            code::NUMBER_TEXT if step.c & kind::NUMBER == 0 => "a label or a symbol".into(),
            code::NUMBER_TEXT | code::NUMBER_BITS if Number::of(step).width == 64 => "a number".into(),
            code::NUMBER_TEXT | code::NUMBER_BITS => numbers(Number::of(step).range(), Number::of(step).scale.into()),
            code::PLACE_ALL | code::CHECK_CLEAR => {
                let bits =
                    if step.code == code::PLACE_ALL { step.wide.rotate_right(step.c.into()) } else { !step.wide };
                let count = format!("a value that takes {} bits", bits.count_ones());
                if bits & 1 == 0 { format!("{count}, a multiple of {}", bits.isolate_lowest_one()) } else { count }
            }
            code::END => "the end of the statement".into(),
            _ => return None,
        })
    }
}

fn numbers((least, most): (i128, i128), scale: u32) -> String {
    match scale {
        0 => format!("a number from {least} to {most}"),
        _ => format!("a multiple of {} from {least} to {most}", 1u64 << scale),
    }
}

/// What a parser met on its way, from which the error is made.
#[derive(Default)]
pub(super) struct Explanation {
    /// The furthest position at which a token failed, and the steps that failed there. `None` stands for a comma.
    furthest: usize,
    expected: Vec<Option<Step>>,
    /// The text of each slot, in the spelling that was tried last.
    spans: Vec<(u8, Range<usize>)>,
    /// What a spelling that matched lacks.
    lacks: Option<List<Predicate>>,
    /// Why the last spelling that matched could not be encoded.
    unfit: Option<(Option<Range<usize>>, String)>,
}

/// What an explanation needs of a step, in two registers. A handler that passed on the step would have to store it first.
pub(super) struct Token(u32, u64);

impl Token {
    #[inline(always)]
    pub fn of(step: Step) -> Self {
        Self(u32::from_le_bytes([step.code, step.c, step.d, step.slot]), step.wide)
    }
}

impl Explanation {
    #[cold]
    pub fn token(&mut self, Token(head, wide): Token, has_gap: bool, span: Range<usize>, is_read: bool) {
        let [code, c, d, slot] = head.to_le_bytes();
        let step = Step { code, c, d, slot, wide, ..Step::default() };
        if is_read {
            if step.slot != NONE {
                self.spans.retain(|(slot, _)| *slot != step.slot);
                self.spans.push((step.slot, span));
            }
            return;
        }
        if span.start > self.furthest {
            self.furthest = span.start;
            self.expected.clear();
        }
        let expected = (has_gap || step.d & (gap::COMMA | gap::OPTIONAL) != gap::COMMA).then_some(step);
        if span.start == self.furthest && !self.expected.contains(&expected) {
            self.expected.push(expected);
        }
    }

    #[cold]
    pub fn unavailable(&mut self, predicates: List<Predicate>) {
        self.lacks.get_or_insert(predicates);
    }

    #[cold]
    pub fn unencodable(&mut self, machine: &Machine<'_>, row: &CodeRow, is_available: bool) {
        if let Some(first) = machine.table.list(row.encodings).next().filter(|_| !is_available) {
            return self.unavailable(first.predicates);
        }
        let step = machine.failed_step();
        let span = self.spans.iter().find(|(slot, _)| *slot == step.slot && row.replacements.length == 0);
        let message = match (span.map(|_| machine.frame[usize::from(step.slot)]), machine.expectation(step)) {
            (None, _) => "these operands do not go together in any encoding".into(),
            (Some(Operand::Label(_) | Operand::Symbol(..)), _) => "a label or a symbol cannot stand here".into(),
            (Some(_), Some(expected)) => format!("this does not fit: expected {expected}"),
            (Some(_), None) => "no encoding takes this operand here".into(),
        };
        self.unfit = Some((span.map(|(_, span)| span.clone()), message));
    }

    #[cold]
    pub fn into_error(self, machine: &Machine<'_>, subtarget: &Subtarget, text: &[u8]) -> ParseError {
        let scanner = Scanner { text, at: 0 };
        let token_at = |at: usize| {
            let start = (0..=scanner.end_of(at, SPACE).min(text.len()))
                .rfind(|&at| scanner.byte(at) & 0xc0 != 0x80)
                .unwrap_or(0);
            start..scanner.end_of(start + 1, WORD).min(text.len())
        };
        let mnemonic = token_at(0);
        if let Some(hook) = machine.missing_hook_name() {
            return ParseError { span: mnemonic, message: format!("this needs the hook `{hook}`") };
        }
        if let Some((span, message)) = self.unfit {
            let span = span.map(|span| if span.is_empty() { token_at(span.start) } else { span });
            return ParseError { span: span.unwrap_or(mnemonic), message };
        }
        if let Some(predicates) = self.lacks {
            let unmet = machine.table.list(predicates).filter(|&predicate| !subtarget.satisfies(predicate));
            let names: Vec<_> = unmet.map(|predicate| machine.target.predicate_name(predicate)).collect();
            let message = format!("this processor does not have this instruction, which needs {}", names.join(" and "));
            return ParseError { span: mnemonic, message };
        }
        if self.furthest < mnemonic.end {
            return ParseError {
                message: format!("there is no instruction `{}`", String::from_utf8_lossy(&text[mnemonic.clone()])),
                span: mnemonic,
            };
        }
        let mut expected = Vec::new();
        for words in
            self.expected.iter().filter_map(|step| step.map_or(Some("`,`".into()), |step| machine.expectation(step)))
        {
            if !expected.contains(&words) {
                expected.push(words);
            }
        }
        let is_class = |words: &String| words.starts_with(OF_CLASS);
        if expected.iter().filter(|words| is_class(words)).count() > 2 {
            expected.retain(|words| !is_class(words));
            expected.insert(0, "a register of the right kind and size".into());
        }
        ParseError { span: token_at(self.furthest), message: alternatives(expected) }
    }
}

fn alternatives(mut expected: Vec<String>) -> String {
    const SHOWN: usize = 12;
    if expected.len() > SHOWN {
        let others = format!("one of {} others", expected.len() - SHOWN + 1);
        expected.splice(SHOWN - 1.., [others]);
    }
    match expected.split_last() {
        None => "no form of this instruction takes these operands".into(),
        Some((only, [])) => format!("expected {only}"),
        Some((last, others)) => format!("expected {} or {last}", others.join(", ")),
    }
}
