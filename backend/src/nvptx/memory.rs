//! Memory in PTX's terms: orderings, addresses and vectors.

use tdl_defs::nvptx::{operations, predicates};
use tdl_runtime::{MemoryAccess, Operand, Operation, Ordering, Scope, Subtarget, ValueType};

use super::names::Names;
use super::{CLUSTER_SHARED, GENERIC, GLOBAL, LOCAL, SHARED};
use crate::error::Result;
use crate::ir::{Builder, Function, InstructionId, Module, Outcome, Value, Values};

/// The most bytes that one `ld` or `st` moves.
const MAX_ACCESS: u32 = 16;

/// Leaves an atomic operation only an ordering and a scope that the processor can spell, and adds fences for the rest.
///
/// From sm_70 on, only `seq_cst` needs a fence, which comes first. Before it, accesses have no ordering at all.
pub(super) fn order(
    subtarget: &Subtarget,
    builder: &mut Builder<'_>,
    id: InstructionId,
    operation: Operation,
) -> Outcome {
    let Some(mut access) = builder.access(id).copied().filter(|access| access.ordering != Ordering::NotAtomic) else {
        return Outcome::Keep;
    };
    access.scope = match access.scope {
        // A thread sees its own accesses in order.
        Scope::Thread if operation == Operation::FENCE => return Outcome::Remove,
        Scope::Thread | Scope::Wave => Scope::Block,
        Scope::Cluster if !subtarget.satisfies(predicates::HAS_CLUSTERS) => Scope::Device,
        scope => scope,
    };
    let wanted = access;
    let (mut fences_before, mut fences_after) = (wanted.ordering == Ordering::SequentiallyConsistent, false);
    if operation == Operation::FENCE {
        fences_before = false;
    } else if subtarget.satisfies(predicates::HAS_MEMORY_MODEL) {
        access.ordering = match (wanted.ordering, operation) {
            (Ordering::SequentiallyConsistent, Operation::ATOMIC_LOAD) => Ordering::Acquire,
            (Ordering::SequentiallyConsistent, Operation::ATOMIC_STORE) => Ordering::Release,
            (Ordering::SequentiallyConsistent, _) => Ordering::AcquireRelease,
            // `.volatile` is `.relaxed.sys`, and also keeps ptxas from merging or removing the access.
            (Ordering::Unordered | Ordering::Monotonic, Operation::ATOMIC_LOAD | Operation::ATOMIC_STORE)
                if access.is_volatile =>
            {
                Ordering::Unordered
            }
            (ordering, _) => ordering.max(Ordering::Monotonic),
        };
    } else {
        access.ordering = Ordering::Unordered;
        fences_before |= wanted.ordering >= Ordering::Release;
        fences_after = wanted.ordering >= Ordering::Acquire
            && wanted.ordering != Ordering::Release
            && operation != Operation::ATOMIC_STORE;
    }
    builder.set_access(id, access);
    let fence = MemoryAccess { ordering: wanted.ordering, scope: wanted.scope, ..MemoryAccess::default() };
    if fences_before {
        builder.memory(Operation::FENCE, ValueType::VOID, &[], fence);
    }
    if !fences_after {
        return Outcome::Keep;
    }
    builder.append(id);
    builder.memory(Operation::FENCE, ValueType::VOID, &[], fence);
    Outcome::Remove
}

