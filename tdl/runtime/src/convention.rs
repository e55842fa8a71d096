//! Calling conventions: places each argument or result in a register or on the stack.

use alloc::vec::Vec;
use core::fmt;

use crate::table::{List, Rows, Text, word_enum};
use crate::{Predicate, Register, Subtarget, Target, ValueType, row};

row! {
    /// A `CallingConv` of a description.
    #[derive(Debug)]
    pub struct CallingConvention(pub u32);
}

row! {
    /// A `CalleeSavedRegs` of a description.
    #[derive(Debug)]
    pub struct SavedRegisters(pub u32);
}

row! {
    /// What the IR says of an argument, as a set.
    #[derive(Debug)]
    pub struct Attributes(pub u32);
}

impl Attributes {
    /// None of these.
    pub const NONE: Self = Self(0);
    /// `inreg`.
    pub const IN_REGISTER: Self = Self(1);
    /// `byval`: the callee gets a copy of what the pointer points at.
    pub const BY_VALUE: Self = Self(2);
    /// `sret`: the address of the result.
    pub const STRUCT_RETURN: Self = Self(4);
    /// `nest`.
    pub const NEST: Self = Self(8);
    /// The first piece of a value that was split.
    pub const SPLIT: Self = Self(16);
    /// `signext`.
    pub const SIGN_EXTEND: Self = Self(32);
    /// `zeroext`.
    pub const ZERO_EXTEND: Self = Self(64);
    /// The function takes a variable number of arguments.
    pub const VARIADIC: Self = Self(128);
    /// The value is a pointer. A pointer type implies it.
    pub const POINTER: Self = Self(256);
}

impl core::ops::BitOr for Attributes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A value to be passed or returned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Argument {
    /// Its type.
    pub value_type: ValueType,
    /// What the IR says of it.
    pub attributes: Attributes,
    /// For `byval`: the size and alignment of the copy, in bytes.
    pub copy: (u32, u32),
}

impl From<ValueType> for Argument {
    fn from(value_type: ValueType) -> Self {
        Self { value_type, ..Self::default() }
    }
}

/// Where a value goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// In a register.
    Register(Register),
    /// So many bytes into the arguments on the stack.
    Stack(u32),
}

/// What is done to a value on its way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Conversion {
    /// Nothing.
    #[default]
    None,
    /// It is widened, as its attributes say.
    Promote,
    /// It is moved into the high bits of the wider type.
    PromoteToUpperBits,
    /// Its bits are taken as another type.
    Bitcast,
    /// Its low bits are taken.
    Truncate,
    /// Its address is passed.
    Indirect,
}

/// A value's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    /// Where it goes.
    pub location: Location,
    /// The type that it has there.
    pub value_type: ValueType,
    /// How it gets that type.
    pub conversion: Conversion,
}

/// Why a value has no place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConventionError<'a> {
    /// No action of the convention takes it.
    NoPlace(ValueType),
    /// The convention reached this C++, which nothing answered.
    Unanswered(&'a str),
}

impl fmt::Display for ConventionError<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoPlace(value_type) => write!(formatter, "the calling convention has no place for a `{value_type}`"),
            Self::Unanswered(code) => write!(formatter, "the calling convention depends on `{code}`"),
        }
    }
}

impl core::error::Error for ConventionError<'_> {}

word_enum! {
    #[doc(hidden)]
    ActionKind {
        Sequence, IfType, IfAny, IfNone, IfPredicate, IfCode, Custom,
        Register, Stack, Copy,
        Promote, PromoteToUpperBits, Bitcast, Truncate, Indirect,
    }
}

row! {
    #[doc(hidden)]
    pub struct ActionRow {
        pub kind: ActionKind,
        /// What a sequence or a condition runs; after `Register`, what also happens if one was free.
        pub actions: List<ActionRow>,
        pub types: List<ValueType>,
        pub registers: List<Register>,
        pub shadows: List<Register>,
        /// A condition's attributes or predicate, or a slot's size.
        pub number: u32,
        pub alignment: u32,
        pub code: Text,
    }
}

