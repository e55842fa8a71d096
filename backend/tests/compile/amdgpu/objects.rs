//! An object file holds what LLVM's assembler makes of the same module's text, and LLVM's tools can read and link it.

use std::path::Path;
use std::process::Command;

use tdl_backend::FileType;

use super::{PROCESSORS, options};
use crate::compile;

const MODULE: &str = r#"
@table = internal addrspace(4) constant [3 x i32] [i32 1, i32 2, i32 3]
@counter = addrspace(1) global i32 0
@pointer = protected addrspace(1) global ptr addrspace(1) @counter
@tile = internal addrspace(3) global [64 x float] poison

define internal i32 @look_up(i32 %index) {
  %place = getelementptr i32, ptr addrspace(4) @table, i32 %index
  %value = load i32, ptr addrspace(4) %place
  ret i32 %value
}

define amdgpu_kernel void @first(ptr addrspace(1) %out, i16 %bias, ptr addrspace(3) align 8 %dynamic) {
  %lane = call i32 @llvm.amdgcn.workitem.id.y()
  %is_low = icmp ult i32 %lane, 3
  br i1 %is_low, label %low, label %end
low:
  %value = call i32 @look_up(i32 %lane)
  atomicrmw add ptr addrspace(1) @counter, i32 %value seq_cst
  br label %end
end:
  ret void
}

define amdgpu_kernel void @"no"(float %x) #0 {
  %y = fdiv float 1.0, %x
  store volatile float %y, ptr addrspace(3) @tile
  ret void
}

define amdgpu_kernel void @padded(i32 %n) {
  %is_zero = icmp eq i32 %n, 0
  br i1 %is_zero, label %long, label %end
long:
  call void asm sideeffect "NOPS", ""()
  br label %end
end:
  ret void
}

attributes #0 = { "denormal-fp-math-f32"="preserve-sign,preserve-sign" "amdgpu-flat-work-group-size"="1,256" }
"#;

fn output(tool: &Path, arguments: &[&str]) -> String {
    let output = Command::new(tool).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn an_object_equals_the_assembled_text() {
    let [Some(assembler), Some(reader), Some(linker)] =
        ["llvm-mc-22", "llvm-readelf-22", "ld.lld-22"].map(tdl_testing::tool)
    else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let [text, ours, theirs, linked] =
        ["k.s", "ours.o", "theirs.o", "k.so"].map(|name| folder.path().join(name).display().to_string());
    // GFX10.1 needs padding after a branch over 63 words.
    let module = MODULE.replace("NOPS", &"s_nop 1\\0A".repeat(63));
    for (processor, features) in PROCESSORS {
        let mut options = options((processor, features));
        std::fs::write(&text, compile(&module, &options)).unwrap();
        options.file_type = FileType::Object;
        std::fs::write(&ours, tdl_backend::compile(&module, &options).unwrap()).unwrap();
        let (processor, features) = (format!("-mcpu={processor}"), format!("-mattr={features}"));
        output(
            &assembler,
            &["-triple=amdgcn-amd-amdhsa", &processor, &features, "-filetype=obj", &text, "-o", &theirs],
        );
        let [ours, theirs] = [&ours, &theirs].map(|object| {
            let sections =
                output(&reader, &["-x", ".text", "-x", ".rodata", "-x", ".data", "-x", ".note", "--notes", object]);
            let header = output(&reader, &["-h", object]);
            output(&linker, &["-shared", object, "-o", &linked]);
            let identity: Vec<_> = header
                .lines()
                .filter(|line| ["ABI", "Machine", "Flags"].iter().any(|word| line.contains(word)))
                .collect();
            identity.join("\n") + &sections
        });
        assert!(ours.contains(".symbol:         first.kd") && ours.contains("dynamic_shared_pointer"), "{ours}");
        assert_eq!(ours, theirs, "{processor}");
    }
}
