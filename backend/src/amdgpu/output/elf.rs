//! The module as a relocatable AMDHSA code object.

use object::write::{Object, Relocation, SectionId, Symbol, SymbolId, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, FileFlags, RelocationFlags, SectionFlags, SectionKind};
use object::{SymbolFlags, SymbolKind, SymbolScope, elf};
use rustc_hash::FxHashMap;
use tdl_defs::amdgpu::TARGET;

use super::document::Node;
use super::{CODE_END, CODE_END_WORDS, Contents, Fixup, Item, Section, descriptor, is_local, is_weak, metadata};
use crate::amdgpu::chip::Chip;
use crate::amdgpu::code_object::CodeObjectVersion;
use crate::amdgpu::role::Role;
use crate::error::{Error, Result};
use crate::ir::{Global, Module, Visibility};

/// `s_nop 0`, which fills the room between functions.
const PADDING: u32 = 0xbf80_0000;
const ABSOLUTE_64: u32 = 3;
const RELATIVE_64: u32 = 5;
const ABSOLUTE_32: u32 = 6;
const HSA_ABI: elf::OsAbi = elf::OsAbi(64);
const METADATA_NOTE: u32 = 32;
/// Where the file's header has `e_machine`.
const MACHINE_BYTES: std::ops::Range<usize> = 18..20;

struct Writer<'m> {
    module: &'m Module,
    object: Object<'static>,
    text: SectionId,
    sections: FxHashMap<Section<'m>, SectionId>,
    symbols: FxHashMap<tdl_runtime::Symbol, SymbolId>,
    fixups: Vec<(SectionId, Fixup)>,
}

pub(super) fn write<'m>(chip: &Chip, module: &'m Module, items: &[Item<'m>]) -> Result<Vec<u8>> {
    if !module.assembly.is_empty() {
        return Err(Error::general("`module asm` is not supported in an object file"));
    }
    // The library has no name for this architecture, but lays out every 64-bit file with addends alike.
    let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    let setting = |is_on: Option<bool>| is_on.map_or(1, |is_on| 2 + u32::from(is_on));
    let e_flags =
        chip.settings().fold(TARGET.assembly_syntax().elf_flags(&chip.subtarget) & 0xff, |flags, (_, bit, is_on)| {
            flags | setting(is_on) << bit
        });
    object.flags = FileFlags::Elf {
        os_abi: HSA_ABI,
        abi_version: CodeObjectVersion::of(module) as u8 - 2,
        e_flags: elf::FileFlags(e_flags),
    };
    let text = object.add_section(Vec::new(), ".text".into(), SectionKind::Text);
    let mut writer = Writer {
        module,
        object,
        text,
        sections: FxHashMap::default(),
        symbols: FxHashMap::default(),
        fixups: Vec::new(),
    };
    items.iter().for_each(|item| writer.define(chip, item));
    items.iter().try_for_each(|item| writer.define_alias(item))?;
    if chip.generation >= 10 {
        writer.pad(64, CODE_END);
        writer.object.append_section_data(text, &CODE_END.to_le_bytes().repeat(CODE_END_WORDS), 64);
    }
    writer.add_note(&metadata::describe(chip, module, items)?);
    let failed = |error| Error::general(format!("the object cannot be written: {error}"));
    for (section, Fixup { offset, kind, symbol, addend }) in std::mem::take(&mut writer.fixups) {
        let relocation = Relocation {
            offset,
            symbol: writer.symbol(symbol),
            addend,
            flags: RelocationFlags::Elf { r_type: elf::RelocationType(kind) },
        };
        writer.object.add_relocation(section, relocation).map_err(failed)?;
    }
    let mut bytes = writer.object.write().map_err(failed)?;
    bytes[MACHINE_BYTES].copy_from_slice(&elf::EM_AMDGPU.0.to_le_bytes());
    Ok(bytes)
}

impl<'m> Writer<'m> {
    fn section(&mut self, section: Section<'m>) -> SectionId {
        let kind = match section.is_writable {
            true if section.is_empty() => SectionKind::UninitializedData,
            true => SectionKind::Data,
            false => SectionKind::ReadOnlyData,
        };
        *self.sections.entry(section).or_insert_with(|| self.object.add_section(Vec::new(), section.name.into(), kind))
    }

    /// A global's symbol, undefined until it is placed.
    fn symbol(&mut self, symbol: tdl_runtime::Symbol) -> SymbolId {
        let global = &self.module.globals[symbol.0 as usize];
        *self
            .symbols
            .entry(symbol)
            .or_insert_with(|| self.object.add_symbol(new_symbol(global, "", elf::STT_NOTYPE, global.visibility)))
    }

    fn place(
        &mut self,
        item: &Item<'_>,
        suffix: &str,
        kind: elf::SymbolType,
        (section, value, size): (SectionId, u64, u64),
    ) -> SymbolId {
        // A descriptor must reach its kernel's code directly.
        let is_kernel = suffix.is_empty()
            && matches!(item.contents, Contents::Code(declaration, _) if declaration.role == Role::Kernel);
        let is_exposed = item.global.visibility == Visibility::Default && !is_local(item.global);
        let visibility = if is_kernel && is_exposed { Visibility::Protected } else { item.global.visibility };
        let symbol = Symbol {
            value,
            size,
            section: SymbolSection::Section(section),
            ..new_symbol(item.global, suffix, kind, visibility)
        };
        let id = self.object.add_symbol(symbol);
        self.symbols.entry(item.symbol).or_insert(id);
        id
    }

