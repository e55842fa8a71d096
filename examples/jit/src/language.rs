//! The language and its IR: `a = x * x; b = a + 1; a < 100 ? b : a % 7`, over 64-bit integers.
//!
//! The IR is a list of nodes, each after its operands. A name stands for a node, so values are shared.

use std::collections::HashMap;

use tdl_runtime::{Condition, Operation};

/// A node's position in its program.
pub type NodeId = usize;

pub enum Node {
    /// `x`, the program's argument.
    Argument,
    Constant(i64),
    Apply(Operation, Vec<NodeId>),
    Compare(Condition, [NodeId; 2]),
}

pub struct Program {
    pub nodes: Vec<Node>,
    pub result: NodeId,
}

enum Operator {
    Arithmetic(Operation),
    Relation(Condition),
}
use Operator::{Arithmetic, Relation};

/// The binary operators, loosest first.
const LEVELS: &[&[(&str, Operator)]] = &[
    &[
        ("==", Relation(Condition::Eq)),
        ("!=", Relation(Condition::Ne)),
        ("<", Relation(Condition::Lt)),
        (">", Relation(Condition::Gt)),
    ],
    &[("|", Arithmetic(Operation::OR)), ("^", Arithmetic(Operation::XOR)), ("&", Arithmetic(Operation::AND))],
    &[("<<", Arithmetic(Operation::SHL)), (">>", Arithmetic(Operation::SRA))],
    &[("+", Arithmetic(Operation::ADD)), ("-", Arithmetic(Operation::SUB))],
    &[("*", Arithmetic(Operation::MUL)), ("/", Arithmetic(Operation::SDIV)), ("%", Arithmetic(Operation::SREM))],
];

pub fn parse(text: &str) -> Result<Program, String> {
    let mut parser = Parser { rest: text, nodes: vec![Node::Argument], names: HashMap::from([("x", 0)]) };
    while let Some(name) = parser.definition() {
        let value = parser.choice()?;
        parser.expect(";")?;
        parser.names.insert(name, value);
    }
    let result = parser.choice()?;
    if parser.rest.trim().is_empty() {
        Ok(Program { nodes: parser.nodes, result })
    } else {
        Err(parser.expected("the end"))
    }
}

struct Parser<'t> {
    rest: &'t str,
    nodes: Vec<Node>,
    names: HashMap<&'t str, NodeId>,
}

impl<'t> Parser<'t> {
    /// Takes `name =`, if that comes next.
    fn definition(&mut self) -> Option<&'t str> {
        let (start, name) = (self.rest, self.word());
        if name.is_empty() || self.take("==") || !self.take("=") {
            self.rest = start;
            return None;
        }
        Some(name)
    }

    fn choice(&mut self) -> Result<NodeId, String> {
        let value = self.binary(0)?;
        if !self.take("?") {
            return Ok(value);
        }
        let (yes, (), no) = (self.choice()?, self.expect(":")?, self.choice()?);
        let zero = self.add(Node::Constant(0));
        let condition = match &self.nodes[value] {
            Node::Apply(Operation::ZEXT, comparison) => comparison[0],
            _ => self.add(Node::Compare(Condition::Ne, [value, zero])),
        };
        Ok(self.add(Node::Apply(Operation::SELECT, vec![condition, yes, no])))
    }

    fn binary(&mut self, level: usize) -> Result<NodeId, String> {
        let Some(operators) = LEVELS.get(level) else { return self.atom() };
        let mut left = self.binary(level + 1)?;
        while let Some((_, operator)) = operators.iter().find(|(sign, _)| self.take(sign)) {
            let right = self.binary(level + 1)?;
            let node = match *operator {
                Arithmetic(operation) => Node::Apply(operation, vec![left, right]),
                Relation(condition) => {
                    Node::Apply(Operation::ZEXT, vec![self.add(Node::Compare(condition, [left, right]))])
                }
            };
            left = self.add(node);
        }
        Ok(left)
    }

    fn atom(&mut self) -> Result<NodeId, String> {
        if self.take("(") {
            return self.choice().and_then(|inner| self.expect(")").map(|()| inner));
        }
        if self.take("-") {
            let operands = vec![self.add(Node::Constant(0)), self.atom()?];
            return Ok(self.add(Node::Apply(Operation::SUB, operands)));
        }
        let (refusal, word) = (self.expected("a number or a known name"), self.word());
        let constant = word.parse().map(|number| self.add(Node::Constant(number)));
        constant.or_else(|_| self.names.get(word).copied().ok_or(refusal))
    }

    fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn word(&mut self) -> &'t str {
        let text = self.rest.trim_start();
        let word;
        (word, self.rest) = text.split_at(text.find(|next: char| !next.is_alphanumeric()).unwrap_or(text.len()));
        word
    }

    fn take(&mut self, sign: &str) -> bool {
        self.rest.trim_start().strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, sign: &str) -> Result<(), String> {
        if self.take(sign) { Ok(()) } else { Err(self.expected(&format!("`{sign}`"))) }
    }

    fn expected(&self, wanted: &str) -> String {
        format!("expected {wanted} at `{:.20}`", self.rest.trim_start())
    }
}
