//! Runs an instruction that needs scalar operands although the lanes may hold different ones: once for each set of values.

use smallvec::SmallVec;
use tdl_defs::amdgpu::opcodes;

use super::words::of_slice;
use super::{Argument, Arguments, Placer, read, write};
use crate::allocation::Bank;
use crate::ir::Value;

impl Placer<'_> {
    /// Has `body` place its instructions in a loop, in each round of which the lanes that run agree on `values`.
    pub(super) fn for_each_distinct(&mut self, values: &[Value], body: impl FnOnce(&mut Self)) {
        if values.is_empty() {
            return body(self);
        }
        let (masks, size) = (self.masks, self.chip.mask_words());
        let all = self.placed.program.variable(Bank::Scalar, size, true);
        self.emit(masks.copy, &[write(all), masks.exec.into()]);
        self.depth += 1;
        let again = self.continue_in_new_block();
        let starts: SmallVec<u32, 2> = values.iter().map(|value| self.starts[value.index()]).collect();
        let mut agreeing = None;
        for &value in values {
            let words = self.words_of(value);
            let first = self.placed.program.variable(Bank::Scalar, words.len() as u32, true);
            self.fill(first, &words);
            for (offset, word) in (0..).zip(words) {
                if !self.has_vector_word(&[word]) {
                    continue;
                }
                let [equal, both] = [(); 2].map(|()| self.placed.program.variable(Bank::Scalar, size, true));
                let own = self.words_in_bank(&[word], Bank::Vector);
                let mut arguments = Arguments::from([write(equal), read(first.part(offset, 1)), own]);
                arguments.resize(self.shape(opcodes::V_CMP_EQ_U32_E64).slots.len(), 0.into());
                self.emit(opcodes::V_CMP_EQ_U32_E64, &arguments);
                if let Some(earlier) = agreeing {
                    self.emit(masks.and, &[write(both), read(earlier), read(equal)]);
                }
                agreeing = Some(if agreeing.is_some() { both } else { equal });
            }
            self.set_words(value, of_slice(first));
        }
        let left = self.narrow_exec(agreeing.map_or(Argument::from(-1), read));
        body(self);
        values.iter().zip(starts).rev().for_each(|(value, start)| self.starts[value.index()] = start);
        self.emit(masks.xor, &[masks.exec.into(), masks.exec.into(), read(left)]);
        self.branch(opcodes::S_CBRANCH_EXECNZ, again);
        self.depth -= 1;
        self.continue_in_new_block();
        self.emit(masks.copy, &[masks.exec.into(), read(all)]);
    }
}
