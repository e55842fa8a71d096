//! Reads an AMDGPU assembly file into sections, labels, kernel descriptors and parsed instructions.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tdl_defs::amdgpu::TARGET;
use tdl_runtime::machine_code::{Assembled, Coder, Scope};
use tdl_runtime::{Inst, Operand, Subtarget, Symbol};

use super::expression::{Symbols, split_name, split_operands};
use super::registers::{COMPUTE_PGM_RSRC1, COMPUTE_PGM_RSRC2};
use crate::error::Result;
use crate::run::text::{error_at, parse_error, string_length};

/// The most bytes of all sections together.
const MAX_BYTES: u64 = 1 << 30;
/// The longest gap in code that control can pass through.
const MAX_PADDING: u64 = 256;

/// Directives that change nothing that a run can see.
const IGNORED: [&str; 20] = [
    ".amdgcn_target",
    ".globl",
    ".global",
    ".protected",
    ".hidden",
    ".local",
    ".internal",
    ".type",
    ".size",
    ".ident",
    ".file",
    ".loc",
    ".addrsig",
    ".addrsig_sym",
    ".uleb128",
    ".sleb128",
    ".subsections_via_symbols",
    ".end",
    ".line",
    ".amdgpu_hsa_kernel",
];

pub(super) struct Section<'s> {
    pub name: &'s str,
    pub size: u64,
    /// The greatest alignment that its directives ask for.
    pub alignment: u64,
    pub instructions: Vec<Instruction>,
    /// Each with the place in the section where it starts.
    pub data: Vec<(u64, Datum<'s>)>,
}

pub(super) struct Instruction {
    pub inst: Inst,
    pub place: u64,
    pub size: u32,
    pub span: Range<usize>,
}

pub(super) enum Datum<'s> {
    Bytes(Vec<u8>),
    /// An expression of so many bytes, and where it is in the file.
    Expression(&'s str, usize, usize),
}

/// An `.amdhsa_kernel` block, or the `.AMDGPU.config` entries of a kernel or compute shader outside HSA.
#[derive(Default)]
pub(super) struct Descriptor<'s> {
    pub name: &'s str,
    pub offset: usize,
    /// Each expression and where it is in the file, by its directive without `.amdhsa_`.
    pub fields: FxHashMap<&'s str, (&'s str, usize)>,
    /// Outside HSA, the expressions for COMPUTE_PGM_RSRC1 and COMPUTE_PGM_RSRC2.
    pub registers: Option<[&'s str; 2]>,
}

impl Descriptor<'_> {
    /// The kernel's name as its module and its metadata spell it.
    pub fn unescape_name(&self) -> String {
        let mut bytes = Vec::new();
        unescape(self.name.as_bytes(), &mut bytes).map_or(self.name.into(), |()| String::from_utf8_lossy(&bytes).into())
    }
}

#[derive(Default)]
pub(super) struct Outline<'s> {
    pub sections: Vec<Section<'s>>,
    /// The section of each label, and its place there.
    pub labels: FxHashMap<&'s str, (usize, u64)>,
    pub symbols: Symbols<'s>,
    pub descriptors: Vec<Descriptor<'s>>,
    /// The YAML of `.amdgpu_metadata`.
    pub metadata: Vec<&'s str>,
    pub code_object_version: Option<u32>,
    /// The names of `.weak`.
    pub weak_names: Vec<&'s str>,
    /// The names that instructions use, each with its `@` suffix, by the number of their `Symbol`.
    pub used: Vec<(String, String)>,
}

impl Section<'_> {
    pub fn is_code(&self) -> bool {
        self.name == ".text" || self.name.starts_with(".text.")
    }

    /// Whether a program can see it.
    pub fn is_loaded(&self) -> bool {
        ![".debug", ".note", ".AMDGPU", ".comment", ".llvm"].iter().any(|prefix| self.name.starts_with(prefix))
    }
}

