//! Arguments, calls and returns: "Calling Conventions" and "Initial Kernel Execution State" in LLVM's AMDGPU usage guide.
//!
//! Values are cut into words, which the description's conventions place. A result of more words than fit in registers is
//! written through a hidden first argument, laid out as in memory.

use tdl_defs::amdgpu::{TARGET, conventions, features};
use tdl_runtime::convention::{Argument, Attributes, Location};
use tdl_runtime::{Extension, MemoryAccess, Operand, Operands, Operation, Register, ValueType};

use super::attributes::get_integer;
use super::chip::{Chip, System};
use super::code_object::CodeObjectVersion;
use super::inputs::{GROUP_IDS, Input};
use super::kernel_arguments::KernelArguments;
use super::notes::Note;
use super::role::{Role, Stage};
use super::words::{self, Packing};
use super::{Site, addresses, intrinsics, registers, space, variadic};
use crate::allocation::{Bank, Slice};
use crate::error::Result;
use crate::ir::{Builder, InstructionId, Kind, Outcome, Parameter, Signature, StackSlot, Value, Values, part_of};

pub(super) const PRIVATE_POINTER: ValueType = ValueType::pointer(space::PRIVATE, 32);
/// The most words that a call may pass.
const MOST_WORDS: usize = 1 << 14;
/// The most words of a callable function's result that come back in registers.
const MOST_RESULT_REGISTERS: usize = 32;

/// The registers for the words of a result; `None` if there are too many.
pub(super) fn result_registers(chip: &Chip, role: Role, types: impl Iterator<Item = ValueType>) -> Option<Vec<Slice>> {
    let convention = if role == Role::Callable { conventions::FUNCTION_RESULTS } else { conventions::SHADER_RESULTS };
    let mut assigner = TARGET.assigner(convention, &chip.subtarget);
    let place = |ty: ValueType| match assigner.assign(ty.without_pointers()).ok()?.location {
        Location::Register(register) => registers::slice(register),
        _ => None,
    };
    types.map(place).collect()
}

/// Where the arguments of one signature go.
pub(super) struct Placements {
    /// For each word or `byval` copy, in order.
    pub locations: Vec<Location>,
    /// Whether the first is the address of the result.
    has_result_address: bool,
    pub stack_size: u64,
}

impl Placements {
    pub fn registers(&self) -> impl Iterator<Item = Register> {
        self.locations
            .iter()
            .filter_map(|location| if let Location::Register(register) = *location { Some(register) } else { None })
    }
}

