//! What each record means when a pattern mentions it, worked out once per record.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tdl_runtime::{Condition, Opcode, Operation, Register, RegisterClass, SubRegisterIndex, ValueType};

use super::conditions::{self, Conditions};
use super::profile::Profile;
use super::tree::Test;
use super::types::{Allowed, Universe};
use crate::diagnostic::Diagnostic;
use crate::model::{Model, defs_in};
use crate::records::{Dag, Record, Value};

/// The most values that a complex pattern yields.
const MAX_YIELDED: i64 = 64;

/// A record, as patterns see it.
#[derive(Clone)]
pub enum Word<'r> {
    Type(Allowed, ValueType),
    /// A register class or a register operand, with the banks that hold its registers.
    Class(Allowed, Option<RegisterClass>, Option<u32>),
    /// An operand that is not a register.
    Operand(Allowed),
    /// Says nothing about a value.
    Anything,
    Operation(Rc<Profile>),
    Fragment(Rc<Fragment<'r>>),
    Complex {
        allowed: Allowed,
        count: usize,
    },
    Transform,
    Instruction(Opcode),
    Register(Register, Allowed),
    Index(SubRegisterIndex),
    Condition(Condition),
    AnyCondition,
    AnyNamedType,
    Splat(bool),
    /// `null_frag`.
    Nothing,
    FloatBits,
    Computed,
    OutputOf,
    /// LLVM's `zero_reg` and `undef_tied_input`.
    NoRegister,
    Other,
}

/// A `PatFrags`.
pub struct Fragment<'r> {
    pub parameters: Vec<&'r str>,
    pub bodies: Vec<Dag<'r>>,
    pub tests: Vec<Test<'r>>,
    /// Whether LLVM counts it as a predicate, which some that test nothing are.
    pub is_predicate: bool,
    pub transform: Option<Record<'r>>,
}

pub struct Vocabulary<'m, 'r> {
    pub model: &'m Model<'r>,
    pub universe: Universe<'m, 'r>,
    pub conditions: Conditions<'r>,
    pub is_imported: bool,
    /// LLVM's `iPTR`.
    pub pointer: Option<ValueType>,
    /// By record number.
    words: Vec<Option<Word<'r>>>,
    slots: FxHashMap<Record<'r>, Allowed>,
    /// By register, the banks that hold it; empty if there are no banks.
    banks: Vec<u32>,
    class_banks: FxHashMap<RegisterClass, Option<u32>>,
}

impl<'m, 'r> Vocabulary<'m, 'r> {
    pub fn new(model: &'m Model<'r>) -> Result<Self, Diagnostic> {
        let (conditions, slots, class_banks) = Default::default();
        let (universe, banks, words) = (Universe::new(model)?, register_banks(model)?, vec![None; model.records.len()]);
        let pointer = model.records.def("iPTR").and_then(|record| model.types.get(record));
        Ok(Self {
            model,
            universe,
            conditions,
            pointer,
            is_imported: model.is_imported(),
            words,
            slots,
            banks,
            class_banks,
        })
    }

