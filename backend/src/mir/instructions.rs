//! Reads the blocks and instructions of a function in MIR.

use rustc_hash::FxHashMap;
use tdl_runtime::{Extension, MemoryAccess, Opcode, Operand, Operands, Operation, Ordering, Symbol, Target, ValueType};

use super::{PSEUDOS, SYNONYMS, generic_name, infer};
use crate::error::{Error, Location, Result};
use crate::ir::{
    Block, Builder, FLAG_NAMES, Flags, Function, IGNORED_FLAGS, InlineAssembly, InstructionId, Kind, Module, Value,
};
use crate::parse::{Cursor, Name};
use crate::passes::{reachable, verify};

/// Marks a `G_FCMP` until its operands have types, since `ult` and its like also compare integers.
pub const COMPARES_NUMBERS: Flags = Flags(1 << 31);

/// Reads one function.
pub struct Reader<'a, 's> {
    pub module: &'a Module,
    pub target: &'a Target<'a>,
    pub symbols: &'a FxHashMap<String, Symbol>,
    pub function: Function,
    pub values: FxHashMap<Name<'s>, Value>,
    pub blocks: FxHashMap<u32, Block>,
    /// The values whose type is one of LLVM's, such as `s32`.
    pub untyped: Vec<Value>,
}

impl<'a, 's> Reader<'a, 's> {
    pub fn new(
        module: &'a Module,
        target: &'a Target<'a>,
        symbols: &'a FxHashMap<String, Symbol>,
        function: Function,
    ) -> Self {
        Self {
            module,
            target,
            symbols,
            function,
            values: FxHashMap::default(),
            blocks: FxHashMap::default(),
            untyped: Vec::new(),
        }
    }

    /// Reads a line of `registers:`.
    pub fn declaration(&mut self, line: Cursor<'s>) -> Result<()> {
        let (Some(mut id), Some(mut class)) =
            (super::document::field(line, "id"), super::document::field(line, "class"))
        else {
            return Ok(());
        };
        let value = self.named_value(id.bare_name()?);
        self.class_or_bank(&mut class, value)
    }

