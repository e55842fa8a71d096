//! Compiles values: literals, names, suffixes and pastes. Each function returns `None` once an error is reported.

use super::Evaluator;
use super::scope::{FALSE, TRUE};
use super::templates::Passing;
use crate::limits;
use crate::source::Span;
use crate::store::{Op, Symbol, Tag, Ty, Val};
use crate::syntax::{Children, Node, Rule};

/// Whether an identifier that is no variable names a def, or stands for its own spelling.
#[derive(Clone, Copy, PartialEq)]
enum Identifiers {
    AreRecords,
    AreText,
}

#[inline(always)]
pub(super) fn sound(value: Val) -> Option<Val> {
    if value.0 == Val::POISON.0 { None } else { Some(value) }
}

impl Evaluator<'_> {
    /// Compiles a `value` or a `name`. `expected` gives empty lists their type; the caller checks the result.
    pub(super) fn value(&mut self, node: Node, expected: Option<Ty>) -> Option<Val> {
        let identifiers = if node.rule() == Rule::name { Identifiers::AreText } else { Identifiers::AreRecords };
        let (mut children, base) = (node.children(), self.stack.len());
        let value = match self.term(&mut children, expected, identifiers) {
            Some(first) if !children.is_done() => self.pasted(first, children, expected, node.span()),
            value => value,
        };
        self.stack.truncate(base);
        sound(value?)
    }

    /// An operand with its suffixes.
    fn term(&mut self, children: &mut Children, expected: Option<Ty>, identifiers: Identifiers) -> Option<Val> {
        let node = children.required();
        let mut span = node.span();
        let has_suffix = || children.clone().next().is_some_and(|next| next.rule() != Rule::paste);
        let mut value = match node.rule() {
            Rule::identifier => match children.optional(Rule::arguments) {
                Some(arguments) => self.class_call(node, arguments),
                None => self.identifier(node, identifiers),
            },
            Rule::string => self.string_literal(node),
            Rule::integer => self.integer(node),
            Rule::dag => self.dag_literal(node),
            Rule::operation => self.operation(node, expected.filter(|_| !has_suffix())),
            Rule::list => self.list_literal(node, expected.filter(|_| !has_suffix())),
            Rule::code => self.code_literal(node),
            Rule::bits => self.bits_literal(node),
            _ => Some(Val::UNSET),
        }?;
        while let Some(suffix) = children.clone().next().filter(|next| next.rule() != Rule::paste) {
            (value, span) = (sound(value)?, span.to(children.required().span()));
            value = match suffix.rule() {
                Rule::access => self.access(value, suffix, span),
                Rule::slice => self.slice(value, suffix, span),
                _ => self.bit_range(value, suffix),
            }?;
        }
        sound(value)
    }

    /// `first # …`: a concatenation of lists if `first` is one, and otherwise of text.
    fn pasted(&mut self, first: Val, mut children: Children, expected: Option<Ty>, span: Span) -> Option<Val> {
        let (base, ty) = (self.stack.len(), self.type_of(first));
        let is_list = self.store.types.element(ty).is_some();
        let (expected, identifiers) =
            if is_list { (expected.or(Some(ty)), Identifiers::AreRecords) } else { (None, Identifiers::AreText) };
        let mut part = Some(first);
        while let Some(value) = part {
            let found = self.type_of(value);
            if found == Ty::ANY || self.store.types.element(found).is_some() != is_list {
                let (found, wanted) = (self.describe(value), if is_list { "a list" } else { "text" });
                return self.fail(span, format!("cannot paste {found} to {wanted}"));
            }
            let value = if is_list { value } else { self.as_text(value, span) };
            self.stack.push(value);
            children.next();
            part = match children.clone().next() {
                Some(next) if next.rule() != Rule::paste => Some(self.term(&mut children, expected, identifiers)?),
                _ => None,
            };
        }
        Some(self.chain(
            if is_list { Op::ListConcat } else { Op::StrConcat },
            if is_list { ty } else { Ty::STRING },
            span,
            base,
        ))
    }

    fn as_text(&mut self, value: Val, span: Span) -> Val {
        if self.type_of(value) == Ty::STRING { value } else { self.apply(Op::Cast, Ty::STRING, span, &[value]) }
    }

    pub(super) fn paste(&mut self, first: Val, second: Val, span: Span) -> Val {
        let second = self.as_text(second, span);
        self.apply(Op::StrConcat, Ty::STRING, span, &[first, second])
    }

    fn identifier(&mut self, node: Node, identifiers: Identifiers) -> Option<Val> {
        let name = match self.symbol(node) {
            TRUE => return Some(Val::index(1)),
            FALSE => return Some(Val::index(0)),
            name => self.unreserved(name, node.span())?,
        };
        match self.variable(name, node.span()) {
            Some(value) => Some(value),
            None if identifiers == Identifiers::AreText => Some(Val::string(name)),
            None => self.global(name, node.span()).or_else(|| self.self_reference(name, node.span())),
        }
    }

    /// A def's own name, which is looked up once the def is complete.
    fn self_reference(&mut self, name: Symbol, span: Span) -> Option<Val> {
        match self.draft.as_ref().filter(|draft| draft.name == Val::string(name) && self.multiclass.is_none()) {
            Some(draft) => {
                Some(self.apply(Op::Cast, self.store.lineage(draft.prototype.lineage).ty, span, &[Val::string(name)]))
            }
            None => self.unknown_name(name, span),
        }
    }

    fn class_call(&mut self, identifier: Node, arguments: Node) -> Option<Val> {
        let name = self.symbol(identifier);
        let (class, base) = (self.class_named(name, identifier.span(), "class")?, self.stack.len());
        self.stack.push(Val::index(class.0 as usize));
        self.arguments(&self.class(class).template.clone(), identifier, Some(arguments), Passing::Strict);
        Some(self.finish(Op::Call, self.store.class(class).ty, identifier.span().to(arguments.span()), base))
    }

    pub(super) fn integer(&mut self, node: Node) -> Option<Val> {
        let text = node.word();
        let (binary, hexadecimal) = (text.strip_prefix("0b"), text.strip_prefix("0x"));
        let number = match (binary, hexadecimal) {
            (Some(digits), _) if digits.len() > limits::BITS_WIDTH => None,
            (Some(digits), _) => u64::from_str_radix(digits, 2).ok().map(u64::cast_signed),
            (_, Some(digits)) => u64::from_str_radix(digits, 16).ok().map(u64::cast_signed),
            _ if text.starts_with('-') => text.parse().ok(),
            _ => text.parse().ok().map(u64::cast_signed),
        };
        match (number, binary) {
            (Some(number), Some(digits)) => Some(self.bits_of_number(number, digits.len())),
            (Some(number), None) => Some(self.store.heap.int(number)),
            (None, _) => self.fail(node.span(), "this number does not fit in 64 bits"),
        }
    }

    fn string_literal(&mut self, node: Node) -> Option<Val> {
        let text = node.text();
        let inner = &text[1..text.len() - 1];
        if inner.bytes().all(|byte| byte != b'\\' && byte != b'"' && byte.is_ascii()) {
            return Some(Val::string(self.store.strings.intern(inner)));
        }
        let (mut letters, mut contents) = (text.chars(), String::new());
        while let Some(letter) = letters.next() {
            contents.push(match letter {
                '"' => continue,
                '\\' => match letters.next() {
                    Some('n') => '\n',
                    Some('t') => '\t',
                    Some(letter @ ('\\' | '\'' | '"')) => letter,
                    _ => {
                        return self.fail(
                            node.span(),
                            r#"unknown escape in a string; there are `\\`, `\'`, `\"`, `\t` and `\n`"#,
                        );
                    }
                },
                letter => letter,
            });
        }
        self.literal_text(contents, Tag::String, node.span())
    }

    fn code_literal(&mut self, node: Node) -> Option<Val> {
        let text = node.text();
        self.literal_text(text[2..text.len() - 2].replace("\r\n", "\n"), Tag::Code, node.span())
    }

    fn literal_text(&mut self, text: String, tag: Tag, span: Span) -> Option<Val> {
        if text.contains(char::REPLACEMENT_CHARACTER) {
            return self.fail(span, "this text is not valid UTF-8");
        }
        Some(Val::new(tag, self.store.strings.intern(&text).0))
    }

    fn dag_literal(&mut self, node: Node) -> Option<Val> {
        let (mut children, base) = (node.children(), self.stack.len());
        let operator = node.first().first();
        if let Rule::string | Rule::code | Rule::integer | Rule::bits | Rule::dag = operator.rule() {
            return self.fail(operator.span(), "a DAG starts with its operator, which must be a record");
        }
        while let Some(child) = children.next() {
            let (value, name) = match child.rule() {
                Rule::bare_name => (Val::UNSET, Some(child)),
                _ => (self.value(child, None).unwrap_or(Val::POISON), children.optional(Rule::label)),
            };
            let name = name.map_or(Val::UNSET, |name| Val::string(self.store.strings.intern(&name.word()[1..])));
            self.stack.extend([value, name]);
        }
        Some(self.dag(base))
    }

    fn list_literal(&mut self, node: Node, expected: Option<Ty>) -> Option<Val> {
        let (mut children, base) = (node.children(), self.stack.len());
        let stated = children.clone().find(|child| child.rule() == Rule::type_name).map(|child| self.type_named(child));
        let expected = stated.flatten().or_else(|| expected.and_then(|ty| self.store.types.element(ty)));
        let (mut common, mut complete) = (Ty::ANY, stated != Some(None));
        while let Some(child) = children.optional(Rule::value) {
            let element = self.value(child, expected).and_then(|value| {
                self.stack.push(value);
                let ty = self.type_of(value);
                match expected {
                    Some(wanted) if ty != Ty::ANY && !self.is_convertible(ty, wanted) && stated.is_some() => {
                        self.mismatch(child.span(), "an element of this list", wanted, value)
                    }
                    _ => self
                        .common_type(common, ty)
                        .or_else(|| self.mismatch(child.span(), "an element of this list", common, value)),
                }
            });
            (common, complete) = (element.unwrap_or(common), complete && element.is_some());
        }
        let element = match stated.flatten().or(Some(common).filter(|&ty| ty != Ty::ANY)).or(expected) {
            _ if !complete => return None,
            Some(element) => element,
            None => return self.fail(node.span(), "the type of this list is unknown; state it, as in `[]<int>`"),
        };
        let ty = self.list_type(element, node.span())?;
        Some(self.list(ty, base))
    }

    fn bits_literal(&mut self, node: Node) -> Option<Val> {
        let base = self.stack.len();
        for child in node.children() {
            let value = self.value(child, None)?;
            let ty = self.type_of(value);
            match self.store.types.width(ty) {
                Some(width) => (0..width).rev().for_each(|index| {
                    let bit = self.bit_of(value, index);
                    self.stack.push(bit);
                }),
                None => {
                    let bit = self
                        .cast(value, Ty::BIT, child.span())
                        .or_else(|| self.mismatch(child.span(), "a bit", Ty::BIT, value))?;
                    self.stack.push(bit);
                }
            }
            if self.stack.len() - base > limits::BITS_WIDTH {
                return sound(self.exceed(node.span(), "the number of bits", limits::BITS_WIDTH));
            }
        }
        self.stack[base..].reverse();
        Some(self.bits(base))
    }

    fn access(&mut self, record: Val, suffix: Node, span: Span) -> Option<Val> {
        let (name, ty) = (self.store.strings.intern(&suffix.word()[1..]), self.type_of(record));
        if self.draft.as_ref().is_some_and(|draft| draft.class.is_some_and(|class| self.store.class(class).ty == ty)) {
            self.draft.as_ref()?.class.into_iter().for_each(|class| self.publish_if_open(class));
        }
        self.note_access(record, ty, name, Span { start: suffix.span().start + 1, ..suffix.span() });
        let layouts = self.store.owners(record, ty).map(|(.., layout)| layout);
        let field = layouts
            .clone()
            .map(|layout| self.store.layout(layout))
            .find_map(|layout| Some(layout.fields[layout.slot(name)?]));
        if let Some(field) = field {
            drop(layouts);
            return Some(self.apply(Op::Access, field.ty, span, &[record, Val::string(name)]));
        }
        let owner =
            format!("`{}`", if record.is(Tag::Def) { self.store.value_text(record) } else { self.store.type_text(ty) });
        let error = self.unknown_field(suffix.span(), &owner, name, &layouts.collect::<Vec<_>>())?;
        self.refuse(error)
    }

    fn slice(&mut self, list: Val, suffix: Node, span: Span) -> Option<Val> {
        let (ty, base, indices_type) = (self.type_of(list), self.stack.len(), self.store.types.list(Ty::INT));
        let Some(element) = self.store.types.element(ty) else {
            let found = self.describe(list);
            return self.fail(span, format!("only a list has elements, but this is {found}"));
        };
        for range in suffix.children().filter(|child| child.rule() == Rule::range) {
            let mut ends = range.children();
            let first = self.value(ends.required(), Some(indices_type))?;
            let first_type = self.type_of(first);
            let indices = if ends.is_done() && self.is_convertible(first_type, indices_type) {
                first
            } else if let (first, Some(last)) = (self.index(first, range.first())?, ends.next()) {
                let last = self.value(last, None).and_then(|value| self.index(value, last))?;
                self.apply(Op::Through, indices_type, range.span(), &[first, last])
            } else if suffix.children().count() == 1 {
                return Some(self.apply(Op::Element, element, span, &[list, first]));
            } else {
                self.stack.push(first);
                self.list(indices_type, self.stack.len() - 1)
            };
            self.stack.push(indices);
        }
        let indices = self.chain(Op::ListConcat, indices_type, span, base);
        Some(self.apply(Op::Slice, ty, span, &[list, indices]))
    }

    fn index(&mut self, value: Val, node: Node) -> Option<Val> {
        let ty = self.type_of(value);
        if self.is_convertible(ty, Ty::INT) {
            Some(value)
        } else {
            self.mismatch(node.span(), "an index", Ty::INT, value)
        }
    }

    fn bit_range(&mut self, value: Val, ranges: Node) -> Option<Val> {
        let (indices, ty) = (self.bit_indices(ranges)?, self.type_of(value));
        let width = self.store.types.width(ty).or(self.store.heap.exact_int(value).map(|_| 64));
        let base = self.stack.len();
        for index in indices {
            if width.is_none_or(|width| index >= width) {
                let found = self.describe(value);
                return self.fail(ranges.span(), format!("{found} has no bit {index}"));
            }
            let bit = self.bit_of(value, index);
            self.stack.push(bit);
        }
        Some(self.bits(base))
    }

    /// The bits that `{7...4, 0}` names, from the last to the first.
    pub(super) fn bit_indices(&mut self, ranges: Node) -> Option<Vec<usize>> {
        let mut indices = Vec::new();
        ranges.children().try_for_each(|range| self.constant_range(range, None, &mut indices))?;
        if indices.len() > limits::BITS_WIDTH {
            self.exceed(ranges.span(), "the number of bits", limits::BITS_WIDTH);
            return None;
        }
        indices.reverse();
        Some(indices)
    }

    /// Appends the numbers of a range whose ends are known now. `first` is its first end, if that is compiled already.
    pub(super) fn constant_range(
        &mut self,
        range: Node,
        mut first: Option<Val>,
        numbers: &mut Vec<usize>,
    ) -> Option<()> {
        let mut ends = [0; 2];
        for (index, node) in range.children().enumerate() {
            let value = first.take().or_else(|| self.value(node, None))?;
            let Some(Ok(number)) = self.store.heap.exact_int(value).map(usize::try_from) else {
                let found = self.describe(value);
                return self.fail(
                    node.span(),
                    format!("a range needs integers that are constant and not negative, but this is {found}"),
                );
            };
            ends[index..].fill(number);
        }
        let [first, last] = ends;
        if first.abs_diff(last) >= limits::LIST_LENGTH - numbers.len() {
            self.too_long(range.span());
            return None;
        }
        self.report.steps += first.abs_diff(last) as u64;
        if first <= last {
            numbers.extend(first..=last)
        } else {
            numbers.extend((last..=first).rev())
        }
        Some(())
    }
}
