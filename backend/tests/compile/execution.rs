//! Random programs compute in the simulator what LLVM's own compiler makes them compute on the host.
//!
//! `TDL_SEED` and `TDL_PROGRAMS` choose other and more programs; a failing one is left in the temporary folder.

use std::process::Command;

use crate::programs::{INPUT, OUTPUT, program};
use crate::random::{Random, setting};
use crate::{SM_90, simulate};

const THREADS: usize = 16;

fn input(seed: u64) -> Vec<u8> {
    let (mut random, mut bytes) = (Random(!seed), Vec::new());
    while bytes.len() < THREADS * INPUT {
        let (bits, number) = (random.pick(&[8, 16, 32, 64, 64, 128]), (random.edge(12) as f64 - 2048.0) / 4.0);
        match random.below(8) {
            0 => bytes.extend(number.to_le_bytes().repeat(2)),
            1 => bytes.extend(
                [number, number / 7.0, -number * 1e8, 0.5].iter().flat_map(|&number| (number as f32).to_le_bytes()),
            ),
            _ => (0..128 / bits).for_each(|_| bytes.extend(&random.edge(bits).to_le_bytes()[..bits as usize / 8])),
        }
    }
    bytes
}

/// The instructions that call `@body` for the thread `%thread`.
fn call(input: &str, output: &str) -> String {
    format!(
        "%from = getelementptr [{INPUT} x i8], ptr {input}, i32 %thread
         %to = getelementptr [{OUTPUT} x i8], ptr {output}, i32 %thread
         call void @body(ptr %from, ptr %to)"
    )
}

fn on_host(lli: &std::path::Path, body: &str, input: &[u8]) -> Option<Vec<u8>> {
    let (bytes, size): (String, _) = (input.iter().map(|byte| format!("\\{byte:02X}")).collect(), THREADS * OUTPUT);
    let main = format!(
        "@in = constant [{} x i8] c\"{bytes}\", align 16
         @out = global [{size} x i8] zeroinitializer, align 16
         @stdout = external global ptr
         declare i64 @fwrite(ptr, i64, i64, ptr)
         define i32 @main() {{
           br label %loop
         loop:
           %thread = phi i32 [ 0, %0 ], [ %next, %loop ]
           {}
           %next = add i32 %thread, 1
           %is_done = icmp eq i32 %next, {THREADS}
           br i1 %is_done, label %done, label %loop
         done:
           %file = load ptr, ptr @stdout
           call i64 @fwrite(ptr @out, i64 1, i64 {size}, ptr %file)
           ret i32 0
         }}",
        input.len(),
        call("@in", "@out")
    );
    let output = tdl_testing::run(
        Command::new(lli).args(["-O0", "-mcpu=x86-64-v2", "-jit-kind=mcjit"]),
        format!("{body}{main}"),
    );
    output.status.success().then_some(output.stdout)
}

fn check(flags: &[&str], kernel: &str, thread: &str) {
    let Some(lli) = tdl_testing::tool("lli-22") else { return };
    let (first, count, mut faults, mut judged) = (setting("TDL_SEED", 0), setting("TDL_PROGRAMS", 12), Vec::new(), 0);
    for seed in first..first + count {
        let (program, input) = (program(seed), input(seed));
        let Some(wanted) = on_host(&lli, &program.text, &input) else { continue };
        let source = format!(
            "{}define {kernel} void @k(ptr %in, ptr %out) {{\n%thread = call i32 @{thread}()\n{}\nret void\n}}\n",
            program.text,
            call("%in", "%out")
        );
        let difference = |got: Vec<u8>| {
            let at =
                (0..OUTPUT).flat_map(|offset| (offset..got.len()).step_by(OUTPUT)).find(|&at| got[at] != wanted[at])?;
            let (start, what) = program.results.iter().rfind(|result| result.0 <= at % OUTPUT)?;
            let bytes = at / OUTPUT * OUTPUT + start..at + 8;
            Some(format!(
                "thread {}: {what}\n  is     {:02x?}\n  wanted {:02x?}",
                at / OUTPUT,
                &got[bytes.clone()],
                &wanted[bytes]
            ))
        };
        if let Some(fault) = simulate(flags, &source, THREADS, &input, THREADS * OUTPUT).map_or_else(Some, difference) {
            let path = std::env::temp_dir().join(format!("tdl-program-{seed}.ll"));
            std::fs::write(&path, source).unwrap();
            faults.push(format!("{}: {fault}", path.display()));
        }
        judged += 1;
    }
    assert!(faults.is_empty(), "{} of {judged} programs fail:\n{}", faults.len(), faults.join("\n"));
    assert!(2 * judged > count, "the host ran only {judged} of {count} programs");
}

#[test]
fn random_programs_on_sm_90() {
    check(SM_90, "ptx_kernel", "llvm.nvvm.read.ptx.sreg.tid.x");
}

/// This processor has no half arithmetic, no funnel shift and few atomics, so more is expanded.
#[test]
fn random_programs_on_sm_30() {
    check(&["-mtriple=nvptx64-nvidia-cuda", "-mcpu=sm_30"], "ptx_kernel", "llvm.nvvm.read.ptx.sreg.tid.x");
}

#[test]
fn random_programs_on_amdgpu() {
    for processor in ["-mcpu=gfx700", "-mcpu=gfx900"] {
        check(&["-mtriple=amdgcn-amd-amdhsa", processor], "amdgpu_kernel", "llvm.amdgcn.workitem.id.x");
    }
}
