//! The matcher's table as an outline that a person can read. It is made from the table itself, not from the rules.

use rustc_hash::FxHashMap;
use tdl_runtime::selection::rows::{Action, CandidateRow, Place, SelectionRoot, StateRow, TreeRow};
use tdl_runtime::table::Ref;
use tdl_runtime::{Operation, Target};

use super::text::Printer;
use super::{Role, Rule, Selection};
use crate::model::Model;

/// One line of the outline.
pub struct TableLine<'a, 'r> {
    /// How many lines it stands under. A set of rules has depth 0, and an operation 1.
    pub depth: usize,
    /// A set, an answer that leads on, a candidate's result, or one of its further conditions.
    pub text: String,
    /// For a candidate, its rule.
    pub rule: Option<&'a Rule<'r>>,
}

impl<'r> Selection<'r> {
    /// The whole table, each line before those under it. `root.1.0` is the first operand of the root's second.
    pub fn listing<'a>(&'a self, model: &'a Model<'r>) -> Vec<TableLine<'a, 'r>> {
        let target = self.target(model);
        let paths = FxHashMap::from_iter([(0, "root".to_owned())]);
        let mut lister = Lister { model, selection: self, target, paths, lines: Vec::new() };
        let root: SelectionRoot = target.selection.root();
        lister.tree("patterns".into(), root.patterns);
        for set in target.selection.list(root.rule_sets) {
            lister.tree(format!("rewrite rules of {}", target.selection.text(set.name)), set.tree);
        }
        for &(role, tree) in &self.trees {
            if let Role::Case(owner) = role {
                lister.tree(format!("cases of {owner}"), tree);
            }
        }
        lister.lines
    }
}

struct Lister<'a, 'r> {
    model: &'a Model<'r>,
    selection: &'a Selection<'r>,
    target: Target<'a>,
    /// By slot.
    paths: FxHashMap<usize, String>,
    lines: Vec<TableLine<'a, 'r>>,
}

impl Lister<'_, '_> {
    fn line(&mut self, depth: usize, text: String) {
        self.lines.push(TableLine { depth, text, rule: None });
    }

    fn tree(&mut self, title: String, tree: TreeRow) {
        if tree == TreeRow::default() {
            return;
        }
        self.line(0, title);
        let by_operation = (0..).map(Operation).zip(self.target.selection.list(tree.by_operation));
        let entries =
            by_operation.filter_map(|(operation, state)| Some((self.model.operations.name(operation), state?)));
        for (name, state) in entries.chain(tree.otherwise.map(|state| ("anything else", state))).collect::<Vec<_>>() {
            self.line(1, name.into());
            self.state(state, 2);
        }
    }

    fn state(&mut self, state: Ref<StateRow>, depth: usize) {
        let table = self.target.selection;
        let StateRow { candidates, switches, .. } = table.get(state);
        table.list(candidates).for_each(|candidate| self.candidate(&candidate, depth));
        for switch in table.list(switches) {
            let path = below(&self.paths[&switch.place.node()], switch.place);
            self.paths.insert(switch.slot as usize, path.clone());
            for branch in table.list(switch.branches) {
                self.line(depth, format!("{path} is {}", switch.question.describe(branch.answer, &self.target)));
                self.state(branch.state, depth + 1);
            }
        }
    }

    fn candidate(&mut self, candidate: &CandidateRow, depth: usize) {
        let (table, rule) = (self.target.selection, &self.selection.rules[candidate.rule.0 as usize]);
        let results = Printer { model: self.model, expressions: &self.selection.expressions, rule }.results();
        self.lines.push(TableLine { depth, text: format!("rank {}: {results}", candidate.rank), rule: Some(rule) });
        for predicate in table.list(candidate.predicates) {
            self.line(depth + 1, format!("needs {}", self.target.predicate_name(predicate)));
        }
        let mut covered = vec!["root".to_owned()];
        for action in table.list(candidate.actions) {
            let (path, demand) = (below(&covered[action.place.node()], action.place), action.describe(&self.target));
            if !demand.is_empty() {
                self.line(depth + 1, format!("{path} {demand}"));
            }
            covered.extend(matches!(action.action, Action::Cover | Action::CoverEffect).then_some(path));
        }
    }
}

fn below(path: &str, place: Place) -> String {
    place.operand().map_or_else(|| path.to_owned(), |index| format!("{path}.{index}"))
}
