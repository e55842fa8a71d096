//! Splits a MIR file into its module and its functions, and reads those.

use rustc_hash::FxHashMap;
use tdl_runtime::{Symbol, Target};

use super::instructions::Reader;
use crate::error::{Error, Location, Result};
use crate::ir::{Definition, Function, Global, Module, Parameter, Prototype, Signature, StackSlot, Type};
use crate::parse::{Cursor, Outline};

/// A MIR file whose functions are still text.
#[derive(Default)]
pub struct File<'s> {
    text: &'s str,
    /// Where the LLVM IR module stands.
    module: std::ops::Range<usize>,
    functions: Vec<Document<'s>>,
}

/// The lines of one function, each as a cursor that ends with the line.
#[derive(Default)]
struct Document<'s> {
    name: Option<(String, Location)>,
    registers: Vec<Cursor<'s>>,
    stack: Vec<Cursor<'s>>,
    body: Vec<Cursor<'s>>,
}

impl<'s> File<'s> {
    /// Finds the documents. Keys that say nothing about the code are skipped.
    pub fn new(text: &'s str) -> Result<Self> {
        let mut file = Self { text, ..Self::default() };
        let (mut end, mut key) = (text.len() - text.trim_start_matches('\u{feff}').len(), "...");
        for line in text[end..].split_inclusive('\n') {
            let mut cursor = Cursor::new(&text[..end + line.len()], Location(end as u32));
            end += line.len();
            match (line.trim_end(), file.functions.last_mut()) {
                ("--- |", None) => (key, file.module) = ("module", end..end),
                ("---", _) => {
                    key = "---";
                    file.functions.push(Document::default());
                }
                ("...", _) => key = "...",
                _ if key == "module" => file.module.end = end,
                _ if cursor.is_at_end() || cursor.peek() == b'#' => {}
                (_, Some(function)) if key != "..." && line.starts_with([' ', '\t']) => match key {
                    "registers" => function.registers.push(cursor),
                    "stack" => function.stack.push(cursor),
                    "body" => function.body.push(cursor),
                    _ => {}
                },
                (_, Some(function)) if key != "..." => {
                    key = cursor.word();
                    cursor.expect(b':')?;
                    if key == "name" {
                        cursor.eat(b'\'');
                        let start = cursor.here();
                        function.name = Some((cursor.bare_name()?.text(), start));
                    }
                }
                _ => return Err(cursor.expected("`---`, which starts a MIR document")),
            }
        }
        Ok(file)
    }

    /// The text of the LLVM IR module.
    pub fn source(&self) -> &'s str {
        &self.text[self.module.clone()]
    }

    /// The outline of the LLVM IR module.
    pub fn outline(&self) -> Result<Outline<'s>> {
        Outline::starting_at(&self.text[..self.module.end], self.module.start)
    }

    /// Reads every function. One that the module does not have is added to it.
    pub fn functions(&self, module: &mut Module, target: &Target<'_>) -> Result<Vec<Function>> {
        let mut symbols: FxHashMap<_, _> =
            (0..).zip(&module.globals).map(|(index, global)| (global.name.clone(), Symbol(index))).collect();
        let mut own = Vec::new();
        for (name, location) in self.functions.iter().filter_map(|function| function.name.clone()) {
            let symbol = *symbols.entry(name.clone()).or_insert_with(|| {
                let signature = Signature {
                    convention: String::new(),
                    result: Parameter::new(Type::VOID),
                    parameters: Vec::new(),
                    fixed_count: None,
                };
                let prototype = Prototype { signature, is_kernel: false, is_defined: true };
                module.globals.push(Global::new(name, location, Definition::Function(prototype)));
                Symbol(module.globals.len() as u32 - 1)
            });
            module.globals[symbol.0 as usize]
                .prototype()
                .ok_or_else(|| Error::at(location, "this is not a function's name"))?;
            own.push((symbol, location));
        }
        let read = |(document, (symbol, location)): (&Document<'s>, _)| {
            let mut reader = Reader::new(module, target, &symbols, Function::new(module, symbol, document.body.len()));
            reader.function.slots = slots(&document.stack)?;
            document.registers.iter().try_for_each(|&line| reader.declaration(line))?;
            reader.body(&document.body, location)
        };
        self.functions.iter().filter(|function| function.name.is_some()).zip(own).map(read).collect()
    }
}

/// The value of `key` in a line such as `- { id: 0, size: 4 }`.
pub(super) fn field<'s>(mut line: Cursor<'s>, key: &str) -> Option<Cursor<'s>> {
    while !line.is_at_end() && line.peek().is_ascii() {
        if line.eat_word(key) && line.eat(b':') {
            return Some(line);
        }
        line.advance(line.peek_word().len().max(1));
    }
    None
}

fn slots(lines: &[Cursor<'_>]) -> Result<Vec<StackSlot>> {
    let mut slots = Vec::new();
    for &line in lines {
        if line.peek() == b'-' {
            slots.push(StackSlot { size: 0, alignment: 1 });
        }
        let Some(slot) = slots.last_mut() else { continue };
        slot.size = field(line, "size").map_or(Ok(slot.size), |mut value| value.number::<u32>().map(u64::from))?;
        slot.alignment = field(line, "alignment").map_or(Ok(slot.alignment), |mut value| value.alignment())?;
    }
    Ok(slots)
}
