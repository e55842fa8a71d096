//! Reads the conditions that fragments and operands put on a node, and keeps the expressions among them.

use rustc_hash::FxHashMap;
use tdl_runtime::selection::Flags;
use tdl_runtime::{Condition, Extension, Operation, Ordering, Scope};

use super::tree::{Expressions, NodeId, Question, Rule, Test};
use crate::diagnostic::Diagnostic;
use crate::model::expression::{Expression, Kind};
use crate::model::{Model, defs_in};
use crate::records::{Record, Value};

pub const ORDERINGS: [(&str, Ordering); 6] = [
    ("Unordered", Ordering::Unordered),
    ("Monotonic", Ordering::Monotonic),
    ("Acquire", Ordering::Acquire),
    ("Release", Ordering::Release),
    ("AcquireRelease", Ordering::AcquireRelease),
    ("SequentiallyConsistent", Ordering::SequentiallyConsistent),
];
pub const SCOPES: [(&str, Scope); 6] = [
    ("Thread", Scope::Thread),
    ("Wave", Scope::Wave),
    ("Block", Scope::Block),
    ("Cluster", Scope::Cluster),
    ("Device", Scope::Device),
    ("System", Scope::System),
];
pub const EXTENSIONS: [(&str, Extension); 4] = [
    ("IsNonExtLoad", Extension::None),
    ("IsAnyExtLoad", Extension::Any),
    ("IsSignExtLoad", Extension::Sign),
    ("IsZeroExtLoad", Extension::Zero),
];
const YES_OR_NO: [(&str, Question); 4] = [
    ("IsTruncStore", Question::IsTruncatingStore),
    ("IsVolatile", Question::MemoryVolatile),
    ("IsInvariant", Question::MemoryInvariant),
    ("IsDivergent", Question::IsDivergent),
];

/// The names under which a rule's result can use the facts of its memory access.
pub const MEMORY_FACTS: [(&str, Question); 8] = [
    ("memory_space", Question::MemorySpace),
    ("memory_size", Question::MemorySize),
    ("memory_alignment", Question::MemoryAlignment),
    ("memory_volatile", Question::MemoryVolatile),
    ("memory_invariant", Question::MemoryInvariant),
    ("memory_extension", Question::MemoryExtension),
    ("memory_ordering", Question::MemoryOrdering),
    ("memory_scope", Question::MemoryScope),
];

/// The parameters of an immediate's condition and of a transform.
const IMMEDIATE_PARAMETERS: [&str; 2] = ["imm", "width"];

/// Each distinct expression of the rules, numbered.
#[derive(Default)]
pub struct Conditions<'r> {
    pub expressions: Expressions,
    /// For each expression that only keeps its first parameter within two bounds, those bounds.
    pub intervals: Vec<Option<(i64, i64)>>,
    numbers: FxHashMap<Expression, usize>,
    transforms: FxHashMap<Record<'r>, Option<usize>>,
    ranges: FxHashMap<Record<'r>, Option<Range>>,
}

/// The numbers that an operand's `Width`, `Sign` and `Scale` allow.
#[derive(Clone, Copy)]
pub struct Range {
    pub low: i64,
    pub high: i64,
    pub step: i64,
    /// The same, as an expression of one parameter.
    pub expression: usize,
}

impl Range {
    pub fn contains(self, value: i64) -> bool {
        (self.low..=self.high).contains(&value) && value % self.step == 0
    }
}

impl<'r> Conditions<'r> {
    pub fn intern(&mut self, expression: Expression) -> usize {
        *self.numbers.entry(expression).or_insert_with_key(|expression| {
            self.expressions.push(expression.clone());
            self.intervals.push(interval(expression));
            self.expressions.len() - 1
        })
    }

    /// Whether a constant of this width satisfies an immediate's condition.
    pub fn holds(&self, index: usize, value: i64, width: u32) -> bool {
        match self.intervals[index] {
            Some((low, high)) => (low..=high).contains(&value),
            None => self.expressions[index].evaluate(&[value, width.into()]).is_some_and(|truth| truth != 0),
        }
    }

    /// The lowest and highest integer that a constant of a source can be, by its type and its plainer conditions.
    pub fn bounds(&self, rule: &Rule<'r>, node: NodeId) -> Option<(i64, i64)> {
        let value_type = Some(rule.value_type(node)).filter(|found| found.is_integer() && rule.is_constant(node))?;
        let lowest = i64::MIN >> 64u32.saturating_sub(value_type.bits());
        let tested = rule
            .tests_of(node)
            .filter_map(|test| if let Test::Immediate(index) = test { self.intervals[*index] } else { None });
        Some(tested.fold((lowest, !lowest), |(low, high), next| (low.max(next.0), high.min(next.1))))
    }

    /// The expression of an `SDNodeXForm`; `None` if code computes it.
    pub fn of_transform(&mut self, model: &Model<'r>, transform: Record<'r>) -> Result<Option<usize>, Diagnostic> {
        if let Some(&known) = self.transforms.get(&transform) {
            return Ok(known);
        }
        let expression = self.of_field(model, transform, "Value")?;
        if expression.is_none() && code(transform, "XFormFunction").is_none() {
            return Err(transform.error(format!("`{transform}` has neither an expression nor code")));
        }
        Ok(*self.transforms.entry(transform).or_insert(expression))
    }

