//! Reads calls: of functions, of inline assembly, and of the intrinsics that a description declares.

use tdl_runtime::{MemoryAccess, Operand, Operands, Operation, Symbol, ValueType};

use super::cursor::Name;
use super::instructions::Typed;
use super::{MAX_ELEMENTS, Parser, types};
use crate::error::{Error, Result};
use crate::ir::{InlineAssembly, Kind, Parameter, Signature, Type, Value, Values};

enum Callee<'s> {
    Function(Operand),
    Assembly(InlineAssembly),
    Intrinsic(&'s str),
}

/// A call's arguments and types.
pub struct Call {
    pub signature: Signature,
    /// The leaves of the arguments; metadata has none.
    pub arguments: Values,
}

impl<'s> Parser<'s, '_> {
    pub(super) fn call(&mut self) -> Result<Typed> {
        let (flags, convention) = (self.instruction_flags(), self.convention()?);
        let ((mut result, space), mut fixed_count) = (self.result()?, None);
        if result.ty == types::FUNCTION {
            (result.ty, fixed_count) = self.function_type.clone();
            self.require(result.ty.leaf_count() <= MAX_ELEMENTS, "this result has too many scalars")?;
        }
        let callee = self.callee(space)?;
        let signature = Signature { convention, result, parameters: Vec::new(), fixed_count };
        let mut call = Call { signature, arguments: Values::new() };
        self.expect(b'(')?;
        self.list(b')', |parser| parser.argument(&mut call))?;
        self.check_call_attributes()?;
        self.flags = flags;
        let ty = call.signature.result.ty.clone();
        let (kind, first, assembly) = match callee {
            Callee::Intrinsic(name) => return self.intrinsic(name, &call).map(|leaves| Typed::new(ty, leaves)),
            Callee::Function(callee) => (Kind::Call, Some(callee), None),
            Callee::Assembly(assembly) => (Kind::InlineAssembly, None, Some(assembly)),
        };
        self.check_signature(&call.signature)?;
        self.require(fixed_count.is_none_or(|count| count <= call.signature.parameters.len()), "too few arguments")?;
        let inputs: Operands = first.into_iter().chain(call.arguments.iter().map(|&value| value.into())).collect();
        let types = self.leaf_types(&ty);
        let (id, results) = self.builder().values(kind, &types, &inputs);
        match assembly {
            Some(assembly) => self.function.set_inline_assembly(id, assembly),
            None => self.function.set_signature(id, call.signature),
        }
        Ok(Typed::new(ty, results))
    }

    fn callee(&mut self, space: u32) -> Result<Callee<'s>> {
        let before = self.cursor;
        if self.eat_word("asm") {
            let has_side_effects = self.eat_word("sideeffect");
            self.eat_word("alignstack");
            let text = self.string()?.into();
            self.expect(b',')?;
            return Ok(Callee::Assembly(InlineAssembly { text, constraints: self.string()?.into(), has_side_effects }));
        }
        if self.peek() == b'@' {
            if let Name::Text(name) = self.name()?
                && name.starts_with("llvm.")
            {
                return Ok(Callee::Intrinsic(name));
            }
            self.cursor = before;
        }
        // Clang keeps the entries of a virtual table in the space of global variables, and calls them there.
        let (given, usual) = (self.input.module.layout.pointer(space), self.input.module.layout.pointer(0));
        if given.bits() != usual.bits() {
            return Err(Error::unsupported(self.location, format_args!("a call in address space {space}")));
        }
        let pointer = self.operand(given)?;
        let direct =
            self.function.produced_by(pointer, Operation::GLOBAL_ADDRESS).map(|id| self.function.inputs(id)[0]);
        let is_function = |symbol: Symbol| {
            !matches!(self.input.module.globals[symbol.0 as usize].definition, crate::ir::Definition::Variable(_))
        };
        let direct = direct.filter(|address| matches!(*address, Operand::Symbol(symbol, 0) if is_function(symbol)));
        Ok(Callee::Function(direct.unwrap_or(pointer.into())))
    }

    fn argument(&mut self, call: &mut Call) -> Result<()> {
        if self.eat_word("metadata") {
            while !matches!(self.peek(), b',' | b')') {
                self.skip()?;
            }
            call.signature.parameters.push(Parameter::new(Type::Unsized("metadata")));
            return Ok(());
        }
        let parameter = self.parameter()?;
        call.arguments.extend(self.leaves(&parameter.ty)?);
        call.signature.parameters.push(parameter);
        Ok(())
    }

    fn intrinsic(&mut self, name: &str, call: &Call) -> Result<Values> {
        if self.input.is_retargeted && name.starts_with("llvm.va_start") {
            // The front end has expanded `va_arg` for the `va_list` of its own target.
            return Err(Error::unsupported(self.location, "`llvm.va_start` in a module for another architecture"));
        }
        if let Some(results) = self.generic_intrinsic(name, call)? {
            return Ok(results);
        }
        let unsupported = || Error::unsupported(self.location, format_args!("intrinsic `{}`", name.escape_debug()));
        let operation = self.described_intrinsic(name).ok_or_else(unsupported)?;
        let info = self.input.target.operation(operation).ok_or_else(unsupported)?;
        self.check_signature(&call.signature)?;
        let results = self.leaf_types(&call.signature.result.ty);
        let arguments: Vec<_> =
            call.signature.parameters.iter().flat_map(|parameter| self.leaf_types(&parameter.ty)).collect();
        if let Some(result) = self.with_bfloats_as_integers(operation, call, &results) {
            return Ok(Values::from([result]));
        }
        // One overloaded result may be a structure, as that of an image load with a status word is.
        let is_open = info.results().eq([None]) && !results.is_empty();
        if !(is_open || agree(info.results(), &results)) || !agree(info.parameters(), &arguments) {
            return Err(self.wrong_types(name));
        }
        let inputs: Operands = call.arguments.iter().map(|&value| value.into()).collect();
        let (id, values) = self.builder().values(operation, &results, &inputs);
        if let Some(address_space) = arguments.iter().find_map(|ty| ty.address_space()) {
            let memory_type = results.first().copied().unwrap_or_default().without_pointers();
            self.function
                .set_access(id, MemoryAccess { memory_type, address_space, alignment: 1, ..MemoryAccess::default() });
        }
        Ok(values)
    }

    /// Before LLVM 17, an intrinsic on `bfloat` took and gave integers of the same size.
    fn with_bfloats_as_integers(&mut self, operation: Operation, call: &Call, results: &[ValueType]) -> Option<Value> {
        let info = self.input.target.operation(operation)?;
        let result = info.results().next().flatten().filter(|ty| ty.element() == ValueType::BF16)?;
        let old = |ty: ValueType| if ty.element() == ValueType::BF16 { ValueType::integer(ty.bits()) } else { ty };
        let given = call.signature.parameters.iter().map(|parameter| parameter.ty.value());
        if results != [old(result)] || !info.parameters().map(|ty| ty.map(old)).eq(given) {
            return None;
        }
        let mut builder = self.builder();
        let pairs = call.arguments.iter().zip(info.parameters().flatten());
        let inputs: Values = pairs.map(|(&argument, ty)| builder.bitcast(argument, ty)).collect();
        let value = builder.operation(operation, result, &inputs);
        Some(builder.bitcast(value, old(result)))
    }

    #[cold]
    pub(super) fn wrong_types(&self, name: &str) -> Error {
        self.invalid(format!("`{}` does not take or give these types", name.escape_debug()))
    }

    /// The description's operation of this name, with or without the suffixes that spell overloaded types.
    fn described_intrinsic(&self, mut name: &str) -> Option<Operation> {
        let target = self.input.target;
        if let Some(exact) = target.operation_named(name) {
            return Some(exact);
        }
        loop {
            name = name.rsplit_once('.').filter(|(_, suffix)| is_type_suffix(suffix))?.0;
            if let Some(operation) = target.operation_named(name) {
                let info = target.operation(operation)?;
                let is_overloaded = |ty: Option<ValueType>| ty.is_none_or(ValueType::is_pointer);
                return info.results().chain(info.parameters()).any(is_overloaded).then_some(operation);
            }
        }
    }
}

fn agree(declared: impl ExactSizeIterator<Item = Option<ValueType>>, given: &[ValueType]) -> bool {
    let same = |declared: ValueType, given: &ValueType| declared.without_pointers() == given.without_pointers();
    declared.len() == given.len()
        && declared.zip(given).all(|(declared, given)| declared.is_none_or(|ty| same(ty, given)))
}

/// Whether part of an intrinsic's name spells a type, as `v4f32`, `p1i8` and `sl_f32i32s` do.
pub fn is_type_suffix(part: &str) -> bool {
    let number = part.strip_prefix("bf").or_else(|| part.strip_prefix(['i', 'f', 'v', 'p', 'a']));
    number.is_some_and(|rest| rest.starts_with(|letter: char| letter.is_ascii_digit()))
        || part.starts_with("sl_")
        || part.starts_with("s_")
        || part == "half"
}
