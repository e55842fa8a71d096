//! A seeded test that a target's encoder, decoder, printer and parser agree.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use super::rows::{EncodingRow, MAX_SIZE};
use super::{Coder, DecodeError};
use crate::{Inst, Subtarget, Target};

/// A case in which the four tools disagree. It holds the whole message.
#[derive(Clone, PartialEq, Eq)]
pub struct RoundTripError(String);

impl fmt::Display for RoundTripError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl fmt::Debug for RoundTripError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl core::error::Error for RoundTripError {}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// Bytes that start with an encoding's fixed bits, if one is given. Sparse words reach the rarer forms.
    fn bytes(&mut self, encoding: Option<&EncodingRow>) -> Vec<u8> {
        let sparseness = self.next() % 3;
        let mut words = [0; MAX_SIZE / 4].map(|_| (0..sparseness).fold(self.next(), |word, _| word & self.next()));
        words[0] = encoding.map_or(words[0], |row| words[0] & !row.mask | row.pattern & row.mask);
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }
}

impl Target<'_> {
    /// Decodes `count` random words for each processor, most of them with some instruction's fixed bits. Whatever decodes
    /// must encode to bytes that decode alike, and print as text that parses to an instruction that prints alike.
    /// Returns how many words decoded.
    ///
    /// ```text
    /// #[test] fn round_trip() { TARGET.round_trip(1, 10_000).unwrap(); }
    /// ```
    pub fn round_trip(&self, seed: u64, count: usize) -> Result<usize, RoundTripError> {
        let mut coder = Coder::new(self);
        let processors = self.processors().chain((self.processors().len() == 0).then_some(""));
        let test = |processor| {
            let subtarget = self.subtarget(processor, "").map_err(|error| RoundTripError(format!("{error}")))?;
            coder
                .round_trip(&subtarget, seed, count)
                .map_err(|error| RoundTripError(format!("on `{processor}`, {error}")))
        };
        processors.map(test).sum()
    }
}

impl Coder<'_> {
    /// As [`Target::round_trip`], for one processor and with this coder's hooks.
    pub fn round_trip(&mut self, subtarget: &Subtarget, seed: u64, count: usize) -> Result<usize, RoundTripError> {
        let machine = &self.machine;
        let encodings = machine.instructions.clone().flat_map(|row| machine.table.list(row.encodings));
        let encodings: Vec<_> = encodings.filter(|row| machine.satisfies(Some(subtarget), row.predicates)).collect();
        let (mut random, mut decoded) = (Random(seed), 0);
        for round in 0..count {
            let bytes = random.bytes(encodings.get(round % (encodings.len() + encodings.len() / 8 + 1)));
            let Ok(found) = self.decode(subtarget, &bytes) else { continue };
            let (inst, bytes) = (Inst::new(found.opcode, found.operands), &bytes[..found.length]);
            let name = self.machine.target.info(inst.opcode).name();
            let describe =
                |problem| RoundTripError(format!("{bytes:02x?} decodes as {name} {:?}, {problem}", inst.operands));
            self.check_bytes(subtarget, &inst, bytes)
                .and_then(|()| self.check_text(subtarget, &inst))
                .map_err(describe)?;
            decoded += 1;
        }
        Ok(decoded)
    }

    fn check_bytes(&mut self, subtarget: &Subtarget, inst: &Inst, bytes: &[u8]) -> Result<(), String> {
        if let Err(DecodeError::Invalid) = self.decode(subtarget, &bytes[..bytes.len() - 1]) {
            return Err("but without its last byte it is invalid, not truncated".into());
        }
        let mut again = Vec::new();
        self.encode(subtarget, inst.opcode, &inst.operands, &mut again).map_err(|error| format!("but {error}"))?;
        match self.decode(subtarget, &again) {
            Ok(it) if (it.opcode, it.operands, it.length) == (inst.opcode, &inst.operands, again.len()) => Ok(()),
            other => Err(format!("but that encodes as {again:02x?}, which decodes as {other:?}")),
        }
    }

    fn check_text(&mut self, subtarget: &Subtarget, inst: &Inst) -> Result<(), String> {
        let (mut text, mut again, mut parsed) = (String::new(), String::new(), Inst::default());
        self.print(subtarget, inst.opcode, &inst.operands, &(), &mut text).map_err(|error| format!("but {error}"))?;
        self.parse(subtarget, &text, &mut (), &mut parsed)
            .map_err(|error| format!("but `{text}` does not parse: {error}"))?;
        self.print(subtarget, parsed.opcode, &parsed.operands, &(), &mut again)
            .map_err(|error| format!("but {error}"))?;
        if again == text { Ok(()) } else { Err(format!("but `{text}` parses as `{again}`")) }
    }
}
