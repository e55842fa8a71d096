//! Turns LLVM's target-independent intrinsics into generic operations.

use smallvec::SmallVec;
use tdl_runtime::{Condition, MemoryAccess, Operation, ValueType};

use super::Parser;
use super::calls::{Call, is_type_suffix};
use super::cursor::is_among;
use crate::error::Result;
use crate::ir::{Builder, DenormalKind, DenormalModes, Flags, Kind, Type, Value, Values};
use crate::{compound, elementary};

/// The intrinsics that are one operation, by their shape: `i` and `f` are integers and numbers of the result's type.
fn direct(name: &str) -> Option<(Operation, &'static str)> {
    Some(match name {
        "smin" => (Operation::SMIN, "ii"),
        "smax" => (Operation::SMAX, "ii"),
        "umin" => (Operation::UMIN, "ii"),
        "umax" => (Operation::UMAX, "ii"),
        "sadd.sat" => (Operation::SADDSAT, "ii"),
        "uadd.sat" => (Operation::UADDSAT, "ii"),
        "ssub.sat" => (Operation::SSUBSAT, "ii"),
        "usub.sat" => (Operation::USUBSAT, "ii"),
        "fshl" => (Operation::FSHL, "iii"),
        "fshr" => (Operation::FSHR, "iii"),
        "ctpop" => (Operation::CTPOP, "i"),
        "bitreverse" => (Operation::BITREVERSE, "i"),
        "bswap" => (Operation::BSWAP, "i"),
        "fabs" => (Operation::FABS, "f"),
        "sqrt" => (Operation::FSQRT, "f"),
        "floor" => (Operation::FFLOOR, "f"),
        "ceil" => (Operation::FCEIL, "f"),
        "trunc" => (Operation::FTRUNC, "f"),
        "round" => (Operation::FROUND, "f"),
        "roundeven" | "rint" | "nearbyint" => (Operation::FROUNDEVEN, "f"),
        "canonicalize" => (Operation::FCANONICALIZE, "f"),
        "sin" => (Operation::FSIN, "f"),
        "cos" => (Operation::FCOS, "f"),
        "exp2" => (Operation::FEXP2, "f"),
        "log2" => (Operation::FLOG2, "f"),
        "copysign" => (Operation::FCOPYSIGN, "ff"),
        "minnum" => (Operation::FMINNUM, "ff"),
        "maxnum" => (Operation::FMAXNUM, "ff"),
        "minimum" => (Operation::FMINIMUM, "ff"),
        "maximum" => (Operation::FMAXIMUM, "ff"),
        "fma" | "fmuladd" => (Operation::FMA, "fff"),
        _ => return None,
    })
}

fn reduction(name: &str) -> Option<Operation> {
    let name = name.strip_prefix("experimental.").unwrap_or(name).strip_prefix("vector.reduce.")?;
    Some(match name.strip_prefix("v2.").unwrap_or(name) {
        "add" => Operation::ADD,
        "mul" => Operation::MUL,
        "and" => Operation::AND,
        "or" => Operation::OR,
        "xor" => Operation::XOR,
        "fadd" => Operation::FADD,
        "fmul" => Operation::FMUL,
        "fmin" => Operation::FMINNUM,
        "fmax" => Operation::FMAXNUM,
        "fminimum" => Operation::FMINIMUM,
        "fmaximum" => Operation::FMAXIMUM,
        name @ ("smin" | "smax" | "umin" | "umax") => direct(name)?.0,
        _ => return None,
    })
}

fn is_hint(name: &str) -> bool {
    let hints = "lifetime.start lifetime.end assume donothing sideeffect invariant.end prefetch var.annotation \
        experimental.noalias.scope.decl pseudoprobe fake.use va_end";
    name.starts_with("dbg.") || is_among(name, hints)
}

