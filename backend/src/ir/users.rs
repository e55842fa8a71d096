//! The instructions that read each value, worked out when a pass needs them.

use super::function::virtual_register;
use super::{Function, InstructionId, Value};

/// One input of one instruction.
#[derive(Clone, Copy)]
pub struct Use {
    /// The instruction.
    pub user: InstructionId,
    /// The position among its inputs.
    pub position: usize,
    /// The position in `Users::uses` of the value's use before this one.
    previous: Option<u32>,
}

/// The uses of each value by some of a function's instructions.
pub struct Users {
    uses: Vec<Use>,
    /// For each value, the position of its last use.
    last: Vec<Option<u32>>,
}

impl Users {
    /// Notes the inputs of `instructions`.
    pub fn new(function: &Function, instructions: impl Iterator<Item = InstructionId>) -> Self {
        let mut users = Self { uses: Vec::new(), last: vec![None; function.value_count()] };
        for user in instructions {
            for (position, &input) in function.inputs(user).iter().enumerate() {
                let Some(value) = virtual_register(input) else { continue };
                let previous = users.last[function.resolve(value).index()].replace(users.uses.len() as u32);
                users.uses.push(Use { user, position, previous });
            }
        }
        users
    }

    /// The uses of a value, the last one first.
    pub fn of(&self, value: Value) -> impl Iterator<Item = Use> + '_ {
        let at = |position: Option<u32>| Some(self.uses[position? as usize]);
        std::iter::successors(at(self.last[value.index()]), move |later| at(later.previous))
    }
}
