//! Works out the types of a generic operation's operands and result, and applies it.

use tdl_runtime::meaning::rows::Term;
use tdl_runtime::{Operation, ValueType};

use super::{Ask, Scope, Specialiser};
use crate::effects::{Action, is_atomic_update};
use crate::float::Rounding;
use crate::graph::Id;
use crate::operations::{Shape, format_of, name, rounds, shape};
use crate::refusal::{Refusal, Result, refuse};
use crate::value::{Firmness, Value};

/// The same shape, of integers.
fn as_integer(value_type: ValueType) -> ValueType {
    value_type.with_element(ValueType::integer(value_type.element_bits()))
}

/// The same shape, of numbers.
pub(super) fn as_float(value_type: ValueType) -> Result<ValueType> {
    Ok(value_type.with_element(format_of(value_type)?.value_type()))
}

/// The type of a conversion's result: what is asked, shared among the source's elements.
fn converted(source: ValueType, asked: Option<ValueType>, to_float: bool) -> ValueType {
    let element = match asked {
        Some(asked) if asked.lanes() == source.lanes() => asked.element(),
        Some(asked) if asked.bits() >= source.lanes() => ValueType::integer(asked.bits() / source.lanes()),
        _ => source.element(),
    };
    source.with_element(if to_float { as_float(element).unwrap_or(ValueType::F32) } else { as_integer(element) })
}

impl Specialiser<'_, '_> {
    pub(super) fn operation(&mut self, operation: Operation, terms: &[Term], scope: Scope, ask: Ask) -> Result<Value> {
        let outer = if rounds(operation) { Ask::default() } else { ask };
        let (result, mut operands, firmness) = match shape(operation) {
            Some(shape @ (Shape::Integer { alike, count } | Shape::Float { alike, count })) if terms.len() == count => {
                let is_float = matches!(shape, Shape::Float { .. });
                let inner = outer.inner(if is_float { ask.value_type } else { ask.value_type.map(as_integer) });
                let operands = match operation {
                    Operation::FCOPYSIGN => self.sign_operands(terms, scope, inner)?,
                    _ => self.alike(&terms[..alike], scope, inner, name(operation))?,
                };
                let Value { value_type, firmness, .. } = operands[0];
                (if is_float { as_float(value_type)? } else { as_integer(value_type) }, operands, firmness)
            }
            Some(Shape::Conversion { to_float }) if terms.len() == 1 => {
                let source = self.value(terms[0], scope, outer.inner(None))?;
                (converted(source.value_type, ask.value_type, to_float), vec![source], Firmness::Loose)
            }
            _ => return self.irregular(operation, terms, scope, ask),
        };
        for &term in &terms[operands.len()..] {
            operands.push(self.value(term, scope, Ask::default())?);
        }
        let rounding = if rounds(operation) { ask.rounding } else { Rounding::default() };
        Ok(self.graph.apply(operation, result, &operands, rounding)?.with_firmness(firmness))
    }

    /// The operands of `fcopysign`, which need not have one width. A literal takes the type of the other.
    fn sign_operands(&mut self, terms: &[Term], scope: Scope, ask: Ask) -> Result<Vec<Value>> {
        let magnitude = self.value(terms[0], scope, ask)?;
        let sign = self.value(terms[1], scope, ask.inner(None))?;
        if magnitude.firmness >= sign.firmness {
            return Ok(vec![magnitude, sign]);
        }
        let sign = self.value(terms[1], scope, ask)?;
        Ok(vec![self.value_as(terms[0], scope, sign.value_type)?.with_firmness(sign.firmness), sign])
    }

    /// The values of terms that must have one width, in the type of the firmest.
    pub(super) fn alike(&mut self, terms: &[Term], scope: Scope, ask: Ask, what: &str) -> Result<Vec<Value>> {
        self.unify(terms.len(), ask, what, |this, index, ask| this.value(terms[index], scope, ask))
    }

    fn unify(
        &mut self,
        count: usize,
        ask: Ask,
        what: &str,
        mut work_out: impl FnMut(&mut Self, usize, Ask) -> Result<Value>,
    ) -> Result<Vec<Value>> {
        let mut values = (0..count).map(|index| work_out(self, index, ask)).collect::<Result<Vec<_>>>()?;
        if values.iter().any(Value::is_void) {
            return Ok(vec![Value::default(); count]);
        }
        let rank =
            |value: &&Value| (value.firmness, value.width(), value.value_type.is_vector(), value.value_type.is_float());
        let Some(&Value { value_type, firmness, .. }) = values.iter().rev().max_by_key(rank) else { return Ok(values) };
        for (index, value) in values.iter_mut().enumerate() {
            if value.firmness != Firmness::Firm && value.value_type != value_type {
                *value = work_out(self, index, Ask { value_type: Some(value_type), ..ask })?;
            }
            if value.width() != value_type.bits() {
                refuse!("`{what}` has operands of types {} and {value_type}", value.value_type);
            }
            (value.value_type, value.firmness) = (value_type, firmness);
        }
        Ok(values)
    }

