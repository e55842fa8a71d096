//! Typed values of any width, held as a row of graph nodes.

use smallvec::SmallVec;
use tdl_runtime::{Condition, ValueType};

use crate::graph::{Graph, Id, MAX_WIDTH};
use crate::refusal::{Result, refuse};

/// A value: its pieces, lowest bits first, and the type that says how operations read them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Value {
    pub value_type: ValueType,
    pub pieces: SmallVec<Id, 2>,
    pub firmness: Firmness,
}

/// How far a value's type is its own. Of the operands of `add`, the firmest decides the type of the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Firmness {
    /// It takes the type that its place asks for, as a literal does.
    Loose,
    /// The same, but it has a type of its own to fall back on, as an immediate operand has.
    Default,
    #[default]
    Firm,
}

impl Value {
    pub fn new(value_type: ValueType, id: Id) -> Self {
        Self { value_type, pieces: SmallVec::from([id]), firmness: Firmness::Firm }
    }

    pub fn width(&self) -> u32 {
        self.value_type.bits()
    }

    pub fn is_void(&self) -> bool {
        self.pieces.is_empty()
    }

    /// The same bits as another type of their width.
    pub fn retyped(self, value_type: ValueType) -> Self {
        Self { value_type, ..self }
    }

    pub fn with_firmness(self, firmness: Firmness) -> Self {
        Self { firmness, ..self }
    }
}

impl Graph {
    /// A node as an integer.
    pub fn integer(&self, id: Id) -> Value {
        Value::new(ValueType::integer(self.width(id)), id)
    }

    /// The integer made of these pieces.
    pub fn joined(&self, pieces: impl IntoIterator<Item = Id>) -> Result<Value> {
        let pieces: SmallVec<_, _> = pieces.into_iter().collect();
        let width: u32 = pieces.iter().map(|&piece| self.width(piece)).sum();
        if width > ValueType::MAX_BITS {
            refuse!("a value of {width} bits is too wide");
        }
        Ok(Value { value_type: ValueType::integer(width), pieces, firmness: Firmness::Firm })
    }

    /// A value whose pieces come from `make`, which is given the first bit and the width of each.
    pub fn in_pieces(
        &mut self,
        value_type: ValueType,
        step: u32,
        mut make: impl FnMut(&mut Self, u32, u32) -> Id,
    ) -> Value {
        let width = value_type.bits();
        let pieces = (0..width).step_by(step as usize).map(|low| make(self, low, step.min(width - low))).collect();
        Value { value_type, pieces, firmness: Firmness::Firm }
    }

    /// An `i64` as a type of any width.
    pub fn sign_extended(&mut self, id: Id, value_type: ValueType) -> Value {
        self.in_pieces(value_type, 64, |graph, low, width| {
            let piece = if low == 0 { id } else { graph.slice(id, 63, 1) };
            graph.resize_signed(piece, width)
        })
    }

    pub fn arbitrary_value(&mut self, value_type: ValueType) -> Value {
        self.in_pieces(value_type, MAX_WIDTH, |graph, _, width| graph.arbitrary(width))
    }

    /// From 1 to [`MAX_WIDTH`] bits of a value, as one node. Bits past its end are zero.
    pub fn bits(&mut self, value: &Value, low: u32, width: u32) -> Id {
        let (mut result, mut start) = (None, 0);
        for &piece in &value.pieces {
            let end = start + self.width(piece);
            let (from, to) = (low.max(start), low.saturating_add(width).min(end));
            if from < to {
                let part = self.slice(piece, from - start, to - from);
                result = Some(result.map_or(part, |lower| self.concat(lower, part)));
            }
            start = end;
        }
        match result {
            Some(result) => self.resize(result, width),
            None => self.constant(width, 0),
        }
    }

    /// The bits of a value from `low` up, as `value_type`. The pieces keep their borders.
    pub fn extract(&mut self, value: &Value, low: u32, value_type: ValueType) -> Value {
        let (mut pieces, mut start, mut position) = (SmallVec::new(), 0, low);
        let high = low.saturating_add(value_type.bits());
        for &piece in &value.pieces {
            let end = (start + self.width(piece)).min(high);
            if position < end {
                pieces.push(self.slice(piece, position - start, end - position));
                position = end;
            }
            start += self.width(piece);
        }
        let mut missing = value_type.bits() - (position - low);
        while missing > 0 {
            pieces.push(self.constant(missing.min(MAX_WIDTH), 0));
            missing = missing.saturating_sub(MAX_WIDTH);
        }
        Value { value_type, pieces, firmness: Firmness::Firm }
    }

    /// A whole value as one node.
    pub fn whole(&mut self, value: &Value) -> Result<Id> {
        match value.width() {
            0 => refuse!("a statement stands where a value is needed"),
            width @ ..=MAX_WIDTH => Ok(self.bits(value, 0, width)),
            width => refuse!("arithmetic takes up to {MAX_WIDTH} bits, and this value has {width}"),
        }
    }

    /// One element of a vector. A scalar stands for each element.
    pub fn element(&mut self, value: &Value, index: u32) -> Result<Id> {
        let width = value.value_type.element_bits();
        if value.value_type.is_vector() && width <= MAX_WIDTH {
            Ok(self.bits(value, index * width, width))
        } else {
            self.whole(value)
        }
    }

    /// Whether a value is not zero.
    pub fn condition(&mut self, value: &Value) -> Result<Id> {
        let whole = self.whole(value)?;
        Ok(self.compare_constant(Condition::Ne, whole, 0))
    }

    /// Two values of one width, combined piece by piece.
    pub fn zip(&mut self, left: &Value, right: &Value, mut combine: impl FnMut(&mut Self, Id, Id) -> Id) -> Value {
        let step = if left.value_type.is_vector() { left.value_type.element_bits().min(MAX_WIDTH) } else { MAX_WIDTH };
        self.in_pieces(left.value_type, step, |graph, low, width| {
            let (left, right) = (graph.bits(left, low, width), graph.bits(right, low, width));
            combine(graph, left, right)
        })
    }
}
