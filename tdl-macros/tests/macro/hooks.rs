//! Code in a description is a method of `Hooks`: Rust is its default, and any method can be replaced.

use isa::{Hooks, TARGET, WithHooks};
use tdl_runtime::selection::{Emitter, Hooked, Matcher, Query, QueryOperand, Value};
use tdl_runtime::{Opcode, Operand, Operation, Register, RegisterClass, ValueType};

mod isa {
    tdl_macros::target!("tests/macro/descriptions/hooks.tdl");
}

struct Defaults;

impl Hooks<Query<'_>> for Defaults {}

struct Own;

impl Hooks<Query<'_>> for Own {
    fn predicate_is_bold(&self) -> Hooked<bool> {
        Ok(true)
    }

    fn complex_scale(&self, _: &Query<'_>, node: usize) -> Hooked<Option<[Value<usize>; 2]>> {
        Ok(Some([Value::Node(node), 42.into()]))
    }
}

/// Keeps the last operand that is emitted.
struct Last(Operand);

impl Emitter<usize> for Last {
    fn input(&mut self, _: usize, _: Option<RegisterClass>) -> Register {
        isa::registers::R0
    }

    fn result(&mut self, root: usize, _: usize, class: Option<RegisterClass>) -> Register {
        self.input(root, class)
    }

    fn temporary(&mut self, _: ValueType, class: Option<RegisterClass>) -> Register {
        self.input(0, class)
    }

    fn symbol(&mut self, _: usize) -> Operand {
        Operand::Absent
    }

    fn instruction(&mut self, _: Opcode, operands: &[Operand]) {
        self.0 = operands[operands.len() - 1];
    }
}

/// The immediate that is selected for `(operation $a, constant)`.
fn select(hooks: impl for<'a> Hooks<Query<'a>>, operation: Operation, constant: i64) -> Result<i64, String> {
    let operands = [QueryOperand::Value(ValueType::I32), QueryOperand::Constant(ValueType::I32, constant)];
    let (graph, mut last) = (Query::new(operation, ValueType::I32, &operands), Last(Operand::Absent));
    let mut matcher = Matcher::new(&TARGET, &TARGET.subtarget_with([]));
    matcher.select_with(&graph, &mut WithHooks(hooks), 0).map_err(|error| error.to_string())?.emit(&mut last);
    Ok(last.0.immediate().unwrap())
}

#[test]
fn rust_in_the_description_is_the_default() {
    assert_eq!(select(Defaults, Operation::ADD, 9), Ok(4));
    assert_eq!(select(Defaults, Operation::ADD, 8), Err("no rule matches".into()));
    assert_eq!(select(Defaults, Operation::SUB, 8), Err("no rule matches".into()));
    assert_eq!(select(Own, Operation::SUB, 8), Ok(8));
}

#[test]
fn a_method_without_a_default_is_an_error_until_it_is_written() {
    assert_eq!(select(Defaults, Operation::MUL, 3), Err("the hook `complex_scale` is not implemented".into()));
    assert_eq!(select(Own, Operation::MUL, 3), Ok(42));
}
