//! A small IR in which every fact that a rule can ask about is spelled out: an input to show, or to try the matcher on.

mod build;

use std::fmt::Write;

use tdl_runtime::selection::rows::from_word;
use tdl_runtime::selection::{Flags, Graph, RegisterBank};
use tdl_runtime::{Condition, Extension, MemoryAccess, Operation, ValueType, integer};

use super::conditions::{EXTENSIONS, ORDERINGS, SCOPES};
use super::tree::{Question, Test};
use crate::model::Model;

/// Nodes that refer to each other by position. The first is the root.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// The nodes.
    pub nodes: Vec<SampleNode>,
}

/// One node of a [`Sample`]. The fields answer the methods of [`Graph`] that have their names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct SampleNode {
    pub operation: Option<Operation>,
    pub value_type: ValueType,
    pub later_types: Vec<ValueType>,
    pub operands: Vec<usize>,
    pub constant: i64,
    pub condition: Option<Condition>,
    pub named_type: Option<ValueType>,
    /// `None` for a plain access of the whole value.
    pub memory: Option<MemoryAccess>,
    /// `None` for several.
    pub use_count: Option<usize>,
    pub flags: Flags,
    pub is_uniform: bool,
    pub known_zeros: u64,
    pub sign_bits: u32,
    pub bank: Option<RegisterBank>,
}

impl Sample {
    /// Adds a node, and gives its position.
    pub fn add(&mut self, node: SampleNode) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// Makes a node pass a test, as far as that needs no constant, no other node and no hook.
    /// Where several answers would do, `choice` picks one.
    pub fn satisfy(&mut self, node: usize, test: &Test<'_>, choice: usize) {
        let (mut memory, entry) = (self.memory(node), &mut self.nodes[node]);
        let width = entry.value_type.bits().min(64);
        let above = |bits: u32| (integer::truncate(u128::MAX, width) & !integer::truncate(u128::MAX, bits)) as u64;
        match *test {
            Test::ConditionIn(codes) => {
                let allowed: Vec<_> =
                    Condition::ALL.iter().copied().filter(|&code| codes >> code as u32 & 1 != 0).collect();
                entry.condition =
                    entry.condition.filter(|code| allowed.contains(code)).or_else(|| pick(&allowed, choice));
            }
            Test::Flags(flags) => entry.flags = entry.flags | flags,
            Test::UnsignedBits(bits) => entry.known_zeros |= above(bits),
            Test::LeadingZeros(bits) => entry.known_zeros |= above(width.saturating_sub(bits)),
            Test::TrailingZeros(bits) => entry.known_zeros |= above(0) & !above(bits),
            Test::SignedBits(bits) => entry.sign_bits = entry.sign_bits.max((width + 1).saturating_sub(bits)),
            Test::Uses(uses) => entry.use_count = Some(uses as usize),
            Test::Bank(banks) => entry.bank = Some(RegisterBank(banks.trailing_zeros())),
            Test::Alignment(bytes) => {
                memory.alignment = memory.alignment.max(bytes);
                entry.memory = Some(memory);
            }
            Test::OneOf(question, ref answers) => {
                pick(answers, choice).into_iter().for_each(|answer| self.answer(node, question, answer))
            }
            Test::Immediate(_) | Test::SameAs(_) | Test::ImmediateHook(_) | Test::NodeHook(..) => {}
        }
    }

