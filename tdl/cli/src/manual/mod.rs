//! `tdl doc`: a static instruction manual that works from `file://`.
//!
//! The page is fixed, and the description goes into scripts that only hand over JSON. Browsers
//! load those without a server, and the page loads each when it is needed and shows it as text.
//! So opening costs only the index, however large the description is.

mod trees;

use std::ffi::OsStr;
use std::io;

use clap::Args;
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::json;
use tdl::Parts;
use tdl::source::{File, Span};
use tdl_io::{Folder, Progress};

use crate::inspect::facts::{Facts, Inspector, mnemonic};
use crate::inspect::listings::{TableName, listing};
use crate::messages::Outcome;
use crate::source::Source;

/// How many instructions share a file of details.
const CHUNK: usize = 200;

const PAGE: [(&str, &str); 3] = [
    ("manual.css", include_str!("manual.css")),
    ("manual.js", include_str!("manual.js")),
    ("index.html", include_str!("index.html")),
];

#[derive(Args)]
#[command(mut_arg("output", |output| output.required(true).value_name("DIR").help("The folder to write the manual into")))]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Leave out what `tdl verify` says of each rule, which takes most of the time
    #[arg(long)]
    no_proofs: bool,
}

pub fn run(Arguments { source, no_proofs }: &Arguments) -> Outcome {
    let evaluation = source.evaluate()?;
    let folder = Folder::new(&source.output.clone().unwrap_or_default())?;
    let description = source.inspect(evaluation, Parts { meaning: !no_proofs, rust: false, ..Parts::ALL })?;
    let proofs = if *no_proofs { Vec::new() } else { crate::verify::statuses(description) };
    let _progress = Progress::start("Writing the manual", None);
    Site::new(&folder, &Inspector::new(description)).write(&proofs)?;
    Ok(folder.finish(source.write_if_changed)?)
}

/// What the search needs.
#[derive(Default)]
struct Index<'a> {
    /// Each instruction's name, mnemonic, first line of comment, and the position of its set of processors.
    entries: Vec<(&'a str, String, String, usize)>,
    processor_sets: Vec<Vec<&'a str>>,
}

/// The manual that is being written.
struct Site<'a> {
    folder: &'a Folder,
    inspector: &'a Inspector<'a>,
    /// Each source file once, those of the embedded prelude last.
    files: Vec<&'a File>,
    file_numbers: FxHashMap<&'a OsStr, usize>,
}

impl<'a> Site<'a> {
    fn new(folder: &'a Folder, inspector: &'a Inspector<'a>) -> Self {
        let (mut files, mut file_numbers) = (Vec::from_iter(inspector.sources.files()), FxHashMap::default());
        files.sort_by_key(|file| file.is_embedded());
        files.retain(|file| {
            let next = file_numbers.len();
            *file_numbers.entry(file.path().as_os_str()).or_insert(next) == next
        });
        Self { folder, inspector, files, file_numbers }
    }

    fn write(&self, proofs: &[Option<String>]) -> io::Result<()> {
        let tree = |name: &str, table| self.tree(name, &listing(self.inspector, table));
        let (matcher, index) = tdl_threads::run_both(
            || tree("matcher", TableName::Matcher),
            || tree("decoder", TableName::Decoder).and_then(|()| self.instructions(proofs)),
        );
        let index = matcher.and(index)?;
        self.files
            .iter()
            .enumerate()
            .try_for_each(|(number, file)| self.data(&format!("source-{number}"), &file.text()))?;
        let target = self.inspector.description.model.target;
        let processors: Vec<_> = self.inspector.processors.iter().map(|(name, _)| name).collect();
        let files: Vec<_> = self.files.iter().map(|file| file.path().to_string_lossy()).collect();
        let overview = json!({ "name": target.name(), "doc": target.doc(), "processors": processors, "chunk": CHUNK, "files": files });
        self.data("index", &(overview, index.processor_sets, index.entries))?;
        PAGE.iter().try_for_each(|(name, text)| self.folder.write(name, |out| out.write_all(text.as_bytes())))
    }

    fn data(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        let json = serde_json::to_string(value)?;
        self.folder.write(&format!("data/{name}.js"), |out| writeln!(out, "receive(\"{name}\", {json});"))
    }

    /// The number of a span's file, and its line.
    fn link(&self, span: Span) -> Option<(usize, usize)> {
        let location = self.inspector.sources.locate(span);
        Some((*self.file_numbers.get(location.path.as_os_str())?, location.line))
    }

    fn instructions(&self, proofs: &[Option<String>]) -> io::Result<Index<'a>> {
        let (inspector, mut index, mut set_numbers) = (self.inspector, Index::default(), FxHashMap::default());
        let instructions: Vec<_> = inspector.description.model.instructions.own().collect();
        for (number, chunk) in instructions.chunks(CHUNK).enumerate() {
            let mut details: Vec<Facts<'a>> = chunk.iter().map(|instruction| inspector.facts(instruction)).collect();
            for facts in &mut details {
                facts
                    .patterns
                    .iter_mut()
                    .for_each(|pattern| pattern.proof = proofs.get(pattern.number).cloned().flatten());
                let set = set_numbers.entry(facts.processors.clone()).or_insert_with_key(|set| {
                    index.processor_sets.push(set.clone());
                    index.processor_sets.len() - 1
                });
                let summary = facts.doc.as_ref().and_then(|doc| doc.lines().next()).unwrap_or_default();
                index.entries.push((facts.name, mnemonic(facts.syntax, 0), summary.to_owned(), *set));
            }
            self.data(&format!("instructions-{number}"), &details)?;
        }
        Ok(index)
    }
}
