//! The prelude's files, embedded so that `include "tdl/target.tdl"` needs no include path.

macro_rules! files {
    ($($name:literal)*) => {
        &[$((concat!("tdl/", $name, ".tdl"), include_str!(concat!("../prelude/tdl/", $name, ".tdl"))),)*]
    };
}

const FILES: &[(&str, &str)] = files! {
    "conventions"
    "encodings"
    "features"
    "fragments"
    "instructions"
    "lints"
    "lookups"
    "meaning"
    "operands"
    "operations"
    "patterns"
    "registers"
    "rules"
    "rules/floats"
    "rules/folds"
    "rules/halves"
    "rules/integers"
    "target"
    "types"
};

/// The text of the prelude's file with this include name.
pub(crate) fn file(name: &str) -> Option<&'static str> {
    FILES.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}

/// Whether the prelude declares a class of this name.
pub(crate) fn has_class(name: &str) -> bool {
    let declared = FILES.iter().flat_map(|(_, text)| text.lines()).filter_map(|line| line.strip_prefix("class "));
    declared.filter_map(|rest| rest.split([' ', '<', ';']).next()).any(|class| class == name)
}
