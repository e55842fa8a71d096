//! Emits a module of constants for each kind of numbered thing: opcodes, registers, features and so on.

use std::fmt::{self, Write};

use tdl_runtime::Operation;

use super::documentation::write_comment;
use super::{Code, Item, Names};
use crate::model::Model;
use crate::records::Record;

pub(super) fn emit(model: &Model<'_>, names: &Names, code: &mut Code) {
    let Model { registers, features, instructions, operations, records, .. } = model;
    let opcodes = Kind::new("Opcode").constants(&names.opcodes, instructions.all.iter().map(|it| it.record));
    code.add_module("opcodes", "The instructions' numbers.", opcodes);

    let register = Kind { constructor: "Register::physical", ..Kind::new("Register") };
    let physical = register.constants(&names.registers, registers.all.iter().map(|it| it.record));
    code.add_module("registers", "The physical registers.", physical);

    let classes = Kind::new("RegisterClass").constants(&names.classes, registers.classes.iter().map(|it| it.record));
    code.add_module("classes", "The register classes.", classes);

    let indices = registers.indices.iter().map(|it| it.record);
    let indices = Kind::new("SubRegisterIndex").constants(&names.sub_registers, indices);
    code.add_module("sub_registers", "The names of registers' parts.", indices);

    let all_features = Kind::new("Feature").constants(&names.features, features.all.iter().map(|it| it.record));
    code.add_module("features", "What a processor may have.", all_features);

    let predicates = features.predicates.iter().map(|it| it.record);
    let predicates = Kind::new("Predicate").constants(&names.predicates, predicates);
    code.add_module("predicates", "Conditions on features.", predicates);

    let operation = Kind { first: Operation::FIRST_CUSTOM, ..Kind::new("Operation") };
    let custom = operation.constants(&names.operations, operations.custom.iter().map(|it| it.record));
    code.add_module("operations", "The nodes and intrinsics that the description adds.", custom);

    let kind = |name| Kind { module: "::tdl_runtime::convention", ..Kind::new(name) };
    let mut conventions = kind("CallingConvention").constants(&names.conventions, records.derived_from("CallingConv"));
    let saved = records.derived_from("CalleeSavedRegs");
    conventions.extend(kind("SavedRegisters").constants(&names.saved_registers, saved));
    code.add_module("conventions", "The calling conventions, and the sets of callee-saved registers.", conventions);
}

/// Appends `pub const` and a definition, under the comment of its record.
pub(super) fn write_constant(out: &mut String, record: Record<'_>, definition: fmt::Arguments<'_>) {
    write_comment(record, out);
    writeln!(out, "    pub const {definition};").ok();
}

/// A runtime type whose values are consecutive numbers.
struct Kind {
    module: &'static str,
    name: &'static str,
    constructor: &'static str,
    first: u32,
}

impl Kind {
    fn new(name: &'static str) -> Self {
        Self { module: "::tdl_runtime", name, constructor: name, first: 0 }
    }

    /// The import of the type, and a constant for each record that has a name; nothing if none has.
    fn constants<'r>(&self, names: &[Option<String>], records: impl Iterator<Item = Record<'r>>) -> Vec<Item> {
        let Self { module, name: type_name, constructor, first } = self;
        let mut text = format!("    use {module}::{type_name};\n");
        for ((name, record), number) in names.iter().zip(records).zip(*first..) {
            let Some(name) = name else { continue };
            write_constant(&mut text, record, format_args!("{name}: {type_name} = {constructor}({number})"));
        }
        Vec::from_iter(names.iter().any(Option::is_some).then_some(Item::Constants(text)))
    }
}
