//! What PTX cannot express is refused by name, at its line.

use tdl_backend::Options;

#[test]
fn what_ptx_cannot_express_is_refused() {
    let cases = [
        ("@a = global ptr @b\n@b = global ptr @a", "1:1: error: an initialiser that points back at its variable (`a`)"),
        ("@s = addrspace(3) global i32 1", "1:1: error: an initialiser in shared memory (`s`)"),
        (
            "@s = addrspace(3) global i32 undef\n@p = global ptr addrspace(3) @s",
            "2:1: error: a shared address in an initialiser",
        ),
        (
            "declare float @llvm.sin.f32(float)\ndefine float @f(float %x) {\n%r = call float @llvm.sin.f32(float %x)\nret float %r\n}",
            "`llvm.sin` without `afn`",
        ),
        ("@l = addrspace(5) global i32 0", "a global variable in address space 5"),
        ("@x = addrspace(9) global i32 0", "a global variable in address space 9"),
        ("@a.b = global i32 0", "`a.b` is visible to the linker, but is not a PTX identifier"),
        ("@g = global i32 0\n@h = alias i32, ptr @g", "2:1: error: an alias"),
        (
            "declare void @f()\n%entry = type {i32, ptr, ptr}\n\
             @llvm.global_ctors = appending global [1 x %entry] [%entry {i32 1, ptr @f, ptr null}]",
            "`llvm.global_ctors`",
        ),
        ("define ptx_kernel i32 @k() {\nret i32 0\n}", "a kernel with a result"),
        (
            "declare ptx_kernel void @k()\ndefine void @f() {\ncall void @k()\nret void\n}",
            "3:1: error: a call to a kernel",
        ),
        ("define ptx_kernel void @k() \"nvvm.maxntid\"=\"many\" {\nret void\n}", "`nvvm.maxntid` must list numbers"),
        (
            "define void @f(ptr addrspace(4) %p) {\nstore i32 0, ptr addrspace(4) %p\nret void\n}",
            "in address space 4 is not supported",
        ),
        (
            "define void @f(ptr %p) {\ncall void %p(ptr byval([70000 x i8]) %p)\nret void\n}",
            "a `byval` copy of more than 65536 bytes",
        ),
        ("define void @f(i32 %x) {\ncall void asm \"\", \"m\"(i32 %x)\nret void\n}", "2:1: error: the constraint `m`"),
        ("define void @f(i32 %x) {\ncall void asm \"\", \"n\"(i32 %x)\nret void\n}", "the constraint `n`"),
        ("define void @f(i32 %x) {\ncall void asm \"\", \"=r\"(i32 %x)\nret void\n}", "the constraints do not match"),
        ("define void @f(i32 %x) {\ncall void asm sideeffect \"$1\", \"r\"(i32 %x)\nret void\n}", "has no operand `1`"),
        (
            "declare i32 @__nvvm_reflect(ptr)\ndefine i32 @f(ptr %p) {\n%r = call i32 @__nvvm_reflect(ptr %p)\nret i32 %r\n}",
            "a constant string",
        ),
    ];
    for (source, expected) in cases {
        let message = tdl_backend::compile(source, &crate::sm_90()).expect_err(source).render("input", source);
        assert!(message.contains(expected), "{source}\n{message}");
    }
}

#[test]
fn features_may_not_contradict_the_processor() {
    for features in ["-ptx70", "-sm_80", "+sm_90"] {
        let mut options = Options::new("nvptx64", "sm_80");
        options.features = features.into();
        assert!(tdl_backend::compile("", &options).unwrap_err().message().contains("contradict"), "{features}");
    }
}
