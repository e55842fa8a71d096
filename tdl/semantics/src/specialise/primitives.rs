//! The primitives of `meaning.tdl`.

use tdl_runtime::meaning::Counter;
use tdl_runtime::meaning::rows::{Primitive, Term};
use tdl_runtime::{Condition, Operation, ValueType};

use super::operations::as_float;
use super::{Ask, Leaf, Scope, Specialiser};
use crate::effects::{Action, Arrival, space};
use crate::float::Rounding;
use crate::graph::{Graph, Id, Input, MAX_WIDTH, Op};
use crate::operations::format_of;
use crate::refusal::{Result, refuse};
use crate::value::{Firmness, Value};

impl Specialiser<'_, '_> {
    /// The table's writer has checked the number of `terms`.
    pub(super) fn primitive(&mut self, primitive: Primitive, terms: &[Term], scope: Scope, ask: Ask) -> Result<Value> {
        use Primitive as P;
        match primitive {
            P::Steps => self.statements(terms, scope, ask),
            P::InSpace => {
                let space = self.constant(terms[0], scope, "an address space")?;
                let outer = std::mem::replace(&mut self.effects.space, space);
                let value = self.statements(&terms[1..], scope, ask);
                self.effects.space = outer;
                value
            }
            P::Opaque => {
                let Term::String(text) = terms[0] else { refuse!("`opaque` takes a string") };
                if let Some(register) = self.subject_register(scope) {
                    self.effects.add(self.graph, Action::OpaqueRead(self.table.text(text).into()));
                    return self.state.read(self.graph, register);
                }
                self.effects.add(self.graph, Action::Opaque(self.table.text(text).into()));
                Ok(self.graph.arbitrary_value(ask.value_type.unwrap_or(ValueType::I32)).with_firmness(Firmness::Loose))
            }
            P::Slice | P::Concat | P::WidthOf | P::FractionBits => self.bits(primitive, terms, scope, ask),
            P::Choose | P::Cases => self.cases(primitive, terms, scope, ask),
            P::PartOf | P::Indexed => {
                let place = self.computed_place(primitive, terms, scope)?;
                self.read(place, ask)
            }
            P::IsRegister | P::IsImmediate | P::IsPresent => {
                let place = self.place(terms[0], scope)?.0;
                let holds = match self.present_leaves(place).first() {
                    Some(Leaf::Register(_)) => primitive != P::IsImmediate,
                    Some(Leaf::Immediate(_)) => primitive != P::IsRegister,
                    first => first.is_some() && primitive == P::IsPresent,
                };
                Ok(self.truth(holds))
            }
            P::Rounded | P::Approximate | P::ApproximateAbsolute | P::FmaScaled => {
                self.rounding(primitive, terms, scope, ask)
            }
            P::Ballot | P::LaneBit | P::ReadLane => self.lanes(primitive, terms, scope, ask),
            P::WaveSize => {
                let lanes = self.wave_size();
                Ok(Value::new(ValueType::I32, self.graph.constant(32, lanes.into())))
            }
            P::LaneId | P::ThreadId | P::BlockId | P::BlockSize | P::GridSize => self.position(primitive, terms, scope),
            P::Aperture => {
                let base =
                    space::aperture(self.constant(terms[0], scope, "an address space")?, self.setting.pointer_bits);
                Ok(Value::new(ValueType::I64, self.graph.constant(64, base.into())))
            }
            P::NamedBarrier => self.arrive_at_barrier(terms, scope),
            P::ThisPc | P::NextPc => Ok(Value::new(ValueType::I64, self.state.pc(self.graph, primitive == P::NextPc))),
            _ => self.statement(primitive, terms, scope).map(|()| Value::default()),
        }
    }

