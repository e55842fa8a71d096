//! Joins the loads, and the stores, of a block that go to nearby words into wider ones.
//!
//! Accesses with one base form a run, until something comes between that they must keep their order with.
//! A joined load takes the place of the first of its parts, and a joined store that of the last.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tdl_defs::amdgpu::{TARGET, opcodes, operations};
use tdl_runtime::{MemoryAccess, Opcode, Operation, Ordering, ValueType};

use super::chip::Chip;
use super::{space, words};
use crate::error::Result;
use crate::ir::{Builder, Function, InstructionId, Kind, Outcome, Value, Values};
use crate::passes::dead;

/// The most runs that are open at once, and the most accesses in one.
const MOST_RUNS: usize = 16;
const LONGEST_RUN: usize = 64;

#[derive(Clone, Copy, PartialEq)]
struct Key {
    /// `None` for constant addresses.
    base: Option<Value>,
    space: u32,
    is_store: bool,
    is_scalar: bool,
    is_invariant: bool,
    /// The parts of one volatile access are joined again, but no others.
    volatile_source: Option<crate::Location>,
}

#[derive(Clone, Copy)]
struct Member {
    offset: i64,
    words: i64,
    /// Its place in the block.
    index: usize,
    id: InstructionId,
}

type Members = SmallVec<Member, 4>;

/// Whether an instruction may change memory, or make others' changes visible.
pub(super) fn may_write(function: &Function, id: InstructionId) -> bool {
    let is_harmless = matches!(
        function[id].kind,
        Kind::Target(opcodes::NOTE) | Kind::Generic(Operation::BR | Operation::BRCOND | Operation::LOAD)
    );
    !is_harmless && dead::has_effect(function, &TARGET, id)
}

fn may_read(function: &Function, id: InstructionId) -> bool {
    match function[id].kind {
        Kind::Generic(operation) => {
            operation == Operation::LOAD || TARGET.operation(operation).is_some_and(|info| info.may_load())
        }
        Kind::Target(opcode) => TARGET.info(opcode).is(tdl_runtime::Properties::MAY_LOAD),
        _ => false,
    }
}

pub(super) fn run(chip: &Chip, function: &mut Function) -> Result<()> {
    // For each access that is joined: the whole, at the one whose place that takes.
    let mut joined = FxHashMap::<InstructionId, Option<(Key, Members)>>::default();
    let mut close = |(key, members): (Key, Members)| {
        for chunk in chunks(chip, function, key, members) {
            joined.extend(chunk.iter().map(|member| (member.id, None)));
            let places = chunk.iter().map(|member| (member.index, member.id));
            let place = if key.is_store { places.max() } else { places.min() };
            joined.extend(place.map(|place| (place.1, Some((key, chunk)))));
        }
    };
    let mut runs: Vec<(Key, Members)> = Vec::new();
    for &block in &function.order {
        for (index, &id) in function[block].iter().enumerate() {
            if matches!(function[id].kind, Kind::Generic(operation) if operation < Operation::LOAD) {
                continue;
            }
            let (own, writes) = (member(function, id, index), may_write(function, id));
            if writes || may_read(function, id) {
                runs.extract_if(.., |run| must_close(function, run, id, own, writes)).for_each(&mut close);
            }
            match own.map(|own| (runs.iter().position(|run| run.0 == own.0), own)) {
                Some((Some(run), (_, member))) => runs[run].1.push(member),
                Some((None, (key, member))) => runs.push((key, Members::from([member]))),
                None => {}
            }
            if runs.len() > MOST_RUNS {
                close(runs.remove(0));
            }
        }
        runs.drain(..).for_each(&mut close);
    }
    if joined.is_empty() {
        return Ok(());
    }
    function.rewrite(|builder, id| {
        let Some(whole) = joined.remove(&id) else { return Ok(Outcome::Keep) };
        whole.into_iter().for_each(|(key, members)| build(builder, key, &members));
        Ok(Outcome::Remove)
    })
}

fn member(function: &Function, id: InstructionId, index: usize) -> Option<(Key, Member)> {
    let is_store = function[id].kind == Operation::STORE.into();
    let access = function.access(id).filter(|_| is_store || function[id].kind == Operation::LOAD.into())?;
    let is_suitable =
        matches!(access.address_space, space::GLOBAL | space::CONSTANT | space::SHARED) && access.alignment >= 4;
    let value = if is_store { function.input(id, 0) } else { function.result(id) };
    let words = Some(i64::from(access.memory_type.bits() / 32))
        .filter(|&words| words > 0 && is_suitable && function[value].ty.bits() == access.memory_type.bits())?;
    let address = function.input(id, is_store.into());
    let sum = function
        .produced_by(address, Operation::ADD)
        .and_then(|add| Some((Some(function.input(add, 0)), function.integer(function.input(add, 1))?)));
    let (base, offset) = sum.or_else(|| Some((None, function.integer(address)?))).unwrap_or((Some(address), 0));
    let key = Key {
        base,
        space: access.address_space,
        is_store,
        is_scalar: !is_store && !function[value].is_divergent,
        is_invariant: !is_store
            && !access.is_volatile
            && (access.is_invariant || access.address_space == space::CONSTANT),
        volatile_source: access.is_volatile.then_some(function[id].location),
    };
    i32::try_from(offset).ok().map(|_| (key, Member { offset, words, index, id }))
}

