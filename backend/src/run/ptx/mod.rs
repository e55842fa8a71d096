//! Loads a PTX file: gives its variables their places, and has the description parse its instructions.
//!
//! A function's `.local` and `.param` variables lie in its frame in private memory. An instruction's
//! address is its position in the file, counted from [`CODE_BASE`].

mod launch;
mod outline;
mod scanner;

use std::ops::Range;

use rustc_hash::FxHashMap;
use tdl_defs::nvptx::{TARGET, opcodes, registers};
use tdl_runtime::machine_code::{Coder, Scope};
use tdl_runtime::{Inst, Operand, Register, RegisterClass, Subtarget, Symbol};
use tdl_semantics::simulator::{Definition, Function, Launch, Program, Region, Statement};

use self::outline::{Element, Instruction, Meaning, Outline, Space, Variable};
use super::device::{Device, check_arguments};
use super::text::{error_at, integer, parse_error, without_comments};
use super::{Job, Loaded};
use crate::error::Result;

const CODE_BASE: u64 = 0x1000;
/// The size of each thread's stack for `alloca`, which lies below the frames.
const DYNAMIC_STACK_BYTES: u32 = 64 << 10;

pub(super) fn load(job: &Job<'_>) -> Result<Loaded> {
    let text = without_comments(job.assembly, &["//"]);
    let outline = outline::read(&text)?;
    let version = find_version_feature(outline.version);
    let subtarget = job.subtarget(TARGET, outline.processor, version)?;
    let kernels: Vec<usize> =
        (0..outline.functions.len()).filter(|&index| outline.functions[index].is_kernel).collect();
    let kernel =
        kernels[job.kernel(&kernels.iter().map(|&index| outline.functions[index].name).collect::<Vec<_>>())?];
    let mut loader = Loader::new(&outline);
    let shared_bytes = loader.place_variables(job, kernel)?;
    loader.initialise_variables()?;
    loader.parse_instructions(&text, &subtarget)?;
    let outline::Function { directives, offset, .. } = outline.functions[kernel];
    let (grid, dynamic_shared_bytes) = (directives.check_launch(job.launch, offset)?, job.launch.shared_bytes);
    let is_alloca = |statement: &Statement| matches!(statement.inst.opcode, opcodes::ALLOCA_U32 | opcodes::ALLOCA_U64);
    let private_bytes = if loader.program.statements.iter().any(is_alloca) { DYNAMIC_STACK_BYTES } else { 0 };
    Ok(Loaded {
        target: TARGET,
        subtarget,
        requires_alignment: true,
        program: loader.program,
        spans: outline.instructions.iter().map(|instruction| instruction.span.clone()).collect(),
        device: loader.device,
        launch: Launch { kernel, grid, shared_bytes, private_bytes, private_atomic_bytes: 0, ..Launch::default() },
        start: Box::new(move |wave| {
            directives.set_cluster_registers(wave);
            wave.set(registers::DYNAMIC_SHARED_BYTES, |_| dynamic_shared_bytes.into());
            wave.set(registers::TOTAL_SHARED_BYTES, |_| shared_bytes.into());
            wave.set(registers::STACK_POINTER, |_| private_bytes.into());
        }),
    })
}

/// The feature of the latest PTX version that is not later than `version`, such as `8.0`.
fn find_version_feature(version: &str) -> &'static str {
    let requested: u32 = version.replace('.', "").parse().unwrap_or(0);
    let known = TARGET.features().filter_map(|(_, name)| Some((name.strip_prefix("ptx")?.parse::<u32>().ok()?, name)));
    known.filter(|&(number, _)| number <= requested).max().map_or("", |(_, name)| name)
}

struct Loader<'a, 's> {
    outline: &'a Outline<'s>,
    device: Device,
    /// Its first symbols are the variables.
    program: Program,
    /// What each name that has been used became, by the scope that declares it.
    operands: FxHashMap<(usize, String), Operand>,
    /// The classes that virtual registers can have, each after its width, narrowest first.
    classes: Vec<(u32, RegisterClass)>,
    /// The scope and function of the instruction being parsed.
    place: (usize, usize),
}

