//! `tdl explain` on bytes: the instruction that they decode to, and what each of its fields holds.

use std::io::{self, Write};

use serde_json::{Value, json};
use tdl::Parts;
use tdl_runtime::machine_code::Coder;
use tdl_runtime::{Opcode, Subtarget, Target};

use super::Arguments;
use crate::inspect::layout::{Kind, Layout, layouts};
use crate::inspect::style::Paint;
use crate::inspect::{Place, write_json};
use crate::messages::{Failure, Outcome};
use crate::processor;

struct Answer<'a> {
    name: &'a str,
    place: Place,
    cpu: &'a str,
    length: usize,
    /// Empty if printing needs a hook.
    text: String,
    /// The layout that the bytes have, and its bits, lowest first.
    drawn: Option<(Layout<'a>, Vec<bool>)>,
}

/// Without a processor, each is tried, the last first.
pub fn run(Arguments { source, input, cpu, features, json, .. }: &Arguments) -> Outcome {
    let bytes = parse(input).ok_or_else(|| {
        let wanted = "a DAG, such as '(add i32:$a, 1)', nor bytes in memory order, such as '[0x13,0x05]' or '13 05'";
        Failure::Message(format!("`{input}` is neither {wanted}"))
    })?;
    let evaluation = source.evaluate()?;
    let description = source.inspect(evaluation, Parts { machine_code: true, ..Parts::default() })?;
    let (model, target) = (&description.model, description.target());
    let names: Vec<&str> =
        cpu.as_deref().map_or_else(|| [""].into_iter().chain(target.processors()).collect(), |cpu| vec![cpu]);
    let (cpu, subtarget, opcode, length) = identify(&target, &names, features.as_deref().unwrap_or_default(), &bytes)?;

    let mut text = Vec::new();
    if Coder::new(&target).disassemble(&subtarget, &bytes, &mut text).is_err() {
        text.clear();
    }
    let record = model.instructions.all[opcode.index()].record;
    let is_available = |layout: &Layout<'_>| {
        subtarget.satisfies_all(layout.predicates.iter().filter_map(|record| model.features.predicate(*record)))
    };
    let mut available = layouts(record).into_iter().filter(is_available);
    let drawn = available.find_map(|layout| bits_in(&layout, &bytes[..length], &target).map(|bits| (layout, bits)));
    let (place, text) =
        (Place::of(record.span(), &evaluation.sources), String::from_utf8_lossy(&text).trim().to_owned());
    let answer = Answer { name: record.name(), place, cpu, length, text, drawn };
    source.write(|out| if *json { write_json(out, &answer.to_json()) } else { answer.print(out, Paint::of(source)) })
}

/// The bytes in `[0x13,0x05]`, `13 05` or `1305`. A number such as `0x0513` is refused, since it does not say which byte is first.
fn parse(text: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for word in text.split(|sign: char| sign.is_whitespace() || "[],".contains(sign)) {
        let digits = word
            .strip_prefix("0x")
            .filter(|digits| matches!(digits.len(), 1 | 2))
            .or((word.len() % 2 == 0).then_some(word))?;
        for pair in digits.as_bytes().chunks(2) {
            bytes
                .push(pair.iter().try_fold(0, |byte, &digit| Some(byte << 4 | char::from(digit).to_digit(16)? as u8))?);
        }
    }
    Some(bytes).filter(|bytes| !bytes.is_empty())
}

impl Answer<'_> {
    fn to_json(&self) -> Value {
        let Self { name, place, cpu, length, text, drawn } = self;
        let runs = drawn
            .iter()
            .flat_map(|(layout, bits)| layout.rows.iter().flatten().map(move |run| (run, run.digits(bits))));
        let fields = runs.map(
            |(run, bits)| json!({ "high": run.high, "low": run.low, "kind": run.kind, "text": run.text, "bits": bits }),
        );
        json!({ "name": name, "location": place, "cpu": cpu, "length": length, "text": text, "fields": fields.collect::<Value>() })
    }

    fn print(&self, out: &mut dyn Write, paint: Paint) -> io::Result<()> {
        let Self { name, place, cpu, length, text, drawn } = self;
        let processor = if cpu.is_empty() { String::new() } else { format!(" on {cpu}") };
        writeln!(out, "{}  {}", paint.strong(name), paint.faint(&format!("{place}, {length} bytes{processor}")))?;
        let drawing = drawn.iter().flat_map(|(layout, bits)| layout.draw(Some(bits)));
        text.lines()
            .map(|line| line.trim().replace('\t', " "))
            .chain(drawing)
            .try_for_each(|line| writeln!(out, "  {line}"))
    }
}

fn identify<'a>(
    target: &Target<'_>,
    names: &[&'a str],
    features: &str,
    bytes: &[u8],
) -> Outcome<(&'a str, Subtarget, Opcode, usize)> {
    let mut reason = String::new();
    for name in names.iter().rev() {
        let subtarget = processor::subtarget(target, name, features)?;
        match Coder::new(target).identify(&subtarget, bytes) {
            Ok((opcode, length)) => return Ok((name, subtarget, opcode, length)),
            Err(error) if reason.is_empty() => reason = error.to_string(),
            Err(_) => {}
        }
    }
    Err(Failure::Message(reason))
}

/// The bits of `Inst`, lowest first, if the bytes have this layout's fixed bits.
fn bits_in(layout: &Layout<'_>, bytes: &[u8], target: &Target<'_>) -> Option<Vec<bool>> {
    let runs = layout.rows.iter().flatten();
    let mut bytes = bytes.iter().take(runs.clone().map(|run| run.high / 8 + 1).max()?).collect::<Vec<_>>();
    if target.assembly_syntax().is_big_endian() {
        bytes.reverse();
    }
    let bits: Vec<bool> = bytes.iter().flat_map(|&byte| (0..8).map(move |bit| byte >> bit & 1 == 1)).collect();
    runs.filter(|run| run.kind == Kind::Fixed).all(|run| run.digits(&bits) == run.text).then_some(bits)
}
