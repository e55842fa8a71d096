//! Classes, registers, sizes and encodings that depend on the hardware mode.

use tdl::selection::Sample;
use tdl_runtime::selection::{Emitter, Matcher};
use tdl_runtime::{Opcode, Operand, Register, RegisterClass, ValueType};

use super::{Built, Source};

const JUMP: &str = r#"def JUMP : Op<(outs), (ins Pointer:$a), "jump $a", 1> { bits<3> a; let Inst{2...0} = a; }"#;

fn get_class(built: &Built, name: &str) -> RegisterClass {
    built.0.model.registers.class(built.0.model.records.def(name).unwrap()).unwrap()
}

/// Records the class of each input.
#[derive(Default)]
struct InputClasses(Vec<Option<RegisterClass>>);

impl Emitter<usize> for InputClasses {
    fn input(&mut self, _: usize, class: Option<RegisterClass>) -> Register {
        self.0.push(class);
        Register::new_virtual(0)
    }

    fn result(&mut self, _: usize, _: usize, _: Option<RegisterClass>) -> Register {
        Register::new_virtual(1)
    }

    fn temporary(&mut self, _: ValueType, _: Option<RegisterClass>) -> Register {
        Register::new_virtual(2)
    }

    fn symbol(&mut self, _: usize) -> Operand {
        Operand::Absent
    }

    fn instruction(&mut self, _: Opcode, _: &[Operand]) {}
}

/// The name of the class in which the pattern for the record `input` requires its operand; or the error.
fn select_class(built: &Built, features: &str, input: &str) -> String {
    let (model, target) = (&built.0.model, built.0.target());
    let input = Sample::read(model, model.records.def(input).unwrap()).unwrap();
    let mut classes = InputClasses::default();
    match Matcher::new(&target, &built.get_subtarget(features)).select(&input, 0) {
        Ok(found) => found.emit(&mut classes),
        Err(error) => return error.to_string(),
    }
    target.register_class(classes.0[0].unwrap()).name().into()
}

#[test]
fn a_pattern_has_the_types_and_classes_of_the_mode() {
    let text = format!(
        r#"{JUMP} def : Pat<(brind Pointer:$a), (JUMP $a)>;
        def Narrowed : RegClassByHwMode<[DefaultMode, Wide], [GPR32, Low32]>;
        def COUNT : Op<(outs GPR32:$d), (ins Narrowed:$a), "", 2> {{ let isPseudo = true; }}
        def : Pat<(i32 (ctpop i32:$a)), (COUNT $a)>;
        def Jump32 {{ dag PatternToMatch = (brind i32:$a); }}
        def Jump64 {{ dag PatternToMatch = (brind i64:$a); }}
        def Count {{ dag PatternToMatch = (i32 (ctpop i32:$a)); }}"#
    );
    let Some(built) = Source::for_llvm_22(&text).map(Source::build) else { return };
    assert_eq!([select_class(&built, "", "Jump32"), select_class(&built, "+wide", "Jump64")], ["GPR32", "GPR64"]);
    assert_eq!([select_class(&built, "", "Count"), select_class(&built, "+wide", "Count")], ["GPR32", "Low32"]);
    assert!(select_class(&built, "", "Jump64").starts_with("no "));
    assert!(select_class(&built, "+wide", "Jump32").starts_with("no "));
}

#[test]
fn a_mode_that_only_code_decides_needs_its_hook() {
    let text = r#"def Base : RegClassByHwMode<[DefaultMode, Hosted], [GPR32, Low32]>;
        def JUMP : Op<(outs), (ins Base:$a), "", 1> { let isPseudo = true; }
        def : Pat<(brind Base:$a), (JUMP $a)>;
        def Jump { dag PatternToMatch = (brind i32:$a); }"#;
    let Some(built) = Source::for_llvm_22(text).map(Source::build) else { return };
    assert!(select_class(&built, "", "Jump").contains("predicate_is_hosted"));
    assert!(built.0.target().register_class_for(&built.get_subtarget(""), get_class(&built, "Base")).is_none());
}

