//! The binary operators of constant expressions, as the GNU assembler has them.

/// The binary operators with their precedences, the longer spellings first.
const OPERATORS: [(&str, u8); 19] = [
    ("||", 1),
    ("&&", 2),
    ("==", 3),
    ("!=", 3),
    ("<>", 3),
    ("<=", 3),
    (">=", 3),
    ("<<", 6),
    (">>", 6),
    ("<", 3),
    (">", 3),
    ("+", 4),
    ("-", 4),
    ("|", 5),
    ("&", 5),
    ("^", 5),
    ("*", 6),
    ("/", 6),
    ("%", 6),
];

/// A binary operator.
#[derive(Clone, Copy, Debug)]
pub struct Operator {
    /// How it is written.
    pub spelling: &'static str,
    /// From 1, for the one that binds most loosely.
    pub precedence: u8,
}

impl Operator {
    /// The operator that a text starts with.
    pub fn at(text: &[u8]) -> Option<Self> {
        let &(spelling, precedence) = OPERATORS.iter().find(|(spelling, _)| text.starts_with(spelling.as_bytes()))?;
        Some(Self { spelling, precedence })
    }

    /// Its value; `None` for a division by zero or a shift that is too long.
    pub fn apply(self, left: i64, right: i64) -> Option<i64> {
        let truth = |holds: bool| -i64::from(holds);
        Some(match self.spelling {
            "||" => (left != 0 || right != 0).into(),
            "&&" => (left != 0 && right != 0).into(),
            "==" => truth(left == right),
            "!=" | "<>" => truth(left != right),
            "<=" => truth(left <= right),
            ">=" => truth(left >= right),
            "<" => truth(left < right),
            ">" => truth(left > right),
            "<<" => left.checked_shl(right.try_into().ok()?)?,
            ">>" => (left as u64).checked_shr(right.try_into().ok()?)? as i64,
            "+" => left.wrapping_add(right),
            "-" => left.wrapping_sub(right),
            "|" => left | right,
            "&" => left & right,
            "^" => left ^ right,
            "*" => left.wrapping_mul(right),
            "/" => left.checked_div(right)?,
            _ => left.checked_rem(right)?,
        })
    }
}
