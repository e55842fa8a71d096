//! Assembles a record from its parents, declarations and `let`s.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Evaluator;
use super::expressions::sound;
use super::resolve::Mode;
use super::scope::LOST;
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::source::Span;
use crate::store::{ClassId, FieldInfo, Layout, LayoutId, Lineage, LineageId, Op, Step, Store, Symbol, Ty, Val};

/// An `assert`, or a `dump` if it has no condition.
#[derive(Clone, Copy)]
pub(super) struct Check {
    pub span: Span,
    pub condition: Option<Val>,
    pub message: Val,
}

/// A record whose values may still be expressions.
#[derive(Clone)]
pub(super) struct Prototype {
    pub layout: LayoutId,
    pub lineage: LineageId,
    pub values: Vec<Val>,
    pub checks: Vec<Check>,
}

impl Prototype {
    pub const EMPTY: Prototype =
        Prototype { layout: LayoutId(0), lineage: LineageId(0), values: Vec::new(), checks: Vec::new() };
}

/// A class with its arguments filled in.
#[derive(Clone)]
pub(super) struct Parent {
    pub class: ClassId,
    pub span: Span,
    pub prototype: Prototype,
}

/// The part of a field that a `let` sets.
#[derive(Clone)]
pub(super) enum LetMode {
    Replace,
    /// The indices of the bits, starting with the one that takes the value's least significant bit.
    Bits(Rc<[usize]>),
    Append,
    Prepend,
}

/// One assignment of a `let`.
#[derive(Clone)]
pub(super) struct Let {
    pub name: Symbol,
    pub mode: LetMode,
    pub value: Val,
    pub span: Span,
    pub name_span: Span,
    pub value_span: Span,
}

impl Let {
    pub fn step(&self) -> Step {
        match self.mode {
            LetMode::Replace => Step::Let(self.name, self.span),
            LetMode::Bits(_) => Step::LetBits(self.name, self.span),
            LetMode::Append | LetMode::Prepend => Step::LetConcat(self.name, self.span),
        }
    }
}

/// A prototype that is being compiled.
pub(super) struct Draft {
    pub prototype: Prototype,
    /// The fields that it has declared, which are not in its layout yet.
    added: Vec<FieldInfo>,
    added_slots: FxHashMap<Symbol, usize>,
    pub steps: Vec<Step>,
    /// The class that it will be.
    pub class: Option<ClassId>,
    /// What its parents see as `NAME`.
    pub name: Val,
    /// Its whole statement.
    pub extent: Span,
}

impl Draft {
    pub fn new(class: Option<ClassId>, name: Val, extent: Span) -> Draft {
        Draft {
            prototype: Prototype::EMPTY,
            added: Vec::new(),
            added_slots: FxHashMap::default(),
            steps: Vec::new(),
            class,
            name,
            extent,
        }
    }

    #[inline]
    pub fn field(&self, store: &Store, name: Symbol) -> Option<(usize, FieldInfo)> {
        let layout = store.layout(self.prototype.layout);
        match layout.slot(name) {
            Some(slot) => Some((slot, layout.fields[slot])),
            None => self.added_slots.get(&name).map(|&slot| (slot, self.added[slot - layout.fields.len()])),
        }
    }

    pub fn fields<'a>(&'a self, store: &'a Store) -> impl Iterator<Item = &'a FieldInfo> {
        store.layout(self.prototype.layout).fields.iter().chain(&self.added)
    }

    /// Adds a field that it does not have, and returns its slot.
    pub fn add(&mut self, field: FieldInfo, value: Val) -> usize {
        self.added.push(field);
        self.added_slots.insert(field.name, self.prototype.values.len());
        self.prototype.values.push(value);
        self.prototype.values.len() - 1
    }
}

/// The union of two layouts, and the slot in it of each field of the second.
type Merged = (LayoutId, Rc<[u32]>);

/// The layouts and lineages that have been made, by the way in which they came about.
pub(super) struct Shapes {
    extended: FxHashMap<(LayoutId, Vec<FieldInfo>), LayoutId>,
    merged: FxHashMap<(LayoutId, LayoutId), Merged>,
    lineages: FxHashMap<(LineageId, ClassId, LineageId), LineageId>,
    /// Roughly the memory that they and the prototypes take.
    pub bytes: usize,
}

impl Shapes {
    pub fn new(store: &mut Store) -> Shapes {
        store.layouts.push(Layout::new(Vec::new()));
        store.lineages.push(Lineage {
            parents: vec![],
            inherited: vec![],
            ancestors: vec![],
            paths: 0,
            ty: Ty::RECORD,
        });
        Shapes {
            extended: FxHashMap::default(),
            merged: FxHashMap::default(),
            lineages: FxHashMap::default(),
            bytes: 0,
        }
    }
}

