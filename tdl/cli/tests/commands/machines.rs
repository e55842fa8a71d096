//! Descriptions of very different machines, against llvm-mc or against their manuals.

use std::process::Command;

use crate::{RISCV, answer, refusal};

/// The text and the bytes of each instruction in a listing.
pub(crate) fn pairs(listing: &str) -> Vec<(String, String)> {
    let pair = |line: &str| {
        let (text, bytes) = line.split_once(" encoding: ")?;
        Some((text.trim_end_matches(['#', ';']).split_whitespace().collect::<Vec<_>>().join(" "), bytes.to_owned()))
    };
    listing.lines().filter_map(pair).collect()
}

/// Assembles `source` with both tools, and then disassembles its bytes with ours.
fn agrees_with_llvm_mc(description: &[&str], flags: &[&str], source: &str) {
    let Some(llvm_mc) = tdl_testing::tool("llvm-mc-22") else { return };
    let theirs = tdl_testing::run(Command::new(llvm_mc).args(flags).arg("-show-encoding"), source);
    assert_eq!(String::from_utf8_lossy(&theirs.stderr), "");
    let wanted = pairs(&String::from_utf8_lossy(&theirs.stdout));
    let bytes: String = wanted.iter().map(|(_, bytes)| format!("{bytes}\n")).collect();
    for (tool, input) in [("asm", source), ("disasm", &bytes)] {
        let got = pairs(&answer(&[&[tool], description, &["--show-encoding"]].concat(), input));
        got.iter().zip(&wanted).for_each(|(got, wanted)| assert_eq!(got, wanted, "{tool}"));
        assert_eq!(got.len(), wanted.len());
    }
}

#[test]
fn x86_prefixes_modrm_and_sib() {
    let bases = ["rax", "rbx", "rsp", "rbp", "r8", "r12", "r13", "r15"];
    let mut source = String::from("add eax, ecx\nxor r9d, esp\nmov rbp, r13\nadd edi, r15d\n");
    for (base, index) in
        bases.iter().flat_map(|base| ["", " + rcx", " + 2*rbp", " + 4*r12", " + 8*r9"].map(|index| (base, index)))
    {
        for displacement in ["", " + 127", " - 128", " + 128", " - 2147483648"] {
            let at = format!("[{base}{index}{displacement}]");
            source += &format!("mov edx, dword ptr {at}\nadd dword ptr {at}, r10d\nxor rsi, qword ptr {at}\n");
        }
    }
    let flags = ["-triple=x86_64", "-x86-asm-syntax=intel", "-output-asm-variant=1"];
    agrees_with_llvm_mc(&["tdl/cli/tests/descriptions/x86.tdl"], &flags, &source);
}

#[test]
fn z80_puts_the_displacement_before_the_opcode() {
    let z80 = "tdl/cli/tests/descriptions/z80.tdl";
    let wanted = [
        ("bit 7, (ix+5)", "[0xdd,0xcb,0x05,0x7e]"),
        ("res 0, (iy-128)", "[0xfd,0xcb,0x80,0x86]"),
        ("set 3, (ix)", "[0xdd,0xcb,0x00,0xde]"),
        ("set 1, (hl)", "[0xcb,0xce]"),
    ];
    for (tool, lines) in [("asm", wanted.map(|pair| pair.0)), ("disasm", wanted.map(|pair| pair.1))] {
        let got = pairs(&answer(&[tool, z80, "--show-encoding"], &lines.join("\n")));
        assert_eq!(got, wanted.map(|(text, bytes)| (text.to_owned(), bytes.to_owned())));
    }
    assert!(refusal(&["asm", z80], "bit 0, (ix+128)").contains("<stdin>:1:"));
}

#[test]
fn riscv_constants_take_the_same_steps_as_in_llvm() {
    let mut state = 1u64;
    let mut random = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        state ^ state >> 32
    };
    // Runs of equal bits are what the shorter sequences live on.
    let mut constant =
        || (0..1 + random() % 4).fold(0, |value: u64, _| value ^ (random() >> (random() % 64)) << (random() % 64));
    let source: String = (0..1500)
        .map(|_| constant())
        .map(|value| format!("li a0, {}\nli t1, {}\n", value as i64, !value as i64))
        .collect();
    agrees_with_llvm_mc(&[RISCV, "--cpu", "rv64g"], &["-triple=riscv64"], &source);
}

#[test]
fn riscv_names_every_csr_as_llvm_does() {
    let source: String = (0..4096).map(|csr| format!("csrrs a0, {csr}, zero\ncsrrw zero, {csr}, a1\n")).collect();
    agrees_with_llvm_mc(&[RISCV, "--cpu", "rv64g"], &["-triple=riscv64", "-mattr=+d"], &source);
}

#[test]
fn the_6502_prefers_the_zero_page_and_reads_its_own_numbers() {
    let source = "lda $10\nlda $0210,x\nlda ($20),y\nlda #%101\nasl\njmp ($FFFC)\n";
    let bytes: Vec<_> = pairs(&answer(&["asm", "examples/6502/6502.tdl", "--show-encoding"], source))
        .into_iter()
        .map(|pair| pair.1)
        .collect();
    assert_eq!(bytes, ["[0xa5,0x10]", "[0xbd,0x10,0x02]", "[0xb1,0x20]", "[0xa9,0x05]", "[0x0a]", "[0x6c,0xfc,0xff]"]);
}

#[test]
fn one_description_serves_both_tools() {
    let portable = "examples/portable/portable.td";
    assert_eq!(answer(&["disasm", portable, "-DTDL"], "[0xbf,0x22]").trim(), "lea r1, r2, -1");
    let Some((tblgen, config)) = tdl_testing::tool("llvm-tblgen-22").zip(tdl_testing::tool("llvm-config-22")) else {
        return;
    };
    let headers = String::from_utf8(Command::new(config).arg("--includedir").output().unwrap().stdout).unwrap();
    let theirs = Command::new(tblgen)
        .args(["--gen-disassembler", "-I", headers.trim(), portable])
        .current_dir(tdl_testing::root())
        .output();
    assert!(String::from_utf8(theirs.unwrap().stdout).unwrap().contains("decodeOffset"));
    assert_eq!(answer(&["disasm", portable, "-I", headers.trim(), "--names"], "[0xbf,0x22]").trim(), "LEA");
}
