//! `tdl show`: what a description says of an instruction, another def or a class, or one of its generated tables.

mod find;
mod record;

use std::io::{self, Write};

use clap::Args;
use serde_json::json;
use tdl::Parts;
use tdl::model::Instruction;
use tdl::records::Record;

use self::find::{Found, find};
use self::record::Entry;
use crate::inspect::facts::{Facts, Inspector, PatternFacts};
use crate::inspect::listings::{Line, TableName, listing, narrow};
use crate::inspect::style::Paint;
use crate::inspect::{Place, write_json};
use crate::messages::{Failure, Outcome};
use crate::source::Source;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// The name of a def or a class, a mnemonic, or a glob such as 'SELP_b*'
    #[arg(required_unless_present = "table")]
    name: Option<String>,
    /// Print this generated table instead: all of it, or the rows about NAME
    #[arg(long, value_enum)]
    table: Option<TableName>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { source, name, table, json }: &Arguments) -> Outcome {
    let (evaluation, paint) = (source.evaluate()?, Paint::of(source));
    let write_entries = |entries: Vec<Entry<'_>>| source.write(|out| record::write(out, &entries, *json, paint));
    let found = match (name.as_ref().map(|name| find(&evaluation.records, name)).transpose()?, table) {
        (None, _) => None,
        (Some(Found::Instructions(records)), _) => Some(records),
        (Some(Found::Others(records)), None) => return write_entries(records.into_iter().map(Entry::of_def).collect()),
        (Some(Found::Class(class)), None) => return write_entries(Entry::of_class(class, &evaluation.sources)),
        (Some(_), Some(_)) => return Err(Failure::Message("with `--table`, NAME must stand for instructions".into())),
    };
    let parts = match table {
        None => Parts { rules: true, ..Parts::default() },
        Some(TableName::Matcher) => Parts { selection: true, ..Parts::default() },
        Some(_) => Parts { machine_code: true, ..Parts::default() },
    };
    let inspector = Inspector::new(source.inspect(evaluation, parts)?);
    let found = found.map(|records| in_opcode_order(&records, &inspector));
    if let Some(table) = table {
        let mut lines = listing(&inspector, *table);
        if let Some(found) = found {
            lines =
                narrow(lines, |opcode| found.binary_search_by_key(&opcode, |instruction| instruction.opcode).is_ok());
        }
        return source.write(|out| write_table(out, &lines, &inspector, *json, paint));
    }
    let mut all = found.into_iter().flatten().map(|instruction| inspector.facts(instruction));
    source.write(|out| match json {
        true => write_json(out, &all.collect::<Vec<_>>()),
        false => all.try_for_each(|facts| write_facts(out, &facts, inspector.processors.len(), paint)),
    })
}

fn in_opcode_order<'a>(records: &[Record<'a>], inspector: &Inspector<'a>) -> Vec<&'a Instruction<'a>> {
    let mut found: Vec<_> =
        records.iter().filter_map(|record| inspector.description.model.instructions.get(*record)).collect();
    found.sort_by_key(|instruction| instruction.opcode);
    found
}

fn write_facts(out: &mut dyn Write, facts: &Facts<'_>, processor_count: usize, paint: Paint) -> io::Result<()> {
    writeln!(out, "{}  {}", paint.strong(facts.name), paint.faint(&facts.location.to_string()))?;
    facts.doc.iter().flat_map(|doc| doc.lines()).try_for_each(|line| writeln!(out, "  {line}"))?;
    let processors = |names: &[&str]| if names.len() == processor_count { "all".to_owned() } else { names.join(" ") };
    let joined = |words: Vec<String>| (!words.is_empty()).then(|| words.join(", ")).into_iter().collect::<Vec<_>>();
    let owned = |words: &[&str]| words.iter().map(|word| word.replace('\t', " ")).collect::<Vec<_>>();
    let operands = facts.operands.iter().map(|operand| {
        let direction = if operand.is_output { "out" } else { "in " };
        format!("{direction} {}:${}  {}", operand.type_name, operand.name, paint.faint(&operand.notes.join(", ")))
    });
    let encodings = facts.encodings.iter().flat_map(|encoding| {
        let when = (!encoding.layout.when.is_empty())
            .then(|| format!("{}: {}", encoding.layout.when.join(", "), processors(&encoding.processors)));
        when.into_iter().chain(encoding.layout.syntax.map(str::to_owned)).chain(encoding.layout.draw(None))
    });
    let sections = [
        ("syntax", facts.syntax.lines().map(|line| line.replace('\t', " ")).collect()),
        ("aliases", owned(&facts.aliases)),
        ("operands", operands.collect()),
        ("flags", joined(owned(&facts.flags))),
        ("uses", joined(owned(&facts.uses))),
        ("defs", joined(owned(&facts.defs))),
        ("requires", joined(facts.predicates.clone())),
        ("processors", (processor_count > 0).then(|| processors(&facts.processors)).into_iter().collect()),
        ("encoding", encodings.collect()),
        ("meaning", facts.meaning.clone()),
        ("patterns", facts.patterns.iter().flat_map(|pattern| pattern_lines(pattern, paint)).collect()),
    ];
    for (title, lines) in sections {
        for (index, line) in lines.iter().enumerate() {
            writeln!(
                out,
                "  {} {}",
                paint.heading(&format!("{:10}", if index == 0 { title } else { "" })),
                line.trim_end()
            )?;
        }
    }
    writeln!(out)
}

fn pattern_lines(pattern: &PatternFacts, paint: Paint) -> [String; 2] {
    let condition =
        if pattern.predicates.is_empty() { String::new() } else { format!(", if {}", pattern.predicates.join(", ")) };
    [
        pattern.rule.clone(),
        paint.faint(&format!("  {}, complexity {}{condition}", pattern.location, pattern.complexity)),
    ]
}

fn write_table(
    out: &mut dyn Write,
    lines: &[Line],
    inspector: &Inspector<'_>,
    json: bool,
    paint: Paint,
) -> io::Result<()> {
    let place = |line: &Line| line.span.map(|span| Place::of(span, inspector.sources));
    if json {
        let rows = lines.iter().map(|line| json!({ "depth": line.depth, "text": line.text, "location": place(line) }));
        return write_json(out, &rows.collect::<Vec<_>>());
    }
    lines.iter().try_for_each(|line| {
        let place = place(line).map(|place| paint.faint(&format!("  {place}"))).unwrap_or_default();
        writeln!(out, "{:indent$}{}{place}", "", line.text, indent = 2 * line.depth)
    })
}
