//! Each part of the pattern language selects what it says.

use tdl_runtime::selection::{Query, QueryOperand, SelectError};
use tdl_runtime::{Operation, ValueType};

use super::{Built, check, check_with};

const NONE: &str = "no rule matches";

#[test]
fn the_largest_pattern_wins_in_either_order_of_operands() {
    check(
        "def : Pat<(add i32:$a, $b), (ADD $a, $b)>;
         def : Pat<(add i32:$a, s8:$n), (ADDI $a, $n)>;
         def : Pat<(add (one_use (mul i32:$a, $b)), $c), (MAD $a, $b, $c)> { let AddedComplexity = -1; }",
        &[
            ("(add i32:$x, $y)", "ADD %r0, %a, %b"),
            ("(add i32:$x, -128)", "ADDI %r0, %a, -128"),
            ("(add 127, i32:$x)", "ADDI %r0, %a, 127"),
            ("(add i32:$x, 128)", "ADD %r0, %a, %imm"),
            ("(add i32:$x, (one_use (mul $y, $z)))", "MAD %r0, %b, %c, %a"),
            ("(add i32:$x, (mul $y, $z))", "ADD %r0, %a, %mul"),
            ("(add i64:$x, $y)", NONE),
        ],
    );
}

#[test]
fn added_complexity_and_then_the_shorter_result_decide() {
    let general = "def : Pat<(sub i32:$a, $b), (ADD $a, (NEG $b))>;";
    check_with(
        "+fast",
        &format!("{general} def : Pat<(sub i32:$a, $b), (SUB $a, $b)>, Requires<[Fast]>;"),
        &[("(sub i32:$x, $y)", "SUB %r0, %a, %b")],
    );
    let preferred =
        "def : Pat<(sub i32:$a, $b), (NOT (ADD (NOT $a), $b))>, Requires<[Slow]> { let AddedComplexity = 1; }";
    check(&format!("{general} {preferred}"), &[("(sub i32:$x, $y)", "NOT %t0, %a; ADD %t1, %t0, %b; NOT %r0, %t1")]);
}

#[test]
fn a_pattern_needs_the_features_of_its_instructions() {
    let rules = "def : Pat<(contract (fadd (contract (fmul f32:$a, $b)), $c)), (FMA $a, $b, $c)>;";
    let input = "(contract (fadd f32:$x, (contract (fmul $y, $z))))";
    check_with("+fast", rules, &[(input, NONE)]);
    check_with("+fused", rules, &[(input, "FMA %r0, %b, %c, %a"), ("(fadd f32:$x, (contract (fmul $y, $z)))", NONE)]);
}

#[test]
fn chains_are_regrouped_and_repeated_names_are_one_value() {
    check(
        "def : Pat<(add (add (shl i32:$a, 2), $b), s8:$n), (FIELD (ADD $a, $b), 2, $n)>;
         def : Pat<(xor (and i32:$a, $b), $a), (AND $a, (NOT $b))>;",
        &[
            ("(add (add i32:$y, 5), (shl $x, 2))", "ADD %t0, %b, %a; FIELD %r0, %t0, 2, 5"),
            ("(xor i32:$x, (and $y, $x))", "NOT %t0, %b; AND %r0, %a, %t0"),
            ("(xor i32:$x, (and $y, $z))", NONE),
        ],
    );
}

#[test]
fn immediates_are_tested_and_transformed() {
    check(
        "def log2 : SDNodeXForm<(cttz $imm)>;
         def power : ImmLeaf<i32, (seteq (ctpop $imm), 1), log2>;
         def : Pat<(mul $a, power:$n), (SHLI $a, power:$n)>;
         def : Pat<(sub i32:$a, imm:$n), (ADDI $a, (computed (sub 0, $n)))>;
         def : Pat<(and (srl i32:$a, imm:$start), imm:$mask), (FIELD $a, $start, (computed (ctpop $mask)))> {
           let When = (and (seteq (and $mask, (add $mask, 1)), 0), (setule (add $start, (ctpop $mask)), 32));
         }
         def : Pat<(i32 imm:$n), (LIU $n)>;
         def : Pat<(f32 (fpbits 0xbf800000)), (FLI -1)>;
         def : Pat<(f32 fpimm:$n), (FLI $n)>;",
        &[
            ("(mul i32:$x, 64)", "SHLI %r0, %a, 6"),
            ("(mul i32:$x, 65)", NONE),
            ("(sub i32:$x, 128)", "ADDI %r0, %a, -128"),
            ("(sub i32:$x, -128)", NONE),
            ("(and (srl i32:$x, 24), 0xff)", "FIELD %r0, %a, 24, 8"),
            ("(and (srl i32:$x, 25), 0xff)", NONE),
            ("(i32 -1)", "LIU %r0, 4294967295"),
            ("(f32 (fpbits 0xbf800000))", "FLI %r0, -1"),
            ("(f32 (fpbits 0xc0000000))", "FLI %r0, 3221225472"),
        ],
    );
}

