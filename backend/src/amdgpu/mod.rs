//! The AMDGPU target, GFX6 to GFX10: its ABI, divergent control flow, wait states and file format.
//!
//! Before selection, `abi`, `intrinsics`, `images` and `buffers` lower what depends on the calling convention or on the shape of
//! an intrinsic, `addresses` gives variables their places, and `prepare` assigns banks and merges accesses. After it, `place`
//! puts each operand where its instruction can read it and lowers branches to changes of EXEC, the allocator runs, `finish` adds the
//! frame, the memory model's waits, the counters' waits and the wait states, and `output` writes the file.

mod abi;
mod addresses;
mod assembly;
mod atomics;
mod attributes;
mod buffers;
mod chip;
mod code_object;
mod constants;
mod denormals;
mod finish;
mod images;
mod inputs;
mod intrinsics;
mod kernel_arguments;
mod listing;
mod masks;
mod merge;
mod notes;
mod output;
mod place;
mod prepare;
mod printf;
mod properties;
mod registers;
mod resource_access;
mod role;
mod shapes;
mod traps;
mod variadic;
mod words;

use std::sync::OnceLock;

use tdl_defs::amdgpu::{TARGET, classes, operations};
use tdl_runtime::{MemoryAccess, Opcode, Operation, RegisterClass, Subtarget, Symbol, Target, ValueType};

use self::addresses::SharedLayout;
use self::chip::{Chip, System};
use self::code_object::CodeObjectVersion;
use self::printf::PrintfCalls;
use self::role::Declaration;
use self::shapes::{Shape, Shapes};
use crate::allocation::Bank;
use crate::error::Result;
use crate::ir::{Builder, Function, InstructionId, Kind, Layout, Module, Outcome, Value};
use crate::machine::{Emitter, Machine};
use crate::parse::Input;
use crate::{FileType, Options};

/// LLVM's address spaces.
mod space {
    pub const FLAT: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const REGION: u32 = 2;
    pub const SHARED: u32 = 3;
    pub const CONSTANT: u32 = 4;
    pub const PRIVATE: u32 = 5;
    pub const SHORT_CONSTANT: u32 = 6;
    /// A buffer's resource with an offset, the resource alone, and one with an index and an offset.
    pub const BUFFER: u32 = 7;
    pub const RESOURCE: u32 = 8;
    pub const STRIDED_BUFFER: u32 = 9;
}

pub(crate) struct Amdgpu {
    chip: Chip,
    shapes: Shapes,
    file_type: FileType,
    /// Whether to check each register allocation.
    verifies: bool,
    /// Whether it runs one pass on machine IR text, whose constants and copies must then be instructions.
    runs_one_pass: bool,
    /// Set if the module has calls to OpenCL's `printf`.
    printf_calls: OnceLock<PrintfCalls>,
    /// The layout of all LDS variables, once a function has needed it.
    module_shared_layout: OnceLock<Result<SharedLayout>>,
}

impl Amdgpu {
    pub fn new(options: &Options, triple: &str) -> Result<Self> {
        let chip = Chip::new(triple, &options.processor, &options.features)?;
        Ok(Self {
            shapes: Shapes::new(&chip),
            chip,
            file_type: options.file_type,
            verifies: options.verify,
            runs_one_pass: options.run_pass.is_some(),
            printf_calls: OnceLock::new(),
            module_shared_layout: OnceLock::new(),
        })
    }

    fn site<'a>(&'a self, module: &'a Module, function: &Function) -> Result<Site<'a>> {
        Ok(Site {
            chip: &self.chip,
            module,
            module_shared_layout: &self.module_shared_layout,
            declaration: Declaration::new(&module.globals[function.symbol.0 as usize])?,
        })
    }

    #[inline]
    fn shape(&self, opcode: Opcode) -> &Shape {
        self.shapes.get(&self.chip, opcode)
    }
}

impl Machine for Amdgpu {
    fn target(&self) -> &'static Target<'static> {
        &TARGET
    }

    fn subtarget(&self) -> &Subtarget {
        &self.chip.subtarget
    }

    fn layout(&self) -> Layout {
        let short = [space::REGION, space::SHARED, space::PRIVATE, space::SHORT_CONSTANT].map(|space| (space, 32));
        let buffers = [(space::BUFFER, 160), (space::RESOURCE, 128), (space::STRIDED_BUFFER, 192)];
        Layout {
            pointer_bits: 64,
            other_pointers: short.into_iter().chain(buffers).collect(),
            alignments: crate::ir::Alignments::new(8),
            variadic_alignment: Some(variadic::ALIGNMENT),
            generic_space: space::FLAT,
            stack_space: space::PRIVATE,
            variable_space: space::FLAT,
        }
    }

    fn property_table(&self) -> crate::ir::PropertyTable {
        properties::PROPERTIES
    }

    fn register_class(&self, ty: ValueType, is_divergent: bool) -> Option<RegisterClass> {
        match ty.bits() {
            _ if ty.is_vector() => None,
            1 => Some(classes::SREG_1),
            16 | 32 | 64 => {
                registers::class(if is_divergent { Bank::Vector } else { Bank::Scalar }, self.chip.words(ty))
            }
            _ => None,
        }
    }

