//! Takes the times, and prints them as rows.

use std::process::{Command, Stdio};
use std::time::Instant;

/// A case is repeated until it has run this often, or for this many seconds.
const RUNS: usize = 5;
const PATIENCE: f64 = 3.0;

/// The rows that were asked for.
pub struct Table {
    words: Vec<String>,
}

/// The times for one size of input, in seconds.
pub struct Timing {
    pub ours: f64,
    pub llvm: Option<f64>,
    /// How many bytes were handled, where a rate means something.
    pub bytes: Option<usize>,
}

impl Timing {
    pub fn of(work: impl FnMut()) -> Self {
        Self { ours: median(work), llvm: None, bytes: None }
    }

    /// For work that cannot be repeated.
    pub fn once(work: impl FnOnce()) -> Self {
        Self { ours: elapsed(work), llvm: None, bytes: None }
    }

    pub fn of_commands(mut ours: Command, llvm: impl IntoIterator<Item = Command>) -> Self {
        let llvm = llvm.into_iter().map(|mut command| median(|| finish(&mut command)));
        Self { llvm: llvm.reduce(|sum, time| sum + time), ..Self::of(|| finish(&mut ours)) }
    }
}

impl Table {
    pub fn start(words: Vec<String>) -> Self {
        println!("| Feature, interface | Sizes | Small | Large | 10x large | Growth |\n|---|---|---|---|---|---|");
        Self { words }
    }

    pub fn wants(&self, name: &str) -> bool {
        self.words.is_empty() || self.words.iter().any(|word| name.contains(word))
    }

    /// Times a row at `small`, `large` and ten times `large` of its `unit`.
    pub fn row(&self, name: &str, (small, large, unit): (usize, usize, &str), time: impl FnMut(usize) -> Timing) {
        if self.wants(name) {
            let timings = [small, large, large * 10].map(time);
            let (cells, growth) = (timings.each_ref().map(cell).join(" | "), timings[2].ours / timings[1].ours);
            println!("| {name} | {small}, {large}, {} {unit} | {cells} | {growth:.1}x |", large * 10);
        }
    }
}

pub fn cell(timing: &Timing) -> String {
    let time = match timing.ours {
        ..1e-3 => format!("{:.0} µs", timing.ours * 1e6),
        ..1e-2 => format!("{:.1} ms", timing.ours * 1e3),
        ..1.0 => format!("{:.0} ms", timing.ours * 1e3),
        _ => format!("{:.1} s", timing.ours),
    };
    let rate = timing.bytes.map(|bytes| format!(" ({:.0} MB/s)", bytes as f64 / timing.ours / 1e6));
    let ratio = timing.llvm.map(|llvm| format!(" ({:.1}x LLVM)", llvm / timing.ours));
    time + &rate.unwrap_or_default() + &ratio.unwrap_or_default()
}

fn elapsed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn median(mut work: impl FnMut()) -> f64 {
    let mut times = Vec::new();
    while times.len() < RUNS && times.iter().sum::<f64>() < PATIENCE {
        times.push(elapsed(&mut work));
    }
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// Runs a command, which must succeed.
pub fn finish(command: &mut Command) {
    let output = command.stdout(Stdio::null()).stderr(Stdio::piped()).output().expect("the program starts");
    assert!(output.status.success(), "{command:?} failed:\n{:.2000}", String::from_utf8_lossy(&output.stderr));
}