pub(super) fn read<'s>(text: &'s str, subtarget: &Subtarget) -> Result<Outline<'s>> {
    let (padding, mut filler) = (TARGET.assembly_syntax().padding(4).collect::<Vec<u8>>(), Inst::default());
    let filler = TARGET.decode(subtarget, &padding, &mut filler).ok().map(|_| filler);
    let mut reader = Reader { filler, ..Reader::default() };
    let (mut coder, mut assembled, mut end) = (Coder::new(&TARGET), Assembled::default(), 0);
    reader.enter(".text");
    for line in text.split_inclusive('\n') {
        end += line.len();
        let statement = reader.labels(line, end)?;
        let span = end - statement.len()..end - statement.len() + statement.trim_end().len();
        let (directive, rest) = split_name(statement);
        if reader.block.is_some() || statement.starts_with('.') {
            reader.directive(directive, rest.trim(), line, span.start)?;
        } else if let Some(formula) = rest.trim_start().strip_prefix('=') {
            reader.outline.symbols.define(directive, formula);
        } else if !span.is_empty() {
            coder
                .assemble(subtarget, statement.trim_end().as_bytes(), &mut reader, &mut assembled)
                .map_err(|error| parse_error(span.start, error))?;
            for (opcode, operands, bytes) in assembled.instructions() {
                reader.add_instruction(Inst::new(opcode, operands), bytes.len() as u32, span.clone())?;
            }
        }
    }
    match reader.block {
        Some(closer) => Err(error_at(text.len(), format!("`{closer}` is missing"))),
        None => Ok(reader.outline),
    }
}

#[derive(Default)]
struct Reader<'s> {
    outline: Outline<'s>,
    section: usize,
    /// The position of each section, and the bytes of them all.
    sections: FxHashMap<&'s str, usize>,
    size: u64,
    /// The directive that ends the block that is being read.
    block: Option<&'static str>,
    /// The instruction that pads code.
    filler: Option<Inst>,
    numbers: FxHashMap<(String, String), u32>,
    /// The operands of `.long` in `.AMDGPU.config` since the last function: register addresses and values in turn.
    configuration: Vec<&'s str>,
}

impl<'s> Reader<'s> {
    fn enter(&mut self, name: &'s str) {
        let sections = &mut self.outline.sections;
        self.section = *self.sections.entry(name).or_insert_with(|| {
            sections.push(Section { name, size: 0, alignment: 1, instructions: Vec::new(), data: Vec::new() });
            sections.len() - 1
        });
    }

    /// Takes bytes at the end of the section, and gives where they start.
    fn grow(&mut self, bytes: u64, offset: usize) -> Result<u64> {
        self.size = self.size.saturating_add(bytes);
        if self.size > MAX_BYTES {
            return Err(error_at(offset, format!("the sections of a file have at most {MAX_BYTES} bytes")));
        }
        let section = &mut self.outline.sections[self.section];
        section.size += bytes;
        Ok(section.size - bytes)
    }

    fn add_instruction(&mut self, inst: Inst, size: u32, span: Range<usize>) -> Result<()> {
        let place = self.grow(size.into(), span.start)?;
        self.outline.sections[self.section].instructions.push(Instruction { inst, place, size, span });
        Ok(())
    }