    #[inline]
    pub fn word(&mut self, record: Record<'r>) -> Result<Word<'r>, Diagnostic> {
        if let Some(word) = &self.words[record.id().index()] {
            return Ok(word.clone());
        }
        let word = self.classify(record)?;
        Ok(self.words[record.id().index()].insert(word).clone())
    }

    /// The types of the values that an instruction's operand with this record takes.
    pub fn slot_types(&mut self, record: Record<'r>) -> Allowed {
        if let Some(&known) = self.slots.get(&record) {
            return known;
        }
        let allowed = match (self.model.registers.class(record), record.get_def("Type")) {
            (Some(class), _) => self.class_types(class),
            (_, Some(value_type)) => self.universe.of_type(value_type),
            _ if record.is_a("PointerLikeRegClass") => Allowed::POINTER,
            _ => Allowed::ANY,
        };
        *self.slots.entry(record).or_insert(allowed)
    }

    /// The banks that hold registers of `class`; `None` if that says nothing.
    pub fn banks_of(&mut self, class: RegisterClass) -> Option<u32> {
        if self.banks.is_empty() {
            return None;
        }
        *self.class_banks.entry(class).or_insert_with(|| {
            let members = self.model.registers.classes[class.0 as usize].members.iter();
            Some(members.fold(0, |banks, register| banks | self.banks[register.index()])).filter(|&banks| banks != 0)
        })
    }

    #[cold]
    fn classify(&mut self, record: Record<'r>) -> Result<Word<'r>, Diagnostic> {
        let model = self.model;
        if let Some(instruction) = model.instructions.get(record) {
            return Ok(Word::Instruction(instruction.opcode));
        }
        if let Some(value_type) = model.types.get(record) {
            return Ok(Word::Type(self.universe.of_type(record), value_type));
        }
        if let Some(operation) = model.operations.get(record) {
            return self.operation(record, operation);
        }
        if record.is_a("PatFrags") {
            return Ok(Word::Fragment(Rc::new(self.fragment(record)?)));
        }
        if record.is_a("ComplexPattern") {
            let count = record.int("NumOperands")?;
            if !(0..=MAX_YIELDED).contains(&count) {
                return Err(record.error(format!("`{record}` must yield from 0 to {MAX_YIELDED} values")));
            }
            let value_type = record.def("Ty")?;
            let allowed = if value_type.name() == "untyped" { Allowed::ANY } else { self.universe.of_type(value_type) };
            return Ok(Word::Complex { allowed, count: count as usize });
        }
        if let Some(register) = model.registers.register(record) {
            let holders = model.registers.classes.iter().filter(|class| class.members.contains(&register));
            let types: Vec<_> = holders.flat_map(|class| defs_in(class.record, "RegTypes")).collect();
            return Ok(Word::Register(
                register,
                if types.is_empty() { Allowed::ANY } else { self.universe.any_of(types) },
            ));
        }
        if record.is_a("RegisterByHwMode") {
            return Err(
                record.error(format!("a pattern cannot use `{record}`, a register that depends on the hardware mode"))
            );
        }
        let class = model.registers.class(record);
        if class.is_some() || record.is_a("PointerLikeRegClass") {
            return Ok(Word::Class(self.slot_types(record), class, class.and_then(|class| self.banks_of(class))));
        }
        Ok(match record.name() {
            "node" | "srcvalue" | "unknown" => Word::Anything,
            "null_frag" => Word::Nothing,
            "fpbits" => Word::FloatBits,
            "computed" => Word::Computed,
            "output_of" => Word::OutputOf,
            "immAllOnesV" => Word::Splat(true),
            "immAllZerosV" => Word::Splat(false),
            "zero_reg" | "undef_tied_input" => Word::NoRegister,
            _ if record.is_a("SDNodeXForm") => Word::Transform,
            _ if record.is_a("Operand") => Word::Operand(self.slot_types(record)),
            name if record.is_a("CondCode") => Condition::named(name).map_or(Word::Other, Word::Condition),
            _ => model.registers.index(record).map_or(Word::Other, Word::Index),
        })
    }

    fn operation(&mut self, record: Record<'r>, operation: Operation) -> Result<Word<'r>, Diagnostic> {
        // LLVM tells a constant that must stay an immediate from one that may be selected. Here the result decides.
        let operation = match record.get_string("Opcode").unwrap_or_default() {
            "ISD::CONDCODE" => return Ok(Word::AnyCondition),
            "ISD::VALUETYPE" => return Ok(Word::AnyNamedType),
            "ISD::TargetConstant" => Operation::CONSTANT,
            "ISD::TargetConstantFP" => Operation::FLOAT_CONSTANT,
            _ => operation,
        };
        let mut profile = Profile::read(record, operation, self.is_imported, &mut self.universe)?;
        // Records with one opcode may disagree about its operands, and the matcher must not ask for one that is not there.
        let declared = self.model.operations.custom(operation).filter(|custom| !custom.is_intrinsic);
        let differs = declared.zip(profile.operands).is_some_and(|(custom, count)| custom.parameters.len() != count);
        profile.traits.counts_operands |= differs && !profile.traits.is_variadic;
        Ok(Word::Operation(Rc::new(profile)))
    }

    fn fragment(&mut self, record: Record<'r>) -> Result<Fragment<'r>, Diagnostic> {
        let parameters = record.dag("Operands")?.arguments().map(|(_, name)| name).collect::<Option<_>>();
        let parameters =
            parameters.ok_or_else(|| record.error(format!("each operand of `{record}` needs a name: `node:$x`")))?;
        let bodies = record.list("Fragments")?.iter().map(Value::as_dag).collect::<Option<_>>();
        let bodies = bodies.ok_or_else(|| record.error(format!("`{record}` has a fragment that is not a DAG")))?;
        let tests = self.conditions.of_fragment(self.model, record)?;
        let is_predicate = !tests.is_empty() || conditions::is_memory_fragment(record);
        let transform = record.get_def("OperandTransform").filter(|transform| transform.name() != "NOOP_SDNodeXForm");
        Ok(Fragment { parameters, bodies, tests, is_predicate, transform })
    }

    fn class_types(&mut self, class: RegisterClass) -> Allowed {
        let registers = &self.model.registers;
        self.universe.collect_by_mode(|mode| {
            let selected = registers.select_class(class, mode).into_iter();
            selected.flat_map(|class| defs_in(registers.classes[class.0 as usize].record, "RegTypes"))
        })
    }
}

fn register_banks(model: &Model<'_>) -> Result<Vec<u32>, Diagnostic> {
    let mut banks = Vec::new();
    for (number, bank) in model.records.derived_from("RegisterBank").enumerate() {
        let bit = 1u32.checked_shl(number as u32).ok_or_else(|| bank.error("there are more than 32 register banks"))?;
        banks.resize(model.registers.all.len(), 0);
        for class in defs_in(bank, "RegisterClasses").filter_map(|class| model.registers.class(class)) {
            model.registers.classes[class.0 as usize]
                .members
                .iter()
                .for_each(|register| banks[register.index()] |= bit);
        }
    }
    Ok(banks)
}
