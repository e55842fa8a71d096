//! Compares the two sides of a rule, and gives the one truth value that holds for a counterexample.
//!
//! Numbers agree if they have the same bits or are both NaNs. Bits that the source leaves open, as
//! `anyext` does, may be anything in the result.

use std::fmt::Write;

use tdl_runtime::{Condition, Operation, ValueType};

use super::builder::Builder;
use super::lower::{Lowering, canonical_space};
use crate::effects::{Action, Effect};
use crate::float::{Format, Rounding};
use crate::graph::{Graph, Id, Input, MAX_WIDTH, Node, Op};
use crate::refusal::{Refusal, Result};
use crate::specialise::State;
use crate::value::Value;

/// An approximation is tried on numbers whose magnitude is within this factor of one, and may be off by this much.
const APPROXIMATE_RANGE: f64 = 8.0;
const APPROXIMATE_ERROR: f64 = 1.0 / 32.0;

pub(super) struct Side {
    pub values: Vec<Value>,
    pub effects: Vec<Effect>,
}

pub(super) struct Sides {
    pub source: Side,
    pub result: Side,
    pub ignores_zero_sign: bool,
}

/// A value for each node.
pub(super) type Counterexample = Vec<u128>;

/// That one variant of a rule is right.
pub(super) struct Claim {
    pub graph: Graph,
    /// Whether the rule matches, and its source is defined.
    pub applies: Id,
    /// Whether it applies, and the two sides differ.
    pub fails: Id,
    /// The nodes that the two and the counterexample need, arguments first.
    pub order: Vec<Id>,
    /// The format of each input that is a number.
    pub formats: Vec<(Id, Format)>,
    pub doubt: Option<String>,
    pub approximation: Option<&'static str>,
    processor: String,
    inputs: Vec<(String, Value)>,
    pairs: Vec<Pair>,
}

/// Something that both sides give.
#[derive(Clone)]
struct Pair {
    what: &'static str,
    value_type: ValueType,
    wanted: Id,
    got: Id,
    /// Whether it matters.
    guard: Id,
    differs: Id,
}

