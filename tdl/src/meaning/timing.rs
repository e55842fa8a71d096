//! Writes the sizes of waves, and the counters, queues, kinds and hazards.

use tdl_runtime::Predicate;
use tdl_runtime::meaning::rows::{CounterRow, HazardRow, KindRow, QueueRow, Root, WaveSizeRow};
use tdl_runtime::table::{List, Row, Text};

use super::terms::Writer;
use crate::diagnostic::Diagnostic;
use crate::lint::Report;
use crate::model::expression::Expression;
use crate::model::{Model, defs_in};
use crate::records::{Record, Value};

type Result<T> = std::result::Result<T, Diagnostic>;

pub(super) fn write<'r>(model: &Model<'r>, writer: &mut Writer<'_, 'r>, root: &mut Root, report: &mut Report) {
    let mut timing = Timing { model, writer, report };
    root.kinds = timing.rows("InstructionKind", Timing::kind);
    root.counters = timing.rows("Counter", |timing, record| {
        Ok(CounterRow { name: timing.writer.table.text(record.name()), maximum: count(record, "Maximum")? })
    });
    root.wave_sizes = timing.rows("WaveSize", Timing::wave_size);
    root.queues = timing.rows("Queue", Timing::queue);
    root.hazards = timing.rows("Hazard", Timing::hazard);
}

struct Timing<'a, 'w, 'r> {
    model: &'a Model<'r>,
    writer: &'a mut Writer<'w, 'r>,
    report: &'a mut Report,
}

impl<'r> Timing<'_, '_, 'r> {
    fn rows<T: Row + Default>(&mut self, class: &str, row: impl Fn(&mut Self, Record<'r>) -> Result<T>) -> List<T> {
        let mut rows = Vec::new();
        for record in self.model.records.derived_from(class) {
            let result = row(self, record);
            rows.push(self.report.accept(result).unwrap_or_default());
        }
        self.writer.table.list(&rows)
    }

    fn wave_size(&mut self, record: Record<'r>) -> Result<WaveSizeRow> {
        match count(record, "Lanes")? {
            lanes @ ..=64 if lanes.is_power_of_two() => Ok(WaveSizeRow { lanes, predicates: self.predicates(record) }),
            _ => Err(record.error("the lanes of a wave must be a power of two, up to 64")),
        }
    }

    fn predicates(&mut self, record: Record<'r>) -> List<Predicate> {
        self.writer.table.list(&self.model.features.predicates_of(record))
    }

    fn kind(&mut self, record: Record<'r>) -> Result<KindRow> {
        let mut row = KindRow {
            name: self.writer.table.text(record.name()),
            kind: self.writer.number(record),
            ..KindRow::default()
        };
        if record.is_a("KindIf") {
            let condition =
                Expression::read(self.model, Value::Dag(record.dag("Condition")?), &["value"], record.span())?;
            row.kind = self.writer.number(record.def("Kind")?);
            row.operand = self.writer.table.text(record.string("OperandName")?);
            row.condition = Some(condition.write(&mut self.writer.table));
        }
        Ok(row)
    }

    fn queue(&mut self, record: Record<'r>) -> Result<QueueRow> {
        Ok(QueueRow {
            name: self.writer.table.text(record.name()),
            counter: self.writer.number(record.def("CountsOn")?),
            is_in_order: record.bit("InOrder")?,
            holds_results: record.bit("HoldsResults")?,
            held_operands: self.operand_names(record, "HoldsOperands", "Queues", record)?,
            predicates: self.predicates(record),
        })
    }

    fn hazard(&mut self, record: Record<'r>) -> Result<HazardRow> {
        let (first, second) = (record.def("First")?, record.def("Second")?);
        let mut units = Vec::new();
        for (set, _) in record.dag("Through")?.arguments() {
            let registers = self.model.registers.set(set, record.span())?;
            units.extend(
                registers.iter().flat_map(|register| &self.model.registers.all[register.index()].units).copied(),
            );
        }
        units.sort_unstable();
        units.dedup();
        Ok(HazardRow {
            name: self.writer.table.text(record.name()),
            first: self.writer.number(first),
            second: self.writer.number(second),
            wait_states: if record.int("WaitStates")? == -1 { u32::MAX } else { count(record, "WaitStates")? },
            first_operands: self.operand_names(record, "FirstOperands", "Kinds", first)?,
            second_operands: self.operand_names(record, "SecondOperands", "Kinds", second)?,
            through_units: self.writer.table.list(&units),
            cleared_by: self.writer.numbered(record, "ClearedBy"),
            predicates: self.predicates(record),
        })
    }

    /// The names in `field`. Each must be an operand of some instruction that lists `group`, or the fact would never apply.
    fn operand_names(
        &mut self,
        record: Record<'r>,
        field: &str,
        listed_in: &str,
        group: Record<'r>,
    ) -> Result<List<Text>> {
        let names = record.strings(field)?;
        let members = self.model.instructions.own().filter(|instruction| {
            defs_in(instruction.record, listed_in).any(|listed| listed.get_def("Kind").unwrap_or(listed) == group)
        });
        for name in names.iter().filter(|name| !matches!(**name, "ins" | "outs")) {
            let mut operands = members.clone().flat_map(|instruction| &instruction.signature.operands).peekable();
            if operands.peek().is_some() && !operands.any(|operand| operand.name == *name) {
                return Err(field_error(
                    record,
                    field,
                    format!("no instruction of `{}` has an operand `${name}`", group.name()),
                ));
            }
        }
        Ok(self.writer.table.list_of(names, |table, name| table.text(name)))
    }
}

fn count(record: Record<'_>, field: &str) -> Result<u32> {
    u32::try_from(record.int(field)?)
        .map_err(|_| field_error(record, field, format!("`{field}` must fit in 32 unsigned bits")))
}

fn field_error(record: Record<'_>, field: &str, message: String) -> Diagnostic {
    record.trace(Diagnostic::error(record.field_span(field), message))
}