impl Evaluator<'_> {
    /// Moves the fields that a draft has declared into its layout.
    pub(super) fn seal(&mut self, draft: &mut Draft) {
        draft.added_slots.clear();
        draft.prototype.layout = self.extend(draft.prototype.layout, std::mem::take(&mut draft.added));
    }

    fn extend(&mut self, layout: LayoutId, added: Vec<FieldInfo>) -> LayoutId {
        if added.is_empty() {
            return layout;
        }
        *self.shapes.extended.entry((layout, added)).or_insert_with_key(|(_, added)| {
            let fields = [&self.store.layout(layout).fields[..], added].concat();
            self.shapes.bytes += fields.len() * 48;
            self.report.steps += fields.len() as u64;
            self.store.layouts.push(Layout::new(fields));
            LayoutId(self.store.layouts.len() as u32 - 1)
        })
    }

    /// Marks the record under way as lacking fields, so that their uses are not reported too.
    pub(super) fn lose_fields(&mut self) {
        let Some(mut draft) = self.draft.take() else { return };
        if draft.field(&self.store, LOST).is_none() {
            draft.add(FieldInfo { name: LOST, ty: Ty::INT, may_stay_open: false }, Val::POISON);
            self.seal(&mut draft);
        }
        self.draft = Some(draft);
    }

    /// Adds a parent's fields, checks and ancestors. Its values override those that `target` has.
    pub(super) fn inherit(
        &mut self,
        target: &mut Prototype,
        class: ClassId,
        span: Span,
        parent: &Prototype,
    ) -> Option<()> {
        target.lineage = self.descendant(target.lineage, class, parent.lineage, span)?;
        target.checks.extend_from_slice(&parent.checks);
        self.report.steps += parent.values.len() as u64 / 4;
        if target.values.is_empty() {
            target.layout = parent.layout;
            target.values.extend_from_slice(&parent.values);
            return Some(());
        }
        let (layout, slots) = self.merge(target.layout, parent.layout);
        target.layout = layout;
        for (index, (&slot, &value)) in slots.iter().zip(&parent.values).enumerate() {
            if slot as usize == target.values.len() {
                target.values.push(value);
                continue;
            }
            let field = self.store.layout(layout).fields[slot as usize];
            let same_type = field.ty == self.store.layout(parent.layout).fields[index].ty;
            target.values[slot as usize] = if same_type { value } else { self.fit_field(value, field, span) };
        }
        Some(())
    }

    fn merge(&mut self, first: LayoutId, second: LayoutId) -> Merged {
        if let Some(known) = self.shapes.merged.get(&(first, second)) {
            return known.clone();
        }
        let (known, mut added) = (self.store.layout(first), Vec::new());
        let place = |field: &FieldInfo| {
            known.slot(field.name).unwrap_or_else(|| {
                added.push(*field);
                known.fields.len() + added.len() - 1
            }) as u32
        };
        let slots: Rc<[u32]> = self.store.layout(second).fields.iter().map(place).collect();
        self.shapes.bytes += slots.len() * 4;
        let merged = (self.extend(first, added), slots);
        self.shapes.merged.insert((first, second), merged.clone());
        merged
    }

    /// The lineage with one more parent, whose own lineage is `above`.
    pub(super) fn descendant(
        &mut self,
        lineage: LineageId,
        class: ClassId,
        above: LineageId,
        span: Span,
    ) -> Option<LineageId> {
        if let Some(&known) = self.shapes.lineages.get(&(lineage, class, above)) {
            return Some(known);
        }
        let (before, inherited) = (self.store.lineage(lineage), self.store.lineage(above));
        let paths = before.paths + inherited.paths + 1;
        if before.ancestors.contains(&class) {
            return self.fail(span, format!("this record already derives from `{}`", self.store.class_name(class)));
        }
        if paths > limits::ANCESTORS {
            self.exceed(span, "the number of classes above a record", limits::ANCESTORS);
            return None;
        }
        let mut ancestors = before.ancestors.clone();
        ancestors.extend(inherited.ancestors.iter().chain([&class]).filter(|class| !before.ancestors.contains(class)));
        let (parents, inherited) =
            ([&before.parents[..], &[class]].concat(), [&before.inherited[..], &[above]].concat());
        self.shapes.bytes += 256 + (ancestors.len() + parents.len() * 4) * 4;
        self.report.steps += ancestors.len() as u64;
        let (ty, id) = (self.record_type(parents.clone()), LineageId(self.store.lineages.len() as u32));
        self.store.lineages.push(Lineage { parents, inherited, ancestors, paths, ty });
        self.shapes.lineages.insert((lineage, class, above), id);
        Some(id)
    }

    /// The value as `field` holds it, or poison after an error.
    #[inline]
    pub(super) fn fit_field(&mut self, value: Val, field: FieldInfo, span: Span) -> Val {
        match self.coerce(value, field.ty, span) {
            Some(fitted) => fitted,
            None => self
                .mismatch(span, &format!("field `{}`", self.text_of(field.name)), field.ty, value)
                .unwrap_or(Val::POISON),
        }
    }

    /// Carries out a `let` on a prototype whose fields are all in its layout.
    pub(super) fn assign(&mut self, target: &mut Prototype, assignment: &Let) {
        let layout = self.store.layout(target.layout);
        match layout.slot(assignment.name) {
            Some(slot) => target.values[slot] = self.assigned(layout.fields[slot], target.values[slot], assignment),
            None => self.no_such_field(assignment.name, assignment.name_span, target.layout),
        }
    }

    pub(super) fn no_such_field(&mut self, name: Symbol, span: Span, layout: LayoutId) {
        if let Some(error) = self.unknown_field(span, "this record", name, &[layout]) {
            let outside = self.draft.is_none() && self.report.place != span;
            self.emit(if outside { error.label(self.report.place, "the `let` reaches this record") } else { error });
        }
    }

    /// The value of a field after a `let`.
    pub(super) fn assigned(&mut self, field: FieldInfo, old: Val, assignment: &Let) -> Val {
        let (value, heap) = (assignment.value, &self.store.heap);
        match &assignment.mode {
            LetMode::Append | LetMode::Prepend => self.concatenate_field(field, old, assignment).unwrap_or(Val::POISON),
            LetMode::Bits(bits) => self.assigned_bits(field, old, bits, assignment).unwrap_or(Val::POISON),
            LetMode::Replace if heap.is_op(value, Op::Field) && heap.item(value, 0) == Val::string(field.name) => {
                let error = Diagnostic::error(
                    assignment.value_span,
                    format!("`{}` is assigned to itself", self.text_of(field.name)),
                );
                self.emit(
                    error.note("inside a record, a field hides a template argument or variable of the same name"),
                );
                Val::POISON
            }
            LetMode::Replace => self.fit_field(value, field, assignment.value_span),
        }
    }

    /// The value of a field after `let append` or `let prepend`. An unset field takes the value as it is.
    fn concatenate_field(&mut self, field: FieldInfo, old: Val, assignment: &Let) -> Option<Val> {
        // At a `defm`, the multiclass's arguments are bound, and they may leave the field unset.
        let old = self.resolve_in(Mode::EARLY, old);
        let fitted = sound(self.fit_field(assignment.value, field, assignment.value_span))?;
        let op = match field.ty {
            _ if old == Val::UNSET => return Some(fitted),
            Ty::STRING => Op::StrConcat,
            Ty::DAG => Op::Con,
            ty if self.store.types.element(ty).is_some() => Op::ListConcat,
            ty => {
                let (name, ty) = (self.text_of(field.name), self.store.type_text(ty));
                let message = format!(
                    "`let append` and `let prepend` need a list, a string or a DAG, but `{name}` has type `{ty}`"
                );
                return self.fail(assignment.name_span, message);
            }
        };
        let operands =
            if let LetMode::Append = assignment.mode { [old, assignment.value] } else { [assignment.value, old] };
        let joined = self.apply(op, field.ty, assignment.span, &operands);
        Some(self.fit_field(joined, field, assignment.value_span))
    }

    fn assigned_bits(&mut self, field: FieldInfo, old: Val, bits: &[usize], assignment: &Let) -> Option<Val> {
        let (name, ty) = (self.text_of(field.name), || self.store.type_text(field.ty));
        match self.store.types.width(field.ty) {
            None => {
                return self
                    .fail(assignment.name_span, format!("`{name}` has type `{}`, so it has no bits to set", ty()));
            }
            Some(width) => match bits.iter().find(|&&bit| bit >= width) {
                Some(bit) => {
                    return self
                        .fail(assignment.name_span, format!("`{name}` has type `{}`, so it has no bit {bit}", ty()));
                }
                None if !old.is_bits() => return None,
                None => {}
            },
        }
        let ty = self.store.types.bits(bits.len());
        let Some(value) = self.cast(assignment.value, ty, assignment.value_span) else {
            return self.mismatch(
                assignment.value_span,
                &format!("this part of `{}`", self.text_of(field.name)),
                ty,
                assignment.value,
            );
        };
        let base = self.stack.len();
        self.stack.extend((0..self.store.heap.width(old)).map(|index| self.store.heap.bit(old, index)));
        for (index, &bit) in bits.iter().enumerate() {
            self.stack[base + bit] = self.bit_of(value, index);
        }
        Some(self.bits(base))
    }
}
