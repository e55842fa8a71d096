//! Reads the instructions that compute a value. A constant expression is the same with its operands in parentheses.

use smallvec::SmallVec;
use tdl_runtime::{Condition, Operation, ValueType};

use super::Parser;
use super::cursor::{Cursor, is_among};
use crate::error::{Error, Result};
use crate::ir::{Members, Type, Value, Values};

/// What an instruction gives, with its type in the input.
pub enum Typed {
    Nothing,
    Single(ValueType, Value),
    Aggregate(Box<(Type, Values)>),
}

impl Typed {
    /// A value of any type, from its leaves.
    pub fn new(ty: Type, leaves: Values) -> Self {
        match ty {
            Type::Value(ValueType::VOID) => Self::Nothing,
            Type::Value(ty) => Self::Single(ty, leaves[0]),
            _ => Self::Aggregate(Box::new((ty, leaves))),
        }
    }

    /// The type and the leaves.
    pub fn into_parts(self) -> (Type, Values) {
        match self {
            Self::Nothing => (Type::VOID, Values::new()),
            Self::Single(ty, value) => (Type::Value(ty), SmallVec::from([value])),
            Self::Aggregate(parts) => *parts,
        }
    }
}

#[inline]
fn binary_operation(word: &str) -> Option<Operation> {
    Some(match word {
        "add" => Operation::ADD,
        "sub" => Operation::SUB,
        "mul" => Operation::MUL,
        "and" => Operation::AND,
        "or" => Operation::OR,
        "xor" => Operation::XOR,
        "shl" => Operation::SHL,
        "lshr" => Operation::SRL,
        "ashr" => Operation::SRA,
        "udiv" => Operation::UDIV,
        "sdiv" => Operation::SDIV,
        "urem" => Operation::UREM,
        "srem" => Operation::SREM,
        "fadd" => Operation::FADD,
        "fsub" => Operation::FSUB,
        "fmul" => Operation::FMUL,
        "fdiv" => Operation::FDIV,
        "frem" => Operation::FREM,
        _ => return None,
    })
}

#[inline]
fn cast_operation(word: &str) -> Option<Operation> {
    Some(match word {
        "zext" | "ptrtoint" | "ptrtoaddr" | "inttoptr" => Operation::ZEXT,
        "sext" => Operation::SEXT,
        "trunc" => Operation::TRUNC,
        "bitcast" => Operation::BITCAST,
        "addrspacecast" => Operation::ADDRESS_SPACE_CAST,
        "fpext" => Operation::FP_EXTEND,
        "fptrunc" => Operation::FP_ROUND,
        "fptosi" => Operation::FP_TO_SINT,
        "fptoui" => Operation::FP_TO_UINT,
        "sitofp" => Operation::SINT_TO_FP,
        "uitofp" => Operation::UINT_TO_FP,
        _ => return None,
    })
}

/// Whether a constant expression of any LLVM version can start with this word.
pub fn is_constant_operator(word: &str) -> bool {
    let others =
        "getelementptr icmp fcmp select fneg extractelement insertelement shufflevector extractvalue insertvalue";
    binary_operation(word).or_else(|| cast_operation(word)).is_some() || is_among(word, others)
}

fn condition(word: &str, is_float: bool) -> Option<Condition> {
    Some(match (word, is_float) {
        ("eq", false) => Condition::Eq,
        ("ne", false) => Condition::Ne,
        ("sgt", false) => Condition::Gt,
        ("sge", false) => Condition::Ge,
        ("slt", false) => Condition::Lt,
        ("sle", false) => Condition::Le,
        ("ugt", _) => Condition::Ugt,
        ("uge", _) => Condition::Uge,
        ("ult", _) => Condition::Ult,
        ("ule", _) => Condition::Ule,
        ("false", true) => Condition::False,
        ("oeq", true) => Condition::Oeq,
        ("ogt", true) => Condition::Ogt,
        ("oge", true) => Condition::Oge,
        ("olt", true) => Condition::Olt,
        ("ole", true) => Condition::Ole,
        ("one", true) => Condition::One,
        ("ord", true) => Condition::Ordered,
        ("uno", true) => Condition::Unordered,
        ("ueq", true) => Condition::Ueq,
        ("une", true) => Condition::Une,
        ("true", true) => Condition::True,
        _ => return None,
    })
}