    /// Makes a node give this answer.
    fn answer(&mut self, node: usize, question: Question, answer: u64) {
        let (mut memory, entry, value_type) =
            (self.memory(node), &mut self.nodes[node], from_word::<ValueType>(answer as u32));
        match question {
            Question::Operation => return entry.operation = Some(from_word(answer as u32)),
            Question::Constant => return entry.constant = answer as i64,
            Question::Condition => return entry.condition = Condition::ALL.get(answer as usize).copied(),
            Question::NamedType => return entry.named_type = Some(value_type),
            Question::IsDivergent => return entry.is_uniform = answer == 0,
            Question::PointerSpace => {
                let (space, bits) = (answer.saturating_sub(1) as u32, entry.value_type.bits());
                if space <= ValueType::MAX_ADDRESS_SPACE && matches!(bits, 8 | 16 | 32 | 64 | 128) {
                    entry.value_type = ValueType::pointer(space, bits);
                }
                return;
            }
            Question::Type | Question::IsPointerType | Question::OperandCount => return,
            Question::MemoryExtension => {
                memory.extension =
                    EXTENSIONS.iter().map(|found| found.1).find(|&found| found as u64 == answer).unwrap_or_default()
            }
            Question::MemoryOrdering => {
                memory.ordering =
                    ORDERINGS.iter().map(|found| found.1).find(|&found| found as u64 == answer).unwrap_or_default()
            }
            Question::MemoryScope => {
                memory.scope =
                    SCOPES.iter().map(|found| found.1).find(|&found| found as u64 == answer).unwrap_or_default()
            }
            Question::MemoryType => memory.memory_type = value_type,
            Question::MemoryElementType => memory.memory_type = memory.memory_type.with_element(value_type),
            Question::MemorySize if u64::from(memory.memory_type.bits()) == answer => {}
            Question::MemorySize => {
                memory.memory_type = ValueType::integer(answer.min(ValueType::MAX_BITS.into()) as u32)
            }
            Question::MemorySpace => memory.address_space = answer as u32,
            Question::MemoryVolatile => memory.is_volatile = answer != 0,
            Question::MemoryInvariant => memory.is_invariant = answer != 0,
            Question::MemoryAlignment => memory.alignment = answer as u32,
            Question::IsTruncatingStore if answer != 0 && entry.memory.is_none() => memory.memory_type = ValueType::I8,
            Question::IsTruncatingStore => return,
        }
        entry.memory = Some(memory);
    }

    /// A node as a DAG, in which inputs are called `$a`, `$b` and so on. Facts that are not the usual follow in `<…>`.
    pub fn text(&self, model: &Model<'_>, node: usize) -> String {
        let (mut text, mut inputs) = (String::new(), Vec::new());
        self.write(model, node, &mut text, &mut inputs);
        text
    }

    fn write(&self, model: &Model<'_>, node: usize, text: &mut String, inputs: &mut Vec<usize>) {
        let entry = &self.nodes[node];
        let type_name = model.types.name(entry.value_type.without_pointers());
        let _ = match entry.operation {
            None => {
                let number = inputs.iter().position(|&input| input == node).unwrap_or_else(|| {
                    inputs.push(node);
                    inputs.len() - 1
                });
                write!(
                    text,
                    "{type_name}:${}",
                    if number < 26 { char::from(b'a' + number as u8).into() } else { format!("x{number}") }
                )
            }
            Some(Operation::CONSTANT) => write!(text, "({type_name} {})", entry.constant),
            Some(Operation::FLOAT_CONSTANT) => write!(text, "({type_name} (fpbits {:#x}))", entry.constant),
            Some(operation) => {
                let has_type = entry.value_type.bits() > 0;
                let _ = write!(
                    text,
                    "{}({}",
                    if has_type { format!("({type_name} ") } else { String::new() },
                    model.operations.name(operation)
                );
                for (index, &operand) in entry.operands.iter().enumerate() {
                    text.push_str(if index == 0 { " " } else { ", " });
                    self.write(model, operand, text, inputs);
                }
                let details = entry
                    .condition
                    .map(|code| code.name().into())
                    .into_iter()
                    .chain(entry.named_type.map(|named| model.types.name(named)));
                details.for_each(|detail: String| text.extend([", ", &detail]));
                write!(text, "){}", if has_type { ")" } else { "" })
            }
        };
        let remarks = self.remarks(model, node);
        if !remarks.is_empty() {
            let _ = write!(text, "<{}>", remarks.join(", "));
        }
    }