/// `llvm.nvvm.ldg` and `ldu`, which take an address and its alignment, are loads of global memory that never changes.
pub(super) fn load_invariant(module: &Module, builder: &mut Builder<'_>, id: InstructionId) -> Result<Outcome> {
    if builder[id].result_count != 1 {
        return Err(builder.unsupported("`ldg` or `ldu` of an aggregate"));
    }
    let (result, pointer) = (builder.result(id), builder.input(id, 0));
    let space = pointer_space(builder, id);
    let stated = builder.integer(builder.input(id, 1)).and_then(|bytes| u32::try_from(bytes).ok());
    let alignment = stated.filter(|bytes| bytes.is_power_of_two()).unwrap_or(1);
    let pointer = builder.cast_address(pointer, space, module.layout.pointer(GLOBAL));
    let memory_type = builder[result].ty;
    let access =
        MemoryAccess { memory_type, address_space: GLOBAL, alignment, is_invariant: true, ..MemoryAccess::default() };
    let loaded = builder.load(memory_type, pointer, access);
    builder.replace(result, loaded);
    Ok(Outcome::Remove)
}

/// The `llvm.nvvm.ptr` intrinsics are older spellings of `addrspacecast`.
pub(super) fn cast(builder: &mut Builder<'_>, id: InstructionId) -> Result<Outcome> {
    let Some(result) = builder.results(id).next().filter(|_| builder[id].result_count == 1) else {
        return Err(builder.unsupported("a cast to an aggregate"));
    };
    let cast = builder.cast_address(builder.input(id, 0), pointer_space(builder, id), builder[result].ty);
    builder.replace(result, cast);
    Ok(Outcome::Remove)
}

/// Splits a cast between the shared memory of a block and that of its cluster, since `cvta` has a generic address on one side.
pub(super) fn cast_through_generic(module: &Module, builder: &mut Builder<'_>, id: InstructionId) -> Outcome {
    let (result, pointer) = (builder.result(id), builder.input(id, 0));
    let (ty, source_space) = (builder[result].ty, builder.inputs(id)[1].immediate().unwrap_or(0) as u32);
    if !matches!((source_space, ty.address_space()), (SHARED, Some(CLUSTER_SHARED)) | (CLUSTER_SHARED, Some(SHARED))) {
        return Outcome::Keep;
    }
    let generic = builder.cast_address(pointer, source_space, ty.with_element(module.layout.pointer(GENERIC)));
    let cast = builder.cast_address(generic, GENERIC, ty);
    builder.replace(result, cast);
    Outcome::Remove
}

/// Leaves only addresses that PTX can name: a variable, plus an offset that is not negative.
///
/// Each stack slot becomes a `.local` variable of its own, which ptxas can then place or keep in registers.
pub(super) fn name_addresses(names: &Names, module: &Module, function: &mut Function) -> Result<()> {
    let pointer = module.layout.pointer(LOCAL);
    for index in 0..function.slots.len() {
        let symbol = function.add_symbol(names.stack_slot(index));
        let (slot, variable) = (function.slot_address(pointer, index), function.symbol_address(pointer, symbol, 0));
        function.replace(slot, variable);
    }
    let all = (0..function.instruction_count() as u32).map(InstructionId);
    let addresses = all.filter(|&id| function[id].kind == Operation::GLOBAL_ADDRESS.into());
    let mut before_start: Vec<_> = addresses
        .filter_map(|id| match function.inputs(id)[0] {
            Operand::Symbol(symbol, offset @ ..0) => Some((function.result(id), symbol, offset)),
            _ => None,
        })
        .collect();
    if function.slots.is_empty() && before_start.is_empty() {
        return Ok(());
    }
    function.rewrite(|builder, id| {
        // The sums go before the function's first instruction, which may be among their users.
        if !before_start.is_empty() {
            for (old, symbol, offset) in before_start.drain(..) {
                let ty = builder[old].ty;
                let start = builder.symbol_address(ty, symbol, 0);
                let new = builder.offset(start, offset as u64);
                builder.replace(old, new);
            }
            builder.resolve_inputs(id);
        }
        Ok(Outcome::Keep)
    })
}

/// The space of an intrinsic's first pointer.
pub(super) fn pointer_space(builder: &Builder<'_>, id: InstructionId) -> u32 {
    builder.access(id).map_or(GENERIC, |access| access.address_space)
}

