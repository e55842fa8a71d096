//! Reads a PTX file's declarations, and finds its instructions without reading them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::launch::LaunchDirectives;
use super::scanner::Scanner;
use crate::error::Result;
use crate::run::text::error_at;

/// How deep braces may nest.
const MAX_DEPTH: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Space {
    Global,
    Constant,
    Shared,
    /// A `.local` variable, or a `.param` of a call.
    Frame,
    KernelParameter,
}

pub(super) struct Variable<'s> {
    pub name: &'s str,
    pub offset: usize,
    pub space: Space,
    /// `None` for an array of no stated length.
    pub size: Option<u64>,
    pub alignment: u64,
    pub element_size: u64,
    pub initial: Vec<Element<'s>>,
    pub is_external: bool,
    /// The function that declares it.
    pub function: Option<usize>,
}

/// One element of an initial value: a number, perhaps added to an address, of which it may be one byte.
#[derive(Default)]
pub(super) struct Element<'s> {
    pub number: u64,
    pub symbol: Option<&'s str>,
    pub mask: Option<u64>,
    pub offset: usize,
}

#[derive(Default)]
pub(super) struct Function<'s> {
    pub name: &'s str,
    pub offset: usize,
    pub is_kernel: bool,
    /// Positions among the variables.
    pub parameters: Range<usize>,
    pub results: Range<usize>,
    pub first_instruction: usize,
    pub directives: LaunchDirectives,
}

/// What a name was declared as.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Meaning<'s> {
    /// A register of so many bits.
    Register(u32),
    Variable(usize),
    /// The position of an instruction: a label's, or a function's first.
    Code(usize),
    /// A `.branchtargets` list.
    Targets(Vec<&'s str>),
    /// A function that is only declared.
    External,
    Prototype,
    Alias(&'s str),
}

/// The file, a function, or braces within one.
#[derive(Default)]
pub(super) struct Scope<'s> {
    pub outer: Option<usize>,
    pub names: FxHashMap<&'s str, Meaning<'s>>,
    /// `%r<12>`: the count and the width, by the prefix.
    pub numbered: FxHashMap<&'s str, (u64, u32)>,
}

pub(super) struct Instruction {
    /// Its text, or the brace that ends a function, which returns.
    pub span: Range<usize>,
    pub scope: usize,
    pub function: usize,
}

#[derive(Default)]
pub(super) struct Outline<'s> {
    pub version: &'s str,
    pub processor: &'s str,
    pub pointer_bits: u32,
    /// The first is the file's.
    pub scopes: Vec<Scope<'s>>,
    pub variables: Vec<Variable<'s>>,
    pub functions: Vec<Function<'s>>,
    pub instructions: Vec<Instruction>,
}

/// The bits of a type such as `.u32` or `.f16x2`.
fn type_bits(name: &str) -> Option<u32> {
    match name {
        ".pred" => Some(1),
        ".f16x2" | ".bf16x2" => Some(32),
        ".bf16" => Some(16),
        _ => name
            .strip_prefix('.')?
            .strip_prefix(['b', 'u', 's', 'f'])?
            .parse()
            .ok()
            .filter(|bits| matches!(bits, 8 | 16 | 32 | 64 | 128)),
    }
}

pub(super) fn read(text: &str) -> Result<Outline<'_>> {
    let outline = Outline { pointer_bits: 32, scopes: vec![Scope::default()], ..Outline::default() };
    let mut reader = Reader { scanner: Scanner::new(text), outline, scope: 0, function: None };
    while !reader.scanner.peek().is_empty() {
        reader.item()?;
    }
    Ok(reader.outline)
}

struct Reader<'s> {
    scanner: Scanner<'s>,
    outline: Outline<'s>,
    scope: usize,
    function: Option<usize>,
}

