//! Tests of how the parser reads LLVM IR: literals, data layouts, triples, attributes, metadata, and the output of front ends.

mod data_layouts;
mod float_literals;
mod front_ends;
mod packed_vectors;
mod properties;
mod triples;

use tdl_backend::Options;
use tdl_backend::run::{Argument, Launch, run};

use crate::{compile, sm_90};

fn gfx900() -> Options {
    let mut options = Options::new("amdgcn-amd-amdhsa", "gfx900");
    options.verify = true;
    options
}

/// A module whose kernel `k` has the parameters `%input` and `%output`, and runs `body`. Both targets accept it.
fn wrap_in_kernel(globals: &str, body: &str) -> String {
    format!(
        "{globals}\ndefine amdgpu_kernel void @k(ptr addrspace(1) %input, ptr addrspace(1) %output) {{\n{body}\nret void\n}}\n"
    )
}

/// Compiles `source`, runs one thread of its kernel `k` in the simulator, and returns `output_size` bytes of output.
fn execute_kernel(source: &str, options: &Options, input: &[u8], output_size: usize) -> Vec<u8> {
    let assembly = compile(source, options);
    let mut arguments = [input.into(), vec![0; output_size]].map(Argument::Buffer);
    if let Err(error) = run(&assembly, options, &Launch::new("k", 1, 1), &mut arguments, None) {
        panic!("{source}\n{}", error.render(&options.processor, &assembly));
    }
    let [_, Argument::Buffer(output)] = arguments else { unreachable!() };
    output
}

/// Checks that the kernel of `source` writes `expected` on both targets.
#[track_caller]
fn assert_output(source: &str, input: &[u8], expected: &[u8]) {
    for options in [sm_90(), gfx900()] {
        assert_eq!(
            execute_kernel(source, &options, input, expected.len()),
            expected,
            "{}: {source}",
            options.processor
        );
    }
}

/// Checks that `source` is rejected at its `¦` with a message that contains `expected`.
#[track_caller]
fn assert_rejected(source: &str, options: &Options, expected: &str) {
    let error = tdl_backend::compile(&source.replace('¦', ""), options).expect_err(source);
    assert!(error.message().contains(expected), "{source}\n{error}");
    assert_eq!(error.location().map(|location| location.0 as usize), source.find('¦'), "{source}\n{error}");
}