    /// Notes the labels that a line starts with, and gives the rest. The line ends at `end` in the file.
    fn labels(&mut self, line: &'s str, end: usize) -> Result<&'s str> {
        let mut rest = line.trim_start();
        while let (name, after) = split_name(rest)
            && let Some(after) = after.strip_prefix(':').filter(|_| self.block.is_none() && !name.is_empty())
        {
            self.label(name, end - rest.len())?;
            rest = after.trim_start();
        }
        Ok(rest)
    }

    fn label(&mut self, name: &'s str, offset: usize) -> Result<()> {
        if !self.configuration.is_empty() && self.outline.sections[self.section].is_code() {
            self.apply_configuration(name, offset);
        }
        match self.outline.labels.insert(name, (self.section, self.outline.sections[self.section].size)) {
            Some(_) => Err(error_at(offset, format!("`{name}` is defined twice"))),
            None => Ok(()),
        }
    }

    /// Gives the function `name` a descriptor if the preceding `.AMDGPU.config` entries are those of the compute pipeline.
    fn apply_configuration(&mut self, name: &'s str, offset: usize) {
        let operands = std::mem::take(&mut self.configuration);
        let find_value = |address| {
            let mut entries = operands.as_chunks::<2>().0.iter();
            entries.find(|entry| self.outline.symbols.evaluate(entry[0]) == Some(address)).map(|entry| entry[1])
        };
        if let [Some(rsrc1), Some(rsrc2)] = [COMPUTE_PGM_RSRC1, COMPUTE_PGM_RSRC2].map(find_value) {
            let registers = Some([rsrc1, rsrc2]);
            self.outline.descriptors.push(Descriptor { name, offset, registers, ..Descriptor::default() });
        }
    }

    fn directive(&mut self, directive: &'s str, rest: &'s str, line: &'s str, offset: usize) -> Result<()> {
        match (self.block, directive) {
            (Some(closer), _) if directive == closer => self.block = None,
            (Some(".end_amdhsa_kernel"), _) => {
                let field = directive.strip_prefix(".amdhsa_").zip(self.outline.descriptors.last_mut());
                if let Some((field, descriptor)) = field {
                    descriptor.fields.insert(field, (rest, offset));
                }
            }
            (Some(_), _) => self.outline.metadata.push(line),
            (_, ".amdgpu_metadata") => self.block = Some(".end_amdgpu_metadata"),
            (_, ".amdhsa_kernel") => {
                self.outline.descriptors.push(Descriptor { name: split_name(rest).0, offset, ..Descriptor::default() });
                self.block = Some(".end_amdhsa_kernel");
                self.grow(64, offset)?;
            }
            (_, ".text" | ".data" | ".bss" | ".rodata") => self.enter(directive),
            (_, ".section") => self.enter(split_name(rest).0),
            (_, ".weak") => self.outline.weak_names.extend(split_operands(rest).map(|name| split_name(name.trim()).0)),
            (_, ".amdhsa_code_object_version") => match self.count(Some(rest), offset)? {
                version @ 4..=6 => self.outline.code_object_version = Some(version as u32),
                version => return Err(error_at(offset, format!("code object version {version} is not supported"))),
            },
            (_, ".long") if self.outline.sections[self.section].name == ".AMDGPU.config" => {
                // A comma within parentheses separates the arguments of a function.
                match rest.contains('(') {
                    true => self.configuration.push(rest),
                    false => self.configuration.extend(split_operands(rest)),
                }
            }
            (_, ".set" | ".equ") => {
                let (name, formula) = split_name(rest);
                self.outline.symbols.define(name, formula.trim_start().trim_start_matches(','));
            }
            _ if IGNORED.contains(&directive)
                || directive.starts_with(".cfi_")
                || !self.outline.sections[self.section].is_loaded() => {}
            _ => self.data(directive, rest, offset)?,
        }
        Ok(())
    }

    fn count(&mut self, expression: Option<&str>, offset: usize) -> Result<u64> {
        let value = expression.and_then(|expression| self.outline.symbols.evaluate(expression));
        value
            .and_then(|value| u64::try_from(value).ok())
            .ok_or_else(|| error_at(offset, "expected a constant that is not negative"))
    }

    fn data(&mut self, directive: &str, rest: &'s str, offset: usize) -> Result<()> {
        let mut fields = split_operands(rest);
        let width = match directive {
            ".byte" => 1,
            ".short" | ".2byte" => 2,
            ".long" | ".int" | ".4byte" => 4,
            ".quad" | ".8byte" => 8,
            ".ascii" | ".asciz" | ".string" => {
                let bytes =
                    strings(rest, directive != ".ascii").ok_or_else(|| error_at(offset, "expected quoted strings"))?;
                return self.add_datum(bytes.len() as u64, Datum::Bytes(bytes), offset);
            }
            ".zero" | ".space" | ".skip" | ".fill" => {
                let count = self.count(fields.next(), offset)?;
                let width =
                    if directive == ".fill" { self.count(fields.next().or(Some("1")), offset)?.min(8) } else { 1 };
                let value = self.count(fields.next().or(Some("0")), offset)?;
                let place = self.grow(count.saturating_mul(width), offset)?;
                let bytes = (value != 0).then(|| value.to_le_bytes()[..width as usize].repeat(count as usize));
                self.outline.sections[self.section].data.extend(bytes.map(|bytes| (place, Datum::Bytes(bytes))));
                return Ok(());
            }
            ".p2align" | ".p2alignl" => {
                return self.count(fields.next(), offset).and_then(|power| self.align(1 << power.min(31), offset));
            }
            ".align" | ".balign" => {
                return self.count(fields.next(), offset).and_then(|bytes| self.align(bytes, offset));
            }
            ".comm" | ".lcomm" => return self.common(rest, offset),
            _ => return Err(error_at(offset, format!("`{directive}` is not supported"))),
        };
        fields.try_for_each(|field| {
            // A name may be given another value further on.
            let known =
                self.outline.symbols.evaluate(field).map(|value| Datum::Bytes(value.to_le_bytes()[..width].into()));
            self.add_datum(width as u64, known.unwrap_or(Datum::Expression(field, width, offset)), offset)
        })
    }

    fn add_datum(&mut self, size: u64, datum: Datum<'s>, offset: usize) -> Result<()> {
        let place = self.grow(size, offset)?;
        self.outline.sections[self.section].data.push((place, datum));
        Ok(())
    }

    /// Code is padded with instructions, since control may pass through.
    fn align(&mut self, alignment: u64, offset: usize) -> Result<()> {
        let section = &mut self.outline.sections[self.section];
        section.alignment = section.alignment.max(alignment.min(MAX_BYTES));
        let mut gap = section.size.next_multiple_of(alignment.max(1)) - section.size;
        if let Some(filler) = self.filler.clone().filter(|_| section.is_code() && gap <= MAX_PADDING) {
            (0..gap / 4).try_for_each(|_| self.add_instruction(filler.clone(), 4, offset..offset))?;
            gap %= 4;
        }
        self.grow(gap, offset).map(drop)
    }

    fn common(&mut self, rest: &'s str, offset: usize) -> Result<()> {
        let ((name, rest), outer) = (split_name(rest), self.section);
        let mut fields = rest.split(',').skip(1);
        let (size, alignment) = (self.count(fields.next(), offset)?, self.count(fields.next().or(Some("1")), offset)?);
        self.enter(".bss");
        self.align(alignment, offset)?;
        self.label(name, offset)?;
        self.grow(size, offset)?;
        self.section = outer;
        Ok(())
    }
}

/// The bytes of a list of quoted strings, each with a zero after it if `are_terminated`.
fn strings(mut rest: &str, are_terminated: bool) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        let (quoted, after) = rest.split_at(string_length(rest));
        unescape(quoted.strip_prefix('"')?.strip_suffix('"')?.as_bytes(), &mut bytes)?;
        bytes.extend(are_terminated.then_some(0));
        rest = match after.trim_start() {
            "" => return Some(bytes),
            more => more.strip_prefix(',')?.trim_start(),
        };
    }
}

