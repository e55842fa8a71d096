//! The `target!` macro. It reads its arguments, calls [`tdl`] and converts the answer.

use std::path::PathBuf;

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::{Ident, LitStr, Token};
use tdl::emit::Generated;
use tdl::source::{FileSystem, Options};

/// Expands a description into its tables and typed API. Give it a module of its own:
///
/// ```text
/// mod isa {
///     tdl_macros::target!("isa.tdl", include = "vendor/llvm/include", define = "WIDE", warn_only);
/// }
/// ```
///
/// Paths start from the crate's root, or else from the calling file's folder. All arguments after the first are optional, and
/// `include` and `define` may repeat. The crate must also depend on `tdl-runtime`.
#[proc_macro]
pub fn target(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse(input).map_or_else(syn::Error::into_compile_error, expand).into()
}

struct Arguments {
    path: LitStr,
    options: Options,
    warn_only: bool,
}

impl Parse for Arguments {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let mut arguments = Self { path: input.parse()?, options: Options::default(), warn_only: false };
        while !input.is_empty() && input.parse::<Token![,]>().map(|_| !input.is_empty())? {
            let name: Ident = input.parse()?;
            let value = || input.parse::<Token![=]>().and_then(|_| input.parse::<LitStr>());
            match name.to_string().as_str() {
                "include" => arguments.options.include_dirs.push(resolve(&value()?)),
                "define" => arguments.options.defines.push(value()?.value()),
                "warn_only" => arguments.warn_only = true,
                _ => {
                    return Err(syn::Error::new(
                        name.span(),
                        "expected `include = \"…\"`, `define = \"…\"` or `warn_only`",
                    ));
                }
            }
        }
        Ok(arguments)
    }
}

/// A path from the crate's root or, if nothing is there, from the folder of the file that names it.
fn resolve(path: &LitStr) -> PathBuf {
    let from_root = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join(path.value());
    let caller = path.span().unwrap().local_file().filter(|_| !from_root.exists());
    let beside = caller.and_then(|caller| std::path::absolute(caller.with_file_name("").join(path.value())).ok());
    beside.filter(|beside| beside.exists()).unwrap_or(from_root)
}

fn expand(Arguments { path, options, warn_only }: Arguments) -> TokenStream {
    let Generated { code, sources, diagnostics } =
        tdl::emit::generate(&resolve(&path), &options, warn_only, &FileSystem);
    // The compiler's own lexer is optimised, whatever profile the macro is built in.
    let lex = |text: &str| text.parse::<proc_macro::TokenStream>().expect("generated constants are Rust").into();
    let mut tokens = code.into_tokens(lex);
    // Stable Rust tracks only the files that a crate includes.
    for source in sources.paths().map(|source| std::path::absolute(source).unwrap_or_else(|_| source.into())) {
        let source = source.to_string_lossy();
        tokens.extend(quote!(
            const _: &[::core::primitive::u8] = ::core::include_bytes!(#source);
        ));
    }
    for diagnostic in tdl::lint::abridge(diagnostics) {
        let text = diagnostic.render(&sources, false);
        let text = text.strip_prefix("error").unwrap_or(&text).trim_start_matches(": ");
        // After a `compile_error!`, rustc is silent about names that the module lacks, so nothing follows on.
        // A macro has no warnings of its own, but it can use something deprecated.
        tokens.extend(if diagnostic.is_error() {
            quote_spanned!(path.span()=> ::core::compile_error! { #text })
        } else {
            quote_spanned!(path.span()=> const _: () = { #[deprecated(note = #text)] struct Description; let _ = Description; };)
        });
    }
    tokens
}
