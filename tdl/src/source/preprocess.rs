//! Turns a description and its includes into the program text.
//!
//! This pass does everything that is lexical: comments, `#ifdef` and `include`. In its output every word is followed
//! by exactly one space and all other white space is gone, which is what lets the grammar run quickly. It also notes
//! where top-level statements begin, so that pieces can be parsed side by side, and refuses nesting that would
//! overflow the parser's stack.

use std::collections::BTreeSet;
use std::io;
use std::io::ErrorKind::{IsADirectory, NotADirectory, NotFound};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::conditions::{Conditions, Directive};
use super::lexical::{self, WORD};
use super::{File, Loader, Options, Segment, Sources, Span};
use crate::diagnostic::Diagnostic;
use crate::{limits, prelude};

/// The outcome of [`preprocess`].
pub(crate) struct Program {
    pub sources: Sources,
    /// Consecutive runs of whole statements. After an error they end before the broken one.
    pub pieces: Vec<Span>,
    /// Each `///` comment with the position of the token that follows it.
    pub docs: Vec<(u32, String)>,
    pub error: Option<Diagnostic>,
}

/// A piece is at least this long, unless it is the last.
const PIECE_BYTES: usize = 8 << 10;

/// Long lines are cut into segments of about this length, because locating a span walks its segment.
const SEGMENT_BYTES: usize = 256;

pub(crate) fn preprocess(path: &Path, options: &Options, loader: &dyn Loader) -> Program {
    let mut pass = Preprocessor {
        options,
        loader,
        files: Vec::new(),
        opened: FxHashMap::default(),
        loaded: FxHashMap::default(),
        missing_paths: BTreeSet::new(),
        defines: options.defines.iter().cloned().collect(),
        output: Vec::with_capacity(8 << 20),
        segments: Vec::with_capacity(1 << 18),
        docs: Vec::new(),
        pieces: Vec::new(),
        piece_start: 0,
        statement_start: 0,
        nesting: Vec::new(),
        scanned: 0,
        includes: 0,
    };
    let error = pass.run(path).err();
    let end = if error.is_some() { pass.statement_start } else { pass.output.len() };
    pass.pieces.push(Span::new(pass.piece_start, end));
    let program = String::from_utf8(pass.output).expect("the program text is made of whole characters");
    let sources = Sources {
        files: pass.files.into(),
        program: program.into(),
        segments: pass.segments.into(),
        missing_paths: pass.missing_paths.into_iter().collect(),
    };
    Program { sources, pieces: pass.pieces, docs: pass.docs, error }
}

struct Preprocessor<'a> {
    options: &'a Options,
    loader: &'a dyn Loader,
    files: Vec<File>,
    opened: FxHashMap<PathBuf, usize>,
    /// The contents of the files that were found but are not included yet.
    loaded: FxHashMap<PathBuf, Vec<u8>>,
    missing_paths: BTreeSet<PathBuf>,
    defines: FxHashSet<String>,
    output: Vec<u8>,
    segments: Vec<Segment>,
    docs: Vec<(u32, String)>,
    pieces: Vec<Span>,
    piece_start: usize,
    statement_start: usize,
    /// The open brackets, and [`PREFIX`] for each `in` or `then` whose statement has not ended.
    nesting: Vec<u8>,
    scanned: usize,
    includes: usize,
}

const PREFIX: u8 = 0;

const NO_LLVM: &str = "; add LLVM's `include` folder with -I, or use TDL's own prelude, `tdl/target.tdl`";

/// A fault in the file that is being scanned: where it starts, and what to say.
pub(super) type Fault = (usize, String);

