//! Template arguments: their declaration, their values at a reference, and their binding.

use smallvec::SmallVec;

use super::capture::Callee;
use super::draft::{Check, Parent, Prototype};
use super::resolve::Mode;
use super::scope::NAME;
use super::{Evaluator, LlvmRelease};
use crate::diagnostic::{Diagnostic, Severity};
use crate::source::Span;
use crate::store::{ClassId, Depends, NameKind, Op, Role, Symbol, Tag, Ty, Val};
use crate::syntax::{Node, Rule};

#[derive(Clone)]
pub(super) struct Parameter {
    name: Symbol,
    span: Span,
    ty: Ty,
    variable: Val,
    /// [`Val::ABSENT`] if a value must be given.
    default: Val,
}

/// How an argument that cannot be converted to the type of its parameter is treated.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Passing {
    /// It is an error.
    Strict,
    /// It is passed unconverted, with a warning. Before LLVM 23, the arguments to a multiclass's parents were not checked.
    Lenient,
}

/// The variables of a class or a multiclass.
#[derive(Clone)]
pub(super) struct Template {
    /// Its `NAME`.
    pub name: Val,
    pub parameters: Vec<Parameter>,
}

impl Template {
    /// `NAME`, then the parameters.
    pub fn variables(&self) -> impl Iterator<Item = Val> {
        std::iter::once(self.name).chain(self.parameters.iter().map(|parameter| parameter.variable))
    }
}

