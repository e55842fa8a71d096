//! Computations on bit strings, as a graph in which equal nodes are one node.
//!
//! Meanings and rules are both turned into this form. The simulator and the tests evaluate it, and
//! the prover spells it in SMT-LIB. A node's arguments come before it, and constants are folded as
//! nodes are added.

use std::ops::Index;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tdl_runtime::integer::truncate;
use tdl_runtime::{Condition, Operation, ValueType};

use crate::concrete;
use crate::float::{FloatOperation, Format, Rounding};

/// The widest node.
pub(crate) const MAX_WIDTH: u32 = 128;
/// The most arguments of a node.
pub(crate) const MAX_ARGUMENTS: usize = 4;

/// A node of a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(u32);

impl Id {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A value that comes from outside the graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    /// The contents of a piece of register storage.
    Cell {
        index: u32,
        is_per_lane: bool,
    },
    /// A value that a rule or a function of the graph ranges over.
    Variable(u32),
    /// Bits that nothing determines.
    Arbitrary(u32),
    LaneId,
    ThreadId(u8),
    BlockId(u8),
    BlockSize(u8),
    GridSize(u8),
    /// The private address of the running function's variables.
    FrameBase,
    /// The result of `named_barrier`.
    BarrierVotes,
}

/// What a node computes from its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Constant(u128),
    Input(Input),
    /// A generic operation that [`tdl_runtime::integer`] computes.
    Integer(Operation),
    Compare(Condition),
    Select,
    /// The bits from this one up.
    Slice(u32),
    /// A low part and a high part.
    Concat,
    SignExtend,
    Float(FloatOperation, Format, Rounding),
    /// The second argument, which is undefined if the first holds.
    UndefinedIf,
    /// Some function of the arguments, about which nothing is known.
    Noise,
    /// A bit for each running lane in which the argument holds.
    Ballot,
    /// The first argument, in the lane that the second names.
    ReadLane,
    /// Given a guard and an address, what memory holds. The whole access needs this alignment.
    Load {
        space: u32,
        alignment: u32,
    },
    /// Given a guard, an address and the operands, what memory held before the update.
    Atomic {
        space: u32,
        operation: Operation,
        value_type: ValueType,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub op: Op,
    pub width: u32,
    /// The width of the first argument.
    pub source_width: u32,
    pub arguments: SmallVec<Id, MAX_ARGUMENTS>,
}

#[derive(Clone, Default)]
pub(crate) struct Graph {
    nodes: Vec<Node>,
    ids: FxHashMap<Node, Id>,
    /// By value and width. Most nodes that are asked for are constants, so these have a quicker way.
    constants: FxHashMap<(u128, u32), Id>,
    arbitrary_count: u32,
}

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.index()]
    }
}

impl Graph {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Forgets every node, and keeps the memory.
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.ids.clear();
        self.constants.clear();
        self.arbitrary_count = 0;
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> + use<> {
        (0..self.len() as u32).map(Id)
    }

    pub fn width(&self, id: Id) -> u32 {
        self[id].width
    }

    pub fn as_constant(&self, id: Id) -> Option<u128> {
        if let Op::Constant(value) = self[id].op { Some(value) } else { None }
    }

