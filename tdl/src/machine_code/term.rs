//! Reads rules: expressions over 64-bit numbers, registers, and the variables of a [`Scope`].

use tdl_runtime::machine_code::rows::{kind, order};
use tdl_runtime::{Condition, Operand, Operation, Predicate, integer};

use super::scope::{Named, Scope, Variable};
use crate::diagnostic::Diagnostic;
use crate::model::Model;
use crate::records::{Dag, Record, Value};
use crate::source::Span;

/// The most nodes in the rules of one form, fragments included.
const MAX_NODES: u32 = 20_000;
/// How deep a rule may nest.
const MAX_DEPTH: u32 = 200;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Term {
    Constant(Operand),
    Variable(Variable),
    /// A generic operation on one or two numbers, or `select`.
    Apply(Operation, Vec<Term>),
    /// Whether two values are in an [`order`].
    Compare(u8, Box<[Term; 2]>),
    /// So many bits, from the one with the first number up.
    Slice(Box<Term>, u8, u8),
    /// The low bits, sign-extended.
    Extend(Box<Term>, u8),
    /// Pieces from the lowest up, each with its width. `None` is ignored.
    Concat(Vec<(Option<Term>, u8)>),
    /// Whether a value is of one of some [`kind`]s.
    Is(u8, Box<Term>),
    Satisfies(Predicate),
    /// The address of this instruction or, if true, of the next.
    Address(bool),
}

/// The low `width` bits.
pub(super) fn low_bits(width: u8) -> u64 {
    !u64::MAX.unbounded_shl(width.into())
}

impl Term {
    pub fn number(value: i64) -> Self {
        Self::Constant(value.into())
    }

    pub fn equal(self, other: Self) -> Self {
        Self::Compare(order::EQUAL, Box::new([self, other]))
    }

    pub fn sides(&self) -> Option<&[Self; 2]> {
        if let Self::Compare(order::EQUAL, sides) = self { Some(sides) } else { None }
    }

    pub fn as_number(&self) -> Option<i64> {
        if let Self::Constant(value) = self { value.immediate() } else { None }
    }

    /// Whether `test` holds for one of the terms that this one is directly made of.
    pub fn any_operand(&self, mut test: impl FnMut(&Self) -> bool) -> bool {
        match self {
            Self::Apply(_, operands) => operands.iter().any(test),
            Self::Compare(_, sides) => sides.iter().any(test),
            Self::Slice(inner, ..) | Self::Extend(inner, _) | Self::Is(_, inner) => test(inner),
            Self::Concat(pieces) => pieces.iter().filter_map(|(piece, _)| piece.as_ref()).any(test),
            _ => false,
        }
    }

    /// Whether `test` holds for this term or for one inside it.
    #[inline]
    pub fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        let is_leaf = matches!(self, Self::Constant(_) | Self::Variable(_));
        test(self) || (!is_leaf && self.any_inside(test))
    }

    /// Kept out of line, so that a leaf, which most terms are, costs no call.
    #[inline(never)]
    fn any_inside(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        self.any_operand(|operand| operand.any(test))
    }

    pub fn any_variable(&self, mut test: impl FnMut(Variable) -> bool) -> bool {
        self.any(&mut |term| matches!(term, Self::Variable(variable) if test(*variable)))
    }

    /// Sets the flag of each variable in it.
    pub fn mark_variables(&self, flags: &mut [bool]) {
        self.any_variable(|variable| {
            flags[variable] = true;
            false
        });
    }

    /// Whether its value is always 0 or 1.
    pub fn is_truth(&self) -> bool {
        match self {
            Self::Compare(..) | Self::Is(..) | Self::Satisfies(_) => true,
            Self::Apply(Operation::AND | Operation::OR | Operation::XOR, operands) => {
                operands.iter().all(Self::is_truth)
            }
            Self::Apply(Operation::SELECT, operands) => operands[1..].iter().all(Self::is_truth),
            _ => false,
        }
    }
}

/// A field that follows `Inst`, as one form's rules mention it.
#[derive(Clone, Copy)]
pub(super) struct Trailing {
    pub variable: Variable,
    pub id: u32,
    pub bytes: u8,
}

pub(super) type Argument<'r> = (Value<'r>, Option<&'r str>);

/// Reads the terms of one form. A name that the scope lacks becomes a local.
pub(super) struct TermReader<'a, 'r> {
    model: &'a Model<'r>,
    pub scope: &'a mut Scope<'r>,
    span: Span,
    pub trailing: Vec<Trailing>,
    /// The locals that have been mentioned only once, and so may be misspelt.
    pub lonely: Vec<&'r str>,
    /// The arguments of the fragments that are being read.
    bound: Vec<(&'r str, Term)>,
    nodes: u32,
    depth: u32,
}

impl<'a, 'r> TermReader<'a, 'r> {
    pub fn new(model: &'a Model<'r>, scope: &'a mut Scope<'r>, span: Span) -> Self {
        Self { model, scope, span, trailing: Vec::new(), lonely: Vec::new(), bound: Vec::new(), nodes: 0, depth: 0 }
    }

