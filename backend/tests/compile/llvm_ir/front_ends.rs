//! The IR that rustc and clang write compiles, with and without debug information.

use std::process::Command;

use super::{assert_output, gfx900, wrap_in_kernel};
use crate::{compile, sm_90};

include!("float_functions.rs");

/// The standard output of a front end that reads `source` from standard input.
fn emit_ir(command: &mut Command, source: &str) -> String {
    let output = tdl_testing::run(command.args(["-o", "-", "-"]), source);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn rust_functions_compute_what_they_do_on_the_host() {
    let source = format!("#![no_std]\n{}", include_str!("float_functions.rs"))
        .replace("pub extern", "#[unsafe(no_mangle)] pub extern");
    let kernel_body = "%generic_input = addrspacecast ptr addrspace(1) %input to ptr
        %generic_output = addrspacecast ptr addrspace(1) %output to ptr
        call void @transform_floats(ptr %generic_input, ptr %generic_output)";
    let (input, mut expected) = ([1.7, -42.5, 9.25, 5.0], [0.0; 8]);
    transform_floats(&input, &mut expected);
    for debug_level in ["-Cdebuginfo=0", "-Cdebuginfo=2"] {
        let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
        let module =
            emit_ir(rustc.args(["--edition=2024", "--crate-type=lib", "-O", "--emit=llvm-ir", debug_level]), &source);
        let (input, expected) = (input.map(f32::to_le_bytes), expected.map(f32::to_le_bytes));
        assert_output(&wrap_in_kernel(&module, kernel_body), input.as_flattened(), expected.as_flattened());
    }
}

#[test]
fn clang_output_compiles_in_each_language() {
    let Some(clang) = tdl_testing::tool("clang-22") else { return };
    let loop_body = "{ for (int i = 0; i < count; i++) data[i] = data[i] * 0.1f + 1; }";
    let cases = [
        ("c", "void scale(float *data, int count)"),
        (
            "c++",
            "template <class T> void scale(T *, int); template <> [[gnu::weak]] void scale(float *data, int count)",
        ),
        ("cl", "kernel void scale(global float *data, int count)"),
        ("offload", "__attribute__((global)) void scale(float *data, int count)"),
    ];
    for (options, offload_language, processor_flag) in [(sm_90(), "cuda", "-march"), (gfx900(), "hip", "-mcpu")] {
        for (language, prototype) in cases {
            let mut command = Command::new(&clang);
            command.arg("--cuda-feature=+ptx80");
            if language == "offload" {
                command.args(["-x", offload_language, "--offload-device-only", "-nogpuinc"]);
                command.arg(format!("--offload-arch={}", options.processor));
            } else {
                command.args([
                    "-x",
                    language,
                    "-target",
                    &options.triple,
                    &format!("{processor_flag}={}", options.processor),
                ]);
            }
            let module = emit_ir(
                command.args(["-nogpulib", "-O2", "-g", "-S", "-emit-llvm"]),
                &format!("{prototype} {loop_body}"),
            );
            assert!(compile(&module, &options).contains("scale"), "{language}");
        }
    }
}
