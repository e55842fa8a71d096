//! The live range of every word of a bank's variables.
//!
//! Step `n` reads at position `2n` and writes at `2n + 1`. One pass finds the ranges within blocks; a word
//! that a block reads before writing it is then followed back through the predecessors.
//!
//! That walk costs live words times blocks, so it has a [`Budget`]. A word that exceeds it gets one segment instead, from its first
//! reference to its last and over the loops around both. This contains the exact range, so it can only cause more spills.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Access, Action, Bank, Home, Program};

/// How often a loop is taken to run.
const ROUNDS_PER_LOOP: u32 = 8;
/// Deeper loops count for no more than one this deep.
const MAX_WEIGHED_DEPTH: u32 = 8;

/// How many blocks the walks through predecessors may visit.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    /// For each block that reads a word before writing it.
    pub per_read: usize,
    /// For the walks that need more, over all rounds of allocation.
    pub shared: usize,
}

impl Budget {
    /// It suffices for full register files that stay live across thousands of blocks.
    pub fn new(program: &Program) -> Self {
        Self { per_read: 16, shared: (1 << 20) + 4 * program.steps.len() }
    }
}

/// Positions at which one word is live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Segment {
    pub word: u32,
    pub start: u32,
    pub end: u32,
    /// Segments with the same number hold the same bits, so they may overlap in one register.
    pub value: u32,
}

/// The segments of a variable, by word and then by position.
#[derive(Clone, Debug, Default)]
pub(super) struct LiveRange {
    pub segments: SmallVec<Segment, 2>,
    /// How often its steps are likely to run, in all.
    pub frequency: f32,
}

/// What is known of one word of a variable.
#[derive(Clone, Copy)]
struct Word {
    /// The position of its latest segment in the variable's list.
    latest: u32,
    /// The number of what it holds on entry to a block.
    value: u32,
}

struct Analysis<'p> {
    program: &'p Program,
    bank: Bank,
    ranges: Vec<LiveRange>,
    /// The position in `words` of each variable's first.
    first_words: Vec<u32>,
    words: Vec<Word>,
    /// A variable, one of its words, and a block that reads that before writing it.
    exposed: Vec<(u32, u32, u32)>,
}

/// The range of each variable; empty for those in slots or in the other bank.
pub(super) fn analyse(program: &Program, bank: Bank, budget: &mut Budget) -> Vec<LiveRange> {
    let mut count = 0;
    let sizes = program.variables.iter().map(|variable| if variable.bank == bank { variable.size } else { 0 });
    let first_words = sizes
        .map(|size| {
            count += size;
            count - size
        })
        .collect();
    let words = (0..count).map(|value| Word { latest: u32::MAX, value }).collect();
    let ranges = vec![LiveRange::default(); program.variables.len()];
    let mut analysis = Analysis { program, bank, ranges, first_words, words, exposed: Vec::new() };
    (0..program.blocks.len()).for_each(|block| analysis.scan(block));
    analysis.ranges.iter_mut().for_each(|range| range.segments.sort_unstable());
    analysis.follow_exposed(budget);
    analysis.ranges
}

