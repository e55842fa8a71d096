//! Random descriptions give the same listing and JSON as llvm-tblgen. `ORACLE_ROUNDS` asks for more of them.

use std::process::Command;

use super::{listing, manual, rendered, run};

/// For each type, its spelling and the ways to make one. `%` and a letter stand for a value of that letter's type.
/// Nothing here can fail in an arm that is not chosen, where llvm-tblgen differs on purpose.
const TYPES: [(char, &str, &[&str]); 7] = [
    (
        'i',
        "int",
        &[
            "3",
            "-1",
            "0",
            "!add(%i, %b, %w)",
            "!mul(%i, %i)",
            "!and(%i, %w)",
            "!or(%i, %b)",
            "!size(%l)",
            "!size(%d)",
            "!not(%i)",
            "!if(%b, %i, %w)",
            "!find(%s, %s)",
            "F<%i>.twice",
            "%r.n",
            "!foldl(0, %l, a@, x@, !add(a@, x@, %i))",
            "!shl(%i, %w)",
        ],
    ),
    (
        'b',
        "bit",
        &[
            "0",
            "1",
            "!eq(%i, %i)",
            "!lt(%s, %s)",
            "!ne(%r, %r)",
            "!empty(%l)",
            "!isa<Sub>(%r)",
            "!if(%b, %b, %b)",
            "!gt(%w, %i)",
        ],
    ),
    (
        'w',
        "bits<3>",
        &[
            "0b101",
            "0b010",
            "0b111",
            "{ %b, %b, %b }",
            "!if(%b, %w, %w)",
            "%r.code3",
            "F<%i>.low",
            "!cast<bits<3>>(!and(%i, 7))",
        ],
    ),
    (
        's',
        "string",
        &[
            "\"a\"",
            "\"Bc\"",
            "[{d}]",
            "!strconcat(%s, %s)",
            "!cast<string>(%i)",
            "!cast<string>(%r)",
            "!interleave(%l, %s)",
            "!toupper(%s)",
            "!subst(\"a\", %s, %s)",
            "!if(%i, %s, %s)",
            "!strconcat(\"p\" # %i, %s)",
            "!repr(%l)",
        ],
    ),
    (
        'l',
        "list<int>",
        &[
            "[1, 2]",
            "[]<int>",
            "[0]",
            "[%i, %i]<int>",
            "!listconcat(%l, %l)",
            "!foreach(x@, %l, !add(x@, %i))",
            "!filter(x@, %l, !lt(x@, %i))",
            "!range(!and(%i, 3))",
            "!listsplat(!add(%i, 0), 2)",
            "!tail(!listconcat([9], %l))",
            "!listflatten([%l, %l])",
            "!listconcat([7, 8], %l)[1...0]",
        ],
    ),
    (
        'd',
        "dag",
        &[
            "(op)",
            "(op ?:$u)",
            "(op r0)",
            "(op %i:$x, %w, %d)",
            "!con(%d, %d)",
            "!dag(op, [%r, %r], [%s, ?])",
            "!if(%b, %d, %d)",
            "!setdagarg((op 1, %s), 0, %l)",
            "(op %b, %l:$y)",
        ],
    ),
    (
        'r',
        "R",
        &[
            "r0",
            "r1",
            "r0",
            "!if(%b, %r, %r)",
            "!cast<R>(\"r\" # !and(%i, 1))",
            "!subst(r0, r1, %r)",
            "!head([%r, r1])",
        ],
    ),
];

const PREAMBLE: &str =
    "def op; class R<int k> { int n = k; bits<3> code3 = k; } class Sub : R<6>; def r0 : R<1>; def r1 : Sub;
class F<int k> { int twice = !add(k, k); bits<3> low = !and(twice, 7); }\n";