impl Parser<'_, '_> {
    /// The results of a call to a target-independent intrinsic; `None` if `full_name` is not one.
    pub(super) fn generic_intrinsic(&mut self, full_name: &str, call: &Call) -> Result<Option<Values>> {
        let mut name = &full_name["llvm.".len()..];
        if name.starts_with("nvvm.") || name.starts_with("amdgcn.") {
            return Ok(None);
        }
        while let Some((stem, _)) = name.rsplit_once('.').filter(|(_, suffix)| is_type_suffix(suffix)) {
            name = stem;
        }
        let results = self.leaf_types(&call.signature.result.ty);
        if call.signature.result.ty == Type::VOID && is_hint(name) {
            return Ok(Some(Values::new()));
        }
        let types: Option<Vec<_>> = call.signature.parameters.iter().map(|parameter| parameter.ty.value()).collect();
        let Some(types) = types else { return Ok(None) };
        let list = self.input.module.layout.pointer(self.input.module.layout.generic_space);
        let denormal_modes =
            self.input.module.global(self.function.symbol).map(|it| it.denormal_modes).unwrap_or_default();
        let mut site = Site { builder: self.builder(), call, types: &types, denormal_modes };
        let values = match (&results[..], &call.signature.result.ty) {
            (&[ty], Type::Value(_)) => {
                site.with_one_result(name, ty).map(|value| value.map(|value| SmallVec::from([value])))
            }
            (&[ty, second], _) => site.with_overflow(name, ty, second).or_else(|| site.in_two_parts(name, ty, second)),
            ([], &Type::VOID) if name == "va_copy" => Some(site.copy_list(list).map(|()| Values::new())),
            ([], &Type::VOID) => site.without_result(name).map(|done| done.map(|()| Values::new())),
            _ => None,
        };
        values.map(|values| values.ok_or_else(|| self.wrong_types(full_name))).transpose()
    }
}

/// A call whose arguments are scalars and vectors. Its methods give `None` for a name that they do not know,
/// and `Some(None)` if the types are wrong.
struct Site<'f, 'c> {
    builder: Builder<'f>,
    call: &'c Call,
    types: &'c [ValueType],
    denormal_modes: DenormalModes,
}

impl Site<'_, '_> {
    fn with_one_result(&mut self, name: &str, ty: ValueType) -> Option<Option<Value>> {
        let (builder, types, arguments) = (&mut self.builder, self.types, &self.call.arguments[..]);
        if let Some((operation, shape)) = direct(name) {
            let has_kind = if shape.starts_with('i') { ty.is_integer() } else { ty.is_float() };
            let has_bytes = operation != Operation::BSWAP || ty.element_bits().is_multiple_of(16);
            let suits = has_kind && has_bytes && types.len() == shape.len() && types.iter().all(|&given| given == ty);
            return Some(suits.then(|| builder.operation(operation, ty, arguments)));
        }
        if let Some(operation) = reduction(name) {
            let has_start = matches!(operation, Operation::FADD | Operation::FMUL);
            let suits = types.len() == 1 + usize::from(has_start) && types.iter().all(|given| given.element() == ty);
            let suits = suits && !(has_start && types[0].is_vector()) && !ty.is_pointer();
            let is_float = (Operation::FADD..=Operation::FLOG2).contains(&operation);
            return Some((suits && ty.is_float() == is_float).then(|| compound::reduce(builder, operation, arguments)));
        }
        self.bit_count(name, ty)
            .or_else(|| self.conversion(name, ty))
            .or_else(|| self.with_two_arguments(name, ty))
            .or_else(|| self.approximation(name, ty))
            .or_else(|| self.annotation(name, ty))
    }

    /// `abs` and the counts of zeros, whose second argument may rule out one input.
    fn bit_count(&mut self, name: &str, ty: ValueType) -> Option<Option<Value>> {
        let (&[counted, flag_type], &[value, flag]) = (self.types, &self.call.arguments[..]) else { return None };
        let excludes_zero = self.builder.constant_bits(flag) == Some(1);
        let operation = match name {
            "abs" => Operation::ABS,
            "ctlz" if excludes_zero => Operation::CTLZ_ZERO_UNDEF,
            "cttz" if excludes_zero => Operation::CTTZ_ZERO_UNDEF,
            "ctlz" => Operation::CTLZ,
            "cttz" => Operation::CTTZ,
            "experimental.cttz.elts" => {
                let suits = ty.is_integer() && !ty.is_vector() && counted.is_integer();
                return Some(suits.then(|| compound::first_set_lane(&mut self.builder, value, ty)));
            }
            _ => return None,
        };
        let suits = ty.is_integer() && [counted, flag_type] == [ty, ValueType::I1];
        Some(suits.then(|| self.builder.operation(operation, ty, &[value])))
    }

