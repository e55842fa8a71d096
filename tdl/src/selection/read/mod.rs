//! Reads a record into typed rules.
//!
//! The record is read once for each way to choose among its fragments' alternatives. Reading makes
//! the nodes and collects constraints on their types, which are then solved for each hardware mode.

mod instruction;
mod result;
mod settle;
mod source;

use tdl_runtime::{Opcode, ValueType};

use super::conditions::Range;
use super::infer::{Constraint, Demand, Solver};
use super::profile::{Profile, TypeRule};
use super::tree::{Kind, Node, NodeId, Role, Rule, Traits};
use super::types::{Allowed, Relation};
use super::vocabulary::{Fragment, Vocabulary};
use crate::diagnostic::Diagnostic;
use crate::lint::Lint;
use crate::model::{Model, Signature};
use crate::records::{Dag, Key, Record, Value};

/// The most nodes in one rule, and the most DAGs that are read for it, fragments included.
const MAX_NODES: usize = 2000;
const MAX_STEPS: u32 = 20_000;
/// The most ways to choose among the alternatives of one rule's fragments.
const MAX_ALTERNATIVES: usize = 4096;

/// An argument of a DAG: a value, and the name that follows it.
type Argument<'r> = (Value<'r>, Option<&'r str>);

/// Why reading ended early.
enum Stop {
    /// The rule mentions `null_frag`.
    Disabled,
    Error(Diagnostic),
}

impl From<Diagnostic> for Stop {
    fn from(error: Diagnostic) -> Self {
        Self::Error(error)
    }
}

type Read<T> = Result<T, Stop>;

/// A fragment that is being inlined. Its parameters stand for the arguments of `call`, which are read in the `outer` scope.
struct Inlined<'r> {
    fragment: std::rc::Rc<Fragment<'r>>,
    call: Option<Dag<'r>>,
    outer: Scope,
    /// The node that each parameter has become.
    arguments: Vec<Option<NodeId>>,
    names: Vec<(&'r str, NodeId)>,
    first_node: NodeId,
}

/// The innermost fragment, if any.
type Scope = Option<usize>;

/// The fields that are read from every rule.
struct Keys {
    when: Key,
    types: Key,
    added_complexity: Key,
    default_operands: Key,
}

