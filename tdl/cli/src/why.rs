//! `tdl why`: what gave a record its name, or a field its value.

use std::io::{self, Write};

use clap::Args;
use serde::Serialize;
use tdl::records::{Assignment, AssignmentKind, Field, Name, NameKind, Record, Records, Role};
use tdl::source::Span;

use crate::inspect::names::{Quote, kind_text, one_line, unknown};
use crate::inspect::style::Paint;
use crate::inspect::{Place, plain_text, write_json};
use crate::messages::{Failure, Outcome};
use crate::source::Source;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// A def, or one of its fields
    #[arg(value_name = "RECORD[.FIELD]")]
    subject: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Answer<'r> {
    record: &'r str,
    /// The `def`, then each `defm` around it.
    made_by: Vec<Maker<'r>>,
    /// All fields, unless one was asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fields: Vec<Summary<'r>>,
    #[serde(flatten)]
    trace: Option<Trace<'r>>,
}

#[derive(Serialize)]
struct Maker<'r> {
    /// The multiclass in which the statement stands.
    within: Option<&'r str>,
    #[serde(flatten)]
    source: Quote,
}

#[derive(Serialize)]
struct Summary<'r> {
    field: &'r str,
    value: String,
    set_at: Place,
}

#[derive(Serialize)]
struct Trace<'r> {
    field: &'r str,
    value: String,
    /// Several, if some set only a few bits.
    set_by: Vec<Setter<'r>>,
    overrides: Vec<Setter<'r>>,
}

#[derive(Serialize)]
struct Setter<'r> {
    kind: &'static str,
    /// The classes between the record and this place, the last of which holds it.
    through: Vec<&'r str>,
    #[serde(flatten)]
    source: Quote,
    inputs: Vec<Input<'r>>,
}

/// A name that an expression reads, and what gave that its value.
#[derive(Serialize)]
struct Input<'r> {
    name: &'r str,
    kind: &'static str,
    value: Option<String>,
    is_default: bool,
    source: Option<Quote>,
    inputs: Vec<Input<'r>>,
}

pub fn run(Arguments { source, subject, json }: &Arguments) -> Outcome {
    // A def's name may itself hold a dot, which only the records can tell.
    let mut parts = subject.rsplit_once('.').map_or((subject.as_str(), None), |(name, field)| (name, Some(field)));
    let records = &source.evaluate_indexed(Some(parts.0))?.records;
    if records.def(subject).is_some() {
        parts = (subject, None);
    }
    let (name, field) = parts;
    let record = records.def(name).ok_or_else(|| no_def(records, name))?;
    let missing = |field| unknown(format!("`{name}` has no field `{field}`"), field, record.fields().map(Field::name));
    let field = field.map(|field| record.field(field).ok_or_else(|| missing(field))).transpose()?;
    let summary = |field: Field<'static>| Summary {
        field: field.name(),
        value: plain_text(field.value()),
        set_at: Place::of(field.span(), records.sources()),
    };
    let fields = record.fields().filter(|_| field.is_none()).map(summary).collect();
    let answer = Answer {
        record: record.name(),
        made_by: makers(record),
        fields,
        trace: field.map(|field| trace(record, field)),
    };
    source.write(|out| if *json { write_json(out, &answer) } else { write_answer(out, &answer, Paint::of(source)) })
}

fn no_def(records: &Records, name: &str) -> Failure {
    match records.names().find(|other| other.text() == name && !other.is_local()).map(Name::kind) {
        Some(kind) => {
            Failure::Message(format!("`{name}` is a {}, not a def; `tdl refs` lists its uses", kind_text(kind)))
        }
        None => unknown(format!("there is no def `{name}`"), name, records.defs().map(Record::name)),
    }
}

fn makers(record: Record<'_>) -> Vec<Maker<'_>> {
    let places = [record.span()].into_iter().chain(record.instantiations().map(|step| step.name_span));
    let multiclasses = record.instantiations().map(|step| Some(step.multiclass)).chain([None]);
    places
        .zip(multiclasses)
        .map(|(span, within)| Maker { within, source: Quote::line(span, record.records().sources()) })
        .collect()
}

fn trace<'r>(record: Record<'r>, field: Field<'r>) -> Trace<'r> {
    let history = field.history();
    let in_effect = history
        .iter()
        .position(|step| matches!(step.kind, AssignmentKind::Declaration | AssignmentKind::Let))
        .map_or(history.len(), |whole| whole + 1);
    let setter = |(index, step): (usize, &Assignment<'r>)| {
        let references =
            step.through.iter().map(|(_, span)| *span).chain(record.instantiations().map(|step| step.span));
        let mut tracer = Tracer { record, references: references.collect(), seen: Vec::new() };
        Setter {
            kind: if step.kind == AssignmentKind::Declaration { "declaration" } else { "let" },
            through: step.through.iter().map(|(class, _)| class.name()).collect(),
            source: Quote::of(step.span, record.records().sources()),
            inputs: if index < in_effect { tracer.inputs(step.span) } else { Vec::new() },
        }
    };
    let mut set_by: Vec<_> = history.iter().enumerate().map(setter).collect();
    Trace { field: field.name(), value: plain_text(field.value()), overrides: set_by.split_off(in_effect), set_by }
}

/// Follows names back to the arguments, defaults and `defvar`s that they stand for.
struct Tracer<'r> {
    record: Record<'r>,
    /// The references to classes and multiclasses on the way from the top level to the assignment.
    references: Vec<Span>,
    seen: Vec<Name<'r>>,
}

