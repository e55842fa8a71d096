//! `tdl asm` and `tdl disasm`.

mod addresses;
mod cache;
mod chunks;
mod directives;
mod disassembly;
mod elf;
mod listing;
mod output;
mod program;
mod statements;
mod symbols;

use std::io::{self, IsTerminal, Read, Write};
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use tdl::Parts;
use tdl_runtime::{Subtarget, Target};

use self::disassembly::Disassembler;
use self::listing::Lister;
use self::output::{Complaint, EncodingComment};
use self::program::Assembler;
use crate::messages::{Failure, Format, Outcome};
use crate::source::Source;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// What both commands take.
#[derive(Args)]
struct Machine {
    #[command(flatten)]
    source: Source,
    /// The input; standard input if it is `-` or left out
    input: Option<PathBuf>,
    /// The processor; it may be left out if the description has only one
    #[arg(long)]
    cpu: Option<String>,
    /// Switch features on and off, as in +a,-b
    #[arg(long, default_value = "", allow_hyphen_values = true, hide_default_value = true)]
    features: String,
    /// Show each instruction's bytes in a comment
    #[arg(long)]
    show_encoding: bool,
    /// Keep the tables in this file, and reuse them while the description stays the same
    #[arg(long, value_name = "FILE")]
    cache: Option<PathBuf>,
}

#[derive(Args)]
pub struct AsmArguments {
    #[command(flatten)]
    machine: Machine,
    /// What to write
    #[arg(long, value_enum, default_value_t)]
    filetype: FileType,
    /// The address of the first byte, for --filetype=bin
    #[arg(long, value_parser = address, default_value = "0")]
    origin: u64,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum FileType {
    /// A listing
    #[default]
    Asm,
    /// A relocatable ELF file
    Obj,
    /// Plain bytes, with every label resolved
    Bin,
}

fn address(text: &str) -> Result<u64, std::num::ParseIntError> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))
}

#[derive(Args)]
pub struct DisasmArguments {
    #[command(flatten)]
    machine: Machine,
    /// Print one record name for each input line, or `?`
    #[arg(long)]
    names: bool,
}

pub fn assemble(arguments: &AsmArguments) -> Outcome {
    let machine = &arguments.machine;
    let (target, subtarget) = machine.load()?;
    if arguments.filetype == FileType::Asm {
        let input = tdl_io::open(machine.input.as_deref())?;
        return machine.stream(input, || Lister::new(&target, &subtarget, machine.show_encoding));
    }
    require_encodings(&target)?;
    let text = tdl_io::read(machine.input.as_deref())?;
    let assembler =
        Assembler::new(&target, &subtarget, (arguments.filetype == FileType::Bin).then_some(arguments.origin));
    let program = assembler.assemble(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&text)).map_err(|complaints| {
        machine.complain(&complaints);
        Failure::Reported
    })?;
    // The process is about to end, which frees the symbols sooner than dropping them would.
    let program = ManuallyDrop::new(program);
    let object =
        (arguments.filetype == FileType::Obj).then(|| elf::write(&program, &target, &subtarget)).transpose()?;
    machine.source.write(|out| out.write_all(object.as_ref().unwrap_or(&program.sections[0].code.bytes)))
}

pub fn disassemble(arguments: &DisasmArguments) -> Outcome {
    let machine = &arguments.machine;
    let (target, subtarget) = machine.load()?;
    require_encodings(&target)?;
    let disassembler = || Disassembler::new(&target, &subtarget, machine.show_encoding, arguments.names);
    let (mut input, mut bytes) = (tdl_io::open(machine.input.as_deref())?, Vec::new());
    input.by_ref().take(elf::MAGIC.len() as u64).read_to_end(&mut bytes)?;
    if bytes != elf::MAGIC {
        return machine.stream(bytes.chain(input), disassembler);
    }
    input.read_to_end(&mut bytes)?;
    let mut text = Vec::new();
    elf::disassemble(&bytes, &target, &mut disassembler(), &mut text)?;
    machine.source.write(|out| out.write_all(&text))
}

fn require_encodings(target: &Target<'_>) -> Outcome {
    match target.assembly_syntax().smallest_size() {
        0 => Err(Failure::Message(format!("no instruction of `{}` holds an encoding in `Inst`", target.name()))),
        _ => Ok(()),
    }
}

impl Machine {
    fn load(&self) -> Outcome<(Target<'static>, Subtarget)> {
        tdl_io::protect(self.input.as_deref(), self.source.output.as_deref())?;
        let build = |evaluation| {
            Ok(self.source.describe(evaluation, Parts { machine_code: true, ..Parts::default() })?.target())
        };
        let target = match &self.cache {
            Some(path) => cache::load(path, &self.source, build)?,
            None => build(self.source.evaluate()?)?,
        };
        let processors: Vec<_> = target.processors().collect();
        let choices = || format!("`--cpu` takes one of {}", processors.join(", "));
        let cpu = match (self.cpu.as_deref(), &processors[..]) {
            (Some(cpu), _) | (None, &[cpu]) => cpu,
            (None, []) => "",
            (None, _) => return Err(Failure::Message(format!("name a processor: {}", choices()))),
        };
        Ok((target, crate::processor::subtarget(&target, cpu, &self.features)?))
    }

    /// Works through the input's lines. After a bad line the others go on, but an output file is left as it was.
    fn stream<W: chunks::Worker>(&self, mut input: impl Read, worker: impl Fn() -> W + Sync) -> Outcome {
        let mut has_failed = false;
        let written = self.source.write(|out| {
            let mut report = |complaints: &[Complaint]| {
                has_failed = true;
                self.complain(complaints);
            };
            chunks::run(&mut input, out, &worker, &mut report)?;
            out.flush()?;
            if has_failed { Err(io::Error::other("the input has errors")) } else { Ok(()) }
        });
        if has_failed { Err(Failure::Reported) } else { written }
    }

    fn complain(&self, complaints: &[Complaint]) {
        let (file, mut stderr) = (tdl_io::input_name(self.input.as_deref()), io::BufWriter::new(io::stderr().lock()));
        let (bold, plain) = if io::stderr().is_terminal() && crate::messages::has_colour(&io::stderr()) {
            ("\x1b[1;31m", "\x1b[0m")
        } else {
            ("", "")
        };
        for Complaint { line, column, message, snippet } in complaints {
            let written = match self.source.message_format {
                Format::Human => writeln!(stderr, "{file}:{line}:{column}: {bold}error{plain}: {message}\n{snippet}"),
                Format::Json => {
                    let location = serde_json::json!({ "file": file, "line": line, "column": column });
                    writeln!(
                        stderr,
                        "{}",
                        serde_json::json!({ "severity": "error", "message": message, "location": location })
                    )
                }
            };
            if written.is_err() {
                break;
            }
        }
    }
}
