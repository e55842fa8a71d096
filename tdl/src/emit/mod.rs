//! Turns a description into Rust: its tables as byte strings, and a typed API over them.
//!
//! The macro, the build script and `tdl gen` all take their items from [`generate`]. Paths are spelt
//! from the root, and no name or comment of the description can become code.

mod constants;
mod documentation;
pub(crate) mod hooks;
mod instructions;
pub(crate) mod names;
mod output;

use std::path::Path;

pub(crate) use documentation::{comment, documentation};
pub(crate) use names::Names;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use crate::diagnostic::Diagnostic;
use crate::lint::Report;
use crate::lookups::Lookups;
use crate::records::{self, Evaluation, Record, Records};
use crate::source::{Loader, Options, Sources};
use crate::table::OwnedTable;
use crate::{Description, Parts};

/// What became of one description.
pub struct Generated {
    /// The Rust; nothing if there is an error.
    pub code: Code,
    /// Every file that was read.
    pub sources: Sources,
    /// The errors and warnings.
    pub diagnostics: Vec<Diagnostic>,
}

/// Evaluates, checks and emits the description at `path`. With `warn_only`, lints do not stop it.
pub fn generate(path: &Path, options: &Options, warn_only: bool, loader: &dyn Loader) -> Generated {
    let mut evaluation = records::evaluate(path, options, loader);
    if warn_only {
        evaluation.demote_mismatch_errors();
    }
    let mut report = Report::new(warn_only);
    let code = if evaluation.has_errors() { Code::default() } else { Code::new(&evaluation.records, &mut report) };
    let Evaluation { sources, mut diagnostics, .. } = evaluation;
    diagnostics.extend(report.into_diagnostics());
    Generated { code, sources, diagnostics }
}

/// Generated Rust.
#[derive(Default)]
pub struct Code {
    /// The items that stand at the top.
    items: Vec<TokenStream>,
    /// The modules beside them.
    modules: Vec<Module>,
    /// The tables that those refer to. Each becomes two constants of a private module `data`.
    data: Vec<OwnedTable>,
}

struct Module {
    /// Its attributes and `pub mod name`.
    header: TokenStream,
    items: Vec<Item>,
}

/// A part of a module.
pub(crate) enum Item {
    Tokens(TokenStream),
    /// Constants, laid out and indented. There may be 100,000, and text costs a fraction of what tokens do.
    Constants(String),
}

impl From<TokenStream> for Item {
    fn from(tokens: TokenStream) -> Self {
        Self::Tokens(tokens)
    }
}

impl Code {
    /// Checks `records` and emits their Rust; nothing if `report` then has an error.
    pub fn new(records: &Records, report: &mut Report) -> Self {
        let mut code = Self::default();
        let lookups = match Description::build(records, Parts::ALL, report) {
            _ if report.has_errors() => return code,
            Some(description) => code.add_description(description),
            None => Lookups::read(records, None, report),
        };
        if !report.has_errors() {
            lookups.emit(&mut code);
        }
        code
    }

    /// Adds all but the look-ups, which it hands back.
    fn add_description<'r>(&mut self, description: Description<'r>) -> Lookups<'r> {
        let hooks = hooks::items(&description);
        let Description { mut model, machine_code, selection, meaning, rust, .. } = description;
        let rust = rust.expect("every part has been asked for");
        let tables = [
            Some(std::mem::take(&mut model.table)),
            machine_code.map(|part| part.table),
            selection.map(|part| part.table),
            meaning.map(|part| part.table),
            Some(rust.conventions),
        ];
        self.add_target(model.target, tables.map(Option::unwrap_or_default));
        hooks.into_iter().for_each(|item| self.add(item));
        constants::emit(&model, &rust.names, self);
        instructions::emit(&model, &rust.names, self);
        rust.lookups
    }

    /// Adds an item at the top.
    pub(crate) fn add(&mut self, item: TokenStream) {
        let allowed = allowed_lints();
        self.items.push(quote!(#allowed #item));
    }

    /// Adds a public module, unless it would be empty.
    pub(crate) fn add_module(&mut self, name: &str, summary: &str, items: Vec<impl Into<Item>>) {
        if !items.is_empty() {
            let (name, summary, allowed) = (names::identifier(name), documentation(summary), allowed_lints());
            let items = items.into_iter().map(Into::into).collect();
            self.modules.push(Module { header: quote!(#summary #allowed pub mod #name), items });
        }
    }

    /// Adds a table, and gives a constant expression for it. `top` is the path from there to the top module.
    pub(crate) fn table(&mut self, table: OwnedTable, top: &TokenStream) -> TokenStream {
        let (words_name, text_name) = data_names(self.data.len());
        self.data.push(table);
        quote!(::tdl_runtime::table::Table::new(#top::data::#words_name, #top::data::#text_name))
    }

    fn add_target(&mut self, record: Record<'_>, tables: [OwnedTable; 5]) {
        let summary = documentation(&record.doc().unwrap_or_else(|| format!("The tables of `{}`.", record.name())));
        let [core, machine_code, selection, meaning, conventions] =
            tables.map(|table| self.table(table, &quote!(self)));
        self.add(quote! {
            #summary
            pub static TARGET: ::tdl_runtime::Target<'static> = ::tdl_runtime::Target {
                core: #core,
                machine_code: #machine_code,
                selection: #selection,
                meaning: #meaning,
                conventions: #conventions,
            };
        });
    }
}

fn data_names(number: usize) -> (Ident, Ident) {
    (format_ident!("WORDS_{number}"), format_ident!("TEXT_{number}"))
}

/// A user needs only some of the items, and their names and comments are the description's, not Rust's.
fn allowed_lints() -> TokenStream {
    quote!(#[allow(unused, missing_docs, nonstandard_style, clippy::all, clippy::pedantic, rustdoc::all)])
}
