// A minimal stand-in for LLVM's prelude, with the parts whose spelling differs between releases.
// It is that of LLVM 12 to 13, or with `LLVM_23` defined, that of LLVM 23.

#ifdef LLVM_23
class RegisterCategory;
class ValueType<int size, string identity = NAME> {
  int Size = size; string LLVMName = identity; int nElem = 1; ValueType ElementType = ?;
  bit isInteger = false; bit isFP = false; bit isVector = false; bit isScalable = false;
}
foreach size = [32, 64] in def i#size : ValueType<size> { let isInteger = true; }
def f32 : ValueType<32> { let isFP = true; }
foreach name = ["OtherVT", "isVoid", "iPTR", "iAny", "fAny"] in def "" # name : ValueType<0>;

class LLVMType<ValueType type> { ValueType VT = type; }
class LLVMDependentType<int index> : LLVMType<OtherVT> { int OverloadIndex = index; }
class LLVMPartiallyDependentType<int index> : LLVMDependentType<index>;
class LLVMMatchType<int index> : LLVMDependentType<index>;
class LLVMVectorOfAnyPointersToElt<int index> : LLVMPartiallyDependentType<index>;
class InstrInfo;
#else
class ValueType<int size, int identity> { int Size = size; int Value = identity; }
def OtherVT : ValueType<0, 1>;    def isVoid : ValueType<0, 2>;      def iPTR : ValueType<0, 3>;
def iAny : ValueType<0, 4>;       def fAny : ValueType<0, 5>;        def i32 : ValueType<32, 6>;
def i64 : ValueType<64, 7>;       def f32 : ValueType<32, 8>;        def bf16 : ValueType<16, 9>;
def v4f32 : ValueType<128, 10>;   def nxv2i64 : ValueType<128, 11>;  def i64x8 : ValueType<512, 12>;

class LLVMType<ValueType type> { ValueType VT = type; }
class LLVMMatchType<int index> : LLVMType<OtherVT> { int Number = index; }
class LLVMVectorOfAnyPointersToElt<int index> : LLVMMatchType<index>;
class InstrInfo { bit noNamedPositionallyEncodedOperands = false; }
#endif

class Target { InstrInfo InstructionSet; }
class SDPatternOperator;
class Intrinsic<list<LLVMType> results, list<LLVMType> parameters> : SDPatternOperator {
  list<LLVMType> RetTypes = results; list<LLVMType> ParamTypes = parameters;
}
class SDTypeConstraint<int index> { int OperandNum = index; }
class SDTCisInt<int index> : SDTypeConstraint<index>;
class SDTCisPtrTy<int index> : SDTypeConstraint<index>;
class SDTypeProfile<int results, int operands, list<SDTypeConstraint> constraints> {
  int NumResults = results; int NumOperands = operands; list<SDTypeConstraint> Constraints = constraints;
}
class SDNode<string opcode, SDTypeProfile profile> : SDPatternOperator { string Opcode = opcode; SDTypeProfile TypeProfile = profile; }
class ComplexPattern<ValueType type, string function> { ValueType Ty = type; int NumOperands = 0; string SelectFunc = function; }
class Pattern<dag source, dag result> { dag PatternToMatch = source; list<dag> ResultInstrs = [result]; }

def add; def ins; def outs; def ops;
class DAGOperand;
class Operand<ValueType type> : DAGOperand { ValueType Type = type; dag MIOperandInfo = (ops); }
class SubRegIndex;
class Register<string name, bits<16> encoding> { string AsmName = name; bits<16> HWEncoding = encoding; }
class RegisterClass<list<ValueType> types, dag members> : DAGOperand { list<ValueType> RegTypes = types; dag MemberList = members; }
class unknown_class;
def unknown : unknown_class;

class Instruction<dag outputs, dag inputs, string text = ""> {
  dag OutOperandList = outputs; dag InOperandList = inputs; string AsmString = text;
  string Namespace = ""; string Constraints = ""; string DisableEncoding = ""; int Size = 2;
}
let Namespace = "TargetOpcode" in {
  foreach name = ["PHI", "COPY", "IMPLICIT_DEF", "REG_SEQUENCE", "EXTRACT_SUBREG", "INSERT_SUBREG", "COPY_TO_REGCLASS"] in
    def "" # name : Instruction<(outs unknown:$result), (ins)>;
#ifdef LLVM_23
  def SUBREG_TO_REG : Instruction<(outs unknown:$result), (ins unknown:$part, unknown:$index)>;
#else
  def SUBREG_TO_REG : Instruction<(outs unknown:$result), (ins unknown:$rest, unknown:$part, unknown:$index)>;
#endif
}

def Info : InstrInfo;
def Machine : Target { let InstructionSet = Info; }
foreach number = 0...3 in def R#number : Register<"r" # number, number>;
def GPR : RegisterClass<[i32, i64, f32], (add R0, R1, R2, R3)>;
