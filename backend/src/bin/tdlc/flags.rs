//! llc's command line. Its flags take one dash or two, and a value after `=` or as the next word.

use std::ffi::OsString;
use std::path::PathBuf;
use std::slice::Iter;
use std::str::FromStr;

use tdl_backend::{FileType, Options};

use crate::Refusal;

pub const HELP: &str = "\
Compiles LLVM IR to PTX or AMDGPU code.

Usage: tdlc [INPUT] [FLAGS]
       tdlc run --help

INPUT is LLVM IR text, or MIR for -run-pass; `-` or none is standard input.

  -mtriple=TRIPLE        nvptx, nvptx64-nvidia-cuda, amdgpu9.00-amd-amdhsa ...; by default the input's
  -march=NAME            Replaces the triple's architecture
  -mcpu=NAME             The processor, such as sm_90 or gfx900; by default the input's
  -mattr=+A,-B           Switches features, such as +ptx80
  -o FILE                The output; by default standard output
  -filetype=TYPE         asm, obj, null, or rule-counts for `tdl stats --counts`
  -O0 ... -O3            Accepted; every level gives the same code
  -nvptx-short-ptr       32-bit pointers to shared, constant and local memory
  -run-pass=PASS         Runs one pass on MIR, and prints MIR
  -stop-after=PASS       Prints MIR after a pass
  -verify-machineinstrs  Checks the machine IR after every pass
  -threads=N             How many threads compile functions; by default one for each core
  -global-isel, -global-isel-abort=N  Accepted, and change nothing
  -help, -version
";

/// What the command line asks for.
pub enum Request {
    Help,
    Version,
    Compile { input: Option<PathBuf>, output: Option<PathBuf>, options: Box<Options> },
}

impl Request {
    /// Reads the words. `take_own` sees each flag first, and says whether it has taken it.
    pub fn parse(
        words: &[OsString],
        mut take_own: impl FnMut(&mut Flag<'_, '_>) -> Result<bool, Refusal>,
    ) -> Result<Self, Refusal> {
        let (mut input, mut output, mut options) = (None, None, Box::<Options>::default());
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let Some(mut flag) = Flag::new(word, &mut words) else {
                if let Some(first) = input.replace(PathBuf::from(word)) {
                    let (first, second) = (first.display(), word.display());
                    return Err(Refusal::new(format!("there is more than one input: `{first}` and `{second}`")));
                }
                continue;
            };
            let name = flag.name;
            match name {
                "help" | "h" => return Ok(Self::Help),
                "version" | "V" => return Ok(Self::Version),
                "o" => output = Some(flag.word()?.into()),
                _ if take_own(&mut flag)? => {}
                _ => set_option(&mut options, &mut flag)?,
            }
        }
        Ok(Self::Compile { input, output, options })
    }
}

fn set_option(options: &mut Options, flag: &mut Flag<'_, '_>) -> Result<(), Refusal> {
    match flag.name {
        "mtriple" => options.triple = flag.value()?,
        "march" => options.architecture = flag.value()?,
        "mcpu" => options.processor = flag.value()?,
        "mattr" => {
            options.features = format!("{},{}", options.features, flag.value::<String>()?).trim_matches(',').into();
        }
        "filetype" => options.file_type = flag.value_by(file_type)?,
        "nvptx-short-ptr" => options.short_pointers = flag.switch()?,
        "run-pass" => options.run_pass = Some(flag.value()?),
        "stop-after" => options.stop_after = Some(flag.value()?),
        "verify-machineinstrs" => options.verify = flag.switch()?,
        "threads" => options.threads = flag.value()?,
        "O0" | "O1" | "O2" | "O3" => {}
        "O" => flag.value_by(|level| matches!(level, "0" | "1" | "2" | "3").then_some(()))?,
        "global-isel" => drop(flag.switch()?),
        "global-isel-abort" => drop(flag.word()?),
        _ => return Err(Refusal::new(format!("there is no flag `{}`; `tdlc -help` lists them", flag.spelling))),
    }
    Ok(())
}

fn file_type(name: &str) -> Option<FileType> {
    match name {
        "asm" => Some(FileType::Assembly),
        "obj" => Some(FileType::Object),
        "null" => Some(FileType::Nothing),
        "rule-counts" => Some(FileType::RuleCounts),
        _ => None,
    }
}

/// A flag whose value is yet to be read.
pub struct Flag<'w, 'r> {
    /// Its name, without dashes.
    pub name: &'w str,
    /// Its name as it was typed.
    spelling: &'w str,
    /// What follows its `=`.
    attached: Option<&'w str>,
    rest: &'r mut Iter<'w, OsString>,
}

impl<'w, 'r> Flag<'w, 'r> {
    fn new(word: &'w OsString, rest: &'r mut Iter<'w, OsString>) -> Option<Self> {
        let word = word.to_str().filter(|word| word.starts_with('-') && *word != "-")?;
        let (spelling, attached) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        Some(Self { name: spelling.strip_prefix("--").unwrap_or(&spelling[1..]), spelling, attached, rest })
    }

    fn word(&mut self) -> Result<OsString, Refusal> {
        let word = self.attached.map(OsString::from).or_else(|| self.rest.next().cloned());
        word.ok_or_else(|| Refusal::new(format!("`{}` needs a value", self.spelling)))
    }

    /// Its value, as a number or as text.
    pub fn value<T: FromStr>(&mut self) -> Result<T, Refusal> {
        self.value_by(|text| text.parse().ok())
    }

    /// What `read` makes of its value.
    pub fn value_by<T>(&mut self, read: impl FnOnce(&str) -> Option<T>) -> Result<T, Refusal> {
        let word = self.word()?;
        word.to_str().and_then(read).ok_or_else(|| self.invalid(word.display()))
    }

    /// Whether a switch is on. It takes a value only after `=`.
    pub fn switch(&self) -> Result<bool, Refusal> {
        match self.attached {
            None | Some("1" | "true" | "True" | "TRUE") => Ok(true),
            Some("0" | "false" | "False" | "FALSE") => Ok(false),
            Some(other) => Err(self.invalid(other)),
        }
    }

    fn invalid(&self, value: impl std::fmt::Display) -> Refusal {
        Refusal::new(format!("`{}` does not take `{value}`", self.spelling))
    }
}
