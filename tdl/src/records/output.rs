//! Buffered, parallel output of records, and the listing of all defs in the format of `llvm-tblgen --print-records`.

use std::fmt;
use std::io::{self, Write};
use std::ops::ControlFlow;

use tdl_threads::Pipeline;

use super::{Record, Records};
use crate::limits;
use crate::store::Bounded;

/// Output is gathered into blocks of about this size.
const BLOCK_BYTES: usize = 1 << 16;

/// The records that one thread formats at a time. A chunk whose text exceeds the size limit is streamed instead.
const CHUNK_LENGTH: usize = 128;
const CHUNK_BYTES: usize = 2 << 20;

/// The stack holds the deepest value, as the parser's does.
const PIPELINE: Pipeline = Pipeline { helper_count: 3, stack_bytes: limits::PARSER_STACK_BYTES, queue_length: 8 };

/// A text format for records, with the caches of one thread.
pub(super) trait RecordFormat {
    fn write_record(&mut self, out: &mut impl fmt::Write, record: Record<'_>) -> fmt::Result;
}

/// Text on its way to a writer. It keeps the first failure, which `fmt::Error` cannot carry.
pub(super) struct Sink<'w> {
    block: String,
    writer: &'w mut dyn Write,
    failure: Option<io::Error>,
}

impl Sink<'_> {
    pub fn run(writer: &mut dyn Write, produce: impl FnOnce(&mut Sink) -> fmt::Result) -> io::Result<()> {
        let mut sink = Sink { block: String::with_capacity(2 * BLOCK_BYTES), writer, failure: None };
        produce(&mut sink)
            .and_then(|()| sink.flush())
            .map_err(|_| sink.failure.unwrap_or_else(|| io::ErrorKind::Other.into()))
    }

    /// Writes `records` in order. Several threads format them, in chunks, each with a format from `make_format`.
    pub fn write_records<F: RecordFormat>(
        &mut self,
        records: &[Record<'_>],
        make_format: impl Fn() -> F + Sync,
    ) -> fmt::Result {
        let chunks: Vec<_> = records.chunks(CHUNK_LENGTH).collect();
        let make_producer = || {
            let (mut format, mut capacity, chunks) = (make_format(), 0, &chunks);
            move |index: usize| {
                let mut out = Bounded { text: String::with_capacity(capacity), limit: CHUNK_BYTES };
                let result = chunks[index].iter().try_for_each(|&record| format.write_record(&mut out, record));
                capacity = out.text.len();
                result.map(|()| out.text).map_err(|_| chunks[index])
            }
        };
        let outcome = tdl_threads::map_in_order(PIPELINE, chunks.len(), make_producer, |chunk| {
            let result = match chunk {
                Ok(text) => self.flush().and_then(|()| {
                    self.block = text;
                    self.flush()
                }),
                Err(oversized) => {
                    let mut format = make_format();
                    oversized.iter().try_for_each(|&record| format.write_record(self, record))
                }
            };
            result.err().map_or(ControlFlow::Continue(()), ControlFlow::Break)
        });
        outcome.break_value().map_or(Ok(()), Err)
    }

    #[cold]
    fn flush(&mut self) -> fmt::Result {
        self.failure = self.writer.write_all(self.block.as_bytes()).err();
        self.block.clear();
        if self.failure.is_some() { Err(fmt::Error) } else { Ok(()) }
    }
}

impl fmt::Write for Sink<'_> {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.block.push_str(text);
        if self.block.len() < BLOCK_BYTES { Ok(()) } else { self.flush() }
    }
}

impl Records {
    /// Writes every def in the order of their names, as `llvm-tblgen --print-records` does after its classes.
    pub fn write_listing(&self, writer: &mut dyn Write) -> io::Result<()> {
        use fmt::Write;
        Sink::run(writer, |out| {
            out.write_str("------------- Defs -----------------\n")?;
            out.write_records(&self.sorted_defs(), || ListingFormat)
        })
    }

    pub(super) fn sorted_defs(&self) -> Vec<Record<'_>> {
        let mut named: Vec<_> = self.defs().map(|record| (record.name(), record)).collect();
        // Defs come in long ascending runs, which the stable sort merges.
        named.sort_by_key(|(name, _)| *name);
        named.into_iter().map(|(_, record)| record).collect()
    }
}

struct ListingFormat;

impl RecordFormat for ListingFormat {
    fn write_record(&mut self, out: &mut impl fmt::Write, record: Record<'_>) -> fmt::Result {
        out.write_str("def ")?;
        record.records.store.write_def(out, record.id.0)
    }
}
