//! Code object versions, and the metadata of OpenCL kernels.

use std::process::Command;

use tdl_backend::run::{Argument, Launch, run};

use super::{
    PROCESSORS, execute, find_values, format_kernel, format_version_flag, get_error_message, options, run_assembly,
};
use crate::compile;

const OPENCL_MODULE: &str = r#"
@handle = internal addrspace(1) externally_initialized constant { ptr addrspace(1), i32, i32 } zeroinitializer,
    section ".amdgpu.kernel.runtime.handle"

define amdgpu_kernel void @k(ptr addrspace(4) %image, ptr addrspace(4) %sampler, ptr addrspace(1) %queue, ptr addrspace(1) %pipe,
    ptr addrspace(1) noalias readonly %input, ptr addrspace(1) noalias writeonly %output, ptr addrspace(3) align 16 %tile,
    ptr addrspace(4) byref({ i8, i64 }) align 8 %record, {} %empty, <3 x i8> %0) "uniform-work-group-size"="true"
    "amdgpu-flat-work-group-size"="8,8" "amdgpu-no-default-queue" "amdgpu-max-num-workgroups"="3,4,5" !kernel_arg_access_qual !0 !kernel_arg_type !1
    !kernel_arg_base_type !1 !kernel_arg_type_qual !2 !reqd_work_group_size !3 !work_group_size_hint !3 !vec_type_hint !4
    !associated !7 {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  store ptr addrspace(4) %hidden, ptr addrspace(1) %output
  ret void
}

!opencl.ocl.version = !{!5}
!llvm.printf.fmts = !{!6}
!0 = !{!"read_only", !"none", !"none", !"write_only", !"none", !"none", !"none", !"none", !"none", !"none"}
!1 = !{!"image2d_array_t", !"sampler_t", !"queue_t", !"int", !"float*", !"float*", !"int*", !"struct record", !"struct empty", !"char3"}
!2 = !{!"", !"", !"", !"pipe", !"restrict const", !"restrict volatile", !"", !"", !"", !""}
!3 = !{i32 4, i32 2, i32 1}
!4 = !{<4 x i16> poison, i32 0}
!5 = !{i32 2, i32 0}
!6 = !{!"1:1:4:value=%d; \22done\22\5Cn"}
!7 = !{ptr addrspace(1) @handle}
"#;

#[test]
fn opencl_metadata_describes_each_argument() {
    let assembly = compile(OPENCL_MODULE, &options(("gfx900", "")));
    let kinds =
        ["image", "sampler", "queue", "pipe", "global_buffer", "global_buffer", "dynamic_shared_pointer", "by_value"];
    assert_eq!(find_values(&assembly, ".value_kind")[..8], kinds);
    assert!(find_values(&assembly, ".value_kind").contains(&"hidden_printf_buffer"));
    assert_eq!(find_values(&assembly, ".access"), ["read_only", "write_only"]);
    assert_eq!(find_values(&assembly, ".actual_access"), ["read_only", "write_only"]);
    assert_eq!(find_values(&assembly, ".address_space"), ["global", "global", "local"]);
    assert_eq!(find_values(&assembly, ".is_restrict"), ["true", "true"]);
    assert_eq!(find_values(&assembly, ".vec_type_hint"), ["ushort4"]);
    assert_eq!(find_values(&assembly, ".device_enqueue_symbol"), ["handle"]);
    assert!(assembly.contains(".globl handle"));
    let message = get_error_message(&OPENCL_MODULE.replace("i32 4, i32 2, i32 1", "i32 4"), &options(("gfx900", "")));
    assert_eq!(message, "`!reqd_work_group_size` must have 3 integers");
}

#[test]
fn the_metadata_equals_that_of_llc() {
    let [Some(llc), Some(assembler), Some(reader)] = ["llc-22", "llvm-mc-22", "llvm-readelf-22"].map(tdl_testing::tool)
    else {
        return;
    };
    for (processor, version) in [("gfx803", 400), ("gfx803", 500), ("gfx1010", 400), ("gfx1010", 600)] {
        let (source, cpu_flag) =
            (OPENCL_MODULE.to_owned() + &format_version_flag(version), format!("-mcpu={processor}"));
        let assembly = compile(&source, &options((processor, "")));
        let builds =
            [(&llc, "-mtriple=amdgcn-amd-amdhsa", source), (&assembler, "-triple=amdgcn-amd-amdhsa", assembly)];
        let [expected, actual] = builds.map(|(tool, triple_flag, input)| {
            let object = tdl_testing::run(Command::new(tool).args([triple_flag, &cpu_flag, "-filetype=obj"]), input);
            assert!(object.status.success(), "{}", String::from_utf8_lossy(&object.stderr));
            let notes =
                String::from_utf8(tdl_testing::run(Command::new(&reader).args(["--notes", "-"]), object.stdout).stdout)
                    .unwrap();
            // Register counts differ, and `tdlc` always lists the dynamic LDS size.
            let lines = notes.lines().skip_while(|line| !line.contains("amdhsa.kernels"));
            let mut lines: Vec<_> = lines.filter(|line| !line.contains("gpr_count")).collect();
            if let Some(index) = lines.iter().position(|line| line.contains("hidden_dynamic_lds_size")) {
                lines.drain(index - 2..=index);
            }
            lines.join("\n")
        });
        assert!(actual.contains("amdhsa.printf"), "{actual}");
        assert_eq!(actual, expected, "{processor} at version {version}");
    }
}

