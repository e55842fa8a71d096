//! The layout of the meaning table.
//!
//! Terms keep the shape that the description gave them, with no types worked out and no routine
//! expanded, so that thousands of instructions share them. A name is its [`Text`], stored once.
#![allow(missing_docs)]

use super::{Counter, InstructionKind, Queue};
use crate::expression::Expression;
use crate::table::{List, Ref, Row, Text, Word, Words, take};
use crate::{Extension, Operation, Predicate, Register, RegisterClass, ValueType, row};

macro_rules! primitives {
    ($($variant:ident $name:literal $counts:expr,)*) => {
        /// The words of `meaning.tdl`, and `set`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Primitive { $($variant,)* }

        impl Primitive {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The fewest and the most arguments.
            pub const fn counts(self) -> (usize, usize) {
                match self { $(Self::$variant => $counts,)* }
            }
        }
    };
}

const MANY: usize = usize::MAX;

primitives! {
    Set "set" (2, MANY),
    Bind "bind" (2, 2),
    When "when" (1, MANY),
    Steps "steps" (0, MANY),
    Opaque "opaque" (1, 1),
    Slice "slice" (3, 3),
    Concat "concat" (1, MANY),
    WidthOf "width_of" (1, 1),
    FractionBits "fraction_bits" (1, 1),
    Choose "choose" (2, MANY),
    Cases "cases" (3, MANY),
    PartOf "part_of" (2, 2),
    IsRegister "is_register" (1, 1),
    IsImmediate "is_immediate" (1, 1),
    IsPresent "is_present" (1, 1),
    Indexed "indexed" (2, 2),
    Rounded "rounded" (2, 2),
    Approximate "approximate" (2, 2),
    ApproximateAbsolute "approximate_absolute" (2, 2),
    FmaScaled "fma_scaled" (4, 4),
    LaneId "lane_id" (0, 0),
    WaveSize "wave_size" (0, 0),
    Ballot "ballot" (1, 1),
    LaneBit "lane_bit" (1, 1),
    SetMask "set_mask" (2, 2),
    ReadLane "read_lane" (2, 2),
    AllLanes "all_lanes" (1, MANY),
    ThreadId "thread_id" (1, 1),
    BlockId "block_id" (1, 1),
    BlockSize "block_size" (1, 1),
    GridSize "grid_size" (1, 1),
    InSpace "in_space" (2, MANY),
    Aperture "aperture" (1, 1),
    ThisPc "this_pc" (0, 0),
    NextPc "next_pc" (0, 0),
    Invoke "invoke" (3, 3),
    Operands "ops" (0, MANY),
    FurtherOperands "variable_ops" (0, 0),
    Leave "leave" (0, 0),
    EndThread "end_thread" (0, 0),
    BlockBarrier "block_barrier" (0, 0),
    Wait "wait" (2, 2),
    Idle "idle" (1, 1),
    NamedBarrier "named_barrier" (3, 4),
}

impl Row for Primitive {
    const WORDS: usize = 1;

    fn read(words: &[Word]) -> Self {
        Self::ALL[u32::read(words) as usize]
    }

    fn write(&self, words: &mut Words) {
        (*self as u32).write(words);
    }
}

impl Row for Extension {
    const WORDS: usize = 1;

    fn read(words: &[Word]) -> Self {
        [Self::None, Self::Any, Self::Sign, Self::Zero][u32::read(words) as usize]
    }

    fn write(&self, words: &mut Words) {
        (*self as u32).write(words);
    }
}

