//! What is said of a faulty rule. The rules of each case start on line 2 of `test.tdl`.

use super::Built;

/// Checks that there is one diagnostic, which has each of `wanted`.
#[track_caller]
fn check(rules: &str, wanted: &[&str]) {
    let messages = Built::with_rules(rules, [].into_iter()).messages;
    let count = messages.lines().filter(|line| line.starts_with("error") || line.starts_with("warning")).count();
    assert!(count == 1 && wanted.iter().all(|text| messages.contains(text)), "wanted {wanted:?} once in:\n{messages}");
}

#[track_caller]
fn check_clean(rules: &str) {
    assert_eq!(Built::with_rules(rules, [].into_iter()).messages, "");
}

#[test]
fn a_type_clash_shows_each_side() {
    check(
        "def : Pat<(fadd f32:$a, $b), (ADD $a, $b)>;",
        &["test.tdl:2:", "has no solution", "by `ADD`, `$a` must be `i32`", "machine.tdl", "`$a` must be `f32`"],
    );
    check(
        "def : Pat<(i32 (zext i64:$a)), (LI 0)>;",
        &["by `zext`, `$a` must be narrower than `(zext $a)`", "`$a` must be `i64`"],
    );
    check(
        "def : Pat<(store 0, i32:$p), (STORE R0, $p, 0)>;",
        &["the type of `0` is not settled", "`i1`, `i32`, `i64`"],
    );
}

