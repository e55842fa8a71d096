//! All defs as JSON, in the format of `llvm-tblgen --dump-json`.
//!
//! The text is streamed. Records share most of their values, so each thread caches the JSON of compound values.

use std::fmt::{self, Write};
use std::io;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::output::{RecordFormat, Sink};
use super::{Record, Records};
use crate::source::{Sources, Span};
use crate::store::{Bounded, LayoutId, LineageId, Op, Store, Symbol, Tag, Val};

impl Records {
    /// Writes every def as `llvm-tblgen --dump-json` does.
    pub fn write_json(&self, writer: &mut dyn io::Write) -> io::Result<()> {
        let defs = self.sorted_defs();
        Sink::run(writer, |out| {
            out.write_str("{\"!instanceof\":{")?;
            write_instances(&self.store, out, &defs)?;
            out.write_str("},\"!tablegen_json_version\":1")?;
            out.write_records(&defs, || JsonFormat::new(&self.store, &self.sources))?;
            out.write_str("}\n")
        })
    }
}

/// Passes text on with JSON's escapes.
struct Escaped<'w, W>(&'w mut W);

impl<W: Write> Write for Escaped<'_, W> {
    fn write_str(&mut self, mut text: &str) -> fmt::Result {
        while let Some(at) = text.bytes().position(needs_escape) {
            self.0.write_str(&text[..at])?;
            match text.as_bytes()[at] {
                b'\n' => self.0.write_str("\\n"),
                b'\t' => self.0.write_str("\\t"),
                b'\r' => self.0.write_str("\\r"),
                b'"' => self.0.write_str("\\\""),
                b'\\' => self.0.write_str("\\\\"),
                byte => write!(self.0, "\\u{byte:04x}"),
            }?;
            text = &text[at + 1..];
        }
        self.0.write_str(text)
    }
}

fn needs_escape(byte: u8) -> bool {
    byte < b' ' || byte == b'"' || byte == b'\\'
}

/// Whether `text` needs no escape. The loop has no early exit, so it is vectorised.
#[inline]
fn is_plain_text(text: &str) -> bool {
    !text.bytes().fold(false, |found, byte| found | needs_escape(byte))
}

fn quoted(out: &mut impl Write, text: &str) -> fmt::Result {
    out.write_str("\"")?;
    if is_plain_text(text) { out.write_str(text) } else { Escaped(out).write_str(text) }?;
    out.write_str("\"")
}

fn array<W: Write, T>(
    out: &mut W,
    items: impl Iterator<Item = T>,
    mut each: impl FnMut(&mut W, T) -> fmt::Result,
) -> fmt::Result {
    out.write_char('[')?;
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.write_char(',')?;
        }
        each(out, item)?;
    }
    out.write_char(']')
}

fn write_instances(store: &Store, out: &mut Sink, defs: &[Record]) -> fmt::Result {
    let mut classes: Vec<_> = store.classes.iter().map(|class| (store.strings.text(class.name), Vec::new())).collect();
    let is_plain: Vec<bool> = defs.iter().map(|record| is_plain_text(record.name())).collect();
    for (index, record) in (0u32..).zip(defs) {
        store.each_ancestor(record.data().lineage, &mut |class| {
            classes[class.0 as usize].1.push(index);
            Ok(())
        })?;
    }
    classes.sort_unstable_by_key(|(name, _)| *name);
    for (index, (name, members)) in classes.iter().enumerate() {
        write!(out, "{}\"{name}\":", if index > 0 { "," } else { "" })?;
        array(out, members.iter().map(|&index| index as usize), |out, index| match defs[index].name() {
            name if is_plain[index] => ["\"", name, "\""].iter().try_for_each(|part| out.write_str(part)),
            name => quoted(out, name),
        })?;
    }
    Ok(())
}

/// The size at which a thread's cache is emptied, and the size of the largest text in it.
const CACHE_BYTES: usize = 8 << 20;
const CACHED_TEXT_BYTES: usize = 16 << 10;

/// A part of a record's JSON that many records share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fragment {
    Value(Val),
    Location(Span),
    Superclasses(LineageId),
    /// The names of the fields that are declared with `field`.
    MarkedFields(LayoutId),
}

/// The slots of a layout in the order of their names, each with the text that introduces it.
type Keys = Vec<(usize, String)>;

struct JsonFormat<'e> {
    store: &'e Store,
    sources: &'e Sources,
    cached_text: String,
    fragments: FxHashMap<Fragment, Range<usize>>,
    keys: FxHashMap<LayoutId, Keys>,
}

impl RecordFormat for JsonFormat<'_> {
    fn write_record(&mut self, out: &mut impl Write, record: Record<'_>) -> fmt::Result {
        let (store, def) = (self.store, record.data());
        out.write_char(',')?;
        quoted(out, record.name())?;
        out.write_str(if def.anonymous {
            r#":{"!anonymous":true,"!fields":"#
        } else {
            r#":{"!anonymous":false,"!fields":"#
        })?;
        self.write_cached(out, Fragment::MarkedFields(def.layout))?;
        out.write_str(",\"!locs\":")?;
        let spans = std::iter::once(def.span).chain(store.chain(def.expansion).map(|link| link.span));
        array(out, spans, |out, span| self.write_cached(out, Fragment::Location(span)))?;
        out.write_str(",\"!name\":")?;
        quoted(out, record.name())?;
        out.write_str(",\"!superclasses\":")?;
        self.write_cached(out, Fragment::Superclasses(def.lineage))?;
        let keys = self.keys.remove(&def.layout).unwrap_or_else(|| {
            let names = store.layout(def.layout).fields.iter().map(|field| store.strings.text(field.name));
            let mut keys: Keys = names.map(|name| [",\"", name, "\":"].concat()).enumerate().collect();
            keys.sort_unstable_by(|a, b| a.1.cmp(&b.1));
            keys
        });
        for (slot, key) in &keys {
            out.write_str(key)?;
            match store.rows[def.row as usize + slot] {
                Val::FALSE => out.write_char('0'),
                value if value.is(Tag::Special) || value.is(Tag::SmallInt) || value.symbol().is_some() => {
                    write_value(store, out, value)
                }
                value => self.write_cached(out, Fragment::Value(value)),
            }?;
        }
        self.keys.insert(def.layout, keys);
        out.write_char('}')
    }
}

