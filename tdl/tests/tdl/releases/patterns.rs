//! Value types, intrinsics and nodes.

use tdl::selection::Kind;
use tdl_runtime::{Operation, ValueType};

use super::Source;

const BINARY: &str = "def OP : Instruction<(outs GPR:$d), (ins GPR:$a, GPR:$b)>;";

#[test]
fn types_without_kind_fields_are_classified_by_name_and_value() {
    let built = Source::for_llvm_12("def Address : ValueType<64, i64.Value>;").build();
    let model = &built.0.model;
    let get_type = |name| model.types.get(model.records.def(name).unwrap()).unwrap();
    let expected = [
        ValueType::I32,
        ValueType::F32,
        ValueType::BF16,
        ValueType::F32.vector(4),
        ValueType::I64.scalable_vector(2),
        ValueType::I64,
    ];
    assert_eq!(["i32", "f32", "bf16", "v4f32", "nxv2i64", "Address"].map(get_type), expected);
    assert_eq!(get_type("i64x8").kind(), tdl_runtime::TypeKind::Opaque);
    assert_eq!(
        Source::for_llvm_12("def v2i32 : ValueType<32, 99>;").list_diagnostics(),
        ["type `v2i32` has a `Size` of 32, expected 64"]
    );
}

#[test]
fn a_matched_type_follows_its_overloaded_type() {
    // The vector of pointers is an overloaded type of its own only from LLVM 23.
    let write_description = |index| {
        format!(
            "{BINARY}
            def int_mix : Intrinsic<[LLVMType<iAny>], [LLVMVectorOfAnyPointersToElt<0>, LLVMType<fAny>, LLVMMatchType<{index}>, LLVMMatchType<0>]>;
            def : Pattern<(i64 (int_mix i32:$p, f32:$x, GPR:$y, GPR:$z)), (OP $y, $z)>;"
        )
    };
    for source in [Source::for_llvm_12(&write_description(1)), Source::for_llvm_23(&write_description(2))] {
        assert_eq!(source.build().list_rules(), ["(i64 (int_mix i32:$p, f32:$x, f32:$y, i64:$z)) -> (OP $y, $z)"]);
    }
    assert_eq!(
        Source::for_llvm_12(&write_description(2)).list_diagnostics(),
        ["`int_mix` has no overloaded type 2 for its type 3 to depend on"]
    );
}

#[test]
fn an_overloaded_intrinsic_of_llvm_22_is_typed() {
    let text = "def XPERM : Op<(outs GPR32:$d), (ins GPR32:$a, GPR32:$b), \"\", 1> { let isPseudo = true; }
        def : Pat<(int_riscv_xperm4 GPR32:$a, GPR32:$b), (XPERM $a, $b)>;";
    let Some(source) = Source::for_llvm_22(text) else { return };
    assert_eq!(source.build().list_rules(), ["(i32 (int_riscv_xperm4 i32:$a, i32:$b)) -> (XPERM $a, $b)"]);
}

#[test]
fn renamed_and_reordered_nodes_are_the_generic_operations() {
    let text = format!(
        r#"{BINARY}
        def atomic_store : SDNode<"ISD::ATOMIC_STORE", SDTypeProfile<0, 2, [SDTCisPtrTy<0>, SDTCisInt<1>]>>;
        def ctlz_zero_poison : SDNode<"ISD::CTLZ_ZERO_POISON", SDTypeProfile<1, 1, []>>;
        def : Pattern<(atomic_store i64:$address, (i32 (ctlz_zero_poison i32:$value))), (OP $value, $address)>;"#
    );
    let built = Source::for_llvm_12(&text).build();
    let rule = &built.0.selection.as_ref().unwrap().rules[0];
    let &[value, address] = rule.operands(rule.source) else { panic!("expected two operands") };
    assert!(matches!(rule.kind(value), Kind::Operation(Operation::CTLZ_ZERO_UNDEF, _)));
    assert_eq!(rule.name(address), Some("address"));
}

#[test]
fn subreg_to_reg_has_the_operands_of_its_release() {
    let write_description = |operands| {
        format!(
            r#"def low : SubRegIndex; def zext : SDNode<"ISD::ZERO_EXTEND", SDTypeProfile<1, 1, []>>;
            def : Pattern<(i64 (zext i32:$a)), (SUBREG_TO_REG {operands})>;"#
        )
    };
    assert_eq!(Source::for_llvm_12(&write_description("0, $a, low")).build().list_rules().len(), 1);
    assert_eq!(Source::for_llvm_23(&write_description("$a, low")).build().list_rules().len(), 1);
    assert_eq!(
        Source::for_llvm_23(&write_description("0, $a, low")).list_diagnostics(),
        ["`SUBREG_TO_REG` takes 2 operands, but has 3 here"]
    );
}

