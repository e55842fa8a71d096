//! `tdlc run` on assembly that `tdlc` did not write: what it computes, and what stops it.

use std::process::Command;

use tdl_backend::Options;
use tdl_backend::run::{Argument, Launch, run};

use crate::tdlc;

/// The words that `k(out)` leaves in a buffer of `count`, or the rendered error.
fn words(assembly: &str, launch: &Launch, count: usize) -> Result<Vec<u32>, String> {
    let mut arguments = [Argument::Buffer((0..count as u32).flat_map(u32::to_le_bytes).collect())];
    run(assembly, &Options::default(), launch, &mut arguments, None).map_err(|error| error.render("k", assembly))?;
    let [Argument::Buffer(bytes) | Argument::Value(bytes)] = arguments;
    Ok(bytes.chunks(4).map(|word| u32::from_le_bytes(word.try_into().unwrap())).collect())
}

/// A kernel in which `%id` is the thread's number and `%at` the address of its word.
fn ptx(globals: &str, body: &str) -> String {
    let start = ".reg .b32 %id, %r<9>; .reg .b64 %out, %at, %rd<9>; .reg .pred %p<9>; ld.param.u64 %out, [out]; mov.u32 %id, %tid.x;";
    format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n{globals}\n.entry k(.param .u64 out) {{ {start} mad.wide.u32 %at, %id, 4, %out;\n{body}\nret; }}"
    )
}

fn threads(count: u32) -> Launch {
    Launch::new("k", 1, count)
}

#[test]
fn lanes_part_in_recursive_calls_and_meet_again() {
    let factorial = ".func (.param .b32 result) factorial(.param .b32 n) {
        .reg .b32 %n, %less; .reg .pred %done;
        ld.param.b32 %n, [n]; setp.le.u32 %done, %n, 1U; @%done st.param.b32 [result], 1; @%done ret;
        sub.u32 %less, %n, 1;
        { .param .b32 in; .param .b32 back; st.param.b32 [in], %less; call (back), factorial, (in); ld.param.b32 %less, [back]; }
        mul.lo.u32 %n, %n, %less; st.param.b32 [result], %n; ret; }";
    let body = "{ .param .b32 in; .param .b32 back; st.param.b32 [in], %id; call (back), factorial, (in); ld.param.b32 %r1, [back]; }
        shfl.sync.bfly.b32 %r2, %r1, 1, 31, 63; st.global.u32 [%at], %r2;";
    assert_eq!(words(&ptx(factorial, body), &threads(6), 6), Ok(vec![1, 1, 6, 2, 120, 24]));
}

#[test]
fn a_lane_that_holds_a_lock_gets_to_release_it() {
    let body = "spin: atom.global.cas.b32 %r1, [lock], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra spin;
        ld.global.u32 %r2, [%out]; add.u32 %r2, %r2, 1; st.global.u32 [%out], %r2; st.global.u32 [lock], 0;";
    assert_eq!(words(&ptx(".global .u32 lock;", body), &threads(3), 1), Ok(vec![3]));
}

#[test]
fn variables_have_their_initial_values_and_barriers_order_warps() {
    let globals =
        ".const .u32 table[2] = {7, -1}; .global .u64 pointer = generic(table) + 4; .extern .shared .b32 row[];";
    let body = "mov.u64 %rd1, row; mad.wide.u32 %rd2, %id, 4, %rd1; st.shared.u32 [%rd2], %id; bar.sync 0;
        ld.shared.u32 %r1, [row+252]; ld.global.u64 %rd3, [pointer]; ld.u32 %r2, [%rd3]; add.u32 %r1, %r1, %r2; st.global.u32 [%at], %r1;";
    let mut launch = threads(64);
    launch.shared_bytes = 256;
    let source = ptx(globals, body);
    assert_eq!(words(&source, &launch, 64), Ok(vec![62; 64]));
    let as_saved = format!("\u{feff}// café\r\n{}", source.replace('\n', "\r\n"));
    assert_eq!(words(&as_saved, &launch, 64), Ok(vec![62; 64]));
}

#[test]
fn what_nothing_wrote_depends_on_the_seed() {
    for body in ["", "ld.shared.u32 %r1, [common];", ".local .b32 own; ld.local.u32 %r1, [own];"] {
        let source = ptx(".shared .b32 common;", &format!("{body} st.global.u32 [%at], %r1;"));
        let [first, second] = [1, 2].map(|seed| {
            let mut launch = threads(1);
            launch.seed = seed;
            words(&source, &launch, 1).unwrap()
        });
        assert!(first != second && first != [0] && second != [0], "{body}");
    }
}

