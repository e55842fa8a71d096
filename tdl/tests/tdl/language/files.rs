//! Files as people save them, includes and conditions.

use tdl::source::Options;

use super::{Files, check, listing, rendered, run};

const CLEAN: &str = "#ifndef X\n/// Größe\ndef A {\n\tcode c = [{one\ntwo}]; // café\n  string s = \"é\";\n}\n#endif\n";

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    let (before, after) = CLEAN.split_once("é\n").unwrap();
    let latin_comment = [before.as_bytes(), b"\xe9\n", after.as_bytes()].concat();
    for bytes in
        [CLEAN.replace('\n', "\r\n").into(), format!("\u{feff}{CLEAN}").into(), CLEAN.trim_end().into(), latin_comment]
    {
        let evaluation = run(bytes);
        assert_eq!(listing(&evaluation), listing(&run(CLEAN)));
        let record = evaluation.records.def("A").unwrap();
        assert_eq!(record.doc().unwrap(), "Größe");
        assert_eq!(evaluation.sources.locate(record.field_span("s")).to_string(), "main.tdl:6:3");
    }
}

#[test]
fn text_that_is_not_utf8_is_refused() {
    assert!(rendered(&run(b"def A { string s = \"caf\xe9\"; }")).contains("not valid UTF-8"));
}

#[test]
fn includes_are_lexical_and_found_in_order() {
    let files = Files(&[
        ("top/main.tdl", b"def A { list<int> l = [1, include \"more.td\"]; include \"near.td\" }"),
        ("first/more.td", b"2,\n#ifdef THREE\n3\n#else\n4\n#endif"),
        ("top/more.td", b"0"),
        ("top/near.td", b"\n int x = 5;"),
    ]);
    let evaluation = files.evaluate(&Options { include_dirs: vec!["first".into()], defines: vec!["THREE".into()] });
    let record = evaluation.records.def("A").unwrap();
    assert_eq!(record.ints("l").unwrap(), [1, 2, 3]);
    assert_eq!(evaluation.sources.locate(record.field_span("x")).to_string(), "top/near.td:2:2");
    assert_eq!(
        evaluation.sources.paths().collect::<Vec<_>>(),
        ["top/main.tdl", "first/more.td", "top/near.td"].map(std::path::Path::new)
    );
}

#[test]
fn the_current_directory_is_searched_first() {
    let find_origin = |includer: &str, name: &str| {
        let text = format!("include \"{name}\"");
        let files = Files(&[
            (includer, text.as_bytes()),
            ("everywhere.td", b""),
            ("top/everywhere.td", b""),
            ("vendored.td", b""),
            ("vendor/vendored.td", b""),
        ]);
        let evaluation = files.evaluate(&Options { include_dirs: vec!["vendor".into()], ..Options::default() });
        evaluation.sources.paths().last().unwrap().display().to_string()
    };
    assert_eq!(find_origin("top/main.td", "vendored.td"), "vendored.td");
    assert_eq!(find_origin("top/main.tdl", "vendored.td"), "vendored.td");
    assert_eq!(find_origin("top/main.td", "everywhere.td"), "everywhere.td");
    assert_eq!(find_origin("top/main.tdl", "everywhere.td"), "top/everywhere.td");
}

#[test]
fn a_false_branch_may_hold_anything() {
    check(
        "#ifdef NO\n \" [{ é (((\n #ifdef INNER\n#else\n#endif\n#define YES\n#endif\n#ifndef YES\ndef A { int x = 1; } //=> A.x = 1\n#endif",
    );
}

#[test]
fn lexical_errors_are_located() {
    check("def A;\n#ifdef X //=> error: has no `#endif`");
    check("def A;\n#endif //=> error: has no `#ifdef`");
    check("def A;\n/* /* */ //=> error: has no `*/`");
    check("def A { code c = [{ //=> error: has no `}]`");
    check("def A;\ninclude \"nowhere.td\" //=> error: cannot find `nowhere.td`");
    check("#pragma once //=> error: unknown directive");
}

#[test]
fn a_long_file_is_evaluated_in_order() {
    let chain: String =
        (1..5000).map(|n| format!("if 1 then def R{n} {{ int x = !add(R{}.x, 1); }} else def No;\n", n - 1)).collect();
    check(&format!("def R0 {{ int x = 0; }}\n{chain}//=> R4999.x = 4999"));
}
