//! Runs PTX and AMDGPU assembly in the simulator.
//!
//! The loaders know each target's directives and how its hardware starts a kernel. They know no
//! instruction: those are parsed by the description's tables, and do what its meanings say.

mod amdgpu;
mod device;
mod ptx;
mod text;
mod trace;

use std::io::Write;
use std::ops::Range;

use tdl_runtime::{Subtarget, Target};
pub use tdl_semantics::simulator::Statistics;
use tdl_semantics::simulator::{self, Machine, Program, Stop, WaveState};

use self::device::Device;
use self::text::{error_at, one_line};
use self::trace::Tracer;
use crate::error::{Error, Result};
use crate::options::Options;
use crate::triple::{Architecture, Triple};

/// How to start a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// The kernel's name; it may be empty if there is only one.
    pub kernel: String,
    /// The number of blocks in x, y and z.
    pub grid: [u32; 3],
    /// The number of threads of each block in x, y and z.
    pub block: [u32; 3],
    /// Each block's shared memory beyond what the kernel declares.
    pub shared_bytes: u32,
    /// Decides what unwritten registers and memory hold, and how approximate results err.
    pub seed: u64,
    /// The most instructions that all waves together may run.
    pub step_limit: u64,
    /// AMDGPU only: whether the buffers are fine-grained host memory, whose only atomic operations are add, swap and
    /// compare-and-swap.
    pub has_host_buffers: bool,
}

impl Launch {
    /// `grid` blocks of `block` threads, along x.
    pub fn new(kernel: &str, grid: u32, block: u32) -> Self {
        let simulator::Launch { shared_bytes, seed, step_limit, .. } = simulator::Launch::default();
        Self {
            kernel: kernel.into(),
            grid: [grid, 1, 1],
            block: [block, 1, 1],
            shared_bytes,
            seed,
            step_limit,
            has_host_buffers: false,
        }
    }
}

/// One argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// These bytes, by value.
    Value(Vec<u8>),
    /// A pointer to global memory with these bytes. After a run they are what the kernel left there.
    Buffer(Vec<u8>),
}

/// Runs a kernel of a PTX or AMDGPU assembly file. With `trace`, writes a line there for each instruction that a wave runs.
///
/// Where `options` name no triple or processor, the file's own directives do.
///
/// ```
/// use tdl_backend::run::{Argument, Launch, run};
///
/// let ptx = ".version 8.0
///     .target sm_90
///     .address_size 64
///     .entry answer(.param .u64 out) {
///         .reg .b64 %rd;
///         ld.param.b64 %rd, [out];
///         st.global.b8 [%rd], 42;
///         ret;
///     }";
/// let mut arguments = [Argument::Buffer(vec![0])];
/// run(ptx, &Default::default(), &Launch::new("answer", 1, 1), &mut arguments, None)?;
/// assert_eq!(arguments, [Argument::Buffer(vec![42])]);
/// # Ok::<(), tdl_backend::Error>(())
/// ```
pub fn run(
    assembly: &str,
    options: &Options,
    launch: &Launch,
    arguments: &mut [Argument],
    trace: Option<&mut dyn Write>,
) -> Result<Statistics> {
    let own_triple = if amdgpu::names_target(assembly) { "amdgcn" } else { "nvptx" };
    let job = Job { assembly, options, launch, arguments };
    let mut loaded = match Triple(&options.triple_or(own_triple)).get_architecture()? {
        Architecture::Nvptx if launch.has_host_buffers => {
            return Err(Error::general("buffers in host memory are simulated only for AMDGPU"));
        }
        Architecture::Nvptx => ptx::load(&job)?,
        Architecture::Amdgpu => amdgpu::load(&job)?,
    };
    let Loaded { target, ref subtarget, requires_alignment, ref program, ref spans, .. } = loaded;
    let machine = Machine { target, subtarget, requires_alignment };
    let mut host = Tracer::new(&*loaded.start, trace, target, assembly, spans);
    let grid = std::array::from_fn(|axis| launch.grid[axis].saturating_mul(loaded.launch.grid[axis]));
    let (block, seed, step_limit) = (launch.block, launch.seed, launch.step_limit);
    let settled = simulator::Launch { grid, block, seed, step_limit, ..loaded.launch };
    let outcome = simulator::run(machine, program, &settled, &mut loaded.device.memory, &mut host);
    host.finish().map_err(|error| Error::general(format!("the trace cannot be written: {error}")))?;
    let statistics = outcome.map_err(|stop| explain(&stop, assembly, spans))?;
    let buffers = arguments
        .iter_mut()
        .filter_map(|argument| if let Argument::Buffer(bytes) = argument { Some(bytes) } else { None });
    for (bytes, &address) in buffers.zip(&loaded.device.buffers) {
        bytes.copy_from_slice(loaded.device.memory.bytes_mut(address));
    }
    Ok(statistics)
}

fn explain(stop: &Stop, assembly: &str, spans: &[Range<usize>]) -> Error {
    let Some(statement) = stop.statement else { return Error::general(stop.to_string()) };
    let cause = stop.cause.map(|cause| &spans[cause]).map(|span| {
        let line = assembly[..span.start].matches('\n').count() + 1;
        format!("; it goes back to `{}` on line {line}", one_line(&assembly[span.clone()]))
    });
    error_at(spans[statement].start, format!("{stop}{}", cause.unwrap_or_default()))
}

/// What a loader is given.
struct Job<'a> {
    assembly: &'a str,
    options: &'a Options,
    launch: &'a Launch,
    arguments: &'a [Argument],
}

impl Job<'_> {
    /// The processor of the options, or else the file's. What the file says of a feature overrides the options.
    fn subtarget(&self, target: Target<'_>, own_processor: &str, own_features: &str) -> Result<Subtarget> {
        let processor = if self.options.processor.is_empty() { own_processor } else { &self.options.processor };
        let features = format!("{},{own_features}", self.options.features);
        target.subtarget(processor, &features).map_err(|error| Error::general(error.to_string()))
    }

    /// The position of the kernel to run among those that the file has.
    fn kernel(&self, names: &[&str]) -> Result<usize> {
        let wanted = &self.launch.kernel;
        let found = names.iter().position(|name| name == wanted || (wanted.is_empty() && names.len() == 1));
        let known = if names.is_empty() { "it has none".into() } else { format!("it has `{}`", names.join("`, `")) };
        found.ok_or_else(|| match wanted.is_empty() {
            true => Error::general(format!("name the kernel of the file to run; {known}")),
            false => Error::general(format!("the file has no kernel `{wanted}`; {known}")),
        })
    }
}

/// A kernel that is ready to run.
struct Loaded {
    target: Target<'static>,
    subtarget: Subtarget,
    requires_alignment: bool,
    program: Program,
    /// Where each statement is in the file.
    spans: Vec<Range<usize>>,
    device: Device,
    /// What the file decides of the launch. Its `grid` multiplies the one that is asked for.
    launch: simulator::Launch,
    /// Sets the registers that a wave starts with.
    start: Box<dyn Fn(&mut WaveState<'_>)>,
}
