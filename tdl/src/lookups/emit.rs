//! Emits the `fields` and `tables` modules: typed functions that read the sheets.

use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use super::Lookups;
use super::column::CellType;
use super::enums::Enum;
use super::fields::Fields;
use super::mappings::Mapping;
use super::tables::{Search, Table};
use crate::emit::names::identifier;
use crate::emit::{Code, comment, documentation};
use crate::table::OwnedTable;

impl Lookups<'_> {
    pub fn emit(&self, code: &mut Code) {
        let accessors = self.fields.iter().flat_map(|fields| self.accessors(fields, code)).collect::<Vec<_>>();
        code.add_module("fields", "The description's own fields of each instruction.", accessors);
        let mut items: Vec<_> = self.enums.iter().map(enum_items).collect();
        items.extend(
            self.tables.iter().enumerate().flat_map(|(position, table)| self.table_items(position, table, code)),
        );
        items.extend(self.mappings.iter().map(|mapping| mapping_items(mapping, code)));
        code.add_module("tables", "The description's own enums, tables and instruction mappings.", items);
    }

    fn accessors(&self, fields: &Fields<'_>, code: &mut Code) -> Vec<TokenStream> {
        let accessors = fields.columns.iter().enumerate().map(|(column, (name, cell_type, field))| {
            let text = documentation(
                &field.doc().unwrap_or_else(|| format!("`{}`, if the instruction sets it.", field.name())),
            );
            let (name, column) = (identifier(name), Literal::usize_unsuffixed(column));
            let (rust_type, value) = (self.rust_type(*cell_type), self.read_cell(*cell_type, &quote!(cell)));
            quote! {
                #text
                #[inline]
                pub fn #name(opcode: ::tdl_runtime::Opcode) -> ::core::option::Option<#rust_type> {
                    SHEET.get(opcode.index(), #column).map(|cell| #value)
                }
            }
        });
        let sheet = (!fields.columns.is_empty()).then(|| sheet(&quote!(SHEET), &fields.sheet, code));
        accessors.chain(sheet).collect()
    }

    fn table_items(&self, position: usize, table: &Table<'_>, code: &mut Code) -> Vec<TokenStream> {
        let text = documentation(&table.doc.clone().unwrap_or_else(|| format!("A row of `{}`.", table.name)));
        let (name, sheet_name) = (identifier(&table.rust_name), format_ident!("SHEET_{position}"));
        let names: Vec<_> = table.columns.iter().map(|(name, _)| identifier(name)).collect();
        let types = table.columns.iter().map(|(_, cell_type)| self.rust_type(*cell_type));
        let values = table.columns.iter().enumerate().map(|(column, (_, cell_type))| {
            let column = Literal::usize_unsuffixed(column);
            self.read_cell(*cell_type, &quote!(#sheet_name.get(row, #column).unwrap_or_default()))
        });
        let row_type = quote! {
            #text
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub struct #name { #(pub #names: #types),* }

            impl #name {
                /// Every row, in the order of the primary key.
                pub fn all() -> impl ::core::iter::ExactSizeIterator<Item = Self> {
                    #sheet_name.rows().map(Self::at)
                }

                fn at(row: usize) -> Self {
                    Self { #(#names: #values),* }
                }
            }
        };
        let searches = table.searches.iter().enumerate().map(|(index, search)| {
            let index = Literal::usize_unsuffixed(index);
            self.search_function(table, search, |key| quote!(#sheet_name.find(#index, #key).map(#name::at)))
        });
        [row_type].into_iter().chain(searches).chain([sheet(&quote!(#sheet_name), &table.sheet, code)]).collect()
    }

    fn search_function(
        &self,
        table: &Table<'_>,
        search: &Search,
        find: impl Fn(TokenStream) -> TokenStream,
    ) -> TokenStream {
        let (name, row_type) = (identifier(&search.name), identifier(&table.rust_name));
        let key = search.key.iter().map(|&column| &table.columns[column as usize]);
        let parameters = key.clone().map(|(name, cell_type)| {
            let (name, rust_type) = (
                identifier(name),
                if *cell_type == CellType::Text { quote!(&str) } else { self.rust_type(*cell_type) },
            );
            quote!(#name: #rust_type)
        });
        let cells = key.map(|(name, cell_type)| {
            let name = identifier(name);
            match cell_type {
                CellType::Text => quote!(::tdl_runtime::sheet::Cell::text(#name)),
                CellType::Register => quote!(::tdl_runtime::sheet::Cell::number(#name.index() as i64)),
                CellType::Opcode | CellType::Operation | CellType::Enum(_) => {
                    quote!(::tdl_runtime::sheet::Cell::number(#name.0 as i64))
                }
                _ => quote!(::tdl_runtime::sheet::Cell::number(#name as i64)),
            }
        });
        let rows = find(quote!([#(#cells),*]));
        if search.finds_all {
            quote! {
                /// Every row with this key. Text is compared regardless of ASCII case.
                pub fn #name(#(#parameters),*) -> impl ::core::iter::Iterator<Item = #row_type> + use<> { #rows }
            }
        } else {
            quote! {
                /// The first row with this key. Text is compared regardless of ASCII case.
                pub fn #name(#(#parameters),*) -> ::core::option::Option<#row_type> { #rows.next() }
            }
        }
    }

    fn rust_type(&self, cell_type: CellType) -> TokenStream {
        let named = |name: &str| quote::ToTokens::into_token_stream(identifier(name));
        match cell_type {
            CellType::Bool => quote!(bool),
            CellType::Unsigned(width) => named(&format!("u{}", width.next_power_of_two().max(8))),
            CellType::Signed => quote!(i64),
            CellType::Text => quote!(&'static str),
            CellType::Opcode => quote!(::tdl_runtime::Opcode),
            CellType::Register => quote!(::tdl_runtime::Register),
            CellType::Operation => quote!(::tdl_runtime::Operation),
            CellType::Enum(position) => named(&self.enums[position].rust_name),
        }
    }

    fn read_cell(&self, cell_type: CellType, cell: &TokenStream) -> TokenStream {
        let rust_type = self.rust_type(cell_type);
        match cell_type {
            CellType::Bool => quote!(#cell.number != 0),
            CellType::Unsigned(_) => quote!(#cell.number as #rust_type),
            CellType::Signed => quote!(#cell.number),
            CellType::Text => quote!(#cell.text),
            CellType::Opcode | CellType::Operation => quote!(#rust_type(#cell.number as u32)),
            CellType::Register => quote!(#rust_type::physical(#cell.number as u32)),
            CellType::Enum(_) => quote!(#rust_type(#cell.number)),
        }
    }
}

fn sheet(name: &TokenStream, sheet: &OwnedTable, code: &mut Code) -> TokenStream {
    let table = code.table(sheet.clone(), &quote!(super));
    quote!(static #name: ::tdl_runtime::sheet::Sheet<'static> = ::tdl_runtime::sheet::Sheet(#table);)
}

fn enum_items(read: &Enum<'_>) -> TokenStream {
    let (text, name) = (comment(read.record), identifier(&read.rust_name));
    let constants = read.constants.iter().map(|(name, def, number)| {
        let (text, name, number) = (comment(*def), identifier(name), Literal::i64_unsuffixed(*number));
        quote!(#text pub const #name: Self = Self(#number);)
    });
    quote! {
        #text
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct #name(pub i64);

        impl #name { #(#constants)* }
    }
}

fn mapping_items(mapping: &Mapping<'_>, code: &mut Code) -> TokenStream {
    let (text, name) = (comment(mapping.record), identifier(&mapping.function));
    let (mut choice_enum, mut parameter, mut column) = (quote!(), quote!(), quote!(1));
    if let Some((choice, variants)) = &mapping.choice {
        let (choice, variants) = (identifier(choice), variants.iter().map(|variant| identifier(variant)));
        choice_enum = quote! {
            /// Which sibling to look for.
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub enum #choice { #(#variants),* }
        };
        (parameter, column) = (quote!(, column: #choice), quote!(1 + column as usize));
    }
    let sheet = sheet(&quote!(SHEET), &mapping.sheet, code);
    quote! {
        #choice_enum
        #text
        pub fn #name(opcode: ::tdl_runtime::Opcode #parameter) -> ::core::option::Option<::tdl_runtime::Opcode> {
            #sheet
            let row = SHEET.find(0, [::tdl_runtime::sheet::Cell::number(opcode.0.into())]).next()?;
            SHEET.get(row, #column).map(|cell| ::tdl_runtime::Opcode(cell.number as u32))
        }
    }
}
