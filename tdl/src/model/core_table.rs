//! Writes the model as the runtime's core table.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tdl_runtime::rows::{
    ClassVariantRow, CoreRoot, FeatureRow, FormulaRow, InstructionRow, OperandRow, OperationRow, PredicateRow,
    ProcessorRow, RegisterClassRow, RegisterRow, SubRegisterIndexRow, SubRegisterRangeRow, SubRegisterRow,
};
use tdl_runtime::table::List;
use tdl_runtime::{Opcode, Operation, Predicate, Register, RegisterClass};

use super::registers::{read_class_size, read_index_range};
use super::{CustomOperation, Formula, Instructions, Model, Registers, Slot, defs_in};
use crate::records::Record;
use crate::table::{OwnedTable, TableBuilder};

pub(super) fn write(model: &Model<'_>) -> OwnedTable {
    let Model { registers, features, instructions, operations, .. } = model;
    let mut table = TableBuilder::default();
    let instruction_names = instructions.all.iter().map(|instruction| instruction.record.name());
    let operation_names = operations.custom.iter().map(|operation| &*operation.name);
    let exclusive_groups: Vec<_> = features.exclusive_groups.iter().map(|group| table.list(group)).collect();
    let root = CoreRoot {
        name: table.text(model.target.name()),
        registers: register_rows(&mut table, registers),
        register_units: registers.unit_count,
        register_classes: table
            .list_of(0..registers.classes.len() as u32, |table, index| class_row(table, model, RegisterClass(index))),
        sub_register_indices: table.list_of(&registers.indices, |table, index| SubRegisterIndexRow {
            name: table.text(index.record.name()),
            offset: index.offset,
            size: index.size,
            variants: {
                let selectors = Vec::from_iter(index.record.get_def("SubRegRanges"));
                table.list_of(list_variants(model, &selectors), |_, (predicate, mode)| {
                    let (offset, size) = mode.map_or((-1, -1), |mode| read_index_range(index.record, Some(mode)));
                    SubRegisterRangeRow { predicate, offset, size }
                })
            },
        }),
        instructions: instruction_rows(&mut table, instructions),
        instructions_by_name: table.list_of(alphabetical(instruction_names), |_, index| Opcode(index)),
        features: table.list_of(features.all.iter().zip(0..), |table, (feature, index)| FeatureRow {
            name: table.text(feature.name),
            implies: table.list(&feature.implies),
            exclusive_groups: table.list_of(features.get_exclusive_groups(tdl_runtime::Feature(index)), |_, group| {
                exclusive_groups[group]
            }),
        }),
        processors: table.list_of(&features.processors, |table, processor| ProcessorRow {
            name: table.text(processor.name),
            features: table.list(&processor.features),
        }),
        predicates: table.list_of(&features.predicates, |table, predicate| {
            let formula = formula_row(table, &predicate.formula, false);
            PredicateRow { name: table.text(predicate.record.name()), formula: table.row(formula) }
        }),
        operations: table.list_of(&operations.custom, operation_row),
        operations_by_name: table
            .list_of(alphabetical(operation_names), |_, index| Operation(Operation::FIRST_CUSTOM + index)),
    };
    table.finish(root)
}

/// The positions of `names`, in the names' order.
fn alphabetical<'a>(names: impl Iterator<Item = &'a str>) -> impl Iterator<Item = u32> {
    let mut named: Vec<(&str, u32)> = names.zip(0..).collect();
    named.sort_unstable();
    named.into_iter().map(|(_, index)| index)
}

fn register_rows(table: &mut TableBuilder, registers: &Registers<'_>) -> List<RegisterRow> {
    let mut leads = vec![Vec::new(); registers.all.len()];
    for (register, index) in registers.all.iter().zip(0..) {
        if let Some((_, first)) = register.parts.first() {
            leads[first.index()].push(Register::physical(index));
        }
    }
    table.list_of(registers.all.iter().zip(&leads), |table, (register, leads)| RegisterRow {
        name: table.text(&register.name),
        assembly_name: table.text(register.assembly_name),
        encoding: register.encoding,
        parts: table.list_of(&register.parts, |_, &(index, register)| SubRegisterRow { index, register }),
        leads: table.list(leads),
        units: table.list(&register.units),
    })
}

/// The hardware modes that `selectors` list, each with its predicate. One that only code decides gives neither,
/// since no subtarget can rule it out.
fn list_variants<'r>(model: &Model<'r>, selectors: &[Record<'r>]) -> Vec<(Option<Predicate>, Option<Record<'r>>)> {
    let decided = model.modes.filter_listed(selectors).map(|mode| mode.hook_predicates.is_empty().then_some(mode));
    decided.map(|mode| mode.map(|mode| (mode.predicate, mode.record)).unzip()).collect()
}

