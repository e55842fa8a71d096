//! The denormal modes: what flushes an operand, and that a division is exact in each of them.

use tdl_backend::run::Launch;

use super::{PROCESSORS, execute, find_values, format_kernel, get_error_message, options, run_assembly};
use crate::compile;

const FLUSHING: &str = r#""denormal-fp-math"="preserve-sign,preserve-sign""#;
const DYNAMIC: &str = r#""denormal-fp-math"="dynamic,dynamic""#;

/// A kernel with `kernel_mode` that stores what a function with `function_mode` makes of the two values `%a` and `%b`.
fn format_module(ty: &str, kernel_mode: &str, function_mode: &str, body: &str) -> String {
    let kernel = format!(
        "%lane = call i32 @llvm.amdgcn.workitem.id.x()
         %a_address = getelementptr [2 x i64], ptr addrspace(1) %in, i32 %lane
         %b_address = getelementptr i64, ptr addrspace(1) %a_address, i32 1
         %a = load {ty}, ptr addrspace(1) %a_address
         %b = load {ty}, ptr addrspace(1) %b_address
         %result = call {ty} @f({ty} %a, {ty} %b)
         %output = getelementptr i64, ptr addrspace(1) %out, i32 %lane
         store {ty} %result, ptr addrspace(1) %output"
    );
    format_kernel(kernel_mode, &kernel)
        + &format!("define {ty} @f({ty} %a, {ty} %b) {function_mode} {{\n{body}\nret {ty} %r\n}}").replace('T', ty)
}

fn split_words(values: &[u64]) -> Vec<u32> {
    values.iter().flat_map(|&value| [value as u32, (value >> 32) as u32]).collect()
}

#[test]
fn a_denormal_operand_is_flushed_exactly_when_the_mode_says_so() {
    let flushing_inputs = r#""denormal-fp-math"="ieee,preserve-sign""#;
    for (ty, sign) in [("half", 1 << 15), ("float", 1 << 31), ("double", 1 << 63)] {
        for body in [
            "%r = call T @llvm.canonicalize(T %a)",
            "%r = call T @llvm.minnum(T %a, T %b)",
            "%r = call nnan T @llvm.minnum(T %a, T %b)",
            "%r = call T @llvm.minimum(T %a, T %b)",
            "%m = call nnan T @llvm.minnum(T %a, T %b)\n%r = call T @llvm.canonicalize(T %m)",
        ] {
            let suffix = format!(".f{}(", u64::ilog2(sign) + 1);
            for (kernel_mode, function_mode, expected) in
                [("", DYNAMIC, sign | 3), (FLUSHING, FLUSHING, sign), (flushing_inputs, DYNAMIC, sign)]
            {
                let source = format_module(ty, kernel_mode, function_mode, &body.replace('(', &suffix));
                for processor in [PROCESSORS[0], PROCESSORS[2], PROCESSORS[3]] {
                    let output = execute(&source, &options(processor), 1, &split_words(&[sign | 3, 0]), 2);
                    assert_eq!(output, split_words(&[expected]), "{source} on {processor:?}");
                }
            }
        }
    }
}

#[test]
fn an_expanded_operation_takes_a_flushed_operand_for_zero() {
    for (ty, bits) in [("float", 32), ("double", 64)] {
        for body in [
            format!("%r = call T @llvm.sqrt.f{bits}(T %a)"),
            "%r = frem T %a, 3.0".into(),
            format!("%pair = call {{T, i32}} @llvm.frexp.f{bits}.i32(T %a)\n%r = extractvalue {{T, i32}} %pair, 0"),
        ] {
            for (function_mode, processor) in [(FLUSHING, PROCESSORS[0]), (DYNAMIC, PROCESSORS[3])] {
                let source = format_module(ty, FLUSHING, function_mode, &body);
                assert_eq!(execute(&source, &options(processor), 1, &[0x155, 0, 0, 0], 2), [0, 0], "{source}");
            }
        }
    }
}

