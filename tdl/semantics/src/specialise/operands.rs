//! Reads and writes operands and registers, through the meanings that they have of their own.

use std::ops::Range;

use tdl_runtime::meaning::rows::{AccessorsRow, OperandRow, Primitive, Term};
use tdl_runtime::table::{List, Ref, Text};
use tdl_runtime::{Operation, Register, ValueType};

use super::{Ask, Bound, Leaf, Scope, Specialiser};
use crate::effects::Action;
use crate::graph::Id;
use crate::refusal::{Refusal, Result, refuse};
use crate::registers::{class_type, register_row};
use crate::value::{Firmness, Value};

/// An operand of the instruction, or a part of one. Further sites stand for it within its own meaning.
#[derive(Clone)]
pub(super) struct Site {
    row: OperandRow,
    slot: usize,
    /// Where to look for a name that is none of its parts.
    outer: Option<usize>,
    parts: Range<usize>,
    /// What `$self` and `$value` are.
    subject: Option<(Place, Option<Value>)>,
}

/// Something that can be read and written.
#[derive(Clone, Copy)]
pub(super) struct Place {
    holder: Holder,
    /// Whether to pass over its own `Reads` and `Writes`, as `$self` does.
    is_raw: bool,
}

#[derive(Clone, Copy)]
enum Holder {
    Operand(usize),
    Register(Register),
}

impl Place {
    pub fn register(register: Register) -> Self {
        Self { holder: Holder::Register(register), is_raw: false }
    }

    pub fn operand(site: usize) -> Self {
        Self { holder: Holder::Operand(site), is_raw: false }
    }

    fn site(self) -> Option<usize> {
        if let Holder::Operand(site) = self.holder { Some(site) } else { None }
    }
}

impl Specialiser<'_, '_> {
    pub(super) fn add_sites(
        &mut self,
        rows: List<Ref<OperandRow>>,
        first_slot: usize,
        outer: Option<usize>,
    ) -> Range<usize> {
        let range = self.sites.len()..self.sites.len() + rows.length as usize;
        for row in self.table.list(rows) {
            let row = self.table.get(row);
            self.sites.push(Site {
                row,
                slot: first_slot + row.first_slot as usize,
                outer,
                parts: 0..0,
                subject: None,
            });
        }
        for index in range.clone() {
            self.sites[index].parts = self.add_sites(self.sites[index].row.parts, self.sites[index].slot, Some(index));
        }
        range
    }

    /// The innermost operand that has a slot.
    #[cfg(feature = "verify")]
    pub(super) fn place_of_slot(&self, slot: usize) -> Place {
        Place::operand(
            self.sites.iter().rposition(|site| site.slot == slot && site.row.slot_count == 1).unwrap_or_default(),
        )
    }

    /// What the operands that are `Guards` demand.
    pub(super) fn instruction_guard(&mut self) -> Result<Id> {
        let mut all = self.graph.truth(true);
        for index in 0..self.sites.len() {
            if let Some(guard) = self.sites[index].row.guard {
                let scope = self.enter(Place::operand(index), None);
                let condition = self.condition(self.table.get(guard), scope)?;
                all = self.graph.and(all, condition);
            }
        }
        Ok(all)
    }

    /// The scope of a place's own meaning.
    fn enter(&mut self, place: Place, written: Option<Value>) -> Scope {
        let subject = Some((Place { is_raw: true, ..place }, written));
        self.sites.push(Site { row: OperandRow::default(), slot: 0, outer: place.site(), parts: 0..0, subject });
        Scope { binding: None, site: Some(self.sites.len() - 1) }
    }

    fn subject(&self, scope: Scope) -> Option<&(Place, Option<Value>)> {
        self.sites[scope.site?].subject.as_ref()
    }

    /// The register whose own meaning this is.
    pub(super) fn subject_register(&self, scope: Scope) -> Option<Register> {
        if let Holder::Register(register) = self.subject(scope)?.0.holder { Some(register) } else { None }
    }

