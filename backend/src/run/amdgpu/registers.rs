//! Outside HSA, a function's `.AMDGPU.config` section gives the values of hardware registers in place of a kernel descriptor.

/// The addresses of the registers that start a kernel or a compute shader.
pub(super) const COMPUTE_PGM_RSRC1: i64 = 0xb848;
pub(super) const COMPUTE_PGM_RSRC2: i64 = 0xb84c;

/// The sizes of the blocks in which a processor allocates VGPRs and bytes of LDS. GFX10 allocates every SGPR.
pub(super) struct Granules {
    pub vector_registers: u32,
    pub scalar_registers: Option<u32>,
    pub shared_bytes: u32,
}

/// The `.amdhsa_` directives, without that prefix, that are equivalent to `rsrc1` and `rsrc2`.
pub(super) fn decode_registers(rsrc1: u32, rsrc2: u32, granules: &Granules) -> Vec<(&'static str, u32)> {
    let extract = |word: u32, low: u32, width: u32| word >> low & ((1 << width) - 1);
    let user_count = extract(rsrc2, 1, 5);
    vec![
        ("next_free_vgpr", (extract(rsrc1, 0, 6) + 1) * granules.vector_registers),
        ("next_free_sgpr", granules.scalar_registers.map_or(128, |granule| (extract(rsrc1, 6, 4) + 1) * granule)),
        ("float_round_mode_32", extract(rsrc1, 12, 2)),
        ("float_round_mode_16_64", extract(rsrc1, 14, 2)),
        ("float_denorm_mode_32", extract(rsrc1, 16, 2)),
        ("float_denorm_mode_16_64", extract(rsrc1, 18, 2)),
        ("dx10_clamp", extract(rsrc1, 21, 1)),
        ("ieee_mode", extract(rsrc1, 23, 1)),
        ("workgroup_processor_mode", extract(rsrc1, 29, 1)),
        ("system_sgpr_private_segment_wavefront_offset", extract(rsrc2, 0, 1)),
        ("user_sgpr_count", user_count),
        ("user_sgpr_kernarg_segment_ptr", (user_count != 0).into()),
        ("system_sgpr_workgroup_id_x", extract(rsrc2, 7, 1)),
        ("system_sgpr_workgroup_id_y", extract(rsrc2, 8, 1)),
        ("system_sgpr_workgroup_id_z", extract(rsrc2, 9, 1)),
        ("system_sgpr_workgroup_info", extract(rsrc2, 10, 1)),
        ("system_vgpr_workitem_id", extract(rsrc2, 11, 2)),
        ("group_segment_fixed_size", extract(rsrc2, 15, 9) * granules.shared_bytes),
    ]
}
