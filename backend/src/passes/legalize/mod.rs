//! Folds, shares and legalizes generic instructions, in one walk from definitions to uses.
//!
//! An instruction that the description cannot select is rewritten, and what that builds is visited in turn. A value
//! of a type that no register holds is always given by an *artifact*: an odd integer by a `trunc` of a wider one, a
//! wide one by `build_pair`, a vector by `build_vector`, a number by a `bitconvert` of its bits. Its users look through
//! the artifact, so afterwards every artifact is dead and every live instruction can be selected.

mod casts;
mod division;
mod floats;
mod known;
mod memory;
mod parts;
mod rules;
mod simplify;
mod vectors;
mod widen;

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::{Deref, DerefMut};

use rustc_hash::{FxBuildHasher, FxHashMap};
use tdl_runtime::{Operand, Operands, Operation, ValueType};

use super::abilities::{Abilities, Shape};
use super::{dead, select};
use crate::error::Result;
use crate::ir::{
    Builder, Cfg, Dominators, FAST_MATH, Flags, Function, InstructionId, Kind, Module, Outcome, Value, Values,
};

/// How many rewrites deep an instruction may come from one in the input. Only rules that undo each other get there.
const MAX_REWRITES: u32 = 64;

pub fn run(abilities: &mut Abilities<'_>, module: &Module, function: &mut Function) -> Result<()> {
    parts::split_phis(abilities, function);
    let uses = dead::remove(function, abilities.target);
    let entry = function.order[0];
    let dominators = Dominators::new(&Cfg::new(function, abilities.target), entry);
    let shared = FxHashMap::with_capacity_and_hasher(function.instruction_count(), FxBuildHasher);
    let builder = Builder::new(function, entry);
    let mut legalizer =
        Legalizer { builder, abilities, module, dominators, uses, shared, origins: FxHashMap::default() };
    legalizer.extend_loads();
    legalizer.find_narrow_extremes();
    legalizer.walk()?;
    function.resolve_phis();
    Ok(())
}

struct Legalizer<'a, 'm> {
    builder: Builder<'a>,
    abilities: &'a mut Abilities<'m>,
    module: &'a Module,
    dominators: Dominators,
    /// About how often each value is used; it steers only folds that would otherwise repeat work.
    uses: Vec<u32>,
    /// The latest pure instruction with each hash.
    shared: FxHashMap<u64, InstructionId>,
    /// For a vector that has been taken apart from a value of another type, that value.
    origins: FxHashMap<Value, Value>,
}

impl<'a> Deref for Legalizer<'a, '_> {
    type Target = Builder<'a>;

    #[inline]
    fn deref(&self) -> &Builder<'a> {
        &self.builder
    }
}

impl DerefMut for Legalizer<'_, '_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}

/// A generic instruction, taken apart.
struct Item {
    id: InstructionId,
    operation: Operation,
    /// The result's type, with integers for pointers; void if it has none.
    ty: ValueType,
    inputs: Values,
}

/// What becomes of an instruction.
enum Step {
    Keep,
    /// It goes, and this stands for its result.
    Replace(Value),
    /// It goes, and whatever was to be replaced has been.
    Remove,
}

impl Legalizer<'_, '_> {
    fn walk(&mut self) -> Result<()> {
        let mut pending = Vec::new();
        for index in 0..self.order.len() {
            let block = self.order[index];
            self.block = block;
            pending.extend(self[block].drain(..).rev().map(|id| (id, 0)));
            while let Some((id, depth)) = pending.pop() {
                let start = self[block].len();
                self.resolve_inputs(id);
                (self.location, self.flags) = (self[id].location, Flags::NONE);
                match self.visit(id, depth)? {
                    Step::Keep => self.append(id),
                    step => {
                        if let Step::Replace(new) = step {
                            self.replace_result(id, new);
                        }
                        pending.extend(self[block].drain(start..).rev().map(|id| (id, depth + 1)));
                    }
                }
            }
        }
        Ok(())
    }

