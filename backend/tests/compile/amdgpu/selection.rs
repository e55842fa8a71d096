//! The instructions that particular inputs must give, and the inputs that must be refused.

use tdl_backend::Options;

use super::{instructions, options};
use crate::compile;

/// The instructions of a function that start with a prefix.
fn selected(source: &str, options: &Options, prefix: &str) -> Vec<String> {
    instructions(&compile(source, options))
        .into_iter()
        .filter(|line| line.starts_with(prefix))
        .map(String::from)
        .collect()
}

fn mnemonics(source: &str, processor: &str, prefix: &str) -> Vec<String> {
    let lines = selected(source, &options((processor, "")), prefix);
    lines.iter().map(|line| line.split(' ').next().unwrap().trim_end_matches("_e32").into()).collect()
}

#[test]
fn three_way_extremes_need_one_use_and_a_fitting_width() {
    let function = |ty: &str, inner: &str, outer: &str, last: &str| {
        format!(
            "define {ty} @f({ty} %a, {ty} %b, {ty} %c, ptr addrspace(3) %p) {{
               %x = call {ty} @llvm.{inner}.{ty}({ty} %a, {ty} {})
               %y = call {ty} @llvm.{outer}.{ty}({ty} %x, {ty} {})
               {last}
               ret {ty} %y
             }}",
            if inner == outer { "%b" } else { "3" },
            if inner == outer { "%c" } else { "50" },
        )
    };
    for (ty, processor, wanted) in [
        ("i32", "gfx600", &["v_min3_i32"][..]),
        ("i16", "gfx600", &["v_min3_i32"]),
        ("i7", "gfx803", &["v_min_i16", "v_min_i16"]),
        ("i8", "gfx900", &["v_min3_i16"]),
        ("i33", "gfx900", &[]),
    ] {
        assert_eq!(mnemonics(&function(ty, "smin", "smin", ""), processor, "v_min"), wanted, "{ty} on {processor}");
    }
    assert_eq!(
        mnemonics(&function("i32", "umax", "umax", "store i32 %x, ptr addrspace(3) %p"), "gfx900", "v_max"),
        ["v_max_u32"; 2]
    );
    assert_eq!(mnemonics(&function("i32", "smax", "smin", ""), "gfx700", "v_m"), ["v_med3_i32"]);
}

#[test]
fn lds_offsets_and_m0_follow_the_generation() {
    let source = "define i32 @f(ptr addrspace(3) %base) {
                    %slot = getelementptr i8, ptr addrspace(3) %base, i32 48
                    %r = load atomic i32, ptr addrspace(3) %slot seq_cst, align 4
                    ret i32 %r
                  }";
    for (processor, sets_m0, folds) in [("gfx600", true, false), ("gfx700", true, true), ("gfx900", false, true)] {
        let options = options((processor, ""));
        assert_eq!(selected(source, &options, "ds_read_b32")[0].ends_with("offset:48"), folds);
        assert_eq!(selected(source, &options, "s_mov_b32 m0, -1").len(), sets_m0.into());
    }
}

#[test]
fn acquiring_at_device_scope_bypasses_and_empties_the_caches() {
    let source = r#"define i32 @f(ptr addrspace(1) %p) {
                      %r = load atomic i32, ptr addrspace(1) %p syncscope("agent") acquire, align 4
                      ret i32 %r
                    }"#;
    for (processor, wanted) in [
        ("gfx900", &["global_load_dword v0, v[0:1], off glc", "s_waitcnt vmcnt(0)", "buffer_wbinvl1_vol"][..]),
        (
            "gfx1010",
            &["global_load_dword v0, v[0:1], off glc dlc", "s_waitcnt vmcnt(0)", "buffer_gl1_inv", "buffer_gl0_inv"],
        ),
    ] {
        let mut lines = selected(source, &options((processor, "")), "");
        lines.retain(|line| !line.starts_with("s_waitcnt_") && !line.starts_with("s_nop"));
        assert!(lines.windows(wanted.len()).any(|window| window == wanted), "{lines:#?}");
    }
}

fn shader(processor: &str, result: &str, call: &str) -> Vec<String> {
    let source = format!(
        "define amdgpu_ps {result} @f(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %s, float %t, float %u) {{
           {call}
           ret {result} %r
         }}"
    );
    let mut options = Options::new("amdgcn", processor);
    options.verify = true;
    selected(&source, &options, "")
}

#[test]
fn sampling_runs_whole_quads_and_lists_its_address_on_gfx10() {
    let call = "%r = call <2 x float> @llvm.amdgcn.image.sample.2darray.v2f32.f32(i32 5, float %u, float %s, float %t, \
                <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 2)";
    let lines = shader("gfx1010", "<2 x float>", call);
    let sample = "image_sample v[0:1], [v2, v0, v1], s[0:7], s[8:11] dmask:0x5 dim:SQ_RSRC_IMG_2D_ARRAY slc";
    assert_eq!(lines[1..3], ["s_wqm_b32 exec_lo, exec_lo", sample]);
    assert!(shader("tahiti", "<2 x float>", call).iter().any(|line| line.ends_with("dmask:0x5 slc da")));
}

