// A machine on LLVM 22's prelude with narrow and wide registers of the same names, and two hardware modes.

include "llvm/Target/Target.td"

def Info : InstrInfo;
def Machine : Target { let InstructionSet = Info; }

def FeatureWide : SubtargetFeature<"wide", "IsWide", "true", "">;
def IsWide : Predicate<"Subtarget->isWide()">, AssemblerPredicate<(all_of FeatureWide)>;
def Wide : HwMode<[IsWide]>;
def IsHosted : Predicate<"Subtarget->isHosted()">;
def Hosted : HwMode<[IsHosted]>;

foreach number = 0...7 in let HWEncoding = number in {
  def W#number : Register<"r" # number>;
  def X#number : Register<"r" # number>;
}
def GPR32 : RegisterClass<"Machine", [i32], 32, (sequence "W%u", 0, 7)>;
def GPR64 : RegisterClass<"Machine", [i64], 64, (sequence "X%u", 0, 7)>;
def Low32 : RegisterClass<"Machine", [i32], 32, (sequence "W%u", 0, 3)>;
def Pointer : RegClassByHwMode<[DefaultMode, Wide], [GPR32, GPR64]>;

class Op<dag outputs, dag inputs, string text, bits<4> opcode> : Instruction {
  let OutOperandList = outputs;
  let InOperandList = inputs;
  let AsmString = text;
  let Size = 2;
  field bits<16> Inst = 0;
  let Inst{15...12} = opcode;
}