    /// The numbers that an operand of our prelude can hold; `None` if it does not say.
    pub fn of_operand(&mut self, operand: Record<'r>) -> Option<Range> {
        if let Some(&known) = self.ranges.get(&operand) {
            return known;
        }
        let range = self.read_range(operand);
        *self.ranges.entry(operand).or_insert(range)
    }

    fn read_range(&mut self, operand: Record<'r>) -> Option<Range> {
        let is_truth = operand.get_def("Type").is_some_and(|value_type| value_type.name() == "i1");
        let width = Some(operand.get_int("Width")?.max(is_truth.into())).filter(|width| (1..64).contains(width))?;
        let (half, step) = (1i64 << (width - 1), 1i64 << operand.get_int("Scale")?.clamp(0, 62));
        let (low, high) = match operand.get_def("Sign")?.name() {
            "Signed" => (-half, half - 1),
            "Unsigned" => (0, half - 1 + half),
            _ => (-half, half - 1 + half),
        };
        let wide = |kind| Expression { width: 64, kind };
        let compare = |condition, left, right| Expression {
            width: 1,
            kind: Kind::Compare(condition, Box::new([left, wide(Kind::Constant(right))])),
        };
        let both = |left, right| Expression { width: 1, kind: Kind::Apply(Operation::AND, vec![left, right]) };
        let value = || wide(Kind::Parameter(0));
        let mut condition = both(compare(Condition::Ge, value(), low), compare(Condition::Le, value(), high));
        if step > 1 {
            let low_bits = wide(Kind::Apply(Operation::AND, vec![value(), wide(Kind::Constant(step - 1))]));
            condition = both(condition, compare(Condition::Eq, low_bits, 0));
        }
        Some(Range { low, high, step, expression: self.intern(condition) })
    }

    fn of_field(&mut self, model: &Model<'r>, record: Record<'r>, field: &str) -> Result<Option<usize>, Diagnostic> {
        let value = record.get(field).filter(|value| value.as_dag().is_some_and(|dag| !dag.is_empty()));
        let Some(value) = value else { return Ok(None) };
        let expression = Expression::read(model, value, &IMMEDIATE_PARAMETERS, record.span());
        Ok(Some(self.intern(expression.map_err(|error| record.trace(error))?)))
    }

    /// What a fragment demands of its outermost node.
    pub fn of_fragment(&mut self, model: &Model<'r>, fragment: Record<'r>) -> Result<Vec<Test<'r>>, Diagnostic> {
        let mut tests = Vec::from_iter(self.of_field(model, fragment, "ImmediateCondition")?.map(Test::Immediate));
        let counted = [
            ("UnsignedBits", Test::UnsignedBits as fn(u32) -> Test<'r>),
            ("SignedBits", Test::SignedBits),
            ("LeadingZeros", Test::LeadingZeros),
            ("TrailingZeros", Test::TrailingZeros),
            ("MinAlignment", Test::Alignment),
            ("PointerSpace", |space| Test::OneOf(Question::PointerSpace, [u64::from(space) + 1].into())),
        ];
        for (field, test) in counted {
            tests.extend(count(fragment, field)?.map(test));
        }
        for (field, uses) in [("HasOneUse", 1), ("HasNoUse", 0)] {
            tests.extend((fragment.get_bit(field) == Some(true)).then_some(Test::Uses(uses)));
        }
        let flags =
            named(fragment, "NodeFlags", |name| Flags::RECORDS.iter().find(|flag| flag.1 == name).map(|flag| flag.0))?;
        tests.extend(flags.into_iter().reduce(|all, flag| all | flag).map(Test::Flags));
        let codes = named(fragment, "CondCodes", Condition::named)?.into_iter().map(|code| 1 << code as u32);
        tests.extend(codes.reduce(|all, code| all | code).map(Test::ConditionIn));
        memory_tests(model, fragment, &mut tests)?;
        tests.extend(code(fragment, "ImmediateCode").map(|_| Test::ImmediateHook(fragment)));
        tests.extend(code(fragment, "PredicateCode").map(|_| Test::NodeHook(fragment, Vec::new())));
        Ok(tests)
    }
}

/// The lowest and highest value of the first parameter, if lying between them is all that `expression` says.
pub fn interval(expression: &Expression) -> Option<(i64, i64)> {
    let (condition, bound) = match (&expression.kind, expression.operands()) {
        (Kind::Apply(Operation::AND, _), [left, right]) if expression.width == 1 => {
            return interval(left).zip(interval(right)).map(|(left, right)| (left.0.max(right.0), left.1.min(right.1)));
        }
        (Kind::Compare(condition, _), [Expression { kind: Kind::Parameter(0), .. }, right]) => match right.kind {
            Kind::Constant(bound) => (*condition, bound),
            _ => return None,
        },
        _ => return None,
    };
    match condition {
        Condition::Eq => Some((bound, bound)),
        Condition::Ge => Some((bound, i64::MAX)),
        Condition::Gt => Some((bound.checked_add(1)?, i64::MAX)),
        Condition::Le => Some((i64::MIN, bound)),
        Condition::Lt => Some((i64::MIN, bound.checked_sub(1)?)),
        Condition::Ule if bound >= 0 => Some((0, bound)),
        Condition::Ult if bound >= 0 => Some((0, bound - 1)),
        _ => None,
    }
}

