//! What each generic operation means, as a graph.
//!
//! This is the one statement of it: the simulator and the tests evaluate these graphs, and the prover
//! reasons about them. Operations with effects are in [`crate::effects`].

use smallvec::SmallVec;
use tdl_runtime::{Condition, Operation, ValueType};

use crate::float::{FloatOperation, Format, Rounding};
use crate::graph::{Graph, Id, MAX_WIDTH, Op};
use crate::refusal::{Refusal, Result, refuse};
use crate::value::{Firmness, Value};

/// How the types of an operation's operands and result relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// The first `alike` of `count` operands have the result's type, which is an integer.
    Integer { alike: usize, count: usize },
    /// Likewise, for numbers.
    Float { alike: usize, count: usize },
    /// One operand, and a result of any width.
    Conversion { to_float: bool },
}

/// The shape of an operation that works element by element, but for `setcc` and `select`.
pub(crate) fn shape(operation: Operation) -> Option<Shape> {
    use Operation as O;
    let (integer, float) =
        (|alike, count| Shape::Integer { alike, count }, |alike, count| Shape::Float { alike, count });
    Some(match operation {
        O::ABS | O::BITREVERSE | O::BSWAP | O::CTPOP | O::FREEZE => integer(1, 1),
        O::CTLZ | O::CTTZ | O::CTLZ_ZERO_UNDEF | O::CTTZ_ZERO_UNDEF => integer(1, 1),
        O::ADD | O::SUB | O::MUL | O::MULHS | O::MULHU | O::SDIV | O::UDIV | O::SREM | O::UREM => integer(2, 2),
        O::SMIN | O::SMAX | O::UMIN | O::UMAX | O::AND | O::OR | O::XOR => integer(2, 2),
        O::SADDSAT | O::UADDSAT | O::SSUBSAT | O::USUBSAT => integer(2, 2),
        O::SHL | O::SRL | O::SRA | O::ROTL | O::ROTR | O::SEXT_INREG => integer(1, 2),
        O::FSHL | O::FSHR => integer(2, 3),
        O::FNEG | O::FABS | O::FSQRT | O::FCANONICALIZE | O::FSIN | O::FCOS | O::FEXP2 | O::FLOG2 => float(1, 1),
        O::FFLOOR | O::FCEIL | O::FTRUNC | O::FROUND | O::FROUNDEVEN => float(1, 1),
        O::FADD | O::FSUB | O::FMUL | O::FDIV | O::FREM => float(2, 2),
        O::FMINNUM | O::FMAXNUM | O::FMINIMUM | O::FMAXIMUM => float(2, 2),
        O::FCOPYSIGN | O::FLDEXP => float(1, 2),
        O::FMA => float(3, 3),
        O::SEXT | O::ZEXT | O::ANYEXT | O::TRUNC => Shape::Conversion { to_float: false },
        O::FP_EXTEND | O::FP_ROUND | O::SINT_TO_FP | O::UINT_TO_FP => Shape::Conversion { to_float: true },
        O::FP_TO_SINT | O::FP_TO_UINT | O::FP_TO_SINT_SAT | O::FP_TO_UINT_SAT => Shape::Conversion { to_float: false },
        _ => return None,
    })
}

/// Whether the operation rounds, and so takes the mode of a `rounded` around it.
pub(crate) fn rounds(operation: Operation) -> bool {
    use Operation as O;
    let arithmetic = [O::FADD, O::FSUB, O::FMUL, O::FDIV, O::FMA, O::FSQRT, O::FLDEXP];
    let others = [O::FSIN, O::FCOS, O::FEXP2, O::FLOG2, O::FP_ROUND, O::SINT_TO_FP, O::UINT_TO_FP];
    arithmetic.contains(&operation) || others.contains(&operation)
}

pub(crate) fn format_of(value_type: ValueType) -> Result<Format> {
    Format::of(value_type).ok_or_else(|| Refusal::Invalid(format!("a value of type {value_type} is not a number")))
}

pub(crate) fn name(operation: Operation) -> &'static str {
    operation.generic_name().unwrap_or("?")
}