impl Site<'_> {
    fn packing(self, ty: ValueType) -> Packing {
        if ty.element_bits() == 16 { Packing::Dense } else { Packing::Spread }
    }

    fn leaves(self, parameter: &Parameter) -> impl Iterator<Item = ValueType> + use<> {
        self.module.layout.leaves(&parameter.ty).into_iter().map(|leaf| leaf.1)
    }

    fn word_count(self, parameter: &Parameter) -> usize {
        self.leaves(parameter).map(|ty| words::count(ty, self.packing(ty))).sum()
    }

    fn split(self, builder: &mut Builder<'_>, value: Value, parameter: &Parameter) -> Values {
        let ty = builder[value].ty;
        let extension = match parameter.extension {
            Extension::Sign => Operation::SEXT,
            _ if parameter.extension == Extension::Zero || ty.element_bits() == 1 => Operation::ZEXT,
            _ => Operation::ANYEXT,
        };
        words::split(builder, value, self.packing(ty), extension)
    }

    /// Replaces each of `results` by a value made of the next words.
    fn join_all(self, builder: &mut Builder<'_>, results: &[Value], mut words: &[Value]) {
        for &result in results {
            let ty = builder[result].ty;
            let (own, rest) = words.split_at(words::count(ty, self.packing(ty)));
            let value = words::join(builder, own, ty, self.packing(ty));
            builder.replace(result, value);
            words = rest;
        }
    }

    /// `None` if the convention has no place for them all.
    pub(super) fn placements(
        self,
        signature: &Signature,
        role: Role,
        skipped: impl Fn(usize) -> bool,
    ) -> Option<Placements> {
        let convention =
            if role == Role::Callable { conventions::FUNCTION_ARGUMENTS } else { conventions::SHADER_ARGUMENTS };
        let mut assigner = TARGET.assigner(convention, &self.chip.subtarget);
        if self.chip.system == System::Mesa && matches!(role, Role::Shader(stage) if stage != Stage::Compute) {
            // Mesa passes the address of its own buffers first.
            (0..2).for_each(|number| assigner.reserve(registers::single(Bank::Scalar, number)));
        }
        let has_result_address = role == Role::Callable && self.word_count(&signature.result) > MOST_RESULT_REGISTERS;
        let mut arguments = vec![Argument::from(ValueType::I32); has_result_address.into()];
        let fixed = &signature.parameters[..signature.fixed_count.unwrap_or(signature.parameters.len())];
        let list = signature.fixed_count.map(|_| variadic::list());
        for (_, parameter) in fixed.iter().chain(&list).enumerate().filter(|(position, _)| !skipped(*position)) {
            let attributes = if parameter.is_in_register { Attributes::IN_REGISTER } else { Attributes::NONE };
            let mut argument = Argument { value_type: ValueType::I32, attributes, copy: (0, 0) };
            if let Some(ty) = &parameter.by_value {
                let size = u32::try_from(self.module.layout.size(ty))
                    .ok()
                    .filter(|&size| u64::from(size) < self.chip.private_limit())?;
                let alignment = parameter.alignment.unwrap_or_else(|| self.module.layout.alignment(ty));
                (argument.attributes, argument.copy) =
                    (Attributes::BY_VALUE, (size, Some(alignment).filter(|&it| it <= 16)?));
            }
            let count = Some(self.word_count(parameter)).filter(|count| count + arguments.len() <= MOST_WORDS)?;
            arguments.extend(std::iter::repeat_n(argument, count));
        }
        let locations = arguments
            .into_iter()
            .map(|argument| Some(assigner.assign(argument).ok()?.location))
            .collect::<Option<_>>()?;
        Some(Placements { locations, has_result_address, stack_size: assigner.stack_size().into() })
    }
}

fn private_word(builder: &mut Builder<'_>, base: Value, offset: u64) -> (Value, MemoryAccess) {
    let access = MemoryAccess {
        memory_type: ValueType::I32,
        address_space: space::PRIVATE,
        alignment: 4,
        ..MemoryAccess::default()
    };
    (builder.offset(base, offset), access)
}

/// The address and the access of the leaf of type `ty` that lies `offset` bytes into a result in private memory at `base`.
fn address_result_leaf(builder: &mut Builder<'_>, base: Value, offset: u64, ty: ValueType) -> (Value, MemoryAccess) {
    let (address, access) = private_word(builder, base, offset);
    (address, part_of(access, offset, ty))
}

pub(super) fn arguments(site: Site<'_>, builder: &mut Builder<'_>, id: InstructionId) -> Result<Outcome> {
    let (declaration, results) = (site.declaration, builder.results(id).collect::<Values>());
    declaration.check(site.chip)?;
    addresses::place_variables(site, builder)?;
    if declaration.role == Role::Kernel {
        return load_kernel_arguments(site, builder, &results);
    }
    let parameters = &declaration.signature.parameters;
    let mut rest = &results[..];
    let leaves: Vec<_> = parameters
        .iter()
        .map(|parameter| rest.split_off(..parameter.ty.leaf_count() as usize).unwrap_or_default())
        .collect();
    let (skipped, first_vector) = unused_pixel_inputs(site, builder, &leaves);
    let placements = site.placements(declaration.signature, declaration.role, |position| skipped.contains(&position));
    let placements = placements.ok_or_else(|| declaration.unsupported("this list of parameters"))?;
    let mut locations = placements.locations.into_iter().skip(placements.has_result_address.into());
    for (position, (parameter, leaves)) in
        parameters.iter().zip(leaves).enumerate().filter(|it| !skipped.contains(&it.0))
    {
        let mut word = |mut location| {
            if let Location::Register(register) = &mut location
                && let Some(moved) = registers::slice(*register).filter(|_| !parameters[position].is_in_register)
            {
                *register = registers::single(Bank::Vector, u32::from(moved.offset) + first_vector);
            }
            incoming_word(site, builder, location, parameter.by_value.is_some())
        };
        let words: Values = locations.by_ref().take(site.word_count(parameter)).map(&mut word).collect();
        site.join_all(builder, leaves, &words);
    }
    Ok(Outcome::Remove)
}