impl<'e> JsonFormat<'e> {
    fn new(store: &'e Store, sources: &'e Sources) -> Self {
        Self { store, sources, cached_text: String::new(), fragments: FxHashMap::default(), keys: FxHashMap::default() }
    }

    #[inline]
    fn write_cached(&mut self, out: &mut impl Write, fragment: Fragment) -> fmt::Result {
        match self.fragments.get(&fragment) {
            Some(range) => out.write_str(&self.cached_text[range.clone()]),
            None => self.write_and_cache(out, fragment),
        }
    }

    fn write_and_cache(&mut self, out: &mut impl Write, fragment: Fragment) -> fmt::Result {
        if self.cached_text.len() > CACHE_BYTES {
            self.cached_text.clear();
            self.fragments.clear();
        }
        let start = self.cached_text.len();
        let mut cache = Bounded { text: std::mem::take(&mut self.cached_text), limit: start + CACHED_TEXT_BYTES };
        let fits = self.write_fragment(&mut cache, fragment).is_ok();
        self.cached_text = cache.text;
        if !fits {
            self.cached_text.truncate(start);
            return self.write_fragment(out, fragment);
        }
        self.fragments.insert(fragment, start..self.cached_text.len());
        out.write_str(&self.cached_text[start..])
    }

    fn write_fragment(&self, out: &mut impl Write, fragment: Fragment) -> fmt::Result {
        let store = self.store;
        match fragment {
            Fragment::Value(value) => write_value(store, out, value),
            Fragment::Location(span) => {
                let (file, line) = self.sources.file_and_line(span);
                quoted(out, &format!("{file}:{line}"))
            }
            Fragment::Superclasses(lineage) => {
                let mut separator = "";
                out.write_char('[')?;
                store.each_ancestor(lineage, &mut |class| {
                    out.write_str(std::mem::replace(&mut separator, ","))?;
                    quoted(out, store.class_name(class))
                })?;
                out.write_char(']')
            }
            Fragment::MarkedFields(layout) => {
                let fields = store.layout(layout).fields.iter().filter(|field| field.may_stay_open);
                array(out, fields, |out, field| quoted(out, store.strings.text(field.name)))
            }
        }
    }
}

fn write_value<W: Write>(store: &Store, out: &mut W, value: Val) -> fmt::Result {
    let heap = &store.heap;
    let name = |item: Val| store.strings.text(Symbol(item.payload()));
    match value.tag() {
        Tag::Special => return out.write_str(if value.is_bit() { ["0", "1"][value.0 as usize] } else { "null" }),
        Tag::SmallInt | Tag::BigInt => return store.write_value(out, value),
        Tag::String | Tag::Code => return quoted(out, name(value)),
        Tag::SmallBits | Tag::Bits | Tag::OpenBits => {
            return array(out, 0..heap.width(value), |out, index| write_value(store, out, heap.bit(value, index)));
        }
        Tag::List | Tag::OpenList => {
            return array(out, heap.items(value).iter(), |out, &item| write_value(store, out, item));
        }
        Tag::Def => {
            let name = store.def_name(value.payload());
            let is_plain = is_plain_text(name);
            for prefix in [r#"{"def":""#, r#"","kind":"def","printable":""#] {
                out.write_str(prefix)?;
                if is_plain { out.write_str(name) } else { Escaped(out).write_str(name) }?;
            }
            return out.write_str("\"}");
        }
        Tag::Dag | Tag::OpenDag => write_dag(store, out, heap.items(value))?,
        Tag::Operation => {
            let base = if heap.is_op(value, Op::Bit) { heap.item(value, 0) } else { value };
            let (field, index) = (|| name(heap.item(base, 0)), || heap.item(value, 1).payload());
            return match (heap.is_op(base, Op::Field), base == value) {
                (true, true) => write!(out, r#"{{"kind":"var","printable":"{0}","var":"{0}"}}"#, field()),
                (true, false) => write!(
                    out,
                    r#"{{"index":{1},"kind":"varbit","printable":"{0}{{{1}}}","var":"{0}"}}"#,
                    field(),
                    index()
                ),
                (false, _) => out.write_str("{\"kind\":\"complex\"").and_then(|()| write_printable(store, out, value)),
            };
        }
    }
    write_printable(store, out, value)
}

/// Ends the object of a value with its text.
fn write_printable(store: &Store, out: &mut impl Write, value: Val) -> fmt::Result {
    out.write_str(",\"printable\":\"")?;
    store.write_value(&mut Escaped(out), value)?;
    out.write_str("\"}")
}

fn write_dag<W: Write>(store: &Store, out: &mut W, items: &[Val]) -> fmt::Result {
    out.write_str("{\"args\":")?;
    array(out, items[2..].as_chunks::<2>().0.iter(), |out, pair| {
        array(out, pair.iter(), |out, &item| write_value(store, out, item))
    })?;
    out.write_str(",\"kind\":\"dag\"")?;
    if items[1] != Val::UNSET {
        out.write_str(",\"name\":")?;
        write_value(store, out, items[1])?;
    }
    out.write_str(",\"operator\":")?;
    write_value(store, out, items[0])
}