#[test]
fn a_number_for_a_register_can_be_allowed() {
    check_clean(r#"def : Pat<(not i32:$a), (ADD $a, 1)> { let Allow = ["number-for-register"]; }"#);
}

#[test]
fn malformed_rules_are_refused_by_name() {
    let cases = [
        ("def : Pat<(add i32:$a), (NOT $a)>;", "`add` takes 2 operands, but has 1 here"),
        ("def : Pat<(add i32:$a, $b), (NOT $a, $b)>;", "`NOT` takes 1 operand, but has 2 here"),
        ("def : Pat<(not i32:$value), (NOT $valeu)>;", "did you mean `value`?"),
        ("def : Pat<(add i32:$a, $b), (ADDI $a, $b)>;", "`$b` is used as a constant, but matches any value"),
        ("def : Pat<(not i32:$a), (ADDI $a, (NOT $a))>;", "takes a constant, but is given a register"),
        ("def : Pat<(not i32:$a), (ADD $a, 1)>;", "`$b` of `ADD` takes a register, but is given a number"),
        (
            "def : Pat<(add i32:$a, imm:$n), (SUB $a, (computed (sub 0, $n)))>;",
            "takes a register, but is given a number",
        ),
        ("def : Pat<(not i32:$a), (xor $a, -1)>;", "a pattern makes instructions"),
        ("def : Fold<(not i32:$a), (NOT $a)>;", "a rewrite rule makes generic operations"),
        ("def : Pat<(i32 $a), (NOT $a)>;", "has no operation"),
        ("def : Pat<(not i32:$a), (STORE $a, $a, 0)>;", "the source has 1 result, but `STORE` gives 0 here"),
        ("def : Pat<(volatile (not i32:$a)), (NOT $a)>;", "`volatile` has a condition on a memory operation"),
        ("def : Pat<(i32 (load (Address $p, 0))), (LOAD $p, 0)>;", "can be named and typed, but not matched further"),
        ("def : Pat<(not i32:$a), (LI $memory_space)>;", "needs a source with exactly one memory operation"),
        ("def : Pat<(add:$sum i32:$a, $b), (NOT $sum)>;", "`$sum` is the value that this rule is to compute"),
        ("def : Pat<(not i32:$a), (ADD $a, \"text\")>;", "a result cannot hold"),
        ("def : Pat<(not i32:$a), (REG_SEQUENCE $a)>;", "`REG_SEQUENCE` takes a register class"),
        ("def X : Instruction<(outs R:$d), (ins R:$a), \"\", [(set $e, (not $a))]>;", "`X` has no output `$e`"),
        (
            "def P : OperandPattern<i32, [Case<(not $a), (ops $a)>, Case<(node $a), (ops $a, 0)>]>;",
            "this case has 2 values, but `P` yields 1",
        ),
        (
            "def f : ImmLeaf<i32> { let ImmediateCode = [{ imm + }]; } def : Pat<(i32 f:$n), (LI $n)>;",
            "the Rust in `ImmediateCode` is not valid",
        ),
    ];
    cases.iter().for_each(|(rules, wanted)| check(rules, &["test.tdl:2:", wanted]));
}

#[test]
fn runaway_fragments_end_quickly() {
    let chain = |body: &str| {
        let link = format!(
            "def link#n : PatFrags<(ops node:$x), [{}]>;",
            body.replace("F", "!cast<PatFrags>(\"link\" # !sub(n, 1))")
        );
        format!(
            "def link0 : PatFrag<(ops node:$x), (ctpop $x)>; foreach n = 1...40 in {link} def : Pat<(link40 i32:$a), (NOT $a)>;"
        )
    };
    check(&chain("(sub (F $x), (F $x))"), &["more than 2000 nodes"]);
    check(&chain("(ctlz (F $x)), (cttz (F $x))"), &["more than 4096 forms"]);
    check(&chain("(mulhs (F $x), (ctpop (i32 1)))"), &["more than 4096 forms"]);
}

#[test]
fn operand_patterns_nest_only_so_deep() {
    let link = "def P#n : OperandPattern<i32, [Case<(ctpop !cast<OperandPattern>(\"P\" # !sub(n, 1)):$x), (ops $x)>]>;";
    let chain =
        |last| format!("def P1 : OperandPattern<i32, [Case<(node $x), (ops $x)>]>; foreach n = 2...{last} in {link}");
    check_clean(&chain(8));
    check(&chain(9), &["operand patterns nest more than 8 deep"]);
}

#[test]
fn a_constant_must_fit() {
    check("def : Pat<(and i32:$a, 0x100000000), (NOT $a)>;", &["wide-constant", "4294967296 does not fit in `i32`"]);
    check(
        "def : Pat<(not i32:$a), (ADDI $a, 128)>;",
        &["wide-constant", "operand `s8` cannot hold 128", "it takes -128 to 127"],
    );
    check_clean("def : Pat<(and i32:$a, 0xffffffff), (ADDI $a, -128)>;");
}

#[test]
fn a_sub_register_must_exist() {
    check(
        "def : Pat<(not R:$a), (EXTRACT_SUBREG $a, high)>;",
        &["missing-sub-register", "class `R` have no sub-register `high`"],
    );
    let third =
        "def third : SubRegIndex<32, 64>; def : Pat<(i64 (zext i32:$a)), (REG_SEQUENCE Pair, $a, low, $a, third)>;";
    check(third, &["class `Pair` have no sub-register `third`"]);
}

#[test]
fn a_rule_that_can_never_fire_is_reported() {
    let plain = "def : Pat<(sub i32:$a, $b), (SUB $a, $b)>";
    let dead = ["dead-pattern", "test.tdl:3:"];
    check(
        &format!("{plain};\ndef : Pat<(sub i32:$a, $b), (OTHER $a, $b)>;"),
        &[dead[0], dead[1], "they have equal rank"],
    );
    check(
        &format!("{plain} {{ let AddedComplexity = 9; }}\ndef : Pat<(ineg i32:$a), (NEG $a)>;"),
        &[dead[1], "complexity 12, and this one 8"],
    );
    check(
        &format!("{plain}, Requires<[Fast]>;\ndef : Pat<(sub i32:$a, $b), (ADD $a, (NEG $b))>, Requires<[Fused]>;"),
        &dead,
    );
    check(
        "def : Pat<(add i32:$a, s8:$n), (ADDI $a, $n)> { let AddedComplexity = 2; }\ndef : Pat<(add 1, i32:$a), (NEG $a)>;",
        &dead,
    );
    check(&format!("{plain}, Requires<[Fused, Slow]>;"), &["no choice of features satisfies its predicates"]);
    check(
        "def : Pat<(i32 (volatile (non_volatile (load i32:$p)))), (LOAD $p, 0)>;",
        &["its conditions contradict each other"],
    );
    check(
        "def P : OperandPattern<i32, [Case<(node $a), (ops $a)>,\nCase<(not $a), (ops $a)>]>;",
        &["this case can never fire"],
    );
    check_clean(&format!(
        "{plain}, Requires<[Fused]>; def : Pat<(sub i32:$a, $b), (ADD $a, (NEG $b))>, Requires<[Fast]>;"
    ));
    check_clean(&format!("{plain}; def : Pat<(sub i32:$a, $b), (OTHER $a, $b)> {{ let Allow = [\"dead-pattern\"]; }}"));
}

#[test]
fn a_description_may_replace_a_rule_of_the_prelude() {
    check_clean(
        "include \"tdl/rules.tdl\"\ndef : Expansion<(urem i32:$a, $b), (node $a)> { let AddedComplexity = 1; }",
    );
}

#[test]
fn a_tie_is_reported_with_an_input() {
    let both = "def : Pat<(sub (not i32:$a), $b), (OTHER $a, $b)>;\ndef : Pat<(sub i32:$a, (not $b)), (ADD $a, $b)>;";
    let input = "`(i32 (sub (i32 (xor i32:$a, (i32 -1))), (i32 (xor i32:$b, (i32 -1)))))`";
    check(both, &["ambiguous-pattern", "test.tdl:3:", input]);
    check_clean(&format!("{both} def : Pat<(sub (not i32:$a), (not $b)), (SUB $b, $a)>;"));
    let ranges = |low| {
        format!(
            "def : Pat<(i32 ImmRange<i32, -5, 700>:$n), (LI $n)>; def : Pat<(i32 ImmRange<i32, {low}, 900>:$n), (LIU $n)>;"
        )
    };
    check(&ranges(700), &["match `(i32 700)`"]);
    check_clean(&ranges(701));
    let spaces = |list| {
        format!(
            "def : Pat<(i32 (InSpaces<[1, 3]> (ld i32:$p))), (LOAD $p, 0)>; def : Pat<(i32 (InSpaces<{list}> (ld i32:$p))), (LOADX $p, 0)>;"
        )
    };
    check(&spaces("[3, 4]"), &["<in space 3>"]);
    check_clean(&spaces("[4]"));
    let features = |other| {
        format!(
            "def : Pat<(not i32:$a), (NOT $a)>, Requires<[Fused]>; def : Pat<(not i32:$a), (NEG $a)>, Requires<[{other}]>;"
        )
    };
    check(&features("Fast"), &["ambiguous-pattern"]);
    check_clean(&features("Slow"));
}

#[test]
fn a_written_form_beats_a_commuted_one() {
    super::check(
        "def : Pat<(add (not i32:$a), $b), (SUB $b, $a)>; def : Pat<(add (ineg i32:$a), $b), (OTHER $b, $a)>;",
        &[
            ("(add (not i32:$x), (ineg $y))", "SUB %r0, %sub, %a"),
            ("(add (ineg i32:$x), (not $y))", "OTHER %r0, %xor, %a"),
        ],
    );
}
