//! Compiles `class` and `def` statements: parents first, then the enclosing `let`s, then the body.

use std::rc::Rc;

use super::define::Header;
use super::draft::{Draft, Let, LetMode, Prototype};
use super::expand::Entry;
use super::statements::keyword;
use super::templates::Template;
use super::{Class, Evaluator};
use crate::source::Span;
use crate::store::{ClassId, ClassInfo, FieldInfo, NameKind, Role, Step, Symbol, TyKind, Val};
use crate::syntax::{Children, Node, Rule};

impl Evaluator<'_> {
    pub(super) fn def(&mut self, node: Node) -> Option<()> {
        let mut children = node.children();
        let name_node = children.optional(Rule::name);
        let (name, span) = (self.record_name_expression(name_node), name_node.map_or(keyword(node), Node::span));
        let own_name = name.flatten().unwrap_or_else(|| self.own_name());
        let draft = self.body(Draft::new(None, own_name, node.span()), span, children)?;
        let header = Header { name: name?, statement: self.new_statement(span, node.span(), &draft.steps), span };
        if !self.blocks.is_empty() {
            self.shapes.bytes += draft.prototype.values.len() * 4;
        }
        self.add(Entry::Def(Rc::new((header, draft.prototype))));
        Some(())
    }

    pub(super) fn class_statement(&mut self, node: Node) -> Option<()> {
        let mut children = node.children();
        let identifier = children.required();
        let (name, span) = (self.name(identifier)?, identifier.span());
        let id = self.declare_class(name, span, node.span())?;
        self.note_definition(NameKind::Class, name, span, node.span(), Val::ABSENT);
        self.scope.open(node.span());
        let template = Rc::new(self.template(identifier, children.optional(Rule::parameters)));
        self.classes[id.0 as usize].template = template.clone();
        let draft = self.body(Draft::new(Some(id), template.name, node.span()), span, children);
        self.warn_of_unused();
        self.scope.close();
        let draft = draft?;
        self.store.classes[id.0 as usize].statement = self.new_statement(span, node.span(), &draft.steps);
        self.publish(id, draft.prototype);
        Some(())
    }

    /// A new class, or one that has been declared ahead with nothing in it.
    fn declare_class(&mut self, name: Symbol, span: Span, extent: Span) -> Option<ClassId> {
        if self.type_aliases.contains_key(&name) {
            return self.fail(span, format!("the type `{}` is already defined", self.text_of(name)));
        }
        if let Some(&id) = self.store.class_names.get(&name) {
            let Class { template, prototype } = self.class(id);
            if template.parameters.is_empty()
                && prototype.values.is_empty()
                && prototype.lineage == Prototype::EMPTY.lineage
            {
                self.store.classes[id.0 as usize].statement = self.new_statement(span, extent, &[]);
                return Some(id);
            }
            self.redefined(name, span, self.store.statement(self.store.class(id).statement).span);
            return None;
        }
        let (id, Prototype { layout, lineage, .. }) = (ClassId(self.classes.len() as u32), Prototype::EMPTY);
        let (statement, ty) =
            (self.new_statement(span, extent, &[]), self.store.types.intern(TyKind::Record(Box::new([id]))));
        self.store.classes.push(ClassInfo { name, lineage, layout, statement, ty });
        self.store.class_names.insert(name, id);
        let template =
            Rc::new(Template { name: self.new_variable(name, crate::store::Ty::STRING, None), parameters: Vec::new() });
        self.classes.push(Class { template, prototype: Rc::new(Prototype::EMPTY) });
        Some(id)
    }

    fn publish(&mut self, id: ClassId, prototype: Prototype) {
        let info = &mut self.store.classes[id.0 as usize];
        (info.layout, info.lineage) = (prototype.layout, prototype.lineage);
        self.shapes.bytes += prototype.values.len() * 4;
        self.classes[id.0 as usize].prototype = Rc::new(prototype);
    }

    /// Lets a class that is used within itself be seen as far as it has been written.
    #[inline]
    pub(super) fn publish_if_open(&mut self, id: ClassId) {
        if let Some(mut draft) = self.draft.take_if(|draft| draft.class == Some(id)) {
            self.seal(&mut draft);
            if draft.prototype.values != self.class(id).prototype.values
                || draft.prototype.layout != self.store.class(id).layout
            {
                self.publish(id, draft.prototype.clone());
            }
            self.draft = Some(draft);
        }
    }

    fn body(&mut self, draft: Draft, span: Span, mut children: Children) -> Option<Draft> {
        self.report.place = span;
        self.scope.open_body(draft.extent);
        self.draft = Some(draft);
        for reference in children.optional(Rule::parents).iter().flat_map(|parents| parents.children()) {
            if self.add_parent(reference).is_none() {
                self.lose_fields();
            }
        }
        let (mut draft, lets) = (self.draft.take()?, std::mem::take(&mut self.lets));
        for assignment in &lets {
            self.assign(&mut draft.prototype, assignment);
            self.note_let(assignment, draft.extent.start, draft.prototype.lineage);
            draft.steps.push(assignment.step());
        }
        self.report.steps += lets.len() as u64;
        (self.draft, self.lets) = (Some(draft), lets);
        for item in children {
            self.item(item);
        }
        self.scope.close();
        let mut draft = self.draft.take()?;
        self.seal(&mut draft);
        if self.indexer.is_some() {
            self.store.index.bodies.push((draft.extent, draft.prototype.lineage, draft.prototype.layout));
        }
        Some(draft)
    }

    fn add_parent(&mut self, reference: Node) -> Option<()> {
        let parent = self.parent(reference, self.draft.as_ref()?.name)?;
        let mut draft = self.draft.take()?;
        let inherited = self.inherit(&mut draft.prototype, parent.class, parent.span, &parent.prototype);
        draft.steps.push(Step::Inherit(parent.class, parent.span));
        if let Some(class) = draft.class {
            self.store.classes[class.0 as usize].lineage = draft.prototype.lineage;
        }
        self.draft = Some(draft);
        inherited
    }

    fn item(&mut self, node: Node) -> Option<()> {
        match node.rule() {
            _ if !self.spend(1) => None,
            Rule::let_item => self.let_item(node),
            Rule::field => self.field(node),
            Rule::defvar => self.defvar(node),
            Rule::assert | Rule::dump => {
                let check = self.check_statement(node)?;
                self.draft.as_mut().map(|draft| draft.prototype.checks.push(check))
            }
            Rule::unclosed => self.unclosed(node),
            _ => {
                self.lose_fields();
                self.broken(node)
            }
        }
    }

    fn let_item(&mut self, node: Node) -> Option<()> {
        let identifier = node.children().find(|child| child.rule() == Rule::identifier)?;
        let name = self.symbol(identifier);
        let Some((slot, field)) = self.draft.as_ref()?.field(&self.store, name) else {
            let mut draft = self.draft.take()?;
            self.seal(&mut draft);
            let layout = self.draft.insert(draft).prototype.layout;
            self.no_such_field(name, identifier.span(), layout);
            return None;
        };
        self.note_own_field(name, identifier.span(), Role::Assignment);
        let assignment = self.assignment(node, Some(field.ty))?;
        self.draft.as_mut()?.steps.push(assignment.step());
        self.set(slot, field, &assignment)
    }

    fn set(&mut self, slot: usize, field: FieldInfo, assignment: &Let) -> Option<()> {
        let value = self.assigned(field, self.draft.as_ref()?.prototype.values[slot], assignment);
        self.draft.as_mut()?.prototype.values[slot] = value;
        Some(())
    }

    /// A declaration. One that repeats an inherited field keeps that field's type and resets its value.
    fn field(&mut self, node: Node) -> Option<()> {
        let mut children = node.first().children();
        let may_stay_open = children.optional(Rule::marked).is_some();
        let (ty, identifier) = (self.type_named(children.required()), children.required());
        let (name, name_span, span) = (self.declared_name(identifier)?, identifier.span(), node.span());
        let Some(ty) = ty else {
            self.lose_fields();
            return None;
        };
        if let Some(earlier) = self.scope.in_block(name) {
            self.redefined(name, name_span, earlier);
        }
        let (declared, unset) = (FieldInfo { name, ty, may_stay_open }, self.coerce(Val::UNSET, ty, span)?);
        self.note_declaration(name, ty, name_span, span);
        self.draft.as_mut()?.steps.push(Step::Declare(name, span));
        let (slot, field) = match self.draft.as_ref()?.field(&self.store, name) {
            Some((slot, field)) if field.ty == ty => (slot, field),
            Some((slot, field)) if self.cast(unset, field.ty, span).is_some() => (slot, field),
            Some((_, field)) => {
                let [old, new] = [field.ty, ty].map(|ty| self.store.type_text(ty));
                return self.fail(
                    name_span,
                    format!("`{}` has type `{old}`, and cannot be declared again as `{new}`", identifier.word()),
                );
            }
            None => (self.draft.as_mut()?.add(declared, unset), declared),
        };
        let mut assignment = Let { name, mode: LetMode::Replace, value: unset, span, name_span, value_span: span };
        self.set(slot, field, &assignment)?;
        let value_node = children.next()?;
        (assignment.value, assignment.value_span) =
            (self.value(value_node, Some(ty)).unwrap_or(Val::POISON), value_node.span());
        self.set(slot, field, &assignment)
    }
}
