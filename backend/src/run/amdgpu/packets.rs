//! What the runtime writes to memory for a kernel: its arguments, its dispatch packet and its queue.

use tdl_semantics::simulator::{Launch, Region};

use super::metadata::KernelMetadata;
use crate::error::Result;
use crate::run::device::{Device, check_arguments};
use crate::run::text::error_at;
use crate::run::{Argument, Job};

const MAX_ARGUMENT_BYTES: u64 = 1 << 16;
/// The value of each byte of the kernarg segment that belongs to no argument.
const UNWRITTEN_BYTE: u8 = 0xa5;
/// The size of the printf buffer, unless the launch supplies one.
const PRINTF_BUFFER_BYTES: usize = 1 << 20;

/// Offset, size and `.value_kind` of the hidden arguments of a kernel without metadata, in code object version 4.
const DEFAULT_HIDDEN_V4: &[(u64, u64, &str)] =
    &[(0, 8, "hidden_global_offset_x"), (8, 8, "hidden_global_offset_y"), (16, 8, "hidden_global_offset_z")];
/// The same in later versions.
const DEFAULT_HIDDEN_V5: &[(u64, u64, &str)] = &[
    (0, 256, "hidden_none"),
    (0, 4, "hidden_block_count_x"),
    (4, 4, "hidden_block_count_y"),
    (8, 4, "hidden_block_count_z"),
    (12, 2, "hidden_group_size_x"),
    (14, 2, "hidden_group_size_y"),
    (16, 2, "hidden_group_size_z"),
    (64, 2, "hidden_grid_dims"),
    (120, 4, "hidden_dynamic_lds_size"),
    (192, 4, "hidden_private_base"),
    (196, 4, "hidden_shared_base"),
    (200, 8, "hidden_queue_ptr"),
];

fn put(bytes: &mut [u8], offset: usize, size: usize, value: u64) {
    bytes[offset..offset + size].copy_from_slice(&value.to_le_bytes()[..size]);
}

/// The layout of a kernel's arguments.
pub(super) struct KernargSegment<'a> {
    pub metadata: Option<&'a KernelMetadata>,
    /// `None` outside HSA, where nine dwords of grid and block sizes precede the arguments.
    pub code_object_version: Option<u32>,
    /// The size that the kernel descriptor states.
    pub size: u32,
    /// Where the kernel descriptor is in the file.
    pub source_offset: usize,
}

impl KernargSegment<'_> {
    /// Writes the explicit and the hidden arguments, and returns their address.
    pub fn write(&self, job: &Job<'_>, queue_address: u64, device: &mut Device) -> Result<u64> {
        let (explicit, printf_buffer) = self.split_printf_buffer(job.arguments);
        let (passed, mut bytes) = (device.pass(explicit)?, Vec::new());
        if let Some(metadata) = self.metadata {
            let sizes = metadata.explicit_arguments.iter().map(|argument| argument.size);
            check_arguments(&passed, sizes, self.source_offset)?;
        }
        if self.code_object_version.is_none() {
            let (grid, block) = (job.launch.grid, job.launch.block);
            let thread_counts = std::array::from_fn(|axis| grid[axis].wrapping_mul(block[axis]));
            bytes.extend([grid, thread_counts, block].as_flattened().iter().flat_map(|size| size.to_le_bytes()));
        }
        let start = bytes.len();
        for (index, argument) in passed.iter().enumerate() {
            let natural = start + (bytes.len() - start).next_multiple_of(argument.len().next_power_of_two().min(8));
            let offset = self.metadata.map_or(natural as u64, |metadata| metadata.explicit_arguments[index].offset);
            self.get_field(&mut bytes, offset, argument.len() as u64)?.copy_from_slice(argument);
        }
        let explicit_size = bytes.len();
        for (offset, size, kind) in self.list_hidden_arguments(explicit_size as u64) {
            let value = match kind {
                "hidden_queue_ptr" => queue_address,
                "hidden_printf_buffer" => allocate_printf_buffer(printf_buffer, device)?,
                _ => compute_hidden_argument(kind, job, device),
            };
            let field = self.get_field(&mut bytes, offset, size)?;
            field.fill(0);
            put(field, 0, field.len().min(8), value);
        }
        self.get_field(&mut bytes, self.size.into(), 0)?;
        // A scalar load may be wider than the arguments that it reads.
        bytes.resize(explicit_size.max(self.size as usize).next_multiple_of(64), UNWRITTEN_BYTE);
        device.place(Region::Constant, "the kernel's arguments", &bytes)
    }

    /// A kernel with a `hidden_printf_buffer` takes that buffer as one more argument, if there is one.
    fn split_printf_buffer<'j>(&self, arguments: &'j [Argument]) -> (&'j [Argument], Option<&'j [u8]>) {
        let takes_buffer = |metadata: &KernelMetadata| {
            arguments.len() == metadata.explicit_arguments.len() + 1
                && metadata.hidden_arguments.iter().any(|argument| argument.value_kind == "hidden_printf_buffer")
        };
        match arguments {
            [explicit @ .., Argument::Buffer(bytes)] if self.metadata.is_some_and(takes_buffer) => {
                (explicit, Some(bytes))
            }
            _ => (arguments, None),
        }
    }

    /// The offset, size and `.value_kind` of each. Like the HSA runtime, the simulator writes only those that the metadata lists.
    fn list_hidden_arguments(&self, explicit_size: u64) -> Vec<(u64, u64, &str)> {
        let defaults = match (self.metadata, self.code_object_version) {
            (Some(KernelMetadata { hidden_arguments, .. }), _) => {
                return hidden_arguments.iter().map(|it| (it.offset, it.size, it.value_kind.as_str())).collect();
            }
            (_, None) => &[],
            (_, Some(..=4)) => DEFAULT_HIDDEN_V4,
            (_, Some(_)) => DEFAULT_HIDDEN_V5,
        };
        defaults.iter().map(|&(offset, size, kind)| (explicit_size.next_multiple_of(8) + offset, size, kind)).collect()
    }

    /// Returns `size` bytes of `bytes` from `offset` on, after extending `bytes` to hold them.
    fn get_field<'b>(&self, bytes: &'b mut Vec<u8>, offset: u64, size: u64) -> Result<&'b mut [u8]> {
        let end = offset.saturating_add(size);
        if end > MAX_ARGUMENT_BYTES {
            let message = format!("a kernel has at most {MAX_ARGUMENT_BYTES} bytes of arguments");
            return Err(error_at(self.source_offset, message));
        }
        bytes.resize(bytes.len().max(end as usize), UNWRITTEN_BYTE);
        Ok(&mut bytes[offset as usize..end as usize])
    }
}

