//! The descriptions that ship with TDL, expanded. Each is behind the Cargo feature of its name.
#![no_std]

/// The folder that holds the descriptions. With it as an include folder, a build script's own
/// description can start with `include "riscv/riscv.tdl"` and add to that machine.
pub const FOLDER: &str = env!("CARGO_MANIFEST_DIR");

/// AMD's GFX6 to GFX10.1 graphics processors.
#[cfg(feature = "amdgpu")]
pub mod amdgpu {
    tdl_macros::target!("amdgpu/amdgpu.tdl");
}

/// NVIDIA's PTX.
#[cfg(feature = "nvptx")]
pub mod nvptx {
    tdl_macros::target!("nvptx/nvptx.tdl");
}

/// RISC-V's RV64G.
#[cfg(feature = "riscv")]
pub mod riscv {
    tdl_macros::target!("riscv/riscv.tdl");
}