/// More names than a person would read.
const MOST_INPUTS: usize = 200;

impl<'r> Tracer<'r> {
    fn inputs(&mut self, span: Span) -> Vec<Input<'r>> {
        let mut inputs = Vec::new();
        for name in self
            .record
            .records()
            .mentions_in(span)
            .filter(|mention| mention.role == Role::Use)
            .map(|mention| mention.name)
        {
            if !span.contains(name.span()) && !self.seen.contains(&name) && self.seen.len() < MOST_INPUTS {
                inputs.extend(self.input(name, span));
            }
        }
        inputs
    }

    fn input(&mut self, name: Name<'r>, used_in: Span) -> Option<Input<'r>> {
        let records = self.record.records();
        let mut given = self.references.iter().flat_map(|&span| records.mentions_in(span));
        let argument =
            given.find(|mention| mention.role == Role::Argument && mention.name == name).map(|mention| mention.span);
        let (value, origin) = match name.kind() {
            NameKind::TemplateArgument | NameKind::Variable => (name.value(), argument.or(Some(name.extent()))),
            NameKind::OwnName => (name.value(), None),
            NameKind::Field if !self.is_only_accessed(name, used_in) => {
                let field = self.record.field(name.text())?;
                (Some(field.value()), Some(field.span()))
            }
            _ => return None,
        };
        self.seen.push(name);
        Some(Input {
            name: name.text(),
            kind: kind_text(name.kind()),
            value: value.map(plain_text),
            is_default: name.kind() == NameKind::TemplateArgument && argument.is_none(),
            source: origin.map(|span| Quote::of(span, records.sources())),
            inputs: origin.filter(|_| name.kind() != NameKind::Field).map_or_else(Vec::new, |span| self.inputs(span)),
        })
    }

    /// Whether `span` reads a field only from other records, as in `other.field`.
    fn is_only_accessed(&self, field: Name<'r>, span: Span) -> bool {
        let records = self.record.records();
        let mut uses = records.mentions_in(span).filter(|mention| mention.name == field && mention.role == Role::Use);
        uses.all(|mention| {
            records
                .sources()
                .range(mention.span)
                .is_some_and(|(file, at)| file.text()[..at.start].trim_end().ends_with('.'))
        })
    }
}

fn write_answer(out: &mut dyn Write, answer: &Answer, paint: Paint) -> io::Result<()> {
    match &answer.trace {
        Some(trace) => {
            writeln!(out, "{} = {}", paint.strong(&format!("{}.{}", answer.record, trace.field)), trace.value)?;
            write_setters(out, "Set by", &trace.set_by, paint)?;
            write_setters(out, "Overrides", &trace.overrides, paint)?;
        }
        None => writeln!(out, "{}", paint.strong(answer.record))?,
    }
    writeln!(out, "\n{}", paint.heading("Made by"))?;
    for Maker { within, source } in &answer.made_by {
        let within = within.map_or(String::new(), |multiclass| format!(", in multiclass {multiclass}"));
        writeln!(out, "  {}\n    {}", source.text, paint.faint(&format!("{}{within}", source.place)))?;
    }
    if !answer.fields.is_empty() {
        writeln!(out, "\n{}", paint.heading("Fields"))?;
    }
    answer.fields.iter().try_for_each(|Summary { field, value, set_at }| {
        writeln!(out, "  {field} = {}  {}", one_line(value), paint.faint(&set_at.to_string()))
    })
}

fn write_setters(out: &mut dyn Write, heading: &str, setters: &[Setter], paint: Paint) -> io::Result<()> {
    if !setters.is_empty() {
        writeln!(out, "\n{}", paint.heading(heading))?;
    }
    for Setter { kind, through, source, inputs } in setters {
        let owner = match through.split_last() {
            Some((class, [])) => format!(" in class {class}"),
            Some((class, between)) => format!(" in class {class}, through {}", between.join(", ")),
            None => String::new(),
        };
        writeln!(out, "  {}\n    {}", source.text, paint.faint(&format!("{}, {kind}{owner}", source.place)))?;
        write_inputs(out, inputs, 4, paint)?;
    }
    Ok(())
}

fn write_inputs(out: &mut dyn Write, inputs: &[Input], indent: usize, paint: Paint) -> io::Result<()> {
    for input in inputs {
        let value = input.value.as_deref().map(one_line);
        write!(
            out,
            "{:indent$}{}{}",
            "",
            paint.strong(input.name),
            value.as_ref().map_or(String::new(), |value| format!(" = {value}"))
        )?;
        let kind = if input.is_default { "default" } else { input.kind };
        let origin = match &input.source {
            Some(source) if Some(&source.text) == value.as_ref() => format!("{kind} at {}", source.place),
            Some(source) => format!("{kind} `{}` at {}", source.text, source.place),
            None => kind.to_owned(),
        };
        writeln!(out, "  {}", paint.faint(&format!("({origin})")))?;
        write_inputs(out, &input.inputs, indent + 2, paint)?;
    }
    Ok(())
}
