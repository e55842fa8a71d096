//! The shape of an operation: how many results and operands it has, and how their types relate.

use tdl_runtime::Operation;

use super::tree::Traits;
use super::types::{Allowed, Relation, Universe};
use crate::diagnostic::Diagnostic;
use crate::model::{Effects, check_properties, defs_in, read_intrinsic_types};
use crate::records::Record;

/// The most results, and the most declared operands, of an operation.
const MAX_POSITIONS: i64 = 1024;

/// An `SDNode` or an `Intrinsic`. Positions count the results and then the operands.
pub struct Profile {
    pub operation: Operation,
    pub results: usize,
    /// `None` if any number will do.
    pub operands: Option<usize>,
    pub rules: Vec<(usize, TypeRule)>,
    pub traits: Traits,
    pub is_intrinsic: bool,
}

#[derive(Clone, Copy)]
pub enum TypeRule {
    In(Allowed),
    Same(usize),
    Related(Relation, usize),
    /// The type that this operand names is narrower than the type at the other position.
    NamesNarrower(usize),
    PreferablySame(usize),
}

impl Profile {
    pub fn read<'r>(
        record: Record<'r>,
        operation: Operation,
        is_imported: bool,
        universe: &mut Universe<'_, 'r>,
    ) -> Result<Self, Diagnostic> {
        let has = |name| {
            ["Properties", "IntrProperties"].iter().any(|list| defs_in(record, list).any(|found| found.name() == name))
        };
        let traits = Traits {
            is_commutative: has("SDNPCommutative") || has("Commutative"),
            is_associative: has("SDNPAssociative"),
            has_effects: Effects::of(record) != Effects::default()
                || has("SDNPHasChain")
                || has("SDNPInGlue")
                || has("SDNPOutGlue"),
            is_variadic: has("SDNPVariadic"),
            ..Traits::default()
        };
        if is_imported {
            check_properties(record)?;
        }
        let is_intrinsic = record.is_a("Intrinsic");
        let mut profile = Self { operation, results: 0, operands: None, rules: Vec::new(), traits, is_intrinsic };
        let constraints = if is_intrinsic {
            profile.read_signature(record, universe)?;
            defs_in(record, "TypeConstraints")
        } else {
            profile.read_counts(record)?;
            defs_in(record.def("TypeProfile")?, "Constraints")
        };
        for constraint in constraints {
            profile.rules.push((position(constraint, "OperandNum")?, type_rule(constraint, universe)?));
        }
        if !is_imported {
            profile.add_generic_rules();
        }
        profile.traits.counts_operands = profile.operands.is_none() && !traits.is_variadic;
        Ok(profile)
    }

    fn read_counts(&mut self, record: Record<'_>) -> Result<(), Diagnostic> {
        let counts = record.def("TypeProfile")?;
        self.results = position(counts, "NumResults")?;
        self.operands = if counts.int("NumOperands")? < 0 { None } else { Some(position(counts, "NumOperands")?) };
        let is_generic_symbol =
            matches!(self.operation, Operation::BLOCK | Operation::GLOBAL_ADDRESS | Operation::FRAME_INDEX);
        let has_payload = record
            .get_string("SDClass")
            .is_some_and(|class| !matches!(class, "SDNode" | "ConstantSDNode" | "ConstantFPSDNode"));
        self.traits.is_symbol = is_generic_symbol || (self.operands == Some(0) && has_payload);
        Ok(())
    }

    /// A void parameter at the end represents any number of further ones.
    fn read_signature<'r>(&mut self, record: Record<'r>, universe: &mut Universe<'_, 'r>) -> Result<(), Diagnostic> {
        let mut types = read_intrinsic_types(record)?;
        self.results = defs_in(record, "RetTypes").count();
        let is_open = types.len() > self.results && types.pop_if(|last| last.value_type.name() == "isVoid").is_some();
        self.operands = (!is_open).then_some(types.len() - self.results);
        for (index, declared) in types.into_iter().enumerate() {
            self.rules.push((index, TypeRule::In(universe.of_type(declared.value_type))));
            // llvm-tblgen does not require the two types to be equal, and some patterns give them different ones.
            if let Some(other) = declared.matched_index {
                self.rules.extend([(index, TypeRule::PreferablySame(other)), (other, TypeRule::PreferablySame(index))]);
            }
        }
        Ok(())
    }

    /// What the generic operations demand beyond the reach of `SDTypeConstraint`.
    fn add_generic_rules(&mut self) {
        match self.operation {
            Operation::SHL | Operation::SRL | Operation::SRA | Operation::ROTL | Operation::ROTR => {
                self.rules.push((2, TypeRule::PreferablySame(0)));
            }
            Operation::FSHL | Operation::FSHR => self.rules.push((3, TypeRule::PreferablySame(0))),
            Operation::FCOPYSIGN => self.rules.push((2, TypeRule::PreferablySame(0))),
            Operation::BUILD_PAIR => self.rules.push((1, TypeRule::Related(Relation::HalfOf, 0))),
            _ => {}
        }
    }

    /// Whether this is the `atomic_store` of LLVM 17 or earlier, which takes the address before the value.
    pub fn has_reversed_operands(&self) -> bool {
        let has_address_first = || self.rules.iter().any(|rule| matches!(rule, (0, TypeRule::In(Allowed::ADDRESS))));
        self.operation == Operation::ATOMIC_STORE && has_address_first()
    }

    /// Whether the type at `position` equals that of the first result or of an earlier operand.
    pub fn is_implied(&self, position: usize) -> bool {
        self.rules.iter().any(|&(first, rule)| match rule {
            TypeRule::Same(second) => {
                let (low, high) = (first.min(second), first.max(second));
                high == position && low != high && (low == 0 || low >= self.results)
            }
            _ => false,
        })
    }
}

