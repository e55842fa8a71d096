//! The printer: runs the first of an instruction's spellings that fits its operands.

use alloc::vec::Vec;
use core::fmt;

use super::machine::{Call, Machine, Outcome, Tool, kind_of};
use super::number::{append, print_decimal};
use super::rows::{CodeRow, Number, SpellingRow, Step, code};
use crate::{Label, Operand, Register, RegisterClass, Subtarget, Symbol};

/// Names what a description cannot: virtual registers, labels and symbols. `()` gives them numbers.
pub trait Names {
    /// Writes a virtual register that stands in an operand of `class`.
    fn register(&self, register: Register, class: Option<RegisterClass>, out: &mut dyn fmt::Write) -> fmt::Result {
        let _ = class;
        write!(out, "%{}", register.index())
    }

    /// Writes a label.
    fn label(&self, label: Label, out: &mut dyn fmt::Write) -> fmt::Result {
        write!(out, ".L{}", label.0)
    }

    /// Writes a symbol. The printer adds its offset.
    fn symbol(&self, symbol: Symbol, out: &mut dyn fmt::Write) -> fmt::Result {
        write!(out, "symbol{}", symbol.0)
    }
}

impl Names for () {}

struct Bytes<'p>(&'p mut Vec<u8>);

impl fmt::Write for Bytes<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

pub(super) struct Printer<'p> {
    subtarget: Option<&'p Subtarget>,
    names: &'p dyn Names,
    operands: &'p [Operand],
    spelling: SpellingRow,
    out: &'p mut Vec<u8>,
}

impl<'p> Printer<'p> {
    #[inline]
    pub fn new(
        subtarget: Option<&'p Subtarget>,
        names: &'p dyn Names,
        operands: &'p [Operand],
        out: &'p mut Vec<u8>,
    ) -> Self {
        Self { subtarget, names, operands, spelling: SpellingRow::default(), out }
    }

    /// Prints the instruction whose operands are in the frame, if they fit. `None` if the processor has no spelling of it.
    #[inline]
    pub fn print(&mut self, machine: &mut Machine<'_>, row: &CodeRow) -> Option<bool> {
        let mut outcome = None;
        for spelling in machine.table.list(row.spellings) {
            if machine.satisfies(self.subtarget, spelling.predicates) {
                self.spelling = spelling;
                let is_printed = machine.run(self, spelling.routine, 0);
                outcome = Some(is_printed);
                if is_printed || machine.missing_hook.is_some() {
                    break;
                }
            }
        }
        outcome
    }

    #[inline(always)]
    fn physical(&mut self, machine: &Machine<'_>, register: Register) -> bool {
        match machine.registers.get(register.index()) {
            Some(row) if row.name_length <= 16 => {
                let name = u128::from(row.name_low) | u128::from(row.name_high) << 64;
                append(self.out, name.to_le_bytes(), row.name_length as usize);
                true
            }
            _ => self.long_name(machine, register),
        }
    }

    #[cold]
    fn long_name(&mut self, machine: &Machine<'_>, register: Register) -> bool {
        let name = |info: crate::RegisterInfo<'_>| {
            let name = if info.assembly_name().is_empty() { info.name() } else { info.assembly_name() };
            self.out.extend_from_slice(name.as_bytes());
        };
        machine.target.register(register).map(name).is_some()
    }

    /// Prints any operand in its plain form.
    #[inline(never)]
    fn plain(&mut self, machine: &Machine<'_>, operand: Operand, class: Option<RegisterClass>) -> bool {
        match operand {
            Operand::Absent => false,
            Operand::Register(it) if it.is_virtual() => self.names.register(it, class, &mut Bytes(self.out)).is_ok(),
            Operand::Register(register) => self.physical(machine, register),
            Operand::Immediate(value) => {
                print_decimal(value, self.out);
                true
            }
            Operand::Label(label) => self.names.label(label, &mut Bytes(self.out)).is_ok(),
            Operand::Symbol(symbol, offset) => {
                let mut out = Bytes(self.out);
                let named = self.names.symbol(symbol, &mut out).is_ok();
                named && (offset == 0 || fmt::write(&mut out, format_args!("{offset:+}")).is_ok())
            }
        }
    }

    #[cold]
    fn rest(&mut self, machine: &Machine<'_>, first: usize) -> bool {
        self.operands.iter().skip(first).enumerate().all(|(index, &operand)| {
            self.out.extend_from_slice(if index == 0 { b"" } else { b", " });
            self.plain(machine, operand, None)
        })
    }
}

impl Tool for Printer<'_> {
    #[inline(always)]
    fn position(&self) -> usize {
        self.out.len()
    }

    #[inline(always)]
    fn rewind(&mut self, position: usize) {
        self.out.truncate(position);
    }

    #[inline(always)]
    fn subtarget(&self) -> Option<&Subtarget> {
        self.subtarget
    }

    #[inline(always)]
    fn step(&mut self, machine: &mut Machine<'_>, step: Step, call: &mut Call) -> Outcome {
        match step.code {
            code::TEXT => append(self.out, step.wide.to_le_bytes(), step.c.into()),
            code::MNEMONIC => {
                let end = self.out.len() + self.spelling.mnemonic_length as usize;
                machine
                    .table
                    .list(self.spelling.mnemonic)
                    .for_each(|word| self.out.extend_from_slice(&word.to_le_bytes()));
                self.out.truncate(end);
            }
            code::REGISTER_TEXT => {
                let Operand::Register(register) = machine.frame[call.at(step.b)] else { return Outcome::Fail };
                append(self.out, *b", ", step.d.into());
                if machine.is_member(step.class(), register) {
                    return self.physical(machine, register).into();
                }
                return (register.is_virtual()
                    && self.plain(machine, register.into(), machine.table.get(step.class().row).class))
                .into();
            }
            code::NUMBER_TEXT => {
                append(self.out, *b", ", step.d.into());
                match machine.frame[call.at(step.b)] {
                    operand if kind_of(&operand) & step.c == 0 => return Outcome::Fail,
                    Operand::Immediate(value) => {
                        let Some(value) = Number::of(step).fit(value) else { return Outcome::Fail };
                        Number::of(step).print(&machine.table, value, self.out);
                    }
                    operand => return self.plain(machine, operand, None).into(),
                }
            }
            code::REST => return self.rest(machine, step.c.into()).into(),
            code::PRINT_HOOK => {
                let (mut out, names) = (Bytes(self.out), self.names);
                let operands = call.at(0)..call.at(step.c);
                let printed = machine.hook(step, |hooks, frame| {
                    hooks.print(step.low(), &frame[operands], step.b.into(), names, &mut out)
                });
                return printed.is_some().into();
            }
            code::APPEND => {}
            _ => return Outcome::Fail,
        }
        Outcome::Next
    }
}
