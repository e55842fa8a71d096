//! Each attribute, metadata node and other named property is honoured, known to have no effect, or rejected by name.

use super::{assert_output, assert_rejected, gfx900, wrap_in_kernel};
use crate::{compile, sm_90};

#[test]
fn unlisted_properties_are_rejected() {
    let in_body =
        |line: &str| format!("declare void @g(i32)\ndefine void @f(ptr %p) {{\n{line}\nret void\n}}\n!0 = !{{}}");
    let cases = [
        ("declare void @f() ¦unknown(1)".into(), "function attribute `unknown`"),
        ("declare void @f() #0\nattributes #0 = { nounwind ¦naked }".into(), "function attribute `naked`"),
        ("declare void @f() ¦\"key\"=\"1\"".into(), "function string attribute `\"key\"=\"1\"`"),
        ("declare void @f() ¦\"use-soft-float\"=\"true\"".into(), "`\"use-soft-float\"=\"true\"`"),
        ("declare void @f(ptr ¦swifterror)".into(), "parameter attribute `swifterror`"),
        ("declare void @f(ptr ¦unknown)".into(), "found `unknown`"),
        ("declare ¦\"key\" i32 @f()".into(), "parameter string attribute `\"key\"`"),
        ("declare ¦preserve_mostcc void @f()".into(), "calling convention `preserve_mostcc`"),
        ("declare ¦cc 10 void @f()".into(), "calling convention `cc 10`"),
        ("declare void @f() ¦gc \"shadow-stack\"".into(), "global property `gc`"),
        ("declare ¦!kcfi_type !0 void @f()\n!0 = !{i32 1}".into(), "global metadata attachment `!kcfi_type`"),
        ("@g = global i32 0, ¦partition \"p\"".into(), "global property `partition`"),
        ("@g = global i32 0, ¦unknown".into(), "found `unknown`"),
        ("@g = global i32 0, ¦!exclude !0\n!0 = !{}".into(), "global metadata attachment `!exclude`"),
        ("@g = global i32 0 #0\nattributes #0 = { ¦\"bss-section\"=\"b\" }".into(), "variable string attribute"),
        ("¦@llvm.embedded.module = constant [1 x i8] c\"a\"".into(), "variable `llvm.embedded.module`"),
        ("¦@g = appending global [1 x i8] c\"a\"".into(), "`appending` linkage"),
        ("$g = comdat ¦largest".into(), "comdat selection kind `largest`"),
        ("¦!unknown = !{!0}\n!0 = !{}".into(), "named metadata `!unknown`"),
        ("!llvm.module.flags = !{!0}\n!0 = ¦!{i32 1, !\"unknown\", i32 1}".into(), "module flag `unknown`"),
        ("!llvm.module.flags = !{!0}\n!0 = ¦!{i32 1}".into(), "expected a module flag"),
        (
            "declare void @f()\n¦@llvm.global_ctors = appending global [1 x { i32, ptr }] [{ i32, ptr } { i32 1, ptr @f }]".into(),
            "`llvm.global_ctors`",
        ),
        (in_body("store i32 0, ptr %p, ¦!pcsections !0"), "instruction metadata attachment `!pcsections`"),
        (in_body("call void @g(i32 0) [ ¦\"deopt\"() ]"), "operand bundle `\"deopt\"`"),
        (in_body("call void @g(i32 0) ¦returns_twice"), "function attribute `returns_twice`"),
        (in_body("call void @g(i32 0) #0") + "\nattributes #0 = { ¦\"trap-func-name\"=\"t\" }", "trap-func-name"),
        (in_body("call void @g(i32 ¦\"key\" 0)"), "parameter string attribute"),
        (in_body("call ¦ghccc void @g(i32 0)"), "calling convention `ghccc`"),
        (in_body("¦%a = add exact i32 1, 2"), "`add` does not take the flag `exact`"),
        (in_body("¦%a = sext nneg i32 1 to i64"), "`sext` does not take the flag `nneg`"),
        (in_body("¦musttail call void @f(ptr %p)"), "`musttail`"),
    ];
    for (source, expected) in &cases {
        assert_rejected(source, &sm_90(), expected);
        assert_rejected(source, &gfx900(), expected);
    }
}

#[test]
fn a_target_rejects_the_properties_of_another() {
    assert_rejected("declare void @f() ¦\"nvvm.maxntid\"=\"1\"", &gfx900(), "nvvm.maxntid");
    assert_rejected("declare ¦amdgpu_ps void @f()", &sm_90(), "calling convention `amdgpu_ps`");
    let annotation = "declare void @f()\n!nvvm.annotations = !{!0}\n!0 = ¦!{ptr @f, !\"unknown\", i32 1}";
    assert_rejected(annotation, &sm_90(), "NVVM annotation `unknown`");
}

