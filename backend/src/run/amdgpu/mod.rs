//! Loads AMDGPU assembly as an assembler, a linker and the HSA runtime would together.
//!
//! Instructions get the addresses that their encodings give them, so that `s_getpc_b64` and
//! relocations mean what they do on hardware.

mod dispatch;
mod expression;
mod metadata;
mod outline;
mod packets;
mod registers;

use std::ops::Range;

use tdl_defs::amdgpu::TARGET;
use tdl_runtime::{Operand, Properties};
use tdl_semantics::simulator::{Definition, Function, Program, Region, Statement, WaveState};

use self::dispatch::Dispatch;
use self::expression::{Symbols, split_name};
use self::outline::{Datum, Descriptor, Outline};
use super::device::Device;
use super::text::{error_at, without_comments};
use super::{Job, Loaded};
use crate::error::Result;

/// The address of the first section of code, and the distance to the next.
const CODE_BASE: u64 = 1 << 44;
const CODE_STRIDE: u64 = 1 << 30;
/// Every allocation of the simulator starts at a multiple of this.
const ALLOCATION_ALIGNMENT: u64 = 256;
/// The address that data holds for a symbol of another file. No allocation and no instruction is there.
const EXTERNAL_ADDRESS: i64 = 0xdead << 48;
/// Constant memory is small, so a larger section goes to global memory.
const LARGEST_CONSTANT_SECTION: u64 = 1 << 20;

/// Whether a file says that it is for AMDGPU.
pub(super) fn names_target(assembly: &str) -> bool {
    let directives = [".amdgcn_target", ".amdhsa_kernel", ".section .AMDGPU.config", ".section\t.AMDGPU.config"];
    directives.iter().any(|directive| argument_of(directive, assembly).is_some())
}

/// What follows the first such directive.
fn argument_of<'s>(directive: &str, text: &'s str) -> Option<&'s str> {
    text.lines().find_map(|line| line.trim_start_matches('\u{feff}').trim().strip_prefix(directive)).map(str::trim)
}