    fn replace_result(&mut self, id: InstructionId, new: Value) {
        let old = self.result(id);
        self.replace(old, new);
        let (count, length) = (self.use_count(old), self.value_count());
        self.uses.resize(length, 1);
        self.uses[new.index()] = (self.uses[new.index()] + count).saturating_sub(1).max(1);
        if let Some(origin) = self.origins.get(&old).copied() {
            self.origins.insert(new, origin);
        }
    }

    fn use_count(&self, value: Value) -> u32 {
        self.uses.get(value.index()).copied().unwrap_or(1)
    }

    fn visit(&mut self, id: InstructionId, depth: u32) -> Result<Step> {
        let operation = match self[id].kind {
            Kind::Generic(Operation::BR | Operation::BRCOND) => return Ok(Step::Keep),
            Kind::Generic(operation) => operation,
            Kind::PHI => return Ok(self.phi(id)),
            _ => return Ok(Step::Keep),
        };
        let ty = self.results(id).next().map_or(ValueType::VOID, |result| self.type_of(result));
        let mut item = Item { id, operation, ty, inputs: Values::new() };
        self.input_values(id).for_each(|input| item.inputs.push(input));
        let step = if depth < MAX_REWRITES { self.step(&item)? } else { None };
        step.ok_or_else(|| select::refusal(self, self.abilities.target, id, operation))
    }

    fn step(&mut self, item: &Item) -> Result<Option<Step>> {
        if let Some(value) = self.simplify(item).or_else(|| self.apply(self.abilities.folds, item)) {
            return Ok(Some(Step::Replace(value)));
        }
        if self.is_selectable(item) || self.is_artifact(item) {
            return Ok(Some(self.keep(item)));
        }
        if self.abilities.machine.legalize(self.module, &mut self.builder, item.id)? == Outcome::Remove {
            return Ok(Some(Step::Remove));
        }
        if let Some(value) = self.apply(self.abilities.expansions, item) {
            return Ok(Some(if item.ty == ValueType::VOID { Step::Remove } else { Step::Replace(value) }));
        }
        Ok(match item.operation {
            Operation::STORE | Operation::ATOMIC_STORE => self.split_store(item).map(|()| Step::Remove),
            _ => self.rewrite_value(item).map(Step::Replace),
        })
    }

    /// The shared methods, which work at any width.
    fn rewrite_value(&mut self, item: &Item) -> Option<Value> {
        let first = self.type_of(*item.inputs.first()?);
        match item.operation {
            Operation::LOAD | Operation::ATOMIC_LOAD => self.split_load(item),
            operation if operation > Operation::LOAD => None,
            Operation::BITCAST => self.regroup(item),
            Operation::BUILD_VECTOR => self.pack_lanes(item),
            Operation::EXTRACT_ELEMENT => self.extract_lane(item),
            Operation::INSERT_ELEMENT => self.insert_lane(item),
            _ if item.ty.is_vector() => Some(self.scalarize(item)),
            Operation::SELECT | Operation::FREEZE => self.choose_by_parts(item),
            Operation::SEXT | Operation::ZEXT | Operation::ANYEXT => self.extend(item),
            Operation::TRUNC => self.truncate(item),
            Operation::SETCC => self
                .turn_comparison(item)
                .or_else(|| if first.is_float() { self.promote_float(item) } else { self.widen(item) }),
            _ if item.ty.is_float() || first.is_float() => self.legalize_float(item),
            _ => self.widen(item),
        }
    }

    fn is_selectable(&mut self, item: &Item) -> bool {
        if item.operation.0 >= Operation::FIRST_CUSTOM {
            return self.matches_pattern(item);
        }
        // Most operations are told apart by the types of their result and of their last input.
        let is_plain = item.operation < Operation::SEXT_INREG && self[item.id].flags.0 & FAST_MATH.0 == 0;
        let key = item.inputs.last().filter(|_| is_plain).map(|&last| (item.operation, item.ty, self[last].ty));
        if key.is_some_and(|key| self.abilities.plain.contains(&key)) {
            return true;
        }
        let (shape, function) = (self.shape(item), &*self.builder);
        if self.abilities.can_select(&shape) {
            self.abilities.plain.extend(key);
            return true;
        }
        let constant = |position: usize| function.constant_bits(item.inputs[position]).map(|bits| bits as i64);
        item.inputs.iter().any(|&input| function.is_leaf(input)) && self.abilities.can_select_with(&shape, constant)
    }

