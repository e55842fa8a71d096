//! What each operator computes: numbers, strings and records. Lists and DAGs are in `fold_collections`.

use core::fmt::NumBuffer;
use std::cmp::Ordering;

use super::Evaluator;
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::source::Span;
use crate::store::{Bounded, Depends, Op, Role, Symbol, Tag, Ty, Val};

/// Why an operator has no result.
pub(super) enum Unfolded {
    /// An operand is open or unset.
    Stuck,
    /// The operands are known, but the answer must wait.
    Later,
    /// There is no answer, which is an error only if a def comes to need one.
    Undefined(String),
    Failed(Diagnostic),
}

use Unfolded::{Later, Stuck};

pub(super) type Folded<T = Val> = Result<T, Unfolded>;

#[cold]
pub(super) fn failed<T>(message: impl Into<String>) -> Folded<T> {
    Err(Unfolded::Failed(Diagnostic::unlocated(message)))
}

impl Evaluator<'_> {
    /// The result of an operator, or else the expression for it.
    pub(super) fn apply(&mut self, op: Op, ty: Ty, span: Span, operands: &[Val]) -> Val {
        let base = self.stack.len();
        self.stack.extend_from_slice(operands);
        self.finish(op, ty, span, base)
    }

    /// As [`Self::apply`], with the operands on the stack.
    pub(super) fn finish(&mut self, op: Op, ty: Ty, span: Span, base: usize) -> Val {
        let end = self.stack.len();
        let also = match self.fold(op, ty, span, base) {
            Ok(value) => {
                self.stack.truncate(base);
                return value;
            }
            Err(Stuck | Unfolded::Undefined(_)) => Depends::NOTHING,
            Err(Unfolded::Failed(mut error))
                if !self.mode.speculating && !self.stack[base..end].contains(&Val::POISON) =>
            {
                error.span = Some(span);
                self.emit(error);
                self.stack.truncate(base);
                return Val::POISON;
            }
            Err(_) => Depends::LATER,
        };
        self.stack.truncate(end);
        self.operation_node(op, ty, span, base, also)
    }

    /// Applies an associative operator to two or more operands on the stack, from the right.
    pub(super) fn chain(&mut self, op: Op, ty: Ty, span: Span, base: usize) -> Val {
        let end = self.stack.len();
        if end - base > 2
            && matches!(op, Op::StrConcat | Op::ListConcat | Op::Con)
            && let Ok(value) = self.fold(op, ty, span, base)
        {
            self.stack.truncate(base);
            return value;
        }
        self.stack.truncate(end);
        for pair in (base..end - 1).rev() {
            let value = self.finish(op, ty, span, pair);
            self.stack.push(value);
        }
        self.stack.pop().unwrap_or(Val::POISON)
    }

    /// It may leave items on the stack above the operands.
    #[inline]
    pub(super) fn fold(&mut self, op: Op, ty: Ty, span: Span, base: usize) -> Folded {
        let operand =
            |index: usize| if base + index < self.stack.len() { self.stack[base + index] } else { Val::ABSENT };
        let (a, b, c) = (operand(0), operand(1), operand(2));
        match op {
            _ if op.is_scalar() => self.fold_scalar(op, a, b),
            Op::Not => Ok(Val::index(usize::from(self.number(a)? == 0))),
            Op::LogTwo => match self.number(a)?.checked_ilog2() {
                Some(log) => Ok(Val::index(log as usize)),
                None => failed(format!("`!logtwo` needs a positive number, but is given {}", self.number(a)?)),
            },
            Op::If => Ok(if self.number(a)? != 0 { b } else { c }),
            Op::Cond => self.fold_cond(ty, span, base),
            Op::Bit => Ok(self.bit_of(a, b.payload() as usize)),
            Op::Cast => self.fold_cast(a, ty, span),
            Op::IsA => self.fold_is_a(a, Ty(b.payload())).map(|is| Val::index(is.into())),
            Op::Exists => self.fold_exists(a, Ty(b.payload()), span).map(|is| Val::index(is.into())),
            Op::Instances => self.fold_instances(a, Ty(b.payload()), ty, span),
            Op::Initialized if a.is_open() || a == Val::POISON => Err(Stuck),
            Op::Initialized => Ok(Val::index((a != Val::UNSET).into())),
            Op::Access => self.fold_access(a, b),
            Op::Call => self.call(span, base),
            Op::Repr => self.fold_repr(a, span),
            Op::Subst => self.fold_subst(a, b, c, span),
            Op::StrConcat => self.fold_strconcat(span, base),
            Op::Interleave => self.fold_interleave(a, b, span),
            Op::Substr => self.fold_substr(a, b, c, span),
            Op::Find => self.fold_find(a, b, c),
            Op::Match => self.fold_match(a, b, span),
            Op::ToLower | Op::ToUpper => {
                self.text.push_str(self.store.strings.text(a.symbol().ok_or(Stuck)?));
                if op == Op::ToLower {
                    self.text.make_ascii_lowercase()
                } else {
                    self.text.make_ascii_uppercase()
                }
                Ok(self.take_text(Tag::String, span))
            }
            _ => self.fold_collection(op, ty, span, base, [a, b, c]),
        }
    }

    /// An operator that [takes two operands and builds nothing](Op::is_scalar).
    #[inline(always)]
    pub(super) fn fold_scalar(&mut self, op: Op, a: Val, b: Val) -> Folded {
        match op {
            Op::Eq => Ok(Val::bit(self.equal(a, b)?)),
            Op::Ne => Ok(Val::bit(!self.equal(a, b)?)),
            Op::Lt => Ok(Val::bit(self.compare(a, b)?.is_lt())),
            Op::Le => Ok(Val::bit(self.compare(a, b)?.is_le())),
            Op::Gt => Ok(Val::bit(self.compare(a, b)?.is_gt())),
            Op::Ge => Ok(Val::bit(self.compare(a, b)?.is_ge())),
            Op::Element => self.element(a, b),
            _ => self.arithmetic(op, a, b).map(|number| self.store.heap.int(number)),
        }
    }

    #[inline(always)]
    pub(super) fn number(&self, value: Val) -> Folded<i64> {
        self.store.heap.as_int(value).ok_or(Stuck)
    }

    fn string(&self, value: Val) -> Folded<&str> {
        Ok(self.text_of(value.symbol().ok_or(Stuck)?))
    }

    #[inline(always)]
    fn arithmetic(&self, op: Op, a: Val, b: Val) -> Folded<i64> {
        let a = self.number(a)?;
        if (op == Op::And && a == 0) || (op == Op::Or && a == -1) {
            return Ok(a);
        }
        let b = self.number(b)?;
        Ok(match op {
            Op::Add => a.wrapping_add(b),
            Op::Sub => a.wrapping_sub(b),
            Op::Mul => a.wrapping_mul(b),
            Op::And => a & b,
            Op::Or => a | b,
            Op::Xor => a ^ b,
            Op::Div if b == 0 => return failed("division by zero"),
            Op::Div => a.checked_div(b).map_or_else(|| failed("this division overflows"), Ok)?,
            _ if !(0..64).contains(&b) => {
                return failed(format!("cannot shift by {b}: the amount must lie between 0 and 63"));
            }
            Op::Shl => a << b,
            Op::Sra => a >> b,
            _ => (a as u64 >> b) as i64,
        })
    }

    #[inline(always)]
    fn equal(&self, a: Val, b: Val) -> Folded<bool> {
        match (a.symbol(), b.symbol()) {
            (Some(a), Some(b)) => Ok(a == b),
            _ if a.is(Tag::Def) && b.is(Tag::Def) => Ok(a == b),
            _ => Ok(self.number(a)? == self.number(b)?),
        }
    }

    #[inline]
    fn compare(&self, a: Val, b: Val) -> Folded<Ordering> {
        if a.symbol().is_some() {
            Ok(self.string(a)?.cmp(self.string(b)?))
        } else {
            Ok(self.number(a)?.cmp(&self.number(b)?))
        }
    }

    fn fold_cond(&mut self, ty: Ty, span: Span, base: usize) -> Folded {
        for place in (base..self.stack.len()).step_by(2) {
            if self.number(self.stack[place])? != 0 {
                return Ok(self.chosen_case(self.stack[place + 1], ty, span));
            }
        }
        failed("no condition of this `!cond` holds")
    }

    /// The outcome of a `!cond`, which unlike that of an `!if` takes the common type of all cases.
    pub(super) fn chosen_case(&mut self, outcome: Val, ty: Ty, span: Span) -> Val {
        self.convert(outcome, ty).unwrap_or_else(|| self.apply(Op::Cast, ty, span, &[outcome]))
    }

    fn fold_cast(&mut self, value: Val, ty: Ty, span: Span) -> Folded {
        if ty == Ty::STRING {
            if let Some(def) = value.def() {
                return Ok(Val::string(self.store.defs[def as usize].name));
            }
            if let Some(number) = self.store.heap.as_int(value) {
                return Ok(Val::string(self.store.strings.intern(number.format_into(&mut NumBuffer::new()))));
            }
        } else if let (Some(name), Some(_)) = (value.symbol(), self.store.types.classes(ty)) {
            return self.look_up(name, ty, span);
        }
        self.convert(value, ty).ok_or(Stuck)
    }

    fn look_up(&mut self, name: Symbol, ty: Ty, span: Span) -> Folded {
        let Some(def) = self.store.def_named(name).map(|def| Val::new(Tag::Def, def)) else {
            return match self.text_of(name) {
                _ if !self.mode.is_final || self.mode.speculating => Err(Later),
                _ if self.is_lost(name) => Ok(Val::POISON),
                text => {
                    let names = self.store.defs.iter().map(|def| self.text_of(def.name));
                    let error = Diagnostic::unlocated(format!("there is no def `{text}`")).suggest(text, names);
                    self.report.steps += 8 * self.store.defs.len() as u64;
                    Err(Unfolded::Failed(error))
                }
            };
        };
        self.note_def(def.payload(), span, Role::Lookup);
        let found = self.type_of(def);
        if self.is_subtype(found, ty) {
            return Ok(def);
        }
        failed(format!("`{}` does not derive from `{}`", self.text_of(name), self.store.type_text(ty)))
    }

    fn fold_is_a(&mut self, value: Val, wanted: Ty) -> Folded<bool> {
        let ty = self.type_of(value);
        if self.is_convertible(ty, wanted) {
            return Ok(true);
        }
        let may_narrow = value.is_open() && self.store.types.classes(wanted).is_some();
        if ty == Ty::ANY || may_narrow { Err(Stuck) } else { Ok(false) }
    }

    /// Whether a def is still being evaluated.
    pub(super) fn is_unfinished(&self, def: u32) -> bool {
        self.building.binary_search_by_key(&def, |building| building.def).is_ok()
    }

    fn fold_exists(&mut self, name: Val, wanted: Ty, span: Span) -> Folded<bool> {
        let is_own = |def: u32| self.mode.frame.is_some_and(|frame| frame.def == def);
        match self.store.def_named(name.symbol().ok_or(Stuck)?).filter(|&def| is_own(def) || !self.is_unfinished(def)) {
            Some(def) => {
                self.note_def(def, span, Role::Lookup);
                self.fold_is_a(Val::new(Tag::Def, def), wanted)
            }
            None if self.mode.is_final => Ok(false),
            None => Err(Later),
        }
    }

    fn fold_access(&mut self, record: Val, name: Val) -> Folded {
        let (def, name) = record.def().zip(name.symbol()).ok_or(Stuck)?;
        let owner = || format!("`{}`", self.store.def_name(def));
        match self.store.field(def, name) {
            _ if self.mode.frame.is_some_and(|frame| frame.def == def) => {
                failed(format!("{} cannot read its own field `{}` through its name", owner(), self.text_of(name)))
            }
            Some(value) if value.is_open() => Err(Stuck),
            Some(value) => Ok(value),
            None => {
                let error =
                    self.unknown_field(Span::default(), &owner(), name, &[self.store.defs[def as usize].layout]);
                error.map_or(Ok(Val::POISON), |error| Err(Unfolded::Failed(error)))
            }
        }
    }

    fn fold_repr(&mut self, value: Val, span: Span) -> Folded {
        if value.is_open() || value == Val::POISON {
            return Err(Stuck);
        }
        let mut out = Bounded { text: String::new(), limit: limits::STRING_BYTES };
        let written = match value.def() {
            Some(def) => self.store.write_def(&mut out, def),
            None => self.store.write_value(&mut out, value),
        };
        if written.is_err() {
            return Ok(self.text_too_long(span));
        }
        self.report.steps += out.text.len() as u64;
        self.text = out.text;
        Ok(self.take_text(Tag::String, span))
    }

    fn fold_subst(&mut self, target: Val, replacement: Val, subject: Val, span: Span) -> Folded {
        let all = |test: &dyn Fn(Val) -> bool| test(target) && test(replacement) && test(subject);
        let is_name = |value| [Op::Variable, Op::Local, Op::Field].iter().any(|&op| self.store.heap.is_op(value, op));
        if all(&|value| value.is(Tag::Def)) || all(&is_name) {
            return Ok(if subject == target { replacement } else { subject });
        }
        let (Some(target), Some(replacement), Some(subject)) =
            (target.symbol(), replacement.symbol(), subject.symbol())
        else {
            return Err(Stuck);
        };
        let unchanged = Val::string(subject);
        let [target, replacement, subject] =
            [target, replacement, subject].map(|symbol| self.store.strings.text(symbol));
        if target.is_empty() {
            return failed("`!subst` cannot replace the empty string");
        }
        let mut rest = subject;
        while let Some(at) =
            find(rest.as_bytes(), target.as_bytes()).filter(|_| self.text.len() <= limits::STRING_BYTES)
        {
            self.text.extend([&rest[..at], replacement]);
            rest = &rest[at + target.len()..];
            self.report.steps += 1 + target.len() as u64 / 8;
        }
        self.report.steps += subject.len() as u64 / 8;
        if rest.len() == subject.len() {
            return Ok(unchanged);
        }
        self.text.push_str(rest);
        Ok(self.take_text(Tag::String, span))
    }

    fn fold_strconcat(&mut self, span: Span, base: usize) -> Folded {
        let mut tag = Tag::String;
        for &part in &self.stack[base..] {
            match part.tag() {
                Tag::String => {}
                Tag::Code => tag = Tag::Code,
                _ => return Err(Stuck),
            }
        }
        for place in base..self.stack.len() {
            self.append_text(self.stack[place]);
        }
        Ok(self.take_text(tag, span))
    }

    fn fold_interleave(&mut self, list: Val, separator: Val, span: Span) -> Folded {
        let items = self.elements(list)?;
        let is_text = |item: &Val| item.symbol().is_some() || self.store.heap.as_int(*item).is_some();
        if separator.symbol().is_none() || !items.iter().all(is_text) {
            return Err(Stuck);
        }
        // As in llvm-tblgen, the first element does not count.
        let (tag, count) =
            (if items.iter().skip(1).any(|item| item.is(Tag::Code)) { Tag::Code } else { Tag::String }, items.len());
        self.report.steps += count as u64;
        for index in 0..count {
            if index > 0 {
                self.append_text(separator);
            }
            self.append_text(self.store.heap.item(list, index));
        }
        Ok(self.take_text(tag, span))
    }

    /// The bytes of a string from `start` on.
    fn bytes_from(&self, op: Op, text: Val, start: Val) -> Folded<&[u8]> {
        let (bytes, start) = (self.string(text)?.as_bytes(), self.number(start)?);
        let rest = usize::try_from(start).ok().and_then(|start| bytes.get(start..));
        rest.map_or_else(
            || failed(format!("`!{}` starts at {start}, outside the {} bytes of its string", op.name(), bytes.len())),
            Ok,
        )
    }

    fn fold_substr(&mut self, text: Val, start: Val, length: Val, span: Span) -> Folded {
        let length = self.number(length)?;
        let rest = self.bytes_from(Op::Substr, text, start)?;
        let Ok(length) = usize::try_from(length) else {
            return failed(format!("`!substr` is given the negative length {length}"));
        };
        let Ok(part) = str::from_utf8(&rest[..length.min(rest.len())]) else {
            return failed("`!substr` would split a character");
        };
        self.text = part.to_owned();
        Ok(self.take_text(text.tag(), span))
    }

    fn fold_find(&mut self, text: Val, target: Val, start: Val) -> Folded {
        let (target, rest) = (self.string(target)?, self.bytes_from(Op::Find, text, start)?);
        let start = self.number(start)?;
        let found = find(rest, target.as_bytes()).map_or(-1, |offset| start + offset as i64);
        self.report.steps += rest.len() as u64 / 8;
        Ok(self.store.heap.int(found))
    }
}

/// Most texts are short names, for which a substring searcher spends longer preparing than searching.
fn find(text: &[u8], target: &[u8]) -> Option<usize> {
    match *target {
        [first, .., last] if text.len() <= 64 => text
            .windows(target.len())
            .position(|window| window[0] == first && window[target.len() - 1] == last && window == target),
        _ => memchr::memmem::find(text, target),
    }
}
