//! `tdl verify`: its summary, its exit code, and the place and counterexample of a wrong rule.

use crate::{RISCV, answer, refusal};

#[test]
fn the_rules_are_counted_by_verdict() {
    let summary = answer(&["verify", RISCV, "--no-solver"], "");
    assert!(
        summary.contains("tested only: there is no solver") && summary.contains("0 not checkable, 0 wrong"),
        "{summary}"
    );
    assert!(answer(&["verify", RISCV, "--no-solver", "--list"], "").contains("defs/riscv/select.tdl:"));
    assert!(refusal(&["verify", RISCV, "--no-solver", "--require", "100"], "").contains("fewer than 100%"));
    assert!(refusal(&["verify", RISCV, "--only", "nowhere"], "").contains("no rule has `nowhere`"));
}

#[test]
fn a_wrong_rule_is_shown_with_a_counterexample() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "include \"riscv.tdl\"\ndef Planted : Pat<(smax i64:$a, 0), (AND $a, (SRAI $a, 63))>;\n")
        .unwrap();
    let path = file.path().to_str().unwrap();
    let message = refusal(&["verify", path, "-I", "defs/riscv", "--only", "Planted"], "");
    for part in ["this rule is wrong", &format!("{path}:2:"), "counterexample: $a = 0x", "the source's value is 0x"] {
        assert!(message.contains(part), "{message}");
    }
}
