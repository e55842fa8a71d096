//! The generated tables as indented lines, each traced to its source. They are read from the tables themselves.

use clap::ValueEnum;
use tdl::model::RegisterModel;
use tdl::selection::TableLine;
use tdl::source::Span;
use tdl_runtime::Opcode;
use tdl_runtime::machine_code::rows::{CodeRow, EncodingRow, MachineCodeRoot, SpellingRow, Step, code};
use tdl_runtime::table::{List, Ref, Table};

use super::facts::{Inspector, selected_opcodes};

/// A generated table.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum TableName {
    Matcher,
    Encoder,
    Printer,
    Decoder,
}

/// A row of a table.
pub struct Line {
    /// How many rows it stands under.
    pub depth: usize,
    pub text: String,
    pub span: Option<Span>,
    /// The instructions that the row is about.
    pub opcodes: Vec<Opcode>,
}

pub fn listing(inspector: &Inspector<'_>, name: TableName) -> Vec<Line> {
    let table = inspector.description.target().machine_code;
    let mut lister = Lister { inspector, table, root: table.root(), lines: Vec::new() };
    match name {
        TableName::Matcher => return matcher(inspector),
        TableName::Encoder => {
            lister.instructions(|lister, _, row| table.list(row.encodings).for_each(|row| lister.encoding(1, &row)))
        }
        TableName::Printer => lister.instructions(|lister, opcode, row| {
            table.list(row.spellings).for_each(|row| lister.spelling(opcode, &row))
        }),
        TableName::Decoder => lister.root.tree.into_iter().for_each(|root| lister.decision(root, 0)),
    }
    lister.lines
}

/// The rows about some instructions, with those that lead to them and those under them.
pub fn narrow(lines: Vec<Line>, is_wanted: impl Fn(Opcode) -> bool) -> Vec<Line> {
    let (mut kept, mut path, mut kept_depth) = (Vec::new(), Vec::<Line>::new(), None);
    for line in lines {
        kept_depth = kept_depth.filter(|&depth| line.depth > depth);
        path.retain(|outer| outer.depth < line.depth);
        if kept_depth.is_some() || line.opcodes.iter().copied().any(&is_wanted) {
            kept_depth = kept_depth.or(Some(line.depth));
            kept.append(&mut path);
            kept.push(line);
        } else {
            path.push(line);
        }
    }
    kept
}

fn matcher(inspector: &Inspector<'_>) -> Vec<Line> {
    let lines = inspector.description.selection.iter().flat_map(|part| part.listing(&inspector.description.model));
    let line = |TableLine { depth, text, rule }| Line {
        depth,
        text,
        span: rule.map(|rule| rule.span()),
        opcodes: rule.into_iter().flat_map(selected_opcodes).collect(),
    };
    lines.map(line).collect()
}

struct Lister<'a> {
    inspector: &'a Inspector<'a>,
    table: Table<'a>,
    root: MachineCodeRoot,
    lines: Vec<Line>,
}

