//! What a function needs of the machine, alone and with everything that it calls.

use rustc_hash::FxHashMap;
use tdl_runtime::Symbol;

use super::Code;
use crate::amdgpu::chip::Chip;
use crate::amdgpu::code_object::CodeObjectVersion;
use crate::amdgpu::inputs::{Input, Inputs};
use crate::amdgpu::role::{Declaration, Role};
use crate::error::{Error, Result};
use crate::ir::{Linkage, Module};

/// Code object version 4 cannot ask the runtime for a stack, so a kernel reserves this many bytes for one of unknown depth.
const ASSUMED_STACK_BYTES: u64 = 16384;

#[derive(Clone, Debug, Default)]
pub(in crate::amdgpu) struct Resources {
    pub inputs: Inputs,
    /// One more than the highest numbered register of each bank.
    pub scalars: u32,
    pub vectors: u32,
    pub uses_vcc: bool,
    /// Bytes of private memory for each lane, and of LDS for each work-group.
    pub private_size: u64,
    pub shared_size: u64,
    /// A bit for each input that a pixel shader is given.
    pub pixel_inputs: u32,
    /// Whether the depth of its stack is known only at run time.
    pub has_open_stack: bool,
    /// The words spilled from each bank.
    pub spills: [u32; 2],
    /// What it calls; `None` stands for a call through a pointer.
    pub callees: Vec<Option<Symbol>>,
}

impl Resources {
    /// Whether the hardware must give it private memory.
    pub fn uses_scratch(&self) -> bool {
        self.private_size > 0 || !self.callees.is_empty() || self.inputs.contains(Input::FlatScratch)
    }

    /// The scalar registers that a wave takes, with the named ones that lie above the numbered.
    pub fn all_scalars(&self, chip: &Chip) -> u32 {
        let named = match (chip.generation, self.inputs.contains(Input::FlatScratch)) {
            // LLVM's assembler counts FLAT_SCRATCH on GFX6 too, which cannot be told otherwise.
            (6, _) | (7, true) => 4,
            (8 | 9, true) => 6,
            (8 | 9, false) if chip.replays != Some(false) => 4,
            _ => 2 * u32::from(self.uses_vcc),
        };
        chip.fixed_scalar_count().unwrap_or(self.scalars + named)
    }
}

/// What the functions below one need: the most registers, and the deepest stack.
#[derive(Clone, Copy, Default)]
struct Reach {
    scalars: u32,
    vectors: u32,
    private_size: u64,
    /// Whether the depth of the stack is unknown.
    is_open: bool,
}

impl Reach {
    /// A callee outside the module may use the whole budget that its declaration states. One without a declaration, or one
    /// that leads back to its caller, adds nothing here.
    fn of_unknown_callee(chip: &Chip, module: &Module, callee: Option<Symbol>) -> Self {
        let declaration = callee.and_then(|symbol| Declaration::new(module.global(symbol)?).ok());
        let external =
            declaration.filter(|declaration| declaration.global.prototype().is_some_and(|it| !it.is_defined));
        let [scalars, vectors] = external.map_or([0; 2], |declaration| declaration.get_register_budget(chip));
        Self { scalars, vectors, private_size: 0, is_open: true }
    }
}

/// Adds to each kernel's resources those of the functions that it reaches.
pub(super) fn add_callees(chip: &Chip, module: &Module, functions: &mut [(Symbol, Code)]) -> Result<()> {
    let positions: FxHashMap<_, _> =
        functions.iter().enumerate().map(|(position, function)| (function.0, position)).collect();
    let mut reaches: Vec<Option<Reach>> = vec![None; functions.len()];
    let mut is_started = vec![false; functions.len()];
    let mut pending: Vec<_> = (0..functions.len()).map(|position| (position, false)).collect();
    let is_weak = |symbol: &Symbol| module.globals[symbol.0 as usize].linkage == Linkage::Weak;
    while let Some((position, is_returning)) = pending.pop() {
        let resources = &functions[position].1.resources;
        let callees = resources.callees.iter().map(|callee| positions.get(callee.as_ref()?).copied());
        if !is_returning {
            if !std::mem::replace(&mut is_started[position], true) {
                pending.push((position, true));
                pending.extend(callees.flatten().map(|callee| (callee, false)));
            }
            continue;
        }
        let mut reach = Reach { scalars: resources.scalars, vectors: resources.vectors, ..Reach::default() };
        for (index, &symbol) in callees.zip(&resources.callees) {
            let callee = index
                .and_then(|index| reaches[index])
                .unwrap_or_else(|| Reach::of_unknown_callee(chip, module, symbol));
            (reach.scalars, reach.vectors) = (reach.scalars.max(callee.scalars), reach.vectors.max(callee.vectors));
            reach.private_size = reach.private_size.max(callee.private_size);
            reach.is_open |= callee.is_open;
        }
        reach.private_size += resources.private_size;
        // The linker may replace a weak function by one of another module.
        reach.is_open |= resources.has_open_stack || resources.callees.iter().flatten().any(is_weak);
        reaches[position] = Some(reach);
    }
    // Any callable function may be the target of an indirect call, or lie on a cycle.
    let is_callable =
        |symbol: Symbol| Declaration::new(&module.globals[symbol.0 as usize]).is_ok_and(|it| it.role == Role::Callable);
    let callable_reaches =
        functions.iter().zip(reaches.iter().flatten()).filter(|(function, _)| is_callable(function.0));
    let most_vectors = callable_reaches.map(|(_, reach)| reach.vectors).max().unwrap_or(0);
    for ((symbol, code), reach) in functions.iter_mut().zip(reaches.into_iter().flatten()) {
        let (declaration, resources) = (Declaration::new(&module.globals[symbol.0 as usize])?, &mut code.resources);
        if declaration.role == Role::Callable {
            continue;
        }
        (resources.scalars, resources.vectors) = (reach.scalars, reach.vectors);
        (resources.private_size, resources.has_open_stack) = (reach.private_size, reach.is_open);
        resources.uses_vcc |= !resources.callees.is_empty();
        if reach.is_open && !resources.callees.is_empty() {
            let [scalars, vectors] = declaration.get_register_budget(chip);
            resources.scalars = resources.scalars.max(scalars);
            resources.vectors = resources.vectors.max(vectors).max(most_vectors);
        }
        if reach.is_open && CodeObjectVersion::of(module) == CodeObjectVersion::V4 {
            resources.private_size += ASSUMED_STACK_BYTES;
        }
        if resources.private_size > chip.private_limit() {
            let message = format!(
                "`{}` needs more than {} bytes of private memory",
                declaration.global.name,
                chip.private_limit()
            );
            return Err(Error::at(declaration.global.location, message));
        }
    }
    Ok(())
}