struct Generator {
    state: u64,
    /// The variables and fields in sight, by the index of their type.
    names: Vec<(usize, String)>,
    fresh: usize,
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % bound
    }

    fn value(&mut self, ty: usize, depth: usize) -> String {
        let names: Vec<String> = self.names.iter().filter(|name| name.0 == ty).map(|name| name.1.clone()).collect();
        if !names.is_empty() && self.below(depth + 2) == 0 {
            return names[self.below(names.len())].clone();
        }
        self.fresh += 1;
        let forms = TYPES[ty].2;
        let form = forms[self.below(if depth == 0 { 2 } else { forms.len() })].replace('@', &self.fresh.to_string());
        let mut parts = form.split('%');
        let first = parts.next().unwrap().to_owned();
        parts.fold(first, |text, part| {
            let inner = TYPES.iter().position(|(letter, ..)| part.starts_with(*letter)).unwrap();
            text + &self.value(inner, depth - 1) + &part[1..]
        })
    }

    /// Declares one template argument of each type.
    fn parameters(&mut self, prefix: &str) -> String {
        self.names = (0..TYPES.len()).map(|ty| (ty, format!("{prefix}{ty}"))).collect();
        self.names.iter().map(|(ty, name)| format!("{} {name}", TYPES[*ty].1)).collect::<Vec<_>>().join(", ")
    }

    fn arguments(&mut self) -> String {
        (0..TYPES.len()).map(|ty| self.value(ty, 1)).collect::<Vec<_>>().join(", ")
    }

    /// An assignment to a field that sees only the fields before it, so that there is no cycle.
    fn assignment(&mut self, sees_fields: bool) -> String {
        let (field, outer) = (self.below(2 * TYPES.len()), self.names.len());
        self.names.extend((0..field).filter(|_| sees_fields).map(|field| (field % TYPES.len(), format!("f{field}"))));
        let value = self.value(field % TYPES.len(), 2);
        self.names.truncate(outer);
        format!("f{field} = {value}")
    }

    fn description(&mut self) -> String {
        let mut text = format!("{PREAMBLE}class Base<{}> {{\n", self.parameters("p"));
        for field in 0..2 * TYPES.len() {
            let ty = field % TYPES.len();
            text += &format!("  {} f{field} = {};\n", TYPES[ty].1, self.value(ty, 3));
            self.names.push((ty, format!("f{field}")));
        }
        text += "  bits<3> rd; bit flag;\n  field bits<8> Inst = { flag, f1, f2, rd };\n";
        let (condition, bits) = (self.value(1, 0), self.value(2, 0));
        text += &format!("  let Inst{{5...3}} = !if({condition}, rd, {bits});\n}}\n");
        text += &format!(
            "class Derived<{}> : Base<{}> {{ let {}; }}\n",
            self.parameters("q"),
            self.arguments(),
            self.assignment(true)
        );
        text += &format!(
            "multiclass Inner<{}> {{\n  def _a : Derived<{}> {{ let {}; }}\n",
            self.parameters("m"),
            self.arguments(),
            self.assignment(true)
        );
        text += &format!(
            "  if {} then let {} in def NAME # _b : Base<{}>;\n}}\n",
            self.value(1, 1),
            self.assignment(false),
            self.arguments()
        );
        text += &format!("multiclass Outer<{}> : Inner<{}> {{\n", self.parameters("n"), self.arguments());
        self.names.push((0, "i".into()));
        text += &format!(
            "  foreach i = [2, 5] in let {} in defm _ # i : Inner<{}>;\n}}\n",
            self.assignment(false),
            self.arguments()
        );
        self.names.clear();
        text += &format!("let {} in defm X : Outer<{}>;\n", self.assignment(false), self.arguments());
        text + &format!("def Y : Derived<{}> {{ let rd{{1}} = 1; let {}; }}\n", self.arguments(), self.assignment(true))
    }
}

/// The defs of a listing that have names.
fn named(listing: &str) -> Vec<&str> {
    listing.split("\ndef ").skip(1).map(str::trim_end).filter(|def| !def.starts_with("anonymous_")).collect()
}

