//! Reads a module's variables, aliases, prototypes and attribute groups.

use rustc_hash::FxHashSet;
use tdl_runtime::Symbol;

use super::attributes::GROUP_ALIGNMENT;
use super::cursor::Name;
use super::data_layout::DataLayout;
use super::denormals::read_denormal_modes;
use super::outline::Span;
use super::properties::build_property_index;
use super::{Body, Input, MAX_DEPTH, Outline, Parser};
use crate::error::{Error, Location, Result};
use crate::ir::{
    Attributes, Definition, Global, Linkage, Module, Parameter, PropertyKind, Prototype, Signature, Type, Variable,
    Visibility,
};
use crate::machine::Machine;
use crate::triple::{Architecture, Triple};

const LINKAGES: &[(&str, Linkage)] = &[
    ("external", Linkage::External),
    ("private", Linkage::Private),
    ("internal", Linkage::Internal),
    ("available_externally", Linkage::AvailableExternally),
    ("linkonce", Linkage::LinkOnce),
    ("linkonce_odr", Linkage::LinkOnce),
    ("weak", Linkage::Weak),
    ("weak_odr", Linkage::Weak),
    ("common", Linkage::Common),
    ("appending", Linkage::Appending),
    ("extern_weak", Linkage::ExternalWeak),
];

/// A global's name, the space that it is declared in, and what of it is still to be read.
struct Header<'s> {
    name: Name<'s>,
    space: u32,
    rest: Rest<'s>,
}

enum Rest<'s> {
    Nothing,
    Body(Location, Vec<Option<Name<'s>>>),
    /// A variable's or an alias's value, if it has one, and its trailing fields. They may name later globals.
    Value {
        start: Location,
        is_given: bool,
    },
}

impl<'s> Input<'s> {
    /// Reads everything but the function bodies.
    pub fn new(outline: Outline<'s>, machine: &dyn Machine, architecture: Architecture) -> Result<Self> {
        let (target, mut layout) = (machine.target(), machine.layout());
        let (entries, start) = outline.data_layout;
        let data_layout =
            DataLayout::new(entries, start, &mut layout, |space, bits| machine.supports_pointer_width(space, bits))?;
        let is_retargeted =
            !outline.triple.is_empty() && Triple(&outline.triple).get_architecture() != Ok(architecture);
        let properties = build_property_index(machine.property_table(), is_retargeted);
        let (globals, flags, named_metadata) = Default::default();
        let module = Module { layout, globals, assembly: outline.assembly, flags, named_metadata };
        let (symbols, types, attribute_groups, node_cache, bodies, declared_spaces) = Default::default();
        let (text, nodes) = (outline.text, outline.nodes);
        let mut input = Self {
            module,
            bodies,
            text,
            target,
            symbols,
            declared_spaces,
            types,
            data_layout,
            is_retargeted,
            properties,
            attribute_groups,
            nodes,
            node_cache,
        };
        input.read_named_types(&outline.types)?;
        input.read_attribute_groups(&outline.attribute_groups)?;
        let (mut values, mut attachments) = (Vec::new(), Vec::new());
        for &span in &outline.globals {
            let symbol = Symbol(input.module.globals.len() as u32);
            match input.declare(span, symbol, &mut attachments)? {
                Rest::Nothing => {}
                Rest::Body(start, parameters) => input.bodies.push(Body { symbol, start, end: span.end, parameters }),
                Rest::Value { start, is_given } => values.push((symbol, Span { start, ..span }, is_given)),
            }
        }
        values.into_iter().try_for_each(|(symbol, span, is_given)| input.read_value(symbol, span, is_given))?;
        for (symbol, attachments) in attachments {
            input.module.globals[symbol.0 as usize].metadata = input.read_global_attachments(&attachments)?;
        }
        input.check_names()?;
        input.check_aliases()?;
        input.read_named_metadata(&outline.named_metadata)?;
        Ok(input)
    }

    /// Names that differ in the input can be equal without their escapes, or equal to that of an unnamed global.
    fn check_names(&self) -> Result<()> {
        let mut names = FxHashSet::default();
        let Some(second) = self.module.globals.iter().find(|global| !names.insert(&global.name)) else { return Ok(()) };
        Err(Error::at(second.location, format!("another global is called `{}` too", second.name.escape_debug())))
    }