impl<'a, 's> Loader<'a, 's> {
    fn new(outline: &'a Outline<'s>) -> Self {
        let function = |function: &outline::Function<'_>| Function {
            entry: CODE_BASE + function.first_instruction as u64,
            ..Function::default()
        };
        let program = Program { functions: outline.functions.iter().map(function).collect(), ..Program::default() };
        let classes = TARGET.register_classes().filter(|&class| TARGET.register_class(class).is_allocatable());
        let mut classes: Vec<_> = classes.map(|class| (TARGET.register_class(class).bits(), class)).collect();
        classes.sort_by_key(|&(width, _)| width);
        Self {
            classes,
            outline,
            device: Device::new(outline.pointer_bits),
            program,
            operands: FxHashMap::default(),
            place: (0, 0),
        }
    }

    /// Gives each variable its symbol. Returns the size of a block's shared memory.
    fn place_variables(&mut self, job: &Job<'_>, kernel: usize) -> Result<u32> {
        let (outline, passed) = (self.outline, self.device.pass(job.arguments)?);
        let outline::Function { parameters, offset, .. } = &outline.functions[kernel];
        check_arguments(
            &passed,
            outline.variables[parameters.clone()].iter().map(|variable| variable.size.unwrap_or(0)),
            *offset,
        )?;
        let is_foreign = |variable: &Variable<'_>| {
            variable.function.is_some_and(|owner| owner != kernel && outline.functions[owner].is_kernel)
        };
        let mut shared_bytes = 0;
        for (index, variable) in outline.variables.iter().enumerate() {
            let (name, size) = (format!("`{}`", variable.name), variable.size.unwrap_or(0));
            self.program.symbols.push(match variable.space {
                _ if is_foreign(variable) || variable.is_external => Definition::Undefined(variable.name.into()),
                Space::KernelParameter => Definition::Address(self.device.place(
                    Region::Constant,
                    &name,
                    &passed[index - parameters.start],
                )?),
                Space::Global => Definition::Address(self.device.allocate(Region::Global, &name, size)?),
                Space::Constant => Definition::Address(self.device.allocate(Region::Constant, &name, size)?),
                Space::Shared => Definition::Address(reserve(&mut shared_bytes, variable)?.start.into()),
                Space::Frame => Definition::Local(reserve(
                    &mut self.program.functions[variable.function.unwrap_or(0)].frame_bytes,
                    variable,
                )?),
            });
        }
        // The arrays whose length the launch gives all start after the others.
        for (index, variable) in
            outline.variables.iter().enumerate().filter(|(_, variable)| variable.space == Space::Shared)
        {
            if variable.is_external {
                shared_bytes = shared_bytes.next_multiple_of(variable.alignment.max(16) as u32);
                self.program.symbols[index] = Definition::Address(shared_bytes.into());
            }
        }
        let Program { functions, symbols, .. } = &mut self.program;
        let locals = |range: &Range<usize>| {
            symbols[range.clone()]
                .iter()
                .filter_map(|symbol| if let Definition::Local(bytes) = symbol { Some(bytes.clone()) } else { None })
                .collect()
        };
        for (function, declared) in functions.iter_mut().zip(&outline.functions) {
            (function.parameters, function.results) = (locals(&declared.parameters), locals(&declared.results));
        }
        Ok(shared_bytes.saturating_add(job.launch.shared_bytes))
    }

    fn initialise_variables(&mut self) -> Result<()> {
        for (index, variable) in
            self.outline.variables.iter().enumerate().filter(|(_, variable)| !variable.initial.is_empty())
        {
            let mut bytes = Vec::new();
            for element in &variable.initial {
                bytes.extend(&u128::from(self.element(element)?).to_le_bytes()[..variable.element_size as usize]);
            }
            let room = match (variable.space, &self.program.symbols[index]) {
                (Space::Global | Space::Constant, &Definition::Address(address)) => {
                    self.device.memory.bytes_mut(address).get_mut(..bytes.len())
                }
                _ => None,
            };
            room.ok_or_else(|| {
                error_at(variable.offset, format!("`{}` cannot hold its initial value", variable.name))
            })?
            .copy_from_slice(&bytes);
        }
        Ok(())
    }

    fn element(&mut self, element: &Element<'_>) -> Result<u64> {
        let address = match element.symbol.map(|name| (name, self.definition(0, name))) {
            None => 0,
            Some((_, Some(Definition::Address(address)))) => address,
            // A function of another file stops the run only if it is called.
            Some((name, _)) if self.find(0, name).is_some_and(|found| found.1 == Meaning::External) => CODE_BASE - 1,
            Some((name, _)) => return Err(error_at(element.offset, format!("`{name}` is not defined"))),
        };
        let value = address.wrapping_add(element.number);
        Ok(element.mask.map_or(value, |mask| (value & mask).unbounded_shr(mask.trailing_zeros())))
    }

    /// The scope that declares a name, and as what.
    fn find(&self, scope: usize, name: &str) -> Option<(usize, Meaning<'s>)> {
        let (prefix, digits) = name.split_at(name.trim_end_matches(|letter: char| letter.is_ascii_digit()).len());
        std::iter::successors(Some(scope), |&scope| self.outline.scopes[scope].outer).find_map(|index| {
            let scope = &self.outline.scopes[index];
            let numbered =
                scope.numbered.get(prefix).filter(|(count, _)| digits.parse().is_ok_and(|number: u64| number < *count));
            Some((index, scope.names.get(name).cloned().or(numbered.map(|&(_, bits)| Meaning::Register(bits)))?))
        })
    }

    fn definition(&mut self, scope: usize, name: &str) -> Option<Definition> {
        let code = |this: &Self, name| {
            if let (_, Meaning::Code(position)) = this.find(scope, name)? {
                Some(CODE_BASE + position as u64)
            } else {
                None
            }
        };
        Some(match self.find(scope, name)?.1 {
            Meaning::Register(_) => return None,
            Meaning::Variable(index) => self.program.symbols[index].clone(),
            Meaning::Code(_) => Definition::Address(code(self, name)?),
            Meaning::Alias(other) => Definition::Address(code(self, other)?),
            Meaning::External => Definition::Undefined(name.into()),
            Meaning::Prototype => Definition::Address(0),
            Meaning::Targets(labels) => {
                let table =
                    labels.iter().map(|label| code(self, label).map(u64::to_le_bytes)).collect::<Option<Vec<_>>>()?;
                Definition::Address(
                    self.device.place(Region::Constant, &format!("`{name}`"), table.as_flattened()).ok()?,
                )
            }
        })
    }

    fn parse_instructions(&mut self, text: &str, subtarget: &Subtarget) -> Result<()> {
        let mut coder = Coder::new(&TARGET);
        for (position, Instruction { span, scope, function }) in self.outline.instructions.iter().enumerate() {
            self.place = (*scope, *function);
            let statement = match &text[span.clone()] {
                "}" => "ret;".into(),
                written => plain_statement(written),
            };
            let (mut inst, mut guard) = (Inst::default(), None);
            if let Err(error) = coder.parse(subtarget, &statement, self, &mut inst) {
                // Any instruction may have a guard, and the description spells out only those that a compiler writes.
                let Some((own_guard, length)) = self.guard(&statement) else {
                    return Err(parse_error(span.start, error));
                };
                coder
                    .parse(subtarget, &statement[length..], self, &mut inst)
                    .map_err(|error| parse_error(span.start + length, error))?;
                guard = Some(own_guard);
            }
            self.program.statements.push(Statement {
                inst,
                address: CODE_BASE + position as u64,
                size: 1,
                function: *function,
                guard,
            });
        }
        Ok(())
    }

    /// The `@%p` or `@!%p` that a statement starts with, and its length.
    fn guard(&mut self, statement: &str) -> Option<((Register, bool), usize)> {
        let mut scanner = scanner::Scanner::new(statement);
        let (is_negated, name) = (scanner.accept("@").then(|| scanner.accept("!"))?, scanner.name().ok()?);
        let (register, _) = self.register(name).filter(|&(_, class)| TARGET.register_class(class).bits() == 1)?;
        Some(((register, !is_negated), scanner.offset()))
    }
}

