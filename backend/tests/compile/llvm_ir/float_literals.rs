//! Floating-point literals have the bits that LLVM 23's language reference gives them.

use super::{assert_output, assert_rejected, wrap_in_kernel};
use crate::sm_90;

/// Checks each literal's bits as an operand and as an initialiser.
#[track_caller]
fn assert_bits(ty: &str, cases: &[(&str, u64)]) {
    let elements: Vec<_> = cases.iter().map(|case| format!("{ty} {}", case.0)).collect();
    let (count, mut body) = (cases.len(), String::new());
    for (index, element) in elements.iter().enumerate() {
        body += &format!(
            "%source{index} = getelementptr {ty}, ptr addrspace(1) @table, i32 {index}
             %loaded{index} = load volatile {ty}, ptr addrspace(1) %source{index}
             %first{index} = getelementptr [2 x i64], ptr addrspace(1) %output, i32 {index}, i32 0
             %second{index} = getelementptr [2 x i64], ptr addrspace(1) %output, i32 {index}, i32 1
             store {element}, ptr addrspace(1) %first{index}
             store {ty} %loaded{index}, ptr addrspace(1) %second{index}\n"
        );
    }
    let table = format!("@table = internal addrspace(1) global [{count} x {ty}] [{}]", elements.join(", "));
    let expected: Vec<_> = cases.iter().flat_map(|case| [case.1; 2]).flat_map(u64::to_le_bytes).collect();
    assert_output(&wrap_in_kernel(&table, &body), &[0], &expected);
}

#[test]
fn every_spelling_is_read() {
    assert_bits(
        "float",
        &[
            ("1.000000e-01", 0x3dcc_cccd),
            ("+2.5", 0x4020_0000),
            ("-0.", 0x8000_0000),
            ("1.0e-45", 1),
            ("f0x40490FDB", 0x4049_0fdb),
            ("0x3FB99999A0000000", 0x3dcc_cccd),
            ("-0x1.8p+1", 0xc040_0000),
            ("0x0.000002p-126", 1),
            ("+inf", 0x7f80_0000),
            ("-inf", 0xff80_0000),
            ("-qnan", 0xffc0_0000),
            ("+nan(0x12)", 0x7fc0_0012),
            ("-snan(0x1)", 0xff80_0001),
        ],
    );
    assert_bits(
        "double",
        &[("0.1", 0.1f64.to_bits()), ("4.9e-324", 1), ("0x1.p-1074", 1), ("f0x7FF0000000000001", 0x7ff0 << 48 | 1)],
    );
    assert_bits(
        "half",
        &[("0.1", 0x2e66), ("0xH3C00", 0x3c00), ("f0x3c01", 0x3c01), ("+qnan", 0x7e00), ("65519.9", 0x7bff)],
    );
    assert_bits("bfloat", &[("0.1", 0x3dcd), ("0xR3F80", 0x3f80), ("-inf", 0xff80), ("+snan(0x0)", 0x7fa0)]);
}

#[test]
fn literals_are_rounded_once() {
    // The nearest `double` of each is a tie of the narrower type.
    assert_bits(
        "half",
        &[
            ("1.00048828125", 0x3c00),
            ("1.00048828125000000000000001", 0x3c01),
            ("1.00146484375", 0x3c02),
            ("0.0100146484374999999999999999e2", 0x3c01),
            ("0x1.002p0", 0x3c00),
            ("0x1.00200000000000000000000000000000000001p0", 0x3c01),
        ],
    );
    assert_bits("float", &[("16777217.0", 0x4b80_0000), ("16777217.00000000000000001", 0x4b80_0001)]);
}

#[test]
fn invalid_literals_are_rejected() {
    for (literal, expected) in [
        ("float ¦1.0e39", "overflows `float`"),
        ("half ¦65520.0", "overflows `half`"),
        ("double ¦0x1.0p99999999999999999999", "overflows `double`"),
        ("float ¦1.0e-46", "underflows to zero in `float`"),
        ("double ¦0x1.0p-1075", "underflows to zero in `double`"),
        ("float ¦f0x3c00", "does not have the width of `float`"),
        ("float ¦0x3FB999999999999A", "is not an exact value of `float`"),
        ("half ¦+nan(0x200)", "has a payload that is too wide for `half`"),
        ("float ¦1", "expected a floating-point literal"),
        ("float ¦1.0e", "expected a floating-point literal"),
        ("float ¦0x1.8", "expected a floating-point literal"),
        ("float ¦+nan", "expected a floating-point literal"),
        ("float ¦inf", "expected a value of type `float`"),
        ("i32 ¦f0x3F800000", "expected a value of type `i32`"),
    ] {
        assert_rejected(&format!("@g = global {literal}"), &sm_90(), expected);
    }
}
