//! A set of rules as candidates: each form of each rule, with its rank and the facts that it asks for.
//!
//! A large description has hundreds of thousands, so their forms and facts lie in pools that the set owns.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;
use tdl_runtime::selection::rows::{CandidateRow, TreeRow};

use super::shape::Fact;
use super::tree::{Kind, NodeId, Question, Role, Rule};
use super::variants::Form;
use crate::model::Model;

/// What LLVM takes an instruction to cost that C++ expands later.
const CUSTOM_INSERTER_COST: i64 = 11;

/// The patterns, the cases of one operand pattern, or the rules of one `RuleSet`.
pub struct Set<'r> {
    pub role: Role<'r>,
    pub tree: TreeRow,
    /// Best first.
    pub candidates: Vec<Candidate>,
    pub pools: Pools,
}

/// One form of one rule. The rank in its row is its position in its set.
pub struct Candidate {
    pub rank: Rank,
    /// How far the form is from the written one; see [`disorder`](super::variants::disorder).
    pub swaps: u64,
    pub pooled: Pooled,
    /// How many of its facts the tree asks.
    pub switched: u32,
    pub row: CandidateRow,
}

impl Candidate {
    /// The position of its rule.
    pub fn rule(&self) -> usize {
        self.row.rule.0 as usize
    }
}

/// Where a candidate's form and facts lie in the [`Pools`].
pub struct Pooled {
    form: Range<u32>,
    facts: Range<u32>,
}

/// The forms and the facts of candidates.
#[derive(Default)]
pub struct Pools {
    edges: Vec<NodeId>,
    /// Positions in `distinct`.
    facts: Vec<u32>,
    distinct: Vec<Fact>,
    positions: FxHashMap<Fact, u32>,
}

impl Pools {
    pub fn add(&mut self, form: &Form, facts: &[Fact]) -> Pooled {
        let (first_edge, first_fact) = (self.edges.len() as u32, self.facts.len() as u32);
        self.edges.extend_from_slice(form);
        for fact in facts {
            let position = self.positions.get(fact).copied().unwrap_or_else(|| {
                self.positions.insert(fact.clone(), self.distinct.len() as u32);
                self.distinct.push(fact.clone());
                self.distinct.len() as u32 - 1
            });
            self.facts.push(position);
        }
        Pooled { form: first_edge..self.edges.len() as u32, facts: first_fact..self.facts.len() as u32 }
    }

    pub fn form(&self, candidate: &Candidate) -> &Form {
        let Range { start, end } = candidate.pooled.form;
        &self.edges[start as usize..end as usize]
    }

    /// In the order in which to ask them.
    pub fn facts(&self, candidate: &Candidate) -> impl ExactSizeIterator<Item = &Fact> + Clone + use<'_> {
        let Range { start, end } = candidate.pooled.facts;
        self.facts[start as usize..end as usize].iter().map(|&position| &self.distinct[position as usize])
    }

    /// The fact that the tree asks after `asked` others, if it asks so many.
    pub fn switched_fact(&self, candidate: &Candidate, asked: u32) -> Option<&Fact> {
        let position =
            (asked < candidate.switched).then(|| self.facts[(candidate.pooled.facts.start + asked) as usize]);
        Some(&self.distinct[position? as usize])
    }

    /// The answers that suit a candidate, if it asks this question about the node in this slot.
    pub fn answers(&self, candidate: &Candidate, subject: (u32, Question)) -> Option<&[u64]> {
        self.facts(candidate).find(|fact| fact.subject() == subject).map(|fact| fact.answers.as_slice())
    }
}

/// What decides between two rules that match. The lesser wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    complexity: Reverse<i64>,
    /// How many instructions or operations the result has, and their `CodeSize`.
    cost: i64,
    code_size: i64,
}

impl Rank {
    pub fn of<'r>(model: &Model<'r>, rule: &Rule<'r>) -> Self {
        let mut rank = Self { complexity: Reverse(rule.complexity), cost: 0, code_size: 0 };
        let is_made = |node: NodeId| rule.results.iter().any(|&result| result <= node);
        for node in rule.node_ids() {
            match rule.kind(node) {
                Kind::Instruction(opcode) if model.is_imported() => {
                    let record = model.instructions.all[opcode.index()].record;
                    let is_expanded_later = record.get_bit("usesCustomInserter") == Some(true);
                    rank.cost += if is_expanded_later { CUSTOM_INSERTER_COST } else { 1 };
                    rank.code_size += record.get_int("CodeSize").unwrap_or(0).clamp(0, 1 << 32);
                }
                Kind::Instruction(_) => rank.cost += 1,
                Kind::Operation(..) if is_made(node) => rank.cost += 1,
                _ => {}
            }
        }
        rank
    }
}
