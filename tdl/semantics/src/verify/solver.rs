//! Asks z3 for a counterexample to a claim.
//!
//! Floating-point arithmetic and products are first left as unknown functions, which settles the many
//! rules whose sides do the same arithmetic. Only if that fails are they spelled out. A model counts as
//! a counterexample once it has been evaluated here and fails.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::Options;
use super::claim::{Claim, Counterexample};
use super::process::SolverProcess;
use super::smt::Query;
use crate::concrete::evaluate;
use crate::graph::Id;

/// The longest wait for a solver to identify itself.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(10);
/// After this many missing replies the solver is not started again, which bounds the time that a hanging one costs.
const MAX_TIMEOUT_COUNT: u32 = 2;

pub(super) enum Answer {
    Holds,
    Fails(Counterexample),
    Unknown(String),
}

/// Starts solver processes for all threads, until the solver proves unusable.
pub(super) struct Launcher<'o> {
    options: &'o Options,
    has_started: AtomicBool,
    timeout_count: AtomicU32,
    /// Why no further process is started.
    failure: OnceLock<String>,
}

impl<'o> Launcher<'o> {
    pub fn new(options: &'o Options) -> Self {
        Self { options, has_started: false.into(), timeout_count: 0.into(), failure: OnceLock::new() }
    }

    /// Whether any process has started and identified itself.
    pub fn has_started(&self) -> bool {
        self.has_started.load(Ordering::Relaxed)
    }

    pub fn get_failure(&self) -> Option<&String> {
        self.failure.get()
    }

    fn spawn_process(&self) -> Option<SolverProcess> {
        let program = self.options.solver.as_ref().filter(|_| self.failure.get().is_none())?;
        let process = SolverProcess::spawn(program, STARTUP_TIMEOUT.min(self.options.solver_timeout));
        self.has_started.fetch_or(process.is_ok(), Ordering::Relaxed);
        process.map_err(|error| self.failure.set(error.to_string())).ok()
    }

    fn record_error(&self, error: &io::Error) {
        if error.kind() == io::ErrorKind::TimedOut
            && self.timeout_count.fetch_add(1, Ordering::Relaxed) + 1 >= MAX_TIMEOUT_COUNT
        {
            self.failure.set(error.to_string()).ok();
        }
    }
}

pub(super) struct Solver<'l> {
    launcher: &'l Launcher<'l>,
    /// `None` after an error, until the next query.
    process: Option<SolverProcess>,
    /// Whether the process still holds the assertions of the previous query.
    has_open_scope: bool,
    /// The queries that were found to have no model, or were given up.
    settled: FxHashMap<Vec<String>, bool>,
}

impl<'l> Solver<'l> {
    /// `None` if no process has ever started.
    pub fn start(launcher: &'l Launcher<'l>) -> Option<Self> {
        let process = launcher.spawn_process();
        launcher.has_started().then(|| Self { launcher, process, has_open_scope: false, settled: FxHashMap::default() })
    }

    pub fn decide(&mut self, claim: &Claim) -> Answer {
        let [rough, exact] = [false, true].map(|is_exact| Query::new(&claim.graph, claim.fails, is_exact));
        let queries = if rough.commands == exact.commands { vec![exact] } else { vec![rough, exact] };
        let mut answer = Answer::Unknown(String::new());
        for query in queries {
            match self.ask(claim, &query) {
                Ok(unknown @ Answer::Unknown(_)) => answer = unknown,
                Ok(decided) => return decided,
                Err(error) => {
                    (self.process, self.has_open_scope) = (None, false);
                    self.launcher.record_error(&error);
                    answer = Answer::Unknown(format!("the solver failed: {error}"));
                    if error.kind() == io::ErrorKind::TimedOut {
                        break;
                    }
                }
            }
        }
        answer
    }

    /// Sends `commands`, and returns the reply to the last.
    fn send(&mut self, commands: &str) -> io::Result<String> {
        self.process = self.process.take().or_else(|| self.launcher.spawn_process());
        let failure = || io::Error::other(self.launcher.get_failure().cloned().unwrap_or_default());
        self.process.as_mut().ok_or_else(failure)?.exchange(commands, self.launcher.options.solver_timeout)
    }

