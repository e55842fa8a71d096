//! The tables that classify each named property of LLVM IR: attributes, metadata, module flags and the like.
//!
//! A target has one table, and the parser has one that all targets share. A name that is in neither is an error.

use std::fmt;

use rustc_hash::FxHashMap;

/// About how many names the tables have, so that the index is allocated once.
const EXPECTED_NAME_COUNT: usize = 400;

/// The namespace of a property.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PropertyKind {
    /// A calling convention, such as `fastcc`.
    CallingConvention,
    /// A keyword attribute of a function or a call, such as `nounwind`.
    FunctionKeyword,
    /// A string attribute of a function or a call, such as `"frame-pointer"="all"`.
    FunctionString,
    /// A keyword attribute of a parameter, an argument or a result, such as `noundef`.
    ParameterKeyword,
    /// A string attribute of a parameter, an argument or a result.
    ParameterString,
    /// A string attribute of a global variable.
    VariableString,
    /// A keyword that qualifies a function, a variable or an alias, such as `dso_local`.
    GlobalKeyword,
    /// A variable whose name starts with `llvm.`, and whose initialiser is not zero. None reaches the output.
    ReservedVariable,
    /// The tag of an operand bundle.
    OperandBundle,
    /// A metadata attachment of a function or a variable.
    GlobalMetadata,
    /// A metadata attachment of an instruction.
    InstructionMetadata,
    /// Named metadata, such as `!llvm.ident`.
    NamedMetadata,
    /// An entry of `!llvm.module.flags`.
    ModuleFlag,
    /// A key in `!nvvm.annotations`.
    NvvmAnnotation,
}

impl fmt::Display for PropertyKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::CallingConvention => "calling convention",
            Self::FunctionKeyword => "function attribute",
            Self::FunctionString => "function string attribute",
            Self::ParameterKeyword => "parameter attribute",
            Self::ParameterString => "parameter string attribute",
            Self::VariableString => "variable string attribute",
            Self::GlobalKeyword => "global property",
            Self::ReservedVariable => "variable",
            Self::OperandBundle => "operand bundle",
            Self::GlobalMetadata => "global metadata attachment",
            Self::InstructionMetadata => "instruction metadata attachment",
            Self::NamedMetadata => "named metadata",
            Self::ModuleFlag => "module flag",
            Self::NvvmAnnotation => "NVVM annotation",
        })
    }
}

/// What the compiler does with a property.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// The compiler reads and implements it.
    Honoured,
    /// The output is correct without it, so the parser drops it.
    NoEffect,
    /// It is an error. Listing it overrides later rows, and marks a keyword as one that LLVM defines.
    Rejected,
}

/// Properties of one kind that have the same support.
#[derive(Clone, Copy, Debug)]
pub struct PropertyRow {
    /// Their namespace.
    pub kind: PropertyKind,
    /// What the compiler does with them.
    pub support: Support,
    /// Patterns separated by a comma and a space: `name`, `name=value` or `prefix*`.
    patterns: &'static str,
}

/// The rows for a target. The first row that matches a property applies.
pub type PropertyTable = &'static [PropertyRow];

impl PropertyRow {
    /// A row whose `patterns` are separated by a comma and a space. Each is `name`, `name=value` or `prefix*`.
    pub const fn new(kind: PropertyKind, support: Support, patterns: &'static str) -> Self {
        Self { kind, support, patterns }
    }

    /// The row's patterns.
    pub fn patterns(&self) -> impl Iterator<Item = &'static str> {
        self.patterns.split(',').map(str::trim_ascii_start)
    }
}

/// Rows in a form that is quick to search.
#[derive(Default)]
pub struct PropertyIndex {
    /// The patterns that are plain names, each with the index and the support of its first row.
    names: FxHashMap<(PropertyKind, &'static str), (usize, Support)>,
    /// The other patterns in order, each with the index of its row.
    wildcards: Vec<(usize, PropertyRow, &'static str)>,
}

impl PropertyIndex {
    /// Indexes `rows`, of which the first that matches a property applies.
    pub fn new(rows: impl Iterator<Item = &'static PropertyRow>) -> Self {
        let mut index = Self::default();
        index.names.reserve(EXPECTED_NAME_COUNT);
        for (row_index, row) in rows.enumerate() {
            for pattern in row.patterns() {
                if pattern.ends_with('*') || pattern.as_bytes().contains(&b'=') {
                    index.wildcards.push((row_index, *row, pattern));
                } else {
                    index.names.entry((row.kind, pattern)).or_insert((row_index, row.support));
                }
            }
        }
        index
    }

    /// The support for the property `name` with this `value`; `None` if no row lists it.
    pub fn find_support(&self, kind: PropertyKind, name: &str, value: &str) -> Option<Support> {
        let matches = |pattern: &str| match pattern.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => pattern.split_once('=') == Some((name, value)),
        };
        let wildcard = self.wildcards.iter().find(|(_, row, pattern)| row.kind == kind && matches(pattern));
        let wildcard = wildcard.map(|(row_index, row, _)| (*row_index, row.support));
        let candidates = wildcard.into_iter().chain(self.names.get(&(kind, name)).copied());
        candidates.min_by_key(|candidate| candidate.0).map(|candidate| candidate.1)
    }
}
