//! Reads what an `Intrinsic` record says, in our prelude and in that of each LLVM release: its types and its properties.

use super::defs_in;
use crate::diagnostic::Diagnostic;
use crate::records::Record;

/// The placeholder types that make an intrinsic overloaded.
const OVERLOADED_TYPES: [&str; 6] = ["Any", "iAny", "fAny", "vAny", "pAny", "iPTRAny"];

/// The type of one result or parameter.
pub struct IntrinsicType<'r> {
    /// A `ValueType`. A type that depends on an overloaded one has that one's placeholder, as in llvm-tblgen.
    pub value_type: Record<'r>,
    /// For an `LLVMMatchType`, the index of the overloaded result or parameter whose type it has.
    pub matched_index: Option<usize>,
}

/// The types of an intrinsic's results, followed by those of its parameters.
pub fn read_intrinsic_types(intrinsic: Record<'_>) -> Result<Vec<IntrinsicType<'_>>, Diagnostic> {
    let declared: Vec<_> = defs_in(intrinsic, "RetTypes").chain(defs_in(intrinsic, "ParamTypes")).collect();
    // Our prelude lists value types, and LLVM's wraps each in an `LLVMType`.
    let unwrap = |index: usize| match declared[index] {
        record if record.is_a("ValueType") => Ok(record),
        record => record.def("VT"),
    };
    let is_overloaded = |&index: &usize| {
        declared[index].is_a("LLVMPartiallyDependentType")
            || unwrap(index).is_ok_and(|value_type| OVERLOADED_TYPES.contains(&value_type.name()))
    };
    let read_type = |(index, &record): (usize, &Record<'_>)| {
        // LLVM 23 renamed the base class of the dependent types, and its field.
        let overload_index = match (record.is_a("LLVMDependentType"), record.is_a("LLVMMatchType")) {
            (true, _) => record.int("OverloadIndex")?,
            (false, true) => record.int("Number")?,
            (false, false) => return Ok(IntrinsicType { value_type: unwrap(index)?, matched_index: None }),
        };
        let overloaded =
            usize::try_from(overload_index).ok().and_then(|n| (0..declared.len()).filter(is_overloaded).nth(n));
        let overloaded = overloaded.ok_or_else(|| {
            intrinsic.error(format!(
                "`{intrinsic}` has no overloaded type {overload_index} for its type {index} to depend on"
            ))
        })?;
        let is_exact = record.classes().next_back().is_some_and(|class| class.name() == "LLVMMatchType");
        Ok(IntrinsicType { value_type: unwrap(overloaded)?, matched_index: is_exact.then_some(overloaded) })
    };
    declared.iter().enumerate().map(read_type).collect()
}

/// The defs and classes of LLVM 12 to 23, and of our prelude, that `Properties` and `IntrProperties` may list.
const KNOWN_PROPERTIES: &str = "SDNPAssociative SDNPCommutative SDNPConvergent SDNPHasChain SDNPInGlue SDNPMayLoad \
    SDNPMayStore SDNPMemOperand SDNPOptInGlue SDNPOutGlue SDNPSideEffect SDNPVariadic SDNPWantParent SDNPWantRoot \
    Commutative Throws IntrArgMemOnly IntrCold IntrConvergent IntrHasSideEffects IntrInaccessibleMemOnly \
    IntrInaccessibleMemOrArgMemOnly IntrNoCallback IntrNoCreateUndefOrPoison IntrNoDuplicate IntrNoFree IntrNoMem \
    IntrNoMerge IntrNoReturn IntrNoSync IntrRead IntrReadMem IntrSpeculatable IntrStrictFP IntrTriviallyScalarizable \
    IntrWillReturn IntrWrite IntrWriteMem Align ArgInfo Dereferenceable ImmArg NoAlias NoCapture NoUndef NonNull Range \
    ReadNone ReadOnly Returned WriteOnly";

/// Rejects a node or an intrinsic with an unknown property, which may restrict how it is matched.
pub fn check_properties(operation: Record<'_>) -> Result<(), Diagnostic> {
    let is_known = |name| KNOWN_PROPERTIES.split(' ').any(|known| known == name);
    let mut properties = defs_in(operation, "Properties").chain(defs_in(operation, "IntrProperties"));
    match properties.find(|it| !is_known(it.name()) && !it.classes().any(|class| is_known(class.name()))) {
        Some(property) => {
            let error = operation.error(format!("`{operation}` has the unknown property `{property}`"));
            Err(error.label(property.span(), "it is defined here"))
        }
        None => Ok(()),
    }
}
