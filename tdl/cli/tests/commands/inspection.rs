//! `show`, `explain` on bytes, `diff` and `stats`.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::{RISCV, TOY, answer, edited_toy, refusal};

fn json_answer(arguments: &[&str]) -> Value {
    serde_json::from_str(&answer(&[arguments, &["--json"]].concat(), "")).unwrap()
}

#[test]
fn show_draws_an_instruction() {
    assert_snapshot!(answer(&["show", TOY, "LD"], ""));
}

#[test]
fn show_finds_names_mnemonics_and_globs() {
    let names = |query| {
        json_answer(&["show", RISCV, query]).as_array().unwrap().iter().map(|it| it["name"].clone()).collect::<Value>()
    };
    assert_eq!(names("fcvt.s.d"), json!(["FCVT_S_D"]));
    assert_eq!(names("amoadd.w"), json!(["AMOADD_W"]));
    assert_eq!(names("sra*w"), json!(["SRAIW", "SRAW"]));
    assert_eq!(names("simm12"), json!(["simm12"]));
    assert_eq!(names("sext.w"), json!(["ADDIW"]));
    assert_eq!(names("scall"), json!(["ECALL"]));
    assert_eq!(names("a0"), json!(["X10"]));
    assert_eq!(names("uimm*"), json!(["uimm5", "uimm6"]));
    assert!(refusal(&["show", RISCV, "ADDDI"], "").contains("did you mean `ADDI`?"));
}

#[test]
fn show_prints_a_class_as_it_is_written_and_then_its_parents() {
    let text = answer(&["show", TOY, "ToyInstruction"], "");
    let parts = ["/// How long the instruction takes.", "class Instruction<", "bit isBranch = false;", "class Linted"];
    assert!(parts.map(|part| text.find(part).expect(&text)).is_sorted(), "{text}");
    assert_eq!(json_answer(&["show", TOY, "ToyInstruction"])[0]["fields"]["Cycles"], "int");
    assert!(answer(&["show", "-", "A"], "def A { int x = 1; }").contains("x = 1"));
}

#[test]
fn show_gives_an_encoding_for_each_generation() {
    let shown = json_answer(&["show", "defs/amdgpu/amdgpu.tdl", "v_min3_i32"]);
    let top_bits = |processor: &str| {
        let mut encodings = shown[0]["encodings"].as_array().unwrap().iter();
        encodings.find(|it| it["processors"].as_array().unwrap().contains(&json!(processor))).unwrap()["rows"][0][0]["text"].clone()
    };
    assert!(top_bits("tahiti").as_str().unwrap().starts_with(&format!("110100{:09b}", 0x152)));
    assert_eq!(
        [top_bits("gfx900"), top_bits("gfx1010")],
        [format!("110100{:010b}", 0x1d1), format!("110101{:010b}", 0x152)]
    );
}

#[test]
fn show_prints_each_table() {
    let tables =
        ["matcher", "encoder", "printer", "decoder"].map(|table| answer(&["show", TOY, "ADDI", "--table", table], ""));
    assert_snapshot!(tables.join("\n"));
}

#[test]
fn explain_draws_the_fields_of_bytes() {
    assert_snapshot!(answer(&["explain", TOY, "[0x7d,0x6e]"], ""));
    assert!(refusal(&["explain", TOY, "ff ff"], "").starts_with("error: "));
    for input in ["0x6e7d", "7d6", "+1 00", "add r1, r2, r3", ""] {
        assert!(refusal(&["explain", TOY, input], "").contains("is neither a DAG"), "{input}");
    }
}

#[test]
fn diff_sees_through_a_refactoring() {
    let row = "def OR  : Registers<\"or\",  3, or>;\n";
    let moved = "multiclass Row<int op> { def R : Registers<\"o\" # \"r\", op, or> { int Helper = 1; } }\ndefm O : Row<3>;\ndef ADD :";
    let refactored =
        edited_toy(&[(row, ""), ("def ADD :", moved), ("class Short", "class Brief"), (": Short<", ": Brief<")]);
    assert_eq!(answer(&["diff", TOY, refactored.path().to_str().unwrap(), "--exit-code"], ""), "no differences\n");
}

#[test]
fn diff_lists_what_changed() {
    let changed = edited_toy(&[
        ("\"or\",  3", "\"or\", 12"),
        ("\"xor\"", "\"eor\""),
        ("HWEncoding = number", "HWEncoding = !if(!eq(number, 7), 0, number)"),
        ("(mul i16:$a, 2)", "(shl i16:$a, 1)"),
    ]);
    assert_snapshot!(answer(&["diff", TOY, changed.path().to_str().unwrap()], ""));
    refusal(&["diff", TOY, changed.path().to_str().unwrap(), "--exit-code"], "");
}

#[test]
fn diff_sees_all_that_reaches_the_tables() {
    let base = |more: &str| edited_toy(&[("def Toy : Target;", &format!("def Toy : Target; {more}"))]);
    let table = "class Row<int n> { int Key = n; } def Rows : GenericTable { let FilterClass = \"Row\"; let Fields = [\"Key\"]; }";
    let fold = "def : Fold<(or i16:$x, $x), (and $x, $x)>";
    for (old, new, wanted) in [
        (base(""), edited_toy(&[("Cycles = 4", "Cycles = 5")]), "+ Cycles = 5"),
        (base("def : WaveSize<32>;"), base("def : WaveSize<64>;"), "added definition WaveSize#"),
        (base(&format!("{table} def A : Row<1>;")), base(&format!("{table} def A : Row<2>;")), "+ Key = 2"),
        (base(&format!("{table} def : Row<1>;")), base(&format!("{table} def : Row<2>;")), "added definition"),
        (base(&format!("{fold};")), base(&format!("{fold} {{ let OnlyIfSelectable = true; }}")), "only if selectable"),
    ] {
        let text = answer(&["diff", old.path().to_str().unwrap(), new.path().to_str().unwrap()], "");
        assert!(text.contains(wanted), "{text}");
    }
}

#[test]
fn stats_counts_and_names_what_is_unused() {
    let toy = edited_toy(&[("def Toy : Target;", "def Toy : Target; class Itinerary; def Fast : Itinerary;")]);
    let counts = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&counts, "0\t3\tADD\r\n1\t0\tSUB\n").unwrap();
    let stats = json_answer(&["stats", toy.path().to_str().unwrap(), "--counts", counts.path().to_str().unwrap()]);
    assert_eq!([&stats["instructions_encoded"], &stats["patterns"], &stats["patterns_skipped"]], [12, 15, 0]);
    assert_eq!(stats["unread_records"], json!({ "Itinerary": 1 }));
    assert!(stats["uncovered_operations"].as_array().unwrap().contains(&json!("sdiv")));
    assert!(stats["never_fired"][0]["rule"].as_str().unwrap().contains("SUB"));

    std::fs::write(&counts, "0\t3\tOTHER\n").unwrap();
    assert!(refusal(&["stats", TOY, "--counts", counts.path().to_str().unwrap()], "").contains(":1:1: this is not"));
}