    /// The first of `arms` whose condition holds. Only that one has its effects; with none, the value is undefined.
    pub(super) fn choice(&mut self, arms: &[(Id, Term)], scope: Scope, ask: Ask, what: &str) -> Result<Value> {
        let (mut live, mut dead, mut none_so_far) = (Vec::new(), Vec::new(), self.graph.truth(true));
        for &(condition, term) in arms {
            let (guard, otherwise) = (self.graph.and(none_so_far, condition), self.graph.not(condition));
            let list = if self.graph.as_constant(guard) == Some(0) { &mut dead } else { &mut live };
            list.push((condition, guard, term));
            none_so_far = self.graph.and(none_so_far, otherwise);
        }
        let arm = |this: &mut Self, (_, guard, term): (Id, Id, Term), ask| {
            this.guarded(guard, |this| this.value(term, scope, ask))
        };
        let mut values = self.unify(live.len(), ask, what, |this, index, ask| arm(this, live[index], ask))?;
        let Some(&Value { firmness, .. }) = values.first() else {
            return Err(Refusal::Unknown(format!("no alternative of `{what}` fits its operand")));
        };
        // A literal has the same type whether or not the arms beside it are ruled out.
        let mut others =
            dead.iter().take_while(|_| firmness != Firmness::Firm).filter_map(|&dead| arm(self, dead, ask).ok());
        if let Some(Value { value_type, firmness, .. }) =
            others.find(|other| other.firmness > firmness && !other.is_void())
        {
            for (value, &live) in values.iter_mut().zip(&live) {
                let again = arm(self, live, Ask { value_type: Some(value_type), ..ask })?;
                *value = self.graph.extract(&again, 0, value_type).with_firmness(firmness);
            }
        }
        let mut result = values.pop().unwrap_or_default();
        let firmness = result.firmness;
        if self.graph.as_constant(none_so_far) != Some(0) {
            result.pieces.iter_mut().for_each(|piece| *piece = self.graph.undefined_if(none_so_far, *piece));
        }
        for (value, &(condition, ..)) in values.iter().zip(&live).rev() {
            result = self.graph.zip(value, &result, |graph, chosen, other| graph.select(condition, chosen, other));
        }
        Ok(result.with_firmness(firmness))
    }

    fn irregular(&mut self, operation: Operation, terms: &[Term], scope: Scope, ask: Ask) -> Result<Value> {
        use Operation as O;
        let plain = Ask::default();
        let (result, operands, firmness) = match (operation, terms) {
            (O::SETCC, &[left, right, condition]) => {
                let mut operands = self.alike(&[left, right], scope, ask.inner(None), "setcc")?;
                operands.push(self.value(condition, scope, plain)?);
                (operands[0].value_type.with_element(ValueType::I1), operands, Firmness::Firm)
            }
            (O::SELECT, &[test, chosen, other]) => {
                let test = self.value(test, scope, ask.inner(None))?;
                if !test.value_type.is_vector() {
                    let arms = [(self.graph.condition(&test)?, chosen), (self.graph.truth(true), other)];
                    return self.choice(&arms, scope, ask, "select");
                }
                let arms = self.alike(&[chosen, other], scope, ask.inner(ask.value_type), "select")?;
                (arms[0].value_type, vec![test, arms[0].clone(), arms[1].clone()], arms[0].firmness)
            }
            (O::UNDEF, []) => (ask.value_type.unwrap_or(ValueType::I32), Vec::new(), Firmness::Loose),
            (O::BITCAST, &[term]) => {
                let value =
                    self.value(term, scope, ask.inner(ask.value_type.map(|asked| ValueType::integer(asked.bits()))))?;
                let fitting = ask.value_type.filter(|asked| asked.bits() == value.width());
                let result = fitting.unwrap_or(ValueType::integer(value.width()));
                return Ok(value.retyped(result));
            }
            (O::BUILD_PAIR | O::BUILD_VECTOR | O::SPLAT_VECTOR, [_, ..]) => {
                return self.build(operation, terms, scope, ask);
            }
            (O::EXTRACT_ELEMENT | O::INSERT_ELEMENT, [vector, rest @ ..]) => {
                let asked = ask.value_type.filter(|_| operation == O::INSERT_ELEMENT);
                let mut operands = vec![self.value(*vector, scope, ask.inner(asked))?];
                let vector = operands[0].value_type;
                if !vector.is_vector() {
                    refuse!("`{}` takes a vector, not {vector}", name(operation));
                }
                for (index, &term) in rest.iter().enumerate() {
                    operands.push(self.value(
                        term,
                        scope,
                        plain.inner((index + 1 < rest.len()).then_some(vector.element())),
                    )?);
                }
                (if operation == O::INSERT_ELEMENT { vector } else { vector.element() }, operands, Firmness::Firm)
            }
            _ => return self.effect(operation, terms, scope, ask),
        };
        Ok(self.graph.apply(operation, result, &operands, Rounding::default())?.with_firmness(firmness))
    }