    fn check_aliases(&self) -> Result<()> {
        let globals = &self.module.globals;
        let is_endless = |global: &&Global| {
            let mut chain = std::iter::successors(Some(*global), |link| match link.definition {
                Definition::Alias(symbol, _) => self.module.global(symbol),
                _ => None,
            });
            chain.nth(MAX_DEPTH as usize + 1).is_some()
        };
        let Some(alias) = globals.iter().find(is_endless) else { return Ok(()) };
        Err(Error::at(alias.location, format!("this alias stands for itself, or is over {MAX_DEPTH} aliases deep")))
    }

    /// Adds a global to the module, and its attachments, whose nodes may name later globals, to `attachments`.
    fn declare(
        &mut self,
        span: Span,
        symbol: Symbol,
        attachments: &mut Vec<(Symbol, Vec<(&'s str, Location)>)>,
    ) -> Result<Rest<'s>> {
        let mut global = Global::new(String::new(), span.start, Definition::Alias(symbol, 0));
        let mut parser = Parser::new(self, span.start);
        let header =
            if parser.peek() == b'@' { parser.variable(&mut global)? } else { parser.prototype(&mut global, span)? };
        if !parser.global_attachments.is_empty() {
            attachments.push((symbol, parser.global_attachments));
        }
        global.name = match &header.name {
            Name::Number(number) => format!("__unnamed_{}", number + 1),
            // A leading `\01` asks that the name is not mangled, and none is.
            name => name.text().trim_start_matches('\u{1}').into(),
        };
        if self.symbols.insert(header.name, symbol).is_some() {
            return Err(Error::at(span.start, format!("`@{}` is defined twice", header.name)));
        }
        self.module.globals.push(global);
        self.declared_spaces.push(header.space);
        Ok(header.rest)
    }

    fn read_value(&mut self, symbol: Symbol, span: Span, is_given: bool) -> Result<()> {
        let mut parser = Parser::new(self, span.start);
        let global = &self.module.globals[symbol.0 as usize];
        let (mut initializer, mut aliasee, mut alignment, mut section) = (None, None, global.alignment, None);
        match &global.definition {
            Definition::Variable(_) if !is_given => {}
            Definition::Variable(variable) => initializer = Some(parser.initializer(&variable.ty)?),
            _ => aliasee = Some(parser.aliasee()?),
        }
        while parser.eat(b',') {
            if parser.peek() == b'!' {
                parser.global_attachment()?;
            } else if parser.eat_word("align") {
                alignment = parser.alignment()?;
            } else if parser.eat_word("section") {
                section = Some(parser.string()?.into());
            } else if !parser.skip_global_keyword()? {
                return Err(parser.expected("a property of a global"));
            }
        }
        let has_data = initializer.as_ref().is_some_and(|data| !data.bytes.is_empty() || !data.relocations.is_empty());
        if global.is_reserved() && has_data {
            self.check_property(PropertyKind::ReservedVariable, &global.name, "", global.location)?;
        } else if global.linkage == Linkage::Appending && !global.is_reserved() {
            return Err(Error::unsupported(global.location, "`appending` linkage outside LLVM's own variables"));
        }
        let mut attributes = Attributes::default();
        while parser.here() < span.end && matches!(parser.peek(), b'#' | b'"') {
            parser.global_attribute(&mut attributes, PropertyKind::VariableString)?;
        }
        span.finish(&parser)?;
        let metadata = self.read_global_attachments(&parser.global_attachments)?;
        let global = &mut self.module.globals[symbol.0 as usize];
        (global.alignment, global.section, global.attributes, global.metadata) =
            (alignment, section, attributes, metadata);
        match (&mut global.definition, aliasee) {
            (Definition::Variable(_), _) if global.linkage == Linkage::AvailableExternally => {}
            (Definition::Variable(variable), _) => variable.initializer = initializer,
            (definition, Some((symbol, offset))) => *definition = Definition::Alias(symbol, offset),
            _ => {}
        }
        Ok(())
    }
}

impl<'s> Parser<'s, '_> {
    /// Reads linkage, visibility and their neighbours, and says whether they mark a declaration.
    fn linkage(&mut self, global: &mut Global) -> bool {
        let linkage = self.choose(LINKAGES);
        global.linkage = linkage.unwrap_or_default();
        loop {
            match self.peek_word() {
                "hidden" => global.visibility = Visibility::Hidden,
                "protected" => global.visibility = Visibility::Protected,
                "default" | "dso_local" | "dso_preemptable" | "dllimport" | "dllexport" => {}
                "unnamed_addr" | "local_unnamed_addr" => {}
                _ => return matches!(linkage, Some(Linkage::External | Linkage::ExternalWeak)),
            }
            self.word();
        }
    }

