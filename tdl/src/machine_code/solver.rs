//! Orders the rules and parts of a form for one tool: from what the tool knows, it works out all that it can.
//!
//! A rule whose variables are known becomes a check, and an equation with one unknown side is solved for it.
//! A part whose leaves are known gives its fields, and the other way round.

use tdl_runtime::machine_code::rows::{NONE, Step, code};
use tdl_runtime::{Operand, Operation, Predicate};

use super::Compiler;
use super::arithmetic::fitting;
use super::routine::{Code, Mode, Source, step};
use super::scope::{Part, Scope, Variable};
use super::shape::Plain;
use super::term::{Term, Trailing, low_bits};
use crate::diagnostic::Diagnostic;

pub(super) struct Solver<'s, 'm, 'r> {
    pub compiler: &'s mut Compiler<'m, 'r>,
    pub code: &'s mut Code,
    pub scope: &'s Scope<'r>,
    pub mode: Mode,
    /// Whether the leaves are an instruction's slots.
    pub is_instruction: bool,
    pub known: Vec<Option<Source>>,
    /// The cells in which results have to end up.
    pub homes: Vec<Option<u8>>,
    /// The fields that something reads.
    pub is_used: Vec<bool>,
    /// The rules and parts that have not had their turn.
    pub rules: Vec<&'s Term>,
    pub parts: Vec<Part<'r>>,
    /// The trailing fields that the decoder has yet to read.
    pub trailing: &'s [Trailing],
    /// Variables of which some slices are known, with the bits that those cover.
    partial: Vec<(Variable, Source, u64)>,
    /// Whether the equation at hand gave a bit of some variable for the second time.
    overlaps: bool,
}

impl<'s, 'm, 'r> Solver<'s, 'm, 'r> {
    /// A solver that knows the leaves, or else has to find them.
    pub fn new(compiler: &'s mut Compiler<'m, 'r>, code: &'s mut Code, scope: &'s Scope<'r>, mode: Mode) -> Self {
        let leaves = || (0..scope.count).map(|variable| (variable < scope.leaf_count).then_some(variable as u8));
        let known = leaves().map(|cell| cell.filter(|_| mode.knows_leaves()).map(Source::Cell)).collect();
        let homes = leaves().map(|cell| cell.filter(|_| !mode.knows_leaves())).collect();
        let (is_used, (rules, parts, trailing, partial)) = (vec![false; scope.count], Default::default());
        Self {
            compiler,
            code,
            scope,
            mode,
            is_instruction: false,
            known,
            homes,
            is_used,
            rules,
            parts,
            trailing,
            partial,
            overlaps: false,
        }
    }

    pub fn add_rules(&mut self, rules: impl IntoIterator<Item = &'s Term>) {
        for rule in rules {
            rule.mark_variables(&mut self.is_used);
            self.rules.push(rule);
        }
    }

    pub fn require(&mut self, predicates: &[Predicate]) {
        if !predicates.is_empty() {
            let list = self.compiler.table.list(predicates);
            self.code.push(step(code::CHECK_PREDICATES, 0, 0, Step::pair(list.start, list.length)));
        }
    }

    /// Makes the steps that follow blame the slot that a variable belongs to, if it is one's.
    pub fn blame(&mut self, variable: Option<Variable>) {
        let slot = variable.filter(|_| self.is_instruction).and_then(|variable| {
            let owner = || self.scope.parts.iter().find(|(_, part)| part.fields().contains(&variable));
            if variable < self.scope.leaf_count { Some(variable) } else { Some(owner()?.1.first_leaf) }
        });
        self.code.slot = slot.filter(|&slot| slot < self.scope.leaf_count).map_or(NONE, |slot| slot as u8);
    }

    /// Gives a variable its value, or checks that it has it.
    pub fn bind(&mut self, variable: Variable, source: Source) {
        let Some(known) = self.known[variable] else { return self.known[variable] = Some(source) };
        self.code.check_equal(known, source);
        if matches!(source, Source::Constant(_)) {
            self.known[variable] = Some(source);
        }
    }

    /// The cell that a step should write a variable to, if it has one and is not known yet.
    pub fn home(&self, variable: Variable) -> Option<u8> {
        self.homes[variable].filter(|_| self.known[variable].is_none())
    }

