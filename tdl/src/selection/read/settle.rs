//! Turns a draft into rules: solves its types, explains why that fails, and works out its size.

use std::collections::BTreeSet;

use tdl_runtime::{Operation, RegisterClass, ValueType};

use super::Reader;
use crate::diagnostic::Diagnostic;
use crate::lint::Lint;
use crate::model::defs_in;
use crate::model::expression::{self, Expression};
use crate::records::{Record, Value};
use crate::selection::conditions::Range;
use crate::selection::infer::{Clash, Constraint, Demand};
use crate::selection::text::Printer;
use crate::selection::tree::{Kind, Node, NodeId, Question, Role, Rule, Test, Traits, Usage, held};
use crate::selection::types::Allowed;

/// Why a draft has no types in some mode.
enum Failure {
    Clash,
    Open(NodeId),
}

impl From<Clash> for Failure {
    fn from(_: Clash) -> Self {
        Self::Clash
    }
}

/// What distinguishes the rules of one draft: the type of each node, and each class of the result that depends on
/// the hardware mode, with its first type.
type Typing = (Vec<ValueType>, Vec<(RegisterClass, Option<ValueType>)>);

impl<'r> Reader<'_, 'r> {
    /// Appends a rule for each distinct typing of the draft. If there is none, says why in `clash`.
    pub(super) fn settle(
        &mut self,
        rules: &mut Vec<Rule<'r>>,
        first: usize,
        clash: &mut Option<Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let listed = self.rule.record.get_list(self.keys.types).filter(|_| !self.is_imported());
        let mut fillers: Vec<_> = listed.into_iter().flat_map(|list| list.iter()).map(Value::as_def).collect();
        fillers.resize(fillers.len().max(1), None);
        let mut typings: Vec<(Typing, u32)> = Vec::new();
        let mut failure = None;
        let every_mode = u32::MAX >> (31 - self.model.modes.all.len());
        for filler in fillers {
            let filler = filler.map(|record| self.vocabulary.universe.of_type(record));
            let mut invariant_types = None;
            for mode in 0..=self.model.modes.all.len() {
                let mut varies = filler.is_some_and(|filler| self.vocabulary.universe.varies(filler));
                let outcome = invariant_types.clone().map_or_else(|| self.solve(mode, filler, &mut varies), Ok);
                let has_varying_classes = !self.mode_dependent_classes.is_empty();
                if mode == 0 && !varies && has_varying_classes {
                    invariant_types = outcome.as_ref().ok().cloned();
                }
                let modes = if varies || has_varying_classes || mode > 0 { 1 << mode } else { every_mode };
                match outcome.and_then(|types| Ok((types, self.select_classes(mode).ok_or(Failure::Clash)?))) {
                    Ok(typing) => match typings.iter_mut().find(|known| known.0 == typing) {
                        Some(known) => known.1 |= modes,
                        None => typings.push((typing, modes)),
                    },
                    Err(Failure::Open(node)) if !self.is_imported() => return Err(self.open_type(node)),
                    Err(reason) => drop(failure.get_or_insert((reason, mode))),
                }
                if modes == every_mode {
                    break;
                }
            }
        }
        // Types that clash rule an alternative out. One whose types stay open could match, so its loss is reported.
        if let Some((Failure::Open(node), _)) = failure.as_ref().filter(|_| typings.is_empty()) {
            self.find(Lint::SKIPPED_PATTERN, self.open_type_in(*node));
        }
        match failure.filter(|_| typings.is_empty() && rules.len() == first && clash.is_none()) {
            Some((Failure::Clash, mode)) => *clash = Some(self.explain_clash(mode)),
            Some((Failure::Open(node), _)) => *clash = Some(self.open_type_in(node)),
            None => {}
        }
        let differing_modes = typings.iter().map(|&(_, modes)| if modes & 1 == 0 { modes } else { modes ^ every_mode });
        let relevant_modes = differing_modes.fold(0, |all, modes| all | modes);
        for ((types, _), modes) in typings {
            let modes = Some(modes).filter(|&modes| modes != every_mode);
            let mut rule = Rule { modes, relevant_modes, ..self.rule.clone() };
            rule.nodes.iter_mut().zip(types).for_each(|(node, value_type)| node.value_type = value_type);
            rules.extend(self.finish(rule));
        }
        Ok(())
    }

    /// The classes of a [`Typing`] in one mode; `None` if the result needs one that the mode lacks.
    fn select_classes(&self, mode: usize) -> Option<Vec<(RegisterClass, Option<ValueType>)>> {
        let mode = self.model.modes.get_record(mode);
        let select =
            |&class| Some((self.model.registers.select_class(class, mode)?, self.model.get_first_type(class, mode)));
        self.mode_dependent_classes.iter().map(select).collect()
    }

    /// The type of each node in one mode. Sets `varies` if another mode might give others.
    fn solve(&mut self, mode: usize, filler: Option<Allowed>, varies: &mut bool) -> Result<Vec<ValueType>, Failure> {
        let (universe, solver, rule) = (&self.vocabulary.universe, &mut self.solver, &self.rule);
        let depends = |found: &Constraint<'_>| matches!(found.demand, Demand::In(set) | Demand::PreferablyIn(set) if universe.varies(set));
        *varies |= !self.model.modes.all.is_empty() && self.constraints.iter().any(depends);
        solver.start(universe, mode, rule.nodes.len(), self.constraints.iter())?;
        let is_rewrite = matches!(rule.role, Role::Rewrite(_));
        let (typed, in_source) = nodes_to_type(rule, self.first_result);
        if let Some(filler) = filler {
            for &node in &typed[..if is_rewrite { typed.len() } else { in_source }] {
                solver.prefer(universe, node, universe.set(filler, mode))?;
            }
        }
        // Sameness is tried twice, since one type may follow another that follows a third.
        for wants_same in [false, true, true] {
            for constraint in &self.constraints {
                match constraint.demand {
                    Demand::PreferablyIn(allowed) if !wants_same => {
                        solver.prefer(universe, constraint.node, universe.set(allowed, mode))?
                    }
                    Demand::PreferablySame(other) if wants_same && !solver.is_open(other) => {
                        solver.prefer(universe, constraint.node, solver.set(other))?
                    }
                    _ => false,
                };
            }
        }
        for &node in typed.iter().filter(|_| !is_rewrite) {
            if self.vocabulary.pointer.is_some() && solver.is_pointer(node) {
                continue;
            }
            *varies |=
                solver.prefer(universe, node, universe.set(universe.legal, mode))? && universe.varies(universe.legal);
        }
        // llvm-tblgen takes a type as legal if it is in any mode.
        for &node in typed.iter().filter(|_| self.vocabulary.is_imported && universe.varies(universe.legal)) {
            if !solver.is_pointer(node) {
                solver.prefer(universe, node, universe.collect_all_modes(universe.legal))?;
            }
        }
        self.choose_types(&typed, if is_rewrite { typed.len() } else { in_source })
    }

    /// The type of each node. Of the `typed` ones, the first `strict` must be settled, and the rest take the first that suits.
    fn choose_types(&mut self, typed: &[NodeId], strict: usize) -> Result<Vec<ValueType>, Failure> {
        let (universe, solver, rule) = (&self.vocabulary.universe, &mut self.solver, &self.rule);
        let mut types = vec![ValueType::VOID; rule.nodes.len()];
        for (position, &node) in typed.iter().enumerate() {
            if !solver.is_open(node) || types[node.index()] != ValueType::VOID {
                continue;
            }
            let may_be_integer = || !(solver.set(node) & universe.set(Allowed::POINTER, 0)).is_empty();
            match self.vocabulary.pointer.filter(|_| solver.is_pointer(node) && may_be_integer()) {
                Some(pointer) => types[node.index()] = pointer,
                None if position < strict => return Err(Failure::Open(node)),
                None => drop(solver.prefer(universe, node, solver.set(node).first_alone())?),
            }
        }
        for node in rule.node_ids() {
            if let Some(number) = solver.set(node).only() {
                types[node.index()] = universe.value_type(number);
            }
        }
        Ok(types)
    }

    fn printer(&self) -> Printer<'_, 'r> {
        Printer { model: self.model, expressions: &self.vocabulary.conditions.expressions, rule: &self.rule }
    }

    fn open_type(&self, node: NodeId) -> Diagnostic {
        let types = self.vocabulary.universe.describe(self.solver.set(node));
        self.open_type_in(node).note(format!("it could be {types}"))
    }

    fn open_type_in(&self, node: NodeId) -> Diagnostic {
        let error = self.rule.record.error(format!("the type of `{}` is not settled", self.printer().brief(node)));
        error.help("write a type on it, as in `i32:$x` or `(i32 …)`, or list the rule's `Types`")
    }

    /// Names the constraints that clash, each at the record that it comes from.
    fn explain_clash(&mut self, mode: usize) -> Diagnostic {
        let clash =
            self.solver.smallest_clash(&self.vocabulary.universe, mode, self.rule.nodes.len(), &self.constraints);
        let (record, printer) = (self.rule.record, self.printer());
        let Some(first) = clash.first() else {
            return record.error("no type that a register class holds, or that `Types` lists, suits this rule");
        };
        let mut error = record.error(format!("the type of `{}` has no solution", printer.brief(first.node)));
        for Constraint { node, demand, origin } in clash {
            let subject = printer.brief(node);
            let fact = match demand {
                Demand::In(allowed) => format!(
                    "`{subject}` must be {}",
                    self.vocabulary.universe.describe(self.vocabulary.universe.set(allowed, mode))
                ),
                Demand::Related(relation, other) => {
                    format!("`{subject}` must {} `{}`", relation.phrase(), printer.brief(other))
                }
                Demand::Same(other) if printer.brief(other) != subject => {
                    format!("`{subject}` must have the type of `{}`", printer.brief(other))
                }
                _ => continue,
            };
            error = if origin == record || origin.is_a("ValueType") {
                error.note(format!("as the rule is written, {fact}"))
            } else {
                error.label(origin.span(), format!("by `{origin}`, {fact}"))
            };
        }
        error
    }

    /// Does what needs the types. Gives `None` for a rule whose constant or result type cannot occur.
    fn finish(&mut self, mut rule: Rule<'r>) -> Option<Rule<'r>> {
        // LLVM disables a pattern by giving its result the type `isVoid`, for which the matcher would test nothing.
        if self.is_imported()
            && rule.value_type(rule.source) == ValueType::VOID
            && self.root_results().first() == Some(&rule.source)
        {
            return None;
        }
        for &(width, measured) in &self.widths {
            let bits = rule.value_type(measured).bits();
            rule.nodes[width.index()].kind = Kind::Constant(if bits == 0 { 64 } else { bits.into() });
        }
        for node in rule.node_ids() {
            self.fit_constant(&mut rule, node)?;
        }
        drop_idle_casts(&mut rule);
        rule.tests.extend(self.root_operations(&rule).map(|test| (rule.source, test)));
        let added = rule.record.get_int(self.keys.added_complexity).unwrap_or(0);
        rule.complexity = self.size(&rule, rule.source, true).saturating_add(added);
        for (node, range, operand) in self.ranges.clone() {
            self.keep_in_range(&mut rule, node, range, operand);
        }
        Some(rule)
    }

    /// One of LLVM's complex patterns lists the operations on which it is tried as a whole source.
    fn root_operations(&self, rule: &Rule<'r>) -> Option<Test<'r>> {
        let Kind::Complex(record) = rule.kind(rule.source) else { return None };
        let roots = defs_in(record, "RootNodes").filter_map(|node| self.model.operations.get(node));
        let roots: BTreeSet<u64> = roots.map(|operation| operation.0.into()).collect();
        (!roots.is_empty()).then(|| Test::OneOf(Question::Operation, roots.into_iter().collect()))
    }

    /// Checks that a literal fits its type and, unless it is an instruction's operand, extends it as the runtime does.
    fn fit_constant(&mut self, rule: &mut Rule<'r>, node: NodeId) -> Option<()> {
        let (Kind::Constant(value), value_type) = (rule.kind(node), rule.value_type(node)) else { return Some(()) };
        let is_value = node.index() < self.first_result || matches!(rule.role, Role::Rewrite(_));
        let bits = value_type.bits();
        if is_value && value_type.is_vector() {
            self.find(
                Lint::WIDE_CONSTANT,
                rule.record.error(format!("the number {value} stands where a `{value_type}` is needed")),
            );
            return None;
        }
        if !(1..64).contains(&bits) {
            return Some(());
        }
        if !matches!(value >> (bits - 1), -1..=1) {
            self.find(Lint::WIDE_CONSTANT, rule.record.error(format!("{value} does not fit in `{value_type}`")));
            // LLVM takes the low bits.
            self.is_imported().then_some(())?;
        }
        if is_value {
            rule.nodes[node.index()].kind = Kind::Constant(held(value, value_type));
        }
        Some(())
    }

    pub(super) fn find(&mut self, lint: Lint, finding: Diagnostic) {
        if !self.findings.iter().any(|known| known.1 == finding) {
            self.findings.push((lint, finding));
        }
    }

    /// Makes the rule match only where `node` is a number that its operand can hold.
    /// A constant exactly as wide as an unsigned operand is passed as unsigned.
    fn keep_in_range(&mut self, rule: &mut Rule<'r>, node: NodeId, range: Range, operand: Record<'r>) {
        let conditions = &mut self.vocabulary.conditions;
        match rule.kind(node) {
            Kind::Constant(value) if !range.contains(value) => {
                let error = rule.record.error(format!("operand `{operand}` cannot hold {value}"));
                self.find(
                    Lint::WIDE_CONSTANT,
                    error.label(operand.span(), format!("it takes {} to {}", range.low, range.high)),
                );
            }
            Kind::Bound(source, Usage::Immediate) => {
                let Some((low, high)) = conditions.bounds(rule, source) else { return };
                if range.step == 1 && range.low <= low && high <= range.high {
                    return;
                }
                if range.step == 1 && range.low == 0 && range.high.trailing_ones() == rule.value_type(source).bits() {
                    let wide = |kind| Expression { width: 64, kind };
                    let operands =
                        vec![wide(expression::Kind::Parameter(0)), wide(expression::Kind::Constant(range.high))];
                    let unsigned = conditions.intern(wide(expression::Kind::Apply(Operation::AND, operands)));
                    let computed = add_computation(rule, unsigned, node);
                    rule.nodes.swap(node.index(), computed.index());
                    rule.edges[rule.nodes[node.index()].first_edge as usize] = computed;
                } else if !rule.tests.contains(&(source, Test::Immediate(range.expression))) {
                    let was_free = rule.tests_of(source).next().is_none();
                    rule.complexity += i64::from(was_free);
                    rule.tests.push((source, Test::Immediate(range.expression)));
                }
            }
            Kind::Computed(_) | Kind::Transform(_) => {
                let condition = add_computation(rule, range.expression, node);
                rule.when.push(condition);
            }
            _ => {}
        }
    }

    /// LLVM's measure: 3 for each operation, 2 more for a literal, and 1 for a node with conditions.
    /// In our prelude each condition counts, and so does a condition code.
    fn size(&self, rule: &Rule<'r>, node: NodeId, is_root: bool) -> i64 {
        let conditions = if self.is_imported() {
            self.predicated.contains(&node).into()
        } else {
            rule.tests_of(node).filter(|test| !matches!(test, Test::Bank(_))).count() as i64
        };
        let rest =
            if is_root { 5 * self.intrinsics * i64::from(self.is_imported()) + rule.when.len() as i64 } else { 0 };
        rest + match rule.kind(node) {
            Kind::Complex(record) => match record.get_int("Complexity").unwrap_or(0) {
                added if !self.is_imported() => added.saturating_add(conditions),
                -1 => 3 + 3 * rule.operands(node).len() as i64,
                added => added.saturating_add(3),
            },
            Kind::Operation(..) if !is_root && self.is_imported() && is_other(self, rule.value_type(node)) => 0,
            Kind::Operation(..) => rule
                .operands(node)
                .iter()
                .fold(3 + conditions, |sum, &operand| sum.saturating_add(self.size(rule, operand, false))),
            Kind::Constant(_) => 5 + if is_root || !self.is_imported() { conditions } else { 0 },
            Kind::Splat(_) => 4 - i64::from(is_root),
            Kind::Condition(Some(_)) | Kind::NamedType(Some(_)) if !self.is_imported() => 2,
            Kind::Condition(None) | Kind::NamedType(None) if self.is_imported() => 0,
            _ => conditions,
        }
    }
}

/// The nodes that need a type, and how many of them, at the start, belong to the source.
fn nodes_to_type(rule: &Rule<'_>, first_result: usize) -> (Vec<NodeId>, usize) {
    let is_value = |node: &NodeId| !rule.kind(*node).is_detail();
    let mut typed = Vec::with_capacity(rule.nodes.len());
    let source = rule.subtree(rule.source).chain(rule.later_results.iter().copied());
    typed.extend(source.filter(|node| is_value(node) && rule.kind(*node) != Kind::Yielded));
    let in_source = typed.len();
    for node in rule.node_ids().skip(first_result) {
        if matches!(rule.kind(node), Kind::Instruction(_) | Kind::OutputOf(_) | Kind::Operation(..)) {
            typed.push(node);
            if matches!(rule.role, Role::Rewrite(_)) {
                typed.extend(rule.operands(node).iter().copied().filter(is_value));
            }
        }
    }
    (typed, in_source)
}

fn is_other(reader: &Reader<'_, '_>, value_type: ValueType) -> bool {
    value_type.bits() == 0
        && reader.model.types.record(value_type).is_none_or(|record| matches!(record.name(), "OtherVT" | "isVoid"))
}

fn add_computation(rule: &mut Rule<'_>, expression: usize, parameter: NodeId) -> NodeId {
    let (kind, value_type) = (Kind::Computed(expression), rule.value_type(parameter));
    rule.nodes.push(Node {
        kind,
        value_type,
        first_edge: rule.edges.len() as u32,
        edge_count: 1,
        traits: Traits::default(),
    });
    rule.edges.push(parameter);
    NodeId(rule.nodes.len() as u32 - 1)
}

/// A fragment may hold a `bitconvert` that, at these types, converts nothing. No IR has such a node.
fn drop_idle_casts(rule: &mut Rule<'_>) {
    let inner = |rule: &Rule<'_>, node: NodeId| match (rule.kind(node), rule.operands(node)) {
        (Kind::Operation(Operation::BITCAST, _), &[operand]) if rule.value_type(operand) == rule.value_type(node) => {
            // The root has a test for the bank of its instruction's output, which moves to the new root.
            let is_unconditional = rule.tests_of(node).all(|test| node == rule.source && matches!(test, Test::Bank(_)));
            (rule.name(node).is_none() && is_unconditional).then_some(operand)
        }
        _ => None,
    };
    for edge in 0..rule.edges.len() {
        while let Some(operand) = inner(rule, rule.edges[edge]) {
            rule.nodes[operand.index()].traits.has_implied_type = false;
            rule.edges[edge] = operand;
        }
    }
    while let Some(operand) =
        inner(rule, rule.source).filter(|&operand| matches!(rule.kind(operand), Kind::Operation(..) | Kind::Complex(_)))
    {
        rule.nodes[operand.index()].traits.has_implied_type = false;
        let cast = std::mem::replace(&mut rule.source, operand);
        rule.tests.iter_mut().filter(|(tested, _)| *tested == cast).for_each(|(tested, _)| *tested = operand);
    }
}
