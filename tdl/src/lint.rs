//! The named checks on a description, and the report that collects what they find.
//!
//! A lint's level is its default, unless the record at fault lists the lint under `Allow`, `Warn`
//! or `Deny`. Under `--warn-only` no lint is an error.

use rustc_hash::FxHashMap;

use crate::diagnostic::{Diagnostic, Severity};
use crate::records::{Record, Records};

/// What happens when a lint finds something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Nothing.
    Allow,
    /// A warning.
    Warn,
    /// An error.
    Deny,
}

const LEVEL_FIELDS: [(Level, &str); 3] = [(Level::Deny, "Deny"), (Level::Warn, "Warn"), (Level::Allow, "Allow")];

/// A named check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lint {
    /// The name in diagnostics and in a record's lint lists.
    pub name: &'static str,
    /// The level where a record sets none.
    pub level: Level,
    /// What it finds.
    pub summary: &'static str,
}

macro_rules! lints {
    ($($constant:ident $name:literal $level:ident $summary:literal)*) => {
        impl Lint {
            $(#[doc = $summary] pub const $constant: Self = Self { name: $name, level: Level::$level, summary: $summary };)*

            /// Every lint.
            pub const ALL: &[Self] = &[$(Self::$constant,)*];
        }
    };
}

lints! {
    // The core model.
    RUST_NAME_CLASH "rust-name-clash" Deny "Two records or operands map to one Rust name."
    EXCLUSIVE_FEATURES "exclusive-features" Deny "A processor has two features that exclude each other."
    UNREACHABLE_FEATURE "unreachable-feature" Warn "The name of a feature cannot switch it."
    CONTRADICTED_FLAG "contradicted-flag" Deny "`mayLoad` or `mayStore` is false, but the instruction's own pattern does that."
    MISSPELT_FIELD "misspelt-field" Warn "An instruction declares a field that differs from one of the prelude only in case."

    // Machine code.
    OPERAND_NOT_ENCODED "operand-not-encoded" Deny "An operand has no bits in its instruction's encoding."
    FIELD_WITHOUT_OPERAND "field-without-operand" Deny "A field of `Inst` belongs to no operand and no rule."
    REGISTER_CLASS_TOO_LARGE "register-class-too-large" Deny "A field is too narrow to tell the registers of its class apart."
    BITS_BEYOND_SIZE "bits-beyond-size" Deny "`Inst` uses bits that its `Size` leaves out."
    MISPLACED_SIGN "misplaced-sign" Deny "The sign of a signed operand is not the top bit of its field."
    SIZE_BEYOND_BITS "size-beyond-bits" Deny "`Size` counts more bytes than `Inst` has."
    UNUSABLE_INST "unusable-inst" Deny "A field looks like an instruction's encoding, but is not `bits<n> Inst`."
    FORM_CONFLICT "form-conflict" Deny "Two forms of an operand give different values the same bits."
    OPERAND_NOT_PRINTED "operand-not-printed" Deny "A text leaves out an operand that nothing else decides."
    DECODE_CONFLICT "decode-conflict" Deny "Two instructions match one word, and nothing ranks them."
    HIDDEN_ENCODING "hidden-encoding" Deny "Other instructions take every word of an encoding."
    AMBIGUOUS_TEXT "ambiguous-text" Deny "Two instructions or aliases, or two registers of a class, are written alike, and nothing ranks them."
    MACHINE_CODE_LEFT_OUT "machine-code-left-out" Deny "An encoding or a text of an imported description cannot be honoured, and is left out."

    // Selection.
    SKIPPED_PATTERN "skipped-pattern" Deny "A pattern of an imported description cannot be honoured, and is left out."
    DEAD_PATTERN "dead-pattern" Deny "A rule can never fire."
    AMBIGUOUS_PATTERN "ambiguous-pattern" Deny "Two rules of equal rank match one input, and no better rule takes it."
    WIDE_CONSTANT "wide-constant" Deny "A constant does not fit its type, its operand or its field of the target."
    NUMBER_FOR_REGISTER "number-for-register" Deny "A pattern gives a number to an operand that takes only registers."
    MISSING_SUB_REGISTER "missing-sub-register" Deny "A pattern names a sub-register that the class lacks."
}

/// The errors and warnings of one run.
#[derive(Default)]
pub struct Report {
    diagnostics: Vec<Diagnostic>,
    warn_only: bool,
    skips_lints: bool,
}

impl Report {
    /// An empty report. With `warn_only`, lints give warnings in place of errors.
    pub fn new(warn_only: bool) -> Self {
        Self { warn_only, ..Self::default() }
    }

    /// An empty report for a tool that only looks: every lint is allowed, and the costly ones do not run.
    pub fn without_lints() -> Self {
        Self { warn_only: true, skips_lints: true, ..Self::default() }
    }

    /// Whether what a lint finds would be dropped.
    pub(crate) fn skips_lints(&self) -> bool {
        self.skips_lints
    }

    /// An empty report with the same settings, for work on another thread. [`merge`](Self::merge) brings it back.
    pub(crate) fn fork(&self) -> Self {
        Self { diagnostics: Vec::new(), ..*self }
    }

    /// Appends what another report holds.
    pub(crate) fn merge(&mut self, other: Self) {
        self.diagnostics.extend(other.diagnostics);
    }

    /// Whether lints give warnings in place of errors.
    pub fn is_warn_only(&self) -> bool {
        self.warn_only
    }

    /// Adds a diagnostic that no level can change.
    pub fn error(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    /// The value, or `None` once the error has been added.
    pub fn accept<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|error| self.error(error)).ok()
    }

    /// The level that `lint` has for `record`.
    pub fn level(&self, lint: Lint, record: Record<'_>) -> Level {
        let lists = |field| lint_names(record, field).any(|name| name == lint.name);
        match LEVEL_FIELDS.iter().find(|(_, field)| lists(field)).map_or(lint.level, |(level, _)| *level) {
            _ if self.skips_lints => Level::Allow,
            Level::Deny if self.warn_only => Level::Warn,
            level => level,
        }
    }

    /// Adds what `lint` found in `record`, at the level that it has there.
    pub fn lint(&mut self, lint: Lint, record: Record<'_>, diagnostic: Diagnostic) {
        let mut diagnostic = diagnostic.code(lint.name);
        diagnostic.severity = match self.level(lint, record) {
            Level::Allow => return,
            Level::Warn => Severity::Warning,
            Level::Deny => Severity::Error,
        };
        self.diagnostics.push(diagnostic);
    }

    /// Whether anything so far is an error.
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// Everything found, in order.
    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        self.diagnostics
    }

    /// Refuses each misspelt name in a record's lint lists, once.
    pub(crate) fn check_lint_names(&mut self, records: &Records) {
        let mut known: Vec<&str> = Lint::ALL.iter().map(|lint| lint.name).collect();
        for record in records.derived_from("Linted") {
            for (_, field) in LEVEL_FIELDS {
                for name in lint_names(record, field) {
                    if !known.contains(&name) {
                        let error = Diagnostic::error(record.field_span(field), format!("there is no lint `{name}`"));
                        self.error(error.suggest(name, Lint::ALL.iter().map(|lint| lint.name)));
                        known.push(name);
                    }
                }
            }
        }
    }
}

fn lint_names<'r>(record: Record<'r>, field: &str) -> impl Iterator<Item = &'r str> + use<'r> {
    let list = record.get_list(field);
    list.into_iter().flat_map(|list| list.iter()).filter_map(|name| name.as_str())
}

/// How many warnings of one lint [`abridge`] keeps.
const WARNINGS_SHOWN: usize = 20;

/// Keeps every error and the first warnings of each lint, and adds a note that counts the rest.
#[doc(hidden)]
pub fn abridge(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut counts: FxHashMap<&str, usize> = FxHashMap::default();
    diagnostics.retain(|diagnostic| {
        let Some(lint) = diagnostic.code.filter(|_| !diagnostic.is_error()) else { return true };
        let count = counts.entry(lint).or_default();
        *count += 1;
        *count <= WARNINGS_SHOWN
    });
    for lint in Lint::ALL {
        if let Some(left) =
            counts.get(lint.name).filter(|&&count| count > WARNINGS_SHOWN).map(|count| count - WARNINGS_SHOWN)
        {
            let note =
                Diagnostic::new(Severity::Note, None, format!("{left} more `{}` warnings are not shown", lint.name));
            diagnostics.push(note.help("`tdl check --all-warnings` shows them"));
        }
    }
    diagnostics
}
