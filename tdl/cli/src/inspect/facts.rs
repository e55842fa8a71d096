//! Gathers all that a description says of an instruction.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::Serialize;
use tdl::Description;
use tdl::model::{Instruction, NamedOperand};
use tdl::records::{Record, Records};
use tdl::selection::{Kind, Rule};
use tdl::source::Sources;
use tdl_runtime::{Opcode, Predicate, Properties, Register, Subtarget};

use super::layout::{Layout, layouts};
use super::{Place, entries, plain_text, record_name};

/// An instruction, as `show` and the manual present it.
#[derive(Serialize)]
pub struct Facts<'r> {
    pub name: &'r str,
    pub doc: Option<String>,
    pub location: Place,
    pub syntax: &'r str,
    pub aliases: Vec<&'r str>,
    pub operands: Vec<OperandFacts>,
    pub flags: Vec<&'static str>,
    pub uses: Vec<&'r str>,
    pub defs: Vec<&'r str>,
    pub predicates: Vec<String>,
    pub processors: Vec<&'r str>,
    pub encodings: Vec<EncodingFacts<'r>>,
    pub meaning: Vec<String>,
    pub patterns: Vec<PatternFacts>,
}

#[derive(Serialize)]
pub struct OperandFacts {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub is_output: bool,
    /// Its leaves, its tie, and whether it is an early clobber.
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct EncodingFacts<'r> {
    #[serde(flatten)]
    pub layout: Layout<'r>,
    pub processors: Vec<&'r str>,
}

#[derive(Serialize)]
pub struct PatternFacts {
    /// Its position among the description's rules.
    #[serde(skip)]
    pub number: usize,
    pub rule: String,
    pub location: Place,
    pub complexity: i64,
    pub predicates: Vec<String>,
    /// What `tdl verify` says of it, where that was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<String>,
}

/// Answers questions about the instructions of one description.
pub struct Inspector<'a> {
    pub description: &'a Description<'a>,
    pub sources: &'a Sources,
    pub processors: Vec<(&'a str, Subtarget)>,
    aliases: FxHashMap<Record<'a>, Vec<&'a str>>,
    rules: FxHashMap<Opcode, Vec<usize>>,
}

impl<'a> Inspector<'a> {
    pub fn new(description: &'a Description<'a>) -> Self {
        let (model, target) = (&description.model, description.target());
        let sources = model.records.sources();
        let processors = model.features.processors.iter();
        let processors = processors
            .map(|processor| (processor.name, target.subtarget_with(processor.features.iter().copied())))
            .collect();
        let mut inspector =
            Self { description, sources, processors, aliases: FxHashMap::default(), rules: FxHashMap::default() };
        aliases(model.records)
            .for_each(|(instruction, text)| inspector.aliases.entry(instruction).or_default().push(text));
        for (number, rule) in inspector.all_rules().iter().enumerate() {
            selected_opcodes(rule)
                .into_iter()
                .for_each(|opcode| inspector.rules.entry(opcode).or_default().push(number));
        }
        inspector
    }

