//! Source files: how they are found, and how a [`Span`] leads back to one.
//!
//! The preprocessor joins a description and its includes into one *program text* without comments, directives or
//! needless white space. Spans are offsets into that text, so they are small and order as the program reads.
//! [`Sources`] turns them back into files, lines and columns.

mod conditions;
mod lexical;
mod preprocess;

use std::borrow::Cow;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub(crate) use preprocess::{Program, preprocess};

/// A stretch of a description. [`Sources::locate`] tells where it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    pub(crate) fn new(start: usize, end: usize) -> Span {
        Span { start: start as u32, end: end as u32 }
    }

    /// The smallest span that covers both.
    pub fn to(self, other: Span) -> Span {
        Span { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    /// Whether `other` lies within this span.
    pub fn contains(self, other: Span) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// Supplies the bytes of source files.
pub trait Loader: Sync {
    /// Reads one file. An error of kind [`io::ErrorKind::NotFound`] makes an `include` try its next folder.
    fn load(&self, path: &Path) -> io::Result<Vec<u8>>;
}

/// The [`Loader`] that reads from disk.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileSystem;

impl Loader for FileSystem {
    fn load(&self, path: &Path) -> io::Result<Vec<u8>> {
        // A little past the limit is enough for the refusal, and a device may never end.
        let (file, most) = (std::fs::File::open(path)?, crate::limits::SOURCE_BYTES as u64 + 4);
        let mut bytes = Vec::with_capacity(file.metadata()?.len().min(most) as usize + 1);
        file.take(most).read_to_end(&mut bytes).map(|_| bytes)
    }
}

/// What `-I` and `-D` say on the command line.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The folders that `include` searches, in order.
    pub include_dirs: Vec<PathBuf>,
    /// The preprocessor names that are defined from the start.
    pub defines: Vec<String>,
}

/// Where a span starts. It displays as `path:line:column`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location<'s> {
    /// The file, spelled as it was opened.
    pub path: &'s Path,
    /// The line, counted from 1.
    pub line: usize,
    /// The column in characters, counted from 1.
    pub column: usize,
}

impl std::fmt::Display for Location<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}:{}", self.path.display(), self.line, self.column)
    }
}

/// One file that was read.
#[derive(Debug)]
pub struct File {
    path: PathBuf,
    text: Arc<String>,
    embedded: bool,
    line_starts: OnceLock<Vec<usize>>,
}

impl File {
    /// The path that the file was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it belongs to the embedded prelude.
    pub fn is_embedded(&self) -> bool {
        self.embedded
    }

    /// The contents, without a byte-order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The line that holds a byte offset, counted from 0, and the offset at which that line starts.
    pub fn line_at(&self, offset: usize) -> (usize, usize) {
        let starts = self.line_starts.get_or_init(|| {
            std::iter::once(0).chain(memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|at| at + 1)).collect()
        });
        let line = starts.partition_point(|&start| start <= offset) - 1;
        (line, starts[line])
    }

    /// The first offset from this one on that is not inside a character.
    fn boundary(&self, offset: usize) -> usize {
        (offset..self.text.len()).find(|&at| self.text.is_char_boundary(at)).unwrap_or(self.text.len())
    }
}

/// Says that the program text from `program` on comes from `file` at `offset`, less some white space.
#[derive(Clone, Copy, Debug)]
struct Segment {
    program: u32,
    file: u32,
    offset: u32,
}

/// Every file that an evaluation read. Clones share the text.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Arc<[File]>,
    program: Arc<String>,
    segments: Arc<Vec<Segment>>,
    missing_paths: Arc<[PathBuf]>,
}

impl Sources {
    pub(crate) fn program(&self) -> &str {
        &self.program
    }