    fn conversion(&mut self, name: &str, ty: ValueType) -> Option<Option<Value>> {
        let (&[from], &[value]) = (self.types, &self.call.arguments[..]) else { return None };
        let builder = &mut self.builder;
        let gives_integer = from.is_float() && ty.is_integer() && from.with_element(ty) == ty;
        Some(match name {
            "fptosi.sat" => gives_integer.then(|| builder.operation(Operation::FP_TO_SINT_SAT, ty, &[value])),
            "fptoui.sat" => gives_integer.then(|| builder.operation(Operation::FP_TO_UINT_SAT, ty, &[value])),
            "lrint" | "llrint" | "lround" | "llround" => gives_integer.then(|| {
                let rounding = if name.ends_with("rint") { Operation::FROUNDEVEN } else { Operation::FROUND };
                let rounded = builder.unary(rounding, value);
                builder.operation(Operation::FP_TO_SINT, ty, &[rounded])
            }),
            "convert.to.fp16" => (matches!(from, ValueType::F32 | ValueType::F64) && ty == ValueType::I16).then(|| {
                let half = builder.operation(Operation::FP_ROUND, ValueType::F16, &[value]);
                builder.bitcast(half, ty)
            }),
            "convert.from.fp16" => {
                (from == ValueType::I16 && matches!(ty, ValueType::F32 | ValueType::F64)).then(|| {
                    let half = builder.bitcast(value, ValueType::F16);
                    builder.operation(Operation::FP_EXTEND, ty, &[half])
                })
            }
            "arithmetic.fence" => (from == ty).then(|| builder.operation(Operation::FREEZE, ty, &[value])),
            _ => return None,
        })
    }

    /// What tells an optimiser something, or asks it. Where none has answered, the answer is the cautious one.
    fn annotation(&mut self, name: &str, ty: ValueType) -> Option<Option<Value>> {
        let identities = "expect expect.with.probability annotation ptr.annotation ssa.copy launder.invariant.group \
            strip.invariant.group";
        let (builder, types, arguments) = (&mut self.builder, self.types, &self.call.arguments[..]);
        Some(match name {
            "invariant.start" => Some(builder.undefined(ty)),
            "is.constant" | "allow.runtime.check" | "allow.ubsan.check" => {
                (ty == ValueType::I1).then(|| builder.constant(ty, (name != "is.constant").into()))
            }
            "objectsize" => (ty.is_integer() && types.len() > 1).then(|| {
                let wants_minimum = builder.constant_bits(arguments[1]) == Some(1);
                builder.splat_constant(ty, if wants_minimum { 0 } else { u128::MAX })
            }),
            _ if is_among(name, identities) => arguments.first().copied().filter(|_| types[0] == ty),
            _ => return None,
        })
    }

    fn with_two_arguments(&mut self, name: &str, ty: ValueType) -> Option<Option<Value>> {
        let (&[left_type, right_type], &[left, right]) = (self.types, &self.call.arguments[..]) else { return None };
        let builder = &mut self.builder;
        let has_shape = left_type.with_element(ty) == ty;
        let is_modified_by_integer = left_type == ty && right_type.is_integer() && right_type.with_element(ty) == ty;
        let are_integers = left_type == right_type && left_type.is_integer() && ty.is_integer() && has_shape;
        Some(match name {
            "ptrmask" => (ty.is_pointer() && is_modified_by_integer).then(|| {
                let mask = builder.resize(Operation::ZEXT, right, ty.without_pointers());
                builder.binary(Operation::AND, left, mask)
            }),
            "ldexp" => (ty.is_float() && is_modified_by_integer).then(|| compound::scale(builder, left, right)),
            "scmp" | "ucmp" => (are_integers && ty.element_bits() > 1).then(|| {
                let above = if name == "scmp" { Condition::Gt } else { Condition::Ugt };
                let sides = [above, above.swapped()].map(|condition| builder.compare(condition, left, right));
                let [above, below] = sides.map(|side| builder.operation(Operation::ZEXT, ty, &[side]));
                builder.binary(Operation::SUB, above, below)
            }),
            "sshl.sat" | "ushl.sat" => (are_integers && left_type == ty)
                .then(|| compound::saturating_shift(builder, name == "sshl.sat", left, right)),
            "minimumnum" | "maximumnum" => (ty.is_float() && self.types == [ty, ty])
                .then(|| compound::select_extreme_number(builder, name == "minimumnum", left, right)),
            "is.fpclass" => {
                let mask = builder
                    .integer(right)
                    .filter(|_| left_type.is_float() && ty == left_type.with_element(ValueType::I1));
                mask.map(|mask| compound::is_in_class(builder, left, mask as u32))
            }
            "powi" => (ty.is_float()
                && left_type == ty
                && right_type.is_integer()
                && right_type.bits() <= 64
                && !right_type.is_vector())
            .then(|| elementary::integer_power(builder, left, right)),
            _ => return None,
        })
    }

    /// The functions that are computed through `exp2`, `log2`, `sin` and `cos`.
    fn approximation(&mut self, name: &str, ty: ValueType) -> Option<Option<Value>> {
        let builder = &mut self.builder;
        if !ty.is_float() || self.types.iter().any(|&given| given != ty) {
            return None;
        }
        let is_approximate = builder.flags.contains(Flags::APPROXIMATE);
        Some(Some(match (name, &self.call.arguments[..]) {
            ("pow", &[base, exponent]) if is_approximate => elementary::power(builder, base, exponent),
            ("tan", &[angle]) if is_approximate => {
                let [sine, cosine] = [Operation::FSIN, Operation::FCOS].map(|it| builder.unary(it, angle));
                builder.binary(Operation::FDIV, sine, cosine)
            }
            (_, &[argument]) => elementary::change_of_base(builder, name, argument)?,
            _ => return None,
        }))
    }

