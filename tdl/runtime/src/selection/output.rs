//! What a match makes: instructions for a pattern, generic nodes for a rewrite rule.

use smallvec::SmallVec;

use super::matcher::Found;
use super::rows::{Source, SourceRow, StepRow, from_word};
use super::{Flags, Rule};
use crate::{Condition, Opcode, Operand, Operation, Register, RegisterClass, ValueType, integer};

/// Something that a rule takes from the IR for its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<N> {
    /// A value that is to be in a register.
    Node(N),
    /// A block, a symbol or a stack slot.
    Symbol(N),
    /// A finished operand.
    Operand(Operand),
}

impl<N> From<i64> for Value<N> {
    fn from(value: i64) -> Self {
        Self::Operand(value.into())
    }
}

impl<N> Value<N> {
    /// The value that is to be in a register, if this is one.
    #[inline]
    pub fn node(self) -> Option<N> {
        if let Self::Node(node) = self { Some(node) } else { None }
    }

    /// The number, if this is one.
    #[inline]
    pub fn immediate(self) -> Option<i64> {
        if let Self::Operand(operand) = self { operand.immediate() } else { None }
    }
}

/// Receives the instructions of a [`Match`], in the order in which they are to run.
///
/// A `class` is the one that the instruction's operand demands; `None` if any will do.
/// The emitter may add a copy to get a value there.
pub trait Emitter<N> {
    /// The register that holds `value`, which the match does not compute.
    fn input(&mut self, value: N, class: Option<RegisterClass>) -> Register;

    /// The register that is to hold a result of `root`.
    fn result(&mut self, root: N, index: usize, class: Option<RegisterClass>) -> Register;

    /// A new virtual register.
    fn temporary(&mut self, value_type: ValueType, class: Option<RegisterClass>) -> Register;

    /// The operand for a `bb`, `globaladdr` or `frameindex` node.
    fn symbol(&mut self, node: N) -> Operand;

    /// The next instruction. Its operands are outputs first, and a sub-register index is an immediate.
    fn instruction(&mut self, opcode: Opcode, operands: &[Operand]);
}

/// A pattern that matched. It does not borrow the graph, so emitting may change the IR.
pub struct Match<'a, N>(pub(super) Found<'a, N>);

impl<N: Copy> Match<'_, N> {
    /// The pattern.
    #[inline]
    pub fn rule(&self) -> Rule {
        self.0.candidate.rule
    }

    /// The root, and then each node that has become part of the instructions, constants included.
    /// One that has other uses must still be selected for those.
    #[inline]
    pub fn covered(&self) -> &[N] {
        &self.0.buffers.covered
    }

    /// The values that the instructions read from registers.
    pub fn inputs(&self) -> impl Iterator<Item = N> {
        self.0.buffers.values.iter().filter_map(|value| value.node())
    }

    /// The opcodes that [`emit`](Self::emit) writes.
    pub fn opcodes(&self) -> impl ExactSizeIterator<Item = Opcode> {
        self.0.table.list(self.0.candidate.steps).map(|step| Opcode(step.code))
    }

    /// Writes the instructions.
    #[inline]
    pub fn emit(&self, emitter: &mut impl Emitter<N>) {
        let (table, values) = (self.0.table, &self.0.buffers.values);
        let mut temporaries = SmallVec::<Register, 16>::new();
        let mut operands = SmallVec::<Operand, 16>::new();
        for step in table.list(self.0.candidate.steps) {
            operands.clear();
            for SourceRow { source, context, number } in table.list(step.operands) {
                let (index, class) = (number as usize, from_word(context));
                operands.push(match source {
                    Source::Value => operand(emitter, values[index], class),
                    Source::Result => emitter.result(self.covered()[0], index, class).into(),
                    Source::Immediate => number.into(),
                    Source::Register => Register::physical(number as u32).into(),
                    Source::Temporary => temporaries[index].into(),
                    Source::Define => {
                        temporaries.push(emitter.temporary(from_word(number as u32), class));
                        temporaries[temporaries.len() - 1].into()
                    }
                    Source::Rest => {
                        operands.extend(values[index..].iter().map(|&value| operand(emitter, value, None)));
                        continue;
                    }
                    _ => Operand::Absent,
                });
            }
            emitter.instruction(Opcode(step.code), &operands);
        }
    }
}

#[inline(always)]
fn operand<N>(emitter: &mut impl Emitter<N>, value: Value<N>, class: Option<RegisterClass>) -> Operand {
    match value {
        Value::Node(node) => emitter.input(node, class).into(),
        Value::Symbol(node) => emitter.symbol(node),
        Value::Operand(operand) => operand,
    }
}

