//! The machine IR as text, in the format of LLVM's MIR.
//!
//! A file is a row of YAML documents: the LLVM IR module, if there is one, and then one for each function.
//! Types are printed as patterns have them (`i32`, `f32`, `bf16`). LLVM's `s32` is read too, and told apart by its uses.

mod document;
mod infer;
mod instructions;
mod operands;
mod print;

use tdl_runtime::{Condition, Operation};

pub use self::document::File;
pub use self::print::{print_function, print_module};
use crate::ir::Kind;

/// The generic operations whose MIR name is not `G_` and their own name in capitals.
const RENAMED: &[(&str, Operation)] = &[
    ("CONSTANT", Operation::CONSTANT),
    ("FCONSTANT", Operation::FLOAT_CONSTANT),
    ("IMPLICIT_DEF", Operation::UNDEF),
    ("GLOBAL_VALUE", Operation::GLOBAL_ADDRESS),
    ("FRAME_INDEX", Operation::FRAME_INDEX),
    ("SMULH", Operation::MULHS),
    ("UMULH", Operation::MULHU),
    ("LSHR", Operation::SRL),
    ("ASHR", Operation::SRA),
    ("INTRINSIC_TRUNC", Operation::FTRUNC),
    ("INTRINSIC_ROUND", Operation::FROUND),
    ("INTRINSIC_ROUNDEVEN", Operation::FROUNDEVEN),
    ("BITCAST", Operation::BITCAST),
    ("ADDRSPACE_CAST", Operation::ADDRESS_SPACE_CAST),
    ("FPEXT", Operation::FP_EXTEND),
    ("FPTRUNC", Operation::FP_ROUND),
    ("SITOFP", Operation::SINT_TO_FP),
    ("UITOFP", Operation::UINT_TO_FP),
    ("FPTOSI", Operation::FP_TO_SINT),
    ("FPTOUI", Operation::FP_TO_UINT),
    ("FPTOSI_SAT", Operation::FP_TO_SINT_SAT),
    ("FPTOUI_SAT", Operation::FP_TO_UINT_SAT),
    ("ICMP", Operation::SETCC),
    ("MERGE_VALUES", Operation::BUILD_PAIR),
    ("EXTRACT_VECTOR_ELT", Operation::EXTRACT_ELEMENT),
    ("INSERT_VECTOR_ELT", Operation::INSERT_ELEMENT),
    ("LOAD", Operation::LOAD),
    ("LOAD", Operation::ATOMIC_LOAD),
    ("STORE", Operation::STORE),
    ("STORE", Operation::ATOMIC_STORE),
    ("ATOMIC_CMPXCHG", Operation::ATOMIC_CMP_SWAP),
    ("ATOMICRMW_XCHG", Operation::ATOMIC_SWAP),
    ("FENCE", Operation::FENCE),
];

/// Further names that are read.
const SYNONYMS: &[(&str, Operation)] = &[
    ("FCMP", Operation::SETCC),
    ("PTR_ADD", Operation::ADD),
    ("PTRMASK", Operation::AND),
    ("SEXTLOAD", Operation::LOAD),
    ("ZEXTLOAD", Operation::LOAD),
    ("FRINT", Operation::FROUNDEVEN),
    ("FNEARBYINT", Operation::FROUNDEVEN),
    ("FMINNUM_IEEE", Operation::FMINNUM),
    ("FMAXNUM_IEEE", Operation::FMAXNUM),
    ("INTTOPTR", Operation::BITCAST),
    ("PTRTOINT", Operation::BITCAST),
];

const PSEUDOS: &[(&str, Kind)] = &[
    ("G_PHI", Kind::PHI),
    ("ARGUMENTS", Kind::Arguments),
    ("G_CALL", Kind::Call),
    ("G_RETURN", Kind::Return),
    ("INLINEASM", Kind::InlineAssembly),
    ("G_DYN_STACKALLOC", Kind::DynamicAlloca),
    ("G_SWITCH", Kind::Switch),
    ("G_MEMCPY", Kind::CopyMemory),
    ("G_MEMMOVE", Kind::MoveMemory),
    ("G_MEMSET", Kind::SetMemory),
    ("UNREACHABLE", Kind::Unreachable),
];

/// A generic operation's name in MIR, without `G_`.
fn generic_name(operation: Operation) -> String {
    match RENAMED.iter().find(|row| row.1 == operation) {
        Some(row) => row.0.into(),
        None => operation.generic_name().unwrap_or_default().replace("atomic_load_", "atomicrmw_").to_uppercase(),
    }
}

/// A condition's predicate in LLVM IR.
fn predicate_name(condition: Condition) -> String {
    let name = condition.name()["SET".len()..].to_lowercase();
    match condition {
        Condition::Ordered => "ord".into(),
        Condition::Unordered => "uno".into(),
        Condition::Gt | Condition::Ge | Condition::Lt | Condition::Le => format!("s{name}"),
        _ => name,
    }
}

/// The name that a table gives a value.
fn name_in<T: PartialEq>(table: &[(&'static str, T)], wanted: T) -> Option<&'static str> {
    table.iter().find(|row| row.1 == wanted).map(|row| row.0)
}
