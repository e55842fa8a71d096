//! What may be undefined in a graph, and a graph's plain form: one without memory and without other lanes.
//!
//! In a source, an undefined result spreads to all that uses it, and the rule may then do anything. In
//! a result it is some value about which nothing is known.

use rustc_hash::FxHashMap;
use tdl_runtime::selection::Flags;
use tdl_runtime::{Condition, Operation};

use crate::effects::space;
use crate::float::Format;
use crate::graph::{Graph, Id, Input, MAX_WIDTH, Node, Op};
use crate::refusal::Result;
use crate::value::Value;

/// The first argument of [`Op::Noise`] tells its functions apart.
const UNDEFINED: u128 = 0;
const BALLOT: u128 = 1;
const OTHER_LANE: u128 = 2;
const MEMORY: u128 = 3;
/// With the number of an operation added: what that gives where it is undefined.
const UNDEFINED_OPERATION: u128 = 1 << 25;

/// One number for the spaces that are the same memory.
pub(super) fn canonical_space(space: u32) -> u32 {
    match space {
        space::FLAT | space::CONSTANT => space::GLOBAL,
        space::CLUSTER => space::SHARED,
        other => other,
    }
}

impl Graph {
    /// What `rewrite` makes of each root. It is given each node, arguments first, with what its arguments became.
    pub(super) fn rewritten(&mut self, roots: &[Id], mut rewrite: impl FnMut(&mut Self, Id, &[Id]) -> Id) -> Vec<Id> {
        let mut new = FxHashMap::default();
        for id in self.reachable(roots.iter().copied()) {
            let arguments: Vec<Id> = self[id].arguments.iter().map(|argument| new[argument]).collect();
            new.insert(id, rewrite(self, id, &arguments));
        }
        roots.iter().map(|root| new[root]).collect()
    }

    /// The same operation as a node's, on other arguments.
    pub(super) fn with_arguments(&mut self, id: Id, arguments: &[Id]) -> Id {
        if self[id].arguments[..] == *arguments { id } else { self.add(self[id].op, self.width(id), arguments) }
    }

    pub(super) fn any_of(&mut self, conditions: impl IntoIterator<Item = Id>) -> Id {
        let never = self.truth(false);
        conditions.into_iter().fold(never, |any, condition| self.or(any, condition))
    }

    /// When an integer node has no defined result, though its arguments have.
    fn is_undefined(&mut self, id: Id) -> Id {
        use Operation as O;
        let node = self[id].clone();
        match (node.op, &node.arguments[..]) {
            (Op::UndefinedIf, &[test, _]) => test,
            (Op::Integer(O::SHL | O::SRL | O::SRA), &[_, count]) => {
                self.compare_constant(Condition::Ugt, count, (node.width - 1).into())
            }
            (Op::Integer(O::UDIV | O::UREM), &[_, divisor]) => self.compare_constant(Condition::Eq, divisor, 0),
            (Op::Integer(O::SDIV | O::SREM), &[dividend, divisor]) => {
                let is_least = self.compare_constant(Condition::Eq, dividend, 1 << (node.width - 1));
                let is_minus_one = self.compare_constant(Condition::Eq, divisor, u128::MAX);
                let (overflows, is_zero) =
                    (self.and(is_least, is_minus_one), self.compare_constant(Condition::Eq, divisor, 0));
                self.or(overflows, is_zero)
            }
            _ => self.truth(false),
        }
    }

    /// When one of these nodes of a source is undefined.
    pub(super) fn poison(&mut self, roots: &[Id]) -> Id {
        let each = self.rewritten(roots, |graph, id, poisons| match (graph[id].op, poisons) {
            (Op::Select, &[test, chosen, other]) => {
                let taken = graph.select(graph[id].arguments[0], chosen, other);
                graph.or(test, taken)
            }
            (Op::Integer(Operation::FREEZE), _) => graph.truth(false),
            _ => {
                let own = graph.is_undefined(id);
                graph.any_of(poisons.iter().copied().chain([own]))
            }
        });
        self.any_of(each)
    }

