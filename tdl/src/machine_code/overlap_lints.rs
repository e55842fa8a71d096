//! The lints between encodings: two that decode alike, and one that others hide.
//!
//! Fixed bits and features name the suspects. The finished decoder then tries example words on them,
//! so encodings that only their operands' forms or their rules tell apart are not reported.

use rustc_hash::{FxHashMap, FxHashSet};
use tdl_runtime::machine_code::Coder;
use tdl_runtime::machine_code::rows::MAX_SIZE;
use tdl_runtime::table::List;
use tdl_runtime::{Predicate, Subtarget, Target};

use super::encoding::Encoding;
use super::layout::{Fixed, show};
use crate::lint::{Lint, Report};
use crate::model::{Formula, Model};
use crate::records::Record;
use crate::table::OwnedTable;

/// How many words are tried in the search for one that two encodings take.
const TRIES: u64 = 64;
/// How many pieces an encoding's words may be cut into, in the search for one that others leave to it.
const MAX_PIECES: u32 = 2000;
/// The most encodings that one is compared with in a leaf of the tree, and the most texts in a group.
pub(super) const MAX_NEIGHBOURS: usize = 256;

/// The decoded encodings in the decoder's order, their priorities, and the leaves of the tree.
pub(super) type Decoding<'d, 'r> = (&'d [&'d Encoding<'r>], &'d [i64], &'d [Vec<u32>]);

pub(super) fn check<'r>(model: &Model<'r>, table: &OwnedTable, decoding: Decoding<'_, 'r>, report: &mut Report) {
    let target = Target { machine_code: table.as_table(), ..model.core() };
    let subtargets: Vec<_> = model
        .features
        .processors
        .iter()
        .map(|processor| target.subtarget_with(processor.features.iter().copied()))
        .collect();
    let (coder, together) = (Coder::new(&target), Together::default());
    let mut checker = Checker { model, coder, subtargets: &subtargets, report, together };
    checker.encodings(decoding);
}

struct Checker<'c, 'r> {
    model: &'c Model<'r>,
    coder: Coder<'c>,
    subtargets: &'c [Subtarget],
    report: &'c mut Report,
    together: Together,
}

/// Whether one choice of features satisfies both of two lists of predicates, by their places in the table.
#[derive(Default)]
pub(super) struct Together(FxHashMap<[List<Predicate>; 2], bool>);

impl Together {
    pub fn can_hold(&mut self, model: &Model<'_>, lists: [(List<Predicate>, &[Predicate]); 2]) -> bool {
        let both = || model.features.conjunction(lists.iter().flat_map(|(_, list)| *list).copied());
        *self.0.entry(lists.map(|(place, _)| place)).or_insert_with(|| model.features.satisfiable(&both()))
    }
}

/// The bytes of an example word, and zeros for its trailing fields.
type Sample = [u8; 2 * MAX_SIZE];

impl Fixed {
    fn meets(&self, other: &Self) -> bool {
        (0..self.mask.len())
            .all(|word| (self.pattern[word] ^ other.pattern[word]) & self.mask[word] & other.mask[word] == 0)
    }

    /// Whether it fixes every bit that `other` does.
    fn refines(&self, other: &Self) -> bool {
        self.mask.iter().zip(other.mask).all(|(own, other)| other & !own == 0)
    }

