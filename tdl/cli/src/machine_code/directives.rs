//! The assembler's directives: sections, symbols, data and alignment. Any other is refused by name.

use object::elf;
use tdl_runtime::Operand;
use tdl_runtime::machine_code::Scope;

use super::output::Place;
use super::program::{Assembler, Section};
use super::symbols::Binding;

/// The most bytes that `.zero` and `.p2align` may ask for in all.
const MAX_FILL: u64 = 1 << 28;

type Done = Result<(), String>;

fn list(arguments: &str) -> impl Iterator<Item = &str> {
    arguments.split(',').map(str::trim)
}

impl Assembler<'_> {
    pub(super) fn directive(&mut self, name: &str, arguments: &str, place: &Place) -> Done {
        // A word is two bytes on machines whose instructions are made of single bytes.
        let word = if self.target.assembly_syntax().smallest_size() == 1 { 2 } else { 4 };
        match name {
            ".text" | ".data" | ".rodata" | ".bss" => self.switch_to(name, None),
            ".section" => {
                self.switch_to(list(arguments).next().unwrap_or_default().trim_matches('"'), list(arguments).nth(1))
            }
            ".globl" | ".global" | ".weak" | ".local" | ".hidden" | ".protected" => self.mark(name, arguments),
            ".type" => self.set_type(arguments),
            ".size" => self.set_size(arguments),
            ".byte" => self.values(arguments, 1, place),
            ".short" | ".half" | ".2byte" => self.values(arguments, 2, place),
            ".word" => self.values(arguments, word, place),
            ".long" | ".4byte" => self.values(arguments, 4, place),
            ".quad" | ".dword" | ".8byte" => self.values(arguments, 8, place),
            ".ascii" => self.strings(arguments, &[]),
            ".asciz" | ".string" => self.strings(arguments, &[0]),
            ".zero" | ".space" | ".skip" => self.fill(arguments),
            ".p2align" => {
                let power = u32::try_from(self.number(arguments)?).ok();
                self.align(power.and_then(|power| 1u64.checked_shl(power)).unwrap_or(0))
            }
            ".balign" => self.number(arguments).and_then(|bytes| self.align(bytes as u64)),
            ".align" => Err("`.align` differs from target to target; write `.p2align` or `.balign`".into()),
            ".file" | ".ident" => Ok(()),
            _ => Err(format!("the directive `{name}` is not supported")),
        }
    }

    fn switch_to(&mut self, name: &str, flags: Option<&str>) -> Done {
        match self.section_indices.get(name) {
            Some(&known) => self.select_section(known),
            None if name.is_empty() || name.contains('\0') => return Err("expected the name of a section".into()),
            None if self.origin.is_some() => return Err("plain bytes have only the section `.text`".into()),
            None => self.add_section(name, flags),
        }
        Ok(())
    }

    pub(super) fn add_section(&mut self, name: &str, flags: Option<&str>) {
        let usual = [(".text", "ax"), (".data", "aw"), (".bss", "aw"), (".rodata", "a")];
        let letters =
            flags.or_else(|| Some(usual.iter().find(|(start, _)| name.starts_with(start))?.1)).unwrap_or_default();
        let bits = [('a', elf::SHF_ALLOC), ('w', elf::SHF_WRITE), ('x', elf::SHF_EXECINSTR)];
        let flags = bits
            .iter()
            .filter(|(letter, _)| letters.contains(*letter))
            .fold(elf::SectionFlags(0), |flags, &(_, bit)| flags | bit);
        let alignment =
            if letters.contains('x') { self.target.assembly_syntax().smallest_size().next_power_of_two() } else { 1 };
        self.section_indices.insert(name.into(), self.sections.len());
        self.sections.push(Section { name: name.into(), flags, alignment: alignment as u64, code: Default::default() });
        self.select_section(self.sections.len() - 1);
    }

    fn symbol(&mut self, name: &str) -> Result<tdl_runtime::Symbol, String> {
        match self
            .symbols
            .symbol(name)
            .filter(|_| !name.is_empty() && name.bytes().all(tdl_runtime::machine_code::rows::is_word))
        {
            Some(Operand::Symbol(symbol, _)) => Ok(symbol),
            _ => Err(format!("`{name}` is not the name of a symbol")),
        }
    }

    fn mark(&mut self, directive: &str, names: &str) -> Done {
        list(names).try_for_each(|name| {
            let symbol = self.symbol(name)?;
            let info = self.symbols.info(symbol);
            match directive {
                ".hidden" => info.visibility = elf::STV_HIDDEN,
                ".protected" => info.visibility = elf::STV_PROTECTED,
                ".local" => info.binding = Binding::Local,
                ".weak" => info.binding = Binding::Weak,
                _ => info.binding = Binding::Global,
            }
            Ok(())
        })
    }

    fn set_type(&mut self, arguments: &str) -> Done {
        let (name, kind) = arguments.split_once(',').unwrap_or((arguments, ""));
        let symbol = self.symbol(name.trim())?;
        self.symbols.info(symbol).kind = match kind.trim().trim_start_matches(['@', '%']) {
            "function" => elf::STT_FUNC,
            "object" => elf::STT_OBJECT,
            _ => return Err("expected `@function` or `@object`".into()),
        };
        Ok(())
    }

    fn set_size(&mut self, arguments: &str) -> Done {
        let (name, size) = arguments.split_once(',').ok_or("expected a symbol and its size")?;
        let symbol = self.symbol(name.trim())?;
        match (self.number(size), size.split_once('-')) {
            (Ok(size), _) => self.symbols.info(symbol).size = size as u64,
            (_, Some((end, start))) => {
                self.symbols.info(symbol).extent = Some((self.symbol(end.trim())?, self.symbol(start.trim())?))
            }
            (Err(message), None) => return Err(message),
        }
        self.define_here();
        Ok(())
    }

    fn values(&mut self, arguments: &str, size: usize, place: &Place) -> Done {
        list(arguments).try_for_each(|text| self.value(text, size, place))
    }

    fn strings(&mut self, mut arguments: &str, end: &[u8]) -> Done {
        loop {
            let (bytes, rest) = string(arguments).ok_or("expected a string in double quotes")?;
            self.buffer().data(&[&bytes, end].concat());
            match rest.trim().strip_prefix(',') {
                Some(more) => arguments = more.trim_start(),
                None if rest.trim().is_empty() => return Ok(()),
                None => return Err("expected `,` between strings".into()),
            }
        }
    }

    fn reserve(&mut self, bytes: u64) -> Done {
        self.filled = self.filled.saturating_add(bytes);
        if self.filled > MAX_FILL { Err(format!("directives may fill at most {MAX_FILL} bytes")) } else { Ok(()) }
    }

    fn fill(&mut self, arguments: &str) -> Done {
        let (count, byte) = arguments.split_once(',').unwrap_or((arguments, "0"));
        let (count, byte) =
            (self.number(count)? as u64, u8::try_from(self.number(byte)?).map_err(|_| "expected a byte to fill with")?);
        self.reserve(count)?;
        self.buffer().data(&vec![byte; count as usize]);
        Ok(())
    }

    fn align(&mut self, bytes: u64) -> Done {
        if !bytes.is_power_of_two() {
            return Err("an alignment is a power of two".into());
        }
        self.reserve(bytes)?;
        let section = &mut self.sections[self.current];
        section.alignment = section.alignment.max(bytes);
        let is_code = section.flags.contains(elf::SHF_EXECINSTR);
        self.buffer().align(bytes, is_code);
        Ok(())
    }
}

/// The bytes of the string that a text starts with, and the rest of the text.
fn string(text: &str) -> Option<(Vec<u8>, &str)> {
    let (mut bytes, mut rest) = (Vec::new(), text.strip_prefix('"')?);
    loop {
        let (plain, special) = rest.split_at(rest.find(['"', '\\'])?);
        bytes.extend(plain.bytes());
        let Some(escape) = special.strip_prefix('\\') else { return Some((bytes, &special[1..])) };
        let number = |start: usize, radix, most| {
            let length = escape[start..].chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
            Some((u8::from_str_radix(&escape[start..start + length], radix).ok()?, start + length))
        };
        let (byte, length) = match escape.bytes().next()? {
            b'x' => number(1, 16, 2)?,
            b'0'..=b'7' => number(0, 8, 3)?,
            letter => (b"\n\t\r\x08\x0c\"\\"[b"ntrbf\"\\".iter().position(|&known| known == letter)?], 1),
        };
        bytes.push(byte);
        rest = &escape[length..];
    }
}
