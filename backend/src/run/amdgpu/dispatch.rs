//! Starts a kernel from its descriptor: the memory that it gets, and the registers of each wave.
//!
//! The layouts are those of the AMDHSA code object, versions 4 to 6: "Initial Kernel Execution State".

use tdl_defs::amdgpu::{TARGET, classes, features, registers};
use tdl_runtime::{Register, RegisterClass, Subtarget};
use tdl_semantics::simulator::{Launch, Region, WaveState};

use super::expression::Symbols;
use super::metadata::KernelMetadata;
use super::outline::{Descriptor, Outline};
use super::packets::{KernargSegment, packet, queue};
use super::registers::{Granules, decode_registers};
use crate::error::Result;
use crate::run::Job;
use crate::run::device::Device;
use crate::run::text::error_at;

/// The private memory that a kernel gets for a stack whose depth it cannot tell.
const DYNAMIC_STACK_BYTES: u32 = 1 << 14;
const MAX_USER_SCALARS: u32 = 32;

/// The value of some scalar registers at the start.
#[derive(Clone, Copy)]
enum Initial {
    Constant(u64),
    ScratchResource,
    FlatScratch,
    BlockId(usize),
    BlockInfo,
    WaveOffset,
}

pub(super) struct Dispatch {
    wave_size: u32,
    pub launch: Launch,
    /// Each with its first register and its number of dwords.
    scalars: Vec<(u32, u32, Initial)>,
    thread_axes: u32,
    mode: u32,
    waves_per_block: u32,
    /// Whether FLAT_SCRATCH holds an address; before GFX9 it holds a size and an offset.
    has_flat_address: bool,
    /// What the trap handler expects in s[0:1], if anything.
    trap_input: Option<u64>,
}

/// The numbered registers of a class, from one of them on.
fn numbered(class: RegisterClass, first: u32) -> impl Iterator<Item = Register> {
    TARGET.register_class(class).members().skip(first as usize)
}

/// The directives of a descriptor.
struct Fields<'a, 's> {
    descriptor: &'a Descriptor<'s>,
    symbols: &'a mut Symbols<'s>,
    /// Their equivalents, for a function that has register values instead.
    decoded: Vec<(&'static str, u32)>,
}

impl Fields<'_, '_> {
    fn get(&mut self, name: &str, default: u32) -> Result<u32> {
        let Some(&(text, offset)) = self.descriptor.fields.get(name) else {
            return Ok(self.decoded.iter().find(|field| field.0 == name).map_or(default, |field| field.1));
        };
        let value = self.symbols.evaluate(text).and_then(|value| u32::try_from(value).ok());
        value.ok_or_else(|| error_at(offset, format!("`.amdhsa_{name}` has no value of 32 bits")))
    }

    /// Decodes the register values of a function outside HSA.
    fn decode(&mut self, expressions: [&str; 2], subtarget: &Subtarget) -> Result<()> {
        let [Some(rsrc1), Some(rsrc2)] = expressions.map(|expression| self.symbols.evaluate(expression)) else {
            return Err(error_at(self.descriptor.offset, "a register of `.AMDGPU.config` has no value"));
        };
        let granules = Granules {
            vector_registers: 256 / TARGET.wave_size(subtarget).max(32),
            scalar_registers: (!subtarget.has(features::IS_GFX10)).then_some(8),
            shared_bytes: if subtarget.has(features::IS_GFX6) { 256 } else { 512 },
        };
        self.decoded = decode_registers(rsrc1 as u32, rsrc2 as u32, &granules);
        if self.get("system_sgpr_private_segment_wavefront_offset", 0)? != 0
            || !matches!(self.get("user_sgpr_count", 0)?, 0 | 2)
        {
            let message = "outside HSA, private memory and user SGPRs other than the kernarg address are not supported";
            return Err(error_at(self.descriptor.offset, message));
        }
        Ok(())
    }