#[test]
fn a_fault_names_its_instruction_and_lane() {
    let mut launch = threads(40);
    launch.step_limit = 1000;
    for (body, message) in [
        (
            "st.global.u32 [%at+12], 1;",
            "is out of bounds: at offset 160 of argument 1, which has 160 bytes (block 0,0,0, wave 1, lane 5)",
        ),
        ("ld.global.u32 %r1, [%at+-4];", "at offset -4 of argument 1"),
        ("ld.global.u32 %r1, [%at+2];", "is not aligned to 4 bytes"),
        ("st.shared.u32 [common+4], 1;", "the block has 4 bytes of shared memory"),
        (".local .b32 own; st.local.u32 [own+4], 1;", "the thread has 4 bytes of private memory"),
        ("again: bra again;", "has not ended after 1000 instructions"),
        ("setp.eq.u32 %p1, %id, 3; @%p1 trap;", "the program trapped (block 0,0,0, wave 0, lane 3)"),
        ("call elsewhere, ();", "`elsewhere` is not defined"),
        ("add.u32 %r1, %r9, 1;", "expected a register"),
    ] {
        let error = words(&ptx(".shared .b32 common; .extern .func elsewhere();", body), &launch, 40).unwrap_err();
        assert!(error.starts_with("k:6:") && error.contains(message), "{body}: {error}");
    }
}

/// A kernel for GFX9 in which s[0:1] is the buffer and v0 the offset of the thread's word.
fn amdgpu(body: &str) -> String {
    format!(
        ".amdgcn_target \"amdgcn-amd-amdhsa--gfx900\"\nk: s_load_dwordx2 s[0:1], s[0:1], 0\nv_lshlrev_b32 v0, 2, v0\ns_waitcnt lgkmcnt(0)\n{}\ns_endpgm
        .rodata\n.amdhsa_kernel k\n.amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_kernarg_size 8\n.amdhsa_group_segment_fixed_size 512
        .amdhsa_private_segment_fixed_size 4\n.amdhsa_next_free_vgpr max(2, 8)\n.amdhsa_next_free_sgpr 16\n.end_amdhsa_kernel",
        body.replace(" / ", "\n")
    )
}

#[test]
fn counters_and_wait_states_are_enforced() {
    let two_loads = "global_load_dword v1, v0, s[0:1] / global_load_dword v2, v0, s[0:1]";
    let exchange =
        |wait| format!("ds_write_b32 v0, v0 / {wait} / s_barrier / v_xor_b32 v1, 256, v0 / ds_read_b32 v1, v1");
    let moved =
        |nop| format!("v_mov_b32 v1, s0 / v_readfirstlane_b32 s0, v1 / s_nop {nop} / global_load_dword v1, v0, s[0:1]");
    for (body, message) in [
        (format!("{two_loads} / s_waitcnt vmcnt(1) / v_mov_b32 v3, v1"), ""),
        (format!("{two_loads} / s_waitcnt vmcnt(1) / v_mov_b32 v3, v2"), "v2 is read before a wait on VmCnt"),
        (format!("{two_loads} / v_mov_b32 v1, 0"), "v1 is written before a wait on VmCnt"),
        (
            "s_load_dword s2, s[0:1], 0 / s_load_dword s3, s[0:1], 0 / s_waitcnt lgkmcnt(1) / s_mov_b32 s4, s2".into(),
            "s2 is read before",
        ),
        (exchange("s_waitcnt lgkmcnt(0)"), ""),
        (exchange("s_nop 0"), "did not wait for before the barrier"),
        (moved(4), ""),
        (moved(3), "needs 5 wait states, and has 4"),
        ("v_mov_b32 v8, 0".into(), "v8 is not among the registers that the kernel asks for"),
        ("s_mov_b32 s2, 0 / scratch_store_dword off, v0, s2".into(), "while flat_scratch_lo does not hold"),
        ("image_load v[0:3], v[0:3], s[0:7] dmask:0xf".into(), "is not simulated"),
        (
            "global_store_dword v0, v0, s[0:1] offset:4".into(),
            "at offset 512 of argument 1, which has 512 bytes (block 0,0,0, wave 1, lane 63)",
        ),
    ] {
        let error = words(&amdgpu(&body), &threads(128), 128).err().unwrap_or_default();
        assert!(error.contains(message) && error.is_empty() == message.is_empty(), "{body}: {error}");
    }
}

#[test]
fn a_ptx_function_returns_at_its_closing_brace() {
    let functions = ".func idle() {} .func fails() { trap; }";
    let source = ptx(functions, "call idle, (); st.global.u32 [%at], 9; bra end; trap; end:").replace("ret;", "");
    assert_eq!(words(&source, &threads(1), 1), Ok(vec![9]));
}

#[test]
fn the_rows_of_a_ptx_array_keep_their_places() {
    let second_row = |rows| {
        let globals = format!(".const .u32 table[3][2] = {rows};");
        words(&ptx(&globals, "ld.const.u32 %r1, [table+8]; st.global.u32 [%at], %r1;"), &threads(1), 1)
    };
    assert_eq!(second_row("{{1, 2}, {3, 4}}"), Ok(vec![3]));
    assert!(second_row("{{1}, {3, 4}}").unwrap_err().contains("every element of its row"));
}

