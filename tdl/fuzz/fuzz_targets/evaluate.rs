//! Feeds any bytes to the preprocessor, the parser and the evaluator, and reads all that they return.
//!
//! ```sh
//! cargo fuzz run evaluate -- -dict=fuzz/language.dict -max_len=2000 -timeout=20    # in tdl/
//! ```
#![no_main]

use std::io;
use std::path::Path;

use tdl::records::evaluate_indexed;
use tdl::source::{Loader, Options};

/// The input up to its first NUL byte is the description; the rest is the file `x`.
struct Files<'a>(&'a [u8]);

impl Loader for Files<'_> {
    fn load(&self, path: &Path) -> io::Result<Vec<u8>> {
        let index = ["main", "x"].iter().position(|name| path == Path::new(name));
        let bytes = index.and_then(|index| self.0.splitn(2, |&byte| byte == 0).nth(index));
        bytes.map(<[u8]>::to_vec).ok_or(io::ErrorKind::NotFound.into())
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let evaluation = evaluate_indexed(Path::new("main"), &Options::default(), &Files(input), Some("A"));
    for diagnostic in evaluation.diagnostics.iter().take(20) {
        diagnostic.render(&evaluation.sources, false);
    }
    // Writing fails once the buffer is full, which bounds the time.
    evaluation.records.write_listing(&mut &mut [0; 1 << 16][..]).ok();
    evaluation.records.write_json(&mut &mut [0; 1 << 16][..]).ok();
    let place = evaluation.sources.span_at(Path::new("main"), input.len() / 2);
    for name in place.map(|place| evaluation.records.locals_at(place)).unwrap_or_default() {
        name.members();
        name.value().map(|value| value.as_int());
    }
    for record in evaluation.records.defs().take(20) {
        record.doc();
        for field in record.fields().take(20) {
            evaluation.sources.locate(field.span());
            field.history();
            field.value().as_bits().map(|bits| bits.iter().count());
        }
    }
});