    fn statement(&mut self, primitive: Primitive, terms: &[Term], scope: Scope) -> Result<()> {
        use Primitive as P;
        let action = match primitive {
            P::Set => return self.set(&terms[..terms.len() - 1], terms[terms.len() - 1], scope),
            P::SetMask => {
                let (place, mask) = (self.place(terms[0], scope)?.0, self.ballot(terms[1], scope)?);
                return self.write(place, self.graph.integer(mask), true);
            }
            P::When => {
                let condition = self.condition(terms[0], scope)?;
                if self.graph.as_constant(condition) == Some(0) {
                    return Ok(());
                }
                return self.guarded(condition, |this| this.statements(&terms[1..], scope, Ask::default())).map(drop);
            }
            P::AllLanes => {
                let outer = std::mem::replace(&mut self.effects.in_all_lanes, true);
                let result = self.statements(terms, scope, Ask::default());
                self.effects.in_all_lanes = outer;
                return result.map(drop);
            }
            P::Invoke => {
                let callee = self.node(terms[0], scope)?;
                Action::Invoke {
                    callee,
                    results: self.variables(terms[1], scope)?,
                    arguments: self.variables(terms[2], scope)?,
                }
            }
            P::Leave => Action::Leave,
            P::EndThread => Action::End,
            P::BlockBarrier => Action::Barrier,
            P::Wait => {
                let counter = self.constant(terms[0], scope, "a counter")?;
                if counter as usize >= self.setting.target.counters().len() {
                    refuse!("`wait` takes a `Counter` first");
                }
                Action::Wait(Counter(counter), self.constant(terms[1], scope, "the count to wait for")?)
            }
            P::Idle => Action::Idle(self.constant(terms[0], scope, "a number of wait states")?),
            _ => refuse!("`{}` cannot stand here", primitive.name()),
        };
        self.effects.add(self.graph, action);
        Ok(())
    }

    fn arrive_at_barrier(&mut self, terms: &[Term], scope: Scope) -> Result<Value> {
        let (number, thread_count) = (self.node(terms[0], scope)?, self.node(terms[1], scope)?);
        let waits = self.constant(terms[2], scope, "whether a barrier waits")? != 0;
        let vote = terms.get(3).map(|&term| self.condition(term, scope)).transpose()?;
        self.effects.add(self.graph, Action::NamedBarrier(Arrival { number, thread_count, waits, vote }));
        Ok(vote.map_or_else(Value::default, |_| Value::new(ValueType::I32, self.graph.input(Input::BarrierVotes, 32))))
    }

    fn set(&mut self, destinations: &[Term], term: Term, scope: Scope) -> Result<()> {
        let places =
            destinations.iter().map(|&destination| self.place(destination, scope)).collect::<Result<Vec<_>>>()?;
        let value = match places[..] {
            [(_, Some(cast))] => self.value_as(term, scope, cast)?,
            [(place, None)] => self.value(term, scope, Ask::of(self.place_type(place)?))?,
            _ => self.value(term, scope, Ask::of(self.total_type(places.iter().copied())?))?,
        };
        match places[..] {
            _ if value.is_void() => refuse!("`set` is given a statement in place of a value"),
            [(place, _)] => self.write(place, value, false),
            _ => self.write_each(places.into_iter(), &value),
        }
    }

    /// The slots that are present in an operand, or in a list of them.
    fn variables(&mut self, term: Term, scope: Scope) -> Result<Vec<usize>> {
        let slots: Vec<usize> = match term {
            Term::Primitive(Primitive::Operands, list) => self
                .terms(list)
                .into_iter()
                .map(|term| self.variables(term, scope))
                .collect::<Result<Vec<_>>>()?
                .concat(),
            Term::Primitive(Primitive::FurtherOperands, _) => (self.declared_slots..self.leaves.len()).collect(),
            _ => self.place(term, scope).map(|(place, _)| self.slots(place).collect())?,
        };
        Ok(slots.into_iter().filter(|&slot| self.leaf(slot) != Leaf::Absent).collect())
    }

