//! Compiles an operand's forms into one routine for a tool, with an alternative for each form.

use std::rc::Rc;

use tdl_runtime::Operand;
use tdl_runtime::machine_code::rows::{DeferRow, Step, code, kind, sign};

use super::Compiler;
use super::form::{Form, Piece, Symbolic};
use super::hooks::HookKind;
use super::routine::{Code, Mode, Routine, Source, step};
use super::scope::{Part, Scope, Variable};
use super::shape::{Plain, Shape, in_operand};
use super::solver::Solver;
use super::term::{Term, low_bits};
use super::text::first_bytes;
use crate::diagnostic::Diagnostic;
use crate::records::Record;

/// So many forms in a row that each name a number are parsed through a hash table.
const MIN_NAMES: usize = 8;

/// Which of an operand's texts the parser tries.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Texts {
    All,
    Empty,
    Written,
}

/// What a caller needs of an operand. The sets have a bit for each field.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Request {
    pub mode: Mode,
    pub given: u128,
    pub wanted: u128,
    pub texts: Texts,
}

impl Request {
    pub fn text(mode: Mode, texts: Texts) -> Self {
        Self { mode, given: 0, wanted: 0, texts }
    }
}

impl Form<'_> {
    /// The value, if the form always gives the same.
    pub fn constant(&self) -> Option<i64> {
        let is_fixed = |rule: &Term| matches!(rule.sides(), Some([Term::Variable(_), Term::Constant(_)]));
        let [Term::Variable(0), value] = self.rules.first()?.sides()? else { return None };
        value
            .as_number()
            .filter(|_| self.scope.leaf_count == 1 && self.predicates.is_empty() && self.rules.iter().all(is_fixed))
    }
}

/// The name and the number of a text that is one word for a constant.
fn named<'f>((form, text): &(&'f Form<'_>, &'f [Piece<'_>])) -> Option<(&'f str, i64)> {
    let [Piece::Literal(name)] = text else { return None };
    let is_identifier = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_identifier.then_some((name.as_str(), form.constant()?))
}

