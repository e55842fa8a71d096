//! Runs a program on the meanings of its instructions.
//!
//! Blocks run one after another, and the waves of a block take turns. An instruction is specialised on
//! its operands when it is first reached, and each node of its graph is then computed for a whole wave.
//! Registers and memory that nothing wrote hold bits that depend on the seed.

mod barriers;
mod code;
mod compile;
mod control;
mod execute;
mod memory;
mod program;
mod rows;
mod storage;
mod timing;
mod transfer;
mod translate;
mod wave;

use std::fmt;

pub use memory::{Memory, Region};
pub use program::{Definition, Function, Program, Statement};
use tdl_runtime::{Register, Subtarget, Target};
pub use wave::WaveState;

use self::compile::Compiler;
use self::control::Status;
use self::execute::Executor;
use self::memory::BlockMemory;
use self::storage::Storage;
use self::wave::Wave;
use crate::effects::space;
use crate::specialise::Setting;

/// How many instructions a wave runs before the next has its turn.
const TURN: u32 = 4096;
/// The most threads in a block.
const MAX_BLOCK_THREADS: u64 = 1024;

/// The machine to simulate.
#[derive(Clone, Copy)]
pub struct Machine<'a> {
    /// Its tables, with the meanings among them.
    pub target: Target<'a>,
    /// The processor.
    pub subtarget: &'a Subtarget,
    /// Whether an access must be aligned to its size.
    pub requires_alignment: bool,
}

impl Machine<'_> {
    fn wave_size(&self) -> u32 {
        self.target.wave_size(self.subtarget)
    }
}

/// One run of a kernel.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The kernel's position in [`Program::functions`].
    pub kernel: usize,
    /// The number of blocks in x, y and z.
    pub grid: [u32; 3],
    /// The number of threads of each block in x, y and z.
    pub block: [u32; 3],
    /// The size of each block's shared memory.
    pub shared_bytes: u32,
    /// The size of each thread's private memory, beside the frames of functions.
    pub private_bytes: u32,
    /// The registers that the kernel was not given, and must not touch.
    pub withheld: Vec<Register>,
    /// The widest atomic operation, in bytes, that takes effect when a flat address leads to private memory.
    pub private_atomic_bytes: u32,
    /// Decides what unwritten storage holds, and how approximate results err.
    pub seed: u64,
    /// The most instructions that all waves together may run.
    pub step_limit: u64,
}

impl Default for Launch {
    /// One thread of the first function.
    fn default() -> Self {
        Self {
            kernel: 0,
            grid: [1; 3],
            block: [1; 3],
            shared_bytes: 0,
            private_bytes: 0,
            withheld: Vec::new(),
            private_atomic_bytes: 8,
            seed: 0,
            step_limit: 100_000_000,
        }
    }
}

/// Whoever starts a kernel: it sets the first registers, and may watch.
pub trait Host {
    /// Called before a wave's first instruction.
    fn start(&mut self, _wave: &mut WaveState<'_>) {}

    /// Called after each instruction, with the lanes that ran it and the registers that it may have written.
    fn step(&mut self, _wave: &WaveState<'_>, _statement: usize, _lanes: u64, _written: &[Register]) {}

    /// Called after a wave's last instruction.
    fn finish(&mut self, _wave: &WaveState<'_>) {}
}

/// A host that sets no register and does not watch.
impl Host for () {}

/// How much a run did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// The instructions that waves ran.
    pub steps: u64,
    /// The same, each counted once for every lane that was on.
    pub lane_steps: u64,
}

/// Why a run stopped early, and where.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stop {
    /// What went wrong.
    pub message: String,
    /// The instruction's position in [`Program::statements`]; `None` if the launch itself is at fault.
    pub statement: Option<usize>,
    /// An earlier instruction that has a part in it, such as the load that was not waited for.
    pub cause: Option<usize>,
    /// The block's position in the grid.
    pub block: [u32; 3],
    /// The wave's number within the block.
    pub wave: u32,
    /// The lane at fault, or the lowest that was running.
    pub lane: u32,
}

impl fmt::Display for Stop {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { message, block: [x, y, z], wave, lane, .. } = self;
        match self.statement {
            Some(_) => write!(formatter, "{message} (block {x},{y},{z}, wave {wave}, lane {lane})"),
            None => formatter.write_str(message),
        }
    }
}

