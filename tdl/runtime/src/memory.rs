//! What a load, store, atomic operation or fence says about its access, beside its operands.

use crate::ValueType;

/// The facts about a memory operation that patterns can test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MemoryAccess {
    /// The type in memory. A narrower one than the value's makes an extending load or a truncating store.
    pub memory_type: ValueType,
    /// The address space of the pointer.
    pub address_space: u32,
    /// The known alignment, in bytes.
    pub alignment: u32,
    /// How an extending load fills the high bits.
    pub extension: Extension,
    /// How an atomic access orders others.
    pub ordering: Ordering,
    /// Which threads an atomic access synchronises with.
    pub scope: Scope,
    /// Whether the access must happen exactly as written.
    pub is_volatile: bool,
    /// Whether the memory keeps its value while the program runs.
    pub is_invariant: bool,
}

/// How a load widens what it reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Extension {
    /// The value has the type in memory.
    #[default]
    None,
    /// The high bits may hold anything.
    Any,
    /// The high bits copy the sign.
    Sign,
    /// The high bits are zero.
    Zero,
}

/// The orderings of LLVM's memory model, weakest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Ordering {
    /// An ordinary access.
    #[default]
    NotAtomic,
    /// Never torn, but not ordered.
    Unordered,
    /// Ordered with other accesses to the same address.
    Monotonic,
    /// Later accesses stay later.
    Acquire,
    /// Earlier accesses stay earlier.
    Release,
    /// Both acquire and release.
    AcquireRelease,
    /// Acquire and release, in one order that all threads see.
    SequentiallyConsistent,
}

/// The threads that an atomic access synchronises with, fewest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    /// Only the thread itself.
    Thread,
    /// A wave, or warp.
    Wave,
    /// A work-group, or block.
    Block,
    /// A cluster of blocks.
    Cluster,
    /// One device.
    Device,
    /// Every thread of every device and of the host.
    #[default]
    System,
}
