//! Writes a table's listing as a tree, with each large subtree in a file of its own.

use std::io;

use serde::Serialize;

use super::Site;
use crate::inspect::listings::Line;

/// The most lines under one node that stay in their parent's file.
const INLINE_LINES: usize = 500;

#[derive(Serialize)]
struct Node<'a> {
    text: &'a str,
    /// A source file's number and a line.
    #[serde(skip_serializing_if = "Option::is_none")]
    link: Option<(usize, usize)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    children: Vec<Node<'a>>,
    /// The file that holds its children instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
}

impl Site<'_> {
    /// Writes the nodes of these lines into the file `name`, and large subtrees into `name-1`, `name-2` and so on.
    pub(super) fn tree(&self, name: &str, lines: &[Line]) -> io::Result<()> {
        self.data(name, &self.nodes(lines, name, &mut 0)?)
    }

    fn nodes<'l>(&self, mut lines: &'l [Line], tree: &str, file_count: &mut usize) -> io::Result<Vec<Node<'l>>> {
        let mut nodes = Vec::new();
        while let [line, rest @ ..] = lines {
            let below;
            (below, lines) = rest.split_at(rest.iter().take_while(|inner| inner.depth > line.depth).count());
            let (mut children, mut file) = (self.nodes(below, tree, file_count)?, None);
            if below.len() > INLINE_LINES {
                *file_count += 1;
                self.data(file.insert(format!("{tree}-{file_count}")), &std::mem::take(&mut children))?;
            }
            nodes.push(Node { text: &line.text, link: line.span.and_then(|span| self.link(span)), children, file });
        }
        Ok(nodes)
    }
}
