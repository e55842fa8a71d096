//! Exact floating-point arithmetic on bits, in four formats and five rounding modes.
//!
//! The host computes what it rounds correctly. The rest is done in quadruple precision, rounded to
//! odd, which a second rounding to any narrower format cannot tell from the exact result. Every NaN
//! that comes out is the format's one quiet NaN.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status, StatusAnd};
use tdl_runtime::integer::signed;
use tdl_runtime::{Condition, TypeKind, ValueType};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Format {
    Half,
    Brain,
    Single,
    Double,
}

/// In the order of the numbers that `rounded` takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Rounding {
    #[default]
    NearestEven,
    Upward,
    Downward,
    TowardZero,
    NearestAway,
}

/// The operations from which the generic ones on numbers are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FloatOperation {
    Add,
    Multiply,
    Divide,
    Remainder,
    MultiplyAdd,
    /// The fourth argument is an `i32` power of two.
    MultiplyAddScaled,
    SquareRoot,
    Integral,
    Sine,
    Cosine,
    Exp2,
    Log2,
    Compare(Condition),
    From(Format),
    FromInteger {
        is_signed: bool,
    },
    /// Rounds toward zero. The result is of no use unless it fits.
    ToInteger {
        is_signed: bool,
    },
}

impl Format {
    /// The format in which a scalar of this type is read as a number.
    pub fn of(value_type: ValueType) -> Option<Self> {
        match value_type.element_bits() {
            16 if value_type.kind() == TypeKind::BrainFloat => Some(Self::Brain),
            16 => Some(Self::Half),
            32 => Some(Self::Single),
            64 => Some(Self::Double),
            _ => None,
        }
    }

    pub fn value_type(self) -> ValueType {
        match self {
            Self::Half => ValueType::F16,
            Self::Brain => ValueType::BF16,
            Self::Single => ValueType::F32,
            Self::Double => ValueType::F64,
        }
    }

    pub fn width(self) -> u32 {
        self.value_type().bits()
    }

    pub fn fraction_bits(self) -> u32 {
        match self {
            Self::Half => 10,
            Self::Brain => 7,
            Self::Single => 23,
            Self::Double => 52,
        }
    }

    pub fn sign_bit(self) -> u128 {
        1 << (self.width() - 1)
    }

    pub fn smallest_normal(self) -> u128 {
        1 << self.fraction_bits()
    }

    pub fn infinity(self) -> u128 {
        self.sign_bit() - self.smallest_normal()
    }

    pub fn nan(self) -> u128 {
        self.infinity() | self.smallest_normal() >> 1
    }

    /// The number that these bits stand for.
    #[inline]
    pub fn decode(self, bits: u128) -> f64 {
        match self {
            Self::Half => {
                let wide: Double = Half::from_bits(bits).convert(&mut false).value;
                f64::from_bits(wide.to_bits() as u64)
            }
            Self::Brain => f32::from_bits((bits as u32) << 16).into(),
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Double => f64::from_bits(bits as u64),
        }
    }

    /// The bits of a number, rounded to this format.
    #[inline]
    pub fn encode(self, value: f64, rounding: Rounding) -> u128 {
        match (self, rounding) {
            _ if value.is_nan() => self.nan(),
            (Self::Double, _) => value.to_bits().into(),
            (Self::Single, Rounding::NearestEven) => (value as f32).to_bits().into(),
            _ => self.narrow(widen(value), rounding),
        }
    }

    fn narrow(self, value: Quad, rounding: Rounding) -> u128 {
        fn to<F: Float>(value: Quad, rounding: Rounding) -> u128
        where
            Quad: FloatConvert<F>,
        {
            value.convert_r(rounding.into(), &mut false).value.to_bits()
        }
        match self {
            _ if value.is_nan() => self.nan(),
            Self::Half => to::<Half>(value, rounding),
            Self::Brain => to::<BFloat>(value, rounding),
            Self::Single => to::<Single>(value, rounding),
            Self::Double => to::<Double>(value, rounding),
        }
    }
}

impl Rounding {
    pub const ALL: [Self; 5] = [Self::NearestEven, Self::Upward, Self::Downward, Self::TowardZero, Self::NearestAway];
}

impl From<Rounding> for Round {
    fn from(rounding: Rounding) -> Self {
        match rounding {
            Rounding::NearestEven => Self::NearestTiesToEven,
            Rounding::Upward => Self::TowardPositive,
            Rounding::Downward => Self::TowardNegative,
            Rounding::TowardZero => Self::TowardZero,
            Rounding::NearestAway => Self::NearestTiesToAway,
        }
    }
}