#[test]
fn the_hidden_arguments_follow_the_version() {
    let body = "%hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
        %first = load i32, ptr addrspace(4) %hidden
        store i32 %first, ptr addrspace(1) %out";
    for (version, size, first_word) in [(400, "72", 0), (500, "272", 1), (600, "272", 1)] {
        let (source, options) = (format_kernel("", body) + &format_version_flag(version), options(("gfx900", "")));
        let assembly = compile(&source, &options);
        assert_eq!(find_values(&assembly, ".amdhsa_code_object_version"), [(version / 100).to_string()]);
        assert_eq!(find_values(&assembly, ".amdhsa_kernarg_size"), [size]);
        assert_eq!(execute(&source, &options, 1, &[0], 1), [first_word]);
    }
    for version in [0, 300, 450, 700] {
        let message = get_error_message(&format_version_flag(version), &options(("gfx900", "")));
        assert_eq!(message, format!("`amdhsa_code_object_version` must be 400, 500 or 600, not {version}"));
    }
}

#[test]
fn version_4_reserves_a_stack_for_recursion() {
    let function = "define i32 @count(i32 %depth) {
          %is_done = icmp eq i32 %depth, 0
          br i1 %is_done, label %done, label %recurse
        recurse:
          %next = sub i32 %depth, 1
          %inner = call i32 @count(i32 %next)
          %sum = add i32 %inner, 2
          ret i32 %sum
        done:
          ret i32 0
        }\n";
    let source = format_kernel("", "%sum = call i32 @count(i32 50)\nstore i32 %sum, ptr addrspace(1) %out") + function;
    let (source, options) = (source + &format_version_flag(400), options(("gfx803", "")));
    assert!(!compile(&source, &options).contains("uses_dynamic_stack"));
    assert_eq!(execute(&source, &options, 1, &[0], 1), [100]);
}

#[test]
fn the_simulator_enforces_a_required_block_size() {
    let source = format_kernel("!reqd_work_group_size !0", "") + "!0 = !{i32 4, i32 1, i32 1}";
    let options = options(("gfx900", ""));
    let run_block =
        |thread_count| run_assembly(&compile(&source, &options), &options, &Launch::new("k", 1, thread_count), &[0], 1);
    assert_eq!(run_block(4), Ok(vec![0]));
    assert!(run_block(2).unwrap_err().contains("`.reqd_workgroup_size` is [4, 1, 1]"));
}

#[test]
fn printf_writes_a_record_to_the_buffer_that_the_metadata_lists() {
    for (version, buffer_offset) in [(400, 24), (600, 72)] {
        let source = format!(
            r#"@format = addrspace(4) constant [22 x i8] c"%hhd%%: %s %f %v2hhx\0A\00"
               @text = addrspace(4) constant [5 x i8] c"abcd\00"
               declare i32 @printf(ptr addrspace(4), ...)
               define ptr addrspace(1) @__printf_alloc(i32 %size) {{
                 %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
                 %field = getelementptr i8, ptr addrspace(4) %hidden, i32 {buffer_offset}
                 %buffer = load ptr addrspace(1), ptr addrspace(4) %field
                 %used = atomicrmw add ptr addrspace(1) %buffer, i32 %size monotonic
                 %is_first = icmp eq i32 %used, 0
                 %record = getelementptr i8, ptr addrspace(1) %buffer, i32 8
                 %result = select i1 %is_first, ptr addrspace(1) %record, ptr addrspace(1) null
                 ret ptr addrspace(1) %result
               }}
               define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
                 %first = call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format, i8 -2, ptr addrspace(4) @text, double 1.5,
                     <2 x i8> <i8 -1, i8 3>)
                 %second = call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @text, i32 1))
                 %partial = insertelement <2 x i32> poison, i32 %first, i32 0
                 %statuses = insertelement <2 x i32> %partial, i32 %second, i32 1
                 store <2 x i32> %statuses, ptr addrspace(1) %out
                 ret void
               }}
               !llvm.printf.fmts = !{{!0}}
               !0 = !{{!"1:0:earlier"}}
               {}"#,
            format_version_flag(version)
        );
        for options in PROCESSORS.map(options) {
            let (assembly, mut arguments) =
                (compile(&source, &options), [vec![0; 8], vec![0; 36]].map(Argument::Buffer));
            assert!(
                assembly.contains("\"2:4:4:8:4:8:\\U00000025hhd") && assembly.contains("\"3:0:bcd\""),
                "{assembly}"
            );
            run(&assembly, &options, &Launch::new("k", 1, 1), &mut arguments, None).unwrap();
            let record = [32, 36, 2, -2, i32::from_le_bytes(*b"abcd"), 0, 0x3fc0_0000, 255, 3];
            let expected = [&[0, -1][..], &record]
                .map(|words| Argument::Buffer(words.iter().flat_map(|word| word.to_le_bytes()).collect()));
            assert_eq!(arguments, expected, "{} at version {version}", options.processor);
        }
    }
}
