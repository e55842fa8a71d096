//! Random control-flow graphs, irreducible ones too, give each lane what it would get alone.
//!
//! `TDL_SEED` and `TDL_PROGRAMS` choose other and more graphs.

use std::fmt::Write;

use super::{PROCESSORS, execute, options};
use crate::random::{Random, setting};

const THREADS: u32 = 70;
/// Edges that lead back are taken only during so many steps.
const FUEL: u32 = 30;

/// What a branch asks.
#[derive(Clone, Copy)]
enum Test {
    /// A bit of the value that differs between lanes.
    Own(u32),
    /// A bit of the value that all lanes start alike.
    Common(u32),
    /// The same, but on the vector unit.
    CommonNumber,
    Flag,
}

struct Block {
    constant: u32,
    /// What the flag becomes, if it changes.
    flag: Option<Test>,
    keeps_common: bool,
    stores: bool,
    calls: bool,
    test: Test,
    /// None, one or two. Only the first may lead back.
    successors: Vec<usize>,
}

fn graph(random: &mut Random) -> Vec<Block> {
    let (count, is_mostly_common) = (3 + random.below(12), random.one_in(2));
    let test = |random: &mut Random| match random.below(if is_mostly_common { 12 } else { 4 }) {
        0 => Test::Own(1 << random.below(5)),
        1 => Test::Flag,
        2 => Test::CommonNumber,
        _ => Test::Common(1 << random.below(5)),
    };
    let block = |index: usize| {
        let later = |random: &mut Random| (index + 1 + random.below(4)).min(count - 1);
        let successors = match random.below(10) {
            _ if index == count - 1 => vec![],
            0 if index > 1 => vec![],
            1 | 2 => vec![later(random)],
            3..=5 if index > 0 => vec![1 + random.below(index), later(random)],
            _ => vec![later(random), index + 1],
        };
        let (constant, flag) = (random.below(100) as u32, random.one_in(2).then(|| test(random)));
        Block {
            constant,
            flag,
            keeps_common: random.one_in(3),
            stores: random.one_in(4),
            calls: random.one_in(12),
            test: test(random),
            successors,
        }
    };
    (0..count).map(block).collect()
}

/// The three words that one lane writes.
fn interpret(blocks: &[Block], lane: u32) -> [u32; 3] {
    let (mut own, mut common, mut flag, mut stored, mut index) = (lane, 7u32, false, 0u32, 0);
    for step in 1.. {
        let block = &blocks[index];
        own = own.wrapping_mul(3).wrapping_add(common >> 1) ^ if block.calls { 0x55 } else { 0 };
        common = if block.keeps_common { common } else { common.wrapping_mul(5).wrapping_add(block.constant) };
        let holds = |test, flag| match test {
            Test::Own(bit) => own & bit != 0,
            Test::Common(bit) => common & bit != 0,
            Test::CommonNumber => common & 255 < 150,
            Test::Flag => flag,
        };
        let is_taken = holds(block.test, flag);
        flag = block.flag.map_or(flag, |test| holds(test, flag));
        stored = stored.wrapping_add(if block.stores { own } else { 0 });
        index = match block.successors[..] {
            [] => break,
            [first, _] if is_taken && (first > index || step < FUEL) => first,
            [.., last] => last,
        };
    }
    [own.wrapping_add(flag.into()), common, stored]
}

fn write_test(text: &mut String, name: &str, test: Test, at: usize) -> std::fmt::Result {
    match test {
        Test::Own(bit) => writeln!(text, "%{name}.bit = and i32 %own{at}, {bit}\n%{name} = icmp ne i32 %{name}.bit, 0"),
        Test::Common(bit) => {
            writeln!(text, "%{name}.bit = and i32 %common{at}, {bit}\n%{name} = icmp ne i32 %{name}.bit, 0")
        }
        Test::CommonNumber => {
            writeln!(text, "%{name}.low = and i32 %common{at}, 255\n%{name}.real = uitofp i32 %{name}.low to float")?;
            writeln!(text, "%{name} = fcmp olt float %{name}.real, 150.0")
        }
        Test::Flag => writeln!(text, "%{name} = or i1 %old.flag{at}, false"),
    }
}

