//! Reads the attributes of parameters, functions and calls, and the flags of instructions.

use std::borrow::Cow;
use std::sync::Arc;

use tdl_runtime::Extension;

use super::outline::Span;
use super::{Cursor, Input, Parser};
use crate::error::{Error, Location, Result};
use crate::ir::{Attribute, Attributes, FAST_MATH, FLAG_NAMES, Flags, IGNORED_FLAGS, Parameter, PropertyKind, Type};

/// The attributes of `attributes #N = { ... }`. What they may be attached to is checked where the group is used.
pub struct AttributeGroup {
    /// The honoured attributes, as those of a function or a call.
    function: Result<Arc<[Attribute]>>,
    /// Where the attributes start, in each definition of the group.
    starts: Vec<Location>,
}

/// The name under which `align=N` is stored, since `align` is also an NVVM annotation.
pub const GROUP_ALIGNMENT: &str = "function alignment";

/// LLVM's numbers for the calling conventions that a target may support, as in `cc 71`.
const NUMBERED_CONVENTIONS: &[(u32, &str)] = &[
    (0, "ccc"),
    (8, "fastcc"),
    (9, "coldcc"),
    (71, "ptx_kernel"),
    (72, "ptx_device"),
    (75, "spir_func"),
    (76, "spir_kernel"),
    (87, "amdgpu_vs"),
    (88, "amdgpu_gs"),
    (89, "amdgpu_ps"),
    (90, "amdgpu_cs"),
    (91, "amdgpu_kernel"),
    (93, "amdgpu_hs"),
    (95, "amdgpu_ls"),
    (96, "amdgpu_es"),
    (100, "amdgpu_gfx"),
];

impl Input<'_> {
    /// Reads the definitions of attribute groups. Several definitions of one number add up, as in LLVM.
    pub(super) fn read_attribute_groups(&mut self, spans: &[Span]) -> Result<()> {
        let mut definitions = std::collections::BTreeMap::<u32, Vec<Location>>::new();
        for span in spans {
            let mut cursor = Cursor::new(self.text, span.start);
            definitions.entry(cursor.read_group_header()?).or_default().push(cursor.here());
            while !cursor.eat(b'}') {
                cursor.read_attribute()?;
            }
            span.finish(&cursor)?;
        }
        for (number, starts) in definitions {
            let function = self.check_group(&starts, PropertyKind::FunctionString);
            self.attribute_groups.insert(number, AttributeGroup { function, starts });
        }
        Ok(())
    }

    /// The honoured attributes of a group whose string attributes are of `string_kind`.
    fn check_group(&self, starts: &[Location], string_kind: PropertyKind) -> Result<Arc<[Attribute]>> {
        let mut honoured = Vec::new();
        for &start in starts {
            let mut cursor = Cursor::new(self.text, start);
            while cursor.peek() != b'}' {
                honoured.extend(self.read_checked_attribute(&mut cursor, string_kind)?);
            }
        }
        Ok(honoured.into())
    }

    /// Reads an attribute of a global or a call, and returns it if it is honoured.
    pub(super) fn read_checked_attribute(
        &self,
        cursor: &mut Cursor<'_>,
        string_kind: PropertyKind,
    ) -> Result<Option<Attribute>> {
        let (location, kind) =
            (cursor.here(), if cursor.peek() == b'"' { string_kind } else { PropertyKind::FunctionKeyword });
        let (name, value) = cursor.read_attribute()?;
        if kind == PropertyKind::FunctionKeyword && name == "align" {
            // LLVM 11 to 23 accept a function's alignment in a group, as `align=16`.
            return Ok(Some(Attribute { name: GROUP_ALIGNMENT.into(), value: value.into(), location }));
        }
        let is_honoured = self.check_property(kind, &name, &value, location)?;
        Ok(is_honoured.then(|| Attribute { name: name.into(), value: value.into(), location }))
    }
}

impl<'s> Cursor<'s> {
    /// Reads `#N = {` and returns `N`.
    pub(super) fn read_group_header(&mut self) -> Result<u32> {
        self.expect(b'#')?;
        let number = self.number()?;
        self.expect(b'=')?;
        self.expect(b'{').map(|()| number)
    }

