//! Compiles the texts of instructions: their own, their forms' and their aliases'.
//!
//! The mnemonic is kept apart, so that texts which differ only there share a routine.

use std::rc::Rc;

use tdl_runtime::machine_code::rows::{SpellingRow, Step, code};
use tdl_runtime::{Predicate, Properties};

use super::Compiler;
use super::arguments::Application;
use super::encoding::{Encoding, defaults, tied_slots, ties};
use super::form::{Piece, pieces, texts_of, uses_of};
use super::routine::{Code, Mode, Routine, step};
use super::scope::{Named, Part, Scope};
use super::solver::Solver;
use super::template::{before_operands, split_mnemonic};
use super::term::{Argument, Term, TermReader};
use super::text::packed;
use crate::diagnostic::Diagnostic;
use crate::lint::Lint;
use crate::model::{Instruction, defs_in, select_object};
use crate::records::{Record, Value};

/// A text that the parser takes.
#[derive(Clone)]
pub(super) struct Parsed<'r> {
    pub row: SpellingRow,
    pub mnemonic: String,
    /// The text after that, and the operands that it may name.
    pub operands: String,
    pub scope: Rc<Scope<'r>>,
    /// Whether an operand follows the mnemonic without a gap.
    pub is_stem: bool,
    /// The lower comes first.
    pub rank: (i64, u32),
    pub predicates: Vec<Predicate>,
    /// Whether the printer writes the instruction so, whatever its operands.
    pub is_own: bool,
    pub record: Record<'r>,
}

/// The texts of one instruction for the printer, each with its priority.
pub(super) type Printed = Vec<(i64, SpellingRow)>;

/// What decides the routine of an instruction's own text: the address of its scope, the tool, its rules and the text.
pub(super) type SpellingKey<'r> = (usize, Mode, Option<Value<'r>>, String);

/// The variables and rules of a text.
struct Wording<'r> {
    scope: Rc<Scope<'r>>,
    /// The instruction's own scope, for the defaults of its operands.
    slots: Rc<Scope<'r>>,
    rules: Vec<Term>,
    record: Record<'r>,
    /// Whether it is the instruction's own text, and so shares routines with others.
    is_own: bool,
    prints: bool,
    parses: bool,
    predicates: Vec<Predicate>,
    priority: i64,
}

