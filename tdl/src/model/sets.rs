//! Evaluates the DAGs that describe ordered sets of registers, such as `(add (sequence "R%u", 0, 7), SP)`.

use std::fmt::Write;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use tdl_runtime::Register;

use crate::diagnostic::Diagnostic;
use crate::records::{Dag, Record, Records, Value};
use crate::source::Span;

type Set = Result<Vec<Register>, Diagnostic>;

/// The registers that a record stands for, which is mostly one; `None` if it is no set.
pub(super) type Members = Option<SmallVec<Register, 4>>;

/// One set expression under evaluation.
pub(super) struct SetReader<'a, 'r> {
    pub records: &'r Records,
    /// Where errors point.
    pub span: Span,
    pub members: &'a mut dyn FnMut(Record<'r>) -> Result<Members, Diagnostic>,
}

impl<'r> SetReader<'_, 'r> {
    /// The registers of a set, each once, in order.
    pub fn set(&mut self, value: Value<'r>) -> Set {
        match value {
            Value::Def(record) => Ok((self.members)(record)?.ok_or_else(|| self.not_a_set(value))?.into_vec()),
            Value::List(list) => self.union(list.iter()),
            Value::Dag(dag) => self.apply(dag),
            _ => Err(self.not_a_set(value)),
        }
    }

    fn apply(&mut self, dag: Dag<'r>) -> Set {
        let operator = dag.operator().as_def().map_or("", |operator| operator.name());
        let arguments: Vec<Value<'r>> = dag.arguments().map(|(value, _)| value).collect();
        match (operator, arguments.as_slice()) {
            ("add", all) => self.union(all.iter().copied()),
            ("sub", [first, rest @ ..]) => self.filter(*first, rest, false),
            ("and", [first, second]) => self.filter(*first, &[*second], true),
            ("interleave", all) => self.interleave(all),
            ("shl" | "trunc" | "rotl" | "rotr" | "decimate", &[set, Value::Int(count)]) => {
                let set = self.set(set)?;
                reshape(operator, set, count).ok_or_else(|| self.error(format!("`{operator}` cannot take {count}")))
            }
            ("sequence", &[Value::String(format), Value::Int(from), Value::Int(to)]) => {
                self.sequence(format, from, to, if from <= to { 1 } else { -1 })
            }
            ("sequence", &[Value::String(format), Value::Int(from), Value::Int(to), Value::Int(stride)]) => {
                self.sequence(format, from, to, if from <= to { stride } else { stride.saturating_neg() })
            }
            _ => Err(self.not_a_set(Value::Dag(dag))),
        }
    }

    fn union(&mut self, sets: impl Iterator<Item = Value<'r>>) -> Set {
        let mut all = Vec::new();
        for set in sets {
            all.extend(self.set(set)?);
        }
        Ok(distinct(all))
    }

    fn filter(&mut self, set: Value<'r>, others: &[Value<'r>], keep_common: bool) -> Set {
        let others: FxHashSet<Register> = self.union(others.iter().copied())?.into_iter().collect();
        let mut set = self.set(set)?;
        set.retain(|register| others.contains(register) == keep_common);
        Ok(set)
    }

    fn interleave(&mut self, sets: &[Value<'r>]) -> Set {
        let sets = sets.iter().map(|&set| self.set(set)).collect::<Result<Vec<_>, _>>()?;
        let longest = sets.iter().map(Vec::len).max().unwrap_or(0);
        Ok(distinct(
            (0..longest).flat_map(|index| sets.iter().filter_map(move |set| set.get(index).copied())).collect(),
        ))
    }

    fn sequence(&mut self, format: &str, from: i64, to: i64, step: i64) -> Set {
        let around = ["%u", "%d", "%i"].into_iter().find_map(|conversion| format.split_once(conversion));
        let (prefix, suffix) = around.ok_or_else(|| self.error(format!("`sequence` needs `%u` in \"{format}\"")))?;
        if step == 0 {
            return Err(self.error("`sequence` cannot take a stride of 0"));
        }
        let (mut all, mut name) = (Vec::new(), prefix.to_owned());
        let numbers = std::iter::successors(Some(from), |number| number.checked_add(step));
        for number in numbers.take_while(|number| (from.min(to)..=from.max(to)).contains(number)) {
            name.truncate(prefix.len());
            write!(name, "{number}").ok();
            name.push_str(suffix);
            let record = self.records.def(&name).ok_or_else(|| self.error(format!("there is no register `{name}`")))?;
            all.extend((self.members)(record)?.ok_or_else(|| self.not_a_set(Value::Def(record)))?);
        }
        Ok(distinct(all))
    }

    fn not_a_set(&self, value: Value<'r>) -> Diagnostic {
        self.error(format!("`{value}` is not a set of registers"))
    }

    fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self.span, message.into())
    }
}

fn reshape(operator: &str, mut set: Vec<Register>, count: i64) -> Option<Vec<Register>> {
    let turn = count.rem_euclid(set.len().max(1) as i64) as usize;
    match (operator, usize::try_from(count)) {
        ("rotl", _) => set.rotate_left(turn),
        ("rotr", _) => set.rotate_right(turn),
        ("shl", Ok(count)) => set = set.split_off(count.min(set.len())),
        ("trunc", Ok(count)) => set.truncate(count),
        ("decimate", Ok(count @ 1..)) => set = set.into_iter().step_by(count).collect(),
        _ => return None,
    }
    Some(set)
}

fn distinct(mut registers: Vec<Register>) -> Vec<Register> {
    if !registers.is_sorted_by(|left, right| left < right) {
        let mut seen = FxHashSet::default();
        registers.retain(|&register| seen.insert(register));
    }
    registers
}
