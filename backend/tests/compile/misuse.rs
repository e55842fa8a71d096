//! `tdlc` and `tdlc run`, given what they cannot use, end with a message or quietly, and leave no partial output.

use std::fs;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::command::refusal;
use crate::{SM_90, tdlc};

const KERNEL: &str = "define ptx_kernel void @k(ptr %first, ptr %second) {
  store i8 1, ptr %first
  store i8 2, ptr %second
  ret void
}";

/// A folder with the kernel in `k.ll`, and an output of an earlier run in `old`.
struct Scene(TempDir);

impl Scene {
    fn new() -> Self {
        let scene = Self(tempfile::tempdir().unwrap());
        scene.file("k.ll", KERNEL);
        scene.file("old", "old");
        scene
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    /// The words that compile an input, and those that run it. Both write `output`, and the run also writes `old`.
    fn commands(&self, input: &str, output: &str) -> [Vec<String>; 2] {
        let buffer = |name| format!("--arg=out:{}:1", self.path(name));
        let own = [vec!["-o".into(), self.path(output)], vec!["run".into(), buffer("old"), buffer(output)]];
        own.map(|words| words.into_iter().chain([input].iter().chain(SM_90).map(|&word| word.into())).collect())
    }

    /// Checks that a command is refused with this text, and changes nothing in the folder.
    #[track_caller]
    fn check(&self, words: &[String], wanted: &str) {
        let count = || fs::read_dir(self.0.path()).unwrap().count();
        let (before, message) = (count(), refusal(&words.iter().map(String::as_str).collect::<Vec<_>>(), ""));
        assert!(message.contains(wanted) && message.lines().count() <= 3, "{words:?}: {message}");
        assert!(message.chars().all(|letter| letter == '\n' || !letter.is_control()), "{message:?}");
        assert_eq!((count(), fs::read_to_string(self.path("old")).unwrap()), (before, "old".into()), "{words:?}");
        assert_eq!(fs::read_to_string(self.path("k.ll")).unwrap(), KERNEL);
    }
}

#[test]
fn an_input_that_is_no_text_is_refused() {
    let scene = Scene::new();
    let cases = [
        (scene.path("missing.ll"), "cannot read `"),
        (scene.path(""), "cannot read `"),
        (scene.file("binary", b"\x7fELF\x02\x1b\x00\xff"), "binary:1:8: error: the input is not UTF-8 text"),
        (scene.file("zeros", [0; 4096]), "zeros:1:1: error: expected"),
        (scene.file("k.bc", b"BC\xc0\xde\x35\x14"), "the input is LLVM bitcode: turn it into text with llvm-dis"),
    ];
    for (input, wanted) in cases {
        scene.commands(&input, "new").iter().for_each(|words| scene.check(words, wanted));
    }
}

#[test]
fn an_empty_input_is_an_empty_module() {
    let scene = Scene::new();
    for name in ["empty.ll", "empty.ptx"] {
        scene.check(&scene.commands(&scene.file(name, ""), "new")[1], "kernel");
    }
    assert_eq!(tdlc(SM_90, "").stdout, b".version 8.0\n.target sm_90\n.address_size 64\n\n");
}

#[test]
fn an_unknown_processor_or_feature_is_named() {
    let scene = Scene::new();
    for triple in ["-mtriple=nvptx64", "-mtriple=amdgcn-amd-amdhsa"] {
        for (flag, name) in [("-mcpu=z80", "`z80`"), ("-mattr=+wings", "wings`")] {
            for mut words in scene.commands(&scene.path("k.ll"), "new") {
                words.truncate(words.len() - SM_90.len());
                words.extend([triple.into(), flag.into()]);
                scene.check(&words, name);
            }
        }
    }
}

#[test]
fn an_output_that_cannot_be_written_leaves_the_others_alone() {
    let scene = Scene::new();
    for output in ["missing/new", "", "k.ll", "k.ll/new"] {
        let [compiling, mut running] = scene.commands(&scene.path("k.ll"), output);
        let wanted = format!("error: cannot write `{}`", scene.path(output));
        scene.check(&compiling, &wanted);
        scene.check(&running, &wanted);
        running.swap(1, 2);
        scene.check(&running, &wanted);
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let scene = Scene::new();
    let status = |words: &[String]| {
        let closed = || Stdio::from(std::io::pipe().unwrap().1);
        Command::new(env!("CARGO_BIN_EXE_tdlc")).args(words).stdout(closed()).stderr(closed()).status().unwrap().code()
    };
    let [compiling, mut running] = scene.commands(&scene.path("k.ll"), "new");
    running.extend(["--trace".into(), "--stats".into()]);
    assert_eq!([&compiling[2..], &running, &["-help".into()]].map(status), [Some(0); 3]);
    assert_eq!(["old", "new"].map(|name| fs::read(scene.path(name)).unwrap()), [[1], [2]]);
    assert_eq!(status(&[scene.path("missing.ll")]), Some(1));
}
