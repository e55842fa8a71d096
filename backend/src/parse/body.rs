//! Reads a function body: its blocks, phis and terminators.

use tdl_runtime::{Label, Operand, Operands, ValueType};

use super::instructions::Typed;
use super::locals::Locals;
use super::{Body, Input, Parser};
use crate::error::Result;
use crate::ir::{Block, Dominators, Flags, Function, Kind, Signature, Type, Values};
use crate::passes::{reachable, verify};

/// Where the constant expressions in phis are built; they move to the entry block afterwards.
pub const PHI_CONSTANTS: Block = Label(0);
/// About how many bytes of text an instruction takes, at the least.
const BYTES_PER_INSTRUCTION: usize = 24;

impl Input<'_> {
    /// Reads one body.
    pub fn function(&self, body: &Body<'_>) -> Result<Function> {
        let mut parser = Parser::new(self, body.start);
        let size = body.size() / BYTES_PER_INSTRUCTION;
        parser.function = Function::new(&self.module, body.symbol, 2 * size);
        parser.locals = Locals::new(size + body.parameters.len());
        let global = &self.module.globals[body.symbol.0 as usize];
        parser.location = global.location;
        parser.body(body, &global.prototype().expect("a body belongs to a function").signature)?;
        let mut function = parser.function;
        let (entry, constants) = (function.order[0], std::mem::take(&mut function[PHI_CONSTANTS]));
        constants.iter().for_each(|&id| function[id].block = Some(entry));
        function[entry].splice(1..1, constants);
        if parser.locals.is_used_early {
            function.resolve_all()
        } else {
            function.resolve_phis()
        }
        let cfg = reachable::order_blocks(&mut function, self.target);
        verify::ssa(&function, &cfg)?;
        if !parser.rolled_latches.is_empty() {
            let dominators = Dominators::new(&cfg, entry);
            let headers =
                |&latch: &Block| cfg.successors(latch).iter().copied().find(|&next| dominators.dominates(next, latch));
            function.rolled_loops = parser.rolled_latches.iter().filter_map(headers).collect();
        }
        Ok(function)
    }
}

