//! The instructions and registers for lane masks, which depend on the wave's size.

use tdl_defs::amdgpu::{opcodes::*, registers};
use tdl_runtime::{Opcode, Register};

#[derive(Clone, Copy)]
pub(super) struct Masks {
    pub exec: Register,
    pub vcc: Register,
    pub copy: Opcode,
    pub and: Opcode,
    pub and_not: Opcode,
    pub or: Opcode,
    pub xor: Opcode,
    pub or_not: Opcode,
    pub select: Opcode,
    pub whole_quads: Opcode,
    /// These give EXEC as it was, and then narrow or widen it.
    pub save_and: Opcode,
    pub save_or: Opcode,
}

impl Masks {
    pub fn new(lanes: u32) -> Self {
        let of_size = |opcodes: [Opcode; 2]| opcodes[lanes as usize / 64];
        Self {
            exec: if lanes == 32 { registers::EXEC_LO } else { registers::EXEC },
            vcc: if lanes == 32 { registers::VCC_LO } else { registers::VCC },
            copy: of_size([S_MOV_B32, S_MOV_B64]),
            and: of_size([S_AND_B32, S_AND_B64]),
            and_not: of_size([S_ANDN2_B32, S_ANDN2_B64]),
            or: of_size([S_OR_B32, S_OR_B64]),
            xor: of_size([S_XOR_B32, S_XOR_B64]),
            or_not: of_size([S_ORN2_B32, S_ORN2_B64]),
            select: of_size([S_CSELECT_B32, S_CSELECT_B64]),
            whole_quads: of_size([S_WQM_B32, S_WQM_B64]),
            save_and: of_size([S_AND_SAVEEXEC_B32, S_AND_SAVEEXEC_B64]),
            save_or: of_size([S_OR_SAVEEXEC_B32, S_OR_SAVEEXEC_B64]),
        }
    }

    /// The instruction for an operation on masks; any other opcode stays as it is.
    pub fn sized(&self, opcode: Opcode) -> Opcode {
        match opcode {
            MASK_AND => self.and,
            MASK_OR => self.or,
            MASK_XOR => self.xor,
            MASK_ANDN2 => self.and_not,
            MASK_ORN2 => self.or_not,
            _ => opcode,
        }
    }
}
