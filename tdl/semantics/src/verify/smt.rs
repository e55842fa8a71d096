//! Spells a graph in SMT-LIB, exactly or with unknown functions for floating-point arithmetic and products.

use rustc_hash::{FxHashMap, FxHashSet};
use tdl_runtime::{Condition, Operation};

use crate::float::{FloatOperation, Format, Rounding};
use crate::graph::{Graph, Id, Node, Op};

/// The commands that assert a truth value. Every node is a bit vector.
pub(super) struct Query {
    pub commands: Vec<String>,
    /// The nodes that a model is free to choose, with their names.
    pub free: Vec<(Id, String)>,
    pub functions: FxHashSet<String>,
    is_exact: bool,
    /// How much it multiplies and divides long numbers. Beyond one plain product, what is not settled at once never is.
    pub hardness: u32,
}

fn sort(width: u32) -> String {
    format!("(_ BitVec {width})")
}

pub(super) fn literal(value: u128, width: u32) -> String {
    format!("(_ bv{} {width})", tdl_runtime::integer::truncate(value, width))
}

fn extract(value: &str, low: u32, width: u32) -> String {
    format!("((_ extract {} {low}) {value})", low + width - 1)
}

fn truth(condition: &str) -> String {
    format!("(ite {condition} #b1 #b0)")
}

/// The relations that a condition allows, given how to spell each.
fn any_relation(condition: Condition, [equal, greater, less]: [String; 3]) -> String {
    let allowed = [equal, greater, less].into_iter().enumerate().filter(|(bit, _)| condition as u8 >> bit & 1 != 0);
    format!("(or false {})", allowed.map(|(_, relation)| relation).collect::<Vec<_>>().join(" "))
}

impl Query {
    pub fn new(graph: &Graph, root: Id, is_exact: bool) -> Self {
        let mut query =
            Self { commands: Vec::new(), free: Vec::new(), functions: FxHashSet::default(), is_exact, hardness: 0 };
        let mut names: FxHashMap<Id, String> = FxHashMap::default();
        for (number, id) in graph.reachable([root]).into_iter().enumerate() {
            let (node, mut name) = (&graph[id], format!("n{number}"));
            let arguments: Vec<&str> = node.arguments.iter().map(|argument| names[argument].as_str()).collect();
            match node.op {
                Op::Constant(value) => name = literal(value, node.width),
                Op::Input(_) => query.commands.push(format!("(declare-const {name} {})", sort(node.width))),
                _ => {
                    let term = query
                        .spelled(graph, node, &arguments)
                        .unwrap_or_else(|| query.unknown(graph, node, &arguments));
                    query.commands.push(format!("(define-fun {name} () {} {term})", sort(node.width)));
                }
            }
            if is_exact && is_costly(graph, node) && node.width > 16 {
                query.hardness += if node.op == Op::Integer(Operation::MUL) { 1 } else { 2 };
            }
            query.free.extend(matches!(node.op, Op::Input(_) | Op::Noise).then(|| (id, name.clone())));
            names.insert(id, name);
        }
        query.commands.push(format!("(assert (= {} #b1))", names[&root]));
        query
    }

    /// A node as a function about which the solver knows only that it commutes, if it does.
    fn unknown(&mut self, graph: &Graph, node: &Node, arguments: &[&str]) -> String {
        let sorts: Vec<String> = node.arguments.iter().map(|&argument| sort(graph.width(argument))).collect();
        let signature = format!("({}) {}", sorts.join(" "), sort(node.width));
        let name: String = format!("{:?}{signature}", node.op)
            .chars()
            .map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' })
            .collect();
        if self.functions.insert(name.clone()) {
            self.commands.push(format!("(declare-fun {name} {signature})"));
        }
        let call = match arguments {
            [a, b, rest @ ..] if crate::graph::is_commutative(node.op) => {
                format!("({name} (ite (bvult {a} {b}) {a} {b}) (ite (bvult {a} {b}) {b} {a}) {})", rest.join(" "))
            }
            _ => format!("({name} {})", arguments.join(" ")),
        };
        match node.op {
            Op::Float(FloatOperation::ToInteger { .. }, ..) => call,
            Op::Float(_, format, _) => {
                format!("(let ((r {call})) (ite {} {} r))", is_nan(format, "r"), literal(format.nan(), node.width))
            }
            _ => call,
        }
    }

