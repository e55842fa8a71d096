// One description for both tools:
//
//   llvm-tblgen --gen-disassembler -I $(llvm-config --includedir) portable.td
//   tdl gen -I $(llvm-config --includedir) portable.td     on LLVM's prelude
//   tdl gen -D TDL portable.td                             on TDL's own

#ifdef TDL
include "tdl/target.tdl"
def Portable : Target;
def Offset : SignedImmediate<6>;
#else
include "llvm/Target/Target.td"
def PortableInfo : InstrInfo;
def Portable : Target { let InstructionSet = PortableInfo; }
def Offset : Operand<i32> { let DecoderMethod = "decodeOffset"; }
#endif

let Namespace = "Portable" in
foreach number = 0...7 in def R#number : Register<"r" # number> { let HWEncoding = number; }

def GPR : RegisterClass<"Portable", [i32], 32, (sequence "R%u", 0, 7)>;

class Word<bits<4> op, dag inputs, string text> : Instruction {
  let Namespace = "Portable";
  let OutOperandList = (outs GPR:$d);
  let InOperandList = inputs;
  let AsmString = text;
  let Size = 2;
  bits<3> d; bits<3> a;
  bits<16> Inst = 0;
  let Inst{15...6} = { op, d, a };
}

def ADD : Word<1, (ins GPR:$a, GPR:$b), "add $d, $a, $b"> {
  bits<3> b;
  let Inst{2...0} = b;
  let Pattern = [(set i32:$d, (add i32:$a, i32:$b))];
}

def LEA : Word<2, (ins GPR:$a, Offset:$offset), "lea $d, $a, $offset"> {
  bits<6> offset;
  let Inst{5...0} = offset;
}
