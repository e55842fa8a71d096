//! Generates descriptions, machine code and LLVM IR from a seed.

use std::fmt::Write;

use fastrand::Rng;
use tdl_runtime::machine_code::Coder;
use tdl_runtime::{Inst, Subtarget, Target};

/// Reads LLVM's prelude with `-D LLVM`, and ours without.
const HEAD: &str = r#"
#ifdef LLVM
include "llvm/Target/Target.td"
def Info : InstrInfo;
def Machine : Target { let InstructionSet = Info; }
#else
include "tdl/target.tdl"
def Machine : Target;
#endif
foreach n = 0...31 in def R#n : Register<"r" # n> { let Namespace = "Machine"; let HWEncoding = n; }
def GPR : RegisterClass<"Machine", [i32], 32, (sequence "R%u", 0, 31)>;
#ifdef LLVM
defm : RemapAllTargetPseudoPointerOperands<GPR>;
#endif
class Row<string name, bits<17> op, dag value> : Instruction {
  let Namespace = "Machine";
  let OutOperandList = (outs GPR:$d);
  let InOperandList = (ins GPR:$a, GPR:$b);
  let AsmString = name # " $d, $a, $b";
  let Pattern = [(set i32:$d, value)];
  let Size = 4;
  bits<5> d; bits<5> a; bits<5> b;
  bits<32> Inst = { op{16...7}, b, a, d, op{6...0} };
}
multiclass Family<int number, SDNode outer, SDNode inner, int constant> {
  def _A : Row<"f" # number # ".a", !mul(number, 2), (outer (inner i32:$a, constant), i32:$b)>;
  def _B : Row<"f" # number # ".b", !add(!mul(number, 2), 1), (sub (inner (outer i32:$a, i32:$b), constant), i32:$b)>;
  def : Pat<(srl (outer (inner i32:$a, constant), i32:$b), (i32 0)), (!cast<Instruction>(NAME # "_A") $a, $b)>;
}
"#;

/// A machine with about so many instructions, each with its own encoding, text and patterns.
pub fn description(seed: u64, instructions: usize) -> String {
    let (mut random, mut text) = (Rng::with_seed(seed), HEAD.to_owned());
    for number in 0..instructions / 2 {
        let (outer, inner) = (["add", "or", "xor"][random.usize(..3)], ["and", "mul"][random.usize(..2)]);
        let constant = number * 64 + random.usize(2..64);
        writeln!(text, "/// Family {number}.\ndefm F{number} : Family<{number}, {outer}, {inner}, {constant}>;")
            .unwrap();
    }
    text
}

/// An instruction with its bytes and its text.
pub type Sample = (Inst, Vec<u8>, String);

/// Random words that decode, each as the encoder writes it again.
pub fn instructions(seed: u64, target: &Target<'_>, subtarget: &Subtarget, count: usize) -> Vec<Sample> {
    let (mut random, mut coder, mut found) = (Rng::with_seed(seed), Coder::new(target), Vec::new());
    while found.len() < count {
        let word = random.u128(..).to_le_bytes();
        let Ok(inst) = coder.decode(subtarget, &word).map(|decoded| Inst::new(decoded.opcode, decoded.operands)) else {
            continue;
        };
        let (mut bytes, mut text) = (Vec::new(), String::new());
        if coder.encode(subtarget, inst.opcode, &inst.operands, &mut bytes).is_ok()
            && coder.print(subtarget, inst.opcode, &inst.operands, &(), &mut text).is_ok()
        {
            found.push((inst, bytes, text));
        }
    }
    found
}

/// Kernels that each run a loop of forty random operations over a thread's own word.
pub fn kernels(seed: u64, count: usize, is_ptx: bool) -> String {
    let (convention, thread) =
        if is_ptx { ("ptx_kernel", "nvvm.read.ptx.sreg.tid.x") } else { ("amdgpu_kernel", "amdgcn.workitem.id.x") };
    let (mut random, mut text) = (Rng::with_seed(seed), format!("declare i32 @llvm.{thread}()\n"));
    for kernel in 0..count {
        let steps: String = (2..42).map(|step| operation(&mut random, step)).collect();
        write!(
            text,
            "define {convention} void @k{kernel}(ptr addrspace(1) %data, i32 %rounds) {{
entry:
  %thread = call i32 @llvm.{thread}()
  %at = getelementptr i32, ptr addrspace(1) %data, i32 %thread
  %first = load i32, ptr addrspace(1) %at
  br label %loop
loop:
  %v0 = phi i32 [0, %entry], [%next, %loop]
  %v1 = phi i32 [%first, %entry], [%v41, %loop]
{steps}  %next = add i32 %v0, 1
  %more = icmp ult i32 %next, %rounds
  br i1 %more, label %loop, label %done
done:
  store i32 %v41, ptr addrspace(1) %at
  ret void
}}
"
        )
        .unwrap();
    }
    text
}

/// Defines `%v{step}` from the value before it and an earlier one.
fn operation(random: &mut Rng, step: usize) -> String {
    let (last, other) = (format!("%v{}", step - 1), format!("%v{}", random.usize(..step - 1)));
    match random.usize(..8) {
        0 => format!(
            "  %c{step} = icmp slt i32 {last}, {other}\n  %v{step} = select i1 %c{step}, i32 {last}, i32 %thread\n"
        ),
        1 => format!("  %s{step} = lshr i32 {last}, {}\n  %v{step} = xor i32 %s{step}, {other}\n", random.u32(1..32)),
        2 => format!(
            "  %f{step} = sitofp i32 {other} to float\n  %b{step} = bitcast float %f{step} to i32\n  %v{step} = add i32 %b{step}, {last}\n"
        ),
        3 => format!("  %v{step} = mul i32 {last}, {}\n", random.u16(3..) | 1),
        choice => format!("  %v{step} = {} i32 {last}, {other}\n", ["add", "sub", "xor", "mul"][choice - 4]),
    }
}