/// Whether a run's accesses may not move past an instruction that reads or writes memory.
fn must_close(
    function: &Function,
    (key, members): &(Key, Members),
    id: InstructionId,
    own: Option<(Key, Member)>,
    writes: bool,
) -> bool {
    let plain = function.access(id).filter(|access| access.ordering == Ordering::NotAtomic && access.alignment > 0);
    let plain = plain.filter(|_| matches!(function[id].kind, Kind::Generic(Operation::LOAD | Operation::STORE)));
    let is_same_run = own.is_some_and(|own| own.0 == *key);
    if members.len() >= LONGEST_RUN || (key.volatile_source.is_some() && !is_same_run) {
        return true;
    }
    if key.is_invariant || !(writes || key.is_store) {
        return matches!(function[id].kind, Kind::Call);
    }
    let is_global = |space| matches!(space, space::GLOBAL | space::CONSTANT);
    match (plain.map(|access| access.address_space), own) {
        // A load may yet join the run and move up, so only a store's run outlasts other accesses to its base.
        (_, Some((other, new))) if key.is_store && (other.base, other.space) == (key.base, key.space) => {
            members.iter().any(|old| old.offset < new.offset + 4 * new.words && new.offset < old.offset + 4 * old.words)
                || !is_same_run
        }
        (Some(other), _) => other == space::FLAT || other == key.space || (is_global(other) && is_global(key.space)),
        (None, _) => true,
    }
}

/// The sets of a run's accesses that one instruction can make.
fn chunks(chip: &Chip, function: &Function, key: Key, mut members: Members) -> Vec<Members> {
    members.sort_by_key(|member| member.offset);
    let (mut chunks, mut rest, mut singles) = (Vec::new(), &members[..], Members::new());
    while let Some(first) = rest.first() {
        let alignment = function.access(first.id).map_or(4, |access| access.alignment);
        let is_size = |words: i64| match key.space {
            _ if key.is_scalar => matches!(words, 2 | 4 | 8 | 16),
            space::SHARED => {
                (words == 2 && alignment >= 8) || (matches!(words, 3 | 4) && alignment >= 16 && chip.generation >= 7)
            }
            _ => words == 2 || words == 4 || (words == 3 && chip.generation >= 7),
        };
        let adjacent = 1 + rest
            .windows(2)
            .take(15)
            .take_while(|pair| pair[0].offset + 4 * pair[0].words == pair[1].offset)
            .count();
        let length =
            (2..=adjacent).rev().find(|&length| is_size(rest[..length].iter().map(|member| member.words).sum()));
        match length {
            Some(length) => chunks.push(rest[..length].into()),
            None => singles.extend((first.words == 1 && key.space == space::SHARED).then_some(*first)),
        }
        rest = &rest[length.unwrap_or(1)..];
    }
    // LDS reads or writes any two words near a base at once. GFX6 adds an offset only to a base that is not negative.
    let is_base_safe = chip.generation >= 7 || key.base.is_none_or(|base| function[base].known.zeros >> 31 & 1 != 0);
    let is_near = |pair: &&[Member; 2]| {
        (pair[1].offset - pair[0].offset) % 4 == 0 && (4..1024).contains(&(pair[1].offset - pair[0].offset))
    };
    chunks.extend(
        singles
            .as_chunks::<2>()
            .0
            .iter()
            .filter(is_near)
            .filter(|pair| is_base_safe && pair[0].offset >= 0)
            .map(Members::from),
    );
    chunks
}

fn build(builder: &mut Builder<'_>, key: Key, members: &[Member]) {
    let (first, count) = (members[0], members.iter().map(|member| member.words as usize).sum::<usize>());
    let access =
        MemoryAccess { memory_type: words::tuple_type(count), ..builder.access(first.id).copied().unwrap_or_default() };
    let is_pair =
        key.space == space::SHARED && count == 2 && (access.alignment < 8 || members[1].offset != first.offset + 4);
    let ty = if key.space == space::SHARED { ValueType::I32 } else { ValueType::I64 };
    let start = if is_pair && first.offset % 4 == 0 && members[1].offset < 1024 { 0 } else { first.offset };
    let address = match key.base {
        Some(base) => {
            let address = builder.offset(base, start as u64);
            builder[address].is_divergent = builder[base].is_divergent;
            address
        }
        None => builder.constant(ty, start as u128),
    };
    let mut inputs = Values::from([address]);
    if is_pair {
        inputs
            .extend(members.iter().map(|member| builder.constant(ValueType::I32, (member.offset - start) as u128 / 4)));
    }
    if key.is_store {
        let values: Values = members.iter().map(|member| builder.resolve(builder.input(member.id, 0))).collect();
        inputs.insert(0, words::tuple(builder, &values));
        builder.memory(
            if is_pair { operations::STORE_TWO } else { operations::STORE_WORDS },
            ValueType::VOID,
            &inputs,
            access,
        );
    } else if let Some(whole) = builder.memory(
        if is_pair { operations::LOAD_TWO } else { operations::LOAD_WORDS },
        access.memory_type,
        &inputs,
        access,
    ) {
        builder[whole].is_divergent = !key.is_scalar;
        let mut word = 0;
        for member in members {
            let result = builder.result(member.id);
            builder.instruction(Opcode::EXTRACT_SUBREG, 1, &[result.into(), whole.into(), words::part(word)]);
            word += member.words as usize;
        }
    }
}
