//! The operators that take a regular expression: `!match` and `!instances`.

use std::cmp::Ordering;

use super::Evaluator;
use super::fold::Unfolded::{Later, Stuck};
use super::fold::{Folded, failed};
use super::regex::Regex;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::store::{Role, Symbol, Tag, Ty, Val};

/// The most compiled expressions that are cached.
const CACHE_LENGTH: usize = 256;

impl Evaluator<'_> {
    pub(super) fn fold_match(&mut self, text: Val, pattern: Val, span: Span) -> Folded {
        let (text, pattern) = (text.symbol().ok_or(Stuck)?, self.compile_regex(pattern, span)?);
        Ok(Val::bit(self.is_match(pattern, text)))
    }

    /// The list, of type `list_type`, of the complete defs of type `def_type` whose names match `pattern`.
    pub(super) fn fold_instances(&mut self, pattern: Val, def_type: Ty, list_type: Ty, span: Span) -> Folded {
        let pattern = self.compile_regex(pattern, span)?;
        if !self.mode.is_final && (self.draft.is_some() || self.mode.defers_calls) {
            return Err(Later);
        }
        let base = self.stack.len();
        let (mut scanned_count, mut instances) = self.instances.remove(&def_type).unwrap_or_default();
        let new_defs = (scanned_count as u32..).zip(&self.store.defs[scanned_count..]);
        let mut last_answer = (def_type, true);
        instances.extend(new_defs.filter_map(|(def, data)| {
            // Consecutive defs mostly have the same type.
            if data.ty != last_answer.0 {
                last_answer = (data.ty, self.is_subtype(data.ty, def_type));
            }
            last_answer.1.then_some(def)
        }));
        self.report.steps += (self.store.defs.len() - scanned_count + instances.len()) as u64;
        scanned_count = self.store.defs.len();
        for &def in &instances {
            if self.is_match(pattern, self.store.defs[def as usize].name) && !self.is_unfinished(def) {
                self.note_def(def, span, Role::Lookup);
                self.stack.push(Val::new(Tag::Def, def));
            }
        }
        if self.instances.len() == CACHE_LENGTH {
            self.instances.clear();
        }
        self.instances.insert(def_type, (scanned_count, instances));
        self.stack[base..]
            .sort_by(|a, b| compare_naturally(self.store.def_name(a.payload()), self.store.def_name(b.payload())));
        Ok(self.list(list_type, base))
    }

    /// Compiles `pattern` unless it is cached, and returns its key in the cache.
    fn compile_regex(&mut self, pattern: Val, span: Span) -> Folded<Symbol> {
        let symbol = pattern.symbol().ok_or(Stuck)?;
        if !self.regexes.contains_key(&symbol) {
            let text = self.text_of(symbol);
            let regex = Regex::compile(text)
                .or_else(|why| failed(format!("`{text}` is not a valid regular expression: {why}")))?;
            if self.regexes.len() == CACHE_LENGTH {
                self.regexes.clear();
            }
            self.report.steps += 1000;
            self.regexes.insert(symbol, regex);
        }
        if let Some(letter) = self.regexes[&symbol].escaped_letter {
            let error = Diagnostic::error(span, format!("`\\{letter}` is not part of extended regular expressions"))
                .note(format!("llvm-tblgen would match the letter `{letter}`"));
            self.report_mismatch(error.help("write a bracket expression such as `[0-9]` or `[[:alnum:]_]`"));
        }
        Ok(symbol)
    }

    fn is_match(&mut self, pattern: Symbol, text: Symbol) -> bool {
        let (regex, haystack) = (&self.regexes[&pattern], self.text_of(text));
        haystack.starts_with(&regex.required_prefix)
            && self.spend((haystack.len() + 1).saturating_mul(regex.state_count))
            && self.regexes[&pattern].is_match(self.text_of(text))
    }
}

/// Natural sort order: a longer run of digits is the larger.
fn compare_naturally(a: &str, b: &str) -> Ordering {
    fn split_runs(name: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
        let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        runs.map(|run| (if run[0].is_ascii_digit() { b'0' } else { run[0] }, run.len(), run))
    }
    split_runs(a).cmp(split_runs(b))
}
