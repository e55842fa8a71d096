//! What separately compiled code relies on: argument registers, the register budget and wait states.

use tdl_backend::Options;
use tdl_backend::run::Launch;

use super::{PROCESSORS, execute, find_values, format_kernel, instructions, options, run_assembly};
use crate::compile;

/// Runs `source` with the assembly `body` as its function `@external`.
fn run_linked(source: &str, body: &str, options: &Options) -> Result<Vec<u32>, String> {
    let assembly = compile(source, options) + &format!(".text\nexternal:\ns_waitcnt 0\n{body}\ns_setpc_b64 s[30:31]\n");
    run_assembly(&assembly, options, &Launch::new("k", 1, 1), &[0], 2)
}

#[test]
fn sixteen_bit_values_travel_as_packed_bits() {
    let body =
        "%result = call <4 x half> @external(half 0xH3C01, bfloat 0xR3F82, <3 x i16> <i16 3, i16 4, i16 5>, i32 6)
        store <4 x half> %result, ptr addrspace(1) %out";
    let source = format_kernel("", body) + "declare <4 x half> @external(half, bfloat, <3 x i16>, i32)";
    let callee = "v_and_b32 v0, 0xffff, v0\nv_lshlrev_b32 v1, 16, v1\nv_or_b32 v0, v0, v1\nv_lshlrev_b32 v4, 8, v4\nv_or_b32 v1, v2, v4";
    for options in PROCESSORS.map(options) {
        assert_eq!(run_linked(&source, callee, &options), Ok(vec![0x3f82_3c01, 0x4_0603]), "{}", options.processor);
    }
}

#[test]
fn a_large_result_is_laid_out_as_in_memory() {
    let body = "%result = call {i16, <40 x i8>} @external()
        %first = extractvalue {i16, <40 x i8>} %result, 0
        %vector = extractvalue {i16, <40 x i8>} %result, 1
        %bytes = shufflevector <40 x i8> %vector, <40 x i8> poison, <4 x i32> <i32 4, i32 5, i32 6, i32 7>
        %second = getelementptr i32, ptr addrspace(1) %out, i32 1
        store i16 %first, ptr addrspace(1) %out
        store <4 x i8> %bytes, ptr addrspace(1) %second";
    let (kernel, options) = (format_kernel("", body), options(("gfx900", "")));
    let callee = "v_mov_b32 v1, 0x4030201\nbuffer_store_dword v1, v0, s[0:3], 0 offen\nbuffer_store_dword v1, v0, s[0:3], 0 offen offset:68";
    assert_eq!(
        run_linked(&(kernel.clone() + "declare {i16, <40 x i8>} @external()"), callee, &options),
        Ok(vec![0x201, 0x403_0201])
    );
    let definition = "define {i16, <40 x i8>} @external() {\nret {i16, <40 x i8>} {i16 7, <40 x i8> splat (i8 9)}\n}";
    assert_eq!(execute(&(kernel + definition), &options, 1, &[0], 2), [7, 0x909_0909]);
}

#[test]
fn the_budget_covers_a_weak_callee_and_follows_the_cu_mode() {
    let source = format_kernel("", "call void @replaceable()") + "define weak void @replaceable() {\nret void\n}";
    for (features, expected) in [("", "128"), ("+cumode", "64")] {
        let assembly = compile(&source, &options(("gfx1010", features)));
        assert_eq!(find_values(&assembly, ".amdhsa_next_free_vgpr"), [expected]);
    }
}

#[test]
fn a_shader_returns_each_type_in_the_bank_that_llvm_does() {
    for (value, processor, expected) in [
        ("<2 x half> <half 1.0, half 2.0>", "gfx700", "v_mov_b32_e32 v0, 0x40003c00"),
        ("bfloat 1.0", "gfx700", "s_movk_i32 s0, 0x3f80"),
        ("bfloat 1.0", "gfx900", "v_mov_b32_e32 v0, 0x3f80"),
        ("double 2.0", "gfx900", "s_mov_b32 s1, 2.0"),
    ] {
        let ty = value.rsplit_once(if value.starts_with('<') { " <" } else { " " }).unwrap().0;
        let source = format!("define amdgpu_ps {ty} @f() {{\nret {value}\n}}");
        let assembly = compile(&source, &Options::new("amdgcn-mesa-mesa3d", processor));
        assert!(instructions(&assembly).contains(&expected), "{assembly}");
    }
}

#[test]
fn an_external_callee_may_use_the_whole_budget() {
    let small_group = r#""amdgpu-flat-work-group-size"="1,256""#;
    for (kernel, declaration, fits) in [(small_group, "", true), ("", small_group, true), ("", "", false)] {
        let source = format_kernel(kernel, "call void @external()") + "declare void @external() " + declaration;
        assert_eq!(run_linked(&source, "v_mov_b32 v247, 0", &options(("gfx900", ""))).is_ok(), fits, "{source}");
    }
}

#[test]
fn the_registers_of_another_kernel_do_not_count() {
    let other = r#"declare void @external()
        define amdgpu_kernel void @other() "amdgpu-flat-work-group-size"="1,64" {
          call void asm sideeffect "", "~{v200}"()
          ret void
        }"#;
    let options = options(("gfx900", ""));
    let assembly = compile(&(format_kernel("", "call void @external()") + other), &options);
    assert_eq!(find_values(&assembly, ".amdhsa_next_free_vgpr"), ["64", "201"]);
    let oversized = assembly.replace("next_free_vgpr 64", "next_free_vgpr 201");
    let error = run_assembly(&oversized, &options, &Launch::new("k", 1, 1024), &[0], 1).unwrap_err();
    assert!(error.contains("only 256 fit with 204 VGPRs each"), "{error}");
}

#[test]
fn a_memory_instruction_waits_for_an_sgpr_from_the_vector_alu() {
    let read_lane = "call i32 @llvm.amdgcn.readfirstlane.i32(i32 %zero)";
    for producer in [read_lane, r#"call i32 asm "v_readfirstlane_b32 $0, $1", "=s,v"(i32 %zero)"#] {
        let body = format!(
            "%resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %in, i16 0, i32 4, i32 u0x27000)
             %zero = call i32 @llvm.amdgcn.workitem.id.x()
             %offset = {producer}
             %value = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %resource, i32 0, i32 %offset, i32 0)
             store i32 %value, ptr addrspace(1) %out"
        );
        let source = format_kernel("", &body);
        for options in PROCESSORS[..4].iter().copied().map(options) {
            assert_eq!(execute(&source, &options, 1, &[9], 1), [9]);
            let assembly = compile(&source, &options);
            let without_nops: Vec<_> = assembly.lines().filter(|line| !line.contains("s_nop")).collect();
            let error = run_assembly(&without_nops.join("\n"), &options, &Launch::new("k", 1, 1), &[9], 1).unwrap_err();
            assert!(error.contains("VectorWriteThenMemory"), "{error}");
        }
    }
}
