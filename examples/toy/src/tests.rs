//! The toy's bytes, against words worked out from the formats at the top of `toy.tdl`.
#![allow(clippy::unusual_byte_groupings, reason = "the digits are grouped by field")]

use super::isa::registers::{R0, R1, R2, R7};
use super::isa::{Instruction, instructions};
use super::*;

#[test]
fn the_example_has_the_words_of_its_formats() {
    let subtarget = TARGET.subtarget("small", "").unwrap();
    let wanted: [(&str, u16); 7] = [
        ("ld r2, 4(r0)", 0b1000_010_000_000100),
        ("add r3, r2, r2", 0b0000_011_010_010_000),
        ("lih r4, 18", 0b1011_100_000010010),
        ("li r5, 52", 0b1010_101_000110100),
        ("or r6, r4, r5", 0b0011_110_100_101_000),
        ("add r7, r3, r6", 0b0000_111_011_110_000),
        ("st r7, 0(r1)", 0b1001_111_001_000000),
    ];
    let code = compile(&example(), &subtarget).unwrap();
    let got: Vec<_> = code.iter().map(|inst| assemble(inst, &subtarget).unwrap()).collect();
    assert_eq!(got, wanted.map(|(text, word)| (text.to_owned(), word.to_le_bytes().to_vec())));
}

#[test]
fn a_negative_immediate_fills_only_its_field() {
    let inst = instructions::ADDI.build(R7, R1, -3).unwrap();
    let (_, bytes) = assemble(&inst, &TARGET.subtarget("small", "").unwrap()).unwrap();
    assert_eq!(bytes, 0b0110_111_001_111101u16.to_le_bytes());
    assert_eq!(Instruction::from_inst(&inst), Some(Instruction::Addi { d: R7, a: R1, n: -3 }));
}

#[test]
fn a_constructor_refuses_what_does_not_fit() {
    assert_eq!(instructions::ADDI.build(R2, R1, 32).unwrap_err().to_string(), "`$n` of ADDI cannot hold 32");
}

#[test]
fn only_the_large_model_multiplies() {
    let product = Expression::Apply(Operation::MUL, vec![Expression::Argument(R0), Expression::Argument(R1)]);
    assert!(compile(&product, &TARGET.subtarget("small", "").unwrap()).is_err());
    let code = compile(&product, &TARGET.subtarget("large", "").unwrap()).unwrap();
    assert_eq!(code, [instructions::MUL.build(R2, R0, R1).unwrap()]);
}
