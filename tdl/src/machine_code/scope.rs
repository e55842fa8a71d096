//! The variables of a form or an instruction, and the names that reach them.

use std::ops::Range;
use std::rc::Rc;

use super::shape::Shape;

/// A variable's number. The leaves of the form's operand, or the slots of the instruction, come first.
pub(super) type Variable = usize;

/// An operand inside a form or an instruction. Its leaves are consecutive variables, and so are its fields.
#[derive(Clone)]
pub(super) struct Part<'r> {
    pub shape: Rc<Shape<'r>>,
    pub first_leaf: Variable,
    pub first_field: Variable,
    /// Whether, as a plain number, it takes labels and symbols too.
    pub takes_symbols: bool,
}

/// What a name stands for.
pub(super) enum Named<'r> {
    Part(Part<'r>),
    Variable(Variable),
}

impl<'r> Part<'r> {
    pub fn leaves(&self) -> Range<Variable> {
        self.first_leaf..self.first_leaf + self.shape.leaf_count
    }

    /// Its own fields, and then those of its leaves.
    pub fn fields(&self) -> Range<Variable> {
        self.first_field..self.first_field + self.shape.field_count
    }

    pub fn field(&self, name: &str) -> Option<Variable> {
        self.shape.fields.iter().position(|field| *field == name).map(|index| self.first_field + index)
    }

    pub fn children(&self) -> impl Iterator<Item = (&'r str, Self)> {
        let (mut first_leaf, mut first_field) = (self.first_leaf, self.first_field + self.shape.fields.len());
        self.shape.children.iter().map(move |(name, shape)| {
            let child = Self { shape: shape.clone(), first_leaf, first_field, takes_symbols: true };
            (first_leaf, first_field) = (child.leaves().end, child.fields().end);
            (*name, child)
        })
    }

    /// What `path` stands for, if this part is called `name`.
    fn find(&self, name: &str, path: &str) -> Option<Named<'r>> {
        let rest = path.strip_prefix(name).filter(|_| !name.is_empty())?;
        if rest.is_empty() {
            return Some(Named::Part(self.clone()));
        }
        let rest = rest.strip_prefix(['_', '.'])?;
        self.field(rest)
            .map(Named::Variable)
            .or_else(|| self.children().find_map(|(name, child)| child.find(name, rest)))
    }
}

#[derive(Clone, Default)]
pub(super) struct Scope<'r> {
    pub parts: Vec<(&'r str, Part<'r>)>,
    /// Further names for pieces of the parts.
    pub synonyms: Vec<(&'r str, Part<'r>)>,
    pub locals: Vec<(&'r str, Variable)>,
    /// How many leaves or slots there are, and how many variables in all.
    pub leaf_count: usize,
    pub count: usize,
}

impl<'r> Scope<'r> {
    pub fn new(leaf_count: usize) -> Self {
        Self { leaf_count, count: leaf_count, ..Self::default() }
    }

    /// A part with fields of its own, over the leaves from `first_leaf` or over new ones.
    pub fn new_part(&mut self, shape: Rc<Shape<'r>>, first_leaf: Option<Variable>) -> Part<'r> {
        let first_leaf = first_leaf.unwrap_or_else(|| self.reserve(shape.leaf_count));
        Part { first_field: self.reserve(shape.field_count), first_leaf, shape, takes_symbols: true }
    }

    pub fn reserve(&mut self, count: usize) -> Variable {
        self.count += count;
        self.count - count
    }

    pub fn add_local(&mut self, name: &'r str) -> Variable {
        let variable = self.reserve(1);
        self.locals.push((name, variable));
        variable
    }

    pub fn find(&self, path: &str) -> Option<Named<'r>> {
        let parts = || self.parts.iter().chain(&self.synonyms);
        let exact = parts().find(|(name, _)| *name == path).map(|(_, part)| Named::Part(part.clone()));
        let local =
            || self.locals.iter().find(|(name, _)| *name == path).map(|&(_, variable)| Named::Variable(variable));
        exact.or_else(local).or_else(|| parts().find_map(|(name, part)| part.find(name, path)))
    }

    /// The names that a misspelt one may have been meant as.
    pub fn names(&self) -> impl Iterator<Item = &'r str> {
        self.parts.iter().chain(&self.synonyms).map(|(name, _)| *name).chain(self.locals.iter().map(|(name, _)| *name))
    }

    /// The name of the part or local that a variable belongs to.
    pub fn name_of(&self, variable: Variable) -> &'r str {
        let owns = |part: &Part<'r>| part.leaves().contains(&variable) || part.fields().contains(&variable);
        let local = self.locals.iter().find(|(_, local)| *local == variable).map(|(name, _)| *name);
        local.or_else(|| self.parts.iter().find(|(_, part)| owns(part)).map(|(name, _)| *name)).unwrap_or("value")
    }
}
