//! Reads a function's denormal modes from `denormal_fpenv`, or from the string attributes of LLVM 22 and older.

use super::Cursor;
use crate::error::{Error, Result};
use crate::ir::{Attribute, Attributes, DenormalKind, DenormalMode, DenormalModes};

const KEYWORDS: &[(&str, DenormalKind)] = &[
    ("ieee", DenormalKind::Ieee),
    ("preservesign", DenormalKind::PreserveSign),
    ("positivezero", DenormalKind::PositiveZero),
    ("dynamic", DenormalKind::Dynamic),
];

/// The modes that `attributes` state. `text` is the input. As in LLVM, the strings override the keyword.
pub fn read_denormal_modes(text: &str, attributes: &Attributes) -> Result<DenormalModes> {
    let keyword =
        attributes.find("denormal_fpenv").map(|attribute| read_keyword(Cursor::new(text, attribute.location)));
    let read = |name| attributes.find(name).map(parse_string).transpose();
    let (default, float) = match (keyword.transpose()?, read("denormal-fp-math")?, read("denormal-fp-math-f32")?) {
        (Some(modes), None, None) => modes,
        (_, default, float) => (default.unwrap_or_default(), float),
    };
    Ok(DenormalModes { default, float: float.unwrap_or(default) })
}

/// Reads `denormal_fpenv(output|input, float: output|input)`, where either entry and each input may be absent.
fn read_keyword(mut cursor: Cursor<'_>) -> Result<(DenormalMode, Option<DenormalMode>)> {
    cursor.word();
    cursor.expect(b'(')?;
    let has_default = cursor.peek_word() != "float";
    let default = if has_default { read_mode(&mut cursor)? } else { DenormalMode::default() };
    let mut float = None;
    if !has_default || cursor.eat(b',') {
        cursor.expect_word("float")?;
        cursor.expect(b':')?;
        float = Some(read_mode(&mut cursor)?);
    }
    cursor.expect(b')').map(|()| (default, float))
}

fn read_mode(cursor: &mut Cursor<'_>) -> Result<DenormalMode> {
    let read_kind = |cursor: &mut Cursor<'_>| {
        cursor.choose(KEYWORDS).ok_or_else(|| cursor.expected("`ieee`, `preservesign`, `positivezero` or `dynamic`"))
    };
    let output = read_kind(cursor)?;
    Ok(DenormalMode { output, input: if cursor.eat(b'|') { read_kind(cursor)? } else { output } })
}

/// Parses the value `output,input`, whose input may be absent.
fn parse_string(attribute: &Attribute) -> Result<DenormalMode> {
    let parse_kind = |name: &str| match name {
        "" | "ieee" => Ok(DenormalKind::Ieee),
        "preserve-sign" => Ok(DenormalKind::PreserveSign),
        "positive-zero" => Ok(DenormalKind::PositiveZero),
        "dynamic" => Ok(DenormalKind::Dynamic),
        _ => Err(Error::at(
            attribute.location,
            format!(
                "expected `ieee`, `preserve-sign`, `positive-zero` or `dynamic` in `\"{}\"`, found `{name}`",
                attribute.name
            ),
        )),
    };
    let (output, input) = attribute.value.split_once(',').unwrap_or((&attribute.value, ""));
    Ok(DenormalMode { output: parse_kind(output)?, input: parse_kind(if input.is_empty() { output } else { input })? })
}