impl<'s> Parser<'s, '_> {
    fn body(&mut self, body: &Body<'s>, signature: &Signature) -> Result<()> {
        self.function.new_block();
        let mut arguments = Operands::new();
        for (name, parameter) in body.parameters.iter().zip(&signature.parameters) {
            let leaves: Values =
                self.leaf_types(&parameter.ty).into_iter().map(|ty| self.function.new_value(ty)).collect();
            arguments.extend(leaves.iter().map(|&leaf| Operand::from(leaf)));
            self.define_value(*name, Typed::new(parameter.ty.clone(), leaves))?;
        }
        self.expect(b'{')?;
        let header = self.location;
        self.block_label()?;
        self.location = header;
        self.builder().instruction(Kind::Arguments, arguments.len(), &arguments);
        loop {
            while !self.instruction(signature)? {}
            while self.eat_word("uselistorder") {
                while self.peek() != b'{' {
                    self.skip()?;
                }
                self.skip()?;
            }
            if self.eat(b'}') {
                break;
            }
            self.block_label()?;
        }
        if self.here() != body.end {
            return Err(self.expected("a declaration or a definition"));
        }
        self.locals.finish()
    }

    fn block_label(&mut self) -> Result<()> {
        self.location = self.here();
        let name = if self.is_at_label() { Some(self.bare_name()?) } else { None };
        self.eat(b':');
        self.block = self.define_block(name)?;
        self.function.order.push(self.block);
        Ok(())
    }

    /// Reads an instruction, and says whether it ends the block.
    fn instruction(&mut self, signature: &Signature) -> Result<bool> {
        (self.location, self.flags) = (self.here(), Flags::NONE);
        let mut name = None;
        if self.peek() == b'%' {
            name = Some(self.name()?);
            self.expect(b'=')?;
        } else if self.eat(b'#') {
            self.require(self.peek_word().starts_with("dbg_"), "expected an instruction")?;
            self.word();
            return self.skip().map(|()| false);
        }
        let before = self.cursor;
        let word = self.word();
        let mut is_terminator = false;
        let typed = match word {
            "phi" => self.phi()?,
            "invoke" => {
                is_terminator = true;
                self.invoke()?
            }
            "landingpad" => self.landing_pad()?,
            "br" | "ret" | "switch" | "unreachable" | "resume" => {
                is_terminator = true;
                self.terminator(word, signature).map(|()| Typed::Nothing)?
            }
            _ => self.operator(word, before)?,
        };
        self.check_flags(word)?;
        self.trailing_attachments()?;
        if !matches!(typed, Typed::Nothing) {
            self.define_value(name, typed)?;
        } else if name.is_some() {
            return Err(self.invalid("this instruction gives no value to name"));
        }
        Ok(is_terminator)
    }

    fn phi(&mut self) -> Result<Typed> {
        let block = self.block;
        let follows_phis = self.function[block].last().is_none_or(|&last| self.function[last].kind == Kind::PHI);
        self.require(follows_phis, "a phi stands at the start of a block other than the entry")?;
        self.instruction_flags();
        let ty = self.first_class_type()?;
        self.require(ty.is_sized(), "a phi needs a type that values have")?;
        let results: Values = self.leaf_types(&ty).into_iter().map(|ty| self.function.new_value(ty)).collect();
        let mut phis: smallvec::SmallVec<Operands, 1> =
            results.iter().map(|&result| Operands::from([result.into()])).collect();
        self.block = PHI_CONSTANTS;
        let mut has_more = self.peek() == b'[';
        while has_more {
            self.expect(b'[')?;
            let leaves = self.leaves(&ty)?;
            self.expect(b',')?;
            let predecessor = self.block_name()?;
            self.expect(b']')?;
            phis.iter_mut()
                .zip(leaves)
                .for_each(|(phi, leaf)| phi.extend_from_slice_copy(&[leaf.into(), predecessor.into()]));
            has_more = self.eat_operand_comma();
        }
        self.block = block;
        for operands in &phis {
            self.builder().instruction(Kind::PHI, 1, operands);
        }
        Ok(Typed::new(ty, results))
    }

    fn label(&mut self) -> Result<Block> {
        self.expect_word("label")?;
        let start = self.cursor;
        let block = self.block_name()?;
        if block == self.function.order[0] {
            Err(start.error("no branch may lead to the entry block"))
        } else {
            Ok(block)
        }
    }

    fn next_label(&mut self) -> Result<Block> {
        self.expect(b',')?;
        self.label()
    }

    fn terminator(&mut self, word: &str, signature: &Signature) -> Result<()> {
        let (kind, inputs) = match word {
            "br" if self.peek() == b'l' => return self.label().map(|target| self.builder().jump(target)),
            "br" => {
                self.expect_type(&Type::Value(ValueType::I1))?;
                let (condition, if_true, if_false) =
                    (self.operand(ValueType::I1)?, self.next_label()?, self.next_label()?);
                self.builder().branch(condition, if_true, if_false);
                return Ok(());
            }
            "ret" => {
                let ty = &signature.result.ty;
                self.expect_type(ty)?;
                let leaves = if *ty == Type::VOID { Values::new() } else { self.leaves(ty)? };
                (Kind::Return, leaves.into_iter().map(Operand::from).collect())
            }
            "resume" => self.typed_leaves().map(|_| (Kind::Unreachable, Operands::new()))?,
            "switch" => (Kind::Switch, self.switch()?),
            _ => (Kind::Unreachable, Operands::new()),
        };
        self.builder().instruction(kind, 0, &inputs);
        Ok(())
    }

    /// Nothing unwinds on a GPU, so an `invoke` is a call and a jump, and no edge leads to its landing pad.
    fn invoke(&mut self) -> Result<Typed> {
        let result = self.call()?;
        self.expect_word("to")?;
        let normal = self.label()?;
        self.expect_word("unwind")?;
        self.label()?;
        self.flags = Flags::NONE;
        self.builder().jump(normal);
        Ok(result)
    }

    fn landing_pad(&mut self) -> Result<Typed> {
        let ty = self.first_class_type()?;
        self.require(ty.is_sized(), "`landingpad` needs a type that values have")?;
        self.eat_word("cleanup");
        while !self.is_at_label() && (self.eat_word("catch") || self.eat_word("filter")) {
            self.typed_leaves()?;
        }
        let leaves = self.leaf_types(&ty).into_iter().map(|ty| self.function.undefined(ty)).collect();
        Ok(Typed::new(ty, leaves))
    }

    fn switch(&mut self) -> Result<Operands> {
        let (ty, value) = self.typed_operand()?;
        self.require(ty.is_integer() && !ty.is_vector(), "`switch` takes an integer")?;
        let mut inputs = Operands::from([value.into(), self.next_label()?.into()]);
        let mut seen = rustc_hash::FxHashSet::default();
        self.expect(b'[')?;
        while !self.eat(b']') {
            let start = self.cursor;
            self.expect_type(&Type::Value(ty))?;
            let case = self.operand(ty)?;
            if self.function.constant_bits(case).is_none() || !seen.insert(case) {
                return Err(start.error("the cases of a `switch` are distinct integer constants"));
            }
            inputs.extend_from_slice_copy(&[case.into(), self.next_label()?.into()]);
        }
        Ok(inputs)
    }
}
