//! Carries a description's `///` comments into rustdoc.
//!
//! They stay prose: an example does not become a doctest, and an angle bracket does not become HTML.

use proc_macro2::TokenStream;
use quote::quote;

use crate::records::Record;

/// The `#[doc]` attributes for a record's comment, if it has one.
pub(crate) fn comment(record: Record<'_>) -> TokenStream {
    record.doc().map(|text| documentation(&text)).unwrap_or_default()
}

/// The `#[doc]` attributes for `text`.
pub(crate) fn documentation(text: &str) -> TokenStream {
    let lines = markdown(text).into_iter().map(|line| format!(" {line}"));
    quote!(#(#[doc = #lines])*)
}

/// Appends a record's comment, if it has one, as indented lines of source.
pub(super) fn write_comment(record: Record<'_>, out: &mut String) {
    for line in record.doc().iter().flat_map(|text| markdown(text)) {
        // rustc refuses some characters in a comment, such as those that turn the direction of text.
        if line.chars().all(|letter| letter.is_ascii_graphic() || letter.escape_debug().len() == 1) {
            out.extend(["    /// ", &line, "\n"]);
        } else {
            *out += &format!("    #[doc = {:?}]\n", format!(" {line}"));
        }
    }
}

const FENCE: &str = "```";

fn markdown(text: &str) -> Vec<String> {
    let (mut lines, mut is_fenced, mut in_block) = (Vec::new(), false, false);
    for line in text.lines() {
        let is_fence = line.trim_start().starts_with(['`', '~']) && (line.contains("```") || line.contains("~~~"));
        let is_code = if is_fence { false } else { is_fenced || line.starts_with("   ") || line.starts_with('\t') };
        if is_code != in_block {
            lines.push(if is_code { format!("{FENCE}text") } else { FENCE.to_owned() });
            in_block = is_code;
        }
        match (is_fence, is_code) {
            (true, _) => is_fenced = !is_fenced,
            (_, true) => lines.push(line.to_owned()),
            _ => lines.push(prose(line)),
        }
    }
    lines.extend(in_block.then(|| FENCE.to_owned()));
    lines
}

/// Escapes what would start HTML or a quotation, and closes up gaps that would start a code block in a list.
fn prose(line: &str) -> String {
    let is_plain =
        |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_graphic() && !b"`~<>".contains(&byte));
    if line.split(' ').all(is_plain) {
        return line.to_owned();
    }
    let line = line.split_whitespace().collect::<Vec<_>>().join(" ").replace("```", "'''").replace("~~~", "---");
    let last_span = line.matches('`').count();
    let spans = line.split('`').enumerate().map(|(index, span)| {
        let is_code = index % 2 == 1 && index < last_span;
        if is_code { span.to_owned() } else { span.replace('<', "&lt;").replace('>', "&gt;") }
    });
    spans.collect::<Vec<_>>().join("`")
}

#[cfg(test)]
mod tests {
    use super::markdown;

    #[test]
    fn examples_and_tags_stay_text() {
        let lines = markdown("Adds <b>, as `a<b>`:\n    add r1, r2\n```\nnop\n```\nThe end.");
        let wanted =
            ["Adds &lt;b&gt;, as `a<b>`:", "```text", "    add r1, r2", "```", "```text", "nop", "```", "The end."];
        assert_eq!(lines, wanted);
    }
}
