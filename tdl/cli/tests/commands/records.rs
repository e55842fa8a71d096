//! `tdl records`.

use std::fs;

use serde_json::{Value, json};

use crate::{answer, refusal};

#[test]
fn each_format() {
    let text = "class C { int x = 1; }\n#ifdef ON\ndef A : C;\n#endif";
    assert_eq!(
        answer(&["records", "-", "-DON"], text),
        "------------- Defs -----------------\ndef A {\t// C\n  int x = 1;\n}\n"
    );
    assert_eq!(answer(&["records", "-", "--count"], text), "1 classes, 0 defs\n");
    let dumped: Value = serde_json::from_str(&answer(&["records", "-", "-D", "ON", "--json"], text)).unwrap();
    assert_eq!([&dumped["!instanceof"], &dumped["A"]["x"]], [&json!({ "C": ["A"] }), &json!(1)]);
}

#[test]
fn a_build_system_learns_the_inputs_and_an_error_leaves_the_output() {
    let folder = tempfile::tempdir().unwrap();
    let [main, part, output, rule] =
        ["main.td", "a part.td", "out", "out.d"].map(|name| folder.path().join(name).display().to_string());
    fs::write(&main, "include \"a part.td\"").unwrap();
    fs::write(&part, "def A;").unwrap();
    let arguments = ["records", &main, "-o", &output, "-d", &rule, "--write-if-changed"];
    answer(&arguments, "");
    assert_eq!(fs::read_to_string(&rule).unwrap(), format!("{output}: {main} {}\n", part.replace(' ', "\\ ")));
    fs::write(&part, "def A : B;").unwrap();
    assert!(refusal(&arguments, "").contains("a part.td:1:9"));
    assert!(fs::read_to_string(&output).unwrap().contains("def A {"));
}

#[test]
fn warn_only_accepts_a_mismatch_with_llvm_tblgen() {
    let text = "class Base { int index = 7; int Copy = index; } foreach index = [1] in def X : Base;";
    assert!(refusal(&["records", "-"], text).contains("error[tblgen-mismatch]"));
    assert!(answer(&["records", "-", "--warn-only"], text).contains("int Copy = 7;"));
}

#[test]
#[cfg(target_os = "linux")]
fn evaluation_stops_with_an_error_before_the_address_space_runs_out() {
    let text = r#"defvar text = !interleave(!listsplat(!interleave(!range(1000), ""), 2000), "");
        foreach index = 0...999 in def Entry # index { string Text = !strconcat(text, "x" # index); }"#;
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", "ulimit -v 600000 && exec \"$0\" records - --count", env!("CARGO_BIN_EXE_tdl")]);
    let output = tdl_testing::run(&mut shell, text);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("the memory for records and values exceeds"));
}
