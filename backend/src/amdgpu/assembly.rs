//! Inline assembly: reads its constraints, gives it operands of whole words, and fills in its text.

use std::fmt::Write;

use tdl_defs::amdgpu::{TARGET, registers as named};
use tdl_runtime::{Operand, Operands, Operation, Register, ValueType, integer};

use super::registers;
use super::words::{self, Packing, WIDEST_TUPLE};
use crate::allocation::{Bank, RegisterSet, Slice};
use crate::error::Result;
use crate::ir::{Builder, Function, InstructionId, Kind, Outcome, Value, Values};

/// Where an operand must be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Demand {
    Bank(Bank),
    /// Numbered registers, from the first of these on.
    Fixed(Slice),
    Named(Register),
    /// Where the output at this position is.
    Tied(usize),
    Constant,
}

#[derive(Default)]
pub(super) struct Constraints {
    /// Each output, and whether it is written early.
    pub outputs: Vec<(Demand, bool)>,
    pub inputs: Vec<Demand>,
    pub clobbered: Vec<Slice>,
    pub changes_vcc: bool,
}

impl Constraints {
    /// Reads a list of constraints; the error is one that is not understood.
    pub fn new(text: &str) -> Result<Self, &str> {
        let mut all = Self::default();
        for constraint in text.split(',').map(str::trim).filter(|constraint| !constraint.is_empty()) {
            match (constraint.strip_prefix('~'), constraint.strip_prefix('=')) {
                (Some(name), _) => match demand(name) {
                    Some(Demand::Fixed(slice)) => all.clobbered.push(slice),
                    _ => all.changes_vcc |= name.to_lowercase().starts_with("{vcc"),
                },
                (_, Some(output)) => {
                    let place = demand(output.trim_start_matches('&'))
                        .filter(|it| !matches!(it, Demand::Tied(_) | Demand::Constant));
                    all.outputs.push((place.ok_or(constraint)?, output.starts_with('&')));
                }
                _ => all.inputs.push(
                    demand(constraint)
                        .filter(|it| !matches!(it, Demand::Tied(to) if *to >= all.outputs.len()))
                        .ok_or(constraint)?,
                ),
            }
        }
        Ok(all)
    }

    /// Whether an input may be bound to the registers of this output, so that the allocator cannot keep all inputs out of them.
    pub fn is_pinned(&self, output: usize) -> bool {
        matches!(self.outputs[output].0, Demand::Fixed(_)) || self.inputs.contains(&Demand::Tied(output))
    }

    /// Whether registers that an input may be bound to can change before the other inputs have been read.
    pub fn overwrites_pinned_input(&self) -> bool {
        let has_fixed_input = self.inputs.iter().any(|input| matches!(input, Demand::Fixed(_)));
        (0..self.outputs.len()).any(|output| self.outputs[output].1 && self.is_pinned(output))
            || (has_fixed_input && !self.clobbered.is_empty())
    }
}

fn demand(text: &str) -> Option<Demand> {
    let Some(name) = text.strip_prefix('{').and_then(|name| name.strip_suffix('}')).map(str::to_lowercase) else {
        return match text {
            "v" => Some(Demand::Bank(Bank::Vector)),
            "s" | "r" => Some(Demand::Bank(Bank::Scalar)),
            "i" | "n" | "I" | "J" | "B" | "C" => Some(Demand::Constant),
            _ => text.parse().ok().map(Demand::Tied),
        };
    };
    if let Some(register) = [named::M0, named::VCC, named::VCC_LO]
        .into_iter()
        .find(|&it| TARGET.register(it).is_some_and(|it| it.assembly_name() == name))
    {
        return Some(Demand::Named(register));
    }
    let (bank, numbers) = name
        .strip_prefix('v')
        .map(|rest| (Bank::Vector, rest))
        .or(name.strip_prefix('s').map(|rest| (Bank::Scalar, rest)))?;
    let numbers = numbers.trim_start_matches('[').trim_end_matches(']');
    let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
    let (first, last) = (first.parse::<u32>().ok()?, last.parse::<u32>().ok()?);
    (first <= last && last < RegisterSet::CAPACITY && registers::tuple(bank, last, 1).is_some())
        .then(|| Demand::Fixed(Slice::fixed(bank, first, last - first + 1)))
}

