//! Parameters, results and calls become loads and stores in the parameter space.
//!
//! A call stays, with the inputs that `call` is printed with: the callee, the name of its prototype if it is
//! a pointer, the result's variable if there is one, and the arguments' variables.

use tdl_defs::nvptx::{opcodes, predicates};
use tdl_runtime::{Extension, MemoryAccess, Operand, Operation, Symbol, ValueType};

use super::memory::pointer_space;
use super::slots::{Slot, Slots};
use super::uses::Uses;
use super::{GENERIC, GLOBAL, LOCAL, Nvptx, PARAMETER};
use crate::error::{Error, Result};
use crate::ir::{
    Builder, Global, InstructionId, Kind, Module, Outcome, Parameter, Prototype, StackSlot, Type, Value, alignment_at,
};

/// The most bytes of one `byval` parameter. PTX allows no loop among a call's stores, so the copy is unrolled.
const MAX_BY_VALUE: u64 = 1 << 16;

/// Memory that values are moved to or from, piece by piece.
#[derive(Clone, Copy)]
struct Place {
    base: Base,
    space: u32,
    slot: Slot,
}

impl Place {
    fn at(pointer: Value, space: u32, slot: Slot) -> Self {
        Self { base: Base::Pointer(pointer), space, slot }
    }
}

#[derive(Clone, Copy)]
enum Base {
    Variable(Symbol),
    Pointer(Value),
}

/// Applies the ABI within one function.
pub(super) struct Abi<'a, 'f> {
    pub(super) machine: &'a Nvptx,
    pub(super) module: &'a Module,
    pub(super) builder: &'a mut Builder<'f>,
}

