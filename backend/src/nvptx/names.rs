//! PTX identifiers for a module's globals, and for the names that the compiler makes up.

use rustc_hash::FxHashSet;
use tdl_runtime::Symbol;

use crate::error::{Error, Result};
use crate::ir::{Global, Linkage, Module};

/// Labels start with this, and no global does.
pub(super) const LABEL_PREFIX: &str = "$L__";

/// The name of each global in the output. No two are equal.
pub(super) struct Names {
    globals: Vec<String>,
    taken: FxHashSet<String>,
}

impl Names {
    /// Keeps the names that PTX accepts and respells the other local ones.
    pub(super) fn new(module: &Module) -> Self {
        let taken = module.globals.iter().map(|global| global.name.clone()).collect();
        let mut names = Self { globals: Vec::with_capacity(module.globals.len()), taken };
        for (index, global) in module.globals.iter().enumerate() {
            let mut name = global.name.clone();
            if is_local(global) && !is_identifier(&name) {
                name = respelled(&name);
                if names.taken.contains(&name) || !is_identifier(&name) {
                    name = names.unused(format!("_{name}${index}"));
                }
                names.taken.insert(name.clone());
            }
            names.globals.push(name);
        }
        names
    }

    /// A global's name; `None` for a function's own symbol.
    pub(super) fn get(&self, symbol: Symbol) -> Option<&str> {
        self.globals.get(symbol.0 as usize).map(String::as_str)
    }

    /// A global's name for its declaration. Another spelling would not link, so a visible name must be valid as it is.
    pub(super) fn declared(&self, module: &Module, symbol: Symbol) -> Result<&str> {
        let name = &self[symbol];
        if is_identifier(name) {
            return Ok(name);
        }
        let message = format!("`{}` is visible to the linker, but is not a PTX identifier", name.escape_debug());
        Err(Error::at(module.globals[symbol.0 as usize].location, message))
    }

    /// `name`, lengthened until it hides no global.
    pub(super) fn unused(&self, mut name: String) -> String {
        while self.taken.contains(&name) {
            name.push('$');
        }
        name
    }

    /// The name of a function's parameter.
    pub(super) fn parameter(&self, function: Symbol, index: usize) -> String {
        self.unused(format!("{}_param_{index}", &self[function]))
    }

    /// The name of the variable that holds a stack slot.
    pub(super) fn stack_slot(&self, index: usize) -> String {
        self.unused(format!("__local{index}"))
    }

    /// The name of every function's result.
    pub(super) fn result(&self) -> String {
        self.unused("func_retval0".into())
    }
}

impl std::ops::Index<Symbol> for Names {
    type Output = str;

    fn index(&self, symbol: Symbol) -> &str {
        &self.globals[symbol.0 as usize]
    }
}

/// Whether only this module can refer to a global.
pub(super) fn is_local(global: &Global) -> bool {
    matches!(global.linkage, Linkage::Private | Linkage::Internal)
}

fn is_identifier_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$')
}

fn is_identifier(name: &str) -> bool {
    !matches!(name, "" | "_" | "$" | "WARP_SZ" | "function_name" | "inlined_at")
        && !name.starts_with(|first: char| first.is_ascii_digit())
        && !name.starts_with(LABEL_PREFIX)
        && name.chars().all(is_identifier_character)
}

fn respelled(name: &str) -> String {
    name.replace(|character| !is_identifier_character(character), "_$_")
}