impl<'s> Parser<'s, '_> {
    /// Reads a constant expression.
    pub(super) fn expression(&mut self) -> Result<(Type, Values)> {
        self.nested(|parser| {
            let before = parser.cursor;
            let word = parser.word();
            let typed = parser.operator(word, before)?;
            parser.check_flags(word)?;
            parser.expect(b')').map(|()| typed.into_parts())
        })
    }

    /// Whether a constant expression is being read.
    fn is_constant(&self) -> bool {
        self.depth > 0
    }

    /// Reads the flags after an operator and, in a constant expression, the parenthesis after those.
    #[inline]
    pub(super) fn open_operands(&mut self) -> Result<()> {
        self.flags = self.instruction_flags();
        if !self.is_constant() {
            return Ok(());
        }
        if self.eat_word("inrange") {
            self.skip()?;
        }
        self.expect(b'(')
    }

    /// Reads what follows the operator `word`, which stood at `before`.
    #[inline]
    pub(super) fn operator(&mut self, word: &str, before: Cursor<'s>) -> Result<Typed> {
        let read = match word {
            "icmp" | "fcmp" => return self.comparison(word == "fcmp"),
            "load" => return self.load(),
            "store" => return self.store(),
            "alloca" => return self.alloca(),
            "va_arg" => return self.variable_argument(),
            "fence" => return self.fence(),
            "cmpxchg" => return self.compare_exchange(),
            "atomicrmw" => return self.read_modify_write(),
            "call" => return self.call(),
            "musttail" => return Err(Error::unsupported(before.here(), "`musttail`")),
            "tail" | "notail" => return self.expect_word("call").and_then(|()| self.call()),
            "getelementptr" => Self::element_pointer,
            "select" => Self::select,
            "fneg" => Self::negation,
            "freeze" => Self::freeze,
            "extractelement" => Self::extract_element,
            "insertelement" => Self::insert_element,
            "shufflevector" => Self::shuffle,
            "extractvalue" => Self::extract_value,
            "insertvalue" => Self::insert_value,
            "callbr" | "indirectbr" | "catchswitch" | "catchpad" | "catchret" | "cleanuppad" | "cleanupret" => {
                return Err(Error::unsupported(before.here(), format_args!("instruction `{word}`")));
            }
            _ => {
                return match binary_operation(word) {
                    Some(operation) => self.binary(operation, word.starts_with('f')),
                    None => self.cast(word, cast_operation(word).ok_or_else(|| before.expected("an instruction"))?),
                };
            }
        };
        self.open_operands()?;
        read(self)
    }

    /// Reads a comma, a type and an operand.
    pub(super) fn next_operand(&mut self) -> Result<(ValueType, Value)> {
        self.expect(b',')?;
        self.typed_operand()
    }

    /// Reads two operands of one type, which only a constant expression repeats.
    #[inline]
    fn pair(&mut self) -> Result<(ValueType, Value, Value)> {
        let (ty, left) = self.typed_operand()?;
        self.expect(b',')?;
        if self.is_constant() {
            self.expect_type(&Type::Value(ty))?;
        }
        Ok((ty, left, self.operand(ty)?))
    }

    #[inline]
    fn binary(&mut self, operation: Operation, is_float: bool) -> Result<Typed> {
        self.open_operands()?;
        let (ty, left, right) = self.pair()?;
        if is_float {
            self.require(ty.is_float(), "this operation takes floating-point numbers")?;
        } else {
            self.require(ty.is_integer(), "this operation takes integers")?;
        }
        // A constant count gets the type that the legalizer would give it.
        let count = matches!(operation, Operation::SHL | Operation::SRL | Operation::SRA)
            .then(|| self.function.integer(right))
            .flatten();
        let right = count
            .filter(|count| (0..128).contains(count))
            .map_or(right, |count| self.function.constant(ValueType::I32, count as u128));
        Ok(Typed::Single(ty, self.builder().operation(operation, ty, &[left, right])))
    }

    fn comparison(&mut self, is_float: bool) -> Result<Typed> {
        let flags = self.instruction_flags();
        let condition = condition(self.peek_word(), is_float).ok_or_else(|| self.expected("a predicate"))?;
        self.word();
        if self.is_constant() {
            self.expect(b'(')?;
        }
        let (ty, left, right) = self.pair()?;
        self.require(ty.is_float() == is_float, "`icmp` compares integers and pointers, and `fcmp` numbers")?;
        self.flags = flags;
        Ok(Typed::Single(ty.with_element(ValueType::I1), self.builder().compare(condition, left, right)))
    }

    fn cast(&mut self, word: &str, operation: Operation) -> Result<Typed> {
        self.open_operands()?;
        let (from, value) = self.typed_operand()?;
        self.expect_word("to")?;
        let to = self.value_type()?;
        let (are_integers, are_floats) = (from.is_integer() && to.is_integer(), from.is_float() && to.is_float());
        let (widens, narrows) = (from.element_bits() < to.element_bits(), from.element_bits() > to.element_bits());
        let is_valid = match word {
            "zext" | "sext" => are_integers && widens,
            "trunc" => are_integers && narrows,
            "fpext" => are_floats && widens,
            "fptrunc" => are_floats && narrows,
            "fptosi" | "fptoui" => from.is_float() && to.is_integer(),
            "sitofp" | "uitofp" => from.is_integer() && to.is_float(),
            "inttoptr" => from.is_integer() && to.is_pointer(),
            "addrspacecast" => from.is_pointer() && to.is_pointer(),
            // A byte type is read as an integer, and may be cast to and from a pointer.
            "bitcast" => {
                from.bits() == to.bits()
                    && (from.address_space() == to.address_space() || from.is_integer() || to.is_integer())
            }
            _ => from.is_pointer() && to.is_integer(),
        };
        if !is_valid || (operation != Operation::BITCAST && from.with_element(to) != to) {
            return Err(self.invalid(format!(
                "`{word}` cannot turn `{}` into `{}`",
                Type::Value(from),
                Type::Value(to)
            )));
        }
        if from.is_pointer() != to.is_pointer() {
            self.check_pointer_conversion(if from.is_pointer() { from } else { to })?;
        }
        let mut builder = self.builder();
        let result = match operation {
            Operation::ZEXT => builder.resize(operation, value, to),
            Operation::BITCAST => builder.bitcast(value, to),
            Operation::ADDRESS_SPACE_CAST => builder.cast_address(value, from.address_space().unwrap_or_default(), to),
            _ => builder.operation(operation, to, &[value]),
        };
        Ok(Typed::Single(to, result))
    }

    fn negation(&mut self) -> Result<Typed> {
        let (ty, value) = self.typed_operand()?;
        self.require(ty.is_float(), "`fneg` takes a floating-point number")?;
        Ok(Typed::Single(ty, self.builder().unary(Operation::FNEG, value)))
    }

    /// Reads a type and an operand that may be an aggregate.
    pub(super) fn typed_leaves(&mut self) -> Result<(Type, Values)> {
        let ty = self.first_class_type()?;
        self.leaves(&ty).map(|leaves| (ty, leaves))
    }

    /// Reads a comma, the type `wanted` and an operand.
    fn next_leaves(&mut self, wanted: &Type) -> Result<Values> {
        self.expect(b',')?;
        self.expect_type(wanted)?;
        self.leaves(wanted)
    }

    fn freeze(&mut self) -> Result<Typed> {
        let (ty, mut leaves) = self.typed_leaves()?;
        leaves.iter_mut().for_each(|leaf| *leaf = self.builder().unary(Operation::FREEZE, *leaf));
        Ok(Typed::new(ty, leaves))
    }

    fn select(&mut self) -> Result<Typed> {
        let (condition_type, condition) = self.typed_operand()?;
        self.expect(b',')?;
        let (ty, mut leaves) = self.typed_leaves()?;
        let others = self.next_leaves(&ty)?;
        let by_lane = ty.value().map(|ty| ty.with_element(ValueType::I1));
        self.require(condition_type == ValueType::I1 || Some(condition_type) == by_lane, "`select` chooses by `i1`")?;
        leaves.iter_mut().zip(others).for_each(|(leaf, other)| *leaf = self.builder().select(condition, *leaf, other));
        Ok(Typed::new(ty, leaves))
    }

    fn vector_operand(&mut self) -> Result<(ValueType, Value)> {
        let (ty, vector) = self.typed_operand()?;
        self.require(ty.is_vector(), "this operation takes a vector").map(|()| (ty, vector))
    }

    /// Reads a lane's index, as an `i32`.
    fn lane_index(&mut self) -> Result<Value> {
        let (ty, index) = self.next_operand()?;
        self.require(ty.is_integer() && !ty.is_vector(), "a lane's index is an integer")?;
        Ok(match self.function.constant_bits(index) {
            Some(bits) => self.function.constant(ValueType::I32, bits.min(i32::MAX as u128)),
            None => self.builder().resize(Operation::ZEXT, index, ValueType::I32),
        })
    }

    fn extract_element(&mut self) -> Result<Typed> {
        let ((ty, vector), index) = (self.vector_operand()?, self.lane_index()?);
        Ok(Typed::Single(
            ty.element(),
            self.builder().operation(Operation::EXTRACT_ELEMENT, ty.element(), &[vector, index]),
        ))
    }

    fn insert_element(&mut self) -> Result<Typed> {
        let (ty, vector) = self.vector_operand()?;
        let (lane, index) = (self.next_leaves(&Type::Value(ty.element()))?[0], self.lane_index()?);
        Ok(Typed::Single(ty, self.builder().operation(Operation::INSERT_ELEMENT, ty, &[vector, lane, index])))
    }

    fn shuffle(&mut self) -> Result<Typed> {
        let (ty, first) = self.vector_operand()?;
        let (second, (mask_type, mask)) = (self.next_leaves(&Type::Value(ty))?[0], self.next_operand()?);
        let is_mask = mask_type.is_vector() && mask_type.element() == ValueType::I32;
        let indices: Values = match self.function.producer(mask) {
            Some((Operation::BUILD_VECTOR, id)) if is_mask => self.function.input_values(id).collect(),
            Some((Operation::UNDEF, _)) if is_mask => std::iter::repeat_n(mask, mask_type.lanes() as usize).collect(),
            _ => return Err(self.invalid("a shuffle's mask is a constant vector of `i32`")),
        };
        let mut lanes = Values::new();
        for index in indices {
            let (count, is_undefined) = (ty.lanes(), self.function.is_undefined(index));
            lanes.push(match self.function.constant_bits(index).map(|bits| bits as u32) {
                Some(index) if index < count => self.builder().lane(first, index),
                Some(index) if index < 2 * count => self.builder().lane(second, index - count),
                None if is_undefined => self.function.undefined(ty.element()),
                _ => return Err(self.invalid("a shuffle's mask names lanes of its operands")),
            });
        }
        let ty = mask_type.with_element(ty);
        Ok(Typed::Single(ty, self.builder().operation(Operation::BUILD_VECTOR, ty, &lanes)))
    }

    /// Reads the indices into an aggregate value, and gives the member's type and the position of its first leaf.
    fn member_path(&mut self, mut ty: Type) -> Result<(Type, usize)> {
        let mut position = 0;
        self.require(self.peek() == b',', "expected the index of a member")?;
        while self.eat_operand_comma() {
            let (start, index) = (self.cursor, self.number::<u64>()?);
            let no_member = || start.error(format!("`{ty}` has no member {index}"));
            let Type::Aggregate(aggregate) = &ty else { return Err(no_member()) };
            let (_, member) = self.input.module.layout.member(aggregate, index).ok_or_else(no_member)?;
            position += match &aggregate.members {
                Members::Array(..) => index * member.leaf_count(),
                Members::Structure(fields) => fields[..index as usize].iter().map(|field| field.1.leaf_count()).sum(),
            };
            ty = member.clone();
        }
        Ok((ty, position as usize))
    }

    fn extract_value(&mut self) -> Result<Typed> {
        let (ty, leaves) = self.typed_leaves()?;
        let (member, position) = self.member_path(ty)?;
        let leaves = Values::from(&leaves[position..][..member.leaf_count() as usize]);
        Ok(Typed::new(member, leaves))
    }

    fn insert_value(&mut self) -> Result<Typed> {
        let (ty, mut leaves) = self.typed_leaves()?;
        self.expect(b',')?;
        let (start, (given, new)) = (self.here(), self.typed_leaves()?);
        let (member, position) = self.member_path(ty.clone())?;
        if member != given || member.leaf_count() != new.len() as u64 {
            return Err(super::constants::mismatch(start, &member, &given));
        }
        leaves[position..][..new.len()].copy_from_slice(&new);
        Ok(Typed::new(ty, leaves))
    }
}
