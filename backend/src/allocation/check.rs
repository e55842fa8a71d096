//! Checks an allocation without the allocator's analyses, by running it on symbols.
//!
//! The state says which words of the original variables each register and slot holds. Where paths meet, only
//! what holds on all of them remains. Every step must find what it reads in the place that it now names.

use std::collections::BTreeSet;

use super::program::Step;
use super::{Access, Action, Bank, Home, Program, RegisterSet, Registers, Slice};

/// A register or a slot: whether it is a slot, and its number.
type Place = (bool, u32);
/// A variable of the original program, and one of its words.
type Word = (u32, u32);

/// The same facts in both orders, so that those of a place and those of a word can be found.
#[derive(Clone, Default, PartialEq)]
struct State {
    by_place: BTreeSet<(Place, Word)>,
    by_word: BTreeSet<(Word, Place)>,
    /// The words that some path to here has written.
    written: BTreeSet<Word>,
}

impl State {
    fn add(&mut self, place: Place, word: Word) {
        self.by_place.insert((place, word));
        self.by_word.insert((word, place));
    }

    fn remove(&mut self, place: Place, word: Word) {
        self.by_place.remove(&(place, word));
        self.by_word.remove(&(word, place));
    }

    fn words_in(&self, place: Place) -> Vec<Word> {
        self.by_place.range((place, (0, 0))..=(place, (u32::MAX, u32::MAX))).map(|fact| fact.1).collect()
    }

    fn fill(&mut self, place: Place, words: Vec<Word>) {
        self.words_in(place).into_iter().for_each(|word| self.remove(place, word));
        words.into_iter().for_each(|word| self.add(place, word));
    }

    fn places_of(&self, word: Word) -> Vec<Place> {
        self.by_word.range((word, (false, 0))..=(word, (true, u32::MAX))).map(|fact| fact.1).collect()
    }

    /// A word gets a new value, which is only in these places.
    fn define(&mut self, word: Word, places: Vec<Place>) {
        self.written.insert(word);
        self.places_of(word).into_iter().for_each(|place| self.remove(place, word));
        places.into_iter().for_each(|place| self.add(place, word));
    }

    /// What holds after either of two paths. One that has never written a word says nothing of it, if `may_be_unwritten` agrees.
    fn meet(&self, other: &Self, may_be_unwritten: impl Fn(Word) -> bool) -> Self {
        let mut both = Self { written: &self.written | &other.written, ..Self::default() };
        for &(place, word) in self.by_place.union(&other.by_place) {
            let allows = |path: &Self| {
                path.by_place.contains(&(place, word)) || (!path.written.contains(&word) && may_be_unwritten(word))
            };
            if allows(self) && allows(other) {
                both.add(place, word);
            }
        }
        both
    }
}

struct Checker<'a> {
    original: &'a Program,
    allocated: &'a Program,
    bank: Bank,
    registers: &'a Registers,
}

/// Checks that `allocated` does with one bank what `original` does; else says what is wrong.
pub(crate) fn check(original: &Program, allocated: &Program, bank: Bank, registers: &Registers) -> Result<(), String> {
    let checker = Checker { original, allocated, bank, registers };
    let mut inputs = State::default();
    (0..RegisterSet::CAPACITY).for_each(|register| inputs.add((false, register), (bank as u32, register)));
    let mut exits: Vec<Option<State>> = vec![None; original.blocks.len()];
    // In an irreducible loop the wave can pass a definition by, on its way to a reader that no lane then runs.
    let may_be_unwritten = |word: Word| bank == Bank::Scalar && original.variables[word.0 as usize].is_written_once;
    let mut changed = true;
    // Each round only adds paths, so a fault in an early round is one in the last.
    while std::mem::take(&mut changed) {
        for (index, block) in original.blocks.iter().enumerate() {
            let known =
                block.predecessors[bank as usize].iter().filter_map(|&earlier| exits[earlier as usize].as_ref());
            let mut known = known.chain((index == 0).then_some(&inputs));
            let Some(first) = known.next() else { continue };
            let mut state = known.fold(first.clone(), |state, other| state.meet(other, may_be_unwritten));
            checker.run(index, &mut state)?;
            changed |= exits[index].as_ref() != Some(&state);
            exits[index] = Some(state);
        }
    }
    Ok(())
}