    /// Appends the terms in a record's `Rules`.
    pub fn rules(&mut self, record: Record<'r>, rules: &mut Vec<Term>) -> Result<(), Diagnostic> {
        for rule in record.get_list("Rules").into_iter().flat_map(|list| list.iter()) {
            split_conjunction(self.term((rule, None))?, rules);
        }
        Ok(())
    }

    /// Does not count as misspelt a name that a rule sets to such a value.
    pub fn allow_definitions(&mut self, rules: &[Term], is_meant: impl Fn(&Term) -> bool) {
        let definitions = || rules.iter().filter_map(Term::sides).filter(|[_, value]| is_meant(value));
        let is_defined = |variable| definitions().any(|[left, _]| *left == Term::Variable(variable));
        self.lonely.retain(|name| !matches!(self.scope.find(name), Some(Named::Variable(it)) if is_defined(it)));
    }

    /// Refuses a name that nothing declares and that nothing else mentions.
    pub fn check_names(&self) -> Result<(), Diagnostic> {
        self.lonely.first().map_or(Ok(()), |name| {
            let declared = self.scope.names().filter(|other| !self.lonely.contains(other));
            Err(self.error(format!("there is no `${name}` here")).suggest(name, declared))
        })
    }

    pub fn term(&mut self, (value, name): Argument<'r>) -> Result<Term, Diagnostic> {
        if self.nodes > MAX_NODES || self.depth > MAX_DEPTH {
            return Err(self.error(format!("the rules have over {MAX_NODES} nodes, or nest over {MAX_DEPTH} deep")));
        }
        (self.nodes, self.depth) = (self.nodes + 1, self.depth + 1);
        let term = match (value, name) {
            (Value::Dag(dag), _) => self.dag(dag),
            (Value::Unset | Value::Def(_), Some(name)) => self.variable(name),
            (Value::Def(record), None) => self.record(record),
            _ => value.as_int().map(Term::number).ok_or_else(|| self.not_a_term(value)),
        };
        self.depth -= 1;
        term
    }

    fn variable(&mut self, name: &'r str) -> Result<Term, Diagnostic> {
        if let Some((_, term)) = self.bound.iter().rfind(|(bound, _)| *bound == name) {
            term.any(&mut |_| {
                self.nodes += 1;
                false
            });
            return Ok(term.clone());
        }
        self.lonely.retain(|lonely| *lonely != name);
        Ok(Term::Variable(match self.scope.find(name) {
            Some(Named::Variable(variable)) => variable,
            Some(Named::Part(part)) if part.shape.leaf_count == 1 => part.first_leaf,
            Some(Named::Part(_)) => {
                let error = self.error(format!("`${name}` has several leaves, and a rule takes one"));
                return Err(error.help(format!("write `${name}_leaf`")));
            }
            None => {
                self.lonely.push(name);
                self.scope.add_local(name)
            }
        }))
    }

    fn record(&mut self, record: Record<'r>) -> Result<Term, Diagnostic> {
        if let Some(register) = self.model.registers.register(record) {
            return Ok(Term::Constant(register.into()));
        } else if let Some(predicate) = self.model.features.predicate(record) {
            return Ok(Term::Satisfies(predicate));
        } else if record.name() == "zero_reg" {
            return Ok(Term::Constant(Operand::Absent));
        } else if !record.is_a("TrailingField") {
            return Err(self.not_a_term(Value::Def(record)));
        }
        let (id, width) = (record.id().index() as u32, record.int("Width")?);
        if width % 8 != 0 || !(8..=64).contains(&width) {
            return Err(record
                .error(format!("`{record}` has {width} bits, and a trailing field takes one to eight whole bytes")));
        }
        let known = self.trailing.iter().find(|field| field.id == id).map(|field| field.variable);
        Ok(Term::Variable(known.unwrap_or_else(|| {
            let variable = self.scope.add_local(record.name());
            self.trailing.push(Trailing { variable, id, bytes: (width / 8) as u8 });
            variable
        })))
    }

    fn dag(&mut self, dag: Dag<'r>) -> Result<Term, Diagnostic> {
        let operator = dag.operator().as_def().ok_or_else(|| self.not_a_term(Value::Dag(dag)))?;
        let mut arguments: Vec<_> = dag.arguments().collect();
        if operator.name() == "concat" {
            return self.concat(dag, &arguments);
        }
        // `setcc` and `sext_inreg` may end with a record that is not a value.
        let operation = self.model.operations.get(operator);
        let has_detail = matches!(operation, Some(Operation::SETCC | Operation::SEXT_INREG));
        let detail = arguments.pop_if(|(last, name)| has_detail && name.is_none() && last.as_def().is_some());
        let detail = detail.and_then(|(detail, _)| detail.as_def());
        let operands = arguments.into_iter().map(|argument| self.term(argument)).collect::<Result<Vec<_>, _>>()?;
        let term = match operation {
            Some(operation) => apply(operation, operands, detail),
            None if operator.get("Fragments").is_some() => self.fragment(operator, operands)?,
            None => primitive(operator.name(), operands),
        };
        term.ok_or_else(|| self.not_a_term(Value::Dag(dag)))
    }

