//! The simulator loads every symbol and directive that the compiler writes.

use tdl_backend::Options;
use tdl_backend::run::Launch;

use super::{execute, format_kernel, options, run_assembly};
use crate::compile;

#[test]
fn any_name_serves_as_a_kernel_a_function_an_alias_and_a_variable() {
    let names = [
        "a@b", "a\\22b", "a\\5C", "a,b", "1st", "a;b//c/*", "a: b", "a\\0Ab", ".text", "it's", "v0", "vcc", "max",
        "no", "-",
    ];
    let options = options(("gfx900", ""));
    for name in names {
        let source = format!(
            r#"@"{name}" = addrspace(1) global i32 40, section "my'data"
               @"{name}.alias" = alias i32, ptr addrspace(1) @"{name}"
               @"{name}.pointer" = addrspace(4) constant ptr addrspace(1) @"{name}"
               define i32 @"{name}.function"() {{
                 %pointer = load volatile ptr addrspace(1), ptr addrspace(4) @"{name}.pointer"
                 %value = load i32, ptr addrspace(1) %pointer
                 ret i32 %value
               }}
               define amdgpu_kernel void @"{name}.kernel"(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
                 atomicrmw add ptr addrspace(1) @"{name}.alias", i32 1 seq_cst
                 atomicrmw add ptr addrspace(1) @"{name}", i32 1 seq_cst
                 %value = call i32 @"{name}.function"()
                 %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
                 %block_count = load i32, ptr addrspace(4) %hidden
                 %product = mul i32 %value, %block_count
                 store i32 %product, ptr addrspace(1) %out
                 ret void
               }}"#
        );
        let kernel_name = name.replace("\\22", "\"").replace("\\5C", "\\").replace("\\0A", "\n") + ".kernel";
        let assembly = compile(&source, &options);
        assert_eq!(
            run_assembly(&assembly, &options, &Launch::new(&kernel_name, 1, 1), &[0], 1),
            Ok(vec![42]),
            "{name}"
        );
        let error = run_assembly(&assembly, &options, &Launch::new(&kernel_name, 1, 2048), &[0], 1).unwrap_err();
        assert!(error.contains("`.max_flat_workgroup_size` is 1024"), "{name}: {error}");
    }
}

#[test]
fn symbols_of_other_files_stop_nothing_until_they_are_used() {
    let globals = "@weak = extern_weak addrspace(1) global i32
        @external = external addrspace(1) global i32
        @table = addrspace(1) global [2 x ptr addrspace(1)] [ptr addrspace(1) @weak, ptr addrspace(1) @external]";
    let body = "%stored = load ptr addrspace(1), ptr addrspace(1) @table
        %stored_bits = ptrtoint ptr addrspace(1) %stored to i64
        %sum = add i64 %stored_bits, ptrtoint (ptr addrspace(1) @weak to i64)
        %result = add i64 %sum, 5
        store i64 %result, ptr addrspace(1) %out";
    assert_eq!(execute(&(format_kernel("", body) + globals), &options(("gfx1010", "")), 1, &[0], 2), [5, 0]);
}

#[test]
fn a_variable_has_its_alignment() {
    let body = "store volatile ptr addrspace(1) @aligned, ptr addrspace(1) %out";
    let source = format_kernel("", body) + "@aligned = addrspace(1) global i32 1, align 65536";
    assert_eq!(execute(&source, &options(("gfx900", "")), 1, &[0], 2)[0] % 65536, 0);
}

#[test]
fn a_truncated_address_holds_the_low_word() {
    let globals = "@variable = addrspace(1) global i64 0
        @low = addrspace(1) global i32 ptrtoint (ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @variable, i32 4) to i32)";
    let body = "%low = load i32, ptr addrspace(1) @low
        %address = ptrtoint ptr addrspace(1) @variable to i32
        %difference = sub i32 %low, %address
        store i32 %difference, ptr addrspace(1) %out";
    assert_eq!(execute(&(format_kernel("", body) + globals), &options(("gfx900", "")), 1, &[0], 1), [4]);
}

#[test]
fn a_kernel_outside_hsa_starts_from_its_register_values() {
    let body = "%thread = call i32 @llvm.amdgcn.workitem.id.y()
        %block = call i32 @llvm.amdgcn.workgroup.id.x()
        %base = shl i32 %block, 1
        %index = add i32 %base, %thread
        %value = load i32, ptr addrspace(1) %in
        store volatile i32 %value, ptr addrspace(3) @shared
        %loaded = load volatile i32, ptr addrspace(3) @shared
        %sum = add i32 %loaded, %index
        %output = getelementptr i32, ptr addrspace(1) %out, i32 %index
        store i32 %sum, ptr addrspace(1) %output";
    let source = format_kernel("", body) + "@shared = addrspace(3) global i32 poison";
    let mut launch = Launch::new("k", 2, 1);
    launch.block = [1, 2, 1];
    for processor in ["gfx600", "gfx803", "gfx1010"] {
        let options = Options::new("amdgcn", processor);
        assert_eq!(run_assembly(&compile(&source, &options), &options, &launch, &[10], 4), Ok(vec![10, 11, 12, 13]));
    }
}
