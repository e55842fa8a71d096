//! Instruction selection, by the generated matcher alone.
//!
//! The first walk goes backwards, so that an operation which its users have absorbed is never selected. The second,
//! in [`classes`], goes forwards.

mod classes;

use rustc_hash::FxHashMap;
use tdl_runtime::selection::{self, SelectError};
use tdl_runtime::{Opcode, Operand, Operation, Properties, RegisterClass, Target, ValueType};

use super::abilities::{Abilities, Shape};
use super::graph::{Graph, Node};
use super::{dead, layout};
use crate::error::{Error, Result};
use crate::ir::{Block, Function, InstructionId, Kind, Module, Type, Value};

pub fn run(abilities: &mut Abilities<'_>, module: &Module, function: &mut Function) -> Result<()> {
    let uses = dead::remove(function, abilities.target);
    layout::invert_branches(abilities, function, &uses);
    let is_needed = vec![false; function.value_count()];
    let mut selector =
        Selector { abilities, function, uses, is_needed, output: Vec::new(), registers: FxHashMap::default() };
    selector.select_backwards()?;
    if !selector.abilities.machine.places_operands() {
        selector.constrain_forwards()?;
    }
    abilities.machine.after_selection(module, function)
}

/// The refusal of a generic instruction, which names it and its types.
#[cold]
pub fn refusal(function: &Function, target: &Target<'_>, id: InstructionId, operation: Operation) -> Error {
    let name = |value: Value| format!("`{}`", Type::Value(function[value].ty));
    let inputs: Vec<_> = function.input_values(id).take(8).map(name).collect();
    let mut what = format!("`{}`", target.operation_name(operation));
    if !inputs.is_empty() {
        what += &format!(" of {}", inputs.join(", "));
    }
    what.extend(function.results(id).next().map(|result| format!(" giving {}", name(result))));
    what.extend(function.access(id).map(|access| format!(" in address space {}", access.address_space)));
    Error::at(function[id].location, format!("{what} is not supported on this processor"))
}

struct Selector<'a, 'm> {
    abilities: &'a mut Abilities<'m>,
    function: &'a mut Function,
    uses: Vec<u32>,
    /// Whether a selected instruction reads the value.
    is_needed: Vec<bool>,
    /// The new instructions of the current block.
    output: Vec<InstructionId>,
    /// The registers of the current block that hold a leaf or a copy of a value, by the class that was demanded.
    registers: FxHashMap<(Value, Option<RegisterClass>), Value>,
}

impl Selector<'_, '_> {
    fn select_backwards(&mut self) -> Result<()> {
        let (function, is_needed) = (&*self.function, &mut self.is_needed);
        function
            .all_phis()
            .flat_map(|phi| function.input_values(phi))
            .for_each(|value| is_needed[value.index()] = true);
        for index in (0..self.function.order.len()).rev() {
            let block = self.function.order[index];
            let mut old = std::mem::take(&mut self.function[block]);
            while let Some(id) = old.pop() {
                self.visit(id, block)?;
            }
            old.extend(self.output.drain(..).rev());
            self.function[block] = old;
        }
        Ok(())
    }

    fn visit(&mut self, id: InstructionId, block: Block) -> Result<()> {
        let function = &*self.function;
        let Kind::Generic(operation) = function[id].kind else {
            function.input_values(id).for_each(|value| self.is_needed[value.index()] = true);
            self.output.push(id);
            return Ok(());
        };
        let is_needed = function.results(id).any(|result| self.is_needed[result.index()]);
        if is_needed || dead::has_effect(function, self.abilities.target, id) {
            let start = self.output.len();
            self.select(id, operation, block, None)?;
            self.output[start..].reverse();
        }
        Ok(())
    }

    /// Appends the instructions for `id` to the output. A leaf's value goes to the register `leaf`.
    fn select(&mut self, id: InstructionId, operation: Operation, block: Block, leaf: Option<Value>) -> Result<()> {
        let (function, target) = (&*self.function, self.abilities.target);
        let is_root_divergent = leaf.is_some_and(|register| function[register].is_divergent);
        let graph = Graph { function, target, uses: &self.uses, root: id, is_root_divergent };
        let found = match self.abilities.matcher.select(&graph, Node::of(function, id)) {
            Ok(found) => found,
            Err(SelectError::NoMatch) => return self.copy(id, operation),
            Err(error) => return Err(Error::at(function[id].location, error.to_string())),
        };
        let (function, is_needed, output) = (&mut *self.function, &mut self.is_needed[..], &mut self.output);
        found.emit(&mut Emitter { function, target, root: id, block, leaf, is_needed, output });
        Ok(())
    }

    /// Makes a `COPY` of an operation that no pattern selects, or refuses it.
    fn copy(&mut self, id: InstructionId, operation: Operation) -> Result<()> {
        if !self.abilities.is_copy(&Shape::of(self.function, id, operation)) {
            return Err(refusal(self.function, self.abilities.target, id, operation));
        }
        self.function[id].kind = Kind::COPY;
        self.is_needed[self.function.input(id, 0).index()] = true;
        self.output.push(id);
        Ok(())
    }
}

/// Turns one match into instructions.
struct Emitter<'a> {
    function: &'a mut Function,
    target: &'a Target<'a>,
    root: InstructionId,
    block: Block,
    leaf: Option<Value>,
    is_needed: &'a mut [bool],
    output: &'a mut Vec<InstructionId>,
}

impl selection::Emitter<Node> for Emitter<'_> {
    #[inline]
    fn input(&mut self, node: Node, _class: Option<RegisterClass>) -> Value {
        let value = node.value().expect("a register holds a value");
        self.is_needed[value.index()] = true;
        value
    }

    #[inline]
    fn result(&mut self, _root: Node, index: usize, class: Option<RegisterClass>) -> Value {
        let result = self
            .leaf
            .or_else(|| self.function.results(self.root).nth(index))
            .expect("the pattern has checked the results");
        self.function[result].class = class.or(self.function[result].class);
        result
    }

    fn temporary(&mut self, ty: ValueType, class: Option<RegisterClass>) -> Value {
        let model = self.leaf.or_else(|| self.function.results(self.root).next());
        let temporary = self.function.new_value(ty);
        self.function[temporary].is_divergent = model.is_none_or(|model| self.function[model].is_divergent);
        self.function[temporary].class = class;
        temporary
    }

    fn symbol(&mut self, node: Node) -> Operand {
        match node {
            Node::Block(block) => block.into(),
            _ => node
                .value()
                .and_then(|value| self.function.producer(value))
                .map_or(Operand::Absent, |leaf| self.function.inputs(leaf.1)[0]),
        }
    }

    #[inline]
    fn instruction(&mut self, opcode: Opcode, operands: &[Operand]) {
        let info = self.target.info(opcode);
        let id = self.function.create(opcode.into(), info.output_count(), operands, self.function[self.root].location);
        self.function[id].block = Some(self.block);
        if info.is(Properties::MAY_LOAD | Properties::MAY_STORE)
            || self.function[self.root].kind == Operation::FENCE.into()
        {
            self.function.share_access(self.root, id);
        }
        self.output.push(id);
    }
}