    /// The files that came from the loader, the description itself first. A change to any of them calls for a rebuild.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().filter(|file| !file.embedded).map(File::path)
    }

    /// The paths at which an `include` looked and found no file. Creating one of them calls for a rebuild.
    pub fn get_missing_paths(&self) -> &[PathBuf] {
        &self.missing_paths
    }

    /// Every file that was read, embedded ones included.
    pub fn files(&self) -> &[File] {
        &self.files
    }

    /// The empty span before the first token at or after a byte offset of the file that was opened as `path`.
    #[doc(hidden)]
    pub fn span_at(&self, path: &Path, offset: usize) -> Option<Span> {
        let file = self.files.iter().position(|file| file.path == path)?;
        let candidates =
            self.segments.iter().enumerate().filter(|(_, s)| s.file as usize == file && s.offset as usize <= offset);
        let (index, segment) = candidates.min_by_key(|(_, segment)| offset - segment.offset as usize)?;
        let end = self.segments.get(index + 1).map_or(self.program.len(), |next| next.program as usize);
        let passed = self.files[file].text.as_bytes().get(segment.offset as usize..offset)?;
        let mut positions =
            (segment.program as usize..end).filter(|&at| !self.program.as_bytes()[at].is_ascii_whitespace());
        let position = positions.nth(passed.iter().filter(|byte| !byte.is_ascii_whitespace()).count()).unwrap_or(end);
        Some(Span::new(position, position))
    }

    /// The file, line and column at which `span` starts.
    pub fn locate(&self, span: Span) -> Location<'_> {
        let Some((file, start)) = self.start(span) else { return Location { path: Path::new(""), line: 1, column: 1 } };
        let (line, line_start) = file.line_at(start);
        Location { path: &file.path, line: line + 1, column: file.text[line_start..start].chars().count() + 1 }
    }

    /// The name of the file in which `span` starts, without its folder, and the line. A column would cost a walk along that.
    pub(crate) fn file_and_line(&self, span: Span) -> (Cow<'_, str>, usize) {
        let Some((file, start)) = self.start(span) else { return (Cow::default(), 1) };
        (file.path.file_name().unwrap_or_default().to_string_lossy(), file.line_at(start).0 + 1)
    }

    /// The text of `span` as it was written.
    pub fn text(&self, span: Span) -> &str {
        self.range(span).map_or("", |(file, range)| &file.text[range])
    }

    /// Whether `span` lies in the embedded prelude.
    pub fn is_embedded(&self, span: Span) -> bool {
        self.segment(span.start).is_some_and(|segment| self.files[segment.file as usize].embedded)
    }

    /// The file in which `span` starts, and the bytes of that file that it covers.
    pub fn range(&self, span: Span) -> Option<(&File, Range<usize>)> {
        let (index, start) = self.origin(span.start)?;
        let file = &self.files[index];
        let covered = self.program.get(span.start as usize..span.end as usize).unwrap_or("").trim_ascii_end();
        let end = match covered.len().checked_sub(1).and_then(|last| self.origin(span.start + last as u32)) {
            Some((last_file, last)) if last_file == index && last >= start => last + 1,
            _ => start,
        };
        Some((file, file.boundary(start)..file.boundary(end)))
    }

    fn start(&self, span: Span) -> Option<(&File, usize)> {
        self.origin(span.start).map(|(index, offset)| (&self.files[index], self.files[index].boundary(offset)))
    }

    fn segment(&self, position: u32) -> Option<Segment> {
        Some(self.segments[self.segments.partition_point(|segment| segment.program <= position).checked_sub(1)?])
    }

    /// The file and offset of one byte of the program text.
    fn origin(&self, position: u32) -> Option<(usize, usize)> {
        let segment = self.segment(position)?;
        let passed = self.program.as_bytes().get(segment.program as usize..position as usize)?;
        let visible = |byte: &u8| !byte.is_ascii_whitespace();
        let text = self.files[segment.file as usize].text.as_bytes();
        let mut offsets = (segment.offset as usize..text.len()).filter(|&offset| visible(&text[offset]));
        Some((
            segment.file as usize,
            offsets.nth(passed.iter().filter(|byte| visible(byte)).count()).unwrap_or(text.len()),
        ))
    }
}