impl std::error::Error for Stop {}

/// A [`Stop`] that has yet to be told its instruction and wave.
#[derive(Debug)]
struct Fault {
    message: String,
    lane: Option<u32>,
    cause: Option<usize>,
}

type Outcome<T = ()> = Result<T, Box<Fault>>;

#[cold]
fn fault(message: String) -> Box<Fault> {
    Box::new(Fault { message, lane: None, cause: None })
}

#[cold]
fn make_lane_fault(message: String, lane: u32) -> Box<Fault> {
    Box::new(Fault { message, lane: Some(lane), cause: None })
}

/// The positions of the ones in a mask, lowest first.
#[inline]
fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// Runs a kernel to its end. What it wrote is then in `memory`.
pub fn run(
    machine: Machine<'_>,
    program: &Program,
    launch: &Launch,
    memory: &mut Memory,
    host: &mut dyn Host,
) -> Result<Statistics, Stop> {
    let threads = check(program, launch).map_err(|message| Stop { message, ..Stop::default() })?;
    let (Machine { target, subtarget, .. }, wave_size) = (machine, machine.wave_size());
    let setting = Setting { target, subtarget, wave_size, pointer_bits: memory.pointer_bits(), is_exact: false };
    let storage = Storage::new(target, program, launch);
    let mut compiler = Compiler::new(setting, program, &storage);
    let mut executor =
        Executor::new(machine, program, launch, &storage, BlockMemory::new(memory, machine, launch.seed));
    let [width, height, depth] = launch.grid;
    for block in (0..depth).flat_map(|z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z]))) {
        executor.memory.start_block(launch.shared_bytes);
        executor.pending_arrivals.clear();
        let mut waves: Vec<Wave> =
            (0..threads.div_ceil(wave_size)).map(|index| executor.start_wave(block, index, threads, host)).collect();
        run_block(&mut waves, &mut executor, &mut compiler, host)?;
        executor.spare_cells.extend(waves.into_iter().map(|wave| wave.cells));
    }
    Ok(executor.statistics)
}

/// The number of threads in a block, if the launch makes sense.
fn check(program: &Program, launch: &Launch) -> Result<u32, String> {
    let threads = launch.block.iter().fold(1, |product: u64, &size| product.saturating_mul(size.into()));
    let entry = program.functions.get(launch.kernel).and_then(|kernel| program.statement_at(kernel.entry));
    if !(1..=MAX_BLOCK_THREADS).contains(&threads) || launch.grid.contains(&0) {
        Err(format!("a launch needs at least one block, of 1 to {MAX_BLOCK_THREADS} threads"))
    } else if u64::from(launch.shared_bytes) > space::WINDOW_BYTES {
        Err(format!("a block has at most {} bytes of shared memory", space::WINDOW_BYTES))
    } else if let Some(kernel) = program.functions.get(launch.kernel).filter(|_| entry.is_some()) {
        let fits = launch.private_bytes.saturating_add(kernel.frame_bytes) <= memory::MAX_PRIVATE_BYTES;
        fits.then_some(threads as u32)
            .ok_or_else(|| format!("a thread has at most {} bytes of private memory", memory::MAX_PRIVATE_BYTES))
    } else {
        Err("the kernel has no instructions".into())
    }
}

fn run_block<'a>(
    waves: &mut [Wave],
    executor: &mut Executor<'a>,
    compiler: &mut Compiler<'a>,
    host: &mut dyn Host,
) -> Result<(), Stop> {
    loop {
        for wave in waves.iter_mut().filter(|wave| wave.control.status() == Status::Running) {
            executor.take_turn(wave, compiler, TURN, host)?;
        }
        if waves.iter().all(|wave| wave.control.status() == Status::Ended) {
            return Ok(());
        }
        executor.complete_barriers(waves)?;
    }
}
