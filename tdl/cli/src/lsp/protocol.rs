//! The protocol's way of naming files and places: URIs, and lines with columns in UTF-16 units.

use std::ops::Range;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};
use tdl::records::NameKind;
use tdl::source::File;

#[derive(Clone, Copy, Deserialize)]
pub struct Position {
    line: usize,
    character: usize,
}

impl Position {
    /// Its byte offset in `text`. Past the end of a line or of the text, it is that end.
    pub fn offset(self, text: &str) -> usize {
        let start: usize = text.split_inclusive('\n').take(self.line).map(str::len).sum();
        let line = text[start..].lines().next().unwrap_or_default();
        let mut units = 0;
        let beyond = |(_, letter): &(usize, char)| {
            units += letter.len_utf16();
            units > self.character
        };
        start + line.char_indices().find(beyond).map_or(line.len(), |(offset, _)| offset)
    }
}

pub fn range(file: &File, bytes: Range<usize>) -> Value {
    let [start, end] = [bytes.start, bytes.end].map(|offset| {
        let (line, line_start) = file.line_at(offset);
        json!({ "line": line, "character": file.text()[line_start..offset].encode_utf16().count() })
    });
    json!({ "start": start, "end": end })
}

/// The file that a URI names. A buffer that has never been saved goes by its URI.
pub fn path(uri: &str) -> PathBuf {
    let Some(encoded) = uri.strip_prefix("file://") else { return uri.into() };
    let decoded = percent_decode_str(encoded).decode_utf8_lossy();
    canonical(Path::new(decoded.strip_prefix('/').filter(|_| cfg!(windows)).unwrap_or(&decoded)))
}

/// One spelling for all the ways to name a file, which need not exist yet.
pub fn canonical(path: &Path) -> PathBuf {
    let in_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.to_owned())
}

pub fn uri(path: &Path) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');
    let text = path.to_string_lossy().trim_start_matches(r"\\?\").replace(std::path::MAIN_SEPARATOR, "/");
    format!("file:///{}", utf8_percent_encode(text.trim_start_matches('/'), ESCAPED))
}

/// The protocol's `SymbolKind` and `CompletionItemKind`.
pub fn kinds(kind: NameKind) -> (u8, u8) {
    match kind {
        NameKind::Class => (5, 7),
        NameKind::Multiclass => (12, 3),
        NameKind::Def | NameKind::Defm => (14, 21),
        NameKind::Field => (8, 5),
        NameKind::TemplateArgument | NameKind::OwnName | NameKind::Variable => (13, 6),
        NameKind::Type => (26, 25),
    }
}
