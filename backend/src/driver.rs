//! Takes a module from text to output, compiling its functions in parallel.

use std::sync::atomic::{AtomicUsize, Ordering};

use tdl_threads::DEFAULT_STACK_BYTES;

use crate::amdgpu::Amdgpu;
use crate::error::{Error, Result};
use crate::ir::{Attribute, Function, Module};
use crate::machine::{Emitter, Machine};
use crate::mir;
use crate::nvptx::Nvptx;
use crate::options::{FileType, Options};
use crate::parse::{Body, Input, Outline};
use crate::passes::abilities::Abilities;
use crate::passes::{PASSES, Pass, verify};
use crate::triple::{Architecture, Triple};

/// The largest input, in bytes.
const MAX_INPUT: usize = 1 << 30;
/// How much text makes another thread worth starting, in bytes.
const BYTES_PER_THREAD: usize = 1 << 15;

/// Compiles LLVM IR text to assembly or an object file. The output does not depend on the number of threads.
///
/// ```
/// let source = "define i32 @twice(i32 %x) {\n  %sum = add i32 %x, %x\n  ret i32 %sum\n}";
/// let ptx = tdl_backend::compile(source, &tdl_backend::Options::new("nvptx64-nvidia-cuda", "sm_90"))?;
/// assert!(String::from_utf8_lossy(&ptx).contains("add.s32"));
/// # Ok::<(), tdl_backend::Error>(())
/// ```
pub fn compile(source: &str, options: &Options) -> Result<Vec<u8>> {
    if source.len() > MAX_INPUT {
        return Err(Error::general(format!("the input is larger than {MAX_INPUT} bytes")));
    }
    let machine_text = options.run_pass.as_ref().map(|_| mir::File::new(source)).transpose()?;
    let outline = machine_text.as_ref().map_or_else(|| Outline::new(source), mir::File::outline)?;
    let triple = options.triple_or(&outline.triple);
    let triple = Triple(&triple);
    let job = Job { source, outline, machine_text, options, triple: &triple };
    match triple.get_architecture()? {
        Architecture::Nvptx => job.run(Nvptx::new),
        Architecture::Amdgpu => job.run(Amdgpu::new),
    }
}

/// The `"target-cpu"` of the module's function definitions, which must agree.
fn find_module_processor<'m>(input: &'m Input<'_>) -> Result<Option<&'m Attribute>> {
    let functions = input.bodies.iter().map(|body| &input.module.globals[body.symbol.0 as usize]);
    let mut attributes = functions.filter_map(|function| function.attributes.find("target-cpu"));
    let Some(first) = attributes.next() else { return Ok(None) };
    match attributes.find(|other| other.value != first.value) {
        Some(other) => {
            let message =
                format!("`\"target-cpu\"` is both `{}` and `{}`: select one with `-mcpu`", first.value, other.value);
            Err(Error::at(other.location, message))
        }
        None => Ok(Some(first)),
    }
}

/// An input whose target is yet to be applied.
struct Job<'s> {
    source: &'s str,
    outline: Outline<'s>,
    /// The input, if it is MIR.
    machine_text: Option<mir::File<'s>>,
    options: &'s Options,
    triple: &'s Triple<'s>,
}

impl Job<'_> {
    fn run<E: Emitter>(self, create_machine: fn(&Options, &str) -> Result<E>) -> Result<Vec<u8>> {
        // The processor is that of `-mcpu`, or else that of the triple, or else that of the functions.
        let mut options = self.options.clone();
        if options.processor.is_empty() {
            options.processor = self.triple.get_processor().unwrap_or_default();
        }
        let mut machine = create_machine(&options, self.triple.0)?;
        let mut input = Input::new(self.outline, &machine, self.triple.get_architecture()?)?;
        if options.processor.is_empty()
            && let Some(attribute) = find_module_processor(&input)?
        {
            options.processor = attribute.value.clone();
            machine = create_machine(&options, self.triple.0)
                .map_err(|error| Error::at(attribute.location, error.message()))?;
        }
        self.triple.check_processor(&machine, &options.processor)?;
        let (machine, options, target) = (&machine, &options, machine.target());
        machine.prepare_module(&mut input)?;
        let pipeline = Pipeline { passes: chosen_passes(options)?, verifies: options.verify };
        if let Some(file) = self.machine_text {
            return pipeline.rewrite_machine_text(machine, &file, &mut input.module);
        }
        if options.file_type == FileType::RuleCounts {
            return pipeline.count_rules(machine, &input);
        }
        if options.stop_after.is_some() {
            let print = |abilities: &mut Abilities<'_>, body: &Body<'_>| {
                Ok(mir::print_function(&input.module, &pipeline.translate(abilities, &input, body)?, target))
            };
            let functions = each_body(machine, &input.bodies, options, print)?;
            return Ok((mir::print_module(self.source) + &functions.concat()).into_bytes());
        }
        let emit = |abilities: &mut Abilities<'_>, body: &Body<'_>| {
            Ok((body.symbol, machine.emit(&input.module, pipeline.translate(abilities, &input, body)?)?))
        };
        let output = machine.link(&input.module, each_body(machine, &input.bodies, options, emit)?)?;
        Ok(if options.file_type == FileType::Nothing { Vec::new() } else { output })
    }
}

