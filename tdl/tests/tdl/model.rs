//! What is said of faulty registers, features and instructions.

use std::path::Path;

use tdl::lint::Report;
use tdl::records::evaluate;
use tdl::source::Options;
use tdl::{Description, Parts};

use crate::Text;

/// Every diagnostic of a description.
pub(crate) fn messages(text: &str) -> Vec<String> {
    let (evaluation, mut report) =
        (evaluate(Path::new("test.tdl"), &Options::default(), &Text(text)), Report::default());
    if !evaluation.has_errors() {
        Description::build(&evaluation.records, Parts::ALL, &mut report);
    }
    let diagnostics = evaluation.diagnostics.iter().cloned().chain(report.into_diagnostics());
    diagnostics.map(|diagnostic| diagnostic.render(&evaluation.sources, false)).collect()
}

const MACHINE: &str = r#"include "tdl/target.tdl"
def Test : Target;
def R0 : Register<"r0">;
def R : RegisterClass<"", [i32], 32, (add R0)>;
class Store : Instruction<(outs), (ins R:$a, R:$b), "st $a, $b", [(store i32:$a, i32:$b)]>;
"#;

#[test]
fn mistakes_are_named() {
    let cases = [
        ("def S : Store { let mayStore = false; }", "error[contradicted-flag]: `mayStore` is false"),
        ("def S : Store { bit isbranch = true; }", "warning[misspelt-field]: `isbranch` is a new field"),
        (r#"def S : Store { let Constraints = "$a == $b"; }"#, "`$a == $b` is not a constraint"),
        (r#"def A : SubtargetFeature<"a">; def B : SubtargetFeature<"A">;"#, "another feature has it"),
        (r#"def A : SubtargetFeature<"+a">;"#, "warning[unreachable-feature]"),
        (r#"def : Processor<"a">; def : Processor<"a">;"#, "two processors named `a`"),
        (r#"include "llvm/Target/Target.td""#, "add LLVM's `include` folder with -I"),
    ];
    for (text, wanted) in cases {
        let found = messages(&format!("{MACHINE}{text}"));
        assert!(matches!(&found[..], [only] if only.contains(wanted)), "wanted `{wanted}` in {found:#?}");
    }
    assert!(messages("def Test : Target;")[0].contains(r#"start with `include "tdl/target.tdl"`"#));
}

#[test]
fn a_set_of_saved_registers_is_expanded_once() {
    let doubling = r#"def S0 : CalleeSavedRegs<(add R0)>;
        foreach n = 1...60 in {
          defvar last = !cast<CalleeSavedRegs>("S" # !sub(n, 1));
          def S#n : CalleeSavedRegs<(add last, last)>;
        }"#;
    assert_eq!(messages(&format!("{MACHINE}{doubling}")), [""; 0]);
}
