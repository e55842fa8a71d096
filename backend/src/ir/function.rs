//! A function body, in flat arrays.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tdl_runtime::{Condition, Label, MemoryAccess, Operand, Operation, Register, RegisterClass, Symbol, ValueType};

use super::{Attachment, Flags, InlineAssembly, Instruction, InstructionId, Kind, MetadataNode, Module, Signature};
use crate::error::Location;

/// An SSA value, which is a virtual register.
pub type Value = Register;
/// A few values.
pub type Values = SmallVec<Value, 8>;
/// A basic block.
pub type Block = Label;

/// What is known of a value.
#[derive(Clone, Copy, Debug)]
pub struct ValueData {
    /// Its type. A pointer and the integer of its width may stand in for each other.
    pub ty: ValueType,
    /// The instruction that gives it, while the function is in SSA form.
    pub definition: Option<InstructionId>,
    /// The class of its register, from selection on.
    pub class: Option<RegisterClass>,
    /// Whether the lanes of a wave may hold different values; set by targets that care.
    pub is_divergent: bool,
    /// What the legalizer has found out about its bits.
    pub known: Known,
}

/// What is certain about the bits of a scalar integer of up to 64 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Known {
    /// The bits that are zero.
    pub zeros: u64,
    /// How many bits below the highest are copies of it.
    pub sign_copies: u32,
}

/// A piece of the stack frame.
#[derive(Clone, Copy, Debug)]
pub struct StackSlot {
    /// Its size in bytes.
    pub size: u64,
    /// Its alignment in bytes.
    pub alignment: u32,
}

/// A function body. Index it with an [`InstructionId`], a [`Value`] or a [`Block`].
#[derive(Debug)]
pub struct Function {
    /// The global that this is the body of.
    pub symbol: Symbol,
    /// The blocks in the order of the output, the entry first. Up to selection, a block follows its dominators.
    pub order: Vec<Block>,
    /// The stack slots; `frameindex` has a position here.
    pub slots: Vec<StackSlot>,
    /// The headers of the loops that the input asks not to unroll.
    pub rolled_loops: Vec<Block>,
    /// For a target whose instructions each state a denormal mode: the input's instructions that the function's `f32` mode does not
    /// apply to, sorted.
    pub unflushed_locations: Vec<Location>,
    pub(super) blocks: Vec<Vec<InstructionId>>,
    pub(super) instructions: Vec<Instruction>,
    pub(super) operands: Vec<Operand>,
    pub(super) values: Vec<ValueData>,
    /// For each value, itself or the one that has replaced it.
    replacements: Vec<Value>,
    accesses: Vec<MemoryAccess>,
    signatures: Vec<Signature>,
    assemblies: Vec<InlineAssembly>,
    /// Sorted by the location of their instructions.
    attachments: Vec<Attachment>,
    first_own_symbol: u32,
    own_symbols: Vec<String>,
    pub(super) leaves: FxHashMap<(Operation, ValueType, u128), Value>,
}

macro_rules! tables {
    ($($key:ty => $field:ident: $output:ty, $index:expr;)*) => {$(
        impl Index<$key> for Function {
            type Output = $output;

            #[inline]
            fn index(&self, key: $key) -> &$output {
                &self.$field[$index(key)]
            }
        }

        impl IndexMut<$key> for Function {
            #[inline]
            fn index_mut(&mut self, key: $key) -> &mut $output {
                &mut self.$field[$index(key)]
            }
        }
    )*};
}

tables! {
    InstructionId => instructions: Instruction, InstructionId::index;
    Value => values: ValueData, Value::index;
    Block => blocks: Vec<InstructionId>, |block: Block| block.0 as usize;
}

