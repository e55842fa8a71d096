//! The `.param` variables through which a function takes its parameters and gives its result,
//! as the PTX Writer's Guide to Interoperability lays them out.

use std::fmt::Write;

use crate::ir::{Global, Layout, Parameter, Prototype, Signature, Type};

/// The greatest alignment that ptxas accepts for a parameter.
const MAX_ALIGNMENT: u32 = 128;

/// One `.param` variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slot {
    /// In bytes.
    pub(super) size: u64,
    /// In bytes.
    pub(super) alignment: u32,
    /// Whether it is declared as an array of bytes. If not, it is one number that fills it.
    pub(super) is_array: bool,
}

impl Slot {
    fn scalar(size: u32) -> Self {
        Self { size: size.into(), alignment: size, is_array: false }
    }

    fn new(layout: &Layout, parameter: &Parameter, is_kernel: bool) -> Self {
        let ty = parameter.by_value.as_ref().unwrap_or(&parameter.ty);
        let scalar = ty.value().filter(|ty| parameter.by_value.is_none() && !ty.is_vector() && ty.bits() <= 64);
        if let Some(ty) = scalar.filter(|ty| !ty.is_float() || ty.bits() >= 32) {
            return Self::scalar(ty.bits().div_ceil(8).next_power_of_two().max(if is_kernel { 1 } else { 4 }));
        }
        let stated = parameter.by_value.as_ref().and(parameter.alignment).unwrap_or(1);
        let alignment = parameter.stack_alignment.unwrap_or(layout.alignment(ty)).max(stated);
        // PTX has no empty arrays.
        Self { size: layout.size(ty).max(1), alignment: alignment.min(MAX_ALIGNMENT), is_array: true }
    }

    /// The slot of a function's result, without the cost of those of its parameters.
    pub(super) fn of_result(layout: &Layout, global: &Global, prototype: &Prototype) -> Option<Self> {
        let mut slots =
            Slots { result: Self::of_signature_result(layout, &prototype.signature), parameters: Vec::new() };
        slots.apply_annotations(global);
        slots.result
    }

    fn of_signature_result(layout: &Layout, signature: &Signature) -> Option<Self> {
        (signature.result.ty != Type::VOID).then(|| Self::new(layout, &signature.result, false))
    }

    /// The slot of the pointer to the variable arguments.
    pub(super) fn of_variable_arguments(layout: &Layout) -> Self {
        Self::scalar(layout.pointer_bits / 8)
    }

    /// Writes `.param … name`. A kernel's numbers are `.u`, since the driver's launch checks know no `.b`.
    pub(super) fn declare(self, text: &mut String, name: &str, is_kernel: bool) {
        let Self { size, alignment, .. } = self;
        let _ = if self.is_array {
            write!(text, ".param .align {alignment} .b8 {name}[{size}]")
        } else {
            write!(text, ".param .{}{} {name}", if is_kernel { 'u' } else { 'b' }, size * 8)
        };
    }
}

/// The slots of a function or of a call. Variable arguments travel in a buffer, whose address is the last parameter.
#[derive(Clone, Debug)]
pub(super) struct Slots {
    pub(super) result: Option<Slot>,
    pub(super) parameters: Vec<Slot>,
}

impl Slots {
    /// The slots that follow from a signature alone.
    pub(super) fn new(layout: &Layout, signature: &Signature, is_kernel: bool) -> Self {
        let fixed = &signature.parameters[..signature.fixed_count.unwrap_or(signature.parameters.len())];
        let mut parameters: Vec<_> = fixed.iter().map(|fixed| Slot::new(layout, fixed, is_kernel)).collect();
        parameters.extend(signature.fixed_count.map(|_| Slot::of_variable_arguments(layout)));
        Self { result: Slot::of_signature_result(layout, signature), parameters }
    }

    /// The slots that a function declares.
    pub(super) fn of_function(layout: &Layout, global: &Global, prototype: &Prototype) -> Self {
        let mut slots = Self::new(layout, &prototype.signature, prototype.is_kernel);
        slots.apply_annotations(global);
        slots
    }

    /// Each `align` annotation holds an index (0 is the result) above an alignment.
    fn apply_annotations(&mut self, global: &Global) {
        let annotations = global.attributes.iter().filter(|attribute| attribute.0 == "align");
        for annotation in annotations.filter_map(|attribute| attribute.1.parse::<u32>().ok()) {
            let (position, alignment) = (annotation as usize >> 16, annotation & 0xffff);
            let slot = position.checked_sub(1).map_or(self.result.as_mut(), |index| self.parameters.get_mut(index));
            if let Some(slot) = slot.filter(|slot| slot.is_array && alignment.is_power_of_two()) {
                slot.alignment = alignment.min(MAX_ALIGNMENT);
            }
        }
    }

    /// The slots of a call, and whether it may name `callee`. If their shapes differ, it must go through a pointer.
    pub(super) fn of_call(layout: &Layout, signature: &Signature, callee: Option<&Global>) -> (Self, bool) {
        let written = Self::new(layout, signature, false);
        let declared = callee.and_then(|callee| Some(Self::of_function(layout, callee, callee.prototype()?)));
        let shape = |slot: &Slot| (slot.size, slot.is_array);
        let fits = |declared: &Self| {
            declared.result.as_ref().map(shape) == written.result.as_ref().map(shape)
                && declared.parameters.iter().map(shape).eq(written.parameters.iter().map(shape))
        };
        match declared.filter(fits) {
            Some(declared) => (declared, true),
            None => (written, false),
        }
    }

    /// Writes `(result) name(parameters)`, with each parameter on a line of its own.
    pub(super) fn declare(&self, text: &mut String, spelling: &Spelling<'_>) {
        if let Some(result) = self.result {
            text.push('(');
            result.declare(text, spelling.result, false);
            text.push_str(") ");
        }
        text.push_str(spelling.function);
        text.push('(');
        for (index, slot) in self.parameters.iter().enumerate() {
            text.push_str(if index == 0 { "\n\t" } else { ",\n\t" });
            slot.declare(text, &(spelling.parameter)(index), spelling.is_kernel);
        }
        text.push_str(if self.parameters.is_empty() { ")" } else { "\n)" });
    }
}

/// The names in a prototype.
pub(super) struct Spelling<'a> {
    pub(super) function: &'a str,
    pub(super) result: &'a str,
    pub(super) parameter: &'a dyn Fn(usize) -> String,
    pub(super) is_kernel: bool,
}
