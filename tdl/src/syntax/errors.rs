//! Syntax errors, in the words of the language.

use pest::Parser;
use pest::error::{ErrorVariant, InputLocation};

use super::grammar::Grammar;
use super::{Node, Rule};
use crate::diagnostic::Diagnostic;
use crate::source::Span;

const STATEMENTS: &str = "assert class def defm defset deftype defvar dump foreach if include let multiclass";

/// Why a `broken` node does not parse.
pub(crate) fn explain(broken: Node<'_>) -> Diagnostic {
    let text = broken.text_onwards();
    let rule = if broken.rule() == Rule::broken_item { Rule::one_item } else { Rule::one_statement };
    let (offset, rules) = match Grammar::parse(rule, text).map_err(|error| (error.location, error.variant)) {
        Err((InputLocation::Pos(offset), ErrorVariant::ParsingError { positives, .. })) => (offset, positives),
        _ => (0, Vec::new()),
    };
    let (found, start) = (token(&text[offset..]), broken.span().start as usize + offset);
    let here = Span::new(start, start + found.len());
    if found == "\"" {
        return Diagnostic::error(here, "this string is not closed on its line");
    }
    if offset == 0 {
        return misplaced(here, found, rule);
    }
    let mut expected: Vec<&str> = rules.iter().filter_map(|&rule| phrase(rule)).collect();
    expected.sort_by_key(|phrase| (phrase.starts_with('`'), *phrase));
    expected.dedup();
    if expected.len() > 1 && !expected.contains(&"a statement") && expected.iter().any(|phrase| phrase.contains("`,`"))
    {
        expected.retain(|phrase| phrase.contains("`,`"));
    }
    let expected = if expected.is_empty() { "the rest of the statement".to_owned() } else { expected.join(" or ") };
    let previous = text[..offset].trim_ascii_end().char_indices().next_back().map_or(0, |(at, _)| at);
    let before = Span::new(start - offset + previous, start);
    match found {
        "" => Diagnostic::error(before, format!("expected {expected}, but the file ends here"))
            .label(Span::new(start - offset, start - offset + token(text).len()), "the statement begins here"),
        _ if expected == "`;`" => Diagnostic::error(before, format!("expected `;`, found {}", quote(found)))
            .label(before, "a `;` should follow"),
        _ => Diagnostic::error(here, format!("expected {expected}, found {}", quote(found))),
    }
}

/// The error for an `unclosed` node, unless a broken statement or item before it may have swallowed the `}`.
pub(crate) fn explain_unclosed(unclosed: Node<'_>) -> Option<Diagnostic> {
    let owner = unclosed.parent()?;
    let last = owner.children().take_while(|child| child.rule() != Rule::unclosed).last();
    if last.is_some_and(|last| matches!(last.rule(), Rule::broken_item | Rule::broken_statement)) {
        return None;
    }
    let head = owner
        .children()
        .take_while(|child| matches!(child.rule(), Rule::name | Rule::identifier | Rule::parameters | Rule::parents));
    let head_end = head.last().map_or(owner.span().start, |node| node.span().end) as usize;
    let brace = head_end + owner.text()[head_end - owner.span().start as usize..].find('{')?;
    let (error, at) =
        (Diagnostic::error(Span::new(brace, brace + 1), "this `{` has no `}`"), unclosed.span().start as usize);
    Some(match token(unclosed.text_onwards()) {
        "" => error,
        next => error.label(Span::new(at, at + next.len()), format!("`{next}` cannot stand inside a record")),
    })
}

/// The error for a token with which no statement or item begins.
fn misplaced(here: Span, found: &str, rule: Rule) -> Diagnostic {
    match found {
        ";" => Diagnostic::error(here, "this `;` ends nothing").help("remove it; none follows a closing `}`"),
        "#" => Diagnostic::error(here, "unknown directive")
            .note("the directives are `#define`, `#ifdef`, `#ifndef`, `#else` and `#endif`, each first on its line"),
        _ if rule == Rule::one_item => Diagnostic::error(
            here,
            format!("expected a field, `let`, `defvar`, `assert` or `dump`, found {}", quote(found)),
        ),
        _ => Diagnostic::error(here, format!("expected a statement such as `def` or `class`, found {}", quote(found)))
            .suggest(found, STATEMENTS.split(' ')),
    }
}

/// The word or character with which `text` begins.
fn token(text: &str) -> &str {
    let word = text.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').unwrap_or(text.len());
    let closed = text.starts_with('"') && Grammar::parse(Rule::string, text).is_ok();
    &text[..word.max(text.chars().next().map_or(0, char::len_utf8))
        + if closed { text[1..].find('"').unwrap_or(0) + 1 } else { 0 }]
}

fn quote(token: &str) -> String {
    match token.chars().next() {
        Some('"') => "a string".to_owned(),
        Some(letter) if !letter.is_ascii_graphic() => format!("the character U+{:04X}", letter as u32),
        _ => format!("`{token}`"),
    }
}

/// What to call a rule that was tried. Those that are optional where they stand are left out.
fn phrase(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::value | Rule::range | Rule::unset => "a value",
        Rule::name | Rule::binding | Rule::parent | Rule::identifier => "a name",
        Rule::label => "`$` and a name",
        Rule::type_name | Rule::declaration => "a type",
        Rule::block => "`{`",
        Rule::no_statement => "a statement",
        Rule::no_body => "`{` or `;`",
        Rule::no_close_angle => "`,` or `>`",
        Rule::no_close_brace => "`}`",
        Rule::no_close_bracket => "`,` or `]`",
        Rule::no_close_paren => "`,` or `)`",
        Rule::no_colon => "`:`",
        Rule::no_comma => "`,`",
        Rule::no_equals => "`=`",
        Rule::no_in => "`in`",
        Rule::no_open_paren => "`(`",
        Rule::no_semicolon => "`;`",
        Rule::no_then => "`then`",
        _ => return None,
    })
}
