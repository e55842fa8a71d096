//! OpenCL's `printf`: a call reserves a record in the printf buffer with `__printf_alloc`, and stores the number of its format
//! and then its arguments there. The runtime finds the formats in the metadata: `amdhsa.printf` in LLVM's AMDGPU usage guide.
//!
//! Clang lowers its calls itself, and lists their formats in `!llvm.printf.fmts`. Calls that remain are numbered after those.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tdl_runtime::{Condition, MemoryAccess, Operand, Operation, Symbol, ValueType};

use super::{Site, abi, space};
use crate::error::{Location, Result};
use crate::float;
use crate::ir::{
    Builder, Definition, Function, Global, InstructionId, Kind, Metadata, MetadataNode, Module, Outcome, Parameter,
    Prototype, Signature, Type, Value, part_of,
};
use crate::parse::Input;

/// The named metadata that lists the formats.
pub(super) const FORMATS: &str = "llvm.printf.fmts";
const ALLOCATOR: &str = "__printf_alloc";
const BUFFER_POINTER: ValueType = ValueType::pointer(space::GLOBAL, 64);

/// How one argument goes into the record.
enum Field {
    /// As it is.
    Unchanged,
    /// With each element extended to 32 bits by this operation.
    Extended(Operation),
    /// A `double` that a `float` holds exactly.
    Narrowed,
    /// The characters of a string, padded with at least one zero to whole dwords.
    Text(Vec<u8>),
}

struct Record {
    format_id: u32,
    /// Each with its size in bytes.
    fields: Vec<(Field, u64)>,
}

/// The calls of a module, by their location.
pub(super) struct PrintfCalls {
    allocator: Symbol,
    records: FxHashMap<u32, Record>,
}

/// Numbers the calls to `printf` that have a constant format, adds their formats to the module, and declares the allocator.
pub(super) fn collect_calls(input: &mut Input<'_>) -> Result<Option<PrintfCalls>> {
    let Some(printf) = find_printf(&input.module) else { return Ok(None) };
    let mut formats = input.module.named_metadata.get(FORMATS).map_or(Vec::new(), |list| list.operands.clone());
    let mut records = FxHashMap::default();
    for body in &input.bodies {
        let attributes = &input.module.globals[body.symbol.0 as usize].attributes;
        if attributes.get("no-builtins").or(attributes.get("no-builtin-printf")).is_some() {
            continue;
        }
        let function = input.function(body)?;
        let is_printf =
            |&id: &InstructionId| function[id].kind == Kind::Call && function.inputs(id)[0] == printf.into();
        for id in function.instructions().filter(is_printf) {
            let Some((record, text)) = plan_record(&input.module, &function, id, formats.len() as u32 + 1) else {
                continue;
            };
            let location = function[id].location;
            formats.push(Metadata::Node(Arc::new(MetadataNode { location, operands: vec![Metadata::String(text)] })));
            records.insert(location.0, record);
        }
    }
    if records.is_empty() {
        return Ok(None);
    }
    let (module, location) = (&mut input.module, Location::default());
    module.named_metadata.insert(FORMATS.into(), Arc::new(MetadataNode { location, operands: formats }));
    let index = module.globals.iter().position(|global| global.name == ALLOCATOR).unwrap_or_else(|| {
        let prototype = Prototype { signature: make_allocator_signature(), is_kernel: false, is_defined: false };
        module.globals.push(Global::new(ALLOCATOR.into(), location, Definition::Function(prototype)));
        module.globals.len() - 1
    });
    Ok(Some(PrintfCalls { allocator: Symbol(index as u32), records }))
}

/// The declaration of `printf`. OpenMP has its own implementation.
fn find_printf(module: &Module) -> Option<Symbol> {
    let index = module.globals.iter().position(|global| global.name == "printf")?;
    let Prototype { signature, is_defined, .. } = module.globals[index].prototype()?;
    let is_standard = signature.fixed_count == Some(1) && signature.result.ty.value() == Some(ValueType::I32);
    (is_standard && !is_defined && module.get_flag("openmp").is_none()).then_some(Symbol(index as u32))
}

fn make_allocator_signature() -> Signature {
    let [result, size] = [BUFFER_POINTER, ValueType::I32].map(|ty| Parameter::new(Type::Value(ty)));
    Signature { convention: String::new(), result, parameters: vec![size], fixed_count: None }
}

/// The record of the call `id`, and its entry in the metadata. `None` leaves an ordinary call.
fn plan_record(module: &Module, function: &Function, id: InstructionId, format_id: u32) -> Option<(Record, String)> {
    let (signature, mut arguments) = (function.signature(id), function.input_values(id));
    let has_scalar_arguments = signature.parameters.iter().all(|it| it.ty.value().is_some() && it.by_value.is_none());
    if !has_scalar_arguments || signature.result.ty.value() != Some(ValueType::I32) {
        return None;
    }
    let format = String::from_utf8(find_constant_string(module, function, arguments.next()?)?.into()).ok()?;
    let plan_field = |(value, conversion): (Value, char)| {
        let ty = function[value].ty;
        let size_of = |ty| module.layout.size(&Type::Value(ty));
        match conversion {
            's' if ty.is_pointer() && !ty.is_vector() => {
                let mut bytes = find_constant_string(module, function, value).unwrap_or(b"???").to_vec();
                let size = (bytes.len() + 1).next_multiple_of(4);
                bytes.resize(size, 0);
                (Field::Text(bytes), size as u64)
            }
            'f' if ty == ValueType::F64 && is_exact_float(function, value) => (Field::Narrowed, 4),
            _ if size_of(ty).is_multiple_of(4) => (Field::Unchanged, size_of(ty)),
            _ if ty.is_float() => (Field::Extended(Operation::FP_EXTEND), size_of(ty.with_element(ValueType::F32))),
            'o' | 'u' | 'x' | 'X' => (Field::Extended(Operation::ZEXT), size_of(ty.with_element(ValueType::I32))),
            _ => (Field::Extended(Operation::SEXT), size_of(ty.with_element(ValueType::I32))),
        }
    };
    let fields: Vec<_> = arguments.zip(list_conversions(&format)).map(plan_field).collect();
    let sizes: String = fields.iter().map(|(_, size)| size.to_string() + ":").collect();
    let mut text = format!("{format_id}:{}:{sizes}", fields.len());
    for character in format.chars() {
        match "\x07\x08\x0c\n\r\x0b:".find(character) {
            Some(index) => text.push_str(["\\a", "\\b", "\\f", "\\n", "\\r", "\\v", "\\72"][index]),
            None => text.push(character),
        }
    }
    Some((Record { format_id, fields }, text))
}