impl Graph {
    /// Applies a generic operation that has no effect. `sext_inreg` takes a width and `setcc` a condition's number.
    pub fn apply(
        &mut self,
        operation: Operation,
        result: ValueType,
        operands: &[Value],
        rounding: Rounding,
    ) -> Result<Value> {
        use Operation as O;
        if operands.iter().any(Value::is_void) {
            refuse!("`{}` is given a statement in place of a value", name(operation));
        }
        let value = match (operation, operands) {
            (O::UNDEF, []) => self.arbitrary_value(result),
            (O::BITCAST, [value]) if value.width() == result.bits() => value.clone(),
            (O::ZEXT | O::TRUNC, [value]) if !result.is_vector() => self.extract(value, 0, result),
            (O::ANYEXT, [value]) if !result.is_vector() && value.width() < result.bits() => {
                let rest = self.arbitrary_value(ValueType::integer(result.bits() - value.width()));
                self.joined(value.pieces.iter().chain(&rest.pieces).copied())?
            }
            (O::AND | O::OR | O::XOR, [left, right]) if left.width() > MAX_WIDTH && left.width() == right.width() => {
                self.zip(left, right, |graph, left, right| graph.binary(operation, left, right))
            }
            (O::SELECT, [test, chosen, other]) if !test.value_type.is_vector() => {
                let test = self.condition(test)?;
                self.zip(chosen, other, |graph, chosen, other| graph.select(test, chosen, other))
            }
            (O::BUILD_PAIR | O::BUILD_VECTOR, [_, ..]) => {
                let part = ValueType::integer(result.bits() / operands.len() as u32);
                let pieces: Vec<_> = operands.iter().flat_map(|value| self.extract(value, 0, part).pieces).collect();
                self.joined(pieces)?
            }
            (O::EXTRACT_ELEMENT, [vector, index]) => self.extract_element(vector, index, result)?,
            (O::INSERT_ELEMENT, [vector, element, index]) => self.insert_element(vector, element, index)?,
            (O::SPLAT_VECTOR, [element]) => {
                return self.apply(O::BUILD_VECTOR, result, &vec![element.clone(); result.lanes() as usize], rounding);
            }
            _ => self.elementwise(operation, result, operands, rounding)?,
        };
        if value.width() != result.bits() {
            refuse!("`{}` gives {} bits where its type is {result}", name(operation), value.width());
        }
        Ok(value.retyped(result).with_firmness(Firmness::Firm))
    }

    fn extract_element(&mut self, vector: &Value, index: &Value, result: ValueType) -> Result<Value> {
        let (index, mut chosen) = (self.index(index)?, self.undefined(result.bits().min(MAX_WIDTH)));
        for lane in 0..vector.value_type.lanes() {
            let (is_chosen, element) =
                (self.compare_constant(Condition::Eq, index, lane.into()), self.element(vector, lane)?);
            let element = self.resize(element, self.width(chosen));
            chosen = self.select(is_chosen, element, chosen);
        }
        Ok(Value::new(result, chosen))
    }

    fn insert_element(&mut self, vector: &Value, element: &Value, index: &Value) -> Result<Value> {
        let (index, lanes) = (self.index(index)?, vector.value_type.lanes());
        let is_outside = self.compare_constant(Condition::Uge, index, lanes.into());
        let mut pieces = Vec::new();
        for lane in 0..lanes {
            let (is_chosen, old) =
                (self.compare_constant(Condition::Eq, index, lane.into()), self.element(vector, lane)?);
            let new = self.bits(element, 0, self.width(old));
            let piece = self.select(is_chosen, new, old);
            pieces.push(self.undefined_if(is_outside, piece));
        }
        self.joined(pieces)
    }

    fn index(&mut self, index: &Value) -> Result<Id> {
        let whole = self.whole(index)?;
        Ok(self.resize(whole, index.width().max(32)))
    }

    fn elementwise(
        &mut self,
        operation: Operation,
        result: ValueType,
        operands: &[Value],
        rounding: Rounding,
    ) -> Result<Value> {
        let count = match shape(operation) {
            Some(Shape::Integer { count, .. } | Shape::Float { count, .. }) => count,
            Some(Shape::Conversion { .. }) => 1,
            None if matches!(operation, Operation::SETCC | Operation::SELECT) => 3,
            None => return Err(Refusal::Unknown(format!("`{}` has no meaning here", name(operation)))),
        };
        if operands.len() != count || !(1..=MAX_WIDTH).contains(&result.element_bits()) {
            refuse!("`{}` takes {count} operands and gives up to {MAX_WIDTH} bits", name(operation));
        }
        let source = operands[0].value_type.element();
        let mut pieces = Vec::new();
        for lane in 0..result.lanes() {
            let elements = operands.iter().map(|operand| self.element(operand, lane));
            let elements: SmallVec<Id, 3> = elements.collect::<Result<_>>()?;
            pieces.push(match shape(operation) {
                Some(Shape::Integer { .. }) => self.integer_operation(operation, &elements)?,
                Some(Shape::Float { .. }) => self.float_operation(operation, format_of(result)?, rounding, &elements),
                Some(Shape::Conversion { .. }) => {
                    self.convert(operation, source, result.element(), rounding, elements[0])?
                }
                None if operation == Operation::SETCC => self.set_condition(source, &elements)?,
                None => {
                    let test = self.compare_constant(Condition::Ne, elements[0], 0);
                    self.select(test, elements[1], elements[2])
                }
            });
        }
        self.joined(pieces)
    }

