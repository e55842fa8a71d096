//! The library's tests, in one binary.

mod growth;
mod language;
mod machine_code;
mod model;
mod releases;
mod selection;

use std::io;
use std::path::{Path, PathBuf};

use tdl::lint::Report;
use tdl::records::{self, Evaluation};
use tdl::source::{FileSystem, Loader, Options};
use tdl::{Description, Parts};

/// Serves `test.tdl` and the machine of the selection tests from memory, and any other file from disk.
struct Text<'t>(&'t str);

impl Loader for Text<'_> {
    fn load(&self, path: &Path) -> io::Result<Vec<u8>> {
        match path.to_str() {
            Some("test.tdl") => Ok(self.0.into()),
            Some("machine.tdl") => Ok(selection::MACHINE.into()),
            _ => FileSystem.load(path),
        }
    }
}

/// Builds these parts of a description, and gives what was reported on the way; with `warn_only`, just the errors.
fn describe(text: &str, include_dirs: Vec<PathBuf>, parts: Parts, warn_only: bool) -> (Description<'static>, String) {
    let evaluation =
        records::evaluate(Path::new("test.tdl"), &Options { include_dirs, defines: Vec::new() }, &Text(text));
    let Evaluation { sources, records, diagnostics } = Box::leak(Box::new(evaluation));
    assert!(diagnostics.is_empty(), "{}", diagnostics[0].render(sources, false));
    let mut report = Report::new(warn_only);
    let description = Description::build(records, parts, &mut report);
    let shown = report.into_diagnostics().into_iter().filter(|diagnostic| !warn_only || diagnostic.is_error());
    let messages = shown.map(|diagnostic| diagnostic.render(sources, false) + "\n").collect();
    (description.unwrap_or_else(|| panic!("no model:\n{messages}")), messages)
}
