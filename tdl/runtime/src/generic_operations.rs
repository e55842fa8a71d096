//! The generic operations, in the order of their fixed numbers.
//!
//! A row gives the constant, the prelude's name, the `ISD::` opcode by which either prelude's
//! `SDNode` refers to it, and its meaning in a line.

use crate::operation::Operation;

macro_rules! generic_operations {
    ($($constant:ident $name:literal $opcode:literal $doc:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Number { $($constant,)* }

        impl Operation {
            $(#[doc = $doc] pub const $constant: Self = Self(Number::$constant as u32);)*
        }

        /// Each operation's name and opcode.
        pub(crate) const NAMES: &[(&str, &str)] = &[$(($name, $opcode),)*];
    };
}

generic_operations! {
    // Leaves.
    CONSTANT "imm" "Constant" "An integer constant."
    FLOAT_CONSTANT "fpimm" "ConstantFP" "A floating-point constant, held as its bits."
    UNDEF "undef" "UNDEF" "Any value."
    BLOCK "bb" "BasicBlock" "A basic block."
    GLOBAL_ADDRESS "globaladdr" "GlobalAddress" "The address of a symbol."
    FRAME_INDEX "frameindex" "FrameIndex" "The address of a stack slot."

    // Integer arithmetic. Division by zero, its signed overflow, and shifts by the width or more are undefined.
    ADD "add" "ADD" "Wrapping sum; also adds an offset to a pointer."
    SUB "sub" "SUB" "Wrapping difference."
    MUL "mul" "MUL" "The low half of a product."
    MULHS "mulhs" "MULHS" "The high half of a signed product."
    MULHU "mulhu" "MULHU" "The high half of an unsigned product."
    SDIV "sdiv" "SDIV" "Signed quotient, rounded toward zero."
    UDIV "udiv" "UDIV" "Unsigned quotient."
    SREM "srem" "SREM" "Remainder with the sign of the dividend."
    UREM "urem" "UREM" "Unsigned remainder."
    SMIN "smin" "SMIN" "Signed minimum."
    SMAX "smax" "SMAX" "Signed maximum."
    UMIN "umin" "UMIN" "Unsigned minimum."
    UMAX "umax" "UMAX" "Unsigned maximum."
    ABS "abs" "ABS" "Wrapping absolute value."
    SADDSAT "saddsat" "SADDSAT" "Signed saturating sum."
    UADDSAT "uaddsat" "UADDSAT" "Unsigned saturating sum."
    SSUBSAT "ssubsat" "SSUBSAT" "Signed saturating difference."
    USUBSAT "usubsat" "USUBSAT" "Unsigned saturating difference."
    AND "and" "AND" "Bitwise and."
    OR "or" "OR" "Bitwise or."
    XOR "xor" "XOR" "Bitwise exclusive or."
    SHL "shl" "SHL" "Shift left. The count may have any integer type, as in every shift."
    SRL "srl" "SRL" "Shift right, filling with zeros."
    SRA "sra" "SRA" "Shift right, filling with the sign."
    ROTL "rotl" "ROTL" "Rotate left by the count modulo the width."
    ROTR "rotr" "ROTR" "Rotate right by the count modulo the width."
    FSHL "fshl" "FSHL" "The high half of (high, low) shifted left by the count modulo the width."
    FSHR "fshr" "FSHR" "The low half of (high, low) shifted right by the count modulo the width."
    BITREVERSE "bitreverse" "BITREVERSE" "The bits in reverse order."
    BSWAP "bswap" "BSWAP" "The bytes in reverse order."
    CTLZ "ctlz" "CTLZ" "The number of leading zeros; the width for zero."
    CTTZ "cttz" "CTTZ" "The number of trailing zeros; the width for zero."
    CTLZ_ZERO_UNDEF "ctlz_zero_undef" "CTLZ_ZERO_UNDEF" "The number of leading zeros; undefined for zero."
    CTTZ_ZERO_UNDEF "cttz_zero_undef" "CTTZ_ZERO_UNDEF" "The number of trailing zeros; undefined for zero."
    CTPOP "ctpop" "CTPOP" "The number of ones."

    // Floating-point arithmetic, rounded to nearest even.
    FADD "fadd" "FADD" "Sum."
    FSUB "fsub" "FSUB" "Difference."
    FMUL "fmul" "FMUL" "Product."
    FDIV "fdiv" "FDIV" "Quotient."
    FREM "frem" "FREM" "Remainder with the sign of the dividend."
    FMA "fma" "FMA" "A product and a sum with one rounding."
    FNEG "fneg" "FNEG" "The sign bit flipped."
    FABS "fabs" "FABS" "The sign bit cleared."
    FCOPYSIGN "fcopysign" "FCOPYSIGN" "The first operand with the sign of the second."
    FSQRT "fsqrt" "FSQRT" "Square root."
    FMINNUM "fminnum" "FMINNUM" "Minimum that prefers a number to a NaN."
    FMAXNUM "fmaxnum" "FMAXNUM" "Maximum that prefers a number to a NaN."
    FMINIMUM "fminimum" "FMINIMUM" "Minimum that passes a NaN on and orders -0 below +0."
    FMAXIMUM "fmaximum" "FMAXIMUM" "Maximum that passes a NaN on and orders -0 below +0."
    FCANONICALIZE "fcanonicalize" "FCANONICALIZE" "The same number, with a signalling NaN made quiet."
    FFLOOR "ffloor" "FFLOOR" "Rounded down to an integer."
    FCEIL "fceil" "FCEIL" "Rounded up to an integer."
    FTRUNC "ftrunc" "FTRUNC" "Rounded toward zero to an integer."
    FROUND "fround" "FROUND" "Rounded to the nearest integer, ties away from zero."
    FROUNDEVEN "froundeven" "FROUNDEVEN" "Rounded to the nearest integer, ties to even."
    FLDEXP "fldexp" "FLDEXP" "A number times two to an integer power."
    FSIN "fsin" "FSIN" "Sine."
    FCOS "fcos" "FCOS" "Cosine."
    FEXP2 "fexp2" "FEXP2" "Two to a power."
    FLOG2 "flog2" "FLOG2" "Binary logarithm."

    // Conversions.
    SEXT "sext" "SIGN_EXTEND" "Widened with copies of the sign."
    ZEXT "zext" "ZERO_EXTEND" "Widened with zeros."
    ANYEXT "anyext" "ANY_EXTEND" "Widened with any bits."
    TRUNC "trunc" "TRUNCATE" "The low bits."
    SEXT_INREG "sext_inreg" "SIGN_EXTEND_INREG" "The low bits, as many as a narrower type has, sign-extended in place."
    BITCAST "bitconvert" "BITCAST" "The same bits as another type."
    ADDRESS_SPACE_CAST "addrspacecast" "ADDRSPACECAST" "The same place, addressed in another space."
    FP_EXTEND "fpextend" "FP_EXTEND" "The same number in a wider format."
    FP_ROUND "fpround" "FP_ROUND" "The nearest number in a narrower format."
    SINT_TO_FP "sint_to_fp" "SINT_TO_FP" "The number nearest to a signed integer."
    UINT_TO_FP "uint_to_fp" "UINT_TO_FP" "The number nearest to an unsigned integer."
    FP_TO_SINT "fp_to_sint" "FP_TO_SINT" "Rounded toward zero to a signed integer; undefined if it does not fit."
    FP_TO_UINT "fp_to_uint" "FP_TO_UINT" "Rounded toward zero to an unsigned integer; undefined if it does not fit."
    FP_TO_SINT_SAT "fp_to_sint_sat" "FP_TO_SINT_SAT" "Rounded toward zero and clamped to a signed integer; zero for a NaN."
    FP_TO_UINT_SAT "fp_to_uint_sat" "FP_TO_UINT_SAT" "Rounded toward zero and clamped to an unsigned integer; zero for a NaN."
    FREEZE "freeze" "FREEZE" "The operand, or one fixed value if that is undefined."

    // Comparison and choice.
    SETCC "setcc" "SETCC" "Compares two integers or numbers under a condition."
    SELECT "select" "SELECT" "The second operand if the first is true, else the third."

    // Vectors and wide values.
    BUILD_PAIR "build_pair" "BUILD_PAIR" "An integer made of a low and a high half."
    BUILD_VECTOR "build_vector" "BUILD_VECTOR" "A vector made of its lanes."
    SPLAT_VECTOR "splat_vector" "SPLAT_VECTOR" "A vector with one value in every lane."
    EXTRACT_ELEMENT "extractelt" "EXTRACT_VECTOR_ELT" "One lane of a vector, by index."
    INSERT_ELEMENT "insertelt" "INSERT_VECTOR_ELT" "A vector with a value put in one lane."

    // Memory. Each of these has a memory access.
    LOAD "ld" "LOAD" "Reads from an address."
    STORE "st" "STORE" "Writes a value to an address."
    ATOMIC_LOAD "atomic_load" "ATOMIC_LOAD" "Reads from an address atomically."
    ATOMIC_STORE "atomic_store" "ATOMIC_STORE" "Writes a value to an address atomically."
    ATOMIC_CMP_SWAP "atomic_cmp_swap" "ATOMIC_CMP_SWAP" "Given address, expected and new value, swaps if equal; gives the old value."
    ATOMIC_SWAP "atomic_swap" "ATOMIC_SWAP" "Given address and value, replaces; gives the old value, as all that follow do."
    ATOMIC_ADD "atomic_load_add" "ATOMIC_LOAD_ADD" "Adds to memory."
    ATOMIC_SUB "atomic_load_sub" "ATOMIC_LOAD_SUB" "Subtracts from memory."
    ATOMIC_AND "atomic_load_and" "ATOMIC_LOAD_AND" "Ands into memory."
    ATOMIC_OR "atomic_load_or" "ATOMIC_LOAD_OR" "Ors into memory."
    ATOMIC_XOR "atomic_load_xor" "ATOMIC_LOAD_XOR" "Exclusive-ors into memory."
    ATOMIC_NAND "atomic_load_nand" "ATOMIC_LOAD_NAND" "Nands into memory."
    ATOMIC_MIN "atomic_load_min" "ATOMIC_LOAD_MIN" "Keeps the signed minimum."
    ATOMIC_MAX "atomic_load_max" "ATOMIC_LOAD_MAX" "Keeps the signed maximum."
    ATOMIC_UMIN "atomic_load_umin" "ATOMIC_LOAD_UMIN" "Keeps the unsigned minimum."
    ATOMIC_UMAX "atomic_load_umax" "ATOMIC_LOAD_UMAX" "Keeps the unsigned maximum."
    ATOMIC_FADD "atomic_load_fadd" "ATOMIC_LOAD_FADD" "Adds a number to memory."
    ATOMIC_FSUB "atomic_load_fsub" "ATOMIC_LOAD_FSUB" "Subtracts a number from memory."
    ATOMIC_FMIN "atomic_load_fmin" "ATOMIC_LOAD_FMIN" "Keeps the lesser number."
    ATOMIC_FMAX "atomic_load_fmax" "ATOMIC_LOAD_FMAX" "Keeps the greater number."
    ATOMIC_FMINIMUM "atomic_load_fminimum" "ATOMIC_LOAD_FMINIMUM" "Keeps the lesser number, or a NaN if either is one."
    ATOMIC_FMAXIMUM "atomic_load_fmaximum" "ATOMIC_LOAD_FMAXIMUM" "Keeps the greater number, or a NaN if either is one."
    ATOMIC_FMINIMUMNUM "atomic_load_fminimumnum" "ATOMIC_LOAD_FMINIMUMNUM" "Keeps the lesser number, and ignores even a signalling NaN."
    ATOMIC_FMAXIMUMNUM "atomic_load_fmaximumnum" "ATOMIC_LOAD_FMAXIMUMNUM" "Keeps the greater number, and ignores even a signalling NaN."
    ATOMIC_USUB_COND "atomic_load_usub_cond" "ATOMIC_LOAD_USUB_COND" "Subtracts from memory, unless the unsigned difference would wrap."
    ATOMIC_USUB_SAT "atomic_load_usub_sat" "ATOMIC_LOAD_USUB_SAT" "Subtracts from memory, saturating at zero."
    ATOMIC_INCREMENT "atomic_load_uinc_wrap" "ATOMIC_LOAD_UINC_WRAP" "Counts up, wrapping to zero after the operand."
    ATOMIC_DECREMENT "atomic_load_udec_wrap" "ATOMIC_LOAD_UDEC_WRAP" "Counts down, wrapping to the operand from zero or from above it."
    FENCE "atomic_fence" "ATOMIC_FENCE" "Orders memory accesses."

    // Control.
    BR "br" "BR" "Jumps to a block."
    BRCOND "brcond" "BRCOND" "Jumps to a block if a condition is true."
    TRAP "trap" "TRAP" "Stops the program."
}
