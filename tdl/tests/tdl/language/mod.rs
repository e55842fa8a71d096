//! The language, from text to records. A case is a description whose `//=>` comments state the outcome.

mod api;
mod errors;
mod files;
mod limits;
mod manual;
mod mismatches;
mod oracle;
mod semantics;

use std::io;
use std::path::Path;

use tdl::records::{Evaluation, evaluate};
use tdl::source::{Loader, Options};

/// Files by name. The first is the description.
struct Files<'a>(&'a [(&'a str, &'a [u8])]);

impl Loader for Files<'_> {
    fn load(&self, path: &Path) -> io::Result<Vec<u8>> {
        let found = self.0.iter().find(|(name, _)| Path::new(name) == path);
        found.map(|(_, bytes)| bytes.to_vec()).ok_or(io::ErrorKind::NotFound.into())
    }
}

impl Files<'_> {
    fn evaluate(&self, options: &Options) -> Evaluation {
        evaluate(Path::new(self.0[0].0), options, self)
    }
}

fn run(text: impl AsRef<[u8]>) -> Evaluation {
    Files(&[("main.tdl", text.as_ref())]).evaluate(&Options::default())
}

fn rendered(evaluation: &Evaluation) -> String {
    evaluation.diagnostics.iter().map(|diagnostic| diagnostic.render(&evaluation.sources, false) + "\n\n").collect()
}

fn listing(evaluation: &Evaluation) -> String {
    assert!(!evaluation.has_errors(), "{}", rendered(evaluation));
    let mut bytes = Vec::new();
    evaluation.records.write_listing(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// Checks each `//=> Def.Field = value`, and that the errors are exactly those of `//=> error: text`, on their lines.
#[track_caller]
fn check(text: &str) {
    let split = text.lines().map(|line| line.split_once("//=> ").unwrap_or((line, "")));
    let evaluation = run(split.clone().map(|(code, _)| code).collect::<Vec<_>>().join("\n"));
    let (sources, shown) = (&evaluation.sources, rendered(&evaluation));
    let mut errors: Vec<_> = evaluation.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).collect();
    assert!(text.contains("//=> "), "this case states no outcome:\n{text}");
    for (line, (_, wish)) in (1..).zip(split).filter(|(_, (_, wish))| !wish.is_empty()) {
        if let Some(part) = wish.strip_prefix("error: ") {
            let found = errors.iter().position(|error| {
                sources.locate(error.span.unwrap()).line == line && error.render(sources, false).contains(part)
            });
            errors.remove(found.unwrap_or_else(|| panic!("line {line} lacks the error `{part}`:\n{shown}")));
        } else {
            let ((def, field), value) =
                wish.split_once(" = ").and_then(|(a, b)| Some((a.split_once('.')?, b))).unwrap();
            let found = evaluation.records.def(def).and_then(|record| record.get(field));
            assert_eq!(found.map(|value| value.to_string()).as_deref(), Some(value), "{def}.{field}\n{shown}");
        }
    }
    assert!(errors.is_empty(), "there are more errors than stated:\n{shown}");
}
