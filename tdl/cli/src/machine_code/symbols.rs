//! The names in an assembly text: symbols, numbered labels, constants, and what directives say of them.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tdl_runtime::machine_code::Scope;
use tdl_runtime::{Operand, Symbol};

/// How a symbol is seen from other files.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Binding {
    #[default]
    Local,
    Global,
    Weak,
}

#[derive(Default)]
pub(super) struct SymbolInfo {
    pub name: Rc<str>,
    /// The position of the section that defines it.
    pub section: Option<usize>,
    pub binding: Binding,
    /// ELF's `STT_*` and `STV_*`.
    pub kind: object::elf::SymbolType,
    pub visibility: object::elf::SymbolVisibility,
    /// Its size is the distance from the second of these to the first, or else a number.
    pub extent: Option<(Symbol, Symbol)>,
    pub size: u64,
}

impl SymbolInfo {
    /// Whether it is a label of this file that nothing defines.
    pub fn is_missing(&self) -> bool {
        self.section.is_none() && self.name.starts_with(".L") && !self.name.contains('@')
    }

    /// Says that it is not defined, under the name that the text has for it.
    pub fn undefined(&self) -> String {
        format!("`{}` is not defined", self.name.split_once('^').map_or(&self.name[..], |(number, _)| &number[2..]))
    }
}

/// A symbol's name without its `@` suffixes, and those.
pub(super) fn split_suffix(name: &str) -> (&str, &str) {
    name.split_at(name.find('@').unwrap_or(name.len()))
}

/// The names of a text.
#[derive(Default)]
pub(super) struct Symbols {
    pub all: Vec<SymbolInfo>,
    pub by_name: FxHashMap<Rc<str>, Symbol>,
    pub constants: FxHashMap<String, i64>,
    /// How often each label that is a number has been defined.
    counts: FxHashMap<String, u32>,
    /// The symbol for `.`, if the statement at hand has used it.
    pub here: Option<Symbol>,
    /// The distances in that statement: each symbol, its end and its start.
    pub distances: Vec<[Symbol; 3]>,
}

impl Symbols {
    pub fn named(&mut self, name: &str) -> Symbol {
        self.by_name.get(name).copied().unwrap_or_else(|| {
            let (symbol, name) = (Symbol(self.all.len() as u32), Rc::<str>::from(name));
            self.by_name.insert(name.clone(), symbol);
            self.all.push(SymbolInfo { name, ..SymbolInfo::default() });
            symbol
        })
    }

    pub fn info(&mut self, symbol: Symbol) -> &mut SymbolInfo {
        &mut self.all[symbol.0 as usize]
    }

    /// A symbol that no text can name.
    pub fn unnamed(&mut self) -> Symbol {
        self.named(&format!(".L^{}", self.all.len()))
    }

    /// The last definition of a label that is a number, or with `ahead` the next.
    fn numbered(&mut self, number: &str, ahead: u32) -> Symbol {
        self.named(&format!(".L{number}^{}", self.counts.get(number).unwrap_or(&0) + ahead))
    }

    /// The symbol that a label defines.
    pub fn label(&mut self, name: &str) -> Symbol {
        if !is_number(name) {
            return self.named(name);
        }
        *self.counts.entry(name.into()).or_default() += 1;
        self.numbered(name, 0)
    }
}

fn is_number(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_digit())
}

impl Scope for Symbols {
    fn symbol(&mut self, name: &str) -> Option<Operand> {
        let symbol = match name.strip_suffix(['b', 'f']).filter(|number| is_number(number)) {
            Some(number) => self.numbered(number, name.ends_with('f').into()),
            None if name == "." => {
                let here = self.here.unwrap_or_else(|| self.unnamed());
                *self.here.insert(here)
            }
            None if name.starts_with(|first: char| first.is_ascii_digit()) => return None,
            None => self.named(name),
        };
        Some(symbol.into())
    }

    fn distance(&mut self, end: Symbol, start: Symbol) -> Option<Symbol> {
        let symbol = self.named(&format!("{}-{}", self.all[end.0 as usize].name, self.all[start.0 as usize].name));
        self.distances.push([symbol, end, start]);
        Some(symbol)
    }

    fn constant(&mut self, name: &str) -> Option<i64> {
        self.constants.get(name).copied()
    }
}
