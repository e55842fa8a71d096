//! ELF files: writes an assembled program as a relocatable one, and disassembles the code in any.

use std::io::Write;

use object::build::elf::{Builder, Relocation, SectionData, SectionId, SymbolId};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SectionKind, elf};
use rustc_hash::FxHashMap;
use tdl_runtime::machine_code::{Code, DecodeError};
use tdl_runtime::{Operand, Subtarget, Symbol, Target};

use super::disassembly::Disassembler;
use super::program::Program;
use super::symbols::{Binding, SymbolInfo, split_suffix};
use crate::messages::{Failure, Outcome};

pub(super) const MAGIC: [u8; 4] = elf::ELFMAG;

struct Writer<'w> {
    builder: Builder<'w>,
    program: &'w Program<'w>,
    sections: Vec<SectionId>,
    symbols: FxHashMap<&'w str, SymbolId>,
}

pub(super) fn write(program: &Program<'_>, target: &Target<'_>, subtarget: &Subtarget) -> Outcome<Vec<u8>> {
    let syntax = target.assembly_syntax();
    let endianness = if syntax.is_big_endian() { Endianness::Big } else { Endianness::Little };
    let mut builder = Builder::new(endianness, syntax.is_elf64());
    let header = &mut builder.header;
    (header.e_type, header.e_machine) = (elf::ET_REL, elf::Machine(syntax.elf_machine()));
    (header.e_flags, header.os_abi) = (elf::FileFlags(syntax.elf_flags(subtarget)), elf::OsAbi(syntax.elf_os_abi()));

    let mut writer = Writer { builder, program, sections: Vec::new(), symbols: FxHashMap::default() };
    for section in &program.sections {
        let bytes = &section.code.bytes[..];
        let is_blank = section.code.relocations.is_empty() && bytes.iter().all(|&byte| byte == 0);
        let (kind, data) = match is_blank && section.name.starts_with(".bss") {
            true => (elf::SHT_NOBITS, SectionData::UninitializedData(bytes.len() as u64)),
            false => (elf::SHT_PROGBITS, SectionData::Data(bytes.into())),
        };
        let added = writer.section(section.name.clone(), kind, data, section.alignment);
        writer.builder.sections.get_mut(added).sh_flags = section.flags;
        writer.sections.push(added);
    }
    let is_listed =
        |info: &&SymbolInfo| info.binding != Binding::Local || (info.section.is_some() && !info.name.starts_with(".L"));
    for (info, number) in program.symbols.iter().zip(0..).filter(|(info, _)| is_listed(info)) {
        writer.symbol(&info.name, Some(Symbol(number)));
    }
    let table = writer.section(".symtab".into(), elf::SHT_SYMTAB, SectionData::Symbol, 8);
    if program.sections.len() >= u32::from(elf::SHN_LORESERVE) as usize {
        // `st_shndx` has 16 bits.
        writer.section(".symtab_shndx".into(), elf::SHT_SYMTAB_SHNDX, SectionData::SymbolSectionIndex, 4);
    }
    for (index, section) in
        program.sections.iter().enumerate().filter(|(_, section)| !section.code.relocations.is_empty())
    {
        let data = SectionData::Relocation(writer.relocations(index, &section.code));
        let added = writer.section(format!(".rela{}", section.name), elf::SHT_RELA, data, 8);
        let added = writer.builder.sections.get_mut(added);
        (added.sh_link_section, added.sh_info_section) = (Some(table), Some(writer.sections[index]));
        (added.sh_flags, added.sh_entsize) = (elf::SHF_INFO_LINK, if syntax.is_elf64() { 24 } else { 12 });
    }
    writer.section(".strtab".into(), elf::SHT_STRTAB, SectionData::String, 1);
    writer.section(".shstrtab".into(), elf::SHT_STRTAB, SectionData::SectionString, 1);
    let mut bytes = Vec::new();
    writer.builder.write(&mut bytes)?;
    Ok(bytes)
}

impl<'w> Writer<'w> {
    fn section(&mut self, name: String, kind: elf::SectionType, data: SectionData<'w>, alignment: u64) -> SectionId {
        let section = self.builder.sections.add();
        (section.name, section.sh_type, section.data, section.sh_addralign) =
            (name.into_bytes().into(), kind, data, alignment);
        section.id()
    }

    fn offset(&self, symbol: Symbol) -> Option<u64> {
        self.program.place_of(symbol).map(|(_, offset)| offset)
    }