#[test]
fn fragments_have_alternatives() {
    check(
        "def any_sum : PatFrags<(ops node:$a, node:$b), [(add $a, $b), (disjoint (or $a, $b))]>;
         def twice : OutPatFrag<(ops node:$x), (ADD $x, $x)>;
         def : Pat<(any_sum i32:$a, $b), (ADD $a, $b)>;
         def : Pat<(shl i32:$a, 2), (twice (twice $a))>;
         def : Pat<(not i32:$a), (NOT $a)>;
         def : Pat<(null_frag i32:$a), (NOT $a)>;",
        &[
            ("(disjoint (or i32:$x, $y))", "ADD %r0, %a, %b"),
            ("(or i32:$x, $y)", NONE),
            ("(shl i32:$x, 2)", "ADD %t0, %a, %a; ADD %r0, %t0, %t0"),
            ("(xor 0xffffffff, i32:$x)", "NOT %r0, %a"),
        ],
    );
}

#[test]
fn operand_patterns_take_the_first_case_that_fits() {
    check(
        "def Magnitude : OperandPattern<f32, [Case<(fabs $x), (ops $x, 2)>, Case<(node $x), (ops $x, 0)>]>;
         def Sign : OperandPattern<f32, [Case<(fneg (Magnitude $x, $bits)), (ops $x, (computed (or $bits, 1)))>,
                                         Case<(node Magnitude:$both), (ops $both)>]>;
         def Place : OperandPattern<i32, [Case<(node globaladdr:$symbol), (ops ?, $symbol)>]>;
         def : Pat<(fadd Sign:$a, (Sign $b, $bits)), (FADD $a, $b, $bits)>;
         def : Pat<(i32 (load Address:$address)), (LOAD $address)>;
         def : Pat<(store i32:$value, Place:$address), (STORE $value, $address)>;",
        &[
            ("(fadd (fneg (fabs f32:$x)), (fabs $y))", "FADD %r0, %a, 3, %b, 2"),
            ("(fadd f32:$x, (fneg $y))", "FADD %r0, %a, 0, %b, 1"),
            ("(i32 (load (add 4, i32:$p)))", "LOAD %r0, %a, 4"),
            ("(i32 (load (add i32:$p, 400)))", "LOAD %r0, %add, 0"),
            ("(store i32:$x, (i32 globaladdr))", "STORE %a, ?, @globaladdr"),
            ("(store i32:$x, i32:$p)", NONE),
        ],
    );
}

#[test]
fn memory_accesses_are_told_apart() {
    check(
        "def : Pat<(i32 (InSpaces<[1, 3]> (sextloadi8 i32:$p))), (LOADX $p, $memory_space)>;
         def : Pat<(i32 (AlignedTo<4> (non_volatile (load i32:$p)))), (LOAD $p, 0)>;
         def : Pat<(i32 (WithOrdering<[OrderingAcquire]> (atomic_load i32:$p))), (LOADX $p, (computed (add $memory_scope, 10)))>;
         def : Pat<(truncstorei8 i32:$value, i32:$p), (STORE $value, $p, 0)>;",
        &[
            ("(i32 (InSpaces<[3]> (sextloadi8 i32:$p)))", "LOADX %r0, %a, 3"),
            ("(i32 (InSpaces<[2]> (sextloadi8 i32:$p)))", NONE),
            ("(i32 (InSpaces<[1]> (zextloadi8 i32:$p)))", NONE),
            ("(i32 (AlignedTo<8> (load i32:$p)))", "LOAD %r0, %a, 0"),
            ("(i32 (AlignedTo<2> (load i32:$p)))", NONE),
            ("(i32 (volatile (AlignedTo<4> (load i32:$p))))", NONE),
            ("(i32 (WithScope<[ScopeBlock]> (WithOrdering<[OrderingAcquire]> (atomic_load i32:$p))))", "LOADX %r0, %a, 12"),
            ("(i32 (WithOrdering<[OrderingMonotonic]> (atomic_load i32:$p)))", NONE),
            ("(truncstorei8 i32:$x, i32:$p)", "STORE %a, %b, 0"),
            ("(store i32:$x, i32:$p)", NONE),
        ],
    );
}

