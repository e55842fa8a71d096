//! An instruction's bit layouts, read from its records alone, and their drawing in text.

use serde::Serialize;
use tdl::records::{Bit, Record, Value};

use super::{entries, record_name};

/// How many bits are drawn in one row.
const ROW_BITS: usize = 32;

/// One encoding of an instruction.
#[derive(Clone, PartialEq, Serialize)]
pub struct Layout<'r> {
    /// What a processor must satisfy, beside the instruction's own predicates.
    pub when: Vec<String>,
    #[serde(skip)]
    pub predicates: Vec<Record<'r>>,
    /// The text, where this encoding has one of its own.
    pub syntax: Option<&'r str>,
    /// The lowest row first; each from its highest bit down.
    pub rows: Vec<Vec<Run>>,
}

/// Neighbouring bits of one kind.
#[derive(Clone, PartialEq, Serialize)]
pub struct Run {
    pub high: usize,
    pub low: usize,
    pub kind: Kind,
    /// The digits of fixed bits, or a field's name with the bits of it that lie here.
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Fixed,
    Field,
    Ignored,
}

/// The layouts of an instruction: its own `Inst`, its `Encodings`, and LLVM's by hardware mode.
pub fn layouts(instruction: Record<'_>) -> Vec<Layout<'_>> {
    let by_mode = instruction.get_def("EncodingInfos").into_iter().flat_map(|modes| entries(modes, "Objects"));
    let others = entries(instruction, "Encodings").chain(by_mode).filter_map(Value::as_def);
    [instruction].into_iter().chain(others).filter_map(|encoding| layout(encoding, instruction)).collect()
}

fn layout<'r>(encoding: Record<'r>, instruction: Record<'r>) -> Option<Layout<'r>> {
    let (shared, opcode) =
        (encoding.get_def("Layout").filter(|_| encoding.is_a("WithOpcode")), encoding.get_int("Opcode"));
    let holder = shared.unwrap_or(encoding);
    let with_opcode = |bit| match (bit, opcode) {
        (Bit::Field { name: "op", index }, Some(opcode)) if shared.is_some() => {
            if opcode.checked_shr(index).unwrap_or(0) & 1 == 1 { Bit::One } else { Bit::Zero }
        }
        _ => bit,
    };
    let size = holder.get_int("Size").and_then(|size| usize::try_from(size).ok()).filter(|&size| size > 0);
    let bits: Vec<_> = holder
        .get_bits("Inst")?
        .iter()
        .take(size.map_or(usize::MAX, |size| size.saturating_mul(8)))
        .map(with_opcode)
        .collect();
    let is_own = encoding == instruction;
    let owners = [encoding].into_iter().filter(|_| !is_own).chain(shared);
    let predicates: Vec<_> = owners.flat_map(|owner| entries(owner, "Predicates")).filter_map(Value::as_def).collect();
    bits.iter().any(|bit| *bit != Bit::Unset).then(|| Layout {
        when: predicates.iter().copied().map(record_name).collect(),
        predicates,
        syntax: encoding.get_string("AsmString").filter(|text| !is_own && !text.is_empty()),
        rows: bits.chunks(ROW_BITS).enumerate().map(|(row, bits)| runs(bits, row * ROW_BITS, holder)).collect(),
    })
}

fn runs(bits: &[Bit<'_>], first: usize, holder: Record<'_>) -> Vec<Run> {
    let continues = |low: &Bit<'_>, high: &Bit<'_>| match (*low, *high) {
        (Bit::Field { name, index }, Bit::Field { name: next_name, index: next }) => {
            name == next_name && index + 1 == next
        }
        (Bit::Zero | Bit::One, Bit::Zero | Bit::One) => true,
        _ => low == high,
    };
    let (mut runs, mut low) = (Vec::new(), first);
    for run in bits.chunk_by(continues) {
        let (kind, text) = match run[0] {
            Bit::Zero | Bit::One => {
                (Kind::Fixed, run.iter().rev().map(|bit| if *bit == Bit::One { '1' } else { '0' }).collect())
            }
            Bit::Field { name, index } => (Kind::Field, field_text(name, index as usize, run.len(), holder)),
            Bit::Unresolved => (Kind::Field, "computed".to_owned()),
            Bit::Unset => (Kind::Ignored, "-".to_owned()),
        };
        runs.insert(0, Run { high: low + run.len() - 1, low, kind, text });
        low += run.len();
    }
    runs
}

fn field_text(name: &str, low: usize, count: usize, holder: Record<'_>) -> String {
    match count {
        _ if holder.bits(name).map_or(1, |bits| bits.len()) == count => name.to_owned(),
        1 => format!("{name}[{low}]"),
        _ => format!("{name}[{}:{low}]", low + count - 1),
    }
}

impl Layout<'_> {
    /// Boxes under bit numbers. Given the bits of an instruction, lowest first, it adds what each box holds.
    pub fn draw(&self, bits: Option<&[bool]>) -> Vec<String> {
        self.rows.iter().flat_map(|runs| draw_row(runs, bits)).collect()
    }

    /// The runs on one line.
    pub fn summary(&self) -> String {
        let runs = self.rows.iter().rev().flatten();
        runs.map(|run| format!("{}:{}={}", run.high, run.low, run.text)).collect::<Vec<_>>().join(" ")
    }
}

impl Run {
    /// The digits that `bits`, lowest first, have here.
    pub fn digits(&self, bits: &[bool]) -> String {
        (self.low..=self.high).rev().map(|index| if bits.get(index) == Some(&true) { '1' } else { '0' }).collect()
    }
}

fn draw_row(runs: &[Run], bits: Option<&[bool]>) -> Vec<String> {
    let mut lines = [" ", "┌", "│", "│", "└"].map(String::from);
    for (position, run) in runs.iter().enumerate() {
        let (high, low) =
            (run.high.to_string(), if run.high == run.low { String::new() } else { format!(" {}", run.low) });
        let held = bits.map(|bits| run.digits(bits)).unwrap_or_default();
        let width = [run.text.chars().count(), held.len(), high.len() + low.len()].into_iter().max().unwrap_or(0);
        let (rule, is_last) = ("─".repeat(width), position + 1 == runs.len());
        lines[0] += &format!("{high}{low:>room$} ", room = width - high.len());
        lines[1] += &format!("{rule}{}", if is_last { '┐' } else { '┬' });
        lines[2] += &format!("{:^width$}│", run.text);
        lines[3] += &format!("{held:^width$}│");
        lines[4] += &format!("{rule}{}", if is_last { '┘' } else { '┴' });
    }
    let shown = lines.into_iter().enumerate().filter(|(index, _)| *index != 3 || bits.is_some());
    shown.map(|(_, line)| line.trim_end().to_owned()).collect()
}
