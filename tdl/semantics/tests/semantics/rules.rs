//! Wrong rules are caught with a counterexample, with and without the solver, and right ones are proved.

use tdl::Description;
use tdl_semantics::verify::{Options, Verdict, assert_rules, verify};

use crate::{SMALL, description};

/// The settings without a solver and, if z3 is there, with one.
fn settings() -> Vec<Options> {
    let with = |solver| {
        let mut options = Options::default();
        (options.solver, options.only) = (solver, Some("planted.tdl".into()));
        options
    };
    [None].into_iter().chain(tdl_testing::tool("z3").map(Some)).map(with).collect()
}

/// Checks that each planted rule whose name starts with `Wrong` is refuted, and that each other passes.
#[track_caller]
fn check(description: &Description<'_>, count: usize) {
    for options in settings() {
        let findings = verify(description, &options, &|| {});
        assert_eq!(findings.rules.len(), count);
        for finding in &findings.rules {
            let name = description.selection.as_ref().unwrap().rules[finding.rule].record.name();
            match &finding.verdict {
                Verdict::Wrong(reason) => {
                    assert!(name.starts_with("Wrong") && reason.contains("counterexample: $"), "{name}: {reason}")
                }
                Verdict::Proved => assert!(name.starts_with("Right"), "{name} is proved"),
                Verdict::Tested(_) if options.solver.is_none() => {
                    assert!(!name.starts_with("Wrong") || name.ends_with("Rarely"), "{name} passes")
                }
                verdict => panic!("{name}: {verdict:?}"),
            }
        }
    }
}

#[test]
fn the_miscompiles_of_llvm_are_caught_on_ptx() {
    let rules = r#"
        include "nvptx/nvptx.tdl"
        let AddedComplexity = 100 in {
          def RightFunnel : Pat<(fshl i32:$high, i32:$low, i32:$count), (SHF_L_b32 $low, $high, $count, Wrapped)>;
          def WrongFunnel : Pat<(fshr i32:$high, i32:$low, i32:$count), (SHF_R_b32 $high, $low, $count, Wrapped)>;
          def WrongMaximum : Pat<(nnan (select (setolt f32:$a, (fpbits 0)), (fpbits 0), $a)), (MAX_f32 $a, 0, 0, 0, 0)>;
          def RightMaximum : Pat<(nnan (select (setole f32:$a, (fpbits 0)), (fpbits 0), $a)), (MAX_f32 $a, 0, 0, 0, 0)>;
        }"#;
    check(description(rules), 4);
}

#[test]
fn the_miscompiles_of_llvm_are_caught_on_amdgpu() {
    let rules = r#"
        include "amdgpu/amdgpu.tdl"
        class LowBits<int most> : Pat<(srl i32:$a, ImmRange<i32, !sub(32, most), 31>:$start), (V_BFE_U32 $a, $start, (computed (sub 32, $start)))>;
        let AddedComplexity = 100 in {
          def RightField : LowBits<31>;
          def WrongField : LowBits<32>;
          def RightMinimum : Pat<(smin (smin i32:$a, $b), $c), (V_MIN3_I32 $a, $b, $c)>;
          def WrongMinimum : Pat<(umin (umin i32:$a, $b), $c), (V_MIN3_I32 $a, $b, $c)>;
        }"#;
    check(description(rules), 4);
}

#[test]
fn what_is_undefined_may_be_refined_but_not_relied_on() {
    let rules = r#"
        def WRAPS : Op<[(set $d, (shl $a, (and $b, 31)))]>;
        def SHIFTS : Op<[(set $d, (shl $a, $b))]>;
        def RightWrapping : Pat<(shl i32:$a, i32:$b), (WRAPS $a, $b)>;
        def WrongWrapping : Pat<(shl i32:$a, (and i32:$b, 31)), (SHIFTS $a, $b)>;

        // The bits above a narrow value may be anything, and so may those of `anyext`.
        def ORS : Op<[(set $d, (or $a, $b))]>;
        def RightWidening : Pat<(i32 (anyext i16:$a)), (ORS $a, $a)>;
        def WrongWidening : Pat<(i32 (zext i16:$a)), (ORS $a, $a)>;
        def RightPromise : Fold<(disjoint (or i32:$a, $b)), (nuw (add $a, $b))>;
        def WrongPromise : Fold<(nuw (add i32:$a, $b)), (nsw (add $a, $b))>;

        def ESTIMATES : Op<[(set $d, (approximate 1, (fdiv $a, $b)))]>;
        def RightEstimate : Pat<(afn (fdiv f32:$a, $b)), (ESTIMATES $a, $b)>;
        def WrongEstimate : Pat<(fdiv f32:$a, $b), (ESTIMATES $a, $b)>;
        def WrongLooseEstimate : Pat<(afn (fmul f32:$a, $b)), (ESTIMATES $a, $b)>;
        def WrongRarely : Fold<(seteq (mul (xor i32:$a, 0x12345), 0x9e3779b1), 0x51ed270b), (i1 0)>;"#;
    check(description(&format!("{SMALL}{rules}")), 10);
}

