//! Finds out which values all lanes agree on, and which of those scalar registers can hold.
//!
//! Afterwards no phi is an `i1`, and a value that leaves a loop which lanes quit at different times does so
//! through a vector register, in which each lane keeps what its own last round made.

use rustc_hash::FxHashMap;
use tdl_runtime::{Condition, Operand, Operation, ValueType};

use super::{Exit, Route};
use crate::error::Result;
use crate::ir::{Block, Builder, Function, InstructionId, Kind, Outcome, Users, Value, virtual_register};

/// After so many passes over a loop, all its phis are taken to be divergent. Divergence that spreads backwards
/// through a chain of branches would otherwise take a pass for each of them.
const MAX_EXACT_PASSES: u32 = 32;

/// How a value is spread over the lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Spread {
    /// The same in all, and made by the scalar unit.
    Scalar,
    /// The same in all, but made by the vector unit.
    Uniform,
    Divergent,
}

/// How an instruction's results depend on its inputs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Behaviour {
    /// They are as spread as its most spread input, and at least so much.
    AtLeast(Spread),
    /// They are scalar whatever the inputs.
    Scalar,
}

struct Analysis {
    positions: Vec<usize>,
    spreads: Vec<Spread>,
    /// The position of the block that defines each value; zero for a leaf.
    origins: Vec<u32>,
    /// Whether each instruction has been seen, and has results at least as spread as its inputs.
    follows_inputs: Vec<bool>,
    /// Made only if a loop needs them.
    users: Option<Users>,
}

/// Sets `is_divergent` on every value of an arranged function that is not [scalar](Spread::Scalar), and returns the divergent
/// branches. `behaviour` is also told the position of the last block of the outermost loop around the instruction.
pub(crate) fn analyse(
    function: &mut Function,
    mut behaviour: impl FnMut(&Function, InstructionId, Option<usize>) -> Behaviour,
) -> Result<Vec<InstructionId>> {
    widen_boolean_phis(function)?;
    let mut analysis = Analysis {
        positions: vec![0; function.block_count()],
        spreads: vec![Spread::Scalar; function.value_count()],
        origins: vec![0; function.value_count()],
        follows_inputs: vec![false; function.instruction_count()],
        users: None,
    };
    function.order.iter().enumerate().for_each(|(position, block)| analysis.positions[block.0 as usize] = position);
    let mut exits: Vec<_> = function.order.iter().map(|&block| analysis.exit(function, block)).collect();
    let mut route = Route::new(&exits);
    let (mut branches, mut pass_counts) = (Vec::new(), vec![0; exits.len()]);
    route.settle(|route, position| {
        let (mut has_learnt, horizon) = (false, route.horizon(position));
        pass_counts[position] += 1;
        let has_divergent_phis = route.is_awaited(position) || pass_counts[position] > MAX_EXACT_PASSES;
        for &id in &function[function.order[position]] {
            let behaviour = match function[id].kind {
                Kind::PHI if has_divergent_phis => Behaviour::AtLeast(Spread::Divergent),
                Kind::PHI => Behaviour::AtLeast(Spread::Scalar),
                _ => behaviour(function, id, horizon),
            };
            let spread = match behaviour {
                Behaviour::AtLeast(least) => least.max(analysis.of_inputs(function, route, id, position)),
                Behaviour::Scalar => Spread::Scalar,
            };
            let follows = matches!(behaviour, Behaviour::AtLeast(_));
            let is_revisit = std::mem::replace(&mut analysis.follows_inputs[id.index()], follows);
            for result in function.results(id) {
                analysis.origins[result.index()] = position as u32;
                if std::mem::replace(&mut analysis.spreads[result.index()], spread) != spread {
                    has_learnt = true;
                    if is_revisit {
                        analysis.pass_on(function, result);
                    }
                }
            }
            if let (Kind::Generic(Operation::BRCOND), Spread::Divergent, Exit::Uniform(targets)) =
                (function[id].kind, spread, exits[position])
            {
                exits[position] = Exit::Divergent(targets);
                branches.push(id);
            }
        }
        (exits[position], has_learnt)
    });
    for (index, &spread) in analysis.spreads.iter().enumerate() {
        function[Value::new_virtual(index as u32)].is_divergent = spread != Spread::Scalar;
    }
    if (0..function.order.len()).any(|position| route.last_in_step(position) != usize::MAX) {
        analysis.carry_out_of_loops(function, &route)?;
    }
    Ok(branches)
}

