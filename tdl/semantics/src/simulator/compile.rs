//! Finds the code for a statement when it is first reached.
//!
//! Statements that differ only in their registers have one pattern, which is translated once. A pattern, and so a statement,
//! has a version for each set of values of the registers that its meaning takes as constants.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tdl_runtime::meaning::rows::RegisterRow;
use tdl_runtime::meaning::{HazardInfo, Units};
use tdl_runtime::{Inst, Operand, Register};

use super::code::{Code, Layout};
use super::storage::{Parts, Storage};
use super::timing::{Facts, unit_name};
use super::translate::Translator;
use super::wave::Wave;
use super::{Outcome, Program, Statement, fault};
use crate::graph::Graph;
use crate::refusal::{Result, refuse};
use crate::registers::{Cell, register_row};
use crate::specialise::Setting;

/// The most versions that a statement or a pattern keeps.
const MAX_VERSIONS: usize = 256;

/// A statement with stand-ins for its registers. These are virtual, and their cells follow those of the physical registers.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Pattern {
    pub inst: Inst,
    pub guard: Option<(Register, bool)>,
    pub stand_ins: SmallVec<Parts, 4>,
}

/// What a pattern's stand-ins, and their cells, stand for in one statement.
#[derive(Default)]
pub(super) struct Binding {
    registers: SmallVec<Register, 4>,
    cells: Units,
}

impl Binding {
    /// The statement's cell for one that its code names.
    #[inline]
    pub fn cell(&self, storage: &Storage<'_>, cell: u32) -> u32 {
        cell.checked_sub(storage.first_virtual).map_or(cell, |stand_in| self.cells[stand_in as usize])
    }

    fn register(&self, register: Register) -> Register {
        if register.is_virtual() { self.registers[register.index()] } else { register }
    }
}

/// One version of a statement.
pub(super) struct Compiled {
    pub code: Rc<Code>,
    pub binding: Binding,
    /// Whether it names no register that is per lane.
    pub is_scalar: bool,
    pub written: SmallVec<Register, 2>,
    pub facts: Facts,
}

pub(super) struct Compiler<'a> {
    setting: Setting<'a>,
    program: &'a Program,
    storage: &'a Storage<'a>,
    pub hazards: Vec<HazardInfo<'a>>,
    graph: Graph,
    patterns: FxHashMap<Pattern, Vec<Rc<Code>>>,
    versions: Vec<Vec<Compiled>>,
}

/// Whether the wave's registers hold what some code has taken them to.
#[inline]
fn suits(code: &Code, wave: &Wave) -> bool {
    code.assumed.iter().all(|&(cell, value)| wave.row(cell)[0] == value)
}

/// Adds a version, in place of the latest if there are too many. Gives its position.
fn keep<T>(versions: &mut Vec<T>, version: T) -> usize {
    versions.truncate(MAX_VERSIONS - 1);
    // Most have only one, and room for four would take most of the memory of a run.
    versions.reserve_exact(1);
    versions.push(version);
    versions.len() - 1
}

impl<'a> Compiler<'a> {
    pub fn new(setting: Setting<'a>, program: &'a Program, storage: &'a Storage<'a>) -> Self {
        Self {
            setting,
            program,
            storage,
            hazards: setting.target.hazards(setting.subtarget).collect(),
            graph: Graph::default(),
            patterns: FxHashMap::default(),
            versions: program.statements.iter().map(|_| Vec::new()).collect(),
        }
    }

    /// The position of the statement's version that suits the wave's registers.
    #[inline]
    pub fn prepare(&mut self, statement: usize, wave: &Wave) -> Outcome<usize> {
        if let Some(index) = self.versions[statement].iter().position(|version| suits(&version.code, wave)) {
            return Ok(index);
        }
        let compiled =
            self.compile(&self.program.statements[statement], wave).map_err(|refusal| fault(refusal.to_string()))?;
        Ok(keep(&mut self.versions[statement], compiled))
    }