    pub fn are_known(&self, mut variables: impl Iterator<Item = Variable>) -> bool {
        variables.all(|variable| self.known[variable].is_some())
    }

    fn is_known(&self, term: &Term) -> bool {
        !term.any_variable(|variable| self.known[variable].is_none())
    }

    /// Works out whatever follows from what is known.
    pub fn settle(&mut self) -> Result<(), Diagnostic> {
        loop {
            while self.use_rules() {}
            let has_gone_on = self.complete_slices(false)
                || self.use_ready_part()?
                || self.take_trailing()
                || self.complete_slices(true)
                || self.use_unready_part()?;
            if !has_gone_on {
                self.blame(None);
                return Ok(());
            }
        }
    }

    fn use_rules(&mut self) -> bool {
        // Checks come first, so that a form which does not fit computes as little as it can.
        let check = self.rules.iter().position(|rule| self.is_known(rule));
        let Some(index) = check.into_iter().chain(0..self.rules.len()).find(|&index| self.use_rule(self.rules[index]))
        else {
            return false;
        };
        if !std::mem::take(&mut self.overlaps) {
            self.rules.remove(index);
        }
        true
    }

    fn use_rule(&mut self, rule: &Term) -> bool {
        let ignores_bits =
            |side: &Term| matches!(side, Term::Concat(pieces) if pieces.iter().any(|(piece, _)| piece.is_none()));
        let is_known = self.is_known(rule);
        let solvable = rule.sides().filter(|sides| !is_known || fitting(sides).is_none()).and_then(|[left, right]| {
            [(left, right), (right, left)].into_iter().find(|(pattern, given)| match is_known {
                true => (ignores_bits(pattern) || matches!(pattern, Term::Variable(_))) && !ignores_bits(given),
                false => self.is_known(given) && self.can_solve(pattern),
            })
        });
        if solvable.is_none() && !is_known {
            return false;
        }
        self.blame(sole_variable(rule));
        match solvable {
            Some((pattern, given)) => {
                let value = self.value(given);
                self.solve(pattern, value);
            }
            None => self.check(rule, self.code.otherwise),
        }
        true
    }

    fn can_solve(&self, term: &Term) -> bool {
        match term {
            _ if self.is_known(term) => true,
            Term::Variable(variable) => self.partial.iter().all(|(other, ..)| other != variable),
            Term::Apply(Operation::ADD | Operation::SUB | Operation::XOR, both) => {
                both.iter().any(|side| self.is_known(side)) && both.iter().all(|side| self.can_solve(side))
            }
            Term::Apply(Operation::SHL, both) => {
                both[1].as_number().is_some_and(|count| (0..64).contains(&count)) && self.can_solve(&both[0])
            }
            Term::Apply(Operation::MUL, both) => {
                both.iter().any(|side| side.as_number().is_some_and(|factor| factor > 0))
                    && both.iter().all(|side| self.can_solve(side))
            }
            Term::Extend(inner, _) => self.can_solve(inner),
            Term::Slice(inner, low, width) => match **inner {
                // Bits that are known already are checked once the variable is complete.
                Term::Variable(variable) => self
                    .partial
                    .iter()
                    .all(|&(other, _, bits)| other != variable || low_bits(*width) << low & !bits != 0),
                _ => false,
            },
            Term::Concat(pieces) => {
                pieces.iter().all(|(piece, _)| piece.as_ref().is_none_or(|piece| self.can_solve(piece)))
            }
            _ => false,
        }
    }

    /// Makes a term that [`can_solve`](Self::can_solve) equal to `value`.
    fn solve(&mut self, term: &Term, value: Source) {
        match term {
            Term::Variable(variable) => self.bind(*variable, value),
            Term::Concat(pieces) => {
                self.code.check_clear(value, !low_bits(pieces.iter().map(|(_, width)| width).sum()));
                let mut position = 0;
                for (piece, width) in pieces {
                    if let Some(piece) = piece {
                        let bits = self.code.slice(value, position, low_bits(*width));
                        self.solve(piece, bits);
                    }
                    position += width;
                }
            }
            Term::Apply(operation, both) if !self.is_known(term) => self.invert(*operation, both, value),
            Term::Extend(inner, width) if !self.is_known(term) => {
                let (extended, bits) = (self.code.extend(value, *width), self.code.slice(value, 0, low_bits(*width)));
                self.code.check_equal(extended, value);
                self.solve(inner, bits);
            }
            Term::Slice(inner, low, width) if !self.is_known(term) => {
                self.code.check_clear(value, !low_bits(*width));
                sole_variable(inner).into_iter().for_each(|variable| self.add_slice(variable, value, *low, *width));
            }
            _ => {
                let own = self.value(term);
                self.code.check_equal(own, value);
            }
        }
    }

