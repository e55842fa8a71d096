//! Compiles an instruction's encodings. Those with the same operands, fields and rules share their routines.

use std::rc::Rc;

use smallvec::SmallVec;
use tdl_runtime::machine_code::rows::EncodingRow;
use tdl_runtime::{Operand, Predicate, Properties};

use super::Compiler;
use super::layout::{Field, FieldSource, Fixed, Layout};
use super::routine::{Code, Mode, Routine};
use super::scope::{Named, Part, Scope, Variable};
use super::solver::Solver;
use super::term::{Term, TermReader};
use crate::diagnostic::Diagnostic;
use crate::model::{Instruction, defs_in, select_object};
use crate::records::{Record, Value};

/// One encoding of one instruction.
pub(super) struct Encoding<'r> {
    pub row: EncodingRow,
    pub fixed: Fixed,
    /// The instruction's and its own.
    pub predicates: Vec<Predicate>,
    /// The record that gives it, which may be the instruction.
    pub record: Record<'r>,
    pub is_decoded: bool,
    pub is_encoded: bool,
    pub cells: u32,
}

/// The routines of an encoding, and the fields that turn out to be constant.
#[derive(Clone, Copy)]
pub(super) struct Converters {
    encode: Routine,
    decode: Routine,
    fixed: Fixed,
}

/// What decides the routines: the addresses of a scope and of a list of fields, whether that is shared, and rules and hooks.
pub(super) type EncodingKey<'r> = (usize, usize, bool, [Option<Value<'r>>; 5]);

/// An encoding's fields and rules, over an instruction's variables.
pub(super) struct Binding<'b, 'r> {
    pub instruction: &'b Instruction<'r>,
    /// The record with `Inst`.
    pub record: Record<'r>,
    pub layout: &'b Layout<'r>,
    pub scope: Scope<'r>,
    /// Those of the description, and the ties.
    pub rules: Vec<Term>,
    /// By variable: whether a rule of the description mentions it.
    pub is_in_rules: Vec<bool>,
    pub fields: Vec<(Variable, &'b Field<'r>)>,
    /// The values that the decoder gives to fields without bits in `Inst`.
    pub constants: Vec<(Variable, u64)>,
    pub fixed: Fixed,
}

impl<'r> Binding<'_, 'r> {
    pub fn field_of(&self, variable: Variable) -> Option<&Field<'r>> {
        self.fields.iter().find(|(other, _)| *other == variable).map(|(_, field)| *field)
    }
}

/// The pairs of an instruction's tied slots, the later first.
pub(super) fn tied_slots(instruction: &Instruction<'_>) -> impl Iterator<Item = (Variable, Variable)> {
    let slots = instruction.signature.slots.iter().enumerate();
    slots.filter_map(|(index, slot)| Some((slot.tied.filter(|&other| other > index)?, index)))
}

/// The equations between those.
pub(super) fn ties(instruction: &Instruction<'_>) -> impl Iterator<Item = Term> {
    tied_slots(instruction).map(|(one, other)| Term::Variable(one).equal(Term::Variable(other)))
}

