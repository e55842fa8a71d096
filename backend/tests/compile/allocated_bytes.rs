//! The bytes that a compilation allocates grow no faster than its input, on shapes where simple methods are quadratic.
#![allow(unsafe_code, reason = "a global allocator is an unsafe trait")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use tdl_backend::Options;

thread_local! {
    static ALLOCATED_BYTES: Cell<usize> = const { Cell::new(0) };
}

struct CountingAllocator;

// SAFETY: every call is forwarded to `System` with its arguments unchanged.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED_BYTES.set(ALLOCATED_BYTES.get() + layout.size());
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ALLOCATED_BYTES.set(ALLOCATED_BYTES.get() + layout.size());
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn repeat_text(count: usize, format_item: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| format_item(index) + "\n").collect()
}

/// A kernel in which `%lane` is divergent and `%uniform` is not.
fn format_kernel(body: &str) -> String {
    format!(
        "define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %uniform) {{
         entry: %lane = call i32 @llvm.amdgcn.workitem.id.x()\n{body}\nret void }}"
    )
}

fn format_store(value: impl std::fmt::Display) -> String {
    format!("store volatile i32 {value}, ptr addrspace(1) %out")
}

fn format_branch(index: usize, operand: &str, taken: &str, otherwise: &str) -> String {
    format!("%c{index} = icmp ugt i32 {operand}, {index}\nbr i1 %c{index}, label %{taken}, label %{otherwise}")
}

/// Compiles the modules for `count` and for twice that, and returns the result for the larger.
#[track_caller]
fn assert_linear(count: usize, format_module: impl Fn(usize) -> String) -> Result<Vec<u8>, tdl_backend::Error> {
    let mut options = Options::new("amdgcn-amd-amdhsa", "gfx900");
    options.threads = 1;
    let [(small_bytes, _), (large_bytes, result)] = [count, 2 * count].map(|count| {
        let source = format_module(count);
        ALLOCATED_BYTES.set(0);
        let result = tdl_backend::compile(&source, &options);
        (ALLOCATED_BYTES.get(), result)
    });
    assert!(large_bytes < small_bytes * 5 / 2, "{small_bytes} bytes grew to {large_bytes}");
    result
}

#[test]
fn many_values_live_across_many_branches() {
    let format_module = |count| {
        let loads = repeat_text(count, |index| format!("%v{index} = load volatile i32, ptr addrspace(1) %out"));
        let branches = repeat_text(count, |index| {
            let branch = format_branch(index, "%lane", &format!("then{index}"), &format!("join{index}"));
            format!(
                "{branch}\nthen{index}: {}\nbr label %join{index}\njoin{index}:",
                format_store(format!("%v{index}"))
            )
        });
        format_kernel(&(loads + &branches))
    };
    assert_linear(1200, format_module).unwrap();
}

#[test]
fn nested_divergent_branches() {
    let format_module = |count| {
        let branches = repeat_text(count, |index| {
            format_branch(index, "%lane", &format!("then{index}"), &format!("join{index}")) + &format!("\nthen{index}:")
        });
        let joins = repeat_text(count, |index| {
            format!("br label %join{0}\njoin{0}: {1}", count - 1 - index, format_store(index))
        });
        format_kernel(&(branches + &joins))
    };
    assert_linear(1000, format_module).unwrap();
}

#[test]
fn a_quadratic_number_of_lane_masks_is_rejected() {
    let format_module = |count| {
        let branches = repeat_text(count, |index| {
            format_branch(index, "%lane", &format!("case{index}"), &format!("next{index}"))
                + &format!("\nnext{index}: fence seq_cst")
        });
        let cases = repeat_text(count, |index| format!("br label %case{index}\ncase{index}: {}", format_store(index)));
        format_kernel(&(branches + &cases))
    };
    let error = assert_linear(1000, format_module).unwrap_err();
    assert!(error.to_string().contains("lane masks") && error.location().is_some(), "{error}");
}

#[test]
fn a_load_is_outstanding_across_a_chain_of_back_edges() {
    let format_module = |count| {
        let blocks = repeat_text(count, |index| {
            let branch =
                format_branch(index, "%uniform", &format!("b{}", index.saturating_sub(1)), &format!("b{}", index + 1));
            let load = if index + 1 == count { "%loaded = load volatile i32, ptr addrspace(1) %out" } else { "" };
            format!("b{index}: {load}\n{branch}")
        });
        format_kernel(&format!("br label %b0\n{blocks}b{count}:"))
    };
    assert_linear(500, format_module).unwrap();
}

#[test]
fn many_functions_share_many_lds_variables() {
    let format_function = |index| {
        format!(
            "@v{index} = addrspace(3) global i8 poison\ndefine void @f{index}() {{ store i8 1, ptr addrspace(3) @v{index}\nret void }}"
        )
    };
    assert_linear(500, |count| repeat_text(count, format_function)).unwrap();
}

#[test]
fn uniformity_analysis_takes_a_bounded_number_of_passes() {
    // Each branch tests the previous iteration's value of the phi that follows the next branch, so each takes a pass.
    let format_module = |count: usize| {
        let phis = repeat_text(count, |index| {
            format!("%old{index} = phi i32 [0, %entry], [%new{}, %join{}]", index + 1, count - 1)
        });
        let branches = repeat_text(count, |index| {
            let previous = index.checked_sub(1).map_or("loop".into(), |previous| format!("join{previous}"));
            let branch =
                format_branch(index, &format!("%old{index}"), &format!("then{index}"), &format!("join{index}"));
            let phi = format!("%new{index} = phi i32 [{count}, %{previous}], [0, %then{index}]");
            format!("{branch}\nthen{index}: br label %join{index}\njoin{index}: {phi}")
        });
        let latch = format!("%new{count} = add i32 %lane, 1\n%next = add i32 %counter, 1\n{}", format_store("%new0"));
        let counter = format!("%counter = phi i32 [0, %entry], [%next, %join{}]", count - 1);
        let back_edge = format_branch(count, "%next", "end", "loop");
        format_kernel(&format!("br label %loop\nloop: {counter}\n{phis}{branches}{latch}\n{back_edge}\nend:"))
    };
    let mut options = Options::new("amdgcn-amd-amdhsa", "gfx900");
    options.stop_after = Some("regbankselect".into());
    let count_vector_phis = |count| crate::compile(&format_module(count), &options).matches(":vgpr(i32) = PHI").count();
    assert_eq!(count_vector_phis(8), 2 * 8);
    // Past the budget, the uniform `%counter` is taken to be divergent too.
    assert_eq!(count_vector_phis(100), 2 * 100 + 1);
}
