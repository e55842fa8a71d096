//! Tests of the NVPTX target and of its description.
//!
//! A file in `cases` has a line `; FLAGS` for each way to compile it. Under each, the lines `;   TEXT` list what the
//! output holds, in order, and `;   not TEXT` what it lacks. ptxas must accept every output.

mod atomics;
mod barriers;
mod denormals;
mod inline_ptx;
mod launches;
mod matrices;
mod meanings;
mod processors;
mod refusals;

use std::process::Command;

use tdl_backend::Options;
use tdl_backend::run::{Argument, Launch};

use crate::tdlc;

fn make_options(processor: &str, features: &str) -> Options {
    let mut options = Options::new("nvptx64-nvidia-cuda", processor);
    (options.features, options.verify) = (features.into(), true);
    options
}

/// A kernel `@k` whose `body` has the global pointer `%buffer` and the thread's index `%t`.
fn make_kernel(attributes: &str, body: &str) -> String {
    format!(
        "define ptx_kernel void @k(ptr addrspace(1) %buffer) {attributes} {{
           %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
           {body}
           ret void
         }}\n"
    )
}

/// Runs the kernel of `ptx` on a buffer of `words`. Returns the buffer, or the message that stopped the run.
fn run_ptx(ptx: &str, launch: &Launch, words: &[u32]) -> Result<Vec<u32>, String> {
    let mut arguments = [Argument::Buffer(words.iter().flat_map(|word| word.to_le_bytes()).collect())];
    tdl_backend::run::run(ptx, &Options::default(), launch, &mut arguments, None)
        .map_err(|error| error.render("k.ptx", ptx))?;
    let [Argument::Buffer(bytes)] = &arguments else { unreachable!("the argument is a buffer") };
    Ok(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
}

/// Compiles `source` for `processor`, and runs one block of `thread_count` threads on a buffer of `words`.
fn run_kernel(processor: &str, source: &str, thread_count: u32, words: &[u32]) -> Vec<u32> {
    let ptx = crate::compile(source, &make_options(processor, "+ptx88"));
    run_ptx(&ptx, &Launch::new("k", 1, thread_count), words).unwrap_or_else(|error| panic!("{error}\n{ptx}"))
}

/// What ptxas says against a module, if anything.
fn objections(ptx: &str) -> Option<String> {
    let ptxas = tdl_testing::tool("ptxas")?;
    // Current versions read every `.target`, but generate code only from sm_50 on, and only for 64-bit addresses.
    let target =
        ptx.lines().find_map(|line| line.strip_prefix(".target ")).filter(|_| ptx.contains(".address_size 64"))?;
    let target = target.split(',').next()?;
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.ptx"), folder.path().join("out.o"));
    std::fs::write(&input, ptx).unwrap();
    let mut command = Command::new(ptxas);
    command.args(["-c", "-O0", "-arch", target.max("sm_50")]).arg(input).arg("-o").arg(output);
    let verdict = tdl_testing::run(&mut command, "");
    let with_source = |message: &str| {
        let number = message.split_once("line ").and_then(|rest| rest.1.split(';').next()?.parse::<usize>().ok());
        format!("{message}\n{}\n", number.and_then(|number| ptx.lines().nth(number - 1)).unwrap_or_default())
    };
    (!verdict.status.success()).then(|| String::from_utf8_lossy(&verdict.stderr).lines().map(with_source).collect())
}

fn check(name: &str, source: &str, flags: &str, expectations: &[&str]) {
    let output = tdlc(&flags.split(' ').chain(["-verify-machineinstrs"]).collect::<Vec<_>>(), source);
    assert!(output.status.success(), "{name} {flags}: {}", String::from_utf8_lossy(&output.stderr));
    let ptx = String::from_utf8(output.stdout).unwrap();
    let mut rest = ptx.as_str();
    for expected in expectations {
        match expected.strip_prefix("not ") {
            Some(absent) => assert!(!ptx.contains(absent), "{name} {flags}: `{absent}` is in\n{ptx}"),
            None => {
                rest = rest
                    .split_once(expected)
                    .unwrap_or_else(|| panic!("{name} {flags}: `{expected}` is not next in\n{ptx}"))
                    .1
            }
        }
    }
    assert_eq!(objections(&ptx), None, "{name} {flags}");
}

#[test]
fn cases_give_what_they_state() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/compile/nvptx/cases")).unwrap() {
        let path = entry.unwrap().path();
        let source = std::fs::read_to_string(&path).unwrap();
        let lines: Vec<&str> =
            source.lines().filter(|line| line.starts_with("; -") || line.starts_with(";   ")).collect();
        assert!(lines.len() > 1, "{} states nothing", path.display());
        for run in lines.chunk_by(|_, next| !next.starts_with("; -")) {
            let expectations: Vec<&str> = run[1..].iter().map(|line| &line[4..]).collect();
            check(&path.display().to_string(), &source, &run[0][2..], &expectations);
        }
    }
}
