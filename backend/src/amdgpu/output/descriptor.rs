//! A kernel's descriptor, which tells the hardware how to start its waves: "Kernel Descriptor" in LLVM's AMDGPU usage guide.

use super::Resources;
use super::arguments::compute_segment_size;
use crate::amdgpu::chip::Chip;
use crate::amdgpu::code_object::CodeObjectVersion;
use crate::amdgpu::inputs::Input;
use crate::amdgpu::role::{Declaration, Role, Stage};
use crate::ir::Module;

/// The byte offsets of COMPUTE_PGM_RSRC1 and 2, and of the kernel code properties.
const FIRST: usize = 48;
const SECOND: usize = 52;
const PROPERTIES: usize = 56;
/// Where the distance from the descriptor to the code goes.
pub(super) const ENTRY_OFFSET: u64 = 16;

/// An `.amdhsa_` directive and its value, with the word and bit at which that stands if it is stored as it is.
pub(super) struct Field {
    pub name: &'static str,
    pub value: u64,
    place: Option<(usize, u32)>,
}

/// Every field that the processor has.
pub(super) fn fields(chip: &Chip, module: &Module, kernel: Declaration<'_>, resources: &Resources) -> Vec<Field> {
    let argument_size = compute_segment_size(chip, module, kernel, resources);
    let (inputs, [single_denormals, other_denormals]) = (resources.inputs, kernel.denormal_modes());
    let has = |input| u64::from(inputs.contains(input));
    let all = [
        (6, "group_segment_fixed_size", resources.shared_size, Some((0, 0))),
        (6, "private_segment_fixed_size", resources.private_size, Some((4, 0))),
        (6, "kernarg_size", argument_size, Some((8, 0))),
        (6, "user_sgpr_count", inputs.scalars_before(Input::GroupX).into(), Some((SECOND, 1))),
        (6, "user_sgpr_private_segment_buffer", has(Input::ScratchResource), Some((PROPERTIES, 0))),
        (6, "user_sgpr_dispatch_ptr", has(Input::Dispatch), Some((PROPERTIES, 1))),
        (6, "user_sgpr_queue_ptr", has(Input::Queue), Some((PROPERTIES, 2))),
        (6, "user_sgpr_kernarg_segment_ptr", has(Input::KernelArguments), Some((PROPERTIES, 3))),
        (6, "user_sgpr_dispatch_id", has(Input::DispatchId), Some((PROPERTIES, 4))),
        (6, "user_sgpr_flat_scratch_init", has(Input::FlatScratch), Some((PROPERTIES, 5))),
        (10, "wavefront_size32", (chip.lanes == 32).into(), Some((PROPERTIES, 10))),
        (6, "uses_dynamic_stack", resources.has_open_stack.into(), Some((PROPERTIES, 11))),
        (6, "system_sgpr_private_segment_wavefront_offset", resources.uses_scratch().into(), Some((SECOND, 0))),
        (6, "system_sgpr_workgroup_id_x", has(Input::GroupX), Some((SECOND, 7))),
        (6, "system_sgpr_workgroup_id_y", has(Input::GroupY), Some((SECOND, 8))),
        (6, "system_sgpr_workgroup_id_z", has(Input::GroupZ), Some((SECOND, 9))),
        (6, "system_vgpr_workitem_id", inputs.last_item_dimension().into(), Some((SECOND, 11))),
        (6, "next_free_vgpr", resources.vectors.into(), None),
        (6, "next_free_sgpr", resources.scalars.into(), None),
        (6, "reserve_vcc", resources.uses_vcc.into(), None),
        (7, "reserve_flat_scratch", has(Input::FlatScratch), None),
        (6, "float_denorm_mode_32", single_denormals.into(), Some((FIRST, 16))),
        (6, "float_denorm_mode_16_64", other_denormals.into(), Some((FIRST, 18))),
        (6, "dx10_clamp", kernel.clamps_nans().into(), Some((FIRST, 21))),
        (6, "ieee_mode", kernel.follows_ieee().into(), Some((FIRST, 23))),
        (10, "workgroup_processor_mode", kernel.uses_workgroup_processor(chip).into(), Some((FIRST, 29))),
        (10, "memory_ordered", 1, Some((FIRST, 30))),
        (
            10,
            "forward_progress",
            kernel.global.attributes.get("amdgpu-no-fwd-progress").is_none().into(),
            Some((FIRST, 31)),
        ),
    ];
    let is_in_version = |name| name != "uses_dynamic_stack" || CodeObjectVersion::of(module) >= CodeObjectVersion::V5;
    let present = all.into_iter().filter(|field| field.0 <= chip.generation && is_in_version(field.1));
    present.map(|(_, name, value, place)| Field { name, value, place }).collect()
}

/// The descriptor's sixteen words, without the distance to the code.
pub(super) fn words(chip: &Chip, resources: &Resources, fields: &[Field]) -> [u32; 16] {
    let mut words = [0; 16];
    for field in fields {
        field.place.into_iter().for_each(|(offset, bit)| words[offset / 4] |= (field.value as u32) << bit);
    }
    let blocks = |count: u32, granule| count.max(1).div_ceil(granule) - 1;
    let scalar_blocks = if chip.generation < 10 { blocks(resources.all_scalars(chip), 8) } else { 0 };
    words[FIRST / 4] |= blocks(resources.vectors, chip.vector_granule()) | scalar_blocks << 6;
    words
}

/// Without HSA, a driver sets the same things through registers: each one's address, and its value.
pub(super) fn register_settings(
    chip: &Chip,
    module: &Module,
    function: Declaration<'_>,
    resources: &Resources,
) -> Vec<(u32, u32)> {
    let words = words(chip, resources, &fields(chip, module, function, resources));
    let (first, shared_blocks) =
        (words[FIRST / 4], resources.shared_size.div_ceil(if chip.generation == 6 { 256 } else { 512 }) as u32);
    let counts = first & 0x3ff;
    match function.role {
        Role::Callable => Vec::new(),
        Role::Kernel | Role::Shader(Stage::Compute) => {
            vec![(0xb848, first), (0xb84c, words[SECOND / 4] | shared_blocks << 15)]
        }
        Role::Shader(Stage::Pixel) => {
            vec![
                (0xb028, counts),
                (0xb02c, shared_blocks << 8),
                (0x286cc, resources.pixel_inputs),
                (0x286d0, resources.pixel_inputs),
            ]
        }
        Role::Shader(Stage::Vertex) => vec![(0xb128, counts)],
        Role::Shader(Stage::Geometry) => vec![(0xb228, counts)],
        Role::Shader(Stage::Export) => vec![(0xb328, counts)],
        Role::Shader(Stage::Hull) => vec![(0xb428, counts)],
        Role::Shader(Stage::Local) => vec![(0xb528, counts)],
    }
}