impl Checker<'_> {
    fn run(&self, block: usize, state: &mut State) -> Result<(), String> {
        let mut originals = self.original.blocks[block].steps.clone();
        for step in &self.allocated.steps[self.allocated.blocks[block].steps.clone()] {
            if step.action == Action::Transfer {
                self.copy(step, state)?;
                continue;
            }
            let position = originals.next().ok_or("a step was added")?;
            self.step(&self.original.steps[position], step, state)
                .map_err(|fault| format!("step {position} {fault}"))?;
        }
        originals.next().map_or(Ok(()), |position| Err(format!("step {position} was lost")))
    }

    /// The places of a slice of the allocated program; none if it is in the other bank.
    fn places(&self, slice: Slice) -> Result<Vec<Place>, String> {
        if self.allocated.bank(slice) != self.bank {
            return Ok(Vec::new());
        }
        let (is_slot, first) = match self.allocated.home(slice) {
            Home::Undecided => return Err("names a variable without a place".into()),
            Home::Register(first) => (false, first),
            Home::Slot(first) => (true, first),
        };
        let numbers = first..first + u32::from(slice.size);
        if !is_slot && !slice.is_fixed() && !numbers.clone().all(|number| self.registers.available.contains(number)) {
            return Err("names a reserved register".into());
        }
        Ok(numbers.map(|number| (is_slot, number)).collect())
    }

    fn copy(&self, step: &Step, state: &mut State) -> Result<(), String> {
        let (to, from) = self.allocated.copied(step).ok_or("is no copy")?;
        let (to, from) = (self.places(to)?, self.places(from)?);
        if to != from && to.iter().zip(&from).any(|(to, from)| to.0 && from.0) {
            return Err("copies from one slot to another".into());
        }
        let contents: Vec<_> = from.iter().map(|&place| state.words_in(place)).collect();
        to.into_iter().zip(contents).for_each(|(place, words)| state.fill(place, words));
        Ok(())
    }

    fn step(&self, old: &Step, new: &Step, state: &mut State) -> Result<(), String> {
        let (before, after) = (self.original.references(old), self.allocated.references(new));
        if old.action != new.action || before.len() != after.len() {
            return Err("has changed".into());
        }
        let (mut read, mut written) = (Vec::new(), Vec::new());
        for (old, new_reference) in before.iter().zip(after) {
            let places = self.places(new_reference.slice)?;
            let alignment = self.registers.alignment(old.slice.size.into());
            let is_awkward = places.first().is_some_and(|&(is_slot, first)| is_slot || first % alignment != 0);
            if new.action != Action::Copy && !old.slice.is_fixed() && is_awkward {
                return Err("names a slot or a misaligned tuple".into());
            }
            let home = self.allocated.home(new_reference.slice);
            if before.iter().zip(after).any(|(other, new)| {
                other.slice == old.slice && self.allocated.home(new.slice) != home && !places.is_empty()
            }) && new.action != Action::Copy
            {
                return Err("has tied operands in different registers".into());
            }
            let facts = places.into_iter().zip(old.slice.words().map(|word| (old.slice.variable, word)));
            if old.access == Access::Read { &mut read } else { &mut written }
                .extend(facts.map(|fact| (fact, old.access)));
        }
        for &((place, _), _) in written.iter().filter(|write| write.1 == Access::EarlyWrite) {
            state.fill(place, Vec::new());
        }
        if let Some(((place, word), _)) = read.iter().find(|(fact, _)| !state.by_place.contains(fact)) {
            return Err(format!(
                "reads word {} of variable {} from {}, which may not hold it",
                word.1, word.0, place.1
            ));
        }
        match new.action {
            Action::Copy => self.copy(new, state)?,
            Action::Call(_) => (0..RegisterSet::CAPACITY)
                .filter(|&register| !self.registers.preserved.contains(register))
                .for_each(|register| state.fill((false, register), Vec::new())),
            _ => {}
        }
        for (index, ((place, word), _)) in written.into_iter().enumerate() {
            if new.action == Action::Copy {
                state.define(word, state.places_of(read[index].0.1));
            } else {
                state.fill(place, Vec::new());
                state.define(word, vec![place]);
            }
        }
        Ok(())
    }
}
