//! The versions of the AMDHSA code object, and the hidden kernel arguments of each: "Code Object Metadata" in LLVM's AMDGPU usage guide.

use crate::error::{Error, Result};
use crate::ir::Module;

/// Offsets among the hidden arguments of version 5 and later.
pub(super) const HIDDEN_PRIVATE_BASE: u64 = 192;
pub(super) const HIDDEN_SHARED_BASE: u64 = 196;
pub(super) const HIDDEN_QUEUE_POINTER: u64 = 200;
/// Offsets in `amd_queue_t`, where version 4 finds the apertures.
pub(super) const QUEUE_SHARED_BASE: u64 = 64;
pub(super) const QUEUE_PRIVATE_BASE: u64 = 68;

/// Versions 5 and 6 differ only in the number that the file states.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CodeObjectVersion {
    V4 = 4,
    V5 = 5,
    #[default]
    V6 = 6,
}

/// When the metadata lists a hidden argument.
#[derive(Clone, Copy)]
pub(super) enum Presence {
    Always,
    /// Unless the kernel has this attribute.
    Unless(&'static str),
    /// If the module has printf formats.
    WithPrintf,
    /// If the processor has no aperture registers.
    WithoutApertureRegisters,
    /// If the trap handler needs the queue, or the kernel lacks `amdgpu-no-queue-ptr`.
    WithQueue,
}

/// The offset and size of a hidden argument, and its `.value_kind` without `hidden_`. The first that is present at an offset applies.
pub(super) type HiddenArgument = (u64, u64, &'static str, Presence);

use Presence::*;

/// The runtime writes these in sequence, so `none` holds the offset of an absent one.
const HIDDEN_V4: &[HiddenArgument] = &[
    (0, 8, "global_offset_x", Always),
    (8, 8, "global_offset_y", Always),
    (16, 8, "global_offset_z", Always),
    (24, 8, "printf_buffer", WithPrintf),
    (24, 8, "hostcall_buffer", Unless("amdgpu-no-hostcall-ptr")),
    (24, 8, "none", Always),
    (32, 8, "default_queue", Unless("amdgpu-no-default-queue")),
    (32, 8, "none", Always),
    (40, 8, "completion_action", Unless("amdgpu-no-completion-action")),
    (40, 8, "none", Always),
    (48, 8, "multigrid_sync_arg", Unless("amdgpu-no-multigrid-sync-arg")),
    (48, 8, "none", Always),
];

const HIDDEN_V5: &[HiddenArgument] = &[
    (0, 4, "block_count_x", Always),
    (4, 4, "block_count_y", Always),
    (8, 4, "block_count_z", Always),
    (12, 2, "group_size_x", Always),
    (14, 2, "group_size_y", Always),
    (16, 2, "group_size_z", Always),
    (18, 2, "remainder_x", Always),
    (20, 2, "remainder_y", Always),
    (22, 2, "remainder_z", Always),
    (40, 8, "global_offset_x", Always),
    (48, 8, "global_offset_y", Always),
    (56, 8, "global_offset_z", Always),
    (64, 2, "grid_dims", Always),
    (72, 8, "printf_buffer", WithPrintf),
    (80, 8, "hostcall_buffer", Unless("amdgpu-no-hostcall-ptr")),
    (88, 8, "multigrid_sync_arg", Unless("amdgpu-no-multigrid-sync-arg")),
    (96, 8, "heap_v1", Unless("amdgpu-no-heap-ptr")),
    (104, 8, "default_queue", Unless("amdgpu-no-default-queue")),
    (112, 8, "completion_action", Unless("amdgpu-no-completion-action")),
    (120, 4, "dynamic_lds_size", Always),
    (HIDDEN_PRIVATE_BASE, 4, "private_base", WithoutApertureRegisters),
    (HIDDEN_SHARED_BASE, 4, "shared_base", WithoutApertureRegisters),
    (HIDDEN_QUEUE_POINTER, 8, "queue_ptr", WithQueue),
];

impl CodeObjectVersion {
    /// Reads the module flag, which was `amdgpu_code_object_version` before LLVM 19.
    pub fn parse(module: &Module) -> Result<Self> {
        let flag =
            module.get_flag("amdhsa_code_object_version").or_else(|| module.get_flag("amdgpu_code_object_version"));
        let Some(flag) = flag else { return Ok(Self::default()) };
        match flag.value.as_integer() {
            Some(400) => Ok(Self::V4),
            Some(500) => Ok(Self::V5),
            Some(600) => Ok(Self::V6),
            value => {
                let value = value.map_or("a value that is not an integer".into(), |value| value.to_string());
                Err(Error::at(flag.location, format!("`{}` must be 400, 500 or 600, not {value}", flag.name)))
            }
        }
    }

    /// The version of a module that [`Self::parse`] has accepted.
    pub fn of(module: &Module) -> Self {
        Self::parse(module).unwrap_or_default()
    }

    /// The hidden arguments by rising offset, and the size of their block.
    pub fn get_hidden_arguments(self) -> (&'static [HiddenArgument], u64) {
        if self == Self::V4 { (HIDDEN_V4, 56) } else { (HIDDEN_V5, 256) }
    }
}