    /// A value, undefined where the flags of its operation do not hold. In a source, LLVM's other liberties count too.
    pub(super) fn promised(
        &mut self,
        operation: Operation,
        flags: Flags,
        operands: &[Value],
        value: Value,
        is_source: bool,
    ) -> Result<Value> {
        let is_extremum = is_source && matches!(operation, Operation::FMINNUM | Operation::FMAXNUM);
        if (flags == Flags::NONE && !is_extremum) || value.is_void() {
            return Ok(value);
        }
        let mut pieces = Vec::new();
        for lane in 0..value.value_type.lanes() {
            let elements = operands.iter().map(|operand| self.element(operand, lane)).collect::<Result<Vec<_>>>()?;
            let result = self.element(&value, lane)?;
            let mut broken = vec![self.breaks_integer_flags(operation, flags, &elements, result)];
            for (number, id) in operands.iter().zip(elements).chain([(&value, result)]) {
                let Some(format) = Format::of(number.value_type).filter(|_| number.value_type.is_float()) else {
                    continue;
                };
                let (is_nan, magnitude) =
                    (self.is_nan(format, id), self.binary_constant(Operation::AND, id, format.sign_bit() - 1));
                let is_quiet = self.compare_constant(Condition::Uge, magnitude, format.nan());
                let is_signalling = self.binary(Operation::XOR, is_nan, is_quiet);
                broken.extend(flags.contains(Flags::NO_NANS).then_some(is_nan));
                broken.extend(
                    flags
                        .contains(Flags::NO_INFINITIES)
                        .then(|| self.compare_constant(Condition::Eq, magnitude, format.infinity())),
                );
                broken.extend((is_extremum && id != result).then_some(is_signalling));
            }
            let broken = self.any_of(broken);
            pieces.push(self.undefined_if(broken, result));
        }
        Ok(self.joined(pieces)?.retyped(value.value_type))
    }

    fn breaks_integer_flags(&mut self, operation: Operation, flags: Flags, operands: &[Id], result: Id) -> Id {
        use Operation as O;
        let (width, mut broken) = (self.width(result), Vec::new());
        for (_, is_signed) in [(Flags::NO_UNSIGNED_WRAP, false), (Flags::NO_SIGNED_WRAP, true)]
            .into_iter()
            .filter(|(flag, _)| flags.contains(*flag))
        {
            let wide = if operation == O::TRUNC { self.width(operands[0]) } else { (2 * width).min(MAX_WIDTH) };
            let mut widen = |id| if is_signed { self.resize_signed(id, wide) } else { self.resize(id, wide) };
            let (widened, operands): (Id, Vec<Id>) = (widen(result), operands.iter().copied().map(widen).collect());
            let exact = match (operation, &operands[..]) {
                (O::ADD | O::SUB | O::MUL | O::SHL, &[left, right]) => self.binary(operation, left, right),
                (O::TRUNC, &[whole]) => whole,
                _ => widened,
            };
            broken.push(self.compare(Condition::Ne, exact, widened));
        }
        match (operation, operands) {
            (O::OR, &[left, right]) if flags.contains(Flags::DISJOINT) => {
                let common = self.and(left, right);
                broken.push(self.compare_constant(Condition::Ne, common, 0));
            }
            (O::UDIV | O::SDIV | O::SRL | O::SRA, &[left, right]) if flags.contains(Flags::EXACT) => {
                let right = self.resize(right, width);
                let back =
                    self.binary(if matches!(operation, O::SRL | O::SRA) { O::SHL } else { O::MUL }, result, right);
                broken.push(self.compare(Condition::Ne, back, left));
            }
            (_, &[only]) if flags.contains(Flags::NON_NEGATIVE) => {
                broken.push(self.compare_constant(Condition::Lt, only, 0))
            }
            _ => {}
        }
        self.any_of(broken)
    }

