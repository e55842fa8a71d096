//! The simulator reads the PTX that Triton and libraries write as inline assembly, and ptxas accepts the same text.

use tdl_backend::run::Launch;

use super::{make_kernel, make_options, objections, run_ptx};

/// The buffer that each case starts with.
const INPUT: [u32; 4] = [5, 0x3f80_0000, 0x4000_3c00, 0x80ff_0201];

/// Each text, and the value of `x` after it. `$0` is the address of the buffer, `p` is true, and `tile` is shared memory.
const CASES: &[(&str, u32)] = &[
    ("ld.global.b32 { x }, [ $0 + 0 ];", 5),
    ("mov.u32 x, 0x7; @!p ld.global.ca.b32 { x }, [ $0 + 4096 ];", 7),
    ("@p st.global.wt.b32 [ $0 + 0 ], { 9 }; ld.volatile.global.b32 { x }, [ $0 + 0 ];", 9),
    ("ld.global.gpu.acquire.b32 x, [ $0 + 0 ];", 5),
    ("ld.global.nc.L1::no_allocate.L2::128B.v2.b32 { y, x }, [$0];", 0x3f80_0000),
    (
        "createpolicy.fractional.L2::evict_last.b64 d, 1.0; st.global.L1::evict_last.L2::cache_hint.b32 [ $0 + 4 ], { 8 }, d; \
         ld.global.L1::evict_first.L2::cache_hint.v2.b32 { y, x }, [ $0 + 0 ], d;",
        8,
    ),
    ("atom.global.acq_rel.gpu.cas.b32 y, [ $0 + 0 ], 5, 6; atom.global.cta.acq_rel.exch.b32 x, [ $0 + 0 ], y;", 6),
    ("red.global.gpu.release.min.s32 [ $0 + 0 ], -1; ld.global.b32 x, [$0];", !0),
    ("mov.f32 y, 2.0; red.global.gpu.relaxed.add.v2.f32 [$0], { y, y }; ld.global.b32 x, [$0+4];", 0x4040_0000),
    (
        "mov.b16 h, 0x3c00; atom.global.add.noftz.v2.f16 { g, h }, [$0+8], { h, h }; ld.global.b32 x, [$0+8];",
        0x4200_4000,
    ),
    (
        "cp.async.cg.shared.global.L2::128B [tile], [ $0 + 0 ], 0x10, 14; cp.async.wait_all; ld.shared::cta.b32 x, [tile+12];",
        0x0201,
    ),
    ("cp.async.ca.shared::cta.global [tile], [$0], 4, p; cp.async.wait_all; ld.shared.b32 x, [tile];", 0),
    ("ld.global.b32 y, [$0+12]; { .reg .s8 s<4>; mov.b32 {s0, s1, s2, s3}, y; cvt.rn.f32.s8 x, s3; }", 0xc300_0000),
    ("{ .reg .b32 x; mov.b32 x, 1; mov.b32 y, x; } { .reg .b32 z; add.u32 z, y, 1; mov.b32 x, z; }", 2),
    ("ld.global.b32 y, [$0+8]; mov.b32 x, 0x3c003c00; set.gt.f16x2.f16x2 x, y, x;", 0x3c00_0000),
    ("setp.lt.and.s32 p, 1, 2, !p; selp.b32 x, 1, 2, p;", 2),
    ("mul.f32 x, 1.5, 0f40000000;", 0x4040_0000),
    ("cvt.rn.satfinite.e4m3x2.f32 h, -1000.0, 1.0625; cvt.u32.u16 x, h;", 0xfe38),
    ("cvt.rn.satfinite.e4m3x2.f32 h, 0f7FC00000, 0.0029296875; cvt.u32.u16 x, h;", 0x7f02),
    ("cvt.rn.satfinite.relu.e5m2x2.f32 h, 0f7F800000, -1.0; cvt.u32.u16 x, h;", 0x7b00),
    ("mov.b16 h, 0xfe01; cvt.rn.f16x2.e4m3x2 x, h;", 0xdf00_1800),
    ("cvt.rn.satfinite.f16x2.f32 x, -100000.0, 1.0;", 0xfbff_3c00),
    ("mov.b16 h, 0x3c00; cvt.bf16.f16 g, h; cvt.u32.u16 x, g;", 0x3f80),
    ("cvt.rna.tf32.f32 x, 0f3F801000;", 0x3f80_2000),
    ("cvt.rn.tf32.f32 x, 0f3F801000;", 0x3f80_0000),
    ("bmsk.clamp.b32 x, 4, 40;", 0xffff_fff0),
    ("bmsk.wrap.b32 x, 4, 40;", 0xff0),
    ("szext.clamp.s32 x, 0x1f4, 8;", 0xffff_fff4),
    ("szext.wrap.u32 x, 0x1f4, 32;", 0),
    ("{ .reg .b128 q; .reg .b64 e; ld.global.b128 q, [$0]; mov.b128 {e, d}, q; } cvt.u32.u64 x, d;", 0x4000_3c00),
    ("elect.sync _|p, 1; selp.b32 x, 3, 4, p;", 3),
    (
        "stacksave.u64 d; { .reg .b64 a; alloca.u64 a, 12, 16; st.local.b32 [a+8], 6; ld.local.b32 x, [a+8]; } stackrestore.u64 d;",
        6,
    ),
    (
        "mbarrier.init.shared.b64 [tile], 2; mbarrier.arrive.shared.b64 d, [tile]; mbarrier.test_wait.shared.b64 p, [tile], d; \
         selp.b32 y, 1, 0, p; mbarrier.arrive.shared.b64 _, [tile]; mbarrier.try_wait.parity.shared.b64 p, [tile], 0; selp.b32 x, 2, y, p; \
         add.u32 x, x, y;",
        2,
    ),
];

#[test]
fn inline_ptx_gives_the_manuals_values() {
    let mut module = String::new();
    for (index, &(text, expected)) in CASES.iter().enumerate() {
        let declarations = ".reg .pred p; .reg .b16 g, h; .reg .b32 x, y; .reg .b64 d; .shared .align 16 .b8 tile[16];";
        let body = format!(
            r#"call void asm sideeffect "{{ {declarations} setp.eq.u32 p, 0, 0; {text} st.global.b32 [$0], x; }}", "l"(ptr addrspace(1) %buffer)"#
        );
        let source = make_kernel("", &body);
        let ptx = crate::compile(&source, &make_options("sm_90", "+ptx88"));
        assert_eq!(run_ptx(&ptx, &Launch::new("k", 1, 1), &INPUT).map(|words| words[0]), Ok(expected), "{text}");
        module += &source.replace("@k(", &format!("@k{index}("));
    }
    assert_eq!(objections(&crate::compile(&module, &make_options("sm_90", "+ptx88"))), None);
}
