//! Carries values that no register holds in parts that registers do hold: through phis, choices and freezes.

use tdl_runtime::{Operands, Operation, ValueType};

use super::{Item, Legalizer, is_pair, wider};
use crate::ir::{Builder, Function, InstructionId, Kind, Value, Values};
use crate::passes::abilities::Abilities;

/// The type of the parts that a value is taken into, one step nearer to what registers hold, and their number.
fn part_type(ty: ValueType, mut is_enough: impl FnMut(ValueType) -> bool) -> (ValueType, u32) {
    if ty.is_vector() {
        let lanes = 32 / ty.element_bits().clamp(8, 32);
        let packs = lanes > 1 && ty.lanes() > lanes && ty.lanes().is_multiple_of(lanes) && is_enough(ty.vector(lanes));
        return if packs { (ty.vector(lanes), ty.lanes() / lanes) } else { (ty.element(), ty.lanes()) };
    }
    match ty.bits() {
        bits if ty.is_float() => (ValueType::integer(bits), 1),
        bits if is_pair(ty) => (ValueType::integer(bits / 2), 2),
        _ => (wider(ty, is_enough), 1),
    }
}

fn split(builder: &mut Builder<'_>, value: Value, part: ValueType) -> Values {
    match builder[value].ty {
        ty if ty.is_vector() => builder.pieces(value, part),
        ty if ty.is_float() => Values::from(&[builder.bitcast(value, part)]),
        ty if ty.bits() < part.bits() => Values::from(&[builder.resize(Operation::ANYEXT, value, part)]),
        _ => {
            let high = builder.with_constant(Operation::SRL, value, part.bits().into());
            [value, high].into_iter().map(|half| builder.resize(Operation::ANYEXT, half, part)).collect()
        }
    }
}

fn join(builder: &mut Builder<'_>, ty: ValueType, parts: &[Value]) -> Value {
    match *parts {
        _ if ty.is_vector() => builder.join_pieces(ty, parts),
        [bits] if ty.is_float() => builder.bitcast(bits, ty),
        [wide] => builder.resize(Operation::ANYEXT, wide, ty),
        _ => builder.operation(Operation::BUILD_PAIR, ty, parts),
    }
}

impl Legalizer<'_, '_> {
    /// A `select` or `freeze` of a scalar, part by part.
    pub(super) fn choose_by_parts(&mut self, item: &Item) -> Option<Value> {
        if item.ty == ValueType::I32 {
            return None;
        }
        let (shape, skipped) = (self.shape(item), usize::from(item.operation == Operation::SELECT));
        let at = |part| super::Shape { operands: [ValueType::I1, part, part], ty: part, ..shape };
        let (part, count) = part_type(item.ty, |part| {
            if skipped == 0 { self.abilities.is_legal(part) } else { self.abilities.can_select(&at(part)) }
        });
        let rows: Vec<_> = item.inputs[skipped..].iter().map(|&input| split(self, input, part)).collect();
        let choose = |index: usize| {
            let inputs: Values =
                item.inputs[..skipped].iter().copied().chain(rows.iter().map(|row| row[index])).collect();
            self.operation(item.operation, part, &inputs)
        };
        let parts: Values = (0..count as usize).map(choose).collect();
        Some(join(self, item.ty, &parts))
    }
}

/// Replaces each phi of an illegal type by phis of its parts. Predecessors take the values apart.
pub fn split_phis(abilities: &mut Abilities<'_>, function: &mut Function) {
    let mut has_changed = false;
    for index in 0..function.order.len() {
        let block = function.order[index];
        let is_legal = |function: &Function, phi: InstructionId| abilities.is_legal(function[function.result(phi)].ty);
        if function.phis(block).iter().all(|&phi| is_legal(function, phi)) {
            continue;
        }
        let (mut pending, mut kept, mut joins) = (function.phis(block).to_vec(), Vec::new(), Vec::new());
        let (count, mut next) = (pending.len(), 0);
        while let Some(&phi) = pending.get(next) {
            if is_legal(function, phi) {
                kept.push(phi)
            } else {
                joins.push(split_phi(abilities, function, phi, &mut pending))
            }
            next += 1;
        }
        // A phi's parts are joined before it is.
        function[block].splice(..count, kept.into_iter().chain(joins.into_iter().rev().flatten()));
        has_changed = true;
    }
    if has_changed {
        function.resolve_all();
    }
}

/// Adds the phis for one's parts to `phis`, and gives the instructions that join them.
fn split_phi(
    abilities: &Abilities<'_>,
    function: &mut Function,
    phi: InstructionId,
    phis: &mut Vec<InstructionId>,
) -> Vec<InstructionId> {
    let (result, location, home) = (function.result(phi), function[phi].location, function[phi].block);
    let ty = function[result].ty.without_pointers();
    let (part, count) = part_type(ty, |part| abilities.is_legal(part));
    let results: Values = (0..count).map(|_| function.new_value(part)).collect();
    let mut rows: Vec<_> = results.iter().map(|&result| Operands::from([result.into()])).collect();
    for (value, predecessor) in function.phi_entries(phi).collect::<Vec<_>>() {
        let parts = function.before_terminators(abilities.target, predecessor, |builder| split(builder, value, part));
        rows.iter_mut()
            .zip(parts)
            .for_each(|(row, part)| row.extend_from_slice_copy(&[part.into(), predecessor.into()]));
    }
    let mut builder = Builder::new(function, home.expect("a phi is in a block"));
    let (block, start) = (builder.block, builder[builder.block].len());
    builder.location = location;
    phis.extend(rows.iter().map(|row| builder.instruction(Kind::PHI, 1, row)));
    let whole = join(&mut builder, ty, &results);
    builder.replace(result, whole);
    builder[block].drain(start..).skip(rows.len()).collect()
}