row! {
    #[doc(hidden)]
    pub struct SavedRow {
        pub saved: List<Register>,
        pub preserved: List<Register>,
    }
}

row! {
    #[doc(hidden)]
    pub struct ConventionRoot {
        pub conventions: List<ActionRow>,
        pub saved: List<SavedRow>,
    }
}

/// Places the arguments, or the results, of one call in order.
pub struct Assigner<'a> {
    target: Target<'a>,
    subtarget: Subtarget,
    convention: ActionRow,
    taken: Vec<Register>,
    /// For each list of registers that has been tried, how many at its start are known to be taken.
    taken_prefixes: Vec<(List<Register>, usize)>,
    stack_size: u32,
}

impl<'a> Target<'a> {
    /// Starts to place values by a calling convention.
    pub fn assigner(&self, convention: CallingConvention, subtarget: &Subtarget) -> Assigner<'a> {
        let conventions = self.conventions.list(self.conventions.root::<ConventionRoot>().conventions);
        Assigner {
            target: *self,
            subtarget: subtarget.clone(),
            convention: conventions.at(convention.0 as usize),
            taken: Vec::new(),
            taken_prefixes: Vec::new(),
            stack_size: 0,
        }
    }

    /// The registers that a function must save if it changes them, in the description's order.
    pub fn saved_registers(&self, set: SavedRegisters) -> Rows<'a, Register> {
        self.conventions.list(self.saved_row(set).saved)
    }

    /// The registers that survive a call: the saved ones, and those that nothing changes.
    pub fn preserved_registers(&self, set: SavedRegisters) -> impl Iterator<Item = Register> + Clone + use<'a> {
        self.saved_registers(set).chain(self.conventions.list(self.saved_row(set).preserved))
    }

    fn saved_row(&self, set: SavedRegisters) -> SavedRow {
        self.conventions.list(self.conventions.root::<ConventionRoot>().saved).at(set.0 as usize)
    }
}

/// One value on its way through the actions.
struct Attempt<'c> {
    argument: Argument,
    conversion: Conversion,
    answer: &'c mut dyn FnMut(&str) -> Option<bool>,
}

impl<'a> Assigner<'a> {
    /// Keeps a register from being handed out.
    pub fn reserve(&mut self, register: Register) {
        self.taken.push(register);
    }

    /// The bytes of stack that the values so far take.
    pub fn stack_size(&self) -> u32 {
        self.stack_size
    }