    /// Remainders, and signed or needlessly wide products and quotients, in terms of plainer ones. A solver cannot find these out.
    fn by_definition(&mut self, id: Id) -> Id {
        use Operation as O;
        let narrow = |wide: Id| match (self[wide].op, &self[wide].arguments[..]) {
            (Op::Concat, &[low, high]) if self.as_constant(high) == Some(0) => Some(low),
            _ => None,
        };
        match (self[id].op, &self[id].arguments[..]) {
            (Op::Integer(operation @ (O::UDIV | O::UREM)), &[left, right])
                if narrow(left)
                    .zip(narrow(right))
                    .is_some_and(|(left, right)| self.width(left) == self.width(right)) =>
            {
                let short = self.binary(operation, self[left].arguments[0], self[right].arguments[0]);
                let short = self.by_definition(short);
                self.resize(short, self.width(id))
            }
            (Op::Integer(O::SDIV), &[left, right]) if self.as_constant(right).is_none() => {
                let [dividend, divisor] =
                    [left, right].map(|signed| self.add(Op::Integer(O::ABS), self.width(id), &[signed]));
                let (magnitude, signs) = (self.binary(O::UDIV, dividend, divisor), self.binary(O::XOR, left, right));
                let sign = self.binary_constant(O::SRA, signs, (self.width(id) - 1).into());
                let flipped = self.binary(O::XOR, magnitude, sign);
                self.binary(O::SUB, flipped, sign)
            }
            (Op::Integer(remainder @ (O::UREM | O::SREM)), &[left, right]) if self.as_constant(right).is_none() => {
                let quotient = self.binary(if remainder == O::UREM { O::UDIV } else { O::SDIV }, left, right);
                let quotient = self.by_definition(quotient);
                let product = self.binary(O::MUL, quotient, right);
                self.binary(O::SUB, left, product)
            }
            (Op::Integer(O::MULHS), &[left, right]) => {
                let unsigned = self.binary(O::MULHU, left, right);
                [(left, right), (right, left)].into_iter().fold(unsigned, |product, (signed, other)| {
                    let sign = self.binary_constant(O::SRA, signed, (self.width(id) - 1).into());
                    let correction = self.and(sign, other);
                    self.binary(O::SUB, product, correction)
                })
            }
            _ => id,
        }
    }

    fn noise(&mut self, function: u128, width: u32, arguments: &[Id]) -> Id {
        let function = self.constant(32, function);
        self.add(Op::Noise, width, &[&[function], arguments].concat())
    }

    /// What memory holds at the start, as so many bits from an address of `address_bits`.
    pub(super) fn memory(&mut self, space: u32, address: Id, address_bits: u32, width: u32) -> Id {
        let address = self.resize(address, address_bits);
        let bytes = (0..width / 8).map(|offset| {
            let address = self.binary_constant(Operation::ADD, address, offset.into());
            self.noise(MEMORY + u128::from(canonical_space(space)), 8, &[address])
        });
        let bytes: Vec<Id> = bytes.collect();
        bytes.into_iter().reduce(|low, high| self.concat(low, high)).unwrap_or(address)
    }
}

/// What turns a graph into its plain form.
pub(super) struct Lowering<'a> {
    /// The inputs that all lanes share.
    pub uniform: &'a [Id],
    pub wave_size: u32,
    /// The running lanes.
    pub active: Id,
    pub address_bits: u32,
}

