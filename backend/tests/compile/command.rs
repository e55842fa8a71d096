//! The `tdlc` command: its flags, its messages and its output file.

use crate::{SM_90, compile, programs, sm_90, tdlc};

const TWICE: &str = "define i32 @twice(i32 %x) {\n  %sum = add i32 %x, %x\n  ret i32 %sum\n}\n";

/// What a command that must fail says.
#[track_caller]
pub fn refusal(arguments: &[&str], input: impl AsRef<[u8]>) -> String {
    let output = tdlc(arguments, input);
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &[][..]));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn flags_are_spelled_as_for_llc() {
    let wanted = compile(TWICE, &sm_90()).into_bytes();
    let others = [
        "--mtriple",
        "x86_64-nvidia-cuda",
        "--march=nvptx64",
        "-mcpu",
        "sm_90",
        "-mattr=+ptx80",
        "-O3",
        "-global-isel",
        "-global-isel-abort=0",
        "-",
        "-o",
        "-",
    ];
    assert_eq!(tdlc(SM_90, TWICE).stdout, wanted);
    assert_eq!(tdlc(&others, TWICE).stdout, wanted);
    assert_eq!(tdlc(&SM_90[1..], format!("target triple = \"nvptx64-nvidia-cuda\"\n{TWICE}")).stdout, wanted);
}

#[test]
fn bad_flags_are_named() {
    assert_eq!(refusal(&["-fast"], ""), "error: there is no flag `-fast`; `tdlc -help` lists them\n");
    assert_eq!(refusal(&["-mcpu"], ""), "error: `-mcpu` needs a value\n");
    assert_eq!(refusal(&["-filetype=pdf"], ""), "error: `-filetype` does not take `pdf`\n");
    assert_eq!(refusal(&["-mtriple=z80"], TWICE), "error: there is no target `z80`\n");
    assert!(refusal(&[], TWICE).contains("no target is named"));
    assert!(
        refusal(&["-march=nvptx", "-stop-after=lunch"], TWICE).contains("there is no pass `lunch` among irtranslator")
    );
}

#[test]
fn a_refusal_shows_its_place_and_leaves_the_old_output() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.ptx");
    std::fs::write(&path, "old").unwrap();
    let message = refusal(&["-march=nvptx64", "-o", path.to_str().unwrap()], TWICE.replace("%x, %x", "%x, %y"));
    assert_eq!(message, "<stdin>:2:22: error: `%y` is not defined\n  %sum = add i32 %x, %y\n                     ^\n");
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert!(refusal(SM_90, b"; one\n; \xff").starts_with("<stdin>:2:3: error: the input is not UTF-8 text"));
}

#[test]
fn neither_output_nor_error_depends_on_the_threads() {
    let bodies: Vec<_> = (0..12)
        .map(|seed| programs::program(seed).text.replace("internal void @body", &format!("void @body{seed}")))
        .collect();
    for source in [bodies.concat(), bodies.concat().replace("urem i32", "urem i31")] {
        let [one, many] = [1, 5].map(|threads| {
            let mut options = sm_90();
            options.threads = threads;
            tdl_backend::compile(&source, &options)
        });
        assert_eq!(one, many);
        assert_eq!(one.is_ok(), !source.contains("urem i31"));
    }
}