/// Whether a text has a comma outside its brackets, so that a comma does not end it.
pub(super) fn has_open_comma(pieces: &[Piece<'_>]) -> bool {
    let mut depth = 0;
    pieces.iter().any(|piece| match piece {
        Piece::Literal(text) => text.chars().any(|character| {
            depth += i32::from("([{".contains(character)) - i32::from(")]}".contains(character));
            character == ',' && depth <= 0
        }),
        Piece::Operand(part, _) => depth <= 0 && part.shape.takes_commas(),
        Piece::Rest => true,
    })
}

impl<'r> Compiler<'_, 'r> {
    pub(super) fn operand_routine(&mut self, shape: &Rc<Shape<'r>>, request: Request) -> Result<Routine, Diagnostic> {
        if let Some(known) = self.operand_routines.get(&(shape.record, request)) {
            return known.clone();
        }
        let code = match request.mode {
            Mode::Parse => self.parsing_code(shape, request),
            _ => self.choosing_code(shape, request),
        };
        let routine =
            code.and_then(|code| self.add_routine(code, shape.record)).map_err(|error| in_operand(error, shape.record));
        self.operand_routines.insert((shape.record, request), routine.clone());
        routine
    }

    pub(super) fn add_routine(&mut self, code: Code, record: Record<'r>) -> Result<Routine, Diagnostic> {
        let too_large =
            || record.error(format!("`{record}` has too many operands, forms or rules for the machine-code tables"));
        self.routines.add(code, &mut self.table).ok_or_else(too_large)
    }

    /// Takes the first form that fits.
    fn choosing_code(&mut self, shape: &Shape<'r>, request: Request) -> Result<Code, Diagnostic> {
        let mut code = Code::new(shape.leaf_count + if request.mode.is_text() { 0 } else { shape.field_count });
        if let Some(method) = shape.printer.filter(|_| request.mode == Mode::Print) {
            let hook = self.hooks.number(HookKind::Print, method, "", shape.record);
            code.push(Step { c: shape.leaf_count as u8, ..step(code::PRINT_HOOK, 0, 0, hook) });
            code.push(step(code::RETURN, 0, 0, 0));
            return Ok(code);
        }
        if request.mode.knows_leaves() && shape.plain != Plain::Group {
            // The leaf is the caller's copy, so it may be changed.
            Solver::new(self, &mut code, &Scope::new(1), request.mode).normalize(
                shape.number,
                Source::Cell(0),
                Some(0),
            );
        }
        for form in shape.forms_for(request.mode) {
            let ways: &[bool] =
                if form.symbolic.is_some() && request.mode == Mode::Encode { &[true, false] } else { &[true] };
            for &is_resolved in ways {
                let next = code.start_alternative();
                let mut solver = Solver::new(self, &mut code, &form.scope, request.mode);
                solver.start_form(form);
                match request.mode {
                    Mode::Print => solver.print_form(form)?,
                    _ => solver.convert_form(shape, form, request, is_resolved)?,
                }
                solver.finish();
                code.end_alternative(next);
            }
        }
        Ok(code)
    }

    /// Takes the form that matches most text.
    fn parsing_code(&mut self, shape: &Rc<Shape<'r>>, request: Request) -> Result<Code, Diagnostic> {
        let is_meant =
            |text: &[Piece<'r>]| request.texts == Texts::All || text.is_empty() == (request.texts == Texts::Empty);
        let texts = shape.forms_for(Mode::Parse).flat_map(|form| form.texts.iter().map(move |text| (form, &text[..])));
        let texts: Vec<_> = texts.filter(|(_, text)| is_meant(text)).collect();
        let (a, c) = (shape.leaf_count as u8, shape.leaf_count as u8);
        let offer = Step { c, d: (!shape.takes_commas()).into(), ..step(code::OFFER, a, 0, 0) };
        let end = if texts.len() == 1 { step(code::RETURN, 0, 0, 0) } else { offer };
        let mut code = Code::new(2 * shape.leaf_count);
        if texts.is_empty() && shape.printer.is_none() && !shape.has_forms(Mode::Parse) && request.texts != Texts::Empty
        {
            self.parse_plainly(shape, &mut code)?;
        }
        for run in texts.chunk_by(|one, other| named(one).is_some() && named(other).is_some()) {
            let after = code.new_label();
            if run.len() >= MIN_NAMES {
                // A name that is the whole word is the longest that the run has.
                let (names, unknown) = (self.name_table(run.iter().filter_map(named)), code.new_label());
                code.push_to(step(code::LOOK_UP, 0, 0, Step::pair(names.start, names.length)), Some(unknown));
                code.push(offer);
                code.jump(Some(after));
                code.place(unknown);
                code.push_to(
                    step(code::PEEK, 0, 0, run.iter().fold(0, |set, (_, text)| set | first_bytes(text))),
                    Some(after),
                );
            }
            for (form, text) in run {
                let next = code.start_alternative();
                let mut solver = Solver::new(self, &mut code, &form.scope, Mode::Parse);
                solver.start_form(form);
                solver.parse(text, None)?;
                solver.settle()?;
                solver.deliver_leaves(shape, form, true)?;
                code.push(end);
                code.end_alternative(next);
            }
            code.place(after);
        }
        code.push(Step { c, ..step(code::CHOOSE, a, 0, 0) });
        Ok(code)
    }

    fn parse_plainly(&mut self, shape: &Rc<Shape<'r>>, code: &mut Code) -> Result<(), Diagnostic> {
        let mut scope = Scope::new(shape.leaf_count);
        let part = scope.new_part(shape.clone(), Some(0));
        let mut solver = Solver::new(self, code, &scope, Mode::Parse);
        solver.parse_alone(&part)?;
        solver.deliver(part.leaves().map(Some).zip(0..=u8::MAX), Operand::Absent);
        solver.finish();
        Ok(())
    }
}

impl<'s, 'r> Solver<'s, '_, 'r> {
    fn start_form(&mut self, form: &'s Form<'r>) {
        self.require(&form.predicates);
        for &leaf in &form.absent {
            if let Some(value) = self.known[leaf].replace(Source::Constant(Operand::Absent)) {
                self.code.check_kind(value, kind::ABSENT, self.code.otherwise);
            }
        }
        if !self.mode.is_text() {
            self.add_rules(form.rules.iter().chain(&form.bits_limits));
        } else if form.symbolic.is_none() {
            self.add_rules(form.rules.iter().chain(&form.text_limits));
            self.add_parts();
        }
    }

    fn print_form(&mut self, form: &Form<'r>) -> Result<(), Diagnostic> {
        self.settle()?;
        self.check_printable(&form.texts[0], form.record)?;
        self.print(&form.texts[0])
    }

    /// Refuses a text with a variable that the rules do not give.
    pub fn check_printable(&self, text: &[Piece<'r>], record: Record<'r>) -> Result<(), Diagnostic> {
        let parts = text.iter().filter_map(|piece| if let Piece::Operand(part, _) = piece { Some(part) } else { None });
        let unknown = parts.flat_map(Part::leaves).find(|&leaf| self.known[leaf].is_none());
        unknown.map_or(Ok(()), |leaf| Err(self.cannot_work_out(leaf, record)))
    }

    pub fn cannot_work_out(&self, variable: Variable, record: Record<'r>) -> Diagnostic {
        let error =
            record.error(format!("the {} cannot work out `${}`", self.mode.tool(), self.scope.name_of(variable)));
        error.help("add an equation that gives it, or keep the form from this tool with `use`")
    }

    /// The variable for each of the operand's fields, where this form has one.
    fn interface(shape: &Shape<'r>, form: &Form<'r>) -> Vec<Option<Variable>> {
        let own = |name: &&str| form.fields.iter().find(|(other, _)| other == name).map(|&(_, variable)| variable);
        let mut variables: Vec<_> = shape.fields.iter().map(own).collect();
        let mut first_leaf = 0;
        for (_, child) in &shape.children {
            let part = form.scope.parts.iter().map(|(_, part)| part).find(|part| part.first_leaf == first_leaf);
            variables.extend((0..child.field_count).map(|index| match part? {
                part if Rc::ptr_eq(&part.shape, child) => Some(part.first_field + index),
                part => part.field(child.fields.get(index)?),
            }));
            first_leaf += child.leaf_count;
        }
        variables
    }

    fn convert_form(
        &mut self,
        shape: &Shape<'r>,
        form: &'s Form<'r>,
        request: Request,
        is_resolved: bool,
    ) -> Result<(), Diagnostic> {
        let interface = Self::interface(shape, form);
        let fields = |set: u128| {
            let chosen = interface.iter().enumerate().filter(move |(index, _)| set >> index & 1 != 0);
            chosen.map(|(index, &variable)| (variable, (shape.leaf_count + index) as u8))
        };
        for (variable, cell) in fields(request.given).filter_map(|(variable, cell)| Some((variable?, cell))) {
            (self.known[variable], self.is_used[variable]) = (Some(Source::Cell(cell)), true);
        }
        for (variable, cell) in fields(request.wanted).filter_map(|(variable, cell)| Some((variable?, cell))) {
            (self.homes[variable], self.is_used[variable]) = (Some(cell), true);
        }
        for (_, cell) in fields(request.given).filter(|(variable, _)| variable.is_none() && self.mode == Mode::Encode) {
            self.code.check_equal(Source::Cell(cell), Source::number(0));
        }
        if let Some(symbolic) = &form.symbolic {
            self.start_symbolic(shape, form, symbolic, is_resolved);
        }
        self.trailing = if self.mode == Mode::Decode { &form.trailing } else { &[] };
        self.add_parts();
        self.settle()?;
        if self.mode == Mode::Decode {
            let is_complete =
                interface.iter().enumerate().all(|(index, field)| field.is_none() || request.given >> index & 1 != 0);
            self.deliver_leaves(shape, form, is_complete)?;
        } else {
            let needed = form.fields.iter().map(|&(_, field)| field).filter(|&field| form.mentions(field));
            if let Some(unknown) =
                needed.chain(form.trailing.iter().map(|field| field.variable)).find(|&it| self.known[it].is_none())
            {
                // A form that only puts conditions on a field is for instructions that decide the field.
                if form.rules.iter().any(|rule| rule.sides().is_some() && rule.any_variable(|it| it == unknown)) {
                    return Err(self.cannot_work_out(unknown, form.record));
                }
                self.code.jump(self.code.otherwise);
            }
            self.append_trailing(form, if is_resolved { Source::Constant(Operand::Absent) } else { Source::Cell(0) });
        }
        self.deliver(fields(request.wanted), Operand::Immediate(0));
        Ok(())
    }

    /// `$value` is worked out from the symbol's address, or else a stand-in.
    fn start_symbolic(&mut self, shape: &Shape<'r>, form: &Form<'r>, symbolic: &'s Symbolic, is_resolved: bool) {
        let d = symbolic.is_relative.into();
        self.code.check_kind(Source::Cell(0), kind::SYMBOL, self.code.otherwise);
        if is_resolved {
            self.known[symbolic.target] = Some(self.code.compute(Step { d, ..step(code::RESOLVE, 0, 0, 0) }, None));
            self.known[0] = None;
            return self.add_rules([&symbolic.resolved]);
        }
        let bits = if shape.number.sign == sign::UNSIGNED { low_bits(shape.number.width) as i64 } else { -1 };
        let (ones, trailing) = (bits & -1 << shape.number.scale, form.trailing.first().map(|field| field.id));
        let row = self.compiler.table.row(DeferRow { relocations: symbolic.relocations, trailing, ones });
        self.known[0] = Some(self.code.compute(Step { d, ..step(code::DEFER, 0, 0, row.start.into()) }, None));
        self.code.advance();
    }

    fn append_trailing(&mut self, form: &Form<'r>, awaited: Source) {
        for field in &form.trailing {
            let (b, c) =
                (self.code.cell(self.known[field.variable].unwrap_or(Source::number(0))), self.code.cell(awaited));
            self.code.push(Step { c, d: field.bytes, ..step(code::APPEND, 0, b, field.id.into()) });
            self.code.advance();
        }
    }

    /// Puts the leaves into their cells. One that is unknown is an error if the form had all it could have.
    fn deliver_leaves(&mut self, shape: &Shape<'r>, form: &Form<'r>, is_complete: bool) -> Result<(), Diagnostic> {
        match (0..shape.leaf_count).find(|&leaf| self.known[leaf].is_none()) {
            Some(leaf) if is_complete => return Err(self.cannot_work_out(leaf, form.record)),
            Some(_) => self.code.jump(self.code.otherwise),
            None if shape.plain != Plain::Group => {
                self.known[0] = self.known[0].map(|value| self.normalize(shape.number, value, Some(0)))
            }
            None => {}
        }
        self.deliver((0..shape.leaf_count).map(Some).zip(0..=u8::MAX), Operand::Absent);
        Ok(())
    }
}