    /// Rejects a block size that the runtime or the hardware would.
    fn check_block(&mut self, job: &Job<'_>, metadata: Option<&KernelMetadata>, subtarget: &Subtarget) -> Result<()> {
        let (block, wave_size) = (job.launch.block.map(u64::from), u64::from(TARGET.wave_size(subtarget).max(32)));
        let thread_count = block.into_iter().fold(1, u64::saturating_mul);
        let is_cu_mode = subtarget.has(features::IS_GFX10) && self.get("workgroup_processor_mode", 1)? == 0;
        let simd_count = if is_cu_mode { 2 } else { 4 };
        let simd_register_count = if subtarget.has(features::IS_GFX10) { 32768 / wave_size } else { 256 };
        let register_count = u64::from(self.get("next_free_vgpr", 0)?).clamp(1, 256).next_multiple_of(256 / wave_size);
        let resident_count = simd_register_count / register_count * simd_count * wave_size;
        let message = match metadata {
            Some(KernelMetadata { required_block: Some(required), .. }) if *required != block => {
                format!("the block is {block:?}, and the kernel's `.reqd_workgroup_size` is {required:?}")
            }
            Some(&KernelMetadata { max_block_threads: Some(limit), .. }) if thread_count > limit => {
                format!("the block has {thread_count} threads, and the kernel's `.max_flat_workgroup_size` is {limit}")
            }
            _ if thread_count > resident_count && resident_count < 1024 => {
                format!(
                    "the block has {thread_count} threads, and only {resident_count} fit with {register_count} VGPRs each"
                )
            }
            _ => return Ok(()),
        };
        Err(error_at(self.descriptor.offset, message))
    }

    /// The memory and the registers that the kernel gets.
    fn launch(&mut self, job: &Job<'_>) -> Result<Launch> {
        let stack = if self.get("uses_dynamic_stack", 0)? != 0 { DYNAMIC_STACK_BYTES } else { 0 };
        let withheld = numbered(classes::SGPR_32, self.get("next_free_sgpr", 0)?)
            .chain(numbered(classes::VGPR_32, self.get("next_free_vgpr", 0)?))
            .chain((self.get("reserve_vcc", 1)? == 0).then_some(registers::VCC));
        Ok(Launch {
            withheld: withheld.collect(),
            shared_bytes: self.get("group_segment_fixed_size", 0)?.saturating_add(job.launch.shared_bytes),
            private_bytes: self.get("private_segment_fixed_size", 0)?.saturating_add(stack),
            private_atomic_bytes: 4,
            ..Launch::default()
        })
    }

    /// The places of those of the `user` values, and of the system's, that are switched on.
    fn scalars(&mut self, user: &[(&str, u32, Initial)]) -> Result<Vec<(u32, u32, Initial)>> {
        let (mut scalars, mut next) = (Vec::new(), 0);
        for &(name, dwords, initial) in user {
            if self.get(&format!("user_sgpr_{name}"), 0)? != 0 {
                scalars.push((next, dwords, initial));
                next += dwords;
            }
        }
        next = self.get("user_sgpr_count", next)?.clamp(next, MAX_USER_SCALARS);
        for (name, default, initial) in [
            ("workgroup_id_x", 1, Initial::BlockId(0)),
            ("workgroup_id_y", 0, Initial::BlockId(1)),
            ("workgroup_id_z", 0, Initial::BlockId(2)),
            ("workgroup_info", 0, Initial::BlockInfo),
            ("private_segment_wavefront_offset", 0, Initial::WaveOffset),
        ] {
            if self.get(&format!("system_sgpr_{name}"), default)? != 0 {
                scalars.push((next, 1, initial));
                next += 1;
            }
        }
        Ok(scalars)
    }

