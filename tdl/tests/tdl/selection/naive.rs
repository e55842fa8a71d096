//! A matcher without a table: it tries one rule's tree against an input, in every way that the rule allows.

use std::hash::{DefaultHasher, Hash, Hasher};

use tdl::model::Model;
use tdl::records::Record;
use tdl::selection::{HookKind, Kind, NodeId, Question, Rule, Sample, Selection, Test, Usage};
use tdl_runtime::selection::{Graph, Hook, HookCall, HookDispatch, Hooked, Value};
use tdl_runtime::{Opcode, Operand, Operation, Subtarget, ValueType};

/// What each node of a rule's source has matched.
type Bindings = Vec<Option<Value<usize>>>;

pub struct Naive<'a> {
    pub model: &'a Model<'static>,
    pub selection: &'a Selection<'static>,
    pub subtarget: &'a Subtarget,
    pub mode: u32,
    pub input: &'a Sample,
}

/// The stand-in for any hook: it accepts three times in four, by its code and by what it is asked about.
fn accepts(code: &str, subject: i64) -> bool {
    let mut hasher = DefaultHasher::new();
    (code, subject).hash(&mut hasher);
    !hasher.finish().is_multiple_of(4)
}

fn code<'r>(record: Record<'r>, field: &str) -> &'r str {
    record.string(field).unwrap()
}

impl HookDispatch<Sample> for &Naive<'_> {
    fn call(&mut self, hook: Hook, mut call: HookCall<'_, Sample>) -> Hooked<bool> {
        let (hook, node) = (&self.selection.hooks[hook.0 as usize], call.node);
        Ok(match hook.kind {
            HookKind::Predicate => accepts(hook.code, self.input.nodes.len() as i64),
            HookKind::Immediate => accepts(hook.code, call.immediate()),
            HookKind::Node => accepts(hook.code, node as i64),
            HookKind::Transform => call.give([Value::from(hook.code.len() as i64)]),
            HookKind::Complex => {
                accepts(hook.code, node as i64)
                    && call.give((0..hook.record.int("NumOperands").unwrap()).map(|_| Value::Node(node)))
            }
        })
    }
}