#[test]
fn implicit_registers_memory_and_branches_are_followed() {
    let rules = r#"
        let Defs = [FLAG] in {
          def COMPARES : Instruction<(outs), (ins GPR:$a, GPR:$b), "compares $a, $b">, Does<[(set FLAG, (setlt $a, $b))]>;
          def CLOBBERS : Op<[(set $d, $a)]>;
        }
        let Uses = [FLAG] in def CHOOSES : Op<[(set $d, (select FLAG, $a, $b))]>;
        def RightFlag : Pattern<(smin i32:$a, $b), [(COMPARES $a, $b), (CHOOSES $a, $b)]>;
        def WrongFlag : Pattern<(smax i32:$a, $b), [(COMPARES $a, $b), (CHOOSES (CLOBBERS $b, $b), $a)]>;

        def LOADS : Op<[(set $d, (sext (i8 (load (add $a, $b)))))]>;
        def RightLoad : Pat<(i32 (sextloadi8 (add i32:$a, $b))), (LOADS $a, $b)>;
        def WrongLoad : Pat<(i32 (zextloadi8 (add i32:$a, $b))), (LOADS $a, $b)>;
        def WrongAddress : Pat<(i32 (sextloadi8 (sub i32:$a, $b))), (LOADS $a, $b)>;

        def JUMPS : Instruction<(outs), (ins GPR:$a, Operand<OtherVT>:$to), "jumps $a, $to">, Does<[(brcond $a, $to)]>;
        def RightBranch : Pat<(brcond (setne i32:$a, 0), bb:$to), (JUMPS $a, $to)>;
        def WrongBranch : Pat<(brcond (seteq i32:$a, 0), bb:$to), (JUMPS $a, $to)>;

        def RAISES : Instruction<(outs), (ins GPR:$a, GPR:$b), "raises $a, $b">, Does<[(atomic_load_add $a, $b)]>;
        def RightUpdate : Pat<(i32 (no_use (atomic_load_add i32:$a, $b))), (RAISES $a, $b)>;
        def WrongUpdate : Pat<(i32 (no_use (atomic_load_sub i32:$a, $b))), (RAISES $a, $b)>;"#;
    check(description(&format!("{SMALL}{rules}")), 9);
}

#[test]
fn definitions_are_not_counted_and_what_has_no_meaning_is_named() {
    let rules = r#"
        def ADDS : Instruction<(outs GPR:$d), (ins GPR:$a, GPR:$b), "adds $d, $a, $b", [(set i32:$d, (add $a, $b))]>;
        def MYSTERY : Op<[]>;
        def : Pat<(sub i32:$a, $b), (MYSTERY $a, $b)>;
        def MISTYPED : Op<[(set $d, (add $a, i16:$b))]>;"#;
    let findings = verify(description(&format!("{SMALL}{rules}")), &Options::default(), &|| {});
    let verdicts: Vec<_> = findings.rules.iter().map(|finding| finding.verdict.clone()).collect();
    assert!(
        verdicts.contains(&Verdict::Definition)
            && verdicts.contains(&Verdict::Unchecked("MYSTERY has no meaning".into())),
        "{verdicts:?}"
    );
    assert_eq!(findings.counts(false).total(), 1);
    let errors: Vec<_> = findings.errors.iter().map(|error| error.message.as_str()).collect();
    assert_eq!(errors, ["the meaning of MISTYPED is faulty: `add` has operands of types i16 and i32"]);
}

#[test]
fn a_test_can_check_a_file() {
    let mut options = Options::default();
    options.solver = None;
    let counts = assert_rules(tdl_testing::root().join("defs/riscv/riscv.tdl"), &options).counts(false);
    assert!(counts.proved > 0 && counts.unchecked == 0, "{counts}");
}

#[test]
fn a_rule_must_hold_at_each_wave_size() {
    let rules = r#"
        def Wide : SubtargetFeature<"wide">;
        def : Processor<"wide", [Wide]>;
        def : WaveSize<64, [Wide]>;
        def SCALES : Op<[(set $d, (mul (add $a, $b), (wave_size)))]>;
        def WrongScale : Pat<(add i32:$a, $b), (SCALES $a, $b)>;"#;
    check(description(&format!("{SMALL}{rules}")), 1);
}

#[test]
fn two_undefined_results_need_not_agree() {
    let rules = r#"
        def CANCELS : Op<[(set $d, (select (setult $b, 32), $a, (add $a, (sub (shl $a, $b), (srl $a, $b)))))]>;
        def WrongCancelling : Pat<(or i32:$a, (and $a, i32:$b)), (CANCELS $a, $b)>;"#;
    check(description(&format!("{SMALL}{rules}")), 1);
}
