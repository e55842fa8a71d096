//! Small descriptions on LLVM's prelude, in the spellings of releases 12 to 23.

mod encodings;
mod modes;
mod patterns;

use std::path::{Path, PathBuf};
use std::process::Command;

use tdl::lint::Report;
use tdl::records;
use tdl::source::Options;
use tdl::{Description, Parts};
use tdl_runtime::machine_code::{Assembled, Coder};
use tdl_runtime::{Operand, Subtarget};

/// A description, and the include directories for it.
struct Source(String, Vec<PathBuf>);

impl Source {
    /// On the stand-in for the prelude of LLVM 12.
    fn for_llvm_12(text: &str) -> Self {
        Self(format!("{}{text}", include_str!("prelude.td")), Vec::new())
    }

    fn for_llvm_23(text: &str) -> Self {
        Self(format!("#define LLVM_23\n{}{text}", include_str!("prelude.td")), Vec::new())
    }

    /// On the installed headers of LLVM 22. `None` means that the test should return.
    fn for_llvm_22(text: &str) -> Option<Self> {
        let output = tdl_testing::run(Command::new(tdl_testing::tool("llvm-config-22")?).arg("--includedir"), "");
        let include_directory = String::from_utf8(output.stdout).unwrap().trim().into();
        Some(Self(format!("{}{text}", include_str!("machine.td")), vec![include_directory]))
    }

    /// Builds every part, and asserts that nothing is reported.
    #[track_caller]
    fn build(self) -> Built {
        let (description, messages) = crate::describe(&self.0, self.1, Parts::ALL, false);
        assert_eq!(messages, "");
        Built(description)
    }

    /// The message of each diagnostic.
    fn list_diagnostics(self) -> Vec<String> {
        let options = Options { include_dirs: self.1, defines: Vec::new() };
        let evaluation = records::evaluate(Path::new("test.tdl"), &options, &crate::Text(&self.0));
        let mut report = Report::new(false);
        Description::build(&evaluation.records, Parts::ALL, &mut report);
        evaluation.diagnostics.iter().chain(&report.into_diagnostics()).map(|it| it.message.clone()).collect()
    }
}

struct Built(Description<'static>);

impl Built {
    fn get_subtarget(&self, features: &str) -> Subtarget {
        self.0.target().subtarget("", features).unwrap()
    }

    /// The 16-bit word of a statement; `None` if it is rejected.
    fn assemble(&self, features: &str, text: &str) -> Option<u16> {
        let mut assembled = Assembled::default();
        let target = self.0.target();
        Coder::new(&target).assemble(&self.get_subtarget(features), text.as_bytes(), &mut (), &mut assembled).ok()?;
        Some(u16::from_le_bytes(assembled.bytes().try_into().unwrap()))
    }

    /// The instruction that a word decodes as, with the record names of its registers; or the error.
    fn decode(&self, features: &str, word: u16) -> String {
        let target = self.0.target();
        let format_operand = |operand: &Operand| match *operand {
            Operand::Register(register) => format!(" {}", target.register(register).unwrap().name()),
            Operand::Immediate(value) => format!(" {value}"),
            _ => " ?".into(),
        };
        match Coder::new(&target).decode(&self.get_subtarget(features), &word.to_le_bytes()) {
            Ok(inst) => {
                target.info(inst.opcode).name().to_owned()
                    + &inst.operands.iter().map(format_operand).collect::<String>()
            }
            Err(error) => format!("{error:?}"),
        }
    }

    /// Each rule with its inferred types.
    fn list_rules(&self) -> Vec<String> {
        let selection = self.0.selection.as_ref().unwrap();
        selection.rules.iter().map(|rule| selection.text(&self.0.model, rule)).collect()
    }
}
