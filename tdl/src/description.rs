//! The pipeline from records to tables.
//!
//! The model comes first. Each part then reads its own records, runs its lints and writes its
//! table, in parallel with the others; a tool asks only for the parts that it walks.

use std::time::{Duration, Instant};

use tdl_runtime::Target;
use tdl_threads::Task;

use crate::conventions;
use crate::diagnostic::Diagnostic;
use crate::emit::Names;
use crate::limits::STACK_BYTES;
use crate::lint::Report;
use crate::lookups::Lookups;
use crate::machine_code::{self, MachineCode};
use crate::meaning::{self, Meaning};
use crate::model::Model;
use crate::records::Records;
use crate::selection::{self, Selection};
use crate::table::OwnedTable;

/// Which parts of a [`Description`] to build.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parts {
    /// Encoder, decoder, printer and assembly parser.
    pub machine_code: bool,
    /// The patterns and rewrite rules alone, to be read but not matched.
    pub rules: bool,
    /// The rules, and the matcher.
    pub selection: bool,
    /// What the instructions do.
    pub meaning: bool,
    /// What only generated Rust needs: its names, the calling conventions and the description's own tables.
    pub rust: bool,
}

impl Parts {
    /// Everything, and so every lint.
    pub const ALL: Self = Self { machine_code: true, rules: true, selection: true, meaning: true, rust: true };
}

/// A machine's model, and the parts that were asked for.
pub struct Description<'r> {
    /// What every part builds on.
    #[doc(hidden)]
    pub model: Model<'r>,
    /// Encoder, decoder, printer and assembly parser.
    #[doc(hidden)]
    pub machine_code: Option<MachineCode<'r>>,
    /// The patterns and rewrite rules.
    #[doc(hidden)]
    pub selection: Option<Selection<'r>>,
    /// What the instructions do.
    #[doc(hidden)]
    pub meaning: Option<Meaning>,
    /// How long the model and each part took. The parts run side by side.
    #[doc(hidden)]
    pub timings: Vec<(&'static str, Duration)>,
    pub(crate) rust: Option<RustPart<'r>>,
}

pub(crate) struct RustPart<'r> {
    pub names: Names,
    pub conventions: OwnedTable,
    pub lookups: Lookups<'r>,
}

impl<'r> RustPart<'r> {
    fn build(model: &Model<'r>, report: &mut Report) -> Self {
        Self {
            names: Names::choose(model, report),
            conventions: conventions::build(model, report),
            lookups: Lookups::read(model.records, Some(model), report),
        }
    }
}

impl<'r> Description<'r> {
    /// Builds `parts`. Gives `None` if the records have no `Target` or their model is faulty.
    /// If `report` gains an error, the tables are incomplete and fit only for inspection.
    pub fn build(records: &'r Records, parts: Parts, report: &mut Report) -> Option<Self> {
        let built = tdl_threads::run_with_stack(STACK_BYTES, || Self::build_parts(records, parts, report));
        let describe_failure =
            |why| Diagnostic::unlocated(format!("cannot start the thread that builds the tables: {why}"));
        let description = report.accept(built.map_err(describe_failure))??;
        // This makes tokens, which a procedural macro may do only on its own thread.
        description.selection.iter().for_each(|selection| selection.check_rust(&description.model, report));
        Some(description)
    }

    fn build_parts(records: &'r Records, parts: Parts, report: &mut Report) -> Option<Self> {
        let start = Instant::now();
        let model = Model::read(records, report)?;
        let mut timings = vec![("model", start.elapsed())];
        let (mut code, mut selection, mut meaning, mut rust) = Default::default();
        let tasks = [
            (parts.rules || parts.selection).then(|| {
                PartResult::create_task(&mut selection, report, |report| {
                    selection::build(&model, parts.selection, report)
                })
            }),
            parts
                .machine_code
                .then(|| PartResult::create_task(&mut code, report, |report| machine_code::build(&model, report))),
            parts
                .meaning
                .then(|| PartResult::create_task(&mut meaning, report, |report| meaning::build(&model, report))),
            parts.rust.then(|| PartResult::create_task(&mut rust, report, |report| RustPart::build(&model, report))),
        ];
        tdl_threads::run_tasks(STACK_BYTES, tasks.into_iter().flatten().collect());
        let machine_code = code.map(|result| result.merge_into("machine_code", report, &mut timings));
        let selection = selection.map(|result| result.merge_into("selection", report, &mut timings));
        let meaning = meaning.map(|result| result.merge_into("meaning", report, &mut timings));
        let rust = rust.map(|result| result.merge_into("rust", report, &mut timings));
        Some(Self { model, machine_code, selection, meaning, timings, rust })
    }

    /// The tables, for the runtime to walk. Those of parts that were not built are empty.
    pub fn target(&self) -> Target<'_> {
        Target {
            conventions: self.rust.as_ref().map(|rust| rust.conventions.as_table()).unwrap_or_default(),
            machine_code: self.machine_code.as_ref().map(|part| part.table.as_table()).unwrap_or_default(),
            selection: self.selection.as_ref().map(|part| part.table.as_table()).unwrap_or_default(),
            meaning: self.meaning.as_ref().map(|part| part.table.as_table()).unwrap_or_default(),
            ..self.model.core()
        }
    }

    /// The bytes that the description's own fields, tables and mappings take.
    #[doc(hidden)]
    pub fn lookups_size(&self) -> usize {
        self.rust.as_ref().map_or(0, |rust| rust.lookups.size())
    }
}

/// A part with its own report, so that diagnostics keep a fixed order.
struct PartResult<T> {
    part: T,
    report: Report,
    duration: Duration,
}

impl<T: Send> PartResult<T> {
    /// A task that stores the result of `build` in `output`.
    fn create_task<'a>(
        output: &'a mut Option<Self>,
        report: &Report,
        build: impl FnOnce(&mut Report) -> T + Send + 'a,
    ) -> Task<'a> {
        let mut report = report.fork();
        Box::new(move || {
            let start = Instant::now();
            *output = Some(Self { part: build(&mut report), report, duration: start.elapsed() });
        })
    }

    fn merge_into(self, name: &'static str, report: &mut Report, timings: &mut Vec<(&'static str, Duration)>) -> T {
        report.merge(self.report);
        timings.push((name, self.duration));
        self.part
    }
}