    fn remarks(&self, model: &Model<'_>, node: usize) -> Vec<String> {
        let entry = &self.nodes[node];
        let mut facts = vec![(Question::IsDivergent, entry.is_uniform.then_some(0))];
        facts.push((Question::PointerSpace, entry.value_type.address_space().map(|space| u64::from(space) + 1)));
        if let Some(memory) = entry.memory {
            let unusual = |answer: u64, usual: u64| (answer != usual).then_some(answer);
            facts.extend([
                (
                    Question::MemoryType,
                    unusual(memory.memory_type.to_word().into(), self.plain_access(node).memory_type.to_word().into()),
                ),
                (Question::MemoryExtension, unusual(memory.extension as u64, Extension::None as u64)),
                (Question::MemorySpace, unusual(memory.address_space.into(), 0)),
                (Question::MemoryAlignment, unusual(memory.alignment.into(), 1)),
                (Question::MemoryOrdering, unusual(memory.ordering as u64, 0)),
                (Question::MemoryScope, unusual(memory.scope as u64, MemoryAccess::default().scope as u64)),
                (Question::MemoryVolatile, memory.is_volatile.then_some(1)),
                (Question::MemoryInvariant, memory.is_invariant.then_some(1)),
            ]);
        }
        let mut remarks: Vec<_> = facts
            .into_iter()
            .filter_map(|(question, answer)| Some(question.describe(answer?, &model.core())))
            .collect();
        remarks.extend(Flags::RECORDS.iter().filter(|flag| entry.flags.contains(flag.0)).map(|flag| flag.1.into()));
        remarks.extend(entry.use_count.map(|uses| if uses == 0 { "no use" } else { "one use" }.into()));
        remarks.extend((entry.known_zeros != 0).then(|| format!("zero in {:#x}", entry.known_zeros)));
        remarks.extend((entry.sign_bits > 1).then(|| format!("{} sign bits", entry.sign_bits)));
        remarks
    }

    fn plain_access(&self, node: usize) -> MemoryAccess {
        let entry = &self.nodes[node];
        let is_store = matches!(entry.operation, Some(Operation::STORE | Operation::ATOMIC_STORE));
        let stored = entry.operands.first().filter(|_| is_store).map(|&value| self.nodes[value].value_type);
        MemoryAccess { memory_type: stored.unwrap_or(entry.value_type), alignment: 1, ..MemoryAccess::default() }
    }
}

fn pick<T: Copy>(choices: &[T], choice: usize) -> Option<T> {
    choices.get(choice.checked_rem(choices.len())?).copied()
}

/// Any node with effects may be folded. An operand that a node lacks is the node itself, so that nothing panics.
impl Graph for Sample {
    type Node = usize;

    fn operation(&self, node: usize) -> Option<Operation> {
        self.nodes[node].operation
    }

    fn value_type(&self, node: usize) -> ValueType {
        self.nodes[node].value_type
    }

    fn operand_count(&self, node: usize) -> usize {
        self.nodes[node].operands.len()
    }

    fn operand(&self, node: usize, index: usize) -> usize {
        self.nodes[node].operands.get(index).copied().unwrap_or(node)
    }

    fn constant(&self, node: usize) -> i64 {
        self.nodes[node].constant
    }

    fn condition(&self, node: usize) -> Option<Condition> {
        self.nodes[node].condition
    }

    fn named_type(&self, node: usize) -> Option<ValueType> {
        self.nodes[node].named_type
    }

    fn memory(&self, node: usize) -> MemoryAccess {
        self.nodes[node].memory.unwrap_or_else(|| self.plain_access(node))
    }

    fn may_fold(&self, _node: usize, _root: usize) -> bool {
        true
    }

    fn use_count(&self, node: usize) -> usize {
        self.nodes[node].use_count.unwrap_or(2)
    }

    fn result_type(&self, node: usize, index: usize) -> ValueType {
        self.nodes[node].later_types.get(index - 1).copied().unwrap_or_default()
    }

    fn flags(&self, node: usize) -> Flags {
        self.nodes[node].flags
    }

    fn is_divergent(&self, node: usize) -> bool {
        !self.nodes[node].is_uniform
    }

    fn known_zeros(&self, node: usize) -> u64 {
        self.nodes[node].known_zeros
    }

    fn sign_bits(&self, node: usize) -> u32 {
        self.nodes[node].sign_bits.max(1)
    }

    fn bank(&self, node: usize) -> Option<RegisterBank> {
        self.nodes[node].bank
    }
}
