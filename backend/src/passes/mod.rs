//! The passes that all targets share, and the order in which they run.

pub mod abilities;
mod address_spaces;
pub mod dead;
mod expand;
pub mod graph;
pub mod layout;
mod legalize;
pub mod phis;
pub mod reachable;
mod select;
pub mod verify;

use self::abilities::Abilities;
use crate::error::Result;
use crate::ir::{Function, Module, Outcome};

/// A step from parsed to selected instructions.
pub struct Pass {
    /// Its name for `-run-pass` and `-stop-after`: LLVM's, where LLVM has such a pass.
    pub name: &'static str,
    /// Runs it on one function.
    pub run: fn(&mut Abilities<'_>, &Module, &mut Function) -> Result<()>,
}

/// The pipeline.
pub const PASSES: &[Pass] = &[
    Pass { name: "irtranslator", run: lower },
    Pass { name: "infer-address-spaces", run: address_spaces::infer },
    Pass { name: "expand-control-flow", run: expand::run },
    Pass { name: "legalizer", run: legalize::run },
    Pass { name: "regbankselect", run: prepare },
    Pass { name: "instruction-select", run: select::run },
];

fn lower(abilities: &mut Abilities<'_>, module: &Module, function: &mut Function) -> Result<()> {
    abilities.machine.before_lowering(module, function)?;
    function.rewrite(|builder, id| {
        let first_new = builder.instruction_count();
        let outcome = abilities.machine.lower(module, builder, id)?;
        if outcome == Outcome::Remove {
            verify::lowered_intrinsic(builder, abilities.target, id, first_new)?;
        }
        Ok(outcome)
    })
}

fn prepare(abilities: &mut Abilities<'_>, module: &Module, function: &mut Function) -> Result<()> {
    abilities.machine.before_selection(module, function)
}
