//! Finds the generic pointers that always address one space, and makes their accesses specific.
//!
//! Each such addition, phi or choice is retyped to compute in its space. A use that needs the generic pointer gets a cast.

use tdl_runtime::{MemoryAccess, Operand, Operation, ValueType};

use super::abilities::{Abilities, Shape};
use crate::error::Result;
use crate::ir::{Builder, Function, InstructionId, Kind, Layout, Module, Outcome, Use, Users, Value};

const CAST: Kind = Kind::Generic(Operation::ADDRESS_SPACE_CAST);

/// What is known of where a generic pointer points.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Space {
    /// Nothing has reached it yet.
    Open,
    One(u32),
    Any,
}

impl Space {
    /// What is known of a pointer that may be either.
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Open, known) | (known, Self::Open) => known,
            _ if self == other => self,
            _ => Self::Any,
        }
    }
}

pub fn infer(abilities: &mut Abilities<'_>, module: &Module, function: &mut Function) -> Result<()> {
    let (layout, target) = (&module.layout, abilities.target);
    let generic = layout.pointer(layout.generic_space);
    let is_carrier = |&id: &InstructionId| {
        matches!(function[id].kind, CAST | Kind::PHI | Kind::Generic(Operation::ADD | Operation::SELECT))
            && function[function.result(id)].ty == generic
    };
    let carriers: Vec<_> = function.instructions().filter(is_carrier).collect();
    if !carriers.iter().any(|&id| function[id].kind == CAST) {
        return Ok(());
    }
    let spaces = solve(function, &carriers);
    let mut rewriter = Rewriter { abilities, layout, twins: vec![None; spaces.len()], phis: Vec::new() };
    for &id in &carriers {
        let result = function.result(id);
        let Space::One(space) = spaces[result.index()] else { continue };
        if function[id].kind != CAST {
            function[result].ty = layout.pointer(space);
        }
        rewriter.twins[result.index()] =
            Some((if function[id].kind == CAST { function.input(id, 0) } else { result }, space));
    }
    function.rewrite(|builder, id| {
        let mut values = builder.operands(id).iter().filter_map(|operand| operand.register());
        if values.any(|value| rewriter.twin(value).is_some()) {
            rewriter.visit(builder, id);
        }
        Ok(Outcome::Keep)
    })?;
    for (phi, position) in std::mem::take(&mut rewriter.phis) {
        let Operand::Label(predecessor) = function.inputs(phi)[position + 1] else { continue };
        function.before_terminators(target, predecessor, |builder| rewriter.make_generic(builder, phi, position));
    }
    Ok(())
}

/// Whether a carrier's result is an address within the input at this position.
fn is_source(kind: Kind, position: usize) -> bool {
    match kind {
        Kind::PHI => position.is_multiple_of(2),
        Kind::Generic(Operation::SELECT) => position > 0,
        _ => position == 0,
    }
}

/// The space of every value. That of a carrier changes at most twice, and each change is passed on to its users.
fn solve(function: &Function, carriers: &[InstructionId]) -> Vec<Space> {
    let mut spaces = vec![Space::Any; function.value_count()];
    for &id in carriers {
        spaces[function.result(id).index()] = match function.inputs(id) {
            [_, Operand::Immediate(from), _] => Space::One(*from as u32),
            _ => Space::Open,
        };
    }
    let users = Users::new(function, carriers.iter().copied().filter(|&id| function[id].kind != CAST));
    let mut pending: Vec<_> = (0..spaces.len() as u32).map(Value::new_virtual).collect();
    while let Some(source) = pending.pop() {
        for Use { user, position, .. } in users.of(source) {
            let (kind, result) = (function[user].kind, function.result(user));
            let space = spaces[result.index()].or(spaces[source.index()]);
            let counts = is_source(kind, position) && !(kind == Kind::PHI && function.is_undefined(source));
            if counts && std::mem::replace(&mut spaces[result.index()], space) != space {
                pending.push(result);
            }
        }
    }
    spaces
}

struct Rewriter<'a, 'm> {
    abilities: &'a mut Abilities<'m>,
    layout: &'a Layout,
    /// For each generic pointer into one space, the same address in that space: itself if it has been retyped.
    twins: Vec<Option<(Value, u32)>>,
    /// The inputs of phis that are to stay generic, by position.
    phis: Vec<(InstructionId, usize)>,
}