    fn fragment(&mut self, fragment: Record<'r>, operands: Vec<Term>) -> Result<Option<Term>, Diagnostic> {
        let (names, bodies) = (fragment.dag("Operands")?, fragment.list("Fragments")?);
        let Some(body) = bodies.get(0).filter(|_| names.len() == operands.len()) else { return Ok(None) };
        let outer = self.bound.len();
        self.bound.extend(names.arguments().map(|(_, name)| name.unwrap_or_default()).zip(operands));
        let term = self.term((body, None));
        self.bound.truncate(outer);
        term.map(Some)
    }

    fn concat(&mut self, dag: Dag<'r>, arguments: &[Argument<'r>]) -> Result<Term, Diagnostic> {
        let mut pieces = Vec::new();
        for &argument in arguments {
            let (piece, width) = match argument {
                (Value::Int(width), Some("_")) => (None, width),
                (Value::Int(width), Some(name)) => (Some(self.variable(name)?), width),
                (Value::Bits(bits), None) => (Some(self.term(argument)?), bits.len() as i64),
                (Value::Bit(bit), None) => (Some(Term::number(bit.into())), 1),
                _ => match self.term(argument)? {
                    slice @ Term::Slice(_, _, width) => (Some(slice), width.into()),
                    _ => {
                        let error = self.error(format!("a piece of `{dag}` has no width"));
                        return Err(error.help("write a `slice`, a literal such as `0b01`, or `4:$name`"));
                    }
                },
            };
            pieces.push((piece, u8::try_from(width).unwrap_or(u8::MAX)));
        }
        if pieces.iter().map(|&(_, width)| u32::from(width)).sum::<u32>() > 64 {
            return Err(self.error(format!("`{dag}` has more than 64 bits")));
        }
        pieces.retain(|&(_, width)| width != 0);
        Ok(Term::Concat(pieces))
    }

    fn not_a_term(&self, value: Value<'r>) -> Diagnostic {
        self.error(format!("`{value}` cannot stand in a rule"))
    }

    pub fn error(&self, message: String) -> Diagnostic {
        Diagnostic::error(self.span, message)
    }
}

fn split_conjunction(term: Term, rules: &mut Vec<Term>) {
    match term {
        Term::Apply(Operation::AND, both) if both.iter().all(Term::is_truth) => {
            both.into_iter().for_each(|side| split_conjunction(side, rules));
        }
        term => rules.push(term),
    }
}

fn primitive(name: &str, mut operands: Vec<Term>) -> Option<Term> {
    let kinds = match (name, &operands[..]) {
        ("this_pc" | "next_pc", []) => return Some(Term::Address(name == "next_pc")),
        ("slice", [_, low, width]) => {
            let (low, width) = (u8::try_from(low.as_number()?).ok()?, u8::try_from(width.as_number()?).ok()?);
            return (low < 64 && (1..=64).contains(&width))
                .then(|| Term::Slice(Box::new(operands.swap_remove(0)), low, width));
        }
        ("is_register", [_]) => kind::REGISTER,
        ("is_immediate", [_]) => kind::NUMBER,
        ("is_present", [_]) => kind::REGISTER | kind::NUMBER | kind::SYMBOL,
        _ => return None,
    };
    Some(Term::Is(kinds, Box::new(operands.pop()?)))
}

fn apply(operation: Operation, mut operands: Vec<Term>, detail: Option<Record<'_>>) -> Option<Term> {
    Some(match (operation, &operands[..]) {
        (Operation::SETCC, [_, _]) => {
            let condition = Condition::named(detail?.name())?;
            let outcomes = condition as u8 & (order::EQUAL | order::UNEQUAL);
            let is_ordering = outcomes != order::EQUAL && outcomes != order::UNEQUAL;
            let sign = if condition.is_signed() && is_ordering { order::SIGNED } else { 0 };
            Term::Compare(outcomes | sign, operands.try_into().ok()?)
        }
        (Operation::SEXT_INREG, [_, rest @ ..]) if rest.len() < 2 => {
            let width = rest.first().map_or_else(|| detail?.get_int("Size"), Term::as_number);
            Term::Extend(Box::new(operands.swap_remove(0)), width.filter(|width| (1..=64).contains(width))? as u8)
        }
        (Operation::XOR, [value, ones]) if value.is_truth() && ones.as_number() == Some(-1) => {
            match operands.swap_remove(0) {
                Term::Compare(order::EQUAL, sides) => Term::Compare(order::UNEQUAL, sides),
                truth => truth.equal(Term::number(0)),
            }
        }
        (Operation::ADD, [_, zero]) if zero.as_number() == Some(0) => operands.swap_remove(0),
        (Operation::AND | Operation::OR | Operation::XOR | Operation::ADD, [_, _, _, ..]) => {
            operands.into_iter().reduce(|left, right| Term::Apply(operation, vec![left, right]))?
        }
        (Operation::SELECT, [_, _, _]) => Term::Apply(operation, operands),
        (_, [_] | [_, _]) if integer::apply(operation, 64, &[1, 1][..operands.len()]).is_some() => {
            Term::Apply(operation, operands)
        }
        _ => return None,
    })
}