    pub fn undefined_if(&mut self, test: Id, value: Id) -> Id {
        self.add(Op::UndefinedIf, self.width(value), &[test, value])
    }

    fn integer_operation(&mut self, operation: Operation, operands: &[Id]) -> Result<Id> {
        use Operation as O;
        let width = self.width(operands[0]);
        Ok(match (operation, operands) {
            (O::SHL | O::SRL | O::SRA, &[value, count]) => {
                let count = self.resize(count, width.max(self.width(count)).max(8));
                let count = match self.width(count) > width {
                    true => self.binary_constant(O::UMIN, count, width.into()),
                    false => count,
                };
                let count = self.resize(count, width);
                self.binary(operation, value, count)
            }
            (O::ROTL, &[value, count]) => self.integer_operation(O::FSHL, &[value, value, count])?,
            (O::ROTR, &[value, count]) => self.integer_operation(O::FSHR, &[value, value, count])?,
            (O::FSHL | O::FSHR, &[high, low, count]) => {
                let count = match self.width(count) > width && !width.is_power_of_two() {
                    true => self.binary_constant(O::UREM, count, width.into()),
                    false => count,
                };
                let count = self.resize(count, width);
                self.add(Op::Integer(operation), width, &[high, low, count])
            }
            (O::SEXT_INREG, &[value, narrow]) => match self.as_constant(narrow) {
                Some(narrow) if (1..=width.into()).contains(&narrow) => {
                    let low = self.slice(value, 0, narrow as u32);
                    self.resize_signed(low, width)
                }
                Some(narrow) => refuse!("`sext_inreg` cannot extend {narrow} bits to {width}"),
                None => return Err(Refusal::NotConstant(narrow, "the width of `sext_inreg`")),
            },
            (O::CTLZ_ZERO_UNDEF | O::CTTZ_ZERO_UNDEF, &[value]) => {
                let defined = if operation == O::CTLZ_ZERO_UNDEF { O::CTLZ } else { O::CTTZ };
                let (is_zero, count) =
                    (self.compare_constant(Condition::Eq, value, 0), self.integer_operation(defined, operands)?);
                self.undefined_if(is_zero, count)
            }
            (O::BSWAP, _) if !width.is_multiple_of(8) => refuse!("`bswap` takes whole bytes"),
            _ => self.add(Op::Integer(operation), width, operands),
        })
    }

    fn set_condition(&mut self, source: ValueType, operands: &[Id]) -> Result<Id> {
        use Condition as C;
        let &[left, right, number] = operands else { refuse!("`setcc` takes three operands") };
        let Some(number) = self.as_constant(number) else {
            let mut chosen = self.undefined(1);
            for code in 0..C::ALL.len() as u128 {
                let code = self.constant_like(number, code);
                if let Ok(value) = self.set_condition(source, &[left, right, code]) {
                    let is_chosen = self.compare(C::Eq, number, code);
                    chosen = self.select(is_chosen, value, chosen);
                }
            }
            return Ok(chosen);
        };
        let Some(&condition) = usize::try_from(number).ok().and_then(|number| C::ALL.get(number)) else {
            refuse!("there is no condition code {number}");
        };
        Ok(match condition {
            C::False | C::Never => self.truth(false),
            C::True | C::Always => self.truth(true),
            C::Ugt | C::Uge | C::Ult | C::Ule if !source.is_float() => self.compare(condition, left, right),
            _ if condition.is_signed() && !source.is_float() => self.compare(condition, left, right),
            C::Ne => self.compare_numbers(C::Une, format_of(source)?, left, right),
            _ => self.compare_numbers(C::ALL[condition as usize & 15], format_of(source)?, left, right),
        })
    }