#[test]
fn data_directives_give_the_bytes_that_an_assembler_does() {
    let first_word = |data: &str| {
        let body = format!(
            "s_getpc_b64 s[2:3] / s_add_u32 s2, s2, it@rel32@lo+4 / s_addc_u32 s3, s3, it@rel32@hi+12 / s_load_dword s2, s[2:3], 0 / \
             s_waitcnt lgkmcnt(0) / v_mov_b32 v1, s2 / global_store_dword v0, v1, s[0:1] / .data / it: / {data} / .text"
        );
        words(&amdgpu(&body), &threads(1), 1).map(|words| words[0].to_le_bytes())
    };
    assert_eq!(first_word(r#".ascii "a\x42", "\103\n""#), Ok(*b"aBC\n"));
    assert_eq!(first_word(r#".asciz "a", "b""#), Ok(*b"a\0b\0"));
    assert_eq!(
        first_word(".set n, 1 / .byte n / n = n + 1 / .byte n, later / .set later, 2 * n + 1 / .byte 1 << 2 | 8"),
        Ok([1, 2, 5, 12])
    );
    for malformed in
        [".ascii word", r#".ascii "open"#, r#".ascii "a" b"#, r#".ascii "\q""#, ".zero 1 << 29 / .bss / .zero 1 << 29"]
    {
        assert!(first_word(malformed).unwrap_err().starts_with("k:1"), "{malformed}");
    }
}

/// A load, an exchange through LDS, and a read of a neighbouring lane, which needs wait states.
const NEIGHBOURS: &str = r#"
@row = addrspace(3) global [128 x i32] poison
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %id
  %own = load i32, ptr addrspace(1) %at
  %mine = getelementptr i32, ptr addrspace(3) @row, i32 %id
  store i32 %own, ptr addrspace(3) %mine
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  %far = xor i32 %id, 64
  %theirs = getelementptr i32, ptr addrspace(3) @row, i32 %far
  %read = load i32, ptr addrspace(3) %theirs
  %tripled = mul i32 %read, 3
  %swapped = call i32 @llvm.amdgcn.mov.dpp.i32(i32 %tripled, i32 177, i32 15, i32 15, i1 true)
  store i32 %swapped, ptr addrspace(1) %at
  ret void
}"#;

#[test]
fn deleting_a_wait_from_llcs_output_stops_the_run() {
    let Some(llc) = tdl_testing::tool("llc-22") else { return };
    for processor in ["gfx803", "gfx900", "gfx1010"] {
        let output =
            tdl_testing::run(Command::new(&llc).args(["-mtriple=amdgcn-amd-amdhsa", "-mcpu", processor]), NEIGHBOURS);
        let assembly = String::from_utf8(output.stdout).unwrap();
        assert_eq!(words(&assembly, &threads(128), 128), Ok((0..128).map(|id| (id ^ 65) * 3).collect()), "{processor}");
        let lines: Vec<&str> = assembly.lines().collect();
        let waits: Vec<usize> = (0..lines.len())
            .filter(|&index| ["s_waitcnt ", "s_nop"].iter().any(|wait| lines[index].contains(wait)))
            .collect();
        assert!(waits.len() >= 4 && assembly.contains("s_nop") == (processor != "gfx1010"), "{assembly}");
        for index in waits {
            let error = words(&[&lines[..index], &lines[index + 1..]].concat().join("\n"), &threads(128), 128)
                .err()
                .unwrap_or_default();
            assert!(error.contains("wait"), "{processor} without line {}: {error}\n{assembly}", index + 1);
        }
    }
}

#[test]
fn a_file_that_is_cut_anywhere_is_run_or_refused() {
    for source in [
        ptx(".const .u32 table[2] = {7, 0xFF(table+1)};", "L: .branchtargets M; M: st.global.u32 [%at], 1;"),
        amdgpu(".p2align 4 / .data / .long k+4 / .text"),
    ] {
        let outcomes: Vec<bool> = (0..=source.len()).map(|end| words(&source[..end], &threads(1), 1).is_ok()).collect();
        assert_eq!(outcomes.iter().position(|&has_run| has_run), Some(source.len()));
    }
}

#[test]
fn the_command_traces_and_saves_only_after_a_good_run() {
    let folder = tempfile::tempdir().unwrap();
    let (path, source) = (folder.path().join("out"), ptx("", "st.global.u32 [%at], %id;"));
    let command = |block, rest: &[&str]| {
        tdlc(&[&["run", "--block", block, "--arg", &format!("out:{}:8", path.display())], rest].concat(), &source)
    };
    let trace = String::from_utf8(command("2", &["--trace"]).stdout).unwrap();
    assert!(trace.contains("0,0,0 wave 0 lanes 3 line 5: mov.u32 %id, %tid.x; | = 0 1 -"), "{trace}");
    for (block, rest, message) in [
        ("3", &[][..], "out of bounds"),
        ("2000", &[], "1 to 1024 threads"),
        ("2", &["--arg", "i32:1"], "takes 1 arguments, and is given 2"),
        ("2", &["--arg", "i8:256"], "does not take `i8:256`"),
        ("2", &["--kernel", "j"], "no kernel `j`; it has `k`"),
    ] {
        let output = command(block, rest);
        assert!(
            output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains(message),
            "{output:?}"
        );
    }
    assert_eq!(std::fs::read(&path).unwrap(), [0, 0, 0, 0, 1, 0, 0, 0]);
}
