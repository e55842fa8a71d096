//! The syntax tree: the grammar's rules in one array, each node before its children.

use pest::{Parser, Token};

use super::Rule;
use super::grammar::Grammar;
use crate::source::Span;

#[derive(Clone, Copy)]
struct Entry {
    rule: Rule,
    span: Span,
    /// The index after its last descendant.
    next: u32,
}

/// The statements of one piece of the program.
pub(crate) struct Tree<'p> {
    program: &'p str,
    piece: Span,
    entries: Vec<Entry>,
}

impl<'p> Tree<'p> {
    pub(super) fn parse(program: &'p str, piece: Span) -> Tree<'p> {
        let Ok(pairs) = Grammar::parse(Rule::program, &program[piece.start as usize..piece.end as usize]) else {
            return Tree {
                program,
                piece,
                entries: vec![Entry { rule: Rule::broken_statement, span: piece, next: 1 }],
            };
        };
        let tokens = pairs.tokens();
        let (mut entries, mut open) = (Vec::with_capacity(tokens.len() / 2), Vec::new());
        for token in tokens {
            match token {
                Token::Start { rule, pos } => {
                    open.push(entries.len());
                    entries.push(Entry { rule, span: Span { start: piece.start + pos.pos() as u32, end: 0 }, next: 0 });
                }
                Token::End { pos, .. } => {
                    let next = entries.len() as u32;
                    let entry = &mut entries[open.pop().unwrap_or(0)];
                    (entry.span.end, entry.next) = (piece.start + pos.pos() as u32, next);
                }
            }
        }
        Tree { program, piece, entries }
    }

    /// The statements, and after them the end of the input.
    pub fn statements(&self) -> Children<'_> {
        Children { tree: self, next: 0, end: self.entries.len() as u32 }
    }
}

/// One match of a rule.
#[derive(Clone, Copy)]
pub(crate) struct Node<'t> {
    tree: &'t Tree<'t>,
    index: u32,
}

impl<'t> Node<'t> {
    #[inline(always)]
    pub fn rule(self) -> Rule {
        self.tree.entries[self.index as usize].rule
    }

    #[inline(always)]
    pub fn span(self) -> Span {
        self.tree.entries[self.index as usize].span
    }

    /// Its program text.
    #[inline(always)]
    pub fn text(self) -> &'t str {
        let span = self.span();
        &self.tree.program[span.start as usize..span.end as usize]
    }

    /// The text of a node that ends in a word, without the space after that word.
    #[inline(always)]
    pub fn word(self) -> &'t str {
        let span = self.span();
        &self.tree.program[span.start as usize..span.end as usize - 1]
    }

    /// The node that it is a child of.
    pub(super) fn parent(self) -> Option<Node<'t>> {
        let index = (0..self.index).rfind(|&index| self.tree.entries[index as usize].next > self.index)?;
        Some(Node { index, ..self })
    }

    /// The program text from its start to the end of the piece.
    pub(super) fn text_onwards(self) -> &'t str {
        &self.tree.program[self.span().start as usize..self.tree.piece.end as usize]
    }

    #[inline(always)]
    pub fn children(self) -> Children<'t> {
        Children { tree: self.tree, next: self.index + 1, end: self.tree.entries[self.index as usize].next }
    }

    /// Its first child, which the grammar must promise.
    #[inline(always)]
    pub fn first(self) -> Node<'t> {
        Node { index: self.index + 1, ..self }
    }
}

/// A cursor over the children of a node.
#[derive(Clone)]
pub(crate) struct Children<'t> {
    tree: &'t Tree<'t>,
    next: u32,
    end: u32,
}

impl<'t> Children<'t> {
    /// The next child, which the grammar must promise.
    #[inline(always)]
    pub fn required(&mut self) -> Node<'t> {
        debug_assert!(self.next < self.end);
        let node = Node { tree: self.tree, index: self.next };
        self.next = self.tree.entries[self.next as usize].next;
        node
    }

    /// The next child, if it matches `rule`.
    #[inline(always)]
    pub fn optional(&mut self, rule: Rule) -> Option<Node<'t>> {
        let matches = self.next < self.end && self.tree.entries[self.next as usize].rule as u8 == rule as u8;
        if matches { Some(self.required()) } else { None }
    }

    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.next == self.end
    }
}

impl<'t> Iterator for Children<'t> {
    type Item = Node<'t>;

    #[inline(always)]
    fn next(&mut self) -> Option<Node<'t>> {
        if self.next < self.end { Some(self.required()) } else { None }
    }
}
