//! Rewrite rules make generic operations.

use tdl::selection::{Sample, SampleNode};
use tdl_runtime::selection::{Builder, NewNode};
use tdl_runtime::{Operation, ValueType};

use super::Built;

struct Growing(Sample);

impl Builder<usize> for Growing {
    fn constant(&mut self, value_type: ValueType, constant: i64) -> usize {
        let operation = Some(if value_type.is_float() { Operation::FLOAT_CONSTANT } else { Operation::CONSTANT });
        self.0.add(SampleNode { operation, value_type, constant, ..SampleNode::default() })
    }

    fn operation(
        &mut self,
        NewNode { operation, value_type, operands, condition, named_type, flags, .. }: NewNode<'_, usize>,
    ) -> usize {
        let (operation, operands) = (Some(operation), operands.to_vec());
        self.0.add(SampleNode {
            operation,
            value_type,
            operands,
            condition,
            named_type,
            flags,
            ..SampleNode::default()
        })
    }
}

/// Checks what each input becomes under a set, and how many nodes that adds.
#[track_caller]
fn check(set: &str, rules: &str, cases: &[(&str, &str, usize)]) {
    let built = Built::with_rules(rules, cases.iter().map(|case| case.0));
    assert_eq!(built.messages, "");
    let (mut matcher, set) = (built.matcher(""), built.description.target().rule_set(set).unwrap());
    for (number, &(text, wanted, added)) in cases.iter().enumerate() {
        let input = built.input(number);
        let mut output = Growing(input.clone());
        let root = matcher.rewrite(set, &input, 0).map_or(0, |rewrite| rewrite.build(&mut output));
        let got = output.0.text(&built.description.model, root);
        assert_eq!((got.as_str(), output.0.nodes.len() - input.nodes.len()), (wanted, added), "for {text}");
    }
}

#[test]
fn folds_stand_for_each_type_and_compute_their_constants() {
    check(
        "Folds",
        "let Types = [i8, i32] in {
           def : Fold<(add $x, 0), (node $x)>;
           def : Fold<(add (add $x, imm:$a), imm:$b), (add $x, (add $a, $b))>;
           def : Fold<(mul $x, imm:$n), (shl $x, (computed (cttz $n)))> { let When = (seteq (ctpop $n), 1); }
           def : Fold<(sub $x, $x), (node 0)>;
         }",
        &[
            ("(add 0, i8:$x)", "i8:$a", 0),
            ("(add (add i8:$x, 100), 100)", "(i8 (add i8:$a, (i8 -56)))", 2),
            ("(add (add i32:$x, 100), 100)", "(i32 (add i32:$a, (i32 200)))", 2),
            ("(mul i32:$x, 8)", "(i32 (shl i32:$a, (i32 3)))", 2),
            ("(sub i32:$x, $x)", "(i32 0)", 1),
            ("(add i16:$x, 0)", "(i16 (add i16:$a, (i16 0)))", 0),
        ],
    );
}

#[test]
fn a_result_has_codes_types_flags_and_shared_parts() {
    check(
        "Expansions",
        "def : Expansion<(abs i32:$x), (nsw (sub (xor $x, (sra $x, 31):$sign), $sign))>;
         def : Expansion<(smin i32:$a, $b), (select (setlt $a, $b), $a, $b)>;
         def : Expansion<(setcc i16:$a, $b, cond:$code), (setcc (i32 (sext $a)), (sext $b), $code)>;
         def : Expansion<(i32 (sext (i8 (trunc i32:$x)))), (sext_inreg $x, i8)>;",
        &[
            (
                "(abs i32:$x)",
                "(i32 (sub (i32 (xor i32:$a, (i32 (sra i32:$a, (i32 31))))), (i32 (sra i32:$a, (i32 31)))))<NoSignedWrap>",
                4,
            ),
            ("(smin i32:$x, $y)", "(i32 (select (i1 (setcc i32:$a, i32:$b, SETLT)), i32:$a, i32:$b))", 2),
            ("(setuge i16:$x, $y)", "(i1 (setcc (i32 (sext i16:$a)), (i32 (sext i16:$b)), SETUGE))", 3),
            ("(i32 (sext (i8 (trunc i32:$x))))", "(i32 (sext_inreg i32:$a, i8))", 1),
        ],
    );
}

#[test]
fn a_rule_may_wait_for_patterns() {
    let rules = "def : Expansion<(rotl i32:$x, i32:$n), (rotr $x, (ineg $n))> { let OnlyIfSelectable = true; }
                 def : Pat<(rotr i32:$a, i32:$b), (OTHER $a, $b)>;";
    let input = "(rotl i32:$x, i32:$n)";
    check("Expansions", rules, &[(input, "(i32 (rotl i32:$a, i32:$b))", 0)]);
    let rules = format!("{rules} def : Pat<(ineg i32:$a), (NEG $a)>;");
    check("Expansions", &rules, &[(input, "(i32 (rotr i32:$a, (i32 (sub (i32 0), i32:$b))))", 3)]);
}

#[test]
fn a_vector_may_be_wider_than_any_integer() {
    let rules = "def wide : VTVec<2048, i32>; def : Fold<(sub wide:$x, $y), (xor $x, $y)>;";
    check("Folds", rules, &[("(sub wide:$x, $y)", "(wide (xor wide:$a, wide:$b))", 1)]);
}
