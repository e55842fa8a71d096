//! MIR text: what one pass prints the next can read, and LLVM's own spellings are understood.

use tdl_backend::Options;

use crate::{compile, fixtures, programs, sm_90};

const PASSES: [&str; 6] =
    ["irtranslator", "infer-address-spaces", "expand-control-flow", "legalizer", "regbankselect", "instruction-select"];

fn stopping_after(pass: &str) -> Options {
    let mut options = sm_90();
    options.stop_after = Some(pass.into());
    options
}

fn running(pass: &str) -> Options {
    let mut options = sm_90();
    options.run_pass = Some(pass.into());
    options
}

/// The names of the instructions, in order.
fn names(mir: &str) -> Vec<&str> {
    let bodies = mir.split("body:").skip(1).flat_map(str::split_whitespace);
    bodies.filter(|word| word.starts_with(|first: char| first.is_ascii_uppercase())).collect()
}

#[test]
fn what_is_printed_can_be_read() {
    for source in fixtures().into_iter().map(|fixture| fixture.1).chain((0..3).map(|seed| programs::program(seed).text))
    {
        for pass in PASSES {
            let printed = compile(&source, &stopping_after(pass));
            let reread = compile(&printed, &running("none"));
            let [mut before, mut after] = [&printed, &reread].map(|mir| names(mir));
            [&mut before, &mut after].iter_mut().for_each(|names| names.sort_unstable());
            assert_eq!(before, after, "{pass}");
        }
        let selected = PASSES[1..]
            .iter()
            .fold(compile(&source, &stopping_after(PASSES[0])), |mir, pass| compile(&mir, &running(pass)));
        assert!(names(&selected).iter().all(|name| !name.starts_with("G_") || *name == "G_CALL"), "{selected}");
    }
}

#[test]
fn llvms_types_are_told_apart_by_their_uses() {
    let mir = "---
name: f
legalized: true
registers:
  - { id: 9, class: _ }
body: |
  bb.0.entry:
    %0:_(p1) = G_IMPLICIT_DEF
    %1:_(s32) = G_LOAD %0(p1) :: (load 4, addrspace 1)
    %2:_(s32) = G_FCONSTANT float 1.000000e+00
    %3:_(s32) = nnan G_FADD %1, %2
    %4:_(s32) = G_CONSTANT i32 -1
    %5:_(s32) = G_XOR killed %3, %4
    %9(s1) = G_FCMP floatpred(ult), %5(s32), %2
    %6:_(s32) = G_ZEXT %9(s1)
    G_STORE %6(s32), %0(p1) :: (volatile store (s32) into %ir.p + 4, align 8, addrspace 1)
...
";
    let read = compile(mir, &running("none"));
    for line in [
        "(f32) = G_LOAD",
        "(f32) = nnan G_FADD",
        "(i32) = G_BITCAST",
        "(f32) = G_BITCAST",
        "floatpred(ult)",
        "(volatile store (i32), align 8, addrspace 1)",
    ] {
        assert!(read.contains(line), "no `{line}` in {read}");
    }
    assert!(!compile(mir, &running("instruction-select")).contains(" G_"));
}

#[test]
fn the_verifier_refuses_broken_mir() {
    let cases = [
        ("%1:_(s64) = G_ADD %0, %0", "`add` does not take or give these operands"),
        ("%1:_(s32) = G_ADD %1, %0", "this instruction uses a value that is not defined on every path to it"),
        ("%1:_(s32) = G_LOAD %0", "`ld` does not take or give these operands"),
        ("%1:_(s32) = COPY %0\n    %1:_(s32) = COPY %0", "this instruction defines a value a second time"),
        ("G_BR %bb.7", "this instruction names a block that the function does not have"),
        (
            "%1:_(s7) = G_TRUNC %0\n    %2:_(p0) = G_ADDRSPACE_CAST %1, 1, 0",
            "`addrspacecast` does not take or give these operands",
        ),
        ("G_LUNCH", "instruction `G_LUNCH` is not supported"),
    ];
    for (line, message) in cases {
        let mir = format!("---\nname: f\nbody: |\n  bb.0:\n    %0:_(s32) = G_CONSTANT i32 1\n    {line}\n");
        assert_eq!(tdl_backend::compile(&mir, &running("none")).unwrap_err().message(), message);
    }
}
