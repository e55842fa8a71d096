//! Rust in the place of forms, and LLVM's own descriptions.

use std::fmt;

use tdl::Parts;
use tdl_runtime::machine_code::{CodeHooks, CodeProblem, Coder, DecodeError, Names};
use tdl_runtime::selection::Hooked;
use tdl_runtime::{Operand, Register};

use super::{MACHINE, Machine};

struct Powers;

impl CodeHooks for Powers {
    fn encode(&self, _: u32, leaves: &[Operand]) -> Hooked<Option<u64>> {
        Ok(leaves[0].immediate().filter(|value| value.count_ones() == 1).map(|value| value.trailing_zeros().into()))
    }

    fn decode(&self, _: u32, bits: u64, leaves: &mut [Operand]) -> Hooked<Option<()>> {
        leaves[0] = Operand::Immediate(1 << bits);
        Ok(Some(()))
    }

    fn print(
        &self,
        _: u32,
        operands: &[Operand],
        index: usize,
        _: &dyn Names,
        out: &mut dyn fmt::Write,
    ) -> Hooked<Option<()>> {
        Ok(operands[index].immediate().and_then(|value| write!(out, "<{value}>").ok()))
    }
}

#[test]
fn a_hook_does_its_work_and_a_missing_one_is_named() {
    let more = r#"def Power : Operand<i32> { let EncoderMethod = "toLog"; let DecoderMethod = "fromLog"; let PrintMethod = "inAngles"; }
        def SCALE : Op<(outs GPR:$d), (ins Power:$by), "scale $d, $by", 9> { bits<3> d; bits<4> by; let Inst{6...0} = { by, d }; }"#;
    let Machine { target, subtarget } = Machine::new(&format!("{MACHINE}{more}"), "new");
    let (scale, register) = (target.opcode_named("SCALE").unwrap(), Register::physical(1).into());
    let (mut coder, mut bytes, mut text) = (Coder::new(&target).with_hooks(&Powers), Vec::new(), Vec::new());
    coder.encode(&subtarget, scale, &[register, 8.into()], &mut bytes).unwrap();
    coder.disassemble(&subtarget, &bytes, &mut text).unwrap();
    assert_eq!((&bytes[..], &text[..]), (&[0x19, 0x90][..], &b"scale r1, <8>"[..]));
    let refusal = coder.encode(&subtarget, scale, &[register, 9.into()], &mut bytes).unwrap_err();
    assert_eq!(refusal.problem, CodeProblem::Operand("by", 9.into()));

    let mut bare = Coder::new(&target);
    assert_eq!(
        bare.encode(&subtarget, scale, &[register, 8.into()], &mut bytes).unwrap_err().problem,
        CodeProblem::MissingHook("toLog")
    );
    assert_eq!(bare.decode(&subtarget, &bytes), Err(DecodeError::MissingHook("fromLog")));
    assert_eq!(bare.identify(&subtarget, &bytes), Ok((scale, 2)));
}

#[test]
fn llvms_own_riscv_decodes() {
    let Some(llvm) = tdl_testing::llvm_source() else { return };
    let (folders, parts) =
        (vec![llvm.join("include"), llvm.join("lib/Target/RISCV")], Parts { machine_code: true, ..Parts::default() });
    let (description, _) = crate::describe("include \"RISCV.td\"", folders, parts, true);
    let target = Box::leak(Box::new(description)).target();
    let machine = Machine { subtarget: target.subtarget("generic-rv64", "+m").unwrap(), target };
    assert_eq!(machine.disassemble(&[0x33, 0x85, 0xc5, 0x02]), "mul\tx10, x11, x12");
    let mut coder = Coder::new(&machine.target);
    assert_eq!(
        coder.decode(&machine.subtarget, &[0x13, 0x05, 0x15, 0x00]),
        Err(DecodeError::MissingHook("decodeSImmOperand<12>"))
    );
    assert_eq!(
        coder.identify(&machine.subtarget, &[0x13, 0x05, 0x15, 0x00]),
        Ok((machine.target.opcode_named("ADDI").unwrap(), 4))
    );
}