    fn build(&mut self, operation: Operation, terms: &[Term], scope: Scope, ask: Ask) -> Result<Value> {
        let count = match operation {
            Operation::SPLAT_VECTOR => ask.value_type.map_or(1, ValueType::lanes),
            _ => terms.len() as u32,
        };
        let share = |asked: ValueType| {
            if asked.lanes() == count { asked.element() } else { ValueType::integer(asked.bits() / count) }
        };
        let asked = ask.value_type.map(share).filter(|share| share.bits() > 0);
        let operands = self.alike(terms, scope, ask.inner(asked), name(operation))?;
        let Value { value_type: part, firmness, .. } = operands[0];
        if part.bits().saturating_mul(count) > ValueType::MAX_BITS || count > ValueType::MAX_LANES || part.bits() == 0 {
            refuse!("`{}` cannot join {count} values of type {part}", name(operation));
        }
        let result = match ask.value_type {
            _ if operation == Operation::BUILD_PAIR || part.is_vector() => ValueType::integer(part.bits() * count),
            Some(asked) if asked.lanes() == count && asked.element_bits() < part.bits() => asked,
            _ => part.vector(count),
        };
        Ok(self.graph.apply(operation, result, &operands, Rounding::default())?.with_firmness(firmness))
    }

    fn effect(&mut self, operation: Operation, terms: &[Term], scope: Scope, ask: Ask) -> Result<Value> {
        use Operation as O;
        let plain = Ask::default();
        match (operation, terms) {
            (O::LOAD | O::ATOMIC_LOAD, &[address]) => {
                let address = self.value(address, scope, plain)?;
                let value_type = ask.value_type.or(ask.access.memory_type).unwrap_or(ValueType::I32);
                return Ok(self
                    .effects
                    .load(self.graph, &address, value_type, ask.access)?
                    .with_firmness(Firmness::Loose));
            }
            (_, [address, operands @ ..]) if is_atomic_update(operation) && !operands.is_empty() => {
                let address = self.value(*address, scope, plain)?;
                let operands = self.alike(
                    operands,
                    scope,
                    plain.inner(ask.access.memory_type.or(ask.value_type)),
                    name(operation),
                )?;
                return self.effects.update(self.graph, operation, &address, &operands, ask.access);
            }
            (O::STORE | O::ATOMIC_STORE, &[value, address]) => {
                let (value, address) = (self.value(value, scope, plain)?, self.value(address, scope, plain)?);
                self.effects.store(self.graph, &value, &address, ask.access)?;
            }
            (O::BR, &[target]) => self.branch(target, scope)?,
            (O::BRCOND, &[condition, target]) => {
                let condition = self.condition(condition, scope)?;
                self.guarded(condition, |this| this.branch(target, scope))?;
            }
            (O::TRAP, []) => self.effects.add(self.graph, Action::Trap),
            // Every access completes before the next begins, so there is nothing left to order.
            (O::FENCE, _) => {}
            _ => {
                return Err(Refusal::Unknown(format!(
                    "`{}` with {} operands has no meaning",
                    name(operation),
                    terms.len()
                )));
            }
        }
        Ok(Value::default())
    }

    fn branch(&mut self, target: Term, scope: Scope) -> Result<()> {
        let target = self.value_as(target, scope, ValueType::I64)?;
        let target = self.graph.whole(&target)?;
        self.effects.add(self.graph, Action::Branch(target));
        Ok(())
    }
}
