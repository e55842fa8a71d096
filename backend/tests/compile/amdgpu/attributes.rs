//! Each AMDGPU attribute has its effect, and a value that cannot have one is an error.

use tdl_backend::Options;

use super::{execute, find_values, format_kernel, get_error_message, options};
use crate::compile;

#[test]
fn attributes_reach_the_descriptor_and_the_metadata() {
    for (attribute, key, expected) in [
        (r#""amdgpu-no-fwd-progress""#, ".amdhsa_forward_progress", "0"),
        (r#""target-features"="+16-bit-insts,+cumode""#, ".amdhsa_workgroup_processor_mode", "0"),
        (r#""target-features"="+cumode""#, ".workgroup_processor_mode", "0"),
        (r#""amdgpu-ieee"="false""#, ".amdhsa_ieee_mode", "0"),
        (r#""amdgpu-lds-size"="96""#, ".amdhsa_group_segment_fixed_size", "96"),
        (r#""amdgpu-implicitarg-num-bytes"="48""#, ".kernarg_segment_size", "64"),
        (r#""amdgpu-max-num-workgroups"="3,4,5""#, ".max_num_workgroups_y", "4"),
        (r#""amdgpu-flat-work-group-size"="256,128""#, ".max_flat_workgroup_size", "1024"),
        (r#""uniform-work-group-size""#, ".uniform_work_group_size", "1"),
        (r#""device-fini""#, ".kind", "fini"),
    ] {
        let assembly = compile(&format_kernel(attribute, ""), &options(("gfx1010", "")));
        assert_eq!(find_values(&assembly, key), [expected], "{attribute}");
    }
}

#[test]
fn an_attribute_that_cannot_be_honoured_is_rejected_by_name() {
    for (attribute, name) in [
        (r#""amdgpu-flat-work-group-size"="256""#, "amdgpu-flat-work-group-size"),
        (r#""amdgpu-num-vgpr"="many""#, "amdgpu-num-vgpr"),
        (r#""amdgpu-ieee"="1""#, "amdgpu-ieee"),
        (r#""amdgpu-gds-size"="16""#, "amdgpu-gds-size"),
        (r#""amdgpu-ps-wqm-outputs""#, "amdgpu-ps-wqm-outputs"),
        (r#""amdgpu-no-such-input""#, "amdgpu-no-such-input"),
        (r#""amdgpu-lds-size"="8,4""#, "amdgpu-lds-size"),
        (r#""target-features"="+dpp,+enable-flat-scratch""#, "+enable-flat-scratch"),
        (r#""target-features"="+wavefrontsize32""#, "+wavefrontsize32"),
        (r#""target-features"="+xnack""#, "+xnack"),
    ] {
        let message = get_error_message(&format_kernel(attribute, ""), &options(("gfx900", "-xnack")));
        assert!(message.contains(name), "{message}");
    }
    let source = format_kernel("", "call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()");
    assert!(get_error_message(&source, &Options::new("amdgcn", "gfx900")).contains("llvm.amdgcn.dispatch.ptr"));
}

#[test]
fn a_request_for_fewer_registers_is_met_by_spilling() {
    let body = "%vector = load volatile <40 x i32>, ptr addrspace(1) %in
        %constant = addrspacecast ptr addrspace(1) %in to ptr addrspace(4)
        %scalars = load <40 x i32>, ptr addrspace(4) %constant
        store volatile <40 x i32> %vector, ptr addrspace(1) %out
        store volatile <40 x i32> %scalars, ptr addrspace(1) %out";
    let (options, input) = (options(("gfx900", "")), Vec::from_iter(0..40));
    let count_registers = |attribute, key| {
        find_values(&compile(&format_kernel(attribute, body), &options), key)[0].parse::<u32>().unwrap()
    };
    for (attribute, key, limit) in [
        (r#""amdgpu-num-vgpr"="16""#, ".vgpr_count", 16),
        (r#""amdgpu-waves-per-eu"="10,10""#, ".vgpr_count", 24),
        (r#""amdgpu-num-sgpr"="40""#, ".sgpr_count", 40),
    ] {
        assert!(count_registers("", key) > limit && count_registers(attribute, key) <= limit, "{attribute}");
        assert_eq!(execute(&format_kernel(attribute, body), &options, 1, &input, 40), input);
    }
    assert_eq!(
        execute(&format_kernel(r#""amdgpu-num-vgpr"="1" "amdgpu-num-sgpr"="1""#, body), &options, 1, &input, 40),
        input
    );
}

#[test]
fn an_lds_variable_keeps_the_address_that_llvm_gave_it() {
    let globals = "@fixed = addrspace(3) global i32 poison, !absolute_symbol !0
        @free = addrspace(3) global i32 poison
        !0 = !{i32 24, i32 25}";
    let body = "store volatile ptr addrspace(3) @fixed, ptr addrspace(1) %out
        %second = getelementptr i32, ptr addrspace(1) %out, i32 1
        store volatile ptr addrspace(3) @free, ptr addrspace(1) %second";
    let (source, options) = (format_kernel(r#""amdgpu-lds-size"="64""#, body) + globals, options(("gfx900", "")));
    assert_eq!(execute(&source, &options, 1, &[0], 2), [24, 64]);
    assert!(get_error_message(&source.replace("i32 25", "i32 32"), &options).contains("absolute_symbol"));
}

#[test]
fn every_query_gives_the_static_lds_size() {
    let body = "store volatile i32 1, ptr addrspace(3) @table
        %first = call i32 @llvm.amdgcn.groupstaticsize()
        br label %next
        next:
        %second = call i32 @llvm.amdgcn.groupstaticsize()
        %sum = add i32 %first, %second
        store i32 %sum, ptr addrspace(1) %out";
    let source = format_kernel("", body) + "@table = addrspace(3) global [5 x i32] poison";
    assert_eq!(execute(&source, &options(("gfx900", "")), 1, &[0], 1), [40]);
}
