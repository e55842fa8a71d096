//! Reads types and lays them out. A typed pointer is read as the opaque pointer of its address space.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use tdl_runtime::ValueType;

use super::cursor::Name;
use super::outline::Span;
use super::{Input, MAX_DEPTH, MAX_ELEMENTS, Parser};
use crate::error::{Error, Location, Result};
use crate::ir::{Aggregate, Members, Type};

/// The largest aggregate, in bytes.
const MAX_SIZE: u64 = 1 << 48;
const OPAQUE: Type = Type::Unsized("opaque");
pub const FUNCTION: Type = Type::Unsized("function");

impl<'s> Input<'s> {
    /// Lays out every named type, each after those that it holds by value.
    pub(super) fn read_named_types(&mut self, definitions: &[(Name<'s>, Span)]) -> Result<()> {
        let mut spans = FxHashMap::default();
        for (name, span) in definitions {
            if spans.insert(*name, *span).is_some() {
                return Err(Error::at(span.start, format!("type `%{name}` is defined twice")));
            }
        }
        definitions.iter().try_for_each(|(name, span)| self.read_named_type(&spans, name, span.start, 0))
    }

    fn read_named_type(
        &mut self,
        spans: &FxHashMap<Name<'s>, Span>,
        name: &Name<'s>,
        used: Location,
        depth: u32,
    ) -> Result<()> {
        while !self.types.contains_key(name) {
            let span = *spans.get(name).ok_or_else(|| undefined_type(name, used))?;
            if depth > MAX_DEPTH {
                return Err(Error::at(used, format!("type `%{name}` holds itself, or nests over {MAX_DEPTH} deep")));
            }
            let mut parser = Parser::new(self, span.start);
            parser.expect_word("type")?;
            let ty = if parser.eat_word("opaque") { OPAQUE } else { parser.nested_type()? };
            span.finish(&parser)?;
            let missing = parser.missing_types;
            if missing.is_empty() {
                self.types.insert(*name, ty);
            }
            missing.iter().try_for_each(|(name, used)| self.read_named_type(spans, name, *used, depth + 1))?;
        }
        Ok(())
    }
}

fn undefined_type(name: &Name<'_>, used: Location) -> Error {
    Error::at(used, format!("there is no type `%{name}`"))
}

impl Parser<'_, '_> {
    /// Reads any type.
    #[inline]
    pub(super) fn ty(&mut self) -> Result<Type> {
        match self.common_type() {
            Some(ty) => Ok(Type::Value(ty)),
            None => self.uncommon_type(),
        }
    }

    /// Reads a scalar or vector type.
    #[inline]
    pub(super) fn value_type(&mut self) -> Result<ValueType> {
        if let Some(ty) = self.common_type() {
            return Ok(ty);
        }
        let start = self.here();
        let ty = self.uncommon_type()?;
        ty.value().ok_or_else(|| Error::at(start, format!("expected a scalar or a vector, found `{ty}`")))
    }

    /// Reads a type that memory can hold.
    pub(super) fn sized_type(&mut self) -> Result<Type> {
        let start = self.here();
        let ty = self.ty()?;
        self.check_memory_type(&ty, start)?;
        if ty.is_sized() { Ok(ty) } else { Err(Error::at(start, format!("`{ty}` has no size"))) }
    }

    /// Reads the type of a value: void, a scalar, a vector, or an aggregate of limited size.
    #[inline]
    pub(super) fn first_class_type(&mut self) -> Result<Type> {
        let start = self.here();
        let ty = self.ty()?;
        if ty.leaf_count() > MAX_ELEMENTS {
            return Err(Error::unsupported(start, format_args!("a value of more than {MAX_ELEMENTS} scalars")));
        }
        Ok(ty)
    }

    /// Reads one of the types that make up most of the input, unless a suffix may follow it.
    #[inline]
    fn common_type(&mut self) -> Option<ValueType> {
        let mut ahead = self.cursor;
        let ty = match ahead.peek() {
            b'i' => ahead.prefixed_number().filter(|bits| (1..=128).contains(bits)).map(ValueType::integer)?,
            b'p' if ahead.eat_word("ptr") => self.input.module.layout.pointer(0),
            b'f' if ahead.eat_word("float") => ValueType::F32,
            b'd' if ahead.eat_word("double") => ValueType::F64,
            _ => return None,
        };
        (!matches!(ahead.peek(), b'*' | b'(' | b'a')).then(|| self.cursor = ahead).map(|()| ty)
    }

    fn uncommon_type(&mut self) -> Result<Type> {
        let ty = self.nested_type()?;
        self.missing_types.pop().map_or(Ok(ty), |(name, used)| Err(undefined_type(&name, used)))
    }

    fn nested_type(&mut self) -> Result<Type> {
        let missing = self.missing_types.len();
        let mut ty = self.base_type()?;
        loop {
            ty = match self.peek() {
                b'(' => self.nested(|parser| parser.function_suffix(ty))?,
                b'*' | b'a' if self.peek() == b'*' || self.peek_word() == "addrspace" => {
                    let space = self.address_space()?.unwrap_or(0);
                    self.expect(b'*')?;
                    self.missing_types.truncate(missing);
                    self.pointee = Some(ty);
                    Type::Value(self.input.module.layout.pointer(space))
                }
                _ => return Ok(ty),
            };
        }
    }

    fn function_suffix(&mut self, result: Type) -> Result<Type> {
        let (mut count, mut is_variadic) = (0, false);
        self.expect(b'(')?;
        self.list(b')', |parser| {
            is_variadic = parser.eat_word("...");
            count += usize::from(!is_variadic);
            if is_variadic { Ok(()) } else { parser.nested_type().map(drop) }
        })?;
        self.function_type = (result, is_variadic.then_some(count));
        Ok(FUNCTION)
    }

    /// Reads `addrspace(N)`, if it stands here.
    pub(super) fn address_space(&mut self) -> Result<Option<u32>> {
        let start = self.here();
        if !self.eat_word("addrspace") {
            return Ok(None);
        }
        match self.parenthesized(Self::address_space_number)? {
            space @ 0..=ValueType::MAX_ADDRESS_SPACE if self.input.module.layout.pointer(space).bits() <= 128 => {
                Ok(Some(space))
            }
            space => Err(Error::unsupported(start, format_args!("address space {space}"))),
        }
    }

    /// Reads a number, or a name that the data layout defines.
    fn address_space_number(&mut self) -> Result<u32> {
        if self.peek() != b'"' {
            return self.number();
        }
        let (start, name) = (self.here(), self.quoted()?);
        let space = self.input.data_layout.find_address_space(name);
        space.ok_or_else(|| Error::at(start, format!("the data layout defines no address space `{name}`")))
    }

    fn base_type(&mut self) -> Result<Type> {
        let start = self.here();
        match self.peek() {
            b'%' => {
                let name = self.name()?;
                Ok(self.input.types.get(&name).cloned().unwrap_or_else(|| {
                    self.missing_types.push((name, start));
                    OPAQUE
                }))
            }
            b'{' | b'[' | b'<' => self.nested(Self::bracketed_type),
            _ => self.keyword_type(),
        }
    }

    fn keyword_type(&mut self) -> Result<Type> {
        let before = self.cursor;
        let word = self.word();
        Ok(Type::Value(match word {
            "ptr" => {
                let space = self.address_space()?.unwrap_or(0);
                self.input.module.layout.pointer(space)
            }
            "float" => ValueType::F32,
            "double" => ValueType::F64,
            "half" => ValueType::F16,
            "bfloat" => ValueType::BF16,
            "void" => ValueType::VOID,
            "label" => return Ok(Type::Unsized("label")),
            "metadata" => return Ok(Type::Unsized("metadata")),
            "token" => return Ok(Type::Unsized("token")),
            // A byte type `bN` differs from `iN` only in what an optimiser may assume.
            _ => match word.strip_prefix(['i', 'b']).and_then(|bits| bits.parse().ok()) {
                Some(bits @ 1..=128) => ValueType::integer(bits),
                Some(0) => return Err(before.expected("a type")),
                None if !["fp128", "x86_fp80", "ppc_fp128", "x86_mmx", "x86_amx", "target"].contains(&word) => {
                    return Err(before.expected("a type"));
                }
                _ => return Err(Error::unsupported(before.here(), format_args!("type `{word}`"))),
            },
        }))
    }

    fn bracketed_type(&mut self) -> Result<Type> {
        let start = self.here();
        let is_angled = self.eat(b'<');
        if self.eat(b'{') {
            let mut fields = Vec::new();
            self.list(b'}', |parser| parser.nested_type().map(|field| fields.push(field)))?;
            if is_angled {
                self.expect(b'>')?;
            }
            return self.structure(start, fields, is_angled);
        }
        if !is_angled {
            self.expect(b'[')?;
        } else if self.eat_word("vscale") {
            return Err(Error::unsupported(start, "a scalable vector"));
        }
        let count = self.number()?;
        self.expect_word("x")?;
        let element = self.nested_type()?;
        self.expect(if is_angled { b'>' } else { b']' })?;
        if !is_angled {
            return self.array(start, count, element);
        }
        match element.value().filter(|element| !element.is_vector()) {
            Some(element) if (1..=MAX_ELEMENTS).contains(&count) => Ok(Type::Value(element.vector(count as u32))),
            _ => Err(Error::at(start, format!("a vector holds from 1 to {MAX_ELEMENTS} scalars"))),
        }
    }

    fn array(&self, start: Location, count: u64, element: Type) -> Result<Type> {
        let layout = &self.input.module.layout;
        self.check_memory_type(&element, start)?;
        let (size, leaf_count) =
            (count.saturating_mul(layout.size(&element)), count.saturating_mul(element.leaf_count()));
        aggregate(start, size, layout.alignment(&element), leaf_count, Members::Array(count, element))
    }

    pub(super) fn structure(&self, start: Location, types: Vec<Type>, is_packed: bool) -> Result<Type> {
        let layout = &self.input.module.layout;
        let (mut size, mut alignment, mut leaf_count, mut fields) = (0u64, 1, 0u64, Vec::with_capacity(types.len()));
        if !is_packed {
            alignment = layout.alignments.structure.abi;
        }
        for field in types {
            self.check_memory_type(&field, start)?;
            let own = if is_packed { 1 } else { layout.alignment(&field) };
            let offset = size.next_multiple_of(own.into());
            (size, alignment) = ((offset + layout.size(&field)).min(2 * MAX_SIZE), alignment.max(own));
            leaf_count = leaf_count.saturating_add(field.leaf_count());
            fields.push((offset, field));
        }
        aggregate(start, size.next_multiple_of(alignment.into()), alignment, leaf_count, Members::Structure(fields))
    }
}

/// An aggregate that holds something without a size has none itself.
fn aggregate(start: Location, size: u64, alignment: u32, leaf_count: u64, members: Members) -> Result<Type> {
    let (mut depth, mut fingerprint) = (1, 0);
    let mut note = |number: u64, member: &Type| {
        let (inner_depth, inner) = match member {
            Type::Aggregate(inner) => (inner.depth, inner.fingerprint),
            _ => (0, member.value().unwrap_or_default().to_word().into()),
        };
        (depth, fingerprint) = (depth.max(inner_depth + 1), FxBuildHasher.hash_one((1, fingerprint, number, inner)));
        member.is_sized()
    };
    let is_sized = match &members {
        Members::Array(count, element) => note(!count, element),
        Members::Structure(fields) => fields.iter().all(|(offset, field)| note(*offset, field)),
    };
    if size > MAX_SIZE || depth > MAX_DEPTH {
        return Err(Error::at(start, format!("a type may take at most 2^48 bytes and nest {MAX_DEPTH} deep")));
    }
    let aggregate = Aggregate { size, alignment, leaf_count, depth, fingerprint, members };
    Ok(if is_sized { Type::Aggregate(Arc::new(aggregate)) } else { OPAQUE })
}
