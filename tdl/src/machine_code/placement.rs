//! Writes the steps that move fields into and out of an instruction's words.
//!
//! A plain register or number that only goes into one field takes a short cut past the solver.

use tdl_runtime::machine_code::rows::{Number, Step, code, sign};
use tdl_runtime::{Operand, Operation, RegisterClass};

use super::encoding::{Binding, defaults};
use super::hooks::HookKind;
use super::layout::{Field, Segment};
use super::routine::{Mode, Source, step};
use super::scope::{Part, Variable};
use super::shape::Plain;
use super::solver::Solver;
use super::term::low_bits;
use crate::diagnostic::Diagnostic;

impl Field<'_> {
    /// Its one segment, if that holds just its low bits, unwrapped.
    fn as_run(&self) -> Option<Segment> {
        let [only] = self.segments[..] else { return None };
        (self.placed == low_bits(self.placed.count_ones() as u8) && only.mask >> only.rotation == self.placed)
            .then_some(only)
    }
}

impl<'r> Solver<'_, '_, 'r> {
    /// Takes out the parts that can have the short cut.
    fn direct_parts<'b>(&mut self, binding: &'b Binding<'_, 'r>) -> Vec<(Part<'r>, Plain, &'b Field<'r>)> {
        let mut direct = Vec::new();
        self.parts.retain(|part| {
            let bits = part.field("bits").filter(|&bits| !binding.is_in_rules[bits]);
            let is_once = |&bits: &usize| binding.fields.iter().filter(|(other, _)| *other == bits).count() == 1;
            let found =
                part.shape.plain_for(self.mode).filter(|plain| *plain != Plain::Group).zip(bits.filter(is_once));
            let found = found.and_then(|(plain, bits)| Some((part.clone(), plain, binding.field_of(bits)?)));
            let found = found.filter(|(.., field)| field.constant == 0);
            found.map(|found| direct.push(found)).is_none()
        });
        direct
    }

    /// A number without a `Width` of its own may be negative if it fills its type, and always in LLVM's descriptions.
    fn number_in(&self, part: &Part<'r>, number: Number, field: &Field<'r>) -> Number {
        let width = 64 - field.placed.leading_zeros();
        let value_type = part.shape.record.get_def("Type").and_then(|record| self.compiler.model.types.get(record));
        let takes_negatives = self.compiler.is_imported || value_type.is_some_and(|it| it.bits() == width);
        if number.sign == sign::LOOSE && number.scale == 0 && takes_negatives {
            Number { width: width as u8, ..number }
        } else {
            number
        }
    }

    pub fn encode(&mut self, binding: &Binding<'_, 'r>) -> Result<(), Diagnostic> {
        let direct = self.direct_parts(binding);
        for (part, plain, field) in &direct {
            self.blame(Some(part.first_leaf));
            match *plain {
                Plain::Register(class) => self.place_register(part.first_leaf as u8, class, field),
                Plain::Value(number, _) => {
                    let (number, leaf) = (self.number_in(part, number, field), Source::Cell(part.first_leaf as u8));
                    let bits = self.convert_number(number, leaf, Mode::Encode, None).unwrap_or(leaf);
                    self.place(bits, field, low_bits(number.width - number.scale) & !field.placed != 0);
                }
                Plain::Group => {}
            }
        }
        self.settle()?;
        for &(variable, field) in
            binding.fields.iter().filter(|(_, field)| direct.iter().all(|it| it.2.name != field.name))
        {
            self.blame(Some(variable));
            match self.known[variable] {
                Some(bits) if field.constant != 0 => self.place_without_constant(bits, variable, field),
                Some(bits) => self.place(bits, field, true),
                None if binding.record == binding.instruction.record => {
                    return Err(self.cannot_work_out(variable, binding.record));
                }
                None => {}
            }
        }
        self.blame(None);
        if let Some(hook) = self.instruction_hook(binding, "PostEncoderMethod", HookKind::Finish) {
            self.code.push(Step { c: self.scope.leaf_count as u8, ..step(code::FINISH_HOOK, 0, 0, hook) });
        }
        Ok(())
    }

    fn instruction_hook(&mut self, binding: &Binding<'_, 'r>, field: &str, kind: HookKind) -> Option<u64> {
        // Each of LLVM's encodings of an instruction has its own `DecoderMethod`.
        let is_per_encoding = kind == HookKind::Decode && self.compiler.is_imported;
        let record = if is_per_encoding { binding.record } else { binding.instruction.record };
        let name = record.get_string(field).filter(|name| !name.is_empty())?;
        Some(self.compiler.hooks.number(kind, name, "", record))
    }

    fn place_register(&mut self, b: u8, class: RegisterClass, field: &Field<'r>) {
        let (members, fit) = (self.compiler.membership(class), self.compiler.class_fit(class, field.placed));
        match field.as_run().filter(|_| !fit.drops_bits) {
            Some(run) => {
                self.code.push(Step { c: run.rotation, d: run.word, ..step(code::PLACE_REGISTER, 0, b, members) })
            }
            None => {
                let bits = self.code.compute(step(code::REGISTER_BITS, 0, b, members), None);
                self.place(bits, field, fit.collision.is_some());
            }
        }
    }

    /// The value must have the constant bits of its field, unless it comes from a hook, which may omit them.
    fn place_without_constant(&mut self, bits: Source, variable: Variable, field: &Field<'r>) {
        let is_hooked =
            |(_, part): &(_, Part<'r>)| part.field("bits") == Some(variable) && part.shape.encoder.is_some();
        let (operation, mask) = if self.scope.parts.iter().any(is_hooked) {
            (Operation::AND, !field.constant)
        } else {
            (Operation::XOR, field.constant)
        };
        let bits = self.code.binary(operation, bits, Source::number(mask as i64));
        self.place(bits, field, true);
    }

    fn place(&mut self, bits: Source, field: &Field<'r>, is_checked: bool) {
        let b = self.code.cell(bits);
        let is_whole = is_checked && field.segments.len() == 1;
        if is_checked && !is_whole {
            self.code.check_clear(Source::Cell(b), !field.placed);
        }
        for segment in &field.segments {
            let code = if is_whole { code::PLACE_ALL } else { code::PLACE };
            self.code.push(Step { c: segment.rotation, d: segment.word, ..step(code, 0, b, segment.mask) });
        }
    }

    pub fn decode(&mut self, binding: &Binding<'_, 'r>) -> Result<(), Diagnostic> {
        let slots = self.scope.leaf_count as u8;
        if let Some(hook) = self.instruction_hook(binding, "DecoderMethod", HookKind::Decode) {
            let whole =
                self.code.compute(step(code::EXTRACT, 0, 0, low_bits(8 * binding.layout.size.min(8) as u8)), None);
            let b = self.code.cell(whole);
            self.code.push(Step { c: slots, ..step(code::DECODE_HOOK, 0, b, hook) });
            return Ok(());
        }
        let direct = self.direct_parts(binding);
        for (part, plain, field) in &direct {
            let value = self.extract_plain(*plain, field, self.home(part.first_leaf));
            self.bind(part.first_leaf, value);
        }
        for &(variable, field) in
            binding.fields.iter().filter(|(_, field)| direct.iter().all(|it| it.2.name != field.name))
        {
            let mut bits = self.extract(field, None);
            if field.constant != 0 {
                bits = self.code.binary(Operation::OR, bits, Source::number(field.constant as i64));
            }
            self.bind(variable, bits);
        }
        binding.constants.iter().for_each(|&(variable, bits)| self.bind(variable, Source::number(bits as i64)));
        self.settle()?;
        self.complete_slots()
    }

    /// Gives the slots that are still unknown their defaults, and puts all into their cells.
    pub fn complete_slots(&mut self) -> Result<(), Diagnostic> {
        let slots = 0..self.scope.leaf_count;
        if !self.are_known(slots.clone()) {
            for (leaf, value) in self.scope.parts.iter().flat_map(|(_, part)| defaults(part)) {
                self.known[leaf].get_or_insert(Source::Constant(value));
            }
            self.settle()?;
        }
        self.deliver(slots.map(Some).zip(0..=u8::MAX), Operand::Absent);
        Ok(())
    }

    fn extract_plain(&mut self, plain: Plain, field: &Field<'r>, home: Option<u8>) -> Source {
        match (plain, field.as_run()) {
            (Plain::Register(class), _) if self.is_selector(class) => {
                self.branch_on_mode(class, home, |solver, class, cell| {
                    solver.extract_plain(Plain::Register(class), field, Some(cell));
                })
            }
            (Plain::Register(class), run) => {
                let list = self.compiler.registers_by_bits(class, field.placed);
                let step = match run.filter(|_| field.placed.count_ones() < 64) {
                    Some(run) => Step {
                        c: run.rotation,
                        d: field.placed.count_ones() as u8,
                        ..step(code::EXTRACT_REGISTER, 0, run.word, list)
                    },
                    None => {
                        let bits = self.extract(field, None);
                        step(code::REGISTER_OF, 0, self.code.cell(bits), list)
                    }
                };
                self.code.compute(step, home)
            }
            (Plain::Value(number, _), _) if number.value(field.placed as i64) != Some(field.placed as i64) => {
                let bits = self.extract(field, None);
                self.convert_number(number, bits, Mode::Decode, home).unwrap_or(bits)
            }
            _ => self.extract(field, home),
        }
    }

    /// A field's bits. Where some lie in two places, those must agree.
    fn extract(&mut self, field: &Field<'r>, home: Option<u8>) -> Source {
        let a = home.unwrap_or_else(|| self.code.new_cell());
        let extract = |code, it: &Segment| Step { c: it.rotation, d: a, ..step(code, a, it.word, it.field_bits()) };
        for (index, segment) in field.segments.iter().filter(|segment| !segment.is_copy).enumerate() {
            self.code.push(extract(if index == 0 { code::EXTRACT } else { code::EXTRACT_MORE }, segment));
        }
        for copy in field.segments.iter().filter(|segment| segment.is_copy) {
            let (second, first) = (
                self.code.compute(extract(code::EXTRACT, copy), None),
                self.code.slice(Source::Cell(a), 0, copy.field_bits()),
            );
            self.code.check_equal(first, second);
        }
        Source::Cell(a)
    }
}
