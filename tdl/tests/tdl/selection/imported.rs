//! LLVM's own descriptions, unmodified: what is inferred agrees with llvm-tblgen, and their patterns select.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use tdl::model::Model;
use tdl::selection::{Kind, Rule};
use tdl_runtime::Operation;

use super::{Built, input_records, random};

fn include_dirs(llvm: &Path, name: &str) -> Vec<PathBuf> {
    vec![llvm.join("include"), llvm.join("lib/Target").join(name)]
}

fn get_root_file(name: &str) -> String {
    format!("{}.td", if name == "PowerPC" { "PPC" } else { name })
}

fn import(llvm: &Path, name: &str, inputs: &[&str]) -> Built {
    let built = Built::new(
        format!("include \"{}\"\n{}", get_root_file(name), input_records(inputs.iter().copied())),
        include_dirs(llvm, name),
        true,
    );
    assert_eq!(built.messages, "");
    built
}

/// What is compared of a pattern: its complexity, its last instruction, and the type of each node of its source.
/// The nodes are sorted, since llvm-tblgen lists commuted forms; a node other than an operation is just `_`.
type Summary = (i64, String, Vec<(String, String)>);

fn operation_name(operation: Operation) -> String {
    if matches!(operation, Operation::CONSTANT | Operation::FLOAT_CONSTANT) {
        "_".into()
    } else {
        format!("{operation:?}")
    }
}

/// llvm-tblgen numbers anonymous records differently, so such a node is compared as `_`.
fn is_anonymous(model: &Model<'_>, operation: Operation) -> bool {
    model.operations.custom(operation).is_some_and(|custom| custom.record.is_anonymous())
}

fn summary(model: &Model<'_>, rule: &Rule<'_>) -> Summary {
    let node = |node| {
        let name = match rule.kind(node) {
            Kind::Operation(operation, _) if !is_anonymous(model, operation) => operation_name(operation),
            Kind::Yielded | Kind::Condition(_) | Kind::NamedType(_) => return None,
            _ => "_".into(),
        };
        Some((
            name,
            model
                .types
                .name(rule.value_type(node))
                .replace("OtherVT", "Other")
                .replace("isVoid", "")
                .replace("untyped", "Untyped"),
        ))
    };
    let mut nodes: Vec<_> = rule.subtree(rule.source).filter_map(node).collect();
    nodes.sort();
    let last = match rule.kind(rule.results[0]) {
        Kind::Instruction(opcode) => model.instructions.all[opcode.index()].record.name(),
        _ => "",
    };
    (
        rule.complexity,
        if model.records.def(last).is_some_and(|record| record.is_anonymous()) { "" } else { last }.into(),
        nodes,
    )
}

/// Reads a `// Src:` comment, such as `(add:{ *:[i32] } GPR:{ *:[i32] }:$a, 1:{ *:[i32] }) - Complexity = 8`, and its `// Dst:`.
fn parse_summary(model: &Model<'_>, intrinsics: &[Operation], source: &str, result: &str) -> Summary {
    let (tree, complexity) = source.rsplit_once(" - Complexity = ").unwrap();
    let tree = tree.replace("{ *:[", "[").replace("] }", "]");
    let tree: String = tree.split("<<").map(|part| part.rsplit(">>").next().unwrap()).collect();
    let (mut nodes, mut depth, mut hidden_below) = (Vec::<(String, String)>::new(), 0, usize::MAX);
    for word in tree.split(' ').map(|word| word.trim_end_matches(',')) {
        depth += word.matches('(').count();
        let name = word.trim_start_matches('(').split([':', ')']).next().unwrap();
        let value_type = word.split(['[', ']']).nth(1).unwrap_or_default();
        let record = model.records.def(name);
        let is_detail =
            value_type == "Other" && record.is_some_and(|record| record.name() != "bb" && !record.is_a("Operand"));
        match nodes.last_mut() {
            _ if depth >= hidden_below || is_detail => {}
            Some(last) if last.0 == "intrinsic" => {
                last.0 = operation_name(intrinsics[name.parse::<usize>().unwrap() - 1]);
            }
            _ if name.starts_with("intrinsic_") => nodes.push(("intrinsic".into(), value_type.into())),
            _ => {
                let operation = record
                    .filter(|record| name != "timm" && !record.is_anonymous())
                    .and_then(|record| model.operations.get(record));
                nodes.push((operation.map_or("_".into(), operation_name), value_type.into()));
                hidden_below = if word.starts_with('(') && record.is_some_and(|record| record.is_a("ComplexPattern")) {
                    depth
                } else {
                    usize::MAX
                };
            }
        }
        depth -= word.matches(')').count();
        hidden_below = if depth < hidden_below { usize::MAX } else { hidden_below };
    }
    nodes.sort();
    let last = result.trim_start_matches('(').split([':', ' ', ')']).next().unwrap();
    let is_named = model.records.def(last).is_some_and(|record| record.is_a("Instruction") && !record.is_anonymous());
    (complexity.parse().unwrap(), if is_named && !last.starts_with("anonymous_") { last } else { "" }.into(), nodes)
}

