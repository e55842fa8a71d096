//! What an instruction does beside computing values: writes, memory accesses and control.

use tdl_runtime::meaning::Counter;
use tdl_runtime::{Extension, Operation, Predicate, Register, ValueType};

use crate::float::Rounding;
use crate::graph::{Graph, Id, Op};
use crate::refusal::{Result, refuse};
use crate::value::Value;

/// The widest piece of a memory access.
const ACCESS_BITS: u32 = 64;

/// The numbers of the address spaces, which are LLVM's for both GPUs.
pub(crate) mod space {
    pub const FLAT: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const SHARED: u32 = 3;
    pub const CONSTANT: u32 = 4;
    pub const PRIVATE: u32 = 5;
    /// The shared memory of a cluster, which here is one block.
    pub const CLUSTER: u32 = 7;
    pub const PARAMETER: u32 = 101;

    /// The size of the flat space's windows on shared and private memory.
    pub const WINDOW_BYTES: u64 = 1 << 24;

    /// Whether an address means the same in every lane. One that may lead to private memory does not.
    pub fn is_common(space: u32) -> bool {
        matches!(space, GLOBAL | CONSTANT | SHARED)
    }

    /// The flat address at which a space starts.
    pub fn aperture(space: u32, pointer_bits: u32) -> u64 {
        let window = match space {
            SHARED | CLUSTER => 0xe,
            PRIVATE => 0xf,
            _ => 0,
        };
        window << if pointer_bits > 32 { 40 } else { 28 }
    }
}

/// The arguments of `named_barrier`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Arrival<T> {
    pub number: T,
    pub thread_count: T,
    pub waits: bool,
    pub vote: Option<T>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// Replaces as many of the register's low bits as the value has.
    Write(Register, Value),
    Store {
        space: u32,
        alignment: u32,
        address: Id,
        value: Id,
    },
    /// An [`Op::Atomic`] node, which must run even if nothing uses its value.
    Update(Id),
    Branch(Id),
    /// The lists hold the slots of the operands that name variables.
    Invoke {
        callee: Id,
        results: Vec<usize>,
        arguments: Vec<usize>,
    },
    Leave,
    End,
    Trap,
    Barrier,
    NamedBarrier(Arrival<Id>),
    Wait(Counter, u32),
    Idle(u32),
    Opaque(String),
    /// Reads a register whose contents are not modelled.
    OpaqueRead(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Effect {
    pub guard: Id,
    /// Whether it also happens in lanes that are off.
    pub in_all_lanes: bool,
    pub action: Action,
}

/// How a load or a store differs from the plain one of its value's type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Access {
    pub extension: Extension,
    pub memory_type: Option<ValueType>,
}

/// The effects so far, in order, and the circumstances of the next.
#[derive(Default)]
pub(crate) struct Effects {
    list: Vec<Effect>,
    pub space: u32,
    pub in_all_lanes: bool,
    /// The predicates on which they depend.
    pub consulted: Vec<Predicate>,
    /// Whether they depend on the number of lanes.
    pub has_asked_wave_size: bool,
    /// Each implies the one before it. With none, the effect is certain.
    guards: Vec<Id>,
    /// The loads and atomic operations so far.
    accesses: Vec<Id>,
}

pub(crate) fn is_atomic_update(operation: Operation) -> bool {
    (Operation::ATOMIC_CMP_SWAP..=Operation::ATOMIC_DECREMENT).contains(&operation)
}

impl Effects {
    /// The effects so far. What follows is another instruction's, and makes its own accesses.
    pub fn take(&mut self) -> Vec<Effect> {
        self.accesses.clear();
        std::mem::take(&mut self.list)
    }

    pub fn guard(&self, graph: &mut Graph) -> Id {
        self.guards.last().copied().unwrap_or_else(|| graph.truth(true))
    }

    pub fn push_guard(&mut self, graph: &mut Graph, condition: Id) {
        let outer = self.guard(graph);
        self.guards.push(graph.and(outer, condition));
    }

    pub fn pop_guard(&mut self) {
        self.guards.pop();
    }

    /// Whether a value that was worked out under `guard` is right here too.
    pub fn is_valid_under(&self, graph: &Graph, guard: Id) -> bool {
        self.accesses.is_empty() || graph.as_constant(guard) == Some(1) || self.guards.contains(&guard)
    }

