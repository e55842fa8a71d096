//! The generic operations against the host's, and the inputs that the other unit tests share.

use tdl_runtime::integer::{self, truncate};
use tdl_runtime::{Condition, Operation, ValueType};

use crate::concrete::{evaluate, mix};
use crate::float::{FloatOperation, Format, Rounding};
use crate::graph::{Graph, Input, Op};
use crate::operations::{Shape, shape};
use crate::value::Value;

/// A value that is often at an edge, as an integer or as a number.
pub(crate) fn edge_value(random: u64, width: u32) -> u128 {
    let (bits, top) = (u128::from(mix(random)) << 64 | u128::from(mix(!random)), 1u128 << (width - 1));
    let format = Format::of(ValueType::integer(width)).unwrap_or(Format::Single);
    let small = format.encode((bits % 64) as f64 / 4.0, Rounding::NearestEven);
    let magnitude =
        [0, 1, top - 1, bits % 70, bits % 70, format.infinity(), format.nan(), small, small, bits, bits, bits]
            [random as usize % 12];
    truncate(magnitude ^ if bits >> 100 & 3 == 0 { top } else { 0 }, width)
}

/// Every kind of node that its arguments decide, with the widths of its result and of each argument.
pub(crate) fn nodes() -> Vec<(Op, Vec<u32>)> {
    use {FloatOperation as F, Operation as O};
    let mut nodes = vec![
        (Op::Select, vec![32, 1, 32, 32]),
        (Op::Slice(5), vec![9, 32]),
        (Op::Concat, vec![64, 32, 32]),
        (Op::SignExtend, vec![50, 32]),
    ];
    let derived = [O::ROTL, O::ROTR, O::SEXT_INREG, O::CTLZ_ZERO_UNDEF, O::CTTZ_ZERO_UNDEF, O::FREEZE];
    for width in [16, 32, 64] {
        for operation in Operation::generic().filter(|operation| !derived.contains(operation)) {
            if let Some(Shape::Integer { count, .. }) = shape(operation) {
                nodes.push((Op::Integer(operation), vec![width; count + 1]));
            }
        }
        nodes.extend(
            [10, 11, 12, 13, 17, 18, 19, 20, 21, 22]
                .map(|code| (Op::Compare(Condition::ALL[code]), vec![1, width, width])),
        );
    }
    let single = |operation, rounding| Op::Float(operation, Format::Single, rounding);
    nodes.extend(
        Condition::ALL[1..15]
            .iter()
            .map(|&condition| (single(F::Compare(condition), Rounding::NearestEven), vec![1, 32, 32])),
    );
    let double = |operation| Op::Float(operation, Format::Double, Rounding::NearestEven);
    nodes.extend(
        [(F::Add, 2), (F::Multiply, 2), (F::MultiplyAdd, 3)].map(|(it, count)| (double(it), vec![64; count + 1])),
    );
    nodes.push((double(F::Compare(Condition::Ult)), vec![1, 64, 64]));
    nodes.extend(
        [true, false].map(|is_signed| (single(F::FromInteger { is_signed }, Rounding::NearestEven), vec![32, 64])),
    );
    for rounding in Rounding::ALL {
        let unary =
            [F::SquareRoot, F::Integral, F::FromInteger { is_signed: true }, F::FromInteger { is_signed: false }]
                .map(|operation| (operation, 1));
        let others = [(F::Add, 2), (F::Multiply, 2), (F::Divide, 2), (F::MultiplyAdd, 3)];
        nodes.extend(
            unary
                .into_iter()
                .chain(others)
                .map(|(operation, count)| (single(operation, rounding), vec![32; count + 1])),
        );
        nodes.push((Op::Float(F::From(Format::Single), Format::Half, rounding), vec![16, 32]));
    }
    nodes
}

/// The value of a generic operation, worked out on variables so that nothing is folded.
fn apply(operation: Operation, result: ValueType, operands: &[(ValueType, u128)], rounding: Rounding) -> u128 {
    let mut graph = Graph::default();
    let variables: Vec<Value> = operands
        .iter()
        .zip(0..)
        .map(|(&(own, _), index)| Value::new(own, graph.input(Input::Variable(index), own.bits())))
        .collect();
    let value = graph.apply(operation, result, &variables, rounding).unwrap();
    let root = graph.whole(&value).unwrap();
    let mut values = vec![0; graph.len()];
    variables.iter().zip(operands).for_each(|(variable, &(_, bits))| values[variable.pieces[0].index()] = bits);
    evaluate(&graph, &graph.reachable([root]), &mut values, 0);
    values[root.index()]
}

