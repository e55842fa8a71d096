//! What accesses to buffers and to images share: descriptors, cache flags, and an instruction whose operands are given by name.

use tdl_defs::amdgpu::{TARGET, features};
use tdl_runtime::{MemoryAccess, Opcode, Operand, Operands, Operation};

use super::chip::Chip;
use super::shapes::operands_by_name;
use super::words::{self, Packing};
use super::{Site, space};
use crate::ir::{Builder, Value, Values};

/// An intrinsic's last argument, which says how it uses the caches.
#[derive(Clone, Copy)]
pub(super) struct Policy(pub i64);

impl Policy {
    const GLC: i64 = 1;
    const SLC: i64 = 2;
    const DLC: i64 = 4;
    const VOLATILE: i64 = 1 << 31;

    /// The same for an atomic operation that gives the old value.
    pub fn returning(self) -> Self {
        Self(self.0 | Self::GLC)
    }

    /// The values of the instruction's modifiers.
    pub fn flags(self, chip: &Chip) -> [(&'static str, i64); 3] {
        let dlc = if chip.generation >= 10 { Self::DLC } else { 0 };
        [("glc", Self::GLC), ("slc", Self::SLC), ("dlc", dlc)].map(|(name, bit)| (name, (self.0 & bit != 0).into()))
    }
}

/// How 16-bit components lie in registers.
pub(super) fn component_packing(site: Site<'_>) -> Packing {
    if site.chip.subtarget.has(features::HAS_UNPACKED_D16) { Packing::Spread } else { Packing::Dense }
}

/// A resource or a sampler, as a tuple.
pub(super) fn descriptor_tuple(builder: &mut Builder<'_>, descriptor: Value) -> Value {
    let words = words::split(builder, descriptor, Packing::Dense, Operation::ANYEXT);
    words::tuple(builder, &words)
}

/// Appends a memory instruction with operands given by name, and returns the `count` words of its result.
pub(super) fn access(
    builder: &mut Builder<'_>,
    opcode: Opcode,
    given: &[(&str, Operand)],
    policy: Policy,
    count: usize,
) -> Values {
    let inputs: Operands =
        operands_by_name(opcode, given).into_iter().skip(TARGET.info(opcode).output_count()).collect();
    let result_type = (count > 0).then(|| words::tuple_type(count));
    let (id, results) = builder.values(opcode, result_type.as_slice(), &inputs);
    if policy.0 & Policy::VOLATILE != 0 {
        builder.set_access(id, MemoryAccess { address_space: space::GLOBAL, is_volatile: true, ..Default::default() });
    }
    results.first().map_or_else(Values::new, |&whole| words::of_tuple(builder, whole))
}
