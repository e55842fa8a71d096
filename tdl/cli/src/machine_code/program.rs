//! Assembles a whole text into sections and symbols.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tdl_runtime::machine_code::{
    BufferContents, BufferError, Code, CodeBuffer, CodeError, CodeProblem, Coder, ParseError,
};
use tdl_runtime::{Inst, Operand, Subtarget, Symbol, Target};

use super::addresses::{self, Address};
use super::output::{Complaint, Place};
use super::statements::{Cursor, Splitter, Statement};
use super::symbols::{Binding, SymbolInfo, Symbols, split_suffix};

pub(super) struct Section<C> {
    pub name: String,
    /// ELF's `SHF_*`.
    pub flags: object::elf::SectionFlags,
    pub alignment: u64,
    pub code: C,
}

/// An assembled text.
pub(super) struct Program<'a> {
    pub sections: Vec<Section<Code<'a>>>,
    pub symbols: Vec<SymbolInfo>,
    pub by_name: FxHashMap<Rc<str>, Symbol>,
}

impl Program<'_> {
    /// The position of the section that defines a symbol, and its offset there.
    pub fn place_of(&self, symbol: Symbol) -> Option<(usize, u64)> {
        let section = self.symbols[symbol.0 as usize].section?;
        Some((section, *self.sections[section].code.symbols.get(&symbol)?))
    }
}

pub(super) struct Assembler<'a> {
    pub target: Target<'a>,
    pub subtarget: &'a Subtarget,
    pub coder: Coder<'a>,
    /// The instruction at hand.
    parsed: Inst,
    pub symbols: Symbols,
    /// Each with the places of the instructions that were pushed to it.
    pub sections: Vec<Section<(BufferContents, Vec<Place>)>>,
    /// The index in `sections` of each name.
    pub section_indices: FxHashMap<String, usize>,
    pub current: usize,
    /// Holds the contents of the current section.
    buffer: CodeBuffer<'a>,
    /// The address of the first section, if there is to be no linker.
    pub origin: Option<u64>,
    /// How many bytes directives have asked to be filled.
    pub filled: u64,
    /// The data that waits for the sections to be laid out.
    pub addresses: Vec<Address>,
}

impl<'a> Assembler<'a> {
    pub fn new(target: &Target<'a>, subtarget: &'a Subtarget, origin: Option<u64>) -> Self {
        let (coder, symbols) = (Coder::new(target), Symbols::default());
        let (parsed, sections, addresses) = Default::default();
        let mut assembler = Self {
            target: *target,
            subtarget,
            coder,
            parsed,
            symbols,
            sections,
            section_indices: FxHashMap::default(),
            current: 0,
            buffer: CodeBuffer::new(target, subtarget),
            origin,
            filled: 0,
            addresses,
        };
        assembler.add_section(".text", None);
        origin.into_iter().for_each(|origin| assembler.buffer().set_origin(origin));
        assembler
    }

