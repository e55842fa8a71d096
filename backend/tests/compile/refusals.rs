//! Malformed, ill-typed and unsupported input is refused at its place, and odd but valid files are not.

use crate::{compile, fixtures, sm_90};

/// `source` has a `¦` where the error belongs.
#[track_caller]
fn check(source: &str, message: &str) {
    let text = source.replace('¦', "");
    let error = tdl_backend::compile(&text, &sm_90()).expect_err(source);
    assert_eq!(
        (error.message(), error.location().map(|location| location.0 as usize)),
        (message, source.find('¦')),
        "{source}"
    );
}

#[track_caller]
fn check_body(body: &str, message: &str) {
    check(&format!("define void @f(i32 %i, float %x, ptr %p, i1 %c) {{\n{body}\nret void\n}}"), message);
}

#[test]
fn malformed_text() {
    check("¦hello", "expected a declaration or a definition, found `hello`");
    check("¦--- |\n  declare void @f()", "this is MIR, which only `-run-pass` reads");
    check("define void @f() ¦{ ret void", "this `{` is never closed");
    check("@s = constant [1 x i8] c¦\"a", "this string has no end");
    check("@g = global i32 1 ¦2", "expected the end of the declaration, found `2`");
    check("declare void @f() !¦{}", "expected a name, found `{`");
    check("define void @f() { ¦}", "expected an instruction, found `}`");
    check_body("%a = add i32 %i ¦%i", "expected `,`, found `%i`");
    check_body("%a = icmp ¦olt i32 %i, 1", "expected a predicate, found `olt`");
    check_body("store i32 0, ptr %p, align ¦3", "an alignment is a power of two, at most 2^32");
}

#[test]
fn names() {
    check("@g = global i32 1\n¦@g = global i32 2", "`@g` is defined twice");
    check("¦@a = alias i8, ptr @b\n@b = alias i8, ptr @a", "this alias stands for itself, or is over 128 aliases deep");
    check("@A = global i32 1\n¦@\"\\41\" = global i32 2", "another global is called `A` too");
    check("@0 = global i32 1\n¦@__unnamed_1 = global i32 2", "another global is called `__unnamed_1` too");
    check("@g = global ¦%T zeroinitializer", "there is no type `%T`");
    check_body("store i32 ¦%missing, ptr %p", "`%missing` is not defined");
    check_body("call void ¦@g()", "there is no global `@g`");
    check_body("¦%i = add i32 1, 2", "`%i` is defined twice");
    check_body("br label ¦%i", "`%i` is not a block");
    check_body("¦%a = store i32 0, ptr %p", "this instruction gives no value to name");
}

#[test]
fn types() {
    check_body("%a = add i32 %i, ¦%x", "expected a value of type `i32`, found one of type `float`");
    check_body("¦%a = fadd i32 %i, %i", "this operation takes floating-point numbers");
    check_body("¦%a = zext i32 %i to i8", "`zext` cannot turn `i32` into `i8`");
    check_body("¦%a = call i32 @llvm.smin.i32(i32 %i, float %x)", "`llvm.smin.i32` does not take or give these types");
    check_body(
        "¦%a = call float @llvm.nvvm.read.ptx.sreg.tid.x()",
        "`llvm.nvvm.read.ptx.sreg.tid.x` does not take or give these types",
    );
    check_body(
        "¦%a = call i8 @llvm.nvvm.ldu.global.i.i8.p0(float %x, i32 4)",
        "`llvm.nvvm.ldu.global.i` does not take or give these types",
    );
    check_body("%a = extractvalue { i8 } undef, ¦1", "`{ i8 }` has no member 1");
    check_body("¦%a = getelementptr { i8 }, ptr %p, i32 0, i32 %i", "an index names no member of `{ i8 }`");
    check_body("ret ¦i32 0", "expected a value of type `void`, found one of type `i32`");
    check("@g = global [2 x i8] ¦[i8 1]", "a value of type `[2 x i8]` has 2 members");
    check("%T = type { i8, ¦%T }", "type `%T` holds itself, or nests over 128 deep");
}

#[test]
fn control_flow() {
    let undefined = "this instruction uses a value that is not defined on every path to it";
    check_body("¦%a = add i32 %a, 1", undefined);
    check_body(
        "br i1 %c, label %one, label %two\none: %a = add i32 %i, 1\nbr label %two\ntwo: ¦store i32 %a, ptr %p",
        undefined,
    );
    let incomplete = "a phi needs one entry for each predecessor of its block";
    check_body("br i1 %c, label %one, label %two\none: br label %two\ntwo: ¦%a = phi i32 [ 1, %one ]", incomplete);
    check_body("br label ¦%0", "no branch may lead to the entry block");
    check_body(
        "switch i32 %i, label %a [ i32 1, label %a ¦i32 1, label %a ]\na:",
        "the cases of a `switch` are distinct integer constants",
    );
}

#[test]
fn unsupported_constructs_are_named() {
    check_body("%a = load ¦i256, ptr %p", "type `i256` is not supported");
    check_body("%a = load ¦<vscale x 2 x i32>, ptr %p", "a scalable vector is not supported");
    check_body("¦indirectbr ptr %p, []", "instruction `indirectbr` is not supported");
    check_body("¦call void @llvm.no.such.thing()", "intrinsic `llvm.no.such.thing` is not supported");
    check_body("¦%a = load atomic i32, ptr %p acquire, align 2", "a misaligned atomic access is not supported");
    check_body(
        "¦%a = atomicrmw add ptr addrspace(4) null, i8 1 monotonic",
        "`atomic_load_add` of `i64`, `i8` giving `i8` in address space 4 is not supported on this processor",
    );
    check(
        "define ptx_kernel void @k() ¦\"nvvm.maxntid\"=\"1,2,3,4\" { ret void }",
        "`nvvm.maxntid` must list numbers above zero, three at most",
    );
    check(
        "¦define void @inlined_at() { ret void }",
        "`inlined_at` is visible to the linker, but is not a PTX identifier",
    );
    check("@g = ¦thread_local global i32 0", "`thread_local` is not supported");
}

#[test]
fn limits() {
    let deep =
        format!("@g = external global {}¦{}i8{}", "[1 x ".repeat(128), "[1 x ".repeat(100_000), "]".repeat(100_128));
    check(&deep, "types and constants may nest at most 128 deep");
    check("@g = external global ¦[18446744073709551615 x i64]", "a type may take at most 2^48 bytes and nest 128 deep");
    check_body("%a = load ¦[1000000000 x i8], ptr %p", "a value of more than 4096 scalars is not supported");
    check(
        "@g = global { [4000000000 x i8], i8 } { [4000000000 x i8] undef, i8 ¦1 }",
        "an initialiser of over 67108864 bytes is not supported",
    );
}

#[test]
fn a_file_as_people_save_it_gives_the_same_code() {
    for (path, text) in fixtures() {
        let saved = format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n").replace("\n  ", "\n\t"));
        for saved in [saved, format!("; A comment ends with its line.\n{text}").replace('\n', "\r")] {
            assert_eq!(compile(&saved, &sm_90()), compile(&text, &sm_90()), "{}", path.display());
        }
    }
}
