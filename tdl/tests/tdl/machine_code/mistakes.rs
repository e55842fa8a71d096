//! What is wrong with a description is reported, and what only looks wrong is not.

use super::{MACHINE, build};

/// Checks that the test machine with these records gets a message with each of these pieces; with none, that it gets no message.
#[track_caller]
fn check(records: &str, pieces: &[&str]) {
    let (_, messages) = build(&format!("{MACHINE}\n{records}"));
    assert_eq!(messages.is_empty(), pieces.is_empty(), "{messages}");
    pieces.iter().for_each(|piece| assert!(messages.contains(piece), "no {piece:?} in\n{messages}"));
}

/// An instruction with one operand in its low bits.
fn unary(name: &str, operand: &str, width: u32, body: &str) -> String {
    let field = format!("bits<{width}> x; let Inst{{{}...0}} = x;", width - 1);
    format!("def {name} : Op<(outs), (ins {operand}:$x), \"{} $x\", 9> {{ {field} {body} }}\n", name.to_lowercase())
}

#[test]
fn operands_and_fields_must_meet() {
    check(r#"def A : Op<(outs), (ins GPR:$x), "a $x", 9>;"#, &["operand-not-encoded", "`$x` of `A`", "[0x00,0x90]"]);
    check(
        r#"def A : Op<(outs), (ins Negatable:$x), "a $x", 9> { bits<4> x_source; let Inst{3...0} = x_source; }"#,
        &["`x_neg`"],
    );
    check(&unary("A", "Data", 3, ""), &["operand-not-encoded", "`x_count`"]);
    check(
        r#"def A : Op<(outs), (ins GPR:$x), "a $x", 9> { bits<3> y; let Inst{2...0} = y; }"#,
        &["field-without-operand", "mean `$x`"],
    );
    check(&unary("A", "GPR", 2, ""), &["register-class-too-large", "with `R0` and with `R4`"]);
    check(&unary("A", "GPR", 3, "let Size = 1;"), &["bits-beyond-size", "bit 12"]);
    check(
        r#"def A : Instruction<(outs), (ins), "a"> { let Encodings = [WithOpcode<Old, 16>]; }"#,
        &["opcode 16 of `A` does not fit"],
    );
}

#[test]
fn a_tie_does_not_stand_in_for_bits() {
    let tied = |field| {
        format!(r#"def A : Op<(outs GPR:$d), (ins GPR:$s), "a $d", 9> {{ let Constraints = "$s = $d"; {field} }}"#)
    };
    check(&tied("bits<3> d; let Inst{2...0} = d;"), &[]);
    check(&tied("bits<3> s; let Inst{2...0} = s;"), &[]);
    check(&tied("bits<3> d = 0; let Inst{2...0} = d;"), &["operand-not-encoded", "`$d` of `A`"]);
}

#[test]
fn different_values_need_different_bits() {
    let class = |second| {
        format!(r#"def X : Register<"x">; def Y : {second} def C : RegisterClass<"", [i32], 32, (add X, Y)>;"#)
    };
    let pieces = ["register-class-too-large", "`X` and `Y` of class `C` are both encoded as 0"];
    check(&(class(r#"Register<"y">;"#) + &unary("A", "C", 3, "")), &pieces);
    check(
        &(class(r#"Register<"y">;"#)
            + "def L : RegisterOperand<C, [Like<C>, Named<\"z\", 7>]>;"
            + &unary("A", "L", 3, "")),
        &pieces,
    );
    check(&(class(r#"Register<"y"> { let Aliases = [X]; }"#) + &unary("A", "C", 3, "")), &[]);
    let named_alike = class(r#"Register<"y", ["x"]> { let HWEncoding = 1; }"#) + &unary("A", "C", 3, "");
    check(&named_alike, &["ambiguous-text", "`X` and `Y` of class `C` are both written `x`"]);

    let with = |second| format!(r#"def X : Operand<i32, [Named<"a", 0, 5>, {second}]>; {}"#, unary("A", "X", 3, ""));
    check(&with(r#"Named<"b", 1, 5>"#), &["form-conflict", "gives 0 and 1 the same bits"]);
    check(&with(r#"Named<"b", 5>"#), &["form-conflict", "gives 0 and 5 the same bits"]);
    check(&with(r#"Named<"b", 0, 5>"#), &[]);
    check(&with(r#"Named<"b", 1, 5, use = TextOnly>"#), &[]);
}

#[test]
fn a_sign_is_the_top_bit_of_its_field() {
    check(&unary("A", "PCRelative<9, 1>", 8, ""), &[]);
    check(&unary("A", "PCRelative<10, 1>", 8, ""), &["misplaced-sign", "has 9 signed bits, but its field has 8"]);
    check(&unary("A", "SignedImmediate<7>", 8, ""), &["misplaced-sign", "bit 6 of the field, and not bit 7"]);
    check(&unary("A", "UnsignedImmediate<7>", 8, ""), &[]);
}

#[test]
fn an_encoding_is_bits_that_fill_its_size() {
    check(&unary("A", "GPR", 3, "let Size = 16;"), &["size-beyond-bits", "has 16 bits in `Inst`"]);
    check(r#"def A : Instruction<(outs), (ins), "a"> { int Inst = 1; }"#, &["unusable-inst", "`int Inst`"]);
    check(r#"def A : Instruction<(outs), (ins), "a"> { bits<8> inst = 1; }"#, &["unusable-inst", "`bits<8> inst`"]);
}

#[test]
fn a_text_shows_every_operand_that_nothing_else_decides() {
    check(&unary("A", "GPR", 3, r#"let AsmString = "a x";"#), &["operand-not-printed", "`$x`"]);
    check(r#"def : InstAlias<"clear", (SET $d, 0)>;"#, &["operand-not-printed", "`$d`"]);
    check(&unary("A", "GPR", 3, r#"let AsmString = "a"; let Rules = [(seteq $x, R1)];"#), &[]);
}

#[test]
fn the_numbers_of_a_target_must_fit() {
    for (field, message) in
        [("Padding = [0x4303]", "17155 in `Padding`"), ("ElfMachine = 105000", "does not fit 16 bits")]
    {
        let (_, messages) = build(&MACHINE.replace("Padding = [0, 0xf0]", field));
        assert!(messages.contains(message), "{messages}");
    }
}

#[test]
fn a_number_sign_in_a_text_starts_no_comment() {
    let signs = |records| build(&format!("{MACHINE}{records}")).0.assembly_syntax().comment_signs().collect::<Vec<_>>();
    assert_eq!(signs(String::new()), ["#", "//"]);
    assert_eq!(signs(unary("A", "Bit", 1, r#"let AsmString = "a #$x";"#)), ["//"]);
}

#[test]
fn encodings_must_differ_in_bits_operands_features_or_rank() {
    let pair =
        |first: [&str; 2], second: [&str; 2]| unary("A", first[0], 3, first[1]) + &unary("B", second[0], 3, second[1]);
    check(&pair(["GPR", ""], ["GPR", ""]), &["decode-conflict", "`B` and `A`", "both match [0x00,0x90]"]);
    check(&pair(["GPR", "let Inst{4} = ?;"], ["GPR", "let Inst{5} = ?;"]), &["decode-conflict"]);
    check(&pair(["GPR", "let Predicates = [Wide];"], ["GPR", "let Predicates = [Narrow];"]), &[]);
    check(&pair(["Pair", ""], ["i32imm", "let Rules = [(setugt $x, 2)];"]), &[]);
    check(&pair(["GPR", ""], ["GPR", "let isAsmParserOnly = true;"]), &[]);
    check(&pair(["Pair", "let Priority = 1;"], ["GPR", ""]), &[]);
    check(&pair(["GPR", "let Priority = 1;"], ["Pair", ""]), &["hidden-encoding", "`B` is never decoded"]);
}

#[test]
fn an_encoding_may_be_hidden_by_several() {
    let fixed = |bit| format!("def B{bit} : Op<(outs), (ins), \"b{bit}\", 9> {{ let Inst{{0}} = {bit}; }}\n");
    check(&(unary("A", "Bit", 1, "") + &fixed(0)), &[]);
    check(
        &(unary("A", "Bit", 1, "") + &fixed(0) + &fixed(1)),
        &["hidden-encoding", "`B0` takes [0x00,0x90]", "`B1` takes [0x01,0x90]"],
    );
}

#[test]
fn texts_must_differ() {
    let other = |body| {
        format!("def A : Op<(outs), (ins GPR:$q), \"skip $q\", 9> {{ bits<3> q; let Inst{{2...0}} = q; {body} }}")
    };
    check(&other(""), &["ambiguous-text", "`A` and `SKIP`"]);
    check(&other("let Priority = -1;"), &[]);
    check(&other("let isCodeGenOnly = true;"), &[]);

    let alias = |text, number| format!(r#"def : InstAlias<"{text}", (SET $d, {number})>;"#);
    check(&alias("skip  $d", 0), &["ambiguous-text", "an alias and `SKIP`"]);
    check(&(alias("clear $d", 0) + &alias("clear $d", 1)), &["ambiguous-text", "an alias and an alias"]);
    check(&(alias("clear $d", 0) + &alias("clear [$d]", 1)), &[]);
}

#[test]
fn faulty_forms_are_explained() {
    let with = |form: &str| format!("def X : Operand<i32, [{form}]>;\n{}", unary("A", "X", 3, ""));
    check(&with(r#"Form<"$valeu">"#), &["`$valeu`, which is no operand", "did you mean `value`"]);
    check(&with(r#"Form<"$value", [(setult $vlaue, 3)]>"#), &["there is no `$vlaue`"]);
    check(&with(r#"Form<"$value", [(seteq $bits, (ctpop $value))]>"#), &["the decoder cannot work out `$value`"]);
    check(&with(r#"Form<"$value", [(fadd $value, $value)]>"#), &["cannot stand in a rule"]);
    check(&with(r#"Form<"$value", [(seteq $bits, (concat $value, 0b1))]>"#), &["has no width"]);
    check(&with(r#"Form<"{$value">"#), &["`{` is not closed"]);
    let nested = (0..40).map(|depth| format!("def N{} : Operand<i32, [Like<N{depth}>]>;\n", depth + 1));
    check(
        &format!("def N0 : Operand<i32>;\n{}{}", nested.collect::<String>(), with("Like<N40>")),
        &["operands nest over 32 deep"],
    );
    check(r#"def : InstAlias<"a $d", (SET $d)>;"#, &["has no argument for `$n`"]);
}