    fn named_place(&self, name: Text, scope: Scope) -> Result<Place> {
        if let Some(&(place, _)) = self.subject(scope).filter(|_| self.table.text(name) == "self") {
            return Ok(place);
        }
        let enclosing = std::iter::successors(scope.site, |&site| self.sites[site].outer);
        let mut candidates = enclosing.flat_map(|site| self.sites[site].parts.clone()).chain(0..self.sites.len());
        let found = candidates.find(|&site| self.sites[site].row.name == name);
        found.map(Place::operand).ok_or_else(|| Refusal::Invalid(format!("there is no `${}`", self.table.text(name))))
    }

    pub(super) fn read_named(&mut self, name: Text, scope: Scope, ask: Ask) -> Result<Value> {
        match self.subject(scope) {
            Some((_, Some(written))) if self.table.text(name) == "value" => Ok(written.clone()),
            _ => self.read(self.named_place(name, scope)?, ask),
        }
    }

    /// The operand or register that a term stands for, and the type of any cast around it.
    pub(super) fn place(&mut self, term: Term, scope: Scope) -> Result<(Place, Option<ValueType>)> {
        let place = match term {
            Term::Register(register) => Place::register(register),
            Term::Cast(value_type, inner) => {
                return Ok((self.place(self.table.get(inner), scope)?.0, Some(value_type)));
            }
            Term::Name(name) => match self.binding(scope, name).map(|index| &self.bindings[index].bound) {
                Some(&Bound::Term { term, scope, .. }) => return self.place(term, scope),
                Some(Bound::Value(_)) => refuse!("`${}` is a value, not an operand", self.table.text(name)),
                None => self.named_place(name, scope)?,
            },
            Term::Primitive(primitive, arguments) => self.computed_place(primitive, &self.terms(arguments), scope)?,
            Term::Operation(Operation::SELECT, arguments) => {
                let terms = self.terms(arguments);
                let is_first = self.constant(terms[0], scope, "the choice between two places")? != 0;
                return self.place(terms[if is_first { 1 } else { 2 }], scope);
            }
            _ => refuse!("an operand or a register is needed"),
        };
        Ok((place, None))
    }

    pub(super) fn computed_place(&mut self, primitive: Primitive, terms: &[Term], scope: Scope) -> Result<Place> {
        match (primitive, terms) {
            (Primitive::PartOf, &[whole, Term::String(name)]) => {
                let mut parts = self.place(whole, scope)?.0.site().map_or(0..0, |site| self.sites[site].parts.clone());
                let part = parts.find(|&part| self.sites[part].row.name == name).map(Place::operand);
                part.ok_or_else(|| Refusal::Invalid(format!("the operand has no part `{}`", self.table.text(name))))
            }
            (Primitive::Indexed, &[base, offset]) => {
                let (place, offset) = (self.place(base, scope)?.0, self.constant(offset, scope, "a register's index")?);
                match self.present_leaves(place)[..] {
                    _ if offset == 0 => Ok(place),
                    [Leaf::Register(base), ..] => self.indexed(base, offset).map(Place::register),
                    _ => refuse!("only a register can be indexed"),
                }
            }
            _ => refuse!("`{}` gives no operand or register", primitive.name()),
        }
    }

    /// The register whose encoding is `offset` above that of `base`, in the smallest class that has both.
    fn indexed(&self, base: Register, offset: u32) -> Result<Register> {
        let target = self.setting.target;
        let Some(info) = target.register(base) else { return Err(Refusal::Unknown("it indexes a register".into())) };
        let is_wanted = |&member: &Register| {
            target.register(member).map(|info| info.encoding()) == info.encoding().checked_add(offset)
                && target.is_per_lane(member) == target.is_per_lane(base)
        };
        let classes =
            target.register_classes().map(|class| target.register_class(class)).filter(|class| class.contains(base));
        let found = classes.filter_map(|class| Some((class.members().len(), class.members().find(is_wanted)?)));
        let message = || Refusal::Invalid(format!("there is no register {offset} after {}", info.assembly_name()));
        found.min().map(|(_, register)| register).ok_or_else(message)
    }

