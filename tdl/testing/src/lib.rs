//! What TDL's own tests share: finding and running outside tools.
//!
//! The tests pass with Rust alone. One that lacks its tool says that it skipped, except in CI, where it fails.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

/// The path of a program such as `llvm-mc-22` or `z3`: from the variable of its name in capitals
/// (`PTXAS`), else from `PATH`. `None` means that the test should return.
pub fn tool(name: &str) -> Option<PathBuf> {
    let named = env::var_os(name.to_uppercase().replace('-', "_")).map(PathBuf::from);
    let path = env::var_os("PATH").unwrap_or_default();
    let found =
        named.into_iter().chain(env::split_paths(&path).map(|folder| folder.join(name))).find(|path| path.is_file());
    assert!(found.is_some() || env::var_os("CI").is_none(), "`{name}` is not installed, and CI may not skip its tests");
    found.or_else(|| skip(&format!("`{name}` is not installed")))
}

/// The `llvm` folder of the checkout that `LLVM_SRC` names. `None` means that the test should return.
pub fn llvm_source() -> Option<PathBuf> {
    let folder = env::var_os("LLVM_SRC").map(|root| Path::new(&root).join("llvm")).filter(|folder| folder.is_dir());
    folder.or_else(|| skip("`LLVM_SRC` does not name an llvm-project checkout"))
}

fn skip<T>(reason: &str) -> Option<T> {
    // The harness hides what `eprintln!` says in a passing test.
    let test = std::thread::current();
    writeln!(std::io::stderr(), "skipped {}: {reason}", test.name().unwrap_or("a test")).ok();
    None
}

/// The root of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate lies two folders deep")
}

/// Runs `command` with `input` on its standard input, and collects what it prints.
pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Output {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().expect("the program starts");
    let (mut stdin, input) = (child.stdin.take().expect("its input is a pipe"), input.as_ref());
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().expect("the program ends")
    })
}

/// Makes `folder` a crate outside the workspace that can use the macro. `more` ends its manifest.
pub fn outside_crate(folder: &Path, more: &str) {
    let (macros, runtime) =
        (format_dependency("tdl-macros", "tdl-macros"), format_dependency("tdl-runtime", "tdl/runtime"));
    let package = "[workspace]\n[package]\nname = \"outside\"\nversion = \"0.0.0\"\nedition = \"2021\"\n";
    let manifest = format!("{package}[dependencies]\n{macros}{runtime}{more}");
    fs::create_dir_all(folder.join("src")).expect("the folder is writable");
    fs::write(folder.join("Cargo.toml"), manifest).expect("the folder is writable");
    fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock")).expect("the workspace has a lock file");
}

/// The manifest table that lets an [`outside_crate`] call `tdl` from a build script. Cargo warns if it is unused.
pub fn format_build_dependencies() -> String {
    format!("[build-dependencies]\n{}", format_dependency("tdl", "tdl"))
}

fn format_dependency(name: &str, path: &str) -> String {
    format!("{name} = {{ path = {:?} }}\n", root().join(path))
}
