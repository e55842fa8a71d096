//! What a processor can do, as its description says: which types have registers, and which operations are selected.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tdl_runtime::selection::{Flags, Matcher, Query, QueryOperand, RuleSet};
use tdl_runtime::{Condition, MemoryAccess, Operand, Operation, RegisterClass, Target, ValueType};

use super::graph::Node;
use crate::ir::{FAST_MATH, Function, InstructionId};
use crate::machine::Machine;

/// One thread's matcher, with the answers that it has given so far.
pub struct Abilities<'m> {
    /// The target.
    pub machine: &'m dyn Machine,
    /// Its description.
    pub target: &'static Target<'static>,
    /// The generated matcher.
    pub matcher: Matcher<'static, Node>,
    /// The rules that improve any operation.
    pub folds: RuleSet,
    /// The rules for operations that nothing selects.
    pub expansions: RuleSet,
    /// A shortcut: the operations, with the types of their result and last input, that are known to be selected.
    pub plain: FxHashSet<(Operation, ValueType, ValueType)>,
    selectable: FxHashMap<Shape, bool>,
    subclasses: FxHashMap<(RegisterClass, RegisterClass), bool>,
}

/// A generic operation at given types, whatever its operands are made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The operation.
    pub operation: Operation,
    /// The type of its result; void if it has none.
    pub ty: ValueType,
    /// The types of its first three inputs, then void.
    pub operands: [ValueType; 3],
    /// The number of a comparison's condition, or the width that `sext_inreg` extends from.
    pub detail: u32,
    /// Its fast-math flags.
    pub flags: Flags,
    /// What it accesses.
    pub access: Option<MemoryAccess>,
}

impl Shape {
    /// An operation without flags or details.
    pub fn new(operation: Operation, ty: ValueType, inputs: &[ValueType]) -> Self {
        let mut operands = [ValueType::VOID; 3];
        operands.iter_mut().zip(inputs).for_each(|(slot, input)| *slot = input.without_pointers());
        Self { operation, ty: ty.without_pointers(), operands, detail: 0, flags: Flags::NONE, access: None }
    }

    /// A memory operation.
    pub fn memory(operation: Operation, ty: ValueType, inputs: &[ValueType], access: MemoryAccess) -> Self {
        Self { access: Some(access), ..Self::new(operation, ty, inputs) }
    }

    /// The shape of a generic instruction.
    #[inline]
    pub fn of(function: &Function, id: InstructionId, operation: Operation) -> Self {
        let ty = function.results(id).next().map_or(ValueType::VOID, |result| function[result].ty);
        let mut shape = Self::new(operation, ty, &[]);
        for (position, input) in function.inputs(id).iter().take(3).enumerate() {
            match *input {
                Operand::Register(value) => shape.operands[position] = function[value].ty.without_pointers(),
                Operand::Immediate(space) if operation == Operation::ADDRESS_SPACE_CAST && position == 1 => {
                    let source = shape.operands[0];
                    (shape.ty, shape.operands[0]) =
                        (ty, source.with_element(ValueType::pointer(space as u32, source.element_bits())));
                }
                Operand::Immediate(detail) => shape.detail = detail as u32,
                _ => {}
            }
        }
        (shape.flags, shape.access) = (Flags(function[id].flags.0 & FAST_MATH.0), function.access(id).copied());
        shape
    }

    /// The same operation with `new` wherever it has `old`.
    pub fn retyped(mut self, old: ValueType, new: ValueType) -> Self {
        self.operands.iter_mut().chain([&mut self.ty]).filter(|ty| **ty == old).for_each(|ty| *ty = new);
        self
    }
}

impl<'m> Abilities<'m> {
    /// A fresh matcher for a target.
    pub fn new(machine: &'m dyn Machine) -> Self {
        let target = machine.target();
        Self {
            machine,
            target,
            matcher: Matcher::new(target, machine.subtarget()),
            folds: target.rule_set("Folds").unwrap_or_default(),
            expansions: target.rule_set("Expansions").unwrap_or_default(),
            plain: FxHashSet::default(),
            selectable: FxHashMap::default(),
            subclasses: FxHashMap::default(),
        }
    }

    /// Whether registers can hold this type.
    #[inline]
    pub fn is_legal(&self, ty: ValueType) -> bool {
        self.machine.register_class(ty.without_pointers(), true).is_some()
    }

    /// Whether a pattern selects the operation with all its inputs in registers.
    #[inline]
    pub fn can_select(&mut self, shape: &Shape) -> bool {
        if let Some(&answer) = self.selectable.get(shape) {
            return answer;
        }
        let answer = self.can_select_with(shape, |_| None);
        self.selectable.insert(*shape, answer);
        answer
    }

    /// The same, where `constant` gives the bits of those inputs, by position, that are constants.
    pub fn can_select_with(&mut self, shape: &Shape, constant: impl Fn(usize) -> Option<i64>) -> bool {
        let Shape { operation, ty, operands, detail, flags, access } = *shape;
        let mut types: SmallVec<_, 4> = operands.into_iter().filter(|&ty| ty != ValueType::VOID).collect();
        if operation == Operation::BUILD_VECTOR {
            types = std::iter::repeat_n(ty.element(), ty.lanes() as usize).collect();
        }
        let is_held = types.iter().all(|&ty| self.is_legal(ty)) && (ty == ValueType::VOID || self.is_legal(ty));
        if !is_held || access.is_some_and(|access| operation != Operation::FENCE && !self.machine.is_aligned(&access)) {
            return false;
        }
        let operand = |(position, &ty)| {
            constant(position).map_or(QueryOperand::Value(ty), |bits| QueryOperand::Constant(ty, bits))
        };
        let operands: SmallVec<_, 4> = types.iter().enumerate().map(operand).collect();
        let mut query = Query { flags, ..Query::new(operation, ty, &operands) };
        query.memory = access.unwrap_or(query.memory);
        match operation {
            Operation::SETCC => query.condition = Condition::ALL.get(detail as usize).copied(),
            Operation::SEXT_INREG => query.named_type = Some(ty.with_element(ValueType::integer(detail))),
            _ => {}
        }
        self.matcher.can_select(&query) || self.is_copy(shape)
    }

    /// Whether the operation only gives a register another type, so that without a pattern a `COPY` does it.
    pub fn is_copy(&self, shape: &Shape) -> bool {
        let keeps_bits = match shape.operation {
            Operation::ANYEXT | Operation::TRUNC => !shape.ty.is_vector(),
            operation => operation == Operation::BITCAST || operation == Operation::FREEZE,
        };
        let class = |ty| self.machine.register_class(ty, true);
        keeps_bits && class(shape.ty).is_some() && class(shape.ty) == class(shape.operands[0])
    }

    /// Whether an operation without flags or details is selected at these types.
    pub fn has(&mut self, operation: Operation, ty: ValueType, inputs: &[ValueType]) -> bool {
        self.can_select(&Shape::new(operation, ty, inputs))
    }

    /// Whether every register of `inner` is in `outer`.
    #[inline]
    pub fn is_subclass(&mut self, inner: RegisterClass, outer: RegisterClass) -> bool {
        let target = self.target;
        inner == outer
            || *self.subclasses.entry((inner, outer)).or_insert_with(|| {
                let (mut members, outer) = (target.register_class(inner).members(), target.register_class(outer));
                !members.is_empty() && members.all(|member| outer.contains(member))
            })
    }
}