    /// Places the next value.
    pub fn assign(&mut self, argument: impl Into<Argument>) -> Result<Placement, ConventionError<'a>> {
        self.assign_with(argument, |_| None)
    }

    /// The same for one of LLVM's conventions. `answer` gets the text of each C++ condition that is reached;
    /// for a `CCCustom` it gets the function's name, and may answer `false` to go on without it.
    pub fn assign_with(
        &mut self,
        argument: impl Into<Argument>,
        mut answer: impl FnMut(&str) -> Option<bool>,
    ) -> Result<Placement, ConventionError<'a>> {
        let mut argument = argument.into();
        let written_type = argument.value_type;
        if written_type.is_pointer() {
            argument.attributes = argument.attributes | Attributes::POINTER;
            argument.value_type = written_type.without_pointers();
        }
        let mut attempt = Attempt { argument, conversion: Conversion::None, answer: &mut answer };
        let location = self.run(self.convention, &mut attempt)?.ok_or(ConventionError::NoPlace(written_type))?;
        Ok(Placement { location, value_type: attempt.argument.value_type, conversion: attempt.conversion })
    }

    fn run(&mut self, action: ActionRow, attempt: &mut Attempt<'_>) -> Result<Option<Location>, ConventionError<'a>> {
        let (table, Argument { value_type, attributes, copy }) = (self.target.conventions, attempt.argument);
        let unanswered = ConventionError::Unanswered(table.text(action.code));
        let mut convert = |conversion| {
            (attempt.argument.value_type, attempt.conversion) = (table.list(action.types).at(0), conversion);
            Ok(None)
        };
        let holds = match action.kind {
            ActionKind::Sequence => return self.sequence(action, attempt),
            ActionKind::IfType => table.list(action.types).any(|listed| listed == value_type),
            ActionKind::IfAny => attributes.0 & action.number != 0,
            ActionKind::IfNone => attributes.0 & action.number == 0,
            ActionKind::IfPredicate => self.subtarget.satisfies(Predicate(action.number)),
            ActionKind::IfCode => (attempt.answer)(table.text(action.code)).ok_or(unanswered)?,
            ActionKind::Custom => {
                (attempt.answer)(table.text(action.code)).filter(|&handled| !handled).ok_or(unanswered)?
            }
            ActionKind::Register => return self.register(action, attempt),
            ActionKind::Stack => return Ok(Some(self.slot(action, value_type))),
            ActionKind::Copy => {
                let alignment = copy.1.max(action.alignment).max(1);
                let size = copy.0.max(action.number).next_multiple_of(action.alignment.max(1));
                return Ok(Some(self.slot(ActionRow { number: size, alignment, ..action }, value_type)));
            }
            ActionKind::Promote => return convert(Conversion::Promote),
            ActionKind::PromoteToUpperBits => return convert(Conversion::PromoteToUpperBits),
            ActionKind::Bitcast => return convert(Conversion::Bitcast),
            ActionKind::Truncate => return convert(Conversion::Truncate),
            ActionKind::Indirect => return convert(Conversion::Indirect),
        };
        table.list(action.actions).next().filter(|_| holds).map_or(Ok(None), |inner| self.run(inner, attempt))
    }

    /// A convention that finds no place leaves the value as it found it, for the one that delegated.
    fn sequence(
        &mut self,
        sequence: ActionRow,
        attempt: &mut Attempt<'_>,
    ) -> Result<Option<Location>, ConventionError<'a>> {
        let before = (attempt.argument, attempt.conversion);
        for action in self.target.conventions.list(sequence.actions) {
            if let Some(location) = self.run(action, attempt)? {
                return Ok(Some(location));
            }
        }
        (attempt.argument, attempt.conversion) = before;
        Ok(None)
    }

    fn register(
        &mut self,
        action: ActionRow,
        attempt: &mut Attempt<'_>,
    ) -> Result<Option<Location>, ConventionError<'a>> {
        let table = self.target.conventions;
        let is_free = |register| !self.taken.iter().any(|&taken| self.target.overlap(taken, register));
        let known = self.taken_prefixes.iter().position(|prefix| prefix.0 == action.registers).unwrap_or_else(|| {
            self.taken_prefixes.push((action.registers, 0));
            self.taken_prefixes.len() - 1
        });
        let (registers, taken_count) = (table.list(action.registers), &mut self.taken_prefixes[known].1);
        *taken_count += (*taken_count..registers.len()).take_while(|&index| !is_free(registers.at(index))).count();
        let position = *taken_count;
        let Some(register) = registers.get(position) else { return Ok(None) };
        self.taken.extend(table.list(action.shadows).get(position).into_iter().chain([register]));
        self.sequence(action, attempt)?;
        Ok(Some(Location::Register(register)))
    }

    fn slot(&mut self, action: ActionRow, value_type: ValueType) -> Location {
        let or_natural = |bytes| if bytes == 0 { value_type.bits().div_ceil(8).next_power_of_two() } else { bytes };
        let offset = self.stack_size.next_multiple_of(or_natural(action.alignment));
        self.stack_size = offset + or_natural(action.number);
        for shadow in self.target.conventions.list(action.shadows) {
            if !self.taken.contains(&shadow) {
                self.taken.push(shadow);
            }
        }
        Location::Stack(offset)
    }
}