impl Analysis {
    fn exit(&self, function: &Function, block: Block) -> Exit {
        let target = |id: InstructionId, operation| match (function[id].kind, function.inputs(id).last()) {
            (Kind::Generic(it), Some(Operand::Label(label))) if it == operation => {
                Some(self.positions[label.0 as usize])
            }
            _ => None,
        };
        let mut ids = function[block].iter().rev();
        match [Operation::BR, Operation::BRCOND].map(|operation| target(*ids.next()?, operation)) {
            [Some(otherwise), Some(taken)] => Exit::Uniform([taken, otherwise]),
            [Some(only), None] => Exit::Jump(only),
            _ => Exit::Return,
        }
    }

    /// The position of the block in which an input is read: for a phi, the one that it comes from.
    fn reader(&self, inputs: &[Operand], index: usize, kind: Kind, position: usize) -> usize {
        match inputs.get(index + 1) {
            Some(Operand::Label(from)) if kind == Kind::PHI => self.positions[from.0 as usize],
            _ => position,
        }
    }

    fn is_out_of_step(&self, route: &Route, value: Value, reader: usize) -> bool {
        let origin = self.origins.get(value.index()).map_or(reader, |&origin| origin as usize);
        origin != reader && reader > route.last_in_step(origin)
    }

    fn of_inputs(&self, function: &Function, route: &Route, id: InstructionId, position: usize) -> Spread {
        let (inputs, mut most) = (function.inputs(id), Spread::Scalar);
        for (index, input) in inputs.iter().enumerate() {
            let Some(value) = virtual_register(*input) else { continue };
            if self.is_out_of_step(route, value, self.reader(inputs, index, function[id].kind, position)) {
                return Spread::Divergent;
            }
            most = most.max(self.spreads[value.index()]);
        }
        most
    }

    /// Spreads at once whatever is computed from a value, since a chain of phis would take a round of the loop for each link.
    fn pass_on(&mut self, function: &Function, value: Value) {
        let users = self.users.get_or_insert_with(|| Users::new(function, function.instructions()));
        let (spread, mut pending) = (self.spreads[value.index()], vec![value]);
        while let Some(value) = pending.pop() {
            let followers = users.of(value).map(|it| it.user).filter(|user| self.follows_inputs[user.index()]);
            for result in followers.flat_map(|user| function.results(user)) {
                if self.spreads[result.index()] < spread {
                    self.spreads[result.index()] = spread;
                    pending.push(result);
                }
            }
        }
    }

    /// Gives each value that is read out of step a copy in a vector register. Vector values get one too, since
    /// it keeps the selector from working them out again, after the loop, from scalar inputs.
    fn carry_out_of_loops(&self, function: &mut Function, route: &Route) -> Result<()> {
        let (mut carriers, mut booleans) = (FxHashMap::<Value, Value>::default(), FxHashMap::<Value, Value>::default());
        for (position, id) in function.instructions().map(|id| (self.position(function, id), id)).collect::<Vec<_>>() {
            for index in 0..function.inputs(id).len() {
                let Some(value) = virtual_register(function.inputs(id)[index]) else {
                    continue;
                };
                let reader = self.reader(function.inputs(id), index, function[id].kind, position);
                if !self.is_out_of_step(route, value, reader) {
                    continue;
                }
                let ty = function[value].ty;
                let wide = if ty == ValueType::I1 { ValueType::I32 } else { ty };
                let mut input = *carriers.entry(value).or_insert_with(|| divergent_value(function, wide));
                if ty == ValueType::I1 {
                    let boolean = divergent_value(function, ty);
                    booleans.insert(boolean, input);
                    input = boolean;
                }
                let first_input = usize::from(function[id].result_count);
                function.operands_mut(id)[first_input + index] = input.into();
            }
        }
        let mut owed: Vec<(Value, Value)> = Vec::new();
        function.rewrite(|builder, id| {
            if builder[id].kind != Kind::PHI {
                owed.drain(..).for_each(|(value, carrier)| carry(builder, value, carrier));
            }
            for index in 0..builder.inputs(id).len() {
                let input = builder.inputs(id)[index].register();
                if let Some((boolean, carrier)) = input.and_then(|input| Some((input, *booleans.get(&input)?))) {
                    narrow(builder, boolean, carrier);
                }
            }
            owed.extend(builder.results(id).filter_map(|result| Some((result, *carriers.get(&result)?))));
            Ok(Outcome::Keep)
        })
    }

