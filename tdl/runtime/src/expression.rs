//! Small integer expressions over the generic operations: immediate predicates and transforms,
//! and the conditions and values of operand forms.
//!
//! Parameters and results are 64-bit and sign-extended, and a truth value is 0 or 1.

use crate::table::{Ref, Table};
use crate::{Condition, Operation, integer, row};

row! {
    /// One node of an expression. What the three words mean depends on the operation:
    /// a constant has its value in the first two; [`PARAMETER`] has its number in the first;
    /// the others point at their operands, and after those `setcc` has its condition and `sext` its source's width.
    pub struct Node {
        pub operation: Operation,
        /// The width of the result or, in a comparison, of the operands.
        pub width: u32,
        pub operand_count: u32,
        pub first: u32,
        pub second: u32,
        pub third: u32,
    }
}

/// An expression stored in a table.
pub type Expression = Ref<Node>;

/// The operation of a node that reads a parameter.
pub const PARAMETER: Operation = Operation(u32::MAX);

/// The value of `expression`; `None` where it is undefined, as after a division by zero.
#[inline]
pub fn evaluate(table: &Table<'_>, expression: Expression, parameters: &[i64]) -> Option<i64> {
    let node = table.get(expression);
    let value = value(table, node, parameters)?;
    let is_truth = node.width == 1 || node.operation == Operation::SETCC;
    Some(if is_truth { value as i64 } else { signed(value, node.width) })
}

/// Whether `expression` is defined and not zero.
#[inline]
pub fn holds(table: &Table<'_>, expression: Expression, parameters: &[i64]) -> bool {
    evaluate(table, expression, parameters).is_some_and(|value| value != 0)
}

/// Most operands are leaves, which are read without a call.
#[inline(always)]
fn value(table: &Table<'_>, node: Node, parameters: &[i64]) -> Option<u64> {
    let result = match node.operation {
        PARAMETER => *parameters.get(node.first as usize)? as u64,
        Operation::CONSTANT => u64::from(node.first) | u64::from(node.second) << 32,
        _ => apply(table, &node, parameters)?,
    };
    Some(result & u64::MAX >> (64 - node.width))
}

/// The commonest operations are done here in 64 bits, at a fraction of the cost of [`integer::apply`].
fn apply(table: &Table<'_>, node: &Node, parameters: &[i64]) -> Option<u64> {
    let operand = |start| value(table, table.get(Expression::new(start)), parameters);
    let first = value(table, table.get(Expression::new(node.first)), parameters)?;
    let second = match node.operation {
        Operation::ZEXT | Operation::TRUNC => return Some(first),
        Operation::SEXT => return Some(signed(first, node.second) as u64),
        Operation::CTPOP => return Some(first.count_ones().into()),
        Operation::SELECT => return operand(if first != 0 { node.second } else { node.third }),
        _ if node.operand_count == 1 => 0,
        _ => value(table, table.get(Expression::new(node.second)), parameters)?,
    };
    Some(match node.operation {
        Operation::ADD => first.wrapping_add(second),
        Operation::SUB => first.wrapping_sub(second),
        Operation::AND => first & second,
        Operation::OR => first | second,
        Operation::XOR => first ^ second,
        Operation::SHL if second < node.width.into() => first << second,
        Operation::SRL if second < node.width.into() => first >> second,
        Operation::SETCC => {
            let condition = Condition::ALL[node.third as usize];
            let order = if condition.is_signed() {
                signed(first, node.width).cmp(&signed(second, node.width))
            } else {
                first.cmp(&second)
            };
            condition.holds(Some(order)).into()
        }
        _ => apply_rare(node, [first, second, if node.operand_count == 3 { operand(node.third)? } else { 0 }])?,
    })
}

#[inline(never)]
fn apply_rare(node: &Node, operands: [u64; 3]) -> Option<u64> {
    integer::apply(node.operation, node.width, &operands.map(u128::from)[..node.operand_count as usize])
        .map(|result| result as u64)
}

#[inline(always)]
fn signed(value: u64, width: u32) -> i64 {
    (value << (64 - width)) as i64 >> (64 - width)
}
