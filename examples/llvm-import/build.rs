//! Generates the tables from the llvm-project 19 checkout that `LLVM_SRC` names.

fn main() -> Result<(), tdl::BuildError> {
    println!("cargo::rerun-if-env-changed=LLVM_SRC");
    let checkout = std::env::var("LLVM_SRC").expect("set LLVM_SRC to an llvm-project checkout");
    let folder = format!("{checkout}/llvm/lib/Target/LoongArch");
    let build = tdl::Build::new(format!("{folder}/LoongArch.td"));
    build.include(format!("{checkout}/llvm/include")).include(folder).warn_only().generate()
}
