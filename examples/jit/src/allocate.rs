//! Gives the selected instructions physical registers with regalloc2, and makes a function of them.
//!
//! The registers, their order and the calling convention all come from the description.

use std::error::Error;

use regalloc2::{Allocation, Block, Edit, InstOrEdit, InstRange, MachineEnv, PReg, PRegSet, RegClass, VReg};
use tdl_defs::riscv::instructions::{ADDI, JALR, LD, SD};
use tdl_defs::riscv::registers::{X0, X1, X2};
use tdl_defs::riscv::{TARGET, classes, conventions};
use tdl_runtime::convention::{CallingConvention, Location};
use tdl_runtime::{Access, Inst, Register, Subtarget, ValueType};

use crate::select::Selected;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// A function whose argument is virtual register 0 and whose result is virtual register `result`.
pub fn allocate(mut selected: Selected, result: usize, subtarget: &Subtarget) -> Outcome<Vec<Inst>> {
    let entry = regalloc2::Operand::reg_fixed_def(virtual_register(0), first_place(conventions::ARGUMENTS, subtarget)?);
    let exit =
        regalloc2::Operand::reg_fixed_use(virtual_register(result), first_place(conventions::RESULTS, subtarget)?);
    let body = selected.instructions.iter_mut().map(operands);
    let function = Function {
        operands: [vec![entry]].into_iter().chain(body).chain([vec![exit]]).collect(),
        registers: selected.registers,
    };
    let output = regalloc2::run(&function, &environment(), &Default::default())?;

    let frame = (output.num_spillslots as i64 * 8 + 15) / 16 * 16;
    let adjust = |bytes| ADDI.build(X2, X2, bytes).map(|inst| (bytes != 0).then_some(inst));
    let mut code = Vec::from_iter(adjust(-frame)?);
    for step in output.block_insts_and_edits(&function, Block::new(0)) {
        match step {
            InstOrEdit::Edit(Edit::Move { from, to }) => code.push(copy(*from, *to)?),
            InstOrEdit::Inst(position) => {
                let inst = position.index().checked_sub(1).and_then(|index| selected.instructions.get(index));
                code.extend(inst.map(|inst| assign(inst.clone(), output.inst_allocs(position))));
            }
        }
    }
    code.extend(adjust(frame)?.into_iter().chain([JALR.build(X0, X1, 0)?]));
    Ok(code)
}

fn virtual_register(number: usize) -> VReg {
    VReg::new(number, RegClass::Int)
}

/// The integer registers come first in the description, so their positions are small enough for regalloc2.
fn physical(register: Register) -> PReg {
    PReg::new(register.index(), RegClass::Int)
}

fn register(allocation: Allocation) -> Option<Register> {
    allocation.as_reg().map(|register| Register::physical(register.hw_enc() as u32))
}

fn first_place(convention: CallingConvention, subtarget: &Subtarget) -> Outcome<PReg> {
    match TARGET.assigner(convention, subtarget).assign(ValueType::I64)?.location {
        Location::Register(register) => Ok(physical(register)),
        Location::Stack(_) => Err("the first value is on the stack".into()),
    }
}

/// The registers that a function may change without saving them: those that come before the first saved one.
fn environment() -> MachineEnv {
    let is_free =
        |register: &Register| !TARGET.saved_registers(conventions::CALLEE_SAVED).any(|saved| saved == *register);
    let mut free = PRegSet::empty();
    TARGET.register_class(classes::GPR).members().take_while(is_free).for_each(|register| free.add(physical(register)));
    MachineEnv {
        preferred_regs_by_class: [free, PRegSet::empty(), PRegSet::empty()],
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    }
}

fn operands(inst: &mut Inst) -> Vec<regalloc2::Operand> {
    let mut operands = Vec::new();
    TARGET.visit_registers(inst.opcode, &mut inst.operands, |register, how| {
        let operand = match how.access {
            Access::Use => regalloc2::Operand::reg_use,
            Access::Def => regalloc2::Operand::reg_def,
            Access::EarlyClobber => regalloc2::Operand::reg_def_at_start,
        };
        operands.extend(register.is_virtual().then(|| operand(virtual_register(register.index()))));
    });
    operands
}

fn assign(mut inst: Inst, allocations: &[Allocation]) -> Inst {
    let mut chosen = allocations.iter().copied().filter_map(register);
    TARGET.visit_registers(inst.opcode, &mut inst.operands, |register, _| {
        if register.is_virtual() {
            *register = chosen.next().expect("each operand asked for a register");
        }
    });
    inst
}

fn copy(from: Allocation, to: Allocation) -> Outcome<Inst> {
    let offset = |slot: Allocation| slot.index() as i64 * 8;
    Ok(match (register(from), register(to)) {
        (Some(from), Some(to)) => ADDI.build(to, from, 0)?,
        (Some(from), None) => SD.build(from, X2, offset(to))?,
        (None, Some(to)) => LD.build(to, X2, offset(from))?,
        (None, None) => unreachable!("regalloc2 makes no moves between slots"),
    })
}

/// One block: an entry that defines the argument, the instructions, and an exit that uses the result.
struct Function {
    operands: Vec<Vec<regalloc2::Operand>>,
    registers: usize,
}

#[rustfmt::skip]
impl regalloc2::Function for Function {
    fn num_insts(&self) -> usize { self.operands.len() }
    fn num_vregs(&self) -> usize { self.registers }
    fn inst_operands(&self, inst: regalloc2::Inst) -> &[regalloc2::Operand] { &self.operands[inst.index()] }
    fn inst_clobbers(&self, _: regalloc2::Inst) -> PRegSet { PRegSet::empty() }
    fn is_ret(&self, inst: regalloc2::Inst) -> bool { inst.index() + 1 == self.operands.len() }
    fn is_branch(&self, _: regalloc2::Inst) -> bool { false }
    fn spillslot_size(&self, _: RegClass) -> usize { 1 }
    fn num_blocks(&self) -> usize { 1 }
    fn entry_block(&self) -> Block { Block::new(0) }
    fn block_insns(&self, _: Block) -> InstRange { InstRange::new(regalloc2::Inst::new(0), regalloc2::Inst::new(self.num_insts())) }
    fn block_succs(&self, _: Block) -> &[Block] { &[] }
    fn block_preds(&self, _: Block) -> &[Block] { &[] }
    fn block_params(&self, _: Block) -> &[VReg] { &[] }
    fn branch_blockparams(&self, _: Block, _: regalloc2::Inst, _: usize) -> &[VReg] { &[] }
}
