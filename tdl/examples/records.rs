//! A generator of your own, on the records API: the defs of one class as a Markdown table.
//!
//! ```sh
//! cargo run -p tdl --example records -- examples/toy/toy.tdl Instruction AsmString Size
//! ```

use std::path::Path;
use std::process::ExitCode;

use tdl::diagnostic::Diagnostic;
use tdl::records::{Records, evaluate};
use tdl::source::{FileSystem, Options};

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [file, class, fields @ ..] = &arguments[..] else {
        eprintln!("usage: records FILE CLASS [FIELD]...");
        return ExitCode::FAILURE;
    };
    let mut evaluation = evaluate(Path::new(file), &Options::default(), &FileSystem);
    if !evaluation.has_errors() {
        match table(&evaluation.records, class, fields) {
            Ok(table) => print!("{table}"),
            Err(error) => evaluation.diagnostics.push(error),
        }
    }
    for diagnostic in &evaluation.diagnostics {
        eprintln!("{}", diagnostic.render(&evaluation.sources, false));
    }
    ExitCode::from(u8::from(evaluation.has_errors()))
}

fn table(records: &Records, class: &str, fields: &[String]) -> Result<String, Diagnostic> {
    let unknown = || Diagnostic::unlocated(format!("there is no class `{class}`"));
    let names = records.classes().map(|class| class.name());
    let class = records.class(class).ok_or_else(|| unknown().suggest(class, names))?;

    let mut table = format!("| Name | Defined at | {} |\n|{}\n", fields.join(" | "), "---|".repeat(fields.len() + 2));
    for record in class.defs() {
        table += &format!("| {record} | {} |", records.sources().locate(record.span()));
        for field in fields {
            // The error points at the def, and at each `defm` that made it.
            let value = record.get(field).ok_or_else(|| record.error(format!("`{record}` has no field `{field}`")))?;
            table += &format!(" {} |", value.to_string().replace('|', "\\|").replace('\n', "<br>"));
        }
        table += "\n";
    }
    Ok(table)
}
