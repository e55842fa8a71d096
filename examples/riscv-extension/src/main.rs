//! Encodes the instruction that `extension.tdl` adds, beside one that it inherits.

use std::error::Error;

use isa::registers::{X10, X11};
use isa::{TARGET, instructions};

mod isa {
    include!(concat!(env!("OUT_DIR"), "/extension.rs"));
}

/// A function that returns the mean of its two arguments.
fn mean(processor: &str) -> Result<Vec<u8>, Box<dyn Error>> {
    let (subtarget, mut bytes) = (TARGET.subtarget(processor, "")?, Vec::new());
    let back = instructions::JALR.build(isa::registers::X0, isa::registers::X1, 0)?;
    for inst in [instructions::AVGU.build(X10, X10, X11)?, back] {
        TARGET.encode(&subtarget, inst.opcode, &inst.operands, &mut bytes)?;
    }
    Ok(bytes)
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("{:02x?}", mean("acme")?);
    Ok(())
}

#[test]
fn only_the_new_processor_has_the_instruction() {
    assert_eq!(mean("acme").unwrap(), [0x0b, 0x05, 0xb5, 0x00, 0x67, 0x80, 0x00, 0x00]);
    assert!(mean("rv64g").is_err());
}
