//! The address spaces: global and constant allocations, a block's shared memory, and private memory.
//!
//! Every access is checked against the one allocation that it starts in. Private memory is laid out
//! as AMD's hardware has it, a dword of each lane in turn, and the running wave also sees it so in the
//! global space.

use std::ops::Range;

use tdl_runtime::Operation;

use super::{Fault, Machine, Outcome, make_lane_fault};
use crate::concrete::mix;
use crate::effects::space;

/// The most private memory of a thread. Parameters below this address are a function's, and above it a kernel's.
pub(super) const MAX_PRIVATE_BYTES: u32 = 1 << 20;
/// The most bytes of all allocations together.
const MAX_BYTES: u64 = 1 << 31;
/// The unmapped bytes after each allocation, and the alignment of each.
const GAP: u64 = 1 << 12;
/// The global address of the private memory of a block's first wave, and the distance to the next wave's.
const SCRATCH_BASE: u64 = 0x7f << 32;
const SCRATCH_STRIDE: u64 = 64 * MAX_PRIVATE_BYTES as u64;

/// Where an allocation lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    /// Global memory.
    Global,
    /// Memory that kernels only read, such as their arguments. Its addresses fit in 24 bits.
    Constant,
}

struct Allocation {
    base: u64,
    bytes: Vec<u8>,
    name: String,
    region: Region,
}

/// A device's global and constant memory.
pub struct Memory {
    allocations: Vec<Allocation>,
    /// The address ranges that [`Self::mark_remote`] has named.
    remote_ranges: Vec<Range<u64>>,
    pointer_bits: u32,
}

impl Memory {
    /// Memory with nothing in it, for a machine with pointers of 32 or 64 bits.
    pub fn new(pointer_bits: u32) -> Self {
        Self { allocations: Vec::new(), remote_ranges: Vec::new(), pointer_bits }
    }

    /// The width of an address in the flat space.
    pub fn pointer_bits(&self) -> u32 {
        self.pointer_bits
    }

    /// The flat address at which shared memory starts.
    pub fn shared_aperture(&self) -> u64 {
        space::aperture(space::SHARED, self.pointer_bits)
    }

    /// The flat address at which private memory starts.
    pub fn private_aperture(&self) -> u64 {
        space::aperture(space::PRIVATE, self.pointer_bits)
    }

    /// Adds an allocation of `size` zeros, and gives its address; `None` if the region has no room.
    /// `name` stands for it in messages.
    pub fn allocate(&mut self, region: Region, name: &str, size: u64) -> Option<u64> {
        let end = self.allocations.iter().rev().find(|other| other.region == region).map(Allocation::end);
        let after = |start: u64| end.map_or(start, |end| (end + GAP).next_multiple_of(GAP));
        let (base, limit) = match region {
            Region::Constant => (after(MAX_PRIVATE_BYTES.into()), space::WINDOW_BYTES),
            Region::Global if self.pointer_bits <= 32 => {
                (after(space::WINDOW_BYTES), space::aperture(space::SHARED, 32))
            }
            // Each lies across a multiple of 4 GiB, so that an address that loses its carry is caught.
            Region::Global => (after(1 << 46).next_multiple_of(1 << 32) + (1 << 32) - 256, 1 << 47),
        };
        let used: u64 = self.allocations.iter().map(|other| other.bytes.len() as u64).sum();
        if size > MAX_BYTES - used || base + size > limit {
            return None;
        }
        self.allocations.push(Allocation { base, bytes: vec![0; size as usize], name: name.into(), region });
        Some(base)
    }

    /// Makes the global addresses in `range` host memory behind PCI Express, whose only atomic operations are add, swap and
    /// compare-and-swap.
    pub fn mark_remote(&mut self, range: Range<u64>) {
        self.remote_ranges.push(range);
    }

    /// The bytes from `address` to the end of its allocation; none if it is in none.
    pub fn bytes_mut(&mut self, address: u64) -> &mut [u8] {
        let found =
            self.allocations.iter_mut().find(|allocation| (allocation.base..allocation.end()).contains(&address));
        found.map_or(&mut [], |allocation| &mut allocation.bytes[(address - allocation.base) as usize..])
    }
}

impl Allocation {
    fn end(&self) -> u64 {
        self.base + self.bytes.len() as u64
    }
}

/// One lane's access.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub space: u32,
    pub address: u64,
    pub size: u32,
    pub alignment: u32,
    pub lane: u32,
    pub is_write: bool,
}

/// A store to shared memory that its wave had not waited for when it reached a barrier.
pub(super) struct Unsettled {
    pub wave: u32,
    pub statement: usize,
    pub bytes: Range<u64>,
}

