//! The steps around selection: what the scalar unit computes, how lanes branch, and the limit on LDS addresses.

use tdl_defs::amdgpu::{TARGET, opcodes, operations, registers};
use tdl_runtime::{Condition, Operand, Operation, Ordering, Properties, ValueType};

use super::inputs::Input;
use super::role::Role;
use super::shapes::{Unit, available, operands_by_name};
use super::{Amdgpu, Site, addresses, merge, space};
use crate::allocation::Bank;
use crate::divergence::{self, Behaviour, Spread};
use crate::error::Result;
use crate::ir::{Function, InstructionId, Kind, Outcome, Value};
use crate::passes::dead;

pub(super) fn run(machine: &Amdgpu, site: Site<'_>, function: &mut Function) -> Result<()> {
    dead::remove(function, &TARGET);
    addresses::place_globals(site, function)?;
    addresses::repeat_far_addresses(function)?;
    divergence::arrange(function, &TARGET);
    let (is_before_writes, first_written) = unwritten_loads(site, function);
    let branches = divergence::analyse(function, |function, id, horizon| match function[id].kind {
        Kind::Generic(Operation::LOAD) => {
            let is_unwritten = is_before_writes[id.index()] && horizon.is_none_or(|last| last < first_written);
            Behaviour::AtLeast(loaded(function, id, is_unwritten))
        }
        Kind::Generic(operation) => Behaviour::AtLeast(computed(machine, function, id, operation)),
        Kind::Target(opcodes::V_READFIRSTLANE_B32 | opcodes::V_READLANE_B32 | opcodes::MASK_BITS) => Behaviour::Scalar,
        Kind::Target(opcodes::INPUT) => {
            let input = Input::from_code(function.inputs(id)[0].immediate().unwrap_or_default());
            Behaviour::AtLeast(if input.bank() == Bank::Vector { Spread::Divergent } else { Spread::Scalar })
        }
        Kind::Target(opcode)
            if matches!(machine.shape(opcode).unit, Unit::Other | Unit::Scalar | Unit::ScalarMemory) =>
        {
            Behaviour::AtLeast(Spread::Scalar)
        }
        Kind::InlineAssembly if super::assembly::has_only_scalar_results(function, id) => Behaviour::Scalar,
        _ => Behaviour::AtLeast(Spread::Divergent),
    })?;
    merge::run(site.chip, function)?;
    let uses = dead::remove(function, &TARGET);
    turn_choices(function, &uses);
    drop_unused_results(machine, function, &uses);
    for branch in branches {
        function[branch].kind = opcodes::BRANCH_DIVERGENT.into();
    }
    Ok(())
}

/// The scalar cache does not see what the wave writes, and a caller may have written anything. Gives for each instruction
/// whether it precedes all that may write global memory, and the position of the first block that may.
fn unwritten_loads(site: Site<'_>, function: &Function) -> (Vec<bool>, usize) {
    let mut is_before = vec![false; function.instruction_count()];
    if site.declaration.role != Role::Kernel {
        return (is_before, 0);
    }
    for (position, &block) in function.order.iter().enumerate() {
        for &id in &function[block] {
            let is_elsewhere = function.access(id).is_some_and(|access| {
                matches!(access.address_space, space::SHARED | space::PRIVATE) && access.ordering <= Ordering::Monotonic
            });
            if merge::may_write(function, id) && !is_elsewhere {
                return (is_before, position);
            }
            is_before[id.index()] = true;
        }
    }
    (is_before, usize::MAX)
}

/// How spread a loaded value is if all lanes have the same address.
fn loaded(function: &Function, id: InstructionId, is_unwritten: bool) -> Spread {
    let access = function.access(id).copied().unwrap_or_default();
    let is_whole = access.memory_type.bits() >= 32 && access.alignment >= 4;
    match access.address_space {
        space::CONSTANT if is_whole => Spread::Scalar,
        _ if access.is_volatile => Spread::Divergent,
        space::GLOBAL if is_whole && (is_unwritten || access.is_invariant) => Spread::Scalar,
        space::GLOBAL | space::CONSTANT | space::SHARED => Spread::Uniform,
        _ => Spread::Divergent,
    }
}

/// How spread an operation's result is if its inputs are scalar. A wrong guess between the two uniform kinds costs only a copy.
fn computed(machine: &Amdgpu, function: &Function, id: InstructionId, operation: Operation) -> Spread {
    use Operation as Op;
    let generation = machine.chip.generation;
    let ty = function.input_values(id).next().map_or(ValueType::VOID, |input| function[input].ty);
    let is_scalar = match operation {
        Op::ADD
        | Op::SUB
        | Op::MUL
        | Op::AND
        | Op::OR
        | Op::XOR
        | Op::SHL
        | Op::SELECT
        | Op::FNEG
        | Op::FABS
        | Op::BRCOND => true,
        Op::SEXT | Op::ZEXT | Op::ANYEXT | Op::TRUNC | Op::SEXT_INREG | Op::BITCAST | Op::BUILD_PAIR => true,
        Op::BITREVERSE | Op::CTPOP | Op::CTLZ | Op::CTTZ | Op::CTLZ_ZERO_UNDEF | Op::CTTZ_ZERO_UNDEF => true,
        Op::SRL | Op::SRA | Op::SMIN | Op::SMAX | Op::UMIN | Op::UMAX => ty.bits() > 16,
        Op::MULHU | Op::MULHS | operations::WIDE_PRODUCT => generation >= 9,
        Op::SETCC if ty.bits() == 64 => {
            generation >= 8 && matches!(function.condition(id), Condition::Eq | Condition::Ne) && !ty.is_float()
        }
        Op::SETCC => ty.bits() == 32 && !ty.is_float(),
        operations::INT_AMDGCN_S_GETPC | operations::INT_AMDGCN_S_MEMTIME | operations::INT_AMDGCN_S_MEMREALTIME => {
            true
        }
        operations::INT_AMDGCN_MBCNT_LO | operations::INT_AMDGCN_MBCNT_HI => return Spread::Divergent,
        _ if operation < Op::LOAD => false,
        _ => match TARGET.operation(operation) {
            Some(info) if !(info.may_load() || info.may_store() || info.has_side_effects() || info.is_convergent()) => {
                false
            }
            _ => return Spread::Divergent,
        },
    };
    if is_scalar { Spread::Scalar } else { Spread::Uniform }
}