    pub fn all_rules(&self) -> &'a [Rule<'a>] {
        self.description.selection.as_ref().map_or(&[], |selection| &selection.rules)
    }

    pub fn facts(&self, instruction: &'a Instruction<'a>) -> Facts<'a> {
        let &Instruction { record, properties, .. } = instruction;
        let names = |registers: &[Register]| {
            registers.iter().map(|it| &*self.description.model.registers.all[it.index()].name).collect()
        };
        let encodings = self.encodings(instruction);
        let field = if entries(record, "Meaning").next().is_some() { "Meaning" } else { "Pattern" };
        Facts {
            name: record.name(),
            doc: record.doc(),
            location: Place::of(record.span(), self.sources),
            syntax: record.get_string("AsmString").unwrap_or_default(),
            aliases: self.aliases.get(&record).cloned().unwrap_or_default(),
            operands: instruction
                .signature
                .operands
                .iter()
                .map(|operand| operand_facts(instruction, operand))
                .collect(),
            flags: Properties::FIELDS
                .iter()
                .filter(|(flag, _)| properties.intersects(*flag))
                .map(|(_, name)| *name)
                .collect(),
            uses: names(&instruction.uses),
            defs: names(&instruction.defs),
            predicates: self.predicate_names(&instruction.predicates),
            processors: self.processors_with(instruction, &encodings),
            encodings,
            meaning: entries(record, field).map(plain_text).collect(),
            patterns: self
                .rules
                .get(&instruction.opcode)
                .into_iter()
                .flatten()
                .map(|&number| self.pattern(number))
                .collect(),
        }
    }

    pub fn pattern(&self, number: usize) -> PatternFacts {
        let (rule, model) = (&self.all_rules()[number], &self.description.model);
        PatternFacts {
            number,
            rule: self.description.selection.as_ref().map(|selection| selection.text(model, rule)).unwrap_or_default(),
            location: Place::of(rule.span(), self.sources),
            complexity: rule.complexity,
            predicates: self.predicate_names(&rule.predicates),
            proof: None,
        }
    }

    pub fn predicate_names(&self, predicates: &[Predicate]) -> Vec<String> {
        let all = &self.description.model.features.predicates;
        predicates.iter().map(|predicate| record_name(all[predicate.0 as usize].record)).collect()
    }

    pub fn encodings(&self, instruction: &Instruction<'a>) -> Vec<EncodingFacts<'a>> {
        let with_processors = |layout: Layout<'a>| {
            let own = layout.predicates.iter().filter_map(|record| self.description.model.features.predicate(*record));
            let predicates: Vec<_> = own.chain(instruction.predicates.iter().copied()).collect();
            EncodingFacts { processors: self.satisfying(&predicates), layout }
        };
        layouts(instruction.record).into_iter().map(with_processors).collect()
    }

    /// The processors that have the instruction, and an encoding for it if it has any.
    fn processors_with(&self, instruction: &Instruction<'a>, encodings: &[EncodingFacts<'a>]) -> Vec<&'a str> {
        let mut names = self.satisfying(&instruction.predicates);
        names
            .retain(|name| encodings.is_empty() || encodings.iter().any(|encoding| encoding.processors.contains(name)));
        names
    }

    fn satisfying(&self, predicates: &[Predicate]) -> Vec<&'a str> {
        let satisfying =
            self.processors.iter().filter(|(_, subtarget)| subtarget.satisfies_all(predicates.iter().copied()));
        satisfying.map(|(name, _)| *name).collect()
    }
}

/// The instruction and the text of each alias.
pub fn aliases(records: &Records) -> impl Iterator<Item = (Record<'_>, &str)> {
    let aliases = records.derived_from("InstAlias");
    aliases.filter_map(|alias| alias.get_dag("ResultInst")?.operator().as_def().zip(alias.get_string("AsmString")))
}

/// The instructions in a rule's result, each once.
pub fn selected_opcodes(rule: &Rule<'_>) -> BTreeSet<Opcode> {
    let (mut seen, mut pending, mut opcodes) = (BTreeSet::new(), rule.results.clone(), BTreeSet::new());
    while let Some(node) = pending.pop() {
        if let Kind::Instruction(opcode) = rule.kind(node) {
            opcodes.insert(opcode);
        }
        pending.extend(rule.operands(node).iter().filter(|&&operand| seen.insert(operand)));
    }
    opcodes
}

fn operand_facts(instruction: &Instruction<'_>, operand: &NamedOperand<'_>) -> OperandFacts {
    let slots = &instruction.signature.slots;
    let own = &slots[operand.slots.clone()];
    let mut notes = Vec::new();
    notes.extend(operand.record.get("MIOperandInfo").filter(|_| !operand.parts.is_empty()).map(plain_text));
    notes.extend(own.iter().find_map(|slot| slot.tied).map(|tied| format!("tied to ${}", slots[tied].name)));
    notes.extend(own.iter().any(|slot| slot.is_early_clobber).then(|| "early clobber".to_owned()));
    OperandFacts {
        name: operand.name.to_owned(),
        type_name: record_name(operand.record),
        is_output: operand.is_output,
        notes,
    }
}

/// The first word of an instruction's text, with this alternative of each `{a|b}`, or its last. The first is the one that is printed.
pub fn mnemonic(syntax: &str, alternative: usize) -> String {
    let mut printed = String::new();
    for (index, piece) in syntax.split('{').enumerate() {
        match piece.split_once('}').filter(|_| index > 0) {
            Some((name, rest)) if printed.ends_with('$') => printed.extend(["{", name, "}", rest]),
            Some((choices, rest)) => {
                printed.extend([choices.split('|').take(alternative + 1).last().unwrap_or_default(), rest])
            }
            None => printed.push_str(piece),
        }
    }
    printed.split_whitespace().next().unwrap_or_default().trim_end_matches(';').to_owned()
}