    fn bits(&mut self, primitive: Primitive, terms: &[Term], scope: Scope, ask: Ask) -> Result<Value> {
        let first = self.value(terms[0], scope, ask.inner(None))?;
        match primitive {
            Primitive::WidthOf => Ok(self.literal(first.value_type.element_bits().into(), ask)),
            Primitive::FractionBits => Ok(self.literal(format_of(first.value_type)?.fraction_bits().into(), ask)),
            Primitive::Concat => {
                let mut pieces = first.pieces;
                for &term in &terms[1..] {
                    pieces.extend(self.value(term, scope, ask.inner(None))?.pieces);
                }
                self.graph.joined(pieces)
            }
            _ => {
                let (low, width) =
                    (self.node(terms[1], scope)?, self.constant(terms[2], scope, "the width of a slice")?);
                if !(1..=ValueType::MAX_BITS).contains(&width) || first.is_void() {
                    refuse!("there is no slice of {width} bits of a value of type {}", first.value_type);
                }
                let (value, low) = match self.graph.as_constant(low) {
                    Some(low) => (first, u32::try_from(low).unwrap_or(u32::MAX).min(ValueType::MAX_BITS)),
                    None => (self.shifted_down(&first, low)?, 0),
                };
                Ok(self.graph.extract(&value, low, ValueType::integer(width)))
            }
        }
    }

    /// A shift right that gives zero for a count of the width or more.
    fn shifted_down(&mut self, value: &Value, count: Id) -> Result<Value> {
        let (graph, width) = (&mut *self.graph, value.width());
        let (whole, count) = (graph.whole(value)?, graph.resize(count, graph.width(count).max(8)));
        let is_inside = graph.compare_constant(Condition::Ult, count, width.into());
        let count = graph.resize(count, width);
        let (shifted, zero) = (graph.binary(Operation::SRL, whole, count), graph.constant(width, 0));
        let result = graph.select(is_inside, shifted, zero);
        Ok(graph.integer(result))
    }

    fn cases(&mut self, primitive: Primitive, terms: &[Term], scope: Scope, ask: Ask) -> Result<Value> {
        let subject = self.value(terms[0], scope, Ask::default())?;
        let (id, mut arms) = (self.graph.whole(&subject)?, Vec::new());
        if primitive == Primitive::Choose {
            let id = self.graph.resize(id, subject.width().max(16));
            arms.extend(
                terms[1..]
                    .iter()
                    .zip(0..)
                    .map(|(&term, index)| (self.graph.compare_constant(Condition::Eq, id, index), term)),
            );
        } else {
            for arm in terms[1..].chunks(2) {
                let key =
                    if arm.len() == 2 { self.value_as(arm[0], scope, subject.value_type)? } else { subject.clone() };
                let key = self.graph.whole(&key)?;
                arms.push((self.graph.compare(Condition::Eq, id, key), arm[arm.len() - 1]));
            }
        }
        self.choice(&arms, scope, ask, primitive.name())
    }

    fn rounding(&mut self, primitive: Primitive, terms: &[Term], scope: Scope, ask: Ask) -> Result<Value> {
        let operands = match primitive {
            Primitive::Rounded => {
                let mode = self.constant(terms[0], scope, "a rounding mode")?;
                let Some(&rounding) = Rounding::ALL.get(mode as usize) else {
                    refuse!("there is no rounding mode {mode}")
                };
                return self.value(terms[1], scope, Ask { rounding, ..ask });
            }
            _ if self.setting.is_exact && primitive != Primitive::FmaScaled => return self.value(terms[1], scope, ask),
            Primitive::Approximate => {
                let modes = [Rounding::NearestEven, Rounding::Upward, Rounding::Downward];
                modes
                    .into_iter()
                    .map(|rounding| self.value(terms[1], scope, Ask { rounding, ..ask }))
                    .collect::<Result<_>>()?
            }
            _ => {
                self.alike(&terms[..terms.len().min(3)], scope, Ask::default().inner(ask.value_type), primitive.name())?
            }
        };
        let (value_type, firmness) = (as_float(operands[0].value_type)?, operands[0].firmness);
        let format = format_of(value_type)?;
        let ulps =
            if primitive == Primitive::Approximate { self.constant(terms[0], scope, "an error bound")? } else { 0 };
        let scale = terms.get(3).map(|&term| self.node(term, scope)).transpose()?;
        let value = self.graph.in_pieces(value_type, format.width(), |graph, low, width| {
            let elements: Vec<Id> = operands.iter().map(|operand| graph.bits(operand, low, width)).collect();
            match (&elements[..], scale) {
                (&[left, right, addend], Some(scale)) => {
                    graph.multiply_add_scaled(format, ask.rounding, [left, right, addend], scale)
                }
                (&[nearest, up, down], None) => graph.approximate(format, ulps.into(), [nearest, up, down]),
                _ => graph.approximate_absolute(format, elements[0], elements[1]),
            }
        });
        Ok(value.with_firmness(firmness))
    }