/// An atomic operation on an image or a buffer need not return what nothing uses.
fn drop_unused_results(machine: &Amdgpu, function: &mut Function, uses: &[u32]) {
    for position in 0..function.order.len() {
        let block = function.order[position];
        for index in 0..function[block].len() {
            let id = function[block][index];
            let Kind::Target(opcode) = function[id].kind else { continue };
            let is_unused = machine.shape(opcode).is(Properties::MAY_STORE)
                && function.results(id).any(|result| uses[result.index()] == 0);
            let info = TARGET.info(opcode);
            if let Some(quiet) = is_unused.then(|| available(&machine.chip, &info.name().replace("_RTN", ""))).flatten()
            {
                let given: Vec<_> =
                    info.operands().map(|operand| operand.name).zip(function.operands(id).iter().copied()).collect();
                let new = function.create(quiet.into(), 0, &operands_by_name(quiet, &given), function[id].location);
                function.share_access(id, new);
                (function[new].block, function[block][index]) = (Some(block), new);
            }
        }
    }
}

/// Inverts the conditions whose opposite is cheaper. A branch should lead to the next block if its condition holds, and the short
/// encoding of a choice takes its true value only from a vector register.
fn turn_choices(function: &mut Function, uses: &[u32]) {
    for position in 0..function.order.len() {
        let (block, next) = (function.order[position], function.order.get(position + 1).copied());
        for index in 0..function[block].len() {
            let id = function[block][index];
            let is_vector = |position: usize| function[function.input(id, position)].is_divergent;
            match function[id].kind {
                Kind::Generic(Operation::SELECT) if !is_vector(1) && is_vector(2) => {
                    let other = if invert(function, id, uses, true) { 3 } else { 2 };
                    function.operands_mut(id).swap(2, other);
                }
                Kind::Generic(Operation::BRCOND) => {
                    let jump = function[block][index + 1];
                    let is_backwards = next.is_some_and(|next| function.inputs(jump)[0] == next.into());
                    if invert(function, id, uses, is_backwards) {
                        let taken = function.inputs(id)[1];
                        function.operands_mut(id)[1] = std::mem::replace(&mut function.operands_mut(jump)[0], taken);
                    }
                }
                _ => {}
            }
        }
    }
}

/// Gives an instruction the opposite of its condition, if that is a negation or, with `may_compare`, a comparison of its own.
fn invert(function: &mut Function, user: InstructionId, uses: &[u32], may_compare: bool) -> bool {
    let (condition, first_input): (Value, _) = (function.input(user, 0), usize::from(function[user].result_count));
    match function.producer(condition) {
        Some((Operation::XOR, negation)) if function.constant_bits(function.input(negation, 1)) == Some(1) => {
            function.operands_mut(user)[first_input] = function.input(negation, 0).into();
            true
        }
        Some((Operation::SETCC, comparison)) if may_compare && uses[condition.index()] == 1 => {
            let opposite = function.condition(comparison).inverted(function[function.input(comparison, 0)].ty);
            function.operands_mut(comparison)[3] = Operand::Immediate(opposite as i64);
            true
        }
        _ => false,
    }
}

/// A rule gives the number 0 for a vector address that adds nothing. That becomes a constant, which gets a register.
pub(super) fn name_zero_addresses(machine: &Amdgpu, function: &mut Function) {
    for id in function.instructions().collect::<Vec<_>>() {
        let Kind::Target(opcode) = function[id].kind else { continue };
        let shape = machine.shape(opcode);
        if matches!(shape.unit, Unit::VectorMemory | Unit::DataShare) && function.inputs(id).first() == Some(&0.into())
        {
            function.operands_mut(id)[shape.results] = function.constant(ValueType::I32, 0).into();
        }
    }
}

/// Before GFX9, M0 holds the limit of LDS addresses. It is lifted once if nothing else writes M0, and otherwise wherever needed.
pub(super) fn limit_shared_memory(machine: &Amdgpu, function: &mut Function) -> Result<()> {
    let needs = |function: &Function, id: InstructionId| {
        matches!(function[id].kind, Kind::Target(opcode) if machine.shape(opcode).unit == Unit::DataShare
            && machine.shape(opcode).is(Properties::MAY_LOAD | Properties::MAY_STORE))
    };
    let changes = |function: &Function, id: InstructionId| {
        matches!(function[id].kind, Kind::Call | Kind::InlineAssembly | Kind::Target(opcodes::SET_M0))
    };
    if machine.chip.generation >= 9 || !function.instructions().any(|id| needs(function, id)) {
        return Ok(());
    }
    let is_once = function.order.len() > 1 && !function.instructions().any(|id| changes(function, id));
    let mut lifted_in = None;
    function.rewrite(|builder, id| {
        let is_due = if is_once { lifted_in.is_none() } else { needs(builder, id) && lifted_in != Some(builder.block) };
        if is_due {
            builder.instruction(opcodes::S_MOV_B32, 1, &[registers::M0.into(), (-1).into()]);
            lifted_in = Some(builder.block);
        }
        lifted_in = lifted_in.filter(|_| !changes(builder, id));
        Ok(Outcome::Keep)
    })
}
