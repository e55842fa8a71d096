//! Encoder, decoder, printer and assembly parser, from a description's text to bytes and back.

mod buffer;
mod forms;
mod hooks;
mod mistakes;
mod shipped;

use tdl::Parts;
use tdl_runtime::machine_code::{Assembled, Coder};
use tdl_runtime::{Subtarget, Target};

const MACHINE: &str = include_str!("machine.tdl");

/// The tables of a description, and all that was reported about it.
fn build(text: &str) -> (Target<'static>, String) {
    let folders = vec![tdl_testing::root().join("defs")];
    let (description, messages) =
        crate::describe(text, folders, Parts { machine_code: true, ..Parts::default() }, false);
    (Box::leak(Box::new(description)).target(), messages)
}

/// A description without faults, and one of its processors.
struct Machine {
    target: Target<'static>,
    subtarget: Subtarget,
}

impl Machine {
    #[track_caller]
    fn new(text: &str, processor: &str) -> Self {
        let (target, messages) = build(text);
        assert_eq!(messages, "");
        Self { target, subtarget: target.subtarget(processor, "").unwrap() }
    }

    /// The bytes of a statement, or the text that the error points at with its message.
    fn assemble(&self, text: &str) -> Result<Vec<u8>, String> {
        let mut assembled = Assembled::default();
        let outcome = Coder::new(&self.target).assemble(&self.subtarget, text.as_bytes(), &mut (), &mut assembled);
        outcome.map(|_| assembled.bytes().to_vec()).map_err(|error| format!("`{}`: {error}", &text[error.span.clone()]))
    }

    #[track_caller]
    fn disassemble(&self, mut bytes: &[u8]) -> String {
        let (mut coder, mut text) = (Coder::new(&self.target), Vec::new());
        while !bytes.is_empty() {
            bytes = &bytes[coder.disassemble(&self.subtarget, bytes, &mut text).unwrap()..];
            text.extend(if bytes.is_empty() { &b""[..] } else { b"; " });
        }
        String::from_utf8(text).unwrap()
    }

    /// Checks that a statement has these 16-bit words, and that they print as `printed`.
    #[track_caller]
    fn check(&self, text: &str, words: &[u16], printed: &str) {
        let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        assert_eq!(self.assemble(text), Ok(bytes.clone()), "{text}");
        assert_eq!(self.disassemble(&bytes), printed);
    }
}
