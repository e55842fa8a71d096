//! What a function does with the pointers that it is given.

use rustc_hash::FxHashMap;
use tdl_runtime::{MemoryAccess, Operation};

use crate::ir::{Function, InstructionId, Kind, Use, Users, Value};

/// The uses of each pointer parameter, followed through the offsets that are added to it.
#[derive(Default)]
pub(super) struct Uses(FxHashMap<Value, PointerUses>);

#[derive(Default)]
struct PointerUses {
    /// The plain loads, each with its offset if that is a constant.
    loads: Vec<(InstructionId, Option<u64>)>,
    /// Whether anything else uses the pointer.
    escapes: bool,
}

impl Uses {
    /// Follows the results of `arguments` through a function that is as the parser made it.
    pub(super) fn new(function: &Function, arguments: InstructionId) -> Self {
        // A rewrite is under way, so the instructions cannot be reached through the blocks.
        let all = (0..function.instruction_count() as u32).map(InstructionId);
        let users = Users::new(function, all.filter(|&id| function[id].block.is_some()));
        let pointers = function.results(arguments).filter(|&value| function[value].ty.is_pointer());
        Self(pointers.map(|pointer| (pointer, PointerUses::new(function, &users, pointer))).collect())
    }

    /// Whether the function only loads through a parameter.
    pub(super) fn is_only_loaded(&self, pointer: Value) -> bool {
        self.0.get(&pointer).is_some_and(|uses| !uses.escapes)
    }

    /// The loads through a parameter with their offsets, if it has no other use and each offset is a constant.
    pub(super) fn constant_loads(&self, pointer: Value) -> Option<Vec<(InstructionId, u64)>> {
        let uses = self.0.get(&pointer).filter(|uses| !uses.escapes)?;
        uses.loads.iter().map(|&(load, offset)| Some((load, offset?))).collect()
    }

    /// Changes the access of each load that is known to go through a parameter.
    pub(super) fn change_loads(&self, function: &mut Function, pointer: Value, change: impl Fn(&mut MemoryAccess)) {
        for &(load, _) in self.0.get(&pointer).into_iter().flat_map(|uses| &uses.loads) {
            let mut access = function.access(load).copied().unwrap_or_default();
            change(&mut access);
            function.set_access(load, access);
        }
    }
}

impl PointerUses {
    fn new(function: &Function, users: &Users, pointer: Value) -> Self {
        let (mut uses, space) = (Self::default(), function[pointer].ty.address_space());
        let mut pending = vec![(pointer, Some(0u64))];
        while let Some((value, offset)) = pending.pop() {
            for Use { user, position, .. } in users.of(value) {
                match (function[user].kind, position) {
                    (Kind::Generic(Operation::LOAD), _)
                        if function.access(user).map(|access| access.address_space) == space =>
                    {
                        uses.loads.push((user, offset))
                    }
                    // An integer sum is `ptrtoint` arithmetic, which may end at any other object.
                    (Kind::Generic(Operation::ADD), 0) if function[function.result(user)].ty.is_pointer() => {
                        let step = function.integer(function.resolve(function.input(user, 1)));
                        let sum = offset.zip(step).map(|(offset, step)| offset.wrapping_add_signed(step));
                        pending.push((function.result(user), sum));
                    }
                    _ => uses.escapes = true,
                }
            }
        }
        uses
    }
}
