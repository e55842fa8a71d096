//! The row for the matcher: the time to select and emit the same nodes, among ever more patterns.
//!
//! Each description has the same 80 patterns for ordinary arithmetic.
//! The other patterns are spread evenly over intrinsics, other types, and other constants under `mul`.

use std::hint::black_box;
use std::io;
use std::path::Path;

use tdl::lint::Report;
use tdl::selection::Sample;
use tdl::source::{Loader, Options};
use tdl::{Description, Parts, records};
use tdl_runtime::selection::{Emitter, Matcher};
use tdl_runtime::{Opcode, Operand, Register, RegisterClass, ValueType};

use crate::Bench;
use crate::table::Timing;

const DESCRIPTION: &str = include_str!("selection.tdl");
const NODES: usize = 100_000;

pub fn run(bench: &Bench) {
    bench.table.row(&format!("select {NODES} nodes, library"), (100, 1000, "patterns"), measure);
}

/// Loads the description with so many patterns.
struct Sized(usize);

impl Loader for Sized {
    fn load(&self, _: &Path) -> io::Result<Vec<u8>> {
        Ok(format!("defvar patterns = {};\n{DESCRIPTION}", self.0).into())
    }
}

struct Sink;

impl Emitter<usize> for Sink {
    fn input(&mut self, value: usize, _: Option<RegisterClass>) -> Register {
        Register::new_virtual(value as u32)
    }

    fn result(&mut self, root: usize, _: usize, class: Option<RegisterClass>) -> Register {
        self.input(root, class)
    }

    fn temporary(&mut self, _: ValueType, class: Option<RegisterClass>) -> Register {
        self.input(0, class)
    }

    fn symbol(&mut self, _: usize) -> Operand {
        Operand::Absent
    }

    fn instruction(&mut self, opcode: Opcode, operands: &[Operand]) {
        black_box((opcode, operands));
    }
}

fn measure(patterns: usize) -> Timing {
    let evaluation = records::evaluate(Path::new("selection.tdl"), &Options::default(), &Sized(patterns));
    let (records, mut report) = (&evaluation.records, Report::new(false));
    let description = Description::build(records, Parts { selection: true, ..Parts::default() }, &mut report);
    if let Some(diagnostic) = evaluation.diagnostics.iter().chain(&report.into_diagnostics()).next() {
        panic!("{}", diagnostic.render(&evaluation.sources, false));
    }
    let description = description.unwrap();
    let inputs: Vec<_> =
        records.derived_from("Input").map(|input| Sample::read(&description.model, input).unwrap()).collect();
    let target = description.target();
    let mut matcher = Matcher::new(&target, &target.subtarget_with([]));
    Timing::of(|| {
        for input in inputs.iter().cycle().take(NODES) {
            matcher.select(black_box(input), 0).unwrap().emit(&mut Sink);
        }
    })
}