    pub fn body(mut self, lines: &[Cursor<'s>], start: Location) -> Result<Function> {
        let mut defined = rustc_hash::FxHashSet::default();
        for &line in lines {
            let mut cursor = line;
            if line.peek_word().starts_with("bb.") {
                let block = self.block(&mut cursor)?;
                if !defined.insert(block) {
                    return Err(line.error("this block is defined twice"));
                }
                self.function.order.push(block);
            } else if !matches!(line.peek_word(), "successors" | "liveins") {
                let block = *self.function.order.last().ok_or_else(|| line.expected("a block's label"))?;
                self.instruction(&mut cursor, block)?;
            }
        }
        if self.function.order.is_empty() {
            return Err(Error::at(start, "this function has no block"));
        }
        let mut function = self.function;
        function.resolve_all();
        infer::complete(&mut function, self.target, &self.untyped)?;
        verify::instructions(&function, self.target)?;
        let cfg = reachable::order_blocks(&mut function, self.target);
        verify::ssa(&function, &cfg).map(|()| function)
    }

    fn instruction(&mut self, cursor: &mut Cursor<'s>, block: Block) -> Result<()> {
        let (location, mut operands, mut flags) = (cursor.here(), Operands::new(), Flags::NONE);
        cursor.skip_register_flags();
        if matches!(cursor.peek(), b'%' | b'$') {
            while operands.is_empty() || cursor.eat(b',') {
                cursor.skip_register_flags();
                operands.push(self.register(cursor)?);
            }
            cursor.expect(b'=')?;
        }
        while let Some(flag) = cursor.choose(FLAG_NAMES).or_else(|| cursor.choose(IGNORED_FLAGS)) {
            flags = flags | flag;
        }
        let (result_count, start, name) = (operands.len(), *cursor, cursor.word());
        let mut kind =
            self.kind(name, cursor).ok_or_else(|| start.error(format!("instruction `{name}` is not supported")))??;
        if result_count > u16::MAX.into() {
            return Err(start.error("this instruction has too many results"));
        }
        if let (Kind::Generic(operation), &[Operand::Register(result)]) = (kind, &operands[..])
            && operation <= Operation::FRAME_INDEX
        {
            let leaf = self.leaf(cursor, operation, result)?;
            self.function.replace(result, leaf);
            return Ok(());
        }
        let assembly = if kind == Kind::InlineAssembly { Some(inline_assembly(cursor)?) } else { None };
        self.inputs(cursor, &mut kind, &mut operands)?;
        let mut builder = Builder::new(&mut self.function, block);
        (builder.location, builder.flags) = (location, if name == "G_FCMP" { flags | COMPARES_NUMBERS } else { flags });
        let id = builder.instruction(kind, result_count, &operands);
        match assembly {
            Some(assembly) => self.function.set_inline_assembly(id, assembly),
            None => self.accesses(cursor, id, name)?,
        }
        if cursor.is_at_end() { Ok(()) } else { Err(cursor.expected("the end of the instruction")) }
    }

    fn kind(&self, name: &str, cursor: &mut Cursor<'s>) -> Option<Result<Kind>> {
        if let Some(row) = PSEUDOS.iter().find(|row| row.0 == name) {
            return Some(Ok(row.1));
        }
        let Some(name) = name.strip_prefix("G_") else {
            return self.target.opcode_named(name).map(|opcode| Ok(opcode.into()));
        };
        if cursor.peek_word() == "intrinsic" {
            return Some(self.intrinsic(cursor).map(Kind::from));
        }
        let synonym = SYNONYMS.iter().find(|row| row.0 == name).map(|row| row.1);
        synonym
            .or_else(|| Operation::generic().find(|&operation| generic_name(operation) == name))
            .map(|operation| Ok(operation.into()))
    }

    fn intrinsic(&self, cursor: &mut Cursor<'s>) -> Result<Operation> {
        cursor.word();
        cursor.expect(b'(')?;
        cursor.expect(b'@')?;
        let (start, name) = (cursor.here(), cursor.bare_name()?);
        cursor.expect(b')')?;
        cursor.eat(b',');
        self.target
            .operation_named(&name.text())
            .ok_or_else(|| Error::unsupported(start, format_args!("intrinsic `{name}`")))
    }

    /// Reads the inputs. Implicit ones are dropped where the description states them.
    fn inputs(&mut self, cursor: &mut Cursor<'s>, kind: &mut Kind, operands: &mut Operands) -> Result<()> {
        let (first, mut condition) = (operands.len(), None);
        let is_variadic = matches!(*kind, Kind::Target(opcode) if self.target.info(opcode).is_variadic());
        while !cursor.is_at_end() && cursor.peek() != b':' {
            let is_implicit = cursor.skip_register_flags();
            if matches!(cursor.peek_word(), "intpred" | "floatpred") {
                condition = Some(cursor.predicate()?);
            } else if let Some((whole, index)) = self.sub_register_use(cursor).filter(|_| *kind == Kind::COPY) {
                *kind = Opcode::EXTRACT_SUBREG.into();
                operands.extend([whole.into(), index]);
            } else {
                let operand = self.operand(cursor)?;
                let is_stated = |opcode| {
                    let info = self.target.info(opcode);
                    info.implicit_uses().chain(info.implicit_defs()).any(|register| operand == register.into())
                };
                if !is_implicit || (is_variadic && !matches!(*kind, Kind::Target(opcode) if is_stated(opcode))) {
                    operands.push(operand);
                } else if operand.register().is_some_and(Value::is_virtual) {
                    self.keep_alive(operand, cursor.here());
                }
            }
            if !cursor.eat(b',') {
                break;
            }
        }
        operands.extend(condition.map(|condition| Operand::Immediate(condition as i64)));
        self.complete_inputs(*kind, operands, first);
        Ok(())
    }

    /// Tests name a value as an implicit input only to keep it; a call-like stand-in does that here.
    fn keep_alive(&mut self, operand: Operand, location: Location) {
        let block = self.function.order[self.function.order.len() - 1];
        let mut builder = Builder::new(&mut self.function, block);
        builder.location = location;
        builder.instruction(Kind::Call, 0, &[operand]);
    }

    /// Adds what LLVM leaves to the types: a cast's address spaces, and the types of an intrinsic's immediates.
    fn complete_inputs(&mut self, kind: Kind, operands: &mut Operands, first: usize) {
        let Kind::Generic(operation) = kind else { return };
        if let (Operation::ADDRESS_SPACE_CAST, &[Operand::Register(result), Operand::Register(source)]) =
            (operation, &operands[..])
        {
            let space =
                |value: Value| self.function[value].ty.address_space().map(|space| Operand::Immediate(space.into()));
            operands.extend([source, result].into_iter().filter(|value| value.is_virtual()).filter_map(space));
        }
        let declared = self.target.operation(operation).into_iter().flat_map(|info| info.parameters());
        for (operand, ty) in operands[first..].iter_mut().zip(declared) {
            if let Operand::Immediate(number) = *operand {
                *operand = self.function.constant(ty.unwrap_or(ValueType::I32).element(), number as u128).into();
            }
        }
    }

    fn accesses(&mut self, cursor: &mut Cursor<'s>, id: InstructionId, name: &str) -> Result<()> {
        if self.function[id].kind == Operation::FENCE.into() && cursor.is_at_end() {
            return self.numbered_fence(id);
        }
        if self.function[id].kind == Kind::Call || !cursor.eat(b':') {
            return Ok(());
        }
        cursor.expect(b':')?;
        let mut access = self.access(cursor)?;
        let second = if cursor.eat(b',') { self.access(cursor)? } else { access };
        access.extension = match name {
            "G_SEXTLOAD" => Extension::Sign,
            "G_ZEXTLOAD" => Extension::Zero,
            _ => Extension::None,
        };
        let atomic = [(Operation::LOAD, Operation::ATOMIC_LOAD), (Operation::STORE, Operation::ATOMIC_STORE)];
        if let Some(pair) =
            atomic.iter().find(|pair| self.function[id].kind == pair.0.into() && access.ordering != Ordering::NotAtomic)
        {
            self.function[id].kind = pair.1.into();
        }
        self.function.set_accesses(id, access, second);
        Ok(())
    }

    /// LLVM gives a fence its ordering and its scope as numbers. Every scope but the thread's is taken for the widest.
    fn numbered_fence(&mut self, id: InstructionId) -> Result<()> {
        let &[Operand::Immediate(ordering @ 4..=7), Operand::Immediate(scope)] = self.function.operands(id) else {
            return Err(Error::at(self.function[id].location, "a fence takes an ordering and a scope"));
        };
        let scope = if scope == 0 { tdl_runtime::Scope::Thread } else { tdl_runtime::Scope::System };
        self.function.set_operands(id, &[]);
        self.function.set_access(
            id,
            MemoryAccess {
                ordering: crate::parse::ORDERINGS[ordering as usize - 2].1,
                scope,
                ..MemoryAccess::default()
            },
        );
        Ok(())
    }
}

fn inline_assembly(cursor: &mut Cursor<'_>) -> Result<InlineAssembly> {
    let text = cursor.string()?.into();
    cursor.expect(b',')?;
    let constraints = cursor.string()?.into();
    cursor.eat(b',');
    Ok(InlineAssembly { text, constraints, has_side_effects: true })
}