#[test]
fn only_early_releases_ignore_the_type_of_a_complex_operator() {
    let text = format!(
        r#"{BINARY} def Zero : ComplexPattern<i64, "selectZero">; def fadd : SDNode<"ISD::FADD", SDTypeProfile<1, 2, []>>;
        def : Pattern<(f32 (fadd f32:$a, (f32 (Zero)))), (OP $a, $a)>;"#
    );
    assert_eq!(Source::for_llvm_12(&text).build().list_rules().len(), 1);
    assert_eq!(Source::for_llvm_23(&text).list_diagnostics(), ["the type of `Zero` has no solution"]);
}

#[test]
fn an_unknown_property_or_operand_class_is_an_error() {
    let text = r#"def SDNPFork : SDNodeProperty; def fork : SDNode<"Fork", SDTIntUnaryOp, [SDNPFork]>;
        def : Pat<(i32 (fork GPR32:$a)), (COPY $a)>;"#;
    let Some(source) = Source::for_llvm_22(text) else { return };
    assert_eq!(source.list_diagnostics(), ["`fork` has the unknown property `SDNPFork`"]);
    let text = "class ForkOperand : DAGOperand; def Fork : ForkOperand; def OP : Instruction<(outs), (ins Fork:$a)>;";
    assert_eq!(
        Source::for_llvm_23(text).list_diagnostics(),
        ["in `OP`, `Fork` is neither an operand nor a register class"]
    );
}

#[test]
fn a_calling_convention_names_tuples() {
    let write_description = |name| {
        format!(
            r#"def low : SubRegIndex<32>; def high : SubRegIndex<32, 32>;
            def Pairs : RegisterTuples<[low, high], [(add W0), (add W1)]>;
            def CC : CallingConv<[CCAssignToRegTuple<["{name}"]>]>;"#
        )
    };
    let Some(source) = Source::for_llvm_22(&write_description("W0_W1")) else { return };
    source.build();
    assert_eq!(
        Source::for_llvm_22(&write_description("W1_W2")).unwrap().list_diagnostics(),
        ["`RegList` names `W1_W2`, which is not a register"]
    );
}

#[test]
fn an_idle_cast_is_dropped_and_a_constant_address_stays_a_pointer() {
    let text = r#"def Bank : RegisterBank<"bank", [GPR32]>;
        let isPseudo = true in {
          def COUNT : Op<(outs GPR32:$d), (ins GPR32:$a), "", 1>;
          def LOAD : Op<(outs GPR32:$d), (ins i8imm:$address), "", 2>;
        }
        def : Pat<(i32 (bitconvert (i32 (ctpop i32:$a)))), (COUNT $a)>;
        def : Pat<(i32 (ld imm:$address)), (LOAD imm:$address)>;"#;
    let Some(built) = Source::for_llvm_22(text).map(Source::build) else { return };
    let (model, rules) = (&built.0.model, &built.0.selection.as_ref().unwrap().rules);
    assert!(matches!(rules[0].kind(rules[0].source), Kind::Operation(Operation::CTPOP, _)));
    assert_eq!(model.types.name(rules[1].value_type(rules[1].operands(rules[1].source)[0])), "iPTR");
}

#[test]
fn a_result_of_type_void_disables_a_pattern() {
    let text = r#"def freeze : SDNode<"ISD::FREEZE", SDTypeProfile<1, 1, []>>;
        def : Pattern<(isVoid (freeze i32:$a)), (COPY $a)>;"#;
    assert_eq!(Source::for_llvm_23(text).build().list_rules(), [""; 0]);
}

#[test]
fn an_alternative_with_an_open_type_is_reported() {
    let text = r#"def open : SDNode<"Open", SDTypeProfile<1, 1, []>>;
        def either : PatFrags<(ops node:$a), [(ctpop node:$a), (ctpop (open node:$a))]>;
        def : Pat<(i32 (either i32:$a)), (COPY $a)>;"#;
    let Some(source) = Source::for_llvm_22(text) else { return };
    assert_eq!(source.list_diagnostics(), ["the type of `(open $a)` is not settled"]);
}
