//! Writes the table of what instructions do: their meanings, those of their operands and registers,
//! and the counters and hazards between them.
//!
//! Names and argument counts are checked here. Types depend on the operands that an instruction is
//! given, so `tdl-semantics` works them out, and `tdl verify` reports a mistake in them.

mod terms;
mod timing;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tdl_runtime::meaning::rows::{AccessorsRow, InstructionRow, MeansRow, OperandRow, RegisterRow, Root, Term};
use tdl_runtime::table::{List, Ref};
use tdl_runtime::{Operation, Register};

use self::terms::Writer;
use crate::diagnostic::Diagnostic;
use crate::lint::Report;
use crate::model::{Instruction, Model, NamedOperand, Signature};
use crate::records::{Record, Value};
use crate::table::OwnedTable;

/// What a description's instructions do.
#[derive(Default)]
pub struct Meaning {
    /// The runtime's table. It is empty for a description on LLVM's prelude.
    pub table: OwnedTable,
}

/// Reads every meaning.
pub fn build(model: &Model<'_>, report: &mut Report) -> Meaning {
    if model.is_imported() {
        return Meaning::default();
    }
    let mut builder = Builder { model, report, writer: Writer::new(model), signatures: FxHashMap::default() };
    let mut root = Root::default();
    let instructions: Vec<_> =
        model.instructions.all.iter().map(|instruction| builder.instruction(instruction)).collect();
    root.instructions = builder.writer.table.list(&instructions);
    root.registers = builder.registers();
    root.means = builder.means();
    builder.lanes(&mut root);
    timing::write(model, &mut builder.writer, &mut root, builder.report);
    Meaning { table: builder.writer.table.finish(root) }
}

struct Builder<'a, 'r> {
    model: &'a Model<'r>,
    report: &'a mut Report,
    writer: Writer<'a, 'r>,
    signatures: FxHashMap<*const Signature<'r>, List<Ref<OperandRow>>>,
}

