//! Compiles an instruction's replacements into routines that work out and encode the instructions of each.

use tdl_runtime::Operand;
use tdl_runtime::machine_code::rows::{MAX_SIZE, ReplacementRow, Step, code, kind};

use super::Compiler;
use super::arguments::Application;
use super::encoding::defaults;
use super::routine::{Code, Mode, step};
use super::scope::Named;
use super::solver::Solver;
use super::term::{Term, TermReader};
use crate::diagnostic::Diagnostic;
use crate::model::{Instruction, defs_in};
use crate::records::Record;

/// The term for each slot of an instruction.
fn slot_terms<'r>(application: &Application<'_, 'r>, reader: &mut TermReader<'_, 'r>) -> Result<Vec<Term>, Diagnostic> {
    let slots = &application.instruction.signature.slots;
    let mut terms = vec![None; slots.len()];
    for (part, argument) in &application.arguments {
        match argument.1.and_then(|name| reader.scope.find(name)) {
            Some(Named::Part(whole)) if whole.shape.leaf_count == part.shape.leaf_count => {
                part.leaves().zip(whole.leaves()).for_each(|(slot, leaf)| terms[slot] = Some(Term::Variable(leaf)));
            }
            _ => terms[part.first_leaf] = Some(reader.term(*argument)?),
        }
    }
    for (slot, value) in application.scope.parts.iter().flat_map(|(_, part)| defaults(part)) {
        terms[slot].get_or_insert(Term::Constant(value));
    }
    let term = |slot: usize| terms[slot].clone().or_else(|| terms[slots[slot].tied?].clone());
    Ok((0..slots.len()).map(|slot| term(slot).unwrap_or(Term::Constant(Operand::Absent))).collect())
}

impl<'r> Compiler<'_, 'r> {
    pub(super) fn replacement(
        &mut self,
        instruction: &Instruction<'r>,
        record: Record<'r>,
    ) -> Result<ReplacementRow, Diagnostic> {
        let mut scope = (*self.instruction_scope(instruction)?).clone();
        let dags = record.list("Instructions")?.iter().filter_map(|value| value.as_dag());
        let applications = dags.map(|dag| self.application(dag, record, &scope)).collect::<Result<Vec<_>, _>>()?;
        let (mut reader, mut rules) = (TermReader::new(self.model, &mut scope, record.span()), Vec::new());
        reader.rules(record, &mut rules)?;
        let sequence = applications.iter().map(|it| slot_terms(it, &mut reader)).collect::<Result<Vec<_>, _>>()?;
        // Rules are shared between replacements, so some go unused.
        reader.allow_definitions(&rules, |_| true);
        reader.check_names()?;

        // A distance that is a number would be wrong in any instruction but the first.
        for (_, part) in scope.parts.iter().filter(|(_, part)| part.shape.is_pc_relative()) {
            if sequence.iter().skip(1).flatten().any(|term| *term == Term::Variable(part.first_leaf)) {
                rules.insert(0, Term::Is(kind::SYMBOL, Box::new(Term::Variable(part.first_leaf))));
            }
        }
        let predicates = self.model.features.predicates_of(record);
        let least = |it: &Application<'_, 'r>| self.least_size(it.instruction);
        let sizes: Vec<_> = applications.iter().map(least).collect();
        let mut code = Code::new(scope.leaf_count);
        let mut solver = Solver::new(self, &mut code, &scope, Mode::Encode);
        solver.require(&[&instruction.predicates[..], &predicates].concat());
        solver.add_rules(&rules);
        solver.parts.extend(
            scope.parts.iter().map(|(_, part)| part.clone()).filter(|part| part.fields().any(|it| solver.is_used[it])),
        );
        solver.settle()?;
        let mut unknown = None;
        for term in sequence.iter().flatten().chain(solver.rules.iter().copied()) {
            term.any_variable(|variable| solver.known[variable].is_none() && unknown.replace(variable).is_none());
        }
        if let Some(variable) = unknown {
            return Err(solver.cannot_work_out(variable, record));
        }
        for (index, (application, terms)) in applications.iter().zip(&sequence).enumerate() {
            let values: Vec<_> = terms.iter().map(|term| solver.value(term)).collect();
            let window = solver.code.window(values.len(), 0);
            values.into_iter().zip(window..=u8::MAX).for_each(|(value, cell)| solver.code.copy(cell, value));
            solver.code.push(step(
                code::EMIT,
                window,
                0,
                Step::pair(application.instruction.opcode.0, sizes[index + 1..].iter().sum()),
            ));
            solver.code.release(window);
        }
        solver.finish();
        let routine = self.add_routine(code, record)?;
        Ok(ReplacementRow { routine: routine.start, cells: routine.cells, least_size: sizes.iter().sum() })
    }

    /// A size that an instruction does not go below, whichever of its replacements stands in for it.
    fn least_size(&self, instruction: &Instruction<'r>) -> u32 {
        let own = self.sizes[instruction.opcode.index()].min(MAX_SIZE as u32);
        let is_empty = |record: Record<'r>| record.get_list("Instructions").is_some_and(|list| list.is_empty());
        defs_in(instruction.record, "Replacements")
            .map(|it| if is_empty(it) { 0 } else { self.smallest_size })
            .fold(own, u32::min)
    }
}