/// A word of an argument, or the address of a `byval` copy.
pub(super) fn incoming_word(site: Site<'_>, builder: &mut Builder<'_>, location: Location, is_copy: bool) -> Value {
    match location {
        Location::Register(register) => Input::Register(register).read(builder, ValueType::I32),
        Location::Stack(offset) => {
            let frame = addresses::private_address(site.chip, builder, Input::Frame);
            let (address, access) = private_word(builder, frame, offset.into());
            if is_copy { address } else { builder.load(ValueType::I32, address, access) }
        }
    }
}

/// A pixel shader is given only those of its first sixteen vector parameters that it uses or that an attribute asks for.
/// Returns the positions of the others, and the register of the first.
fn unused_pixel_inputs(site: Site<'_>, builder: &mut Builder<'_>, leaves: &[&[Value]]) -> (Vec<usize>, u32) {
    let declaration = site.declaration;
    if declaration.role != Role::Shader(Stage::Pixel) {
        return (Vec::new(), 0);
    }
    let mut is_used = vec![false; builder.value_count()];
    let ids = (0..builder.instruction_count() as u32).map(InstructionId);
    ids.flat_map(|id| builder.input_values(id)).for_each(|value| is_used[builder.resolve(value).index()] = true);
    let mut given = u64::from(get_integer(declaration.global, "InitialPSInputAddr").unwrap_or(0));
    let mut skipped = Vec::new();
    let vectors = declaration.signature.parameters.iter().enumerate().filter(|it| !it.1.is_in_register);
    for (bit, (position, _)) in vectors.take(16).enumerate() {
        given |= u64::from(leaves[position].iter().any(|leaf| is_used[leaf.index()])) << bit;
        skipped.extend((given >> bit & 1 == 0).then_some(position));
    }
    // The hardware hangs without a pair of interpolation weights, so the first then comes ahead of the parameters.
    let lacks_weights = given & 0x7f == 0 || (given & 0xf == 0 && given >> 11 & 1 != 0);
    Note::PixelInputs.leave(builder, given | u64::from(lacks_weights));
    (skipped, 2 * u32::from(lacks_weights))
}

/// The bytes that precede a kernel's explicit arguments.
pub(super) fn kernel_argument_start(chip: &Chip) -> u64 {
    if chip.system == System::Unknown { 36 } else { 0 }
}

fn load_kernel_arguments(site: Site<'_>, builder: &mut Builder<'_>, results: &[Value]) -> Result<Outcome> {
    let (layout, signature) = (&site.module.layout, site.declaration.signature);
    let (arguments, mut results) = (KernelArguments::new(layout, signature), results.iter().copied());
    if arguments.size >> 31 != 0 || signature.parameters.iter().any(|parameter| parameter.by_value.is_some()) {
        return Err(site.declaration.unsupported("a kernel with such parameters"));
    }
    let base = Input::KernelArguments.read(builder, layout.pointer(space::CONSTANT));
    for (parameter, &(start, _)) in signature.parameters.iter().zip(&arguments.places) {
        for ((offset, ty), result) in layout.leaves(&parameter.ty).into_iter().zip(results.by_ref()) {
            let offset = kernel_argument_start(site.chip) + start + offset;
            let value = if parameter.by_reference.is_some() {
                let address = builder.offset(base, offset);
                builder.cast_address(address, space::CONSTANT, ty)
            } else {
                load_constant(builder, base, offset, ty)
            };
            builder.replace(result, value);
        }
    }
    Ok(Outcome::Remove)
}

/// Loads a value from memory that is aligned to 16 bytes and never changes, in the whole words that the scalar unit reads.
pub(super) fn load_constant(builder: &mut Builder<'_>, base: Value, offset: u64, ty: ValueType) -> Value {
    let mut load = |offset: u64, ty: ValueType| {
        let (address, alignment) = (builder.offset(base, offset), 1 << offset.trailing_zeros().min(4));
        let access = MemoryAccess {
            memory_type: ty.without_pointers(),
            address_space: space::CONSTANT,
            alignment,
            is_invariant: true,
            ..Default::default()
        };
        builder.load(ty, address, access)
    };
    let (start, shift) = (offset & !3, offset as u32 % 4 * 8);
    if (shift == 0 && ty.element_bits().is_multiple_of(32)) || (shift != 0 && shift + ty.bits() > 32) {
        return load(offset, ty);
    }
    let mut words: Values =
        (0..words::count(ty, Packing::Dense) as u64).map(|word| load(start + 4 * word, ValueType::I32)).collect();
    if shift != 0 {
        words[0] = builder.with_constant(Operation::SRL, words[0], shift.into());
    }
    words::join(builder, &words, ty, Packing::Dense)
}

