//! Compiles statements. One at the top level runs at once; one inside a loop, `if` or multiclass becomes an entry.

use std::rc::Rc;

use super::Evaluator;
use super::capture::Callee;
use super::draft::{Check, Let, LetMode};
use super::expand::{Defm, Entry, Instance, Multiclass};
use super::templates::Passing;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::store::{NameKind, Op, Role, Statement, StatementId, Step, Tag, Ty, Val};
use crate::syntax::{self, Children, Node, Rule};

/// A `defset` that is collecting its defs.
pub(super) struct OpenSet {
    element: Ty,
    span: Span,
    defs: Vec<Val>,
}

impl Evaluator<'_> {
    pub(super) fn statements(&mut self, statements: Children) {
        for statement in statements {
            self.statement(statement);
        }
    }

    fn statement(&mut self, node: Node) -> Option<()> {
        if !self.spend(1) {
            return None;
        }
        self.report.place = node.span();
        self.check_placement(node)?;
        match node.rule() {
            Rule::def => self.def(node),
            Rule::defm => self.defm(node),
            Rule::class => self.class_statement(node),
            Rule::multiclass => self.multiclass_statement(node),
            Rule::let_in => self.let_in(node),
            Rule::foreach => self.foreach(node),
            Rule::if_then => self.if_then(node),
            Rule::defvar => self.defvar(node),
            Rule::defset => self.defset(node),
            Rule::deftype => self.deftype(node),
            Rule::assert | Rule::dump => self.check_statement(node).map(|check| self.add(Entry::Check(check))),
            Rule::broken_statement => self.broken(node),
            Rule::unclosed => self.unclosed(node),
            _ => Some(()),
        }
    }

    fn check_placement(&mut self, node: Node) -> Option<()> {
        let around = match node.rule() {
            Rule::class | Rule::multiclass | Rule::defset | Rule::deftype if self.multiclass.is_some() => {
                "a multiclass"
            }
            Rule::class | Rule::multiclass if !self.blocks.is_empty() => "a `foreach` or an `if`",
            _ => return Some(()),
        };
        self.lose_names(node);
        self.fail(
            keyword(node),
            format!("`{}` is not allowed inside {around}", node.text().split(' ').next().unwrap_or("")),
        )
    }

    pub(super) fn broken(&mut self, node: Node) -> Option<()> {
        self.lose_names(node);
        self.refuse(syntax::explain(node))
    }

    /// Reports a missing `}`, unless an earlier syntax error may have swallowed it.
    pub(super) fn unclosed(&mut self, node: Node) -> Option<()> {
        let error = syntax::explain_unclosed(node)?;
        self.refuse(error)
    }

    /// Notes the names that a refused statement may have meant to define.
    fn lose_names(&mut self, node: Node) {
        let (mut previous, has_paste) = ("", node.text().contains('#'));
        for word in node
            .text()
            .split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
            .filter(|word| !word.is_empty())
        {
            if (previous == "defm" || previous == "def" && has_paste) && self.report.lost_prefixes.len() < 1000 {
                self.report.lost_prefixes.push(word.to_owned());
            }
            if matches!(previous, "def" | "class" | "multiclass" | "defvar" | "deftype" | "foreach")
                || node.text().starts_with("defset")
            {
                self.report.lost_names.insert(self.store.strings.intern(word));
            }
            previous = word;
        }
    }

    /// Compiles a block or a single statement, with names of its own.
    fn scoped(&mut self, node: Node) {
        self.scope.open(node.span());
        if node.rule() == Rule::block {
            self.statements(node.children());
        } else {
            self.statement(node);
        }
        self.scope.close();
    }

    /// Lets a comment before `let … in` or `foreach … in` document the single statement after it.
    fn pass_doc(&mut self, outer: Node, inner: Node) {
        let (docs, inner_start) = (&mut self.store.docs, inner.span().start);
        let place = docs.partition_point(|(at, _)| *at <= inner_start).checked_sub(1);
        if let Some((at, _)) = place.map(|place| &mut docs[place])
            && *at == outer.span().start
            && inner.rule() != Rule::block
        {
            *at = inner_start;
        }
    }

    /// Compiles statements without running them.
    fn entries(&mut self, node: Option<Node>) -> Rc<[Entry]> {
        self.blocks.push(Vec::new());
        node.into_iter().for_each(|node| self.scoped(node));
        self.blocks.pop().unwrap_or_default().into()
    }

    pub(super) fn new_statement(&mut self, span: Span, extent: Span, steps: &[Step]) -> StatementId {
        let start = self.store.steps.len() as u32;
        self.store.steps.extend_from_slice(steps);
        self.store.statements.push(Statement { span, extent, steps: start..self.store.steps.len() as u32 });
        StatementId(self.store.statements.len() as u32 - 1)
    }

    /// The name of a `def` or `defm`: `None` after an error, `Some(None)` if it is anonymous.
    pub(super) fn record_name_expression(&mut self, node: Option<Node>) -> Option<Option<Val>> {
        let Some(node) = node else { return Some(None) };
        let name = self.value(node, None)?;
        match self.multiclass.as_ref().map(|(_, template)| template.name) {
            _ if name == Val::UNSET => Some(None),
            Some(prefix) if !self.contains_variable(&[name], prefix) => {
                Some(Some(self.paste(prefix, name, node.span())))
            }
            _ if self.type_of(name) == Ty::STRING => Some(Some(name)),
            _ => self.mismatch(node.span(), "the name of a record", Ty::STRING, name),
        }
    }

    fn defm(&mut self, node: Node) -> Option<()> {
        let mut children = node.children();
        let name_node = children.optional(Rule::name);
        let name = self.record_name_expression(name_node);
        if let Some(span) = name_node.filter(|_| self.indexer.is_some()).map(Node::span) {
            let written = self.store.strings.intern(self.sources.text(span));
            self.note_definition(NameKind::Defm, written, span, node.span(), Val::ABSENT);
        }
        let empty = Val::string(self.store.strings.intern(""));
        let prefix = self.multiclass.as_ref().map_or(empty, |(_, template)| template.name);
        let (mut instances, mut parents, mut complete) = (Vec::new(), Vec::new(), name.is_some());
        for reference in children.required().children() {
            let symbol = self.symbol(reference.first());
            if !parents.is_empty() || (!instances.is_empty() && self.store.class_names.contains_key(&symbol)) {
                let own_name = self.own_name();
                complete &= self.parent(reference, own_name).map(|parent| parents.push(parent)).is_some();
            } else {
                complete &=
                    self.instance(reference, Passing::Strict).map(|instance| instances.push(instance)).is_some();
            }
        }
        if !complete {
            self.lose_names(node);
            return None;
        }
        let is_in_loop = self.scope.has_loop_variable();
        let inherited = parents.iter().map(|parent| Step::Inherit(parent.class, parent.span));
        let steps: Vec<Step> = inherited.chain(self.lets.iter().map(Let::step)).collect();
        let statement = self.new_statement(name_node.map_or(keyword(node), Node::span), node.span(), &steps);
        let name = name?.unwrap_or_else(|| {
            let suffix = self.anonymous_name();
            self.paste(prefix, suffix, keyword(node))
        });
        for instance in instances.iter().filter(|_| is_in_loop) {
            let arguments = [&[name], &instance.arguments[..]].concat();
            self.check_argument_capture(&Callee::Multiclass(instance.multiclass.clone()), &arguments, instance.span);
        }
        self.shapes.bytes +=
            steps.len() * 64 + parents.iter().map(|parent| parent.prototype.values.len() * 4).sum::<usize>();
        self.add(Entry::Defm(Rc::new(Defm { statement, name, instances, parents, lets: self.lets.clone() })));
        Some(())
    }

    fn instance(&mut self, reference: Node, passing: Passing) -> Option<Instance> {
        let mut children = reference.children();
        let identifier = children.required();
        let multiclass = self.multiclass_named(identifier)?;
        let base = self.stack.len();
        self.arguments(&multiclass.template, identifier, children.next(), passing);
        Some(Instance { multiclass, arguments: self.stack.split_off(base), span: reference.span() })
    }

    fn multiclass_named(&mut self, identifier: Node) -> Option<Rc<Multiclass>> {
        let (name, text) = (self.symbol(identifier), identifier.word());
        if let Some(multiclass) = self.multiclasses.get(&name).cloned() {
            self.note(name, multiclass.span, identifier.span(), Role::Use);
            return Some(multiclass);
        }
        if let Some((_, template)) = self.multiclass.as_ref().filter(|(open, _)| *open == name) {
            // Within itself, a multiclass consists of the statements so far.
            let (template, entries) = (template.clone(), self.blocks[0].clone());
            self.shapes.bytes += entries.len() * size_of::<Entry>();
            self.report.steps += entries.len() as u64;
            return Some(Rc::new(Multiclass { name, span: identifier.span(), template, entries }));
        }
        let error = Diagnostic::error(identifier.span(), format!("there is no multiclass `{text}`"));
        match self.store.class_names.contains_key(&name) {
            _ if self.is_lost(name) => None,
            true => self.refuse(error.help(format!("`{text}` is a class; instantiate it with `def`"))),
            false => self.refuse(error.suggest(text, self.multiclasses.keys().map(|&name| self.text_of(name)))),
        }
    }

    fn multiclass_statement(&mut self, node: Node) -> Option<()> {
        let mut children = node.children();
        let identifier = children.required();
        let (name, span) = (self.name(identifier)?, identifier.span());
        if let Some(earlier) = self.multiclasses.get(&name) {
            self.redefined(name, span, earlier.span);
            return None;
        }
        self.note_definition(NameKind::Multiclass, name, span, node.span(), Val::ABSENT);
        self.scope.open(node.span());
        let template = Rc::new(self.template(identifier, children.optional(Rule::parameters)));
        self.multiclass = Some((name, template.clone()));
        self.blocks.push(Vec::new());
        if let Some(parents) = children.optional(Rule::parents) {
            let instances =
                parents.children().filter_map(|reference| self.instance(reference, Passing::Lenient)).collect();
            let statement = self.new_statement(span, span, &[]);
            let defm = Defm { statement, name: template.name, instances, parents: Vec::new(), lets: Vec::new() };
            self.add(Entry::Defm(Rc::new(defm)));
        }
        if let Some(block) = children.next() {
            if block.children().is_done() {
                self.fail::<()>(block.span(), "the body of a multiclass cannot be empty");
            }
            self.scoped(block);
        }
        self.warn_of_unused();
        self.scope.close();
        self.multiclass = None;
        let entries = self.blocks.pop().unwrap_or_default();
        self.multiclasses.insert(name, Rc::new(Multiclass { name, span, template, entries }));
        Some(())
    }

    fn let_in(&mut self, node: Node) -> Option<()> {
        let (mut children, outer) = (node.children(), self.lets.len());
        while let Some(binding) = children.optional(Rule::binding) {
            let assignment = self.assignment(binding, None);
            self.lets.extend(assignment);
        }
        let scope = children.required();
        self.pass_doc(node, scope);
        self.scoped(scope);
        self.lets.truncate(outer);
        Some(())
    }

    /// Compiles `name{bits} = value` or `append name = value`, for a field of type `ty` if that is known.
    pub(super) fn assignment(&mut self, node: Node, mut ty: Option<Ty>) -> Option<Let> {
        let mut children = node.children();
        let mut mode = match children.optional(Rule::let_mode) {
            Some(keyword) if keyword.word() == "append" => LetMode::Append,
            Some(_) => LetMode::Prepend,
            None => LetMode::Replace,
        };
        let identifier = children.required();
        let name = self.name(identifier)?;
        if let Some(ranges) = children.optional(Rule::ranges).or_else(|| children.optional(Rule::angle_ranges)) {
            if !matches!(mode, LetMode::Replace) {
                return self.fail(ranges.span(), "`let append` and `let prepend` cannot take a bit range");
            }
            let indices = self.bit_indices(ranges)?;
            let mut sorted = indices.clone();
            sorted.sort_unstable();
            if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
                return self.fail(ranges.span(), format!("bit {} is set twice", pair[0]));
            }
            (ty, mode) = (None, LetMode::Bits(indices.into()));
        }
        let value_node = children.required();
        let value = self.value(value_node, ty).unwrap_or(Val::POISON);
        Some(Let { name, mode, value, span: node.span(), name_span: identifier.span(), value_span: value_node.span() })
    }

    fn foreach(&mut self, node: Node) -> Option<()> {
        let mut children = node.children();
        let (identifier, source) = (children.required(), children.required());
        let (name, list) = (self.name(identifier)?, self.loop_list(source));
        let element = list.map(|list| self.type_of(list)).and_then(|ty| self.store.types.element(ty));
        let variable = element.map(|ty| self.new_variable(name, ty, None));
        self.scope.open(node.span());
        let head = keyword(node).to(source.span());
        self.note_definition(NameKind::Variable, name, identifier.span(), head, variable.unwrap_or(Val::POISON));
        self.scope.declare_loop_variable(name, variable.unwrap_or(Val::POISON), identifier.span());
        let body = children.required();
        self.pass_doc(node, body);
        self.captures.binder_names.insert(name);
        self.captures.loop_variables.extend(variable.map(|variable| (variable, identifier.span())));
        let body = self.entries(Some(body));
        self.scope.close();
        if self.scope.local(name).is_some() {
            self.check_shadowed_loop_variable(name, &Entry::collect_values(&body), identifier.span());
        }
        match variable.zip(list) {
            Some((variable, list)) => self.add(Entry::Loop { variable, list, span: source.span(), body }),
            None => self.lose_names(node),
        }
        Some(())
    }

    fn loop_list(&mut self, source: Node) -> Option<Val> {
        let mut numbers = Vec::new();
        if source.rule() == Rule::ranges {
            source.children().try_for_each(|range| self.constant_range(range, None, &mut numbers))?;
        } else {
            let first = self.value(source.first(), None)?;
            let ty = self.type_of(first);
            if self.store.types.element(ty).is_some() && source.children().count() == 1 {
                return Some(first);
            }
            self.constant_range(source, Some(first), &mut numbers)?;
        }
        let (base, ty) = (self.stack.len(), self.store.types.list(Ty::INT));
        self.stack.extend(numbers.iter().map(|&number| self.store.heap.int(number as i64)));
        Some(self.list(ty, base))
    }

    fn if_then(&mut self, node: Node) -> Option<()> {
        let mut children = node.children();
        let condition_node = children.required();
        let condition = self.value(condition_node, None);
        let (then, otherwise) = (self.entries(children.next()), self.entries(children.next()));
        match condition {
            Some(condition) => self.add(Entry::If { condition, span: condition_node.span(), then, otherwise }),
            None => self.lose_names(node),
        }
        Some(())
    }

    pub(super) fn defvar(&mut self, node: Node) -> Option<()> {
        let mut children = node.children();
        let identifier = children.required();
        let (name, value) = (self.name(identifier)?, self.value(children.required(), None));
        self.note_definition(NameKind::Variable, name, identifier.span(), node.span(), value.unwrap_or(Val::POISON));
        self.declare_variable(name, value.unwrap_or(Val::POISON), identifier.span());
        Some(())
    }

    fn defset(&mut self, node: Node) -> Option<()> {
        let mut children = node.children();
        let (type_node, identifier) = (children.required(), children.required());
        let ty = self.type_named(type_node);
        let element = ty.and_then(|ty| {
            self.store.types.element(ty).or_else(|| self.fail(type_node.span(), "a `defset` must be a list"))
        });
        self.sets.push(OpenSet { element: element.unwrap_or(Ty::RECORD), span: type_node.span(), defs: Vec::new() });
        self.statements(children.required().children());
        let (base, name) = (self.stack.len(), self.name(identifier));
        self.stack.extend(self.sets.pop()?.defs);
        let list = self.list(ty.unwrap_or(Ty::ANY), base);
        self.note_definition(NameKind::Variable, name?, identifier.span(), keyword(node).to(identifier.span()), list);
        self.declare_global(name?, if element.is_some() { list } else { Val::POISON }, identifier.span());
        Some(())
    }

    pub(super) fn add_to_sets(&mut self, def: Val, span: Span) {
        for index in 0..self.sets.len() {
            let (ty, set) = (self.type_of(def), &self.sets[index]);
            if self.is_subtype(ty, set.element) {
                self.shapes.bytes += 8;
                self.sets[index].defs.push(def);
            } else if self.store.field(def.payload(), super::scope::LOST).is_none() {
                let message = format!(
                    "`{}` does not derive from `{}`",
                    self.store.value_text(def),
                    self.store.type_text(set.element)
                );
                self.emit(Diagnostic::error(span, message).label(set.span, "the enclosing `defset` asks for that"));
            }
        }
    }

    fn deftype(&mut self, node: Node) -> Option<()> {
        let mut children = node.children();
        let (identifier, type_node) = (children.required(), children.required());
        let name = self.name(identifier)?;
        if self.type_aliases.contains_key(&name) || self.store.class_names.contains_key(&name) {
            return self.fail(identifier.span(), format!("the type `{}` is already defined", identifier.word()));
        }
        match self.type_named(type_node) {
            Some(ty) if self.store.types.classes(ty).is_none() => {
                self.note_definition(NameKind::Type, name, identifier.span(), node.span(), Val::ABSENT);
                self.type_aliases.insert(name, (ty, identifier.span()));
            }
            found => {
                self.report.lost_names.insert(name);
                found?;
                return self.fail(type_node.span(), "`deftype` cannot give a class another name");
            }
        }
        Some(())
    }

    pub(super) fn check_statement(&mut self, node: Node) -> Option<Check> {
        let mut children = node.children();
        let condition = (node.rule() == Rule::assert).then(|| children.required());
        let span = condition.map_or(node.span(), Node::span);
        let (condition, message) =
            (condition.map(|node| self.value(node, None)), self.value(children.required(), None)?);
        match condition {
            None if message.is(Tag::Def) => {
                Some(Check { span, condition: None, message: self.apply(Op::Repr, Ty::STRING, span, &[message]) })
            }
            None => Some(Check { span, condition: None, message }),
            Some(condition) => Some(Check { span, condition: Some(condition?), message }),
        }
    }
}

/// The first word of a statement.
pub(super) fn keyword(statement: Node) -> Span {
    let start = statement.span().start as usize;
    Span::new(start, start + statement.text().find(' ').unwrap_or(0))
}
