//! Parses the program text into flat syntax trees, one for each piece, on as many cores as help.
//!
//! Parsing always yields a tree. What does not parse becomes a `broken` node, which [`explain`] turns into an error.

mod errors;
mod tree;

use std::ops::ControlFlow;

use tdl_threads::Pipeline;

pub(crate) use errors::{explain, explain_unclosed};
pub(crate) use grammar::Rule;
pub(crate) use tree::{Children, Node, Tree};

use crate::limits;
use crate::source::Span;

mod grammar {
    #[derive(pest_derive::Parser)]
    #[grammar = "syntax/grammar.pest"]
    pub(super) struct Grammar;
}

/// More helpers would only wait for the evaluator. The queue is short enough that the memory of the trees is reused.
const PIPELINE: Pipeline = Pipeline { helper_count: 3, stack_bytes: limits::PARSER_STACK_BYTES, queue_length: 96 };

/// Hands each piece's tree to `consume`, in order, until it returns false. Helper threads parse ahead.
pub(crate) fn parse_each<'p>(program: &'p str, pieces: &[Span], mut consume: impl FnMut(&Tree<'p>) -> bool) {
    let make_parser = || |index: usize| Tree::parse(program, pieces[index]);
    let _ = tdl_threads::map_in_order(PIPELINE, pieces.len(), make_parser, |tree| {
        if consume(&tree) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
}
