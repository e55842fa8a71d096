//! The rows for `cargo build` in an outside crate: after an edit to a generated description, and for copies of shipped ones.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use crate::table::{Timing, cell, finish};
use crate::{Bench, inputs};

const SIZES: (usize, usize, &str) = (20, 2000, "instructions");
const PROFILES: [(&str, &str); 2] =
    [("default profile", ""), ("build-override", "[profile.dev.build-override]\nopt-level = 2\n")];

pub fn run(bench: &Bench) {
    for (profile, settings) in PROFILES {
        let by_macro = "pub mod isa { tdl_macros::target!(\"isa.tdl\"); }";
        rebuild(bench, &format!("rebuild with {profile}, macro"), settings, by_macro, "fn main() {}");
        let by_script = "pub mod isa { include!(concat!(env!(\"OUT_DIR\"), \"/isa.rs\")); }";
        let script = "fn main() { tdl::Build::new(\"isa.tdl\").generate().unwrap() }";
        rebuild(bench, &format!("rebuild with {profile}, build.rs"), settings, by_script, script);
    }
    if bench.table.wants("build a copy") {
        println!("\n| Build a copy of | Clean | After an edit |\n|---|---|---|");
        for profile in PROFILES {
            build_copy(bench, profile, "examples/toy", "toy.tdl");
            build_copy(bench, profile, "defs/amdgpu", "amdgpu.tdl");
        }
    }
}

fn build(folder: &Path) {
    finish(Command::new(env!("CARGO")).args(["build", "--offline", "--target-dir", "target"]).current_dir(folder));
}

fn rebuild(bench: &Bench, name: &str, settings: &str, library: &str, script: &str) {
    if !bench.table.wants(name) {
        return;
    }
    let folder = bench.folder.join("outside");
    tdl_testing::outside_crate(&folder, &(tdl_testing::format_build_dependencies() + settings));
    bench.file("outside/src/lib.rs", library);
    bench.file("outside/build.rs", script);
    let mut seed = bench.seed;
    bench.table.row(name, SIZES, |size| {
        let mut edit_and_build = || {
            seed += 1;
            bench.file("outside/isa.tdl", inputs::description(seed, size));
            build(&folder);
        };
        edit_and_build();
        Timing::of(edit_and_build)
    });
}

/// Builds a folder's description from nothing, with its own `src` if it has one, and again after adding an instruction.
fn build_copy(bench: &Bench, (profile, settings): (&str, &str), original: &str, description: &str) {
    let folder = bench.folder.join("copy");
    fs::remove_dir_all(&folder).ok();
    copy(&tdl_testing::root().join(original), &folder);
    let has_source = folder.join("src").exists();
    tdl_testing::outside_crate(&folder, settings);
    if !has_source {
        bench.file("copy/src/lib.rs", format!("tdl_macros::target!({description:?});"));
    }
    let (clean, mut edits) = (Timing::once(|| build(&folder)), 0);
    let edited = Timing::of(|| {
        edits += 1;
        let file = fs::File::options().append(true).open(folder.join(description));
        let added = file.and_then(|mut file| writeln!(file, "def ADDED{edits} : Instruction;"));
        added.expect("the copy is writable");
        build(&folder);
    });
    println!("| `{original}`, {profile} | {} | {} |", cell(&clean), cell(&edited));
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).expect("the folder is writable");
    for entry in fs::read_dir(from).expect("the folder is there").flatten() {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy(&from, &to) } else { _ = fs::copy(from, to).expect("the folder is writable") }
    }
}
