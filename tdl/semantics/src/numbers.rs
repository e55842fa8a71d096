//! The generic operations on floating-point numbers, and approximate results, as graphs.

use tdl_runtime::{Condition, Operation, ValueType};

use crate::float::{FloatOperation, Format, Rounding};
use crate::graph::{Graph, Id, Node, Op};
use crate::operations::format_of;
use crate::refusal::Result;

const NEAREST: Rounding = Rounding::NearestEven;

impl Graph {
    pub fn number(&mut self, format: Format, value: f64) -> Id {
        self.constant(format.width(), format.encode(value, NEAREST))
    }

    pub fn compare_numbers(&mut self, condition: Condition, format: Format, left: Id, right: Id) -> Id {
        self.add(Op::Float(FloatOperation::Compare(condition), format, NEAREST), 1, &[left, right])
    }

    fn magnitude(&mut self, format: Format, value: Id) -> Id {
        self.binary_constant(Operation::AND, value, format.sign_bit() - 1)
    }

    pub fn is_nan(&mut self, format: Format, value: Id) -> Id {
        match self[value].op {
            Op::Float(FloatOperation::Integral, own, _) if own == format => {
                return self.is_nan(format, self[value].arguments[0]);
            }
            Op::Float(FloatOperation::From(source), own, _) if own == format => {
                return self.is_nan(source, self[value].arguments[0]);
            }
            _ => {}
        }
        let magnitude = self.magnitude(format, value);
        self.compare_constant(Condition::Ugt, magnitude, format.infinity())
    }

    /// A generic operation whose result is a number of its first operand's format.
    pub fn float_operation(&mut self, operation: Operation, format: Format, rounding: Rounding, operands: &[Id]) -> Id {
        use {FloatOperation as F, Operation as O};
        let (first, last) = (operands[0], operands[operands.len() - 1]);
        let (core, rounding) = match operation {
            O::FADD => (F::Add, rounding),
            O::FMUL => (F::Multiply, rounding),
            O::FDIV => (F::Divide, rounding),
            O::FREM => (F::Remainder, NEAREST),
            O::FMA => (F::MultiplyAdd, rounding),
            O::FSQRT => (F::SquareRoot, rounding),
            O::FSIN => (F::Sine, rounding),
            O::FCOS => (F::Cosine, rounding),
            O::FEXP2 => (F::Exp2, rounding),
            O::FLOG2 => (F::Log2, rounding),
            O::FFLOOR => (F::Integral, Rounding::Downward),
            O::FCEIL => (F::Integral, Rounding::Upward),
            O::FTRUNC => (F::Integral, Rounding::TowardZero),
            O::FROUND => (F::Integral, Rounding::NearestAway),
            O::FROUNDEVEN => (F::Integral, NEAREST),
            O::FNEG => return self.binary_constant(O::XOR, first, format.sign_bit()),
            O::FABS => return self.magnitude(format, first),
            O::FSUB => {
                let negated = self.binary_constant(O::XOR, last, format.sign_bit());
                return self.float(F::Add, format, rounding, &[first, negated]);
            }
            O::FCOPYSIGN => {
                let (rest, sign) =
                    (self.slice(first, 0, format.width() - 1), self.slice(last, self.width(last) - 1, 1));
                return self.concat(rest, sign);
            }
            O::FLDEXP => {
                // Adding a zero of the operand's own sign changes nothing in any rounding mode.
                let (one, zero) = (self.number(format, 1.0), self.binary_constant(O::AND, first, format.sign_bit()));
                return self.multiply_add_scaled(format, rounding, [first, one, zero], last);
            }
            O::FCANONICALIZE => {
                let (is_nan, nan) = (self.is_nan(format, first), self.constant_like(first, format.nan()));
                return self.select(is_nan, nan, first);
            }
            _ => return self.extremum(operation, format, first.min(last), first.max(last)),
        };
        self.float(core, format, rounding, operands)
    }

