//! The table's questions and actions in words, for traces and listings.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use super::Flags;
use super::matcher::hook_name;
use super::rows::{Action, ActionRow, AnswersRow, HookRow, Question, RangeRow, from_word};
use crate::table::Ref;
use crate::{Condition, Target, ValueType};

impl Question {
    /// What an answer says about a node, as a phrase that can follow "is".
    pub fn describe(self, answer: u64, target: &Target<'_>) -> String {
        let value_type = from_word::<ValueType>(answer as u32);
        let whether = |word: &str| if answer == 0 { format!("not {word}") } else { word.into() };
        let among = |words: &[&str]| String::from(*words.get(answer as usize).unwrap_or(&"unknown"));
        match self {
            Self::Operation => {
                u32::try_from(answer).map_or("an input", |number| target.operation_name(from_word(number))).into()
            }
            Self::Type => value_type.to_string(),
            Self::IsPointerType => whether("iPTR"),
            Self::OperandCount => format!("of {answer} operands"),
            Self::Constant => (answer as i64).to_string(),
            Self::Condition => {
                Condition::ALL.get(answer as usize).map_or("without a condition code", |code| code.name()).into()
            }
            Self::NamedType if answer == u64::MAX => "from no type".into(),
            Self::NamedType => format!("from {value_type}"),
            Self::IsDivergent => among(&["uniform", "divergent"]),
            Self::PointerSpace => {
                answer.checked_sub(1).map_or("no pointer".into(), |space| format!("a pointer in space {space}"))
            }
            Self::MemoryExtension => among(&["not extending", "any-extending", "sign-extending", "zero-extending"]),
            Self::MemoryType => format!("{value_type} in memory"),
            Self::MemoryElementType => format!("of {value_type} lanes in memory"),
            Self::MemorySize => format!("{answer} bits in memory"),
            Self::MemorySpace => format!("in space {answer}"),
            Self::MemoryOrdering => {
                among(&["not atomic", "unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"])
            }
            Self::MemoryScope => {
                format!("of {} scope", among(&["thread", "wave", "block", "cluster", "device", "system"]))
            }
            Self::MemoryVolatile => whether("volatile"),
            Self::MemoryInvariant => whether("invariant"),
            Self::MemoryAlignment => format!("aligned to {answer}"),
            Self::IsTruncatingStore => whether("truncating"),
        }
    }
}

impl ActionRow {
    /// What the action demands of its node; empty if it cannot fail.
    pub fn describe(self, target: &Target<'_>) -> String {
        let (table, argument) = (target.selection, self.argument);
        match self.action {
            Action::Input
            | Action::Cover
            | Action::Answer
            | Action::Symbol
            | Action::Literal
            | Action::Operand
            | Action::Rest => String::new(),
            Action::CoverEffect => "has effects, and must be free to move to the root".into(),
            Action::Same | Action::SameDetail => "must be the same as the other node of its name".into(),
            Action::OneOf => {
                let AnswersRow { question, answers } = table.get(Ref::new(argument));
                let answers: Vec<_> = table.list(answers).map(|answer| question.describe(answer, target)).collect();
                format!("must be {}", answers.join(" or "))
            }
            Action::Mode => "needs another hardware mode".into(),
            Action::InRange => {
                let RangeRow { low, high } = table.get(Ref::new(argument));
                format!("must be from {low} to {high}")
            }
            Action::Satisfies => "must satisfy the condition of its immediate".into(),
            Action::ConditionIn => {
                let codes = Condition::ALL.iter().filter(|&&code| argument >> code as u32 & 1 != 0);
                format!("must be {}", codes.map(|code| code.name()).collect::<Vec<_>>().join(" or "))
            }
            Action::Uses => format!("must have {} use", if argument == 0 { "no" } else { "one" }),
            Action::Flags => {
                let flags = Flags::RECORDS.iter().filter(|flag| Flags(argument).contains(flag.0));
                format!("must have the flag {}", flags.map(|flag| flag.1).collect::<Vec<_>>().join(" and "))
            }
            Action::UnsignedBits => format!("must be known to fit in {argument} unsigned bits"),
            Action::SignedBits => format!("must be known to fit in {argument} signed bits"),
            Action::LeadingZeros => format!("must be known to have {argument} leading zeros"),
            Action::TrailingZeros => format!("must be known to have {argument} trailing zeros"),
            Action::Alignment => format!("must be aligned to {argument} bytes"),
            Action::Bank => "must be in the bank of its register class".into(),
            Action::ResultType => "must have the rule's types for its later results".into(),
            Action::Splat => format!("must be a vector of all {}", if argument == 0 { "zeros" } else { "ones" }),
            Action::Cases => "must fit a case of its operand pattern".into(),
            Action::When => "must satisfy the rule's `When`, with constants that its operands can hold".into(),
            Action::Compute => "must have constants for which the result is defined".into(),
            Action::Hook => {
                format!(
                    "must be accepted by the hook `{}`",
                    hook_name(table, table.get::<HookRow>(Ref::new(argument)).hook)
                )
            }
            Action::Selectable => "needs patterns for every operation of the result".into(),
        }
    }
}
