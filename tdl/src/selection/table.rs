//! Writes the selection table: turns the rules of each set into ranked candidates, each with its actions.

use smallvec::SmallVec;
use tdl_runtime::selection::rows::{
    Action, ActionRow, AnswersRow, CandidateRow, HookRow, ModeRow, RuleRow, RuleSetRow, SelectionRoot,
};
use tdl_runtime::table::List;

use super::conditions::Conditions;
use super::hooks::{HookKind, Hooks};
use super::plan::{Plan, Shared};
use super::set::{Candidate, Rank, Set};
use super::shape::{Fact, ROOT_OPERATION, Shape, Slots};
use super::switches;
use super::tree::{Kind, NodeId, Role, Rule};
use super::variants::{self, Forms};
use crate::diagnostic::Diagnostic;
use crate::model::{HardwareMode, Model};
use crate::records::Record;
use crate::table::{OwnedTable, TableBuilder};

/// The most branches under which one candidate is listed. Questions with further answers are left to actions.
const MAX_COPIES: usize = 32;
/// The forms for which each rule gets room. Room that is not used costs nothing, whereas growing copies.
const USUAL_FORMS: usize = 8;
/// How deep operand patterns may stand in each other's cases, which bounds the matcher's stack and its backtracking.
const MAX_NESTING: u32 = 8;

pub struct Writer<'a, 'r> {
    shared: Shared<'a, 'r>,
    rules: &'a [Rule<'r>],
    shape: Shape,
    /// The most levels of any operand pattern that the present set uses.
    nesting: u32,
    sets: Vec<Set<'r>>,
}

