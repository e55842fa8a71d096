//! On seeded random inputs, the table finds the rules that trying each of them finds, and emits the best.

use std::cmp::Reverse;
use std::collections::HashMap;

use tdl::selection::{Kind, NodeId, Role, Rule, Sample, SampleNode, Test};
use tdl_runtime::selection::{Flags, Matcher, Value};
use tdl_runtime::{Condition, Opcode, Operand, Operation, Subtarget, ValueType, integer};

use super::naive::Naive;
use super::{Built, Origin, Recorder};

/// Makes inputs that are like the sources of rules, but grafted, commuted and a little off.
struct Generator<'a> {
    built: &'a Built,
    by_type: HashMap<ValueType, Vec<&'a Rule<'static>>>,
    state: u64,
    input: Sample,
}

impl<'a> Generator<'a> {
    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 33) as usize % bound
    }

    fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    fn instance(&mut self, rule: &'a Rule<'static>, depth: usize) -> usize {
        let root = self.node(rule, rule.source, depth, &mut HashMap::new());
        self.input.nodes[root].later_types =
            rule.later_results.iter().map(|&result| self.concrete(rule.value_type(result))).collect();
        root
    }

    fn concrete(&self, value_type: ValueType) -> ValueType {
        if self.built.description.model.types.name(value_type) == "iPTR" { ValueType::I64 } else { value_type }
    }

    fn node(
        &mut self,
        rule: &'a Rule<'static>,
        pattern: NodeId,
        depth: usize,
        made: &mut HashMap<NodeId, usize>,
    ) -> usize {
        let value_type = self.concrete(rule.value_type(pattern));
        let twin = rule
            .tests_of(pattern)
            .find_map(|test| if let Test::SameAs(first) = test { made.get(first).copied() } else { None });
        if let Some(twin) = twin.filter(|_| !self.one_in(8)) {
            return twin;
        }
        let grafts: Vec<&Rule<'static>> = match rule.kind(pattern) {
            _ if depth > 2 || pattern == rule.source => Vec::new(),
            Kind::Complex(record) if !self.one_in(4) => self
                .built
                .selection()
                .cases(record)
                .iter()
                .filter(|case| case.value_type(case.source) == value_type)
                .collect(),
            kind if self.one_in(if kind == Kind::Value { 3 } else { 12 }) => {
                let choice = self.below(usize::MAX);
                self.by_type.get(&value_type).map(|rules| rules[choice % rules.len()]).into_iter().collect()
            }
            _ => Vec::new(),
        };
        let node = match grafts.len() {
            0 => self.fresh(rule, pattern, depth, made),
            count => {
                let graft = grafts[self.below(count)];
                self.instance(graft, depth + 1)
            }
        };
        for test in rule.tests_of(pattern) {
            if !self.one_in(8) {
                let choice = self.below(64);
                self.input.satisfy(node, test, choice);
            }
        }
        made.insert(pattern, node);
        node
    }

    fn fresh(
        &mut self,
        rule: &'a Rule<'static>,
        pattern: NodeId,
        depth: usize,
        made: &mut HashMap<NodeId, usize>,
    ) -> usize {
        let value_type = self.concrete(rule.value_type(pattern));
        let mut entry = SampleNode { value_type, is_uniform: self.one_in(2), ..SampleNode::default() };
        entry.use_count = self.one_in(2).then_some(1);
        entry.flags = if self.one_in(3) { Flags(self.below(1 << 12) as u32) } else { Flags::NONE };
        let constant = if value_type.is_float() { Operation::FLOAT_CONSTANT } else { Operation::CONSTANT };
        entry.operation = match rule.kind(pattern) {
            Kind::Operation(operation, _) => Some(operation),
            Kind::Constant(_) => Some(constant),
            Kind::Splat(_) => Some(Operation::SPLAT_VECTOR),
            _ => (self.one_in(5) && !value_type.is_vector() && value_type.bits() > 0).then_some(constant),
        };
        entry.constant = match rule.kind(pattern) {
            Kind::Constant(value) if !self.one_in(8) => value,
            _ => self.number(value_type),
        };
        let node = self.input.add(entry);
        if let Kind::Splat(ones) = rule.kind(pattern) {
            let lane = SampleNode {
                operation: Some(Operation::CONSTANT),
                value_type: value_type.element(),
                constant: -i64::from(ones),
                ..SampleNode::default()
            };
            self.input.nodes[node].operands = vec![self.input.add(lane)];
        }
        if matches!(rule.kind(pattern), Kind::Operation(..)) {
            self.operands(rule, pattern, node, depth, made);
        }
        node
    }

    fn operands(
        &mut self,
        rule: &'a Rule<'static>,
        pattern: NodeId,
        node: usize,
        depth: usize,
        made: &mut HashMap<NodeId, usize>,
    ) {
        let (mut operands, mut count) = (Vec::new(), 0);
        for &operand in rule.operands(pattern) {
            match rule.kind(operand) {
                Kind::Condition(code) => {
                    let other = Condition::ALL[self.below(Condition::ALL.len())];
                    self.input.nodes[node].condition = code.filter(|_| !self.one_in(8)).or(Some(other));
                    rule.tests_of(operand).for_each(|test| self.input.satisfy(node, test, other as usize));
                    operands.push(node);
                }
                Kind::NamedType(named) => {
                    self.input.nodes[node].named_type = named;
                    operands.push(node);
                }
                _ => {
                    operands.push(self.node(rule, operand, depth, made));
                    count = operands.len();
                }
            }
        }
        operands.truncate(count);
        if rule.is_commutative(pattern) && self.one_in(2) {
            operands.swap(0, 1);
        }
        self.input.nodes[node].operands = operands;
    }

    /// Mostly small numbers, powers of two and their neighbours, held as the runtime holds them.
    fn number(&mut self, value_type: ValueType) -> i64 {
        let width = value_type.bits().clamp(1, 64);
        let value = match self.below(3) {
            0 => self.below(70) as i64 - 5,
            1 => (1i64 << self.below(width as usize)).wrapping_sub(self.below(2) as i64),
            _ => self.below(5000) as i64 - 2500,
        };
        if value_type.is_float() {
            integer::truncate(value as u128, width) as i64
        } else {
            integer::signed(value as u128, width) as i64
        }
    }
}