impl<'r> Builder<'_, 'r> {
    fn instruction(&mut self, instruction: &Instruction<'r>) -> Ref<InstructionRow> {
        let (record, signature) = (instruction.record, &instruction.signature);
        let body = match record.get_list("Meaning").filter(|list| !list.is_empty()) {
            Some(list) => {
                let body = self.writer.body(list.iter(), record).and_then(|body| self.check_names(instruction, body));
                self.accept(body)
            }
            // A pattern may hold what is no meaning, such as a transform. The instruction then has none.
            None => record.get_list("Pattern").and_then(|list| self.writer.body(list.iter(), record).ok()),
        };
        let operands = match self.signatures.get(&Arc::as_ptr(signature)) {
            Some(&known) => known,
            None => self.operands(&signature.operands, 0),
        };
        self.signatures.insert(Arc::as_ptr(signature), operands);
        let (queues, kinds) = (self.writer.numbered(record, "Queues"), self.writer.numbered(record, "Kinds"));
        self.writer.table.row(InstructionRow { body: body.unwrap_or_default(), operands, queues, kinds })
    }

    /// Reports a mistake once, however many instructions share it.
    fn accept<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|error| self.writer.is_new(&error).then(|| self.report.error(error))).ok()
    }

    fn check_names(&mut self, instruction: &Instruction<'r>, body: List<Term>) -> Result<List<Term>, Diagnostic> {
        let signature = &instruction.signature;
        match self.writer.free_names(body).into_iter().find(|name| signature.find(name).is_none()) {
            Some(name) => Err(instruction
                .record
                .error(format!("the meaning names `${name}`, which is not an operand"))
                .suggest(name, signature.operands.iter().map(|operand| operand.name))),
            None => Ok(body),
        }
    }

    fn operands(&mut self, operands: &[NamedOperand<'r>], first_slot: usize) -> List<Ref<OperandRow>> {
        let mut rows = Vec::new();
        for NamedOperand { name, record, slots, parts, .. } in operands {
            let value_type = record.get_def("Type").and_then(|value_type| self.model.types.get(value_type));
            let row = OperandRow {
                name: self.writer.table.text(name),
                first_slot: (slots.start - first_slot) as u32,
                slot_count: slots.len() as u32,
                value_type: value_type.filter(|value_type| value_type.bits() > 0).map(|found| found.without_pointers()),
                class: self.model.registers.class(*record),
                accessors: self.accessors(*record),
                guard: self.term(*record, "GuardMeaning"),
                parts: self.operands(parts, slots.start),
            };
            rows.push(self.writer.table.row(row));
        }
        self.writer.table.list(&rows)
    }

    fn accessors(&mut self, record: Record<'r>) -> AccessorsRow {
        AccessorsRow { reads: self.term(record, "ReadMeaning"), writes: self.term(record, "WriteMeaning") }
    }

    fn term(&mut self, record: Record<'r>, field: &str) -> Option<Ref<Term>> {
        let term = self.writer.closed_term(Value::Dag(record.get(field)?.as_dag()?), record);
        self.accept(term)
    }

    fn registers(&mut self) -> List<RegisterRow> {
        let mut rows = Vec::new();
        for (index, register) in self.model.registers.all.iter().enumerate().filter(|(_, register)| !register.is_tuple)
        {
            let (accessors, initial) = (self.accessors(register.record), register.record.get("InitialValue"));
            let initial = initial.and_then(Value::as_int);
            if accessors != AccessorsRow::default() || initial.is_some() {
                let (register, is_mode) = (Register::physical(index as u32), initial.is_some());
                rows.push(RegisterRow { register, accessors, is_mode, initial: initial.unwrap_or(0) as u64 });
            }
        }
        self.writer.table.list(&rows)
    }

    fn means(&mut self) -> List<MeansRow> {
        let mut rows: Vec<(MeansRow, Record<'r>)> = Vec::new();
        for record in self.model.records.derived_from("Means") {
            let row = self.means_row(record);
            rows.extend(self.accept(row).map(|row| (row, record)));
        }
        rows.sort_by_key(|(row, _)| row.operation);
        for pair in rows.windows(2).filter(|pair| pair[0].0.operation == pair[1].0.operation) {
            let name = self.model.operations.name(pair[0].0.operation);
            self.report.error(
                pair[1].1.error(format!("`{name}` has a meaning already")).label(pair[0].1.span(), "given here"),
            );
        }
        self.writer.table.list_of(rows, |_, (row, _)| row)
    }

    fn means_row(&mut self, record: Record<'r>) -> Result<MeansRow, Diagnostic> {
        let call = record.dag("Call")?;
        let operation = call.operator().as_def().and_then(|operator| self.model.operations.get(operator));
        let Some(operation) = operation.filter(|operation| operation.0 >= Operation::FIRST_CUSTOM) else {
            return Err(
                record.error(format!("`{}` is not one of the description's own nodes or intrinsics", call.operator()))
            );
        };
        let name = self.model.operations.name(operation);
        let body = self.writer.body(record.list("Body")?.iter(), record)?;
        Ok(MeansRow { operation, routine: self.writer.routine_row(name, call, body) })
    }

    fn lanes(&mut self, root: &mut Root) {
        let registers = &self.model.registers;
        let marked =
            registers.classes.iter().filter(|class| class.record.is_a("PerLane")).flat_map(|class| &class.members);
        let marked = marked.map(|member| &registers.all[member.index()]);
        let marked = marked.chain(registers.all.iter().filter(|register| register.record.is_a("PerLane")));
        let mut units: Vec<u32> = marked.flat_map(|register| register.units.iter().copied()).collect();
        units.sort_unstable();
        units.dedup();
        root.per_lane_units = self.writer.table.list(&units);
        root.active_lanes =
            self.model.records.derived_from("ActiveLanes").find_map(|record| registers.register(record));
    }
}