    /// `None` for a node that is left as an unknown function.
    pub fn spelled(&self, graph: &Graph, node: &Node, arguments: &[&str]) -> Option<String> {
        let (a, b) = (arguments[0], arguments[arguments.len().min(2) - 1]);
        Some(match node.op {
            Op::Select => format!("(ite (= {a} #b1) {b} {})", arguments[2]),
            Op::Slice(low) => extract(a, low, node.width),
            Op::Concat => format!("(concat {b} {a})"),
            Op::SignExtend => format!("((_ sign_extend {}) {a})", node.width - node.source_width),
            Op::Compare(condition) => {
                let less = if condition.is_signed() { "bvslt" } else { "bvult" };
                truth(&match condition {
                    Condition::Ne => format!("(distinct {a} {b})"),
                    _ => any_relation(
                        condition,
                        [format!("(= {a} {b})"), format!("({less} {b} {a})"), format!("({less} {a} {b})")],
                    ),
                })
            }
            Op::Integer(operation) if self.is_exact || !is_costly(graph, node) => {
                integer(operation, node.width, arguments)?
            }
            Op::Float(FloatOperation::Compare(condition), format, _) => {
                truth(&compare_numbers(condition, format, a, b))
            }
            Op::Float(operation, format, rounding) if self.is_exact => {
                float(operation, format, rounding, node.width, arguments)?
            }
            _ => return None,
        })
    }
}

/// Whether a node is a product or a quotient of two unknowns.
fn is_costly(graph: &Graph, node: &Node) -> bool {
    use {FloatOperation as F, Operation as O};
    let is_product = match node.op {
        Op::Integer(operation) => [O::MUL, O::MULHS, O::MULHU, O::SDIV, O::UDIV, O::SREM, O::UREM].contains(&operation),
        Op::Float(operation, ..) => matches!(operation, F::Multiply | F::MultiplyAdd | F::Divide | F::SquareRoot),
        _ => false,
    };
    is_product && node.arguments.iter().take(2).all(|&argument| graph.as_constant(argument).is_none())
}

fn integer(operation: Operation, width: u32, arguments: &[&str]) -> Option<String> {
    use Operation as O;
    let (a, b, last) = (arguments[0], arguments[arguments.len().min(2) - 1], arguments[arguments.len() - 1]);
    let plain = |name: &str| format!("(bv{name} {a} {b})");
    let number = |value: u128| literal(value, width);
    let widened = |kind: &str, by: u32, value: &str| format!("((_ {kind}_extend {by}) {value})");
    let wide = |name: &str, kind: &str, by: u32| format!("({name} {} {})", widened(kind, by, a), widened(kind, by, b));
    let is_set = |index: u32| format!("(= {} #b1)", extract(a, index, 1));
    let joined = |step: u32| {
        format!(
            "(concat {})",
            (0..width / step).map(|index| extract(a, index * step, step)).collect::<Vec<_>>().join(" ")
        )
    };
    let count = widened("zero", width, &format!("(bvurem {last} {})", number(width.into())));
    Some(match operation {
        O::SMIN => format!("(ite (bvslt {a} {b}) {a} {b})"),
        O::SMAX => format!("(ite (bvslt {a} {b}) {b} {a})"),
        O::UMIN => format!("(ite (bvult {a} {b}) {a} {b})"),
        O::UMAX => format!("(ite (bvult {a} {b}) {b} {a})"),
        O::ABS => format!("(ite (bvslt {a} {}) (bvneg {a}) {a})", number(0)),
        O::MULHS => extract(&wide("bvmul", "sign", width), width, width),
        O::MULHU => extract(&wide("bvmul", "zero", width), width, width),
        O::UADDSAT => format!("(ite (bvult (bvadd {a} {b}) {a}) {} (bvadd {a} {b}))", number(u128::MAX)),
        O::USUBSAT => format!("(ite (bvult {a} {b}) {} (bvsub {a} {b}))", number(0)),
        O::SADDSAT | O::SSUBSAT => {
            let (exact, least) =
                (wide(if operation == O::SADDSAT { "bvadd" } else { "bvsub" }, "sign", 1), 1 << (width - 1));
            let (sign, top) = (extract("e", width, 1), extract("e", width - 1, 1));
            format!(
                "(let ((e {exact})) (ite (= {sign} {top}) {} (ite (= {sign} #b1) {} {})))",
                extract("e", 0, width),
                number(least),
                number(!least)
            )
        }
        O::FSHL => extract(&format!("(bvshl (concat {a} {b}) {count})"), width, width),
        O::FSHR => extract(&format!("(bvlshr (concat {a} {b}) {count})"), 0, width),
        O::BITREVERSE => joined(1),
        O::BSWAP => joined(8),
        O::CTLZ => (0..width).fold(number(width.into()), |rest, index| {
            format!("(ite {} {} {rest})", is_set(index), number((width - 1 - index).into()))
        }),
        O::CTTZ => (0..width).rev().fold(number(width.into()), |rest, index| {
            format!("(ite {} {} {rest})", is_set(index), number(index.into()))
        }),
        O::CTPOP => widened("zero", width - (width.ilog2() + 1), &count_ones(a, 0, width)),
        O::ADD => plain("add"),
        O::SUB => plain("sub"),
        O::MUL => plain("mul"),
        O::AND => plain("and"),
        O::OR => plain("or"),
        O::XOR => plain("xor"),
        O::SHL => plain("shl"),
        O::SRL => plain("lshr"),
        O::SRA => plain("ashr"),
        O::SDIV => plain("sdiv"),
        O::UDIV => plain("udiv"),
        O::SREM => plain("srem"),
        O::UREM => plain("urem"),
        _ => return None,
    })
}