    pub(super) fn slots(&self, place: Place) -> Range<usize> {
        place
            .site()
            .map(|site| &self.sites[site])
            .map_or(0..0, |site| site.slot..site.slot + site.row.slot_count as usize)
    }

    /// The leaves of a place that are not absent.
    pub(super) fn present_leaves(&self, place: Place) -> Vec<Leaf> {
        match place.holder {
            Holder::Register(register) => vec![Leaf::Register(register)],
            Holder::Operand(_) => {
                self.slots(place).map(|slot| self.leaf(slot)).filter(|leaf| *leaf != Leaf::Absent).collect()
            }
        }
    }

    pub(super) fn leaf(&self, slot: usize) -> Leaf {
        self.leaves.get(slot).copied().unwrap_or(Leaf::Absent)
    }

    fn present_parts(&self, site: usize) -> Vec<Place> {
        self.sites[site]
            .parts
            .clone()
            .map(Place::operand)
            .filter(|&part| !self.present_leaves(part).is_empty())
            .collect()
    }

    fn accessors(&self, place: Place) -> AccessorsRow {
        match place.holder {
            _ if place.is_raw => AccessorsRow::default(),
            Holder::Operand(site) => self.sites[site].row.accessors,
            Holder::Register(register) => register_row(self.setting.target, register).accessors,
        }
    }

    pub(super) fn read(&mut self, place: Place, ask: Ask) -> Result<Value> {
        if let Some(reads) = self.accessors(place).reads {
            // No rounding mode reaches into an operand, and one that is declared a number is asked to be one.
            let declared =
                place.site().and_then(|site| self.sites[site].row.value_type).filter(|declared| declared.is_float());
            let value_type = if ask.is_cast { ask.value_type } else { declared.or(ask.value_type) };
            let scope = self.enter(place, None);
            return self.value(
                self.table.get(reads),
                scope,
                Ask { value_type, is_cast: ask.is_cast, ..Ask::default() },
            );
        }
        let site = match place.holder {
            Holder::Register(register) => {
                return self.state.read(self.graph, register).map(|value| self.narrowed(value, ask));
            }
            Holder::Operand(site) => site,
        };
        match self.present_parts(site)[..] {
            [] => self.read_leaf(site, ask),
            [only] => self.read(only, ask),
            ref parts => {
                let values = parts.iter().map(|&part| self.read(part, Ask::default())).collect::<Result<Vec<_>>>()?;
                self.graph.joined(values.into_iter().flat_map(|value| value.pieces))
            }
        }
    }

    /// A number that is narrower than its register is in the low bits.
    fn narrowed(&mut self, value: Value, ask: Ask) -> Value {
        match ask.value_type {
            Some(asked) if asked.is_float() && asked.bits() < value.width() => self.graph.extract(&value, 0, asked),
            _ => value,
        }
    }

    fn read_leaf(&mut self, site: usize, ask: Ask) -> Result<Value> {
        let Site { row, slot, .. } = self.sites[site];
        let class_type = row.class.map(|class| class_type(self.setting.target, class));
        let (id, own_type) = match self.leaf(slot) {
            Leaf::Register(register) => {
                // A computed register has no width of its own, and takes the operand's.
                let is_computed = self.accessors(Place::register(register)).reads.is_some();
                let value = self.read(Place::register(register), ask)?;
                return Ok(
                    match class_type
                        .filter(|own| is_computed && !ask.is_cast && (2..value.width()).contains(&own.bits()))
                    {
                        Some(own) => self.graph.extract(&value, 0, own),
                        None => value,
                    },
                );
            }
            Leaf::Absent => return Ok(self.literal(0, ask.inner(ask.value_type.or(class_type).or(row.value_type)))),
            Leaf::Immediate(id) => (id, row.value_type.unwrap_or(ValueType::I64)),
            Leaf::Address(id) => (id, ValueType::I64),
        };
        // What may also be a register acts like one, so that a meaning need not tell the two apart.
        Ok(match class_type.filter(|_| !ask.is_cast) {
            Some(class_type) => {
                let value = self.graph.sign_extended(id, class_type);
                self.narrowed(value, ask)
            }
            None => self.graph.sign_extended(id, ask.value_type.unwrap_or(own_type)).with_firmness(Firmness::Default),
        })
    }

