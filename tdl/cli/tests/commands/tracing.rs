//! `why` and `refs`.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::{answer, refusal};

const DESCRIPTION: &str = r#"class Inst<string text, int size = 4> { string Text = text; int Size = size; int Cost = 1; bits<4> Bits = 0; }
class Binary<string name> : Inst<name # " $a, $b"> { let Cost = !mul(Size, 2); let Bits{0} = 1; }
multiclass Forms<string name> {
  defvar suffix = ".r";
  def _rr : Binary<name # suffix> { let Bits{3} = 1; }
}
multiclass Widths<string name> { foreach width = [16, 32] in defm _b # width : Forms<name # width>; }
defm ADD : Widths<"add">;
let Cost = 9 in defm SUB : Widths<"sub">;
multiclass Alias<string of> { def _alias { Inst To = !cast<Inst>(of # "_b32_rr"); } }
defm A : Alias<"ADD">;
def User { Inst To = ADD_b32_rr; int Size = To.Size; }
"#;

#[test]
fn why_follows_a_value_back_to_the_arguments() {
    let subjects =
        ["ADD_b32_rr", "ADD_b32_rr.Text", "ADD_b16_rr.Cost", "SUB_b16_rr.Cost", "SUB_b16_rr.Size", "SUB_b16_rr.Bits"];
    assert_snapshot!(subjects.map(|subject| answer(&["why", "-", subject], DESCRIPTION)).join("\n────\n\n"));
}

#[test]
fn refs_finds_pasted_and_computed_names() {
    let names = ["ADD_b32_rr", "Forms", "SUB", "Inst.Size", "Cost", "suffix"];
    assert_snapshot!(names.map(|name| answer(&["refs", "-", name], DESCRIPTION)).join("\n"));
}

#[test]
fn both_answer_in_json() {
    let ask = |command, subject| {
        serde_json::from_str::<Value>(&answer(&[command, "-", subject, "--json"], DESCRIPTION)).unwrap()
    };
    let why = ask("why", "SUB_b16_rr.Cost");
    assert_eq!(
        [&why["value"], &why["set_by"][0]["line"], &why["overrides"][0]["through"]],
        [&json!("9"), &json!(9), &json!(["Binary"])]
    );
    assert_eq!(ask("refs", "Widths")[0]["makes"], json!(["ADD_b16_rr", "ADD_b32_rr", "SUB_b16_rr", "SUB_b32_rr"]));
}

#[test]
fn a_misspelt_name_gets_a_suggestion() {
    assert!(refusal(&["why", "-", "ADD_b32_r.Text"], DESCRIPTION).contains("did you mean `ADD_b32_rr`?"));
    assert!(refusal(&["why", "-", "User.Sise"], DESCRIPTION).contains("did you mean `Size`?"));
    assert!(refusal(&["refs", "-", "Widhts"], DESCRIPTION).contains("did you mean `Widths`?"));
}