pub(super) fn load(job: &Job<'_>) -> Result<Loaded> {
    let text = without_comments(job.assembly, &TARGET.assembly_syntax().comment_signs().collect::<Vec<_>>());
    let identity = argument_of(".amdgcn_target", &text).map_or("", |quoted| split_name(quoted).0);
    let processor = identity.split(':').next().and_then(|plain| plain.rsplit('-').next()).unwrap_or_default();
    let wave = match argument_of(".amdhsa_wavefront_size32", &text) {
        Some("0") => "-wavefrontsize32,+wavefrontsize64",
        Some("1") => "+wavefrontsize32,-wavefrontsize64",
        _ => "",
    };
    let subtarget = job.subtarget(TARGET, processor, wave)?;
    let mut outline = outline::read(&text, &subtarget)?;
    let names: Vec<_> = outline.descriptors.iter().map(Descriptor::unescape_name).collect();
    let kernel = job.kernel(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
    let mut device = Device::new(64);
    let bases = place_sections(&mut outline, &mut device)?;
    let (mut program, spans) = link(&mut outline, &bases, &mut device)?;
    let descriptor = outline.descriptors.swap_remove(kernel);
    let entry = outline.symbols.value(descriptor.name);
    let entry = entry.ok_or_else(|| error_at(descriptor.offset, format!("`{}` is not defined", descriptor.name)))?;
    program.functions.push(Function { entry: entry as u64, ..Function::default() });
    let dispatch = Dispatch::new(job, &descriptor, &mut outline, &subtarget, &mut device)?;
    if job.launch.has_host_buffers {
        for &address in &device.buffers {
            let size = device.memory.bytes_mut(address).len() as u64;
            device.memory.mark_remote(address..address + size);
        }
    }
    let launch = dispatch.launch.clone();
    let start = Box::new(move |wave: &mut WaveState<'_>| dispatch.start(wave));
    Ok(Loaded { target: TARGET, subtarget, requires_alignment: false, program, spans, device, launch, start })
}

/// Gives each section its address, and fills those of data.
fn place_sections(outline: &mut Outline<'_>, device: &mut Device) -> Result<Vec<u64>> {
    let mut bases = Vec::new();
    for (section, index) in outline.sections.iter().zip(0..) {
        let region =
            if section.name.starts_with(".rodata") && section.size + section.alignment < LARGEST_CONSTANT_SECTION {
                Region::Constant
            } else {
                Region::Global
            };
        bases.push(match section.is_code() || !section.is_loaded() {
            true => CODE_BASE + index * CODE_STRIDE,
            false => {
                let padding = if section.alignment > ALLOCATION_ALIGNMENT { section.alignment } else { 0 };
                let (name, size) = (format!("the section `{}`", section.name), section.size.next_multiple_of(4));
                device.allocate(region, &name, size + padding)?.next_multiple_of(padding.max(1))
            }
        });
    }
    outline
        .symbols
        .values
        .extend(outline.labels.iter().map(|(&name, &(section, place))| (name, (bases[section] + place) as i64)));
    for &name in &outline.weak_names {
        if !outline.symbols.is_defined(name) {
            outline.symbols.values.insert(name, 0);
        }
    }
    for (section, base) in outline.sections.iter().zip(&bases).filter(|(section, _)| !section.is_code()) {
        for (place, datum) in &section.data {
            let bytes = match *datum {
                Datum::Bytes(ref bytes) => bytes.clone(),
                Datum::Expression(text, width, offset) => {
                    let value = evaluate_datum(&mut outline.symbols, text, width)
                        .ok_or_else(|| error_at(offset, format!("`{}` has no value", text.trim())))?;
                    value.to_le_bytes()[..width].to_vec()
                }
            };
            device.memory.bytes_mut(base + place)[..bytes.len()].copy_from_slice(&bytes);
        }
    }
    Ok(bases)
}

/// The value of an expression of `width` bytes, which may be an address in another file.
fn evaluate_datum<'s>(symbols: &mut Symbols<'s>, text: &'s str, width: usize) -> Option<i64> {
    let name = split_name(text.trim_start()).0;
    if width < 4 || name.is_empty() || symbols.is_defined(name) {
        return symbols.evaluate(text);
    }
    symbols.values.insert(name, EXTERNAL_ADDRESS);
    let value = symbols.evaluate(text);
    symbols.values.remove(name);
    value
}

/// The instructions at their addresses, with each relocation applied.
fn link(outline: &mut Outline<'_>, bases: &[u64], device: &mut Device) -> Result<(Program, Vec<Range<usize>>)> {
    let (mut program, mut spans, mut suffixes) = (Program::default(), Vec::new(), Vec::new());
    for (name, suffix) in &outline.used {
        let address = match outline.symbols.value(name) {
            Some(address) if suffix.starts_with("@gotpcrel") => {
                Some(device.place(Region::Constant, &format!("the address of `{name}`"), &address.to_le_bytes())?)
            }
            address => address.map(|address| address as u64),
        };
        program.symbols.push(address.map_or_else(|| Definition::Undefined(name.into()), Definition::Address));
        suffixes.push(suffix);
    }
    for (section, base) in outline.sections.iter().zip(bases).filter(|(section, _)| section.is_code()) {
        for instruction in &section.instructions {
            let (mut inst, address, size) = (instruction.inst.clone(), base + instruction.place, instruction.size);
            let is_branch = TARGET.info(inst.opcode).is(Properties::BRANCH | Properties::CALL);
            for operand in &mut inst.operands {
                if let Operand::Symbol(symbol, addend) = *operand
                    && let (&Definition::Address(target), suffix) =
                        (&program.symbols[symbol.0 as usize], suffixes[symbol.0 as usize])
                    && !(is_branch && suffix.is_empty())
                {
                    // A symbol is always in the literal, which is the instruction's last dword.
                    let origin = if suffix.starts_with("@abs32") { 0 } else { address + u64::from(size) - 4 };
                    let value = target.wrapping_add_signed(addend).wrapping_sub(origin);
                    *operand =
                        Operand::Immediate(((value >> if suffix.ends_with("@hi") { 32 } else { 0 }) as i32).into());
                }
            }
            program.statements.push(Statement { inst, address, size, ..Statement::default() });
            spans.push(instruction.span.clone());
        }
    }
    Ok((program, spans))
}
