//! Evaluates an expression as far as the bound variables and the def under way allow.
//!
//! One walk serves every stage. What is not known stays in the result as an expression, so filling in a parent's
//! arguments and computing a def's final value differ only in their [`Mode`].

use super::Evaluator;
use crate::limits;
use crate::source::Span;
use crate::store::{Depends, LayoutId, Op, Tag, Val};

/// The def whose fields can be read.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub def: u32,
    pub layout: LayoutId,
    pub row: usize,
    /// Where its fields start in `Evaluator::progress`.
    pub progress: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    Waiting,
    Running,
    /// Running, and asked for by its own value.
    Cyclic,
    Done,
}

/// What a resolution may assume.
#[derive(Clone, Copy)]
pub(super) struct Mode {
    pub frame: Option<Frame>,
    /// No more records will be defined first, so a name that is unknown now stays unknown.
    pub is_final: bool,
    /// The result may never be used, so a failing operator is left for later instead of being reported.
    pub speculating: bool,
    /// While speculating, classes are not called either. This is what lets a field guard a recursion.
    pub defers_calls: bool,
    /// Results are remembered under this number, which changes whenever they could.
    pub stamp: u32,
}

impl Mode {
    /// For constant parts, as they are compiled.
    pub const fn compiling() -> Mode {
        Mode { frame: None, is_final: false, speculating: false, defers_calls: false, stamp: 1 }
    }

    /// For filling in arguments.
    pub const EARLY: Mode = Mode { defers_calls: true, ..Mode::compiling() };
    /// For names, conditions and the lists of loops.
    pub const FINAL: Mode = Mode { is_final: true, ..Mode::compiling() };
}

const BOUND: Depends = Depends::VARIABLE.and(Depends::LATER).and(Depends::LOCALS);

