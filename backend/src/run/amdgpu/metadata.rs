//! Reads what the runtime needs of one kernel from the YAML of `.amdgpu_metadata`.

use crate::run::text::integer;

/// Nodes nested deeper than this are read as scalars. The format has five levels.
const MAX_DEPTH: u32 = 16;

/// An entry of `.args`.
pub(super) struct ArgumentMetadata {
    pub offset: u64,
    pub size: u64,
    pub value_kind: String,
}

/// An entry of `amdhsa.kernels`.
pub(super) struct KernelMetadata {
    pub explicit_arguments: Vec<ArgumentMetadata>,
    pub hidden_arguments: Vec<ArgumentMetadata>,
    pub max_block_threads: Option<u64>,
    pub required_block: Option<Vec<u64>>,
}

impl KernelMetadata {
    /// Returns `None` if `lines` do not list the kernel `kernel_name`.
    pub fn parse(lines: &[&str], kernel_name: &str) -> Option<Self> {
        let is_content = |line: &&str| !matches!(line.trim(), "" | "---" | "...");
        let mut lines: Vec<Line<'_>> =
            lines.iter().copied().filter(is_content).map(|line| Line::new(0, line)).rev().collect();
        let (root, symbol) = (parse_node(&mut lines, 0), format!("{kernel_name}.kd"));
        let mut kernels = root.get("amdhsa.kernels")?.as_list().iter();
        let kernel = kernels.find(|kernel| kernel.get(".symbol").and_then(Node::to_text).as_ref() == Some(&symbol))?;
        let arguments = kernel.get(".args").map_or(&[][..], Node::as_list).iter().filter_map(|argument| {
            Some(ArgumentMetadata {
                offset: argument.get(".offset")?.to_integer()?,
                size: argument.get(".size")?.to_integer().filter(|&size| size > 0)?,
                value_kind: argument.get(".value_kind")?.to_text()?,
            })
        });
        let (hidden_arguments, explicit_arguments) =
            arguments.partition(|argument| argument.value_kind.starts_with("hidden_"));
        let required_block = kernel.get(".reqd_workgroup_size").map(Node::as_list).filter(|sizes| sizes.len() == 3);
        Some(Self {
            explicit_arguments,
            hidden_arguments,
            max_block_threads: kernel.get(".max_flat_workgroup_size").and_then(Node::to_integer),
            required_block: required_block.and_then(|sizes| sizes.iter().map(Node::to_integer).collect()),
        })
    }
}

enum Node<'s> {
    Scalar(&'s str),
    List(Vec<Node<'s>>),
    Map(Vec<(&'s str, Node<'s>)>),
}

impl Node<'_> {
    fn get(&self, key: &str) -> Option<&Self> {
        let Self::Map(entries) = self else { return None };
        entries.iter().find(|entry| entry.0 == key).map(|entry| &entry.1)
    }

    fn as_list(&self) -> &[Self] {
        if let Self::List(nodes) = self { nodes } else { &[] }
    }

    fn to_integer(&self) -> Option<u64> {
        if let Self::Scalar(text) = self { integer(text) } else { None }
    }

    fn to_text(&self) -> Option<String> {
        let Self::Scalar(text) = self else { return None };
        let text = text.strip_prefix("!str ").unwrap_or(text).trim_start();
        match text.chars().next() {
            Some('\'') => Some(text[1..].strip_suffix('\'')?.replace("''", "'")),
            Some('"') => unescape_string(text[1..].strip_suffix('"')?),
            _ => Some(text.into()),
        }
    }
}

/// The text of a line from `column` on, where its first character other than a space is.
#[derive(Clone, Copy)]
struct Line<'s> {
    column: usize,
    text: &'s str,
}

impl<'s> Line<'s> {
    fn new(column: usize, text: &'s str) -> Self {
        Self { column: column + text.len() - text.trim_start().len(), text: text.trim() }
    }

    fn is_list_item(self) -> bool {
        self.text.starts_with("- ")
    }

    fn split_key(self) -> Option<(&'s str, &'s str)> {
        let entry = self.text.split_once(": ").or_else(|| Some((self.text.strip_suffix(':')?, "")));
        entry.filter(|_| !self.text.starts_with(['"', '\'', '!']) && !self.is_list_item())
    }
}

/// Parses a node in block style from the end of `lines`, which are in reverse order.
fn parse_node<'s>(lines: &mut Vec<Line<'s>>, depth: u32) -> Node<'s> {
    let Some(&first) = lines.last() else { return Node::Scalar("") };
    if depth < MAX_DEPTH && first.is_list_item() {
        let mut nodes = Vec::new();
        while let Some(line) = lines.last_mut().filter(|line| line.column == first.column && line.is_list_item()) {
            *line = Line::new(line.column + 1, &line.text[1..]);
            nodes.push(parse_node(lines, depth + 1));
        }
        return Node::List(nodes);
    }
    if depth >= MAX_DEPTH || first.split_key().is_none() {
        lines.pop();
        return Node::Scalar(first.text);
    }
    let mut entries = Vec::new();
    while let Some(line) =
        lines.pop_if(|line| line.column > first.column || (line.column == first.column && !line.is_list_item()))
    {
        let Some((key, value)) = line.split_key().filter(|_| line.column == first.column) else { continue };
        let is_child =
            |next: &Line<'_>| next.column > line.column || (next.column == line.column && next.is_list_item());
        let has_children = value.is_empty() && lines.last().is_some_and(is_child);
        entries.push((key, if has_children { parse_node(lines, depth + 1) } else { Node::Scalar(value.trim()) }));
    }
    Node::Map(entries)
}

/// The value of a double-quoted YAML scalar, given without its quotes.
fn unescape_string(mut rest: &str) -> Option<String> {
    let mut text = String::new();
    while let Some((plain, escape)) = rest.split_once('\\') {
        let mut characters = escape.chars();
        let kind = characters.next()?;
        let digit_count = ['x', 'u', 'U'].iter().position(|&prefix| prefix == kind).map_or(0, |index| 2 << index);
        let digits;
        (digits, rest) = characters.as_str().split_at_checked(digit_count)?;
        text.push_str(plain);
        text.push(match kind {
            'n' => '\n',
            't' => '\t',
            'r' => '\r',
            _ if digit_count == 0 => kind,
            _ => char::from_u32(u32::from_str_radix(digits, 16).ok()?)?,
        });
    }
    Some(text + rest)
}