/// The passes that the options ask for.
struct Pipeline {
    passes: &'static [Pass],
    verifies: bool,
}

impl Pipeline {
    /// Parses a body, and runs the passes on it.
    fn translate(&self, abilities: &mut Abilities<'_>, input: &Input<'_>, body: &Body<'_>) -> Result<Function> {
        let mut function = input.function(body)?;
        self.run(abilities, &input.module, &mut function)?;
        Ok(function)
    }

    fn run(&self, abilities: &mut Abilities<'_>, module: &Module, function: &mut Function) -> Result<()> {
        for pass in self.passes {
            (pass.run)(abilities, module, function)?;
            if self.verifies {
                verify::function(function, abilities.target).map_err(|error| {
                    Error::at(error.location().unwrap_or_default(), format!("after `{}`: {error}", pass.name))
                })?;
            }
        }
        Ok(())
    }

    fn rewrite_machine_text(
        &self,
        machine: &dyn Machine,
        file: &mir::File<'_>,
        module: &mut Module,
    ) -> Result<Vec<u8>> {
        let (mut abilities, mut text) = (Abilities::new(machine), mir::print_module(file.source()));
        for mut function in file.functions(module, machine.target())? {
            self.run(&mut abilities, module, &mut function)?;
            text += &mir::print_function(module, &function, machine.target());
        }
        Ok(text.into_bytes())
    }

    fn count_rules(&self, machine: &dyn Machine, input: &Input<'_>) -> Result<Vec<u8>> {
        let mut abilities = Abilities::new(machine);
        abilities.matcher.count_rules();
        for body in &input.bodies {
            self.translate(&mut abilities, input, body)?;
        }
        let counts = abilities.matcher.counts();
        let lines = counts.map(|(rule, count)| format!("{}\t{count}\t{}\n", rule.0, machine.target().rule(rule).name));
        Ok(lines.collect::<String>().into_bytes())
    }
}

fn chosen_passes(options: &Options) -> Result<&'static [Pass]> {
    let position = |name: &str, passes: &[Pass]| {
        let names = || passes.iter().map(|pass| pass.name).collect::<Vec<_>>().join(", ");
        passes
            .iter()
            .position(|pass| pass.name == name)
            .ok_or_else(|| Error::general(format!("there is no pass `{name}` among {}", names())))
    };
    // The first pass needs what only LLVM IR says of a call.
    let on_machine_text = &PASSES[1..];
    Ok(match (options.run_pass.as_deref(), options.stop_after.as_deref()) {
        (Some(_), Some(_)) => return Err(Error::general("`-run-pass` and `-stop-after` exclude each other")),
        (Some("none"), _) => &[],
        (Some(name), _) => std::slice::from_ref(&on_machine_text[position(name, on_machine_text)?]),
        (_, Some(name)) => &PASSES[..=position(name, PASSES)?],
        _ => PASSES,
    })
}

/// The results of `job` for every body, in order; or the error of the first body that has one.
fn each_body<'s, T: Send>(
    machine: &dyn Machine,
    bodies: &[Body<'s>],
    options: &Options,
    job: impl Fn(&mut Abilities<'_>, &Body<'s>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let (mut abilities, mut results) = (Abilities::new(machine), Vec::new());
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(body) = bodies.get(index) else { return results };
            let result = job(&mut abilities, body);
            if result.is_err() {
                // Every earlier body has been taken already, and no later one matters.
                next.store(bodies.len(), Ordering::Relaxed);
            }
            results.push((index, result));
        }
    };
    let mut results: Vec<_> = tdl_threads::run_workers(count_helpers(bodies, options), DEFAULT_STACK_BYTES, work)
        .into_iter()
        .flatten()
        .collect();
    results.sort_unstable_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}

fn count_helpers(bodies: &[Body<'_>], options: &Options) -> usize {
    let useful = bodies.len().min(bodies.iter().map(Body::size).sum::<usize>() / BYTES_PER_THREAD);
    match options.threads {
        0 => tdl_threads::count_helpers(useful.saturating_sub(1), DEFAULT_STACK_BYTES),
        threads => tdl_threads::fit_helpers(threads.min(bodies.len()).saturating_sub(1), DEFAULT_STACK_BYTES),
    }
}