/// An operation that a rewrite rule makes. A memory operation has the access of the root that is rewritten.
#[derive(Clone, Copy, Debug)]
pub struct NewNode<'a, N> {
    /// What it does.
    pub operation: Operation,
    /// The type of its result, in which a pointer is the integer of its width.
    pub value_type: ValueType,
    /// Its operands.
    pub operands: &'a [N],
    /// A comparison's condition code.
    pub condition: Option<Condition>,
    /// The type that an operation such as `sext_inreg` names.
    pub named_type: Option<ValueType>,
    /// What the rule promises about it.
    pub flags: Flags,
    /// Whether it is the one that replaces the root.
    pub is_last: bool,
}

/// Makes the nodes of a [`Rewrite`], operands before their users.
pub trait Builder<N> {
    /// An integer constant, sign-extended, or a floating-point constant with these bits.
    fn constant(&mut self, value_type: ValueType, value: i64) -> N;

    /// An operation.
    fn operation(&mut self, node: NewNode<'_, N>) -> N;
}

/// A rewrite rule that matched. It does not borrow the graph, so building may change the IR.
pub struct Rewrite<'a, N>(pub(super) Found<'a, N>);

/// A constant becomes a node only once an operation that cannot be folded needs it.
#[derive(Clone, Copy)]
enum Built<N> {
    Node(N),
    Constant(ValueType, i64),
}

impl<N: Copy> Built<N> {
    fn node(self, builder: &mut impl Builder<N>) -> N {
        match self {
            Self::Node(node) => node,
            Self::Constant(value_type, value) => builder.constant(value_type, value),
        }
    }
}

impl<N: Copy> Rewrite<'_, N> {
    /// The rule.
    #[inline]
    pub fn rule(&self) -> Rule {
        self.0.candidate.rule
    }

    /// The root, and then each node that the source matched, constants included.
    #[inline]
    pub fn covered(&self) -> &[N] {
        &self.0.buffers.covered
    }

    /// Builds the result, and returns the node that replaces the root. It may be an old one.
    pub fn build(&self, builder: &mut impl Builder<N>) -> N {
        let mut steps = self.0.table.list(self.0.candidate.steps);
        let result = self.0.table.list(steps.at(steps.len() - 1).operands).at(0);
        steps.next_back();
        let mut built = SmallVec::<Built<N>, 16>::new();
        while let Some(step) = steps.next() {
            let node = self.build_step(step, steps.is_empty(), &built, builder);
            built.push(node);
        }
        self.operand(result, &built).node(builder)
    }

    fn operand(&self, row: SourceRow, built: &[Built<N>]) -> Built<N> {
        let constant = |value| Built::Constant(from_word(row.context), value);
        match row.source {
            Source::Temporary => built[row.number as usize],
            Source::Value => match self.0.buffers.values[row.number as usize] {
                Value::Node(node) | Value::Symbol(node) => Built::Node(node),
                Value::Operand(operand) => constant(operand.immediate().unwrap_or_default()),
            },
            _ => constant(row.number),
        }
    }

    fn build_step(&self, step: StepRow, is_last: bool, built: &[Built<N>], builder: &mut impl Builder<N>) -> Built<N> {
        let (mut condition, mut named_type) = (None, None);
        let mut operands = SmallVec::<Built<N>, 4>::new();
        for row in self.0.table.list(step.operands) {
            let number = row.number as usize;
            match row.source {
                Source::Condition => condition = Condition::ALL.get(number).copied(),
                Source::BoundCondition => {
                    let code = self.0.buffers.values[number].immediate();
                    condition = code.and_then(|code| Condition::ALL.get(code as usize).copied());
                }
                Source::NamedType => named_type = Some(from_word(number as u32)),
                _ => operands.push(self.operand(row, built)),
            }
        }
        let StepRow { code, value_type, flags, .. } = step;
        let operation = Operation(code);
        fold(operation, value_type, &operands).unwrap_or_else(|| {
            let operands: SmallVec<N, 4> = operands.iter().map(|operand| operand.node(builder)).collect();
            let node = NewNode { operation, value_type, operands: &operands, condition, named_type, flags, is_last };
            Built::Node(builder.operation(node))
        })
    }
}

/// The result of an integer operation whose operands are all constants.
fn fold<N>(operation: Operation, value_type: ValueType, operands: &[Built<N>]) -> Option<Built<N>> {
    let width = Some(value_type.bits()).filter(|&bits| bits <= 64 && value_type == ValueType::integer(bits))?;
    let mut values = [0; 3];
    for (index, operand) in operands.iter().enumerate() {
        let Built::Constant(operand_type, value) = *operand else { return None };
        *values.get_mut(index)? = integer::truncate(value as u128, operand_type.bits());
    }
    let result = match (operation, operands) {
        (Operation::ZEXT | Operation::TRUNC, _) => values[0],
        (Operation::SEXT, &[Built::Constant(_, value)]) => value as u128,
        _ => integer::apply(operation, width, &values[..operands.len()])?,
    };
    Some(Built::Constant(value_type, integer::signed(result, width) as i64))
}
