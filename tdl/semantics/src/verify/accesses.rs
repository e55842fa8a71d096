//! The variants of a source's memory accesses and address casts: their spaces, sizes and extensions.

use tdl::selection::{NodeId, Question, Test};
use tdl_runtime::{Condition, Extension, Operation, ValueType};

use super::builder::{Builder, Built, Frame, Skip, unknown};
use crate::effects::{Access, is_atomic_update, space};
use crate::graph::Id;
use crate::value::Value;

impl<'a, 'r> Builder<'a, 'r> {
    /// A cast adds one space's aperture, and takes away the other's.
    pub fn address_cast(&mut self, frame: &Frame<'a, 'r>, node: NodeId, address: &Value) -> Built<Value> {
        let spaces = [frame.rule.operands(node)[0], node].map(|node| frame.allowed(node, Question::PointerSpace));
        let [Some(from), Some(to)] = spaces else {
            return unknown("it casts between address spaces that it does not name");
        };
        let (from, to) = (self.choose(&from)?.saturating_sub(1) as u32, self.choose(&to)?.saturating_sub(1) as u32);
        let (value_type, whole) = (frame.rule.value_type(node).without_pointers(), self.graph.whole(address)?);
        self.setting.pointer_bits = value_type.bits().max(address.width());
        let distance = space::aperture(from, self.setting.pointer_bits)
            .wrapping_sub(space::aperture(to, self.setting.pointer_bits));
        let whole = self.graph.resize(whole, self.setting.pointer_bits);
        let moved = self.graph.binary_constant(Operation::ADD, whole, distance.into());
        Ok(Value::new(value_type, self.graph.resize(moved, value_type.bits())))
    }

    /// The space of an access, and how it differs from a plain one, among all that the rule matches.
    pub fn choose_access(
        &mut self,
        frame: &mut Frame<'a, 'r>,
        node: NodeId,
        operation: Operation,
        operands: &[Value],
    ) -> Built<(u32, Access)> {
        let is_store = matches!(operation, Operation::STORE | Operation::ATOMIC_STORE);
        let value_type = if is_store { operands[0].value_type } else { frame.rule.value_type(node).without_pointers() };
        let space = self.choose(&frame.allowed(node, Question::MemorySpace).unwrap_or(vec![space::GLOBAL.into()]))?;
        let types = self.subject.model.types.all.iter().map(|(known, _)| *known);
        let named = frame
            .allowed(node, Question::MemoryType)
            .map(|words| types.filter(|known| words.contains(&known.to_word().into())).collect());
        let sized = frame
            .allowed(node, Question::MemorySize)
            .map(|sizes| sizes.iter().map(|&size| ValueType::integer(size.min(4096) as u32)).collect());
        let narrower = [ValueType::I8, ValueType::I16, ValueType::I32]
            .into_iter()
            .filter(|narrow| value_type.is_integer() && !value_type.is_vector() && narrow.bits() < value_type.bits());
        let is_plain = operation.generic_name().is_none() || is_atomic_update(operation);
        let any = if is_plain { vec![value_type] } else { narrower.chain([value_type]).collect() };
        let memory_type = self.choose::<ValueType>(&named.or(sized).unwrap_or(any))?;
        let is_narrow = memory_type.bits() < value_type.bits();
        let mut extensions = frame.allowed(node, Question::MemoryExtension).unwrap_or(vec![0, 1, 2, 3]);
        extensions.retain(|&extension| (extension != 0) == (is_narrow && !is_store && !is_plain));
        let is_allowed =
            frame.allowed(node, Question::IsTruncatingStore).is_none_or(|answers| answers.contains(&is_narrow.into()));
        if !is_allowed || (memory_type.bits() > value_type.bits() && operation.generic_name().is_some()) {
            return Err(Skip::Impossible);
        }
        let extension = self.choose(&extensions)?;
        for (question, answer) in [
            (Question::MemorySpace, space),
            (Question::MemoryExtension, extension),
            (Question::MemorySize, memory_type.bits().into()),
        ] {
            frame.answers.insert((node, question as u32), self.graph.constant(64, answer.into()));
        }
        self.address_bits =
            operands.get(usize::from(is_store)).filter(|_| operation.generic_name().is_some()).map_or(64, Value::width);
        for (test, address) in frame.rule.tests_of(node).zip(operands.get(usize::from(is_store)).into_iter().cycle()) {
            if let Test::Alignment(bytes @ 2..) = *test {
                self.assumptions.push(self.graph.are_zero(address, 0, bytes.ilog2())?);
            }
        }
        let extension = [Extension::None, Extension::Any, Extension::Sign, Extension::Zero][extension as usize & 3];
        Ok((space as u32, Access { extension, memory_type: is_narrow.then_some(memory_type) }))
    }

    /// The answer to a question about an access that nothing has settled.
    pub fn any_answer(&mut self, frame: &mut Frame<'a, 'r>, node: NodeId, question: Question) -> Built<Id> {
        if let Some(&known) = frame.answers.get(&(node, question as u32)) {
            return Ok(known);
        }
        let variable = self.variable(ValueType::I8, true).pieces[0];
        let (answer, mut is_allowed) = (self.graph.resize(variable, 64), self.graph.truth(false));
        for allowed in frame.allowed(node, question).unwrap_or((0..7).collect()) {
            let is_this = self.graph.compare_constant(Condition::Eq, answer, allowed.into());
            is_allowed = self.graph.or(is_allowed, is_this);
        }
        self.assumptions.push(is_allowed);
        frame.answers.insert((node, question as u32), answer);
        Ok(answer)
    }
}
