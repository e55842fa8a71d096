//! Turns selected instructions into a program for the register allocator, in one walk.
//!
//! Every value is a list of [`Word`]s, so that gathering and splitting tuples costs nothing until an instruction needs
//! them side by side. Each operand goes where its instruction can read it: in the encoding, in VCC, or in a register
//! of either bank. Branches become the changes of EXEC that take a wave along its [`Route`].

mod assembly;
mod calls;
mod flow;
mod vcc;
mod vector;
mod waterfall;
mod words;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tdl_defs::amdgpu::{TARGET, opcodes, registers as named};
use tdl_runtime::{Label, Opcode, Operand, Properties, Register, Symbol};

use self::words::{Copy, Word, Words};
use super::chip::Chip;
use super::constants::{Format, is_inline};
use super::inputs::{Input, Inputs};
use super::listing::{Line, Pool};
use super::masks::Masks;
use super::notes::Notes;
use super::role::Declaration;
use super::shapes::{Shape, Unit};
use super::{Amdgpu, registers};
use crate::allocation::{Access, Action, Bank, BlockSteps, Program, Reference, Slice};
use crate::divergence::Route;
use crate::error::{Error, Result};
use crate::ir::{Cfg, Dominators, Function, InstructionId, Kind, Value};

/// A function whose registers have yet to be allocated.
pub(super) struct Placed {
    pub program: Program,
    /// The instructions that the steps name. A virtual register in one is a position among its step's references.
    pub lines: Vec<Line>,
    pub pool: Pool,
    /// The label of each of the program's blocks.
    pub labels: Vec<Label>,
    pub inputs: Inputs,
    pub notes: Notes,
    /// What it calls; `None` stands for a call through a pointer.
    pub callees: Vec<Option<Symbol>>,
}

/// An operand of an instruction that is being placed.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Argument {
    Plain(Operand),
    Variable(Slice, Access),
}

type Arguments = SmallVec<Argument, 16>;

impl From<Register> for Argument {
    fn from(register: Register) -> Self {
        Self::Plain(register.into())
    }
}

impl From<i64> for Argument {
    fn from(number: i64) -> Self {
        Self::Plain(number.into())
    }
}

fn read(slice: Slice) -> Argument {
    Argument::Variable(slice, Access::Read)
}

fn write(slice: Slice) -> Argument {
    Argument::Variable(slice, Access::Write)
}

struct Placer<'a> {
    machine: &'a Amdgpu,
    chip: &'a Chip,
    masks: Masks,
    declaration: Declaration<'a>,
    function: &'a Function,
    route: &'a Route,
    dominators: Dominators,
    placed: Placed,
    /// The instruction that is being placed, and the position of its block.
    origin: Option<InstructionId>,
    position: usize,
    /// How many loops the current block of the program is in.
    depth: u32,
    /// For each value, where its words start in `words`.
    starts: Vec<u32>,
    words: Vec<Word>,
    copies: FxHashMap<(Words, Bank), Copy>,
    /// No copy is kept that was last used before this step.
    oldest_copy: usize,
    /// The instruction that has set SCC, if all that it read is still as it was.
    condition: Option<(Opcode, [Argument; 2])>,
    /// Whether each mask gets VCC.
    is_in_vcc: Vec<bool>,
    /// For each mask, one more than the position of the block in which it is known to be within EXEC.
    within_exec: Vec<u32>,
    /// Within a division that has enabled denormals: the field of MODE, and the value to restore to it.
    saved_denormal_mode: Option<(i64, Argument)>,
    /// The lanes that are real pixels, while EXEC holds whole quads.
    real_lanes: Option<Slice>,
    /// The variables that the function's inputs have been copied to.
    inputs: FxHashMap<i64, Slice>,
    flow: flow::Flow,
}