    fn ask(&mut self, claim: &Claim, query: &Query) -> io::Result<Answer> {
        let gave_up = || Answer::Unknown("the solver gave up".into());
        if let Some(&holds) = self.settled.get(&query.commands) {
            return Ok(if holds { Answer::Holds } else { gave_up() });
        }
        let Options { effort, solver_timeout, .. } = *self.launcher.options;
        let step_limit = effort.saturating_mul(if query.hardness > 1 { 100 } else { 1000 });
        // The solver gets the chance to give up by itself before it is killed.
        let milliseconds = u32::try_from(solver_timeout.as_millis() * 9 / 10).unwrap_or(u32::MAX);
        let steps = "simplify fpa2bv simplify ackermannize_bv propagate-values simplify max-bv-sharing bit-blast (or-else sat smt)";
        let (end_previous, commands) =
            (if self.has_open_scope { "(set-option :rlimit 0)\n(pop)\n" } else { "" }, query.commands.join("\n"));
        self.has_open_scope = true;
        let check =
            format!("(set-option :rlimit {step_limit})\n(check-sat-using (try-for (then {steps}) {milliseconds}))");
        let reply = self.send(&format!("{end_previous}(push)\n{commands}\n{check}"))?;
        let answer = match reply.as_str() {
            "unsat" => Answer::Holds,
            "sat" => self.counterexample(claim, query)?,
            _ => gave_up(),
        };
        if reply != "sat" {
            self.settled.insert(query.commands.clone(), reply == "unsat");
        }
        Ok(answer)
    }

    fn counterexample(&mut self, claim: &Claim, query: &Query) -> io::Result<Answer> {
        let mut values = vec![0; claim.graph.len()];
        for (id, name) in &query.free {
            let reply = self.send(&format!("(set-option :rlimit 0)\n(eval {name} :completion true)"))?;
            let value = reply
                .split_at_checked(2)
                .and_then(|(base, digits)| u128::from_str_radix(digits, if base == "#x" { 16 } else { 2 }).ok());
            values[id.index()] = value.unwrap_or(0);
        }
        let computed: Vec<Id> =
            claim.order.iter().copied().filter(|id| query.free.iter().all(|(free, _)| free != id)).collect();
        evaluate(&claim.graph, &computed, &mut values, 0);
        Ok(match values[claim.fails.index()] {
            0 => Answer::Unknown("the solver has no theory of one of its operations".into()),
            _ => Answer::Fails(values),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::concrete::{apply, mix};
    use crate::float::FloatOperation;
    use crate::graph::{Graph, Input, Op};
    use crate::verify::smt::literal;

    /// Each integer and floating-point node that the solver knows, on arguments that are pinned to values.
    #[test]
    fn the_solver_computes_what_the_evaluator_does() {
        let Some(z3) = tdl_testing::tool("z3") else { return };
        let options = Options { solver: Some(z3), ..Options::default() };
        let launcher = Launcher::new(&options);
        let mut solver = Solver::start(&launcher).unwrap();
        for (op, widths) in crate::tests::nodes()
            .into_iter()
            .filter(|(_, widths)| widths[1..].iter().all(|&width| width == 32 || width == 1))
        {
            let mut graph = Graph::default();
            let inputs: Vec<Id> =
                widths[1..].iter().zip(0..).map(|(&width, index)| graph.input(Input::Variable(index), width)).collect();
            let node = graph.add(op, widths[0], &inputs);
            let query = Query::new(&graph, node, true);
            if !query.functions.is_empty() || matches!(op, Op::Float(FloatOperation::ToInteger { .. }, ..)) {
                continue;
            }
            for trial in 0..12 {
                let value =
                    |input: &Id| crate::tests::edge_value(mix(trial * 8 + input.index() as u64), graph.width(*input));
                let values: Vec<u128> = graph[node].arguments.iter().map(value).collect();
                let Some(wanted) = apply(&graph[node], &values) else { continue };
                let literals: Vec<String> =
                    graph[node].arguments.iter().map(|input| literal(value(input), graph.width(*input))).collect();
                let term = query
                    .spelled(&graph, &graph[node], &literals.iter().map(String::as_str).collect::<Vec<_>>())
                    .unwrap();
                let reply = solver.send(&format!("(simplify (= {term} {}))", literal(wanted, widths[0]))).unwrap();
                assert_eq!(reply, "true", "{op:?} {values:x?}");
            }
        }
    }
}