    fn is_artifact(&mut self, item: &Item) -> bool {
        let is_artifact = match item.operation {
            Operation::BUILD_VECTOR => true,
            _ if item.ty.is_vector() => false,
            Operation::TRUNC => !is_pair(item.ty),
            Operation::BUILD_PAIR => is_pair(item.ty),
            Operation::BITCAST => {
                item.ty.is_float() && self.type_of(item.inputs[0]) == ValueType::integer(item.ty.bits())
            }
            _ => false,
        };
        is_artifact && !self.abilities.is_legal(item.ty)
    }

    /// Keeps an instruction, unless an equal one dominates it.
    fn keep(&mut self, item: &Item) -> Step {
        let is_pure = item.operation < Operation::LOAD
            || self.abilities.target.operation(item.operation).is_some_and(|info| {
                !(info.may_load() || info.may_store() || info.has_side_effects() || info.is_convergent())
                    && self[item.id].result_count == 1
            });
        if is_pure {
            let mut hasher = FxBuildHasher.build_hasher();
            (item.operation, item.ty, self.inputs(item.id).last().and_then(|last| last.immediate())).hash(&mut hasher);
            item.inputs.iter().for_each(|input| input.hash(&mut hasher));
            let hash = hasher.finish();
            if let Some(earlier) = self.shared.insert(hash, item.id).filter(|&earlier| self.can_share(earlier, item)) {
                self.shared.insert(hash, earlier);
                self[earlier].flags.0 &= self[item.id].flags.0;
                return Step::Replace(self.result(earlier));
            }
        }
        self.learn(item);
        Step::Keep
    }

    fn can_share(&self, earlier: InstructionId, item: &Item) -> bool {
        let (old, new) = (&self[earlier], &self[item.id]);
        let is_equal = old.kind == new.kind
            && self.inputs(earlier) == self.inputs(item.id)
            && self.type_of(self.result(earlier)) == item.ty;
        is_equal
            && new.flags.contains(Flags(old.flags.0 & FAST_MATH.0))
            && old.block.is_some_and(|block| self.dominators.dominates(block, self.block))
    }

    #[inline]
    fn type_of(&self, value: Value) -> ValueType {
        self[value].ty.without_pointers()
    }

    #[inline]
    fn shape(&self, item: &Item) -> Shape {
        Shape::of(self, item.id, item.operation)
    }

    /// The same operation, with its immediates and fast-math flags, on other values.
    fn rebuild(&mut self, item: &Item, ty: ValueType, inputs: &[Value]) -> Value {
        let immediates = self.inputs(item.id)[item.inputs.len()..].iter().copied();
        let operands: Operands = inputs.iter().map(|&input| Operand::from(input)).chain(immediates).collect();
        self.flags = Flags(self[item.id].flags.0 & FAST_MATH.0);
        let value = self.value(item.operation, ty, &operands);
        self.flags = Flags::NONE;
        value
    }
}

/// Whether an integer type that no register holds is split in halves, rather than widened.
fn is_pair(ty: ValueType) -> bool {
    ty.bits() >= 64 && ty.bits().is_power_of_two()
}

/// The integer type that a narrow or odd one is widened to. `is_enough` says whether `i16` will do.
fn wider(ty: ValueType, is_enough: impl FnOnce(ValueType) -> bool) -> ValueType {
    match ty.bits() {
        ..16 if is_enough(ValueType::I16) => ValueType::I16,
        bits => ValueType::integer((bits + 1).next_power_of_two().max(32)),
    }
}
