//! The target model: what every table needs to know about a machine, read from its records.
//!
//! It reads our prelude and LLVM's alike. Afterwards registers, classes, features, instructions and
//! operations have the numbers that the runtime uses, and the core table is written.

mod core_table;
pub mod expression;
mod features;
mod instructions;
mod intrinsics;
mod modes;
mod operand_kinds;
mod operands;
mod operations;
mod registers;
mod sets;
mod types;

pub use features::{FeatureModel, Features, Formula, PredicateModel, Processor};
pub use instructions::{Instruction, Instructions};
pub(crate) use intrinsics::{check_properties, read_intrinsic_types};
pub(crate) use modes::select_object;
pub use modes::{HardwareMode, HardwareModes};
pub(crate) use operands::get_sub_operands;
pub use operands::{NamedOperand, Signature, Slot};
pub use operations::{CustomOperation, Effects, Operations};
pub use registers::{ClassModel, IndexModel, RegisterModel, Registers};
use tdl_runtime::{RegisterClass, Target, ValueType};
pub use types::Types;

use crate::diagnostic::Diagnostic;
use crate::lint::Report;
use crate::records::{Record, Records};
use crate::table::OwnedTable;

/// A machine, as its description gives it.
pub struct Model<'r> {
    /// Every record of the description.
    pub records: &'r Records,
    /// The one record derived from `Target`.
    pub target: Record<'r>,
    /// The value types.
    pub types: Types<'r>,
    /// Registers, classes and sub-register indices.
    pub registers: Registers<'r>,
    /// Features, processors and predicates.
    pub features: Features<'r>,
    /// The hardware modes.
    pub modes: HardwareModes<'r>,
    /// The nodes and intrinsics that patterns use.
    pub operations: Operations<'r>,
    /// The instructions.
    pub instructions: Instructions<'r>,
    /// The runtime's table of all the above.
    pub table: OwnedTable,
}

impl<'r> Model<'r> {
    /// Reads the model. Gives `None` after an error, which it reports, or if the records have no `Target`.
    pub fn read(records: &'r Records, report: &mut Report) -> Option<Self> {
        let target = report.accept(only_target(records))??;
        let mut own = report.fork();
        let types = Types::read(records, &mut own);
        let registers = Registers::read(records, &types, &mut own);
        let mut features = Features::read(records, &mut own);
        let modes = own.accept(HardwareModes::read(records, &mut features)).unwrap_or_default();
        let operations = Operations::read(records, &types);
        let context = instructions::Context {
            types: &types,
            registers: &registers,
            features: &features,
            kinds: Default::default(),
        };
        let instructions = Instructions::read(records, target, &context, &mut own);
        let is_sound = !own.has_errors();
        report.merge(own);
        report.check_lint_names(records);
        is_sound.then(|| {
            let table = OwnedTable::default();
            let mut model =
                Self { records, target, types, registers, features, modes, operations, instructions, table };
            model.table = core_table::write(&model);
            model
        })
    }

    /// A runtime target with the core table alone.
    pub fn core(&self) -> Target<'_> {
        Target { core: self.table.as_table(), ..Target::default() }
    }

    /// The first type of a register class in a hardware mode.
    pub(crate) fn get_first_type(&self, class: RegisterClass, mode: Option<Record<'r>>) -> Option<ValueType> {
        let class = &self.registers.classes[self.registers.select_class(class, mode)?.0 as usize];
        defs_in(class.record, "RegTypes").find_map(|value_type| self.types.get_in_mode(value_type, mode))
    }

    /// Whether the description stands on LLVM's prelude, whose code blocks hold C++.
    pub fn is_imported(&self) -> bool {
        is_imported(self.records)
    }
}

fn is_imported(records: &Records) -> bool {
    records.class("Linted").is_none()
}

fn only_target(records: &Records) -> Result<Option<Record<'_>>, Diagnostic> {
    let mut targets = records.derived_from("Target");
    match (targets.next(), targets.next()) {
        (Some(first), Some(second)) => {
            Err(second.error("a description has one `Target`, and this is a second").label(first.span(), "the first"))
        }
        (first, _) => Ok(first),
    }
}

/// The defs in a list field; none if the field is missing or unset.
pub(crate) fn defs_in<'r>(record: Record<'r>, field: &str) -> impl Iterator<Item = Record<'r>> + use<'r> {
    let list = record.get_list(field);
    list.into_iter().flat_map(|list| list.iter()).filter_map(|value| value.as_def())
}