macro_rules! terms {
    ($($(#[$meta:meta])* $tag:literal $variant:ident($($field:ident: $type:ty),*),)*) => {
        /// A value or a statement: a tag and up to three words.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Term { $($(#[$meta])* $variant($($type),*),)* }

        impl Row for Term {
            const WORDS: usize = 4;

            fn read(mut words: &[Word]) -> Self {
                match take::<u32>(&mut words) {
                    $($tag => Self::$variant($(take::<$type>(&mut words)),*),)*
                    _ => Self::Integer(0),
                }
            }

            fn write(&self, words: &mut Words) {
                let end = words.len() + Self::WORDS;
                match self {
                    $(Self::$variant($($field),*) => {
                        u32::write(&$tag, words);
                        $($field.write(words);)*
                    })*
                }
                words.resize(end, Word::default());
            }
        }
    };
}

terms! {
    0 Integer(value: i64),
    /// A number such as "0.5", or a primitive's text.
    1 String(text: Text),
    2 Name(name: Text),
    3 Register(register: Register),
    4 Predicate(predicate: Predicate),
    5 Cast(value_type: ValueType, term: Ref<Term>),
    /// A statement that names a term, which is worked out where the name is first used.
    6 Declare(name: Text, term: Ref<Term>),
    7 Operation(operation: Operation, arguments: List<Term>),
    8 Primitive(primitive: Primitive, arguments: List<Term>),
    9 Call(routine: Ref<RoutineRow>, arguments: List<Term>),
    /// What a fragment says about the load or store that it stands for.
    10 Access(extension: Extension, memory_type: Option<ValueType>, term: Ref<Term>),
}

row! {
    pub struct RoutineRow {
        pub name: Text,
        pub parameters: List<Text>,
        pub body: List<Term>,
    }
}

row! {
    /// What an operand or a register adds to plain reading and writing.
    pub struct AccessorsRow {
        pub reads: Option<Ref<Term>>,
        pub writes: Option<Ref<Term>>,
    }
}

row! {
    pub struct OperandRow {
        pub name: Text,
        /// Counted from the first slot of the operand that this is a part of.
        pub first_slot: u32,
        pub slot_count: u32,
        pub value_type: Option<ValueType>,
        pub class: Option<RegisterClass>,
        pub accessors: AccessorsRow,
        pub guard: Option<Ref<Term>>,
        pub parts: List<Ref<OperandRow>>,
    }
}

row! {
    pub struct InstructionRow {
        pub body: List<Term>,
        pub operands: List<Ref<OperandRow>>,
        pub queues: List<Queue>,
        pub kinds: List<InstructionKind>,
    }
}

row! {
    pub struct RegisterRow {
        pub register: Register,
        pub accessors: AccessorsRow,
        pub is_mode: bool,
        pub initial: u64,
    }
}

row! {
    pub struct MeansRow {
        pub operation: Operation,
        pub routine: Ref<RoutineRow>,
    }
}

row! {
    pub struct CounterRow {
        pub name: Text,
        pub maximum: u32,
    }
}

row! {
    pub struct QueueRow {
        pub name: Text,
        pub counter: Counter,
        pub is_in_order: bool,
        pub holds_results: bool,
        pub held_operands: List<Text>,
        pub predicates: List<Predicate>,
    }
}

row! {
    pub struct KindRow {
        pub name: Text,
        /// The kind that it stands for, if the operand meets the condition.
        pub kind: InstructionKind,
        pub operand: Text,
        pub condition: Option<Expression>,
    }
}

row! {
    pub struct HazardRow {
        pub name: Text,
        pub first: InstructionKind,
        pub second: InstructionKind,
        pub wait_states: u32,
        pub first_operands: List<Text>,
        pub second_operands: List<Text>,
        /// Sorted.
        pub through_units: List<u32>,
        pub cleared_by: List<InstructionKind>,
        pub predicates: List<Predicate>,
    }
}

row! {
    pub struct WaveSizeRow {
        pub lanes: u32,
        pub predicates: List<Predicate>,
    }
}

row! {
    pub struct Root {
        pub instructions: List<Ref<InstructionRow>>,
        /// Sorted by register; only those that have something to say.
        pub registers: List<RegisterRow>,
        /// Sorted by operation.
        pub means: List<MeansRow>,
        pub wave_sizes: List<WaveSizeRow>,
        pub active_lanes: Option<Register>,
        /// Sorted.
        pub per_lane_units: List<u32>,
        pub counters: List<CounterRow>,
        pub queues: List<QueueRow>,
        pub kinds: List<KindRow>,
        pub hazards: List<HazardRow>,
    }
}
