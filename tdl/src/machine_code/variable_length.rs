//! Flattens LLVM's variable-length form of `Inst`, a DAG such as `(descend 0b0110, (operand "$dst", 4))`, into bits.

use tdl_runtime::machine_code::rows::MAX_SIZE;

use super::layout::FieldSource;
use crate::diagnostic::Diagnostic;
use crate::records::{Bit, Dag, Record, Value};

/// The most DAGs that are read for one `Inst`.
const MAX_STEPS: usize = 16 * MAX_SIZE;

/// A flattened `Inst`.
#[derive(Default)]
pub(super) struct VariableLengthInst<'r> {
    /// The least significant first.
    pub bits: Vec<Bit<'r>>,
    /// For each segment of an operand, the operand's path and the hooks that the segment names.
    pub sources: Vec<(&'r str, FieldSource<'r>)>,
    step_count: usize,
}

impl<'r> VariableLengthInst<'r> {
    pub fn read(record: Record<'r>, dag: Dag<'r>) -> Result<Self, Diagnostic> {
        let mut inst = Self::default();
        inst.append(Value::Dag(dag)).map_err(|message| {
            record
                .error(format!("in the `Inst` of `{record}`, {message}"))
                .label(record.field_span("Inst"), "`Inst` is set here")
        })?;
        Ok(inst)
    }

    fn append(&mut self, value: Value<'r>) -> Result<(), String> {
        self.step_count += 1;
        if self.step_count > MAX_STEPS || self.bits.len() > 8 * MAX_SIZE {
            return Err(format!("there are more than {MAX_STEPS} segments or {MAX_SIZE} bytes"));
        }
        let invalid = || format!("`{value}` is not a valid segment");
        match (value, value.as_bit()) {
            (Value::Bits(bits), _) if bits.iter().all(|bit| matches!(bit, Bit::Zero | Bit::One)) => {
                self.bits.extend(bits.iter())
            }
            (Value::Dag(dag), _) => {
                let arguments = dag.arguments().map(|(argument, _)| argument);
                match get_operator(dag) {
                    Some("ascend") => arguments.into_iter().try_for_each(|segment| self.append(segment))?,
                    Some("descend") => arguments.rev().try_for_each(|segment| self.append(segment))?,
                    _ => self.append_operand(dag).ok_or_else(invalid)?,
                }
            }
            (_, Some(bit)) => self.bits.push(if bit { Bit::One } else { Bit::Zero }),
            _ => return Err(invalid()),
        }
        Ok(())
    }

    /// Appends `(operand "$name", width, hooks…)` or `(slice "$name", high, low, hooks…)`.
    fn append_operand(&mut self, dag: Dag<'r>) -> Option<()> {
        let mut arguments = dag.arguments().map(|(argument, _)| argument);
        let name = arguments.next()?.as_str()?.strip_prefix('$')?;
        let mut read_index = || u32::try_from(arguments.next()?.as_int()?).ok();
        let (first, second) = match get_operator(dag)? {
            "operand" => (0, read_index()?.checked_sub(1)?),
            "slice" => (read_index()?, read_index()?),
            _ => return None,
        };
        let (mut encoder, mut decoder) = (None, None);
        for hook in arguments {
            let hook = hook.as_dag().filter(|hook| hook.len() == 1)?;
            match get_operator(hook)? {
                "encoder" => encoder = Some(hook.argument(0).0.as_str()?),
                "decoder" => decoder = Some(hook.argument(0).0.as_str()?),
                _ => return None,
            }
        }
        let source =
            if encoder.or(decoder).is_some() { FieldSource::Hooks { encoder, decoder } } else { FieldSource::Name };
        self.sources.push((name, source));
        let indices = first.min(second)..=Some(first.max(second)).filter(|&high| high < 64)?;
        self.bits.extend(indices.map(|index| Bit::Field { name, index }));
        Some(())
    }
}

fn get_operator(dag: Dag<'_>) -> Option<&str> {
    dag.operator().as_def().map(Record::name)
}
