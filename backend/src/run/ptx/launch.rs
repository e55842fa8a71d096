//! Applies a kernel's directives to its launch: the block size that it allows, its clusters, and the state that special registers read.

use tdl_defs::nvptx::registers;
use tdl_semantics::simulator::WaveState;

use super::scanner::Scanner;
use crate::error::Result;
use crate::run::Launch;
use crate::run::text::error_at;

/// The directives between a kernel's parameters and its body that constrain a launch.
#[derive(Clone, Copy, Default)]
pub(super) struct LaunchDirectives {
    /// `.reqntid`.
    block_size: Option<[u32; 3]>,
    /// `.maxntid`.
    block_limit: Option<[u32; 3]>,
    /// `.reqnctapercluster`.
    cluster_size: Option<[u32; 3]>,
    blocks_are_clusters: bool,
}

impl LaunchDirectives {
    /// Reads the directives up to a function's body or `;`.
    pub fn read(scanner: &mut Scanner<'_>) -> Result<Self> {
        let mut directives = Self::default();
        while !matches!(scanner.peek(), "{" | ";" | "") {
            match scanner.next() {
                ".pragma" => drop(scanner.skip_past(';')?),
                ".reqntid" => directives.block_size = Some(read_dimensions(scanner)?),
                ".maxntid" => directives.block_limit = Some(read_dimensions(scanner)?),
                ".reqnctapercluster" => directives.cluster_size = Some(read_dimensions(scanner)?),
                ".blocksareclusters" => directives.blocks_are_clusters = true,
                _ => {}
            }
        }
        Ok(directives)
    }

    /// Rejects a launch that the driver would. Returns how many blocks each element of its grid stands for, on each axis.
    pub fn check_launch(&self, launch: &Launch, kernel_offset: usize) -> Result<[u32; 3]> {
        let count_threads = |size: [u32; 3]| size.into_iter().map(u128::from).product::<u128>();
        let format_size = |[x, y, z]: [u32; 3]| format!("{x},{y},{z}");
        let (cluster_size, block) = (self.cluster_size.unwrap_or([1; 3]), format_size(launch.block));
        let message = if let Some(size) = self.block_size.filter(|&size| size != launch.block) {
            format!("`.reqntid` requires a block of {} threads, but the launch has {block}", format_size(size))
        } else if let Some(limit) =
            self.block_limit.map(count_threads).filter(|&limit| limit < count_threads(launch.block))
        {
            format!("`.maxntid` allows a block of {limit} threads, but the launch has {block}")
        } else if self.blocks_are_clusters {
            return Ok(cluster_size);
        } else if launch.grid.iter().zip(cluster_size).any(|(count, size)| !count.is_multiple_of(size)) {
            format!(
                "the grid {} is not a multiple of `.reqnctapercluster` {}",
                format_size(launch.grid),
                format_size(cluster_size)
            )
        } else {
            return Ok([1; 3]);
        };
        Err(error_at(kernel_offset, message))
    }

    /// Sets the registers that describe the clusters.
    pub fn set_cluster_registers(&self, wave: &mut WaveState<'_>) {
        let Some(size) = self.cluster_size else { return };
        wave.set(registers::HAS_CLUSTER_SIZE, |_| 1);
        for (register, size) in
            [registers::CLUSTER_SIZE_X, registers::CLUSTER_SIZE_Y, registers::CLUSTER_SIZE_Z].into_iter().zip(size)
        {
            wave.set(register, |_| size.into());
        }
    }
}

/// One to three positive numbers. Those that are left out are 1.
fn read_dimensions(scanner: &mut Scanner<'_>) -> Result<[u32; 3]> {
    let mut dimensions = [1; 3];
    for dimension in &mut dimensions {
        let offset = scanner.offset();
        let size = u32::try_from(scanner.integer()?).ok().filter(|&size| size > 0);
        *dimension = size.ok_or_else(|| error_at(offset, "a dimension must be a positive 32-bit number"))?;
        if !scanner.accept(",") {
            break;
        }
    }
    Ok(dimensions)
}
