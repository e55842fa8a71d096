//! Reads one form of an operand: its variables, its text and its rules.

use std::rc::Rc;

use tdl_runtime::machine_code::rows::{Number, RelocationRow, kind, sign};
use tdl_runtime::table::List;
use tdl_runtime::{Operand, Operation, Predicate};

use super::Compiler;
use super::routine::Mode;
use super::scope::{Named, Part, Scope, Variable};
use super::shape::{Plain, Shape};
use super::template::{self, Token};
use super::term::{Term, TermReader, Trailing, low_bits};
use crate::diagnostic::Diagnostic;
use crate::model::defs_in;
use crate::records::{Record, Value};

/// A piece of a text.
#[derive(Clone)]
pub(super) enum Piece<'r> {
    Literal(String),
    /// With the modifier that LLVM passes to a print method.
    Operand(Part<'r>, String),
    /// The operands after the declared ones.
    Rest,
}

/// What a form for labels and symbols adds.
pub(super) struct Symbolic {
    /// The variable that holds the address, and the rule that works the operand's number out from it.
    pub target: Variable,
    pub resolved: Term,
    pub is_relative: bool,
    pub relocations: List<RelocationRow>,
}

pub(super) struct Form<'r> {
    pub record: Record<'r>,
    pub scope: Scope<'r>,
    /// The printed text first.
    pub texts: Vec<Vec<Piece<'r>>>,
    pub rules: Vec<Term>,
    /// Further rules for the printer and parser, and for the encoder and decoder: sliced variables have no other bits.
    pub text_limits: Vec<Term>,
    pub bits_limits: Vec<Term>,
    pub predicates: Vec<Predicate>,
    /// By [`Mode`].
    uses: [bool; 4],
    /// The operand's own fields that this form has.
    pub fields: Vec<(&'r str, Variable)>,
    pub trailing: Vec<Trailing>,
    /// The leaves that it does not mention.
    pub absent: Vec<Variable>,
    pub symbolic: Option<Symbolic>,
}

impl Form<'_> {
    pub fn is_for(&self, mode: Mode) -> bool {
        self.uses[mode as usize]
    }

    /// What the form is, if it only hands its value on to a plain operand.
    pub fn as_plain(&self, mode: Mode) -> Option<Plain> {
        let [(_, part)] = &self.scope.parts[..] else { return None };
        let is_bare =
            self.rules.is_empty() && self.predicates.is_empty() && self.symbolic.is_none() && self.absent.is_empty();
        let is_same = !mode.is_text() && part.shape.forms.is_empty() && part.shape.hook(mode).is_none();
        (is_bare && is_same && part.shape.plain != Plain::Group && self.scope.locals.len() <= 1)
            .then_some(part.shape.plain)
    }
}

/// Which of the four tools take the form that `record` is.
pub(super) fn uses_of(record: Record<'_>) -> Result<[bool; 4], Diagnostic> {
    let uses = record.def("Use")?;
    Ok([uses.bit("Prints")?, uses.bit("Parses")?, uses.bit("Encodes")?, uses.bit("Decodes")?])
}

/// Finds the operands that a text names.
pub(super) fn pieces<'r>(text: &str, scope: &Scope<'r>, record: Record<'r>) -> Result<Vec<Piece<'r>>, Diagnostic> {
    let mut pieces = Vec::new();
    for token in template::tokens(text) {
        let piece = match token {
            Token::Literal(literal) => {
                if let Some(Piece::Literal(before)) = pieces.last_mut() {
                    before.push_str(literal);
                    continue;
                }
                Piece::Literal(literal.into())
            }
            Token::Operand("variable_ops", _) => Piece::Rest,
            Token::Operand(name, modifier) => match scope.find(name) {
                Some(Named::Part(part)) => Piece::Operand(part, modifier.into()),
                _ => {
                    let error = record.error(format!("the text has `${name}`, which is no operand here"));
                    return Err(error
                        .label(record.field_span("AsmString"), "the text is set here")
                        .suggest(name, scope.names()));
                }
            },
        };
        pieces.push(piece);
    }
    Ok(pieces)
}