impl<'m, 'r> Compiler<'m, 'r> {
    /// Adds the texts of an instruction and of its forms.
    pub(super) fn spell(
        &mut self,
        instruction: &Instruction<'r>,
        encodings: &[Encoding<'r>],
    ) -> Result<(), Diagnostic> {
        let scope = self.instruction_scope(instruction)?;
        let own = |record, predicates| {
            let (scope, slots) = (scope.clone(), scope.clone());
            Wording {
                scope,
                slots,
                rules: Vec::new(),
                record,
                is_own: true,
                prints: true,
                parses: true,
                predicates,
                priority: 0,
            }
        };
        for record in defs_in(instruction.record, "Forms").filter(|_| !self.is_imported).collect::<Vec<_>>() {
            let [prints, parses, ..] = uses_of(record)?;
            let (mut extended, mut rules) = ((*scope).clone(), Vec::new());
            self.add_parts(&mut extended, record)?;
            let mut reader = TermReader::new(self.model, &mut extended, record.span());
            reader.rules(record, &mut rules)?;
            reader.check_names()?;
            let plain = own(record, self.model.features.predicates_of(record));
            self.add_wording(
                instruction,
                &Wording { scope: Rc::new(extended), rules, is_own: false, prints, parses, priority: 1, ..plain },
            )?;
        }
        let has_text = |record: Record<'r>| record.get_string(self.keys.text).is_some_and(|text| !text.is_empty());
        let is_renamed = |encoding: &Encoding<'r>| encoding.record != instruction.record && has_text(encoding.record);
        let texts: Vec<_> = match encodings.iter().any(is_renamed) {
            true => encodings
                .iter()
                .map(|it| (if is_renamed(it) { it.record } else { instruction.record }, it.predicates.clone()))
                .collect(),
            false => vec![(instruction.record, Vec::new())],
        };
        let wordings: Vec<_> =
            texts.into_iter().filter(|(record, _)| has_text(*record)).map(|(record, when)| own(record, when)).collect();
        wordings.iter().try_for_each(|wording| self.add_wording(instruction, wording))
    }

    /// Adds an alias, once for each hardware mode that a `RegisterByHwMode` in its result distinguishes.
    pub(super) fn spell_alias(&mut self, record: Record<'r>) -> Result<(), Diagnostic> {
        let mut application = self.application(record.dag("ResultInst")?, record, &Scope::default())?;
        let get_selector =
            |&(value, name): &Argument<'r>| value.as_def().filter(|it| name.is_none() && it.is_a("RegisterByHwMode"));
        let selectors: Vec<_> = application.arguments.iter().map(|(_, argument)| get_selector(argument)).collect();
        let modes = self.model.modes.partition(&selectors.iter().flatten().copied().collect::<Vec<_>>());
        'modes: for (mode, predicates) in modes {
            for ((_, argument), selector) in application.arguments.iter_mut().zip(&selectors) {
                let Some(selector) = *selector else { continue };
                let Some(register) = select_object(selector, mode) else { continue 'modes };
                argument.0 = Value::Def(register);
            }
            self.add_alias(record, &application, predicates)?;
        }
        Ok(())
    }

    fn add_alias(
        &mut self,
        record: Record<'r>,
        application: &Application<'m, 'r>,
        mut predicates: Vec<Predicate>,
    ) -> Result<(), Diagnostic> {
        let mut scope = Scope { count: application.scope.count, ..Scope::new(application.scope.leaf_count) };
        self.add_parts(&mut scope, record)?;
        let (mut rules, mut computed) = (Vec::new(), Vec::new());
        for (part, (value, name)) in &application.arguments {
            match name.filter(|_| value.as_dag().is_none()).map(|name| (name, scope.find(name))) {
                Some((_, Some(Named::Part(first)))) => {
                    rules.extend(
                        part.leaves()
                            .zip(first.leaves())
                            .map(|(slot, leaf)| Term::Variable(slot).equal(Term::Variable(leaf))),
                    );
                }
                Some((name, _)) => {
                    let typed = value.as_def().map(|typed| self.shape(typed)).transpose()?;
                    let shape = typed
                        .filter(|shape| shape.leaf_count == part.shape.leaf_count)
                        .unwrap_or_else(|| part.shape.clone());
                    let part = scope.new_part(shape, Some(part.first_leaf));
                    scope.parts.push((name, part));
                }
                None => computed.push((part, *value)),
            }
        }
        for (part, value) in &computed {
            self.add_variables(*value, &part.shape.record, &mut scope)?;
        }
        let mut reader = TermReader::new(self.model, &mut scope, record.span());
        for (part, value) in computed {
            rules.push(Term::Variable(part.first_leaf).equal(reader.term((value, None))?));
        }
        if !self.is_imported {
            reader.rules(record, &mut rules)?;
        }
        reader.check_names()?;
        // LLVM's C++ may have conditions of its own on printing an alias.
        let has_conditions =
            scope.parts.iter().any(|(_, part)| part.shape.record.get_string("MCOperandPredicate").is_some());
        let priority = record.int("EmitPriority")?;
        predicates.extend(self.model.features.predicates_of(record));
        let (scope, slots, prints) = (Rc::new(scope), application.scope.clone(), priority > 0 && !has_conditions);
        let wording =
            Wording { scope, slots, rules, record, is_own: false, prints, parses: true, predicates, priority };
        self.add_wording(application.instruction, &wording)
    }

    /// Makes parts of the new names in an alias's expression. One without a type has that of the operand it goes into.
    fn add_variables(
        &mut self,
        value: Value<'r>,
        operand: &Record<'r>,
        scope: &mut Scope<'r>,
    ) -> Result<(), Diagnostic> {
        for (inner, name) in value.as_dag().into_iter().flat_map(|dag| dag.arguments()) {
            if let Some(name) = name.filter(|name| *name != "_" && scope.find(name).is_none()) {
                let part = scope.new_part(self.shape(inner.as_def().unwrap_or(*operand))?, None);
                scope.parts.push((name, part));
            }
            self.add_variables(inner, operand, scope)?;
        }
        Ok(())
    }

    fn add_wording(&mut self, instruction: &Instruction<'r>, wording: &Wording<'r>) -> Result<(), Diagnostic> {
        let (texts, opcode) = (texts_of(wording.record, self.is_imported)?, instruction.opcode);
        self.has_semicolons |= texts[0].contains(';');
        if wording.prints {
            let mnemonic = before_operands(&texts[0]);
            let routine = self.spelling_routine(instruction, wording, Mode::Print, &texts[0][mnemonic.len()..])?.start;
            let words = self.table.list(&mnemonic.as_bytes().chunks(8).map(packed).collect::<Vec<_>>());
            let predicates = self.table.list(&wording.predicates);
            let row =
                SpellingRow { routine, opcode, predicates, mnemonic: words, mnemonic_length: mnemonic.len() as u32 };
            self.printed[opcode.index()].push((wording.priority, row));
        }
        if !wording.parses || instruction.properties.intersects(Properties::CODE_GEN_ONLY) {
            return Ok(());
        }
        let predicates = [&wording.predicates[..], &instruction.predicates].concat();
        let rank = (-self.priority(instruction), self.sizes[opcode.index()]);
        for (index, text) in texts.iter().enumerate() {
            let (mnemonic, rest) = split_mnemonic(text);
            let routine = self.spelling_routine(instruction, wording, Mode::Parse, rest)?.start;
            let row =
                SpellingRow { routine, opcode, predicates: self.table.list(&predicates), ..SpellingRow::default() };
            let (is_stem, is_own, record) =
                (rest.starts_with('$') && mnemonic.len() < 64, wording.is_own && index == 0, wording.record);
            self.parsed.push(Parsed {
                row,
                mnemonic: mnemonic.into(),
                operands: rest.into(),
                scope: wording.scope.clone(),
                is_stem,
                rank,
                predicates: predicates.clone(),
                is_own,
                record,
            });
        }
        Ok(())
    }

    pub(super) fn priority(&self, instruction: &Instruction<'r>) -> i64 {
        instruction
            .record
            .get(self.keys.priority)
            .and_then(Value::as_int)
            .filter(|_| !self.is_imported)
            .unwrap_or(0)
            .max(-i64::MAX)
    }

    fn spelling_routine(
        &mut self,
        instruction: &Instruction<'r>,
        wording: &Wording<'r>,
        mode: Mode,
        text: &str,
    ) -> Result<Routine, Diagnostic> {
        // Without an encoding to check them, an instruction's rules are the text's concern.
        let has_encoding = self.sizes[instruction.opcode.index()] != u32::MAX;
        let rules = instruction
            .record
            .get(self.keys.rules)
            .filter(|_| !self.is_imported && (mode == Mode::Parse || !has_encoding));
        if !wording.is_own {
            return self.compile_spelling(instruction, wording, mode, text, rules.is_some());
        }
        let key = (Rc::as_ptr(&wording.scope).addr(), mode, rules, text.to_owned());
        if let Some(known) = self.spellings.get(&key) {
            return known.clone();
        }
        let routine = self.compile_spelling(instruction, wording, mode, text, rules.is_some());
        self.spellings.entry(key).or_insert(routine).clone()
    }

    fn compile_spelling(
        &mut self,
        instruction: &Instruction<'r>,
        wording: &Wording<'r>,
        mode: Mode,
        text: &str,
        has_rules: bool,
    ) -> Result<Routine, Diagnostic> {
        let (text, end) = match text.trim_end().strip_suffix(';').filter(|_| mode == Mode::Parse) {
            Some(text) => (text, b';'),
            None => (text, 0),
        };
        let pieces = pieces(text, &wording.scope, wording.record)?;
        let is_shown =
            |slot| pieces.iter().any(|piece| matches!(piece, Piece::Operand(part, _) if part.leaves().contains(&slot)));
        let mut rules = wording.rules.clone();
        if mode == Mode::Parse {
            rules.extend(ties(instruction));
        }
        for (slot, value) in wording.slots.parts.iter().flat_map(|(_, part)| defaults(part)) {
            let is_hidden = !is_shown(slot) && !rules.iter().any(|rule| rule.any_variable(|variable| variable == slot));
            if is_hidden && !wording.is_own {
                rules.push(Term::Variable(slot).equal(Term::Constant(value)));
            }
        }
        let mut scope = (*wording.scope).clone();
        let has_encoding = self.sizes[instruction.opcode.index()] != u32::MAX;
        let is_complete =
            (0..scope.leaf_count).all(|slot| is_shown(slot) || instruction.signature.slots[slot].tied.is_some());
        if has_rules && !(has_encoding && is_complete) {
            self.add_instruction_rules(instruction, wording, &mut scope, &mut rules)?;
        }

        let mut code = Code::new(scope.leaf_count);
        let mut solver = Solver::new(self, &mut code, &scope, mode);
        solver.is_instruction = true;
        solver.add_rules(&rules);
        solver.add_parts();
        if mode == Mode::Print {
            for (one, other) in tied_slots(instruction) {
                solver.code.push(Step { c: other as u8, ..step(code::CHECK_TIE, 0, one as u8, 0) });
            }
            solver.settle()?;
            solver.check_printable(&pieces, wording.record)?;
            solver.code.push(step(code::MNEMONIC, 0, 0, 0));
            solver.print(&pieces)?;
        } else {
            solver.parse(&pieces, Some(Step { c: end, ..step(code::END, 0, 0, 0) }))?;
            solver.settle()?;
            solver.complete_slots()?;
        }
        solver.finish();
        // An operand with forms may be absent, and then has no text.
        let is_lost =
            |part: &Part<'r>| part.shape.forms.is_empty() && part.leaves().all(|it| solver.known[it].is_none());
        if let Some((_, part)) = wording.slots.parts.iter().find(|(_, part)| has_encoding && is_lost(part)) {
            self.report_unprinted(wording.record, &instruction.signature.slots[part.first_leaf].name);
        }
        self.add_routine(code, instruction.record)
    }

    fn report_unprinted(&mut self, record: Record<'r>, operand: &str) {
        let error = record
            .error(format!("this text leaves out operand `${operand}`, so it cannot be parsed"))
            .label(record.field_span("AsmString"), "the text is set here")
            .help("mention the operand, tie it to another, or give it a value");
        if !self.is_imported {
            self.report.lint(Lint::OPERAND_NOT_PRINTED, record, error);
        }
    }

    /// Reads the instruction's rules under its own names, which an alias does not have.
    fn add_instruction_rules(
        &mut self,
        instruction: &Instruction<'r>,
        wording: &Wording<'r>,
        scope: &mut Scope<'r>,
        rules: &mut Vec<Term>,
    ) -> Result<(), Diagnostic> {
        let mut own = Scope { count: scope.count, ..(*wording.slots).clone() };
        TermReader::new(self.model, &mut own, instruction.record.span()).rules(instruction.record, rules)?;
        scope.count = own.count;
        Ok(())
    }
}