impl Evaluator<'_> {
    /// Declares `NAME` and the template arguments in the current block.
    pub(super) fn template(&mut self, owner: Node, parameters: Option<Node>) -> Template {
        let own_name = self.store.strings.intern(&format!("{}:NAME", owner.word()));
        let mut template = Template { name: self.new_variable(own_name, Ty::STRING, None), parameters: Vec::new() };
        self.scope.declare(NAME, template.name, owner.span());
        self.note_definition(NameKind::OwnName, NAME, owner.span(), owner.span(), template.name);
        for declaration in parameters.iter().flat_map(|parameters| parameters.children()) {
            let mut children = declaration.children();
            children.optional(Rule::marked);
            let (ty, identifier, default) =
                (self.type_named(children.required()), children.required(), children.next());
            let (name, span) = (self.declared_name(identifier), identifier.span());
            let symbol = self.symbol(identifier);
            if let Some(earlier) = name.and_then(|name| self.scope.in_block(name)) {
                self.redefined(symbol, span, earlier);
            }
            let what = || format!("template argument `{}`", identifier.word());
            let default = default.map(|node| {
                let (value, ty) = (self.value(node, ty)?, ty?);
                self.coerce(value, ty, node.span()).or_else(|| self.mismatch(node.span(), &what(), ty, value))
            });
            let default = default.map(|value| value.unwrap_or(Val::POISON)).filter(|&value| self.is_complete(value));
            let (is_typed, ty) = (ty.is_some(), ty.unwrap_or(Ty::ANY));
            let variable = self.new_variable(symbol, ty, None);
            self.scope.declare(symbol, if is_typed { variable } else { Val::POISON }, span);
            self.note_definition(NameKind::TemplateArgument, symbol, span, declaration.span(), variable);
            template.parameters.push(Parameter {
                name: symbol,
                span,
                ty,
                variable,
                default: default.unwrap_or(Val::ABSENT),
            });
        }
        template
    }

    /// The name of a field or a template argument.
    pub(super) fn declared_name(&mut self, identifier: Node) -> Option<Symbol> {
        match self.name(identifier)? {
            NAME => self.fail(identifier.span(), "`NAME` is reserved for the name of the record"),
            name => Some(name),
        }
    }

    /// Whether a default has no `?` in it. One that has is no default.
    fn is_complete(&self, value: Val) -> bool {
        match value.tag() {
            Tag::Bits | Tag::OpenBits | Tag::List | Tag::OpenList
                if self.store.heap.extent(value).0 <= crate::limits::VALUE_SIZE =>
            {
                self.store.heap.items(value).iter().all(|&item| self.is_complete(item))
            }
            _ => value != Val::UNSET,
        }
    }

    /// Warns of the template arguments of the current block that nothing has used.
    pub(super) fn warn_of_unused(&mut self) {
        let is_argument = |name: Symbol, value: Val| {
            self.store.heap.is_op(value, Op::Variable) && self.store.heap.item(value, 0) == Val::string(name)
        };
        let unused = self.scope.unused().filter(|&(name, span, value)| {
            self.report.errors == 0
                && is_argument(name, value)
                && !self.text_of(name).starts_with('_')
                && !self.sources.is_embedded(span)
        });
        for (name, span, _) in unused.collect::<Vec<_>>() {
            let warning =
                Diagnostic::warning(span, format!("template argument `{}` is never used", self.text_of(name)));
            self.emit(warning.code("unused-template-argument").help("remove it, or start its name with `_`"));
        }
    }

    /// Pushes one value for each parameter of `owner`, or [`Val::ABSENT`] for its default. A wrong one is poison.
    pub(super) fn arguments(&mut self, template: &Template, owner: Node, arguments: Option<Node>, passing: Passing) {
        let (base, errors) = (self.stack.len(), self.report.errors);
        self.stack.resize(base + template.parameters.len(), Val::ABSENT);
        let (mut position, mut named, mut complete) = (0, false, true);
        let mut children = arguments.map(Node::children);
        while let Some((first, assigned)) =
            children.as_mut().and_then(|c| Some((c.next()?, c.optional(Rule::assigned))))
        {
            let index = match assigned {
                Some(_) => self.parameter_named(template, owner, first),
                None if named => self.fail(first.span(), "an argument without a name cannot follow one with a name"),
                None if position < template.parameters.len() => Some(position),
                None => {
                    self.fail(first.span(), format!("too many template arguments: `{}` takes {position}", owner.word()))
                }
            };
            (position, named) = (position + 1, named || assigned.is_some());
            let Some(index) = index else {
                complete = false;
                break;
            };
            let parameter = &template.parameters[index];
            self.note(parameter.name, parameter.span, assigned.map_or(first, Node::first).span(), Role::Argument);
            if assigned.is_some() {
                self.note(parameter.name, parameter.span, first.span(), Role::Assignment);
            }
            let value = match self.stack[base + index] {
                Val::ABSENT => self.argument(parameter, owner, assigned.unwrap_or(first), passing),
                _ => self
                    .fail(first.span(), format!("template argument `{}` is given twice", self.text_of(parameter.name))),
            };
            self.stack[base + index] = value.unwrap_or(Val::POISON);
        }
        for (index, parameter) in template.parameters.iter().enumerate() {
            if self.stack[base + index] == Val::ABSENT && parameter.default == Val::ABSENT {
                self.stack[base + index] = Val::POISON;
                if complete && self.report.errors == errors {
                    let message = format!(
                        "`{}` needs a value for template argument `{}`",
                        owner.word(),
                        self.text_of(parameter.name)
                    );
                    let span = arguments.map_or(owner.span(), |arguments| owner.span().to(arguments.span()));
                    self.emit(Diagnostic::error(span, message).label(parameter.span, "it is declared here"));
                }
            }
        }
    }

    fn parameter_named(&mut self, template: &Template, owner: Node, key: Node) -> Option<usize> {
        let name = key.text().trim_ascii_end().trim_matches('"');
        let names = template.parameters.iter().map(|parameter| self.text_of(parameter.name));
        if let Some(index) = names.clone().position(|known| known == name) {
            return Some(index);
        }
        let error = Diagnostic::error(key.span(), format!("`{}` has no template argument `{name}`", owner.word()));
        self.refuse(error.suggest(name, names))
    }

    fn argument(&mut self, parameter: &Parameter, owner: Node, given: Node, passing: Passing) -> Option<Val> {
        let (ty, named) = (Some(parameter.ty).filter(|&ty| ty != Ty::ANY)?, given.rule() == Rule::assigned);
        let node = if named { given.first() } else { given };
        let value = self.value(node, Some(ty))?;
        if named && value == Val::UNSET {
            return self.fail(node.span(), "an argument with a name cannot be `?`");
        }
        let converted = self.cast(value, ty, node.span());
        // A constant that does not fit leaves a cast that never folds.
        if let Some(converted) = converted.filter(|it| passing == Passing::Strict || value.is_open() || !it.is_open()) {
            return Some(if passing == Passing::Strict {
                converted
            } else {
                self.pass_to_parent(value, converted, node.span())
            });
        }
        let what = format!("template argument `{}` of `{}`", self.text_of(parameter.name), owner.word());
        let mut mismatch = self.mismatch_error(node.span(), &what, ty, value);
        if passing == Passing::Strict {
            return self.refuse(mismatch);
        }
        mismatch.severity = Severity::Warning;
        self.emit(mismatch.code("multiclass-argument-type"));
        Some(value)
    }

    /// Chooses between the two forms of an argument to a multiclass's parent.
    ///
    /// LLVM 23 passes it converted. Earlier releases pass it as written, and their descriptions rely on that: they compare
    /// a `bits` parameter with -1.
    fn pass_to_parent(&mut self, written: Val, converted: Val, span: Span) -> Val {
        if written == converted {
            return written;
        }
        let release = self.find_llvm_release();
        let heap = &self.store.heap;
        if release.is_none()
            && let (Some(before), Some(after)) = (heap.as_int(written), heap.as_int(converted))
            && before != after
        {
            let warning = Diagnostic::warning(span, format!("the argument {before} is converted to {after}"))
                .note("before LLVM 23, the parent of a multiclass received it unconverted");
            self.emit(warning.code("multiclass-argument-type").help("state the conversion with `!cast`"));
        }
        if release == Some(LlvmRelease::Before23) { written } else { converted }
    }

    /// Binds a template's variables to `NAME` and the arguments, which stand on the stack from `base` on.
    /// The stack then holds their earlier bindings, for [`Self::unbind`].
    pub(super) fn bind(&mut self, template: &Template, base: usize) {
        let outer = self.enter(Mode { speculating: true, ..Mode::EARLY });
        let place = self.binding(template.name);
        std::mem::swap(&mut self.bindings[place], &mut self.stack[base]);
        for (index, parameter) in template.parameters.iter().enumerate() {
            let given = self.stack[base + 1 + index];
            let value = if given == Val::ABSENT { self.resolve(parameter.default) } else { given };
            let place = self.binding(parameter.variable);
            self.stack[base + 1 + index] = std::mem::replace(&mut self.bindings[place], value);
        }
        self.mode = outer;
    }

    pub(super) fn unbind(&mut self, template: &Template, base: usize) {
        for (index, variable) in template.variables().enumerate() {
            let place = self.binding(variable);
            self.bindings[place] = self.stack[base + index];
        }
        self.stack.truncate(base);
    }

    /// Compiles a reference to a class, as the parent of a record called `name`.
    pub(super) fn parent(&mut self, node: Node, name: Val) -> Option<Parent> {
        let (mut children, span) = (node.children(), node.span());
        let identifier = children.required();
        let symbol = self.symbol(identifier);
        let class = self.class_named(symbol, identifier.span(), "class")?;
        if self.would_be_own_ancestor(class) {
            return self.fail(span, "a class cannot derive from itself");
        }
        let (template, base) = (self.class(class).template.clone(), self.stack.len());
        self.stack.push(name);
        self.arguments(&template, identifier, children.next(), Passing::Strict);
        let arguments = SmallVec::<_, 16>::from(&self.stack[base..]);
        self.check_argument_capture(&Callee::Class(class), &arguments, span);
        if let Some(indexer) = &mut self.indexer {
            indexer.arguments.insert(span, self.stack[base..].to_vec());
        }
        let mut prototype = Prototype::clone(&self.class(class).prototype);
        let outer = self.report.inheriting.replace((class, span));
        self.bind(&template, base);
        self.fill_in(&mut prototype);
        self.unbind(&template, base);
        self.report.inheriting = outer;
        Some(Parent { class, span, prototype })
    }

    fn would_be_own_ancestor(&self, parent: ClassId) -> bool {
        let Some(own) = self.draft.as_ref().and_then(|draft| draft.class) else { return false };
        let (mut pending, mut seen) = (vec![parent], rustc_hash::FxHashSet::default());
        // Only a class that was declared ahead can have descendants already.
        while let Some(class) = pending.pop().filter(|_| parent == own || own.0 as usize + 1 < self.classes.len()) {
            if class == own {
                return true;
            }
            let parents = &self.store.lineage(self.store.class(class).lineage).parents;
            pending.extend(parents.iter().filter(|&&class| seen.insert(class)));
        }
        false
    }

    /// Replaces the bound variables in a prototype by their values.
    pub(super) fn fill_in(&mut self, prototype: &mut Prototype) {
        let outer = self.enter(Mode::EARLY);
        for (slot, value) in prototype.values.iter_mut().enumerate() {
            if self.store.heap.depends(*value).on(Depends::VARIABLE.and(Depends::LATER)) {
                let resolved = self.resolve(*value);
                *value = self.fit_field(resolved, self.store.layout(prototype.layout).fields[slot], Span::default());
            }
        }
        for check in &mut prototype.checks {
            *check = Check {
                condition: check.condition.map(|value| self.resolve(value)),
                message: self.speculate(check.message),
                ..*check
            };
        }
        self.mode = outer;
    }
}