#[test]
fn short_components_are_packed_or_not_and_a_status_word_starts_as_zero() {
    let call = "%both = call { <2 x half>, i32 } @llvm.amdgcn.image.sample.lz.1d.sl_v2f16i32s.f32(i32 3, float %s, \
                <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 1, i32 0)
                %status = extractvalue { <2 x half>, i32 } %both, 1
                %r = bitcast i32 %status to float";
    for (processor, words) in [("tonga", 3), ("gfx900", 2)] {
        let lines = shader(processor, "float", call);
        assert_eq!(
            lines.iter().filter(|line| line.starts_with("v_mov_b32") && line.ends_with(", 0")).count(),
            words,
            "{lines:#?}"
        );
        assert!(
            lines.iter().any(|line| line.ends_with("dmask:0x3 tfe d16"))
                && !lines.iter().any(|line| line.starts_with("s_wqm"))
        );
    }
}

#[test]
fn what_is_not_supported_is_refused_by_name_and_line() {
    for (processor, line, words) in [
        ("gfx600", "%r = load i32, ptr %p", "address space 0"),
        ("gfx900", "%r = alloca i32, i32 %n, addrspace(5)", "`alloca`"),
        ("gfx900", r#"call void asm "", "a"(i32 %n)"#, "the constraint `a`"),
        (
            "gfx900",
            "%r = call i64 @llvm.amdgcn.raw.buffer.atomic.add.i64(i32 1, <4 x i32> poison, i32 0, i32 0, i32 0)",
            "types",
        ),
        ("gfx900", "call void (i32, ...) @list(i32 1, ptr byval(i32) %p)", "a variable argument that is `byval`"),
        ("gfx900", "call addrspace(3) void null()", "a call in address space 3"),
        ("gfx900", "%r = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %n)", "llvm.amdgcn.strict.wwm"),
    ] {
        let result = if line.starts_with("%r = load") { "%r" } else { "%n" };
        let source =
            format!("define i32 @f(ptr %p, i32 %n) {{\n{line}\nret i32 {result}\n}}\ndeclare void @list(i32, ...)");
        let message = tdl_backend::compile(&source, &options((processor, ""))).unwrap_err().render("f.ll", &source);
        assert!(message.contains("f.ll:2:") && message.contains(words), "{message}");
    }
}

#[test]
fn inline_assembly_may_not_change_the_scratch_resource_in_use() {
    let kernel = |rest| {
        format!(r#"define amdgpu_kernel void @k() {{ call void asm sideeffect "", "~{{s1}}"() {rest} ret void }}"#)
    };
    let compile =
        |rest| tdl_backend::compile(&kernel(rest), &options(("gfx900", ""))).map_err(|error| error.to_string());
    assert!(compile("").is_ok());
    let refusal = compile("%p = alloca i32, addrspace(5) store volatile i32 1, ptr addrspace(5) %p").unwrap_err();
    assert!(refusal.contains("changes s0 to s3"), "{refusal}");
}

#[test]
fn inline_assembly_waits_before_it_overwrites_the_data_of_a_wide_store() {
    let source = r#"define void @f(ptr addrspace(1) %p, <4 x i32> %v) {
        store <4 x i32> %v, ptr addrspace(1) %p
        call void asm sideeffect "v_mov_b32 v2, 0", "~{v2}"()
        ret void }"#;
    assert_eq!(selected(source, &options(("gfx900", "")), "s_nop"), ["s_nop 0"]);
}

#[test]
fn a_packed_gather_leaves_room_for_the_registers_that_gfx9_counts() {
    let source = "define amdgpu_kernel void @k(<8 x i32> %image, <4 x i32> %sampler) {
        %r = call <4 x half> @llvm.amdgcn.image.gather4.lz.2d.v4f16.f32(i32 1, float 0.0, float 0.0,
            <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
        call void asm sideeffect \"\", \"{v[4:5]}\"(<4 x half> %r)
        ret void }";
    assert!(crate::compile(source, &options(("gfx900", ""))).contains("next_free_vgpr 8"));
    assert!(crate::compile(source, &options(("gfx1010", ""))).contains("next_free_vgpr 6"));
}

#[test]
fn a_volatile_buffer_load_is_kept_and_bypasses_the_caches() {
    let call =
        "%unused = call float @llvm.amdgcn.raw.buffer.load.f32(<4 x i32> %sampler, i32 0, i32 0, i32 -2147483648)
                %r = fadd float %s, %t";
    let lines = shader("gfx1010", "float", call);
    assert!(lines[0].ends_with("glc dlc") && lines[1] == "s_waitcnt vmcnt(0)", "{lines:#?}");
}