impl<'s> Reader<'s> {
    fn item(&mut self) -> Result<()> {
        let mut is_external = false;
        while matches!(self.scanner.peek(), ".visible" | ".extern" | ".weak" | ".common") {
            is_external |= self.scanner.next() == ".extern";
        }
        let before = self.scanner;
        match self.scanner.next() {
            ".version" => self.outline.version = self.scanner.next(),
            ".target" => {
                self.outline.processor = self.scanner.name()?;
                self.scanner.skip_past('\n')?;
            }
            ".address_size" => {
                let size = self.scanner.integer()?;
                self.outline.pointer_bits = matches!(size, 32 | 64)
                    .then_some(size as u32)
                    .ok_or_else(|| error_at(before.offset(), "an address has 32 or 64 bits"))?;
            }
            ".file" | ".loc" => drop(self.scanner.skip_past('\n')?),
            ".pragma" => drop(self.scanner.skip_past(';')?),
            ".section" => drop(self.scanner.skip_past('}')?),
            ".alias" => {
                let (name, (), other) = (self.scanner.name()?, self.scanner.expect(",")?, self.scanner.name()?);
                self.declare(name, Meaning::Alias(other), before.offset())?;
                self.scanner.expect(";")?;
            }
            directive @ (".entry" | ".func") if self.function.is_none() => self.function(directive == ".entry")?,
            ".reg" if self.function.is_some() => self.registers()?,
            ".global" => self.variables(Space::Global, is_external)?,
            ".const" => self.variables(Space::Constant, is_external)?,
            ".shared" => self.variables(Space::Shared, is_external)?,
            ".local" | ".param" if self.function.is_some() => self.variables(Space::Frame, is_external)?,
            directive if directive.starts_with('.') => {
                return Err(error_at(before.offset(), format!("`{directive}` is not supported here")));
            }
            _ => return Err(before.unexpected("a directive")),
        }
        Ok(())
    }

