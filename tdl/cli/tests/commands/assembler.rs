//! `tdl asm` and `tdl disasm`: their input, their output, and the files that they write and read.

use std::process::Command;

use crate::{RISCV, answer, refusal, run};

const ASM: [&str; 4] = ["asm", RISCV, "--cpu", "rv64g"];
const DISASM: [&str; 4] = ["disasm", RISCV, "--cpu", "rv64g"];

fn with<'a>(command: [&'a str; 4], more: &[&'a str]) -> Vec<&'a str> {
    [&command, more].concat()
}

#[test]
fn a_file_as_people_save_it_assembles_alike() {
    let clean = answer(&ASM, "start:\nadd a0, a1, a2\nli a0, 5\nret\n");
    let saved = "\u{feff}start: add\ta0,a1,a2 # café\r\n/* two\r\nlines */ li a0, 5; RET";
    assert_eq!((answer(&ASM, saved), &clean[..]), (clean.clone(), "start:\n\tadd a0, a1, a2\n\tli a0, 5\n\tret\n"));
}

#[test]
fn a_bad_line_is_reported_and_the_rest_go_on() {
    let output = run(&with(ASM, &["--show-encoding"]), "nop\n  addi a0, a0, 2048\nj far\n");
    let listing = "\tnop # encoding: [0x13,0x00,0x00,0x00]\n\tj far # encoding: [A,A,A,A]\n";
    assert_eq!((output.status.code(), &String::from_utf8_lossy(&output.stdout)[..]), (Some(1), listing));
    let message = "<stdin>:2:16: error: expected a number from -2048 to 2047 or `%lo`\n  addi a0, a0, 2048\n               ^^^^\n";
    assert_eq!(String::from_utf8_lossy(&output.stderr), message);
}

#[test]
fn constants_comments_and_line_numbers_carry_across_a_long_input() {
    let filler = "add a0, a1, a2\n".repeat(30_000);
    let source = format!(".set n, 3\n{filler}li a0, n\nn = n * 2\n/*\n{filler}*/\n{filler}li a1, n\nwrong\n");
    let output = run(&ASM, &source);
    let listing = String::from_utf8_lossy(&output.stdout);
    assert_eq!(
        listing.lines().filter(|line| line.starts_with("\tli")).collect::<Vec<_>>(),
        ["\tli a0, 3", "\tli a1, 6"]
    );
    assert_eq!(listing.lines().count(), 60_004);
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("<stdin>:90007:1:"));
}

#[test]
fn a_constant_has_its_latest_value_however_many_there_are() {
    let lines = |line: fn(usize) -> String| (0..50_000).map(line).collect::<String>();
    let source =
        lines(|n| format!("c{n} = 0\nc{} = {}\n", n / 2, n % 2000)) + &lines(|n| format!("addi a0, a1, c{n}\n"));
    let value = |n| if n < 25_000 { (2 * n + 1) % 2000 } else { 0 };
    let listing = answer(&ASM, &source);
    let found = listing.lines().skip(100_000).map(|line| line.rsplit(' ').next().unwrap().parse().unwrap_or(0));
    assert!(found.eq((0..50_000).map(value)));
}

#[test]
fn bytes_in_brackets_stand_alone_and_others_run_on() {
    let both = "\taddi a0, a0, 1\n\tret\n";
    for input in [
        "[0x13,0x05,0x15,0x00]\n[0x67, 0x80, 0x0, 0x0]",
        "13 05 15\r\n00 67800000 # two\n",
        "0x13 0x05 0x15 0x00 0x67 0x80 0x00 0x00",
    ] {
        assert_eq!(answer(&DISASM, input), both);
    }
    assert!(
        refusal(&DISASM, "[0x13,0x05]\n[0x15,0x00]")
            .contains("<stdin>:1:1: error: the bytes end inside an instruction")
    );
    assert!(refusal(&DISASM, "13 05 15").contains("the bytes end inside an instruction"));
    assert!(refusal(&DISASM, "\n[0xff,0xff,0xff,0xff]").contains("<stdin>:2:1: error: no instruction has these bytes"));
    assert!(refusal(&DISASM, "13 0x123").contains("<stdin>:1:4: error: expected a byte"));
    assert_eq!(answer(&with(DISASM, &["--names"]), "[0xff,0xff,0xff,0xff]\n[0x13,0x05,0x15,0x00]\n"), "?\nADDI\n");
}

#[test]
fn plain_bytes_have_every_label_resolved() {
    let arguments = ["asm", "examples/6502/6502.tdl", "--filetype=bin", "--origin=0x8000"];
    let output = run(&arguments, "1: dex\nbne 1b\njmp table\ntable: .word 0x1234\n.asciz \"a\\n\"\n");
    assert_eq!(output.stdout, [0xca, 0xd0, 0xfd, 0x4c, 0x06, 0x80, 0x34, 0x12, b'a', b'\n', 0]);
    for (source, message) in [
        ("jmp away", "`away` is not defined"),
        ("a:\na:", "`a` is defined twice"),
        (".macro m", "`.macro` is not supported"),
    ] {
        assert!(refusal(&arguments, source).contains(message), "{source}");
    }
}

