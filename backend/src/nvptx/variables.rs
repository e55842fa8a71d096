//! Global variables and their initialisers.

use std::fmt::Write;

use tdl_defs::nvptx::predicates;
use tdl_runtime::Symbol;

use super::{GENERIC, GLOBAL, LOCAL, Nvptx, SHARED, space_name};
use crate::error::{Error, Result};
use crate::ir::{Definition, Global, Initializer, Linkage, Module, Relocation, Variable};

/// The module's variables, each after those that its initialiser points at: PTX cannot declare one ahead.
pub(super) fn in_order(module: &Module) -> Result<Vec<(Symbol, &Variable)>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Progress {
        Unseen,
        Open,
        Done,
    }
    let variable = |symbol: Symbol| match module.global(symbol) {
        Some(global @ Global { definition: Definition::Variable(variable), .. }) if !global.is_reserved() => {
            Some(variable)
        }
        _ => None,
    };
    let mut progress = vec![Progress::Unseen; module.globals.len()];
    let mut order = Vec::new();
    let mut pending: Vec<_> = (0..module.globals.len() as u32).rev().map(|index| (Symbol(index), false)).collect();
    while let Some((symbol, is_ready)) = pending.pop() {
        let Some(variable) = variable(symbol) else { continue };
        let state = &mut progress[symbol.0 as usize];
        match *state {
            Progress::Unseen => {
                *state = Progress::Open;
                pending.push((symbol, true));
                pending.extend(relocations(variable).iter().rev().map(|relocation| (relocation.symbol, false)));
            }
            Progress::Open if is_ready => {
                *state = Progress::Done;
                order.push((symbol, variable));
            }
            Progress::Open => {
                return Err(refusal(
                    &module.globals[symbol.0 as usize],
                    "an initialiser that points back at its variable",
                ));
            }
            Progress::Done => {}
        }
    }
    Ok(order)
}

/// The addresses in a variable's initialiser.
pub(super) fn relocations(variable: &Variable) -> &[Relocation] {
    variable.initializer.as_ref().map_or(&[], |initializer| &initializer.relocations)
}

fn refusal(global: &Global, what: impl std::fmt::Display) -> Error {
    Error::unsupported(global.location, format_args!("{what} (`{}`)", global.name.escape_debug()))
}

impl Nvptx {
    /// Writes a variable's declaration, with its initialiser.
    pub(super) fn write_variable(
        &self,
        text: &mut String,
        module: &Module,
        symbol: Symbol,
        variable: &Variable,
    ) -> Result<()> {
        let global = &module.globals[symbol.0 as usize];
        let name = self.names(module).declared(module, symbol)?;
        let Some(space) = space_name(global.address_space).filter(|_| global.address_space != LOCAL) else {
            return Err(refusal(global, format_args!("a global variable in address space {}", global.address_space)));
        };
        if global.attributes.get("sampler").is_some() {
            return Err(refusal(global, "a sampler variable"));
        }
        let is_common = global.linkage == Linkage::Common && global.address_space == GLOBAL && self.version >= 50;
        text.push_str(if is_common {
            ".common "
        } else {
            super::file::linkage(global, variable.initializer.is_some())
        });
        if let Some((_, kind)) =
            [("texture", "texref"), ("surface", "surfref")].iter().find(|kind| global.attributes.get(kind.0).is_some())
        {
            let _ = writeln!(text, ".global .{kind} {name};");
            return Ok(());
        }
        let is_managed = global.attributes.get("managed").is_some();
        if is_managed && !self.subtarget.satisfies(predicates::HAS_MANAGED_MEMORY) {
            return Err(refusal(global, "before sm_30 and PTX 4.0, a managed variable"));
        }

        let size = module.layout.size(&variable.ty);
        let contents =
            variable.initializer.as_ref().filter(|first| !(first.bytes.is_empty() && first.relocations.is_empty()));
        let unit = unit_size(module, variable, size);
        let attribute = if is_managed { " .attribute(.managed)" } else { "" };
        let _ = write!(text, ".{space}{attribute} .align {} .u{} {name}", global.alignment, unit * 8);
        let is_array = size != unit || variable.ty.value().is_none();
        let _ = match size / unit {
            _ if !is_array => Ok(()),
            // Shared memory that is sized at launch.
            0 if variable.initializer.is_none() => write!(text, "[]"),
            count => write!(text, "[{}]", count.max(1)),
        };
        if let Some(contents) = contents {
            if global.address_space == SHARED {
                return Err(refusal(global, "an initialiser in shared memory"));
            }
            text.push_str(if is_array { " = {" } else { " = " });
            self.write_contents(text, module, global, contents, unit)?;
            text.push_str(if is_array { "}" } else { "" });
        }
        text.push_str(";\n");
        Ok(())
    }

