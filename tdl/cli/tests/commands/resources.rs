//! Commands under an address-space limit, and with a solver that does not reply.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output};

use serde_json::json;

use crate::{RISCV, TOY, answer, refusal};

/// Runs `tdl` under `ulimit -v`. glibc may create an arena for every thread, as it does on a machine with many cores.
fn run_limited(limit_kibibytes: u32, arguments: &[&str], input: &str) -> Output {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit -v {limit_kibibytes} && exec \"$0\" \"$@\""), env!("CARGO_BIN_EXE_tdl")]);
    shell.args(arguments).env("MALLOC_ARENA_MAX", "1024").current_dir(tdl_testing::root());
    tdl_testing::run(&mut shell, input)
}

#[test]
fn every_command_works_in_one_gigabyte_of_address_space() {
    let directory = tempfile::tempdir().unwrap();
    let (assembly, encodings) = ("addi a0, a0, 1\n".repeat(50_000), "0x13 0x05 0x15 0x00\n".repeat(50_000));
    let document = json!({ "uri": "file:///isa.tdl", "text": "include \"tdl/target.tdl\"\ndef Small : Target;" });
    let messages = [
        json!({ "id": 1, "method": "initialize", "params": {} }),
        json!({ "method": "textDocument/didOpen", "params": { "textDocument": document } }),
        json!({ "id": 2, "method": "workspace/symbol", "params": { "query": "Small" } }),
        json!({ "id": 3, "method": "shutdown" }),
        json!({ "method": "exit" }),
    ];
    let session = messages.map(|it| format!("Content-Length: {}\r\n\r\n{it}", it.to_string().len())).concat();
    let cases: [(&[&str], &str, &str); 11] = [
        (&["check", "defs/amdgpu/amdgpu.tdl"], "", ""),
        (&["gen", RISCV], "", "pub mod opcodes"),
        (&["stats", RISCV], "", "instructions"),
        (&["verify", TOY], "", "0 wrong"),
        (&["doc", TOY, "-o", directory.path().to_str().unwrap()], "", ""),
        (&["asm", RISCV, "--cpu", "rv64g"], &assembly, "a0, a0, 1"),
        (&["disasm", RISCV, "--cpu", "rv64g"], &encodings, "a0, a0, 1"),
        (&["show", RISCV, "ADDI"], "", "addi"),
        (&["diff", RISCV, TOY], "", "LIH"),
        (&["explain", TOY, "(mul i16:$a, 2)"], "", "ADD"),
        (&["lsp"], &session, "\"name\":\"Small\""),
    ];
    for (arguments, input, expected) in cases {
        let output = run_limited(1_000_000, arguments, input);
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        assert!(String::from_utf8_lossy(&output.stdout).contains(expected), "{arguments:?}");
    }
}

#[test]
fn a_thread_that_cannot_start_is_an_error() {
    let output = run_limited(100_000, &["check", TOY], "");
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot start the evaluator's thread"));
}

#[test]
fn a_solver_that_does_not_reply_is_abandoned() {
    let directory = tempfile::tempdir().unwrap();
    let write_solver = |name: &str, script: &str| {
        let path = directory.path().join(name);
        // A file that this process has open for writing cannot be executed, and other tests' children inherit it.
        let writer = tdl_testing::run(Command::new("tee").arg(&path), format!("#!/bin/sh\n{script}\n"));
        assert!(writer.status.success());
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let silent = write_solver("silent", "exec sleep 600");
    let message = refusal(&["verify", TOY, "--solver", &silent, "--solver-timeout", "1"], "");
    assert!(message.contains("cannot be run as a solver: no reply within 1 s"), "{message}");

    let stalling = write_solver("stalling", "echo '(:name \"stalling\")'; exec sleep 600");
    let summary = answer(&["verify", RISCV, "--solver", &stalling, "--solver-timeout", "2"], "");
    assert!(summary.contains("tested only: the solver failed: no reply within 2 s"), "{summary}");
}

#[test]
fn an_object_file_may_have_more_sections_than_a_symbol_can_index() {
    use object::{Object, ObjectSection, ObjectSymbol};

    let section_count = 70_000;
    let format_section = |index| format!(".section .text.f{index},\"ax\",@progbits\nf{index}: ret\n");
    let assembly: String =
        (0..section_count).map(format_section).chain([".section .text.f0\ncall external\n".into()]).collect();
    let output = run_limited(1_000_000, &["asm", RISCV, "--cpu", "rv64g", "--filetype", "obj"], &assembly);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let file = object::File::parse(&output.stdout[..]).unwrap();
    for (name, expected_size) in [("f0", 12), ("f65278", 4), ("f69999", 4)] {
        let section = file.section_by_index(file.symbol_by_name(name).unwrap().section_index().unwrap()).unwrap();
        assert_eq!((section.name().unwrap(), section.size()), (&format!(".text.{name}")[..], expected_size));
    }
}
