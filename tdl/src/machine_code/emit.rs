//! Emits the machine-code hooks: their methods in `Hooks`, and the `CodeHooks` that calls those by number.

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::{Hook, HookKind};
use crate::Description;
use crate::emit::documentation;
use crate::emit::hooks::HookItems;
use crate::emit::names::{Case, Scope, identifier};

/// What the methods of one kind have in common.
struct Signature {
    /// The method of `CodeHooks`.
    name: TokenStream,
    parameters: TokenStream,
    arguments: TokenStream,
    /// What a method gives if the value or the bits are valid.
    result: TokenStream,
    summary: &'static str,
}

fn signature(kind: HookKind) -> Signature {
    let (bits, operands) = (quote!(::core::primitive::u64), quote!([::tdl_runtime::Operand]));
    let (name, parameters, arguments, result, summary) = match kind {
        HookKind::Encode => (
            quote!(encode),
            quote!(leaves: &#operands),
            quote!(leaves),
            bits,
            "The bits of an operand with these leaves",
        ),
        HookKind::Finish => (
            quote!(finish),
            quote!(bits: #bits, operands: &#operands),
            quote!(bits, operands),
            bits,
            "The final bits of an instruction, from those that its fields give",
        ),
        HookKind::Decode => (
            quote!(decode),
            quote!(bits: #bits, leaves: &mut #operands),
            quote!(bits, leaves),
            quote!(()),
            "Fills in the leaves of an operand, or the operands of an instruction, that has these bits",
        ),
        HookKind::Print => (
            quote!(print),
            quote! {
                operands: &#operands,
                index: ::core::primitive::usize,
                names: &dyn ::tdl_runtime::machine_code::Names,
                out: &mut dyn ::core::fmt::Write
            },
            quote!(operands, index, names, out),
            quote!(()),
            "Prints the operand that starts at `index`",
        ),
    };
    Signature { name, parameters, arguments, result, summary }
}

pub(crate) fn hook_items(description: &Description<'_>) -> HookItems {
    let hooks = description.machine_code.as_ref().map_or(&[][..], |part| &part.hooks);
    let mut scope = Scope::new(Case::Field);
    for taken in description.selection.iter().flat_map(|selection| &selection.hooks) {
        scope.invent(&taken.name, taken.record);
    }
    let name = |hook: &Hook<'_>| {
        if hook.modifier.is_empty() { hook.name.clone() } else { format!("{}_{}", hook.name, hook.modifier) }
    };
    let names: Vec<_> = hooks.iter().map(|hook| identifier(&scope.invent(&name(hook), hook.record))).collect();
    let methods = hooks.iter().zip(&names).map(|(hook, method)| {
        let Signature { parameters, result, summary, .. } = signature(hook.kind);
        let modifier =
            if hook.modifier.is_empty() { String::new() } else { format!(" with the modifier `{}`", hook.modifier) };
        let source = format!("This is `{}`{modifier}, which `{}` names.", hook.name, hook.record);
        let summary = documentation(&format!("{summary}; `None` if that is not valid.\n\n{source}"));
        quote! {
            #summary
            fn #method(&self, #parameters) -> ::tdl_runtime::selection::Hooked<::core::option::Option<#result>> {
                ::core::result::Result::Err(::tdl_runtime::selection::NotImplemented)
            }
        }
    });
    let dispatchers = [HookKind::Encode, HookKind::Finish, HookKind::Decode, HookKind::Print].map(|kind| {
        let Signature { name, parameters, arguments, result, .. } = signature(kind);
        let own = hooks.iter().zip(&names).enumerate().filter(|(_, (hook, _))| hook.kind == kind);
        let (numbers, methods): (Vec<_>, Vec<_>) = own.map(|(number, (_, method))| (Literal::usize_unsuffixed(number), method)).unzip();
        (!numbers.is_empty()).then(|| {
            quote! {
                fn #name(&self, hook: ::core::primitive::u32, #parameters) -> ::tdl_runtime::selection::Hooked<::core::option::Option<#result>> {
                    match hook {
                        #(#numbers => self.0.#methods(#arguments),)*
                        _ => ::core::result::Result::Err(::tdl_runtime::selection::NotImplemented),
                    }
                }
            }
        })
    });
    let dispatch = quote!(impl<H: Hooks> ::tdl_runtime::machine_code::CodeHooks for WithHooks<H> { #(#dispatchers)* });
    HookItems { methods: methods.collect(), dispatch }
}