/// An effect: its kind with its space, when it happens, and its operands.
struct Deed {
    kind: (&'static str, u32),
    guard: Id,
    operands: Vec<(&'static str, Id)>,
}

impl Builder<'_, '_> {
    pub fn claim(mut self, sides: Sides, processor: &str) -> Result<Claim> {
        let (always, mut pairs) = (self.graph.truth(true), Vec::new());
        for (wanted, got) in sides.source.values.iter().zip(&sides.result.values) {
            let step = wanted.value_type.element_bits().min(MAX_WIDTH);
            for low in (0..wanted.width()).step_by(step as usize) {
                let [wanted_bits, got] =
                    [wanted, got].map(|value| self.graph.bits(value, low, step.min(wanted.width() - low)));
                let value_type = wanted.value_type.element();
                pairs.push(Pair {
                    what: "value",
                    value_type,
                    wanted: wanted_bits,
                    got,
                    guard: always,
                    differs: always,
                });
            }
        }
        self.pair_effects(&sides, &mut pairs)?;
        self.assume_moderate_inputs();
        let open = self.open_bits(&mut pairs);
        let mut assumptions = std::mem::take(&mut self.assumptions);
        // One element of a vector may be undefined while the others are not.
        for (pair, open) in pairs.iter_mut().zip(open) {
            let undefined = self.graph.poison(&[pair.wanted]);
            let defined = self.graph.not(undefined);
            pair.guard = self.graph.and(pair.guard, defined);
            pair.differs = open;
        }
        let matters = self.graph.any_of(pairs.iter().map(|pair| pair.guard));
        assumptions.extend((!pairs.is_empty()).then_some(matters));
        let applies = assumptions.into_iter().fold(always, |all, assumption| self.graph.and(all, assumption));
        let applies = self.lower(applies, &mut pairs)?;
        for pair in &mut pairs {
            let differs = self.graph.differs(pair, sides.ignores_zero_sign, self.approximation.is_some());
            pair.differs = self.graph.and(differs, pair.guard);
        }
        let Self { mut graph, shown: inputs, doubt, approximation, .. } = self;
        let differs = graph.any_of(pairs.iter().map(|pair| pair.differs));
        let fails = graph.and(applies, differs);
        let shown = inputs
            .iter()
            .flat_map(|(_, value)| value.pieces.iter().copied())
            .chain(pairs.iter().flat_map(|pair| [pair.wanted, pair.got, pair.differs]));
        let order = graph.reachable(shown.chain([applies, fails]));
        let numbers = inputs.iter().filter_map(|(_, value)| {
            Some((value, Format::of(value.value_type).filter(|_| value.value_type.is_float())?))
        });
        let formats =
            numbers.flat_map(|(value, format)| value.pieces.iter().map(move |&piece| (piece, format))).collect();
        Ok(Claim {
            graph,
            applies,
            fails,
            order,
            formats,
            doubt,
            approximation,
            processor: processor.into(),
            inputs,
            pairs,
        })
    }

    /// Makes the pairs plain, and gives the plain form of `applies`.
    fn lower(&mut self, applies: Id, pairs: &mut [Pair]) -> Result<Id> {
        let (wave_size, graph) = (self.setting.wave_size, &mut self.graph);
        let active = match self.setting.target.active_lanes() {
            Some(register) => super::instructions::Registers::new(self.setting).read(graph, register)?,
            None => {
                let (one, lane, others) =
                    (graph.constant(wave_size, 1), graph.lane_id(wave_size, wave_size), graph.arbitrary(wave_size));
                let own = graph.binary(Operation::SHL, one, lane);
                self.uniform.push(others);
                Value::new(ValueType::integer(wave_size), graph.or(others, own))
            }
        };
        let lowering = Lowering {
            uniform: &self.uniform,
            wave_size,
            active: graph.bits(&active, 0, wave_size),
            address_bits: self.address_bits,
        };
        let mut places: Vec<&mut Id> = pairs
            .iter_mut()
            .flat_map(|pair| [&mut pair.wanted, &mut pair.got, &mut pair.guard, &mut pair.differs])
            .collect();
        let roots: Vec<Id> = places.iter().map(|id| **id).chain([applies]).collect();
        let plain = lowering.plain(graph, &roots);
        places.iter_mut().zip(&plain).for_each(|(place, new)| **place = *new);
        Ok(plain[plain.len() - 1])
    }

    fn deeds(&mut self, effects: &[Effect]) -> Result<Vec<Deed>> {
        let (graph, mut deeds) = (&mut self.graph, Vec::new());
        for Effect { guard, action, .. } in effects {
            let (kind, operands) = match *action {
                Action::Store { space, address, value, .. } => (("store", space), vec![address, value]),
                Action::Update(id) => {
                    let Node { op: Op::Atomic { space, operation, value_type }, arguments, .. } = graph[id].clone()
                    else {
                        continue;
                    };
                    let operands: Vec<Value> =
                        arguments[2..].iter().map(|&operand| Value::new(value_type, operand)).collect();
                    let new = graph.atomic_update(operation, &Value::new(value_type, id), &operands)?;
                    (("atomic update", space), vec![arguments[1], graph.whole(&new)?])
                }
                Action::Branch(target) => (("branch", 0), vec![graph.resize(target, 64)]),
                Action::Barrier => (("barrier", 0), Vec::new()),
                Action::NamedBarrier(arrival) => (
                    ("named barrier", arrival.waits.into()),
                    [arrival.number, arrival.thread_count].into_iter().chain(arrival.vote).collect(),
                ),
                Action::Trap => (("trap", 0), Vec::new()),
                Action::End | Action::Leave => (("end", 0), Vec::new()),
                Action::Opaque(_) if graph.as_constant(*guard).is_none() => {
                    self.assumptions.push(graph.not(*guard));
                    continue;
                }
                Action::Opaque(ref what) => return Err(Refusal::Unknown(format!("{what} is not modelled"))),
                Action::Invoke { .. } | Action::Write(..) => {
                    return Err(Refusal::Unknown("it calls a function, or sets a register".into()));
                }
                Action::Wait(..) | Action::Idle(_) | Action::OpaqueRead(_) => continue,
            };
            let &[address, value] = &operands[..] else {
                deeds.push(Deed {
                    kind,
                    guard: *guard,
                    operands: operands.into_iter().map(|target| ("target", target)).collect(),
                });
                continue;
            };
            for offset in 0..graph.width(value) / 8 {
                let address = graph.resize(address, self.address_bits);
                let address = graph.binary_constant(Operation::ADD, address, offset.into());
                let operands = vec![("address", address), ("stored byte", graph.slice(value, offset * 8, 8))];
                deeds.push(Deed { kind: (kind.0, canonical_space(kind.1)), guard: *guard, operands });
            }
        }
        Ok(deeds)
    }

    /// The two sides must have the same effects in the same order. An access that the result makes only within bounds is taken to be within them.
    fn pair_effects(&mut self, sides: &Sides, pairs: &mut Vec<Pair>) -> Result<()> {
        let (wanted, got) = (self.deeds(&sides.source.effects)?, self.deeds(&sides.result.effects)?);
        let (always, graph) = (self.graph.truth(true), &mut self.graph);
        let accesses = |graph: &Graph, side: &Side, deeds: &[Deed]| -> Vec<Id> {
            let loads = graph
                .reachable(side.values.iter().flat_map(|value| value.pieces.clone()))
                .into_iter()
                .filter(|&id| matches!(graph[id].op, Op::Load { .. }));
            loads
                .map(|id| graph[id].arguments[0])
                .chain(deeds.iter().filter(|deed| deed.operands.len() == 2).map(|deed| deed.guard))
                .collect()
        };
        if accesses(graph, &sides.source, &wanted).iter().all(|&guard| guard == always) {
            self.assumptions.extend(accesses(graph, &sides.result, &got));
        }
        let mut add = |graph: &Graph, what, wanted, got, guard| {
            pairs.push(Pair {
                what,
                value_type: ValueType::integer(graph.width(wanted)),
                wanted,
                got,
                guard,
                differs: always,
            });
        };
        let [wanted_count, got_count] = [&wanted, &got].map(|deeds| graph.constant(32, deeds.len() as u128));
        if wanted_count != got_count {
            add(graph, "number of effects and stored bytes", wanted_count, got_count, always);
        }
        for (wanted, got) in wanted.iter().zip(&got) {
            if wanted.kind != got.kind {
                return Err(Refusal::Unknown(format!(
                    "it makes a {} in space {} by a {} in space {}",
                    wanted.kind.0, wanted.kind.1, got.kind.0, got.kind.1
                )));
            }
            add(graph, "condition", wanted.guard, got.guard, always);
            wanted
                .operands
                .iter()
                .zip(&got.operands)
                .for_each(|(&(what, own), &(_, other))| add(graph, what, own, other, wanted.guard));
        }
        Ok(())
    }

    fn assume_moderate_inputs(&mut self) {
        for (_, value) in
            self.shown.iter().filter(|(_, value)| self.approximation.is_some() && value.value_type.is_float())
        {
            for (format, &piece) in Format::of(value.value_type).into_iter().cycle().zip(&value.pieces) {
                let magnitude = self.graph.float_operation(Operation::FABS, format, Rounding::default(), &[piece]);
                for (relation, bound) in
                    [(Condition::Oge, 1.0 / APPROXIMATE_RANGE), (Condition::Ole, APPROXIMATE_RANGE)]
                {
                    let bound = self.graph.number(format, bound);
                    self.assumptions.push(self.graph.compare_numbers(relation, format, magnitude, bound));
                }
            }
        }
    }

    /// For each pair, the bits that the source leaves open. Where those go into arithmetic, they are taken as zeros.
    fn open_bits(&mut self, pairs: &mut [Pair]) -> Vec<Id> {
        let graph = &mut self.graph;
        let (wanted, in_result): (Vec<Id>, _) =
            (pairs.iter().map(|pair| pair.wanted).collect(), graph.reachable(pairs.iter().map(|pair| pair.got)));
        let is_open = |graph: &Graph, id: Id| {
            matches!(graph[id].op, Op::Input(Input::Arbitrary(_))) && in_result.binary_search(&id).is_err()
        };
        let open = graph.rewritten(&wanted, |graph, id, masks| {
            use Operation as O;
            let Node { op, width, arguments, .. } = graph[id].clone();
            let is_closed = |graph: &Graph, mask: Id| graph.as_constant(mask) == Some(0);
            match (op, masks) {
                _ if is_open(graph, id) => graph.constant(width, u128::MAX),
                _ if masks.iter().all(|&mask| is_closed(graph, mask)) => graph.constant(width, 0),
                (Op::Concat | Op::Slice(_) | Op::SignExtend, _) => graph.add(op, width, masks),
                (Op::UndefinedIf, &[_, mask]) => mask,
                (Op::Select, &[test, chosen, other]) if is_closed(graph, test) => {
                    graph.select(arguments[0], chosen, other)
                }
                (Op::Integer(shift @ (O::SHL | O::SRL)), &[mask, count]) if is_closed(graph, count) => {
                    graph.binary(shift, mask, arguments[1])
                }
                (Op::Integer(O::XOR | O::ADD | O::SUB), &[left, right]) => graph.or(left, right),
                (Op::Integer(logic @ (O::AND | O::OR)), &[left, right]) => {
                    let passes = [1, 0]
                        .map(|other| if logic == O::AND { arguments[other] } else { graph.not(arguments[other]) });
                    let (both, left, right) =
                        (graph.and(left, right), graph.and(left, passes[0]), graph.and(right, passes[1]));
                    let either = graph.or(left, right);
                    graph.or(either, both)
                }
                _ => graph.constant(width, 0),
            }
        });
        let roots = [wanted, open].concat();
        let closed = graph.rewritten(&roots, |graph, id, arguments| {
            if is_open(graph, id) { graph.constant_like(id, 0) } else { graph.with_arguments(id, arguments) }
        });
        pairs.iter_mut().zip(&closed).for_each(|(pair, &wanted)| pair.wanted = wanted);
        closed[pairs.len()..].to_vec()
    }
}

impl Graph {
    /// Whether the two sides of a pair differ. Its `differs` holds the bits that are open.
    fn differs(&mut self, pair: &Pair, ignores_zero_sign: bool, is_approximate: bool) -> Id {
        use Operation as O;
        let (&Pair { wanted, got, .. }, kept) = (pair, self.not(pair.differs));
        let (left, right) = (self.and(wanted, kept), self.and(got, kept));
        let mut differs = self.compare(Condition::Ne, left, right);
        let Some(format) = Format::of(pair.value_type).filter(|_| pair.value_type.is_float()) else { return differs };
        if is_approximate {
            let nearest = Rounding::default();
            let difference = self.float_operation(O::FSUB, format, nearest, &[wanted, got]);
            let [error, size] =
                [difference, wanted].map(|number| self.float_operation(O::FABS, format, nearest, &[number]));
            let (one, share) = (self.number(format, 1.0), self.number(format, APPROXIMATE_ERROR));
            let scale = self.float_operation(O::FMAXNUM, format, nearest, &[size, one]);
            let bound = self.float_operation(O::FMUL, format, nearest, &[scale, share]);
            let is_far = self.compare_numbers(Condition::Ugt, format, error, bound);
            differs = self.and(differs, is_far);
        } else if ignores_zero_sign {
            let is_unequal = self.compare_numbers(Condition::Une, format, wanted, got);
            differs = self.and(differs, is_unequal);
        }
        let (left, right) = (self.is_nan(format, wanted), self.is_nan(format, got));
        let both = self.and(left, right);
        let not_both = self.not(both);
        self.and(differs, not_both)
    }
}

fn shown(value_type: ValueType, bits: u128) -> String {
    match Format::of(value_type).filter(|_| value_type.is_float()) {
        Some(Format::Single) => format!("{bits:#x} ({:?})", f32::from_bits(bits as u32)),
        Some(format) => format!("{bits:#x} ({:?})", format.decode(bits)),
        None => format!("{bits:#x}"),
    }
}

impl Claim {
    /// The inputs of a counterexample on one line, and the difference on the next.
    pub fn explain(&self, values: &Counterexample) -> String {
        let inputs = self.inputs.iter().map(|(name, value)| {
            let elements: Vec<String> =
                value.pieces.iter().map(|piece| shown(value.value_type.element(), values[piece.index()])).collect();
            match &value.pieces[..] {
                _ if value.value_type.is_vector() => format!("{name} = <{}>", elements.join(", ")),
                pieces => {
                    let whole = pieces.iter().rev().fold(0u128, |whole, piece| {
                        whole.unbounded_shl(self.graph.width(*piece)) | values[piece.index()]
                    });
                    format!("{name} = {}", shown(value.value_type, whole))
                }
            }
        });
        let mut text = format!("counterexample: {}", inputs.collect::<Vec<_>>().join(", "));
        if !self.processor.is_empty() {
            write!(text, "{}on {}", if self.inputs.is_empty() { "" } else { ", " }, self.processor).ok();
        }
        if let Some(pair) = self.pairs.iter().find(|pair| values[pair.differs.index()] != 0) {
            let [wanted, got] = [pair.wanted, pair.got].map(|id| shown(pair.value_type, values[id.index()]));
            write!(text, "\nthe source's {} is {wanted}, and the result's is {got}", pair.what).ok();
        }
        text
    }
}
