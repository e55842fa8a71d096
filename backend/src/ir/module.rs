//! What a program has outside its function bodies: variables, prototypes and their attributes.

use tdl_runtime::{Extension, Symbol};

use super::{Attributes, DenormalModes, Layout, MetadataMap, ModuleFlag, Type};
use crate::error::Location;

/// A program without its function bodies.
#[derive(Debug)]
pub struct Module {
    /// The target's sizes and address spaces.
    pub layout: Layout,
    /// Variables, functions and aliases in the input's order. A [`Symbol`] is a position here.
    /// Declarations of intrinsics and lists such as `@llvm.used` are among them; see [`Global::is_reserved`].
    pub globals: Vec<Global>,
    /// The lines of `module asm`.
    pub assembly: Vec<String>,
    /// The honoured entries of `!llvm.module.flags`.
    pub flags: Vec<ModuleFlag>,
    /// The honoured named metadata, other than the module flags and `!nvvm.annotations`.
    pub named_metadata: MetadataMap,
}

impl Module {
    /// The module flag called `name`.
    pub fn get_flag(&self, name: &str) -> Option<&ModuleFlag> {
        self.flags.iter().find(|flag| flag.name == name)
    }

    /// The global that a symbol names; `None` for a function's [own symbol](super::Function::add_symbol).
    #[inline]
    pub fn global(&self, symbol: Symbol) -> Option<&Global> {
        self.globals.get(symbol.0 as usize)
    }
}

/// Something with a name and an address.
#[derive(Debug)]
pub struct Global {
    /// The name without `@`, unescaped. An unnamed global is called `__unnamed_N`.
    pub name: String,
    /// Where it is declared.
    pub location: Location,
    /// Who else may refer to it or define it.
    pub linkage: Linkage,
    /// Whether other shared objects see it.
    pub visibility: Visibility,
    /// The space that it lives in; see [`Layout::variable_space`].
    pub address_space: u32,
    /// Its alignment in bytes: the stated one, or else its type's.
    pub alignment: u32,
    /// The section that it asks for.
    pub section: Option<String>,
    /// Its attributes, and its entries in `!nvvm.annotations` (such as `maxntidx` = `256`).
    pub attributes: Attributes,
    /// Its honoured metadata attachments.
    pub metadata: MetadataMap,
    /// For a function, how it treats denormals.
    pub denormal_modes: DenormalModes,
    /// What it is.
    pub definition: Definition,
}

impl Global {
    /// An external global in address space zero, without attributes.
    pub fn new(name: String, location: Location, definition: Definition) -> Self {
        let (linkage, visibility, attributes, metadata, denormal_modes) = Default::default();
        Self {
            name,
            location,
            linkage,
            visibility,
            address_space: 0,
            alignment: 1,
            section: None,
            attributes,
            metadata,
            denormal_modes,
            definition,
        }
    }

    /// Whether it is one of LLVM's own (`llvm.*`), which never appear in the output.
    pub fn is_reserved(&self) -> bool {
        self.name.starts_with("llvm.")
    }

    /// Its prototype, if it is a function.
    pub fn prototype(&self) -> Option<&Prototype> {
        if let Definition::Function(prototype) = &self.definition { Some(prototype) } else { None }
    }
}

/// The kinds of global.
#[derive(Debug)]
pub enum Definition {
    /// Data.
    Variable(Variable),
    /// Code.
    Function(Prototype),
    /// Another name for a symbol's address plus an offset. A chain of aliases is short, and has an end.
    Alias(Symbol, i64),
}

/// LLVM's linkages; the `_odr` forms count as the plain ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    /// Visible everywhere.
    #[default]
    External,
    /// Local, and absent from the symbol table.
    Private,
    /// Local.
    Internal,
    /// Defined elsewhere; the parser drops the body or initialiser.
    AvailableExternally,
    /// Merged with others of its name, and dropped if unused.
    LinkOnce,
    /// Merged with others of its name.
    Weak,
    /// Weak, and filled with zeros.
    Common,
    /// An array that the linker joins with others of its name.
    Appending,
    /// A declaration that may stay undefined.
    ExternalWeak,
}

