//! Why a meaning or a rule could not be turned into a graph.

use std::fmt;

use crate::graph::Id;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// The description is at fault, as with operands of two widths.
    Invalid(String),
    /// The description does not say what happens.
    Unknown(String),
    /// This node must be a constant, to serve as what the text names.
    NotConstant(Id, &'static str),
}

pub(crate) type Result<T> = std::result::Result<T, Refusal>;

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(message) | Self::Unknown(message) => formatter.write_str(message),
            Self::NotConstant(_, what) => write!(formatter, "{what} is not a constant"),
        }
    }
}

/// Returns [`Refusal::Invalid`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::refusal::Refusal::Invalid(format!($($message)*))) };
}
pub(crate) use refuse;