fn position(record: Record<'_>, field: &str) -> Result<usize, Diagnostic> {
    match record.int(field)? {
        number @ 0..=MAX_POSITIONS => Ok(number as usize),
        _ => Err(record.error(format!("`{field}` must be from 0 to {MAX_POSITIONS}"))),
    }
}

fn type_rule<'r>(constraint: Record<'r>, universe: &mut Universe<'_, 'r>) -> Result<TypeRule, Diagnostic> {
    let related = |relation, field| position(constraint, field).map(|other| TypeRule::Related(relation, other));
    for class in constraint.classes() {
        return match class.name() {
            "SDTCisVT" => Ok(TypeRule::In(universe.of_type(constraint.def("VT")?))),
            "SDTCisPtrTy" => Ok(TypeRule::In(Allowed::ADDRESS)),
            "SDTCisInt" => Ok(TypeRule::In(Allowed::INTEGER)),
            "SDTCisFP" => Ok(TypeRule::In(Allowed::FLOAT)),
            "SDTCisVec" => Ok(TypeRule::In(Allowed::VECTOR)),
            "SDTCisSameAs" => position(constraint, "OtherOperandNum").map(TypeRule::Same),
            "SDTCisVTSmallerThanOp" => position(constraint, "OtherOperandNum").map(TypeRule::NamesNarrower),
            "SDTCisOpSmallerThanOp" => related(Relation::Narrower, "BigOperandNum"),
            "SDTCisEltOfVec" => related(Relation::ElementOf, "OtherOpNum"),
            "SDTCisSubVecOfVec" => related(Relation::PartOf, "OtherOpNum"),
            "SDTCisSameNumEltsAs" => related(Relation::SameLanes, "OtherOperandNum"),
            "SDTCisSameSizeAs" => related(Relation::SameSize, "OtherOperandNum"),
            "SDTCVecEltisVT" => Ok(TypeRule::In(universe.vectors_of(constraint.def("VT")?))),
            _ => continue,
        };
    }
    Err(constraint.error(format!("`{constraint}` is not one of the prelude's kinds of type constraint")))
}
