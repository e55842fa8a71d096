//! Reads the instructions: the standard ones first, under their fixed opcodes, then the rest in definition order.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tdl_runtime::{Opcode, Predicate, Properties, Register};

use super::operand_kinds::Kinds;
use super::operations::EffectFinder;
use super::{Effects, Features, Registers, Signature, Types, is_imported};
use crate::diagnostic::Diagnostic;
use crate::lint::{Lint, Report};
use crate::records::{Dag, Key, Record, RecordId, Records, Value};

const MEMORY: Properties = Properties(Properties::MAY_LOAD.0 | Properties::MAY_STORE.0);

/// An instruction.
pub struct Instruction<'r> {
    /// Its record.
    pub record: Record<'r>,
    /// Its number.
    pub opcode: Opcode,
    /// Its flags, with those that it leaves unset inferred from its patterns.
    pub properties: Properties,
    /// Its `Size` in bytes; zero if it has none.
    pub size: u32,
    /// Its operands.
    pub signature: Arc<Signature<'r>>,
    /// The registers that it reads without naming them.
    pub uses: Vec<Register>,
    /// The registers that it writes without naming them.
    pub defs: Vec<Register>,
    /// What a processor must satisfy to have it.
    pub predicates: Vec<Predicate>,
    /// Whether the prelude defines it for every target, as it does `COPY`.
    pub is_standard: bool,
}

/// The instructions of a description.
#[derive(Default)]
pub struct Instructions<'r> {
    /// By [`Opcode::index`].
    pub all: Vec<Instruction<'r>>,
    by_record: FxHashMap<RecordId, Opcode>,
}

/// The parts of the model that instructions refer to.
pub(super) struct Context<'a, 'r> {
    pub types: &'a Types<'r>,
    pub registers: &'a Registers<'r>,
    pub features: &'a Features<'r>,
    pub kinds: RefCell<Kinds<'r>>,
}

impl<'r> Instructions<'r> {
    pub(super) fn read(
        records: &'r Records,
        target: Record<'r>,
        context: &Context<'_, 'r>,
        report: &mut Report,
    ) -> Self {
        let mut instructions = Self::default();
        let Some(standard) = report.accept(standard_instructions(records, target)) else { return instructions };
        let mut reader = Reader::new(records, context);
        instructions.all.reserve(records.derived_from("Instruction").len());
        instructions.by_record.reserve(instructions.all.capacity());
        // From LLVM 22, such a record is no instruction of its own, but redefines a standard one for the target.
        let specializations = records.class("TargetSpecializedStandardPseudoInstruction");
        let is_specialization = |record: &Record<'r>| specializations.is_some_and(|class| record.is_a(class));
        let others = records.derived_from("Instruction").filter(|it| !standard.contains(it) && !is_specialization(it));
        for record in standard.iter().copied().chain(others) {
            let opcode = Opcode(instructions.all.len() as u32);
            instructions.by_record.insert(record.id(), opcode);
            instructions.all.push(reader.instruction(record, opcode, report));
        }
        for specialization in specializations.into_iter().flat_map(|class| class.defs()) {
            let base = report.accept(specialization.def("Instruction")).and_then(|base| instructions.get(base));
            let Some(&Instruction { record, opcode, .. }) = base else { continue };
            let specialized = reader.instruction(specialization, opcode, report);
            instructions.by_record.insert(specialization.id(), opcode);
            instructions.all[opcode.index()] = Instruction { record, is_standard: true, ..specialized };
        }
        instructions
    }

    /// The instruction that a record declares.
    pub fn get(&self, record: Record<'_>) -> Option<&Instruction<'r>> {
        self.by_record.get(&record.id()).map(|opcode| &self.all[opcode.index()])
    }

    /// The description's own instructions, without the standard ones.
    pub fn own(&self) -> impl Iterator<Item = &Instruction<'r>> + Clone {
        self.all.iter().filter(|instruction| !instruction.is_standard)
    }
}

fn standard_instructions<'r>(records: &'r Records, target: Record<'r>) -> Result<Vec<Record<'r>>, Diagnostic> {
    let standard =
        Opcode::STANDARD_NAMES.iter().map(|name| records.def(name).filter(|record| record.is_a("Instruction")));
    standard.collect::<Option<_>>().ok_or_else(|| {
        target.error("this `Target` does not come from a prelude").help("start with `include \"tdl/target.tdl\"`")
    })
}

/// What tells signatures apart: the two operand lists and the constraints.
type SignatureKey<'r> = (Dag<'r>, Dag<'r>, &'r str);

struct Reader<'a, 'r> {
    context: &'a Context<'a, 'r>,
    flags: Vec<(Properties, Key)>,
    signatures: FxHashMap<SignatureKey<'r>, Arc<Signature<'r>>>,
    effects: EffectFinder,
    /// The effects of the `Pat`s whose whole result is one instruction, by that instruction.
    selected_effects: FxHashMap<RecordId, Effects>,
}