    /// Writes an initialiser as numbers and addresses of `unit` bytes. What is left out at the end is zero.
    fn write_contents(
        &self,
        text: &mut String,
        module: &Module,
        global: &Global,
        contents: &Initializer,
        unit: u64,
    ) -> Result<()> {
        let last_address = contents.relocations.last().map_or(0, |last| last.offset + u64::from(last.size));
        let mut relocations = contents.relocations.iter().peekable();
        for offset in (0..last_address.max(contents.bytes.len() as u64)).step_by(unit as usize) {
            text.push_str(if offset == 0 { "" } else { ", " });
            relocations.next_if(|relocation| relocation.offset + u64::from(relocation.size) <= offset);
            let _ = match relocations.peek().filter(|relocation| relocation.offset <= offset) {
                Some(relocation) if unit > 1 => write!(text, "{}", self.address(module, global, relocation)?),
                Some(_) if self.version < 71 => {
                    return Err(refusal(global, "before PTX 7.1, an unaligned address in an initialiser"));
                }
                Some(relocation) => {
                    let mask = 0xffu64 << ((offset - relocation.offset) * 8);
                    write!(text, "0x{mask:X}({})", self.address(module, global, relocation)?)
                }
                None => {
                    let bytes = contents.bytes.iter().skip(offset as usize).take(unit as usize);
                    write!(text, "{}", bytes.rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
                }
            };
        }
        Ok(())
    }

    fn address(&self, module: &Module, holder: &Global, relocation: &Relocation) -> Result<String> {
        let (pointee, name) = (&module.globals[relocation.symbol.0 as usize], &self.names(module)[relocation.symbol]);
        let is_data = matches!(pointee.definition, Definition::Variable(_));
        let mut address = match relocation.address_space {
            _ if relocation.size > 8 => {
                return Err(refusal(holder, "an address of more than 64 bits in an initialiser"));
            }
            _ if is_data && pointee.address_space == SHARED => {
                return Err(refusal(holder, "a shared address in an initialiser"));
            }
            GENERIC if is_data => format!("generic({name})"),
            space if !is_data || space == pointee.address_space => name.to_owned(),
            _ => return Err(refusal(holder, "a cast between two specific address spaces in an initialiser")),
        };
        if relocation.addend != 0 {
            let _ = write!(address, "+{}", relocation.addend);
        }
        Ok(address)
    }
}

/// The size of the elements that a variable is declared with: a scalar's own, a pointer's if it holds aligned addresses, or a byte.
fn unit_size(module: &Module, variable: &Variable, size: u64) -> u64 {
    let pointer = u64::from(module.layout.pointer_bits / 8);
    let is_whole =
        |relocation: &Relocation| u64::from(relocation.size) == pointer && relocation.offset.is_multiple_of(pointer);
    match relocations(variable) {
        [] if variable.ty.value().is_some() && matches!(size, 2 | 4 | 8) => size,
        all @ [_, ..] if size.is_multiple_of(pointer) && all.iter().all(is_whole) => pointer,
        _ => 1,
    }
}