#[test]
fn random_descriptions_agree_with_llvm() {
    let Some(tblgen) = tdl_testing::tool("llvm-tblgen-22") else { return };
    let rounds = std::env::var("ORACLE_ROUNDS").map_or(40, |rounds| rounds.parse().unwrap());
    let random = (0..rounds).map(|state| Generator { state, names: Vec::new(), fresh: 0 }.description());
    let mut compared = 0;
    for text in manual::examples().map(str::to_owned).chain(random) {
        let theirs = tdl_testing::run(&mut Command::new(&tblgen), &text);
        if theirs.status.success() {
            let (ours, theirs) = (run(&text), String::from_utf8(theirs.stdout).unwrap());
            assert!(!ours.has_errors(), "{text}\n{}", rendered(&ours));
            let ours = listing(&ours);
            assert_eq!(named(&ours).len(), named(&theirs).len(), "{text}");
            for (ours, theirs) in
                named(&ours).iter().flat_map(|def| def.lines()).zip(named(&theirs).iter().flat_map(|def| def.lines()))
            {
                assert_eq!(ours, theirs, "{text}");
            }
            compared += 1;
        }
    }
    assert!(compared > rounds / 2, "llvm-tblgen accepted only {compared} descriptions");
}

#[test]
fn regular_expressions_match_as_llvms_do() {
    let Some(tblgen) = tdl_testing::tool("llvm-tblgen-22") else { return };
    let text = r#"defvar texts = ["", "a", "ab cd", "a{", "\\", ".", "]", "-", "&", "é", "aa", "a\nb", "<", "A9", "^", "~"];
        defvar patterns = ["[\\.]", "[]]", "[^]a]", "[a&&b]", "[a-]", "[+--]", "^.$", "^..$", "a{", "^a{2}$", "[[:<:]]cd", "b[[:>:]]",
                           "\\<", "^[[:upper:][:digit:]]+$", "^ab?", "^b", "a.b", "[é]", "[a^]", "[~~]", "\\.", "^a|d$", "[[a]"];
        foreach i = !range(patterns) in def M # i { list<bit> l = !foreach(text, texts, !match(text, patterns[i])); }
        def Find { list<int> l = !foreach(start, [0, 1, 2], !find("éa", "", start)); }"#;
    let expected = String::from_utf8(tdl_testing::run(&mut Command::new(tblgen), text).stdout).unwrap();
    assert_eq!(named(&listing(&run(text))), named(&expected));
}

#[test]
fn output_of_many_and_of_large_records_is_llvms() {
    let Some(tblgen) = tdl_testing::tool("llvm-tblgen-22") else { return };
    let text = r#"class C<int n> { list<string> l = !listsplat("0123456789", n); }
        foreach i = 0...999 in def R # i : C<!if(!eq(i, 500), 200000, !and(i, 7))>;"#;
    let (evaluation, mut json) = (run(text), Vec::new());
    evaluation.records.write_json(&mut json).unwrap();
    let run_tblgen = |flag| String::from_utf8(tdl_testing::run(Command::new(&tblgen).arg(flag), text).stdout).unwrap();
    assert!(String::from_utf8(json).unwrap() == run_tblgen("--dump-json").replace("<stdin>", "main.tdl"));
    assert!(run_tblgen("--print-records").ends_with(&listing(&evaluation)));
}

#[test]
fn json_is_llvms_byte_for_byte() {
    let Some(tblgen) = tdl_testing::tool("llvm-tblgen-22") else { return };
    let text = r#"class A; class B : A; class C : A; def op;
        multiclass M { def _m : B, C { bits<2> rd; bit f; field bits<4> Inst = { f, ?, rd }; int u; field int v = !add(u, 1); } }
        defm X : M;
        def "a \"quoted\"\tname é" { dag d = (op:$n "s\n\\":$a, $b, [op], (op 0b10)); code c = [{<&>}]; int big = -9223372036854775807; }"#;
    let theirs = tdl_testing::run(Command::new(tblgen).arg("--dump-json"), text).stdout;
    let mut ours = Vec::new();
    run(text).records.write_json(&mut ours).unwrap();
    assert_eq!(String::from_utf8(ours).unwrap(), String::from_utf8(theirs).unwrap().replace("<stdin>", "main.tdl"));
}
