//! Moves values to and from the registers that the ABI fixes: at the entry, at calls and at the return.

use smallvec::SmallVec;
use tdl_defs::amdgpu::opcodes;
use tdl_runtime::Operand;

use super::words::{Word, Words, of_slice};
use super::{Arguments, Placer, read, write};
use crate::allocation::{Action, Bank};
use crate::amdgpu::abi::result_registers;
use crate::amdgpu::chip::System;
use crate::amdgpu::inputs::Input;
use crate::amdgpu::notes::Note;
use crate::amdgpu::role::{Role, Stage};
use crate::error::Result;
use crate::ir::{InstructionId, Kind};

/// In the last word of a buffer resource: a format that is valid for plain accesses, and ATC.
const BYTE_RECORDS: i32 = 0xf000;
const TRANSLATED: i32 = 1 << 24;

impl Placer<'_> {
    /// Copies every input that the function reads out of its register, before anything can overwrite that.
    pub(super) fn receive_inputs(&mut self) -> Result<()> {
        let (function, role) = (self.function, self.declaration.role);
        let (mut wanted, mut has_calls, notes) = (Vec::new(), false, self.placed.notes);
        for id in function.instructions() {
            match function[id].kind {
                Kind::Target(opcodes::INPUT) => wanted.extend(function.inputs(id)[0].immediate()),
                Kind::Target(opcodes::SCRATCH_RESOURCE) => self.placed.inputs.insert(Input::ScratchResource),
                Kind::Call => has_calls = true,
                _ => {}
            }
        }
        wanted.extend((role == Role::Callable).then_some(Input::ReturnAddress.code()));
        wanted.sort_unstable();
        wanted.dedup();
        wanted.iter().for_each(|&code| self.placed.inputs.insert(Input::from_code(code)));
        if notes.get(Note::FlatScratch) != 0 {
            self.placed.inputs.insert(Input::FlatScratch);
        }
        let has_scratch = role == Role::Callable || (role == Role::Kernel && self.chip.system == System::Hsa);
        if has_scratch {
            self.placed.inputs.insert(Input::ScratchResource);
        } else if has_calls
            || self.placed.inputs.contains(Input::ScratchResource)
            || self.placed.inputs.contains(Input::FlatScratch)
        {
            return Err(
                self.unsupported("private memory or a call, in a shader or without the operating system `amdhsa`,")
            );
        }
        if has_calls
            && self.chip.generation >= 7
            && self.declaration.global.attributes.get("amdgpu-no-flat-scratch-init").is_none()
        {
            self.placed.inputs.insert(Input::FlatScratch);
        }
        for code in wanted {
            let place = match Input::from_code(code) {
                Input::Frame if !has_calls => Input::Stack.passed_in(),
                input => self.placed.inputs.place(role, input),
            };
            let own = match Input::from_code(code) {
                // These registers are never allocated.
                Input::Frame | Input::Stack => place,
                input => self.placed.program.variable(input.bank(), input.words(), true),
            };
            if own != place {
                self.placed.program.push_copy(Action::Copy, own, place);
            }
            self.inputs.insert(code, own);
        }
        if notes.get(Note::NeedsQuads) != 0 && role == Role::Shader(Stage::Pixel) {
            let (real, exec) =
                (self.placed.program.variable(Bank::Scalar, self.chip.mask_words(), true), self.masks.exec.into());
            self.emit(self.masks.copy, &[write(real), exec]);
            self.emit(self.masks.whole_quads, &[exec, exec]);
            self.real_lanes = Some(real);
        }
        Ok(())
    }

    pub(super) fn input(&mut self, id: InstructionId) {
        let slice = self.inputs[&self.function.inputs(id)[0].immediate().unwrap_or_default()];
        self.set_words(self.function.result(id), of_slice(slice));
    }

    /// A resource of unlimited size whose records are bytes. With HSA its addresses are translated as the host's are.
    pub(super) fn global_resource(&mut self, id: InstructionId) {
        let mut words = match self.function.inputs(id)[0] {
            Operand::Register(base) => self.words_of(base),
            _ => Words::from([Word::Constant(0); 2]),
        };
        words.extend(
            [0, if self.chip.system == System::Hsa { BYTE_RECORDS | TRANSLATED } else { BYTE_RECORDS }]
                .map(Word::Constant),
        );
        self.set_words(self.function.result(id), words);
    }

    /// A call's inputs are the callee's symbol if it is known, its address, and pairs of a value and the [`Input`] that it becomes.
    pub(super) fn call(&mut self, id: InstructionId) -> Result<()> {
        let function = self.function;
        let (inputs, address) = (function.inputs(id), function.input(id, 1));
        self.placed.callees.push(if let Operand::Symbol(symbol, _) = inputs[0] { Some(symbol) } else { None });
        let types = function.results(id).map(|result| function[result].ty);
        let places =
            result_registers(self.chip, Role::Callable, types).ok_or_else(|| self.unsupported("so large a result"))?;
        let spread: SmallVec<_, 1> = [address].into_iter().filter(|&address| self.may_differ(address)).collect();
        self.for_each_distinct(&spread, |placer| {
            let mut arguments =
                Arguments::from([write(Input::ReturnAddress.passed_in()), placer.in_bank(address, Bank::Scalar)]);
            for pair in inputs[2..].as_chunks::<2>().0 {
                let (Operand::Register(value), Operand::Immediate(code)) = (pair[0], pair[1]) else { continue };
                let (place, words) = (Input::from_code(code).passed_in(), placer.words_of(value));
                placer.fill(place, &words);
                arguments.push(read(place));
            }
            arguments.extend(places.iter().map(|&place| write(place)));
            placer.emit(opcodes::S_SWAPPC_B64, &arguments);
            placer.oldest_copy = placer.placed.program.steps.len();
            for (result, &place) in function.results(id).zip(&places) {
                let own = placer.define(result, Bank::Vector, true);
                placer.placed.program.push_copy(Action::Copy, own, place);
            }
        });
        Ok(())
    }

    /// `RETURN` reads the return address, in a callable function, and then the results.
    pub(super) fn leave_function(&mut self, id: Option<InstructionId>) -> Result<()> {
        let (function, role) = (self.function, self.declaration.role);
        let values: Vec<_> = id.into_iter().flat_map(|id| function.input_values(id)).collect();
        let places = result_registers(self.chip, role, values.iter().map(|&value| function[value].ty));
        let places = places.ok_or_else(|| self.unsupported("so large a result"))?;
        if let Some(real) = self.real_lanes.filter(|_| !values.is_empty()) {
            self.emit(self.masks.and, &[self.masks.exec.into(), self.masks.exec.into(), read(real)]);
        }
        let mut arguments = Arguments::new();
        if role == Role::Callable {
            let address = Input::ReturnAddress.passed_in();
            self.placed.program.push_copy(Action::Copy, address, self.inputs[&Input::ReturnAddress.code()]);
            arguments.push(read(address));
        }
        for (value, place) in values.into_iter().zip(places) {
            self.fill(place, &self.words_of(value));
            arguments.push(read(place));
        }
        self.emit(opcodes::RETURN, &arguments);
        Ok(())
    }
}
