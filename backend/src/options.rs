//! What to compile for, and what to produce.

/// The settings of one compilation. The fields follow llc's flags.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The target triple, such as `nvptx64-nvidia-cuda`; if empty, the input's own.
    pub triple: String,
    /// An architecture, such as `nvptx64`, that replaces the triple's.
    pub architecture: String,
    /// The processor, such as `sm_90`; if empty, the target's default.
    pub processor: String,
    /// Features to switch on and off, such as `+ptx80`.
    pub features: String,
    /// What to produce.
    pub file_type: FileType,
    /// Whether NVPTX's shared, constant and local pointers have 32 bits.
    pub short_pointers: bool,
    /// Whether to check the machine IR after every pass.
    pub verify: bool,
    /// Runs only this pass, on MIR text, and produces MIR text.
    pub run_pass: Option<String>,
    /// Stops after this pass and produces MIR text.
    pub stop_after: Option<String>,
    /// How many threads compile functions; zero means one for each core.
    pub threads: usize,
}

/// The form of the output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileType {
    /// Assembly text.
    #[default]
    Assembly,
    /// An object file.
    Object,
    /// Nothing: the input is compiled only to see whether it can be.
    Nothing,
    /// For `tdl stats --counts`: a line for each of the description's rules, with its number, how often it fired, and its name.
    RuleCounts,
}

impl Options {
    /// Settings for a triple and a processor, with everything else at its default.
    pub fn new(triple: &str, processor: &str) -> Self {
        Self { triple: triple.into(), processor: processor.into(), ..Self::default() }
    }

    /// The triple to compile for, given the input's own.
    pub(crate) fn triple_or(&self, own: &str) -> String {
        let triple = if self.triple.is_empty() { own } else { &self.triple };
        let rest = triple.find('-').map_or("", |dash| &triple[dash..]);
        if self.architecture.is_empty() { triple.into() } else { format!("{}{rest}", self.architecture) }
    }
}