impl<'a, 'r> Reader<'a, 'r> {
    fn new(records: &'r Records, context: &'a Context<'a, 'r>) -> Self {
        let flags = Properties::FIELDS.iter().map(|&(flag, field)| (flag, records.key(field))).collect();
        let (signatures, effects, selected_effects) = Default::default();
        let mut reader = Self { context, flags, signatures, effects, selected_effects };
        for pattern in records.derived_from("Pattern") {
            if let (Some(instruction), Some(source)) = (sole_instruction(pattern), pattern.get("PatternToMatch")) {
                let effects = reader.selected_effects.entry(instruction.id()).or_default();
                *effects = effects.union(reader.effects.in_pattern(source));
            }
        }
        reader
    }

    fn instruction(&mut self, record: Record<'r>, opcode: Opcode, report: &mut Report) -> Instruction<'r> {
        let is_standard = record.get_string("Namespace") == Some("TargetOpcode");
        Instruction {
            record,
            opcode,
            properties: self.properties(record, is_standard, report),
            size: record.get("Size").and_then(|size| u32::try_from(size.as_int()?).ok()).unwrap_or(0),
            signature: report.accept(self.signature(record)).unwrap_or_default(),
            uses: self.context.registers.listed(record, "Uses"),
            defs: self.context.registers.listed(record, "Defs"),
            predicates: self.context.features.predicates_of(record),
            is_standard,
        }
    }

    fn signature(&mut self, record: Record<'r>) -> Result<Arc<Signature<'r>>, Diagnostic> {
        let constraints = record.get_string("Constraints").unwrap_or_default();
        let key = (record.dag("OutOperandList")?, record.dag("InOperandList")?, constraints);
        if let Some(known) = self.signatures.get(&key) {
            return Ok(known.clone());
        }
        // A faulty signature counts as empty from here on, so that a mistake in a class is reported once.
        let signature = Signature::read(record, self.context).map(Arc::new);
        self.signatures.insert(key, signature.as_ref().cloned().unwrap_or_default());
        signature
    }

    fn properties(&mut self, record: Record<'r>, is_standard: bool, report: &mut Report) -> Properties {
        let own_pattern =
            record.get("Pattern").filter(|pattern| pattern.as_list().is_some_and(|list| !list.is_empty()));
        let known = own_pattern.map(|pattern| self.effects.in_pattern(pattern));
        // With no pattern to go by, the safe guess is that the instruction does something unseen.
        let unknown = Effects { has_side_effects: !is_standard, ..Effects::default() };
        let effects = known.or_else(|| self.selected_effects.get(&record.id()).copied()).unwrap_or(unknown);
        let inferred = |flag| match flag {
            Properties::MAY_LOAD => effects.may_load,
            Properties::MAY_STORE => effects.may_store,
            Properties::SIDE_EFFECTS => effects.has_side_effects,
            _ => false,
        };
        let mut properties = if effects.is_convergent { Properties::CONVERGENT } else { Properties::default() };
        for &(flag, key) in &self.flags {
            let stated = record.get_bit(key);
            if stated == Some(false) && known.is_some() && flag.intersects(MEMORY) && inferred(flag) {
                report_contradiction(record, key, report);
            }
            if stated.unwrap_or_else(|| inferred(flag)) {
                properties = properties | flag;
            }
        }
        properties
    }
}

/// A compiler that believed the flag would move the instruction past others, or drop it.
fn report_contradiction(instruction: Record<'_>, flag: Key, report: &mut Report) {
    let Some(flag) = instruction.field(flag).filter(|_| !is_imported(instruction.records())) else { return };
    let error = instruction.error(format!("`{}` is false, but the pattern of `{instruction}` does that", flag.name()));
    let error = error.label(flag.span(), "it is set here").help("leave it unset, and it follows from the pattern");
    report.lint(Lint::CONTRADICTED_FLAG, instruction, error);
}

/// The instruction that a `Pat` selects, if its result holds no other.
fn sole_instruction(pattern: Record<'_>) -> Option<Record<'_>> {
    fn has_instruction(value: Value<'_>) -> bool {
        value.as_dag().is_some_and(|dag| {
            dag.operator().as_def().is_some_and(|operator| operator.is_a("Instruction"))
                || dag.arguments().any(|(argument, _)| has_instruction(argument))
        })
    }
    let results = pattern.get("ResultInstrs")?.as_list().filter(|results| results.len() == 1)?;
    let result = results.iter().next()?.as_dag()?;
    result.operator().as_def().filter(|_| !result.arguments().any(|(argument, _)| has_instruction(argument)))
}