#[test]
fn a_denormal_result_is_flushed_when_it_becomes_an_operand() {
    let mode = r#""denormal-fp-math"="ieee,preserve-sign""#;
    for call in ["@llvm.canonicalize.f32(float %half)", "@llvm.minnum.f32(float %half, float 1.0)"] {
        let source = format_module("float", mode, mode, &format!("%half = fmul float %a, 0.5\n%r = call float {call}"));
        for processor in [PROCESSORS[2], PROCESSORS[3]] {
            assert_eq!(
                execute(&source, &options(processor), 1, &[0x80_0000, 0, 0, 0], 1),
                [0],
                "{call} on {processor:?}"
            );
        }
    }
}

#[test]
fn the_simulated_maximum_keeps_denormals_before_gfx9() {
    let source =
        format_module("float", FLUSHING, FLUSHING, r#"%r = call float asm "v_max_f32 $0, $1, $1", "=v,v"(float %a)"#);
    for (processor, expected) in [("gfx700", 3), ("gfx803", 3), ("gfx900", 0), ("gfx1010", 0)] {
        assert_eq!(execute(&source, &options((processor, "")), 1, &[3, 0, 0, 0], 1), [expected], "{processor}");
    }
}

/// Pairs of normal numbers with `fraction_bits`. Their quotients are normal, and their remainders are denormal.
fn generate_operands(fraction_bits: u32, dividend_exponent: u64, divisor_exponent: u64) -> Vec<u64> {
    let exponents = [dividend_exponent, divisor_exponent].into_iter().cycle();
    let fractions = (1..=128u64).map(|index| index.pow(3).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - fraction_bits));
    exponents.zip(fractions).map(|(exponent, fraction)| exponent << fraction_bits | fraction).collect()
}

#[test]
fn a_division_is_correctly_rounded_in_every_mode() {
    let divide_singles = |a: u64, b: u64| u64::from((f32::from_bits(a as u32) / f32::from_bits(b as u32)).to_bits());
    let divide_doubles = |a: u64, b: u64| (f64::from_bits(a) / f64::from_bits(b)).to_bits();
    let cases = [
        ("float", generate_operands(23, 24, 120), divide_singles as fn(u64, u64) -> u64),
        ("double", generate_operands(52, 54, 1020), divide_doubles),
    ];
    for (ty, operands, divide) in cases {
        let expected: Vec<_> = operands.chunks(2).map(|pair| divide(pair[0], pair[1])).collect();
        for (kernel_mode, function_mode) in [(FLUSHING, FLUSHING), (FLUSHING, DYNAMIC), ("", DYNAMIC)] {
            let source = format_module(ty, kernel_mode, function_mode, "%r = fdiv T %a, %b");
            for options in PROCESSORS.map(options) {
                let output = execute(&source, &options, 64, &split_words(&operands), 128);
                assert_eq!(output, split_words(&expected), "{ty} in {function_mode} on {}", options.processor);
            }
        }
    }
}

#[test]
fn a_division_restores_the_mode_of_its_caller() {
    let body = "%quotient = fdiv float %b, %b\n%r = fmul float %quotient, %a";
    for (kernel_mode, expected) in [("", 3), (FLUSHING, 0)] {
        let source = format_module("float", kernel_mode, DYNAMIC, body);
        for options in PROCESSORS.map(options) {
            let output = run_assembly(
                &compile(&source, &options),
                &options,
                &Launch::new("k", 1, 1),
                &[3, 0, 0x4000_0000, 0],
                1,
            );
            assert_eq!(output, Ok(vec![expected]), "{}", options.processor);
        }
    }
}

#[test]
fn positive_zero_is_never_taken_for_preserve_sign() {
    let options = options(("gfx900", ""));
    let assembly = compile(&format_kernel(r#""denormal-fp-math-f32"="positive-zero,ieee""#, ""), &options);
    assert_eq!(find_values(&assembly, ".amdhsa_float_denorm_mode_32"), ["3"]);
    let message = get_error_message(&format_kernel(r#""denormal-fp-math-f32"="ieee,positive-zero""#, ""), &options);
    assert!(message.contains("`positive-zero`"), "{message}");
}