/// The conversion specifier of each directive in `format` that takes an argument.
fn list_conversions(format: &str) -> impl Iterator<Item = char> {
    let mut characters = format.chars();
    let conversions = std::iter::from_fn(move || {
        characters.find(|&character| character == '%')?;
        characters.find(|&character| "%aAcdeEfFgGiopsuxX".contains(character))
    });
    conversions.filter(|&conversion| conversion != '%')
}

fn is_exact_float(function: &Function, value: Value) -> bool {
    match function.constant_bits(value) {
        Some(bits) => float::exact(f64::from_bits(bits as u64), ValueType::F32).is_some(),
        None => function
            .produced_by(value, Operation::FP_EXTEND)
            .is_some_and(|id| function[function.input(id, 0)].ty == ValueType::F32),
    }
}

/// The bytes before the first zero at `pointer`, if that is a constant address in a constant variable.
fn find_constant_string<'m>(module: &'m Module, function: &Function, mut pointer: Value) -> Option<&'m [u8]> {
    let mut offset = 0i64;
    let symbol = loop {
        let (operation, id) = function.producer(pointer)?;
        match (operation, function.inputs(id)) {
            (Operation::GLOBAL_ADDRESS, &[Operand::Symbol(symbol, addend)]) => {
                offset = offset.checked_add(addend)?;
                break symbol;
            }
            (Operation::ADD, _) => offset = offset.checked_add(function.integer(function.input(id, 1))?)?,
            (Operation::ADDRESS_SPACE_CAST | Operation::BITCAST, _) => {}
            _ => return None,
        }
        // A definition precedes its uses, except in unreachable code.
        pointer = Some(function.input(id, 0)).filter(|input| input.index() < pointer.index())?;
    };
    let Definition::Variable(variable) = &module.global(symbol)?.definition else { return None };
    let initializer =
        variable.initializer.as_ref().filter(|_| variable.is_constant && !variable.is_externally_initialized)?;
    let bytes = initializer.bytes.get(usize::try_from(offset).ok()?..).unwrap_or_default();
    bytes.split(|&byte| byte == 0).next()
}

impl PrintfCalls {
    /// Lowers the call `id`, if it is one of these. Its result is 0, or -1 if the buffer is full.
    pub fn lower(&self, site: Site<'_>, builder: &mut Builder<'_>, id: InstructionId) -> Result<Outcome> {
        let Some(record) = self.records.get(&builder[id].location.0) else { return Ok(Outcome::Keep) };
        let size =
            builder.constant(ValueType::I32, record.fields.iter().map(|field| u128::from(field.1)).sum::<u128>() + 4);
        let (result, location) = (builder.new_value(BUFFER_POINTER), builder.location);
        let allocation = builder.create(Kind::Call, 1, &[result.into(), self.allocator.into(), size.into()], location);
        builder.set_signature(allocation, make_allocator_signature());
        abi::call(site, builder, allocation)?;
        let (buffer, [store_block, join_block]) = (builder.resolve(result), [(); 2].map(|()| builder.new_block()));
        let is_full = builder.compare_constant(Condition::Eq, buffer, 0);
        let status = builder.resize(Operation::SEXT, is_full, ValueType::I32);
        builder.branch(is_full, join_block, store_block);
        builder.start_block(store_block);
        let store = |builder: &mut Builder<'_>, offset: u64, value: Value| {
            let record_access = MemoryAccess { address_space: space::GLOBAL, alignment: 4, ..MemoryAccess::default() };
            let (address, access) = (builder.offset(buffer, offset), part_of(record_access, offset, builder[value].ty));
            builder.store(value, address, access);
        };
        let (format_id, mut offset) = (builder.constant(ValueType::I32, record.format_id.into()), 4);
        store(builder, 0, format_id);
        for (index, (field, size)) in record.fields.iter().enumerate() {
            let argument = builder.input(id, index + 2);
            let ty = builder[argument].ty;
            let values = match *field {
                Field::Unchanged => vec![argument],
                Field::Narrowed => vec![builder.operation(Operation::FP_ROUND, ValueType::F32, &[argument])],
                Field::Extended(operation) => {
                    let element = if ty.is_float() { ValueType::F32 } else { ValueType::I32 };
                    vec![builder.operation(operation, ty.with_element(element), &[argument])]
                }
                Field::Text(ref bytes) => {
                    let dwords = bytes.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword));
                    dwords.map(|dword| builder.constant(ValueType::I32, dword.into())).collect()
                }
            };
            (offset..).step_by(4).zip(values).for_each(|(offset, value)| store(builder, offset, value));
            offset += size;
        }
        builder.jump(join_block);
        builder.start_block(join_block);
        let call_result = builder.result(id);
        builder.replace(call_result, status);
        Ok(Outcome::Remove)
    }
}