    /// The functions of one number that have two results.
    fn in_two_parts(&mut self, name: &str, ty: ValueType, second: ValueType) -> Option<Option<Values>> {
        let (&[from], &[value]) = (self.types, &self.call.arguments[..]) else { return None };
        let (builder, suits) = (&mut self.builder, ty.is_float() && from == ty);
        let parts = match name {
            "frexp" => (suits && second.is_integer() && ty.with_element(second) == second).then(|| {
                // The expansion reads the operand's bits, so the denormal mode is applied first.
                let may_flush = self.denormal_modes.get(ty).input != DenormalKind::Ieee;
                let value = if may_flush { builder.unary(Operation::FCANONICALIZE, value) } else { value };
                elementary::fraction_and_exponent(builder, value, second)
            }),
            "modf" => (suits && second == ty).then(|| elementary::fraction_and_whole(builder, value)),
            "sincos" => {
                (suits && second == ty).then(|| [Operation::FSIN, Operation::FCOS].map(|it| builder.unary(it, value)))
            }
            _ => return None,
        };
        Some(parts.map(Values::from_iter))
    }

    /// `va_copy`, where a `va_list` is one pointer of type `list`.
    fn copy_list(&mut self, list: ValueType) -> Option<()> {
        let (&[to_type, from_type], &[to, from]) = (self.types, &self.call.arguments[..]) else { return None };
        let access = |pointer: ValueType| {
            let address_space = pointer.address_space().filter(|_| !pointer.is_vector())?;
            let memory_type = list.without_pointers();
            Some(MemoryAccess { memory_type, address_space, alignment: list.bits() / 8, ..MemoryAccess::default() })
        };
        let (written, read) = (access(to_type)?, access(from_type)?);
        let next = self.builder.load(list, from, read);
        self.builder.store(next, to, written);
        Some(())
    }

    fn with_overflow(&mut self, name: &str, ty: ValueType, flag: ValueType) -> Option<Option<Values>> {
        let (sign, operation) = name.strip_suffix(".with.overflow")?.split_at_checked(1)?;
        let operation = match operation {
            "add" => Operation::ADD,
            "sub" => Operation::SUB,
            "mul" => Operation::MUL,
            _ => return None,
        };
        let suits = matches!(sign, "s" | "u")
            && ty.is_integer()
            && self.types == [ty, ty]
            && flag == ty.with_element(ValueType::I1);
        let arguments = &self.call.arguments;
        Some(suits.then(|| {
            compound::with_overflow(&mut self.builder, operation, sign == "s", arguments[0], arguments[1])
                .into_iter()
                .collect()
        }))
    }

    fn without_result(&mut self, name: &str) -> Option<Option<()>> {
        let kind = match name.strip_suffix(".inline").unwrap_or(name) {
            "trap" => return Some(self.types.is_empty().then(|| drop(self.builder.values(Operation::TRAP, &[], &[])))),
            "memcpy" => Kind::CopyMemory,
            "memmove" => Kind::MoveMemory,
            "memset" => Kind::SetMemory,
            _ => return None,
        };
        Some(self.transfer(kind))
    }

    fn transfer(&mut self, kind: Kind) -> Option<()> {
        // Before LLVM 7 an alignment stood before the volatile flag; such calls are still read.
        let &[destination, source, size, .., is_volatile] = &self.call.arguments[..] else { return None };
        let is_volatile = self.builder.constant_bits(is_volatile)? != 0;
        let access = |position: usize| {
            let alignment = self.call.signature.parameters[position].alignment.unwrap_or(1);
            let address_space = self.types[position].address_space()?;
            Some(MemoryAccess {
                memory_type: ValueType::I8,
                address_space,
                alignment,
                is_volatile,
                ..MemoryAccess::default()
            })
        };
        let written =
            access(0).filter(|_| self.types[2].is_integer() && self.types.iter().all(|ty| !ty.is_vector()))?;
        let read =
            if kind == Kind::SetMemory { (self.types[1] == ValueType::I8).then_some(written)? } else { access(1)? };
        let id = self.builder.instruction(kind, 0, &[destination.into(), source.into(), size.into()]);
        self.builder.set_accesses(id, written, read);
        Some(())
    }
}