impl Evaluator<'_> {
    /// Switches to `mode` with nothing remembered, and returns the mode to switch back to.
    #[inline]
    pub(super) fn enter(&mut self, mode: Mode) -> Mode {
        let outer = std::mem::replace(&mut self.mode, mode);
        self.forget();
        outer
    }

    #[inline]
    pub(super) fn forget(&mut self) {
        self.stamps += 1;
        self.mode.stamp = self.stamps;
    }

    pub(super) fn resolve_in(&mut self, mode: Mode, value: Val) -> Val {
        if !value.is_open() {
            return value;
        }
        let outer = self.enter(mode);
        let result = self.resolve_open(value);
        self.mode = outer;
        result
    }

    #[inline(always)]
    pub(super) fn resolve(&mut self, value: Val) -> Val {
        if value.is_open() { self.resolve_open(value) } else { value }
    }

    pub(super) fn speculate(&mut self, value: Val) -> Val {
        let outer = std::mem::replace(&mut self.mode.speculating, true);
        let result = self.resolve(value);
        self.mode.speculating = outer;
        result
    }

    /// The place of a variable among the bindings.
    #[inline(always)]
    pub(super) fn binding(&self, variable: Val) -> usize {
        self.store.heap.item(variable, 1).payload() as usize
    }

    /// Most values are leaves, which this keeps from paying for the large frame of [`Self::resolve_compound`].
    #[inline(never)]
    fn resolve_open(&mut self, value: Val) -> Val {
        match self.store.heap.op(value) {
            Op::Variable => match self.bindings[self.binding(value)] {
                Val::ABSENT => value,
                bound if !bound.is_open() => bound,
                bound if self.mode.frame.is_none() && !self.store.heap.depends(bound).on(Depends::LATER) => bound,
                bound => self.resolve_open(bound),
            },
            Op::Local => match self.bindings[self.binding(value)] {
                Val::ABSENT => value,
                bound => bound,
            },
            Op::Field => self.read_field(value),
            Op::OwnName => self.mode.frame.map_or(value, |frame| Val::string(self.store.defs[frame.def as usize].name)),
            Op::Access => self.read_variable_field(value).unwrap_or_else(|| self.resolve_compound(Op::Access, value)),
            op => self.resolve_compound(op, value),
        }
    }

    /// The fast path for `variable.field`, the most frequent operation, where the variable is bound to a def.
    #[inline(always)]
    fn read_variable_field(&self, access: Val) -> Option<Val> {
        let (heap, variable) = (&self.store.heap, self.store.heap.item(access, 0));
        let is_variable = heap.is_op(variable, Op::Variable) || heap.is_op(variable, Op::Local);
        self.read_final_field(is_variable.then(|| self.bindings[self.binding(variable)])?, heap.item(access, 1))
    }

    /// The value of the field `name` of `record`, if that is a def other than the one under way and the value is concrete.
    #[inline(always)]
    fn read_final_field(&self, record: Val, name: Val) -> Option<Val> {
        let def = record.def().filter(|&def| self.mode.frame.is_none_or(|frame| frame.def != def))?;
        self.store.field(def, name.symbol()?).filter(|field| !field.is_open())
    }

    #[inline(never)]
    fn resolve_compound(&mut self, op: Op, value: Val) -> Val {
        let depends = self.store.heap.depends(value);
        if !(depends.on(BOUND) || (depends.on(Depends::FIELD) && self.mode.frame.is_some())) {
            return value;
        }
        let (stamp, is_closed) = (self.mode.stamp, !depends.on(Depends::LOCALS));
        if is_closed && let Some(result) = self.store.heap.recall(value, stamp) {
            return result;
        }
        if !self.descend(value) {
            return Val::POISON;
        }
        let result = match op {
            Op::Bits => self.resolve_bits(value),
            Op::If => self.resolve_if(value),
            Op::Cond => self.resolve_cond(value),
            Op::Access => self.resolve_access(value),
            Op::StrConcat | Op::ListConcat | Op::Con => self.resolve_chain(op, value),
            Op::Foreach | Op::Filter | Op::Sort | Op::Foldl => self.resolve_iteration(op, value),
            _ if op.is_scalar() => self.resolve_scalar(op, value),
            _ => self.resolve_operands(op, value),
        };
        self.report.depth -= 1;
        if is_closed && !(self.mode.speculating && self.mode.is_final) {
            self.store.heap.remember(value, stamp, result);
        }
        result
    }

    /// Counts one more level of recursion, if the limits allow it.
    #[inline(always)]
    fn descend(&mut self, value: Val) -> bool {
        if self.report.depth >= limits::RECURSION {
            self.exceed(self.store.heap.span(value), "the depth of recursion", limits::RECURSION);
        }
        let allowed = self.spend(1 + self.store.heap.len(value) / 4);
        self.report.depth += u32::from(allowed);
        allowed
    }

    #[inline]
    fn resolve_operands(&mut self, op: Op, value: Val) -> Val {
        let base = self.stack.len();
        for index in 0..self.store.heap.len(value) {
            let item = self.resolve(self.store.heap.item(value, index));
            self.stack.push(item);
        }
        let ty = self.store.heap.ty(value);
        match op {
            Op::List => self.list(ty, base),
            Op::Dag => self.dag(base),
            _ => self.finish(op, ty, self.store.heap.span(value), base),
        }
    }

    /// These are most of all operators, and seldom fail or stay open, so their operands go on the stack only then.
    #[inline]
    fn resolve_scalar(&mut self, op: Op, value: Val) -> Val {
        let [a, b] = [self.resolve(self.store.heap.item(value, 0)), self.resolve(self.store.heap.item(value, 1))];
        self.fold_scalar(op, a, b).unwrap_or_else(|_| self.rebuild(op, value, &[a, b]))
    }

    #[inline]
    fn resolve_access(&mut self, value: Val) -> Val {
        let (record, name) = (self.resolve(self.store.heap.item(value, 0)), self.store.heap.item(value, 1));
        self.read_final_field(record, name).unwrap_or_else(|| self.rebuild(Op::Access, value, &[record, name]))
    }

    /// Applies the operator of `value` to new operands.
    fn rebuild(&mut self, op: Op, value: Val, operands: &[Val]) -> Val {
        self.apply(op, self.store.heap.ty(value), self.store.heap.span(value), operands)
    }

    #[inline]
    fn resolve_if(&mut self, value: Val) -> Val {
        let condition = self.resolve(self.store.heap.item(value, 0));
        if let Some(truth) = self.store.heap.as_int(condition) {
            return self.resolve(self.store.heap.item(value, if truth != 0 { 1 } else { 2 }));
        }
        if condition == Val::POISON {
            return condition;
        }
        let arms = [1, 2].map(|arm| self.speculate(self.store.heap.item(value, arm)));
        self.rebuild(Op::If, value, &[condition, arms[0], arms[1]])
    }

    fn resolve_cond(&mut self, value: Val) -> Val {
        let (ty, span, count) = (self.store.heap.ty(value), self.store.heap.span(value), self.store.heap.len(value));
        for index in (0..count).step_by(2) {
            let condition = self.resolve(self.store.heap.item(value, index));
            match self.store.heap.as_int(condition) {
                Some(0) => {}
                Some(_) => {
                    let outcome = self.resolve(self.store.heap.item(value, index + 1));
                    return self.chosen_case(outcome, ty, span);
                }
                None if condition == Val::POISON => return condition,
                None => break,
            }
        }
        let base = self.stack.len();
        for index in 0..count {
            let item = self.speculate(self.store.heap.item(value, index));
            self.stack.push(item);
        }
        self.finish(Op::Cond, ty, span, base)
    }

    /// Resolves `a # (b # (c # d))` and its kin in one go, without building the values in between.
    fn resolve_chain(&mut self, op: Op, value: Val) -> Val {
        let (base, mut rest) = (self.stack.len(), value);
        while self.store.heap.is_op(rest, op) {
            let item = self.resolve(self.store.heap.item(rest, 0));
            self.stack.push(item);
            rest = self.store.heap.item(rest, 1);
        }
        let last = self.resolve(rest);
        self.stack.push(last);
        self.report.steps += (self.stack.len() - base) as u64;
        self.chain(op, self.store.heap.ty(value), self.store.heap.span(value), base)
    }

    /// Resolves what `!foreach`, `!filter`, `!sort` or `!foldl` walks. Its body waits for the elements.
    fn resolve_iteration(&mut self, op: Op, value: Val) -> Val {
        let (base, body) = (self.stack.len(), self.store.heap.len(value) - 1);
        for index in 0..body {
            let item = self.store.heap.item(value, index);
            let item = if op.get_bound_variables().contains(&index) { item } else { self.resolve(item) };
            self.stack.push(item);
        }
        self.stack.push(self.store.heap.item(value, body));
        self.finish(op, self.store.heap.ty(value), self.store.heap.span(value), base)
    }

    /// Resolves `body` with these variables bound, or unbound where the value is [`Val::ABSENT`].
    #[inline]
    pub(super) fn resolve_with<const N: usize>(&mut self, variables: [Val; N], mut values: [Val; N], body: Val) -> Val {
        for index in 0..N {
            let place = self.binding(variables[index]);
            std::mem::swap(&mut self.bindings[place], &mut values[index]);
        }
        let result = if self.spend(1) { self.resolve(body) } else { Val::POISON };
        for index in (0..N).rev() {
            let place = self.binding(variables[index]);
            self.bindings[place] = values[index];
        }
        result
    }

    /// Resolves bits, which mostly come in runs from one operand.
    ///
    /// A bit that a def's fields leave unset stays a reference to its field: that is how an encoding names operands.
    fn resolve_bits(&mut self, value: Val) -> Val {
        let (base, width) = (self.stack.len(), self.store.heap.len(value));
        let (mut operand, mut resolved, mut without_fields) = (Val::ABSENT, Val::ABSENT, Val::ABSENT);
        let mut is_changed = false;
        self.stack.extend_from_slice(self.store.heap.items(value));
        for place in base..base + width {
            let (bit, heap) = (self.stack[place], &self.store.heap);
            if !bit.is_open() {
                continue;
            }
            let (source, index) = if heap.is_op(bit, Op::Bit) {
                (heap.item(bit, 0), heap.item(bit, 1).payload() as usize)
            } else {
                (bit, 0)
            };
            if source != operand {
                (operand, resolved, without_fields) = (source, self.resolve_open(source), Val::ABSENT);
            }
            if resolved == operand {
                continue;
            }
            let mut result = if resolved.is_bit() { resolved } else { self.bit_of(resolved, index) };
            if result == Val::UNSET && self.mode.frame.is_some() {
                if without_fields == Val::ABSENT {
                    without_fields = self.resolve_without_fields(operand);
                }
                result = if without_fields == operand { bit } else { self.bit_of(without_fields, index) };
            }
            (self.stack[place], is_changed) = (result, is_changed || result != bit);
        }
        if is_changed {
            return self.bits(base);
        }
        self.stack.truncate(base);
        value
    }

    fn resolve_without_fields(&mut self, value: Val) -> Val {
        if !self.store.heap.depends(value).on(BOUND) {
            return value;
        }
        self.resolve_in(Mode { speculating: self.mode.speculating, ..Mode::compiling() }, value)
    }

    /// The value of a field of the def under way. A reference to an unset field stays a reference.
    #[inline(never)]
    fn read_field(&mut self, reference: Val) -> Val {
        let Some(frame) = self.mode.frame else { return reference };
        let name = crate::store::Symbol(self.store.heap.item(reference, 0).payload());
        let Some(slot) = self.store.layout(frame.layout).slot(name) else { return reference };
        let mut value = self.store.rows[frame.row + slot];
        if value.is_open() {
            match self.progress[frame.progress + slot] {
                Progress::Done => {}
                Progress::Waiting => {
                    if !self.descend(reference) {
                        return Val::POISON;
                    }
                    value = self.settle(frame, slot);
                    self.report.depth -= 1;
                }
                Progress::Running | Progress::Cyclic => {
                    self.progress[frame.progress + slot] = Progress::Cyclic;
                    return reference;
                }
            }
        }
        if value == Val::UNSET { reference } else { value }
    }

    /// Computes and stores the final value of one field.
    pub(super) fn settle(&mut self, frame: Frame, slot: usize) -> Val {
        let (expression, field) = (self.store.rows[frame.row + slot], self.store.layout(frame.layout).fields[slot]);
        let level = self.building.len() - 1;
        let outer_field = self.building[level].field.replace(field.name);
        let speculating = std::mem::replace(&mut self.mode.speculating, false);
        self.progress[frame.progress + slot] = Progress::Running;
        let mut value = self.resolve_open(expression);
        if std::mem::replace(&mut self.progress[frame.progress + slot], Progress::Done) == Progress::Cyclic {
            // Some bits of a field may be copies of others, so it gets to see its own value once.
            self.store.rows[frame.row + slot] = value;
            self.forget();
            value = self.resolve_open(expression);
        }
        if !expression.is(Tag::OpenBits) {
            value = self.fit_field(value, field, Span::default());
        }
        self.store.rows[frame.row + slot] = value;
        (self.mode.speculating, self.building[level].field) = (speculating, outer_field);
        value
    }
}
