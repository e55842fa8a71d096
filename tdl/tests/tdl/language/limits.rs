//! Past a limit there is one located error, and no overflow of the stack.

use super::{check, rendered, run};

#[track_caller]
fn refused(text: &str, what: &str) {
    let evaluation = run(text);
    let [error] = &evaluation.diagnostics[..] else { panic!("{}", rendered(&evaluation)) };
    assert!(
        error.message.contains("limit") && error.message.contains(what) && error.span.is_some(),
        "{}",
        error.message
    );
}

/// `count` variables, each made by `step` from the one before, which it calls `@`.
fn doubling(first: &str, step: &str, count: usize) -> String {
    let steps = (1..=count).map(|n| format!("defvar v{n} = {};\n", step.replace('@', &format!("v{}", n - 1))));
    format!("def op; defvar v0 = {first};\n{}", steps.collect::<String>())
}

#[test]
fn nesting() {
    for open in ["(op ", "[", "{", "!not(", "C<", "{)"] {
        refused(&format!("defvar x = {}", open.repeat(100_000)), "nest");
    }
    for prefix in ["if 1 then ", "let x = 1 in ", "if 0 then def; else ", "foreach i = [1] in {"] {
        refused(&prefix.repeat(100_000), "nest");
    }
    refused(&doubling("(op)", "(op @)", 2000), "nesting");
    refused("include \"main.tdl\"", "includes");
    let classes: String = (1..2000).map(|n| format!("class C{n} : C{};", n - 1)).collect();
    refused(&format!("class C0; {classes}"), "classes");
}

#[test]
fn what_is_within_the_limits_works() {
    check(&format!("def A {{ int x = {}1{}; }} //=> A.x = 1", "!not(".repeat(990), ")".repeat(990)));
    check(&format!(
        "class C<string s> {{ int n = !size(s{}); }} def A : C<\"ab\">; //=> A.n = 60002",
        " # s".repeat(30_000)
    ));
    check("class F<int n> { int x = !foldl(n, !range(50000), a, b, !add(a, 1)); } def A : F<1>; //=> A.x = 50001");
    check("class D<int n> { int x = !if(n, D<!sub(n, 1)>.x, 7); } def A : D<4000>; //=> A.x = 7");
}

#[test]
fn recursion() {
    refused("class R<int n> { int x = R<!add(n, 1)>.x; } def A : R<0>;", "recursion");
    refused("class R<int n> { R next = R<n>; } def A : R<0>;", "recursion");
    let multiclasses: String = (1..21_000).map(|n| format!("multiclass M{n} : M{};", n - 1)).collect();
    refused(&format!("multiclass M0 {{ def a; }} {multiclasses} defm A : M20999;"), "recursion");
}

#[test]
fn sizes() {
    refused("foreach i = 0...9223372036854775807 in def;", "elements");
    refused("defvar l = !range(-9223372036854775808, 9223372036854775807);", "elements");
    refused("defvar l = !listsplat(0, 1000000000000);", "elements");
    refused("def A { bits<4000000000> b; }", "width");
    refused(r#"defvar m = !match(!interleave(!range(100000), ""), "(.{100}){50}x");"#, "steps");
    refused(&doubling("[0]", "@ # @", 64), "elements");
    refused(&doubling("\"ab\"", "!strconcat(@, @)", 64), "string");
    refused(&doubling("0b1", "{ @, @ }", 64), "bits");
    refused(&doubling("(op)", "(op @, @)", 64), "size");
}

#[test]
fn a_deep_mistake_does_not_make_the_parser_backtrack() {
    for open in ["(a[", "(a{", "(a:$n[", "a<", "[", "!if(a#"] {
        assert_eq!(run(format!("defvar x = {}@;", open.repeat(300))).diagnostics.len(), 1, "{open}");
    }
    assert_eq!(run(format!("{}@;", "let a = 1 in if a then ".repeat(300))).diagnostics.len(), 1);
}

#[test]
fn errors() {
    let evaluation = run("def : Unknown;".repeat(1000));
    assert_eq!(evaluation.diagnostics.len(), 101);
}

#[test]
fn removing_from_a_list_costs_no_more_than_reading_both() {
    super::check("def A { list<int> a = !listremove(!range(200000), !range(1, 200000)); }  //=> A.a = [0]");
}
