//! The folds that no rule can state, since they hold at every width or rest on known bits: constants, chains of
//! casts, masks that change nothing, and lanes of vectors that were just built.

use smallvec::SmallVec;
use tdl_runtime::{Condition, Operation, ValueType, integer};

use super::known::is_tracked;
use super::{Item, Legalizer, Shape};
use crate::float;
use crate::ir::{DenormalKind, Flags, Value, Values};

impl Legalizer<'_, '_> {
    /// A simpler value for an instruction, if there is one.
    #[inline]
    pub(super) fn simplify(&mut self, item: &Item) -> Option<Value> {
        if item.operation >= Operation::LOAD {
            return None;
        }
        let (first, last) = (*item.inputs.first()?, *item.inputs.last()?);
        match item.operation {
            Operation::BUILD_VECTOR => return self.rejoin_lanes(item),
            Operation::EXTRACT_ELEMENT => return self.known_lane(item),
            Operation::BITCAST => return self.simplify_bitcast(item),
            Operation::SELECT => return self.known_choice(item),
            Operation::INSERT_ELEMENT => return None,
            _ if item.ty.is_vector() => return None,
            _ => {}
        }
        if self.is_leaf(first)
            && let Some(value) = self.fold_leaves(item)
        {
            return Some(value);
        }
        match item.operation {
            Operation::TRUNC => self.simplify_truncation(item),
            Operation::ZEXT | Operation::SEXT | Operation::ANYEXT => self.simplify_extension(item),
            Operation::SEXT_INREG => (self.signed_width(first) <= self.shape(item).detail).then_some(first),
            Operation::AND => self.redundant_mask(first, last).or_else(|| self.redundant_mask(last, first)),
            Operation::SRL
                if is_tracked(item.ty)
                    && self.constant_bits(last).is_some_and(|count| count >= self.unsigned_width(first).into()) =>
            {
                Some(self.constant(item.ty, 0))
            }
            Operation::SHL
            | Operation::SRL
            | Operation::SRA
            | Operation::ROTL
            | Operation::ROTR
            | Operation::FSHL
            | Operation::FSHR => self.simplify_shift(item),
            Operation::UDIV | Operation::UREM | Operation::SDIV | Operation::SREM => self.divide_by_constant(item),
            Operation::SETCC => self.simplify_comparison(item),
            _ => None,
        }
    }

    /// Folds an operation whose first input is a leaf.
    fn fold_leaves(&mut self, item: &Item) -> Option<Value> {
        let (source, ty) = (self.type_of(item.inputs[0]), item.ty);
        if self.is_undefined(item.inputs[0]) {
            return match item.operation {
                Operation::TRUNC | Operation::ANYEXT => Some(self.undefined(ty)),
                Operation::ZEXT
                | Operation::SEXT
                | Operation::FREEZE
                | Operation::SRL
                | Operation::SRA
                | Operation::SHL => Some(self.constant(ty, 0)),
                _ => None,
            };
        }
        let bits: SmallVec<u128, 3> =
            item.inputs.iter().map(|&input| self.constant_bits(input)).collect::<Option<_>>()?;
        let (number, detail) = (|| float::to_double(bits[0], source), self.shape(item).detail);
        let reads_numbers = matches!(item.operation, Operation::SETCC | Operation::FP_EXTEND | Operation::FP_ROUND);
        if reads_numbers && source.is_float() && bits.iter().any(|&bits| self.may_flush_input(bits, source)) {
            return None;
        }
        let is_exact = |magnitude: u128| magnitude < 1 << 53;
        let result = match item.operation {
            Operation::ZEXT | Operation::ANYEXT | Operation::TRUNC | Operation::FREEZE => bits[0],
            Operation::SEXT => integer::signed(bits[0], source.bits()) as u128,
            Operation::SEXT_INREG => integer::signed(bits[0], detail) as u128,
            Operation::BUILD_PAIR => bits[0] | bits[1] << source.bits(),
            Operation::SETCC if source.is_float() => {
                self.condition(item.id).holds(number().partial_cmp(&float::to_double(bits[1], source))).into()
            }
            Operation::SETCC => integer::compare(self.condition(item.id), source.bits(), bits[0], bits[1]).into(),
            Operation::FNEG => bits[0] ^ float::sign_bit(ty),
            Operation::FABS => bits[0] & !float::sign_bit(ty),
            Operation::FP_EXTEND | Operation::FP_ROUND if !number().is_nan() => float::nearest(number(), ty),
            Operation::UINT_TO_FP if is_exact(bits[0]) => float::nearest(bits[0] as f64, ty),
            Operation::SINT_TO_FP if is_exact(integer::signed(bits[0], source.bits()).unsigned_abs()) => {
                float::nearest(integer::signed(bits[0], source.bits()) as f64, ty)
            }
            operation if ty.is_integer() && source == ty => integer::apply(operation, ty.bits(), &bits)?,
            _ => return None,
        };
        Some(self.constant(ty, result))
    }

