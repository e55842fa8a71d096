//! Writes the steps that compute or test a term whose variables are all known. Constants are folded.

use tdl_runtime::machine_code::rows::{Step, code, order};
use tdl_runtime::machine_code::{binary, compare, kind_of, unary};
use tdl_runtime::{Operand, Operation, integer};

use super::routine::{Code, Label, Source, step};
use super::solver::Solver;
use super::term::{Term, low_bits};

impl Source {
    pub fn number(value: i64) -> Self {
        Self::Constant(value.into())
    }

    fn folded(value: Option<i64>) -> Self {
        Self::Constant(value.map_or(Operand::Absent, Operand::Immediate))
    }
}

impl Code {
    /// `value >> low & mask`
    pub fn slice(&mut self, value: Source, low: u8, mask: u64) -> Source {
        match value {
            Source::Constant(value) => {
                Source::folded(value.immediate().map(|value| (value as u64 >> low & mask) as i64))
            }
            Source::Cell(b) => self.compute(Step { c: low, ..step(code::SLICE, 0, b, mask) }, None),
        }
    }

    /// `low | high << shift`
    pub fn join(&mut self, low: Source, high: Source, shift: u8) -> Source {
        match (low, high) {
            _ if low == Source::number(0) && shift == 0 => high,
            (Source::Cell(b), Source::Cell(c)) => self.compute(Step { c, d: shift, ..step(code::JOIN, 0, b, 0) }, None),
            _ => {
                let shifted = self.binary(Operation::SHL, high, Source::number(shift.into()));
                self.binary(Operation::OR, shifted, low)
            }
        }
    }

    pub fn extend(&mut self, value: Source, width: u8) -> Source {
        match value {
            Source::Constant(value) => {
                Source::folded(value.immediate().map(|it| integer::signed(it as u128, width.into()) as i64))
            }
            Source::Cell(b) => self.compute(Step { c: width, ..step(code::EXTEND, 0, b, 0) }, None),
        }
    }

    pub fn binary(&mut self, operation: Operation, left: Source, right: Source) -> Source {
        let d = operation.0 as u8;
        let commutes =
            matches!(operation, Operation::ADD | Operation::AND | Operation::OR | Operation::XOR | Operation::MUL);
        let step = match (left, right) {
            (Source::Constant(left), Source::Constant(right)) => {
                return Source::folded(binary(d, left.immediate(), right.immediate()));
            }
            (Source::Constant(Operand::Immediate(_)), _) if commutes => return self.binary(operation, right, left),
            (Source::Cell(b), Source::Constant(Operand::Immediate(value))) => match operation {
                Operation::OR | Operation::SHL if value == 0 => return left,
                Operation::ADD => step(code::ADD, 0, b, value as u64),
                Operation::SUB => step(code::ADD, 0, b, value.wrapping_neg() as u64),
                _ => Step { d, ..step(code::BINARY_WIDE, 0, b, value as u64) },
            },
            _ => {
                let (b, c) = (self.cell(left), self.cell(right));
                Step { c, d, ..step(code::BINARY, 0, b, 0) }
            }
        };
        self.compute(step, None)
    }

    /// Goes to `otherwise` unless two values are in an [`order`].
    pub fn check_order(&mut self, d: u8, left: Source, right: Source, otherwise: Option<Label>) {
        let check = match (left, right) {
            (Source::Constant(left), Source::Constant(right)) if compare(d, &left, &right) => return,
            (Source::Constant(_), Source::Constant(_)) => return self.jump(otherwise),
            _ if left == right && d == order::EQUAL => return,
            (Source::Constant(_), _) => {
                let swapped = d & !order::UNEQUAL | (d & order::GREATER) << 1 | (d & order::LESS) >> 1;
                return self.check_order(swapped, right, left, otherwise);
            }
            (Source::Cell(b), Source::Constant(Operand::Immediate(value))) => match d {
                order::EQUAL => step(code::CHECK_NUMBER, 0, b, value as u64),
                _ => Step { d, ..step(code::CHECK_WIDE, 0, b, value as u64) },
            },
            (Source::Cell(b), Source::Constant(Operand::Register(register))) if d == order::EQUAL => {
                step(code::CHECK_REGISTER, 0, b, register.index() as u64)
            }
            (Source::Cell(b), _) => Step { c: self.cell(right), d, ..step(code::CHECK, 0, b, 0) },
        };
        self.push_to(check, otherwise);
    }

    pub fn check_equal(&mut self, left: Source, right: Source) {
        self.check_order(order::EQUAL, left, right, self.otherwise);
    }

    /// Fails unless a value is a number without any of these bits.
    pub fn check_clear(&mut self, value: Source, bits: u64) {
        match value {
            Source::Constant(Operand::Immediate(value)) if value as u64 & bits == 0 => {}
            Source::Constant(_) => self.jump(self.otherwise),
            Source::Cell(b) => self.push(step(code::CHECK_CLEAR, 0, b, bits)),
        }
    }

    /// Goes to `otherwise` unless a value is of one of these kinds.
    pub fn check_kind(&mut self, value: Source, d: u8, otherwise: Option<Label>) {
        match value {
            Source::Constant(value) if kind_of(&value) & d != 0 => {}
            Source::Constant(_) => self.jump(otherwise),
            Source::Cell(b) => self.push_to(Step { d, ..step(code::CHECK_KIND, 0, b, 0) }, otherwise),
        }
    }
}

