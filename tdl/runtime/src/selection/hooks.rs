//! How the matcher calls the code that a description leaves to its user.
//!
//! Generated code has a `Hooks` trait with a named method for each piece, and turns the numbered
//! calls of this module into calls of those methods.

use alloc::vec::Vec;
use core::fmt;

use super::{Graph, Value};
use crate::row;

row! {
    /// One method of a target's `Hooks`.
    #[derive(Debug)]
    pub struct Hook(pub u32);
}

/// The name of a method of `Hooks` that was needed and is not implemented.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MissingHook<'a>(pub &'a str);

impl fmt::Display for MissingHook<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the hook `{}` is not implemented", self.0)
    }
}

impl core::error::Error for MissingHook<'_> {}

/// What a method of `Hooks` gives until the user writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotImplemented;

/// The answer of a hook.
pub type Hooked<T> = Result<T, NotImplemented>;

/// What the matcher passes to a hook.
pub struct HookCall<'a, G: Graph> {
    /// The IR.
    pub graph: &'a G,
    /// The node in question.
    pub node: G::Node,
    /// The constant, or the operands, that the hook is about.
    pub arguments: &'a [Value<G::Node>],
    /// Where a transform or a complex pattern puts its values.
    pub results: &'a mut Vec<Value<G::Node>>,
}

impl<G: Graph> HookCall<'_, G> {
    /// The constant that the hook is about.
    pub fn immediate(&self) -> i64 {
        self.arguments.first().and_then(|value| value.immediate()).unwrap_or_default()
    }

    /// The nodes that the hook is about.
    pub fn operands(&self) -> Vec<G::Node> {
        self.arguments.iter().filter_map(|value| value.node()).collect()
    }

    /// Hands over the hook's values, and accepts.
    pub fn give(&mut self, values: impl IntoIterator<Item = Value<G::Node>>) -> bool {
        self.results.extend(values);
        true
    }
}

/// Answers hooks by number. The generated `WithHooks` makes one of any `Hooks`.
pub trait HookDispatch<G: Graph> {
    /// Whether the hook accepts.
    #[doc(hidden)]
    fn call(&mut self, hook: Hook, call: HookCall<'_, G>) -> Hooked<bool>;
}

/// Implements no hook.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoHooks;

impl<G: Graph> HookDispatch<G> for NoHooks {
    #[inline]
    fn call(&mut self, _hook: Hook, _call: HookCall<'_, G>) -> Hooked<bool> {
        Err(NotImplemented)
    }
}
