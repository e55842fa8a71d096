//! The forms that a source takes when the operands of its commutative and associative operations are rearranged.
//!
//! A form is the rule's list of edges in another order, so that nodes keep their numbers. Forms that match the
//! same inputs, as the two of `(add $a, $b)` do, count once.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashSet, FxHasher};
use smallvec::SmallVec;

use super::tree::{Kind, NodeId, Question, Rule, Test};
use crate::diagnostic::Diagnostic;

/// The most forms of a rule whose constants may move, and of any rule.
const MAX_FREE_FORMS: usize = 256;
const MAX_FORMS: usize = 4096;

/// One arrangement of a rule's edges.
pub type Form = [NodeId];

/// Places in a form that are exchanged, one pair after the other.
type Exchanges = [(usize, usize); 3];

/// The distinct forms of one rule, the written one first. It is kept from rule to rule for its buffers.
#[derive(Default)]
pub struct Forms {
    /// End to end.
    edges: Vec<NodeId>,
    count: usize,
    /// The hash of what each matches.
    seen: FxHashSet<u64>,
}

impl Forms {
    /// Finds those of `rule`. Where there are many, constants that are written second stay there.
    pub fn find(&mut self, rule: &Rule<'_>) -> Result<impl Iterator<Item = &Form>, Diagnostic> {
        if !self.find_up_to(rule, MAX_FREE_FORMS, true) && !self.find_up_to(rule, MAX_FORMS, false) {
            let message = format!("with its operands commuted, this rule has more than {MAX_FORMS} forms");
            return Err(rule.record.error(message));
        }
        let (edges, length) = (&self.edges, rule.edges.len());
        Ok((0..self.count).map(move |index| &edges[index * length..][..length]))
    }

    /// Says whether there are at most so many.
    fn find_up_to(&mut self, rule: &Rule<'_>, most: usize, moves_constants: bool) -> bool {
        self.edges.clone_from(&rule.edges);
        self.count = 1;
        let moves = |&node: &NodeId| {
            rule.is_commutative(node) && (moves_constants || !rule.is_constant(rule.operands(node)[1]))
        };
        let commutative: SmallVec<NodeId, 8> = rule.subtree(rule.source).filter(moves).collect();
        if commutative.is_empty() {
            return true;
        }
        let marks = marks(rule);
        self.seen.clear();
        self.seen.insert(shape(rule, &marks, &rule.edges, rule.source));
        commutative.iter().rev().all(|&node| {
            (0..self.count).for_each(|index| self.rearrange(rule, &marks, index, node));
            self.count <= most
        })
    }

    /// Adds the new forms that come of rearranging `node` in the form at `index`.
    fn rearrange(&mut self, rule: &Rule<'_>, marks: &[u64], index: usize, node: NodeId) {
        let old = index * rule.edges.len()..(index + 1) * rule.edges.len();
        for exchanges in rearrangements(rule, &self.edges[old.clone()], node) {
            let start = self.edges.len();
            self.edges.extend_from_within(old.clone());
            let form = &mut self.edges[start..];
            exchanges.into_iter().for_each(|(first, second)| form.swap(first, second));
            if self.seen.insert(shape(rule, marks, form, rule.source)) {
                self.count += 1;
            } else {
                self.edges.truncate(start);
            }
        }
    }
}

/// Zero for the written form. An operand that has moved counts for more the nearer it is to `node`.
pub fn disorder(rule: &Rule<'_>, form: &Form, node: NodeId) -> u64 {
    let operands = form[rule.edge_range(node)].iter().zip(rule.operands(node));
    operands.map(|(now, written)| (u64::from(now != written) << 48) + disorder(rule, form, *now).div_ceil(16)).sum()
}

/// The other ways to arrange the operands of `node`, and to regroup them with those of one operand like it.
fn rearrangements(rule: &Rule<'_>, form: &Form, node: NodeId) -> impl Iterator<Item = Exchanges> + use<> {
    const NONE: (usize, usize) = (0, 0);
    let outer = rule.edge_range(node).start;
    let mut groupings: SmallVec<_, 5> = SmallVec::from([[NONE, NONE]]);
    let is_plain =
        |node| rule.tests_of(node).all(|test| matches!(test, Test::Bank(_) | Test::OneOf(Question::IsDivergent, _)));
    let joins = |other| {
        rule.kind(other) == rule.kind(node) && rule.tests_of(other).next().is_none() && rule.name(other).is_none()
    };
    let chained = match [form[outer], form[outer + 1]].map(joins) {
        [true, false] => Some((form[outer], outer + 1)),
        [false, true] => Some((form[outer + 1], outer)),
        _ => None,
    };
    if let Some((inner, alone)) = chained.filter(|_| rule.is_associative(node) && is_plain(node)) {
        let first = rule.edge_range(inner).start;
        if !joins(form[first]) && !joins(form[first + 1]) {
            for regrouping in [(alone, first), (alone, first + 1)] {
                groupings.extend([[regrouping, (first, first + 1)], [regrouping, NONE]]);
            }
        }
    }
    let then = |last| move |[first, second]: [_; 2]| [first, second, last];
    groupings.clone().into_iter().skip(1).map(then(NONE)).chain(groupings.into_iter().map(then((outer, outer + 1))))
}

/// For each node, a hash of what it matches by itself. One that a condition ties to others is like no other.
fn marks(rule: &Rule<'_>) -> Vec<u64> {
    let mut hashers = vec![FxHasher::default(); rule.node_count()];
    let mut tie = |node: NodeId| node.hash(&mut hashers[node.index()]);
    for (node, test) in &rule.tests {
        match test {
            Test::SameAs(other) => [*node, *other].into_iter().for_each(&mut tie),
            Test::NodeHook(_, operands) => operands.iter().copied().for_each(&mut tie),
            _ => {}
        }
    }
    // An expression can fail, so the constants that it reads are told apart too.
    let computed = rule.node_ids().filter(|&node| matches!(rule.kind(node), Kind::Computed(_)));
    for &parameter in computed.flat_map(|node| rule.operands(node)) {
        if let Kind::Bound(source, _) = rule.kind(parameter) {
            tie(source);
        }
    }
    rule.tests.iter().for_each(|(node, test)| test.hash(&mut hashers[node.index()]));
    let finish = |(node, mut hasher): (NodeId, FxHasher)| {
        (rule.kind(node), rule.value_type(node)).hash(&mut hasher);
        hasher.finish()
    };
    rule.node_ids().zip(hashers).map(finish).collect()
}

/// A hash of what `node` matches in this form. The constants are arbitrary: they tell left from right, and keep zero out.
fn shape(rule: &Rule<'_>, marks: &[u64], form: &Form, node: NodeId) -> u64 {
    form[rule.edge_range(node)].iter().fold(marks[node.index()], |hash, &operand| {
        let product = u128::from(hash ^ 0x243f_6a88_85a3_08d3)
            * u128::from(shape(rule, marks, form, operand) ^ 0x1319_8a2e_0370_7344);
        (product >> 64) as u64 ^ product as u64
    })
}
