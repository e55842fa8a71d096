//! Writes the steps that print or parse the pieces of a text.

use tdl_runtime::Operand;
use tdl_runtime::machine_code::rows::{Step, byte_set, code, gap, is_word, kind, order};

use super::form::{Form, Piece};
use super::hooks::HookKind;
use super::operand::{Request, Texts};
use super::routine::{Mode, Source, step};
use super::scope::Part;
use super::shape::Plain;
use super::solver::Solver;
use crate::diagnostic::Diagnostic;

/// Up to eight bytes as a word, the first lowest.
pub(super) fn packed(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

fn text_step(bytes: &[u8], d: u8) -> Step {
    Step { c: bytes.len() as u8, d, ..step(code::TEXT, 0, 0, packed(bytes)) }
}

/// A group without forms is its leaves, between commas.
fn spelled_out<'r>(pieces: &[Piece<'r>], mode: Mode, out: &mut Vec<Piece<'r>>) {
    for piece in pieces {
        match piece {
            Piece::Operand(part, _)
                if part.shape.plain_for(mode) == Some(Plain::Group) && part.shape.printer.is_none() =>
            {
                let leaves = part
                    .children()
                    .flat_map(|(_, child)| [Piece::Literal(", ".into()), Piece::Operand(child, String::new())]);
                spelled_out(&leaves.skip(1).collect::<Vec<_>>(), mode, out);
            }
            _ => out.push(piece.clone()),
        }
    }
}

