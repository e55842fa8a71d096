//! The matcher: finds the best rule for a node of the user's own IR, and carries it out.
//!
//! A compiler shows its IR through [`Graph`] and keeps one [`Matcher`] per thread.
//! [`Matcher::select`] gives a [`Match`], which writes instructions to an [`Emitter`];
//! [`Matcher::rewrite`] gives a [`Rewrite`], which makes generic nodes through a [`Builder`].
//! Once the matcher's buffers have grown, neither allocates.

mod graph;
mod hooks;
mod matcher;
mod output;
mod phrases;
mod query;
mod questions;
#[doc(hidden)]
pub mod rows;
mod search;
mod trace;

pub use graph::{Flags, Graph, RegisterBank};
#[doc(hidden)]
pub use hooks::HookCall;
pub use hooks::{Hook, HookDispatch, Hooked, MissingHook, NoHooks, NotImplemented};
pub use matcher::{Matcher, Rule, RuleInfo, RuleSet, SelectError};
pub use output::{Builder, Emitter, Match, NewNode, Rewrite, Value};
pub use query::{Query, QueryOperand};
pub use trace::{Attempt, Failure};
