//! Encodes a function after the start-up code in `start.s`, and wraps both in a Linux executable.

use std::collections::HashMap;
use std::error::Error;

use object::build::elf::{Builder, SectionData};
use object::{Endianness, elf};
use tdl_defs::riscv::TARGET;
use tdl_runtime::machine_code::{CodeBuffer, Scope};
use tdl_runtime::{Inst, Label, Operand, Subtarget};

const PAGE: u64 = 0x1000;
const ADDRESS: u64 = 0x10 * PAGE;

pub fn executable(function: &[Inst], subtarget: &Subtarget) -> Result<Vec<u8>, Box<dyn Error>> {
    let code = encode(function, subtarget)?;
    let (syntax, mut file) = (TARGET.assembly_syntax(), Builder::new(Endianness::Little, true));
    (file.header.e_type, file.header.e_entry, file.header.e_phoff) = (elf::ET_EXEC, ADDRESS, file.file_header_size());
    (file.header.e_machine, file.header.e_flags) =
        (elf::Machine(syntax.elf_machine()), elf::FileFlags(syntax.elf_flags(subtarget)));

    let names = file.sections.add();
    (names.name, names.sh_type, names.data) = (".shstrtab".into(), elf::SHT_STRTAB, SectionData::SectionString);
    let text = file.sections.add();
    (text.name, text.sh_type, text.sh_flags) = (".text".into(), elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR);
    (text.sh_addralign, text.sh_size, text.data) = (4, code.len() as u64, SectionData::Data(code.into()));

    let segment = file.segments.add();
    (segment.p_type, segment.p_flags, segment.p_align) = (elf::PT_LOAD, elf::PF_R | elf::PF_X, PAGE);
    (segment.p_offset, segment.p_vaddr, segment.p_paddr) = (PAGE, ADDRESS, ADDRESS);
    segment.append_section(text);

    let mut bytes = Vec::new();
    file.write(&mut bytes)?;
    Ok(bytes)
}

fn encode(function: &[Inst], subtarget: &Subtarget) -> Result<Vec<u8>, Box<dyn Error>> {
    let (mut buffer, mut labels, mut inst) = (CodeBuffer::new(&TARGET, subtarget), Labels::default(), Inst::default());
    for line in include_str!("start.s").lines().filter(|line| !line.starts_with('#')) {
        if let Some(name) = line.strip_suffix(':') {
            buffer.bind(labels.named(name));
        } else {
            TARGET.parse(subtarget, line.trim(), &mut labels, &mut inst)?;
            buffer.push(inst.opcode, &inst.operands)?;
        }
    }
    function.iter().try_for_each(|inst| buffer.push(inst.opcode, &inst.operands))?;
    Ok(buffer.finish()?.bytes)
}

/// Numbers the labels of the start-up code as the parser meets them.
#[derive(Default)]
struct Labels(HashMap<String, Label>);

impl Labels {
    fn named(&mut self, name: &str) -> Label {
        let next = Label(self.0.len() as u32);
        *self.0.entry(name.to_owned()).or_insert(next)
    }
}

impl Scope for Labels {
    fn symbol(&mut self, name: &str) -> Option<Operand> {
        Some(self.named(name).into())
    }
}
