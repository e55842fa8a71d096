//! Numbers the nodes and intrinsics that patterns use, and reads what effects they have.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tdl_runtime::{Operation, ValueType};

use super::{Types, defs_in};
use crate::records::{Record, RecordId, Records, Value};

/// What an operation may do beside giving a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    /// It may read memory.
    pub may_load: bool,
    /// It may write memory.
    pub may_store: bool,
    /// It has some other effect.
    pub has_side_effects: bool,
    /// It depends on which other lanes run it.
    pub is_convergent: bool,
}

impl Effects {
    /// The effects of an `SDNode`, a `ComplexPattern` or an `Intrinsic`; none for any other record.
    pub fn of(record: Record<'_>) -> Self {
        let mut effects = Self::default();
        if record.get("IntrProperties").is_some() {
            let properties: SmallVec<&str, 16> = defs_in(record, "IntrProperties").map(Record::name).collect();
            let has = |name| properties.contains(&name);
            let touches_memory = !has("IntrNoMem");
            // `IntrRead` and `IntrWrite` list the locations that may be accessed.
            let forbids = |class| {
                let is_empty = |property: Record<'_>| property.get_list("MemLoc").is_some_and(|list| list.is_empty());
                defs_in(record, "IntrProperties").any(|property| is_empty(property) && property.is_a(class))
            };
            effects.may_load = touches_memory && !has("IntrWriteMem") && !forbids("IntrRead");
            effects.may_store = touches_memory && !has("IntrReadMem") && !forbids("IntrWrite");
            let is_unbounded = effects.may_load && effects.may_store && !has("IntrArgMemOnly");
            effects.has_side_effects = is_unbounded || has("IntrHasSideEffects");
            effects.is_convergent = has("IntrConvergent");
        }
        for property in defs_in(record, "Properties") {
            match property.name() {
                "SDNPMayLoad" => effects.may_load = true,
                "SDNPMayStore" => effects.may_store = true,
                "SDNPSideEffect" => effects.has_side_effects = true,
                "SDNPConvergent" => effects.is_convergent = true,
                _ => {}
            }
        }
        effects
    }

    /// What either may do.
    pub fn union(self, other: Self) -> Self {
        Self {
            may_load: self.may_load | other.may_load,
            may_store: self.may_store | other.may_store,
            has_side_effects: self.has_side_effects | other.has_side_effects,
            is_convergent: self.is_convergent | other.is_convergent,
        }
    }
}

/// Finds the effects of whole patterns, looking into each fragment once.
#[derive(Default)]
pub(super) struct EffectFinder(FxHashMap<RecordId, Effects>);

impl EffectFinder {
    pub fn in_pattern(&mut self, pattern: Value<'_>) -> Effects {
        let add = |finder: &mut Self, sum: Effects, part| sum.union(finder.in_pattern(part));
        match pattern {
            Value::Dag(dag) => {
                let own = self.in_pattern(dag.operator());
                dag.arguments().fold(own, |sum, (argument, _)| add(self, sum, argument))
            }
            Value::List(list) => list.iter().fold(Effects::default(), |sum, part| add(self, sum, part)),
            Value::Def(record) => self.0.get(&record.id()).copied().unwrap_or_else(|| {
                let own = Effects::of(record);
                self.0.insert(record.id(), own);
                let effects = record.get("Fragments").map_or(own, |fragments| add(self, own, fragments));
                self.0.insert(record.id(), effects);
                effects
            }),
            _ => Effects::default(),
        }
    }
}

/// A node or intrinsic that the description adds.
pub struct CustomOperation<'r> {
    /// The first record that stands for it.
    pub record: Record<'r>,
    /// An intrinsic's name in LLVM IR, or a node's `Opcode`.
    pub name: Cow<'r, str>,
    /// Whether it is an intrinsic.
    pub is_intrinsic: bool,
    /// The types of its results; `None` where they are not fixed by the record alone.
    pub results: Vec<Option<ValueType>>,
    /// The types of its operands, likewise.
    pub parameters: Vec<Option<ValueType>>,
    /// Its effects.
    pub effects: Effects,
}