/// The number of ones among some bits, in as few bits as it can need. Summing halves keeps sums of halves easy.
fn count_ones(value: &str, low: u32, count: u32) -> String {
    if count == 1 {
        return extract(value, low, 1);
    }
    let half =
        |low, part: u32| format!("((_ zero_extend {}) {})", count.ilog2() - part.ilog2(), count_ones(value, low, part));
    format!("(bvadd {} {})", half(low, count / 2), half(low + count / 2, count - count / 2))
}

fn is_nan(format: Format, value: &str) -> String {
    let bits = format.width() - 1;
    format!("(bvugt {} {})", extract(value, 0, bits), literal(format.infinity(), bits))
}

/// Numbers are ordered as their magnitudes are, with the negative ones negated.
fn compare_numbers(condition: Condition, format: Format, left: &str, right: &str) -> String {
    let bits = format.width() - 1;
    let key = |value| {
        format!(
            "(let ((m (concat #b0 {}))) (ite (= {} #b1) (bvneg m) m))",
            extract(value, 0, bits),
            extract(value, bits, 1)
        )
    };
    let ordered = any_relation(condition, ["(= l r)", "(bvslt r l)", "(bvslt l r)"].map(String::from));
    let (unordered, keys) = (condition.holds(None), format!("((l {}) (r {}))", key(left), key(right)));
    format!("(ite (or {} {}) {unordered} (let {keys} {ordered}))", is_nan(format, left), is_nan(format, right))
}

fn float(
    operation: FloatOperation,
    format: Format,
    rounding: Rounding,
    width: u32,
    arguments: &[&str],
) -> Option<String> {
    use FloatOperation as F;
    let sizes =
        |format: Format| format!("{} {}", format.width() - format.fraction_bits() - 1, format.fraction_bits() + 1);
    let number = |format, bits: &str| format!("((_ to_fp {}) {bits})", sizes(format));
    let numbers = arguments.iter().map(|bits| number(format, bits)).collect::<Vec<_>>().join(" ");
    let (mode, first) = (["RNE", "RTP", "RTN", "RTZ", "RNA"][rounding as usize], arguments[0]);
    let result = match operation {
        F::Add => format!("(fp.add {mode} {numbers})"),
        F::Multiply => format!("(fp.mul {mode} {numbers})"),
        F::Divide => format!("(fp.div {mode} {numbers})"),
        F::MultiplyAdd => format!("(fp.fma {mode} {numbers})"),
        F::SquareRoot => format!("(fp.sqrt {mode} {numbers})"),
        F::Integral => format!("(fp.roundToIntegral {mode} {numbers})"),
        F::From(source) => format!("((_ to_fp {}) {mode} {})", sizes(format), number(source, first)),
        F::FromInteger { is_signed } => {
            format!("((_ to_fp{} {}) {mode} {first})", if is_signed { "" } else { "_unsigned" }, sizes(format))
        }
        F::ToInteger { is_signed } => {
            return Some(format!("((_ fp.to_{}bv {width}) RTZ {numbers})", if is_signed { 's' } else { 'u' }));
        }
        _ => return None,
    };
    Some(format!("(let ((r {result})) (ite (fp.isNaN r) {} (fp.to_ieee_bv r)))", literal(format.nan(), width)))
}
