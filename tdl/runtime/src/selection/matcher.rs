//! The matcher's entry points, and what a target says of its rules.

use alloc::vec::Vec;
use core::fmt;

use super::rows::{CandidateRow, SelectionRoot, TreeRow};
use super::search::{Buffers, Search};
use super::{Graph, Hook, HookDispatch, Match, MissingHook, NoHooks, Query, RegisterBank, Rewrite};
use crate::table::Table;
use crate::{Subtarget, Target, row};

row! {
    /// One of a target's patterns, operand cases or rewrite rules.
    #[derive(Debug)]
    pub struct Rule(pub u32);
}

/// Where a rule was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RuleInfo<'a> {
    /// The name of its record: an instruction, or a rule, which is often anonymous.
    pub name: &'a str,
    /// The name of its file.
    pub file: &'a str,
    /// Its line.
    pub line: u32,
}

impl fmt::Display for RuleInfo<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({}:{})", self.name, self.file, self.line)
    }
}

/// Rewrite rules that are tried together; see [`Target::rule_set`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RuleSet(pub(super) TreeRow);

/// Why a node was not selected or rewritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SelectError<'a> {
    /// No rule matches. [`Matcher::trace`] and `tdl explain` say why each failed.
    NoMatch,
    /// Which rule matches depends on a hook that is not implemented.
    MissingHook(MissingHook<'a>),
}

impl fmt::Display for SelectError<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoMatch => formatter.write_str("no rule matches"),
            Self::MissingHook(missing) => missing.fmt(formatter),
        }
    }
}

impl core::error::Error for SelectError<'_> {}

/// Matches nodes of type `N` against the rules of one subtarget. Keep it: its buffers are reused.
pub struct Matcher<'t, N> {
    pub(super) table: Table<'t>,
    pub(super) root: SelectionRoot,
    pub(super) subtarget: Subtarget,
    pub(super) buffers: Buffers<N>,
    queries: Buffers<usize>,
    counts: Vec<u64>,
}

impl<'t, N: Copy + Eq> Matcher<'t, N> {
    /// A matcher for the rules whose predicates `subtarget` satisfies.
    pub fn new(target: &Target<'t>, subtarget: &Subtarget) -> Self {
        let (table, subtarget) = (target.selection, subtarget.clone());
        Self {
            table,
            root: table.root(),
            subtarget,
            buffers: Buffers::new(),
            queries: Buffers::new(),
            counts: Vec::new(),
        }
    }

    /// The best pattern for `root`: the one that covers most, and of those the one with fewest instructions.
    #[inline]
    pub fn select<G: Graph<Node = N>>(&mut self, graph: &G, root: N) -> Result<Match<'_, N>, SelectError<'t>> {
        self.select_with(graph, &mut NoHooks, root)
    }

    /// The same, for a description that has hooks.
    #[inline]
    pub fn select_with<G: Graph<Node = N>>(
        &mut self,
        graph: &G,
        hooks: &mut impl HookDispatch<G>,
        root: N,
    ) -> Result<Match<'_, N>, SelectError<'t>> {
        self.find(self.root.patterns, graph, hooks, root).map(Match)
    }

    /// The best rule of a set for `root`.
    #[inline]
    pub fn rewrite<G: Graph<Node = N>>(
        &mut self,
        rules: RuleSet,
        graph: &G,
        root: N,
    ) -> Result<Rewrite<'_, N>, SelectError<'t>> {
        self.rewrite_with(rules, graph, &mut NoHooks, root)
    }

    /// The same, for a description that has hooks.
    #[inline]
    pub fn rewrite_with<G: Graph<Node = N>>(
        &mut self,
        rules: RuleSet,
        graph: &G,
        hooks: &mut impl HookDispatch<G>,
        root: N,
    ) -> Result<Rewrite<'_, N>, SelectError<'t>> {
        self.find(rules.0, graph, hooks, root).map(Rewrite)
    }

    /// Whether a pattern without hooks selects the operation, whatever its operands are made from.
    pub fn can_select(&mut self, query: &Query<'_>) -> bool {
        query.is_selectable(self.table, &self.root, &self.subtarget, &mut self.queries)
    }

    /// Starts to count how often each rule is chosen.
    pub fn count_rules(&mut self) {
        self.counts.resize(self.root.rules.length as usize, 0);
    }

    /// Each rule, with how often it has been chosen since [`count_rules`](Self::count_rules).
    pub fn counts(&self) -> impl Iterator<Item = (Rule, u64)> {
        (0..).map(Rule).zip(self.counts.iter().copied())
    }

    #[inline]
    fn find<G: Graph<Node = N>>(
        &mut self,
        tree: TreeRow,
        graph: &G,
        hooks: &mut impl HookDispatch<G>,
        root: N,
    ) -> Result<Found<'_, N>, SelectError<'t>> {
        let search = Search::new(self.table, &self.root, &self.subtarget, &mut self.buffers, graph, hooks, root);
        let candidate = match search.run(tree) {
            Ok(candidate) => candidate.ok_or(SelectError::NoMatch)?,
            Err(hook) => return Err(SelectError::MissingHook(MissingHook(hook_name(self.table, hook)))),
        };
        if !self.counts.is_empty() {
            self.buffers.cases.iter().chain([&candidate.rule]).for_each(|rule| self.counts[rule.0 as usize] += 1);
        }
        Ok(Found { table: &self.table, candidate, buffers: &self.buffers })
    }
}

/// A candidate that matched, with the nodes that it covers and the values that it collected.
pub(super) struct Found<'a, N> {
    pub table: &'a Table<'a>,
    pub candidate: CandidateRow,
    pub buffers: &'a Buffers<N>,
}

pub(super) fn hook_name(table: Table<'_>, hook: Hook) -> &str {
    table.text(table.list(table.root::<SelectionRoot>().hooks).at(hook.0 as usize))
}

impl<'a> Target<'a> {
    /// The rewrite rules of the `RuleSet` record with this name, such as `Folds` or `Expansions`.
    pub fn rule_set(&self, name: &str) -> Option<RuleSet> {
        let mut sets = self.selection.list(self.selection.root::<SelectionRoot>().rule_sets);
        sets.find(|set| self.selection.text(set.name) == name).map(|set| RuleSet(set.tree))
    }

    /// Every pattern, operand case and rewrite rule.
    pub fn rules(&self) -> impl ExactSizeIterator<Item = Rule> + use<> {
        (0..self.selection.root::<SelectionRoot>().rules.length).map(Rule)
    }

    /// Where one of this target's rules was written.
    pub fn rule(&self, rule: Rule) -> RuleInfo<'a> {
        let row = self.selection.list(self.selection.root::<SelectionRoot>().rules).at(rule.0 as usize);
        RuleInfo { name: self.selection.text(row.name), file: self.selection.text(row.file), line: row.line }
    }

    /// The register bank with this `Name`.
    pub fn register_bank(&self, name: &str) -> Option<RegisterBank> {
        let mut banks = self.selection.list(self.selection.root::<SelectionRoot>().banks);
        banks.position(|bank| self.selection.text(bank) == name).map(|index| RegisterBank(index as u32))
    }

    /// The name of the method that a hook of the matcher stands for.
    pub fn hook_name(&self, hook: Hook) -> &'a str {
        hook_name(self.selection, hook)
    }
}