#[test]
fn data_takes_addresses_and_distances() {
    let arguments = ["asm", "examples/6502/6502.tdl", "--filetype=bin", "--origin=0x8000"];
    let output = run(&arguments, "reset: dex\n.word reset, end + 1, .\n.byte end - reset, reset - .\nend:\n");
    assert_eq!(output.stdout, [0xca, 0x00, 0x80, 0x0a, 0x80, 0x05, 0x80, 9, -8i8 as u8]);
    assert!(refusal(&arguments, "here: .byte here").contains("32768 does not fit in 8 bits"));
    assert!(refusal(&arguments, ".word away").contains("`away` is not defined"));
    for (source, message) in [
        (".byte away", "no relocation fits `away` in 8 bits"),
        (".word 1f", "`1` is not defined"),
        ("a:\n.data\nb: .word b - a", "labels of one section"),
        ("a: .word a * 2", "expected a constant"),
    ] {
        assert!(refusal(&with(ASM, &["--filetype=obj"]), source).contains(message), "{source}");
    }
}

/// Assembles each source, links them, and gives the program's exit code.
fn link_and_run(sources: &[&str]) -> Option<i32> {
    let (linker, emulator) = (tdl_testing::tool("ld.lld-22")?, tdl_testing::tool("qemu-riscv64")?);
    let folder = tempfile::tempdir().unwrap();
    let (mut link, program) = (Command::new(linker), folder.path().join("program"));
    for (index, source) in sources.iter().enumerate() {
        let object = folder.path().join(format!("{index}.o"));
        answer(&with(ASM, &["--filetype=obj", "-o", object.to_str().unwrap()]), source);
        link.arg(object);
    }
    assert!(link.arg("-o").arg(&program).status().unwrap().success());
    Some(Command::new(emulator).arg(&program).status().unwrap().code().unwrap())
}

#[test]
fn a_linker_fills_in_data_and_may_replace_a_weak_symbol() {
    let main = ".globl _start\n_start: call choose\nlla a1, table\nld a1, 0(a1)\njr a1\n\
                choose: li a0, 1\nret\n.weak choose\nleave: ebreak\nli a7, 93\necall\n.data\ntable: .quad leave + 4\n";
    let Some(alone) = link_and_run(&[main]) else { return };
    assert_eq!((alone, link_and_run(&[main, ".globl choose\nchoose: li a0, 2\nret\n"])), (1, Some(2)));
}

#[test]
fn a_cache_serves_only_while_the_description_stays_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let write = |name: &str, text: &str| std::fs::write(path(name), text).unwrap();
    let (main, cache, late) = (path("main.tdl"), path("cache"), path("late"));
    let arguments = ["asm", &main, "-I", &late, "--show-encoding", "--cache", &cache];
    let byte = |more: &[&str]| answer(&[&arguments, more].concat(), "nop").split('[').nth(1).unwrap()[..4].to_owned();
    let nop = |byte| format!("def NOP : Instruction<(outs), (ins), \"nop\"> {{ bits<8> Inst = !add({byte}, more); }}");
    let head =
        "include \"tdl/target.tdl\"\ndef T : Target;\n#ifdef MORE\ndefvar more = 8;\n#else\ndefvar more = 0;\n#endif\n";
    write("main.tdl", &format!("{head}include \"nop.tdl\""));
    std::fs::create_dir(&late).unwrap();
    write("late/nop.tdl", &nop(1));
    assert_eq!(byte(&[]), "0x01");
    let written = || std::fs::metadata(&cache).unwrap().modified().unwrap();
    let first = written();
    assert_eq!((byte(&[]), written()), ("0x01".into(), first));
    assert!(refusal(&[&arguments[..], &["-o", &main]].concat(), "nop").contains("also an input"));

    write("late/nop.tdl", &nop(2));
    assert_eq!((byte(&[]), byte(&["-DMORE"]), byte(&[])), ("0x02".into(), "0x0a".into(), "0x02".into()));
    let mut damaged = std::fs::read(&cache).unwrap();
    damaged[300..400].fill(0xff);
    std::fs::write(&cache, damaged).unwrap();
    assert_eq!(byte(&[]), "0x02");

    write("cache", "someone's notes");
    assert!(refusal(&arguments, "nop").contains("is not a cache"));
    assert_eq!(std::fs::read_to_string(&cache).unwrap(), "someone's notes");
}

#[test]
fn an_object_file_links_runs_and_disassembles() {
    let source = ".globl _start\n_start: lla a1, answer\nlw a0, 0(a1)\nbeqz zero, 1f\n.zero 8192\n1: call leave\n\
                  .section .text.other\nleave: lui a2, %hi(answer)\nlw a2, %lo(answer)(a2)\nadd a0, a0, a2\nli a7, 93\necall\n\
                  .data\n.byte 1\n.p2align 2\nanswer: .word 21\n";
    let folder = tempfile::tempdir().unwrap();
    let object = folder.path().join("a.o");
    answer(&with(ASM, &["--filetype=obj", "-o", object.to_str().unwrap()]), source);
    let listing = answer(&with(DISASM, &[object.to_str().unwrap()]), "");
    assert!(
        listing
            .contains("_start:\n\tauipc a1, 0\n\tmv a1, a1\n\tlw a0, 0(a1)\n\tbnez zero, 8\n\tj 8196\n\t.byte 0x00,"),
        "{listing}"
    );
    assert!(listing.contains("\t.section .text.other\nleave:\n\tlui a2, 0\n"));
    assert!(link_and_run(&[source]).is_none_or(|code| code == 42));
}