fn write_block(text: &mut String, blocks: &[Block], at: usize) -> std::fmt::Result {
    let block = &blocks[at];
    writeln!(text, "b{at}:")?;
    for (name, ty, first) in
        [("own", "i32", "%lane"), ("common", "i32", "7"), ("flag", "i1", "false"), ("step", "i32", "0")]
    {
        let edges = blocks
            .iter()
            .enumerate()
            .flat_map(|(from, block)| block.successors.iter().filter(|&&to| to == at).map(move |_| from));
        let entries: Vec<_> = edges
            .map(|from| format!("[ %{name}{from}, %b{from} ]"))
            .chain((at == 0).then(|| format!("[ {first}, %entry ]")))
            .collect();
        let definition =
            if entries.is_empty() { format!("freeze {ty} poison") } else { format!("phi {ty} {}", entries.join(", ")) };
        writeln!(text, "%old.{name}{at} = {definition}")?;
    }
    writeln!(
        text,
        "%step{at} = add i32 %old.step{at}, 1\n%triple{at} = mul i32 %old.own{at}, 3\n%half{at} = lshr i32 %old.common{at}, 1"
    )?;
    writeln!(text, "%sum{at} = add i32 %triple{at}, %half{at}")?;
    writeln!(
        text,
        "%own{at} = {}",
        if block.calls { format!("call i32 @mix(i32 %sum{at})") } else { format!("add i32 %sum{at}, 0") }
    )?;
    let (factor, constant) = if block.keeps_common { (1, 0) } else { (5, block.constant) };
    writeln!(text, "%product{at} = mul i32 %old.common{at}, {factor}\n%common{at} = add i32 %product{at}, {constant}")?;
    write_test(text, &format!("test{at}"), block.test, at)?;
    write_test(text, &format!("flag{at}"), block.flag.unwrap_or(Test::Flag), at)?;
    if block.stores {
        writeln!(
            text,
            "%was{at} = load i32, ptr addrspace(1) %third\n%is{at} = add i32 %was{at}, %own{at}\nstore i32 %is{at}, ptr addrspace(1) %third"
        )?;
    }
    match block.successors[..] {
        [] => {
            writeln!(text, "%one{at} = zext i1 %flag{at} to i32\n%result{at} = add i32 %own{at}, %one{at}")?;
            writeln!(
                text,
                "store i32 %result{at}, ptr addrspace(1) %first\nstore i32 %common{at}, ptr addrspace(1) %second\nret void"
            )
        }
        [first, second] if first <= at => {
            writeln!(text, "%may{at} = icmp ult i32 %step{at}, {FUEL}\n%again{at} = and i1 %test{at}, %may{at}")?;
            writeln!(text, "br i1 %again{at}, label %b{first}, label %b{second}")
        }
        [first, second] => writeln!(text, "br i1 %test{at}, label %b{first}, label %b{second}"),
        [only, ..] => writeln!(text, "br label %b{only}"),
    }
}

fn module(blocks: &[Block]) -> String {
    let mut text = String::from(
        "define internal i32 @mix(i32 %x) {\n%y = xor i32 %x, 85\nret i32 %y\n}
         define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
         entry:
           %lane = call i32 @llvm.amdgcn.workitem.id.x()
           %first = getelementptr [3 x i32], ptr addrspace(1) %out, i32 %lane
           %second = getelementptr i32, ptr addrspace(1) %first, i32 1
           %third = getelementptr i32, ptr addrspace(1) %first, i32 2
           br label %b0\n",
    );
    (0..blocks.len()).for_each(|at| write_block(&mut text, blocks, at).unwrap());
    text + "}\n"
}

#[test]
fn each_lane_follows_its_own_path() {
    let first = setting("TDL_SEED", 0);
    // In the last two, the wave can reach a block with no lanes and without passing the block that dominates it.
    for seed in (first..first + setting("TDL_PROGRAMS", 60)).chain([5035, 5865]) {
        let blocks = graph(&mut Random(seed));
        let (source, options) = (module(&blocks), options(PROCESSORS[seed as usize % PROCESSORS.len()]));
        let wanted: Vec<_> = (0..THREADS).flat_map(|lane| interpret(&blocks, lane)).collect();
        assert!(
            execute(&source, &options, THREADS, &[0], wanted.len()) == wanted,
            "seed {seed}, {}:\n{source}",
            options.processor
        );
    }
}
