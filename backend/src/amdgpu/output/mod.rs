//! Joins the functions' code and the module's variables into assembly text or an ELF object.
//!
//! Both forms are written from one list of [`Item`]s, and a kernel's descriptor and metadata from one list of fields.

mod arguments;
mod assembly;
mod descriptor;
mod document;
mod elf;
mod metadata;
mod resources;

pub(super) use assembly::write_name;
pub(super) use metadata::export_runtime_handles;
pub(super) use resources::Resources;
use tdl_runtime::Symbol;

use super::chip::{Chip, System};
use super::role::{Declaration, Role};
use super::space;
use crate::FileType;
use crate::error::{Error, Result};
use crate::ir::{Definition, Global, Initializer, Linkage, Module, Variable};

/// One function, finished.
pub(crate) struct Code {
    /// Its lines or its bytes.
    pub(super) body: Vec<u8>,
    pub(super) fixups: Vec<Fixup>,
    pub(super) resources: Resources,
}

/// A place in a section that the linker fills in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fixup {
    pub offset: u64,
    /// The ELF relocation type.
    pub kind: u32,
    pub symbol: Symbol,
    pub addend: i64,
}

/// A defined function or variable.
struct Item<'m> {
    symbol: Symbol,
    global: &'m Global,
    alignment: u32,
    contents: Contents<'m>,
}

enum Contents<'m> {
    Code(Declaration<'m>, Code),
    Data { section: Section<'m>, size: u64, initializer: &'m Initializer },
    Alias(Symbol, i64),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Section<'m> {
    name: &'m str,
    is_writable: bool,
}

impl Section<'_> {
    const READ_ONLY: Self = Self { name: ".rodata", is_writable: false };

    /// Whether it holds only zeros, which the file leaves out.
    fn is_empty(&self) -> bool {
        self.name == ".bss"
    }
}

/// The word that fills the room after the last function on GFX10, which fetches ahead: `s_code_end`.
const CODE_END: u32 = 0xbf9f_0000;
const CODE_END_WORDS: usize = 48;
/// The section of the variables through which one kernel enqueues another.
const RUNTIME_HANDLE_SECTION: &str = ".amdgpu.kernel.runtime.handle";
/// The most bytes of data in a module.
const DATA_LIMIT: u64 = 1 << 30;

/// Makes the output file.
pub(super) fn link(
    chip: &Chip,
    module: &Module,
    mut functions: Vec<(Symbol, Code)>,
    file_type: FileType,
) -> Result<Vec<u8>> {
    resources::add_callees(chip, module, &mut functions)?;
    let mut items = Vec::with_capacity(functions.len());
    for (symbol, code) in functions {
        let declaration = Declaration::new(&module.globals[symbol.0 as usize])?;
        let alignment = declaration.global.alignment.max(if declaration.role == Role::Callable { 4 } else { 256 });
        items.push(Item { symbol, global: declaration.global, alignment, contents: Contents::Code(declaration, code) });
    }
    let mut total = 0u64;
    for (index, global) in module.globals.iter().enumerate() {
        let contents = match &global.definition {
            Definition::Variable(variable) => data(module, global, variable)?,
            &Definition::Alias(target, offset) => Some(Contents::Alias(target, offset)),
            Definition::Function(_) => None,
        };
        if let Some(Contents::Data { section, size, .. }) = contents.as_ref() {
            total =
                total.saturating_add(if section.is_empty() { 0 } else { size.saturating_add(global.alignment.into()) });
            if total > DATA_LIMIT {
                return Err(Error::unsupported(global.location, "more than 1 GiB of initialised data"));
            }
        }
        items.extend(contents.map(|contents| Item {
            symbol: Symbol(index as u32),
            global,
            alignment: global.alignment,
            contents,
        }));
    }
    match file_type {
        FileType::Object if chip.system == System::Hsa => elf::write(chip, module, &items),
        FileType::Object => Err(Error::general("an object file needs the operating system `amdhsa`")),
        _ => assembly::write(chip, module, &items),
    }
}

fn data<'m>(module: &Module, global: &'m Global, variable: &'m Variable) -> Result<Option<Contents<'m>>> {
    let Some(initializer) = &variable.initializer else { return Ok(None) };
    let refuse = |what: &str| Err(Error::unsupported(global.location, format_args!("{what} (`{}`)", global.name)));
    if global.name.starts_with("llvm.global_") && global.name.ends_with("tors") && !initializer.relocations.is_empty() {
        return refuse("a list of constructors or destructors");
    }
    let is_in_memory = |address_space| !matches!(address_space, space::REGION | space::SHARED | space::PRIVATE);
    match (
        global.is_reserved() || global.section.as_deref() == Some("llvm.metadata"),
        is_in_memory(global.address_space),
    ) {
        (true, _) => return Ok(None),
        (_, false) if initializer.is_undefined => return Ok(None),
        (_, false) => return refuse("an initialiser in this address space"),
        _ => {}
    }
    for relocation in &initializer.relocations {
        let address_spaces = [module.globals[relocation.symbol.0 as usize].address_space, relocation.address_space];
        if !address_spaces.into_iter().all(is_in_memory) || !matches!(relocation.size, 4 | 8) {
            return refuse("an initialiser that holds such an address");
        }
    }
    let is_constant = variable.is_constant && !variable.is_externally_initialized;
    let name = match (global.section.as_deref(), is_constant, initializer.relocations.is_empty()) {
        (Some(RUNTIME_HANDLE_SECTION), ..) => RUNTIME_HANDLE_SECTION,
        (Some(name), ..)
            if name.starts_with('.') || name.contains(['"', '\\']) || !name.chars().all(|it| it.is_ascii_graphic()) =>
        {
            return refuse("this section");
        }
        (Some(name), ..) => name,
        (None, true, true) => Section::READ_ONLY.name,
        (None, true, false) => ".data.rel.ro",
        (None, false, true) if initializer.bytes.is_empty() => ".bss",
        (None, false, _) => ".data",
    };
    let section = Section { name, is_writable: name != Section::READ_ONLY.name };
    Ok(Some(Contents::Data { section, size: module.layout.size(&variable.ty), initializer }))
}

/// Whether only this file can refer to a global.
pub(super) fn is_local(global: &Global) -> bool {
    matches!(global.linkage, Linkage::Private | Linkage::Internal)
}

fn is_weak(global: &Global) -> bool {
    matches!(global.linkage, Linkage::LinkOnce | Linkage::Weak | Linkage::Common | Linkage::ExternalWeak)
}

/// The kernels among the items.
fn kernels<'a, 'm>(items: &'a [Item<'m>]) -> impl Iterator<Item = (Declaration<'m>, &'a Resources)> {
    items.iter().filter_map(|item| match &item.contents {
        Contents::Code(declaration, code) if declaration.role == Role::Kernel => Some((*declaration, &code.resources)),
        _ => None,
    })
}