    /// Whether `bits` is a denormal of type `ty` that the function's input mode may treat as zero.
    fn may_flush_input(&self, bits: u128, ty: ValueType) -> bool {
        let is_denormal = (1..1 << float::fraction_bits(ty)).contains(&(bits & !float::sign_bit(ty)));
        is_denormal
            && self
                .module
                .global(self.symbol)
                .is_some_and(|global| global.denormal_modes.get(ty).input != DenormalKind::Ieee)
    }

    fn known_choice(&mut self, item: &Item) -> Option<Value> {
        let [condition, if_true, if_false] = item.inputs[..] else { return None };
        match self.constant_bits(condition) {
            Some(bit) => Some(if bit != 0 { if_true } else { if_false }),
            None if if_true == if_false || self.is_undefined(if_false) || self.is_undefined(condition) => Some(if_true),
            None => self.is_undefined(if_true).then_some(if_false),
        }
    }

    fn redundant_mask(&mut self, value: Value, mask: Value) -> Option<Value> {
        let (mask, ones) = (self.integer(mask)? as u64, self.possible_ones(value));
        if ones & mask == 0 {
            Some(self.builder.splat_constant(self.builder[value].ty, 0))
        } else {
            (ones & !mask == 0).then_some(value)
        }
    }

    /// Gives a shift the type of count that the target takes, which is `i32` unless only the value's own is selected.
    fn simplify_shift(&mut self, item: &Item) -> Option<Value> {
        let (mut inputs, last) = (Values::from(&item.inputs[..]), item.inputs.len() - 1);
        let is_modular = !matches!(item.operation, Operation::SHL | Operation::SRL | Operation::SRA);
        if let Some(count) = self.constant_bits(inputs[last]) {
            let reduced = count % u128::from(item.ty.bits());
            if reduced == 0 || (count != reduced && !is_modular) {
                return Some(inputs[usize::from(item.operation == Operation::FSHR)]);
            }
            if count != reduced {
                inputs[last] = self.constant(ValueType::I32, reduced);
                return Some(self.rebuild(item, item.ty, &inputs));
            }
        }
        if self.abilities.plain.contains(&(item.operation, item.ty, ValueType::I32))
            && self[inputs[last]].ty == ValueType::I32
        {
            return None;
        }
        let mut shape = self.shape(item);
        let mut takes = |count| {
            shape.operands[last] = count;
            self.abilities.can_select(&shape)
        };
        let wanted = if item.ty != ValueType::I32 && !takes(ValueType::I32) && takes(item.ty) {
            item.ty
        } else {
            ValueType::I32
        };
        if self.type_of(inputs[last]) == wanted || (is_modular && !item.ty.bits().is_power_of_two()) {
            return None;
        }
        inputs[last] = self.resize(Operation::ZEXT, inputs[last], wanted);
        self.flags = self[item.id].flags;
        Some(self.operation(item.operation, item.ty, &inputs))
    }

    /// Decides a comparison that the known bits settle, and puts a constant on the right.
    fn simplify_comparison(&mut self, item: &Item) -> Option<Value> {
        let (condition, [left, right]) = (self.condition(item.id), [item.inputs[0], item.inputs[1]]);
        if matches!(condition, Condition::False | Condition::True) {
            return Some(self.constant(item.ty, (condition == Condition::True).into()));
        }
        let Some(bound) = self.constant_bits(right) else {
            let swapped = Shape { detail: condition.swapped() as u32, ..self.shape(item) };
            self.flags = self[item.id].flags;
            let swaps = self.constant_bits(left).is_some() && self.abilities.can_select(&swapped);
            let value = swaps.then(|| self.compare(condition.swapped(), right, left));
            self.flags = Flags::NONE;
            return value;
        };
        let (ty, ones) = (self.type_of(left), u128::from(self.possible_ones(left)));
        if !is_tracked(ty) || (condition.is_signed() && ones & float::sign_bit(ty) != 0) {
            return None;
        }
        // The value lies between zero and `ones`, and a relation that holds at both ends holds between them.
        let [lowest, highest] = [0, ones].map(|end| integer::compare(condition, ty.bits(), end, bound));
        let is_settled = if condition.swapped() == condition { bound & !ones != 0 } else { lowest == highest };
        is_settled.then(|| self.constant(item.ty, lowest.into()))
    }