    fn declare(&mut self, name: &'s str, meaning: Meaning<'s>, offset: usize) -> Result<()> {
        let is_external = |meaning: &Meaning<'_>| match *meaning {
            Meaning::Variable(index) => self.outline.variables[index].is_external,
            _ => *meaning == Meaning::External,
        };
        match self.outline.scopes[self.scope].names.get(name) {
            Some(_) if is_external(&meaning) => {}
            Some(known) if !is_external(known) => return Err(error_at(offset, format!("`{name}` is declared twice"))),
            _ => drop(self.outline.scopes[self.scope].names.insert(name, meaning)),
        }
        Ok(())
    }

    fn open_scope(&mut self) {
        self.outline.scopes.push(Scope { outer: Some(self.scope), ..Scope::default() });
        self.scope = self.outline.scopes.len() - 1;
    }

    fn function(&mut self, is_kernel: bool) -> Result<()> {
        let (first_variable, first_instruction) = (self.outline.variables.len(), self.outline.instructions.len());
        self.function = Some(self.outline.functions.len());
        self.open_scope();
        let results = self.parameters(Space::Frame)?;
        let (offset, name) = (self.scanner.offset(), self.scanner.name()?);
        let parameters = self.parameters(if is_kernel { Space::KernelParameter } else { Space::Frame })?;
        let directives = LaunchDirectives::read(&mut self.scanner)?;
        let has_body = !self.scanner.accept(";");
        if has_body {
            self.body()?;
            self.outline.functions.push(Function {
                name,
                offset,
                is_kernel,
                parameters,
                results,
                first_instruction,
                directives,
            });
        } else {
            self.outline.variables.truncate(first_variable);
        }
        (self.scope, self.function) = (0, None);
        self.declare(name, if has_body { Meaning::Code(first_instruction) } else { Meaning::External }, offset)
    }

    fn parameters(&mut self, space: Space) -> Result<Range<usize>> {
        let first = self.outline.variables.len();
        if self.scanner.accept("(") && !self.scanner.accept(")") {
            loop {
                self.scanner.expect(".param")?;
                let shape = self.shape()?;
                self.variable(space, shape, false)?;
                if !self.scanner.accept(",") {
                    break self.scanner.expect(")")?;
                }
            }
        }
        Ok(first..self.outline.variables.len())
    }

    fn body(&mut self) -> Result<()> {
        self.scanner.expect("{")?;
        let mut depth = 1;
        while depth > 0 {
            let (start, mut ahead) = (self.scanner.offset(), self.scanner);
            match (ahead.next(), ahead.next(), ahead.peek()) {
                ("", ..) => return Err(self.scanner.unexpected("`}`")),
                ("{", ..) if depth == MAX_DEPTH => {
                    return Err(error_at(start, format!("braces nest more than {MAX_DEPTH} deep")));
                }
                ("{", ..) => {
                    self.scanner.next();
                    self.open_scope();
                    depth += 1;
                }
                ("}", ..) => {
                    self.scanner.next();
                    if depth == 1 {
                        self.add_instruction(start..start + 1);
                    }
                    (self.scope, depth) = (self.outline.scopes[self.scope].outer.unwrap_or(0), depth - 1);
                }
                (";", ..) => drop(self.scanner.next()),
                (first, ..) if first.starts_with('.') => self.item()?,
                (_, ":", third) if third != ":" => self.label()?,
                _ => {
                    let end = self.scanner.skip_past(';')?;
                    self.add_instruction(start..end);
                }
            }
        }
        Ok(())
    }

    fn add_instruction(&mut self, span: Range<usize>) {
        self.outline.instructions.push(Instruction {
            span,
            scope: self.scope,
            function: self.function.unwrap_or_default(),
        });
    }

    fn label(&mut self) -> Result<()> {
        let (offset, name) = (self.scanner.offset(), self.scanner.name()?);
        self.scanner.expect(":")?;
        let meaning = if self.scanner.accept(".branchtargets") {
            let mut targets = vec![self.scanner.name()?];
            while self.scanner.accept(",") {
                targets.push(self.scanner.name()?);
            }
            Meaning::Targets(targets)
        } else if self.scanner.accept(".callprototype") || self.scanner.accept(".calltargets") {
            self.scanner.skip_past(';').map(|_| Meaning::Prototype)?
        } else {
            Meaning::Code(self.outline.instructions.len())
        };
        self.declare(name, meaning, offset)
    }

    fn registers(&mut self) -> Result<()> {
        let bits =
            type_bits(self.scanner.peek()).ok_or_else(|| self.scanner.unexpected("the type of a scalar register"))?;
        self.scanner.next();
        loop {
            let (offset, name) = (self.scanner.offset(), self.scanner.name()?);
            if self.scanner.accept("<") {
                let (count, ()) = (self.scanner.integer()?, self.scanner.expect(">")?);
                self.outline.scopes[self.scope].numbered.insert(name, (count, bits));
            } else {
                self.declare(name, Meaning::Register(bits), offset)?;
            }
            if !self.scanner.accept(",") {
                return self.scanner.expect(";");
            }
        }
    }

    fn variables(&mut self, space: Space, is_external: bool) -> Result<()> {
        let shape = self.shape()?;
        loop {
            self.variable(space, shape, is_external)?;
            if !self.scanner.accept(",") {
                return self.scanner.expect(";");
            }
        }
    }

    /// The words before a variable's name: its type, the length of its vectors, and its alignment.
    fn shape(&mut self) -> Result<(&'s str, u64, u64)> {
        let (mut element, mut lanes, mut alignment, mut is_pointer) = ("", 1, 1, false);
        while self.scanner.peek().starts_with('.') {
            let offset = self.scanner.offset();
            match self.scanner.next() {
                // After `.ptr`, an alignment is that of what is pointed at.
                ".align" if is_pointer => drop(self.scanner.integer()?),
                ".align" => alignment = self.scanner.integer()?,
                ".ptr" => is_pointer = true,
                ".global" | ".shared" | ".const" | ".local" if is_pointer => {}
                // Only instructions that are not simulated use the handle of an image.
                ".texref" | ".surfref" | ".samplerref" => element = ".b64",
                ".attribute" => drop(self.scanner.skip_past(')')?),
                ".v2" => lanes = 2,
                ".v4" => lanes = 4,
                name if type_bits(name).is_some_and(|bits| bits >= 8) => element = name,
                other => {
                    return Err(error_at(offset, format!("`{other}` is not supported in a variable's declaration")));
                }
            }
        }
        match element.is_empty() || !alignment.is_power_of_two() || alignment > 1 << 12 {
            true => Err(self.scanner.unexpected("a type, and an alignment that is a power of two up to 4096")),
            false => Ok((element, lanes, alignment)),
        }
    }

    fn variable(
        &mut self,
        space: Space,
        (element, lanes, alignment): (&str, u64, u64),
        is_external: bool,
    ) -> Result<()> {
        let (offset, name) = (self.scanner.offset(), self.scanner.name()?);
        let element_size = u64::from(type_bits(element).unwrap_or(8) / 8);
        let (mut size, mut initial, mut lengths) = (Some(element_size * lanes), Vec::new(), Vec::new());
        while self.scanner.accept("[") {
            let length = if self.scanner.peek() == "]" { None } else { Some(self.scanner.integer()?) };
            size = size.zip(length).map(|(size, length)| size.saturating_mul(length));
            lengths.push(length);
            self.scanner.expect("]")?;
        }
        lengths.extend((lanes > 1).then_some(Some(lanes)));
        if self.scanner.accept("=") {
            initial = self.initial(element, &lengths)?;
            size = size.or(Some(initial.len() as u64 * element_size));
        }
        let (alignment, function) = (alignment.max(element_size * lanes), self.function);
        self.outline.variables.push(Variable {
            name,
            offset,
            space,
            size,
            alignment,
            element_size,
            initial,
            is_external,
            function,
        });
        self.declare(name, Meaning::Variable(self.outline.variables.len() - 1), offset)
    }

    /// The elements of an initial value, for an array of these lengths. Only the outermost list may leave some out.
    fn initial(&mut self, element: &str, lengths: &[Option<u64>]) -> Result<Vec<Element<'s>>> {
        // The number of items so far in each list that is open.
        let (mut elements, mut open) = (Vec::new(), Vec::new());
        loop {
            while self.scanner.accept("{") {
                open.push(1);
            }
            elements.push(self.element(element)?);
            while self.scanner.peek() == "}"
                && let Some(count) = open.pop()
            {
                if !open.is_empty() && lengths.get(open.len()) != Some(&Some(count)) {
                    return Err(error_at(self.scanner.offset(), "an inner list must give every element of its row"));
                }
                self.scanner.next();
            }
            let Some(count) = open.last_mut() else { return Ok(elements) };
            *count += 1;
            self.scanner.expect(",")?;
        }
    }

    fn element(&mut self, element_type: &str) -> Result<Element<'s>> {
        let mut element = Element { offset: self.scanner.offset(), ..Element::default() };
        let mut ahead = self.scanner;
        if ahead.integer().is_ok() && ahead.accept("(") {
            element.mask = Some(self.scanner.integer()?);
            self.scanner = ahead;
        }
        // What can have its address taken here is at the same address in the generic space.
        let is_generic = self.scanner.accept("generic") && self.scanner.accept("(");
        element.symbol = self.scanner.name().ok();
        if is_generic {
            self.scanner.expect(")")?;
        }
        if element.symbol.is_none() || self.scanner.accept("+") || self.scanner.peek() == "-" {
            element.number = self.number(element_type)?;
        }
        element.mask.map_or(Ok(()), |_| self.scanner.expect(")")).map(|()| element)
    }

    /// An element's bits. Those of a number may be written out, after `0f` or `0d`.
    fn number(&mut self, element_type: &str) -> Result<u64> {
        let (is_negative, token) = (self.scanner.accept("-"), self.scanner.peek());
        let signed = format!("{}{token}", if is_negative { "-" } else { "" });
        let bits = match (signed.split_at_checked(2), element_type) {
            (Some(("0f" | "0F", digits)), ".f32" | ".b32") | (Some(("0d" | "0D", digits)), ".f64" | ".b64") => {
                u64::from_str_radix(digits, 16).ok()
            }
            (_, ".f32") => signed.parse().ok().map(|value: f32| value.to_bits().into()),
            (_, ".f64") => signed.parse().ok().map(f64::to_bits),
            _ => return self.scanner.integer().map(|value| if is_negative { value.wrapping_neg() } else { value }),
        };
        let bits = bits.ok_or_else(|| self.scanner.unexpected("a number of the variable's type"))?;
        self.scanner.next();
        Ok(bits)
    }
}
