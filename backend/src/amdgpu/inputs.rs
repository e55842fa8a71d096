//! The values that a function finds in registers when it starts, and which registers those are.

use tdl_defs::amdgpu::{TARGET, opcodes};
use tdl_runtime::{Register, ValueType};

use super::registers;
use super::role::Role;
use crate::allocation::{Bank, Slice};
use crate::ir::{Builder, Value};

macro_rules! inputs {
    ($($(#[$meta:meta])* $name:ident,)*) => {
        /// What an `INPUT` reads.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Input {
            $($(#[$meta])* $name,)*
            /// An argument.
            Register(Register),
        }

        const NAMED: &[Input] = &[$($name,)*];
    };
}

// Up to `GroupZ` they are in the order of a kernel's first scalar registers.
inputs! {
    ScratchResource,
    Dispatch,
    Queue,
    KernelArguments,
    DispatchId,
    FlatScratch,
    GroupX,
    GroupY,
    GroupZ,
    ItemX,
    ItemY,
    ItemZ,
    /// In a kernel, the start of the explicit arguments.
    HiddenArguments,
    /// A callable function's three work-item numbers, ten bits each.
    PackedItems,
    ReturnAddress,
    /// The start of the function's frame, in bytes for the whole wave.
    Frame,
    /// Its end.
    Stack,
}

use Input::*;

pub(super) const GROUP_IDS: [Input; 3] = [GroupX, GroupY, GroupZ];
pub(super) const ITEM_IDS: [Input; 3] = [ItemX, ItemY, ItemZ];
pub(super) const STACK_POINTER: u32 = 32;
pub(super) const FRAME_POINTER: u32 = 33;

impl Input {
    /// The operand of `INPUT`.
    pub fn code(self) -> i64 {
        match self {
            Self::Register(register) => (NAMED.len() + register.index()) as i64,
            _ => NAMED.iter().position(|&named| named == self).unwrap_or_default() as i64,
        }
    }

    pub fn from_code(code: i64) -> Self {
        let register = || Self::Register(Register::physical(code as u32 - NAMED.len() as u32));
        NAMED.get(code as usize).copied().unwrap_or_else(register)
    }

    /// Appends the instruction that reads it.
    pub fn read(self, builder: &mut Builder<'_>, ty: ValueType) -> Value {
        builder.value(opcodes::INPUT, ty, &[self.code().into()])
    }

    pub fn words(self) -> u32 {
        match self {
            ScratchResource => 4,
            Dispatch | Queue | KernelArguments | DispatchId | FlatScratch | HiddenArguments | ReturnAddress => 2,
            Self::Register(register) => TARGET.register(register).map_or(1, |info| info.units().len() as u32),
            _ => 1,
        }
    }

    pub fn bank(self) -> Bank {
        match self {
            ItemX | ItemY | ItemZ | PackedItems => Bank::Vector,
            Self::Register(register)
                if registers::slice(register).is_some_and(|it| it.variable == Bank::Vector as u32) =>
            {
                Bank::Vector
            }
            _ => Bank::Scalar,
        }
    }

    /// Where a callable function finds it.
    pub fn passed_in(self) -> Slice {
        let first = match self {
            Dispatch => 4,
            Queue => 6,
            HiddenArguments => 8,
            DispatchId => 10,
            GroupX => 12,
            GroupY => 13,
            GroupZ => 14,
            ReturnAddress => 30,
            PackedItems => 31,
            Stack => STACK_POINTER,
            Frame => FRAME_POINTER,
            Self::Register(register) => registers::slice(register).map_or(0, |slice| slice.offset.into()),
            _ => 0,
        };
        Slice::fixed(self.bank(), first, self.words())
    }
}

/// The inputs that a function reads, but for its arguments.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Inputs(u32);

impl Inputs {
    pub fn insert(&mut self, input: Input) {
        if !matches!(input, Input::Register(_)) {
            self.0 |= 1 << input.code();
        }
        if input == HiddenArguments {
            self.insert(KernelArguments);
        }
    }

    pub fn contains(self, input: Input) -> bool {
        self.0 >> input.code() & 1 != 0
    }

    /// How many scalar registers the hardware fills with the inputs that come before this one.
    pub fn scalars_before(self, input: Input) -> u32 {
        NAMED[..input.code() as usize]
            .iter()
            .filter(|&&earlier| self.contains(earlier))
            .map(|earlier| earlier.words())
            .sum()
    }

    /// The highest dimension whose work-item number is read.
    pub fn last_item_dimension(self) -> u32 {
        ITEM_IDS.iter().rposition(|&input| self.contains(input)).unwrap_or(0) as u32
    }

    /// Where a function with these inputs finds one.
    pub fn place(self, role: Role, input: Input) -> Slice {
        match input {
            _ if role != Role::Kernel => input.passed_in(),
            ItemX | ItemY | ItemZ => Slice::fixed(Bank::Vector, (input.code() - ItemX.code()) as u32, 1),
            HiddenArguments => self.place(role, KernelArguments),
            _ if input.code() <= GroupZ.code() => Slice::fixed(Bank::Scalar, self.scalars_before(input), input.words()),
            _ => input.passed_in(),
        }
    }
}