    fn invert(&mut self, operation: Operation, both: &[Term], value: Source) {
        let is_left = !self.is_known(&both[0]);
        let (unknown, other) = (&both[usize::from(!is_left)], self.value(&both[usize::from(is_left)]));
        let inverse = match operation {
            Operation::ADD => self.code.binary(Operation::SUB, value, other),
            Operation::SUB if is_left => self.code.binary(Operation::ADD, value, other),
            Operation::SUB => self.code.binary(Operation::SUB, other, value),
            Operation::XOR => self.code.binary(Operation::XOR, value, other),
            Operation::SHL => {
                let count = both[1].as_number().unwrap_or(0) as u8;
                self.code.check_clear(value, low_bits(count));
                let fills_the_top = count >= 32 && !self.takes_negatives(unknown);
                self.code.binary(if fills_the_top { Operation::SRL } else { Operation::SRA }, value, other)
            }
            _ => {
                let remainder = self.code.binary(Operation::SREM, value, other);
                self.code.check_equal(remainder, Source::number(0));
                self.code.binary(Operation::SDIV, value, other)
            }
        };
        self.solve(unknown, inverse);
    }

    fn takes_negatives(&self, term: &Term) -> bool {
        let is_signed = |part: &Part<'r>| matches!(part.shape.plain, Plain::Value(number, _) if number.fit(-1 << number.scale).is_some());
        self.scope.parts.iter().any(|(_, part)| *term == Term::Variable(part.first_leaf) && is_signed(part))
    }

    fn add_slice(&mut self, variable: Variable, value: Source, low: u8, width: u8) {
        let index = self.partial.iter().position(|(other, ..)| *other == variable).unwrap_or_else(|| {
            self.partial.push((variable, Source::number(0), 0));
            self.partial.len() - 1
        });
        let (_, before, covered) = self.partial[index];
        self.overlaps |= covered & low_bits(width) << low != 0;
        self.partial[index] = (variable, self.code.join(before, value, low), covered | low_bits(width) << low);
    }

    /// Takes a variable's other bits as zero: once no equation could give more, or at any rate.
    fn complete_slices(&mut self, at_any_rate: bool) -> bool {
        let is_awaited = |variable| {
            let mut is_slice =
                |term: &Term| matches!(term, Term::Slice(inner, ..) if **inner == Term::Variable(variable));
            self.rules.iter().any(|rule| rule.sides().is_some() && rule.any(&mut is_slice))
        };
        let Some(index) = self.partial.iter().position(|&(variable, ..)| at_any_rate || !is_awaited(variable)) else {
            return false;
        };
        let (variable, value, covered) = self.partial.remove(index);
        match self.known[variable] {
            Some(known) => {
                let slices = self.code.slice(known, 0, covered);
                self.code.check_equal(slices, value);
            }
            None => self.bind(variable, value),
        }
        true
    }

    fn take_trailing(&mut self) -> bool {
        let Some((field, rest)) = self.trailing.split_first() else { return false };
        self.trailing = rest;
        let bits = self.code.compute(Step { d: field.bytes, ..step(code::TAKE, 0, 0, field.id.into()) }, None);
        self.code.advance();
        self.bind(field.variable, bits);
        true
    }

    /// Puts each result into its cell. One that is not known is `missing`.
    pub fn deliver(&mut self, results: impl Iterator<Item = (Option<Variable>, u8)>, missing: Operand) {
        for (variable, cell) in results {
            self.code
                .copy(cell, variable.and_then(|variable| self.known[variable]).unwrap_or(Source::Constant(missing)));
        }
    }

    pub fn finish(&mut self) {
        self.blame(None);
        self.code.push(step(code::RETURN, 0, 0, 0));
    }
}

/// The variable of a term that has just one.
fn sole_variable(term: &Term) -> Option<Variable> {
    let mut first = None;
    let has_several = term.any_variable(|variable| *first.get_or_insert(variable) != variable);
    first.filter(|_| !has_several)
}
