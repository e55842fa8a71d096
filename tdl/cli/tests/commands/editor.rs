//! `tdl lsp`, driven over its standard streams as an editor would.

use std::fs;
use std::io::BufReader;
use std::process::{Child, ChildStdout, Stdio};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{TOY, command};

const MAIN: &str = "\
/// An instruction.
class Inst<bits<4> op> { bits<4> rd; bits<8> Inst = { op, rd }; int Cost = 1; Inst Twin; }
multiclass Pair<int op> { def _a : Inst<op>; def _b : Inst<!add(op, 1)>; }
include \"sub folder/part.tdl\"
";
const PART: &str = "\
defm INC : Pair<2>;
/* é😀 */ def DEC : Inst<7> { let Cost = !mul(INC_b.Cost, 3); let Twin = !cast<Inst>(\"INC\" # \"_b\"); }
";

/// An editor with one open file.
struct Editor {
    server: Child,
    replies: BufReader<ChildStdout>,
    folder: TempDir,
    uri: String,
    text: String,
}

impl Editor {
    fn open(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
        }
        let mut server = command(&["lsp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (replies, (name, text)) = (BufReader::new(server.stdout.take().unwrap()), files[0]);
        let uri = format!("file://{}/{}", folder.path().display(), name.replace(' ', "%20"));
        let mut editor = Self { server, replies, folder, uri, text: text.to_owned() };
        assert_eq!(editor.request("initialize", json!({ "capabilities": {} }))["capabilities"]["hoverProvider"], true);
        editor.notify("initialized", json!({}));
        editor.notify("textDocument/didOpen", json!({ "textDocument": { "uri": editor.uri, "text": text } }));
        assert_eq!(editor.diagnostics(), json!([]));
        editor
    }

    fn send(&mut self, message: impl Into<Message>) {
        message.into().write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    fn receive(&mut self) -> Value {
        serde_json::to_value(Message::read(&mut self.replies).unwrap().expect("the server goes on")).unwrap()
    }

    fn notify(&mut self, method: &str, params: Value) {
        self.send(Notification::new(method.to_owned(), params));
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(Request::new(1.into(), method.to_owned(), params));
        std::iter::repeat_with(|| self.receive()).find(|message| message["id"] == 1).unwrap()["result"].take()
    }

    /// The next diagnostics for the open file.
    fn diagnostics(&mut self) -> Value {
        let uri = self.uri.clone();
        std::iter::repeat_with(|| self.receive()).find(|message| message["params"]["uri"] == uri).unwrap()["params"]["diagnostics"].take()
    }

    fn type_in(&mut self, text: &str) -> Value {
        self.text = text.to_owned();
        self.notify(
            "textDocument/didChange",
            json!({ "textDocument": { "uri": self.uri }, "contentChanges": [{ "text": text }] }),
        );
        self.diagnostics()
    }

    /// Asks about the place just after the first occurrence of `before`.
    fn ask(&mut self, method: &str, before: &str) -> Value {
        let text = &self.text[..self.text.find(before).unwrap() + before.len()];
        let position = json!({ "line": text.matches('\n').count(), "character": text.rsplit('\n').next().unwrap().encode_utf16().count() });
        let params = json!({ "textDocument": { "uri": self.uri }, "position": position, "context": { "includeDeclaration": false } });
        self.request(&format!("textDocument/{method}"), params)
    }

    fn hover(&mut self, before: &str) -> String {
        self.ask("hover", before)["contents"]["value"].as_str().unwrap_or_default().to_owned()
    }

    /// Types a last line, and lists what could complete it at the `‸`.
    fn complete(&mut self, line: &str) -> Vec<String> {
        self.type_in(&format!("{PART}{}", line.replace('‸', "")));
        let answer = self.ask("completion", &format!("\n{}", line.split_once('‸').unwrap().0));
        let items = answer.get("items").unwrap_or(&answer).as_array().unwrap();
        items.iter().map(|item| item["label"].as_str().unwrap().to_owned()).collect()
    }

    fn quit(mut self) {
        self.request("shutdown", Value::Null);
        self.notify("exit", Value::Null);
        assert!(self.server.wait().unwrap().success());
        self.folder.close().unwrap();
    }
}

fn in_part() -> Editor {
    Editor::open(&[("sub folder/part.tdl", PART), ("main.tdl", MAIN)])
}

/// Each location as `file:line:character`.
fn places(locations: &Value) -> Vec<String> {
    let place = |location: &Value| {
        let (file, start) =
            (location["uri"].as_str().unwrap().rsplit('/').next().unwrap(), &location["range"]["start"]);
        format!("{file}:{}:{}", start["line"], start["character"])
    };
    locations.as_array().unwrap().iter().map(place).collect()
}

#[test]
fn diagnostics_follow_the_typing() {
    let mut editor = in_part();
    let found = editor.type_in(&PART.replace("let Cost", "let Cots"));
    assert_eq!(found[0]["message"], "this record has no field `Cots`\ndid you mean `Cost`?");
    assert_eq!(
        found[0]["range"],
        json!({ "start": { "line": 1, "character": 34 }, "end": { "line": 1, "character": 38 } })
    );
    // The value fails to fit inside the multiclass, and the `defm` in this file is marked too.
    assert_eq!(
        editor.type_in(&PART.replace("Pair<2>", "Pair<15>"))[0]["range"]["start"],
        json!({ "line": 0, "character": 11 })
    );
    assert_eq!(editor.type_in(PART), json!([]));
    editor.quit();
}

#[test]
fn navigation_crosses_includes_and_pastes() {
    let mut editor = in_part();
    editor.type_in(&format!("{PART}def Half : Inst<"));
    assert_eq!(places(&editor.ask("definition", ": Pa")), ["main.tdl:2:11"]);
    assert_eq!(places(&editor.ask("definition", "INC_b")), ["main.tdl:2:49", "part.tdl:0:5"]);
    assert_eq!(places(&editor.ask("definition", "INC_b.C")), ["main.tdl:1:68"]);
    assert_eq!(places(&editor.ask("references", "(INC")), ["part.tdl:1:46", "part.tdl:1:73"]);
    assert_eq!(editor.ask("definition", "/* é"), json!([]));
    let outline = editor.ask("documentSymbol", "");
    assert_eq!([&outline[0]["name"], &outline[1]["name"]], ["INC", "DEC"]);
    assert_eq!(editor.request("workspace/symbol", json!({ "query": "nc_a" }))[0]["name"], "INC_a");
    editor.quit();
}

#[test]
fn hover_shows_values_and_bits() {
    let mut editor = in_part();
    assert!(editor.hover("(INC_b").contains("│0011│rd │"), "{}", editor.hover("(INC_b"));
    assert!(editor.hover("let Co").contains("DEC.Cost = 3"));
    assert_eq!(editor.hover("DEC : In"), "```tablegen\nclass Inst<bits<4> op>\n```\n\nAn instruction.");
    assert!(editor.hover("defm IN").contains("def INC_a : Inst\ndef INC_b : Inst"));
    editor.quit();
}

#[test]
fn completion_works_in_a_half_typed_statement() {
    let mut editor = in_part();
    assert_eq!(editor.complete("def X : Inst<1> { let Co‸"), ["Cost"]);
    assert_eq!(editor.complete("def X : Inst<1> { let ‸ }").len(), 4);
    assert_eq!(editor.complete("def X { int x = DEC.Twin.r‸"), ["rd"]);
    assert_eq!(editor.complete("def X { int x = !cast<Inst>(\"DEC\").Tw‸; }"), ["Twin"]);
    assert_eq!(editor.complete("class C<int increment> { int x = inc‸ }"), ["increment", "INC_a", "INC_b", "include"]);
    assert_eq!(editor.complete("defm Y : Pa‸"), ["Pair"]);
    assert!(editor.complete("defvar v = !‸").contains(&"foldl".to_owned()));
    editor.quit();
}

#[test]
fn lints_arrive_and_the_prelude_can_be_opened() {
    let toy = fs::read_to_string(tdl_testing::root().join(TOY)).unwrap();
    let mut editor = Editor::open(&[("toy.tdl", &toy)]);
    let target = editor.ask("definition", "include \"tdl")[0]["uri"].as_str().unwrap().replace("file://", "");
    assert!(fs::read_to_string(target).unwrap().contains("class Target"));
    let clash = "def A : Instruction<(outs), (ins), \"a\"> { bits<16> Inst = 0xFFFF; let Size = 2; }";
    assert_eq!(
        editor.type_in(&format!("{toy}{clash}{}", clash.replace("A :", "B :").replace("\"a\"", "\"b\""))),
        json!([])
    );
    assert!(editor.diagnostics()[0]["code"].is_string());
    editor.quit();
}
