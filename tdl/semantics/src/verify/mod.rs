//! Checks each selection and rewrite rule against the meanings of its two sides.
//!
//! A rule becomes one claim for each processor, each case of its operands and each condition code that
//! it covers: wherever the source is defined, the result gives the same. A claim is tried on edge and
//! random values, and then proved by z3, if that can be run.
//!
//! ```no_run
//! use tdl_semantics::verify::{Options, assert_rules};
//!
//! assert_rules("isa.tdl", &Options::default());
//! ```

mod accesses;
mod builder;
mod claim;
mod conditions;
mod instructions;
mod lower;
mod process;
mod result;
mod sample;
mod smt;
mod solver;
mod source;
mod variants;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use tdl::diagnostic::Diagnostic;
use tdl::lint::Report;
use tdl::selection::{Role, Rule};
use tdl::source::FileSystem;
use tdl::{Description, Parts};

use self::claim::{Claim, Counterexample};
use self::solver::{Answer, Launcher, Solver};
use self::variants::Subject;

/// How many values a claim is tried on before the solver is asked, and how many if that does not settle it.
const FIRST_TRIALS: u32 = 200;
const FULL_TRIALS: u32 = 4000;
/// Meanings nest deeply, and unoptimised frames are large.
const STACK_BYTES: usize = 32 << 20;
/// How many rules one solver sees. What it has seen sways what it proves within its budget, so the batches are fixed,
/// whichever thread takes them.
const BATCH: usize = 48;

/// How to check.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The z3 program. Without one that can be run, rules are only tested.
    pub solver: Option<PathBuf>,
    /// How much work the solver may spend on a claim, in thousands of its own steps.
    pub effort: u32,
    /// The longest wait for one reply of the solver. After that it is killed, and the rule is only tested.
    pub solver_timeout: Duration,
    /// Decides the random values.
    pub seed: u64,
    /// Checks only the rules whose record's name, or the path of whose file, has this in it.
    pub only: Option<String>,
}

impl Default for Options {
    /// The `z3` on the path.
    fn default() -> Self {
        Self { solver: Some("z3".into()), effort: 3000, solver_timeout: Duration::from_secs(60), seed: 0, only: None }
    }
}

/// What was found out about a rule, from the best to the worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// It is its instruction's meaning, or the record that states it also gives its intrinsic's.
    Definition,
    /// It holds for all values.
    Proved,
    /// It held for the values that were tried; the text says why it is not proved.
    Tested(String),
    /// The text says why it cannot be checked.
    Unchecked(String),
    /// The text gives a counterexample, or a mistake in a meaning that the rule uses.
    Wrong(String),
}

/// One rule, and its verdict.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Its position in [`Selection::rules`](tdl::selection::Selection::rules).
    pub rule: usize,
    /// Whether its source reads or writes memory, branches, or has another effect.
    pub has_effects: bool,
    /// What was found out.
    pub verdict: Verdict,
}

/// What was found out about a description.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Findings {
    /// One for each rule. The cases of an operand pattern are checked with the rules that use them.
    pub rules: Vec<Finding>,
    /// The wrong rules, and the meanings whose types do not fit.
    pub errors: Vec<Diagnostic>,
    /// Whether the solver could be run.
    pub had_solver: bool,
    /// Why the solver could not be run, or was no longer used.
    pub solver_failure: Option<String>,
}

/// How many rules have each verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Those that are [`Verdict::Proved`].
    pub proved: usize,
    /// Those that are [`Verdict::Tested`].
    pub tested: usize,
    /// Those that are [`Verdict::Unchecked`].
    pub unchecked: usize,
    /// Those that are [`Verdict::Wrong`].
    pub wrong: usize,
}

impl Counts {
    /// The number of rules.
    pub fn total(self) -> usize {
        self.proved + self.tested + self.unchecked + self.wrong
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { proved, tested, unchecked, wrong } = *self;
        let share = (1000 * proved)
            .checked_div(self.total())
            .map_or(String::new(), |share| format!(" ({}.{}%)", share / 10, share % 10));
        write!(formatter, "{proved} proved{share}, {tested} tested only, {unchecked} not checkable, {wrong} wrong")
    }
}