#[test]
fn an_instruction_has_its_own_pattern_with_defaults_and_several_results() {
    check(
        r#"def int_divide : Intrinsic<[i32, i32], [i32, i32], [IntrNoMem]>;
         def Mode : OperandWithDefaultOps<i32, (ops 7)>;
         def DIV : Instruction<(outs R:$q, R:$r), (ins R:$a, Mode:$mode, R:$b), "", [(set $r, $q, (int_divide $a, $b))]>;
         def XORI : Instruction<(outs R:$d), (ins R:$a, s8:$n), "", [(set $d, (xor $a, $n))]>;
         def GOTO : Instruction<(outs), (ins label:$to), "", [(br $to)]>;
         def MOVE : Instruction<(outs Bits:$d), (ins Bits:$a), "", [(set $d, (freeze $a))]> { let Types = [i32, f32]; }
         def : Pat<(udiv i32:$a, $b), (DIV $a, $b)>;
         def : Pat<(urem i32:$a, $b), (output_of (DIV $a, 1, $b), 1)>;"#,
        &[
            ("(int_divide $x, $y)", "DIV %r1, %r0, %a, 7, %b"),
            ("(udiv i32:$x, $y)", "DIV %r0, %t0, %a, 7, %b"),
            ("(urem i32:$x, $y)", "DIV %t0, %t1, %a, 1, %b; COPY %r0, %t1"),
            ("(xor i32:$x, 3)", "XORI %r0, %a, 3"),
            ("(xor i32:$x, 300)", NONE),
            ("(br bb)", "GOTO @bb"),
            ("(freeze f32:$x)", "MOVE %r0, %a"),
            ("(freeze v2i16:$x)", NONE),
        ],
    );
}

#[test]
fn condition_codes_and_implicit_registers() {
    check(
        "def : Pat<(setcc i32:$a, $b, CondIn<[SETEQ, SETULT]>:$code), (SET $a, $b, $code)>;
         def : Pat<(setgt i32:$a, $b), (SET $b, $a, SETLT)>;
         def : Pat<(setne i32:$a, $b), (CMP $a, $b)>;
         def : Pattern<(select (setne i32:$a, $b), i32:$x, $y), [(CMP $a, $b), (CMOV $x, $y)]>;
         def : Pat<(trap), (LOADX R3, R0, 1)>;
         def : Pat<(select FLAG, i32:$x, $y), (CMOV $x, $y)>;",
        &[
            ("(setult i32:$x, $y)", "SET %r0, %a, %b, 12"),
            ("(setugt i32:$x, $y)", NONE),
            ("(setgt i32:$x, $y)", "SET %r0, %b, %a, 20"),
            ("(setne i32:$x, $y)", "CMP %a, %b; COPY %r0, FLAG"),
            ("(select (setne i32:$w, $x), i32:$y, $z)", "CMP %a, %b; CMOV %r0, %c, %d"),
            ("(trap)", "LOADX R3, R0, 1"),
            ("(select $p, i32:$x, $y)", "COPY FLAG, %a; CMOV %r0, %b, %c"),
        ],
    );
}

#[test]
fn sub_registers_are_built_and_read() {
    check(
        "def : Pat<(i64 (zext i32:$a)), (REG_SEQUENCE Pair, $a, low, (LI 0), high)>;
         def : Pat<(i32 (trunc Pair:$a)), (EXTRACT_SUBREG $a, low)>;
         def : Pat<(i64 (anyext i32:$a)), (INSERT_SUBREG (IMPLICIT_DEF), $a, low)>;
         def : Pat<(f32 (bitconvert i32:$a)), (COPY_TO_REGCLASS $a, F)>;
         def : Pat<(v2i16 (bitconvert i32:$a)), (node $a)>;
         def : Pat<(i32 (trunc (mul (i64 (zext i32:$a)), (zext $a)))), (MUL (NOT (NOT $a)), (NOT (NOT $a)))>;",
        &[
            ("(i64 (zext i32:$x))", "LI %t0, 0; REG_SEQUENCE %r0, %a, 0, %t0, 1"),
            ("(i32 (trunc i64:$x))", "EXTRACT_SUBREG %r0, %a, 0"),
            ("(i64 (anyext i32:$x))", "IMPLICIT_DEF %t0; INSERT_SUBREG %r0, %t0, %a, 0"),
            ("(f32 (bitconvert i32:$x))", "COPY %r0, %a"),
            ("(v2i16 (bitconvert i32:$x))", "COPY %r0, %a"),
            ("(i32 (trunc (mul (i64 (zext i32:$x)), (zext $x))))", "NOT %t0, %a; NOT %t1, %t0; MUL %r0, %t1, %t1"),
        ],
    );
}