pub struct Reader<'m, 'r> {
    pub vocabulary: Vocabulary<'m, 'r>,
    /// What lints found in the last record.
    pub findings: Vec<(Lint, Diagnostic)>,
    model: &'m Model<'r>,
    keys: Keys,
    solver: Solver,
    sub_registers: instruction::SubRegisterFacts,
    rule: Rule<'r>,
    /// The operands of the instruction whose own pattern this is.
    own_operands: Option<&'m Signature<'r>>,
    constraints: Vec<Constraint<'r>>,
    inlined: Vec<Inlined<'r>>,
    /// At each fragment with alternatives, the one taken and their number.
    choices: Vec<(usize, usize)>,
    choices_made: usize,
    steps: u32,
    /// Whether to ignore a type that a fragment writes on its own operand, as LLVM does where the argument has another.
    is_lenient: bool,
    /// The operands of the nodes that are being read, innermost last.
    pending: Vec<NodeId>,
    /// Nodes from this one on belong to the result.
    first_result: usize,
    result_names: Vec<(&'r str, NodeId)>,
    /// The nodes that count as having a predicate in LLVM's measure of size, and its intrinsics.
    predicated: Vec<NodeId>,
    intrinsics: i64,
    /// The class that the source gives a value.
    classes: Vec<(NodeId, tdl_runtime::RegisterClass)>,
    /// The classes in the result that depend on the hardware mode.
    mode_dependent_classes: Vec<tdl_runtime::RegisterClass>,
    /// The transform of each fragment in the source that has one.
    transforms: Vec<(NodeId, Record<'r>)>,
    /// For each name of all the values of a complex pattern: the node of its first value, its own, and their number.
    groups: Vec<(NodeId, NodeId, usize)>,
    /// Constants that are to become the width of another node's type.
    widths: Vec<(NodeId, NodeId)>,
    /// Operands of instructions, with the numbers that their slot's record can hold.
    ranges: Vec<(NodeId, Range, Record<'r>)>,
}

impl<'m, 'r> Reader<'m, 'r> {
    pub fn new(model: &'m Model<'r>) -> Result<Self, Diagnostic> {
        let [when, types, added_complexity, default_operands] =
            ["When", "Types", "AddedComplexity", "DefaultOps"].map(|field| model.records.key(field));
        Ok(Self {
            vocabulary: Vocabulary::new(model)?,
            findings: Vec::new(),
            model,
            keys: Keys { when, types, added_complexity, default_operands },
            solver: Solver::default(),
            sub_registers: Default::default(),
            rule: Rule::empty(model.target),
            own_operands: None,
            constraints: Vec::new(),
            inlined: Vec::new(),
            choices: Vec::new(),
            choices_made: 0,
            steps: 0,
            is_lenient: false,
            pending: Vec::new(),
            first_result: 0,
            result_names: Vec::new(),
            predicated: Vec::new(),
            intrinsics: 0,
            classes: Vec::new(),
            mode_dependent_classes: Vec::new(),
            transforms: Vec::new(),
            groups: Vec::new(),
            widths: Vec::new(),
            ranges: Vec::new(),
        })
    }

    /// Appends the rules of `record`; none if it mentions `null_frag`.
    /// An alternative whose types clash is left out, unless that leaves none.
    pub fn read(&mut self, record: Record<'r>, role: Role<'r>, rules: &mut Vec<Rule<'r>>) -> Result<(), Diagnostic> {
        let first = rules.len();
        self.choices.clear();
        self.findings.clear();
        let mut outcome = self.read_alternatives(record, role, rules);
        if outcome.is_err() && self.is_imported() {
            rules.truncate(first);
            self.choices.clear();
            self.is_lenient = true;
            outcome = self.read_alternatives(record, role, rules).or(outcome);
            self.is_lenient = false;
        }
        if outcome.is_err() {
            rules.truncate(first);
        }
        outcome
    }

    fn read_alternatives(
        &mut self,
        record: Record<'r>,
        role: Role<'r>,
        rules: &mut Vec<Rule<'r>>,
    ) -> Result<(), Diagnostic> {
        let (first, mut clash) = (rules.len(), None);
        for _ in 0..MAX_ALTERNATIVES {
            match self.draft(record, role) {
                Ok(()) => self.settle(rules, first, &mut clash)?,
                Err(Stop::Disabled) => {}
                Err(Stop::Error(error)) => return Err(error),
            }
            while self.choices.pop_if(|(taken, count)| *taken + 1 == *count).is_some() {}
            match self.choices.last_mut() {
                Some((taken, _)) => *taken += 1,
                None => return clash.filter(|_| rules.len() == first).map_or(Ok(()), Err),
            }
        }
        Err(record.error(format!("the fragments of this rule give it more than {MAX_ALTERNATIVES} forms")))
    }

    /// Reads only the source of `record`, taking the first alternative of each fragment and the first hardware mode that suits.
    pub fn read_input(&mut self, record: Record<'r>) -> Result<Rule<'r>, Diagnostic> {
        self.start(record, Role::Pattern);
        let (mut rules, mut clash) = (Vec::new(), None);
        match self.read_source((Value::Dag(record.dag("PatternToMatch")?), None)) {
            Ok(()) => self.settle(&mut rules, 0, &mut clash)?,
            Err(Stop::Disabled) => {}
            Err(Stop::Error(error)) => return Err(error),
        }
        let error = clash.or_else(|| self.findings.pop().map(|finding| finding.1));
        rules.into_iter().next().ok_or_else(|| error.unwrap_or_else(|| record.error("this input is `null_frag`")))
    }

    fn start(&mut self, record: Record<'r>, role: Role<'r>) {
        self.rule.reset(record, role, self.model.features.predicates_of(record));
        self.constraints.clear();
        self.inlined.clear();
        self.pending.clear();
        self.result_names.clear();
        self.predicated.clear();
        self.classes.clear();
        self.mode_dependent_classes.clear();
        self.transforms.clear();
        self.groups.clear();
        self.widths.clear();
        self.ranges.clear();
        (self.choices_made, self.steps, self.intrinsics, self.own_operands) = (0, 0, 0, None);
    }

    /// Reads the record with the present choices, leaving its types open.
    fn draft(&mut self, record: Record<'r>, role: Role<'r>) -> Read<()> {
        self.start(record, role);
        match role {
            Role::Instruction(opcode) => self.own_pattern(opcode)?,
            Role::Pattern => {
                self.read_source((Value::Dag(record.dag("PatternToMatch")?), None))?;
                self.pattern_results(record)?;
            }
            Role::Case(owner) => {
                self.read_source((Value::Dag(record.dag("PatternToMatch")?), None))?;
                self.case_values(record, owner)?;
            }
            Role::Rewrite(_) => {
                self.read_source((Value::Dag(record.dag("PatternToMatch")?), None))?;
                self.rewrite_result(record)?;
            }
        }
        if let Some(condition @ Value::Dag(_)) = record.get(self.keys.when).filter(|_| !self.is_imported()) {
            let condition = self.computed((condition, None), None)?;
            self.rule.when.insert(0, condition);
        }
        Ok(())
    }

    fn is_imported(&self) -> bool {
        self.vocabulary.is_imported
    }

    fn signature(&self, opcode: Opcode) -> &'m Signature<'r> {
        &self.model.instructions.all[opcode.index()].signature
    }

    fn error<T>(&self, message: impl Into<String>) -> Read<T> {
        Err(self.rule.record.error(message).into())
    }

    /// Counts a step of reading, so that fragments which double at each level end quickly.
    fn step(&mut self) -> Read<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS || self.rule.nodes.len() > MAX_NODES {
            return self.error(format!("with its fragments inlined, this rule has more than {MAX_NODES} nodes"));
        }
        Ok(())
    }

    fn node(&mut self, kind: Kind<'r>) -> NodeId {
        self.rule.nodes.push(Node {
            kind,
            value_type: ValueType::VOID,
            first_edge: 0,
            edge_count: 0,
            traits: Traits::default(),
        });
        NodeId(self.rule.nodes.len() as u32 - 1)
    }

    /// Makes the pending nodes from `first` on the operands of `node`.
    fn attach(&mut self, node: NodeId, first: usize) {
        let entry = &mut self.rule.nodes[node.index()];
        (entry.first_edge, entry.edge_count) = (self.rule.edges.len() as u32, (self.pending.len() - first) as u32);
        self.rule.edges.extend(self.pending.drain(first..));
    }

    fn demand(&mut self, node: NodeId, demand: Demand, origin: Record<'r>) {
        if !matches!(demand, Demand::In(Allowed::ANY)) {
            self.constraints.push(Constraint { node, demand, origin });
        }
    }

    /// Starts to inline a fragment, and gives the body to read in the new scope.
    fn inline(
        &mut self,
        record: Record<'r>,
        fragment: std::rc::Rc<Fragment<'r>>,
        call: Option<Dag<'r>>,
        outer: Scope,
    ) -> Read<(Argument<'r>, usize)> {
        self.check_count(record, fragment.parameters.len(), call.map_or(0, Dag::len))?;
        let taken = match fragment.bodies.len() {
            0 => return Err(Stop::Disabled),
            1 => 0,
            count => {
                if self.choices_made == self.choices.len() {
                    self.choices.push((0, count));
                }
                self.choices_made += 1;
                self.choices[self.choices_made - 1].0
            }
        };
        let body = (Value::Dag(fragment.bodies[taken]), None);
        let tracks_arguments = fragment.tests.iter().any(|test| matches!(test, super::tree::Test::NodeHook(..)));
        let arguments =
            vec![None; if tracks_arguments || self.first_result > 0 { fragment.parameters.len() } else { 0 }];
        self.inlined.push(Inlined {
            fragment,
            call,
            outer,
            arguments,
            names: Vec::new(),
            first_node: NodeId(self.rule.nodes.len() as u32),
        });
        Ok((body, self.inlined.len() - 1))
    }

    /// If `name` is a parameter of the innermost fragment: its position, its argument, and the scope to read that in.
    fn parameter(&self, name: Option<&str>, scope: Scope) -> Option<(usize, Argument<'r>, Scope)> {
        let (name, inlined) = (name?, &self.inlined[scope?]);
        let index = inlined.fragment.parameters.iter().position(|&parameter| parameter == name)?;
        Some((index, inlined.call?.argument(index), inlined.outer))
    }

    fn ignores_type_on(&self, argument: Argument<'r>, scope: Scope) -> bool {
        self.is_lenient && self.parameter(argument.1, scope).is_some()
    }

    fn check_count(&self, operator: Record<'r>, wanted: usize, given: usize) -> Read<()> {
        if wanted == given {
            return Ok(());
        }
        let error =
            self.rule.record.error(format!("`{operator}` takes {}, but has {given} here", counted(wanted, "operand")));
        Err(error.label(operator.span(), format!("`{operator}` is defined here")).into())
    }

    fn only_argument(&self, operator: Record<'r>, dag: Dag<'r>) -> Read<Argument<'r>> {
        self.check_count(operator, 1, dag.len()).map(|()| dag.argument(0))
    }

    /// Applies a profile to `node`, whose operands are attached. Gives the nodes that stand for its later results.
    fn apply_profile(&mut self, node: NodeId, record: Record<'r>, profile: &Profile) -> Read<Vec<NodeId>> {
        let count = self.rule.operands(node).len();
        self.check_count(record, profile.operands.unwrap_or(count), count)?;
        let later: Vec<NodeId> = (1..profile.results).map(|_| self.node(Kind::Value)).collect();
        self.demand(node, Demand::In(if profile.results == 0 { Allowed::VOID } else { Allowed::ANY }), record);
        let at = |reader: &Self, position: usize| match position.checked_sub(profile.results) {
            Some(index) => reader.rule.operands(node).get(index).copied(),
            None => Some(position.checked_sub(1).map_or(node, |index| later[index])),
        };
        for &(position, rule) in &profile.rules {
            let Some(mut subject) = at(self, position) else { continue };
            let demand = match rule {
                TypeRule::In(allowed) => Some(Demand::In(allowed)),
                TypeRule::Same(other) => at(self, other).map(Demand::Same),
                TypeRule::PreferablySame(other) => at(self, other).map(Demand::PreferablySame),
                TypeRule::Related(relation, other) => at(self, other).map(|other| Demand::Related(relation, other)),
                TypeRule::NamesNarrower(other) => {
                    let Kind::NamedType(Some(named)) = self.rule.kind(subject) else { continue };
                    let alike = self.vocabulary.universe.such_that(|found| found.is_vector() == named.is_vector());
                    at(self, other)
                        .into_iter()
                        .for_each(|wider| self.demand(wider, Demand::PreferablyIn(alike), record));
                    let allowed = self.vocabulary.universe.such_that(|found| found == named);
                    subject = self.node(Kind::NamedType(Some(named)));
                    self.demand(subject, Demand::In(allowed), record);
                    at(self, other).map(|other| Demand::Related(Relation::NarrowerLanes, other))
                }
            };
            demand.into_iter().for_each(|demand| self.demand(subject, demand, record));
        }
        if profile.operation == tdl_runtime::Operation::BUILD_VECTOR && !self.is_imported() {
            let allowed =
                self.vocabulary.universe.such_that(|found| found.is_vector() && found.lanes() as usize == count);
            self.demand(node, Demand::In(allowed), record);
            for lane in self.rule.operands(node).to_vec() {
                self.demand(lane, Demand::Related(Relation::ElementOf, node), record);
            }
        }
        Ok(later)
    }

    /// A literal, which is an integer unless `fpbits` is its origin.
    fn literal(&mut self, value: i64, family: Allowed, origin: Record<'r>) -> NodeId {
        let node = self.node(Kind::Constant(value));
        self.demand(node, Demand::In(family), origin);
        node
    }

    fn float_literal(&mut self, operator: Record<'r>, dag: Dag<'r>) -> Read<NodeId> {
        match self.only_argument(operator, dag)?.0.as_int() {
            Some(bits) => Ok(self.literal(bits, Allowed::FLOAT, operator)),
            None => self.error(format!("`{dag}` must hold a number")),
        }
    }
}

impl<'r> Rule<'r> {
    fn empty(record: Record<'r>) -> Self {
        let (predicates, later_results, tests, when, results, outputs, fixed_outputs, names, nodes, edges) =
            Default::default();
        let (role, modes, complexity, source) = (Role::Pattern, None, 0, NodeId(0));
        Self {
            record,
            role,
            predicates,
            modes,
            relevant_modes: 0,
            complexity,
            source,
            later_results,
            tests,
            when,
            results,
            outputs,
            fixed_outputs,
            names,
            nodes,
            edges,
        }
    }

    /// Empties the rule and keeps its buffers.
    fn reset(&mut self, record: Record<'r>, role: Role<'r>, predicates: Vec<tdl_runtime::Predicate>) {
        (self.record, self.role, self.predicates) = (record, role, predicates);
        self.later_results.clear();
        self.tests.clear();
        self.when.clear();
        self.results.clear();
        self.outputs.clear();
        self.fixed_outputs.clear();
        self.names.clear();
        self.nodes.clear();
        self.edges.clear();
    }
}

/// "1 operand", "2 operands".
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