fn widen(value: f64) -> Quad {
    Double::from_bits(value.to_bits().into()).convert(&mut false).value
}

/// The result of `compute`, rounded to odd. An exact zero takes its sign from the final rounding mode.
fn to_odd(rounding: Rounding, compute: impl Fn(Round) -> StatusAnd<Quad>) -> Quad {
    let StatusAnd { status, value } = compute(Round::TowardZero);
    match status.contains(Status::INEXACT) {
        true => Quad::from_bits(value.to_bits() | 1),
        false if value.is_zero() => compute(rounding.into()).value,
        false => value,
    }
}

/// Applies an operation in `format`. `source_width` is the width of the first argument.
#[inline]
pub(crate) fn apply(
    operation: FloatOperation,
    format: Format,
    rounding: Rounding,
    source_width: u32,
    arguments: &[u128],
) -> u128 {
    use FloatOperation as F;
    let number = |index: usize| format.decode(arguments[index]);
    let is_nearest = rounding == Rounding::NearestEven;
    let is_fused = operation == F::MultiplyAdd || (operation == F::MultiplyAddScaled && arguments[3] == 0);
    // A double has more than twice the digits of the other formats, so these five may round twice.
    let value = match operation {
        F::Add if is_nearest => number(0) + number(1),
        F::Multiply if is_nearest => number(0) * number(1),
        F::Divide if is_nearest => number(0) / number(1),
        F::SquareRoot if is_nearest => number(0).sqrt(),
        _ if is_fused && is_nearest && format == Format::Double => number(0).mul_add(number(1), number(2)),
        _ if is_fused && is_nearest && format == Format::Single => {
            (number(0) as f32).mul_add(number(1) as f32, number(2) as f32).into()
        }
        F::Remainder => number(0) % number(1),
        F::Integral => match rounding {
            Rounding::NearestEven => number(0).round_ties_even(),
            Rounding::Upward => number(0).ceil(),
            Rounding::Downward => number(0).floor(),
            Rounding::TowardZero => number(0).trunc(),
            Rounding::NearestAway => number(0).round(),
        },
        F::Sine => number(0).sin(),
        F::Cosine => number(0).cos(),
        F::Exp2 => number(0).exp2(),
        F::Log2 => number(0).log2(),
        F::From(source) => source.decode(arguments[0]),
        F::FromInteger { is_signed: true } if source_width <= 32 => signed(arguments[0], source_width) as f64,
        F::FromInteger { is_signed: false } if source_width <= 32 => arguments[0] as f64,
        F::Compare(condition) => return condition.holds(number(0).partial_cmp(&number(1))).into(),
        F::ToInteger { is_signed: true } => return number(0) as i128 as u128,
        F::ToInteger { is_signed: false } => return number(0) as u128,
        _ => return format.narrow(precisely(operation, format, rounding, source_width, arguments), rounding),
    };
    format.encode(value, rounding)
}

fn precisely(operation: FloatOperation, format: Format, rounding: Rounding, width: u32, arguments: &[u128]) -> Quad {
    use FloatOperation as F;
    // Any more takes every double out of range; this much keeps every quadruple in range.
    const LARGEST_SCALE: i32 = 8192;
    let number = |index: usize| widen(format.decode(arguments[index]));
    match operation {
        F::Add => to_odd(rounding, |mode| number(0).add_r(number(1), mode)),
        F::Multiply => to_odd(rounding, |mode| number(0).mul_r(number(1), mode)),
        F::Divide => to_odd(rounding, |mode| number(0).div_r(number(1), mode)),
        F::FromInteger { is_signed: true } => {
            to_odd(rounding, |mode| Quad::from_i128_r(signed(arguments[0], width), mode))
        }
        F::FromInteger { is_signed: false } => to_odd(rounding, |mode| Quad::from_u128_r(arguments[0], mode)),
        F::SquareRoot => {
            let root = widen(format.decode(arguments[0]).sqrt());
            match (root * root).value.partial_cmp(&number(0)) {
                Some(std::cmp::Ordering::Less) => root.next_up().value,
                Some(std::cmp::Ordering::Greater) => root.next_down().value,
                _ => root,
            }
        }
        _ => {
            let scale = arguments.get(3).map_or(0, |&scale| (scale as i32).clamp(-LARGEST_SCALE, LARGEST_SCALE));
            to_odd(rounding, |mode| number(0).mul_add_r(number(1), number(2), mode)).scalbn(scale)
        }
    }
}
