//! Hands generated code over: as tokens to the macro, and as text to a file.

use std::io::{self, Write};

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::{Code, Item, Module, data_names};
use crate::table::OwnedTable;

/// How much of a table goes on a line.
const BYTES_PER_LINE: usize = 48;
const CHARACTERS_PER_LINE: usize = 100;
/// Text is written in blocks of about this size.
const BLOCK_BYTES: usize = 1 << 16;

impl Code {
    /// All of it, as one stream. `lex` makes tokens of the parts that are kept as text.
    pub fn into_tokens(self, lex: impl Fn(&str) -> TokenStream) -> TokenStream {
        let modules = self.modules.into_iter().map(|Module { header, items }| {
            let items = items.into_iter().map(|item| match item {
                Item::Tokens(tokens) => tokens,
                Item::Constants(text) => lex(&text),
            });
            quote!(#header { #(#items)* })
        });
        let constants = self.data.iter().enumerate().map(|(number, table)| {
            let ((words_name, text_name), (words, text)) = (data_names(number), table.as_table().pools());
            let words = Literal::byte_string(words.as_flattened());
            quote!(pub const #words_name: &[u8] = #words; pub const #text_name: &str = #text;)
        });
        let data = (constants.len() > 0).then(|| quote!(mod data { #(#constants)* }));
        self.items.into_iter().chain(modules).chain(data).collect()
    }

    /// Writes all of it as a source file. `lay_out` makes text of the parts that are kept as tokens.
    pub fn write(self, out: &mut dyn Write, lay_out: impl Fn(TokenStream) -> io::Result<String>) -> io::Result<()> {
        for Module { header, items } in self.modules {
            writeln!(out, "{} {{", lay_out(quote!(#header;))?.trim_end().trim_end_matches(';'))?;
            for item in items {
                match item {
                    Item::Tokens(tokens) => lay_out(tokens)?.lines().try_for_each(|line| writeln!(out, "    {line}")),
                    Item::Constants(text) => out.write_all(text.as_bytes()),
                }?;
            }
            writeln!(out, "}}\n")?;
        }
        self.items.into_iter().try_for_each(|item| writeln!(out, "{}", lay_out(item)?.trim_end()))?;
        if !self.data.is_empty() {
            writeln!(out, "\n#[allow(clippy::all, clippy::pedantic)]\nmod data {{")?;
            self.data.iter().enumerate().try_for_each(|(number, table)| write_table(out, number, table))?;
            writeln!(out, "}}")?;
        }
        Ok(())
    }
}

fn write_table(out: &mut dyn Write, number: usize, table: &OwnedTable) -> io::Result<()> {
    let ((words_name, text_name), (words, text)) = (data_names(number), table.as_table().pools());
    write!(out, "    pub const {words_name}: &[u8] = b")?;
    let escapes: [_; 256] = std::array::from_fn(|byte| escape(byte as u8));
    write_literal(out, words.as_flattened().chunks(BYTES_PER_LINE), |bytes, block| {
        // Each escape is copied at its full size, and what is too much is overwritten by the next.
        let (mut line, mut end) = ([0; BYTES_PER_LINE * LONGEST_ESCAPE], 0);
        for &byte in bytes {
            let (escape, length) = escapes[usize::from(byte)];
            line[end..end + LONGEST_ESCAPE].copy_from_slice(&escape);
            end += length;
        }
        block.extend_from_slice(&line[..end]);
    })?;
    write!(out, "    pub const {text_name}: &str = ")?;
    let mut rest = text;
    let lines = std::iter::from_fn(|| {
        let line;
        (line, rest) = rest.split_at(rest.char_indices().nth(CHARACTERS_PER_LINE).map_or(rest.len(), |(at, _)| at));
        Some(line).filter(|line| !line.is_empty())
    });
    write_literal(out, lines, |line, block| {
        block.extend(line.chars().flat_map(char::escape_default).map(|ascii| ascii as u8));
    })
}

/// `\xff`
const LONGEST_ESCAPE: usize = 4;

/// A byte as it stands in a literal, and the length of that.
fn escape(byte: u8) -> ([u8; LONGEST_ESCAPE], usize) {
    let text: Vec<u8> = if byte == 0 { b"\\0".into() } else { byte.escape_ascii().collect() };
    (std::array::from_fn(|index| text.get(index).copied().unwrap_or(0)), text.len())
}

fn write_literal<T>(
    out: &mut dyn Write,
    lines: impl Iterator<Item = T>,
    escape: impl Fn(T, &mut Vec<u8>),
) -> io::Result<()> {
    let mut block = vec![b'"'];
    for line in lines {
        block.extend_from_slice(b"\\\n        ");
        let start = block.len();
        escape(line, &mut block);
        // Rust skips the white space that starts a continued line.
        if block[start] == b' ' {
            block.splice(start..=start, *b"\\x20");
        }
        if block.len() >= BLOCK_BYTES {
            out.write_all(&block)?;
            block.clear();
        }
    }
    block.extend_from_slice(b"\";\n");
    out.write_all(&block)
}