    /// The entry for a name. Without a `symbol`, or if that has no place, it is left to the linker.
    fn symbol(&mut self, name: &'w str, symbol: Option<Symbol>) -> SymbolId {
        if let Some(&known) = self.symbols.get(name) {
            return known;
        }
        let undefined = SymbolInfo::default();
        let info = symbol.map_or(&undefined, |symbol| &self.program.symbols[symbol.0 as usize]);
        let binding = match info.binding {
            Binding::Weak => elf::STB_WEAK,
            Binding::Local if info.section.is_some() => elf::STB_LOCAL,
            _ => elf::STB_GLOBAL,
        };
        let size = info.extent.and_then(|(end, start)| self.offset(end)?.checked_sub(self.offset(start)?));
        let value = symbol.and_then(|symbol| self.offset(symbol));
        let entry = self.builder.symbols.add();
        (entry.name, entry.section, entry.st_other) =
            (name.into(), info.section.map(|index| self.sections[index]), info.visibility.into());
        (entry.st_value, entry.st_size) = (value.unwrap_or(0), size.unwrap_or(info.size));
        entry.set_st_info(binding, info.kind);
        *self.symbols.entry(name).or_insert(entry.id())
    }

    fn relocations(&mut self, section: usize, code: &Code<'_>) -> Vec<Relocation> {
        let program = self.program;
        let entry = |relocation: &tdl_runtime::machine_code::Relocation<'_>| {
            let Operand::Symbol(symbol, addend) = relocation.target else { return None };
            let (name, _) = Some(split_suffix(&program.symbols[symbol.0 as usize].name))
                .filter(|split| split.1 == relocation.suffix)?;
            let (symbol, r_addend) = if relocation.refers_to_instruction {
                let label = self.builder.symbols.add();
                (label.name, label.section, label.st_value) =
                    (".Lpair".into(), Some(self.sections[section]), relocation.instruction);
                (label.id(), 0)
            } else {
                (self.symbol(name, program.by_name.get(name).copied()), addend)
            };
            Some(Relocation {
                r_offset: relocation.offset,
                symbol: Some(symbol),
                r_type: elf::RelocationType(relocation.kind),
                r_addend,
            })
        };
        code.relocations.iter().filter_map(entry).collect()
    }
}

/// Lists the sections that hold code, with their symbols as labels. What does not decode is listed as data.
pub(super) fn disassemble(
    bytes: &[u8],
    target: &Target<'_>,
    disassembler: &mut Disassembler<'_>,
    out: &mut Vec<u8>,
) -> Outcome {
    let (file, syntax) = (object::File::parse(bytes)?, target.assembly_syntax());
    let machine = match &file {
        object::File::Elf32(file) => file.elf_header().e_machine.get(file.endian()).0,
        object::File::Elf64(file) => file.elf_header().e_machine.get(file.endian()).0,
        _ => 0,
    };
    if ![0, machine].contains(&syntax.elf_machine()) {
        return Err(Failure::Message(format!(
            "the file is for ELF machine {machine}, and `{}` is {}",
            target.name(),
            syntax.elf_machine()
        )));
    }
    let mut labels = FxHashMap::<_, Vec<_>>::default();
    for symbol in file
        .symbols()
        .filter(|symbol| symbol.name().is_ok_and(|name| !name.is_empty() && !name.starts_with(['$', '.'])))
    {
        labels.entry(symbol.section_index()).or_default().push((symbol.address(), symbol.name()?));
    }
    for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
        writeln!(out, "\t.section {}", section.name()?.escape_debug())?;
        let mut labels = labels.remove(&Some(section.index())).unwrap_or_default();
        labels.sort_by_key(|&label| std::cmp::Reverse(label));
        let (code, mut offset) = (section.data()?, 0);
        while offset < code.len() {
            while let Some((_, name)) =
                labels.pop_if(|(address, _)| address.wrapping_sub(section.address()) <= offset as u64)
            {
                writeln!(out, "{}:", name.escape_debug())?;
            }
            offset += match disassembler.instruction(&code[offset..], out) {
                Ok(length) => length,
                Err(error @ DecodeError::MissingHook(_)) => return Err(error.into()),
                Err(_) => {
                    let data: Vec<_> =
                        code[offset..].iter().take(syntax.smallest_size()).map(|byte| format!("{byte:#04x}")).collect();
                    writeln!(out, "\t.byte {}", data.join(", "))?;
                    data.len()
                }
            };
        }
    }
    Ok(())
}