    fn variable(&mut self, global: &mut Global) -> Result<Header<'s>> {
        let name = self.name()?;
        self.expect(b'=')?;
        let is_given = !self.linkage(global);
        let mut space = self.address_space()?.unwrap_or(0);
        let is_externally_initialized = self.eat_word("externally_initialized");
        let (before, layout) = (self.cursor, &self.input.module.layout);
        match self.word() {
            word @ ("global" | "constant") => {
                let ty = if is_given { self.sized_type()? } else { self.ty()? };
                global.alignment = if is_given { layout.preferred_alignment(&ty) } else { layout.alignment(&ty) };
                global.address_space = if space == layout.generic_space { layout.variable_space } else { space };
                let is_constant = word == "constant";
                global.definition =
                    Definition::Variable(Variable { ty, is_constant, is_externally_initialized, initializer: None });
            }
            "alias" => {
                self.ty()?;
                self.expect(b',')?;
                let start = self.cursor;
                space = self.value_type().ok().and_then(|pointer| pointer.address_space()).unwrap_or(0);
                (self.cursor, global.address_space) = (start, space);
            }
            word @ ("thread_local" | "ifunc") => {
                return Err(Error::unsupported(before.here(), format_args!("`{word}`")));
            }
            _ => return Err(before.expected("`global`, `constant` or `alias`")),
        }
        Ok(Header { name, space, rest: Rest::Value { start: self.here(), is_given } })
    }

    fn prototype(&mut self, global: &mut Global, span: Span) -> Result<Header<'s>> {
        let has_body = self.word() == "define";
        while self.peek() == b'!' {
            self.global_attachment()?;
        }
        self.linkage(global);
        let convention = self.convention()?;
        let (result, _) = self.result()?;
        if self.peek() != b'@' {
            return Err(self.expected("the function's name"));
        }
        let name = self.name()?;
        let (mut signature, mut names) =
            (Signature { convention, result, parameters: Vec::new(), fixed_count: None }, Vec::new());
        self.expect(b'(')?;
        self.list(b')', |parser| {
            if signature.fixed_count.is_none() && parser.eat_word("...") {
                signature.fixed_count = Some(names.len());
                return Ok(());
            }
            parser.require(signature.fixed_count.is_none(), "`...` ends the parameters")?;
            signature.parameters.push(parser.parameter()?);
            names.push(if parser.peek() == b'%' { Some(parser.name()?) } else { None });
            Ok(())
        })?;
        self.function_fields(global, span)?;
        let is_intrinsic = matches!(&name, Name::Text(text) if text.starts_with("llvm."));
        if !is_intrinsic {
            self.check_signature(&signature)?;
        }
        if has_body != (self.peek() == b'{') || (has_body && is_intrinsic) {
            return Err(self.expected(if has_body && !is_intrinsic { "`{`" } else { "a declaration" }));
        }
        let is_defined = has_body && global.linkage != Linkage::AvailableExternally;
        let is_kernel = signature.convention.ends_with("_kernel");
        if is_kernel {
            for (parameter, name) in signature.parameters.iter_mut().zip(&names) {
                parameter.name = name.filter(|name| matches!(name, Name::Text(_))).map(Name::text).unwrap_or_default();
            }
        }
        global.definition = Definition::Function(Prototype { signature, is_kernel, is_defined });
        let rest = if is_defined { Rest::Body(self.here(), names) } else { Rest::Nothing };
        Ok(Header { name, space: global.address_space, rest })
    }

    /// Reads a result's attributes and type, and the address space of the callee, which a call states between them.
    pub(super) fn result(&mut self) -> Result<(Parameter, u32)> {
        let mut result = Parameter::new(Type::VOID);
        self.parameter_attributes(&mut result)?;
        let space = self.address_space()?.unwrap_or(0);
        result.ty = self.first_class_type()?;
        Ok((result, space))
    }

    /// Reads a parameter's type and attributes.
    pub(super) fn parameter(&mut self) -> Result<Parameter> {
        self.pointee = None;
        let mut parameter = Parameter::new(self.first_class_type()?);
        self.parameter_attributes(&mut parameter)?;
        let is_pointer = parameter.ty.value().is_some_and(|ty| ty.is_pointer() && !ty.is_vector());
        let is_indirect = parameter.by_value.is_some() || parameter.by_reference.is_some();
        self.require(is_pointer || !is_indirect, "`byval` and `byref` belong to pointers")?;
        Ok(parameter)
    }

    /// Checks that only values are passed, and not too many.
    pub(super) fn check_signature(&self, signature: &Signature) -> Result<()> {
        let result = Some(&signature.result).filter(|result| result.ty != Type::VOID);
        if let Some(bad) = signature.parameters.iter().chain(result).find(|parameter| !parameter.ty.is_sized()) {
            return Err(self.invalid(format!("a function cannot take or give `{}`", bad.ty)));
        }
        let count: u64 = signature.parameters.iter().map(|parameter| parameter.ty.leaf_count()).sum();
        self.require(count <= u16::MAX.into(), "a function may take at most 65535 scalars")
    }

    /// Reads what stands between a function's parameters and its body.
    fn function_fields(&mut self, global: &mut Global, span: Span) -> Result<()> {
        while self.here() < span.end && self.peek() != b'{' {
            match (self.peek(), self.peek_word()) {
                (b'!', _) => self.global_attachment()?,
                (_, "addrspace") => global.address_space = self.address_space()?.unwrap_or(0),
                _ if self.eat_word("align") => global.alignment = self.alignment()?,
                _ if self.eat_word("section") => global.section = Some(self.string()?.into()),
                (byte, _) if byte.is_ascii_lowercase() && self.skip_global_keyword()? => {}
                _ => self.global_attribute(&mut global.attributes, PropertyKind::FunctionString)?,
            }
        }
        if let Some(attribute) = global.attributes.find(GROUP_ALIGNMENT) {
            let alignment = attribute.value.parse().ok().filter(|bytes: &u32| bytes.is_power_of_two());
            global.alignment =
                alignment.ok_or_else(|| Error::at(attribute.location, "an alignment is a power of two"))?;
        }
        global.denormal_modes = read_denormal_modes(self.input.text, &global.attributes)?;
        Ok(())
    }

    /// Reads an attribute or `#N`, and adds what is honoured to `attributes`.
    fn global_attribute(&mut self, attributes: &mut Attributes, string_kind: PropertyKind) -> Result<()> {
        if self.peek() == b'#' {
            return self.attribute_group(attributes, string_kind);
        }
        if let Some(attribute) = self.input.read_checked_attribute(&mut self.cursor, string_kind)? {
            attributes.add([attribute].into());
        }
        Ok(())
    }

    /// Moves past a property without effect, such as `comdat($name)`, and says whether one stands here.
    fn skip_global_keyword(&mut self) -> Result<bool> {
        let (location, word) = (self.here(), self.peek_word());
        if !self.is_keyword(PropertyKind::GlobalKeyword, word)
            || self.input.check_property(PropertyKind::GlobalKeyword, word, "", location)?
        {
            return Ok(false);
        }
        match self.word() {
            "code_model" => drop(self.quoted()?),
            "personality" => {
                // The constant may name a function that is not declared yet.
                self.ty()?;
                if self.peek() == b'@' { self.name().map(drop)? } else { self.skip()? }
            }
            _ => {}
        }
        self.skip_argument().map(|()| true)
    }
}