    fn simplify_truncation(&mut self, item: &Item) -> Option<Value> {
        let (operation, id) = self.producer(item.inputs[0])?;
        let (ty, is_cast) = (item.ty, (Operation::SEXT..=Operation::TRUNC).contains(&operation));
        if !is_cast && operation != Operation::BUILD_PAIR {
            return None;
        }
        let inner = self.input(id, 0);
        let inner_type = self.type_of(inner);
        let folds = match inner_type.bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => is_cast && self.abilities.has(operation, ty, &[inner_type]),
            std::cmp::Ordering::Equal => true,
            std::cmp::Ordering::Greater => {
                let is_held = self.abilities.is_legal(ty) && self.abilities.is_legal(self.type_of(item.inputs[0]));
                !is_held || operation != Operation::TRUNC || self.abilities.has(Operation::TRUNC, ty, &[inner_type])
            }
        };
        folds.then(|| self.resize(operation, inner, ty))
    }

    fn simplify_extension(&mut self, item: &Item) -> Option<Value> {
        if self.type_of(item.inputs[0]) == item.ty {
            // A load has taken the extension over.
            return Some(item.inputs[0]);
        }
        let (operation, id) = self
            .producer(item.inputs[0])
            .filter(|producer| (Operation::SEXT..=Operation::TRUNC).contains(&producer.0))?;
        let (inner, middle) = (self.input(id, 0), self.type_of(item.inputs[0]).bits());
        let inner_type = self.type_of(inner);
        let combined = match (item.operation, operation) {
            (Operation::ZEXT, Operation::TRUNC) if self.unsigned_width(inner) > middle => return None,
            (Operation::SEXT, Operation::TRUNC) if self.signed_width(inner) > middle => return None,
            (outer, Operation::TRUNC) => outer,
            (Operation::ANYEXT, _) | (_, Operation::ZEXT) | (Operation::SEXT, Operation::SEXT) => operation,
            _ => return None,
        };
        let direct = if inner_type.bits() > item.ty.bits() { Operation::TRUNC } else { combined };
        (inner_type == item.ty || self.abilities.has(direct, item.ty, &[inner_type]))
            .then(|| self.resize(combined, inner, item.ty))
    }

    fn simplify_bitcast(&mut self, item: &Item) -> Option<Value> {
        let (source, ty) = (item.inputs[0], item.ty);
        if self.is_undefined(source) {
            return Some(self.undefined(ty));
        }
        if let Some(bits) = self.packed_constant(source).filter(|_| !ty.is_vector()) {
            return Some(self.constant(ty, bits));
        }
        let cast = self.produced_by(source, Operation::BITCAST).map(|id| self.input(id, 0));
        let inner = self.resolve(cast.or_else(|| self.origins.get(&source).copied()).unwrap_or(source));
        let inner_type = self.type_of(inner);
        let is_available = cast.is_some()
            || self[inner]
                .definition
                .and_then(|id| self[id].block)
                .is_none_or(|block| self.dominators.dominates(block, self.block));
        let is_better = inner_type == ty
            || (inner != source
                && (self.abilities.has(Operation::BITCAST, ty, &[inner_type])
                    || (cast.is_some() && !self.abilities.is_legal(self.type_of(source)))));
        (is_available && is_better).then(|| self.bitcast(inner, ty))
    }

    /// The bits of a constant scalar, or of a constant vector of up to 128 bits.
    fn packed_constant(&self, value: Value) -> Option<u128> {
        let Some(id) = self.produced_by(value, Operation::BUILD_VECTOR) else { return self.constant_bits(value) };
        let width = self[value].ty.element_bits();
        let lanes = self
            .input_values(id)
            .zip(0..)
            .map(|(lane, index)| Some(self.constant_bits(lane)?.unbounded_shl(index * width)));
        lanes.sum::<Option<u128>>().filter(|_| self[value].ty.bits() <= 128)
    }

    fn known_lane(&mut self, item: &Item) -> Option<Value> {
        let (vector, index) = (item.inputs[0], self.constant_bits(item.inputs[1]));
        if self.is_undefined(vector) || index.is_some_and(|index| index >= self[vector].ty.lanes().into()) {
            return Some(self.undefined(item.ty));
        }
        Some(self.input(self.produced_by(vector, Operation::BUILD_VECTOR)?, index? as usize))
    }

    /// The vector whose lanes are being put together again, in their order.
    fn rejoin_lanes(&mut self, item: &Item) -> Option<Value> {
        if item.inputs.iter().all(|&lane| self.is_undefined(lane)) {
            return Some(self.undefined(item.ty));
        }
        let source = |(index, &lane): (usize, &Value)| {
            let id = self.produced_by(lane, Operation::EXTRACT_ELEMENT)?;
            (self.integer(self.input(id, 1)) == Some(index as i64)).then(|| self.input(id, 0))
        };
        let mut sources = item.inputs.iter().enumerate().map(source);
        let vector = sources.next()??;
        (self.type_of(vector) == item.ty && sources.all(|other| other == Some(vector))).then_some(vector)
    }

    /// A value with all but its lowest bits cleared.
    pub(super) fn keep_low(&mut self, value: Value, bits: u32) -> Value {
        self.with_constant(Operation::AND, value, integer::truncate(u128::MAX, bits))
    }
}
