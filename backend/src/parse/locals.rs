//! The names within a function body. A value that is used before its definition gets a stand-in, replaced later.

use rustc_hash::FxHashMap;
use tdl_runtime::ValueType;

use super::Parser;
use super::constants::mismatch;
use super::cursor::Name;
use super::instructions::Typed;
use crate::error::{Error, Location, Result};
use crate::ir::{Block, Type, Value, Values};

#[derive(Default)]
pub struct Locals<'s> {
    /// The numbers below its length; the others are in `named`.
    numbered: Vec<Local>,
    named: FxHashMap<Name<'s>, Local>,
    aggregates: Vec<(Type, Values)>,
    /// The number that the next unnamed value or block takes.
    next_number: u32,
    /// The names that were first seen in a use, and where.
    early_uses: Vec<(Name<'s>, Location)>,
    /// Whether an instruction other than a phi has a stand-in as an input.
    pub is_used_early: bool,
}

#[derive(Clone, Copy, Default)]
struct Local {
    meaning: Meaning,
    is_defined: bool,
}

#[derive(Clone, Copy, Default)]
enum Meaning {
    #[default]
    Unknown,
    Value(ValueType, Value),
    /// A position in `aggregates`.
    Aggregate(u32),
    Block(Block),
}

impl<'s> Locals<'s> {
    /// Room for about `count` numbered names.
    pub fn new(count: usize) -> Self {
        Self { numbered: vec![Local::default(); count], ..Self::default() }
    }

    #[inline(always)]
    fn entry(&mut self, name: &Name<'s>) -> &mut Local {
        match *name {
            Name::Number(number) if (number as usize) < self.numbered.len() => &mut self.numbered[number as usize],
            _ => self.named_entry(*name),
        }
    }

    #[inline(never)]
    fn named_entry(&mut self, name: Name<'s>) -> &mut Local {
        self.named.entry(name).or_default()
    }

    fn type_of(&self, meaning: Meaning) -> Type {
        match meaning {
            Meaning::Value(ty, _) => Type::Value(ty),
            Meaning::Aggregate(index) => self.aggregates[index as usize].0.clone(),
            _ => Type::Unsized("label"),
        }
    }

    fn leaves_of(&self, meaning: Meaning) -> Values {
        match meaning {
            Meaning::Value(_, value) => Values::from(&[value]),
            Meaning::Aggregate(index) => self.aggregates[index as usize].1.clone(),
            _ => Values::new(),
        }
    }

    #[inline(always)]
    fn meaning(&mut self, typed: Typed) -> Meaning {
        if let Typed::Single(ty, value) = typed {
            return Meaning::Value(ty, value);
        }
        self.aggregates.push(typed.into_parts());
        Meaning::Aggregate(self.aggregates.len() as u32 - 1)
    }

    /// Checks that every name that was used has been defined.
    pub fn finish(&mut self) -> Result<()> {
        for (name, used) in std::mem::take(&mut self.early_uses) {
            if !self.entry(&name).is_defined {
                return Err(Error::at(used, format!("`%{name}` is not defined")));
            }
        }
        Ok(())
    }
}