impl Lister<'_> {
    fn add(&mut self, depth: usize, text: String, opcode: Option<Opcode>) {
        let span = opcode.map(|opcode| self.inspector.description.model.instructions.all[opcode.index()].record.span());
        self.lines.push(Line { depth, text, span, opcodes: opcode.into_iter().collect() });
    }

    fn name(&self, opcode: Opcode) -> &str {
        self.inspector.description.model.instructions.all[opcode.index()].record.name()
    }

    /// A heading for each instruction under which `rows` puts something.
    fn instructions(&mut self, mut rows: impl FnMut(&mut Self, Opcode, CodeRow)) {
        for (row, number) in self.table.list(self.root.instructions).zip(0..) {
            let (opcode, start) = (Opcode(number), self.lines.len());
            self.add(0, self.name(opcode).to_owned(), Some(opcode));
            rows(self, opcode, row);
            if self.lines.len() == start + 1 {
                self.lines.pop();
            }
        }
    }

    fn condition(&self, predicates: List<tdl_runtime::Predicate>) -> String {
        let names = self.inspector.predicate_names(&self.table.list(predicates).collect::<Vec<_>>());
        if names.is_empty() { String::new() } else { format!(" if {}", names.join(", ")) }
    }

    /// The fixed bits of each byte in memory, with `.` for those that operands fill.
    fn fixed_bits(&self, row: &EncodingRow) -> String {
        let words: Vec<u64> = [row.mask, row.pattern].into_iter().chain(self.table.list(row.more)).collect();
        let digit = |bit: usize| match [0, 1]
            .map(|half| words.get(bit / 64 * 2 + half).map_or(0, |word| word >> (bit % 64) & 1))
        {
            [0, _] => '.',
            [_, 0] => '0',
            _ => '1',
        };
        let bytes =
            (0..row.size as usize).map(|byte| (0..8).rev().map(|bit| digit(byte * 8 + bit)).collect::<String>());
        bytes.collect::<Vec<_>>().join(" ") + &self.condition(row.predicates)
    }

    fn encoding(&mut self, depth: usize, row: &EncodingRow) {
        self.add(depth, self.fixed_bits(row), None);
        self.routine(depth + 1, row.encode, row.opcode);
    }

    fn spelling(&mut self, opcode: Opcode, row: &SpellingRow) {
        let bytes: Vec<u8> =
            self.table.list(row.mnemonic).flat_map(u64::to_le_bytes).take(row.mnemonic_length as usize).collect();
        self.add(1, format!("{:?}{}", String::from_utf8_lossy(&bytes), self.condition(row.predicates)), None);
        self.routine(2, row.routine, opcode);
    }

    /// The steps of a routine up to its end. Those of the routines that it calls, which operands share, are left out.
    fn routine(&mut self, depth: usize, start: u32, opcode: Opcode) {
        let slots = &self.inspector.description.model.instructions.all[opcode.index()].signature.slots;
        let (steps, mut furthest_jump) = (self.table.list(self.root.steps), 0);
        for (position, step) in (start as usize..).map_while(|position| Some((position, steps.get(position)?))) {
            furthest_jump = furthest_jump.max(position.saturating_add_signed(step.otherwise.into()));
            let operand = slots.get(usize::from(step.slot)).map(|slot| format!("${}: ", slot.name)).unwrap_or_default();
            self.add(
                depth,
                format!("{operand}{}", step_text(step, &self.inspector.description.model.registers.all)),
                None,
            );
            if matches!(step.code, code::RETURN | code::FAIL) && position >= furthest_jump {
                break;
            }
        }
    }

    /// A node of the decoder's tree. Values that lead to one child share a row.
    fn decision(&mut self, node: u32, depth: usize) {
        let word = |offset: u32| self.table.get(Ref::<u32>::new(node + offset));
        let (shift, width) = (word(0) & 63, word(0) >> 8 & 31);
        let after: Vec<u32> = (1..=if width == 0 { word(0) >> 16 } else { 1 << width }).map(word).collect();
        if width == 0 {
            for row in
                after.into_iter().map(|position| self.table.get(Ref::<EncodingRow>::new(position))).collect::<Vec<_>>()
            {
                self.add(depth, format!("{}  {}", self.name(row.opcode), self.fixed_bits(&row)), Some(row.opcode));
            }
            return;
        }
        let mut values: Vec<(u32, u32)> = after.into_iter().zip(0..).collect();
        values.sort_unstable();
        let mut groups: Vec<_> = values.chunk_by(|first, second| first.0 == second.0).collect();
        groups.sort_by_key(|group| group[0].1);
        for group in groups {
            let start = self.lines.len();
            self.add(depth, format!("bits {}:{shift} = {}", shift + width - 1, value_set(group, width)), None);
            self.decision(group[0].0, depth + 1);
            if self.lines.len() == start + 1 {
                self.lines.pop();
            }
        }
    }
}

/// The values of a group in binary: with `.` for a bit that does not matter if that says it all, else one by one.
fn value_set(group: &[(u32, u32)], width: u32) -> String {
    let varying = group.iter().fold(0, |varying, (_, value)| varying | (value ^ group[0].1));
    let spell = |value: u32, open: u32| -> String {
        (0..width)
            .rev()
            .map(|bit| {
                if open >> bit & 1 == 1 {
                    '.'
                } else if value >> bit & 1 == 1 {
                    '1'
                } else {
                    '0'
                }
            })
            .collect()
    };
    if group.len() == 1 << varying.count_ones() {
        return spell(group[0].1, varying);
    }
    group.iter().map(|(_, value)| spell(*value, 0)).collect::<Vec<_>>().join(", ")
}

fn step_text(step: Step, registers: &[RegisterModel<'_>]) -> String {
    let Step { a, b, c, d, wide, .. } = step;
    let bits = |mask: u64| format!("mask {mask:#x} of word {d}");
    let text = match step.code {
        code::TEXT => format!("write {:?}", String::from_utf8_lossy(&wide.to_le_bytes()[..usize::from(c).min(8)])),
        code::REGISTER_TEXT | code::NUMBER_TEXT => {
            let separator = if d == 0 { String::new() } else { format!("{:?} and ", &", "[..usize::from(d).min(2)]) };
            format!(
                "write {separator}the {} in cell {b}",
                if step.code == code::NUMBER_TEXT { "number" } else { "register" }
            )
        }
        code::PLACE | code::PLACE_ALL => format!("put cell {b}, rotated left by {c}, under {}", bits(wide)),
        code::PLACE_REGISTER => format!("put the register in cell {b} at bit {c} of word {d}"),
        code::NUMBER_BITS => format!("cell {a} = the {} bits of the number in cell {b}", wide as u8),
        code::REGISTER_BITS => format!("cell {a} = the encoding of the register in cell {b}"),
        code::CHECK_NUMBER => format!("cell {b} is {}", wide as i64),
        code::CALL => format!("call the operand's routine at {}", wide as u32),
        code::CHECK_REGISTER => format!("cell {b} is {}", registers.get(wide as usize).map_or("?", |it| &it.name)),
        code::MNEMONIC => "write the mnemonic".to_owned(),
        code::RETURN => "done".to_owned(),
        other => format!("{} {a}, {b}, {c}, {d}, {wide:#x}", code::NAMES[usize::from(other)].to_lowercase()),
    };
    if step.otherwise == 0 { text } else { format!("{text}, else skip {}", step.otherwise) }
}
