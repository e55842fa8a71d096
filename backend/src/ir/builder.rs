//! Adds instructions to a function, and rewrites a function instruction by instruction.

use std::ops::{Deref, DerefMut};

use rustc_hash::FxHashMap;
use tdl_runtime::{Condition, Extension, MemoryAccess, Operand, Operands, Operation, Target, ValueType};

use super::{Block, Flags, Function, InstructionId, Kind, Value, Values};
use crate::error::{Error, Location, Result};

/// Appends instructions to a block. It dereferences to the [`Function`].
pub struct Builder<'f> {
    function: &'f mut Function,
    /// The block that new instructions go to the end of.
    pub block: Block,
    /// The place in the input that new instructions come from.
    pub location: Location,
    /// The flags that new instructions get.
    pub flags: Flags,
}

/// What a rewrite does with the instruction that it has shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It stays, after whatever has been built.
    Keep,
    /// It goes: its results have been [replaced](Function::replace), or are defined by new instructions.
    Remove,
}

/// The alignment of what lies `offset` bytes after an address with this alignment.
pub fn alignment_at(alignment: u32, offset: u64) -> u32 {
    1 << (offset | u64::from(alignment)).trailing_zeros().min(31)
}

/// The access to the part of type `ty` that lies `offset` bytes into a larger one.
pub fn part_of(access: MemoryAccess, offset: u64, ty: ValueType) -> MemoryAccess {
    let alignment = alignment_at(access.alignment, offset);
    MemoryAccess { memory_type: ty.without_pointers(), alignment, extension: Extension::None, ..access }
}

impl Deref for Builder<'_> {
    type Target = Function;

    #[inline]
    fn deref(&self) -> &Function {
        self.function
    }
}

impl DerefMut for Builder<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Function {
        self.function
    }
}

