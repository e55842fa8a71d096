//! Target triples: the architecture that one names, and the processors that an `amdgpu` subarchitecture allows.

use crate::error::{Error, Result};
use crate::machine::Machine;

/// The architectures that the compiler has a target for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    Nvptx,
    Amdgpu,
}

/// The subarchitectures that cover several processors, each with the prefixes of their names.
const FAMILIES: &[(&str, &[&str])] = &[
    ("6", &["gfx6"]),
    ("7", &["gfx7"]),
    ("8", &["gfx80"]),
    ("9", &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"]),
    ("9.4", &["gfx94", "gfx95"]),
    ("10.1", &["gfx101"]),
    ("10.3", &["gfx103"]),
];

/// A triple such as `nvptx64-nvidia-cuda` or `amdgpu9.00-amd-amdhsa`.
pub struct Triple<'t>(pub &'t str);

impl Triple<'_> {
    fn get_architecture_name(&self) -> &str {
        self.0.split('-').next().unwrap_or_default()
    }

    /// What follows `amdgpu`, if anything does.
    fn get_subarchitecture(&self) -> Option<&str> {
        self.get_architecture_name().strip_prefix("amdgpu").filter(|suffix| !suffix.is_empty())
    }

    /// The architecture, or an error if there is no target for it.
    pub fn get_architecture(&self) -> Result<Architecture> {
        match self.get_architecture_name() {
            "nvptx" | "nvptx64" => Ok(Architecture::Nvptx),
            "amdgcn" | "amdgpu" => Ok(Architecture::Amdgpu),
            _ if self.get_processor().is_some() || self.get_family().is_some() => Ok(Architecture::Amdgpu),
            "" => Err(Error::general("no target is named: give `-mtriple`, or `target triple` in the input")),
            other => Err(Error::general(format!("there is no target `{other}`"))),
        }
    }

    /// The one processor that the subarchitecture names, as `amdgpu9.00` names `gfx900`.
    pub fn get_processor(&self) -> Option<String> {
        let (major, minor) = self.get_subarchitecture()?.split_once('.')?;
        (minor.len() == 2 && major.parse::<u8>().is_ok()).then(|| format!("gfx{major}{minor}"))
    }

    fn get_family(&self) -> Option<&'static [&'static str]> {
        FAMILIES.iter().find(|family| Some(family.0) == self.get_subarchitecture()).map(|family| family.1)
    }

    /// Checks that the subarchitecture, if there is one, covers the processor of `machine`, which the user calls `processor`.
    pub fn check_processor(&self, machine: &dyn Machine, processor: &str) -> Result<()> {
        if self.get_subarchitecture().is_none() {
            return Ok(());
        }
        let (exact, prefixes) = (self.get_processor(), self.get_family().unwrap_or_default());
        // A processor has a feature of its canonical name, so this holds for aliases such as `fiji` too.
        let mut features = machine.target().features().filter(|feature| machine.subtarget().has(feature.0));
        let is_covered =
            |name: &str| exact.as_deref() == Some(name) || prefixes.iter().any(|prefix| name.starts_with(prefix));
        let architecture = self.get_architecture_name();
        match processor {
            "" => Err(Error::general(format!("`{architecture}` is a family of processors: name one with `-mcpu`"))),
            _ if features.any(|(_, name)| is_covered(name)) => Ok(()),
            _ => Err(Error::general(format!(
                "the triple's architecture `{architecture}` does not include the processor `{processor}`: give a matching `-mtriple`"
            ))),
        }
    }
}