fn unescape(mut rest: &[u8], bytes: &mut Vec<u8>) -> Option<()> {
    // The low byte of the number that a text starts with, and what follows its digits.
    fn number(text: &[u8], radix: u8, most: usize) -> (u8, &[u8]) {
        let digits = text.iter().take(most).map_while(|&letter| char::from(letter).to_digit(radix.into()));
        digits.fold((0, text), |(value, rest), digit| (value.wrapping_mul(radix) + digit as u8, &rest[1..]))
    }
    while !rest.is_empty() {
        let byte;
        (byte, rest) = match rest {
            [b'\\', b'0'..=b'7', ..] => number(&rest[1..], 8, 3),
            [b'\\', b'x' | b'X', first, ..] if first.is_ascii_hexdigit() => number(&rest[2..], 16, usize::MAX),
            [b'\\', letter, after @ ..] => {
                (b"\x08\t\n\x0c\r\"\\"[b"btnfr\"\\".iter().position(|it| it == letter)?], after)
            }
            [plain, after @ ..] if *plain != b'\\' => (*plain, after),
            _ => return None,
        };
        bytes.push(byte);
    }
    Some(())
}

impl Scope for Reader<'_> {
    fn symbol(&mut self, name: &str) -> Option<Operand> {
        let (name, suffix) = name.split_at(name.find('@').unwrap_or(name.len()));
        self.quoted_symbol(name, suffix)
    }

    fn quoted_symbol(&mut self, name: &str, suffix: &str) -> Option<Operand> {
        if !suffix.is_empty() && !suffix.starts_with('@') {
            return None;
        }
        let used = &mut self.outline.used;
        let number = *self.numbers.entry((name.into(), suffix.into())).or_insert_with_key(|key| {
            used.push(key.clone());
            used.len() as u32 - 1
        });
        Some(Symbol(number).into())
    }

    fn constant(&mut self, name: &str) -> Option<i64> {
        self.outline.symbols.value(name)
    }
}
