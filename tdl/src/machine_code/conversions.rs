//! Writes the steps between a part's leaves and its fields, and chooses which part is next.

use tdl_runtime::machine_code::rows::{Number, Step, code, sign};
use tdl_runtime::{Operand, RegisterClass};

use super::operand::{Request, Texts};
use super::routine::{Mode, Routine, Source, step};
use super::scope::{Part, Variable};
use super::shape::Plain;
use super::solver::Solver;
use super::term::Term;
use crate::diagnostic::Diagnostic;
use crate::model::Model;

impl<'r> Solver<'_, '_, 'r> {
    /// Lines the scope's parts up for their turns. A group that no form encodes stands for its leaves.
    pub fn add_parts(&mut self) {
        self.scope.parts.iter().for_each(|(_, part)| self.add_part(part.clone()));
    }

    fn add_part(&mut self, part: Part<'r>) {
        let direction = if self.mode == Mode::Decode { Mode::Decode } else { Mode::Encode };
        let has_whole_bits = part.field("bits").is_some_and(|bits| self.is_used[bits]);
        if part.shape.plain == Plain::Group && !part.shape.has_forms(direction) && !has_whole_bits {
            part.children().for_each(|(_, child)| self.add_part(child));
        } else {
            self.parts.push(part);
        }
    }

    fn used_fields(&self, part: &Part<'r>) -> impl Iterator<Item = Variable> {
        part.fields().filter(|&field| self.is_used[field])
    }

    /// The direction in which a part can go now.
    fn direction(&self, part: &Part<'r>, follows_trailing: bool) -> Option<Mode> {
        let has_fields = self.used_fields(part).next().is_some();
        let knows_fields = (has_fields || part.shape.has_trailing) && self.are_known(self.used_fields(part));
        let knows_leaves = self.are_known(part.leaves());
        if self.mode.is_text() {
            // A rule that only serves the operand's own fields is no reason to encode anything here.
            let serves_text = |rule: &&&Term| {
                !rule.any_variable(|variable| self.scope.locals.iter().any(|local| local.1 == variable))
            };
            let is_wanted =
                self.rules.iter().filter(serves_text).any(|rule| rule.any_variable(|it| part.fields().contains(&it)));
            let encodes = (knows_leaves && is_wanted).then_some(Mode::Encode);
            return encodes
                .or((knows_fields && !knows_leaves).then_some(Mode::Decode))
                .filter(|_| !part.shape.has_trailing);
        }
        let is_plain = part.shape.plain_for(Mode::Encode).is_some() && !part.shape.has_trailing;
        match self.mode {
            Mode::Encode if knows_leaves => Some(Mode::Encode),
            Mode::Encode => (knows_fields && !part.shape.has_trailing).then_some(Mode::Decode),
            _ if knows_leaves && is_plain => Some(Mode::Encode),
            _ if knows_fields && !(follows_trailing && part.shape.has_trailing) => Some(Mode::Decode),
            _ => (knows_leaves && !part.shape.has_trailing && !part.fields().any(|field| self.known[field].is_some()))
                .then_some(Mode::Encode),
        }
    }

    pub fn use_ready_part(&mut self) -> Result<bool, Diagnostic> {
        let mut follows_trailing = false;
        let ready = self.parts.iter().enumerate().find_map(|(index, part)| {
            let direction = self.direction(part, follows_trailing);
            follows_trailing |= part.shape.has_trailing;
            Some((index, direction?))
        });
        let Some((index, direction)) = ready else { return Ok(false) };
        let part = self.parts.remove(index);
        let is_idle = self.used_fields(&part).next().is_none() && !part.shape.has_trailing;
        if !(is_idle && self.is_instruction) {
            self.convert(&part, direction)?;
        }
        Ok(true)
    }