#[test]
fn known_bits_divergence_and_pointers() {
    check(
        "def : Pat<(mul (FitsUnsigned<24> i32:$a), (FitsSigned<8> $b)), (MUL $a, $b)>;
         def : Pat<(uniform (add i32:$a, $b)), (ADD $a, $b)>;
         def : Pat<(divergent (add i32:$a, $b)), (OTHER $a, $b)>;
         def : Pat<(i32 (PointerIn<3> (addrspacecast (PointerIn<0> i64:$p)))), (EXTRACT_SUBREG $p, low)>;",
        &[
            ("(mul (FitsUnsigned<7> i32:$x), (FitsUnsigned<24> $y))", "MUL %r0, %b, %a"),
            ("(mul (FitsUnsigned<8> i32:$x), (FitsUnsigned<24> $y))", NONE),
            ("(uniform (add i32:$x, $y))", "ADD %r0, %a, %b"),
            ("(add i32:$x, $y)", "OTHER %r0, %a, %b"),
            ("(i32 (PointerIn<3> (addrspacecast (PointerIn<0> i64:$p))))", "EXTRACT_SUBREG %r0, %a, 0"),
            ("(i32 (PointerIn<5> (addrspacecast (PointerIn<0> i64:$p))))", NONE),
        ],
    );
}

#[test]
fn a_hardware_mode_chooses_types() {
    let rules = r#"def Wide : HwMode<[Fast]>;
        def Word : ValueTypeByHwMode<[DefaultMode, Wide], [i32, i64]>;
        def X : RegisterClass<"", [Word], 32, (add R)>;
        def XADD : Instruction<(outs X:$d), (ins X:$a, X:$b), "", [(set $d, (add $a, $b))]>;"#;
    check(rules, &[("(add i32:$x, $y)", "XADD %r0, %a, %b"), ("(add i64:$x, $y)", NONE)]);
    check_with("+fast", rules, &[("(add i32:$x, $y)", NONE), ("(add i64:$x, $y)", "XADD %r0, %a, %b")]);
}

#[test]
fn a_class_matches_values_of_its_bank() {
    let rules = r#"def Integers : RegisterBank<"integers", [R]>;
        def Floats : RegisterBank<"floats", [F]>;
        def : Pat<(add R:$a, $b), (ADD $a, $b)>;"#;
    let built = Built::with_rules(rules, ["(add i32:$x, $y)"].into_iter());
    let (mut input, mut matcher, target) = (built.input(0), built.matcher(""), built.description.target());
    for (bank, selects) in [(None, true), (Some("integers"), true), (Some("floats"), false)] {
        input.nodes.iter_mut().for_each(|node| node.bank = bank.map(|name| target.register_bank(name).unwrap()));
        assert_eq!(matcher.select(&input, 0).is_ok(), selects, "in {bank:?}");
    }
}

#[test]
fn a_match_says_what_it_covers_and_is_counted() {
    let rules = "def Folding : Pat<(add i32:$a, (load Address:$p)), (ADD $a, (LOAD $p))>;
                 def Plain : Pat<(add i32:$a, $b), (ADD $a, $b)>;";
    let built = Built::with_rules(rules, ["(add i32:$x, (load (add i32:$p, 4)))"].into_iter());
    let (input, mut matcher, target) = (built.input(0), built.matcher(""), built.description.target());
    matcher.count_rules();
    let found = matcher.select(&input, 0).unwrap();
    let mut covered: Vec<_> =
        found.covered().iter().map(|&node| format!("{:?}", input.nodes[node].operation.unwrap())).collect();
    covered.sort();
    assert_eq!(covered, ["add", "add", "imm", "ld"]);
    assert_eq!(target.rule(found.rule()).to_string(), "Folding (test.tdl:2)");
    let fired: Vec<_> = matcher.counts().filter(|count| count.1 > 0).map(|(rule, _)| target.rule(rule).file).collect();
    assert_eq!(fired, ["machine.tdl", "test.tdl"]);
}

