//! `tdl explain`: the pattern that an input selects, and why each rival lost; or the fields of some bytes.

mod bytes;

use std::io::{self, Write};
use std::path::Path;

use clap::Args;
use serde_json::{Value, json};
use tdl::records::Evaluation;
use tdl::selection::{Contender, Sample, Verdict};
use tdl::source::Loader;
use tdl::{Description, Parts};

use crate::inspect::{Place, write_json};
use crate::messages::{self, Failure, Outcome};
use crate::processor;
use crate::source::{Input, Source};

/// The file and the record as which the input joins the description.
const INPUT_FILE: &str = "<input>";
const INPUT_RECORD: &str = "TdlExplainedInput";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// A DAG, written as the source of a pattern: '(select i1:$p, i32:$a, (i32 7))'. Or bytes: '[0x13,0x05,0x15,0x00]'
    input: String,
    /// The processor; without one, each predicate is shown as a condition
    #[arg(long)]
    cpu: Option<String>,
    /// Features to switch on or off, as in +a,-b
    #[arg(long, allow_hyphen_values = true)]
    features: Option<String>,
    /// Try the rewrite rules of this set, such as Folds, instead of the patterns
    #[arg(long, value_name = "SET")]
    rules: Option<String>,
    /// Also list the rules that want other operations or types
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Reads the description with one more `include` at its end, which holds the input.
struct WithInput<'a>(&'a Arguments);

impl Loader for WithInput<'_> {
    fn load(&self, path: &Path) -> io::Result<Vec<u8>> {
        if path == Path::new(INPUT_FILE) {
            return Ok(format!("def {INPUT_RECORD} {{ dag PatternToMatch = {}; }}\n", self.0.input).into());
        }
        let mut text = Input.load(path)?;
        if path == self.0.source.file {
            text.extend(format!("\ninclude \"{INPUT_FILE}\"\n").bytes());
        }
        Ok(text)
    }
}

pub fn run(arguments: &Arguments) -> Outcome {
    let source = &arguments.source;
    if !arguments.input.trim_start().starts_with('(') {
        return bytes::run(arguments);
    }
    let evaluation = source.evaluate_with(&WithInput(arguments))?;
    let description = source.inspect(evaluation, Parts { selection: true, ..Parts::default() })?;
    let (model, target) = (&description.model, description.target());
    let record =
        evaluation.records.def(INPUT_RECORD).ok_or_else(|| Failure::Message("the input is not one DAG".into()))?;
    let input =
        source.checked(evaluation, |report| report.accept(Sample::read(model, record)))?.ok_or(Failure::Reported)?;
    let [cpu, features] = [&arguments.cpu, &arguments.features].map(|text| text.as_deref());
    let subtarget =
        cpu.or(features).map(|_| processor::subtarget(&target, cpu.unwrap_or_default(), features.unwrap_or_default()));
    let subtarget = subtarget.transpose()?;
    let rule_set =
        |name: &String| target.rule_set(name).ok_or_else(|| Failure::Message(format!("there is no rule set `{name}`")));
    let rules = arguments.rules.as_ref().map(rule_set).transpose()?;
    let contenders =
        description.selection.iter().flat_map(|selection| selection.explain(model, rules, subtarget.as_ref(), &input));
    let answer = Answer { evaluation, description, input: input.text(model, 0), contenders: contenders.collect() };
    source.write(
        |out| {
            if arguments.json { write_json(out, &answer.to_json()) } else { answer.print(out, arguments.all) }
        },
    )
}

struct Answer {
    evaluation: &'static Evaluation,
    description: &'static Description<'static>,
    input: String,
    contenders: Vec<Contender<'static, 'static>>,
}

impl Answer {
    fn text(&self, contender: &Contender<'static, 'static>) -> String {
        let selection = self.description.selection.as_ref();
        selection.map(|selection| selection.text(&self.description.model, contender.rule)).unwrap_or_default()
    }

    fn to_json(&self) -> Value {
        let rules = self.contenders.iter().map(|contender| {
            let (verdict, reason, conditions) = match &contender.verdict {
                Verdict::Wins(conditions) => ("wins", None, &conditions[..]),
                Verdict::Outranked(reason) => ("outranked", Some(reason), &[][..]),
                Verdict::Fails(reason) => ("fails", Some(reason), &[][..]),
                Verdict::Differs(reason) => ("differs", Some(reason), &[][..]),
            };
            json!({
                "record": contender.rule.record.name(),
                "location": messages::location(contender.rule.span(), &self.evaluation.sources),
                "rule": self.text(contender),
                "complexity": contender.rule.complexity,
                "verdict": verdict,
                "reason": reason,
                "if": conditions,
            })
        });
        json!({ "input": self.input, "rules": rules.collect::<Vec<_>>() })
    }

    fn print(&self, out: &mut dyn Write, shows_all: bool) -> io::Result<()> {
        writeln!(out, "input: {}", self.input)?;
        let (winners, losers): (Vec<_>, Vec<_>) =
            self.contenders.iter().partition(|rule| matches!(rule.verdict, Verdict::Wins(_)));
        if winners.is_empty() {
            writeln!(out, "\nno rule matches")?;
        }
        // When nothing comes close, the other shapes are the whole answer.
        let is_close = |contender: &&Contender<'_, '_>| !matches!(contender.verdict, Verdict::Differs(_));
        let shows_all = shows_all || !self.contenders.iter().any(|contender| is_close(&contender));
        let (shown, hidden): (Vec<_>, Vec<_>) =
            losers.into_iter().partition(|contender| shows_all || is_close(contender));
        for (position, contender) in winners.into_iter().chain(shown).enumerate() {
            let place = Place::of(contender.rule.span(), &self.evaluation.sources);
            writeln!(out, "\n{place}: {}\n    {}", in_words(&contender.verdict, position == 0), self.text(contender))?;
        }
        if !hidden.is_empty() {
            writeln!(out, "\n{} more want other operations or types; --all lists them", hidden.len())?;
        }
        Ok(())
    }
}

fn in_words(verdict: &Verdict, is_first: bool) -> String {
    let wins = if is_first { "wins" } else { "otherwise wins" };
    match verdict {
        Verdict::Wins(conditions) => match &conditions[..] {
            [] => wins.into(),
            [condition] => format!("{wins} if {condition} holds"),
            _ => format!("{wins} if {} hold", conditions.join(" and ")),
        },
        Verdict::Outranked(reason) | Verdict::Fails(reason) | Verdict::Differs(reason) => format!("loses: {reason}"),
    }
}
