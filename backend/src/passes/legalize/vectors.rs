//! Legalizes vector operations: in pairs of lanes where the target has that, else lane by lane.

use tdl_runtime::{Condition, Operation, ValueType};

use super::{Item, Legalizer};
use crate::ir::{Builder, Value, Values};

impl Builder<'_> {
    /// A vector cut into scalars or shorter vectors of type `piece`.
    pub(super) fn pieces(&mut self, vector: Value, piece: ValueType) -> Values {
        self.lanes(vector).chunks(piece.lanes() as usize).map(|lanes| self.gather(piece, lanes)).collect()
    }

    /// A vector made of scalars and shorter vectors.
    pub(super) fn join_pieces(&mut self, ty: ValueType, pieces: &[Value]) -> Value {
        let lanes: Values = pieces.iter().flat_map(|&piece| self.lanes(piece)).collect();
        self.gather(ty, &lanes)
    }
}

impl Legalizer<'_, '_> {
    pub(super) fn scalarize(&mut self, item: &Item) -> Value {
        let (ty, mut paired) = (self[self.result(item.id)].ty, self.shape(item));
        paired
            .operands
            .iter_mut()
            .chain([&mut paired.ty])
            .filter(|ty| ty.is_vector())
            .for_each(|ty| *ty = ty.vector(2));
        let has_pairs = ty.lanes() > 2 && self.abilities.can_select(&paired);
        let lanes: Vec<_> = item.inputs.iter().map(|&input| self.lanes(input)).collect();
        let (mut pieces, mut start) = (Values::new(), 0);
        while start < ty.lanes() as usize {
            let count = if has_pairs && start + 1 < ty.lanes() as usize { 2 } else { 1 };
            let shaped = |ty: ValueType| if count == 2 { ty.vector(2) } else { ty.element() };
            let part = |(&input, lanes): (&Value, &Values)| match self.type_of(input) {
                whole if whole.is_vector() => self.gather(shaped(whole), &lanes[start..start + count]),
                _ => input,
            };
            let inputs: Values = item.inputs.iter().zip(&lanes).map(part).collect();
            pieces.push(self.rebuild(item, shaped(ty), &inputs));
            start += count;
        }
        self.join_pieces(item.ty, &pieces)
    }

    /// A `build_vector` without an instruction: the lanes' bits, side by side.
    pub(super) fn pack_lanes(&mut self, item: &Item) -> Option<Value> {
        let (lane_type, bits) = (ValueType::integer(item.ty.element_bits()), item.ty.bits());
        let lanes: Values = item.inputs.iter().map(|&lane| self.bitcast(lane, lane_type)).collect();
        let packed = (bits <= 128).then(|| self.bit_field(&lanes, 0, ValueType::integer(bits)))?;
        Some(self.bitcast(packed, item.ty))
    }

    /// An `extractelt` without an instruction: a bit field, or for an index that is not known a chain of choices.
    pub(super) fn extract_lane(&mut self, item: &Item) -> Option<Value> {
        let [vector, index] = item.inputs[..] else { return None };
        let Some(index) = self.constant_bits(index) else {
            let lanes = self.known_lanes(vector);
            let choose = |other, (number, &lane)| self.if_index(index, number, lane, other);
            return Some((1..).zip(&lanes[1..]).fold(lanes[0], choose));
        };
        let bits = Some(self[vector].ty.bits()).filter(|&bits| bits <= 128)?;
        let packed = self.bitcast(vector, ValueType::integer(bits));
        Some(self.bit_field(&[packed], index as u32 * item.ty.bits(), item.ty))
    }

    /// An `insertelt` without an instruction: the vector, built again.
    pub(super) fn insert_lane(&mut self, item: &Item) -> Option<Value> {
        let [vector, new, index] = item.inputs[..] else { return None };
        let mut lanes = self.known_lanes(vector);
        match self.constant_bits(index) {
            Some(index) => lanes.get_mut(index as usize).into_iter().for_each(|lane| *lane = new),
            None => (0..).zip(&mut lanes).for_each(|(number, lane)| *lane = self.if_index(index, number, new, *lane)),
        }
        Some(self.gather(item.ty, &lanes))
    }

    /// A vector's lanes, without an instruction for each if it has been built from them.
    fn known_lanes(&mut self, vector: Value) -> Values {
        match self.produced_by(vector, Operation::BUILD_VECTOR) {
            Some(built) => self.input_values(built).collect(),
            None => self.lanes(vector),
        }
    }

    fn if_index(&mut self, index: Value, number: u128, if_equal: Value, otherwise: Value) -> Value {
        let is_equal = self.compare_constant(Condition::Eq, index, number);
        self.select(is_equal, if_equal, otherwise)
    }
}
