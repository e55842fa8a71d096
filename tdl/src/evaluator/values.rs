//! Builds values. The items of a new value are gathered on the stack from `base` on, and taken off it here.

use core::fmt::NumBuffer;

use super::Evaluator;
use crate::limits;
use crate::source::Span;
use crate::store::{Depends, Op, Tag, Ty, Val};

impl Evaluator<'_> {
    /// What the items on the stack depend on, if any is open; an error if one is poisoned.
    #[inline]
    fn survey(&self, base: usize) -> Result<Option<Depends>, ()> {
        let mut depends = None;
        for &item in &self.stack[base..] {
            if item.is_open() {
                depends = Some(self.store.heap.depends(item).and(depends.unwrap_or(Depends::NOTHING)));
            } else if item.0 == Val::POISON.0 {
                return Err(());
            }
        }
        Ok(depends)
    }

    fn aggregate(&mut self, tag: Tag, op: Op, ty: Ty, base: usize) -> Val {
        let count = self.stack.len() - base;
        let value = match self.survey(base) {
            _ if count > limits::LIST_LENGTH * if op == Op::Dag { 2 } else { 1 } => self.too_long(Span::default()),
            _ if !self.spend(count / 2) => Val::POISON,
            Err(()) => Val::POISON,
            Ok(Some(depends)) => self.store.heap.open(op, ty, Span::default(), depends, &self.stack[base..]),
            Ok(None) => {
                let value = self.store.heap.concrete(tag, ty, &self.stack[base..]);
                self.within_extent(value)
            }
        };
        self.stack.truncate(base);
        value
    }

    /// Refuses a value that whoever walks it would find too deep or too large.
    #[inline]
    pub(super) fn within_extent(&mut self, value: Val) -> Val {
        match self.store.heap.extent(value) {
            (_, depth) if depth > limits::NESTING => {
                self.exceed(Span::default(), "the nesting of a value", limits::NESTING)
            }
            (size, _) if size > limits::VALUE_SIZE => {
                self.exceed(Span::default(), "the size of a value", limits::VALUE_SIZE)
            }
            _ => value,
        }
    }

    pub(super) fn too_long(&mut self, span: Span) -> Val {
        self.exceed(span, "the number of elements", limits::LIST_LENGTH)
    }

    /// A list of type `ty`.
    pub(super) fn list(&mut self, ty: Ty, base: usize) -> Val {
        self.aggregate(Tag::List, Op::List, ty, base)
    }

    /// A DAG, from its operator and arguments, each followed by its name.
    pub(super) fn dag(&mut self, base: usize) -> Val {
        self.aggregate(Tag::Dag, Op::Dag, Ty::DAG, base)
    }

    /// Bits, the least significant first.
    pub(super) fn bits(&mut self, base: usize) -> Val {
        let width = self.stack.len() - base;
        if width <= Val::SMALL_WIDTH {
            let (mut payload, mut any) = (1, 0);
            for bit in self.stack[base..].iter().rev() {
                (payload, any) = (payload << 1 | bit.0 & 1, any | bit.0);
            }
            if any < 2 {
                self.stack.truncate(base);
                return Val::new(Tag::SmallBits, payload);
            }
        }
        let ty = self.store.types.bits(width);
        self.aggregate(Tag::Bits, Op::Bits, ty, base)
    }

    /// The low `width` bits of a number. Those past the 64th are zero.
    pub(super) fn bits_of_number(&mut self, number: i64, width: usize) -> Val {
        if width <= Val::SMALL_WIDTH {
            return Val::new(Tag::SmallBits, 1 << width | number as u32 & ((1 << width) - 1));
        }
        let base = self.stack.len();
        self.stack.extend((0..width).map(|index| Val::bit(index < 64 && number >> index & 1 == 1)));
        self.bits(base)
    }

    /// One bit of a value, or the expression for it.
    #[inline]
    pub(super) fn bit_of(&mut self, value: Val, index: usize) -> Val {
        let heap = &mut self.store.heap;
        match value.tag() {
            Tag::Special => value,
            Tag::SmallBits | Tag::Bits | Tag::OpenBits if index < heap.width(value) => heap.bit(value, index),
            Tag::SmallInt | Tag::BigInt => Val::bit(index < 64 && heap.exact_int(value).unwrap_or(0) >> index & 1 == 1),
            Tag::Operation if heap.ty(value) == Ty::BIT => value,
            _ => heap.open(Op::Bit, Ty::BIT, Span::default(), heap.depends(value), &[value, Val::index(index)]),
        }
    }

    /// An operation that cannot be folded yet.
    pub(super) fn operation_node(&mut self, op: Op, ty: Ty, span: Span, base: usize, also: Depends) -> Val {
        let value = match self.survey(base) {
            Err(()) => Val::POISON,
            Ok(depends) => {
                let mut depends = depends.unwrap_or(Depends::NOTHING).and(also);
                if let Some(index) = op.get_bound_variables().next() {
                    depends = depends.outside(self.store.heap.depends(self.stack[base + index]));
                }
                self.store.heap.open(op, ty, span, depends, &self.stack[base..])
            }
        };
        self.stack.truncate(base);
        value
    }

    /// The name of the def under way, whichever that will be.
    pub(super) fn own_name(&mut self) -> Val {
        self.store.heap.open(Op::OwnName, Ty::STRING, Span::default(), Depends::FIELD, &[])
    }

    /// The text in the scratch buffer, as a string or as code. The buffer is left empty.
    pub(super) fn take_text(&mut self, tag: Tag, span: Span) -> Val {
        let value = if self.text.len() > limits::STRING_BYTES {
            self.text_too_long(span)
        } else if self.spend(self.text.len() / 16) {
            Val::new(tag, self.store.strings.intern(&self.text).0)
        } else {
            Val::POISON
        };
        self.text.clear();
        value
    }

    pub(super) fn text_too_long(&mut self, span: Span) -> Val {
        self.exceed(span, "the length of a string", format_args!("{} bytes", limits::STRING_BYTES))
    }

    /// Appends a string or a number to the scratch buffer, unless that is already too long.
    #[inline]
    pub(super) fn append_text(&mut self, value: Val) {
        if self.text.len() <= limits::STRING_BYTES {
            match value.symbol() {
                Some(symbol) => self.text.push_str(self.store.strings.text(symbol)),
                None => {
                    self.text.push_str(self.store.heap.as_int(value).unwrap_or(0).format_into(&mut NumBuffer::new()))
                }
            }
        }
    }

    pub(super) fn anonymous_name(&mut self) -> Val {
        loop {
            let name = self.store.strings.intern_next_anonymous_name();
            if self.store.def_named(name).is_none() {
                return Val::string(name);
            }
        }
    }
}
