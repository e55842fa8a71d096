//! Places the operands of inline assembly where its constraints ask for them.

use tdl_defs::amdgpu::{opcodes, registers as named};

use super::words::{Word, Words, of_slice};
use super::{Argument, Arguments, Placer, read, write};
use crate::allocation::{Access, Bank, RegisterSet, Slice};
use crate::amdgpu::assembly::{Constraints, Demand};
use crate::amdgpu::registers;
use crate::error::Result;
use crate::ir::{InstructionId, Value};

/// The numbered registers of each bank that operands have asked for.
type Taken = [RegisterSet; 2];

impl Placer<'_> {
    /// `INLINE_ASSEMBLY` has the outputs, the inputs, and then the registers that it clobbers.
    pub(super) fn inline_assembly(&mut self, id: InstructionId) -> Result<()> {
        self.place_assembly(id).ok_or_else(|| {
            self.unsupported("inline assembly whose operands cannot have the registers that they ask for")
        })
    }

    /// The registers for an operand of so many words. `taken` has the numbered ones that its like have asked for.
    fn demanded(&mut self, demand: Demand, size: u32, taken: &mut Taken) -> Option<Slice> {
        match demand {
            Demand::Bank(bank) => registers::class(bank, size).map(|_| self.placed.program.variable(bank, size, false)),
            Demand::Fixed(slice) => {
                let (bank, slice) = (self.placed.program.bank(slice), slice.part(0, size));
                registers::tuple(bank, slice.offset.into(), size)?;
                let taken = &mut taken[bank as usize];
                let is_free = slice.words().all(|register| !taken.contains(register));
                taken.extend(slice.words());
                is_free.then_some(slice)
            }
            _ => None,
        }
    }

    fn place_assembly(&mut self, id: InstructionId) -> Option<()> {
        let function = self.function;
        let constraints = Constraints::new(&function.inline_assembly(id).constraints).ok()?;
        let (mut written, mut inputs) = (Taken::default(), Taken::default());
        let mut outputs = Arguments::new();
        for (result, &(demand, is_early)) in function.results(id).zip(&constraints.outputs) {
            let access =
                if is_early && !constraints.is_pinned(outputs.len()) { Access::EarlyWrite } else { Access::Write };
            let size = self.chip.words(function[result].ty);
            outputs.push(match demand {
                Demand::Named(register) => register.into(),
                _ => Argument::Variable(self.demanded(demand, size, &mut written)?, access),
            });
        }
        let (mut arguments, mut kept_apart) = (outputs.clone(), Arguments::new());
        for (&input, &demand) in function.inputs(id).iter().zip(&constraints.inputs) {
            let words = input.register().map(|value| self.words_of(value)).unwrap_or_default();
            arguments.push(match demand {
                Demand::Constant => Argument::Plain(input),
                // A register that the instruction is said to write is shared with no output and no other input.
                Demand::Bank(_) if constraints.overwrites_pinned_input() => {
                    let own = self.demanded(demand, words.len() as u32, &mut inputs)?;
                    self.fill(own, &words);
                    kept_apart.push(write(own));
                    read(own)
                }
                _ => self.assembly_input(demand, &words, &outputs, &mut inputs)?,
            });
        }
        for &slice in &constraints.clobbered {
            let bank = self.placed.program.bank(slice);
            for register in slice.words() {
                if !written[bank as usize].contains(register) {
                    written[bank as usize].insert(register);
                    let access =
                        if inputs[bank as usize].contains(register) { Access::Write } else { Access::EarlyWrite };
                    arguments.push(Argument::Variable(Slice::fixed(bank, register, 1), access));
                }
            }
        }
        arguments.extend(kept_apart);
        arguments.extend(constraints.changes_vcc.then_some(Argument::from(named::VCC)));
        self.emit(opcodes::INLINE_ASSEMBLY, &arguments);
        function.results(id).zip(outputs).try_for_each(|(result, output)| self.take_output(result, output))
    }

    /// Moves an input to where it must be.
    fn assembly_input(
        &mut self,
        demand: Demand,
        words: &[Word],
        outputs: &[Argument],
        taken: &mut Taken,
    ) -> Option<Argument> {
        let size = words.len() as u32;
        let slice = match demand {
            Demand::Bank(bank) => return registers::class(bank, size).map(|_| self.words_in_bank(words, bank)),
            Demand::Named(register) => {
                let (opcode, own_size) =
                    if register == named::VCC { (opcodes::S_MOV_B64, 2) } else { (opcodes::S_MOV_B32, 1) };
                let source = (size == own_size).then(|| self.words_in_bank(words, Bank::Scalar))?;
                self.emit(opcode, &[register.into(), source]);
                return Some(register.into());
            }
            Demand::Tied(output) => match outputs[output] {
                Argument::Plain(named) => {
                    return self.assembly_input(Demand::Named(named.register()?), words, outputs, taken);
                }
                Argument::Variable(slice, _) if slice.is_fixed() => self.demanded(Demand::Fixed(slice), size, taken)?,
                Argument::Variable(slice, _) => (u32::from(slice.size) == size).then_some(slice)?,
            },
            _ => self.demanded(demand, size, taken)?,
        };
        self.fill(slice, words);
        Some(read(slice))
    }

    /// Copies an output to a variable of its own.
    fn take_output(&mut self, result: Value, output: Argument) -> Option<()> {
        let (bank, mut words): (_, Words) = match output {
            Argument::Variable(slice, _) => (self.placed.program.bank(slice), of_slice(slice)),
            Argument::Plain(register) => (Bank::Scalar, Self::words_of_register(register.register()?)),
        };
        let own = self.define(result, bank, true);
        words.resize(own.size.into(), Word::Undefined);
        self.fill(own, &words);
        Some(())
    }
}
