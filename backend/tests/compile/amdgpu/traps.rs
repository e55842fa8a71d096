//! The trap handler ABI on each generation and operating system.

use tdl_backend::Options;
use tdl_backend::run::Launch;

use super::{PROCESSORS, format_kernel, format_version_flag, options, run_assembly};
use crate::compile;

const TRAPS: [&str; 2] = ["call void @llvm.trap()", "call void @llvm.ubsantrap(i8 7)"];

/// Stores 1, runs `trap` if the first input word is not zero, and stores 2.
fn format_body(trap: &str) -> String {
    format!(
        "store volatile i32 1, ptr addrspace(1) %out
         %flag = load volatile i32, ptr addrspace(1) %in
         %is_set = icmp ne i32 %flag, 0
         br i1 %is_set, label %trap, label %end
         trap:
         {trap}
         br label %end
         end:
         store volatile i32 2, ptr addrspace(1) %out"
    )
}

fn run_with_flag(source: &str, options: &Options, flag: u32) -> Result<Vec<u32>, String> {
    run_assembly(&compile(source, options), options, &Launch::new("k", 1, 1), &[flag], 1)
}

#[test]
fn the_handler_gets_its_inputs_from_a_kernel_and_from_a_callee() {
    for (trap, version) in TRAPS.into_iter().flat_map(|trap| [(trap, 400), (trap, 600)]) {
        for trap_site in [trap, "call void @callee()"] {
            let callee = format!("define void @callee() {{\n{trap}\nret void\n}}\n");
            let source = format_kernel("", &format_body(trap_site)) + &callee + &format_version_flag(version);
            for options in PROCESSORS.map(options) {
                assert_eq!(run_with_flag(&source, &options, 0), Ok(vec![2]));
                let error = run_with_flag(&source, &options, 1).unwrap_err();
                assert!(error.contains("the program trapped"), "{error}");
            }
        }
    }
}

#[test]
fn the_simulated_handler_needs_the_queue_before_gfx9() {
    let source = format_kernel("", &format_body(r#"call void asm sideeffect "s_trap 2", ""()"#));
    for (processor, expected) in [("gfx803", "the trap handler is entered while s0"), ("gfx900", "the program trapped")]
    {
        let error = run_with_flag(&source, &options((processor, "")), 1).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn without_a_handler_a_trap_ends_the_wave() {
    for (trap, expected) in TRAPS.map(|trap| (trap, 1)).into_iter().chain([("call void @llvm.debugtrap()", 2)]) {
        let kernel = format_kernel("", &format_body(trap));
        let shader = kernel.replacen("amdgpu_kernel", "amdgpu_cs", 1).replacen("(1) %", "(1) inreg %", 2);
        let opted_out = format_kernel(r#""target-features"="-trap-handler""#, &format_body(trap));
        for (source, triple, features) in [
            (&kernel, "amdgcn", ""),
            (&shader, "amdgcn-mesa-mesa3d", ""),
            (&kernel, "amdgcn-amd-amdhsa", "-trap-handler"),
            (&opted_out, "amdgcn-amd-amdhsa", ""),
        ] {
            for processor in ["gfx600", "gfx803", "gfx1010"] {
                let mut options = Options::new(triple, processor);
                options.features = features.into();
                assert!(!compile(source, &options).contains("s_trap"));
                assert_eq!(run_with_flag(source, &options, 0), Ok(vec![2]), "{triple} {processor}");
                assert_eq!(run_with_flag(source, &options, 1), Ok(vec![expected]), "{triple} {processor}");
            }
        }
    }
}

#[test]
fn a_debug_trap_returns() {
    let source = format_kernel("", &format_body("call void @llvm.debugtrap()"));
    for options in PROCESSORS.map(options) {
        assert!(compile(&source, &options).contains("s_trap 3"));
        assert_eq!(run_with_flag(&source, &options, 1), Ok(vec![2]));
    }
}
