//! Tests of the target-independent half of the compiler, through the library and the `tdlc` command.

mod allocated_bytes;
mod amdgpu;
mod command;
mod elementary;
mod execution;
mod fuzz;
mod growth;
mod llvm_ir;
mod mir;
mod misuse;
mod nvptx;
mod programs;
mod random;
mod refusals;
mod simulator;
mod values;

use std::path::PathBuf;
use std::process::{Command, Output};

use tdl_backend::Options;

/// A processor, as flags for `tdlc`.
const SM_90: &[&str] = &["-mtriple=nvptx64-nvidia-cuda", "-mcpu=sm_90", "-mattr=+ptx80"];

fn sm_90() -> Options {
    let mut options = Options::new("nvptx64-nvidia-cuda", "sm_90");
    (options.features, options.verify) = ("+ptx80".into(), true);
    options
}

fn compile(source: &str, options: &Options) -> String {
    let output =
        tdl_backend::compile(source, options).unwrap_or_else(|error| panic!("{}", error.render("input", source)));
    String::from_utf8(output).unwrap()
}

fn tdlc(arguments: &[&str], input: impl AsRef<[u8]>) -> Output {
    tdl_testing::run(Command::new(env!("CARGO_BIN_EXE_tdlc")).args(arguments), input)
}

/// The inputs that show every construct between them.
fn fixtures() -> Vec<(PathBuf, String)> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/compile/inputs")).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// Compiles a module, and runs its kernel `k(in, out)` in the simulator. Gives the output, or what went wrong.
fn simulate(flags: &[&str], source: &str, threads: usize, input: &[u8], output_size: usize) -> Result<Vec<u8>, String> {
    let folder = tempfile::tempdir().unwrap();
    let name = if flags[0].contains("nvptx") { "k.ptx" } else { "k.s" };
    let [code, given, made] = [name, "in", "out"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&given, input).unwrap();
    let (threads, arguments) = (threads.to_string(), [format!("in:{given}"), format!("out:{made}:{output_size}")]);
    let launch = ["--kernel", "k", "--grid", "1", "--block", &threads, "--arg", &arguments[0], "--arg", &arguments[1]];
    for (words, input) in [
        ([flags, &["-verify-machineinstrs", "-o", &code]].concat(), source),
        ([&["run", &code], flags, &launch].concat(), ""),
    ] {
        let output = tdlc(&words, input);
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
    }
    Ok(std::fs::read(made).unwrap())
}