    pub fn buffer(&mut self) -> &mut CodeBuffer<'a> {
        &mut self.buffer
    }

    /// Makes the section at `index` the current one.
    pub fn select_section(&mut self, index: usize) {
        for swapped in [std::mem::replace(&mut self.current, index), index] {
            self.buffer.swap_contents(&mut self.sections[swapped].code.0);
        }
    }

    pub fn assemble(mut self, text: &[u8]) -> Result<Program<'a>, Vec<Complaint>> {
        let (splitter, mut cursor, mut complaints) = (Splitter::new(&self.target), Cursor::default(), Vec::new());
        while let Some((statement, span, line)) = splitter.next(text, &mut cursor) {
            if let Err(error) = self.statement(statement, (line, span.clone())) {
                Complaint::add(&mut complaints, text, (line, span), error);
            }
        }
        if cursor.is_in_comment {
            complaints.push(Complaint::new(text, cursor.lines + 1, text.len()..text.len(), "a comment is not closed"));
        }
        let program = self.finish(&mut |place, message| Complaint::add_whole(&mut complaints, text, place, message));
        program.filter(|_| complaints.is_empty()).ok_or(complaints)
    }

    /// Lays out the sections, and fills in what depends on addresses.
    fn finish(mut self, complain: &mut dyn FnMut(&Place, String)) -> Option<Program<'a>> {
        self.buffer.swap_contents(&mut self.sections[self.current].code.0);
        let (symbols, count, mut sections) = (self.symbols.all, self.sections.len(), Vec::new());
        let mut weak_symbols = vec![Vec::new(); count];
        for (info, number) in symbols.iter().zip(0..).filter(|(info, _)| info.binding == Binding::Weak) {
            info.section.into_iter().for_each(|section| weak_symbols[section].push(Symbol(number)));
        }
        for (section, weak_symbols) in self.sections.into_iter().zip(weak_symbols) {
            let Section { name, flags, alignment, code: (mut contents, places) } = section;
            let mut buffer = CodeBuffer::new(&self.target, self.subtarget);
            buffer.swap_contents(&mut contents);
            weak_symbols.into_iter().for_each(|symbol| buffer.make_weak(symbol));
            match buffer.finish() {
                Ok(code) => {
                    let unlinkable = code
                        .relocations
                        .iter()
                        .filter_map(|it| Some((it.number, unlinkable(&code, it, &symbols, self.origin)?)));
                    unlinkable.for_each(|(number, message)| complain(&places[number], message));
                    sections.push(Section { name, flags, alignment, code });
                }
                Err(error @ (BufferError::Instruction(number, _) | BufferError::UnboundLabel(number, _))) => {
                    complain(&places[number], explain(error, &symbols));
                }
            }
        }
        let mut program =
            (sections.len() == count).then_some(Program { sections, symbols, by_name: self.symbols.by_name })?;
        for address in &self.addresses {
            if let Err(message) = addresses::fill_in(address, &mut program, &self.target, self.origin) {
                complain(&address.place, message);
            }
        }
        Some(program)
    }

    fn statement(&mut self, statement: Statement<'_>, place: Place) -> Result<(), ParseError> {
        let whole = |message| ParseError { span: 0..place.1.len(), message };
        match statement {
            Statement::NotText => Err(whole("this is not UTF-8".into())),
            Statement::Label(name) => {
                let symbol = self.symbols.label(name);
                self.define(symbol).then_some(()).ok_or_else(|| whole(format!("`{name}` is defined twice")))
            }
            Statement::Assignment(name, value) => {
                let value = self.number(value).map_err(whole)?;
                self.symbols.constants.insert(name.into(), value);
                Ok(())
            }
            Statement::Directive(name, arguments) => self.directive(name, arguments, &place).map_err(whole),
            Statement::Instruction(text) => {
                let text = str::from_utf8(text).map_err(|_| whole("this is not UTF-8".into()))?;
                self.parse(text)?;
                self.add_parsed(&place).map_err(|error| whole(error.to_string()))
            }
        }
    }

    fn parse(&mut self, text: &str) -> Result<(), ParseError> {
        let parsed = self.coder.parse(self.subtarget, text, &mut self.symbols, &mut self.parsed);
        self.define_here();
        while let Some([symbol, end, start]) = self.symbols.distances.pop() {
            self.buffer().define_distance(symbol, end, start);
        }
        parsed
    }

    fn add_parsed(&mut self, place: &Place) -> Result<(), CodeError<'a>> {
        let (buffer, places) = (&mut self.buffer, &mut self.sections[self.current].code.1);
        match self.coder.parsed_bytes() {
            Some(bytes) => buffer.data(bytes),
            None => {
                buffer.push(self.parsed.opcode, &self.parsed.operands)?;
                places.push(place.clone());
            }
        }
        Ok(())
    }

    /// False if the symbol has a place already.
    pub fn define(&mut self, symbol: Symbol) -> bool {
        self.symbols.info(symbol).section.replace(self.current).is_none() && self.buffer().define(symbol)
    }

    pub fn define_here(&mut self) {
        if let Some(here) = self.symbols.here.take() {
            self.define(here);
        }
    }

    pub fn number(&mut self, text: &str) -> Result<i64, String> {
        let value = self.coder.evaluate(self.subtarget, text, &mut self.symbols).and_then(Operand::immediate);
        value.ok_or_else(|| format!("`{text}` is not a constant"))
    }
}

/// Why no linker will fill a place in, if none will.
fn unlinkable(
    code: &Code<'_>,
    relocation: &tdl_runtime::machine_code::Relocation<'_>,
    symbols: &[SymbolInfo],
    origin: Option<u64>,
) -> Option<String> {
    let Operand::Symbol(symbol, _) = relocation.target else { return None };
    let info @ SymbolInfo { name, .. } = &symbols[symbol.0 as usize];
    let first = code.relocations.partition_point(|other| other.number < relocation.number);
    let mut siblings = code.relocations[first..].iter().take_while(|other| other.number == relocation.number);
    if origin.is_some() || info.is_missing() {
        Some(info.undefined())
    } else if !siblings.any(|other| other.suffix == split_suffix(name).1) {
        Some(format!("no relocation fits `{name}` here"))
    } else {
        None
    }
}

fn explain(error: BufferError<'_>, symbols: &[SymbolInfo]) -> String {
    let BufferError::Instruction(_, CodeError { problem: CodeProblem::Operand(_, Operand::Symbol(symbol, _)), .. }) =
        error
    else {
        return error.to_string();
    };
    match &symbols[symbol.0 as usize] {
        SymbolInfo { name, binding: Binding::Weak, .. } => {
            format!("`{name}` is weak, and this operand has no relocation")
        }
        SymbolInfo { name, section: Some(_), .. } => format!("this instruction cannot reach `{name}`"),
        SymbolInfo { name, .. } => format!("`{name}` is not defined, and this operand has no relocation"),
    }
}
