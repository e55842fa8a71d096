//! The memory that a kernel runs on, and the arguments that are put there.

use tdl_semantics::simulator::{Memory, Region};

use super::Argument;
use super::text::error_at;
use crate::error::{Error, Result};

/// A device's memory, and where the buffers among the arguments are.
pub(super) struct Device {
    pub memory: Memory,
    pub buffers: Vec<u64>,
}

impl Device {
    pub fn new(pointer_bits: u32) -> Self {
        Self { memory: Memory::new(pointer_bits), buffers: Vec::new() }
    }

    pub fn allocate(&mut self, region: Region, name: &str, size: u64) -> Result<u64> {
        self.memory
            .allocate(region, name, size)
            .ok_or_else(|| Error::general(format!("there is no room for the {size} bytes of {name}")))
    }

    pub fn place(&mut self, region: Region, name: &str, bytes: &[u8]) -> Result<u64> {
        let address = self.allocate(region, name, bytes.len() as u64)?;
        self.memory.bytes_mut(address).copy_from_slice(bytes);
        Ok(address)
    }

    /// The bytes that pass each argument. Its buffer, if it has one, is put into global memory.
    pub fn pass(&mut self, arguments: &[Argument]) -> Result<Vec<Vec<u8>>> {
        let pointer_bytes = self.memory.pointer_bits() as usize / 8;
        let pass = |(index, argument): (usize, &Argument)| match argument {
            Argument::Value(bytes) => Ok(bytes.clone()),
            Argument::Buffer(bytes) => {
                let address = self.place(Region::Global, &format!("argument {}", index + 1), bytes)?;
                self.buffers.push(address);
                Ok(address.to_le_bytes()[..pointer_bytes].to_vec())
            }
        };
        arguments.iter().enumerate().map(pass).collect()
    }
}

/// Checks the arguments against the sizes of a kernel's parameters.
pub(super) fn check_arguments(
    passed: &[Vec<u8>],
    sizes: impl ExactSizeIterator<Item = u64>,
    kernel: usize,
) -> Result<()> {
    if passed.len() != sizes.len() {
        return Err(error_at(
            kernel,
            format!("the kernel takes {} arguments, and is given {}", sizes.len(), passed.len()),
        ));
    }
    match passed.iter().zip(sizes).enumerate().find(|(_, (bytes, size))| bytes.len() as u64 != *size) {
        Some((index, (bytes, size))) => {
            Err(error_at(kernel, format!("argument {} has {} bytes, and must have {size}", index + 1, bytes.len())))
        }
        None => Ok(()),
    }
}
