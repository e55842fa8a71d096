//! The generated API, expanded where warnings are denied and the prelude's names mean something else.

use isa::registers::*;
use isa::{Instruction, TARGET, classes, features, instructions, opcodes, predicates, sub_registers};
use tdl_runtime::{Access, Operand, Operands, Properties, Register};

#[deny(warnings)]
pub mod isa {
    macro_rules! shadow {
        ($($name:ident)*) => { $(#[expect(dead_code)] struct $name;)* };
    }
    shadow!(Option Some None Result Ok Err Target Register);

    tdl_macros::target!("descriptions/machine.tdl");
}

#[test]
fn constructors_check_classes_and_ties() {
    let refusal = |d, a, b| instructions::ADDC.build(d, a, b).unwrap_err().to_string();
    assert_eq!(refusal(R3, R3, R2), "`$b` of ADDC takes a register of class Low");
    assert_eq!(refusal(R3, R4, R1), "`$d` of ADDC must be the same register as `$a`");
    assert!(instructions::ADDC.build(Register::new_virtual(0), R4, Register::new_virtual(9)).is_ok());
}

#[test]
fn views_and_variants_name_the_operands() {
    let inst = instructions::TYPE.build(R1, 7).unwrap();
    let view = instructions::TYPE.view(&inst).unwrap();
    assert_eq!((view.self_, view.r#fn), (R1, 7));
    assert_eq!(instructions::LOAD.view(&inst), None);
    assert_eq!(Instruction::from_inst(&inst), Some(Instruction::Type { self_: R1, r#fn: 7 }));

    let variadic = Instruction::Self_ { r#match: R2, rest: Operands::from([Operand::Immediate(1)]) };
    assert_eq!(Instruction::from_inst(&variadic.clone().into_inst().unwrap()), Some(variadic));
}

#[test]
fn names_do_not_clash_with_those_that_the_code_uses() {
    let inst = instructions::TARGET.build(R1).unwrap();
    assert_eq!(instructions::TARGET.view(&inst), Some(isa::operands::Register { register: R1 }));
}

#[test]
fn the_visitor_sees_every_register_and_may_replace_it() {
    let (mut inst, mut seen) = (instructions::ADDC.build(Register::new_virtual(0), R3, R1).unwrap(), Vec::new());
    TARGET.visit_registers(inst.opcode, &mut inst.operands, |register, how| {
        *register = if register.is_virtual() { R3 } else { *register };
        seen.push((*register, how.access, how.class, how.tied));
    });
    let (gpr, low) = (Some(classes::GPR), Some(classes::LOW));
    let named = [(R3, Access::Def, gpr, Some(1)), (R3, Access::Use, gpr, Some(0)), (R1, Access::Use, low, None)];
    assert_eq!(seen[..3], named);
    assert_eq!(seen[3..], [(FLAGS, Access::Use, None, None), (FLAGS, Access::Def, None, None)]);
    assert_eq!(inst, instructions::ADDC.build(R3, R3, R1).unwrap());
    assert!(TARGET.info(opcodes::WIDEN).operand(0).unwrap().is_early_clobber);
}

#[test]
fn unset_flags_follow_the_pattern() {
    assert_eq!(TARGET.info(opcodes::LOAD).properties(), Properties::MAY_LOAD);
    assert_eq!(TARGET.info(opcodes::WIDEN).properties(), Properties::SIDE_EFFECTS);
    assert_eq!(TARGET.opcode_named("WIDEN"), Some(opcodes::WIDEN));
}

#[test]
fn tuples_have_parts_and_overlap() {
    assert_eq!(TARGET.register_class(classes::PAIR).members().collect::<Vec<_>>(), [R0_R1, R2_R3, R4_R5, R6_R7]);
    assert_eq!(TARGET.sub_register(R2_R3, sub_registers::SUB1), Some(R3));
    assert_eq!(TARGET.sub_register(R0_R1_R2_R3, sub_registers::HIGH_PAIR), Some(R2_R3));
    assert_eq!(TARGET.sub_register(R2_R3, sub_registers::HIGH_PAIR), None);
    assert!(TARGET.overlap(R2_R3, R0_R1_R2_R3) && !TARGET.overlap(R2_R3, R4));
    assert_eq!(TARGET.register_class(classes::GPR).alternative_order(0).unwrap().at(0), R6);
}

#[test]
fn features_imply_and_exclude() {
    let subtarget = |changes| TARGET.subtarget("big", changes).unwrap();
    assert!(subtarget("").has(features::HAS_BASE) && !subtarget("").satisfies(predicates::SCALAR_OR_WIDE));
    assert!(!subtarget("-base").has(features::HAS_VECTOR) && subtarget("-base").satisfies(predicates::SCALAR_OR_WIDE));
    assert!(!subtarget("+wide").has(features::IS_NARROW) && subtarget("+wide").satisfies(predicates::SCALAR_OR_WIDE));
    assert_eq!(TARGET.subtarget("big", "+fast").unwrap_err().to_string(), "there is no feature `fast`");
}