impl Rewriter<'_, '_> {
    #[inline]
    fn twin(&self, value: Value) -> Option<(Value, u32)> {
        self.twins.get(value.index()).copied().flatten().filter(|_| value.is_virtual())
    }

    fn visit(&mut self, builder: &mut Builder<'_>, id: InstructionId) {
        let (kind, first) = (builder[id].kind, usize::from(builder[id].result_count));
        let own = builder
            .results(id)
            .next()
            .and_then(|result| self.twin(result))
            .filter(|_| kind != CAST)
            .map(|twin| self.layout.pointer(twin.1));
        let compares_twins = kind == Operation::SETCC.into() && {
            let [left, right] = [0, 1].map(|position| self.twin(builder.input(id, position)).map(|twin| twin.1));
            left == right && builder.condition(id).swapped() == builder.condition(id)
        };
        for position in 0..builder.inputs(id).len() {
            let Some(Operand::Register(input)) = builder.inputs(id).get(position).copied() else { continue };
            let new = match (self.twin(input), own) {
                (twin, Some(ty)) if is_source(kind, position) => {
                    twin.map_or_else(|| builder.undefined(ty), |twin| twin.0)
                }
                (Some((twin, space)), _) if compares_twins || self.specialize(builder, id, position, space) => twin,
                (Some(_), _) if kind == Kind::PHI => {
                    self.phis.push((id, position));
                    continue;
                }
                _ => {
                    self.make_generic(builder, id, position);
                    let (offset, is_offset) = (builder.input(id, position), kind == Operation::ADD.into());
                    own.filter(|_| is_offset)
                        .map_or(offset, |ty| builder.resize(Operation::SEXT, offset, ty.without_pointers()))
                }
            };
            builder.operands_mut(id)[first + position] = new.into();
        }
    }

    /// Casts an input back, if it has been retyped.
    fn make_generic(&self, builder: &mut Builder<'_>, id: InstructionId, position: usize) {
        let input = builder.input(id, position);
        if let Some((_, space)) = self.twin(input).filter(|twin| twin.0 == input) {
            let (generic, first) = (
                builder.cast_address(input, space, self.layout.pointer(self.layout.generic_space)),
                builder[id].result_count,
            );
            builder.operands_mut(id)[usize::from(first) + position] = generic.into();
        }
    }

    /// Lets an instruction take the input at a position as an address in `space`, if it can.
    fn specialize(&mut self, function: &mut Function, id: InstructionId, position: usize, space: u32) -> bool {
        let is_written = match (function[id].kind, position) {
            (CAST, _) if function.inputs(id)[2] == Operand::Immediate(space.into()) => {
                let operands = [function.operands(id)[0], function.operands(id)[1]];
                function[id].kind = Operation::BITCAST.into();
                function.set_operands(id, &operands);
                return true;
            }
            (Kind::Generic(Operation::LOAD), 0) | (Kind::CopyMemory | Kind::MoveMemory, 1) => false,
            (Kind::Generic(Operation::STORE | Operation::ATOMIC_STORE), 0) => return false,
            (Kind::Generic(Operation::STORE | Operation::ATOMIC_STORE), _) => true,
            (Kind::Generic(operation), 0) if (Operation::LOAD..Operation::FENCE).contains(&operation) => true,
            (Kind::CopyMemory | Kind::MoveMemory | Kind::SetMemory, 0) => true,
            _ => return false,
        };
        let is_second = !is_written && position == 1;
        let access = function.access_mut(id, is_second);
        let (word, pointer) = (ValueType::I32, self.layout.pointer(space));
        let probe = MemoryAccess {
            memory_type: word,
            alignment: 4,
            address_space: space,
            is_volatile: access.is_volatile,
            ..MemoryAccess::default()
        };
        let shape = match is_written {
            true => Shape::memory(Operation::STORE, ValueType::VOID, &[word, pointer], probe),
            false => Shape::memory(Operation::LOAD, word, &[pointer], probe),
        };
        let can_change = access.address_space == self.layout.generic_space && self.abilities.can_select(&shape);
        access.address_space = if can_change { space } else { access.address_space };
        can_change
    }
}
