//! Prints a selected function's body, and declares the registers and variables that it uses.

use std::fmt::{self, Write};

use rustc_hash::FxHashSet;
use tdl_defs::nvptx::{TARGET, classes, opcodes};
use tdl_runtime::machine_code::Coder;
use tdl_runtime::{Label, Opcode, Operand, Operands, Register, RegisterClass, Symbol, ValueType, machine_code};

use super::names::{LABEL_PREFIX, Names};
use super::slots::{Slots, Spelling};
use super::templates::{self, Templates};
use super::{Nvptx, assembly, denormals, file};
use crate::error::{Error, Result};
use crate::ir::{Function, InstructionId, Kind, Module};
use crate::passes::{layout, phis};

/// How the registers of one class are declared, named and copied.
struct Bank {
    class: RegisterClass,
    ty: &'static str,
    prefix: &'static str,
    copy: Opcode,
}

const BANKS: [Bank; 5] = [
    Bank { class: classes::REG1, ty: "pred", prefix: "%p", copy: opcodes::MOV_PRED },
    Bank { class: classes::REG16, ty: "b16", prefix: "%rs", copy: opcodes::MOV_B16 },
    Bank { class: classes::REG32, ty: "b32", prefix: "%r", copy: opcodes::MOV_B32 },
    Bank { class: classes::REG64, ty: "b64", prefix: "%rd", copy: opcodes::MOV_B64 },
    Bank { class: classes::REG128, ty: "b128", prefix: "%rq", copy: opcodes::MOV_B128 },
];

/// What stands between a function's braces.
pub(crate) struct Body {
    pub(super) declarations: String,
    pub(super) text: Vec<u8>,
    /// The globals that it names.
    pub(super) uses: Vec<Symbol>,
}

impl Body {
    pub(super) fn new(machine: &Nvptx, module: &Module, mut function: Function) -> Result<Self> {
        phis::eliminate(&mut function, &TARGET);
        layout::remove_jumps_to_next(&mut function, &TARGET);
        let mut body = Self {
            declarations: String::new(),
            text: Vec::with_capacity(function.instructions().count() * 40),
            uses: Vec::new(),
        };
        let mut printer = Printer::new(machine, module, &function);
        let is_target = printer.survey(&mut body);
        let stays_rolled: FxHashSet<Label> = function.rolled_loops.iter().copied().collect();
        for &block in &function.order {
            if is_target[block.0 as usize] {
                let mut label = String::new();
                let _ = machine_code::Names::label(&printer.names, block, &mut label);
                label.push_str(if stays_rolled.contains(&block) { ":\n\t.pragma \"nounroll\";\n" } else { ":\n" });
                body.text.extend_from_slice(label.as_bytes());
            }
            function[block].iter().try_for_each(|&id| printer.instruction(&mut body, id))?;
        }
        if let Ok(mut idle) = machine.templates.lock() {
            idle.push(printer.templates);
        }
        Ok(body)
    }
}

struct Printer<'a> {
    machine: &'a Nvptx,
    module: &'a Module,
    function: &'a Function,
    names: LocalNames<'a>,
    coder: Coder<'static>,
    templates: Templates,
    /// Whether the function's `f32` arithmetic treats denormals as zero.
    flushes: bool,
}

/// The names of a function's registers, labels and symbols.
struct LocalNames<'a> {
    module: &'a Module,
    globals: &'a Names,
    function: &'a Function,
    /// Each value's bank, and its number there. Numbers start at one.
    registers: Vec<(u8, u32)>,
}

impl<'a> Printer<'a> {
    fn new(machine: &'a Nvptx, module: &'a Module, function: &'a Function) -> Self {
        let flushes = denormals::uses_ftz(denormals::get_modes(module, function), ValueType::F32);
        let names = LocalNames {
            module,
            globals: machine.names(module),
            function,
            registers: vec![(0, 0); function.value_count()],
        };
        let templates = machine.templates.lock().ok().and_then(|mut idle| idle.pop()).unwrap_or_default();
        Self { machine, module, function, names, coder: Coder::new(&TARGET), templates, flushes }
    }

    /// Numbers and declares the registers and stack slots, notes the globals, and tells which blocks are jumped to.
    fn survey(&mut self, body: &mut Body) -> Vec<bool> {
        let function = self.function;
        let (mut counts, mut is_target) = ([0; BANKS.len()], vec![false; function.block_count()]);
        for operand in function.instructions().flat_map(|id| function.operands(id)) {
            match *operand {
                Operand::Register(value) if value.is_virtual() && self.names.registers[value.index()].1 == 0 => {
                    let bank = BANKS
                        .iter()
                        .position(|bank| Some(bank.class) == function[value].class)
                        .expect("selection gives classes");
                    counts[bank] += 1;
                    self.names.registers[value.index()] = (bank as u8, counts[bank]);
                }
                Operand::Label(block) => is_target[block.0 as usize] = true,
                Operand::Symbol(symbol, _) if self.module.global(symbol).is_some() => body.uses.push(symbol),
                _ => {}
            }
        }
        for (index, slot) in function.slots.iter().enumerate() {
            let name = self.names.globals.stack_slot(index);
            let _ = writeln!(body.declarations, "\t.local .align {} .b8 {name}[{}];", slot.alignment, slot.size.max(1));
        }
        for (Bank { ty, prefix, .. }, count) in BANKS.iter().zip(counts).filter(|bank| bank.1 > 0) {
            let _ = writeln!(body.declarations, "\t.reg .{ty} {prefix}<{}>;", count + 1);
        }
        is_target
    }