pub(super) fn has_only_scalar_results(function: &Function, id: InstructionId) -> bool {
    let is_scalar = |output: &(Demand, bool)| match output.0 {
        Demand::Fixed(slice) => slice.variable == Bank::Scalar as u32,
        other => other != Demand::Bank(Bank::Vector),
    };
    let has_mask = function.results(id).any(|result| function[result].ty == ValueType::I1);
    !has_mask
        && Constraints::new(&function.inline_assembly(id).constraints)
            .is_ok_and(|all| all.outputs.iter().all(is_scalar))
}

pub(super) fn lower(builder: &mut Builder<'_>, id: InstructionId) -> Result<Outcome> {
    let assembly = builder.inline_assembly(id).clone();
    let constraints = Constraints::new(&assembly.constraints)
        .map_err(|it| builder.unsupported(format_args!("the constraint `{it}`")))?;
    let (results, arguments) = (builder.results(id).collect::<Values>(), builder.input_values(id).collect::<Values>());
    let is_too_wide =
        results.iter().chain(&arguments).any(|&value| words::count(builder[value].ty, Packing::Dense) > WIDEST_TUPLE);
    if is_too_wide || (results.len(), arguments.len()) != (constraints.outputs.len(), constraints.inputs.len()) {
        return Err(builder.unsupported("inline assembly with such operands"));
    }
    let mut inputs = Operands::new();
    for (&value, demand) in arguments.iter().zip(&constraints.inputs) {
        let ty = builder[value].ty;
        inputs.push(match (demand, builder.constant_bits(value).filter(|_| ty.bits() <= 64)) {
            (Demand::Constant, Some(bits)) => {
                (if ty == ValueType::I1 { bits as i64 } else { integer::signed(bits, ty.bits()) as i64 }).into()
            }
            (Demand::Constant, None) => {
                return Err(builder.unsupported("a constant operand of inline assembly that is not a number"));
            }
            _ if ty == ValueType::I1 && *demand != Demand::Bank(Bank::Vector) => value.into(),
            _ => {
                let words = words::split(builder, value, Packing::Dense, Operation::ZEXT);
                words::tuple(builder, &words).into()
            }
        });
    }
    let is_mask = |result: Value, output: &(Demand, bool)| {
        builder[result].ty == ValueType::I1 && output.0 != Demand::Bank(Bank::Vector)
    };
    let outputs = results.iter().zip(&constraints.outputs);
    let types = outputs.map(|(&it, output)| {
        if is_mask(it, output) {
            ValueType::I1
        } else {
            words::tuple_type(words::count(builder[it].ty, Packing::Dense))
        }
    });
    let types: Vec<_> = types.collect();
    let (new, wholes) = builder.values(Kind::InlineAssembly, &types, &inputs);
    builder.set_inline_assembly(new, assembly);
    for (result, mut value) in results.into_iter().zip(wholes) {
        if builder[value].ty != ValueType::I1 {
            let (words, ty) = (words::of_tuple(builder, value), builder[result].ty);
            value = words::join(builder, &words, ty, Packing::Dense);
        }
        builder.replace(result, value);
    }
    Ok(Outcome::Remove)
}

/// The text with its operands in place of `$0` and `${0:c}`; `None` if it names one that is not there.
pub(super) fn fill_in(mut rest: &str, operands: &[Operand], unique: u64) -> Option<String> {
    let mut text = String::new();
    while let Some((before, after)) = rest.split_once('$') {
        text.push_str(before);
        let digits = after.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(after.len());
        let reference;
        (reference, rest) = match after.strip_prefix('{') {
            Some(braced) => braced.split_once('}')?,
            None => after.split_at_checked(digits.max(1))?,
        };
        let (number, modifier) = reference.split_once(':').unwrap_or((reference, ""));
        let operand = number.parse().ok().and_then(|number: usize| operands.get(number));
        match (number, modifier, operand) {
            ("$", "", _) => text.write_char('$'),
            ("", "uid", _) => write!(text, "{unique}"),
            ("", "comment", _) => text.write_char(';'),
            (_, "" | "r", Some(&Operand::Register(register))) => {
                text.write_str(TARGET.register(register)?.assembly_name())
            }
            (_, "" | "c", Some(Operand::Immediate(number))) => write!(text, "{number}"),
            (_, "n", Some(Operand::Immediate(number))) => write!(text, "{}", number.wrapping_neg()),
            _ => return None,
        }
        .ok()?;
    }
    Some(text + rest)
}
