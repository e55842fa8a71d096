//! The `tdl` command, run as a user runs it, from the root of the repository.

mod amdgpu;
mod assembler;
mod editor;
mod explain;
mod inspection;
mod machines;
mod manual;
mod misuse;
mod records;
#[cfg(target_os = "linux")]
mod resources;
mod tracing;
#[cfg(unix)]
mod tutorial;
mod verify;

use std::process::{Command, Output};

const TOY: &str = "examples/toy/toy.tdl";
const RISCV: &str = "defs/riscv/riscv.tdl";

fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tdl"));
    command.args(arguments).current_dir(tdl_testing::root());
    command
}

fn run(arguments: &[&str], input: &str) -> Output {
    tdl_testing::run(&mut command(arguments), input)
}

/// What a run that must succeed prints.
#[track_caller]
fn answer(arguments: &[&str], input: &str) -> String {
    let output = run(arguments, input);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// What a run that must be refused says.
#[track_caller]
fn refusal(arguments: &[&str], input: &str) -> String {
    let output = run(arguments, input);
    assert_eq!(output.status.code(), Some(1), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stderr).unwrap()
}

/// A copy of the toy with some text replaced.
fn edited_toy(edits: &[(&str, &str)]) -> tempfile::NamedTempFile {
    let mut text = std::fs::read_to_string(tdl_testing::root().join(TOY)).unwrap();
    for (old, new) in edits {
        assert!(text.contains(old), "the toy has no `{old}`");
        text = text.replace(old, new);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}