/// The memory that the running wave sees.
pub(super) struct BlockMemory<'a> {
    device: &'a mut Memory,
    last_used: usize,
    shared: Vec<u8>,
    /// The running wave's number and private memory, and how many bytes of it each lane may use.
    pub wave: u32,
    pub private: Vec<u8>,
    pub private_limit: u32,
    /// Whether the instruction has reached private memory by a private or flat address.
    pub has_used_private: bool,
    /// What the instruction has stored in shared memory.
    pub shared_stores: Vec<Range<u64>>,
    /// Those of the last barrier, and of the next.
    unsettled: Vec<Unsettled>,
    pub arriving: Vec<Unsettled>,
    wave_size: u64,
    requires_alignment: bool,
    noise: u64,
}

pub(super) fn scratch_address(wave: u32) -> u64 {
    SCRATCH_BASE + u64::from(wave) * SCRATCH_STRIDE
}

impl<'a> BlockMemory<'a> {
    pub fn new(device: &'a mut Memory, machine: Machine<'_>, seed: u64) -> Self {
        Self {
            device,
            last_used: 0,
            shared: Vec::new(),
            wave: 0,
            private: Vec::new(),
            private_limit: 0,
            has_used_private: false,
            shared_stores: Vec::new(),
            unsettled: Vec::new(),
            arriving: Vec::new(),
            wave_size: machine.wave_size().into(),
            requires_alignment: machine.requires_alignment,
            noise: mix(seed),
        }
    }

    /// The next word for storage that nothing has written.
    #[inline]
    pub fn noise(&mut self) -> u64 {
        self.noise = self.noise.wrapping_add(1);
        mix(self.noise)
    }

    fn extended(&mut self, mut bytes: Vec<u8>, size: usize) -> Vec<u8> {
        let size = size.max(bytes.len());
        while bytes.len() < size {
            bytes.extend(self.noise().to_le_bytes());
        }
        bytes.truncate(size);
        bytes
    }

    pub fn start_block(&mut self, shared_bytes: u32) {
        self.shared = self.extended(Vec::new(), shared_bytes as usize);
        self.unsettled.clear();
        self.arriving.clear();
    }

    pub fn pass_barrier(&mut self) {
        self.unsettled = std::mem::take(&mut self.arriving);
    }

    /// Lets each lane use so many bytes of private memory.
    #[inline]
    pub fn limit_private(&mut self, bytes: u32) {
        self.private_limit = bytes;
        let size = bytes.next_multiple_of(4) as usize * self.wave_size as usize;
        if self.private.len() < size {
            let private = std::mem::take(&mut self.private);
            self.private = self.extended(private, size);
        }
    }

    /// A byte of a lane's private memory, which must be within the limit.
    pub fn private_byte(&mut self, lane: u32, address: u64) -> &mut u8 {
        &mut self.private[((address / 4 * self.wave_size + u64::from(lane)) * 4 + address % 4) as usize]
    }

    /// Fails if the memory at the address of `request` would discard the atomic `operation`.
    pub fn check_atomic(&self, request: Request, operation: Operation, private_atomic_bytes: u32) -> Outcome {
        let is_private = request.space == space::FLAT
            && request.address.wrapping_sub(self.device.private_aperture()) < space::WINDOW_BYTES;
        let is_remote = matches!(request.space, space::FLAT | space::GLOBAL)
            && self.device.remote_ranges.iter().any(|range| range.contains(&request.address));
        let is_pcie_operation =
            matches!(operation, Operation::ATOMIC_ADD | Operation::ATOMIC_SWAP | Operation::ATOMIC_CMP_SWAP);
        let reason = if is_private && request.size > private_atomic_bytes {
            "is in private memory, where the hardware discards it"
        } else if is_remote && !is_pcie_operation {
            "is in host memory, where only add, swap and compare-and-swap work"
        } else {
            return Ok(());
        };
        let Request { size, address, lane, .. } = request;
        Err(make_lane_fault(format!("an atomic operation on {size} bytes at address {address:#x} {reason}"), lane))
    }

    /// Reads or writes up to eight bytes. Gives what was read.
    #[inline]
    pub fn access(&mut self, request: Request, value: u64) -> Outcome<u64> {
        let Request { address, size, is_write, .. } = request;
        if self.requires_alignment && address & u64::from(request.alignment - 1) != 0 {
            return Err(self.refuse(request, &format!("is not aligned to {} bytes", request.alignment)));
        }
        let window = |space| {
            address
                .checked_sub(space::aperture(space, self.device.pointer_bits))
                .filter(|&offset| offset < space::WINDOW_BYTES)
        };
        let bytes = match request.space {
            space::FLAT => match (window(space::SHARED), window(space::PRIVATE)) {
                (Some(offset), _) => self.shared(request, offset)?,
                (_, Some(offset)) => return self.private(request, offset, value),
                _ => self.global(request)?,
            },
            space::SHARED | space::CLUSTER => self.shared(request, address)?,
            space::PRIVATE => return self.private(request, address, value),
            space::PARAMETER if address < MAX_PRIVATE_BYTES.into() => return self.private(request, address, value),
            space::GLOBAL | space::CONSTANT | space::PARAMETER => self.global(request)?,
            _ => return Err(self.refuse(request, "is in a space that is not simulated")),
        };
        Ok(match (<&mut [u8; 4]>::try_from(&mut *bytes), is_write) {
            (Ok(dword), false) => u32::from_le_bytes(*dword).into(),
            (_, false) => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
            (_, true) => {
                bytes.copy_from_slice(&value.to_le_bytes()[..size as usize]);
                value
            }
        })
    }

