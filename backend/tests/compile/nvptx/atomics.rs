//! Floating-point atomics under each denormal mode, and generic atomics on local memory.

use tdl_backend::run::Launch;

use super::{make_kernel, make_options, run_kernel, run_ptx};

const SHARED: &str = "@cell = addrspace(3) global float undef\n";
/// The pointers through which the tests reach global and shared memory. `%t` hides the generic ones from inference.
const POINTERS: [&str; 4] =
    ["ptr addrspace(1) %buffer", "ptr addrspace(3) @cell", "ptr %generic_buffer", "ptr %generic_cell"];

/// Stores the denormal 1, lets 32 threads do `update` on `pointer`, and returns the bits that result.
fn add_denormals(attributes: &str, pointer: &str, update: &str) -> u32 {
    let body = format!(
        "%is_thread = icmp ult i32 %t, 32
         %global = addrspacecast ptr addrspace(1) %buffer to ptr
         %shared = addrspacecast ptr addrspace(3) @cell to ptr
         %generic_buffer = select i1 %is_thread, ptr %global, ptr %shared
         %generic_cell = select i1 %is_thread, ptr %shared, ptr %global
         %x = bitcast i32 1 to float
         store float %x, {pointer}
         {update}
         call void @llvm.nvvm.barrier0()
         %sum = load volatile float, {pointer}
         store float %sum, ptr addrspace(1) %buffer"
    );
    run_kernel("sm_80", &(SHARED.to_owned() + &make_kernel(attributes, &body)), 32, &[0])[0]
}

#[test]
fn atomicrmw_fadd_follows_the_denormal_mode_in_every_space() {
    for (mode, expected) in [("ieee", 33), ("dynamic", 33), ("preserve-sign", 0), ("ieee,positive-zero", 0)] {
        for pointer in POINTERS {
            let attributes = format!(r#""denormal-fp-math-f32"="{mode}""#);
            let instruction = format!("atomicrmw fadd {pointer}, float %x monotonic");
            let intrinsic = format!("%old = call float @llvm.nvvm.atomic.load.add.f32.p0({pointer}, float %x)");
            for update in [instruction, intrinsic] {
                assert_eq!(add_denormals(&attributes, pointer, &update), expected, "{mode}: {update}");
            }
        }
    }
}

#[test]
fn the_atom_instruction_flushes_only_in_global_memory() {
    for (pointer, (space, expected)) in POINTERS.into_iter().zip([(".global", 0), (".shared", 33), ("", 0), ("", 33)]) {
        let update = format!(r#"call void asm sideeffect "red{space}.add.f32 [$0], $1;", "l,f"({pointer}, float %x)"#);
        assert_eq!(add_denormals("", pointer, &update), expected, "{pointer}");
    }
}

#[test]
fn a_generic_atomic_reaches_local_memory() {
    let callee = "define i32 @add(ptr %p, i32 %x) {
        %old = atomicrmw add ptr %p, i32 %x seq_cst
        ret i32 %old
    }\n";
    let body = "%slot = alloca i32
        store i32 5, ptr %slot
        %old = call i32 @add(ptr %slot, i32 2)
        %new = load i32, ptr %slot
        %product = mul i32 %old, %new
        %generic = addrspacecast ptr addrspace(1) %buffer to ptr
        %unused = call i32 @add(ptr %generic, i32 %product)";
    let source = callee.to_owned() + &make_kernel("", body);
    assert_eq!(run_kernel("sm_80", &source, 2, &[1]), [71]);

    let unguarded = source.replace("seq_cst", "seq_cst, !noalias.addrspace !0") + "!0 = !{i32 5, i32 6}";
    let ptx = crate::compile(&unguarded, &make_options("sm_80", ""));
    let message = run_ptx(&ptx, &Launch::new("k", 1, 1), &[1]).unwrap_err();
    assert!(message.contains("is in private memory"), "{message}");
}