    fn is_aligned(&self, access: &MemoryAccess) -> bool {
        let is_strict = matches!(access.address_space, space::FLAT | space::SHARED);
        access.alignment >= access.memory_type.bits().div_ceil(8).min(if is_strict { 8 } else { 4 })
    }

    fn prepare_module(&self, input: &mut Input<'_>) -> Result<()> {
        CodeObjectVersion::parse(&input.module)?;
        for global in &input.module.globals {
            match global.prototype() {
                Some(prototype) => attributes::check_function(&self.chip, global, prototype.is_defined)?,
                None => drop(addresses::get_absolute_address(global)?),
            }
        }
        output::export_runtime_handles(&mut input.module);
        if self.chip.system == System::Hsa
            && let Some(calls) = printf::collect_calls(input)?
        {
            self.printf_calls.get_or_init(|| calls);
        }
        Ok(())
    }

    fn places_operands(&self) -> bool {
        !self.runs_one_pass
    }

    fn lower(&self, module: &Module, builder: &mut Builder<'_>, id: InstructionId) -> Result<Outcome> {
        let site = || self.site(module, builder);
        match builder[id].kind {
            Kind::Arguments => abi::arguments(site()?, builder, id),
            Kind::Call => {
                let site = site()?;
                match self.printf_calls.get().map(|calls| calls.lower(site, builder, id)).transpose()? {
                    Some(Outcome::Remove) => Ok(Outcome::Remove),
                    _ => abi::call(site, builder, id),
                }
            }
            Kind::Generic(operation @ (Operation::TRAP | operations::INT_UBSANTRAP | operations::INT_DEBUGTRAP)) => {
                traps::lower(site()?, builder, operation)
            }
            Kind::Generic(Operation::FCANONICALIZE) => Ok(denormals::lower_canonicalize(site()?, builder, id)),
            Kind::Generic(Operation::FMINNUM | Operation::FMAXNUM | Operation::FMINIMUM | Operation::FMAXIMUM) => {
                Ok(denormals::lower_min_max(site()?, builder, id))
            }
            Kind::Generic(Operation::FREM) => Ok(denormals::flush_operands(site()?, builder, id)),
            Kind::Generic(Operation::ATOMIC_OR | Operation::ATOMIC_XOR | Operation::ATOMIC_SUB) => {
                atomics::rewrite_identity_update(builder, id);
                Ok(Outcome::Keep)
            }
            Kind::Return => abi::give_back(site()?, builder, id),
            Kind::Generic(operations::INT_VA_START) => variadic::start(site()?, builder, id),
            Kind::InlineAssembly => assembly::lower(builder, id),
            Kind::DynamicAlloca => {
                Err(builder.unsupported("an `alloca` whose size or count is known only at run time"))
            }
            Kind::Generic(operation) if operation.generic_name().is_none() => {
                intrinsics::lower(site()?, builder, id, operation)
            }
            Kind::Generic(operation) => Ok(addresses::lower_access(module, builder, id, operation)),
            _ => Ok(Outcome::Keep),
        }
    }

    fn allows_native_atomic(&self, _module: &Module, function: &Function, id: InstructionId) -> bool {
        atomics::allows_native_instruction(function, id)
    }

    fn build_stack_address_test(
        &self,
        module: &Module,
        builder: &mut Builder<'_>,
        id: InstructionId,
    ) -> Result<Option<Value>> {
        atomics::build_private_test(self.site(module, builder)?, builder, id)
    }

    fn legalize(&self, module: &Module, builder: &mut Builder<'_>, id: InstructionId) -> Result<Outcome> {
        if builder[id].kind != Operation::ADDRESS_SPACE_CAST.into() {
            return Ok(Outcome::Keep);
        }
        addresses::cast(self.site(module, builder)?, builder, id)
    }

    fn before_selection(&self, module: &Module, function: &mut Function) -> Result<()> {
        prepare::run(self, self.site(module, function)?, function)
    }

    fn after_selection(&self, _module: &Module, function: &mut Function) -> Result<()> {
        if self.places_operands() {
            prepare::name_zero_addresses(self, function);
        }
        prepare::limit_shared_memory(self, function)
    }
}

impl Emitter for Amdgpu {
    type Code = output::Code;

    fn emit(&self, module: &Module, function: Function) -> Result<Self::Code> {
        let site = self.site(module, &function)?;
        finish::finish(self, site, &function, place::place(self, site.declaration, &function)?)
    }

    fn link(&self, module: &Module, functions: Vec<(Symbol, Self::Code)>) -> Result<Vec<u8>> {
        output::link(&self.chip, module, functions, self.file_type)
    }
}

/// The function that is being compiled, and what for.
#[derive(Clone, Copy)]
struct Site<'a> {
    chip: &'a Chip,
    module: &'a Module,
    module_shared_layout: &'a OnceLock<Result<SharedLayout>>,
    declaration: Declaration<'a>,
}

impl Site<'_> {
    /// The version whose conventions the code follows. Outside HSA the module flag has no effect.
    fn get_code_object_version(self) -> CodeObjectVersion {
        if self.chip.system == System::Hsa { CodeObjectVersion::of(self.module) } else { CodeObjectVersion::default() }
    }
}