    /// The nodes that `roots` depend on, and the roots themselves, arguments first.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Id>) -> Vec<Id> {
        let mut is_needed = vec![false; self.len()];
        roots.into_iter().for_each(|root| is_needed[root.index()] = true);
        for index in (0..self.len()).rev() {
            if is_needed[index] {
                self.nodes[index].arguments.iter().for_each(|argument| is_needed[argument.index()] = true);
            }
        }
        self.ids().filter(|id| is_needed[id.index()]).collect()
    }

    /// Adds a node that is not a constant, or finds a simpler one with the same value.
    pub fn add(&mut self, op: Op, width: u32, arguments: &[Id]) -> Id {
        let source_width = arguments.first().map_or(0, |&first| self.width(first));
        let mut node = Node { op, width, source_width, arguments: SmallVec::from(arguments) };
        if concrete::is_function(op) && arguments.iter().all(|&id| self.as_constant(id).is_some()) {
            let values = concrete::gather(arguments, |&id| self.as_constant(id).unwrap_or_default());
            return match concrete::apply(&node, &values[..arguments.len()]) {
                Some(value) => self.constant(width, value),
                None => self.undefined(width),
            };
        }
        if is_commutative(op) {
            node.arguments[..2].sort_by_key(|&id| (self.as_constant(id).is_some(), id));
        }
        self.simplified(&node).unwrap_or_else(|| self.intern(node))
    }

    fn intern(&mut self, node: Node) -> Id {
        let nodes = &mut self.nodes;
        *self.ids.entry(node).or_insert_with_key(|node| {
            nodes.push(node.clone());
            Id(nodes.len() as u32 - 1)
        })
    }

    fn simplified(&mut self, node: &Node) -> Option<Id> {
        let constant = |id| self.as_constant(id);
        match (node.op, &node.arguments[..]) {
            (Op::Integer(operation), &[left, right]) => self.simplified_binary(operation, left, right),
            (Op::Select, &[_, chosen, other]) if chosen == other => Some(chosen),
            (Op::Select, &[test, chosen, other]) => constant(test).map(|test| if test != 0 { chosen } else { other }),
            (Op::UndefinedIf, &[test, value]) if constant(test) == Some(0) => Some(value),
            (Op::Slice(0) | Op::SignExtend, &[value]) if node.width == node.source_width => Some(value),
            (Op::Slice(low), &[value]) => self.simplified_slice(value, low, node.width),
            (Op::Concat, &[low, high]) => match (self[low].op, self[high].op) {
                (Op::Slice(start), Op::Slice(middle))
                    if self[low].arguments == self[high].arguments && start + node.source_width == middle =>
                {
                    Some(self.slice(self[low].arguments[0], start, node.width))
                }
                _ => None,
            },
            (Op::Compare(Condition::Ne), &[value, zero]) if node.source_width == 1 && constant(zero) == Some(0) => {
                Some(value)
            }
            (Op::Compare(condition), &[left, right]) if left == right => {
                Some(self.truth(condition.holds(Some(std::cmp::Ordering::Equal))))
            }
            _ => None,
        }
    }

    fn simplified_binary(&mut self, operation: Operation, left: Id, right: Id) -> Option<Id> {
        use Operation as O;
        if left == right && matches!(operation, O::AND | O::OR) {
            return Some(left);
        }
        let value = self.as_constant(right)?;
        let is_ones = value == truncate(u128::MAX, self.width(right));
        match operation {
            O::ADD | O::SUB | O::OR | O::XOR | O::SHL | O::SRL | O::SRA if value == 0 => Some(left),
            O::MUL if value == 1 => Some(left),
            O::AND | O::MUL if value == 0 => Some(right),
            O::AND if is_ones => Some(left),
            O::OR if is_ones => Some(right),
            O::XOR if self[left].op == Op::Integer(O::XOR) && self[left].arguments[1] == right => {
                Some(self[left].arguments[0])
            }
            _ => None,
        }
    }

    fn simplified_slice(&mut self, value: Id, low: u32, width: u32) -> Option<Id> {
        let Node { op, source_width, ref arguments, .. } = self[value];
        match op {
            Op::Slice(inner) => Some(self.slice(arguments[0], inner + low, width)),
            Op::Concat | Op::SignExtend if low + width <= source_width => Some(self.slice(arguments[0], low, width)),
            Op::Concat if low >= source_width => Some(self.slice(arguments[1], low - source_width, width)),
            _ => None,
        }
    }

    pub fn constant(&mut self, width: u32, value: u128) -> Id {
        let (value, nodes) = (truncate(value, width), &mut self.nodes);
        *self.constants.entry((value, width)).or_insert_with(|| {
            nodes.push(Node { op: Op::Constant(value), width, source_width: 0, arguments: SmallVec::new() });
            Id(nodes.len() as u32 - 1)
        })
    }

    /// A constant of the width of `model`.
    pub fn constant_like(&mut self, model: Id, value: u128) -> Id {
        self.constant(self.width(model), value)
    }

    pub fn truth(&mut self, value: bool) -> Id {
        self.constant(1, value.into())
    }

    pub fn input(&mut self, input: Input, width: u32) -> Id {
        self.add(Op::Input(input), width, &[])
    }

    /// Bits that have nothing to do with any others.
    pub fn arbitrary(&mut self, width: u32) -> Id {
        self.arbitrary_count += 1;
        self.input(Input::Arbitrary(self.arbitrary_count), width)
    }

    pub fn undefined(&mut self, width: u32) -> Id {
        let (always, bits) = (self.truth(true), self.arbitrary(width));
        self.add(Op::UndefinedIf, width, &[always, bits])
    }

    /// An integer operation whose result has the width of `left`.
    pub fn binary(&mut self, operation: Operation, left: Id, right: Id) -> Id {
        self.add(Op::Integer(operation), self.width(left), &[left, right])
    }

    pub fn binary_constant(&mut self, operation: Operation, left: Id, right: u128) -> Id {
        let right = self.constant_like(left, right);
        self.binary(operation, left, right)
    }

    pub fn and(&mut self, left: Id, right: Id) -> Id {
        self.binary(Operation::AND, left, right)
    }

    pub fn or(&mut self, left: Id, right: Id) -> Id {
        self.binary(Operation::OR, left, right)
    }

    pub fn not(&mut self, value: Id) -> Id {
        self.binary_constant(Operation::XOR, value, u128::MAX)
    }

    pub fn compare(&mut self, condition: Condition, left: Id, right: Id) -> Id {
        self.add(Op::Compare(condition), 1, &[left, right])
    }

    pub fn compare_constant(&mut self, condition: Condition, left: Id, right: u128) -> Id {
        let right = self.constant_like(left, right);
        self.compare(condition, left, right)
    }

    pub fn select(&mut self, test: Id, chosen: Id, other: Id) -> Id {
        self.add(Op::Select, self.width(chosen), &[test, chosen, other])
    }

    pub fn slice(&mut self, value: Id, low: u32, width: u32) -> Id {
        if low == 0 && width == self.width(value) { value } else { self.add(Op::Slice(low), width, &[value]) }
    }

    pub fn concat(&mut self, low: Id, high: Id) -> Id {
        self.add(Op::Concat, self.width(low) + self.width(high), &[low, high])
    }

    /// Cut to `width`, or widened with zeros.
    pub fn resize(&mut self, value: Id, width: u32) -> Id {
        if width <= self.width(value) {
            return self.slice(value, 0, width);
        }
        let zeros = self.constant(width - self.width(value), 0);
        self.concat(value, zeros)
    }

    /// Cut to `width`, or widened with copies of the sign.
    pub fn resize_signed(&mut self, value: Id, width: u32) -> Id {
        if width <= self.width(value) { self.slice(value, 0, width) } else { self.add(Op::SignExtend, width, &[value]) }
    }
}

/// Whether the first two arguments may be exchanged.
pub(crate) fn is_commutative(op: Op) -> bool {
    use Operation as O;
    match op {
        Op::Integer(operation) => {
            [O::ADD, O::MUL, O::MULHS, O::MULHU, O::AND, O::OR, O::XOR, O::SMIN, O::SMAX, O::UMIN, O::UMAX]
                .contains(&operation)
        }
        Op::Compare(condition) => matches!(condition, Condition::Eq | Condition::Ne),
        Op::Float(operation, ..) => {
            matches!(operation, FloatOperation::Add | FloatOperation::Multiply | FloatOperation::MultiplyAdd)
        }
        _ => false,
    }
}
