//! What a function's calling convention and attributes ask of its code.

use tdl_defs::amdgpu::features;

use super::attributes::{find_feature, get_integer, get_integers};
use super::chip::{Chip, System};
use crate::error::{Error, Result};
use crate::ir::{DenormalKind, Global, Prototype, Signature};

/// Who starts a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Kernel,
    Shader(Stage),
    Callable,
}

/// The hardware's stages of a graphics pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Pixel,
    Vertex,
    Geometry,
    Export,
    Hull,
    Local,
    Compute,
}

impl Role {
    pub fn of(signature: &Signature) -> Option<Self> {
        Some(match signature.convention.as_str() {
            "" | "ccc" | "fastcc" | "coldcc" | "spir_func" => Self::Callable,
            "amdgpu_kernel" | "spir_kernel" => Self::Kernel,
            "amdgpu_ps" => Self::Shader(Stage::Pixel),
            "amdgpu_vs" => Self::Shader(Stage::Vertex),
            "amdgpu_gs" => Self::Shader(Stage::Geometry),
            "amdgpu_es" => Self::Shader(Stage::Export),
            "amdgpu_hs" => Self::Shader(Stage::Hull),
            "amdgpu_ls" => Self::Shader(Stage::Local),
            "amdgpu_cs" => Self::Shader(Stage::Compute),
            _ => return None,
        })
    }
}

/// A defined function as its module declares it.
#[derive(Clone, Copy)]
pub(super) struct Declaration<'m> {
    pub global: &'m Global,
    pub signature: &'m Signature,
    pub role: Role,
}

impl<'m> Declaration<'m> {
    pub fn new(global: &'m Global) -> Result<Self> {
        let Some(Prototype { signature, .. }) = global.prototype() else {
            return Err(Error::at(global.location, format!("`{}` is not a function", global.name)));
        };
        let unknown =
            || Error::unsupported(global.location, format_args!("the calling convention `{}`", signature.convention));
        Ok(Self { global, signature, role: Role::of(signature).ok_or_else(unknown)? })
    }

    /// Refuses a definition that asks for what the compiler does not do.
    pub fn check(&self, chip: &Chip) -> Result<()> {
        let fault = match self.role {
            Role::Kernel | Role::Shader(_) if self.signature.fixed_count.is_some() => "a variadic kernel or shader",
            _ if self.global.section.is_some() => "a function in a section of its own",
            Role::Kernel if chip.system == System::Mesa => "a kernel for the operating system `mesa3d`",
            Role::Shader(stage) if stage != Stage::Compute && chip.system == System::Hsa => {
                "a graphics shader for the operating system `amdhsa`"
            }
            _ => return Ok(()),
        };
        Err(self.unsupported(fault))
    }

    pub fn unsupported(&self, what: impl std::fmt::Display) -> Error {
        Error::unsupported(self.global.location, what)
    }

    /// The most work-items in a group that runs it.
    pub fn group_size(&self) -> u32 {
        match get_integers(self.global, "amdgpu-flat-work-group-size")[..] {
            [least, most @ 1..=1024] if least <= most => most,
            _ if matches!(self.role, Role::Shader(stage) if stage != Stage::Compute) => 64,
            _ => 1024,
        }
    }

    /// The most numbered registers of each bank that the function may use, scalar ones first.
    pub fn get_register_budget(&self, chip: &Chip) -> [u32; 2] {
        // A work-group must fit in the SIMDs of one compute unit or work-group processor.
        let simd_count = if chip.generation >= 10 && !self.uses_workgroup_processor(chip) { 2 } else { 4 };
        [chip.scalar_limit(), chip.get_vector_share(self.group_size().div_ceil(chip.lanes).div_ceil(simd_count))]
    }

    /// The budget, lowered by `amdgpu-num-sgpr`, `amdgpu-num-vgpr` and `amdgpu-waves-per-eu`.
    pub fn get_requested_registers(&self, chip: &Chip) -> [u32; 2] {
        let get_count = |name| get_integer(self.global, name).filter(|&count| count > 0);
        let ([scalars, vectors], wave_count) =
            (self.get_register_budget(chip), get_count("amdgpu-waves-per-eu").unwrap_or(1));
        let all_scalars = chip.get_scalar_share(wave_count).min(get_count("amdgpu-num-sgpr").unwrap_or(u32::MAX));
        [
            scalars.min(all_scalars.saturating_sub(chip.get_named_scalar_count())),
            vectors.min(chip.get_vector_share(wave_count)).min(get_count("amdgpu-num-vgpr").unwrap_or(u32::MAX)),
        ]
    }

    /// Whether `"target-features"` enables or disables the feature `name`.
    pub fn get_feature(&self, name: &str) -> Option<bool> {
        find_feature(self.global.attributes.get("target-features")?, name)
    }

    /// The two bits of MODE for the denormals of `f32`, and those for the other widths: inputs are kept, and results are.
    /// The hardware keeps the sign when it flushes, so a result that may become positive zero is kept instead.
    pub fn denormal_modes(&self) -> [u32; 2] {
        let (modes, is_kept) = (self.global.denormal_modes, |kind| u32::from(kind != DenormalKind::PreserveSign));
        [modes.float, modes.default].map(|mode| is_kept(mode.input) | is_kept(mode.output) << 1)
    }

    /// Whether the waves of a work-group may spread over both compute units of a GFX10 work-group processor.
    pub fn uses_workgroup_processor(&self, chip: &Chip) -> bool {
        !self.get_feature("cumode").unwrap_or(chip.subtarget.has(features::HAS_CU_MODE))
    }

    /// Whether a clamp turns a NaN into zero.
    pub fn clamps_nans(&self) -> bool {
        self.global.attributes.get("amdgpu-dx10-clamp") != Some("false")
    }

    /// Whether signalling NaNs are treated as IEEE 754 says.
    pub fn follows_ieee(&self) -> bool {
        self.global.attributes.get("amdgpu-ieee").map_or(!matches!(self.role, Role::Shader(_)), |value| value == "true")
    }
}
