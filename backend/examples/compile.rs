//! Compiles a kernel that is written at run time, as a program that generates GPU code would.
//!
//! `cargo run -p tdl-backend --example compile -- 3` prints the PTX of a kernel that triples an array.

use std::process::ExitCode;

use tdl_backend::{Options, compile};

fn main() -> ExitCode {
    let factor = std::env::args().nth(1).unwrap_or_else(|| "2".into());
    let source = format!(
        "define ptx_kernel void @scale(ptr %numbers) {{
           %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
           %place = getelementptr i32, ptr %numbers, i32 %thread
           %old = load i32, ptr %place
           %new = mul i32 %old, {factor}
           store i32 %new, ptr %place
           ret void
         }}"
    );
    match compile(&source, &Options::new("nvptx64-nvidia-cuda", "sm_80")) {
        Ok(ptx) => print!("{}", String::from_utf8_lossy(&ptx)),
        Err(error) => {
            eprint!("{}", error.render("scale.ll", &source));
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