/// A run-time `alloca` takes a size and a constant alignment.
pub(super) fn allocate(module: &Module, builder: &mut Builder<'_>, id: InstructionId) -> Outcome {
    let pointer = module.layout.pointer(LOCAL);
    let size = builder.resize(Operation::ZEXT, builder.input(id, 0), pointer.without_pointers());
    let alignment = builder.inputs(id)[1].immediate().unwrap_or(1);
    let alignment = builder.constant(ValueType::I32, alignment as u128);
    let (old, new) = (builder.result(id), builder.operation(operations::DYNAMIC_ALLOCA, pointer, &[size, alignment]));
    builder.replace(old, new);
    Outcome::Remove
}

/// Moves a vector in as few accesses as its alignment allows. Lanes under 32 bits travel packed in words.
pub(super) fn move_vector(builder: &mut Builder<'_>, id: InstructionId, is_store: bool) -> Outcome {
    let (value, pointer) = if is_store {
        (builder.input(id, 0), builder.input(id, 1))
    } else {
        (builder.result(id), builder.input(id, 0))
    };
    let (ty, access) = (builder[value].ty.without_pointers(), builder.access(id).copied().unwrap_or_default());
    let Some(word) = word_type(ty, &access) else { return Outcome::Keep };
    let (word_bytes, count) = (word.bits() / 8, ty.bits() / word.bits());
    let all_words = if count == 1 { word } else { word.vector(count) };
    let stored = is_store.then(|| builder.bitcast(value, all_words));

    let (mut loaded, mut done) = (Values::new(), 0);
    while done < count {
        let lanes = (access.alignment.min(MAX_ACCESS) / word_bytes).min(1 << (count - done).ilog2());
        let memory_type = if lanes == 1 { word } else { word.vector(lanes) };
        let piece = MemoryAccess { memory_type, alignment: lanes * word_bytes, ..access };
        let address = builder.offset(pointer, (done * word_bytes).into());
        match stored {
            Some(vector) => {
                let words: Values = (done..done + lanes).map(|index| builder.lane(vector, index)).collect();
                store_words(builder, words, address, piece);
            }
            None => loaded.extend(load_words(builder, address, piece)),
        }
        done += lanes;
    }
    if !is_store {
        let words = if count == 1 { loaded[0] } else { builder.operation(Operation::BUILD_VECTOR, all_words, &loaded) };
        let vector = builder.bitcast(words, ty);
        builder.replace(value, vector);
    }
    Outcome::Remove
}

/// The registers in which a vector can be moved; `None` if no access can take more than one lane.
fn word_type(ty: ValueType, access: &MemoryAccess) -> Option<ValueType> {
    let lane_bits = ty.element_bits();
    let widest = (access.alignment.min(MAX_ACCESS) * 8).min(1 << ty.bits().ilog2());
    if access.memory_type.without_pointers() != ty || !matches!(lane_bits, 8 | 16 | 32 | 64) || widest <= lane_bits {
        return None;
    }
    let word = if lane_bits >= 32 { ty.element() } else { ValueType::integer(widest.min(32)) };
    ty.bits().is_multiple_of(word.bits()).then_some(word)
}

fn load_words(builder: &mut Builder<'_>, address: Value, access: MemoryAccess) -> Values {
    let (lanes, word) = (access.memory_type.lanes(), access.memory_type.element());
    let operation = [Operation::LOAD, operations::LOAD_V2, operations::LOAD_V4][lanes.ilog2() as usize];
    let (load, words) = builder.values(operation, &[word; 4][..lanes as usize], &[Operand::from(address)]);
    builder.set_access(load, access);
    words
}

fn store_words(builder: &mut Builder<'_>, mut words: Values, address: Value, access: MemoryAccess) {
    let operation = [Operation::STORE, operations::STORE_V2, operations::STORE_V4][words.len().ilog2() as usize];
    words.push(address);
    builder.memory(operation, ValueType::VOID, &words, access);
}
