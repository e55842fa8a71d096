//! `explain` on a DAG.

use serde_json::Value;

use crate::{RISCV, answer, refusal};

#[test]
fn the_winner_comes_first_and_each_rival_has_a_reason() {
    let text = answer(&["explain", RISCV, "(add i64:$x, 5000)", "--cpu", "rv64g"], "");
    let parts = [
        "input: (i64 (add i64:$a, (i64 5000)))",
        ": wins\n",
        "-> (ADD $a, $b)",
        "`(i64 5000)` must be from -2048 to 2047",
        "-> (ADDI $a, $n)",
    ];
    let positions = parts.map(|part| text.find(part).unwrap_or_else(|| panic!("no {part} in:\n{text}")));
    assert!(positions.is_sorted(), "{text}");
}

#[test]
fn a_predicate_is_a_condition_until_a_processor_is_given() {
    let explain = |flags: &[&str]| {
        let text = answer(&[&["explain", RISCV, "(mul i64:$x, $y)", "--json"], flags].concat(), "");
        serde_json::from_str::<Value>(&text).unwrap()["rules"][0].clone()
    };
    assert_eq!((&explain(&[])["verdict"], &explain(&[])["if"][0]), (&"wins".into(), &"HasM".into()));
    assert_eq!(explain(&["--cpu", "rv64i"])["reason"], "it needs a processor with HasM");
}

#[test]
fn a_faulty_input_is_refused_at_its_place() {
    for (input, wanted) in
        [("(add i64:$x)", "`add` takes 2 operands"), ("(ad $x)", "`ad`"), ("(add i64:$x, f32:$y)", "has no solution")]
    {
        let message = refusal(&["explain", RISCV, input], "");
        assert!(message.contains(wanted) && message.contains(" <input>:1:"), "{message}");
    }
    assert!(
        refusal(&["explain", RISCV, "(add i64:$x, 1)", "--rules", "Nothing"], "").contains("no rule set `Nothing`")
    );
}

#[test]
fn the_description_may_come_from_standard_input() {
    let toy = std::fs::read_to_string(tdl_testing::root().join(crate::TOY)).unwrap();
    assert!(answer(&["explain", "-", "(mul i16:$x, 2)"], &toy).contains("-> (ADD $a, $a)"));
}