/// ELF's visibilities.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    /// Seen, and replaceable, by other shared objects.
    #[default]
    Default,
    /// Not seen by them.
    Hidden,
    /// Seen, but not replaceable.
    Protected,
}

/// A global variable.
#[derive(Debug)]
pub struct Variable {
    /// The type of its contents.
    pub ty: Type,
    /// Whether the program never writes it.
    pub is_constant: bool,
    /// Whether the host may change it before the program starts.
    pub is_externally_initialized: bool,
    /// Its first contents; `None` in a declaration.
    pub initializer: Option<Initializer>,
}

/// The first contents of a variable.
#[derive(Debug, Default)]
pub struct Initializer {
    /// Whether it is `undef` or `poison` as a whole.
    pub is_undefined: bool,
    /// Its bytes, up to the last that is not zero.
    pub bytes: Vec<u8>,
    /// The addresses in it, by rising offset. Their bytes are zero in `bytes`.
    pub relocations: Vec<Relocation>,
}

/// An address within an initialiser.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where it is stored.
    pub offset: u64,
    /// How many bytes it takes.
    pub size: u32,
    /// What it points at.
    pub symbol: Symbol,
    /// The distance from the symbol's start.
    pub addend: i64,
    /// The space of the stored pointer. If the symbol lives in another, the address is cast.
    pub address_space: u32,
}

/// A function as its callers see it.
#[derive(Debug)]
pub struct Prototype {
    /// How it is called.
    pub signature: Signature,
    /// Whether the host launches it: by its calling convention, or by `!nvvm.annotations`.
    pub is_kernel: bool,
    /// Whether the module has its body.
    pub is_defined: bool,
}

/// The types and attributes in a prototype or a call.
#[derive(Clone, Debug)]
pub struct Signature {
    /// The calling convention as written, such as `amdgpu_ps`; empty for the default.
    pub convention: String,
    /// The result, which may be `void`.
    pub result: Parameter,
    /// The parameters; in a call, the variable arguments too.
    pub parameters: Vec<Parameter>,
    /// For a variadic function, how many parameters precede the `...`.
    pub fixed_count: Option<usize>,
}

/// A parameter or a result.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Its name without `%`, in the definition of a kernel. Otherwise, or if it is numbered, the name is empty.
    pub name: String,
    /// Its type. An aggregate is passed as its [leaves](Layout::leaves), in order.
    pub ty: Type,
    /// `signext` or `zeroext`.
    pub extension: Extension,
    /// `byval(T)`: the pointer stands for a copy of a `T`.
    pub by_value: Option<Type>,
    /// `byref(T)`: the pointer addresses a `T` in the argument area.
    pub by_reference: Option<Type>,
    /// `align`: the alignment of what the pointer addresses.
    pub alignment: Option<u32>,
    /// `alignstack`: the alignment of the parameter itself.
    pub stack_alignment: Option<u32>,
    /// `inreg`.
    pub is_in_register: bool,
    /// `noalias`.
    pub is_unaliased: bool,
    /// `readonly` or `readnone`.
    pub is_read_only: bool,
    /// `writeonly`.
    pub is_write_only: bool,
    /// `"nvvm.grid_constant"`.
    pub is_grid_constant: bool,
}

impl Parameter {
    /// A parameter without attributes.
    pub fn new(ty: Type) -> Self {
        Self {
            name: String::new(),
            ty,
            extension: Extension::None,
            by_value: None,
            by_reference: None,
            alignment: None,
            stack_alignment: None,
            is_in_register: false,
            is_unaliased: false,
            is_read_only: false,
            is_write_only: false,
            is_grid_constant: false,
        }
    }
}
