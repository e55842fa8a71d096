//! Patterns and rewrite rules, from their text to what the matcher emits.

mod imported;
mod language;
mod mistakes;
mod naive;
mod random;
mod rewrites;

use std::path::PathBuf;

use tdl::selection::{Sample, Selection};
use tdl::{Description, Parts};
use tdl_runtime::selection::{Emitter, Match, Matcher};
use tdl_runtime::{Opcode, Operand, Register, RegisterClass, Symbol, ValueType};

/// What the small descriptions of these tests start with.
pub const MACHINE: &str = include_str!("machine.tdl");

/// A description whose selection part is built, and what was reported on the way.
struct Built {
    description: Description<'static>,
    messages: String,
}

impl Built {
    fn new(text: String, include_dirs: Vec<PathBuf>, warn_only: bool) -> Self {
        let parts = Parts { selection: true, ..Parts::default() };
        let (description, messages) = crate::describe(&text, include_dirs, parts, warn_only);
        Self { description, messages }
    }

    /// The test machine with these rules, and a record `InputN` for each input.
    fn with_rules<'a>(rules: &str, inputs: impl Iterator<Item = &'a str>) -> Self {
        Self::new(format!("include \"machine.tdl\"\n{rules}\n{}", input_records(inputs)), Vec::new(), false)
    }

    fn selection(&self) -> &Selection<'static> {
        self.description.selection.as_ref().unwrap()
    }

    fn input(&self, number: usize) -> Sample {
        let model = &self.description.model;
        Sample::read(model, model.records.def(&format!("Input{number}")).unwrap()).unwrap()
    }

    fn matcher(&self, features: &str) -> Matcher<'_, usize> {
        let target = self.description.target();
        Matcher::new(&target, &target.subtarget("", features).unwrap())
    }

    /// The instructions of a match. `%r0` is the root's result, `%a` the first input, and `%t0` a temporary.
    fn emitted(&self, found: &Match<'_, usize>, input: &Sample) -> String {
        let mut recorder = Recorder::default();
        found.emit(&mut recorder);
        let target = self.description.target();
        let name = |node: usize| match input.nodes[node].operation {
            None => {
                char::from(b'a' + input.nodes[..node].iter().filter(|other| other.operation.is_none()).count() as u8)
                    .into()
            }
            Some(operation) => self.description.model.operations.name(operation).to_owned(),
        };
        let operand = |operand: &Operand| match *operand {
            Operand::Register(register) if register.is_virtual() => match recorder.registers[register.index()] {
                Origin::Input(node) => format!("%{}", name(node)),
                Origin::Result(index) => format!("%r{index}"),
                Origin::Temporary(index) => format!("%t{index}"),
            },
            Operand::Register(register) => target.register(register).unwrap().name().into(),
            Operand::Immediate(value) => value.to_string(),
            Operand::Symbol(Symbol(node), _) => format!("@{}", name(node as usize)),
            _ => "?".into(),
        };
        let lines = recorder.instructions.iter().map(|(opcode, operands)| {
            format!("{} {}", target.info(*opcode).name(), operands.iter().map(operand).collect::<Vec<_>>().join(", "))
        });
        lines.collect::<Vec<_>>().join("; ")
    }
}

fn input_records<'a>(inputs: impl Iterator<Item = &'a str>) -> String {
    inputs
        .enumerate()
        .map(|(number, input)| format!("def Input{number} {{ dag PatternToMatch = {input}; }}\n"))
        .collect()
}

/// What a virtual register of a [`Recorder`] stands for.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Input(usize),
    Result(usize),
    Temporary(usize),
}

#[derive(Default)]
struct Recorder {
    registers: Vec<Origin>,
    instructions: Vec<(Opcode, Vec<Operand>)>,
}

impl Recorder {
    fn register(&mut self, origin: Origin) -> Register {
        self.registers.push(origin);
        Register::new_virtual(self.registers.len() as u32 - 1)
    }
}

impl Emitter<usize> for Recorder {
    fn input(&mut self, value: usize, _: Option<RegisterClass>) -> Register {
        self.register(Origin::Input(value))
    }

    fn result(&mut self, _: usize, index: usize, _: Option<RegisterClass>) -> Register {
        self.register(Origin::Result(index))
    }

    fn temporary(&mut self, _: ValueType, _: Option<RegisterClass>) -> Register {
        self.register(Origin::Temporary(
            self.registers.iter().filter(|origin| matches!(origin, Origin::Temporary(_))).count(),
        ))
    }

    fn symbol(&mut self, node: usize) -> Operand {
        Symbol(node as u32).into()
    }

    fn instruction(&mut self, opcode: Opcode, operands: &[Operand]) {
        self.instructions.push((opcode, operands.to_vec()));
    }
}

/// Checks that `rules` are sound, and that each input selects the given instructions with these features.
#[track_caller]
fn check_with(features: &str, rules: &str, cases: &[(&str, &str)]) {
    let built = Built::with_rules(rules, cases.iter().map(|case| case.0));
    assert_eq!(built.messages, "");
    let mut matcher = built.matcher(features);
    for (number, (text, wanted)) in cases.iter().enumerate() {
        let input = built.input(number);
        let got =
            matcher.select(&input, 0).map_or_else(|error| error.to_string(), |found| built.emitted(&found, &input));
        assert_eq!(got, *wanted, "for {text}");
    }
}

#[track_caller]
fn check(rules: &str, cases: &[(&str, &str)]) {
    check_with("", rules, cases);
}
