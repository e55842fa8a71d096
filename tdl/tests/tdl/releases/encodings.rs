//! The variables of `Inst`, sub-operands and aliases.

use super::Source;

#[test]
fn padding_is_encoded_as_zero_and_ignored_by_the_decoder() {
    let text = r#"def PUSH : Op<(outs), (ins GPR32:$a), "push $a", 1> {
        bits<3> a; field bits<2> reserved; field bit has_flag = false;
        let Inst{4...0} = { reserved, a };
        let Inst{6...5} = !if(!and(has_flag, 1), a{1...0}, ?);
    }"#;
    let Some(built) = Source::for_llvm_22(text).map(Source::build) else { return };
    assert_eq!(built.assemble("", "push r5"), Some(0x1005));
    assert_eq!(built.decode("", 0x107d), "PUSH W5");
}

#[test]
fn a_single_sub_operand_is_the_operand() {
    let text = r#"def Absolute : Operand<i32> { let MIOperandInfo = (ops imm); }
        def Indirect : Operand<i32> { let MIOperandInfo = (ops GPR32:$base); }
        def LOAD : Op<(outs), (ins Absolute:$a, (Indirect $b):$address), "load $a, $address", 1> {
          bits<8> a; bits<3> b; let Inst{10...0} = { b, a };
        }
        def : InstAlias<"zero $a", (LOAD Absolute:$a, (Indirect W0)), 0>;"#;
    let Some(built) = Source::for_llvm_22(text).map(Source::build) else { return };
    assert_eq!(built.assemble("", "load 42, r3"), Some(0x132a));
    assert_eq!(built.assemble("", "zero 42"), Some(0x102a));
    assert_eq!(built.decode("", 0x132a), "LOAD 42 W3");
}

#[test]
fn an_alias_groups_sub_operands_and_names_a_tied_operand_of_another_class() {
    let text = r#"def Memory : Operand<i32> { let MIOperandInfo = (ops GPR32, i32imm); }
        def LOAD : Op<(outs GPR32:$d), (ins Low32:$old, (Memory $base, $offset):$address), "load $d, $base, $offset", 1> {
          bits<3> d; bits<3> base; bits<4> offset; let Inst{9...0} = { d, base, offset };
          let Constraints = "$d = $old";
        }
        def : InstAlias<"next $d, $old, $base", (LOAD GPR32:$d, Low32:$old, (Memory GPR32:$base, 4)), 0>;"#;
    let Some(built) = Source::for_llvm_22(text).map(Source::build) else { return };
    assert_eq!(built.assemble("", "next r1, r1, r2"), Some(0x10a4));
    assert_eq!(built.assemble("", "next r1, r0, r2"), None);
}

#[test]
fn constant_bits_of_an_operand_are_restored_and_required() {
    let text = r#"def High32 : RegisterClass<"Machine", [i32], 32, (sub GPR32, Low32)>;
        def HIGH : Op<(outs), (ins High32:$a, i32imm:$n), "high $a, $n", 1> {
          bits<3> a; bits<4> n; let a{2} = 1; let n{3} = 1; let Inst{6...0} = { a, n };
        }
        def FIXED : Op<(outs), (ins GPR32:$a), "fixed", 2> { bits<3> a = 6; let Inst{2...0} = a; }
        def Flags : Operand<i32> { let DecoderMethod = "decodeFlags"; }
        def IMPLICIT : Op<(outs), (ins Flags:$flags), "implicit $flags", 3> { bits<0> flags; }"#;
    let Some(built) = Source::for_llvm_22(text).map(Source::build) else { return };
    assert_eq!(built.assemble("", "high r5, 9"), Some(0x1059));
    assert_eq!([built.assemble("", "high r1, 9"), built.assemble("", "high r5, 1")], [None, None]);
    assert_eq!(built.decode("", 0x1059), "HIGH W5 9");
    assert_eq!(built.decode("", 0x2006), "FIXED W6");
    assert_eq!(built.decode("", 0x3000), r#"MissingHook("decodeFlags")"#);
}

#[test]
fn early_releases_assign_variables_to_operands_by_position() {
    let text = r#"def Number : Operand<i32>;
        def Memory : Operand<i32> { let MIOperandInfo = (ops GPR, Number); }
        def LOAD : Instruction<(outs GPR:$d), (ins GPR:$old, Memory:$address)> {
          bits<2> rd; bits<2> base; bits<4> offset; bits<16> Inst = { 0b00010000, offset, base, rd };
          let Constraints = "$d = $old"; let DisableEncoding = "$old";
        }"#;
    assert_eq!(Source::for_llvm_12(text).build().decode("", 0x1079), "LOAD R1 R1 R2 7");
    assert_eq!(Source::for_llvm_23(text).list_diagnostics()[0], "field `rd` of `LOAD` matches no operand");
}

#[test]
fn a_variable_length_inst_is_flattened() {
    let write_description = |segment| {
        format!(
            r#"def MOVE : Instruction {{
              let OutOperandList = (outs GPR32:$d); let InOperandList = (ins i32imm:$n); let AsmString = "move $d, $n";
              dag Inst = (ascend (descend 0b0001, (slice "$n", 7, 4)), (descend 0b1, (operand "$d", 3), {segment}));
            }}"#
        )
    };
    let Some(built) = Source::for_llvm_22(&write_description(r#"(slice "$n", 3, 0)"#)).map(Source::build) else {
        return;
    };
    assert_eq!(built.assemble("", "move r5, 0x7c"), Some(0xdc17));
    assert_eq!(built.decode("", 0xdc17), "MOVE W5 124");
    let text = write_description(r#"(slice "$n", 3, 0, (decoder "decodeN"))"#);
    let hooked = Source::for_llvm_22(&text.replace("7, 4", r#"7, 4, (decoder "decodeN")"#)).unwrap().build();
    assert_eq!(hooked.assemble("", "move r5, 0x7c"), Some(0xdc17));
    assert_eq!(hooked.decode("", 0xdc17), r#"MissingHook("decodeN")"#);
    assert_eq!(
        Source::for_llvm_22(&write_description("(ops)")).unwrap().list_diagnostics(),
        ["in the `Inst` of `MOVE`, `(ops)` is not a valid segment"]
    );
}

#[test]
fn an_additional_encoding_is_only_decoded() {
    let text = r#"def NOP : Op<(outs), (ins), "nop", 1>;
        def : AdditionalEncoding<NOP> { let Size = 2; bits<16> Inst = 0x2000; }"#;
    let Some(built) = Source::for_llvm_22(text).map(Source::build) else { return };
    assert_eq!(built.assemble("", "nop"), Some(0x1000));
    assert_eq!([built.decode("", 0x1000), built.decode("", 0x2000)], ["NOP", "NOP"]);
}
