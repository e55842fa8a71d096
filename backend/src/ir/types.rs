//! LLVM's types, and how a target lays them out in memory.

use std::fmt;
use std::sync::Arc;

use tdl_runtime::{TypeKind, ValueType};

use super::Alignments;

/// The type of a global, a parameter or a value in the input. A pointer has no pointee.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// A scalar, a vector, or `void`.
    Value(ValueType),
    /// A structure or an array.
    Aggregate(Arc<Aggregate>),
    /// A type without a size, by name: `label`, `metadata`, `token`, `function` or `opaque`.
    Unsized(&'static str),
}

/// A structure or an array, laid out.
#[derive(Debug, Eq)]
pub struct Aggregate {
    /// Its size in bytes, with padding.
    pub size: u64,
    /// Its alignment in bytes.
    pub alignment: u32,
    /// How many scalars and vectors it holds at any depth, saturating.
    pub leaf_count: u64,
    /// How many aggregates deep it is, itself included.
    pub depth: u32,
    /// A hash of its members at every depth.
    pub fingerprint: u64,
    /// What it is made of.
    pub members: Members,
}

/// Named types can share members so that a full comparison would take exponential time.
impl PartialEq for Aggregate {
    fn eq(&self, other: &Self) -> bool {
        (self.fingerprint, self.size, self.leaf_count) == (other.fingerprint, other.size, other.leaf_count)
    }
}

/// The parts of an aggregate.
#[derive(Debug, PartialEq, Eq)]
pub enum Members {
    /// A count of elements of one type.
    Array(u64, Type),
    /// Fields, each after its offset.
    Structure(Vec<(u64, Type)>),
}

impl Type {
    /// The type of no value.
    pub const VOID: Self = Self::Value(ValueType::VOID);

    /// The scalar or vector type that this is; `None` for `void` too.
    #[inline]
    pub fn value(&self) -> Option<ValueType> {
        match *self {
            Self::Value(value) if value != ValueType::VOID => Some(value),
            _ => None,
        }
    }

    /// Whether memory can hold it.
    pub fn is_sized(&self) -> bool {
        self.value().is_some() || matches!(self, Self::Aggregate(_))
    }

    /// How many scalars and vectors a value of this type is made of.
    #[inline]
    pub fn leaf_count(&self) -> u64 {
        match self {
            Self::Aggregate(aggregate) => aggregate.leaf_count,
            _ => self.value().is_some().into(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(value) if value.is_vector() => {
                write!(formatter, "<{} x {}>", value.lanes(), Self::Value(value.element()))
            }
            Self::Value(value) => match (value.kind(), value.bits(), value.address_space()) {
                (TypeKind::Float, 16, _) => formatter.write_str("half"),
                (TypeKind::Float, 32, _) => formatter.write_str("float"),
                (TypeKind::Float, 64, _) => formatter.write_str("double"),
                (TypeKind::Float, bits, _) => write!(formatter, "fp{bits}"),
                (TypeKind::BrainFloat, ..) => formatter.write_str("bfloat"),
                (_, _, Some(0)) => formatter.write_str("ptr"),
                (_, _, Some(space)) => write!(formatter, "ptr addrspace({space})"),
                _ => write!(formatter, "{value}"),
            },
            Self::Aggregate(aggregate) if aggregate.depth > 3 => formatter.write_str("{ ... }"),
            Self::Aggregate(aggregate) => match &aggregate.members {
                Members::Array(count, element) => write!(formatter, "[{count} x {element}]"),
                Members::Structure(fields) => {
                    let mut fields: Vec<_> = fields.iter().take(9).map(|field| field.1.to_string()).collect();
                    fields.iter_mut().skip(8).for_each(|field| *field = "...".into());
                    write!(formatter, "{{ {} }}", fields.join(", "))
                }
            },
            Self::Unsized(name) => formatter.write_str(name),
        }
    }
}

/// A target's address spaces, sizes and alignments. The parser applies the input's `target datalayout` to it.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The width of a pointer in the spaces that `other_pointers` does not list.
    pub pointer_bits: u32,
    /// Address spaces with another width of pointer, and that width.
    pub other_pointers: Vec<(u32, u32)>,
    /// The alignments of types.
    pub alignments: Alignments,
    /// The alignment of every variable argument, unless each has that of its type.
    pub variadic_alignment: Option<u32>,
    /// The space whose pointers can address the others.
    pub generic_space: u32,
    /// The space of stack slots. An `alloca` in another space is a slot's address, cast.
    pub stack_space: u32,
    /// Where a variable lives that is declared in the generic space. Its address is cast where it is used.
    pub variable_space: u32,
}

impl Layout {
    /// The type of a pointer into `space`.
    #[inline]
    pub fn pointer(&self, space: u32) -> ValueType {
        let other = self.other_pointers.iter().find(|other| other.0 == space);
        ValueType::pointer(space, other.map_or(self.pointer_bits, |other| other.1))
    }

    /// The alignment that a value of this type has unless the input says otherwise, in bytes.
    pub fn alignment(&self, ty: &Type) -> u32 {
        match ty {
            Type::Aggregate(aggregate) => aggregate.alignment,
            Type::Value(value) => self.alignments.get(*value).abi,
            Type::Unsized(_) => 1,
        }
    }

    /// The alignment of a variable or a stack slot that states none, in bytes.
    pub fn preferred_alignment(&self, ty: &Type) -> u32 {
        match ty {
            Type::Aggregate(aggregate) => match &aggregate.members {
                Members::Array(_, element) => self.preferred_alignment(element),
                Members::Structure(_) => aggregate.alignment.max(self.alignments.structure.preferred),
            },
            Type::Value(value) => self.alignments.get(*value).preferred,
            Type::Unsized(_) => 1,
        }
    }

    /// The distance in bytes between two of this type in an array.
    pub fn size(&self, ty: &Type) -> u64 {
        match ty {
            Type::Aggregate(aggregate) => aggregate.size,
            Type::Value(value) => value.bits().div_ceil(8).next_multiple_of(self.alignment(ty)).into(),
            Type::Unsized(_) => 0,
        }
    }

    /// The offset and type of an aggregate's member.
    pub fn member<'a>(&self, aggregate: &'a Aggregate, index: u64) -> Option<(u64, &'a Type)> {
        match &aggregate.members {
            Members::Array(count, element) => (index < *count).then(|| (index * self.size(element), element)),
            Members::Structure(fields) => fields.get(usize::try_from(index).ok()?).map(|field| (field.0, &field.1)),
        }
    }

    /// The scalars and vectors that make up a value, in order, each after its offset in bytes.
    pub fn leaves(&self, ty: &Type) -> Vec<(u64, ValueType)> {
        let mut leaves = Vec::new();
        self.push_leaves(ty, 0, &mut leaves);
        leaves
    }

    fn push_leaves(&self, ty: &Type, start: u64, leaves: &mut Vec<(u64, ValueType)>) {
        match ty {
            Type::Aggregate(aggregate) if aggregate.leaf_count > 0 => match &aggregate.members {
                Members::Array(count, element) => {
                    (0..*count).for_each(|index| self.push_leaves(element, start + index * self.size(element), leaves));
                }
                Members::Structure(fields) => {
                    fields.iter().for_each(|(offset, field)| self.push_leaves(field, start + offset, leaves));
                }
            },
            _ => leaves.extend(ty.value().map(|value| (start, value))),
        }
    }
}
