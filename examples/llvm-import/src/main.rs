//! Disassembles LoongArch words: `LLVM_SRC=… cargo run -- 02c00484 4c000020`.
//!
//! The tables come from LLVM's description. What that leaves to C++ is written here, as methods of `Hooks`.

use std::error::Error;
use std::fmt::Write;

use loongarch::{Hooks, TARGET, WithHooks};
use tdl_runtime::Operand;
use tdl_runtime::machine_code::{Coder, Names};
use tdl_runtime::selection::Hooked;

mod loongarch {
    include!(concat!(env!("OUT_DIR"), "/LoongArch.rs"));
}

struct LoongArch;

/// Methods that decode an immediate from its `bits`.
macro_rules! immediates {
    ($bits:ident: $($method:ident = $value:expr;)*) => {$(
        fn $method(&self, $bits: u64, leaves: &mut [Operand]) -> Hooked<Option<()>> {
            leaves[0] = Operand::Immediate($value);
            Ok(Some(()))
        }
    )*};
}

/// A signed field of `width` bits, which counts in steps of 2 to the `scale`.
fn signed(bits: u64, width: u32, scale: u32) -> i64 {
    (bits << (64 - width)) as i64 >> (64 - width) << scale
}

impl Hooks for LoongArch {
    immediates! { bits:
        decode_uimm_operand_2_1 = bits as i64 + 1;
        decode_uimm_operand_12 = bits as i64;
        decode_simm_operand_5 = signed(bits, 5, 0);
        decode_simm_operand_8 = signed(bits, 8, 0);
        decode_simm_operand_8_1 = signed(bits, 8, 1);
        decode_simm_operand_8_2 = signed(bits, 8, 2);
        decode_simm_operand_8_3 = signed(bits, 8, 3);
        decode_simm_operand_9_3 = signed(bits, 9, 3);
        decode_simm_operand_10_2 = signed(bits, 10, 2);
        decode_simm_operand_11_1 = signed(bits, 11, 1);
        decode_simm_operand_12 = signed(bits, 12, 0);
        decode_simm_operand_13 = signed(bits, 13, 0);
        decode_simm_operand_14_2 = signed(bits, 14, 2);
        decode_simm_operand_16 = signed(bits, 16, 0);
        decode_simm_operand_16_2 = signed(bits, 16, 2);
        decode_simm_operand_20 = signed(bits, 20, 0);
        decode_simm_operand_21_2 = signed(bits, 21, 2);
        decode_simm_operand_26_2 = signed(bits, 26, 2);
    }

    fn print_atomic_mem_op(&self, operands: &[Operand], index: usize, _: &dyn Names, out: &mut dyn Write) -> Hooked<Option<()>> {
        let base = operands[index].register().and_then(|register| TARGET.register(register));
        Ok(base.and_then(|base| out.write_str(base.assembly_name()).ok()))
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let (subtarget, hooks) = (TARGET.subtarget("la464", "")?, WithHooks(LoongArch));
    let mut coder = Coder::new(&TARGET).with_hooks(&hooks);
    for argument in std::env::args().skip(1) {
        let (word, mut text) = (u32::from_str_radix(argument.trim_start_matches("0x"), 16)?, Vec::new());
        match coder.disassemble(&subtarget, &word.to_le_bytes(), &mut text) {
            Ok(_) => println!("{word:08x}  {}", String::from_utf8_lossy(&text).trim()),
            Err(error) => println!("{word:08x}  # {error}"),
        }
    }
    Ok(())
}