/// The set of bytes that a text may start with, as a `PEEK` takes it.
pub(super) fn first_bytes(pieces: &[Piece<'_>]) -> u64 {
    let first = pieces.iter().find_map(|piece| match piece {
        Piece::Literal(text) => {
            text.trim_start().bytes().next().map(|byte| if byte == b',' { u64::MAX } else { byte_set(byte) })
        }
        _ => Some(u64::MAX),
    });
    first.unwrap_or(u64::MAX)
}

/// What the parser has yet to step over before the next token.
#[derive(Default)]
struct Gap {
    flags: u8,
    /// How many brackets are open.
    depth: usize,
}

impl<'r> Solver<'_, '_, 'r> {
    /// The step that prints or parses a part by itself, if one does.
    fn plain_step(&mut self, part: &Part<'r>) -> Option<Step> {
        match part.shape.plain_for(self.mode).filter(|_| part.shape.printer.is_none())? {
            Plain::Register(class) => {
                self.compiler.check_register_names(class);
                Some(step(code::REGISTER_TEXT, 0, 0, self.compiler.membership(class)))
            }
            Plain::Value(number, kinds) => {
                let c = if part.takes_symbols { kinds } else { kind::NUMBER };
                Some(Step { c, ..step(code::NUMBER_TEXT, 0, 0, number.pack()) })
            }
            Plain::Group => None,
        }
    }

    pub fn print(&mut self, written: &[Piece<'r>]) -> Result<(), Diagnostic> {
        let (mut pieces, mut literal) = (Vec::new(), String::new());
        spelled_out(written, Mode::Print, &mut pieces);
        for piece in &pieces {
            let (part, modifier) = match piece {
                Piece::Literal(text) => {
                    literal.push_str(text);
                    continue;
                }
                Piece::Rest => (None, ""),
                Piece::Operand(part, modifier) => (Some(part), modifier.as_str()),
            };
            let plain = part.filter(|_| modifier.is_empty()).and_then(|part| self.plain_step(part));
            let d = if plain.is_some() && literal.ends_with(", ") { 2 } else { 0 };
            self.print_literal(&literal[..literal.len() - usize::from(d)]);
            literal.clear();
            self.blame(part.map(|part| part.first_leaf));
            match (part, plain) {
                (None, _) => self.code.push(Step { c: self.scope.leaf_count as u8, ..step(code::REST, 0, 0, 0) }),
                (Some(part), Some(plain)) => {
                    let b = self.code.cell(self.known[part.first_leaf].unwrap_or(Source::Constant(Operand::Absent)));
                    if d != 0 || plain.code == code::NUMBER_TEXT {
                        self.code.advance();
                    }
                    self.code.push(Step { b, d, ..plain });
                }
                (Some(part), None) => self.print_part(part, modifier)?,
            }
            self.code.advance();
        }
        self.print_literal(&literal);
        Ok(())
    }

    fn print_literal(&mut self, text: &str) {
        for bytes in text.as_bytes().chunks(8) {
            self.code.push_to(text_step(bytes, 0), None);
            self.code.advance();
        }
    }

    fn print_part(&mut self, part: &Part<'r>, modifier: &str) -> Result<(), Diagnostic> {
        let shape = &part.shape;
        let method = shape.printer.or((!modifier.is_empty()).then_some("printOperand"));
        if let Some(method) = method.filter(|_| self.is_instruction && part.first_leaf < self.scope.leaf_count) {
            let hook = self.compiler.hooks.number(HookKind::Print, method, modifier, shape.record);
            self.code.push(Step {
                c: self.scope.leaf_count as u8,
                ..step(code::PRINT_HOOK, 0, part.first_leaf as u8, hook)
            });
            return Ok(());
        }
        let routine = self.compiler.operand_routine(shape, Request::text(Mode::Print, Texts::All))?;
        // Most modifiers have the value that prints as nothing, which needs no call.
        let (end, silent) =
            (self.code.new_label(), shape.forms_for(Mode::Print).next().filter(|form| form.texts[0].is_empty()));
        if let Some((value, leaf)) =
            silent.and_then(Form::constant).zip(self.known[part.first_leaf]).filter(|_| method.is_none())
        {
            self.code.check_order(order::UNEQUAL, leaf, Source::number(value), Some(end));
        }
        let window = self.call(routine, shape.leaf_count, part.leaves().zip(0..));
        self.code.release(window);
        self.code.place(end);
        Ok(())
    }

    /// Parses the pieces. `last` is the step that follows, which takes over any gap at their end.
    pub fn parse(&mut self, written: &[Piece<'r>], last: Option<Step>) -> Result<(), Diagnostic> {
        let (mut pieces, mut gap) = (Vec::new(), Gap::default());
        spelled_out(written, Mode::Parse, &mut pieces);
        let is_modifier = |piece: &Piece<'r>| matches!(piece, Piece::Operand(part, _) if part.shape.is_modifier && part.shape.printer.is_none());
        for run in pieces.chunk_by(|one, other| is_modifier(one) && is_modifier(other)) {
            match &run[0] {
                Piece::Literal(text) => self.parse_literal(text, &mut gap),
                Piece::Rest => {
                    self.close(&mut gap);
                    self.code.push(step(code::REST, 0, 0, 0));
                }
                Piece::Operand(..) if is_modifier(&run[0]) => {
                    self.close(&mut gap);
                    self.parse_modifiers(run)?;
                }
                Piece::Operand(part, _) => self.parse_part(part, &mut gap)?,
            }
        }
        self.blame(None);
        match last {
            Some(last) => self.token(last, &mut gap),
            None => self.close(&mut gap),
        }
        Ok(())
    }

    /// A step that reads a token. It may have stepped over a gap when it fails.
    fn token(&mut self, step: Step, gap: &mut Gap) {
        self.code.advance();
        self.code.push(Step { d: std::mem::take(&mut gap.flags), ..step });
    }

    fn close(&mut self, gap: &mut Gap) {
        if gap.flags != 0 {
            self.token(step(code::SPACE, 0, 0, 0), gap);
        }
    }

    fn parse_literal(&mut self, text: &str, gap: &mut Gap) {
        self.blame(None);
        self.compiler.has_number_signs |= text.contains('#');
        for token in text.as_bytes().chunk_by(|&one, &other| is_word(one) && is_word(other)) {
            match token {
                [byte] if byte.is_ascii_whitespace() => gap.flags |= gap::SPACED,
                b"," if gap.flags & gap::COMMA == 0 => {
                    let is_optional = self.compiler.has_optional_commas && gap.depth == 0;
                    gap.flags |= gap::COMMA | gap::SPACED | if is_optional { gap::OPTIONAL } else { 0 };
                }
                _ => token.chunks(8).for_each(|bytes| self.token(text_step(bytes, 0), gap)),
            }
            match token {
                b"(" | b"[" | b"{" => gap.depth += 1,
                b")" | b"]" | b"}" => gap.depth = gap.depth.saturating_sub(1),
                _ => {}
            }
        }
    }

    /// Parses a part that has no forms for the parser, as the only thing in a text.
    pub fn parse_alone(&mut self, part: &Part<'r>) -> Result<(), Diagnostic> {
        match part.shape.plain {
            Plain::Group => self.parse(&[Piece::Operand(part.clone(), String::new())], None),
            _ => self.parse_part(part, &mut Gap { flags: gap::SPACED, depth: 0 }),
        }
    }

    fn parse_part(&mut self, part: &Part<'r>, gap: &mut Gap) -> Result<(), Diagnostic> {
        self.blame(Some(part.first_leaf));
        if let Some(plain) = self.plain_step(part) {
            let a = self.home(part.first_leaf).unwrap_or_else(|| self.code.new_cell());
            match part.shape.plain {
                Plain::Register(selector) if self.is_selector(selector) => {
                    self.close(gap);
                    self.branch_on_mode(selector, Some(a), |solver, class, a| {
                        let wide = solver.compiler.membership(class);
                        solver.token(Step { a, wide, ..plain }, gap);
                    });
                }
                _ => self.token(Step { a, ..plain }, gap),
            }
            self.bind(part.first_leaf, Source::Cell(a));
            return Ok(());
        }
        self.close(gap);
        let routine = self.compiler.operand_routine(&part.shape, Request::text(Mode::Parse, Texts::All))?;
        let window = self.call(routine, part.shape.leaf_count, std::iter::empty());
        self.code.advance();
        part.leaves().zip(window..=u8::MAX).for_each(|(leaf, cell)| self.bind(leaf, Source::Cell(cell)));
        Ok(())
    }

    /// Tries each modifier that has not been seen, again and again, and then gives the others their defaults.
    fn parse_modifiers(&mut self, run: &[Piece<'r>]) -> Result<(), Diagnostic> {
        let parts: Vec<_> = run
            .iter()
            .filter_map(|piece| if let Piece::Operand(part, _) = piece { Some(part) } else { None })
            .collect();
        let cells_of = |part: &&Part<'r>| {
            part.leaves().map(|leaf| self.home(leaf).unwrap_or_else(|| self.code.new_cell())).collect()
        };
        let cells: Vec<Vec<u8>> = parts.iter().map(cells_of).collect();
        let (seen, position) = (self.code.window(1, 0), self.code.new_cell());
        let (again, done) = (self.code.new_label(), self.code.new_label());
        let d = if self.compiler.has_optional_commas { gap::COMMA | gap::OPTIONAL | gap::SPACED } else { 0 };
        let starts = |part: &Part<'r>| {
            let texts = part.shape.forms_for(Mode::Parse).flat_map(|form| &form.texts).filter(|text| !text.is_empty());
            if part.shape.has_forms(Mode::Parse) {
                texts.fold(0, |set, text| set | first_bytes(text))
            } else {
                u64::MAX
            }
        };
        let peek = |bytes| Step { d, ..step(code::PEEK, 0, 0, bytes) };
        let flag = |index: usize| 1u64.unbounded_shl(index as u32);

        self.code.copy(seen, Source::number(0));
        self.code.place(again);
        self.code.push_to(peek(parts.iter().fold(0, |set, part| set | starts(part))), Some(done));
        self.code.push(step(code::MARK, position, 0, 0));
        for (index, (part, cells)) in parts.iter().zip(&cells).enumerate() {
            let (back, next) = (self.code.new_label(), self.code.new_label());
            self.blame(Some(part.first_leaf));
            self.code.push_to(step(code::CHECK_CLEAR, 0, seen, flag(index)), Some(next));
            self.code.push_to(peek(starts(part)), Some(next));
            let outer = self.code.otherwise.replace(back);
            if d != 0 {
                self.code.push(step(code::COMMA, 0, 0, 0));
            }
            self.parse_into(part, cells, Texts::Written)?;
            self.code.push(step(code::BOUNDARY, 0, 0, 0));
            self.code.otherwise = outer;
            self.code.push(step(code::ADD, seen, seen, flag(index)));
            self.code.jump(Some(again));
            self.code.place(back);
            self.code.push(step(code::REWIND, 0, position, 0));
            self.code.place(next);
        }
        self.code.place(done);
        self.code.advance();
        for (index, (part, cells)) in parts.iter().zip(&cells).enumerate() {
            let next = self.code.new_label();
            self.code.push_to(step(code::CHECK_CLEAR, 0, seen, flag(index)), Some(next));
            self.parse_into(part, cells, Texts::Empty)?;
            self.code.place(next);
            part.leaves().zip(cells).for_each(|(leaf, &cell)| self.bind(leaf, Source::Cell(cell)));
        }
        Ok(())
    }

    fn parse_into(&mut self, part: &Part<'r>, cells: &[u8], texts: Texts) -> Result<(), Diagnostic> {
        let mut empty = part.shape.forms_for(Mode::Parse).filter(|form| form.texts.iter().any(Vec::is_empty));
        if let Some((value, &[cell])) =
            empty.next().and_then(|form| form.constant()).filter(|_| texts == Texts::Empty).zip(Some(cells))
        {
            self.code.copy(cell, Source::number(value));
            return Ok(());
        }
        let routine = self.compiler.operand_routine(&part.shape, Request::text(Mode::Parse, texts))?;
        let window = self.call(routine, cells.len(), std::iter::empty());
        cells.iter().zip(window..=u8::MAX).for_each(|(&cell, result)| self.code.copy(cell, Source::Cell(result)));
        self.code.release(window);
        Ok(())
    }
}
