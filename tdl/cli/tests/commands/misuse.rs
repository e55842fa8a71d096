//! Every command, given what it cannot use: it says so or ends quietly, and leaves an old output as it was.

use std::fs;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

use crate::{TOY, answer, command, edited_toy, refusal, run};

/// Each subcommand that reads a description, with the arguments that follow it, and a standard input that it answers.
const COMMANDS: &[(&str, &[&str], &str)] = &[
    ("records", &[], ""),
    ("check", &[], ""),
    ("gen", &[], ""),
    ("asm", &["--cpu", "small"], "li r1, 2"),
    ("asm", &["--cpu", "small", "--filetype", "obj"], "li r1, 2"),
    ("disasm", &["--cpu", "small"], "00 00"),
    ("verify", &["--no-solver"], ""),
    ("show", &["ADD"], ""),
    ("show", &["GPR"], ""),
    ("why", &["ADD.Inst"], ""),
    ("refs", &["GPR"], ""),
    ("explain", &["(add i16:$a, i16:$b)"], ""),
    ("explain", &["00 00"], ""),
    ("diff", &[TOY], ""),
    ("stats", &[], ""),
    ("doc", &["--no-proofs"], ""),
];

/// The other files that commands read, each as the arguments before it.
const OTHER_INPUTS: &[&[&str]] = &[
    &["asm", TOY, "--cpu", "small"],
    &["asm", TOY, "--cpu", "small", "--filetype", "obj"],
    &["asm", TOY, "--cpu", "small", "--filetype", "bin"],
    &["disasm", TOY, "--cpu", "small"],
    &["diff", TOY],
    &["stats", TOY, "--counts"],
];

/// Those that write one stream, and have something to write.
fn printers() -> impl Iterator<Item = &'static (&'static str, &'static [&'static str], &'static str)> {
    COMMANDS.iter().filter(|(name, ..)| !matches!(*name, "check" | "doc"))
}

fn line<'a>(name: &'a str, description: &'a str, rest: &[&'a str], output: &'a str) -> Vec<&'a str> {
    [&[name, description], rest, &["-o", output]].concat()
}

/// A folder with the files `binary`, `empty` and `old`.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        let binary: Vec<u8> = (0..=255).cycle().take(4096).collect();
        for (name, bytes) in [("binary", &binary[..]), ("empty", b""), ("old", b"old")] {
            fs::write(scratch.path(name), bytes).unwrap();
        }
        scratch
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().trim_end_matches(std::path::is_separator).to_owned()
    }

    /// Runs a command towards an old output and a new one. It must be refused with `wanted`, and make neither.
    #[track_caller]
    fn refuses(&self, arguments: &[&str], wanted: &str) {
        for output in ["old", "new"] {
            let message = refusal(&[arguments, &["-o", &self.path(output)]].concat(), "");
            let is_folder_over_file = arguments[0] == "doc" && output == "old" && message.contains("cannot write");
            assert!(message.contains(wanted) || is_folder_over_file, "{arguments:?}: {message}");
        }
        self.assert_untouched();
    }

    #[track_caller]
    fn assert_untouched(&self) {
        assert_eq!(fs::read_to_string(self.path("old")).unwrap(), "old");
        assert_eq!(fs::read_dir(&self.0).unwrap().count(), 3);
    }
}

/// Runs a command whose standard output is `sink`. A pipe is closed before the command has its input.
fn run_into(mut command: Command, input: &str, sink: impl Into<Stdio>) -> Output {
    let mut child = command.stdin(Stdio::piped()).stdout(sink).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    std::io::Write::write_all(&mut child.stdin.take().unwrap(), input.as_bytes()).ok();
    child.wait_with_output().unwrap()
}

