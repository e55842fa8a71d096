//! A description's own fields, tables, mappings and calling conventions.

use tdl_runtime::ValueType;
use tdl_runtime::convention::{Argument, Attributes, Conversion, Location};
use units::tables::{Kinds, Units, unit_by_number, unit_by_symbol, units_of_kind};

use crate::typed_api::isa::registers::*;
use crate::typed_api::isa::tables::{GetWiderColumn, get_wider};
use crate::typed_api::isa::{TARGET, conventions, fields, opcodes};

mod units {
    tdl_macros::target!("tests/macro/descriptions/units.tdl");
}

#[test]
fn own_fields_are_typed() {
    assert_eq!((fields::cycles(opcodes::ADDC), fields::cycles(opcodes::LOAD)), (Some(3), None));
    assert_eq!(fields::ts_flags(opcodes::ADDC), Some(5u64));
    assert_eq!(fields::unit(opcodes::WIDEN), Some("a \"quoted\" unit"));
}

#[test]
fn tables_are_sorted_filtered_and_searched() {
    assert_eq!(Units::all().map(|unit| unit.symbol).collect::<Vec<_>>(), ["m", "ft", "kg"]);
    assert_eq!(unit_by_number(700), Some(Units { symbol: "kg", number: 700u16, measures: Kinds::MASS }));
    assert_eq!((unit_by_number(4), unit_by_symbol("FT").map(|unit| unit.number)), (None, Some(12)));
    assert_eq!(units_of_kind(Kinds::LENGTH).map(|unit| unit.symbol).collect::<Vec<_>>(), ["m", "ft"]);
}

#[test]
fn mappings_find_siblings() {
    assert_eq!(get_wider(opcodes::CLEAR_B, GetWiderColumn::W), Some(opcodes::CLEAR_W));
    assert_eq!(get_wider(opcodes::FILL_B, GetWiderColumn::H), None);
    assert_eq!(get_wider(opcodes::CLEAR_H, GetWiderColumn::W), None);
}

#[test]
fn a_convention_fills_registers_and_then_the_stack() {
    let subtarget = TARGET.subtarget("big", "").unwrap();
    let mut assigner = TARGET.assigner(conventions::ARGUMENTS, &subtarget);
    let first = assigner.assign(ValueType::I8).unwrap();
    assert_eq!(
        (first.location, first.value_type, first.conversion),
        (Location::Register(R0), ValueType::I32, Conversion::Promote)
    );

    let word = |attributes, copy| Argument { value_type: ValueType::I32, attributes, copy };
    let (plain, long) = (ValueType::I32.into(), ValueType::I64.into());
    let rest = [word(Attributes::IN_REGISTER, (0, 0)), plain, plain, long, word(Attributes::BY_VALUE, (6, 2))];
    let (register, stack) = (Location::Register, Location::Stack);
    let wanted = [register(R4), register(R2), stack(0), stack(8), stack(16)];
    assert_eq!(rest.map(|argument| assigner.assign(argument).unwrap().location), wanted);
    assert_eq!(assigner.stack_size(), 24);
    assert_eq!(TARGET.preserved_registers(conventions::SAVED).collect::<Vec<_>>(), [R3, R4, R5, R6, R7, FLAGS]);
}