    /// Decodes a part from only some of its fields. One whose other fields some equation has on its left waits longest.
    pub fn use_unready_part(&mut self) -> Result<bool, Diagnostic> {
        let has_something = |part: &Part<'r>| {
            part.fields().any(|field| self.known[field].is_some())
                || (part.shape.has_forms(Mode::Decode) && part.shape.default.is_none())
        };
        let is_decided =
            |field| self.rules.iter().filter_map(|rule| rule.sides()).any(|[left, _]| *left == Term::Variable(field));
        let first_trailing = self.parts.iter().position(|part| part.shape.has_trailing);
        let candidates = self.parts.iter().enumerate().filter(|(index, part)| {
            self.mode == Mode::Decode
                && has_something(part)
                && (!part.shape.has_trailing || Some(*index) == first_trailing)
        });
        let waits = |part: &Part<'r>| {
            (
                part.fields().all(|field| self.known[field].is_none()),
                part.fields().any(|field| self.known[field].is_none() && is_decided(field)),
            )
        };
        let Some((index, _)) = candidates.min_by_key(|(_, part)| waits(part)) else { return Ok(false) };
        let part = self.parts.remove(index);
        self.convert(&part, Mode::Decode).map(|()| true)
    }

    fn convert(&mut self, part: &Part<'r>, direction: Mode) -> Result<(), Diagnostic> {
        self.blame(Some(part.first_leaf));
        let is_hooked = part.shape.hook(direction).is_some();
        match part.shape.plain_for(direction) {
            Some(Plain::Group) => self.parts.extend(part.children().map(|(_, child)| child)),
            Some(plain) => self.convert_plain(part, plain, direction),
            None if is_hooked => self.convert_by_hook(part, direction),
            None => return self.convert_by_forms(part, direction),
        }
        Ok(())
    }

    fn convert_plain(&mut self, part: &Part<'r>, plain: Plain, direction: Mode) {
        let (leaf, field) = (part.first_leaf, part.field("bits").unwrap_or(part.first_field));
        let (from, to) = if direction == Mode::Encode { (leaf, field) } else { (field, leaf) };
        let Some(source) = self.known[from] else { return self.code.jump(self.code.otherwise) };
        let result = match plain {
            Plain::Register(class) => self.convert_register(class, source, direction, self.home(to)),
            Plain::Value(number, _) => self.convert_number(number, source, direction, self.home(to)),
            Plain::Group => None,
        };
        if result.is_none() {
            self.code.jump(self.code.otherwise);
        }
        self.bind(to, result.unwrap_or(Source::number(0)));
    }

    /// Whether a class is a `RegClassByHwMode`.
    pub fn is_selector(&self, class: RegisterClass) -> bool {
        self.compiler.model.registers.classes[class.0 as usize].is_selector
    }

    /// Writes a branch for each hardware mode in which `selector` selects a class, and fails in any other mode.
    /// `write_branch` is given that class, and the cell for the register.
    pub fn branch_on_mode(
        &mut self,
        selector: RegisterClass,
        home: Option<u8>,
        mut write_branch: impl FnMut(&mut Self, RegisterClass, u8),
    ) -> Source {
        let Model { registers, modes, .. } = self.compiler.model;
        let (cell, end) = (home.unwrap_or_else(|| self.code.new_cell()), self.code.new_label());
        for (mode, predicates) in modes.partition(&[registers.classes[selector.0 as usize].record]) {
            let Some(class) = registers.select_class(selector, mode) else { continue };
            let next = self.code.new_label();
            let otherwise = self.code.otherwise.replace(next);
            self.require(&predicates);
            self.code.otherwise = otherwise;
            write_branch(self, class, cell);
            self.code.jump(Some(end));
            self.code.place(next);
        }
        self.code.jump(self.code.otherwise);
        self.code.place(end);
        Source::Cell(cell)
    }

    /// `None` if a constant does not fit.
    fn convert_register(
        &mut self,
        class: RegisterClass,
        source: Source,
        direction: Mode,
        home: Option<u8>,
    ) -> Option<Source> {
        if direction == Mode::Decode && self.is_selector(class) {
            let bits = Source::Cell(self.code.cell(source));
            return Some(self.branch_on_mode(class, home, |solver, class, cell| {
                solver.convert_register(class, bits, direction, Some(cell));
            }));
        }
        let registers = &self.compiler.model.registers;
        let mut members = registers.classes[class.0 as usize]
            .members
            .iter()
            .map(|&it| (it, i64::from(registers.all[it.index()].encoding)));
        Some(match (source, direction) {
            (Source::Constant(value), Mode::Encode) => {
                Source::number(members.find(|member| value == member.0.into())?.1)
            }
            (Source::Constant(bits), _) => Source::Constant(members.find(|member| bits == member.1.into())?.0.into()),
            (Source::Cell(b), Mode::Encode) => {
                self.code.compute(step(code::REGISTER_BITS, 0, b, self.compiler.membership(class)), home)
            }
            (Source::Cell(b), _) => {
                self.code.compute(step(code::REGISTER_OF, 0, b, self.compiler.registers_by_bits(class, u64::MAX)), home)
            }
        })
    }

    /// `None` if a constant does not fit.
    pub fn convert_number(
        &mut self,
        number: Number,
        source: Source,
        direction: Mode,
        home: Option<u8>,
    ) -> Option<Source> {
        let number = Number { style: 0, exponent: 0, ..number };
        Some(match (source, direction) {
            (Source::Constant(value), Mode::Encode) => Source::number(number.bits(value.immediate()?)?),
            (Source::Constant(bits), _) => Source::number(number.value(bits.immediate()?)?),
            (Source::Cell(b), Mode::Encode) => self.code.compute(step(code::NUMBER_BITS, 0, b, number.pack()), home),
            _ if number.width == 64 && number.scale == 0 => source,
            (Source::Cell(b), _) => self.code.compute(step(code::NUMBER_OF, 0, b, number.pack()), home),
        })
    }

    /// A number in the form in which an operand of this kind holds it.
    pub fn normalize(&mut self, number: Number, source: Source, home: Option<u8>) -> Source {
        match source {
            _ if number.sign != sign::ANY || number.width == 64 => source,
            Source::Constant(value) => {
                Source::Constant(value.immediate().and_then(|it| number.fit(it)).map_or(value, Operand::from))
            }
            Source::Cell(b) => self.code.compute(step(code::NORMALIZE, 0, b, number.pack()), home),
        }
    }

    fn convert_by_hook(&mut self, part: &Part<'r>, direction: Mode) {
        let (Some((kind, name)), Some(bits)) = (part.shape.hook(direction), part.field("bits")) else { return };
        let (hook, c) = (self.compiler.hooks.number(kind, name, "", part.shape.record), part.shape.leaf_count as u8);
        let window = self.code.window(c.into(), 0);
        if direction == Mode::Encode {
            self.deliver(part.leaves().map(Some).zip(window..=u8::MAX), Operand::Absent);
            let result = self.code.compute(Step { c, ..step(code::ENCODE_HOOK, 0, window, hook) }, None);
            return self.bind(bits, result);
        }
        let b = self.code.cell(self.known[bits].unwrap_or(Source::Constant(Operand::Absent)));
        self.code.push(Step { c, ..step(code::DECODE_HOOK, window, b, hook) });
        part.leaves().zip(window..=u8::MAX).for_each(|(leaf, cell)| self.bind(leaf, Source::Cell(cell)));
    }

    fn convert_by_forms(&mut self, part: &Part<'r>, direction: Mode) -> Result<(), Diagnostic> {
        let set = |holds: &dyn Fn(Variable) -> bool| {
            part.fields().rev().fold(0, |set, field| set << 1 | u128::from(holds(field)))
        };
        let given = set(&|field| self.known[field].is_some());
        let wanted = set(&|field| self.is_used[field]) & !given;
        let routine = self
            .compiler
            .operand_routine(&part.shape, Request { mode: direction, given, wanted, texts: Texts::All })?;
        let fields = |set: u128| {
            part.fields()
                .zip(part.shape.leaf_count..)
                .filter(move |(field, _)| set >> (field - part.first_field) & 1 != 0)
        };
        let leaves = |are_meant: bool| part.leaves().zip(0..).filter(move |_| are_meant);
        let inputs = leaves(direction == Mode::Encode).chain(fields(given));
        let window = self.call(routine, part.shape.leaf_count + part.shape.field_count, inputs);
        if part.shape.has_trailing {
            self.code.advance();
        }
        for (variable, index) in leaves(direction == Mode::Decode).chain(fields(wanted)) {
            self.bind(variable, Source::Cell(window.wrapping_add(index as u8)));
        }
        Ok(())
    }

    /// Calls a routine that shares `count` cells with its caller, and gives the first. Each input goes to the cell with its index.
    pub fn call(&mut self, routine: Routine, count: usize, inputs: impl Iterator<Item = (Variable, usize)>) -> u8 {
        let window = self.code.window(count, routine.cells);
        let mut carried = None;
        for (variable, index) in inputs {
            match self.known[variable].unwrap_or(Source::Constant(Operand::Absent)) {
                Source::Cell(cell) if carried.is_none() => carried = Some((cell, index as u8)),
                source => self.code.copy(window.wrapping_add(index as u8), source),
            }
        }
        let (b, c) = carried.unwrap_or((window, 0));
        self.code.push(Step { c, ..step(code::CALL, window, b, routine.start.into()) });
        window
    }
}
