//! Values, expressions and types as text, in the notation of llvm-tblgen's listings.

use core::fmt::NumBuffer;
use std::fmt::{self, Write};

use super::{ClassId, Op, Store, Tag, Ty, TyKind, Val};

impl Store {
    pub fn write_type(&self, out: &mut impl Write, ty: Ty) -> fmt::Result {
        match self.types.kind(ty) {
            TyKind::Bit => out.write_str("bit"),
            TyKind::Int => out.write_str("int"),
            TyKind::String => out.write_str("string"),
            TyKind::Dag => out.write_str("dag"),
            TyKind::Any => out.write_str("?"),
            TyKind::Bits(width) => write!(out, "bits<{width}>"),
            TyKind::List(element) => {
                out.write_str("list<")?;
                self.write_type(out, *element)?;
                out.write_str(">")
            }
            TyKind::Record(classes) => match **classes {
                [class] => out.write_str(self.class_name(class)),
                _ => write!(
                    out,
                    "{{{}}}",
                    classes.iter().map(|&class| self.class_name(class)).collect::<Vec<_>>().join(", ")
                ),
            },
        }
    }

    pub fn write_value(&self, out: &mut impl Write, value: Val) -> fmt::Result {
        let text = || self.strings.text(super::Symbol(value.payload()));
        match value.tag() {
            Tag::Special => out.write_str(if value.is_bit() { ["0", "1"][value.0 as usize] } else { "?" }),
            Tag::SmallInt | Tag::BigInt => {
                out.write_str(self.heap.exact_int(value).unwrap_or(0).format_into(&mut NumBuffer::new()))
            }
            Tag::String => ["\"", text(), "\""].iter().try_for_each(|part| out.write_str(part)),
            Tag::Code => ["[{", text(), "}]"].iter().try_for_each(|part| out.write_str(part)),
            Tag::Def => out.write_str(self.def_name(value.payload())),
            Tag::SmallBits | Tag::Bits | Tag::OpenBits => {
                let bits = (0..self.heap.width(value)).rev().map(|index| self.heap.bit(value, index));
                self.write_between(out, "{ ", bits, " }")
            }
            Tag::List | Tag::OpenList => self.write_between(out, "[", self.heap.items(value).iter().copied(), "]"),
            Tag::Dag | Tag::OpenDag => self.write_dag(out, self.heap.items(value)),
            Tag::Operation => self.write_operation(out, value),
        }
    }

    fn write_between(
        &self,
        out: &mut impl Write,
        open: &str,
        values: impl Iterator<Item = Val>,
        close: &str,
    ) -> fmt::Result {
        out.write_str(open)?;
        for (index, value) in values.enumerate() {
            if index > 0 {
                out.write_str(", ")?;
            }
            self.write_value(out, value)?;
        }
        out.write_str(close)
    }

    fn write_dag(&self, out: &mut impl Write, items: &[Val]) -> fmt::Result {
        for (index, pair) in items.as_chunks::<2>().0.iter().enumerate() {
            out.write_str(["(", " ", ", "][index.min(2)])?;
            self.write_value(out, pair[0])?;
            if let Some(name) = pair[1].symbol() {
                out.write_str(":$")?;
                out.write_str(self.strings.text(name))?;
            }
        }
        out.write_str(")")
    }

    fn write_operation(&self, out: &mut impl Write, value: Val) -> fmt::Result {
        let (op, items) = (self.heap.op(value), self.heap.items(value));
        let name = |item: Val| item.symbol().map_or("", |name| self.strings.text(name));
        let after = |out: &mut _, open, close| {
            self.write_value(out, items[0])?;
            self.write_between(out, open, items[1..].iter().copied(), close)
        };
        match op {
            Op::Variable | Op::Local | Op::Field => out.write_str(name(items[0])),
            Op::OwnName => out.write_str("NAME"),
            Op::Bit => after(out, "{", "}"),
            Op::Element | Op::Slice => after(out, "[", "]"),
            Op::Through => after(out, "...", ""),
            Op::Access => {
                self.write_value(out, items[0])?;
                write!(out, ".{}", name(items[1]))
            }
            Op::Call => {
                out.write_str(self.class_name(ClassId(items[0].payload())))?;
                let given = items[1..].iter().enumerate().filter(|(_, item)| **item != Val::ABSENT);
                out.write_str("<")?;
                for (count, (position, &item)) in given.enumerate() {
                    write!(out, "{}{position}: ", if count > 0 { ", " } else { "" })?;
                    self.write_value(out, item)?;
                }
                out.write_str(">")
            }
            Op::Cond => {
                for (index, pair) in items.as_chunks::<2>().0.iter().enumerate() {
                    self.write_between(out, if index == 0 { "!cond(" } else { ", " }, pair[..1].iter().copied(), ": ")?;
                    self.write_value(out, pair[1])?;
                }
                out.write_str(")")
            }
            _ => {
                write!(out, "!{}", op.name())?;
                let (ty, operands) = match op {
                    Op::Cast | Op::GetDagArg => (Some(self.heap.ty(value)), items),
                    Op::IsA | Op::Exists | Op::Instances => (Some(Ty(items[1].payload())), &items[..1]),
                    _ => (None, items),
                };
                if let Some(ty) = ty {
                    out.write_str("<")?;
                    self.write_type(out, ty)?;
                    out.write_str(">")?;
                }
                self.write_between(out, "(", operands.iter().copied(), ")")
            }
        }
    }

    pub fn type_text(&self, ty: Ty) -> String {
        brief(|out| self.write_type(out, ty))
    }

    /// A value for a message, cut short if it is long.
    pub fn value_text(&self, value: Val) -> String {
        brief(|out| self.write_value(out, value))
    }
}

/// Text that refuses to grow past a limit, which also ends the walk that writes it.
pub(crate) struct Bounded {
    pub text: String,
    pub limit: usize,
}

impl Write for Bounded {
    #[inline(always)]
    fn write_str(&mut self, part: &str) -> fmt::Result {
        if part.len() > self.limit - self.text.len() {
            return self.write_prefix(part);
        }
        self.text.push_str(part);
        Ok(())
    }
}

impl Bounded {
    /// Writes as much of `part` as the limit allows, and fails.
    #[cold]
    fn write_prefix(&mut self, part: &str) -> fmt::Result {
        self.text.push_str(&part[..part.floor_char_boundary(self.limit - self.text.len())]);
        Err(fmt::Error)
    }
}

fn brief(write: impl FnOnce(&mut Bounded) -> fmt::Result) -> String {
    let mut out = Bounded { text: String::new(), limit: 120 };
    if write(&mut out).is_err() {
        out.text.push('…');
    }
    out.text
}