impl<'a, 'r> Writer<'a, 'r> {
    pub fn new(model: &'a Model<'r>, conditions: &'a Conditions<'r>, rules: &'a [Rule<'r>]) -> Self {
        let (table, hooks, cases, stored_expressions) = Default::default();
        let shared = Shared {
            model,
            conditions,
            table,
            slots: Slots::new(model),
            hooks,
            cases,
            stored_expressions,
            selectable_count: 0,
        };
        Self { shared, rules, shape: Shape::default(), nesting: 0, sets: Vec::new() }
    }

    /// Adds the set of these rules. Cases keep their order. Other rules go by rank, then (in our prelude) written forms
    /// before commuted ones, and then by their order.
    pub fn add_set(
        &mut self,
        role: Role<'r>,
        members: std::ops::Range<usize>,
        mut refuse: impl FnMut(Record<'r>, Diagnostic),
    ) {
        let (tree, pools, mut forms) = Default::default();
        let mut set = Set { role, tree, candidates: Vec::with_capacity(members.len() * USUAL_FORMS), pools };
        self.nesting = 0;
        for index in members {
            if let Err(error) = self.add_candidates(index, &mut forms, &mut set) {
                refuse(self.rules[index].record, error);
            }
        }
        match role {
            Role::Case(_) => {}
            _ if self.shared.model.is_imported() => set.candidates.sort_by_key(|candidate| candidate.rank),
            _ => set.candidates.sort_by_key(|candidate| (candidate.rank, candidate.swaps)),
        }
        (0..).zip(&mut set.candidates).for_each(|(rank, candidate)| candidate.row.rank = rank);
        set.tree = switches::write(&set, &self.shared.slots, &mut self.shared.table);
        if let Role::Case(owner) = role {
            self.shared.cases.insert(owner, (self.shared.table.row(set.tree), self.nesting + 1));
        }
        self.sets.push(set);
    }

    fn add_candidates(&mut self, index: usize, forms: &mut Forms, set: &mut Set<'r>) -> Result<(), Diagnostic> {
        let rule = &self.rules[index];
        let (forms, plan) = (forms.find(rule)?, self.shared.plan(rule)?);
        if plan.nesting >= MAX_NESTING && matches!(rule.role, Role::Case(_)) {
            return Err(rule.record.error(format!("operand patterns nest more than {MAX_NESTING} deep")));
        }
        self.nesting = self.nesting.max(plan.nesting);
        let rank = Rank::of(self.shared.model, rule);
        for form in forms {
            self.shape.of(rule, form, &mut self.shared.slots);
            let mut copies = 1;
            let fits = |fact: &&Fact| {
                copies *= fact.answers.as_slice().len();
                copies <= MAX_COPIES || fact.subject() == ROOT_OPERATION
            };
            let switched = self.shape.facts.iter().take_while(fits).count();
            let row = CandidateRow {
                rank: 0,
                rule: tdl_runtime::selection::Rule(index as u32),
                predicates: plan.predicates,
                actions: self.actions(rule, &plan, switched),
                steps: plan.steps,
            };
            let (swaps, pooled) = (variants::disorder(rule, form, rule.source), set.pools.add(form, &self.shape.facts));
            set.candidates.push(Candidate { rank, swaps, pooled, switched: switched as u32, row });
        }
        Ok(())
    }

    /// The actions of the present form: cover its nodes, ask what the tree does not, and then follow the plan.
    fn actions(&mut self, rule: &Rule<'r>, plan: &Plan, switched: usize) -> List<ActionRow> {
        let shape = &self.shape;
        let row = |action, node: NodeId, argument| ActionRow { action, place: shape.places[node.index()], argument };
        let covers_root = matches!(rule.role, Role::Case(_))
            && matches!(rule.kind(rule.source), Kind::Operation(..) | Kind::Constant(_));
        let cover = |&node: &NodeId| {
            row(if rule.traits(node).has_effects { Action::CoverEffect } else { Action::Cover }, node, 0)
        };
        let mut actions: SmallVec<_, 16> =
            shape.covered.iter().chain(covers_root.then_some(&rule.source)).map(cover).collect();
        for fact in &shape.facts[switched..] {
            let is_subject = |node: &NodeId| shape.slots[node.index()] == fact.slot;
            let answers =
                AnswersRow { question: fact.question, answers: self.shared.table.list(fact.answers.as_slice()) };
            let node = rule.subtree(rule.source).find(is_subject).unwrap_or(rule.source);
            actions.push(row(Action::OneOf, node, self.shared.table.row(answers).start));
        }
        actions.extend(plan.actions.iter().map(|planned| match planned.action {
            Action::Same | Action::SameDetail => {
                row(planned.action, planned.node, shape.places[planned.argument as usize].to_word())
            }
            _ => row(planned.action, planned.node, planned.argument),
        }));
        self.shared.table.list(&actions)
    }

    /// Ends the table. Also gives the sets, the hooks and the slots.
    pub fn finish(self) -> (OwnedTable, Vec<Set<'r>>, Hooks<'r>, Slots) {
        let Shared { model, mut table, slots, mut hooks, .. } = self.shared;
        let relevant_modes = self.rules.iter().fold(0, |modes, rule| modes | rule.relevant_modes);
        let modes = table.list_of(model.modes.all.iter().zip(1..), |table, (mode, number)| {
            match relevant_modes >> number & 1 {
                0 => ModeRow::default(),
                _ => mode_row(table, &mut hooks, mode),
            }
        });
        let rule_sets = self
            .sets
            .iter()
            .filter_map(|set| if let Role::Rewrite(record) = set.role { Some((record, set.tree)) } else { None });
        let banks = model.records.derived_from("RegisterBank");
        let root = SelectionRoot {
            patterns: self.sets.iter().find(|set| set.role == Role::Pattern).map(|set| set.tree).unwrap_or_default(),
            rule_sets: table
                .list_of(rule_sets, |table, (record, tree)| RuleSetRow { name: table.text(record.name()), tree }),
            rules: table.list_of(self.rules, rule_row),
            hooks: table.list_of(&hooks.all, |table, hook| table.text(&hook.name)),
            banks: table.list_of(banks, |table, bank| table.text(bank.get_string("Name").unwrap_or_default())),
            modes,
            slots: slots.places.len() as u32,
        };
        (table.finish(root), self.sets, hooks, slots)
    }
}

fn rule_row(table: &mut TableBuilder, rule: &Rule<'_>) -> RuleRow {
    let (file, line) = rule.record.records().sources().file_and_line(rule.span());
    RuleRow { name: table.text(rule.record.name()), file: table.text(&file), line: line as u32 }
}

fn mode_row<'r>(table: &mut TableBuilder, hooks: &mut Hooks<'r>, mode: &HardwareMode<'r>) -> ModeRow {
    ModeRow {
        on: table.list(&mode.enabled_features),
        off: table.list(&mode.disabled_features),
        predicates: table.list(&mode.predicates),
        hooks: table.list_of(&mode.hook_predicates, |_, &predicate| HookRow {
            hook: hooks.number(HookKind::Predicate, predicate),
            ..HookRow::default()
        }),
    }
}