impl Lowering<'_> {
    /// The roots, with a function of the arguments for each load and each undefined result.
    pub fn plain(&self, graph: &mut Graph, roots: &[Id]) -> Vec<Id> {
        graph.rewritten(roots, |graph, id, arguments| {
            let Node { op, width, .. } = graph[id];
            match (op, arguments) {
                (Op::Load { space, .. } | Op::Atomic { space, .. }, &[_, address, ..]) => {
                    graph.memory(space, address, self.address_bits, width)
                }
                (Op::Ballot, &[condition]) => self.ballot(graph, condition),
                (Op::ReadLane, &[value, lane]) => match self.elsewhere(graph, value) {
                    other if other == value => value,
                    other => {
                        let own_lane = graph.lane_id(self.wave_size, graph.width(lane));
                        let (is_own, read) = (
                            graph.compare(Condition::Eq, lane, own_lane),
                            graph.noise(OTHER_LANE, width, &[other, lane]),
                        );
                        graph.select(is_own, value, read)
                    }
                },
                (Op::Integer(Operation::FREEZE), &[value]) => value,
                (Op::UndefinedIf, &[test, value]) => {
                    let any = graph.noise(UNDEFINED, width, &[value]);
                    graph.select(test, any, value)
                }
                _ => {
                    let node = graph.with_arguments(id, arguments);
                    let test = if graph[node].op == op { graph.is_undefined(node) } else { graph.truth(false) };
                    if graph.as_constant(test) == Some(0) {
                        return graph.by_definition(node);
                    }
                    let node = graph.by_definition(node);
                    let operation = if let Op::Integer(operation) = op { operation.0.into() } else { 0 };
                    let any = graph.noise(UNDEFINED_OPERATION + operation, width, arguments);
                    graph.select(test, any, node)
                }
            }
        })
    }

    /// A node's value in another lane, which stands for all the others: what holds for it holds for each.
    fn elsewhere(&self, graph: &mut Graph, root: Id) -> Id {
        let rewrite = |graph: &mut Graph, id: Id, arguments: &[Id]| match graph[id].op {
            Op::Input(
                Input::Cell { is_per_lane: false, .. } | Input::BlockId(_) | Input::BlockSize(_) | Input::GridSize(_),
            ) => id,
            Op::Input(_) if !self.uniform.contains(&id) => {
                graph.input(Input::Variable(u32::MAX - id.index() as u32), graph.width(id))
            }
            _ => graph.with_arguments(id, arguments),
        };
        graph.rewritten(&[root], rewrite)[0]
    }

    fn ballot(&self, graph: &mut Graph, condition: Id) -> Id {
        let (other, none) = (self.elsewhere(graph, condition), graph.constant(self.wave_size, 0));
        if other == condition {
            return graph.select(condition, self.active, none);
        }
        let (one, lane) = (graph.constant(self.wave_size, 1), graph.lane_id(self.wave_size, self.wave_size));
        let (own, others) = (graph.binary(Operation::SHL, one, lane), graph.noise(BALLOT, self.wave_size, &[other]));
        let (not_own, others) = (graph.not(own), graph.and(others, self.active));
        let (others, own) = (graph.and(others, not_own), graph.select(condition, own, none));
        graph.or(others, own)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::concrete::{evaluate, mix};

    #[test]
    fn the_definitions_that_proofs_trust_hold_for_every_byte() {
        use Operation as O;
        for (operation, width) in
            [O::UDIV, O::UREM, O::SDIV, O::SREM, O::MULHS].into_iter().flat_map(|own| [(own, 8), (own, 16)])
        {
            let mut graph = Graph::default();
            let inputs = [0, 1].map(|index| graph.input(Input::Variable(index), 8));
            let [left, right] = inputs.map(|input| graph.resize(input, width));
            let plain = graph.binary(operation, left, right);
            let roots = [plain, graph.by_definition(plain), graph.is_undefined(plain)];
            let (order, mut values) = (graph.reachable(roots), vec![0; graph.len()]);
            for pair in 0..=u16::MAX {
                inputs.iter().zip(pair.to_le_bytes()).for_each(|(input, byte)| values[input.index()] = byte.into());
                evaluate(&graph, &order, &mut values, mix(pair.into()));
                let [wanted, got, is_undefined] = roots.map(|root| values[root.index()]);
                assert!(wanted == got || is_undefined == 1, "{operation:?} i{width} {pair:#x}");
            }
        }
    }
}