impl Findings {
    /// The verdicts on the rules with effects, or on those without. Definitions are not counted.
    pub fn counts(&self, with_effects: bool) -> Counts {
        let mut counts = Counts::default();
        for finding in self.rules.iter().filter(|finding| finding.has_effects == with_effects) {
            match finding.verdict {
                Verdict::Definition => {}
                Verdict::Proved => counts.proved += 1,
                Verdict::Tested(_) => counts.tested += 1,
                Verdict::Unchecked(_) => counts.unchecked += 1,
                Verdict::Wrong(_) => counts.wrong += 1,
            }
        }
        counts
    }
}

/// The parts of a description that [`verify`] needs.
pub const PARTS: Parts = Parts { machine_code: false, rust: false, ..Parts::ALL };

/// Checks every rule of a description that was built with at least [`PARTS`].
/// `progress` is called after each, from any thread.
pub fn verify(description: &Description<'_>, options: &Options, progress: &(dyn Fn() + Sync)) -> Findings {
    tdl_threads::run_with_stack(STACK_BYTES, || check_rules(description, options, progress)).unwrap_or_else(|error| {
        let errors = vec![Diagnostic::unlocated(format!("cannot start the thread that checks the rules: {error}"))];
        Findings { errors, ..Findings::default() }
    })
}

fn check_rules(description: &Description<'_>, options: &Options, progress: &(dyn Fn() + Sync)) -> Findings {
    let Some(subject) = Subject::new(description) else { return Findings::default() };
    let (rules, next, launcher) = (&subject.selection.rules, AtomicUsize::new(0), Launcher::new(options));
    let are_types_pending = AtomicBool::new(options.only.is_none());
    let work = || {
        let mut findings = Findings::default();
        if are_types_pending.swap(false, Ordering::Relaxed) {
            findings.errors = instructions::check_types(&subject);
        }
        while let first = next.fetch_add(BATCH, Ordering::Relaxed)
            && first < rules.len()
        {
            let mut checker = Checker { solver: Solver::start(&launcher), seed: options.seed };
            let batch = first..rules.len().min(first + BATCH);
            for rule in batch.filter(|&rule| subject.is_chosen(&rules[rule], options.only.as_deref())) {
                let has_effects = subject.has_effects(&rules[rule]);
                let verdict = checker.rule(&subject, &rules[rule]);
                findings.rules.extend(verdict.map(|verdict| Finding { rule, has_effects, verdict }));
                progress();
            }
        }
        findings
    };
    // Each worker has a second thread, for the pipes of its solver.
    let threads_per_worker = 1 + usize::from(options.solver.is_some());
    let helper_count = tdl_threads::count_helpers(rules.len().div_ceil(BATCH), STACK_BYTES);
    let helper_count = tdl_threads::fit_helpers(helper_count * threads_per_worker, STACK_BYTES) / threads_per_worker;
    let mut findings = Findings::default();
    for partial in tdl_threads::run_workers(helper_count, STACK_BYTES, work) {
        findings.rules.extend(partial.rules);
        findings.errors.extend(partial.errors);
    }
    (findings.had_solver, findings.solver_failure) = (launcher.has_started(), launcher.get_failure().cloned());
    findings.rules.sort_by_key(|finding| finding.rule);
    for Finding { rule, verdict, .. } in &findings.rules {
        if let (Verdict::Wrong(reason), rule) = (verdict, &rules[*rule]) {
            let error = rule.record.error("this rule is wrong").note(subject.selection.text(subject.model, rule));
            findings.errors.push(reason.lines().fold(error, Diagnostic::note));
        }
    }
    findings
}