    #[inline]
    fn global(&mut self, request: Request) -> Outcome<&mut [u8]> {
        let within = |base: u64, length: usize| {
            let start = request
                .address
                .checked_sub(base)
                .filter(|start| start.saturating_add(request.size.into()) <= length as u64)?;
            Some(start as usize..start as usize + request.size as usize)
        };
        let find = |index: usize| {
            self.device.allocations.get(index).and_then(|found| Some((index, within(found.base, found.bytes.len())?)))
        };
        let Some((index, range)) = find(self.last_used).or_else(|| (0..self.device.allocations.len()).find_map(find))
        else {
            return match within(scratch_address(self.wave), self.private.len()) {
                Some(range) => Ok(&mut self.private[range]),
                None => Err(self.out_of_bounds(request)),
            };
        };
        self.last_used = index;
        if request.is_write && self.device.allocations[index].region == Region::Constant {
            return Err(
                self.refuse(request, &format!("is in {}, which is constant", self.device.allocations[index].name))
            );
        }
        Ok(&mut self.device.allocations[index].bytes[range])
    }

    #[cold]
    fn out_of_bounds(&self, request: Request) -> Box<Fault> {
        let allocations =
            self.device.allocations.iter().map(|found| (found.base, found.bytes.len(), found.name.as_str()));
        let places = allocations.chain([(scratch_address(self.wave), self.private.len(), "the wave's private memory")]);
        let distance = |&(base, size, _): &(u64, usize, &str)| {
            base.abs_diff(request.address).min((base + size as u64).abs_diff(request.address))
        };
        match places.min_by_key(distance).filter(|place| distance(place) < 1 << 24) {
            Some((base, size, name)) => {
                let offset = request.address.wrapping_sub(base) as i64;
                self.refuse(request, &format!("is out of bounds: at offset {offset} of {name}, which has {size} bytes"))
            }
            None => self.refuse(request, "is out of bounds"),
        }
    }

    #[inline]
    fn shared(&mut self, request: Request, start: u64) -> Outcome<&mut [u8]> {
        let end = start.saturating_add(request.size.into());
        if end > self.shared.len() as u64 {
            return Err(self.refuse(
                request,
                &format!("is out of bounds: the block has {} bytes of shared memory", self.shared.len()),
            ));
        }
        let clashes =
            |store: &&Unsettled| store.wave != self.wave && store.bytes.start < end && start < store.bytes.end;
        if let Some(store) = self.unsettled.iter().find(clashes) {
            let mut fault = self.refuse(
                request,
                &format!("meets a store that wave {} did not wait for before the barrier", store.wave),
            );
            fault.cause = Some(store.statement);
            return Err(fault);
        }
        match self.shared_stores.last_mut() {
            _ if !request.is_write => {}
            Some(last) if last.end == start => last.end = end,
            _ => self.shared_stores.push(start..end),
        }
        Ok(&mut self.shared[start as usize..end as usize])
    }

    fn private(&mut self, request: Request, start: u64, value: u64) -> Outcome<u64> {
        if start.saturating_add(request.size.into()) > self.private_limit.into() {
            return Err(self.refuse(
                request,
                &format!("is out of bounds: the thread has {} bytes of private memory", self.private_limit),
            ));
        }
        self.has_used_private = true;
        let mut bytes = if request.is_write { value.to_le_bytes() } else { [0; 8] };
        for (address, byte) in (start..).zip(&mut bytes[..request.size as usize]) {
            let held = self.private_byte(request.lane, address);
            if request.is_write { *held = *byte } else { *byte = *held }
        }
        Ok(u64::from_le_bytes(bytes))
    }

    #[cold]
    fn refuse(&self, request: Request, problem: &str) -> Box<Fault> {
        let space = match request.space {
            space::FLAT => "flat".into(),
            space::GLOBAL => "global".into(),
            space::SHARED | space::CLUSTER => "shared".into(),
            space::CONSTANT => "constant".into(),
            space::PRIVATE => "private".into(),
            space::PARAMETER => "parameter".into(),
            other => format!("space {other}"),
        };
        let action = if request.is_write { "store" } else { "load" };
        let Request { size, address, lane, .. } = request;
        make_lane_fault(format!("a {action} of {size} bytes at {space} address {address:#x} {problem}"), lane)
    }
}
