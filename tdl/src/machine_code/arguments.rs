//! An instruction's operands as variables, and the arguments that an alias or a replacement gives for them.

use std::rc::Rc;
use std::sync::Arc;

use super::Compiler;
use super::scope::{Named, Part, Scope};
use super::shape::Plain;
use super::term::Argument;
use crate::diagnostic::Diagnostic;
use crate::model::Instruction;
use crate::records::{Dag, Record, Value};

/// An instruction with an argument for each of its operands or their leaves, but for those that are left out.
pub(super) struct Application<'m, 'r> {
    pub instruction: &'m Instruction<'r>,
    pub scope: Rc<Scope<'r>>,
    pub arguments: Vec<(Part<'r>, Argument<'r>)>,
}

impl<'m, 'r> Compiler<'m, 'r> {
    pub(super) fn instruction_scope(&mut self, instruction: &Instruction<'r>) -> Result<Rc<Scope<'r>>, Diagnostic> {
        let key = Arc::as_ptr(&instruction.signature).addr();
        if let Some(known) = self.scopes.get(&key) {
            return Ok(known.clone());
        }
        let mut scope = Scope::new(instruction.signature.slots.len());
        for operand in &instruction.signature.operands {
            let part = scope.new_part(self.shape(operand.record)?, Some(operand.slots.start));
            if part.leaves() != operand.slots {
                return Err(operand.record.error(format!("the leaves of `{}` cannot be counted", operand.record)));
            }
            scope
                .synonyms
                .extend(operand.parts.iter().zip(part.children()).map(|(written, (_, child))| (written.name, child)));
            if let ([only], []) = (&operand.parts[..], &part.shape.children[..]) {
                scope.synonyms.push((only.name, part.clone()));
            }
            scope.parts.push((operand.name, part));
        }
        scope.synonyms.retain(|(name, _)| !name.is_empty());
        Ok(self.scopes.entry(key).or_insert(Rc::new(scope)).clone())
    }

    /// Reads `(INSTRUCTION arguments…)` in `owner`. `names` tells which arguments stand for several leaves, if it has them.
    pub(super) fn application(
        &mut self,
        dag: Dag<'r>,
        owner: Record<'r>,
        names: &Scope<'r>,
    ) -> Result<Application<'m, 'r>, Diagnostic> {
        let mut written: Vec<_> = dag.arguments().collect();
        let mut operator = dag.operator().as_def();
        if operator.is_some_and(|operator| operator.name() == "later") && !written.is_empty() {
            operator = written.remove(0).0.as_str().and_then(|name| self.model.records.def(name));
        }
        let model = self.model;
        let instruction = operator.and_then(|operator| model.instructions.get(operator));
        let instruction =
            instruction.ok_or_else(|| owner.error(format!("`{dag}` does not start with an instruction")))?;
        let scope = self.instruction_scope(instruction)?;

        let slots = &instruction.signature.slots;
        // LLVM's aliases name a tied operand too, if its class is not that of the other.
        let is_imported = self.is_imported;
        let is_implied =
            |slot: usize, other: usize| other < slot && (!is_imported || slots[slot].record == slots[other].record);
        let is_tied =
            |part: &Part<'r>| part.leaves().all(|slot| slots[slot].tied.is_some_and(|other| is_implied(slot, other)));
        let has_all = !self.is_imported && (written.len() == scope.parts.len() || written.len() == slots.len());
        let mut waiting: Vec<_> =
            scope.parts.iter().rev().map(|(_, part)| part.clone()).filter(|part| has_all || !is_tied(part)).collect();
        let mut arguments = Vec::new();
        written.reverse();
        while let Some(argument) = written.pop() {
            let too_many =
                || owner.error(format!("`{dag}` has more arguments than `{}` has operands", instruction.record));
            let part = waiting.pop().ok_or_else(too_many)?;
            let has_spare = written.len() > waiting.len();
            let is_whole = part.shape.plain != Plain::Group
                || self.leaf_count(argument, names).map_or(!has_spare, |count| count == part.shape.leaf_count);
            // From LLVM 22, the operand's own name takes the place of `ops`.
            let is_grouping =
                |operator: Record<'r>| operator.name() == "ops" || (is_imported && operator == part.shape.record);
            match argument.0.as_dag().filter(|inner| inner.operator().as_def().is_some_and(is_grouping)) {
                Some(inner) if part.shape.plain != Plain::Group && inner.len() == 1 => {
                    arguments.push((part, inner.argument(0)))
                }
                None if is_whole => arguments.push((part, argument)),
                inner => {
                    waiting.extend(part.children().map(|(_, child)| child).collect::<Vec<_>>().into_iter().rev());
                    written.extend(inner.map_or(vec![argument], |inner| inner.arguments().rev().collect()));
                }
            }
        }
        match waiting.iter().rev().find(|part| part.shape.default.is_none() && !is_tied(part)) {
            Some(part) => {
                Err(owner.error(format!("`{dag}` has no argument for `${}`", scope.name_of(part.first_leaf))))
            }
            None => Ok(Application { instruction, scope, arguments }),
        }
    }

    /// How many leaves an argument stands for, if that is known.
    fn leaf_count(&mut self, (value, name): Argument<'r>, names: &Scope<'r>) -> Option<usize> {
        match (value, name.map(|name| names.find(name))) {
            (Value::Def(record), Some(_)) => Some(self.shape(record).ok()?.leaf_count),
            (_, Some(Some(Named::Part(part)))) => Some(part.shape.leaf_count),
            (_, Some(None)) => None,
            _ => Some(1),
        }
    }
}