/// A row for each hardware mode that changes a class, and then one for the default; none if no mode does.
fn write_class_variants(table: &mut TableBuilder, model: &Model<'_>, class: RegisterClass) -> List<ClassVariantRow> {
    let get_record = |class: RegisterClass| model.registers.classes[class.0 as usize].record;
    let choices = [get_record(class)].into_iter().chain(defs_in(get_record(class), "Objects"));
    let selectors = choices.flat_map(|it| defs_in(it, "RegTypes").chain(it.get_def("RegInfos")).chain([it]));
    let modes = list_variants(model, &selectors.collect::<Vec<_>>());
    let default =
        (!modes.is_empty() || model.registers.classes[class.0 as usize].is_selector).then_some((None, Some(None)));
    let variants = modes.into_iter().map(|(predicate, mode)| (predicate, mode.map(Some))).chain(default);
    table.list_of(variants, |table, (predicate, mode)| {
        let Some((mode, class)) = mode.and_then(|mode| Some((mode, model.registers.select_class(class, mode)?))) else {
            return ClassVariantRow { predicate, ..ClassVariantRow::default() };
        };
        let types = defs_in(get_record(class), "RegTypes").filter_map(|it| model.types.get_in_mode(it, mode));
        let (bits, alignment) = read_class_size(get_record(class), mode);
        ClassVariantRow { predicate, class: Some(class), types: table.list_of(types, |_, it| it), bits, alignment }
    })
}

fn class_row(table: &mut TableBuilder, model: &Model<'_>, id: RegisterClass) -> RegisterClassRow {
    let class = &model.registers.classes[id.0 as usize];
    let default_class = model.registers.select_class(id, None).unwrap_or(id);
    let default_record = model.registers.classes[default_class.0 as usize].record;
    let words = class.members.iter().map(|member| member.index() / 32);
    let first_word = words.clone().min().unwrap_or(0);
    let mut membership = vec![0u32; words.max().map_or(0, |last| last + 1 - first_word)];
    for member in &class.members {
        membership[member.index() / 32 - first_word] |= 1 << (member.index() % 32);
    }
    RegisterClassRow {
        name: table.text(class.record.name()),
        types: table.list(&class.types),
        bits: class.bits,
        alignment: read_class_size(default_record, None).1,
        is_allocatable: default_record.get_bit("isAllocatable").unwrap_or(true),
        members: table.list(&class.members),
        alternative_orders: table.list_of(&class.alternative_orders, |table, order| table.list(order)),
        membership: table.list(&membership),
        first_word: first_word as u32,
        variants: write_class_variants(table, model, id),
    }
}

fn instruction_rows(table: &mut TableBuilder, instructions: &Instructions<'_>) -> List<InstructionRow> {
    let mut operand_lists = FxHashMap::default();
    table.list_of(&instructions.all, |table, instruction| InstructionRow {
        name: table.text(instruction.record.name()),
        properties: instruction.properties,
        size: instruction.size,
        is_variadic: instruction.signature.is_variadic,
        operands: *operand_lists
            .entry(Arc::as_ptr(&instruction.signature))
            .or_insert_with(|| table.list_of(&instruction.signature.slots, operand_row)),
        uses: table.list(&instruction.uses),
        defs: table.list(&instruction.defs),
        predicates: table.list(&instruction.predicates),
    })
}

fn operand_row(table: &mut TableBuilder, slot: &Slot<'_>) -> OperandRow {
    let &Slot { kind, class, value_type, is_output, is_early_clobber, .. } = slot;
    let (name, tied) = (table.text(&slot.name), slot.tied.map(|index| index as u32));
    OperandRow { name, kind, class, value_type, is_output, is_early_clobber, tied }
}

/// The runtime has only "all of" and "not", so "any of" is written as "not all of the opposites".
fn formula_row(table: &mut TableBuilder, formula: &Formula, is_negated: bool) -> FormulaRow {
    match formula {
        Formula::Feature(feature) => FormulaRow { is_negated, feature: Some(*feature), parts: List::default() },
        Formula::Not(inner) => formula_row(table, inner, !is_negated),
        Formula::All(parts) | Formula::Any(parts) => {
            let is_any = matches!(formula, Formula::Any(_));
            let parts = table.list_of(parts, |table, part| formula_row(table, part, is_any));
            FormulaRow { is_negated: is_negated != is_any, feature: None, parts }
        }
    }
}

fn operation_row(table: &mut TableBuilder, operation: &CustomOperation<'_>) -> OperationRow {
    OperationRow {
        name: table.text(&operation.name),
        results: table.list(&operation.results),
        parameters: table.list(&operation.parameters),
        may_load: operation.effects.may_load,
        may_store: operation.effects.may_store,
        has_side_effects: operation.effects.has_side_effects,
        is_convergent: operation.effects.is_convergent,
    }
}
