//! The directives `#define`, `#ifdef`, `#ifndef`, `#else` and `#endif`.

use rustc_hash::FxHashSet;

use super::lexical;
use super::preprocess::Fault;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Directive {
    Define,
    IfDefined,
    IfNotDefined,
    Else,
    EndIf,
}

impl Directive {
    /// The directive that starts at `start`, and the end of its keyword. Any other `#` is a paste.
    pub fn at(text: &str, start: usize) -> Option<(Directive, usize)> {
        let bytes = text.as_bytes();
        let end = lexical::word_end(bytes, start + 1);
        let directive = match bytes.get(start..end)? {
            b"#define" => Directive::Define,
            b"#ifdef" => Directive::IfDefined,
            b"#ifndef" => Directive::IfNotDefined,
            b"#else" => Directive::Else,
            b"#endif" => Directive::EndIf,
            _ => return None,
        };
        let separated = matches!(bytes[end..], [] | [b' ' | b'\t' | b'\n' | b'\r', ..] | [b'/', b'/' | b'*', ..]);
        separated.then_some((directive, end))
    }
}

/// One `#ifdef` or `#ifndef` that has not met its `#endif`.
struct Condition {
    start: usize,
    holds: bool,
    in_else: bool,
}

/// The open conditions of one file.
#[derive(Default)]
pub(super) struct Conditions {
    open: Vec<Condition>,
    /// How many of them do not hold.
    failing: usize,
}

impl Conditions {
    /// Carries out the directive at `start`, skips the lines that it switches off, and returns where to go on.
    pub fn obey(&mut self, text: &str, mut start: usize, defines: &mut FxHashSet<String>) -> Result<usize, Fault> {
        loop {
            let end = match Directive::at(text, start) {
                Some((Directive::Define, _)) if self.failing > 0 => lexical::line_end(text.as_bytes(), start),
                Some((directive, after)) => self.directive(text, directive, start, after, defines)?,
                None => lexical::line_end(text.as_bytes(), start),
            };
            if self.failing == 0 || end == text.len() {
                return Ok(end);
            }
            start = lexical::trivia_end(text, end, true)?;
        }
    }

    fn directive(
        &mut self,
        text: &str,
        directive: Directive,
        start: usize,
        mut at: usize,
        defines: &mut FxHashSet<String>,
    ) -> Result<usize, Fault> {
        let keyword = &text[start..at];
        if let Directive::Else | Directive::EndIf = directive {
            let condition =
                self.open.pop().ok_or_else(|| (start, format!("`{keyword}` has no `#ifdef` or `#ifndef`")))?;
            self.failing -= usize::from(!condition.holds);
            if directive == Directive::Else {
                if condition.in_else {
                    return Err((start, "this condition already has an `#else`".to_owned()));
                }
                self.enter(Condition { holds: !condition.holds, in_else: true, ..condition });
            }
        } else {
            let name_start = lexical::blank_end(text.as_bytes(), at);
            at = lexical::word_end(text.as_bytes(), name_start);
            let name = &text[name_start..at];
            if !lexical::is_macro_name(name) {
                return Err((start, format!("expected a name after `{keyword}`")));
            }
            if directive == Directive::Define {
                defines.insert(name.to_owned());
            } else {
                let holds = defines.contains(name) == (directive == Directive::IfDefined);
                self.enter(Condition { start, holds, in_else: false });
            }
        }
        let end = lexical::trivia_end(text, at, false)?;
        if end != lexical::line_end(text.as_bytes(), end) {
            return Err((end, format!("only a comment may follow on the line of `{keyword}`")));
        }
        Ok(end)
    }

    fn enter(&mut self, condition: Condition) {
        self.failing += usize::from(!condition.holds);
        self.open.push(condition);
    }

    pub fn finish(self) -> Result<(), Fault> {
        self.open
            .last()
            .map_or(Ok(()), |open| Err((open.start, "this condition has no `#endif` in its file".to_owned())))
    }
}
