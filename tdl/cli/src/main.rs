//! The `tdl` command. A subcommand is the module of its name, with its `Arguments` and a `run` function, except that
//! `gen` is [`generate`], `doc` is [`manual`], and `asm` and `disasm` are [`machine_code`].
//!
//! The others are shared: [`source`] reads a description and writes the answer, [`messages`] prints diagnostics,
//! [`processor`] reads `--cpu` and `--features`, and [`inspect`] turns records and tables into values to print.

mod check;
mod diff;
mod explain;
mod generate;
mod inspect;
mod lsp;
mod machine_code;
mod manual;
mod messages;
mod processor;
mod records;
mod refs;
mod show;
mod source;
mod stats;
mod verify;
mod why;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::messages::{Failure, Outcome};

/// A TableGen for Rust: evaluates, checks and inspects instruction set descriptions.
#[derive(Parser)]
#[command(name = "tdl", version)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print the defs of a description
    Records(records::Arguments),
    /// Evaluate a description and run every lint
    Check(check::Arguments),
    /// Print the Rust that the macro would produce
    Gen(generate::Arguments),
    /// Assemble text into a listing, an ELF file or plain bytes
    Asm(machine_code::AsmArguments),
    /// Disassemble hexadecimal bytes or an ELF file
    Disasm(machine_code::DisasmArguments),
    /// Prove the rules against the meanings of the instructions
    Verify(verify::Arguments),
    /// Show an instruction, another def, a class, or a generated table
    Show(show::Arguments),
    /// Say what gave a record its name, or a field its value
    Why(why::Arguments),
    /// List the definition and every use of a name, pasted names included
    Refs(refs::Arguments),
    /// Show the pattern that an input selects, and why each rival lost; or draw the fields of some bytes
    Explain(explain::Arguments),
    /// List the instructions, encodings and patterns that differ between two descriptions
    Diff(diff::Arguments),
    /// Print counts, table sizes, times, and what the description leaves unused
    Stats(stats::Arguments),
    /// Write an HTML manual of the instructions
    Doc(manual::Arguments),
    /// Serve an editor, by the Language Server Protocol on standard input and output
    Lsp(lsp::Arguments),
    /// Print a script that completes this command in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn run(command: Command) -> Outcome {
    match command {
        Command::Records(arguments) => records::run(&arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::Gen(arguments) => generate::run(&arguments),
        Command::Asm(arguments) => machine_code::assemble(&arguments),
        Command::Disasm(arguments) => machine_code::disassemble(&arguments),
        Command::Verify(arguments) => verify::run(&arguments),
        Command::Show(arguments) => show::run(&arguments),
        Command::Why(arguments) => why::run(&arguments),
        Command::Refs(arguments) => refs::run(&arguments),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Diff(arguments) => diff::run(&arguments),
        Command::Stats(arguments) => stats::run(&arguments),
        Command::Doc(arguments) => manual::run(&arguments),
        Command::Lsp(arguments) => lsp::run(&arguments),
        Command::Completions { shell } => print_completions(shell),
    }
}

fn print_completions(shell: clap_complete::Shell) -> Outcome {
    // clap_complete panics if a write fails, as on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut CommandLine::command(), "tdl", &mut script);
    Ok(tdl_io::write(None, |out| out.write_all(&script))?)
}

fn main() -> ExitCode {
    match CommandLine::try_parse() {
        Ok(line) => messages::exit_code(run(line.command)),
        Err(usage) if usage.use_stderr() => {
            usage.print().ok();
            ExitCode::FAILURE
        }
        // clap colours the help itself, so only what became of the write goes through `tdl_io`.
        Err(help) => messages::exit_code(tdl_io::write(None, |_| help.print()).map_err(Failure::from)),
    }
}