    #[inline]
    pub fn version(&self, statement: usize, index: usize) -> &Compiled {
        &self.versions[statement][index]
    }

    #[cold]
    fn compile(&mut self, statement: &Statement, wave: &Wave) -> Result<Compiled> {
        let (target, storage) = (self.setting.target, self.storage);
        if statement.function >= self.program.functions.len() || statement.inst.opcode.index() >= target.opcodes().len()
        {
            refuse!("the instruction or its function does not exist");
        }
        // A meaning that counts registers from an operand, or needs an operand's value, must know which register that is.
        let (code, binding) = self.code(statement, wave, true).or_else(|_| self.code(statement, wave, false))?;
        let [reads, writes]: [Units; 2] = [&code.read_cells, &code.written_cells]
            .map(|cells| cells.iter().map(|&cell| binding.cell(storage, cell)).collect());
        if let Some(&unit) = reads.iter().chain(&writes).find(|&&unit| storage.is_withheld(unit)) {
            refuse!("{} is not among the registers that the kernel asks for", unit_name(target, unit));
        }
        let written: SmallVec<_, _> = code.written.iter().map(|&register| binding.register(register)).collect();
        let named = statement.inst.operands.iter().filter_map(|operand| operand.register());
        let is_scalar = !named.chain(written.iter().copied()).any(|it| it.is_virtual() || target.is_per_lane(it));
        let facts = Facts::new(self.setting, &self.hazards, &statement.inst, reads, writes);
        Ok(Compiled { code, binding, is_scalar, written, facts })
    }

    fn code(&mut self, statement: &Statement, wave: &Wave, hides_physical: bool) -> Result<(Rc<Code>, Binding)> {
        let (pattern, binding) = self.pattern(statement, hides_physical)?;
        if let Some(code) = self.patterns.get(&pattern).into_iter().flatten().find(|code| suits(code, wave)) {
            return Ok((code.clone(), binding));
        }
        let Self { setting, program, storage, .. } = *self;
        let constant_cells = storage.modes.iter().flat_map(|(parts, _)| &parts.cells).map(|cell| cell.index).collect();
        let layout = Layout::default();
        let translator =
            Translator { setting, program, storage, statement, pattern: &pattern, wave, constant_cells, layout };
        let code = Rc::new(translator.translate(&mut self.graph)?);
        if !code.has_address {
            keep(self.patterns.entry(pattern).or_default(), code.clone());
        }
        Ok((code, binding))
    }

    /// Gives a stand-in to each virtual register and, with `hides_physical`, to each physical one that is plain storage.
    fn pattern(&self, statement: &Statement, hides_physical: bool) -> Result<(Pattern, Binding)> {
        let (mut stand_ins, mut binding) = (SmallVec::<Parts, 4>::new(), Binding::default());
        let mut hide = |register: Register| {
            let Some(Parts { value_type, cells }) = self.storage.parts(statement.function, register) else {
                refuse!("the function does not declare the register {register:?}");
            };
            if !register.is_virtual()
                && (!hides_physical || register_row(self.setting.target, register) != RegisterRow::default())
            {
                return Ok(register);
            }
            let first = self.storage.first_virtual + binding.cells.len() as u32;
            binding.cells.extend(cells.iter().map(|cell| cell.index));
            binding.registers.push(register);
            let cells = cells.iter().zip(first..).map(|(&cell, index)| Cell { index, ..cell }).collect();
            stand_ins.push(Parts { value_type, cells });
            Ok(Register::new_virtual(stand_ins.len() as u32 - 1))
        };
        let mut inst = statement.inst.clone();
        for operand in &mut inst.operands {
            if let Operand::Register(register) = operand {
                *register = hide(*register)?;
            }
        }
        let guard =
            statement.guard.map(|(register, truth)| hide(register).map(|hidden| (hidden, truth))).transpose()?;
        Ok((Pattern { inst, guard, stand_ins }, binding))
    }
}
