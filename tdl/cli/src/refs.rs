//! `tdl refs`: the definition and every use of a name, also where a paste spells it.

use std::io::{self, Write};

use clap::Args;
use serde::Serialize;
use tdl::records::{Mention, Name, NameKind, Records, Role};

use crate::inspect::names::{Quote, kind_text, made_by, unknown};
use crate::inspect::style::Paint;
use crate::inspect::{Place, write_json};
use crate::messages::Outcome;
use crate::source::Source;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// A def, class, multiclass, defm, field or variable; OWNER.FIELD picks the field of one class or def
    name: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// One of the things that have the name.
#[derive(Serialize)]
struct Entry<'r> {
    name: &'r str,
    kind: &'static str,
    mentions: Vec<Line>,
    /// The defs with names that a multiclass or a `defm` makes.
    makes: Vec<&'r str>,
}

#[derive(Serialize)]
struct Line {
    role: &'static str,
    #[serde(flatten)]
    source: Quote,
    /// For a computed name, the top-level statement for which it came out as this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<Place>,
}

pub fn run(Arguments { source, name, json }: &Arguments) -> Outcome {
    let records = &source.evaluate_indexed(None)?.records;
    let names = find(records, name);
    if names.is_empty() {
        return Err(unknown(format!("nothing is called `{name}`"), name, records.names().map(Name::text)));
    }
    let mentions: Vec<_> = records.mentions().filter(|mention| mention.name.text() == names[0].text()).collect();
    let entries: Vec<_> = names.into_iter().map(|name| entry(records, name, &mentions)).collect();
    let paint = Paint::of(source);
    source.write(|out| match json {
        true => write_json(out, &entries),
        false => entries.iter().enumerate().try_for_each(|(index, entry)| write_entry(out, entry, index == 0, paint)),
    })
}

/// Everything of this name: what is visible everywhere first, then fields and local names.
fn find<'r>(records: &'r Records, text: &str) -> Vec<Name<'r>> {
    let mut names: Vec<_> =
        records.names().filter(|name| name.text() == text && name.kind() != NameKind::OwnName).collect();
    if let (Some((owner, field)), []) = (text.rsplit_once('.'), &names[..]) {
        let owners = records.names().filter(|name| name.text() == owner && !name.is_local());
        names.extend(owners.flat_map(Name::members).find(|member| member.text() == field));
    }
    names.sort_by_key(|name| (name.is_local(), name.kind()));
    names
}

fn entry<'r>(records: &'r Records, name: Name<'r>, mentions: &[Mention<'r>]) -> Entry<'r> {
    let sources = records.sources();
    let line = |role, span| Line { role, source: Quote::line(span, sources), cause: None };
    let mut lines = vec![line("defined", name.span())];
    lines.extend(
        name.record().iter().flat_map(|record| record.instantiations()).map(|step| line("named by", step.name_span)),
    );
    lines.extend(mentions.iter().filter(|mention| mention.name == name).filter_map(|mention| {
        let role = match mention.role {
            Role::Definition => return None,
            Role::Use => "used",
            Role::Assignment | Role::Argument => "set",
            Role::Lookup => "computed",
        };
        Some(Line { cause: mention.cause.map(|span| Place::of(span, sources)), ..line(role, mention.span) })
    }));
    let can_make = matches!(name.kind(), NameKind::Multiclass | NameKind::Defm);
    let made = if can_make { made_by(name, records) } else { Vec::new() };
    let makes = made.into_iter().filter(|record| !record.is_anonymous()).map(|record| record.name()).collect();
    Entry { name: name.text(), kind: kind_text(name.kind()), mentions: lines, makes }
}

fn write_entry(out: &mut dyn Write, entry: &Entry, is_first: bool, paint: Paint) -> io::Result<()> {
    const SHOWN_DEFS: usize = 12;
    writeln!(out, "{}{} {}", if is_first { "" } else { "\n" }, paint.heading(entry.kind), paint.strong(entry.name))?;
    for Line { role, source, cause } in &entry.mentions {
        let cause = cause.as_ref().map_or(String::new(), |place| paint.faint(&format!("  (for {place})")));
        writeln!(out, "  {role:8}  {}  {}{cause}", paint.faint(&format!("{}:", source.place)), source.text)?;
    }
    let (shown, hidden) = entry.makes.split_at(entry.makes.len().min(SHOWN_DEFS));
    match (shown, hidden) {
        ([], _) => Ok(()),
        (_, []) => writeln!(out, "  {:8}  {}", "makes", shown.join(", ")),
        _ => writeln!(out, "  {:8}  {} and {} more", "makes", shown.join(", "), hidden.len()),
    }
}
