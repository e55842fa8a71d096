//! The meaning of each RISC-V instruction against qemu-riscv64, on seeded edge and random operands.
//!
//! One program runs every case: it loads the registers and a buffer from a record, runs the instruction
//! and an `addi` that a taken branch skips, and saves them again. The simulator runs the same two.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::process::Command;

use tdl_runtime::{Inst, Opcode, Operand, Properties, Register, Subtarget, Target};
use tdl_semantics::simulator::{Function, Host, Launch, Machine, Memory, Program, Region, Statement, WaveState, run};

use crate::description;

const CASES_EACH: usize = 100;
/// A record has the registers below, the instruction's address, the rounding mode, and the buffer.
const REGISTERS: [&str; 9] = ["a0", "a1", "a2", "a3", "a4", "fa0", "fa1", "fa2", "fa3"];
const ADDRESS: usize = 9;
const MODE: usize = 10;
const BUFFER: usize = 11;
const WORDS: usize = BUFFER + 5;

struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 ^ self.0 >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(32)
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.next() as usize % options.len()]
    }

    fn integer(&mut self) -> u64 {
        let (any, shift) = (self.next(), self.next() % 64);
        self.pick(&[
            0,
            1,
            u64::MAX,
            1 << 63,
            (1 << 63) - 1,
            0xffff_ffff_8000_0000,
            0x7fff_ffff,
            1 << shift,
            any >> shift,
            !(any >> shift),
            any,
            any,
        ])
    }

    /// A double, or a single that is boxed.
    fn number(&mut self, is_single: bool) -> u64 {
        let (small, any) = ((self.next() % 41) as f64 / 4.0 - 5.0, self.next());
        let large = f64::from_bits(any & 0x800f_ffff_ffff_ffff | (1010 + self.next() % 80) << 52);
        let value = self.pick(&[
            0.0,
            -0.0,
            f64::INFINITY,
            f64::NEG_INFINITY,
            f64::NAN,
            small,
            small,
            large,
            large,
            2f64.powi(31),
            -2f64.powi(63),
        ]);
        match (self.next() % 8, is_single) {
            (0, _) => any,
            (1, false) => self.pick(&[1, 0x7ff0_0000_0000_0001, 0x7fef_ffff_ffff_ffff, any >> 11]),
            (1, true) => 0xffff_ffff << 32 | self.pick(&[1, 0x7f80_0001, 0x7f7f_ffff, any >> 40, any >> 32]),
            (_, true) => 0xffff_ffff << 32 | u64::from((value as f32).to_bits()),
            (_, false) => value.to_bits(),
        }
    }
}

struct Case {
    inst: Inst,
    bytes: Vec<u8>,
    record: [u64; WORDS],
    /// A register that holds an address: in the buffer, or of the instruction plus eight.
    base: Option<(usize, bool)>,
}

fn register(target: Target<'_>, name: &str) -> Register {
    target.registers().find(|&register| target.register(register).unwrap().assembly_name() == name).unwrap()
}

/// An instruction with random operands; `None` if they have no encoding.
fn case(target: Target<'_>, subtarget: &Subtarget, opcode: Opcode, random: &mut Random) -> Option<Case> {
    let (info, mut record, mut base, mut operands) = (target.info(opcode), [0; WORDS], None, Vec::new());
    let (is_access, is_jump) =
        (info.is(Properties::MAY_LOAD | Properties::MAY_STORE), info.is(Properties::BRANCH | Properties::CALL));
    let has_singles = info
        .operands()
        .any(|slot| !slot.is_output && slot.class.is_some_and(|class| target.register_class(class).name() == "FPR32"));
    record = record.map(|_| random.integer());
    (5..9).for_each(|index| record[index] = random.number(has_singles));
    (record[2], record[7], record[MODE]) = (
        random.pick(&[record[1], record[2], record[2]]),
        random.pick(&[record[6], record[7], record[7]]),
        random.next() % 5,
    );
    for (position, slot) in info.operands().enumerate() {
        let index = position + usize::from(info.output_count() == 0);
        operands.push(match slot.class.map(|class| target.register_class(class)) {
            Some(class) if class.name() == "GPR" => {
                let is_base = (is_access && matches!(slot.name, "address.base" | "rs1"))
                    || (info.name() == "JALR" && slot.name == "rs1");
                base = base.or(is_base.then_some((index, is_access)));
                register(target, REGISTERS[index]).into()
            }
            Some(_) => register(target, REGISTERS[5 + index]).into(),
            None if slot.name == "to" => Operand::Immediate(8),
            None if is_jump => Operand::Immediate((random.next() % 2) as i64),
            None if slot.name == "address.offset" => Operand::Immediate((random.next() % 32) as i64 - 16),
            None => Operand::Immediate(random.integer() as i64 >> random.pick(&[0, 43, 52, 57, 61])),
        });
    }
    let mut bytes = Vec::new();
    target.encode(subtarget, opcode, &operands, &mut bytes).ok()?;
    Some(Case { inst: Inst::new(opcode, &operands), bytes, record, base })
}

