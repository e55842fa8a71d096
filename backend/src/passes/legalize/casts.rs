//! Legalizes extensions, truncations and casts between types of one size.

use tdl_runtime::{Condition, Operand, Operation, ValueType};

use super::{Item, Legalizer, is_pair, wider};
use crate::ir::{Value, Values};

impl Legalizer<'_, '_> {
    pub(super) fn extend(&mut self, item: &Item) -> Option<Value> {
        let (operation, source, to) = (item.operation, item.inputs[0], item.ty);
        let from = self.type_of(source);
        if !self.abilities.is_legal(to) && !is_pair(to) {
            let wide = wider(to, |wide| self.abilities.is_legal(wide));
            let extended = self.operation(operation, wide, &[source]);
            return Some(self.operation(Operation::TRUNC, to, &[extended]));
        }
        if let Some(artifact) = self.produced_by(source, Operation::TRUNC).filter(|_| !self.abilities.is_legal(from)) {
            let mut holder = self.input(artifact, 0);
            // The bits are put right in the narrowest type that the target computes in.
            let word = ValueType::integer(from.bits().next_power_of_two().max(32).min(to.bits()));
            if operation != Operation::ANYEXT {
                holder = self.resize(Operation::ANYEXT, holder, word);
                holder = self.extend_in_place(operation, holder, from.bits());
            }
            return Some(self.resize(operation, holder, to));
        }
        if from == ValueType::I1 {
            let [if_true, if_false] =
                [if operation == Operation::SEXT { u128::MAX } else { 1 }, 0].map(|bits| self.constant(to, bits));
            return Some(self.select(source, if_true, if_false));
        }
        if is_pair(to)
            && (from.bits() < to.bits() / 2
                || !self.abilities.is_legal(to)
                || self.abilities.has(Operation::BUILD_PAIR, to, &[from, from]))
        {
            let half = ValueType::integer(to.bits() / 2);
            let low = self.resize(operation, source, half);
            if half != from {
                return Some(self.operation(operation, to, &[low]));
            }
            let high = match operation {
                Operation::SEXT => self.sign_fill(low),
                Operation::ZEXT => self.constant(half, 0),
                _ => self.undefined(half),
            };
            return Some(self.operation(Operation::BUILD_PAIR, to, &[low, high]));
        }
        if operation == Operation::ANYEXT {
            return self.abilities.has(Operation::ZEXT, to, &[from]).then(|| self.resize(Operation::ZEXT, source, to));
        }
        let holder = self.operation(Operation::ANYEXT, to, &[source]);
        Some(self.extend_in_place(operation, holder, from.bits()))
    }

    fn extend_in_place(&mut self, operation: Operation, holder: Value, bits: u32) -> Value {
        match operation {
            Operation::SEXT => self.builder.value(
                Operation::SEXT_INREG,
                self.builder[holder].ty,
                &[holder.into(), Operand::Immediate(bits.into())],
            ),
            _ => self.keep_low(holder, bits),
        }
    }

    pub(super) fn truncate(&mut self, item: &Item) -> Option<Value> {
        let (source, to) = (item.inputs[0], item.ty);
        let from = self.type_of(source);
        if from.bits() > 32 && to.bits() < 32 {
            let word = self.resize(Operation::ANYEXT, source, ValueType::I32);
            return Some(self.resize(Operation::ANYEXT, word, to));
        }
        let bit = (to == ValueType::I1).then(|| self.keep_low(source, 1))?;
        Some(self.compare_constant(Condition::Ne, bit, 0))
    }

    /// A `bitconvert`, through the lanes of its vectors.
    pub(super) fn regroup(&mut self, item: &Item) -> Option<Value> {
        let (source, to) = (item.inputs[0], item.ty);
        let (from, integer) = (self.type_of(source), ValueType::integer(to.bits().min(128)));
        let is_built = self.produced_by(source, Operation::BUILD_VECTOR).is_some();

        if !from.is_vector() && !to.is_vector() {
            let bits = (from != integer && to != integer).then(|| self.bitcast(source, integer))?;
            return Some(self.bitcast(bits, to));
        }
        let result = match self.regroup_by_pieces(source, to) {
            Some(result) => result,
            None => {
                let lanes: Values = self
                    .lanes(source)
                    .into_iter()
                    .map(|lane| self.bitcast(lane, ValueType::integer(from.element_bits())))
                    .collect();
                let lanes: Values = (0..to.lanes())
                    .map(|index| self.bit_field(&lanes, index * to.element_bits(), to.element()))
                    .collect();
                self.gather(to, &lanes)
            }
        };
        if to.is_vector() && !is_built {
            self.origins.insert(result, source);
        }
        Some(result)
    }

    /// Casts 32 bits at a time, where registers hold short vectors.
    fn regroup_by_pieces(&mut self, source: Value, to: ValueType) -> Option<Value> {
        let from = self.type_of(source);
        let piece_of = |ty: ValueType| match ty.element_bits() {
            8 | 16 if ty.is_vector() => ty.vector(32 / ty.element_bits()),
            _ => ValueType::I32,
        };
        let (old, new, count) = (piece_of(from), piece_of(to), to.bits() / 32);
        if count < 2 || !to.bits().is_multiple_of(32) || !(old.is_vector() || new.is_vector()) {
            return None;
        }
        let words = ValueType::I32.vector(count);
        if from != words && to != words {
            let middle = self.bitcast(source, words);
            return Some(self.bitcast(middle, to));
        }
        let pieces: Values = self.pieces(source, old).into_iter().map(|piece| self.bitcast(piece, new)).collect();
        Some(self.join_pieces(to, &pieces))
    }

    /// The value of type `ty` that starts `start` bits into a row of integers.
    pub(super) fn bit_field(&mut self, row: &[Value], start: u32, ty: ValueType) -> Value {
        let (size, width) = (self[row[0]].ty.bits(), ty.bits());
        let (integer, first, last) = (ValueType::integer(width), start / size, (start + width - 1) / size);
        if width >= 64 && width.is_power_of_two() && size < width && size.is_power_of_two() {
            let halves =
                [0, width / 2].map(|offset| self.bit_field(row, start + offset, ValueType::integer(width / 2)));
            let pair = self.operation(Operation::BUILD_PAIR, integer, &halves);
            return self.bitcast(pair, ty);
        }
        let mut field = None;
        for index in first..=last {
            let low =
                self.with_constant(Operation::SRL, row[index as usize], start.saturating_sub(index * size).into());
            let part = self.resize(if index == last { Operation::ANYEXT } else { Operation::ZEXT }, low, integer);
            let placed = self.with_constant(Operation::SHL, part, (index * size).saturating_sub(start).into());
            field = Some(field.map_or(placed, |field| self.binary(Operation::OR, field, placed)));
        }
        self.bitcast(field.expect("a field has a bit"), ty)
    }
}
