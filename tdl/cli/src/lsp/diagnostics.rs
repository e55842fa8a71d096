//! Sends diagnostics: those of the evaluation at once, and those of the lints when they are ready and still current.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::{io, thread};

use lsp_server::{Message, Notification};
use serde_json::{Value, json};
use tdl::diagnostic::{Diagnostic, Severity};
use tdl::lint::{Report, abridge};
use tdl::source::Span;
use tdl::{Description, Parts};

use super::protocol;
use super::workspace::{Analysis, is_imported};

/// Diagnostics, each with the URI of its file.
type Findings = Vec<(String, Value)>;

/// What the editor has been told.
struct Board {
    shown: BTreeMap<PathBuf, (Arc<Analysis>, Findings)>,
    send: Box<dyn Fn(Message) + Send>,
}

pub struct Publisher {
    board: Arc<Mutex<Board>>,
    to_lint: mpsc::Sender<Arc<Analysis>>,
}

fn lock(board: &Mutex<Board>) -> MutexGuard<'_, Board> {
    board.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Publisher {
    pub fn start(send: impl Fn(Message) + Send + 'static) -> io::Result<Self> {
        let board = Arc::new(Mutex::new(Board { shown: BTreeMap::new(), send: Box::new(send) }));
        let (to_lint, analyses) = mpsc::channel();
        let shared = Arc::clone(&board);
        thread::Builder::new().spawn(move || analyses.into_iter().for_each(|analysis| lint(&shared, analysis)))?;
        Ok(Self { board, to_lint })
    }

    pub fn publish(&self, analysis: &Arc<Analysis>) {
        lock(&self.board).replace(analysis, findings(analysis, &analysis.evaluation.diagnostics));
        if !analysis.evaluation.has_errors() {
            self.to_lint.send(Arc::clone(analysis)).ok();
        }
    }

    /// Withdraws what was said of all other descriptions.
    pub fn keep_only(&self, roots: &[PathBuf]) {
        let mut board = lock(&self.board);
        let (kept, gone) = std::mem::take(&mut board.shown).into_iter().partition(|(root, _)| roots.contains(root));
        board.shown = kept;
        board.announce(gone.into_values().flat_map(|(_, findings)| findings).map(|(uri, _)| uri).collect());
    }
}

fn lint(board: &Mutex<Board>, analysis: Arc<Analysis>) {
    if !lock(board).is_current(&analysis) {
        return;
    }
    let mut report = Report::new(is_imported(&analysis.root));
    Description::build(&analysis.evaluation.records, Parts::ALL, &mut report);
    let found = if report.is_warn_only() { abridge(report.into_diagnostics()) } else { report.into_diagnostics() };
    let mut board = lock(board);
    if !found.is_empty() && board.is_current(&analysis) {
        board.replace(&analysis, findings(&analysis, &[analysis.evaluation.diagnostics.clone(), found].concat()));
    }
}

impl Board {
    fn is_current(&self, analysis: &Arc<Analysis>) -> bool {
        self.shown.get(&analysis.root).is_some_and(|(latest, _)| Arc::ptr_eq(latest, analysis))
    }

    fn replace(&mut self, analysis: &Arc<Analysis>, findings: Findings) {
        let files = analysis.evaluation.sources.files().iter().filter(|file| !file.is_embedded());
        let mut uris: BTreeSet<_> = files.filter_map(|file| analysis.uri(file)).map(str::to_owned).collect();
        let old = self.shown.insert(analysis.root.clone(), (Arc::clone(analysis), findings));
        uris.extend(old.into_iter().flat_map(|(_, findings)| findings).map(|(uri, _)| uri));
        self.announce(uris);
    }

    /// Tells the editor all that any description says of these files.
    fn announce(&self, uris: BTreeSet<String>) {
        for uri in uris {
            let findings = self.shown.values().flat_map(|(_, findings)| findings).filter(|(own, _)| *own == uri);
            let mut seen = BTreeSet::new();
            let diagnostics: Vec<_> =
                findings.map(|(_, finding)| finding).filter(|finding| seen.insert(finding.to_string())).collect();
            let params = json!({ "uri": uri, "diagnostics": diagnostics });
            (self.send)(Notification::new("textDocument/publishDiagnostics".to_owned(), params).into());
        }
    }
}

/// Each diagnostic where it happened, and also at the statement that led there if that is in another file.
fn findings(analysis: &Analysis, diagnostics: &[Diagnostic]) -> Findings {
    let sources = &analysis.evaluation.sources;
    let start =
        sources.files().first().map(|root| json!({ "uri": analysis.uri(root), "range": protocol::range(root, 0..0) }));
    let mut findings = Vec::new();
    for diagnostic in diagnostics {
        let spans = diagnostic.span.into_iter().chain(diagnostic.labels.iter().map(|(span, _)| *span));
        let mut own = spans.filter(|&span| !sources.is_embedded(span)).filter_map(|span| analysis.location(span));
        let first = own.next().or_else(|| start.clone());
        let last = own.next_back().filter(|last| first.as_ref().is_some_and(|first| first["uri"] != last["uri"]));
        for location in first.into_iter().chain(last) {
            let uri = location["uri"].as_str().unwrap_or_default().to_owned();
            findings.push((uri, to_protocol(analysis, diagnostic, &location)));
        }
    }
    findings
}

fn to_protocol(analysis: &Analysis, diagnostic: &Diagnostic, location: &Value) -> Value {
    let related = |span: Span, text: &str| {
        analysis
            .location(span)
            .filter(|other| other != location)
            .map(|other| json!({ "location": other, "message": text }))
    };
    let origin = diagnostic.span.and_then(|span| related(span, "it shows here"));
    let labels = diagnostic.labels.iter().filter_map(|(span, text)| related(*span, text));
    let lines = [&diagnostic.message].into_iter().chain(&diagnostic.notes).chain(&diagnostic.helps);
    let severity = match diagnostic.severity {
        Severity::Error => 1,
        Severity::Warning => 2,
        Severity::Note => 3,
    };
    let mut finding = json!({
        "range": location["range"],
        "severity": severity,
        "source": "tdl",
        "message": lines.map(String::as_str).collect::<Vec<_>>().join("\n"),
        "relatedInformation": origin.into_iter().chain(labels).collect::<Vec<_>>(),
    });
    if let Some(code) = diagnostic.code {
        finding["code"] = code.into();
    }
    finding
}
