//! Denormal modes, `llvm.canonicalize`, and the operations that are defined on bits.

use super::{make_kernel, run_kernel};

const FLUSH_F32: &str = r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#;
/// Minus three times the least `float` denormal.
const DENORMAL: u32 = 0x8000_0003;

/// The first word of the buffer after `body`, which starts with that word as the `float` `%x`, and defines `%r` of type `ty`.
fn evaluate(processor: &str, attributes: &str, body: &str, ty: &str, input: u32) -> u32 {
    let body = format!(
        "%x = load float, ptr addrspace(1) %buffer
         %h = load half, ptr addrspace(1) %buffer
         %b = load bfloat, ptr addrspace(1) %buffer
         store i32 0, ptr addrspace(1) %buffer
         {body}
         store {ty} %r, ptr addrspace(1) %buffer"
    );
    run_kernel(processor, &make_kernel(attributes, &body), 1, &[input])[0]
}

#[test]
fn each_mode_flushes_the_inputs_and_results_that_it_names() {
    // The mode, then the results for a denormal input, for a denormal result, and of `llvm.canonicalize`.
    let cases = [
        ("ieee,ieee", 0x8180_0000, 0x8040_0000, DENORMAL),
        ("dynamic,dynamic", 0x8180_0000, 0x8040_0000, DENORMAL),
        ("preserve-sign,preserve-sign", 0x8000_0000, 0x8000_0000, 0x8000_0000),
        ("preserve-sign,ieee", 0x8180_0000, 0x8040_0000, 0x8000_0000),
        ("ieee,preserve-sign", 0x8000_0000, 0x8040_0000, 0x8000_0000),
        ("positive-zero,positive-zero", 0, 0x8040_0000, 0),
    ];
    for (mode, from_input, as_result, canonical) in cases {
        let attributes = format!(r#""denormal-fp-math-f32"="{mode}""#);
        let compute = |body, input| evaluate("sm_80", &attributes, body, "float", input);
        assert_eq!(compute("%r = fmul float %x, 8388608.0", 0x8000_0004), from_input, "{mode}");
        assert_eq!(compute("%r = fmul float %x, 0.5", 0x8080_0000), as_result, "{mode}");
        let canonicalize = "%r = call float @llvm.canonicalize.f32(float %x)";
        assert_eq!(compute(canonicalize, DENORMAL), canonical, "{mode}");
        assert_eq!(compute(canonicalize, 0x8000_0000), 0x8000_0000, "{mode}");
        assert_eq!(compute(canonicalize, 0x7f80_0001) & 0x7fc0_0000, 0x7fc0_0000, "{mode}");
    }
}

#[test]
fn the_default_mode_applies_to_types_other_than_float() {
    let flush_all = r#""denormal-fp-math"="preserve-sign""#;
    for processor in ["sm_52", "sm_80", "sm_90"] {
        for (body, ty) in [("%r = fadd half %h, %h", "half"), ("%r = fadd bfloat %b, %b", "bfloat")] {
            assert_eq!(evaluate(processor, flush_all, body, ty, 0x8003), 0x8000, "{processor}: {body}");
            assert_eq!(evaluate(processor, FLUSH_F32, body, ty, 0x8003), 0x8006, "{processor}: {body}");
        }
    }
    let compare = "%bits = bitcast float %x to i32
        %wide = zext i32 %bits to i64
        %d = bitcast i64 %wide to double
        %is_positive = fcmp ogt double %d, 0.0
        %r = zext i1 %is_positive to i32";
    assert_eq!([flush_all, FLUSH_F32].map(|attributes| evaluate("sm_80", attributes, compare, "i32", 1)), [0, 1]);
}

#[test]
fn promoted_bfloat_arithmetic_is_not_shared_with_float_arithmetic() {
    let body = "%wide = fpext bfloat %b to float
        %flushed = fadd float %wide, %wide
        %kept = fadd bfloat %b, %b
        %high = bitcast float %flushed to i32
        %bits = bitcast bfloat %kept to i16
        %low = zext i16 %bits to i32
        %r = or i32 %high, %low";
    assert_eq!(evaluate("sm_70", FLUSH_F32, body, "i32", 3), 6);
}

#[test]
fn operations_without_ftz_still_flush_their_inputs() {
    let pair = "%v = insertelement <2 x float> zeroinitializer, float %x, i32 0
        %r = fptrunc <2 x float> %v to <2 x bfloat>";
    let minimum = "%r = call float @llvm.minimum.f32(float %x, float 0.0)";
    for processor in ["sm_70", "sm_90"] {
        assert_eq!(evaluate(processor, FLUSH_F32, pair, "<2 x bfloat>", 0x8040_0000), 0x8000, "{processor}");
        assert_eq!(evaluate(processor, FLUSH_F32, minimum, "float", DENORMAL), 0x8000_0000, "{processor}");
        assert_eq!(
            evaluate(processor, FLUSH_F32, "%r = frem float %x, 1.0", "float", DENORMAL),
            0x8000_0000,
            "{processor}"
        );
    }
}

#[test]
fn intrinsics_and_sign_operations_ignore_the_mode() {
    let cases = [
        ("%r = call float @llvm.nvvm.add.rn.f(float %x, float %x)", 0x8000_0006),
        ("%r = call float @llvm.nvvm.add.rn.ftz.f(float %x, float %x)", 0x8000_0000),
        ("%r = call float @llvm.nvvm.floor.f(float %x)", 0xbf80_0000),
        ("%r = fneg float %x", 3),
        ("%r = fneg nnan float %x", 3),
        ("%r = call nnan float @llvm.fabs.f32(float %x)", 3),
        ("%r = call float @llvm.copysign.f32(float %x, float 1.0)", 3),
    ];
    for (body, expected) in cases {
        assert_eq!(
            ["", FLUSH_F32].map(|attributes| evaluate("sm_80", attributes, body, "float", DENORMAL)),
            [expected; 2],
            "{body}"
        );
    }
    let root = "%r = call float @llvm.nvvm.sqrt.f(float %x)";
    assert_eq!(["", FLUSH_F32].map(|attributes| evaluate("sm_80", attributes, root, "float", 2)), [0x1a80_0000, 0]);
}

#[test]
fn constant_folding_follows_the_mode() {
    let body = "%least = bitcast i32 1 to float
        %is_positive = fcmp ogt float %least, 0.0
        %r = zext i1 %is_positive to i32";
    assert_eq!(["", FLUSH_F32].map(|attributes| evaluate("sm_80", attributes, body, "i32", 0)), [1, 0]);
}
