//! A PTX module: its header, prototypes, variables, functions and aliases, each before its first use.

use std::fmt::Write;

use tdl_runtime::Symbol;

use super::body::Body;
use super::names::is_local;
use super::slots::{Slots, Spelling};
use super::{Nvptx, space_name, tuning, variables};
use crate::error::{Error, Result};
use crate::ir::{Definition, Global, Linkage, Module, Prototype};

/// The global that a symbol names, through any aliases of whole globals.
pub(super) fn aliasee(module: &Module, symbol: Symbol) -> Option<&Global> {
    Some(&module.globals[resolve_alias(module, symbol)?.0 as usize])
}

fn resolve_alias(module: &Module, mut symbol: Symbol) -> Option<Symbol> {
    loop {
        match module.global(symbol)?.definition {
            Definition::Alias(next, 0) => symbol = next,
            Definition::Alias(..) => return None,
            _ => return Some(symbol),
        }
    }
}

/// The directive that says who sees a global.
pub(super) fn linkage(global: &Global, is_defined: bool) -> &'static str {
    match global.linkage {
        _ if !is_defined => ".extern ",
        _ if is_local(global) => "",
        Linkage::LinkOnce | Linkage::Weak | Linkage::Common => ".weak ",
        _ => ".visible ",
    }
}

/// What a kernel tells the driver about a parameter that is a pointer or an image, with a space after it.
fn pointee(kernel: &Global, prototype: &Prototype, index: usize) -> String {
    let parameter = prototype
        .signature
        .parameters
        .get(index)
        .filter(|parameter| prototype.is_kernel && parameter.by_value.is_none());
    let Some((parameter, ty)) =
        parameter.and_then(|parameter| Some((parameter, parameter.ty.value().filter(|ty| !ty.is_vector())?)))
    else {
        return String::new();
    };
    let image = |(annotation, position): (&str, &str)| match annotation {
        _ if ty.bits() != 64 || position.parse() != Ok(index) => None,
        "rdoimage" => Some("texref"),
        "wroimage" | "rdwrimage" => Some("surfref"),
        "sampler" => Some("samplerref"),
        _ => None,
    };
    match (kernel.attributes.iter().find_map(image), ty.address_space().and_then(space_name)) {
        (Some(kind), _) => format!(".ptr .{kind} "),
        (None, Some(space)) => format!(".ptr .{space} .align {} ", parameter.alignment.unwrap_or(1)),
        (None, None) => String::new(),
    }
}

impl Nvptx {
    /// Joins the functions' bodies and the globals.
    pub(super) fn write_file(&self, module: &Module, bodies: &[(Symbol, Body)]) -> Result<Vec<u8>> {
        let mut text = String::new();
        let mode = if self.is_cuda { "" } else { ", texmode_independent" };
        let (major, minor, bits) = (self.version / 10, self.version % 10, module.layout.pointer_bits);
        let _ = writeln!(text, ".version {major}.{minor}\n.target {}{mode}\n.address_size {bits}\n", self.processor);
        module.assembly.iter().for_each(|line| text.extend([line.as_str(), "\n"]));

        let variables = variables::in_order(module)?;
        let mut is_used = vec![false; module.globals.len()];
        let in_data =
            variables.iter().flat_map(|variable| variables::relocations(variable.1)).map(|address| address.symbol);
        in_data
            .chain(bodies.iter().flat_map(|body| body.1.uses.iter().copied()))
            .for_each(|symbol| is_used[symbol.0 as usize] = true);
        let mut aliases = String::new();
        for (symbol, global) in (0..).map(Symbol).zip(&module.globals) {
            let function = match global.definition {
                Definition::Function(_) if is_used[symbol.0 as usize] => symbol,
                Definition::Alias(..) => self.write_alias(&mut aliases, module, symbol)?,
                _ => continue,
            };
            self.write_prototype(&mut text, module, symbol, function)?;
            text.push_str(";\n");
        }
        for (symbol, variable) in variables {
            self.write_variable(&mut text, module, symbol, variable)?;
        }
        let mut file =
            Vec::with_capacity(bodies.iter().map(|body| body.1.text.len() + 512).sum::<usize>() + text.len());
        for (symbol, body) in bodies {
            text.push('\n');
            self.write_prototype(&mut text, module, *symbol, *symbol)?;
            tuning::write(&mut text, &self.subtarget, &module.globals[symbol.0 as usize])?;
            text.extend(["\n{\n", &body.declarations, "\n"]);
            [text.as_bytes(), &body.text, b"}\n"].into_iter().for_each(|piece| file.extend_from_slice(piece));
            text.clear();
        }
        file.extend_from_slice((text + &aliases).as_bytes());
        Ok(file)
    }

    /// Writes the head of `symbol`, which is `function` or an alias of it.
    fn write_prototype(&self, text: &mut String, module: &Module, symbol: Symbol, function: Symbol) -> Result<()> {
        let (names, global) = (self.names(module), &module.globals[function.0 as usize]);
        let prototype = global.prototype().expect("only functions have prototypes");
        text.push_str(linkage(&module.globals[symbol.0 as usize], prototype.is_defined));
        text.push_str(if prototype.is_kernel { ".entry " } else { ".func " });
        let spelling = Spelling {
            function: names.declared(module, symbol)?,
            result: &names.result(),
            parameter: &|index| pointee(global, prototype, index) + &names.parameter(symbol, index),
            is_kernel: prototype.is_kernel,
        };
        Slots::of_function(&module.layout, global, prototype).declare(text, &spelling);
        Ok(())
    }

    /// Writes an `.alias` directive, and gives the function that it names.
    fn write_alias(&self, text: &mut String, module: &Module, alias: Symbol) -> Result<Symbol> {
        let global = &module.globals[alias.0 as usize];
        let is_strong = |global: &Global| linkage(global, true) != ".weak ";
        let can_be_aliased = |function: &Symbol| {
            let function = &module.globals[function.0 as usize];
            function.prototype().is_some_and(|prototype| prototype.is_defined && !prototype.is_kernel)
                && is_strong(function)
        };
        let Some(function) =
            resolve_alias(module, alias).filter(|function| can_be_aliased(function) && is_strong(global))
        else {
            return Err(Error::unsupported(
                global.location,
                "an alias that is weak, or of anything but a device function defined here,",
            ));
        };
        if self.version < 63 {
            return Err(Error::unsupported(global.location, "before PTX 6.3, an alias"));
        }
        let names = self.names(module);
        let _ = writeln!(text, ".alias {}, {};", &names[alias], &names[function]);
        Ok(function)
    }
}
