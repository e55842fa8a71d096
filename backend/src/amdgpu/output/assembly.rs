//! The module as text that llvm-mc assembles.

use std::fmt::{self, Write};

use super::document::Node;
use super::{CODE_END, CODE_END_WORDS, Code, Contents, Item, Section, descriptor, is_local, is_weak, metadata};
use crate::amdgpu::chip::{Chip, System};
use crate::amdgpu::code_object::CodeObjectVersion;
use crate::amdgpu::role::{Declaration, Role};
use crate::amdgpu::space;
use crate::error::Result;
use crate::ir::{Global, Initializer, Module, Visibility};

/// Writes a symbol's name, in quotes if the assembler could misread it.
pub(in crate::amdgpu) fn write_name(text: &mut dyn Write, name: &str) -> fmt::Result {
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '_' | '.' | '$'));
    let is_plain = is_plain && name.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_');
    if is_plain {
        text.write_str(name)
    } else {
        write!(text, "\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
    }
}

struct Name<'a>(&'a str);

impl fmt::Display for Name<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(formatter, self.0)
    }
}

struct Writer<'a> {
    chip: &'a Chip,
    module: &'a Module,
    text: String,
}

pub(super) fn write(chip: &Chip, module: &Module, items: &[Item<'_>]) -> Result<Vec<u8>> {
    let metadata = (chip.system == System::Hsa).then(|| metadata::describe(chip, module, items)).transpose()?;
    let sizes = items
        .iter()
        .map(|item| if let Contents::Code(_, code) = &item.contents { code.body.len() + 2048 } else { 128 });
    let mut writer = Writer { chip, module, text: String::with_capacity(sizes.sum()) };
    // Writing to a string cannot fail.
    let _ = writer.module(items, metadata);
    Ok(writer.text.into_bytes())
}

impl Writer<'_> {
    fn module(&mut self, items: &[Item<'_>], metadata: Option<Node>) -> fmt::Result {
        let (chip, module) = (self.chip, self.module);
        if chip.system == System::Hsa {
            writeln!(self.text, "\t.amdgcn_target \"{}\"", chip.identifier())?;
            writeln!(self.text, "\t.amdhsa_code_object_version {}", CodeObjectVersion::of(module) as u32)?;
        }
        module.assembly.iter().try_for_each(|line| writeln!(self.text, "{line}"))?;
        for item in items {
            match &item.contents {
                Contents::Code(declaration, code) => self.function(item, *declaration, code)?,
                &Contents::Data { section, size, initializer } => self.variable(item, section, size, initializer)?,
                &Contents::Alias(target, offset) => {
                    self.linkage(item.global, true)?;
                    writeln!(
                        self.text,
                        "\t.set {}, {}{offset:+}",
                        Name(&item.global.name),
                        Name(&module.globals[target.0 as usize].name)
                    )?;
                }
            }
        }
        let mut is_defined = vec![false; module.globals.len()];
        items.iter().for_each(|item| is_defined[item.symbol.0 as usize] = true);
        let external =
            module.globals.iter().zip(is_defined).filter(|(global, is_defined)| !is_defined && !global.is_reserved());
        external
            .filter(|(global, _)| global.address_space != space::SHARED)
            .try_for_each(|(global, _)| self.linkage(global, false))?;
        if let Some(metadata) = metadata {
            if chip.generation >= 10 {
                writeln!(
                    self.text,
                    "\t.text\n\t.p2alignl 6, {CODE_END:#x}\n\t.fill {CODE_END_WORDS}, 4, {CODE_END:#x}"
                )?;
            }
            self.text.push_str("\t.amdgpu_metadata\n---\n");
            metadata.write_yaml(&mut self.text, 0);
            self.text.push_str("\n...\n\t.end_amdgpu_metadata\n");
        }
        Ok(())
    }

    fn linkage(&mut self, global: &Global, is_defined: bool) -> fmt::Result {
        let name = Name(&global.name);
        if is_weak(global) {
            writeln!(self.text, "\t.weak {name}")?;
        } else if is_defined && !is_local(global) {
            writeln!(self.text, "\t.globl {name}")?;
        }
        match global.visibility {
            Visibility::Default => Ok(()),
            Visibility::Hidden => writeln!(self.text, "\t.hidden {name}"),
            Visibility::Protected => writeln!(self.text, "\t.protected {name}"),
        }
    }

    fn label(&mut self, item: &Item<'_>, kind: &str) -> fmt::Result {
        self.linkage(item.global, true)?;
        let name = Name(&item.global.name);
        writeln!(self.text, "\t.p2align {}\n\t.type {name},@{kind}\n{name}:", item.alignment.trailing_zeros())
    }

    fn function(&mut self, item: &Item<'_>, declaration: Declaration<'_>, code: &Code) -> fmt::Result {
        let (chip, name, resources) = (self.chip, Name(&item.global.name), &code.resources);
        if chip.system != System::Hsa && declaration.role != Role::Callable {
            self.text.push_str("\t.section .AMDGPU.config,\"\",@progbits\n");
            for (register, value) in descriptor::register_settings(chip, self.module, declaration, resources) {
                writeln!(self.text, "\t.long {register:#x}, {value:#x}")?;
            }
        }
        self.text.push_str("\t.text\n");
        self.label(item, "function")?;
        self.text.push_str(&String::from_utf8_lossy(&code.body));
        writeln!(self.text, ".Lfunc_end{0}:\n\t.size {name}, .Lfunc_end{0}-{name}", item.symbol.0)?;
        if chip.system == System::Hsa && declaration.role == Role::Kernel {
            writeln!(self.text, "\t.section .rodata,\"a\",@progbits\n\t.p2align 6\n\t.amdhsa_kernel {name}")?;
            for field in descriptor::fields(chip, self.module, declaration, resources) {
                writeln!(self.text, "\t\t.amdhsa_{} {}", field.name, field.value)?;
            }
            self.text.push_str("\t.end_amdhsa_kernel\n");
        }
        Ok(())
    }

    fn variable(&mut self, item: &Item<'_>, section: Section<'_>, size: u64, initializer: &Initializer) -> fmt::Result {
        let (flags, kind) =
            (if section.is_writable { "aw" } else { "a" }, if section.is_empty() { "nobits" } else { "progbits" });
        let quote = if section.name.starts_with('.') { "" } else { "\"" };
        writeln!(self.text, "\t.section {quote}{}{quote},\"{flags}\",@{kind}", section.name)?;
        self.label(item, "object")?;
        let mut position = 0;
        for relocation in &initializer.relocations {
            self.bytes(initializer, position..relocation.offset)?;
            let name = Name(&self.module.globals[relocation.symbol.0 as usize].name);
            writeln!(
                self.text,
                "\t.{} {name}{:+}",
                if relocation.size == 8 { "quad" } else { "long" },
                relocation.addend
            )?;
            position = relocation.offset + u64::from(relocation.size);
        }
        self.bytes(initializer, position..size)?;
        writeln!(self.text, "\t.size {}, {size}", Name(&item.global.name))
    }

    fn bytes(&mut self, initializer: &Initializer, range: std::ops::Range<u64>) -> fmt::Result {
        let known = |position: u64| position.min(initializer.bytes.len() as u64) as usize;
        let bytes = &initializer.bytes[known(range.start)..known(range.end)];
        for line in bytes.chunks(16) {
            write!(self.text, "\t.byte {}", line[0])?;
            line[1..].iter().try_for_each(|byte| write!(self.text, ", {byte}"))?;
            self.text.push('\n');
        }
        match range.end - range.start - bytes.len() as u64 {
            0 => Ok(()),
            zeros => writeln!(self.text, "\t.zero {zeros}"),
        }
    }
}
