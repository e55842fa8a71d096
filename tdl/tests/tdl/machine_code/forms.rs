//! Each kind of operand, against words that are worked out from the test machine's layouts.

use std::fmt;

use tdl_runtime::machine_code::{CodeProblem, DecodeError, Names, Scope};
use tdl_runtime::{Inst, Operand, OperandKind, OperandProblem, Register, RegisterClass, Symbol};

use super::{MACHINE, Machine};

#[test]
fn the_value_chooses_the_form() {
    let (new, old) = (Machine::new(MACHINE, "new"), Machine::new(MACHINE, "old"));
    new.check("add r1, sp, 1 + 1", &[0x13d1], "add r1, r7, 2");
    new.check("PLUS r1,neg( r2 ),0xc0800000", &[0x1961], "add r1, neg(r2), -4.0");
    old.check("add.w r1, r2, -4.0", &[0x1179, 0, 0xc080], "add r1, r2, 0xc0800000");
    new.check("add r1, r2, -0x1.0p+2", &[0x1161], "add r1, r2, -4.0");
    assert!(new.assemble("add r1, r2, 0ffh").is_err());
    new.check("add r0, -1, 0", &[0x17c0, 0xffff, 0xffff], "mov r0, 0xffffffff");
}

#[test]
fn operands_share_a_trailing_field_only_if_they_agree() {
    let machine = Machine::new(MACHINE, "new");
    machine.check("add r0, 0x12345, 74565", &[0x17f8, 0x2345, 1], "add r0, 0x12345, 0x12345");
    assert_eq!(machine.assemble("add r0, 0x12345, 77").unwrap_err(), "`77`: no encoding takes this operand here");
}

#[test]
fn modifiers_come_in_any_order_and_ignored_bits_are_ignored() {
    let machine = Machine::new(MACHINE, "new");
    machine.check("load r1, r[2:3]", &[0x2009], "load r1, r[2:3]");
    machine.check("load r[1], [r0, r1] near offset:-2", &[0x23e1], "load r1, r[0:1] offset:-2 near");
    assert_eq!(machine.disassemble(&[0x09, 0x2c]), "load r1, r[2:3]");
    for text in ["load r1, r[0:1] near near", "load r1, r[0:1] nearer", "load r1, r[0:1]near1", "load r1, [r1, r2]"] {
        assert!(machine.assemble(text).is_err(), "{text}");
    }
}

#[test]
fn one_operand_decides_another() {
    let machine = Machine::new(MACHINE, "new");
    machine.check("gather r2, 2", &[0x3012], "gather r2, 2");
    machine.check("gather r[2:3], 3", &[0x301a], "gather r[2:3], 3");
    assert_eq!(machine.assemble("gather r2, 3").unwrap_err(), "`r2`: no encoding takes this operand here");
}

#[test]
fn each_processor_has_its_own_layout_and_text() {
    let (new, old) = (Machine::new(MACHINE, "new"), Machine::new(MACHINE, "old"));
    old.check("flip r3", &[0x4103], "flip r3");
    new.check("invert r3", &[0x4602], "invert r3");
    assert_eq!(
        new.assemble("flip r3").unwrap_err(),
        "`flip`: this processor does not have this instruction, which needs Narrow"
    );
}

#[test]
fn the_shortest_replacement_wins_and_of_equals_the_first() {
    let machine = Machine::new(MACHINE, "new");
    machine.check("grow r1, 3", &[0x15c1], "mov r1, 3");
    machine.check("grow r1, 200", &[0x8641], "set r1, 200");
    machine.check("grow r1, 256", &[0x17c1, 256, 0], "mov r1, 0x100");
}

#[test]
fn an_error_points_at_the_operand_and_says_what_would_fit() {
    let machine = Machine::new(MACHINE, "new");
    let errors = [
        ("sett r1, 1", "`sett`: there is no instruction `sett`"),
        ("set r8, 1", "`r8`: expected a register of class GPR"),
        ("set r1 1", "`1`: expected `,`"),
        ("set r1, 256", "`256`: this does not fit: expected a value that takes 8 bits"),
        ("set r1, -1", "`-1`: this does not fit: expected a value that takes 8 bits"),
        ("set r1, 1 r2", "`r2`: expected the end of the statement"),
        ("load r1, r[0:1] offset:16", "`16`: expected a number from -16 to 15"),
        ("branch r1, 3", "`3`: expected a multiple of 2 from -32 to 30 or a label or a symbol"),
        ("branch r1, 64", "`64`: expected a multiple of 2 from -32 to 30 or a label or a symbol"),
        ("set r1, é", "`é`: expected a number"),
    ];
    errors.iter().for_each(|(text, error)| assert_eq!(machine.assemble(text).unwrap_err(), *error));
    assert!(machine.assemble(&format!("set r1, {}1", "(".repeat(100_000))).is_err());
}

#[test]
fn truncated_bytes_differ_from_invalid_ones() {
    let machine = Machine::new(MACHINE, "new");
    let decode = |bytes: &[u8]| machine.target.decode(&machine.subtarget, bytes, &mut Inst::default());
    for bytes in [&[][..], &[0xd1], &[0x00, 0x50, 0], &[0xf8, 0x17, 1, 2, 3]] {
        assert_eq!(decode(bytes), Err(DecodeError::Truncated), "{bytes:?}");
    }
    for bytes in [&[0, 0xf0][..], &[0x02, 0x30], &[0x03, 0x41, 0, 0]] {
        assert_eq!(decode(bytes), Err(DecodeError::Invalid), "{bytes:?}");
    }
    assert_eq!(decode(&[0xd1, 0x13, 0xff, 0xff]), Ok(2));
}

