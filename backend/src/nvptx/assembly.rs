//! Inline assembly: its operands go into the registers that their constraints name, and then into its text.

use std::fmt::Write;

use tdl_defs::nvptx::{features, opcodes};
use tdl_runtime::{Operand, Operands, Operation, Subtarget, ValueType};

use crate::error::{Error, Location, Result};
use crate::ir::{Builder, InstructionId, Kind, Outcome, Value};

/// What a `.b128` register holds. No generic operation takes it, so the legalizer leaves it alone.
const QUAD: ValueType = ValueType::opaque(0);

/// Where an operand must be.
#[derive(Clone, Copy)]
enum Constraint {
    /// In a register of so many bits.
    Register(u32),
    Constant,
    /// In the register of this output.
    Tied(usize),
}

/// The constraints of the outputs and then of the inputs, as written.
fn constraints(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').filter(|constraint| !constraint.is_empty() && !constraint.starts_with('~'))
}

fn parse(constraint: &str) -> Option<Constraint> {
    Some(match constraint.trim_start_matches(['=', '&']) {
        "b" => Constraint::Register(1),
        "c" | "h" => Constraint::Register(16),
        "r" | "f" => Constraint::Register(32),
        "l" | "d" | "N" => Constraint::Register(64),
        "q" => Constraint::Register(128),
        "n" | "i" => Constraint::Constant,
        other => Constraint::Tied(other.parse().ok()?),
    })
}

/// Gives the assembly operands of legal types.
pub(super) fn lower(subtarget: &Subtarget, builder: &mut Builder<'_>, id: InstructionId) -> Result<Outcome> {
    let assembly = builder.inline_assembly(id).clone();
    let values: Vec<Value> = builder.results(id).chain(builder.input_values(id)).collect();
    let output_count = usize::from(builder[id].result_count);
    let written: Vec<&str> = constraints(&assembly.constraints).collect();
    let is_in_place = |(position, text): (usize, &&str)| text.starts_with('=') == (position < output_count);
    if written.len() != values.len() || !written.iter().enumerate().all(is_in_place) {
        return Err(Error::at(
            builder.location,
            "the constraints do not match the outputs and inputs of the inline assembly",
        ));
    }

    let mut operands = Operands::new();
    for (position, (&text, &value)) in written.iter().zip(&values).enumerate() {
        let ty = builder[value].ty;
        let constraint = match parse(text) {
            Some(Constraint::Tied(output)) if position >= output_count => {
                written[..output_count].get(output).and_then(|text| parse(text))
            }
            constraint => constraint,
        };
        let has_quads = subtarget.has(features::SM70) && subtarget.has(features::PTX83);
        let operand = match constraint {
            Some(Constraint::Constant) if position >= output_count => builder.integer(value).map(Operand::from),
            Some(Constraint::Register(bits)) if (bits < 128 || has_quads) && (ty.bits() <= bits || ty.is_integer()) => {
                Some(match position < output_count {
                    true => builder.new_value(register_type(bits)).into(),
                    false => to_register(builder, value, bits).into(),
                })
            }
            _ => None,
        };
        let refusal =
            || builder.unsupported(format_args!("the constraint `{}` on this `{ty}` operand", text.escape_debug()));
        operands.push(operand.ok_or_else(refusal)?);
    }
    let lowered = builder.instruction(Kind::InlineAssembly, output_count, &operands);
    builder.set_inline_assembly(lowered, assembly.clone());
    for (&old, register) in values[..output_count].iter().zip(operands.iter().filter_map(|operand| operand.register()))
    {
        let new = from_register(builder, register, builder[old].ty);
        builder.replace(old, new);
    }
    Ok(Outcome::Remove)
}

fn register_type(bits: u32) -> ValueType {
    if bits == 128 { QUAD } else { ValueType::integer(bits) }
}

fn to_register(builder: &mut Builder<'_>, value: Value, bits: u32) -> Value {
    let integer = builder.bitcast(value, ValueType::integer(builder[value].ty.bits()));
    let integer = builder.resize(Operation::ZEXT, integer, ValueType::integer(bits));
    if bits < 128 {
        return integer;
    }
    let high = builder.with_constant(Operation::SRL, integer, 64);
    let halves = [integer, high].map(|half| builder.resize(Operation::ZEXT, half, ValueType::I64).into());
    builder.value(opcodes::PACK_B128, QUAD, &halves)
}

fn from_register(builder: &mut Builder<'_>, mut register: Value, ty: ValueType) -> Value {
    if builder[register].ty == QUAD {
        let (_, halves) = builder.values(opcodes::UNPACK_B128, &[ValueType::I64; 2], &[register.into()]);
        register = builder.operation(Operation::BUILD_PAIR, ValueType::I128, &halves);
    }
    let integer = builder.resize(Operation::ZEXT, register, ValueType::integer(ty.bits()));
    builder.bitcast(integer, ty)
}

/// The positions of each output and of the input that must be in its register first.
pub(super) fn ties(text: &str) -> impl Iterator<Item = (usize, usize)> {
    constraints(text).enumerate().filter_map(|(input, constraint)| match parse(constraint)? {
        Constraint::Tied(output) => Some((output, input)),
        _ => None,
    })
}

/// Writes `template` with each `$0` or `${0:modifier}` replaced. `unique` stands for `${:uid}`.
pub(super) fn expand(
    text: &mut String,
    mut template: &str,
    operands: &[Operand],
    unique: std::fmt::Arguments<'_>,
    location: Location,
    register: impl Fn(&mut String, Value),
) -> Result<()> {
    while let Some((before, after)) = template.split_once('$') {
        text.push_str(before);
        let digits = after.bytes().take_while(u8::is_ascii_digit).count();
        let (reference, rest) = match after.strip_prefix('{').and_then(|braced| braced.split_once('}')) {
            Some(braced) => braced,
            None => after.split_at_checked(digits.max(1)).unwrap_or(("", after)),
        };
        let (position, modifier) = reference.split_once(':').unwrap_or((reference, ""));
        let operand = position.parse().ok().and_then(|position: usize| operands.get(position));
        match (reference, operand, modifier) {
            ("$", ..) => text.push('$'),
            // The braces and the bar of a choice among dialects. PTX has one, so they stand for themselves.
            ("(", ..) => text.push('{'),
            (")", ..) => text.push('}'),
            ("|", ..) => text.push('|'),
            (":uid", ..) => _ = text.write_fmt(unique),
            (_, Some(&Operand::Register(value)), "" | "r") => register(text, value),
            (_, Some(Operand::Immediate(number)), "" | "c") => _ = write!(text, "{number}"),
            (_, Some(Operand::Immediate(number)), "n") => _ = write!(text, "{}", number.wrapping_neg()),
            _ => {
                return Err(Error::at(
                    location,
                    format!("the inline assembly has no operand `{}`", reference.escape_debug()),
                ));
            }
        }
        template = rest;
    }
    text.push_str(template);
    Ok(())
}
