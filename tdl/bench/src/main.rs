//! Times each feature through each interface on a small input, a large one, and one ten times larger.
//!
//! `cargo bench -p tdl-bench -- [--seed N] [WORD…]` prints a Markdown table of the rows whose name holds
//! one of the words. Inputs are generated from the seed. LLVM's tools run beside ours where they are installed.

mod builds;
mod compiler;
mod descriptions;
mod inputs;
mod machine_code;
mod selection;
mod table;

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use crate::table::Table;

/// What every group of rows needs.
pub struct Bench {
    seed: u64,
    /// Where inputs and outputs go.
    folder: PathBuf,
    /// Where `tdl` and `tdlc` are.
    programs: PathBuf,
    table: Table,
}

impl Bench {
    /// Writes an input, and gives its path.
    fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.folder.join(name);
        fs::write(&path, contents).expect("the folder is writable");
        path.display().to_string()
    }

    fn ours(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.args(arguments).current_dir(tdl_testing::root());
        command
    }
}

/// One of LLVM's tools, if it is installed.
fn llvm(tool: &str, arguments: &[&str]) -> Option<Command> {
    let program = format!("{tool}-22");
    Command::new(&program).arg("--version").output().ok()?;
    let mut command = Command::new(program);
    command.args(arguments);
    Some(command)
}

fn main() {
    let mut words: Vec<String> = env::args().skip(1).filter(|word| word != "--bench").collect();
    let seed = words.iter().position(|word| word == "--seed").map_or(1, |at| {
        words.drain(at..at + 2).next_back().and_then(|seed| seed.parse().ok()).expect("--seed takes a number")
    });
    let programs = env::current_exe()
        .ok()
        .and_then(|path| Some(path.parent()?.parent()?.to_owned()))
        .expect("the program has a folder");
    let mut cargo = Command::new(env!("CARGO"));
    table::finish(
        cargo.args(["build", "--release", "-p", "tdl-cli", "-p", "tdl-backend"]).current_dir(tdl_testing::root()),
    );
    let folder = programs.with_file_name("bench");
    fs::create_dir_all(&folder).expect("the folder is writable");

    let bench = Bench { seed, folder, programs, table: Table::start(words) };
    descriptions::run(&bench);
    selection::run(&bench);
    machine_code::run(&bench);
    compiler::run(&bench);
    builds::run(&bench);
}