    /// The type that a value written to the place is asked for.
    pub(super) fn place_type(&self, place: Place) -> Result<ValueType> {
        let site = match place.holder {
            Holder::Register(register) => return self.state.register_type(register),
            Holder::Operand(site) => site,
        };
        let Site { row, slot, .. } = self.sites[site];
        if let Some(declared) = row.value_type.filter(|_| self.accessors(place).writes.is_some()) {
            return Ok(declared);
        }
        match (&self.written_parts(site)[..], self.leaf(slot)) {
            ([], Leaf::Register(register)) if self.accessors(Place::register(register)).reads.is_none() => {
                self.state.register_type(register)
            }
            ([], _) => Ok(row.class.map_or(ValueType::I32, |class| class_type(self.setting.target, class))),
            (&[only], _) => self.place_type(only),
            (parts, _) => self.total_type(parts.iter().map(|&part| (part, None))),
        }
    }

    /// The integer that is as wide as all these places, each under its cast if it has one.
    pub(super) fn total_type(&self, places: impl Iterator<Item = (Place, Option<ValueType>)>) -> Result<ValueType> {
        let widths = places.map(|(place, cast)| cast.map_or_else(|| self.place_type(place), Ok).map(ValueType::bits));
        Ok(ValueType::integer(widths.sum::<Result<u32>>()?.min(ValueType::MAX_BITS)))
    }

    /// The parts that share a written value. In a list of like registers, one that is left out keeps its share.
    fn written_parts(&self, site: usize) -> Vec<Place> {
        let parts = self.sites[site].parts.clone();
        let class = |part: usize| self.sites[part].row.class;
        if parts.clone().all(|part| class(part).is_some() && class(part) == class(parts.start)) {
            return parts.map(Place::operand).collect();
        }
        self.present_parts(site)
    }

    /// Writes a value to a place. With `keeps_rest`, a register's higher bits stay as they are.
    pub(super) fn write(&mut self, place: Place, value: Value, keeps_rest: bool) -> Result<()> {
        let accessors = self.accessors(place);
        if let Some(writes) = accessors.writes {
            let scope = self.enter(place, Some(value.with_firmness(Firmness::Firm)));
            return self.value(self.table.get(writes), scope, Ask::default()).map(drop);
        }
        match place.holder {
            Holder::Register(_) if accessors.reads.is_some() => Ok(()),
            Holder::Register(register) => {
                let width = self.state.register_type(register)?.bits();
                let width = if keeps_rest { width.min(value.width()) } else { width };
                let value = self.graph.extract(&value, 0, ValueType::integer(width));
                self.effects.add(self.graph, Action::Write(register, value));
                Ok(())
            }
            Holder::Operand(site) => match (&self.written_parts(site)[..], self.leaf(self.sites[site].slot)) {
                ([], Leaf::Register(register)) => self.write(Place::register(register), value, keeps_rest),
                ([], Leaf::Absent) => Ok(()),
                ([], _) => {
                    refuse!("`${}` is written, but is not a register", self.table.text(self.sites[site].row.name))
                }
                (&[only], _) => self.write(only, value, keeps_rest),
                (parts, _) => self.write_each(parts.iter().map(|&part| (part, None)), &value),
            },
        }
    }

    /// Shares a value among places, the lowest bits going to the first.
    pub(super) fn write_each(
        &mut self,
        places: impl Iterator<Item = (Place, Option<ValueType>)>,
        value: &Value,
    ) -> Result<()> {
        let mut low = 0;
        for (place, cast) in places {
            let value_type = cast.map_or_else(|| self.place_type(place), Ok)?;
            let share = self.graph.extract(value, low, value_type);
            self.write(place, share, false)?;
            low += value_type.bits();
        }
        Ok(())
    }
}
