//! Assembles into a listing: each instruction as the printer writes it, with its bytes if they are asked for.
//!
//! As in llvm-mc, labels and directives are copied, and the bits that depend on a label stay open.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tdl_runtime::machine_code::{Assembled, Coder, Names, ParseError, Scope};
use tdl_runtime::{Operand, Subtarget, Symbol, Target};

use super::chunks::{Output, Worker};
use super::statements::{Cursor, Splitter, Statement};
use super::{Complaint, EncodingComment};

#[derive(Clone, Default)]
pub(super) struct State {
    constants: Constants,
    is_in_comment: bool,
}

/// The values of names, in layers that chunks share, so that one more does not copy them all. `None` hides an older value.
#[derive(Clone, Default)]
struct Constants(Vec<Arc<FxHashMap<String, Option<i64>>>>);

impl Constants {
    fn get(&self, name: &str) -> Option<i64> {
        *self.0.iter().rev().find_map(|layer| layer.get(name))?
    }

    fn set(&mut self, name: &str, value: Option<i64>) {
        if let Some(own) = self.0.last_mut().and_then(Arc::get_mut) {
            own.insert(name.into(), value);
            return;
        }
        // Each shared layer is kept over twice as large as the next, so there are few.
        while let [.., older, newer] = &mut self.0[..]
            && older.len() <= 2 * newer.len()
        {
            Arc::make_mut(older).extend(newer.iter().map(|(name, value)| (name.clone(), *value)));
            self.0.pop();
        }
        self.0.push(Arc::new([(name.into(), value)].into_iter().collect()));
    }
}

/// The names in one statement.
#[derive(Default)]
struct Mentions {
    state: Arc<State>,
    symbols: Vec<String>,
}

impl Scope for Mentions {
    fn symbol(&mut self, name: &str) -> Option<Operand> {
        let known = self.symbols.iter().take(16).position(|symbol| symbol == name).unwrap_or_else(|| {
            self.symbols.push(name.into());
            self.symbols.len() - 1
        });
        Some(Symbol(known as u32).into())
    }

    fn distance(&mut self, end: Symbol, start: Symbol) -> Option<Symbol> {
        self.symbols.push(format!("{}-{}", self.symbols.get(end.0 as usize)?, self.symbols.get(start.0 as usize)?));
        Some(Symbol(self.symbols.len() as u32 - 1))
    }

    fn constant(&mut self, name: &str) -> Option<i64> {
        self.state.constants.get(name)
    }
}

impl Names for Mentions {
    fn symbol(&self, symbol: Symbol, out: &mut dyn fmt::Write) -> fmt::Result {
        out.write_str(self.symbols.get(symbol.0 as usize).ok_or(fmt::Error)?)
    }
}

pub(super) struct Lister<'a> {
    coder: Coder<'a>,
    subtarget: &'a Subtarget,
    splitter: Splitter<'a>,
    comment: Option<EncodingComment>,
    assembled: Assembled,
    mentions: Mentions,
}

impl<'a> Lister<'a> {
    pub fn new(target: &Target<'a>, subtarget: &'a Subtarget, shows_encoding: bool) -> Self {
        let (comment, (assembled, mentions)) =
            (shows_encoding.then(|| EncodingComment::new(target)), Default::default());
        Self { coder: Coder::new(target), subtarget, splitter: Splitter::new(target), comment, assembled, mentions }
    }

    #[inline]
    fn instruction(&mut self, text: &[u8], out: &mut Vec<u8>) -> Result<(), ParseError> {
        self.coder.assemble(self.subtarget, text, &mut self.mentions, &mut self.assembled)?;
        for (opcode, operands, bytes) in self.assembled.instructions() {
            out.push(b'\t');
            let printed = self.coder.print_bytes(self.subtarget, opcode, operands, &self.mentions, out);
            printed.map_err(|error| ParseError { span: 0..text.len(), message: error.to_string() })?;
            if let Some(comment) = self.comment.as_ref().filter(|_| !bytes.is_empty()) {
                let open =
                    self.assembled.has_open_bits().then(|| self.coder.open_bits(self.subtarget, opcode, operands));
                comment.write(bytes, &open.unwrap_or_default(), out);
            }
            out.push(b'\n');
        }
        Ok(())
    }

    #[inline]
    fn statement(&mut self, statement: Statement<'_>, written: &[u8], out: &mut Vec<u8>) -> Result<(), ParseError> {
        self.mentions.symbols.clear();
        let (before, after): (&[u8], &[u8]) = match statement {
            Statement::Instruction(text) => return self.instruction(text, out),
            Statement::NotText => {
                return Err(ParseError { span: 0..written.len(), message: "this is not UTF-8".into() });
            }
            Statement::Label(_) => (b"", b":\n"),
            Statement::Directive(..) => (b"\t", b"\n"),
            Statement::Assignment(name, value) => {
                let value = self.coder.evaluate(self.subtarget, value, &mut self.mentions).and_then(Operand::immediate);
                Arc::make_mut(&mut self.mentions.state).constants.set(name, value);
                (b"\t", b"\n")
            }
        };
        [before, written, after].iter().for_each(|piece| out.extend_from_slice(piece));
        Ok(())
    }
}

impl Worker for Lister<'_> {
    type State = State;

    fn work(&mut self, text: &[u8], state: &mut Arc<State>, output: &mut Output) {
        self.mentions.state = state.clone();
        let mut cursor = Cursor { is_in_comment: state.is_in_comment, ..Cursor::default() };
        while let Some((statement, span, line)) = self.splitter.next(text, &mut cursor) {
            let start = output.text.len();
            if let Err(error) = self.statement(statement, &text[span.clone()], &mut output.text) {
                output.text.truncate(start);
                Complaint::add(&mut output.complaints, text, (line, span), error);
            }
        }
        if cursor.is_in_comment != state.is_in_comment {
            Arc::make_mut(&mut self.mentions.state).is_in_comment = cursor.is_in_comment;
        }
        (*state, output.lines) = (self.mentions.state.clone(), cursor.lines);
    }

    fn unfinished(state: &State) -> Option<&'static str> {
        state.is_in_comment.then_some("a comment is not closed")
    }
}
