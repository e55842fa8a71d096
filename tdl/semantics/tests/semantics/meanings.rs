//! The words of a meaning, each run on a small machine, and the mistakes that are refused.

use tdl_runtime::{Inst, Operand, Register};
use tdl_semantics::simulator::{Function, Host, Launch, Machine, Memory, Program, Statement, WaveState, run};

use crate::{SMALL, describe, description};

/// Starts r1 and r2 with values, and keeps r0.
struct Registers {
    given: [u32; 2],
    result: u32,
}

impl Host for Registers {
    fn start(&mut self, wave: &mut WaveState<'_>) {
        (1..).zip(self.given).for_each(|(index, value)| wave.set(Register::physical(index), |_| value.into()));
    }

    fn finish(&mut self, wave: &WaveState<'_>) {
        self.result = wave.get(Register::physical(0))[0] as u32;
    }
}

/// What the instruction `name r0, r1, …` leaves in r0.
fn result(text: &str, name: &str, rest: &[Operand], given: [u32; 2], seed: u64) -> Result<u32, String> {
    let target =
        description(&format!("{SMALL}def END : Instruction<(outs), (ins), \"end\">, Does<[(end_thread)]>;\n{text}"))
            .target();
    let operands = [&[Register::physical(0).into(), Register::physical(1).into()], rest].concat();
    let statement = |name, operands: &[Operand], address| Statement {
        inst: Inst::new(target.opcode_named(name).unwrap(), operands),
        address,
        size: 1,
        ..Statement::default()
    };
    let program = Program {
        statements: vec![statement(name, &operands, 0), statement("END", &[], 1)],
        functions: vec![Function::default()],
        symbols: Vec::new(),
    };
    let (subtarget, mut host) = (target.subtarget("small", "").unwrap(), Registers { given, result: 0 });
    let machine = Machine { target, subtarget: &subtarget, requires_alignment: false };
    run(machine, &program, &Launch { seed, ..Launch::default() }, &mut Memory::new(32), &mut host)
        .map(|_| host.result)
        .map_err(|stop| stop.message)
}

fn value(meaning: &str, given: [u32; 2], seed: u64) -> Result<u32, String> {
    result(&format!("def IT : Op<[{meaning}]>;"), "IT", &[Register::physical(2).into()], given, seed)
}

#[test]
fn each_word_means_what_the_manual_says() {
    for (meaning, given, wanted) in [
        ("(set $d, (select (is_zero $a), (fneg (fabs $b):$x), $x))", [1, 0xbf80_0000], 0x3f80_0000),
        ("(bind $a, (add $a, 1)), (set $d, (mul $a, $a))", [2, 0], 9),
        ("(set R1, $b), (set $d, $a)", [5, 6], 5),
        ("(set $d, (concat (slice $b, 8, 8), i16:$a))", [0xaaaa_1234, 0x5600], 0x12_3456),
        ("(set $d, (slice $a, $b, 4))", [0xf000_0000, 30], 3),
        ("(set $d, (choose $b, 7, $a, 9))", [8, 1], 8),
        ("(set $d, (cases $a, 10, 1, 20, 2, 3))", [30, 0], 3),
        ("(set $d, (zext (setcc $a, $b, (choose $b, SETEQ, SETLT))))", [u32::MAX, 1], 1),
        ("(set $d, (zext (carry_of $a, $b, (i1 1))))", [u32::MAX, 0], 1),
        ("(set $d, (rounded (upward), (fadd $a, $b)))", [0x3f80_0000, 1], 0x3f80_0001),
        ("(set $d, (flush $a))", [0x8000_0001, 0], 0x8000_0000),
        ("(set $d, (saturate (f16 \"2.5\")))", [0, 0], 0x3c00),
        ("(set $d, (fadd v2f16:$a, \"1.0\"))", [0x4000_3c00, 0], 0x4200_4000),
        ("(set $d, (fma_scaled $a, $a, $b, -149))", [0x3f80_0000, 0x3f00_0000], 2),
        ("(set $d, (indexed R0, $b))", [77, 1], 77),
        ("(set $d, (select $a, (load $b), 4))", [0, 0], 4),
    ] {
        assert_eq!(value(meaning, given, 0), Ok(wanted), "{meaning}");
    }
}

#[test]
fn operands_have_meanings_of_their_own() {
    let text = r#"
        def Negated : Structured<(ops GPR:$source, i1imm:$neg), [Form<"$source $neg">]>, Reads<(select $neg, (fneg $source), $source)>;
        def IT : Op<[(set $d, (fadd f16:$a, f16:$b))], Negated>;"#;
    let run = |neg: i64| result(text, "IT", &[Register::physical(2).into(), neg.into()], [0x4200, 0xffff_3c00], 0);
    assert_eq!([run(0), run(1)], [Ok(0x4400), Ok(0x4000)]);
}

#[test]
fn an_approximation_varies_by_seed_within_its_bound() {
    let mut thirds: Vec<u32> = (0..12)
        .map(|seed| value("(set $d, (approximate 1, (fdiv $a, $b)))", [0x3f80_0000, 0x4040_0000], seed).unwrap())
        .collect();
    thirds.sort_unstable();
    thirds.dedup();
    assert_eq!(thirds, [0x3eaa_aaaa, 0x3eaa_aaab]);
}

#[test]
fn what_is_not_modelled_is_refused_by_name() {
    assert_eq!(
        value("(set $d, (opaque \"image sampling\"))", [0, 0], 0),
        Err("image sampling is not simulated".into())
    );
    assert_eq!(value("", [0, 0], 0), Err("IT has no meaning".into()));
}

#[test]
fn mistakes_in_a_meaning_are_errors() {
    for (text, message) in [
        ("def IT : Op<[(set $d, (add $a, $c))]>;", "the meaning names `$c`, which is not an operand"),
        ("def IT : Op<[(set $d, (slice $a, 1))]>;", "`slice` takes 3 arguments, not 2"),
        ("def IT : Op<[(set $d, (GPR $a))]>;", "`GPR` cannot stand in a meaning"),
        ("def : Means<(add $a, $b), [(sub $a, $b)]>;", "`add` is not one of the description's own nodes or intrinsics"),
        ("def : WaveSize<48>;", "must be a power of two"),
        (
            "def Kind : InstructionKind; let Kinds = [Kind] in def IT : Op<[]>; def : Hazard<Kind, Kind, 1> { let FirstOperands = [\"c\"]; }",
            "no instruction of `Kind` has an operand `$c`",
        ),
    ] {
        let errors = describe(&format!("{SMALL}{text}")).err().unwrap_or_default();
        assert!(errors.contains(message) && errors.contains("planted.tdl:"), "{text}: {errors}");
    }
}