    fn instruction(&mut self, body: &mut Body, id: InstructionId) -> Result<()> {
        let operands = self.function.operands(id);
        match self.function[id].kind {
            Kind::Target(Opcode::IMPLICIT_DEF) => Ok(()),
            Kind::COPY => self.copy(body, id, operands[0], operands[1]),
            Kind::Target(opcode) if self.flushes && self.print_flushing(body, id, opcode) => Ok(()),
            Kind::Target(opcode) => self.print(body, id, opcode, operands),
            Kind::Call => self.call(body, id),
            Kind::InlineAssembly => self.inline_assembly(body, id),
            // Without an end of its own, ptxas would take the block to run on into the next.
            Kind::Unreachable => self.print(body, id, opcodes::EXIT, &[]),
            kind => Err(Error::unsupported(self.function[id].location, format_args!("printing `{kind:?}`"))),
        }
    }

    #[inline]
    fn print(&mut self, body: &mut Body, id: InstructionId, opcode: Opcode, operands: &[Operand]) -> Result<()> {
        let (subtarget, text) = (&self.machine.subtarget, &mut body.text);
        text.push(b'\t');
        match self.templates.get(&mut self.coder, subtarget, opcode, operands) {
            Some(template) => templates::fill(template, text, |position, text| {
                let (bank, number) = self.names.registers[operands[position].register().map_or(0, Register::index)];
                BANKS[usize::from(bank)].prefix.bytes().for_each(|byte| text.push(byte));
                itoa::Buffer::new().format(number).bytes().for_each(|byte| text.push(byte));
            }),
            None => {
                let printed = self.coder.print_bytes(subtarget, opcode, operands, &self.names, text);
                printed.map_err(|error| Error::at(self.function[id].location, error.to_string()))?;
            }
        }
        text.push(b'\n');
        Ok(())
    }

    fn copy(&mut self, body: &mut Body, id: InstructionId, to: Operand, from: Operand) -> Result<()> {
        let bank = to.register().map_or(0, |value| self.names.registers[value.index()].0);
        self.print(body, id, BANKS[usize::from(bank)].copy, &[to, from])
    }

    /// Prints an instruction with `.ftz`, if it follows the function's `f32` mode and has that modifier.
    fn print_flushing(&mut self, body: &mut Body, id: InstructionId, opcode: Opcode) -> bool {
        let position = TARGET.info(opcode).operand_named("ftz");
        let Some(position) = position.filter(|_| denormals::needs_ftz(self.function, id, opcode)) else { return false };
        let (mut operands, start) = (Operands::from(self.function.operands(id)), body.text.len());
        operands[position] = Operand::Immediate(1);
        self.print(body, id, opcode, &operands).inspect_err(|_| body.text.truncate(start)).is_ok()
    }

    fn call(&mut self, body: &mut Body, id: InstructionId) -> Result<()> {
        let operands = self.function.operands(id);
        let callee =
            if let Operand::Symbol(symbol, _) = operands[0] { file::aliasee(self.module, symbol) } else { None };
        let (slots, is_direct) = Slots::of_call(&self.module.layout, self.function.signature(id), callee);
        let mut names = operands[1..].iter().filter_map(|operand| match *operand {
            Operand::Symbol(symbol, _) => Some(self.function.symbol_name(self.module, symbol)),
            _ => None,
        });
        if let Some(prototype) = if is_direct { None } else { names.next() } {
            let mut shape = String::new();
            slots.declare(
                &mut shape,
                &Spelling { function: "_ ", result: "_", parameter: &|_| "_".into(), is_kernel: false },
            );
            let shape = shape.replace(",\n\t", ", ").replace(['\n', '\t'], "");
            let _ = writeln!(body.declarations, "\t{prototype}: .callprototype {shape};");
        }
        for (slot, name) in slots.result.iter().chain(&slots.parameters).zip(names) {
            body.declarations.push('\t');
            slot.declare(&mut body.declarations, name, false);
            body.declarations.push_str(";\n");
        }
        let opcodes = [[opcodes::CALL_INDIRECT, opcodes::CALL_INDIRECT_RESULT], [opcodes::CALL, opcodes::CALL_RESULT]];
        self.print(body, id, opcodes[usize::from(is_direct)][usize::from(slots.result.is_some())], operands)
    }

    fn inline_assembly(&mut self, body: &mut Body, id: InstructionId) -> Result<()> {
        let (assembly, mut operands) = (self.function.inline_assembly(id), Operands::from(self.function.operands(id)));
        for (output, input) in assembly::ties(&assembly.constraints) {
            self.copy(body, id, operands[output], operands[input])?;
            operands[input] = operands[output];
        }
        let mut text = String::from("\t");
        let register = |text: &mut String, value| _ = machine_code::Names::register(&self.names, value, None, text);
        let (function, location) = (self.function.symbol.0, self.function[id].location);
        assembly::expand(
            &mut text,
            &assembly.text,
            &operands,
            format_args!("{function}_{}", id.0),
            location,
            register,
        )?;
        body.text.extend(text.bytes().chain(*b"\n"));
        Ok(())
    }
}

impl machine_code::Names for LocalNames<'_> {
    #[inline]
    fn register(&self, register: Register, _class: Option<RegisterClass>, out: &mut dyn Write) -> fmt::Result {
        let (bank, number) = self.registers[register.index()];
        out.write_str(BANKS[usize::from(bank)].prefix)?;
        out.write_str(itoa::Buffer::new().format(number))
    }

    fn label(&self, label: Label, out: &mut dyn Write) -> fmt::Result {
        write!(out, "{LABEL_PREFIX}BB{}_{}", self.function.symbol.0, label.0)
    }

    fn symbol(&self, symbol: Symbol, out: &mut dyn Write) -> fmt::Result {
        out.write_str(self.globals.get(symbol).unwrap_or_else(|| self.function.symbol_name(self.module, symbol)))
    }
}