impl Naive<'_> {
    /// Each way in which `rule` matches `node`, with those of its written form first.
    pub fn matches(&self, rule: &Rule<'static>, node: usize) -> Vec<Bindings> {
        if matches!(rule.kind(rule.source), Kind::Operation(operation, _) if Some(operation) != self.input.operation(node))
        {
            return Vec::new();
        }
        let holds =
            |&predicate: &tdl_runtime::Predicate| match self.model.features.predicates[predicate.0 as usize].hook {
                Some(code) => accepts(code, self.input.nodes.len() as i64),
                None => self.subtarget.satisfies(predicate),
            };
        let has_type = |(index, &result): (usize, &NodeId)| {
            self.is_type(rule.value_type(result), self.input.result_type(node, index + 1))
        };
        if !self.has_type(rule, rule.source, node)
            || !rule.predicates.iter().all(holds)
            || rule.modes.is_some_and(|modes| modes >> self.mode & 1 == 0)
            || !rule.later_results.iter().enumerate().all(has_type)
        {
            return Vec::new();
        }
        let mut found = self.node(rule, rule.source, node, vec![None; rule.node_count()]);
        found.retain(|bindings| {
            let is_computed = |made: &NodeId| matches!(rule.kind(*made), Kind::Computed(_));
            let mut computed = rule.results.iter().flat_map(|&result| rule.subtree(result)).filter(is_computed);
            rule.tests.iter().all(|(tested, test)| self.passes(rule, bindings, *tested, test))
                && rule
                    .when
                    .iter()
                    .all(|&condition| self.number(rule, bindings, condition).is_some_and(|truth| truth != 0))
                && computed.all(|made| self.number(rule, bindings, made).is_some())
        });
        found
    }

    fn is_type(&self, wanted: ValueType, found: ValueType) -> bool {
        match self.model.types.record(wanted).map(Record::name) {
            Some("iPTR") => found.without_pointers() == ValueType::I64,
            Some("OtherVT") => true,
            _ => wanted == ValueType::VOID || wanted == found.without_pointers(),
        }
    }

    fn has_type(&self, rule: &Rule<'static>, pattern: NodeId, node: usize) -> bool {
        self.is_type(rule.value_type(pattern), self.input.value_type(node))
    }

    fn node(&self, rule: &Rule<'static>, pattern: NodeId, node: usize, mut bindings: Bindings) -> Vec<Bindings> {
        let entry = &self.input.nodes[node];
        bindings[pattern.index()] = Some(Value::Node(node));
        let fits = match rule.kind(pattern) {
            Kind::Condition(code) => code.is_none_or(|code| entry.condition == Some(code)),
            Kind::NamedType(named) => named.is_none_or(|named| entry.named_type == Some(named)),
            _ if !self.has_type(rule, pattern, node) => false,
            Kind::Constant(value) => self.constant(node) == Some(value),
            Kind::Operation(operation, _) if entry.operation == Some(operation) => {
                return self.operands(rule, pattern, node, &bindings);
            }
            Kind::Complex(record) => {
                let bind = |values: Vec<Value<usize>>| {
                    let mut bindings = bindings.clone();
                    rule.operands(pattern)
                        .iter()
                        .zip(values)
                        .for_each(|(yielded, value)| bindings[yielded.index()] = Some(value));
                    bindings
                };
                return self.yielded(record, rule.operands(pattern).len(), node).into_iter().map(bind).collect();
            }
            Kind::Splat(ones) => {
                let is_vector = matches!(entry.operation, Some(Operation::BUILD_VECTOR | Operation::SPLAT_VECTOR));
                is_vector && entry.operands.iter().all(|&lane| self.constant(lane) == Some(-i64::from(ones)))
            }
            kind => matches!(kind, Kind::Value | Kind::Register(_)),
        };
        if fits { vec![bindings] } else { Vec::new() }
    }

    fn operands(&self, rule: &Rule<'static>, pattern: NodeId, node: usize, bindings: &Bindings) -> Vec<Bindings> {
        let (written, given) = (rule.operands(pattern), &self.input.nodes[node].operands);
        let is_detail = |operand: NodeId| matches!(rule.kind(operand), Kind::Condition(_) | Kind::NamedType(_));
        if self.input.operation(node) == Some(Operation::BUILD_VECTOR) && written.len() != given.len() {
            return Vec::new();
        }
        let place = |(index, &operand): (usize, &NodeId)| {
            (operand, if is_detail(operand) { node } else { self.input.operand(node, index) })
        };
        let mut orders: Vec<Vec<(NodeId, usize)>> = vec![written.iter().enumerate().map(place).collect()];
        if rule.is_commutative(pattern) {
            orders.push([vec![(written[1], given[0]), (written[0], given[1])], orders[0][2..].to_vec()].concat());
            orders.extend(self.regroupings(rule, pattern, node));
        }
        let follow = |found: Vec<Bindings>, (operand, node)| {
            found.into_iter().flat_map(|so_far| self.node(rule, operand, node, so_far)).collect()
        };
        orders.into_iter().flat_map(|order| order.into_iter().fold(vec![bindings.clone()], follow)).collect()
    }

    /// If both are chains of three, each way to pair their operands.
    fn regroupings(&self, rule: &Rule<'static>, pattern: NodeId, node: usize) -> Vec<Vec<(NodeId, usize)>> {
        let links = |other: &NodeId| {
            rule.kind(*other) == rule.kind(pattern) && rule.tests_of(*other).count() == 0 && rule.name(*other).is_none()
        };
        let is_plain =
            rule.tests_of(pattern).all(|test| matches!(test, Test::Bank(_) | Test::OneOf(Question::IsDivergent, _)));
        let leaves: Vec<NodeId> = rule
            .operands(pattern)
            .iter()
            .flat_map(|operand| if links(operand) { rule.operands(*operand).to_vec() } else { vec![*operand] })
            .collect();
        if !rule.is_associative(pattern) || !is_plain || leaves.len() != 3 || leaves.iter().any(links) {
            return Vec::new();
        }
        let given = &self.input.nodes[node].operands;
        let chains = [(given[0], given[1]), (given[1], given[0])]
            .into_iter()
            .filter(|&(inner, _)| self.input.operation(inner) == self.input.operation(node));
        let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
        let chains = chains.map(|(inner, alone)| [self.input.operand(inner, 0), self.input.operand(inner, 1), alone]);
        chains
            .flat_map(|chain| orders.map(|order| order.iter().map(|&index| leaves[index]).zip(chain).collect()))
            .collect()
    }

    /// The values of the first case that fits, for each way in which it does.
    fn yielded(&self, record: Record<'static>, count: usize, node: usize) -> Vec<Vec<Value<usize>>> {
        if record.get("Cases").is_none() {
            return Vec::from_iter(
                accepts(code(record, "SelectFunc"), node as i64).then(|| vec![Value::Node(node); count]),
            );
        }
        let ways = |case: &Rule<'static>| {
            let values =
                |bindings| case.results.iter().map(|&value| self.value(case, &bindings, value).unwrap()).collect();
            self.matches(case, node).into_iter().map(values).collect::<Vec<_>>()
        };
        self.selection.cases(record).iter().map(ways).find(|ways| !ways.is_empty()).unwrap_or_default()
    }

    fn constant(&self, node: usize) -> Option<i64> {
        let entry = &self.input.nodes[node];
        matches!(entry.operation, Some(Operation::CONSTANT | Operation::FLOAT_CONSTANT)).then_some(entry.constant)
    }

    fn passes(&self, rule: &Rule<'static>, bindings: &Bindings, tested: NodeId, test: &Test<'static>) -> bool {
        let matched = |pattern: NodeId| bindings[pattern.index()].unwrap().node().unwrap();
        let node = matched(tested);
        let (entry, width) = (&self.input.nodes[node], self.input.value_type(node).bits());
        let leading_zeros =
            (0..width).rev().take_while(|&bit| width <= 64 && entry.known_zeros >> bit & 1 != 0).count() as u32;
        match *test {
            Test::Immediate(index) => self.selection.expressions[index]
                .evaluate(&[entry.constant, width.into()])
                .is_some_and(|truth| truth != 0),
            Test::SameAs(other) if matches!(rule.kind(other), Kind::Condition(_)) => {
                entry.condition == self.input.condition(matched(other))
            }
            Test::SameAs(other) => {
                node == matched(other)
                    || self.constant(node).is_some_and(|value| self.constant(matched(other)) == Some(value))
            }
            Test::ConditionIn(codes) => entry.condition.is_some_and(|code| codes >> code as u32 & 1 != 0),
            Test::Flags(flags) => entry.flags.contains(flags),
            Test::UnsignedBits(bits) => width <= bits + leading_zeros,
            Test::SignedBits(bits) => width < bits + self.input.sign_bits(node).max(leading_zeros),
            Test::LeadingZeros(bits) => leading_zeros >= bits,
            Test::TrailingZeros(bits) => entry.known_zeros.trailing_ones() >= bits,
            Test::Uses(uses) => entry.use_count == Some(uses as usize),
            Test::Alignment(bytes) => self.input.memory(node).alignment >= bytes,
            Test::Bank(banks) => entry.bank.is_none_or(|bank| banks >> bank.0 & 1 != 0),
            Test::OneOf(question, ref answers) => {
                self.answer(node, question).is_some_and(|answer| answers.contains(&answer))
            }
            Test::ImmediateHook(record) => accepts(code(record, "ImmediateCode"), entry.constant),
            Test::NodeHook(record, _) => accepts(code(record, "PredicateCode"), node as i64),
        }
    }

    fn answer(&self, node: usize, question: Question) -> Option<u64> {
        let (input, access) = (self.input, self.input.memory(node));
        Some(u64::from(match question {
            Question::Operation => input.operation(node)?.0,
            Question::IsDivergent => input.is_divergent(node).into(),
            Question::PointerSpace => input.value_type(node).address_space()? + 1,
            Question::MemoryExtension => access.extension as u32,
            Question::MemoryType => access.memory_type.without_pointers().to_word(),
            Question::MemoryElementType => access.memory_type.element().without_pointers().to_word(),
            Question::MemorySize => access.memory_type.bits(),
            Question::MemorySpace => access.address_space,
            Question::MemoryOrdering => access.ordering as u32,
            Question::MemoryScope => access.scope as u32,
            Question::MemoryVolatile => access.is_volatile.into(),
            Question::MemoryInvariant => access.is_invariant.into(),
            Question::MemoryAlignment => access.alignment,
            Question::IsTruncatingStore => {
                (input.value_type(input.operand(node, 0)).bits() > access.memory_type.bits()).into()
            }
            other => panic!("no rule tests {other:?}"),
        }))
    }

    fn number(&self, rule: &Rule<'static>, bindings: &Bindings, made: NodeId) -> Option<i64> {
        self.value(rule, bindings, made)?.immediate()
    }

    /// A leaf of a result.
    fn value(&self, rule: &Rule<'static>, bindings: &Bindings, made: NodeId) -> Option<Value<usize>> {
        let matched = |pattern: NodeId| bindings[pattern.index()].unwrap().node().unwrap();
        Some(match rule.kind(made) {
            Kind::Bound(source, _) if rule.kind(source) == Kind::Yielded => bindings[source.index()]?,
            Kind::Bound(source, _) if matches!(rule.kind(source), Kind::Condition(_)) => {
                (self.input.condition(matched(source))? as i64).into()
            }
            Kind::Bound(source, usage) => {
                let node = matched(source);
                let is_symbol = matches!(
                    self.input.operation(node),
                    Some(Operation::BLOCK | Operation::GLOBAL_ADDRESS | Operation::FRAME_INDEX)
                );
                match (usage, self.constant(node)) {
                    (Usage::Immediate | Usage::Any, Some(value)) => value.into(),
                    _ if usage == Usage::Symbol || (usage == Usage::Any && is_symbol) => Value::Symbol(node),
                    _ => Value::Node(node),
                }
            }
            Kind::Memory(access, question) => (self.answer(matched(access), question)? as i64).into(),
            Kind::Computed(index) => {
                let parameters: Option<Vec<i64>> =
                    rule.operands(made).iter().map(|&operand| self.number(rule, bindings, operand)).collect();
                self.selection.expressions[index].evaluate(&parameters?)?.into()
            }
            Kind::Transform(record) => (code(record, "XFormFunction").len() as i64).into(),
            Kind::Constant(value) => value.into(),
            Kind::SubRegister(index) => i64::from(index.0).into(),
            Kind::Register(register) => Value::Operand(register.into()),
            _ => Value::Operand(Operand::Absent),
        })
    }

    /// A result as one tree, without its copies.
    pub fn tree(&self, rule: &Rule<'static>, bindings: &Bindings, made: NodeId) -> String {
        let operands = rule.operands(made).iter().filter(|&&operand| !matches!(rule.kind(operand), Kind::Class(_)));
        let mut operands = operands.map(|&operand| self.tree(rule, bindings, operand));
        match rule.kind(made) {
            Kind::OutputOf(_) | Kind::Instruction(Opcode::COPY | Opcode::COPY_TO_REGCLASS) => operands.next().unwrap(),
            Kind::Instruction(opcode) => format!("{}({})", opcode.0, operands.collect::<Vec<_>>().join(", ")),
            _ => format!("{:?}", self.value(rule, bindings, made).unwrap()),
        }
    }
}