/// Whether a shader returns a value of type `ty` in vector registers. Before GFX8, `bfloat` counts as an integer, as `double` always does.
fn is_shader_vector_result(chip: &Chip, ty: ValueType) -> bool {
    matches!(ty.element(), ValueType::F16 | ValueType::F32) || (ty.element() == ValueType::BF16 && chip.generation >= 8)
}

pub(super) fn give_back(site: Site<'_>, builder: &mut Builder<'_>, id: InstructionId) -> Result<Outcome> {
    let (result, role) = (&site.declaration.signature.result, site.declaration.role);
    let mut values: Values = builder.input_values(id).collect();
    if role == Role::Callable && site.word_count(result) > MOST_RESULT_REGISTERS {
        let base = Input::Register(registers::single(Bank::Vector, 0)).read(builder, PRIVATE_POINTER);
        for ((offset, ty), value) in site.module.layout.leaves(&result.ty).into_iter().zip(values.drain(..)) {
            let (address, access) = address_result_leaf(builder, base, offset, ty);
            builder.store(value, address, access);
        }
    }
    let mut words = Values::new();
    for value in values {
        let is_vector_result = role != Role::Callable && is_shader_vector_result(site.chip, builder[value].ty);
        let ty = if is_vector_result { ValueType::F32 } else { ValueType::I32 };
        words.extend(site.split(builder, value, result).into_iter().map(|word| builder.bitcast(word, ty)));
    }
    builder.instruction(Kind::Return, 0, &words.into_iter().map(Operand::from).collect::<Operands>());
    Ok(Outcome::Remove)
}

pub(super) fn call(site: Site<'_>, builder: &mut Builder<'_>, id: InstructionId) -> Result<Outcome> {
    let (signature, callee) = (builder.signature(id).clone(), builder.inputs(id)[0]);
    let global = if let Operand::Symbol(symbol, _) = callee { site.module.global(symbol) } else { None };
    let declared = global.and_then(|global| global.prototype()).map_or(&signature, |prototype| &prototype.signature);
    if [&signature, declared].iter().any(|signature| Role::of(signature) != Some(Role::Callable)) {
        return Err(builder.unsupported("a call to a kernel or to a function of this convention"));
    }
    let placements = site
        .placements(&signature, Role::Callable, |_| false)
        .ok_or_else(|| builder.unsupported("this list of arguments"))?;
    let (results, result_words) = (builder.results(id).collect::<Values>(), site.word_count(&signature.result));
    let mut inputs = match callee {
        Operand::Symbol(symbol, _) => {
            Operands::from([callee, builder.symbol_address(ValueType::I64, symbol, 0).into()])
        }
        _ => Operands::from([Operand::Absent, callee]),
    };
    let result_address = placements.has_result_address.then(|| {
        let (layout, ty) = (&site.module.layout, &signature.result.ty);
        builder.slots.push(StackSlot { size: layout.size(ty), alignment: layout.alignment(ty).max(4) });
        let slot = builder.slots.len() - 1;
        builder.slot_address(PRIVATE_POINTER, slot)
    });
    let mut passed: Vec<(Value, Option<&Parameter>)> =
        result_address.map(|address| (address, None)).into_iter().collect();
    let mut values =
        builder.inputs(id)[1..].iter().filter_map(|operand| operand.register()).collect::<Values>().into_iter();
    let (fixed, further) = signature.parameters.split_at(signature.fixed_count.unwrap_or(signature.parameters.len()));
    for parameter in fixed {
        for value in values.by_ref().take(parameter.ty.leaf_count() as usize) {
            passed.extend(site.split(builder, value, parameter).into_iter().map(|word| (word, Some(parameter))));
        }
    }
    if signature.fixed_count.is_some() {
        let list = variadic::pack(site, builder, further, &mut values)?;
        passed.extend(site.split(builder, list, &variadic::list()).into_iter().map(|word| (word, None)));
    }
    for ((word, parameter), location) in passed.into_iter().zip(placements.locations) {
        match location {
            Location::Register(register) => {
                inputs.extend([Operand::from(word), Input::Register(register).code().into()])
            }
            Location::Stack(offset) => pass_on_stack(site, builder, word, parameter, offset.into()),
        }
    }
    Note::OutgoingSize.leave(builder, placements.stack_size);
    // LLVM infers a callee's attributes before it expands flat atomics, which need the private aperture.
    let aperture_source =
        if site.get_code_object_version() == CodeObjectVersion::V4 { "queue-ptr" } else { "implicitarg-ptr" };
    let may_read_aperture = site.chip.generation >= 7
        && !site.chip.subtarget.has(features::HAS_APERTURE_REGISTERS)
        && global.and_then(|global| global.prototype()).is_some_and(|prototype| prototype.is_defined);
    let wants = |name: &str| {
        (may_read_aperture && name == aperture_source)
            || global.is_none_or(|global| global.attributes.get(&format!("amdgpu-no-{name}")).is_none())
    };
    inputs.extend(
        hidden_inputs(site, builder, wants)
            .into_iter()
            .flat_map(|(value, input)| [Operand::from(value), input.code().into()]),
    );
    let (call, words) = builder.values(
        Kind::Call,
        &vec![ValueType::I32; if result_address.is_some() { 0 } else { result_words }],
        &inputs,
    );
    let result_leaves = result_address.map_or(Vec::new(), |_| site.module.layout.leaves(&signature.result.ty));
    builder.set_signature(call, signature);
    let Some(base) = result_address else {
        site.join_all(builder, &results, &words);
        return Ok(Outcome::Remove);
    };
    for ((offset, ty), result) in result_leaves.into_iter().zip(results) {
        let (address, access) = address_result_leaf(builder, base, offset, ty);
        let value = builder.load(ty, address, access);
        builder.replace(result, value);
    }
    Ok(Outcome::Remove)
}

