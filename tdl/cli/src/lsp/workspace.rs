//! The editor's buffers, the descriptions that they belong to, and the latest evaluation of each.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use serde_json::{Value, json};
use tdl::records::{Evaluation, Mention, Role, evaluate_indexed};
use tdl::source::{File, FileSystem, Loader, Options, Span};
use tempfile::TempDir;

use super::diagnostics::Publisher;
use super::protocol::{self, Position, canonical};

struct Buffer {
    uri: String,
    text: String,
    /// The description that it is part of, which may be itself.
    root: PathBuf,
}

/// The open files by their canonical paths.
#[derive(Default)]
struct Buffers(BTreeMap<PathBuf, Buffer>);

impl Loader for Buffers {
    fn load(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.0.get(&canonical(path)).map_or_else(|| FileSystem.load(path), |buffer| Ok(buffer.text.clone().into()))
    }
}

/// One evaluated description.
pub struct Analysis {
    pub evaluation: Evaluation,
    pub root: PathBuf,
    /// For each file, by the path that it was opened with: its canonical path and its URI.
    files: HashMap<PathBuf, (PathBuf, String)>,
}

pub struct Workspace {
    options: Options,
    /// The descriptions that the command line names.
    roots: Vec<PathBuf>,
    buffers: Buffers,
    /// An entry is removed when a file that it read changes.
    analyses: BTreeMap<PathBuf, Arc<Analysis>>,
    publisher: Publisher,
    /// A copy of the embedded prelude, for the editor to open.
    prelude: Option<TempDir>,
}

impl Workspace {
    pub fn new(options: Options, roots: &[PathBuf], publisher: Publisher) -> Self {
        let (roots, prelude) =
            (roots.iter().map(|root| canonical(root)).collect(), TempDir::with_prefix("tdl-prelude-").ok());
        Self { options, roots, buffers: Buffers::default(), analyses: BTreeMap::new(), publisher, prelude }
    }

    pub fn edit(&mut self, uri: &str, text: &str) {
        let path = protocol::path(uri);
        if self.prelude.as_ref().is_some_and(|folder| path.starts_with(canonical(folder.path()))) {
            return;
        }
        let root = self.buffers.0.get(&path).map(|buffer| buffer.root.clone()).unwrap_or_else(|| self.root_of(&path));
        self.analyses.retain(|own, analysis| *own != root && analysis.file(&path).is_none());
        self.buffers.0.insert(path, Buffer { uri: uri.to_owned(), text: text.to_owned(), root });
    }

    pub fn close(&mut self, uri: &str) {
        let path = protocol::path(uri);
        self.buffers.0.remove(&path);
        self.analyses.retain(|_, analysis| analysis.file(&path).is_none());
    }

    /// Starts afresh, because files on disk have changed, and with them perhaps what includes what.
    pub fn reload(&mut self) {
        self.analyses.clear();
        let roots: Vec<_> = self.buffers.0.keys().cloned().collect();
        for path in roots {
            let root = self.root_of(&path);
            self.buffers.0.entry(path).and_modify(|buffer| buffer.root = root);
        }
    }

    /// Evaluates each description that has an open file and is out of date, and forgets the others.
    pub fn refresh(&mut self) {
        let roots: Vec<_> = self.buffers.0.values().map(|buffer| buffer.root.clone()).collect();
        self.analyses.retain(|root, _| roots.contains(root));
        self.publisher.keep_only(&roots);
        for root in roots {
            if !self.analyses.contains_key(&root) {
                let analysis = Arc::new(self.analyse(&root));
                self.publisher.publish(&analysis);
                self.analyses.insert(root, analysis);
            }
        }
    }

    fn analyse(&self, root: &Path) -> Analysis {
        let mut options = self.options.clone();
        if is_imported(root) {
            // LLVM and its kin keep their shared files in an `include` folder further up.
            let headers = root.ancestors().map(|folder| folder.join("include")).filter(|folder| folder.is_dir());
            options.include_dirs.extend(root.parent().map(Path::to_owned).into_iter().chain(headers));
        }
        let evaluation = evaluate_indexed(root, &options, &self.buffers, None);
        let files = evaluation.sources.files().iter().filter_map(|file| {
            let path = canonical(&if file.is_embedded() { self.copy_of(file)? } else { file.path().to_owned() });
            let uri = self.buffers.0.get(&path).map_or_else(|| protocol::uri(&path), |buffer| buffer.uri.clone());
            Some((file.path().to_owned(), (path, uri)))
        });
        Analysis { files: files.collect(), root: root.to_owned(), evaluation }
    }

    fn copy_of(&self, embedded: &File) -> Option<PathBuf> {
        let path = self.prelude.as_ref()?.path().join(embedded.path());
        if !path.exists() {
            fs::create_dir_all(path.parent()?).and_then(|()| fs::write(&path, embedded.text())).ok()?;
        }
        Some(path)
    }