    pub fn multiply_add_scaled(&mut self, format: Format, rounding: Rounding, operands: [Id; 3], scale: Id) -> Id {
        let scale = match self.width(scale) > 32 {
            true => {
                let capped = self.binary_constant(Operation::SMIN, scale, i32::MAX as u128);
                self.binary_constant(Operation::SMAX, capped, i32::MIN as u128)
            }
            false => scale,
        };
        let ([left, right, addend], scale) = (operands, self.resize_signed(scale, 32));
        match self.as_constant(scale) {
            Some(0) => self.float(FloatOperation::MultiplyAdd, format, rounding, &operands),
            _ => self.float(FloatOperation::MultiplyAddScaled, format, rounding, &[left, right, addend, scale]),
        }
    }

    /// The four minima and maxima. All of them order -0 below +0.
    fn extremum(&mut self, operation: Operation, format: Format, left: Id, right: Id) -> Id {
        use Operation as O;
        let is_minimum = matches!(operation, O::FMINNUM | O::FMINIMUM);
        let both = self.and(left, right);
        let are_negative = self.slice(both, format.width() - 1, 1);
        let (lesser, greater) = (self.binary(O::SMIN, left, right), self.binary(O::SMAX, left, right));
        let (if_negative, otherwise) = if is_minimum { (greater, lesser) } else { (lesser, greater) };
        let ordered = self.select(are_negative, if_negative, otherwise);
        let (is_left_nan, is_right_nan) = (self.is_nan(format, left), self.is_nan(format, right));
        let nan = self.constant_like(left, format.nan());
        if matches!(operation, O::FMINIMUM | O::FMAXIMUM) {
            let either = self.or(is_left_nan, is_right_nan);
            return self.select(either, nan, ordered);
        }
        let (without_left, with_left) =
            (self.select(is_right_nan, nan, right), self.select(is_right_nan, left, ordered));
        self.select(is_left_nan, without_left, with_left)
    }

    /// A conversion between two scalar types.
    pub fn convert(
        &mut self,
        operation: Operation,
        from: ValueType,
        to: ValueType,
        rounding: Rounding,
        value: Id,
    ) -> Result<Id> {
        use {FloatOperation as F, Operation as O};
        let width = to.bits();
        Ok(match operation {
            O::SEXT => self.resize_signed(value, width),
            O::ANYEXT if width > from.bits() => {
                let rest = self.arbitrary(width - from.bits());
                self.concat(value, rest)
            }
            O::ZEXT | O::TRUNC | O::ANYEXT => self.resize(value, width),
            O::FP_EXTEND | O::FP_ROUND => self.float(F::From(format_of(from)?), format_of(to)?, rounding, &[value]),
            O::SINT_TO_FP | O::UINT_TO_FP => {
                self.float(F::FromInteger { is_signed: operation == O::SINT_TO_FP }, format_of(to)?, rounding, &[value])
            }
            _ => self.number_to_integer(operation, format_of(from)?, width, value),
        })
    }

    /// A number without its fraction, in one form however it was rounded before, so that equal conversions are one node.
    fn truncated(&mut self, format: Format, value: Id) -> (Format, Id) {
        let (wide, Node { op, arguments, .. }) =
            (if format == Format::Double { format } else { Format::Single }, self[value].clone());
        let (value, rounding) = match op {
            Op::Select if arguments[1..].iter().any(|&arm| self.as_constant(arm).is_some()) => {
                let [chosen, other] = [1, 2].map(|index| self.truncated(format, arguments[index]).1);
                return (wide, self.select(arguments[0], chosen, other));
            }
            Op::Float(FloatOperation::Integral, own, rounding) if own == format => (arguments[0], rounding),
            _ => (value, Rounding::TowardZero),
        };
        let value =
            if wide == format { value } else { self.float(FloatOperation::From(format), wide, NEAREST, &[value]) };
        (wide, self.float(FloatOperation::Integral, wide, rounding, &[value]))
    }

