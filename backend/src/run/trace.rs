//! Starts waves, and writes a line for each instruction that they run.

use std::io::{self, Write};
use std::ops::Range;

use tdl_runtime::{Register, Target};
use tdl_semantics::simulator::{Host, WaveState};

use super::text::one_line;

pub(super) struct Tracer<'a, 'w> {
    start: &'a dyn Fn(&mut WaveState<'_>),
    out: Option<&'w mut dyn Write>,
    outcome: io::Result<()>,
    target: Target<'a>,
    /// Each statement's line and text, if there is a trace.
    statements: Vec<(usize, String)>,
}

impl<'a, 'w> Tracer<'a, 'w> {
    pub fn new(
        start: &'a dyn Fn(&mut WaveState<'_>),
        out: Option<&'w mut dyn Write>,
        target: Target<'a>,
        assembly: &str,
        spans: &[Range<usize>],
    ) -> Self {
        let traced = if out.is_some() { spans } else { &[] };
        let line_ends: Vec<usize> =
            memchr::memchr_iter(b'\n', assembly.as_bytes()).take_while(|_| out.is_some()).collect();
        let statement = |span: &Range<usize>| {
            (line_ends.partition_point(|&end| end < span.start) + 1, one_line(&assembly[span.clone()]))
        };
        Self { start, out, outcome: Ok(()), target, statements: traced.iter().map(statement).collect() }
    }

    /// Gives the first error in writing. A reader that has closed its pipe only ends the trace.
    pub fn finish(self) -> io::Result<()> {
        let outcome = self.outcome.and(self.out.map_or(Ok(()), Write::flush));
        outcome.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
    }
}

impl Host for Tracer<'_, '_> {
    fn start(&mut self, wave: &mut WaveState<'_>) {
        (self.start)(wave);
    }

    #[inline]
    fn step(&mut self, wave: &WaveState<'_>, statement: usize, lanes: u64, written: &[Register]) {
        let Some(out) = self.out.as_mut().filter(|_| self.outcome.is_ok()) else { return };
        let ([x, y, z], (line, text)) = (wave.block(), &self.statements[statement]);
        let mut entry = format!("{x},{y},{z} wave {} lanes {lanes:x} line {line}: {text}", wave.index());
        for &register in written {
            let name =
                self.target.register(register).map_or(String::new(), |info| format!("{} ", info.assembly_name()));
            entry += &format!(" | {name}= {}", values(&wave.get(register), lanes));
        }
        self.outcome = writeln!(out, "{entry}");
    }
}

/// One value if the running lanes agree, else each lane's, with `-` for one that is off.
fn values(values: &[u128], lanes: u64) -> String {
    let is_on = |lane: usize| values.len() == 1 || lanes >> lane & 1 != 0;
    let mut running = (0..values.len()).filter(|&lane| is_on(lane)).map(|lane| values[lane]);
    match running.next() {
        Some(first) if running.all(|value| value == first) => format!("{first:x}"),
        _ => values
            .iter()
            .enumerate()
            .map(|(lane, value)| if is_on(lane) { format!("{value:x}") } else { "-".into() })
            .collect::<Vec<_>>()
            .join(" "),
    }
}