/// The width, if two sides are a value and its own low bits, sign-extended.
pub(super) fn fitting(sides: &[Term; 2]) -> Option<u8> {
    if let [value, Term::Extend(inner, width)] = sides { (*value == **inner).then_some(*width) } else { None }
}

impl Solver<'_, '_, '_> {
    /// The value of a term. An unknown variable counts as absent.
    pub fn value(&mut self, term: &Term) -> Source {
        match term {
            Term::Constant(value) => Source::Constant(*value),
            Term::Variable(variable) => self.known[*variable].unwrap_or(Source::Constant(Operand::Absent)),
            Term::Apply(operation, operands) => self.apply(*operation, operands),
            Term::Compare(d, sides) => match [self.value(&sides[0]), self.value(&sides[1])] {
                [Source::Constant(left), Source::Constant(right)] => Source::number(compare(*d, &left, &right).into()),
                sides => {
                    let [b, c] = sides.map(|side| self.code.cell(side));
                    self.code.compute(Step { c, d: *d, ..step(code::COMPARE, 0, b, 0) }, None)
                }
            },
            Term::Slice(inner, low, width) => {
                let inner = self.value(inner);
                self.code.slice(inner, *low, low_bits(*width))
            }
            Term::Extend(inner, width) => {
                let inner = self.value(inner);
                self.code.extend(inner, *width)
            }
            Term::Concat(pieces) => self.concat(pieces),
            Term::Is(d, inner) => match self.value(inner) {
                Source::Constant(value) => Source::number((kind_of(&value) & d != 0).into()),
                Source::Cell(b) => self.code.compute(Step { d: *d, ..step(code::IS_KIND, 0, b, 0) }, None),
            },
            Term::Satisfies(predicate) => self.code.compute(step(code::SATISFIES, 0, 0, predicate.0.into()), None),
            Term::Address(is_next) => {
                self.code.compute(Step { d: (*is_next).into(), ..step(code::ADDRESS, 0, 0, 0) }, None)
            }
        }
    }

    fn apply(&mut self, operation: Operation, operands: &[Term]) -> Source {
        match operands {
            [only] => match self.value(only) {
                Source::Constant(value) => {
                    Source::folded(value.immediate().and_then(|value| unary(operation.0 as u8, value)))
                }
                Source::Cell(b) => self.code.compute(Step { d: operation.0 as u8, ..step(code::UNARY, 0, b, 0) }, None),
            },
            [left, right] => {
                let (left, right) = (self.value(left), self.value(right));
                self.code.binary(operation, left, right)
            }
            _ => {
                let result = self.code.new_cell();
                self.choose(operands, |solver, arm| {
                    let value = solver.value(arm);
                    solver.code.copy(result, value);
                });
                Source::Cell(result)
            }
        }
    }

    /// Writes each arm of a `select` so that only the chosen one runs.
    fn choose(&mut self, operands: &[Term], mut arm: impl FnMut(&mut Self, &Term)) {
        let (second, end) = (self.code.new_label(), self.code.new_label());
        self.check(&operands[0], Some(second));
        arm(self, &operands[1]);
        self.code.jump(Some(end));
        self.code.place(second);
        arm(self, &operands[2]);
        self.code.place(end);
    }

    fn concat(&mut self, pieces: &[(Option<Term>, u8)]) -> Source {
        let (mut whole, mut position) = (Source::number(0), 0);
        for (piece, width) in pieces {
            if let Some(piece) = piece {
                let value = self.value(piece);
                if !matches!(piece, Term::Slice(..)) {
                    self.code.check_clear(value, !low_bits(*width));
                }
                whole = self.code.join(whole, value, position);
            }
            position += width;
        }
        whole
    }

    /// Goes to `otherwise` unless a term holds.
    pub fn check(&mut self, term: &Term, otherwise: Option<Label>) {
        match term {
            Term::Compare(order::EQUAL, sides) if sides[0].is_truth() && sides[1].as_number() == Some(0) => {
                let holds = self.code.new_label();
                self.check(&sides[0], Some(holds));
                self.code.jump(otherwise);
                self.code.place(holds);
            }
            Term::Compare(wanted @ (order::EQUAL | order::UNEQUAL), sides) if fitting(sides).is_some() => {
                let (value, c) = (self.value(&sides[0]), fitting(sides).unwrap_or(64));
                let (b, d) = (self.code.cell(value), (*wanted == order::EQUAL).into());
                self.code.push_to(Step { c, d, ..step(code::CHECK_FITS, 0, b, 0) }, otherwise);
            }
            Term::Compare(wanted, sides) => {
                let (left, right) = (self.value(&sides[0]), self.value(&sides[1]));
                self.code.check_order(*wanted, left, right, otherwise);
            }
            Term::Is(kinds, inner) => {
                let value = self.value(inner);
                self.code.check_kind(value, *kinds, otherwise);
            }
            Term::Apply(Operation::AND, both) if term.is_truth() => {
                both.iter().for_each(|side| self.check(side, otherwise))
            }
            Term::Apply(Operation::OR, both) if term.is_truth() => {
                let (second, end) = (self.code.new_label(), self.code.new_label());
                self.check(&both[0], Some(second));
                self.code.jump(Some(end));
                self.code.place(second);
                self.check(&both[1], otherwise);
                self.code.place(end);
            }
            Term::Apply(Operation::SELECT, operands) => {
                self.choose(operands, |solver, arm| solver.check(arm, otherwise))
            }
            _ => {
                let value = self.value(term);
                self.code.check_order(order::GREATER, value, Source::number(0), otherwise);
            }
        }
    }
}
