//! The NVPTX target: what PTX needs beside its description, which is the ABI, the memory model and the file format.
//!
//! PTX has as many registers as a function declares, so the selected code is printed as it is.

mod abi;
mod assembly;
mod atomics;
mod body;
mod denormals;
mod file;
mod memory;
mod names;
mod properties;
mod reflect;
mod signs;
mod slots;
mod templates;
mod tuning;
mod uses;
mod variables;

use std::sync::{Mutex, OnceLock};

use tdl_defs::nvptx::{TARGET, classes, operations};
use tdl_runtime::{Operation, RegisterClass, Subtarget, Symbol, Target, TypeKind, ValueType};

use self::abi::Abi;
use self::body::Body;
use self::names::Names;
use crate::error::{Error, Result};
use crate::ir::{Builder, Flags, Function, InstructionId, Kind, Layout, Module, Outcome, Value};
use crate::machine::{Emitter, Machine};
use crate::options::{FileType, Options};

// LLVM's numbers for PTX's state spaces.
const GENERIC: u32 = 0;
const GLOBAL: u32 = 1;
const SHARED: u32 = 3;
const CONSTANT: u32 = 4;
const LOCAL: u32 = 5;
const CLUSTER_SHARED: u32 = 7;
const PARAMETER: u32 = 101;

/// The state space in which variables of an address space are declared.
fn space_name(space: u32) -> Option<&'static str> {
    match space {
        GLOBAL => Some("global"),
        SHARED => Some("shared"),
        CONSTANT => Some("const"),
        LOCAL => Some("local"),
        _ => None,
    }
}

const DEFAULT_PROCESSOR: &str = "sm_30";

/// One processor and one version of PTX, for the compilation of one module.
pub(crate) struct Nvptx {
    processor: String,
    /// The version of PTX, times ten.
    version: u32,
    subtarget: Subtarget,
    layout: Layout,
    /// Under OpenCL, a kernel's generic pointers need not point at global memory.
    is_cuda: bool,
    names: OnceLock<Names>,
    /// The templates that no thread is printing with.
    templates: Mutex<Vec<templates::Templates>>,
}

impl Nvptx {
    /// The target for a triple that starts with `nvptx` or `nvptx64`.
    pub(crate) fn new(options: &Options, triple: &str) -> Result<Self> {
        if options.file_type == FileType::Object {
            return Err(Error::general("PTX has no object file: assemble its text with ptxas"));
        }
        let processor = if options.processor.is_empty() { DEFAULT_PROCESSOR } else { &options.processor };
        let settle =
            |features| TARGET.subtarget(processor, features).map_err(|error| Error::general(error.to_string()));
        let subtarget = settle(&options.features)?;
        let newest = |subtarget: &Subtarget, prefix: &str| {
            let features = TARGET.features().filter(|feature| subtarget.has(feature.0));
            features.filter_map(|feature| feature.1.strip_prefix(prefix)?.parse::<u32>().ok()).max().unwrap_or(0)
        };
        let (plain, version) = (settle("")?, newest(&subtarget, "ptx"));
        if version < newest(&plain, "ptx") || newest(&subtarget, "sm_") != newest(&plain, "sm_") {
            return Err(Error::general(format!(
                "the features `{}` contradict the processor `{processor}`",
                options.features
            )));
        }
        let is_wide = triple.starts_with("nvptx64");
        let short_spaces: &[u32] =
            if is_wide && options.short_pointers { &[SHARED, CONSTANT, LOCAL, CLUSTER_SHARED] } else { &[] };
        let layout = Layout {
            pointer_bits: if is_wide { 64 } else { 32 },
            other_pointers: short_spaces.iter().map(|&space| (space, 32)).collect(),
            alignments: crate::ir::Alignments::new(16),
            variadic_alignment: None,
            generic_space: GENERIC,
            stack_space: LOCAL,
            variable_space: GLOBAL,
        };
        let is_cuda = !triple.split('-').any(|part| part == "nvcl");
        Ok(Self {
            processor: processor.into(),
            version,
            subtarget,
            layout,
            is_cuda,
            names: OnceLock::new(),
            templates: Mutex::default(),
        })
    }

    fn names(&self, module: &Module) -> &Names {
        self.names.get_or_init(|| Names::new(module))
    }

    /// Lowers the intrinsics that stand for no instruction.
    fn lower_intrinsic(&self, mut abi: Abi<'_, '_>, id: InstructionId, operation: Operation) -> Result<Outcome> {
        if let Some(scope) = atomics::get_float_addition_scope(operation) {
            atomics::upgrade_float_addition(abi.builder, id, scope)?;
            return Ok(memory::order(&self.subtarget, abi.builder, id, Operation::ATOMIC_FADD));
        }
        let name = TARGET.operation_name(operation);
        match operation {
            operations::INT_VA_START => abi.start_variable_arguments(id),
            _ if name.starts_with("llvm.nvvm.ldg.") || name.starts_with("llvm.nvvm.ldu.") => {
                memory::load_invariant(abi.module, abi.builder, id)
            }
            _ if name.starts_with("llvm.nvvm.ptr.") => memory::cast(abi.builder, id),
            _ => Ok(Outcome::Keep),
        }
    }
}