impl<'a> Abi<'a, '_> {
    /// Replaces the parameters' values.
    pub(super) fn arguments(&mut self, id: InstructionId) -> Result<Outcome> {
        let (global, prototype) = self.get_own_declaration();
        let slots = Slots::of_function(&self.module.layout, global, prototype);
        if prototype.is_kernel && (slots.result.is_some() || prototype.signature.fixed_count.is_some()) {
            return Err(self.builder.unsupported("a kernel with a result or with variable arguments"));
        }
        let values: Vec<Value> = self.builder.results(id).collect();
        let parameters = &prototype.signature.parameters;
        let is_constant =
            |parameter: &Parameter| prototype.is_kernel && parameter.is_unaliased && parameter.is_read_only;
        let needs_uses = parameters.iter().any(|parameter| parameter.by_value.is_some() || is_constant(parameter));
        let uses = if needs_uses { Uses::new(self.builder, id) } else { Uses::default() };
        let mut values = values.into_iter();
        for (index, (parameter, &slot)) in parameters.iter().zip(&slots.parameters).enumerate() {
            let place = self.own_parameter(index, slot);
            let leaves: Vec<Value> = values.by_ref().take(parameter.ty.leaf_count() as usize).collect();
            if parameter.by_value.is_some() {
                let is_shared = prototype.is_kernel && parameter.is_grid_constant;
                let pointer = self.receive_by_value(place, leaves[0], &uses, prototype.is_kernel, is_shared)?;
                self.builder.replace(leaves[0], pointer);
                continue;
            }
            if let (true, &[pointer]) = (is_constant(parameter), &leaves[..]) {
                uses.change_loads(self.builder, pointer, |access| access.is_invariant |= !access.is_volatile);
            }
            self.receive(place, &parameter.ty, &leaves, prototype.is_kernel);
        }
        Ok(Outcome::Remove)
    }

    /// Stores the result and returns.
    pub(super) fn leave(&mut self, id: InstructionId) -> Result<Outcome> {
        let (global, prototype) = self.get_own_declaration();
        if let Some(slot) = Slot::of_result(&self.module.layout, global, prototype) {
            let values: Vec<Value> = self.builder.input_values(id).collect();
            let place = self.variable(self.machine.names(self.module).result(), slot);
            self.send(place, &prototype.signature.result, &values);
        }
        self.builder.instruction(opcodes::RET, 0, &[]);
        Ok(Outcome::Remove)
    }

    /// Stores the arguments, calls, and loads the result.
    pub(super) fn call(&mut self, id: InstructionId) -> Result<Outcome> {
        self.apply_call_alignments(id)?;
        let signature = self.builder.signature(id).clone();
        let inputs = self.builder.inputs(id).to_vec();
        let (callee, slots) = self.callee(id, inputs[0])?;
        let mut values = inputs[1..].iter().filter_map(|operand| operand.register());
        let mut arguments: Vec<(&Parameter, Vec<Value>)> = (signature.parameters.iter())
            .map(|parameter| (parameter, values.by_ref().take(parameter.ty.leaf_count() as usize).collect()))
            .collect();
        let buffer = Parameter::new(Type::Value(self.module.layout.pointer(GENERIC)));
        if let Some(fixed) = signature.fixed_count {
            let address = self.pack_variable_arguments(&arguments.split_off(fixed))?;
            arguments.push((&buffer, vec![address]));
        }

        let names = self.machine.names(self.module);
        let result = slots.result.map(|slot| self.variable(names.unused(format!("retval{}", id.0)), slot));
        let mut places = Vec::from_iter(result);
        for (index, ((parameter, values), &slot)) in arguments.iter().zip(&slots.parameters).enumerate() {
            let place = self.variable(names.unused(format!("param{}_{index}", id.0)), slot);
            self.pass(place, parameter, values)?;
            places.push(place);
        }
        let variables = places.iter().map(|place| match place.base {
            Base::Variable(symbol) => Operand::from(symbol),
            Base::Pointer(pointer) => pointer.into(),
        });
        let prototype =
            callee.register().map(|_| self.builder.add_symbol(names.unused(format!("prototype{}", id.0))).into());
        let operands: Vec<Operand> = [callee].into_iter().chain(prototype).chain(variables).collect();
        let call = self.builder.instruction(Kind::Call, 0, &operands);
        if let Some(place) = result {
            let values: Vec<Value> = self.builder.results(id).collect();
            self.receive(place, &signature.result.ty, &values, false);
        }
        self.builder.set_signature(call, signature);
        Ok(Outcome::Remove)
    }

    /// `!callalign` is the older spelling of `alignstack`. Each operand holds an index (0 is the result) above an alignment.
    fn apply_call_alignments(&mut self, id: InstructionId) -> Result<()> {
        let Some(node) = self.builder.get_attachment(id, "callalign") else { return Ok(()) };
        let mut signature = self.builder.signature(id).clone();
        for operand in &node.operands {
            let entry = operand.as_integer().unwrap_or(0) as u32;
            let (index, alignment) = (entry as usize >> 16, entry & 0xffff);
            let parameter =
                index.checked_sub(1).map_or(Some(&mut signature.result), |index| signature.parameters.get_mut(index));
            let Some(parameter) = parameter.filter(|_| alignment.is_power_of_two()) else {
                return Err(Error::at(
                    node.location,
                    "`!callalign` needs a parameter index and an alignment that is a power of two",
                ));
            };
            parameter.stack_alignment.get_or_insert(alignment);
        }
        self.builder.set_signature(id, signature);
        Ok(())
    }

    /// `va_start`: a `va_list` is the address of the next variable argument.
    pub(super) fn start_variable_arguments(&mut self, id: InstructionId) -> Result<Outcome> {
        let Some(index) = self.get_own_declaration().1.signature.fixed_count else {
            return Err(self.builder.unsupported("`llvm.va_start` in a function without variable arguments"));
        };
        let buffer = self.own_parameter(index, Slot::of_variable_arguments(&self.module.layout));
        let address = self.load(buffer, 0, self.module.layout.pointer(GENERIC));
        self.store(Place::at(self.builder.input(id, 0), pointer_space(self.builder, id), buffer.slot), 0, address);
        Ok(Outcome::Remove)
    }

    fn get_own_declaration(&self) -> (&'a Global, &'a Prototype) {
        let global = &self.module.globals[self.builder.symbol.0 as usize];
        (global, global.prototype().expect("a body belongs to a function"))
    }

    fn own_parameter(&mut self, index: usize, slot: Slot) -> Place {
        self.variable(self.machine.names(self.module).parameter(self.builder.symbol, index), slot)
    }

    fn variable(&mut self, name: String, slot: Slot) -> Place {
        Place { base: Base::Variable(self.builder.add_symbol(name)), space: PARAMETER, slot }
    }

    fn new_local(&mut self, slot: Slot) -> Place {
        self.builder.slots.push(StackSlot { size: slot.size, alignment: slot.alignment });
        let index = self.builder.slots.len() - 1;
        let base = Base::Pointer(self.builder.slot_address(self.module.layout.pointer(LOCAL), index));
        Place { base, space: LOCAL, slot }
    }

    /// The callee as `call` takes it, with the slots of the call.
    fn callee(&mut self, id: InstructionId, callee: Operand) -> Result<(Operand, Slots)> {
        let Operand::Symbol(symbol, offset) = callee else {
            return Ok((callee, Slots::of_call(&self.module.layout, self.builder.signature(id), None).0));
        };
        let global = super::file::aliasee(self.module, symbol).filter(|_| offset == 0);
        if global.and_then(Global::prototype).is_some_and(|prototype| prototype.is_kernel) {
            return Err(self.builder.unsupported("a call to a kernel"));
        }
        let (slots, is_direct) = Slots::of_call(&self.module.layout, self.builder.signature(id), global);
        let pointer = self.module.layout.pointer(GENERIC);
        Ok((if is_direct { callee } else { self.builder.symbol_address(pointer, symbol, offset).into() }, slots))
    }

    /// The pointer that a `byval` parameter stands for. It addresses a local copy unless the parameter itself will do.
    fn receive_by_value(
        &mut self,
        place: Place,
        pointer: Value,
        uses: &Uses,
        is_kernel: bool,
        is_shared: bool,
    ) -> Result<Value> {
        let ty = self.builder[pointer].ty;
        // The address of a device function's parameter cannot be computed with, so each offset must be a constant.
        if is_kernel && uses.is_only_loaded(pointer) {
            uses.change_loads(self.builder, pointer, |access| access.address_space = PARAMETER);
            return Ok(self.address(place, 0));
        }
        if let Some(loads) = uses.constant_loads(pointer) {
            for (load, offset) in loads {
                let access =
                    self.builder.access(load).map(|access| MemoryAccess { address_space: PARAMETER, ..*access });
                self.builder.set_access(load, access.unwrap_or_default());
                let address = self.address(place, offset);
                self.builder.operands_mut(load)[1] = address.into();
            }
            return Ok(self.builder.undefined(ty));
        }
        let home = if is_shared && self.machine.subtarget.satisfies(predicates::HAS_GENERIC_PARAMETERS) {
            place
        } else {
            let local = self.new_local(place.slot);
            self.copy(local, place)?;
            local
        };
        let address = self.address(home, 0);
        let address = self.builder.cast_address(address, home.space, self.module.layout.pointer(GENERIC));
        Ok(self.builder.cast_address(address, GENERIC, ty))
    }

    /// Replaces `values` by the leaves of the `ty` in `place`.
    fn receive(&mut self, place: Place, ty: &Type, values: &[Value], is_from_host: bool) {
        for (&old, (offset, ty)) in values.iter().zip(self.module.layout.leaves(ty)) {
            let mut new = self.load(place, offset, stored_type(place.slot, ty));
            new = self.builder.resize(Operation::ANYEXT, new, ty);
            // The host can only point at global memory. Saying so lets loads and stores name that space.
            if is_from_host && self.machine.is_cuda && ty == self.module.layout.pointer(GENERIC) {
                new = self.builder.cast_address(new, GENERIC, self.module.layout.pointer(GLOBAL));
                new = self.builder.cast_address(new, GLOBAL, ty);
            }
            self.builder.replace(old, new);
        }
    }

    /// Puts an argument in `place`.
    fn pass(&mut self, place: Place, parameter: &Parameter, values: &[Value]) -> Result<()> {
        let Some(ty) = &parameter.by_value else {
            self.send(place, parameter, values);
            return Ok(());
        };
        let alignment = parameter.alignment.unwrap_or(self.module.layout.alignment(ty));
        let space = parameter.ty.value().and_then(ValueType::address_space).unwrap_or(GENERIC);
        let source = Place::at(values[0], space, Slot { size: self.module.layout.size(ty), alignment, is_array: true });
        self.copy(place, source)
    }

    /// Stores the leaves of a value in `place`.
    fn send(&mut self, place: Place, parameter: &Parameter, values: &[Value]) {
        let extension = if parameter.extension == Extension::Sign { Operation::SEXT } else { Operation::ZEXT };
        for (&value, (offset, ty)) in values.iter().zip(self.module.layout.leaves(&parameter.ty)) {
            if !self.builder.is_undefined(value) {
                let value = self.builder.resize(extension, value, stored_type(place.slot, ty));
                self.store(place, offset, value);
            }
        }
    }

    /// The generic address of a new buffer that holds `arguments`, each at its type's alignment.
    fn pack_variable_arguments(&mut self, arguments: &[(&Parameter, Vec<Value>)]) -> Result<Value> {
        let layout = &self.module.layout;
        let buffer = self.new_local(Slot { size: 0, alignment: 1, is_array: true });
        let (index, mut whole) = (self.builder.slots.len() - 1, self.builder.slots[self.builder.slots.len() - 1]);
        for (parameter, values) in arguments {
            let ty = parameter.by_value.as_ref().unwrap_or(&parameter.ty);
            let slot = Slot { size: layout.size(ty), alignment: layout.alignment(ty), is_array: true };
            let offset = whole.size.next_multiple_of(slot.alignment.into());
            let base = Base::Pointer(self.address(buffer, offset));
            self.pass(Place { base, space: LOCAL, slot }, parameter, values)?;
            whole = StackSlot { size: offset + slot.size, alignment: whole.alignment.max(slot.alignment) };
        }
        self.builder.slots[index] = whole;
        let address = self.address(buffer, 0);
        Ok(self.builder.cast_address(address, LOCAL, layout.pointer(GENERIC)))
    }

    /// Copies all of `from`, in the widest pieces that both alignments allow.
    fn copy(&mut self, to: Place, from: Place) -> Result<()> {
        let size = from.slot.size;
        if size > MAX_BY_VALUE {
            return Err(self.builder.unsupported(format_args!("a `byval` copy of more than {MAX_BY_VALUE} bytes")));
        }
        let mut offset = 0;
        while offset < size {
            let bytes = to.slot.alignment.min(from.slot.alignment).min(8).min(1 << (size - offset).ilog2());
            let piece = self.load(from, offset, ValueType::integer(bytes * 8));
            self.store(to, offset, piece);
            offset += u64::from(bytes);
        }
        Ok(())
    }

    fn address(&mut self, place: Place, offset: u64) -> Value {
        match place.base {
            Base::Variable(symbol) => {
                self.builder.symbol_address(self.module.layout.pointer(place.space), symbol, offset as i64)
            }
            Base::Pointer(pointer) => self.builder.offset(pointer, offset),
        }
    }

    fn load(&mut self, place: Place, offset: u64, ty: ValueType) -> Value {
        let address = self.address(place, offset);
        self.builder.load(ty, address, access(place, offset, ty))
    }

    fn store(&mut self, place: Place, offset: u64, value: Value) {
        let address = self.address(place, offset);
        self.builder.store(value, address, access(place, offset, self.builder[value].ty));
    }
}

fn access(place: Place, offset: u64, memory_type: ValueType) -> MemoryAccess {
    MemoryAccess {
        memory_type,
        address_space: place.space,
        alignment: alignment_at(place.slot.alignment, offset),
        ..MemoryAccess::default()
    }
}

/// The type that a leaf has in its slot: a lone integer fills the slot.
fn stored_type(slot: Slot, leaf: ValueType) -> ValueType {
    if !slot.is_array && leaf.is_integer() { ValueType::integer(slot.size as u32 * 8) } else { leaf }
}
