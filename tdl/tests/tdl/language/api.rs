//! The records API.

use tdl::records::{AssignmentKind, Bit, Type, Value};

use super::run;

const DESCRIPTION: &str = "\
/// An instruction.
class I<int size> {
  /// Its length in bytes.
  int Size = size;
  bits<2> rd; bits<4> Inst = { 1, ?, rd };
  dag Operands = (? 1:$a, $b);
  list<string> Names = [\"x\", [{y}]];
}
class Short : I<4> { let Size = 2; }
multiclass M { def _s : Short; }
/// From the defm.
let Size = 1 in defm Z : M;
/// Two
/// lines.
def A : I<8>;
def : Short;
";

#[test]
fn fields_are_read_by_type() {
    let evaluation = run(DESCRIPTION);
    let (records, a) = (&evaluation.records, evaluation.records.def("A").unwrap());
    assert_eq!(a.int(records.key("Size")), Ok(8));
    assert_eq!(a.strings("Names").unwrap(), ["x", "y"]);
    assert_eq!(
        a.dag("Operands").unwrap().arguments().collect::<Vec<_>>(),
        [(Value::Int(1), Some("a")), (Value::Unset, Some("b"))]
    );
    let operand = |index| Bit::Field { name: "rd", index };
    assert_eq!(a.bits("Inst").unwrap().iter().collect::<Vec<_>>(), [operand(0), operand(1), Bit::Unset, Bit::One]);
    assert_eq!(a.field("Inst").unwrap().ty(), Type::Bits(4));
    assert_eq!(a.string("Size").unwrap_err().message, "`Size` of `A` must be a string, but is `8`");
}

#[test]
fn a_missing_field_is_an_error_with_a_suggestion_or_else_none() {
    let records = run(DESCRIPTION).records;
    let a = records.def("A").unwrap();
    for error in [a.int("Sise"), a.int(records.key("Sise"))].map(Result::unwrap_err) {
        assert_eq!(error.message, "`A` has no field `Sise`");
        assert_eq!(error.helps, ["did you mean `Size`?"]);
    }
    assert_eq!(
        [a.get_int("Size"), a.get_int("Sise"), a.get_int("Names"), a.get_int("rd")],
        [Some(8), None, None, None]
    );
}

#[test]
fn defs_come_in_the_order_of_definition() {
    let records = run(DESCRIPTION).records;
    let defs =
        |class| records.derived_from(class).map(|def| (def.is_anonymous(), def.is_a("Short"))).collect::<Vec<_>>();
    assert_eq!(defs("I"), [(false, true), (false, false), (true, true)]);
    assert_eq!(defs("Nothing"), []);
}

#[test]
fn documentation_is_kept() {
    let records = run(DESCRIPTION).records;
    let a = records.def("A").unwrap();
    assert_eq!(a.doc().unwrap(), "Two\nlines.");
    assert_eq!(a.field("Size").unwrap().doc().unwrap(), "Its length in bytes.");
    assert_eq!(records.def("Z_s").unwrap().doc().unwrap(), "From the defm.");
    assert_eq!(records.class("I").unwrap().doc().unwrap(), "An instruction.");
}

#[test]
fn a_field_knows_what_it_overrode() {
    let records = run(DESCRIPTION).records;
    let history = records.def("Z_s").unwrap().field("Size").unwrap().history();
    let steps: Vec<_> =
        history.iter().map(|step| (step.kind, records.sources().text(step.span), step.through.len())).collect();
    let (declaration, assignment) = (AssignmentKind::Declaration, AssignmentKind::Let);
    assert_eq!(
        steps,
        [(assignment, "Size = 1", 0), (assignment, "let Size = 2;", 1), (declaration, "int Size = size;", 2)]
    );
}
