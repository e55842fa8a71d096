//! The rows for machine code: the generated tables on one thread, and `tdl asm` and `tdl disasm`.

use std::collections::HashMap;
use std::hint::black_box;

use tdl_runtime::machine_code::{Assembled, Coder};
use tdl_runtime::{Subtarget, Target};

use crate::inputs::Sample;
use crate::table::Timing;
use crate::{Bench, inputs, llvm};

const SIZES: (usize, usize, &str) = (100, 100_000, "instructions");

/// A shipped description and one of its processors.
struct Machine {
    target: Target<'static>,
    cpu: &'static str,
    description: &'static str,
    /// What tells llvm-mc the same.
    flags: [&'static str; 2],
    /// A branch, up to its label.
    branch: &'static str,
}

pub fn run(bench: &Bench) {
    let riscv = Machine {
        target: tdl_defs::riscv::TARGET,
        cpu: "rv64g",
        description: "defs/riscv/riscv.tdl",
        flags: ["-triple=riscv64", "-mattr=+m,+a,+f,+d"],
        branch: "bne a0, a1,",
    };
    let amdgpu = Machine {
        target: tdl_defs::amdgpu::TARGET,
        cpu: "gfx900",
        description: "defs/amdgpu/amdgpu.tdl",
        flags: ["-triple=amdgcn", "-mcpu=gfx900"],
        branch: "s_cbranch_scc1",
    };
    for machine in [riscv, amdgpu] {
        machine.library(bench);
        machine.commands(bench);
    }
}

impl Machine {
    fn subtarget(&self) -> Subtarget {
        self.target.subtarget(self.cpu, "").expect("the processor exists")
    }

    fn sample(&self, bench: &Bench, size: usize) -> Vec<Sample> {
        inputs::instructions(bench.seed, &self.target, &self.subtarget(), size)
    }

    fn library(&self, bench: &Bench) {
        let row = |tool: &str, work: &mut dyn FnMut(&[Sample], &[u8])| {
            bench.table.row(&format!("{tool} {}, library", self.cpu), SIZES, |size| {
                let sample = self.sample(bench, size);
                let code: Vec<u8> = sample.iter().flat_map(|(_, bytes, _)| bytes).copied().collect();
                Timing { bytes: Some(code.len()), ..Timing::of(|| work(&sample, &code)) }
            });
        };
        let (cpu, mut coder) = (&self.subtarget(), Coder::new(&self.target));
        let (mut out, mut assembled) = (Vec::new(), Assembled::default());
        row("encode", &mut |sample, _| {
            out.clear();
            sample
                .iter()
                .for_each(|(inst, ..)| _ = black_box(coder.encode(cpu, inst.opcode, &inst.operands, &mut out)));
        });
        row("decode", &mut |_, mut code| {
            while !code.is_empty() {
                code = &code[black_box(coder.decode(cpu, code).unwrap()).length..];
            }
        });
        row("decode and print", &mut |_, mut code| {
            out.clear();
            while !code.is_empty() {
                code = &code[coder.disassemble(cpu, code, &mut out).unwrap()..];
            }
        });
        row("parse and encode", &mut |sample, _| {
            for (.., text) in sample {
                _ = black_box(coder.assemble(cpu, text.as_bytes(), &mut (), &mut assembled));
            }
        });
    }

    /// Random words include some that only one of the assemblers takes back, so both get the lines that both take.
    fn shared_sample(&self, bench: &Bench, size: usize) -> Vec<Sample> {
        let mut sample = self.sample(bench, size + size / 2);
        let ours = bench.ours("tdl", &["asm", self.description, "--cpu", self.cpu]);
        for mut command in [Some(ours), llvm("llvm-mc", &self.flags)].into_iter().flatten() {
            let output = tdl_testing::run(&mut command, assembly(&sample));
            let errors = String::from_utf8_lossy(&output.stderr).into_owned();
            let refused =
                errors.split("<stdin>:").skip(1).filter_map(|place| place.split(':').next()?.parse::<usize>().ok());
            refused.for_each(|line| sample[line - 1].2.clear());
            sample.retain(|(.., text)| !text.is_empty());
        }
        sample.truncate(size);
        sample
    }

    /// The assembly, cut into blocks that each end with a branch to an earlier one.
    fn with_branches(&self, sample: &[Sample]) -> String {
        let block = |(number, block): (usize, _)| {
            format!(".L{number}:\n{}{} .L{}\n", assembly(block), self.branch, number.saturating_sub(number % 300))
        };
        sample.chunks(8).enumerate().map(block).collect()
    }

    fn commands(&self, bench: &Bench) {
        let mut samples = HashMap::new();
        let cache = bench.folder.join(self.cpu).display().to_string();
        let mut race = |name: &str, ours: &[&str], theirs: &str, text: &dyn Fn(&[Sample]) -> String| {
            for (suffix, more) in [("", &[][..]), (" --cache", &["--cache", &cache])] {
                bench.table.row(&format!("{name} {}, tdl{suffix}", self.cpu), SIZES, |size| {
                    let sample = samples.entry(size).or_insert_with(|| self.shared_sample(bench, size));
                    let path = bench.file("machine.s", text(sample));
                    let ours = bench.ours("tdl", &[ours, &[self.description, &path, "--cpu", self.cpu], more].concat());
                    Timing::of_commands(ours, llvm("llvm-mc", &[self.flags[0], self.flags[1], theirs, &path]))
                });
            }
        };
        race("asm", &["asm", "--show-encoding"], "-show-encoding", &assembly);
        race("object file for", &["asm", "--filetype=obj"], "-filetype=obj", &|sample| self.with_branches(sample));
        race("disasm", &["disasm"], "-disassemble", &hexadecimal);
    }
}

fn assembly(sample: &[Sample]) -> String {
    sample.iter().flat_map(|(.., text)| [text, "\n"]).collect()
}

fn hexadecimal(sample: &[Sample]) -> String {
    let line = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(",");
    sample.iter().map(|(_, bytes, _)| format!("[{}]\n", line(bytes))).collect()
}
