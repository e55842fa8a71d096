//! Atomic operations keep their update in host memory and in private memory.

use tdl_backend::run::Launch;

use super::{PROCESSORS, execute, format_kernel, format_version_flag, instructions, options, run_assembly};
use crate::compile;

/// Each operation, and what it leaves of 12 after two lanes have applied it with 5.
const UPDATES: [(&str, i64); 15] = [
    ("xchg", 5),
    ("add", 22),
    ("sub", 2),
    ("and", 4),
    ("nand", -2),
    ("or", 13),
    ("xor", 12),
    ("max", 12),
    ("min", 5),
    ("umax", 12),
    ("umin", 5),
    ("uinc_wrap", 1),
    ("udec_wrap", 4),
    ("usub_cond", 2),
    ("usub_sat", 2),
];

fn launch_on_host_buffers(thread_count: u32) -> Launch {
    let mut launch = Launch::new("k", 1, thread_count);
    launch.has_host_buffers = true;
    launch
}

#[test]
fn every_update_works_in_host_memory() {
    for (ty, scope) in [("i32", ""), ("i64", "syncscope(\"agent\")")] {
        let updates = UPDATES.iter().enumerate().map(|(index, (name, _))| {
            format!(
                "%address{index} = getelementptr i64, ptr addrspace(1) %out, i32 {index}
                 store atomic {ty} 12, ptr addrspace(1) %address{index} seq_cst, align 8
                 atomicrmw {name} ptr addrspace(1) %address{index}, {ty} 5 {scope} seq_cst\n"
            )
        });
        let source = format_kernel("", &updates.collect::<String>());
        let expected = UPDATES.map(|(_, value)| [value as u32, if ty == "i64" { (value >> 32) as u32 } else { 0 }]);
        for options in PROCESSORS.map(options) {
            let output = run_assembly(&compile(&source, &options), &options, &launch_on_host_buffers(2), &[0], 30);
            assert_eq!(output.as_deref(), Ok(expected.as_flattened()), "{ty} on {}", options.processor);
        }
    }
}

#[test]
fn updates_without_an_instruction_handle_their_edge_cases() {
    let (signalling_nan, negative_zero, one) = (0x7f80_0001, 0x8000_0000, 0x3f80_0000);
    let cases = [
        ("usub_cond", 4, "i32 5", 4),
        ("usub_cond", 5, "i32 5", 0),
        ("usub_sat", 4, "i32 5", 0),
        ("usub_sat", 0x1_0104, "i8 5", 0x1_0100),
        ("fminimum", 0, "float -0.0", negative_zero),
        ("fmaximum", negative_zero, "float 0.0", 0),
        ("fmaximum", signalling_nan, "float 1.0", 0x7fc0_0000),
        ("fminimumnum", signalling_nan, "float 1.0", one),
        ("fminimumnum", 0, "float -0.0", negative_zero),
        ("fmaximumnum", 0, "float 1.0", one),
    ];
    let updates = cases.iter().enumerate().map(|(index, (name, old, operand, _))| {
        format!(
            "%address{index} = getelementptr i32, ptr addrspace(1) %out, i32 {index}
             store atomic i32 {old}, ptr addrspace(1) %address{index} monotonic, align 4
             atomicrmw {name} ptr addrspace(1) %address{index}, {operand} monotonic\n"
        )
    });
    let source = format_kernel("", &updates.collect::<String>());
    let ptx_source = source.replace("amdgpu_kernel", "ptx_kernel");
    for (source, options) in
        [(&source, options(PROCESSORS[0])), (&source, options(PROCESSORS[4])), (&ptx_source, crate::sm_90())]
    {
        let output = execute(source, &options, 1, &[0], cases.len());
        let output: Vec<_> =
            output.into_iter().map(|bits| if f32::from_bits(bits).is_nan() { 0x7fc0_0000 } else { bits }).collect();
        assert_eq!(output, cases.map(|case| case.3), "{}", options.processor);
    }
}