/// The buffer starts with two dwords: the number of bytes used after them, and the buffer's size.
fn allocate_printf_buffer(contents: Option<&[u8]>, device: &mut Device) -> Result<u64> {
    let size = contents.map_or(PRINTF_BUFFER_BYTES, <[u8]>::len);
    let address = device.allocate(Region::Global, "the printf buffer", size as u64)?;
    if let Some(header) = device.memory.bytes_mut(address).get_mut(..8) {
        put(header, 4, 4, size as u64);
    }
    device.buffers.extend(contents.map(|_| address));
    Ok(address)
}

/// Offsets and remainders are zero, and the buffers of runtime services are null.
fn compute_hidden_argument(kind: &str, job: &Job<'_>, device: &Device) -> u64 {
    let get_component = |sizes: [u32; 3]| {
        ["_x", "_y", "_z"].iter().position(|suffix| kind.ends_with(suffix)).map_or(0, |axis| sizes[axis].into())
    };
    match kind {
        "hidden_grid_dims" => dimensions(job),
        "hidden_dynamic_lds_size" => job.launch.shared_bytes.into(),
        "hidden_private_base" => device.memory.private_aperture() >> 32,
        "hidden_shared_base" => device.memory.shared_aperture() >> 32,
        _ if kind.starts_with("hidden_block_count") => get_component(job.launch.grid),
        _ if kind.starts_with("hidden_group_size") => get_component(job.launch.block),
        _ => 0,
    }
}

fn dimensions(job: &Job<'_>) -> u64 {
    (0..3).rfind(|&axis| job.launch.grid[axis] > 1 || job.launch.block[axis] > 1).map_or(1, |axis| axis as u64 + 1)
}

/// An `hsa_kernel_dispatch_packet_t`.
pub(super) fn packet(job: &Job<'_>, launch: &Launch, arguments: u64) -> [u8; 64] {
    let mut bytes = [0; 64];
    put(&mut bytes, 2, 2, dimensions(job)); // setup
    for axis in 0..3 {
        put(&mut bytes, 4 + 2 * axis, 2, job.launch.block[axis].into()); // workgroup_size
        put(&mut bytes, 12 + 4 * axis, 4, u64::from(job.launch.grid[axis]) * u64::from(job.launch.block[axis])); // grid_size
    }
    put(&mut bytes, 24, 4, launch.private_bytes.into()); // private_segment_size
    put(&mut bytes, 28, 4, launch.shared_bytes.into()); // group_segment_size
    put(&mut bytes, 40, 8, arguments); // kernarg_address
    bytes
}

/// The part of an `amd_queue_t` that kernels read: the apertures.
pub(super) fn queue(device: &mut Device) -> Result<u64> {
    let mut bytes = [0; 256];
    put(&mut bytes, 64, 4, device.memory.shared_aperture() >> 32);
    put(&mut bytes, 68, 4, device.memory.private_aperture() >> 32);
    device.place(Region::Constant, "the queue", &bytes)
}