/// What the last instruction that is no copy computes, as [`Naive::tree`] writes it.
fn emitted_tree(built: &Built, recorder: &Recorder) -> String {
    let mut trees: Vec<(Operand, String)> = Vec::new();
    let mut last = String::new();
    for (opcode, operands) in &recorder.instructions {
        let info = built.description.target().info(*opcode);
        let (outputs, inputs) = operands.split_at(info.output_count());
        let leaf = |&operand: &Operand| match operand {
            Operand::Register(register) if register.is_virtual() => match recorder.registers[register.index()] {
                Origin::Input(node) => format!("{:?}", Value::Node(node)),
                _ => trees.iter().rfind(|known| known.0 == operand).unwrap().1.clone(),
            },
            Operand::Register(register)
                if *opcode == Opcode::COPY && trees.last().is_some_and(|known| known.0 == register.into()) =>
            {
                last.clone()
            }
            Operand::Symbol(symbol, _) => format!("{:?}", Value::Symbol(symbol.0 as usize)),
            _ => format!("{:?}", Value::<usize>::Operand(operand)),
        };
        let inputs = inputs.iter().map(leaf).collect::<Vec<_>>().join(", ");
        let gives_result = |output: &Operand| output.register().is_some_and(|register| register.is_virtual());
        let tree = if *opcode == Opcode::COPY { inputs } else { format!("{}({inputs})", opcode.0) };
        if *opcode != Opcode::COPY || gives_result(&outputs[0]) {
            trees.extend(
                outputs
                    .iter()
                    .copied()
                    .chain(info.implicit_defs().take(1).map(Operand::from))
                    .map(|output| (output, tree.clone())),
            );
            last = tree;
        }
    }
    last
}