#[test]
fn values_that_do_not_fit_are_refused() {
    let Machine { target, subtarget } = Machine::new(MACHINE, "new");
    let (set, add) = (target.opcode_named("SET").unwrap(), target.opcode_named("ADD").unwrap());
    let (physical, virtual_one) = (Operand::from(Register::physical(1)), Operand::from(Register::new_virtual(4)));
    assert!(target.instruction(set, &[virtual_one, 255.into()]).is_ok());
    assert_eq!(target.instruction(set, &[virtual_one, 256.into()]).unwrap_err().problem, OperandProblem::Value(256));
    assert_eq!(target.info(add).operand(1).unwrap().kind, OperandKind::RegisterOrImmediate);

    let mut bytes = vec![9];
    let mut problem = |operands: &[Operand]| target.encode(&subtarget, set, operands, &mut bytes).unwrap_err().problem;
    assert_eq!(problem(&[physical, 256.into()]), CodeProblem::Operand("n", 256.into()));
    assert_eq!(problem(&[virtual_one, 1.into()]), CodeProblem::Operand("d", virtual_one));
    assert_eq!(problem(&[physical]), CodeProblem::Count(2));
    assert_eq!(bytes, [9]);
}

#[test]
fn tied_operands_hold_one_register() {
    let tied = r#"def INC : Op<(outs GPR:$d), (ins GPR:$s), "inc $d", 9> { let Constraints = "$s = $d"; bits<3> d; let Inst{2...0} = d; }"#;
    let Machine { target, subtarget } = Machine::new(&format!("{MACHINE}{tied}"), "new");
    let (inc, mut text) = (target.opcode_named("INC").unwrap(), String::new());
    let apart = [1, 2].map(|number| Operand::from(Register::physical(number)));
    assert_eq!(target.print(&subtarget, inc, &apart, &(), &mut text).unwrap_err().problem, CodeProblem::Tie("d", "s"));
    assert_eq!(
        target.encode(&subtarget, inc, &apart, &mut Vec::new()).unwrap_err().problem,
        CodeProblem::Tie("d", "s")
    );
    target.print(&subtarget, inc, &[1, 2].map(|number| Register::new_virtual(number).into()), &(), &mut text).unwrap();
    assert_eq!(text, "inc %1");
}

/// Knows the virtual registers `%r0` and up, and the symbol `table`.
struct Function;

impl Scope for Function {
    fn register(&mut self, name: &str) -> Option<(Register, RegisterClass)> {
        Some((Register::new_virtual(name.strip_prefix("%r")?.parse().ok()?), RegisterClass(0)))
    }

    fn symbol(&mut self, name: &str) -> Option<Operand> {
        (name == "table").then_some(Symbol(0).into())
    }
}

impl Names for Function {
    fn register(&self, register: Register, _: Option<RegisterClass>, out: &mut dyn fmt::Write) -> fmt::Result {
        write!(out, "%r{}", register.index())
    }

    fn symbol(&self, _: Symbol, out: &mut dyn fmt::Write) -> fmt::Result {
        out.write_str("table")
    }
}

#[test]
fn the_caller_names_registers_and_symbols() {
    let Machine { target, subtarget } = Machine::new(MACHINE, "new");
    let again = |text| {
        let (mut inst, mut printed) = (Inst::default(), String::new());
        target.parse(&subtarget, text, &mut Function, &mut inst).ok()?;
        target.print(&subtarget, inst.opcode, &inst.operands, &Function, &mut printed).ok().map(|()| printed)
    };
    let same = [
        "@%r1 test.lt.s32 {%r2}, [%r3+-8];",
        "@r0 test.eq.s32 {r1}, [table+4];",
        "call table, (%r1, 5, table);",
        "call 0, ();",
    ];
    same.into_iter().for_each(|text| assert_eq!(again(text).as_deref(), Some(text)));
    assert_eq!((again("set %r1, 255").as_deref(), again("set %r1, 256")), (Some("set %r1, 255"), None));
    assert_eq!(again("@%r1   test.eq.s32 { %r2 } , [ %r3 + 0 ]").as_deref(), Some("@%r1 test.eq.s32 {%r2}, [%r3];"));
    for text in ["@%r1 test.ne.s32 {%r2}, [%r3]", "@%r1 test. eq.s32 {%r2}, [%r3]", "@%r1 test.eq.s32 {%r2}, [other]"] {
        assert_eq!(again(text), None, "{text}");
    }
}

#[test]
fn big_endian_words_and_long_ones() {
    let text = r#"include "tdl/target.tdl"
        def Big : Target { let IsBigEndian = true; let HexadecimalPrefixes = ["$"]; }
        def After : TrailingField<16>;
        def Dollar : UnsignedImmediate<12, style = NumberStyle<16, "$", 3, upperCase = true>>;
        def Late : Operand<i16, [Form<"$value", [(seteq After, $value)]>]>;
        def A : Instruction<(outs), (ins Dollar:$x, Late:$y), "a $x, $y"> { bits<12> x; bits<24> Inst = { 0b0001, x, 0b00000010 }; }
        def B : Instruction<(outs), (ins i32imm:$x), "b $x"> { bits<16> x; bits<96> Inst = 0x77; let Inst{95...92} = 2; let Inst{39...24} = x; }"#;
    let machine = Machine::new(text, "");
    for (text, bytes) in
        [("a $0BC, 258", &[0x10, 0xbc, 2, 1, 2][..]), ("b 772", &[0x20, 0, 0, 0, 0, 0, 0, 3, 4, 0, 0, 0x77])]
    {
        assert_eq!((machine.assemble(text).unwrap(), machine.disassemble(bytes)), (bytes.to_vec(), text.into()));
    }
}

#[test]
fn the_test_machine_goes_round() {
    assert!(Machine::new(MACHINE, "new").target.round_trip(1, 5000).unwrap() > 3000);
}
