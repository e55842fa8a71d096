//! Builds an outside crate that uses the macro and a build script, and edits a file that its description includes.

use std::fs;
use std::path::Path;
use std::process::Command;

const MAIN: &str = r#"
mod by_macro { tdl_macros::target!("isa.tdl"); }
mod by_script { include!(concat!(env!("OUT_DIR"), "/isa.rs")); }
fn main() { print!("{} {}", by_macro::TARGET.registers().len(), by_script::TARGET.registers().len()); }
"#;

#[test]
fn editing_an_included_file_rebuilds() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("outside");
    let write = |name: &str, text: &str| fs::write(folder.join(name), text).unwrap();
    tdl_testing::outside_crate(&folder, &tdl_testing::format_build_dependencies());
    write("src/main.rs", MAIN);
    write("isa.tdl", "include \"tdl/target.tdl\"\ninclude \"registers.tdl\"\ndef Machine : Target;\n");

    let run = |last_register: u32| {
        write("registers.tdl", &format!("foreach n = 0...{last_register} in def R#n : Register<\"r\" # n>;\n"));
        let mut cargo = Command::new(env!("CARGO"));
        let output = cargo
            .args(["run", "--quiet", "--offline", "--target-dir", "../outside-target"])
            .current_dir(&folder)
            .output()
            .unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        String::from_utf8(output.stdout).unwrap()
    };
    write("build.rs", "fn main() { tdl::Build::new(\"isa.tdl\").generate().unwrap() }");
    assert_eq!([run(1), run(4)], ["2 2", "5 5"]);

    // A build script that runs again rebuilds the crate anyway, so the macro is also tried without one that does.
    write("build.rs", "use tdl as _; fn main() { println!(\"cargo::rerun-if-changed=build.rs\") }");
    assert_eq!([run(2), run(6)], ["3 5", "7 5"]);
}

/// Runs the crate in `directory`, and returns its standard output and Cargo's standard error.
fn run_crate(directory: &Path) -> (String, String) {
    let mut cargo = Command::new(env!("CARGO"));
    let output =
        cargo.args(["run", "--offline", "--target-dir", "../outside-target"]).current_dir(directory).output().unwrap();
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
#[cfg(unix)]
fn a_build_script_tracks_shadowing_files_and_rejects_a_shared_output() {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("shadowing");
    fs::remove_dir_all(&directory).ok();
    tdl_testing::outside_crate(&directory, &tdl_testing::format_build_dependencies());
    let write_file = |name: &str, text: &str| {
        fs::create_dir_all(directory.join(name).parent().unwrap()).unwrap();
        fs::write(directory.join(name), text).unwrap();
    };
    // Tests that run at once share a target directory, so their executables need different names.
    let manifest = fs::read_to_string(directory.join("Cargo.toml")).unwrap();
    write_file("Cargo.toml", &manifest.replace("\"outside\"", "\"shadowing\""));
    write_file("src/main.rs", &MAIN.replace("\"isa.tdl\"", "\"isa.tdl\", include = \"second\""));
    write_file("isa.tdl", "include \"tdl/target.tdl\"\ninclude \"registers.tdl\"\ndef Machine : Target;\n");
    write_file("second/registers.tdl", "def A : Register<\"a\">;");
    let format_build = |first: &str| {
        format!("tdl::Build::new(\"isa.tdl\").include({first:?}).include(\"second\").generate().unwrap();")
    };
    write_file("build.rs", &format!("fn main() {{ {} }}", format_build("first")));
    assert_eq!(run_crate(&directory).0, "1 1");
    let (_, log) = run_crate(&directory);
    assert!(!log.contains("Compiling shadowing"), "{log}");

    write_file("first/registers.tdl", "def A : Register<\"a\">; def B : Register<\"b\">;");
    assert_eq!(run_crate(&directory).0, "1 2");

    write_file("build.rs", &format!("fn main() {{ {} {} }}", format_build("first"), format_build("second")));
    let (_, log) = run_crate(&directory);
    assert!(log.contains("an earlier `Build` of `isa.tdl` has written it"), "{log}");
}
