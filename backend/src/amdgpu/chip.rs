//! The facts about a processor that the ABI, the register budget and the file format depend on.

use tdl_defs::amdgpu::{TARGET, features};
use tdl_runtime::{Subtarget, ValueType};

use super::attributes::find_feature;
use crate::error::{Error, Result};

/// The software that loads the code, from the triple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum System {
    Hsa,
    Mesa,
    Unknown,
}

pub(super) struct Chip {
    pub subtarget: Subtarget,
    pub system: System,
    /// Its `gfx` name.
    pub name: &'static str,
    /// 6 for GFX6, and so on.
    pub generation: u32,
    /// The lanes in a wave.
    pub lanes: u32,
    /// Whether memory accesses may be replayed: on, off, or `None` if the code must work either way.
    pub replays: Option<bool>,
    /// The same for error correction.
    pub corrects_errors: Option<bool>,
    /// Whether `-mattr` enables or disables the trap handler. By default HSA has one.
    pub trap_handler: Option<bool>,
}

impl Chip {
    pub fn new(triple: &str, processor: &str, changes: &str) -> Result<Self> {
        let system = match triple.split('-').nth(2).unwrap_or_default() {
            "amdhsa" => System::Hsa,
            "mesa3d" => System::Mesa,
            "" | "unknown" | "linux" => System::Unknown,
            other => return Err(Error::general(format!("the operating system `{other}` is not supported"))),
        };
        let processor = match (processor, system) {
            ("" | "generic" | "generic-hsa", System::Hsa) => "gfx700",
            ("" | "generic", _) => "gfx600",
            _ => processor,
        };
        let subtarget = TARGET.subtarget(processor, changes).map_err(|error| Error::general(error.to_string()))?;
        let generations =
            [features::IS_GFX6, features::IS_GFX7, features::IS_GFX8, features::IS_GFX9, features::IS_GFX10];
        let generation =
            (6..).zip(generations).find(|generation| subtarget.has(generation.1)).map(|generation| generation.0);
        let names = TARGET
            .features()
            .filter(|&(feature, name)| subtarget.has(feature) && TARGET.processors().any(|it| it == name));
        let (Some(generation), Some(name)) = (generation, names.map(|feature| feature.1).next()) else {
            return Err(Error::general(format!("the features `{changes}` leave no processor")));
        };
        let lanes = if subtarget.has(features::IS_WAVE32) { 32 } else { 64 };
        if (lanes == 32 && generation < 10) || (lanes == 64 && !subtarget.has(features::IS_WAVE64)) {
            return Err(Error::general(format!("the features `{changes}` leave {name} no wave size that it has")));
        }
        let setting =
            |name, is_supported| if subtarget.has(is_supported) { find_feature(changes, name) } else { Some(false) };
        let replays = setting("xnack", features::SUPPORTS_XNACK);
        let corrects_errors = setting("sramecc", features::SUPPORTS_SRAMECC);
        let trap_handler = find_feature(changes, "trap-handler");
        Ok(Self { subtarget, system, name, generation, lanes, replays, corrects_errors, trap_handler })
    }

    /// The settings that the processor has, each with its name in a target identifier and its place in the ELF flags.
    pub fn settings(&self) -> impl Iterator<Item = (&'static str, u32, Option<bool>)> {
        let all = [
            (features::SUPPORTS_SRAMECC, ("sramecc", 10, self.corrects_errors)),
            (features::SUPPORTS_XNACK, ("xnack", 8, self.replays)),
        ];
        all.into_iter().filter(|setting| self.subtarget.has(setting.0)).map(|setting| setting.1)
    }

    /// The triple, processor and settings, as a code object names them.
    pub fn identifier(&self) -> String {
        let settings =
            self.settings().filter_map(|(name, _, is_on)| Some(format!(":{name}{}", if is_on? { '+' } else { '-' })));
        format!("amdgcn-amd-amdhsa--{}{}", self.name, settings.collect::<String>())
    }

    /// The words of a lane mask.
    pub fn mask_words(&self) -> u32 {
        self.lanes / 32
    }

    /// The registers that a value of this type takes.
    pub fn words(&self, ty: ValueType) -> u32 {
        if ty == ValueType::I1 { self.mask_words() } else { ty.bits().div_ceil(32) }
    }

    /// Tonga and Iceland start a wave properly only if it asks for exactly this many scalar registers.
    pub fn fixed_scalar_count(&self) -> Option<u32> {
        matches!(self.name, "gfx802" | "gfx805").then_some(96)
    }

    /// Whether the hardware counts a register for each 16-bit component of such an image access, although two share one.
    pub fn miscounts_packed_images(&self, is_gather: bool, is_store: bool) -> bool {
        (self.name == "gfx810" && (is_gather || is_store)) || (self.generation == 9 && is_gather)
    }

    /// How many numbered scalar registers a function may use.
    pub fn scalar_limit(&self) -> u32 {
        match self.generation {
            _ if self.fixed_scalar_count().is_some() => 90,
            6 | 7 => 100,
            8 | 9 => 102,
            _ => 106,
        }
    }

    /// How many vector registers each wave may have if `wave_count` waves are to fit in one SIMD.
    pub fn get_vector_share(&self, wave_count: u32) -> u32 {
        let total = if self.generation < 10 { 256 } else { 32768 / self.lanes };
        (total / wave_count.max(1) / self.vector_granule() * self.vector_granule()).min(256)
    }

    /// The same for scalar registers, the named ones included. GFX10 gives every wave all of them.
    pub fn get_scalar_share(&self, wave_count: u32) -> u32 {
        match self.generation {
            6 | 7 => 512 / wave_count.max(1) / 8 * 8,
            8 | 9 => 800 / wave_count.max(1) / 16 * 16,
            _ => u32::MAX,
        }
    }

    /// The most scalar registers that VCC, FLAT_SCRATCH and XNACK_MASK take above the numbered ones.
    pub fn get_named_scalar_count(&self) -> u32 {
        match self.generation {
            6 | 7 => 4,
            8 | 9 => 6,
            _ => 2,
        }
    }

    /// Vector registers are handed out so many at a time.
    pub fn vector_granule(&self) -> u32 {
        256 / self.lanes
    }

    /// The bytes of LDS that a work-group may have.
    pub fn shared_limit(&self) -> u64 {
        if self.generation == 6 { 32768 } else { 65536 }
    }

    /// The bytes of private memory that a lane may have.
    pub fn private_limit(&self) -> u64 {
        // A wave's share is stated in kibibytes, in 13 bits.
        8191 * 1024 / u64::from(self.lanes)
    }
}