impl Function {
    /// Shows `visit` each instruction in order, with its inputs up to date and the builder standing just before it.
    ///
    /// What `visit` builds is not shown to it. It may [start blocks](Builder::start_block): the rest of the old
    /// block then goes to the last of them, and the phis of the old block's successors follow.
    pub fn rewrite(&mut self, mut visit: impl FnMut(&mut Builder<'_>, InstructionId) -> Result<Outcome>) -> Result<()> {
        let (mut old, mut splits) = (Vec::new(), FxHashMap::default());
        let blocks = std::mem::take(&mut self.order);
        for &block in &blocks {
            old.append(&mut self[block]);
            let mut builder = Builder::new(self, block);
            builder.start_block(block);
            for id in old.drain(..) {
                builder.resolve_inputs(id);
                (builder.location, builder.flags) = (builder[id].location, Flags::NONE);
                if visit(&mut builder, id)? == Outcome::Keep {
                    builder.append(id);
                }
            }
            if builder.block != block {
                splits.insert(block, builder.block);
            }
        }
        if !splits.is_empty() {
            for &block in &blocks {
                self.redirect_phis(block, |from| [splits.get(&from).copied().unwrap_or(from)]);
            }
        }
        self.resolve_phis();
        Ok(())
    }

    /// Builds at the end of a block, but before the branches that leave it.
    pub fn before_terminators<T>(
        &mut self,
        target: &Target<'_>,
        block: Block,
        build: impl FnOnce(&mut Builder<'_>) -> T,
    ) -> T {
        let position = self.terminator_position(target, block);
        let terminators = self[block].split_off(position);
        let mut builder = Builder::new(self, block);
        builder.location = terminators.first().map_or(builder.location, |&id| builder[id].location);
        let built = build(&mut builder);
        self[block].extend(terminators);
        built
    }
}

impl<'f> Builder<'f> {
    /// A builder at the end of a block.
    pub fn new(function: &'f mut Function, block: Block) -> Self {
        Self { function, block, location: Location::default(), flags: Flags::NONE }
    }

    /// Puts a block next in the function's order and goes on building there.
    pub fn start_block(&mut self, block: Block) {
        self.function.order.push(block);
        self.block = block;
    }

    /// The refusal of the construct that is being built.
    pub fn unsupported(&self, what: impl std::fmt::Display) -> Error {
        Error::unsupported(self.location, what)
    }

    /// Puts an existing instruction at the end of the block.
    #[inline]
    pub fn append(&mut self, id: InstructionId) {
        self.function[id].block = Some(self.block);
        self.function[self.block].push(id);
    }

    /// Appends an instruction that defines its first `result_count` operands.
    #[inline]
    pub fn instruction(&mut self, kind: impl Into<Kind>, result_count: usize, operands: &[Operand]) -> InstructionId {
        let id = self.function.create(kind.into(), result_count, operands, self.location);
        self.function[id].flags = self.flags;
        self.append(id);
        id
    }

    /// Appends an instruction with one new result.
    #[inline]
    pub fn value(&mut self, kind: impl Into<Kind>, ty: ValueType, inputs: &[Operand]) -> Value {
        self.value_from(kind.into(), ty, inputs.iter().copied())
    }

    #[inline(always)]
    fn value_from(&mut self, kind: Kind, ty: ValueType, inputs: impl Iterator<Item = Operand>) -> Value {
        let (id, result) = self.function.create_value(kind, ty, inputs, self.location);
        self.function[id].flags = self.flags;
        self.append(id);
        result
    }

    /// Appends an instruction with a new result of each type.
    pub fn values(
        &mut self,
        kind: impl Into<Kind>,
        types: &[ValueType],
        inputs: &[Operand],
    ) -> (InstructionId, Values) {
        let results: Values = types.iter().map(|&ty| self.new_value(ty)).collect();
        let operands: Operands = results.iter().map(|&result| result.into()).chain(inputs.iter().copied()).collect();
        (self.instruction(kind, types.len(), &operands), results)
    }

    /// Appends an operation on values.
    pub fn operation(&mut self, operation: Operation, ty: ValueType, inputs: &[Value]) -> Value {
        self.value_from(operation.into(), ty, inputs.iter().map(|&input| input.into()))
    }

    /// Appends an operation whose result has its input's type.
    pub fn unary(&mut self, operation: Operation, value: Value) -> Value {
        self.operation(operation, self[value].ty, &[value])
    }

    /// Appends an operation whose result has its first input's type.
    pub fn binary(&mut self, operation: Operation, left: Value, right: Value) -> Value {
        self.operation(operation, self[left].ty, &[left, right])
    }

    /// Appends an operation on a value and a constant of the same type.
    pub fn with_constant(&mut self, operation: Operation, left: Value, right: u128) -> Value {
        let right = self.splat_constant(self[left].ty, right);
        self.binary(operation, left, right)
    }

    /// A constant, in every lane if the type is a vector.
    pub fn splat_constant(&mut self, ty: ValueType, bits: u128) -> Value {
        let lane = self.constant(ty.element(), bits);
        self.splat(ty, lane)
    }

    /// A vector with `lane` in every lane; for a scalar type, `lane` itself.
    pub fn splat(&mut self, ty: ValueType, lane: Value) -> Value {
        if !ty.is_vector() {
            return lane;
        }
        self.operation(Operation::BUILD_VECTOR, ty, &Values::from_iter(std::iter::repeat_n(lane, ty.lanes() as usize)))
    }

    /// Appends a comparison.
    pub fn compare(&mut self, condition: Condition, left: Value, right: Value) -> Value {
        let ty = self[left].ty.with_element(ValueType::I1);
        self.value(Operation::SETCC, ty, &[left.into(), right.into(), Operand::Immediate(condition as i64)])
    }

    /// Appends a comparison with a constant.
    pub fn compare_constant(&mut self, condition: Condition, left: Value, right: u128) -> Value {
        let right = self.splat_constant(self[left].ty, right);
        self.compare(condition, left, right)
    }

    /// Appends a choice between two values.
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.operation(Operation::SELECT, self[if_true].ty, &[condition, if_true, if_false])
    }

    /// An integer at another width: truncated, as it is, or widened by `extension` (`SEXT`, `ZEXT` or `ANYEXT`).
    pub fn resize(&mut self, extension: Operation, value: Value, ty: ValueType) -> Value {
        match ty.element_bits().cmp(&self[value].ty.element_bits()) {
            std::cmp::Ordering::Less => self.operation(Operation::TRUNC, ty, &[value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.operation(extension, ty, &[value]),
        }
    }

    /// The same bits as another type.
    pub fn bitcast(&mut self, value: Value, ty: ValueType) -> Value {
        let is_same = self[value].ty.without_pointers() == ty.without_pointers();
        if is_same { value } else { self.operation(Operation::BITCAST, ty, &[value]) }
    }

    /// A pointer into space `from` as a pointer of type `to`.
    pub fn cast_address(&mut self, pointer: Value, from: u32, to: ValueType) -> Value {
        let space = to.address_space().unwrap_or(from);
        if space == from {
            return pointer;
        }
        let inputs = [pointer.into(), Operand::Immediate(from.into()), Operand::Immediate(space.into())];
        self.value(Operation::ADDRESS_SPACE_CAST, to, &inputs)
    }

    /// One lane of a vector; a scalar is its own lane.
    pub fn lane(&mut self, vector: Value, index: u32) -> Value {
        let ty = self[vector].ty;
        if !ty.is_vector() {
            return vector;
        }
        let index = self.constant(ValueType::I32, index.into());
        self.operation(Operation::EXTRACT_ELEMENT, ty.element(), &[vector, index])
    }

    /// Every lane of a vector.
    pub fn lanes(&mut self, vector: Value) -> Values {
        (0..self[vector].ty.lanes()).map(|index| self.lane(vector, index)).collect()
    }

    /// A value of this type from its lanes; a scalar is its only lane.
    pub fn gather(&mut self, ty: ValueType, lanes: &[Value]) -> Value {
        if ty.is_vector() { self.operation(Operation::BUILD_VECTOR, ty, lanes) } else { lanes[0] }
    }

    /// All ones if an integer is negative, else zero.
    pub fn sign_fill(&mut self, value: Value) -> Value {
        self.with_constant(Operation::SRA, value, (self[value].ty.element_bits() - 1).into())
    }

    /// Appends an atomic operation that gives a value of its last input's type.
    pub fn atomic(&mut self, operation: Operation, inputs: &[Value], access: MemoryAccess) -> Value {
        let ty = self[inputs[inputs.len() - 1]].ty;
        self.memory(operation, ty, inputs, access).expect("a value has a type")
    }

    /// A pointer moved by a number of bytes.
    pub fn offset(&mut self, pointer: Value, bytes: u64) -> Value {
        if bytes == 0 { pointer } else { self.with_constant(Operation::ADD, pointer, bytes.into()) }
    }

    /// Appends a memory operation; it has a result unless `ty` is void.
    pub fn memory(
        &mut self,
        operation: Operation,
        ty: ValueType,
        inputs: &[Value],
        access: MemoryAccess,
    ) -> Option<Value> {
        let result = (ty != ValueType::VOID).then(|| self.new_value(ty));
        let mut operands = Operands::new();
        result.iter().chain(inputs).for_each(|&value| operands.push(value.into()));
        let id = self.instruction(operation, result.is_some().into(), &operands);
        self.set_access(id, access);
        result
    }

    /// Appends a load, atomic if the access is.
    pub fn load(&mut self, ty: ValueType, pointer: Value, access: MemoryAccess) -> Value {
        let is_plain = access.ordering == tdl_runtime::Ordering::NotAtomic;
        let result =
            self.memory(if is_plain { Operation::LOAD } else { Operation::ATOMIC_LOAD }, ty, &[pointer], access);
        result.expect("a load has a type")
    }

    /// Appends a store, atomic if the access is.
    pub fn store(&mut self, value: Value, pointer: Value, access: MemoryAccess) {
        let is_plain = access.ordering == tdl_runtime::Ordering::NotAtomic;
        let operation = if is_plain { Operation::STORE } else { Operation::ATOMIC_STORE };
        self.memory(operation, ValueType::VOID, &[value, pointer], access);
    }

    /// Ends the block with a jump.
    pub fn jump(&mut self, target: Block) {
        self.instruction(Operation::BR, 0, &[target.into()]);
    }

    /// Ends the block with a two-way branch.
    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        if if_true != if_false {
            self.instruction(Operation::BRCOND, 0, &[condition.into(), if_true.into()]);
        }
        self.jump(if_false);
    }
}