impl Preprocessor<'_> {
    fn run(&mut self, path: &Path) -> Result<(), Diagnostic> {
        if let Some(name) = self.options.defines.iter().find(|name| !lexical::is_macro_name(name)) {
            return Err(Diagnostic::unlocated(format!("`{name}` is not a valid name for -D")));
        }
        let file =
            self.open(path).map_err(|why| Diagnostic::unlocated(format!("cannot read {}: {why}", path.display())))?;
        self.file(file, 0)
    }

    fn open(&mut self, path: &Path) -> io::Result<usize> {
        if let Some(&file) = self.opened.get(path) {
            return Ok(file);
        }
        let bytes = self.loaded.remove(path).map_or_else(|| self.loader.load(path), Ok)?;
        Ok(self.add(path, String::from_utf8_lossy_owned(bytes), false))
    }

    fn add(&mut self, path: &Path, mut text: String, embedded: bool) -> usize {
        text.drain(..text.len() - text.strip_prefix('\u{feff}').unwrap_or(&text).len());
        let text = Arc::new(text);
        self.files.push(File { path: path.to_owned(), text, embedded, line_starts: Default::default() });
        self.opened.insert(path.to_owned(), self.files.len() - 1);
        self.files.len() - 1
    }

    fn file(&mut self, file: usize, depth: usize) -> Result<(), Diagnostic> {
        let text = Arc::clone(&self.files[file].text);
        self.scanned += text.len();
        if self.scanned > limits::SOURCE_BYTES {
            let message = format!("the description is longer than the limit of {} bytes", limits::SOURCE_BYTES);
            return Err(self.refuse(file, (0, message)));
        }
        let (mut conditions, mut at) = (Conditions::default(), 0);
        while let Some((name, start, end)) =
            self.scan(file, &text, at, &mut conditions).map_err(|f| self.refuse(file, f))?
        {
            let included = self.include(file, name, depth).map_err(|message| self.refuse(file, (start, message)))?;
            self.file(included, depth + 1)?;
            at = end;
        }
        conditions.finish().map_err(|fault| self.refuse(file, fault))
    }

    /// Copies the offending text into the program, so that a span can point at it.
    fn refuse(&mut self, file: usize, (at, message): Fault) -> Diagnostic {
        self.mark(file, at);
        let start = self.output.len();
        let rest = &self.files[file].text[at..];
        self.output.extend_from_slice(rest.split_ascii_whitespace().next().unwrap_or("").as_bytes());
        Diagnostic::error(Span::new(start, self.output.len()), message)
    }

    /// Finds an included file. The search order is llvm-tblgen's, the current directory and then the include directories,
    /// followed by the directory of the including file.
    fn include(&mut self, from: usize, name: &str, depth: usize) -> Result<usize, String> {
        self.includes += 1;
        if depth == limits::INCLUDE_DEPTH {
            return Err(format!("includes nest deeper than the limit of {}; does `{name}` include itself?", depth));
        }
        if self.includes > limits::INCLUDES {
            return Err(format!("there are more includes than the limit of {}", limits::INCLUDES));
        }
        if let Some(text) = prelude::file(name) {
            let known = self.opened.get(Path::new(name)).copied();
            return Ok(known.unwrap_or_else(|| self.add(Path::new(name), text.to_owned(), true)));
        }
        let includer = &self.files[from].path;
        let includer_directory = includer.parent().unwrap_or(Path::new("")).to_owned();
        let is_tablegen_file = includer.extension().is_some_and(|extension| extension == "td");
        let mut directories = vec![Path::new("")];
        directories.extend(self.options.include_dirs.iter().map(PathBuf::as_path).chain([&*includer_directory]));
        directories.dedup();
        for (index, directory) in directories.iter().enumerate() {
            let path = directory.join(name);
            // Outside `.td` files, the current directory does not shadow a file beside the including one.
            let may_shadow = index == 0 && !is_tablegen_file && !includer_directory.as_os_str().is_empty();
            if may_shadow && self.find_file(&includer_directory.join(name)).is_ok_and(|exists| exists) {
                continue;
            }
            if self.find_file(&path)? {
                return self.open(&path).map_err(|why| format!("cannot read {}: {why}", path.display()));
            }
        }
        let shown = directories
            .iter()
            .map(|directory| if directory.as_os_str().is_empty() { ".".into() } else { directory.to_string_lossy() });
        let advice = if name.starts_with("llvm/") { NO_LLVM } else { "" };
        Err(format!("cannot find `{name}` in {}{advice}", shown.collect::<Vec<_>>().join(", ")))
    }

    /// Whether the loader has a file at `path`. Its contents are kept for [`Self::open`].
    fn find_file(&mut self, path: &Path) -> Result<bool, String> {
        if self.opened.contains_key(path) || self.loaded.contains_key(path) {
            return Ok(true);
        }
        match self.loader.load(path) {
            Ok(bytes) => drop(self.loaded.insert(path.to_owned(), bytes)),
            Err(why) if matches!(why.kind(), NotFound | NotADirectory | IsADirectory) => {
                self.missing_paths.insert(path.to_owned());
                return Ok(false);
            }
            Err(why) => return Err(format!("cannot read {}: {why}", path.display())),
        }
        Ok(true)
    }

    /// Says that what follows in the output comes from `offset` in `file`.
    #[inline]
    fn mark(&mut self, file: usize, offset: usize) {
        let segment = Segment { program: self.output.len() as u32, file: file as u32, offset: offset as u32 };
        match self.segments.last_mut() {
            Some(last) if last.program == segment.program => *last = segment,
            _ => self.segments.push(segment),
        }
    }

    /// Copies tokens from `at` up to the next `include`, and returns its file name and its extent.
    fn scan<'t>(
        &mut self,
        file: usize,
        text: &'t str,
        mut at: usize,
        conditions: &mut Conditions,
    ) -> Result<Option<(&'t str, usize, usize)>, Fault> {
        let bytes = text.as_bytes();
        // The length of the output when the line began: a directive must be the first token on its line.
        let mut line_start = if at == 0 { self.output.len() } else { usize::MAX };
        self.mark(file, at);
        while at < bytes.len() {
            let (start, byte) = (at, bytes[at]);
            at += 1;
            if WORD[byte as usize] {
                at = lexical::word_end(bytes, at);
                let word = &bytes[start..at];
                if word == b"include" && self.output.last() != Some(&b'$') {
                    return lexical::included_name(text, start, at).map(|(name, end)| Some((name, start, end)));
                }
                self.word(word, &bytes[start..]).map_err(|message| (start, message))?;
                continue;
            }
            match byte {
                b' ' | b'\t' | b'\x0c' => at = lexical::blank_end(bytes, at),
                b'\n' | b'\r' => {
                    line_start = self.output.len();
                    self.mark(file, at);
                }
                b'/' if matches!(bytes.get(at), Some(b'/' | b'*')) => {
                    at = lexical::comment_end(text, start)?;
                    self.comment(&text[start..at], line_start == self.output.len());
                    self.mark(file, at);
                }
                b'"' => {
                    at = lexical::string_end(bytes, at);
                    self.output.extend_from_slice(&bytes[start..at]);
                    if at - start == 1 || bytes[at - 1] != b'"' {
                        self.output.push(b'\n');
                    }
                }
                b'[' if bytes.get(at) == Some(&b'{') => {
                    let length =
                        text[at + 1..].find("}]").ok_or_else(|| (start, "this code block has no `}]`".to_owned()))?;
                    at += length + 3;
                    self.output.extend_from_slice(&bytes[start..at]);
                }
                b'#' if line_start == self.output.len() && Directive::at(text, start).is_some() => {
                    at = conditions.obey(text, start, &mut self.defines)?;
                    self.mark(file, at);
                }
                _ => {
                    self.punctuation(byte).map_err(|message| (start, message))?;
                    if self
                        .segments
                        .last()
                        .is_some_and(|last| self.output.len() - last.program as usize > SEGMENT_BYTES)
                    {
                        self.mark(file, at);
                    }
                }
            }
        }
        Ok(None)
    }

    /// Copies `word`, with which `rest` starts, and a space.
    #[inline]
    fn word(&mut self, word: &[u8], rest: &[u8]) -> Result<(), String> {
        match self.output.last() {
            Some(b';' | b'}') if lexical::starts_statement(word) => self.statement(),
            Some(b'$') => {}
            _ if word == b"in" || word == b"then" => self.enter(PREFIX)?,
            _ => {}
        }
        match rest.first_chunk::<32>().filter(|chunk| word.len() <= chunk.len()) {
            // A copy of constant length needs no call.
            Some(chunk) => {
                self.output.extend_from_slice(chunk);
                self.output.truncate(self.output.len() - chunk.len() + word.len());
            }
            None => self.output.extend_from_slice(word),
        }
        self.output.push(b' ');
        Ok(())
    }

    /// Notes that one statement has ended and another begins.
    fn statement(&mut self) {
        while self.nesting.last() == Some(&PREFIX) {
            self.nesting.pop();
        }
        if self.nesting.is_empty() {
            self.statement_start = self.output.len();
            if self.statement_start - self.piece_start >= PIECE_BYTES {
                self.pieces.push(Span::new(self.piece_start, self.statement_start));
                self.piece_start = self.statement_start;
            }
        }
    }

    #[inline]
    fn punctuation(&mut self, byte: u8) -> Result<(), String> {
        if self.output.len() - self.statement_start > limits::STATEMENT_BYTES && byte.is_ascii() {
            return Err(format!("this statement is longer than the limit of {} bytes", limits::STATEMENT_BYTES));
        }
        match byte {
            b'{' if self.output.last() == Some(&b'[') => {
                self.enter(byte)?;
                self.output.push(b' ');
            }
            b'(' | b'[' | b'<' | b'{' => self.enter(byte)?,
            b')' => self.leave(b'('),
            b']' => self.leave(b'['),
            b'>' => self.leave(b'<'),
            b'}' => self.nesting.truncate(self.nesting.iter().rposition(|&open| open == b'{').unwrap_or(0)),
            _ => {}
        }
        self.output.push(byte);
        Ok(())
    }

    #[inline]
    fn enter(&mut self, open: u8) -> Result<(), String> {
        if self.nesting.len() == limits::NESTING {
            return Err(format!("brackets and statements nest deeper than the limit of {}", limits::NESTING));
        }
        self.nesting.push(open);
        Ok(())
    }

    #[inline]
    fn leave(&mut self, open: u8) {
        if self.nesting.last() == Some(&open) {
            self.nesting.pop();
        }
    }

    /// Keeps a comment if it is documentation: a line of its own that starts with exactly three slashes.
    fn comment(&mut self, comment: &str, own_line: bool) {
        let Some(line) = comment.strip_prefix("///").filter(|line| own_line && !line.starts_with('/')) else { return };
        let (line, position) = (line.strip_prefix(' ').unwrap_or(line).trim_end(), self.output.len() as u32);
        match self.docs.last_mut() {
            Some((at, doc)) if *at == position => doc.extend(["\n", line]),
            _ => self.docs.push((position, line.to_owned())),
        }
    }
}