impl<'r> Compiler<'_, 'r> {
    pub(super) fn encodings(&mut self, instruction: &Instruction<'r>) -> Result<Vec<Encoding<'r>>, Diagnostic> {
        let mut encodings = Vec::new();
        if instruction.properties.intersects(Properties::PSEUDO) {
            return Ok(encodings);
        }
        for (record, mode_predicates) in self.list_encoding_records(instruction.record) {
            let shared = record.get_def(self.keys.layout).filter(|_| record != instruction.record && !self.is_imported);
            let layout = match shared {
                Some(shared) => Some(self.shared_layout(shared)?),
                None => self.layout(record, Some(instruction))?.map(Rc::new),
            };
            match layout {
                Some(layout) => encodings.push(self.encoding(instruction, record, shared, &layout, mode_predicates)?),
                None if record != instruction.record => return Err(record.error("this encoding has no `Inst`")),
                None => self.check_missing_inst(record),
            }
        }
        Ok(encodings)
    }

    /// The records that may have an `Inst` for an instruction, each with the predicates of its hardware mode.
    fn list_encoding_records(&self, instruction: Record<'r>) -> SmallVec<(Record<'r>, Vec<Predicate>), 2> {
        let in_every_mode = |record| (record, Vec::new());
        if !self.is_imported {
            return [instruction].into_iter().chain(defs_in(instruction, "Encodings")).map(in_every_mode).collect();
        }
        let mut records = SmallVec::new();
        match instruction.get_def(self.keys.encodings_by_mode) {
            Some(selector) => {
                let modes = self.model.modes.partition(&[selector]).into_iter();
                records
                    .extend(modes.filter_map(|(mode, predicates)| Some((select_object(selector, mode)?, predicates))));
            }
            None => records.push(in_every_mode(instruction)),
        }
        let first = self.additional_encodings.partition_point(|&(owner, _)| owner < instruction);
        let additional = self.additional_encodings[first..].iter().take_while(|&&(owner, _)| owner == instruction);
        records.extend(additional.map(|&(_, record)| in_every_mode(record)));
        records
    }

    fn shared_layout(&mut self, record: Record<'r>) -> Result<Rc<Layout<'r>>, Diagnostic> {
        if let Some(known) = self.layouts.get(&record) {
            return known.clone();
        }
        let layout = self
            .layout(record, None)
            .and_then(|layout| layout.ok_or_else(|| record.error("this layout has no `Inst`")));
        self.layouts.entry(record).or_insert(layout.map(Rc::new)).clone()
    }

    fn encoding(
        &mut self,
        instruction: &Instruction<'r>,
        record: Record<'r>,
        shared: Option<Record<'r>>,
        layout: &Layout<'r>,
        mut predicates: Vec<Predicate>,
    ) -> Result<Encoding<'r>, Diagnostic> {
        let converters = self.converters(instruction, record, shared, layout)?;
        let mut fixed = layout.fixed.union(&converters.fixed);
        if let Some(shared) = shared {
            let opcode = record.int(self.keys.opcode)?;
            if opcode as u64 & !layout.opcode.as_ref().map_or(0, |field| field.placed) != 0 {
                let error = instruction
                    .record
                    .error(format!("opcode {opcode} of `{}` does not fit its field", instruction.record));
                return Err(error.label(shared.field_span("Inst"), "`op` is placed here"));
            }
            layout.opcode.iter().for_each(|field| fixed.set(field, opcode as u64));
        }
        predicates.extend(&instruction.predicates);
        let own = [Some(record).filter(|&record| record != instruction.record), shared].into_iter().flatten();
        // The rarest predicate comes first, since it is the one that fails.
        predicates.splice(..0, own.flat_map(|record| self.model.features.predicates_of(record)).collect::<Vec<_>>());
        let further = (1..layout.size.div_ceil(8)).flat_map(|word| [fixed.mask[word], fixed.pattern[word]]);
        let row = EncodingRow {
            mask: fixed.mask[0],
            pattern: fixed.pattern[0],
            size: layout.size as u32,
            opcode: instruction.opcode,
            slots: instruction.signature.slots.len() as u32,
            predicates: self.table.list(&predicates),
            more: self.table.list(&further.collect::<Vec<_>>()),
            encode: converters.encode.start,
            decode: converters.decode.start,
        };
        let is_decoded = !instruction.properties.intersects(Properties::CODE_GEN_ONLY | Properties::PARSER_ONLY);
        let is_encoded = self.additional_encodings.binary_search(&(instruction.record, record)).is_err();
        Ok(Encoding { row, fixed, predicates, record, is_decoded, is_encoded, cells: converters.encode.cells })
    }

    fn converters(
        &mut self,
        instruction: &Instruction<'r>,
        record: Record<'r>,
        shared: Option<Record<'r>>,
        layout: &Layout<'r>,
    ) -> Result<Converters, Diagnostic> {
        let scope = self.instruction_scope(instruction)?;
        let sources = [Some(instruction.record), Some(record).filter(|&record| record != instruction.record), shared];
        let [first, second, third] = sources.map(|source| source?.get(self.keys.rules).filter(|_| !self.is_imported));
        let decoder = if self.is_imported { record } else { instruction.record }.get(self.keys.decoder);
        let finisher = instruction.record.get(self.keys.finisher);
        let key = (
            Rc::as_ptr(&scope).addr(),
            layout.fields.as_ptr().addr(),
            shared.is_some(),
            [first, second, third, decoder, finisher],
        );
        if let Some(known) = self.converters.get(&key) {
            return known.clone();
        }
        let converters = self.bind(instruction, &scope, sources, layout).and_then(|binding| {
            self.check_binding(&binding);
            let (encode, decode) = (self.converter(&binding, Mode::Encode)?, self.converter(&binding, Mode::Decode)?);
            Ok(Converters { encode, decode, fixed: binding.fixed })
        });
        self.converters.entry(key).or_insert(converters).clone()
    }

    /// Finds the variable of each field. `sources` are the instruction, the encoding and the shared layout.
    fn bind<'b>(
        &mut self,
        instruction: &'b Instruction<'r>,
        scope: &Scope<'r>,
        sources: [Option<Record<'r>>; 3],
        layout: &'b Layout<'r>,
    ) -> Result<Binding<'b, 'r>, Diagnostic> {
        let (mut scope, mut rules) = (scope.clone(), Vec::new());
        let record = sources.into_iter().flatten().last().unwrap_or(instruction.record);
        let mut reader = TermReader::new(self.model, &mut scope, instruction.record.span());
        for source in sources[..2].iter().flatten().filter(|_| !self.is_imported) {
            reader.rules(*source, &mut rules)?;
        }
        reader.lonely.retain(|name| layout.fields.iter().all(|field| field.name != *name));
        // A shared layout may speak of operands that this instruction lacks.
        let lonely = reader.lonely.clone();
        sources[2].map_or(Ok(()), |shared| reader.rules(shared, &mut rules))?;
        reader.lonely.retain(|name| lonely.contains(name));
        // An instruction may work out a value that only some of its layouts want.
        if sources[2].is_some() {
            reader.allow_definitions(&rules, |value| value.as_number().is_none());
        }
        reader.check_names()?;
        if !reader.trailing.is_empty() {
            return Err(reader.error("a trailing field belongs in the rules of an operand's form".into()));
        }
        let mut is_in_rules = vec![false; scope.count];
        rules.iter().for_each(|rule| rule.mark_variables(&mut is_in_rules));
        rules.extend(ties(instruction));

        let (fields, constants, fixed) = Default::default();
        let mut binding = Binding { instruction, record, layout, scope, rules, is_in_rules, fields, constants, fixed };
        for field in layout.fields.iter() {
            let variable = match (field.source, binding.scope.find(field.name)) {
                (FieldSource::Slot(slot), _) => binding.find_positional_variable(slot),
                (FieldSource::Constant | FieldSource::Implicit, named) => {
                    if let Some(Named::Part(part)) = named {
                        binding.add_constant(self.model, &part, field);
                    }
                    continue;
                }
                (FieldSource::Hooks { encoder, decoder }, Some(Named::Part(part))) => {
                    binding.override_hooks(&part, encoder, decoder)
                }
                (_, Some(Named::Variable(variable))) => Some(variable),
                (_, Some(Named::Part(part))) => part.field("bits"),
                (_, None) => None,
            };
            match (variable, variable.and_then(|variable| constant_of(&binding, variable))) {
                (_, Some(value)) if value as u64 & !field.placed == 0 => binding.fixed.set(field, value as u64),
                (Some(variable), _) => binding.fields.push((variable, field)),
                (None, _) => {
                    binding.fixed.set(field, 0);
                    if sources[2].is_none() {
                        self.report_stray_field(&binding, field);
                    }
                }
            }
        }
        Ok(binding)
    }

    fn converter(&mut self, binding: &Binding<'_, 'r>, mode: Mode) -> Result<Routine, Diagnostic> {
        let mut code = Code::new(binding.scope.leaf_count);
        let mut solver = Solver::new(self, &mut code, &binding.scope, mode);
        solver.is_instruction = true;
        solver.add_rules(&binding.rules);
        binding.fields.iter().for_each(|&(variable, _)| solver.is_used[variable] = true);
        if mode == Mode::Decode {
            binding.constants.iter().for_each(|&(variable, _)| solver.is_used[variable] = true);
        }
        solver.add_parts();
        if mode == Mode::Encode {
            solver.encode(binding)?
        } else {
            solver.decode(binding)?
        }
        solver.finish();
        self.add_routine(code, binding.instruction.record)
    }
}

/// The number that a rule gives a variable which belongs to no operand.
fn constant_of(binding: &Binding<'_, '_>, variable: Variable) -> Option<i64> {
    binding.scope.locals.iter().find(|(_, local)| *local == variable)?;
    let mut equations = binding.rules.iter().filter_map(Term::sides);
    equations.find_map(|[left, right]| right.as_number().filter(|_| *left == Term::Variable(variable)))
}

/// The default of each leaf of a part, where it has one.
pub(super) fn defaults(part: &Part<'_>) -> Vec<(Variable, Operand)> {
    match &part.shape.default {
        Some(values) => part.leaves().zip(values.iter().copied()).collect(),
        None => part.children().flat_map(|(_, child)| defaults(&child)).collect(),
    }
}
