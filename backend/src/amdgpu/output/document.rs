//! A metadata document, which is YAML in assembly text and MessagePack in an object.

use std::collections::BTreeMap;
use std::fmt::Write;

use rmp::encode::{self, ByteBuf};

pub(super) type Map = BTreeMap<&'static str, Node>;

pub(super) enum Node {
    Number(u64),
    Flag(bool),
    Text(String),
    List(Vec<Node>),
    Map(Map),
}

impl Node {
    /// Writes YAML in block style. `depth` counts the lists and maps around the node.
    pub fn write_yaml(&self, text: &mut String, depth: usize) {
        match self {
            Self::Number(number) => drop(write!(text, "{number}")),
            Self::Flag(flag) => drop(write!(text, "{flag}")),
            Self::Text(string) => write_string(text, string),
            Self::List(nodes) if nodes.is_empty() => text.push_str("[]"),
            Self::List(nodes) => nodes.iter().for_each(|node| {
                let _ = write!(text, "\n{:1$}- ", "", 2 * depth);
                node.write_yaml(text, depth + 1);
            }),
            Self::Map(map) => {
                for (position, (key, node)) in map.iter().enumerate() {
                    let gap = if matches!(node, Self::List(nodes) if !nodes.is_empty()) { "" } else { " " };
                    let indent = if position > 0 { format!("\n{:1$}", "", 2 * depth) } else { String::new() };
                    let _ = write!(text, "{indent}{key}:{gap}");
                    node.write_yaml(text, depth + 1);
                }
            }
        }
    }

    /// Writes MessagePack, to a buffer that cannot fail.
    pub fn write_message_pack(&self, bytes: &mut ByteBuf) {
        match self {
            Self::Number(number) => drop(encode::write_uint(bytes, *number)),
            Self::Flag(flag) => drop(encode::write_bool(bytes, *flag)),
            Self::Text(text) => drop(encode::write_str(bytes, text)),
            Self::List(nodes) => {
                let _ = encode::write_array_len(bytes, nodes.len() as u32);
                nodes.iter().for_each(|node| node.write_message_pack(bytes));
            }
            Self::Map(map) => {
                let _ = encode::write_map_len(bytes, map.len() as u32);
                for (key, node) in map {
                    let _ = encode::write_str(bytes, key);
                    node.write_message_pack(bytes);
                }
            }
        }
    }
}

/// Quotes and tags whatever YAML could take for something other than this string.
fn write_string(text: &mut String, string: &str) {
    let is_word = string.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
        && string.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '_' | '.' | '-'));
    let keywords = ["y", "n", "yes", "no", "on", "off", "true", "false", "null", "inf", "infinity", "nan"];
    if is_word && !keywords.iter().any(|keyword| keyword.eq_ignore_ascii_case(string)) {
        return text.push_str(string);
    }
    text.push_str("!str \"");
    for letter in string.chars() {
        // The assembler would see a comment, or the end of the string, in some punctuation.
        let is_plain = letter.is_ascii_alphanumeric() || "_.-:+".contains(letter);
        let _ = if is_plain { write!(text, "{letter}") } else { write!(text, "\\U{:08x}", u32::from(letter)) };
    }
    text.push('"');
}