    fn number_to_integer(&mut self, operation: Operation, format: Format, width: u32, value: Id) -> Id {
        use Operation as O;
        let (is_signed, (format, value)) =
            (matches!(operation, O::FP_TO_SINT | O::FP_TO_SINT_SAT), self.truncated(format, value));
        let converted = self.add(Op::Float(FloatOperation::ToInteger { is_signed }, format, NEAREST), width, &[value]);
        // The nearest numbers that do not fit, on either side.
        let end = 2f64.powi((width - u32::from(is_signed)) as i32);
        let below = if is_signed { (-end - 1.0).min((-end).next_down()) } else { -1.0 };
        let below = self.constant(format.width(), format.encode(below, Rounding::Downward));
        let above = self.constant(format.width(), format.encode(end, Rounding::Upward));
        let is_low = self.compare_numbers(Condition::Ole, format, value, below);
        let is_high = self.compare_numbers(Condition::Oge, format, value, above);
        let is_nan = self.is_nan(format, value);
        if matches!(operation, O::FP_TO_SINT | O::FP_TO_UINT) {
            let is_outside = self.or(is_low, is_high);
            let misfits = self.or(is_outside, is_nan);
            return self.undefined_if(misfits, converted);
        }
        let least = if is_signed { 1 << (width - 1) } else { 0 };
        [(is_low, least), (is_high, !least), (is_nan, 0)].into_iter().fold(converted, |result, (test, bits)| {
            let bits = self.constant(width, bits);
            self.select(test, bits, result)
        })
    }

    /// Any number less than `ulps` from the exact result, which is given rounded to nearest, up and down.
    /// Zeros, infinities and NaNs stay as they are.
    pub fn approximate(&mut self, format: Format, ulps: u128, [nearest, up, down]: [Id; 3]) -> Id {
        use Operation as O;
        let (up, down, magnitude) =
            (self.magnitude(format, up), self.magnitude(format, down), self.magnitude(format, nearest));
        let slack = ulps.saturating_sub(1).min(format.infinity());
        let (lesser, greater) = (self.binary(O::UMIN, up, down), self.binary(O::UMAX, up, down));
        let (least, most) =
            (self.binary_constant(O::USUBSAT, lesser, slack), self.binary_constant(O::ADD, greater, slack));
        let most = self.binary_constant(O::UMIN, most, format.infinity() - 1);
        let noise = self.add(Op::Noise, format.width(), &[nearest]);
        let step = self.binary_constant(O::AND, noise, (2 * slack + 2).next_power_of_two() - 1);
        let varied = self.binary(O::UADDSAT, least, step);
        let varied = self.binary(O::UMIN, varied, most);
        let varied = self.float_operation(O::FCOPYSIGN, format, NEAREST, &[varied, nearest]);
        let predecessor = self.binary_constant(O::SUB, magnitude, 1);
        let is_ordinary = self.compare_constant(Condition::Ult, predecessor, format.infinity() - 1);
        if ulps == 0 { nearest } else { self.select(is_ordinary, varied, nearest) }
    }

    /// Any number within `bound` of `value`.
    pub fn approximate_absolute(&mut self, format: Format, bound: Id, value: Id) -> Id {
        use Operation as O;
        let least = self.float_operation(O::FSUB, format, Rounding::Upward, &[value, bound]);
        let most = self.float_operation(O::FADD, format, Rounding::Downward, &[value, bound]);
        let noise = self.add(Op::Noise, format.width(), &[value]);
        let above_least = self.float_operation(O::FMAXNUM, format, NEAREST, &[noise, least]);
        let varied = self.float_operation(O::FMINNUM, format, NEAREST, &[above_least, most]);
        let is_nan = self.is_nan(format, value);
        self.select(is_nan, value, varied)
    }
}