fn pass_on_stack(site: Site<'_>, builder: &mut Builder<'_>, word: Value, parameter: Option<&Parameter>, offset: u64) {
    let stack = addresses::private_address(site.chip, builder, Input::Stack);
    let (address, access) = private_word(builder, stack, offset);
    let Some((parameter, ty)) = parameter.and_then(|parameter| Some((parameter, parameter.by_value.as_ref()?))) else {
        return builder.store(word, address, access);
    };
    let size = builder.constant(ValueType::I32, site.module.layout.size(ty).into());
    let copy = builder.instruction(Kind::CopyMemory, 0, &[address.into(), word.into(), size.into()]);
    let written = MemoryAccess { memory_type: ValueType::I8, ..access };
    builder.set_accesses(
        copy,
        written,
        MemoryAccess { alignment: parameter.alignment.unwrap_or_else(|| site.module.layout.alignment(ty)), ..written },
    );
}

/// What a callee can ask about the dispatch, unless its attributes say that it does not.
fn hidden_inputs(site: Site<'_>, builder: &mut Builder<'_>, wants: impl Fn(&str) -> bool) -> Vec<(Value, Input)> {
    let pointers = [(Input::Dispatch, "dispatch-ptr"), (Input::Queue, "queue-ptr"), (Input::DispatchId, "dispatch-id")];
    let mut passed: Vec<_> =
        pointers.into_iter().filter(|it| wants(it.1)).map(|it| (it.0.read(builder, ValueType::I64), it.0)).collect();
    passed.extend(
        wants("implicitarg-ptr").then(|| (intrinsics::hidden_arguments(site, builder), Input::HiddenArguments)),
    );
    let mut items = None;
    for (dimension, (name, group)) in ["x", "y", "z"].into_iter().zip(GROUP_IDS).enumerate() {
        passed.extend(wants(&format!("workgroup-id-{name}")).then(|| (group.read(builder, ValueType::I32), group)));
        items = match site.declaration.role {
            _ if !wants(&format!("workitem-id-{name}")) => items,
            Role::Callable => Some(Input::PackedItems.read(builder, ValueType::I32)),
            _ => {
                let item = intrinsics::item_id(site, builder, dimension);
                let shifted = builder.with_constant(Operation::SHL, item, 10 * dimension as u128);
                Some(items.map_or(shifted, |others| builder.binary(Operation::OR, others, shifted)))
            }
        };
    }
    passed.extend(items.map(|items| (items, Input::PackedItems)));
    passed
}