/// Checks the description in a file, for a test.
///
/// # Panics
///
/// With the diagnostics, if the description has an error or a rule is wrong.
#[track_caller]
pub fn assert_rules(path: impl AsRef<Path>, options: &Options) -> Findings {
    let mut evaluation = tdl::records::evaluate(path.as_ref(), &Default::default(), &FileSystem);
    let (mut report, mut diagnostics) = (Report::new(false), std::mem::take(&mut evaluation.diagnostics));
    let is_sound = |diagnostics: &[Diagnostic]| !diagnostics.iter().any(Diagnostic::is_error);
    let description =
        is_sound(&diagnostics).then(|| Description::build(&evaluation.records, PARTS, &mut report)).flatten();
    diagnostics.extend(report.into_diagnostics());
    let findings =
        description.filter(|_| is_sound(&diagnostics)).map(|description| verify(&description, options, &|| {}));
    diagnostics.extend(findings.iter().flat_map(|findings| findings.errors.clone()));
    let errors: Vec<String> = diagnostics
        .iter()
        .filter(|found| found.is_error())
        .map(|error| error.render(&evaluation.sources, false))
        .collect();
    assert!(errors.is_empty(), "{}", errors.join("\n"));
    findings.unwrap_or_else(|| panic!("`{}` defines no `Target`", path.as_ref().display()))
}

struct Checker<'l> {
    solver: Option<Solver<'l>>,
    seed: u64,
}

impl Checker<'_> {
    /// The worst verdict on a rule's claims; `None` for a case of an operand pattern.
    fn rule<'r>(&mut self, subject: &Subject<'_, 'r>, rule: &Rule<'r>) -> Option<Verdict> {
        match rule.role {
            Role::Case(_) => return None,
            Role::Instruction(_) if rule.record.get_list("Meaning").is_none_or(|meaning| meaning.is_empty()) => {
                return Some(Verdict::Definition);
            }
            _ => {}
        }
        let (mut worst, is_definition) = (None, rule.record.is_a("Means"));
        subject.each_claim(rule, |claim| {
            // Once one claim is beyond the solver, the rule will not be proved, and the others need only be tested.
            let verdict =
                claim.map_or_else(Some, |claim| self.claim(claim, !is_definition && worst <= Some(Verdict::Proved)));
            worst = worst.take().max(verdict);
            !matches!(worst, Some(Verdict::Wrong(_)))
        });
        Some(match worst {
            Some(wrong @ Verdict::Wrong(_)) => wrong,
            _ if is_definition => Verdict::Definition,
            _ => worst.unwrap_or_else(|| Verdict::Unchecked("no input that was tried meets its conditions".into())),
        })
    }

    /// `None` if no value that was tried meets the claim's conditions, and the solver does not settle it.
    fn claim(&mut self, claim: Claim, asks_solver: bool) -> Option<Verdict> {
        if claim.graph.as_constant(claim.fails) == Some(0) {
            return Some(Verdict::Proved);
        }
        let refuted = |values: Counterexample| match &claim.doubt {
            Some(doubt) => Verdict::Unchecked(doubt.clone()),
            None => Verdict::Wrong(claim.explain(&values)),
        };
        let tried = match sample::try_values(&claim, FIRST_TRIALS, self.seed) {
            Ok(tried) => tried,
            Err(values) => return Some(refuted(values)),
        };
        let reason = match (&mut self.solver, claim.approximation) {
            (_, Some(reason)) => reason.into(),
            (None, _) => "there is no solver".into(),
            (Some(_), _) if !asks_solver => return (tried > 0).then(|| Verdict::Tested(String::new())),
            (Some(solver), _) => match solver.decide(&claim) {
                Answer::Holds => return Some(Verdict::Proved),
                Answer::Fails(values) => return Some(refuted(values)),
                Answer::Unknown(reason) => reason,
            },
        };
        sample::try_values(&claim, FULL_TRIALS, !self.seed)
            .map_or_else(|values| Some(refuted(values)), |tried| (tried > 0).then_some(Verdict::Tested(reason)))
    }
}