fn memory_tests<'r>(model: &Model<'r>, fragment: Record<'r>, tests: &mut Vec<Test<'r>>) -> Result<(), Diagnostic> {
    let mut one_of = |question, mut answers: Vec<u64>| {
        answers.sort_unstable();
        answers.dedup();
        tests.extend((!answers.is_empty()).then(|| Test::OneOf(question, answers.into())));
    };
    for (field, question) in YES_OR_NO {
        one_of(question, fragment.get_bit(field).map(u64::from).into_iter().collect());
    }
    for (field, extension) in EXTENSIONS {
        let holds =
            |wanted| EXTENSIONS.iter().map(|other| other.1).filter(move |&other| (other == extension) == wanted);
        one_of(
            Question::MemoryExtension,
            fragment
                .get_bit(field)
                .filter(|&wanted| wanted || !model.is_imported())
                .into_iter()
                .flat_map(holds)
                .map(|found| found as u64)
                .collect(),
        );
    }
    for (field, question) in [("MemoryVT", Question::MemoryType), ("ScalarMemoryVT", Question::MemoryElementType)] {
        let value_type = fragment.get_def(field).and_then(|record| model.types.get(record));
        one_of(question, value_type.map(|found| found.to_word().into()).into_iter().collect());
    }
    one_of(Question::MemorySize, count(fragment, "MemorySize")?.map(u64::from).into_iter().collect());
    let spaces = fragment.get_list("AddressSpaces").into_iter().flat_map(|list| list.iter());
    one_of(Question::MemorySpace, spaces.filter_map(Value::as_int).map(|space| space as u64).collect());
    let scopes =
        named(fragment, "Scopes", |name| SCOPES.iter().find(|scope| Some(scope.0) == name.strip_prefix("Scope")))?;
    one_of(Question::MemoryScope, scopes.iter().map(|scope| scope.1 as u64).collect());
    let ordering_named =
        |name: &str| ORDERINGS.iter().find(|ordering| Some(ordering.0) == name.strip_prefix("Ordering"));
    one_of(
        Question::MemoryOrdering,
        named(fragment, "Orderings", ordering_named)?.iter().map(|found| found.1 as u64).collect(),
    );
    if fragment.get_bit("IsAtomic") == Some(true) {
        ordering_tests(fragment, |orderings| one_of(Question::MemoryOrdering, orderings));
    }
    Ok(())
}

/// LLVM's prelude has a bit for each ordering, and two for ranges of them.
fn ordering_tests(fragment: Record<'_>, mut one_of: impl FnMut(Vec<u64>)) {
    use Ordering::{Acquire, AcquireRelease, Release, SequentiallyConsistent};
    let ranges = [
        ("AcquireOrStronger", vec![Acquire, AcquireRelease, SequentiallyConsistent]),
        ("ReleaseOrStronger", vec![Release, AcquireRelease, SequentiallyConsistent]),
    ];
    for (name, listed) in ORDERINGS.iter().map(|&(name, ordering)| (name, vec![ordering])).chain(ranges) {
        let Some(wanted) = fragment.get_bit(&format!("IsAtomicOrdering{name}")) else { continue };
        let all = ORDERINGS.iter().map(|ordering| ordering.1).chain([Ordering::NotAtomic]);
        one_of(all.filter(|ordering| listed.contains(ordering) == wanted).map(|ordering| ordering as u64).collect());
    }
}

/// Whether one of LLVM's fragments says that it is about a load, a store or an atomic operation.
pub fn is_memory_fragment(fragment: Record<'_>) -> bool {
    ["IsLoad", "IsStore", "IsAtomic"].iter().any(|field| fragment.get_bit(field) == Some(true))
}

/// The code in a field, unless it is blank.
pub fn code<'r>(record: Record<'r>, field: &str) -> Option<&'r str> {
    record.get_string(field).filter(|code| !code.trim().is_empty())
}

fn count(record: Record<'_>, field: &str) -> Result<Option<u32>, Diagnostic> {
    let number = record.get_int(field).map(u32::try_from).transpose();
    number.map_err(|_| record.error(format!("`{field}` of `{record}` must be from 0 to {}", u32::MAX)))
}

/// What the records in a list field stand for, which goes by their names.
fn named<T>(record: Record<'_>, field: &str, meaning: impl Fn(&str) -> Option<T>) -> Result<Vec<T>, Diagnostic> {
    let unknown = |entry| record.error(format!("`{field}` lists `{entry}`, which is not one of the prelude's"));
    defs_in(record, field).map(|entry| meaning(entry.name()).ok_or_else(|| unknown(entry))).collect()
}