impl Analysis<'_> {
    fn scan(&mut self, index: usize) {
        let (program, block) = (self.program, &self.program.blocks[index]);
        let frequency = ROUNDS_PER_LOOP.pow(block.depth.min(MAX_WEIGHED_DEPTH)) as f32;
        for position in block.steps.clone() {
            let (step, now) = (&program.steps[position], 2 * position as u32);
            let source = program.copied(step).map(|copy| copy.1);
            let source = source.filter(|_| step.action == Action::Copy);
            let source = source.filter(|source| program.variables[source.variable as usize].is_written_once);
            for is_reading in [true, false] {
                for reference in program.references(step) {
                    let (slice, variable) = (reference.slice, &program.variables[reference.slice.variable as usize]);
                    let is_tracked = variable.bank == self.bank && !matches!(variable.home, Home::Slot(_));
                    if !is_tracked || (reference.access == Access::Read) != is_reading {
                        continue;
                    }
                    self.ranges[slice.variable as usize].frequency += frequency;
                    for (count, word) in slice.words().enumerate() {
                        if is_reading {
                            self.read(slice.variable, word, index, now);
                            continue;
                        }
                        let copied =
                            source.map(|from| self.word(from.variable, from.words().start + count as u32).value);
                        let start = now + u32::from(reference.access == Access::Write);
                        self.write(slice.variable, word, start..now + 2, copied);
                    }
                }
            }
        }
    }

    fn word(&mut self, variable: u32, word: u32) -> &mut Word {
        &mut self.words[(self.first_words[variable as usize] + word) as usize]
    }

    fn read(&mut self, variable: u32, word: u32, block: usize, now: u32) {
        let start = 2 * self.program.blocks[block].steps.start as u32;
        let Word { latest, value } = *self.word(variable, word);
        match self.ranges[variable as usize].segments.get_mut(latest as usize) {
            Some(segment) if segment.start >= start => segment.end = now + 1,
            _ => {
                self.open(variable, Segment { word, start, end: now + 1, value });
                self.exposed.push((variable, word, block as u32));
            }
        }
    }

    fn write(&mut self, variable: u32, word: u32, positions: Range<u32>, copied: Option<u32>) {
        let value = copied.unwrap_or(self.word(variable, word).value);
        if self.program.variables[variable as usize].is_written_once {
            self.word(variable, word).value = value;
        }
        self.open(variable, Segment { word, start: positions.start, end: positions.end, value });
    }

    fn open(&mut self, variable: u32, segment: Segment) {
        self.word(variable, segment.word).latest = self.ranges[variable as usize].segments.len() as u32;
        self.ranges[variable as usize].segments.push(segment);
    }

    fn follow_exposed(&mut self, budget: &mut Budget) {
        let mut exposed = std::mem::take(&mut self.exposed);
        exposed.sort_unstable();
        let mut visited = vec![(u32::MAX, 0); self.program.blocks.len()];
        let (mut pending, mut crossings) = (Vec::new(), Vec::new());
        let mut loop_spans = None;
        for of_variable in exposed.chunk_by(|first, second| first.0 == second.0) {
            let variable = of_variable[0].0;
            for of_word in of_variable.chunk_by(|first, second| first.1 == second.1) {
                let (word, value) = (of_word[0].1, self.word(variable, of_word[0].1).value);
                let segments = &mut self.ranges[variable as usize].segments;
                pending.extend(of_word.iter().map(|entry| entry.2));
                // Fixed registers are few, and cannot be spilled to make up for an approximation.
                let own_visits =
                    if variable == self.bank as u32 { usize::MAX / 2 } else { budget.per_read * of_word.len() };
                let (mut remaining_visits, first_crossing) = (own_visits + budget.shared, crossings.len());
                while let Some(block) = pending.pop() {
                    let predecessors = &self.program.blocks[block as usize].predecessors[self.bank as usize];
                    if remaining_visits < predecessors.len() {
                        let loop_spans = loop_spans.get_or_insert_with(|| find_loop_spans(self.program, self.bank));
                        pending.clear();
                        crossings.truncate(first_crossing);
                        crossings.push(approximate_range(segments, word, value, loop_spans));
                        break;
                    }
                    remaining_visits -= predecessors.len();
                    for &earlier in predecessors {
                        if std::mem::replace(&mut visited[earlier as usize], (variable, word)) == (variable, word) {
                            continue;
                        }
                        let steps = &self.program.blocks[earlier as usize].steps;
                        let (start, end) = (2 * steps.start as u32, 2 * steps.end as u32);
                        let after = segments.partition_point(|segment| (segment.word, segment.start) < (word, end));
                        match segments[..after].last_mut() {
                            Some(last) if last.word == word && last.start >= start => last.end = end,
                            _ => {
                                crossings.extend((start < end).then_some(Segment { word, start, end, value }));
                                pending.push(earlier);
                            }
                        }
                    }
                }
                budget.shared = budget.shared.min(remaining_visits);
            }
            let segments = &mut self.ranges[variable as usize].segments;
            segments.extend(crossings.drain(..));
            segments.sort_unstable();
            segments.dedup_by(|next, last| {
                let continues = (last.word, last.value) == (next.word, next.value) && next.start <= last.end;
                last.end = if continues { last.end.max(next.end) } else { last.end };
                continues
            });
        }
    }
}

/// The positions that backward edges span, as sorted ranges that do not overlap.
fn find_loop_spans(program: &Program, bank: Bank) -> Vec<Range<u32>> {
    let mut spans: Vec<Range<u32>> = Vec::new();
    for (index, block) in program.blocks.iter().enumerate() {
        let Some(&latch) = block.predecessors[bank as usize].iter().max().filter(|&&latch| latch as usize >= index)
        else {
            continue;
        };
        let span = 2 * block.steps.start as u32..2 * program.blocks[latch as usize].steps.end as u32;
        match spans.last_mut().filter(|last| span.start <= last.end) {
            Some(last) => last.end = last.end.max(span.end),
            None => spans.push(span),
        }
    }
    spans
}

/// A segment that contains every path between two references to `word`. The word's own segments get `value`, so that they merge with it.
fn approximate_range(segments: &mut [Segment], word: u32, value: u32, loop_spans: &[Range<u32>]) -> Segment {
    let mut hull = Segment { word, start: u32::MAX, end: 0, value };
    for segment in segments.iter_mut().filter(|segment| segment.word == word) {
        (hull.start, hull.end, segment.value) = (hull.start.min(segment.start), hull.end.max(segment.end), value);
    }
    let find_span = |position| {
        loop_spans.get(loop_spans.partition_point(|span| span.end <= position)).filter(|span| span.start <= position)
    };
    hull.start = find_span(hull.start).map_or(hull.start, |span| span.start);
    hull.end = find_span(hull.end - 1).map_or(hull.end, |span| span.end);
    hull
}