#[test]
fn these_tests_and_the_manual_know_every_command_and_flag() {
    let manual = fs::read_to_string(tdl_testing::root().join("docs/commands.md")).unwrap();
    let help = answer(&["--help"], "");
    let listed = help.split_once("Commands:\n").unwrap().1.lines().map_while(|line| line.split_whitespace().next());
    for name in listed.filter(|name| *name != "help") {
        assert!(matches!(name, "lsp" | "completions") || COMMANDS.iter().any(|(known, ..)| *known == name), "{name}");
        assert!(manual.contains(&format!("`tdl {name}")), "docs/commands.md lacks `{name}`");
        let help = answer(&[name, "-h"], "");
        let flags = help.lines().filter_map(|line| line.split_whitespace().next()).filter(|word| word.starts_with('-'));
        for flag in flags.filter(|flag| *flag != "-h,") {
            assert!(manual.contains(&format!("`{flag}")), "docs/commands.md lacks `{name} {flag}`");
        }
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_the_output_stays() {
    let scratch = Scratch::new();
    for file in ["missing", "", "binary"].map(|name| scratch.path(name)) {
        COMMANDS.iter().for_each(|(name, rest, _)| scratch.refuses(&[&[*name, &file], *rest].concat(), &file));
        OTHER_INPUTS.iter().for_each(|arguments| scratch.refuses(&[arguments, &[&*file][..]].concat(), &file));
    }
    for root in ["missing", ""].map(|name| scratch.path(name)) {
        assert!(refusal(&["lsp", "--root", &root], "").contains(&root));
    }
}

#[test]
fn an_empty_file_has_no_records_no_target_and_no_instructions() {
    let scratch = Scratch::new();
    let empty = scratch.path("empty");
    for (name, rest, _) in COMMANDS {
        let arguments = [&[*name, &empty], *rest].concat();
        match *name {
            "records" | "check" | "gen" => assert!(run(&arguments, "").status.success(), "{name}"),
            "show" | "why" | "refs" => scratch.refuses(&arguments, rest[0].split('.').next().unwrap()),
            "explain" if rest[0].starts_with('(') => scratch.refuses(&arguments, "`add` is not defined"),
            _ => scratch.refuses(&arguments, "defines no `Target`"),
        }
    }
    for arguments in OTHER_INPUTS.iter().filter(|arguments| arguments[0] != "diff") {
        let output = run(&[arguments, &[&*empty][..]].concat(), "");
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn an_output_that_cannot_be_written_is_named() {
    let scratch = Scratch::new();
    for (name, rest, input) in COMMANDS {
        let outputs = if *name == "doc" { vec!["old/out", "old"] } else { vec!["old/out", "missing/out", ""] };
        for output in outputs.into_iter().map(|output| scratch.path(output)) {
            let message = refusal(&line(name, TOY, rest, &output), input);
            assert!(
                message.contains(&format!("cannot write `{output}`")) && !message.contains("at path"),
                "{name}: {message}"
            );
        }
    }
    assert!(refusal(&["doc", TOY, "-o", "-"], "").contains("standard output"));
    scratch.refuses(&["records", TOY, "-d", &scratch.path("missing/rule")], "missing/rule");
}

#[test]
fn a_manual_is_replaced_whole_or_not_at_all() {
    let folder = tempfile::tempdir().unwrap();
    let (arguments, page) =
        (["doc", TOY, "--no-proofs", "-o", folder.path().to_str().unwrap()], folder.path().join("index.html"));
    fs::create_dir(&page).unwrap();
    assert!(refusal(&arguments, "").contains("index.html"));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    fs::remove_dir(&page).unwrap();
    answer(&arguments, "");
    fs::File::options().write(true).open(&page).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    answer(&[&arguments[..], &["--write-if-changed"]].concat(), "");
    assert_eq!(fs::metadata(&page).unwrap().modified().unwrap(), std::time::UNIX_EPOCH);
}

#[test]
fn an_output_may_not_replace_an_input() {
    let (toy, scratch) = (edited_toy(&[]), Scratch::new());
    let (path, before) = (toy.path().to_str().unwrap(), fs::read(&toy).unwrap());
    for (name, rest, input) in COMMANDS {
        assert!(refusal(&line(name, path, rest, path), input).contains("it is also an input"), "{name}");
    }
    for arguments in OTHER_INPUTS {
        assert!(
            refusal(&[arguments, &[path, "-o", path][..]].concat(), "").contains("it is also an input"),
            "{arguments:?}"
        );
    }
    scratch.refuses(&["records", path, "-d", path], "it is also an input");
    assert_eq!(fs::read(&toy).unwrap(), before);
}

#[cfg(unix)]
#[test]
fn an_output_that_is_a_link_stays_one() {
    let scratch = Scratch::new();
    for target in ["old", "new"] {
        let link = scratch.path(&format!("to-{target}"));
        std::os::unix::fs::symlink(target, &link).unwrap();
        answer(&["records", TOY, "--count", "-o", &link], "");
        assert!(fs::read_link(link).is_ok() && fs::read_to_string(scratch.path(target)).unwrap().ends_with("defs\n"));
    }
    std::os::unix::fs::symlink("circle", scratch.path("circle")).unwrap();
    assert!(refusal(&["records", TOY, "-o", &scratch.path("circle")], "").contains("cannot write"));

    let log = fs::File::options().append(true).open(scratch.path("new")).unwrap();
    run_into(command(&["records", TOY, "--count", "-o", "/dev/stdout"]), "", log);
    assert_eq!(fs::read_to_string(scratch.path("new")).unwrap().lines().count(), 2);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_device_is_an_error() {
    let lines = printers().map(|(name, rest, input)| (line(name, TOY, rest, "-"), *input));
    for (arguments, input) in lines.chain([(vec!["completions", "bash"], ""), (vec!["--help"], "")]) {
        let output = run_into(command(&arguments), input, fs::File::create("/dev/full").unwrap());
        assert!(
            output.status.code() == Some(1) && output.stderr.starts_with(b"error: cannot write `<stdout>`"),
            "{arguments:?}: {output:?}"
        );
    }
    for (name, rest, input) in printers() {
        assert!(refusal(&line(name, TOY, rest, "/dev/full"), input).contains("cannot write `/dev/full`"), "{name}");
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let lines = printers().map(|(name, rest, input)| (line(name, TOY, rest, "-"), *input));
    for (arguments, input) in lines.chain([(vec!["completions", "bash"], ""), (vec!["--help"], "")]) {
        let output = run_into(command(&arguments), input, Stdio::piped());
        assert!(output.status.success() && output.stderr.is_empty(), "{arguments:?}: {output:?}");
    }
}

#[test]
fn the_language_server_says_when_it_has_no_editor() {
    let greeting = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}"#;
    for input in [
        "",
        "\0\u{1}\n",
        "Content-Length: 5\r\n\r\nhello",
        &format!("Content-Length: {}\r\n\r\n{greeting}", greeting.len()),
    ] {
        let output = run_into(command(&["lsp"]), input, Stdio::piped());
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && message.contains("editor") && !message.contains("panicked"),
            "{output:?}"
        );
    }
}

#[test]
fn an_unknown_processor_feature_or_shell_is_named_with_the_choices() {
    let scratch = Scratch::new();
    for arguments in
        [&["asm", TOY][..], &["disasm", TOY], &["explain", TOY, "(add i16:$a, 1)"], &["explain", TOY, "00 00"]]
    {
        scratch.refuses(&[arguments, &["--cpu", "huge"]].concat(), "`huge`; `--cpu` takes one of small, large");
        scratch.refuses(
            &[arguments, &["--cpu", "small", "--features=+warp"]].concat(),
            "`warp`; `--features` takes one of mul",
        );
    }
    assert!(refusal(&["completions", "csh"], "").contains("bash"));
}

#[test]
fn a_forgotten_target_does_not_pass_in_silence() {
    let toy = edited_toy(&[("def Toy : Target;", "")]);
    let output = run(&["check", toy.path().to_str().unwrap()], "");
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stderr).contains("no `Target`, so no lint has run")
    );
}

#[test]
fn a_description_as_windows_saves_it_gives_the_same_rust() {
    let saved = edited_toy(&[("// A 16-bit", "\u{feff}// Ä 16-bit"), ("\n  ", "\n\t"), ("\n", "\r\n")]);
    let typed_api = |path| {
        answer(&["gen", path], "").split_once("pub mod").unwrap().1.split_once("static TARGET").unwrap().0.to_owned()
    };
    assert_eq!(typed_api(saved.path().to_str().unwrap()), typed_api(TOY));
}