fn assembly(cases: &[Case]) -> String {
    let mut text = String::from(".macro each integer, float\n");
    for (index, name) in REGISTERS.iter().enumerate() {
        writeln!(text, "\\{} {name}, {}(s0)", if name.starts_with('f') { "float" } else { "integer" }, index * 8)
            .unwrap();
    }
    writeln!(text, ".endm\nbefore: each ld, fld\nld t0, {}(s0)\nfsrm t0\nret", MODE * 8).unwrap();
    writeln!(
        text,
        "after: each sd, fsd\nsd t1, {}(s0)\naddi s0, s0, {}\nret\n.globl _start\n_start: la s0, records",
        ADDRESS * 8,
        WORDS * 8
    )
    .unwrap();
    for case in cases {
        let base = match case.base {
            Some((index, true)) => format!("addi {}, s0, {}", REGISTERS[index], BUFFER * 8 + 16),
            Some((index, false)) => format!("addi {}, t1, 8", REGISTERS[index]),
            None => "nop".into(),
        };
        let bytes: Vec<String> = case.bytes.iter().map(u8::to_string).collect();
        writeln!(
            text,
            "call before\nauipc t1, 0\naddi t1, t1, 12\n{base}\n.byte {}\naddi a4, a4, 1\ncall after",
            bytes.join(",")
        )
        .unwrap();
    }
    writeln!(text, "li a0, 1\nla a1, records\nsub a2, s0, a1\nli a7, 64\necall\nli a0, 0\nli a7, 93\necall\n.data\n.balign 8\nrecords:").unwrap();
    cases.iter().flat_map(|case| case.record).for_each(|word| writeln!(text, ".quad {word}").unwrap());
    text
}

/// Sets the registers from a record, and saves them there after each step.
struct Recorder<'a> {
    registers: &'a [Register],
    mode: Register,
    record: [u64; WORDS],
}

impl Host for Recorder<'_> {
    fn start(&mut self, wave: &mut WaveState<'_>) {
        self.registers.iter().zip(self.record).for_each(|(&register, value)| wave.set(register, |_| value.into()));
        wave.set(self.mode, |_| self.record[MODE].into());
    }

    fn step(&mut self, wave: &WaveState<'_>, _: usize, _: u64, _: &[Register]) {
        self.registers
            .iter()
            .zip(&mut self.record)
            .for_each(|(&register, value)| *value = wave.get(register)[0] as u64);
    }
}