    fn wave_size(&mut self) -> u32 {
        self.effects.has_asked_wave_size = true;
        self.setting.wave_size
    }

    /// A ballot of `wave_size` bits. Lanes in which the instruction's guards fail take no part.
    fn ballot(&mut self, term: Term, scope: Scope) -> Result<Id> {
        let condition = self.condition(term, scope)?;
        let condition = self.lane_guard.map_or(condition, |guard| self.graph.and(guard, condition));
        let lanes = self.wave_size();
        Ok(self.graph.add(Op::Ballot, lanes, &[condition]))
    }

    fn lanes(&mut self, primitive: Primitive, terms: &[Term], scope: Scope, ask: Ask) -> Result<Value> {
        let wave_size = self.wave_size();
        match primitive {
            Primitive::Ballot => {
                let mask = self.ballot(terms[0], scope)?;
                let value_type = ValueType::integer(ask.value_type.map_or(wave_size, ValueType::bits));
                Ok(self.graph.extract(&self.graph.integer(mask), 0, value_type).with_firmness(Firmness::Default))
            }
            Primitive::LaneBit => {
                let mask =
                    self.value(terms[0], scope, Ask { is_cast: true, ..Ask::of(ValueType::integer(wave_size)) })?;
                let mask = self.graph.bits(&mask, 0, wave_size);
                Ok(Value::new(ValueType::I1, self.graph.lane_bit(mask)))
            }
            _ => {
                let value = self.value(terms[0], scope, ask.inner(ask.value_type))?;
                let lane = self.value_as(terms[1], scope, ValueType::I32)?;
                let lane = self.graph.whole(&lane)?;
                let lane = self.graph.binary_constant(Operation::AND, lane, (wave_size - 1).into());
                let read = self.graph.in_pieces(value.value_type, MAX_WIDTH, |graph, low, width| {
                    let piece = graph.bits(&value, low, width);
                    if graph.as_constant(piece).is_some() {
                        piece
                    } else {
                        graph.add(Op::ReadLane, width, &[piece, lane])
                    }
                });
                Ok(read.with_firmness(value.firmness))
            }
        }
    }

    fn position(&mut self, primitive: Primitive, terms: &[Term], scope: Scope) -> Result<Value> {
        let dimension = terms.first().map(|&term| self.constant(term, scope, "a dimension")).transpose()?.unwrap_or(0);
        let Some(dimension) = u8::try_from(dimension).ok().filter(|&dimension| dimension < 3) else {
            refuse!("there is no dimension {dimension}");
        };
        let id = match primitive {
            Primitive::LaneId => {
                let lanes = self.wave_size();
                self.graph.lane_id(lanes, 32)
            }
            Primitive::ThreadId => self.graph.input(Input::ThreadId(dimension), 32),
            Primitive::BlockId => self.graph.input(Input::BlockId(dimension), 32),
            Primitive::BlockSize => self.graph.input(Input::BlockSize(dimension), 32),
            _ => self.graph.input(Input::GridSize(dimension), 32),
        };
        Ok(self.graph.integer(id))
    }
}

impl Graph {
    /// The lane's number, in `width` bits. The input has only as many as it needs, so that a proof knows its range.
    pub fn lane_id(&mut self, wave_size: u32, width: u32) -> Id {
        if wave_size == 1 {
            return self.constant(width, 0);
        }
        let lane = self.input(Input::LaneId, wave_size.ilog2());
        self.resize(lane, width)
    }

    /// This lane's bit of a mask that has one for each lane.
    pub fn lane_bit(&mut self, mask: Id) -> Id {
        if self[mask].op == Op::Ballot {
            return self[mask].arguments[0];
        }
        let lane = self.lane_id(self.width(mask), self.width(mask));
        let shifted = self.binary(Operation::SRL, mask, lane);
        self.slice(shifted, 0, 1)
    }
}
