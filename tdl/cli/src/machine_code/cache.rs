//! `--cache`: keeps the tables in a file, so that a short input does not wait for a long description.
//!
//! Tables depend on this program, on its flags, and on the answer to each request for a file. The cache holds all of
//! those in full, and is used only while they are the same. After [`MAGIC`] and a checksum it is a run of pieces,
//! each after its length: the settings, the pools of two tables, and a path and an answer for each request.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{env, fs, io};

use tdl::records::Evaluation;
use tdl::source::{FileSystem, Loader};
use tdl_runtime::Target;
use tdl_runtime::table::Table;

use crate::messages::{Failure, Outcome};
use crate::source::Source;

const MAGIC: &[u8] = b"TDL cache\n";

/// The tables from the cache at `path`, or else those that `build` makes, which are then kept there.
pub(super) fn load(
    path: &Path,
    source: &Source,
    build: impl FnOnce(&'static Evaluation) -> Outcome<Target<'static>>,
) -> Outcome<Target<'static>> {
    if [path, &source.file].iter().any(|path| *path == Path::new("-") || (path.exists() && !path.is_file())) {
        return Err(Failure::Message("with `--cache`, the description and the cache must be plain files".into()));
    }
    let old: &[u8] = if path.exists() { tdl_io::read(Some(path))?.leak() } else { &[] };
    if !old.is_empty() && !old.starts_with(MAGIC) {
        return Err(Failure::Message(format!("`{}` is not a cache, so it is left as it is", path.display())));
    }
    let settings = settings(source)?;
    if let Some((target, files)) = reuse(old, &settings) {
        tdl_io::protect(files, source.output.as_deref())?;
        return Ok(target);
    }
    let recorder = Recorder::default();
    let target = build(source.evaluate_with(&recorder)?)?;
    let body = body(&settings, &target, &recorder.0.into_inner().unwrap_or_else(PoisonError::into_inner));
    let checksum = crc32fast::hash(&body).to_le_bytes();
    tdl_io::write(Some(path), |out| [MAGIC, &checksum, &body].iter().try_for_each(|bytes| out.write_all(bytes)))?;
    Ok(target)
}

/// What the tables depend on, beside files.
fn settings(source: &Source) -> io::Result<String> {
    let program = fs::metadata(env::current_exe()?)?;
    let program = (env!("CARGO_PKG_VERSION"), program.len(), program.modified()?);
    Ok(format!("{:?}", (program, &source.file, source.options(), source.warn_only)))
}

/// The file system, and a note of each request with its [`answer`].
#[derive(Default)]
struct Recorder(Mutex<Vec<(PathBuf, Vec<u8>)>>);

impl Loader for Recorder {
    fn load(&self, path: &Path) -> io::Result<Vec<u8>> {
        let result = FileSystem.load(path);
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push((path.into(), answer(&result)));
        result
    }
}

/// A file's bytes or the kind of its error, told apart by the first byte.
fn answer(result: &io::Result<Vec<u8>>) -> Vec<u8> {
    match result {
        Ok(bytes) => [b"+", &bytes[..]].concat(),
        Err(error) => format!("-{}", error.kind()).into_bytes(),
    }
}

fn body(settings: &str, target: &Target<'_>, requests: &[(PathBuf, Vec<u8>)]) -> Vec<u8> {
    let pools = [target.core, target.machine_code].map(|table| table.pools());
    let pools = pools.into_iter().flat_map(|(words, text)| [words.as_flattened(), text.as_bytes()]);
    let requests = requests.iter().flat_map(|(path, answer)| [path.as_os_str().as_encoded_bytes(), answer]);
    let mut body = Vec::new();
    for piece in [settings.as_bytes()].into_iter().chain(pools).chain(requests) {
        body.extend((piece.len() as u64).to_le_bytes());
        body.extend_from_slice(piece);
    }
    body
}

/// The tables in a cache and the files behind them, if it is whole and up to date.
fn reuse(cache: &'static [u8], settings: &str) -> Option<(Target<'static>, Vec<&'static Path>)> {
    let (checksum, mut rest) = cache.strip_prefix(MAGIC)?.split_first_chunk()?;
    let is_whole = crc32fast::hash(rest) == u32::from_le_bytes(*checksum);
    let mut next = || {
        let (length, after) = rest.split_first_chunk()?;
        let piece;
        (piece, rest) = after.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        Some(piece)
    };
    next().filter(|&kept| is_whole && kept == settings.as_bytes())?;
    let mut table = || Some(Table::new(next()?, str::from_utf8(next()?).ok()?));
    let target = Target { core: table()?, machine_code: table()?, ..Target::default() };
    let mut files = Vec::new();
    while let Some(path) = next() {
        let path = Path::new(str::from_utf8(path).ok()?);
        next().filter(|&kept| kept == answer(&FileSystem.load(path)))?;
        files.push(path);
    }
    Some((target, files))
}