/// The operations of a description.
#[derive(Default)]
pub struct Operations<'r> {
    /// By their number less [`Operation::FIRST_CUSTOM`].
    pub custom: Vec<CustomOperation<'r>>,
    by_record: FxHashMap<RecordId, Operation>,
}

impl<'r> Operations<'r> {
    pub(super) fn read(records: &'r Records, types: &Types<'r>) -> Self {
        let mut operations = Self::default();
        let mut by_opcode = FxHashMap::default();
        for record in records.derived_from("SDNode") {
            let opcode = record.get_string("Opcode").filter(|opcode| !opcode.is_empty()).unwrap_or(record.name());
            // LLVM 23 renamed these two.
            let opcode = match opcode {
                "ISD::CTLZ_ZERO_POISON" => "ISD::CTLZ_ZERO_UNDEF",
                "ISD::CTTZ_ZERO_POISON" => "ISD::CTTZ_ZERO_UNDEF",
                _ => opcode,
            };
            let operation = *by_opcode.entry(opcode).or_insert_with(|| {
                Operation::from_opcode(opcode).unwrap_or_else(|| operations.add(node(record, opcode)))
            });
            operations.by_record.insert(record.id(), operation);
        }
        for record in records.derived_from("Intrinsic") {
            let operation = operations.add(intrinsic(record, types));
            operations.by_record.insert(record.id(), operation);
        }
        operations
    }

    /// The operation that an `SDNode` or `Intrinsic` record stands for.
    pub fn get(&self, record: Record<'_>) -> Option<Operation> {
        self.by_record.get(&record.id()).copied()
    }

    /// The description of an added operation; `None` for a generic one.
    pub fn custom(&self, operation: Operation) -> Option<&CustomOperation<'r>> {
        self.custom.get(operation.0.checked_sub(Operation::FIRST_CUSTOM)? as usize)
    }

    /// The name of any operation, as patterns spell it.
    pub fn name(&self, operation: Operation) -> &'r str {
        operation.generic_name().or_else(|| Some(self.custom(operation)?.record.name())).unwrap_or("?")
    }

    fn add(&mut self, operation: CustomOperation<'r>) -> Operation {
        self.custom.push(operation);
        Operation(Operation::FIRST_CUSTOM + self.custom.len() as u32 - 1)
    }
}

fn node<'r>(record: Record<'r>, opcode: &'r str) -> CustomOperation<'r> {
    let count =
        |field| record.get_def("TypeProfile").and_then(|profile| profile.get_int(field)).unwrap_or(0).clamp(0, 255);
    let [results, parameters] = ["NumResults", "NumOperands"].map(|field| vec![None; count(field) as usize]);
    CustomOperation {
        record,
        name: opcode.into(),
        is_intrinsic: false,
        results,
        parameters,
        effects: Effects::of(record),
    }
}

fn intrinsic<'r>(record: Record<'r>, types: &Types<'r>) -> CustomOperation<'r> {
    let name = match record.get_string("LLVMName") {
        Some(name) if !name.is_empty() => name.into(),
        _ => {
            ("llvm.".to_owned() + &record.name().strip_prefix("int_").unwrap_or(record.name()).replace('_', ".")).into()
        }
    };
    let fixed_type = |written: Record<'r>| {
        let value_type = written.get_def("VT").unwrap_or(written);
        types.get(value_type).filter(|value_type| value_type.bits() > 0)
    };
    let [results, parameters] =
        ["RetTypes", "ParamTypes"].map(|field| defs_in(record, field).map(fixed_type).collect());
    CustomOperation { record, name, is_intrinsic: true, results, parameters, effects: Effects::of(record) }
}
