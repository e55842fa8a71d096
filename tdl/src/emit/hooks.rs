//! Emits the `Hooks` trait: a method for each piece of code that the tables depend on.
//!
//! Rust in a description is its method's default. Any other method's default says that it is not implemented, so a
//! user writes only those that they reach. `WithHooks` turns the runtime's numbered calls into calls of the methods.

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::documentation;
use super::names::identifier;
use crate::Description;
use crate::selection::{Hook, HookKind};

/// What one part of a description adds.
#[derive(Default)]
pub(crate) struct HookItems {
    /// Methods of `Hooks<G>`, each with a default.
    pub methods: Vec<TokenStream>,
    /// The part's `impl` for `WithHooks<H>`, which calls them.
    pub dispatch: TokenStream,
}

/// The trait, `WithHooks` and its `impl`s; nothing if the description has no code.
pub(super) fn items(description: &Description<'_>) -> Vec<TokenStream> {
    let parts = [selection_items(description), crate::machine_code::emit::hook_items(description)];
    let methods: Vec<_> = parts.iter().flat_map(|part| &part.methods).collect();
    if methods.is_empty() {
        return Vec::new();
    }
    let hooks = quote! {
        /// The code that the description leaves to its user. Write the methods that you reach: any other is an error
        /// when it is needed. `G` is the IR that the matcher walks.
        pub trait Hooks<G: ::tdl_runtime::selection::Graph = ()> {
            #(#methods)*
        }
    };
    let wrapper = quote! {
        /// Hands an implementation of [`Hooks`] to the runtime.
        pub struct WithHooks<H>(pub H);
    };
    let dispatchers = parts.into_iter().filter(|part| !part.methods.is_empty()).map(|part| part.dispatch);
    [hooks, wrapper].into_iter().chain(dispatchers).collect()
}

fn selection_items(description: &Description<'_>) -> HookItems {
    let hooks = description.selection.as_ref().map_or(&[][..], |selection| &selection.hooks);
    let is_imported = description.model.is_imported();
    let (methods, calls): (Vec<_>, Vec<_>) = hooks.iter().map(|hook| method(hook, is_imported)).unzip();
    let numbers = (0..hooks.len()).map(Literal::usize_unsuffixed);
    let dispatch = quote! {
        impl<G: ::tdl_runtime::selection::Graph, H: Hooks<G>> ::tdl_runtime::selection::HookDispatch<G> for WithHooks<H> {
            fn call(
                &mut self,
                hook: ::tdl_runtime::selection::Hook,
                mut call: ::tdl_runtime::selection::HookCall<'_, G>,
            ) -> ::tdl_runtime::selection::Hooked<::core::primitive::bool> {
                match hook.0 {
                    #(#numbers => #calls,)*
                    _ => ::core::result::Result::Err(::tdl_runtime::selection::NotImplemented),
                }
            }
        }
    };
    HookItems { methods, dispatch }
}

/// A method, and the expression that calls it.
fn method(hook: &Hook<'_>, is_imported: bool) -> (TokenStream, TokenStream) {
    let name = identifier(&hook.name);
    let (truth, number) = (quote!(::core::primitive::bool), quote!(::core::primitive::i64));
    let (value, subject) = (quote!(::tdl_runtime::selection::Value<G::Node>), quote!(graph: &G, node: G::Node));
    let (parameters, result, call) = match hook.kind {
        HookKind::Predicate => (quote!(), truth, quote!(self.0.#name())),
        HookKind::Immediate => (quote!(imm: #number), truth, quote!(self.0.#name(call.immediate()))),
        HookKind::Node if hook.record.get_bit("PredicateCodeUsesOperands") == Some(true) => (
            quote!(#subject, operands: &[G::Node]),
            truth,
            quote!(self.0.#name(call.graph, call.node, &call.operands())),
        ),
        HookKind::Node => (subject, truth, quote!(self.0.#name(call.graph, call.node))),
        HookKind::Transform if is_imported => {
            let call = quote!(self.0.#name(call.graph, call.node, call.arguments[0]).map(|value| call.give([value])));
            (quote!(#subject, value: #value), value, call)
        }
        HookKind::Transform => (
            quote!(imm: #number),
            number,
            quote!(self.0.#name(call.immediate()).map(|value| call.give([value.into()]))),
        ),
        HookKind::Complex => {
            let count = Literal::i64_unsuffixed(hook.record.get_int("NumOperands").unwrap_or(0));
            let call =
                quote!(self.0.#name(call.graph, call.node).map(|found| found.is_some_and(|values| call.give(values))));
            (subject, quote!(::core::option::Option<[#value; #count]>), call)
        }
    };
    let body = match hook.rust(is_imported) {
        Some(Ok(rust)) => quote!(::core::result::Result::Ok((|| -> #result { #rust })())),
        _ => quote!(::core::result::Result::Err(::tdl_runtime::selection::NotImplemented)),
    };
    let summary = documentation(&summary(hook));
    (quote!(#summary fn #name(&self, #parameters) -> ::tdl_runtime::selection::Hooked<#result> { #body }), call)
}

fn summary(hook: &Hook<'_>) -> String {
    let subject = match hook.record.classes().next_back() {
        Some(class) if hook.record.is_anonymous() => format!("a `{class}`"),
        _ => format!("`{}`", hook.record),
    };
    let headline = match hook.kind {
        HookKind::Predicate => format!("Whether {subject} holds."),
        HookKind::Node => format!("Whether {subject} accepts the node."),
        HookKind::Immediate => format!("Whether {subject} accepts the constant."),
        HookKind::Transform => format!("What {subject} makes of a value."),
        HookKind::Complex => {
            format!("The values of {subject}, if it matches the node. The description names this function:")
        }
    };
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let lines = || hook.code.lines().filter(|line| !line.trim().is_empty());
    let margin = lines().skip(1).map(indent).min().unwrap_or(usize::MAX);
    let code =
        lines().map(|line| format!("    {}\n", line[indent(line).min(margin)..].trim_end().replace("```", "'''")));
    format!("{headline}\n\n{}", code.collect::<String>())
}
