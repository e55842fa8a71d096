//! The processor comes from `-mcpu`, from the triple, or from `"target-cpu"`.

use tdl_backend::Options;

use super::assert_rejected;
use crate::compile;

fn define_function(name: &str, processor: &str) -> String {
    format!("define void @{name}() \"target-cpu\"=\"{processor}\" {{ ret void }}\n")
}

#[test]
fn a_subarchitecture_names_or_limits_the_processor() {
    for (architecture, processor, expected) in [
        ("amdgpu9.00", "", "gfx900"),
        ("amdgpu10.10", "gfx1010", "gfx1010"),
        ("amdgpu9", "gfx906", "gfx906"),
        ("amdgpu", "gfx803", "gfx803"),
    ] {
        let source = format!("target triple = \"{architecture}-amd-amdhsa\"");
        assert_eq!(
            compile(&source, &Options::new("", processor)),
            compile("", &Options::new("amdgcn-amd-amdhsa", expected))
        );
    }
    for (architecture, processor, expected) in [
        ("amdgpu9.00", "gfx906", "does not include the processor `gfx906`"),
        ("amdgpu8", "gfx900", "does not include the processor `gfx900`"),
        ("amdgpu9", "", "name one with `-mcpu`"),
        ("amdgpu12.50", "", "gfx1250"),
        ("amdgpu9.x", "gfx900", "there is no target `amdgpu9.x`"),
    ] {
        assert_rejected("", &Options::new(&format!("{architecture}-amd-amdhsa"), processor), expected);
    }
}

#[test]
fn target_cpu_is_the_default_processor() {
    let (source, default) = (define_function("f", "sm_80"), Options::new("nvptx64-nvidia-cuda", ""));
    assert!(compile(&source, &default).contains(".target sm_80"));
    assert!(compile(&source, &Options::new("nvptx64-nvidia-cuda", "sm_70")).contains(".target sm_70"));
    let mark = |function: String| function.replace("\"target-cpu", "¦\"target-cpu");
    assert_rejected(&(source + &mark(define_function("g", "sm_90"))), &default, "is both `sm_80` and `sm_90`");
    assert_rejected(&mark(define_function("f", "sm_1")), &default, "sm_1");
}

#[test]
fn the_variable_arguments_of_another_architecture_are_rejected() {
    let source = "target triple = \"x86_64-unknown-linux-gnu\"
        define void @f(ptr %list, ...) {\n¦call void @llvm.va_start.p0(ptr %list)\nret void\n}";
    assert_rejected(source, &crate::sm_90(), "`llvm.va_start` in a module for another architecture");
}

#[test]
fn the_processor_of_another_architecture_is_dropped() {
    let source = format!("target triple = \"x86_64-unknown-linux-gnu\"\n{}", define_function("f", "x86-64"));
    assert!(compile(&source, &Options::new("amdgcn-amd-amdhsa", "")).contains("gfx700"));
}