impl<'s> Parser<'s, '_> {
    /// Reads `%name`, a scalar or a vector.
    #[inline]
    pub(super) fn local_value(&mut self, ty: ValueType) -> Result<Value> {
        let start = self.here();
        let name = self.name()?;
        match *self.locals.entry(&name) {
            Local { meaning: Meaning::Value(found, value), is_defined: true } if found == ty => Ok(value),
            _ => Ok(self.look_up(name, &Type::Value(ty), start)?[0]),
        }
    }

    /// Reads `%name`, of any type.
    pub(super) fn local_leaves(&mut self, ty: &Type) -> Result<Values> {
        let start = self.here();
        let name = self.name()?;
        self.look_up(name, ty, start)
    }

    #[inline(never)]
    fn look_up(&mut self, name: Name<'s>, ty: &Type, start: Location) -> Result<Values> {
        let Local { meaning, is_defined } = *self.locals.entry(&name);
        self.locals.is_used_early |= !is_defined && self.block != super::body::PHI_CONSTANTS;
        if let Meaning::Unknown = meaning {
            let leaves: Values = self.leaf_types(ty).into_iter().map(|ty| self.function.new_value(ty)).collect();
            self.locals.entry(&name).meaning = self.locals.meaning(Typed::new(ty.clone(), leaves.clone()));
            self.locals.early_uses.push((name, start));
            return Ok(leaves);
        }
        let found = self.locals.type_of(meaning);
        if found == *ty { Ok(self.locals.leaves_of(meaning)) } else { Err(mismatch(start, ty, &found)) }
    }

    /// The types of the scalars and vectors that make up a value.
    pub(super) fn leaf_types(&self, ty: &Type) -> smallvec::SmallVec<ValueType, 4> {
        match ty {
            Type::Value(_) => ty.value().into_iter().collect(),
            _ => self.input.module.layout.leaves(ty).into_iter().map(|leaf| leaf.1).collect(),
        }
    }

    /// Reads `%name`, a block.
    pub(super) fn block_name(&mut self) -> Result<Block> {
        let start = self.here();
        if self.peek() != b'%' {
            return Err(self.expected("a block"));
        }
        let name = self.name()?;
        match self.locals.entry(&name).meaning {
            Meaning::Block(block) => Ok(block),
            Meaning::Unknown => {
                let block = self.function.new_block();
                self.locals.entry(&name).meaning = Meaning::Block(block);
                self.locals.early_uses.push((name, start));
                Ok(block)
            }
            _ => Err(Error::at(start, format!("`%{name}` is not a block"))),
        }
    }

    /// Marks a name, or the next number, as defined, and gives what its earlier uses took it for.
    #[inline(always)]
    fn claim(&mut self, name: Option<Name<'s>>) -> Result<(Name<'s>, Meaning)> {
        let name = name.unwrap_or(Name::Number(self.locals.next_number));
        if let Name::Number(number) = name {
            self.locals.next_number = number + 1;
        }
        let local = self.locals.entry(&name);
        let meaning = local.meaning;
        if std::mem::replace(&mut local.is_defined, true) {
            return Err(self.invalid(format!("`%{name}` is defined twice")));
        }
        Ok((name, meaning))
    }

    #[inline]
    pub(super) fn define_value(&mut self, name: Option<Name<'s>>, typed: Typed) -> Result<()> {
        let (name, earlier) = self.claim(name)?;
        let meaning = self.locals.meaning(typed);
        self.locals.entry(&name).meaning = meaning;
        if let Meaning::Unknown = earlier { Ok(()) } else { self.replace_stand_ins(name, earlier, meaning) }
    }

    fn replace_stand_ins(&mut self, name: Name<'s>, earlier: Meaning, meaning: Meaning) -> Result<()> {
        let [used, ty] = [earlier, meaning].map(|meaning| self.locals.type_of(meaning));
        if used != ty {
            return Err(self.invalid(format!("`%{name}` has type `{ty}`, but is used as `{used}`")));
        }
        for (stand_in, value) in self.locals.leaves_of(earlier).into_iter().zip(self.locals.leaves_of(meaning)) {
            self.function.replace(stand_in, value);
        }
        Ok(())
    }

    pub(super) fn define_block(&mut self, name: Option<Name<'s>>) -> Result<Block> {
        let (name, earlier) = self.claim(name)?;
        let block = match earlier {
            Meaning::Block(block) => block,
            Meaning::Unknown => self.function.new_block(),
            _ => return Err(self.invalid(format!("`%{name}` is a block, but is used as a value"))),
        };
        self.locals.entry(&name).meaning = Meaning::Block(block);
        Ok(block)
    }
}
