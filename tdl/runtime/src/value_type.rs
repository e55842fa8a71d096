//! The types that values have in patterns and in a compiler's IR, packed into one word.

use core::fmt;

/// What a scalar, or each lane of a vector, holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TypeKind {
    /// No value: the type of a store, a branch or a block.
    Void,
    /// An integer, neither signed nor unsigned.
    Integer,
    /// An IEEE 754 binary number.
    Float,
    /// A `bf16`.
    BrainFloat,
    /// An address in one address space.
    Pointer,
    /// A type that only its description understands, such as `untyped`, told apart by a number.
    Opaque,
}

crate::row! {
    /// A scalar or vector type: `i32`, `bf16`, `v4f32`, or a pointer with its address space.
    pub struct ValueType(u32);
}

// From the low bit up: kind (3), scalable (1), lanes (13, zero for a scalar), element (15).
// The element is a width in bits, an opaque type's number, or a pointer's bytes (5) and space (10).
const SCALABLE: u32 = 1 << 3;
const LANES_SHIFT: u32 = 4;
const ELEMENT_SHIFT: u32 = 17;
const SHAPE: u32 = SCALABLE | ValueType::MAX_LANES << LANES_SHIFT;

#[allow(missing_docs)]
impl ValueType {
    pub const VOID: Self = Self(0);
    pub const I1: Self = Self::integer(1);
    pub const I8: Self = Self::integer(8);
    pub const I16: Self = Self::integer(16);
    pub const I32: Self = Self::integer(32);
    pub const I64: Self = Self::integer(64);
    pub const I128: Self = Self::integer(128);
    pub const F16: Self = Self::float(16);
    pub const F32: Self = Self::float(32);
    pub const F64: Self = Self::float(64);
    pub const BF16: Self = Self::scalar(TypeKind::BrainFloat, 16);
}

impl ValueType {
    /// The widest scalar, in bits, and the highest number of an opaque type.
    pub const MAX_BITS: u32 = (1 << 15) - 1;
    /// The most lanes of a vector.
    pub const MAX_LANES: u32 = (1 << 13) - 1;
    /// The highest address space.
    pub const MAX_ADDRESS_SPACE: u32 = (1 << 10) - 1;

    const fn scalar(kind: TypeKind, element: u32) -> Self {
        assert!(element <= Self::MAX_BITS, "a scalar type is too wide");
        Self(kind as u32 | element << ELEMENT_SHIFT)
    }

    /// An integer of up to [`MAX_BITS`](Self::MAX_BITS).
    pub const fn integer(bits: u32) -> Self {
        Self::scalar(TypeKind::Integer, bits)
    }

    /// An IEEE 754 number.
    pub const fn float(bits: u32) -> Self {
        Self::scalar(TypeKind::Float, bits)
    }

    /// A pointer of whole bytes, fewer than 32.
    pub const fn pointer(address_space: u32, bits: u32) -> Self {
        assert!(bits.is_multiple_of(8) && bits < 256 && address_space <= Self::MAX_ADDRESS_SPACE);
        Self::scalar(TypeKind::Pointer, (address_space << 5) | (bits / 8))
    }

    /// The description's opaque type with this number.
    pub const fn opaque(number: u32) -> Self {
        Self::scalar(TypeKind::Opaque, number)
    }

    /// A vector of this type's element, with up to [`MAX_LANES`](Self::MAX_LANES) lanes.
    pub const fn vector(self, lanes: u32) -> Self {
        assert!(lanes >= 1 && lanes <= Self::MAX_LANES, "a vector has too many lanes, or none");
        Self(self.element().0 | lanes << LANES_SHIFT)
    }

    /// A vector whose length is a multiple of `lanes` that is known only at run time.
    pub const fn scalable_vector(self, lanes: u32) -> Self {
        Self(self.vector(lanes).0 | SCALABLE)
    }

    /// What the type, or each of its lanes, holds.
    #[inline]
    pub const fn kind(self) -> TypeKind {
        match self.0 & 7 {
            1 => TypeKind::Integer,
            2 => TypeKind::Float,
            3 => TypeKind::BrainFloat,
            4 => TypeKind::Pointer,
            5 => TypeKind::Opaque,
            _ => TypeKind::Void,
        }
    }

    /// Whether this is an integer or a vector of them.
    #[inline]
    pub const fn is_integer(self) -> bool {
        matches!(self.kind(), TypeKind::Integer)
    }

    /// Whether this is a floating-point number or a vector of them.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self.kind(), TypeKind::Float | TypeKind::BrainFloat)
    }

    /// Whether this is a pointer or a vector of them.
    #[inline]
    pub const fn is_pointer(self) -> bool {
        matches!(self.kind(), TypeKind::Pointer)
    }

    /// Whether this is a vector, even of one lane.
    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 & SHAPE != 0
    }

    /// Whether this is a scalable vector.
    #[inline]
    pub const fn is_scalable(self) -> bool {
        self.0 & SCALABLE != 0
    }

    /// The number of lanes; a scalar has one.
    #[inline]
    pub const fn lanes(self) -> u32 {
        if self.is_vector() { (self.0 >> LANES_SHIFT) & Self::MAX_LANES } else { 1 }
    }

    /// The type of one lane; a scalar is its own element.
    #[inline]
    pub const fn element(self) -> Self {
        Self(self.0 & !SHAPE)
    }

    /// The same shape with another element.
    #[inline]
    pub const fn with_element(self, element: Self) -> Self {
        Self(self.0 & SHAPE | element.element().0)
    }

    /// The width of one lane in bits; zero for void and opaque types.
    #[inline]
    pub const fn element_bits(self) -> u32 {
        match self.kind() {
            TypeKind::Pointer => ((self.0 >> ELEMENT_SHIFT) & 31) * 8,
            TypeKind::Void | TypeKind::Opaque => 0,
            _ => self.0 >> ELEMENT_SHIFT,
        }
    }

    /// The width of the whole value in bits.
    #[inline]
    pub const fn bits(self) -> u32 {
        self.element_bits() * self.lanes()
    }

    /// A pointer's address space.
    #[inline]
    pub const fn address_space(self) -> Option<u32> {
        if self.is_pointer() { Some(self.0 >> (ELEMENT_SHIFT + 5)) } else { None }
    }

    /// The type that patterns see: a pointer is the integer of its width, and others stay as they are.
    #[inline]
    pub const fn without_pointers(self) -> Self {
        if self.is_pointer() { self.with_element(Self::integer(self.element_bits())) } else { self }
    }

    /// The packed form, for use as a key.
    #[inline]
    pub const fn to_word(self) -> u32 {
        self.0
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_vector() {
            write!(formatter, "{}v{}", if self.is_scalable() { "nx" } else { "" }, self.lanes())?;
        }
        match self.kind() {
            TypeKind::Void => formatter.write_str("void"),
            TypeKind::Integer => write!(formatter, "i{}", self.element_bits()),
            TypeKind::Float => write!(formatter, "f{}", self.element_bits()),
            TypeKind::BrainFloat => formatter.write_str("bf16"),
            TypeKind::Pointer => write!(formatter, "p{}", self.address_space().unwrap_or_default()),
            TypeKind::Opaque => write!(formatter, "opaque{}", self.0 >> ELEMENT_SHIFT),
        }
    }
}

impl fmt::Debug for ValueType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