#[test]
fn properties_without_effect_leave_the_output_unchanged() {
    let decorated = "$f = comdat any
        @g = dso_local local_unnamed_addr global i32 1, code_model \"small\", no_sanitize_address, !guid !0
        define dso_local fastcc noundef range(i32 0, 9) i32 @f(ptr captures(none) dead_on_return(4) %p) unnamed_addr #0
            comdat prefalign(16) personality ptr @f !prof !0 {
          call void @llvm.assume(i1 true) [ \"align\"(ptr %p, i64 4), \"nonnull\"(ptr %p) ]
          %value = load i32, ptr %p, !range !1, !noundef !{}, !mem.cache_hint !0
          ret i32 %value
        }
        attributes #0 = { noipa nooutline memory(argmem: read, errnomem: none) uwtable(sync) \"no-builtin-sin\" }
        attributes #1 = { \"unused\" }
        ^0 = module: (path: \"a.o\", hash: (0, 0, 0, 0, 0))
        !llvm.linker.options = !{}
        !llvm.module.flags = !{!2}
        !0 = !{i64 1}
        !1 = !{i32 0, i32 9}
        !2 = !{i32 8, !\"PIC Level\", i32 2}";
    let plain = "@g = global i32 1\ndefine i32 @f(ptr %p) {\n%value = load i32, ptr %p\nret i32 %value\n}";
    for options in [sm_90(), gfx900()] {
        assert_eq!(compile(decorated, &options), compile(plain, &options));
    }
}

#[test]
fn denormal_fpenv_equals_the_string_attributes() {
    let define_kernel = |attributes: &str| {
        format!(
            "define amdgpu_kernel void @k(ptr %p, float %x) {attributes} {{\n%y = fadd float %x, 1.0\nstore float %y, ptr %p\nret void\n}}"
        )
    };
    for options in [sm_90(), gfx900()] {
        let compile_with = |attributes| compile(&define_kernel(attributes), &options);
        for (keyword, strings) in [
            ("denormal_fpenv(preservesign)", r#""denormal-fp-math"="preserve-sign""#),
            (
                "denormal_fpenv(float: preservesign|preservesign)",
                r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#,
            ),
            (
                "denormal_fpenv(preservesign, float: ieee)",
                r#""denormal-fp-math"="preserve-sign" "denormal-fp-math-f32"="ieee""#,
            ),
            ("denormal_fpenv(ieee|ieee)", ""),
        ] {
            assert_eq!(compile_with(keyword), compile_with(strings), "{keyword}");
        }
        assert_ne!(compile_with("denormal_fpenv(float: preservesign)"), compile_with(""));
        assert_rejected(&define_kernel("denormal_fpenv(ieee|¦flush)"), &options, "found `flush`");
        assert_rejected(&define_kernel("denormal_fpenv(ieee, ¦double: ieee)"), &options, "expected `float`");
        assert_rejected(&define_kernel("¦\"denormal-fp-math\"=\"ieee,flush\""), &options, "found `flush`");
    }
}

#[test]
fn byte_types_are_integers() {
    let body = "%bytes = bitcast ptr addrspace(1) %output to b64
        %pointer = bitcast b64 %bytes to ptr addrspace(1)
        %loaded = load <2 x b8>, ptr addrspace(1) %input
        %changed = insertelement <2 x b8> %loaded, b8 42, i32 1
        store <2 x b8> %changed, ptr addrspace(1) %pointer";
    assert_output(&wrap_in_kernel("", body), &[1, 2], &[1, 42]);
}

#[test]
fn an_elementwise_atomic_updates_each_lane() {
    let body = "%old = atomicrmw elementwise add ptr addrspace(1) %input, <2 x i16> <i16 1, i16 3> monotonic, align 4
        %new = load <2 x i16>, ptr addrspace(1) %input
        %both = shufflevector <2 x i16> %old, <2 x i16> %new, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
        store <4 x i16> %both, ptr addrspace(1) %output";
    assert_output(&wrap_in_kernel("", body), &[255, 255, 4, 0], &[255, 255, 4, 0, 0, 0, 7, 0]);
}

#[test]
fn invoke_is_a_call_that_does_not_unwind() {
    let functions = "define internal i8 @seven() { ret i8 7 }
        define internal i8 @forward() personality ptr null {
          %result = invoke i8 @seven() nounwind to label %normal unwind label %pad
        pad:
          %exception = landingpad { ptr, i32 } cleanup catch ptr null filter [0 x ptr] zeroinitializer
          br i1 true, label %normal, label %rethrow
        rethrow:
          resume { ptr, i32 } %exception
        normal:
          %merged = phi i8 [ %result, %0 ], [ 0, %pad ]
          ret i8 %merged
        }";
    assert_output(
        &wrap_in_kernel(functions, "%value = call i8 @forward()\nstore i8 %value, ptr addrspace(1) %output"),
        &[0],
        &[7],
    );
}

#[test]
fn module_assembly_has_several_lines_and_properties() {
    let source = "module asm(target_features: \"+ptx80\", target_cpu: \"sm_90\")\n  \"// first\"\n  \"// second\"";
    assert!(compile(source, &sm_90()).contains("// first\n// second\n"));
}

#[test]
fn the_prefix_that_disables_mangling_is_removed() {
    let define_function = |name| format!("define void @{name}() {{ ret void }}");
    assert_eq!(compile(&define_function("\"\\01f\""), &sm_90()), compile(&define_function("f"), &sm_90()));
}