    /// What memory holds after an atomic operation that found `old` there.
    pub fn atomic_update(&mut self, operation: Operation, old: &Value, operands: &[Value]) -> Result<Value> {
        use Operation as O;
        let (held, operand) = (self.whole(old)?, self.whole(&operands[0])?);
        let plain = match operation {
            O::ATOMIC_ADD => O::ADD,
            O::ATOMIC_SUB => O::SUB,
            O::ATOMIC_AND => O::AND,
            O::ATOMIC_OR => O::OR,
            O::ATOMIC_XOR => O::XOR,
            O::ATOMIC_MIN => O::SMIN,
            O::ATOMIC_MAX => O::SMAX,
            O::ATOMIC_UMIN => O::UMIN,
            O::ATOMIC_UMAX => O::UMAX,
            O::ATOMIC_FADD => O::FADD,
            O::ATOMIC_FSUB => O::FSUB,
            O::ATOMIC_FMIN => O::FMINNUM,
            O::ATOMIC_FMAX => O::FMAXNUM,
            O::ATOMIC_FMINIMUM => O::FMINIMUM,
            O::ATOMIC_FMAXIMUM => O::FMAXIMUM,
            O::ATOMIC_USUB_SAT => O::USUBSAT,
            O::ATOMIC_FMINIMUMNUM | O::ATOMIC_FMAXIMUMNUM => {
                let mut quiet = |value: &Value| {
                    self.apply(O::FCANONICALIZE, old.value_type, std::slice::from_ref(value), Rounding::default())
                };
                let (old, operand) = (quiet(old)?, quiet(&operands[0])?);
                let operation = if operation == O::ATOMIC_FMINIMUMNUM { O::ATOMIC_FMIN } else { O::ATOMIC_FMAX };
                return self.atomic_update(operation, &old, &[operand]);
            }
            _ => {
                let replacement = self.whole(&operands[operands.len() - 1])?;
                let new = self.atomic_replacement(operation, held, operand, replacement);
                return Ok(Value::new(old.value_type, new));
            }
        };
        let Some(flush_limit) = operands.get(1) else {
            return self.apply(plain, old.value_type, &[old.clone(), operands[0].clone()], Rounding::default());
        };
        let inputs = [self.flush_below(old, flush_limit)?, self.flush_below(&operands[0], flush_limit)?];
        let result = self.apply(plain, old.value_type, &inputs, Rounding::default())?;
        self.flush_below(&result, flush_limit)
    }

    /// Replaces each element of `value` whose magnitude is below that of `limit` by the zero of its sign.
    fn flush_below(&mut self, value: &Value, limit: &Value) -> Result<Value> {
        let width = format_of(value.value_type)?.width();
        let sign_bit = 1 << (width - 1);
        Ok(self.in_pieces(value.value_type, width, |graph, low, width| {
            let (element, limit) = (graph.bits(value, low, width), graph.bits(limit, low, width));
            let [sign, magnitude] =
                [sign_bit, sign_bit - 1].map(|mask| graph.binary_constant(Operation::AND, element, mask));
            let is_below = graph.compare(Condition::Ult, magnitude, limit);
            graph.select(is_below, sign, element)
        }))
    }

    fn atomic_replacement(&mut self, operation: Operation, held: Id, operand: Id, replacement: Id) -> Id {
        use Operation as O;
        match operation {
            O::ATOMIC_CMP_SWAP => {
                let is_expected = self.compare(Condition::Eq, held, operand);
                self.select(is_expected, replacement, held)
            }
            O::ATOMIC_NAND => {
                let both = self.and(held, operand);
                self.not(both)
            }
            O::ATOMIC_INCREMENT => {
                let wraps = self.compare(Condition::Uge, held, operand);
                let (zero, next) = (self.constant_like(held, 0), self.binary_constant(O::ADD, held, 1));
                self.select(wraps, zero, next)
            }
            O::ATOMIC_DECREMENT => {
                // From zero, the predecessor is the greatest value, so one minimum covers both ways to wrap.
                let previous = self.binary_constant(O::SUB, held, 1);
                self.binary(O::UMIN, previous, operand)
            }
            O::ATOMIC_USUB_COND => {
                // A difference that wraps is greater than the minuend.
                let difference = self.binary(O::SUB, held, operand);
                self.binary(O::UMIN, difference, held)
            }
            _ => replacement,
        }
    }

    pub fn float(&mut self, operation: FloatOperation, format: Format, rounding: Rounding, operands: &[Id]) -> Id {
        self.add(Op::Float(operation, format, rounding), format.width(), operands)
    }
}