/// The texts that a record's `AsmString` stands for.
pub(super) fn texts_of(record: Record<'_>, first_only: bool) -> Result<Vec<String>, Diagnostic> {
    let written = record.get_string("AsmString").unwrap_or_default();
    template::alternatives(written, first_only)
        .map_err(|problem| record.error(format!("in the text {written:?}, {problem}")))
}

impl<'r> Compiler<'_, 'r> {
    /// Adds a record's `Parts` to a scope. One that is named as a part that is there gives that another type.
    pub(super) fn add_parts(&mut self, scope: &mut Scope<'r>, record: Record<'r>) -> Result<(), Diagnostic> {
        for (value, name) in record.get_dag("Parts").into_iter().flat_map(|parts| parts.arguments()) {
            let name = name.ok_or_else(|| record.error(format!("part `{value}` has no name")))?;
            let shape = self.shape_of(value, record)?;
            let known = scope.parts.iter().position(|(other, _)| *other == name);
            if known.is_some_and(|index| scope.parts[index].1.shape.leaf_count != shape.leaf_count) {
                return Err(record.error(format!("`{value}` and `${name}` differ in their number of leaves")));
            }
            let mut part = scope.new_part(shape, known.map(|index| scope.parts[index].1.first_leaf));
            part.takes_symbols = part.shape.number.sign == sign::LOOSE;
            match known {
                Some(index) => scope.parts[index].1 = part,
                None => scope.parts.push((name, part)),
            }
        }
        Ok(())
    }

    pub(super) fn form(
        &mut self,
        shape: &Shape<'r>,
        declared: &[&'r str],
        record: Record<'r>,
    ) -> Result<Form<'r>, Diagnostic> {
        let is_symbolic = record.is_a("Symbolic");
        if is_symbolic && shape.plain == Plain::Group {
            return Err(record.error("a `Symbolic` form belongs to one leaf, not to a structured operand"));
        }
        let mut scope = self.own_scope(shape);
        self.add_parts(&mut scope, record)?;
        let own: Vec<_> = ["bits"].iter().chain(declared).map(|&name| (name, scope.add_local(name))).collect();
        let target = is_symbolic.then(|| scope.add_local("target"));

        let mut reader = TermReader::new(self.model, &mut scope, record.span());
        let mut rules = Vec::new();
        reader.rules(record, &mut rules)?;
        let resolved = target.map(|_| reader.term((Value::Dag(record.dag("Resolved")?), None))).transpose()?;
        reader.check_names()?;
        let trailing = reader.trailing;

        let mut form = Form {
            record,
            scope,
            texts: Vec::new(),
            rules,
            text_limits: Vec::new(),
            bits_limits: Vec::new(),
            predicates: self.model.features.predicates_of(record),
            uses: uses_of(record)?,
            fields: Vec::new(),
            trailing,
            absent: Vec::new(),
            symbolic: None,
        };
        if let Some((target, resolved)) = target.zip(resolved) {
            let is_relative = resolved.any(&mut |term| matches!(term, Term::Address(_)));
            let relocations = self.relocations(record)?;
            form.symbolic =
                Some(Symbolic { target, resolved: Term::Variable(0).equal(resolved), is_relative, relocations });
            form.uses[Mode::Decode as usize] = false;
        }
        form.settle_value(shape);
        form.read_texts(shape)?;
        form.drop_unmentioned(shape);
        form.find_fields(&own, shape);
        form.limit_slices();
        Ok(form)
    }

    /// The scope of a form before its own parts: the leaves, or `$value`.
    fn own_scope(&mut self, shape: &Shape<'r>) -> Scope<'r> {
        let mut scope = Scope::new(shape.leaf_count);
        let mut first_leaf = 0;
        let value = (shape.plain != Plain::Group)
            .then(|| ("value", Rc::new(Shape::plain(shape.record, shape.plain, shape.number))));
        for (name, inner) in shape.children.iter().cloned().chain(value) {
            let mut part = scope.new_part(inner, Some(first_leaf));
            part.takes_symbols = shape.plain == Plain::Group;
            first_leaf = part.leaves().end;
            scope.parts.push((name, part));
        }
        scope
    }

    fn relocations(&mut self, form: Record<'r>) -> Result<List<RelocationRow>, Diagnostic> {
        let mut rows = Vec::new();
        for record in defs_in(form, "Relocations") {
            let number = |field| {
                u32::try_from(record.int(field)?).map_err(|_| record.error(format!("`{field}` is out of range")))
            };
            let (suffix, refers_to_instruction) =
                (self.table.text(record.string("Suffix")?), record.bit("RefersToInstruction")?);
            rows.push(RelocationRow {
                kind: number("Type")?,
                suffix,
                offset: number("Offset")?,
                refers_to_instruction,
            });
        }
        Ok(self.table.list(&rows))
    }
}