#[test]
fn integer_operations_agree_with_the_runtime() {
    for (operation, seed) in Operation::generic().flat_map(|operation| (0..200).map(move |seed| (operation, seed))) {
        let Some(Shape::Integer { count, .. }) = shape(operation).filter(|_| operation != Operation::SEXT_INREG) else {
            continue;
        };
        let width = [8, 24, 32, 64, 128][seed as usize % 5];
        let operands: Vec<u128> = (0..count as u64).map(|index| edge_value(mix(seed * 4 + index), width)).collect();
        let typed: Vec<_> = operands.iter().map(|&bits| (ValueType::integer(width), bits)).collect();
        if let Some(wanted) = integer::apply(operation, width, &operands) {
            assert_eq!(
                apply(operation, ValueType::integer(width), &typed, Rounding::NearestEven),
                wanted,
                "{operation:?} i{width} {operands:x?}"
            );
        }
    }
}

#[test]
fn numbers_agree_with_the_host() {
    use Operation as O;
    for seed in 0..3000 {
        let [a, b] = [0, 1].map(|index| f32::from_bits(edge_value(mix(seed * 2 + index), 32) as u32));
        let bits = |value: f32| (ValueType::F32, u128::from(value.to_bits()));
        let check = |operation, operands: &[(ValueType, u128)], wanted: f32| {
            let got = f32::from_bits(apply(operation, ValueType::F32, operands, Rounding::NearestEven) as u32);
            assert!(
                got.to_bits() == wanted.to_bits() || (got.is_nan() && wanted.is_nan()),
                "{operation:?} {a:?} {b:?}: {got:?}"
            );
        };
        check(O::FSUB, &[bits(a), bits(b)], a - b);
        check(O::FDIV, &[bits(a), bits(b)], a / b);
        check(O::FCOPYSIGN, &[bits(a), bits(b)], a.copysign(b));
        check(O::FROUND, &[bits(a)], a.round());
        let exponent = (seed % 600) as i32 - 300;
        check(
            O::FLDEXP,
            &[bits(a), (ValueType::I32, u128::from(exponent as u32))],
            (f64::from(a) * 2f64.powi(exponent)) as f32,
        );
        let least = if a.total_cmp(&b).is_lt() { a } else { b };
        check(O::FMINIMUM, &[bits(a), bits(b)], if a.is_nan() || b.is_nan() { f32::NAN } else { least });
        check(
            O::FMINNUM,
            &[bits(a), bits(b)],
            if a.is_nan() {
                b
            } else if b.is_nan() {
                a
            } else {
                least
            },
        );
        let convert = |operation, result| apply(operation, result, &[bits(a)], Rounding::NearestEven);
        assert_eq!(convert(O::FP_TO_SINT_SAT, ValueType::I32), u128::from(a as i32 as u32), "{a:?}");
        assert_eq!(convert(O::FP_TO_UINT_SAT, ValueType::I8), u128::from(a as u8), "{a:?}");
        assert_eq!(convert(O::FP_TO_SINT_SAT, ValueType::I64), u128::from(a as i64 as u64), "{a:?}");
    }
}

#[test]
fn halves_round_once() {
    let half = |bits| (ValueType::F16, bits);
    // 683/512 × 3/4 is halfway between two halves, and only the smallest addend tells the way.
    assert_eq!(
        apply(Operation::FMA, ValueType::F16, &[half(0x3d56), half(0x3a00), half(0x0001)], Rounding::NearestEven),
        0x3c01
    );
    assert_eq!(
        apply(Operation::FMA, ValueType::F16, &[half(0x3d56), half(0x3a00), half(0x8001)], Rounding::NearestEven),
        0x3c00
    );
    assert_eq!(apply(Operation::FSUB, ValueType::F16, &[half(0x3c00), half(0x3c00)], Rounding::Downward), 0x8000);
    assert_eq!(apply(Operation::FADD, ValueType::F16, &[half(0x7bff), half(0x7bff)], Rounding::TowardZero), 0x7bff);
}
