//! Follows docs/tutorial.md step by step, in a shell.
//!
//! A block after "Write `FILE`:" or "Add to `FILE`:" goes into that file. In a `console` block, each command must print
//! what follows it, where `…` stands for anything and runs of white space are equal.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// The steps that make the crate. The test takes the packages from this checkout, not from a git URL.
const START: &str = "cargo new wren\ncd wren\ncargo add --git \"$TDL\" tdl-macros tdl-runtime\n";

#[test]
fn every_step_gives_what_it_says() {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (folder, page) =
        (scratch.join("wren"), fs::read_to_string(tdl_testing::root().join("docs/tutorial.md")).unwrap());
    let pieces: Vec<&str> = page.split("```").collect();
    for pair in pieces.as_chunks::<2>().0 {
        let (language, block) = pair[1].split_once('\n').unwrap();
        let lead: Vec<&str> = pair[0].trim_end().lines().last().unwrap_or_default().split('`').collect();
        match (language, lead.as_slice()) {
            ("sh", _) => {
                assert_eq!(block, START);
                tdl_testing::outside_crate(&folder, "");
            }
            ("console", _) => {
                format!("\n{block}").split("\n$ ").skip(1).for_each(|step| run_step(step, &folder, scratch))
            }
            (_, ["Write ", file, ":"]) => fs::write(folder.join(file), block).unwrap(),
            (_, ["Add to ", file, ":"]) => {
                fs::write(folder.join(file), fs::read_to_string(folder.join(file)).unwrap() + block).unwrap()
            }
            _ => panic!("no step uses this block:\n{block}"),
        }
    }
}

fn run_step(step: &str, folder: &Path, scratch: &Path) {
    let (line, wanted) = step.split_once('\n').unwrap_or((step, ""));
    let programs = Path::new(env!("CARGO_BIN_EXE_tdl")).parent().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{line} 2>&1")]).current_dir(folder);
    shell.env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()));
    shell.env("CARGO_TARGET_DIR", scratch.join("outside-target")).env("CARGO_NET_OFFLINE", "true");
    let got = String::from_utf8(shell.output().unwrap().stdout).unwrap();
    let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let pattern = wildmatch::WildMatchPattern::<'…', '\0'>::new(&squeeze(wanted));
    assert!(pattern.matches(&squeeze(&got)), "$ {line}\n{got}");
}
