//! The machine-code table: encoder, decoder, printer and assembly parser.
//!
//! Every form, text and encoding is a set of rules over some variables. The `solver` orders those for one
//! tool at a time, into the routines that `tdl_runtime::machine_code` runs. A decision tree over fixed bits
//! leads the decoder to the encodings, and a hash table of mnemonics leads the parser to the texts.

mod arguments;
mod arithmetic;
mod conversions;
pub(crate) mod emit;
mod encoding;
mod field_lints;
mod form;
mod hooks;
mod layout;
mod llvm_fields;
mod names;
mod operand;
mod operand_lints;
mod overlap_lints;
mod placement;
mod replacement;
mod routine;
mod scope;
mod shape;
mod solver;
mod spelling;
mod syntax;
mod template;
mod term;
mod text;
mod text_lints;
mod tree;
mod variable_length;

use std::cmp::Reverse;
use std::rc::Rc;

pub use hooks::{Hook, HookKind};
use rustc_hash::{FxHashMap, FxHashSet};
use tdl_runtime::RegisterClass;
use tdl_runtime::machine_code::rows::{CodeRow, FRAME, MAX_SIZE, MachineCodeRoot};

use self::encoding::{Converters, Encoding, EncodingKey};
use self::field_lints::ClassFit;
use self::hooks::Hooks;
use self::layout::{Field, Layout};
use self::llvm_fields::{PositionalOperands, list_additional_encodings};
use self::operand::Request;
use self::routine::{Mode, Routine, Routines};
use self::scope::Scope;
use self::shape::Shape;
use self::spelling::{Parsed, Printed, SpellingKey};
use self::tree::Tree;
use crate::diagnostic::Diagnostic;
use crate::lint::{Lint, Report};
use crate::model::{Instruction, Model, defs_in};
use crate::records::{Key, Record, Records};
use crate::table::{OwnedTable, TableBuilder};

/// The machine-code part of a description.
pub struct MachineCode<'r> {
    /// What the runtime walks.
    pub table: OwnedTable,
    /// The methods that it calls, by their numbers.
    pub hooks: Vec<Hook<'r>>,
    /// How many instructions have an encoding.
    pub encoded: usize,
    /// How many have a text.
    pub printed: usize,
}

/// Builds the table, and runs the lints on encodings and texts.
pub fn build<'r>(model: &Model<'r>, report: &mut Report) -> MachineCode<'r> {
    let mut compiler = Compiler::new(model, report);
    let mut root = MachineCodeRoot { is_imported: compiler.is_imported, ..MachineCodeRoot::default() };
    let instructions = &model.instructions.all;
    let encodings: Vec<_> = instructions.iter().map(|instruction| compiler.add_instruction(instruction)).collect();
    compiler.smallest_size = compiler.sizes.iter().copied().min().unwrap_or(0).min(MAX_SIZE as u32);
    for alias in model.records.derived_from("InstAlias") {
        let result = compiler.spell_alias(alias);
        compiler.accept(result, alias);
    }
    let rows: Vec<_> =
        instructions.iter().zip(&encodings).map(|(it, encodings)| compiler.code_row(it, encodings)).collect();
    root.instructions = compiler.table.list(&rows);

    let mut decoded: Vec<_> = encodings.iter().flatten().filter(|encoding| encoding.is_decoded).collect();
    let priority = |encoding: &Encoding<'r>| compiler.priority(&instructions[encoding.row.opcode.index()]);
    decoded.sort_by_cached_key(|encoding| Reverse((priority(encoding), encoding.fixed.count())));
    let priorities: Vec<_> = decoded.iter().map(|encoding| priority(encoding)).collect();
    let (tree, leaves) = Tree::build(&mut compiler.table, &decoded);
    (root.tree, root.smallest_size) = (Some(tree), decoded.iter().map(|encoding| encoding.row.size).min().unwrap_or(0));
    compiler.write_mnemonics(&mut root);
    compiler.write_registers(&mut root);
    root.syntax = compiler.syntax();
    root.hooks = compiler.table.list_of(&compiler.hooks.all, |table, hook| table.text(&hook.name));
    root.steps = compiler.table.list(&compiler.routines.steps);

    let Compiler { table, hooks, parsed, .. } = compiler;
    let count = |has: fn(&CodeRow) -> bool| rows.iter().filter(|row| has(row)).count();
    let (encoded, printed) = (count(|row| row.encodings.length != 0), count(|row| row.spellings.length != 0));
    let machine_code = MachineCode { table: table.finish(root), hooks: hooks.all, encoded, printed };
    if !report.skips_lints() {
        overlap_lints::check(model, &machine_code.table, (&decoded, &priorities, &leaves), report);
        text_lints::check(model, &parsed, report);
    }
    machine_code
}

/// The fields that are read from every instruction.
struct Keys {
    inst: Key,
    /// `Inst`, and what it is mistyped as.
    inst_spellings: [Key; 3],
    size: Key,
    soft_fail: Key,
    layout: Key,
    opcode: Key,
    rules: Key,
    text: Key,
    priority: Key,
    decoder: Key,
    finisher: Key,
    encodings_by_mode: Key,
}

impl Keys {
    fn new(records: &Records) -> Self {
        Self {
            inst: records.key("Inst"),
            inst_spellings: ["Inst", "inst", "INST"].map(|name| records.key(name)),
            size: records.key("Size"),
            soft_fail: records.key("SoftFail"),
            layout: records.key("Layout"),
            opcode: records.key("Opcode"),
            rules: records.key("Rules"),
            text: records.key("AsmString"),
            priority: records.key("Priority"),
            decoder: records.key("DecoderMethod"),
            finisher: records.key("PostEncoderMethod"),
            encodings_by_mode: records.key("EncodingInfos"),
        }
    }
}