/// A statement on one line, with a space for the `U` that marks a number as unsigned.
fn plain_statement(text: &str) -> String {
    let (mut plain, mut scanner) = (text.replace(['\n', '\r'], " "), scanner::Scanner::new(text));
    if !text.contains('U') {
        return plain;
    }
    while let (start, token) = (scanner.offset(), scanner.next())
        && !token.is_empty()
    {
        if token.strip_suffix('U').and_then(integer).is_some() {
            plain.replace_range(start + token.len() - 1..start + token.len(), " ");
        }
    }
    plain
}

/// Takes a variable's bytes at the end of an area.
fn reserve(end: &mut u32, variable: &Variable<'_>) -> Result<Range<u32>> {
    let start = u64::from(*end).next_multiple_of(variable.alignment);
    let new_end = u32::try_from(start.saturating_add(variable.size.unwrap_or(0))).ok().filter(|&end| end < 1 << 30);
    *end = new_end.ok_or_else(|| error_at(variable.offset, format!("there is no room for `{}`", variable.name)))?;
    Ok(start as u32..*end)
}

impl Scope for Loader<'_, '_> {
    fn register(&mut self, name: &str) -> Option<(Register, RegisterClass)> {
        let (scope, Meaning::Register(bits)) = self.find(self.place.0, name)? else { return None };
        let &(_, class) = self.classes.iter().find(|&&(width, _)| width >= bits)?;
        let registers = &mut self.program.functions[self.place.1].registers;
        let operand = self.operands.entry((scope, name.into())).or_insert_with(|| {
            registers.push(class);
            Register::new_virtual(registers.len() as u32 - 1).into()
        });
        Some((operand.register()?, class))
    }

    fn symbol(&mut self, name: &str) -> Option<Operand> {
        let key = (self.find(self.place.0, name)?.0, name.to_owned());
        if let Some(&known) = self.operands.get(&key) {
            return known.register().is_none().then_some(known);
        }
        let definition = self.definition(self.place.0, name)?;
        let operand = Symbol(self.program.symbols.len() as u32).into();
        self.program.symbols.push(definition);
        self.operands.insert(key, operand);
        Some(operand)
    }
}
