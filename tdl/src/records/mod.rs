//! The records of a description: what [`evaluate`] makes of it, and what every generator reads.
//!
//! [`Records`] owns the data. [`Record`], [`Class`] and [`Value`] are small views into it that are copied freely.

mod json;
mod names;
mod origin;
mod output;
mod record;
mod value;

use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

#[doc(hidden)]
pub use names::{Mention, Name, operator_names};
pub use origin::{Assignment, AssignmentKind, Instantiation};
pub use record::{Class, ClassName, Field, FieldName, Key, Record, RecordId};
pub use value::{Bit, Bits, Dag, List, Type, Unresolved, Value};

use crate::diagnostic::{Diagnostic, Severity};
use crate::evaluator::Indexing;
use crate::source::{Loader, Options, Sources, preprocess};
use crate::store::{ClassId, Store};
#[doc(hidden)]
pub use crate::store::{NameKind, Role};
use crate::{evaluator, limits};

/// Reads the description at `path` with its includes, and evaluates it.
///
/// The work runs on a thread of its own, so deep descriptions do not depend on the caller's stack.
pub fn evaluate(path: &Path, options: &Options, loader: &dyn Loader) -> Evaluation {
    run(path, options, loader, Indexing::Off)
}

/// As [`evaluate`], and also notes every [`Name`] and [`Mention`].
///
/// If `watched` names a def, [`Name::value`] tells what each template argument and variable held when that was made.
#[doc(hidden)]
pub fn evaluate_indexed(path: &Path, options: &Options, loader: &dyn Loader, watched: Option<&str>) -> Evaluation {
    run(path, options, loader, Indexing::On { watched })
}

fn run(path: &Path, options: &Options, loader: &dyn Loader, indexing: Indexing) -> Evaluation {
    let work = || {
        let mut program = preprocess(path, options, loader);
        let (store, mut diagnostics) = evaluator::run(&mut program, indexing);
        diagnostics.extend(program.error);
        Evaluation { records: Records::new(store, program.sources.clone()), sources: program.sources, diagnostics }
    };
    tdl_threads::run_with_stack(limits::STACK_BYTES, work).unwrap_or_else(|why| Evaluation {
        sources: Sources::default(),
        records: Records::new(Store::default(), Sources::default()),
        diagnostics: vec![Diagnostic::unlocated(format!("cannot start the evaluator's thread: {why}"))],
    })
}

/// The outcome of [`evaluate`].
pub struct Evaluation {
    /// The files that were read.
    pub sources: Sources,
    /// The records. After an error, those that could be built.
    pub records: Records,
    /// Errors, warnings and the output of `dump`, in the order of the program.
    pub diagnostics: Vec<Diagnostic>,
}

impl Evaluation {
    /// Whether the description was refused.
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// Turns the `tblgen-mismatch` errors into warnings, as `--warn-only` does. The records are complete despite those.
    pub fn demote_mismatch_errors(&mut self) {
        for diagnostic in self.diagnostics.iter_mut().filter(|it| it.code == Some(evaluator::TBLGEN_MISMATCH)) {
            diagnostic.severity = Severity::Warning;
        }
    }
}

/// All classes and defs of a description.
pub struct Records {
    store: Store,
    sources: Sources,
    /// For each class, its defs; filled in when first asked for.
    members: Vec<OnceLock<Vec<RecordId>>>,
    /// For each lineage, its defs; likewise.
    by_lineage: OnceLock<Vec<Vec<RecordId>>>,
    /// The names of keys that occur nowhere in the description, kept for error messages.
    unknown_keys: Mutex<Vec<String>>,
}

impl Records {
    fn new(store: Store, sources: Sources) -> Records {
        let members = store.classes.iter().map(|_| OnceLock::new()).collect();
        Records { store, sources, members, by_lineage: OnceLock::new(), unknown_keys: Mutex::default() }
    }

    /// The files that the records come from.
    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    /// The number of defs.
    pub fn len(&self) -> usize {
        self.store.defs.len()
    }

    /// Whether there are no defs.
    pub fn is_empty(&self) -> bool {
        self.store.defs.is_empty()
    }

    /// The def called `name`.
    pub fn def(&self, name: &str) -> Option<Record<'_>> {
        Some(self.record(RecordId(self.store.def_named(self.store.strings.find(name)?)?)))
    }

    /// The def with this id.
    #[inline]
    pub fn record(&self, id: RecordId) -> Record<'_> {
        Record { records: self, id }
    }

    /// Every def, in the order of definition.
    pub fn defs(&self) -> impl ExactSizeIterator<Item = Record<'_>> + DoubleEndedIterator + Clone {
        (0..self.len() as u32).map(|id| self.record(RecordId(id)))
    }

    /// Every def that derives from `class`, in the order of definition. There is none if there is no such class.
    pub fn derived_from<'r>(
        &'r self,
        class: &str,
    ) -> impl ExactSizeIterator<Item = Record<'r>> + DoubleEndedIterator + Clone + use<'r> {
        self.class(class).map_or(&[][..], |class| self.members(class.id)).iter().map(|&id| self.record(id))
    }

    /// The class called `name`.
    pub fn class(&self, name: &str) -> Option<Class<'_>> {
        Some(Class { records: self, id: *self.store.class_names.get(&self.store.strings.find(name)?)? })
    }

    /// Every class, in the order of declaration.
    pub fn classes(&self) -> impl ExactSizeIterator<Item = Class<'_>> {
        (0..self.store.classes.len() as u32).map(|id| Class { records: self, id: ClassId(id) })
    }

    /// Looks a field's name up once, for quick reads from many records.
    pub fn key(&self, field: &str) -> Key {
        self.store.strings.find(field).map(Key::known).unwrap_or_else(|| {
            let mut names = self.unknown_keys.lock().unwrap_or_else(PoisonError::into_inner);
            Key::unknown(names.iter().position(|name| name == field).unwrap_or_else(|| {
                names.push(field.to_owned());
                names.len() - 1
            }))
        })
    }

    fn members(&self, class: ClassId) -> &[RecordId] {
        self.members[class.0 as usize].get_or_init(|| {
            let lineages = self.store.lineages.iter().zip(self.by_lineage.get_or_init(|| self.group_by_lineage()));
            let derived = lineages.filter(|(lineage, defs)| !defs.is_empty() && lineage.ancestors.contains(&class));
            let mut members: Vec<RecordId> = derived.flat_map(|(_, defs)| defs).copied().collect();
            members.sort();
            members
        })
    }

    fn group_by_lineage(&self) -> Vec<Vec<RecordId>> {
        let mut groups = vec![Vec::new(); self.store.lineages.len()];
        self.defs().for_each(|record| groups[record.data().lineage.0 as usize].push(record.id()));
        groups
    }
}
