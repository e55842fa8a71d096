//! `tdlc run`: its own flags, and the files of its arguments. All other flags are the compiler's.

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use tdl_backend::run::{Argument, Launch, run};
use tdl_backend::{FileType, Options};

use crate::flags::{Flag, Request};
use crate::{Refusal, Source, report, show, show_version};

const HELP: &str = "\
Runs a kernel in the simulator.

Usage: tdlc run FILE [FLAGS] [--arg ARGUMENT]...

FILE is PTX, AMDGPU assembly, or LLVM IR (*.ll), which is compiled first.

  -mtriple, -mcpu, -mattr  As for compiling; by default what the file says
  --kernel NAME            The kernel; needed if there are several
  --grid X[,Y[,Z]]         The number of blocks; by default 1
  --block X[,Y[,Z]]        The number of threads in a block; by default 1
  --arg ARGUMENT           The kernel's next argument:
                             i8:N  i16:N  i32:N  i64:N  f32:X  f64:X
                             in:PATH          a buffer with the file's bytes
                             out:PATH:BYTES   a buffer of zeros, saved to PATH after the run
                             inout:PATH       a buffer with the file's bytes, saved back
  --shared BYTES           Shared memory beyond what the kernel declares
  --host-buffers           AMDGPU: the buffers are host memory, which lacks most atomic operations
  --seed N                 Varies unwritten storage and approximate results
  --max-steps N            Stops after so many instructions of all waves; by default 100000000
  --trace                  Prints each instruction that a wave runs, and what it writes
  --stats                  Prints the number of instructions, and their rate, on standard error
";

/// The largest buffer.
const MAX_BUFFER_BYTES: usize = 1 << 31;

struct Command {
    launch: Launch,
    arguments: Vec<Argument>,
    /// The positions of the arguments to save, and where to.
    outputs: Vec<(usize, PathBuf)>,
    traces: bool,
    counts: bool,
}

/// Carries out the command whose words follow `run`.
pub fn serve(words: &[OsString]) -> Result<(), Refusal> {
    let launch = Launch::new("", 1, 1);
    let mut command = Command { launch, arguments: Vec::new(), outputs: Vec::new(), traces: false, counts: false };
    match Request::parse(words, |flag| command.take_flag(flag))? {
        Request::Help => show(HELP),
        Request::Version => show_version(),
        Request::Compile { input, output: None, options } if gives_assembly(&options) => {
            command.outputs.iter().try_for_each(|(_, path)| tdl_io::protect(input.as_deref(), Some(path)))?;
            command.run(&assembly(input.as_deref(), &options)?, &options)?;
            Ok(command.save(&command.outputs)?)
        }
        Request::Compile { .. } => {
            Err(Refusal::new("`tdlc run` takes none of `-o`, `-filetype`, `-run-pass` and `-stop-after`"))
        }
    }
}

fn gives_assembly(options: &Options) -> bool {
    options.file_type == FileType::Assembly && options.run_pass.is_none() && options.stop_after.is_none()
}

/// The input, compiled if it is LLVM IR.
fn assembly(input: Option<&Path>, options: &Options) -> Result<Source, Refusal> {
    let source = Source::read(input)?;
    let is_ir = match input.and_then(Path::extension).and_then(|extension| extension.to_str()) {
        Some("ll") => true,
        Some("ptx" | "s") => false,
        _ => source.with_text(|text| Ok(text.lines().any(starts_definition)))?,
    };
    if !is_ir {
        return Ok(source);
    }
    Ok(Source { name: format!("<assembly of {}>", source.name), bytes: source.compile(options)? })
}

fn starts_definition(line: &str) -> bool {
    line.trim_start_matches('\u{feff}').split_whitespace().next() == Some("define")
}