    fn position(&self, function: &Function, id: InstructionId) -> usize {
        function[id].block.map_or(0, |block| self.positions[block.0 as usize])
    }
}

fn divergent_value(function: &mut Function, ty: ValueType) -> Value {
    let value = function.new_value(ty);
    function[value].is_divergent = true;
    value
}

fn carry(builder: &mut Builder<'_>, mut value: Value, carrier: Value) {
    if builder[value].ty == ValueType::I1 {
        let word = divergent_value(builder, ValueType::I32);
        widen(builder, word, value);
        value = word;
    }
    builder.instruction(Kind::COPY, 1, &[carrier.into(), value.into()]);
}

/// Defines the word that stands for an `i1`.
fn widen(builder: &mut Builder<'_>, word: Value, boolean: Value) {
    let [one, zero] = [1, 0].map(|number| builder.constant(ValueType::I32, number));
    builder.instruction(Operation::SELECT, 1, &[word, boolean, one, zero].map(Operand::from));
}

/// Defines an `i1` from the word that stands for it.
fn narrow(builder: &mut Builder<'_>, boolean: Value, word: Value) {
    let zero = builder.constant(ValueType::I32, 0);
    builder.instruction(
        Operation::SETCC,
        1,
        &[boolean.into(), word.into(), zero.into(), (Condition::Ne as i64).into()],
    );
}

/// A lane mask cannot be merged from several blocks by copying, so such a phi becomes one of words.
fn widen_boolean_phis(function: &mut Function) -> Result<()> {
    let phis: Vec<_> = function.all_phis().filter(|&phi| function[function.result(phi)].ty == ValueType::I1).collect();
    if phis.is_empty() {
        return Ok(());
    }
    let mut words: FxHashMap<_, _> =
        phis.iter().map(|&phi| (function.result(phi), function.new_value(ValueType::I32))).collect();
    let booleans: FxHashMap<_, _> = words.iter().map(|(&boolean, &word)| (word, boolean)).collect();
    let mut extended = FxHashMap::default();
    for &phi in &phis {
        for index in (0..function.operands(phi).len()).filter(|index| index % 2 == 1 || *index == 0) {
            let Some(value) = function.operands(phi)[index].register() else { continue };
            let word = *words.entry(value).or_insert_with(|| match function.constant_bits(value) {
                Some(bits) => function.constant(ValueType::I32, bits),
                None if function.is_leaf(value) => function.undefined(ValueType::I32),
                None => *extended.entry(value).or_insert(function.new_value(ValueType::I32)),
            });
            function.operands_mut(phi)[index] = word.into();
        }
        let word = function.result(phi);
        function[word].definition = Some(phi);
    }
    let mut owed: Vec<Value> = Vec::new();
    function.rewrite(|builder, id| {
        if builder[id].kind != Kind::PHI {
            owed.drain(..).for_each(|value| match booleans.get(&value) {
                Some(&boolean) => narrow(builder, boolean, value),
                None => widen(builder, extended[&value], value),
            });
        }
        owed.extend(
            builder.results(id).filter(|result| booleans.contains_key(result) || extended.contains_key(result)),
        );
        Ok(Outcome::Keep)
    })
}
