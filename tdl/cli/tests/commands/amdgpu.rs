//! The AMDGPU description: its spellings, what it refuses, and its whole instruction set against llvm-mc.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use crate::machines::pairs;
use crate::run;

/// The listing that `tdl asm` or `tdl disasm` gives of the lines that it takes.
fn listing(tool: &str, cpu: &str, input: &str) -> Vec<(String, String)> {
    let output = run(&[tool, "defs/amdgpu/amdgpu.tdl", "--cpu", cpu, "--show-encoding"], input);
    pairs(&String::from_utf8_lossy(&output.stdout))
}

fn lines<'a>(texts: impl IntoIterator<Item = &'a String>) -> String {
    texts.into_iter().map(|text| format!("{text}\n")).collect()
}

/// In a listing each source line is followed by what llvm-mc 22 makes of it, indented.
#[test]
fn unusual_spellings_assemble_as_listed() {
    for cpu in ["gfx600", "gfx700", "gfx803", "gfx906", "gfx1011"] {
        let path = tdl_testing::root().join(format!("tdl/cli/tests/listings/{cpu}.txt"));
        let file = std::fs::read_to_string(path).unwrap();
        let source: Vec<_> = file.lines().filter(|line| !line.starts_with('\t')).collect();
        let (got, wanted) = (listing("asm", cpu, &source.join("\n")), pairs(&file));
        got.iter().zip(&wanted).for_each(|(got, wanted)| assert_eq!(got, wanted, "on {cpu}"));
        assert_eq!(got.len(), source.len(), "on {cpu}");
    }
}

#[test]
fn what_the_hardware_cannot_do_is_refused() {
    let source = "v_add_f32 v0, s0, s1
        v_cndmask_b32 v0, vcc_lo, v1, vcc
        v_madak_f32 v0, s0, v1, 1.5
        v_fma_f32 v0, 0x1234, v1, v2
        v_add_f32 v0, v1, lds_direct
        v_add_u16 v0, 1.5, v1
        v_ceil_f64 v[0:1], 0x123456789
        v_movrels_b32 v0, s0
        v_mov_b32_sdwa v0, s0
        s_add_u32 s0, 0x1234, 0x5678
        s_mov_b32 s0, v3
        s_mov_b32 s102, 0
        s_mov_b32 ttmp12, 0
        s_mov_b64 s[1:2], 0
        s_load_dword m0, s[0:1], 0
        s_waitcnt vmcnt(16)
        flat_load_dword v0, v[0:1] offset:4
        buffer_load_dword v0, off, s[0:3], 0 offset:4096
        buffer_load_dword v0, v1, s[0:3], 0
        image_load v0, v1, s[0:7] dmask:0x3
        s_endpgm";
    assert_eq!(listing("asm", "fiji", source), [("s_endpgm".to_owned(), "[0x00,0x00,0x81,0xbf]".to_owned())]);
}

#[test]
fn gfx10_shows_an_inline_half_as_an_integer_where_a_literal_could_hold_it() {
    let words = "[0x05,0x00,0x0a,0xd7,0xf0,0x04,0x02,0x00]\n[0x05,0x00,0x0a,0xd7,0xf0,0xe2,0x01,0x00]";
    let texts: Vec<_> = listing("disasm", "gfx1010", words).into_iter().map(|pair| pair.0).collect();
    assert_eq!(texts, ["v_max_i16 v5, 0x3800, v2", "v_max_i16 v5, 0.5, -0.5"]);
}

/// Lines of 12 seeded bytes. The bits of formats and opcodes are even, and the others sparse, as valid operands are.
fn random_words(count: usize) -> String {
    let mut state = 1u64;
    let mut random = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 32) as u32
    };
    let mut line = |index: usize| {
        let sparse = [(); 3].map(|()| random() & random() & random() & random());
        let first = match index % 4 {
            0 => {
                [0x3e, 0x3f, random() % 64][index / 4 % 3] << 25
                    | random() & 0x01ff_ff00
                    | [0, 0xf9, 0xfa][index / 12 % 3]
            }
            1 => {
                0x8000_0000
                    | [0, 0x3e80_0000, 0x3f00_0000][index / 4 % 3]
                    | random() & 0x3fff_3f00 >> (index / 12 % 2 * 8)
            }
            _ => 0xc000_0000 | random() & 0x3fff_0000 | sparse[0] & 0xffff,
        };
        let second = sparse[1] | [0, 0x100, 0x2_0100, 0x402_0100][random() as usize % 4];
        let bytes = [first, second, sparse[2]].into_iter().flat_map(u32::to_le_bytes);
        format!("[{}]\n", bytes.map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(","))
    };
    (0..count).map(&mut line).collect()
}

/// Whatever we decode and llvm-mc accepts, both assemble to the same bytes. That holds the opcodes of each generation.
#[test]
fn decoded_words_assemble_as_in_llvm() {
    let Some(llvm_mc) = tdl_testing::tool("llvm-mc-22") else { return };
    let words = random_words(60_000);
    for cpu in ["gfx600", "gfx700", "gfx803", "gfx900", "gfx1010"] {
        let texts: BTreeSet<_> = listing("disasm", cpu, &words).into_iter().map(|pair| pair.0).collect();
        let source = lines(texts.iter().filter(|text| !text.contains("lit(")));
        let flags = ["-triple=amdgcn", "-show-encoding", &format!("-mcpu={cpu}")];
        let theirs = tdl_testing::run(Command::new(&llvm_mc).args(flags), &source);
        let theirs: BTreeMap<_, _> = pairs(&String::from_utf8_lossy(&theirs.stdout)).into_iter().collect();
        let mut mnemonics = BTreeSet::new();
        for (text, bytes) in listing("asm", cpu, &source) {
            let Some(wanted) = theirs.get(&text) else { continue };
            assert_eq!(&bytes, wanted, "`{text}` on {cpu}");
            mnemonics.insert(text.split(' ').next().unwrap().to_owned());
        }
        assert!(mnemonics.len() > 700, "only {} mnemonics were compared on {cpu}", mnemonics.len());
    }
}