impl Command {
    fn take_flag(&mut self, flag: &mut Flag<'_, '_>) -> Result<bool, Refusal> {
        match flag.name {
            "kernel" => self.launch.kernel = flag.value()?,
            "grid" => self.launch.grid = flag.value_by(sizes)?,
            "block" => self.launch.block = flag.value_by(sizes)?,
            "shared" => self.launch.shared_bytes = flag.value()?,
            "host-buffers" => self.launch.has_host_buffers = flag.switch()?,
            "seed" => self.launch.seed = flag.value()?,
            "max-steps" => self.launch.step_limit = flag.value()?,
            "arg" => self.add_argument(&flag.value::<String>()?)?,
            "trace" => self.traces = flag.switch()?,
            "stats" => self.counts = flag.switch()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn add_argument(&mut self, text: &str) -> Result<(), Refusal> {
        let invalid = || Refusal::new(format!("`--arg` does not take `{text}`; `tdlc run --help` lists what it does"));
        let (kind, value) = text.split_once(':').filter(|(_, value)| !value.is_empty()).ok_or_else(invalid)?;
        let (argument, saved) = match kind {
            "in" | "inout" => {
                (Argument::Buffer(tdl_io::read(Some(Path::new(value)))?), (kind == "inout").then_some(value))
            }
            "out" => {
                let (path, size) = value.rsplit_once(':').filter(|(path, _)| !path.is_empty()).ok_or_else(invalid)?;
                let size = size.parse().ok().filter(|&size| size <= MAX_BUFFER_BYTES).ok_or_else(invalid)?;
                (Argument::Buffer(vec![0; size]), Some(path))
            }
            _ => (Argument::Value(scalar(kind, value).ok_or_else(invalid)?), None),
        };
        self.outputs.extend(saved.map(|path| (self.arguments.len(), path.into())));
        self.arguments.push(argument);
        Ok(())
    }

    fn run(&mut self, assembly: &Source, options: &Options) -> Result<(), Refusal> {
        let mut out = self.traces.then(|| BufWriter::new(io::stdout()));
        let trace = out.as_mut().map(|out| out as &mut dyn Write);
        let started = Instant::now();
        let statistics = assembly.with_text(|text| run(text, options, &self.launch, &mut self.arguments, trace))?;
        if self.counts {
            let (steps, lane_steps) = (statistics.steps, statistics.lane_steps);
            let rate = lane_steps as f64 / started.elapsed().as_secs_f64() / 1e6;
            report(&format!("{steps} instructions, {lane_steps} lane-instructions, {rate:.0} million a second\n"));
        }
        Ok(())
    }

    /// Saves all of the buffers or none: no file takes its place before those that precede it have been written too.
    fn save(&self, outputs: &[(usize, PathBuf)]) -> io::Result<()> {
        let [earlier @ .., (position, path)] = outputs else { return Ok(()) };
        let (Argument::Buffer(bytes) | Argument::Value(bytes)) = &self.arguments[*position];
        let mut of_earlier = None;
        let own = tdl_io::write(Some(path), |out| {
            out.write_all(bytes).and_then(|()| out.flush())?;
            of_earlier.insert(self.save(earlier)).as_ref().copied().map_err(|error| error.kind().into())
        });
        match of_earlier {
            Some(of_earlier) => of_earlier.and(own),
            // A pipe that has been closed is no failure.
            None => own.and_then(|()| self.save(earlier)),
        }
    }
}

/// Reads `X[,Y[,Z]]`.
fn sizes(text: &str) -> Option<[u32; 3]> {
    let mut sizes = [1; 3];
    for (size, given) in sizes.iter_mut().zip(text.splitn(3, ',')) {
        *size = given.parse().ok()?;
    }
    Some(sizes)
}

/// The bytes of a number of the named type.
fn scalar(ty: &str, text: &str) -> Option<Vec<u8>> {
    match ty {
        "i8" => integer(text, 1),
        "i16" => integer(text, 2),
        "i32" => integer(text, 4),
        "i64" => integer(text, 8),
        "f32" => Some(text.parse::<f32>().ok()?.to_le_bytes().into()),
        "f64" => Some(text.parse::<f64>().ok()?.to_le_bytes().into()),
        _ => None,
    }
}

/// The bytes of an integer that fits in so many, signed or not.
fn integer(text: &str, size: usize) -> Option<Vec<u8>> {
    let (sign, magnitude) = text.strip_prefix('-').map_or((1, text), |magnitude| (-1, magnitude));
    let (digits, radix) = magnitude.strip_prefix("0x").map_or((magnitude, 10), |digits| (digits, 16));
    let value = sign * i128::from(u64::from_str_radix(digits, radix).ok()?);
    (-1 << (8 * size - 1)..1 << (8 * size)).contains(&value).then(|| value.to_le_bytes()[..size].to_vec())
}
