//! Generates a description's Rust from `build.rs`, and tells Cargo what it read.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{env, fmt, fs, io};

use crate::emit::{self, Generated};
use crate::lint::abridge;
use crate::source::{FileSystem, Options};

/// Generates the items of `tdl_macros::target!` from a build script.
///
/// ```no_run
/// fn main() -> Result<(), tdl::BuildError> {
///     tdl::Build::new("isa.tdl").generate()
/// }
/// ```
///
/// The crate then takes them in with `mod isa { include!(concat!(env!("OUT_DIR"), "/isa.rs")); }`.
#[must_use]
pub struct Build {
    path: PathBuf,
    output: PathBuf,
    options: Options,
    warn_only: bool,
}

impl Build {
    /// Starts with the description at `path`, relative to the crate's root.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        let output = Path::new(path.file_name().unwrap_or_default()).with_extension("rs");
        Self { path, output, options: Options::default(), warn_only: false }
    }

    /// Adds a folder in which `include` looks.
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Self {
        self.options.include_dirs.push(folder.into());
        self
    }

    /// Defines a name for `#ifdef`.
    pub fn define(mut self, name: impl Into<String>) -> Self {
        self.options.defines.push(name.into());
        self
    }

    /// Makes lints warn instead of fail, as for a description imported from LLVM.
    pub fn warn_only(mut self) -> Self {
        self.warn_only = true;
        self
    }

    /// Names the file to write, relative to `OUT_DIR`. By default it is the description's name, ending in `.rs`.
    pub fn output(mut self, path: impl Into<PathBuf>) -> Self {
        self.output = path.into();
        self
    }

    /// Writes the Rust, passes warnings to Cargo, and has it run the script again when a source file changes.
    /// On Unix the script also runs again when a new file shadows an included one.
    ///
    /// It is an error if another `Build` of this script has written different code to the same output file.
    pub fn generate(self) -> Result<(), BuildError> {
        let Generated { code, sources, diagnostics } =
            emit::generate(&self.path, &self.options, self.warn_only, &FileSystem);
        sources.paths().for_each(|path| println!("cargo::rerun-if-changed={}", path.display()));
        let mut errors = String::new();
        for diagnostic in abridge(diagnostics) {
            let text = diagnostic.render(&sources, false);
            if diagnostic.is_error() {
                errors += &format!("\n{text}\n");
            } else {
                text.trim_start_matches("warning: ").lines().for_each(|line| println!("cargo::warning={line}"));
            }
        }
        if !errors.is_empty() {
            return Err(BuildError(format!("`{}` has errors\n{errors}", self.path.display())));
        }
        let output = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join(&self.output);
        let mut text = Vec::new();
        code.write(&mut text, |tokens| Ok(tokens.to_string()))
            .and_then(|()| self.write_output(&output, &text, sources.get_missing_paths()))
            .map_err(|error| BuildError(format!("cannot write `{}`: {error}", output.display())))
    }

    fn write_output(&self, output: &Path, text: &[u8], missing_paths: &[PathBuf]) -> io::Result<()> {
        /// The canonical path of each file that this process has written, with the path of its description.
        static OUTPUTS: Mutex<Vec<(PathBuf, PathBuf)>> = Mutex::new(Vec::new());

        let mut outputs = OUTPUTS.lock().unwrap_or_else(PoisonError::into_inner);
        if !fs::read(output).is_ok_and(|previous| previous == text) {
            let canonical = fs::canonicalize(output).ok();
            if let Some((_, owner)) = outputs.iter().find(|(path, _)| Some(path) == canonical.as_ref()) {
                return Err(io::Error::other(format!(
                    "an earlier `Build` of `{}` has written it; give the `Build` of `{}` another name with `output`",
                    owner.display(),
                    self.path.display()
                )));
            }
            write_atomically(output, text)?;
        }
        let directory = output.with_added_extension(format!("missing-{}", outputs.len()));
        outputs.push((fs::canonicalize(output)?, self.path.clone()));
        watch_missing_paths(&directory, missing_paths)
    }
}

/// Has Cargo run the script again once one of `paths` exists.
///
/// Cargo takes a missing path for a change on every build. When it scans a directory, though, it follows symbolic links
/// and skips the dangling ones, so `directory` gets a link to each path.
#[cfg(unix)]
fn watch_missing_paths(directory: &Path, paths: &[PathBuf]) -> io::Result<()> {
    if directory.exists() {
        fs::remove_dir_all(directory)?;
    }
    fs::create_dir(directory)?;
    for (index, path) in paths.iter().filter(|path| !path.exists()).enumerate() {
        std::os::unix::fs::symlink(std::path::absolute(path)?, directory.join(index.to_string()))?;
    }
    // A directory that is newer than the start of the script would itself count as a change.
    fs::File::open(directory)?.set_modified(std::time::UNIX_EPOCH)?;
    println!("cargo::rerun-if-changed={}", directory.display());
    Ok(())
}

#[cfg(not(unix))]
fn watch_missing_paths(_directory: &Path, _paths: &[PathBuf]) -> io::Result<()> {
    Ok(())
}

/// Leaves the previous file if writing fails.
fn write_atomically(path: &Path, text: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let partial = path.with_added_extension("partial");
    fs::write(&partial, text).and_then(|()| fs::rename(&partial, path)).inspect_err(|_| drop(fs::remove_file(&partial)))
}

/// Why a build script made no tables. It prints as the diagnostics, also when `main` returns it.
pub struct BuildError(String);

impl fmt::Display for BuildError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl fmt::Debug for BuildError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for BuildError {}