/// PTX only approximates these functions, which the operation or its function must allow.
fn demand_approximation(
    module: &Module,
    builder: &mut Builder<'_>,
    id: InstructionId,
    operation: Operation,
) -> Result<Outcome> {
    if module.globals[builder.symbol.0 as usize].attributes.get("unsafe-fp-math") == Some("true") {
        builder[id].flags.0 |= Flags::APPROXIMATE.0;
    }
    if !builder[id].flags.contains(Flags::APPROXIMATE) {
        let name = TARGET.operation_name(operation).trim_start_matches('f');
        return Err(builder.unsupported(format_args!("`llvm.{name}` without `afn`")));
    }
    Ok(Outcome::Keep)
}

impl Machine for Nvptx {
    fn target(&self) -> &'static Target<'static> {
        &TARGET
    }

    fn subtarget(&self) -> &Subtarget {
        &self.subtarget
    }

    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn supports_pointer_width(&self, space: u32, bits: u32) -> bool {
        bits == 32 && matches!(space, SHARED | CONSTANT | LOCAL | CLUSTER_SHARED)
    }

    fn property_table(&self) -> crate::ir::PropertyTable {
        properties::PROPERTIES
    }

    fn register_class(&self, ty: ValueType, _is_divergent: bool) -> Option<RegisterClass> {
        match (ty.bits(), ty.is_vector()) {
            (32, true) if ty.is_float() && ty.lanes() == 2 => Some(classes::REG32),
            (_, true) => None,
            (1, _) => Some(classes::REG1),
            (16, _) => Some(classes::REG16),
            (32, _) => Some(classes::REG32),
            (64, _) => Some(classes::REG64),
            _ => (ty.kind() == TypeKind::Opaque).then_some(classes::REG128),
        }
    }

    fn before_lowering(&self, module: &Module, function: &mut Function) -> Result<()> {
        reflect::settle(&self.processor, module, function)?;
        denormals::apply_modes(&self.subtarget, module, function)
    }

    fn lower(&self, module: &Module, builder: &mut Builder<'_>, id: InstructionId) -> Result<Outcome> {
        let kind = builder[id].kind;
        let mut abi = Abi { machine: self, module, builder };
        match kind {
            Kind::Generic(operation) if operation.generic_name().is_none() => self.lower_intrinsic(abi, id, operation),
            Kind::Generic(operation @ (Operation::FSIN | Operation::FCOS | Operation::FLOG2)) => {
                demand_approximation(module, builder, id, operation)
            }
            Kind::Generic(Operation::ADDRESS_SPACE_CAST) => Ok(memory::cast_through_generic(module, builder, id)),
            Kind::Generic(operation) => Ok(memory::order(&self.subtarget, builder, id, operation)),
            Kind::Arguments => abi.arguments(id),
            Kind::Return => abi.leave(id),
            Kind::Call => abi.call(id),
            Kind::InlineAssembly => assembly::lower(&self.subtarget, builder, id),
            Kind::DynamicAlloca => Ok(memory::allocate(module, builder, id)),
            _ => Ok(Outcome::Keep),
        }
    }

    fn allows_native_atomic(&self, module: &Module, function: &Function, id: InstructionId) -> bool {
        atomics::allows_native(module, function, id)
    }

    fn build_target_atomic(&self, module: &Module, builder: &mut Builder<'_>, id: InstructionId) -> Option<Value> {
        atomics::build_flushing_addition(module, builder, id)
    }

    fn flush_atomic_operand(&self, module: &Module, builder: &mut Builder<'_>, operand: Value) -> Value {
        atomics::flush_operand(module, builder, operand)
    }

    fn build_stack_address_test(
        &self,
        _module: &Module,
        builder: &mut Builder<'_>,
        id: InstructionId,
    ) -> Result<Option<Value>> {
        Ok(atomics::build_local_address_test(builder, id))
    }

    fn legalize(&self, _module: &Module, builder: &mut Builder<'_>, id: InstructionId) -> Result<Outcome> {
        Ok(match builder[id].kind {
            Kind::Generic(operation @ (Operation::LOAD | Operation::STORE)) => {
                memory::move_vector(builder, id, operation == Operation::STORE)
            }
            _ => Outcome::Keep,
        })
    }

    fn before_selection(&self, module: &Module, function: &mut Function) -> Result<()> {
        signs::preserve_nan_payloads(function)?;
        memory::name_addresses(self.names(module), module, function)
    }
}

impl Emitter for Nvptx {
    type Code = Body;

    fn emit(&self, module: &Module, function: Function) -> Result<Body> {
        Body::new(self, module, function)
    }

    fn link(&self, module: &Module, functions: Vec<(Symbol, Body)>) -> Result<Vec<u8>> {
        self.write_file(module, &functions)
    }
}