impl<'r> Form<'r> {
    /// Whether a rule says something of a variable other than whether it is present.
    pub fn mentions(&self, variable: Variable) -> bool {
        fn mentions(term: &Term, variable: Variable) -> bool {
            let asks_presence = matches!(term, Term::Is(kinds, _) if kinds.count_ones() > 1);
            *term == Term::Variable(variable) || (!asks_presence && term.any_operand(|inner| mentions(inner, variable)))
        }
        self.rules.iter().any(|rule| mentions(rule, variable))
    }

    fn is_in_text(&self, variable: Variable) -> bool {
        self.texts
            .iter()
            .flatten()
            .any(|piece| matches!(piece, Piece::Operand(part, _) if part.leaves().contains(&variable)))
    }

    /// Decides whether an untyped `$value` is a number or a register, and writes its constants as the operand holds them.
    fn settle_value(&mut self, shape: &Shape<'r>) {
        if shape.plain == Plain::Group {
            return;
        }
        let value = Term::Variable(0);
        let mut computes = |term: &Term| match term {
            Term::Is(kinds, inner) => *kinds == kind::NUMBER && **inner == value,
            Term::Compare(_, sides)
                if sides.iter().any(|side| matches!(side, Term::Constant(Operand::Register(_)))) =>
            {
                false
            }
            _ => term.any_operand(|operand| *operand == value),
        };
        let is_number = self.symbolic.is_some() || self.rules.iter().any(|rule| rule.any(&mut computes));
        let part = &mut self.scope.parts[0].1;
        if is_number && part.shape.record == shape.record {
            part.shape = Rc::new(Shape::plain(shape.record, Plain::Value(shape.number, kind::NUMBER), shape.number));
        }
        for rule in &mut self.rules {
            if let Term::Compare(_, sides) = rule
                && let [Term::Variable(0), Term::Constant(Operand::Immediate(constant))] = &mut **sides
                && shape.number.sign == sign::ANY
            {
                *constant = shape.number.fit(*constant).unwrap_or(*constant);
            }
        }
    }

    fn read_texts(&mut self, shape: &Shape<'r>) -> Result<(), Diagnostic> {
        for text in texts_of(self.record, false)? {
            self.texts.push(pieces(&text, &self.scope, self.record)?);
        }
        let Some(symbolic) = &self.symbolic else { return Ok(()) };
        // A branch may go to a label that is named as a register, but a wrong register must not pass for a symbol.
        let takes_any_name = symbolic.is_relative && !matches!(shape.plain, Plain::Register(_));
        let kinds = if takes_any_name { kind::SYMBOL | kind::ANY_NAME } else { kind::SYMBOL };
        let kinds = if self.record.is_a("Distance") { kinds | kind::DISTANCE } else { kinds };
        for piece in self.texts.iter_mut().flatten() {
            if let Piece::Operand(part, _) = piece {
                let any = Number { width: 64, sign: sign::LOOSE, ..Number::default() };
                (part.shape, part.takes_symbols) =
                    (Rc::new(Shape::plain(self.record, Plain::Value(any, kinds), any)), true);
            }
        }
        Ok(())
    }