impl Function {
    /// An empty body, with room for about `size` instructions.
    pub fn new(module: &Module, symbol: Symbol, size: usize) -> Self {
        Self {
            symbol,
            order: Vec::new(),
            slots: Vec::new(),
            rolled_loops: Vec::new(),
            unflushed_locations: Vec::new(),
            blocks: Vec::new(),
            instructions: Vec::with_capacity(size),
            operands: Vec::with_capacity(size * 3),
            values: Vec::with_capacity(size),
            replacements: Vec::with_capacity(size),
            accesses: Vec::with_capacity(size / 8),
            signatures: Vec::new(),
            assemblies: Vec::new(),
            attachments: Vec::new(),
            first_own_symbol: module.globals.len() as u32,
            own_symbols: Vec::new(),
            leaves: FxHashMap::with_capacity_and_hasher((size / 8).min(1024), Default::default()),
        }
    }

    /// One more than the highest number of a value.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// One more than the highest number of a block.
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// One more than the highest number of an instruction.
    pub fn instruction_count(&self) -> usize {
        self.instructions.len()
    }

    /// Every instruction that is in a block, in order.
    pub fn instructions(&self) -> impl DoubleEndedIterator<Item = InstructionId> + '_ {
        self.order.iter().flat_map(|&block| self[block].iter().copied())
    }

    /// A value that nothing defines yet.
    #[inline]
    pub fn new_value(&mut self, ty: ValueType) -> Value {
        let value = Value::new_virtual(self.values.len() as u32);
        let (definition, class, known) = (None, None, Known::default());
        self.values.push(ValueData { ty, definition, class, is_divergent: false, known });
        self.replacements.push(value);
        value
    }

    /// A value that nothing defines yet, with another's type, class and divergence.
    pub fn new_value_like(&mut self, model: Value) -> Value {
        let value = self.new_value(self[model].ty);
        (self[value].class, self[value].is_divergent) = (self[model].class, self[model].is_divergent);
        value
    }

    /// An empty block that is not yet in [`order`](Self::order).
    pub fn new_block(&mut self) -> Block {
        self.blocks.push(Vec::with_capacity(16));
        Label(self.blocks.len() as u32 - 1)
    }

    /// An instruction that is not yet in a block. It becomes the definition of its first `result_count` operands.
    #[inline]
    pub fn create(
        &mut self,
        kind: Kind,
        result_count: usize,
        operands: &[Operand],
        location: Location,
    ) -> InstructionId {
        let start = self.operands.len();
        self.operands.extend(operands.iter().copied());
        let id = self.close(kind, result_count, start, location);
        for result in operands[..result_count].iter().filter_map(|operand| virtual_register(*operand)) {
            self[result].definition = Some(id);
        }
        id
    }

    /// An instruction with one new result.
    #[inline(always)]
    pub(super) fn create_value(
        &mut self,
        kind: Kind,
        ty: ValueType,
        inputs: impl Iterator<Item = Operand>,
        location: Location,
    ) -> (InstructionId, Value) {
        let (start, result) = (self.operands.len(), self.new_value(ty));
        self.operands.push(result.into());
        self.operands.extend(inputs);
        let id = self.close(kind, 1, start, location);
        self[result].definition = Some(id);
        (id, result)
    }

    /// Makes an instruction of the operands from `start` on.
    #[inline(always)]
    fn close(&mut self, kind: Kind, result_count: usize, start: usize, location: Location) -> InstructionId {
        let (length, start, result_count) = ((self.operands.len() - start) as u32, start as u32, result_count as u16);
        let (flags, block, detail) = (Flags::NONE, None, 0);
        self.instructions.push(Instruction { kind, flags, result_count, location, block, start, length, detail });
        InstructionId(self.instructions.len() as u32 - 1)
    }

    /// An instruction's results, then its inputs.
    #[inline]
    pub fn operands(&self, id: InstructionId) -> &[Operand] {
        let instruction = &self[id];
        &self.operands[instruction.start as usize..instruction.start as usize + instruction.length as usize]
    }

    /// An instruction's results, then its inputs, to change.
    #[inline]
    pub fn operands_mut(&mut self, id: InstructionId) -> &mut [Operand] {
        let Instruction { start, length, .. } = self[id];
        &mut self.operands[start as usize..][..length as usize]
    }

    /// Gives an instruction other operands, with as many results as before.
    pub fn set_operands(&mut self, id: InstructionId, operands: &[Operand]) {
        if operands.len() > self[id].length as usize {
            self[id].start = self.operands.len() as u32;
            self.operands.extend_from_slice(operands);
        }
        self[id].length = operands.len() as u32;
        self.operands_mut(id).copy_from_slice(operands);
    }

    /// An instruction's inputs.
    #[inline]
    pub fn inputs(&self, id: InstructionId) -> &[Operand] {
        &self.operands[self[id].input_range()]
    }

    /// The values among an instruction's inputs.
    #[inline]
    pub fn input_values(&self, id: InstructionId) -> impl Iterator<Item = Value> + '_ {
        self.inputs(id).iter().filter_map(|operand| virtual_register(*operand))
    }

    /// The input at this position, which must be a register.
    #[inline]
    pub fn input(&self, id: InstructionId, position: usize) -> Value {
        self.operands[self[id].input_range().start + position].register().expect("the input is a register")
    }

    /// The values that an instruction defines.
    #[inline]
    pub fn results(&self, id: InstructionId) -> impl Iterator<Item = Value> + '_ {
        self.operands[self[id].start as usize..self[id].input_range().start]
            .iter()
            .filter_map(|operand| virtual_register(*operand))
    }

    /// The first result of an instruction, which must have one.
    #[inline]
    pub fn result(&self, id: InstructionId) -> Value {
        self.operands[self[id].start as usize].register().expect("the instruction has a result")
    }

    /// The condition of a `setcc`.
    #[inline]
    pub fn condition(&self, id: InstructionId) -> Condition {
        Condition::ALL[self.inputs(id)[2].immediate().unwrap_or_default() as usize]
    }

    /// The generic instruction that gives a value, with its operation.
    #[inline]
    pub fn producer(&self, value: Value) -> Option<(Operation, InstructionId)> {
        let id = self.values.get(value.index()).filter(|_| value.is_virtual())?.definition?;
        if let Kind::Generic(operation) = self[id].kind { Some((operation, id)) } else { None }
    }

    /// The instruction that gives a value, if it is this operation.
    #[inline]
    pub fn produced_by(&self, value: Value, operation: Operation) -> Option<InstructionId> {
        self.producer(value).filter(|producer| producer.0 == operation).map(|producer| producer.1)
    }

    /// Makes `new` stand for `old`. The uses change when a [rewrite](Self::rewrite) reaches them or ends.
    #[inline]
    pub fn replace(&mut self, old: Value, new: Value) {
        self.replacements[old.index()] = self.resolve(new);
    }

    /// The value that now stands for this one.
    #[inline]
    pub fn resolve(&self, value: Value) -> Value {
        resolve(&self.replacements, value)
    }

    /// Carries out the replacements in an instruction's inputs.
    #[inline]
    pub fn resolve_inputs(&mut self, id: InstructionId) {
        for operand in &mut self.operands[self.instructions[id.index()].input_range()] {
            if let Operand::Register(value) = operand {
                *value = resolve(&self.replacements, *value);
            }
        }
    }

    /// Carries out the replacements in every instruction.
    pub fn resolve_all(&mut self) {
        (0..self.instructions.len() as u32).for_each(|id| self.resolve_inputs(InstructionId(id)));
    }

    /// What a memory operation accesses. A target's instruction keeps that of the operation it was selected for.
    #[inline]
    pub fn access(&self, id: InstructionId) -> Option<&MemoryAccess> {
        let has_other_detail = matches!(self[id].kind, Kind::Call | Kind::InlineAssembly);
        self.accesses.get((self[id].detail as usize).wrapping_sub(1)).filter(|_| !has_other_detail)
    }

    /// What a `memcpy` or `memmove` reads.
    pub fn source_access(&self, id: InstructionId) -> &MemoryAccess {
        &self.accesses[self[id].detail as usize]
    }

    /// The access of a generic memory operation, or with `is_source` what a `memcpy` or `memmove` reads, to change.
    pub fn access_mut(&mut self, id: InstructionId, is_source: bool) -> &mut MemoryAccess {
        let position = self[id].detail as usize - usize::from(!is_source);
        &mut self.accesses[position]
    }

    /// Says what an instruction accesses.
    #[inline]
    pub fn set_access(&mut self, id: InstructionId, access: MemoryAccess) {
        self.accesses.push(access);
        self[id].detail = self.accesses.len() as u32;
    }

    /// Gives an instruction the access of another.
    #[inline]
    pub fn share_access(&mut self, from: InstructionId, to: InstructionId) {
        self[to].detail = self[from].detail;
    }

    /// Says what a `memcpy` or `memmove` writes and reads.
    pub fn set_accesses(&mut self, id: InstructionId, destination: MemoryAccess, source: MemoryAccess) {
        self.set_access(id, destination);
        self.accesses.push(source);
    }

    /// The types and attributes of a call, as written at the call.
    pub fn signature(&self, call: InstructionId) -> &Signature {
        &self.signatures[self[call].detail as usize - 1]
    }

    /// Gives a call its signature.
    pub fn set_signature(&mut self, call: InstructionId, signature: Signature) {
        self.signatures.push(signature);
        self[call].detail = self.signatures.len() as u32;
    }

    /// The text of an inline assembly instruction.
    pub fn inline_assembly(&self, id: InstructionId) -> &InlineAssembly {
        &self.assemblies[self[id].detail as usize - 1]
    }

    /// Gives an inline assembly instruction its text.
    pub fn set_inline_assembly(&mut self, id: InstructionId, assembly: InlineAssembly) {
        self.assemblies.push(assembly);
        self[id].detail = self.assemblies.len() as u32;
    }

    /// Records an attachment. Its instruction must not precede that of an earlier one.
    pub fn add_attachment(&mut self, attachment: Attachment) {
        self.attachments.push(attachment);
    }

    /// The attachment `name` of the input's instruction that `id` comes from, if the target honours that name.
    pub fn get_attachment(&self, id: InstructionId, name: &str) -> Option<&MetadataNode> {
        let location = self[id].location;
        let start = self.attachments.partition_point(|attachment| attachment.instruction < location);
        let mut own = self.attachments[start..].iter().take_while(|attachment| attachment.instruction == location);
        own.find(|attachment| attachment.name == name).map(|attachment| &*attachment.node)
    }

    /// Whether the `!noalias.addrspace` of a memory operation says that its address is not in `space`.
    pub fn excludes_address_space(&self, id: InstructionId, space: u32) -> bool {
        let Some(node) = self.get_attachment(id, "noalias.addrspace") else { return false };
        node.operands.as_chunks().0.iter().any(|[start, end]| match (start.as_integer(), end.as_integer()) {
            // A range may wrap around.
            (Some(start), Some(end)) => space.wrapping_sub(start as u32) < (end as u32).wrapping_sub(start as u32),
            _ => false,
        })
    }

    /// A symbol that only this function knows, such as a parameter's name.
    pub fn add_symbol(&mut self, name: String) -> Symbol {
        self.own_symbols.push(name);
        Symbol(self.first_own_symbol + self.own_symbols.len() as u32 - 1)
    }

    /// The name of a global or of one of the function's own symbols.
    pub fn symbol_name<'a>(&'a self, module: &'a Module, symbol: Symbol) -> &'a str {
        match module.global(symbol) {
            Some(global) => &global.name,
            None => &self.own_symbols[(symbol.0 - self.first_own_symbol) as usize],
        }
    }
}

#[inline(always)]
fn resolve(replacements: &[Value], mut value: Value) -> Value {
    while let Some(&next) = replacements.get(value.index()).filter(|&&next| next != value && value.is_virtual()) {
        value = next;
    }
    value
}

/// The value that an operand names, if it is one.
#[inline]
pub fn virtual_register(operand: Operand) -> Option<Value> {
    operand.register().filter(|register| register.is_virtual())
}
