//! Each entry of `target datalayout` is honoured, or what depends on it is rejected.

use super::{assert_output, assert_rejected, execute_kernel, gfx900, wrap_in_kernel};
use crate::{compile, sm_90};

/// A module whose kernel stores the offset of a `ty` that follows a byte, and the size of `ty`, as a byte each.
fn measure_type(layout: &str, ty: &str) -> String {
    let body = format!(
        "%field = getelementptr {{ i8, {ty} }}, ptr null, i32 0, i32 1
         %end = getelementptr {ty}, ptr null, i32 1
         %offset = ptrtoint ptr %field to i8
         %size = ptrtoint ptr %end to i8
         %first = insertelement <2 x i8> poison, i8 %offset, i32 0
         %both = insertelement <2 x i8> %first, i8 %size, i32 1
         store <2 x i8> %both, ptr addrspace(1) %output"
    );
    wrap_in_kernel(&format!("target datalayout = \"{layout}\""), &body)
}

#[test]
fn alignments_follow_the_module() {
    for (layout, ty, offset, size) in [
        ("e-i64:64-i128:128", "i128", 16, 16),
        ("e-i64:64", "i128", 8, 16),
        ("e", "i64", 4, 8),
        ("i16:64", "i9", 8, 8),
        ("f64:32:64", "double", 4, 8),
        ("f16:32", "[3 x bfloat]", 4, 12),
        ("v96:32", "<3 x float>", 4, 12),
        ("v96:32", "<3 x double>", 32, 32),
        ("ve", "<3 x i16>", 2, 6),
        ("ve-v64:64", "<2 x float>", 8, 8),
        ("a:64", "{ i8 }", 8, 8),
        ("a:64", "<{ i8 }>", 1, 1),
        ("p:64:32", "ptr addrspace(1)", 4, 8),
        ("p4:64:128-m:o-S128-n8:16-ni:7-Fi8-A5-G1-P0", "ptr addrspace(4)", 16, 16),
        ("p3:32:32", "ptr addrspace(3)", 4, 4),
    ] {
        assert_output(&measure_type(layout, ty), &[0], &[offset, size]);
    }
}

#[test]
fn a_module_without_a_layout_has_that_of_the_target() {
    assert_eq!(execute_kernel(&measure_type("", "i128"), &sm_90(), &[0], 2), [16, 16]);
    assert_eq!(execute_kernel(&measure_type("", "i128"), &gfx900(), &[0], 2), [8, 16]);
}

#[test]
fn address_spaces_have_names() {
    let globals = "target datalayout = \"p3(shared):32:32-G1\"\n@cell = internal addrspace(\"shared\") global i8 undef";
    let body = "store volatile i8 7, ptr addrspace(3) @cell
        %value = load volatile i8, ptr addrspace(3) @cell
        store i8 %value, ptr addrspace(\"G\") %output";
    assert_output(&wrap_in_kernel(globals, body), &[0], &[7]);
    assert_rejected("@g = addrspace(¦\"shared\") global i8 0", &sm_90(), "defines no address space `shared`");
}

#[test]
fn an_atomic_operation_is_aligned_to_its_size() {
    let body = "%old = atomicrmw add ptr addrspace(1) %output, i64 5 monotonic";
    assert_output(&wrap_in_kernel("target datalayout = \"i64:32\"", body), &[0], &5u64.to_le_bytes());
}

#[test]
fn unsupported_and_malformed_entries_are_rejected() {
    for entry in ["E", "P1", "po3:32:32", "pe1:64:64", "p:64:64:64:32"] {
        let expected = format!("data layout entry `{entry}` is not supported");
        assert_rejected(&format!("target datalayout = \"e-¦{entry}-n32\""), &sm_90(), &expected);
    }
    for entry in ["", "x", "i8:16", "i32", "i32:24", "i64:64:32", "m:z", "p:64", "p:0:8", "p1(A):64:64", "nx", "é"] {
        assert_rejected(&format!("target datalayout = \"e-¦{entry}\""), &sm_90(), "expected a data layout entry");
    }
}

#[test]
fn pointers_of_another_width_are_rejected_where_the_width_matters() {
    let create_module =
        |line| format!("target datalayout = \"p:32:32\"\ndefine void @f(ptr %p) {{\n{line}\nret void\n}}");
    for line in [
        "¦store ptr %p, ptr %p",
        "¦%a = load <2 x ptr>, ptr %p",
        "¦%a = getelementptr ptr, ptr %p, i32 1",
        "%a = getelementptr ¦{ ptr, i8 }, ptr %p, i32 0, i32 1",
        "%a = alloca ¦[2 x ptr]",
        "¦%a = ptrtoint ptr %p to i32",
        "¦%a = inttoptr i32 1 to ptr",
    ] {
        assert_rejected(
            &create_module(line),
            &gfx900(),
            "it has 32 bits in the module's `target datalayout`, but 64 on the target",
        );
    }
    assert!(compile(&create_module("store i32 1, ptr %p"), &gfx900()).contains("flat_store_dword"));
    let mut short_pointers = sm_90();
    short_pointers.short_pointers = true;
    assert_rejected(
        "target datalayout = \"e\"\n@g = global ¦ptr addrspace(3) null",
        &short_pointers,
        "but 32 on the target",
    );
}