    fn pad(&mut self, alignment: u32, word: u32) {
        let length = self.object.section(self.text).data().len();
        let words = (length.next_multiple_of(alignment as usize) - length) / 4;
        self.object.append_section_data(self.text, &word.to_le_bytes().repeat(words), 1);
    }

    fn define(&mut self, chip: &Chip, item: &Item<'m>) {
        match &item.contents {
            Contents::Code(declaration, code) => {
                self.pad(item.alignment, PADDING);
                let start = self.object.append_section_data(self.text, &code.body, item.alignment.into());
                self.place(item, "", elf::STT_FUNC, (self.text, start, code.body.len() as u64));
                self.fixups.extend(
                    code.fixups.iter().map(|&fixup| (self.text, Fixup { offset: start + fixup.offset, ..fixup })),
                );
                if declaration.role == Role::Kernel {
                    let fields = descriptor::fields(chip, self.module, *declaration, &code.resources);
                    let words = descriptor::words(chip, &code.resources, &fields);
                    let section = self.section(Section::READ_ONLY);
                    let start =
                        self.object.append_section_data(section, words.map(u32::to_le_bytes).as_flattened(), 64);
                    self.place(item, ".kd", elf::STT_OBJECT, (section, start, 64));
                    let (offset, addend) = (start + descriptor::ENTRY_OFFSET, descriptor::ENTRY_OFFSET as i64);
                    self.fixups.push((section, Fixup { offset, kind: RELATIVE_64, symbol: item.symbol, addend }));
                }
            }
            &Contents::Data { section, size, initializer } => {
                let id = self.section(section);
                let start = if section.is_empty() {
                    self.object.append_section_bss(id, size, item.alignment.into())
                } else {
                    let mut bytes = initializer.bytes.clone();
                    bytes.resize(size as usize, 0);
                    self.object.append_section_data(id, &bytes, item.alignment.into())
                };
                self.place(item, "", elf::STT_OBJECT, (id, start, size));
                self.fixups.extend(initializer.relocations.iter().map(|it| {
                    let kind = if it.size == 8 { ABSOLUTE_64 } else { ABSOLUTE_32 };
                    (id, Fixup { offset: start + it.offset, kind, symbol: it.symbol, addend: it.addend })
                }));
            }
            Contents::Alias(..) => {}
        }
    }

    fn define_alias(&mut self, item: &Item<'_>) -> Result<()> {
        let Contents::Alias(target, offset) = item.contents else { return Ok(()) };
        match self.symbols.get(&target).map(|&id| self.object.symbol(id)) {
            Some(&Symbol {
                section: SymbolSection::Section(section),
                value,
                size,
                flags: SymbolFlags::Elf { st_info, .. },
                ..
            }) => {
                self.place(item, "", st_info.st_type(), (section, value.wrapping_add_signed(offset), size));
                Ok(())
            }
            _ => Err(Error::unsupported(item.global.location, "an alias of something that is not defined before it")),
        }
    }

    fn add_note(&mut self, metadata: &Node) {
        let mut packed = rmp::encode::ByteBuf::new();
        metadata.write_message_pack(&mut packed);
        let header = [b"AMDGPU\0".len() as u32, packed.as_slice().len() as u32, METADATA_NOTE].map(u32::to_le_bytes);
        let mut note = [header.as_flattened(), b"AMDGPU\0\0", packed.as_slice()].concat();
        note.resize(note.len().next_multiple_of(4), 0);
        let section = self.object.add_section(Vec::new(), ".note".into(), SectionKind::Note);
        self.object.section_mut(section).flags = SectionFlags::Elf { sh_type: elf::SHT_NOTE, sh_flags: elf::SHF_ALLOC };
        self.object.append_section_data(section, &note, 4);
    }
}

fn new_symbol(global: &Global, suffix: &str, kind: elf::SymbolType, visibility: Visibility) -> Symbol {
    let (binding, scope) = match (is_local(global), is_weak(global)) {
        (true, _) => (elf::STB_LOCAL, SymbolScope::Compilation),
        (_, true) => (elf::STB_WEAK, SymbolScope::Dynamic),
        _ => (elf::STB_GLOBAL, SymbolScope::Dynamic),
    };
    let st_other = match visibility {
        Visibility::Default => elf::STV_DEFAULT,
        Visibility::Hidden => elf::STV_HIDDEN,
        Visibility::Protected => elf::STV_PROTECTED,
    };
    Symbol {
        name: format!("{}{suffix}", global.name).into_bytes(),
        value: 0,
        size: 0,
        kind: if kind == elf::STT_FUNC { SymbolKind::Text } else { SymbolKind::Data },
        scope,
        weak: is_weak(global),
        section: SymbolSection::Undefined,
        flags: SymbolFlags::Elf { st_info: elf::SymbolInfo::new(binding, kind), st_other: st_other.into() },
    }
}