    /// Reads `"name"`, `"name"="value"`, `name`, `name(value)` or `name=value`, and returns the name and the value.
    pub(super) fn read_attribute(&mut self) -> Result<(Cow<'s, str>, Cow<'s, str>)> {
        if self.peek() == b'"' {
            return Ok((self.string()?, if self.eat(b'=') { self.string()? } else { "".into() }));
        }
        if !self.peek().is_ascii_lowercase() {
            return Err(self.expected("an attribute"));
        }
        let name = self.word();
        let start = self.here();
        self.skip_argument()?;
        let argument = self.text_since(start).trim_end();
        let value = if self.eat(b'=') { self.word() } else { argument.trim_start_matches('(').trim_end_matches(')') };
        Ok((name.into(), value.into()))
    }

    /// Moves past an argument in parentheses, if there is one.
    pub(super) fn skip_argument(&mut self) -> Result<()> {
        if self.peek() == b'(' { self.skip() } else { Ok(()) }
    }
}

impl Parser<'_, '_> {
    /// Reads `nsw`, `fast` and the like.
    #[inline]
    pub(super) fn instruction_flags(&mut self) -> Flags {
        let mut flags = Flags::NONE;
        // Most often an integer type, `ptr` or `float` follows at once.
        while self.peek() != b'p' && self.peek_at(1).is_ascii_lowercase() && self.peek_at(1) != b'l' {
            let tables = [FLAG_NAMES, IGNORED_FLAGS, &[("fast", FAST_MATH)]];
            let Some(flag) = tables.into_iter().find_map(|table| self.choose(table)) else { break };
            flags.0 |= flag.0;
        }
        flags
    }

    /// Rejects the flags that have been read if the instruction `opcode` does not take them.
    #[inline]
    pub(super) fn check_flags(&self, opcode: &str) -> Result<()> {
        if self.flags == Flags::NONE {
            return Ok(());
        }
        let allowed = match opcode {
            "add" | "sub" | "mul" | "shl" | "trunc" => Flags::NO_UNSIGNED_WRAP.0 | Flags::NO_SIGNED_WRAP.0,
            "udiv" | "sdiv" | "lshr" | "ashr" => Flags::EXACT.0,
            "or" => Flags::DISJOINT.0,
            "zext" => Flags::NON_NEGATIVE.0,
            "uitofp" => Flags::NON_NEGATIVE.0 | FAST_MATH.0,
            "fadd" | "fsub" | "fmul" | "fdiv" | "frem" | "fneg" | "fcmp" | "fptrunc" | "fpext" | "sitofp" => {
                FAST_MATH.0
            }
            "select" | "call" | "tail" | "notail" => FAST_MATH.0,
            _ => 0,
        };
        let excess = self.flags.0 & !allowed;
        if excess == 0 {
            return Ok(());
        }
        let name = FLAG_NAMES.iter().find(|flag| flag.1.0 & excess != 0).map_or("", |flag| flag.0);
        Err(self.invalid(format!("`{opcode}` does not take the flag `{name}`")))
    }

    /// Reads the attributes of a parameter, an argument or a result.
    pub(super) fn parameter_attributes(&mut self, parameter: &mut Parameter) -> Result<()> {
        while self.peek().is_ascii_lowercase() || self.peek() == b'"' {
            let before = self.cursor;
            if self.peek() == b'"' {
                let (name, value) = self.read_attribute()?;
                let is_honoured =
                    self.input.check_property(PropertyKind::ParameterString, &name, &value, before.here())?;
                parameter.is_grid_constant |= is_honoured && name == "nvvm.grid_constant";
                continue;
            }
            match self.word() {
                "noundef" => {}
                "signext" => parameter.extension = Extension::Sign,
                "zeroext" => parameter.extension = Extension::Zero,
                "inreg" => parameter.is_in_register = true,
                "noalias" => parameter.is_unaliased = true,
                "readonly" | "readnone" => parameter.is_read_only = true,
                "writeonly" => parameter.is_write_only = true,
                "align" => parameter.alignment = Some(self.alignment()?),
                "alignstack" => parameter.stack_alignment = Some(self.alignment()?),
                "byval" if self.peek() != b'(' => parameter.by_value = Some(self.pointee(before.here())?),
                "byval" => parameter.by_value = Some(self.parenthesized(Self::sized_type)?),
                "byref" => parameter.by_reference = Some(self.parenthesized(Self::sized_type)?),
                word if is_common_type_or_constant(word) || !self.is_keyword(PropertyKind::ParameterKeyword, word) => {
                    self.cursor = before;
                    break;
                }
                word => {
                    self.input.check_property(PropertyKind::ParameterKeyword, word, "", before.here())?;
                    self.skip_argument()?;
                }
            }
        }
        Ok(())
    }

