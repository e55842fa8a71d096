//! Meanings, the simulator and the prover, through descriptions written as text.

mod meanings;
mod riscv;
mod rules;

use tdl::lint::Report;
use tdl::source::{FileSystem, Options};
use tdl::{Description, Parts};

/// Builds a description that may include those in `defs`. Gives its errors, rendered, if it has any.
fn describe(text: &str) -> Result<&'static Description<'static>, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("planted.tdl");
    std::fs::write(&path, text).unwrap();
    let options = Options { include_dirs: vec![tdl_testing::root().join("defs")], ..Options::default() };
    let (evaluation, mut report) =
        (Box::leak(Box::new(tdl::records::evaluate(&path, &options, &FileSystem))), Report::new(true));
    let parts = Parts { rust: false, ..Parts::ALL };
    let description =
        (!evaluation.has_errors()).then(|| Description::build(&evaluation.records, parts, &mut report)).flatten();
    let diagnostics = evaluation.diagnostics.iter().cloned().chain(report.into_diagnostics());
    let errors: Vec<String> =
        diagnostics.filter(|found| found.is_error()).map(|error| error.render(&evaluation.sources, false)).collect();
    description
        .filter(|_| errors.is_empty())
        .map(|description| &*Box::leak(Box::new(description)))
        .ok_or(errors.join("\n"))
}

#[track_caller]
fn description(text: &str) -> &'static Description<'static> {
    describe(text).unwrap_or_else(|errors| panic!("{errors}"))
}

/// A machine of 32-bit registers, to which a test adds instructions and rules.
const SMALL: &str = r#"
include "tdl/target.tdl"
def Small : Target;
def : Processor<"small">;
foreach number = 0...3 in def R#number : Register<"r" # number> { let HWEncoding = number; }
def GPR : RegisterClass<"Small", [i32, f32, i16, f16], 32, (sequence "R%u", 0, 3)>;
def FLAG : Register<"flag">;
def Flags : RegisterClass<"Small", [i1], 1, (add FLAG)> { let isAllocatable = false; }
class Op<list<dag> meaning, DAGOperand second = GPR>
    : Instruction<(outs GPR:$d), (ins GPR:$a, second:$b), NAME # " $d, $a, $b">, Does<meaning> { let hasSideEffects = false; }
"#;
