//! Where a kernel's arguments lie in the memory that the runtime fills.

use crate::ir::{Layout, Signature};

pub(super) struct KernelArguments {
    /// Each parameter's offset and size.
    pub places: Vec<(u64, u64)>,
    pub size: u64,
    pub alignment: u32,
}

impl KernelArguments {
    pub fn new(layout: &Layout, signature: &Signature) -> Self {
        let mut arguments = Self { places: Vec::with_capacity(signature.parameters.len()), size: 0, alignment: 1 };
        for parameter in &signature.parameters {
            let ty = parameter.by_reference.as_ref().unwrap_or(&parameter.ty);
            let alignment = parameter
                .alignment
                .filter(|_| parameter.by_reference.is_some())
                .unwrap_or_else(|| layout.alignment(ty));
            let (offset, size) = (arguments.size.next_multiple_of(alignment.into()), layout.size(ty).min(1 << 32));
            arguments.places.push((offset, size));
            (arguments.size, arguments.alignment) = (offset + size, arguments.alignment.max(alignment));
        }
        arguments
    }

    pub fn hidden_offset(&self) -> u64 {
        self.size.next_multiple_of(8)
    }
}