/// Compares the two matchers on `count` inputs, for the patterns and for each set of rewrite rules.
pub fn compare(built: &Built, subtarget: &Subtarget, mode: u32, count: usize) {
    let (model, selection, target) = (&built.description.model, built.selection(), built.description.target());
    let set_of = |rule: &Rule<'static>| if let Role::Rewrite(set) = rule.role { Some(set) } else { None };
    let rules: Vec<(usize, &Rule<'static>)> =
        selection.rules.iter().enumerate().filter(|(_, rule)| !matches!(rule.role, Role::Case(_))).collect();
    let mut generator = Generator { built, by_type: HashMap::new(), state: count as u64, input: Sample::default() };
    rules.iter().for_each(|(_, rule)| generator.by_type.entry(rule.value_type(rule.source)).or_default().push(rule));
    let (mut matcher, mut selected) = (Matcher::new(&target, subtarget), 0);
    for _ in 0..count {
        // Half of the inputs have a generic root, however many intrinsics there are.
        let wants_generic = generator.one_in(2);
        let is_generic = |rule: &&Rule<'_>| !matches!(rule.kind(rule.source), Kind::Operation(operation, _) if operation.generic_name().is_none());
        let seed = std::iter::repeat_with(|| rules[generator.below(rules.len())].1)
            .find(|rule| !wants_generic || is_generic(rule))
            .unwrap();
        generator.input = Sample::default();
        let root = generator.instance(seed, 0);
        let naive = Naive { model, selection, subtarget, mode, input: &generator.input };
        let (input, set) = (naive.input, set_of(seed).map(|set| target.rule_set(set.name()).unwrap()));
        let is_rival = |rule: &Rule<'static>| set_of(rule) == set_of(seed) && !rule.waits_for_patterns();
        let wanted: Vec<usize> = rules
            .iter()
            .filter(|(_, rule)| !naive.matches(rule, root).is_empty() && is_rival(rule))
            .map(|(index, _)| *index)
            .collect();
        let mut found: Vec<usize> =
            matcher.all_matches(set, input, &mut &naive, root).iter().map(|rule| rule.0 as usize).collect();
        found.retain(|&index| is_rival(&selection.rules[index]));
        found.sort_unstable();
        let texts = |indices: &[usize]| {
            indices.iter().map(|&index| selection.text(model, &selection.rules[index])).collect::<Vec<_>>()
        };
        assert!(
            found == wanted,
            "for {}, the table finds {:#?}, and not {:#?}",
            input.text(model, root),
            texts(&found),
            texts(&wanted)
        );
        if set.is_some() {
            continue;
        }
        let Ok(best) = matcher.select_with(input, &mut &naive, root) else {
            assert_eq!(wanted, []);
            continue;
        };
        let rule = &selection.rules[best.rule().0 as usize];
        let first = wanted.iter().map(|&index| &selection.rules[index]).min_by_key(|rule| rank(built, rule)).unwrap();
        // Our prelude lets a written form beat a commuted one of equal rank; LLVM's goes by order alone.
        assert!(
            rank(built, rule) == rank(built, first) && (!model.is_imported() || rule.record == first.record),
            "for {}",
            input.text(model, root)
        );
        let mut recorder = Recorder::default();
        best.emit(&mut recorder);
        let trees: Vec<_> = naive
            .matches(rule, root)
            .iter()
            .map(|bindings| naive.tree(rule, bindings, *rule.results.last().unwrap()))
            .collect();
        let emitted = emitted_tree(built, &recorder);
        assert!(trees.contains(&emitted), "{} emits {emitted}, not one of {trees:?}", selection.text(model, rule));
        selected += 1;
    }
    assert!(selected > count / 20, "only {selected} of {count} inputs were selected");
}

fn rank(built: &Built, rule: &Rule<'static>) -> (Reverse<i64>, i64, i64) {
    let mut nodes: Vec<NodeId> = rule.results.iter().flat_map(|&result| rule.subtree(result)).collect();
    nodes.sort_unstable();
    nodes.dedup();
    let instructions = &built.description.model.instructions.all;
    let records = nodes.iter().filter_map(|&node| {
        if let Kind::Instruction(opcode) = rule.kind(node) { Some(instructions[opcode.index()].record) } else { None }
    });
    let cost = records.clone().map(|record| 1 + 10 * record.int("usesCustomInserter").unwrap_or(0)).sum();
    (Reverse(rule.complexity), cost, records.map(|record| record.int("CodeSize").unwrap_or(0)).sum())
}

fn compare_shipped(name: &str, processors: &[&str]) {
    let folder = tdl_testing::root().join("defs").join(name);
    let built = Built::new(format!("include \"{name}.tdl\""), vec![folder], false);
    assert_eq!(built.messages, "");
    for (number, processor) in processors.iter().enumerate() {
        compare(&built, &built.description.target().subtarget(processor, "").unwrap(), 0, 1500 + number);
    }
}

#[test]
fn riscv() {
    compare_shipped("riscv", &["rv64g"]);
}

#[test]
fn nvptx() {
    compare_shipped("nvptx", &["sm_20", "sm_90"]);
}

#[test]
fn amdgpu() {
    compare_shipped("amdgpu", &["gfx600", "gfx900", "gfx1010"]);
}