#[test]
fn metadata_or_an_identity_allows_one_instruction() {
    for (instruction, expected) in [
        ("or ptr addrspace(1) %global, i32 %value monotonic", "global_atomic_cmpswap"),
        ("umax ptr %flat, i32 %value syncscope(\"workgroup\") monotonic", "flat_atomic_cmpswap"),
        ("fmax ptr addrspace(1) %global, float 1.0 monotonic", "global_atomic_cmpswap"),
        ("or ptr addrspace(1) %global, i32 %value monotonic, !amdgpu.no.remote.memory !0", "global_atomic_or"),
        ("sub ptr %flat, i32 %value monotonic, !amdgpu.no.fine.grained.memory !0", "flat_atomic_sub"),
        ("xor ptr addrspace(1) %global, i32 0 monotonic", "global_atomic_add"),
        ("xchg ptr addrspace(1) %global, float 1.0 monotonic", "global_atomic_swap"),
        ("or ptr addrspace(3) %shared, i32 %value monotonic", "ds_or_b32"),
    ] {
        let source = format!(
            "define void @f(ptr addrspace(1) %global, ptr %flat, ptr addrspace(3) %shared, i32 %value) {{
               atomicrmw {instruction}
               ret void
             }}
             !0 = !{{}}"
        );
        let assembly = compile(&source, &options(("gfx900", "")));
        let mnemonics = instructions(&assembly).into_iter().filter_map(|line| line.split(' ').next());
        let atomics: Vec<_> = mnemonics.filter(|name| name.contains("_atomic_") || name.starts_with("ds_")).collect();
        assert_eq!(atomics, [expected], "{instruction}");
    }
}

#[test]
fn the_simulator_rejects_an_instruction_that_host_memory_lacks() {
    let source = format_kernel("", "atomicrmw or ptr addrspace(1) %out, i32 5 seq_cst, !amdgpu.no.remote.memory !0")
        + "!0 = !{}";
    let options = options(("gfx900", ""));
    assert_eq!(execute(&source, &options, 1, &[0], 1), [5]);
    let error = run_assembly(&compile(&source, &options), &options, &launch_on_host_buffers(1), &[0], 1).unwrap_err();
    assert!(error.contains("is in host memory"), "{error}");
}

/// A module whose three lanes pass a private, an LDS and a global address of the value 12 to `body`, and store what it leaves.
fn format_flat_module(body: &str) -> String {
    let kernel = "%lane = call i32 @llvm.amdgcn.workitem.id.x()
        %private = alloca i64, addrspace(5)
        %output = getelementptr [2 x i64], ptr addrspace(1) %out, i32 %lane
        %flat_private = addrspacecast ptr addrspace(5) %private to ptr
        %flat_global = addrspacecast ptr addrspace(1) %output to ptr
        %is_first = icmp eq i32 %lane, 0
        %is_second = icmp eq i32 %lane, 1
        %other = select i1 %is_second, ptr addrspacecast (ptr addrspace(3) @shared to ptr), ptr %flat_global
        %address = select i1 %is_first, ptr %flat_private, ptr %other
        store volatile i64 12, ptr %address
        %old = call i64 @update(ptr %address)
        %new = load volatile i64, ptr %address
        %old_output = getelementptr i64, ptr addrspace(1) %output, i32 1
        store i64 %new, ptr addrspace(1) %output
        store i64 %old, ptr addrspace(1) %old_output";
    format_kernel("", kernel)
        + &format!(
            "@shared = addrspace(3) global i64 poison
             define i64 @update(ptr %address) \"amdgpu-no-implicitarg-ptr\" \"amdgpu-no-queue-ptr\" {{\n{body}\nret i64 %old\n}}
             !0 = !{{i32 5, i32 6}}\n"
        )
}

#[test]
fn a_wide_flat_atomic_works_in_every_segment() {
    for (body, new) in [
        ("%old = atomicrmw add ptr %address, i64 5 monotonic", 17),
        ("%old = atomicrmw xor ptr %address, i64 5 seq_cst", 9),
        (
            "%sum = atomicrmw fadd ptr %address, double 0x0000000000000003 monotonic\n%old = bitcast double %sum to i64",
            15,
        ),
        ("%pair = cmpxchg ptr %address, i64 12, i64 7 acquire acquire\n%old = extractvalue {i64, i1} %pair, 0", 7),
        ("%pair = cmpxchg ptr %address, i64 11, i64 7 acquire acquire\n%old = extractvalue {i64, i1} %pair, 0", 12),
    ] {
        for (&processor, version) in PROCESSORS[1..].iter().zip([400, 500, 400, 600, 600]) {
            let source = format_flat_module(body) + &format_version_flag(version);
            assert_eq!(
                execute(&source, &options(processor), 3, &[0], 12),
                [new, 0, 12, 0].repeat(3),
                "{body} on {processor:?}"
            );
        }
    }
}

#[test]
fn the_simulator_rejects_a_wide_flat_atomic_on_private_memory() {
    let source = format_flat_module("%old = atomicrmw add ptr %address, i64 5 monotonic, !noalias.addrspace !0");
    let options = options(("gfx900", ""));
    let error = run_assembly(&compile(&source, &options), &options, &Launch::new("k", 1, 3), &[0], 12).unwrap_err();
    assert!(error.contains("is in private memory, where the hardware discards it"), "{error}");
}