    /// The description that a file is part of: one that is known to read it, or else the outermost file nearby that includes it.
    fn root_of(&self, path: &Path) -> PathBuf {
        for root in &self.roots {
            if self
                .analyses
                .get(root)
                .map_or_else(|| self.analyse(root).file(path).is_some(), |known| known.file(path).is_some())
            {
                return root.clone();
            }
        }
        let known = self.analyses.values().find(|analysis| analysis.file(path).is_some());
        known.map(|analysis| analysis.root.clone()).unwrap_or_else(|| {
            let mut chain = vec![path.to_owned()];
            while let Some(outer) =
                chain.last().and_then(|inner| self.includer(inner)).filter(|outer| !chain.contains(outer))
            {
                chain.push(outer);
            }
            chain.pop().unwrap_or_default()
        })
    }

    /// The first description in the folder of `path`, or in one of the two above, that includes it.
    fn includer(&self, path: &Path) -> Option<PathBuf> {
        path.ancestors().skip(1).take(3).find_map(|folder| {
            let entries = fs::read_dir(folder).ok()?.filter_map(|entry| Some(entry.ok()?.path()));
            let is_description =
                |file: &PathBuf| file.extension().is_some_and(|kind| kind == "tdl" || kind == "td") && file.is_file();
            let mut neighbours: Vec<_> = entries.filter(is_description).collect();
            neighbours.sort();
            neighbours.into_iter().find(|file| {
                let bytes = self.buffers.load(file).unwrap_or_default();
                String::from_utf8_lossy(&bytes)
                    .lines()
                    .filter_map(included_name)
                    .any(|name| canonical(&folder.join(name)) == path)
            })
        })
    }

    pub fn analyses(&self) -> impl Iterator<Item = &Analysis> {
        self.analyses.values().map(|analysis| &**analysis)
    }

    pub fn document(&self, uri: &str) -> Option<Document<'_>> {
        let path = protocol::path(uri);
        let own =
            self.buffers.0.get(&path).and_then(|buffer| self.analyses.get(&buffer.root)).map(|analysis| &**analysis);
        own.into_iter()
            .chain(self.analyses())
            .find_map(|analysis| Some(Document { analysis, file: analysis.file(&path)? }))
    }
}

/// Whether a description was written for llvm-tblgen.
pub fn is_imported(root: &Path) -> bool {
    root.extension().is_some_and(|kind| kind == "td")
}

/// The file that a line includes.
pub fn included_name(line: &str) -> Option<&str> {
    Some(line.trim_start().strip_prefix("include")?.trim_start().strip_prefix('"')?.split_once('"')?.0)
}

impl Analysis {
    fn file(&self, path: &Path) -> Option<&File> {
        self.evaluation
            .sources
            .files()
            .iter()
            .find(|file| self.files.get(file.path()).is_some_and(|(own, _)| own == path))
    }

    pub fn uri(&self, file: &File) -> Option<&str> {
        self.files.get(file.path()).map(|(_, uri)| uri.as_str())
    }

    /// The protocol's `Location`.
    pub fn location(&self, span: Span) -> Option<Value> {
        let (file, bytes) = self.evaluation.sources.range(span)?;
        Some(json!({ "uri": self.uri(file)?, "range": protocol::range(file, bytes) }))
    }
}

/// One file of an evaluated description.
#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub analysis: &'a Analysis,
    pub file: &'a File,
}

impl<'a> Document<'a> {
    pub fn cursor(self, position: Position) -> Cursor<'a> {
        Cursor { analysis: self.analysis, file: self.file, offset: position.offset(self.file.text()) }
    }
}

/// A place in a file.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub analysis: &'a Analysis,
    pub file: &'a File,
    pub offset: usize,
}

/// Where the word that ends `text` starts.
pub fn word_start(text: &str) -> usize {
    text.trim_end_matches(|letter: char| letter.is_ascii_alphanumeric() || letter == '_').len()
}

impl<'a> Cursor<'a> {
    /// The place in the program of the word that it touches.
    pub fn span(self) -> Option<Span> {
        self.analysis.evaluation.sources.span_at(self.file.path(), word_start(&self.file.text()[..self.offset]))
    }

    /// The innermost mentions around it. A name that is pasted in a multiclass or a loop has several.
    pub fn mentions(self) -> Vec<Mention<'a>> {
        let (Some(place), evaluation) = (self.span(), &self.analysis.evaluation) else { return Vec::new() };
        let width = |mention: &Mention| {
            let (file, bytes) = evaluation.sources.range(mention.span)?;
            (std::ptr::eq(file, self.file) && (bytes.start..=bytes.end).contains(&self.offset)).then_some(bytes.len())
        };
        let around = evaluation
            .records
            .mentions()
            .filter(|mention| mention.role != Role::Argument && mention.span.contains(place));
        let around: Vec<_> = around.filter_map(|mention| Some((width(&mention)?, mention))).collect();
        let narrowest = around.iter().map(|(width, _)| *width).min();
        let mut mentions: Vec<_> =
            around.into_iter().filter(|(width, _)| Some(*width) == narrowest).map(|(_, mention)| mention).collect();
        mentions.dedup_by_key(|mention| mention.name);
        mentions
    }
}
