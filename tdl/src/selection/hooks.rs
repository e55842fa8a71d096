//! The pieces of code that rules depend on, each of which becomes a method of the generated `Hooks` trait.

use std::hash::BuildHasher;

use proc_macro2::TokenStream;
use quote::quote;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use tdl_runtime::selection::rows::{Action, CandidateRow, HookRow};
use tdl_runtime::selection::{self as runtime, Graph, HookCall, HookDispatch, Hooked, NotImplemented, Value};
use tdl_runtime::table::{Ref, Table};

use super::conditions::code;
use crate::diagnostic::Diagnostic;
use crate::emit::names::Case;
use crate::records::Record;

/// The most words and signs in one piece of Rust, which bounds how deep its parser goes.
const MAX_TOKENS: usize = 500;

/// What a hook is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HookKind {
    /// Whether a `Predicate` holds.
    Predicate,
    /// Whether a fragment's `PredicateCode` accepts a node.
    Node,
    /// Whether a fragment's `ImmediateCode` accepts a constant.
    Immediate,
    /// What an `SDNodeXForm` makes of a value.
    Transform,
    /// Whether a `ComplexPattern` matches, and its values.
    Complex,
}

impl HookKind {
    /// The field that holds the code, and the start of the method's name.
    pub(super) fn field_and_prefix(self) -> (&'static str, &'static str) {
        match self {
            Self::Predicate => ("CondString", "predicate"),
            Self::Node => ("PredicateCode", "node"),
            Self::Immediate => ("ImmediateCode", "immediate"),
            Self::Transform => ("XFormFunction", "transform"),
            Self::Complex => ("SelectFunc", "complex"),
        }
    }
}

/// A method of `Hooks` that the matcher calls.
pub struct Hook<'r> {
    /// What it is asked.
    pub kind: HookKind,
    /// The first record that needs it.
    pub record: Record<'r>,
    /// The description's code; for a complex pattern, the name of its function.
    pub code: &'r str,
    /// The method's name.
    pub name: String,
}

impl Hook<'_> {
    /// The statements of the method's default; `None` if the description has no Rust for it.
    ///
    /// In a macro, tokens can be made only on the thread that the compiler started.
    pub(crate) fn rust(&self, is_imported: bool) -> Option<Result<TokenStream, Diagnostic>> {
        if is_imported || self.kind == HookKind::Complex {
            return None;
        }
        let field = self.kind.field_and_prefix().0;
        let error = |problem: String| {
            let error = self.record.error(format!("the Rust in `{field}` {problem}"));
            error.label(self.record.field_span(field), "it is set here")
        };
        let is_word = |character: char| character.is_alphanumeric() || character == '_';
        let signs = self.code.chars().filter(|&character| !is_word(character) && !character.is_whitespace()).count();
        if signs + self.code.split(|character| !is_word(character)).filter(|word| !word.is_empty()).count() > MAX_TOKENS
        {
            return Some(Err(
                error(format!("has more than {MAX_TOKENS} words and signs")).help("call a function of your crate")
            ));
        }
        let statements = syn::parse::Parser::parse_str(syn::Block::parse_within, self.code);
        Some(
            statements
                .map(|statements| quote!(#(#statements)*))
                .map_err(|problem| error(format!("is not valid: {problem}"))),
        )
    }
}

/// Stands in for hooks where none can run: each accepts, and gives zeros.
pub struct Assumed<'a, 'r> {
    pub hooks: &'a [Hook<'r>],
    /// If given, the others count as missing.
    pub only: Option<Vec<runtime::Hook>>,
}

impl<G: Graph> HookDispatch<G> for Assumed<'_, '_> {
    fn call(&mut self, hook: runtime::Hook, mut call: HookCall<'_, G>) -> Hooked<bool> {
        if self.only.as_ref().is_some_and(|only| !only.contains(&hook)) {
            return Err(NotImplemented);
        }
        let Hook { kind, record, .. } = &self.hooks[hook.0 as usize];
        let count = if *kind == HookKind::Complex {
            record.get_int("NumOperands").unwrap_or(0)
        } else {
            (*kind == HookKind::Transform).into()
        };
        Ok(call.give((0..count).map(|_| Value::from(0))))
    }
}

/// The hooks that a candidate calls.
pub fn hooks_of(table: Table<'_>, candidate: &CandidateRow) -> Vec<runtime::Hook> {
    let calls = table.list(candidate.actions).filter(|row| row.action == Action::Hook);
    calls.map(|row| table.get::<HookRow>(Ref::new(row.argument)).hook).collect()
}

#[derive(Default)]
pub struct Hooks<'r> {
    pub all: Vec<Hook<'r>>,
    by_record: FxHashMap<(HookKind, Record<'r>), u32>,
    /// Anonymous records with the same code share a method, as do complex patterns with the same function and count.
    by_code: FxHashMap<(HookKind, &'r str, i64), u32>,
    names: FxHashSet<String>,
}

impl<'r> Hooks<'r> {
    pub fn number(&mut self, kind: HookKind, record: Record<'r>) -> runtime::Hook {
        let number = self.by_record.get(&(kind, record)).copied().unwrap_or_else(|| {
            let code = code(record, kind.field_and_prefix().0).unwrap_or_default();
            let key = (kind, code, record.get_int("NumOperands").unwrap_or(0));
            let is_shared = record.is_anonymous() || kind == HookKind::Complex;
            let number =
                self.by_code.get(&key).copied().filter(|_| is_shared).unwrap_or_else(|| self.add(kind, record, code));
            self.by_code.entry(key).or_insert(number);
            *self.by_record.entry((kind, record)).or_insert(number)
        });
        runtime::Hook(number)
    }

    /// An anonymous record's number changes with every edit, so its method is named after its class and its code.
    fn add(&mut self, kind: HookKind, record: Record<'r>, code: &'r str) -> u32 {
        let stem = match record.classes().next_back() {
            _ if kind == HookKind::Complex => code.into(),
            Some(class) if record.is_anonymous() => format!("{class}_{:04x}", FxBuildHasher.hash_one(code) as u16),
            _ => record.name().to_owned(),
        };
        let stem = Case::Field.apply(&format!("{}_{stem}", kind.field_and_prefix().1));
        let numbered = (2..).map(|number| format!("{stem}_{number}"));
        let name =
            [stem.clone()].into_iter().chain(numbered).find(|name| !self.names.contains(name)).unwrap_or_default();
        self.names.insert(name.clone());
        self.all.push(Hook { kind, record, code, name });
        self.all.len() as u32 - 1
    }
}