    /// A word with these bits. The first has no others; the rest are filled ever more densely.
    fn sample(&self, number: u64) -> Sample {
        let mut state = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut random = || {
            state = (state ^ state >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(27);
            state
        };
        let mut noise = || (0..3 - number * 3 / TRIES).fold(u64::MAX, |word, _| word & random());
        let words = self.mask.iter().zip(self.pattern).map(|(mask, pattern)| pattern & mask | noise() & !mask);
        let mut bytes = [0; 2 * MAX_SIZE];
        bytes.as_chunks_mut().0.iter_mut().zip(words).for_each(|(chunk, word)| *chunk = word.to_le_bytes());
        bytes
    }

    /// Whether each of its words has the bits of one of `others`.
    fn is_covered(&self, others: &[&Self], pieces: &mut u32) -> bool {
        let others: Vec<_> = others.iter().copied().filter(|other| self.meets(other)).collect();
        let Some(first) = others.first() else { return false };
        *pieces += 1;
        if others.iter().any(|other| self.refines(other)) || *pieces > MAX_PIECES {
            return *pieces <= MAX_PIECES;
        }
        let Some(word) = (0..self.mask.len()).find(|&word| first.mask[word] & !self.mask[word] != 0) else {
            return true;
        };
        let bit = 1 << (first.mask[word] & !self.mask[word]).trailing_zeros();
        [!first.pattern[word], first.pattern[word]].into_iter().all(|value| {
            let mut half = *self;
            (half.mask[word], half.pattern[word]) = (half.mask[word] | bit, half.pattern[word] & !bit | value & bit);
            half.is_covered(&others, pieces)
        })
    }
}

impl<'c, 'r> Checker<'c, 'r> {
    fn instruction(&self, encoding: &Encoding<'r>) -> Record<'r> {
        self.model.instructions.all[encoding.row.opcode.index()].record
    }

    /// For each encoding, the earlier ones whose fixed bits and features let them take some of its words.
    fn suspects(&mut self, encodings: &[&Encoding<'r>], leaves: &[Vec<u32>]) -> Vec<Vec<usize>> {
        let key = self.model.records.key("DecoderNamespace");
        let namespace = |encoding| self.instruction(encoding).get_string(key).unwrap_or_default();
        let namespaces: Vec<_> = encodings.iter().map(|encoding| namespace(encoding)).collect();
        let mut earlier = vec![Vec::new(); encodings.len()];
        let mut seen = FxHashSet::default();
        for leaf in leaves {
            for (position, &second) in leaf.iter().enumerate() {
                for &first in leaf[..position].iter().rev().take(MAX_NEIGHBOURS) {
                    let (one, other) = (encodings[first as usize], encodings[second as usize]);
                    // LLVM's C++ picks a table by size and namespace first.
                    let is_apart = self.model.is_imported()
                        && (one.row.size, namespaces[first as usize]) != (other.row.size, namespaces[second as usize]);
                    if is_apart
                        || one.row.opcode == other.row.opcode
                        || !one.fixed.meets(&other.fixed)
                        || !seen.insert((first, second))
                    {
                        continue;
                    }
                    if self
                        .together
                        .can_hold(self.model, [one, other].map(|it| (it.row.predicates, &it.predicates[..])))
                    {
                        earlier[second as usize].push(first as usize);
                    }
                }
            }
        }
        earlier
    }

    fn encodings(&mut self, (encodings, priorities, leaves): Decoding<'_, 'r>) {
        let earlier = self.suspects(encodings, leaves);
        // An instruction that steps back may be only a spelling on some processors, if another decodes it.
        let mut visible = vec![0; self.model.instructions.all.len()];
        encodings.iter().for_each(|encoding| visible[encoding.row.opcode.index()] += 1);
        for (index, mut rivals) in earlier.into_iter().enumerate().filter(|(_, rivals)| !rivals.is_empty()) {
            rivals.sort_unstable();
            let encoding = encodings[index];
            let is_special_case =
                |rival: &Encoding<'r>| rival.fixed.refines(&encoding.fixed) && rival.fixed.mask != encoding.fixed.mask;
            let mut peers = rivals
                .iter()
                .filter(|&&rival| priorities[rival] == priorities[index] && !is_special_case(encodings[rival]));
            if !peers.any(|&peer| self.check_pair(encodings[peer], encoding)) {
                let rivals: Vec<_> = rivals.iter().map(|&rival| encodings[rival]).collect();
                let (hiders, left) = (self.hiders(encoding, &rivals), &mut visible[encoding.row.opcode.index()]);
                *left -= usize::from(hiders.is_some());
                if let Some(hiders) = hiders.filter(|_| *left == 0 || priorities[index] >= 0) {
                    self.report_hidden(encoding, &hiders);
                }
            }
        }
    }

    /// The first processor that has all of these encodings. `None` stands for one that has everything.
    fn subtarget(&self, encodings: &[&Encoding<'r>]) -> Option<&'c Subtarget> {
        let predicates = encodings.iter().flat_map(|encoding| &encoding.predicates).copied();
        self.subtargets.iter().find(|subtarget| subtarget.satisfies_all(predicates.clone()))
    }

    fn check_pair(&mut self, first: &Encoding<'r>, second: &Encoding<'r>) -> bool {
        let (both, subtarget) = (first.fixed.union(&second.fixed), self.subtarget(&[first, second]));
        // Where hooks decide, only equal bits are sure to clash.
        let is_same = first.fixed.mask == second.fixed.mask;
        let is_shared = |bytes: &Sample| {
            [first, second].iter().all(|it| self.coder.accepts(subtarget, &it.row, bytes).unwrap_or(is_same))
        };
        let Some(bytes) = (0..TRIES).map(|number| both.sample(number)).find(is_shared) else { return false };
        let (one, other) = (self.instruction(first), self.instruction(second));
        let (one, other) = (one.min(other), one.max(other));
        let error = other
            .error(format!("`{other}` and `{one}` decode alike"))
            .label(one.span(), format!("`{one}` is defined here"));
        let error = error.note(format!("both match {}", show(&bytes[..first.row.size.max(second.row.size) as usize])));
        let help = "change an encoding, give them features that exclude each other, or settle it with `Priority` or `isAsmParserOnly`";
        self.report.lint(Lint::DECODE_CONFLICT, other, error.help(help));
        true
    }

    /// The rivals that take every word of an encoding, if they do.
    fn hiders<'e>(&mut self, encoding: &Encoding<'r>, rivals: &[&'e Encoding<'r>]) -> Option<Vec<&'e Encoding<'r>>> {
        let features = &self.model.features;
        let is_always_there = |rival: &&Encoding<'r>| {
            let has = |it: &Encoding<'r>| features.conjunction(it.predicates.iter().copied());
            rival.predicates.iter().all(|it| encoding.predicates.contains(it))
                || !features.satisfiable(&Formula::All(vec![has(encoding), Formula::Not(Box::new(has(rival)))]))
        };
        let is_covered = |rivals: &[&Encoding<'r>]| {
            encoding.fixed.is_covered(&rivals.iter().map(|it| &it.fixed).collect::<Vec<_>>(), &mut 0)
        };
        if !is_covered(rivals) {
            return None;
        }
        let rivals: Vec<_> = rivals.iter().copied().filter(is_always_there).collect();
        (is_covered(&rivals) && self.loses_every_sample(encoding, &rivals)).then_some(rivals)
    }

    fn loses_every_sample(&mut self, encoding: &Encoding<'r>, rivals: &[&Encoding<'r>]) -> bool {
        let subtarget = self.subtarget(&[encoding]);
        let mut losses = (0..TRIES).map(|number| encoding.fixed.sample(number)).filter_map(|bytes| {
            let mut accepts = |it: &Encoding<'r>| self.coder.accepts(subtarget, &it.row, &bytes);
            (accepts(encoding) != Some(false)).then(|| rivals.iter().any(|rival| accepts(rival) == Some(true)))
        });
        // Samples that its own rules all refuse prove nothing.
        losses.next() == Some(true) && losses.all(|is_lost| is_lost)
    }

    fn report_hidden(&mut self, encoding: &Encoding<'r>, rivals: &[&Encoding<'r>]) {
        let record = self.instruction(encoding);
        let mut error = record.error(format!("`{record}` is never decoded, since others take all of its words"));
        for rival in rivals.iter().take(8) {
            let example = show(&encoding.fixed.union(&rival.fixed).bytes(encoding.row.size as usize));
            error =
                error.label(self.instruction(rival).span(), format!("`{}` takes {example}", self.instruction(rival)));
        }
        self.report.lint(
            Lint::HIDDEN_ENCODING,
            record,
            error.help("mark it `isAsmParserOnly`, or raise its `Priority`"),
        );
    }
}