    fn drop_unmentioned(&mut self, shape: &Shape<'r>) {
        let declared = self.record.get_dag("Parts");
        let is_typed = |name| declared.is_some_and(|parts| parts.arguments().any(|(_, other)| other == Some(name)));
        let is_mentioned = |name, part: &Part<'r>| {
            is_typed(name)
                || part
                    .leaves()
                    .chain(part.fields())
                    .any(|variable| self.mentions(variable) || self.is_in_text(variable))
        };
        let (kept, dropped): (Vec<_>, Vec<_>) =
            self.scope.parts.iter().cloned().partition(|(name, part)| is_mentioned(name, part));
        // A form that is only printed may hide a number, since nothing has to get it back.
        let hides_number = self.uses == [true, false, false, false] && matches!(shape.plain, Plain::Value(..));
        if self.symbolic.is_none() {
            self.absent = dropped.iter().flat_map(|(_, part)| part.leaves()).filter(|_| !hides_number).collect();
            self.scope.parts = kept;
        }
    }

    /// A field that the rules leave alone is that of `$value`.
    fn find_fields(&mut self, own: &[(&'r str, Variable)], shape: &Shape<'r>) {
        self.fields = own.iter().copied().filter(|&(_, variable)| self.mentions(variable)).collect();
        let Some((_, value)) =
            self.scope.parts.first().filter(|(name, _)| *name == "value" && shape.plain != Plain::Group)
        else {
            return;
        };
        let feeds_a_field = |variable| {
            let feeds = |rule: &&Term| rule.sides().is_some() && rule.any_variable(|other| other == variable);
            self.rules
                .iter()
                .filter(feeds)
                .any(|rule| rule.any_variable(|other| own.iter().any(|field| field.1 == other)))
        };
        for (&name, variable) in value.shape.fields.iter().zip(value.fields()) {
            let is_taken = feeds_a_field(variable) || (name == "bits" && !self.trailing.is_empty());
            if !is_taken && self.fields.iter().all(|(other, _)| *other != name) {
                self.fields.push((name, variable));
            }
        }
    }

    /// A variable that equations only take slices of must have no other bits, or those would be lost.
    fn limit_slices(&mut self) {
        let (mut covered, mut is_whole) = (vec![0; self.scope.count], vec![false; self.scope.count]);
        let is_link = |sides: &&[Term; 2]| sides.iter().all(|side| side.any_variable(|_| true));
        for side in self.rules.iter().filter_map(Term::sides).filter(is_link).flatten() {
            note_slices(side, &mut covered, &mut is_whole);
        }
        for (variable, &bits) in
            covered.iter().enumerate().filter(|&(variable, &bits)| bits != 0 && !is_whole[variable])
        {
            let others = Term::Apply(Operation::AND, vec![Term::Variable(variable), Term::number(!bits as i64)]);
            let limit = others.equal(Term::number(0));
            let is_field = |field| self.mentions(field) || self.fields.iter().any(|&(_, own)| own == field);
            let part = self.scope.parts.iter().find(|(_, part)| part.leaves().contains(&variable));
            let is_encoded = part.is_some_and(|(_, part)| part.fields().any(is_field));
            if !self.is_in_text(variable) {
                self.text_limits.push(limit.clone());
            }
            if !(is_encoded && self.is_in_text(variable)) {
                self.bits_limits.push(limit);
            }
        }
    }
}

/// Notes the bits that a side of an equation takes of each variable, and the variables that it uses in any other way.
fn note_slices(term: &Term, covered: &mut [u64], is_whole: &mut [bool]) {
    match term {
        Term::Slice(inner, low, width) => match **inner {
            Term::Variable(variable) => covered[variable] |= low_bits(*width) << low,
            _ => term.mark_variables(is_whole),
        },
        Term::Concat(pieces) => {
            pieces.iter().flat_map(|(piece, _)| piece).for_each(|piece| note_slices(piece, covered, is_whole));
        }
        _ => term.mark_variables(is_whole),
    }
}