pub(super) fn place(machine: &Amdgpu, declaration: Declaration<'_>, function: &Function) -> Result<Placed> {
    let (flow, route) = flow::Flow::new(function);
    let size = function.instructions().count() * 3 / 2;
    let (program, lines, pool) = (Program::new(size), Vec::with_capacity(size), Pool::default());
    let mut placer = Placer {
        machine,
        chip: &machine.chip,
        masks: Masks::new(machine.chip.lanes),
        declaration,
        function,
        route: &route,
        dominators: Dominators::new(&Cfg::new(function, &TARGET), function.order[0]),
        placed: Placed {
            program,
            lines,
            pool,
            labels: Vec::new(),
            inputs: Inputs::default(),
            notes: Notes::of(function),
            callees: Vec::new(),
        },
        origin: None,
        position: 0,
        depth: 0,
        starts: vec![u32::MAX; function.value_count()],
        words: Vec::with_capacity(size),
        copies: FxHashMap::default(),
        oldest_copy: 0,
        condition: None,
        is_in_vcc: vcc::choose(machine, function),
        within_exec: vec![0; function.value_count()],
        saved_denormal_mode: None,
        real_lanes: None,
        inputs: FxHashMap::default(),
        flow,
    };
    for position in 0..function.order.len() {
        placer.block(position)?;
    }
    placer.join_blocks();
    Ok(placer.placed)
}