    /// Whether a table lists `word`, be it as rejected.
    pub(super) fn is_keyword(&self, kind: PropertyKind, word: &str) -> bool {
        self.input.properties.find_support(kind, word, "").is_some()
    }

    /// The type that LLVM 11's bare `byval` copies: what the typed pointer before it points at.
    fn pointee(&self, attribute: Location) -> Result<Type> {
        self.pointee.clone().filter(|ty| ty.is_sized()).ok_or_else(|| Error::at(attribute, "`byval` needs a type"))
    }

    /// Reads `#N`, and adds the group to `attributes`. A group that the module lacks is empty, as in LLVM.
    pub(super) fn attribute_group(&mut self, attributes: &mut Attributes, string_kind: PropertyKind) -> Result<()> {
        self.expect(b'#')?;
        match self.input.attribute_groups.get(&self.cursor.number()?) {
            Some(group) if string_kind == PropertyKind::FunctionString => attributes.add(group.function.clone()?),
            Some(group) => attributes.add(self.input.check_group(&group.starts, string_kind)?),
            None => {}
        }
        Ok(())
    }

    /// Checks the attributes and operand bundles after a call's arguments. None of them changes the code of the call.
    pub(super) fn check_call_attributes(&mut self) -> Result<()> {
        loop {
            match self.peek() {
                b'#' if self.peek_at(1).is_ascii_digit() => {
                    self.advance(1);
                    let group = self.input.attribute_groups.get(&self.cursor.number()?);
                    if let Some(Err(error)) = group.map(|group| &group.function) {
                        return Err(error.clone());
                    }
                }
                b'[' => self.check_operand_bundles()?,
                b'%' | b',' => return Ok(()),
                // The commonest ways to go on are told without a search of the attributes.
                _ if matches!(self.peek_word(), "store" | "br" | "call" | "tail" | "ret") => return Ok(()),
                _ if self.is_at_label() => return Ok(()),
                byte if byte == b'"' || self.is_keyword(PropertyKind::FunctionKeyword, self.peek_word()) => {
                    self.input.read_checked_attribute(&mut self.cursor, PropertyKind::FunctionString)?;
                }
                _ => return Ok(()),
            }
        }
    }

    fn check_operand_bundles(&mut self) -> Result<()> {
        self.expect(b'[')?;
        self.list(b']', |parser| {
            let (location, tag) = (parser.here(), parser.string()?);
            parser.input.check_property(PropertyKind::OperandBundle, &tag, "", location)?;
            if parser.peek() == b'(' { parser.skip() } else { Err(parser.expected("`(`")) }
        })
    }

    /// Reads a calling convention, if one stands here. Those that mean the default give an empty name.
    pub(super) fn convention(&mut self) -> Result<String> {
        let (location, word) = (self.here(), self.peek_word());
        let has_prefix = ["ptx_", "amdgpu_", "spir_", "cc", "aarch64_"].iter().any(|prefix| word.starts_with(prefix));
        if !has_prefix && !word.ends_with("cc") {
            return Ok(String::new());
        }
        self.advance(word.len());
        let number = if word == "cc" {
            Some(self.number()?)
        } else {
            word.strip_prefix("cc").and_then(|digits| digits.parse().ok())
        };
        let name = match number.map(|number: u32| NUMBERED_CONVENTIONS.iter().find(|row| row.0 == number).ok_or(number))
        {
            Some(Ok(row)) => row.1,
            Some(Err(number)) => {
                return Err(Error::unsupported(location, format_args!("calling convention `cc {number}`")));
            }
            None => word,
        };
        let is_honoured = self.input.check_property(PropertyKind::CallingConvention, name, "", location)?;
        Ok(if is_honoured { name.into() } else { String::new() })
    }
}

/// Whether `word` is one of those that most often end a list of parameter attributes. It saves a search of the tables.
fn is_common_type_or_constant(word: &str) -> bool {
    matches!(word, "void" | "ptr" | "float" | "double" | "half" | "true" | "false" | "null")
        || matches!(word.as_bytes(), [b'i', b'0'..=b'9', ..])
}
