//! The value of a node whose arguments are known.

use tdl_runtime::integer::{self, signed, truncate};

use crate::float;
use crate::graph::{Graph, Id, MAX_ARGUMENTS, Node, Op};

/// Whether the arguments alone decide the value.
pub(crate) fn is_function(op: Op) -> bool {
    matches!(
        op,
        Op::Integer(_) | Op::Compare(_) | Op::Select | Op::Slice(_) | Op::Concat | Op::SignExtend | Op::Float(..)
    )
}

/// The value of each of a node's arguments, and zeros after them.
#[inline]
pub(crate) fn gather<T>(arguments: &[T], value: impl Fn(&T) -> u128) -> [u128; MAX_ARGUMENTS] {
    let mut values = [0; MAX_ARGUMENTS];
    values.iter_mut().zip(arguments).for_each(|(place, argument)| *place = value(argument));
    values
}

/// The value of a node; `None` if it is undefined or the arguments do not decide it.
#[inline]
pub(crate) fn apply(node: &Node, arguments: &[u128]) -> Option<u128> {
    let value = match (node.op, arguments) {
        (Op::Constant(value), _) => value,
        (Op::Integer(operation), _) => integer::apply(operation, node.width, arguments)?,
        (Op::Compare(condition), &[left, right]) => integer::compare(condition, node.source_width, left, right).into(),
        (Op::Select, &[0, _, value] | &[_, value, _]) | (Op::UndefinedIf, &[0, value]) => value,
        (Op::Slice(low), &[value]) => value >> low,
        (Op::Concat, &[low, high]) => low | high << node.source_width,
        (Op::SignExtend, &[value]) => signed(value, node.source_width) as u128,
        (Op::Float(operation, format, rounding), _) => {
            float::apply(operation, format, rounding, node.source_width, arguments)
        }
        _ => return None,
    };
    Some(truncate(value, node.width))
}

/// Scrambles a word. Counting through it gives the seeded random numbers of the simulator and the tests.
#[inline]
pub(crate) fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}

/// The value of a node, with bits that depend on the seed and the arguments wherever [`apply`] has none.
#[inline]
pub(crate) fn apply_or_invent(node: &Node, arguments: &[u128], seed: u64) -> u128 {
    apply(node, arguments).unwrap_or_else(|| {
        let low = arguments.iter().fold(mix(seed), |hash, &value| mix(mix(hash ^ value as u64) ^ (value >> 64) as u64));
        truncate(u128::from(mix(low)) << 64 | u128::from(low), node.width)
    })
}

/// Fills in `values` for the nodes in `order`, apart from the inputs, which the caller has set.
pub(crate) fn evaluate(graph: &Graph, order: &[Id], values: &mut [u128], seed: u64) {
    for &id in order {
        let node = &graph[id];
        if !matches!(node.op, Op::Input(_)) {
            let arguments = gather(&node.arguments, |id| values[id.index()]);
            values[id.index()] = apply_or_invent(node, &arguments[..node.arguments.len()], seed);
        }
    }
}
