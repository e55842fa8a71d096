//! The attributes of functions and variables, and the denormal modes that they state.

use std::sync::Arc;

use tdl_runtime::ValueType;

use crate::error::Location;

/// A keyword attribute, a string attribute, or an entry of `!nvvm.annotations`.
#[derive(Clone, Debug)]
pub struct Attribute {
    /// Its name, without quotes.
    pub name: String,
    /// Its value, or the text between a keyword's parentheses. It may be empty.
    pub value: String,
    /// Where it is written.
    pub location: Location,
}

/// The [honoured](super::Support::Honoured) attributes of a global. Groups are shared between their users.
#[derive(Clone, Debug, Default)]
pub struct Attributes(Vec<Arc<[Attribute]>>);

impl Attributes {
    /// Adds a group, whose attributes override earlier ones of the same name.
    pub fn add(&mut self, group: Arc<[Attribute]>) {
        self.0.push(group);
    }

    /// Every name and value, in the input's order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|group| group.iter()).map(|attribute| (&*attribute.name, &*attribute.value))
    }

    /// The attribute called `name`.
    pub fn find(&self, name: &str) -> Option<&Attribute> {
        self.0.iter().flat_map(|group| group.iter()).rfind(|attribute| attribute.name == name)
    }

    /// The value of an attribute such as `nvvm.maxntid`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.find(name).map(|attribute| attribute.value.as_str())
    }
}

/// How floating-point operations treat denormals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DenormalKind {
    /// They are preserved.
    #[default]
    Ieee,
    /// They are flushed to a zero of the same sign.
    PreserveSign,
    /// They are flushed to positive zero.
    PositiveZero,
    /// The floating-point environment decides at run time.
    Dynamic,
}

impl DenormalKind {
    /// Whether denormals are known to be flushed.
    pub fn is_flushing(self) -> bool {
        matches!(self, Self::PreserveSign | Self::PositiveZero)
    }
}

/// The treatment of denormals for one type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DenormalMode {
    /// For results, where flushing is allowed but not required.
    pub output: DenormalKind,
    /// For operands, where flushing is required.
    pub input: DenormalKind,
}

/// A function's `denormal_fpenv`, or its `"denormal-fp-math"` and `"denormal-fp-math-f32"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DenormalModes {
    /// The mode for every type but `float`.
    pub default: DenormalMode,
    /// The mode for `float`, which equals `default` unless the input overrides it.
    pub float: DenormalMode,
}

impl DenormalModes {
    /// The mode for a scalar or vector type.
    pub fn get(self, ty: ValueType) -> DenormalMode {
        if ty.element() == ValueType::F32 { self.float } else { self.default }
    }
}