fn with_pointer_widths(summary: &Summary) -> [Summary; 3] {
    ["i16", "i32", "i64"].map(|width| {
        let mut nodes: Vec<_> =
            summary.2.iter().map(|(name, found)| (name.clone(), found.replace("iPTR", width))).collect();
        nodes.sort();
        (summary.0, summary.1.clone(), nodes)
    })
}

fn agrees_with_llvm(name: &str) {
    let Some(llvm) = tdl_testing::llvm_source() else { return };
    let built = import(&llvm, name, &[]);
    let model = &built.description.model;
    let is_recent = model.records.class("RegClassByHwMode").is_some();
    let Some(tblgen) = tdl_testing::tool(if is_recent { "llvm-tblgen-22" } else { "llvm-tblgen-19" }) else { return };
    let folders = include_dirs(&llvm, name);
    let mut command = Command::new(tblgen);
    command.arg("--gen-dag-isel").arg(folders[1].join(get_root_file(name)));
    folders.iter().for_each(|folder| _ = command.arg("-I").arg(folder));
    let output = tdl_testing::run(&mut command, "");
    if !output.status.success() {
        return eprintln!("skipped: the installed llvm-tblgen cannot read this release of {name}");
    }
    let listing = String::from_utf8(output.stdout).unwrap();
    let comments = |marker| listing.lines().filter_map(move |line| Some(line.split_once(marker)?.1));
    let mut intrinsics: Vec<_> = model.operations.custom.iter().filter(|custom| custom.is_intrinsic).collect();
    intrinsics.sort_by_key(|custom| (custom.record.string("TargetPrefix").unwrap(), &custom.name));
    let intrinsics: Vec<_> = intrinsics.iter().map(|custom| model.operations.get(custom.record).unwrap()).collect();
    let pairs = comments("// Src: ").zip(comments("// Dst: "));
    let theirs: BTreeSet<_> = pairs.map(|(source, result)| parse_summary(model, &intrinsics, source, result)).collect();
    let ours: BTreeSet<_> = built.selection().rules.iter().map(|rule| summary(model, rule)).collect();
    let [mut missing, mut extra] = [theirs.difference(&ours), ours.difference(&theirs)].map(Vec::from_iter);
    println!("{} of {} differ in spelling, and {} of ours", missing.len(), theirs.len(), extra.len());
    // Whether a pointer is called `iPTR` or by its width depends on the order in which llvm-tblgen meets constraints.
    let [ours_spelt, theirs_spelt] =
        [&ours, &theirs].map(|all| all.iter().flat_map(with_pointer_widths).collect::<BTreeSet<_>>());
    missing.retain(|summary| !with_pointer_widths(summary).iter().any(|spelt| ours_spelt.contains(spelt)));
    extra.retain(|summary| !with_pointer_widths(summary).iter().any(|spelt| theirs_spelt.contains(spelt)));
    let sample = |all: &[&Summary]| {
        all.iter().step_by(all.len() / 20 + 1).map(|summary| format!("\n{summary:?}")).collect::<String>()
    };
    assert!(
        !theirs.is_empty() && missing.is_empty() && extra.is_empty(),
        "of {}, {} are missing:{}\nand {} extra:{}",
        theirs.len(),
        missing.len(),
        sample(&missing),
        extra.len(),
        sample(&extra)
    );
}

#[test]
fn nvptx_types_and_complexity_agree_with_llvm() {
    agrees_with_llvm("NVPTX");
}

#[test]
fn riscv_types_and_complexity_agree_with_llvm() {
    agrees_with_llvm("RISCV");
}

#[test]
fn nvptx_agrees_with_the_naive_matcher() {
    let Some(llvm) = tdl_testing::llvm_source() else { return };
    let built = import(&llvm, "NVPTX", &[]);
    random::compare(&built, &built.description.target().subtarget("sm_90", "").unwrap(), 0, 4000);
}

#[test]
fn riscv_agrees_with_the_naive_matcher() {
    let Some(llvm) = tdl_testing::llvm_source() else { return };
    let built = import(&llvm, "RISCV", &[]);
    for (mode, processor) in [(0, "generic-rv32"), (1, "generic-rv64")] {
        random::compare(
            &built,
            &built.description.target().subtarget(processor, "").unwrap(),
            mode,
            1500 + mode as usize,
        );
    }
}
