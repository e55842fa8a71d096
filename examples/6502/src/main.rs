//! Disassembles a 6502 program by following its control flow, so that data between routines stays data.
//!
//! `cargo run -p mos6502 -- FILE` reads a program that is loaded, and starts, at $0600.

use std::collections::BTreeMap;
use std::error::Error;

use isa::{Instruction, TARGET};
use tdl_runtime::Inst;

mod isa {
    tdl_macros::target!("6502.tdl");
}

const ORIGIN: i64 = 0x0600;

/// Copies a string to $0200, from where it lies between two routines.
const SAMPLE: &[u8] = b"\x20\x07\x06\x00Hi\0\xa2\x00\xbd\x04\x06\xf0\x07\x9d\x00\x02\xe8\x4c\x09\x06\x60";

/// Where control can go after an instruction that ends at `next`.
fn successors(instruction: Instruction, next: i64) -> Vec<i64> {
    use Instruction::*;
    match instruction {
        Brk | Rti | Rts | JmpInd { .. } => vec![],
        Jmp { address } => vec![address],
        Jsr { address } => vec![address, next],
        Bpl { value }
        | Bmi { value }
        | Bvc { value }
        | Bvs { value }
        | Bcc { value }
        | Bcs { value }
        | Bne { value }
        | Beq { value } => value.immediate().map(|distance| next + distance).into_iter().chain([next]).collect(),
        _ => vec![next],
    }
}

/// The text of each instruction that the program can reach, by address.
fn disassemble(program: &[u8]) -> Result<BTreeMap<i64, String>, Box<dyn Error>> {
    let subtarget = TARGET.subtarget("", "")?;
    let (mut listing, mut pending, mut inst) = (BTreeMap::new(), vec![ORIGIN], Inst::default());
    while let Some(address) = pending.pop() {
        let bytes = usize::try_from(address - ORIGIN).ok().and_then(|offset| program.get(offset..));
        let Some(bytes) = bytes.filter(|_| !listing.contains_key(&address)) else { continue };
        let text = listing.entry(address).or_insert_with(String::new);
        match TARGET.decode(&subtarget, bytes, &mut inst) {
            Ok(length) => {
                TARGET.print(&subtarget, inst.opcode, &inst.operands, &(), text)?;
                let instruction = Instruction::from_inst(&inst).ok_or("the decoder gives only typed operands")?;
                pending.extend(successors(instruction, address + length as i64));
            }
            Err(error) => *text = format!("; {error}"),
        }
    }
    Ok(listing)
}

fn main() -> Result<(), Box<dyn Error>> {
    let program = std::env::args_os().nth(1).map_or(Ok(SAMPLE.to_vec()), std::fs::read)?;
    for (address, text) in disassemble(&program)? {
        println!("${address:04X}  {text}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_string_is_not_disassembled() {
        let listing: Vec<String> = disassemble(SAMPLE).unwrap().into_values().collect();
        let wanted = ["jsr $0607", "brk", "ldx #$00", "lda $0604,x", "beq 7", "sta $0200,x", "inx", "jmp $0609", "rts"];
        assert_eq!(listing, wanted);
    }

    #[test]
    fn there_are_151_opcodes() {
        let subtarget = TARGET.subtarget("", "").unwrap();
        let decodes = |opcode: &u8| TARGET.decode(&subtarget, &[*opcode, 0x34, 0x12], &mut Inst::default()).is_ok();
        assert_eq!((0..=255).filter(decodes).count(), 151);
    }
}
