//! The ways in which clang's output for C and C++ reaches its functions and constants.

use super::{PROCESSORS, execute, options};

/// The word that a kernel stores, which `body` makes as `%r` from the word `%a`, on each processor with flat addresses.
#[track_caller]
fn check(body: &str, rest: &str, input: u32, wanted: u32) {
    let source = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
           %a = load i32, ptr addrspace(1) %in
           {body}
           store i32 %r, ptr addrspace(1) %out
           ret void
         }}
         {rest}"
    );
    for &processor in &PROCESSORS[1..] {
        assert_eq!(execute(&source, &options(processor), 1, &[input], 1), [wanted], "{processor:?}");
    }
}

#[test]
fn a_constant_whose_name_needs_quotes_is_found() {
    for name in [".str.5", "caf\\C3\\A9", "two words", "0"] {
        let body = format!(
            "%at = getelementptr i32, ptr addrspace(4) @\"{name}\", i32 %a\n%r = load i32, ptr addrspace(4) %at"
        );
        check(&body, &format!("@\"{name}\" = private addrspace(4) constant [2 x i32] [i32 5, i32 7]"), 1, 7);
    }
}

#[test]
fn a_virtual_table_holds_global_pointers() {
    let rest = "@table = addrspace(1) constant [2 x ptr addrspace(1)]
            [ptr addrspace(1) null, ptr addrspace(1) addrspacecast (ptr @triple to ptr addrspace(1))]
        define i32 @triple(i32 %n) { %r = mul i32 %n, 3  ret i32 %r }";
    let body = "%at = getelementptr ptr addrspace(1), ptr addrspace(1) @table, i32 %a
        %method = load ptr addrspace(1), ptr addrspace(1) %at
        %r = call noundef addrspace(1) i32 %method(i32 14)";
    check(body, rest, 1, 42);
}

#[test]
fn variable_arguments_stand_at_multiples_of_four_bytes() {
    // The address of the arguments goes in registers, half in one, and on the stack.
    for words in [1, 30, 40] {
        let rest = format!(
            "define i32 @sum([{words} x i32] %fixed, ...) {{
               %list = alloca ptr, addrspace(5)
               %copy = alloca ptr, addrspace(5)
               call void @llvm.va_start.p5(ptr addrspace(5) %list)
               %byte = va_arg ptr addrspace(5) %list, i8
               call void @llvm.va_copy.p5(ptr addrspace(5) %copy, ptr addrspace(5) %list)
               %wide = va_arg ptr addrspace(5) %copy, double
               %next = load ptr, ptr addrspace(5) %list
               %at = getelementptr i8, ptr %next, i32 11
               %last = load i32, ptr %at
               call void @llvm.va_end.p5(ptr addrspace(5) %list)
               %first = zext i8 %byte to i32
               %second = fptoui double %wide to i32
               %two = add i32 %first, %second
               %r = add i32 %two, %last
               ret i32 %r
             }}"
        );
        let body = format!(
            "%r = call i32 ([{words} x i32], ...) @sum([{words} x i32] zeroinitializer, i8 3, double 20.0, i32 %a)"
        );
        check(&body, &rest, 100, 123);
    }
}
