//! The rows for the compiler, as a library and as `tdlc`, and for the simulator.

use crate::table::Timing;
use crate::{Bench, inputs, llvm};

const SIZES: (usize, usize, &str) = (1, 300, "kernels");

pub fn run(bench: &Bench) {
    for (triple, cpu) in [("nvptx64-nvidia-cuda", "sm_90"), ("amdgcn-amd-amdhsa", "gfx900")] {
        let kernels = |count| inputs::kernels(bench.seed, count, cpu.starts_with("sm_"));
        let flags = [&*format!("-mtriple={triple}"), &*format!("-mcpu={cpu}")];
        bench.table.row(&format!("compile for {cpu}, library"), SIZES, |size| {
            let (source, options) = (kernels(size), tdl_backend::Options::new(triple, cpu));
            Timing::of(|| assert!(tdl_backend::compile(&source, &options).is_ok()))
        });
        bench.table.row(&format!("compile for {cpu} beside llc -O2, tdlc"), SIZES, |size| {
            let arguments = [flags[0], flags[1], &bench.file("kernels.ll", kernels(size)), "-o", "-"];
            Timing::of_commands(bench.ours("tdlc", &arguments), llvm("llc", &arguments))
        });
        bench.table.row(&format!("run on {cpu}, tdlc"), (1, 500, "rounds of 256 threads"), |size| {
            let (source, data) =
                (bench.file("kernels.ll", kernels(1)), format!("out:{}:1024", bench.folder.join("data").display()));
            let launch =
                ["--kernel", "k0", "--grid", "1", "--block", "256", "--arg", &data, "--arg", &format!("i32:{size}")];
            Timing::of_commands(
                bench.ours("tdlc", &[&["run", &source, flags[0], flags[1]][..], &launch].concat()),
                None,
            )
        });
    }
}