type Cache<K, V> = FxHashMap<K, Result<V, Diagnostic>>;

/// The table so far, and what has been read and compiled already.
struct Compiler<'m, 'r> {
    model: &'m Model<'r>,
    report: &'m mut Report,
    /// The errors so far. Many instructions may run into the same one.
    errors: FxHashSet<Diagnostic>,
    keys: Keys,
    is_imported: bool,
    is_big_endian: bool,
    /// Whether `Inst` numbers its bits from the most significant.
    reverses_bits: bool,
    positional_operands: PositionalOperands,
    /// LLVM's encodings for the decoder alone, each after its instruction, by which they are sorted.
    additional_encodings: Vec<(Record<'r>, Record<'r>)>,
    has_optional_commas: bool,
    /// Whether some text has a `;`, and whether one has a `#`.
    has_semicolons: bool,
    has_number_signs: bool,

    table: TableBuilder,
    routines: Routines,
    hooks: Hooks<'r>,
    /// By opcode: the texts for the printer, and the size of the shortest encoding or else `u32::MAX`.
    printed: Vec<Printed>,
    sizes: Vec<u32>,
    /// The least of those sizes, once they are all known.
    smallest_size: u32,
    parsed: Vec<Parsed<'r>>,

    shapes: Cache<Record<'r>, Rc<Shape<'r>>>,
    shape_depth: usize,
    /// By the address of a signature.
    scopes: FxHashMap<usize, Rc<Scope<'r>>>,
    layouts: Cache<Record<'r>, Rc<Layout<'r>>>,
    field_lists: FxHashSet<Rc<[Field<'r>]>>,
    operand_routines: Cache<(Record<'r>, Request), Routine>,
    converters: Cache<EncodingKey<'r>, Converters>,
    spellings: Cache<SpellingKey<'r>, Routine>,
    memberships: FxHashMap<RegisterClass, u64>,
    register_lists: FxHashMap<(RegisterClass, u64), u64>,
    class_fits: FxHashMap<(RegisterClass, u64), ClassFit>,
    checked_classes: FxHashSet<(RegisterClass, Mode)>,
}

impl<'m, 'r> Compiler<'m, 'r> {
    fn new(model: &'m Model<'r>, report: &'m mut Report) -> Self {
        let is_set = |record: Record<'r>, field| record.get_bit(field).unwrap_or(false);
        let count = model.instructions.all.len();
        let (errors, table, routines, hooks, parsed, shapes, scopes, layouts, field_lists) = Default::default();
        let (operand_routines, converters, spellings, memberships, register_lists, class_fits) = Default::default();
        Self {
            model,
            report,
            errors,
            keys: Keys::new(model.records),
            is_imported: model.is_imported(),
            is_big_endian: is_set(model.target, "IsBigEndian"),
            reverses_bits: model
                .target
                .get_def("InstructionSet")
                .is_some_and(|set| is_set(set, "isLittleEndianEncoding")),
            positional_operands: PositionalOperands::read(model.target),
            additional_encodings: list_additional_encodings(model.records),
            has_optional_commas: is_set(model.target, "HasOptionalCommas"),
            has_semicolons: false,
            has_number_signs: false,
            table,
            routines,
            hooks,
            printed: vec![Vec::new(); count],
            sizes: vec![u32::MAX; count],
            smallest_size: 0,
            parsed,
            shapes,
            shape_depth: 0,
            scopes,
            layouts,
            field_lists,
            operand_routines,
            converters,
            spellings,
            memberships,
            register_lists,
            class_fits,
            checked_classes: FxHashSet::default(),
        }
    }

    /// Reports an error once. In LLVM's descriptions it is a lint, since their C++ may make sense of more.
    fn accept<T>(&mut self, result: Result<T, Diagnostic>, record: Record<'r>) -> Option<T> {
        let error = match result {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        if self.errors.insert(error.clone()) {
            if self.is_imported {
                self.report.lint(Lint::MACHINE_CODE_LEFT_OUT, record, error)
            } else {
                self.report.error(error)
            }
        }
        None
    }

    /// Compiles an instruction's texts, and gives its encodings.
    fn add_instruction(&mut self, instruction: &Instruction<'r>) -> Vec<Encoding<'r>> {
        if instruction.is_standard {
            return Vec::new();
        }
        let encodings = self.encodings(instruction);
        let encodings = self.accept(encodings, instruction.record).unwrap_or_default();
        self.sizes[instruction.opcode.index()] =
            encodings.iter().map(|encoding| encoding.row.size).min().unwrap_or(u32::MAX);
        let spelled = self.spell(instruction, &encodings);
        self.accept(spelled, instruction.record);
        encodings
    }

    fn code_row(&mut self, instruction: &Instruction<'r>, encodings: &[Encoding<'r>]) -> CodeRow {
        let mut replacements = Vec::new();
        for record in defs_in(instruction.record, "Replacements").filter(|record| record.is_a("Replacement")) {
            let routine = self.replacement(instruction, record);
            replacements.extend(self.accept(routine, record));
        }
        let mut printed = std::mem::take(&mut self.printed[instruction.opcode.index()]);
        printed.sort_by_key(|&(priority, _)| Reverse(priority));
        let slots = instruction.signature.slots.len() as u32;
        CodeRow {
            slots,
            is_variadic: instruction.signature.is_variadic,
            spellings: self.table.list_of(printed, |_, (_, row)| row),
            encodings: self
                .table
                .list_of(encodings.iter().filter(|encoding| encoding.is_encoded), |_, encoding| encoding.row),
            replacements: self.table.list(&replacements),
            cells: encodings.iter().map(|encoding| encoding.cells).fold(slots, u32::max).min(FRAME as u32),
        }
    }
}