impl<'a> Placer<'a> {
    fn shape(&self, opcode: Opcode) -> &'a Shape {
        self.machine.shape(opcode)
    }

    fn unsupported(&self, what: impl std::fmt::Display) -> Error {
        Error::unsupported(self.origin.map_or(self.declaration.global.location, |id| self.function[id].location), what)
    }

    fn start_block(&mut self, label: Label) {
        let start = self.placed.program.steps.len();
        self.condition = None;
        self.placed.program.blocks.push(BlockSteps { steps: start..start, depth: self.depth, ..BlockSteps::default() });
        self.placed.labels.push(label);
    }

    /// Appends an instruction. Variables after its own operands are only referred to.
    fn emit(&mut self, opcode: Opcode, arguments: &[Argument]) {
        if let (true, &[first, second]) = (self.shape(opcode).is(Properties::COMPARE), arguments) {
            if self.condition.replace((opcode, [first, second])) == Some((opcode, [first, second])) {
                return;
            }
        } else if self.shape(opcode).changes_scc {
            self.condition = None;
        }
        let mut references = SmallVec::<Reference, 8>::new();
        let operands = arguments.iter().map(|&argument| match argument {
            Argument::Plain(operand) => operand,
            Argument::Variable(slice, access) => {
                references.push(Reference { slice, access });
                Register::new_virtual(references.len() as u32 - 1).into()
            }
        });
        let number = self.placed.lines.len() as u32;
        self.placed.lines.push(self.placed.pool.line(opcode, operands, self.origin));
        let action = if opcode == opcodes::S_SWAPPC_B64 { Action::Call(number) } else { Action::Instruction(number) };
        self.placed.program.push(action, &references);
    }

    fn instruction(&mut self, id: InstructionId) -> Result<()> {
        let function = self.function;
        self.origin = Some(id);
        let opcode = match function[id].kind {
            Kind::Target(opcode) => opcode,
            Kind::Call => return self.call(id),
            Kind::InlineAssembly => return self.inline_assembly(id),
            _ => return Err(self.unsupported("this instruction")),
        };
        let inputs = function.inputs(id);
        match (opcode, function.operands(id)) {
            (Opcode::COPY, &[Operand::Register(to), Operand::Register(from)]) if to.is_virtual() => self.copy(to, from),
            (Opcode::COPY_TO_REGCLASS, _) => self.copy(function.result(id), function.input(id, 0)),
            (Opcode::IMPLICIT_DEF | Opcode::REG_SEQUENCE, _) => self.gather(function.result(id), inputs),
            (Opcode::EXTRACT_SUBREG, _) => self.extract(function.result(id), function.input(id, 0), inputs[1]),
            (opcodes::INPUT, _) => self.input(id),
            (opcodes::SCRATCH_RESOURCE, _) => {
                self.set_words(function.result(id), words::of_slice(Input::ScratchResource.passed_in()))
            }
            (opcodes::GLOBAL_RESOURCE, _) => self.global_resource(id),
            (opcodes::NOTE | opcodes::BOUNDARY, _) => {}
            (opcodes::TEST_MASK, _) => self.test_mask(inputs[0]),
            (opcodes::MASK_BITS, _) => self.mask_bits(function.result(id), inputs[0]),
            (opcodes::MASK_FROM_SCC, &[result]) => self.with_banks(self.masks.select, &[result, (-1).into(), 0.into()]),
            (opcodes::SET_M0, _) => {
                let source = self.scalar_source(inputs[0], &mut None);
                self.emit(opcodes::S_MOV_B32, &[named::M0.into(), source]);
            }
            (opcodes::UNSCALE_F32 | opcodes::UNSCALE_F64, _) => self.unscale(id, opcode),
            (opcodes::V_DIV_SCALE_F32 | opcodes::V_DIV_SCALE_F64, operands) => {
                self.enable_denormals(function[function.result(id)].ty);
                self.vector(opcode, operands);
            }
            _ if self.shape(opcode).unit == Unit::Vector => self.vector(opcode, function.operands(id)),
            _ => self.other(id, self.masks.sized(opcode))?,
        }
        Ok(())
    }

    /// Places an instruction whose operands each have one bank.
    fn other(&mut self, id: InstructionId, opcode: Opcode) -> Result<()> {
        let (shape, operands) = (self.shape(opcode), self.function.operands(id));
        let wants_scalar =
            shape.slots.iter().zip(operands).skip(shape.results).filter(|it| it.0.bank == Some(Bank::Scalar));
        let values = wants_scalar.filter_map(|it| it.1.register().filter(|value| value.is_virtual()));
        let spread: SmallVec<Value, 2> =
            values.filter(|&value| shape.unit != Unit::Scalar && self.may_differ(value)).collect();
        if !spread.is_empty() && shape.unit == Unit::ScalarMemory {
            return Err(self.unsupported("a scalar load from an address that differs between lanes"));
        }
        let is_seen = shape.is(Properties::MAY_STORE)
            && self.function.access(id).is_none_or(|access| access.address_space != super::space::PRIVATE);
        let saved = self.real_lanes.filter(|_| is_seen).map(|real| self.narrow_exec(read(real)));
        self.for_each_distinct(&spread, |placer| placer.with_banks(opcode, operands));
        if let Some(saved) = saved {
            self.emit(self.masks.copy, &[self.masks.exec.into(), read(saved)]);
            self.oldest_copy = self.placed.program.steps.len();
        }
        self.note_within_exec(opcode, operands);
        Ok(())
    }

    fn with_banks(&mut self, opcode: Opcode, operands: &[Operand]) {
        let (shape, mut literal) = (self.shape(opcode), None);
        let mut arguments: Arguments = operands.iter().map(|&operand| Argument::Plain(operand)).collect();
        for (position, slot) in shape.slots.iter().enumerate().skip(shape.results).filter(|it| it.1.tied.is_none()) {
            arguments[position] = match (operands[position], slot.bank) {
                (operand @ (Operand::Register(_) | Operand::Immediate(_)), Some(Bank::Scalar))
                    if slot.takes_constant =>
                {
                    // Only the scalar ALU has literals.
                    literal = literal.or((shape.unit != Unit::Scalar).then_some(i64::MIN));
                    self.scalar_source(operand, &mut literal)
                }
                (Operand::Register(value), Some(bank)) if value.is_virtual() => self.in_bank(value, bank),
                _ => continue,
            };
        }
        self.define_results(shape, operands, &mut arguments);
        self.emit(opcode, &arguments);
    }

    /// A source of the scalar unit. `literal` is the one that the instruction has so far.
    fn scalar_source(&mut self, operand: Operand, literal: &mut Option<i64>) -> Argument {
        let (words, constant) = match operand {
            Operand::Register(value) if value.is_virtual() => (self.words_of(value), self.constant_of(value)),
            Operand::Immediate(number) => (Words::from([Word::Constant(number as i32)]), Some(number)),
            _ => return Argument::Plain(operand),
        };
        match constant {
            Some(number)
                if is_inline(self.chip, if words.len() == 1 { Format::Single } else { Format::Double }, number) =>
            {
                number.into()
            }
            Some(number)
                if i32::try_from(number).is_ok()
                    && (words.len() == 1 || number > 0)
                    && *literal.get_or_insert(number) == number =>
            {
                number.into()
            }
            _ => self.words_in_bank(&words, Bank::Scalar),
        }
    }

    /// Gives each result its variable, which a tied input is first copied to.
    fn define_results(&mut self, shape: &Shape, operands: &[Operand], arguments: &mut Arguments) {
        for (position, slot) in shape.slots.iter().enumerate().take(shape.results) {
            let Some(result) = operands[position].register().filter(|value| value.is_virtual()) else { continue };
            if self.is_in_vcc[result.index()] {
                self.set_words(result, [Word::Named(self.masks.vcc); 2]);
                arguments[position] = self.masks.vcc.into();
                continue;
            }
            let tied = shape.slots.iter().position(|other| other.tied == Some(position));
            let may_fail = shape.failure_flags.iter().any(|&flag| operands[flag] != 0.into());
            let variable = self.define(result, slot.bank.unwrap_or(Bank::Vector), tied.is_none() && !may_fail);
            // A replayed load reads its address again.
            let is_early = slot.is_early
                || (shape.unit == Unit::ScalarMemory && variable.size > 1 && self.chip.replays != Some(false));
            arguments[position] =
                Argument::Variable(variable, if is_early { Access::EarlyWrite } else { Access::Write });
            if let Some(tied) = tied {
                let mut words = operands[tied].register().map(|old| self.words_of(old)).unwrap_or_default();
                words.resize(variable.size.into(), Word::Undefined);
                self.fill(variable, &words);
                arguments[tied] = read(variable);
            } else if may_fail {
                // An access that fails writes only its status, and one that succeeds may leave that alone.
                self.fill(variable, &Words::from_iter(std::iter::repeat_n(Word::Constant(0), variable.size.into())));
                arguments.push(read(variable));
            }
        }
    }

    /// Sets SCC if a mask has the bit of a lane that runs.
    fn test_mask(&mut self, mask: Operand) {
        let inputs = [self.masks.exec.into(), self.scalar_source(mask, &mut None)];
        if self.condition != Some((self.masks.and, inputs)) || matches!(inputs[1], Argument::Plain(_)) {
            let unused = self.placed.program.variable(Bank::Scalar, self.chip.mask_words(), true);
            self.emit(self.masks.and, &[write(unused), inputs[0], inputs[1]]);
            self.condition = Some((self.masks.and, inputs));
        }
    }

    /// The bits of a mask for the lanes that run, as a number of either width.
    fn mask_bits(&mut self, result: Value, mask: Operand) {
        let (bits, mask) = (
            self.placed.program.variable(Bank::Scalar, self.chip.mask_words(), true),
            self.scalar_source(mask, &mut None),
        );
        self.emit(self.masks.and, &[write(bits), self.masks.exec.into(), mask]);
        self.set_words(result, words::of_slice(bits).into_iter().chain([Word::Constant(0)]));
    }

    /// Switches off the lanes outside a mask, and returns EXEC as it was.
    fn narrow_exec(&mut self, mask: Argument) -> Slice {
        let saved = self.placed.program.variable(Bank::Scalar, self.chip.mask_words(), true);
        self.emit(self.masks.save_and, &[write(saved), mask]);
        saved
    }

    /// A physical register's words.
    fn words_of_register(register: Register) -> Words {
        match registers::slice(register) {
            Some(slice) => words::of_slice(slice),
            None => Words::from_iter(std::iter::repeat_n(
                Word::Named(register),
                TARGET.register(register).map_or(1, |info| info.units().len()),
            )),
        }
    }
}