    pub fn add(&mut self, graph: &mut Graph, action: Action) {
        let guard = self.guard(graph);
        if graph.as_constant(guard) != Some(0) {
            self.list.push(Effect { guard, in_all_lanes: self.in_all_lanes, action });
        }
    }

    /// The node for an access. One that is known to have been made is not made again.
    fn access(&mut self, graph: &mut Graph, op: Op, width: u32, operands: &[Id]) -> Id {
        let is_same = |&&id: &&Id| {
            let node = &graph[id];
            (node.op, node.width, &node.arguments[1..]) == (op, width, operands)
                && self.is_valid_under(graph, node.arguments[0])
        };
        if let Some(&known) = self.accesses.iter().find(is_same) {
            return known;
        }
        let arguments = [&[self.guard(graph)], operands].concat();
        let id = graph.add(op, width, &arguments);
        self.accesses.push(id);
        if matches!(op, Op::Atomic { .. }) {
            self.add(graph, Action::Update(id));
        }
        id
    }

    pub fn load(&mut self, graph: &mut Graph, address: &Value, value_type: ValueType, access: Access) -> Result<Value> {
        let (address, memory_type) = (graph.whole(address)?, access.memory_type.unwrap_or(value_type));
        let bytes = memory_type.bits().div_ceil(8);
        let loaded = graph.in_pieces(memory_type, ACCESS_BITS, |graph, low, width| {
            let (address, alignment) = piece_address(graph, address, low, bytes);
            let piece =
                self.access(graph, Op::Load { space: self.space, alignment }, width.next_multiple_of(8), &[address]);
            graph.slice(piece, 0, width)
        });
        let extension = match access.extension {
            _ if memory_type.bits() == value_type.bits() => return Ok(loaded.retyped(value_type)),
            Extension::Sign => Operation::SEXT,
            Extension::Zero => Operation::ZEXT,
            _ if memory_type.is_float() => Operation::FP_EXTEND,
            _ => Operation::ANYEXT,
        };
        graph.apply(extension, value_type, &[loaded], Rounding::default())
    }

    pub fn store(&mut self, graph: &mut Graph, value: &Value, address: &Value, access: Access) -> Result<()> {
        let address = graph.whole(address)?;
        let value = graph.extract(value, 0, access.memory_type.unwrap_or(value.value_type));
        let width = value.width().next_multiple_of(8);
        if width == 0 {
            refuse!("a statement stands where the value to store is needed");
        }
        for low in (0..width).step_by(ACCESS_BITS as usize) {
            let (address, alignment) = piece_address(graph, address, low, width / 8);
            let value = graph.bits(&value, low, ACCESS_BITS.min(width - low));
            self.add(graph, Action::Store { space: self.space, alignment, address, value });
        }
        Ok(())
    }

    /// An atomic operation on values of the type of the first of `operands`. It gives the old value.
    pub fn update(
        &mut self,
        graph: &mut Graph,
        operation: Operation,
        address: &Value,
        operands: &[Value],
        access: Access,
    ) -> Result<Value> {
        let value_type = access.memory_type.unwrap_or(operands[0].value_type);
        let operands: Vec<Value> = operands.iter().map(|operand| graph.extract(operand, 0, value_type)).collect();
        if operands.len() > 2 {
            refuse!("an atomic operation takes an address and one or two values");
        }
        if !value_type.bits().is_multiple_of(8) {
            refuse!("an atomic operation takes whole bytes, not {value_type}");
        }
        let arguments = std::iter::once(address).chain(&operands).map(|value| graph.whole(value));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        let op = Op::Atomic { space: self.space, operation, value_type };
        Ok(Value::new(value_type, self.access(graph, op, value_type.bits(), &arguments)))
    }
}

/// The address of the piece that starts at bit `low`, and the alignment that it answers for.
fn piece_address(graph: &mut Graph, address: Id, low: u32, bytes: u32) -> (Id, u32) {
    let alignment = if low == 0 && bytes.is_power_of_two() { bytes } else { 1 };
    (graph.binary_constant(Operation::ADD, address, (low / 8).into()), alignment)
}