/// The record after a case whose instruction is at `address`, or why the simulator refuses it.
fn simulate(machine: Machine<'_>, registers: &[Register], case: &Case, address: u64) -> Result<[u64; WORDS], String> {
    let (target, mut memory) = (machine.target, Memory::new(64));
    let mut host = Recorder { registers, mode: register(target, "frm"), record: case.record };
    let buffer = memory.allocate(Region::Global, "the buffer", 40).unwrap();
    memory
        .bytes_mut(buffer)
        .copy_from_slice(&case.record[BUFFER..].iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>());
    case.base
        .iter()
        .for_each(|&(index, is_buffer)| host.record[index] = if is_buffer { buffer + 16 } else { address + 8 });
    let add = |amount| {
        Inst::new(
            target.opcode_named("ADDI").unwrap(),
            &[registers[4].into(), registers[4].into(), Operand::Immediate(amount)],
        )
    };
    let mut next = address;
    let statements =
        [(case.inst.clone(), case.bytes.len() as u32), (add(1), 4), (add(0), 4), (add(0), 4)].map(|(inst, size)| {
            next += u64::from(size);
            Statement { inst, address: next - u64::from(size), size, ..Statement::default() }
        });
    let program = Program {
        statements: statements.into(),
        functions: vec![Function { entry: address, ..Function::default() }],
        symbols: Vec::new(),
    };
    let stop = run(machine, &program, &Launch::default(), &mut memory, &mut host).unwrap_err();
    host.record[BUFFER..]
        .iter_mut()
        .zip(memory.bytes_mut(buffer).chunks(8))
        .for_each(|(word, bytes)| *word = u64::from_le_bytes(bytes.try_into().unwrap()));
    if stop.statement == Some(3) { Ok(host.record) } else { Err(stop.message) }
}

#[test]
fn the_meanings_agree_with_qemu() {
    let (Some(clang), Some(qemu)) = (tdl_testing::tool("clang-22"), tdl_testing::tool("qemu-riscv64")) else { return };
    let target = description("include \"riscv/riscv.tdl\"").target();
    let subtarget = target.subtarget_with(target.features().map(|feature| feature.0));
    let (machine, registers) = (
        Machine { target, subtarget: &subtarget, requires_alignment: false },
        REGISTERS.map(|name| register(target, name)),
    );
    let (mut random, mut cases, mut left_out) = (Random(1), Vec::new(), BTreeSet::new());
    for opcode in target.opcodes().filter(|&opcode| target.has_meaning(opcode)) {
        let own: Vec<Case> = (0..CASES_EACH * 50)
            .filter_map(|_| case(target, &subtarget, opcode, &mut random))
            .take(CASES_EACH)
            .collect();
        match own.first().map(|first| simulate(machine, &registers, first, 0)) {
            Some(Ok(_)) => cases.extend(own),
            Some(Err(reason)) => assert!(
                reason.ends_with("is not simulated") || reason.contains("trapped"),
                "{}: {reason}",
                target.info(opcode).name()
            ),
            None => drop(left_out.insert(target.info(opcode).name())),
        }
    }
    assert!(
        cases.len() >= 140 * CASES_EACH && left_out.len() <= 4,
        "{} cases; no operands fit {left_out:?}",
        cases.len()
    );
    let folder = tempfile::tempdir().unwrap();
    let (program, flags) = (
        folder.path().join("cases"),
        ["--target=riscv64-linux-gnu", "-march=rv64g", "-mno-relax", "-nostdlib", "-static", "-fuse-ld=lld"],
    );
    let built = tdl_testing::run(
        Command::new(clang).args(flags).args(["-x", "assembler", "-", "-o"]).arg(&program),
        assembly(&cases),
    );
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let output = tdl_testing::run(Command::new(qemu).arg(&program), "").stdout;
    assert_eq!(output.len(), cases.len() * WORDS * 8);
    for (case, bytes) in cases.iter().zip(output.chunks(WORDS * 8)) {
        let wanted: Vec<u64> = bytes.chunks(8).map(|word| u64::from_le_bytes(word.try_into().unwrap())).collect();
        let mut got = simulate(machine, &registers, case, wanted[ADDRESS]).unwrap();
        [ADDRESS].into_iter().chain(case.base.map(|base| base.0)).for_each(|index| got[index] = wanted[index]);
        let name = target.info(case.inst.opcode).name();
        assert!(
            got[..] == wanted,
            "{name} {:?}\ngiven  {:x?}\nwanted {wanted:x?}\ngot    {got:x?}",
            case.inst.operands,
            case.record
        );
    }
}
