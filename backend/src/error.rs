//! Refusals: what is wrong, and where in the input.

/// Why an input cannot be compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Fault>);

/// Boxed, so that the parser's results fit in registers.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Fault {
    location: Option<Location>,
    message: String,
}

/// A byte offset in the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location(pub u32);

/// A value, or the reason why the input is refused.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// A fault at a place in the input.
    #[cold]
    pub(crate) fn at(location: Location, message: impl Into<String>) -> Self {
        Self(Box::new(Fault { location: Some(location), message: message.into() }))
    }

    /// A fault that has no place in the input, such as an unknown processor.
    #[cold]
    pub(crate) fn general(message: impl Into<String>) -> Self {
        Self(Box::new(Fault { location: None, message: message.into() }))
    }

    /// Valid input that this compiler cannot translate; `what` names the construct.
    #[cold]
    pub(crate) fn unsupported(location: Location, what: impl std::fmt::Display) -> Self {
        Self::at(location, format!("{what} is not supported"))
    }

    /// Where the fault is.
    pub fn location(&self) -> Option<Location> {
        self.0.location
    }

    /// What the fault is.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The line and column of the fault in `source`, both counted from one.
    pub fn position(&self, source: impl AsRef<[u8]>) -> Option<(usize, usize)> {
        let (number, before, _) = self.line_in(source.as_ref())?;
        Some((number, before.chars().count() + 1))
    }

    /// The message for a terminal, with `name:line:column` and the line of `source` that is at fault.
    pub fn render(&self, name: &str, source: impl AsRef<[u8]>) -> String {
        let visible =
            |letter: char| if letter.is_control() { letter.escape_debug().to_string() } else { letter.into() };
        let message: String = self.message().chars().map(visible).collect();
        let Some((number, before, after)) = self.line_in(source.as_ref()) else { return format!("error: {message}\n") };
        let column = before.chars().count();
        let shown = |letter: char| if letter.is_control() { ' ' } else { letter };
        let line = before.chars().skip(column.saturating_sub(SNIPPET)).chain(after.chars().take(SNIPPET));
        let (line, indent) = (line.map(shown).collect::<String>(), column.min(SNIPPET));
        format!("{name}:{number}:{}: error: {message}\n{}\n{:indent$}^\n", column + 1, line.trim_end(), "")
    }

    /// The number of the line at fault, and its text before and after the place.
    fn line_in(&self, source: &[u8]) -> Option<(usize, String, String)> {
        let (before, after) = source.split_at((self.location()?.0 as usize).min(source.len()));
        let start = memchr::memrchr(b'\n', before).map_or(0, |end| end + 1);
        let after = &after[..memchr::memchr(b'\n', after).unwrap_or(after.len())];
        let [own, after] = [&before[start..], after].map(|part| String::from_utf8_lossy(part).replace('\u{feff}', ""));
        Some((memchr::memchr_iter(b'\n', before).count() + 1, own, after))
    }
}

/// How many characters of a line are shown on either side of a fault.
const SNIPPET: usize = 100;

impl std::fmt::Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.message())
    }
}

impl std::error::Error for Error {}

/// A file's bytes as text, or the place where they are not UTF-8.
pub fn text(bytes: &[u8]) -> Result<&str> {
    std::str::from_utf8(bytes).map_err(|error| match bytes {
        [b'B', b'C', 0xc0, 0xde, ..] => Error::general("the input is LLVM bitcode: turn it into text with llvm-dis"),
        _ => Error::at(Location(error.valid_up_to() as u32), "the input is not UTF-8 text"),
    })
}