#[test]
fn registers_are_parsed_and_decoded_in_the_class_of_the_mode() {
    let text = format!(
        r#"{JUMP}
        // LLVM 23 adds this class.
        class RegisterByHwMode<RegisterClassLike members, list<HwMode> modes, list<Register> registers>
            : HwModeSelect<modes, !size(registers)>, RegisterOperand<members> {{ list<Register> Objects = registers; }}
        def Link : RegisterByHwMode<Pointer, [DefaultMode, Wide], [W1, X2]>;
        def : InstAlias<"return", (JUMP Link), 0>;
        def Narrowed : RegClassByHwMode<[DefaultMode, Wide], [GPR32, Low32]>;
        def CALL : Op<(outs), (ins Narrowed:$a), "call $a", 2> {{ bits<3> a; let Inst{{2...0}} = a; }}"#
    );
    let Some(built) = Source::for_llvm_22(&text).map(Source::build) else { return };
    assert_eq!([built.decode("", 0x1005), built.decode("+wide", 0x1005)], ["JUMP W5", "JUMP X5"]);
    assert_eq!([built.assemble("", "jump r5"), built.assemble("+wide", "jump r5")], [Some(0x1005); 2]);
    assert_eq!([built.assemble("", "return"), built.assemble("+wide", "return")], [Some(0x1001), Some(0x1002)]);
    assert_eq!([built.assemble("", "call r5"), built.assemble("+wide", "call r5")], [Some(0x2005), None]);
    assert!(!built.decode("+wide", 0x2005).starts_with("CALL"));
}

#[test]
fn an_encoding_belongs_to_its_mode() {
    let text = r#"class Encoding<bits<4> opcode> : InstructionEncoding {
          let Size = 2; bits<3> a; bits<16> Inst = { opcode, 0b000000000, a };
        }
        def PUSH : Op<(outs), (ins GPR32:$a), "push $a", 0> {
          let EncodingInfos = EncodingByHwMode<[DefaultMode, Wide], [Encoding<1>, Encoding<2>]>;
        }"#;
    let Some(built) = Source::for_llvm_22(text).map(Source::build) else { return };
    assert_eq!([built.assemble("", "push r3"), built.assemble("+wide", "push r3")], [Some(0x1003), Some(0x2003)]);
    assert_eq!([built.decode("", 0x1003), built.decode("+wide", 0x2003)], ["PUSH W3"; 2]);
    assert!(!built.decode("+wide", 0x1003).starts_with("PUSH") && !built.decode("", 0x2003).starts_with("PUSH"));
}

#[test]
fn classes_and_sub_registers_have_the_sizes_of_the_mode() {
    let text = r#"def Word : ValueTypeByHwMode<[DefaultMode, Wide], [i32, i64]>;
        def Words : RegisterClass<"Machine", [Word], 32, (add X0)> {
          let RegInfos = RegInfoByHwMode<[DefaultMode, Wide], [RegInfo<32, 32, 32>, RegInfo<64, 64, 128>]>;
        }
        def high : SubRegIndex<32, 32> {
          let SubRegRanges = SubRegRangeByHwMode<[DefaultMode, Wide], [SubRegRange<32, 32>, SubRegRange<64, 64>]>;
        }
        defm : RemapAllTargetPseudoPointerOperands<Pointer>;"#;
    let Some(built) = Source::for_llvm_22(text).map(Source::build) else { return };
    let (model, target) = (&built.0.model, built.0.target());
    let describe_class = |features, name| {
        let class = target.register_class_for(&built.get_subtarget(features), get_class(&built, name)).unwrap();
        (class.name(), class.types().collect::<Vec<_>>(), class.bits(), class.alignment())
    };
    assert_eq!(describe_class("", "Words"), ("Words", vec![ValueType::I32], 32, 32));
    assert_eq!(describe_class("+wide", "Words"), ("Words", vec![ValueType::I64], 64, 128));
    assert_eq!(describe_class("+wide", "Pointer"), ("GPR64", vec![ValueType::I64], 64, 64));
    let high = model.registers.index(model.records.def("high").unwrap()).unwrap();
    let ranges = ["", "+wide"].map(|features| target.sub_register_bits_for(&built.get_subtarget(features), high));
    assert_eq!(ranges, [Some(32..64), Some(64..128)]);
    let stack_guard = target.info(target.opcode_named("LOAD_STACK_GUARD").unwrap());
    assert_eq!(stack_guard.operand(0).unwrap().class, Some(get_class(&built, "Pointer")));
}

#[test]
fn the_feature_string_of_a_mode_must_name_features() {
    let text = r#"class HwMode<string features> { string Features = features; } def Wide : HwMode<"+wide">;"#;
    assert_eq!(
        Source::for_llvm_12(text).list_diagnostics(),
        ["the `Features` of `Wide` name `wide`, which is not a feature"]
    );
}
