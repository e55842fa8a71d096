//! Tests of the AMDGPU target. Code runs in the simulator, which also stops at a missing wait or wait state.

mod atomics;
mod attributes;
mod control_flow;
mod conventions;
mod denormals;
mod kernels;
mod linkage;
mod loader;
mod metadata;
mod objects;
mod selection;
mod traps;

use tdl_backend::Options;
use tdl_backend::run::{Argument, Launch, run};

use crate::compile;

/// A processor of each generation, and GFX10 at both wave sizes.
const PROCESSORS: [(&str, &str); 6] =
    [("gfx600", ""), ("gfx700", ""), ("gfx803", ""), ("gfx900", ""), ("gfx1010", ""), ("gfx1010", "+wavefrontsize64")];

fn options((processor, features): (&str, &str)) -> Options {
    let mut options = Options::new("amdgcn-amd-amdhsa", processor);
    (options.features, options.verify) = (features.into(), true);
    options
}

/// Compiles a module and runs its kernel `k(in, out)` as one work-group. Gives so many words of output.
fn execute(source: &str, options: &Options, threads: u32, input: &[u32], output_words: usize) -> Vec<u32> {
    let assembly = compile(source, options);
    run_assembly(&assembly, options, &Launch::new("k", 1, threads), input, output_words)
        .unwrap_or_else(|error| panic!("{source}\n{assembly}\n{error}"))
}

/// Runs a kernel of `assembly` on the buffers `(in, out)`. Returns `output_words` words of output, or the rendered error.
fn run_assembly(
    assembly: &str,
    options: &Options,
    launch: &Launch,
    input: &[u32],
    output_words: usize,
) -> Result<Vec<u32>, String> {
    let mut arguments =
        [input.iter().flat_map(|word| word.to_le_bytes()).collect(), vec![0; 4 * output_words]].map(Argument::Buffer);
    run(assembly, options, launch, &mut arguments, None).map_err(|error| error.render(&options.processor, assembly))?;
    let [_, Argument::Buffer(output)] = arguments else { unreachable!() };
    Ok(output.chunks(4).map(|word| u32::from_le_bytes(word.try_into().unwrap())).collect())
}

/// A kernel `k(in, out)` with `attributes` after its parameters.
fn format_kernel(attributes: &str, body: &str) -> String {
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {attributes} {{\n{body}\nret void\n}}\n"
    )
}

/// The module flag for a code object version.
fn format_version_flag(version: u32) -> String {
    format!("!llvm.module.flags = !{{!99}}\n!99 = !{{i32 1, !\"amdhsa_code_object_version\", i32 {version}}}\n")
}

/// The message with which `source` is rejected. It must have a location.
#[track_caller]
fn get_error_message(source: &str, options: &Options) -> String {
    let error = tdl_backend::compile(source, options).expect_err(source);
    assert!(error.location().is_some(), "{error}");
    error.to_string()
}

/// The values of every `.amdhsa_` directive or metadata entry called `key`, in order.
fn find_values<'a>(assembly: &'a str, key: &str) -> Vec<&'a str> {
    let lines = assembly.lines().map(|line| line.trim_start_matches([' ', '\t', '-']));
    lines.filter_map(|line| line.strip_prefix(key)?.trim_start_matches(':').strip_prefix(' ')).collect()
}

/// The instructions of assembly text, without their indentation.
fn instructions(assembly: &str) -> Vec<&str> {
    assembly
        .lines()
        .filter_map(|line| line.strip_prefix('\t'))
        .filter(|line| line.starts_with(char::is_alphabetic))
        .collect()
}
