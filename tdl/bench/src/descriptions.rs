//! The rows that take a description: through the library, the `tdl` command and the language server.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use tdl::source::{FileSystem, Options};

use crate::table::Timing;
use crate::{Bench, inputs, llvm};

const SIZES: (usize, usize, &str) = (20, 2000, "instructions");

pub fn run(bench: &Bench) {
    let file = |size| bench.file("machine.tdl", inputs::description(bench.seed, size));
    bench.table.row("records, library", SIZES, |size| {
        let path = file(size);
        Timing::of(|| assert!(!tdl::records::evaluate(Path::new(&path), &Options::default(), &FileSystem).has_errors()))
    });
    bench.table.row("gen, library", SIZES, |size| {
        let path = file(size);
        Timing::of(|| {
            let generated = tdl::emit::generate(Path::new(&path), &Options::default(), false, &FileSystem);
            assert!(generated.diagnostics.is_empty());
            generated.code.write(&mut io::sink(), |tokens| Ok(tokens.to_string())).expect("a sink takes anything");
        })
    });
    beside_tblgen(bench, &file);

    let (other, manual) = (bench.folder.join("machine.tdl"), bench.folder.join("manual"));
    let commands: [(&str, &[&str]); 10] = [
        ("check", &[]),
        ("gen", &[]),
        ("verify", &[]),
        ("stats", &[]),
        ("show", &["F7_A"]),
        ("why", &["F7_A.Inst"]),
        ("refs", &["Family"]),
        ("explain", &["(add (mul i32:$a, 77), i32:$b)"]),
        ("diff", &[&other.display().to_string()]),
        ("doc", &["--no-proofs", "-o", &manual.display().to_string()]),
    ];
    for (command, rest) in commands {
        let sizes = if command == "verify" { (20, 200, SIZES.2) } else { SIZES };
        bench.table.row(&format!("{command}, tdl"), sizes, |size| {
            Timing::of_commands(bench.ours("tdl", &[&[command, &file(size)], rest].concat()), None)
        });
    }
    bench.table.row("diagnostics after an edit, language server", SIZES, |size| {
        let mut editor = Editor::open(bench, &file(size), inputs::description(bench.seed, size));
        Timing::of(|| editor.edit())
    });
}

/// The same description on LLVM's prelude, for both tools.
fn beside_tblgen(bench: &Bench, file: &dyn Fn(usize) -> String) {
    let Some(Ok(output)) = llvm("llvm-config", &["--includedir"]).map(|mut config| config.output()) else { return };
    let headers = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    let generators = [
        "--gen-instr-info",
        "--gen-register-info",
        "--gen-dag-isel",
        "--gen-emitter",
        "--gen-asm-writer",
        "--gen-disassembler",
    ];
    let races: [(&[&str], &[&str]); 3] = [
        (&["records"], &["--print-records"]),
        (&["records", "--json"], &["--dump-json"]),
        (&["gen", "--warn-only"], &generators),
    ];
    for (ours, theirs) in races {
        // LLVM's generators take minutes over 20,000 instructions.
        let sizes = if theirs.len() > 1 { (20, 500, SIZES.2) } else { SIZES };
        bench.table.row(&format!("{} on LLVM's prelude, tdl", ours.join(" ")), sizes, |size| {
            let shared = [&file(size), "-DLLVM", "-I", &headers];
            let theirs = theirs.iter().filter_map(|action| llvm("llvm-tblgen", &[&[*action], &shared[..]].concat()));
            Timing::of_commands(bench.ours("tdl", &[ours, &shared].concat()), theirs)
        });
    }
}

/// An editor with one open file.
struct Editor {
    server: Child,
    replies: BufReader<std::process::ChildStdout>,
    uri: String,
    text: String,
    version: u32,
}

impl Editor {
    fn open(bench: &Bench, path: &str, text: String) -> Self {
        let mut server = bench
            .ours("tdl", &["lsp"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("the server starts");
        let replies = BufReader::new(server.stdout.take().expect("its output is a pipe"));
        let mut editor = Self { server, replies, uri: format!("file://{path}"), text, version: 0 };
        editor.send(json!({ "id": 1, "method": "initialize", "params": { "capabilities": {} } }));
        editor.send(json!({ "method": "initialized", "params": {} }));
        let document = json!({ "uri": editor.uri, "languageId": "tablegen", "version": 0, "text": editor.text });
        editor.send(json!({ "method": "textDocument/didOpen", "params": { "textDocument": document } }));
        editor.edit();
        editor
    }

    /// Adds a mistake that only the tables show, and waits until it is reported.
    fn edit(&mut self) {
        self.version += 1;
        let name = format!("Clash{}", self.version);
        let text = format!("{}def {name} : Row<\"clash\", 0, (sdiv i32:$a, i32:$b)>;\n", self.text);
        let document = json!({ "uri": self.uri, "version": self.version });
        self.send(json!({ "method": "textDocument/didChange", "params": { "textDocument": document, "contentChanges": [{ "text": text }] } }));
        while !self.receive().contains(&name) {}
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let (body, input) = (message.to_string(), self.server.stdin.as_mut().expect("its input is a pipe"));
        write!(input, "Content-Length: {}\r\n\r\n{body}", body.len()).expect("the server listens");
    }

    fn receive(&mut self) -> String {
        let headers = (&mut self.replies).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let length = headers.filter_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok()).last();
        let mut body = String::new();
        (&mut self.replies)
            .take(length.expect("the server answers"))
            .read_to_string(&mut body)
            .expect("a reply is text");
        body
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).ok();
    }
}