#[test]
fn a_query_needs_no_ir() {
    let built = Built::with_rules(
        "def : Pat<(add i32:$a, $b), (ADD $a, $b)>; def : Pat<(shl i32:$a, s8:$n), (SHLI $a, $n)>;",
        [].into_iter(),
    );
    let (mut matcher, value) = (built.matcher(""), QueryOperand::Value(ValueType::I32));
    let mut asks =
        |operation, value_type, second| matcher.can_select(&Query::new(operation, value_type, &[value, second]));
    assert!(asks(Operation::ADD, ValueType::I32, value) && !asks(Operation::ADD, ValueType::I16, value));
    assert!(
        asks(Operation::SHL, ValueType::I32, QueryOperand::Constant(ValueType::I32, 3))
            && !asks(Operation::SHL, ValueType::I32, value)
    );
}

#[test]
fn a_hook_is_missing_only_when_it_decides() {
    let rules = "def odd : ImmLeaf<i32> { let ImmediateCode = [{ imm % 2 != 0 }]; }
                 def : Pat<(add $a, odd:$n), (FIELD $a, $n, 0)>;
                 def : Pat<(add i32:$a, 1), (NEG (NOT $a))>;";
    let built = Built::with_rules(rules, ["(add i32:$x, 1)", "(add i32:$x, 3)", "(add i32:$x, $y)"].into_iter());
    let mut matcher = built.matcher("");
    assert!(matcher.select(&built.input(0), 0).is_ok());
    assert_eq!(
        matcher.select(&built.input(1), 0).err().unwrap().to_string(),
        "the hook `immediate_odd` is not implemented"
    );
    assert_eq!(matcher.select(&built.input(2), 0).err(), Some(SelectError::NoMatch));
}

#[test]
fn every_rival_has_a_reason() {
    let rules = "def : Pat<(add (one_use (mul i32:$a, $b)), $c), (MAD $a, $b, $c)>;
                 def : Pat<(add i32:$a, s8:$n), (ADDI $a, $n)>;
                 def : Pat<(add i32:$a, (ineg $b)), (SUB $a, $b)>;
                 def : Pat<(add i32:$a, imm:$n), (FIELD $a, $n, 0)>, Requires<[Fast]>;
                 def : Pat<(add i32:$a, $b), (ADD $a, $b)>;";
    let built = Built::with_rules(rules, ["(add (mul i32:$x, $y), 300)"].into_iter());
    let verdicts = |subtarget| {
        let contenders = built.selection().explain(&built.description.model, None, subtarget, &built.input(0));
        contenders.iter().map(|contender| format!("{:?}", contender.verdict)).collect::<Vec<_>>()
    };
    let plain = built.description.target().subtarget("", "").unwrap();
    let wanted = [
        "Differs(\"`(i32 300)` must be sub, but is imm\")",
        "Fails(\"`(i32 (mul i32:$a, i32:$b))` must have one use\")",
        "Fails(\"`(i32 300)` must be from -128 to 127\")",
        "Fails(\"it needs a processor with Fast\")",
        "Wins([])",
    ];
    assert_eq!(verdicts(Some(&plain)), wanted);
    assert_eq!(verdicts(None)[3..], ["Wins([\"Fast\"])", "Wins([])"]);
}

#[test]
fn the_table_shares_prefixes() {
    let built = Built::with_rules(
        "def : Pat<(sub i32:$a, $b), (SUB $a, $b)>; def : Pat<(ineg i32:$a), (NEG $a)>;",
        [].into_iter(),
    );
    let lines = built.selection().listing(&built.description.model);
    let lines: Vec<_> = lines.iter().take(7).map(|line| "  ".repeat(line.depth) + &line.text).collect();
    let wanted = [
        "patterns",
        "  sub",
        "    root is i32",
        "      rank 1: (SUB $a, $b)",
        "      root.0 is imm",
        "        root.0 is 0",
        "          rank 0: (NEG $a)",
    ];
    assert_eq!(lines, wanted);
}