    /// The MODE register.
    fn mode(&mut self) -> Result<u32> {
        let parts = [
            ("float_round_mode_32", 0, 0),
            ("float_round_mode_16_64", 0, 2),
            ("float_denorm_mode_32", 0, 4),
            ("float_denorm_mode_16_64", 3, 6),
            ("dx10_clamp", 1, 8),
            ("ieee_mode", 1, 9),
        ];
        parts.into_iter().map(|(name, default, place)| Ok((self.get(name, default)? & 3) << place)).sum()
    }
}

impl Dispatch {
    pub fn new<'s>(
        job: &Job<'_>,
        descriptor: &Descriptor<'s>,
        outline: &mut Outline<'s>,
        subtarget: &Subtarget,
        device: &mut Device,
    ) -> Result<Self> {
        let metadata = KernelMetadata::parse(&outline.metadata, &descriptor.unescape_name());
        let mut fields = Fields { descriptor, symbols: &mut outline.symbols, decoded: Vec::new() };
        descriptor.registers.map(|expressions| fields.decode(expressions, subtarget)).transpose()?;
        fields.check_block(job, metadata.as_ref(), subtarget)?;
        let (launch, queue_address, is_hsa) = (fields.launch(job)?, queue(device)?, descriptor.registers.is_none());
        let segment = KernargSegment {
            metadata: metadata.as_ref(),
            code_object_version: is_hsa.then_some(outline.code_object_version.unwrap_or(6)),
            size: fields.get("kernarg_size", 0)?,
            source_offset: descriptor.offset,
        };
        // A compute shader's registers are its driver's choice, so its configuration enables none.
        let is_shader = !is_hsa && fields.scalars(&[("kernarg_segment_ptr", 2, Initial::Constant(0))])?.is_empty();
        let arguments = if is_shader { 0 } else { segment.write(job, queue_address, device)? };
        let packet = device.place(Region::Constant, "the dispatch packet", &packet(job, &launch, arguments))?;
        let mut scalars = fields.scalars(&[
            ("private_segment_buffer", 4, Initial::ScratchResource),
            ("dispatch_ptr", 2, Initial::Constant(packet)),
            ("queue_ptr", 2, Initial::Constant(queue_address)),
            ("kernarg_segment_ptr", 2, Initial::Constant(arguments)),
            ("dispatch_id", 2, Initial::Constant(0)),
            ("flat_scratch_init", 2, Initial::FlatScratch),
            ("private_segment_size", 1, Initial::Constant(launch.private_bytes.into())),
        ])?;
        if is_shader {
            scalars = pass_in_registers(job, device)?;
        }
        let wave_size = TARGET.wave_size(subtarget).max(32);
        let threads = job.launch.block.iter().fold(1, |product: u32, &size| product.saturating_mul(size));
        let has_flat_address = subtarget.has(features::IS_GFX9) || subtarget.has(features::IS_GFX10);
        let thread_axes = if is_shader { 3 } else { fields.get("system_vgpr_workitem_id", 0)?.min(2) + 1 };
        Ok(Self {
            wave_size,
            launch,
            scalars,
            thread_axes,
            mode: fields.mode()?,
            waves_per_block: threads.div_ceil(wave_size),
            has_flat_address,
            trap_input: (is_hsa && !subtarget.has(features::HAS_DOORBELL_ID)).then_some(queue_address),
        })
    }

    pub fn start(&self, wave: &mut WaveState<'_>) {
        let (base, offset) = wave.private_memory();
        for &(first, dwords, initial) in &self.scalars {
            let value: u128 = match initial {
                Initial::Constant(value) => value.into(),
                Initial::ScratchResource => self.scratch_resource(base),
                Initial::FlatScratch if self.has_flat_address => base.into(),
                Initial::FlatScratch => u128::from(self.launch.private_bytes) << 32,
                Initial::BlockId(axis) => wave.block()[axis].into(),
                Initial::BlockInfo => (u32::from(wave.index() == 0) << 31 | self.waves_per_block).into(),
                Initial::WaveOffset => offset.into(),
            };
            for (register, dword) in numbered(classes::SGPR_32, first).zip(0..dwords) {
                wave.set(register, |_| value >> (32 * dword));
            }
        }
        let threads: Vec<[u32; 3]> = (0..self.wave_size).map(|lane| wave.thread_id(lane)).collect();
        for (register, axis) in numbered(classes::VGPR_32, 0).zip(0..self.thread_axes) {
            wave.set(register, |lane| threads[lane as usize][axis as usize].into());
        }
        wave.set(registers::MODE, |_| self.mode.into());
        let address = base + u64::from(offset);
        let halves = if self.has_flat_address {
            [address & 0xffff_ffff, address >> 32]
        } else {
            [self.launch.private_bytes.into(), (offset >> 8).into()]
        };
        wave.require_for_private(registers::FLAT_SCR_LO, halves[0]);
        wave.require_for_private(registers::FLAT_SCR_HI, halves[1]);
        if let Some(queue_address) = self.trap_input {
            wave.require_for_trap(registers::SGPR0, queue_address & 0xffff_ffff);
            wave.require_for_trap(registers::SGPR1, queue_address >> 32);
        }
    }

    /// A swizzled buffer without bounds, with a record for each lane and elements of a dword.
    fn scratch_resource(&self, base: u64) -> u128 {
        let (swizzle, records, element_size, add_lane): (u128, u128, u128, u128) =
            (1 << 63, 0xffff_ffff << 64, 1 << 115, 1 << 119);
        u128::from(base) | swizzle | records | element_size | u128::from(self.wave_size.ilog2() - 3) << 117 | add_lane
    }
}

/// A compute shader's `inreg` arguments: each starts at the next SGPR.
fn pass_in_registers(job: &Job<'_>, device: &mut Device) -> Result<Vec<(u32, u32, Initial)>> {
    let arguments = device.pass(job.arguments)?;
    let dwords = arguments.iter().flat_map(|bytes| bytes.chunks(4));
    let values = dwords.map(|bytes| bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)));
    Ok((0..).zip(values).map(|(register, value)| (register, 1, Initial::Constant(value))).collect())
}
